/* What oclw's rules for faster kernels assume of a driver: that each edit keeps a kernel's results,
 * that the shape of groups does not change them, and that the device's clock can be believed. */
#include "report.h"

#include <string.h>
#include <time.h>

enum { WORDS = 1 << 22, ROUNDS = 5 };

#define KERNEL(type) \
    "kernel void k(global " type " *y, global const " type " *x) { int i = get_global_id(0); "

static const struct {
    const char *name, *source;
    oclw_range range;
    bool bundles; /* even on a driver where oclw would make none */
} edits[] = {
    {"a loop that sums into memory",
     KERNEL("uint") "for (int j = 0; j < 100; j++) y[i] += x[i + 64 * j]; }",
     {1, {1 << 18, 1, 1}},
     false},
    {"an odd range", KERNEL("uint") "y[i] += 3 * x[i]; }", {1, {4000037, 1, 1}}, false},
    {"words", KERNEL("uint") "y[i] += 3 * x[i]; }", {1, {4000037, 1, 1}}, true},
    {"bytes", KERNEL("uchar") "y[i] += x[i]; }", {1, {16000057, 1, 1}}, true},
    {"a stencil",
     KERNEL("uint") "i += 2048 * get_global_id(1) + 2049;"
                    "y[i] = x[i - 2048] + x[i - 1] + x[i + 1] + x[i + 2048]; }",
     {2, {2039, 2029, 1}},
     true},
};

static cl_uint *noise(void) {
    cl_uint *words = new_words(WORDS);
    for (cl_uint i = 0; i < WORDS; i++) words[i] = i * 2654435761u;
    return words;
}

/* Runs the kernel into `y`, and sets the seconds of its best launch. Returns the edits that it had,
 * or NULL on failure. */
static const char *run_kernel(const oclw_device_info *info, size_t index, bool edited, cl_uint *y,
                              double *seconds) {
    cl_uint *x = noise();
    oclw_runtime *rt = open_device(info->id, edited);
    if (rt) allow_bundles(rt, edits[index].bundles);
    oclw_program *program = oclw_program_from_source(rt, edits[index].source, NULL);
    oclw_kernel *kernel = oclw_program_kernel(program, "k");
    oclw_buffer *to = oclw_buffer_wrap(rt, y, WORDS * sizeof *y);
    oclw_buffer *from = oclw_buffer_wrap_const(rt, x, WORDS * sizeof *x);
    *seconds = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        const int launches = 10;
        double start = now();
        for (int i = 0; i < launches; i++) oclw_run(kernel, edits[index].range, to, from);
        oclw_wait(rt);
        *seconds = least(*seconds, (now() - start) / launches);
    }
    const char *applied = kernel ? edits_of(program) : NULL;
    oclw_status status = oclw_close(rt);
    free(x);
    return status ? NULL : applied;
}

static bool run_edit(const oclw_device_info *info, size_t index) {
    cl_uint *plain = new_words(WORDS), *edited = new_words(WORDS);
    double before = 0, after = 0;
    const char *applied = run_kernel(info, index, false, plain, &before)
                              ? run_kernel(info, index, true, edited, &after)
                              : NULL;
    bool right = applied && !memcmp(plain, edited, WORDS * sizeof *plain);
    if (right)
        printf("%s | %.3f | %.3f | %.2fx", applied, before * 1e3, after * 1e3, before / after);
    else
        printf("**%s**", applied ? "WRONG RESULT" : oclw_status_name(oclw_error_status()));
    free(plain);
    free(edited);
    return right;
}

static const char *edit_name(size_t index) {
    return index < COUNT(edits) ? edits[index].name : NULL;
}

const section edit_section = {
    "\n| kernel | edits | as written, ms | edited, ms | speed |\n| --- | --- | --: | --: | --: |",
    "| ",
    " | ",
    " |",
    edit_name,
    run_edit};

/* A difference is a failure only on a driver where oclw changes a kernel's groups by itself. */
static bool shapes_keep_bits(oclw_runtime *rt) {
    static float results[2][1 << 14];
    const char *source =
        "kernel void k(global float *y) {\n"
        "    float x = 0.37f * get_global_id(0) + 1;\n"
        "    y[get_global_id(0)] = rsqrt(x) * x + sin(x) / (x + 3) + exp(-1 / x);\n"
        "}";
    oclw_kernel *kernel = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "k");
    size_t most = oclw_device_query(oclw_device_at(rt, 0))->max_group_size;
    bool same = true;
    for (size_t local = 1; local <= most && local <= 256; local *= 4) {
        oclw_buffer *y = oclw_buffer_wrap(rt, results[local > 1], sizeof *results);
        oclw_run(kernel, oclw_grouped(oclw_1d(COUNT(*results)), oclw_1d(local)), y);
        if (oclw_buffer_free(y)) return false;
        same &= local == 1 || !memcmp((void *)results[0], (void *)results[1], sizeof *results);
    }
    bool right = same || !shapes_keep_code(rt);
    printf(same ? "ok" : right ? "no, so oclw leaves them alone" : "**NO**");
    return right;
}

/* The time between two launches' ends lies between two spans on the host's clock. */
static bool clocks_agree(oclw_runtime *rt) {
    oclw_program *program =
        oclw_program_from_source(rt, "kernel void k(global int *y) { *y = 1; }", NULL);
    oclw_buffer *y = oclw_buffer_alloc(rt, sizeof(cl_int));
    oclw_event *event = NULL;
    oclw_launch_desc desc = {.global = oclw_1d(1), .event = &event};
    desc.queue = oclw_queue_create(oclw_device_at(rt, 0), &(oclw_queue_desc){.profiling = true});
    oclw_event_times times[3];
    double before[3], after[3];
    for (int i = 0; i < 3; i++) { /* The first compiles. */
        if (i == 2) nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
        before[i] = now();
        oclw_launch(oclw_program_kernel(program, "k"), &desc, OCLW_ARGS(y));
        if (oclw_event_profile(event, &times[i])) return false;
        after[i] = now();
    }
    double device = ((double)times[2].ended - (double)times[1].ended) * 1e-9;
    bool right = device > 0.95 * (before[2] - after[1]) && device < 1.05 * (after[2] - before[1]);
    printf("%s, %.1f ms for %.1f", right ? "ok" : "**NO**", device * 1e3,
           (after[2] - after[1]) * 1e3);
    return right;
}

static const struct {
    const char *name;
    bool (*holds)(oclw_runtime *rt);
} assumptions[] = {{"the same bits in any shape of groups", shapes_keep_bits},
                   {"the device's clock keeps the host's time", clocks_agree}};

static bool run_assumption(const oclw_device_info *info, size_t index) {
    oclw_runtime *rt = open_device(info->id, true);
    bool right = rt && assumptions[index].holds(rt);
    return closes_well(rt) && right;
}

static const char *assumption_name(size_t index) {
    return index < COUNT(assumptions) ? assumptions[index].name : NULL;
}

const section assumption_section = {"\nAssumptions:\n", "- ",          ": ", "",
                                    assumption_name,    run_assumption};
