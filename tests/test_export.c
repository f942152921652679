/* Programs without their source: exports, SPIR-V, drivers' binaries and adopted programs. */
#include "programs.h"

static const char *source =
    "#warning mind this\ntypedef short stride;\n"
    "kernel void k(global long *out, AUTOMATIC(stride, by)) { *out = 6 * by; }\n"
    "kernel void other(global const int *in, stride by) {}";

static oclw_runtime *start(void) { return open_runtime(&(oclw_desc){.no_cache = true}); }

static oclw_program *export_to(const char *path) {
    oclw_program *program = oclw_program_from_source(fixture.rt, source, NULL);
    assert_ok(oclw_program_export(program, path));
    return program;
}

static void an_export_keeps_its_checks(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    const char *path = temp_file("my é/k.bin", "replaced");
    oclw_program *built = export_to(path);
    assert_int_equal(count_files(temp_path("my é"), ""), 1);
    size_t size;
    char *bytes = read_file(path, &size);
    oclw_program *loaded = oclw_program_from_binary(rt, bytes, size, NULL);
    memset(bytes, 0, size);

    assert_same_kernel(info_of(loaded, "k"), info_of(built, "k"));
    assert_same_kernel(info_of(loaded, "other"), info_of(built, "other"));
    assert_string_equal(oclw_program_log(loaded, NULL), oclw_program_log(built, NULL));
    assert_ok(oclw_bind(rt, "by", OCLW_ARG(7)));
    for (size_t i = 0; i < oclw_device_count(rt); i++)
        assert_int_equal(result_on(loaded, oclw_device_at(rt, i)), 42);
    assert_fails(oclw_run(oclw_program_kernel(loaded, "other"), oclw_1d(1), oclw_null(), 70000),
                 OCLW_ERROR_ARGUMENT, "by");

    assert_ok(oclw_program_export(loaded, path));
    assert_int_equal(result_of(oclw_program_from_file(rt, path, NULL)), 42);
}

static void an_export_refuses_options_that_it_was_not_built_with(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    const char *path = temp_path("k.bin");
    const oclw_define define = oclw_define_int("A", 4);
    oclw_program *program = CREATE(SOURCES({NULL, STORES("A + B")}), .defines = &define,
                                   .define_count = 1, .options = "-DB=3 -cl-mad-enable");
    for (int round = 0; round < 2; round++) {
        assert_ok(oclw_program_export(program, path));
        assert_null_fails(oclw_program_from_file(rt, path, "-DA=5"), OCLW_ERROR_BUILD, "k.bin",
                          "defines or options");
        assert_null_fails(oclw_program_from_file(rt, path, "-cl-opt-disable"), OCLW_ERROR_BUILD,
                          "defines or options");
        program = oclw_program_from_file(rt, path, "-I x -cl-mad-enable -D B=3 -DA=4");
        assert_int_equal(result_of(program), 7);
    }
}

static void damage_never_reaches_the_driver(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    export_to(temp_path("k.bin"));
    size_t size;
    char *bytes = read_file(temp_path("k.bin"), &size);
    for (size_t i = 0; i < 200; i++) {
        size_t at = i < 40 ? i : i < 60 ? size - (i - 39) : random_below(size);
        assert_null_fails(oclw_program_from_binary(rt, bytes, at, NULL), OCLW_ERROR_BUILD,
                          "cannot load");
        bytes[at] ^= (char)(1 << i % 8);
        assert_null_fails(oclw_program_from_binary(rt, bytes, size, NULL), OCLW_ERROR_BUILD,
                          "damaged");
        bytes[at] ^= (char)(1 << i % 8);
    }
    assert_null_fails(oclw_program_from_binary(rt, NULL, size, NULL), OCLW_ERROR_BUILD, "neither");
    if (fixture.strict) assert_int_equal(fixture.strict->calls("clCreateProgramWithBinary"), 0);
}

static void another_device_is_named(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    const char *path = temp_path("k.bin");
    device_says(STRICT_ALL, CL_DEVICE_NAME, "Old");
    start();
    export_to(path);

    device_says(STRICT_ALL, CL_DRIVER_VERSION, "99");
    assert_handle(oclw_program_from_file(start(), path, NULL));
    strict->set(STRICT_REFUSE_BINARIES, 1);
    assert_null_fails(oclw_program_from_file(fixture.rt, path, NULL), OCLW_ERROR_BUILD, "k.bin",
                      "driver 99", "CL_INVALID_BINARY");
    device_says(STRICT_ALL, CL_DEVICE_NAME, "New");
    assert_null_fails(oclw_program_from_file(start(), path, NULL), OCLW_ERROR_BUILD, "on New",
                      "no binary", "made for Old");
}

/* As version 0.1.0 wrote it, but for a binary that the layer can load. Never change these bytes. */
static const char format_1[] =
    "\211oclwPRG\001\003Old\0031.0\023-cl-kernel-arg-info\011a warning\002\001k\001\001\002\003"
    "out\005long*\002\000\000\000\007\001\010\010\002by\006stride\001\000\000\001\003\001\002"
    "\002\005other\000\020\001\002in\007float4*\002\001\000\000\012\004\020\020jkernel void k"
    "(global long *out, short by) { *out = 6 * by; } kernel void other(global const float4 *i"
    "n) {}\373\301\274ea\306\326\222\017\352\237\333#\355{v";

static void an_export_of_format_1_opens_whole(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    device_says(STRICT_ALL, CL_DEVICE_NAME, "Old");
    strict->set(STRICT_TEXT_BINARIES, 1);
    oclw_program *program = oclw_program_from_binary(start(), format_1, sizeof format_1 - 1, "-DA");
    assert_ok(oclw_bind(fixture.rt, "by", OCLW_ARG(7)));
    assert_int_equal(result_of(program), 42);
    assert_string_equal(oclw_program_log(program, NULL), "a warning");
    const oclw_param_info params[] = {
        {"out", "long*", OCLW_PARAM_GLOBAL, OCLW_READ_WRITE, false, false, OCLW_TYPE_LONG, 1, 8, 8},
        {"by", "stride", OCLW_PARAM_VALUE, OCLW_READ_WRITE, false, true, OCLW_TYPE_SHORT, 1, 2, 2},
        {"in", "float4*", OCLW_PARAM_GLOBAL, OCLW_READ, false, false, OCLW_TYPE_FLOAT, 4, 16, 16}};
    assert_same_kernel(info_of(program, "k"),
                       &(oclw_kernel_info){.params = params, .param_count = 2, .may_cut = true});
    assert_same_kernel(info_of(program, "other"),
                       &(oclw_kernel_info){.params = params + 2, .param_count = 1});
}

/* As version 0.2.0 wrote it after a launch on a slice and one in parts, but for binaries that the
 * layer can load. Never change these bytes. */
static const char format_2[] =
    "\211oclwPRG\002\000\003Old\0032.0\023-cl-kernel-arg-info\000\001\001k\001\000\001\002\001y"
    "\004int*\002\000\000\000\005\001\004\004\002by\005short\001\000\000\000\003\001\002\002Zkern"
    "el void k(global int *y, short by) { y[get_global_id(0)] += by * get_global_size(0); }\252"
    "\006\014k 0+ range 0\023-cl-kernel-arg-info\000\001\001k\000\000\001\004\001y\004int*\002"
    "\000\000\000\005\001\004\004\002by\005short\001\000\000\000\003\001\002\002\006offset\004lon"
    "g\001\000\000\000\007\001\010\010\005range\021oclw__whole_range\001\000\000\000\000\000H\010"
    "\365\002typedef struct { ulong offset[3], size[3], end[3]; } oclw__whole_range;\012#define g"
    "et_global_size(d) oclw__range.size[d]\012kernel void k(global int *oclw__was_y, short by, lo"
    "ng oclw__offset_0, oclw__whole_range oclw__range) { __typeof__(oclw__was_y) y = (__typeof__("
    "oclw__was_y))((__global char *)oclw__was_y + oclw__offset_0); y[get_global_id(0)] += by * ge"
    "t_global_size(0); }\004k 0+\023-cl-kernel-arg-info\000\001\001k\001\000\001\003\001y\004int*"
    "\002\000\000\000\005\001\004\004\002by\005short\001\000\000\000\003\001\002\002\006offset"
    "\004long\001\000\000\000\007\001\010\010\337\001kernel void k(global int *oclw__was_y, short"
    " by, long oclw__offset_0) { __typeof__(oclw__was_y) y = (__typeof__(oclw__was_y))((__global "
    "char *)oclw__was_y + oclw__offset_0); y[get_global_id(0)] += by * get_global_size(0); }\300"
    "\024\233\016\007\202\210\240%{\314f\252\344\042\227";

/* Runs k, which adds `by` times the size of its range, in three ways that need no copy or view. */
static void run_whole_sliced_and_in_parts(oclw_program *program) {
    enum { ITEMS = 4096 };
    assert_handle(program);
    oclw_kernel *k = oclw_program_kernel(program, "k");
    cl_int *y = test_alloc(ITEMS * sizeof *y);
    oclw_buffer *wrap = oclw_buffer_wrap(fixture.rt, y, ITEMS * sizeof *y);
    uint64_t loads = fixture.strict->calls("clCreateProgramWithBinary");
    assert_ok(oclw_run(k, oclw_1d(8), wrap, 1));
    assert_ok(oclw_run(k, oclw_1d(8), oclw_buffer_slice(wrap, sizeof *y, 8 * sizeof *y), 10));
    assert_int_equal(fixture.strict->count(STRICT_BYTES_ON_DEVICE), 0);
    oclw_parts_desc parts = {oclw_1d(ITEMS), .devices = (oclw_device *[]){first_device()},
                             .device_count = 1, .budget = 12000};
    assert_ok(oclw_launch_parts(k, &parts, OCLW_ARGS(oclw_split(OCLW_ARG(wrap), sizeof *y, 0), 1)));
    assert_int_equal(fixture.strict->calls("clCreateProgramWithBinary"), loads + 2);
    for (int i = 0; i < ITEMS; i++) assert_int_equal(y[i], ITEMS + 8 * (i < 8) + 80 * (i && i < 9));
    assert_fails(oclw_run(k, oclw_1d(1), oclw_null(), 70000), OCLW_ERROR_ARGUMENT, "by");
}

static void an_export_of_format_2_opens_whole_and_is_exported_again(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    const char *path = temp_path("k.bin");
    device_says(STRICT_ALL, CL_DEVICE_NAME, "Old");
    strict->set(STRICT_TEXT_BINARIES, 1);
    oclw_runtime *rt = open_runtime(&(oclw_desc){.device = "0", .no_cache = true});
    oclw_program *program = oclw_program_from_binary(rt, format_2, sizeof format_2 - 1, NULL);
    run_whole_sliced_and_in_parts(program);
    assert_null_fails(oclw_program_from_binary(rt, format_2, sizeof format_2 - 1, "-DA"),
                      OCLW_ERROR_BUILD, "defines or options");

    /* The driver gives its own binary of the build that it has; the others are copied. */
    assert_ok(oclw_program_export(program, path));
    assert_int_equal(read_file(path, NULL)[8], 3);
    strict->set(STRICT_TEXT_BINARIES, 0);
    program = oclw_program_from_file(rt, path, NULL);
    strict->set(STRICT_TEXT_BINARIES, 1);
    run_whole_sliced_and_in_parts(program);
}

static void an_export_of_a_later_format_is_refused(void **state) {
    (void)state;
    static const char format_99[] =
        "\211oclwPRG\143\046\163\137\201\101\232\114\036\062\023\201\064\025\172\375\363";
    assert_null_fails(oclw_program_from_binary(start(), format_99, sizeof format_99 - 1, NULL),
                      OCLW_ERROR_BUILD, "a newer version of oclw");
}

static void bad_paths_are_named(void **state) {
    (void)state;
    oclw_program *program = oclw_program_from_source(start(), source, NULL);
    enter_folder("out");
    assert_fails(oclw_program_export(program, NULL), OCLW_ERROR_INVALID, "NULL");
    assert_fails(oclw_program_export(program, "gone/k.bin"), OCLW_ERROR_FILE, "gone/k.bin");
    assert_fails(oclw_program_export(program, "."), OCLW_ERROR_FILE, "a folder");
    assert_int_equal(count_files(".", ""), 0);
}

static void faults_in_each_allocation(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    oclw_program *program = export_to(temp_path("k.bin"));
    for (size_t nth = 1, failed = SIZE_MAX; failed != fixture.failed_allocations; nth++) {
        failed = fixture.failed_allocations;
        fail_allocation(nth, false);
        oclw_status status = oclw_program_export(program, temp_path("k.bin"));
        oclw_program *loaded = status ? NULL : oclw_program_from_file(rt, temp_path("k.bin"), NULL);
        fail_allocation(0, false);
        if (!loaded) assert_null_fails(loaded, OCLW_ERROR_HOST_MEMORY, "cannot ");
        oclw_program_free(loaded);
        assert_int_equal(count_files(temp_path(""), "k.bin"), 1);
    }
}

#define OP(code, ...) (COUNT(((uint32_t[]){0, __VA_ARGS__})) << 16 | (code)), __VA_ARGS__
#define BARE_OP(code) (1 << 16 | (code))
enum { KERNEL = 1, VOID, UINT, POINTER, SIGNATURE, OUT, VALUE, LABEL, IDS };

/* kernel void k(global uint *out, uint value) { *out = value; } */
static const uint32_t spirv[] = {
    0x07230203,
    0x00010000,
    0,
    IDS,
    0,
    OP(17, 4),                              /* Capability Addresses */
    OP(17, 6),                              /* Capability Kernel */
    OP(14, 2, 2),                           /* MemoryModel Physical64 OpenCL */
    OP(15, 6, KERNEL, 'k'),                 /* EntryPoint Kernel */
    OP(19, VOID),                           /* TypeVoid */
    OP(21, UINT, 32, 0),                    /* TypeInt */
    OP(32, POINTER, 5, UINT),               /* TypePointer CrossWorkgroup */
    OP(33, SIGNATURE, VOID, POINTER, UINT), /* TypeFunction */
    OP(54, VOID, KERNEL, 0, SIGNATURE),     /* Function */
    OP(55, POINTER, OUT),                   /* FunctionParameter */
    OP(55, UINT, VALUE),                    /* FunctionParameter */
    OP(248, LABEL),                         /* Label */
    OP(62, OUT, VALUE),                     /* Store */
    BARE_OP(253),                           /* Return */
    BARE_OP(56),                            /* FunctionEnd */
};

static void run_spirv(oclw_program *program) {
    oclw_kernel *kernel = oclw_program_kernel(program, "k");
    const oclw_kernel_info *info = info_of(program, "k");
    assert_false(info->may_cut);
    cl_uint value = 42, result = 0;
    oclw_buffer *out = oclw_buffer_alloc(fixture.rt, sizeof result);
    assert_fails(oclw_run(kernel, oclw_1d(1), out), OCLW_ERROR_ARGUMENT, "k");
    if (info->params[1].kind == OCLW_PARAM_UNKNOWN)
        assert_fails(oclw_run(kernel, oclw_1d(1), out, 42), OCLW_ERROR_ARGUMENT, "oclw_bytes");
    else
        assert_int_equal(info->params[1].size, sizeof value);
    assert_ok(oclw_run(kernel, oclw_1d(1), out, oclw_bytes(&value, sizeof value)));
    assert_ok(oclw_buffer_read(out, 0, sizeof result, &result));
    assert_int_equal(result, 42);
}

static void spirv_runs_cold_warm_and_exported(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.cache_dir = temp_path("cache")});
    if (!oclw_device_query(oclw_device_at(rt, 0))->has_spirv) {
        assert_null_fails(oclw_program_from_binary(rt, spirv, sizeof spirv, NULL),
                          OCLW_ERROR_UNSUPPORTED, "SPIR-V");
        skip_because("the device lacks SPIR-V");
    }
    run_spirv(oclw_program_from_binary(rt, spirv, sizeof spirv, NULL));
    oclw_program *warm = oclw_program_from_binary(rt, spirv, sizeof spirv, NULL);
    run_spirv(warm);
    write_file(temp_path("k.spv"), spirv, sizeof spirv);
    run_spirv(oclw_program_from_file(rt, temp_path("k.spv"), NULL));
    if (on_remote()) return; /* It has no binary for SPIR-V. */
    assert_ok(oclw_program_export(warm, temp_path("k.bin")));
    run_spirv(oclw_program_from_file(rt, temp_path("k.bin"), NULL));
}

static void spirv_cut_short_is_refused(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    for (size_t size = 4; size < sizeof spirv; size++)
        assert_null_fails(oclw_program_from_binary(rt, spirv, size, NULL), OCLW_ERROR_BUILD,
                          "cut short");
}

static cl_program raw_program(const char *text) {
    cl_int error = 0;
    cl_program program =
        clCreateProgramWithSource(oclw_device_cl_context(first_device()), 1, &text, NULL, &error);
    assert_int_equal(error, CL_SUCCESS);
    return program;
}

static void a_drivers_own_binary_loads_from_memory_and_from_a_file(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    cl_program raw = oclw_program_cl(oclw_program_from_source(rt, STORES("42"), NULL), NULL);
    size_t size = 0;
    assert_int_equal(clGetProgramInfo(raw, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL), 0);
    char *bytes = test_alloc(size);
    assert_int_equal(clGetProgramInfo(raw, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL), 0);
    oclw_program *program = oclw_program_from_binary(rt, bytes, size, NULL);
    assert_int_equal(result_of(program), 42);
    assert_false(info_of(program, "k")->may_cut);
    assert_fails(oclw_run(oclw_program_kernel(program, "k"), oclw_1d(1), oclw_null(), 1),
                 OCLW_ERROR_ARGUMENT, "\"k\"");
    write_file(temp_path("k.bin"), bytes, size);
    assert_int_equal(result_of(oclw_program_from_file(rt, temp_path("k.bin"), "-DA=1")), 42);
    assert_contains(logged(), "have no effect");

    assert_null_fails(oclw_program_from_binary(rt, source, strlen(source), NULL), OCLW_ERROR_BUILD,
                      "oclw_program_from_source");
    skip_on_driver("Oclgrind", "reports a bad binary on stderr");
    for (size_t i = 0; i < size; i++) bytes[i] = (char)(i % 3 ? random_next() : 0);
    assert_null_fails(oclw_program_from_binary(rt, bytes, size, NULL), OCLW_ERROR_BUILD,
                      "compiled for");
}

static void an_adopted_program_is_checked_and_retained(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    cl_program raw = raw_program(STORES("42"));
    assert_null_fails(oclw_program_adopt(rt, raw), OCLW_ERROR_INVALID, "build or link it first");
    assert_int_equal(clBuildProgram(raw, 0, NULL, "-cl-kernel-arg-info", NULL, NULL), CL_SUCCESS);
    oclw_program *program = oclw_program_adopt(rt, raw);
    clReleaseProgram(raw);
    assert_int_equal(result_of(program), 42);
    assert_ptr_equal(oclw_program_cl(program, NULL), raw);
    assert_fails(oclw_run(oclw_program_kernel(program, "k"), oclw_1d(1), 7), OCLW_ERROR_ARGUMENT,
                 "out");
    assert_null_fails(oclw_program_adopt(rt, NULL), OCLW_ERROR_NULL_HANDLE, "NULL");
    assert_null_fails(oclw_program_cl(program, need_two_devices()), OCLW_ERROR_INVALID,
                      "not built for that device");
}

static void a_linked_program_is_adopted(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    cl_program parts[] = {raw_program("long answer(void) { return 42; }"),
                          raw_program("long answer(void);" STORES("answer()"))};
    for (size_t i = 0; i < COUNT(parts); i++)
        assert_int_equal(clCompileProgram(parts[i], 0, NULL, NULL, 0, NULL, NULL, NULL, NULL), 0);
    cl_program linked = clLinkProgram(oclw_device_cl_context(first_device()), 0, NULL, NULL,
                                      COUNT(parts), parts, NULL, NULL, NULL);
    assert_int_equal(result_of(oclw_program_adopt(rt, linked)), 42);
    clReleaseProgram(linked);
    for (size_t i = 0; i < COUNT(parts); i++) clReleaseProgram(parts[i]);
}

/* No packaged driver can run its built-in kernels, so the layer disguises an ordinary program. */
static void a_program_of_built_in_kernels_needs_no_build(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    oclw_runtime *rt = start();
    skip_on_driver("Oclgrind", "reports a question about a program that is not built");
    cl_program raw = raw_program(STORES("42"));
    device_says(STRICT_ALL, CL_DEVICE_BUILT_IN_KERNELS, "k");
    assert_null_fails(oclw_program_adopt(rt, raw), OCLW_ERROR_INVALID, "build or link it first");
    assert_int_equal(clBuildProgram(raw, 0, NULL, NULL, NULL, NULL), CL_SUCCESS);
    strict->answer(STRICT_BUILD_INFO, STRICT_ALL, CL_PROGRAM_BUILD_STATUS,
                   &(cl_build_status){CL_BUILD_NONE}, sizeof(cl_build_status));
    assert_int_equal(result_of(oclw_program_adopt(rt, raw)), 42);
    clReleaseProgram(raw);
}

static void faults_in_an_adoption(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    oclw_runtime *rt = start();
    cl_program raw = raw_program(STORES("42"));
    assert_int_equal(clBuildProgram(raw, 0, NULL, "-cl-kernel-arg-info", NULL, NULL), CL_SUCCESS);
    for (int calls = 0; calls < 2; calls++) {
        oclw_program *program = NULL;
        for (size_t nth = 1; !program; nth++) {
            fail_allocation(calls ? 0 : nth, true);
            strict->inject((strict_fault){.nth = calls ? nth : 0, .persistent = true});
            program = oclw_program_adopt(rt, raw);
            fail_allocation(0, false);
            strict->inject((strict_fault){0});
            if (!program) assert_contains(oclw_error_message(), "cannot ");
            oclw_clear_error(rt);
        }
        assert_int_equal(result_of(program), 42);
    }
    clReleaseProgram(raw);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_export_keeps_its_checks),
        TEST(an_export_refuses_options_that_it_was_not_built_with),
        TEST(damage_never_reaches_the_driver),
        TEST(another_device_is_named),
        FOLDER_TEST(bad_paths_are_named),
        TEST(faults_in_each_allocation),
        TEST(spirv_runs_cold_warm_and_exported),
        TEST(a_drivers_own_binary_loads_from_memory_and_from_a_file),
        TEST(an_adopted_program_is_checked_and_retained),
        TEST(a_linked_program_is_adopted),
        TEST(a_program_of_built_in_kernels_needs_no_build),
        TEST(faults_in_an_adoption),
        TEST(spirv_cut_short_is_refused),
        TEST(an_export_of_format_1_opens_whole),
        TEST(an_export_of_format_2_opens_whole_and_is_exported_again),
        TEST(an_export_of_a_later_format_is_refused),
    };
    return RUN_TESTS(tests);
}
