/* What the C++ layer stands on. The layer itself is tested in portability/layer.cpp. */
#include "support.h"

static void an_allocated_buffer_can_be_given_a_type(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    oclw_kernel *k = build_kernel("kernel void one(global float *y) { *y = 1; }", NULL);
    oclw_buffer *y = oclw_buffer_alloc(rt, 8);
    assert_ok(oclw_run(k, oclw_1d(1), y));
    assert_ptr_equal(oclw_buffer_typed(y, OCLW_TYPE_DOUBLE), y);
    assert_int_equal(oclw_buffer_query(oclw_buffer_slice(y, 0, 8)).element, OCLW_TYPE_DOUBLE);
    assert_fails(oclw_run(k, oclw_1d(1), y), OCLW_ERROR_ARGUMENT, "typed as double[]");
    assert_null_fails(oclw_buffer_typed(y, (oclw_type)99), OCLW_ERROR_INVALID, "99");
    assert_ok(oclw_run(k, oclw_1d(1), oclw_buffer_typed(y, OCLW_TYPE_OTHER)));
}

static void complex_numbers_have_the_type_of_their_parts(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    oclw_kernel *k = build_kernel("kernel void one(global float2 *z) { *z = 1; }", NULL);
    static float _Complex narrow[1];
    static double _Complex wide[1];
    oclw_buffer *pairs = oclw_buffer_wrap(rt, narrow, sizeof narrow);
    assert_int_equal(oclw_buffer_query(pairs).lanes, 2);
    assert_ok(oclw_run(k, oclw_1d(1), pairs));
    assert_fails(oclw_run(k, oclw_1d(1), oclw_buffer_wrap(rt, wide, sizeof wide)),
                 OCLW_ERROR_ARGUMENT, "double[]");
}

static void closing_makes_every_owner_null(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    static oclw__owner owners[6];
    oclw__own(&owners[0], OCLW__RUNTIME_HANDLE, rt);
    oclw__own(&owners[1], OCLW__PROGRAM_HANDLE,
              oclw_program_from_source(rt, "kernel void a() {}", NULL));
    oclw__own(&owners[2], OCLW__QUEUE_HANDLE, oclw_queue_create(first_device(), NULL));
    oclw__own(&owners[3], OCLW__EVENT_HANDLE, oclw_event_create(rt));
    oclw__own(&owners[4], OCLW__MEMORY_HANDLE, oclw_buffer_alloc(rt, 4));
    oclw__own(&owners[5], OCLW__MEMORY_HANDLE, oclw_buffer_alloc(rt, 4));
    for (size_t i = 0; i < COUNT(owners); i++) assert_non_null(owners[i].handle);

    oclw_runtime *other = try_open((oclw_desc){0});
    oclw__own(&owners[4], OCLW__RUNTIME_HANDLE, other);
    assert_ok(close_runtime());
    for (size_t i = 0; i < COUNT(owners); i++)
        assert_ptr_equal(owners[i].handle, i == 4 ? other : NULL);
    assert_ok(oclw_close(other));
    assert_null(owners[4].handle);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(an_allocated_buffer_can_be_given_a_type),
                                       TEST(complex_numbers_have_the_type_of_their_parts),
                                       TEST(closing_makes_every_owner_null)};
    return RUN_TESTS(tests);
}
