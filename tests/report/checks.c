/* The self-check: one small job for each thing that drivers are known to differ in. */
#include "report.h"

#include <string.h>

enum { SMALL = 1021, LARGE = 3 << 20 }; /* words: on either side of the sizes that oclw wraps */

static const char *const source =
    "typedef float real;\n"
    "kernel void add(global uint *y, uint a) { y[get_global_id(0)] += a; }\n"
    "kernel void visit(global uint *y, uint width, uint height) {\n"
    "    y[(get_global_id(2) * height + get_global_id(1)) * width + get_global_id(0)] += 1;\n"
    "}\n"
    "kernel void store(global uint *y, real x) { y[0] = (uint)x; }\n"
    "kernel void keep(global uint *y, global const uint *x, uint n) { y[0] = n ? x[0] : 7; }\n"
    "__attribute__((reqd_work_group_size(16, 1, 1))) kernel void mirror(global uint *y) {\n"
    "    local uint tile[16];\n"
    "    tile[get_local_id(0)] = get_global_id(0);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    y[get_global_id(0)] = tile[15 - get_local_id(0)];\n"
    "}\n"
    "#ifdef __IMAGE_SUPPORT__\n"
    "kernel void paint(write_only image2d_t y) {\n"
    "    write_imageui(y, (int2)(get_global_id(0), get_global_id(1)), (uint4)(1, 1, 1, 1));\n"
    "}\n"
    "#endif\n";

/* What a check starts with. It returns whether the results are right. */
typedef struct {
    oclw_runtime *rt;
    oclw_program *program;
    oclw_kernel *add;
    cl_uint *words; /* LARGE + 1 zeros, which outlive the runtime */
} bench;

static oclw_buffer *wrap(const bench *b, cl_uint *words, size_t count) {
    return oclw_buffer_wrap(b->rt, words, count * sizeof *words);
}

static bool all_are(const cl_uint *words, size_t count, cl_uint value) {
    for (size_t i = 0; words && i < count; i++)
        if (words[i] != value) return false;
    return words != NULL;
}

static bool holds(oclw_buffer *buffer, cl_uint value) {
    return all_are(oclw_buffer_host(buffer, OCLW_READ), oclw_buffer_size(buffer) / 4, value);
}

static bool odd_ranges(const bench *b) {
    const size_t items = (size_t)67 * 31 * 5;
    oclw_kernel *visit = oclw_program_kernel(b->program, "visit");
    oclw_buffer *y = wrap(b, b->words, 2 * items);
    oclw_run(visit, oclw_1d(items), y, 0, 0);
    oclw_run(visit, oclw_2d(67, (size_t)31 * 5), y, 67, 0);
    oclw_run(visit, oclw_3d(67, 31, 5), y, 67, 31);
    return oclw_buffer_host(y, OCLW_READ) && all_are(b->words, items, 3) &&
           all_are(b->words + items, items, 0);
}

static bool local_memory(const bench *b) {
    oclw_buffer *y = wrap(b, b->words, 1024);
    oclw_run(oclw_program_kernel(b->program, "mirror"), oclw_1d(1024), y);
    bool right = oclw_buffer_host(y, OCLW_READ) != NULL;
    for (cl_uint i = 0; i < 1024; i++) right &= b->words[i] == (i ^ 15);
    return right;
}

static bool take_turns(const bench *b, cl_uint *words, size_t count) {
    oclw_buffer *y = wrap(b, words, count);
    for (int turn = 0; turn < 6; turn++) {
        oclw_run(b->add, oclw_1d(count), y, 1);
        oclw_buffer_host(y, OCLW_READ_WRITE);
        for (size_t i = 0; i < count; i++) words[i] += 10;
    }
    return !oclw_buffer_free(y) && all_are(words, count, 66);
}

static bool small_array(const bench *b) { return take_turns(b, b->words + 1, SMALL); }
static bool large_array(const bench *b) { return take_turns(b, b->words + 1, LARGE - 1); }

static bool aligned_array(const bench *b) {
    cl_uint *words = oclw_host_alloc(b->rt, LARGE * sizeof *words);
    return words && take_turns(b, memset(words, 0, LARGE * sizeof *words), LARGE);
}

static bool slices(const bench *b) {
    const size_t start = 1027, count = 1000;
    oclw_buffer *y = wrap(b, b->words, LARGE);
    oclw_run(b->add, oclw_1d(count), oclw_buffer_slice(y, start * 4, count * 4), 5);
    return oclw_buffer_host(y, OCLW_READ) && all_are(b->words, start, 0) &&
           all_are(b->words + start, count, 5) && all_are(b->words + start + count, count, 0);
}

static bool overlapping_wraps(const bench *b) {
    oclw_kernel *keep = oclw_program_kernel(b->program, "keep");
    oclw_buffer *y = oclw_buffer_alloc(b->rt, 4), *windows[2];
    b->words[LARGE / 4] = 6;
    for (size_t i = 0; i < COUNT(windows); i++) {
        windows[i] =
            oclw_buffer_wrap_const(b->rt, b->words + i * LARGE / 4, LARGE / 2 * sizeof *b->words);
        oclw_run(keep, oclw_1d(1), y, windows[i], 1);
    }
    return !oclw_buffer_free(windows[0]) && holds(y, 6);
}

static bool empty_buffers(const bench *b) {
    oclw_buffer *y = wrap(b, b->words, 1);
    oclw_run(oclw_program_kernel(b->program, "keep"), oclw_1d(1), y, oclw_buffer_alloc(b->rt, 0),
             0);
    return holds(y, 7);
}

static bool rectangles(const bench *b) {
    const size_t side = 64;
    const cl_uint ones = 1;
    oclw_buffer *y = oclw_buffer_alloc(b->rt, side * side * 4);
    oclw_buffer_fill(y, 0, side * side * 4, &ones, sizeof ones, NULL);
    oclw_rect rect = {.size = oclw_2d(12, 40),
                      .from = {.origin = {side * 4 - 12, 24}, .row_pitch = side * 4},
                      .to = {.row_pitch = 16}};
    oclw_buffer_read_rect_async(y, &rect, b->words, NULL);
    bool right = !oclw_wait(b->rt);
    for (size_t i = 0; i < 200; i++) right &= b->words[i] == (i < 160 && i % 4 < 3);
    return right;
}

static bool images(const bench *b) {
    oclw_image_desc desc = {.size = oclw_2d(33, 17), .format = {CL_RGBA, CL_UNSIGNED_INT8}};
    oclw_image *image = oclw_image_wrap(b->rt, b->words, &desc);
    oclw_run(oclw_program_kernel(b->program, "paint"), desc.size, image);
    return all_are(oclw_image_host(image, OCLW_READ), (size_t)33 * 17, 0x01010101);
}

static bool many_launches(const bench *b) {
    oclw_buffer *y = wrap(b, b->words, SMALL);
    for (int i = 0; i < 3000; i++) oclw_run(b->add, oclw_1d(SMALL), y, 1);
    return holds(y, 3000);
}

static bool queues_and_events(const bench *b) {
    oclw_buffer *y = wrap(b, b->words, SMALL);
    oclw_event *gate = oclw_event_create(b->rt);
    oclw_queue *other = oclw_queue_create(oclw_device_at(b->rt, 0), NULL);
    oclw_launch_desc gated = {
        .global = oclw_1d(SMALL), .queue = other, .wait = &gate, .wait_count = 1};
    oclw_launch(b->add, &gated, OCLW_ARGS(y, 1));
    oclw_run(b->add, oclw_1d(SMALL), y, 2);
    oclw_event_signal(gate);
    return holds(y, 3);
}

static bool parts(const bench *b) {
    oclw_buffer *y = wrap(b, b->words, LARGE);
    oclw_launch_parts(b->add, &(oclw_parts_desc){.global = oclw_1d(LARGE), .budget = 4 << 20},
                      OCLW_ARGS(oclw_split(OCLW_ARG(y), 4, 0), 9));
    return holds(y, 9);
}

static bool algorithms(const bench *b) {
    const cl_uint count = 100003; /* a prime, so the keys are a permutation */
    for (cl_uint i = 0; i < count; i++) b->words[i] = i * 7919 % count;
    oclw_buffer *keys = wrap(b, b->words, count), *sum = oclw_buffer_alloc(b->rt, 4);
    oclw_reduce(sum, keys, OCLW_TYPE_UINT, NULL);
    oclw_sort(keys, NULL, OCLW_TYPE_UINT, NULL);
    oclw_scan(keys, keys, OCLW_TYPE_UINT, NULL);
    bool right = oclw_buffer_host(keys, OCLW_READ) != NULL;
    cl_uint total = 0;
    for (cl_uint i = 0; i < count; total += i++) right &= b->words[i] == total;
    return right && holds(sum, total);
}

static bool typedefs(const bench *b) {
    oclw_buffer *y = wrap(b, b->words, 1);
    oclw_run(oclw_program_kernel(b->program, "store"), oclw_1d(1), y, 42);
    return holds(y, 42);
}

static bool build_logs(const bench *b) {
    oclw_program_from_source(b->rt, "kernel void k(global int *y) {\n\n*y = missing;\n}", NULL);
    bool right = oclw_error_status() == OCLW_ERROR_BUILD && strstr(oclw_error_message(), ":3:");
    if (right) oclw_clear_error(b->rt);
    return right;
}

static bool exports(const bench *b) {
    oclw_buffer *y = wrap(b, b->words, SMALL);
    oclw_program_export(b->program, "export.bin");
    oclw_program *loaded = oclw_program_from_file(b->rt, "export.bin", NULL);
    oclw_run(oclw_program_kernel(loaded, "add"), oclw_1d(SMALL), y, 4.0);
    return holds(y, 4);
}

static const struct {
    const char *name;
    bool (*run)(const bench *b);
} checks[] = {
    {"odd ranges in 1, 2 and 3 dimensions", odd_ranges},
    {"local memory and a required group size", local_memory},
    {"a small array, by turns with the host", small_array},
    {"a large, unaligned one", large_array},
    {"one from oclw_host_alloc", aligned_array},
    {"a slice at an odd offset", slices},
    {"const wraps that overlap", overlapping_wraps},
    {"an empty buffer", empty_buffers},
    {"a rectangle", rectangles},
    {"an image", images},
    {"3,000 launches with no wait", many_launches},
    {"two queues and a user event", queues_and_events},
    {"a partitioned launch", parts},
    {"a sum, a sort and a scan", algorithms},
    {"a number for a typedef", typedefs},
    {"the line of a build error", build_logs},
    {"an export", exports},
};

static bool run_check(const oclw_device_info *info, size_t index) {
    if (checks[index].run == images && !info->has_images) return printf("the device has none") > 0;
    bench b = {.rt = open_device(info->id, true), .words = new_words(LARGE + 1)};
    b.program = oclw_program_from_source(b.rt, source, NULL);
    b.add = oclw_program_kernel(b.program, "add");
    bool right = b.add && checks[index].run(&b), closed = closes_well(b.rt);
    free(b.words);
    if (closed) printf(right ? "ok" : "**WRONG RESULT**");
    return right && closed;
}

static const char *check_name(size_t index) {
    return index < COUNT(checks) ? checks[index].name : NULL;
}

const section check_section = {"\nChecks:\n", "- ", ": ", "", check_name, run_check};
