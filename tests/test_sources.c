/* Source files, includes, defines, options and logs. */
#include "programs.h"

#include <float.h>
#include <math.h>

/* Opens without the cache, in the test's own folder, with a temporary folder to look into. */
static oclw_runtime *start(void) {
    enter_folder("");
    set_env("TMPDIR", temp_folder("scratch"));
    return open_runtime(&(oclw_desc){.no_cache = true});
}

static void assert_no_litter(void) {
    assert_int_equal(count_files(temp_path("scratch"), "oclw"), 0);
}

static void includes_from_any_folder(void **state) {
    (void)state;
    start();
    const char *path = temp_file("my kernels/é.cl",
                                 "#include \"sub/a.h\"\n#include <lib.h>\n" STORES("A + B + LIB"));
    temp_file("my kernels/sub/a.h", "#include \"b.h\"\n#define A 1\n");
    temp_file("my kernels/sub/b.h", "#define B 20\n");
    temp_file("bibliothèque 2/lib.h", "#define LIB 300\n");
    const char *decoys[] = {"my kernels/b.h", "my kernels/lib.h", "cwd/sub/a.h", "cwd/b.h",
                            "cwd/lib.h"};
    for (size_t i = 0; i < COUNT(decoys); i++) temp_file(decoys[i], "#error the wrong file\n");
    enter_folder("cwd");
    assert_int_equal(result_of(CREATE(SOURCES({path, NULL}), FOLDER("../bibliothèque 2"))), 321);
    assert_int_equal(
        result_of(oclw_program_from_file(fixture.rt, path, "-I \"../bibliothèque 2\"")), 321);
    assert_no_litter();
}

static void the_working_directory_comes_last(void **state) {
    (void)state;
    start();
    temp_file("only.h", "#define A 1\n");
    temp_file("both.h", "#error the wrong file\n");
    temp_file("lib/both.h", "#define B 20\n");
    const char *text = "#include \"only.h\"\n#include \"both.h\"\n" STORES("A + B");
    assert_int_equal(result_of(CREATE(SOURCES({NULL, text}), FOLDER("lib"))), 21);
}

static void each_source_has_its_own_neighbours(void **state) {
    (void)state;
    start();
    temp_file("a/a.cl", "#include \"config.h\" // no last newline");
    temp_file("a/config.h", "#define A 1");
    temp_file("b/b.cl", "#include \"config.h\"\n#define UNFINISHED \\");
    temp_file("b/config.h", "#define B 20");
    assert_int_equal(
        result_of(CREATE(SOURCES({"a/a.cl", NULL}, {"b/b.cl", NULL}, {NULL, STORES("A + B")}))),
        21);
}

static void a_file_is_one_file_by_any_path(void **state) {
    (void)state;
    start();
    temp_file("d/once.h", "#pragma once\n#include \"../d/once.h\"\nconstant int one = 1;\n");
    assert_int_equal(symlink("d", "link"), 0);
    const char *text = "#include \"d/once.h\"\n#include \"link/./once.h\"\n" STORES("one");
    assert_int_equal(result_of(oclw_program_from_source(fixture.rt, text, NULL)), 1);
}

static void headers_from_memory_come_first(void **state) {
    (void)state;
    start();
    temp_file("disk.h", "#include \"lib/a.h\"\n");
    temp_file("lib/a.h", "#error the wrong file\n");
    oclw_program *program =
        CREATE(SOURCES({"k.cl", "#include \"disk.h\"\n#include <../up.h>\n" STORES("A + B + UP")}),
               HEADERS({"./lib/a.h", "#include \"../lib/b.h\"\n#define A 1"},
                       {"lib/b.h", "#define B 20"}, {"../up.h", "#define UP 300"}));
    assert_int_equal(result_of(program), 321);
    assert_no_litter();
}

static void computed_includes_are_followed_by_oclw_or_the_driver(void **state) {
    (void)state;
    start();
    temp_file("my kernels/k.cl",
              "#if SURE || !defined(cl_no_such)\n#define NAMED(x) #x\n#endif\n#include "
              "\"once.h\"\n#include NAMED(near.h)\n"
              "#include NAMED(far.h)\n#include NAMED(lib/memory.h)\n" STORES("one + FAR + MEMORY"));
    temp_file("my kernels/once.h", "#pragma once\nconstant int one = 1;\n");
    temp_file("my kernels/near.h", "#include \"once.h\"\n");
    temp_file("é -DFAR=0/far.h", "#define FAR 20\n");
    for (int sure = 0; sure < 2; sure++) {
        oclw_program *program =
            CREATE(SOURCES({"my kernels/k.cl", NULL}), FOLDER("é -DFAR=0"),
                   HEADERS({"lib/memory.h", "#define MEMORY 300"}, {"../out.h", ""}),
                   .options = sure ? "-DSURE" : NULL);
        assert_int_equal(result_of(program), 321);
        assert_int_equal(info_of(program, "k")->may_cut, sure);
    }
    assert_int_equal(count_files(temp_path("scratch"), "out.h"), 0);
    assert_no_litter();
}

static void a_program_that_includes_nothing_is_offered_no_folder(void **state) {
    (void)state;
    start();
    oclw_program *program = oclw_program_from_source(
        fixture.rt, "#pragma push_macro(\"A\")\n#pragma pop_macro(\"A\")\n" STORES("1"), NULL);
    assert_false(info_of(program, "k")->may_cut);
    char options[4096] = "";
    assert_int_equal(clGetProgramBuildInfo(oclw_program_cl(program, NULL), first_info()->id,
                                           CL_PROGRAM_BUILD_OPTIONS, sizeof options, options, NULL),
                     CL_SUCCESS);
    assert_null(strstr(options, "-I"));
}

static void includes_may_be_spelt_oddly(void **state) {
    (void)state;
    start();
    temp_file("d/a.h", "#define A 1\n");
    temp_file("d/k.cl", "// #include \"a.h\"\n#inc\\\nlude /**/ \\\r\n\"a.\\\nh\"\n" STORES(
                            "A + sizeof \"#include <a.h>\" + __LINE__"));
    oclw_program *program = oclw_program_from_file(fixture.rt, "d/k.cl", NULL);
    if (!on_driver("Oclgrind")) assert_int_equal(result_of(program), 22); /* It ignores #line. */
    assert_true(info_of(program, "k")->may_cut);
}

static void a_missing_header_matters_only_if_it_is_reached(void **state) {
    (void)state;
    start();
    temp_file("d/here.h", "");
    temp_file("d/k.cl", "#ifdef __CUDACC__\n#include <cuda.h>\n#endif\n"
                        "#if __has_include(\"here.h\") && !__has_include(\"gone.h\")\n" STORES(
                            "1") "\n#endif\n");
    assert_int_equal(result_of(oclw_program_from_file(fixture.rt, "d/k.cl", NULL)), 1);
    temp_file("d/k.cl", "\n#include \"gone.h\"\n");
    assert_null_fails(oclw_program_from_file(fixture.rt, "d/k.cl", NULL), OCLW_ERROR_BUILD,
                      "d/k.cl:2:", "gone.h", "include_dirs");
    assert_no_litter();
}

static void later_devices_see_the_files_as_they_were(void **state) {
    (void)state;
    start();
    oclw_device *second = need_two_devices();
    temp_file("k.cl", "#include \"a.h\"\n" STORES("A"));
    temp_file("a.h", "#define A 1\n");
    oclw_program *program = oclw_program_from_file(fixture.rt, "k.cl", NULL);
    assert_int_equal(remove("k.cl"), 0);
    temp_file("a.h", "#define A 2\n");
    enter_folder("elsewhere");
    assert_int_equal(result_on(program, second), 1);
}

static void a_background_build_sees_the_files_as_they_were(void **state) {
    (void)state;
    start();
    temp_file("a.h", "#define A 1\n");
    oclw_program *program =
        CREATE(SOURCES({NULL, "#include \"a.h\"\n" STORES("A")}), .background = true);
    assert_int_equal(remove("a.h"), 0);
    assert_int_equal(result_of(program), 1);
}

static void boms_and_line_ends_change_nothing(void **state) {
    (void)state;
    start();
    temp_file("k.cl",
              "\357\273\277#include \"a.h\"\r\n#include \"b.h\"\r\n" STORES("A + B + __LINE__"));
    temp_file("a.h", "\357\273\277#define A \\\r\n 100");
    oclw_program *program = CREATE(SOURCES({NULL, "\357\273\277"}, {"k.cl", NULL}),
                                   HEADERS({"b.h", "\357\273\277#define B 20\r\n"}));
    assert_int_equal(result_of(program), 123);
    assert_string_equal(oclw_program_log(program, NULL), "");
}

static void defines_are_exact_under_any_locale(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    bool doubles = oclw_device_query(oclw_device_at(rt, 0))->double_config;
    const char *text = "a \"b\" \\ é ?\?/ */ \n#error 1\t-I x";
    const oclw_define defines[] = {oclw_define_int("LEAST", INT64_MIN),
                                   oclw_define_int("MINUS", -5),
                                   oclw_define_int("WIDTH", 4),
                                   oclw_define_float("TENTH", 0.1f),
                                   oclw_define_float("TINY", -FLT_TRUE_MIN),
                                   oclw_define_float("ZERO", -0.0f),
                                   oclw_define_float("ENDLESS", -INFINITY),
                                   oclw_define_float("NONE", NAN),
                                   oclw_define_double("THIRD", 1.0 / 3),
                                   oclw_define_double("TINIEST", DBL_TRUE_MIN),
                                   oclw_define_text("TEXT", text),
                                   oclw_define_int("DOUBLES", doubles)};
    const char *source =
        "#define JOIN(a, b) a##b\n#define VECTOR(n) JOIN(float, n)\n"
        "constant char text[] = TEXT;\n"
        "kernel void k(global long *n, global float *f, global char *t) {\n"
        "    n[0] = LEAST, n[1] = 1-MINUS, n[2] = sizeof(VECTOR(WIDTH));\n"
        "    f[0] = TENTH, f[1] = TINY, f[2] = ZERO, f[3] = ENDLESS, f[4] = NONE;\n"
        "    for (uint i = 0; i < sizeof text; i++) t[i] = text[i];\n"
        "#if DOUBLES\n    n[3] = as_long(THIRD), n[4] = as_long(TINIEST);\n#endif\n}";
    assert_handle(oclw_device_cl_context(oclw_device_at(rt, 0))); /* Drivers may set the locale. */
    use_decimal_comma();
    oclw_program *program =
        CREATE(SOURCES({NULL, source}), .defines = defines, .define_count = COUNT(defines));

    cl_long *n = test_alloc(5 * sizeof *n);
    float *f = test_alloc(5 * sizeof *f);
    char *t = test_alloc(64);
    oclw_run(oclw_program_kernel(program, "k"), oclw_1d(1), oclw_buffer_wrap(rt, n, 5 * sizeof *n),
             oclw_buffer_wrap(rt, f, 5 * sizeof *f), oclw_buffer_wrap(rt, t, 64));
    assert_ok(oclw_finish(rt));
    assert_true(n[0] == INT64_MIN && n[1] == 6 && n[2] == 16);
    assert_memory_equal(f, ((float[]){0.1f, -FLT_TRUE_MIN, -0.0f, -INFINITY}), 4 * sizeof *f);
    assert_true(isnan(f[4]));
    assert_string_equal(t, text);
    if (doubles) assert_memory_equal(n + 3, ((double[]){1.0 / 3, DBL_TRUE_MIN}), 2 * sizeof *n);
}

static void options_keep_spaces_and_the_last_wins(void **state) {
    (void)state;
    start();
    temp_file("first one.h", "#ifndef GONE\n#define FIRST 4000\n#endif\n");
    oclw_define define = oclw_define_int("A", 9);
    oclw_program *program =
        CREATE(SOURCES({NULL, STORES("A + B + TWICE(150) + FIRST")}), .defines = &define,
               .define_count = 1,
               .options = "-include 'first one.h' -DA -D B=\"15 + 5\" -DGONE -UGONE "
                          "-D'TWICE(x)=2 * (x)' -DODD=\\ -cl-mad-enable -Werror");
    assert_int_equal(result_of(program), 4321);
}

/* Whether raw OpenCL builds the source, and then what its kernel stores. */
static bool raw_result(const char *source, const char *options, cl_long *result) {
    cl_context context = oclw_device_cl_context(first_device());
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    bool built = !clBuildProgram(program, 1, &first_info()->id, options, NULL, NULL);
    if (built) {
        const size_t one = 1;
        cl_command_queue queue = clCreateCommandQueue(context, first_info()->id, 0, NULL);
        cl_kernel kernel = clCreateKernel(program, "k", NULL);
        cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof *result, NULL, NULL);
        clSetKernelArg(kernel, 0, sizeof(cl_mem), &out);
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
        assert_int_equal(
            clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof *result, result, 0, NULL, NULL), 0);
        clReleaseKernel(kernel);
        clReleaseMemObject(out);
        clReleaseCommandQueue(queue);
    }
    clReleaseProgram(program);
    return built;
}

/* Whatever a driver takes must mean the same. oclw also takes what the driver cannot split. */
static void options_mean_what_they_mean_to_the_driver(void **state) {
    (void)state;
    static const char *const numbers[] = {"7",     "'0'",     "'b'", "'\\n'", "'\\x41'",
                                          "'\\''", "'a'+'b'", "'='", "'-'",   "(1<<4)"};
    static const char *const strings[] = {"sizeof(\\\"ab\\\")", "sizeof(\\\"a\\\\nb\\\")"};
    static const char *const forms[] = {"-D%c=%s",          "-D %c=%s",        "-D%c=\"%s\"",
                                        "-D %c=\"1 + %s\"", "-D\"%c=%s * 2\"", "\"-D%c=%s\"",
                                        "-D%c=3\\ *\\ %s"};
    const char *source = "#if A == 'b'\n#undef B\n#define B 1\n#endif\n" STORES("(A) * 1000 + (B)");
    oclw_runtime *rt = start();
    bool plain = on_driver("rusticl");
    int compared = 0;
    for (int round = 0; round < 24; round++) {
        char options[128], *end = options;
        /* Some drivers crash on what they cannot split, so they get only the first forms. */
        size_t reach = plain ? 2 : round % 2 || on_driver("Oclgrind") ? 4 : COUNT(forms);
        for (int name = 'A'; name <= 'B'; name++) {
            bool string = name == 'B' && round % 6 == 0 && !plain;
            const char *value =
                string ? strings[round / 6 % 2] : numbers[random_below(COUNT(numbers))];
            end += sprintf(end, forms[random_below(reach)], name, value);
            if (name == 'A') end += sprintf(end, plain || random_below(2) ? " " : "  ");
        }
        cl_long expected = 0;
        bool taken = raw_result(source, options, &expected);
        if (!taken && on_driver("NVIDIA")) continue; /* There 'b' is the name b. */
        cl_long result = result_of(oclw_program_from_source(rt, source, options));
        if (!taken) continue;
        compared++;
        if (result != expected) fail_msg("%ld, not %ld: %s", (long)result, (long)expected, options);
    }
    assert_in_range(compared, 4, 24);
}

static void single_quotes_follow_the_driver(void **state) {
    (void)state;
    const char *options = "-DA='0' -DB=\"'1'\" -DC='\\n'";
    const char *source = STORES("A * 10000 + B * 100 + C");
    oclw_runtime *rt = start();
    if (!on_driver("NVIDIA"))
        assert_int_equal(result_of(oclw_program_from_source(rt, source, options)), 484910);
    if (!on_driver("NVIDIA")) pretend_platform("NVIDIA CUDA");
    assert_int_equal(result_of(oclw_program_from_source(start(), source, options)), 4910);
}

static void bad_defines_and_options_are_refused(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    const oclw_define bad[] = {oclw_define_int("A -DB", 1),
                               oclw_define_int("A\nB", 1),
                               oclw_define_int("1A", 1),
                               oclw_define_int("", 1),
                               oclw_define_int(NULL, 1),
                               oclw_define_text("A", NULL),
                               {.name = "A", .real = 0.5},
                               {.name = "A", .text = "b"},
                               {.name = "A", .kind = OCLW_DEFINE_FLOAT, .integer = 1},
                               {.name = "A", .kind = OCLW_DEFINE_FLOAT, .real = 1e39},
                               {.name = "A", .kind = (oclw_define_kind)9}};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_null_fails(CREATE(SOURCES({NULL, ""}), .defines = &bad[i], .define_count = 1),
                          OCLW_ERROR_INVALID, "cannot define");
    assert_null_fails(oclw_program_from_source(rt, "", "-DA=\"open"), OCLW_ERROR_INVALID,
                      "-DA=\"open");
    assert_null_fails(oclw_program_from_source(rt, "", "-I"), OCLW_ERROR_INVALID, "-I");
    assert_null_fails(oclw_program_from_source(rt, "", "-include 'a\"b'"), OCLW_ERROR_INVALID,
                      "a\"b");
    assert_null_fails(oclw_program_from_source(rt, STORES("1"), "-no-such-option"),
                      OCLW_ERROR_BUILD, "`-no-such-option`");
}

static void logs_name_the_users_file_and_line(void **state) {
    (void)state;
    start();
    temp_file("my é/a.h", "\r\n\r\nconstant int a = in_the_header;\r\n");
    temp_file("my é/k.cl", "#include \"a.h\"\n#include \"m.h\"\n\n\n" STORES("in_the_file"));
    assert_null_fails(
        CREATE(SOURCES({NULL, "\n\n\nconstant int s = in_the_string;"}, {"my é/k.cl", NULL}),
               HEADERS({"m.h", "\nconstant int m = in_memory;"}), .options = "-DA -DB",
               .label = "mine"),
        OCLW_ERROR_BUILD, "mine", "CL_BUILD_PROGRAM_FAILURE (-11)",
        "<source 1>:4:", "my é/a.h:3:", "m.h:2:", "my é/k.cl:5:", "in_the_file");
    assert_null(strstr(logged(), "scratch"));
    assert_no_litter();
}

static void any_path_is_only_a_name(void **state) {
    (void)state;
    start();
    temp_file("\351 \"\\ ?\?/ */\n#error/a.h", "#define A 1\n");
    const char *path =
        temp_file("\351 \"\\ ?\?/ */\n#error/k.cl", "#include \"a.h\"\n" STORES("A"));
    assert_int_equal(result_of(CREATE(SOURCES({path, NULL}), .options = "-Werror")), 1);
}

static void a_long_log_is_whole(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    enum { SIZE = 100000 };
    char *source = test_alloc(SIZE + 100), *word = test_alloc(SIZE + 1);
    memset(word, 'x', SIZE);
    sprintf(source, "#error %s\n", word);
    assert_null_fails(oclw_program_from_source(rt, source, NULL), OCLW_ERROR_BUILD, word);
    need_layer()->build_log(word);
    assert_string_equal(oclw_program_log(oclw_program_from_source(rt, STORES("1"), NULL), NULL),
                        word);
}

static void bad_files_are_named(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    temp_file("empty.cl", "");
    temp_folder("folder.cl");
    write_file("wide.cl", "\377\376k\0", 4);
    write_file("stray.cl", "// a stray \0 in the text\n\0\0\0\0\0\0\0\0", 33);
    assert_int_equal(mkfifo("pipe.cl", 0600), 0);
    assert_int_equal(symlink("loop.cl", "loop.cl"), 0);
    const char *bad[][2] = {{"gone.cl", "No such file"}, {"empty.cl", "is empty"},
                            {"folder.cl", "a folder"},   {"wide.cl", "UTF-8"},
                            {"stray.cl", "zero bytes"},  {"pipe.cl", "regular"},
                            {"loop.cl", "links"}};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_null_fails(oclw_program_from_file(rt, bad[i][0], NULL), OCLW_ERROR_FILE, bad[i][0],
                          bad[i][1]);
    assert_null_fails(oclw_program_from_source(rt, "#include \"wide.cl\"", NULL), OCLW_ERROR_FILE,
                      "wide.cl");
    assert_null_fails(oclw_program_from_source(rt, "#include \"pipe.cl\"", NULL), OCLW_ERROR_FILE,
                      "pipe.cl");
    if (!geteuid()) return; /* Root reads anything. */
    assert_int_equal(chmod(temp_file("secret.cl", STORES("1")), 0), 0);
    assert_null_fails(oclw_program_from_file(rt, "secret.cl", NULL), OCLW_ERROR_FILE, "secret.cl",
                      "denied");
}

static void likely_slips_are_named(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    assert_null_fails(oclw_program_from_source(rt, "kernels/blur.cl", NULL), OCLW_ERROR_BUILD,
                      "oclw_program_from_file");
    assert_null_fails(oclw_program_from_file(rt, STORES("1"), NULL), OCLW_ERROR_FILE,
                      "oclw_program_from_source");
    assert_null_fails(oclw_program_from_source(rt, "#include \"oclw_group.h\"", NULL),
                      OCLW_ERROR_BUILD, "oclw_group_header()");
}

static void limits_are_stated(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    assert_int_equal(truncate(temp_file("huge.cl", ""), (256 << 20) + 1), 0);
    assert_null_fails(oclw_program_from_file(rt, "huge.cl", NULL), OCLW_ERROR_LIMIT, "huge.cl",
                      "256 MiB");
    for (int i = 0; i < 210; i++) {
        char name[32], text[32];
        sprintf(name, "%d.h", i);
        sprintf(text, "#include \"%d.h\"\n", i + 1);
        temp_file(name, text);
    }
    assert_null_fails(oclw_program_from_file(rt, "0.h", NULL), OCLW_ERROR_LIMIT, "0.h", "200 deep");
}

static void bad_descs_are_refused(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    assert_null_fails(oclw_program_create(rt, NULL), OCLW_ERROR_INVALID, "no source");
    assert_null_fails(CREATE(.source_count = 1), OCLW_ERROR_INVALID, "NULL");
    const oclw_source source = {"a.h", ""};
    const oclw_define define = oclw_define_int("A", 1);
    assert_null_fails(CREATE(.sources = &source), OCLW_ERROR_INVALID, "source_count");
    assert_null_fails(CREATE(SOURCES(source), .headers = &source), OCLW_ERROR_INVALID,
                      "header_count");
    assert_null_fails(CREATE(SOURCES(source), .defines = &define), OCLW_ERROR_INVALID,
                      "define_count");
    assert_null_fails(CREATE(SOURCES(source), .include_dirs = &source.path), OCLW_ERROR_INVALID,
                      "include_dir_count");
    assert_null_fails(oclw_program_from_source(rt, NULL, NULL), OCLW_ERROR_INVALID, "neither");
    assert_null_fails(oclw_program_from_file(rt, NULL, NULL), OCLW_ERROR_INVALID, "neither");
    assert_null_fails(CREATE(SOURCES({NULL, ""}), HEADERS({NULL, ""})), OCLW_ERROR_INVALID,
                      "no path");
    assert_null_fails(CREATE(SOURCES({NULL, ""}), FOLDER(NULL)), OCLW_ERROR_INVALID, "folder");
    assert_null_fails(CREATE(SOURCES({NULL, ""}), HEADERS({"a.h", ""}, {"./a.h", ""})),
                      OCLW_ERROR_INVALID, "two", "a.h");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(includes_from_any_folder),
        FOLDER_TEST(the_working_directory_comes_last),
        FOLDER_TEST(each_source_has_its_own_neighbours),
        FOLDER_TEST(a_file_is_one_file_by_any_path),
        FOLDER_TEST(headers_from_memory_come_first),
        FOLDER_TEST(computed_includes_are_followed_by_oclw_or_the_driver),
        FOLDER_TEST(a_program_that_includes_nothing_is_offered_no_folder),
        FOLDER_TEST(includes_may_be_spelt_oddly),
        FOLDER_TEST(a_missing_header_matters_only_if_it_is_reached),
        FOLDER_TEST(later_devices_see_the_files_as_they_were),
        FOLDER_TEST(a_background_build_sees_the_files_as_they_were),
        FOLDER_TEST(boms_and_line_ends_change_nothing),
        FOLDER_TEST(defines_are_exact_under_any_locale),
        FOLDER_TEST(options_keep_spaces_and_the_last_wins),
        FOLDER_TEST(options_mean_what_they_mean_to_the_driver),
        FOLDER_TEST(single_quotes_follow_the_driver),
        FOLDER_TEST(bad_defines_and_options_are_refused),
        FOLDER_TEST(logs_name_the_users_file_and_line),
        FOLDER_TEST(any_path_is_only_a_name),
        FOLDER_TEST(a_long_log_is_whole),
        FOLDER_TEST(bad_files_are_named),
        FOLDER_TEST(likely_slips_are_named),
        FOLDER_TEST(limits_are_stated),
        FOLDER_TEST(bad_descs_are_refused),
    };
    return RUN_TESTS(tests);
}
