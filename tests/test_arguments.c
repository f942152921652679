/* Arguments: by position, by name and AUTOMATIC, and what a launch that fails leaves behind. */
#include "support.h"

#include <float.h>
#include <limits.h>
#include <math.h>

/* One program for most tests, as each costs a build. The kernels store what they were given. */
static const char *const source =
    "typedef float real;\n"
    "typedef ushort index_t;\n"
    "typedef float4 float_quad;\n"
    "typedef enum { LOW = -1, HIGH = 7 } level;\n"
    "typedef struct { int x, y; } Point;\n"
    "typedef struct { float weight; int id; long big; } Item;\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "kernel void take_double(global double *out, double v) { *out = v; }\n"
    "#endif\n"
    "#ifdef cl_khr_fp16\n"
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    "kernel void take_half(global half *out, half v) { *out = v; }\n"
    "#endif\n"
    "kernel void take_char(global long *out, char v) { *out = v; }\n"
    "kernel void take_uchar(global long *out, uchar v) { *out = v; }\n"
    "kernel void take_short(global long *out, short v) { *out = v; }\n"
    "kernel void take_ushort(global long *out, ushort v) { *out = v; }\n"
    "kernel void take_int(global long *out, int v) { *out = v; }\n"
    "kernel void take_uint(global long *out, unsigned int v) { *out = v; }\n"
    "kernel void take_long(global long *out, long v) { *out = v; }\n"
    "kernel void take_ulong(global long *out, ulong v) { *out = v; }\n"
    "kernel void take_float(global float *out, float v) { *out = v; }\n"
    "kernel void typedefs(global long *out, real r, index_t i, level l, float_quad q) {\n"
    "    *out = (long)(r * 2) + 100 * i + 10000 * l + 1000000 * (long)q.w;\n"
    "}\n"
    "kernel void vectors(global long *out, int3 a, uchar2 b, long16 c) {\n"
    "    *out = a.z + b.y + c.sf;\n"
    "}\n"
    "kernel void item(global long *out, Item v) { *out = (long)v.weight + v.id + v.big; }\n"
    "kernel void points(global long *out, global const Point *p, global const int *n) {\n"
    "    *out = p ? p[1].y + (n ? *n : 0) : -1;\n"
    "}\n"
    "kernel void table(global long *out, constant int *t) { *out = *t; }\n"
    "kernel void shared(global long *out, local int *room) {\n"
    "    room[get_local_id(0)] = get_local_id(0);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (!get_global_id(0)) *out = room[1] + room[2] + room[3];\n"
    "}\n"
    "kernel void none() {}\n"
    "kernel void axpy(global long *out, global const long *x, int a) { *out += a * *x; }\n"
    "kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed(global long *out) {\n"
    "    local int room[64];\n"
    "    room[get_local_id(0) + 4 * get_local_id(1)] = *out;\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    out[get_global_id(0)] = room[*out];\n"
    "}\n"
    "kernel void first(global AUTOMATIC(const long *, depth), global long *out,\n"
    "                  AUTOMATIC(int, frame), int extra) { *out = *depth + frame + extra; }\n"
    "kernel void second(global long *out, AUTOMATIC(float, frame)) { *out = frame * 2; }\n"
    "kernel void third(global AUTOMATIC(long *, total)) { *total = 3; }\n"
    "kernel void plain(global long *out, int frame) { *out = frame; }\n";

static oclw_program *program;
static oclw_buffer *out; /* one long, at first 0 */

static oclw_buffer *buffer_of(cl_long value) {
    return oclw_buffer_from_copy(fixture.rt, (void *)&value, sizeof value);
}

static oclw_runtime *start_with(const char *text) {
    oclw_runtime *rt = open_runtime(NULL);
    assert_handle(program = oclw_program_from_source(rt, text, NULL));
    assert_handle(out = buffer_of(0));
    return rt;
}

static oclw_runtime *start(void) { return start_with(source); }
static oclw_kernel *kernel(const char *name) { return oclw_program_kernel(program, name); }

static cl_long value_in(oclw_buffer *buffer) {
    cl_long value = 0;
    assert_ok(oclw_buffer_read(buffer, 0, sizeof value, &value));
    return value;
}

#define RUN(name, ...) oclw_run(kernel(name), oclw_1d(1), __VA_ARGS__)
#define RUN_AS_SET(name) oclw_run(kernel(name), oclw_1d(1))
#define SET(name, param, value) oclw_kernel_set(kernel(name), param, OCLW_ARG(value))
#define BIND(name, value) oclw_bind(fixture.rt, name, OCLW_ARG(value))
#define assert_gives(call, expected) (assert_ok(call), assert_int_equal(value_in(out), expected))
#define assert_refused(call, ...) assert_fails(call, OCLW_ERROR_ARGUMENT, __VA_ARGS__)
#define assert_stale(buffer) \
    assert_fails_and_keep(oclw_buffer_read(buffer, 0, 1, &(char){0}), OCLW_ERROR_STALE)

/* -- Numbers ----------------------------------------------------------------------------------- */

/* Holds every value of every type that is tested, on x86-64 and AArch64. */
typedef long double exact;

static const struct {
    const char *kernel;
    exact least, most;
} integer_params[] = {{"take_char", INT8_MIN, INT8_MAX},    {"take_uchar", 0, UINT8_MAX},
                      {"take_short", INT16_MIN, INT16_MAX}, {"take_ushort", 0, UINT16_MAX},
                      {"take_int", INT32_MIN, INT32_MAX},   {"take_uint", 0, UINT32_MAX},
                      {"take_long", INT64_MIN, INT64_MAX},  {"take_ulong", 0, UINT64_MAX}};

static float as_float(oclw_arg arg) {
    float value = 0;
    assert_ok(RUN("take_float", out, arg));
    assert_ok(oclw_buffer_read(out, 0, sizeof value, &value));
    return value;
}

static void check_as_integers(oclw_arg arg, exact value) {
    for (size_t i = 0; i < COUNT(integer_params); i++) {
        const char *name = integer_params[i].kernel;
        if (value < integer_params[i].least || value > integer_params[i].most)
            assert_refused(RUN(name, out, arg), name, "\"v\"", "the value would change");
        else
            assert_gives(RUN(name, out, arg),
                         value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value);
    }
}

static void check_as_reals(oclw_arg arg, exact value) {
    assert_true(as_float(arg) == (float)value);
    if (!first_info()->double_config) return;
    double real = 0;
    assert_ok(RUN("take_double", out, arg));
    assert_ok(oclw_buffer_read(out, 0, sizeof real, &real));
    assert_true(real == (double)value);
}

typedef void number_check(oclw_arg arg, exact value);

/* Checks a whole number as each type of the host that can hold it. */
static void in_every_type(exact value, number_check *check) {
#define AS(type, least, most)                                                      \
    if (value >= (exact)(least) && value <= (exact)(most) && (type)value == value) \
    check(OCLW_ARG((type)value), value)
    AS(bool, 0, 1);
    AS(char, CHAR_MIN, CHAR_MAX);
    AS(signed char, SCHAR_MIN, SCHAR_MAX);
    AS(unsigned char, 0, UCHAR_MAX);
    AS(short, SHRT_MIN, SHRT_MAX);
    AS(unsigned short, 0, USHRT_MAX);
    AS(int, INT_MIN, INT_MAX);
    AS(unsigned, 0, UINT_MAX);
    AS(long, LONG_MIN, LONG_MAX);
    AS(unsigned long, 0, ULONG_MAX);
    AS(long long, LLONG_MIN, LLONG_MAX);
    AS(unsigned long long, 0, ULLONG_MAX);
    AS(float, -FLT_MAX, FLT_MAX);
    AS(double, -DBL_MAX, DBL_MAX);
#undef AS
}

static void at_every_boundary(number_check *check) {
    if (LDBL_MANT_DIG < 64) skip_because("needs a long double that holds 64 bits");
    start();
    in_every_type(-1, check);
    in_every_type(0, check);
    for (size_t i = 0; i < COUNT(integer_params); i++) {
        exact least = integer_params[i].least, most = integer_params[i].most;
        in_every_type(most, check);
        in_every_type(most + 1, check);
        if (least < 0) in_every_type(least, check), in_every_type(least - 1, check);
    }
}

static void an_integer_parameter_takes_exactly_the_values_that_it_keeps(void **state) {
    (void)state;
    at_every_boundary(check_as_integers);
}

static void a_floating_parameter_takes_every_integer_rounded(void **state) {
    (void)state;
    at_every_boundary(check_as_reals);
}

static void an_integer_parameter_refuses_fractions_and_what_is_not_finite(void **state) {
    (void)state;
    start();
    const double values[] = {0.5, -0.5, 1e-300, 126.999999, NAN, INFINITY, -INFINITY, -1e19, 1e300};
    for (size_t i = 0; i < COUNT(integer_params); i++)
        for (size_t v = 0; v < COUNT(values); v++)
            assert_refused(RUN(integer_params[i].kernel, out, values[v]), "the value would change");
    assert_gives(RUN("take_uint", out, -0.0), 0);
}

static void a_float_parameter_rounds_once_and_refuses_overflow(void **state) {
    (void)state;
    start();
    assert_true(as_float(OCLW_ARG(0.1)) == 0.1f);
    assert_true(as_float(OCLW_ARG(0.1L)) == 0.1f);
    /* As a double this is a tie, which would then round down. */
    assert_true(as_float(OCLW_ARG((1LL << 60) + (1LL << 36) + 1)) == 0x1.000002p60f);
    assert_true(as_float(OCLW_ARG(0x1.fffffefffffffp127)) == FLT_MAX);
    assert_true(as_float(OCLW_ARG(1e-300)) == 0);
    assert_true(signbit(as_float(OCLW_ARG(-0.0))));
    assert_true(isnan(as_float(OCLW_ARG((double)NAN))));
    assert_true(as_float(OCLW_ARG(-(double)INFINITY)) == -INFINITY);
    assert_refused(RUN("take_float", out, 0x1.ffffffp127), "the double 3.4", "(float)");
}

static oclw_arg half_of(cl_half bits) { return oclw_arg_number(OCLW_TYPE_HALF, 1, &bits); }

static void a_half_converts_to_other_types(void **state) {
    (void)state;
    start();
    assert_true(as_float(half_of(0x3555)) == 0x1.554p-2f);
    assert_true(as_float(half_of(0x0001)) == 0x1p-24f);
    assert_true(as_float(half_of(0xFC00)) == -INFINITY);
    assert_true(isnan(as_float(half_of(0x7E00))));
    assert_gives(RUN("take_int", out, half_of(0xFBFF)), -65504);
    assert_refused(RUN("take_short", out, half_of(0x7BFF)), "the half 65504");
}

static void a_half_parameter_rounds_to_even(void **state) {
    (void)state;
    start();
    need_capability(oclw_device_has_extension(oclw_device_at(fixture.rt, 0), "cl_khr_fp16"),
                    "half");
    const struct {
        double value;
        cl_half bits;
    } cases[] = {{1, 0x3C00},         {-2, 0xC000},         {0x1.002p0, 0x3C00},
                 {0x1.006p0, 0x3C02}, {0x1.0021p0, 0x3C01}, {0x1.ffep0, 0x4000},
                 {65519.9, 0x7BFF},   {0x1p-24, 1},         {0x1p-25, 0},
                 {0x1.01p-25, 1},     {0x1.ffcp-15, 0x400}, {-0.0, 0x8000},
                 {INFINITY, 0x7C00},  {NAN, 0x7E00}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_gives(RUN("take_half", out, cases[i].value), cases[i].bits);
    const cl_half bits = 0x1234;
    assert_gives(RUN("take_half", out, 3), 0x4200);
    assert_gives(RUN("take_half", out, oclw_bytes(&bits, sizeof bits)), bits);
    assert_refused(RUN("take_half", out, 65520.0), "the value would change");
    assert_refused(RUN("take_half", out, bits), "a cl_half cannot be told from an integer");
}

static void a_size_t_fits_an_int_if_its_value_does(void **state) {
    (void)state;
    start();
    assert_gives(RUN("take_int", out, (size_t)INT32_MAX), INT32_MAX);
    assert_refused(RUN("take_int", out, (uint64_t)INT32_MAX + 1),
                   "cannot pass the ulong 2147483648 for parameter 1, \"v\" (int), of kernel "
                   "\"take_int\": the value would change; cast it if that is meant");
}

static void typedefs_and_enums_convert_as_what_they_stand_for(void **state) {
    (void)state;
    start();
    enum { LOW = -1 };
    const cl_float4 q = {{0, 0, 0, 4}};
    assert_gives(RUN("typedefs", out, 1.5, 2L, LOW, q), 3 + 200 - 10000 + 4000000);
    assert_refused(RUN("typedefs", out, 1, 65536, 0, q), "(index_t, which is ushort)");
    assert_refused(RUN("typedefs", out, 1, 1, 0.5, q), "\"l\"", "the value would change");
    assert_refused(RUN("typedefs", out, 1, 1, 0, 1), "(float_quad, which is float4)");
    assert_refused(RUN("typedefs", out, oclw_bytes(&(double){1}, 8), 1, 0, q), "8 bytes",
                   "(real, which is float)");
}

static void bit_fields_keep_their_values(void **state) {
    (void)state;
    start();
    struct {
        unsigned small : 3;
        signed negative : 5;
        __extension__ uint64_t wide : 60;
    } bits = {5, -9, (UINT64_C(1) << 59) + 1};
    assert_gives(RUN("take_char", out, bits.small), 5);
    assert_gives(RUN("take_char", out, bits.negative), -9);
    assert_gives(RUN("take_long", out, bits.wide), (UINT64_C(1) << 59) + 1);
    assert_refused(RUN("take_uint", out, bits.negative), "-9");
}

/* -- Other kinds of argument ------------------------------------------------------------------- */

static void vectors_must_match(void **state) {
    (void)state;
    start();
    const cl_int3 a = {{0, 0, 1, 0}};
    const cl_uchar2 b = {{0, 20}};
    oclw_arg c;
    for (cl_long lanes[16] = {[15] = 300}; lanes[15] <= 400; lanes[15] += 100) {
        c = oclw_arg_number(OCLW_TYPE_LONG, 16, lanes);
        assert_gives(RUN("vectors", out, a, b, c), 21 + lanes[15]);
    }
    assert_refused(RUN("vectors", out, (cl_uint4){{0}}, b, c), "the uint4", "(int3)",
                   "vectors are not converted");
    assert_refused(RUN("vectors", out, 1, b, c), "the int 1", "vectors are not converted");
    assert_refused(RUN("take_long", out, (cl_int2){{0}}), "the int2", "vectors are not converted");
}

typedef struct {
    cl_float weight;
    cl_int id;
    cl_long big;
} item;

static void a_struct_is_passed_as_bytes_of_its_size(void **state) {
    (void)state;
    start();
    item value = {1, 20, 300};
    for (; value.id <= 30; value.id += 10)
        assert_gives(RUN("item", out, oclw_bytes(&value, sizeof value)), 301 + value.id);
    assert_refused(RUN("item", out, oclw_bytes(&value, 12)), "12 bytes", "(Item, of 16 bytes)");
    assert_refused(RUN("item", out, 1), "pass a struct with oclw_bytes");
}

static void pointers_to_structs_and_to_numbers_are_told_apart(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    static const cl_int points[] = {1, 2, 3, 40}, number = 5;
    oclw_buffer *p = oclw_buffer_wrap_const(rt, points, sizeof points);
    oclw_buffer *n = oclw_buffer_wrap_const(rt, &number, sizeof number);
    assert_gives(RUN("points", out, p, n), 45);
    assert_refused(RUN("points", out, 1, n), "the int 1", "\"p\" (global Point*)", "pass a buffer");
    assert_refused(RUN("points", out, p, 1), "\"n\" (global int*)");
    const oclw_param_info *params = oclw_kernel_query(kernel("points"), NULL)->params;
    assert_true(params[1].type == OCLW_TYPE_OTHER && params[1].size == 8);
    assert_true(params[2].type == OCLW_TYPE_INT && params[2].size == 4);
}

static void null_and_empty_buffers_arrive_as_null_pointers(void **state) {
    (void)state;
    const char *profile = fixture.strict ? fixture.strict->profile() : NULL;
    if (profile && !strcmp(profile, "clvk")) skip_because("clvk has no null pointers");
    oclw_runtime *rt = start();
    oclw_buffer *p = oclw_buffer_from_copy(rt, (cl_int[]){1, 2, 3, 40}, 16);
    assert_gives(RUN("points", out, p, p), 41);
    assert_gives(RUN("points", out, p, oclw_null()), 40);
    assert_gives(RUN("points", out, oclw_buffer_alloc(rt, 0), p), -1);
    assert_refused(RUN("take_long", out, oclw_null()), "a null pointer", "pass a number");
}

static void local_memory_is_given_by_size(void **state) {
    (void)state;
    start();
    oclw_launch_desc four = {.global = oclw_1d(4), .local = oclw_1d(4)};
    oclw_kernel *k = kernel("shared");
    size_t limit = (size_t)first_info()->local_memory;
    assert_gives(oclw_launch(k, &four, OCLW_ARGS(out, oclw_local(16))), 6);
    assert_refused(oclw_launch(k, &four, OCLW_ARGS(out, oclw_local(0))), "at least one byte");
    assert_refused(oclw_launch(k, &four, OCLW_ARGS(out, out)), "(local int*)", "oclw_local(size)");
    assert_refused(oclw_launch(k, &four, OCLW_ARGS(oclw_local(8), oclw_local(16))), "a buffer");
    assert_fails(oclw_launch(k, &four, OCLW_ARGS(out, oclw_local(limit + 1))), OCLW_ERROR_LIMIT,
                 "\"shared\"", "bytes of local memory");
    assert_fails(oclw_launch(k, &four, OCLW_ARGS(out, oclw_local(SIZE_MAX))), OCLW_ERROR_LIMIT);
}

static void constant_memory_has_a_limit(void **state) {
    (void)state;
    const cl_ulong limit = 1024;
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, &limit,
                         sizeof limit);
    oclw_runtime *rt = start();
    assert_gives(RUN("table", out, oclw_buffer_from_copy(rt, (cl_int[256]){7}, limit)), 7);
    assert_refused(RUN("table", out, oclw_buffer_alloc(rt, limit + 1)), "1025 bytes",
                   "constant memory");
}

static void images_and_samplers_go_to_their_own_parameters(void **state) {
    (void)state;
    open_runtime(NULL);
    need_capability(first_info()->has_images, "images");
    oclw_runtime *rt =
        start_with("kernel void k(global long *out, read_only image2d_t i, sampler_t s)"
                   "{ *out = read_imageui(i, s, (int2)(1, 0)).y; }");
    static const cl_uchar pixels[4][4] = {{0}, {0, 42}};
    oclw_image_desc desc = {.size = oclw_2d(2, 2), .format = {CL_RGBA, CL_UNSIGNED_INT8}};
    oclw_image *image = oclw_image_wrap_const(rt, pixels, &desc);
    oclw_sampler *sampler = oclw_sampler_get(rt, NULL);
    assert_gives(RUN("k", out, image, sampler), 42);
    assert_refused(RUN("k", image, image, sampler), "an image", "pass a buffer");
    assert_refused(RUN("k", out, out, sampler), "pass an oclw_image");
    assert_refused(RUN("k", out, image, 1), "pass an oclw_sampler");
    desc.size = oclw_3d(2, 2, 2);
    assert_refused(RUN("k", out, oclw_image_alloc(rt, &desc), sampler), "its dimensions differ");
}

static void what_cannot_be_written_is_no_output(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    static const cl_long one = 1;
    oclw_buffer *constant = oclw_buffer_wrap_const(rt, &one, sizeof one);
    assert_refused(RUN("axpy", out, oclw_out(out), 1), "\"x\"", "leave out oclw_out");
    assert_fails(RUN("take_int", oclw_out(constant), 1), OCLW_ERROR_INVALID, "wrapped as const");
}

static void malformed_arguments_are_refused(void **state) {
    (void)state;
    start();
    oclw_arg garbage;
    memset(&garbage, 0x7F, sizeof garbage);
    const oclw_arg invalid[] = {{0},
                                oclw_bytes(NULL, 4),
                                oclw_bytes("", 0),
                                oclw_arg_number(OCLW_TYPE_OTHER, 1, "1234"),
                                oclw_arg_number(OCLW_TYPE_CHAR, 5, "12345"),
                                oclw_arg_number(OCLW_TYPE_INT, 1, NULL),
                                oclw_split(OCLW_ARG(1), 4, 0)};
    for (size_t i = 0; i < COUNT(invalid); i++)
        assert_refused(RUN("take_int", out, invalid[i]), "an invalid argument");
    assert_refused(RUN("take_int", out, garbage), "take_int", "\"v\"", "never initialized");
    assert_refused(oclw_launch(kernel("take_int"), &(oclw_launch_desc){.global = oclw_1d(1)},
                               (oclw_args){NULL, 2}),
                   "has no argument");
}

static void a_plain_launch_is_one_part(void **state) {
    (void)state;
    start();
    assert_gives(RUN("take_int", oclw_split(OCLW_ARG(out), 8, 0), 1), 1);
}

/* -- The list ---------------------------------------------------------------------------------- */

#define SEVEN(p) \
    "int " p "0, int " p "1, int " p "2, int " p "3, int " p "4, int " p "5, int " p "6,"
#define NINE(x) x, x, x, x, x, x, x, x, x

static void takes_no_arguments_or_sixty_four(void **state) {
    (void)state;
    start_with("kernel void none() {}\n"
               "kernel void many(" SEVEN("a") SEVEN("b") SEVEN("c") SEVEN("d") SEVEN("e") SEVEN("f")
                   SEVEN("g") SEVEN("h")
                       SEVEN("i") "global long *out) {\n"
                                  "    *out = a0 + 10 * b2 + 100 * e3 + 1000 * i6;\n"
                                  "}");
    assert_ok(RUN_AS_SET("none"));
    assert_ok(oclw_launch(kernel("none"), &(oclw_launch_desc){.global = oclw_1d(1)}, OCLW_ARGS()));
    assert_gives(RUN("many", NINE(1), NINE(2), NINE(0), NINE(3), NINE(0), NINE(0), NINE(4), out),
                 4321);
}

static void a_wrong_count_lists_the_parameters(void **state) {
    (void)state;
    start();
    assert_refused(RUN("axpy", out), "\"axpy\" with 1 argument: it takes 3 (out, x, a)",
                   "pass all");
    assert_refused(RUN("axpy", out, out, 1, 2), "with 4 arguments");
    assert_refused(RUN("none", 1), "it takes 0");
}

static void everything_is_evaluated_once(void **state) {
    (void)state;
    start();
    int counts[4] = {0};
    assert_gives(oclw_run((counts[0]++, kernel("take_int")), oclw_1d((size_t)++counts[1]),
                          (counts[2]++, out), ++counts[3]),
                 1);
    assert_memory_equal(counts, ((int[]){1, 1, 1, 1}), sizeof counts);
}

static void a_repeated_launch_allocates_nothing_and_sets_only_what_changed(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start();
    oclw_buffer *x = buffer_of(1);
    assert_ok(RUN("axpy", out, x, 0));
    assert_ok(SET("axpy", "out", out));
    assert_ok(SET("axpy", "x", x));
    assert_ok(SET("axpy", "a", 0));
    size_t allocations = fixture.allocations;
    uint64_t sets = fixture.strict ? fixture.strict->calls("clSetKernelArg") : 0;
    for (int i = 1; i <= 10; i++) {
        assert_ok(RUN("axpy", out, x, i));
        assert_ok(SET("axpy", "a", i));
        assert_ok(RUN_AS_SET("axpy"));
    }
    assert_int_equal(fixture.allocations, allocations);
    if (fixture.strict) assert_int_equal(fixture.strict->calls("clSetKernelArg"), sets + 10);
    assert_int_equal(value_in(out), 110);
}

/* -- Failures ---------------------------------------------------------------------------------- */

static void objects_of_another_runtime_are_refused_and_left_alone(void **state) {
    (void)state;
    start();
    oclw_runtime *other = try_open((oclw_desc){0});
    oclw_buffer *foreign = oclw_buffer_from_copy(other, &(cl_long){9}, sizeof(cl_long));
    assert_fails(RUN("take_int", foreign, 1), OCLW_ERROR_INVALID, "another runtime", "take_int",
                 "\"out\"");
    assert_fails(SET("take_int", "out", foreign), OCLW_ERROR_INVALID, "another runtime");
    assert_fails(BIND("depth", foreign), OCLW_ERROR_INVALID, "another runtime", "\"depth\"");
    oclw_launch_desc launch = {.global = oclw_1d(1),
                               .queue = oclw_device_queue(oclw_device_at(other, 0))};
    assert_fails(oclw_launch(kernel("none"), &launch, OCLW_ARGS()), OCLW_ERROR_INVALID, "a queue");
    assert_int_equal(value_in(foreign), 9);
    assert_ok(oclw_close(other));
}

static void a_refused_launch_marks_its_outputs_alone(void **state) {
    (void)state;
    start();
    oclw_buffer *x = buffer_of(7);
    assert_fails_and_keep(RUN("axpy", out, x, 0.5), OCLW_ERROR_ARGUMENT);
    assert_stale(out);
    assert_int_equal(value_in(x), 7);
    assert_fails_and_keep(RUN("axpy", x, out, 1), OCLW_ERROR_STALE);
    assert_stale(x);
    assert_gives(RUN("take_int", oclw_out(out), 5), 5);
    assert_refused(oclw_wait(fixture.rt), "the double 0.5");
}

static void a_null_buffer_keeps_the_earlier_message(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    oclw_buffer *x = oclw_buffer_wrap(rt, NULL, 8);
    assert_fails_and_keep(RUN("axpy", out, x, 1), OCLW_ERROR_INVALID, "the array is NULL");
    assert_int_equal(fixture.errors, 1);
    assert_stale(out);
    oclw_clear_error(rt);
    assert_fails(RUN("axpy", out, x, 1), OCLW_ERROR_NULL_HANDLE, "axpy", "\"x\"");
}

static void a_null_kernel_keeps_the_earlier_message(void **state) {
    (void)state;
    start();
    oclw_buffer *x = buffer_of(7);
    oclw_kernel *k = kernel("axpi");
    oclw_event *event = (oclw_event *)x;
    oclw_launch_desc launch = {.global = oclw_1d(1), .event = &event};
    assert_fails_and_keep(oclw_launch(k, &launch, OCLW_ARGS(out, oclw_in(x), 1)),
                          OCLW_ERROR_NOT_FOUND, "\"axpi\"", "it has axpy, ");
    assert_null(event);
    assert_fails_and_keep(oclw_kernel_set(k, "a", OCLW_ARG(1)), OCLW_ERROR_NOT_FOUND, "axpi");
    assert_null_fails_and_keep(oclw_kernel_alloc(k, "x", 8), OCLW_ERROR_NOT_FOUND, "axpi");
    assert_null_fails_and_keep(oclw_kernel_buffer(k, "x"), OCLW_ERROR_NOT_FOUND, "axpi");
    assert_null_fails_and_keep(oclw_kernel_query(k, NULL), OCLW_ERROR_NOT_FOUND, "axpi");
    assert_int_equal(fixture.errors, 1);
    assert_stale(out);
    assert_int_equal(value_in(x), 7);
    fixture.close_status = OCLW_ERROR_NOT_FOUND;
}

static void a_null_kernel_with_no_cause_still_fails_the_close(void **state) {
    (void)state;
    static cl_long y;
    oclw_buffer *by = oclw_buffer_wrap(open_runtime(NULL), &y, sizeof y);
    assert_int_equal(oclw_run(NULL, oclw_1d(1), by), OCLW_ERROR_NULL_HANDLE);
    assert_fails(close_runtime(), OCLW_ERROR_NULL_HANDLE, "oclw_launch was given a NULL handle");
}

static void the_log_of_a_failed_build_comes_out_of_close(void **state) {
    (void)state;
    static cl_long y;
    oclw_runtime *rt = open_runtime(NULL);
    program = oclw_program_from_source(rt, "kernel void k(global long *y) { *y = tpyo; }", NULL);
    RUN("k", oclw_buffer_wrap(rt, &y, sizeof y));
    assert_fails(close_runtime(), OCLW_ERROR_BUILD, "tpyo");
    assert_int_equal(fixture.errors, 1);
}

/* -- By name ----------------------------------------------------------------------------------- */

static void what_is_set_holds_across_launches(void **state) {
    (void)state;
    start();
    assert_ok(SET("axpy", "a", 2.0));
    assert_ok(SET("axpy", "x", buffer_of(10)));
    assert_ok(SET("axpy", "out", out));
    assert_gives(RUN_AS_SET("axpy"), 20);
    assert_gives(RUN("axpy", out, buffer_of(1), 1), 21);
    assert_gives(RUN_AS_SET("axpy"), 41);
    assert_ok(SET("axpy", "x", buffer_of(100)));
    assert_gives(RUN_AS_SET("axpy"), 241);
}

static void bytes_are_copied_when_set(void **state) {
    (void)state;
    start();
    item value = {1, 20, 300};
    assert_ok(SET("item", "out", out));
    assert_ok(SET("item", "v", oclw_bytes(&value, sizeof value)));
    value.big = 400;
    assert_gives(RUN_AS_SET("item"), 321);
    assert_ok(SET("item", "v", oclw_bytes(&value, sizeof value)));
    assert_gives(RUN_AS_SET("item"), 421);
}

static void a_misspelt_name_lists_the_real_ones(void **state) {
    (void)state;
    start();
    assert_fails(SET("axpy", "b", 1), OCLW_ERROR_NOT_FOUND, "\"b\"", "it has (out, x, a)");
    assert_fails(SET("axpy", NULL, 1), OCLW_ERROR_NOT_FOUND);
    assert_null_fails(oclw_kernel_alloc(kernel("axpy"), "y", 8), OCLW_ERROR_NOT_FOUND,
                      "(out, x, a)");
    assert_null_fails(oclw_kernel_buffer(kernel("axpy"), "y"), OCLW_ERROR_NOT_FOUND, "(out, x, a)");
}

static void a_missing_argument_is_named(void **state) {
    (void)state;
    start();
    assert_ok(SET("axpy", "out", out));
    assert_ok(SET("axpy", "a", 1));
    assert_fails_and_keep(RUN_AS_SET("axpy"), OCLW_ERROR_ARGUMENT, "1, \"x\", has no argument");
    assert_stale(out);
    fixture.close_status = OCLW_ERROR_ARGUMENT;
}

static void a_refused_setting_leaves_the_name_unset(void **state) {
    (void)state;
    start();
    assert_ok(SET("take_char", "out", out));
    assert_ok(SET("take_char", "v", 5));
    assert_refused(SET("take_char", "v", 128), "the int 128", "(char)");
    assert_refused(RUN_AS_SET("take_char"), "\"v\", has no argument");
    assert_ok(SET("take_char", "v", 5));
    assert_null_fails(oclw_kernel_alloc(kernel("take_char"), "v", 8), OCLW_ERROR_ARGUMENT,
                      "(char)");
    assert_refused(RUN_AS_SET("take_char"), "\"v\", has no argument");
    assert_ok(SET("take_char", "v", 6));
    assert_gives(RUN_AS_SET("take_char"), 6);
}

static void a_kernel_owns_buffers_by_name(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    oclw_kernel *k = kernel("axpy");
    static const cl_long y = 1, x[2] = {10};
    static cl_long result;
    assert_null_fails(oclw_kernel_buffer(k, "x"), OCLW_ERROR_ARGUMENT, "\"x\"", "none is set");
    assert_handle(oclw_kernel_alloc(k, "out", sizeof y));
    assert_handle(oclw_kernel_alloc(k, "x", sizeof x));
    assert_int_equal(oclw_buffer_size(oclw_kernel_buffer(k, "x")), sizeof x);
    assert_ok(oclw_buffer_write(oclw_kernel_buffer(k, "out"), 0, sizeof y, &y));
    assert_ok(oclw_buffer_write_async(oclw_kernel_buffer(k, "x"), 0, sizeof x, x, NULL));
    assert_ok(SET("axpy", "a", 2));
    assert_ok(RUN_AS_SET("axpy"));
    assert_ok(oclw_buffer_read_async(oclw_kernel_buffer(k, "out"), 0, 8, &result, NULL));
    assert_ok(oclw_wait(rt));
    assert_int_equal(result, 21);
    assert_fails(oclw_buffer_free(oclw_kernel_buffer(k, "x")), OCLW_ERROR_INVALID,
                 "kernel owns it");
}

static void allocating_again_frees_the_owned_buffer(void **state) {
    (void)state;
    start();
    oclw_kernel *k = kernel("take_int");
    assert_ok(SET("take_long", "out", oclw_kernel_alloc(k, "out", 8)));
    assert_ok(SET("take_long", "v", 1));
    assert_handle(oclw_kernel_alloc(k, "out", 16));
    size_t live = fixture.live_allocations;
    assert_handle(oclw_kernel_alloc(k, "out", 32));
    assert_int_equal(fixture.live_allocations, live);
    assert_int_equal(oclw_buffer_size(oclw_kernel_buffer(k, "out")), 32);
    assert_refused(RUN_AS_SET("take_long"), "\"out\"", "has been freed");
}

static void a_buffer_freed_before_the_launch_names_its_parameter(void **state) {
    (void)state;
    start();
    oclw_buffer *whole = buffer_of(1), *slice = oclw_buffer_slice(buffer_of(1), 0, 8);
    assert_ok(SET("axpy", "out", out));
    assert_ok(SET("axpy", "a", 1));
    assert_ok(SET("axpy", "x", whole));
    assert_ok(RUN_AS_SET("axpy"));
    assert_ok(oclw_buffer_free(whole));
    assert_refused(RUN_AS_SET("axpy"), "\"x\" of axpy", "has been freed");
    assert_null_fails(oclw_kernel_buffer(kernel("axpy"), "x"), OCLW_ERROR_ARGUMENT, "been freed");
    assert_ok(BIND("total", slice));
    assert_ok(oclw_buffer_free(slice));
    assert_refused(RUN_AS_SET("third"), "\"total\" of third", "has been freed");
    assert_ok(SET("axpy", "x", buffer_of(10)));
    assert_gives(RUN_AS_SET("axpy"), 11);
}

/* -- Reflection -------------------------------------------------------------------------------- */

static void a_program_lists_its_kernels(void **state) {
    (void)state;
    start_with("kernel void b() {} void helper(void) {} kernel void a() {}");
    assert_int_equal(oclw_program_kernel_count(program), 2);
    assert_ptr_equal(oclw_program_kernel_at(program, 0), kernel("a"));
    assert_string_equal(oclw_kernel_query(oclw_program_kernel_at(program, 1), NULL)->name, "b");
    assert_null_fails(oclw_program_kernel_at(program, 2), OCLW_ERROR_RANGE, "it has 2");
    assert_null_fails(kernel("helper"), OCLW_ERROR_NOT_FOUND, "it has a, b");
}

static void check_param(const char *of, size_t index, const char *name, const char *type_name,
                        oclw_param_kind kind, oclw_access access, oclw_type type, unsigned lanes) {
    const oclw_param_info *param = &oclw_kernel_query(kernel(of), NULL)->params[index];
    assert_string_equal(param->name, name);
    assert_string_equal(param->type_name, type_name);
    assert_int_equal(param->kind, kind);
    assert_int_equal(param->access, access);
    assert_int_equal(param->type, type);
    assert_int_equal(param->lanes, lanes);
}

static void a_kernel_describes_its_parameters(void **state) {
    (void)state;
    start();
    const oclw_access both = OCLW_READ_WRITE;
    check_param("axpy", 0, "out", "long*", OCLW_PARAM_GLOBAL, both, OCLW_TYPE_LONG, 1);
    check_param("axpy", 1, "x", "long*", OCLW_PARAM_GLOBAL, OCLW_READ, OCLW_TYPE_LONG, 1);
    check_param("table", 1, "t", "int*", OCLW_PARAM_CONSTANT, OCLW_READ, OCLW_TYPE_INT, 1);
    check_param("shared", 1, "room", "int*", OCLW_PARAM_LOCAL, both, OCLW_TYPE_INT, 1);
    check_param("typedefs", 1, "r", "real", OCLW_PARAM_VALUE, both, OCLW_TYPE_FLOAT, 1);
    check_param("vectors", 1, "a", "int3", OCLW_PARAM_VALUE, both, OCLW_TYPE_INT, 3);
    const oclw_kernel_info *info = oclw_kernel_query(kernel("first"), NULL);
    assert_int_equal(info->param_count, 4);
    for (size_t i = 0; i < 4; i++) assert_int_equal(info->params[i].automatic, i % 2 == 0);
}

static void a_kernel_describes_its_groups_on_every_device(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    for (size_t i = 0; i < oclw_device_count(rt); i++) {
        const oclw_kernel_info *info = oclw_kernel_query(kernel("fixed"), oclw_device_at(rt, i));
        assert_handle(info);
        assert_memory_equal(info->required_local, ((size_t[]){4, 2, 1}), 3 * sizeof(size_t));
        assert_true(info->max_group_size >= 8 && info->group_size_multiple >= 1);
        cl_ulong local = 0; /* PoCL 5 and 6 leave the kernel's own array out. */
        oclw_device *device = oclw_device_at(rt, i);
        clGetKernelWorkGroupInfo(oclw_kernel_cl(kernel("fixed"), device), oclw_device_cl_id(device),
                                 CL_KERNEL_LOCAL_MEM_SIZE, sizeof local, &local, NULL);
        assert_int_equal(info->local_memory, local);
        assert_true(local >= 256 || on_driver("PoCL 5.") || on_driver("PoCL 6."));
        info = oclw_kernel_query(kernel("axpy"), oclw_device_at(rt, i));
        assert_memory_equal(info->required_local, (size_t[3]){0}, 3 * sizeof(size_t));
    }
}

/* -- AUTOMATIC --------------------------------------------------------------------------------- */

static void every_kernel_takes_what_was_last_bound(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    assert_ok(BIND("depth", buffer_of(100)));
    assert_ok(BIND("frame", 20));
    assert_gives(RUN("first", out, 3), 123);
    assert_gives(RUN("second", out), 40);
    assert_gives(RUN("plain", out, 1), 1);
    assert_ok(BIND("depth", buffer_of(500)));
    assert_ok(BIND("frame", 30.0));
    assert_ok(BIND("total", out));
    assert_gives(RUN("first", out, 3), 533);
    assert_gives(RUN_AS_SET("third"), 3);
    program = oclw_program_from_source(rt, source, NULL);
    assert_gives(RUN("second", out), 60);
}

static void automatic_and_named_arguments_combine(void **state) {
    (void)state;
    start();
    assert_ok(BIND("depth", buffer_of(100)));
    assert_ok(BIND("frame", 20));
    assert_ok(SET("first", "out", out));
    assert_ok(SET("first", "extra", 4));
    assert_gives(RUN_AS_SET("first"), 124);
    assert_refused(SET("first", "frame", 1), "it is AUTOMATIC; use oclw_bind");
    assert_refused(RUN("first", out, out, 1, 1), "it takes 2 (out, extra)", "AUTOMATIC");
}

static void an_unbound_name_is_an_error_that_says_which(void **state) {
    (void)state;
    start();
    assert_ok(BIND("depth", buffer_of(100)));
    assert_refused(RUN("first", out, 3), "\"frame\", has no argument", "oclw_bind");
    assert_ok(BIND("frame", 0.5));
    assert_refused(RUN("first", out, 3), "the double 0.5", "\"frame\" (int)");
    assert_gives(RUN("second", out), 1);
    assert_refused(BIND(NULL, 1), "the name is not valid");
    assert_refused(BIND("frame", oclw_bytes(NULL, 0)), "the argument is not valid");
}

static void automatic_survives_comments_branches_attributes_and_crlf(void **state) {
    (void)state;
    start_with("#define AUTOMATIC(t, x) t x\r\n"
               "// kernel void k(AUTOMATIC(int, a))\r\n"
               "kernel __attribute__((vec_type_hint(int))) void k(global long *out,\r\n"
               "    /* AUTOMATIC(int, a), */ int a,\r\n"
               "#if 0\r\n"
               "    AUTOMATIC(int, b),\r\n"
               "#else\r\n"
               "    int b,\r\n"
               "#endif\r\n"
               "    AUTOMATIC (\r\n int, /* a */ c)) { *out = a + 10 * b + 100 * c; }\r\n");
    assert_ok(BIND("a", 9));
    assert_ok(BIND("b", 9));
    assert_ok(BIND("c", 3));
    assert_gives(RUN("k", out, 1, 2), 321);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_integer_parameter_takes_exactly_the_values_that_it_keeps),
        TEST(a_floating_parameter_takes_every_integer_rounded),
        TEST(an_integer_parameter_refuses_fractions_and_what_is_not_finite),
        TEST(a_float_parameter_rounds_once_and_refuses_overflow),
        TEST(a_half_converts_to_other_types),
        TEST(a_half_parameter_rounds_to_even),
        TEST(a_size_t_fits_an_int_if_its_value_does),
        TEST(typedefs_and_enums_convert_as_what_they_stand_for),
        TEST(bit_fields_keep_their_values),
        TEST(vectors_must_match),
        TEST(a_struct_is_passed_as_bytes_of_its_size),
        TEST(pointers_to_structs_and_to_numbers_are_told_apart),
        TEST(null_and_empty_buffers_arrive_as_null_pointers),
        TEST(local_memory_is_given_by_size),
        TEST(constant_memory_has_a_limit),
        TEST(images_and_samplers_go_to_their_own_parameters),
        TEST(what_cannot_be_written_is_no_output),
        TEST(malformed_arguments_are_refused),
        TEST(a_plain_launch_is_one_part),
        TEST(takes_no_arguments_or_sixty_four),
        TEST(a_wrong_count_lists_the_parameters),
        TEST(everything_is_evaluated_once),
        TEST(a_repeated_launch_allocates_nothing_and_sets_only_what_changed),
        TEST(objects_of_another_runtime_are_refused_and_left_alone),
        TEST(a_refused_launch_marks_its_outputs_alone),
        TEST(a_null_buffer_keeps_the_earlier_message),
        TEST(a_null_kernel_keeps_the_earlier_message),
        TEST(a_null_kernel_with_no_cause_still_fails_the_close),
        TEST(the_log_of_a_failed_build_comes_out_of_close),
        TEST(what_is_set_holds_across_launches),
        TEST(bytes_are_copied_when_set),
        TEST(a_misspelt_name_lists_the_real_ones),
        TEST(a_missing_argument_is_named),
        TEST(a_refused_setting_leaves_the_name_unset),
        TEST(a_kernel_owns_buffers_by_name),
        TEST(allocating_again_frees_the_owned_buffer),
        TEST(a_buffer_freed_before_the_launch_names_its_parameter),
        TEST(a_program_lists_its_kernels),
        TEST(a_kernel_describes_its_parameters),
        TEST(a_kernel_describes_its_groups_on_every_device),
        TEST(every_kernel_takes_what_was_last_bound),
        TEST(automatic_and_named_arguments_combine),
        TEST(an_unbound_name_is_an_error_that_says_which),
        TEST(automatic_survives_comments_branches_attributes_and_crlf),
    };
    return RUN_TESTS(tests);
}
