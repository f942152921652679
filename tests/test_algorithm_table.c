/* Runs the manual's table of Thrust's and Boost.Compute's names. */
#include "algorithms.h"

#include <ctype.h>

#define INT OCLW_TYPE_INT
#define UINT OCLW_TYPE_UINT

static const char *lines[32];
static size_t line_count;

#define LINE(...)                           \
    do {                                    \
        lines[line_count++] = #__VA_ARGS__; \
        assert_ok(__VA_ARGS__);             \
    } while (0)

#define GIVES(buffer, ...)                                                            \
    do {                                                                              \
        const cl_int expected[] = {__VA_ARGS__};                                      \
        assert_elements(buffer, expected, COUNT(expected), 4, lines[line_count - 1]); \
    } while (0)

static const size_t n = 8;
static oclw_buffer *x, *keys, *order, *to, *offsets, *count;

static void maps_and_reductions(void) {
    LINE(oclw_map(to, NULL, INT, "i", NULL));
    GIVES(to, 0, 1, 2, 3, 4, 5, 6, 7);
    LINE(oclw_map(to, x, INT, "x > 4 ? y : x", &(oclw_map_desc){.second = keys}));
    GIVES(to, 3, 1, 4, 1, 5, 5, 2, 7);
    LINE(oclw_map(to, x, INT, "i ? x - p0[i - 1] : x",
                  &(oclw_map_desc){.numbers = {oclw_array(x, INT)}}));
    GIVES(to, 3, -2, 3, -3, 4, 4, -7, 4);
    LINE(oclw_map(to, NULL, INT, "p0[p0_count - 1 - i]",
                  &(oclw_map_desc){.numbers = {oclw_array(x, INT)}}));
    GIVES(to, 6, 2, 9, 5, 1, 4, 1, 3);
    LINE(oclw_gather(to, x, sizeof(cl_int), order, INT, NULL));
    GIVES(to, 1, 4, 1, 5, 9, 2, 6, 3);
    LINE(oclw_map(to, x, INT, "x", &(oclw_map_desc){.place = "y", .second = order}));
    GIVES(to, 6, 3, 1, 4, 1, 5, 9, 2);
    LINE(oclw_map(to, x, INT, "oclw_lower_bound(p0, p0_count, x)",
                  &(oclw_map_desc){.numbers = {oclw_array(keys, INT)}}));
    GIVES(to, 3, 0, 3, 0, 3, 8, 2, 6);
    LINE(oclw_reduce(to, x, INT, &(oclw_reduce_desc){.map = "x * y", .second = keys}));
    GIVES(to, 143);
    LINE(oclw_reduce(to, x, INT, &(oclw_reduce_desc){.map = "x > 4"}));
    GIVES(to, 3);
    LINE(oclw_reduce(to, x, INT,
                     &(oclw_reduce_desc){.op = OCLW_MIN,
                                         .map = "i ? p0[i - 1] <= x : 1",
                                         .numbers = {oclw_array(x, INT)}}));
    GIVES(to, 0);
    LINE(oclw_reduce(to, x, INT, &(oclw_reduce_desc){.op = OCLW_MIN, .where = count}));
    GIVES(count, 1, 0);
    LINE(oclw_reduce(to, x, INT,
                     &(oclw_reduce_desc){.op = OCLW_MAX, .map = "x > 4", .where = count}));
    GIVES(count, 4, 0);
}

static void selections_and_sorts(void) {
    LINE(oclw_select(to, count, x, INT, "x > 4", NULL));
    GIVES(to, 5, 9, 6);
    LINE(oclw_select(to, count, keys, INT, "i ? x != p0[i - 1] : 1",
                     &(oclw_select_desc){.numbers = {oclw_array(keys, INT)}}));
    GIVES(to, 1, 2, 5, 7);
    LINE(oclw_select(to, count, x, INT,
                     "oclw_lower_bound(p0, p0_count, x) < oclw_upper_bound(p0, p0_count, x)",
                     &(oclw_select_desc){.numbers = {oclw_array(keys, INT)}}));
    GIVES(to, 1, 1, 5, 2);
    LINE(oclw_select(offsets, count, keys, INT, "i ? x != p0[i - 1] : 1",
                     &(oclw_select_desc){.numbers = {oclw_array(keys, INT)}, .index_type = UINT}));
    LINE(oclw_map(offsets, offsets, UINT, "i < p0[0] ? x : p1",
                  &(oclw_map_desc){.numbers = {oclw_array(count, OCLW_TYPE_ULONG), OCLW_ARG(n)}}));
    GIVES(offsets, 0, 2, 3, 6, 8, 8, 8, 8, 8);
    LINE(oclw_reduce(to, x, INT, &(oclw_reduce_desc){.offsets = offsets}));
    GIVES(to, 4, 4, 15, 8);
    LINE(oclw_scan(to, x, INT, &(oclw_scan_desc){.offsets = offsets}));
    GIVES(to, 0, 3, 0, 0, 1, 6, 0, 2);
    LINE(oclw_sort(order, x, INT, NULL));
    GIVES(x, 6, 3, 1, 4, 1, 5, 9, 2);
    LINE(oclw_sort(x, NULL, INT,
                   &(oclw_sort_desc){.bit_count = 1, .key = "x % 2", .key_type = UINT}));
    GIVES(x, 6, 4, 2, 3, 1, 1, 5, 9);
    LINE(oclw_sort(x, NULL, INT, &(oclw_sort_desc){.first = 3}));
    GIVES(x, 1, 1, 2);
}

static char *without_spaces(char *text) {
    char *end = text;
    for (const char *at = text; *at; at++)
        if (!isspace((unsigned char)*at)) *end++ = *at;
    *end = 0;
    return text;
}

static void each_line_of_the_table_does_as_it_says(void **state) {
    (void)state;
    oclw_runtime *runtime = open_runtime(NULL);
    static const cl_int inputs[3][8] = {
        {3, 1, 4, 1, 5, 9, 2, 6}, {1, 1, 2, 5, 5, 5, 7, 7}, {1, 2, 3, 4, 5, 6, 7, 0}};
    x = buffer_of(inputs[0], 4 * n), keys = buffer_of(inputs[1], 4 * n),
    order = buffer_of(inputs[2], 4 * n);
    to = oclw_buffer_alloc(runtime, 4 * n), offsets = oclw_buffer_alloc(runtime, 4 * n + 4);
    count = oclw_buffer_alloc(runtime, 8);
    maps_and_reductions();
    selections_and_sorts();
}

static void the_manual_has_those_very_lines(void **state) {
    (void)state;
    FILE *manual = fopen("docs/algorithms.md", "r");
    if (manual) fclose(manual);
    if (!manual || !line_count) skip_because("it needs the checkout, and the test before it");
    const char *at = strstr(without_spaces(read_file("docs/algorithms.md", NULL)), "|theirs|oclw|");
    assert_non_null(at);
    for (size_t i = 0; i < line_count; i++) {
        char line[256];
        snprintf(line, sizeof line, "`%s`", lines[i]);
        at = strstr(at + 1, "`oclw_");
        assert_non_null(at);
        if (strncmp(at, without_spaces(line), strlen(without_spaces(line))) != 0)
            fail_msg("the manual lacks %s", lines[i]);
    }
    assert_memory_not_equal(strstr(at, "`|"), "`||", 3); /* No row follows. */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_line_of_the_table_does_as_it_says),
        TEST(the_manual_has_those_very_lines),
    };
    return RUN_TESTS(tests);
}
