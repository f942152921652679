/* Batched flushes, on drivers where a flush costs. A marker behind a raw user event, of which oclw
 * knows nothing, keeps the device busy for exactly as long as a test likes. */
#include "buffers.h"

#include <time.h>

#define assert_flushes(expected) assert_int_equal(grown(STRICT_COSTLY_FLUSHES), expected)
#define assert_unflushed(expected) \
    assert_int_equal(fixture.strict->count(STRICT_UNFLUSHED), expected)

static oclw_buffer *y;

static void open_batching(void) {
    need_layer()->imitate("clvk", false);
    y = oclw_buffer_alloc(open_buffers(&(oclw_desc){.no_adapt = true}), BYTES);
    skip_on_driver("Oclgrind", "blocks in a flush");
    skip_on_driver("NVIDIA", "is never flushed");
    assert_ok(RUN("set", y, 0));
    assert_ok(oclw_wait(fixture.rt));
    forget_counts();
}

static cl_event keep_busy(oclw_queue *queue) {
    cl_event busy = clCreateUserEvent(oclw_device_cl_context(first_device()), NULL);
    assert_int_equal(clEnqueueMarkerWithWaitList(oclw_queue_cl(queue), 1, &busy, NULL), CL_SUCCESS);
    return busy;
}

static cl_event keep_default_busy(void) { return keep_busy(oclw_device_queue(first_device())); }

static void let_go(cl_event busy) {
    assert_int_equal(clSetUserEventStatus(busy, CL_COMPLETE), CL_SUCCESS);
    assert_int_equal(clReleaseEvent(busy), CL_SUCCESS);
}

static void increment(oclw_queue *queue, int times) {
    while (times--) assert_ok(RUN_ON(queue, "inc", y));
}

/* Calls neither oclw nor OpenCL. If the flush never comes, the runner's timeout ends the test. */
static void await_flush(void) {
    while (fixture.strict->count(STRICT_UNFLUSHED)) nanosleep(&(struct timespec){0, 100000}, NULL);
}

static void an_idle_device_gets_each_launch_at_once(void **state) {
    (void)state;
    open_batching();
    for (uint32_t i = 1; i <= 5; i++) {
        increment(NULL, 1);
        assert_unflushed(0);
        assert_ok(oclw_wait(fixture.rt));
    }
    assert_flushes(5);
    assert_int_equal(fixture.strict->calls("clSetEventCallback"), 0);
}

static void a_busy_device_gets_batches_and_the_rest_starts_by_itself(void **state) {
    (void)state;
    open_batching();
    cl_event busy = keep_default_busy();
    increment(NULL, 2 + 3 * 64 + 10);
    uint64_t flushes = grown(STRICT_COSTLY_FLUSHES), held = fixture.strict->count(STRICT_UNFLUSHED);
    let_go(busy);
    assert_int_equal(flushes, 2 + 3);
    assert_int_equal(held, 10);
    await_flush();
    assert_flushes(1);
    assert_holds(y, 2 + 3 * 64 + 10);
}

static void a_launch_with_an_event_is_not_held(void **state) {
    (void)state;
    open_batching();
    cl_event busy = keep_default_busy();
    increment(NULL, 5);
    oclw_event *event = NULL;
    assert_ok(LAUNCH("inc", (&(oclw_launch_desc){.global = oclw_1d(WORDS), .event = &event}), y));
    uint64_t held = fixture.strict->count(STRICT_UNFLUSHED);
    let_go(busy);
    assert_int_equal(held, 0);
    assert_holds(y, 6);
}

static void another_queue_never_waits_for_a_held_launch(void **state) {
    (void)state;
    open_batching();
    cl_event busy = keep_default_busy();
    increment(NULL, 5);
    increment(oclw_queue_create(first_device(), NULL), 1);
    let_go(busy);
    assert_holds(y, 6); /* The layer reports a wait for an unflushed command. */
}

static void queues_may_be_freed_in_the_middle_of_a_batch(void **state) {
    (void)state;
    open_batching();
    for (int i = 0; i < 50; i++) {
        oclw_queue *queue = oclw_queue_create(first_device(), NULL);
        cl_event busy = keep_busy(queue);
        increment(queue, 4);
        let_go(busy);
        assert_ok(oclw_queue_free(queue));
    }
    assert_holds(y, 200);
}

static void a_refused_callback_holds_nothing_back(void **state) {
    (void)state;
    open_batching();
    cl_event busy = keep_default_busy();
    fixture.strict->inject((strict_fault){1, "clSetEventCallback", true, 0});
    increment(NULL, 6);
    uint64_t held = fixture.strict->count(STRICT_UNFLUSHED);
    let_go(busy);
    assert_int_equal(held, 0);
    assert_holds(y, 6);
}

/* Here the device really runs, so callbacks and launches interleave in every way. */
static void no_launch_is_ever_left_behind(void **state) {
    (void)state;
    open_batching();
    uint32_t total = 0;
    for (int round = 0; round < 500; round++) {
        int launches = 1 + (int)random_below(20);
        increment(NULL, launches);
        total += (uint32_t)launches;
        await_flush();
    }
    assert_holds(y, total);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_idle_device_gets_each_launch_at_once),
        TEST(a_busy_device_gets_batches_and_the_rest_starts_by_itself),
        TEST(a_launch_with_an_event_is_not_held),
        TEST(another_queue_never_waits_for_a_held_launch),
        TEST(queues_may_be_freed_in_the_middle_of_a_batch),
        TEST(a_refused_callback_holds_nothing_back),
        TEST(no_launch_is_ever_left_behind),
    };
    return RUN_TESTS(tests);
}
