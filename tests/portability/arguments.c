/* The argument macros, in C11 and C++11. It links with an implementation that was compiled as C.
 * With ARGUMENT defined as a host pointer, it must not compile. */
#include "oclw.h"

#include "check.h"

#ifndef ARGUMENT
#define ARGUMENT out
#endif

#define EIGHT(x) x, x, x, x, x, x, x, x

static const char *source =
    "#define INT8(p) int p##0, int p##1, int p##2, int p##3, int p##4, int p##5, int p##6, int "
    "p##7\n"
    "#define INT7(p) int p##0, int p##1, int p##2, int p##3, int p##4, int p##5, int p##6\n"
    "kernel void none() {}\n"
    "kernel void one(global long *out) { out[0] = 1; }\n"
    "kernel void many(global long *out, INT7(a), INT8(b), INT8(c), INT8(d), INT8(e), INT8(f),\n"
    "                 INT8(g), INT8(h)) { out[0] = a0 + 10 * a6 + 100 * e3 + 1000 * h7; }\n"
    "kernel void ints(global long *out, long a, long b, long c) { out[0] = a + b + c; }\n"
    "kernel void vectors(global long *out, float4 a, int3 b, uchar16 c) {\n"
    "    out[0] = (long)a.w + b.z + c.sf;\n"
    "}\n";

static oclw_program *program;
static oclw_buffer *out;

#define RUN(name, ...) oclw_run(oclw_program_kernel(program, name), oclw_1d(1), __VA_ARGS__)

static bool gives(oclw_status status, cl_long expected) {
    cl_long result = 0;
    return !status && !oclw_buffer_read(out, 0, sizeof result, &result) && result == expected;
}

static void check_counts(void) {
    float array[4] = {0};
    const void *pointer = array;
    (void)pointer;
    CHECK(oclw_run(oclw_program_kernel(program, "none"), oclw_1d(1)) == OCLW_OK);
    CHECK(gives(RUN("one", ARGUMENT), 1));
    oclw_launch_desc grouped = oclw_grouped(oclw_1d(1), oclw_1d(1));
    CHECK(gives(oclw_run(oclw_program_kernel(program, "ints"), grouped, out, 1, 2, 3), 6));
    CHECK(gives(RUN("many", out, 1, 0, 0, 0, 0, 0, 2, EIGHT(0), EIGHT(0), EIGHT(0), EIGHT(3),
                    EIGHT(0), EIGHT(0), 0, 0, 0, 0, 0, 0, 0, 4),
                4321));
}

static void check_numbers(void) {
    struct {
        unsigned narrow : 3;
        signed negative : 5;
        unsigned whole : 32;
    } bits = {5, -9, 4000000000U};
    CHECK(gives(RUN("ints", out, bits.narrow, bits.negative, bits.whole), 3999999996));

    enum { SEVEN = 7 };
    const short constant = -2;
    volatile unsigned char changing = 200;
    CHECK(gives(RUN("ints", out, SEVEN, constant, changing), 205));
    CHECK(gives(RUN("ints", oclw_out(out), true, 'a', sizeof(cl_int)), 102));
    CHECK(gives(RUN("ints", out, 1L, 2ULL, 4.0), 7));

    int evaluations = 0;
    CHECK(gives(RUN("ints", out, ++evaluations, 0, 0), 1));
    CHECK(evaluations == 1);
}

static void check_vectors(void) {
    const cl_float4 a = {{0, 0, 0, 1}};
    cl_int3 b = {{0, 0, 20, 0}};
    cl_uchar16 c = {{0}};
    c.s[15] = 100;
    CHECK(gives(RUN("vectors", out, a, b, c), 121));
}

int main(void) {
    oclw_runtime *rt = oclw_open(NULL);
    program = oclw_program_from_source(rt, source, NULL);
    out = oclw_buffer_alloc(rt, sizeof(cl_long));
    check_counts();
    check_numbers();
    check_vectors();
    CHECK(oclw_close(rt) == OCLW_OK);
    return 0;
}
