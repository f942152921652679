/* A shared object with its own copy of oclw, of which it must export nothing. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include "plugin.h"

static oclw_runtime *rt;

static int start(void) {
    rt = oclw_open(NULL);
    return (int)oclw_error_status();
}

static int run(const char *source, int *value) {
    oclw_kernel *kernel = oclw_program_kernel_at(oclw_program_from_source(rt, source, NULL), 0);
    oclw_buffer *buffer = oclw_buffer_wrap(rt, value, sizeof *value);
    oclw_run(kernel, oclw_1d(1), buffer);
    oclw_buffer_free(buffer);
    return (int)oclw_error_status();
}

static int stop(void) { return (int)oclw_close(rt); }

const plugin_calls plugin = {start, run, stop};
