/* Rows, segments and the first k, against plain C. */
#include "algorithms.h"

typedef struct {
    size_t n, count, row_length; /* the length is 0 if the offsets are to be used */
    uint64_t *starts;
    oclw_buffer *offsets;
    oclw_type offset_type;
} segments;

#define SEGMENTS(cut) \
    .row_length = (cut).row_length, .offsets = (cut).offsets, .offset_type = (cut).offset_type
#define SHAPES 9

static segments rows_of(size_t length, size_t count) {
    segments cut = {length * count, count, length, test_alloc(8 * count + 8), NULL, 0};
    for (size_t s = 0; s <= count; s++) cut.starts[s] = s * length;
    return cut;
}

static size_t segment_length(size_t shape, size_t left) {
    switch (shape) {
    case 0: return random_below(6);
    case 1: return random_below(left >> random_below(18) | 1) + random_below(2); /* skewed */
    case 2: return random_below(3000) ? 0 : random_below(left / 8 + 1000);       /* mostly empty */
    default: return (left > many() / 4 ? 864 : 960) * random_below(10); /* up to tiles' ends */
    }
}

static segments offsets_of(size_t shape, size_t n, size_t width) {
    segments cut = {n, 0, 0, test_alloc(8 * 400000), NULL, width == 8 ? OCLW_TYPE_ULONG : 0};
    for (size_t at = 0; at < n; cut.starts[++cut.count] = at) {
        size_t length = cut.count < 390000 ? segment_length(shape, n - at) : n;
        at = length < n - at ? at + length : n;
    }
    for (size_t empty = shape == 2 ? 5000 : random_below(2); empty--;) cut.starts[++cut.count] = n;
    void *narrow = test_alloc(width * (cut.count + 1));
    for (size_t s = 0; s <= cut.count; s++) put(narrow, width, s, cut.starts[s]);
    cut.offsets = buffer_of(narrow, width * (cut.count + 1));
    return cut;
}

static segments shape_at(size_t index, size_t width) {
    size_t n = many() / 2;
    switch (index) {
    case 4: return offsets_of(0, 0, width);
    case 5: return rows_of(3, n / 9);
    case 6: return rows_of(2 + random_below(3000), on_driver("Oclgrind") ? 5 : 30);
    case 7: return rows_of(n / 2 + random_below(n), 2);
    case 8: return rows_of(7, 0);
    default: return offsets_of(index, n + random_below(100), width);
    }
}

static uint64_t identity_of(kind of, oclw_operator op) {
    if (op == OCLW_SUM) return 0;
    return of.is_real ? real_bits(of, INFINITY) : UINT64_MAX >> (64 - 8 * of.size + of.is_signed);
}

static void check_reduce(kind of, oclw_operator op, segments cut) {
    void *x = random_array(of, cut.n, op == OCLW_SUM);
    oclw_buffer *from = buffer_of(x, cut.n * of.size);
    oclw_buffer *to = oclw_buffer_alloc(fixture.rt, cut.count * of.size);
    oclw_buffer *where = op ? oclw_buffer_alloc(fixture.rt, cut.count * 8) : NULL;
    assert_ok(oclw_reduce(to, from, of.type,
                          &(oclw_reduce_desc){.op = op, .where = where, SEGMENTS(cut)}));
    void *results = test_alloc(cut.count * of.size + 1);
    uint64_t *places = test_alloc(cut.count * 8 + 1);
    assert_ok(oclw_buffer_read(to, 0, cut.count * of.size, results));
    for (size_t s = 0; s < cut.count; s++) {
        uint64_t total = identity_of(of, op);
        places[s] = cut.starts[s];
        for (size_t i = cut.starts[s]; i < cut.starts[s + 1]; i++) {
            uint64_t next = combined(of, op, total, get(x, of.size, i));
            if (next != total) places[s] = i;
            total = next;
        }
        if (!same_number(of, get(results, of.size, s), total))
            fail_msg("segment %zu of %zu is wrong, with rows of %zu", s, cut.count, cut.row_length);
    }
    if (where) assert_elements(where, places, cut.count, 8, "the minima's places");
    free(x);
}

static void reduces_each_segment(void **state) {
    (void)state;
    open_algorithms();
    for (size_t round = 0; round < rounds(2); round++)
        for (size_t shape = 0; shape < SHAPES; shape++)
            check_reduce(kind_at(round / 2 + 9 * (round % 2)), round % 2 ? OCLW_SUM : OCLW_MIN,
                         shape_at(shape, round % 4 == 3 ? 8 : 4));
}

static void check_scan(kind of, bool inclusive, segments cut) {
    void *x = random_array(of, cut.n, true), *expected = malloc(cut.n * of.size + 1);
    for (size_t s = 0; s < cut.count; s++)
        for (uint64_t i = cut.starts[s], before = 0; i < cut.starts[s + 1]; i++) {
            uint64_t after = combined(of, OCLW_SUM, before, get(x, of.size, i));
            put(expected, of.size, i, inclusive ? after : before);
            before = after;
        }
    oclw_buffer *both = buffer_of(x, cut.n * of.size);
    assert_ok(
        oclw_scan(both, both, of.type, &(oclw_scan_desc){.inclusive = inclusive, SEGMENTS(cut)}));
    assert_elements(both, expected, cut.n, of.size, "the scan");
    free(x), free(expected);
}

static void scans_each_segment(void **state) {
    (void)state;
    open_algorithms();
    for (size_t round = 0; round < rounds(1); round++)
        for (size_t shape = 0; shape < SHAPES; shape++)
            check_scan(kind_at(round + 9), round % 2, shape_at(shape, round % 3 == 2 ? 8 : 4));
}

/* Composing maps x -> m * x + c depends on their order. The offsets are 64 bits wide. */
static void keeps_the_order_of_an_own_operator_in_each_segment(void **state) {
    (void)state;
    oclw_runtime *rt = open_algorithms();
    for (size_t shape = 0; shape < 4; shape++) {
        segments cut = shape_at(shape, 8);
        cl_uint2 *x = test_alloc(8 * cut.n), *expected = test_alloc(8 * cut.count);
        for (size_t s = 0; s < cut.count; s++) {
            cl_uint2 a = {{1, 0}};
            for (size_t i = cut.starts[s]; i < cut.starts[s + 1]; i++) {
                cl_uint2 b = x[i] = (cl_uint2){{(cl_uint)random_next() | 1, (cl_uint)i}};
                a = (cl_uint2){{a.s[0] * b.s[0], a.s[1] * b.s[0] + b.s[1]}};
            }
            expected[s] = a;
        }
        oclw_buffer *to = oclw_buffer_alloc(rt, 8 * cut.count);
        oclw_reduce_desc desc = {.combine = "(uint2)(a.x * b.x, a.y * b.x + b.y)",
                                 .identity = "(uint2)(1, 0)",
                                 .element = {"uint2", 8},
                                 SEGMENTS(cut)};
        assert_ok(oclw_reduce(to, buffer_of(x, 8 * cut.n), OCLW_TYPE_OTHER, &desc));
        assert_elements(to, expected, cut.count, 8, "the compositions");
    }
}

/* The values are the keys' indices, whether they are given or made. Of each segment, the first
 * must be those of a stable sort, and the rest must all be there. */
static void check_sort(kind of, segments cut, size_t first) {
    oclw_sort_desc desc = {.descending = random_below(2),
                           .permutation = random_below(2),
                           .first = first,
                           SEGMENTS(cut)};
    if (!of.is_signed && random_below(2)) {
        desc.first_bit = (unsigned)random_below(8 * of.size);
        desc.bit_count = (unsigned)random_below(8 * of.size - desc.first_bit + 1);
    }
    void *x = random_array(of, cut.n, false), *expected = malloc(cut.n * of.size + 1);
    uint32_t *got = counting(4 * cut.n + 4, desc.permutation ? 77 : 0);
    oclw_buffer *keys = buffer_of(x, cut.n * of.size), *values = buffer_of(got, 4 * cut.n);
    assert_ok(oclw_sort(keys, values, of.type, &desc));
    assert_ok(oclw_buffer_read(values, 0, 4 * cut.n, got));

    bool *seen = test_alloc(cut.n + 1);
    sorting.of = of, sorting.keys = x, sorting.desc = desc;
    for (size_t s = 0; s < cut.count; s++)
        for (size_t start = cut.starts[s], i = start; i < cut.starts[s + 1]; i++) {
            size_t own = got[i];
            if (own < start || own >= cut.starts[s + 1] || seen[own])
                fail_msg("index %zu at %zu is not of its segment, or is there twice", own, i);
            seen[own] = true;
            put(expected, of.size, i, get(x, of.size, own));
            size_t before =
                i == start ? own : got[first && i - start > first ? start + first - 1 : i - 1];
            if (i > start && compare_indices(&before, &own) > 0)
                fail_msg("%zu of %zu is out of order: rows of %zu, first %zu", i, cut.n,
                         cut.row_length, first);
        }
    assert_elements(keys, expected, cut.n, of.size, "the keys");
    assert_ok(oclw_buffer_free(keys));
    assert_ok(oclw_buffer_free(values));
    free(x), free(expected);
}

static void sorts_each_segment(void **state) {
    (void)state;
    open_algorithms();
    for (size_t round = 0; round < rounds(1); round++)
        for (size_t shape = 0; shape < SHAPES; shape++)
            check_sort(kind_at(round + 9), shape_at(shape, round % 3 == 2 ? 8 : 4), 0);
}

static void sorts_the_first_few_and_keeps_the_rest(void **state) {
    (void)state;
    open_algorithms();
    /* With fewer, a GPU sorts them all. */
    size_t n = 32768 * (size_t)first_info()->compute_units + 30000;
    if (on_driver("Oclgrind") && n > 100000) skip_because("Oclgrind takes too long");
    for (size_t round = 0; round < rounds(1); round++) {
        kind of = kind_at(round + 9);
        for (size_t turn = 0; turn < (on_driver("Oclgrind") ? 1 : 6); turn++) {
            size_t rows = turn < 4 ? 1 : 2 + random_below(100),
                   length = n / rows + random_below(999);
            check_sort(of, rows_of(length, rows),
                       1 + random_below(length / 64 >> random_below(9) | 1));
        }
        check_sort(of, rows_of(100, 3), 1000);
        check_sort(of, offsets_of(1, 5000, 4), 2);
    }
}

/* -- Refusals ---------------------------------------------------------------------------------- */

static void refuses_faulty_offsets_and_changes_nothing(void **state) {
    (void)state;
    open_algorithms();
    static const struct {
        uint32_t offsets[4];
        const char *named;
    } cases[] = {{{0, 200, 100, WORDS}, "offset 2 of the 4"},
                 {{0, 100, UINT32_MAX, WORDS}, "offset 2 "},
                 {{0, 100, 200, WORDS + 1}, "offset 3 "},
                 {{0, 100, 200, WORDS - 1}, "offset 3 "},
                 {{1, 100, 200, WORDS}, "offset 0 "}};
    oclw_buffer *x = on_device(BYTES, 5), *y = on_device(BYTES, 9);
    const oclw_type type = OCLW_TYPE_UINT;
    const oclw_status range = OCLW_ERROR_RANGE;
    for (size_t i = 0; i < COUNT(cases); i++) {
        oclw_buffer *offsets = buffer_of(cases[i].offsets, sizeof cases[i].offsets);
        assert_fails(oclw_reduce(y, x, type, &(oclw_reduce_desc){.offsets = offsets}), range,
                     "cannot reduce", cases[i].named);
        assert_fails(oclw_scan(y, x, type, &(oclw_scan_desc){.offsets = offsets}), range,
                     cases[i].named);
        assert_fails(
            oclw_sort(x, y, type, &(oclw_sort_desc){.descending = true, .offsets = offsets}), range,
            cases[i].named);
    }
    assert_holds(x, 5);
    assert_holds(y, 9);
}

#define REDUCE(...) oclw_reduce(y, x, OCLW_TYPE_UINT, &(oclw_reduce_desc){__VA_ARGS__})

static void refuses_rows_that_do_not_fit(void **state) {
    (void)state;
    oclw_runtime *rt = open_algorithms();
    oclw_buffer *x = on_device(BYTES, 5), *y = oclw_buffer_alloc(rt, 8), *z = on_device(8, 0);
    const oclw_status invalid = OCLW_ERROR_INVALID;
    assert_fails(REDUCE(.row_length = 100), OCLW_ERROR_RANGE, "256 elements", "rows of 100");
    assert_fails(REDUCE(.row_length = 64), OCLW_ERROR_RANGE, "room for 4 elements");
    assert_fails(REDUCE(.offsets = oclw_buffer_alloc(rt, 0)), OCLW_ERROR_RANGE, "empty");
    assert_fails(REDUCE(.offsets = y), OCLW_ERROR_OVERLAP, "`offsets`");
    assert_fails(REDUCE(.row_length = 128, .offsets = z), invalid, "choose one");
    assert_fails(REDUCE(.offset_type = OCLW_TYPE_ULONG), invalid, "without `offsets`");
    assert_fails(REDUCE(.offsets = z, .offset_type = OCLW_TYPE_FLOAT), invalid, "`offset_type`");
    assert_fails(REDUCE(.offsets = z, .offset_type = OCLW_TYPE_ULONG), OCLW_ERROR_ARGUMENT,
                 "uint[]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reduces_each_segment),
        TEST(scans_each_segment),
        TEST(keeps_the_order_of_an_own_operator_in_each_segment),
        TEST(sorts_each_segment),
        TEST(sorts_the_first_few_and_keeps_the_rest),
        TEST(refuses_faulty_offsets_and_changes_nothing),
        TEST(refuses_rows_that_do_not_fit),
    };
    return RUN_TESTS(tests);
}
