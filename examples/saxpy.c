/* y += a * x on the best device, in the caller's own arrays. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <stdio.h>

static const char *source = "kernel void saxpy(global float *y, global const float *x, float a) {"
                            "    size_t i = get_global_id(0);"
                            "    y[i] += a * x[i];"
                            "}";

enum { N = 1000003 }; /* Any size will do, a prime too. */
static float x[N], y[N];

int main(void) {
    for (int i = 0; i < N; i++) {
        x[i] = (float)i;
        y[i] = 1;
    }

    oclw_runtime *rt = oclw_open(NULL);
    const oclw_device_info *device = oclw_device_query(oclw_device_at(rt, 0));
    if (device) printf("device: %s\n", device->name);

    oclw_kernel *k = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "saxpy");
    oclw_buffer *bx = oclw_buffer_wrap_const(rt, x, sizeof x);
    oclw_buffer *by = oclw_buffer_wrap(rt, y, sizeof y);
    oclw_run(k, oclw_1d(N), by, bx, 2.0);
    if (oclw_close(rt)) return 1; /* Any failure above comes out here, and has been logged. */

    int wrong = 0;
    for (int i = 0; i < N; i++) wrong += y[i] != (float)(1 + 2 * i);
    printf("saxpy: %d of %d results are right\n", N - wrong, N);
    return wrong != 0;
}
