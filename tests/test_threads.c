/* Threads that share a runtime and everything made from it. Best run with SANITIZE=thread. */
#include "workload.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 8, ROUNDS = 40 };

static _Atomic int failures;

/* cmocka's assertions belong to the main thread. */
#define expect(condition) expect_at(condition, #condition, __LINE__)
#define expect_ok(status) expect((status) == OCLW_OK)

static void expect_at(bool holds, const char *condition, int line) {
    if (!holds && failures++ < 8)
        fprintf(stderr, "line %d: not %s; %s\n", line, condition, oclw_error_message());
}

typedef struct {
    pthread_t thread;
    void (*work)(cl_uint id);
    cl_uint id;
} worker;

static void *work(void *self) {
    ((worker *)self)->work(((worker *)self)->id);
    return NULL;
}

static void start(worker *self, void (*job)(cl_uint), cl_uint id) {
    *self = (worker){.work = job, .id = id};
    assert_int_equal(pthread_create(&self->thread, NULL, work, self), 0);
}

static _Atomic bool stopping;
static pthread_barrier_t together;

static void keep_waiting(cl_uint finishes) {
    while (!stopping) {
        expect_ok(finishes ? oclw_finish(rt) : oclw_wait(rt));
        usleep(200);
    }
}

enum { ALONE, BESIDE_WAIT, BESIDE_WAIT_AND_FINISH };

static void on_threads(void (*job)(cl_uint), cl_uint waiters) {
    worker workers[THREADS], waiting[2];
    stopping = false;
    pthread_barrier_init(&together, NULL, THREADS);
    for (cl_uint i = 0; i < waiters; i++) start(&waiting[i], keep_waiting, i);
    for (cl_uint i = 0; i < THREADS; i++) start(&workers[i], job, i);
    for (cl_uint i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    stopping = true;
    for (cl_uint i = 0; i < waiters; i++) pthread_join(waiting[i].thread, NULL);
    pthread_barrier_destroy(&together);
    assert_int_equal(failures, 0);
}

static void open_for_threads(const oclw_desc *desc) {
    open_workload(desc);
    skip_on_driver("Oclgrind", "is not thread-safe");
    failures = 0;
}

static oclw_device *device_for(size_t id) { return oclw_device_at(rt, id % oclw_device_count(rt)); }

static oclw_buffer *common, *constant;
static oclw_queue *common_queue;
static cl_uint *common_array;

/* -- Sharing ----------------------------------------------------------------------------------- */

static void launch_on_own_buffers(cl_uint id) {
    oclw_queue *queue = oclw_device_queue(device_for(id));
    for (cl_uint i = 0; i < ROUNDS; i++) {
        oclw_buffer *y = buffer_of(i), *temporary = oclw_buffer_alloc(rt, BYTES);
        expect_ok(run(shift, ON(queue), y, id));
        expect_ok(run(copy, ON(queue), oclw_out(temporary), y));
        expect_ok(oclw_buffer_free(y));
        expect(value_of(temporary) == i * 10 + id);
        expect_ok(oclw_buffer_free(temporary));
    }
}

static void threads_share_kernels_and_the_pool(void **state) {
    (void)state;
    open_for_threads(NULL);
    on_threads(launch_on_own_buffers, BESIDE_WAIT_AND_FINISH);
}

static void add_to_the_common_buffer(cl_uint id) {
    oclw_queue_desc desc = {.out_of_order = id % 4 == 3};
    oclw_queue *queue = id < 2 ? NULL : oclw_queue_create(device_for(id), &desc);
    cl_uint last = 0;
    for (int i = 0; i < ROUNDS; i++) {
        expect_ok(run(add, ON(queue), common, 1));
        if (i % 4) continue;
        cl_uint seen = value_of(common); /* never half of a launch, and never an old one */
        expect(seen > last && seen != UINT32_MAX);
        last = seen;
    }
}

static void threads_share_a_buffer_across_queues_and_devices(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        open_for_threads(&(oclw_desc){.shared_context = i & 1});
        common = i & 2 ? oclw_buffer_wrap(rt, array_of(0), BYTES) : buffer_of(0);
        on_threads(add_to_the_common_buffer, BESIDE_WAIT_AND_FINISH);
        assert_int_equal(value_of(common), THREADS * ROUNDS);
    }
}

static void copy_in_both_directions(cl_uint id) {
    oclw_queue *queue = oclw_device_queue(device_for(id / 2));
    for (int i = 0; i < ROUNDS; i++)
        expect_ok(run(copy, ON(queue), id % 2 ? common : constant, id % 2 ? constant : common));
}

static void opposite_argument_orders_do_not_deadlock(void **state) {
    (void)state;
    open_for_threads(NULL);
    common = buffer_of(3), constant = buffer_of(3);
    on_threads(copy_in_both_directions, BESIDE_WAIT);
    assert_int_equal(value_of(common), 3);
}

static void wrap_the_common_array(cl_uint id) {
    oclw_queue *queue = oclw_device_queue(device_for(id));
    for (int i = 0; i < ROUNDS; i++) {
        oclw_buffer *y = oclw_buffer_wrap(rt, common_array, BYTES);
        oclw_buffer *slice = oclw_buffer_slice(y, 0, BYTES);
        expect_ok(run(add, ON(queue), i % 2 ? y : slice, 1));
        expect_ok(oclw_buffer_free(slice));
        expect_ok(oclw_buffer_free(y));
    }
}

static void threads_wrap_and_free_one_array(void **state) {
    (void)state;
    open_for_threads(NULL);
    common_array = array_of(0);
    on_threads(wrap_the_common_array, BESIDE_WAIT_AND_FINISH);
    assert_int_equal(array_value(common_array), THREADS * ROUNDS);
}

static void set_and_launch_by_name(cl_uint id) {
    oclw_args by_name = {NULL, 0};
    for (int i = 0; i < ROUNDS; i++) {
        expect_ok(oclw_kernel_set(add, "y", OCLW_ARG(id % 2 ? common : constant)));
        expect_ok(oclw_kernel_set(add, "a", OCLW_ARG(1)));
        expect_ok(launch_on(add, ON(oclw_device_queue(device_for(id))), by_name));
        expect(oclw_kernel_buffer(add, "y") != NULL);
    }
}

static void threads_share_named_arguments(void **state) {
    (void)state;
    open_for_threads(NULL);
    common = buffer_of(0), constant = buffer_of(0);
    on_threads(set_and_launch_by_name, BESIDE_WAIT);
    assert_int_equal(value_of(common) + value_of(constant), THREADS * ROUNDS);
}

static oclw_program *background;

static void use_programs(cl_uint id) {
    oclw_queue *queue = oclw_device_queue(device_for(id));
    oclw_buffer *y = buffer_of(0);
    pthread_barrier_wait(&together);
    expect_ok(run(oclw_program_kernel(background, "shift"), ON(queue), y, 1));
    oclw_program *own = oclw_program_from_source(rt, workload_source, NULL);
    expect_ok(run(oclw_program_kernel(own, "shift"), ON(queue), y, 2));
    oclw_program_free(own);
    expect(value_of(y) == 12);
    expect_ok(oclw_buffer_free(y));
}

static void threads_share_a_program_and_build_their_own(void **state) {
    (void)state;
    open_for_threads(NULL);
    oclw_source source = {NULL, workload_source};
    oclw_program_desc desc = {.sources = &source, .source_count = 1, .background = true};
    background = oclw_program_create(rt, &desc);
    on_threads(use_programs, BESIDE_WAIT);
}

static _Atomic int notices;

static void take_notice(oclw_event_state state, void *user) {
    (void)user;
    notices += state == OCLW_EVENT_COMPLETE;
}

static void use_queues_and_events(cl_uint id) {
    oclw_buffer *y = oclw_buffer_alloc(rt, BYTES);
    for (cl_uint i = 0; i < ROUNDS / 2; i++) {
        oclw_queue *own =
            oclw_queue_create(device_for(id + i), &(oclw_queue_desc){.out_of_order = i % 2});
        oclw_event *gate = oclw_event_create(rt), *copied = NULL, *read = NULL;
        cl_uint result[N];
        expect_ok(run(copy, ON(common_queue, .event = &copied), oclw_out(y), constant));
        expect_ok(run(shift, ON(own, (oclw_event *[]){gate, copied}, 2), y, id));
        expect_ok(oclw_buffer_read_async(y, 0, BYTES, result, &ON(own, .event = &read)));
        expect_ok(oclw_event_notify(read, take_notice, NULL));
        expect_ok(oclw_event_signal(gate));
        expect_ok(oclw_event_wait(read));
        expect(array_value(result) == 70 + id);
        expect_ok(oclw_event_free(gate) | oclw_event_free(copied) | oclw_event_free(read));
        expect_ok(oclw_queue_free(own));
    }
}

static void threads_share_a_queue_and_recycle_their_own(void **state) {
    (void)state;
    open_for_threads(NULL);
    notices = 0;
    common_queue = new_queue(device, false);
    constant = oclw_buffer_wrap_const(rt, array_of(7), BYTES);
    on_threads(use_queues_and_events, BESIDE_WAIT_AND_FINISH);
    assert_ok(close_runtime());
    assert_int_equal(notices, THREADS * ROUNDS / 2);
}

/* -- Waiting ----------------------------------------------------------------------------------- */

static oclw_event *held_back;
static _Atomic int entered, returned;

static void wait_in_one_way(cl_uint way) {
    entered++;
    switch (way) {
    case 0: expect_ok(oclw_wait(rt)); break;
    case 1: expect_ok(oclw_finish(rt)); break;
    case 2: expect_ok(oclw_queue_wait(common_queue)); break;
    case 3: expect_ok(oclw_event_wait(held_back)); break;
    case 4: expect(value_of(common) == 2); break;
    default: expect(oclw_buffer_host(common, OCLW_READ) != NULL);
    }
    returned++;
}

/* Takes every lock but those of the buffer that is waited for. */
static void use_everything_else(void) {
    for (size_t i = 0; i < oclw_device_count(rt); i++) {
        oclw_queue *queue = oclw_queue_create(device_for(i), NULL);
        oclw_buffer *y = oclw_buffer_wrap(rt, array_of(1), BYTES);
        oclw_event *done = NULL;
        expect_ok(oclw_kernel_set(add, "a", OCLW_ARG(1)));
        expect_ok(run(add, ON(queue, .event = &done), y, 1));
        expect_ok(oclw_event_wait(done) | oclw_event_free(done));
        expect_ok(oclw_buffer_free(y) | oclw_queue_free(queue));
    }
    expect_ok(oclw_buffer_fill(oclw_buffer_alloc(rt, 4), 0, 4, "", 1, &ON(common_queue)));
    expect_ok(oclw_queue_flush(common_queue));
}

/* A lock held in the wait would hang this test: only the main thread can open the gate. */
static void a_waiting_thread_holds_up_no_other(void **state) {
    (void)state;
    open_for_threads(NULL);
    common_queue = new_queue(device, false);
    for (cl_uint way = 0; way < 6; way++) {
        worker waiter;
        oclw_event *gate = oclw_event_create(rt);
        common = oclw_buffer_wrap(rt, array_of(1), BYTES);
        assert_ok(run(add, ON(common_queue, &gate, 1, &held_back), common, 1));
        entered = returned = 0;
        start(&waiter, wait_in_one_way, way);
        while (!entered) usleep(100);
        for (int i = 0; i < 5; i++) use_everything_else();
        expect(!returned);
        expect_ok(oclw_event_signal(gate));
        pthread_join(waiter.thread, NULL);
    }
    assert_int_equal(failures, 0);
}

/* -- Errors and runtimes ----------------------------------------------------------------------- */

static void fail_in_a_way_of_its_own(cl_uint id) {
    char name[16];
    snprintf(name, sizeof name, "absent%u", id);
    expect(oclw_error_status() == OCLW_OK && !*oclw_error_message());
    if (id % 2) expect(!oclw_program_kernel(program, name));
    pthread_barrier_wait(&together);
    expect(id % 2 ? strstr(oclw_error_message(), name) != NULL : !*oclw_error_message());
    expect(oclw_wait(rt) == OCLW_ERROR_NOT_FOUND && strstr(oclw_error_message(), "absent"));
}

static void each_thread_has_its_own_message(void **state) {
    (void)state;
    open_for_threads(NULL);
    on_threads(fail_in_a_way_of_its_own, ALONE);
    assert_string_equal(oclw_error_message(), "");
    for (int i = 0; i < THREADS / 2; i++)
        assert_fails(oclw_wait(rt), OCLW_ERROR_NOT_FOUND, "absent");
    assert_ok(oclw_wait(rt));
}

static void use_a_runtime_of_its_own(cl_uint id) {
    cl_uint array[N];
    oclw_runtime *own = try_open((oclw_desc){0});
    oclw_kernel *kernel =
        oclw_program_kernel(oclw_program_from_source(own, workload_source, NULL), "add");
    oclw_buffer *y = oclw_buffer_wrap(own, fill_array(array, id), BYTES);
    pthread_barrier_wait(&together);
    for (int i = 0; i < ROUNDS; i++) expect_ok(run(kernel, ON(NULL), y, 1));
    if (id == 0) expect(!oclw_buffer_slice(y, BYTES, 1));
    expect(oclw_close(own) == (id == 0 ? OCLW_ERROR_RANGE : OCLW_OK));
    expect(array_value(array) == id + ROUNDS);
}

static void runtimes_on_different_threads_keep_apart(void **state) {
    (void)state;
    open_for_threads(NULL);
    on_threads(use_a_runtime_of_its_own, BESIDE_WAIT);
}

static void one_runtime_outlives_another(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_runtime *other = try_open((oclw_desc){0});
    oclw_buffer *mine = buffer_of(1), *theirs = oclw_buffer_from_copy(other, array_of(2), BYTES);
    assert_fails(run(copy, ON(NULL), mine, theirs), OCLW_ERROR_INVALID, "another runtime");
    assert_ok(run(add, ON(NULL), mine, 1));
    assert_int_equal(value_of(theirs), 2);
    assert_ok(oclw_close(other));
    assert_ok(run(add, ON(NULL), mine, 1));
    assert_int_equal(value_of(mine), 3);
}

static void wrap_own_window(cl_uint id) {
    oclw_buffer *mine = oclw_buffer_alloc(rt, BYTES);
    for (cl_uint round = 0; round < ROUNDS; round++) {
        cl_uint start = (id + round) % 5, first = 0;
        oclw_buffer *window = oclw_buffer_wrap_const(rt, common_array + start, BYTES);
        expect_ok(run(copy, ON(NULL), mine, window));
        expect_ok(oclw_buffer_free(window));
        expect_ok(oclw_buffer_read(mine, 0, sizeof first, &first));
        expect(first == start);
    }
}

static void threads_wrap_overlapping_const_windows(void **state) {
    (void)state;
    open_for_threads(NULL);
    common_array = test_alloc(2 * BYTES);
    for (cl_uint i = 0; i < 5; i++) common_array[i] = i;
    on_threads(wrap_own_window, BESIDE_WAIT_AND_FINISH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(threads_share_kernels_and_the_pool),
        TEST(threads_share_a_buffer_across_queues_and_devices),
        TEST(opposite_argument_orders_do_not_deadlock),
        TEST(threads_wrap_and_free_one_array),
        TEST(threads_share_named_arguments),
        TEST(threads_share_a_program_and_build_their_own),
        TEST(threads_share_a_queue_and_recycle_their_own),
        TEST(a_waiting_thread_holds_up_no_other),
        TEST(each_thread_has_its_own_message),
        TEST(runtimes_on_different_threads_keep_apart),
        TEST(one_runtime_outlives_another),
        TEST(threads_wrap_overlapping_const_windows),
    };
    return RUN_TESTS(tests);
}
