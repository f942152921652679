/* Ranges, work-groups, and the cut into body and edges. */
#include "support.h"

/* `count` and `count_whole` add 1 to a cell for each work-item: a box of the range's size, and
 * after it one cell for strays. Only the first may be cut. */
static const char *const source =
    "void visit(global int *cells, int4 offset, int4 size, uint dims) {\n"
    "    long x = (long)get_global_id(0) - offset.x, y = (long)get_global_id(1) - offset.y,\n"
    "         z = (long)get_global_id(2) - offset.z;\n"
    "    bool inside = x >= 0 && x < size.x && y >= 0 && y < size.y && z >= 0 && z < size.z &&\n"
    "                  get_work_dim() == dims;\n"
    "    atomic_inc(&cells[inside ? (z * size.y + y) * size.x + x : size.x * size.y * size.z]);\n"
    "}\n"
    "kernel void count(global int *cells, int4 offset, int4 size, uint dims) {\n"
    "    visit(cells, offset, size, dims);\n"
    "}\n"
    "kernel void count_whole(global int *cells, int4 offset, int4 size, uint dims) {\n"
    "    bool whole = get_global_size(0) == size.x && get_global_size(1) == size.y &&\n"
    "                 get_global_size(2) == size.z && get_global_offset(0) == offset.x;\n"
    "    visit(cells, offset, size, whole ? dims : 0);\n"
    "}\n"
    "void describe(global int *out) {\n"
    "    if (get_global_id(0) || get_global_id(1) || get_global_id(2)) return;\n"
    "    for (int d = 0; d < 3; d++) out[d] = get_global_size(d), out[3 + d] = get_local_size(d);\n"
    "}\n"
    "kernel void sizes(global int *out) { describe(out); }\n"
    "kernel __attribute__((reqd_work_group_size(4, 2, 1))) void required(global int *out) {\n"
    "    describe(out);\n"
    "}\n"
    "kernel void reduce(global const int *cells, global int *sum, local int *room) {\n"
    "    room[get_local_id(0)] = cells[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (get_local_id(0)) return;\n"
    "    for (size_t i = 0; i < get_local_size(0); i++) atomic_add(sum, room[i]);\n"
    "}\n";

#define PRIME 16411 /* more than any device runs at once, so a launch over it is worth cutting */

static oclw_program *program;

static oclw_kernel *kernel(const char *name) { return oclw_program_kernel(program, name); }

static oclw_runtime *start(void) {
    oclw_runtime *rt = open_runtime(NULL);
    assert_handle(program = oclw_program_from_source(rt, source, NULL));
    return rt;
}

#define MAKE_UP(parameter, type, ...)                                                      \
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, parameter, (type[]){__VA_ARGS__}, \
                         sizeof((type[]){__VA_ARGS__}))

static void make_up_groups(size_t most, size_t x, size_t y, size_t z) {
    MAKE_UP(CL_DEVICE_MAX_WORK_GROUP_SIZE, size_t, most);
    MAKE_UP(CL_DEVICE_MAX_WORK_ITEM_SIZES, size_t, x, y, z);
}

static oclw_buffer *zeros(size_t count) {
    oclw_buffer *buffer = oclw_buffer_alloc(fixture.rt, count * sizeof(cl_int));
    assert_ok(oclw_buffer_fill(buffer, 0, count * sizeof(cl_int), &(cl_int){0}, 4, NULL));
    return buffer;
}

static cl_int4 vector_of(oclw_range range) {
    cl_int4 vector = {{0}};
    for (unsigned d = 0; d < 3; d++) vector.s[d] = (cl_int)range.size[d];
    return vector;
}

static size_t items_in(oclw_range range) { return range.size[0] * range.size[1] * range.size[2]; }

static oclw_status count_into(oclw_buffer *cells, const char *name, oclw_launch_desc desc) {
    cl_int4 offset = vector_of(desc.offset);
    for (unsigned d = desc.offset.dims; d < 3; d++) offset.s[d] = 0;
    return oclw_launch(kernel(name), &desc,
                       OCLW_ARGS(cells, offset, vector_of(desc.global), desc.global.dims));
}

/* Asserts that every work-item of the range has run once, frees the cells, and returns how many
 * others ran. */
static size_t strays_in(oclw_buffer *cells, oclw_range global) {
    const cl_int *counts = oclw_buffer_host(cells, OCLW_READ);
    assert_handle(counts);
    for (size_t i = 0; i < items_in(global); i++)
        if (counts[i] != 1)
            fail_msg("item %zu of %zu x %zu x %zu ran %d times", i, global.size[0], global.size[1],
                     global.size[2], counts[i]);
    size_t strays = (size_t)counts[items_in(global)];
    assert_ok(oclw_buffer_free(cells));
    return strays;
}

static size_t strays_of(const char *name, oclw_launch_desc desc) {
    oclw_buffer *cells = zeros(items_in(desc.global) + 1);
    assert_ok(count_into(cells, name, desc));
    return strays_in(cells, desc.global);
}

#define DESC(...) ((oclw_launch_desc){__VA_ARGS__})
#define assert_exact(name, ...) assert_int_equal(strays_of(name, DESC(__VA_ARGS__)), 0)

/* The global and the local size that a kernel sees. */
static void check_sizes(const char *name, oclw_launch_desc desc, oclw_range global,
                        oclw_range local) {
    oclw_buffer *out = zeros(6);
    assert_ok(oclw_launch(kernel(name), &desc, OCLW_ARGS(out)));
    const cl_int *seen = oclw_buffer_host(out, OCLW_READ);
    assert_handle(seen);
    for (unsigned d = 0; d < 3; d++) {
        assert_int_equal(seen[d], global.size[d]);
        assert_int_equal(seen[3 + d], local.size[d]);
    }
}

#define TRY(name, ...) oclw_launch(kernel(name), &DESC(__VA_ARGS__), OCLW_ARGS(oclw_null()))

/* -- Ranges ------------------------------------------------------------------------------------ */

static const char *saxpy_source =
    "kernel void saxpy(global float *y, global const float *x, float a) {"
    "    size_t i = get_global_id(0);"
    "    y[i] += a * x[i];"
    "}";

static int saxpy(float *y, const float *x, size_t n) {
    oclw_runtime *rt = oclw_open(NULL);
    oclw_kernel *k = oclw_program_kernel(oclw_program_from_source(rt, saxpy_source, NULL), "saxpy");
    oclw_buffer *bx = oclw_buffer_wrap_const(rt, x, n * sizeof *x);
    oclw_buffer *by = oclw_buffer_wrap(rt, y, n * sizeof *y);
    oclw_run(k, oclw_1d(n), by, bx, 2.0);
    return oclw_close(rt);
}

static void the_short_program_runs(void **state) {
    (void)state;
    static float x[PRIME], y[PRIME + 1];
    for (size_t i = 0; i < PRIME; i++) x[i] = (float)i, y[i] = 1;
    assert_int_equal(saxpy(y, x, PRIME), 0);
    for (size_t i = 0; i < PRIME; i++) assert_true(y[i] == 2 * x[i] + 1);
    assert_true(y[PRIME] == 0);
    assert_int_equal(saxpy(NULL, NULL, 0), 0);
}

static void runs_in_one_to_three_dimensions(void **state) {
    (void)state;
    start();
    assert_exact("count", .global = oclw_1d(1));
    assert_exact("count", .global = oclw_2d(4, 2));
    assert_exact("count", .global = oclw_3d(4, 2, 1));
    assert_exact("count_whole", .global = oclw_3d(4, 2, 2));
    check_sizes("sizes", DESC(.global = {1, {8}}, .local = {1, {4}}), oclw_1d(8), oclw_1d(4));
}

static void offsets_shift_the_ids(void **state) {
    (void)state;
    start();
    assert_exact("count", .global = oclw_1d(PRIME), .offset = oclw_1d(1000000));
    assert_exact("count", .global = oclw_2d(67, 11), .offset = oclw_2d(0, 5));
    assert_exact("count_whole", .global = oclw_3d(4, 2, 2), .offset = oclw_3d(7, 8, 9));
}

static void runs_on_every_device(void **state) {
    (void)state;
    oclw_runtime *rt = start();
    for (size_t i = 0; i < oclw_device_count(rt); i++)
        assert_exact("count", .global = oclw_1d(PRIME),
                     .queue = oclw_device_queue(oclw_device_at(rt, i)));
}

static void an_empty_range_runs_nothing(void **state) {
    (void)state;
    start();
    oclw_buffer *out = zeros(6);
    assert_ok(oclw_run(kernel("sizes"), oclw_1d(0), oclw_out(out)));
    assert_ok(oclw_run(kernel("sizes"), oclw_3d(5, 0, 7), out));
    assert_ok(oclw_run(kernel("required"), oclw_2d(3, 0), out));
    assert_memory_equal(oclw_buffer_host(out, OCLW_READ), (cl_int[6]){0}, 24);
    if (fixture.strict) assert_int_equal(fixture.strict->count(STRICT_LAUNCHES), 0);
    assert_fails(oclw_run(kernel("sizes"), oclw_1d(0), 1), OCLW_ERROR_ARGUMENT, "pass a buffer");
}

static void an_empty_range_has_its_event(void **state) {
    (void)state;
    oclw_event *gate = oclw_event_create(start()), *done = NULL;
    assert_ok(TRY("sizes", .global = oclw_1d(0), .wait = &gate, .wait_count = 1, .event = &done));
    assert_int_not_equal(oclw_event_poll(done), OCLW_EVENT_COMPLETE);
    assert_ok(oclw_event_signal(gate));
    assert_ok(oclw_event_wait(done));
}

static void sizes_need_their_dims(void **state) {
    (void)state;
    start();
    const oclw_range eight = oclw_1d(8), no_dims = {0, {8}};
    assert_fails(TRY("sizes", .global = no_dims), OCLW_ERROR_RANGE, "global range", "0 dims");
    assert_fails(TRY("sizes", .global = eight, .local = no_dims), OCLW_ERROR_RANGE, "local range");
    assert_fails(TRY("sizes", .global = eight, .offset = no_dims), OCLW_ERROR_RANGE, "the offset");
    assert_fails(TRY("sizes", .global = {1, {8, 8}}), OCLW_ERROR_RANGE, "1 dims");
    assert_fails(TRY("sizes", .global = {4, {8, 8, 8}}), OCLW_ERROR_RANGE, "4 dims");
    assert_fails(TRY("sizes", .global = eight, .local = oclw_2d(1, 1)), OCLW_ERROR_RANGE, "differ");
    assert_fails(TRY("sizes", .global = eight, .offset = oclw_2d(1, 1)), OCLW_ERROR_RANGE,
                 "differ");
    assert_fails(oclw_launch(kernel("sizes"), NULL, OCLW_ARGS()), OCLW_ERROR_RANGE, "\"sizes\"",
                 "no global range");
}

static void a_range_that_overflows_is_refused(void **state) {
    (void)state;
    start();
    const size_t negative = (size_t)-5, large = SIZE_MAX / 4;
    assert_fails(TRY("sizes", .global = oclw_1d(negative)), OCLW_ERROR_RANGE, "is a size negative");
    assert_fails(TRY("sizes", .global = oclw_1d(8), .offset = oclw_1d(negative)), OCLW_ERROR_RANGE,
                 "overflows");
    assert_fails(TRY("sizes", .global = oclw_2d(large, large)), OCLW_ERROR_RANGE, "overflows");
}

/* -- Work-groups ------------------------------------------------------------------------------- */

static void a_given_local_size_must_divide_the_range(void **state) {
    (void)state;
    start();
    oclw_launch_desc desc = {.global = oclw_3d(6, 4, 2), .local = oclw_3d(3, 2, 2)};
    check_sizes("sizes", desc, desc.global, desc.local);
    assert_fails(count_into(zeros(11), "count", DESC(.global = oclw_1d(10), .local = oclw_1d(4))),
                 OCLW_ERROR_RANGE, "over 10 x 1 x 1 in groups of 4 x 1 x 1", "set .pad");
    assert_fails(TRY("sizes", .global = oclw_2d(8, 8), .local = oclw_2d(4, 0)), OCLW_ERROR_RANGE,
                 "has a zero");
}

static void a_required_size_is_used(void **state) {
    (void)state;
    start();
    const oclw_range global = oclw_2d(12, 6), local = oclw_2d(4, 2);
    check_sizes("required", DESC(.global = global), global, local);
    check_sizes("required", DESC(.global = global, .local = local), global, local);
    assert_fails(TRY("required", .global = global, .local = oclw_2d(2, 2)), OCLW_ERROR_RANGE,
                 "reqd_work_group_size");
    assert_fails(TRY("required", .global = oclw_2d(12, 5)), OCLW_ERROR_RANGE, "groups of 4 x 2 x 1",
                 "does not divide");
    assert_fails(TRY("required", .global = oclw_1d(8), .pad = true), OCLW_ERROR_RANGE,
                 "too few dimensions");
}

static void padding_rounds_up_to_whole_groups(void **state) {
    (void)state;
    start();
    check_sizes("sizes", DESC(.global = oclw_1d(9), .local = oclw_1d(4), .pad = true), oclw_1d(12),
                oclw_1d(4));
    check_sizes("required", DESC(.global = oclw_2d(1, 4), .pad = true), oclw_2d(4, 4),
                oclw_2d(4, 2));
    if (fixture.strict) fixture.strict->reset();
    assert_in_range(strays_of("count", DESC(.global = oclw_1d(PRIME), .pad = true)), 0, PRIME);
    if (fixture.strict) assert_int_equal(fixture.strict->count(STRICT_LAUNCHES), 1);
    assert_int_equal(strays_of("count", DESC(oclw_1d(PRIME), oclw_1d(4), .pad = true)), 1);
    assert_exact("count", .global = oclw_1d(PRIME));
}

static void a_group_past_the_limit_names_it(void **state) {
    (void)state;
    size_t most = oclw_device_query(oclw_device_at(start(), 0))->max_group_size;
    char limit[40];
    snprintf(limit, sizeof limit, "has %zu items", most);
    const oclw_range wide = oclw_1d(most + 1), tall = oclw_2d(most, 2);
    assert_fails(TRY("sizes", .global = wide, .local = wide), OCLW_ERROR_LIMIT, limit);
    assert_fails(TRY("sizes", .global = tall, .local = tall), OCLW_ERROR_LIMIT, limit);
    assert_fails(TRY("sizes", .global = tall, .local = oclw_2d(SIZE_MAX, SIZE_MAX), .pad = true),
                 OCLW_ERROR_LIMIT, limit);
}

static void each_side_of_a_group_has_its_limit(void **state) {
    (void)state;
    make_up_groups(64, 4, 2, 1);
    start();
    assert_exact("count", .global = oclw_3d(8, 8, 8));
    assert_fails(TRY("sizes", .global = oclw_2d(4, 4), .local = oclw_2d(4, 4)), OCLW_ERROR_LIMIT,
                 "within 4 x 2 x 1");
}

static void the_limit_of_the_kernel_is_kept(void **state) {
    (void)state;
    need_layer()->answer(STRICT_WORK_GROUP_INFO, STRICT_ALL, CL_KERNEL_WORK_GROUP_SIZE,
                         &(size_t){3}, sizeof(size_t));
    start();
    skip_on_driver("rusticl", "understates the limit, so oclw goes by that of the device");
    assert_exact("count", .global = oclw_1d(PRIME));
    assert_exact("count_whole", .global = oclw_1d(1024));
    assert_fails(oclw_run(kernel("sizes"), oclw_grouped(oclw_1d(4), oclw_1d(4)), zeros(6)),
                 OCLW_ERROR_DRIVER, "CL_INVALID_WORK_GROUP_SIZE", "groups of 4 x 1 x 1");
}

static void runs_where_the_largest_group_is_one(void **state) {
    (void)state;
    make_up_groups(1, 1, 1, 1);
    start();
    assert_exact("count", .global = oclw_1d(256));
    assert_exact("count", .global = oclw_2d(17, 8), .pad = true);
    assert_exact("count_whole", .global = oclw_3d(6, 5, 4));
}

/* -- Exactly the requested work-items ---------------------------------------------------------- */

static oclw_range random_range(unsigned dims, size_t longest) {
    oclw_range range = {dims, {1, 1, 1}};
    for (unsigned d = 0; d < dims; d++) range.size[d] = 1 + random_below(longest);
    return range;
}

static void check_random_ranges(const char *name, unsigned dims, size_t longest, size_t count) {
    while (count--) {
        oclw_launch_desc desc = {.global = random_range(dims, longest)};
        if (count % 2) desc.offset = random_range(dims, 100);
        assert_int_equal(strays_of(name, desc), 0);
    }
}

/* Where each local size costs a compile, the counts are small. */
static void check_odd_ranges(size_t count) {
    size_t scale = on_driver("Oclgrind") ? 1 : 2;
    check_random_ranges("count", 1, 2500 * scale * scale, count);
    check_random_ranges("count", 2, 50 * scale, count);
    check_random_ranges("count", 3, 12 * scale, count);
    for (unsigned dims = 1; dims <= 3; dims++)
        check_random_ranges("count_whole", dims, dims == 1 ? 3000 : 40 / dims, count / 4);
}

static void odd_ranges_run_exactly(void **state) {
    (void)state;
    start();
    check_odd_ranges(24);
    set_env("OCLW_ADAPT", "0");
    start();
    check_odd_ranges(8);
}

/* Without its name, PoCL gets every edge in groups of its own size, as a GPU does. */
static void odd_ranges_run_exactly_on_a_gpu(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    open_runtime(NULL);
    bool compiles = compiles_per_local_size();
    MAKE_UP(CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_GPU);
    MAKE_UP(CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint, 4);
    make_up_groups(256, 256, 256, 64);
    fixture.strict->answer(STRICT_WORK_GROUP_INFO, STRICT_ALL,
                           CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, &(size_t){32},
                           sizeof(size_t));
    if (compiles) platform_says(STRICT_ALL, CL_PLATFORM_NAME, "a GPU's");
    start();
    check_odd_ranges(compiles ? 4 : 24);
    fixture.strict->reset();
    assert_exact("count", .global = oclw_1d(PRIME));
    assert_in_range(fixture.strict->launch(1).local[0], 32, 256);
    assert_int_equal(fixture.strict->launch(0).local[0], PRIME % 32);
}

static size_t local_sizes_of(const char *name, unsigned dims, size_t longest) {
    fixture.strict->reset();
    check_random_ranges(name, dims, longest, 200);
    return (size_t)fixture.strict->count(STRICT_LOCAL_SIZES);
}

static void varying_ranges_use_few_local_sizes(void **state) {
    (void)state;
    need_layer();
    start();
    need_capability(compiles_per_local_size(), "a compile for each local size");
    skip_on_driver("PoCL 7", "gets no guard");
    assert_in_range(local_sizes_of("count", 1, 50000), 1, 1);
    assert_in_range(local_sizes_of("count_whole", 1, 50000), 1, 16);
    assert_in_range(local_sizes_of("count", 2, 250), 1, 1);
    assert_in_range(local_sizes_of("count_whole", 2, 250), 1, 14);
    assert_in_range(local_sizes_of("count", 3, 40), 1, 14);
}

static size_t group_for(size_t items) {
    cl_int sizes[6];
    oclw_buffer *out = zeros(6);
    assert_ok(oclw_run(kernel("sizes"), oclw_1d(items), out));
    assert_ok(oclw_buffer_read(out, 0, sizeof sizes, sizes));
    return (size_t)sizes[3];
}

/* One whose driver has no compile for each local size, which would narrow the choice. */
static void make_up_cpu(cl_uint cores) {
    open_runtime(NULL);
    if (compiles_per_local_size()) platform_says(STRICT_ALL, CL_PLATFORM_NAME, "a CPU's");
    MAKE_UP(CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_CPU);
    MAKE_UP(CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint, cores);
}

static void a_small_range_reaches_every_core(void **state) {
    (void)state;
    make_up_cpu(16);
    start();
    size_t most = oclw_kernel_query(kernel("sizes"), NULL)->max_group_size;
    size_t least = most < 64 ? most / 2 : 32;
    const size_t ranges[] = {1024, 4000, 10000};
    for (size_t i = 0; i < COUNT(ranges); i++)
        assert_in_range(group_for(ranges[i]), least, ranges[i] / 16);
}

static void start_on_cpu(cl_uint cores, size_t group) {
    make_up_cpu(cores);
    make_up_groups(group, group, group, group);
    start();
    need_capability(oclw_kernel_query(kernel("count"), NULL)->max_group_size >= group,
                    "large groups");
}

static void a_cpu_takes_whole_rows_in_one_launch(void **state) {
    (void)state;
    start_on_cpu(2, 256);
    const oclw_range ranges[] = {oclw_2d(251, 13), oclw_3d(67, 3, 5), oclw_2d(2 * 251, 8)};
    const size_t widths[] = {251, 67, 251};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        assert_exact("count", .global = ranges[i]);
        assert_int_equal(fixture.strict->count(STRICT_LAUNCHES), i + 1);
        assert_int_equal(fixture.strict->launch(0).local[0], widths[i]);
    }
}

/* As in textbooks: right only for groups that are a power of two, and fit the array. */
#define TREE_SUM                                                         \
    "    size_t i = get_local_id(0);\n"                                  \
    "    if (get_local_size(0) > 256) return;\n"                         \
    "    room[i] = 1;\n"                                                 \
    "    for (size_t span = get_local_size(0) / 2; span; span /= 2) {\n" \
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"                            \
    "        if (i < span) room[i] += room[i + span];\n"                 \
    "    }\n"                                                            \
    "    if (!i) atomic_add(sum, room[0]);\n"

static void local_arrays_get_the_groups_that_textbooks_assume(void **state) {
    (void)state;
    open_runtime(NULL);
    oclw_kernel *passed =
        build_kernel("kernel void k(global int *sum, local int *room) {\n" TREE_SUM "}", NULL);
    oclw_kernel *declared =
        build_kernel("kernel void k(global int *sum) { local int room[256];\n" TREE_SUM "}", NULL);
    const size_t counts[] = {12, 1000, on_driver("Oclgrind") ? 4096 : 65536};
    for (size_t i = 0; i < COUNT(counts); i++) {
        oclw_buffer *sum = zeros(1);
        assert_ok(oclw_run(passed, oclw_1d(counts[i]), sum, oclw_local(256 * sizeof(cl_int))));
        assert_ok(oclw_run(declared, oclw_1d(counts[i]), sum));
        assert_int_equal(*(cl_int *)oclw_buffer_host(sum, OCLW_READ), 2 * counts[i]);
    }
}

/* As on PoCL 5 and 6. */
static void a_local_array_that_the_driver_hides_counts_too(void **state) {
    (void)state;
    need_layer()->answer(STRICT_WORK_GROUP_INFO, STRICT_ALL, CL_KERNEL_LOCAL_MEM_SIZE,
                         &(cl_ulong){0}, sizeof(cl_ulong));
    oclw_runtime *rt = open_runtime(NULL);
    const char *text = "kernel void k(global int *sum) { local int room[256];\n" TREE_SUM "}";
    oclw_program *built = oclw_program_from_source(rt, text, NULL);
    assert_ok(oclw_program_export(built, temp_path("k.bin")));
    oclw_program *programs[] = {built, oclw_program_from_file(rt, temp_path("k.bin"), NULL)};
    for (size_t i = 0; i < COUNT(programs); i++) {
        oclw_buffer *sum = zeros(1);
        assert_ok(oclw_run(oclw_program_kernel(programs[i], "k"), oclw_1d(12), sum));
        assert_int_equal(*(cl_int *)oclw_buffer_host(sum, OCLW_READ), 12);
    }
}

/* -- No kernel can observe a cut --------------------------------------------------------------- */

/* Each kernel stores 1 if what it sees fits one plain launch over n items from 0. */
#define WITNESS(name, test) \
    "kernel void " name "(global int *out, int n) { out[get_global_id(0)] = " test "; }\n"

/* Every kernel of the program must run whole, and say so. */
static void check_witnesses(oclw_program *witnesses) {
    assert_handle(witnesses);
    assert_true(oclw_program_kernel_count(witnesses) > 0);
    for (size_t i = 0; i < oclw_program_kernel_count(witnesses); i++) {
        oclw_kernel *k = oclw_program_kernel_at(witnesses, i);
        const oclw_kernel_info *info = oclw_kernel_query(k, NULL);
        const oclw_range global = oclw_1d(on_driver("Oclgrind") ? 257 : PRIME);
        if (info->may_cut) fail_msg("%s may be cut", info->name);
        oclw_buffer *out = zeros(global.size[0] + 1);
        uint64_t before = fixture.strict ? fixture.strict->count(STRICT_LAUNCHES) : 0;
        assert_ok(oclw_run(k, global, out, global.size[0]));
        if (fixture.strict) assert_int_equal(fixture.strict->count(STRICT_LAUNCHES), before + 1);
        strays_in(out, global);
    }
}

static void check_witness_source(const char *text, const char *options) {
    check_witnesses(oclw_program_from_source(open_runtime(NULL), text, options));
}

/* clang-format off */
static void no_work_item_function_sees_a_cut(void **state) {
    (void)state;
    check_witness_source(
        WITNESS("global_size", "get_global_size(0) == n")
        WITNESS("global_offset", "get_global_offset(0) == 0")
        WITNESS("local_size", "n % get_local_size(0) == 0")
        WITNESS("local_id", "get_local_id(0) == 0 || get_local_id(0) == get_global_id(0)")
        WITNESS("group_id", "get_group_id(0) == 0 || get_group_id(0) == get_global_id(0)")
        WITNESS("num_groups", "get_num_groups(0) == 1 || get_num_groups(0) == n"), NULL);
}

static void no_later_work_item_function_sees_a_cut(void **state) {
    (void)state;
    oclw_device *device = oclw_device_at(open_runtime(NULL), 0);
    const oclw_device_info *info = oclw_device_query(device);
    need_capability(info->version.major >= 3, "OpenCL C 3.0");
    check_witness_source(
        WITNESS("global_linear_id", "get_global_linear_id() == get_global_id(0)")
        WITNESS("local_linear_id", "get_local_linear_id() <= get_global_id(0)"), "-cl-std=CL3.0");
}

static void functions_and_macros_do_not_hide_an_observer(void **state) {
    (void)state;
    check_witness_source(
        "size_t later(void);\n"
        "size_t inner(void) { return get_global_size(0); }\n"
        "size_t outer(void) { return inner(); }\n"
        "#define SIZE NAME(0)\n"
        "#define NAME get_global_size\n"
        "#define APPLY(f, x) f(x)\n"
        "#ifdef __OPENCL_VERSION__\n#define BRANCH outer()\n#else\n#define BRANCH n\n#endif\n"
        WITNESS("functions", "outer() == n")
        WITNESS("prototype", "later() == n")
        WITNESS("macros", "SIZE == n")
        WITNESS("argument", "APPLY(get_global_size, 0) == n")
        WITNESS("branch", "BRANCH == n")
        WITNESS("option", "FROM_OPTION(0) == n")
        "kernel void caller(global int *out, int n) { functions(out, n); }\n"
        "size_t later(void) { return outer(); }\n", "-DFROM_OPTION=get_global_size");
}

static void includes_do_not_hide_an_observer(void **state) {
    (void)state;
    oclw_source text = {NULL, "#include \"outer.h\"\n" WITNESS("included", "size() == n")};
    oclw_source headers[] = {{"outer.h", "#include \"inner.h\"\n"},
                             {"inner.h", "size_t size(void) { return get_global_size(0); }\n"}};
    oclw_program_desc desc = {.sources = &text, .source_count = 1,
                              .headers = headers, .header_count = 2};
    check_witnesses(oclw_program_create(open_runtime(NULL), &desc));
    temp_file("computed.h", headers[1].text);
    text.text = "#define FILE \"computed.h\"\n#include FILE\n" WITNESS("computed", "size() == n");
    desc = (oclw_program_desc){.sources = &text, .source_count = 1, .include_dir_count = 1,
                               .include_dirs = (const char *[]){temp_path("")}};
    check_witnesses(oclw_program_create(fixture.rt, &desc));
}

static void spelling_does_not_hide_an_observer(void **state) {
    (void)state;
    const char *const sources[] = {
        "#define JOIN(a, b) a##b\n" WITNESS("pasted", "JOIN(get_glo, bal_size)(0) == n"),
        "%:define JOIN(a, b) a%:%:b\n" WITNESS("digraph", "JOIN(get_glo, bal_size)(0) == n"),
        "?\?=define JOIN(a, b) a?\?=?\?=b\n" WITNESS("trigraph", "JOIN(get_glo, bal_size)(0) == n"),
        WITNESS("splice", "get_glo\\\nbal_size(0) == n")
        WITNESS("splice_crlf", "get_glo\\\r\nbal_size(0) == n")
        WITNESS("splice_trigraph", "get_glo?\?/\nbal_size(0) == n")
        "size_t size(void) <% return get_global_size(0); %>\n" WITNESS("braces", "size() == n")};
    for (size_t i = 0; i < COUNT(sources); i++) check_witness_source(sources[i], NULL);
}
/* clang-format on */

static void a_reduction_does_not_stop_the_cut_of_its_neighbour(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start();
    assert_true(oclw_kernel_query(kernel("count"), NULL)->may_cut);
    assert_false(oclw_kernel_query(kernel("reduce"), NULL)->may_cut);
    oclw_buffer *cells = zeros(PRIME + 1), *sum = zeros(1);
    assert_ok(count_into(cells, "count", DESC(.global = oclw_1d(PRIME))));
    if (fixture.strict) assert_int_equal(fixture.strict->count(STRICT_LAUNCHES), 2);
    size_t room = oclw_kernel_query(kernel("reduce"), NULL)->max_group_size * sizeof(cl_int);
    assert_ok(oclw_run(kernel("reduce"), oclw_1d(PRIME), cells, sum, oclw_local(room)));
    if (fixture.strict) assert_int_equal(fixture.strict->count(STRICT_LAUNCHES), 3);
    assert_int_equal(*(const cl_int *)oclw_buffer_host(sum, OCLW_READ), PRIME);
}

/* -- The pieces are one command ---------------------------------------------------------------- */

/* An adopted event knows of no other piece. */
static oclw_event_times times_of_last_piece(oclw_runtime *rt, oclw_event *event) {
    oclw_event_times times;
    assert_ok(oclw_event_profile(oclw_event_adopt(rt, oclw_event_cl(event)), &times));
    return times;
}

static void check_event_of_a_cut(bool out_of_order) {
    set_env("OCLW_ADAPT", "0");
    oclw_runtime *rt = start();
    oclw_queue_desc kind = {.profiling = true, .out_of_order = out_of_order};
    oclw_queue *queue = oclw_queue_create(oclw_device_at(rt, 0), &kind);
    const oclw_range global = oclw_2d(8191, 3); /* too few rows for a CPU to take them whole */
    oclw_buffer *cells = zeros(items_in(global) + 1);
    assert_ok(oclw_wait(rt));
    oclw_event *gate = oclw_event_create(rt), *done = NULL;
    assert_ok(count_into(
        cells, "count",
        DESC(.global = global, .queue = queue, .wait = &gate, .wait_count = 1, .event = &done)));
    if (fixture.strict) assert_in_range(fixture.strict->count(STRICT_LAUNCHES), 2, 4);
    assert_int_not_equal(oclw_event_poll(done), OCLW_EVENT_COMPLETE);
    assert_ok(oclw_event_signal(gate));

    oclw_event_times times;
    assert_ok(oclw_event_profile(done, &times));
    oclw_event_times last = times_of_last_piece(rt, done);
    assert_int_equal(times.ended, last.ended);
    assert_int_equal(strays_in(cells, global), 0);
    if (times.queued == 0 && times.ended == 3)
        skip_on_driver("rusticl", "gives every command the times 0, 1, 2 and 3");
    assert_true(times.started < last.started);
}

static void the_event_of_a_cut_covers_all_pieces(void **state) {
    (void)state;
    check_event_of_a_cut(false);
}

static void the_event_of_a_cut_covers_all_pieces_out_of_order(void **state) {
    (void)state;
    check_event_of_a_cut(true);
}

static void a_failed_edge_marks_the_output(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    need_layer();
    start();
    oclw_buffer *cells = zeros(PRIME + 1);
    oclw_event *done = NULL;
    fixture.strict->inject(
        (strict_fault){.nth = 2, .function = "clEnqueueNDRangeKernel", .error = CL_INVALID_VALUE});
    assert_fails_and_keep(
        count_into(cells, "count", DESC(.global = oclw_1d(PRIME), .event = &done)),
        OCLW_ERROR_DRIVER, "\"count\"", "CL_INVALID_VALUE (-30)");
    assert_null(done);
    assert_null_fails(oclw_buffer_host(cells, OCLW_READ), OCLW_ERROR_STALE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_short_program_runs),
        TEST(runs_in_one_to_three_dimensions),
        TEST(offsets_shift_the_ids),
        TEST(runs_on_every_device),
        TEST(an_empty_range_runs_nothing),
        TEST(an_empty_range_has_its_event),
        TEST(sizes_need_their_dims),
        TEST(a_range_that_overflows_is_refused),
        TEST(a_given_local_size_must_divide_the_range),
        TEST(a_required_size_is_used),
        TEST(padding_rounds_up_to_whole_groups),
        TEST(a_group_past_the_limit_names_it),
        TEST(each_side_of_a_group_has_its_limit),
        TEST(the_limit_of_the_kernel_is_kept),
        TEST(runs_where_the_largest_group_is_one),
        TEST(odd_ranges_run_exactly),
        TEST(odd_ranges_run_exactly_on_a_gpu),
        TEST(varying_ranges_use_few_local_sizes),
        TEST(a_small_range_reaches_every_core),
        TEST(a_cpu_takes_whole_rows_in_one_launch),
        TEST(local_arrays_get_the_groups_that_textbooks_assume),
        TEST(a_local_array_that_the_driver_hides_counts_too),
        TEST(no_work_item_function_sees_a_cut),
        TEST(no_later_work_item_function_sees_a_cut),
        TEST(functions_and_macros_do_not_hide_an_observer),
        TEST(includes_do_not_hide_an_observer),
        TEST(spelling_does_not_hide_an_observer),
        TEST(a_reduction_does_not_stop_the_cut_of_its_neighbour),
        TEST(the_event_of_a_cut_covers_all_pieces),
        TEST(the_event_of_a_cut_covers_all_pieces_out_of_order),
        TEST(a_failed_edge_marks_the_output),
    };
    return RUN_TESTS(tests);
}
