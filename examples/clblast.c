/* Another OpenCL library at work on oclw's buffers: an oclw launch makes a vector, CLBlast finds
 * its length, and a second launch divides by that. Nothing visits the host in between.
 *
 * Needs CLBlast (Debian: libclblast-dev); link with -lclblast. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <clblast_c.h>
#include <math.h>
#include <stdio.h>

static const char *source = "kernel void ramp(global float *x) {\n"
                            "    x[get_global_id(0)] = get_global_id(0) % 100;\n"
                            "}\n"
                            "kernel void divide(global float *x, global const float *by) {\n"
                            "    x[get_global_id(0)] /= *by;\n"
                            "}\n";

enum { N = 100003 };
static float x[N];

/* Borrows the cl_mems, up to date on the queue's device, and returns them with CLBlast's event. */
static bool find_length(oclw_queue *queue, oclw_buffer *length, oclw_buffer *vector) {
    cl_command_queue raw = oclw_queue_cl(queue);
    cl_mem in = oclw_buffer_acquire(vector, queue, OCLW_READ);
    cl_mem out = oclw_buffer_acquire(length, queue, OCLW_OVERWRITE);
    cl_event done = NULL;
    CLBlastStatusCode status = CLBlastInvalidMemObject;
    if (in && out) status = CLBlastSnrm2(N, out, 0, in, 0, 1, &raw, &done);
    if (in) oclw_buffer_release(vector, done);
    if (out) oclw_buffer_release(length, done);
    if (done) clReleaseEvent(done);
    if (in && out && status) fprintf(stderr, "clblast: CLBlastSnrm2 failed with %d\n", (int)status);
    return status == CLBlastSuccess;
}

int main(void) {
    oclw_runtime *rt = oclw_open(NULL);
    oclw_program *program = oclw_program_from_source(rt, source, NULL);
    oclw_buffer *vector = oclw_buffer_wrap(rt, x, sizeof x);
    oclw_buffer *length = oclw_buffer_alloc(rt, sizeof(float));

    oclw_run(oclw_program_kernel(program, "ramp"), oclw_1d(N), oclw_out(vector));
    bool found = find_length(oclw_device_queue(oclw_device_at(rt, 0)), length, vector);
    if (found) oclw_run(oclw_program_kernel(program, "divide"), oclw_1d(N), vector, length);

    oclw_wait(rt);
    CLBlastClearCache(); /* Its programs would keep the context alive. */
    if (oclw_close(rt) || !found) return 1;

    double squares = 0;
    for (int i = 0; i < N; i++) squares += (i % 100) * (i % 100);
    int right = 0;
    for (int i = 0; i < N; i++) right += fabs(x[i] * sqrt(squares) - i % 100) < 0.01;
    printf("clblast: %d of %d results are right\n", right, N);
    return right != N;
}
