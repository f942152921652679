/* What the tests of buffers share: one program, devices in disguise, and counts of bytes moved. */
#ifndef BUFFERS_H
#define BUFFERS_H

#include "support.h"

#define MIB ((size_t)1 << 20)
/* Kernels run over this many words, however large the buffer: few shapes, and little to emulate. */
#define WORDS ((size_t)256)
#define BYTES (WORDS * sizeof(uint32_t))

static const char *const buffer_kernels =
    "#define I get_global_id(0)\n"
    "kernel void inc(global uint *y) { y[I] += 1; }\n"
    "kernel void set(global uint *y, uint first) { y[I] = first + I; }\n"
    "kernel void add(global uint *y, global const uint *x) { y[I] += x[I]; }\n"
    "kernel void copy(global uint *y, global const uint *x) { y[I] = x[I]; }\n"
    "kernel void copy_constant(global uint *y, constant uint *x) { y[I] = x[I]; }\n"
    "kernel void copy_mutable(global uint *y, global uint *x) { y[I] = x[I]; }\n"
    "kernel void inc_wide(global uint16 *y) { y[I] += 1; }\n"
    "kernel void address(global ulong *y, global const uint *x) { *y = (ulong)x; }\n"
    "kernel void inc_at(global uint *y, ulong i) { y[i] += 1; }\n"
    "kernel void follow(global ulong *y) { y[1] = *(global ulong *)y[0]; }\n";

static oclw_program *buffer_program; /* of fixture.rt, built on first use */

static inline oclw_runtime *open_buffers(const oclw_desc *desc) {
    buffer_program = NULL;
    return open_runtime(desc);
}

static inline oclw_kernel *kernel_named(const char *name) {
    if (!buffer_program)
        buffer_program = oclw_program_from_source(fixture.rt, buffer_kernels, NULL);
    oclw_kernel *kernel = oclw_program_kernel(buffer_program, name);
    assert_handle(kernel);
    return kernel;
}

/* RUN_ON(queue, "add", y, x) */
#define LAUNCH(name, desc, ...) oclw_launch(kernel_named(name), desc, OCLW_ARGS(__VA_ARGS__))
#define RUN_ON(on, name, ...) \
    LAUNCH(name, (&(oclw_launch_desc){.global = oclw_1d(WORDS), .queue = on}), __VA_ARGS__)
#define RUN(name, ...) RUN_ON(NULL, name, __VA_ARGS__)
#define RUN_AFTER(gate, on, name, ...)                                                    \
    LAUNCH(name,                                                                          \
           (&(oclw_launch_desc){                                                          \
               .global = oclw_1d(WORDS), .queue = on, .wait = &(gate), .wait_count = 1}), \
           __VA_ARGS__)
#define RUN_ONCE(name, ...) oclw_run(kernel_named(name), oclw_1d(1), __VA_ARGS__)

static inline oclw_queue *second_queue(void) { return oclw_device_queue(need_two_devices()); }

static inline void need_slices_for_kernels(void) {
    if (on_remote()) skip_because("PoCL-Remote ignores the origin of a kernel's sub-buffer");
}

/* -- Disguises, for before oclw_open ----------------------------------------------------------- */

static inline void pretend_unified(cl_bool unified) {
    cl_device_type gpu = CL_DEVICE_TYPE_GPU;
    const strict_api *strict = need_layer();
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_TYPE, &gpu, sizeof gpu);
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_HOST_UNIFIED_MEMORY, &unified,
                   sizeof unified);
}

/* Call release_remote_queue before the test ends. */
static inline void pretend_remote(void) {
    pretend_platform("Portable Computing Language");
    device_says(STRICT_ALL, CL_DEVICE_VERSION, "OpenCL 1.2 pocl-remote");
}

/* oclw_close leaves that driver's queues alone, which the fixture would take for a leak. */
static inline void release_remote_queue(void) {
    cl_command_queue queue = oclw_queue_cl(oclw_device_queue(first_device()));
    assert_ok(close_runtime());
    assert_int_equal(clReleaseCommandQueue(queue), CL_SUCCESS);
}

static inline void pretend_nvidia(void) {
    pretend_unified(CL_FALSE);
    pretend_platform("NVIDIA CUDA");
}

/* -- Counts, which only the strict layer has --------------------------------------------------- */

static uint64_t counted[STRICT_COUNTERS];

/* How much a total has grown since this was last asked. */
static inline uint64_t grown(strict_counter counter) {
    uint64_t before = counted[counter];
    counted[counter] = fixture.strict ? fixture.strict->count(counter) : 0;
    return counted[counter] - before;
}

#define assert_grown(counter, expected)                                 \
    do {                                                                \
        if (fixture.strict) assert_int_equal(grown(counter), expected); \
    } while (0)

#define assert_moved(up, down)                    \
    do {                                          \
        assert_grown(STRICT_BYTES_TO_DEVICE, up); \
        assert_grown(STRICT_BYTES_TO_HOST, down); \
    } while (0)

static inline void forget_counts(void) {
    for (int counter = 0; counter < STRICT_COUNTERS; counter++) (void)grown(counter);
}

static inline int buffers_setup(void **state) {
    memset(counted, 0, sizeof counted);
    return fixture_setup(state);
}

static inline int buffers_teardown(void **state) {
    if (fixture.rt) excuse_unflushed_waits();
    return fixture_teardown(state);
}

#undef TEST
#define TEST(function) cmocka_unit_test_setup_teardown(function, buffers_setup, buffers_teardown)

/* -- Arrays whose words count up --------------------------------------------------------------- */

static inline uint32_t *count_up(uint32_t *words, size_t size, uint32_t first) {
    for (size_t i = 0; i < size / sizeof *words; i++) words[i] = first + (uint32_t)i;
    return words;
}

static inline uint32_t *counting(size_t size, uint32_t first) {
    return count_up(test_alloc(size), size, first);
}

#define assert_counts(words, first) check_counts(words, first, HERE)
#define assert_holds(buffer, first) assert_counts(oclw_buffer_host(buffer, OCLW_READ), first)

/* Looks at the first WORDS. */
static inline void check_counts(const uint32_t *words, uint32_t first, const char *file, int line) {
    check_ok(status_of(words), file, line);
    for (uint32_t i = 0; i < WORDS; i++) _assert_int_equal(words[i], first + i, file, line);
}

/* A buffer that counts up from `first`, and whose bytes only device 0 has. */
static inline oclw_buffer *on_device(size_t size, uint32_t first) {
    oclw_buffer *buffer = oclw_buffer_from_copy(fixture.rt, counting(size, first), size);
    assert_handle(buffer);
    forget_counts();
    return buffer;
}

#endif
