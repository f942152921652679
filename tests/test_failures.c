/* What a failure marks, whom it is told to, and what clearing it forgets. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "memory.h"

/* -- Marks ------------------------------------------------------------------------------------- */

static void fail_to_write(oclw_buffer *y, oclw_buffer *x) {
    assert_fails_and_keep(oclw_run(kernel_named("add"), (oclw_range){0}, y, x), OCLW_ERROR_RANGE,
                          "no global range");
}

static void a_failed_command_marks_what_it_would_have_written(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t word;
    oclw_buffer *y = wrap(BYTES, 1), *x = wrap(BYTES, 2), *z = scratch();
    assert_ok(oclw_buffer_label(y, "sums"));
    fail_to_write(y, x);
    assert_holds(x, 2);
    assert_null_fails_and_keep(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_STALE,
                               "sums (1024 bytes)", "oclw_clear_error", "no global range");
    assert_fails_and_keep(oclw_buffer_read(oclw_buffer_slice(y, 4, 4), 0, 4, &word),
                          OCLW_ERROR_STALE, "sums");
    assert_fails_and_keep(oclw_buffer_read_async(y, 0, 4, &word, NULL), OCLW_ERROR_STALE, "sums");
    assert_fails_and_keep(RUN("copy", oclw_out(z), y), OCLW_ERROR_STALE, "sums");
    assert_null_fails_and_keep(oclw_buffer_host(z, OCLW_READ), OCLW_ERROR_STALE, "a buffer");
    assert_fails_and_keep(oclw_buffer_copy(x, 0, y, 0, 4, NULL), OCLW_ERROR_STALE, "sums");
    assert_fails_and_keep(oclw_buffer_free(x), OCLW_ERROR_STALE, "a buffer");
    oclw_clear_error(rt);
    assert_holds(y, 1);
}

static void only_overwriting_all_of_it_lifts_a_mark(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *words = counting(BYTES, 7);
    oclw_buffer *y = wrap(BYTES, 0), *x = on_device(BYTES, 7);
    for (int way = 0; way < 7; way++) {
        fail_to_write(y, x);
        assert_ok(oclw_buffer_write(y, 0, BYTES - 1, words));
        assert_null_fails_and_keep(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_STALE, "overwrite");
        if (way == 0) assert_ok(oclw_buffer_write(y, 0, BYTES, words));
        if (way == 1) assert_ok(oclw_buffer_write_async(y, 0, BYTES, words, NULL));
        if (way == 2) assert_ok(oclw_buffer_copy(y, 0, x, 0, BYTES, NULL));
        if (way == 3) assert_ok(RUN("set", oclw_out(y), 7));
        if (way == 4) count_up(oclw_buffer_host(y, OCLW_OVERWRITE), BYTES, 7);
        if (way == 5) assert_ok(oclw_buffer_discard(y));
        if (way == 6) assert_ok(oclw_buffer_fill(y, 0, BYTES, words, 4, NULL));
        if (way >= 5) assert_ok(RUN("set", y, 7));
        assert_holds(y, 7);
    }
    fixture.close_status = OCLW_ERROR_RANGE;
}

/* To take the wrap for a launch that overwrites it all, a device gives up the newest bytes. */
static void bytes_given_up_for_a_refused_overwrite_never_pass_for_the_old_ones(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_queue *other = second_queue();
    oclw_buffer *x = wrap(MIB, 0);
    assert_ok(RUN("inc", x));
    assert_ok(RUN_ON(other, "set", oclw_out(scratch()), 7));
    assert_ok(oclw_wait(rt));
    need_layer()->inject((strict_fault){
        .nth = 1, .function = "clEnqueueNDRangeKernel", .error = CL_INVALID_WORK_GROUP_SIZE});
    assert_fails(RUN_ON(other, "set", oclw_out(x), 7), OCLW_ERROR_DRIVER, "set");
    if (oclw_buffer_host(x, OCLW_READ)) /* A driver that gets no wraps has given up nothing. */
        assert_holds(x, 1);
    else
        assert_fails(oclw_error_status(), OCLW_ERROR_STALE, "overwrite");
    assert_ok(RUN("set", oclw_out(x), 7));
    assert_holds(x, 7);
}

static void one_check_at_the_end_is_enough(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *y = wrap(BYTES, 0), *missing = oclw_buffer_alloc(rt, SIZE_MAX);
    assert_fails_and_keep(RUN("add", y, missing), OCLW_ERROR_LIMIT, "largest allocation");
    assert_null_fails_and_keep(oclw_buffer_slice(missing, 0, 1), OCLW_ERROR_LIMIT, "largest");
    assert_fails_and_keep(oclw_buffer_free(missing), OCLW_ERROR_LIMIT, "largest allocation");
    assert_int_equal(fixture.errors, 1);
    assert_null_fails_and_keep(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_STALE, "largest");
    assert_fails_and_keep(oclw_wait(rt), OCLW_ERROR_LIMIT, "cannot allocate");
    assert_fails_and_keep(oclw_finish(rt), OCLW_ERROR_LIMIT, "cannot allocate");
    assert_fails_and_keep(close_runtime(), OCLW_ERROR_LIMIT, "cannot allocate");
    oclw_clear_error(NULL);
    assert_int_equal(oclw_error_status(), OCLW_OK);
}

static void freeing_null_is_no_failure(void **state) {
    (void)state;
    oclw_clear_error(open_buffers(NULL));
    assert_ok(oclw_buffer_free(NULL));
    assert_ok(oclw_image_free(NULL));
    assert_ok(oclw_host_free(rt, NULL));
    assert_ok(oclw_program_free(NULL));
    assert_ok(oclw_queue_free(NULL));
    assert_ok(oclw_event_free(NULL));
    assert_string_equal(oclw_error_message(), "");

    assert_null(oclw_buffer_alloc(rt, SIZE_MAX));
    assert_int_equal(oclw_buffer_free(NULL), OCLW_ERROR_LIMIT);
    assert_int_equal(oclw_image_free(NULL), OCLW_ERROR_LIMIT);
    assert_int_equal(oclw_host_free(rt, NULL), OCLW_ERROR_LIMIT);
    assert_int_equal(oclw_program_free(NULL), OCLW_ERROR_LIMIT);
    assert_int_equal(oclw_queue_free(NULL), OCLW_ERROR_LIMIT);
    assert_fails(oclw_event_free(NULL), OCLW_ERROR_LIMIT, "cannot allocate");
}

static void a_faulting_kernel_marks_its_results_and_what_follows(void **state) {
    (void)state;
    crash_launch(1, true);
    open_buffers(NULL);
    oclw_buffer *x = wrap(BYTES, 3), *y = wrap(BYTES, 0), *z = scratch();
    assert_ok(RUN("add", y, x));
    assert_ok(RUN("copy", oclw_out(z), y));
    assert_null_fails_and_keep(oclw_buffer_host(z, OCLW_READ), OCLW_ERROR_DRIVER, "(-9999)",
                               first_info()->name, "out of bounds");
    assert_null_fails_and_keep(oclw_buffer_host(z, OCLW_READ), OCLW_ERROR_STALE, "-9999");
    assert_null_fails_and_keep(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_STALE, "-9999");
    assert_ok(RUN("copy", oclw_out(y), x));
    assert_holds(y, 3);
    assert_fails(oclw_wait(rt), OCLW_ERROR_DRIVER, "-9999");
    assert_null_fails(oclw_buffer_host(z, OCLW_READ), OCLW_ERROR_STALE, "was lost");
}

static void a_fault_reaches_results_on_other_queues(void **state) {
    (void)state;
    crash_launch(1, true);
    open_buffers(NULL);
    oclw_buffer *y = wrap(BYTES, 0), *z = scratch();
    oclw_queue *second = second_queue();
    assert_ok(RUN("inc", y));
    assert_fails_and_keep(RUN_ON(second, "copy", oclw_out(z), y), OCLW_ERROR_DRIVER, "-9999");
    assert_null_fails(oclw_buffer_host(z, OCLW_READ), OCLW_ERROR_STALE, "-9999");
}

static void an_array_is_the_hosts_after_a_finish_that_fails(void **state) {
    (void)state;
    crash_launch(1, true);
    open_buffers(NULL);
    uint32_t *y = counting(BYTES, 0);
    oclw_buffer *b = oclw_buffer_wrap(rt, y, BYTES);
    assert_ok(RUN("inc", b));
    assert_fails_and_keep(oclw_finish(rt), OCLW_ERROR_DRIVER, "-9999");
    assert_null_fails(oclw_buffer_host(b, OCLW_READ), OCLW_ERROR_STALE, "-9999");
    count_up(oclw_buffer_host(b, OCLW_OVERWRITE), BYTES, 40);
    assert_ok(RUN("inc", b));
    assert_holds(b, 41);
}

static void a_lasting_fault_fails_every_result_and_leaks_nothing(void **state) {
    (void)state;
    need_layer();
    open_buffers(NULL);
    oclw_buffer *earlier = on_device(BYTES, 0), *y = wrap(MIB, 0), *untouched = wrap(BYTES, 6);
    crash_launch(1, false);
    assert_ok(RUN("inc", y));
    assert_fails_and_keep(oclw_buffer_free(y), OCLW_ERROR_DRIVER, "-9999");
    assert_null(oclw_buffer_host(earlier, OCLW_READ));
    assert_holds(untouched, 6);
    assert_fails_and_keep(RUN("inc", untouched), OCLW_ERROR_DRIVER, "-9999");
    assert_null_fails_and_keep(oclw_buffer_host(untouched, OCLW_READ), OCLW_ERROR_STALE, "-9999");
    fixture.close_status = OCLW_ERROR_DRIVER;
}

static void discarding_svm_lifts_the_mark_of_a_fault(void **state) {
    (void)state;
    crash_launch(1, true);
    open_buffers(NULL);
    need_capability(first_info()->has_svm, "SVM");
    oclw_buffer *b = oclw_buffer_alloc_svm(first_device(), BYTES);
    assert_ok(RUN("set", b, 0));
    assert_fails_and_keep(oclw_wait(rt), OCLW_ERROR_DRIVER, "-9999");
    assert_null_fails_and_keep(oclw_buffer_host(b, OCLW_READ), OCLW_ERROR_STALE, "-9999");
    assert_ok(oclw_buffer_discard(b));
    assert_ok(RUN("set", b, 2));
    assert_holds(b, 2);
    fixture.close_status = OCLW_ERROR_DRIVER;
}

static void lost_bytes_stay_marked_until_they_are_overwritten(void **state) {
    (void)state;
    crash_launch(2, true);
    open_buffers(NULL);
    oclw_buffer *whole = on_device(3 * BYTES, 0);
    oclw_buffer *done = oclw_buffer_slice(whole, 0, BYTES),
                *lost = oclw_buffer_slice(whole, BYTES, BYTES);
    assert_ok(RUN("inc", done));
    assert_ok(oclw_wait(rt));
    assert_ok(RUN("inc", lost));
    assert_fails(oclw_wait(rt), OCLW_ERROR_DRIVER, "-9999");
    assert_ok(oclw_wait(rt));
    assert_holds(done, 1);
    assert_holds(oclw_buffer_slice(whole, 2 * BYTES, BYTES), 2 * WORDS);
    assert_null_fails(oclw_buffer_host(whole, OCLW_READ), OCLW_ERROR_STALE,
                      "bytes 1024 to 2047 was lost");
    assert_ok(oclw_buffer_write(lost, 4, 4, "four"));
    assert_null_fails(oclw_buffer_host(oclw_buffer_slice(lost, 0, 8), OCLW_READ), OCLW_ERROR_STALE,
                      "1024 to 1027");
    assert_null_fails(oclw_buffer_host(oclw_buffer_slice(lost, 4, 8), OCLW_READ), OCLW_ERROR_STALE,
                      "1032 to 2047");
    assert_memory_equal(oclw_buffer_host(oclw_buffer_slice(lost, 4, 4), OCLW_READ), "four", 4);
    assert_ok(RUN("set", oclw_out(lost), 5));
    assert_holds(whole, 1);
}

static void a_loss_marks_exactly_the_unfinished_writes(void **state) {
    (void)state;
    enum { ROWS = 40 };
    need_layer();
    open_buffers(&(oclw_desc){.no_adapt = true});
    oclw_buffer *whole = on_device(ROWS * BYTES, 0), *rows[ROWS];
    for (size_t i = 0; i < ROWS; i++) rows[i] = oclw_buffer_slice(whole, i * BYTES, BYTES);
    for (size_t i = 0; i < ROWS; i += 2) assert_ok(RUN("inc", rows[i]));
    assert_ok(oclw_wait(rt));
    crash_launch(ROWS / 2, true);
    for (size_t i = 1; i < ROWS; i += 2) assert_ok(RUN("inc", rows[i]));
    assert_ok(oclw_buffer_discard(oclw_buffer_slice(rows[1], 8, 8)));
    assert_fails(oclw_wait(rt), OCLW_ERROR_DRIVER, "-9999");
    for (size_t i = 0; i < ROWS; i += 2) {
        assert_holds(rows[i], i * WORDS + 1);
        assert_null_fails(oclw_buffer_host(rows[i + 1], OCLW_READ), OCLW_ERROR_STALE, "lost");
    }
    assert_handle(oclw_buffer_host(oclw_buffer_slice(rows[1], 8, 8), OCLW_READ));
    assert_null_fails(oclw_buffer_host(oclw_buffer_slice(rows[1], 8, 9), OCLW_READ),
                      OCLW_ERROR_STALE, "lost");
}

static void work_between_two_losses_is_sound(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *results[5];
    for (size_t i = 0; i < COUNT(results); i++) {
        crash_launch(i % 2 ? 0 : 1, true);
        assert_ok(RUN("set", results[i] = scratch(), 4));
        assert_int_equal(oclw_wait(rt), i % 2 ? OCLW_OK : OCLW_ERROR_DRIVER);
        oclw_clear_error(rt);
    }
    for (size_t i = 0; i < COUNT(results); i++)
        if (i % 2)
            assert_holds(results[i], 4);
        else
            assert_null_fails(oclw_buffer_host(results[i], OCLW_READ), OCLW_ERROR_STALE, "lost");
}

static void a_refused_slice_marks_only_its_own_bytes(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *whole = wrap(3 * BYTES, 0), *a = oclw_buffer_slice(whole, 0, BYTES);
    oclw_buffer *b = oclw_buffer_slice(whole, BYTES, BYTES);
    fail_to_write(a, scratch());
    assert_ok(RUN("set", oclw_out(b), 70));
    assert_holds(b, 70);
    assert_holds(oclw_buffer_slice(whole, 2 * BYTES, BYTES), 2 * WORDS);
    assert_null_fails(oclw_buffer_host(whole, OCLW_READ), OCLW_ERROR_STALE, "bytes 0 to 1023");
    assert_holds(whole, 0);
}

static void a_last_chunk_that_overruns_marks_the_tail(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *whole = oclw_buffer_alloc(rt, 2 * BYTES + 8);
    for (size_t at = 0; at < 2 * BYTES + 8; at += BYTES)
        (void)RUN("set", oclw_buffer_slice(whole, at, BYTES), 0);
    assert_holds(oclw_buffer_slice(whole, 0, 2 * BYTES), 0);
    assert_null_fails(oclw_buffer_host(whole, OCLW_READ), OCLW_ERROR_STALE, "bytes 2048 to 2055");
}

static void no_mark_is_missed_among_thousands(void **state) {
    (void)state;
    enum { CELLS = 5000 };
    open_buffers(NULL);
    oclw_buffer *whole = wrap(CELLS * 8, 0), **cells = test_alloc(CELLS * sizeof(oclw_buffer *));
    for (size_t i = 0; i < CELLS; i++)
        oclw_buffer_mark(cells[i] = oclw_buffer_slice(whole, 8 * i, 4));
    for (size_t i = 0; i < CELLS; i++) assert_null(oclw_buffer_host(cells[i], OCLW_READ));
    oclw_clear_error(rt);
    assert_holds(whole, 0);
}

/* -- Threads ----------------------------------------------------------------------------------- */

/* A second thread that runs one step at a time, so that the order of events is the test's. */
static struct {
    pthread_t thread;
    sem_t start, done;
    oclw_status (*step)(void), status;
} other;

static oclw_buffer *mine, *theirs;

static void *take_steps(void *unused) {
    while (!sem_wait(&other.start) && other.step) {
        other.status = other.step();
        sem_post(&other.done);
    }
    return unused;
}

static void begin_elsewhere(oclw_status (*step)(void)) {
    other.step = step;
    sem_post(&other.start);
}

static oclw_status elsewhere(oclw_status (*step)(void)) {
    begin_elsewhere(step);
    sem_wait(&other.done);
    return other.status;
}

static void open_with_another_thread(void) {
    open_buffers(NULL);
    skip_on_driver("Oclgrind", "is not thread-safe");
    mine = on_device(BYTES, 1), theirs = on_device(BYTES, 2);
    (void)kernel_named("inc");
    sem_init(&other.start, 0, 0), sem_init(&other.done, 0, 0);
    assert_int_equal(pthread_create(&other.thread, NULL, take_steps, NULL), 0);
}

static void end_the_other_thread(void) {
    begin_elsewhere(NULL);
    pthread_join(other.thread, NULL);
}

static oclw_status refuse_theirs(void) { return RUN("set", theirs, 0.5); }
static oclw_status launch_theirs(void) { return RUN("inc", theirs); }
static oclw_status read_theirs(void) { return status_of(oclw_buffer_host(theirs, OCLW_READ)); }
static oclw_status wait_for_all(void) { return oclw_wait(rt); }
static oclw_status wait_for_the_queue(void) {
    return oclw_queue_wait(oclw_device_queue(first_device()));
}
static oclw_status clear(void) { return oclw_clear_error(rt), OCLW_OK; }

static void clearing_leaves_another_threads_failure_and_marks(void **state) {
    (void)state;
    open_with_another_thread();
    assert_int_equal(elsewhere(refuse_theirs), OCLW_ERROR_ARGUMENT);
    fail_to_write(mine, theirs);
    fail_to_write(theirs, mine);
    oclw_clear_error(rt);
    assert_holds(mine, 1);
    assert_int_equal(elsewhere(read_theirs), OCLW_ERROR_STALE);
    assert_fails_and_keep(oclw_wait(rt), OCLW_ERROR_ARGUMENT, "0.5");
    fail_to_write(theirs, mine);
    elsewhere(clear);
    assert_int_equal(elsewhere(read_theirs), OCLW_ERROR_STALE);
    elsewhere(clear);
    oclw_clear_error(rt);
    assert_int_equal(elsewhere(read_theirs), OCLW_OK);
    end_the_other_thread();
}

static void a_failure_that_a_wait_told_of_is_cleared_but_not_its_marks(void **state) {
    (void)state;
    open_with_another_thread();
    assert_int_equal(elsewhere(refuse_theirs), OCLW_ERROR_ARGUMENT);
    assert_fails(oclw_wait(rt), OCLW_ERROR_ARGUMENT, "0.5");
    assert_ok(oclw_wait(rt));
    assert_int_equal(elsewhere(read_theirs), OCLW_ERROR_STALE);

    assert_fails_and_keep(oclw_wait(rt), OCLW_ERROR_STALE, "cannot read");
    assert_int_equal(elsewhere(refuse_theirs), OCLW_ERROR_ARGUMENT); /* after that wait */
    oclw_clear_error(rt);
    end_the_other_thread();
    fixture.close_status = OCLW_ERROR_STALE;
}

static void a_thread_hears_of_its_lost_work_though_another_has_cleared_that(void **state) {
    (void)state;
    need_layer();
    open_with_another_thread();
    for (int way = 0; way < 2; way++) {
        oclw_status (*wait)(void) = way ? wait_for_all : wait_for_the_queue;
        assert_ok(oclw_buffer_discard(theirs));
        crash_launch(1, true);
        assert_int_equal(elsewhere(launch_theirs), OCLW_OK);
        assert_fails(oclw_wait(rt), OCLW_ERROR_DRIVER, "-9999");
        assert_ok(wait());
        assert_int_equal(elsewhere(wait), OCLW_ERROR_STALE);
        assert_int_equal(elsewhere(wait), OCLW_ERROR_STALE);
        elsewhere(clear);
        assert_int_equal(elsewhere(wait), OCLW_OK);
        assert_int_equal(elsewhere(read_theirs), OCLW_ERROR_STALE);
        elsewhere(clear);
    }
    end_the_other_thread();
}

static void clearing_does_not_wait_for_a_thread_behind_a_user_event(void **state) {
    (void)state;
    open_with_another_thread();
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(RUN_AFTER(gate, NULL, "inc", theirs));
    begin_elsewhere(read_theirs);
    for (int i = 0; i < 50; i++) { /* Sooner or later it is inside that call. */
        fail_to_write(mine, mine);
        oclw_clear_error(rt);
        usleep(1000);
    }
    assert_ok(oclw_event_signal(gate));
    sem_wait(&other.done);
    assert_int_equal(other.status, OCLW_OK);
    end_the_other_thread();
}

/* -- The log ----------------------------------------------------------------------------------- */

static void the_default_log_gives_a_cause_once_and_counts_what_follows(void **state) {
    (void)state;
    const char *path = temp_path("stderr");
    int saved = dup(STDERR_FILENO);
    assert_non_null(freopen(path, "w", stderr));
    oclw_runtime *own = oclw_open(NULL);
    oclw_kernel *add =
        oclw_program_kernel(oclw_program_from_source(own, buffer_kernels, NULL), "add");
    oclw_buffer *y = oclw_buffer_alloc(own, BYTES);
    for (int i = 0; i < 3; i++) oclw_run(add, oclw_1d(WORDS), y);
    for (int i = 0; i < 69; i++) oclw_run(add, oclw_1d(WORDS), y, y);
    oclw_device_at(own, 1001);
    oclw_buffer_host(y, OCLW_READ);
    oclw_status status = oclw_close(own);
    fflush(stderr);
    dup2(saved, STDERR_FILENO);
    close(saved);
    setvbuf(stderr, NULL, _IONBF, 0);
    assert_int_equal(status, OCLW_ERROR_ARGUMENT);
    char *log = read_file(path, NULL);
    static const char *const lines[] = {"\"add\"", "71 more calls failed", "1001",
                                        "1 more call failed"};
    for (size_t i = 0; i < COUNT(lines); i++) assert_contains(strsep(&log, "\n"), lines[i]);
    assert_string_equal(log, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_failed_command_marks_what_it_would_have_written),
        TEST(only_overwriting_all_of_it_lifts_a_mark),
        TEST(bytes_given_up_for_a_refused_overwrite_never_pass_for_the_old_ones),
        TEST(one_check_at_the_end_is_enough),
        TEST(freeing_null_is_no_failure),
        TEST(a_faulting_kernel_marks_its_results_and_what_follows),
        TEST(a_fault_reaches_results_on_other_queues),
        TEST(an_array_is_the_hosts_after_a_finish_that_fails),
        TEST(a_lasting_fault_fails_every_result_and_leaks_nothing),
        TEST(discarding_svm_lifts_the_mark_of_a_fault),
        TEST(lost_bytes_stay_marked_until_they_are_overwritten),
        TEST(a_loss_marks_exactly_the_unfinished_writes),
        TEST(work_between_two_losses_is_sound),
        TEST(a_refused_slice_marks_only_its_own_bytes),
        TEST(a_last_chunk_that_overruns_marks_the_tail),
        TEST(no_mark_is_missed_among_thousands),
        TEST(clearing_leaves_another_threads_failure_and_marks),
        TEST(a_failure_that_a_wait_told_of_is_cleared_but_not_its_marks),
        TEST(a_thread_hears_of_its_lost_work_though_another_has_cleared_that),
        TEST(clearing_does_not_wait_for_a_thread_behind_a_user_event),
        TEST(the_default_log_gives_a_cause_once_and_counts_what_follows),
    };
    return RUN_TESTS(tests);
}
