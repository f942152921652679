/* The implementation and a program that reaches all it needs from the system: threads, files with
 * UTF-8 names, the cache and the trace. It is C99 and C++11, and writes to the current folder.
 * With an argument, it expects that there is no OpenCL instead. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"
#include "oclw.h" /* NOLINT(readability-duplicate-include): twice must be harmless */

#include "check.h"
#include <string.h>

#define FOLDER "caf\xC3\xA9"
#define ITEMS 1000

static const char *source = "kernel void add(global int *y, int a) { y[get_global_id(0)] += a; }";

static oclw_runtime *open_runtime(void) {
    static oclw_desc desc;
    desc.cache_dir = FOLDER "/cache";
    desc.trace = FOLDER ".json";
    return oclw_open(&desc);
}

static oclw_program *build_in_background(oclw_runtime *rt) {
    static oclw_source text;
    static oclw_program_desc desc;
    text.text = source;
    desc.sources = &text;
    desc.source_count = 1;
    desc.background = true;
    return oclw_program_create(rt, &desc);
}

/* Once in a plain launch and once in parts. */
static void check_adds(oclw_runtime *rt, oclw_program *program) {
    static cl_int y[ITEMS];
    const cl_int a = 21;
    memset(y, 0, sizeof y);
    oclw_kernel *kernel = oclw_program_kernel(program, "add");
    oclw_buffer *buffer = oclw_buffer_wrap(rt, y, sizeof y);
    const oclw_arg items[] = {oclw_split(oclw_arg_buffer(buffer), sizeof *y, 0),
                              oclw_arg_number(OCLW_TYPE_INT, 1, &a)};
    const oclw_args args = {items, 2};

    static oclw_launch_desc plain;
    static oclw_parts_desc parts;
    plain.global = parts.global = oclw_1d(ITEMS);
    CHECK(oclw_launch(kernel, &plain, args) == OCLW_OK);
    CHECK(oclw_launch_parts(kernel, &parts, args) == OCLW_OK);
    CHECK(oclw_buffer_free(buffer) == OCLW_OK);
    for (size_t i = 0; i < ITEMS; i++) CHECK(y[i] == 2 * a);
}

static void run(void) {
    oclw_runtime *rt = open_runtime();
    CHECK(rt != NULL);
    oclw_program *program = build_in_background(rt);
    check_adds(rt, program);
    CHECK(oclw_program_export(program, FOLDER ".bin") == OCLW_OK);
    check_adds(rt, oclw_program_from_file(rt, FOLDER ".bin", NULL));
    CHECK(oclw_close(rt) == OCLW_OK);
}

static void run_without_opencl(void) {
    oclw_runtime *rt = oclw_open(NULL);
    CHECK(rt == NULL);
    CHECK(oclw_program_from_source(rt, source, NULL) == NULL);
    CHECK(oclw_close(rt) == OCLW_ERROR_NO_DRIVER);
    CHECK(strstr(oclw_error_message(), "install") != NULL);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) {
        run_without_opencl();
        return 0;
    }
    run();
    run(); /* on a warm cache */
    return 0;
}
