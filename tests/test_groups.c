/* The first choice of work-groups, which is pure code, for a large GPU and a CPU of 16 cores. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "support.h"

static const oclw__limits gpu = {256, {1024, 1024, 64}, .units = 132, .warp = 32, .width = 32};
static const oclw__limits cpu = {4096,      {4096, 4096, 4096}, .units = 16,
                                 .warp = 8, .cpu = true,        .width = 64};

static void check(const oclw__limits *limits, oclw__freedom freedom, const size_t (*rows)[2][3],
                  size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t local[3];
        oclw__plan_local(limits, rows[i][0][1] > 1 ? 2 : 1, rows[i][0], freedom, local);
        if (memcmp(local, rows[i][1], sizeof local) != 0)
            fail_msg("row %zu got " OCLW__SIZE, i, OCLW__SIZE_ARGS(local));
    }
}

static void a_gpu_gets_wide_groups_on_whole_sectors(void **state) {
    (void)state;
    const size_t rows[][2][3] = {{{2048, 2048, 1}, {32, 8, 1}}, {{2040, 2040, 1}, {40, 6, 1}},
                                 {{1000, 1000, 1}, {40, 5, 1}}, {{1500, 1500, 1}, {60, 4, 1}},
                                 {{256, 256, 256}, {32, 8, 1}}, {{4093, 1, 1}, {1, 1, 1}}};
    check(&gpu, OCLW__MAY_CUT, rows, COUNT(rows));
}

static void a_gpu_spreads_a_few_long_items(void **state) {
    (void)state;
    oclw__limits limits = gpu;
    limits.lengthy = true;
    const size_t rows[][2][3] = {{{256, 1, 1}, {4, 1, 1}},
                                 {{4093, 1, 1}, {8, 1, 1}},
                                 {{16384, 1, 1}, {32, 1, 1}},
                                 {{1000003, 1, 1}, {256, 1, 1}}};
    check(&limits, OCLW__GUARDED, rows, COUNT(rows));
}

static void a_compile_for_each_shape_leaves_one_for_most_ranges(void **state) {
    (void)state;
    oclw__limits limits = cpu;
    limits.compiles_per_shape = true;
    const size_t rows[][2][3] = {{{1, 1, 1}, {256, 1, 1}},        {{65535, 1, 1}, {256, 1, 1}},
                                 {{1000003, 1, 1}, {1024, 1, 1}}, {{2, 2, 1}, {64, 8, 1}},
                                 {{2039, 2039, 1}, {64, 8, 1}},   {{3, 100003, 1}, {1, 8, 1}}};
    check(&limits, OCLW__GUARDED, rows, COUNT(rows));
    limits.lengthy = true;
    const size_t long_rows[][2][3] = {{{4000, 1, 1}, {32, 1, 1}}, {{62500, 1, 1}, {256, 1, 1}}};
    check(&limits, OCLW__GUARDED, long_rows, COUNT(long_rows));
    limits.cpu = false, limits.units = 1; /* as clvk says of any GPU */
    const size_t gpu_rows[][2][3] = {{{62500, 1, 1}, {32, 1, 1}}, {{1000003, 1, 1}, {256, 1, 1}}};
    check(&limits, OCLW__GUARDED, gpu_rows, COUNT(gpu_rows));
}

static void a_cpu_gets_rows_with_some_height(void **state) {
    (void)state;
    const size_t rows[][2][3] = {{{1024, 1024, 1}, {128, 32, 1}},
                                 {{2000, 2000, 1}, {250, 16, 1}},
                                 {{256, 256, 1}, {64, 8, 1}},
                                 {{1021, 1021, 1}, {1021, 1, 1}}};
    check(&cpu, OCLW__MAY_CUT, rows, COUNT(rows));
}

static void a_cpu_walks_columns_in_tall_groups_of_whole_vectors(void **state) {
    (void)state;
    oclw__limits limits = cpu;
    limits.columns = true, limits.width = 4;
    const size_t rows[][2][3] = {{{1536, 1536, 1}, {16, 256, 1}},
                                 {{2039, 2039, 1}, {16, 256, 1}},
                                 {{3000, 3000, 1}, {16, 256, 1}},
                                 {{4093, 4093, 1}, {16, 256, 1}},
                                 {{2048, 2048, 1}, {8, 512, 1}}};
    check(&limits, OCLW__MAY_CUT, rows, COUNT(rows));
    limits.lengthy = true;
    const size_t long_rows[][2][3] = {{{2048, 2048, 1}, {16, 256, 1}}};
    check(&limits, OCLW__MAY_CUT, long_rows, COUNT(long_rows));
}

static void every_choice_fits_and_divides_if_it_must(void **state) {
    (void)state;
    for (int i = 0; i < 100000; i++) {
        oclw__limits limits = i % 2 ? gpu : cpu;
        size_t global[3] = {1, 1, 1}, local[3];
        limits.max_group = 1 + random_below(limits.max_group);
        limits.tiled = !random_below(4);
        limits.compiles_per_shape = random_below(2);
        limits.lengthy = random_below(2);
        limits.columns = random_below(2);
        limits.width = (size_t)4 << random_below(5);
        unsigned dims = 1 + (unsigned)random_below(3);
        for (size_t d = 0; d < dims; d++) {
            global[d] = 1 + random_below(random_below(2) ? 40 : 5000);
            if (!random_below(4)) limits.max_local[d] = 1 + random_below(64);
        }
        oclw__freedom freedom = (oclw__freedom)random_below(4);
        oclw__plan_local(&limits, dims, global, freedom, local);
        for (size_t d = 0; d < 3; d++) {
            assert_in_range(local[d], 1, d < dims ? limits.max_local[d] : 1);
            assert_true(freedom == OCLW__GUARDED || local[d] <= global[d]);
        }
        assert_in_range(oclw__product(local), 1, limits.max_group);
        assert_true(freedom != OCLW__WHOLE_GROUPS || oclw__divides(local, global));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_gpu_gets_wide_groups_on_whole_sectors),
        TEST(a_gpu_spreads_a_few_long_items),
        TEST(a_compile_for_each_shape_leaves_one_for_most_ranges),
        TEST(a_cpu_gets_rows_with_some_height),
        TEST(a_cpu_walks_columns_in_tall_groups_of_whole_vectors),
        TEST(every_choice_fits_and_divides_if_it_must),
    };
    return RUN_TESTS(tests);
}
