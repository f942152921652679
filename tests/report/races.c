/* The short benchmark: oclw against the usual raw OpenCL, which is a buffer on the device, blocking
 * transfers, and the driver's choice of groups. Both run one kernel on arrays from calloc. */
#include "report.h"

enum { MOST_ROUNDS = 9 };
#define SECONDS_A_RACE 2.0

static const char *source = "kernel void add(global uint *y) { y[get_global_id(0)] += 1; }";

/* A round is so many turns. A turn is so many launches, and then the host takes the array. */
typedef struct {
    const char *name;
    size_t words;
    cl_uint turns, launches;
} race;

static const race races[] = {
    {"1,000 launches on 4 KiB", 1 << 10, 1, 1000},
    {"100 times: upload 4 KiB, launch, download", 1 << 10, 100, 1},
    {"upload 32 MiB, launch, download", 8 << 20, 1, 1},
    {"upload 32 MiB, 50 launches, download", 8 << 20, 1, 50},
};

typedef struct {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem mem;
} raw_job;

/* These two return the seconds of a round. A failure shows in the array. */
static double raw_round(const race *r, const raw_job *job, cl_uint *words) {
    size_t size = r->words * sizeof *words;
    double start = now();
    for (cl_uint turn = 0; turn < r->turns; turn++) {
        clEnqueueWriteBuffer(job->queue, job->mem, CL_FALSE, 0, size, words, 0, NULL, NULL);
        for (cl_uint i = 0; i < r->launches; i++)
            clEnqueueNDRangeKernel(job->queue, job->kernel, 1, NULL, &r->words, NULL, 0, NULL,
                                   NULL);
        clEnqueueReadBuffer(job->queue, job->mem, CL_TRUE, 0, size, words, 0, NULL, NULL);
    }
    return now() - start;
}

static double oclw_round(const race *r, oclw_kernel *kernel, oclw_buffer *buffer) {
    double start = now();
    for (cl_uint turn = 0; turn < r->turns; turn++) {
        for (cl_uint i = 0; i < r->launches; i++) oclw_run(kernel, oclw_1d(r->words), buffer);
        oclw_buffer_host(buffer, OCLW_READ_WRITE);
    }
    return now() - start;
}

static bool raw_open(raw_job *job, oclw_kernel *kernel, oclw_device *device, size_t size) {
    cl_context context = oclw_device_cl_context(device);
    job->kernel = oclw_kernel_cl(kernel, device);
    if (!context || !job->kernel) return false;
    job->queue = clCreateCommandQueue(context, oclw_device_cl_id(device), 0, NULL);
    job->mem = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
    return job->queue && job->mem && !clSetKernelArg(job->kernel, 0, sizeof(cl_mem), &job->mem);
}

static void raw_close(const raw_job *job) {
    if (job->queue) clReleaseCommandQueue(job->queue);
    if (job->mem) clReleaseMemObject(job->mem);
}

static bool run_race(const oclw_device_info *info, size_t index) {
    const race *r = &races[index];
    size_t size = r->words * sizeof(cl_uint);
    cl_uint *ours = new_words(r->words), *theirs = new_words(r->words), rounds = 0;
    oclw_runtime *rt = open_device(info->id, true);
    oclw_kernel *kernel = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "add");
    oclw_buffer *buffer = oclw_buffer_wrap(rt, ours, size);
    raw_job job = {0};
    bool right = raw_open(&job, kernel, oclw_device_at(rt, 0), size);

    /* The first round compiles, so there are at least two. */
    double raw = 1e9, oclw = 1e9, end = now() + SECONDS_A_RACE;
    for (; right && rounds < MOST_ROUNDS && (rounds < 2 || now() < end); rounds++) {
        raw = least(raw, raw_round(r, &job, theirs));
        oclw = least(oclw, oclw_round(r, kernel, buffer));
    }
    raw_close(&job);
    oclw_status status = oclw_close(rt);
    for (size_t i = 0; i < r->words; i++)
        right &= ours[i] == rounds * r->turns * r->launches && theirs[i] == ours[i];
    free(ours);
    free(theirs);

    if (right && !status)
        printf("%.2f | %.2f | %.2fx", raw * 1e3, oclw * 1e3, raw / oclw);
    else
        printf("**%s**", status ? oclw_status_name(status) : "WRONG RESULT");
    return right && !status;
}

static const char *race_name(size_t index) {
    return index < COUNT(races) ? races[index].name : NULL;
}

const section race_section = {
    "\n| best round | raw, ms | oclw, ms | oclw's speed |\n| --- | --: | --: | --: |",
    "| ",
    " | ",
    " |",
    race_name,
    run_race};
