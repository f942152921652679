/* Prepared launches: what is remembered between launches must never show in a result. Also the
 * mistakes and limits that are found while a launch is prepared and rebound. */
#define CL_TARGET_OPENCL_VERSION 200 /* for pipes */
#include "buffers.h"

#include <pthread.h>
#include <unistd.h>

static const char *const source =
    "#define I get_global_id(0)\n"
    "typedef float real;\n"
    "typedef struct { float a, b; } pair;\n"
    "kernel void add(global int *y, int a) { y[I] += a; }\n"
    "kernel void sum(global int *y, constant int *x) { y[I] += x[I]; }\n"
    "kernel void floats(global real *y) {}\n"
    "kernel void float3s(global float3 *y) {}\n"
    "kernel void pairs(global pair *y) {}\n"
    "kernel void bytes(global uchar *y) {}\n"
    "kernel void halves(global half *y) {}\n"
    "kernel void is_null(global int *y, global int *x) { *y = 1 + !x; }\n"
    "kernel void group(global int *y, local int *room) { if (!I) *y = get_local_size(0); }\n"
    "kernel void range(global int *y) { if (!I) *y = get_global_size(0) * 1000 + "
    "get_local_size(0); }\n";

static oclw_program *program;

static oclw_runtime *start(const oclw_desc *desc) {
    oclw_runtime *rt = open_runtime(desc);
    assert_handle(program = oclw_program_from_source(rt, source, NULL));
    return rt;
}

static oclw_kernel *kernel(const char *name) { return oclw_program_kernel(program, name); }

static oclw_buffer *zeros(size_t count) {
    return oclw_buffer_wrap(fixture.rt, test_alloc(count * sizeof(int)), count * sizeof(int));
}

static int word(oclw_buffer *buffer, size_t index) {
    const int *words = oclw_buffer_host(buffer, OCLW_READ);
    assert_handle(words);
    return words[index];
}

static void more_ranges_than_the_cache_holds_run_exactly(void **state) {
    (void)state;
    start(&(oclw_desc){.no_adapt = true});
    enum { RANGES = 20 };
    oclw_buffer *y = zeros(RANGES);
    int expected[RANGES] = {0};
    assert_ok(oclw_run(kernel("add"), oclw_1d(1), y, 0));
    size_t allocations = fixture.allocations;
    for (int turn = 0; turn < 200; turn++) {
        size_t first = random_below(2), count = 1 + random_below(RANGES - 1);
        int a = (int)random_below(3);
        oclw_launch_desc desc = {
            .global = oclw_1d(count), .local = oclw_1d(1), .offset = oclw_1d(first)};
        assert_ok(oclw_run(kernel("add"), desc, y, a));
        for (size_t i = first; i < first + count; i++) expected[i] += a;
    }
    assert_int_equal(fixture.allocations, allocations);
    for (size_t i = 0; i < RANGES; i++) assert_int_equal(word(y, i), expected[i]);
}

static void a_range_that_keeps_changing_runs_exactly_in_one_launch(void **state) {
    (void)state;
    need_layer();
    open_runtime(NULL);
    oclw_kernel *k = build_kernel(
        "kernel void k(global int *y, int a) {\n"
        "    size_t x = get_global_id(0) - get_global_offset(0), size = get_global_size(0);\n"
        "    y[get_global_id(1) * size + x] += a * size;\n}",
        NULL);
    need_capability(first_info()->type != OCLW_DEVICE_CPU || compiles_per_local_size(), "guards");
    const oclw_launch_desc descs[] = {{.global = oclw_1d(1)},
                                      {.global = oclw_1d(997)},
                                      {.global = oclw_2d(37, 23)},
                                      {.global = oclw_1d(101), .offset = oclw_1d(7)}};
    for (size_t i = 0; i < COUNT(descs); i++) {
        size_t width = descs[i].global.size[0], items = width * descs[i].global.size[1];
        oclw_buffer *y = zeros(2048);
        forget_counts();
        assert_ok(oclw_run(k, descs[i], oclw_buffer_slice(y, 4 * i, 4 * items), 1));
        assert_grown(STRICT_LAUNCHES, 1);
        for (size_t j = 0; j < 2048; j++)
            assert_int_equal(word(y, j), j >= i && j < i + items ? width : 0);
    }
}

/* With few compute units the range would be cut, and with many it would run in groups of 1. */
static void short_kernel_gets_padded_groups(cl_uint units) {
    const strict_api *strict = need_layer();
    pretend_unified(CL_TRUE);
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_COMPUTE_UNITS, &units,
                   sizeof units);
    strict->answer(STRICT_WORK_GROUP_INFO, STRICT_ALL, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
                   &(size_t){32}, sizeof(size_t));
    open_runtime(NULL);
    oclw_kernel *k = build_kernel("kernel void k(global int *y) { y[get_global_id(0)]++; }", NULL);
    oclw_buffer *y = zeros(2048);
    int launches = 1;
    assert_ok(oclw_run(k, oclw_1d(1021), y));
    assert_int_equal(strict->launch(0).global[0], 1024);
    for (int i = 0; i < 3; i++) /* Other ranges come to take its place in the cache. */
        for (size_t items = 1021; items < 1021 + 20; items += 2, launches += 2)
            for (int twice = 0; twice < 2; twice++) assert_ok(oclw_run(k, oclw_1d(items), y));
    assert_int_equal(word(y, 1020), launches);
    for (size_t i = 1021; i < 2048; i++)
        assert_int_equal(word(y, i), i < 1039 ? 6 * ((1040 - i) / 2) : 0);
}

static void a_short_kernel_on_a_gpu_loses_its_edges_and_tiny_groups(void **state) {
    (void)state;
    short_kernel_gets_padded_groups(132);
    short_kernel_gets_padded_groups(2);
}

static void a_refusal_is_not_remembered_as_a_success(void **state) {
    (void)state;
    start(NULL);
    oclw_buffer *y = zeros(4), *other = zeros(4);
    assert_ok(oclw_run(kernel("add"), oclw_1d(4), y, 2.0));
    for (int twice = 0; twice < 2; twice++) {
        assert_fails(oclw_run(kernel("add"), oclw_1d(4), other, 2.5), OCLW_ERROR_ARGUMENT, "2.5");
        assert_fails(oclw_run(kernel("add"), oclw_grouped(oclw_1d(4), oclw_1d(3)), other, 2.0),
                     OCLW_ERROR_RANGE, "does not divide");
    }
    assert_ok(oclw_run(kernel("add"), oclw_1d(4), y, 2.0));
    assert_int_equal(word(y, 3), 4);
}

static void the_same_bits_in_another_type_are_another_number(void **state) {
    (void)state;
    start(NULL);
    oclw_buffer *y = zeros(1);
    assert_ok(oclw_run(kernel("add"), oclw_1d(1), y, 1.0F));
    assert_ok(oclw_run(kernel("add"), oclw_1d(1), y, 0x3F800000));
    assert_int_equal(word(y, 0), 0x3F800001);
}

static void a_launch_takes_each_new_sampler_and_image(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    need_capability(first_info()->has_images, "images");
    oclw_kernel *k =
        build_kernel("kernel void k(global int *y, read_only image2d_t x, sampler_t s) "
                     "{ *y = read_imagei(x, s, (int2)(9, 0)).x; }",
                     NULL);
    oclw_image_desc desc = {.size = oclw_2d(1, 1), .format = {CL_RGBA, CL_SIGNED_INT32}};
    oclw_image *image = oclw_image_alloc(rt, &desc);
    assert_ok(oclw_image_write(image, NULL, (cl_int[]){7, 7, 7, 7}));
    oclw_buffer *y = zeros(1);
    for (int turn = 0; turn < 6; turn++) {
        bool border = turn / 2 % 2;
        oclw_sampler_desc how = {.addressing = border ? CL_ADDRESS_CLAMP : 0};
        assert_ok(oclw_run(k, oclw_1d(1), y, image, oclw_sampler_get(rt, &how)));
        assert_int_equal(word(y, 0), border ? 0 : 7);
    }
    assert_ok(oclw_image_free(image)); /* The next is likely to get its address. */
    desc.type = OCLW_IMAGE_1D_ARRAY;
    assert_fails(
        oclw_run(k, oclw_1d(1), y, oclw_image_alloc(rt, &desc), oclw_sampler_get(rt, NULL)),
        OCLW_ERROR_ARGUMENT, "image2d_t", "its type");
}

static void a_steady_launch_sets_only_what_changed(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    start(NULL);
    oclw_buffer *y = zeros(1);
    assert_ok(oclw_run(kernel("add"), oclw_1d(1), y, 1));
    strict->reset();
    for (int i = 0; i < 10; i++) assert_ok(oclw_run(kernel("add"), oclw_1d(1), y, i < 5 ? 1 : 2));
    assert_int_equal(strict->calls("clSetKernelArg"), 1);
    assert_int_equal(word(y, 0), 16);
}

static void *add_often(void *y) {
    for (int i = 0; i < 300; i++) oclw_run(kernel("add"), oclw_1d(1), (oclw_buffer *)y, i);
    return NULL;
}

static void threads_share_a_kernel_but_not_its_arguments(void **state) {
    (void)state;
    start(NULL);
    skip_on_driver("Oclgrind", "is not thread-safe");
    oclw_buffer *y[4];
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++) y[i] = zeros(1);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_often, y[i]), 0);
    for (size_t i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    for (size_t i = 0; i < 4; i++) assert_int_equal(word(y[i], 0), 299 * 300 / 2);
}

static void the_short_launch_takes_groups_and_padding(void **state) {
    (void)state;
    start(NULL);
    oclw_buffer *y = zeros(1);
    assert_ok(oclw_run(kernel("range"), oclw_grouped(oclw_1d(12), oclw_1d(4)), y));
    assert_int_equal(word(y, 0), 12004);
    assert_ok(oclw_kernel_set(kernel("range"), "y", OCLW_ARG(y)));
    assert_ok(oclw_run(kernel("range"), oclw_padded(oclw_1d(13), oclw_1d(8))));
    assert_int_equal(word(y, 0), 16008);
    assert_ok(oclw_run(kernel("range"), oclw_padded(oclw_1d(1009), (oclw_range){0})));
    assert_in_range(word(y, 0) % 1000, 2, 999);
}

static void groups_fit_in_a_local_array(void **state) {
    (void)state;
    start(NULL);
    oclw_buffer *y = zeros(1);
    assert_ok(oclw_run(kernel("group"), oclw_1d(1 << 16), y, oclw_local(4096)));
    int largest = word(y, 0);
    assert_ok(oclw_run(kernel("group"), oclw_1d(1 << 16), y, oclw_local(24 * sizeof(int))));
    assert_int_equal(word(y, 0), 16);
    assert_ok(oclw_run(kernel("group"), oclw_1d(1 << 16), y, oclw_local(sizeof(int))));
    assert_int_equal(word(y, 0), largest);
}

static void large_private_arrays_get_groups_that_fit_a_stack(void **state) {
    (void)state;
    open_runtime(NULL);
    size_t count = on_driver("PoCL") ? 100003 : 131;
    oclw_kernel *k = build_kernel("kernel void k(global int *y, int n) {\n"
                                  "    int t[1024], i = get_global_id(0);\n"
                                  "    for (int j = 0; j < 1024; j++) t[j] = i + j;\n"
                                  "    y[i] = t[y[i] & 1023] + t[n];\n}",
                                  NULL);
    oclw_buffer *y = zeros(count);
    assert_ok(oclw_run(k, oclw_1d(count), y, 7));
    assert_int_equal(word(y, count - 1), 2 * (count - 1) + 7);
}

static void an_array_must_have_the_type_that_the_kernel_reads(void **state) {
    (void)state;
    oclw_runtime *rt = start(NULL);
    static double doubles[8];
    static float floats[16];
    static int ints[16];
    static cl_half halves[32];
    static cl_double untyped[8];
    oclw_buffer *d = oclw_buffer_wrap(rt, doubles, 64), *f = oclw_buffer_wrap(rt, floats, 64);
    oclw_buffer *i = oclw_buffer_wrap(rt, ints, 64), *h = oclw_buffer_wrap(rt, halves, 64);
    oclw_buffer *v = oclw_buffer_wrap(rt, (void *)untyped, 64);
    const struct {
        const char *kernel;
        oclw_buffer *array;
        bool fits;
    } cases[] = {{"floats", f, true},
                 {"floats", d, false},
                 {"floats", i, false},
                 {"floats", v, true},
                 {"floats", oclw_buffer_slice(d, 8, 8), false},
                 {"float3s", f, true},
                 {"float3s", d, false},
                 {"float3s", i, false},
                 {"pairs", d, true},
                 {"bytes", f, true},
                 {"halves", h, true},
                 {"halves", f, false}};
    for (size_t c = 0; c < COUNT(cases); c++) {
        oclw_status status = oclw_run(kernel(cases[c].kernel), oclw_1d(1), cases[c].array);
        if (cases[c].fits)
            assert_ok(status);
        else
            assert_fails(status, OCLW_ERROR_ARGUMENT, "wrapped as", "\"y\"", cases[c].kernel,
                         "void pointer");
    }
    assert_fails(oclw_run(kernel("add"), oclw_1d(1), f, 1), OCLW_ERROR_ARGUMENT, "float[]", "int*");
}

static void a_raw_handle_goes_to_the_driver_as_it_is(void **state) {
    (void)state;
    start(NULL);
    cl_int error = 0, five = 5;
    cl_mem mem = clCreateBuffer(oclw_device_cl_context(first_device()), CL_MEM_COPY_HOST_PTR, 4,
                                &five, &error);
    assert_int_equal(error, CL_SUCCESS);
    oclw_buffer *y = zeros(1);
    assert_ok(oclw_run(kernel("sum"), oclw_1d(1), y, oclw_raw(&mem, sizeof(cl_mem))));
    assert_ok(oclw_kernel_set(kernel("add"), "y", OCLW_ARG(y)));
    assert_ok(oclw_kernel_set(kernel("add"), "a", oclw_raw(&five, sizeof five)));
    five = 0; /* It was copied. */
    assert_ok(oclw_run(kernel("add"), oclw_1d(1)));
    assert_int_equal(word(y, 0), 10);
    assert_fails(oclw_run(kernel("add"), oclw_1d(1), y, oclw_raw(&five, 1)), OCLW_ERROR_ARGUMENT,
                 "sizes differ");
    oclw_program_free(program);
    clReleaseMemObject(mem);
}

static void a_pipe_passes_as_a_raw_handle(void **state) {
    (void)state;
    open_runtime(NULL);
    cl_uint most = 0;
    clGetDeviceInfo(first_info()->id, CL_DEVICE_MAX_PIPE_ARGS, sizeof most, &most, NULL);
    need_capability(most && !fixture.strict, "pipes, which the layer does not follow");
    cl_mem pipe =
        clCreatePipe(oclw_device_cl_context(first_device()), 0, sizeof(int), 64, NULL, NULL);
    oclw_kernel *put = build_kernel("kernel void put(write_only pipe int to) {\n"
                                    "    int i = get_global_id(0);\n"
                                    "    write_pipe(to, &i);\n}",
                                    "-cl-std=CL2.0");
    oclw_kernel *sum = build_kernel("kernel void sum(global int *y, read_only pipe int from) {\n"
                                    "    for (int i; !read_pipe(from, &i);) *y += i;\n}",
                                    "-cl-std=CL2.0");
    oclw_buffer *y = zeros(1);
    assert_ok(oclw_run(put, oclw_1d(37), oclw_raw(&pipe, sizeof(cl_mem))));
    assert_ok(oclw_run(sum, oclw_1d(1), y, oclw_raw(&pipe, sizeof(cl_mem))));
    assert_int_equal(word(y, 0), 36 * 37 / 2);
    assert_ok(close_runtime());
    clReleaseMemObject(pipe);
}

static void check_finds_a_size_that_is_no_whole_number_of_elements(void **state) {
    (void)state;
    start(&(oclw_desc){.check = true});
    assert_fails(oclw_run(kernel("float3s"), oclw_1d(3), zeros(9)), OCLW_ERROR_CHECK, "36 bytes",
                 "\"y\"", "\"float3s\"", "4-vector");
    assert_fails(oclw_run(kernel("pairs"), oclw_1d(1), zeros(3)), OCLW_ERROR_CHECK, "12 bytes",
                 "8 bytes");
    assert_ok(oclw_run(kernel("float3s"), oclw_1d(3), zeros(12)));
}

static void check_finds_an_image_that_is_both_read_and_written(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.check = true});
    need_capability(first_info()->has_images, "images");
    oclw_kernel *k = build_kernel(
        "kernel void k(read_only image2d_t a, read_only image2d_t b, write_only image2d_t to) {\n"
        "    write_imagef(to, (int2)0, read_imagef(a, (int2)0) + read_imagef(b, (int2)0));\n}",
        NULL);
    oclw_image_desc desc = {.size = oclw_2d(4, 4), .format = {CL_RGBA, CL_FLOAT}};
    oclw_image *from = oclw_image_wrap(rt, test_alloc(256), &desc),
               *to = oclw_image_alloc(rt, &desc);
    assert_ok(oclw_run(k, oclw_1d(1), from, from, to));
    assert_fails(oclw_run(k, oclw_1d(1), from, to, to), OCLW_ERROR_CHECK, "\"b\"", "\"to\"",
                 "\"k\"");
}

static void a_required_group_may_exceed_what_the_device_reports(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_WORK_GROUP_SIZE, &(size_t){8},
                   sizeof(size_t));
    open_runtime(NULL);
    strict->reset(); /* As on AMD, the limit is only what the device says. */
    oclw_kernel *k =
        build_kernel("kernel __attribute__((reqd_work_group_size(32, 1, 1)))\n"
                     "void k(global int *y) { if (!get_global_id(0)) *y = get_local_size(0); }",
                     NULL);
    oclw_buffer *y = zeros(1);
    assert_ok(oclw_run(k, oclw_1d(32), y));
    assert_int_equal(word(y, 0), 32);
}

static void ids_beyond_what_the_driver_counts_are_right_or_refused(void **state) {
    (void)state;
    open_runtime(NULL);
    need_capability(sizeof(size_t) == 8, "a 64-bit host");
    oclw_kernel *k = build_kernel("kernel void k(global int *y, ulong page) {\n"
                                  "    if (get_global_id(0) >> 12 == page) atomic_inc(y);\n}",
                                  NULL);
    for (unsigned bits = 31; bits <= 33; bits++) {
        oclw_buffer *y = zeros(1);
        size_t first = (size_t)1 << bits;
        oclw_launch_desc desc = {.global = oclw_1d(4096), .offset = oclw_1d(first)};
        oclw_status status = oclw_run(k, desc, y, first >> 12);
        if (status)
            assert_fails(status, OCLW_ERROR_LIMIT, "ids", "\"k\"");
        else
            assert_int_equal(word(y, 0), 4096);
        if (on_driver("PoCL") && !fixture.strict) assert_int_equal(status, OCLW_OK);
    }
    if (on_driver("rusticl"))
        assert_fails(oclw_run(k, oclw_1d(((size_t)1 << 32) + 4096), zeros(1), 0), OCLW_ERROR_LIMIT,
                     "ids reach");
}

static void an_edge_goes_first_where_offsets_are_short(void **state) {
    (void)state;
    need_capability(sizeof(size_t) == 8, "a 64-bit host");
    pretend_nvidia();
    open_runtime(NULL);
    oclw_kernel *k = build_kernel(
        "kernel void k(global int *y, ulong first) { y[get_global_id(0) - first] += 1; }", NULL);
    size_t count = 8191, first = ((size_t)1 << 31) - 2 * first_info()->max_group_size - 1;
    oclw_buffer *y = zeros(count + 1);
    oclw_launch_desc desc = {.global = oclw_1d(count), .offset = oclw_1d(first)};
    skip_on_driver("Intel", "stops at 2^31");
    assert_ok(oclw_run(k, desc, y, first));
    assert_int_equal(fixture.strict->launch(0).offset[0], first);
    assert_in_range(fixture.strict->launch(1).offset[0], first + 1, first + 255);
    for (size_t i = 0; i <= count; i++) assert_int_equal(word(y, i), i < count);
    desc.offset = oclw_1d((size_t)1 << 31);
    assert_fails(oclw_run(k, desc, y, 0), OCLW_ERROR_LIMIT, "offset of 2147483648");
}

static void a_driver_without_null_pointers_takes_empty_buffers(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    pretend_platform("clvk");
    start(NULL);
    skip_on_driver("Oclgrind", "never calls back at the end of one of clvk's batches");
    skip_on_driver("Oclgrind", "never calls back at the end of one of clvk's batches");
    oclw_buffer *y = zeros(1);
    assert_ok(oclw_run(kernel("is_null"), oclw_1d(1), y, oclw_buffer_alloc(fixture.rt, 0)));
    assert_int_equal(word(y, 0), 1);
    strict->inject((strict_fault){1, "clSetKernelArg", false, CL_INVALID_MEM_OBJECT});
    assert_fails(oclw_run(kernel("is_null"), oclw_1d(1), y, oclw_null()), OCLW_ERROR_UNSUPPORTED,
                 "oclw_null", "\"x\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(more_ranges_than_the_cache_holds_run_exactly),
        TEST(a_range_that_keeps_changing_runs_exactly_in_one_launch),
        TEST(a_short_kernel_on_a_gpu_loses_its_edges_and_tiny_groups),
        TEST(a_refusal_is_not_remembered_as_a_success),
        TEST(the_same_bits_in_another_type_are_another_number),
        TEST(a_launch_takes_each_new_sampler_and_image),
        TEST(a_steady_launch_sets_only_what_changed),
        TEST(threads_share_a_kernel_but_not_its_arguments),
        TEST(the_short_launch_takes_groups_and_padding),
        TEST(groups_fit_in_a_local_array),
        TEST(large_private_arrays_get_groups_that_fit_a_stack),
        TEST(an_array_must_have_the_type_that_the_kernel_reads),
        TEST(a_raw_handle_goes_to_the_driver_as_it_is),
        TEST(a_pipe_passes_as_a_raw_handle),
        TEST(check_finds_a_size_that_is_no_whole_number_of_elements),
        TEST(check_finds_an_image_that_is_both_read_and_written),
        TEST(a_required_group_may_exceed_what_the_device_reports),
        TEST(ids_beyond_what_the_driver_counts_are_right_or_refused),
        TEST(an_edge_goes_first_where_offsets_are_short),
        TEST(a_driver_without_null_pointers_takes_empty_buffers),
    };
    return RUN_TESTS(tests);
}
