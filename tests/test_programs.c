/* What a build knows about its kernels, and builds in the background or under faults. */
#include "programs.h"

#include <pthread.h>

typedef struct {
    const char *name;
    oclw_param_kind kind;
    oclw_access access;
    oclw_type type;
    unsigned lanes;
    size_t size, alignment;
} expected_param;

static void assert_params(const oclw_kernel_info *info, const expected_param *expected,
                          size_t count) {
    assert_int_equal(info->param_count, count);
    for (size_t i = 0; i < count; i++) {
        const oclw_param_info *p = &info->params[i];
        const expected_param *e = &expected[i];
        assert_string_equal(p->name, e->name);
        if (p->kind != e->kind || p->access != e->access || p->type != e->type ||
            p->lanes != e->lanes || p->size != e->size || p->alignment != e->alignment)
            fail_msg("%s %s: kind %d, access %d, type %d, %u lanes, size %zu, alignment %zu",
                     p->type_name, p->name, p->kind, p->access, p->type, p->lanes, p->size,
                     p->alignment);
    }
}

static oclw_runtime *start(void) { return open_runtime(&(oclw_desc){.no_cache = true}); }

static void built_in_types_take_one_build(void **state) {
    (void)state;
    const char *source =
        "kernel void k(global float *const a, global const unsigned int *b, constant uchar16 *c,\n"
        "    local long *d, const unsigned short e, float3 f, global void *g, global half *h) {}";
    const expected_param params[] = {
        {"a", OCLW_PARAM_GLOBAL, OCLW_READ_WRITE, OCLW_TYPE_FLOAT, 1, 4, 4},
        {"b", OCLW_PARAM_GLOBAL, OCLW_READ, OCLW_TYPE_UINT, 1, 4, 4},
        {"c", OCLW_PARAM_CONSTANT, OCLW_READ, OCLW_TYPE_UCHAR, 16, 16, 16},
        {"d", OCLW_PARAM_LOCAL, OCLW_READ_WRITE, OCLW_TYPE_LONG, 1, 8, 8},
        {"e", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_USHORT, 1, 2, 2},
        {"f", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_FLOAT, 3, 16, 16},
        {"g", OCLW_PARAM_GLOBAL, OCLW_READ_WRITE, OCLW_TYPE_OTHER, 0, 0, 0},
        {"h", OCLW_PARAM_GLOBAL, OCLW_READ_WRITE, OCLW_TYPE_HALF, 1, 2, 2}};
    assert_params(info_of(oclw_program_from_source(start(), source, NULL), "k"), params,
                  COUNT(params));
    if (fixture.strict) assert_int_equal(fixture.strict->count(STRICT_SOURCE_BUILDS), 1);
}

static void the_compiler_resolves_other_types(void **state) {
    (void)state;
    const char *source =
        "typedef float real; typedef const short fixed; typedef global int4 *cells;\n"
        "typedef struct { float x, y, z; } Point; struct Big { long a[1000]; }; enum Mode { A = -1 "
        "};\n"
        "typedef float3 direction; typedef float float_t;\n"
        "kernel void k(real a, global fixed *b, cells c, Point d, global struct Big *e, enum Mode "
        "f,\n"
        "              direction g, global Point *h, float_t j) {}\n"
        "#define real long\n#define float char\n";
    const expected_param params[] = {
        {"a", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_FLOAT, 1, 4, 4},
        {"b", OCLW_PARAM_GLOBAL, OCLW_READ, OCLW_TYPE_SHORT, 1, 2, 2},
        {"c", OCLW_PARAM_GLOBAL, OCLW_READ_WRITE, OCLW_TYPE_INT, 4, 16, 16},
        {"d", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_OTHER, 0, 12, 4},
        {"e", OCLW_PARAM_GLOBAL, OCLW_READ_WRITE, OCLW_TYPE_OTHER, 0, 8000, 8},
        {"f", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_INT, 1, 4, 4},
        {"g", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_FLOAT, 3, 16, 16},
        {"h", OCLW_PARAM_GLOBAL, OCLW_READ_WRITE, OCLW_TYPE_OTHER, 0, 12, 4},
        {"j", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_FLOAT, 1, 4, 4}};
    oclw_program *program = oclw_program_from_source(start(), source, "-Werror");
    assert_params(info_of(program, "k"), params, COUNT(params));
    assert_string_equal(info_of(program, "k")->params[0].type_name, "real");
    assert_int_equal(oclw_program_kernel_count(program), 1);
}

static void types_take_one_build_wherever_they_are_written(void **state) {
    (void)state;
    static const char *const sources[] = {
        "#ifdef cl_no_such\ntypedef int T;\n#else\ntypedef short T;\n#endif\nkernel void k(T a) {}",
        "typedef short T;\n#define PARAMS T a\n#define KERNEL kernel\nKERNEL void k(PARAMS) {}",
        "typedef short T;\n#define MAKE(name, type) kernel void name(type a) {}\nMAKE(k, T)",
        "typedef short T; kernel void k(AUTOMATIC(T, a)) {}\n"
        "#ifdef cl_no_such\ntypedef int U; kernel void g(U a) {}\n#endif",
    };
    const strict_api *strict = need_layer();
    oclw_runtime *rt = start();
    for (size_t i = 0; i < COUNT(sources); i++) {
        oclw_program *program = oclw_program_from_source(rt, sources[i], NULL);
        assert_int_equal(info_of(program, "k")->params[0].type, OCLW_TYPE_SHORT);
        assert_int_equal(strict->count(STRICT_SOURCE_BUILDS), i + 1);
    }
}

static void more_types_than_one_kernel_can_ask_about_are_all_resolved(void **state) {
    (void)state;
    enum { TYPES = 70 };
    char *source = test_alloc(TYPES * 128), *end = source;
    for (int i = 0; i < TYPES; i++)
        end += sprintf(end, "typedef struct { char c[%d]; } T%d;\n", i + 1, i);
    for (int i = 0; i < TYPES; i++)
        end += sprintf(end, "%s global T%d *p%d", i ? "," : "kernel void k(", i, i);
    sprintf(end, ") {}");
    const oclw_kernel_info *info = info_of(oclw_program_from_source(start(), source, NULL), "k");
    for (int i = 0; i < TYPES; i++) assert_int_equal(info->params[i].size, i + 1);
}

static void a_macro_of_the_drivers_own_is_not_taken_for_undefined(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    need_capability(on_driver("PoCL"), "PoCL's macros");
    const char *source = "kernel void k(global long *out) {\n#ifdef IMG_RO_AQ\n"
                         "*out = get_local_size(0);\n#endif\n}";
    for (int round = 0; round < 2; round++) {
        oclw_program *program = oclw_program_from_source(rt, source, NULL);
        assert_int_equal(result_of(program), 1);
        assert_false(info_of(program, "k")->may_cut);
        if (fixture.strict) fixture.strict->build_log(""); /* as from a driver that says nothing */
    }
}

static void parameters_have_the_names_that_were_written(void **state) {
    (void)state;
    const char *source =
        "#define LATE(t, x) AUTOMATIC(t, x)\n"
        "kernel void k(global long *length, AUTOMATIC(int, step), LATE(int, min)) {\n"
        "    *length = 100 * step + 10 * min + 3; }";
    oclw_program *program = oclw_program_from_source(start(), source, NULL);
    assert_string_equal(info_of(program, "k")->params[0].name, "length");
    assert_ok(oclw_bind(fixture.rt, "step", OCLW_ARG(1)));
    assert_ok(oclw_bind(fixture.rt, "min", OCLW_ARG(2)));
    assert_int_equal(result_of(program), 123);
    assert_ok(oclw_kernel_set(oclw_program_kernel(program, "k"), "length", OCLW_ARG(oclw_null())));
}

static void a_kernel_that_the_driver_cannot_create_spoils_no_other(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    const strict_fault refusal = {1, "clCreateKernel", 0, CL_INVALID_KERNEL_DEFINITION};
    need_layer()->inject(refusal);
    oclw_program *program =
        oclw_program_from_source(rt, "kernel void bad(global int *p) {}" STORES("1"), NULL);
    assert_int_equal(result_of(program), 1);
    fixture.strict->inject(refusal);
    assert_null_fails(oclw_program_kernel(program, "bad"), OCLW_ERROR_DRIVER, "\"bad\"");
}

static void the_check_finds_freed_programs_and_kernels(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.check = true});
    oclw_program *program = oclw_program_from_source(rt, STORES("1"), NULL);
    oclw_kernel *kernel = oclw_program_kernel(program, "k");
    oclw_program_free(program);
    assert_int_equal(result_of(oclw_program_from_source(rt, STORES("1"), NULL)), 1);
    assert_null_fails(oclw_program_kernel(program, "k"), OCLW_ERROR_INVALID, "has been freed");
    assert_fails(oclw_run(kernel, oclw_1d(1), oclw_null()), OCLW_ERROR_INVALID, "has been freed");
    assert_fails(oclw_kernel_set(kernel, "out", OCLW_ARG(oclw_null())), OCLW_ERROR_INVALID,
                 "freed");
    oclw_program_free(program);
    assert_fails(oclw_error_status(), OCLW_ERROR_INVALID, "oclw_program_free", "has been freed");
    oclw_program_free(NULL);
    assert_ok(oclw_error_status());
}

static void a_program_may_be_for_another_device(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    start();
    oclw_device *second = need_two_devices();
    oclw_program *program = CREATE(SOURCES({NULL, STORES("1")}), .device = second);
    assert_int_equal(result_on(program, second), 1);
    assert_int_equal(strict->count(STRICT_SOURCE_BUILDS), 1);
}

static void a_signed_char_is_a_char(void **state) {
    (void)state;
    const char *source = "typedef signed char i8; kernel void k(i8 a, signed char b) {}";
    const expected_param params[] = {
        {"a", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_CHAR, 1, 1, 1},
        {"b", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_CHAR, 1, 1, 1}};
    assert_params(info_of(oclw_program_from_source(start(), source, NULL), "k"), params,
                  COUNT(params));
}

static void an_incomplete_type_spoils_no_other(void **state) {
    (void)state;
    const char *source =
        "struct Hidden; typedef uint id; kernel void k(global struct Hidden *a, id b) {}";
    const expected_param params[] = {
        {"a", OCLW_PARAM_GLOBAL, OCLW_READ_WRITE, OCLW_TYPE_OTHER, 0, 0, 0},
        {"b", OCLW_PARAM_VALUE, OCLW_READ_WRITE, OCLW_TYPE_UINT, 1, 4, 4}};
    oclw_clear_error(start());
    assert_params(info_of(oclw_program_from_source(fixture.rt, source, NULL), "k"), params,
                  COUNT(params));
    assert_int_equal(oclw_error_status(), OCLW_OK);
}

static void a_compiler_with_no_answers_is_soon_left_alone(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    const char *source = "#define __builtin_types_compatible_p no_such_builtin\n"
                         "typedef int A, B, C, D; kernel void k(A a, B b, C c, D d) {}";
    const oclw_kernel_info *info = info_of(oclw_program_from_source(start(), source, NULL), "k");
    assert_int_equal(info->params[0].type, OCLW_TYPE_OTHER);
    assert_int_equal(strict->calls("clBuildProgram"), 4);
}

static void images_and_samplers_are_told_apart(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    need_capability(oclw_device_query(oclw_device_at(rt, 0))->has_images, "images");
    const char *source =
        "typedef sampler_t filter; typedef read_only image2d_t picture;\n"
        "kernel void k(picture a, write_only image2d_t b, sampler_t c, filter d) {}";
    const expected_param params[] = {{.name = "a", OCLW_PARAM_IMAGE, OCLW_READ},
                                     {.name = "b", OCLW_PARAM_IMAGE, OCLW_READ_WRITE},
                                     {.name = "c", OCLW_PARAM_SAMPLER, OCLW_READ_WRITE},
                                     {.name = "d", OCLW_PARAM_SAMPLER, OCLW_READ_WRITE}};
    const oclw_kernel_info *info = info_of(oclw_program_from_source(rt, source, NULL), "k");
    assert_params(info, params, COUNT(params));
    assert_true(!info->params[0].write_only && info->params[1].write_only);
}

#define EITHER_WAY                                                                \
    "#if __OPENCL_VERSION__ >= 110\nkernel void k(AUTOMATIC(int, a), int b) {}\n" \
    "#else\nkernel void k(int a, AUTOMATIC(int, b)) {}\n#endif\n"

static void the_compiler_settles_what_is_automatic(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    const oclw_kernel_info *info = info_of(oclw_program_from_source(rt, EITHER_WAY, NULL), "k");
    assert_int_equal(info->param_count, 2);
    assert_true(info->params[0].automatic && !info->params[1].automatic);
    assert_null_fails(
        oclw_program_from_source(rt, "#define AUTOMATIC(t, x) t x\n" EITHER_WAY, NULL),
        OCLW_ERROR_BUILD, "parameter a of kernel k", "AUTOMATIC");
}

static void hidden_options_may_decide_what_is_automatic(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    if (fixture.strict && fixture.strict->profile())
        skip_because("the profile hides the real driver's variables");
    need_capability(on_driver("PoCL") || on_driver("Oclgrind"), "options in the environment");
    set_env(on_driver("PoCL") ? "POCL_EXTRA_BUILD_FLAGS" : "OCLGRIND_BUILD_OPTIONS", "-DHIDDEN");
    /* The source's own definition keeps the compiler from being asked. */
    const char *source = "#define AUTOMATIC(t, x) t x\n"
                         "#ifdef HIDDEN\nkernel void k(AUTOMATIC(int, a)) {}\n"
                         "#else\nkernel void k(int a) {}\n#endif\n";
    assert_null_fails(oclw_program_from_source(rt, source, NULL), OCLW_ERROR_BUILD, "AUTOMATIC");
}

static void a_log_that_cannot_be_read_does_not_hide_the_builds_error(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    oclw_runtime *rt = open_runtime(NULL);
    assert_handle(oclw_device_cl_context(first_device()));
    strict->refuse(STRICT_BUILD_INFO, STRICT_ALL, CL_PROGRAM_BUILD_LOG, CL_INVALID_PROGRAM);
    strict->inject(
        (strict_fault){.nth = 1, .function = "clBuildProgram", .error = CL_OUT_OF_HOST_MEMORY});
    assert_null(oclw_program_from_source(rt, STORES("8191"), NULL));
    assert_contains(oclw_error_message(), "CL_OUT_OF_HOST_MEMORY");
    oclw_clear_error(rt);
}

static void a_kernel_may_be_named_like_a_built_in_function(void **state) {
    (void)state;
    for (int warm = 0; warm < 2; warm++) {
        oclw_runtime *rt = open_runtime(&(oclw_desc){.cache_dir = temp_path("cache")});
        oclw_program *program = oclw_program_from_source(
            rt, "kernel void step(global int *y, AUTOMATIC(int, by)) { *y = by; }" STORES("0"),
            NULL);
        oclw_kernel *kernel = oclw_program_kernel(program, "step");
        oclw_buffer *y = oclw_buffer_alloc(rt, sizeof(cl_int));
        assert_ok(oclw_bind(rt, "by", OCLW_ARG(7)));
        assert_ok(oclw_run(kernel, oclw_1d(1), y));
        assert_int_equal(*(cl_int *)oclw_buffer_host(y, OCLW_READ), 7);
        assert_ptr_equal(oclw_program_kernel_at(program, 1), kernel);
        assert_handle(oclw_kernel_cl(kernel, NULL));
    }
}

static void a_program_of_several_files_is_not_named_after_one(void **state) {
    (void)state;
    open_runtime(NULL);
    assert_null_fails(CREATE(SOURCES({"a.cl", STORES("1")}, {"b.cl", "tpyo"})), OCLW_ERROR_BUILD,
                      "cannot build a.cl and 1 more for", "b.cl:1");
}

static void kernels_are_sorted_and_may_be_none(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    oclw_program *program = oclw_program_from_source(
        rt,
        "kernel void b(global int *p) { *p = get_local_id(0); } kernel void a(global int *p) {}",
        NULL);
    assert_int_equal(oclw_program_kernel_count(program), 2);
    assert_string_equal(oclw_kernel_query(oclw_program_kernel_at(program, 0), NULL)->name, "a");
    assert_true(info_of(program, "a")->may_cut && !info_of(program, "b")->may_cut);
    program = oclw_program_from_source(rt, "int unused(void) { return 1; }", NULL);
    assert_handle(program);
    assert_int_equal(oclw_program_kernel_count(program), 0);
}

static void a_background_failure_comes_at_each_use(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    oclw_runtime *rt = start();
    oclw_program *program = CREATE(SOURCES({"late.cl", STORES("nothing")}), .background = true);
    assert_handle(program);
    assert_ok(oclw_wait(rt));
    for (int use = 0; use < 2; use++)
        assert_null_fails(oclw_program_kernel(program, "k"), OCLW_ERROR_BUILD,
                          "late.cl:1:", "nothing");
    assert_int_equal(fixture.errors, 2);
    if (fixture.strict) assert_int_equal(fixture.strict->calls("clBuildProgram"), 1);
}

static void a_background_build_may_go_unused(void **state) {
    (void)state;
    start();
    oclw_program_free(CREATE(SOURCES({NULL, STORES("1")}), .background = true));
    assert_handle(CREATE(SOURCES({NULL, STORES("1")}), .background = true));
}

static void *first_use(void *program) { return oclw_program_cl(program, NULL); }

static void threads_share_one_build(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start();
    oclw_program *program = CREATE(SOURCES({NULL, STORES("1")}), .background = true);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_create(&threads[i], NULL, first_use, program);
    for (size_t i = 0; i < COUNT(threads); i++) {
        void *handle = NULL;
        pthread_join(threads[i], &handle);
        assert_handle(handle);
        assert_ptr_equal(handle, oclw_program_cl(program, NULL));
    }
    if (fixture.strict) assert_int_equal(fixture.strict->count(STRICT_SOURCE_BUILDS), 1);
}

static void devices_in_one_context_build_apart(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.shared_context = true, .no_cache = true});
    oclw_device *second = need_two_devices();
    oclw_program *program = oclw_program_from_source(rt, STORES("1"), NULL);
    assert_int_equal(result_on(program, second), 1);
    assert_int_equal(result_of(program), 1);
    assert_ok(oclw_program_export(program, temp_path("k.bin")));
    assert_int_equal(result_on(oclw_program_from_file(rt, temp_path("k.bin"), NULL), second), 1);
}

/* Either a clear failure, or all that is known about the kernel. */
static void build_under_fault(void) {
    oclw_define define = oclw_define_float("X", 1);
    oclw_program *program = CREATE(SOURCES({NULL, "#include \"a.h\"\nkernel void k(real x) {}"}),
                                   HEADERS({"a.h", "typedef float real;"}), .defines = &define,
                                   .define_count = 1, .options = "-I . -DY");
    fail_allocation(0, false);
    if (fixture.strict) fixture.strict->inject((strict_fault){0});
    if (program)
        assert_int_equal(info_of(program, "k")->params[0].type, OCLW_TYPE_FLOAT);
    else
        assert_contains(oclw_error_message(), "cannot ");
    oclw_program_free(program);
    oclw_clear_error(fixture.rt);
    assert_int_equal(count_files(temp_path("scratch"), "oclw"), 0);
}

static void start_cold(void) {
    if (!fixture.rt) {
        set_env("TMPDIR", temp_folder("scratch"));
        open_runtime(&(oclw_desc){.cache_dir = temp_path("cache")});
    }
    for (char **file = files_in(temp_path("cache")); *file; file++) remove(*file);
}

/* The second build shows that the first left nothing wrong in the cache. */
static void faults_in_each_allocation(void **state) {
    (void)state;
    for (int warm = 0; warm < 2; warm++)
        for (size_t nth = 1, failed = SIZE_MAX; failed != fixture.failed_allocations; nth++) {
            if (!warm) start_cold();
            failed = fixture.failed_allocations;
            fail_allocation(nth, false);
            build_under_fault();
            if (!warm && *files_in(temp_path("cache"))) build_under_fault();
        }
}

static void faults_in_each_driver_call(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    for (int warm = 0; warm < 2; warm++)
        for (uint64_t nth = 1, fired = UINT64_MAX; fired != strict->count(STRICT_FAULTS_FIRED);
             nth++) {
            if (!warm) start_cold();
            fired = strict->count(STRICT_FAULTS_FIRED);
            strict->inject((strict_fault){.nth = nth});
            build_under_fault();
            if (!warm && *files_in(temp_path("cache"))) build_under_fault();
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(built_in_types_take_one_build),
        TEST(the_compiler_resolves_other_types),
        TEST(types_take_one_build_wherever_they_are_written),
        TEST(more_types_than_one_kernel_can_ask_about_are_all_resolved),
        TEST(a_macro_of_the_drivers_own_is_not_taken_for_undefined),
        TEST(parameters_have_the_names_that_were_written),
        TEST(a_program_may_be_for_another_device),
        TEST(a_kernel_that_the_driver_cannot_create_spoils_no_other),
        TEST(the_check_finds_freed_programs_and_kernels),
        TEST(a_signed_char_is_a_char),
        TEST(an_incomplete_type_spoils_no_other),
        TEST(a_compiler_with_no_answers_is_soon_left_alone),
        TEST(images_and_samplers_are_told_apart),
        TEST(the_compiler_settles_what_is_automatic),
        TEST(hidden_options_may_decide_what_is_automatic),
        TEST(a_log_that_cannot_be_read_does_not_hide_the_builds_error),
        TEST(a_kernel_may_be_named_like_a_built_in_function),
        TEST(a_program_of_several_files_is_not_named_after_one),
        TEST(kernels_are_sorted_and_may_be_none),
        TEST(a_background_failure_comes_at_each_use),
        TEST(a_background_build_may_go_unused),
        TEST(threads_share_one_build),
        TEST(devices_in_one_context_build_apart),
        TEST(faults_in_each_allocation),
        TEST(faults_in_each_driver_call),
    };
    return RUN_TESTS(tests);
}
