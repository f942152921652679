/* The strict layer's profiles of GPU drivers: that each counts what costs there, shown with raw
 * OpenCL, and that oclw keeps clear of what each refuses. test_costs.c has whole applications. */
#include "buffers.h"

#define assert_count(counter, expected) assert_int_equal(grown(STRICT_##counter), expected)
#define assert_cl(call) assert_int_equal(call, CL_SUCCESS)

static oclw_runtime *open_as(const char *profile) {
    if (fixture.rt) assert_ok(close_runtime());
    need_layer()->reset();
    fixture.strict->imitate(profile, true);
    set_env("OCLW_ADAPT", "0");
    oclw_runtime *rt = open_buffers(&(oclw_desc){.no_cache = true});
    if (!on_driver("PoCL 3")) skip_because("hides the real driver, which only PoCL 3 can bear");
    forget_counts();
    return rt;
}

static cl_command_queue raw_queue(void) { return oclw_queue_cl(oclw_device_queue(first_device())); }

static cl_mem raw_buffer(cl_mem_flags flags, size_t size, void *array) {
    cl_mem mem = clCreateBuffer(oclw_device_cl_context(first_device()), flags, size, array, NULL);
    assert_non_null(mem);
    return mem;
}

static void raw_inc(cl_mem mem, size_t local) {
    cl_kernel kernel = clCreateKernel(oclw_program_cl(buffer_program, first_device()), "inc", NULL);
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &mem));
    assert_cl(
        clEnqueueNDRangeKernel(raw_queue(), kernel, 1, NULL, &(size_t){64}, &local, 0, NULL, NULL));
    assert_cl(clFlush(raw_queue()));
    assert_cl(clFinish(raw_queue()));
    assert_cl(clReleaseKernel(kernel));
}

static void each_profile_counts_its_own_costs(void **state) {
    (void)state;
    /* For three launches in two local sizes, on a wrap of 1,024 bytes at a page's start + `offset`.
     */
    static const struct {
        const char *profile;
        size_t offset, on_host, copied, flushes, compiles;
    } rows[] = {
        {"amd", 4, 3, 0, 3, 0},
        {"intel-integrated", 64, 0, 0, 0, 0},
        {"intel-integrated", 16, 0, BYTES, 0, 0},
        {"intel-arc", 0, 0, BYTES, 0, 0},
        {"apple", 0, 0, 0, 0, 0},
        {"clvk", 0, 0, BYTES, 3, 2},
        {"openclon12", 0, 0, BYTES, 3, 2},
    };
    char *array = test_alloc(2 * BYTES);
    for (size_t i = 0; i < COUNT(rows); i++) {
        open_as(rows[i].profile);
        assert_string_equal(fixture.strict->profile(), rows[i].profile);
        (void)kernel_named("inc");
        cl_mem wrap = raw_buffer(CL_MEM_USE_HOST_PTR, BYTES, array + rows[i].offset);
        raw_inc(wrap, 16);
        raw_inc(wrap, 32);
        raw_inc(wrap, 16);
        assert_cl(clEnqueueReadBuffer(raw_queue(), wrap, CL_TRUE, 0, BYTES, array + rows[i].offset,
                                      0, NULL, NULL));
        assert_cl(clReleaseMemObject(wrap));
        assert_count(LAUNCHES_ON_HOST_MEMORY, rows[i].on_host);
        assert_count(BYTES_COPIED_AT_CREATION, rows[i].copied);
        assert_count(BYTES_MOVED, rows[i].copied);
        assert_count(COSTLY_FLUSHES, rows[i].flushes);
        assert_count(SHAPE_COMPILES, rows[i].compiles);
    }
}

static void amd_pins_an_array_only_while_its_wrap_is_mapped(void **state) {
    (void)state;
    open_as("amd");
    void *array = test_alloc(BYTES);
    cl_command_queue queue = raw_queue();
    cl_mem wrap = raw_buffer(CL_MEM_USE_HOST_PTR, BYTES, array), mem = raw_buffer(0, BYTES, NULL);
    assert_cl(clEnqueueWriteBuffer(queue, mem, CL_TRUE, 0, BYTES, array, 0, NULL, NULL));
    assert_count(BYTES_UNPINNED, BYTES);
    assert_ptr_equal(
        clEnqueueMapBuffer(queue, wrap, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL),
        array);
    assert_cl(clEnqueueWriteBuffer(queue, mem, CL_TRUE, 0, BYTES, array, 0, NULL, NULL));
    assert_count(BYTES_UNPINNED, 0);
    assert_count(BYTES_MOVED, 2 * BYTES);
    assert_cl(clEnqueueUnmapMemObject(queue, wrap, array, 0, NULL, NULL));
    assert_cl(clFinish(queue));
    assert_cl(clReleaseMemObject(wrap));
    assert_cl(clReleaseMemObject(mem));
}

static void amd_runs_a_required_group_above_its_stated_limit(void **state) {
    (void)state;
    oclw_runtime *rt = open_as("amd");
    assert_int_equal(first_info()->max_group_size, 256);
    oclw_kernel *kernel = build_kernel(
        "__attribute__((reqd_work_group_size(1024, 1, 1))) kernel void k(global uint *y) {\n"
        "    y[get_global_id(0)] = get_local_size(0) + get_global_id(0);\n"
        "}",
        NULL);
    oclw_buffer *y = oclw_buffer_alloc(rt, 2048 * sizeof(cl_uint));
    assert_ok(oclw_run(kernel, oclw_1d(2048), y));
    assert_holds(y, 1024);
    oclw_launch_desc too_large = {.global = oclw_1d(2048), .local = oclw_1d(512)};
    assert_fails(LAUNCH("inc", &too_large, y), OCLW_ERROR_LIMIT, "256");
}

static void clvk_gets_no_null_for_an_empty_buffer(void **state) {
    (void)state;
    oclw_runtime *rt = open_as("clvk");
    cl_kernel raw = oclw_kernel_cl(kernel_named("inc"), first_device());
    assert_int_equal(clSetKernelArg(raw, 0, sizeof(cl_mem), NULL), CL_INVALID_MEM_OBJECT);
    assert_ok(RUN_ONCE("address", oclw_buffer_alloc(rt, 8), oclw_buffer_alloc(rt, 0)));
}

static void many_lengths_cost_few_compiles(void **state) {
    (void)state;
    static const char *const profiles[] = {"clvk", "openclon12"};
    for (size_t i = 0; i < COUNT(profiles); i++) {
        oclw_buffer *y = oclw_buffer_alloc(open_as(profiles[i]), MIB);
        for (size_t length = 1000; length < 1000 + 200 * 37; length += 37)
            assert_ok(oclw_run(kernel_named("set"), oclw_1d(length), y, 0));
        assert_in_range(grown(STRICT_SHAPE_COMPILES), 1, 12);
    }
}

static void the_native_driver_is_used_beside_openclon12(void **state) {
    (void)state;
    oclw_runtime *rt = open_as("intel-beside-openclon12");
    const oclw_platform_info *layer = oclw_platform_at(rt, 0);
    assert_string_equal(layer->name, "OpenCLOn12");
    assert_true(layer->devices->global_memory > first_info()->global_memory);
    assert_contains(layer->devices->rejection, "behind a layer");
    assert_ok(RUN("set", oclw_buffer_alloc(rt, BYTES), 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_profile_counts_its_own_costs),
        TEST(amd_pins_an_array_only_while_its_wrap_is_mapped),
        TEST(amd_runs_a_required_group_above_its_stated_limit),
        TEST(clvk_gets_no_null_for_an_empty_buffer),
        TEST(many_lengths_cost_few_compiles),
        TEST(the_native_driver_is_used_beside_openclon12),
    };
    return RUN_TESTS(tests);
}
