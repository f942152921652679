/* Tailored builds. They have no public calls, so this holds the library, and launches by hand. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "programs.h"

#include <unistd.h>

enum { ITEMS = 256 };

#define EDITS(...) (&(oclw__edits){__VA_ARGS__})
#define SHIFTED EDITS(.offsets = true)

static oclw_program *make(const char *source) {
    oclw_program *program = oclw_program_from_source(fixture.rt, source, NULL);
    assert_handle(program);
    return program;
}

static oclw_status try_tailor(oclw_program *program, const char *name, const oclw__edits *edits,
                              const oclw__build **build) {
    assert_ok(oclw__program_build(program, first_device(), build));
    return oclw__tailor(program, first_device(), oclw__signature_find(*build, name), edits, build);
}

static const oclw__build *tailor(oclw_program *program, const oclw__edits *edits) {
    const oclw__build *build = NULL;
    assert_ok(try_tailor(program, "k", edits, &build));
    return build;
}

typedef struct {
    cl_uint dims;
    size_t offset[3], global[3], local[3];
    cl_long shift; /* for every offset parameter */
    oclw__whole_range range;
} launch;

/* Runs the build's kernel with zeroed ints for each pointer and 0 for each integer of the user's.
 * Returns the first pointer's ints. */
static const cl_int *run(const oclw__build *build, launch how) {
    static cl_int ints[ITEMS];
    static const cl_long zero = 0;
    assert_non_null(build);
    memset(ints, 0, sizeof ints);
    cl_context context = oclw_device_cl_context(first_device());
    cl_int error = 0;
    cl_command_queue queue = clCreateCommandQueue(context, first_info()->id, 0, &error);
    cl_kernel kernel = oclw__driver_kernel(build->handle, build->kernels->name, &error);
    assert_int_equal(error, CL_SUCCESS);
    cl_mem mems[4] = {NULL};
    const oclw__signature *signature = build->kernels;
    cl_uint i = 0;
    for (; i < signature->param_count; i++) {
        const oclw_param_info *param = &signature->params[i];
        const void *value = &zero;
        if (param->kind != OCLW_PARAM_VALUE) {
            mems[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof ints, ints, &error);
            value = &mems[i];
        }
        size_t size = param->kind == OCLW_PARAM_VALUE ? param->size : sizeof(cl_mem);
        assert_int_equal(clSetKernelArg(kernel, i, size, value), CL_SUCCESS);
    }
    for (; i < oclw__argument_count(signature) - oclw__takes_range(&signature->edits); i++)
        assert_int_equal(clSetKernelArg(kernel, i, sizeof how.shift, &how.shift), CL_SUCCESS);
    if (oclw__takes_range(&signature->edits))
        assert_int_equal(clSetKernelArg(kernel, i, sizeof how.range, &how.range), CL_SUCCESS);
    if (!how.dims) how.dims = how.global[0] = 1;
    assert_int_equal(clEnqueueNDRangeKernel(queue, kernel, how.dims, how.offset, how.global,
                                            *how.local ? how.local : NULL, 0, NULL, NULL),
                     CL_SUCCESS);
    assert_int_equal(
        clEnqueueReadBuffer(queue, mems[0], CL_TRUE, 0, sizeof ints, ints, 0, NULL, NULL),
        CL_SUCCESS);
    clReleaseKernel(kernel);
    for (i = 0; i < COUNT(mems); i++)
        if (mems[i]) clReleaseMemObject(mems[i]);
    clReleaseCommandQueue(queue);
    return ints;
}

static void assert_stores_7_at_3(const oclw__build *build) {
    const cl_int *ints = run(build, (launch){.shift = 12});
    for (int i = 0; i < ITEMS; i++) assert_int_equal(ints[i], i == 3 ? 7 : 0);
}

static size_t kernels_in(const oclw__build *build) {
    size_t count = 0;
    assert_non_null(build);
    clGetProgramInfo(build->handle, CL_PROGRAM_NUM_KERNELS, sizeof count, &count, NULL);
    return count;
}

static void offsets_suit_every_way_to_write_a_kernel(void **state) {
    (void)state;
    static const char *const sources[] = {
        "kernel void k(global int *const restrict y) { *y = 7; }",
        "kernel void k(global int *y) {\n#pragma OPENCL FP_CONTRACT OFF\nlocal int t[2]; *y = 7; }",
        "kernel void k(global int *y) {\n#pragma unroll\nfor (int i = 0; i < 7; i++) ++*y; }",
        "kernel void k(global int y[]) { y++; y[-1] = 7; }",
        "typedef global int *ints; kernel void k(ints y); kernel void k(ints y) { *y = 7; }",
        "kernel void k(AUTOMATIC(global int *, step)) { *step = 7; }",
        "#define PARAMS global int *y\nkernel void k(PARAMS) { *y = 7; }",
        "kernel void k(global int *y) __attribute__((vec_type_hint(int)))\r\n{ *y = 7; }",
        "kernel void k(global int *lo\\\nng_name) <% *long_name = __LINE__ + 5; %>",
        "#ifdef cl_no_such\nkernel void k(global char *y) {\n#else\n"
        "kernel void k(global int *y) {\n#endif\n*y = 7; }",
        "#define MAKE(n) kernel void n(global int *y) { *y = 1; }\nMAKE(other)\n"
        "kernel void k(global int *y) { *y = 7; }",
        "#define CAT(a, b) a##b\nint seven(void) { return 7; }\n"
        "kernel void k(global int *y) { *y = CAT(sev, en)(); }",
    };
    open_runtime(NULL);
    for (size_t i = 0; i < COUNT(sources); i++) {
        const oclw__build *build = tailor(make(sources[i]), SHIFTED);
        if (!build) fail_msg("not tailored:\n%s", sources[i]);
        assert_stores_7_at_3(build);
    }
}

static void an_offset_needs_no_type_but_the_parameters_own(void **state) {
    (void)state;
    open_runtime(NULL);
    if (!on_driver("PoCL")) skip_because("redefines a type that other compilers' headers may use");
    const oclw__build *build =
        tailor(make("#define char missing\nkernel void k(global int *y) { *y = 7; }"), SHIFTED);
    assert_non_null(build);
    assert_stores_7_at_3(build);
}

static void local_arrays_and_negative_offsets_work(void **state) {
    (void)state;
    open_runtime(NULL);
    oclw_program *program = make("kernel void k(global int *y, constant int *zeros) {\n"
                                 "    local int t[8];\n"
                                 "    size_t i = get_global_id(0), l = get_local_id(0);\n"
                                 "    t[l] = i + zeros[i];\n"
                                 "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                                 "    y[i] = t[7 - l];\n"
                                 "}");
    const cl_int *ints =
        run(tailor(program, SHIFTED), (launch){1, {1000}, {32}, {8}, .shift = -4000});
    for (int i = 0; i < 32; i++) assert_int_equal(ints[i], 1000 + (i ^ 7));
    assert_null(tailor(program, EDITS(.guard = 1)));
}

static void a_definition_in_a_header_is_edited_and_other_kernels_are_left_out(void **state) {
    (void)state;
    open_runtime(NULL);
    temp_file("k.h", "#include \"seven.h\"\nkernel void k(global int *y) { *y = seven(); }\n"
                     "#include \"seven.h\"\nkernel void caller(global int *y) { k(y); }");
    temp_file("seven.h", "#pragma once\nint seven(void) { return SIX + 1; }");
    const char *path = temp_file("main.cl", "kernel void first(global int *y) {\n#define SIX 6\n"
                                            "#pragma unroll \\\n2\nfor (int i = 0; i < 4; i++)\n"
                                            "*y = get_global_size(0); }\n#include \"k.h\"");
    oclw_program *program = oclw_program_from_file(fixture.rt, path, "-Werror");
    temp_file("seven.h", "changed since");
    assert_stores_7_at_3(tailor(program, SHIFTED));
    assert_int_equal(kernels_in(tailor(program, SHIFTED)), 1);
    assert_int_equal(kernels_in(tailor(program, EDITS(.true_range = true))), 1);
}

static void constants_and_restrict_keep_the_signature(void **state) {
    (void)state;
    open_runtime(NULL);
    oclw_program *program = make("kernel void k(global int *y, const int n, char c, ulong big) {\n"
                                 "    y[0] = n; y[1] = --c; y[2] = big >> 40; }");
    const oclw__build *build =
        tailor(program, EDITS(.restricted = true, .constants = 3, .values = {INT32_MIN, -5, -1}));
    const cl_int *ints = run(build, (launch){0});
    assert_true(ints[0] == INT32_MIN && ints[1] == -6 && ints[2] == 0xFFFFFF);
    assert_int_equal(build->kernels->param_count, 4);

    char source[4096] = "";
    clGetProgramInfo(build->handle, CL_PROGRAM_SOURCE, sizeof source, source, NULL);
    if (*source) assert_contains(source, "* __restrict y"); /* A cached binary has none. */
}

/* Each item of a range of 6 x 4 stores what it is told. */
static const char *const asks =
    "#define WIDTH width()\n"
    "size_t width(void);\n"
    "size_t place(int scale) { return ((get_global_id(1) - get_global_offset(1)) * WIDTH +\n"
    "                                  get_global_id(0) - get_global_offset(0)) * scale; }\n"
    "size_t width(void) { return get_global_size(0); }\n"
    "kernel void k(global int *y) {\n"
    "    y += place(4);\n"
    "    y[0] = get_global_size(1) * 10 + get_global_size(2);\n"
    "    y[1] = get_group_id(0) * 10 + get_group_id(1);\n"
    "    y[2] = get_num_groups(0) * 10 + get_num_groups(1);\n"
    "    y[3]++;\n"
    "}";

static void assert_lower_half_ran(const cl_int *ints) {
    for (int i = 0; i < ITEMS / 4; i++, ints += 4) {
        int x = i % 6, y = i / 6;
        const cl_int ran[] = {41, x / 2 * 10 + y / 2, 32, 1}, untouched[4] = {0};
        assert_memory_equal(ints, y == 2 || y == 3 ? ran : untouched, sizeof ran);
    }
}

static void shifted_ids_go_beyond_what_a_driver_can_count(void **state) {
    (void)state;
    open_runtime(NULL);
    const cl_ulong far = (cl_ulong)5 << 30;
    assert_lower_half_ran(
        run(tailor(make(asks), EDITS(.true_range = true, .shifted = true)),
            (launch){2, {0}, {6, 2}, {2, 2}, 0, {{far, 20, 0}, {6, 4, 1}, {far, 22, 0}}}));
}

static void a_padded_part_sees_the_whole_range(void **state) {
    (void)state;
    open_runtime(NULL);
    const oclw__build *build = tailor(make(asks), EDITS(.true_range = true, .guard = 2));
    assert_lower_half_ran(run(
        build, (launch){2, {10, 22}, {8, 4}, {2, 2}, 0, {{10, 20, 0}, {6, 4, 1}, {16, 24, 1}}}));
    build = tailor(make("kernel void k(void) { get_global_size(0); }"),
                   EDITS(.true_range = true, .guard = 1));
    assert_non_null(build);
    assert_false(build->kernels->reach & OCLW__REACH_SHAPE);
    assert_int_equal(oclw__argument_count(build->kernels), 1);
}

static uint64_t builds_so_far(void) { return fixture.strict->count(STRICT_SOURCE_BUILDS); }

/* PoCL counts the errors of every failed build on stderr, so such a build must not be tried. */
static bool tailors_or_prints(oclw_program *program, const oclw__edits *edits) {
    const oclw__build *build = NULL;
    FILE *printed = tmpfile();
    int saved = dup(STDERR_FILENO);
    assert_true(printed && saved >= 0 && dup2(fileno(printed), STDERR_FILENO) >= 0);
    oclw_status status = try_tailor(program, "k", edits, &build);
    off_t size = lseek(STDERR_FILENO, 0, SEEK_END);
    dup2(saved, STDERR_FILENO), close(saved), fclose(printed);
    assert_ok(status);
    return build || size;
}

static void a_refusal_is_silent_and_remembered(void **state) {
    (void)state;
    static const char *const sources[] = {
        "#define MAKE(n) kernel void n(global int *y) {}\nMAKE(k)",
        "#define MAKE(n) kernel void n(global int *y) {}\n"
        "#ifdef cl_no_such\nkernel void k(global int *y) {}\n#else\nMAKE(k)\n#endif",
        "#define PARAMS global int *const y\nkernel void k(PARAMS) {}",
        "#define PARAMS global int *const y\n"
        "#ifndef cl_no_such\nkernel void k(PARAMS) {}\n"
        "#else\nkernel void k(global int *y) {}\n#endif",
        "#define CAT(a, b) a##b\nint size(void) { return get_global_size(0); }\n"
        "kernel void k(global int *y) { *y = CAT(si, ze)(); }",
        "#undef get_global_size\nkernel void k(global int *y) { *y = get_global_size(0); }",
        "#ifdef get_group_id\n#define A 1\n#endif\nkernel void k(global int *y) {}",
        "kernel void k(global int *y) { *y = __TIME__[0]; }",
    };
    open_runtime(NULL);
    const oclw__edits *edits = EDITS(.offsets = true, .true_range = true);
    for (size_t i = 0; i < COUNT(sources); i++) {
        oclw_program *program = make(sources[i]);
        if (tailors_or_prints(program, edits))
            fail_msg("tailored, or not in silence:\n%s", sources[i]);
        uint64_t before = fixture.strict ? builds_so_far() : 0;
        assert_null(tailor(program, edits));
        if (fixture.strict) assert_int_equal(builds_so_far(), before);
    }
    assert_string_equal(logged(), "");
    assert_ok(oclw_error_status());
}

static void a_kernel_with_program_scope_variables_is_left_alone(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    skip_on_driver("rusticl", "aborts on program-scope variables");
    const char *source = "global int count; kernel void k(global int *y) { *y = count++; }";
    oclw_program *program = oclw_program_from_source(rt, source, "-cl-std=CL2.0");
    oclw_clear_error(rt);
    need_capability(program, "program-scope variables");
    assert_null(tailor(program, SHIFTED));
}

#define SEVEN "kernel void k(global int *y) { *y = 7; } kernel void other(int n) {}"

static void a_tailored_build_is_cached(void **state) {
    (void)state;
    const oclw_desc desc = {.cache_dir = temp_path("cache")};
    for (int round = 0; round < 2; round++) {
        open_runtime(&desc);
        oclw_program *program = make(SEVEN);
        assert_stores_7_at_3(tailor(program, SHIFTED));
        assert_ptr_equal(tailor(program, SHIFTED), tailor(program, SHIFTED));
        assert_int_equal(count_files(desc.cache_dir, ".oclw"), 2);
    }
}

static void an_export_carries_its_tailored_builds(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.no_cache = true});
    oclw_program *program = make(SEVEN);
    const oclw__edits *constant = EDITS(.constants = 1);
    const oclw__build *other = NULL;
    assert_ok(try_tailor(program, "other", constant, &other));
    assert_true(other && tailor(program, SHIFTED) && tailor(program, EDITS(.guard = 1)));
    for (int round = 0; round < 2; round++) {
        assert_ok(oclw_program_export(program, temp_path("k.bin")));
        program = oclw_program_from_file(rt, temp_path("k.bin"), NULL);
    }
    assert_stores_7_at_3(tailor(program, SHIFTED));
    assert_non_null(tailor(program, EDITS(.guard = 1)));
    assert_null(tailor(program, EDITS(.guard = 2)));
    assert_ok(try_tailor(program, "other", constant, &other));
    assert_null(other);
}

static void faults_in_an_edited_build(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_runtime(&(oclw_desc){.no_cache = true});
    const oclw__edits *edits = EDITS(.offsets = true, .true_range = true);
    for (int calls = 0; calls < 2; calls++)
        for (size_t nth = 1, struck = true; struck; nth++) {
            oclw_program *program = make(SEVEN);
            uint64_t before = fixture.failed_allocations + strict->count(STRICT_FAULTS_FIRED);
            fail_allocation(calls ? 0 : nth, false);
            strict->inject((strict_fault){.nth = calls ? nth : 0});
            const oclw__build *build = NULL;
            oclw_status status = try_tailor(program, "k", edits, &build);
            fail_allocation(0, false);
            strict->inject((strict_fault){0});
            struck = fixture.failed_allocations + strict->count(STRICT_FAULTS_FIRED) > before;
            assert_true(struck || !status);
            oclw_clear_error(fixture.rt);
            if (build || status) assert_stores_7_at_3(tailor(program, edits));
            oclw_program_free(program);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(offsets_suit_every_way_to_write_a_kernel),
        TEST(an_offset_needs_no_type_but_the_parameters_own),
        TEST(local_arrays_and_negative_offsets_work),
        TEST(a_definition_in_a_header_is_edited_and_other_kernels_are_left_out),
        TEST(constants_and_restrict_keep_the_signature),
        TEST(a_padded_part_sees_the_whole_range),
        TEST(shifted_ids_go_beyond_what_a_driver_can_count),
        TEST(a_refusal_is_silent_and_remembered),
        TEST(a_kernel_with_program_scope_variables_is_left_alone),
        TEST(a_tailored_build_is_cached),
        TEST(an_export_carries_its_tailored_builds),
        TEST(faults_in_an_edited_build),
    };
    return RUN_TESTS(tests);
}
