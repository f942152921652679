/* The profile and the Chrome trace. */
#include <pthread.h>
#include <unistd.h>

#include "json.h"
#include "listen.h"
#include "support.h"

enum { ITEMS = 1 << 18 };

static const char *const source = "kernel void bump(global int *y) { y[get_global_id(0)]++; }";

/* Uploads a buffer, launches on it that many times, and downloads it. */
static void work(oclw_runtime *rt, const char *label, int launches) {
    static int data[ITEMS];
    oclw_kernel *kernel = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "bump");
    oclw_buffer *buffer = oclw_buffer_alloc(rt, sizeof data);
    oclw_buffer_label(buffer, label);
    oclw_buffer_write(buffer, 0, sizeof data, data);
    for (int i = 0; i < launches; i++) oclw_run(kernel, oclw_1d(64), buffer);
    oclw_buffer_read(buffer, 0, sizeof data, data);
    oclw_wait(rt);
}

static size_t occurrences(const char *text, const char *fragment) {
    size_t count = 0, size = strlen(fragment);
    for (; *text; text++) count += *text == *fragment && !strncmp(text, fragment, size);
    return count;
}

static double number_after(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? strtod(found + strlen(key), NULL) : -1;
}

static const char *read_trace(const char *name) {
    const char *json = read_file(temp_path(name), NULL);
    assert_json(json);
    return json;
}

static oclw_runtime *open_tracing(void) {
    return open_runtime(&(oclw_desc){.trace = temp_path("trace.json")});
}

static const char *close_tracing(void) {
    assert_ok(close_runtime());
    return read_trace("trace.json");
}

static oclw_profile_row total_of(oclw_profile_kind kind) {
    oclw_profile_row rows[64], total = {0};
    size_t count = oclw_profile_query(fixture.rt, rows, COUNT(rows));
    assert_in_range(count, 1, COUNT(rows));
    for (size_t i = 0; i < count; i++) {
        assert_true(i == 0 || rows[i].seconds <= rows[i - 1].seconds);
        if (rows[i].kind != kind) continue;
        total.name = rows[i].name;
        total.calls += rows[i].calls;
        total.bytes += rows[i].bytes;
        total.cache_hits += rows[i].cache_hits;
        total.seconds += rows[i].seconds;
    }
    return total;
}

static void the_profile_counts_the_work(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.profile = true});
    assert_int_equal(oclw_profile_query(rt, NULL, 0), 0);
    work(rt, "data", 5);
    assert_string_equal(total_of(OCLW_PROFILE_KERNEL).name, "bump");
    assert_int_equal(total_of(OCLW_PROFILE_KERNEL).calls, 5);
    assert_int_equal(total_of(OCLW_PROFILE_BUILD).calls, 1);
    assert_true(total_of(OCLW_PROFILE_BUILD).seconds > 0);

    oclw_profile_row two[2] = {0};
    assert_true(oclw_profile_query(rt, two, 1) >= 2);
    assert_true(two[0].name && !two[1].name);
    assert_string_equal(close_and_listen(), "");
}

static void a_launch_in_pieces_is_one_call(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.profile = true});
    assert_ok(oclw_run(build_kernel(source, NULL), oclw_1d(65537),
                       oclw_buffer_wrap(rt, test_alloc(65537 * sizeof(int)), 65537 * sizeof(int))));
    assert_ok(oclw_wait(rt));
    assert_int_equal(total_of(OCLW_PROFILE_KERNEL).calls, 1);
}

/* A damaged export is the cheapest build there is. */
static void names_past_the_limit_share_a_row(void **state) {
    (void)state;
    enum { ROWS = 1024, MORE = 6 };
    oclw_runtime *rt = open_runtime(&(oclw_desc){.profile = true});
    const oclw_source damaged = {temp_file("k.bin", "\211oclwPRG"), NULL};
    for (int i = 0; i < 2 * (ROWS + MORE); i++) {
        char label[16];
        sprintf(label, "%d", i / 2);
        oclw_program_desc desc = {.sources = &damaged, .source_count = 1, .label = label};
        assert_null_fails(oclw_program_create(rt, &desc), OCLW_ERROR_BUILD, "damaged");
    }
    oclw_profile_row *rows = test_alloc((ROWS + 1) * sizeof *rows);
    assert_int_equal(oclw_profile_query(rt, rows, ROWS + 1), ROWS + 1);
    for (size_t i = 0; i <= ROWS; i++)
        assert_int_equal(rows[i].calls, strcmp(rows[i].name, "(others)") ? 2 : 2 * MORE);
}

static void the_variable_prints_a_table(void **state) {
    (void)state;
    set_env("OCLW_PROFILE", "1");
    work(open_runtime(NULL), "data", 37);
    const char *table = close_and_listen();
    const char *parts[] = {"GB/s", "cache hits", "kernel          37 ", " bump\n", "  build  "};
    for (size_t i = 0; i < COUNT(parts); i++) assert_contains(table, parts[i]);
}

static void a_name_of_several_lines_keeps_to_its_row(void **state) {
    (void)state;
    set_env("OCLW_PROFILE", "1");
    oclw_source text = {"bump.cl", source};
    oclw_program_desc desc = {.sources = &text, .source_count = 1, .label = "first\r\nsecond"};
    assert_handle(oclw_program_create(open_runtime(NULL), &desc));
    const char *table = close_and_listen();
    assert_contains(table, " first\n");
    assert_null(strstr(table, "second"));
}

static void a_query_needs_a_profile(void **state) {
    (void)state;
    set_env("OCLW_PROFILE", "0");
    set_env("OCLW_TRACE", "");
    assert_int_equal(oclw_profile_query(open_runtime(NULL), NULL, 0), 0);
    assert_fails(oclw_error_status(), OCLW_ERROR_INVALID, "OCLW_PROFILE=1");
    assert_int_equal(oclw_profile_query(open_tracing(), NULL, 1), 0);
    assert_fails(oclw_error_status(), OCLW_ERROR_INVALID, "rows is NULL");
}

static void the_trace_shows_the_work(void **state) {
    (void)state;
    set_env("OCLW_TRACE", temp_file("trace.json", "an older, longer trace"));
    oclw_runtime *rt = open_runtime(NULL);
    oclw_queue_create(oclw_device_at(rt, 0), &(oclw_queue_desc){.label = "side"});
    work(rt, "data", 3);
    const char *json = close_tracing();
    assert_int_equal(occurrences(json, "\"cat\":\"kernel\",\"name\":\"bump\""), 3);
    assert_int_equal(occurrences(json, "\"cat\":\"build\""), 1);
    assert_contains(json, ": side\"");
}

static void implicit_transfers_have_bytes_and_a_reason(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.trace = temp_path("trace.json"), .check = true});
    oclw_buffer *buffer = oclw_buffer_wrap(rt, test_alloc(4096), 4096);
    assert_ok(oclw_buffer_label(buffer, "data"));
    assert_ok(oclw_run(build_kernel(source, NULL), oclw_1d(1024), buffer));
    assert_ok(oclw_finish(rt));
    assert_true(total_of(OCLW_PROFILE_TRANSFER).bytes >= 8192);
    assert_true(occurrences(close_tracing(), "\"bytes\":4096,\"label\":\"data\",\"reason\":") >= 2);
}

static void the_parts_of_a_buffer_keep_its_label(void **state) {
    (void)state;
    oclw_buffer *buffer = oclw_buffer_wrap(open_tracing(), test_alloc(4096), 4096);
    assert_ok(oclw_buffer_label(buffer, "data"));
    assert_ok(oclw_launch_parts(build_kernel(source, NULL),
                                &(oclw_parts_desc){.global = oclw_1d(1024)},
                                OCLW_ARGS(oclw_split(OCLW_ARG(buffer), sizeof(cl_int), 0))));
    const char *json = close_tracing();
    size_t named = occurrences(json, "\"label\":\"data\",\"reason\":\"oclw_launch_parts\"");
    assert_true(named >= 2 && named == occurrences(json, "\"cat\":\"transfer\""));
}

/* Perfetto drops a slice that overlaps another on its row. */
static void overlapping_builds_get_rows_of_their_own(void **state) {
    (void)state;
    oclw_runtime *rt =
        open_runtime(&(oclw_desc){.trace = temp_path("trace.json"), .no_cache = true});
    skip_on_driver("Oclgrind", "is not thread-safe");
    oclw_program_desc desc = {
        .sources = &(oclw_source){.text = source}, .source_count = 1, .background = true};
    oclw_program *programs[3];
    for (size_t i = 0; i < COUNT(programs); i++) programs[i] = oclw_program_create(rt, &desc);
    for (size_t i = 0; i < COUNT(programs); i++) assert_handle(oclw_program_log(programs[i], NULL));

    double ends[COUNT(programs) + 1] = {0};
    size_t slices = 0;
    for (const char *at = close_tracing(); (at = strstr(at + 1, "\"ph\":\"X\"")); slices++) {
        size_t row = (size_t)number_after(at, "\"tid\":");
        assert_in_range(row, 1, COUNT(programs));
        assert_true(number_after(at, "\"ts\":") >= ends[row]);
        ends[row] = number_after(at, "\"ts\":") + number_after(at, "\"dur\":");
    }
    assert_int_equal(slices, COUNT(programs));
}

static void any_label_gives_json(void **state) {
    (void)state;
    oclw_runtime *rt = open_tracing();
    oclw_queue_create(oclw_device_at(rt, 0), &(oclw_queue_desc){.label = AWKWARD_TEXT});
    oclw_program_create(rt, &(oclw_program_desc){.sources = &(oclw_source){.text = source},
                                                 .source_count = 1,
                                                 .label = AWKWARD_TEXT});
    work(rt, AWKWARD_TEXT, 1);
    assert_true(occurrences(close_tracing(), AWKWARD_JSON) >= 2);
}

static void numbers_ignore_the_locale(void **state) {
    (void)state;
    work(open_tracing(), "data", 1);
    use_decimal_comma();
    work(fixture.rt, "data", 1);
    assert_ok(close_runtime());
    read_trace("trace.json");
}

static void two_runtimes_keep_their_traces_apart(void **state) {
    (void)state;
    set_env("OCLW_TRACE", temp_path("trace.json"));
    oclw_runtime *first = open_runtime(NULL);
    work(first, "data", 300);
    oclw_runtime *second = try_open((oclw_desc){0});
    assert_contains(logged(), "trace.2.json");
    work(second, "data", 200);
    work(first, "data", 100);
    assert_ok(oclw_close(second));
    assert_int_equal(occurrences(close_tracing(), "\"name\":\"bump\""), 400);
    assert_int_equal(occurrences(read_trace("trace.2.json"), "\"name\":\"bump\""), 200);
}

static void file_errors_are_reported(void **state) {
    (void)state;
    oclw_desc desc = fixture_desc(&(oclw_desc){.trace = temp_folder("folder")});
    assert_null_fails(oclw_open(&desc), OCLW_ERROR_FILE, desc.trace, "OCLW_TRACE");
    if (access("/dev/full", W_OK)) skip_because("needs /dev/full");
    desc.trace = temp_path("full");
    assert_int_equal(symlink("/dev/full", desc.trace), 0);
    work(open_runtime(&desc), "data", 300);
    /* A second runtime shares a device, instead of making a file beside it. */
    assert_fails(oclw_close(oclw_open(&desc)), OCLW_ERROR_FILE, "No space left");
    assert_fails(close_runtime(), OCLW_ERROR_FILE, desc.trace, "No space left");
}

static void memory_stays_bounded(void **state) {
    (void)state;
    oclw_runtime *rt = open_tracing();
    oclw_kernel *kernel = build_kernel("kernel void idle() {}", NULL);
    size_t before = 0;
    for (int i = 0; i < 10000; i++) {
        assert_ok(oclw_launch(kernel, &(oclw_launch_desc){.global = oclw_1d(1)}, (oclw_args){0}));
        if (i % 100 == 99) assert_ok(oclw_wait(rt));
        if (i == 999) before = fixture.live_bytes;
    }
    assert_true(fixture.live_bytes <= before + 65536);
    assert_int_equal(occurrences(close_tracing(), "\"name\":\"idle\""), 10000);
}

static void *work_alone(void *rt) {
    oclw_kernel *kernel = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "bump");
    oclw_buffer *buffer = oclw_buffer_alloc(rt, 64 * sizeof(int));
    for (int i = 0; i < 100; i++) {
        oclw_run(kernel, oclw_1d(64), oclw_out(buffer));
        if (i % 10 == 0) oclw_wait(rt);
        oclw_profile_query(rt, NULL, 0);
    }
    return NULL;
}

static void threads_share_a_trace(void **state) {
    (void)state;
    oclw_runtime *rt = open_tracing();
    skip_on_driver("Oclgrind", "is not thread-safe");
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++) pthread_create(&threads[i], NULL, work_alone, rt);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
    assert_int_equal(occurrences(close_tracing(), "\"name\":\"bump\""), 400);
}

static void faults_in_allocations_leave_a_whole_trace_or_an_error(void **state) {
    (void)state;
    set_env("OCLW_TRACE", temp_path("trace.json"));
    oclw_desc desc = fixture_desc(&(oclw_desc){.no_cache = true});
    for (size_t nth = 1, before = SIZE_MAX; before != fixture.failed_allocations; nth++) {
        before = fixture.failed_allocations;
        fail_allocation(nth, false);
        oclw_runtime *rt = oclw_open(&desc);
        oclw_queue_create(oclw_device_at(rt, 0), &(oclw_queue_desc){.label = "side"});
        oclw_buffer_fill(oclw_buffer_alloc(rt, 64), 0, 64, "x", 1, NULL);
        oclw_status status = oclw_close(rt);
        if (status)
            assert_fails(status, OCLW_ERROR_HOST_MEMORY, "cannot");
        else
            assert_contains(read_trace("trace.json"), "side");
        assert_nothing_left();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_profile_counts_the_work),
        TEST(a_launch_in_pieces_is_one_call),
        TEST(names_past_the_limit_share_a_row),
        TEST(the_variable_prints_a_table),
        TEST(a_name_of_several_lines_keeps_to_its_row),
        TEST(a_query_needs_a_profile),
        TEST(the_trace_shows_the_work),
        TEST(implicit_transfers_have_bytes_and_a_reason),
        TEST(the_parts_of_a_buffer_keep_its_label),
        TEST(overlapping_builds_get_rows_of_their_own),
        TEST(any_label_gives_json),
        TEST(numbers_ignore_the_locale),
        TEST(two_runtimes_keep_their_traces_apart),
        TEST(file_errors_are_reported),
        TEST(memory_stays_bounded),
        TEST(threads_share_a_trace),
        TEST(faults_in_allocations_leave_a_whole_trace_or_an_error),
    };
    return RUN_TESTS(tests);
}
