/* The option splitter and the source scanner. */

#include "scanner.h"

#include <setjmp.h>

#include <cmocka.h>

#include "filter.h"

#define EACH(i, table) for (size_t i = 0; i < OCLW__COUNT(table); i++)

/* -- An allocator that counts, and fails on request -------------------------------------------- */

static struct { size_t calls, fail_at, bytes, peak; } tally;

static void *tally_alloc(size_t size, void *user) {
    (void)user;
    if (++tally.calls == tally.fail_at) return NULL;
    size_t *block = malloc(size + 2 * sizeof *block);
    tally.bytes += *block = size;
    tally.peak = OCLW__MAX(tally.peak, tally.bytes);
    return block + 2;
}

static void tally_free(void *memory, void *user) {
    (void)user;
    size_t *block = (size_t *)memory - 2;
    tally.bytes -= *block;
    free(block);
}

static const oclw_allocator heap = {tally_alloc, tally_free, NULL}, plain_heap = {NULL, NULL, NULL};

/* -- Headers ----------------------------------------------------------------------------------- */

static struct header {
    const char *name, *text;
} headers[] = {
    {"clean.h", "int clean(void) { return 1; }"},
    {"lid.h", "#pragma once\r\nint lid(void) { return get_local_id(0); }"},
    {"nested.h", "#ifndef NESTED_H\n#define NESTED_H\n#include <lid.h>\n#endif // x\n\n"},
    {"cycle.h", "#include \"cycle.h\"\n#include \"nested.h\""},
    {"body.inc", "*p = get_local_id(0);"},
    {"params.inc", "AUTOMATIC(int, x)"},
    {"flip.h", "#ifdef FLIP\n#undef FLIP\n#else\n#define FLIP\n#endif"},
    {"a//b\\c.h", ""},
};

static char lookups[256];

static oclw_status find_header(void *user, const oclw__scan_include *include,
                               oclw__scan_file *found) {
    (void)user;
    const struct header *from = include->from;
    const char *name = include->name;
    size_t size = strlen(lookups);
    snprintf(lookups + size, sizeof lookups - size, include->angled ? "%s<%s> " : "%s'%s' ",
             from ? from->name : "", name);
    EACH(i, headers) {
        *found = (oclw__scan_file){&headers[i], headers[i].text, strlen(headers[i].text)};
        if (!strcmp(name, headers[i].name)) return OCLW_OK;
    }
    return strcmp(name, "unreadable.h") ? OCLW_ERROR_NOT_FOUND : OCLW_ERROR_FILE;
}

static oclw__scan scan;
static bool trusting;

static bool may_cut(void) { return !(oclw__scan_reach(&scan, "k") & OCLW__REACH_SHAPE); }

/* A | followed by a form feed separates two sources. */
static oclw_status try_scan(const char *source, const char *text) {
    const char *split = strstr(source, "|\f");
    oclw__scan_file files[2] = {{NULL, source, split ? (size_t)(split - source) : strlen(source)}};
    if (split) files[1] = (oclw__scan_file){NULL, split + 2, strlen(split + 2)};
    oclw__options options;
    oclw__scan_desc desc = {
        files,       split ? 2 : 1,        false,
        find_header, .trusting = trusting, .has_variables = text && strstr(text, "CL2.0")};
    oclw__scan_free(&scan);
    *lookups = 0;
    OCLW__TRY(oclw__options_split(&heap, text, false, &options));
    for (size_t i = 0; i < options.count; i++)
        desc.hidden_input |= !oclw__option_is_inert(&options.items[i]);
    oclw__options_free(&heap, &options);
    return oclw__scan_run(&heap, &desc, &scan);
}

/* A source may start with a line of options. */
static void run_scan(const char *source) {
    size_t size = *source == '-' ? strcspn(source, "\n") : 0;
    char options[256];
    snprintf(options, sizeof options, "%.*s", (int)size, source);
    assert_int_equal(try_scan(source + size, options), OCLW_OK);
}

static int check_leaks(void **state) {
    (void)state;
    oclw__scan_free(&scan);
    size_t leaked = tally.bytes;
    memset(&tally, 0, sizeof tally);
    trusting = false;
    return leaked != 0;
}

/* -- Options ----------------------------------------------------------------------------------- */

static void splits_options(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {NULL, ""},
        {" \t\r\n", ""},
        {"-w  -cl-std=CL1.2", "?-w|?-cl-std=CL1.2|"},
        {"-Ia -I b -I\"c d\" -I 'e \"f' \"-Ig h\"", "Ia|Ib|Ic d|Ie \"f|Ig h|"},
        {"-I \"C:\\a b\\\" -IC:\\c", "IC:\\a b\\|IC:\\c|"},
        {"-DA -D B=1 -DC='1 + 2' -UA -U B", "DA|DB=1|DC=1 + 2|UA|UB|"},
        {"-DA='0' -D B='\\'' -DC=' ' -DD='a'+'\"'", "DA='0'|DB='\\''|DC=' '|DD='a'+'\"'|"},
        {"-DA=\\\"a\\\\n\\\" -DB=\"\\\"it's b\\\"\" -DC='\"c\"'",
         "DA=\"a\\n\"|DB=\"it's b\"|DC=\"c\"|"},
        {"-DA=1\\ +\\ 2 -DB=\\ -w -D'F(x)=x'", "DA=1 + 2|DB=\\|?-w|DF(x)=x|"},
        {"-include a.h -include-pch ''", "ia.h|?-include-pch|?|"},
    };
    EACH(i, cases) {
        oclw__options options;
        char words[128] = "";
        assert_int_equal(oclw__options_split(&heap, cases[i][0], false, &options), OCLW_OK);
        for (size_t n = 0; n < options.count; n++)
            sprintf(words + strlen(words), "%c%s|", "?IDUi"[options.items[n].kind],
                    options.items[n].value);
        oclw__options_free(&heap, &options);
        assert_string_equal(words, cases[i][1]);
    }
}

static void keeps_options_as_written(void **state) {
    (void)state;
    oclw__options options;
    assert_int_equal(oclw__options_split(&heap, " -D  A=\"b c\" -DS=\\\"s\\\" ", false, &options),
                     0);
    assert_string_equal(options.items[0].written, "-D  A=\"b c\"");
    assert_string_equal(options.items[1].written, "-DS=\\\"s\\\"");
    oclw__options_free(&heap, &options);
}

static void refuses_bad_options(void **state) {
    (void)state;
    static const char *const cases[] = {"-I \"a", "'", "-w -DA='b\"", "-I", "-D ", "-include ''"};
    EACH(i, cases) assert_int_equal(try_scan("", cases[i]), OCLW_ERROR_INVALID);
}

/* -- Cutting ----------------------------------------------------------------------------------- */

#define K(body) "kernel void k(global int *p) { " body " }\n"
#define LID "{ return get_local_id(0); }\n"
#define CAT "#define CAT(a, b) a##b\n"
#define REDUCE "kernel void reduce(local int *t) { barrier(CLK_LOCAL_MEM_FENCE); }\n"

static void expect_cut(const char *source, bool expected) {
    run_scan(source);
    if (may_cut() != expected) fail_msg("may_cut is %d:\n%s", !expected, source);
}

static void knows_the_group_names(void **state) {
    (void)state;
    static const char names[] =
        "get_global_size get_global_offset get_global_linear_id get_local_id get_local_size "
        "get_local_linear_id get_group_id get_num_groups get_enqueued_local_size local __local "
        "get_sub_group_id get_num_sub_groups get_max_sub_group_size barrier mem_fence to_local "
        "read_mem_fence write_mem_fence atomic_work_item_fence work_group_reduce_add asm __asm__ "
        "sub_group_any async_work_group_copy wait_group_events enqueue_kernel _local_id_x "
        "intel_sub_group_shuffle __builtin_amdgcn_workitem_id_x __nvvm_read_ptx_sreg_tid_x "
        "__spirv_BuiltInWorkgroupId _group_id_x _num_groups_x _global_offset_x _Z12get_local_idj "
        "reqd_work_group_size work_group_size_hint memory_scope_work_group ";
    char name[64], source[128];
    for (size_t at = 0; sscanf(names + at, "%63s", name) == 1; at += strlen(name) + 1) {
        snprintf(source, sizeof source, K("%s;"), name);
        expect_cut(source, false);
    }
}

static void finds_uses_behind_spelling(void **state) {
    (void)state;
    static const char *const cases[] = {
        K("get_lo\\\ncal_id(0);"),
        K("get_lo\\ \t\r\ncal_id(0);"),
        K("get_lo\\\rcal_id(0);"),
        K("get_lo\\\n\rcal_id(0);"),
        K("get_lo?\?/\ncal_id(0);"),
        K("// or is it?\?/\nget_local_id(0);\n"),
        K("// comment\rget_local_id(0);"),
        K("/* *\\\n/ get_local_id(0); /* */"),
        K("/*/ \" */ get_local_id(0); /* \" */"),
        K("f(\"/*\", get_local_id(0), \"*/\");"),
        K("f('\"', get_local_id(0), '\"');"),
        K("f(\"\\\\\", get_local_id(0), \"\");"),
        K("\n#if 0\ndon't /*\n#endif\nget_local_id(0); /* ' */"),
        K("\n#warning /*\nget_local_id(0);\n#warning */\n"),
        K("*p =\xC2\xA0get_local_id(0);"),
        K("*p =\\u00a0get_local_id(0);"),
        "int \\u00e9(void) " LID K("\xC3\xA9();"),
        "#define \xC3\xA9 get_local_id\n" K("\\u00e9(0);"),
        "int a$b(void) " LID K("a$b();"),
        "int f(void) <% return get_local_id(0); %>" K("f();"),
        "int f(void) ?\?< return get_local_id(0); ?\?>" K("f();"),
        "/*\n*/ # /*\n*/ define F /*\n*/ get_local_id\n" K("F(0);"),
        CAT K("CAT(get_lo, cal_id)(0);"),
        "%:define CAT(a, b) a %:%: b\n" K("CAT(get_lo, cal_id)(0);"),
        "?\?=define CAT(a, b) a ?\?=?\?= b\n" K("CAT(get_lo, cal_id)(0);"),
        "-cl-std=CLC++\n" K(""),
        "kernel void k(void) { /*|\f// */ get_local_id(0);\n}",
    };
    EACH(i, cases) expect_cut(cases[i], false);

    static const char nul[] = "#\0define F\0get_local_id\n" K("/* \0 */ F(0);");
    oclw__scan_file file = {NULL, nul, sizeof nul - 1};
    oclw__scan_free(&scan);
    assert_int_equal(
        oclw__scan_run(&heap, &(oclw__scan_desc){.sources = &file, .source_count = 1}, &scan), 0);
    assert_false(may_cut());
}

static void finds_uses_behind_structure(void **state) {
    (void)state;
    static const char *const cases[] = {
        "int g(void) " LID "int f(void) { return g(); }" K("f();"),
        "int f(void);" K("f();") "int f(void) " LID,
        REDUCE K("reduce(0);"),
        "#if A\nint f(void) { return 0; }\n#else\nint f(void) " LID "#endif\n" K("f();"),
        "#if A\n" K("") "#else\n" K("barrier(0);") "#endif",
        "#define F get_local_id\n#define G F\n" K("G(0);") "#undef F\n#define F f",
        "#define get_global_id get_local_id\n" K("get_global_id(0);"),
        "typedef local int *ptr; kernel void k(ptr t) {}",
        "typedef local int (*ptr)[2]; kernel void k(ptr t) {}",
        "struct s { local int *t; };" K("struct s v;"),
        "#define NAME ptr\ntypedef local int *NAME; kernel void k(ptr t) {}",
        "__attribute__((reqd_work_group_size(8, 1, 1)))" K(""),
        "kernel void k(global int *p) __attribute__((reqd_work_group_size(8, 1, 1)));" K(""),
        /* Functions whose names are not what they seem. */
        "#define g f\nint g(void) " LID K("f();"),
        "#define NAME(x) x\nint NAME(f)(void) " LID K("f();"),
        "#define ARGS (void)\nint f ARGS " LID K("f();"),
        "#define PURE(x)\nint f(void) PURE(int x) " LID K("f();"),
        "int (f)(void) " LID K("f();"),
        "typedef int real; static real (f(void)) " LID K("f();"),
        "int f(a) int a; " LID K("f(1);"),
        "struct s { int a; } f(void) " LID K("f();"),
        "int\n#if A\nf\n#else\ng\n#endif\n(void) " LID K("f();"),
        "int f(void)\n#if A\n; int g(void)\n#endif\n" LID K("f();"),
        "int f(void)\n#if A\n{ return 0; }\n#else\n" LID "#endif\n" K("f();"),
        "int (^f)(void) = ^(void) " LID ";" K("f();"),
        "size_t f(uint) __asm__(\"_Z12get_local_idj\");" K("f(0);"),
        "int g(void) " LID "int f(void) __attribute__((alias(\"g\")));" K("f();"),
        "#pragma redefine_extname f g\n" K("int f(void); f();"),
        "_Pragma(\"redefine_extname f g\") void h(void) {}" K("int f(void); f();"),
        "#define DO(x) _Pragma(#x)\nDO(weak f = g) void h(void) {}" K("int f(void); f();"),
        CAT "#define DO(x) _Pragma(#x)\n#define RUN(x) DO(x)\n"
            "void h(void) { RUN(CAT(we, ak) f = g) }" K("int f(void); f();"),
        /* Braces that are not where they seem. */
        "#define MAKE(n) int n(void) " LID "MAKE(f) int g(void) { return 0; }" K("f();"),
        "#define MAKE int f(void) " LID CAT "CAT(MA, KE) int g(void) { return 0; }" K("f();"),
        "#define NEXT } int f(void) {\nint g(void) { NEXT return get_local_id(0); }" K("f();"),
        "#define NO(x)\nkernel void k(void) { NO(}) void g(void) NO({) barrier(0); }",
        "#define SWAP(a, b) b int f(void) a\n"
        "int g(void) { SWAP({, }) return get_local_id(0); }" K("f();"),
        "#define SWAP(a, b) b int f(void) a\n#define PAIR {, }\n#define CALL(m, x) m(x)\n"
        "int g(void) { CALL(SWAP, PAIR) return get_local_id(0); }" K("f();"),
        CAT "int g(void) { CAT(%, >) int f(void) CAT(<, %) return get_local_id(0); }" K("f();"),
        "int g(void) {\n#if A\n} int f(void) {\n#endif\nreturn get_local_id(0); }" K("f();"),
        "kernel void k(void) {\n#if 0\n} void g(void) {\n#endif\nbarrier(0); }",
        "#define MAKE(n) kernel void n(void) { barrier(0); }\nMAKE(k)",
        /* Other files. */
        "#include \"cycle.h\"\n" K("lid();"),
        "void g(int *p) {\n#include \"body.inc\"\n}" K("\n#include \"body.inc\"\n"),
        "#include \"missing.h\"\n" K(""),
        "#ifdef cl_khr_fp64\n#include \"missing.h\"\n#endif\n" K(""),
        "#include HEADER\n" K(""),
    };
    EACH(i, cases) expect_cut(cases[i], false);
}

static void tells_local_memory_from_other_uses_of_groups(void **state) {
    (void)state;
    static const struct {
        const char *source;
        bool names_local;
    } cases[] = {{K("local int t[64];"), true},
                 {"#define SHARED __local\n" K("SHARED int t[64];"), true},
                 {"kernel void inner(void) { local int t[64]; }" K("inner();"), true},
                 {REDUCE K("*p = get_local_id(0); barrier(CLK_LOCAL_MEM_FENCE);"), false},
                 {"#define JOIN(a, b) a##b\n" K("int JOIN(x, y);"), false}};
    EACH(i, cases) {
        run_scan(cases[i].source);
        assert_int_equal((oclw__scan_reach(&scan, "k") & OCLW__REACH_LOCAL) != 0,
                         cases[i].names_local);
    }
}

static void cuts_what_is_clean(void **state) {
    (void)state;
    static const char *const cases[] = {
        K("p[get_global_id(0)] = get_work_dim();"),
        "__kernel void k(__global const int *__restrict _p) { int local_sum, group_size; }",
        K("/* barrier */ printf(\"get_local_id %c\", '}'); // local \\\n barrier\n"),
        REDUCE K("int t;"),
        "kernel void reduce(local int *p);" K("") REDUCE,
        "typedef float real; real sum(local real *t) { return *t; }" K("real x;"),
        "typedef local int *ptr; struct s { ptr p; };" K(""),
        "#define INLINE static inline\nINLINE int f(int x) " LID K(""),
        "#define LOCAL local\n#define N 4\nvoid f(LOCAL int *t) {} constant int c[N] = {1};" K(""),
        "#define SWAP(a, b) do { a ^= b; } while (0)\n" REDUCE K("SWAP(p[0], p[1]);"),
        "kernel __attribute__((reqd_work_group_size(8, 1, 1))) void g(void) {}" K(""),
        "#if A\n__attribute__((reqd_work_group_size(8, 1, 1)))\n#endif\n" REDUCE K(""),
        "void g(local int *t\n#if A\n, int n\n#endif\n) {}" K("\n#if A\n*p = 1;\n#endif\n"),
        "kernel void g(AUTOMATIC(int, n), local int *t) {}" K(""),
        "void g(void) { asm(\"bar.sync 0;\"); }" K(""),
        REDUCE K("int img_a = f((int2){1, 2});"),
        CAT K(""),
        "#define DO(x) _Pragma(#x)\n" K("_Pragma(\"unroll\") DO(unroll 4) for (;;);"),
        K("int weak; printf(\"attribute\");"),
        CAT "void g(void) { f(CAT(a, b)); }" K("*p %= 3; *p = *p % 2;"),
        "-w -Werror -cl-mad-enable -g -O2\n#define UNUSED get_local_id\n" K("*p = N;"),
        "#define MAKE(n) kernel void n(void) {}\nMAKE(k)",
        "#if A\nkernel void k(int a) {\n#else\nkernel void k(void) {\n#endif\n}",
        "#include \"cycle.h\"\n#include \"lid.h\"\n#include \"clean.h\"\n" K("clean();"),
        "#ifndef __OPENCL_VERSION__\n#include <stdint.h>\n#endif\n" K(""),
        "/* \xC3\xA9 */" REDUCE "|\f" K(""),
    };
    EACH(i, cases) expect_cut(cases[i], true);
}

static void tells_what_a_kernel_reaches(void **state) {
    (void)state;
    enum { PEERS = OCLW__REACH_PEERS | OCLW__REACH_GROUP };
    static const struct {
        unsigned reach;
        const char *source;
    } cases[] = {
        {0,
         REDUCE "constant int c[] = {1}; struct s; enum e { E };" K("p[get_global_id(0)] = *c;")},
        {0, "#define TABLE __constant\nTABLE int c[] = {1}; static const int d = 2;" K("*c + d;")},
        {0, "int count; typedef int T[2];" K("T t; static constant int c = 1;")},
        {OCLW__REACH_RANGE, "int f(void) { return get_global_size(0); }" K("f();")},
        {OCLW__REACH_RANGE, K("get_global_offset(0); get_global_linear_id();")},
        {OCLW__REACH_GROUP, K("get_group_id(0); get_local_size(0);")},
        {PEERS, K("barrier(0);")},
        {PEERS, K("sub_group_any(1);")},
        {PEERS | OCLW__REACH_LOCAL, K("local int t[2];")},
        {OCLW__REACH_ORDER, K("atomic_inc(p);")},
        {OCLW__REACH_ORDER, "kernel void k(volatile global int *p) {}"},
        {OCLW__REACH_ORDER | OCLW__REACH_GROUP, K("mem_fence(0);")},
        {OCLW__REACH_EFFECTS, "#define SAY printf\n" K("SAY(\"\");")},
        {OCLW__REACH_EFFECTS | OCLW__REACH_STATE,
         "global int count; int f(void) { return count++; }" K("f();")},
        {OCLW__REACH_EFFECTS | OCLW__REACH_STATE, "int counts[2] = {1, 2};" K("counts[0]++;")},
        {OCLW__REACH_EFFECTS | OCLW__REACH_STATE, K("static global int count;")},
        {OCLW__REACH_ANY & ~OCLW__REACH_UNKNOWN, CAT K("CAT(a, b);")},
        {OCLW__REACH_ANY, K("asm(\"\");")},
        {OCLW__REACH_ANY, "#include_next <a.h>\n" K("")},
    };
    EACH(i, cases) {
        run_scan(cases[i].source);
        unsigned found = oclw__scan_reach(&scan, "k");
        if (found != cases[i].reach) fail_msg("the reach is %#x:\n%s", found, cases[i].source);
    }
}

static void finds_variables_that_outlive_a_launch(void **state) {
    (void)state;
    static const char *const variables[] = {
        "global const int *global v;" K("*v;"),
        "constant int a[] = {1}; constant int *v = a;" K("*v;"),
        "const int a = 1, *v;" K("*v;"),
        "global struct { const int k; int n; } v = {1, 1};" K("v.n;"),
        "global int v\n#if cl_a\n[1]\n#else\n[2]\n#endif\n;" K("*v;"),
        "#define ALIGNED __attribute__((aligned(4)))\nglobal int v[4] ALIGNED;" K("*v;"),
        "#define P const int *\nP v;" K("*v;"),
        "#define KEEP static global\n" K("KEEP int v;"),
        K("static const int *v;"),
        "-cl-std=CL2.0\n#define VAR(t, n) global t n\nVAR(int, v);" K("v;"),
        "-cl-std=CL2.0\n#define VAR(t, n) global t n = 1;\nVAR(int, v)\nvoid f(void) {}" K("v;"),
    };
    static const char *const others[] = {
        "constant int a[2 * 2] = {1, 2 * 3}, b = f(1, 2); constant int *constant v = a;" K(
            "*v + b;"),
        "#define SPACE constant\n#define TABLE static SPACE\nTABLE int v[] = {1};" K(
            "TABLE int w; *v;"),
        "typedef int *T; struct s; struct t { T a; }; enum { E }; ;" K("T a; struct t b; E;"),
        "#define INLINE static inline\nINLINE int f(int a); INLINE int f(int a) {}" K("f(1);"),
        "#define MAKE(n) kernel void n(void) { return; }\nMAKE(g)" K(""),
    };
    trusting = true;
    EACH(i, variables) {
        run_scan(variables[i]);
        if (!(oclw__scan_reach(&scan, "k") & OCLW__REACH_STATE)) fail_msg("%s", variables[i]);
    }
    EACH(i, others) {
        assert_int_equal(try_scan(others[i], "-cl-std=CL2.0"), OCLW_OK);
        if (oclw__scan_reach(&scan, "k") & OCLW__REACH_STATE) fail_msg("%s", others[i]);
    }
}

/* -- Alignment --------------------------------------------------------------------------------- */

static void finds_the_alignment(void **state) {
    (void)state;
    static const struct {
        size_t alignment;
        const char *source;
    } cases[] = {
        {1, K("float16 v = vload16(0, p), w[2]; v += (float16)(1); *p = sizeof(long8);")},
        {1, "float8 f(const float8 v) { return (float8)(v); }" K("f(0) * 2;")},
        {1, "typedef struct { float8 v; } S; constant int4 c = 1;" K("S s; s.v = c.x;")},
        {1, "#define V float8\n#define ZERO ((V)(0))\n" K("V v = ZERO * 2;")},
        {1, "kernel void g(global float16 *v) {}" K("")},
        {1, "typedef global int8 *P; kernel void k(global float16 *v, P w, global int *p) {}"},
        {64, K("((global float16 *)p)[0] = 0;")},
        {16, K("(global float3 const *)p; (global uchar2 *)p;")},
        {32, K("global double4 (*rows)[2] = (global void *)p;")},
        {32, K("float8 v, *q = (void *)p;")},
        {32, "void f(global int8 v[]) {}" K("f(p);")},
        {32, "typedef int8 A; typedef A B[2];" K("(global B *)p;")},
        {32, "typedef global int8 *P;" K("(P)p;")},
        {32, "typedef struct { int8 v; } S, *P;" K("(P)p;")},
        {32, "struct s { char c; int8 v; };" K("(global struct s *)p;")},
        {32, "struct s { struct t { int8 v; } t; };" K("(global struct t *)p;")},
        {32, "struct s { global int8 *v; };" K("struct s s = {p};")},
        {32, K("typedef int8 V; (global V *)p;")},
        {32, K("struct s { int8 v; }; (global struct s *)p;")},
        {32, "#if A\ntypedef int2 V;\n#else\ntypedef int8 V;\n#endif\n" K("(global V *)p;")},
        {32, "#define AS(T, p) ((global T *)(p))\n" K("AS(int8, p);")},
        {32, "#define PTR(T) global T *\n" K("PTR(int8) q = p;")},
        {32, "#define STAR *\n" K("(global int8 STAR)p;")},
        {32, "#define AS(star) (global int8 star)\n" K("AS(*)p;")},
        {32, "#define TYPES typedef global int8 *P;\nTYPES void g(void) {}" K("(P)p;")},
        {64, "typedef int A __attribute__((aligned(64)));" K("(global A *)p;")},
        {16, K("vloada_half8(0, p);")},
        {8, K("vstorea_half3_rte(0, 0, p);")},
        {128, "typedef int A __attribute__((aligned(2 * N)));" K("(global A *)p;")},
        {128, "typedef int V __attribute__((ext_vector_type(8)));" K("(global V *)p;")},
        {128, K("int8 v; (global __typeof__(v) *)p;")},
        {128, CAT K("(global CAT(int, 8) *)p;")},
        {128, "#include HEADER\n" K("")},
    };
    EACH(i, cases) {
        run_scan(cases[i].source);
        size_t found = oclw__scan_alignment(&scan, "k");
        if (found != cases[i].alignment) fail_msg("alignment is %zu:\n%s", found, cases[i].source);
    }
}

/* -- AUTOMATIC --------------------------------------------------------------------------------- */

#define AUTO "kernel void k(AUTOMATIC(int, x)) {}\n"
#define PLAIN "kernel void k(int x) {}\n"
#define EITHER(condition) condition "\n" AUTO "#else\n" PLAIN "#endif\n"

/* Scans as a build does. */
static void expect_origin(const char *source, oclw__param_origin expected) {
    trusting = true;
    run_scan(source);
    trusting = false;
    if (scan.doubtful) run_scan(source);
    oclw__param_origin found = oclw__scan_automatic(&scan, "k", "x");
    if (found != expected) fail_msg("the origin is %d:\n%s", (int)found, source);
}

static void finds_automatic_parameters(void **state) {
    (void)state;
    static const char *const cases[] = {
        AUTO,
        "#define AUTOMATIC(t, x) t x\r\nkernel void k(int a,\r\nglobal AUTOMATIC(int *, x))\r\n{}",
        "kernel __attribute__((vec_type_hint(int))) void /* g( */ k(AUTOMATIC /**/ (int, x)) {}",
        "kernel void k(int x);" AUTO "kernel void g(int x) { k(x); }",
        "// " PLAIN "#define TWICE f(x, x)\n" AUTO,
        "#define ARGS int a, AUTOMATIC(int, x)\nkernel void k(ARGS) { f(x); }",
        "#define MAKE(n) kernel void n(AUTOMATIC(int, x)) {}\nMAKE(k)",
        CAT "kernel void CAT(k, )(AUTOMATIC(int, x)) {}",
        "kernel void k(int a\n#ifdef cl_khr_fp64\n, AUTOMATIC(double, x)\n#endif\n) {}",
        "#define TWICE f(x, x)\n#ifdef cl_khr_fp64\n" AUTO "#endif",
        "#define A\nkernel void k(\n#ifdef A\nAUTOMATIC(int, x)\n#else\nint x\n#endif\n) {}",
        "#if 1\nkernel void k(AUTOMATIC(int, x)) {\n#else\nkernel void k(int x) {\n#endif\n}",
        "#include \"nested.h\"\n#include \"nested.h\"\n#include \"lid.h\"\n" EITHER("#if 1"),
        EITHER("#ifndef A"),
        EITHER("#if 0\n#elif !defined A && !(B || 0)"),
        EITHER("#if 1 || defined(cl_khr_fp64)"),
        "#define A 3\n#define C 4u\n" EITHER("#if A < C && A >= 3 && C != 3 && B == 0"),
    };
    EACH(i, cases) expect_origin(cases[i], OCLW__AUTOMATIC);
}

static void leaves_other_parameters(void **state) {
    (void)state;
    static const char *const cases[] = {
        PLAIN,
        "kernel void g(AUTOMATIC(int, x)) {}" PLAIN,
        "kernel void k(AUTOMATIC(int, y), /* AUTOMATIC(int, x) */ int x) {}",
        "#define AUTO(t, n) AUTOMATIC(t, n)\n" PLAIN,
        EITHER("#if 0"),
        "#define A\n#undef A\n" EITHER("#ifdef A"),
        "#if 0\n#define A 1\n#endif\n" EITHER("#if A > 0"),
        "#if 0\n" EITHER("#if 1") "#else\n" PLAIN "#endif",
    };
    EACH(i, cases) expect_origin(cases[i], OCLW__PLAIN);
}

static void never_guesses_a_parameter(void **state) {
    (void)state;
    static const char *const cases[] = {
        EITHER("#ifdef cl_khr_fp64"),
        EITHER("#ifdef FP_FAST_FMA"),
        EITHER("#if __OPENCL_VERSION__ >= 200"),
        EITHER("#if 1 - 2"),
        EITHER("#if 010 == 8"),
        "#define A 1 || 1\n" EITHER("#if 0 && A"),
        "#ifdef __NV_CL_C_VERSION\n#define A\n#endif\n" EITHER("#ifdef A"),
        "#include \"flip.h\"\n#include \"flip.h\"\n" EITHER("#ifdef FLIP"),
        "#define AUTO(t, n) AUTOMATIC(t, n)\nkernel void k(AUTO(int, x)) {}",
        "#define X int x\nkernel void k(\n#if cl_a\nAUTOMATIC(int, x)\n#else\nX\n#endif\n) {}",
        "#define X AUTOMATIC(int, x)\n#if cl_a\n" PLAIN "#else\nkernel void k(X) {}\n#endif",
        "void g(\n#include \"params.inc\"\n) {} kernel void k(\n#include \"params.inc\"\n) {}",
    };
    EACH(i, cases) expect_origin(cases[i], OCLW__AMBIGUOUS);
}

/* It follows a build in which the driver had a macro or a header that the first scan lacked. */
static void a_cautious_scan_trusts_no_condition(void **state) {
    (void)state;
    static const char *const cases[] = {EITHER("#ifdef A"),
                                        "#include \"missing.h\"\n" EITHER("#ifdef A")};
    EACH(i, cases) {
        run_scan(cases[i]);
        assert_int_equal(oclw__scan_automatic(&scan, "k", "x"), OCLW__AMBIGUOUS);
    }
    run_scan("#ifdef A\n#define PUT(at) *(global int *)at = 1\n#endif\n" K("PUT(p);"));
    assert_true(oclw__scan_stores(&scan, "k", "p"));
    run_scan("#ifndef A_H\n#define A_H\n" AUTO "#endif");
    assert_int_equal(oclw__scan_automatic(&scan, "k", "x"), OCLW__AUTOMATIC);
}

/* -- Includes and flags ------------------------------------------------------------------------ */

static void looks_up_every_include(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"#include \"cycle.h\"", "'cycle.h' cycle.h'cycle.h' cycle.h'nested.h' nested.h<lid.h> "},
        {"#include <nested.h>\n#include <nested.h>", "<nested.h> nested.h<lid.h> <nested.h> "},
        {"#if 0\n%: inc\\\nlude /**/ <a//b\\c.h> // x\r#endif", "<a//b\\c.h> "},
        {"#if defined(__has_include) && __has_include(<nested.h>)\n#endif", "<nested.h> "},
        {"/*\n#include <a>\n*/ x #include <b>", ""},
    };
    EACH(i, cases) {
        run_scan(cases[i][0]);
        assert_string_equal(lookups, cases[i][1]);
    }
    assert_int_equal(try_scan("#include <cycle.h>\n#include <unreadable.h>", ""), OCLW_ERROR_FILE);
}

static void reports_flags(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"// __TIME__ AUTOMATIC\n#define __has_include(x) 0", ""},
        {"#include <clean.h>", ""},
        {"#if 0\n#include <missing.h>\n#endif", ""},
        {"#include <missing.h>", "unresolved "},
        {"#if 0\n#include NAME\n#endif", "opaque unresolved "},
        {"#include_next <clean.h>", "opaque "},
        {"#import <clean.h>", "opaque "},
        {"#embed <clean.h>", "opaque "},
        {"#if __has_include(NAME)\n#endif", "opaque "},
        {"#define HAS __has_include", "opaque "},
        {"-isystem a\n", "opaque "},
        {"-Wp,-DA\n", "opaque "},
        {"__DATE__", "uncacheable "},
        {"#define NOW __TIMESTAMP__", "uncacheable "},
        {AUTO, "uses "},
        {"#ifndef AUTOMATIC\n#define AUTOMATIC(t, x) t x\n#endif", "uses defines "},
        {"#if 0\n#define AUTOMATIC(t, x) t x\n#endif", "uses "},
    };
    EACH(i, cases) {
        char flags[128];
        run_scan(cases[i][0]);
        sprintf(flags, "%s%s%s%s%s", scan.opaque ? "opaque " : "",
                scan.uncacheable ? "uncacheable " : "", scan.unresolved ? "unresolved " : "",
                scan.uses_automatic ? "uses " : "", scan.defines_automatic ? "defines " : "");
        if (strcmp(flags, cases[i][1])) fail_msg("the flags are \"%s\":\n%s", flags, cases[i][0]);
    }
}

/* -- Trusting scans ---------------------------------------------------------------------------- */

static void what_no_compiler_sees_does_not_count(void **state) {
    (void)state;
    static const char *const cases[] = {
        "#if 0\n#define F(a) a##f\n#else\n#define F(a) a\n#endif\n" K("F(1.0);"),
        "#ifdef FIXED\n#define SIZE __attribute__((reqd_work_group_size(8, 1, 1)))\n#else\n"
        "#define SIZE\n#endif\nSIZE " K(""),
        "#define N (1 << 2)\n#define M N\n#if M * 3 - 2 != 10\n" K("barrier(0);") "#else\n" K(
            "") "#endif",
        "#ifdef __CUDACC__\n#include_next <a.h>\n#define f __shfl\n#endif\n" K("f();"),
        "#ifndef _A_H_\n#define _A_H_\n#define B 0\n#endif\n" K("\n#if B\nbarrier(0);\n#endif\n"),
        "#define PARAMS() global int *p\n" REDUCE "kernel void k(PARAMS()) {}",
        "int __unreached(void) " LID K(""),
        "int __clean(int a) { return a; }\n#define __TWO 2\n" K("__clean(__TWO);"),
        "#ifdef cl_khr_fp64\n#include \"missing.h\"\n#endif\n" K(""),
    };
    trusting = true;
    EACH(i, cases) expect_cut(cases[i], true);
    assert_string_equal(oclw__text_string(&scan.preamble), "");
    run_scan("#define C\n#if A || defined(B) || defined(C) || cl_d\n#if 0\n#if "
             "E\n#endif\n#endif\n#endif");
    assert_string_equal(scan.preamble.data,
                        "#if defined(A) || defined(B)\n#error " OCLW__MISTRUSTED "\n#endif\n");
}

static void what_a_compiler_may_see_counts(void **state) {
    (void)state;
    static const char *const cases[] = {
        "#ifdef cl_khr_fp64\n#define F barrier\n#else\n#define F f\n#endif\n" K("F(0);"),
        "#if cl_a\n#define A 1\n#endif\n" K("\n#if 0\n#elif A\nbarrier(0);\n#endif\n"),
        "#if 0\n#include <lid.h>\n#endif\n#include <lid.h>\n" K("lid();"),
        "#ifndef __NV_CL_C_VERSION\nint __shfl(int a) { return a; }\n#endif\n" K("__shfl(0);"),
        "int __reached(void) " LID K("__reached();"),
        "#define A 1 - 1\n" K("\n#if 0 * A\nbarrier(0);\n#endif\n"),
        "#define A() 1\n" K("\n#if !A\nbarrier(0);\n#endif\n"),
        "#define A A\n" K("\n#if !A\nbarrier(0);\n#endif\n"),
    };
    trusting = true;
    EACH(i, cases) expect_cut(cases[i], false);
    run_scan("#include <flip.h>\n#include <flip.h>");
    assert_true(scan.doubtful);
    run_scan("-Wp,-DA\n#ifdef A\n#include <clean.h>\n#endif"); /* It is cautious from the start. */
    assert_true(!scan.doubtful && scan.opaque);
    assert_string_equal(lookups, "<clean.h> ");
}

#define QUOTE "#define QUOTED(x) #x\n#define PATH(x) QUOTED(x)\n"

static void follows_computed_includes(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"#define NAME \"a b.h\" // c\n#include NAME // d", "'a b.h' "},
        {"#define NAME <a/1e+b.h>\n#define b c\n#include NAME", "<a/1e+b.h> "},
        {QUOTE "#define DIR /a-b/c/\n#include PATH( DIR/f.h )", "'/a-b/c//f.h' "},
        {QUOTE "#define DIR d\n#include QUOTED(DIR/**/x)", "'DIR x' "},
        {QUOTE "#define N 2\n#define GLUE(a, b) a ## b.h\n#define OF(n) GLUE(m, n)\n"
               "#include PATH(OF(N))\n#include PATH(GLUE(m, N))",
         "'m2.h' 'mN.h' "},
        {QUOTE "#define A a\n#include PATH(A)\n#undef A\n#include PATH(A)", "'a' 'A' "},
        {"#define NONE\n#include NONE \"a\" NONE", "'a' "},
        {"#if cl_a\n#define NAME \"a\"\n#else\n#define NAME \"b\"\n#endif\n#include NAME", NULL},
        {QUOTE "#define A A/b\n#include PATH(A)", NULL},
        {QUOTE "#include PATH(\"a\")", NULL},
        {"#define NAME(...) #__VA_ARGS__\n#include NAME(a)", NULL},
        {"#include NAME", NULL},
    };
    trusting = true;
    EACH(i, cases) {
        run_scan(cases[i][0]);
        assert_int_equal(scan.doubtful, !cases[i][1]);
        if (cases[i][1]) assert_string_equal(lookups, cases[i][1]);
    }
}

static void counts_private_arrays(void **state) {
    (void)state;
    static const struct {
        size_t bytes;
        const char *source;
    } cases[] = {
        {0, K("int a = p[100], b = f(p[200]); p[300] = 1; if (a) return p[400]; else p[500]++;")},
        {0, "#define SHARED local\n" K("SHARED int t[64]; constant int c[64] = {1};")},
        {0, "void f(void) { int t[64]; } typedef struct { int t[64]; } S;" K("global S *s;")},
        {8192, K("int t[1024];")},
        {8192, K("int t[unknown];")},
        {1024, "#define N 2 * 4\n" K("{ float a[N][N] = {{1}, {2}}, b = p[99], c[N * 8]; }")},
        {1024, "void f(void) { for (;;) { float16 t[16]; } }" K("f();")},
        {512, K("for (int i = 0; i < *p; i += 4) { int t[64]; }")},
        {512, "#define SCRATCH int t[64];\n" K("SCRATCH")},
        {512, "typedef struct { int t[64]; } S;" K("S s;")},
    };
    trusting = true;
    EACH(i, cases) {
        run_scan(cases[i].source);
        size_t found = oclw__scan_private_bytes(&scan, "k");
        if (found != cases[i].bytes) fail_msg("it counts %zu:\n%s", found, cases[i].source);
    }
}

/* -- Faults and size --------------------------------------------------------------------------- */

static void survives_every_failed_allocation(void **state) {
    (void)state;
    oclw__text source = oclw__text_new(&plain_heap);
    trusting = true;
    oclw__text_print(&source, QUOTE "#include PATH(nested.h)\n#define A 1\n" EITHER("#if A") "|\f");
    for (int i = 0; i < 300; i++)
        oclw__text_print(&source, "#define M%d(a) a\nint f%d(int a) { lid(); }\n", i, i);
    oclw_status status;
    do {
        tally.calls = 0;
        tally.fail_at++;
        status = try_scan(source.data, "-w");
        assert_int_equal(status, tally.calls < tally.fail_at ? OCLW_OK : OCLW_ERROR_HOST_MEMORY);
        if (status) assert_int_equal(tally.bytes, 0);
    } while (status);
    assert_int_equal(oclw__scan_automatic(&scan, "k", "x"), OCLW__AUTOMATIC);
    oclw__text_free(&source);
}

/* Work that grew with the square of 5 MB would not end. */
static void stays_linear(void **state) {
    (void)state;
    static const struct {
        const char *first, *repeated, *last;
    } cases[] = {
        {"int f0(void) " LID, "int f%2$d(void) { return f%1$d(); }\n", K("f99999();")},
        {"#define M0 barrier\n", "#define M%2$d M%1$d M99999\n", K("M99999;")},
        {AUTO, "((((((((", K("barrier;")},
        {AUTO, "{{{{{{{{", K("barrier;")},
        {AUTO "f(a) ", "__attribute__((a)) struct {} ", K("barrier;")},
        {AUTO, "AUTOMATIC(", K("barrier;")},
        {AUTO, "#if A\n", K("barrier;")},
        {"#if ", "!(!(!(!(", "\n" K("barrier;")},
        {"", "#include <cycle.h>\n", K("lid();")},
        {"", "\\        ", K("barrier;")},
        {"", "\"a b\" _Pragma ", K("barrier;")},
        {"", "a;b;c;d;", K("barrier;")},
        {"void g(void) {", "some_function_of(", K("barrier;")},
        {"", "#define M%1$d p[%2$d]\nvoid f%1$d(int *p) { M%1$d = 0; }\n", K("barrier;")},
    };
    EACH(i, cases) {
        oclw__text source = oclw__text_new(&plain_heap);
        oclw__text_print(&source, "%s", cases[i].first);
        for (int n = 0; source.size < 5 * OCLW__MIB; n++)
            oclw__text_print(&source, cases[i].repeated, n, n + 1);
        oclw__text_print(&source, "%s", cases[i].last);
        expect_cut(source.data, false);
        assert_in_range(tally.peak, 0, 80 * source.size);
        oclw__text_free(&source);
    }
}

static void edits_stay_linear(void **state) {
    (void)state;
    static const char *const cases[][3] = {{"kernel void k(int *a, int ", "*", "p) {}"},
                                           {K(""), "k(a) ", ";"},
                                           {K("") "void g(void) {", "for ", "}"}};
    EACH(i, cases) {
        oclw__text source = oclw__text_new(&plain_heap);
        oclw__text_print(&source, "%s", cases[i][0]);
        while (source.size < 2 * OCLW__MIB)
            oclw__text_add(&source, cases[i][1], strlen(cases[i][1]));
        oclw__text_print(&source, "%s", cases[i][2]);
        oclw__scan_file file = {NULL, source.data, source.size};
        oclw__scan_desc desc = {&file, 1, .usual = true, .guards = true, .trusting = true};
        oclw__scan_free(&scan);
        assert_int_equal(oclw__scan_run(&heap, &desc, &scan), OCLW_OK);
        assert_true(scan.edited);
        oclw__text_free(&source);
    }
}

/* Each file includes the next one twice, and the last includes the first. */
static oclw_status find_in_chain(void *user, const oclw__scan_include *include,
                                 oclw__scan_file *found) {
    static const char text[] = "#include <next>\n#include <next>\n";
    static char files[OCLW__MAX_INCLUDE_DEPTH + 1];
    const char *from = include->from;
    size_t next = from ? (size_t)(from - files + 1) % *(size_t *)user : 0;
    *found = (oclw__scan_file){files + next, text, sizeof text - 1};
    return OCLW_OK;
}

static void limits_the_depth_of_includes(void **state) {
    (void)state;
    size_t length = OCLW__MAX_INCLUDE_DEPTH;
    oclw__scan_file source = {NULL, "#include <first>", 16};
    oclw__scan_desc desc = {&source, 1, false, find_in_chain, &length, .trusting = false};
    assert_int_equal(oclw__scan_run(&heap, &desc, &scan), OCLW_OK);
    oclw__scan_free(&scan);
    length++;
    assert_int_equal(oclw__scan_run(&heap, &desc, &scan), OCLW_ERROR_LIMIT);
    source.size = OCLW__MAX_SCANNED + 1;
    assert_int_equal(oclw__scan_run(&heap, &desc, &scan), OCLW_ERROR_LIMIT);
    assert_in_range(tally.peak, 0, OCLW__MIB);
}

#define TEST(name) cmocka_unit_test_teardown(name, check_leaks)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(splits_options),
        TEST(keeps_options_as_written),
        TEST(refuses_bad_options),
        TEST(knows_the_group_names),
        TEST(finds_uses_behind_spelling),
        TEST(finds_uses_behind_structure),
        TEST(tells_local_memory_from_other_uses_of_groups),
        TEST(cuts_what_is_clean),
        TEST(tells_what_a_kernel_reaches),
        TEST(finds_variables_that_outlive_a_launch),
        TEST(finds_the_alignment),
        TEST(finds_automatic_parameters),
        TEST(leaves_other_parameters),
        TEST(never_guesses_a_parameter),
        TEST(a_cautious_scan_trusts_no_condition),
        TEST(looks_up_every_include),
        TEST(reports_flags),
        TEST(what_no_compiler_sees_does_not_count),
        TEST(what_a_compiler_may_see_counts),
        TEST(follows_computed_includes),
        TEST(counts_private_arrays),
        TEST(survives_every_failed_allocation),
        TEST(stays_linear),
        TEST(edits_stay_linear),
        TEST(limits_the_depth_of_includes),
    };
    filter_tests();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
