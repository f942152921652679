/* Studies, which choose groups by timing the user's launches. The strict layer makes up the
 * device's times, and the host's clock moves only by those. */
#include <stdint.h>
#include <time.h>

static _Atomic uint64_t host_time = 1;

static int made_up_clock(clockid_t clock, struct timespec *time) {
    (void)clock;
    *time = (struct timespec){(time_t)(host_time / 1000000000), (long)(host_time % 1000000000)};
    return 0;
}

#define clock_gettime made_up_clock
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "plans.h"

enum { ITEMS = 256, BY_RULE = 64, MS = 1000000 };

static const char source[] =
    "kernel void step(global uint *y) { y[get_global_id(0)] += 1; }\n"
    "kernel void asks(global uint *y) { y[get_global_id(0)] += get_local_size(0) > 0; }\n"
    "kernel void counts(global uint *y) { atomic_inc(y + get_global_id(0)); }";

/* A launch takes its work times a factor for its groups. */
static struct world {
    double (*work)(unsigned launch);   /* in milliseconds; NULL for 1 */
    size_t best;                       /* the groups whose factor is 1 */
    double penalty;                    /* that is added for each doubling away from those */
    unsigned launches, timed, strayed; /* all; on a twin queue; in other groups than `best` */
    double spent, least;               /* milliseconds; as if all had been in `best` */
} world;

static oclw_program *program;
static oclw_kernel *step;
static oclw_buffer *y;
static cl_uint steps; /* that y has had */
static oclw_launch_desc launch;

static uint64_t time_launch(const char *options, const strict_launch *what) {
    (void)options;
    double work = world.work ? world.work(world.launches) : 1, factor = 1;
    size_t side = what->local[0];
    for (size_t low = OCLW__MIN(side, world.best); low < OCLW__MAX(side, world.best); low *= 2)
        factor += world.penalty;
    bool is_timed = what->queue == launch.queue->twin;
    world.launches++;
    world.timed += is_timed;
    world.strayed += side != world.best;
    world.spent += work * factor + (is_timed ? OCLW__SAMPLE_COST * 1e3 : 0);
    world.least += work;
    host_time += (uint64_t)(work * factor * MS);
    return (uint64_t)(work * factor * MS);
}

/* Any device passes for a GPU that has studies, and whose rules give groups of BY_RULE. */
static void start_with(oclw_desc desc, struct world wanted) {
    const strict_api *strict = need_layer();
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_TYPE,
                   &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_COMPUTE_UNITS, &(cl_uint){4},
                   sizeof(cl_uint));
    strict->time_launches(time_launch);
    desc.cache_dir = temp_path("cache");
    open_runtime(&desc);
    oclw__quirks *quirks = &first_device()->quirks;
    quirks->shapes_keep_code = true;
    quirks->compiles_per_shape = quirks->waits_spin = false;
    quirks->understates_groups = on_driver("rusticl"); /* which the disguise has hidden */
    program = make(source, NULL);
    step = oclw_program_kernel(program, "step");
    need_capability(base_of(step)->limits.max_group >= ITEMS, "large groups");
    y = zeros(ITEMS);
    steps = 0;
    launch = (oclw_launch_desc){oclw_1d(ITEMS), .queue = oclw_device_queue(first_device())};
    world = wanted;
}

#define START(...) start_with((oclw_desc){0}, (struct world){__VA_ARGS__})

/* Each launch has ended before the next, so that a study sees its times at once. */
static void run(unsigned count) {
    if (count >= 1000 || steps >= 1000)
        skip_on_driver("Oclgrind", "is too slow for so many launches");
    for (unsigned i = 0; i < count; i++, steps++) {
        assert_ok(oclw_launch(step, &launch, OCLW_ARGS(y)));
        assert_ok(oclw_queue_wait(launch.queue));
    }
}

static size_t winner(void) {
    uint32_t best = last_launch(step)->study->lesson.best[0];
    return best ? best : BY_RULE;
}

/* A challenger that is more than twice as slow leaves a debt, which later launches repay. */
static void assert_cheap(void) {
    double debt = 2 * OCLW__MAX(world.penalty - 1, 0);
    if (world.spent - debt > 1.03 * world.least)
        fail_msg("%.1f ms for %.1f", world.spent, world.least);
}

/* -- Finding and keeping the best groups ------------------------------------------------------- */

static void finds_better_groups_and_runs_nothing_twice(void **state) {
    (void)state;
    START(.best = 16, .penalty = 0.2);
    run(1);
    assert_int_equal(fixture.strict->launch(0).local[0], BY_RULE);
    uint64_t builds = fixture.strict->calls("clBuildProgram");
    run(799);
    assert_int_equal(winner(), 16);
    assert_int_equal(fixture.strict->count(STRICT_LAUNCHES), 800);
    assert_int_equal(fixture.strict->count(STRICT_BYTES_ON_DEVICE), 0);
    assert_int_equal(fixture.strict->calls("clBuildProgram"), builds);
    assert_words(y, 0, ITEMS, steps);
}

static double short_work(unsigned n) { return (void)n, 0.05; }
static double tiny_work(unsigned n) { return (void)n, 0.015; }

static void trying_costs_at_most_three_percent(void **state) {
    (void)state;
    const struct world worlds[] = {{NULL, BY_RULE, .penalty = 1},
                                   {NULL, BY_RULE, .penalty = 9},
                                   {short_work, BY_RULE, .penalty = 1}};
    for (size_t i = 0; i < COUNT(worlds); i++) {
        start_with((oclw_desc){.no_cache = true}, worlds[i]);
        run(1000);
        assert_true(world.strayed && winner() == BY_RULE);
        assert_cheap();
    }
}

static void a_short_program_or_a_tiny_kernel_keeps_its_groups(void **state) {
    (void)state;
    START(.best = BY_RULE, .penalty = 1);
    run(19);
    assert_true(!world.timed && !launch.queue->twin);
    START(tiny_work, BY_RULE, .penalty = 1);
    run(1);
    host_time += 20 * MS;
    run(2500);
    assert_true(world.timed == 2 && !world.strayed);
}

static double shrinks(unsigned n) { return 1000.0 / (1 + n); }
static double grows(unsigned n) { return 1 + n * 0.1; }
static double alternates(unsigned n) { return n % 2 ? 1 : 5; }
static double one_in_three(unsigned n) { return n % 3 ? 1 : 1.4; }
static double two_in_four(unsigned n) { return n % 4 < 2 ? 1 : 1.4; }
static double wanders(unsigned n) { return 1 + (double)(oclw__mix(n) % 1000) / 250; }

static void work_that_changes_crowns_no_worse_groups(void **state) {
    (void)state;
    double (*const works[])(unsigned) = {shrinks,      grows,       alternates,
                                         one_in_three, two_in_four, wanders};
    const char *asked = getenv("OCLW_TEST_ROUNDS");
    for (size_t i = 0; i < COUNT(works); i++) {
        start_with((oclw_desc){.no_cache = true},
                   (struct world){works[i], BY_RULE, .penalty = 0.15});
        for (long left = 1200 * (asked ? strtol(asked, NULL, 10) : 1); left > 0; left--) {
            run(1);
            if (winner() != BY_RULE) fail_msg("work %zu crowned %zu at %u", i, winner(), steps);
        }
        assert_true(world.strayed);
        assert_cheap();
    }
}

static void better_groups_win_though_the_work_alternates(void **state) {
    (void)state;
    START(alternates, 32, .penalty = 0.3);
    run(1500);
    assert_int_equal(winner(), 32);
}

static void a_study_carries_on_across_short_runs(void **state) {
    (void)state;
    for (int i = 0; i < 6; i++) {
        START(.best = 32, .penalty = 0.2);
        run(70); /* too few for a duel */
    }
    START(.best = 32, .penalty = 0.2);
    run(1);
    assert_int_equal(world.strayed, 0);
}

/* As when strides that the scanner cannot see walk columns in one run, and rows in the next. */
static void a_stored_winner_that_has_become_slow_loses(void **state) {
    (void)state;
    START(.best = 16, .penalty = 0.2);
    run(800);
    START(.best = BY_RULE, .penalty = 1.3);
    run(1);
    assert_int_equal(fixture.strict->launch(0).local[0], 16);
    run(400);
    assert_int_equal(winner(), BY_RULE);
}

static void ranges_of_like_size_share_a_study(void **state) {
    (void)state;
    START(.best = 32, .penalty = 0.2);
    y = zeros(2 * ITEMS);
    for (unsigned i = 0; i < 600; i++) {
        launch.global = oclw_1d(ITEMS + i % 5);
        run(1);
    }
    assert_int_equal(winner(), 32);
    assert_words(y, 0, ITEMS, 600);
    assert_words(y, ITEMS + 3, 1, 120);
    assert_words(y, ITEMS + 4, ITEMS - 4, 0);
    launch.global = oclw_1d(2 * ITEMS);
    run(1);
    assert_int_equal(winner(), BY_RULE);
}

static void only_groups_that_nobody_can_tell_are_studied(void **state) {
    (void)state;
    START(.best = 32, .penalty = 0.2);
    launch.local = oclw_1d(BY_RULE);
    run(1);
    assert_null(last_launch(step)->study);
    launch.local = (oclw_range){0};
    const char *const names[] = {"asks", "counts"};
    for (size_t i = 0; i < COUNT(names); i++) {
        step = oclw_program_kernel(program, names[i]);
        run(1);
        assert_null(last_launch(step)->study);
    }
    step = oclw_program_kernel(program, "step");
    first_device()->quirks.shapes_keep_code = false;
    run(1);
    assert_null(last_launch(step)->study);
}

/* -- Timed launches ---------------------------------------------------------------------------- */

/* Every other launch is timed, by the driver's own clock. If the layer is there, it reports a
 * race unless a kernel on the twin queue lies between the commands around it. */
static void a_timed_launch_keeps_its_place_in_its_queue(void **state) {
    (void)state;
    static cl_uint seen[100][ITEMS];
    open_runtime(&(oclw_desc){.no_cache = true});
    first_device()->quirks.shapes_keep_code = true;
    first_device()->quirks.waits_spin = false;
    step = oclw_program_kernel(make(source, NULL), "step");
    y = zeros(ITEMS);
    unsigned timed = 0;
    for (cl_uint i = 0; i < COUNT(seen); i++) {
        assert_ok(oclw_buffer_fill(y, 0, sizeof *seen, &i, sizeof i, NULL));
        assert_ok(oclw_run(step, oclw_1d(ITEMS), y));
        assert_ok(oclw_buffer_read_async(y, 0, sizeof *seen, seen[i], NULL));
        oclw__study *study = last_launch(step)->study;
        timed += study->samples[0] != NULL;
        oclw__study_drop_samples(study);
        study->next = 0;
        study->began = host_time;
        host_time += i % 2 ? 20 * MS : 0;
    }
    assert_ok(oclw_wait(fixture.rt));
    for (cl_uint i = 0; i < COUNT(seen); i++) assert_int_equal(seen[i][ITEMS - 1], i + 1);
    assert_int_equal(timed, COUNT(seen) / 2 - 1);
}

static void launches_with_waits_and_events_are_timed_too(void **state) {
    (void)state;
    START(.best = 32, .penalty = 0.2);
    oclw_event *filled = NULL, *ran = NULL;
    oclw_command_desc elsewhere = {oclw_queue_create(first_device(), NULL), .event = &filled};
    launch.event = &ran;
    for (cl_uint i = 0; i < 500; i++) {
        assert_ok(oclw_buffer_fill(y, 0, ITEMS * sizeof i, &i, sizeof i, &elsewhere));
        assert_ok(oclw_launch(step, &launch, OCLW_ARGS(y)));
        assert_ok(oclw_event_wait(ran) | oclw_event_free(ran) | oclw_event_free(filled));
        assert_words(y, 0, ITEMS, i + 1);
    }
    assert_int_equal(winner(), 32);
}

static void a_queue_that_profiles_needs_no_twin(void **state) {
    (void)state;
    start_with((oclw_desc){.profile = true}, (struct world){.best = 32, .penalty = 0.2});
    (void)told();
    run(500);
    assert_contains(told(), "step over 256: a guard; groups of 32, found by timing");
    stop_telling();
    assert_null(launch.queue->twin);
    oclw_profile_row row;
    assert_true(oclw_profile_query(fixture.rt, &row, 1) && row.calls == 500);
}

static void launches_behind_a_user_event_or_out_of_order_just_run(void **state) {
    (void)state;
    START(.best = BY_RULE, .penalty = 0.2);
    oclw_event *gate = oclw_event_create(fixture.rt);
    launch.wait = &gate, launch.wait_count = 1;
    for (; steps < 100; steps++) assert_ok(oclw_launch(step, &launch, OCLW_ARGS(y)));
    assert_ok(oclw_event_signal(gate));
    assert_words(y, 0, ITEMS, steps);
    launch.queue = oclw_queue_create(first_device(), &(oclw_queue_desc){.out_of_order = true});
    run(launch.queue->in_order ? 0 : 300);
    assert_true(!world.timed && !world.strayed);
    assert_words(y, 0, ITEMS, steps);
    excuse_unflushed_waits();
}

/* -- Failures ---------------------------------------------------------------------------------- */

/* Takes a new kernel through its study's start, a sample, a duel, a crown and its end. Unless a
 * launch has failed, each must have run once. Returns whether the fault struck. */
static bool study_with_fault(size_t nth, bool of_memory, bool lasting, size_t *failures) {
    const strict_api *strict = fixture.strict;
    oclw__instance *base = base_of(step);
    oclw_event *event = NULL;
    launch.event = lasting ? NULL : &event;
    for (size_t i = 0; i < OCLW__CACHED_LAUNCHES; i++) base->cache[i]->planned = false;
    if (launch.queue->twin) clReleaseCommandQueue(launch.queue->twin);
    launch.queue->twin = NULL;

    uint64_t before = fixture.failed_allocations + strict->count(STRICT_FAULTS_FIRED);
    fail_allocation(of_memory ? nth : 0, lasting);
    strict->inject((strict_fault){of_memory ? 0 : nth, NULL, lasting, CL_OUT_OF_HOST_MEMORY});
    for (int i = 0; i < 8; i++) {
        (void)oclw_launch(step, &launch, OCLW_ARGS(y));
        (void)oclw_event_free(event);
        (void)clFinish(launch.queue->handle);
        oclw__study *study = base->cache[0]->study;
        if (!study) continue;
        study->lesson.credit = 1;
        study->lesson.points = OCLW__POINTS_TO_WIN - 1;
        study->lesson.pace = i ? study->lesson.pace : 0;
        memset(study->lesson.best, 0, sizeof study->lesson.best);
        study->began = study->next = study->since = 0;
    }
    oclw__studies_close(base);
    base->studies = NULL;
    fail_allocation(0, false);
    strict->inject((strict_fault){0});
    bool struck = fixture.failed_allocations + strict->count(STRICT_FAULTS_FIRED) > before;
    oclw_status status = oclw_wait(fixture.rt);
    assert_true(struck || !status);
    *failures += status != OCLW_OK;
    if (!status) assert_words(y, 0, ITEMS, steps + 8);
    oclw_clear_error(fixture.rt);
    assert_ok(oclw_buffer_fill(y, 0, ITEMS * sizeof steps, &steps, sizeof steps, NULL));
    assert_ok(oclw_wait(fixture.rt));
    return struck;
}

static void faults_in_a_study(void **state) {
    (void)state;
    START(.best = 32, .penalty = 0.2);
    run(30);
    for (int kind = 0; kind < 4; kind++) {
        size_t nth = 1, failures = 0;
        while (study_with_fault(nth, kind & 1, kind & 2, &failures)) nth++;
        if (!kind) assert_in_range(failures, 8, 16); /* only for a kernel's own calls */
        assert_true(nth > (kind & 1 ? 1 : 40));
    }
    assert_true(world.timed > 100 && world.strayed < world.launches);
}

static void a_timed_launch_that_crashes_is_reported(void **state) {
    (void)state;
    START(.best = BY_RULE, .penalty = 0.2);
    run(1);
    host_time += 20 * MS;
    crash_launch(1, true);
    assert_ok(oclw_launch(step, &launch, OCLW_ARGS(y)));
    assert_int_equal(world.timed, 1);
    assert_fails(oclw_wait(fixture.rt), OCLW_ERROR_DRIVER, "-9999");
    (void)clFinish(launch.queue->twin); /* The layer keeps a crash until its queue is waited for. */
    assert_ok(oclw_buffer_fill(y, 0, ITEMS * sizeof steps, &steps, sizeof steps, NULL));
    run(200);
    assert_true(world.strayed);
    assert_words(y, 0, ITEMS, steps);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(finds_better_groups_and_runs_nothing_twice),
        TEST(trying_costs_at_most_three_percent),
        TEST(a_short_program_or_a_tiny_kernel_keeps_its_groups),
        TEST(work_that_changes_crowns_no_worse_groups),
        TEST(better_groups_win_though_the_work_alternates),
        TEST(a_study_carries_on_across_short_runs),
        TEST(a_stored_winner_that_has_become_slow_loses),
        TEST(ranges_of_like_size_share_a_study),
        TEST(only_groups_that_nobody_can_tell_are_studied),
        TEST(a_timed_launch_keeps_its_place_in_its_queue),
        TEST(launches_with_waits_and_events_are_timed_too),
        TEST(a_queue_that_profiles_needs_no_twin),
        TEST(launches_behind_a_user_event_or_out_of_order_just_run),
        TEST(faults_in_a_study),
        TEST(a_timed_launch_that_crashes_is_reported),
    };
    return RUN_TESTS(tests);
}
