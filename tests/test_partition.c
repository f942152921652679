/* Partitioned launches: results, the budget, refusals, several devices, and failures part-way. */
#include "support.h"

#include <dirent.h>
#include <pthread.h>
#include <unistd.h>

enum { N = 10007, KIB = 1024, SMALL_BUDGET = 16 * KIB };

/* Every kernel mixes in its position, so that a piece in the wrong place shows. */
static const char *const MIX = "kernel void mix_in(global uint *y, global const uint *x) {"
                               "    size_t i = get_global_id(0);"
                               "    y[i] = y[i] * 3 + x[i] + (uint)i;"
                               "}";

typedef struct {
    cl_uint *host;
    oclw_buffer *buffer;
    size_t count;
} array;

/* The same seed gives the same numbers. */
static array random_array(size_t count, uint64_t seed) {
    array made = {test_alloc(count * sizeof(cl_uint)), NULL, count};
    random_seed(seed);
    for (size_t i = 0; i < count; i++) made.host[i] = (cl_uint)random_next();
    made.buffer = oclw_buffer_wrap(fixture.rt, made.host, count * sizeof(cl_uint));
    assert_handle(made.buffer);
    return made;
}

static oclw_arg split(oclw_buffer *buffer, size_t numbers, size_t halo) {
    return oclw_split(OCLW_ARG(buffer), numbers * sizeof(cl_uint), halo);
}

/* `parts` is read as it is, since a partitioned launch leaves its results with the host. */
static void assert_same(array parts, array plain) {
    assert_handle(oclw_buffer_host(plain.buffer, OCLW_READ));
    assert_memory_equal(parts.host, plain.host, plain.count * sizeof(cl_uint));
}

typedef struct {
    oclw_kernel *kernel;
    array y, x;
    cl_uint *expected;
} mixing;

static mixing prepare_mix(size_t count) {
    mixing mix = {build_kernel(MIX, NULL), random_array(count, 1), random_array(count, 2),
                  test_alloc(count * sizeof(cl_uint))};
    for (size_t i = 0; i < count; i++)
        mix.expected[i] = mix.y.host[i] * 3 + mix.x.host[i] + (cl_uint)i;
    return mix;
}

static oclw_status launch_mix(const mixing *mix, oclw_parts_desc desc) {
    if (!desc.global.dims) desc.global = oclw_1d(mix->y.count);
    return oclw_launch_parts(mix->kernel, &desc,
                             OCLW_ARGS(split(mix->y.buffer, 1, 0), split(mix->x.buffer, 1, 0)));
}

static void assert_mixes(size_t count, oclw_parts_desc desc) {
    mixing mix = prepare_mix(count);
    assert_ok(launch_mix(&mix, desc));
    assert_memory_equal(mix.y.host, mix.expected, count * sizeof(cl_uint));
}

static oclw_parts_desc on_one_device(size_t index, uint64_t budget) {
    static oclw_device *device;
    device = oclw_device_at(fixture.rt, index);
    return (oclw_parts_desc){.devices = &device, .device_count = 1, .budget = budget};
}

/* -- Results ----------------------------------------------------------------------------------- */

static void covers_sizes_that_do_not_divide(void **state) {
    (void)state;
    open_runtime(NULL);
    const size_t counts[] = {1, 2, 255, 4096, N};
    for (size_t i = 0; i < COUNT(counts); i++) {
        assert_mixes(counts[i], (oclw_parts_desc){0});
        assert_mixes(counts[i], (oclw_parts_desc){.budget = SMALL_BUDGET});
    }
}

static void passes_the_checks_of_check_mode(void **state) {
    (void)state;
    open_runtime(&(oclw_desc){.check = true});
    assert_mixes(N, (oclw_parts_desc){.budget = SMALL_BUDGET});
}

static void does_nothing_for_an_empty_range(void **state) {
    (void)state;
    open_runtime(NULL);
    mixing mix = prepare_mix(8);
    cl_uint before = mix.y.host[0];
    assert_ok(launch_mix(&mix, (oclw_parts_desc){.global = oclw_1d(0)}));
    assert_ok(launch_mix(&mix, (oclw_parts_desc){.global = oclw_2d(0, 8)}));
    assert_int_equal(mix.y.host[0], before);
}

/* The input is one step longer than the range, which the last part's halo must reach. */
static void gives_halos_in_one_to_three_dimensions(void **state) {
    (void)state;
    open_runtime(NULL);
    oclw_kernel *kernel = build_kernel(
        "kernel void blur(global uint *out, global const uint *in, int steps, int halo,"
        "                 int width, int height) {"
        "    uint last = get_work_dim() - 1;"
        "    int step = get_global_id(last), size = width * height;"
        "    int at = (last ? get_global_id(0) : 0) + (last > 1 ? get_global_id(1) * width : 0);"
        "    uint sum = step;"
        "    for (int d = -halo; d <= halo; d++)"
        "        if (step + d >= 0 && step + d < steps)"
        "            sum = sum * 31 + in[(step + d) * size + at];"
        "    out[step * size + at] = sum;"
        "}",
        NULL);
    const struct {
        oclw_range global;
        size_t width, height, halo;
    } cases[] = {{oclw_1d(3001), 1, 1, 2},
                 {oclw_2d(37, 101), 37, 1, 1},
                 {oclw_2d(64, 29), 64, 1, 5}, /* longer than a part */
                 {oclw_3d(7, 9, 53), 7, 9, 2}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        oclw_range global = cases[i].global;
        size_t width = cases[i].width, height = cases[i].height, halo = cases[i].halo;
        size_t steps = global.size[global.dims - 1], size = width * height;
        array in = random_array((steps + 1) * size, 1);
        array parts = random_array(steps * size, 2), plain = random_array(steps * size, 3);
        oclw_run(kernel, global, plain.buffer, in.buffer, steps + 1, halo, width, height);
        assert_ok(oclw_launch_parts(
            kernel, &(oclw_parts_desc){.global = global, .budget = SMALL_BUDGET},
            OCLW_ARGS(oclw_split(oclw_out(parts.buffer), size * sizeof(cl_uint), 0),
                      split(in.buffer, size, halo), steps + 1, halo, width, height)));
        assert_same(parts, plain);
    }
}

static void keeps_work_groups_whole(void **state) {
    (void)state;
    open_runtime(NULL);
    const char *source = "kernel SIZE void reverse(global uint *y, local uint *group) {"
                         "    group[get_local_id(0)] = y[get_global_id(0)];"
                         "    barrier(CLK_LOCAL_MEM_FENCE);"
                         "    y[get_global_id(0)] = group[get_local_size(0) - 1 - get_local_id(0)];"
                         "}";
    const char *options[] = {"-DSIZE=", "-DSIZE=__attribute__((reqd_work_group_size(12,1,1)))"};
    for (size_t required = 0; required < 2; required++) {
        oclw_kernel *kernel = build_kernel(source, options[required]);
        if (required && on_remote())
            skip_on_driver("PoCL", "Remote gives 0 for CL_KERNEL_COMPILE_WORK_GROUP_SIZE");
        array y = random_array((size_t)12 * 499, 1), before = random_array(y.count, 1);
        oclw_parts_desc desc = {.global = oclw_1d(y.count), .budget = SMALL_BUDGET};
        if (!required) desc.local = oclw_1d(12);
        assert_ok(
            oclw_launch_parts(kernel, &desc, OCLW_ARGS(split(y.buffer, 1, 0), oclw_local(48))));
        for (size_t i = 0; i < y.count; i++)
            assert_int_equal(y.host[i], before.host[i / 12 * 12 + 11 - i % 12]);
    }
}

/* A work-item past its part, though inside the range, would write outside its piece. */
static void pads_only_the_last_part(void **state) {
    (void)state;
    open_runtime(NULL);
    for (size_t i = 0; i < 4; i++) {
        const char *option = i < 2 ? "-DSIZE=1" : "-DSIZE=get_global_size(0)";
        oclw_kernel *kernel = build_kernel("kernel void count(global uint *y, uint n) {"
                                           "    size_t i = get_global_id(0);"
                                           "    if (i < n) y[i] += SIZE;"
                                           "}",
                                           option);
        array parts = random_array(N, 1), plain = random_array(N, 1);
        oclw_parts_desc desc = {.global = oclw_1d(N), .pad = true, .budget = 8 * (uint64_t)KIB * 4};
        if (i % 2) desc.local = oclw_1d(24);
        assert_ok(oclw_run(kernel, oclw_padded(desc.global, desc.local), plain.buffer, N));
        assert_ok(oclw_launch_parts(kernel, &desc, OCLW_ARGS(split(parts.buffer, 1, 0), N)));
        assert_same(parts, plain);
    }
}

static void takes_named_and_automatic_arguments(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    mixing mix = prepare_mix(N);
    oclw_kernel *kernel = build_kernel(
        "kernel void f(global AUTOMATIC(uint *, y), global const uint *x, AUTOMATIC(int, three)) {"
        "    size_t i = get_global_id(0);"
        "    y[i] = y[i] * three + x[i] + (uint)i;"
        "}",
        NULL);
    assert_ok(oclw_bind(rt, "y", split(mix.y.buffer, 1, 0)));
    assert_ok(oclw_bind(rt, "three", OCLW_ARG(3)));
    assert_ok(oclw_kernel_set(kernel, "x", split(mix.x.buffer, 1, 0)));
    oclw_parts_desc desc = {.global = oclw_1d(N), .budget = SMALL_BUDGET};
    assert_ok(oclw_launch_parts(kernel, &desc, (oclw_args){0}));
    assert_memory_equal(mix.y.host, mix.expected, N * sizeof(cl_uint));

    assert_ok(oclw_buffer_free(mix.x.buffer));
    assert_fails(oclw_launch_parts(kernel, &desc, (oclw_args){0}), OCLW_ERROR_ARGUMENT, "\"x\"",
                 "freed");
}

/* Large enough to be pinned, where the driver can. */
static void alternates_with_plain_launches(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    size_t count = on_driver("Oclgrind") ? N : 300007, size = count * sizeof(cl_uint);
    mixing mix = prepare_mix(count);
    array plain = random_array(count, 1);
    mix.x.buffer = oclw_buffer_from_copy(rt, mix.x.host, size); /* It starts on a device. */
    for (int round = 0; round < 2; round++) {
        assert_ok(launch_mix(&mix, (oclw_parts_desc){.budget = size}));
        oclw_run(mix.kernel, oclw_1d(count), mix.y.buffer, mix.x.buffer);
    }
    for (int round = 0; round < 4; round++)
        oclw_run(mix.kernel, oclw_1d(count), plain.buffer, mix.x.buffer);
    assert_ok(oclw_finish(rt));
    assert_same(mix.y, plain);
}

/* The pin is a wrap, which must not pass for a copy of what the parts then write. */
static void alternates_where_wraps_pin(void **state) {
    pretend_platform("NVIDIA CUDA");
    alternates_with_plain_launches(state);
}

static void shares_a_buffer_that_is_split_alike(void **state) {
    (void)state;
    open_runtime(NULL);
    mixing mix = prepare_mix(N);
    array plain = random_array(N, 1);
    oclw_run(mix.kernel, oclw_1d(N), plain.buffer, plain.buffer);
    assert_ok(oclw_launch_parts(mix.kernel,
                                &(oclw_parts_desc){.global = oclw_1d(N), .budget = SMALL_BUDGET},
                                OCLW_ARGS(oclw_split(oclw_out(mix.y.buffer), sizeof(cl_uint), 0),
                                          split(mix.y.buffer, 1, 0))));
    assert_same(mix.y, plain);
}

static const char *const LOOK_UP = "kernel void look_up(global uint *y, global const uint *table) {"
                                   "    y[get_global_id(0)] = table[y[get_global_id(0)] % 256];"
                                   "}";

static void reads_one_slice_whole_and_writes_another(void **state) {
    (void)state;
    open_runtime(NULL);
    array both = random_array(256 + N, 1), before = random_array(256 + N, 1);
    oclw_buffer *table = oclw_buffer_slice(both.buffer, 0, KIB);
    oclw_buffer *y = oclw_buffer_slice(both.buffer, KIB, N * sizeof(cl_uint));
    assert_ok(oclw_launch_parts(build_kernel(LOOK_UP, NULL),
                                &(oclw_parts_desc){.global = oclw_1d(N), .budget = SMALL_BUDGET},
                                OCLW_ARGS(split(y, 1, 0), table)));
    for (size_t i = 256; i < both.count; i++)
        assert_int_equal(both.host[i], before.host[before.host[i] % 256]);
}

/* -- Unchanged kernels ------------------------------------------------------------------------- */

static oclw_kernel *kernel_with(const char *body) {
    char source[512];
    snprintf(source, sizeof source,
             "kernel void k(global uint *y, global const uint *x, uint n) {\n"
             "    size_t i = get_global_id(0);\n    %s\n}\n",
             body);
    return build_kernel(source, NULL);
}

/* A step of 0 leaves x whole. Whatever succeeds must give the plain launch's results. */
static oclw_status launch_both(oclw_kernel *kernel, oclw_parts_desc desc, size_t count,
                               size_t y_step, size_t x_step, size_t halo) {
    array x = random_array(count, 1), parts = random_array(count, 2),
          plain = random_array(count, 2);
    assert_ok(
        oclw_run(kernel, oclw_grouped(desc.global, desc.local), plain.buffer, x.buffer, count));
    oclw_arg from = x_step ? split(x.buffer, x_step, halo) : OCLW_ARG(x.buffer);
    oclw_status status =
        oclw_launch_parts(kernel, &desc, OCLW_ARGS(split(parts.buffer, y_step, 0), from, count));
    if (!status) assert_same(parts, plain);
    return status;
}

static void every_work_item_function_answers_as_in_the_plain_launch(void **state) {
    (void)state;
    open_runtime(NULL);
    const char *bodies[] = {
        "y[i] = x[i] + i;", "y[i] = x[get_global_size(0) - 1 - i] + get_global_offset(0);",
        "y[i] = get_group_id(0) * 7 + get_num_groups(0) * 1000 + get_local_size(0) * 77 + "
        "get_local_id(0);",
        "for (; i < n; i += get_global_size(0)) y[i] += x[i];",
        "local uint t[256]; size_t l = get_local_id(0); t[l] = x[i]; barrier(CLK_LOCAL_MEM_FENCE);"
        "y[i] = t[get_local_size(0) - 1 - l];"};
    oclw_parts_desc desc = {.global = oclw_1d(9600), .budget = 64 * (uint64_t)KIB};
    for (size_t i = 0; i < COUNT(bodies); i++)
        assert_ok(launch_both(kernel_with(bodies[i]), desc, 9600, 1, 0, 0));
    desc.global = oclw_2d(96, 100);
    assert_ok(launch_both(
        kernel_with(
            "i += get_global_id(1) * get_global_size(0); y[i] = x[i] + get_global_size(1);"),
        desc, 9600, 96, 96, 0));
    assert_int_equal(fixture.warnings, 0); /* None ran undivided. */
}

static void runs_more_steps_than_the_driver_has_ids(void **state) {
    (void)state;
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_ADDRESS_BITS, &(cl_uint){12},
                         sizeof(cl_uint));
    open_runtime(NULL);
    assert_mixes(N, (oclw_parts_desc){0});
    assert_int_equal(fixture.strict->launch(0).offset[0], 0);
    oclw_kernel *kernel =
        kernel_with("y[i] = get_group_id(0) * 100000 + get_global_size(0) + get_global_offset(0);");
    array y = random_array(9600, 1);
    assert_ok(oclw_launch_parts(kernel,
                                &(oclw_parts_desc){.global = oclw_1d(9600), .local = oclw_1d(12)},
                                OCLW_ARGS(split(y.buffer, 1, 0), random_array(1, 1).buffer, 0)));
    for (size_t i = 0; i < 9600; i++) assert_int_equal(y.host[i], i / 12 * 100000 + 9600);
    assert_fails(oclw_run(kernel, oclw_1d(9600), y.buffer, y.buffer, 0), OCLW_ERROR_LIMIT,
                 "oclw_launch_parts");
}

/* A halo of one word starts each piece four bytes before a vector. */
static void pieces_keep_the_alignment_of_their_array(void **state) {
    (void)state;
    open_runtime(NULL);
    oclw_kernel *kernel =
        kernel_with("y[i] = (uint)(ulong)(global const uint16 *)x % 64 + x[i - (i > 0)];");
    assert_ok(launch_both(kernel, (oclw_parts_desc){.global = oclw_1d(N), .budget = SMALL_BUDGET},
                          N, 1, 1, 1));
}

static void a_kernel_that_may_stride_runs_undivided_or_not_at_all(void **state) {
    (void)state;
    open_runtime(NULL);
    oclw_kernel *kernel = kernel_with("for (; i < n; i += get_global_size(0)) y[i] += x[i];");
    for (size_t step = 1; step <= 8; step += 7) {
        oclw_parts_desc desc = {.global = oclw_1d(1024)};
        clear_log();
        assert_ok(launch_both(kernel, desc, 8192, step, step, 0));
        assert_contains(logged(), "runs as one part");
        desc.budget = SMALL_BUDGET;
        assert_fails(launch_both(kernel, desc, 8192, step, step, 0), OCLW_ERROR_UNSUPPORTED,
                     "may stride", "exceed the budget");
    }
}

static size_t copies_launched;

static uint64_t note_copy(const char *options, const strict_launch *launch) {
    (void)launch;
    copies_launched += strstr(options, "-DOCLW__COPY=1") != NULL;
    return 1000;
}

/* Debian's PoCL aborts if two devices run one compiled kernel over different ranges at once. */
static void equal_devices_of_an_old_pocl_get_their_own_builds(void **state) {
    (void)state;
    need_layer()->time_launches(note_copy);
    oclw_runtime *rt = open_runtime(NULL);
    const oclw_device_info *info = oclw_device_query(need_two_devices());
    bool old = strstr(info->platform->name, "Portable") && info->driver_version[0] < '6';
    oclw_kernel *kernel = build_kernel("kernel void k(global uint *y) { y[0] = 1; }", NULL);
    for (size_t i = 0; i < 2; i++) {
        oclw_launch_desc desc = {.global = oclw_1d(1)};
        desc.queue = oclw_device_queue(oclw_device_at(rt, i));
        assert_ok(oclw_run(kernel, desc, oclw_buffer_alloc(rt, 4)));
    }
    assert_int_equal(copies_launched, old);
}

static void an_elements_step_in_place_of_a_rows_runs_undivided(void **state) {
    (void)state;
    open_runtime(NULL);
    oclw_kernel *kernel = kernel_with("i += get_global_id(1) * 64; y[i] += x[i];");
    oclw_parts_desc desc = {.global = oclw_2d(64, 128)};
    assert_ok(launch_both(kernel, desc, 8192, 1, 1, 0));
    assert_contains(logged(), "a step is a whole row");
}

static void a_kernel_that_cannot_be_edited_runs_undivided_or_not_at_all(void **state) {
    (void)state;
    open_runtime(NULL);
    oclw_kernel *kernel = build_kernel(
        "#define K(name) kernel void name(global uint *y, global const uint *x, uint n)\n"
        "K(k) { size_t i = get_global_id(0); y[i] = x[i] + i; }",
        NULL);
    oclw_parts_desc desc = {.global = oclw_1d(N)};
    assert_ok(launch_both(kernel, desc, N, 1, 1, 0));
    desc.budget = SMALL_BUDGET;
    assert_fails(launch_both(kernel, desc, N, 1, 1, 0), OCLW_ERROR_UNSUPPORTED, "cannot edit");
}

static void check_finds_a_kernel_that_reaches_outside_its_piece(void **state) {
    (void)state;
    open_runtime(&(oclw_desc){.check = true});
    const struct {
        const char *body, *message;
        size_t halo;
    } cases[] = {{"y[i] = x[min(i + 1, (size_t)n - 1)];", "reads \"x\" outside", 0},
                 {"y[i] = x[i > 2 ? i - 3 : 0] > 5;", NULL, 3},
                 {"y[i] = x[i > 2 ? i - 3 : 0];", "reads \"x\" outside", 2},
                 {"y[i] = x[i] + x[0];", "reads \"x\" outside", 1},
                 {"y[n - 1 - i] = x[i];", "writes \"y\" outside", 0}};
    oclw_parts_desc desc = on_one_device(0, SMALL_BUDGET);
    desc.global = oclw_1d(2000);
    for (size_t i = 0; i < COUNT(cases); i++) {
        oclw_status status =
            launch_both(kernel_with(cases[i].body), desc, 2000, 1, 1, cases[i].halo);
        if (cases[i].message)
            assert_fails(status, OCLW_ERROR_CHECK, cases[i].message, "kernel \"k\"");
        else
            assert_ok(status);
    }
}

static void passes_a_queue_that_a_user_event_holds_back(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    mixing held = prepare_mix(8);
    oclw_event *gate = oclw_event_create(rt);
    oclw_launch_desc desc = {.global = oclw_1d(8), .wait = &gate, .wait_count = 1};
    assert_ok(oclw_run(held.kernel, desc, held.y.buffer, held.x.buffer));
    assert_mixes(N, (oclw_parts_desc){.budget = SMALL_BUDGET});
    assert_ok(oclw_event_signal(gate));
    assert_memory_equal(oclw_buffer_host(held.y.buffer, OCLW_READ), held.expected,
                        8 * sizeof(cl_uint));
    excuse_unflushed_waits();
}

/* -- Memory ------------------------------------------------------------------------------------ */

static void stays_inside_the_budget(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    const uint64_t budgets[] = {9500, 12000, 15361, 23000};
    for (size_t i = 0; i < COUNT(budgets); i++) {
        open_runtime(NULL);
        oclw_kernel *kernel =
            build_kernel("kernel void look_up(global uint *y, global const uint *table) {"
                         "    y[5 * get_global_id(0)] = table[y[5 * get_global_id(0)] % 256];"
                         "}",
                         NULL);
        array y = random_array(N, 1), before = random_array(N, 1), table = random_array(2000, 2);
        oclw_parts_desc desc = on_one_device(0, budgets[i]);
        desc.global = oclw_1d(N / 5);
        strict->reset();
        for (int call = 0; call < 2; call++)
            assert_ok(
                oclw_launch_parts(kernel, &desc, OCLW_ARGS(split(y.buffer, 5, 0), table.buffer)));
        assert_in_range(strict->count(STRICT_PEAK_DEVICE_BYTES), 8000, budgets[i]);
        assert_int_equal(y.host[0], table.host[table.host[before.host[0] % 256] % 256]);
    }
}

static void moves_each_byte_once(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_runtime(NULL);
    oclw_kernel *kernel = build_kernel("kernel void copy(global uint *y, global const uint *x) {"
                                       "    y[get_global_id(0)] = x[get_global_id(0)];"
                                       "}",
                                       NULL);
    array y = random_array(N, 1), x = random_array(N, 2);
    strict->reset();
    assert_ok(oclw_launch_parts(
        kernel, &(oclw_parts_desc){.global = oclw_1d(N), .budget = SMALL_BUDGET},
        OCLW_ARGS(oclw_split(oclw_out(y.buffer), sizeof(cl_uint), 0), split(x.buffer, 1, 0))));
    assert_same(y, x);
    assert_int_equal(strict->count(STRICT_BYTES_TO_DEVICE), N * sizeof(cl_uint));
    assert_int_equal(strict->count(STRICT_BYTES_TO_HOST), N * sizeof(cl_uint));
}

static void runs_an_array_beyond_the_largest_allocation(void **state) {
    (void)state;
    const cl_ulong limit = 1000;
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_MEM_ALLOC_SIZE, &limit,
                         sizeof limit);
    open_runtime(NULL);
    assert_mixes(N, (oclw_parts_desc){0});

    array y = random_array(N, 1), table = random_array(256, 2);
    assert_fails(oclw_launch_parts(build_kernel(LOOK_UP, NULL),
                                   &(oclw_parts_desc){.global = oclw_1d(N)},
                                   OCLW_ARGS(split(y.buffer, 1, 0), table.buffer)),
                 OCLW_ERROR_LIMIT, "1024 bytes", "largest allocation is 1000");

    array x = random_array(N, 3), before = random_array(N, 1);

    y = random_array(N, 1);
    assert_ok(oclw_launch_parts(
        kernel_with("y[i] += x[1];"), &(oclw_parts_desc){.global = oclw_1d(N)},
        OCLW_ARGS(split(y.buffer, 1, 0), oclw_buffer_slice(x.buffer, 4000, 8), N)));
    assert_int_equal(y.host[N - 1], before.host[N - 1] + x.host[1001]);
}

static void needs_a_budget_for_one_step(void **state) {
    (void)state;
    open_runtime(NULL);
    assert_mixes(20, (oclw_parts_desc){.budget = 600});
    mixing mix = prepare_mix(20);
    assert_fails(launch_mix(&mix, (oclw_parts_desc){.budget = 300}), OCLW_ERROR_LIMIT,
                 "a part of 1 step", "budget is 300");
}

/* -- Refusals ---------------------------------------------------------------------------------- */

static void refuses_bad_splits_before_anything_runs(void **state) {
    (void)state;
    open_runtime(NULL);
    mixing mix = prepare_mix(N);
    oclw_buffer *y = mix.y.buffer, *x = mix.x.buffer;
    oclw_buffer *head = oclw_buffer_slice(y, 0, 400), *shifted = oclw_buffer_slice(y, 4, 400);
    const struct {
        oclw_arg y, x;
        oclw_status status;
        const char *text;
    } cases[] = {
        {OCLW_ARG(y), split(x, 1, 0), OCLW_ERROR_ARGUMENT, "\"y\" is written but not split"},
        {split(y, 1, 1), split(x, 1, 0), OCLW_ERROR_ARGUMENT, "no halo"},
        {split(y, 1, 0), split(x, 0, 0), OCLW_ERROR_ARGUMENT, "\"x\" is split with a step of 0"},
        {oclw_split(OCLW_ARG(y), 1, 0), split(x, 1, 0), OCLW_ERROR_ARGUMENT, "in bytes"},
        {split(y, 1, 0), split(x, 101, 0), OCLW_ERROR_RANGE, "\"x\" is too short"},
        {oclw_split(OCLW_ARG(y), SIZE_MAX / 2 + 1, 0), OCLW_ARG(x), OCLW_ERROR_RANGE, "too short"},
        {split(y, 1, 0), OCLW_ARG(y), OCLW_ERROR_OVERLAP, "\"x\" overlaps that for \"y\""},
        {split(y, 1, 0), split(y, 1, 1), OCLW_ERROR_OVERLAP, "overlaps"},
        {split(y, 1, 0), split(y, 2, 0), OCLW_ERROR_OVERLAP, "overlaps"},
        {split(head, 1, 0), split(shifted, 1, 0), OCLW_ERROR_OVERLAP, "overlaps"},
        {split(y, 1, 0), OCLW_ARG(1), OCLW_ERROR_ARGUMENT, "pass a buffer"},
        {split(y, 1, 0), split(NULL, 1, 0), OCLW_ERROR_NULL_HANDLE, "\"x\""}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_fails(oclw_launch_parts(mix.kernel, &(oclw_parts_desc){.global = oclw_1d(100)},
                                       OCLW_ARGS(cases[i].y, cases[i].x)),
                     cases[i].status, cases[i].text);
    assert_same(mix.y, random_array(N, 1));
}

static void refuses_a_written_image(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    need_capability(oclw_device_query(oclw_device_at(rt, 0))->has_images, "images");
    oclw_kernel *kernel = build_kernel("kernel void paint(write_only image2d_t image) {"
                                       "    write_imagef(image, (int2)(0), (float4)(0));"
                                       "}",
                                       NULL);
    oclw_image *image = oclw_image_alloc(rt, &(oclw_image_desc){.size = oclw_2d(8, 8)});
    assert_fails(
        oclw_launch_parts(kernel, &(oclw_parts_desc){.global = oclw_2d(8, 8)}, OCLW_ARGS(image)),
        OCLW_ERROR_ARGUMENT, "images cannot be split");
}

static void refuses_bad_ranges_and_devices(void **state) {
    (void)state;
    open_runtime(NULL);
    mixing mix = prepare_mix(N);
    assert_fails(oclw_launch_parts(NULL, NULL, (oclw_args){0}), OCLW_ERROR_NULL_HANDLE, "NULL");
    assert_fails(oclw_launch_parts(mix.kernel, NULL, (oclw_args){0}), OCLW_ERROR_RANGE,
                 "no global range");
    assert_fails(oclw_launch_parts(mix.kernel, &(oclw_parts_desc){.global = oclw_1d(N)},
                                   OCLW_ARGS(split(mix.y.buffer, 1, 0))),
                 OCLW_ERROR_ARGUMENT, "it takes 2");
    assert_fails(launch_mix(&mix, (oclw_parts_desc){.local = oclw_1d(8)}), OCLW_ERROR_RANGE,
                 "does not divide");
    assert_fails(launch_mix(&mix, (oclw_parts_desc){.device_count = 1}), OCLW_ERROR_INVALID,
                 "device_count");

    oclw_device *device = NULL;
    oclw_parts_desc desc = {.devices = &device, .device_count = 1};
    assert_fails(launch_mix(&mix, desc), OCLW_ERROR_NULL_HANDLE, "devices");
    oclw_runtime *other = try_open((oclw_desc){0});
    device = oclw_device_at(other, 0);
    assert_fails(launch_mix(&mix, desc), OCLW_ERROR_INVALID, "another runtime");
    assert_ok(oclw_close(other));
    assert_same(mix.y, random_array(N, 1));
}

/* -- Progress and several devices -------------------------------------------------------------- */

typedef struct {
    pthread_t caller;
    size_t cancel_at, calls, done, total;
    useconds_t pause; /* stalls the first device, as the caller's thread drives it */
    bool wrong;
} watcher;

static bool watch(size_t done, size_t total, void *user) {
    watcher *seen = user;
    seen->wrong |= !pthread_equal(pthread_self(), seen->caller) || done <= seen->done;
    seen->done = done;
    seen->total = total;
    usleep(seen->pause);
    return ++seen->calls != seen->cancel_at;
}

static void reports_progress_on_the_calling_thread(void **state) {
    (void)state;
    open_runtime(NULL);
    watcher seen = {.caller = pthread_self()};
    assert_mixes(N, (oclw_parts_desc){.budget = SMALL_BUDGET, .progress = {watch, &seen}});
    assert_false(seen.wrong);
    assert_int_equal(seen.done, N);
    assert_int_equal(seen.total, N);
}

/* Every step that the message does not list must have its result. */
static void assert_lists_what_is_not_done(const mixing *mix) {
    const char *list = strstr(oclw_error_message(), "steps not done, of 10007: ");
    assert_non_null(list);
    char *at = strchr(list, ':');
    for (size_t step = 0; step < N;) {
        bool more = *at != ')' && at[2] != 'n';
        size_t first = more ? strtoul(at + 2, &at, 10) : N;
        for (; step < first; step++) assert_int_equal(mix->y.host[step], mix->expected[step]);
        if (more) step = strtoul(at + strlen(" to "), &at, 10) + 1;
    }
}

static void assert_marked(oclw_buffer *buffer) {
    assert_null_fails(oclw_buffer_host(buffer, OCLW_READ), OCLW_ERROR_STALE, "cannot read");
}

static void cancels_and_marks_what_it_writes(void **state) {
    (void)state;
    open_runtime(NULL);
    mixing mix = prepare_mix(N);
    watcher seen = {.caller = pthread_self(), .cancel_at = 2};
    oclw_parts_desc desc = on_one_device(0, SMALL_BUDGET);
    desc.progress = (oclw_progress){watch, &seen};
    assert_fails_and_keep(launch_mix(&mix, desc), OCLW_ERROR_CANCELLED, "cancelled", "to 10006)");
    assert_lists_what_is_not_done(&mix);
    assert_int_equal(seen.calls, 2);
    assert_int_not_equal(mix.y.host[N - 1], mix.expected[N - 1]);
    assert_handle(oclw_buffer_host(mix.x.buffer, OCLW_READ));
    assert_marked(mix.y.buffer);
}

/* Each device has its own copy of a whole buffer, so that copy's address tells them apart. */
static void assert_two_devices_work(void) {
    oclw_kernel *kernel = build_kernel("kernel void sign_in(global ulong *y, global const int *x) {"
                                       "    y[get_global_id(0)] = (ulong)x;"
                                       "}",
                                       NULL);
    cl_ulong *y = test_alloc(N * sizeof *y);
    oclw_arg by =
        oclw_split(oclw_out(oclw_buffer_wrap(fixture.rt, y, N * sizeof *y)), sizeof *y, 0);
    oclw_buffer *x = random_array(1, 1).buffer;
    for (size_t i = 0; i < 2; i++) { /* With the compilers out of the way, the job can be short. */
        oclw_parts_desc alone = on_one_device(i, 4 * (uint64_t)KIB);
        alone.global = oclw_1d(N);
        assert_ok(oclw_launch_parts(kernel, &alone, OCLW_ARGS(by, x)));
    }
    watcher seen = {.caller = pthread_self(), .pause = 20000};
    oclw_parts_desc desc = {
        .global = oclw_1d(N), .budget = 4 * (uint64_t)KIB, .progress = {watch, &seen}};
    assert_ok(oclw_launch_parts(kernel, &desc, OCLW_ARGS(by, x)));
    size_t by_another = 0;
    for (size_t i = 0; i < N; i++) by_another += y[i] != y[0];
    assert_in_range(by_another, 1, N - 1);
    assert_false(seen.wrong);
}

static void shares_the_work_between_two_devices(void **state) {
    (void)state;
    open_runtime(NULL);
    need_two_devices();
    assert_two_devices_work();
}

static void calls_a_slower_kind_only_for_a_long_job(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    const cl_device_type types[] = {CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_TYPE, &types[0], sizeof *types);
    strict->answer(STRICT_DEVICE_INFO, 1, CL_DEVICE_TYPE, &types[1], sizeof *types);
    open_runtime(NULL);
    need_two_devices();
    /* One step may take a CPU longer than all of these take a GPU, whatever the clock says. */
    assert_mixes(1000, (oclw_parts_desc){.budget = 4 * (uint64_t)KIB});
    assert_int_equal(strict->calls("clCreateContext"), 1);
    assert_two_devices_work();
}

static void leaves_out_a_device_that_is_too_small(void **state) {
    (void)state;
    const cl_ulong memory = 512;
    need_layer()->answer(STRICT_DEVICE_INFO, 1, CL_DEVICE_GLOBAL_MEM_SIZE, &memory, sizeof memory);
    open_runtime(NULL);
    need_two_devices();
    need_capability(first_info()->global_memory > memory, "a larger first device");
    assert_mixes(N, (oclw_parts_desc){0});
}

/* -- Failures part-way ------------------------------------------------------------------------- */

static size_t count_threads(void) {
    size_t count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (tasks && readdir(tasks)) count++;
    if (tasks) closedir(tasks);
    return count;
}

static void names_the_device_whose_kernel_crashed(void **state) {
    (void)state;
    need_layer();
    open_runtime(NULL);
    assert_mixes(N, (oclw_parts_desc){.budget = SMALL_BUDGET});
    mixing mix = prepare_mix(N);
    size_t threads = count_threads();
    crash_launch(7, true);
    assert_fails_and_keep(launch_mix(&mix, (oclw_parts_desc){.budget = SMALL_BUDGET}),
                          OCLW_ERROR_DRIVER, "-9999", "): device ", first_info()->name);
    assert_lists_what_is_not_done(&mix);
    assert_int_equal(fixture.errors, 1);
    assert_marked(mix.y.buffer);
    /* A joined thread can take a moment to leave /proc. */
    for (int tries = 0; tries < 100 && count_threads() > threads; tries++) usleep(10000);
    assert_in_range(count_threads(), 0, threads);
}

static bool await_fault(size_t done, size_t total, void *user) {
    (void)done, (void)total, (void)user;
    while (!fixture.strict->count(STRICT_FAULTS_FIRED)) usleep(1000);
    return true;
}

/* The next context is that of the second device, which makes it on its own thread. */
static void brings_a_workers_failure_to_the_caller(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_runtime(NULL);
    const oclw_device_info *second = oclw_device_query(need_two_devices());
    need_capability(second->platform == first_info()->platform, "two devices of one kind");
    mixing mix = prepare_mix(N);
    strict->inject((strict_fault){1, "clCreateContext", 0, CL_DEVICE_NOT_AVAILABLE});
    assert_fails_and_keep(
        launch_mix(&mix, (oclw_parts_desc){.budget = SMALL_BUDGET, .progress.report = await_fault}),
        OCLW_ERROR_DRIVER, "device 1", second->name, "CL_DEVICE_NOT_AVAILABLE");
    assert_lists_what_is_not_done(&mix);
    assert_marked(mix.y.buffer);
}

static void keeps_to_one_queue_where_several_clash(void **state) {
    (void)state;
    pretend_platform("rusticl");
    device_says(STRICT_ALL, CL_DRIVER_VERSION, "26.2.6");
    open_runtime(NULL);
    need_capability(first_info()->type == OCLW_DEVICE_CPU, "the type of a CPU");
    assert_mixes(N, on_one_device(0, SMALL_BUDGET));
    assert_int_equal(fixture.strict->calls("clCreateCommandQueue"), 1);
}

/* Fails the Nth allocation or driver call, for every N: the results are right, or are marked. */
static void sweep_failures(const strict_api *strict, bool check) {
    open_runtime(&(oclw_desc){.check = check});
    assert_mixes(64, (oclw_parts_desc){.budget = 2000});
    mixing mix = prepare_mix(64);
    array before = random_array(64, 1);
    for (size_t nth = 1, fired = 1; fired; nth++) {
        memcpy(oclw_buffer_host(mix.y.buffer, OCLW_OVERWRITE), before.host, 64 * sizeof(cl_uint));
        fixture.failed_allocations = 0;
        if (strict) strict->reset();
        if (strict) strict->inject((strict_fault){.nth = nth});
        fail_allocation(strict ? 0 : nth, false);
        oclw_status status = launch_mix(&mix, (oclw_parts_desc){.budget = 2000});
        fail_allocation(0, false);
        if (strict) strict->inject((strict_fault){0});
        fired = strict ? strict->count(STRICT_FAULTS_FIRED) : fixture.failed_allocations;
        if (strict) assert_int_equal(strict->reports(STRICT_ANY_REPORT), 0);
        assert_true(fired || !status);
        if (status) assert_marked(mix.y.buffer);
        if (!status) assert_memory_equal(mix.y.host, mix.expected, 64 * sizeof(cl_uint));
    }
}

static void faults_in_each_allocation(void **state) {
    (void)state;
    sweep_failures(NULL, false);
    sweep_failures(NULL, true);
}

static void faults_in_each_driver_call(void **state) {
    (void)state;
    sweep_failures(need_layer(), false);
    sweep_failures(need_layer(), true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(covers_sizes_that_do_not_divide),
        TEST(passes_the_checks_of_check_mode),
        TEST(does_nothing_for_an_empty_range),
        TEST(gives_halos_in_one_to_three_dimensions),
        TEST(keeps_work_groups_whole),
        TEST(pads_only_the_last_part),
        TEST(takes_named_and_automatic_arguments),
        TEST(alternates_with_plain_launches),
        TEST(alternates_where_wraps_pin),
        TEST(shares_a_buffer_that_is_split_alike),
        TEST(reads_one_slice_whole_and_writes_another),
        TEST(every_work_item_function_answers_as_in_the_plain_launch),
        TEST(runs_more_steps_than_the_driver_has_ids),
        TEST(pieces_keep_the_alignment_of_their_array),
        TEST(a_kernel_that_may_stride_runs_undivided_or_not_at_all),
        TEST(equal_devices_of_an_old_pocl_get_their_own_builds),
        TEST(an_elements_step_in_place_of_a_rows_runs_undivided),
        TEST(a_kernel_that_cannot_be_edited_runs_undivided_or_not_at_all),
        TEST(check_finds_a_kernel_that_reaches_outside_its_piece),
        TEST(passes_a_queue_that_a_user_event_holds_back),
        TEST(stays_inside_the_budget),

        TEST(moves_each_byte_once),
        TEST(runs_an_array_beyond_the_largest_allocation),
        TEST(needs_a_budget_for_one_step),
        TEST(refuses_bad_splits_before_anything_runs),
        TEST(refuses_a_written_image),
        TEST(refuses_bad_ranges_and_devices),
        TEST(reports_progress_on_the_calling_thread),
        TEST(cancels_and_marks_what_it_writes),
        TEST(shares_the_work_between_two_devices),
        TEST(calls_a_slower_kind_only_for_a_long_job),
        TEST(leaves_out_a_device_that_is_too_small),
        TEST(names_the_device_whose_kernel_crashed),
        TEST(brings_a_workers_failure_to_the_caller),
        TEST(keeps_to_one_queue_where_several_clash),
        TEST(faults_in_each_allocation),
        TEST(faults_in_each_driver_call),
    };
    return RUN_TESTS(tests);
}
