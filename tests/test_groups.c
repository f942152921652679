/* The first choice of work-groups, which is pure code, for a large GPU and a CPU of 16 cores. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "support.h"

static const oclw__limits gpu = {256, {1024, 1024, 64}, .units = 132, .warp = 32};
static const oclw__limits cpu = {4096, {4096, 4096, 4096}, .units = 16, .warp = 8, .cpu = true};

static void check(const oclw__limits *limits, const size_t (*rows)[2][3], size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t local[3];
        oclw__plan_local(limits, rows[i][0], OCLW__MAY_CUT, false, local);
        if (memcmp(local, rows[i][1], sizeof local) != 0)
            fail_msg("row %zu got " OCLW__SIZE, i, OCLW__SIZE_ARGS(local));
    }
}

static void a_gpu_gets_wide_groups_on_whole_sectors(void **state) {
    (void)state;
    const size_t rows[][2][3] = {{{2048, 2048, 1}, {32, 8, 1}}, {{2040, 2040, 1}, {40, 6, 1}},
                                 {{1000, 1000, 1}, {40, 5, 1}}, {{1500, 1500, 1}, {60, 4, 1}},
                                 {{256, 256, 256}, {32, 8, 1}}, {{4093, 1, 1}, {1, 1, 1}}};
    check(&gpu, rows, COUNT(rows));
}

static void a_gpu_gets_one_edge_where_it_can(void **state) {
    (void)state;
    const size_t rows[][2][3] = {{{2039, 2039, 1}, {256, 1, 1}}, {{2039, 2040, 1}, {32, 8, 1}},
                                 {{2048, 2039, 1}, {256, 1, 1}}, {{2039, 2044, 1}, {32, 7, 1}},
                                 {{251, 251, 251}, {251, 1, 1}}, {{37, 100003, 1}, {32, 8, 1}}};
    check(&gpu, rows, COUNT(rows));
}

static void a_cpu_gets_rows_with_some_height(void **state) {
    (void)state;
    const size_t rows[][2][3] = {{{1024, 1024, 1}, {128, 32, 1}},
                                 {{2000, 2000, 1}, {250, 16, 1}},
                                 {{256, 256, 1}, {64, 8, 1}},
                                 {{1021, 1021, 1}, {1021, 1, 1}}};
    check(&cpu, rows, COUNT(rows));
}

static void every_choice_fits_and_divides_if_it_must(void **state) {
    (void)state;
    for (int i = 0; i < 100000; i++) {
        oclw__limits limits = i % 2 ? gpu : cpu;
        size_t global[3] = {1, 1, 1}, local[3];
        limits.max_group = 1 + random_below(limits.max_group);
        limits.tiled = !random_below(4);
        limits.compiles_per_shape = random_below(2);
        for (size_t d = 0, dims = 1 + random_below(3); d < dims; d++) {
            global[d] = 1 + random_below(random_below(2) ? 40 : 5000);
            if (!random_below(4)) limits.max_local[d] = 1 + random_below(64);
        }
        oclw__freedom freedom = (oclw__freedom)random_below(3);
        oclw__plan_local(&limits, global, freedom, limits.compiles_per_shape && random_below(2),
                         local);
        for (size_t d = 0; d < 3; d++)
            assert_in_range(local[d], 1, OCLW__MIN(limits.max_local[d], global[d]));
        assert_in_range(oclw__product(local), 1, limits.max_group);
        assert_true(freedom != OCLW__WHOLE_GROUPS || oclw__divides(local, global));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_gpu_gets_wide_groups_on_whole_sectors),
        TEST(a_gpu_gets_one_edge_where_it_can),
        TEST(a_cpu_gets_rows_with_some_height),
        TEST(every_choice_fits_and_divides_if_it_must),
    };
    return RUN_TESTS(tests);
}
