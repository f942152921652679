/* The program cache. Started with a word, this executable is one of the tests' child processes. */
#define _GNU_SOURCE
#include "programs.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

#include "file_faults.h"

#define CACHE "cache"

/* Under another name, PoCL's entries have their binaries from the start. */
static oclw_runtime *open_with(oclw_desc desc) {
    if (fixture.strict) platform_says(STRICT_ALL, CL_PLATFORM_NAME, "Any");
    desc.profile = true;
    return open_runtime(&desc);
}

static oclw_runtime *start(void) {
    enter_folder("");
    temp_file("k.cl", "#include \"outer.h\"\n" STORES("VALUE"));
    temp_file("outer.h", "#include <inner.h>\n");
    temp_file("second/inner.h", "#ifndef VALUE\n#define VALUE 1\n#endif\n");
    set_env("OCLW_CACHE_DIR", CACHE);
    return open_with((oclw_desc){0});
}

static uint64_t hits(void) {
    oclw_profile_row rows[32];
    uint64_t sum = 0;
    size_t count = oclw_profile_query(fixture.rt, rows, COUNT(rows));
    for (size_t i = 0; i < count && i < COUNT(rows); i++) sum += rows[i].cache_hits;
    return sum;
}

enum { MISS, HIT };
#define FOLDERS "-I first -I second "

#define assert_build(options, hit, value)                                                  \
    do {                                                                                   \
        uint64_t before = hits();                                                          \
        oclw_program *built = oclw_program_from_file(fixture.rt, "k.cl", FOLDERS options); \
        assert_int_equal(result_of(built), value);                                         \
        assert_int_equal(hits() - before, hit);                                            \
        oclw_program_free(built);                                                          \
    } while (0)

static const char *only_entry(void) {
    assert_int_equal(count_files(CACHE, ""), 1);
    return files_in(CACHE)[0];
}

static void set_age(const char *path, time_t seconds) {
    time_t then = time(NULL) - seconds;
    assert_int_equal(utime(path, &(struct utimbuf){then, then}), 0);
}

static void warm_is_the_same_as_cold(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    char source[1024]; /* New to NVIDIA's own cache, which keeps no warnings. */
    snprintf(source, sizeof source,
             "#warning mind this\ntypedef short stride; typedef struct { int a, b; } Pair;\n"
             "kernel void k(global long *out, AUTOMATIC(stride, by)) { *out = 6 * by; }\n"
             "kernel void other(global const Pair *in) { barrier(CLK_LOCAL_MEM_FENCE); } // %ld",
             on_driver("NVIDIA") ? (long)getpid() : 0);
    if (fixture.strict) fixture.strict->build_log("warning: mind this");
    oclw_program *cold = oclw_program_from_source(rt, source, NULL);
    oclw_program *warm = oclw_program_from_source(rt, source, NULL);
    assert_int_equal(hits(), 1);
    if (!on_driver("rusticl")) /* It drops warnings. */
        assert_contains(oclw_program_log(cold, NULL), "mind this");
    assert_string_equal(oclw_program_log(warm, NULL), oclw_program_log(cold, NULL));
    assert_same_kernel(info_of(warm, "k"), info_of(cold, "k"));
    assert_same_kernel(info_of(warm, "other"), info_of(cold, "other"));
    assert_ok(oclw_bind(rt, "by", OCLW_ARG(7.0)));
    assert_int_equal(result_of(warm), 42);
    if (!fixture.strict) return;
    assert_int_equal(fixture.strict->count(STRICT_SOURCE_BUILDS), 1);
    assert_int_equal(fixture.strict->count(STRICT_BINARY_BUILDS), 1);
}

static void a_source_may_define_automatic_itself(void **state) {
    (void)state;
    start();
    const char *source =
        "#define AUTOMATIC(type, name) type name\nkernel void k(AUTOMATIC(int, a)) {}";
    for (uint64_t i = 0; i < 3; i++) {
        oclw_program *program = oclw_program_from_source(fixture.rt, source, "-Werror");
        assert_true(info_of(program, "k")->params[0].automatic);
        assert_int_equal(hits(), i);
    }
}

static void every_input_is_in_the_key(void **state) {
    (void)state;
    start();
    assert_build("", MISS, 1);
    open_with((oclw_desc){0});
    assert_build("", HIT, 1);
    assert_build("-DVALUE=2", MISS, 2);
    assert_build("-DVALUE=3", MISS, 3);
    assert_build("-cl-mad-enable", MISS, 1);

    struct stat old;
    assert_int_equal(stat("second/inner.h", &old), 0);
    temp_file("second/inner.h", "#ifndef VALUE\n#define VALUE 2\n#endif\n");
    assert_int_equal(
        utimensat(AT_FDCWD, "second/inner.h", (struct timespec[]){old.st_atim, old.st_mtim}, 0), 0);
    assert_build("", MISS, 2);
    temp_file("first/inner.h", "#define VALUE 3\n");
    assert_build("", MISS, 3);
    assert_build("", HIT, 3);
    assert_int_equal(remove("first/inner.h"), 0);
    assert_build("", MISS, 2);
    temp_file("k.cl", "#include \"outer.h\"\n" STORES("VALUE + 1"));
    assert_build("", MISS, 3);
}

static void headers_from_memory_and_defines_are_in_the_key(void **state) {
    (void)state;
    start();
    const char *headers[] = {"#define A 1", "#define A 2", "#define A 1", "#define A 1"};
    const int defined[] = {0, 0, 1, 0}, results[] = {1, 2, 2, 1};
    for (size_t i = 0; i < COUNT(headers); i++) {
        oclw_define define = oclw_define_int("B", defined[i]);
        oclw_program *program =
            CREATE(SOURCES({NULL, "#include \"a.h\"\n" STORES("A + B")}),
                   HEADERS({"a.h", headers[i]}), .defines = &define, .define_count = 1);
        assert_int_equal(result_of(program), results[i]);
        assert_int_equal(hits(), i == 3);
    }
}

static void another_project_gets_its_own_headers(void **state) {
    (void)state;
    start();
    assert_build("", MISS, 1);
    temp_file("other/k.cl", read_file("k.cl", NULL));
    temp_file("other/outer.h", "#define VALUE 2\n");
    enter_folder("other");
    assert_build("", MISS, 2);
    assert_int_equal(count_files(".", CACHE), 0);
}

static void a_driver_update_is_a_new_build(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    start();
    assert_build("", MISS, 1);
    const struct {
        strict_query query;
        cl_uint parameter;
        const char *answer;
    } updates[] = {{STRICT_DEVICE_INFO, CL_DRIVER_VERSION, "99.1"},
                   {STRICT_DEVICE_INFO, CL_DEVICE_NAME, "Another"},
                   {STRICT_DEVICE_INFO, CL_DEVICE_VERSION, "OpenCL 1.2 next"},
                   {STRICT_PLATFORM_INFO, CL_PLATFORM_VERSION, "OpenCL 1.2 next"}};
    for (size_t i = 0; i < COUNT(updates); i++) {
        strict->answer(updates[i].query, STRICT_ALL, updates[i].parameter, updates[i].answer,
                       strlen(updates[i].answer) + 1);
        open_with((oclw_desc){0});
        assert_build("", MISS, 1);
    }
}

static void what_cannot_be_followed_is_not_cached(void **state) {
    (void)state;
    start();
    temp_file("outer.h",
              "#ifndef cl_no_such\n#define NAMED(x) #x\n#endif\n#include NAMED(inner.h)\n");
    assert_build("", MISS, 1);
    temp_file("second/inner.h", "#define VALUE 2\n");
    assert_build("", MISS, 2);
    temp_file("outer.h", "#define VALUE sizeof __DATE__\n");
    assert_build("", MISS, 12);
    assert_int_equal(count_files(CACHE, ""), 0);
}

static void a_computed_include_is_cached_and_never_stale(void **state) {
    (void)state;
    start();
    temp_file("outer.h", "#define NAMED(x) #x\n#define PATH(x) NAMED(x)\n#include PATH(DIR/v.h)\n");
    temp_file("second/a/v.h", "#define VALUE 1\n");
    temp_file("second/b/v.h", "#define VALUE 2\n");
    assert_build("-D DIR=a", MISS, 1);
    assert_build("-D DIR=a", HIT, 1);
    assert_build("-D DIR=b", MISS, 2);
    temp_file("second/a/v.h", "#define VALUE 3\n");
    assert_build("-D DIR=a", MISS, 3);
    temp_file("first/a/v.h", "#define VALUE 4\n");
    assert_build("-D DIR=a", MISS, 4);
    assert_build("-D DIR=a", HIT, 4);

    /* Here the name hangs on a macro that only the driver knows. */
    temp_file("100/v.h", "#define VALUE 5\n");
    temp_file("CL_VERSION_1_0/v.h", "#define VALUE 6\n");
    assert_build("-D DIR=CL_VERSION_1_0", MISS, 5);
}

static void the_drivers_variables_are_part_of_the_key(void **state) {
    (void)state;
    (void)need_layer();
    start();
    platform_says(STRICT_ALL, CL_PLATFORM_NAME, "clvk");
    open_runtime(&(oclw_desc){.profile = true});
    assert_build("", MISS, 1);
    set_env("CLVK_SPIRV_ARCH", "spir64");
    assert_build("", MISS, 1);
    assert_build("", HIT, 1);
    set_env("CLVK_CLSPV_OPTIONS", "-DHIDDEN");
    assert_build("", MISS, 1);
    assert_build("", MISS, 1);
}

static void an_include_in_a_comment_hides_no_other(void **state) {
    (void)state;
    start();
    temp_file("k.cl", "/*\n#include \"inner.h\"\n*/ #include \"inner.h\"\n" STORES("VALUE"));
    temp_file("inner.h", "#define VALUE 2\n");
    assert_int_equal(rename("k.cl", temp_path("second/k.cl")), 0);
    for (uint64_t i = 0; i < 2; i++) {
        assert_int_equal(result_of(oclw_program_from_file(fixture.rt, "second/k.cl", NULL)), 1);
        assert_int_equal(hits(), i);
    }
}

static void damage_means_a_rebuild(void **state) {
    (void)state;
    start();
    assert_build("", MISS, 1);
    for (int i = 0; i < 6; i++) {
        size_t size;
        char *bytes = read_file(only_entry(), &size);
        const size_t places[] = {0, size / 2, size - 1};
        if (i < 3)
            size = places[i];
        else
            bytes[places[i - 3]] ^= 4;
        write_file(only_entry(), bytes, size);
        assert_build("", MISS, 1);
    }
    if (fixture.strict) assert_int_equal(fixture.strict->calls("clCreateProgramWithBinary"), 0);
    assert_build("", HIT, 1);
    assert_string_equal(logged(), "");
}

static void a_refused_binary_is_replaced(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    start();
    assert_build("", MISS, 1);
    struct stat refused, replaced;
    assert_int_equal(stat(only_entry(), &refused), 0);
    oclw_clear_error(fixture.rt);
    strict->set(STRICT_REFUSE_BINARIES, 1);
    assert_build("", MISS, 1);
    assert_int_equal(stat(only_entry(), &replaced), 0);
    assert_int_not_equal(replaced.st_ino, refused.st_ino);
    assert_int_equal(oclw_error_status(), OCLW_OK);
}

/* Rebuilds until an export: the faster they are, the more. This only ends a loop that would not. */
enum { ENDLESS = 100000 };

static void a_slow_export_waits_until_it_pays(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    start();
    platform_says(STRICT_ALL, CL_PLATFORM_NAME, "Portable Computing Language");
    open_runtime(NULL);
    int builds = 0;
    while (!strict->count(STRICT_BINARY_BUILDS) && ++builds < ENDLESS)
        oclw_program_free(oclw_program_from_source(fixture.rt, STORES("1"), NULL));
    assert_in_range(builds, 3, ENDLESS - 1);
    assert_int_equal(result_of(oclw_program_from_source(fixture.rt, STORES("1"), NULL)), 1);
    assert_int_equal(strict->count(STRICT_BINARY_BUILDS), 2);
}

/* They abort if a kernel of the same source ends during the export. */
static void an_old_pocl_exports_no_required_size_that_may_be_running(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    start();
    platform_says(STRICT_ALL, CL_PLATFORM_NAME, "Portable Computing Language");
    device_says(STRICT_ALL, CL_DRIVER_VERSION, "3.1");
    open_runtime(NULL);
    need_capability(oclw_device_query(first_device())->type == OCLW_DEVICE_CPU, "a CPU");
    int builds = 0;
    while (!strict->count(STRICT_BINARY_BUILDS) && ++builds < ENDLESS)
        oclw_program_free(oclw_program_from_source(fixture.rt, STORES("1"), NULL));
    const char *required = "__attribute__((reqd_work_group_size(1, 1, 1)))" STORES("1");
    for (int i = 0; i < 2 * builds; i++)
        oclw_program_free(oclw_program_from_source(fixture.rt, required, NULL));
    assert_int_equal(strict->count(STRICT_BINARY_BUILDS), 1);

    oclw_program *program = oclw_program_from_source(fixture.rt, required, NULL);
    assert_ok(
        oclw_run(oclw_program_kernel(program, "k"), oclw_1d(1), oclw_buffer_alloc(fixture.rt, 8)));
    uint64_t waits = strict->calls("clFinish") + strict->calls("clWaitForEvents");
    assert_ok(oclw_program_export(program, temp_path("k.bin")));
    assert_true(strict->calls("clFinish") + strict->calls("clWaitForEvents") > waits);
}

/* Such an entry holds the source, or else needs its headers staged again. */
static void an_entry_without_a_binary_is_whole_and_never_stale(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    start();
    platform_says(STRICT_ALL, CL_PLATFORM_NAME, "Portable Computing Language");
    open_runtime(&(oclw_desc){.profile = true});
    assert_ok(oclw_bind(fixture.rt, "by", OCLW_ARG(7.0)));
    temp_file("k.cl",
              "#if __has_include(\"late.h\")\n#include \"late.h\"\n#else\n#define LATE 1\n"
              "#endif\ntypedef short stride;\n"
              "kernel void k(global long *out, AUTOMATIC(stride, by)) { *out = LATE * by; }");
    assert_build("", MISS, 7);
    assert_build("", HIT, 7);
    temp_file("late.h", "#define LATE 6\n");
    assert_build("", MISS, 42);
    assert_build("", HIT, 42);
    assert_int_equal(strict->calls("clBuildProgram"), 4);
}

static void assert_private_cache_in(const char *folder, oclw_desc desc) {
    open_with(desc);
    mode_t mask = umask(0);
    assert_build("", MISS, 1);
    umask(mask);
    struct stat about;
    assert_int_equal(stat(folder, &about), 0);
    assert_int_equal(about.st_mode & 0777, 0700);
    assert_int_equal(stat(files_in(folder)[0], &about), 0);
    assert_int_equal(about.st_mode & 0777, 0600);
}

static void the_folder_is_the_users(void **state) {
    (void)state;
    start();
    assert_private_cache_in("my é/own", (oclw_desc){.cache_dir = "my é/own"});
    set_env("OCLW_CACHE_DIR", NULL);
    set_env("XDG_CACHE_HOME", temp_folder("xdg"));
    assert_private_cache_in("xdg/oclw", (oclw_desc){0});
    set_env("XDG_CACHE_HOME", "relative");
    set_env("HOME", temp_folder("home"));
    assert_private_cache_in("home/.cache/oclw", (oclw_desc){0});
    set_env("HOME", NULL);
    open_with((oclw_desc){0});
    assert_build("", MISS, 1);
    assert_build("", MISS, 1);
}

static void it_can_be_turned_off(void **state) {
    (void)state;
    start();
    open_with((oclw_desc){.no_cache = true});
    assert_build("", MISS, 1);
    const char *words[] = {"0", "off", "False", "NO"};
    for (size_t i = 0; i < COUNT(words); i++) {
        set_env("OCLW_CACHE", words[i]);
        open_with((oclw_desc){0});
        assert_build("", MISS, 1);
    }
    assert_int_equal(count_files(".", CACHE), 0);
}

static void an_export_that_does_not_fit_is_not_repeated(void **state) {
    (void)state;
    start();
    platform_says(STRICT_ALL, CL_PLATFORM_NAME, "Portable Computing Language");
    oclw_program_free(oclw_program_from_source(open_runtime(NULL), STORES("1"), NULL));
    size_t without_binary;
    read_file(only_entry(), &without_binary);
    assert_int_equal(remove(only_entry()), 0);
    open_runtime(&(oclw_desc){.cache_limit = without_binary + 16});
    int builds = 0;
    do oclw_program_free(oclw_program_from_source(fixture.rt, STORES("1"), NULL));
    while (count_files(CACHE, "") && ++builds < ENDLESS);
    assert_in_range(builds, 1, ENDLESS - 1); /* The entry that asks for an export is gone. */
}

static void what_others_can_write_is_not_used(void **state) {
    (void)state;
    start();
    assert_build("", MISS, 1);
    assert_int_equal(chmod(only_entry(), 0620), 0);
    assert_build("", MISS, 1);
    if (!chown(only_entry(), geteuid() + 1, (gid_t)-1)) assert_build("", MISS, 1);
    assert_int_equal(chmod(CACHE, 01777), 0);
    assert_build("-DVALUE=2", MISS, 2);
    open_with((oclw_desc){0});
    assert_contains(logged(), "others can write");
    assert_build("", MISS, 1);
    only_entry();
}

static void an_unusable_folder_fails_no_build(void **state) {
    (void)state;
    start();
    assert_int_equal(mkdir("read-only", 0500), 0);
    const char *folders[] = {"k.cl", "k.cl/below", "read-only"};
    for (size_t i = 0; i < COUNT(folders); i++) {
        open_with((oclw_desc){.cache_dir = folders[i]});
        assert_build("", MISS, 1);
    }
    assert_int_equal(fixture.errors, 0);
}

static void the_least_recently_used_go_and_nothing_else(void **state) {
    (void)state;
    start();
    assert_build("-DVALUE=1", MISS, 1);
    const char *first = only_entry();
    size_t size;
    read_file(first, &size);
    assert_build("-DVALUE=2", MISS, 2);
    const char *abandoned =
        temp_file(CACHE "/0123456789abcdef0123456789abcdef.oclw.0123456789abcdef", "");
    temp_file(CACHE "/theirs.oclw", "");
    temp_file(CACHE "/0123456789abcdef0123456789abcdef.oclw.theirs", "");
    for (char **file = files_in(CACHE); *file; file++) set_age(*file, 7200);
    set_age(first, 9000);

    open_with((oclw_desc){.cache_limit = size * 5 / 2});
    assert_build("-DVALUE=1", HIT, 1);
    assert_build("-DVALUE=3", MISS, 3);
    assert_int_equal(access(abandoned, F_OK), -1);
    assert_int_equal(count_files(CACHE, "theirs"), 2);
    assert_int_equal(count_files(CACHE, ""), 4);
    assert_build("-DVALUE=1", HIT, 1);

    open_with((oclw_desc){.cache_dir = "tiny", .cache_limit = 1});
    assert_build("", MISS, 1);
    assert_int_equal(count_files("tiny", ""), 0);
}

/* The cache's operations must not matter. Those on sources may end in an error that names one. */
static void build_with_file_fault(unsigned nth, bool from_then_on, bool has_files) {
    file_fault =
        (__typeof__(file_fault)){.nth = nth, from_then_on, .error = from_then_on ? ENOSPC : EIO};
    oclw_program *program = has_files ? oclw_program_from_file(fixture.rt, "k.cl", FOLDERS)
                                      : oclw_program_from_source(fixture.rt, STORES("1"), NULL);
    file_fault.nth = 0;
    if (has_files && !program)
        assert_null_fails(program, OCLW_ERROR_FILE, "cannot read");
    else
        assert_int_equal(result_of(program), 1);
    oclw_program_free(program);
    assert_int_equal(count_files(CACHE, ".oclw."), 0);
    assert_int_equal(count_files("scratch", "oclw"), 0);
}

static void faults_in_each_file_operation(void **state) {
    (void)state;
    start();
    set_env("TMPDIR", temp_folder("scratch"));
    enum { WARM = 1, FROM_THEN_ON = 2, FILES = 4 };
    for (unsigned how = 0; how < 8; how++) {
        unsigned nth = 0;
        do {
            for (char **file = files_in(CACHE); *file && !(how & WARM); file++) remove(*file);
            rmdir(CACHE);
            build_with_file_fault(++nth, how & FROM_THEN_ON, how & FILES);
        } while (file_fault.fired);
        assert_true(nth > 5);
    }
}

static int child_main(const char *word) {
    oclw_runtime *rt = oclw_open(NULL);
    file_fault.die_in_write = !strcmp(word, "die");
    oclw_program *program = file_fault.die_in_write
                                ? oclw_program_from_source(rt, STORES("1"), NULL)
                                : oclw_program_from_file(rt, "k.cl", FOLDERS);
    cl_long result = 0;
    oclw_run(oclw_program_kernel(program, "k"), oclw_1d(1),
             oclw_buffer_wrap(rt, &result, sizeof result));
    return oclw_close(rt) || result != 1;
}

static pid_t spawn(char *word) {
    if (getenv("POCL_REMOTE0_PARAMETERS")) skip_because("a PoCL server hangs on a second client");
    pid_t child;
    char *words[] = {"test_cache", word, NULL};
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, words, environ), 0);
    return child;
}

static int wait_for(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void eight_processes_share_a_cold_cache(void **state) {
    (void)state;
    start();
    set_env("TMPDIR", temp_folder("scratch"));
    pid_t children[8];
    for (size_t i = 0; i < COUNT(children); i++) children[i] = spawn("build");
    for (size_t i = 0; i < COUNT(children); i++) assert_int_equal(wait_for(children[i]), 0);
    only_entry();
    assert_int_equal(count_files("scratch", "oclw"), 0);
}

static void a_killed_writer_leaves_no_entry(void **state) {
    (void)state;
    start();
    int status = wait_for(spawn("die"));
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_contains(only_entry(), ".oclw.");
    for (uint64_t i = 0; i < 2; i++) {
        assert_int_equal(result_of(oclw_program_from_source(fixture.rt, STORES("1"), NULL)), 1);
        assert_int_equal(hits(), i);
    }
}

int main(int argc, char **argv) {
    if (argc > 1) return child_main(argv[1]);
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(warm_is_the_same_as_cold),
        FOLDER_TEST(a_source_may_define_automatic_itself),
        FOLDER_TEST(every_input_is_in_the_key),
        FOLDER_TEST(headers_from_memory_and_defines_are_in_the_key),
        FOLDER_TEST(another_project_gets_its_own_headers),
        FOLDER_TEST(a_driver_update_is_a_new_build),
        FOLDER_TEST(the_drivers_variables_are_part_of_the_key),
        FOLDER_TEST(a_computed_include_is_cached_and_never_stale),
        FOLDER_TEST(what_cannot_be_followed_is_not_cached),
        FOLDER_TEST(an_include_in_a_comment_hides_no_other),
        FOLDER_TEST(damage_means_a_rebuild),
        FOLDER_TEST(a_refused_binary_is_replaced),
        FOLDER_TEST(a_slow_export_waits_until_it_pays),
        FOLDER_TEST(an_old_pocl_exports_no_required_size_that_may_be_running),
        FOLDER_TEST(an_entry_without_a_binary_is_whole_and_never_stale),
        FOLDER_TEST(the_folder_is_the_users),
        FOLDER_TEST(it_can_be_turned_off),
        FOLDER_TEST(an_export_that_does_not_fit_is_not_repeated),
        FOLDER_TEST(what_others_can_write_is_not_used),
        FOLDER_TEST(an_unusable_folder_fails_no_build),
        FOLDER_TEST(the_least_recently_used_go_and_nothing_else),
        FOLDER_TEST(faults_in_each_file_operation),
        FOLDER_TEST(eight_processes_share_a_cold_cache),
        FOLDER_TEST(a_killed_writer_leaves_no_entry),
    };
    return RUN_TESTS(tests);
}
