/* A raw OpenCL program that moves over to oclw in three steps; see docs/raw-opencl.md. It finds
 * where a Markov chain settles, by squaring its matrix again and again.
 *
 *     -DSTEP=0   raw OpenCL alone
 *     -DSTEP=1   oclw builds the program
 *     -DSTEP=2   and launches the kernel
 *     -DSTEP=3   and keeps the memory; the default */
#ifndef STEP
#define STEP 3
#endif

#if STEP == 0
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#else
#define OCLW_IMPLEMENTATION
#include "oclw.h"
static oclw_runtime *rt;
#endif

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char *source =
    "kernel void square(global float *to, global const float *from, int n) {\n"
    "    int column = get_global_id(0), row = get_global_id(1);\n"
    "    to[row * n + column] = 0;\n"
    "    for (int k = 0; k < n; k++)\n"
    "        to[row * n + column] += from[row * n + k] * from[k * n + column];\n"
    "}\n";

enum { N = 251, SQUARINGS = 6 }; /* an even number, so the result is where the input was */
static float chain[N * N];

static void check(cl_int error, const char *what) {
    if (!error) return;
    fprintf(stderr, "markov: cannot %s: error %d\n", what, error);
    exit(EXIT_FAILURE);
}

/* -- Step 1: the build -- */

#if STEP == 0
static cl_kernel build(cl_context context, cl_device_id device) {
    cl_int error;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    check(error, "make a program");
    error = clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    if (error) {
        static char log[16384];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fprintf(stderr, "%s\n", log);
    }
    check(error, "build");
    cl_kernel kernel = clCreateKernel(program, "square", &error);
    check(error, "make a kernel");
    clReleaseProgram(program);
    return kernel;
}
#else
static oclw_kernel *build(cl_context context) {
    rt = oclw_open(&(oclw_desc){.context = context});
    return oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "square");
}
#endif

/* -- Step 2: the launches -- */

#if STEP < 2
static void square(cl_command_queue queue, cl_kernel kernel, cl_mem mems[2]) {
    const size_t global[] = {N, N};
    const cl_int n = N;
    for (int i = 0; i < SQUARINGS; i++) {
        check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &mems[1 - i % 2]), "set `to`");
        check(clSetKernelArg(kernel, 1, sizeof(cl_mem), &mems[i % 2]), "set `from`");
        check(clSetKernelArg(kernel, 2, sizeof n, &n), "set `n`");
        check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, NULL, 0, NULL, NULL),
              "launch");
    }
}
#else
static void square(oclw_kernel *kernel, oclw_buffer *buffers[2]) {
    for (int i = 0; i < SQUARINGS; i++)
        oclw_run(kernel, oclw_2d(N, N), buffers[1 - i % 2], buffers[i % 2], N);
}
#endif

/* -- Step 3: the memory, and with it the device, the context and the queue -- */

#if STEP < 3
static void settle(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int error;
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error, "make a context");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    check(error, "make a queue");
    cl_mem mems[2];
    mems[0] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof chain, chain, &error);
    check(error, "copy the matrix");
    mems[1] = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof chain, NULL, &error);
    check(error, "allocate");

#if STEP == 0
    cl_kernel kernel = build(context, device);
    square(queue, kernel, mems);
    clReleaseKernel(kernel);
#elif STEP == 1
    square(queue, oclw_kernel_cl(build(context), NULL), mems);
#else
    oclw_kernel *kernel = build(context);
    square(kernel,
           (oclw_buffer *[]){oclw_buffer_adopt(rt, mems[0]), oclw_buffer_adopt(rt, mems[1])});
    check(oclw_finish(rt), "square"); /* The cl_mems are this program's again. */
#endif

    check(clEnqueueReadBuffer(queue, mems[0], CL_TRUE, 0, sizeof chain, chain, 0, NULL, NULL),
          "read the result");
    clReleaseMemObject(mems[0]);
    clReleaseMemObject(mems[1]);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
#else
static void settle(void) {
    oclw_kernel *kernel = build(NULL);
    square(kernel, (oclw_buffer *[]){oclw_buffer_wrap(rt, chain, sizeof chain),
                                     oclw_buffer_alloc(rt, sizeof chain)});
}
#endif

/* A walk on a graph with these weights settles at each node's share of all the weight. */
static double weight(int from, int to) { return 1 + from * to % 7; }

int main(void) {
    double degrees[N] = {0}, total = 0;
    for (int i = 0; i < N * N; i++) degrees[i / N] += weight(i / N, i % N);
    for (int i = 0; i < N; i++) total += degrees[i];
    for (int i = 0; i < N * N; i++) chain[i] = (float)(weight(i / N, i % N) / degrees[i / N]);

    settle();
#if STEP > 0
    check(oclw_close(rt), "finish");
#endif

    int right = 0;
    for (int i = 0; i < N * N; i++) right += fabs(chain[i] * total / degrees[i % N] - 1) < 1e-3;
    printf("markov, step %d: %d of %d results are right\n", STEP, right, N * N);
    return right != N * N;
}
