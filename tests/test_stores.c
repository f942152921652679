/* Kernels that write through a parameter that they declare const. */
#include "buffers.h"

#define HEAD "kernel void k(global const uchar *p, global uint *y) { int i = get_global_id(0); "
#define WORD "global uint *"
#define VIEW "typedef struct { global const uchar *in; " WORD "out; } view;"

static const char *const writers[] = {
    HEAD "((" WORD ")p)[i] = 7; }",
    HEAD "if (i) *(" WORD ")(p + 4 * i) += 7; }",
    HEAD "if (i) y[i] = 0; else ((" WORD ")p)[i] >>= 1; }",
    HEAD "((" WORD ")p)[i]++; }",
    HEAD "++*(" WORD ")&p[i]; }",
    HEAD "(*(" WORD ")p)--; }",
    HEAD "global const uchar *row = p + 4 * i;" WORD "a, *b; a = b = (" WORD ")row; *a++ = 7; }",
    HEAD "vstore4((uint4)(7), i, (" WORD ")p); }",
    HEAD "atomic_inc((volatile " WORD ")p + i); }",
    "typedef struct { uint a; } pair;" HEAD "((global pair *)p + i)->a = 7; }",
    "typedef " WORD "words;" HEAD "words w = (words)p; w[i] = 7; }",
    "void put(int i, global const uchar *to);" HEAD "put(i, p); }"
    "void put(int i, global const uchar *to) { ((" WORD ")to)[i] = 7; }",
    WORD "at(global const uchar *b, int i) { return (" WORD ")b + i; }" HEAD "*at(p, i) = 7; }",
    "#define STORE(v, at) *(" WORD ")(at) = v\n" HEAD "STORE(7, p + 4 * i); }",
    "#define SET(place) place = 7\n" HEAD "SET(((" WORD ")p)[i]); }",
    "#define AT(b, i) ((" WORD ")b)[i]\n" HEAD "AT(p, i) = 7; }",
    "#define OUT ((" WORD ")p)[i]\n" HEAD "OUT = 7; }",
    "#define FINISH ((" WORD ")p)[i] = 7\n" HEAD "FINISH; }",
    "#define MAKE(k) " HEAD "((" WORD ")p)[i] = 7; }\nMAKE(k)",
    "#define CELLS ((" WORD ")p)\n#define OUT CELLS[i]\n" HEAD "OUT = 7; }",
    VIEW HEAD "view v; v.out = (" WORD ")p; v.out[i] = 7; }",
    VIEW HEAD "view v = {0, (" WORD ")p}; *v.out = 7; }",
    VIEW "void put(view v) { atomic_inc(v.out); }" HEAD "view v = {.out = (" WORD ")p}; put(v); }",
    VIEW "void aim(view *v, global const uchar *at) { v->out = (" WORD ")at; }" HEAD
         "view v; aim(&v, p);" WORD "w = v.out; w[i] = 7; }",
};

static const char *const readers[] = {
    HEAD "y[i] = ((" WORD ")p)[i]; }",
    HEAD "*(y + p[i]) = *(" WORD ")(p + 4 * i); *y = (uint)(size_t)p; }",
    HEAD "global const uchar *a = p, *b = p + 4; y[*a++] += *b++ * p[1]; p += 4; }",
    HEAD "if (p[i]) ++i; y[i++ + p[0]] = 1; }",
    HEAD "vstore4(vload4(i, (" WORD ")p), i, y); atomic_add(y + p[i], p[0]); }",
    "uint bin(global const uchar *p) { return *p; }" HEAD "uint b = bin(p); atomic_inc(y + b); }",
    "#define AT(b, i) b[i]\n" HEAD "int j = AT(p, i); AT(y, j) = AT(p, j); AT(y, p[i]) = 1; }",
    "#define SWAP(p, q) { uint t = p; p = q; q = t; }\n" HEAD "uint a = p[i]; SWAP(a, y[i]); }",
    "#define IN ((" WORD ")p)[i]\n" HEAD "y[i] = IN; }",
    "void put(" WORD "p) { *p = 1; }" HEAD "put(y + *p); }",
    VIEW HEAD "view v; v.in = p; v.out = y; v.out[i] = v.in[i]; }",
    "#define AT(b, i) b[i]\n" HEAD "int2 v; v.x = AT(p, i); *(y + v.x) = 1; }",
};

static void assert_access(const char *source, oclw_access access) {
    const oclw_kernel_info *info = oclw_kernel_query(build_kernel(source, NULL), NULL);
    if (info->params[0].access != access) fail_msg("%s", source);
}

static void a_store_is_followed_back_to_its_parameter(void **state) {
    (void)state;
    open_buffers(NULL);
    for (size_t i = 0; i < COUNT(writers); i++) assert_access(writers[i], OCLW_READ_WRITE);
    for (size_t i = 0; i < COUNT(readers); i++) assert_access(readers[i], OCLW_READ);
}

static void writes_through_a_cast_reach_the_host(void **state) {
    (void)state;
    if (fixture.strict) pretend_unified(CL_FALSE);
    oclw_runtime *rt = open_buffers(NULL);
    oclw_kernel *writer = build_kernel(HEAD "((" WORD ")p)[i] = 7 + i; }", NULL);
    oclw_buffer *wrapped = oclw_buffer_wrap(rt, counting(BYTES, 0), BYTES),
                *y = oclw_buffer_alloc(rt, BYTES);
    assert_ok(oclw_run(writer, oclw_1d(WORDS), wrapped, oclw_null()));
    assert_holds(wrapped, 7);
    assert_ok(oclw_run(writer, oclw_1d(WORDS), oclw_out(y), oclw_null()));
    assert_holds(y, 7);

    oclw_buffer *constant = oclw_buffer_wrap_const(rt, counting(BYTES, 3), BYTES);
    assert_ok(oclw_run(build_kernel(readers[0], NULL), oclw_1d(WORDS), constant, y));
    assert_holds(y, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_store_is_followed_back_to_its_parameter),
        TEST(writes_through_a_cast_reach_the_host),
    };
    return RUN_TESTS(tests);
}
