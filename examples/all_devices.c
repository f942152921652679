/* One array on every device, of whichever vendors, with no transfer or event in sight: oclw orders
 * the launches by the buffer that they share, and moves its bytes when they must move.
 *
 * With only a CPU, POCL_DEVICES="pthread pthread" gives two devices. To make one launch faster by
 * dividing it among the devices, see progress.c. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <stdio.h>

static const char *source = "kernel void stir(global uint *x, uint device) {\n"
                            "    size_t i = get_global_id(0);\n"
                            "    x[i] = x[i] * 31 + device;\n"
                            "}\n";

enum { N = 1000003, ROUNDS = 3 };
static cl_uint x[N];

int main(void) {
    for (int i = 0; i < N; i++) x[i] = i;

    oclw_runtime *rt = oclw_open(NULL);
    size_t devices = oclw_device_count(rt);
    for (size_t d = 0; d < devices; d++)
        printf("device %zu: %s\n", d, oclw_device_query(oclw_device_at(rt, d))->name);

    /* One kernel and one buffer serve them all. The queue says where a launch runs. */
    oclw_kernel *k = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "stir");
    oclw_buffer *buffer = oclw_buffer_wrap(rt, x, sizeof x);
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t d = 0; d < devices; d++) {
            oclw_queue *queue = oclw_device_queue(oclw_device_at(rt, d));
            oclw_launch_desc desc = {.global = oclw_1d(N), .queue = queue};
            oclw_launch(k, &desc, OCLW_ARGS(buffer, d));
        }
        /* The host takes a turn too. The array is its own from here until the next launch. */
        if (!oclw_buffer_host(buffer, OCLW_READ_WRITE)) break;
        for (int i = 0; i < N; i++) x[i] ^= x[i] >> 7;
    }
    if (oclw_close(rt)) return 1;

    /* A turn that was lost, or taken out of order, would change every element. */
    int wrong = 0;
    for (int i = 0; i < N; i++) {
        cl_uint expected = i;
        for (int round = 0; round < ROUNDS; round++) {
            for (cl_uint d = 0; d < devices; d++) expected = expected * 31 + d;
            expected ^= expected >> 7;
        }
        wrong += x[i] != expected;
    }
    printf("all_devices: %d of %d results are right\n", N - wrong, N);
    return wrong != 0;
}
