/* Kernels that tune themselves. The strict layer makes up the times, and the tests launch until a
 * search has ended, however long its builds take. They hold the library, to see when that is. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "listen.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

enum { N = 256, MS = 1000000 };

static const char *const source =
    "kernel void mix_in(global uint *y, global const uint *x, int n) {\n"
    "    size_t i = get_global_id(0);\n"
    "    y[i] = y[i] * 3 + x[i] + n;\n"
    "}\n"
    /* A constant changes one of its results, as another rounding might: the edit renames n. */
    "typedef char oclw__was_n;\n"
    "kernel void tells(global uint *y, global const uint *x, int n) {\n"
    "    size_t i = get_global_id(0);\n"
    "    y[i] = y[i] * 3 + x[i] + n + (i == 200 && sizeof(oclw__was_n) > 1);\n"
    "}\n"
    "kernel void scale(global float *y, global const float *x, int n) {\n"
    "    size_t i = get_global_id(0);\n"
    "    y[i] = x[i] * n;\n"
    "}\n"
    "kernel void sums(global float *y, global const float *x, int n) {\n"
    "    y[get_global_id(0)] += x[get_global_id(0)] * n;\n"
    "}\n"
    "kernel void sized(global uint *y, global const uint *x, int n) {\n"
    "    size_t i = get_global_id(0) - get_global_offset(0);\n"
    "    y[i] = y[i] * 3 + x[i] + get_global_size(0) + get_global_offset(0);\n"
    "}\n"
    "kernel void grouped(global uint *y, global const uint *x, int n) {\n"
    "    size_t i = get_group_id(0) * get_local_size(0) + get_local_id(0);\n"
    "    y[i] = y[i] * 3 + x[i] + n;\n"
    "}\n"
    "kernel void waits(global uint *y, global const uint *x, int n) {\n"
    "    size_t i = get_global_id(0);\n"
    "    barrier(CLK_GLOBAL_MEM_FENCE);\n"
    "    y[i] = y[i] * 3 + x[i] + n;\n"
    "}\n"
    "kernel void counts(global uint *y, global const uint *x, int n) {\n"
    "    size_t i = get_global_id(0);\n"
    "    atomic_add(&y[i], y[i] * 2 + x[i] + n);\n"
    "}\n"
    "kernel void prints(global uint *y, global const uint *x, int n) {\n"
    "    size_t i = get_global_id(0);\n"
    "    if (n < 0) printf(\"%d\", n);\n"
    "    y[i] = y[i] * 3 + x[i] + n;\n"
    "}\n";

/* -- A made-up device -- */

typedef struct {
    bool restricted, fixed, guarded;
    size_t items, local;
    uint64_t time;
} dispatch;

static struct {
    double plain;                     /* nanoseconds for N items */
    double restricted, fixed, groups; /* factors; the last is for groups of `best` */
    size_t best;
} speed;

static _Thread_local dispatch last; /* Trials come first, so after a launch this is the user's. */
static _Thread_local uint64_t device_time, user_time, longest_step;
static _Thread_local size_t dispatches, launches;

static uint64_t made_up_time(const char *options, const strict_launch *launch) {
    (void)options;
    if (!strcmp(launch->kernel, "oclw_survey")) return 1000;
    const char *text = launch->source;
    last = (dispatch){strstr(text, "restrict"),
                      strstr(text, "int oclw__was_n"),
                      strstr(text, "if (oclw__is_past"),
                      launch->global[0],
                      launch->local[0],
                      0};
    last.time =
        (uint64_t)(speed.plain * (double)last.items / N * (last.restricted ? speed.restricted : 1) *
                   (last.fixed ? speed.fixed : 1) * (last.local == speed.best ? speed.groups : 1)) +
        1;
    device_time += last.time;
    dispatches++;
    return last.time;
}

/* -- A user's program, with what it should get -- */

typedef struct {
    oclw_kernel *kernel;
    oclw_launch_desc desc;
    oclw_buffer *y, *x;
    uint32_t *expected, *inputs; /* the same array if x is y */
    int n;
} job;

static job the;

static oclw_buffer *noise_buffer(uint32_t **words, size_t count) {
    *words = test_alloc(count * sizeof **words);
    for (size_t i = 0; i < count; i++) (*words)[i] = (uint32_t)random_next();
    return oclw_buffer_from_copy(fixture.rt, (void *)*words, count * sizeof **words);
}

static job job_for(oclw_kernel *kernel, size_t items) {
    job made = {kernel, {.global = oclw_1d(items)}, .n = 7};
    /* Given groups spare PoCL a compile for each shape. */
    if (items % 64 == 0) made.desc.local = oclw_1d(64);
    made.y = noise_buffer(&made.expected, items);
    made.x = noise_buffer(&made.inputs, items);
    return made;
}

static void start_with(const char *name, size_t items, oclw_desc desc) {
    need_layer()->time_launches(made_up_time);
    desc.cache_dir = temp_path("cache");
    oclw_runtime *rt = open_runtime(&desc);
    skip_on_driver("Oclgrind", "is too slow for thousands of launches");
    need_capability(!first_device()->quirks.queues_clash, "kernels on two queues");
    oclw_kernel *kernel = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), name);
    assert_handle(kernel);
    the = job_for(kernel, items);
    speed.plain = 10 * MS, speed.restricted = speed.fixed = speed.groups = 0.5;
    speed.best = oclw_device_query(first_device())->type == OCLW_DEVICE_CPU ? 16 : 32;
    device_time = user_time = longest_step = dispatches = launches = 0;
}

static void start(const char *name) { start_with(name, N, (oclw_desc){0}); }

static oclw_status launch_job(job *each) {
    uint64_t before = device_time;
    oclw_status status =
        oclw_launch(each->kernel, &each->desc, OCLW_ARGS(each->y, each->x, each->n));
    for (size_t i = 0; i < each->desc.global.size[0]; i++)
        each->expected[i] = each->expected[i] * 3 + each->inputs[i] + (uint32_t)each->n;
    launches++;
    user_time += last.time;
    longest_step = OCLW__MAX(longest_step, device_time - before - last.time);
    return status;
}

static void launch(size_t times) {
    while (times--) {
        assert_ok(launch_job(&the));
        assert_ok(oclw_wait(fixture.rt));
    }
}

static void assert_right(const job *each) {
    size_t size = each->desc.global.size[0] * sizeof *each->expected;
    const void *found = oclw_buffer_host(each->y, OCLW_READ);
    assert_handle(found);
    assert_memory_equal(found, each->expected, size);
}

static struct oclw__learner *learner(void) { return the.kernel->cells[0].instance->learnt.learner; }
static oclw__lesson *lesson(void) { return &learner()->cases[0]->lesson; }

static bool building(void) {
    struct oclw__builder *builder = fixture.rt->builder;
    oclw__lock(&builder->lock);
    bool busy = builder->current || builder->queue.first;
    oclw__unlock(&builder->lock);
    return busy;
}

/* As if builds took no time, so that the number of launches does not depend on the machine. */
static void launch_and_let_build(size_t times) {
    for (; times; times--)
        for (launch(1); building();) usleep(1000);
}

static void settle(void) {
    launch(1);
    for (size_t i = 0; i < 50000 && lesson()->stage != OCLW__SETTLED; i++) launch_and_let_build(1);
    assert_int_equal(lesson()->stage, OCLW__SETTLED);
    launch_and_let_build(2);
}

static size_t tailored_builds(void) {
    size_t count = 0;
    for (const oclw__tailoring *each = the.kernel->program->tailorings; each; each = each->next)
        count++;
    return count;
}

static bool ran_plain(void) { return !last.restricted && !last.fixed && !last.guarded; }

/* -- What it learns ---------------------------------------------------------------------------- */

static void learns_restrict_constants_and_groups(void **state) {
    (void)state;
    start("mix_in");
    the.desc.local = (oclw_range){0};
    settle();
    assert_true(last.restricted && last.fixed && !last.guarded && last.local == speed.best);
    assert_float_equal(lesson()->ledger.gain, 8, 0.01);
    assert_right(&the);
    size_t before = dispatches;
    launch(500);
    assert_int_equal(dispatches - before, 500);
}

static void an_odd_range_becomes_one_launch_with_true_sizes(void **state) {
    (void)state;
    start_with("sized", 10007, (oclw_desc){0});
    speed.plain = 1 * MS;
    the.desc.offset = oclw_1d(5);
    the.n = 10007 + 5; /* what the kernel adds */
    settle();
    size_t before = dispatches;
    launch(1);
    assert_true(dispatches == before + 1 && last.guarded && last.local == speed.best &&
                last.items == 10016);
    assert_right(&the);
}

static void groups_stay_if_given_or_if_the_kernel_can_tell(void **state) {
    (void)state;
    start("mix_in");
    settle();
    assert_true(last.restricted && last.local == 64);

    start("grouped");
    the.desc.local = (oclw_range){0};
    launch(1);
    size_t usual = last.local;
    settle();
    assert_true(last.restricted && last.local == usual && usual != speed.best);
    assert_right(&the);
}

static void items_that_synchronise_get_no_restrict(void **state) {
    (void)state;
    const char *names[] = {"waits", "counts"};
    for (size_t i = 0; i < COUNT(names); i++) {
        start(names[i]);
        settle();
        assert_true(last.fixed && !last.restricted);
        assert_right(&the);
    }
}

/* -- Never different --------------------------------------------------------------------------- */

static void a_launch_whose_facts_fail_takes_the_plain_kernel(void **state) {
    (void)state;
    start("mix_in");
    settle();
    the.n++;
    launch(1);
    assert_true(ran_plain());
    the.n--;
    launch(1);
    assert_true(last.restricted && last.fixed);

    job apart = the;
    the.x = the.y, the.inputs = the.expected;
    launch(1);
    assert_true(ran_plain());
    the = apart;
    launch(1);
    assert_true(last.restricted);
    assert_right(&the);
}

static void slices_learn_until_they_overlap(void **state) {
    (void)state;
    start("mix_in");
    uint32_t *words;
    oclw_buffer *whole = noise_buffer(&words, 3 * N);
    the.y = oclw_buffer_slice(whole, 3 * sizeof *words, N * sizeof *words),
    the.expected = words + 3;
    the.x = oclw_buffer_slice(whole, (N + 3) * sizeof *words, N * sizeof *words),
    the.inputs = words + N + 3;
    settle();
    assert_true(last.restricted && last.fixed);
    assert_memory_equal(oclw_buffer_host(whole, OCLW_READ), words, 3 * N * sizeof *words);

    /* They share one word, which the kernel does not read. */
    the.x = oclw_buffer_slice(whole, (N + 3) * sizeof *words, (N + 1) * sizeof *words);
    the.y = oclw_buffer_slice(whole, 3 * sizeof *words, (N + 1) * sizeof *words);
    launch(1);
    assert_true(ran_plain());
}

static void a_wrapped_array_that_the_host_changes_stays_right(void **state) {
    (void)state;
    start("mix_in");
    uint32_t *array = test_alloc(N * sizeof *array);
    the.y = oclw_buffer_wrap(fixture.rt, array, N * sizeof *array);
    memset(the.expected, 0, N * sizeof *array);
    for (uint32_t i = 0; !i || lesson()->stage != OCLW__SETTLED; i++) {
        assert_true(i < 50000);
        assert_ok(launch_job(&the));
        assert_handle(oclw_buffer_host(the.y, OCLW_READ_WRITE));
        assert_memory_equal(array, the.expected, N * sizeof *array);
        array[i % N] = the.expected[i % N] = i;
        while (building()) usleep(1000);
    }
    assert_true(lesson()->ledger.gain > 1);
}

static void a_build_that_changes_one_word_is_not_adopted(void **state) {
    (void)state;
    start("tells");
    settle();
    assert_true(last.restricted && !last.fixed);
    assert_int_equal(lesson()->search.rejected, 1);
    assert_right(&the);
}

static void give_floats(oclw_buffer *buffer, float (*value)(size_t)) {
    float *values = oclw_buffer_host(buffer, OCLW_OVERWRITE);
    for (size_t i = 0; i < N; i++) values[i] = value(i);
}

static float zeros(size_t i) { return (float)i * 0; }
static float alike(size_t i) { return (float)i * 0 + 0.1F; }
static float infinite(size_t i) { return i % 2 ? INFINITY : NAN; }
static float small_integers(size_t i) { return (float)(i % 7); }
static float fractions(size_t i) { return 1 / (float)(i + 3); }

static void only_data_that_could_differ_prove_a_build(void **state) {
    (void)state;
    float (*const weak[])(size_t) = {zeros, alike, infinite, small_integers};
    for (size_t i = 0; i < COUNT(weak); i++) {
        start_with("scale", N, (oclw_desc){.no_cache = true});
        speed.plain = 1000 * MS;
        give_floats(the.x, weak[i]);
        launch_and_let_build(300);
        assert_true(ran_plain() && dispatches > launches);
        give_floats(the.x, fractions);
        for (size_t j = 0; j < 5000 && ran_plain(); j++) launch_and_let_build(1);
        assert_true(last.restricted && last.fixed);
    }
}

static void adding_zeros_to_good_data_proves_nothing(void **state) {
    (void)state;
    start("sums");
    speed.plain = 1000 * MS;
    give_floats(the.y, fractions);
    give_floats(the.x, zeros);
    launch_and_let_build(300);
    assert_true(ran_plain() && dispatches > launches);
}

static void nothing_with_side_effects_runs_twice(void **state) {
    (void)state;
    start("prints");
    launch_and_let_build(300);
    assert_true(dispatches == launches && !tailored_builds());

    start("mix_in");
    need_capability(first_info()->has_svm, "shared virtual memory");
    the.x = oclw_buffer_alloc_svm(first_device(), N * sizeof *the.inputs);
    assert_ok(oclw_buffer_write(the.x, 0, N * sizeof *the.inputs, the.inputs));
    launch_and_let_build(300);
    assert_true(dispatches == launches && !tailored_builds());
    assert_right(&the);
}

static void memory_from_oclw_raw_gets_no_trial_and_no_restrict(void **state) {
    (void)state;
    start_with("mix_in", N, (oclw_desc){.no_cache = true});
    oclw_buffer *scratch = job_for(the.kernel, N).y;
    cl_mem mem = oclw_buffer_acquire(scratch, NULL, OCLW_READ_WRITE);
    for (int i = 0; i < 300; i++) {
        assert_ok(oclw_launch(the.kernel, &the.desc,
                              OCLW_ARGS(the.y, oclw_raw(&mem, sizeof(cl_mem)), 7)));
        assert_ok(oclw_wait(fixture.rt));
    }
    assert_true(dispatches == 300 && !tailored_builds());
    assert_ok(oclw_buffer_read(the.y, 0, N * sizeof *the.expected, the.expected));

    settle(); /* Nor does a winner's restrict cover it. */
    assert_ok(
        oclw_launch(the.kernel, &the.desc, OCLW_ARGS(oclw_raw(&mem, sizeof(cl_mem)), the.x, 7)));
    assert_true(ran_plain());
    assert_ok(oclw_buffer_release(scratch, NULL));
    assert_right(&the);
}

/* -- Never slower, and never in the way -------------------------------------------------------- */

static void slower_builds_are_not_adopted(void **state) {
    (void)state;
    start("mix_in");
    speed.restricted = 1.14, speed.fixed = 1;
    settle();
    assert_true(ran_plain() && tailored_builds() == 2);
}

static void trials_take_a_twentieth_in_small_steps(void **state) {
    (void)state;
    size_t items =
        (size_t)oclw_device_query(oclw_device_at(open_runtime(NULL), 0))->compute_units * 8192 * 16;
    start_with("mix_in", items, (oclw_desc){0});
    speed.plain = 16.0 * MS * N / (double)items; /* A launch is a whole frame. */
    speed.restricted = 0.95, speed.fixed = 1;    /* Close duels take the most rounds. */
    for (launch(1); lesson()->stage != OCLW__SETTLED; launch_and_let_build(1))
        assert_true((device_time - user_time) * 20 <= user_time && launches < 50000);
    assert_in_range(longest_step, 1, 3 * MS);
    assert_true(lesson()->ledger.gain > 1);
    assert_right(&the);
}

/* The launches are so long that the real time of copies, which is charged too, does not count. */
static void trials_use_most_of_their_share(void **state) {
    (void)state;
    start("mix_in");
    speed.plain = 2000.0 * MS;
    the.desc.local = (oclw_range){0};
    for (launch(1); lesson()->stage != OCLW__SETTLED; launch_and_let_build(1))
        assert_true((device_time - user_time) * 20 <= user_time && launches < 50000);
    assert_true((device_time - user_time) * 30 >= user_time);
}

static void short_programs_and_tiny_kernels_get_no_trial_or_build(void **state) {
    (void)state;
    start("mix_in");
    launch(15);
    assert_true(fixture.strict->count(STRICT_LIVE_QUEUES) <= 2 &&
                !fixture.rt->tuner->tracks->queue);
    launch(9); /* 0.24 s */
    assert_true(dispatches == launches && !fixture.rt->builder->started);

    start_with("mix_in", N, (oclw_desc){.no_cache = true});
    speed.plain = 14000;
    uint64_t timings = fixture.strict->calls("clGetEventProfilingInfo");
    launch(20000);
    assert_true(dispatches == launches && !fixture.rt->builder->started);
    assert_in_range(fixture.strict->calls("clGetEventProfilingInfo") - timings, 2, 20);
    assert_right(&the);
}

static void it_can_be_turned_off(void **state) {
    (void)state;
    for (int by_variable = 0; by_variable < 2; by_variable++) {
        start("mix_in");
        settle(); /* The cache has a winner, which must not be used either. */
        set_env("OCLW_ADAPT", by_variable ? "0" : NULL);
        start_with("mix_in", N, (oclw_desc){.no_adapt = !by_variable});
        launch(300);
        assert_true(dispatches == launches && !tailored_builds() &&
                    !fixture.rt->tuner->tracks->queue);
    }
}

static void a_changing_integer_is_no_constant(void **state) {
    (void)state;
    start("mix_in");
    for (the.n = 0; !the.n || lesson()->stage != OCLW__SETTLED; the.n++) launch_and_let_build(1);
    launch(1);
    assert_true(last.restricted && !last.fixed && tailored_builds() == 1);
    assert_right(&the);
}

static void arguments_that_change_in_phases_cause_few_builds(void **state) {
    (void)state;
    start("mix_in");
    for (the.n = 0; the.n < 60; the.n++) launch_and_let_build(200);
    assert_true(last.restricted && !last.fixed);
    assert_in_range(tailored_builds(), 2, 7);
    assert_right(&the);
}

static void a_new_steady_value_is_learnt_in_its_turn(void **state) {
    (void)state;
    start("mix_in");
    speed.plain = 1 * MS, speed.fixed = 0.02; /* The winner is as short as a tiny kernel. */
    settle();
    the.n = -5;
    for (launch(1); !last.fixed; launch_and_let_build(1)) assert_true(launches < 50000);
    assert_right(&the);
}

/* Holding the program's lock stops its builds, as a compiler that never returns would. */
static void no_launch_waits_for_a_compile(void **state) {
    (void)state;
    start("mix_in");
    launch(1);
    oclw__lock(&the.kernel->program->snapshot->lock);
    oclw_status status = OCLW_OK;
    for (int i = 0; i < 500; i++)
        status = oclw__first(status, oclw__first(launch_job(&the), oclw_wait(fixture.rt)));
    bool pending = building();
    oclw__unlock(&the.kernel->program->snapshot->lock);
    assert_true(!status && pending && ran_plain());
    assert_right(&the);
    assert_ok(close_runtime()); /* with that compile in flight */
}

static void a_held_user_event_stops_trials_and_nothing_else(void **state) {
    (void)state;
    start("mix_in");
    job held = job_for(the.kernel, N);
    launch_and_let_build(30);
    oclw_event *gate = oclw_event_create(fixture.rt);
    held.desc.queue = oclw_queue_create(first_device(), NULL);
    held.desc.wait = &gate, held.desc.wait_count = 1;
    dispatches = launches = 0;
    for (int i = 0; i < 300; i++) {
        assert_ok(launch_job(&held));
        assert_ok(launch_job(&the));
        assert_right(&the);
    }
    assert_int_equal(dispatches, launches);
    assert_ok(oclw_event_signal(gate));
    assert_right(&held);
    settle();
    assert_true(last.fixed);
}

/* Raw OpenCL holds the queue, so oclw cannot know that its trials will not end. */
static void a_program_may_be_freed_with_trials_in_flight(void **state) {
    (void)state;
    start("mix_in");
    launch_and_let_build(30);
    cl_event gate = clCreateUserEvent(oclw_device_cl_context(first_device()), NULL);
    assert_int_equal(clEnqueueMarkerWithWaitList(oclw_queue_cl(oclw_device_queue(first_device())),
                                                 1, &gate, NULL),
                     0);
    while (launches < 500 && !learner()->cases[0]->flights.first) assert_ok(launch_job(&the));
    oclw_program_free(the.kernel->program);
    bool orphaned = fixture.rt->tuner->orphans.first;
    assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE) | clReleaseEvent(gate), 0);
    assert_true(orphaned);
    assert_right(&the);
}

static void a_sample_keeps_its_place_in_the_queue_and_gives_its_event(void **state) {
    (void)state;
    start("mix_in");
    oclw_queue *queue = the.desc.queue = oclw_queue_create(first_device(), NULL);
    oclw_event *event = NULL;
    uint32_t *found = test_alloc(N * sizeof *found);
    for (int i = 0; i < 60; i++) {
        the.desc.event = i % 2 ? &event : NULL;
        assert_ok(launch_job(&the));
        if (i % 2) assert_ok(oclw_event_wait(event));
        if (i % 2) assert_ok(oclw_event_free(event));
        assert_ok(oclw_queue_wait(queue));
        assert_int_equal(fixture.strict->count(STRICT_UNFLUSHED), 0);
        assert_ok(oclw_buffer_read(the.y, 0, N * sizeof *found, found));
        assert_memory_equal(found, the.expected, N * sizeof *found);
    }
    assert_true(lesson()->ledger.pace > 0);
}

/* A sample leaves the track among the users of its input, and this program never waits for that. */
static void launches_return_to_their_fast_path_after_a_sample(void **state) {
    (void)state;
    start("mix_in");
    speed.plain = 14000;
    oclw_queue *queue = the.desc.queue = oclw_device_queue(first_device());
    size_t slow = 0;
    for (int i = 0; i < 2000; i++) {
        assert_ok(launch_job(&the));
        assert_ok(oclw_queue_wait(queue));
        const oclw__block *block =
            oclw__block_over(the.x->root, first_device(), oclw__extent_of(the.x));
        slow += !oclw__users_precede(&block->users, queue);
    }
    assert_true(lesson()->ledger.pace > 0);
    assert_in_range(slow, 1, 5); /* the samples themselves */
}

static void every_launch_on_a_profiling_queue_keeps_its_times(void **state) {
    (void)state;
    start("mix_in");
    speed.plain = 200 * MS; /* Every launch is a sample, also those that follow a trial. */
    oclw_event *event = NULL;
    the.desc.queue = oclw_queue_create(first_device(), &(oclw_queue_desc){.profiling = true});
    the.desc.event = &event;
    for (last.fixed = false; !last.fixed;) {
        oclw_event_times times;
        launch_and_let_build(1);
        assert_ok(oclw_event_profile(event, &times));
        assert_true(times.ended - times.started == last.time && launches < 50000);
        assert_ok(oclw_event_free(event));
    }
}

static void *launch_until_fast(void *argument) {
    job *own = argument;
    oclw_status status = OCLW_OK;
    for (size_t after = 0; !status && after < 200 && launches < 1000000; after += last.fixed) {
        status = launch_job(own);
        if (launches % 4 == 0) status = oclw__first(status, oclw_queue_wait(own->desc.queue));
        if (building()) usleep(1000);
    }
    return status || !last.fixed ? own : NULL;
}

static void threads_share_what_a_kernel_learns(void **state) {
    (void)state;
    start("mix_in");
    job jobs[4];
    pthread_t threads[COUNT(jobs)];
    for (size_t i = 0; i < COUNT(jobs); i++) {
        jobs[i] = job_for(the.kernel, N << i / 3);
        jobs[i].desc.queue =
            i % 2 ? oclw_queue_create(first_device(), NULL) : oclw_device_queue(first_device());
    }
    for (size_t i = 0; i < COUNT(jobs); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_until_fast, &jobs[i]), 0);
    bool failed = false;
    for (size_t i = 0; i < COUNT(jobs); i++) {
        void *result = NULL;
        failed = pthread_join(threads[i], &result) || result || failed;
    }
    assert_false(failed);
    for (size_t i = 0; i < COUNT(jobs); i++) assert_right(&jobs[i]);
}

static void trials_leave_the_user_all_the_memory(void **state) {
    (void)state;
    enum { ITEMS = 65536, SIZE = ITEMS * sizeof(uint32_t) };
    start_with("mix_in", ITEMS, (oclw_desc){0});
    speed.plain = 1 * MS;
    launch(1);
    uint64_t used = fixture.strict->count(STRICT_LIVE_DEVICE_BYTES);
    fixture.strict->set(STRICT_DEVICE_BUDGET, used + SIZE / 2); /* no room for a copy */
    launch_and_let_build(200);
    assert_true(ran_plain() && lesson()->search.setbacks);

    fixture.strict->set(STRICT_DEVICE_BUDGET, used + 3 * (uint64_t)SIZE);
    while (!learner()->cases[0]->flights.first) {
        assert_true(launches < 50000);
        assert_ok(launch_job(&the));
    }
    oclw_buffer *rest = oclw_buffer_alloc(fixture.rt, 3 * (size_t)SIZE);
    assert_ok(oclw_buffer_fill(rest, 0, SIZE, &the.n, sizeof the.n, NULL));
    assert_right(&the);
    assert_int_equal(fixture.errors + fixture.warnings, 0);
}

/* Runs one visit with a fault at each place in turn. The user's own launch may fail, but then the
 * fault must have struck outside the visit's work. */
static void sweep_a_visit(void (*plan)(size_t nth, bool lasting), bool lasting) {
    oclw__case *subject = learner()->cases[0];
    oclw__lesson before = subject->lesson;
    oclw_args args = OCLW_ARGS(the.y, the.x, the.n);
    oclw__arguments all;
    oclw__launch *prepared = the.kernel->cells[0].instance->cache[0];
    oclw__arguments_gather(&all, the.kernel, prepared->instance, args);
    assert_ok(oclw__launch_rebind(prepared, &all));
    const oclw_command_desc desc = {.queue = oclw_device_queue(first_device())};
    for (size_t nth = 1, struck = true; struck; nth++) {
        uint64_t fired = fixture.failed_allocations + fixture.strict->count(STRICT_FAULTS_FIRED);
        assert_ok(oclw_pool_trim(first_device(), 0));
        subject->lesson = before;
        for (int half = 0; half < 2; half++) { /* The second takes in what the first enqueued. */
            oclw__visit visit = {prepared,
                                 &desc,
                                 learner(),
                                 subject,
                                 .usual = prepared->plan,
                                 .haste = OCLW__BUILD_LATER,
                                 .may_try = true};
            oclw__facts_of(prepared, &visit.facts);
            if (!half) plan(nth, lasting);
            oclw__silence silence = oclw__silence_begin();
            (void)oclw__visit_work(&visit);
            if (visit.track) (void)oclw__track_leave(visit.track);
            oclw__silence_end(silence);
            subject->lesson.ledger.resume = DBL_MAX;
            if (!half) (void)oclw__cl.Finish(fixture.rt->tuner->tracks->queue->handle);
        }
        plan(0, false);
        struck = fixture.failed_allocations + fixture.strict->count(STRICT_FAULTS_FIRED) > fired;
        assert_ok(oclw_wait(fixture.rt));
        assert_true(oclw_error_status() == OCLW_OK && !fixture.errors && !fixture.warnings);
        assert_right(&the);
        oclw__case_collect(subject, prepared->instance);
        assert_true(struck || (nth > 5 && subject->lesson.search.duel.rounds));
    }
    subject->lesson = before;
    oclw__arguments_drop(&all, fixture.rt);
}

static void fail_a_call(size_t nth, bool lasting) {
    fixture.strict->inject((strict_fault){.nth = nth, .persistent = lasting});
}

static void no_failure_in_a_trial_reaches_the_user(void **state) {
    (void)state;
    start("mix_in");
    while (!learner()->cases[0] || lesson()->stage == OCLW__WATCHING) launch_and_let_build(1);
    lesson()->ledger.seconds = 1000;
    for (int lasting = 0; lasting < 2; lasting++) {
        sweep_a_visit(fail_allocation, lasting);
        sweep_a_visit(fail_a_call, lasting);
    }
    settle();
    assert_true(last.fixed);
    assert_right(&the);
}

static void an_earlier_failure_stays_the_threads_last(void **state) {
    (void)state;
    start("tells");
    assert_null(oclw_program_kernel(the.kernel->program, "absent"));
    fixture.strict->set(STRICT_DEVICE_BUDGET,
                        fixture.strict->count(STRICT_LIVE_DEVICE_BYTES) + 1500);
    for (int i = 0; i < 300; i++) {
        assert_ok(launch_job(&the));
        assert_right(&the);
        while (building()) usleep(1000);
    }
    assert_true(lesson()->search.setbacks > 0);
    assert_fails(oclw_error_status(), OCLW_ERROR_NOT_FOUND, "absent");
}

/* -- Remembered, and visible ------------------------------------------------------------------- */

static void a_later_run_takes_the_winner_with_no_trial(void **state) {
    (void)state;
    start("mix_in");
    settle();
    start("mix_in");
    launch_and_let_build(3);
    const oclw__instance *winner = learner()->cases[0]->instance;
    assert_true(winner && winner->tailored && winner->slots.items[0].size);
    launch(300);
    assert_int_equal(dispatches, launches);
    assert_right(&the);

    start_with("mix_in", N, (oclw_desc){.no_cache = true});
    launch(3);
    assert_true(lesson()->ledger.gain == 1);
}

/* No run alone is long enough for a sample, let alone a search. */
static void short_runs_add_up(void **state) {
    (void)state;
    size_t runs = 0;
    do {
        start_with("mix_in", 4 * (size_t)N, (oclw_desc){0});
        launch_and_let_build(5); /* 0.2 s */
        usleep(2000);
        assert_right(&the);
    } while (lesson()->search.tried < 2 && ++runs < 300); /* until a duel has been decided */
    assert_in_range(runs, 4, 299);
}

static void the_profile_tells_what_was_learnt(void **state) {
    (void)state;
    set_env("OCLW_PROFILE", "1");
    start("mix_in");
    settle();
    oclw_profile_row rows[16];
    size_t count = oclw_profile_query(fixture.rt, rows, COUNT(rows));
    for (size_t i = 0; i < count; i++)
        if (rows[i].kind == OCLW_PROFILE_KERNEL) assert_int_equal(rows[i].calls, launches);
    const char *text = close_and_listen();
    assert_contains(text, "mix_in over 256: 4.000x as fast with restrict on y, x; n = 7\n");
    assert_contains(text, "the search has ended; over all runs, trials took ");
    assert_contains(text, "mix_in (tailored)");
}

static void tuning_at_once_finds_the_same_and_shares_it(void **state) {
    (void)state;
    start("mix_in");
    the.desc.local = (oclw_range){0};
    oclw_tune_result result;
    assert_ok(oclw_kernel_tune(the.kernel, &(oclw_tune_desc){.launch = the.desc},
                               OCLW_ARGS(the.y, the.x, the.n), &result));
    assert_float_equal(result.untuned_seconds / result.seconds, 8, 0.01);
    launch(1);
    assert_true(last.restricted && last.fixed && last.local == speed.best);
    the.n++;
    launch(1);
    assert_true(ran_plain() && last.local == speed.best);
    assert_right(&the);

    start("mix_in");
    the.desc.local = (oclw_range){0};
    launch_and_let_build(3);
    assert_true(last.local == speed.best && dispatches == launches);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(learns_restrict_constants_and_groups),
        TEST(an_odd_range_becomes_one_launch_with_true_sizes),
        TEST(groups_stay_if_given_or_if_the_kernel_can_tell),
        TEST(items_that_synchronise_get_no_restrict),
        TEST(a_launch_whose_facts_fail_takes_the_plain_kernel),
        TEST(slices_learn_until_they_overlap),
        TEST(a_wrapped_array_that_the_host_changes_stays_right),
        TEST(a_build_that_changes_one_word_is_not_adopted),
        TEST(only_data_that_could_differ_prove_a_build),
        TEST(adding_zeros_to_good_data_proves_nothing),
        TEST(nothing_with_side_effects_runs_twice),
        TEST(memory_from_oclw_raw_gets_no_trial_and_no_restrict),
        TEST(slower_builds_are_not_adopted),
        TEST(trials_take_a_twentieth_in_small_steps),
        TEST(trials_use_most_of_their_share),
        TEST(short_programs_and_tiny_kernels_get_no_trial_or_build),
        TEST(it_can_be_turned_off),
        TEST(a_changing_integer_is_no_constant),
        TEST(arguments_that_change_in_phases_cause_few_builds),
        TEST(a_new_steady_value_is_learnt_in_its_turn),
        TEST(no_launch_waits_for_a_compile),
        TEST(a_held_user_event_stops_trials_and_nothing_else),
        TEST(a_program_may_be_freed_with_trials_in_flight),
        TEST(a_sample_keeps_its_place_in_the_queue_and_gives_its_event),
        TEST(launches_return_to_their_fast_path_after_a_sample),
        TEST(every_launch_on_a_profiling_queue_keeps_its_times),
        TEST(threads_share_what_a_kernel_learns),
        TEST(trials_leave_the_user_all_the_memory),
        TEST(no_failure_in_a_trial_reaches_the_user),
        TEST(an_earlier_failure_stays_the_threads_last),
        TEST(a_later_run_takes_the_winner_with_no_trial),
        TEST(short_runs_add_up),
        TEST(the_profile_tells_what_was_learnt),
        TEST(tuning_at_once_finds_the_same_and_shares_it),
    };
    return RUN_TESTS(tests);
}
