/* Long runs in flat memory, forks, and exits with objects alive. */
#include "workload.h"

#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A long run stops early after this many seconds, and says so. OCLW_TEST_SECONDS gives more. */
static double deadline(void) {
    const char *seconds = getenv("OCLW_TEST_SECONDS");
    return (double)time(NULL) + (seconds ? strtod(seconds, NULL) : 12);
}

static void tell_if_short(size_t done, size_t wanted, const char *what) {
    if (done < wanted) printf("note: this driver had time for %zu of %zu %s\n", done, wanted, what);
}

static uint64_t live_objects(void) {
    return fixture.strict ? fixture.strict->count(STRICT_LIVE_OBJECTS) : 0;
}

/* -- Flat memory ------------------------------------------------------------------------------- */

static void a_thousand_opens_and_closes_leave_nothing(void **state) {
    (void)state;
    cl_uint *array = array_of(0);
    cl_uint done = 0;
    for (double end = deadline(); done < 1000 && (double)time(NULL) < end; done++) {
        bool builds = done % 100 == 0;
        if (builds)
            open_workload(NULL);
        else
            rt = open_runtime(NULL);
        oclw_buffer *y = oclw_buffer_wrap(rt, array, BYTES);
        oclw_event *filled = NULL;
        assert_ok(oclw_buffer_fill(y, 0, BYTES, &done, sizeof done, &ON(NULL, .event = &filled)));
        if (builds) assert_ok(run(add, ON(NULL), y, 1));
        assert_ok(close_runtime());
        assert_int_equal(array_value(array), done + builds);
        assert_nothing_left();
    }
    tell_if_short(done, 1000, "opens");
}

static void a_million_launches_run_in_flat_memory(void **state) {
    (void)state;
    open_workload(&(oclw_desc){.no_adapt = true});
    oclw_buffer *y = buffer_of(0);
    assert_ok(oclw_run(add, oclw_1d(1), y, 0));
    size_t allocations = fixture.allocations, done = 0;
    uint64_t objects = live_objects();
    for (double end = deadline(); done < 1000000 && (double)time(NULL) < end; done += 1000) {
        for (int i = 0; i < 1000; i++) assert_ok(oclw_run(add, oclw_1d(1), y, 1));
        assert_in_range(live_objects(), objects, objects + 10);
    }
    assert_int_equal(fixture.allocations, allocations);
    assert_int_equal(*(cl_uint *)oclw_buffer_host(y, OCLW_READ), done);
    tell_if_short(done, 1000000, "launches");
}

static void temporaries_and_events_run_in_flat_memory(void **state) {
    (void)state;
    open_workload(&(oclw_desc){.no_adapt = true});
    oclw_queue *queues[] = {NULL, new_queue(device, false)};
    oclw_buffer *y = buffer_of(0);
    size_t bytes = 0;
    for (int i = 0; i < 1500; i++) {
        oclw_buffer *temporary = oclw_buffer_alloc(rt, BYTES);
        oclw_event *copied = NULL;
        assert_ok(run(copy, ON(queues[i % 2], .event = &copied), oclw_out(temporary), y));
        assert_ok(run(add, ON(queues[1 - i % 2], &copied, 1), y, 1));
        assert_ok(oclw_buffer_free(temporary));
        assert_ok(oclw_event_free(copied));
        if (i == 10) bytes = fixture.live_bytes;
        assert_in_range(live_objects(), 0, 600);
    }
    assert_int_equal(fixture.live_bytes, bytes);
    assert_int_equal(value_of(y), 1500);
}

/* -- Other processes --------------------------------------------------------------------------- */

static pid_t fork_with_alarm(void) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) alarm(120); /* turns a hang into a failure */
    return child;
}

static void assert_exits_well(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status)) fail_msg("the child died of signal %d", WTERMSIG(status));
    assert_int_equal(WEXITSTATUS(status), 0);
}

/* Returns the number of the first call that is not refused, or 0. */
static int first_call_allowed(oclw_buffer *y, oclw_queue *queue, oclw_event *event) {
    cl_uint array[N];
    oclw_status statuses[] = {
        run(add, ON(queue), y, 1),
        oclw_buffer_read(y, 0, BYTES, array),
        oclw_buffer_copy(y, 0, y, 4, 4, NULL),
        status_of(oclw_buffer_host(y, OCLW_READ)),
        status_of(oclw_buffer_acquire(y, NULL, OCLW_READ)),
        status_of(oclw_buffer_alloc(rt, 4)),
        status_of(oclw_program_from_source(rt, workload_source, NULL)),
        oclw_buffer_free(y),
        oclw_event_wait(event),
        oclw_event_free(event),
        oclw_queue_wait(queue),
        oclw_wait(rt),
        oclw_finish(rt),
        oclw_close(rt),
        status_of(oclw_open(NULL)),
    };
    for (size_t i = 0; i < COUNT(statuses); i++)
        if (statuses[i] != OCLW_ERROR_FORKED) return (int)i + 1;
    return strstr(oclw_error_message(), "oclw_open in a forked child") ? 0 : 100;
}

static void a_forked_child_gets_errors_and_the_parent_goes_on(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = new_queue(device, false);
    oclw_buffer *y = oclw_buffer_wrap(rt, array_of(1), BYTES);
    oclw_event *gate = oclw_event_create(rt), *done = NULL;
    assert_ok(run(shift, ON(queue, &gate, 1, &done), y, 2));
    pid_t child = fork_with_alarm();
    if (!child) _exit(first_call_allowed(y, queue, done));
    assert_exits_well(child);
    assert_ok(oclw_event_signal(gate));
    assert_int_equal(value_of(y), 12);
}

static void a_fork_after_the_close_cannot_open_either(void **state) {
    (void)state;
    open_workload(NULL);
    assert_ok(close_runtime());
    pid_t child = fork_with_alarm();
    if (!child) _exit(status_of(oclw_open(NULL)) != OCLW_ERROR_FORKED);
    assert_exits_well(child);
}

/* What this executable does when it is given a scene: it leaves everything open. */
static int play(const char *scene) {
    static cl_uint array[N];
    if (!strcmp(scene, "fork first")) {
        pid_t child = fork();
        int status = -1;
        if (child) return waitpid(child, &status, 0) != child || status;
    }
    rt = oclw_open(NULL);
    add = oclw_program_kernel(oclw_program_from_source(rt, workload_source, NULL), "add");
    oclw_buffer *y = oclw_buffer_wrap(rt, array, BYTES);
    oclw_event *gate = NULL, *done = NULL;
    run(add, ON(NULL, .event = &done), y, 1);
    if (oclw_finish(rt) || array_value(array) != 1) return 1;

    if (!strcmp(scene, "gated")) gate = oclw_event_create(rt);
    if (gate || !strcmp(scene, "in flight"))
        for (int i = 0; i < 500; i++) run(add, ON(NULL, gate ? &gate : NULL, gate != NULL), y, 1);
    return oclw_error_status() != OCLW_OK;
}

static const char *executable;

static void assert_plays(const char *scene) {
    pid_t child = fork_with_alarm();
    if (!child) {
        execl(executable, executable, scene, (char *)NULL);
        _exit(127);
    }
    assert_exits_well(child);
}

static void a_fork_before_the_first_open_is_fine(void **state) {
    (void)state;
    assert_plays("fork first");
}

static void exit_with_objects_alive_gives_status_0(void **state) {
    (void)state;
    assert_plays("idle");
    assert_plays("gated");
}

static void exit_with_work_in_flight_gives_status_0(void **state) {
    (void)state;
    open_runtime(NULL);
    skip_on_driver("rusticl", "crashes in one such exit out of ten, with raw OpenCL too");
    assert_plays("in flight");
}

int main(int argc, char **argv) {
    if (argc > 1) return play(argv[1]);
    executable = argv[0];
    const struct CMUnitTest tests[] = {
        TEST(a_thousand_opens_and_closes_leave_nothing),
        TEST(a_million_launches_run_in_flat_memory),
        TEST(temporaries_and_events_run_in_flat_memory),
        TEST(a_forked_child_gets_errors_and_the_parent_goes_on),
        TEST(a_fork_after_the_close_cannot_open_either),
        TEST(a_fork_before_the_first_open_is_fine),
        TEST(exit_with_objects_alive_gives_status_0),
        TEST(exit_with_work_in_flight_gives_status_0),
    };
    return RUN_TESTS(tests);
}
