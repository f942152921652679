/* A low-pass filter with VkFFT's transforms, on memory that it borrows from oclw. An oclw kernel
 * works on the spectrum in between, and nothing visits the host until the end.
 *
 * Needs VkFFT (Debian: libvkfft-dev), which is one header. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#define VKFFT_BACKEND 3 /* OpenCL */
#include <vkFFT.h>

#include <math.h>
#include <stdio.h>

static const char *source = "kernel void low_pass(global float2 *spectrum, uint highest) {\n"
                            "    size_t i = get_global_id(0);\n"
                            "    if (min(i, get_global_size(0) - i) > highest) spectrum[i] = 0;\n"
                            "}\n";

enum { N = 512, FORWARD = -1, INVERSE = 1 };
static cl_float2 samples[N];

static VkFFTResult plan(VkFFTApplication *fft, oclw_device *device) {
    static cl_device_id id; /* VkFFT keeps the addresses of these. */
    static cl_context context;
    static uint64_t size = sizeof samples;
    id = oclw_device_cl_id(device);
    context = oclw_device_cl_context(device);
    if (!context) return VKFFT_ERROR_INVALID_CONTEXT;
    return initializeVkFFT(fft, (VkFFTConfiguration){.FFTdim = 1,
                                                     .size = {N},
                                                     .normalize = 1,
                                                     .device = &id,
                                                     .context = &context,
                                                     .bufferSize = &size});
}

/* Each loan may give another cl_mem, so VkFFT gets it at the launch and not in the plan. */
static VkFFTResult transform(VkFFTApplication *fft, int direction, oclw_queue *queue,
                             oclw_buffer *buffer) {
    static cl_mem mems[2]; /* VkFFT knows a new buffer by a new address. */
    cl_mem *mem = &mems[direction == INVERSE];
    cl_command_queue raw = oclw_queue_cl(queue);
    *mem = oclw_buffer_acquire(buffer, queue, OCLW_READ_WRITE);
    if (!*mem) return VKFFT_ERROR_EMPTY_buffer;
    VkFFTResult result =
        VkFFTAppend(fft, direction, &(VkFFTLaunchParams){.commandQueue = &raw, .buffer = mem});
    oclw_buffer_release(buffer, NULL); /* Later commands follow all that is on the queue. */
    return result;
}

static float tone(int cycles, int i) { return (float)sin(2 * acos(-1.0) * cycles * i / N); }

int main(void) {
    for (int i = 0; i < N; i++) samples[i].s[0] = tone(3, i) + tone(100, i);

    oclw_runtime *rt = oclw_open(NULL);
    oclw_kernel *k = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "low_pass");
    oclw_queue *queue = oclw_device_queue(oclw_device_at(rt, 0));
    oclw_buffer *buffer = oclw_buffer_wrap(rt, samples, sizeof samples);

    static VkFFTApplication fft;
    VkFFTResult result = plan(&fft, oclw_queue_device(queue));
    if (!result) {
        result = transform(&fft, FORWARD, queue, buffer);
        oclw_run(k, oclw_1d(N), buffer, 10);
        if (!result) result = transform(&fft, INVERSE, queue, buffer);
        oclw_wait(rt);
        deleteVkFFT(&fft);
    }
    if (result) fprintf(stderr, "fft: VkFFT failed with %d\n", (int)result);
    if (oclw_close(rt) || result) return 1;

    int right = 0;
    for (int i = 0; i < N; i++) right += fabsf(samples[i].s[0] - tone(3, i)) < 1e-3f;
    printf("fft: %d of %d results are right\n", right, N);
    return right != N;
}
