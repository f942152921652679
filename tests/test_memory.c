/* The rules of buffers: who has the bytes, what moves, and the pool. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "memory.h"

/* -- Whose the array is ------------------------------------------------------------------------ */

static void an_array_is_the_hosts_until_a_command_uses_it(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *y = test_alloc(BYTES);
    oclw_buffer *b = oclw_buffer_wrap(rt, y, BYTES);
    count_up(y, BYTES, 10);
    assert_moved(0, 0);
    assert_ok(RUN("inc", b));
    assert_ok(RUN("inc", b));
    assert_ok(oclw_wait(rt));
    assert_moved(BYTES, 0);
    assert_ptr_equal(oclw_buffer_host(b, OCLW_READ_WRITE), y);
    assert_counts(y, 12);
    assert_moved(0, BYTES);
}

static void free_finish_and_close_hand_the_array_back(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *y = counting(BYTES, 0);
    oclw_buffer *b = oclw_buffer_wrap(rt, y, BYTES);
    assert_ok(RUN("inc", b));
    assert_ok(oclw_finish(rt));
    assert_counts(y, 1);
    count_up(y, BYTES, 50);
    assert_ok(RUN("inc", b));
    assert_ok(oclw_buffer_free(b));
    assert_counts(y, 51);
    assert_ok(RUN("inc", oclw_buffer_wrap(rt, y, BYTES)));
    assert_ok(close_runtime());
    assert_counts(y, 52);
    assert_moved(3 * BYTES, 3 * BYTES);
}

static void the_hosts_access_decides_what_moves(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = wrap(BYTES, 0);
    assert_ok(RUN("inc", b));
    assert_holds(b, 1);
    assert_holds(b, 1);
    assert_ok(RUN("inc", b));
    assert_moved(BYTES, BYTES);
    count_up(oclw_buffer_host(b, OCLW_OVERWRITE), BYTES, 20);
    assert_moved(0, 0);
    assert_ok(RUN("inc", b));
    assert_counts(oclw_buffer_host(b, OCLW_READ_WRITE), 21);
    assert_ok(RUN("inc", b));
    assert_moved(2 * BYTES, BYTES);
    assert_null_fails(oclw_buffer_host(b, (oclw_access)7), OCLW_ERROR_INVALID, "7");
}

static void finish_leaves_allocated_buffers_on_the_device(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = on_device(BYTES, 0);
    assert_ok(oclw_finish(rt));
    assert_ok(RUN("inc", b));
    assert_moved(0, 0);
    assert_holds(b, 1);
    assert_moved(0, BYTES);
}

static void a_large_array_uploaded_over_and_over_earns_one_warning(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *large = wrap(MIB, 0), *small = wrap(BYTES, 0);
    oclw_buffer *constant = oclw_buffer_wrap_const(rt, test_alloc(MIB), MIB);
    assert_ok(oclw_buffer_label(large, "weights"));
    for (int i = 0; i < 10; i++) {
        assert_ok(RUN("add", large, constant));
        assert_handle(oclw_buffer_host(large, OCLW_READ_WRITE));
    }
    assert_int_equal(fixture.warnings, 0);
    for (int i = 0; i < 20; i++) {
        assert_ok(RUN("add", small, large));
        assert_ok(RUN("add", small, constant));
        assert_ok(oclw_finish(rt));
    }
    assert_int_equal(fixture.warnings, 1);
    assert_contains(logged(), "weights (1048576 bytes) is uploaded again");
}

/* -- What moves -------------------------------------------------------------------------------- */

static void what_is_only_read_is_not_downloaded(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *y = scratch();
    assert_ok(RUN("copy", oclw_out(y), wrap(BYTES, 1)));
    assert_ok(RUN("copy_constant", y, wrap(BYTES, 2)));
    assert_ok(RUN("copy_mutable", y, oclw_in(wrap(BYTES, 3))));
    assert_ok(RUN("copy_mutable", y, oclw_buffer_wrap_const(rt, counting(BYTES, 4), BYTES)));
    assert_ok(oclw_finish(rt));
    assert_moved(4 * BYTES, 0);
    assert_ok(RUN("copy_mutable", y, wrap(BYTES, 5)));
    assert_ok(oclw_finish(rt));
    assert_moved(BYTES, BYTES);
    assert_holds(y, 5);
}

static void an_output_is_not_uploaded(void **state) {
    (void)state;
    open_buffers(NULL);
    for (size_t size = BYTES; size <= MIB; size *= 1024) {
        oclw_buffer *b = wrap(size, 0);
        assert_ok(RUN("set", oclw_out(b), 7));
        assert_holds(b, 7);
        assert_moved(0, size);
    }
}

static void accesses_to_one_root_are_merged(void **state) {
    (void)state;
    open_buffers(&(oclw_desc){.check = true});
    oclw_buffer *b = wrap(BYTES, 5);
    assert_ok(RUN("copy", oclw_out(b), b));
    assert_holds(b, 5);
    open_buffers(NULL);
    forget_counts();
    b = wrap(BYTES, 5);
    assert_ok(RUN("copy", oclw_out(b), b));
    assert_holds(b, 5);
    assert_moved(BYTES, BYTES);
}

static void a_const_wrap_is_uploaded_once_a_device(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *x = oclw_buffer_wrap_const(rt, counting(MIB, 9), MIB);
    size_t devices = oclw_device_count(rt);
    for (size_t i = 0; i < 3 * devices; i++) {
        oclw_queue *queue = oclw_device_queue(oclw_device_at(rt, i % devices));
        assert_ok(RUN_ON(queue, "copy", oclw_out(scratch()), x));
        assert_ok(oclw_finish(rt));
    }
    assert_ok(oclw_buffer_free(x));
    assert_moved(devices * MIB, 0);
}

static void a_const_wrap_is_never_written(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t word = 0, *x = counting(BYTES, 3);
    oclw_buffer *b = oclw_buffer_wrap_const(rt, x, BYTES);
    const char *why = "wrapped as const";
    assert_fails(RUN("set", oclw_out(b), 0), OCLW_ERROR_INVALID, why);
    assert_fails(oclw_buffer_write(b, 0, 4, &word), OCLW_ERROR_INVALID, why);
    assert_fails(oclw_buffer_fill(b, 0, 4, &word, 4, NULL), OCLW_ERROR_INVALID, why);
    assert_fails(oclw_buffer_copy(b, 0, scratch(), 0, 4, NULL), OCLW_ERROR_INVALID, why);
    assert_fails(oclw_buffer_discard(b), OCLW_ERROR_INVALID, why);
    assert_null_fails_and_keep(oclw_buffer_host(b, OCLW_READ_WRITE), OCLW_ERROR_INVALID, why);
    assert_holds(b, 3);
    fixture.close_status = OCLW_ERROR_INVALID;
}

static void a_const_wrap_may_lie_in_read_only_pages(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *x = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(count_up(x, MIB, 8), MIB, PROT_READ), 0);
    oclw_buffer *b = oclw_buffer_wrap_const(rt, x, MIB), *y = scratch();
    for (size_t i = 0; i < oclw_device_count(rt); i++) {
        assert_ok(RUN_ON(oclw_device_queue(oclw_device_at(rt, i)), "copy", oclw_out(y), b));
        assert_holds(y, 8);
    }
    assert_ok(close_runtime());
    munmap(x, MIB);
}

static void an_array_that_the_driver_will_not_wrap_is_copied(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    need_no_profile();
    open_buffers(NULL);
    oclw_buffer *b = wrap(MIB, 0);
    strict->inject((strict_fault){.nth = 1, .function = "clCreateBuffer"});
    for (uint32_t i = 1; i <= 3; i++) {
        assert_ok(RUN("inc", b));
        assert_counts(oclw_buffer_host(b, OCLW_READ_WRITE), i);
    }
    assert_int_equal(strict->calls("clCreateBuffer"), 2);
    assert_grown(STRICT_WRAPS_CREATED, 0);
}

/* -- Wrapping or copying ----------------------------------------------------------------------- */

static void pocl_runs_on_the_array_itself(void **state) {
    (void)state;
    open_buffers(NULL);
    if (fixture.strict || !first_info()->unified_memory ||
        !strstr(first_info()->platform->version_text, "PoCL"))
        skip_because("needs a PoCL device that shares the host's memory");
    uint32_t *x = counting(2 * BYTES, 0);
    assert_int_equal(address_on_device(oclw_buffer_wrap(rt, x, BYTES)), (uintptr_t)x);
    assert_int_equal(address_on_device(oclw_buffer_wrap_const(rt, x + WORDS, BYTES)),
                     (uintptr_t)(x + WORDS));
}

static void an_array_misaligned_for_wide_vectors_still_works(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_range vectors = oclw_1d(WORDS / 16);
    for (size_t words = 1; words <= 16; words *= 4) {
        uint32_t *y = count_up((uint32_t *)test_alloc(2 * BYTES) + words, BYTES, 0);
        oclw_buffer *b = oclw_buffer_wrap(rt, y, BYTES);
        assert_ok(RUN("inc", b));
        assert_ok(oclw_run(kernel_named("inc_wide"), vectors, b));
        assert_ok(RUN("inc", b));
        assert_ok(oclw_buffer_free(b));
        assert_counts(y, 3);
    }
}

static void shared_memory_is_wrapped_only_if_aligned(void **state) {
    (void)state;
    pretend_unified(CL_TRUE);
    open_buffers(NULL);
    oclw_kernel *wide = kernel_named("inc_wide");
    char *array = test_alloc(4 * BYTES);
    assert_ok(oclw_run(wide, oclw_1d(WORDS / 16), oclw_buffer_wrap(rt, array + 16, BYTES)));
    assert_grown(STRICT_WRAPS_CREATED, 0);
    assert_ok(oclw_run(wide, oclw_1d(WORDS / 16), oclw_buffer_wrap(rt, array + 2 * BYTES, BYTES)));
    assert_grown(STRICT_WRAPS_CREATED, 1);
}

static void a_misaligned_wrap_goes_even_if_another_device_noticed_first(void **state) {
    (void)state;
    pretend_unified(CL_TRUE);
    open_buffers(NULL);
    oclw_launch_desc desc = {.global = oclw_1d(WORDS / 16), .queue = second_queue()};
    oclw_buffer *b = oclw_buffer_wrap(rt, counting(2 * BYTES, 0) + 1, BYTES);
    assert_ok(RUN("inc", b));
    assert_ok(LAUNCH("inc_wide", &desc, b));
    desc.queue = NULL;
    assert_ok(LAUNCH("inc_wide", &desc, b));
    assert_int_equal(fixture.strict->count(STRICT_LIVE_WRAPS), 0);
    assert_holds(b, 4);
}

static void a_discrete_device_wraps_only_large_arrays_at_once(void **state) {
    (void)state;
    pretend_nvidia();
    open_buffers(NULL);
    const size_t threshold = 768 << 10;
    assert_ok(RUN("inc", wrap(threshold - 4, 0)));
    assert_grown(STRICT_WRAPS_CREATED, 0);
    assert_ok(RUN("inc", wrap(threshold, 0)));
    assert_grown(STRICT_WRAPS_CREATED, 1);
    assert_ok(oclw_finish(rt));
    assert_moved(2 * threshold - 4, 2 * threshold - 4);
}

static void a_small_array_is_copied_until_a_wrap_pays(void **state) {
    (void)state;
    pretend_nvidia();
    open_buffers(NULL);
    oclw_buffer *b = wrap(BYTES, 0);
    for (uint32_t trip = 1; trip <= 20; trip++) {
        assert_ok(RUN("inc", b));
        assert_counts(oclw_buffer_host(b, OCLW_READ_WRITE), trip);
        assert_moved(BYTES, BYTES);
        assert_grown(STRICT_WRAPS_CREATED, trip == 13);
    }
}

/* -- Several devices and queues ---------------------------------------------------------------- */

static void a_writer_takes_the_wrap_over(void **state) {
    (void)state;
    need_no_profile();
    open_buffers(NULL);
    oclw_queue *queues[] = {NULL, second_queue()};
    oclw_buffer *b = wrap(MIB, 0);
    for (size_t i = 0; i < 4; i++) {
        assert_ok(RUN_ON(queues[i % 2], "inc", b));
        assert_moved(MIB, i ? MIB : 0);
        assert_grown(STRICT_WRAPS_CREATED, 1);
        if (fixture.strict) assert_int_equal(fixture.strict->count(STRICT_LIVE_WRAPS), 1);
    }
    assert_holds(b, 4);
}

static void a_reader_gets_a_copy_until_the_next_write(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_queue *second = second_queue();
    oclw_buffer *x = wrap(MIB, 0), *y = scratch();
    assert_ok(RUN("inc", x));
    assert_moved(MIB, 0);
    for (uint32_t round = 1; round <= 2; round++) {
        assert_ok(RUN_ON(second, "copy", oclw_out(y), x));
        assert_ok(RUN_ON(second, "copy", oclw_out(y), x));
        assert_ok(RUN("inc", x));
        assert_holds(y, round);
        assert_moved(MIB, MIB + BYTES);
    }
    assert_holds(x, 3);
}

static oclw_queue *second_queue_in_one_context(void) {
    open_buffers(&(oclw_desc){.shared_context = true});
    oclw_device *second = need_two_devices();
    if (oclw_device_query(second)->platform != first_info()->platform)
        skip_because("needs two devices of one platform");
    return oclw_device_queue(second);
}

static void devices_in_one_context_copy_directly(void **state) {
    (void)state;
    oclw_queue *second = second_queue_in_one_context();
    oclw_buffer *b = on_device(BYTES, 0);
    assert_ok(RUN_ON(second, "inc", b));
    assert_ok(RUN("inc", b));
    assert_moved(0, 0);
    assert_grown(STRICT_BYTES_ON_DEVICE, 2 * BYTES);
    assert_holds(b, 2);
}

/* Releasing its sub-buffer waits for that reader. A sanitizer sees it if the queue is gone. */
static void a_block_that_another_device_has_read_is_released_before_any_queue(void **state) {
    (void)state;
    oclw_queue *second = second_queue_in_one_context();
    need_slices_for_kernels();
    oclw_buffer *b = on_device(2 * BYTES, 0);
    assert_ok(RUN_ON(second, "inc", oclw_buffer_slice(b, 0, BYTES)));
    assert_ok(RUN("inc", b));
    assert_holds(b, 2);
    assert_ok(close_runtime());
}

static void a_hand_over_in_one_context_does_not_wait_for_a_user_event(void **state) {
    (void)state;
    oclw_queue *second = second_queue_in_one_context();
    if (on_remote()) skip_because("PoCL-Remote's devices exchange bytes through the host");
    oclw_buffer *b = wrap(MIB, 0);
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(RUN_AFTER(gate, NULL, "inc", b));
    assert_ok(RUN_ON(second, "inc", b));
    assert_ok(oclw_event_signal(gate));
    assert_holds(b, 2);
}

static void queues_are_ordered_by_the_buffers_they_share(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_queue *a = oclw_queue_create(first_device(), NULL);
    oclw_queue *b = oclw_queue_create(first_device(), &(oclw_queue_desc){.out_of_order = true});
    oclw_buffer *x = on_device(BYTES, 0), *copies[12];
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(RUN_AFTER(gate, a, "inc", x));
    for (size_t i = 0; i < COUNT(copies); i++)
        assert_ok(RUN_ON(b, "copy", oclw_out(copies[i] = scratch()), x));
    assert_ok(RUN("inc", x));
    assert_ok(oclw_event_signal(gate));
    assert_holds(x, 2);
    for (size_t i = 0; i < COUNT(copies); i++) assert_holds(copies[i], 1);
}

static void tiny_launches_ask_for_no_events_and_allocate_nothing(void **state) {
    (void)state;
    need_no_profile();
    open_buffers(&(oclw_desc){.no_adapt = true});
    oclw_buffer *y = wrap(MIB, 0), *x = on_device(BYTES, 0), *z = scratch();
    size_t allocations = 0;
    for (int i = 0; i < 50; i++) {
        assert_ok(RUN("copy", y, x));
        assert_ok(RUN("copy", z, x));
        if (i == 0) allocations = fixture.allocations, forget_counts();
    }
    assert_int_equal(fixture.allocations, allocations);
    assert_grown(STRICT_EVENTS_REQUESTED, 0);
    assert_moved(0, 0);
    if (fixture.strict) fixture.strict->reset();
    assert_ok(RUN_ON(oclw_queue_create(first_device(), NULL), "inc", x));
    if (fixture.strict) assert_int_equal(fixture.strict->calls("clEnqueueMarkerWithWaitList"), 1);
}

/* Neither a slice nor a transfer takes the buffer from the loop's queue for good. The strict layer
 * reports a race if the other queue misses any of the loop's commands. */
static void another_queue_follows_a_loop_of_new_slices_and_small_transfers(void **state) {
    (void)state;
    enum { ROUNDS = 6 };
    open_buffers(&(oclw_desc){.no_adapt = true});
    need_slices_for_kernels();
    oclw_queue *other = oclw_queue_create(first_device(), NULL);
    oclw_buffer *buffers[] = {wrap(2 * BYTES, 0), on_device(2 * BYTES, 0)};
    for (size_t i = 0; i < COUNT(buffers); i++) {
        for (uint32_t round = 0; round < 2 * ROUNDS; round++) {
            uint32_t word = 0;
            if (round % 3 == 0) assert_ok(oclw_buffer_write(buffers[i], 0, 4, &word));
            if (round % 4 == 1) assert_ok(oclw_buffer_read(buffers[i], BYTES, 4, &word));
            if (round % 4 == 1) assert_int_equal(word, WORDS + round);
            oclw_buffer *half = oclw_buffer_slice(buffers[i], BYTES, BYTES);
            assert_ok(RUN("inc", half));
            assert_ok(oclw_buffer_free(half));
        }
        oclw_buffer *half = oclw_buffer_slice(buffers[i], BYTES, BYTES);
        assert_ok(RUN_ON(other, "inc", half));
        assert_holds(half, WORDS + 2 * ROUNDS + 1);
    }
}

static void a_loop_notices_that_its_named_slice_or_buffer_was_freed(void **state) {
    (void)state;
    open_buffers(&(oclw_desc){.no_adapt = true});
    oclw_kernel *inc = kernel_named("inc");
    oclw_launch_desc desc = {.global = oclw_1d(WORDS)};
    oclw_buffer *whole = on_device(2 * BYTES, 0), *last = oclw_buffer_slice(whole, 0, BYTES);
    oclw_buffer *named[] = {oclw_buffer_slice(whole, 0, BYTES), whole};
    for (size_t i = 0; i < COUNT(named); i++) {
        assert_ok(oclw_kernel_set(inc, "y", OCLW_ARG(named[i])));
        for (int step = 0; step < 5; step++) assert_ok(oclw_launch(inc, &desc, (oclw_args){0}));
        assert_ok(oclw_buffer_free(named[i]));
        assert_fails(oclw_launch(inc, &desc, (oclw_args){0}), OCLW_ERROR_ARGUMENT,
                     "has been freed");
    }
    assert_holds(last, 10);
}

typedef struct {
    oclw_kernel *kernel;
    sem_t looping;
    uint32_t launches;
    oclw_status status;
} named_loop;

static void *launch_until_refused(void *data) {
    named_loop *loop = data;
    oclw_launch_desc desc = {.global = oclw_1d(WORDS)};
    while ((loop->status = oclw_launch(loop->kernel, &desc, (oclw_args){0})) == OCLW_OK)
        if (++loop->launches == 5) sem_post(&loop->looping);
    sem_post(&loop->looping);
    oclw_clear_error(rt);
    return NULL;
}

static void a_slice_may_be_freed_while_another_thread_loops_on_it_by_name(void **state) {
    (void)state;
    open_buffers(&(oclw_desc){.no_adapt = true});
    skip_on_driver("Oclgrind", "is not thread-safe");
    oclw_buffer *whole = on_device(2 * BYTES, 0), *slice = oclw_buffer_slice(whole, 0, BYTES);
    named_loop loop = {.kernel = kernel_named("inc")};
    assert_ok(oclw_kernel_set(loop.kernel, "y", OCLW_ARG(slice)));
    assert_int_equal(sem_init(&loop.looping, 0, 0), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, launch_until_refused, &loop), 0);
    sem_wait(&loop.looping);
    assert_ok(oclw_buffer_free(slice));
    pthread_join(thread, NULL);
    sem_destroy(&loop.looping);
    assert_int_equal(loop.status, OCLW_ERROR_ARGUMENT);
    assert_holds(whole, loop.launches);
}

static void fetching_a_large_result_does_not_wait_for_later_work(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *result = wrap(MIB, 0), *other = on_device(BYTES, 0);
    oclw_event *gate = oclw_event_create(rt);
    uint32_t last = 0;
    assert_ok(oclw_run(kernel_named("inc"), oclw_1d(65536), result));
    assert_ok(RUN_AFTER(gate, NULL, "inc", other));
    assert_ok(oclw_buffer_read(result, 65535 * sizeof last, sizeof last, &last));
    assert_int_equal(last, 65536);
    assert_holds(result, 1);
    assert_ok(oclw_event_signal(gate));
    assert_holds(other, 1);
}

static void any_number_of_readers_pass_one_that_is_held_back(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *x = oclw_buffer_wrap_const(rt, counting(BYTES, 3), BYTES), *held = scratch();
    assert_ok(RUN("copy", held, x));
    assert_ok(oclw_wait(rt));
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(RUN_AFTER(gate, NULL, "copy", held, x));
    oclw_buffer *copies[20];
    for (size_t i = 0; i < COUNT(copies); i++)
        assert_ok(
            RUN_ON(oclw_queue_create(first_device(), NULL), "copy", copies[i] = scratch(), x));
    for (size_t i = COUNT(copies); i--;) assert_holds(copies[i], 3);
    assert_ok(oclw_event_signal(gate));
}

/* A raw user event, which oclw cannot see, stands in for a long kernel. */
static void a_copy_of_the_hosts_data_waits_for_no_unrelated_work(void **state) {
    (void)state;
    open_buffers(NULL);
    skip_on_driver("Oclgrind", "blocks in a flush behind a raw user event");
    static const size_t sizes[] = {512, BYTES, MIB};
    oclw_buffer *copies[COUNT(sizes)];
    cl_event gate = clCreateUserEvent(oclw_device_cl_context(first_device()), NULL);
    cl_command_queue queue = oclw_queue_cl(oclw_device_queue(first_device()));
    oclw_buffer *busy = oclw_buffer_alloc(rt, MIB);
    assert_ok(RUN("set", busy, 0));
    assert_int_equal(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL), CL_SUCCESS);
    assert_ok(RUN("set", busy, 0));
    assert_ok(oclw_buffer_free(busy));
    for (size_t i = 0; i < COUNT(sizes); i++) {
        uint32_t *words = counting(sizes[i], 7);
        copies[i] = oclw_buffer_from_copy(rt, words, sizes[i]);
        memset(words, 0, sizes[i]);
    }
    assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
    clReleaseEvent(gate);
    assert_holds(copies[1], 7);
    assert_holds(copies[2], 7);
}

static void a_new_buffer_does_not_wait_for_a_user_event(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_queue *side = oclw_queue_create(first_device(), NULL);
    oclw_buffer *gated = scratch();
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(RUN_AFTER(gate, NULL, "set", gated, 0));
    assert_ok(oclw_buffer_free(gated));
    oclw_buffer *fresh = scratch();
    assert_ok(RUN_ON(side, "set", fresh, 4));
    assert_holds(fresh, 4);
    assert_holds(oclw_buffer_from_copy(rt, counting(BYTES, 6), BYTES), 6);
    assert_ok(oclw_event_signal(gate));
}

/* -- Counted wraps and overlaps ---------------------------------------------------------------- */

static void wrapping_again_returns_the_same_buffer_counted(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *y = counting(BYTES, 0);
    oclw_buffer *b = oclw_buffer_wrap(rt, y, BYTES);
    assert_ok(RUN("inc", b));
    assert_ptr_equal(oclw_buffer_wrap_const(rt, y, BYTES), b);
    assert_ok(RUN("inc", b));
    assert_ok(oclw_buffer_free(b));
    assert_counts(y, 2);
    assert_null_fails(oclw_buffer_wrap(rt, y, 4), OCLW_ERROR_OVERLAP, "oclw_buffer_slice");
    assert_ok(RUN("inc", b));
    assert_ok(oclw_buffer_free(b));
    assert_counts(y, 3);
    assert_handle(oclw_buffer_wrap(rt, y, 4));
}

static void a_const_wrap_becomes_writable_when_wrapped_again(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *x = counting(MIB, 0);
    oclw_buffer *b = oclw_buffer_wrap_const(rt, x, MIB), *y = scratch();
    assert_ok(RUN("copy", y, b));
    assert_ptr_equal(oclw_buffer_wrap(rt, x, MIB), b);
    count_up(x, BYTES, 30);
    assert_ok(RUN("inc", b));
    assert_holds(b, 31);
    assert_holds(y, 0);
}

static void a_partial_overlap_points_to_slices(void **state) {
    (void)state;
    open_buffers(NULL);
    char *array = test_alloc(300);
    assert_ok(oclw_buffer_label(oclw_buffer_wrap(rt, array + 100, 100), "middle"));
    static const size_t ranges[][2] = {{0, 101}, {199, 2}, {100, 99}, {101, 99}, {0, 300}};
    for (size_t i = 0; i < COUNT(ranges); i++)
        assert_null_fails(oclw_buffer_wrap(rt, array + ranges[i][0], ranges[i][1]),
                          OCLW_ERROR_OVERLAP, "middle (100 bytes)", "oclw_buffer_slice");
    assert_handle(oclw_buffer_wrap(rt, array, 100));
    assert_handle(oclw_buffer_wrap(rt, array + 200, 100));
    assert_handle(oclw_buffer_wrap(rt, array + 150, 0));
}

static void many_wraps_come_and_go_in_any_order(void **state) {
    (void)state;
    enum { CELLS = 3000, CELL = 8 };
    open_buffers(NULL);
    char *array = test_alloc((size_t)CELLS * CELL);
    oclw_buffer **cells = test_alloc(CELLS * sizeof(oclw_buffer *));
    for (size_t step = 0; step < (size_t)8 * CELLS; step++) {
        size_t i = step < CELLS ? step : random_below(CELLS);
        oclw_buffer *b = oclw_buffer_wrap(rt, array + i * CELL, CELL);
        assert_handle(b);
        if (cells[i]) {
            assert_ptr_equal(b, cells[i]);
            assert_ok(oclw_buffer_free(b));
            assert_ok(oclw_buffer_free(b));
        }
        cells[i] = cells[i] ? NULL : b;
    }
}

static void wrapping_again_tells_that_the_host_may_have_changed_the_array(void **state) {
    (void)state;
    for (int way = 0; way < 8; way++) {
        if (fixture.strict && way & 4) pretend_nvidia();
        open_buffers(NULL);
        size_t size = way & 2 ? MIB : BYTES;
        uint32_t *x = test_alloc(size), *y = test_alloc(BYTES);
        for (uint32_t first = 10; first < 40; first += 10) {
            count_up(x, BYTES, first);
            oclw_buffer *bx =
                way & 1 ? oclw_buffer_wrap_const(rt, x, size) : oclw_buffer_wrap(rt, x, size);
            oclw_buffer *by = oclw_buffer_wrap(rt, y, BYTES);
            assert_ok(RUN("copy", by, bx));
            assert_holds(by, first);
        }
    }
}

static void a_forgotten_slice_does_not_keep_a_freed_array_alive(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *x = counting(2 * BYTES, 1);
    oclw_buffer *y = scratch(), *forgotten = NULL;
    for (uint32_t first = 100; first <= 200; first += 100) {
        oclw_buffer *b = oclw_buffer_wrap_const(rt, count_up(x, BYTES, first), 2 * BYTES);
        assert_ok(RUN("copy", y, forgotten = oclw_buffer_slice(b, 0, BYTES)));
        assert_holds(y, first);
        assert_ok(oclw_buffer_free(b));
    }
    assert_ok(RUN("copy", y, oclw_buffer_wrap(rt, count_up(x, BYTES, 300), BYTES)));
    assert_holds(y, 300);
    assert_fails(RUN("copy", y, forgotten), OCLW_ERROR_INVALID, "wrapped anew");
    assert_null_fails(oclw_buffer_host(forgotten, OCLW_READ), OCLW_ERROR_INVALID, "wrapped anew");
    assert_ok(oclw_buffer_free(forgotten));
}

static void an_array_of_another_type_is_refused(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_kernel *floats = build_kernel("kernel void k(global float *y) { y[0] = 1; }", NULL);
    static double doubles[3][4];
    static cl_double2 pairs[2];
    static cl_float4 quads[2];
    oclw_buffer *wrong[] = {oclw_buffer_wrap(rt, doubles[0], 32), oclw_buffer_wrap(rt, pairs, 32),
                            oclw_buffer_from_copy(rt, (const double *)doubles[1], 32),
                            oclw_buffer_slice(oclw_buffer_wrap_const(rt, doubles[1], 32), 0, 8)};
    for (size_t i = 0; i < COUNT(wrong); i++)
        assert_fails(oclw_run(floats, oclw_1d(1), wrong[i]), OCLW_ERROR_ARGUMENT, "double[]",
                     "\"y\"");
    oclw_buffer *right[] = {oclw_buffer_wrap(rt, (void *)doubles[2], 32),
                            oclw_buffer_wrap(rt, quads, 32),
                            oclw_buffer_wrap(rt, (void *)doubles[0], 32),
                            oclw_buffer_from_copy(rt, (float[]){1, 2, 3}, 12)};
    for (size_t i = 0; i < COUNT(right); i++) assert_ok(oclw_run(floats, oclw_1d(1), right[i]));
    assert_fails(RUN("inc", right[1]), OCLW_ERROR_ARGUMENT, "float[]");
}

static void integers_of_another_width_are_refused(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *longs = oclw_buffer_wrap(rt, (int64_t *)test_alloc(2 * BYTES), 2 * BYTES);
    oclw_buffer *ints = oclw_buffer_wrap(rt, (int32_t *)test_alloc(BYTES), BYTES);
    assert_fails(RUN("inc", longs), OCLW_ERROR_ARGUMENT, "long[]", "void pointer");
    assert_fails(RUN_ONCE("follow", ints), OCLW_ERROR_ARGUMENT, "int[]");
    assert_fails(RUN_ONCE("inc_wide", longs), OCLW_ERROR_ARGUMENT, "long[]");
    oclw_kernel *mixed =
        build_kernel("kernel void k(global uchar4 *pixels, global float2 *pairs) {}", NULL);
    assert_fails(oclw_run(mixed, oclw_1d(1), ints, longs), OCLW_ERROR_ARGUMENT, "\"pairs\"");
    assert_fails(
        oclw_run(mixed, oclw_1d(1), ints, oclw_buffer_wrap(rt, (cl_double2 *)test_alloc(16), 16)),
        OCLW_ERROR_ARGUMENT, "double[]");
    assert_ok(oclw_run(mixed, oclw_1d(1), ints, scratch()));
    assert_ok(RUN("inc", ints));
    assert_ok(RUN_ONCE("inc_wide", ints));
}

/* -- Sizes at the ends ------------------------------------------------------------------------- */

static void empty_buffers_work_everywhere(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *empties[] = {oclw_buffer_wrap(rt, NULL, 0), oclw_buffer_alloc(rt, 0),
                              oclw_buffer_from_copy(rt, NULL, 0),
                              oclw_buffer_slice(scratch(), BYTES, 0)};
    for (size_t i = 0; i < COUNT(empties); i++) {
        oclw_buffer *b = empties[i];
        assert_int_equal(oclw_buffer_size(b), 0);
        assert_ok(oclw_run(kernel_named("inc"), oclw_1d(0), b));
        assert_true(!address_on_device(b) || on_driver("clvk")); /* It takes no NULL. */
        assert_handle(oclw_buffer_host(b, OCLW_READ_WRITE));
        assert_ok(oclw_buffer_read(b, 0, 0, NULL));
        assert_ok(oclw_buffer_write(b, 0, 0, NULL));
        assert_ok(oclw_buffer_prefetch(b, NULL));
        assert_ok(oclw_buffer_discard(b));
        assert_ok(oclw_finish(rt));
        assert_ok(oclw_buffer_free(b));
    }
}

static void a_buffer_over_4_gib_is_whole(void **state) {
    (void)state;
    const uint64_t far = UINT64_C(1) << 32;
    if (fixture.strict) pretend_nvidia(); /* whose fills take a detour */
    open_buffers(NULL);
    need_capability(sizeof(size_t) > 4 && first_info()->max_allocation >= far + BYTES,
                    "allocations over 4 GiB");
    uint32_t word = 0;
    oclw_buffer *b = oclw_buffer_alloc(rt, (size_t)far + BYTES);
    assert_ok(oclw_buffer_write(b, 0, BYTES, counting(BYTES, 0)));
    assert_ok(oclw_buffer_write(b, (size_t)far, BYTES, counting(BYTES, 70)));
    assert_ok(RUN_ONCE("inc_at", b, far / sizeof word));
    assert_ok(oclw_buffer_read(oclw_buffer_slice(b, (size_t)far, BYTES), 0, sizeof word, &word));
    assert_int_equal(word, 71);
    assert_ok(oclw_buffer_read(b, 0, sizeof word, &word));
    assert_int_equal(word, 0);
    assert_ok(oclw_buffer_fill(b, 0, (size_t)far + 8, "A", 1, NULL));
    for (uint64_t at = 4; at <= far + 4; at += far / 4) {
        assert_ok(oclw_buffer_read(b, (size_t)at, sizeof word, &word));
        assert_int_equal(word, 0x41414141);
    }
    assert_ok(oclw_buffer_read(b, (size_t)far + 8, sizeof word, &word));
    assert_int_equal(word, 72);
    assert_ok(oclw_buffer_fill(b, (size_t)far + 9, 2, "B", 1, NULL));
    assert_ok(oclw_buffer_read(b, (size_t)far + 8, sizeof word, &word));
    assert_int_equal(word, 0x424248);
}

static void an_allocation_over_the_limit_names_it(void **state) {
    (void)state;
    open_buffers(NULL);
    assert_null_fails(oclw_buffer_alloc(rt, SIZE_MAX), OCLW_ERROR_LIMIT, "largest allocation");
    assert_null_fails(oclw_buffer_wrap(rt, test_alloc(1), SIZE_MAX), OCLW_ERROR_RANGE, "overflows");
    assert_null_fails(oclw_buffer_wrap(rt, NULL, 1), OCLW_ERROR_INVALID, "NULL");
}

static void a_wrap_over_the_limit_fails_on_the_device(void **state) {
    (void)state;
    cl_ulong limit = 100004; /* not a size that the pool rounds to */
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_MEM_ALLOC_SIZE, &limit,
                         sizeof limit);
    open_buffers(NULL);
    assert_ok(RUN("set", oclw_buffer_alloc(rt, limit), 0));
    assert_null_fails(oclw_buffer_alloc(rt, limit + 1), OCLW_ERROR_LIMIT, "100004");
    oclw_buffer *b = wrap(limit + 4, 0);
    assert_fails(RUN("inc", b), OCLW_ERROR_LIMIT, "100004", first_info()->name, "slices", "parts");
    assert_holds(b, 0);
}

/* -- The pool ---------------------------------------------------------------------------------- */

static void use_and_free(size_t size) {
    oclw_buffer *b = oclw_buffer_alloc(rt, size);
    assert_ok(RUN("set", b, 0));
    assert_ok(oclw_buffer_free(b));
}

static void temporaries_of_nearby_sizes_share_a_block(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    need_no_profile();
    open_buffers(&(oclw_desc){.no_adapt = true});
    need_capability(!on_driver("Oclgrind"), "blocks larger than their buffers");
    for (size_t i = 0; i < 20; i++) use_and_free(65536 - 4 * i);
    assert_int_equal(strict->calls("clCreateBuffer"), 1);
    assert_int_equal(strict->calls("clFinish") + strict->calls("clWaitForEvents"), 0);
    assert_grown(STRICT_EVENTS_REQUESTED, 0);
    assert_moved(0, 0);
}

/* It would miss an overrun that stays inside a larger block. */
static void oclgrind_gets_blocks_of_the_exact_size(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    pretend_platform("Oclgrind");
    oclw_buffer *buffer = oclw_buffer_alloc(open_runtime(NULL), 1000);
    assert_ok(oclw_buffer_fill(buffer, 0, 1000, "", 1, NULL));
    assert_int_equal(strict->count(STRICT_LIVE_DEVICE_BYTES), 1000);
}

static void the_pool_keeps_the_newest_blocks_up_to_its_cap(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_buffers(&(oclw_desc){.pool_limit = 7 * BYTES});
    use_and_free(3 * BYTES);
    use_and_free(4 * BYTES);
    use_and_free(8 * BYTES);
    assert_int_equal(strict->count(STRICT_LIVE_DEVICE_BYTES), 7 * BYTES);
    use_and_free(BYTES);
    assert_int_equal(strict->count(STRICT_LIVE_DEVICE_BYTES), 5 * BYTES);
    open_buffers(&(oclw_desc){.pool_limit = 1});
    use_and_free(BYTES);
    assert_int_equal(strict->count(STRICT_LIVE_DEVICE_BYTES), 0);
}

static void the_pool_holds_a_small_multiple_of_what_was_ever_live(void **state) {
    (void)state;
    open_buffers(NULL);
    skip_on_driver("Oclgrind", "takes a tenth of a second for each MiB");
    for (size_t size = MIB; size <= 32 * MIB; size += size / 50) use_and_free(size);
    oclw_pool_info pool = oclw_pool_query(first_device());
    assert_int_equal(pool.used, 0);
    assert_in_range(pool.peak, 31 * MIB, 36 * MIB);
    assert_in_range(pool.kept, pool.peak, 3 * pool.peak);
    if (fixture.strict)
        assert_int_equal(fixture.strict->count(STRICT_LIVE_DEVICE_BYTES), pool.kept);
    oclw_buffer *live = on_device(BYTES, 0);
    assert_ok(oclw_pool_trim(first_device(), pool.peak));
    assert_int_equal(oclw_pool_query(first_device()).kept, pool.peak);
    assert_ok(oclw_pool_trim(first_device(), 0));
    assert_int_equal(oclw_pool_query(first_device()).kept, 0);
    assert_int_equal(oclw_pool_query(first_device()).used, BYTES);
    assert_holds(live, 0);
}

static void a_block_serves_buffers_down_to_half_its_size(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_buffers(NULL);
    need_capability(!on_driver("Oclgrind"), "blocks larger than their buffers");
    for (size_t size = 32; size >= 16; size--) use_and_free(size * BYTES);
    assert_int_equal(strict->calls("clCreateBuffer"), 1);
    use_and_free(15 * BYTES);
    assert_int_equal(strict->calls("clCreateBuffer"), 2);
}

/* The layer reports a race if the second owner is not ordered after the first. */
static void a_block_keeps_its_last_users_through_the_pool(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_queue *side = oclw_queue_create(first_device(), NULL);
    oclw_buffer *first = on_device(BYTES, 5), *y = scratch(), *second = scratch();
    assert_ok(RUN("copy", y, first));
    assert_ok(oclw_buffer_free(first));
    assert_ok(RUN_ON(side, "set", second, 90));
    if (fixture.strict) assert_int_equal(fixture.strict->calls("clCreateBuffer"), 2);
    assert_holds(y, 5);
    assert_holds(second, 90);
}

static void fill_the_device(bool lazily) {
    const strict_api *strict = need_layer();
    pretend_unified(CL_FALSE);
    strict->set(STRICT_LAZY_ALLOCATION, lazily);
    strict->set(STRICT_DEVICE_BUDGET, 10 * BYTES);
    open_buffers(NULL);
    use_and_free(5 * BYTES - 512);
    oclw_buffer *kept = wrap(6 * BYTES, 0), *more = oclw_buffer_alloc(rt, 5 * BYTES);
    assert_ok(RUN("inc", kept));
    assert_grown(STRICT_FAULTS_FIRED, 1);
    assert_fails(RUN("set", more, 0), OCLW_ERROR_DEVICE_MEMORY,
                 "CL_MEM_OBJECT_ALLOCATION_FAILURE (-4)", first_info()->name, "free some buffers");
    assert_holds(kept, 1);
    assert_ok(oclw_buffer_free(kept));
    assert_ok(RUN("set", more, 3));
    assert_holds(more, 3);
}

static void a_device_full_at_creation_empties_the_pool(void **state) {
    (void)state;
    fill_the_device(false);
}

static void a_device_full_at_first_use_empties_the_pool(void **state) {
    (void)state;
    fill_the_device(true);
}

static void const_wraps_may_overlap(void **state) {
    (void)state;
    for (int discrete = 0; discrete < (fixture.strict ? 2 : 1); discrete++) {
        if (discrete) pretend_nvidia();
        open_buffers(NULL);
        uint32_t *signal = counting(2 * MIB, 0);
        oclw_buffer *windows[3], *y = scratch();
        for (uint32_t i = 0; i < COUNT(windows); i++) {
            windows[i] = oclw_buffer_wrap_const(rt, signal + i * WORDS, MIB);
            assert_ok(RUN("copy", y, windows[i]));
            assert_holds(y, i * WORDS);
        }
        assert_ptr_equal(oclw_buffer_wrap_const(rt, signal + WORDS, MIB), windows[1]);
        assert_ok(oclw_buffer_free(windows[1]));
        assert_ok(RUN("copy", y, windows[2]));
        assert_ok(oclw_buffer_free(windows[0]));
        assert_holds(y, 2 * WORDS);
        assert_ok(RUN("copy", y, oclw_buffer_wrap_const(rt, signal + 4, 2 * MIB - 16)));
        assert_holds(y, 4);
        assert_ok(close_runtime());
    }
}

static void no_byte_of_overlapping_const_wraps_can_be_written(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *x = count_up(oclw_host_alloc(rt, 3 * BYTES), 3 * BYTES, 0);
    oclw_buffer *first = oclw_buffer_wrap_const(rt, x, 2 * BYTES);
    oclw_buffer *second = oclw_buffer_wrap_const(rt, x + WORDS, 2 * BYTES);
    assert_null_fails(oclw_buffer_wrap(rt, x, 2 * BYTES), OCLW_ERROR_OVERLAP, "const");
    assert_null_fails(oclw_buffer_wrap(rt, x + WORDS, 2 * BYTES), OCLW_ERROR_OVERLAP, "const");
    assert_ok(oclw_buffer_free(first));
    assert_null_fails(oclw_buffer_wrap(rt, x + 2 * WORDS, 4), OCLW_ERROR_OVERLAP, "const");
    assert_fails(oclw_buffer_read(on_device(BYTES, 0), 0, 4, x + WORDS), OCLW_ERROR_INVALID,
                 "const");
    assert_fails(oclw_host_free(rt, x), OCLW_ERROR_INVALID, "still wrapped");

    assert_ptr_equal(oclw_buffer_wrap(rt, x + WORDS, 2 * BYTES), second); /* It is alone now. */
    assert_null_fails(oclw_buffer_wrap_const(rt, x, 2 * BYTES), OCLW_ERROR_OVERLAP, "const");
    assert_ok(RUN("inc", second));
    assert_holds(oclw_buffer_from_copy(rt, x + WORDS, BYTES), WORDS + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_array_is_the_hosts_until_a_command_uses_it),
        TEST(free_finish_and_close_hand_the_array_back),
        TEST(the_hosts_access_decides_what_moves),
        TEST(finish_leaves_allocated_buffers_on_the_device),
        TEST(a_large_array_uploaded_over_and_over_earns_one_warning),
        TEST(what_is_only_read_is_not_downloaded),
        TEST(an_output_is_not_uploaded),
        TEST(accesses_to_one_root_are_merged),
        TEST(a_const_wrap_is_uploaded_once_a_device),
        TEST(a_const_wrap_is_never_written),
        TEST(a_const_wrap_may_lie_in_read_only_pages),
        TEST(an_array_that_the_driver_will_not_wrap_is_copied),
        TEST(pocl_runs_on_the_array_itself),
        TEST(an_array_misaligned_for_wide_vectors_still_works),
        TEST(shared_memory_is_wrapped_only_if_aligned),
        TEST(a_misaligned_wrap_goes_even_if_another_device_noticed_first),
        TEST(a_discrete_device_wraps_only_large_arrays_at_once),
        TEST(a_small_array_is_copied_until_a_wrap_pays),
        TEST(a_writer_takes_the_wrap_over),
        TEST(a_reader_gets_a_copy_until_the_next_write),
        TEST(devices_in_one_context_copy_directly),
        TEST(a_block_that_another_device_has_read_is_released_before_any_queue),
        TEST(a_hand_over_in_one_context_does_not_wait_for_a_user_event),
        TEST(queues_are_ordered_by_the_buffers_they_share),
        TEST(tiny_launches_ask_for_no_events_and_allocate_nothing),
        TEST(another_queue_follows_a_loop_of_new_slices_and_small_transfers),
        TEST(a_loop_notices_that_its_named_slice_or_buffer_was_freed),
        TEST(a_slice_may_be_freed_while_another_thread_loops_on_it_by_name),
        TEST(fetching_a_large_result_does_not_wait_for_later_work),
        TEST(any_number_of_readers_pass_one_that_is_held_back),
        TEST(a_copy_of_the_hosts_data_waits_for_no_unrelated_work),
        TEST(a_new_buffer_does_not_wait_for_a_user_event),
        TEST(wrapping_again_returns_the_same_buffer_counted),
        TEST(a_const_wrap_becomes_writable_when_wrapped_again),
        TEST(a_partial_overlap_points_to_slices),
        TEST(many_wraps_come_and_go_in_any_order),
        TEST(wrapping_again_tells_that_the_host_may_have_changed_the_array),
        TEST(a_forgotten_slice_does_not_keep_a_freed_array_alive),
        TEST(an_array_of_another_type_is_refused),
        TEST(integers_of_another_width_are_refused),
        TEST(empty_buffers_work_everywhere),
        TEST(a_buffer_over_4_gib_is_whole),
        TEST(an_allocation_over_the_limit_names_it),
        TEST(a_wrap_over_the_limit_fails_on_the_device),
        TEST(temporaries_of_nearby_sizes_share_a_block),
        TEST(oclgrind_gets_blocks_of_the_exact_size),
        TEST(the_pool_keeps_the_newest_blocks_up_to_its_cap),
        TEST(the_pool_holds_a_small_multiple_of_what_was_ever_live),
        TEST(a_block_serves_buffers_down_to_half_its_size),
        TEST(a_block_keeps_its_last_users_through_the_pool),
        TEST(a_device_full_at_creation_empties_the_pool),
        TEST(a_device_full_at_first_use_empties_the_pool),
        TEST(const_wraps_may_overlap),
        TEST(no_byte_of_overlapping_const_wraps_can_be_written),
    };
    return RUN_TESTS(tests);
}
