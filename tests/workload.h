/* One small program, and buffers of one size, for the tests of queues, threads and raw OpenCL. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "support.h"

enum { N = 64, BYTES = N * sizeof(cl_uint) };

/* What a run of `shift` leaves depends on the order: it appends a decimal digit. */
static const char workload_source[] =
    "kernel void add(global uint *y, uint a) { y[get_global_id(0)] += a; }\n"
    "kernel void shift(global uint *y, uint a) {\n"
    "    y[get_global_id(0)] = y[get_global_id(0)] * 10 + a;\n"
    "}\n"
    "kernel void copy(global uint *y, global const uint *x) {\n"
    "    y[get_global_id(0)] = x[get_global_id(0)];\n"
    "}\n";

static oclw_runtime *rt;
static oclw_device *device;
static oclw_program *program;
static oclw_kernel *add, *shift, *copy;

static inline void open_workload(const oclw_desc *desc) {
    rt = open_runtime(desc);
    device = oclw_device_at(rt, 0);
    program = oclw_program_from_source(rt, workload_source, NULL);
    add = oclw_program_kernel(program, "add");
    shift = oclw_program_kernel(program, "shift");
    copy = oclw_program_kernel(program, "copy");
    assert_handle(copy);
}

/* run(add, ON(queue, wait, wait_count, &event), buffer, 1); the queue alone is required. */
#define ON(...) ((oclw_command_desc){.queue = __VA_ARGS__})
#define run(kernel, on, ...) launch_on(kernel, on, OCLW_ARGS(__VA_ARGS__))

static inline oclw_status launch_on(oclw_kernel *kernel, oclw_command_desc on, oclw_args args) {
    oclw_launch_desc desc = {.global = oclw_1d(N),
                             .local = oclw_1d(8),
                             .queue = on.queue,
                             .wait = on.wait,
                             .wait_count = on.wait_count,
                             .event = on.event};
    return oclw_launch(kernel, &desc, args);
}

static inline cl_uint *fill_array(cl_uint *array, cl_uint value) {
    for (size_t i = 0; i < N; i++) array[i] = value;
    return array;
}

static inline cl_uint *array_of(cl_uint value) { return fill_array(test_alloc(BYTES), value); }

static inline oclw_buffer *buffer_of(cl_uint value) {
    cl_uint array[N];
    return oclw_buffer_from_copy(rt, fill_array(array, value), BYTES);
}

/* These two give the value of every element, or UINT32_MAX if they differ or cannot be read. */
static inline cl_uint array_value(const cl_uint *array) {
    for (size_t i = 1; array && i < N; i++)
        if (array[i] != array[0]) return UINT32_MAX;
    return array ? array[0] : UINT32_MAX;
}

static inline cl_uint value_of(oclw_buffer *buffer) {
    cl_uint array[N];
    return array_value(oclw_buffer_read(buffer, 0, BYTES, array) ? NULL : array);
}

static inline oclw_queue *new_queue(oclw_device *on, bool out_of_order) {
    oclw_queue *queue = oclw_queue_create(on, &(oclw_queue_desc){.out_of_order = out_of_order});
    assert_handle(queue);
    return queue;
}

#endif
