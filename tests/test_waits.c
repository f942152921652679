/* Waits on a driver that spins in them. Time is made up: the linker sends oclw's calls to the
 * functions below, where the device is busy until a moment that the test chooses. */
#include "buffers.h"

#include <time.h>

#define MS UINT64_C(1000000)

static uint64_t now = 1, busy_until, slept, polls;
static void (*while_asleep)(void); /* runs once, as another thread might */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
 */
__typeof__(clGetEventInfo) __real_clGetEventInfo;
__typeof__(clFinish) __real_clFinish;
__typeof__(clWaitForEvents) __real_clWaitForEvents;
__typeof__(clEnqueueReadBuffer) __real_clEnqueueReadBuffer;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    now += 2;
    *time = (struct timespec){(time_t)(now / (1000 * MS)), (long)(now % (1000 * MS))};
    return 0;
}

/* Waking takes 10 microseconds of the core, and comes 50 late. */
int __wrap_nanosleep(const struct timespec *time, struct timespec *left) {
    (void)left;
    void (*other)(void) = while_asleep;
    while_asleep = NULL;
    if (other) other();
    slept += (uint64_t)time->tv_nsec + 50000;
    now += (uint64_t)time->tv_nsec + 60000;
    return 0;
}

cl_int __wrap_clGetEventInfo(cl_event event, cl_event_info what, size_t size, void *value,
                             size_t *size_ret) {
    if (what == CL_EVENT_COMMAND_EXECUTION_STATUS && now < busy_until) {
        now = now + 1000 < busy_until ? now + 1000 : busy_until;
        polls++;
        *(cl_int *)value = CL_RUNNING;
        return CL_SUCCESS;
    }
    if (what == CL_EVENT_COMMAND_EXECUTION_STATUS) (void)__real_clWaitForEvents(1, &event);
    return __real_clGetEventInfo(event, what, size, value, size_ret);
}

static void spin(void) { now = now < busy_until ? busy_until : now; }

cl_int __wrap_clFinish(cl_command_queue queue) {
    if (queue == fixture.strict->launch(0).queue) spin();
    return __real_clFinish(queue);
}

cl_int __wrap_clWaitForEvents(cl_uint count, const cl_event *events) {
    cl_command_queue queue = NULL;
    (void)__real_clGetEventInfo(*events, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue,
                                NULL);
    if (queue == fixture.strict->launch(0).queue) spin();
    return __real_clWaitForEvents(count, events);
}

cl_int __wrap_clEnqueueReadBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocking,
                                  size_t offset, size_t size, void *to, cl_uint count,
                                  const cl_event *waits, cl_event *event) {
    if (blocking) spin();
    return __real_clEnqueueReadBuffer(queue, mem, blocking, offset, size, to, count, waits, event);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
 */

static oclw_buffer *y;
static oclw_event *done;

static void open_spinning(void) {
    pretend_platform("NVIDIA CUDA");
    y = oclw_buffer_alloc(open_buffers(&(oclw_desc){.no_adapt = true}), BYTES);
    assert_ok(RUN("set", y, 0));
    assert_ok(oclw_wait(fixture.rt));
}

static void by_wait(void) { assert_ok(oclw_wait(fixture.rt)); }
static void by_host(void) { assert_handle(oclw_buffer_host(y, OCLW_READ)); }
static void by_event(void) { assert_ok(oclw_event_wait(done)); }

static void by_read(void) {
    uint32_t word;
    assert_ok(oclw_buffer_read(y, 0, sizeof word, &word));
}

/* Waits for what has been launched, which takes so long. Returns the core's share, in percent. */
static uint64_t busy_share(void (*wait)(void), uint64_t length) {
    uint64_t start = now;
    busy_until = now + length;
    slept = 0;
    wait();
    assert_in_range(now - start, length, length + length / 50);
    return 100 - 100 * slept / (now - start);
}

static void wait_briefly(void (*wait)(void), int times) {
    while (times--) {
        assert_ok(RUN("inc", y));
        assert_int_equal(busy_share(wait, 10000), 100);
    }
}

static void every_long_wait_sleeps(void **state) {
    (void)state;
    open_spinning();
    void (*const waits[])(void) = {by_wait, by_read, by_host, by_event};
    oclw_queue *queues[] = {NULL, oclw_queue_create(first_device(), NULL)};
    for (size_t i = 0; i < 4 * COUNT(waits); i++) {
        oclw_launch_desc desc = {.global = oclw_1d(WORDS), .queue = queues[i & 1]};
        if (waits[i / 4] == by_event) desc.event = &done;
        assert_ok(LAUNCH("inc", &desc, y));
        assert_in_range(busy_share(waits[i / 4], (i & 2 ? 3000 : 100) * MS), 0, 9);
    }
    assert_holds(y, 4 * COUNT(waits));
}

static void a_wait_too_short_to_sleep_leaves_the_driver_to_other_threads(void **state) {
    (void)state;
    open_spinning();
    assert_ok(RUN("inc", y));
    polls = 0;
    assert_int_equal(busy_share(by_wait, 3 * MS), 100);
    assert_in_range(polls, 1, 300); /* With no pause there would be 3,000. */
}

static void a_wait_for_raw_commands_sleeps(void **state) {
    (void)state;
    open_spinning();
    wait_briefly(by_wait, 20);
    cl_command_queue raw = oclw_queue_cl(oclw_device_queue(first_device()));
    cl_event event = NULL;
    assert_int_equal(clEnqueueMarkerWithWaitList(raw, 0, NULL, &event), CL_SUCCESS);
    busy_until = now + 1;
    done = oclw_event_adopt(fixture.rt, event);
    assert_int_equal(clReleaseEvent(event), CL_SUCCESS);
    assert_in_range(busy_share(by_event, 100 * MS), 0, 9);
    assert_in_range(busy_share(by_wait, 100 * MS), 0, 9);
}

static void short_waits_for_raw_commands_take_no_event(void **state) {
    (void)state;
    open_spinning();
    skip_on_driver("rusticl", "needs an event for every wait");
    assert_non_null(oclw_queue_cl(oclw_device_queue(first_device())));
    for (int i = 0; i < 40; i++) {
        if (i == 20) forget_counts();
        assert_int_equal(busy_share(by_wait, 10000), 100);
    }
    assert_int_equal(grown(STRICT_EVENTS_REQUESTED), 0);
    /* One long wait spins, and ends that trust. */
    (void)busy_share(by_wait, 100 * MS);
    wait_briefly(by_wait, 500);
    assert_in_range(busy_share(by_wait, 100 * MS), 0, 9);
}

static void short_waits_in_a_loop_take_no_event(void **state) {
    (void)state;
    open_spinning();
    skip_on_driver("rusticl", "needs an event for every wait");
    wait_briefly(by_wait, 20);
    forget_counts();
    wait_briefly(by_wait, 50);
    wait_briefly(by_read, 50);
    assert_int_equal(grown(STRICT_EVENTS_REQUESTED), 0);
}

static void short_blocking_writes_in_a_loop_take_no_event(void **state) {
    (void)state;
    open_spinning();
    skip_on_driver("rusticl", "needs an event for every wait");
    oclw_buffer *large = oclw_buffer_alloc(fixture.rt, MIB / 2);
    const uint32_t *words = counting(MIB / 2, 0);
    for (int i = 0; i < 40; i++) {
        if (i == 20) forget_counts();
        assert_ok(oclw_buffer_write(large, 0, MIB / 2, words));
    }
    assert_int_equal(grown(STRICT_EVENTS_REQUESTED), 0);
}

static void other_work_after_short_waits_sleeps(void **state) {
    (void)state;
    open_spinning();
    wait_briefly(by_wait, 20);
    for (int i = 0; i < 10; i++) assert_ok(RUN("inc", y));
    assert_in_range(busy_share(by_wait, 100 * MS), 0, 9);

    /* A name's bit may be another's by chance, but hardly for all of these. */
    int sleepers = 0;
    for (int i = 0; i < 6; i++) {
        wait_briefly(by_wait, 500);
        oclw_kernel *other = build_kernel("kernel void other(global uint *y) { *y = 1; }", NULL);
        assert_ok(oclw_run(other, oclw_1d(1), y));
        sleepers += busy_share(by_wait, 100 * MS) < 10;
    }
    assert_true(sleepers > 0);
}

static void a_launch_that_is_now_and_then_long_spins_only_once(void **state) {
    (void)state;
    open_spinning();
    for (int round = 0; round < 4; round++) {
        wait_briefly(by_wait, 50);
        assert_ok(RUN("inc", y));
        assert_in_range(busy_share(by_wait, 100 * MS), 0, round ? 9 : 100);
    }
}

static void hold_the_queue(void) {
    done = oclw_event_create(fixture.rt);
    assert_ok(RUN_AFTER(done, NULL, "set", oclw_buffer_alloc(fixture.rt, BYTES), 0));
}

/* If it went behind the user event, the runner's timeout would end the test. */
static void a_wait_passes_a_user_event_that_came_while_it_slept(void **state) {
    (void)state;
    open_spinning();
    void (*const waits[])(void) = {by_read, by_wait};
    for (size_t i = 0; i < COUNT(waits); i++) {
        assert_ok(RUN("inc", y));
        while_asleep = hold_the_queue;
        busy_until = now + 100 * MS;
        waits[i]();
        assert_null(while_asleep);
        assert_ok(oclw_event_signal(done));
    }
    assert_holds(y, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_long_wait_sleeps),
        TEST(a_wait_too_short_to_sleep_leaves_the_driver_to_other_threads),
        TEST(a_wait_for_raw_commands_sleeps),
        TEST(short_waits_for_raw_commands_take_no_event),
        TEST(short_waits_in_a_loop_take_no_event),
        TEST(short_blocking_writes_in_a_loop_take_no_event),
        TEST(other_work_after_short_waits_sleeps),
        TEST(a_wait_passes_a_user_event_that_came_while_it_slept),
        TEST(a_launch_that_is_now_and_then_long_spins_only_once),
    };
    return RUN_TESTS(tests);
}
