/* Tuning. Where it matters who wins, the strict layer makes up the times. */
#include "support.h"

#include <math.h>

#define N 16

/* A variant that the kernels know by its macro and the layer by its flag. */
#define FAST_FLAG "-cl-mad-enable"
#define FAST "-DFAST " FAST_FLAG

#define PRELUDE                                \
    "#ifndef FAST\n#define FAST 0\n#endif\n"   \
    "#ifndef ERROR\n#define ERROR 0\n#endif\n" \
    "#ifndef TYPE\n#define TYPE int\n#endif\n" \
    "#ifndef GROUPS\n#define GROUPS\n#endif\n"

/* Kernels add `amount` + ERROR. They also store which variant ran, but only when asked to. */
static const char *const source = PRELUDE
    "void sign_in(global int *which) { if (which && !get_global_id(0)) *which = FAST; }\n"
    "kernel void add(global float *y, TYPE amount, global int *which) {\n"
    "    y[get_global_id(0)] += amount + ERROR;\n"
    "    sign_in(which);\n"
    "}\n"
    "kernel void add_int(global int *y, int amount, global int *which) {\n"
    "    y[get_global_id(0)] += amount + ERROR;\n"
    "    sign_in(which);\n"
    "}\n"
    "kernel GROUPS void staged(global float *y, int amount, global int *which, local int *room) {\n"
    "    room[get_local_id(0)] = amount;\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    y[get_global_id(0)] += room[0];\n"
    "    sign_in(which);\n"
    "}\n"
    "kernel void shift(global float *to, global const float *from, int amount) {\n"
    "    to[get_global_id(0)] = from[get_global_id(0)] + amount + ERROR * *from;\n"
    "}\n"
    "kernel void number_groups(global float *y) { y[get_global_id(0)] = get_group_id(0); }\n";

static oclw_program *program;
static oclw_buffer *y; /* 4 * N floats, at first 100 */
static oclw_tune_result result;

static oclw_kernel *kernel(const char *name) { return oclw_program_kernel(program, name); }

static oclw_buffer *filled(size_t count, float value) {
    oclw_buffer *buffer = oclw_buffer_alloc(fixture.rt, count * sizeof value);
    assert_ok(oclw_buffer_fill(buffer, 0, count * sizeof value, &value, sizeof value, NULL));
    return buffer;
}

static oclw_runtime *start_with(const char *text, oclw_desc desc) {
    desc.cache_dir = temp_path("cache");
    oclw_runtime *rt = open_runtime(&desc);
    assert_handle(program = oclw_program_from_source(rt, text, NULL));
    y = filled(4 * N, 100);
    return rt;
}

static oclw_runtime *start(void) { return start_with(source, (oclw_desc){0}); }

static void start_timed(strict_timer *timer) {
    need_layer()->time_launches(timer);
    start();
}

static uint64_t fast_wins(const char *options, const strict_launch *launch) {
    (void)launch;
    return strstr(options, FAST_FLAG) ? 1000 : 2000;
}

/* With a local size given only the variants are compared, which spares PoCL's compiles. */
#define ONE_GROUP .launch = {.global = oclw_1d(N), .local = oclw_1d(N)}
#define VARIANTS(...)                          \
    .variants = (const char *[]){__VA_ARGS__}, \
    .variant_count = COUNT(((const char *[]){__VA_ARGS__}))
#define DESC(...) (&(oclw_tune_desc){__VA_ARGS__})

static oclw_status tune(const char *name, const oclw_tune_desc *desc) {
    return oclw_kernel_tune(kernel(name), desc, OCLW_ARGS(y, 1, oclw_null()), &result);
}

static bool ran_fast(const char *name, const oclw_launch_desc *launch, size_t local_memory) {
    cl_int fast = -1;
    oclw_buffer *which = oclw_buffer_alloc(fixture.rt, sizeof fast);
    oclw_args args = OCLW_ARGS(y, 1, which, oclw_local(local_memory));
    args.count -= !local_memory;
    assert_ok(oclw_launch(kernel(name), launch, args));
    assert_ok(oclw_buffer_read(which, 0, sizeof fast, &fast));
    return fast;
}

static bool add_runs_fast(void) { return ran_fast("add", &DESC(ONE_GROUP)->launch, 0); }

static void assert_all(oclw_buffer *buffer, float expected) {
    const float *values = oclw_buffer_host(buffer, OCLW_READ);
    assert_handle(values);
    for (size_t i = 0; i < oclw_buffer_size(buffer) / sizeof *values; i++)
        assert_true(values[i] == expected);
}

/* -- Local sizes ------------------------------------------------------------------------------- */

static void tries_local_sizes_and_launches_in_the_winner(void **state) {
    (void)state;
    start();
    assert_ok(tune("add", DESC(.launch.global = oclw_1d(4 * N))));
    assert_in_range(result.tried, 3, 16);
    assert_int_equal(result.rejected, 0);
    assert_int_equal(result.local.dims, 1);
    assert_string_equal(result.variant, "");
    assert_true(result.seconds <= result.untuned_seconds);
    assert_all(y, 100);
    assert_ok(oclw_run(kernel("add"), oclw_1d(4 * N), y, 1, oclw_null()));
    if (fixture.strict) assert_int_equal(fixture.strict->launch(0).local[0], result.local.size[0]);
    assert_all(y, 101);
}

/* One that is tried, but is not the first choice. A GPU tries none as small as 4. */
static size_t small_group(void) { return first_info()->type == OCLW_DEVICE_GPU ? 32 : 4; }

static uint64_t small_groups_win(const char *options, const strict_launch *launch) {
    (void)options;
    return launch->local[0] == small_group() ? 1000 : 2000;
}

static void the_fastest_local_size_wins(void **state) {
    (void)state;
    start_timed(small_groups_win);
    assert_ok(tune("add", DESC(.launch.global = oclw_1d(4 * N))));
    assert_int_equal(result.local.size[0], small_group());
    assert_ok(oclw_run(kernel("add"), oclw_1d(4 * N), y, 1, oclw_null()));
    assert_int_equal(fixture.strict->launch(0).local[0], small_group());
}

static void a_winner_costs_no_compile_for_each_new_range(void **state) {
    (void)state;
    start_timed(small_groups_win);
    need_capability(compiles_per_local_size(), "a compile for each local size");
    skip_on_driver("PoCL 7", "gets no guard");
    y = filled(8 * N, 100);
    assert_ok(tune("add", DESC(.launch.global = oclw_1d(4 * N))));
    fixture.strict->reset();
    for (size_t n = 4 * N + 1; n < 8 * N; n++)
        assert_ok(oclw_run(kernel("add"), oclw_1d(n), y, 1, oclw_null()));
    assert_int_equal(fixture.strict->count(STRICT_LOCAL_SIZES), 1);
}

static void other_ranges_still_run_exactly(void **state) {
    (void)state;
    start();
    assert_ok(tune("add", DESC(.launch.global = oclw_1d(4 * N))));
    const size_t counts[] = {1, 4 * N + 1};
    for (size_t i = 0; i < COUNT(counts); i++) {
        y = filled(counts[i] + 1, 0);
        assert_ok(oclw_run(kernel("add"), oclw_1d(counts[i]), y, 1, oclw_null()));
        assert_all(oclw_buffer_slice(y, 0, counts[i] * sizeof(float)), 1);
        assert_all(oclw_buffer_slice(y, counts[i] * sizeof(float), sizeof(float)), 0);
    }
}

static void tries_shapes_in_two_and_three_dimensions(void **state) {
    (void)state;
    start_with("kernel void k(global float *y) {\n"
               "    y[(get_global_id(2) * 9 + get_global_id(1)) * 17 + get_global_id(0)] += 1;\n"
               "}",
               (oclw_desc){0});
    const oclw_range ranges[] = {oclw_2d(17, 9), oclw_3d(17, 9, 2)};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        y = filled(17 * 9 * ranges[i].size[2], 0);
        assert_ok(
            oclw_kernel_tune(kernel("k"), DESC(.launch.global = ranges[i]), OCLW_ARGS(y), &result));
        assert_true(result.tried > 1 && !result.rejected && result.local.dims == ranges[i].dims);
        assert_ok(oclw_run(kernel("k"), ranges[i], y));
        assert_all(y, 1);
    }
}

static void keeps_groups_on_which_the_result_depends(void **state) {
    (void)state;
    start();
    float before[4 * N], after[4 * N];
    oclw_kernel *k = kernel("number_groups");
    assert_ok(oclw_run(k, oclw_1d(4 * N), y));
    assert_ok(oclw_buffer_read(y, 0, sizeof before, before));
    assert_ok(oclw_kernel_tune(k, DESC(.launch.global = oclw_1d(4 * N)), OCLW_ARGS(y), NULL));
    assert_ok(oclw_run(k, oclw_1d(4 * N), y));
    assert_ok(oclw_buffer_read(y, 0, sizeof after, after));
    assert_memory_equal(before, after, sizeof before);
}

static uint64_t larger_groups_win(const char *options, const strict_launch *launch) {
    (void)options;
    return 1000000 / launch->local[0];
}

static void groups_do_not_outgrow_a_local_array(void **state) {
    (void)state;
    need_layer()->time_launches(larger_groups_win);
    start_with("kernel void k(global float *y) {\n"
               "    local float room[256];\n"
               "    room[get_local_id(0) % 256] = 1;\n"
               "    barrier(CLK_LOCAL_MEM_FENCE);\n"
               "    y[get_global_id(0)] = room[0];\n"
               "}",
               (oclw_desc){0});
    assert_ok(oclw_kernel_tune(kernel("k"), DESC(.launch.global = oclw_1d(1024)),
                               OCLW_ARGS(filled(1024, 0)), &result));
    assert_in_range(result.local.size[0], 16, 256);
}

static void a_size_that_the_driver_refuses_is_only_rejected(void **state) {
    (void)state;
    need_layer()->answer(STRICT_WORK_GROUP_INFO, STRICT_ALL, CL_KERNEL_WORK_GROUP_SIZE,
                         &(size_t){N}, sizeof(size_t));
    /* Only on a GPU does the search go beyond a kernel's own limit. */
    fixture.strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_TYPE,
                           &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    start();
    assert_ok(tune("add", DESC(.launch.global = oclw_1d(4 * N), VARIANTS(FAST))));
    assert_true(result.rejected >= 4 && result.local.size[0] <= N);
    assert_int_equal(oclw_error_status(), OCLW_OK);
    assert_int_equal(fixture.errors, 0);
}

/* -- Variants ---------------------------------------------------------------------------------- */

static void launches_use_the_fastest_variant(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start_timed(fast_wins);
    assert_false(add_runs_fast());
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS("-DERROR=0", FAST))));
    assert_string_equal(result.variant, FAST);
    assert_true(result.tried == 3 && result.rejected == 0 && result.local.size[0] == N);
    assert_true(result.seconds == 1000 * 1e-9 && result.untuned_seconds == 2000 * 1e-9);
    assert_true(add_runs_fast());
    assert_false(ran_fast("add_int", &DESC(ONE_GROUP)->launch, 0));
}

/* On the driver's own clock either may win. */
static void launches_use_the_variant_that_was_named(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start();
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    bool won = !strcmp(result.variant, FAST);
    assert_true(result.tried == 2 && result.rejected == 0 && result.seconds > 0);
    assert_int_equal(add_runs_fast(), won);
}

static uint64_t fast_wins_by_a_hair(const char *options, const strict_launch *launch) {
    (void)launch;
    return strstr(options, FAST_FLAG) ? 990 : 1000;
}

static void a_gain_within_noise_keeps_the_default(void **state) {
    (void)state;
    start_timed(fast_wins_by_a_hair);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    assert_string_equal(result.variant, "");
}

/* The driver compiles in the first run, and another process disturbs the second. */
static uint64_t fast_starts_badly(const char *options, const strict_launch *launch) {
    static unsigned runs;
    if (strstr(options, FAST_FLAG) && ++runs <= 2) return runs == 1 ? 500000000 : 9000;
    return fast_wins(options, launch);
}

static void a_compile_and_one_bad_run_do_not_rule_out_a_variant(void **state) {
    (void)state;
    start_timed(fast_starts_badly);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    assert_string_equal(result.variant, FAST);
}

static uint64_t one_nanosecond(const char *options, const strict_launch *launch) {
    (void)options, (void)launch;
    return 1;
}

static void a_device_clock_that_stands_still_is_not_believed(void **state) {
    (void)state;
    start_timed(one_nanosecond);
    assert_ok(tune("add", DESC(ONE_GROUP)));
    assert_true(result.seconds > 1e-9);
}

static void a_variant_with_wrong_results_is_rejected(void **state) {
    (void)state;
    if (fixture.strict) fixture.strict->time_launches(fast_wins);
    start();
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST " -DERROR=0.5f"))));
    assert_string_equal(result.variant, "");
    assert_int_equal(result.rejected, 1);
    assert_false(add_runs_fast());
}

static void the_tolerance_is_a_share_of_the_largest_value(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start();
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST " -DERROR=0.5f"), .tolerance = 0.0049)));
    assert_int_equal(result.rejected, 1);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST " -DERROR=0.5f"), .tolerance = 0.005)));
    assert_true(result.tried == 2 && result.rejected == 0);
}

static void no_tolerance_covers_integers_or_nan(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start();
    assert_ok(tune("add_int", DESC(ONE_GROUP, VARIANTS("-DERROR=1"), .tolerance = 1e9)));
    assert_int_equal(result.rejected, 1);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS("-DERROR=NAN"), .tolerance = 1e9)));
    assert_int_equal(result.rejected, 1);
    assert_ok(oclw_buffer_write(y, 0, sizeof(float), &(float){-NAN}));
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS("-DERROR=(get_global_id(0)?0:NAN)"))));
    assert_true(result.tried == 2 && result.rejected == 0);
}

static void a_variant_that_is_no_stand_in_earns_a_warning(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    oclw_runtime *rt = start();
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS("-DERROR=tpyo", "-DTYPE=char", "-Dadd=sum"))));
    assert_true(result.tried == 4 && result.rejected == 3);
    assert_contains(logged(), "undeclared identifier 'tpyo'");
    assert_contains(logged(), "\"-DTYPE=char\": its parameters differ");
    assert_contains(logged(), "cannot find kernel \"add\"");
    assert_true(fixture.warnings == 3 && fixture.errors == 0);
    assert_int_equal(oclw_error_status(), OCLW_OK);
    assert_ok(oclw_wait(rt));
}

static void a_rejected_variant_does_not_replace_an_earlier_failure(void **state) {
    (void)state;
    start();
    assert_null(kernel("absent"));
    const char *held = oclw_error_message();
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS("-DERROR=tpyo"))));
    assert_ptr_equal(oclw_error_message(), held);
    assert_fails(oclw_error_status(), OCLW_ERROR_NOT_FOUND, "absent");
}

/* It writes 1,024 of 65,536 outputs, and the plain launch has left the answer in the rest. */
static void a_variant_that_skips_work_is_rejected(void **state) {
    (void)state;
    static const char *const stores[] = {"y[i] = x[i] + i", "vstore2((T)(x[i] + i), i / 2, y)"};
    static const char *const types[] = {"float", "int"};
    if (fixture.strict) fixture.strict->time_launches(fast_wins);
    for (size_t i = 0; i < 3; i++) {
        char text[512];
        sprintf(text,
                PRELUDE "#define T %s2\nkernel void k(global %s *y, global const float *x) {\n"
                        "    int i = get_global_id(0) * %d; if (!ERROR || i < 1024) %s; }",
                types[i % 2], types[i % 2], i < 2 ? 1 : 2, stores[i / 2]);
        start_with(text, (oclw_desc){0});
        size_t count = on_driver("Oclgrind") ? 2048 : 65536;
        oclw_args args = OCLW_ARGS(filled(count, 0), filled(count, 1));
        const oclw_tune_desc *desc =
            DESC(.launch = oclw_grouped(oclw_1d(count >> i / 2), oclw_1d(N)),
                 VARIANTS(FAST " -DERROR=1"), .tolerance = 0.001);
        assert_ok(oclw_launch(kernel("k"), &desc->launch, args));
        assert_ok(oclw_kernel_tune(kernel("k"), desc, args, &result));
        assert_true(result.rejected == 1 && !strstr(result.variant, FAST));
    }
}

static void no_variant_wins_a_launch_that_changes_nothing(void **state) {
    (void)state;
    start_timed(fast_wins);
    assert_ok(oclw_kernel_tune(kernel("add"), DESC(ONE_GROUP, VARIANTS(FAST)),
                               OCLW_ARGS(y, 0, oclw_null()), &result));
    assert_true(result.rejected == 1 && !*result.variant);
    assert_contains(logged(), "changes no byte");
}

static void a_winner_serves_after_many_other_ranges(void **state) {
    (void)state;
    start_timed(fast_wins);
    y = filled(320, 100);
    for (size_t n = 1; n <= 320; n++)
        assert_ok(oclw_run(kernel("add"), oclw_1d(n), y, 1, oclw_null()));
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    for (size_t n = 1; n <= 300; n++) {
        assert_true(add_runs_fast());
        assert_false(ran_fast("add", &(oclw_launch_desc){.global = oclw_1d(n)}, 0));
    }
}

/* -- Edits ------------------------------------------------------------------------------------- */

/* The kernel of the last launch. A binary has no source, so these tests use no cache of builds. */
static bool had_constants, had_bundle;

static uint64_t edits_win(const char *options, const strict_launch *launch) {
    (void)options;
    had_constants = strstr(launch->source, "oclw__was_amount") != NULL;
    had_bundle = strstr(launch->source, "OCLW__WIDE 2\n#define OCLW__TALL 1") != NULL;
    return 4000 - 1000u * had_constants - 1000u * had_bundle;
}

static void constants_serve_only_while_the_integers_hold(void **state) {
    (void)state;
    need_layer()->time_launches(edits_win);
    start_with(source, (oclw_desc){.no_cache = true});
    y = filled(N, 100);
    assert_ok(tune("add", DESC(ONE_GROUP)));
    assert_true(result.seconds < result.untuned_seconds && !result.rejected);
    const cl_int one = 1, five = 5;
    const oclw_arg amounts[] = {OCLW_ARG(1), OCLW_ARG(2),         OCLW_ARG(1),
                                OCLW_ARG(1), oclw_bytes(&one, 4), oclw_bytes(&five, 4)};
    for (size_t i = 0; i < COUNT(amounts); i++) {
        assert_ok(oclw_run(kernel("add"), DESC(ONE_GROUP)->launch, y, amounts[i], oclw_null()));
        assert_int_equal(had_constants, i != 1 && i != 5);
    }
    assert_all(y, 111);
}

static void stored_constants_serve_only_a_runtime_that_asks(void **state) {
    (void)state;
    need_layer()->set(STRICT_REFUSE_BINARIES, 1);
    fixture.strict->time_launches(edits_win);
    for (int run = 0; run < 2; run++) {
        start();
        assert_ok(oclw_run(kernel("add"), DESC(ONE_GROUP)->launch, y, 1, oclw_null()));
        assert_false(had_constants);
        assert_ok(tune("add", DESC(ONE_GROUP)));
        assert_int_equal(result.tried == 0, run);
        assert_ok(oclw_run(kernel("add"), DESC(ONE_GROUP)->launch, y, 1, oclw_null()));
        assert_true(had_constants);
    }
}

static void a_gpu_tries_bundles_which_serve_only_memory_that_is_apart(void **state) {
    (void)state;
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_TYPE,
                         &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    fixture.strict->time_launches(edits_win);
    start_with("kernel void k(global float *y, global const float *x) {\n"
               "    y[get_global_id(0)] += x[get_global_id(0)]; }",
               (oclw_desc){.no_cache = true});
    skip_on_driver("Oclgrind", "takes minutes for ranges that are worth a bundle");
    const size_t count = (1 << 18) + N;
    const oclw_tune_desc *desc = DESC(.launch = oclw_grouped(oclw_1d(count), oclw_1d(N)));
    oclw_buffer *x = filled(count, 1);
    y = filled(count, 100);
    assert_ok(oclw_kernel_tune(kernel("k"), desc, OCLW_ARGS(y, x), &result));
    assert_true(result.tried == 6 && !result.rejected);
    assert_ok(oclw_run(kernel("k"), desc->launch, y, x));
    assert_true(had_bundle);
    assert_ok(oclw_run(kernel("k"), desc->launch, y, y));
    assert_false(had_bundle);
    assert_all(y, 202);
}

/* -- What a winner may not do to other launches ------------------------------------------------ */

static void a_variant_serves_only_the_launch_that_it_was_tried_on(void **state) {
    (void)state;
    start_timed(fast_wins);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    const oclw_range n = oclw_1d(N);
    const oclw_launch_desc others[] = {{.global = oclw_1d(2 * N), .local = n},
                                       {.global = n, .local = oclw_1d(N / 2)},
                                       {.global = n, .local = n, .pad = true},
                                       {.global = oclw_2d(N, 1), .local = oclw_2d(N, 1)},
                                       {.global = n}};
    for (size_t i = 0; i < COUNT(others); i++) assert_false(ran_fast("add", &others[i], 0));
    assert_true(add_runs_fast());
}

static void a_flag_does_not_make_up_for_a_shorter_range(void **state) {
    (void)state;
    start_timed(fast_wins);
    oclw_launch_desc launch = {.global = oclw_1d(N), .local = oclw_1d(1)};
    assert_ok(tune("add", DESC(.launch = launch, VARIANTS(FAST))));
    assert_true(ran_fast("add", &launch, 0));
    assert_false(ran_fast("add", &(oclw_launch_desc){oclw_1d(N - 2), oclw_1d(1), .pad = true}, 0));
    y = oclw_buffer_slice(y, sizeof(float), N * sizeof(float));
    launch.global = oclw_1d(N - 1);
    assert_false(ran_fast("add", &launch, 0));
}

static void assert_loop_runs_fast(oclw_buffer *which, bool fast) {
    for (int i = 0; i < 3; i++) {
        cl_int ran = -1;
        assert_ok(oclw_launch(kernel("add"), &DESC(ONE_GROUP)->launch, OCLW_ARGS(y, 1, which)));
        assert_ok(oclw_buffer_read(which, 0, sizeof ran, &ran));
        assert_int_equal(ran, fast);
    }
}

static void a_loop_follows_each_new_winner(void **state) {
    (void)state;
    start_timed(fast_wins);
    oclw_buffer *which = filled(1, 0);
    assert_loop_runs_fast(which, false);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    assert_loop_runs_fast(which, true);
    assert_true(add_runs_fast()); /* Its new buffer sends it the long way. */
    assert_ok(tune("add", DESC(ONE_GROUP)));
    assert_loop_runs_fast(which, false);
}

static void a_variant_serves_only_the_local_memory_that_it_was_tried_with(void **state) {
    (void)state;
    start_timed(fast_wins);
    const oclw_tune_desc *desc = DESC(ONE_GROUP, VARIANTS(FAST));
    assert_ok(oclw_kernel_tune(kernel("staged"), desc,
                               OCLW_ARGS(y, 1, oclw_null(), oclw_local(256)), NULL));
    assert_true(ran_fast("staged", &desc->launch, 256));
    assert_false(ran_fast("staged", &desc->launch, 128));
}

static void groups_stay_as_they_are_beside_an_oclw_local(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    need_layer()->answer(STRICT_WORK_GROUP_INFO, STRICT_ALL, CL_KERNEL_WORK_GROUP_SIZE,
                         &(size_t){8}, sizeof(size_t));
    start();
    const oclw_tune_desc *desc =
        DESC(.launch.global = oclw_1d(4 * N),
             VARIANTS("-DGROUPS=__attribute__((reqd_work_group_size(4,1,1)))"));
    assert_ok(oclw_kernel_tune(kernel("staged"), desc, OCLW_ARGS(y, 1, oclw_null(), oclw_local(32)),
                               &result));
    assert_true(result.tried == 2 && result.rejected == 1 && result.local.size[0] == 8);
    assert_int_equal(fixture.strict->count(STRICT_LOCAL_SIZES), 1);
}

static void a_winner_that_no_longer_fits_the_device_is_passed_over(void **state) {
    (void)state;
    need_layer();
    start();
    assert_ok(tune("add", DESC(.launch.global = oclw_1d(4 * N))));
    fixture.strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_WORK_ITEM_SIZES,
                           (size_t[]){1, 1, 1}, 3 * sizeof(size_t));
    start();
    assert_ok(oclw_run(kernel("add"), oclw_1d(4 * N), y, 1, oclw_null()));
    assert_all(y, 101);
}

static void a_winner_serves_only_its_device(void **state) {
    (void)state;
    start_timed(fast_wins);
    oclw_tune_desc *desc = DESC(ONE_GROUP, VARIANTS(FAST));
    desc->launch.queue = oclw_device_queue(need_two_devices());
    assert_false(add_runs_fast());
    assert_ok(tune("add", desc));
    assert_true(ran_fast("add", &desc->launch, 0));
    assert_false(add_runs_fast());
}

/* -- Buffers stay as they were ----------------------------------------------------------------- */

static void wrapped_arrays_and_outputs_are_unchanged(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    static float array[N] = {1, 2, 3};
    oclw_buffer *wrap = oclw_buffer_wrap(rt, array, sizeof array);
    const oclw_tune_desc *desc = DESC(ONE_GROUP, .again = true);
    assert_ok(oclw_kernel_tune(kernel("shift"), desc, OCLW_ARGS(wrap, y, 0), NULL));
    assert_ok(oclw_kernel_tune(kernel("shift"), desc, OCLW_ARGS(oclw_out(y), wrap, 0), NULL));
    assert_all(y, 100);
    assert_ok(oclw_finish(rt));
    assert_memory_equal(array, ((float[N]){1, 2, 3}), sizeof array);
}

static void an_output_may_be_undefined(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    oclw_buffer *fresh = oclw_buffer_alloc(start(), 4096);
    assert_ok(oclw_kernel_tune(kernel("shift"), DESC(ONE_GROUP, VARIANTS(FAST)),
                               OCLW_ARGS(oclw_out(fresh), y, 0), &result));
    assert_true(result.tried == 2 && result.rejected == 0);
}

static void slices_are_unchanged_and_may_outlive_their_buffer(void **state) {
    (void)state;
    start();
    oclw_buffer *whole = filled(2048, 7);
    oclw_buffer *to = oclw_buffer_slice(whole, 4096, 4 * N),
                *from = oclw_buffer_slice(whole, 0, 4 * N);
    assert_ok(oclw_buffer_free(whole));
    assert_ok(oclw_kernel_tune(kernel("shift"), DESC(ONE_GROUP, VARIANTS(FAST, "-DERROR=1")),
                               OCLW_ARGS(to, from, 0), &result));
    assert_true(result.tried >= 3 && result.rejected == 1);
    assert_all(to, 7);
    assert_all(from, 7);
}

static void images_are_unchanged_and_compared(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    need_capability(oclw_device_query(oclw_device_at(open_runtime(NULL), 0))->has_images, "images");
    oclw_runtime *rt = start_with(PRELUDE "kernel void k(write_only image2d_t image) {\n"
                                          "    int2 at = (int2)(get_global_id(0), 1);\n"
                                          "    write_imagef(image, at, (float4)(1 + ERROR));\n"
                                          "}",
                                  (oclw_desc){0});
    static float pixels[2][N + 1][4];
    oclw_image_desc desc = {oclw_2d(N, 2), {CL_RGBA, CL_FLOAT}, .row_pitch = sizeof *pixels};
    oclw_image *image = oclw_image_wrap(rt, pixels, &desc);
    assert_ok(oclw_kernel_tune(
        kernel("k"), DESC(ONE_GROUP, VARIANTS("-DERROR=0.01f", "-DERROR=0.5f"), .tolerance = 0.1),
        OCLW_ARGS(image), &result));
    assert_true(result.tried == 3 && result.rejected == 1);
    assert_ok(oclw_finish(rt));
    assert_memory_equal(pixels, (char[sizeof pixels]){0}, sizeof pixels);
}

static void takes_arguments_that_are_set(void **state) {
    (void)state;
    start();
    oclw_kernel *k = kernel("number_groups");
    assert_fails(oclw_kernel_tune(k, DESC(ONE_GROUP), OCLW_ARGS(), NULL), OCLW_ERROR_ARGUMENT,
                 "\"y\", has no argument");
    assert_ok(oclw_kernel_set(k, "y", OCLW_ARG(y)));
    assert_ok(oclw_kernel_tune(k, DESC(ONE_GROUP), OCLW_ARGS(), NULL));
    assert_all(y, 100);
    assert_ok(oclw_buffer_free(y));
    assert_fails(oclw_kernel_tune(k, DESC(ONE_GROUP, .again = true), OCLW_ARGS(), NULL),
                 OCLW_ERROR_ARGUMENT, "\"y\"", "has been freed");
}

/* -- Progress and failures --------------------------------------------------------------------- */

typedef struct {
    size_t calls, done, total, cancel_at;
    bool disorderly;
} watcher;

static bool watch(size_t done, size_t total, void *user) {
    watcher *seen = user;
    if (done < seen->done || (seen->total && total != seen->total)) seen->disorderly = true;
    seen->done = done;
    seen->total = total;
    return ++seen->calls != seen->cancel_at;
}

static void progress_counts_up_to_its_total(void **state) {
    (void)state;
    start();
    watcher seen = {0};
    assert_ok(tune("add", DESC(.launch.global = oclw_1d(N), VARIANTS("-DERROR=tpyo", FAST),
                               .progress = {watch, &seen})));
    assert_false(seen.disorderly);
    assert_true(seen.calls > result.tried && seen.done == seen.total);
}

static void cancelling_keeps_no_winner(void **state) {
    (void)state;
    start_timed(fast_wins);
    watcher seen = {.cancel_at = 2};
    assert_fails(
        tune("add", DESC(ONE_GROUP, VARIANTS(FAST, "-DERROR=0"), .progress = {watch, &seen})),
        OCLW_ERROR_CANCELLED, "\"add\"");
    assert_int_equal(seen.calls, 2);
    assert_int_equal(result.tried, 0);
    assert_all(y, 100);
    assert_false(add_runs_fast());
}

static void bad_requests_are_refused_and_mark_nothing(void **state) {
    (void)state;
    start();
    assert_fails(tune("add", NULL), OCLW_ERROR_RANGE, "no global range");
    assert_fails(tune("add", DESC(.launch.global = oclw_1d(0))), OCLW_ERROR_INVALID, "is empty");
    assert_fails(tune("add", DESC(ONE_GROUP, .variant_count = 1)), OCLW_ERROR_INVALID, "variants");
    assert_fails(tune("add", DESC(ONE_GROUP, .variants = (const char *[]){FAST})),
                 OCLW_ERROR_INVALID, "variant_count");
    assert_fails(tune("add", DESC(ONE_GROUP, .tolerance = -1)), OCLW_ERROR_INVALID, "tolerance");
    assert_fails(tune("add", DESC(ONE_GROUP, .tolerance = NAN)), OCLW_ERROR_INVALID, "tolerance");
    assert_fails(tune("add", DESC(.launch = {.global = oclw_1d(N), .wait_count = 1})),
                 OCLW_ERROR_INVALID, "wait_count");
    assert_fails(tune("add", DESC(.launch = {.global = oclw_1d(N), .local = oclw_1d(3)})),
                 OCLW_ERROR_RANGE, "does not divide");
    assert_fails(tune("sub", DESC(ONE_GROUP)), OCLW_ERROR_NOT_FOUND, "\"sub\"");
    assert_fails_and_keep(tune("shift", DESC(ONE_GROUP)), OCLW_ERROR_ARGUMENT, "\"from\"");
    assert_all(y, 100);
    fixture.close_status = OCLW_ERROR_ARGUMENT;
}

static void shared_memory_that_is_written_is_refused(void **state) {
    (void)state;
    oclw_device *device = oclw_device_at(start(), 0);
    need_capability(oclw_device_query(device)->has_svm, "shared virtual memory");
    y = oclw_buffer_alloc_svm(device, 4 * N);
    assert_fails(tune("add", DESC(ONE_GROUP)), OCLW_ERROR_UNSUPPORTED, "\"y\"", "shared virtual");
}

static void memory_from_oclw_raw_is_refused_if_it_is_written(void **state) {
    (void)state;
    start();
    oclw_buffer *lent = filled(N, 5);
    cl_mem mem = oclw_buffer_acquire(lent, NULL, OCLW_READ_WRITE);
    oclw_arg raw = oclw_raw(&mem, sizeof(cl_mem));
    assert_fails(oclw_kernel_tune(kernel("shift"), DESC(ONE_GROUP), OCLW_ARGS(raw, y, 1), NULL),
                 OCLW_ERROR_UNSUPPORTED, "\"to\"", "oclw_raw");
    assert_ok(oclw_kernel_tune(kernel("shift"), DESC(ONE_GROUP), OCLW_ARGS(y, raw, 1), NULL));
    assert_ok(oclw_buffer_release(lent, NULL));
    assert_all(lent, 5);
}

static void a_kernel_with_lasting_variables_is_refused(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    skip_on_driver("rusticl", "aborts on program-scope variables");
    program = oclw_program_from_source(
        rt, "global int calls; kernel void k(global float *y) { *y = ++calls; }", "-cl-std=CL2.0");
    oclw_clear_error(rt);
    need_capability(program != NULL, "program-scope variables");
    assert_fails(
        oclw_kernel_tune(kernel("k"), DESC(.launch.global = oclw_1d(1)), OCLW_ARGS(y), NULL),
        OCLW_ERROR_UNSUPPORTED, "program-scope");
}

static void a_crashing_candidate_ends_the_search(void **state) {
    (void)state;
    need_layer();
    oclw_runtime *rt = start();
    assert_ok(oclw_wait(rt));
    crash_launch(10, true); /* after the most that the untuned kernel gets */
    assert_fails(tune("add", DESC(.launch.global = oclw_1d(4 * N), VARIANTS(FAST))),
                 OCLW_ERROR_DRIVER, "-9999");
    assert_all(y, 100);
}

static void faults_in_each_allocation(void **state) {
    (void)state;
    start();
    const oclw_tune_desc *desc = DESC(ONE_GROUP, VARIANTS("-DERROR=1"), .again = true);
    assert_ok(tune("add", desc));
    for (size_t nth = 1, failed = 1; failed; nth++) {
        fixture.failed_allocations = 0;
        fail_allocation(nth, false);
        oclw_status status = tune("add", desc);
        fail_allocation(0, false);
        failed = fixture.failed_allocations;
        if (status) assert_fails(status, OCLW_ERROR_HOST_MEMORY);
        assert_string_equal(result.variant, "");
        assert_all(y, 100);
    }
}

static void faults_in_each_driver_call(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    start_timed(fast_wins);
    const oclw_tune_desc *desc = DESC(ONE_GROUP, VARIANTS(FAST " -DERROR=1"), .again = true);
    assert_ok(tune("add", desc));
    for (uint64_t nth = 1, fired = UINT64_MAX; fired != strict->count(STRICT_FAULTS_FIRED); nth++) {
        fired = strict->count(STRICT_FAULTS_FIRED);
        strict->inject((strict_fault){.nth = nth, .error = CL_OUT_OF_HOST_MEMORY});
        oclw_status status = tune("add", desc);
        strict->inject((strict_fault){0});
        if (status) assert_contains(oclw_error_message(), "cannot ");
        oclw_clear_error(fixture.rt);
        assert_string_equal(result.variant, "");
        assert_all(y, 100);
    }
}

/* -- The cache --------------------------------------------------------------------------------- */

static void a_stored_variant_serves_only_a_runtime_that_asks(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start_timed(fast_wins);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    oclw_tune_result measured = result;
    start();
    assert_false(add_runs_fast()); /* Its author may have had other arguments in mind. */
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    assert_true(add_runs_fast());
    assert_true(result.tried == 0 && result.seconds == measured.seconds);
    assert_true(result.local.dims == 1 && result.local.size[0] == N);
    assert_string_equal(result.variant, FAST);
    start_with(source, (oclw_desc){.no_cache = true});
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    assert_int_equal(result.tried, 2);
}

static void a_stored_variant_is_tried_again_on_other_numbers(void **state) {
    (void)state;
    start_timed(fast_wins);
    const oclw_tune_desc *desc = DESC(ONE_GROUP, VARIANTS(FAST " -DERROR=amount/2"));
    assert_ok(tune("add", desc));
    assert_true(add_runs_fast());
    start();
    assert_ok(oclw_kernel_tune(kernel("add"), desc, OCLW_ARGS(y, 7, oclw_null()), &result));
    assert_true(result.rejected == 1 && !*result.variant);
}

static void stored_groups_that_a_kernel_can_tell_serve_only_on_request(void **state) {
    (void)state;
    const char *text =
        "kernel void k(global float *y) { y[get_global_id(0)] = get_local_size(0) > 0; }";
    need_layer()->time_launches(small_groups_win);
    for (int asks = 1; asks >= 0; asks--) {
        start_with(text, (oclw_desc){0});
        if (asks)
            assert_ok(oclw_kernel_tune(kernel("k"), DESC(.launch.global = oclw_1d(4 * N)),
                                       OCLW_ARGS(y), NULL));
        assert_ok(oclw_run(kernel("k"), oclw_1d(4 * N), y));
        assert_int_equal(fixture.strict->launch(0).local[0] == small_group(), asks);
    }
}

static void another_search_is_measured_and_replaces_the_winner(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start_timed(fast_wins);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST), .again = true)));
    assert_int_equal(result.tried, 2);
    assert_ok(tune("add", DESC(ONE_GROUP)));
    assert_int_equal(result.tried, 1);
    assert_false(add_runs_fast());
    start();
    assert_false(add_runs_fast());
}

static void a_changed_source_drops_the_winner(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start_timed(fast_wins);
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    char *edited = test_alloc(strlen(source) + 32);
    sprintf(edited, "%skernel void more() {}\n", source);
    start_with(edited, (oclw_desc){0});
    assert_ok(tune("add", DESC(ONE_GROUP, VARIANTS(FAST))));
    assert_int_equal(result.tried, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(tries_local_sizes_and_launches_in_the_winner),
        TEST(the_fastest_local_size_wins),
        TEST(a_winner_costs_no_compile_for_each_new_range),
        TEST(other_ranges_still_run_exactly),
        TEST(tries_shapes_in_two_and_three_dimensions),
        TEST(keeps_groups_on_which_the_result_depends),
        TEST(groups_do_not_outgrow_a_local_array),
        TEST(a_size_that_the_driver_refuses_is_only_rejected),
        TEST(launches_use_the_fastest_variant),
        TEST(launches_use_the_variant_that_was_named),
        TEST(a_gain_within_noise_keeps_the_default),
        TEST(a_compile_and_one_bad_run_do_not_rule_out_a_variant),
        TEST(a_device_clock_that_stands_still_is_not_believed),
        TEST(a_variant_with_wrong_results_is_rejected),
        TEST(the_tolerance_is_a_share_of_the_largest_value),
        TEST(no_tolerance_covers_integers_or_nan),
        TEST(a_variant_that_is_no_stand_in_earns_a_warning),
        TEST(a_rejected_variant_does_not_replace_an_earlier_failure),
        TEST(a_variant_that_skips_work_is_rejected),
        TEST(no_variant_wins_a_launch_that_changes_nothing),
        TEST(a_winner_serves_after_many_other_ranges),
        TEST(constants_serve_only_while_the_integers_hold),
        TEST(stored_constants_serve_only_a_runtime_that_asks),
        TEST(a_gpu_tries_bundles_which_serve_only_memory_that_is_apart),
        TEST(a_variant_serves_only_the_launch_that_it_was_tried_on),
        TEST(a_flag_does_not_make_up_for_a_shorter_range),
        TEST(a_loop_follows_each_new_winner),
        TEST(a_variant_serves_only_the_local_memory_that_it_was_tried_with),
        TEST(groups_stay_as_they_are_beside_an_oclw_local),
        TEST(a_winner_that_no_longer_fits_the_device_is_passed_over),
        TEST(a_winner_serves_only_its_device),
        TEST(wrapped_arrays_and_outputs_are_unchanged),
        TEST(an_output_may_be_undefined),
        TEST(slices_are_unchanged_and_may_outlive_their_buffer),
        TEST(images_are_unchanged_and_compared),
        TEST(takes_arguments_that_are_set),
        TEST(progress_counts_up_to_its_total),
        TEST(cancelling_keeps_no_winner),
        TEST(bad_requests_are_refused_and_mark_nothing),
        TEST(shared_memory_that_is_written_is_refused),
        TEST(memory_from_oclw_raw_is_refused_if_it_is_written),
        TEST(a_kernel_with_lasting_variables_is_refused),
        TEST(a_crashing_candidate_ends_the_search),
        TEST(faults_in_each_allocation),
        TEST(faults_in_each_driver_call),
        TEST(a_stored_variant_serves_only_a_runtime_that_asks),
        TEST(a_stored_variant_is_tried_again_on_other_numbers),
        TEST(stored_groups_that_a_kernel_can_tell_serve_only_on_request),
        TEST(another_search_is_measured_and_replaces_the_winner),
        TEST(a_changed_source_drops_the_winner),
    };
    return RUN_TESTS(tests);
}
