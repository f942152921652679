/* Slices as kernels' arguments: through a tailored build that takes offsets, or else by copying. */
#include "faults.h"

static const char *const source =
    "#define I get_global_id(0)\n"
    "kernel void add(global uint *y, global const uint *x) { y[I] += x ? x[I] : 1; }\n"
    "kernel void add_constant(global uint *y, constant uint *x) { y[I] += x[I]; }\n"
    "kernel void bytes(global uchar *y) { y[I] = 0; }\n"
    "kernel void wide(global uint16 *y, global const uint *x) { y[I] += x[I]; }\n"
    "kernel void cast(global uint *y) { ((global uint16 *)y)[I] += 1; }\n"
    "kernel void reverse(global uint *y) {\n"
    "    local uint t[16];\n"
    "    t[get_local_id(0)] = y[I];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    y[I] = t[15 - get_local_id(0)];\n"
    "}\n"
    "#define KERNEL(name) kernel void name(global uint *y, global const uint *x)\n"
    "KERNEL(made) { y[I] += x[I]; }\n";

#define RUN_OVER(items, name, ...) \
    oclw_run(oclw_program_kernel(program, name), oclw_1d(items), __VA_ARGS__)

/* Returns a buffer of 4 * WORDS words that count up from 0. */
static oclw_buffer *start(const oclw_desc *desc) {
    rt = open_runtime(desc);
    assert_handle(program = oclw_program_from_source(rt, source, NULL));
    return on_device(4 * BYTES, 0);
}

static oclw_buffer *words(oclw_buffer *buffer, size_t first, size_t count) {
    return oclw_buffer_slice(buffer, first * sizeof(uint32_t), count * sizeof(uint32_t));
}

static uint32_t word(oclw_buffer *buffer, size_t index) {
    uint32_t value = 0;
    assert_ok(oclw_buffer_read(buffer, index * sizeof value, sizeof value, &value));
    return value;
}

static void assert_in_place(void) {
    if (!fixture.strict) return;
    assert_int_equal(fixture.strict->calls("clCreateSubBuffer"), 0);
    assert_int_equal(fixture.strict->count(STRICT_BYTES_ON_DEVICE), 0);
}

static void adds_at_any_offset(const char *name) {
    oclw_buffer *y = on_device(4 * BYTES, 0), *x = on_device(4 * BYTES, 0);
    for (size_t first = 1; first < 100; first += 13) {
        oclw_buffer *to = words(y, first, 8), *from = words(x, 3 * first, 8);
        assert_ok(RUN_OVER(8, name, to, from));
        assert_ok(oclw_buffer_free(to));
        assert_ok(oclw_buffer_free(from));
        assert_int_equal(word(y, first - 1), first - 1);
        assert_int_equal(word(y, first + 7), 4 * first + 14);
        assert_int_equal(word(y, first + 8), first + 8);
    }
}

static void slices_are_used_in_place_at_any_offset(void **state) {
    (void)state;
    oclw_buffer *b = start(NULL);
    adds_at_any_offset("add");
    adds_at_any_offset("add_constant");
    assert_ok(RUN_OVER(1, "bytes", oclw_buffer_slice(b, 4 * 257 + 1, 1)));
    assert_int_equal(word(b, 257), 1);
    assert_in_place();
}

static void slices_pass_the_checks_of_check_mode(void **state) {
    (void)state;
    start(&(oclw_desc){.check = true});
    adds_at_any_offset("add");
}

static void offsets_do_not_outlast_their_launch(void **state) {
    (void)state;
    oclw_buffer *y = start(NULL), *x = on_device(4 * BYTES, 1000);
    assert_ok(RUN_OVER(1, "add", words(y, 5, 1), words(x, 7, 1)));
    assert_ok(RUN_OVER(1, "add", y, words(x, 9, 1)));
    assert_ok(RUN_OVER(1, "add", words(y, 6, 1), x));
    if (!fixture.strict || !fixture.strict->profile()) {
        assert_ok(RUN_OVER(1, "add", words(y, 3, 1), words(x, 1, 1)));
        assert_ok(RUN_OVER(1, "add", words(y, 3, 1), oclw_null()));
        assert_int_equal(word(y, 3), 1005);
    }
    assert_int_equal(word(y, 5), 1012);
    assert_int_equal(word(y, 0), 1009);
    assert_int_equal(word(y, 6), 1006);
}

/* The allocator gives each new slice the address of the last, which a prepared launch has seen. */
static void a_new_slice_is_not_taken_for_the_last_one(void **state) {
    (void)state;
    oclw_buffer *y = start(NULL), *x = on_device(BYTES, 1000);
    for (size_t i = 0; i < 20; i++) {
        oclw_buffer *slice = words(y, i, 1);
        assert_ok(RUN_OVER(1, "add", slice, x));
        assert_ok(oclw_buffer_free(slice));
    }
    for (size_t i = 0; i < 20; i++) assert_int_equal(word(y, i), i + 1000);
    if (!on_driver("Oclgrind")) assert_in_place(); /* It gets a sub-buffer at offset 0, to check. */
}

static void a_kernel_with_a_local_array_takes_slices(void **state) {
    (void)state;
    oclw_buffer *y = start(NULL);
    assert_ok(oclw_run(oclw_program_kernel(program, "reverse"),
                       oclw_grouped(oclw_1d(32), oclw_1d(16)), words(y, 3, 32)));
    for (size_t i = 0; i < 32; i++) assert_int_equal(word(y, 3 + i), 3 + (i ^ 15));
    assert_in_place();
}

static void each_parameter_asks_only_for_its_own_alignment(void **state) {
    (void)state;
    oclw_buffer *y = start(NULL);
    assert_ok(RUN_OVER(1, "wide", words(y, 16, 16), words(on_device(BYTES, 0), 9, 1)));
    assert_int_equal(word(y, 31), 40);
    assert_in_place();
}

static void a_slice_that_is_misaligned_for_a_cast_is_copied(void **state) {
    (void)state;
    oclw_buffer *y = start(NULL);
    assert_ok(RUN_OVER(1, "cast", words(y, 1, 16)));
    for (size_t i = 0; i < 18; i++) assert_int_equal(word(y, i), i + (i >= 1 && i <= 16));
}

static void a_kernel_that_cannot_be_edited_is_still_right(void **state) {
    (void)state;
    start(NULL);
    adds_at_any_offset("made");
}

static void only_slices_cost_a_build_and_only_one(void **state) {
    (void)state;
    need_layer();
    oclw_buffer *y = start(&(oclw_desc){.no_cache = true}), *x = on_device(BYTES, 0);
    assert_ok(RUN_OVER(8, "add", y, words(x, 0, 8)));
    assert_grown(STRICT_SOURCE_BUILDS, 0);
    for (size_t i = 0; i < 4; i++)
        assert_ok(RUN_OVER(8, "add", words(y, i % 2, 8), words(x, i / 2, 8)));
    assert_grown(STRICT_SOURCE_BUILDS, 1);
}

static void an_export_carries_the_build_for_slices(void **state) {
    (void)state;
    start(NULL);
    adds_at_any_offset("add");
    assert_ok(oclw_program_export(program, temp_path("kernels")));
    assert_handle(program = oclw_program_from_file(rt, temp_path("kernels"), NULL));
    adds_at_any_offset("add");
    assert_in_place();
    adds_at_any_offset("add_constant"); /* which it does not carry */
}

static void first_use_of_a_slice(void) {
    oclw_buffer *y = oclw_buffer_from_copy(rt, counting(BYTES, base), BYTES);
    oclw_buffer *x = oclw_buffer_from_copy(rt, counting(BYTES, 0), BYTES);
    oclw_buffer *one = words(x, 1, 1);
    oclw_run(oclw_program_kernel(program, "k"), oclw_1d(WORDS), y, one);
    expect_in(y, base + 1);
    oclw_buffer_free(one);
    oclw_buffer_free(x);
    oclw_buffer_free(y);
}

static void faults_in_launches_on_slices(void **state) {
    (void)state;
    sweep(first_use_of_a_slice, (stage){.source = "kernel void k(global uint *y, global const uint "
                                                  "*x) { y[get_global_id(0)] += *x; }",
                                        .reopens = true});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(slices_are_used_in_place_at_any_offset),
        TEST(slices_pass_the_checks_of_check_mode),
        TEST(offsets_do_not_outlast_their_launch),
        TEST(a_new_slice_is_not_taken_for_the_last_one),
        TEST(a_kernel_with_a_local_array_takes_slices),
        TEST(each_parameter_asks_only_for_its_own_alignment),
        TEST(a_slice_that_is_misaligned_for_a_cast_is_copied),
        TEST(a_kernel_that_cannot_be_edited_is_still_right),
        TEST(only_slices_cost_a_build_and_only_one),
        TEST(an_export_carries_the_build_for_slices),
        TEST(faults_in_launches_on_slices),
    };
    return RUN_TESTS(tests);
}
