/* The tuner's search and budget, which are pure code, on made-up times and results. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "support.h"

#include <math.h>

#define TAILORED \
    (1u << OCLW__BUILD_ALL_FACTS | 1u << OCLW__BUILD_RESTRICT | 1u << OCLW__BUILD_GUARD)

static const oclw__limits gpu = {.max_group = 256, .max_local = {1024, 1024, 64}, .units = 100};
static const oclw__candidate plain = {OCLW__BUILD_PLAIN, {{0, 0, 0}}};

/* A made-up kernel on a made-up device. */
static struct {
    double builds[OCLW__BUILD_VARIANTS + 2]; /* the time of each; 0 means 1 */
    oclw__group ideal;                       /* each halving or doubling away from it costs */
    double slope, noise;
    oclw__evidence evidence;
    uint32_t differing;      /* a bit for each build whose results differ */
    uint32_t differing_band; /* but only in this one */
    size_t spike_at;         /* this run takes `spike` times as long */
    double spike;
    size_t runs, trials;
    uint32_t checked[OCLW__BUILD_VARIANTS + 2]; /* a bit for each band */
} world;

static oclw__search search;

static void begin(uint32_t tailored, bool tries_shapes, uint32_t bands) {
    const oclw__ndrange whole = {{0, 0, 0}, {4096, 4096, 1}, {16, 16, 1}};
    oclw__search_rules rules = {.tailored = tailored, .bands = bands, .typical = bands / 2};
    rules.space = oclw__shape_space_of(&gpu, tries_shapes ? 1024 : 0, 2, &whole);
    memset(&world, 0, sizeof world);
    world.evidence = OCLW__ROUNDED;
    oclw__search_begin(&search, &rules, plain, 1);
}

static double true_time(oclw__candidate candidate) {
    oclw__group group = candidate.group.side[0] ? candidate.group : search.rules.space.first;
    double time = world.builds[candidate.build] > 0 ? world.builds[candidate.build] : 1;
    for (unsigned d = 0; d < 2 && world.slope > 0; d++)
        time *= 1 + world.slope * fabs(log2((double)group.side[d] / world.ideal.side[d]));
    return time;
}

static double measured(oclw__candidate candidate) {
    double noise = 1 + world.noise * (double)random_below(1000) / 1000;
    return true_time(candidate) * noise * (++world.runs == world.spike_at ? world.spike : 1);
}

static oclw__trial_result run(const oclw__trial *trial) {
    oclw__trial_result result = {OCLW__RAN, OCLW__BLANK, measured(trial->candidate), 0};
    uint32_t build = trial->candidate.build;
    world.trials++;
    if (trial->paired) result.best_seconds = measured(search.best);
    if (!trial->checks) return result;
    world.checked[build] |= 1u << trial->band;
    result.evidence = world.evidence;
    if (world.differing >> build & 1 && trial->band == world.differing_band)
        result.ending = OCLW__REJECTED;
    return result;
}

/* Returns whether the search has ended. */
static bool advance(size_t most_trials) {
    for (oclw__trial *trial; most_trials-- && (trial = oclw__search_next(&search));) {
        oclw__trial_result result = run(trial);
        oclw__search_report(&search, trial, &result);
    }
    return search.phase == OCLW__ENDED;
}

static void finish(void) { assert_true(advance(300)); }

static void finds_the_best_build_and_shape(void **state) {
    (void)state;
    const oclw__group ideals[] = {{{32, 8, 1}}, {{2, 128, 1}}, {{512, 1, 1}}, {{4, 2, 1}}};
    for (size_t i = 0; i < COUNT(ideals); i++) {
        begin(TAILORED, true, 1);
        world.builds[OCLW__BUILD_ALL_FACTS] = 0.25;
        world.builds[OCLW__BUILD_RESTRICT] = 0.5;
        world.ideal = ideals[i];
        world.slope = 0.3;
        finish();
        assert_int_equal(search.best.build, OCLW__BUILD_ALL_FACTS);
        assert_memory_equal(&search.best.group, &ideals[i], sizeof *ideals);
        assert_float_equal(search.gain, true_time(plain) / true_time(search.best), 1e-3);
        assert_in_range(world.trials, 1, 70);
        assert_int_equal(world.checked[OCLW__BUILD_GUARD], 0); /* That build was never made. */
    }
}

static void a_fact_that_costs_time_is_left_out(void **state) {
    (void)state;
    begin(TAILORED, true, 1);
    world.builds[OCLW__BUILD_ALL_FACTS] = 0.8;
    world.builds[OCLW__BUILD_RESTRICT] = 0.5;
    finish();
    assert_int_equal(search.best.build, OCLW__BUILD_RESTRICT);

    begin(TAILORED, true, 1);
    world.builds[OCLW__BUILD_ALL_FACTS] = world.builds[OCLW__BUILD_RESTRICT] = 1.05;
    world.ideal = (oclw__group){{8, 8, 1}};
    world.slope = 0.5;
    finish();
    assert_true(search.best.build == OCLW__BUILD_PLAIN && search.best.group.side[0] == 8);
}

static void a_build_that_differs_in_any_band_is_never_adopted(void **state) {
    (void)state;
    for (uint32_t band = 0; band < 7; band++) {
        begin(TAILORED, true, 7);
        world.builds[OCLW__BUILD_ALL_FACTS] = 0.1;
        world.builds[OCLW__BUILD_RESTRICT] = 0.5;
        world.differing = 1u << OCLW__BUILD_ALL_FACTS;
        world.differing_band = band;
        while (!advance(1)) assert_int_not_equal(search.best.build, OCLW__BUILD_ALL_FACTS);
        assert_int_equal(search.best.build, OCLW__BUILD_RESTRICT);
        assert_int_equal(world.checked[OCLW__BUILD_RESTRICT], 127);
        assert_int_equal(search.rejected, 1);
    }
}

static void blank_data_decide_nothing_until_they_change(void **state) {
    (void)state;
    begin(TAILORED, true, 3);
    world.builds[OCLW__BUILD_ALL_FACTS] = 0.1;
    world.evidence = OCLW__BLANK;
    assert_false(advance(30));
    assert_true(search.adoptions == 0 && search.setbacks == 10);
    world.evidence = OCLW__ROUNDED;
    finish();
    assert_int_equal(search.best.build, OCLW__BUILD_ALL_FACTS);
}

static void data_that_never_round_prove_only_guards_and_shapes(void **state) {
    (void)state;
    begin(TAILORED, true, 1);
    world.builds[OCLW__BUILD_ALL_FACTS] = world.builds[OCLW__BUILD_RESTRICT] = 0.1;
    world.builds[OCLW__BUILD_GUARD] = 0.7;
    world.evidence = OCLW__VARIED;
    finish();
    assert_true(search.best.build == OCLW__BUILD_GUARD && search.doubts);
    assert_int_equal(world.checked[OCLW__BUILD_RESTRICT], 0);
}

static void no_single_run_decides_a_duel(void **state) {
    (void)state;
    const double spikes[] = {0.01, 100}, times[] = {0.5, 0.9, 1.01, 1.3};
    for (size_t i = 0; i < 20 * COUNT(spikes) * COUNT(times); i++) {
        double time = times[i / 2 % COUNT(times)];
        begin(1u << OCLW__BUILD_RESTRICT, false, 1);
        world.builds[OCLW__BUILD_RESTRICT] = time;
        world.spike = spikes[i % 2];
        world.spike_at = 1 + i / 8;
        finish();
        assert_int_equal(search.best.build, time < 1 ? OCLW__BUILD_RESTRICT : OCLW__BUILD_PLAIN);
    }
}

static void a_gain_within_noise_changes_nothing(void **state) {
    (void)state;
    begin(TAILORED, true, 1);
    world.builds[OCLW__BUILD_ALL_FACTS] = 0.98;
    finish();
    assert_int_equal(search.adoptions, 0);
}

static void noise_seldom_misleads_and_never_far(void **state) {
    (void)state;
    size_t slower = 0;
    for (int i = 0; i < 500; i++) {
        begin(TAILORED, true, 1 + (uint32_t)i % OCLW__MAX_BANDS);
        world.builds[OCLW__BUILD_ALL_FACTS] = world.builds[OCLW__BUILD_RESTRICT] = 1.1;
        world.ideal = search.rules.space.first;
        world.slope = 0.1;
        world.noise = 0.25;
        finish();
        assert_true(true_time(search.best) < 1.25);
        slower += true_time(search.best) > 1;
    }
    assert_in_range(slower, 0, 5);
}

static void each_variant_has_its_shapes_screened(void **state) {
    (void)state;
    begin(0, true, 1);
    search.rules.variants = 2;
    world.builds[OCLW__BUILD_VARIANTS] = 0.9;
    world.builds[OCLW__BUILD_VARIANTS + 1] = 0.6;
    world.ideal = (oclw__group){{4, 64, 1}};
    world.slope = 0.5;
    finish();
    assert_int_equal(search.best.build, OCLW__BUILD_VARIANTS + 1);
    assert_memory_equal(&search.best.group, &world.ideal, sizeof world.ideal);
}

/* Whole waves fly at once, some trials are void, and processes end at any moment. */
static void ends_the_same_however_it_is_interrupted(void **state) {
    (void)state;
    for (int i = 0; i < 200; i++) {
        begin(TAILORED, true, 1 + (uint32_t)i % OCLW__MAX_BANDS);
        world.builds[OCLW__BUILD_ALL_FACTS] = 0.5;
        world.ideal = (oclw__group){{8, 32, 1}};
        world.slope = 0.3;
        while (search.phase != OCLW__ENDED) {
            oclw__trial *flying[COUNT(search.wave)];
            size_t count = 0;
            for (oclw__trial *trial; (trial = oclw__search_next(&search)); flying[count++] = trial)
                trial->state = OCLW__IN_FLIGHT;
            assert_true(count && world.trials < 1000);
            for (size_t j = 0; j < count && random_below(8); j++) {
                oclw__trial_result result = run(flying[j]);
                if (!random_below(8)) result.ending = OCLW__VOID;
                oclw__search_report(&search, flying[j], &result);
            }
            oclw__search_resume(&search);
        }
        assert_int_equal(search.best.build, OCLW__BUILD_ALL_FACTS);
        assert_memory_equal(&search.best.group, &world.ideal, sizeof world.ideal);
    }
}

static void bands_cover_the_range_once(void **state) {
    (void)state;
    for (int i = 0; i < 2000; i++) {
        unsigned dims = 1 + (unsigned)random_below(3), last = dims - 1;
        oclw__ndrange whole = {{0, 0, 0}, {1, 1, 1}, {1, 1, 1}};
        size_t usual = 1 + random_below(12), next = whole.offset[last] = random_below(100);
        uint32_t bands = 1 + (uint32_t)random_below(OCLW__MAX_BANDS);
        whole.global[last] = bands * usual * oclw__tallest(dims) + random_below(100000);
        for (uint32_t band = 0; band < bands; band++) {
            oclw__ndrange piece = whole;
            oclw__band_narrow(&piece, dims, usual, band, bands);
            assert_true(piece.offset[last] == next && piece.global[last]);
            assert_int_equal((next - whole.offset[last]) % usual, 0);
            next += piece.global[last];
        }
        assert_int_equal(next, whole.offset[last] + whole.global[last]);
    }
}

static void trials_stay_within_their_share_and_apart(void **state) {
    (void)state;
    oclw__ledger ledger = {.gain = 1};
    oclw__ledger_count(&ledger, true);
    oclw__ledger_price(&ledger, 0.5); /* The first sample is disturbed. */
    assert_true(ledger.pace == 0 && !oclw__ledger_affords(&ledger, 0, 1e-6));
    oclw__ledger_price(&ledger, 1e-3);
    assert_true(ledger.pace == 1e-3 && ledger.seconds == 1e-3);
    for (int i = 0; i < 2000; i++) oclw__ledger_count(&ledger, true); /* Savings pile up. */
    double frame = 0;
    for (int launch = 1; launch <= 8000; launch++) {
        oclw__ledger_count(&ledger, true);
        double step = 0;
        while (oclw__ledger_affords(&ledger, step, 3e-4)) {
            oclw__ledger_charge(&ledger, 3e-4);
            step += 3e-4;
        }
        frame = launch % 16 ? frame + step : 0;
        assert_true(step <= 2e-3 && frame <= 6e-3 && ledger.spent <= 0.05 * ledger.seconds);
    }
    assert_true(ledger.spent > 0.04 * ledger.seconds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(finds_the_best_build_and_shape),
        TEST(a_fact_that_costs_time_is_left_out),
        TEST(a_build_that_differs_in_any_band_is_never_adopted),
        TEST(blank_data_decide_nothing_until_they_change),
        TEST(data_that_never_round_prove_only_guards_and_shapes),
        TEST(no_single_run_decides_a_duel),
        TEST(a_gain_within_noise_changes_nothing),
        TEST(noise_seldom_misleads_and_never_far),
        TEST(each_variant_has_its_shapes_screened),
        TEST(ends_the_same_however_it_is_interrupted),
        TEST(bands_cover_the_range_once),
        TEST(trials_stay_within_their_share_and_apart),
    };
    return RUN_TESTS(tests);
}
