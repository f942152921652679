/* Controls for the strict layer: an OpenCL layer that makes any driver act as the least forgiving
 * legal one. Run a test with OPENCL_LAYERS=/path/to/libstrict.so, and link it with -ldl.
 *
 *     const strict_api *strict = strict_layer();
 *     if (!strict) skip();
 *     strict->reset();
 *     ...
 *     assert_int_equal(strict->count(STRICT_BYTES_TO_DEVICE), 4096);
 *     assert_int_equal(strict->reports(STRICT_ANY_REPORT), 0);
 *
 * Always on: a CL_MEM_USE_HOST_PTR object is a private copy that only transfers and maps keep in
 * step with its array; new memory holds STRICT_POISON; and parameter info is refused for binaries
 * and for builds without -cl-kernel-arg-info. STRICT_VERBOSE=1 prints reports as they are made.
 * STRICT_SOURCES=folder keeps every source that builds.
 * Every function here may be called from any thread.
 *
 * functions.h lists the calls that the layer follows. Objects made by any other (GL sharing, pipes,
 * clCloneKernel, the OpenCL 1.1 images and markers) are unknown to it, and refused as bad handles.
 */
#ifndef STRICT_H
#define STRICT_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define STRICT_POISON 0xA5          /* new buffers and images, and discarded buffers, to 64 MiB */
#define STRICT_KERNEL_FAULT (-9999) /* NVIDIA's status for a kernel that crashed */

/* Undefined or invalid use. The call still reaches the driver, unless an error is named here. */
typedef enum strict_report {
    STRICT_ANY_REPORT,
    STRICT_OVERLAPPING_WRAPS,   /* a command on a wrap that another live wrap overlaps */
    STRICT_WRAP_BUSY,           /* released or wrapped again, or SVM freed, with commands open */
    STRICT_RELEASED_ARGUMENT,   /* a launch names a released cl_mem: CL_INVALID_MEM_OBJECT */
    STRICT_WRAP_STILL_ARGUMENT, /* a buffer wrap released while a live kernel names it */
    STRICT_FOREIGN_EVENT,       /* an event of another context: CL_INVALID_CONTEXT */
    STRICT_UNFLUSHED_WAIT,      /* a queue waits on another queue's unflushed event */
    STRICT_MISALIGNED,          /* a sub-buffer's origin: CL_MISALIGNED_SUB_BUFFER_OFFSET */
    STRICT_EMPTY_RANGE,         /* zero work-items: CL_INVALID_GLOBAL_WORK_SIZE */
    STRICT_NON_UNIFORM,         /* local does not divide global: CL_INVALID_WORK_GROUP_SIZE */
    STRICT_ARGUMENT_SIZE,       /* wrong for a built-in type: CL_INVALID_ARG_SIZE */
    STRICT_KERNEL_SHARED,       /* an argument set during another call: CL_INVALID_OPERATION */
    STRICT_READ_ONLY_WRITTEN,   /* a CL_MEM_READ_ONLY wrap is read back into its own array */
    STRICT_SVM_MAPPED,          /* a command on coarse-grained SVM that is mapped */
    STRICT_RACE,                /* unordered commands on the same bytes, at least one writing */
    STRICT_BAD_HANDLE,          /* an object used or released after its last release: invalid */
    STRICT_DEADLOCK, /* a call that would block others for good on the profile's driver */
    STRICT_REPORT_KINDS
} strict_report;

typedef enum strict_counter {
    /* Totals since the last reset. */
    STRICT_BYTES_TO_DEVICE, /* writes, unmaps of write maps, and creation from a host pointer unless
                               the first use is a migration with CONTENT_UNDEFINED */
    STRICT_BYTES_TO_HOST,   /* reads, and maps that do not invalidate */
    STRICT_BYTES_ON_DEVICE, /* copies between memory objects */
    STRICT_WRAPS_CREATED,
    STRICT_EVENTS_REQUESTED, /* commands whose caller asked for an event */
    STRICT_SOURCE_BUILDS,    /* IL too */
    STRICT_BINARY_BUILDS,
    STRICT_LAUNCHES,
    STRICT_LOCAL_SIZES,  /* distinct ones launched, up to 256; none given counts as one */
    STRICT_FAULTS_FIRED, /* failed calls, crashed launches and allocations over the budget */
    /* What costs on the driver of the profile. With no profile these stay zero. */
    STRICT_LAUNCHES_ON_HOST_MEMORY,  /* a discrete GPU's kernel has a wrap that stays on the host */
    STRICT_BYTES_COPIED_AT_CREATION, /* of wraps that are a second copy of their array */
    STRICT_BYTES_MOVED,    /* from and to the host's arrays, but for wraps that stay there */
    STRICT_BYTES_UNPINNED, /* those of them outside a mapped wrap, where such wraps pin */
    STRICT_COSTLY_FLUSHES,
    STRICT_SHAPE_COMPILES, /* launches of a kernel in a local size that is new to it */
    STRICT_PEAK_DEVICE_BYTES,
    /* The present state, which a reset leaves alone. Objects live by the caller's own balance of
     * creations, retains and releases. */
    STRICT_LIVE_DEVICE_BYTES,
    STRICT_LIVE_WRAPS,
    STRICT_LIVE_GL_ACQUIRED,
    STRICT_UNFLUSHED, /* commands enqueued and not yet flushed, over all queues */
    STRICT_LIVE_CONTEXTS,
    STRICT_LIVE_QUEUES,
    STRICT_LIVE_MEMS,
    STRICT_LIVE_PROGRAMS,
    STRICT_LIVE_KERNELS,
    STRICT_LIVE_EVENTS,
    STRICT_LIVE_SAMPLERS,
    STRICT_LIVE_SVM,
    STRICT_LIVE_OBJECTS, /* the sum of the eight above */
    STRICT_COUNTERS
} strict_counter;

/* All are zero, which is off, after a reset. */
typedef enum strict_option {
    STRICT_IGNORE_RACES,
    STRICT_LATE_READS, /* a non-blocking buffer read lands only once the host has synchronised */
    STRICT_HIDE_PLATFORMS,  /* clGetPlatformIDs gives -1001 */
    STRICT_REFUSE_BINARIES, /* clCreateProgramWithBinary gives CL_INVALID_BINARY */
    STRICT_TEXT_BINARIES,   /* it takes OpenCL C, so that a test can keep a binary for any driver */
    STRICT_DEVICE_BUDGET,   /* live bytes, over all devices, beyond which allocation fails */
    STRICT_LAZY_ALLOCATION, /* memory is charged, and refused, at its first command, as on NVIDIA */
    STRICT_CRASH_LAUNCH,    /* the Nth launch from now is accepted and does not run; its event, and
                               every later wait and enqueue in its context, give -9999 */
    STRICT_CRASH_IS_BRIEF,  /* instead, only its event fails, and the next wait on its queue and
                               on those that have come to wait for that queue */
    STRICT_OPTIONS
} strict_option;

typedef enum strict_query {
    STRICT_PLATFORM_INFO,   /* the target is a platform */
    STRICT_DEVICE_IDS,      /* the target is a platform; only for `refuse`, with any parameter */
    STRICT_DEVICE_INFO,     /* the target is a device */
    STRICT_WORK_GROUP_INFO, /* the target is a device */
    STRICT_BUILD_INFO,      /* the target is a device */
} strict_query;

/* A target is one of these, or the index of a real platform, or of a real device counted across all
 * platforms. Made-up platforms do not shift the indices of real ones. */
#define STRICT_ALL (-1)
#define STRICT_MADE_UP_DEVICE(platform, index) ((platform) + 1 + (index))
#define STRICT_ANY_PARAMETER 0

typedef struct strict_fault {
    uint64_t nth;         /* the call to fail, counted from now; 1 is the next, 0 is none */
    const char *function; /* count and fail only this one; NULL is all that can fail */
    int persistent;       /* every later call fails too */
    cl_int error;         /* 0 is a plausible one for the function */
} strict_fault;

typedef struct strict_launch {
    cl_uint dims;
    size_t offset[3], global[3], local[3]; /* zero where not given */
    cl_command_queue queue;
    const char *kernel, *source; /* only for a timer, during its call; a binary's source is "" */
} strict_launch;

/* Gives the nanoseconds that a launch takes, or 0 for the driver's own times. */
typedef uint64_t strict_timer(const char *build_options, const strict_launch *launch);

typedef struct strict_api {
    /* Clears options, made-up answers and platforms, faults, totals and reports. */
    void (*reset)(void);
    void (*set)(strict_option option, uint64_t value);

    uint64_t (*reports)(strict_report kind);
    /* Returns the number of reports, copies the first few as lines of text, and forgets them. */
    uint64_t (*take_reports)(char *text, size_t size);

    uint64_t (*count)(strict_counter counter);
    /* Calls to one function, such as "clFinish"; to all if NULL. UINT64_MAX if it is unknown. */
    uint64_t (*calls)(const char *function);
    /* One of the last 16 launches, 0 being the latest. Its dims are 0 if there is none. */
    strict_launch (*launch)(unsigned back);

    /* Make up the answer to a query, or make it fail; the latest that matches wins. These limits
     * are then enforced: CL_DEVICE_MAX_WORK_GROUP_SIZE, CL_DEVICE_MAX_WORK_ITEM_SIZES,
     * CL_KERNEL_WORK_GROUP_SIZE, CL_DEVICE_MAX_MEM_ALLOC_SIZE and CL_DEVICE_MEM_BASE_ADDR_ALIGN. */
    void (*answer)(strict_query query, int target, cl_uint parameter, const void *value,
                   size_t size);
    void (*refuse)(strict_query query, int target, cl_uint parameter, cl_int error);
    /* Lists one more platform before the real ones and returns it as a target. There can be 8, of
     * up to 8 devices each. What is not made up is answered by the first real device or its
     * platform. A context on a made-up device fails with CL_DEVICE_NOT_AVAILABLE. */
    int (*add_platform)(unsigned devices);
    /* The log of every build; NULL for the driver's own. */
    void (*build_log)(const char *text);
    /* Makes up the profiling times of launches: each starts at 0 and ends when the timer says. */
    void (*time_launches)(strict_timer *timer);

    /* Makes an object count as OpenGL's, or not: commands on it are refused unless it is acquired.
     */
    void (*share_with_gl)(cl_mem handle, int shared);

    /* Replaces the planned fault; STRICT_FAULTS_FIRED tells whether it fired. Retains, releases,
     * clSVMFree and clSetUserEventStatus never fail. A wait that fails has still waited. */
    void (*inject)(strict_fault fault);

    /* Until the next reset, makes the real devices act as a profile in profiles.c says. Unless
     * `alone`, the real platform's name follows the profile's, so that oclw still works around the
     * real driver's faults. A wrap stays a private copy, and counts as one in the first three
     * totals, unless it is a discrete GPU's and stays on the host.
     *
     * STRICT_PROFILE=name does this at the start and after every reset. That profile gives way once
     * a test makes up a platform's name, a device's type or whether its memory is unified. */
    void (*imitate)(const char *profile, int alone);
    const char *(*profile)(void); /* its name, or NULL */
} strict_api;

/* The layer's export: NULL unless the OpenCL loader has put the layer to use. */
const strict_api *strict_get_api(void);

/* NULL when the layer is not loaded. Make the first call before starting threads. */
static inline const strict_api *strict_layer(void) {
    static const strict_api *api;
    const char *path = getenv("OPENCL_LAYERS");
    if (api || !path || !*path) return api;

    cl_uint platforms = 0;
    (void)clGetPlatformIDs(0, NULL, &platforms); /* the loader starts its layers on first use */
    void *library = dlopen(path, RTLD_NOW);
    void *symbol = library ? dlsym(library, "strict_get_api") : NULL;
    const strict_api *(*get)(void) = NULL;
    memcpy(&get, &symbol, sizeof get); /* ISO C has no cast from an object to a function pointer */
    api = get ? get() : NULL;
    return api;
}

#endif
