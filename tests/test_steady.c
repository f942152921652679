/* Launches in a loop take a short way, which locks no buffer. Each test breaks into such a loop. */
#include "memory.h"

#include <pthread.h>

enum { LOOP = 5 };

static void open_steady(void) { open_buffers(&(oclw_desc){.no_adapt = true}); }

static void loop_inc(oclw_queue *queue, oclw_buffer *y) {
    for (int i = 0; i < LOOP; i++) assert_ok(RUN_ON(queue, "inc", y));
}

static void the_host_and_other_queues_come_between(void **state) {
    (void)state;
    open_steady();
    oclw_queue *other = oclw_queue_create(first_device(), NULL);
    oclw_buffer *buffers[] = {wrap(BYTES, 0), on_device(BYTES, 0)};
    for (size_t i = 0; i < COUNT(buffers); i++) {
        oclw_buffer *y = buffers[i];
        loop_inc(NULL, y);
        assert_holds(y, LOOP);
        loop_inc(NULL, y);
        loop_inc(other, y);
        assert_holds(y, 3 * LOOP);
        loop_inc(other, y);
        count_up(oclw_buffer_host(y, OCLW_OVERWRITE), BYTES, 100);
        loop_inc(other, y);
        assert_holds(y, 100 + LOOP);
    }
}

/* The strict layer reports a race if the write does not follow the last reader. */
static void a_write_follows_the_last_launch_that_read(void **state) {
    (void)state;
    open_steady();
    oclw_buffer *x = wrap(BYTES, 3), *y = scratch();
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < LOOP; i++) assert_ok(RUN("copy", y, x));
        assert_ok(oclw_wait(rt));
        assert_ok(RUN("copy", y, x));
        if (!round) count_up(oclw_buffer_host(x, OCLW_OVERWRITE), BYTES, 4);
        if (round) assert_ok(RUN_ON(oclw_queue_create(first_device(), NULL), "set", x, 9));
        assert_holds(y, 3 + (uint32_t)round);
    }
}

static void a_buffer_that_was_only_read_is_written(void **state) {
    (void)state;
    discrete_if_strict();
    open_steady();
    oclw_buffer *x = wrap(BYTES, 3), *y = scratch();
    oclw_buffer *constant = oclw_buffer_wrap_const(rt, counting(BYTES, 7), BYTES);
    for (int i = 0; i < LOOP; i++) assert_ok(RUN("copy", y, x));
    assert_ok(RUN("inc", x));
    assert_holds(x, 4);
    for (int i = 0; i < LOOP; i++) assert_ok(RUN("copy", y, constant));
    assert_int_not_equal(RUN("inc", oclw_out(constant)), OCLW_OK);
    oclw_clear_error(rt);
    assert_holds(constant, 7);
}

static void slices_take_turns_and_a_loss_marks_only_its_own(void **state) {
    (void)state;
    need_layer();
    open_steady();
    need_slices_for_kernels();
    oclw_buffer *whole = on_device(3 * BYTES, 0), *parts[3];
    for (size_t i = 0; i < 3; i++) parts[i] = oclw_buffer_slice(whole, i * BYTES, BYTES);
    for (int i = 0; i < 3 * 40; i++) assert_ok(RUN("inc", parts[i % 3]));
    assert_ok(oclw_wait(rt));
    crash_launch(1, true);
    assert_ok(RUN("inc", parts[1]));
    assert_fails(oclw_wait(rt), OCLW_ERROR_DRIVER, "complete the queued work");
    assert_fails(RUN("inc", parts[1]), OCLW_ERROR_STALE, "was lost");
    assert_holds(parts[0], 40);
    assert_holds(parts[2], 2 * WORDS + 40);
}

static void a_launch_that_the_driver_refuses_marks_its_buffer(void **state) {
    (void)state;
    need_layer();
    open_steady();
    oclw_buffer *y = on_device(BYTES, 0);
    loop_inc(NULL, y);
    fixture.strict->inject((strict_fault){1, "clEnqueueNDRangeKernel", false, CL_INVALID_VALUE});
    assert_fails_and_keep(RUN("inc", y), OCLW_ERROR_DRIVER, "launch kernel");
    assert_fails(RUN("inc", y), OCLW_ERROR_STALE, "should have written");
    loop_inc(NULL, y);
    /* One that finds the device full is tried again. */
    fixture.strict->inject(
        (strict_fault){1, "clEnqueueNDRangeKernel", false, CL_MEM_OBJECT_ALLOCATION_FAILURE});
    assert_ok(RUN("inc", y));
    assert_holds(y, 2 * LOOP + 1);
}

static void a_queue_is_freed_and_its_successor_runs_out_of_order(void **state) {
    (void)state;
    open_steady();
    oclw_buffer *y = on_device(BYTES, 0);
    for (int round = 0; round < 4; round++) {
        oclw_queue_desc desc = {.out_of_order = round % 2};
        oclw_queue *queue = oclw_queue_create(first_device(), &desc);
        loop_inc(queue, y);
        assert_ok(oclw_queue_free(queue));
    }
    assert_holds(y, 4 * LOOP);
}

enum { THREADS = 4, LAUNCHES = 300 };

typedef struct {
    pthread_t thread;
    oclw_kernel *kernel;
    oclw_queue *queue;
    oclw_buffer *own, *shared;
} launcher;

static void *launch_many(void *data) {
    const launcher *self = data;
    oclw_launch_desc desc = {.global = oclw_1d(WORDS), .queue = self->queue};
    for (int i = 0; i < LAUNCHES; i++)
        (void)oclw_launch(self->kernel, &desc, OCLW_ARGS(i % 20 < 10 ? self->own : self->shared));
    return NULL;
}

static void threads_take_a_buffer_from_each_other(void **state) {
    (void)state;
    open_steady();
    skip_on_driver("Oclgrind", "is not thread-safe");
    launcher launchers[THREADS];
    oclw_buffer *shared = on_device(BYTES, 0);
    for (size_t i = 0; i < THREADS; i++)
        launchers[i] = (launcher){.kernel = kernel_named("inc"),
                                  .queue = i < 2 ? NULL : oclw_queue_create(first_device(), NULL),
                                  .own = on_device(BYTES, 0),
                                  .shared = shared};
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&launchers[i].thread, NULL, launch_many, &launchers[i]), 0);
    uint32_t word;
    for (size_t i = 0; i < 40; i++) (void)oclw_buffer_read(launchers[i % THREADS].own, 0, 4, &word);
    for (size_t i = 0; i < THREADS; i++) pthread_join(launchers[i].thread, NULL);
    assert_ok(oclw_wait(rt));
    for (size_t i = 0; i < THREADS; i++) assert_holds(launchers[i].own, LAUNCHES / 2);
    assert_holds(shared, THREADS * LAUNCHES / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_host_and_other_queues_come_between),
        TEST(a_write_follows_the_last_launch_that_read),
        TEST(a_buffer_that_was_only_read_is_written),
        TEST(slices_take_turns_and_a_loss_marks_only_its_own),
        TEST(a_launch_that_the_driver_refuses_marks_its_buffer),
        TEST(a_queue_is_freed_and_its_successor_runs_out_of_order),
        TEST(threads_take_a_buffer_from_each_other),
    };
    return RUN_TESTS(tests);
}
