/* Queues and events: order, wait lists, user events, callbacks, times, flushing and failures. */
#include "workload.h"

#include <unistd.h>

static const oclw_desc shared = {.shared_context = true};

static bool pending(oclw_event *event) {
    oclw_event_state state = oclw_event_poll(event);
    return state == OCLW_EVENT_QUEUED || state == OCLW_EVENT_SUBMITTED;
}

/* -- Queues ------------------------------------------------------------------------------------ */

static void queues_belong_to_their_device(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = oclw_queue_create(device, NULL);
    assert_ptr_equal(oclw_queue_device(queue), device);
    assert_ptr_equal(oclw_device_queue(device), oclw_device_queue(device));
    assert_ptr_not_equal(oclw_device_queue(device), queue);
    assert_ok(oclw_queue_flush(queue));
    assert_ok(oclw_queue_wait(queue));
    assert_ok(oclw_queue_free(queue));
    assert_fails(oclw_queue_free(oclw_device_queue(device)), OCLW_ERROR_INVALID, "default queue");
}

static void freeing_a_queue_waits_for_it(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = new_queue(device, false);
    oclw_buffer *y = buffer_of(1);
    cl_uint *result = array_of(0);
    oclw_event *done = NULL;
    assert_ok(run(shift, ON(queue), y, 2));
    assert_ok(oclw_buffer_read_async(y, 0, BYTES, result, &ON(queue, .event = &done)));
    assert_ok(oclw_queue_free(queue));
    assert_int_equal(array_value(result), 12);
    assert_int_equal(oclw_event_poll(done), OCLW_EVENT_COMPLETE);
    assert_ok(run(shift, ON(NULL, &done, 1), y, 3));
    assert_int_equal(value_of(y), 123);
}

static void a_freed_queue_is_refused(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = new_queue(device, false);
    assert_ok(oclw_queue_free(queue));
    assert_fails(run(add, ON(queue), buffer_of(0), 1), OCLW_ERROR_INVALID, "has been freed");
    assert_fails(oclw_queue_wait(queue), OCLW_ERROR_INVALID, "has been freed");
    assert_fails(oclw_queue_free(queue), OCLW_ERROR_INVALID, "has been freed");
}

static void freed_queues_are_recycled(void **state) {
    (void)state;
    open_workload(&(oclw_desc){.no_adapt = true});
    oclw_buffer *y = buffer_of(0);
    size_t allocations = 0;
    for (int i = 0; i < 40; i++) {
        oclw_queue *queue = new_queue(device, i % 2);
        assert_ok(run(add, ON(queue), y, 1));
        assert_ok(run(add, ON(queue), y, 1));
        assert_ok(oclw_queue_free(queue));
        if (i == 0) allocations = fixture.live_allocations;
    }
    assert_int_equal(fixture.live_allocations, allocations);
    assert_int_equal(value_of(y), 80);
}

static void a_buffer_orders_commands_across_queues(void **state) {
    (void)state;
    for (int sharing = 0; sharing < 2; sharing++) {
        open_workload(sharing ? &shared : NULL);
        oclw_device *last = oclw_device_at(rt, oclw_device_count(rt) - 1);
        oclw_queue *queues[] = {NULL, new_queue(device, false), new_queue(last, true),
                                new_queue(last, false)};
        oclw_buffer *y = buffer_of(0);
        for (int i = 0; i < 8; i++) assert_ok(run(shift, ON(queues[i % 4]), y, i + 1));
        assert_int_equal(value_of(y), 12345678);
    }
}

static void an_out_of_order_queue_keeps_the_order_of_a_buffer(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = new_queue(device, true);
    oclw_buffer *y = buffer_of(0), *snapshots[8];
    for (int i = 0; i < 8; i++) {
        snapshots[i] = oclw_buffer_alloc(rt, BYTES);
        assert_ok(run(shift, ON(queue), y, i + 1));
        assert_ok(run(copy, ON(queue), oclw_out(snapshots[i]), y));
    }
    for (cl_uint i = 8, expected = 12345678; i--; expected /= 10)
        assert_int_equal(value_of(snapshots[i]), expected);
}

static void an_out_of_order_queue_passes_a_blocked_command(void **state) {
    (void)state;
    open_workload(NULL);
    need_capability(oclw_device_query(device)->queue_capabilities &
                        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
                    "out-of-order queues");
    skip_on_driver("Intel(R) OpenCL", "can deadlock on such queues, so they run in order");
    oclw_queue *queue = new_queue(device, true);
    cl_command_queue_properties properties = 0;
    clGetCommandQueueInfo(oclw_queue_cl(queue), CL_QUEUE_PROPERTIES, sizeof properties, &properties,
                          NULL);
    assert_true(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);

    /* A driver may still run them in order, so only the calls must return. */
    oclw_buffer *a = buffer_of(1), *b = buffer_of(2);
    oclw_event *gate = oclw_event_create(rt), *blocked = NULL, *later = NULL;
    assert_ok(run(add, ON(queue, &gate, 1, &blocked), a, 10));
    assert_ok(run(add, ON(queue, .event = &later), b, 10));
    assert_true(pending(blocked));
    assert_ok(oclw_event_signal(gate));
    assert_ok(oclw_event_wait(later));
    assert_int_equal(value_of(a), 11);
    assert_int_equal(value_of(b), 12);
    excuse_unflushed_waits();
}

static void a_writer_follows_many_readers_on_many_queues(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *x = buffer_of(7), *copies[40];
    oclw_queue *queues[20];
    for (size_t i = 0; i < COUNT(queues); i++) queues[i] = new_queue(device, i % 4 == 3);
    oclw_event *gate = oclw_event_create(rt), *written = NULL;
    for (size_t i = 0; i < COUNT(copies); i++) {
        copies[i] = oclw_buffer_alloc(rt, BYTES);
        /* Only the first is held back, which is the one that a full table forgets. */
        assert_ok(run(copy, ON(queues[i % 20], i ? NULL : &gate, i == 0), oclw_out(copies[i]), x));
    }
    assert_ok(run(add, ON(NULL, .event = &written), x, 1));
    assert_true(pending(written));
    assert_ok(oclw_event_signal(gate));
    assert_int_equal(value_of(x), 8);
    for (size_t i = 0; i < COUNT(copies); i++) assert_int_equal(value_of(copies[i]), 7);
    excuse_unflushed_waits();
}

/* -- Every kind of command --------------------------------------------------------------------- */

/* Each moves or makes sevens: from x or `host`, to y or `host`. */
typedef struct {
    oclw_buffer *x, *y;
    oclw_image *image, *other_image;
    cl_uint *host;
} operands;

enum {
    LAUNCH,
    WRITE,
    WRITE_RECT,
    COPY,
    COPY_RECT,
    FILL,
    READ, /* The result of these two is on the host. */
    READ_RECT,
    PREFETCH, /* These have none. */
    EMPTY_LAUNCH,
    EMPTY_COPY,
    IMAGE_WRITE,
    IMAGE_READ,
    IMAGE_COPY,
    IMAGE_FILL,
    KINDS
};

static oclw_status submit(int kind, const operands *o, oclw_command_desc on) {
    static const cl_uint seven = 7;
    static const cl_float color[4] = {0};
    oclw_rect rect = {.size = oclw_2d(BYTES / 4, 4)};
    oclw_launch_desc empty = {.global = oclw_1d(0),
                              .queue = on.queue,
                              .wait = on.wait,
                              .wait_count = on.wait_count,
                              .event = on.event};
    switch (kind) {
    case LAUNCH: return run(copy, on, o->y, o->x);
    case WRITE: return oclw_buffer_write_async(o->y, 0, BYTES, o->host, &on);
    case WRITE_RECT: return oclw_buffer_write_rect_async(o->y, &rect, o->host, &on);
    case COPY: return oclw_buffer_copy(o->y, 0, o->x, 0, BYTES, &on);
    case COPY_RECT: return oclw_buffer_copy_rect(o->y, o->x, &rect, &on);
    case FILL: return oclw_buffer_fill(o->y, 0, BYTES, &seven, sizeof seven, &on);
    case READ: return oclw_buffer_read_async(o->x, 0, BYTES, o->host, &on);
    case READ_RECT: return oclw_buffer_read_rect_async(o->x, &rect, o->host, &on);
    case PREFETCH: return oclw_buffer_prefetch(o->x, &on);
    case EMPTY_LAUNCH: return oclw_launch(copy, &empty, OCLW_ARGS(o->y, o->x));
    case EMPTY_COPY: return oclw_buffer_copy(o->y, 0, o->x, 0, 0, &on);
    case IMAGE_WRITE: return oclw_image_write_async(o->image, NULL, o->host, &on);
    case IMAGE_READ: return oclw_image_read_async(o->image, NULL, o->host, &on);
    case IMAGE_COPY: return oclw_image_copy(o->other_image, o->image, NULL, &on);
    default: return oclw_image_fill(o->image, NULL, color, &on);
    }
}

static int kind_count(void) { return oclw_device_query(device)->has_images ? KINDS : IMAGE_WRITE; }

static operands operands_for(int kind) {
    operands o = {buffer_of(7), buffer_of(0), NULL, NULL,
                  array_of(kind == READ || kind == READ_RECT ? 0 : 7)};
    if (kind < IMAGE_WRITE) return o;
    o.image = oclw_image_wrap(rt, array_of(7), &(oclw_image_desc){.size = oclw_2d(8, 8)});
    o.other_image = oclw_image_alloc(rt, oclw_image_query(o.image));
    return o;
}

static void every_command_waits_and_gives_an_event(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queues[] = {NULL, new_queue(device, true)};
    for (int i = 0; i < 2 * kind_count(); i++) {
        int kind = i / 2;
        operands o = operands_for(kind);
        assert_ok(oclw_wait(rt));
        oclw_event *gate = oclw_event_create(rt), *done = NULL;
        assert_ok(submit(kind, &o, ON(queues[i % 2], &gate, 1, &done)));
        if (!pending(done)) fail_msg("command %d did not wait", kind);
        assert_ok(oclw_event_signal(gate));
        assert_ok(oclw_event_wait(done));
        assert_int_equal(oclw_event_poll(done), OCLW_EVENT_COMPLETE);
        assert_int_equal(array_value(o.host), 7);
        assert_int_equal(value_of(o.y), kind < READ ? 7 : 0);
        assert_ok(oclw_event_free(gate));
        assert_ok(oclw_event_free(done));
    }
}

static void every_command_refuses_a_bad_wait_list(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_runtime *other = try_open((oclw_desc){0});
    oclw_event *foreign = oclw_event_create(other), *none = NULL;
    oclw_queue *foreign_queue = oclw_device_queue(oclw_device_at(other, 0));
    for (int kind = 0; kind < kind_count(); kind++) {
        operands o = operands_for(kind);
        oclw_event *done = foreign;
        assert_fails(submit(kind, &o, ON(NULL, NULL, 2, &done)), OCLW_ERROR_INVALID,
                     "it is NULL, but wait_count is 2");
        assert_null(done);
        assert_fails(submit(kind, &o, ON(NULL, &foreign, 0)), OCLW_ERROR_INVALID,
                     "wait_count is 0");
        assert_fails(submit(kind, &o, ON(NULL, &none, 1)), OCLW_ERROR_NULL_HANDLE, "\"wait\"");
        assert_fails(submit(kind, &o, ON(NULL, &foreign, 1)), OCLW_ERROR_INVALID,
                     "an event of another runtime");
        assert_fails(submit(kind, &o, ON(foreign_queue)), OCLW_ERROR_INVALID,
                     "a queue of another runtime");
        assert_int_equal(value_of(o.y), 0);
    }
    assert_ok(oclw_close(other));
}

/* -- Wait lists -------------------------------------------------------------------------------- */

/* The two commands share only host memory, so nothing but the event orders them. */
static void relay_through_the_host(oclw_queue *first, oclw_queue *second, bool gated) {
    oclw_buffer *x = buffer_of(4), *y = oclw_buffer_alloc(rt, BYTES);
    cl_uint *between = fill_array(oclw_host_alloc(rt, BYTES), 0);
    oclw_event *gate = gated ? oclw_event_create(rt) : NULL, *read = NULL, *written = NULL;
    assert_ok(run(shift, ON(first, gated ? &gate : NULL, gated), x, 2));
    assert_ok(oclw_buffer_read_async(x, 0, BYTES, between, &ON(first, .event = &read)));
    assert_ok(oclw_buffer_write_async(y, 0, BYTES, between, &ON(second, &read, 1, &written)));
    assert_ok(oclw_event_free(read));
    if (gated) assert_true(pending(written));
    if (gated) assert_ok(oclw_event_signal(gate));
    assert_int_equal(value_of(y), 42);
    excuse_unflushed_waits();
}

static void a_queue_waits_for_another(void **state) {
    (void)state;
    open_workload(NULL);
    relay_through_the_host(NULL, new_queue(device, false), true);
    oclw_queue *unordered = new_queue(device, true);
    relay_through_the_host(unordered, unordered, true);
}

static void a_device_waits_for_one_of_another_context(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *second = oclw_device_queue(need_two_devices());
    relay_through_the_host(NULL, second, false);
    relay_through_the_host(second, NULL, false);
}

static void in_a_shared_context_the_host_does_not_wait(void **state) {
    (void)state;
    open_workload(&shared);
    oclw_device *second = need_two_devices();
    need_capability(oclw_device_cl_context(second) == oclw_device_cl_context(device),
                    "a second device on its platform");
    relay_through_the_host(NULL, oclw_device_queue(second), true);
    relay_through_the_host(oclw_device_queue(second), NULL, true);
}

static void a_long_wait_list_counts_every_event(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queues[] = {NULL, new_queue(device, true)};
    oclw_buffer *y = buffer_of(0);
    static const size_t last_ones[] = {0, 15, 16, 49};
    for (size_t i = 0; i < 2 * COUNT(last_ones); i++) {
        oclw_event *gates[100], *done = NULL;
        for (size_t j = 0; j < 50; j++) gates[j] = gates[50 + j] = oclw_event_create(rt);
        assert_ok(run(add, ON(queues[i % 2], gates, COUNT(gates), &done), y, 1));
        for (size_t j = 0; j < 50; j++)
            if (j != last_ones[i / 2]) assert_ok(oclw_event_signal(gates[j]));
        usleep(2000);
        assert_true(pending(done));
        assert_ok(oclw_event_signal(gates[last_ones[i / 2]]));
        assert_int_equal(value_of(y), i + 1);
    }
}

/* -- User events ------------------------------------------------------------------------------- */

static void a_user_event_is_signalled_once(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *y = buffer_of(0);
    oclw_event *gate = oclw_event_create(rt), *done = NULL;
    assert_int_equal(oclw_event_poll(gate), OCLW_EVENT_SUBMITTED);
    assert_ok(oclw_event_signal(gate));
    assert_ok(oclw_event_signal(gate));
    assert_ok(oclw_event_wait(gate));
    assert_int_equal(oclw_event_poll(gate), OCLW_EVENT_COMPLETE);
    assert_ok(run(add, ON(NULL, &gate, 1, &done), y, 1));
    assert_int_equal(value_of(y), 1);
    assert_fails(oclw_event_signal(done), OCLW_ERROR_INVALID, "oclw_event_create");
}

static void a_user_event_gates_every_device(void **state) {
    (void)state;
    for (int sharing = 0; sharing < 2; sharing++) {
        open_workload(sharing ? &shared : NULL);
        oclw_queue *queues[] = {NULL, oclw_device_queue(need_two_devices())};
        oclw_event *gate = oclw_event_create(rt), *done[2];
        cl_uint *arrays[] = {array_of(1), array_of(2)};
        for (size_t i = 0; i < 2; i++)
            assert_ok(run(add, ON(queues[i], &gate, 1, &done[i]),
                          oclw_buffer_wrap(rt, arrays[i], BYTES), 10));
        assert_true(pending(done[0]) && pending(done[1]));
        assert_ok(oclw_event_signal(gate));
        assert_ok(oclw_finish(rt));
        assert_int_equal(array_value(arrays[0]), 11);
        assert_int_equal(array_value(arrays[1]), 12);
    }
}

/* More than a queue holds before the host would wait for some. */
static void a_user_event_gates_many_commands(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *y = buffer_of(0);
    oclw_event *gate = oclw_event_create(rt);
    for (int i = 0; i < 400; i++) assert_ok(run(add, ON(NULL, &gate, 1), y, 1));
    assert_ok(oclw_event_signal(gate));
    assert_int_equal(value_of(y), 400);
}

static void earlier_work_can_be_read_past_a_user_event(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *early = buffer_of(1), *late = buffer_of(2);
    cl_uint *array = array_of(3);
    oclw_buffer *wrapped = oclw_buffer_wrap(rt, array, BYTES);
    assert_ok(run(add, ON(NULL), early, 10));
    assert_ok(run(add, ON(NULL), wrapped, 10));
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(run(add, ON(NULL, &gate, 1), late, 10));
    assert_int_equal(value_of(early), 11);
    assert_ok(oclw_buffer_write(early, 0, BYTES, array_of(5)));
    assert_int_equal(value_of(early), 5);
    assert_ok(oclw_buffer_free(wrapped));
    assert_int_equal(array_value(array), 13);
    assert_ok(oclw_event_signal(gate));
    assert_int_equal(value_of(late), 12);
}

static void freeing_an_awaited_user_event_is_an_error(void **state) {
    (void)state;
    open_workload(NULL);
    assert_ok(oclw_event_free(oclw_event_create(rt)));
    oclw_buffer *y = buffer_of(1);
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(run(add, ON(NULL, &gate, 1), y, 1));
    assert_fails(oclw_event_free(gate), OCLW_ERROR_INVALID, "call oclw_event_signal first");
    assert_int_equal(value_of(y), 2);
}

static void closing_lets_gated_commands_run(void **state) {
    (void)state;
    open_workload(NULL);
    assert_handle(oclw_event_create(rt));
    assert_ok(close_runtime());

    open_workload(NULL);
    cl_uint *array = array_of(1);
    oclw_event *gates[] = {oclw_event_create(rt), oclw_event_create(rt)};
    assert_ok(run(add, ON(NULL, gates, 2), oclw_buffer_wrap(rt, array, BYTES), 1));
    assert_fails(close_runtime(), OCLW_ERROR_INVALID, "freed or closed while commands waited");
    assert_int_equal(array_value(array), 2);
}

/* -- Callbacks and times ----------------------------------------------------------------------- */

static _Atomic int notices[OCLW_EVENT_COMPLETE + 1];

static void take_notice(oclw_event_state state, void *user) {
    if (user == notices) notices[state]++;
}

static void forget_notices(void) {
    for (size_t i = 0; i < COUNT(notices); i++) notices[i] = 0;
}

static void callbacks_run_once_and_before_the_close_returns(void **state) {
    (void)state;
    open_workload(NULL);
    forget_notices();
    oclw_event *gate = oclw_event_create(rt), *done = NULL;
    assert_ok(run(add, ON(NULL, &gate, 1, &done), buffer_of(0), 1));
    assert_ok(oclw_event_notify(gate, take_notice, notices));
    for (int i = 0; i < 3; i++) assert_ok(oclw_event_notify(done, take_notice, notices));
    assert_fails(oclw_event_notify(done, NULL, NULL), OCLW_ERROR_INVALID, "NULL callback");
    assert_ok(oclw_event_free(done));
    assert_int_equal(notices[OCLW_EVENT_COMPLETE], 0);
    assert_ok(oclw_event_signal(gate));
    assert_ok(close_runtime());
    assert_int_equal(notices[OCLW_EVENT_COMPLETE], 4);
    assert_int_equal(fixture.warnings, 0);
}

static void a_callback_on_an_ended_event_runs_at_once(void **state) {
    (void)state;
    open_workload(NULL);
    forget_notices();
    oclw_event *done = NULL;
    assert_ok(run(add, ON(NULL, .event = &done), buffer_of(0), 1));
    assert_ok(oclw_event_wait(done));
    assert_ok(oclw_event_notify(done, take_notice, notices));
    assert_int_equal(notices[OCLW_EVENT_COMPLETE], 1);
}

static oclw_event_times times_in_order(oclw_event *event) {
    oclw_event_times times = {0};
    assert_ok(oclw_event_profile(event, &times));
    cl_ulong end = 0;
    clGetEventProfilingInfo(oclw_event_cl(event), CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    assert_int_equal(times.ended, end);
    if (end == 3) skip_on_driver("rusticl", "gives 0, 1, 2 and 3 for all times");
    assert_true(times.queued > 0 && times.queued <= times.submitted);
    assert_true(times.submitted <= times.started && times.started <= times.ended);
    return times;
}

static void events_have_four_times(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = oclw_queue_create(device, &(oclw_queue_desc){.profiling = true});
    oclw_buffer *y = buffer_of(0);
    oclw_event *first = NULL, *second = NULL;
    assert_ok(run(add, ON(queue, .event = &first), y, 1));
    assert_ok(oclw_buffer_read_async(y, 0, BYTES, array_of(0), &ON(queue, .event = &second)));
    assert_true(times_in_order(first).ended <= times_in_order(second).started);
    assert_fails(oclw_event_profile(first, NULL), OCLW_ERROR_INVALID, "at NULL");
}

static void the_event_of_a_cut_launch_covers_every_piece(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    open_workload(NULL);
    enum { PRIME = 65537 };
    oclw_queue_desc desc = {.profiling = true, .out_of_order = true};
    cl_uint *array = test_alloc(PRIME * sizeof *array);
    oclw_buffer *y = oclw_buffer_wrap(rt, array, PRIME * sizeof *array);
    oclw_event *done = NULL;
    oclw_launch_desc launch = {
        .global = oclw_1d(PRIME), .queue = oclw_queue_create(device, &desc), .event = &done};
    assert_ok(oclw_launch(add, &launch, OCLW_ARGS(y, 1)));
    if (fixture.strict) assert_true(fixture.strict->count(STRICT_LAUNCHES) > 1);
    assert_ok(oclw_buffer_free(y));
    for (size_t i = 0; i < PRIME; i++) assert_int_equal(array[i], 1);
    times_in_order(done);
}

static void times_need_a_profiling_queue(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_event_times times;
    oclw_event *done = NULL;
    assert_ok(run(add, ON(NULL, .event = &done), buffer_of(0), 1));
    assert_fails(oclw_event_profile(done, &times), OCLW_ERROR_INVALID, ".profiling");
    assert_fails(oclw_event_profile(oclw_event_create(rt), &times), OCLW_ERROR_INVALID, "has none");
}

/* -- Flushing and bounds ----------------------------------------------------------------------- */

static void polling_alone_sees_work_complete(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *y = buffer_of(1);
    cl_uint *result = array_of(0);
    oclw_event *done = NULL;
    if (fixture.strict) fixture.strict->set(STRICT_LATE_READS, 1);
    assert_ok(run(add, ON(new_queue(device, false)), y, 1));
    assert_ok(oclw_buffer_read_async(y, 0, BYTES, result, &ON(NULL, .event = &done)));
    for (int i = 0; i < 60000 && oclw_event_poll(done) != OCLW_EVENT_COMPLETE; i++) usleep(1000);
    assert_int_equal(array_value(result), 2);
}

/* Two adopted handles on one cl_mem hide the sharing from oclw, but not from the layer, which
 * reports a race unless the kernels are ordered. */
static void kernels_take_turns_where_queues_clash(void **state) {
    (void)state;
    need_layer();
    pretend_platform("rusticl");
    device_says(STRICT_ALL, CL_DRIVER_VERSION, "26.2.0");
    open_workload(&(oclw_desc){.no_adapt = true});
    need_capability(first_info()->type == OCLW_DEVICE_CPU, "the type CPU");
    cl_buffer_region all = {0, 4096};
    cl_mem mem = clCreateBuffer(oclw_device_cl_context(device), 0, all.size, NULL, NULL);
    oclw_queue *queues[] = {new_queue(device, false), new_queue(device, false)};
    oclw_buffer *aliases[2];
    for (size_t i = 0; i < 2; i++) {
        cl_mem alias = clCreateSubBuffer(mem, 0, CL_BUFFER_CREATE_TYPE_REGION, &all, NULL);
        aliases[i] = oclw_buffer_adopt(rt, alias);
        clReleaseMemObject(alias);
        assert_ok(run(add, ON(queues[i]), aliases[i], 1)); /* A first use may migrate it. */
        assert_ok(oclw_wait(rt));
    }
    clReleaseMemObject(mem);
    for (size_t i = 0; i < 6; i++) assert_ok(run(add, ON(queues[i % 2]), aliases[i % 2], 1));
    assert_ok(oclw_wait(rt));
    assert_int_equal(fixture.strict->reports(STRICT_RACE), 0);
}

static void tiny_launches_are_flushed_and_cost_no_event(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_workload(&(oclw_desc){.no_adapt = true});
    oclw_buffer *y = buffer_of(0);
    assert_ok(run(add, ON(NULL), y, 1));
    strict->reset();
    size_t allocations = fixture.allocations;
    for (int i = 0; i < 100; i++) assert_ok(run(add, ON(NULL), y, 1));
    assert_int_equal(strict->count(STRICT_EVENTS_REQUESTED), 0);
    assert_int_equal(strict->calls("clFinish") + strict->calls("clWaitForEvents"), 0);
    assert_int_equal(fixture.allocations, allocations);
    if (!on_driver("NVIDIA")) /* which needs no flush */
        assert_int_equal(strict->count(STRICT_UNFLUSHED), 0);
}

/* Returns the most events that were alive at once, as far as the layer tells. */
static uint64_t launch_unwaited(oclw_queue *queue, cl_uint count) {
    oclw_buffer *y = buffer_of(0);
    assert_ok(run(add, ON(queue), y, 1));
    size_t allocations = fixture.allocations;
    uint64_t peak = 0;
    for (cl_uint i = 1; i < count; i++) {
        assert_ok(oclw_launch(add, &(oclw_launch_desc){.global = oclw_1d(1), .queue = queue},
                              OCLW_ARGS(y, 1)));
        uint64_t live = fixture.strict ? fixture.strict->count(STRICT_LIVE_EVENTS) : 0;
        if (live > peak) peak = live;
    }
    assert_int_equal(fixture.allocations, allocations);
    assert_int_equal(*(cl_uint *)oclw_buffer_host(y, OCLW_READ), count);
    return peak;
}

static void unwaited_launches_are_bounded(void **state) {
    (void)state;
    open_workload(&(oclw_desc){.no_adapt = true});
    assert_in_range(launch_unwaited(NULL, 10000), 0, 10);
    if (fixture.strict) assert_true(fixture.strict->calls("clWaitForEvents") > 0);
    assert_in_range(launch_unwaited(new_queue(device, true), 1500), 0, 260);
}

static void an_idle_user_event_does_not_make_events_pile_up(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_workload(NULL);
    oclw_buffer *y = buffer_of(0);
    assert_handle(oclw_event_create(rt));
    for (int i = 1; i <= 1000; i++) {
        assert_ok(run(add, ON(NULL), y, 1));
        if (i % 50) continue;
        /* Behind oclw's back, so that the device keeps up. */
        cl_event marker = NULL;
        clEnqueueMarkerWithWaitList(oclw_queue_cl(oclw_device_queue(device)), 0, NULL, &marker);
        clWaitForEvents(1, &marker);
        clReleaseEvent(marker);
    }
    assert_in_range(strict->count(STRICT_LIVE_EVENTS), 0, 260);
}

/* -- Failures ---------------------------------------------------------------------------------- */

static void a_refused_command_gives_no_event(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_workload(NULL);
    oclw_buffer *y = buffer_of(0);
    oclw_event *done = oclw_event_create(rt);
    strict->inject((strict_fault){1, "clEnqueueNDRangeKernel", 0, CL_INVALID_OPERATION});
    assert_fails_and_keep(run(add, ON(NULL, .event = &done), y, 1), OCLW_ERROR_DRIVER, "\"add\"");
    assert_null(done);
    assert_fails_and_keep(oclw_event_wait(done), OCLW_ERROR_DRIVER, "CL_INVALID_OPERATION");
    assert_fails(run(add, ON(NULL, &done, 1), buffer_of(0), 1), OCLW_ERROR_DRIVER,
                 "CL_INVALID_OPERATION");
}

static void the_event_of_a_crashed_launch_keeps_failing(void **state) {
    (void)state;
    need_layer();
    open_workload(NULL);
    forget_notices();
    oclw_buffer *y = buffer_of(0), *z = buffer_of(0);
    oclw_event *done = NULL;
    crash_launch(1, true);
    assert_ok(run(add, ON(NULL, .event = &done), y, 1));
    assert_ok(oclw_event_notify(done, take_notice, notices));
    assert_fails_and_keep(oclw_event_wait(done), OCLW_ERROR_DRIVER, "-9999");
    assert_fails_and_keep(status_of(oclw_buffer_host(y, OCLW_READ)), OCLW_ERROR_STALE, "-9999");
    assert_fails(oclw_event_wait(done), OCLW_ERROR_DRIVER, "-9999");
    assert_int_equal(oclw_event_poll(done), OCLW_EVENT_FAILED);
    assert_fails_and_keep(run(add, ON(NULL, &done, 1), z, 1), OCLW_ERROR_DRIVER, "-9999");
    assert_null_fails(oclw_buffer_host(z, OCLW_READ), OCLW_ERROR_STALE, "should have written");
    assert_ok(close_runtime());
    assert_int_equal(notices[OCLW_EVENT_FAILED], 1);
    assert_int_equal(notices[OCLW_EVENT_COMPLETE], 0);
}

static void a_read_behind_a_crash_never_passes_for_a_result(void **state) {
    (void)state;
    need_layer();
    open_workload(NULL);
    oclw_queue *queue = new_queue(device, false);
    oclw_buffer *y = buffer_of(0);
    oclw_event *read = NULL;
    crash_launch(1, true);
    assert_ok(run(add, ON(queue), y, 1));
    assert_ok(oclw_buffer_read_async(y, 0, BYTES, array_of(0), &ON(queue, .event = &read)));
    assert_fails_and_keep(oclw_wait(rt), OCLW_ERROR_DRIVER, "-9999");
    assert_fails_and_keep(oclw_event_wait(read), OCLW_ERROR_STALE, "an earlier wait");
    assert_fails(oclw_queue_wait(queue), OCLW_ERROR_STALE, "oclw_clear_error");
    assert_ok(oclw_queue_wait(queue));
}

static void work_waited_for_before_a_crash_stands(void **state) {
    (void)state;
    need_layer();
    open_workload(NULL);
    oclw_buffer *good = buffer_of(0), *bad = buffer_of(0);
    oclw_event *done = NULL;
    assert_ok(run(add, ON(NULL, .event = &done), good, 1));
    assert_ok(oclw_event_wait(done));
    crash_launch(1, true);
    assert_ok(run(add, ON(NULL), bad, 1));
    assert_fails_and_keep(oclw_wait(rt), OCLW_ERROR_DRIVER, "-9999");
    assert_ok(oclw_event_wait(done));
    assert_int_equal(value_of(good), 1);
    assert_null_fails(oclw_buffer_host(bad, OCLW_READ), OCLW_ERROR_STALE, "-9999");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(queues_belong_to_their_device),
        TEST(freeing_a_queue_waits_for_it),
        TEST(a_freed_queue_is_refused),
        TEST(freed_queues_are_recycled),
        TEST(a_buffer_orders_commands_across_queues),
        TEST(an_out_of_order_queue_keeps_the_order_of_a_buffer),
        TEST(an_out_of_order_queue_passes_a_blocked_command),
        TEST(a_writer_follows_many_readers_on_many_queues),
        TEST(every_command_waits_and_gives_an_event),
        TEST(every_command_refuses_a_bad_wait_list),
        TEST(a_queue_waits_for_another),
        TEST(a_device_waits_for_one_of_another_context),
        TEST(in_a_shared_context_the_host_does_not_wait),
        TEST(a_long_wait_list_counts_every_event),
        TEST(a_user_event_is_signalled_once),
        TEST(a_user_event_gates_every_device),
        TEST(a_user_event_gates_many_commands),
        TEST(earlier_work_can_be_read_past_a_user_event),
        TEST(freeing_an_awaited_user_event_is_an_error),
        TEST(closing_lets_gated_commands_run),
        TEST(callbacks_run_once_and_before_the_close_returns),
        TEST(a_callback_on_an_ended_event_runs_at_once),
        TEST(events_have_four_times),
        TEST(the_event_of_a_cut_launch_covers_every_piece),
        TEST(times_need_a_profiling_queue),
        TEST(polling_alone_sees_work_complete),
        TEST(kernels_take_turns_where_queues_clash),
        TEST(tiny_launches_are_flushed_and_cost_no_event),
        TEST(unwaited_launches_are_bounded),
        TEST(an_idle_user_event_does_not_make_events_pile_up),
        TEST(a_refused_command_gives_no_event),
        TEST(the_event_of_a_crashed_launch_keeps_failing),
        TEST(a_read_behind_a_crash_never_passes_for_a_result),
        TEST(work_waited_for_before_a_crash_stands),
    };
    return RUN_TESTS(tests);
}
