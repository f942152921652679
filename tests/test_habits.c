/* What the scanner reads from a kernel's text: its habits, its usual form, and its bounds tests. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "support.h"

enum {
    LOOPS = OCLW__HABIT_LOOPS,
    HEAVY = OCLW__HABIT_HEAVY,
    UPDATES = OCLW__HABIT_UPDATES,
    MINGLES = OCLW__HABIT_MINGLES,
    READS = OCLW__HABIT_READS_COLUMNS,
    WRITES = OCLW__HABIT_WRITES_COLUMNS
};

static oclw__scan scan;

/* Scans kernel k, which has this body and follows `before`. Without edits, for its usual form. */
static void scan_body(const char *before, const char *body, const oclw__edits *edits) {
    static const oclw_param_info params[] = {{.name = "a"}, {.name = "b"}, {.name = "n"}};
    static char text[8192];
    int size = snprintf(text, sizeof text,
                        "%s\nkernel void k(global float *a, global float *b, int n) {\n"
                        "    int x = get_global_id(0), y = get_global_id(1);\n%s\n}",
                        before, body);
    oclw__scan_file file = {NULL, text, (size_t)size};
    oclw__scan_edit edit = {"k", params, COUNT(params), edits ? *edits : (oclw__edits){0}};
    oclw__scan_desc desc = {&file,           1,           .edit = edits ? &edit : NULL,
                            .usual = !edits, .guards = 1, .trusting = true};
    oclw__scan_free(&scan);
    assert_ok(oclw__scan_run(&oclw__malloc, &desc, &scan));
}

static void ordinary_kernels_show_their_habits(void **state) {
    (void)state;
    static const struct {
        const char *body;
        unsigned flags;
    } rows[] = {
        {"a[x] = 2 * b[x];", 0},
        {"a[y * n + x] = b[x + n * y];", 0},
        {"int i = mad24(y, n, x); a[3 * i] = b[4 * i + 1];", 0},
        {"a[y * n + x] = b[(y - 1) * n + x] + b[(y + 1) * n + min(x + 1, n)];", 0},
        {"a[y * n + x] = b[(y / 2) * n + x / 2] * b[(int)b[x * n]];", 0},
        {"a[x * n + y] = b[y * n + x];", WRITES},
        {"a[y * n + x] = b[x * 1024 + y];", READS},
        {"int from = mad24(x, n, y); a[mul24(y, n) + x] = b[from];", READS},
        {"size_t i = (size_t)x * n + y; a[i] = b[i];", READS | WRITES},
        {"a[get_global_id(0) * n + get_global_id(1)] = 0;", WRITES},
        {"float s = 0; for (int i = 0; i < n; i++) s += b[x * n + i]; a[x] = s;", LOOPS | READS},
        {"float s = 0; for (int i = 0; i < n; i++) s += b[i * n + x]; a[x] = s;", LOOPS},
        {"float s = 0; for (int i = -2; i <= 2; i++) s += b[x + i]; a[x] = s;", 0},
        {"float s = 0; for (int i = 0; i < TAPS; i++) s += b[x + i]; a[x] = s;", 0},
        {"float s = 0; for (int i = 0; i < 100; i++) s += b[x + i]; a[x] = s;", LOOPS},
        {"for (;;) if (n--) break;", LOOPS},
        {"while (n--) a[x] = n;", LOOPS},
        {"a[x] = spin(n);", LOOPS},
        {"a[x] = WAVE(b[x]);", HEAVY},
        {"a[x] += b[x];", UPDATES},
        {"a[x] = a[x] * b[x];", UPDATES},
        {"a[x] >>= 1;", UPDATES},
        {"++a[x];", UPDATES},
        {"a[x]--;", UPDATES},
        {"if (a[x] == 0) b[x] = a[x] >= 1;", 0},
        {"a[x] = a[x - 1] + a[x + 1];", MINGLES},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        scan_body("#define TAPS 3\n#define WAVE(v) sin(v)\n"
                  "int spin(int n) { do n /= 2; while (n > 9); return n; }",
                  rows[i].body, NULL);
        unsigned flags = oclw__scan_habits(&scan, "k", 3).flags;
        if (flags != (rows[i].flags | OCLW__HABIT_EDITABLE))
            fail_msg("%#x for %s", flags, rows[i].body);
    }
}

/* A tuning overwrites an output before its trials, so one that may be read must not count. */
static void an_output_is_never_read(void **state) {
    (void)state;
    static const char *const reads[] = {
        "a[x] += 1;",         "a[x] <<= 1;",          "a[x] = a[y];",
        "a[x] = *a;",         "a[x] = first(a);",     "a[x] = OLD;",
        "a[x] = GET(a, y);",  "a[x] = first(&a[y]);", "a[x] = a[x] == 1;",
        "a[x] = (a + 1)[y];", "a[x] = y[a];",         "a[x].y++;",
        "a[x][0] = a[x][1];", "a[x] = 1; n = a[x];",  "a[x] = sizeof(a[x]) + vload2(x, a).x;"};
    const char *before = "#define GET(p, i) p[i]\nfloat first(global float *p) { return *p; }";
    for (size_t i = 0; i < COUNT(reads); i++) {
        scan_body(strstr(reads[i], "OLD") ? "#define OLD a[x]" : before, reads[i], NULL);
        if (oclw__scan_habits(&scan, "k", 3).outputs) fail_msg("an output in %s", reads[i]);
    }
    scan_body(before, "if (b[x] > 0) a[x].y = b[y];", NULL);
    oclw__habits habits = oclw__scan_habits(&scan, "k", 3);
    assert_true(habits.outputs == 1 && habits.inputs == 2);
    assert_int_equal(oclw__scan_habits(&scan, "k", 4).outputs, 0);
    scan_body("#define b named_by_a_macro", "a[x] = b[x];", NULL);
    assert_int_equal(oclw__scan_habits(&scan, "k", 3).outputs, 1);
}

static void the_usual_form_has_what_the_kernel_cannot_notice(void **state) {
    (void)state;
    static const struct {
        const char *before, *body;
        bool restricted;
        int guard;
    } rows[] = {
        {"", "a[x] = b[x];", true, 2},
        {"", "a[get_global_id(2)] = 1;", true, 3},
        {"", "a[get_global_id(n)] = 1;", true, 3},
        {"", "a[x] = get_global_size(0);", true, 0},
        {"", "a[x] = get_local_id(0);", true, 0},
        {"", "atomic_xchg(a, 1);", false, 2},
        {"", "barrier(CLK_GLOBAL_MEM_FENCE);", false, 0},
        {"", "asm(\"\");", false, 0},
        {"", "__builtin_assume(n > 0);", true, 2},
        {"#define F(v) v##f", "a[x] = F(2.0);", true, 2},
        {"#define F(v) v##f\n#define STEP n++;\nvoid other(void) { barrier(0); }", "*a = F(2.0);",
         true, 2},
        {"#define TABLE(v) table_##v", "a[x] = TABLE(2);", true, 2},
        {"#define F(v) v##rier", "F(bar)(0);", false, 0},
        {"#define F(v) v##l_id", "a[x] = F(get_loca)(0);", false, 0},
        {"#define F(v) get_##v", "a[x] = F(local_id)(0);", false, 0},
        {"#define F(u, v) u##v", "a[x] = F(2.0, f);", false, 0},
        {"int my_lid(void) { return get_local_id(0); }\n#define F(v) my_##v()", "*a = F(lid);",
         true, 0},
        {"#ifdef ON_INTEL\n__attribute__((intel_reqd_sub_group_size(8)))\n#endif", "", true, 2},
        {"#ifdef cl_intel_subgroups\n#define HINT __attribute__((intel_vec_len_hint(8)))\n"
         "#else\n#define HINT\n#endif\nHINT",
         "", true, 2},
        {"kernel void k(global float *, global float *, int);\n"
         "kernel void caller(global float *a) { k(a, a, 1); }",
         "", false, 0},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        scan_body(rows[i].before, rows[i].body, NULL);
        oclw__edits edits = oclw__scan_usual(&scan, "k");
        if (edits.restricted != rows[i].restricted || edits.guard != rows[i].guard)
            fail_msg("%d, %d for %s %s", edits.restricted, edits.guard, rows[i].before,
                     rows[i].body);
    }
}

/* A bundle runs what precedes its last bounds test twice, so that must only calculate. */
static void bounds_tests_end_where_the_kernel_acts(void **state) {
    (void)state;
    static const struct {
        const char *before, *body;
        int tests;
    } rows[] = {
        {"", "if (x < n) a[x] = 1;", 1},
        {"", "if (x >= n) return; int i = x * n + min(y, 1); if (i > n) return; a[i] = b[i];", 2},
        {"", "if (x < n) { global float *p = a + x; if (y < n) { *p = 1; } }", 2},
        {"#define AT(x, y) ((y) * n + (x))", "if (AT(x, y) >= n) return; a[x] = b[x] + 1;", 1},
        {"", "if (x < n) { a[x]++; if (y < n) b[x] = 1; }", 1},
        {"", "if (x % 2) return; a[x] = b[x] + 1;", 0},
        {"", "a[x]++; #", 0},
        {"", "*a += 1; #", 0},
        {"", "(*a)++; #", 0},
        {"", "n = (*a)++ + 1; #", 0},
        {"", "a->x++; #", 0},
        {"", "vstore2(0, 0, a); #", 0},
        {"", "(bump)(a); #", 0},
        {"", "again: n++; #", 0},
        {"#define BUMP *a += 1", "BUMP; #", 0},
        {"#define BUMP bump", "BUMP(a); #", 0},
        {"#define NOTHING", "NOTHING *a += 1; #", 0},
        {"#define NOTE(text)", "NOTE(1) *a += 1; #", 0},
        {"#define STAR *", "STAR a += 1; #", 0},
        {"#define CALL(f, arguments) f arguments", "CALL(bump, (a)); #", 0},
        {"#define ARGUMENTS (a)", "bump ARGUMENTS; #", 0},
        {"#define PICK(f) f", "PICK(bump)(a); #", 0},
        {"#define INNER a[x]++\n#define OUTER INNER", "OUTER; #", 0},
        {"void any(global float *p, int i) { p[i]++; }", "any(a, x); #", 0},
    };
    const oclw__edits edits = {.restricted = 1, .true_range = 1, .guard = 3, .bundle = {4, 1}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        char before[256], body[256];
        int size = (int)strcspn(rows[i].body, "#"), tests = 0;
        snprintf(before, sizeof before, "void bump(global float *p) { ++*p; }\n%s", rows[i].before);
        snprintf(body, sizeof body, "%.*s%s", size, rows[i].body,
                 rows[i].body[size] ? "if (x >= n) return; b[x] = 1 + b[x];" : "");
        scan_body(before, body, &edits);
        assert_true(scan.edited);
        for (const char *at = scan.patch_text.data; (at = strstr(at, "int oclw__test")); at++)
            tests++;
        if (tests != rows[i].tests) fail_msg("%d tests in %s", tests, body);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ordinary_kernels_show_their_habits),
        TEST(an_output_is_never_read),
        TEST(the_usual_form_has_what_the_kernel_cannot_notice),
        TEST(bounds_tests_end_where_the_kernel_acts),
    };
    int failed = RUN_TESTS(tests);
    oclw__scan_free(&scan);
    return failed;
}
