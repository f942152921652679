/* The rules: which code runs a launch, what the profile says of it, and that it never changes. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "plans.h"

static const char source[] =
    "#define I get_global_id(0)\n"
    "kernel void add(global uint *y, global const uint *x, int n) {\n"
    "    for (int i = 0; i < n; i++) y[get_global_id(0)] += x[get_global_id(0)] + 1;\n"
    "}\n"
    "kernel void bytes(global uchar *y, int n) { if (I < n) y[I] += 1; }\n"
    "kernel void counts(global const uint *c) { ((global uint *)c)[I] += 1; }\n"
    "kernel void row(global uint *r, int w) { r[I] += r[(int)I - w] + r[I + w]; }\n"
    "kernel void unrolled(global uint *y, int n) {\n"
    "#pragma unroll\n"
    "    for (int i = 0; i < n; i++) y[I] += 1;\n"
    "}\n";

static oclw_program *program;

static oclw_kernel *kernel(const char *name) { return oclw_program_kernel(program, name); }

static void start(oclw_desc desc) {
    open_runtime(&desc);
    program = make(source, "-w");
}

static void pretend_gpu(void) {
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_TYPE,
                         &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
}

/* -- The same bits ----------------------------------------------------------------------------- */

enum { FLOATS = 1003 };

/* Its results hang on contraction, on vectorizing and on where the sum is kept. */
static const char touchy[] =
    "kernel void k(global float *q, global const float *x, int n) {\n"
    "    int i = get_global_id(0);\n"
    "    for (int j = 0; j < n; j++) q[i] += rsqrt(x[i] + j) * 0.3f / x[i];\n"
    "    if (q[i] > 1.6f) q[i] = n * 0.1f - q[i] * 0.5f + sin((float)n);\n"
    "}";

static float inputs[FLOATS + 1];

static const float *touchy_bits(oclw_program *from, size_t count, int n) {
    float *bits = test_alloc(sizeof inputs);
    oclw_buffer *q = copy_on(fixture.rt, bits, sizeof inputs);
    oclw_buffer *x = copy_on(fixture.rt, inputs, sizeof inputs);
    assert_ok(oclw_run(oclw_program_kernel(from, "k"), oclw_1d(count), q, x, n));
    assert_ok(oclw_buffer_read(q, 0, sizeof inputs, bits));
    assert_ok(oclw_buffer_free(q) | oclw_buffer_free(x));
    return bits;
}

static uint64_t any_time(const char *options, const strict_launch *launch) {
    (void)options;
    return 1000000 + oclw__mix(launch->local[0] + launch->global[0]) % 9000000;
}

static void make_history(oclw_program *from) {
    oclw_buffer *a = copy_on(fixture.rt, inputs, sizeof inputs), *b = zeros(FLOATS);
    oclw_buffer *others[] = {a, b, oclw_buffer_slice(a, 4, FLOATS * 4)};
    for (int i = 0; i < 200; i++) {
        size_t count = random_below(2) ? FLOATS : 1 + random_below(FLOATS);
        oclw_buffer *x = others[random_below(COUNT(others))];
        assert_ok(oclw_run(oclw_program_kernel(from, "k"), oclw_1d(count), b, x, i % 3));
    }
}

static void a_launch_gives_the_same_bits_whatever_came_before(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(inputs); i++) inputs[i] = 0.1f + (float)random_below(9999) / 4999;
    const char *const options[] = {NULL, "-cl-fast-relaxed-math"}, *path = temp_path("k.bin");
    for (size_t i = 0; i < COUNT(options); i++) {
        open_runtime(&(oclw_desc){.no_cache = true});
        const float *cold = touchy_bits(make(touchy, options[i]), FLOATS, 9);
        if (fixture.strict) fixture.strict->time_launches(any_time);
        for (int warm = 0; warm < 2; warm++) {
            open_runtime(&(oclw_desc){.cache_dir = temp_path("cache")});
            program = make(touchy, options[i]);
            if (!warm) make_history(program);
            assert_memory_equal(touchy_bits(program, FLOATS, 9), cold, sizeof inputs);
        }
        assert_ok(oclw_program_export(program, path));
        program = oclw_program_from_file(open_runtime(NULL), path, NULL);
        assert_memory_equal(touchy_bits(program, FLOATS, 9), cold, sizeof inputs);
    }
}

static void small_ranges_in_turn_keep_their_bits(void **state) {
    (void)state;
    const float *first[200];
    for (size_t i = 0; i < COUNT(inputs); i++) inputs[i] = 1 + (float)i / 7;
    open_runtime(NULL);
    program = make(touchy, NULL);
    for (size_t n = 0; n < COUNT(first); n++) first[n] = touchy_bits(program, n + 1, 1);
    for (size_t i = 0; i < 1200; i++) {
        size_t n = random_below(COUNT(first));
        assert_memory_equal(touchy_bits(program, n + 1, 1), first[n], sizeof inputs);
    }
}

/* -- Only what was asked for runs -------------------------------------------------------------- */

typedef struct {
    uint64_t launches, builds, copied, memory, peak;
} costs;

static costs costs_so_far(void) {
    const strict_api *strict = fixture.strict;
    if (!strict) return (costs){0};
    return (costs){strict->count(STRICT_LAUNCHES), strict->calls("clBuildProgram"),
                   strict->count(STRICT_BYTES_ON_DEVICE), strict->count(STRICT_LIVE_MEMS),
                   strict->count(STRICT_PEAK_DEVICE_BYTES)};
}

/* After its first launch, a kernel that seems to take milliseconds costs nothing but itself. */
static void repeat(const char *name, oclw_args args) {
    const oclw_launch_desc desc = {.global = oclw_1d(8)};
    if (fixture.strict) fixture.strict->time_launches(any_time);
    assert_ok(oclw_launch(kernel(name), &desc, args));
    costs expected = costs_so_far();
    for (int i = 1; i < 860; i++) assert_ok(oclw_launch(kernel(name), &desc, args));
    expected.launches += fixture.strict ? 859 : 0;
    costs actual = costs_so_far();
    assert_memory_equal(&actual, &expected, sizeof actual);
    assert_ok(oclw_wait(fixture.rt));
}

static void nothing_is_tried_built_or_copied_behind_a_loop(void **state) {
    (void)state;
    start((oclw_desc){0});
    oclw_buffer *grid = zeros(24), *y = zeros(8);
    assert_ok(oclw_run(kernel("unrolled"), oclw_1d(24), grid, 1));
    if (!on_driver("Oclgrind")) { /* There a slice may be an object that ends where it does. */
        repeat("row", OCLW_ARGS(oclw_buffer_slice(grid, 32, 32), 8));
        assert_words(grid, 8, 8, 1 + 2 * 860);
    }
    repeat("counts", OCLW_ARGS(y));
    assert_words(y, 0, 8, 860);
    y = oclw_buffer_wrap(fixture.rt, test_alloc(32), 32);
    repeat("unrolled", OCLW_ARGS(y, on_driver("Oclgrind") ? 2 : 200));
    assert_words(y, 0, 8, on_driver("Oclgrind") ? 2 * 860 : 200 * 860);
}

static void dimensions_that_the_kernel_ignores_are_not_padded(void **state) {
    (void)state;
    start((oclw_desc){0});
    const oclw_range ranges[] = {oclw_2d(5, 1), oclw_3d(5, 1, 1), oclw_2d(1, 1)};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        oclw_buffer *y = zeros(8);
        assert_ok(oclw_run(kernel("add"), ranges[i], y, zeros(8), 1));
        assert_words(y, 0, ranges[i].size[0], 1);
        assert_words(y, ranges[i].size[0], 3, 0);
    }
}

/* -- Restrict ---------------------------------------------------------------------------------- */

static bool are_apart(oclw_buffer *y, oclw_buffer *x) {
    oclw__launch *launch =
        bound(kernel("add"), (oclw_launch_desc){.global = oclw_1d(8)}, OCLW_ARGS(y, x, 1));
    bool restricted = oclw__method_by_rule(launch, launch->instance).edits.restricted;
    oclw__launch_free(launch);
    return restricted;
}

static oclw_buffer *adopt(cl_mem mem) {
    oclw_buffer *buffer = oclw_buffer_adopt(fixture.rt, mem);
    assert_handle(buffer);
    clReleaseMemObject(mem);
    return buffer;
}

static cl_mem raw_buffer(size_t size, void *array) {
    return clCreateBuffer(oclw_device_cl_context(first_device()), array ? CL_MEM_USE_HOST_PTR : 0,
                          size, array, NULL);
}

static cl_mem part_of(cl_mem parent, size_t origin) {
    return clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                             &(cl_buffer_region){origin, 4096}, NULL);
}

static void restrict_is_only_for_memory_that_is_apart(void **state) {
    (void)state;
    start((oclw_desc){0});
    oclw_buffer *own = zeros(16), *adopted = adopt(raw_buffer(64, NULL));
    assert_true(are_apart(own, zeros(8)));
    assert_false(are_apart(own, own));
    assert_false(are_apart(oclw_buffer_slice(own, 0, 32), oclw_buffer_slice(own, 32, 32)));
    assert_true(are_apart(own, adopted));
    assert_true(are_apart(adopted, adopt(raw_buffer(64, NULL))));

    cl_mem parent = raw_buffer(8192, NULL);
    oclw_buffer *low = adopt(part_of(parent, 0)), *high = adopt(part_of(parent, 4096));
    assert_false(are_apart(low, high));
    assert_false(are_apart(adopt(parent), high));
    assert_true(are_apart(low, adopted));

    char *array = test_alloc(3 * 4096);
    oclw_buffer *over = adopt(raw_buffer(8192, array));
    assert_false(are_apart(over, adopt(raw_buffer(4096, array + 4096))));
    assert_true(are_apart(over, adopt(raw_buffer(4096, array + 8192))));
    assert_false(are_apart(over, oclw_buffer_wrap(fixture.rt, array, 64)));
    assert_true(are_apart(over, oclw_buffer_wrap(fixture.rt, test_alloc(64), 64)));
    assert_ok(close_runtime());
    excuse_reports(STRICT_OVERLAPPING_WRAPS);
}

static void a_loop_sees_its_own_stores_through_another_argument(void **state) {
    (void)state;
    start((oclw_desc){0});
    oclw_buffer *y = zeros(8), *x = zeros(8);
    assert_ok(oclw_run(kernel("add"), oclw_1d(8), y, x, 3));
    assert_true(last_edits(kernel("add"))->restricted);
    assert_ok(oclw_run(kernel("add"), oclw_1d(8), y, y, 3));
    assert_words(y, 0, 8, 31);
    assert_ok(oclw_run(kernel("add"), oclw_1d(8), y, x, 3));
    assert_true(last_edits(kernel("add"))->restricted);
}

/* An allocator that gives one block out again, once it has been freed. */
static struct {
    void *block;
    bool is_free;
} recycled;

static void *recycling_alloc(size_t size, void *user) {
    (void)user;
    if (!recycled.is_free || size < sizeof(oclw__root)) return malloc(size + sizeof(oclw__root));
    recycled.is_free = false;
    return recycled.block;
}

static void recycling_free(void *block, void *user) {
    (void)user;
    if (block && block == recycled.block)
        recycled.is_free = true;
    else
        free(block);
}

static void a_new_buffer_at_an_old_ones_address_is_looked_at_anew(void **state) {
    (void)state;
    start((oclw_desc){.allocator = {recycling_alloc, recycling_free, NULL}});
    cl_mem parent = raw_buffer(8192, NULL);
    oclw_buffer *y = adopt(part_of(parent, 0)), *x = adopt(raw_buffer(4096, NULL));
    assert_ok(oclw_run(kernel("add"), oclw_1d(8), y, x, 0));
    assert_true(last_edits(kernel("add"))->restricted);
    recycled.block = x;
    assert_ok(oclw_buffer_free(x));
    assert_ptr_equal(adopt(part_of(parent, 4096)), x);
    clReleaseMemObject(parent);
    recycled.block = NULL;
    assert_ok(oclw_run(kernel("add"), oclw_1d(8), y, x, 0));
    assert_false(last_edits(kernel("add"))->restricted);
}

static void a_cpu_walks_columns_in_narrow_groups(void **state) {
    (void)state;
    open_runtime(NULL);
    need_capability(oclw_device_query(first_device())->type == OCLW_DEVICE_CPU, "a CPU");
    program = make("kernel void stores(global int *a, global int *b, int n) {\n"
                   "    int x = get_global_id(0), y = get_global_id(1);\n"
                   "    a[x * 1024 + y] = b[y * n + x]; }\n"
                   "kernel void loads(global int *a, global int *b, int n) {\n"
                   "    int x = get_global_id(0), y = get_global_id(1);\n"
                   "    a[y * n + x] = b[x * 1024 + y]; }\n",
                   NULL);
    const char *const names[] = {"stores", "loads"};
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_ok(oclw_run(kernel(names[i]), oclw_2d(64, 1024), zeros(65536), zeros(65536), 64));
        size_t widest = first_device()->quirks.compiles_per_shape ? 4u << i : 8;
        assert_in_range(last_launch(kernel(names[i]))->plan.call.local[0], 1, widest);
    }
}

/* -- Bundles ----------------------------------------------------------------------------------- */

static void the_bundle_follows_the_kernel_and_the_range(void **state) {
    (void)state;
    static const struct {
        const char *type, *body;
        size_t width, height;
        int wide, tall;
    } rows[] = {
        {"float", "a[X] = b[X];", 1 << 21, 1, 4, 1},
        {"float", "a[X] = b[X];", 1 << 20, 1, 0, 0},
        {"uchar", "a[X] = b[X];", 1 << 21, 1, 8, 1},
        {"float4", "a[X] = b[X];", 1 << 21, 1, 0, 0},
        {"float", "a[Y * n + X] = b[Y * n + X];", 2048, 2048, 1, 4},
        {"uchar", "a[Y * n + X] = b[Y * n + X];", 2048, 2048, 2, 4},
        {"float", "a[Y * n + X] += b[Y * n + X];", 2048, 2048, 4, 1},
        {"float", "a[X * n + Y] = b[Y * n + X];", 2048, 2048, 1, 2},
        {"float", "a[Y * n + X] += b[Y * n + X];", 64, 1 << 16, 0, 0},
        {"float", "a[X] = sin(b[X]);", 1 << 21, 1, 0, 0},
        {"float", "for (int i = 0; i < n; i++) a[X] += b[i];", 1 << 21, 1, 0, 0},
        {"float", "a[X] += a[X + n];", 1 << 21, 1, 0, 0},
        {"float", "a[X] = get_local_id(0);", 1 << 21, 1, 0, 0},
        {"int", "atomic_add(a, b[X]);", 1 << 21, 1, 0, 0},
    };
    char *text = test_alloc(256 * COUNT(rows)), *end = text, name[8];
    for (size_t i = 0; i < COUNT(rows); i++)
        end += sprintf(end,
                       "kernel void k%zu(global %s *a, global const %s *b, int n) {\n"
                       "    int X = get_global_id(0), Y = get_global_id(1); %s }\n",
                       i, rows[i].type, rows[i].type, rows[i].body);
    open_runtime(NULL);
    program = make(text, "-w");
    oclw_buffer *a = zeros(8), *b = zeros(8);
    for (size_t i = 0; i < COUNT(rows) * 3; i++) {
        size_t row = i / 3;
        bool pays = first_device()->quirks.bundles_pay = i % 3 != 0, apart = i % 3 != 1;
        sprintf(name, "k%zu", row);
        oclw_launch_desc desc = {.global = oclw_2d(rows[row].width, rows[row].height)};
        oclw__launch *launch = bound(kernel(name), desc, OCLW_ARGS(a, apart ? b : a, 1));
        oclw__edits edits = oclw__method_by_rule(launch, launch->instance).edits;
        oclw__launch_free(launch);
        if (edits.bundle[0] != (pays && apart ? rows[row].wide : 0) ||
            edits.bundle[1] != (pays && apart ? rows[row].tall : 0))
            fail_msg("row %zu got %d x %d", row, edits.bundle[0], edits.bundle[1]);
    }
}

static void a_large_range_runs_in_bundles_on_nvidia(void **state) {
    (void)state;
    if (fixture.strict) pretend_platform("NVIDIA CUDA"), pretend_gpu();
    start((oclw_desc){.profile = true});
    need_capability(on_driver("NVIDIA") && !on_driver("Oclgrind"), "a gain from bundles");
    const size_t words = (1 << 18) + 3;
    oclw_buffer *y = zeros(words + 64);
    (void)told();
    assert_ok(oclw_run(kernel("bytes"), oclw_1d(4 * words + 9), y, 4 * words));
    assert_contains(told(), "bytes over 1048597: restrict, a guard, 8 x 1 items to a work-item;");
    stop_telling();
    assert_words(y, 0, words, 0x01010101);
    assert_words(y, words, 64, 0);
    if (fixture.strict) assert_true(fixture.strict->launch(0).global[0] < words);
}

/* -- Drivers that refuse an edit --------------------------------------------------------------- */

static __typeof__(oclw__cl.EnqueueNDRangeKernel) real_enqueue;
static cl_kernel hungry;

static cl_int CL_API_CALL refuse_large_groups(cl_command_queue queue, cl_kernel handle,
                                              cl_uint dims, const size_t *offset,
                                              const size_t *global, const size_t *local,
                                              cl_uint count, const cl_event *waits,
                                              cl_event *event) {
    if (handle == hungry && local[0] > 8) return CL_OUT_OF_RESOURCES;
    return real_enqueue(queue, handle, dims, offset, global, local, count, waits, event);
}

static int restore_enqueue(void **state) {
    if (real_enqueue) oclw__cl.EnqueueNDRangeKernel = real_enqueue;
    return fixture_teardown(state);
}

static void groups_that_are_too_large_for_an_edit_run_as_written(void **state) {
    (void)state;
    start((oclw_desc){.no_cache = true});
    oclw__instance *base = base_of(kernel("add"));
    base->info.max_group_size = 8;
    hungry = base->slots.kernel;
    real_enqueue = oclw__cl.EnqueueNDRangeKernel;
    oclw__cl.EnqueueNDRangeKernel = refuse_large_groups;

    oclw_buffer *y = zeros(32), *x = zeros(32);
    for (size_t i = 0; i < 8; i++) {
        size_t side = i % 4 < 2 ? 8 : 16;
        assert_ok(oclw_run(kernel("add"), oclw_grouped(oclw_1d(32), oclw_1d(side)), y, x, 1));
        assert_int_equal(last_edits(kernel("add"))->restricted, side == 8);
    }
    oclw_tune_desc desc = {.launch = oclw_grouped(oclw_1d(32), oclw_1d(16))};
    assert_ok(oclw_kernel_tune(kernel("add"), &desc, OCLW_ARGS(y, x, 1), NULL));
    assert_ok(oclw_launch(kernel("add"), &desc.launch, OCLW_ARGS(y, x, 1)));
    assert_words(y, 0, 32, 9);
    assert_string_equal(logged(), "");
}

static void parameters_that_leave_no_room_for_edits_run_as_written(void **state) {
    (void)state;
    const size_t room = 2 * sizeof(cl_long) + sizeof(cl_int);
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_PARAMETER_SIZE, &room,
                         sizeof room);
    pretend_gpu();
    start((oclw_desc){0});
    oclw_buffer *y = zeros(16), *x = zeros(16);
    oclw_buffer *both[] = {y, oclw_buffer_slice(y, 4, 32)};
    for (size_t i = 0; i < COUNT(both); i++) {
        assert_ok(oclw_run(kernel("add"), oclw_1d(7), both[i], x, 1));
        assert_int_equal(last_launch(kernel("add"))->plan.instance->slots.count, 3);
    }
    assert_words(y, 1, 6, 2);
    assert_words(y, 7, 1, 1);
    assert_words(y, 8, 8, 0);
}

/* -- What users see ---------------------------------------------------------------------------- */

static size_t builds_named(const char *fragment) {
    oclw_profile_row rows[32];
    size_t count = oclw_profile_query(fixture.rt, rows, COUNT(rows)), found = 0;
    for (size_t i = 0; i < count && i < COUNT(rows); i++)
        found += rows[i].kind == OCLW_PROFILE_BUILD && strstr(rows[i].name, fragment);
    return found;
}

/* Plans a launch, and checks what the profile says against the kernel that the driver has. */
static void assert_told(const char *name, oclw_args args, const char *fragment) {
    oclw__launch *launch = bound(kernel(name), (oclw_launch_desc){.global = oclw_1d(8)}, args);
    (void)told();
    assert_ok(oclw__launch_plan(launch, false));
    const char *text = told();
    const oclw__instance *instance = launch->plan.instance;
    oclw__launch_free(launch);
    assert_contains(text, fragment);
    cl_uint count = 0;
    clGetKernelInfo(instance->slots.kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    assert_int_equal(count, args.count + (strstr(text, "a guard") != NULL));
    stop_telling();
}

static void the_profile_says_what_was_applied_or_why_nothing_was(void **state) {
    (void)state;
    static const char kinds[] =
        "#define K(n) kernel void n(global uint *y, global const uint *x)\n"
        "#define PARAMS global uint *y, global const uint *x\n"
        "#define F(v) v##f\n"
        "#define SUM for (uint i = 0; i < *x; i++) y[get_global_id(0)] +=\n"
        "#ifdef cl_no_such\n#define HINT __attribute__((intel_reqd_sub_group_size(8)))\n"
        "#else\n#define HINT\n#endif\n"
        "kernel void pastes(global uint *y, global const uint *x) { SUM F(2.0); }\n"
        "kernel void assumes(global uint *y, global const uint *x) {\n"
        "#ifdef cl_no_such\n__builtin_assume(*x);\n#endif\nSUM 1; }\n"
        "HINT kernel void hinted(global uint *y, global const uint *x) { SUM 1; }\n"
        "K(made) { y[get_global_id(0)] = 7; }\n"
        "kernel void waits(PARAMS) { barrier(CLK_GLOBAL_MEM_FENCE); }\n"
        "kernel void fences(PARAMS) { mem_fence(CLK_GLOBAL_MEM_FENCE); }\n"
        "kernel void asks(global uint *y) { *y = get_local_size(0); }\n"
        "kernel void sized(global uint *y) { *y = get_global_size(0); }\n"
        "kernel void shares(global uint *y, global const uint *x) { SUM get_group_id(0); }\n"
        "kernel void vendors(PARAMS) { *y = __builtin_constant_p(*x); }\n";
    open_runtime(&(oclw_desc){.profile = true});
    program = make(kinds, "-w");
    oclw_buffer *y = zeros(16), *x = zeros(8);
    assert_told("pastes", OCLW_ARGS(y, x), "pastes over 8: restrict");
    assert_told("assumes", OCLW_ARGS(y, x), ": restrict");
    assert_told("hinted", OCLW_ARGS(y, x), ": restrict");
    assert_told("made", OCLW_ARGS(y, x), "as written, since a macro makes its head");
    assert_told("waits", OCLW_ARGS(y, x), "as written, since it has barriers");
    assert_told("fences", OCLW_ARGS(y, x), "as written, since it has atomics, fences");
    assert_told("asks", OCLW_ARGS(y), "as written, since it asks about its groups");
    assert_told("vendors", OCLW_ARGS(y, x), "as written, since it has asm, a vendor's");
    if (!oclw__pads_odd_ranges(first_device()))
        assert_told("sized", OCLW_ARGS(y), "as written, since no edit would speed");

    assert_ok(oclw_run(kernel("made"), oclw_1d(8), oclw_buffer_slice(y, 4, 32), x));
    assert_words(y, 1, 8, 7);
    assert_int_equal(builds_named("(tailored)"), 0);
    assert_told("shares", OCLW_ARGS(y, y), "as written, since its arguments may share memory");

    program = make("kernel void k(global uint *y) { *y = __TIME__[0]; }", NULL);
    assert_told("k", OCLW_ARGS(y), "as written, since its program cannot be cached");
    program = oclw_program_adopt(fixture.rt, oclw_program_cl(program, NULL));
    assert_told("k", OCLW_ARGS(y), "as written, since oclw has no source");
}

static void oclw_adapt_0_runs_every_kernel_as_written(void **state) {
    (void)state;
    set_env("OCLW_ADAPT", "0");
    start((oclw_desc){.profile = true});
    first_device()->quirks.bundles_pay = first_device()->quirks.shapes_keep_code = true;
    oclw_buffer *y = zeros(8);
    assert_told("add", OCLW_ARGS(y, zeros(8), 1), "as written, since OCLW_ADAPT=0");
    oclw__launch *launch =
        bound(kernel("bytes"), (oclw_launch_desc){.global = oclw_1d(1 << 22)}, OCLW_ARGS(y, 1));
    assert_ok(oclw__launch_plan(launch, true));
    assert_true(!launch->study && !oclw__is_edited(launch->plan.instance->edits));
    assert_ptr_equal(oclw_program_cl(program, NULL), launch->plan.instance->build->handle);
    oclw__launch_free(launch);
    assert_int_equal(builds_named(""), 1);
}

static void raw_handles_and_the_log_are_of_the_kernel_as_written(void **state) {
    (void)state;
    const char *text = "kernel void k(global uint *y, global uint *x) { *y == 7;\n"
                       "    while (y[get_global_id(0)] < 3) y[get_global_id(0)]++, ++*x; }";
    open_runtime(&(oclw_desc){.no_adapt = true});
    const char *log = oclw_program_log(make(text, NULL), NULL);
    char *written = strcpy(test_alloc(strlen(log) + 1), log);

    open_runtime(NULL);
    program = make(text, NULL);
    assert_true(base_of(kernel("k"))->edits->restricted);
    log = oclw_program_log(program, NULL);
    /* A build that NVIDIA's driver finds in its own cache may have no log. */
    if (!on_driver("NVIDIA") || (*log && *written)) assert_string_equal(log, written);
    cl_kernel raws[] = {oclw_kernel_cl(kernel("k"), NULL),
                        clCreateKernel(oclw_program_cl(program, NULL), "k", NULL)};
    for (size_t i = 0; i < COUNT(raws); i++) {
        oclw_buffer *y = zeros(1);
        cl_mem mem = oclw_buffer_acquire(y, NULL, OCLW_READ_WRITE);
        for (cl_uint arg = 0; arg < 2; arg++)
            assert_int_equal(clSetKernelArg(raws[i], arg, sizeof(cl_mem), &mem), CL_SUCCESS);
        assert_int_equal(clEnqueueNDRangeKernel(oclw_queue_cl(oclw_device_queue(first_device())),
                                                raws[i], 1, NULL, &(size_t){1}, NULL, 0, NULL,
                                                NULL),
                         CL_SUCCESS);
        assert_ok(oclw_buffer_release(y, NULL));
        assert_words(y, 0, 1, 4);
    }
    clReleaseKernel(raws[1]);
}

static void an_export_carries_the_usual_build_and_the_one_as_written(void **state) {
    (void)state;
    const char *path = temp_path("k.bin");
    oclw_runtime *rt = open_runtime(&(oclw_desc){.no_cache = true});
    program = make("kernel void add(global uint *y, global const uint *x, int n) {\n"
                   "    while (n--) y[get_global_id(0)] += x[get_global_id(0)] + 1; }",
                   NULL);
    const oclw__signature *usual = base_of(kernel("add"))->signature;
    for (int round = 0; round < 2; round++) {
        assert_ok(oclw_program_export(program, path));
        program = oclw_program_from_file(rt, path, NULL);
    }
    const oclw__habits *habits = &base_of(kernel("add"))->signature->habits;
    assert_true(habits->flags == usual->habits.flags && habits->inputs == 2 && !habits->outputs);
    oclw_buffer *y = zeros(16);
    assert_ok(oclw_run(kernel("add"), oclw_1d(7), y, zeros(7), 3));
    assert_true(usual->edits.restricted &&
                oclw__edits_equal(last_edits(kernel("add")), &usual->edits));
    assert_ok(oclw_run(kernel("add"), oclw_1d(7), y, y, 3));
    assert_false(oclw__is_edited(last_edits(kernel("add"))));
    assert_words(y, 0, 7, 31);
    assert_words(y, 7, 9, 0);

    program = oclw_program_from_file(open_runtime(&(oclw_desc){.no_adapt = true}), path, NULL);
    assert_ok(oclw_run(kernel("add"), oclw_1d(7), zeros(7), zeros(7), 3));
    assert_false(oclw__is_edited(last_edits(kernel("add"))));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_launch_gives_the_same_bits_whatever_came_before),
        TEST(small_ranges_in_turn_keep_their_bits),
        TEST(nothing_is_tried_built_or_copied_behind_a_loop),
        TEST(dimensions_that_the_kernel_ignores_are_not_padded),
        TEST(restrict_is_only_for_memory_that_is_apart),
        TEST(a_loop_sees_its_own_stores_through_another_argument),
        TEST(a_new_buffer_at_an_old_ones_address_is_looked_at_anew),
        TEST(a_cpu_walks_columns_in_narrow_groups),
        TEST(the_bundle_follows_the_kernel_and_the_range),
        TEST(a_large_range_runs_in_bundles_on_nvidia),
        cmocka_unit_test_setup_teardown(groups_that_are_too_large_for_an_edit_run_as_written,
                                        fixture_setup, restore_enqueue),
        TEST(parameters_that_leave_no_room_for_edits_run_as_written),
        TEST(the_profile_says_what_was_applied_or_why_nothing_was),
        TEST(oclw_adapt_0_runs_every_kernel_as_written),
        TEST(raw_handles_and_the_log_are_of_the_kernel_as_written),
        TEST(an_export_carries_the_usual_build_and_the_one_as_written),
    };
    return RUN_TESTS(tests);
}
