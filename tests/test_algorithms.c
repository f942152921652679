/* Reduce, scan, select, sort, gather and the group header, against plain C. */
#include "algorithms.h"

/* -- Reduce and scan --------------------------------------------------------------------------- */

static uint64_t identity_of(kind of, oclw_operator op) {
    if (op == OCLW_SUM) return 0;
    if (of.is_real) return real_bits(of, op == OCLW_MIN ? INFINITY : -INFINITY);
    uint64_t largest = UINT64_MAX >> (64 - 8 * of.size + of.is_signed);
    return op == OCLW_MIN ? largest : of.is_signed ? largest + 1 : 0;
}

static void check_reduce(kind of, oclw_operator op, bool locate, size_t n) {
    void *x = random_array(of, n, op == OCLW_SUM);
    uint64_t expected = identity_of(of, op), place = 0;
    for (size_t i = 0; i < n; i++) {
        uint64_t next = combined(of, op, expected, get(x, of.size, i));
        if (next != expected) place = i;
        expected = next;
    }
    oclw_buffer *from = buffer_of(x, n * of.size), *to = oclw_buffer_alloc(fixture.rt, of.size);
    oclw_reduce_desc desc = {.op = op, .where = locate ? oclw_buffer_alloc(fixture.rt, 8) : NULL};
    assert_ok(oclw_reduce(to, from, of.type, &desc));
    if (!same_number(of, word_in(to, of.size), expected))
        fail_msg("operator %d over %zu of %s is wrong", op, n, oclw_type_name(of.type));
    if (locate) assert_int_equal(word_in(desc.where, 8), place);
    assert_ok(oclw_buffer_free(from));
    free(x);
}

static void reduces_like_plain_c(void **state) {
    (void)state;
    open_algorithms();
    for (size_t round = 0; round < rounds(3); round++) {
        oclw_operator op = (oclw_operator)((round + 1) % 3);
        bool locate = op && round / 6 % 2 == round % 2;
        for (size_t i = 0; i < LENGTHS; i++) check_reduce(kind_at(round), op, locate, length_at(i));
    }
}

static void check_scan(kind of, oclw_operator op, bool inclusive, size_t n) {
    void *x = random_array(of, n, op == OCLW_SUM);
    oclw_buffer *from = buffer_of(x, n * of.size);
    oclw_buffer *to = random_below(2) ? from : oclw_buffer_alloc(fixture.rt, n * of.size);
    assert_ok(oclw_scan(to, from, of.type, &(oclw_scan_desc){.op = op, .inclusive = inclusive}));
    const void *got = n ? oclw_buffer_host(to, OCLW_READ) : x;
    assert_handle(got);
    uint64_t before = identity_of(of, op);
    for (size_t i = 0; i < n; i++) {
        uint64_t after = combined(of, op, before, get(x, of.size, i));
        if (!same_number(of, get(got, of.size, i), inclusive ? after : before))
            fail_msg("operator %d over %zu of %s is wrong at %zu", op, n, oclw_type_name(of.type),
                     i);
        before = after;
    }
    if (to != from) assert_ok(oclw_buffer_free(to));
    assert_ok(oclw_buffer_free(from));
    free(x);
}

static void scans_like_plain_c(void **state) {
    (void)state;
    open_algorithms();
    for (size_t round = 0; round < rounds(2); round++)
        for (size_t i = 0; i < LENGTHS; i++)
            check_scan(kind_at(round * 7), (oclw_operator)(round % 3), (round + round / 10) % 2,
                       length_at(i));
}

/* Composing maps x -> m * x + c, each packed as m << 16 | c, depends on their order. */
#define COMPOSE "(a >> 16) * (b >> 16) << 16 | (((a & 65535) * (b >> 16) + b) & 65535)"

static void keeps_the_order_for_an_operator_that_does_not_commute(void **state) {
    (void)state;
    oclw_runtime *rt = open_algorithms();
    oclw_reduce_desc reduce = {.combine = COMPOSE, .identity = "1 << 16"};
    oclw_scan_desc scan = {.combine = COMPOSE, .identity = "1 << 16"};
    for (size_t turn = 0; turn < 5; turn++) {
        size_t n = length_at(turn);
        uint32_t *x = test_alloc(4 * n + 4), *expected = test_alloc(4 * n + 4), a = 1 << 16;
        for (size_t i = 0; i < n; i++) {
            uint32_t b = x[i] = (uint32_t)random_next() | 1 << 16; /* An odd m forgets nothing. */
            expected[i] = a;
            a = (a >> 16) * (b >> 16) << 16 | (((a & 65535) * (b >> 16) + b) & 65535);
        }
        oclw_buffer *from = buffer_of(x, 4 * n), *total = oclw_buffer_alloc(rt, 4);
        assert_ok(oclw_reduce(total, from, OCLW_TYPE_UINT, &reduce));
        assert_int_equal(word_in(total, 4), a);
        assert_ok(oclw_scan(from, from, OCLW_TYPE_UINT, &scan));
        assert_elements(from, expected, n, 4, "the scan");
    }
}

static void maps_two_inputs_into_a_wider_type(void **state) {
    (void)state;
    oclw_runtime *rt = open_algorithms();
    size_t n = many();
    int32_t *x = test_alloc(4 * n);
    uint8_t *y = test_alloc(n);
    int64_t expected = 0;
    for (size_t i = 0; i < n; i++) {
        x[i] = (int32_t)random_next(), y[i] = (uint8_t)random_next();
        expected += (int64_t)x[i] * y[i] - 3 * (int64_t)i + 200;
    }
    oclw_buffer *to = oclw_buffer_alloc(rt, 8);
    oclw_reduce_desc desc = {.map = "(long)x * y + p0 * (long)i + p1 // a comment",
                             .second = oclw_buffer_wrap_const(rt, y, n),
                             .second_type = OCLW_TYPE_UCHAR,
                             .numbers = {OCLW_ARG((cl_short)-3), OCLW_ARG((cl_ulong)200)},
                             .result_type = OCLW_TYPE_LONG};
    assert_ok(oclw_reduce(to, oclw_buffer_wrap_const(rt, x, 4 * n), OCLW_TYPE_INT, &desc));
    assert_int_equal(word_in(to, 8), expected);
}

/* A plain loop is 4% off over these four million terms. */
static void sums_floats_as_a_tree_with_the_same_bits_each_time(void **state) {
    (void)state;
    oclw_runtime *rt = open_algorithms();
    size_t n = on_driver("Oclgrind") ? many() : 4000037;
    float *x = test_alloc(4 * n), sums[3];
    for (size_t i = 0; i < n; i++) x[i] = 0.1F;
    oclw_buffer *from = buffer_of(x, 4 * n), *to = oclw_buffer_alloc(rt, 4);
    assert_ok(oclw_reduce(to, from, OCLW_TYPE_FLOAT, NULL));
    assert_ok(oclw_buffer_read(to, 0, 4, &sums[0]));
    assert_true(fabs(sums[0] / (0.1F * (double)n) - 1) < 4e-6);
    assert_ok(oclw_scan(from, from, OCLW_TYPE_FLOAT, NULL));
    assert_ok(oclw_buffer_read(from, 0, 4 * n, x));
    for (size_t i = 1; i < n; i++)
        if (!(fabs(x[i] / (0.1F * (double)i) - 1) < 4e-6)) fail_msg("%g at %zu", x[i], i);

    for (size_t i = 0; i < n; i++) x[i] = ldexpf((float)(int32_t)random_next(), -(int)(i % 40));
    assert_ok(oclw_buffer_write(from, 0, 4 * n, x));
    for (size_t turn = 0; turn < COUNT(sums); turn++) {
        assert_ok(oclw_reduce(to, from, OCLW_TYPE_FLOAT, NULL));
        assert_ok(oclw_buffer_read(to, 0, 4, &sums[turn]));
        assert_memory_equal(&sums[turn], &sums[0], 4);
    }
}

/* The manual's recipe for cumulative weights. */
static void a_running_maximum_makes_floating_sums_never_fall(void **state) {
    (void)state;
    open_algorithms();
    float x[1000], sums[COUNT(x)];
    for (size_t i = 0; i < COUNT(x); i++) x[i] = (float)(random_below(2) * random_below(999)) / 7;
    oclw_buffer *both = buffer_of(x, sizeof x);
    assert_ok(oclw_scan(both, both, OCLW_TYPE_FLOAT, NULL));
    assert_ok(oclw_scan(both, both, OCLW_TYPE_FLOAT,
                        &(oclw_scan_desc){.op = OCLW_MAX, .inclusive = true}));
    assert_ok(oclw_buffer_read(both, 0, sizeof sums, sums));
    double exact = 0;
    for (size_t i = 1; i < COUNT(x); i++) {
        exact += x[i - 1];
        assert_true(sums[i] >= sums[i - 1] && fabs(sums[i] - exact) <= 1e-5 * exact);
    }
}

/* -- Select ------------------------------------------------------------------------------------ */

/* Keeps what is at most one of the elements, which may be any share of them. */
static void check_select(kind of, oclw_type index_type, size_t n) {
    size_t size = !index_type ? of.size : index_type == OCLW_TYPE_INT ? 4 : 8, kept = 0;
    void *x = random_array(of, n, false), *expected = malloc(n * size + 1);
    uint64_t limit = n ? get(x, of.size, random_below(n)) : 0;
    /* Not a subnormal number, which a device may flush to zero. */
    if (of.is_real) limit = real_bits(of, random_below(2) ? 1 : -1);
    for (size_t i = 0; i < n; i++)
        if (number(of, get(x, of.size, i)) <= number(of, limit))
            put(expected, size, kept++, index_type ? i : get(x, of.size, i));
    oclw_buffer *from = buffer_of(x, n * of.size), *to = oclw_buffer_alloc(fixture.rt, n * size);
    oclw_buffer *count = oclw_buffer_alloc(fixture.rt, 8);
    oclw_select_desc desc = {.numbers = {oclw_arg_number(of.type, 1, &limit)},
                             .index_type = index_type};
    assert_ok(oclw_select(to, count, from, of.type, "x <= p0", &desc));
    assert_int_equal(word_in(count, 8), kept);
    assert_elements(to, expected, kept, size, oclw_type_name(of.type));
    assert_ok(oclw_buffer_free(from));
    assert_ok(oclw_buffer_free(to));
    free(x);
    free(expected);
}

static void selects_like_plain_c(void **state) {
    (void)state;
    static const oclw_type index_types[] = {OCLW_TYPE_OTHER, OCLW_TYPE_INT, OCLW_TYPE_ULONG};
    open_algorithms();
    for (size_t round = 0; round < rounds(2); round++)
        for (size_t i = 0; i < LENGTHS; i++)
            check_select(kind_at(round + 1), index_types[round % 3], length_at(i));
}

static void selects_by_a_second_buffer_and_new_numbers_build_nothing(void **state) {
    (void)state;
    oclw_runtime *rt = open_algorithms();
    size_t n = many();
    uint32_t *x = counting(4 * n, 0), *expected = test_alloc(4 * n);
    float *y = test_alloc(4 * n);
    for (size_t i = 0; i < n; i++) y[i] = (float)random_below(1000) / 1000;
    oclw_buffer *from = buffer_of(x, 4 * n), *second = buffer_of(y, 4 * n);
    oclw_buffer *to = oclw_buffer_alloc(rt, 4 * n), *count = oclw_buffer_alloc(rt, 8);
    static const float limits[] = {0.1F, 0, 0.001F, 2};
    for (size_t turn = 0; turn < COUNT(limits); turn++) {
        size_t kept = 0;
        for (size_t i = 0; i < n; i++)
            if (y[i] < limits[turn]) expected[kept++] = x[i];
        oclw_select_desc desc = {
            .second = second, .second_type = OCLW_TYPE_FLOAT, .numbers = {OCLW_ARG(limits[turn])}};
        assert_ok(oclw_select(to, count, from, OCLW_TYPE_UINT, "y < p0", &desc));
        assert_int_equal(word_in(count, 8), kept);
        assert_elements(to, expected, kept, 4, "the kept elements");
        if (!turn) forget_counts();
    }
    assert_grown(STRICT_SOURCE_BUILDS, 0);
    assert_grown(STRICT_BINARY_BUILDS, 0);
}

/* -- Sort and gather --------------------------------------------------------------------------- */

static void check_sort(kind of, size_t value_size, bool permutation, size_t n) {
    oclw_sort_desc desc = {.descending = random_below(2), .permutation = permutation};
    if (!of.is_signed && random_below(2)) {
        desc.first_bit = (unsigned)random_below(8 * of.size);
        desc.bit_count = (unsigned)random_below(8 * of.size - desc.first_bit + 1);
    }
    char *keys = random_array(of, n, false), *values = malloc(n * value_size + 1);
    for (size_t i = 0; i < n * value_size; i++) values[i] = (char)random_next();
    oclw_buffer *key_buffer = buffer_of(keys, n * of.size);
    oclw_buffer *value_buffer = value_size ? buffer_of(values, n * value_size) : NULL;
    assert_ok(oclw_sort(key_buffer, value_buffer, of.type, &desc));

    size_t *order = malloc(n * sizeof *order + 1);
    for (size_t i = 0; i < n; i++) order[i] = i;
    sorting.of = of, sorting.keys = keys, sorting.desc = desc;
    qsort(order, n, sizeof *order, compare_indices);
    char *expected = malloc(n * (of.size + value_size) + 1), what[100];
    snprintf(what, sizeof what, "%s with values of %zu, %u bits from %u, descending %d",
             oclw_type_name(of.type), value_size, desc.bit_count, desc.first_bit, desc.descending);
    for (size_t i = 0; i < n; i++) put(expected, of.size, i, get(keys, of.size, order[i]));
    assert_elements(key_buffer, expected, n, of.size, what);
    for (size_t i = 0; i < n; i++)
        memcpy(expected + i * value_size,
               permutation ? (char *)&order[i] : values + order[i] * value_size, value_size);
    if (value_size) assert_elements(value_buffer, expected, n, value_size, what);
    if (value_size) assert_ok(oclw_buffer_free(value_buffer));
    assert_ok(oclw_buffer_free(key_buffer));
    free(keys), free(values), free(order), free(expected);
}

static void sorts_like_plain_c(void **state) {
    (void)state;
    static const size_t value_sizes[] = {4, 12, 8, 0, 1, 3, 2, 32, 0, 4, 8};
    open_algorithms();
    for (size_t round = 0; round < rounds(2); round++) {
        size_t size = value_sizes[round % COUNT(value_sizes)];
        for (size_t i = 0; i < LENGTHS; i++)
            check_sort(kind_at(round), size, (size == 4 || size == 8) && i % 2, length_at(i));
    }
}

static void sorts_zeros_by_sign_and_nans_last(void **state) {
    (void)state;
    oclw_runtime *rt = open_algorithms();
    const float x[] = {NAN, 0.0F, -INFINITY, -NAN, -0.0F, INFINITY, -1e-45F};
    const uint32_t up[] = {2, 6, 4, 1, 5, 0, 3}, down[] = {5, 1, 4, 6, 2, 0, 3};
    oclw_buffer *order = oclw_buffer_alloc(rt, sizeof up);
    oclw_sort_desc desc = {.permutation = true};
    assert_ok(oclw_sort(buffer_of(x, sizeof x), order, OCLW_TYPE_FLOAT, &desc));
    assert_elements(order, up, COUNT(up), 4, "ascending");
    desc.descending = true;
    assert_ok(oclw_sort(buffer_of(x, sizeof x), order, OCLW_TYPE_FLOAT, &desc));
    assert_elements(order, down, COUNT(down), 4, "descending");
}

static void gathers_zeros_for_an_index_outside(void **state) {
    (void)state;
    oclw_runtime *rt = open_algorithms();
    const int8_t indices[] = {2, -1, 0, 3, 2};
    oclw_buffer *to = oclw_buffer_alloc(rt, 15);
    assert_ok(oclw_gather(to, buffer_of("abcdefghi", 9), 3, buffer_of(indices, sizeof indices),
                          OCLW_TYPE_CHAR, NULL));
    assert_elements(to, "ghi\0\0\0abc\0\0\0ghi", 5, 3, "the gathered elements");
}

/* -- Devices of other shapes, and the group header --------------------------------------------- */

static void fits_a_gpu_with_small_groups_and_little_local_memory(void **state) {
    (void)state;
    size_t group = 40;
    cl_ulong local_memory = 8192;
    const strict_api *strict = need_layer();
    strict->answer(STRICT_WORK_GROUP_INFO, STRICT_ALL, CL_KERNEL_WORK_GROUP_SIZE, &group,
                   sizeof group);
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_LOCAL_MEM_SIZE, &local_memory,
                   sizeof local_memory);
    open_algorithms();
    check_sort(kind_at(3), 8, false, 30011);
    /* rusticl counts more local memory, so oclw falls back to smaller groups there. */
    assert_in_range(strict->launch(0).local[0], on_driver("rusticl") ? 1 : 32, 32);
    check_scan(kind_at(2), OCLW_SUM, false, 15003);
}

static void offers_group_reduce_and_scan_to_kernels(void **state) {
    (void)state;
    oclw_program *program = open_with_header(
        oclw_group_header(),
        "#include \"oclw_group.h\"\n"
        "uint2 then(uint2 a, uint2 b) { return (uint2)(a.x * b.x, a.y * b.x + b.y); }\n"
        "kernel void k(global uint *y, local uint2 *scratch) {\n"
        "    uint me = get_global_id(1) * get_global_size(0) + get_global_id(0);\n"
        "    uint2 before = (uint2)(3, me), all = before, total;\n"
        "    OCLW_GROUP_SCAN(uint2, before, total, scratch, then, ((uint2)(1, 0)));\n"
        "    OCLW_GROUP_REDUCE(uint2, all, scratch, then);\n"
        "    vstore3((uint3)(before.y, total.y, all.y), me, y);\n"
        "}\n"
        "kernel void other(global uint *y) { y[get_global_id(0)] = 0; }\n");
    oclw_kernel *kernel = oclw_program_kernel(program, "k");
    assert_handle(kernel);
    assert_false(oclw_kernel_query(kernel, NULL)->may_cut);
    assert_true(oclw_kernel_query(oclw_program_kernel(program, "other"), NULL)->may_cut);
    static const size_t shapes[][2] = {{1, 1}, {17, 1}, {7, 5}, {100, 7}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        size_t n = shapes[i][0] * shapes[i][1];
        if (n > oclw_kernel_query(kernel, NULL)->max_group_size) continue;
        oclw_range range = oclw_2d(shapes[i][0], shapes[i][1]);
        oclw_buffer *y = room(12 * n);
        assert_ok(oclw_launch(kernel, &(oclw_launch_desc){.global = range, .local = range},
                              OCLW_ARGS(y, oclw_local(8 * n))));
        uint32_t *expected = test_alloc(12 * n), sum = 0;
        for (size_t me = 0; me < n; me++) expected[3 * me] = sum, sum = sum * 3 + (uint32_t)me;
        for (size_t me = 0; me < n; me++) expected[3 * me + 1] = expected[3 * me + 2] = sum;
        assert_elements(y, expected, n, 12, "the group's results");
    }
}

/* It needs 13 GiB on the device. */
static void counts_beyond_32_bits(void **state) {
    (void)state;
    if (!getenv("OCLW_TEST_HUGE")) skip_because("OCLW_TEST_HUGE is not set");
    oclw_runtime *rt = open_algorithms();
    size_t n = (size_t)((UINT64_C(1) << 32) + 100003), far = n - 77;
    need_capability(n > 100003 && first_info()->max_allocation >= n, "allocations over 4 GiB");
    oclw_buffer *x = oclw_buffer_alloc(rt, n), *y = oclw_buffer_alloc(rt, n);
    oclw_buffer *word = oclw_buffer_alloc(rt, 8), *where = oclw_buffer_alloc(rt, 8);
    uint8_t one = 1, got[4];
    assert_ok(oclw_buffer_fill(x, 0, n, &one, 1, NULL));
    assert_ok(oclw_buffer_write(x, far, 2, "\x09\x00"));
    assert_ok(
        oclw_reduce(word, x, OCLW_TYPE_UCHAR, &(oclw_reduce_desc){.result_type = OCLW_TYPE_ULONG}));
    assert_int_equal(word_in(word, 8), n + 7);
    assert_ok(
        oclw_reduce(word, x, OCLW_TYPE_UCHAR, &(oclw_reduce_desc){.op = OCLW_MAX, .where = where}));
    assert_int_equal(word_in(where, 8), far);
    assert_ok(oclw_scan(y, x, OCLW_TYPE_UCHAR, NULL));
    assert_ok(oclw_buffer_read(y, far, 4, got));
    for (size_t i = 0; i < 4; i++) assert_int_equal(got[i], (uint8_t)(far + "\0\11\11\12"[i]));
    assert_ok(oclw_select(y, word, x, OCLW_TYPE_UCHAR, "x", NULL));
    assert_int_equal(word_in(word, 8), n - 1);
    assert_ok(oclw_buffer_read(y, far - 1, 3, got));
    assert_memory_equal(got, "\1\11\1", 3);
    assert_ok(oclw_sort(x, NULL, OCLW_TYPE_UCHAR, NULL));
    oclw_reduce_desc misplaced = {.map = "x != (i == 0 ? 0 : i == p0 ? 9 : 1)",
                                  .numbers = {OCLW_ARG(n - 1)},
                                  .result_type = OCLW_TYPE_ULONG};
    assert_ok(oclw_reduce(word, x, OCLW_TYPE_UCHAR, &misplaced));
    assert_int_equal(word_in(word, 8), 0);

    assert_ok(oclw_map(y, NULL, OCLW_TYPE_UCHAR, "i == p0 ? 0 : 1",
                       &(oclw_map_desc){.numbers = {OCLW_ARG(far)}}));
    assert_ok(oclw_histogram(word, y, OCLW_TYPE_UCHAR, "x - 1",
                             &(oclw_histogram_desc){.result_type = OCLW_TYPE_ULONG}));
    assert_int_equal(word_in(word, 8), n - 1);
    const cl_ulong starts[] = {0, far - 5, n}, sums[] = {far - 5, n - far + 4};
    oclw_buffer *two = oclw_buffer_alloc(rt, sizeof sums);
    assert_ok(oclw_reduce(two, y, OCLW_TYPE_UCHAR,
                          &(oclw_reduce_desc){.result_type = OCLW_TYPE_ULONG,
                                              .offsets = buffer_of(starts, sizeof starts),
                                              .offset_type = OCLW_TYPE_ULONG}));
    assert_elements(two, sums, 2, 8, "the segments' sums");
    assert_ok(oclw_sort(y, NULL, OCLW_TYPE_UCHAR, &(oclw_sort_desc){.first = 2}));
    assert_elements(y, "\0\1", 2, 1, "the first two");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reduces_like_plain_c),
        TEST(scans_like_plain_c),
        TEST(keeps_the_order_for_an_operator_that_does_not_commute),
        TEST(maps_two_inputs_into_a_wider_type),
        TEST(sums_floats_as_a_tree_with_the_same_bits_each_time),
        TEST(a_running_maximum_makes_floating_sums_never_fall),
        TEST(selects_like_plain_c),
        TEST(selects_by_a_second_buffer_and_new_numbers_build_nothing),
        TEST(sorts_like_plain_c),
        TEST(sorts_zeros_by_sign_and_nans_last),
        TEST(gathers_zeros_for_an_index_outside),
        TEST(fits_a_gpu_with_small_groups_and_little_local_memory),
        TEST(offers_group_reduce_and_scan_to_kernels),
        TEST(counts_beyond_32_bits),
    };
    return RUN_TESTS(tests);
}
