/* The strict layer's profiles of GPU drivers: that each counts what costs there, shown with raw
 * OpenCL; that oclw keeps clear of what each refuses; and what whole applications cost there. */
#include "buffers.h"

#include <pthread.h>
#include <sched.h>

#define assert_count(counter, expected) assert_int_equal(grown(STRICT_##counter), expected)
#define assert_cl(call) assert_int_equal(call, CL_SUCCESS)

static oclw_runtime *open_as(const char *profile) {
    if (fixture.rt) assert_ok(close_runtime());
    need_layer()->reset();
    fixture.strict->imitate(profile, true);
    oclw_runtime *rt = open_buffers(&(oclw_desc){.no_cache = true, .no_adapt = true});
    if (!on_driver("PoCL 3")) skip_because("hides the real driver, which only PoCL 3 can bear");
    forget_counts();
    return rt;
}

static cl_command_queue raw_queue(void) { return oclw_queue_cl(oclw_device_queue(first_device())); }

static cl_mem raw_buffer(cl_mem_flags flags, size_t size, void *array) {
    cl_mem mem = clCreateBuffer(oclw_device_cl_context(first_device()), flags, size, array, NULL);
    assert_non_null(mem);
    return mem;
}

static void raw_inc(cl_mem mem, size_t local) {
    cl_kernel kernel = clCreateKernel(oclw_program_cl(buffer_program, first_device()), "inc", NULL);
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &mem));
    assert_cl(
        clEnqueueNDRangeKernel(raw_queue(), kernel, 1, NULL, &(size_t){64}, &local, 0, NULL, NULL));
    assert_cl(clFlush(raw_queue()));
    assert_cl(clFinish(raw_queue()));
    assert_cl(clReleaseKernel(kernel));
}

static void each_profile_counts_its_own_costs(void **state) {
    (void)state;
    /* For three launches in two local sizes, on a wrap of 1,024 bytes at a page's start + `offset`.
     */
    static const struct {
        const char *profile;
        size_t offset, on_host, copied, flushes, compiles;
    } rows[] = {
        {"amd", 4, 3, 0, 3, 0},
        {"intel-integrated", 64, 0, 0, 0, 0},
        {"intel-integrated", 16, 0, BYTES, 0, 0},
        {"intel-arc", 0, 0, BYTES, 0, 0},
        {"apple", 0, 0, 0, 0, 0},
        {"clvk", 0, 0, BYTES, 3, 2},
        {"openclon12", 0, 0, BYTES, 3, 2},
    };
    char *array = test_alloc(2 * BYTES);
    for (size_t i = 0; i < COUNT(rows); i++) {
        open_as(rows[i].profile);
        assert_string_equal(fixture.strict->profile(), rows[i].profile);
        (void)kernel_named("inc");
        cl_mem wrap = raw_buffer(CL_MEM_USE_HOST_PTR, BYTES, array + rows[i].offset);
        raw_inc(wrap, 16);
        raw_inc(wrap, 32);
        raw_inc(wrap, 16);
        assert_cl(clEnqueueReadBuffer(raw_queue(), wrap, CL_TRUE, 0, BYTES, array + rows[i].offset,
                                      0, NULL, NULL));
        assert_cl(clReleaseMemObject(wrap));
        assert_count(LAUNCHES_ON_HOST_MEMORY, rows[i].on_host);
        assert_count(BYTES_COPIED_AT_CREATION, rows[i].copied);
        assert_count(BYTES_MOVED, rows[i].copied);
        assert_count(COSTLY_FLUSHES, rows[i].flushes);
        assert_count(SHAPE_COMPILES, rows[i].compiles);
    }
}

static void amd_pins_an_array_only_while_its_wrap_is_mapped(void **state) {
    (void)state;
    open_as("amd");
    void *array = test_alloc(BYTES);
    cl_command_queue queue = raw_queue();
    cl_mem wrap = raw_buffer(CL_MEM_USE_HOST_PTR, BYTES, array), mem = raw_buffer(0, BYTES, NULL);
    assert_cl(clEnqueueWriteBuffer(queue, mem, CL_TRUE, 0, BYTES, array, 0, NULL, NULL));
    assert_count(BYTES_UNPINNED, BYTES);
    assert_ptr_equal(
        clEnqueueMapBuffer(queue, wrap, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL),
        array);
    assert_cl(clEnqueueWriteBuffer(queue, mem, CL_TRUE, 0, BYTES, array, 0, NULL, NULL));
    assert_count(BYTES_UNPINNED, 0);
    assert_count(BYTES_MOVED, 2 * BYTES);
    assert_cl(clEnqueueUnmapMemObject(queue, wrap, array, 0, NULL, NULL));
    assert_cl(clFinish(queue));
    assert_cl(clReleaseMemObject(wrap));
    assert_cl(clReleaseMemObject(mem));
}

static void amd_runs_a_required_group_above_its_stated_limit(void **state) {
    (void)state;
    oclw_runtime *rt = open_as("amd");
    assert_int_equal(first_info()->max_group_size, 256);
    oclw_kernel *kernel = build_kernel(
        "__attribute__((reqd_work_group_size(1024, 1, 1))) kernel void k(global uint *y) {\n"
        "    y[get_global_id(0)] = get_local_size(0) + get_global_id(0);\n"
        "}",
        NULL);
    oclw_buffer *y = oclw_buffer_alloc(rt, 2048 * sizeof(cl_uint));
    assert_ok(oclw_run(kernel, oclw_1d(2048), y));
    assert_holds(y, 1024);
    oclw_launch_desc too_large = {.global = oclw_1d(2048), .local = oclw_1d(512)};
    assert_fails(LAUNCH("inc", &too_large, y), OCLW_ERROR_LIMIT, "256");
}

/* Returns how many wraps a launch on that array makes. */
static uint64_t wraps_for(size_t offset, size_t size) {
    oclw_buffer *y = oclw_buffer_wrap(fixture.rt, (char *)test_alloc(2 * MIB) + offset, size);
    assert_ok(RUN("set", y, 5));
    assert_holds(y, 5);
    assert_count(BYTES_COPIED_AT_CREATION, 0);
    return grown(STRICT_WRAPS_CREATED);
}

static void intel_gets_a_wrap_only_over_whole_cache_lines(void **state) {
    (void)state;
    open_as("intel-integrated");
    assert_int_equal(wraps_for(64, MIB), 1);
    assert_int_equal(wraps_for(16, MIB), 0);
    assert_int_equal(wraps_for(64, MIB + 4), 0);
}

static void mali_and_unknown_discrete_gpus_get_no_wrap(void **state) {
    (void)state;
    pretend_unified(CL_FALSE);
    open_buffers(NULL);
    skip_on_driver("NVIDIA", "is known");
    assert_int_equal(wraps_for(0, MIB), 0);
    pretend_unified(CL_TRUE);
    pretend_platform("ARM Platform");
    open_buffers(NULL);
    assert_int_equal(wraps_for(0, MIB), 0);
}

static void clvk_gets_no_null_for_an_empty_buffer(void **state) {
    (void)state;
    oclw_runtime *rt = open_as("clvk");
    cl_kernel raw = oclw_kernel_cl(kernel_named("inc"), first_device());
    assert_int_equal(clSetKernelArg(raw, 0, sizeof(cl_mem), NULL), CL_INVALID_MEM_OBJECT);
    assert_ok(RUN_ONCE("address", oclw_buffer_alloc(rt, 8), oclw_buffer_alloc(rt, 0)));
}

static void *wait_for_all(void *status) {
    *(oclw_status *)status = oclw_wait(fixture.rt);
    return NULL;
}

static uint64_t waits_begun(void) {
    return fixture.strict->calls("clFinish") + fixture.strict->calls("clWaitForEvents");
}

static void a_wait_on_clvk_leaves_the_queue_to_other_threads(void **state) {
    (void)state;
    oclw_buffer *y = oclw_buffer_alloc(open_as("clvk"), BYTES);
    oclw_event *gate = oclw_event_create(fixture.rt);
    assert_ok(RUN_AFTER(gate, NULL, "set", y, 0));
    pthread_t thread;
    oclw_status status = OCLW_ERROR_INVALID;
    uint64_t before = waits_begun();
    assert_int_equal(pthread_create(&thread, NULL, wait_for_all, &status), 0);
    while (waits_begun() == before) sched_yield();
    oclw_status launched = RUN("inc", y), signalled = oclw_event_signal(gate);
    pthread_join(thread, NULL);
    assert_true(!launched && !signalled && !status);
    assert_holds(y, 1);
    assert_int_equal(fixture.strict->reports(STRICT_DEADLOCK), 0);
}

static void slices_and_odd_ranges_need_no_8_or_64_bit_types(void **state) {
    (void)state;
    need_layer()->imitate("clvk-narrow", false);
    oclw_runtime *rt = open_buffers(&(oclw_desc){.no_cache = true});
    if (!on_driver("PoCL")) skip_because("redefines types that other compilers' headers use");
    oclw_kernel *inc =
        build_kernel("kernel void k(global uint *y) { y[get_global_id(0)]++; }", NULL);
    uint32_t *words = counting(8 * BYTES, 0);
    oclw_buffer *y = oclw_buffer_wrap(rt, words, 8 * BYTES);
    assert_ok(oclw_run(inc, oclw_1d(1031), oclw_buffer_slice(y, 12, 1031 * sizeof *words)));
    assert_ok(oclw_finish(rt));
    for (uint32_t i = 0; i < 8 * WORDS; i++) assert_int_equal(words[i], i + (i >= 3 && i < 1034));
}

static uint64_t one_millisecond(const char *options, const strict_launch *launch) {
    (void)options, (void)launch;
    return 1000000;
}

static void apples_ticks_become_nanoseconds(void **state) {
    (void)state;
    oclw_buffer *y = oclw_buffer_alloc(open_as("apple"), BYTES);
    fixture.strict->time_launches(one_millisecond);
    oclw_event *event = NULL;
    oclw_event_times times;
    oclw_launch_desc desc = {.global = oclw_1d(WORDS), .event = &event};
    desc.queue = oclw_queue_create(first_device(), &(oclw_queue_desc){.profiling = true});
    assert_ok(LAUNCH("set", &desc, y, 0));
    assert_ok(oclw_event_profile(event, &times));
    assert_int_equal(times.ended - times.started, 1000000);
}

static void many_lengths_cost_few_compiles(void **state) {
    (void)state;
    static const char *const profiles[] = {"clvk", "openclon12"};
    for (size_t i = 0; i < COUNT(profiles); i++) {
        oclw_buffer *y = oclw_buffer_alloc(open_as(profiles[i]), MIB);
        for (size_t length = 1000; length < 1000 + 200 * 37; length += 37)
            assert_ok(oclw_run(kernel_named("set"), oclw_1d(length), y, 0));
        assert_in_range(grown(STRICT_SHAPE_COMPILES), 1, 12);
    }
}

static void the_native_driver_is_used_beside_openclon12(void **state) {
    (void)state;
    oclw_runtime *rt = open_as("intel-beside-openclon12");
    const oclw_platform_info *layer = oclw_platform_at(rt, 0);
    assert_string_equal(layer->name, "OpenCLOn12");
    assert_true(layer->devices->global_memory > first_info()->global_memory);
    assert_contains(layer->devices->rejection, "behind a layer");
    assert_ok(RUN("set", oclw_buffer_alloc(rt, BYTES), 0));
}

/* -- The benchmark's applications -----------------------------------------------------------------
 *
 * Each makes the calls of its namesake in bench/groups/applications.cpp, with a kernel that does
 * next to nothing. */

#define SIZE (2 * MIB) /* of each array: large enough to be wrapped where that pays */

/* Each application runs this often, from host array to host array. */
enum { ROUNDS = 3, STEPS = 100, LEVELS = 20, FRAMES = 8 };

static oclw_buffer *wrap_new(void) { return oclw_buffer_wrap(fixture.rt, counting(SIZE, 0), SIZE); }

static void compute(void) {
    oclw_buffer *y = wrap_new();
    for (int round = 0; round < ROUNDS; round++) {
        assert_ok(RUN("inc", y));
        assert_handle(oclw_buffer_host(y, OCLW_READ_WRITE));
    }
    assert_holds(y, ROUNDS);
}

/* The stencil, the n-body steps and the image filters: kernels between two buffers. */
static void chain(void) {
    oclw_buffer *source = wrap_new(), *result = wrap_new();
    oclw_buffer *spare = oclw_buffer_alloc(fixture.rt, SIZE);
    for (int round = 0; round < ROUNDS; round++) {
        oclw_buffer *from = source;
        for (int left = STEPS; left; left--) {
            oclw_buffer *to = left % 2 ? result : spare;
            assert_ok(RUN("copy", to, from));
            from = to;
        }
        assert_holds(result, 0);
        assert_handle(oclw_buffer_host(source, OCLW_READ_WRITE));
    }
}

static void search(void) {
    oclw_buffer *edges = oclw_buffer_wrap_const(fixture.rt, counting(SIZE, 0), SIZE);
    oclw_buffer *levels = wrap_new(), *flag = oclw_buffer_alloc(fixture.rt, sizeof(cl_uint));
    oclw_kernel *step = build_kernel(
        "kernel void advance(global uint *levels, global uint *flag, global const uint *edges) {\n"
        "    *flag = ++*levels + *edges;\n"
        "}",
        NULL);
    for (int round = 0; round < ROUNDS; round++) {
        assert_ok(RUN("set", levels, 0));
        for (cl_uint level = 0; level < LEVELS;) {
            assert_ok(oclw_run(step, oclw_1d(1), levels, flag, edges));
            assert_ok(oclw_buffer_read(flag, 0, sizeof level, &level));
        }
        assert_handle(oclw_buffer_host(levels, OCLW_READ));
    }
}

static void video(void) {
    oclw_buffer *in[] = {wrap_new(), wrap_new()}, *out[] = {wrap_new(), wrap_new()};
    for (int frame = 0; frame <= FRAMES; frame++) {
        if (frame < FRAMES) assert_ok(RUN("copy", out[frame % 2], in[frame % 2]));
        if (!frame) continue;
        assert_holds(out[(frame - 1) % 2], 0);
        assert_handle(oclw_buffer_host(in[(frame - 1) % 2], OCLW_READ_WRITE));
    }
}

typedef struct {
    uint64_t bytes;   /* moved by a driver that cannot work in the arrays */
    uint64_t small;   /* of those, the reads of single values: they are never pinned, or spared */
    unsigned flushes; /* on a driver where they cost */
    unsigned kernels; /* each is compiled once on a driver that compiles for each local size */
} costs;

static void assert_costs(void (*application)(void), costs expected) {
    static const struct {
        const char *name;
        bool moves, flushes, compiles;
    } profiles[] = {
        {"amd", true, true, false},
        {"intel-integrated", false, false, false},
        {"intel-arc", true, false, false},
        {"apple", false, false, false},
        {"clvk", true, true, true},
        {"openclon12", true, true, true},
        {"intel-beside-openclon12", false, false, false},
    };
    for (size_t i = 0; i < COUNT(profiles); i++) {
        open_as(profiles[i].name);
        application();
        assert_ok(close_runtime());
        assert_count(LAUNCHES_ON_HOST_MEMORY, 0);
        assert_count(BYTES_COPIED_AT_CREATION, 0);
        assert_count(BYTES_UNPINNED, strcmp(profiles[i].name, "amd") ? 0 : expected.small);
        assert_count(BYTES_MOVED, profiles[i].moves ? expected.bytes : expected.small);
        assert_count(COSTLY_FLUSHES, profiles[i].flushes ? expected.flushes : 0);
        assert_count(SHAPE_COMPILES, profiles[i].compiles ? expected.kernels : 0);
    }
}

/* Each upload is flushed, and so is the launch behind it. */
static void costs_of_compute(void **state) {
    (void)state;
    assert_costs(compute, (costs){.bytes = SIZE * 2 * ROUNDS, .flushes = 2 * ROUNDS, .kernels = 1});
}

/* The result goes up once, as the kernel might read it. */
static void costs_of_a_chain(void **state) {
    (void)state;
    assert_costs(
        chain,
        (costs){.bytes = SIZE * (2 * ROUNDS + 1), .flushes = 1 + 101 * ROUNDS, .kernels = 1});
}

/* The host reads a flag after every launch. */
static void costs_of_a_search(void **state) {
    (void)state;
    const uint64_t flags = sizeof(cl_uint) * LEVELS * ROUNDS;
    assert_costs(search, (costs){.bytes = SIZE * (2 + ROUNDS) + flags,
                                 .small = flags,
                                 .flushes = 2 + (1 + LEVELS) * ROUNDS,
                                 .kernels = 2});
}

/* Each output goes up once. */
static void costs_of_video(void **state) {
    (void)state;
    assert_costs(video, (costs){.bytes = SIZE * (2 * FRAMES + 2), .flushes = 18, .kernels = 1});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_profile_counts_its_own_costs),
        TEST(amd_pins_an_array_only_while_its_wrap_is_mapped),
        TEST(amd_runs_a_required_group_above_its_stated_limit),
        TEST(intel_gets_a_wrap_only_over_whole_cache_lines),
        TEST(mali_and_unknown_discrete_gpus_get_no_wrap),
        TEST(clvk_gets_no_null_for_an_empty_buffer),
        TEST(a_wait_on_clvk_leaves_the_queue_to_other_threads),
        TEST(slices_and_odd_ranges_need_no_8_or_64_bit_types),
        TEST(apples_ticks_become_nanoseconds),
        TEST(many_lengths_cost_few_compiles),
        TEST(the_native_driver_is_used_beside_openclon12),
        TEST(costs_of_compute),
        TEST(costs_of_a_chain),
        TEST(costs_of_a_search),
        TEST(costs_of_video),
    };
    return RUN_TESTS(tests);
}
