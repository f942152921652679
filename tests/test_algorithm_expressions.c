/* Map, histogram, and what expressions can use: arrays, own types, and random numbers. */
#include "algorithms.h"

#include <unistd.h>

#define UINT OCLW_TYPE_UINT
#define FLOAT OCLW_TYPE_FLOAT
#define OWN OCLW_TYPE_OTHER
#define MAP(to, from, type, text, ...) oclw_map(to, from, type, text, &(oclw_map_desc){__VA_ARGS__})
#define HISTOGRAM(to, from, type, bin, ...) \
    oclw_histogram(to, from, type, bin, &(oclw_histogram_desc){__VA_ARGS__})

/* -- Map --------------------------------------------------------------------------------------- */

static void maps_bytes_through_a_table_in_place(void **state) {
    (void)state;
    open_algorithms();
    uint8_t table[256];
    for (size_t i = 0; i < 256; i++) table[i] = (uint8_t)random_next();
    oclw_arg looked_up = oclw_array(buffer_of(table, sizeof table), OCLW_TYPE_UCHAR);
    for (size_t turn = 0; turn < LENGTHS; turn++) {
        size_t n = length_at(turn);
        uint8_t *x = random_array(kinds[6], n, false);
        oclw_buffer *both = buffer_of(x, n);
        assert_ok(MAP(both, both, OCLW_TYPE_UCHAR, "p0[x] + i", .numbers = {looked_up}));
        for (size_t i = 0; i < n; i++) x[i] = (uint8_t)(table[x[i]] + i);
        assert_elements(both, x, n, 1, "the bytes");
        free(x);
    }
}

/* The second turn's slices are not aligned for a GPU's packs. */
static void maps_two_inputs_to_another_type_and_keeps_the_bytes_around(void **state) {
    (void)state;
    open_algorithms();
    need_slices_for_kernels();
    size_t n = many() / 4;
    int16_t *x = random_array(kinds[8], n + 1, false);
    int8_t *y = random_array(kinds[1], n, false);
    float *expected = test_alloc(4 * n + 12);
    cl_int2 scale = {{3, -7}};
    for (size_t skip = 0; skip < 2; skip++) {
        for (size_t i = 0; i < n + 3; i++) expected[i] = -1;
        oclw_buffer *all = buffer_of(expected, 4 * n + 12);
        assert_ok(MAP(oclw_buffer_slice(all, 4 * skip, 4 * n + 4),
                      oclw_buffer_slice(buffer_of(x, 2 * n + 2), 2 * skip, 2 * n), OCLW_TYPE_SHORT,
                      "p0.x * x + p0.y * y", .second = buffer_of(y, n),
                      .second_type = OCLW_TYPE_CHAR, .numbers = {OCLW_ARG(scale)},
                      .result_type = FLOAT));
        for (size_t i = 0; i < n; i++) expected[i + skip] = (float)(3 * x[i + skip] - 7 * y[i]);
        assert_elements(all, expected, n + 3, 4, "the floats");
    }
    free(x), free(y);
}

static void scatters_and_leaves_out_a_place_outside(void **state) {
    (void)state;
    open_algorithms();
    const int32_t places[] = {2, -1, 0, 4, INT32_MAX}, old[] = {7, 7, 7, 7},
                  expected[] = {2, 7, 0, 7};
    oclw_buffer *to = buffer_of(old, sizeof old);
    assert_ok(MAP(to, buffer_of(places, sizeof places), OCLW_TYPE_INT, "i", .place = "x"));
    assert_elements(to, expected, 4, 4, "the scattered indices");
    assert_fails(MAP(to, to, OCLW_TYPE_INT, "i", .place = "x"), OCLW_ERROR_OVERLAP, "cannot map");
}

/* -- Histogram --------------------------------------------------------------------------------- */

/* Few bins get copies, many only fit once, and the most do not fit in local memory. */
static void counts_like_plain_c(void **state) {
    (void)state;
    open_algorithms();
    static const size_t sizes[LENGTHS] = {5, 0, 1, 256, 300000, 5000, 7, 256};
    for (size_t turn = 0; turn < LENGTHS; turn++) {
        size_t n = turn == 5 ? many() : length_at(turn), bins = sizes[turn];
        if (on_driver("Oclgrind") && bins > 20000) bins = 20000;
        int32_t *x = test_alloc(4 * n + 4);
        uint32_t *expected = test_alloc(4 * bins + 4);
        for (size_t i = 0; i < n; i++) {
            x[i] = turn == 7 ? 3 : (int32_t)random_below(bins + 4) - 2;
            if (x[i] >= 0 && (size_t)x[i] < bins) expected[x[i]]++;
        }
        oclw_buffer *to = buffer_of(counting(4 * bins + 4, 1), 4 * bins);
        assert_ok(oclw_histogram(to, buffer_of(x, 4 * n), OCLW_TYPE_INT, NULL, NULL));
        assert_elements(to, expected, bins, 4, "the counts");
    }
}

static void adds_wide_weights_and_rounds_a_floating_bin_down(void **state) {
    (void)state;
    open_algorithms();
    static const float odd[] = {-0.5F, NAN, INFINITY, -INFINITY, 1e30F, 10, -0.0F, 9.999F};
    for (size_t n = COUNT(odd); n <= many(); n += many() - COUNT(odd)) {
        float *x = test_alloc(4 * n);
        int64_t *weights = test_alloc(8 * n), expected[10] = {0};
        for (size_t i = 0; i < n; i++) {
            x[i] = i < COUNT(odd) ? odd[i] : (float)random_below(1200) / 100 - 1;
            weights[i] = (int64_t)random_next() / (1 << 20);
            if (x[i] >= 0 && x[i] < 10) expected[(int)x[i]] += weights[i];
        }
        oclw_buffer *to = room(sizeof expected);
        assert_ok(HISTOGRAM(to, buffer_of(x, 4 * n), FLOAT, "x", .weight = "y",
                            .second = buffer_of(weights, 8 * n), .second_type = OCLW_TYPE_LONG,
                            .result_type = OCLW_TYPE_LONG));
        assert_elements(to, expected, 10, 8, "the sums");
    }
}

/* Quarters add up exactly, in any order. */
static void adds_floating_weights(void **state) {
    (void)state;
    open_algorithms();
    size_t n = many();
    for (size_t round = 0; round < rounds(1) && round < 2; round++) {
        kind of = kind_at(
            oclw_device_has_extension(first_device(), "cl_khr_int64_base_atomics") ? 4 * round : 0);
        double sums[3] = {0};
        uint64_t expected[3];
        for (size_t i = 0; i < n; i++) sums[i % 3] += (double)(i % 7) / 4 - 1;
        for (size_t bin = 0; bin < 3; bin++) put(expected, of.size, bin, real_bits(of, sums[bin]));
        oclw_buffer *to = room(3 * of.size);
        assert_ok(HISTOGRAM(to, on_device(4 * n, 0), UINT, "x % 3", .weight = "x % 7 * 0.25f - 1",
                            .result_type = of.type));
        assert_elements(to, expected, 3, of.size, "the sums");
    }
}

/* -- Numbers and arrays ------------------------------------------------------------------------ */

static oclw_status count_from(double limit, uint64_t *count) {
    static int64_t x[1000];
    for (int i = 0; i < 1000; i++) x[i] = 1700000000 + i;
    oclw_buffer *kept = room(8);
    oclw_status status = oclw_select(room(sizeof x), kept, buffer_of(x, sizeof x), OCLW_TYPE_LONG,
                                     "x >= p0", &(oclw_select_desc){.numbers = {OCLW_ARG(limit)}});
    return status ? status : oclw_buffer_read(kept, 0, 8, count);
}

static void a_double_beside_integers_keeps_its_value(void **state) {
    (void)state;
    open_algorithms();
    need_capability(first_info()->double_config, "doubles");
    uint64_t count = 0;
    assert_ok(count_from(1700000450, &count));
    assert_int_equal(count, 550);
}

static void without_doubles_only_a_small_exact_one_is_taken(void **state) {
    (void)state;
    open_without_doubles();
    uint64_t count = 0;
    assert_fails(count_from(1700000000, &count), OCLW_ERROR_UNSUPPORTED, "`p0` is double");
    assert_fails(count_from(0.1, &count), OCLW_ERROR_UNSUPPORTED, "`p0` is double");
    assert_ok(count_from(0.5, &count));
    assert_int_equal(count, 1000);
}

static void a_double_among_floats_is_a_float(void **state) {
    (void)state;
    open_algorithms();
    const float x[] = {0.1F, 0.2F}, expected[] = {1, 0};
    oclw_buffer *both = buffer_of(x, sizeof x);
    assert_fails(MAP(both, both, FLOAT, "x == p0", .numbers = {OCLW_ARG(1e300)}),
                 OCLW_ERROR_ARGUMENT, "p0");
    assert_ok(MAP(both, both, FLOAT, "x == p0", .numbers = {OCLW_ARG(0.1)}));
    assert_elements(both, expected, 2, 4, "the comparisons");
}

static void check_finds_an_index_outside_an_array(void **state) {
    (void)state;
    open_runtime(&(oclw_desc){.check = true});
    oclw_buffer *to = room(BYTES);
    oclw_arg first = oclw_array(on_device(BYTES, 0), UINT),
             second = oclw_array(on_device(BYTES, 5), UINT);
    const char *text = "p2 [p1[i] + p0]";
    assert_ok(MAP(to, NULL, UINT, text, .numbers = {OCLW_ARG(0L), first, second}));
    assert_holds(to, 5);
    for (long shift = -1; shift <= 1; shift += 2) {
        assert_fails_and_keep(
            MAP(to, NULL, UINT, text, .numbers = {OCLW_ARG(shift), first, second}),
            OCLW_ERROR_CHECK, "outside the array p2");
        assert_null_fails(oclw_buffer_host(to, OCLW_READ), OCLW_ERROR_STALE, "");
    }
    assert_fails(
        MAP(to, NULL, UINT, text, .numbers = {OCLW_ARG(0L), oclw_array(room(0), UINT), second}),
        OCLW_ERROR_CHECK, "outside the array p1");
}

/* -- Own types and functions ------------------------------------------------------------------- */

typedef struct {
    cl_int x, y, id;
} point;

/* Its names are ones that the kernels use too. */
static const char *const geometry =
    "#define TILE 1000\n"
    "# define count(a) (a)\n"
    "typedef struct { int x, y, id; } T;\n"
    "typedef struct { int4 sides; uint points; } S;\n"
    "S box_of(T p) { return (S){(int4)(p.x, p.y, -p.x, -p.y), count(1)}; }\n"
    "S combine(S a, S b) { return (S){min(a.sides, b.sides), a.points + b.points}; }\n";

static point *random_points(size_t n) {
    point *points = test_alloc(n * sizeof *points);
    for (size_t i = 0; i < n; i++)
        points[i] =
            (point){(cl_int)random_below(2000000) - 1000000, (cl_int)random_below(1000), (cl_int)i};
    return points;
}

static void reduces_structs_to_another_struct(void **state) {
    (void)state;
    open_algorithms();
    size_t n = many() / 2;
    point *points = random_points(n);
    struct {
        cl_int4 sides;
        cl_uint points;
    } got, expected = {{{INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX}}, (cl_uint)n};
    for (size_t i = 0; i < n; i++) {
        const cl_int sides[] = {points[i].x, points[i].y, -points[i].x, -points[i].y};
        for (int k = 0; k < 4; k++)
            if (sides[k] < expected.sides.s[k]) expected.sides.s[k] = sides[k];
    }
    oclw_buffer *to = room(sizeof got), *from = buffer_of(points, n * sizeof *points);
    oclw_reduce_desc desc = {.combine = "combine(a, b)",
                             .identity = "(S){(int4)INT_MAX, 0}",
                             .map = "box_of(x)",
                             .source = geometry,
                             .element = {"T", sizeof(point)},
                             .result = {"S", sizeof got}};
    assert_ok(oclw_reduce(to, from, OWN, &desc));
    assert_ok(oclw_buffer_read(to, 0, sizeof got, &got));
    assert_memory_equal(&got, &expected, 20);
    desc.result.size = 20;
    assert_fails(oclw_reduce(to, from, OWN, &desc), OCLW_ERROR_ARGUMENT,
                 "`result` gives S 20 bytes");
}

static void scans_vectors(void **state) {
    (void)state;
    open_algorithms();
    size_t n = many() / 4;
    cl_uint *x = random_array(kinds[9], 4 * n, false);
    oclw_buffer *both = buffer_of(x, 16 * n);
    assert_ok(
        oclw_scan(both, both, OWN, &(oclw_scan_desc){.inclusive = true, .element = {"uint4", 16}}));
    for (size_t i = 4; i < 4 * n; i++) x[i] += x[i - 4];
    assert_elements(both, x, n, 16, "the sums");
    free(x);
}

static int compare_points(const void *a, const void *b) {
    const point *p = a, *q = b;
    return p->y != q->y ? p->y - q->y : p->id - q->id;
}

static void sorts_structs_by_a_key_and_selects_them(void **state) {
    (void)state;
    open_algorithms();
    size_t n = many() / 8, kept = 0;
    point *points = random_points(n);
    oclw_buffer *from = buffer_of(points, n * sizeof *points), *ids = on_device(4 * n, 0);
    const oclw_own_type element = {"T", sizeof(point)};
    oclw_sort_desc desc = {
        .bit_count = 10, .key = "x.y", .key_type = UINT, .source = geometry, .element = element};
    assert_ok(oclw_sort(from, ids, OWN, &desc));
    qsort(points, n, sizeof *points, compare_points);
    assert_elements(from, points, n, sizeof *points, "the points");
    cl_int *expected = test_alloc(4 * n);
    for (size_t i = 0; i < n; i++) expected[i] = points[i].id;
    assert_elements(ids, expected, n, 4, "their values");

    desc.permutation = true;
    assert_ok(oclw_sort(from, ids, OWN, &desc));
    assert_elements(ids, counting(4 * n, 0), n, 4, "the order of sorted points");

    oclw_buffer *to = room(n * sizeof *points), *count = room(8);
    oclw_select_desc select = {
        .numbers = {oclw_array(from, OWN)}, .source = geometry, .element = element};
    assert_ok(oclw_select(to, count, from, OWN, "!i || x.y != p0[i - 1].y", &select));
    for (size_t i = 0; i < n; i++)
        if (!kept || points[i].y != points[kept - 1].y) points[kept++] = points[i];
    assert_int_equal(word_in(count, 8), kept);
    assert_elements(to, points, kept, sizeof *points, "the first point of each run");
}

/* -- Random numbers ---------------------------------------------------------------------------- */

/* The known answers are those of Random123's tests/kat_vectors. */
static void a_kernel_gets_philox_s_published_values_and_the_searches(void **state) {
    (void)state;
    static const uint32_t expected[] = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8,
                                        0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd,
                                        0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1,
                                        0x6627e8d5, 0x9b00dbd8, 1,          3};
    oclw_program *program = open_with_header(
        oclw_math_header(),
        "#include \"oclw_math.h\"\n"
        "kernel void k(global uint4 *y, global const float *sorted) {\n"
        "    y[0] = oclw_philox((uint4)0, (uint2)0);\n"
        "    y[1] = oclw_philox((uint4)UINT_MAX, (uint2)UINT_MAX);\n"
        "    y[2] = oclw_philox((uint4)(0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344),\n"
        "                       (uint2)(0xa4093822, 0x299f31d0));\n"
        "    y[3] = (uint4)(oclw_random(0, 0), oclw_random(0, 3),\n"
        "                   oclw_lower_bound(sorted, 4, 2), oclw_upper_bound(sorted, 4, 2));\n"
        "}\n");
    oclw_kernel *kernel = oclw_program_kernel(program, "k");
    assert_handle(kernel);
    assert_null(strstr(oclw_program_log(program, NULL), "warning"));
    assert_true(oclw_kernel_query(kernel, NULL)->may_cut);
    const float sorted[] = {1, 2, 2, 3};
    oclw_buffer *y = room(sizeof expected);
    assert_ok(oclw_run(kernel, oclw_1d(1), y, buffer_of(sorted, sizeof sorted)));
    assert_elements(y, expected, COUNT(expected), 4, "the known answers");
}

static uint32_t draw(uint64_t seed, uint64_t index, uint32_t stream) {
    uint32_t c[4] = {(uint32_t)(index >> 2), (uint32_t)(index >> 34), stream, 0};
    for (uint32_t turn = 0; turn < 10; turn++) {
        uint64_t p = UINT64_C(0xD2511F53) * c[0], q = UINT64_C(0xCD9E8D57) * c[2];
        c[0] = (uint32_t)(q >> 32) ^ c[1] ^ ((uint32_t)seed + turn * 0x9E3779B9);
        c[2] = (uint32_t)(p >> 32) ^ c[3] ^ ((uint32_t)(seed >> 32) + turn * 0xBB67AE85);
        c[1] = (uint32_t)q, c[3] = (uint32_t)p;
    }
    return c[index % 4];
}

static void random_numbers_are_those_of_plain_c(void **state) {
    (void)state;
    open_algorithms();
    const size_t n = on_driver("Oclgrind") ? 2000 : 40000;
    const uint64_t seed = random_next(), first = (UINT64_C(1) << 34) - 1001;
    oclw_buffer *to = room(8 * n);
    assert_ok(MAP(to, NULL, OWN, "(float2)(oclw_uniform(p0, p1 + i), oclw_normal(p0, p1 + i))",
                  .numbers = {OCLW_ARG(seed), OCLW_ARG(first)}, .element = {"float2", 8}));
    const float *got = oclw_buffer_host(to, OCLW_READ);
    assert_handle(got);
    double sum = 0, squares = 0;
    for (size_t i = 0; i < n; i++) {
        uint64_t at = first + i;
        assert_true(got[2 * i] == ldexpf((float)(draw(seed, at, 1) >> 8), -24));
        double radius = sqrt(-2 * log(ldexp(draw(seed, at - at % 2, 2) + 0.5, -32)));
        double angle = M_PI * ldexp(draw(seed, at | 1, 2) >> 9, -22);
        assert_true(fabs(got[2 * i + 1] - radius * (at % 2 ? sin(angle) : cos(angle))) < 2e-3);
        sum += got[2 * i + 1], squares += got[2 * i + 1] * got[2 * i + 1];
    }
    assert_true(fabs(sum) < 5 * sqrt((double)n));
    assert_true(fabs(squares - (double)n) < 5 * sqrt(2 * (double)n));
}

/* -- Refusals and silence ---------------------------------------------------------------------- */

static void refuses_fields_that_would_be_ignored(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *x = on_device(BYTES, 5), *y = on_device(BYTES, 9);
    const oclw_status invalid = OCLW_ERROR_INVALID;
    const oclw_own_type pair = {"uint2", 8};
#define REDUCE(type, ...) oclw_reduce(y, x, type, &(oclw_reduce_desc){__VA_ARGS__})
#define SORT(type, ...) oclw_sort(x, NULL, type, &(oclw_sort_desc){__VA_ARGS__})
    assert_fails(REDUCE(UINT, .numbers = {OCLW_ARG(1)}), invalid, "nothing uses `numbers`");
    assert_fails(REDUCE(UINT, .source = ""), invalid, "nothing uses `source`");
    assert_fails(REDUCE(UINT, .map = "x", .second_type = FLOAT), invalid, "without `second`");
    assert_fails(REDUCE(UINT, .element = pair), invalid, "both `type` and `element`");
    assert_fails(REDUCE(UINT, .result_type = UINT, .result = pair), invalid, "`result`");
    assert_fails(REDUCE(OWN, .element = {"uint2", 0}), invalid, "a name and a size");
    assert_fails(REDUCE(OWN, .op = OCLW_MIN, .element = pair), invalid, "`combine`");
    assert_fails(SORT(UINT, .second = y), invalid, "nothing uses `second`", "`key`");
    assert_fails(SORT(UINT, .key_type = FLOAT), invalid, "without `key`");
    assert_fails(SORT(OWN, .key = "x.x", .element = pair), invalid, "`key_type`");
    assert_fails(SORT(UINT, .key = "x +"), OCLW_ERROR_BUILD, "oclw_sort with key `x +`");
    assert_fails(oclw_map(y, x, UINT, NULL, NULL), invalid, "`expression`");
    assert_fails(MAP(y, NULL, UINT, "y", .second = x), invalid, "without `from`");
    assert_fails(MAP(y, NULL, UINT, "i", .result_type = FLOAT), invalid, "no `from`");
    assert_fails(HISTOGRAM(y, x, UINT, "x", .weight = "0.5f"), invalid, "`result_type`");
    assert_fails(HISTOGRAM(y, x, UINT, "x", .result_type = OCLW_TYPE_SHORT), invalid, "narrow");
    assert_fails(HISTOGRAM(y, x, UINT, NULL, .numbers = {OCLW_ARG(1)}), invalid, "`bin`");
    assert_fails(
        HISTOGRAM(room(4), room((1 << 24) + 1), OCLW_TYPE_UCHAR, "x", .result_type = FLOAT),
        OCLW_ERROR_RANGE, "a float cannot count");
    assert_holds(x, 5);
    assert_holds(y, 9);
}

static void refuses_arrays_that_do_not_suit(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *x = on_device(BYTES, 5), *y = room(BYTES);
    assert_fails(MAP(x, x, UINT, "p0[0]", .numbers = {oclw_array(x, UINT)}), OCLW_ERROR_OVERLAP,
                 "`to` and `p0`");
    assert_fails(MAP(y, x, UINT, "p0[0]", .numbers = {oclw_array(x, FLOAT)}), OCLW_ERROR_ARGUMENT,
                 "`p0`", "uint[]");
    assert_fails(MAP(y, x, UINT, "p0[0]", .numbers = {oclw_array(x, OWN)}), OCLW_ERROR_INVALID,
                 "`p0`");
    assert_fails(MAP(y, x, UINT, "p0[0]", .numbers = {oclw_array(room(3), UINT)}), OCLW_ERROR_RANGE,
                 "`p0`");
    assert_fails(MAP(y, x, UINT, "p0[0]", .numbers = {oclw_array(NULL, UINT)}),
                 OCLW_ERROR_NULL_HANDLE, "p0");
    assert_fails(MAP(y, x, UINT, "p0[0]", .numbers = {OCLW_ARG(x)}), OCLW_ERROR_ARGUMENT,
                 "oclw_array");
}

/* Wide vectors draw warnings from clang on most CPUs. The comment defeats the driver's cache. */
static void a_build_prints_nothing(void **state) {
    (void)state;
    open_algorithms();
    char map[64];
    snprintf(map, sizeof map, "x /* %ld */", (long)getpid());
    oclw_buffer *x = room(0);
    const char *path = temp_file("stderr", "");
    FILE *file = fopen(path, "w");
    int saved = dup(STDERR_FILENO);
    assert_true(file && saved >= 0 && dup2(fileno(file), STDERR_FILENO) >= 0);
    oclw_status status = oclw_scan(x, x, OCLW_TYPE_LONG, &(oclw_scan_desc){.map = map});
    if (!status) status = oclw_wait(fixture.rt);
    dup2(saved, STDERR_FILENO), close(saved), fclose(file);
    assert_ok(status);
    assert_string_equal(read_file(path, NULL), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(maps_bytes_through_a_table_in_place),
        TEST(maps_two_inputs_to_another_type_and_keeps_the_bytes_around),
        TEST(scatters_and_leaves_out_a_place_outside),
        TEST(counts_like_plain_c),
        TEST(adds_wide_weights_and_rounds_a_floating_bin_down),
        TEST(adds_floating_weights),
        TEST(a_double_beside_integers_keeps_its_value),
        TEST(without_doubles_only_a_small_exact_one_is_taken),
        TEST(a_double_among_floats_is_a_float),
        TEST(check_finds_an_index_outside_an_array),
        TEST(reduces_structs_to_another_struct),
        TEST(scans_vectors),
        TEST(sorts_structs_by_a_key_and_selects_them),
        TEST(a_kernel_gets_philox_s_published_values_and_the_searches),
        TEST(random_numbers_are_those_of_plain_c),
        TEST(refuses_fields_that_would_be_ignored),
        TEST(refuses_arrays_that_do_not_suit),
        TEST(a_build_prints_nothing),
    };
    return RUN_TESTS(tests);
}
