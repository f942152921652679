/* The mistakes that OCLW_CHECK finds in the use of memory. */
#include "memory.h"

static void open_checked(void) { open_buffers(&(oclw_desc){.check = true}); }

static void check_keeps_the_array_apart_from_the_device(void **state) {
    (void)state;
    set_env("OCLW_CHECK", "1");
    open_buffers(NULL);
    uint32_t *y = counting(MIB, 0);
    oclw_buffer *b = oclw_buffer_wrap(rt, y, MIB);
    assert_ok(RUN("inc", b));
    assert_ok(oclw_wait(rt));
    assert_counts(y, 0);
    assert_holds(b, 1);
    assert_grown(STRICT_WRAPS_CREATED, 0);
}

static void assert_poisoned(const uint32_t *words) {
    assert_handle(words);
    for (size_t i = 0; i < WORDS; i++) assert_int_equal(words[i], 0xFFFFFFFF);
}

static void check_poisons_undefined_bytes(void **state) {
    (void)state;
    open_checked();
    need_slices_for_kernels();
    oclw_buffer *b = wrap(2 * BYTES, 0), *upper = oclw_buffer_slice(b, BYTES, BYTES);
    assert_poisoned(oclw_buffer_host(scratch(), OCLW_READ));
    assert_ok(RUN("copy", b, scratch()));
    assert_poisoned(oclw_buffer_host(b, OCLW_READ));
    assert_holds(upper, WORDS);

    assert_ok(RUN("set", oclw_out(b), 1));
    assert_poisoned(oclw_buffer_host(upper, OCLW_READ));
    assert_ok(RUN("set", upper, 2));
    assert_poisoned(oclw_buffer_host(upper, OCLW_OVERWRITE));
    assert_holds(b, 1);
    assert_ok(oclw_buffer_discard(b));
    assert_poisoned(oclw_buffer_host(b, OCLW_READ));
}

static void check_poisons_discarded_slices_and_svm(void **state) {
    (void)state;
    open_checked();
    oclw_buffer *b = on_device(2 * BYTES, 3), *upper = oclw_buffer_slice(b, BYTES, BYTES);
    assert_ok(oclw_buffer_discard(upper));
    assert_holds(b, 3);
    assert_poisoned(oclw_buffer_host(upper, OCLW_READ));
    need_capability(first_info()->has_svm, "SVM");
    oclw_buffer *svm = oclw_buffer_alloc_svm(first_device(), BYTES);
    assert_poisoned(oclw_buffer_host(svm, OCLW_READ));
    assert_ok(RUN("set", svm, 0));
    assert_ok(oclw_buffer_discard(svm));
    assert_poisoned(oclw_buffer_host(svm, OCLW_READ));
}

static void check_poisons_only_the_slice_that_is_an_output(void **state) {
    (void)state;
    open_checked();
    need_slices_for_kernels();
    oclw_buffer *b = wrap(3 * BYTES, 0);
    assert_ok(RUN("set", oclw_out(oclw_buffer_slice(b, BYTES, 2 * BYTES)), 9));
    const uint32_t *words = oclw_buffer_host(b, OCLW_READ);
    assert_counts(words, 0);
    assert_counts(words + WORDS, 9);
    assert_poisoned(words + 2 * WORDS);
}

static void check_catches_a_kernel_that_writes_what_is_read_only(void **state) {
    (void)state;
    open_checked();
    uint32_t *x = counting(BYTES, 0);
    oclw_buffer *constant = oclw_buffer_wrap_const(rt, x, BYTES), *y = scratch();
    assert_fails(RUN_ONCE("inc_at", constant, 3), OCLW_ERROR_CHECK, "\"inc_at\" wrote byte 12",
                 "\"y\"");
    assert_counts(x, 0);
    assert_ok(RUN("copy", y, constant));
    assert_holds(y, 0);
    assert_fails(RUN("inc", oclw_in(on_device(BYTES, 0))), OCLW_ERROR_CHECK, "wrote byte 0");
}

static void check_catches_a_host_that_writes_what_is_read_only(void **state) {
    (void)state;
    open_checked();
    uint32_t *x = counting(BYTES, 0);
    oclw_buffer *constant = oclw_buffer_wrap_const(rt, x, BYTES), *y = wrap(BYTES, 0);
    assert_ok(RUN("copy", y, constant));
    x[5]++;
    assert_fails(RUN("copy", y, constant), OCLW_ERROR_CHECK, "host changed", "\"x\"",
                 "use oclw_buffer_wrap");
    ((uint32_t *)oclw_buffer_host(y, OCLW_READ))[5]++;
    assert_fails(RUN("inc", y), OCLW_ERROR_CHECK, "host changed", "OCLW_READ_WRITE");
}

static void check_does_not_wait_for_a_user_event(void **state) {
    (void)state;
    open_checked();
    oclw_buffer *y = scratch();
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(RUN_AFTER(gate, NULL, "copy", oclw_out(y), wrap(BYTES, 4)));
    assert_ok(oclw_event_signal(gate));
    assert_holds(y, 4);
}

static void check_finds_a_freed_handle_after_the_next_allocation(void **state) {
    (void)state;
    open_checked();
    uint32_t word = 0;
    oclw_buffer *whole = on_device(2 * BYTES, 0),
                *freed[] = {scratch(), oclw_buffer_slice(whole, 0, BYTES)};
    for (size_t i = 0; i < COUNT(freed); i++) {
        oclw_buffer *b = freed[i];
        assert_ok(oclw_buffer_free(b));
        oclw_buffer *next = i ? oclw_buffer_slice(whole, 0, BYTES) : on_device(BYTES, 0);
        assert_fails(RUN("set", b, 9), OCLW_ERROR_ARGUMENT, "freed", "\"y\" of set");
        assert_fails(oclw_buffer_write(b, 0, 4, &word), OCLW_ERROR_ARGUMENT, "freed");
        assert_fails(oclw_buffer_fill(b, 0, 4, &word, 4, NULL), OCLW_ERROR_ARGUMENT, "freed");
        assert_fails(oclw_buffer_discard(b), OCLW_ERROR_ARGUMENT, "freed");
        assert_null_fails(oclw_buffer_host(b, OCLW_READ), OCLW_ERROR_ARGUMENT, "freed");
        assert_null_fails(oclw_buffer_slice(b, 0, 4), OCLW_ERROR_ARGUMENT, "freed");
        assert_fails(oclw_buffer_free(b), OCLW_ERROR_INVALID, "twice");
        assert_holds(next, 0);
    }
}

static void check_finds_freed_events_and_queues(void **state) {
    (void)state;
    open_checked();
    oclw_event *event = oclw_event_create(rt);
    oclw_queue *queue = oclw_queue_create(first_device(), NULL);
    assert_ok(oclw_event_free(event));
    assert_ok(oclw_queue_free(queue));
    assert_ok(oclw_event_signal(oclw_event_create(rt)));
    assert_handle(oclw_queue_create(first_device(), NULL));
    assert_fails(oclw_event_wait(event), OCLW_ERROR_INVALID, "freed");
    assert_fails(RUN_AFTER(event, NULL, "set", scratch(), 0), OCLW_ERROR_INVALID, "freed");
    assert_fails(RUN_ON(queue, "set", scratch(), 0), OCLW_ERROR_INVALID, "freed");
}

static void check_finds_small_overruns_on_either_side(void **state) {
    (void)state;
    open_checked();
    skip_on_driver("Oclgrind", "finds them itself, and gets no margins");
    need_slices_for_kernels();
    oclw_kernel *poke = build_kernel(
        "kernel void poke(global const uint *x, global uint *y, int i) { y[i] += 1; }", NULL);
    oclw_buffer *x = on_device(BYTES, 0), *whole = on_device(3 * BYTES, 0);
    oclw_buffer *targets[] = {on_device(BYTES, 0), wrap(BYTES, 0),
                              oclw_buffer_slice(whole, BYTES, BYTES)};
    for (size_t i = 0; i < COUNT(targets); i++) {
        assert_fails(oclw_run(poke, oclw_1d(1), x, targets[i], WORDS + 10), OCLW_ERROR_CHECK,
                     "\"poke\" wrote out of bounds through \"y\"", "byte 1064 of the 1024");
        assert_fails(oclw_run(poke, oclw_1d(1), x, targets[i], -1), OCLW_ERROR_CHECK, "byte -4 of");
        assert_ok(oclw_run(poke, oclw_1d(1), x, targets[i], WORDS - 1));
    }
    const uint32_t *words = oclw_buffer_host(whole, OCLW_READ);
    assert_counts(words, 0);
    assert_counts(words + 2 * WORDS, 2 * WORDS);
}

static void assert_overrun_is_found(void) {
    oclw_buffer *b = oclw_buffer_alloc(rt, BYTES);
    assert_fails(RUN_ONCE("inc_at", b, WORDS), OCLW_ERROR_CHECK, "out of bounds");
}

static void check_resumes_once_an_adopted_user_event_is_set(void **state) {
    (void)state;
    open_checked();
    need_slices_for_kernels();
    skip_on_driver("Oclgrind", "reports the overrun itself");
    cl_event raw = clCreateUserEvent(oclw_device_cl_context(first_device()), NULL);
    oclw_event *gate = oclw_event_adopt(rt, raw);
    assert_ok(RUN_AFTER(gate, NULL, "inc", scratch()));
    assert_int_equal(clSetUserEventStatus(raw, CL_COMPLETE), CL_SUCCESS);
    assert_int_equal(clReleaseEvent(raw), CL_SUCCESS);
    assert_ok(oclw_wait(rt));
    assert_overrun_is_found();
}

static void check_goes_on_beside_a_queue_that_is_behind_a_user_event(void **state) {
    (void)state;
    open_checked();
    need_slices_for_kernels();
    skip_on_driver("Oclgrind", "reports the overrun itself");
    oclw_event *gate = oclw_event_create(rt);
    oclw_buffer *held = scratch();
    assert_ok(RUN_AFTER(gate, oclw_queue_create(first_device(), NULL), "set", held, 0));
    assert_overrun_is_found();
    /* The default queue now follows the other, so a check would wait for ever. */
    assert_ok(RUN("inc", held));
    assert_ok(RUN("set", scratch(), 0));
    assert_ok(oclw_event_signal(gate));
    assert_holds(held, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(check_keeps_the_array_apart_from_the_device),
        TEST(check_poisons_undefined_bytes),
        TEST(check_poisons_discarded_slices_and_svm),
        TEST(check_poisons_only_the_slice_that_is_an_output),
        TEST(check_catches_a_kernel_that_writes_what_is_read_only),
        TEST(check_catches_a_host_that_writes_what_is_read_only),
        TEST(check_does_not_wait_for_a_user_event),
        TEST(check_resumes_once_an_adopted_user_event_is_set),
        TEST(check_goes_on_beside_a_queue_that_is_behind_a_user_event),
        TEST(check_finds_a_freed_handle_after_the_next_allocation),
        TEST(check_finds_freed_events_and_queues),
        TEST(check_finds_small_overruns_on_either_side),
    };
    return RUN_TESTS(tests);
}
