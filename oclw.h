/* Generated from src/ by `make oclw.h`. To change oclw, edit the files there. */
/* oclw.h: OpenCL in one C header, so that the short program is the right one and the fast one.
 *
 * Define OCLW_IMPLEMENTATION in one C or C++ file before including this, and link with -lOpenCL.
 *
 *     #define OCLW_IMPLEMENTATION
 *     #include "oclw.h"
 *
 *     static const char *source =
 *         "kernel void saxpy(global float *y, global const float *x, float a) {"
 *         "    size_t i = get_global_id(0);"
 *         "    y[i] += a * x[i];"
 *         "}";
 *
 *     int saxpy(float *y, const float *x, size_t n) {
 *         oclw_runtime *rt = oclw_open(NULL);
 *         oclw_program *program = oclw_program_from_source(rt, source, NULL);
 *         oclw_buffer *bx = oclw_buffer_wrap_const(rt, x, n * sizeof *x);
 *         oclw_buffer *by = oclw_buffer_wrap(rt, y, n * sizeof *y);
 *         oclw_run(oclw_program_kernel(program, "saxpy"), oclw_1d(n), by, bx, 2.0);
 *         return oclw_close(rt); // y holds the result; any failure above comes out here
 *     }
 *
 * Macros, for the file with the implementation:
 *     OCLW_STATIC          keep every function private to that file
 *     OCLW_DYNAMIC         need no -lOpenCL: open the loader at run time, or fail with an error
 *     OCLW_NO_THREADS      no locks and no threads
 *     OCLW_NO_CACHE        no program cache
 *     OCLW_NO_ALGORITHMS   no reduce, scan, select, sort or gather
 *     OCLW_API             your own linkage for the functions, which are otherwise hidden
 *
 * Environment variables:
 *     OCLW_DEVICE=gpu           choose devices: "gpu", "cpu", an index, or a part of a name
 *     OCLW_CHECK=1              find on any device what would fail on a discrete GPU
 *     OCLW_PROFILE=1            print where the time went, at close
 *     OCLW_TRACE=file.json      write a trace for Perfetto
 *     OCLW_CACHE_DIR=folder     where built programs are kept; OCLW_CACHE=0 keeps none
 *     OCLW_IGNORE_BLOCKLIST=1   use drivers that are known to be faulty
 *
 * The comments on the declarations below are the reference. The licence, MIT or the Unlicense at
 * your choice, is at the end. */

#ifndef OCLW_H
#define OCLW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif
#ifndef CL_VERSION_1_2
#error "oclw needs CL_TARGET_OPENCL_VERSION 120 or higher"
#endif

#define OCLW_VERSION_MAJOR 0
#define OCLW_VERSION_MINOR 1
#define OCLW_VERSION_PATCH 0
#define OCLW_VERSION_STRING "0.1.0"

#if defined(OCLW_API)
#elif defined(OCLW_STATIC) && defined(__GNUC__)
#define OCLW_API static __attribute__((unused))
#elif defined(OCLW_STATIC)
#define OCLW_API static
#elif defined(__GNUC__) && !defined(_WIN32)
#define OCLW_API __attribute__((visibility("hidden")))
#else
#define OCLW_API extern
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct oclw_runtime oclw_runtime;
typedef struct oclw_device oclw_device;
typedef struct oclw_queue oclw_queue;
typedef struct oclw_event oclw_event;
typedef struct oclw_buffer oclw_buffer;
typedef struct oclw_image oclw_image;
typedef struct oclw_sampler oclw_sampler;
typedef struct oclw_program oclw_program;
typedef struct oclw_kernel oclw_kernel;

/* == Errors =======================================================================================
 *
 * A call returns a status, or a handle that is NULL on failure. Given a NULL handle, a call fails
 * and keeps the message of the failure that made it NULL, so calls chain without checks. The
 * runtime keeps its first failure, and oclw_wait, oclw_finish and oclw_close return it.
 *
 * A failed command marks the buffers that it would have written. Reading one then fails with
 * OCLW_ERROR_STALE until all of it is overwritten or oclw_clear_error is called. */

#define OCLW__STATUSES(X)                                                            \
    X(OCLW_OK, "success")                                                            \
    X(OCLW_ERROR_NULL_HANDLE, "a handle is NULL")                                    \
    X(OCLW_ERROR_INVALID, "a value makes no sense here")                             \
    X(OCLW_ERROR_RANGE, "a range lies outside its object, or cannot be launched")    \
    X(OCLW_ERROR_OVERLAP, "two ranges overlap that must not")                        \
    X(OCLW_ERROR_ARGUMENT, "the arguments do not fit the kernel's parameters")       \
    X(OCLW_ERROR_NOT_FOUND, "nothing has that name")                                 \
    X(OCLW_ERROR_NO_DRIVER, "no OpenCL driver is installed")                         \
    X(OCLW_ERROR_NO_DEVICE, "no device is usable, or none matches")                  \
    X(OCLW_ERROR_UNSUPPORTED, "the device or this build lacks the feature")          \
    X(OCLW_ERROR_LIMIT, "a size is past a limit of the device or of oclw")           \
    X(OCLW_ERROR_HOST_MEMORY, "the host is out of memory")                           \
    X(OCLW_ERROR_DEVICE_MEMORY, "the device is out of memory")                       \
    X(OCLW_ERROR_FILE, "a file cannot be read or written")                           \
    X(OCLW_ERROR_BUILD, "a program does not build or load")                          \
    X(OCLW_ERROR_STALE, "a command that should have written these bytes has failed") \
    X(OCLW_ERROR_CHECK, "OCLW_CHECK found a write to read-only memory")              \
    X(OCLW_ERROR_DRIVER, "the driver reported a failure")                            \
    X(OCLW_ERROR_CANCELLED, "a progress callback cancelled the work")                \
    X(OCLW_ERROR_FORKED, "OpenCL does not survive fork")

#define OCLW__ENUMERATOR(name, text) name,
typedef enum { OCLW__STATUSES(OCLW__ENUMERATOR) } oclw_status;

/* This thread's last failure, with any build log whole: OCLW_OK and "" if there was none. The text
 * lasts until the thread's next failure. */
OCLW_API oclw_status oclw_error_status(void);
OCLW_API const char *oclw_error_message(void);
/* Forgets this thread's failure and, unless rt is NULL, the runtime's and the marks on buffers. */
OCLW_API void oclw_clear_error(oclw_runtime *rt);

OCLW_API const char *oclw_status_name(oclw_status status); /* "OCLW_ERROR_BUILD" */
OCLW_API const char *oclw_status_text(oclw_status status); /* "a program does not build or load" */
OCLW_API const char *oclw_cl_error_name(cl_int error);     /* "CL_INVALID_VALUE"; never NULL */

/* == Devices ======================================================================================
 *
 * oclw_open ranks the usable devices: discrete GPUs, integrated GPUs, accelerators, CPUs, and each
 * kind by size. Device 0 is the default everywhere. Strings and structs last until oclw_close. */

typedef struct {
    unsigned major, minor; /* 0.0 if the driver's string is malformed */
} oclw_version;

typedef enum {
    OCLW_DEVICE_ANY,
    OCLW_DEVICE_GPU,
    OCLW_DEVICE_ACCELERATOR,
    OCLW_DEVICE_CPU,
    OCLW_DEVICE_CUSTOM
} oclw_device_type;

OCLW_API const char *oclw_device_type_name(oclw_device_type type); /* "GPU" */

typedef struct {
    cl_uint for_char, for_short, for_int, for_long, for_half, for_float, for_double;
} oclw_vector_widths;

typedef struct oclw_platform_info oclw_platform_info;

/* Sizes are in bytes. What the driver does not answer is zero or "". */
typedef struct {
    const oclw_platform_info *platform;
    oclw_device *device;   /* NULL if it was rejected, */
    const char *rejection; /* and then why; else NULL */
    cl_device_id id;

    const char *name, *vendor, *driver_version, *version_text, *c_version_text, *profile;
    const char *extensions;
    oclw_version version, c_version;
    oclw_device_type type;
    cl_uint vendor_id, compute_units, clock_mhz, address_bits;
    bool available, has_compiler, has_linker, little_endian, has_ecc;
    bool unified_memory; /* it shares the host's memory: a CPU or an integrated GPU */
    bool has_svm, has_spirv;

    cl_uint max_dims;
    size_t max_local[3], max_group_size, max_parameter_size;
    oclw_vector_widths preferred_width, native_width;
    cl_device_fp_config half_config, float_config, double_config; /* 0 if it lacks the type */

    cl_ulong global_memory, max_allocation, cache_size, constant_memory, local_memory;
    cl_device_mem_cache_type cache_type;
    cl_device_local_mem_type local_memory_type;
    cl_uint cache_line, max_constant_args;
    cl_uint alignment; /* of a buffer's start, and so of a slice that a kernel takes */

    bool has_images;
    size_t max_image_2d[2], max_image_3d[3];
    cl_uint max_read_images, max_write_images, max_samplers;

    size_t timer_resolution_ns;
    cl_device_exec_capabilities execution_capabilities;
    cl_command_queue_properties queue_capabilities;
} oclw_device_info;

struct oclw_platform_info {
    const char *rejection; /* why none of its devices was considered; else NULL */
    cl_platform_id id;
    const char *name, *vendor, *version_text, *profile, *extensions;
    oclw_version version;
    const oclw_device_info *devices; /* in the driver's order, rejected ones too */
    size_t device_count;
};

OCLW_API size_t oclw_device_count(oclw_runtime *rt);
OCLW_API oclw_device *oclw_device_at(oclw_runtime *rt, size_t index);
OCLW_API const oclw_device_info *oclw_device_query(oclw_device *device);
/* Matches whole words only. */
OCLW_API bool oclw_device_has_extension(oclw_device *device, const char *name);

/* Every platform that the loader lists, rejected ones too. */
OCLW_API size_t oclw_platform_count(oclw_runtime *rt);
OCLW_API const oclw_platform_info *oclw_platform_at(oclw_runtime *rt, size_t index);

typedef enum {
    OCLW_REPORT_DEVICES,      /* every platform and device in full, rejections included */
    OCLW_REPORT_DEVICES_JSON, /* the same as JSON */
    OCLW_REPORT_BLOCKLIST     /* the built-in entries and yours */
} oclw_report_kind;

OCLW_API const char *oclw_report(oclw_runtime *rt, oclw_report_kind kind);

/* == Runtime ======================================================================================
 *
 * A runtime owns everything made from it. Any call may come from any thread, but nothing may use
 * an object while it is being freed. In every struct, zero is the default; a NULL desc is all
 * zeros, and nothing that a desc points to need outlive the call. */

/* A device must pass every field that is set. Text matches a part of the name, in any case. */
typedef struct {
    oclw_device_type type;
    const char *vendor, *name;
    oclw_version min_version; /* of platform, device and OpenCL C; default 1.2 */
    const char *extensions;   /* separated by spaces */
    cl_ulong min_memory;
    bool (*accept)(const oclw_device_info *info, void *user);
    void *user;
} oclw_device_filter;

typedef struct {
    const char *vendor;         /* a part of the device's vendor, in any case */
    const char *driver_version; /* whole words of the driver's version; NULL for all */
    const char *name, *reason;  /* for people */
    bool allow;                 /* lifts the entries that block the same devices */
} oclw_blocklist_entry;

typedef enum { OCLW_LOG_ERROR, OCLW_LOG_WARNING } oclw_log_level;

/* Callbacks may run on any thread, several at once, and must not call oclw. */
typedef struct {
    void (*write)(oclw_log_level level, const char *message, void *user);
    void *user;
} oclw_logger;

typedef struct {
    void *(*alloc)(size_t size, void *user); /* aligned as by malloc; set both or neither */
    void (*free)(void *memory, void *user);
    void *user;
} oclw_allocator;

typedef struct {
    /* "gpu", "cpu", "accelerator", an index of one or two digits, or a part of the name of a
     * device, vendor or platform; commas join several. OCLW_DEVICE narrows the result further. */
    const char *device;
    const char *cache_dir; /* default: OCLW_CACHE_DIR, else "oclw" in the user's cache folder */
    oclw_device_filter filter;
    const oclw_blocklist_entry *blocklist; /* added to the built-in entries */
    size_t blocklist_count;
    bool ignore_blocklist; /* as OCLW_IGNORE_BLOCKLIST=1 */
    bool allow_no_device;  /* open all the same, to see what was rejected and why */

    bool no_cache;        /* as OCLW_CACHE=0 */
    uint64_t cache_limit; /* bytes on disk; default 256 MiB */
    /* Bytes of freed buffers that each device keeps for reuse. Default: a quarter of a discrete
     * device's memory, else an eighth up to 1 GiB. 1 keeps none. */
    uint64_t pool_limit;

    /* As OCLW_CHECK=1: finds on any device what would fail on a discrete GPU. Every device keeps
     * its own copy, undefined bytes are 0xFF, and a write to read-only memory is an error. It is
     * slow, and leaves accesses out of bounds to Oclgrind. */
    bool check;
    bool profile;      /* gather the figures of oclw_profile_query; OCLW_PROFILE=1 prints them */
    const char *trace; /* write a Chrome trace to this file; default: OCLW_TRACE */

    bool shared_context; /* one context for the chosen devices of each platform, not one each */
    const cl_context_properties *context_properties; /* ended by 0; oclw adds the platform */
    cl_context context; /* adopt this context, and consider only its devices */

    oclw_logger logger; /* default: stderr */
    oclw_allocator allocator;
} oclw_desc;

OCLW_API oclw_runtime *oclw_open(const oclw_desc *desc);
/* Waits for all work, and moves no data: to read an array, call oclw_buffer_host or oclw_finish. */
OCLW_API oclw_status oclw_wait(oclw_runtime *rt);
/* Waits, and hands every wrapped array back to the host. Each is uploaded again when next used, so
 * a loop should call oclw_buffer_host on what it needs instead. */
OCLW_API oclw_status oclw_finish(oclw_runtime *rt);
/* Finishes, then frees everything made from rt. */
OCLW_API oclw_status oclw_close(oclw_runtime *rt);

/* == Queues and events ============================================================================
 *
 * Commands are flushed for you, and those that share a buffer run in the order of the calls, on
 * whichever queues and devices. Between devices that share no context, the call waits. Once work on
 * a queue has failed, waiting for the queue or its events fails until oclw_clear_error. */

typedef struct {
    bool profiling;    /* its events have times */
    bool out_of_order; /* commands that share no buffer may overlap, where the device can */
    const char *label;
} oclw_queue_desc;

OCLW_API oclw_queue *oclw_device_queue(oclw_device *device); /* the default queue */
OCLW_API oclw_queue *oclw_queue_create(oclw_device *device, const oclw_queue_desc *desc);
OCLW_API oclw_device *oclw_queue_device(oclw_queue *queue);
OCLW_API oclw_status oclw_queue_flush(oclw_queue *queue);
OCLW_API oclw_status oclw_queue_wait(oclw_queue *queue);
OCLW_API oclw_status oclw_queue_free(oclw_queue *queue); /* waits first */

/* Where and when a command runs. A call that takes one returns before the command is done: host
 * memory given to it is in use until its event, its queue or the runtime has been waited for. */
typedef struct {
    oclw_queue *queue;       /* default: device 0's */
    oclw_event *const *wait; /* start after these, which may be of any device */
    size_t wait_count;
    oclw_event **event; /* receives the command's event, or NULL on failure; yours to free */
} oclw_command_desc;

typedef enum {
    OCLW_EVENT_FAILED,
    OCLW_EVENT_QUEUED,
    OCLW_EVENT_SUBMITTED,
    OCLW_EVENT_RUNNING,
    OCLW_EVENT_COMPLETE
} oclw_event_state;

typedef struct {
    cl_ulong queued, submitted, started, ended; /* nanoseconds on the device's clock */
} oclw_event_times;

typedef void oclw_event_callback(oclw_event_state state, void *user);

OCLW_API oclw_status oclw_event_wait(oclw_event *event);
OCLW_API oclw_event_state oclw_event_poll(oclw_event *event);
/* Waits. The event must come from a queue made with .profiling. */
OCLW_API oclw_status oclw_event_profile(oclw_event *event, oclw_event_times *times);
/* Calls back once the event completes or fails, on any thread, and before oclw_close returns. The
 * callback must not call oclw. */
OCLW_API oclw_status oclw_event_notify(oclw_event *event, oclw_event_callback *callback,
                                       void *user);
/* A user event: commands that wait for it start once it is signalled. Until then, a call that has
 * to wait for one of them blocks. Freeing or closing it unsignalled signals it, and is an error if
 * a command waited for it. */
OCLW_API oclw_event *oclw_event_create(oclw_runtime *rt);
OCLW_API oclw_status oclw_event_signal(oclw_event *event);
OCLW_API oclw_status oclw_event_free(oclw_event *event);

/* == Buffers ======================================================================================
 *
 * One buffer serves all devices, and its bytes move only when they must. A wrapped array must
 * outlive its buffer. It is the host's until a command uses it, and again after oclw_buffer_host,
 * oclw_buffer_free, oclw_finish or oclw_close; the next command takes it back. Offsets and sizes
 * are in bytes, and a size of zero is fine. */

typedef enum {
    OCLW_READ_WRITE,
    OCLW_READ,
    OCLW_OVERWRITE /* the old bytes become undefined */
} oclw_access;

/* Wrapping the same range again returns the same buffer, to be freed once more. A partial overlap
 * is an error: use slices. */
OCLW_API oclw_buffer *oclw_buffer_wrap(oclw_runtime *rt, void *host, size_t size);
/* For an array that nobody changes while it is wrapped. It is uploaded once for each device. */
OCLW_API oclw_buffer *oclw_buffer_wrap_const(oclw_runtime *rt, const void *host, size_t size);
/* Pooled, so cheap enough for temporaries. Like malloc, it promises no contents. */
OCLW_API oclw_buffer *oclw_buffer_alloc(oclw_runtime *rt, size_t size);
OCLW_API oclw_buffer *oclw_buffer_from_copy(oclw_runtime *rt, const void *data, size_t size);
/* Coarse-grained shared virtual memory, for that device alone: the address from oclw_buffer_host is
 * the one that kernels see, so it can hold pointers into itself or into other SVM arguments. */
OCLW_API oclw_buffer *oclw_buffer_alloc_svm(oclw_device *device, size_t size);
/* A view that keeps the buffer's memory alive. For a kernel to take it, the offset must be a
 * multiple of the device's alignment; 512 suits the devices that oclw is tested on. */
OCLW_API oclw_buffer *oclw_buffer_slice(oclw_buffer *buffer, size_t offset, size_t size);
OCLW_API size_t oclw_buffer_size(const oclw_buffer *buffer);

typedef struct {
    oclw_runtime *runtime;
    oclw_buffer *whole;  /* the buffer that a slice is part of; else the buffer itself */
    size_t offset, size; /* within the whole */
} oclw_buffer_info;

/* For code that is handed buffers: where to make temporaries, and which overlap. Zeros for NULL. */
OCLW_API oclw_buffer_info oclw_buffer_query(oclw_buffer *buffer);
/* Marks the bytes as a refused command would, for code that fails before it could write them. */
OCLW_API void oclw_buffer_mark(oclw_buffer *buffer);
/* Names the buffer, and its slices, in messages and traces. */
OCLW_API oclw_status oclw_buffer_label(oclw_buffer *buffer, const char *label);
/* Waits, and returns the bytes for the host to use until the next command on this buffer. For a
 * wrap, that is the array itself. OCLW_READ spares the next upload, OCLW_OVERWRITE the download. */
OCLW_API void *oclw_buffer_host(oclw_buffer *buffer, oclw_access access);
/* Makes the bytes undefined, so that they are not moved. */
OCLW_API oclw_status oclw_buffer_discard(oclw_buffer *buffer);
/* A wrapped array keeps the newest bytes. Commands in flight are not disturbed. */
OCLW_API oclw_status oclw_buffer_free(oclw_buffer *buffer);

/* These two block. */
OCLW_API oclw_status oclw_buffer_read(oclw_buffer *buffer, size_t offset, size_t size, void *to);
OCLW_API oclw_status oclw_buffer_write(oclw_buffer *buffer, size_t offset, size_t size,
                                       const void *from);

/* This one blocks too if the newest bytes are not on the queue's device: only its range moves. */
OCLW_API oclw_status oclw_buffer_read_async(oclw_buffer *buffer, size_t offset, size_t size,
                                            void *to, const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_write_async(oclw_buffer *buffer, size_t offset, size_t size,
                                             const void *from, const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_copy(oclw_buffer *to, size_t to_offset, oclw_buffer *from,
                                      size_t from_offset, size_t size,
                                      const oclw_command_desc *desc);
/* pattern_size is a power of two up to 128 that divides offset and size. */
OCLW_API oclw_status oclw_buffer_fill(oclw_buffer *buffer, size_t offset, size_t size,
                                      const void *pattern, size_t pattern_size,
                                      const oclw_command_desc *desc);
/* Starts moving the bytes to the queue's device, ahead of the command that needs them. */
OCLW_API oclw_status oclw_buffer_prefetch(oclw_buffer *buffer, const oclw_command_desc *desc);

/* A size in one to three dimensions. */
typedef struct {
    unsigned dims;
    size_t size[3];
} oclw_range;

OCLW_API oclw_range oclw_1d(size_t x);
OCLW_API oclw_range oclw_2d(size_t x, size_t y);
OCLW_API oclw_range oclw_3d(size_t x, size_t y, size_t z);

/* One end of a rectangular transfer. x counts bytes in a buffer or in host memory, and pixels in an
 * image. Pitches count bytes, default to those of a tight rectangle, and do not apply to images. */
typedef struct {
    size_t origin[3];
    size_t row_pitch, slice_pitch;
} oclw_rect_end;

typedef struct {
    oclw_range size;
    oclw_rect_end from, to;
} oclw_rect;

OCLW_API oclw_status oclw_buffer_read_rect(oclw_buffer *buffer, const oclw_rect *rect, void *to,
                                           const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_write_rect(oclw_buffer *buffer, const oclw_rect *rect,
                                            const void *from, const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_read_rect_async(oclw_buffer *buffer, const oclw_rect *rect,
                                                 void *to, const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_write_rect_async(oclw_buffer *buffer, const oclw_rect *rect,
                                                  const void *from, const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_copy_rect(oclw_buffer *to, oclw_buffer *from,
                                           const oclw_rect *rect, const oclw_command_desc *desc);

/* A device's own memory, in bytes. Arrays that it uses through CL_MEM_USE_HOST_PTR do not count. */
typedef struct {
    uint64_t used, peak; /* by live buffers and images: now, and at most so far */
    uint64_t kept;       /* of freed ones, in the pool for reuse */
} oclw_pool_info;

OCLW_API oclw_pool_info oclw_pool_query(oclw_device *device);
/* Gives the pool's memory back to the driver, the oldest first, until at most `keep` bytes are
 * left. */
OCLW_API oclw_status oclw_pool_trim(oclw_device *device, uint64_t keep);

/* Page-aligned memory, which every device can wrap at its best. It lasts until oclw_close. */
OCLW_API void *oclw_host_alloc(oclw_runtime *rt, size_t size);
OCLW_API oclw_status oclw_host_free(oclw_runtime *rt, void *memory);

/* == Images and samplers ==========================================================================
 *
 * Images follow the rules of buffers. A NULL rect, or one with no size, means the whole image. */

typedef struct {
    oclw_range size;               /* in pixels, 2D or 3D */
    cl_image_format format;        /* default: CL_RGBA, CL_UNORM_INT8 */
    size_t row_pitch, slice_pitch; /* of the host's pixels, in bytes; default: tight */
    const char *label;
} oclw_image_desc;

OCLW_API oclw_image *oclw_image_alloc(oclw_runtime *rt, const oclw_image_desc *desc);
OCLW_API oclw_image *oclw_image_wrap(oclw_runtime *rt, void *pixels, const oclw_image_desc *desc);
OCLW_API oclw_image *oclw_image_wrap_const(oclw_runtime *rt, const void *pixels,
                                           const oclw_image_desc *desc);
OCLW_API const oclw_image_desc *oclw_image_query(oclw_image *image); /* defaults filled in */
OCLW_API void *oclw_image_host(oclw_image *image, oclw_access access);
OCLW_API oclw_status oclw_image_discard(oclw_image *image);
OCLW_API oclw_status oclw_image_free(oclw_image *image);

/* These two block. */
OCLW_API oclw_status oclw_image_read(oclw_image *image, const oclw_rect *rect, void *to);
OCLW_API oclw_status oclw_image_write(oclw_image *image, const oclw_rect *rect, const void *from);

OCLW_API oclw_status oclw_image_read_async(oclw_image *image, const oclw_rect *rect, void *to,
                                           const oclw_command_desc *desc);
OCLW_API oclw_status oclw_image_write_async(oclw_image *image, const oclw_rect *rect,
                                            const void *from, const oclw_command_desc *desc);
OCLW_API oclw_status oclw_image_copy(oclw_image *to, oclw_image *from, const oclw_rect *rect,
                                     const oclw_command_desc *desc);
/* color is four floats, or four ints or unsigned ints for an unnormalized integer format. */
OCLW_API oclw_status oclw_image_fill(oclw_image *image, const oclw_rect *rect, const void *color,
                                     const oclw_command_desc *desc);

/* Stores up to `capacity` of the device's formats for 2D or 3D images; returns how many it has. */
OCLW_API size_t oclw_device_image_formats(oclw_device *device, unsigned dims,
                                          cl_image_format *formats, size_t capacity);

typedef struct {
    bool normalized;               /* coordinates run from 0 to 1 */
    bool linear;                   /* interpolate; default: the nearest pixel */
    cl_addressing_mode addressing; /* default: CL_ADDRESS_CLAMP_TO_EDGE */
} oclw_sampler_desc;

/* Owned by the runtime, which has one for each setting. */
OCLW_API oclw_sampler *oclw_sampler_get(oclw_runtime *rt, const oclw_sampler_desc *desc);

/* == Programs =====================================================================================
 *
 * A program serves all devices: it is built at once for device 0, and for another on first use.
 * Builds are cached on disk under a key that covers every included file. Where a call takes a
 * device, NULL means device 0. */

/* With text, the path only names it in logs and for #include; without, the file is read. */
typedef struct {
    const char *path;
    const char *text;
} oclw_source;

typedef enum {
    OCLW_DEFINE_INT,
    OCLW_DEFINE_FLOAT,
    OCLW_DEFINE_DOUBLE,
    OCLW_DEFINE_TEXT /* becomes a string literal; for code, put -D in the options */
} oclw_define_kind;

/* A macro whose value arrives exactly, under any locale. */
typedef struct {
    const char *name;
    oclw_define_kind kind;
    int64_t integer;
    double real;
    const char *text;
} oclw_define;

OCLW_API oclw_define oclw_define_int(const char *name, int64_t value);
OCLW_API oclw_define oclw_define_float(const char *name, float value);
OCLW_API oclw_define oclw_define_double(const char *name, double value);
OCLW_API oclw_define oclw_define_text(const char *name, const char *value);

typedef struct {
    const oclw_source *sources; /* compiled as one, in this order */
    size_t source_count;
    const oclw_source *headers; /* text that #include finds by its path, before any folder */
    size_t header_count;
    const char *const *include_dirs;
    size_t include_dir_count;
    const oclw_define *defines;
    size_t define_count;
    const char *options; /* for the compiler; quotes keep spaces */
    bool background;     /* read the files, and leave the build's failure to the first use */
    const char *label;
    oclw_device *device; /* to build for at once; default: device 0 */
} oclw_program_desc;

OCLW_API oclw_program *oclw_program_create(oclw_runtime *rt, const oclw_program_desc *desc);
OCLW_API oclw_program *oclw_program_from_source(oclw_runtime *rt, const char *source,
                                                const char *options);
/* OpenCL C, or anything that oclw_program_from_binary takes. */
OCLW_API oclw_program *oclw_program_from_file(oclw_runtime *rt, const char *path,
                                              const char *options);
/* What oclw_program_export wrote, for which options are ignored, or SPIR-V. Where the driver gives
 * no parameter info for SPIR-V, only the number of arguments is checked, and numbers must be passed
 * with oclw_bytes. */
OCLW_API oclw_program *oclw_program_from_binary(oclw_runtime *rt, const void *data, size_t size,
                                                const char *options);
/* Writes the binaries for all of the runtime's devices, with what launches are checked against. */
OCLW_API oclw_status oclw_program_export(oclw_program *program, const char *path);
/* The compiler's warnings; "" if it had none. */
OCLW_API const char *oclw_program_log(oclw_program *program, oclw_device *device);
/* Frees its kernels too. Launches in flight are not disturbed. */
OCLW_API void oclw_program_free(oclw_program *program);

/* Kernels are owned by the program, which has one for each name. */
OCLW_API oclw_kernel *oclw_program_kernel(oclw_program *program, const char *name);
OCLW_API size_t oclw_program_kernel_count(oclw_program *program);
OCLW_API oclw_kernel *oclw_program_kernel_at(oclw_program *program, size_t index);

/* OpenCL C's types: a long has 64 bits. */
typedef enum {
    OCLW_TYPE_OTHER, /* a struct, void, or unknown */
    OCLW_TYPE_CHAR,
    OCLW_TYPE_UCHAR,
    OCLW_TYPE_SHORT,
    OCLW_TYPE_USHORT,
    OCLW_TYPE_INT,
    OCLW_TYPE_UINT,
    OCLW_TYPE_LONG,
    OCLW_TYPE_ULONG,
    OCLW_TYPE_HALF,
    OCLW_TYPE_FLOAT,
    OCLW_TYPE_DOUBLE
} oclw_type;

OCLW_API const char *oclw_type_name(oclw_type type); /* "float" */

typedef enum {
    OCLW_PARAM_UNKNOWN, /* the driver gave no info */
    OCLW_PARAM_VALUE,
    OCLW_PARAM_GLOBAL, /* pointers, by address space */
    OCLW_PARAM_CONSTANT,
    OCLW_PARAM_LOCAL,
    OCLW_PARAM_IMAGE,
    OCLW_PARAM_SAMPLER
} oclw_param_kind;

typedef struct {
    const char *name, *type_name; /* as declared: "y", "real*" */
    oclw_param_kind kind;
    oclw_access access; /* OCLW_READ for const, constant and read_only; else OCLW_READ_WRITE */
    bool write_only;    /* an image declared so */
    bool automatic;     /* see oclw_bind */
    /* The value, or what the pointer points to, with typedefs resolved. Zero where unknown. */
    oclw_type type;
    unsigned lanes; /* 1 for a number */
    size_t size, alignment;
} oclw_param_info;

typedef struct {
    const char *name;
    const oclw_param_info *params;
    size_t param_count;
    size_t max_group_size, group_size_multiple;
    size_t required_local[3];              /* reqd_work_group_size, or zeros */
    cl_ulong local_memory, private_memory; /* in bytes, without oclw_local arguments */
    bool may_cut; /* it cannot tell its groups apart, so odd ranges can run as body and edges */
} oclw_kernel_info;

OCLW_API const oclw_kernel_info *oclw_kernel_query(oclw_kernel *kernel, oclw_device *device);

/* == Arguments ====================================================================================
 *
 * Each is checked against its parameter. A number converts to the parameter's type: to a floating
 * type by rounding, to an integer type only if the value is kept. A vector must match exactly. A
 * buffer is read if the parameter is const or constant, and otherwise read and written. A wrapped
 * array of float or double must be passed for a pointer to that type, to bytes or to structs.
 *
 *     OCLW_ARG(v)      an oclw_arg from a buffer, image, sampler, number, cl_ vector or oclw_arg
 *     OCLW_ARGS(...)   an oclw_args from up to 64 of those, each evaluated once
 *
 * Put a compound literal in parentheses. In C++, a list lasts only for the call that it is in. */

/* Its fields are private. */
typedef struct {
    unsigned char kind, access, type, lanes;
    bool split;
    void *object;
    size_t size, halo;
    union {
        const void *pointer;
        uint64_t bits;
        unsigned char bytes[128];
    } value;
} oclw_arg;

typedef struct {
    const oclw_arg *items;
    size_t count;
} oclw_args;

OCLW_API oclw_arg oclw_in(oclw_buffer *buffer);               /* the kernel only reads it */
OCLW_API oclw_arg oclw_out(oclw_buffer *buffer);              /* every old byte becomes undefined */
OCLW_API oclw_arg oclw_local(size_t size);                    /* bytes of local memory */
OCLW_API oclw_arg oclw_bytes(const void *value, size_t size); /* a struct, or any value as it is */
OCLW_API oclw_arg oclw_null(void);                            /* a null pointer */

/* Goes to clSetKernelArg for any parameter: a pipe, a device queue or a cl_mem of your own. oclw
 * does not keep that object alive, move its bytes, or order the commands that use it. */
OCLW_API oclw_arg oclw_raw(const void *value, size_t size);

/* What OCLW_ARG calls; for C99, and for bindings to other languages. */
OCLW_API oclw_arg oclw_arg_buffer(oclw_buffer *buffer);
OCLW_API oclw_arg oclw_arg_image(oclw_image *image);
OCLW_API oclw_arg oclw_arg_sampler(oclw_sampler *sampler);
OCLW_API oclw_arg oclw_arg_number(oclw_type type, unsigned lanes, const void *value);

/* Sets an argument by name, for every later launch that passes none. Values are copied, and oclw_in
 * and oclw_out hold for each launch. If it fails, the name is left unset. */
OCLW_API oclw_status oclw_kernel_set(oclw_kernel *kernel, const char *name, oclw_arg arg);
/* Allocates a buffer and sets it. The kernel owns it, until this is called for the name again. */
OCLW_API oclw_buffer *oclw_kernel_alloc(oclw_kernel *kernel, const char *name, size_t size);
/* The buffer set for that name: oclw_buffer_read(oclw_kernel_buffer(k, "y"), 0, size, y). */
OCLW_API oclw_buffer *oclw_kernel_buffer(oclw_kernel *kernel, const char *name);

/* A parameter written as `global AUTOMATIC(float *, depth)` or `AUTOMATIC(int, frame)` takes what
 * was last bound to its name, in every kernel of the runtime; launches pass only the others. oclw
 * defines the macro unless the source does. Otherwise it is as oclw_kernel_set. */
OCLW_API oclw_status oclw_bind(oclw_runtime *rt, const char *name, oclw_arg arg);

/* == Launches =====================================================================================
 *
 *     oclw_run(kernel, oclw_1d(n), ...)                             in groups that oclw chooses
 *     oclw_run(kernel, oclw_padded(oclw_1d(n), oclw_1d(64)), ...)   or with any oclw_launch_desc
 *
 * A launch returns before the kernel has run. Exactly the requested work-items run, once each. A
 * kernel may have up to 256 parameters. With no local size, one that uses local arrays gets groups
 * of a power of two, up to 256 work-items. */

typedef struct {
    oclw_range global;
    oclw_range local; /* default: the kernel's required size, its tuned one, or a fast one */
    oclw_range offset;
    oclw_queue *queue;       /* default: device 0's */
    bool pad;                /* the kernel checks its own bounds: round global up to whole groups */
    oclw_event *const *wait; /* as in oclw_command_desc */
    size_t wait_count;
    oclw_event **event;
} oclw_launch_desc;

OCLW_API oclw_status oclw_launch(oclw_kernel *kernel, const oclw_launch_desc *desc, oclw_args args);

/* A desc with these ranges; the second also sets `pad`. A zeroed `local` is the default. */
OCLW_API oclw_launch_desc oclw_grouped(oclw_range global, oclw_range local);
OCLW_API oclw_launch_desc oclw_padded(oclw_range global, oclw_range local);

/* Called on the caller's thread as long work advances. Return false to cancel. */
typedef struct {
    bool (*report)(size_t done, size_t total, void *user);
    void *user;
} oclw_progress;

typedef struct {
    oclw_launch_desc launch;     /* a local size here is kept, and only variants are compared */
    const char *const *variants; /* options to try on top of the program's: "-DTILE=16" */
    size_t variant_count;
    /* How far floating results may be from the untuned kernel's, as a share of the buffer's largest
     * magnitude. Default: equal. Other types must always be equal. */
    double tolerance;
    bool again; /* measure even if the cache has the winner of this same search */
    oclw_progress progress;
} oclw_tune_desc;

typedef struct {
    oclw_range local;
    const char *variant; /* "" for the program as it is; lasts as long as the program */
    double seconds, untuned_seconds;
    size_t tried, rejected; /* both 0 if the winner came from the cache */
} oclw_tune_result;

/* Times local sizes and variants on these arguments, and leaves every buffer as it was. On that
 * device, in later runs too, the winner then serves launches with the same ranges and oclw_local
 * sizes; a local size alone also serves other ranges of a kernel that may be cut. A variant may
 * have its own reqd_work_group_size, which .pad follows. result may be NULL, and is zeroed on
 * failure. */
OCLW_API oclw_status oclw_kernel_tune(oclw_kernel *kernel, const oclw_tune_desc *desc,
                                      oclw_args args, oclw_tune_result *result);

/* == Partitioned launches =========================================================================
 *
 * Cuts the range along its last dimension into parts, which flow through upload, kernel and
 * download at once, on every device, inside a memory budget. Each part is a launch of its own: its
 * ids start at 0, and so do its pieces of the split buffers. Other buffers go whole to every part,
 * and must be read-only. The results are the plain launch's, unless the kernel uses its size or its
 * groups along the last dimension.
 *
 *     oclw_launch_parts(k, &(oclw_parts_desc){.global = oclw_1d(n)},
 *                       OCLW_ARGS(oclw_split(OCLW_ARG(y), sizeof(float), 0), oclw_part_offset()));
 *
 * A plain launch takes the same arguments, as one part that covers the range. */

/* Splits OCLW_ARG(b), oclw_in(b) or oclw_out(b) into `step` bytes for each index of the last
 * dimension. A read-only one may have a halo: up to that many more steps on each side, as far as
 * the buffer has them. The part's own first step is then at index min(offset, halo). */
OCLW_API oclw_arg oclw_split(oclw_arg buffer, size_t step, size_t halo);
/* Numbers: where the part starts in the last dimension, and its length there. */
OCLW_API oclw_arg oclw_part_offset(void);
OCLW_API oclw_arg oclw_part_count(void);

typedef struct {
    oclw_range global, local;
    bool pad;
    oclw_device *const *devices; /* default: all; a slower one joins only where it saves time */
    size_t device_count;
    uint64_t budget;        /* bytes of memory on each device; default: half of it */
    oclw_progress progress; /* counts steps */
} oclw_parts_desc;

/* Blocks, and leaves the results with the host. A failure names the device and the steps not done,
 * and like a cancellation marks the written buffers. */
OCLW_API oclw_status oclw_launch_parts(oclw_kernel *kernel, const oclw_parts_desc *desc,
                                       oclw_args args);
#ifndef OCLW_NO_ALGORITHMS

/* == Algorithms ===================================================================================
 *
 * Each works on a whole buffer or slice of integers, floats or doubles, and leaves its result on
 * the device. It returns without waiting, except that the first call with new types or expressions
 * builds their kernels. If it fails, it marks its outputs. Outputs must not overlap inputs or each
 * other, except as stated; one that is longer than needed keeps the bytes beyond that.
 *
 * An expression is OpenCL C. It can use the element x, its index i, the element y of `second`, and
 * p0 to p7, which are the `numbers`: .numbers = OCLW_ARGS(0.5, limit). New values need no new
 * build. A number keeps its type, but a double is rounded to float unless x, y or the result is a
 * double. Integer sums wrap around. Floating sums are summed as a tree, and on one device give the
 * same bits on every run. -0 counts as less than +0. */

/* A NaN wins both the minimum and the maximum. Over no elements, these give 0, the type's largest
 * value and its smallest, which for floating types are infinite. */
typedef enum { OCLW_SUM, OCLW_MIN, OCLW_MAX } oclw_operator;

typedef struct {
    oclw_command_desc command;
    oclw_operator op;
    /* In place of op: an associative expression of a and b, and its identity: "a * b" and "1". a is
     * from earlier elements than b, so it need not commute. */
    const char *combine, *identity;
    const char *map;       /* an expression to reduce in place of x: "x * y" */
    oclw_buffer *second;   /* as many elements as `from` has */
    oclw_type second_type; /* default: `type` */
    oclw_args numbers;
    oclw_type result_type; /* each x or map is converted to this first; default: `type` */
    oclw_buffer *where;    /* receives the cl_ulong index of the first minimum or maximum */
} oclw_reduce_desc;

/* Writes the sum of the elements of `from` to the start of `to`. */
OCLW_API oclw_status oclw_reduce(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                                 const oclw_reduce_desc *desc);

typedef struct {
    oclw_command_desc command;
    bool inclusive;   /* to[i] takes in from[i] too */
    oclw_operator op; /* this and the rest are as in oclw_reduce_desc */
    const char *combine, *identity;
    const char *map;
    oclw_buffer *second;
    oclw_type second_type;
    oclw_args numbers;
    oclw_type result_type;
} oclw_scan_desc;

/* Sets to[i] to the sum of the elements before from[i]. `to` may be the very bytes of an input. */
OCLW_API oclw_status oclw_scan(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                               const oclw_scan_desc *desc);

typedef struct {
    oclw_command_desc command;
    oclw_buffer *second; /* these three are as in oclw_reduce_desc */
    oclw_type second_type;
    oclw_args numbers;
    oclw_type index_type; /* an integer type: write the kept elements' indices in their place */
} oclw_select_desc;

/* Writes the elements for which the expression holds to `to`, in order, and their number to `count`
 * as a cl_ulong. `to` needs room for all elements; the room that is not used becomes undefined. */
OCLW_API oclw_status oclw_select(oclw_buffer *to, oclw_buffer *count, oclw_buffer *from,
                                 oclw_type type, const char *condition,
                                 const oclw_select_desc *desc);

typedef struct {
    oclw_command_desc command;
    bool descending;
    /* Compare only these bits of the keys, which must be unsigned. Each 8 cost one pass. */
    unsigned first_bit, bit_count; /* a count of 0 is all from first_bit up */
    /* `values` is only written: a cl_uint or cl_ulong for each key, its index before the sort. */
    bool permutation;
} oclw_sort_desc;

/* Sorts the keys in place, ascending. Equal keys keep their order, and NaNs come last in either
 * direction. `values` is NULL, or has an element of any size for each key, which moves with it.
 * Needs temporary memory as large as both. */
OCLW_API oclw_status oclw_sort(oclw_buffer *keys, oclw_buffer *values, oclw_type type,
                               const oclw_sort_desc *desc);

/* Sets to[i] to from[indices[i]] for each index, or to zeros where that is outside `from`. */
OCLW_API oclw_status oclw_gather(oclw_buffer *to, oclw_buffer *from, size_t element_size,
                                 oclw_buffer *indices, oclw_type index_type,
                                 const oclw_command_desc *desc);

/* "oclw_group.h", for the headers of an oclw_program_desc. In a kernel's source that includes it,
 *
 *     OCLW_DEFINE_GROUP(sum, sum_before, float, OCLW_ADD, 0)
 *
 * defines two functions, from a type, an associative function or macro, and its identity:
 *
 *     float sum(float value, local float *scratch);
 *     float sum_before(float value, local float *scratch, float *total);
 *
 * The first returns the total over the work-group, and the second the total over the work-items
 * before this one. The whole group must make the call. It may have any size and shape, and
 * `scratch` needs an element for each work-item. Define OCLW_GROUP_SIZE first if their number is
 * fixed. */
OCLW_API oclw_source oclw_group_header(void);
#endif

/* == Profiling ================================================================================= */

typedef enum { OCLW_PROFILE_KERNEL, OCLW_PROFILE_TRANSFER, OCLW_PROFILE_BUILD } oclw_profile_kind;

typedef struct {
    oclw_profile_kind kind;
    const char *name; /* a kernel, a kind of transfer or a program; lasts until oclw_close */
    uint64_t calls, bytes;
    uint64_t cache_hits; /* of builds */
    double seconds;      /* on the device, or on the host for builds */
} oclw_profile_row;

/* Stores up to `capacity` rows, longest first, and returns how many there are. They cover the work
 * that has been waited for. The runtime must have been opened with profiling or a trace. */
OCLW_API size_t oclw_profile_query(oclw_runtime *rt, oclw_profile_row *rows, size_t capacity);

/* == Raw OpenCL ===================================================================================
 *
 * Handles that oclw gives out stay its own: retain one to keep it longer than its owner. Handles
 * that it adopts it retains; they must belong to a context of the runtime. */

OCLW_API cl_device_id oclw_device_cl_id(oclw_device *device);
OCLW_API cl_context oclw_device_cl_context(oclw_device *device);
OCLW_API cl_command_queue oclw_queue_cl(oclw_queue *queue);
OCLW_API cl_event oclw_event_cl(oclw_event *event);
OCLW_API cl_program oclw_program_cl(oclw_program *program, oclw_device *device);
/* A cl_kernel for your own launches: oclw sets no arguments on it. */
OCLW_API cl_kernel oclw_kernel_cl(oclw_kernel *kernel, oclw_device *device);

OCLW_API oclw_queue *oclw_queue_adopt(oclw_runtime *rt, cl_command_queue queue);
/* If it is a user event, set it before you free this or close. */
OCLW_API oclw_event *oclw_event_adopt(oclw_runtime *rt, cl_event event);
/* Your work on mem must be done. It holds the newest bytes again after a free or oclw_finish. */
OCLW_API oclw_buffer *oclw_buffer_adopt(oclw_runtime *rt, cl_mem mem);
OCLW_API oclw_image *oclw_image_adopt(oclw_runtime *rt, cl_mem mem);

/* Lends a cl_mem that is up to date for what you enqueue next on this queue (NULL: the default). It
 * may be longer than the buffer. Other commands on the buffer fail until the release, which takes
 * your last command's event, or NULL for all that is on the queue. The event stays yours to
 * release. Loans on one queue nest. */
OCLW_API cl_mem oclw_buffer_acquire(oclw_buffer *buffer, oclw_queue *queue, oclw_access access);
OCLW_API oclw_status oclw_buffer_release(oclw_buffer *buffer, cl_event done);
OCLW_API cl_mem oclw_image_acquire(oclw_image *image, oclw_queue *queue, oclw_access access);
OCLW_API oclw_status oclw_image_release(oclw_image *image, cl_event done);

#ifdef __cplusplus
}
#endif

/* -- What is behind the argument macros. Nothing below is for calling. ------------------------- */

#ifdef __GNUC__ /* Inlined, or gcc's note on how wide vectors are passed reaches every user. */
#define OCLW__INLINE static inline __attribute__((unused, always_inline))
#else
#define OCLW__INLINE static inline
#endif

typedef enum {
    OCLW__ARG_INVALID,
    OCLW__ARG_NUMBER,
    OCLW__ARG_BYTES,
    OCLW__ARG_BUFFER,
    OCLW__ARG_IMAGE,
    OCLW__ARG_SAMPLER,
    OCLW__ARG_LOCAL,
    OCLW__ARG_NULL,
    OCLW__ARG_RAW,
    OCLW__ARG_PART_OFFSET,
    OCLW__ARG_PART_COUNT
} oclw__arg_kind;

/* Inline, and with the value left unset, an argument costs a few stores. */
OCLW__INLINE oclw_arg oclw__make_arg(oclw__arg_kind kind, void *object, oclw_access access,
                                     size_t size) {
    oclw_arg arg;
    arg.kind = (unsigned char)kind;
    arg.access = (unsigned char)access;
    arg.type = arg.lanes = 0;
    arg.split = false;
    arg.object = object;
    arg.size = size;
    arg.halo = 0;
    arg.value.bits = 0;
    return arg;
}

OCLW__INLINE oclw_arg oclw__make_number(oclw_type type, unsigned lanes, const void *value,
                                        size_t size) {
    oclw_arg arg = oclw__make_arg(OCLW__ARG_NUMBER, NULL, OCLW_READ, size);
    arg.type = (unsigned char)type;
    arg.lanes = (unsigned char)lanes;
    uint64_t bits = 0;
    memcpy(size <= sizeof bits ? (void *)&bits : arg.value.bytes, value, size);
    if (size <= sizeof bits) arg.value.bits = bits;
    return arg;
}

OCLW__INLINE oclw_arg oclw__make_buffer(oclw_buffer *buffer) {
    return oclw__make_arg(OCLW__ARG_BUFFER, buffer, OCLW_READ_WRITE, 0);
}

#if defined(__cplusplus) || (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L)

/* clang-format off */
#define OCLW__INTEGER_TYPE(type) \
    ((oclw_type)(OCLW_TYPE_CHAR + ((type)-1 > 0) + (sizeof(type) == 8 ? 6 : (int)sizeof(type) / 2 * 2)))
#define OCLW__INTEGER(X, name, type) X(name, type, OCLW__INTEGER_TYPE(type), 1)

/* cl_float3 is cl_float4 by another name, and so on. */
#define OCLW__VECTORS(X, name, element) \
    X(name##2, cl_##name##2, element, 2) X(name##4, cl_##name##4, element, 4) \
    X(name##8, cl_##name##8, element, 8) X(name##16, cl_##name##16, element, 16)

#ifdef __APPLE__
#define OCLW__HALF_VECTORS(X)
#else
#define OCLW__HALF_VECTORS(X) OCLW__VECTORS(X, half, OCLW_TYPE_HALF)
#endif

/* All but char, which MSVC refuses beside signed char in one _Generic. */
#define OCLW__NUMBERS(X) \
    X(b, bool, OCLW_TYPE_UCHAR, 1) \
    OCLW__INTEGER(X, sc, signed char) OCLW__INTEGER(X, uc, unsigned char) \
    OCLW__INTEGER(X, s, short)        OCLW__INTEGER(X, us, unsigned short) \
    OCLW__INTEGER(X, i, int)          OCLW__INTEGER(X, ui, unsigned) \
    OCLW__INTEGER(X, l, long)         OCLW__INTEGER(X, ul, unsigned long) \
    OCLW__INTEGER(X, ll, long long)   OCLW__INTEGER(X, ull, unsigned long long) \
    X(f, float, OCLW_TYPE_FLOAT, 1)   X(d, double, OCLW_TYPE_DOUBLE, 1) \
    OCLW__VECTORS(X, char, OCLW_TYPE_CHAR)   OCLW__VECTORS(X, uchar, OCLW_TYPE_UCHAR) \
    OCLW__VECTORS(X, short, OCLW_TYPE_SHORT) OCLW__VECTORS(X, ushort, OCLW_TYPE_USHORT) \
    OCLW__VECTORS(X, int, OCLW_TYPE_INT)     OCLW__VECTORS(X, uint, OCLW_TYPE_UINT) \
    OCLW__VECTORS(X, long, OCLW_TYPE_LONG)   OCLW__VECTORS(X, ulong, OCLW_TYPE_ULONG) \
    OCLW__VECTORS(X, float, OCLW_TYPE_FLOAT) OCLW__VECTORS(X, double, OCLW_TYPE_DOUBLE) \
    OCLW__HALF_VECTORS(X)

/* It also takes gcc's bit-fields, which match no type in a _Generic. Unlike an integer parameter,
 * it makes a host pointer an error and not a warning. */
OCLW__INLINE oclw_arg oclw__takes_no_pointer_or_struct(long double value) {
    double real = (double)value;
    uint64_t natural = value >= 0 && value < 18446744073709551616.0L ? (uint64_t)value : 0;
    int64_t integer = value < 0 && value >= -9223372036854775808.0L ? (int64_t)value : 0;
    if (natural && natural >= value) return oclw_arg_number(OCLW_TYPE_ULONG, 1, &natural);
    if (integer && integer <= value) return oclw_arg_number(OCLW_TYPE_LONG, 1, &integer);
    return oclw_arg_number(OCLW_TYPE_DOUBLE, 1, &real);
}

OCLW__INLINE oclw_args oclw__args(const oclw_arg *items, size_t count) {
    oclw_args args = {items, count};
    return args;
}

OCLW__INLINE oclw_status oclw__run(oclw_kernel *kernel, oclw_range global, oclw_args args) {
    oclw_launch_desc desc = {global, {0, {0, 0, 0}}, {0, {0, 0, 0}}, NULL, false, NULL, 0, NULL};
    return oclw_launch(kernel, &desc, args);
}

OCLW__INLINE oclw_status oclw__run_as(oclw_kernel *kernel, oclw_launch_desc desc, oclw_args args) {
    return oclw_launch(kernel, &desc, args);
}

#ifdef __cplusplus
extern "C++" {
#define OCLW__OVERLOAD(name, type, element, lanes) \
    OCLW__INLINE oclw_arg oclw__arg(const type &value) { return oclw__make_number(element, lanes, &value, sizeof value); }
OCLW__NUMBERS(OCLW__OVERLOAD)
OCLW__INTEGER(OCLW__OVERLOAD, c, char)
OCLW__INLINE oclw_arg oclw__arg(const long double &value) { return oclw__takes_no_pointer_or_struct(value); }
OCLW__INLINE oclw_arg oclw__arg(const oclw_arg &arg) { return arg; }
OCLW__INLINE oclw_arg oclw__arg(oclw_buffer *buffer) { return oclw__make_buffer(buffer); }
OCLW__INLINE oclw_arg oclw__arg(oclw_image *image) { return oclw_arg_image(image); }
OCLW__INLINE oclw_arg oclw__arg(oclw_sampler *sampler) { return oclw_arg_sampler(sampler); }
oclw_arg oclw__arg(const volatile void *wrap_host_memory_in_a_buffer) = delete;

template <size_t count> struct oclw__arg_list {
    oclw_arg items[count ? count : 1];
    operator oclw_args() const { return oclw__args(items, count); }
};

template <class... Types> static oclw__arg_list<sizeof...(Types)> oclw__list_of(const Types &...values) {
    return {{oclw__arg(values)...}};
}

template <class... Types>
static oclw_status oclw__run_with(oclw_kernel *kernel, oclw_range global, const Types &...values) {
    return oclw__run(kernel, global, oclw__list_of(values...));
}

template <class... Types>
static oclw_status oclw__run_with(oclw_kernel *kernel, const oclw_launch_desc &desc, const Types &...values) {
    return oclw_launch(kernel, &desc, oclw__list_of(values...));
}
}

#define OCLW_ARG(value) oclw__arg(value)
#define OCLW_ARGS(...) static_cast<oclw_args>(oclw__list_of(__VA_ARGS__))
#define oclw_run(...) oclw__run_with(__VA_ARGS__)

#else
#define OCLW__CONSTRUCTOR(name, type, element, lanes) \
    OCLW__INLINE oclw_arg oclw__arg_##name(type value) { return oclw__make_number(element, lanes, &value, sizeof value); }
OCLW__NUMBERS(OCLW__CONSTRUCTOR)
OCLW__INTEGER(OCLW__CONSTRUCTOR, c, char)
OCLW__INLINE oclw_arg oclw__arg_itself(oclw_arg arg) { return arg; }

#define OCLW__CHOICE(name, type, element, lanes) type: oclw__arg_##name,
#define OCLW_ARG(value) \
    _Generic((value), OCLW__NUMBERS(OCLW__CHOICE) oclw_arg: oclw__arg_itself, \
             oclw_buffer *: oclw__make_buffer, oclw_image *: oclw_arg_image, \
             oclw_sampler *: oclw_arg_sampler, \
             default: _Generic((value), char: oclw__arg_c, default: oclw__takes_no_pointer_or_struct))(value)

/* Counting. An empty list looks like one argument, but only after it does () call OCLW__COMMA. */
#define OCLW__JOIN(a, b) OCLW__JOIN_NOW(a, b)
#define OCLW__JOIN_NOW(a, b) a##b
#define OCLW__COMMA(...) ,
#define OCLW__LENGTH(...) OCLW__65TH(__VA_ARGS__, \
    64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48, 47, 46, 45, 44, 43, 42, \
    41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, \
    18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ~)
#define OCLW__65TH(\
    a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, a20, \
    a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, a33, a34, a35, a36, a37, a38, \
    a39, a40, a41, a42, a43, a44, a45, a46, a47, a48, a49, a50, a51, a52, a53, a54, a55, a56, \
    a57, a58, a59, a60, a61, a62, a63, a64, n, ...) n
#define OCLW__SHAPE(value) OCLW__JOIN(OCLW__LENGTH(OCLW__COMMA value), OCLW__LENGTH(OCLW__COMMA value ()))

#define OCLW_ARGS(...) OCLW__LIST(OCLW__LENGTH(__VA_ARGS__), __VA_ARGS__)
#define OCLW__LIST(n, ...) OCLW__JOIN(OCLW__LIST_, OCLW__SHAPE(OCLW__FIRST(__VA_ARGS__, ~)))(n, __VA_ARGS__)
#define OCLW__FIRST(first, ...) first
#define OCLW__LIST_12(n, ...) oclw__args(NULL, 0)
#define OCLW__LIST_11(n, ...) oclw__args((const oclw_arg[]){OCLW__JOIN(OCLW__MAP, n)(__VA_ARGS__)}, n)
#define OCLW__LIST_22 OCLW__LIST_11

/* With no arguments for the kernel, the range is the only one here. */
#define oclw_run(kernel, ...) OCLW__JOIN(OCLW__RUN_, OCLW__HAS_MORE(__VA_ARGS__))(kernel, __VA_ARGS__)
#define OCLW__HAS_MORE(...) OCLW__SHAPE(OCLW__SECOND(__VA_ARGS__, , ~))
#define OCLW__SECOND(first, second, ...) second
#define OCLW__RUNNER(global) _Generic((global), oclw_launch_desc: oclw__run_as, default: oclw__run)
#define OCLW__RUN_12(kernel, global) OCLW__RUNNER(global)(kernel, global, oclw__args(NULL, 0))
#define OCLW__RUN_11(kernel, global, ...) OCLW__RUNNER(global)(kernel, global, OCLW_ARGS(__VA_ARGS__))
#define OCLW__RUN_22 OCLW__RUN_11

#define OCLW__MAP1(a) OCLW_ARG(a)
#define OCLW__MAP2(a, ...) OCLW_ARG(a), OCLW__MAP1(__VA_ARGS__)
#define OCLW__MAP3(a, ...) OCLW_ARG(a), OCLW__MAP2(__VA_ARGS__)
#define OCLW__MAP4(a, ...) OCLW_ARG(a), OCLW__MAP3(__VA_ARGS__)
#define OCLW__MAP5(a, ...) OCLW_ARG(a), OCLW__MAP4(__VA_ARGS__)
#define OCLW__MAP6(a, ...) OCLW_ARG(a), OCLW__MAP5(__VA_ARGS__)
#define OCLW__MAP7(a, ...) OCLW_ARG(a), OCLW__MAP6(__VA_ARGS__)
#define OCLW__MAP8(a, ...) OCLW_ARG(a), OCLW__MAP7(__VA_ARGS__)
#define OCLW__MAP9(a, ...) OCLW_ARG(a), OCLW__MAP8(__VA_ARGS__)
#define OCLW__MAP10(a, ...) OCLW_ARG(a), OCLW__MAP9(__VA_ARGS__)
#define OCLW__MAP11(a, ...) OCLW_ARG(a), OCLW__MAP10(__VA_ARGS__)
#define OCLW__MAP12(a, ...) OCLW_ARG(a), OCLW__MAP11(__VA_ARGS__)
#define OCLW__MAP13(a, ...) OCLW_ARG(a), OCLW__MAP12(__VA_ARGS__)
#define OCLW__MAP14(a, ...) OCLW_ARG(a), OCLW__MAP13(__VA_ARGS__)
#define OCLW__MAP15(a, ...) OCLW_ARG(a), OCLW__MAP14(__VA_ARGS__)
#define OCLW__MAP16(a, ...) OCLW_ARG(a), OCLW__MAP15(__VA_ARGS__)
#define OCLW__MAP17(a, ...) OCLW_ARG(a), OCLW__MAP16(__VA_ARGS__)
#define OCLW__MAP18(a, ...) OCLW_ARG(a), OCLW__MAP17(__VA_ARGS__)
#define OCLW__MAP19(a, ...) OCLW_ARG(a), OCLW__MAP18(__VA_ARGS__)
#define OCLW__MAP20(a, ...) OCLW_ARG(a), OCLW__MAP19(__VA_ARGS__)
#define OCLW__MAP21(a, ...) OCLW_ARG(a), OCLW__MAP20(__VA_ARGS__)
#define OCLW__MAP22(a, ...) OCLW_ARG(a), OCLW__MAP21(__VA_ARGS__)
#define OCLW__MAP23(a, ...) OCLW_ARG(a), OCLW__MAP22(__VA_ARGS__)
#define OCLW__MAP24(a, ...) OCLW_ARG(a), OCLW__MAP23(__VA_ARGS__)
#define OCLW__MAP25(a, ...) OCLW_ARG(a), OCLW__MAP24(__VA_ARGS__)
#define OCLW__MAP26(a, ...) OCLW_ARG(a), OCLW__MAP25(__VA_ARGS__)
#define OCLW__MAP27(a, ...) OCLW_ARG(a), OCLW__MAP26(__VA_ARGS__)
#define OCLW__MAP28(a, ...) OCLW_ARG(a), OCLW__MAP27(__VA_ARGS__)
#define OCLW__MAP29(a, ...) OCLW_ARG(a), OCLW__MAP28(__VA_ARGS__)
#define OCLW__MAP30(a, ...) OCLW_ARG(a), OCLW__MAP29(__VA_ARGS__)
#define OCLW__MAP31(a, ...) OCLW_ARG(a), OCLW__MAP30(__VA_ARGS__)
#define OCLW__MAP32(a, ...) OCLW_ARG(a), OCLW__MAP31(__VA_ARGS__)
#define OCLW__MAP33(a, ...) OCLW_ARG(a), OCLW__MAP32(__VA_ARGS__)
#define OCLW__MAP34(a, ...) OCLW_ARG(a), OCLW__MAP33(__VA_ARGS__)
#define OCLW__MAP35(a, ...) OCLW_ARG(a), OCLW__MAP34(__VA_ARGS__)
#define OCLW__MAP36(a, ...) OCLW_ARG(a), OCLW__MAP35(__VA_ARGS__)
#define OCLW__MAP37(a, ...) OCLW_ARG(a), OCLW__MAP36(__VA_ARGS__)
#define OCLW__MAP38(a, ...) OCLW_ARG(a), OCLW__MAP37(__VA_ARGS__)
#define OCLW__MAP39(a, ...) OCLW_ARG(a), OCLW__MAP38(__VA_ARGS__)
#define OCLW__MAP40(a, ...) OCLW_ARG(a), OCLW__MAP39(__VA_ARGS__)
#define OCLW__MAP41(a, ...) OCLW_ARG(a), OCLW__MAP40(__VA_ARGS__)
#define OCLW__MAP42(a, ...) OCLW_ARG(a), OCLW__MAP41(__VA_ARGS__)
#define OCLW__MAP43(a, ...) OCLW_ARG(a), OCLW__MAP42(__VA_ARGS__)
#define OCLW__MAP44(a, ...) OCLW_ARG(a), OCLW__MAP43(__VA_ARGS__)
#define OCLW__MAP45(a, ...) OCLW_ARG(a), OCLW__MAP44(__VA_ARGS__)
#define OCLW__MAP46(a, ...) OCLW_ARG(a), OCLW__MAP45(__VA_ARGS__)
#define OCLW__MAP47(a, ...) OCLW_ARG(a), OCLW__MAP46(__VA_ARGS__)
#define OCLW__MAP48(a, ...) OCLW_ARG(a), OCLW__MAP47(__VA_ARGS__)
#define OCLW__MAP49(a, ...) OCLW_ARG(a), OCLW__MAP48(__VA_ARGS__)
#define OCLW__MAP50(a, ...) OCLW_ARG(a), OCLW__MAP49(__VA_ARGS__)
#define OCLW__MAP51(a, ...) OCLW_ARG(a), OCLW__MAP50(__VA_ARGS__)
#define OCLW__MAP52(a, ...) OCLW_ARG(a), OCLW__MAP51(__VA_ARGS__)
#define OCLW__MAP53(a, ...) OCLW_ARG(a), OCLW__MAP52(__VA_ARGS__)
#define OCLW__MAP54(a, ...) OCLW_ARG(a), OCLW__MAP53(__VA_ARGS__)
#define OCLW__MAP55(a, ...) OCLW_ARG(a), OCLW__MAP54(__VA_ARGS__)
#define OCLW__MAP56(a, ...) OCLW_ARG(a), OCLW__MAP55(__VA_ARGS__)
#define OCLW__MAP57(a, ...) OCLW_ARG(a), OCLW__MAP56(__VA_ARGS__)
#define OCLW__MAP58(a, ...) OCLW_ARG(a), OCLW__MAP57(__VA_ARGS__)
#define OCLW__MAP59(a, ...) OCLW_ARG(a), OCLW__MAP58(__VA_ARGS__)
#define OCLW__MAP60(a, ...) OCLW_ARG(a), OCLW__MAP59(__VA_ARGS__)
#define OCLW__MAP61(a, ...) OCLW_ARG(a), OCLW__MAP60(__VA_ARGS__)
#define OCLW__MAP62(a, ...) OCLW_ARG(a), OCLW__MAP61(__VA_ARGS__)
#define OCLW__MAP63(a, ...) OCLW_ARG(a), OCLW__MAP62(__VA_ARGS__)
#define OCLW__MAP64(a, ...) OCLW_ARG(a), OCLW__MAP63(__VA_ARGS__)
#endif
/* clang-format on */

#else /* These are undeclared, so that the compiler's error gives the advice. */
#define OCLW_ARG(...) oclw_needs_C11_for_OCLW_ARG__on_MSVC_pass_std_c11
#define OCLW_ARGS(...) oclw_needs_C11_for_OCLW_ARGS__on_MSVC_pass_std_c11
#define oclw_run(...) oclw_needs_C11_for_oclw_run__on_MSVC_pass_std_c11
#endif

/* -- Behind the calls that take an array. Nothing here is for calling -----------------------------
 *
 * In C11 and C++ those calls are also macros, which tell the buffer what its pointer points to. A
 * launch can then refuse a double[] for a float *. Bytes, structs and void say nothing. */

#ifdef __cplusplus
extern "C" {
#endif
OCLW_API oclw_buffer *oclw__buffer_typed(oclw_buffer *buffer, oclw_type element);
#ifdef __cplusplus
}
#endif

#if defined(__cplusplus) || (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L)

/* clang-format off */
#define OCLW__ELEMENTS(X) \
    X(f, float, OCLW_TYPE_FLOAT, 1) OCLW__VECTORS(X, float, OCLW_TYPE_FLOAT) \
    X(d, double, OCLW_TYPE_DOUBLE, 1) OCLW__VECTORS(X, double, OCLW_TYPE_DOUBLE) \
    OCLW__INTEGER(X, s, short)      OCLW__INTEGER(X, us, unsigned short) \
    OCLW__INTEGER(X, i, int)        OCLW__INTEGER(X, ui, unsigned) \
    OCLW__INTEGER(X, l, long)       OCLW__INTEGER(X, ul, unsigned long) \
    OCLW__INTEGER(X, ll, long long) OCLW__INTEGER(X, ull, unsigned long long)

#ifdef __cplusplus
extern "C++" {
#define OCLW__ELEMENT_OVERLOAD(name, type, element, lanes) \
    OCLW__INLINE oclw_type oclw__element(const type *) { return element; }
OCLW__ELEMENTS(OCLW__ELEMENT_OVERLOAD)
OCLW__INLINE oclw_type oclw__element(const void *) { return OCLW_TYPE_OTHER; }
template <class Type, size_t count> static oclw_type oclw__element(const Type (*rows)[count]) {
    return oclw__element(static_cast<const Type *>(static_cast<const void *>(rows)));
}

template <class Void> struct oclw__array_call {
    oclw_buffer *(*call)(oclw_runtime *, Void *, size_t);
    oclw_buffer *operator()(oclw_runtime *rt, Void *host, size_t size) const {
        return oclw__buffer_typed(call(rt, host, size), OCLW_TYPE_OTHER);
    }
    template <class Type> oclw_buffer *operator()(oclw_runtime *rt, Type *host, size_t size) const {
        return oclw__buffer_typed(call(rt, host, size), oclw__element(host));
    }
};

template <class Void>
static oclw__array_call<Void> oclw__array(oclw_buffer *(*call)(oclw_runtime *, Void *, size_t)) {
    return {call};
}
}

#define OCLW__ARRAY(call, ...) oclw__array(call)(__VA_ARGS__)

#else
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a type */
#define OCLW__ELEMENT_CHOICE(name, type, element, lanes) type *: element, const type *: element,

/* A compound literal's commas make more than three arguments, and then the type goes unseen. */
#define OCLW__ARRAY(call, ...) OCLW__JOIN(OCLW__ARRAY_, OCLW__SHAPE(OCLW__FOURTH(__VA_ARGS__, , ~)))(call, __VA_ARGS__)
#define OCLW__FOURTH(first, second, third, fourth, ...) fourth
#define OCLW__ARRAY_12(call, rt, host, size) \
    oclw__buffer_typed((call)(rt, host, size), \
                       _Generic((host), OCLW__ELEMENTS(OCLW__ELEMENT_CHOICE) default: OCLW_TYPE_OTHER))
#define OCLW__ARRAY_11(call, ...) oclw__buffer_typed((call)(__VA_ARGS__), OCLW_TYPE_OTHER)
#define OCLW__ARRAY_22 OCLW__ARRAY_11
#endif
/* clang-format on */

#define oclw_buffer_wrap(...) OCLW__ARRAY(oclw_buffer_wrap, __VA_ARGS__)
#define oclw_buffer_wrap_const(...) OCLW__ARRAY(oclw_buffer_wrap_const, __VA_ARGS__)
#define oclw_buffer_from_copy(...) OCLW__ARRAY(oclw_buffer_from_copy, __VA_ARGS__)

#endif
#endif /* OCLW_H */

#if defined(OCLW_IMPLEMENTATION) && !defined(OCLW__IMPLEMENTED)
#define OCLW__IMPLEMENTED

/* The layers call only downward, which is upward in this file. */

/* == Base: the system, the OpenCL entry points, memory, text, errors and the trace ============= */

#include <float.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* -- Allocation, lists, hashes and growing text ------------------------------------------------ */

#if defined(__MINGW32__) && !defined(__clang__)
#define OCLW__PRINTF(at, first) __attribute__((format(__MINGW_PRINTF_FORMAT, at, first)))
#elif defined(__GNUC__)
#define OCLW__PRINTF(at, first) __attribute__((format(printf, at, first)))
#else
#define OCLW__PRINTF(at, first)
#endif

/* Keeps the paths that lead to a failure out of the way of those that launch. */
#ifdef __GNUC__
#define OCLW__COLD __attribute__((cold))
#else
#define OCLW__COLD
#endif

/* Checks oclw's own invariants. It is off unless the user defines it, say as assert. */
#ifndef OCLW_ASSERT
#define OCLW_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#define OCLW__COUNT(array) (sizeof(array) / sizeof *(array))
#define OCLW__MIN(a, b) ((a) < (b) ? (a) : (b))
#define OCLW__MAX(a, b) ((a) > (b) ? (a) : (b))
#define OCLW__MIB ((size_t)1 << 20)

/* An initializer that zeroes any struct, without a warning in either language. */
/* clang-format off */
#ifdef __cplusplus
#define OCLW__ZERO {}
#else
#define OCLW__ZERO {0}
#endif
/* clang-format on */

#define OCLW__TRY(call)                      \
    do {                                     \
        oclw_status oclw__tried = (call);    \
        if (oclw__tried) return oclw__tried; \
    } while (0)

static oclw_status oclw__first(oclw_status a, oclw_status b) { return a ? a : b; }

/* a * b + c, unless that overflows. */
static bool oclw__mul_add(size_t a, size_t b, size_t c, size_t *result) {
    bool narrow = !((a | b | c) >> (sizeof a * CHAR_BIT / 2)); /* It spares a division. */
    if (!narrow && b && a > (SIZE_MAX - c) / b) return false;
    *result = a * b + c;
    return true;
}

/* An allocator with no callbacks is malloc. None of these reports a failure. */
static void *oclw__alloc_raw(const oclw_allocator *heap, size_t size) {
    return heap->alloc ? heap->alloc(size ? size : 1, heap->user) : malloc(size ? size : 1);
}

static void oclw__free(const oclw_allocator *heap, void *memory) {
    if (!heap->free)
        free(memory);
    else if (memory)
        heap->free(memory, heap->user);
}

static void *oclw__alloc(const oclw_allocator *heap, size_t count, size_t size) {
    void *memory = oclw__mul_add(count, size, 0, &size) ? oclw__alloc_raw(heap, size) : NULL;
    return memory ? memset(memory, 0, size) : NULL;
}

/* `count` zeroed objects. */
#define OCLW__NEW(heap, type, count) ((type *)oclw__alloc(heap, count, sizeof(type)))

/* Returns `items` with room for `needed` of them, or NULL with `items` untouched. */
static void *oclw__grow(const oclw_allocator *heap, void *items, size_t *capacity, size_t needed,
                        size_t item_size) {
    if (items && needed <= *capacity) return items;
    size_t larger = OCLW__MAX(needed, *capacity * 2 + 8), bytes;
    void *grown = oclw__mul_add(larger, item_size, 0, &bytes) ? oclw__alloc_raw(heap, bytes) : NULL;
    if (!grown) return NULL;
    if (items) memcpy(grown, items, *capacity * item_size);
    oclw__free(heap, items);
    *capacity = larger;
    return grown;
}

/* A copy of `size` bytes, with a terminator after them. */
static char *oclw__copy_bytes(const oclw_allocator *heap, const void *bytes, size_t size) {
    char *copy = size < SIZE_MAX ? (char *)oclw__alloc_raw(heap, size + 1) : NULL;
    if (!copy) return NULL;
    if (size) memcpy(copy, bytes, size);
    copy[size] = 0;
    return copy;
}

static char *oclw__copy_string(const oclw_allocator *heap, const char *string) {
    return oclw__copy_bytes(heap, string, strlen(string));
}

/* Doubly linked lists. The link is an object's first member, and a zeroed list is empty. */
typedef struct oclw__link {
    struct oclw__link *previous, *next;
} oclw__link;

typedef struct {
    oclw__link *first, *last;
} oclw__list;

#define OCLW__EACH(type, item, list) \
    for (type *item = (type *)(list).first; item; item = (type *)item->link.next)

static void oclw__list_add(oclw__list *list, oclw__link *link) {
    link->previous = NULL;
    link->next = list->first;
    *(list->first ? &list->first->previous : &list->last) = link;
    list->first = link;
}

static void oclw__list_remove(oclw__list *list, oclw__link *link) {
    if (list->first == link) list->first = link->next;
    if (list->last == link) list->last = link->previous;
    if (link->previous) link->previous->next = link->next;
    if (link->next) link->next->previous = link->previous;
}

/* Spreads every bit of x over the result, and maps no two values to one. */
static uint64_t oclw__mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9u;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBu;
    return x ^ (x >> 31);
}

static uint64_t oclw__hash(const char *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++) hash = hash * 257 + (unsigned char)bytes[i];
    return oclw__mix(hash);
}

/* Moves *text past the prefix, if it starts with that. */
static bool oclw__skip_prefix(const char **text, const char *prefix) {
    size_t size = strlen(prefix);
    if (strncmp(*text, prefix, size) != 0) return false;
    *text += size;
    return true;
}

/* Text or bytes that grow. Once memory runs out it only sets `failed`, so one check is enough. */
typedef struct {
    const oclw_allocator *heap;
    char *data; /* terminated; NULL until the first addition */
    size_t size, capacity;
    bool failed;
} oclw__text;

static oclw__text oclw__text_new(const oclw_allocator *heap) {
    oclw__text text = {heap, NULL, 0, 0, false};
    return text;
}

static void oclw__text_free(oclw__text *text) {
    oclw__free(text->heap, text->data);
    *text = oclw__text_new(text->heap);
}

static const char *oclw__text_string(const oclw__text *text) {
    return text->data ? text->data : "";
}

/* Adds `size` bytes for the caller to fill, and returns them. */
static char *oclw__text_extend(oclw__text *text, size_t size) {
    if (text->failed || size >= SIZE_MAX - text->size) {
        text->failed = true;
        return NULL;
    }
    char *data =
        (char *)oclw__grow(text->heap, text->data, &text->capacity, text->size + size + 1, 1);
    text->failed = !data;
    if (!data) return NULL;
    text->data = data;
    text->size += size;
    data[text->size] = 0;
    return data + text->size - size;
}

static void oclw__text_add(oclw__text *text, const void *bytes, size_t size) {
    char *room = oclw__text_extend(text, size);
    if (room && size) memcpy(room, bytes, size);
}

OCLW__PRINTF(2, 0)
static void oclw__text_vprint(oclw__text *text, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int size = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *room = oclw__text_extend(text, size < 0 ? SIZE_MAX : (size_t)size);
    if (room) vsnprintf(room, (size_t)size + 1, format, args);
}

OCLW__PRINTF(2, 3)
static void oclw__text_print(oclw__text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    oclw__text_vprint(text, format, args);
    va_end(args);
}

/* -- Arenas: many small allocations that end together ------------------------------------------ */

#define OCLW__ARENA_GRAIN 16
#define OCLW__ARENA_BLOCK 4096

typedef struct {
    const char *data;
    size_t size;
} oclw__bytes;

static oclw__bytes oclw__bytes_of(const void *data, size_t size) {
    oclw__bytes bytes = {(const char *)data, size};
    return bytes;
}

static oclw__bytes oclw__string_bytes(const char *string) {
    return oclw__bytes_of(string, strlen(string));
}

typedef struct {
    const oclw_allocator *heap;
    void *blocks; /* each starts with a pointer to the next */
    char *room;
    size_t left;
    bool failed; /* an allocation has failed */
} oclw__arena;

static oclw__arena oclw__arena_new(const oclw_allocator *heap) {
    oclw__arena arena = {heap, NULL, NULL, 0, false};
    return arena;
}

static void oclw__arena_free(oclw__arena *arena) {
    for (void *block = arena->blocks, *next; block; block = next) {
        next = *(void **)block;
        oclw__free(arena->heap, block);
    }
    *arena = oclw__arena_new(arena->heap);
}

/* Room for `size` bytes, with a terminator after them. */
static char *oclw__arena_take(oclw__arena *arena, size_t size) {
    size_t taken = (OCLW__MIN(size, SIZE_MAX / 2) / OCLW__ARENA_GRAIN + 1) * OCLW__ARENA_GRAIN;
    if (taken > arena->left) {
        size_t room = OCLW__MAX(taken, OCLW__ARENA_BLOCK);
        void *block =
            size < SIZE_MAX / 4 ? oclw__alloc_raw(arena->heap, OCLW__ARENA_GRAIN + room) : NULL;
        if (!block) {
            arena->failed = true;
            return NULL;
        }
        *(void **)block = arena->blocks;
        arena->blocks = block;
        arena->room = (char *)block + OCLW__ARENA_GRAIN;
        arena->left = room;
    }
    char *memory = arena->room;
    arena->room += taken;
    arena->left -= taken;
    memory[size] = 0;
    return memory;
}

static void *oclw__arena_zeroed(oclw__arena *arena, size_t count, size_t size) {
    char *memory = oclw__arena_take(arena, oclw__mul_add(count, size, 0, &size) ? size : SIZE_MAX);
    return memory ? memset(memory, 0, size) : NULL;
}

#define OCLW__ARENA_NEW(arena, type, count) ((type *)oclw__arena_zeroed(arena, count, sizeof(type)))

static char *oclw__arena_copy(oclw__arena *arena, const void *bytes, size_t size) {
    char *copy = oclw__arena_take(arena, size);
    return copy && size ? (char *)memcpy(copy, bytes, size) : copy;
}

/* Gives "" if memory runs out, so one check of `failed` is enough. */
OCLW__PRINTF(2, 3)
static const char *oclw__arena_print(oclw__arena *arena, const char *format, ...) {
    oclw__text text = oclw__text_new(arena->heap);
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&text, format, args);
    va_end(args);
    const char *copy = text.failed ? NULL : oclw__arena_copy(arena, text.data, text.size);
    oclw__text_free(&text);
    if (!copy) arena->failed = true;
    return copy ? copy : "";
}

/* A table from strings to pointers, as a trie over their hashes. An empty one is NULL. */
typedef struct oclw__table {
    struct oclw__table *below[4];
    const char *key;
    void *value;
} oclw__table;

static oclw__table **oclw__table_place(oclw__table **table, const char *key) {
    for (uint64_t hash = oclw__hash(key, strlen(key)); *table; hash >>= 2) {
        if (!strcmp((*table)->key, key)) break;
        table = &(*table)->below[hash & 3];
    }
    return table;
}

static void *oclw__table_find(oclw__table *table, const char *key) {
    table = *oclw__table_place(&table, key);
    return table ? table->value : NULL;
}

/* Returns the key's value, which is this one unless it had another; NULL if memory runs out. */
static void *oclw__table_add(oclw__arena *arena, oclw__table **table, const char *key,
                             void *value) {
    table = oclw__table_place(table, key);
    if (*table) return (*table)->value;
    const char *copy = oclw__arena_copy(arena, key, strlen(key));
    *table = copy ? OCLW__ARENA_NEW(arena, oclw__table, 1) : NULL;
    if (!*table) return NULL;
    (*table)->key = copy;
    return (*table)->value = value;
}

/* -- The system: all that differs between Linux, macOS, Android and Windows -------------------- */

/* -- The system's headers ---------------------------------------------------------------------- */

#include <errno.h>

#ifdef _WIN32

/* The user's own includes may come later, so the two macros do not outlast this one. */
#pragma push_macro("WIN32_LEAN_AND_MEAN")
#pragma push_macro("NOMINMAX")
#undef WIN32_LEAN_AND_MEAN
#undef NOMINMAX
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <windows.h>
#pragma pop_macro("NOMINMAX")
#pragma pop_macro("WIN32_LEAN_AND_MEAN")
#include <process.h>
#include <share.h>

#else

#include <dlfcn.h>
#include <pthread.h>
#include <sys/file.h>
#include <time.h>

#ifdef __cplusplus
#define OCLW__LIBC extern "C"
#else
#define OCLW__LIBC
#endif

/* Linux hides these from -std=c11, and once the user has included anything it is too late for a
 * feature macro. A 64-bit time_t on a 32-bit system comes with other symbols. */
#ifdef CLOCK_MONOTONIC
#define OCLW__MONOTONIC CLOCK_MONOTONIC
#elif !defined(__linux__)
#error "oclw needs CLOCK_MONOTONIC: define _POSIX_C_SOURCE as 200112L or higher, or not at all"
#else
#define OCLW__MONOTONIC 1
#if defined(__GLIBC__) && defined(__USE_TIME_BITS64) && __TIMESIZE == 32
int clock_gettime(int, struct timespec *) __asm__("__clock_gettime64");
int nanosleep(const struct timespec *, struct timespec *) __asm__("__nanosleep64");
#elif defined(_REDIR_TIME64) && _REDIR_TIME64
int clock_gettime(int, struct timespec *) __asm__("__clock_gettime64");
int nanosleep(const struct timespec *, struct timespec *) __asm__("__nanosleep_time64");
#else
int clock_gettime(int, struct timespec *);
int nanosleep(const struct timespec *, struct timespec *);
#endif
int fileno(FILE *);
#endif

#endif

/* -- The system's text: messages for errno, and UTF-16 on Windows ------------------------------ */

/* MSVC deprecates strerror, and /sdl makes that an error. Its buffer there is the thread's own. */
#ifdef _MSC_VER
#pragma warning(push)
#pragma warning(disable : 4996)
#endif
static inline const char *oclw__strerror(int error) { return strerror(error); }
#ifdef _MSC_VER
#pragma warning(pop)
#endif

#ifdef _WIN32

typedef struct {
    wchar_t text[4096];
} oclw__wide;

static bool oclw__widen(oclw__wide *wide, const char *utf8) {
    int room = (int)OCLW__COUNT(wide->text);
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, utf8, -1, wide->text, room)) return true;
    errno = GetLastError() == ERROR_INSUFFICIENT_BUFFER ? ENAMETOOLONG : EILSEQ;
    return false;
}

static char *oclw__narrow(const oclw_allocator *heap, const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *utf8 = OCLW__NEW(heap, char, (size_t)size + 1);
    if (utf8) WideCharToMultiByte(CP_UTF8, 0, wide, -1, utf8, size, NULL, NULL);
    return utf8;
}

#endif

/* -- Atomics, locks and threads ---------------------------------------------------------------- */

/* Atomics are real even under OCLW_NO_THREADS, as drivers call back on threads of their own.
 * oclw__atomic_add returns the new value; oclw__atomic_take leaves zero, and returns the old one.
 */
typedef struct {
    volatile long value;
} oclw__atomic;

#if defined(__GNUC__)
static long oclw__atomic_add(oclw__atomic *atomic, long delta) {
    return __atomic_add_fetch(&atomic->value, delta, __ATOMIC_ACQ_REL);
}
static long oclw__atomic_get(oclw__atomic *atomic) {
    return __atomic_load_n(&atomic->value, __ATOMIC_ACQUIRE);
}
static long oclw__atomic_take(oclw__atomic *atomic) {
    return __atomic_exchange_n(&atomic->value, 0, __ATOMIC_ACQ_REL);
}
#elif defined(_WIN32)
static long oclw__atomic_add(oclw__atomic *atomic, long delta) {
    return InterlockedExchangeAdd(&atomic->value, delta) + delta;
}
static long oclw__atomic_get(oclw__atomic *atomic) { return ReadAcquire(&atomic->value); }
static long oclw__atomic_take(oclw__atomic *atomic) {
    return InterlockedExchange(&atomic->value, 0);
}
#elif defined(OCLW_NO_THREADS)
static long oclw__atomic_add(oclw__atomic *atomic, long delta) { return atomic->value += delta; }
static long oclw__atomic_get(oclw__atomic *atomic) { return atomic->value; }
static long oclw__atomic_take(oclw__atomic *atomic) {
    long value = atomic->value;
    atomic->value = 0;
    return value;
}
#else
#error "oclw knows no atomics for this compiler: define OCLW_NO_THREADS"
#endif

/* Drivers compile on the thread that asks, and their compilers recurse deeply. */
#define OCLW__THREAD_STACK (16u << 20)

/* Locks and threads. In each version:
 *     oclw__condition_wake   wakes every waiter
 *     oclw__thread_start     is false if it cannot; the struct must stay in place until the join
 *     oclw__thread_swap      stores this thread's block, to be freed when the thread ends, and
 *                            returns the block that nobody holds any more */
#if defined(OCLW_NO_THREADS)

#define OCLW__THREAD_LOCAL
#define OCLW__ONCE_INIT false
typedef char oclw__mutex, oclw__condition, oclw__thread;
typedef bool oclw__once;

static void oclw__mutex_init(oclw__mutex *mutex) { (void)mutex; }
static void oclw__mutex_destroy(oclw__mutex *mutex) { (void)mutex; }
static void oclw__lock(oclw__mutex *mutex) { (void)mutex; }
static bool oclw__try_lock(oclw__mutex *mutex) { return mutex != NULL; }
static void oclw__unlock(oclw__mutex *mutex) { (void)mutex; }

static void oclw__condition_init(oclw__condition *condition) { (void)condition; }
static void oclw__condition_destroy(oclw__condition *condition) { (void)condition; }
static void oclw__condition_wake(oclw__condition *condition) { (void)condition; }
static void oclw__condition_wait(oclw__condition *condition, oclw__mutex *mutex) {
    (void)condition, (void)mutex;
}

static void oclw__run_once(oclw__once *once, void (*run)(void)) {
    if (!*once) run();
    *once = true;
}

static bool oclw__thread_start(oclw__thread *thread, void (*run)(void *), void *argument) {
    (void)thread, (void)run, (void)argument;
    return false;
}

static void oclw__thread_join(oclw__thread *thread) { (void)thread; }

static void *oclw__thread_swap(void *block) {
    static void *held;
    void *previous = held;
    held = block;
    return previous;
}

#elif defined(_WIN32)

#ifdef _MSC_VER
#define OCLW__THREAD_LOCAL __declspec(thread)
#else
#define OCLW__THREAD_LOCAL __thread
#endif
#define OCLW__ONCE_INIT INIT_ONCE_STATIC_INIT
typedef SRWLOCK oclw__mutex;
typedef CONDITION_VARIABLE oclw__condition;
typedef INIT_ONCE oclw__once;

typedef struct {
    HANDLE handle;
    void (*run)(void *);
    void *argument;
} oclw__thread;

static void oclw__mutex_init(oclw__mutex *mutex) { InitializeSRWLock(mutex); }
static void oclw__mutex_destroy(oclw__mutex *mutex) { (void)mutex; }
static void oclw__lock(oclw__mutex *mutex) { AcquireSRWLockExclusive(mutex); }
static bool oclw__try_lock(oclw__mutex *mutex) { return TryAcquireSRWLockExclusive(mutex) != 0; }
static void oclw__unlock(oclw__mutex *mutex) { ReleaseSRWLockExclusive(mutex); }

static void oclw__condition_init(oclw__condition *condition) {
    InitializeConditionVariable(condition);
}
static void oclw__condition_destroy(oclw__condition *condition) { (void)condition; }
static void oclw__condition_wake(oclw__condition *condition) {
    WakeAllConditionVariable(condition);
}
static void oclw__condition_wait(oclw__condition *condition, oclw__mutex *mutex) {
    SleepConditionVariableSRW(condition, mutex, INFINITE, 0);
}

static void oclw__run_once(oclw__once *once, void (*run)(void)) {
    BOOL pending = FALSE;
    if (!InitOnceBeginInitialize(once, 0, &pending, NULL) || !pending) return;
    run();
    InitOnceComplete(once, 0, NULL);
}

static unsigned __stdcall oclw__thread_main(void *self) {
    oclw__thread *thread = (oclw__thread *)self;
    thread->run(thread->argument);
    return 0;
}

static bool oclw__thread_start(oclw__thread *thread, void (*run)(void *), void *argument) {
    thread->run = run;
    thread->argument = argument;
    thread->handle = (HANDLE)_beginthreadex(NULL, OCLW__THREAD_STACK, oclw__thread_main, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle != NULL;
}

static void oclw__thread_join(oclw__thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

static DWORD oclw__key;

static void WINAPI oclw__key_free(void *block) { free(block); }

/* The callback is this module's code, so the module must outlast every thread. */
static void oclw__key_create(void) {
    HMODULE self;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (LPCWSTR)(void *)&oclw__key, &self);
    oclw__key = FlsAlloc(oclw__key_free);
}

static void *oclw__thread_swap(void *block) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__key_create);
    if (oclw__key == FLS_OUT_OF_INDEXES) return block;
    void *previous = FlsGetValue(oclw__key);
    return FlsSetValue(oclw__key, block) ? previous : block;
}

#else

#define OCLW__THREAD_LOCAL __thread
#define OCLW__ONCE_INIT PTHREAD_ONCE_INIT
typedef pthread_mutex_t oclw__mutex;
typedef pthread_cond_t oclw__condition;
typedef pthread_once_t oclw__once;

typedef struct {
    pthread_t handle;
    void (*run)(void *);
    void *argument;
} oclw__thread;

static void oclw__mutex_init(oclw__mutex *mutex) { pthread_mutex_init(mutex, NULL); }
static void oclw__mutex_destroy(oclw__mutex *mutex) { pthread_mutex_destroy(mutex); }
static void oclw__lock(oclw__mutex *mutex) { pthread_mutex_lock(mutex); }
static bool oclw__try_lock(oclw__mutex *mutex) { return !pthread_mutex_trylock(mutex); }
static void oclw__unlock(oclw__mutex *mutex) { pthread_mutex_unlock(mutex); }

static void oclw__condition_init(oclw__condition *condition) { pthread_cond_init(condition, NULL); }
static void oclw__condition_destroy(oclw__condition *condition) { pthread_cond_destroy(condition); }
static void oclw__condition_wake(oclw__condition *condition) { pthread_cond_broadcast(condition); }
static void oclw__condition_wait(oclw__condition *condition, oclw__mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

static void oclw__run_once(oclw__once *once, void (*run)(void)) { pthread_once(once, run); }

static void *oclw__thread_main(void *self) {
    oclw__thread *thread = (oclw__thread *)self;
    thread->run(thread->argument);
    return NULL;
}

static bool oclw__thread_start(oclw__thread *thread, void (*run)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setstacksize(&attributes, OCLW__THREAD_STACK);
    thread->run = run;
    thread->argument = argument;
    int error = pthread_create(&thread->handle, &attributes, oclw__thread_main, thread);
    pthread_attr_destroy(&attributes);
    return !error;
}

static void oclw__thread_join(oclw__thread *thread) { pthread_join(thread->handle, NULL); }

static pthread_key_t oclw__key;
static bool oclw__key_made;

/* The destructor is libc's own, so it is still there after a dlclose of this module. */
static void oclw__key_create(void) { oclw__key_made = !pthread_key_create(&oclw__key, free); }

static void *oclw__thread_swap(void *block) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__key_create);
    if (!oclw__key_made) return block;
    void *previous = pthread_getspecific(oclw__key);
    return pthread_setspecific(oclw__key, block) ? block : previous;
}

#endif

/* Takes over a block from malloc until the thread's next call or its end. NULL if it cannot. */
static const char *oclw__thread_keep(char *block) {
    void *unheld = oclw__thread_swap(block);
    const char *kept = unheld == block ? NULL : block;
    free(unheld);
    return kept;
}

/* -- The process: forks, the clock and the environment --------------------------------------------
 *
 *     oclw__forked     is true in a child that was forked after oclw__watch_fork
 *     oclw__now        counts nanoseconds, and never runs backwards
 *     oclw__yield      sleeps for a moment, between two polls
 *     oclw__env        copies a variable: NULL if it is unset or empty, or if it sets *failed
 *     oclw__env_flag   reads a switch; one that is unset or empty gives the fallback */

static int oclw__fold_case(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

static bool oclw__means_on(const char *value) {
    static const char *const off[] = {"0", "off", "false", "no"};
    for (size_t i = 0; i < OCLW__COUNT(off); i++)
        for (size_t at = 0; oclw__fold_case(value[at]) == off[i][at]; at++)
            if (!value[at]) return false;
    return true;
}

#ifdef _WIN32

static void oclw__watch_fork(void) {}
static bool oclw__forked(void) { return false; }

static uint64_t oclw__now(void) {
    LARGE_INTEGER counter, frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)counter.QuadPart, rate = (uint64_t)frequency.QuadPart;
    return ticks / rate * 1000000000u + ticks % rate * 1000000000u / rate;
}

static void oclw__yield(void) { Sleep(1); }

static char *oclw__env(const oclw_allocator *heap, const char *name, bool *failed) {
    oclw__wide key;
    DWORD size = oclw__widen(&key, name) ? GetEnvironmentVariableW(key.text, NULL, 0) : 0;
    if (size <= 1) return NULL;
    wchar_t *wide = OCLW__NEW(heap, wchar_t, size);
    if (wide) GetEnvironmentVariableW(key.text, wide, size);
    char *value = wide ? oclw__narrow(heap, wide) : NULL;
    oclw__free(heap, wide);
    if (!value) *failed = true;
    return value;
}

static bool oclw__env_flag(const char *name, bool fallback) {
    char value[8] = "";
    DWORD size = GetEnvironmentVariableA(name, value, sizeof value);
    return size ? size >= sizeof value || oclw__means_on(value) : fallback;
}

#else

/* Written only in a new child, which has one thread. */
static bool oclw__in_child;

static void oclw__note_fork(void) { oclw__in_child = true; }
static void oclw__register_fork(void) { pthread_atfork(NULL, NULL, oclw__note_fork); }
static bool oclw__forked(void) { return oclw__in_child; }

static void oclw__watch_fork(void) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__register_fork);
}

static uint64_t oclw__now(void) {
    struct timespec now = OCLW__ZERO;
    clock_gettime(OCLW__MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static void oclw__yield(void) {
    struct timespec moment = OCLW__ZERO;
    moment.tv_nsec = 100000;
    nanosleep(&moment, NULL);
}

static char *oclw__env(const oclw_allocator *heap, const char *name, bool *failed) {
    const char *value = getenv(name);
    if (!value || !*value) return NULL;
    char *copy = oclw__copy_string(heap, value);
    if (!copy) *failed = true;
    return copy;
}

static bool oclw__env_flag(const char *name, bool fallback) {
    const char *value = getenv(name);
    return value && *value ? oclw__means_on(value) : fallback;
}

#endif

/* -- The OpenCL loader ----------------------------------------------------------------------------
 *
 *     oclw__loader_open   gives the loader, opened at run time or else the linked one
 *     oclw__loader_find   gives one of its functions, or NULL */

typedef void (*oclw__function)(void);

#ifdef _WIN32

#define OCLW__LOADER "OpenCL.dll"
#define OCLW__INSTALL_ADVICE \
    "install the driver of your GPU from its maker, or Intel's CPU Runtime for OpenCL"

static oclw__function oclw__loader_find(void *loader, const char *name) {
    return loader ? (oclw__function)GetProcAddress((HMODULE)loader, name) : NULL;
}

static void *oclw__loader_open(void) {
#ifdef OCLW_DYNAMIC
    /* Not from the current folder, where anyone may have left a file of that name. */
    return LoadLibraryExA(OCLW__LOADER, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
#else
    return GetModuleHandleA(OCLW__LOADER);
#endif
}

#else

#if defined(__APPLE__)
#define OCLW__LOADER "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#define OCLW__LOADER_NAMES OCLW__LOADER
#define OCLW__INSTALL_ADVICE "use a version of macOS that has the OpenCL framework"
#elif defined(__ANDROID__)
/* Android has no loader of its own. Some makers keep OpenCL in a library of another name. */
#define OCLW__LOADER "libOpenCL.so"
#define OCLW__LOADER_NAMES                                                                \
    OCLW__LOADER, "libGLES_mali.so", "libPVROCL.so", "/vendor/lib64/egl/libGLES_mali.so", \
        "/vendor/lib/egl/libGLES_mali.so"
#define OCLW__INSTALL_ADVICE \
    "use a device that has OpenCL, and name its library in the manifest's uses-native-library"
#else
#define OCLW__LOADER "libOpenCL.so.1"
#define OCLW__LOADER_NAMES OCLW__LOADER, "libOpenCL.so"
#define OCLW__INSTALL_ADVICE                                                                 \
    "install the OpenCL driver of your GPU, or PoCL for the CPU (on Debian and Ubuntu: apt " \
    "install pocl-opencl-icd; for GPUs nvidia-opencl-icd, intel-opencl-icd or mesa-opencl-icd)"
#endif

static oclw__function oclw__loader_find(void *loader, const char *name) {
    void *symbol = dlsym(loader, name);
    oclw__function function;
    memcpy(&function, &symbol, sizeof function); /* ISO C has no cast between the two. */
    return function;
}

static void *oclw__loader_open(void) {
#if defined(OCLW_DYNAMIC)
    static const char *const names[] = {OCLW__LOADER_NAMES};
    void *loader = NULL;
    for (size_t i = 0; i < OCLW__COUNT(names) && !loader; i++)
        loader = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    return loader;
#elif defined(RTLD_DEFAULT)
    return RTLD_DEFAULT;
#elif defined(__linux__)
    return NULL; /* the RTLD_DEFAULT that older glibc hides */
#else
    return dlopen(NULL, RTLD_NOW); /* _POSIX_C_SOURCE hides it elsewhere too, and it is not NULL. */
#endif
}

#endif

/* -- Files and folders ----------------------------------------------------------------------------
 *
 * Paths are UTF-8. A function that returns an int returns 0 or an errno value.
 *     oclw__file_stream     opens a file, a pipe or a device for writing
 *     oclw__file_claim      empties a file and opens it for writing, unless another claim has it
 *                           open; *taken tells that from other failures, which are in errno
 *     OCLW__USER_CACHES     pairs of a variable and a folder below its value, best first
 *     oclw__handle_open     opens for reading, without waiting for a pipe's other end
 *     oclw__handle_create   fails if the path exists; only the user can open a `secret` file
 *     oclw__handle_read     like oclw__handle_write, may move fewer bytes than asked
 *     oclw__path_remove     removes a file, a link or an empty folder
 *     oclw__path_replace    renames, in one step even if the target exists
 *     oclw__folder_create   makes one folder, which only the user can enter
 *     oclw__folder_current  is NULL only if memory ran out, and "" if the folder has no name
 *     oclw__folder_list     visits each name in a folder */

typedef struct {
    uint64_t size, volume, number; /* the last two tell it from every other file */
    int64_t modified;              /* nanoseconds since 1970 */
    bool regular, folder;
    bool trusted; /* it is the user's, and nobody else can write to it */
} oclw__path_info;

typedef void oclw__visitor(void *user, const char *name);

#define OCLW__MAX_TRANSFER ((size_t)1 << 30)

#ifdef _WIN32

#define OCLW__SEPARATORS "/\\"
#define OCLW__TEMP_VARIABLE "TEMP"
#define OCLW__TEMP_FOLDER "C:/Windows/Temp"
#define OCLW__USER_CACHES "LOCALAPPDATA", "oclw"
typedef HANDLE oclw__handle;

static int oclw__errno_unless(bool done) {
    switch (done ? ERROR_SUCCESS : GetLastError()) {
    case ERROR_SUCCESS: return done ? 0 : EIO;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME: return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_SHARING_VIOLATION: return EBUSY;
    case ERROR_DISK_FULL: return ENOSPC;
    default: return EIO;
    }
}

static bool oclw__path_absolute(const char *path) {
    return path[0] == '/' || path[0] == '\\' || (path[0] && path[1] == ':');
}

static inline FILE *oclw__file_stream(const char *path) {
    oclw__wide wide;
    return oclw__widen(&wide, path) ? _wfsopen(wide.text, L"wbN", _SH_DENYNO) : NULL;
}

static FILE *oclw__file_claim(const char *path, bool *taken) {
    oclw__wide wide;
    _doserrno = 0;
    FILE *file = oclw__widen(&wide, path) ? _wfsopen(wide.text, L"wbN", _SH_DENYWR) : NULL;
    *taken = !file && _doserrno == ERROR_SHARING_VIOLATION;
    return file;
}

static int oclw__handle_get(const char *path, DWORD access, DWORD how, oclw__handle *handle) {
    oclw__wide wide;
    if (!oclw__widen(&wide, path)) return errno;
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    *handle = CreateFileW(wide.text, access, sharing, NULL, how, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return oclw__errno_unless(*handle != INVALID_HANDLE_VALUE);
}

static int oclw__handle_open(const char *path, oclw__handle *handle) {
    return oclw__handle_get(path, GENERIC_READ, OPEN_EXISTING, handle);
}

/* Access is inherited from the folder, and the user's own folders are private. */
static int oclw__handle_create(const char *path, bool secret, oclw__handle *handle) {
    (void)secret;
    return oclw__handle_get(path, GENERIC_WRITE, CREATE_NEW, handle);
}

static int oclw__handle_close(oclw__handle handle) {
    return oclw__errno_unless(CloseHandle(handle) != 0);
}

static int oclw__handle_read(oclw__handle handle, char *to, size_t size, size_t *moved) {
    DWORD count = 0;
    BOOL done = ReadFile(handle, to, (DWORD)OCLW__MIN(size, OCLW__MAX_TRANSFER), &count, NULL);
    *moved = count;
    return oclw__errno_unless(done != 0);
}

static int oclw__handle_write(oclw__handle handle, const char *from, size_t size, size_t *moved) {
    DWORD count = 0;
    BOOL done = WriteFile(handle, from, (DWORD)OCLW__MIN(size, OCLW__MAX_TRANSFER), &count, NULL);
    *moved = count;
    return oclw__errno_unless(done != 0);
}

static int oclw__handle_query(oclw__handle handle, oclw__path_info *info) {
    BY_HANDLE_FILE_INFORMATION about;
    if (!GetFileInformationByHandle(handle, &about)) return oclw__errno_unless(false);
    FILETIME written = about.ftLastWriteTime; /* in units of 100 ns since 1601 */
    uint64_t ticks = (uint64_t)written.dwHighDateTime << 32 | written.dwLowDateTime;
    info->size = (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow;
    info->volume = about.dwVolumeSerialNumber;
    info->number = (uint64_t)about.nFileIndexHigh << 32 | about.nFileIndexLow;
    info->modified = (int64_t)((ticks - 116444736000000000u) * 100);
    info->folder = (about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    info->regular = !info->folder;
    info->trusted = true;
    return 0;
}

static int oclw__path_query(const char *path, oclw__path_info *info) {
    oclw__handle handle = NULL;
    int error = oclw__handle_get(path, 0, OPEN_EXISTING, &handle);
    if (error) return error;
    error = oclw__handle_query(handle, info);
    CloseHandle(handle);
    return error;
}

static void oclw__path_remove(const char *path) {
    oclw__wide wide;
    if (oclw__widen(&wide, path) && !DeleteFileW(wide.text)) RemoveDirectoryW(wide.text);
}

static int oclw__path_replace(const char *from, const char *to) {
    oclw__wide wide_from, wide_to;
    if (!oclw__widen(&wide_from, from) || !oclw__widen(&wide_to, to)) return errno;
    BOOL done = MoveFileExW(wide_from.text, wide_to.text, MOVEFILE_REPLACE_EXISTING);
    return oclw__errno_unless(done != 0);
}

static int oclw__folder_create(const char *path) {
    oclw__wide wide;
    if (!oclw__widen(&wide, path)) return errno;
    return oclw__errno_unless(CreateDirectoryW(wide.text, NULL) != 0);
}

/* Links take a privilege here, and the drivers all understand quotes. */
static int oclw__folder_link(const char *folder, const char *link) {
    (void)folder, (void)link;
    return EPERM;
}

static char *oclw__folder_current(const oclw_allocator *heap) {
    oclw__wide wide;
    DWORD size = GetCurrentDirectoryW((DWORD)OCLW__COUNT(wide.text), wide.text);
    return oclw__narrow(heap, size && size < OCLW__COUNT(wide.text) ? wide.text : L"");
}

static uint64_t oclw__process_id(void) { return GetCurrentProcessId(); }

#ifndef OCLW_NO_CACHE
static void oclw__path_touch(const char *path) {
    oclw__handle handle = NULL;
    if (oclw__handle_get(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, &handle)) return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(handle, NULL, NULL, &now);
    CloseHandle(handle);
}

static void oclw__folder_list(const char *path, oclw__visitor *visit, void *user) {
    oclw__wide wide;
    size_t size = oclw__widen(&wide, path) ? wcslen(wide.text) : SIZE_MAX;
    if (size > OCLW__COUNT(wide.text) - 3) return;
    memcpy(wide.text + size, L"\\*", sizeof L"\\*");
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(wide.text, &found);
    if (search == INVALID_HANDLE_VALUE) return;
    do {
        char name[MAX_PATH * 3];
        if (WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, name, sizeof name, NULL, NULL))
            visit(user, name);
    } while (FindNextFileW(search, &found));
    FindClose(search);
}
#endif

#else

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

/* Strict C hides these too. */
#if defined(O_CLOEXEC)
#define OCLW__CLOEXEC O_CLOEXEC
#elif defined(__O_CLOEXEC)
#define OCLW__CLOEXEC __O_CLOEXEC
#else
#define OCLW__CLOEXEC 0
#endif
#if !defined(__cplusplus) && !(defined(_POSIX_C_SOURCE) && _POSIX_C_SOURCE >= 200112L)
int symlink(const char *, const char *);
#endif
#ifdef LOCK_EX
#define OCLW__LOCK_AT_ONCE (LOCK_EX | LOCK_NB)
#else /* _POSIX_C_SOURCE hides flock on macOS and the BSDs. */
#define OCLW__LOCK_AT_ONCE (2 | 4)
OCLW__LIBC int flock(int, int);
#endif
#if defined(__APPLE__) && defined(st_mtime)
#define OCLW__NANOSECONDS(about) (about)->st_mtimespec.tv_nsec
#elif defined(st_mtime)
#define OCLW__NANOSECONDS(about) (about)->st_mtim.tv_nsec
#elif defined(__APPLE__) || \
    (defined(__GLIBC__) && !(defined(__USE_TIME_BITS64) && __TIMESIZE == 32))
#define OCLW__NANOSECONDS(about) (about)->st_mtimensec
#else
#define OCLW__NANOSECONDS(about) 0
#endif

#define OCLW__SEPARATORS "/"
#define OCLW__TEMP_VARIABLE "TMPDIR"
#ifdef __ANDROID__
#define OCLW__TEMP_FOLDER "/data/local/tmp"
#else
#define OCLW__TEMP_FOLDER "/tmp"
#endif
#ifdef __APPLE__
#define OCLW__USER_CACHES "HOME", "Library/Caches/oclw"
#else
#define OCLW__USER_CACHES "XDG_CACHE_HOME", "oclw", "HOME", ".cache/oclw"
#endif
typedef int oclw__handle;

static int oclw__errno_unless(bool done) {
    int error = errno;
    return done ? 0 : error ? error : EIO;
}

static bool oclw__path_absolute(const char *path) { return path[0] == '/'; }

static inline FILE *oclw__file_stream(const char *path) { return fopen(path, "wbe"); }

/* flock, unlike fcntl, also keeps apart two claims from one process. The file is emptied through a
 * second stream, and only once the lock is ours. */
static FILE *oclw__file_claim(const char *path, bool *taken) {
    FILE *file = fopen(path, "abe");
    *taken = file && flock(fileno(file), OCLW__LOCK_AT_ONCE) && errno == EWOULDBLOCK;
    FILE *emptied = file && !*taken ? fopen(path, "wbe") : NULL;
    int error = errno;
    if (emptied || file) fclose(emptied ? emptied : file);
    errno = error;
    return emptied ? file : NULL;
}

static int oclw__handle_open(const char *path, oclw__handle *handle) {
    *handle = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | OCLW__CLOEXEC);
    return oclw__errno_unless(*handle >= 0);
}

static int oclw__handle_create(const char *path, bool secret, oclw__handle *handle) {
    *handle = open(path, O_WRONLY | O_CREAT | O_EXCL | OCLW__CLOEXEC, secret ? 0600 : 0666);
    return oclw__errno_unless(*handle >= 0);
}

static int oclw__handle_close(oclw__handle handle) { return oclw__errno_unless(!close(handle)); }

static int oclw__handle_read(oclw__handle handle, char *to, size_t size, size_t *moved) {
    ssize_t count = read(handle, to, OCLW__MIN(size, OCLW__MAX_TRANSFER));
    *moved = count > 0 ? (size_t)count : 0;
    return oclw__errno_unless(count >= 0);
}

static int oclw__handle_write(oclw__handle handle, const char *from, size_t size, size_t *moved) {
    ssize_t count = write(handle, from, OCLW__MIN(size, OCLW__MAX_TRANSFER));
    *moved = count > 0 ? (size_t)count : 0;
    return oclw__errno_unless(count >= 0);
}

static int oclw__stat_result(int failed, const struct stat *about, oclw__path_info *info) {
    if (failed) return oclw__errno_unless(false);
    info->size = (uint64_t)about->st_size;
    info->volume = (uint64_t)about->st_dev;
    info->number = (uint64_t)about->st_ino;
    info->modified =
        (int64_t)((uint64_t)about->st_mtime * 1000000000u + (uint64_t)OCLW__NANOSECONDS(about));
    info->regular = S_ISREG(about->st_mode);
    info->folder = S_ISDIR(about->st_mode);
    info->trusted = about->st_uid == geteuid() && !(about->st_mode & (S_IWGRP | S_IWOTH));
    return 0;
}

static int oclw__handle_query(oclw__handle handle, oclw__path_info *info) {
    struct stat about;
    return oclw__stat_result(fstat(handle, &about), &about, info);
}

static int oclw__path_query(const char *path, oclw__path_info *info) {
    struct stat about;
    return oclw__stat_result(stat(path, &about), &about, info);
}

static void oclw__path_remove(const char *path) { remove(path); }

static int oclw__path_replace(const char *from, const char *to) {
    return oclw__errno_unless(!rename(from, to));
}

static int oclw__folder_create(const char *path) { return oclw__errno_unless(!mkdir(path, 0700)); }

static int oclw__folder_link(const char *folder, const char *link) {
    return oclw__errno_unless(!symlink(folder, link));
}

static char *oclw__folder_current(const oclw_allocator *heap) {
    char path[4096];
    return oclw__copy_string(heap, getcwd(path, sizeof path) ? path : "");
}

static uint64_t oclw__process_id(void) { return (uint64_t)getpid(); }

#ifndef OCLW_NO_CACHE
static void oclw__path_touch(const char *path) { utime(path, NULL); }

static void oclw__folder_list(const char *path, oclw__visitor *visit, void *user) {
    DIR *folder = opendir(path);
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;) visit(user, entry->d_name);
    closedir(folder);
}
#endif

#endif

/* -- The OpenCL entry points: one table, from the linked loader or one opened at run time ------ */

typedef void(CL_CALLBACK *oclw__cl_context_callback)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *oclw__cl_build_callback)(cl_program, void *);
typedef void(CL_CALLBACK *oclw__cl_event_callback)(cl_event, cl_int, void *);

/* Runs of parameters that many calls share. */
#define OCLW__CL_QUERY cl_uint, size_t, void *, size_t *
#define OCLW__CL_COMMAND(...) cl_command_queue, __VA_ARGS__, cl_uint, const cl_event *, cl_event *
#define OCLW__CL_RECT const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, size_t

/* OpenCL 1.2. A linked build checks these signatures against the headers. */
#define OCLW__CL_REQUIRED(X)                                                                       \
    X(cl_int, GetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *))                              \
    X(cl_int, GetPlatformInfo, (cl_platform_id, OCLW__CL_QUERY))                                   \
    X(cl_int, GetDeviceIDs, (cl_platform_id, cl_device_type, cl_uint, cl_device_id *, cl_uint *))  \
    X(cl_int, GetDeviceInfo, (cl_device_id, OCLW__CL_QUERY))                                       \
    X(cl_context, CreateContext,                                                                   \
      (const cl_context_properties *, cl_uint, const cl_device_id *, oclw__cl_context_callback,    \
       void *, cl_int *))                                                                          \
    X(cl_int, RetainContext, (cl_context))                                                         \
    X(cl_int, ReleaseContext, (cl_context))                                                        \
    X(cl_int, GetContextInfo, (cl_context, OCLW__CL_QUERY))                                        \
    X(cl_command_queue, CreateCommandQueue,                                                        \
      (cl_context, cl_device_id, cl_command_queue_properties, cl_int *))                           \
    X(cl_int, RetainCommandQueue, (cl_command_queue))                                              \
    X(cl_int, ReleaseCommandQueue, (cl_command_queue))                                             \
    X(cl_int, GetCommandQueueInfo, (cl_command_queue, OCLW__CL_QUERY))                             \
    X(cl_mem, CreateBuffer, (cl_context, cl_mem_flags, size_t, void *, cl_int *))                  \
    X(cl_mem, CreateSubBuffer,                                                                     \
      (cl_mem, cl_mem_flags, cl_buffer_create_type, const void *, cl_int *))                       \
    X(cl_mem, CreateImage,                                                                         \
      (cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *,           \
       cl_int *))                                                                                  \
    X(cl_int, RetainMemObject, (cl_mem))                                                           \
    X(cl_int, ReleaseMemObject, (cl_mem))                                                          \
    X(cl_int, GetMemObjectInfo, (cl_mem, OCLW__CL_QUERY))                                          \
    X(cl_int, GetImageInfo, (cl_mem, OCLW__CL_QUERY))                                              \
    X(cl_int, GetSupportedImageFormats,                                                            \
      (cl_context, cl_mem_flags, cl_mem_object_type, cl_uint, cl_image_format *, cl_uint *))       \
    X(cl_sampler, CreateSampler,                                                                   \
      (cl_context, cl_bool, cl_addressing_mode, cl_filter_mode, cl_int *))                         \
    X(cl_int, ReleaseSampler, (cl_sampler))                                                        \
    X(cl_program, CreateProgramWithSource,                                                         \
      (cl_context, cl_uint, const char **, const size_t *, cl_int *))                              \
    X(cl_program, CreateProgramWithBinary,                                                         \
      (cl_context, cl_uint, const cl_device_id *, const size_t *, const unsigned char **,          \
       cl_int *, cl_int *))                                                                        \
    X(cl_int, BuildProgram,                                                                        \
      (cl_program, cl_uint, const cl_device_id *, const char *, oclw__cl_build_callback, void *))  \
    X(cl_int, GetProgramInfo, (cl_program, OCLW__CL_QUERY))                                        \
    X(cl_int, GetProgramBuildInfo, (cl_program, cl_device_id, OCLW__CL_QUERY))                     \
    X(cl_int, ReleaseProgram, (cl_program))                                                        \
    X(cl_kernel, CreateKernel, (cl_program, const char *, cl_int *))                               \
    X(cl_int, ReleaseKernel, (cl_kernel))                                                          \
    X(cl_int, SetKernelArg, (cl_kernel, cl_uint, size_t, const void *))                            \
    X(cl_int, GetKernelInfo, (cl_kernel, OCLW__CL_QUERY))                                          \
    X(cl_int, GetKernelArgInfo, (cl_kernel, cl_uint, OCLW__CL_QUERY))                              \
    X(cl_int, GetKernelWorkGroupInfo, (cl_kernel, cl_device_id, OCLW__CL_QUERY))                   \
    X(cl_int, WaitForEvents, (cl_uint, const cl_event *))                                          \
    X(cl_int, GetEventInfo, (cl_event, OCLW__CL_QUERY))                                            \
    X(cl_event, CreateUserEvent, (cl_context, cl_int *))                                           \
    X(cl_int, SetUserEventStatus, (cl_event, cl_int))                                              \
    X(cl_int, RetainEvent, (cl_event))                                                             \
    X(cl_int, ReleaseEvent, (cl_event))                                                            \
    X(cl_int, SetEventCallback, (cl_event, cl_int, oclw__cl_event_callback, void *))               \
    X(cl_int, GetEventProfilingInfo, (cl_event, OCLW__CL_QUERY))                                   \
    X(cl_int, Flush, (cl_command_queue))                                                           \
    X(cl_int, Finish, (cl_command_queue))                                                          \
    X(cl_int, EnqueueReadBuffer, (OCLW__CL_COMMAND(cl_mem, cl_bool, size_t, size_t, void *)))      \
    X(cl_int, EnqueueWriteBuffer,                                                                  \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, size_t, size_t, const void *)))                           \
    X(cl_int, EnqueueCopyBuffer, (OCLW__CL_COMMAND(cl_mem, cl_mem, size_t, size_t, size_t)))       \
    X(cl_int, EnqueueReadBufferRect, (OCLW__CL_COMMAND(cl_mem, cl_bool, OCLW__CL_RECT, void *)))   \
    X(cl_int, EnqueueWriteBufferRect,                                                              \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, OCLW__CL_RECT, const void *)))                            \
    X(cl_int, EnqueueCopyBufferRect, (OCLW__CL_COMMAND(cl_mem, cl_mem, OCLW__CL_RECT)))            \
    X(cl_int, EnqueueFillBuffer, (OCLW__CL_COMMAND(cl_mem, const void *, size_t, size_t, size_t))) \
    X(cl_int, EnqueueReadImage,                                                                    \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, const size_t *, const size_t *, size_t, size_t, void *))) \
    X(cl_int, EnqueueWriteImage,                                                                   \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, const size_t *, const size_t *, size_t, size_t,           \
                        const void *)))                                                            \
    X(cl_int, EnqueueCopyImage,                                                                    \
      (OCLW__CL_COMMAND(cl_mem, cl_mem, const size_t *, const size_t *, const size_t *)))          \
    X(cl_int, EnqueueFillImage,                                                                    \
      (OCLW__CL_COMMAND(cl_mem, const void *, const size_t *, const size_t *)))                    \
    X(void *, EnqueueMapBuffer,                                                                    \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, cl_map_flags, size_t, size_t), cl_int *))                 \
    X(cl_int, EnqueueUnmapMemObject, (OCLW__CL_COMMAND(cl_mem, void *)))                           \
    X(cl_int, EnqueueMigrateMemObjects,                                                            \
      (OCLW__CL_COMMAND(cl_uint, const cl_mem *, cl_mem_migration_flags)))                         \
    X(cl_int, EnqueueNDRangeKernel,                                                                \
      (OCLW__CL_COMMAND(cl_kernel, cl_uint, const size_t *, const size_t *, const size_t *)))      \
    X(cl_int, EnqueueMarkerWithWaitList,                                                           \
      (cl_command_queue, cl_uint, const cl_event *, cl_event *))                                   \
    X(cl_int, EnqueueBarrierWithWaitList, (cl_command_queue, cl_uint, const cl_event *, cl_event *))

/* Later versions. Always looked up by name, so that an older loader still links; NULL there. */
#define OCLW__CL_OPTIONAL(X)                                                            \
    X(cl_program, CreateProgramWithIL, (cl_context, const void *, size_t, cl_int *))    \
    X(void *, SVMAlloc, (cl_context, cl_bitfield, size_t, cl_uint))                     \
    X(void, SVMFree, (cl_context, void *))                                              \
    X(cl_int, EnqueueSVMMap, (OCLW__CL_COMMAND(cl_bool, cl_map_flags, void *, size_t))) \
    X(cl_int, EnqueueSVMUnmap, (OCLW__CL_COMMAND(void *)))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations */
#define OCLW__CL_FIELD(result, name, parameters) result(CL_API_CALL *name) parameters;

static struct {
    OCLW__CL_REQUIRED(OCLW__CL_FIELD)
    OCLW__CL_OPTIONAL(OCLW__CL_FIELD)
    bool loaded;
} oclw__cl;

/* Asks for a value of fixed size: OCLW__GET(Event, event, CL_EVENT_CONTEXT, context). */
#define OCLW__GET(kind, object, name, value) \
    oclw__cl.Get##kind##Info(object, name, sizeof(value), &(value), NULL) /* NOLINT(*sizeof*) */

#define OCLW__CL_FIND(result, name, parameters) \
    oclw__cl.name = (result(CL_API_CALL *) parameters)oclw__loader_find(loader, "cl" #name);
#define OCLW__CL_LINK(result, name, parameters) oclw__cl.name = cl##name;
#define OCLW__CL_PRESENT(result, name, parameters) &&oclw__cl.name
/* NOLINTEND(bugprone-macro-parentheses) */

/* The only calls that make a queue or a sampler on every driver are deprecated since 2.0. */
#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#elif defined(_MSC_VER)
#pragma warning(push)
#pragma warning(disable : 4996)
#endif

/* The loader is never closed: drivers leave threads running in it. */
static void oclw__cl_fill(void) {
    void *loader = oclw__loader_open();
#ifdef OCLW_DYNAMIC
    if (!loader) return;
    OCLW__CL_REQUIRED(OCLW__CL_FIND)
#else
    OCLW__CL_REQUIRED(OCLW__CL_LINK)
#endif
    OCLW__CL_OPTIONAL(OCLW__CL_FIND)
    oclw__cl.loaded = true OCLW__CL_REQUIRED(OCLW__CL_PRESENT);
}

#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic pop
#elif defined(_MSC_VER)
#pragma warning(pop)
#endif

/* False if there is no loader, or one older than 1.2. */
static bool oclw__cl_load(void) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__cl_fill);
    return oclw__cl.loaded;
}

/* By number, as the user's headers may be older than the driver. */
static const struct {
    cl_int error;
    const char *name;
} oclw__cl_errors[] = {
    {0, "CL_SUCCESS"},
    {-1, "CL_DEVICE_NOT_FOUND"},
    {-2, "CL_DEVICE_NOT_AVAILABLE"},
    {-3, "CL_COMPILER_NOT_AVAILABLE"},
    {-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
    {-5, "CL_OUT_OF_RESOURCES"},
    {-6, "CL_OUT_OF_HOST_MEMORY"},
    {-7, "CL_PROFILING_INFO_NOT_AVAILABLE"},
    {-8, "CL_MEM_COPY_OVERLAP"},
    {-9, "CL_IMAGE_FORMAT_MISMATCH"},
    {-10, "CL_IMAGE_FORMAT_NOT_SUPPORTED"},
    {-11, "CL_BUILD_PROGRAM_FAILURE"},
    {-12, "CL_MAP_FAILURE"},
    {-13, "CL_MISALIGNED_SUB_BUFFER_OFFSET"},
    {-14, "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"},
    {-15, "CL_COMPILE_PROGRAM_FAILURE"},
    {-16, "CL_LINKER_NOT_AVAILABLE"},
    {-17, "CL_LINK_PROGRAM_FAILURE"},
    {-18, "CL_DEVICE_PARTITION_FAILED"},
    {-19, "CL_KERNEL_ARG_INFO_NOT_AVAILABLE"},
    {-30, "CL_INVALID_VALUE"},
    {-31, "CL_INVALID_DEVICE_TYPE"},
    {-32, "CL_INVALID_PLATFORM"},
    {-33, "CL_INVALID_DEVICE"},
    {-34, "CL_INVALID_CONTEXT"},
    {-35, "CL_INVALID_QUEUE_PROPERTIES"},
    {-36, "CL_INVALID_COMMAND_QUEUE"},
    {-37, "CL_INVALID_HOST_PTR"},
    {-38, "CL_INVALID_MEM_OBJECT"},
    {-39, "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR"},
    {-40, "CL_INVALID_IMAGE_SIZE"},
    {-41, "CL_INVALID_SAMPLER"},
    {-42, "CL_INVALID_BINARY"},
    {-43, "CL_INVALID_BUILD_OPTIONS"},
    {-44, "CL_INVALID_PROGRAM"},
    {-45, "CL_INVALID_PROGRAM_EXECUTABLE"},
    {-46, "CL_INVALID_KERNEL_NAME"},
    {-47, "CL_INVALID_KERNEL_DEFINITION"},
    {-48, "CL_INVALID_KERNEL"},
    {-49, "CL_INVALID_ARG_INDEX"},
    {-50, "CL_INVALID_ARG_VALUE"},
    {-51, "CL_INVALID_ARG_SIZE"},
    {-52, "CL_INVALID_KERNEL_ARGS"},
    {-53, "CL_INVALID_WORK_DIMENSION"},
    {-54, "CL_INVALID_WORK_GROUP_SIZE"},
    {-55, "CL_INVALID_WORK_ITEM_SIZE"},
    {-56, "CL_INVALID_GLOBAL_OFFSET"},
    {-57, "CL_INVALID_EVENT_WAIT_LIST"},
    {-58, "CL_INVALID_EVENT"},
    {-59, "CL_INVALID_OPERATION"},
    {-60, "CL_INVALID_GL_OBJECT"},
    {-61, "CL_INVALID_BUFFER_SIZE"},
    {-62, "CL_INVALID_MIP_LEVEL"},
    {-63, "CL_INVALID_GLOBAL_WORK_SIZE"},
    {-64, "CL_INVALID_PROPERTY"},
    {-65, "CL_INVALID_IMAGE_DESCRIPTOR"},
    {-66, "CL_INVALID_COMPILER_OPTIONS"},
    {-67, "CL_INVALID_LINKER_OPTIONS"},
    {-68, "CL_INVALID_DEVICE_PARTITION_COUNT"},
    {-69, "CL_INVALID_PIPE_SIZE"},
    {-70, "CL_INVALID_DEVICE_QUEUE"},
    {-71, "CL_INVALID_SPEC_ID"},
    {-72, "CL_MAX_SIZE_RESTRICTION_EXCEEDED"},
    {-1000, "CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR"},
    {-1001, "CL_PLATFORM_NOT_FOUND_KHR"},
    {-1002, "CL_INVALID_D3D10_DEVICE_KHR"},
    {-1003, "CL_INVALID_D3D10_RESOURCE_KHR"},
    {-1004, "CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR"},
    {-1005, "CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1006, "CL_INVALID_D3D11_DEVICE_KHR"},
    {-1007, "CL_INVALID_D3D11_RESOURCE_KHR"},
    {-1008, "CL_D3D11_RESOURCE_ALREADY_ACQUIRED_KHR"},
    {-1009, "CL_D3D11_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1010, "CL_INVALID_DX9_MEDIA_ADAPTER_KHR"},
    {-1011, "CL_INVALID_DX9_MEDIA_SURFACE_KHR"},
    {-1012, "CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR"},
    {-1013, "CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR"},
    {-1092, "CL_EGL_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1093, "CL_INVALID_EGL_OBJECT_KHR"},
    {-1121, "CL_CONTEXT_TERMINATED_KHR"},
    {-1138, "CL_INVALID_COMMAND_BUFFER_KHR"},
    {-1139, "CL_INVALID_SYNC_POINT_WAIT_LIST_KHR"},
    {-1140, "CL_INCOMPATIBLE_COMMAND_QUEUE_KHR"},
    {-1141, "CL_INVALID_MUTABLE_COMMAND_KHR"},
    {-1142, "CL_INVALID_SEMAPHORE_KHR"},
    {-9999, "NVIDIA's kernel fault"},
};

OCLW_API const char *oclw_cl_error_name(cl_int error) {
    for (size_t i = 0; i < OCLW__COUNT(oclw__cl_errors); i++)
        if (oclw__cl_errors[i].error == error) return oclw__cl_errors[i].name;
    return "unknown OpenCL error";
}

/* -- Quirks: how a driver departs from what the specification suggests ----------------------------
 *
 * All zeros is an unknown driver, which gets what the specification promises. devices/drivers.c
 * says which driver has which. A wrap is a CL_MEM_USE_HOST_PTR object. */

typedef struct {
    /* The flags come first: the table of drivers numbers them by their offsets. */
    bool layered; /* it runs on Direct3D or Vulkan, so the GPU may have a native driver too */

    /* Programs and launches */
    bool compiles_per_shape;  /* each new local size costs a compile */
    bool slow_export;         /* asking for a binary compiles every kernel */
    bool renames_kernels;     /* a name that is also a built-in function's gets a prefix */
    bool splits_options;      /* build options are split at every space, quoted or not */
    bool bad_empty_info;      /* parameter info breaks the build of a kernel with no parameters */
    bool hides_local_memory;  /* a kernel's local variables are reported as 0 bytes */
    bool refuses_null_buffer; /* a pointer parameter takes no NULL */
    bool short_loops;         /* a work-item's loops stop after 65,535 rounds in all */

    /* Queues */
    bool runs_unflushed;   /* commands start at once, and a flush only costs time */
    bool flush_costs;      /* a flush is needed, but costs as much as a small launch or more */
    bool flush_blocks;     /* a flush runs the queue to its end */
    bool weak_finish;      /* clFinish and blocking calls skip what any thread has flushed */
    bool reads_land_late;  /* later commands do not see what a small read has fetched */
    bool bad_out_of_order; /* threads that wait on out-of-order queues can deadlock */
    bool queues_clash;     /* kernels that run on several queues at once corrupt its memory */
    bool fragile_queues;   /* releasing a queue can crash, so oclw_close leaks them */

    /* Wraps: see oclw__wrap_use_of */
    bool bad_wraps;     /* a wrap is always a second copy of the array, or worse */
    bool wraps_cached;  /* a discrete GPU keeps a copy of a wrap in its own memory */
    bool wraps_pin;     /* transfers from and to the array of a wrap skip a staging copy */
    bool pins_need_map; /* but only while the wrap is mapped */

    /* Other memory. A view is a sub-buffer. */
    bool checks_bounds;     /* it checks bounds by object, so none may be larger than asked for */
    bool images_race;       /* a launch does not keep its images alive */
    bool views_race;        /* releasing a view that is in flight crashes */
    bool views_linger;      /* so does releasing one that its thread still holds after a wait */
    bool views_clash;       /* releasing views that overlap corrupts the driver */
    bool views_set_up_anew; /* each view of an object that no command has used sets it up again */
    bool bad_views;         /* a kernel sees every view at its parent's start */
    bool bad_host_pitches;  /* a rectangle of a buffer is taken to have no gaps on the host */
    bool bad_tall_rects;    /* so is one whose height would fill its row pitch, on both ends */
    bool refuses_end_rects; /* some rectangles near a buffer's end are refused */

    unsigned wrap_multiple;  /* if not 0, a wrap is copied unless this divides address and size */
    unsigned id_bits;        /* if not 0, global ids must fit in so many bits */
    const char *source_name; /* if its logs may ignore #line: what they call the source */
    /* Names of environment variables, with spaces between, or NULL. */
    const char *build_variables;  /* their values change what a build gives */
    const char *option_variables; /* they hold build options, which may name files */
} oclw__quirks;

/* -- The runtime and its devices, which every layer shares ----------------------------------------
 *
 * Locks are taken in this order: roots (by address), a device, a queue, a kernel instance, and last
 * the runtime's. Only roots stay locked while the host waits for a device. */

struct oclw_device {
    oclw_runtime *rt;
    size_t index;
    const oclw_device_info *info;
    oclw__quirks quirks;

    oclw__mutex lock;   /* guards the rest */
    cl_context context; /* made on first use; fixed from then on */
    oclw__list queues;
    oclw_queue *own_queues[6]; /* by oclw__queue_role */
    oclw__atomic has_default;  /* then the first of those is fixed, and needs no lock */
    oclw__list pool;           /* of freed blocks, newest first */
    oclw__list doomed;         /* blocks that a user event keeps from being released */
    uint64_t pool_bytes;
    size_t pool_count;
    uint64_t used_bytes, peak_bytes; /* of the blocks that are out of the pool */
    oclw__list slots;   /* the arguments of every kernel instance, those in recent use first */
    oclw__atomic epoch; /* counts the blocks made; see slots.c */
};

/* What a runtime keeps of one thread's failures; see accounts.c. Its numbers are from rt->tickets.
 */
typedef struct {
    oclw__link link; /* in rt->accounts */
    long thread;
    uint64_t ticket;
    bool has_marks;     /* its ticket has been given out */
    oclw_status status; /* of its first failure, until that is cleared */
    char *message;
    uint64_t first, latest; /* failures */
    uint64_t heard;         /* the `latest` of the account that a wait has told it of */
    uint64_t logged;        /* the hash of its last message in the log */
    size_t followers;       /* failures left out of the log since */
} oclw__account;

struct oclw_runtime {
    /* Fixed once oclw_open returns. */
    oclw_allocator heap;
    oclw_logger logger;
    bool check;
    uint64_t pool_limit;
    oclw_device *devices; /* the usable ones, best first */
    size_t device_count;
    struct oclw__census *census;   /* every platform and device, and how to make contexts */
    struct oclw__trace *trace;     /* NULL unless tracing or profiling */
    struct oclw__cache *cache;     /* NULL if there is none */
    struct oclw__tuner *tuner;     /* of kernels that tune themselves */
    struct oclw__builder *builder; /* makes tailored builds in the background */

    oclw__atomic gates;     /* user events not yet signalled: waiting unasked could deadlock */
    oclw__atomic losses;    /* how often a wait has found that work was lost */
    oclw__atomic callbacks; /* event callbacks yet to return */

    oclw__mutex lock; /* guards the rest */
    oclw__list accounts;
    oclw__account spare_account;
    uint64_t tickets;
    oclw__list freed; /* handles that OCLW_CHECK keeps out of reuse, newest first */
    size_t freed_count;
    oclw__list events, roots, samplers, programs, bindings;
    oclw__list algorithms;                  /* the programs that they have built */
    struct oclw__span *wraps, *host_memory; /* trees of address ranges */
};

/* -- Errors: statuses, messages, each thread's last failure, and the log ----------------------- */

#define OCLW__STATUS_ROW(name, text) {#name, text},
static const char *const oclw__statuses[][2] = {OCLW__STATUSES(OCLW__STATUS_ROW)};

OCLW_API const char *oclw_status_name(oclw_status status) {
    return (size_t)status < OCLW__COUNT(oclw__statuses) ? oclw__statuses[status][0] : "unknown";
}

OCLW_API const char *oclw_status_text(oclw_status status) {
    return (size_t)status < OCLW__COUNT(oclw__statuses) ? oclw__statuses[status][1] : "unknown";
}

/* A thread's message outlives the runtime, and with it the user's allocator. */
static const oclw_allocator oclw__malloc = {NULL, NULL, NULL};

static OCLW__THREAD_LOCAL struct {
    oclw_status status;
    const char *message;    /* NULL if there was no memory for it */
    unsigned quiet, silent; /* see oclw__quiet_begin and oclw__silence_begin */
} oclw__last;

/* -- Accounts: the failures that a runtime keeps, thread by thread --------------------------------
 *
 * One thread's recovery must not hide another's failure. So a thread gets an account when it first
 * fails, marks a buffer or is told of a failure, and oclw_clear_error closes only that account.
 * Marks name their account by its ticket and lapse with it, so clearing visits no buffer and never
 * waits for one. All of it is guarded by rt->lock. */

/* A number for the calling thread. Unlike the system's, it is never given out again. */
static long oclw__thread_number(void) {
    static oclw__atomic count;
    static OCLW__THREAD_LOCAL long number;
    if (!number) number = oclw__atomic_add(&count, 1);
    return number;
}

static oclw__account *oclw__account_find(oclw_runtime *rt) {
    long thread = oclw__thread_number();
    OCLW__EACH (oclw__account, account, rt->accounts)
        if (account->thread == thread) return account;
    return NULL;
}

/* This thread's account. With no memory for one, it takes over the runtime's spare. */
static oclw__account *oclw__account_open(oclw_runtime *rt) {
    oclw__account *account = oclw__account_find(rt);
    if (account) return account;
    account = OCLW__NEW(&oclw__malloc, oclw__account, 1);
    if (!account) account = &rt->spare_account;
    account->thread = oclw__thread_number();
    if (account->ticket) return account;
    account->ticket = ++rt->tickets;
    oclw__list_add(&rt->accounts, &account->link);
    return account;
}

static void oclw__account_close(oclw_runtime *rt, oclw__account *account) {
    oclw__list_remove(&rt->accounts, &account->link);
    free(account->message);
    memset(account, 0, sizeof *account);
    if (account != &rt->spare_account) free(account);
}

static oclw__account *oclw__account_of_ticket(oclw_runtime *rt, uint64_t ticket) {
    OCLW__EACH (oclw__account, account, rt->accounts)
        if (account->ticket == ticket) return account;
    return NULL;
}

/* The one with the oldest failure that has not been cleared, or NULL. */
static oclw__account *oclw__account_oldest(oclw_runtime *rt) {
    oclw__account *oldest = NULL;
    OCLW__EACH (oclw__account, account, rt->accounts)
        if (account->status && (!oldest || account->first < oldest->first)) oldest = account;
    return oldest;
}

/* The functions below take the lock themselves. */

/* Records a failure of this thread's, and returns whether to log it. The default log leaves out
 * what follows from an earlier failure or repeats it; *followers is how many to own up to now. */
static bool oclw__account_charge(oclw_runtime *rt, oclw_status status, const char *message,
                                 size_t *followers) {
    uint64_t hash = oclw__hash(message, strlen(message));
    oclw__lock(&rt->lock);
    oclw__account *account = oclw__account_open(rt);
    bool follows = account->status && !rt->logger.write &&
                   (status == OCLW_ERROR_STALE || hash == account->logged);
    *followers = follows ? 0 : account->followers;
    account->followers = follows ? account->followers + 1 : 0;
    if (!follows) account->logged = hash;
    account->latest = ++rt->tickets;
    if (!account->status) {
        account->status = status;
        account->first = account->latest;
        free(account->message);
        account->message = oclw__copy_string(&oclw__malloc, message);
    }
    oclw__unlock(&rt->lock);
    return !follows;
}

/* Forgets this thread's failures and marks, and the failure that a wait has told it of, unless that
 * thread has failed again since. Returns how many failures the log has yet to count. */
static size_t oclw__account_clear(oclw_runtime *rt) {
    oclw__lock(&rt->lock);
    oclw__account *own = oclw__account_find(rt), *told = NULL;
    size_t followers = own ? own->followers : 0;
    OCLW__EACH (oclw__account, account, rt->accounts)
        if (own && account != own && account->status && account->latest == own->heard)
            told = account;
    if (told) told->status = OCLW_OK;
    if (told && !told->has_marks && !told->heard) oclw__account_close(rt, told);
    if (own) oclw__account_close(rt, own);
    oclw__unlock(&rt->lock);
    return followers;
}

/* A ticket that stands until this thread calls oclw_clear_error. */
static uint64_t oclw__ticket(oclw_runtime *rt) {
    oclw__lock(&rt->lock);
    oclw__account *account = oclw__account_open(rt);
    account->has_marks = true;
    uint64_t ticket = account->ticket;
    oclw__unlock(&rt->lock);
    return ticket;
}

static bool oclw__ticket_stands(oclw_runtime *rt, uint64_t ticket) {
    oclw__lock(&rt->lock);
    bool stands = oclw__account_of_ticket(rt, ticket) != NULL;
    oclw__unlock(&rt->lock);
    return stands;
}

/* Names the failure of this thread's that the runtime keeps; 0 if there is none. */
static uint64_t oclw__failure_number(oclw_runtime *rt) {
    oclw__lock(&rt->lock);
    oclw__account *account = oclw__account_find(rt);
    uint64_t number = account && account->status ? account->first : 0;
    oclw__unlock(&rt->lock);
    return number;
}

static bool oclw__has_failed(oclw_runtime *rt) { return oclw__failure_number(rt) != 0; }

static bool oclw__failure_stands(oclw_runtime *rt, uint64_t number) {
    bool stands = false;
    oclw__lock(&rt->lock);
    OCLW__EACH (oclw__account, account, rt->accounts)
        stands = stands || (account->status && account->first == number);
    oclw__unlock(&rt->lock);
    return stands;
}

/* Adds the likeliest cause to a message: the failure behind this ticket, or else the oldest. */
static void oclw__print_cause(oclw__text *text, oclw_runtime *rt, uint64_t ticket) {
    oclw__lock(&rt->lock);
    const oclw__account *account = oclw__account_of_ticket(rt, ticket);
    if (!account || !account->message) account = oclw__account_oldest(rt);
    if (account && account->message)
        oclw__text_print(text, ". The first failure was: %s", account->message);
    oclw__unlock(&rt->lock);
}

OCLW_API oclw_status oclw_error_status(void) { return oclw__last.status; }

OCLW_API const char *oclw_error_message(void) {
    if (oclw__last.message) return oclw__last.message;
    return oclw__last.status ? oclw_status_text(oclw__last.status) : "";
}

/* The status of the failure that a call has just reported with NULL. */
OCLW__COLD static oclw_status oclw__failure(void) {
    return oclw__last.status ? oclw__last.status : OCLW_ERROR_NULL_HANDLE;
}

/* Takes over a message from malloc. */
static oclw_status oclw__remember(oclw_status status, char *message) {
    if (oclw__last.silent) free(message); /* The user may still hold the earlier text. */
    oclw__last.message = oclw__last.silent ? NULL : oclw__thread_keep(message);
    oclw__last.status = status;
    return status;
}

/* Between these two, failures reach only this thread's message: the caller has another way, or
 * reports them itself later. */
static void oclw__quiet_begin(void) { oclw__last.quiet++; }
static void oclw__quiet_end(void) { oclw__last.quiet--; }

/* Between these two, failures leave no trace at all: the work is oclw's own, and optional. */
typedef struct {
    oclw_status status;
    const char *message;
} oclw__silence;

static inline oclw__silence oclw__silence_begin(void) {
    oclw__silence before = {oclw__last.status, oclw__last.message};
    oclw__last.quiet++, oclw__last.silent++;
    return before;
}

static inline void oclw__silence_end(oclw__silence before) {
    oclw__last.quiet--, oclw__last.silent--;
    oclw__last.status = before.status;
    oclw__last.message = before.message;
}

static void oclw__log(const oclw_logger *logger, oclw_log_level level, const char *message) {
    if (logger && logger->write)
        logger->write(level, message, logger->user);
    else
        fprintf(stderr, "oclw %s: %s\n", level == OCLW_LOG_ERROR ? "error" : "warning", message);
}

OCLW__PRINTF(2, 3)
OCLW__COLD static void oclw__warn(oclw_runtime *rt, const char *format, ...) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&text, format, args);
    va_end(args);
    if (!text.failed) oclw__log(&rt->logger, OCLW_LOG_WARNING, text.data);
    oclw__text_free(&text);
}

/* Says how many failures the default log has left out. */
static void oclw__log_followers(size_t count) {
    if (count)
        fprintf(stderr, "oclw error: %zu more %s failed as a result, or in the same way\n", count,
                count == 1 ? "call" : "calls");
}

/* Fails with a message that was built on oclw__malloc, and takes it over. rt may be NULL. The
 * runtime's lock must not be held. */
OCLW__COLD static oclw_status oclw__fail_text(oclw_runtime *rt, oclw_status status,
                                              oclw__text *text) {
    oclw__remember(status, text->data);
    if (oclw__last.quiet) return status;
    size_t followers = 0;
    bool is_news = !rt || oclw__account_charge(rt, status, oclw_error_message(), &followers);
    oclw__log_followers(followers);
    if (is_news) oclw__log(rt ? &rt->logger : NULL, OCLW_LOG_ERROR, oclw_error_message());
    return status;
}

OCLW__PRINTF(2, 3)
OCLW__COLD static void oclw__complain(oclw_runtime *rt, const char *format, ...) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&text, format, args);
    va_end(args);
    oclw__fail_text(rt, oclw__last.status, &text);
}

/* Messages read "cannot <do what, to which object, on which device>: <why>; <what to do>". The
 * value is the status; as a macro, it shows that to compilers and analyzers too. */
#define OCLW__FAIL(rt, failure, ...) \
    (oclw__last.status = (failure), oclw__complain(rt, __VA_ARGS__), (failure))

static oclw_status oclw__fail_memory(oclw_runtime *rt, const char *what) {
    return OCLW__FAIL(rt, OCLW_ERROR_HOST_MEMORY, "cannot allocate %s: the host is out of memory",
                      what);
}

/* In place of an OpenCL error, which is negative: a failure that has been reported already. */
#define OCLW__REPORTED 1

static const char *oclw__cl_advice(cl_int error) {
    switch (error) {
    case CL_OUT_OF_HOST_MEMORY: return "free some host memory";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "free some buffers, or use oclw_launch_parts";
    case CL_INVALID_WORK_GROUP_SIZE: return "try a smaller local size";
    case CL_DEVICE_NOT_AVAILABLE: return "choose another with OCLW_DEVICE";
    case CL_OUT_OF_RESOURCES:
    case CL_INVALID_COMMAND_QUEUE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case -9999:
        return "a kernel may have gone out of bounds, which Oclgrind can find; the device may "
               "need a new runtime";
    default: return "try another device or a newer driver";
    }
}

/* Reports an OpenCL error. The format says what was tried: "create a queue". */
OCLW__PRINTF(3, 4)
OCLW__COLD static void oclw__complain_cl(oclw_device *device, cl_int error, const char *format,
                                         ...) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot ");
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&text, format, args);
    va_end(args);
    oclw__text_print(&text, " on %s: %s (%d); %s", device->info->name, oclw_cl_error_name(error),
                     (int)error, oclw__cl_advice(error));
    oclw__fail_text(device->rt, oclw__last.status, &text);
}

static oclw_status oclw__cl_status(cl_int error) {
    if (error == CL_OUT_OF_HOST_MEMORY) return OCLW_ERROR_HOST_MEMORY;
    return error == CL_MEM_OBJECT_ALLOCATION_FAILURE ? OCLW_ERROR_DEVICE_MEMORY : OCLW_ERROR_DRIVER;
}

#define OCLW__FAIL_CL(device, error, ...)                                                       \
    (oclw__last.status = oclw__cl_status(error), oclw__complain_cl(device, error, __VA_ARGS__), \
     oclw__cl_status(error))

/* Fails for a NULL handle, and keeps the failure that made it NULL. */
OCLW__COLD static oclw_status oclw__fail_null(const char *call) {
    oclw_status earlier = oclw__last.status;
    if (earlier) return earlier;
    oclw__quiet_begin(); /* There is no runtime to say where the log goes. */
    (void)OCLW__FAIL(NULL, OCLW_ERROR_NULL_HANDLE, "%s was given a NULL handle", call);
    oclw__quiet_end();
    return OCLW_ERROR_NULL_HANDLE;
}

/* The same for a handle among others, which show the runtime. If that keeps no failure of this
 * thread's, then none made the handle NULL. */
static oclw_status oclw__fail_null_in(oclw_runtime *rt, const char *call, const char *role) {
    if (oclw__last.status && oclw__has_failed(rt)) return oclw__failure();
    return OCLW__FAIL(rt, OCLW_ERROR_NULL_HANDLE, "%s was given a NULL handle for \"%s\"", call,
                      role);
}

/* A list in a desc comes with its count: one without the other is a slip, and not an empty list.
 * The names are the fields': "oclw_launch_desc.wait", "wait_count". */
static oclw_status oclw__check_list(oclw_runtime *rt, const void *list, size_t count,
                                    const char *list_name, const char *count_name) {
    if (!list == !count) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot use %s: it is %s, but %s is %zu; %s",
                      list_name, list ? "set" : "NULL", count_name, count,
                      list ? "give its length, or NULL for an empty list" : "set both or neither");
}

/* The first step of every public call. */
static oclw_status oclw__enter(const void *handle, const char *call) {
    if (!handle) return oclw__fail_null(call);
    if (!oclw__forked()) return OCLW_OK;
    return OCLW__FAIL(NULL, OCLW_ERROR_FORKED,
                      "cannot call %s in a forked child: the drivers' threads stayed with the "
                      "parent; call exec, or fork before the first oclw_open",
                      call);
}

#define OCLW__ENTER(handle) oclw__enter(handle, __func__)

/* What a wait returns: the oldest failure that has not been cleared, of whichever thread. It
 * becomes this thread's last failure, and this thread's to clear. */
static oclw_status oclw__first_failure(oclw_runtime *rt) {
    size_t followers = 0;
    oclw__lock(&rt->lock);
    oclw__account *oldest = oclw__account_oldest(rt);
    oclw_status status = oldest ? oldest->status : OCLW_OK;
    if (oldest) {
        const char *message = oldest->message;
        oclw__remember(status, message ? oclw__copy_string(&oclw__malloc, message) : NULL);
        oclw__account_open(rt)->heard = oldest->latest;
        OCLW__EACH (oclw__account, account, rt->accounts)
            followers += account->followers, account->followers = 0;
    }
    oclw__unlock(&rt->lock);
    oclw__log_followers(followers);
    return status;
}

/* OCLW_CHECK keeps this many freed handles out of reuse, so that it can tell them from live ones.
 */
#define OCLW__QUARANTINED 65536

/* Takes over a handle, which is one allocation that starts with a link, and frees the oldest. */
static void oclw__quarantine(oclw_runtime *rt, oclw__link *handle) {
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->freed, handle);
    oclw__link *oldest = rt->freed_count < OCLW__QUARANTINED ? NULL : rt->freed.last;
    if (oldest) oclw__list_remove(&rt->freed, oldest);
    rt->freed_count += !oldest;
    oclw__unlock(&rt->lock);
    oclw__free(&rt->heap, oldest);
}

/* Frees what the runtime keeps for reporting mistakes. No other thread is left. */
static void oclw__failures_free(oclw_runtime *rt) {
    while (rt->accounts.first) oclw__account_close(rt, (oclw__account *)rt->accounts.first);
    for (oclw__link *link = rt->freed.first, *next; link; link = next) {
        next = link->next;
        oclw__free(&rt->heap, link);
    }
}

OCLW_API void oclw_clear_error(oclw_runtime *rt) {
    oclw__remember(OCLW_OK, NULL);
    /* After a failed open there is only the thread's own failure. */
    if (rt && !OCLW__ENTER(rt)) oclw__log_followers(oclw__account_clear(rt));
}

/* -- Sizes in one to three dimensions ---------------------------------------------------------- */

OCLW_API oclw_range oclw_1d(size_t x) {
    oclw_range range = {1, {x, 1, 1}};
    return range;
}

OCLW_API oclw_range oclw_2d(size_t x, size_t y) {
    oclw_range range = {2, {x, y, 1}};
    return range;
}

OCLW_API oclw_range oclw_3d(size_t x, size_t y, size_t z) {
    oclw_range range = {3, {x, y, z}};
    return range;
}

/* Gives all three sizes of a range, with `unused` beyond its dimensions. They may be its own. */
static inline oclw_status oclw__range_expand(oclw_runtime *rt, const char *what,
                                             const oclw_range *range, size_t unused,
                                             size_t size[3]) {
    size_t stray = 0;
    for (unsigned d = 0; d < 3; d++) {
        if (d >= range->dims) stray |= range->size[d];
        size[d] = d < range->dims ? range->size[d] : unused;
    }
    if (range->dims <= 3 && stray <= (range->dims ? 1u : 0u)) return OCLW_OK;
    return OCLW__FAIL(
        rt, OCLW_ERROR_RANGE,
        "cannot use %s: its sizes do not fit its %u dims; make it with oclw_1d, oclw_2d "
        "or oclw_3d",
        what, range->dims);
}

/* -- Where the time goes: work is recorded once, for the profile and the timeline -------------- */

/* Its strings need last only for the call that takes it. */
typedef struct {
    oclw_profile_kind kind;
    const char *name, *label, *reason; /* the last two may be NULL */
    uint64_t bytes, start, end;        /* times are by oclw__now */
    unsigned track;                    /* 0 is the host */
    bool cache_hit;
    bool continued; /* a further piece of one launch: its time counts, but not as a call */
} oclw__record;

/* -- Strings and numbers for JSON -------------------------------------------------------------- */

/* The length of the UTF-8 character at `at`, or 0 if it is ill-formed. */
static size_t oclw__utf8_length(const unsigned char *at) {
    if (at[0] < 0x80) return 1;
    if (at[0] < 0xC2 || at[0] > 0xF4) return 0;
    /* The second byte rules out overlong forms, surrogates, and anything past U+10FFFF. */
    int low = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    int high = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < low || at[1] > high) return 0;
    size_t length = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xC0) != 0x80) return 0;
    return length;
}

/* Adds any bytes as the inside of a string. Those that are not UTF-8 become U+FFFD. */
static void oclw__json_escape(oclw__text *text, const char *string) {
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = oclw__utf8_length(at);
        if (*at == '"' || *at == '\\') oclw__text_add(text, "\\", 1);
        if (length && *at >= ' ')
            oclw__text_add(text, at, length);
        else
            oclw__text_print(text, "\\u%04x", length ? *at : 0xFFFDu);
        at += length ? length : 1;
    }
}

/* NULL becomes null. */
static void oclw__json_string(oclw__text *text, const char *string) {
    oclw__text_print(text, "%s", string ? "\"" : "null");
    if (!string) return;
    oclw__json_escape(text, string);
    oclw__text_add(text, "\"", 1);
}

typedef struct {
    char text[24];
} oclw__decimal;

/* 1500 is "1.500". printf's %f would take its point from the locale. */
static oclw__decimal oclw__thousandths(uint64_t value) {
    oclw__decimal decimal;
    snprintf(decimal.text, sizeof decimal.text, "%llu.%03u", (unsigned long long)(value / 1000),
             (unsigned)(value % 1000));
    return decimal;
}

/* -- The profile: totals for each kernel, kind of transfer and program ------------------------- */

#define OCLW__PROFILE_ROWS 1024 /* further names share one row for each kind */
#define OCLW__PROFILE_KINDS (OCLW_PROFILE_BUILD + 1)

static const char *const oclw__profile_kinds[] = {"kernel", "transfer", "build"};

typedef struct {
    oclw_profile_row row; /* all but its seconds */
    uint64_t nanoseconds;
} oclw__total;

typedef struct {
    oclw__total *slots[2 * OCLW__PROFILE_ROWS]; /* by hash; each is allocated with its name */
    oclw__total others[OCLW__PROFILE_KINDS];
    oclw__total *totals[OCLW__PROFILE_ROWS + OCLW__PROFILE_KINDS];
    size_t count;
} oclw__profile;

/* The slot with that total, or the empty one where it belongs. */
static oclw__total **oclw__profile_slot(oclw__profile *profile, const oclw__record *record) {
    for (uint64_t hash = oclw__hash(record->name, strlen(record->name));; hash++) {
        oclw__total **slot = &profile->slots[hash % OCLW__COUNT(profile->slots)];
        if (!*slot) return slot;
        if ((*slot)->row.kind == record->kind && !strcmp((*slot)->row.name, record->name))
            return slot;
    }
}

static oclw__total *oclw__profile_find(oclw__profile *profile, const oclw_allocator *heap,
                                       const oclw__record *record) {
    oclw__total **slot = oclw__profile_slot(profile, record);
    if (*slot) return *slot;
    size_t size = strlen(record->name) + 1;
    if (profile->count < OCLW__PROFILE_ROWS)
        *slot = (oclw__total *)oclw__alloc(heap, 1, sizeof(oclw__total) + size);
    oclw__total *total = *slot ? *slot : &profile->others[record->kind];
    if (total->row.name) return total;
    total->row.kind = record->kind;
    total->row.name = *slot ? (const char *)memcpy(total + 1, record->name, size) : "(others)";
    return profile->totals[profile->count++] = total;
}

static void oclw__profile_add(oclw__profile *profile, const oclw_allocator *heap,
                              const oclw__record *record) {
    oclw__total *total = oclw__profile_find(profile, heap, record);
    total->row.calls += !record->continued;
    total->row.bytes += record->bytes;
    total->row.cache_hits += record->cache_hit;
    total->nanoseconds += record->end - record->start;
}

/* Longest first. The order changes little between two calls, which suits insertion. */
static void oclw__profile_sort(oclw__profile *profile) {
    for (size_t i = 1; i < profile->count; i++) {
        oclw__total *total = profile->totals[i];
        size_t at = i;
        for (; at && profile->totals[at - 1]->nanoseconds < total->nanoseconds; at--)
            profile->totals[at] = profile->totals[at - 1];
        profile->totals[at] = total;
    }
}

static size_t oclw__profile_copy(oclw__profile *profile, oclw_profile_row *rows, size_t capacity) {
    oclw__profile_sort(profile);
    for (size_t i = 0; i < OCLW__MIN(capacity, profile->count); i++) {
        rows[i] = profile->totals[i]->row;
        rows[i].seconds = (double)profile->totals[i]->nanoseconds / 1e9;
    }
    return profile->count;
}

static void oclw__total_print(const oclw__total *total) {
    const oclw_profile_row *row = &total->row;
    oclw__decimal rate = {""}, hits = {""};
    if (row->kind == OCLW_PROFILE_TRANSFER && total->nanoseconds)
        rate = oclw__thousandths((uint64_t)((double)row->bytes / (double)total->nanoseconds * 1e3));
    if (row->kind == OCLW_PROFILE_BUILD)
        snprintf(hits.text, sizeof hits.text, "%llu", (unsigned long long)row->cache_hits);
    oclw__decimal sum = oclw__thousandths(total->nanoseconds / 1000);
    oclw__decimal mean = oclw__thousandths(total->nanoseconds / OCLW__MAX(row->calls, 1));
    fprintf(stderr, "  %-8s %9llu %12s %13s %9s %10s  %s\n", oclw__profile_kinds[row->kind],
            (unsigned long long)row->calls, sum.text, mean.text, rate.text, hits.text, row->name);
}

static void oclw__profile_print(oclw__profile *profile) {
    oclw__profile_sort(profile);
    fprintf(stderr, "oclw profile:\n  %-8s %9s %12s %13s %9s %10s  %s\n", "kind", "calls",
            "total ms", "mean us", "GB/s", "cache hits", "name");
    for (size_t i = 0; i < profile->count; i++) oclw__total_print(profile->totals[i]);
}

static void oclw__profile_free(oclw__profile *profile, const oclw_allocator *heap) {
    for (size_t i = 0; i < OCLW__COUNT(profile->slots); i++) oclw__free(heap, profile->slots[i]);
}

/* -- The timeline: a Chrome trace, streamed to its file ---------------------------------------- */

#define OCLW__TIMELINE_BATCH 16384 /* bytes gathered for one write */
#define OCLW__TIMELINE_FILES 100   /* runtimes that can trace to one name at once */

/* Perfetto cannot show slices that overlap on one row, as builds and out-of-order commands do, so
 * a track has several rows, called lanes. Tracks whose numbers are far apart share their state. */
#define OCLW__LANES 8
#define OCLW__LANE_TRACKS 64

typedef struct {
    FILE *file; /* NULL if there is no timeline */
    oclw__text path, batch;
    int error; /* the first errno; nothing is written after it */
    uint64_t origin;
    uint64_t lane_ends[OCLW__LANE_TRACKS][OCLW__LANES]; /* 0 until the lane is used */
} oclw__timeline;

static void oclw__timeline_note_error(oclw__timeline *timeline) {
    if (!timeline->error) timeline->error = errno ? errno : EIO;
}

/* Call it only between events, so that even a trace that is cut short ends on a whole one. */
static void oclw__timeline_flush(oclw__timeline *timeline, size_t at_least) {
    oclw__text *batch = &timeline->batch;
    if (batch->failed && !timeline->error) timeline->error = ENOMEM;
    if (batch->size < at_least) return;
    errno = 0;
    if (!timeline->error && fwrite(batch->data, 1, batch->size, timeline->file) != batch->size)
        oclw__timeline_note_error(timeline);
    batch->size = 0;
}

/* `label` may be NULL. */
static void oclw__timeline_name(oclw__timeline *timeline, unsigned track, unsigned lane,
                                const char *name, const char *label) {
    oclw__text *batch = &timeline->batch;
    oclw__text_print(batch,
                     ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%u,\"name\":\"thread_name\","
                     "\"args\":{\"name\":\"",
                     1 + track * OCLW__LANES + lane);
    oclw__json_escape(batch, name);
    if (label) oclw__text_print(batch, ": ");
    if (label) oclw__json_escape(batch, label);
    oclw__text_print(batch, "\"}}");
    oclw__timeline_flush(timeline, OCLW__TIMELINE_BATCH);
}

static void oclw__timeline_track(oclw__timeline *timeline, unsigned track, const char *name,
                                 const char *label) {
    memset(timeline->lane_ends[track % OCLW__LANE_TRACKS], 0, sizeof *timeline->lane_ends);
    oclw__timeline_name(timeline, track, 0, name, label);
}

/* The first lane that is free, or else the last. */
static unsigned oclw__timeline_lane(oclw__timeline *timeline, const oclw__record *record) {
    uint64_t *ends = timeline->lane_ends[record->track % OCLW__LANE_TRACKS];
    unsigned lane = 0;
    while (lane + 1 < OCLW__LANES && ends[lane] > record->start) lane++;
    if (lane && !ends[lane])
        oclw__timeline_name(timeline, record->track, lane, "(overlaps the row above)", NULL);
    ends[lane] = OCLW__MAX(ends[lane], record->end);
    return lane;
}

static void oclw__timeline_details(oclw__text *batch, const oclw__record *record) {
    if (record->kind == OCLW_PROFILE_BUILD)
        oclw__text_print(batch, "\"cache_hit\":%s", record->cache_hit ? "true" : "false");
    else if (record->kind == OCLW_PROFILE_KERNEL)
        oclw__text_print(batch, "\"continued\":%s", record->continued ? "true" : "false");
    else
        oclw__text_print(batch, "\"bytes\":%llu", (unsigned long long)record->bytes);
    const char *const details[][2] = {{"label", record->label}, {"reason", record->reason}};
    for (size_t i = 0; i < OCLW__COUNT(details); i++) {
        if (!details[i][1]) continue;
        oclw__text_print(batch, ",\"%s\":", details[i][0]);
        oclw__json_string(batch, details[i][1]);
    }
}

static void oclw__timeline_add(oclw__timeline *timeline, const oclw__record *record) {
    oclw__text *batch = &timeline->batch;
    unsigned lane = oclw__timeline_lane(timeline, record);
    uint64_t since = OCLW__MAX(record->start, timeline->origin) - timeline->origin;
    oclw__decimal start = oclw__thousandths(since);
    oclw__decimal length = oclw__thousandths(record->end - record->start);
    oclw__text_print(batch,
                     ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%u,\"ts\":%s,\"dur\":%s,\"cat\":\"%s\","
                     "\"name\":",
                     1 + record->track * OCLW__LANES + lane, start.text, length.text,
                     oclw__profile_kinds[record->kind]);
    oclw__json_string(batch, record->name);
    oclw__text_print(batch, ",\"args\":{");
    oclw__timeline_details(batch, record);
    oclw__text_print(batch, "}}");
    oclw__timeline_flush(timeline, OCLW__TIMELINE_BATCH);
}

/* The first is the name itself; then "trace.json" becomes "trace.2.json". */
static void oclw__timeline_path(oclw__text *path, const char *name, unsigned number) {
    size_t stem = strlen(name);
    if (stem >= 5 && !strcmp(name + stem - 5, ".json")) stem -= 5;
    oclw__text_free(path);
    oclw__text_add(path, name, stem);
    if (number > 1) oclw__text_print(path, ".%u", number);
    oclw__text_print(path, "%s", name + stem);
}

/* A device or a pipe is for anyone to share, and no file belongs beside it. */
static FILE *oclw__timeline_claim(const char *path, bool *taken) {
    oclw__path_info info = OCLW__ZERO;
    *taken = false;
    if (!oclw__path_query(path, &info) && !info.regular) return oclw__file_stream(path);
    return oclw__file_claim(path, taken);
}

static oclw_status oclw__timeline_fail(oclw_runtime *rt, const oclw__timeline *timeline) {
    if (timeline->error == ENOMEM) return oclw__fail_memory(rt, "room for the trace");
    return OCLW__FAIL(rt, OCLW_ERROR_FILE,
                      "cannot write the trace to %s: %s; name another file in OCLW_TRACE or "
                      "oclw_desc.trace",
                      timeline->path.data, oclw__strerror(timeline->error));
}

/* Whether or not this succeeds, oclw__timeline_close must follow. */
static oclw_status oclw__timeline_open(oclw_runtime *rt, oclw__timeline *timeline,
                                       const char *name) {
    timeline->path = timeline->batch = oclw__text_new(&rt->heap);
    bool taken = true;
    for (unsigned number = 1; taken && number <= OCLW__TIMELINE_FILES; number++) {
        oclw__timeline_path(&timeline->path, name, number);
        if (timeline->path.failed) return oclw__fail_memory(rt, "the name of the trace");
        timeline->file = oclw__timeline_claim(timeline->path.data, &taken);
    }
    if (!timeline->file) {
        oclw__timeline_note_error(timeline);
        return oclw__timeline_fail(rt, timeline);
    }
    if (strcmp(timeline->path.data, name) != 0)
        oclw__warn(rt, "another runtime is tracing to %s, so this one traces to %s", name,
                   timeline->path.data);
    setvbuf(timeline->file, NULL, _IONBF, 0); /* A forked child's exit would write it again. */
    timeline->origin = oclw__now();
    oclw__text_print(&timeline->batch, "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,"
                                       "\"name\":\"process_name\",\"args\":{\"name\":\"oclw\"}}");
    oclw__timeline_track(timeline, 0, "builds", NULL);
    return OCLW_OK;
}

static void oclw__timeline_close(oclw_runtime *rt, oclw__timeline *timeline) {
    if (timeline->file) {
        oclw__text_print(&timeline->batch, "\n]}\n");
        oclw__timeline_flush(timeline, 0);
        if (fclose(timeline->file)) oclw__timeline_note_error(timeline);
        if (timeline->error) oclw__timeline_fail(rt, timeline);
    }
    oclw__free(&rt->heap, timeline->path.data);
    oclw__free(&rt->heap, timeline->batch.data);
}

typedef struct oclw__trace {
    bool print;
    oclw__mutex lock; /* guards the rest; no other is taken under it */
    unsigned tracks;
    oclw__profile profile;
    oclw__timeline timeline;
} oclw__trace;

static oclw_status oclw__trace_create(oclw_runtime *rt, const char *path, bool print) {
    oclw__trace *trace = rt->trace = OCLW__NEW(&rt->heap, oclw__trace, 1);
    if (!trace) return oclw__fail_memory(rt, "the profile");
    oclw__mutex_init(&trace->lock);
    if (path) OCLW__TRY(oclw__timeline_open(rt, &trace->timeline, path));
    trace->print = print;
    return OCLW_OK;
}

/* Leaves rt->trace NULL if nothing is asked for. Either way, oclw__trace_close must follow. */
static oclw_status oclw__trace_open(oclw_runtime *rt, const oclw_desc *desc) {
    bool failed = false, print = oclw__env_flag("OCLW_PROFILE", false);
    bool named = desc->trace && *desc->trace;
    char *variable = named ? NULL : oclw__env(&rt->heap, "OCLW_TRACE", &failed);
    if (failed) return oclw__fail_memory(rt, "the name of the trace");
    const char *path = named ? desc->trace : variable;
    bool shown = path || print;
    oclw_status status = OCLW_OK;
    if (shown || desc->profile) status = oclw__trace_create(rt, path, print);
    oclw__free(&rt->heap, variable);
    for (size_t i = 0; shown && !status && i < rt->device_count; i++)
        if (!rt->devices[i].info->timer_resolution_ns)
            oclw__warn(rt, "%s has no clock, so the times of its commands mean nothing",
                       rt->devices[i].info->name);
    return status;
}

/* A failure to write the trace is reported here, and becomes the runtime's. */
static void oclw__trace_close(oclw_runtime *rt) {
    oclw__trace *trace = rt->trace;
    if (!trace) return;
    rt->trace = NULL;
    if (trace->print) oclw__profile_print(&trace->profile);
    oclw__profile_free(&trace->profile, &rt->heap);
    oclw__timeline_close(rt, &trace->timeline);
    oclw__mutex_destroy(&trace->lock);
    oclw__free(&rt->heap, trace);
}

/* A new track for a queue, whose label may be NULL. */
static unsigned oclw__trace_track(oclw_runtime *rt, const char *device_name,
                                  const char *queue_label) {
    oclw__trace *trace = rt->trace;
    if (!trace) return 0;
    oclw__lock(&trace->lock);
    unsigned track = ++trace->tracks;
    if (trace->timeline.file)
        oclw__timeline_track(&trace->timeline, track, device_name, queue_label);
    oclw__unlock(&trace->lock);
    return track;
}

static void oclw__trace_add(oclw_runtime *rt, const oclw__record *record) {
    oclw__trace *trace = rt->trace;
    if (!trace) return;
    oclw__record sound = *record;
    sound.end = OCLW__MAX(sound.start, sound.end); /* A driver's clock may run backwards. */
    oclw__lock(&trace->lock);
    oclw__profile_add(&trace->profile, &rt->heap, &sound);
    if (trace->timeline.file) oclw__timeline_add(&trace->timeline, &sound);
    oclw__unlock(&trace->lock);
}

OCLW_API size_t oclw_profile_query(oclw_runtime *rt, oclw_profile_row *rows, size_t capacity) {
    if (OCLW__ENTER(rt)) return 0;
    const char *fault = NULL;
    if (!rt->trace)
        fault = "the runtime keeps none; open it with oclw_desc.profile, or set OCLW_PROFILE=1";
    else if (capacity && !rows)
        fault = "rows is NULL; to count the rows, pass a capacity of 0";
    if (fault) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot query the profile: %s", fault);
        return 0;
    }
    oclw__lock(&rt->trace->lock);
    size_t count = oclw__profile_copy(&rt->trace->profile, rows, capacity);
    oclw__unlock(&rt->trace->lock);
    return count;
}

/* == Devices: what there is, which of it to use, and in what order ============================= */

/* -- Finding names in the drivers' text, the same under every locale --------------------------- */

#define OCLW__SPACES " \t\r\n"

/* Takes the next phrase off a list, without the spaces around it. Empty ones are skipped. */
static bool oclw__phrase_next(const char **list, const char *separators, oclw__bytes *phrase) {
    const char *at = *list;
    while (*at && (strchr(separators, *at) || strchr(OCLW__SPACES, *at))) at++;
    phrase->data = at;
    phrase->size = strcspn(at, separators);
    *list = at + phrase->size;
    while (phrase->size && strchr(OCLW__SPACES, at[phrase->size - 1])) phrase->size--;
    return phrase->size > 0;
}

/* These three ignore case. */
static bool oclw__opens_with(const char *text, oclw__bytes phrase) {
    for (size_t i = 0; i < phrase.size; i++)
        if (oclw__fold_case(text[i]) != oclw__fold_case(phrase.data[i])) return false;
    return true;
}

static bool oclw__phrase_is(const char *text, oclw__bytes phrase) {
    return oclw__opens_with(text, phrase) && !text[phrase.size];
}

static bool oclw__mentions(const char *text, oclw__bytes phrase) {
    while (!oclw__opens_with(text, phrase))
        if (!*text++) return false;
    return true;
}

/* Brackets and commas end words too, for driver versions like "3649.0 (HSA1.1,LC)". */
static bool oclw__ends_word(char c) { return !c || strchr(OCLW__SPACES "(),", c); }

static bool oclw__has_words(const char *text, oclw__bytes words) {
    for (const char *at = text; *at && words.size; at++) {
        if (at > text && !oclw__ends_word(at[-1])) continue;
        if (!strncmp(at, words.data, words.size) && oclw__ends_word(at[words.size])) return true;
    }
    return false;
}

/* AMD's driver spells out a name that nobody else does. */
static bool oclw__vendor_is(const oclw_device_info *info, oclw__bytes vendor) {
    if (oclw__mentions(info->vendor, vendor)) return true;
    return oclw__phrase_is("AMD", vendor) &&
           oclw__mentions(info->vendor, oclw__string_bytes("Advanced Micro Devices"));
}

/* -- Version strings: "OpenCL 3.0 CUDA 13.0.100", "OpenCL C 1.2 PoCL" -------------------------- */

/* Reads a number of one to `most` digits. */
static bool oclw__read_digits(const char **text, size_t most, unsigned *number) {
    size_t digits = strspn(*text, "0123456789");
    if (!digits || digits > most) return false;
    for (*number = 0; digits; digits--) *number = *number * 10 + (unsigned)(*(*text)++ - '0');
    return true;
}

/* 0.0 if it is malformed. What follows the numbers is the vendor's, and may be anything. */
static oclw_version oclw__version_parse(const char *text) {
    oclw_version version = {0, 0}, malformed = {0, 0};
    bool valid = (oclw__skip_prefix(&text, "OpenCL C ") || oclw__skip_prefix(&text, "OpenCL ")) &&
                 oclw__read_digits(&text, 4, &version.major) && oclw__skip_prefix(&text, ".") &&
                 oclw__read_digits(&text, 4, &version.minor);
    return valid && version.major ? version : malformed;
}

static bool oclw__version_reaches(oclw_version version, unsigned major, unsigned minor) {
    return version.major != major ? version.major > major : version.minor >= minor;
}

/* -- The language of OCLW_DEVICE: "gpu", "1", "nvidia,intel" ----------------------------------- */

/* By oclw_device_type. */
static const char *const oclw__device_types[] = {"any", "GPU",    "accelerator",
                                                 "CPU", "custom", NULL};

OCLW_API const char *oclw_device_type_name(oclw_device_type type) {
    return (size_t)type <= OCLW_DEVICE_CUSTOM ? oclw__device_types[type] : "unknown";
}

static bool oclw__term_chooses(oclw__bytes term, const oclw_device_info *info, size_t index) {
    for (int type = OCLW_DEVICE_GPU; type <= OCLW_DEVICE_CPU; type++)
        if (oclw__phrase_is(oclw__device_types[type], term)) return (int)info->type == type;

    /* A longer number is a model's name: "4090". */
    const char *end = term.data;
    unsigned number = 0;
    if (oclw__read_digits(&end, 2, &number) && end == term.data + term.size) return number == index;

    return oclw__mentions(info->name, term) || oclw__vendor_is(info, term) ||
           oclw__mentions(info->platform->name, term) ||
           oclw__mentions(info->platform->vendor, term);
}

/* `index` is the device's rank among those to choose from. A blank selector chooses them all. */
static bool oclw__selector_chooses(const char *selector, const oclw_device_info *info,
                                   size_t index) {
    bool blank = true;
    for (oclw__bytes term; oclw__phrase_next(&selector, ",", &term); blank = false)
        if (oclw__term_chooses(term, info, index)) return true;
    return blank;
}

/* -- The fields of the info structs: one table says how each is asked for and how it is shown -- */

typedef enum {
    OCLW__SHOW_TEXT,
    OCLW__SHOW_YES_NO,
    OCLW__SHOW_NUMBER,
    OCLW__SHOW_HEX,
    OCLW__SHOW_BYTES,
    OCLW__SHOW_CHOICE, /* `names` has one for each value */
    OCLW__SHOW_FLAGS   /* `names` has one for each bit */
} oclw__field_form;

typedef struct {
    const char *key, *label; /* in JSON, and for people */
    size_t offset, size, item_size;
    oclw__field_form form;
    const char *const *names; /* ended by NULL */
    bool vital;               /* oclw cannot work without the answer */
    cl_uint queries[7];       /* one for each item; none for a field that census.c works out */
} oclw__field;

static const char *const oclw__fp_names[] = {
    "denormals",     "inf-nan",           "round-to-nearest",
    "round-to-zero", "round-to-inf",      "fma",
    "soft-float",    "exact-divide-sqrt", NULL};
static const char *const oclw__cache_type_names[] = {"none", "read-only", "read-write", NULL};
static const char *const oclw__local_type_names[] = {"none", "local", "global", NULL};
static const char *const oclw__execution_names[] = {"kernels", "native-kernels", NULL};
static const char *const oclw__queue_flag_names[] = {"out-of-order", "profiling", NULL};

/* clang-format off */
#define OCLW__FIELD(owner, member, item, form, names, vital, label, ...)                   \
    {#member, label, offsetof(owner, member), sizeof(((owner *)0)->member), sizeof(item), \
     OCLW__SHOW_##form, names, vital, {__VA_ARGS__}}

#define OCLW__PLATFORM_TEXT(member, label, query) \
    OCLW__FIELD(oclw_platform_info, member, char *, TEXT, NULL, true, label, query)
#define OCLW__VITAL(member, item, form, label, query) \
    OCLW__FIELD(oclw_device_info, member, item, form, NULL, true, label, query)
#define OCLW__EXTRA(member, item, form, label, ...) \
    OCLW__FIELD(oclw_device_info, member, item, form, NULL, false, label, __VA_ARGS__)
#define OCLW__NAMED(member, item, form, names, label, query) \
    OCLW__FIELD(oclw_device_info, member, item, form, names, false, label, query)
#define OCLW__WIDTHS(member, label, query)                                                \
    OCLW__FIELD(oclw_device_info, member, cl_uint, NUMBER, NULL, false, label,            \
                query##_CHAR, query##_SHORT, query##_INT, query##_LONG, query##_HALF,     \
                query##_FLOAT, query##_DOUBLE)

static const oclw__field oclw__platform_fields[] = {
    OCLW__PLATFORM_TEXT(name, "name", CL_PLATFORM_NAME),
    OCLW__PLATFORM_TEXT(vendor, "vendor", CL_PLATFORM_VENDOR),
    OCLW__PLATFORM_TEXT(version_text, "version", CL_PLATFORM_VERSION),
    OCLW__PLATFORM_TEXT(profile, "profile", CL_PLATFORM_PROFILE),
    OCLW__PLATFORM_TEXT(extensions, "extensions", CL_PLATFORM_EXTENSIONS),
};

static const oclw__field oclw__device_fields[] = {
    OCLW__VITAL(name, char *, TEXT, "name", CL_DEVICE_NAME),
    OCLW__NAMED(type, oclw_device_type, CHOICE, oclw__device_types, "type", 0),
    OCLW__VITAL(vendor, char *, TEXT, "vendor", CL_DEVICE_VENDOR),
    OCLW__EXTRA(vendor_id, cl_uint, HEX, "vendor id", CL_DEVICE_VENDOR_ID),
    OCLW__VITAL(driver_version, char *, TEXT, "driver version", CL_DRIVER_VERSION),
    OCLW__VITAL(version_text, char *, TEXT, "version", CL_DEVICE_VERSION),
    OCLW__VITAL(c_version_text, char *, TEXT, "OpenCL C version", CL_DEVICE_OPENCL_C_VERSION),
    OCLW__EXTRA(profile, char *, TEXT, "profile", CL_DEVICE_PROFILE),
    OCLW__VITAL(available, bool, YES_NO, "availability", CL_DEVICE_AVAILABLE),
    OCLW__VITAL(has_compiler, bool, YES_NO, "compiler", CL_DEVICE_COMPILER_AVAILABLE),
    OCLW__EXTRA(has_linker, bool, YES_NO, "linker", CL_DEVICE_LINKER_AVAILABLE),
    OCLW__EXTRA(has_spirv, bool, YES_NO, "SPIR-V", 0),

    OCLW__VITAL(compute_units, cl_uint, NUMBER, "compute units", CL_DEVICE_MAX_COMPUTE_UNITS),
    OCLW__EXTRA(clock_mhz, cl_uint, NUMBER, "clock (MHz)", CL_DEVICE_MAX_CLOCK_FREQUENCY),
    OCLW__VITAL(max_dims, cl_uint, NUMBER, "dimensions", CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS),
    OCLW__EXTRA(max_local, size_t, NUMBER, "largest local sizes", 0),
    OCLW__VITAL(max_group_size, size_t, NUMBER, "largest work-group",
                CL_DEVICE_MAX_WORK_GROUP_SIZE),
    OCLW__EXTRA(max_parameter_size, size_t, BYTES, "room for arguments",
                CL_DEVICE_MAX_PARAMETER_SIZE),
    OCLW__WIDTHS(preferred_width, "preferred vector widths", CL_DEVICE_PREFERRED_VECTOR_WIDTH),
    OCLW__WIDTHS(native_width, "native vector widths", CL_DEVICE_NATIVE_VECTOR_WIDTH),
    OCLW__NAMED(half_config, cl_ulong, FLAGS, oclw__fp_names, "half", 0),
    OCLW__NAMED(float_config, cl_ulong, FLAGS, oclw__fp_names, "float", CL_DEVICE_SINGLE_FP_CONFIG),
    OCLW__NAMED(double_config, cl_ulong, FLAGS, oclw__fp_names, "double",
                CL_DEVICE_DOUBLE_FP_CONFIG),

    OCLW__VITAL(address_bits, cl_uint, NUMBER, "address bits", CL_DEVICE_ADDRESS_BITS),
    OCLW__EXTRA(little_endian, bool, YES_NO, "little-endian", CL_DEVICE_ENDIAN_LITTLE),
    OCLW__VITAL(global_memory, cl_ulong, BYTES, "global memory", CL_DEVICE_GLOBAL_MEM_SIZE),
    OCLW__VITAL(max_allocation, cl_ulong, BYTES, "largest buffer", CL_DEVICE_MAX_MEM_ALLOC_SIZE),
    OCLW__VITAL(alignment, cl_uint, BYTES, "buffer alignment", CL_DEVICE_MEM_BASE_ADDR_ALIGN),
    OCLW__EXTRA(unified_memory, bool, YES_NO, "shares host memory", CL_DEVICE_HOST_UNIFIED_MEMORY),
    OCLW__EXTRA(has_svm, bool, YES_NO, "shared virtual memory", 0),
    OCLW__EXTRA(has_ecc, bool, YES_NO, "ECC", CL_DEVICE_ERROR_CORRECTION_SUPPORT),
    OCLW__NAMED(cache_type, cl_uint, CHOICE, oclw__cache_type_names, "cache type",
                CL_DEVICE_GLOBAL_MEM_CACHE_TYPE),
    OCLW__EXTRA(cache_size, cl_ulong, BYTES, "cache", CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
    OCLW__EXTRA(cache_line, cl_uint, BYTES, "cache line", CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE),
    OCLW__VITAL(constant_memory, cl_ulong, BYTES, "constant memory",
                CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
    OCLW__EXTRA(max_constant_args, cl_uint, NUMBER, "constant arguments",
                CL_DEVICE_MAX_CONSTANT_ARGS),
    OCLW__VITAL(local_memory, cl_ulong, BYTES, "local memory", CL_DEVICE_LOCAL_MEM_SIZE),
    OCLW__NAMED(local_memory_type, cl_uint, CHOICE, oclw__local_type_names, "local memory type",
                CL_DEVICE_LOCAL_MEM_TYPE),

    OCLW__EXTRA(has_images, bool, YES_NO, "images", CL_DEVICE_IMAGE_SUPPORT),
    OCLW__EXTRA(max_image_2d, size_t, NUMBER, "largest 2D image", CL_DEVICE_IMAGE2D_MAX_WIDTH,
                CL_DEVICE_IMAGE2D_MAX_HEIGHT),
    OCLW__EXTRA(max_image_3d, size_t, NUMBER, "largest 3D image", CL_DEVICE_IMAGE3D_MAX_WIDTH,
                CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH),
    OCLW__EXTRA(max_read_images, cl_uint, NUMBER, "images read", CL_DEVICE_MAX_READ_IMAGE_ARGS),
    OCLW__EXTRA(max_write_images, cl_uint, NUMBER, "images written",
                CL_DEVICE_MAX_WRITE_IMAGE_ARGS),
    OCLW__EXTRA(max_samplers, cl_uint, NUMBER, "samplers", CL_DEVICE_MAX_SAMPLERS),

    OCLW__EXTRA(timer_resolution_ns, size_t, NUMBER, "timer resolution (ns)",
                CL_DEVICE_PROFILING_TIMER_RESOLUTION),
    OCLW__NAMED(execution_capabilities, cl_ulong, FLAGS, oclw__execution_names, "executes",
                CL_DEVICE_EXECUTION_CAPABILITIES),
    OCLW__NAMED(queue_capabilities, cl_ulong, FLAGS, oclw__queue_flag_names, "queues",
                CL_DEVICE_QUEUE_PROPERTIES),
    OCLW__VITAL(extensions, char *, TEXT, "extensions", CL_DEVICE_EXTENSIONS),
};
/* clang-format on */

static const char *oclw__field_text(const oclw__field *field, const void *info) {
    const char *text;
    memcpy(&text, (const char *)info + field->offset, sizeof text);
    return text;
}

static uint64_t oclw__field_number(const oclw__field *field, const void *info, size_t item) {
    const char *at = (const char *)info + field->offset + item * field->item_size;
    union {
        uint8_t byte;
        uint32_t word;
        uint64_t wide;
    } value;
    memcpy(&value, at, field->item_size);
    return field->item_size == 1 ? value.byte : field->item_size == 4 ? value.word : value.wide;
}

/* -- The table of drivers: which has which quirks -------------------------------------------------
 *
 * No other file tells drivers apart. A device takes the quirks of every row that it matches.
 * docs/drivers.md has the evidence, and says which drivers were run and which were only read. */

#define OCLW__POCL "Portable Computing Language"

typedef struct {
    const char *platform; /* a part of the platform's name */
    const char *version;  /* a part of the device's version string, or NULL */
    oclw_device_type type;
    long since; /* the least major version of the driver */

    uint64_t flags; /* OCLW__HAS(this) | OCLW__HAS(that); the rest are as in oclw__quirks */
    unsigned wrap_multiple, id_bits;
    const char *source_name, *build_variables, *option_variables;
} oclw__driver_row;

#define OCLW__HAS(flag) ((uint64_t)1 << offsetof(oclw__quirks, flag))

/* clang-format off */
static const oclw__driver_row oclw__drivers[] = {
    /* Drivers that the tests run on. */
    {OCLW__POCL, NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(compiles_per_shape) | OCLW__HAS(slow_export) | OCLW__HAS(renames_kernels) |
         OCLW__HAS(splits_options) | OCLW__HAS(hides_local_memory) | OCLW__HAS(views_race) |
         OCLW__HAS(views_linger),
     0, 0, NULL, "POCL_KERNELLIB_NAME POCL_LLVM_CPU_NAME POCL_WORK_GROUP_METHOD",
     "POCL_EXTRA_BUILD_FLAGS"},
    {OCLW__POCL, "pocl-remote", OCLW_DEVICE_ANY, 0,
     OCLW__HAS(bad_wraps) | OCLW__HAS(bad_views) | OCLW__HAS(bad_host_pitches) |
         OCLW__HAS(fragile_queues),
     0, 0, NULL, NULL, NULL},
    {"Oclgrind", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(flush_blocks) | OCLW__HAS(checks_bounds),
     0, 0, "input.cl", NULL, "OCLGRIND_BUILD_OPTIONS"},
    {"rusticl", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(weak_finish) | OCLW__HAS(images_race) | OCLW__HAS(bad_tall_rects),
     0, 32, NULL, NULL, NULL},
    {"rusticl", NULL, OCLW_DEVICE_CPU, 0, OCLW__HAS(short_loops), 0, 0, NULL, NULL, NULL},
    {"rusticl", NULL, OCLW_DEVICE_ANY, 26, 0, 0, 0, "input.cl", NULL, NULL},
    {"rusticl", NULL, OCLW_DEVICE_CPU, 26, OCLW__HAS(queues_clash), 0, 0, NULL, NULL, NULL},
    {"Intel(R) OpenCL", NULL, OCLW_DEVICE_CPU, 0,
     OCLW__HAS(bad_out_of_order),
     0, 31, NULL,
     "CL_CONFIG_CPU_TARGET_ARCH CL_CONFIG_USE_VECTORIZER CL_CONFIG_CPU_VECTORIZER_MODE",
     NULL},
    {"NVIDIA CUDA", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(bad_empty_info) | OCLW__HAS(runs_unflushed) | OCLW__HAS(reads_land_late) |
         OCLW__HAS(wraps_cached) | OCLW__HAS(wraps_pin) | OCLW__HAS(views_race) |
         OCLW__HAS(views_clash) | OCLW__HAS(views_set_up_anew) | OCLW__HAS(refuses_end_rects),
     0, 0, "<kernel>", NULL, NULL},

    /* Drivers whose sources or manuals were read. */
    {"AMD Accelerated Parallel Processing", NULL, OCLW_DEVICE_GPU, 0,
     OCLW__HAS(flush_costs) | OCLW__HAS(wraps_pin) | OCLW__HAS(pins_need_map),
     0, 32, NULL,
     "GPU_ENABLE_WAVE32_MODE GPU_ENABLE_WGP_MODE GPU_ENABLE_LC AMD_OCL_LINK_OPTIONS "
     "AMD_OCL_LINK_OPTIONS_APPEND",
     "AMD_OCL_BUILD_OPTIONS AMD_OCL_BUILD_OPTIONS_APPEND"},
    {"Intel(R) OpenCL", NULL, OCLW_DEVICE_GPU, 0, 0, 64, 0, NULL, NULL, NULL},
    {"clvk", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(layered) | OCLW__HAS(compiles_per_shape) | OCLW__HAS(refuses_null_buffer) |
         OCLW__HAS(flush_costs) | OCLW__HAS(bad_wraps),
     0, 32, NULL,
     "CLVK_SPIRV_ARCH CLVK_PHYSICAL_ADDRESSING CLVK_CLSPV_PATH CLVK_CLSPV_NATIVE_BUILTINS "
     "CLVK_CLSPV_LIBRARY_BUILTINS",
     "CLVK_CLSPV_OPTIONS"},
    {"OpenCLOn12", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(layered) | OCLW__HAS(compiles_per_shape) | OCLW__HAS(flush_costs) |
         OCLW__HAS(bad_wraps),
     0, 32, NULL, NULL, NULL},
    {"Clover", NULL, OCLW_DEVICE_ANY, 0, 0,
     0, 0, NULL, NULL, "CLOVER_EXTRA_BUILD_OPTIONS CLOVER_EXTRA_COMPILE_OPTIONS"},
    {"ARM Platform", NULL, OCLW_DEVICE_GPU, 0, OCLW__HAS(bad_wraps), 0, 0, NULL, NULL, NULL},
};
/* clang-format on */

static bool oclw__platform_is(const oclw_device_info *info, const char *name) {
    return oclw__mentions(info->platform->name, oclw__string_bytes(name));
}

static bool oclw__row_matches(const oclw__driver_row *row, const oclw_device_info *info) {
    return oclw__platform_is(info, row->platform) && (!row->type || row->type == info->type) &&
           (!row->version || strstr(info->version_text, row->version)) &&
           (!row->since || strtol(info->driver_version, NULL, 10) >= row->since);
}

static void oclw__quirks_add(oclw__quirks *quirks, const oclw__driver_row *row) {
    const bool yes = true;
    for (size_t offset = 0; offset < offsetof(oclw__quirks, wrap_multiple); offset++)
        if (row->flags >> offset & 1) memcpy((char *)quirks + offset, &yes, sizeof yes);
    if (row->wrap_multiple) quirks->wrap_multiple = row->wrap_multiple;
    if (row->id_bits) quirks->id_bits = row->id_bits;
    if (row->source_name) quirks->source_name = row->source_name;
    if (row->build_variables) quirks->build_variables = row->build_variables;
    if (row->option_variables) quirks->option_variables = row->option_variables;
}

static oclw__quirks oclw__quirks_of(const oclw_device_info *info) {
    oclw__quirks quirks = OCLW__ZERO;
    for (size_t i = 0; i < OCLW__COUNT(oclw__drivers); i++)
        if (oclw__row_matches(&oclw__drivers[i], info))
            oclw__quirks_add(&quirks, &oclw__drivers[i]);
    return quirks;
}

/* What a CL_MEM_USE_HOST_PTR object over some host memory is good for. */
typedef enum {
    OCLW__WRAP_USELESS, /* nothing: an ordinary object and transfers are at least as good */
    OCLW__WRAP_SHARES,  /* kernels work on the very bytes, at full speed */
    OCLW__WRAP_CACHES,  /* kernels work on a copy in the device's memory, and transfers are fast */
    OCLW__WRAP_PINS     /* transfers are fast, but a kernel would reach across the bus */
} oclw__wrap_use;

/* A discrete GPU's kernels get a wrap only if its driver is known to cache it. GPUs keep images in
 * layouts of their own, so they share none with the host. */
static inline oclw__wrap_use oclw__wrap_use_of(const oclw_device *device, const void *host,
                                               size_t size, bool is_image) {
    const oclw__quirks *quirks = &device->quirks;
    if (quirks->bad_wraps) return OCLW__WRAP_USELESS;
    if (!device->info->unified_memory) {
        if (quirks->wraps_cached) return OCLW__WRAP_CACHES;
        return quirks->wraps_pin && !is_image ? OCLW__WRAP_PINS : OCLW__WRAP_USELESS;
    }
    bool copied = (is_image && device->info->type == OCLW_DEVICE_GPU) ||
                  (quirks->wrap_multiple && ((uintptr_t)host | size) % quirks->wrap_multiple);
    return copied ? OCLW__WRAP_USELESS : OCLW__WRAP_SHARES;
}

/* -- The census: everything that the drivers say about their platforms and devices ------------- */

typedef struct oclw__census {
    /* Holds its strings and arrays until the close. Once memory runs out, the census goes on with
     * what it has, so one check of the arena at the end is enough. */
    oclw__arena arena;

    oclw_platform_info *platforms;
    size_t platform_count, device_count; /* rejected ones too */
    oclw_blocklist_entry *blocklist;     /* the built-in entries, then the user's */
    size_t blocklist_count;
    bool ignore_blocklist;

    bool shared_context; /* an adopted one too */
    cl_device_id *adopted;
    size_t adopted_count;
    cl_context_properties *properties; /* the user's pairs, without the platform */
    size_t property_count;
    cl_context_properties property_platform; /* if the user named one */

    char *reports[OCLW_REPORT_BLOCKLIST + 1]; /* made on first use, under the runtime's lock */
} oclw__census;

static void oclw__census_free(oclw__census *census) {
    const oclw_allocator *heap = census->arena.heap;
    oclw__arena_free(&census->arena);
    for (size_t i = 0; i < OCLW__COUNT(census->reports); i++) oclw__free(heap, census->reports[i]);
    oclw__free(heap, census);
}

/* Users see the devices as const; the census fills them in. */
static oclw_device_info *oclw__census_devices(const oclw_platform_info *platform) {
    return (oclw_device_info *)(uintptr_t)platform->devices; /* NOLINT(performance-no-int-to-ptr) */
}

/* A device if there is one, else a platform, with the first vital thing that it did not answer. */
typedef struct {
    oclw__census *census;
    cl_platform_id platform;
    cl_device_id device;
    const char *silence;
} oclw__interview;

static cl_int oclw__ask(const oclw__interview *interview, cl_uint query, size_t size, void *answer,
                        size_t *needed) {
    if (interview->device)
        return oclw__cl.GetDeviceInfo(interview->device, query, size, answer, needed);
    return oclw__cl.GetPlatformInfo(interview->platform, query, size, answer, needed);
}

static void oclw__insist(oclw__interview *interview, cl_int error, const char *label) {
    if (!error || interview->silence) return;
    interview->silence =
        oclw__arena_print(&interview->census->arena, "asking for its %s fails: %s (%d)", label,
                          oclw_cl_error_name(error), (int)error);
}

/* An answer of any length, with a terminator after it. *answer is "" if there is none. */
static cl_int oclw__ask_bytes(const oclw__interview *interview, cl_uint query, const char **answer,
                              size_t *size) {
    *answer = "";
    *size = 0;
    size_t needed = 0;
    cl_int error = oclw__ask(interview, query, 0, NULL, &needed);
    if (error || !needed) return error;
    char *bytes = OCLW__ARENA_NEW(&interview->census->arena, char, needed);
    error = bytes ? oclw__ask(interview, query, needed, bytes, NULL) : CL_OUT_OF_HOST_MEMORY;
    if (error) return error;
    *answer = bytes;
    *size = needed;
    return CL_SUCCESS;
}

static cl_int oclw__ask_item(const oclw__interview *interview, const oclw__field *field,
                             cl_uint query, char *item) {
    union {
        const char *text;
        cl_bool word;
        bool flag;
        cl_ulong number;
    } answer;
    memset(&answer, 0, sizeof answer);
    bool is_text = field->form == OCLW__SHOW_TEXT, is_flag = field->form == OCLW__SHOW_YES_NO;
    size_t size = is_flag ? sizeof answer.word : field->item_size;
    cl_int error = is_text ? oclw__ask_bytes(interview, query, &answer.text, &size)
                           : oclw__ask(interview, query, size, &answer, NULL);
    if (is_flag) answer.flag = answer.word != CL_FALSE;
    if (is_text || !error) memcpy(item, &answer, field->item_size);
    return error;
}

static void oclw__ask_fields(oclw__interview *interview, const oclw__field *fields, size_t count,
                             void *info) {
    for (const oclw__field *field = fields; field < fields + count; field++)
        for (size_t i = 0; i < OCLW__COUNT(field->queries) && field->queries[i]; i++) {
            char *item = (char *)info + field->offset + i * field->item_size;
            cl_int error = oclw__ask_item(interview, field, field->queries[i], item);
            if (field->vital) oclw__insist(interview, error, field->label);
        }
}

/* The type is a set of bits. Oclgrind sets them all, and runs on the CPU. So does Microsoft's
 * software renderer, which OpenCLOn12 lists as a GPU. */
static oclw_device_type oclw__ask_type(oclw__interview *interview, const oclw_device_info *info) {
    const cl_uint microsoft = 0x1414;
    cl_device_type bits = 0;
    oclw__insist(interview, oclw__ask(interview, CL_DEVICE_TYPE, sizeof bits, &bits, NULL), "type");
    if (bits & CL_DEVICE_TYPE_CPU || info->vendor_id == microsoft) return OCLW_DEVICE_CPU;
    if (bits & CL_DEVICE_TYPE_GPU) return OCLW_DEVICE_GPU;
    return bits & CL_DEVICE_TYPE_ACCELERATOR ? OCLW_DEVICE_ACCELERATOR : OCLW_DEVICE_CUSTOM;
}

/* A device may have more dimensions than the three that are kept, or fewer. */
static void oclw__ask_max_local(oclw__interview *interview, oclw_device_info *info) {
    const char *sizes;
    size_t size;
    cl_int error = oclw__ask_bytes(interview, CL_DEVICE_MAX_WORK_ITEM_SIZES, &sizes, &size);
    oclw__insist(interview, error, "largest local sizes");
    memcpy(info->max_local, sizes, OCLW__MIN(size, sizeof info->max_local));
}

/* Queries that the user's headers may lack. Each is an error on a device without the feature, and
 * some drivers print their errors. */
enum { OCLW__HALF_FP_CONFIG = 0x1033, OCLW__SVM_CAPABILITIES = 0x1053, OCLW__IL_VERSION = 0x105B };

static cl_device_fp_config oclw__ask_half(const oclw__interview *interview,
                                          const oclw_device_info *info) {
    cl_device_fp_config config = 0;
    if (!oclw__has_words(info->extensions, oclw__string_bytes("cl_khr_fp16"))) return 0;
    return oclw__ask(interview, OCLW__HALF_FP_CONFIG, sizeof config, &config, NULL) ? 0 : config;
}

static bool oclw__driver_reaches(const oclw_device_info *info, unsigned major, unsigned minor) {
    return oclw__version_reaches(info->version, major, minor) &&
           oclw__version_reaches(info->platform->version, major, minor);
}

/* A feature of a later version needs the loader's entry points as well as the driver's. */
static bool oclw__ask_svm(const oclw__interview *interview, const oclw_device_info *info) {
    const cl_bitfield coarse_grained = 1;
    cl_bitfield kinds = 0;
    return oclw__cl.SVMAlloc && oclw__cl.SVMFree && oclw__cl.EnqueueSVMMap &&
           oclw__cl.EnqueueSVMUnmap && oclw__driver_reaches(info, 2, 0) &&
           !oclw__ask(interview, OCLW__SVM_CAPABILITIES, sizeof kinds, &kinds, NULL) &&
           (kinds & coarse_grained);
}

static bool oclw__ask_spirv(const oclw__interview *interview, const oclw_device_info *info) {
    const char *languages;
    size_t size;
    return oclw__cl.CreateProgramWithIL && oclw__driver_reaches(info, 2, 1) &&
           !oclw__ask_bytes(interview, OCLW__IL_VERSION, &languages, &size) &&
           strstr(languages, "SPIR-V");
}

static void oclw__survey_device(oclw__census *census, oclw_device_info *info) {
    oclw__interview interview = {census, NULL, info->id, NULL};
    oclw__ask_fields(&interview, oclw__device_fields, OCLW__COUNT(oclw__device_fields), info);
    oclw__ask_max_local(&interview, info);
    info->type = oclw__ask_type(&interview, info);
    info->alignment = (info->alignment + 7) / 8; /* The driver counts bits. */
    info->version = oclw__version_parse(info->version_text);
    info->c_version = oclw__version_parse(info->c_version_text);
    info->half_config = oclw__ask_half(&interview, info);
    info->has_svm = oclw__ask_svm(&interview, info);
    info->has_spirv = oclw__ask_spirv(&interview, info);
    info->rejection = interview.silence;
}

static bool oclw__id_among(cl_device_id id, const cl_device_id *ids, size_t count) {
    while (count && ids[count - 1] != id) count--;
    return count > 0;
}

/* An adopted context may be made of sub-devices, which their platform does not list. */
static size_t oclw__add_sub_devices(const oclw__interview *interview, cl_device_id *ids,
                                    size_t count) {
    for (size_t i = 0; i < interview->census->adopted_count; i++) {
        cl_device_id id = interview->census->adopted[i];
        cl_platform_id owner = NULL;
        if (oclw__id_among(id, ids, count)) continue;
        oclw__cl.GetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &owner, NULL);
        if (owner == interview->platform) ids[count++] = id;
    }
    return count;
}

static size_t oclw__ask_device_ids(oclw__interview *interview, cl_device_id **ids) {
    oclw__census *census = interview->census;
    cl_uint count = 0, listed = 0;
    cl_int error = oclw__cl.GetDeviceIDs(interview->platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    if (error == CL_DEVICE_NOT_FOUND || (!error && !count)) return 0;
    *ids =
        error ? NULL : OCLW__ARENA_NEW(&census->arena, cl_device_id, count + census->adopted_count);
    if (*ids)
        error =
            oclw__cl.GetDeviceIDs(interview->platform, CL_DEVICE_TYPE_ALL, count, *ids, &listed);
    oclw__insist(interview, error, "devices");
    return *ids && !error ? oclw__add_sub_devices(interview, *ids, OCLW__MIN(count, listed)) : 0;
}

static void oclw__survey_platform(oclw__census *census, oclw_platform_info *platform) {
    oclw__interview interview = {census, platform->id, NULL, NULL};
    oclw__ask_fields(&interview, oclw__platform_fields, OCLW__COUNT(oclw__platform_fields),
                     platform);
    platform->version = oclw__version_parse(platform->version_text);
    cl_device_id *ids = NULL;
    size_t count = interview.silence ? 0 : oclw__ask_device_ids(&interview, &ids);
    platform->rejection = interview.silence;

    oclw_device_info *devices =
        count ? OCLW__ARENA_NEW(&census->arena, oclw_device_info, count) : NULL;
    if (!devices) return;
    platform->devices = devices;
    platform->device_count = count;
    census->device_count += count;
    for (size_t i = 0; i < count; i++) {
        devices[i].platform = platform;
        devices[i].id = ids[i];
        oclw__survey_device(census, &devices[i]);
    }
}

/* Fails only if the loader does. Having no platforms is not a failure. */
static cl_int oclw__survey(oclw__census *census) {
    const cl_int platform_not_found = -1001;
    cl_uint count = 0, listed = 0;
    cl_int error = oclw__cl.GetPlatformIDs(0, NULL, &count);
    if (error || !count) return error == platform_not_found ? CL_SUCCESS : error;

    cl_platform_id *ids = OCLW__ARENA_NEW(&census->arena, cl_platform_id, count);
    census->platforms = OCLW__ARENA_NEW(&census->arena, oclw_platform_info, count);
    if (!ids || !census->platforms) return CL_SUCCESS;
    error = oclw__cl.GetPlatformIDs(count, ids, &listed);
    census->platform_count = error ? 0 : OCLW__MIN(count, listed);
    for (size_t i = 0; i < census->platform_count; i++) {
        census->platforms[i].id = ids[i];
        oclw__survey_platform(census, &census->platforms[i]);
    }
    return error;
}

/* -- The blocklist: drivers that are too faulty to use ----------------------------------------- */

static const oclw_blocklist_entry oclw__built_in_blocklist[] = {
    {"AMD", "21.19.134.1", "AMD release 16.9.1", "it reports an invalid OpenCL version", false},
};

static const char *oclw__blocklist_string(oclw__census *census, const char *string) {
    return string && *string ? oclw__arena_print(&census->arena, "%s", string) : NULL;
}

/* The report needs the user's entries after oclw_open has returned. */
static void oclw__blocklist_keep(oclw__census *census, const oclw_desc *desc) {
    size_t built_in = OCLW__COUNT(oclw__built_in_blocklist);
    size_t count = built_in + desc->blocklist_count;
    census->ignore_blocklist =
        desc->ignore_blocklist || oclw__env_flag("OCLW_IGNORE_BLOCKLIST", false);
    census->blocklist = OCLW__ARENA_NEW(&census->arena, oclw_blocklist_entry, count);
    if (!census->blocklist) return;
    census->blocklist_count = count;
    memcpy(census->blocklist, oclw__built_in_blocklist, sizeof oclw__built_in_blocklist);
    for (size_t i = 0; i < desc->blocklist_count; i++) {
        oclw_blocklist_entry *entry = &census->blocklist[built_in + i];
        entry->vendor = oclw__blocklist_string(census, desc->blocklist[i].vendor);
        entry->driver_version = oclw__blocklist_string(census, desc->blocklist[i].driver_version);
        entry->name = oclw__blocklist_string(census, desc->blocklist[i].name);
        entry->reason = oclw__blocklist_string(census, desc->blocklist[i].reason);
        entry->allow = desc->blocklist[i].allow;
    }
}

static bool oclw__blocklist_matches(const oclw_blocklist_entry *entry,
                                    const oclw_device_info *info) {
    if (entry->vendor && !oclw__vendor_is(info, oclw__string_bytes(entry->vendor))) return false;
    return !entry->driver_version ||
           oclw__has_words(info->driver_version, oclw__string_bytes(entry->driver_version));
}

/* PoCL gives its processor's maker as the vendor, and is the driver of last resort, so the
 * built-in entries pass it by. */
static const oclw_blocklist_entry *oclw__blocklist_find(const oclw__census *census,
                                                        const oclw_device_info *info) {
    const oclw_blocklist_entry *found = NULL;
    size_t first = oclw__platform_is(info, OCLW__POCL) ? OCLW__COUNT(oclw__built_in_blocklist) : 0;
    for (size_t i = first; i < census->blocklist_count && !census->ignore_blocklist; i++) {
        const oclw_blocklist_entry *entry = &census->blocklist[i];
        if (!oclw__blocklist_matches(entry, info)) continue;
        if (entry->allow) return NULL;
        if (!found) found = entry;
    }
    return found;
}

static void oclw__blocklist_describe(oclw__text *text, const oclw_blocklist_entry *entry) {
    oclw__text_print(text, "%s, ", entry->vendor ? entry->vendor : "any vendor");
    if (entry->driver_version)
        oclw__text_print(text, "driver %s", entry->driver_version);
    else
        oclw__text_print(text, "any driver");
    if (entry->name) oclw__text_print(text, " (%s)", entry->name);
    if (entry->reason) oclw__text_print(text, ": %s", entry->reason);
}

/* Why the device is blocked, or NULL. */
static const char *oclw__blocklist_objection(oclw__census *census, const oclw_device_info *info) {
    const oclw_blocklist_entry *entry = oclw__blocklist_find(census, info);
    if (!entry) return NULL;
    oclw__text text = oclw__text_new(census->arena.heap);
    oclw__blocklist_describe(&text, entry);
    if (text.failed) census->arena.failed = true;
    const char *objection = oclw__arena_print(
        &census->arena,
        "it is on the blocklist: %s; update the driver, or set OCLW_IGNORE_BLOCKLIST=1",
        oclw__text_string(&text));
    oclw__text_free(&text);
    return objection;
}

/* -- Choosing devices: each is rejected with a reason, or ranked ------------------------------- */

/* An objection is the reason to reject something, or NULL if there is none. */
static const char *oclw__version_objection(oclw__census *census, const char *what, const char *text,
                                           oclw_version version, oclw_version least) {
    if (!version.major)
        return oclw__arena_print(&census->arena, "%s, \"%s\", is malformed", what, text);
    if (oclw__version_reaches(version, least.major, least.minor)) return NULL;
    return oclw__arena_print(&census->arena, "%s is %u.%u, and %u.%u is needed", what,
                             version.major, version.minor, least.major, least.minor);
}

static oclw_version oclw__least_version(const oclw_device_filter *filter) {
    oclw_version usual = {1, 2};
    return filter->min_version.major ? filter->min_version : usual;
}

static const char *oclw__platform_objection(oclw__census *census,
                                            const oclw_platform_info *platform,
                                            const oclw_device_filter *filter) {
    if (platform->rejection) return platform->rejection;
    const char *objection =
        oclw__version_objection(census, "the platform's version", platform->version_text,
                                platform->version, oclw__least_version(filter));
    if (objection) return objection;
    return platform->device_count ? NULL : "the platform has no devices";
}

static const char *oclw__ability_objection(const oclw_device_info *info) {
    if (!info->available) return "the driver says that it is not available";
    if (!info->has_compiler) return "it has no compiler";
    if (!info->compute_units || !info->max_group_size || !info->max_local[0] ||
        !info->max_allocation || !info->alignment)
        return "the driver gives zero for one of its limits";
    return NULL;
}

static const char *oclw__age_objection(oclw__census *census, const oclw_device_info *info,
                                       oclw_version least) {
    const char *objection =
        oclw__version_objection(census, "its version", info->version_text, info->version, least);
    if (objection) return objection;
    /* Every 3.0 device compiles OpenCL C 3.0, but its string says 1.2 unless it has all of 2.0. */
    if (least.major >= 3) least.major = 1, least.minor = 2;
    return oclw__version_objection(census, "its OpenCL C version", info->c_version_text,
                                   info->c_version, least);
}

static const char *oclw__context_objection(const oclw__census *census,
                                           const oclw_device_info *info) {
    if (census->adopted && !oclw__id_among(info->id, census->adopted, census->adopted_count))
        return "it is not in the adopted context";
    if (census->property_platform &&
        census->property_platform != (cl_context_properties)info->platform->id)
        return "the context properties name another platform";
    return NULL;
}

static const char *oclw__filter_objection(oclw__census *census, const oclw_device_info *info,
                                          const oclw_device_filter *filter) {
    if (filter->type && filter->type != info->type)
        return oclw__arena_print(&census->arena, "the filter asks for the type %s",
                                 oclw__device_types[filter->type]);
    if (filter->vendor && !oclw__vendor_is(info, oclw__string_bytes(filter->vendor)))
        return oclw__arena_print(&census->arena,
                                 "the filter asks for the vendor \"%s\", not \"%s\"",
                                 filter->vendor, info->vendor);
    if (filter->name && !oclw__mentions(info->name, oclw__string_bytes(filter->name)))
        return oclw__arena_print(&census->arena, "the filter asks for the name \"%s\"",
                                 filter->name);
    if (info->global_memory < filter->min_memory)
        return oclw__arena_print(
            &census->arena, "the filter asks for %llu bytes of memory; it has %llu",
            (unsigned long long)filter->min_memory, (unsigned long long)info->global_memory);
    const char *wanted = filter->extensions ? filter->extensions : "";
    for (oclw__bytes name; oclw__phrase_next(&wanted, OCLW__SPACES, &name);)
        if (!oclw__has_words(info->extensions, name))
            return oclw__arena_print(&census->arena, "it lacks the extension %.*s", (int)name.size,
                                     name.data);
    if (filter->accept && !filter->accept(info, filter->user))
        return "the filter's accept function refused it";
    return NULL;
}

/* The blocklist comes first, as it explains whatever else is wrong with a driver. */
static const char *oclw__device_objection(oclw__census *census, const oclw_device_info *info,
                                          const oclw_device_filter *filter) {
    const char *objection = oclw__blocklist_objection(census, info);
    if (!objection) objection = info->platform->rejection;
    if (!objection) objection = info->rejection;
    if (!objection) objection = oclw__ability_objection(info);
    if (!objection) objection = oclw__age_objection(census, info, oclw__least_version(filter));
    if (!objection) objection = oclw__context_objection(census, info);
    return objection ? objection : oclw__filter_objection(census, info, filter);
}

static int oclw__rank_class(const oclw_device_info *info) {
    return 2 * (int)info->type + (info->type == OCLW_DEVICE_GPU && info->unified_memory);
}

/* A compute unit is 8 lanes to one maker of GPUs and 128 to another, so their memory is the fairer
 * measure of size. Drivers for the CPU all have the same memory, whatever share they report. */
static bool oclw__outranks(const oclw_device_info *a, const oclw_device_info *b) {
    if (oclw__rank_class(a) != oclw__rank_class(b))
        return oclw__rank_class(a) < oclw__rank_class(b);
    bool by_units = a->type == OCLW_DEVICE_CPU ? a->compute_units != b->compute_units
                                               : a->global_memory == b->global_memory;
    return by_units ? a->compute_units > b->compute_units : a->global_memory > b->global_memory;
}

typedef struct {
    oclw_device_info **infos; /* best first; equals stay in the drivers' order */
    size_t count;
} oclw__ranking;

static void oclw__ranking_insert(oclw__ranking *ranking, oclw_device_info *info) {
    size_t at = ranking->count++;
    for (; at && oclw__outranks(info, ranking->infos[at - 1]); at--)
        ranking->infos[at] = ranking->infos[at - 1];
    ranking->infos[at] = info;
}

/* If the device is a GPU behind a layer such as OpenCLOn12, the same GPU under its native driver,
 * or NULL. Their names differ and older layers give no UUID, so this goes by maker and kind. */
static const oclw_device_info *oclw__native_of(const oclw__ranking *ranking,
                                               const oclw_device_info *info) {
    if (info->type != OCLW_DEVICE_GPU || !oclw__quirks_of(info).layered) return NULL;
    for (size_t i = 0; i < ranking->count; i++) {
        const oclw_device_info *other = ranking->infos[i];
        if (other->vendor_id == info->vendor_id &&
            oclw__rank_class(other) == oclw__rank_class(info) && !oclw__quirks_of(other).layered)
            return other;
    }
    return NULL;
}

/* Duplicates go last, so that dropping them changes no other device's index. */
static void oclw__ranking_demote_duplicates(oclw__ranking *ranking) {
    for (size_t at = ranking->count, end = at; at--;) {
        oclw_device_info *info = ranking->infos[at];
        if (!oclw__native_of(ranking, info)) continue;
        end--;
        for (size_t i = at; i < end; i++) ranking->infos[i] = ranking->infos[i + 1];
        ranking->infos[end] = info;
    }
}

/* This follows the selectors, so that they can choose a layer instead of the native driver. */
static void oclw__ranking_drop_duplicates(oclw__census *census, oclw__ranking *ranking) {
    size_t kept = 0;
    for (size_t i = 0; i < ranking->count; i++) {
        oclw_device_info *info = ranking->infos[i];
        const oclw_device_info *native = oclw__native_of(ranking, info);
        if (native)
            info->rejection = oclw__arena_print(
                &census->arena,
                "it is %s again, behind a layer; OCLW_DEVICE=\"%s\" would choose it instead",
                native->name, info->platform->name);
        else
            ranking->infos[kept++] = info;
    }
    ranking->count = kept;
}

/* `source` says where the selector, which may be NULL, came from. */
static void oclw__ranking_narrow(oclw__census *census, oclw__ranking *ranking, const char *source,
                                 const char *selector) {
    size_t kept = 0;
    for (size_t i = 0; i < ranking->count; i++) {
        oclw_device_info *info = ranking->infos[i];
        if (!selector || oclw__selector_chooses(selector, info, i))
            ranking->infos[kept++] = info;
        else
            info->rejection =
                oclw__arena_print(&census->arena, "%s=\"%s\" does not choose it; \"%u\" would",
                                  source, selector, (unsigned)i);
    }
    ranking->count = kept;
}

static oclw__ranking oclw__choose(oclw__census *census, const oclw_desc *desc) {
    oclw__ranking ranking = {
        OCLW__ARENA_NEW(&census->arena, oclw_device_info *, census->device_count), 0};
    if (!ranking.infos || census->arena.failed) return ranking;
    for (size_t p = 0; p < census->platform_count; p++) {
        oclw_platform_info *platform = &census->platforms[p];
        platform->rejection = oclw__platform_objection(census, platform, &desc->filter);
        for (size_t i = 0; i < platform->device_count; i++) {
            oclw_device_info *info = &oclw__census_devices(platform)[i];
            info->rejection = oclw__device_objection(census, info, &desc->filter);
            if (!info->rejection) oclw__ranking_insert(&ranking, info);
        }
    }
    oclw__ranking_demote_duplicates(&ranking);
    char *selector = oclw__env(census->arena.heap, "OCLW_DEVICE", &census->arena.failed);
    oclw__ranking_narrow(census, &ranking, "oclw_desc.device", desc->device);
    oclw__ranking_narrow(census, &ranking, "OCLW_DEVICE", selector);
    oclw__free(census->arena.heap, selector);
    oclw__ranking_drop_duplicates(census, &ranking);
    return ranking;
}

/* -- The census as text, as JSON, and as the reason why there is no device --------------------- */

typedef struct {
    oclw__text *text;
    bool json;
    int indent;
} oclw__sheet;

/* Rounded to a tenth of its unit; JSON has the exact figure. */
static void oclw__show_bytes(oclw__text *text, uint64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    unsigned unit = 0;
    while (unit + 1 < OCLW__COUNT(units) && bytes >> 10 * (unit + 1)) unit++;
    uint64_t size = (uint64_t)1 << 10 * unit;
    unsigned long long tenths = bytes / size * 10 + (bytes % size * 10 + size / 2) / size;
    oclw__text_print(text, "%llu", tenths / 10);
    if (bytes % size) oclw__text_print(text, ".%llu", tenths % 10);
    oclw__text_print(text, " %s", units[unit]);
}

static void oclw__show_string(const oclw__sheet *sheet, const char *string) {
    if (sheet->json)
        oclw__json_string(sheet->text, string);
    else
        oclw__text_print(sheet->text, "%s", string);
}

static void oclw__show_choice(const oclw__sheet *sheet, const char *const *names, uint64_t value) {
    for (; *names && value; value--) names++;
    oclw__show_string(sheet, *names ? *names : "unknown");
}

static void oclw__show_flags(const oclw__sheet *sheet, const char *const *names, uint64_t bits) {
    const char *separator = "";
    if (sheet->json || !bits) oclw__text_print(sheet->text, "%s", sheet->json ? "[" : "none");
    for (; *names; names++, bits >>= 1) {
        if (!(bits & 1)) continue;
        oclw__text_print(sheet->text, "%s", separator);
        oclw__show_string(sheet, *names);
        separator = ", ";
    }
    if (sheet->json) oclw__text_print(sheet->text, "]");
}

static void oclw__show_number(const oclw__sheet *sheet, const oclw__field *field, uint64_t value) {
    static const char *const answers[2][2] = {{"no", "yes"}, {"false", "true"}};
    if (field->form == OCLW__SHOW_YES_NO)
        oclw__text_print(sheet->text, "%s", answers[sheet->json][value != 0]);
    else if (field->form == OCLW__SHOW_CHOICE)
        oclw__show_choice(sheet, field->names, value);
    else if (field->form == OCLW__SHOW_FLAGS)
        oclw__show_flags(sheet, field->names, value);
    else if (field->form == OCLW__SHOW_BYTES && !sheet->json)
        oclw__show_bytes(sheet->text, value);
    else if (field->form == OCLW__SHOW_HEX && !sheet->json)
        oclw__text_print(sheet->text, "0x%llx", (unsigned long long)value);
    else
        oclw__text_print(sheet->text, "%llu", (unsigned long long)value);
}

/* A field of several items is an array in JSON. In text it is a size, or else vector widths. */
static void oclw__show_items(const oclw__sheet *sheet, const oclw__field *field, const void *info) {
    static const char *const types[] = {"char", "short", "int", "long", "half", "float", "double"};
    size_t count = field->size / field->item_size;
    bool widths = count == OCLW__COUNT(types), array = sheet->json && count > 1;
    if (array) oclw__text_print(sheet->text, "[");
    for (size_t i = 0; i < count; i++) {
        if (i) oclw__text_print(sheet->text, "%s", array || widths ? ", " : " x ");
        if (widths && !array) oclw__text_print(sheet->text, "%s ", types[i]);
        oclw__show_number(sheet, field, oclw__field_number(field, info, i));
    }
    if (array) oclw__text_print(sheet->text, "]");
}

/* Each field starts a line, so in JSON something must come before the first. */
static void oclw__show_fields(const oclw__sheet *sheet, const oclw__field *fields, size_t count,
                              const void *info) {
    for (const oclw__field *field = fields; field < fields + count; field++) {
        if (sheet->json)
            oclw__text_print(sheet->text, ",\n%*s\"%s\": ", sheet->indent, "", field->key);
        else
            oclw__text_print(sheet->text, "\n%*s%-*s", sheet->indent, "", 30 - sheet->indent,
                             field->label);
        if (field->form == OCLW__SHOW_TEXT)
            oclw__show_string(sheet, oclw__field_text(field, info));
        else
            oclw__show_items(sheet, field, info);
    }
}

static void oclw__show_heading(const oclw__sheet *sheet, const char *what, size_t index,
                               const char *rejection) {
    if (sheet->json) {
        oclw__text_print(sheet->text, "{\"rejection\": ");
        oclw__json_string(sheet->text, rejection);
    } else if (rejection) {
        oclw__text_print(sheet->text, "%s rejected: %s", what, rejection);
    } else {
        oclw__text_print(sheet->text, "%s %u", what, (unsigned)index);
    }
}

static void oclw__show_device(const oclw__sheet *sheet, const oclw_device_info *info) {
    size_t index = info->device ? info->device->index : 0;
    oclw__show_heading(sheet, "Device", index, info->rejection);
    if (sheet->json && info->device)
        oclw__text_print(sheet->text, ", \"index\": %u", (unsigned)index);
    oclw__show_fields(sheet, oclw__device_fields, OCLW__COUNT(oclw__device_fields), info);
    if (sheet->json) oclw__text_print(sheet->text, "}");
}

static void oclw__show_platform(const oclw__sheet *sheet, const oclw_platform_info *platform,
                                size_t index) {
    oclw__sheet inner = {sheet->text, sheet->json, sheet->indent + 2};
    oclw__show_heading(sheet, "Platform", index, platform->rejection);
    oclw__show_fields(sheet, oclw__platform_fields, OCLW__COUNT(oclw__platform_fields), platform);
    if (sheet->json) oclw__text_print(sheet->text, ",\n  \"devices\": [");
    for (size_t i = 0; i < platform->device_count; i++) {
        oclw__text_print(sheet->text, "%s\n  ", !sheet->json ? "\n" : i ? "," : "");
        oclw__show_device(&inner, &platform->devices[i]);
    }
    oclw__text_print(sheet->text, "%s", sheet->json ? "]}" : "\n");
}

/* For a census with no device at all. */
static void oclw__show_what_to_install(oclw__text *text, const oclw__census *census) {
    if (census->platform_count)
        oclw__text_print(text, "no driver has one; " OCLW__INSTALL_ADVICE);
    else if (oclw__cl.loaded)
        oclw__text_print(text, "no OpenCL driver is installed; " OCLW__INSTALL_ADVICE);
    else
        oclw__text_print(text, "the OpenCL loader, " OCLW__LOADER ", is missing or older than 1.2; "
                               "it comes with a driver, so " OCLW__INSTALL_ADVICE);
}

static void oclw__show_census(oclw__text *text, const oclw__census *census, bool json) {
    oclw__sheet sheet = {text, json, 2};
    if (json) oclw__text_print(text, "{\"platforms\": [\n");
    for (size_t i = 0; i < census->platform_count; i++) {
        if (i) oclw__text_print(text, "%s\n", json ? "," : "");
        oclw__show_platform(&sheet, &census->platforms[i], i);
    }
    if (json) {
        oclw__text_print(text, "]}\n");
    } else if (!census->device_count) {
        oclw__text_print(text, "%sThere is no device: ", census->platform_count ? "\n" : "");
        oclw__show_what_to_install(text, census);
        oclw__text_print(text, "\n");
    }
}

static void oclw__show_blocklist(oclw__text *text, const oclw__census *census) {
    oclw__text_print(text, "Blocklist%s:", census->ignore_blocklist ? " (ignored)" : "");
    for (size_t i = 0; i < census->blocklist_count; i++) {
        oclw__text_print(text, "\n  %s", census->blocklist[i].allow ? "allowed: " : "");
        oclw__blocklist_describe(text, &census->blocklist[i]);
    }
}

static const char *oclw__or_unnamed(const char *name) { return *name ? name : "(unnamed)"; }

/* For a census in which everything was rejected. */
static void oclw__show_rejections(oclw__text *text, const oclw__census *census) {
    for (size_t p = 0; p < census->platform_count; p++) {
        const oclw_platform_info *platform = &census->platforms[p];
        oclw__text_print(text, "\n  %s:", oclw__or_unnamed(platform->name));
        if (!platform->device_count) oclw__text_print(text, " %s", platform->rejection);
        for (size_t i = 0; i < platform->device_count; i++) {
            const oclw_device_info *info = &platform->devices[i];
            oclw__text_print(text, "\n    %s (%s): %s", oclw__or_unnamed(info->name),
                             oclw__device_types[info->type], info->rejection);
        }
    }
}

static oclw_status oclw__fail_no_device(oclw_runtime *rt) {
    const oclw__census *census = rt->census;
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot find an OpenCL device: ");
    if (census->device_count)
        oclw__text_print(&text,
                         "every one was rejected; choose differently, or install another driver");
    else
        oclw__show_what_to_install(&text, census);
    if (census->platform_count) {
        oclw__text_print(&text, ". There is:");
        oclw__show_rejections(&text, census);
        oclw__text_print(&text, "\n");
        oclw__show_blocklist(&text, census);
    }
    oclw_status status = census->platform_count ? OCLW_ERROR_NO_DEVICE : OCLW_ERROR_NO_DRIVER;
    oclw__fail_text(rt, status, &text);
    return status;
}

/* NULL if there is no memory for it. */
static char *oclw__report_write(const oclw__census *census, oclw_report_kind kind) {
    oclw__text text = oclw__text_new(census->arena.heap);
    if (kind == OCLW_REPORT_BLOCKLIST) {
        oclw__show_blocklist(&text, census);
        oclw__text_print(&text, "\n");
    } else {
        oclw__show_census(&text, census, kind == OCLW_REPORT_DEVICES_JSON);
    }
    if (text.failed) oclw__text_free(&text);
    return text.data;
}

OCLW_API const char *oclw_report(oclw_runtime *rt, oclw_report_kind kind) {
    if (OCLW__ENTER(rt)) return NULL;
    oclw__census *census = rt->census;
    if ((size_t)kind >= OCLW__COUNT(census->reports)) {
        (void)OCLW__FAIL(
            rt, OCLW_ERROR_INVALID,
            "cannot write report %d: there is no such kind; pass an OCLW_REPORT_ value", (int)kind);
        return NULL;
    }
    oclw__lock(&rt->lock);
    if (!census->reports[kind]) census->reports[kind] = oclw__report_write(census, kind);
    const char *report = census->reports[kind];
    oclw__unlock(&rt->lock);
    if (!report) oclw__fail_memory(rt, "a report");
    return report;
}

/* -- Contexts: one for each device, one for each platform, or the user's ----------------------- */

static void oclw__properties_keep(oclw__census *census, const cl_context_properties *properties) {
    size_t count = 0;
    while (properties[count]) count += 2;
    census->properties = OCLW__ARENA_NEW(&census->arena, cl_context_properties, count);
    for (size_t i = 0; census->properties && i < count; i += 2) {
        if (properties[i] == CL_CONTEXT_PLATFORM) {
            census->property_platform = properties[i + 1];
            continue;
        }
        census->properties[census->property_count++] = properties[i];
        census->properties[census->property_count++] = properties[i + 1];
    }
}

static cl_int oclw__adopted_devices_keep(oclw__census *census, cl_context context) {
    size_t size = 0;
    cl_int error = oclw__cl.GetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &size);
    census->adopted = error ? NULL : (cl_device_id *)oclw__arena_zeroed(&census->arena, 1, size);
    if (!census->adopted) return error;
    census->adopted_count = size / sizeof(cl_device_id);
    return oclw__cl.GetContextInfo(context, CL_CONTEXT_DEVICES, size, census->adopted, NULL);
}

/* Of the devices that share a context, the first holds the one reference to it, and its lock
 * guards the making of it for them all. */
static oclw_device *oclw__context_holder(oclw_device *device) {
    if (!device->rt->census->shared_context) return device;
    oclw_device *holder = device->rt->devices;
    while (holder->info->platform != device->info->platform) holder++;
    return holder;
}

static void oclw__context_share(oclw_device *holder, cl_context context) {
    oclw_runtime *rt = holder->rt;
    for (size_t i = 0; i < rt->device_count; i++)
        if (oclw__context_holder(&rt->devices[i]) == holder) rt->devices[i].context = context;
}

/* The arrays have room for every device, and for the platform and a zero after the properties. */
static cl_int oclw__context_create(oclw_device *holder, cl_device_id *ids,
                                   cl_context_properties *properties) {
    oclw_runtime *rt = holder->rt;
    cl_uint count = 0;
    for (size_t i = 0; i < rt->device_count; i++)
        if (oclw__context_holder(&rt->devices[i]) == holder) ids[count++] = rt->devices[i].info->id;
    properties[0] = CL_CONTEXT_PLATFORM;
    properties[1] = (cl_context_properties)holder->info->platform->id;
    for (size_t i = 0; i < rt->census->property_count; i++)
        properties[2 + i] = rt->census->properties[i];

    cl_int error = CL_SUCCESS;
    cl_context context = oclw__cl.CreateContext(properties, count, ids, NULL, NULL, &error);
    if (!error) oclw__context_share(holder, context);
    return error;
}

static cl_int oclw__context_make(oclw_device *holder) {
    oclw_runtime *rt = holder->rt;
    cl_device_id *ids = OCLW__NEW(&rt->heap, cl_device_id, rt->device_count);
    cl_context_properties *properties =
        OCLW__NEW(&rt->heap, cl_context_properties, rt->census->property_count + 3);
    cl_int error =
        ids && properties ? oclw__context_create(holder, ids, properties) : CL_OUT_OF_HOST_MEMORY;
    oclw__free(&rt->heap, properties);
    oclw__free(&rt->heap, ids);
    return error;
}

/* Once this succeeds, device->context may be read freely. No device's lock may be held. */
static oclw_status oclw__device_context(oclw_device *device) {
    oclw_device *holder = oclw__context_holder(device);
    oclw__lock(&holder->lock);
    cl_int error = holder->context ? CL_SUCCESS : oclw__context_make(holder);
    oclw__unlock(&holder->lock);
    if (!error) return OCLW_OK;
    return OCLW__FAIL_CL(device, error, "create a context%s",
                         device->rt->census->property_count ? " with your properties" : "");
}

/* The best device in that context, or the one with that id. NULL, unreported, if there is none.
 * No device's lock may be held. */
static oclw_device *oclw__device_of_context(oclw_runtime *rt, cl_context context, cl_device_id id) {
    for (size_t i = 0; context && i < rt->device_count; i++) {
        oclw_device *device = &rt->devices[i], *holder = oclw__context_holder(device);
        oclw__lock(&holder->lock);
        bool inside = holder->context == context;
        oclw__unlock(&holder->lock);
        if (inside && (!id || id == device->info->id)) return device;
    }
    return NULL;
}

OCLW_API cl_context oclw_device_cl_context(oclw_device *device) {
    return OCLW__ENTER(device) || oclw__device_context(device) ? NULL : device->context;
}

/* -- The runtime's devices: opening, closing and looking at them ------------------------------- */

static oclw_status oclw__check_device_desc(oclw_runtime *rt, const oclw_desc *desc) {
    const char *fault = NULL;
    if ((unsigned)desc->filter.type > (unsigned)OCLW_DEVICE_CUSTOM)
        fault = "filter.type is no device type; use an OCLW_DEVICE_ value, not a CL_DEVICE_TYPE_";
    else if (desc->blocklist_count && !desc->blocklist)
        fault = "blocklist is NULL, but blocklist_count is not 0; set both or neither";
    else if (desc->blocklist_count > SIZE_MAX / sizeof *desc->blocklist)
        fault = "blocklist_count is larger than any array; give the number of entries";
    else if (desc->context && desc->context_properties)
        fault = "an adopted context takes no more properties; set context or context_properties";
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot open a runtime: %s", fault) : OCLW_OK;
}

/* There is no device yet to name in these failures. */
static oclw_status oclw__census_take(oclw_runtime *rt, const oclw_desc *desc) {
    oclw__census *census = rt->census;
    census->shared_context = desc->shared_context || desc->context;
    oclw__blocklist_keep(census, desc);
    if (desc->context_properties) oclw__properties_keep(census, desc->context_properties);
    if (!oclw__cl_load()) return OCLW_OK;

    cl_int error = desc->context ? oclw__adopted_devices_keep(census, desc->context) : CL_SUCCESS;
    if (error)
        return OCLW__FAIL(rt, oclw__cl_status(error),
                          "cannot list the devices of the context to adopt: %s (%d); check that it "
                          "has not been released",
                          oclw_cl_error_name(error), (int)error);
    error = oclw__survey(census);
    if (error)
        return OCLW__FAIL(rt, oclw__cl_status(error),
                          "cannot list the OpenCL platforms: %s (%d); see whether clinfo can, and "
                          "if not, install the drivers again",
                          oclw_cl_error_name(error), (int)error);
    return OCLW_OK;
}

static void oclw__device_init(oclw_runtime *rt, oclw_device_info *info) {
    oclw_device *device = info->device = &rt->devices[rt->device_count];
    device->rt = rt;
    device->index = rt->device_count++;
    device->info = info;
    device->quirks = oclw__quirks_of(info);
    oclw__mutex_init(&device->lock);
}

/* Whether or not this succeeds, oclw__devices_close must follow. */
static oclw_status oclw__devices_open(oclw_runtime *rt, const oclw_desc *desc) {
    OCLW__TRY(oclw__check_device_desc(rt, desc));
    oclw__census *census = rt->census = OCLW__NEW(&rt->heap, oclw__census, 1);
    if (!census) return oclw__fail_memory(rt, "the list of devices");
    census->arena = oclw__arena_new(&rt->heap);
    OCLW__TRY(oclw__census_take(rt, desc));

    oclw__ranking ranking = oclw__choose(census, desc);
    rt->devices = OCLW__ARENA_NEW(&census->arena, oclw_device, ranking.count);
    if (!rt->devices || census->arena.failed) return oclw__fail_memory(rt, "the list of devices");
    if (!ranking.count) return desc->allow_no_device ? OCLW_OK : oclw__fail_no_device(rt);
    for (size_t i = 0; i < ranking.count; i++) oclw__device_init(rt, ranking.infos[i]);

    if (!desc->context) return OCLW_OK;
    cl_int error = oclw__cl.RetainContext(desc->context);
    if (error) return OCLW__FAIL_CL(rt->devices, error, "adopt a context");
    oclw__context_share(rt->devices, desc->context);
    return OCLW_OK;
}

static void oclw__devices_close(oclw_runtime *rt) {
    for (size_t i = 0; i < rt->device_count; i++) {
        oclw_device *device = &rt->devices[i];
        if (device->context && oclw__context_holder(device) == device)
            oclw__cl.ReleaseContext(device->context);
        oclw__mutex_destroy(&device->lock);
    }
    if (rt->census) oclw__census_free(rt->census);
    rt->census = NULL;
    rt->devices = NULL;
    rt->device_count = 0;
}

/* NULL becomes device 0. */
static oclw_status oclw__device_or_default(oclw_runtime *rt, oclw_device **device) {
    if (*device && (*device)->rt != rt)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                          "cannot use %s: it is a device of another runtime; take one from this "
                          "runtime with oclw_device_at",
                          (*device)->info->name);
    if (!rt->device_count) return oclw__fail_no_device(rt);
    if (!*device) *device = rt->devices;
    return OCLW_OK;
}

static oclw_status oclw__check_place(oclw_runtime *rt, const char *what, size_t index,
                                     size_t count) {
    if (index < count) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_RANGE,
                      "cannot take %s %llu: the runtime has %u; stay below oclw_%s_count", what,
                      (unsigned long long)index, (unsigned)count, what);
}

OCLW_API size_t oclw_device_count(oclw_runtime *rt) {
    return OCLW__ENTER(rt) ? 0 : rt->device_count;
}

OCLW_API oclw_device *oclw_device_at(oclw_runtime *rt, size_t index) {
    oclw_device *first = NULL;
    if (OCLW__ENTER(rt) || oclw__device_or_default(rt, &first)) return NULL;
    return oclw__check_place(rt, "device", index, rt->device_count) ? NULL : first + index;
}

OCLW_API size_t oclw_platform_count(oclw_runtime *rt) {
    return OCLW__ENTER(rt) ? 0 : rt->census->platform_count;
}

OCLW_API const oclw_platform_info *oclw_platform_at(oclw_runtime *rt, size_t index) {
    if (OCLW__ENTER(rt) || oclw__check_place(rt, "platform", index, rt->census->platform_count))
        return NULL;
    return &rt->census->platforms[index];
}

OCLW_API const oclw_device_info *oclw_device_query(oclw_device *device) {
    return OCLW__ENTER(device) ? NULL : device->info;
}

OCLW_API bool oclw_device_has_extension(oclw_device *device, const char *name) {
    return !OCLW__ENTER(device) && name && !strpbrk(name, OCLW__SPACES) &&
           oclw__has_words(device->info->extensions, oclw__string_bytes(name));
}

OCLW_API cl_device_id oclw_device_cl_id(oclw_device *device) {
    return OCLW__ENTER(device) ? NULL : device->info->id;
}

/* == Queues: what has been submitted, what is known to be done, and events ===================== */

/* -- Making and finding queues --------------------------------------------------------------------
 *
 * Commands are counted, and one is known by its queue and serial number: that costs no event. Only
 * some get a fence, an event that is kept until the command is known to be done. */

typedef struct {
    oclw_queue *queue; /* NULL for none */
    uint64_t serial;
} oclw__use;

typedef struct {
    uint64_t serial;
    cl_event event;
    bool dependent;       /* its command had a wait list */
    oclw__record *record; /* for the trace, or NULL; its start is when it was enqueued */
} oclw__fence;

/* Where a read goes that may land late; see landing.c. */
typedef struct {
    uint64_t serial;
    uintptr_t start, end;
} oclw__landing;

/* Commands that a failure may have hit: those with serials in (after, until]. */
typedef struct {
    uint64_t after, until;
} oclw__loss;

/* A thread with commands on a queue, so that it can be told if they are lost; see losses.c. */
typedef struct {
    long thread;
    uint64_t serial; /* of its last command */
    bool lost;
    uint64_t ticket; /* once it has been told */
} oclw__sender;

/* Commands that are not yet flushed, behind a leader that is; see flush.c. */
typedef struct {
    oclw__atomic size;       /* with the leader; 0 if there is no batch */
    oclw__atomic callbacks;  /* yet to return */
    cl_command_queue handle; /* the leader's */
} oclw__batch;

/* Uses outlive the queue that they name, so a freed queue keeps its counts and is recycled. */
struct oclw_queue {
    oclw__link link; /* in device->queues, which only grows, at the front */
    oclw_device *device;
    bool own;           /* made by oclw, and never freed */
    oclw__atomic loans; /* of memory objects, to raw commands on it */
    oclw__batch batch;

    oclw__mutex lock;
    cl_command_queue handle; /* NULL once freed */
    bool in_order, profiling;
    uint64_t submitted, completed;
    oclw__loss last_loss, *earlier_losses; /* in order, and for good */
    size_t loss_count, loss_capacity;
    uint64_t failure;      /* the number of the failure that reported the last loss */
    oclw__sender *senders; /* the latest first */
    size_t sender_count, sender_capacity;
    oclw__fence *fences; /* oldest first */
    size_t fence_count, fence_capacity;
    size_t results;          /* large results written since the last fence; see oclw__command */
    oclw__landing *landings; /* oldest first */
    size_t landing_count, landing_capacity;
    oclw__list staged; /* see staging.c */
    size_t staged_bytes;
    unsigned track;
    bool clock_known;
    uint64_t clock_offset; /* from the device's clock to the host's */
};

/* Implicit transfers get queues of their own, to pass unrelated work. So do the parts of a
 * partitioned launch. */
typedef enum {
    OCLW__DEFAULT,
    OCLW__UPLOADS,
    OCLW__DOWNLOADS,
    OCLW__FIRST_LANE,
    OCLW__SECOND_LANE,
    OCLW__THIRD_LANE
} oclw__queue_role;

/* Unwaited work is bounded: at this many fences the host waits for half of them. */
#define OCLW__MAX_FENCES 256

static oclw_queue *oclw__queue_new(oclw_device *device, bool own) {
    const oclw_allocator *heap = &device->rt->heap;
    oclw_queue *queue = OCLW__NEW(heap, oclw_queue, 1);
    if (!queue) return NULL;
    queue->fences = (oclw__fence *)oclw__grow(heap, NULL, &queue->fence_capacity,
                                              OCLW__MAX_FENCES + 8, sizeof *queue->fences);
    queue->senders =
        (oclw__sender *)oclw__grow(heap, NULL, &queue->sender_capacity, 1, sizeof *queue->senders);
    if (!queue->fences || !queue->senders) {
        oclw__free(heap, queue->fences);
        oclw__free(heap, queue->senders);
        oclw__free(heap, queue);
        return NULL;
    }
    queue->device = device;
    queue->own = own;
    oclw__mutex_init(&queue->lock);
    oclw__list_add(&device->queues, &queue->link);
    return queue;
}

/* Takes over `handle`. The device is locked. */
static oclw_queue *oclw__queue_attach(oclw_device *device, cl_command_queue handle,
                                      cl_command_queue_properties properties, const char *label,
                                      bool own) {
    oclw_queue *queue = NULL;
    OCLW__EACH (oclw_queue, spare, device->queues)
        if (!spare->handle && !own && !device->rt->check) queue = spare;
    if (!queue) queue = oclw__queue_new(device, own);
    if (!queue) {
        oclw__cl.ReleaseCommandQueue(handle);
        oclw__fail_memory(device->rt, "a queue");
        return NULL;
    }
    oclw__lock(&queue->lock);
    queue->handle = handle;
    queue->failure = queue->sender_count = 0;
    queue->in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    queue->profiling = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
    queue->track = oclw__trace_track(device->rt, device->info->name, label ? label : "queue");
    oclw__unlock(&queue->lock);
    return queue;
}

/* The device is locked, and has its context. */
static oclw_queue *oclw__queue_open(oclw_device *device, const oclw_queue_desc *desc, bool own) {
    cl_command_queue_properties properties = 0;
    if (desc->profiling || device->rt->trace) properties |= CL_QUEUE_PROFILING_ENABLE;
    /* Running in order is one way to run out of order. */
    if (desc->out_of_order && !device->quirks.bad_out_of_order)
        properties |= device->info->queue_capabilities & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    cl_int error;
    cl_command_queue handle =
        oclw__cl.CreateCommandQueue(device->context, device->info->id, properties, &error);
    if (!error) return oclw__queue_attach(device, handle, properties, desc->label, own);
    (void)OCLW__FAIL_CL(device, error, "create a queue");
    return NULL;
}

static oclw_queue *oclw__own_queue_locking(oclw_device *device, oclw__queue_role role) {
    static const oclw_queue_desc descs[] = {
        {false, false, "default"},    {false, false, "uploads"},     {false, false, "downloads"},
        {false, false, "first lane"}, {false, false, "second lane"}, {false, false, "third lane"}};
    oclw__lock(&device->lock);
    oclw_queue *queue = device->own_queues[role];
    oclw__unlock(&device->lock);
    if (queue || oclw__device_context(device)) return queue;

    oclw__lock(&device->lock);
    if (!device->own_queues[role])
        device->own_queues[role] = oclw__queue_open(device, &descs[role], true);
    queue = device->own_queues[role];
    oclw__unlock(&device->lock);
    if (queue && role == OCLW__DEFAULT) oclw__atomic_add(&device->has_default, 1);
    return queue;
}

static oclw_queue *oclw__own_queue(oclw_device *device, oclw__queue_role role) {
    bool known = role == OCLW__DEFAULT && oclw__atomic_get(&device->has_default);
    return known ? device->own_queues[role] : oclw__own_queue_locking(device, role);
}

static oclw_status oclw__fail_foreign(oclw_runtime *rt, const char *object) {
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "cannot use %s of another runtime; make it from the same oclw_open", object);
}

/* For a queue that the caller passed, and so that no other thread is freeing. */
static oclw_status oclw__queue_usable(oclw_runtime *rt, const oclw_queue *queue) {
    if (queue->device->rt != rt) return oclw__fail_foreign(rt, "a queue");
    if (queue->handle) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot use a queue of %s: it has been freed",
                      queue->device->info->name);
}

static oclw_status oclw__queue_or_default(oclw_runtime *rt, oclw_queue **queue) {
    if (*queue) return oclw__queue_usable(rt, *queue);
    oclw_device *device = NULL;
    OCLW__TRY(oclw__device_or_default(rt, &device));
    *queue = oclw__own_queue(device, OCLW__DEFAULT);
    return *queue ? OCLW_OK : oclw__failure();
}

/* The list as it is now, which can be walked with no lock. */
static oclw__list oclw__queues_of(oclw_device *device) {
    oclw__lock(&device->lock);
    oclw__list queues = device->queues;
    oclw__unlock(&device->lock);
    return queues;
}

/* Returns the first failure. */
static oclw_status oclw__each_queue(oclw_device *device, oclw_status (*visit)(oclw_queue *)) {
    oclw__list queues = oclw__queues_of(device);
    oclw_status status = OCLW_OK;
    OCLW__EACH (oclw_queue, queue, queues) status = oclw__first(status, visit(queue));
    return status;
}

OCLW_API oclw_queue *oclw_device_queue(oclw_device *device) {
    return OCLW__ENTER(device) ? NULL : oclw__own_queue(device, OCLW__DEFAULT);
}

OCLW_API oclw_queue *oclw_queue_create(oclw_device *device, const oclw_queue_desc *desc) {
    static const oclw_queue_desc defaults = OCLW__ZERO;
    if (OCLW__ENTER(device) || oclw__device_context(device)) return NULL;
    oclw__lock(&device->lock);
    oclw_queue *queue = oclw__queue_open(device, desc ? desc : &defaults, false);
    oclw__unlock(&device->lock);
    return queue;
}

/* The first step of every adoption. */
static oclw_status oclw__enter_adoption(oclw_runtime *rt, const void *handle, const char *call) {
    OCLW__TRY(oclw__enter(rt, call));
    return handle ? OCLW_OK : oclw__fail_null_in(rt, call, "the OpenCL object");
}

/* The device that an object from raw OpenCL belongs to, given how the queries on it went. */
static oclw_device *oclw__adopter(oclw_runtime *rt, const char *object, cl_int error,
                                  cl_context context, cl_device_id id) {
    oclw_device *device = error ? NULL : oclw__device_of_context(rt, context, id);
    if (error)
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot adopt %s: querying it gives %s (%d)",
                         object, oclw_cl_error_name(error), (int)error);
    else if (!device)
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                         "cannot adopt %s: it belongs to no context and device of this runtime; "
                         "use oclw_device_cl_context, or open the runtime with oclw_desc.context",
                         object);
    return device;
}

OCLW_API oclw_queue *oclw_queue_adopt(oclw_runtime *rt, cl_command_queue handle) {
    if (oclw__enter_adoption(rt, handle, __func__)) return NULL;
    cl_context context = NULL;
    cl_device_id id = NULL;
    cl_command_queue_properties properties = 0;
    cl_int error = OCLW__GET(CommandQueue, handle, CL_QUEUE_CONTEXT, context);
    if (!error) error = OCLW__GET(CommandQueue, handle, CL_QUEUE_DEVICE, id);
    if (!error) error = OCLW__GET(CommandQueue, handle, CL_QUEUE_PROPERTIES, properties);
    oclw_device *device = oclw__adopter(rt, "a queue", error, context, id);
    if (!device) return NULL;

    oclw__cl.RetainCommandQueue(handle);
    oclw__lock(&device->lock);
    oclw_queue *queue = oclw__queue_attach(device, handle, properties, "adopted", false);
    oclw__unlock(&device->lock);
    return queue;
}

OCLW_API oclw_device *oclw_queue_device(oclw_queue *queue) {
    return OCLW__ENTER(queue) ? NULL : queue->device;
}

OCLW_API cl_command_queue oclw_queue_cl(oclw_queue *queue) {
    return OCLW__ENTER(queue) || oclw__queue_usable(queue->device->rt, queue) ? NULL
                                                                              : queue->handle;
}

/* -- Lost work: commands that the driver accepted, and then may not have run ----------------------
 *
 * A driver reports a failure once, to whichever wait comes first, and does not say which command
 * failed. So a queue remembers which of its commands may have been hit, for their buffers and
 * events to ask later, and which threads sent them, so that each hears of it at its next wait. */

/* Notes that this thread is about to send a command. False if there is no memory. The queue is
 * locked. */
static bool oclw__sender_note(oclw_queue *queue) {
    if (oclw__last.silent) return true; /* The work is not the user's. */
    oclw__sender own = {oclw__thread_number(), 0, false, 0};
    if (!queue->sender_count || queue->senders[0].thread != own.thread) {
        void *room = oclw__grow(&queue->device->rt->heap, queue->senders, &queue->sender_capacity,
                                queue->sender_count + 1, sizeof own);
        if (!room) return false;
        oclw__sender *senders = queue->senders = (oclw__sender *)room;
        size_t kept = 0;
        for (size_t i = 0; i < queue->sender_count; i++) {
            if (senders[i].thread == own.thread)
                own = senders[i];
            else if (senders[i].lost || senders[i].serial > queue->completed)
                senders[kept++] = senders[i];
        }
        memmove(senders + 1, senders, kept * sizeof own);
        senders[0] = own;
        queue->sender_count = kept + 1;
    }
    queue->senders[0].serial = queue->submitted + 1;
    return true;
}

/* Counts every command after `sound` as lost. The queue is locked. */
static void oclw__loss_note(oclw_queue *queue, uint64_t sound) {
    oclw__loss *last = &queue->last_loss;
    void *earlier = last->until && last->until < sound
                        ? oclw__grow(&queue->device->rt->heap, queue->earlier_losses,
                                     &queue->loss_capacity, queue->loss_count + 1, sizeof *last)
                        : NULL;
    if (earlier) {
        queue->earlier_losses = (oclw__loss *)earlier;
        queue->earlier_losses[queue->loss_count++] = *last;
    }
    /* Otherwise the two become one, which with no memory errs on the safe side. */
    if (earlier || !last->until || sound < last->after) last->after = sound;
    last->until = queue->submitted;
    for (oclw__sender *s = queue->senders; s < queue->senders + queue->sender_count; s++)
        if (s->serial > sound) s->lost = true, s->ticket = 0;
    oclw__atomic_add(&queue->device->rt->losses, 1);
}

typedef enum { OCLW__PENDING, OCLW__DONE, OCLW__LOST } oclw__fate;

/* What is known so far. It does not ask the driver. */
static oclw__fate oclw__use_fate(oclw__use use) {
    oclw_queue *queue = use.queue;
    if (!queue) return OCLW__DONE;
    oclw__lock(&queue->lock);
    const oclw__loss *loss = &queue->last_loss;
    for (size_t i = queue->loss_count; i && use.serial <= loss->after;)
        loss = &queue->earlier_losses[--i];
    oclw__fate fate = use.serial > loss->after && use.serial <= loss->until ? OCLW__LOST
                      : use.serial <= queue->completed                      ? OCLW__DONE
                                                                            : OCLW__PENDING;
    oclw__unlock(&queue->lock);
    return fate;
}

static bool oclw__use_lost(oclw__use use) { return oclw__use_fate(use) == OCLW__LOST; }

/* This thread's entry, if it has lost work on the queue. The queue is locked. */
static oclw__sender *oclw__sender_if_lost(oclw_queue *queue) {
    for (oclw__sender *s = queue->senders; s < queue->sender_count + queue->senders; s++)
        if (s->lost && s->thread == oclw__thread_number()) return s;
    return NULL;
}

/* Notes that the failure which this thread has just reported was the queue's. */
static void oclw__loss_told(oclw_queue *queue) {
    oclw_runtime *rt = queue->device->rt;
    if (oclw__last.silent) return;
    oclw__lock(&queue->lock);
    oclw__sender *own = oclw__sender_if_lost(queue);
    if (own) own->ticket = oclw__ticket(rt);
    queue->failure = oclw__failure_number(rt);
    oclw__unlock(&queue->lock);
}

/* Whether this thread has lost work on the queue, and has not been told and then cleared that. With
 * `anyones`, a loss that another thread has met and not cleared counts too. */
static bool oclw__loss_stands(oclw_queue *queue, bool anyones) {
    oclw_runtime *rt = queue->device->rt;
    if (!oclw__atomic_get(&rt->losses)) return false;
    oclw__lock(&queue->lock);
    oclw__sender *own = oclw__sender_if_lost(queue);
    if (own && own->ticket) own->lost = oclw__ticket_stands(rt, own->ticket);
    if (own && !own->ticket) own->ticket = oclw__ticket(rt);
    bool stands = (own && own->lost) || (anyones && oclw__failure_stands(rt, queue->failure));
    oclw__unlock(&queue->lock);
    return stands;
}

static oclw_status oclw__fail_lost(oclw_device *device, const char *what) {
    return OCLW__FAIL(device->rt, OCLW_ERROR_STALE,
                      "cannot vouch for %s on %s: an earlier wait found that work on the queue had "
                      "failed; call oclw_clear_error, and run it again",
                      what, device->info->name);
}

/* -- Staging: copies of small writes, which a queue keeps until it has sent them --------------- */

#define OCLW__MAX_STAGED (OCLW__MIB / 4)   /* for one write */
#define OCLW__STAGING_ROOM (8 * OCLW__MIB) /* for one queue */

/* The bytes follow it. */
typedef struct {
    oclw__link link; /* in queue->staged, newest first */
    uint64_t serial;
    size_t size;
} oclw__staged;

/* NULL if the write is to be made directly: the queue is idle, or there is no room. */
static oclw__staged *oclw__staged_new(oclw_queue *queue, const void *bytes, size_t size) {
    oclw__lock(&queue->lock);
    bool wanted = queue->in_order && queue->completed < queue->submitted &&
                  size <= OCLW__MAX_STAGED && queue->staged_bytes + size <= OCLW__STAGING_ROOM;
    oclw__unlock(&queue->lock);
    if (!wanted) return NULL;
    oclw__staged *staged =
        (oclw__staged *)oclw__alloc_raw(&queue->device->rt->heap, sizeof *staged + size);
    if (!staged) return NULL;
    staged->size = size;
    memcpy(staged + 1, bytes, size);
    return staged;
}

/* Frees the oldest copies, as far as their writes are done. The queue is locked. */
static void oclw__staged_prune(oclw_queue *queue) {
    for (oclw__staged *oldest; (oldest = (oclw__staged *)queue->staged.last) != NULL &&
                               oldest->serial <= queue->completed;) {
        oclw__list_remove(&queue->staged, &oldest->link);
        queue->staged_bytes -= oldest->size;
        oclw__free(&queue->device->rt->heap, oldest);
    }
}

/* Keeps a copy until its write, if there was one, is done. */
static void oclw__staged_keep(oclw__staged *staged, oclw_queue *queue, oclw__use write) {
    oclw__lock(&queue->lock);
    staged->serial = write.serial;
    oclw__list_add(&queue->staged, &staged->link);
    queue->staged_bytes += staged->size;
    oclw__staged_prune(queue);
    oclw__unlock(&queue->lock);
}

/* -- Gates: the state of user events --------------------------------------------------------------
 *
 * A gate is a user event, oclw's own or an adopted one, and is shut until it is signalled. Commands
 * behind it may wait for the very thread that is calling oclw, and oclw does not track which they
 * are. So one rule holds in every layer: while oclw__gated, never wait unless the user asked to.
 * Code that would wait only to save time or memory takes its slower way instead. */

typedef struct {
    /* An OpenCL event serves one context, so oclw's own gate has one for each device, made when a
     * command there first waits for it. NULL for an adopted gate, which its owner signals. */
    cl_event *handles;
    bool shut;    /* as far as oclw knows; rt->gates counts these */
    bool awaited; /* a command has waited for it while it was shut */
} oclw__gate;     /* Guarded by rt->lock. */

static bool oclw__gated(oclw_runtime *rt) { return oclw__atomic_get(&rt->gates) != 0; }

/* No other thread has the gate yet. */
static void oclw__gate_shut(oclw_runtime *rt, oclw__gate *gate) {
    gate->shut = true;
    oclw__atomic_add(&rt->gates, 1);
}

/* Makes a shut gate of oclw's own. *handle is the caller's to release. */
static oclw_status oclw__gate_create(oclw_device *device, oclw__gate *gate, cl_event *handle) {
    oclw_runtime *rt = device->rt;
    gate->handles = OCLW__NEW(&rt->heap, cl_event, rt->device_count);
    if (!gate->handles) return oclw__fail_memory(rt, "a user event");
    cl_int error = CL_SUCCESS;
    *handle = gate->handles[device->index] = oclw__cl.CreateUserEvent(device->context, &error);
    if (error) return OCLW__FAIL_CL(device, error, "create a user event");
    oclw__cl.RetainEvent(*handle);
    oclw__gate_shut(rt, gate);
    return OCLW_OK;
}

static void oclw__gate_destroy(oclw_runtime *rt, oclw__gate *gate) {
    for (size_t i = 0; gate->handles && i < rt->device_count; i++)
        if (gate->handles[i]) oclw__cl.ReleaseEvent(gate->handles[i]);
    oclw__free(&rt->heap, gate->handles);
}

/* What a command on `device` must wait for to be behind oclw's own gate: NULL once it is open. */
static oclw_status oclw__gate_handle(oclw_device *device, oclw__gate *gate, cl_event *handle) {
    cl_int error = CL_SUCCESS;
    cl_event *kept = &gate->handles[device->index];
    oclw__lock(&device->rt->lock);
    if (gate->shut && !*kept) *kept = oclw__cl.CreateUserEvent(device->context, &error);
    *handle = gate->shut ? *kept : NULL;
    if (*handle) gate->awaited = true;
    oclw__unlock(&device->rt->lock);
    return error ? OCLW__FAIL_CL(device, error, "wait for a user event") : OCLW_OK;
}

static oclw_status oclw__gate_signal_on(oclw_device *device, cl_event handle) {
    if (!handle || !oclw__cl.SetUserEventStatus(handle, CL_COMPLETE)) return OCLW_OK;
    /* Try once more, since the commands behind it would otherwise wait for ever. */
    cl_int error = oclw__cl.SetUserEventStatus(handle, CL_COMPLETE);
    return error ? OCLW__FAIL_CL(device, error, "signal a user event") : OCLW_OK;
}

/* A flush that runs the queue to its end would never return from behind a gate. */
static bool oclw__gate_bars_flush(const oclw_device *device) {
    return device->quirks.flush_blocks && oclw__gated(device->rt);
}

static oclw_status oclw__gate_make_up_flush(oclw_queue *queue) {
    cl_int error = CL_SUCCESS;
    oclw__lock(&queue->lock);
    if (queue->handle && !oclw__gate_bars_flush(queue->device))
        error = oclw__cl.Flush(queue->handle);
    oclw__unlock(&queue->lock);
    return error ? OCLW__FAIL_CL(queue->device, error, "flush a queue") : OCLW_OK;
}

/* Signals oclw's own gate, or stops counting an adopted one. Does nothing unless it is shut.
 * `abandoned` says that it is being freed, which is an error if commands are behind it. */
static oclw_status oclw__gate_open(oclw_runtime *rt, oclw__gate *gate, bool abandoned) {
    oclw__lock(&rt->lock);
    bool shut = gate->shut;
    gate->shut = false;
    oclw__unlock(&rt->lock);
    if (!shut) return OCLW_OK;

    oclw_status status = OCLW_OK;
    for (size_t i = 0; gate->handles && i < rt->device_count; i++)
        status = oclw__first(status, oclw__gate_signal_on(&rt->devices[i], gate->handles[i]));
    OCLW__TRY(status);
    oclw__atomic_add(&rt->gates, -1);
    for (size_t i = 0; gate->handles && i < rt->device_count; i++)
        if (rt->devices[i].quirks.flush_blocks)
            OCLW__TRY(oclw__each_queue(&rt->devices[i], oclw__gate_make_up_flush));
    if (!abandoned || !gate->awaited) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "a user event was freed or closed while commands waited for it, and they "
                      "have been let run; call oclw_event_signal first");
}

/* -- Flushing: seeing that commands start ---------------------------------------------------------
 *
 * Most drivers get a flush after every command. Where a flush costs, commands go in batches:
 *
 *   - A command on a queue that is known to be idle is flushed at once.
 *   - The next is flushed too, with a callback for its end. It is the batch's leader.
 *   - While the leader has not ended the device is busy, so later commands are held back.
 *   - The callback flushes them. It takes no lock, as the driver may call it from anywhere.
 *
 * So no command needs a later call of the user's in order to start. */

/* A long batch is flushed in pieces of this size, so that the device need not run dry first. */
#define OCLW__BATCH_LIMIT 64

typedef enum { OCLW__FLUSH_NEVER, OCLW__FLUSH_NOW, OCLW__FLUSH_IN_BATCH } oclw__flush_plan;

static cl_int oclw__flush(const oclw_device *device, cl_command_queue handle) {
    return !handle || oclw__gate_bars_flush(device) ? CL_SUCCESS : oclw__cl.Flush(handle);
}

static oclw_status oclw__queue_flush(oclw_queue *queue) {
    oclw__lock(&queue->lock);
    cl_int error = oclw__flush(queue->device, queue->handle);
    oclw__unlock(&queue->lock);
    return error ? OCLW__FAIL_CL(queue->device, error, "flush a queue") : OCLW_OK;
}

/* Comes before a command is enqueued. It is `urgent` if someone is about to wait for it, or if it
 * waits for others. The queue is locked. */
static inline oclw__flush_plan oclw__flush_plan_for(oclw_queue *queue, bool urgent) {
    const oclw__quirks *quirks = &queue->device->quirks;
    if (quirks->runs_unflushed) return OCLW__FLUSH_NEVER;
    bool batches = quirks->flush_costs && !urgent && queue->in_order &&
                   queue->completed < queue->submitted && !oclw__gated(queue->device->rt);
    return batches ? OCLW__FLUSH_IN_BATCH : OCLW__FLUSH_NOW;
}

/* Whether the command will lead a batch, and so needs an event. */
static inline bool oclw__flush_needs_event(oclw_queue *queue, oclw__flush_plan plan) {
    return plan == OCLW__FLUSH_IN_BATCH && !oclw__atomic_get(&queue->batch.size);
}

static void CL_CALLBACK oclw__batch_end(cl_event leader, cl_int state, void *data) {
    oclw__batch *batch = (oclw__batch *)data;
    (void)leader, (void)state;
    (void)oclw__atomic_get(&batch->callbacks); /* Pairs with the count in oclw__batch_lead. */
    cl_command_queue handle = batch->handle;
    if (oclw__atomic_take(&batch->size) > 1) (void)oclw__cl.Flush(handle);
    oclw__atomic_add(&batch->callbacks, -1); /* From here on, the queue may be freed. */
}

/* With no event or no callback there is no batch, and the next command tries again. */
static void oclw__batch_lead(oclw_queue *queue, cl_event leader) {
    oclw__batch *batch = &queue->batch;
    batch->handle = queue->handle;
    oclw__atomic_add(&batch->callbacks, 1);
    if (leader && !oclw__cl.SetEventCallback(leader, CL_COMPLETE, oclw__batch_end, batch)) return;
    oclw__atomic_add(&batch->callbacks, -1);
    (void)oclw__atomic_take(&batch->size);
}

/* Comes after the command is enqueued, with its event if it has one. A flush that fails needs no
 * report, since the wait that makes up for it fails too. The queue is locked. */
static inline void oclw__flush_as_planned(oclw_queue *queue, oclw__flush_plan plan,
                                          cl_event event) {
    if (plan == OCLW__FLUSH_NEVER && !event) return;
    /* Either the callback sees this count and flushes the command, or the count starts anew. */
    long place = plan == OCLW__FLUSH_IN_BATCH ? oclw__atomic_add(&queue->batch.size, 1) : 0;
    if (!place || place % OCLW__BATCH_LIMIT == 1) (void)oclw__flush(queue->device, queue->handle);
    if (place == 1) oclw__batch_lead(queue, event);
}

/* Waits until a count of callbacks is zero, and returns whether it is. A driver may run one some
 * time after the wait for its event has returned, or for a failed command never. */
static bool oclw__callbacks_await(oclw__atomic *callbacks) {
    uint64_t deadline = oclw__now() + UINT64_C(5000000000);
    while (oclw__atomic_get(callbacks) && oclw__now() < deadline) oclw__yield();
    return !oclw__atomic_get(callbacks);
}

/* -- Waiting, and learning what is done -------------------------------------------------------- */

/* Negative if its command failed, and CL_QUEUED if the driver does not say. */
static cl_int oclw__event_status(cl_event event) {
    cl_int status = CL_QUEUED;
    return OCLW__GET(Event, event, CL_EVENT_COMMAND_EXECUTION_STATUS, status) ? CL_QUEUED : status;
}

static cl_int oclw__event_time(cl_event event, cl_profiling_info which, cl_ulong *time) {
    return oclw__cl.GetEventProfilingInfo(event, which, sizeof *time, time, NULL);
}

static void oclw__fence_trace(oclw_queue *queue, const oclw__fence *fence) {
    oclw__record *record = fence->record;
    cl_ulong queued = 0, start, end;
    if ((!queue->clock_known &&
         oclw__event_time(fence->event, CL_PROFILING_COMMAND_QUEUED, &queued)) ||
        oclw__event_time(fence->event, CL_PROFILING_COMMAND_START, &start) ||
        oclw__event_time(fence->event, CL_PROFILING_COMMAND_END, &end))
        return;
    if (!queue->clock_known) queue->clock_offset = record->start - queued;
    queue->clock_known = true;
    record->start = start + queue->clock_offset;
    record->end = OCLW__MAX(start, end) + queue->clock_offset;
    oclw__trace_add(queue->device->rt, record);
}

/* Drops the fences up to `serial`, for as long as they have ended. Returns the first failure among
 * them. The queue is locked. */
static cl_int oclw__reap(oclw_queue *queue, uint64_t serial, bool all_ended) {
    cl_int error = CL_SUCCESS;
    size_t count = 0;
    for (; count < queue->fence_count && queue->fences[count].serial <= serial; count++) {
        oclw__fence *fence = &queue->fences[count];
        cl_int state = oclw__event_status(fence->event);
        if (state > CL_COMPLETE && !all_ended) break;
        /* Intel's driver calls a command complete that it has dropped with its wait list. */
        if (state == CL_COMPLETE && fence->dependent)
            state = oclw__cl.WaitForEvents(1, &fence->event);
        if (state < 0 && !error) error = state;
        if (state == CL_COMPLETE && fence->record) oclw__fence_trace(queue, fence);
        queue->completed = OCLW__MAX(queue->completed, fence->serial);
        oclw__free(&queue->device->rt->heap, fence->record);
        oclw__cl.ReleaseEvent(fence->event);
    }
    queue->fence_count -= count;
    if (count)
        memmove(queue->fences, queue->fences + count, queue->fence_count * sizeof(oclw__fence));
    return error;
}

/* A wait of the host's, during which the queue is unlocked. */
typedef struct {
    oclw__use use;
    bool all;       /* it covers every command up to that one */
    uint64_t sound; /* what was done before it; other threads' waits may not learn of a failure */
} oclw__watch;

/* The queue is locked. */
static oclw__watch oclw__watch_begin(oclw_queue *queue, uint64_t serial, bool all) {
    oclw__watch watch = {{queue, serial}, all, queue->completed};
    return watch;
}

/* Takes note of a wait that gave `error`. A driver does not say which command failed, so all that
 * were not yet known to be done count as lost. */
static oclw_status oclw__watch_end(oclw__watch watch, cl_int error) {
    oclw_queue *queue = watch.use.queue;
    oclw__lock(&queue->lock);
    cl_int cause = oclw__reap(queue, watch.use.serial, watch.all);
    if (watch.all) queue->completed = OCLW__MAX(queue->completed, watch.use.serial);
    if (queue->completed == queue->submitted) queue->results = 0;
    oclw__staged_prune(queue);
    if (cause) error = cause;
    if (error) oclw__loss_note(queue, watch.sound);
    oclw__unlock(&queue->lock);
    if (!error) return OCLW_OK;
    oclw_status status = OCLW__FAIL_CL(queue->device, error, "complete the queued work");
    oclw__loss_told(queue);
    return status;
}

static cl_int oclw__wait_and_release(cl_event event) {
    cl_int error = oclw__cl.WaitForEvents(1, &event);
    oclw__cl.ReleaseEvent(event);
    return error;
}

static cl_int oclw__finish(const oclw_device *device, cl_command_queue handle) {
    if (!device->quirks.weak_finish) return oclw__cl.Finish(handle);
    /* Not clFinish after the marker, since another thread may flush in between. */
    cl_event last = NULL;
    cl_int error = oclw__cl.EnqueueMarkerWithWaitList(handle, 0, NULL, &last);
    if (!error) return oclw__wait_and_release(last);
    (void)oclw__cl.Finish(handle);
    return error;
}

static oclw_status oclw__queue_wait(oclw_queue *queue) {
    oclw__lock(&queue->lock);
    oclw__watch watch = oclw__watch_begin(queue, queue->submitted, true);
    cl_command_queue handle = queue->handle;
    bool may_be_freed = handle && !queue->own;
    if (may_be_freed) oclw__cl.RetainCommandQueue(handle);
    oclw__unlock(&queue->lock);
    if (!handle) return OCLW_OK;
    cl_int error = oclw__finish(queue->device, handle);
    if (may_be_freed) oclw__cl.ReleaseCommandQueue(handle);
    return oclw__watch_end(watch, error);
}

/* The first fence that shows the use to be done, or NULL. The queue is locked. */
static oclw__fence *oclw__fence_for(oclw__use use) {
    size_t low = 0, high = use.queue->fence_count;
    while (low < high) { /* Behind a user event, there can be any number. */
        size_t middle = low + (high - low) / 2;
        if (use.queue->fences[middle].serial < use.serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low < use.queue->fence_count ? &use.queue->fences[low] : NULL;
}

static oclw_status oclw__use_wait(oclw__use use) {
    oclw_queue *queue = use.queue;
    if (!queue) return OCLW_OK;
    oclw__lock(&queue->lock);
    bool done = use.serial <= queue->completed;
    oclw__fence *fence = done ? NULL : oclw__fence_for(use);
    oclw__watch watch = oclw__watch_begin(queue, fence ? fence->serial : 0, queue->in_order);
    cl_event event = fence ? fence->event : NULL;
    if (event) oclw__cl.RetainEvent(event);
    oclw__unlock(&queue->lock);
    if (event) return oclw__watch_end(watch, oclw__wait_and_release(event));
    return done ? OCLW_OK : oclw__queue_wait(queue);
}

static bool oclw__use_done(oclw__use use) {
    oclw__lock(&use.queue->lock);
    bool done = use.serial <= use.queue->completed;
    oclw__unlock(&use.queue->lock);
    return done;
}

/* Whether a wait for it would take in no later work than it must. The queue is locked. */
static bool oclw__fenced(oclw__use use) {
    return use.serial <= use.queue->completed || oclw__fence_for(use);
}

static bool oclw__use_fenced(oclw__use use) {
    oclw__lock(&use.queue->lock);
    bool fenced = oclw__fenced(use);
    oclw__unlock(&use.queue->lock);
    return fenced;
}

/* Whether the queue holds work that a wait for this use, or with serial 0 for nothing, can skip. */
static bool oclw__work_beyond(oclw__use use) {
    oclw_queue *queue = use.queue;
    oclw__lock(&queue->lock);
    uint64_t reach = queue->completed;
    if (use.serial > reach) {
        oclw__fence *fence = oclw__fence_for(use);
        reach = fence ? fence->serial : queue->submitted;
    }
    bool beyond = reach < queue->submitted;
    oclw__unlock(&queue->lock);
    return beyond;
}

/* The queue has been waited for. */
static void oclw__queue_destroy(oclw_queue *queue) {
    const oclw_allocator *heap = &queue->device->rt->heap;
    oclw__list_remove(&queue->device->queues, &queue->link);
    if (!oclw__callbacks_await(&queue->batch.callbacks)) return; /* A late one needs it. */
    if (queue->handle && !queue->device->quirks.fragile_queues)
        oclw__cl.ReleaseCommandQueue(queue->handle);
    oclw__mutex_destroy(&queue->lock);
    oclw__free(heap, queue->fences);
    oclw__free(heap, queue->landings);
    oclw__free(heap, queue->earlier_losses);
    oclw__free(heap, queue->senders);
    oclw__free(heap, queue);
}

OCLW_API oclw_status oclw_queue_flush(oclw_queue *queue) {
    OCLW__TRY(OCLW__ENTER(queue));
    OCLW__TRY(oclw__queue_usable(queue->device->rt, queue));
    return oclw__queue_flush(queue);
}

/* A wait of the runtime's, which also tells this thread of its own lost work. */
static oclw_status oclw__queue_settle(oclw_queue *queue) {
    OCLW__TRY(oclw__queue_wait(queue));
    bool untold = oclw__loss_stands(queue, false) && !oclw__has_failed(queue->device->rt);
    return untold ? oclw__fail_lost(queue->device, "this thread's commands") : OCLW_OK;
}

OCLW_API oclw_status oclw_queue_wait(oclw_queue *queue) {
    OCLW__TRY(OCLW__ENTER(queue));
    OCLW__TRY(oclw__queue_usable(queue->device->rt, queue));
    OCLW__TRY(oclw__queue_wait(queue));
    return oclw__loss_stands(queue, true) ? oclw__fail_lost(queue->device, "a queue's commands")
                                          : OCLW_OK;
}

OCLW_API oclw_status oclw_queue_free(oclw_queue *queue) {
    OCLW__TRY(OCLW__ENTER(queue));
    oclw_device *device = queue->device;
    OCLW__TRY(oclw__queue_usable(device->rt, queue));
    if (queue->own)
        return OCLW__FAIL(device->rt, OCLW_ERROR_INVALID,
                          "cannot free the default queue of %s: oclw_close does that",
                          device->info->name);
    if (oclw__atomic_get(&queue->loans))
        return OCLW__FAIL(device->rt, OCLW_ERROR_INVALID,
                          "cannot free a queue of %s: a cl_mem is lent on it; release that first",
                          device->info->name);
    oclw_status status = oclw__queue_wait(queue);
    bool quiet = oclw__callbacks_await(&queue->batch.callbacks);
    oclw__lock(&device->lock);
    oclw__lock(&queue->lock);
    cl_command_queue handle = queue->handle;
    queue->handle = NULL;
    oclw__unlock(&queue->lock);
    oclw__unlock(&device->lock);
    if (quiet) oclw__cl.ReleaseCommandQueue(handle); /* A late callback would flush it. */
    return status;
}

/* -- Events ------------------------------------------------------------------------------------ */

struct oclw_event {
    oclw__link link; /* in rt->events */
    oclw_device *device;
    cl_event handle;
    cl_event first;  /* of a launch that was cut into pieces, the first; else NULL */
    oclw__use use;   /* none for user events and adopted ones */
    bool freed;      /* and kept out of reuse by OCLW_CHECK */
    bool untimed;    /* its queue does not profile, though some drivers would give times */
    oclw__gate gate; /* zeros unless it is a user event */
};

static oclw_event *oclw__event_new(oclw_device *device) {
    oclw_runtime *rt = device->rt;
    oclw_event *event = OCLW__NEW(&rt->heap, oclw_event, 1);
    if (!event) {
        oclw__fail_memory(rt, "an event");
        return NULL;
    }
    event->device = device;
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->events, &event->link);
    oclw__unlock(&rt->lock);
    return event;
}

static void oclw__event_destroy(oclw_event *event) {
    oclw_runtime *rt = event->device->rt;
    oclw__lock(&rt->lock);
    oclw__list_remove(&rt->events, &event->link);
    oclw__unlock(&rt->lock);
    oclw__gate_destroy(rt, &event->gate);
    if (event->handle) oclw__cl.ReleaseEvent(event->handle);
    if (event->first) oclw__cl.ReleaseEvent(event->first);
    event->freed = true;
    if (rt->check)
        oclw__quarantine(rt, &event->link);
    else
        oclw__free(&rt->heap, event);
}

/* The first step of a public call on an event. */
static oclw_status oclw__enter_event(const oclw_event *event, const char *call) {
    OCLW__TRY(oclw__enter(event, call));
    if (!event->freed) return OCLW_OK;
    return OCLW__FAIL(event->device->rt, OCLW_ERROR_INVALID,
                      "%s cannot use an event: it has been freed", call);
}

static oclw_status oclw__event_signal(oclw_event *event, bool abandoned) {
    return oclw__gate_open(event->device->rt, &event->gate, abandoned);
}

static oclw_status oclw__event_wait(oclw_event *event) {
    bool waits = !event->use.queue && oclw__event_status(event->handle) >= 0;
    cl_int error = waits ? oclw__cl.WaitForEvents(1, &event->handle) : CL_SUCCESS;
    OCLW__TRY(oclw__use_wait(event->use));
    cl_int status = oclw__event_status(event->handle);
    if (status <= CL_COMPLETE && !event->use.queue && !event->gate.handles)
        (void)oclw__event_signal(event, false);
    if (status < 0) error = status;
    if (error) return OCLW__FAIL_CL(event->device, error, "wait for an event");
    return oclw__use_lost(event->use) ? oclw__fail_lost(event->device, "an event's command")
                                      : OCLW_OK;
}

OCLW_API oclw_event *oclw_event_create(oclw_runtime *rt) {
    oclw_device *device = NULL;
    if (OCLW__ENTER(rt) || oclw__device_or_default(rt, &device) || oclw__device_context(device))
        return NULL;
    oclw_event *event = oclw__event_new(device);
    if (!event || !oclw__gate_create(device, &event->gate, &event->handle)) return event;
    oclw__event_destroy(event);
    return NULL;
}

/* Makes an event of raw OpenCL fit for other queues to wait for. Returns a device of its context,
 * or NULL on failure. */
static oclw_device *oclw__event_admit(oclw_runtime *rt, cl_event handle, bool *shut) {
    cl_context context = NULL;
    cl_command_queue queue = NULL;
    cl_int error = OCLW__GET(Event, handle, CL_EVENT_CONTEXT, context);
    if (!error) error = OCLW__GET(Event, handle, CL_EVENT_COMMAND_QUEUE, queue);
    oclw_device *device = oclw__adopter(rt, "an event", error, context, NULL);
    if (!device) return NULL;
    cl_int status = oclw__event_status(handle);
    *shut = !queue && status > CL_COMPLETE;
    /* Once it has ended, its queue may be gone. */
    if (status > CL_COMPLETE) error = oclw__flush(device, queue);
    if (!error) return device;
    (void)OCLW__FAIL_CL(device, error, "flush the queue of an event");
    return NULL;
}

OCLW_API oclw_event *oclw_event_adopt(oclw_runtime *rt, cl_event handle) {
    if (oclw__enter_adoption(rt, handle, __func__)) return NULL;
    bool shut = false;
    oclw_device *device = oclw__event_admit(rt, handle, &shut);
    oclw_event *event = device ? oclw__event_new(device) : NULL;
    if (!event) return NULL;
    oclw__cl.RetainEvent(handle);
    event->handle = handle;
    if (shut) oclw__gate_shut(rt, &event->gate);
    return event;
}

OCLW_API cl_event oclw_event_cl(oclw_event *event) {
    return oclw__enter_event(event, __func__) ? NULL : event->handle;
}

OCLW_API oclw_status oclw_event_signal(oclw_event *event) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    if (event->gate.handles) return oclw__event_signal(event, false);
    return OCLW__FAIL(event->device->rt, OCLW_ERROR_INVALID,
                      "cannot signal this event: only those from oclw_event_create can be");
}

OCLW_API oclw_status oclw_event_wait(oclw_event *event) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    return oclw__event_wait(event);
}

static oclw_event_state oclw__event_state(cl_int state) {
    switch (state) {
    case CL_COMPLETE: return OCLW_EVENT_COMPLETE;
    case CL_RUNNING: return OCLW_EVENT_RUNNING;
    case CL_SUBMITTED: return OCLW_EVENT_SUBMITTED;
    case CL_QUEUED: return OCLW_EVENT_QUEUED;
    default: return OCLW_EVENT_FAILED;
    }
}

OCLW_API oclw_event_state oclw_event_poll(oclw_event *event) {
    if (oclw__enter_event(event, __func__)) return OCLW_EVENT_FAILED;
    cl_int state = -1;
    cl_int error = OCLW__GET(Event, event->handle, CL_EVENT_COMMAND_EXECUTION_STATUS, state);
    if (error) (void)OCLW__FAIL_CL(event->device, error, "poll an event");
    /* The wait returns at once, and makes the command's memory visible and its failure known. */
    if (error || (state <= CL_COMPLETE && oclw__event_wait(event))) return OCLW_EVENT_FAILED;
    return oclw__event_state(state);
}

OCLW_API oclw_status oclw_event_profile(oclw_event *event, oclw_event_times *times) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    oclw_runtime *rt = event->device->rt;
    if (!times) return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot store an event's times at NULL");
    cl_int error = CL_PROFILING_INFO_NOT_AVAILABLE;
    if (!event->gate.handles && !event->untimed) {
        OCLW__TRY(oclw__event_wait(event));
        cl_event first = event->first ? event->first : event->handle;
        error = oclw__event_time(first, CL_PROFILING_COMMAND_QUEUED, &times->queued);
        if (!error) error = oclw__event_time(first, CL_PROFILING_COMMAND_SUBMIT, &times->submitted);
        if (!error) error = oclw__event_time(first, CL_PROFILING_COMMAND_START, &times->started);
        if (!error)
            error = oclw__event_time(event->handle, CL_PROFILING_COMMAND_END, &times->ended);
    }
    if (error == CL_PROFILING_INFO_NOT_AVAILABLE)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                          "cannot give the times of this event: it has none; run the command on a "
                          "queue made with oclw_queue_desc.profiling");
    return error ? OCLW__FAIL_CL(event->device, error, "get an event's times") : OCLW_OK;
}

typedef struct {
    oclw_runtime *rt;
    oclw_event_callback *callback;
    void *user;
} oclw__notice;

static void oclw__notice_free(oclw__notice *notice) {
    oclw_runtime *rt = notice->rt;
    oclw__free(&rt->heap, notice);
    oclw__atomic_add(&rt->callbacks, -1); /* From here on, rt may be closed. */
}

static void CL_CALLBACK oclw__notice_deliver(cl_event event, cl_int state, void *data) {
    oclw__notice *notice = (oclw__notice *)data;
    (void)event;
    (void)oclw__atomic_get(&notice->rt->callbacks); /* Pairs with the count in oclw_event_notify. */
    notice->callback(oclw__event_state(state), notice->user);
    oclw__notice_free(notice);
}

OCLW_API oclw_status oclw_event_notify(oclw_event *event, oclw_event_callback *callback,
                                       void *user) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    oclw_runtime *rt = event->device->rt;
    if (!callback) return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot notify a NULL callback");
    cl_int state = oclw__event_status(event->handle);
    if (state <= CL_COMPLETE) { /* Oclgrind never calls back for an event that has ended. */
        callback(oclw__event_state(state), user);
        return OCLW_OK;
    }
    oclw__notice *notice = OCLW__NEW(&rt->heap, oclw__notice, 1);
    if (!notice) return oclw__fail_memory(rt, "an event callback");
    notice->rt = rt;
    notice->callback = callback;
    notice->user = user;
    oclw__atomic_add(&rt->callbacks, 1);
    cl_int error =
        oclw__cl.SetEventCallback(event->handle, CL_COMPLETE, oclw__notice_deliver, notice);
    if (!error) return OCLW_OK;
    oclw__notice_free(notice);
    return OCLW__FAIL_CL(event->device, error, "set an event callback");
}

OCLW_API oclw_status oclw_event_free(oclw_event *event) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    oclw_status status = oclw__event_signal(event, true);
    oclw__event_destroy(event);
    return status;
}

/* -- Submitting commands --------------------------------------------------------------------------
 *
 * A command is begun, told what it must come after, submitted in one or more pieces, and ended. */

/* Tiny launches get a fence this rarely, and only so that the host can bound their number. */
#define OCLW__FENCE_INTERVAL 1024
#define OCLW__MAX_UNWAITED (8 * OCLW__FENCE_INTERVAL)

typedef struct {
    oclw_queue *queue;
    bool blocking;       /* host memory is the caller's again when submitting returns */
    bool downloads;      /* so a blocking one is also done by then */
    bool host_waits;     /* wait for other queues here, and keep this one clear for other threads */
    bool awaited;        /* another queue is about to wait for it, so it gets its fence at once */
    oclw__record record; /* for the trace; with no name, nothing is traced */

    /* The queue's large results that it uses, and that it adds; see memory/results.c. */
    size_t results_used, results_added;

    cl_event waits[16]; /* retained */
    cl_uint wait_count;
    oclw_event *event; /* for the caller, if one was asked for */
    oclw__use use;     /* the last piece submitted, unless it is known to be done */
    size_t pieces;
    bool crowded;
} oclw__command;

/* One clEnqueue call, with the arguments that all of them share. */
typedef struct {
    cl_command_queue queue;
    cl_bool blocking;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event;
} oclw__call;

#define OCLW__CALL_TAIL(call) (call)->wait_count, (call)->waits, (call)->event

typedef cl_int oclw__enqueue(const void *what, const oclw__call *call);

static cl_int oclw__enqueue_marker(const void *what, const oclw__call *call) {
    (void)what;
    return oclw__cl.EnqueueMarkerWithWaitList(call->queue, OCLW__CALL_TAIL(call));
}

/* Makes room for the two fences that a command can add. It allocates only if the host could not
 * wait for older ones. The queue is locked. */
static bool oclw__fence_reserve(oclw_queue *queue) {
    if (queue->fence_count + 2 <= queue->fence_capacity) return true;
    void *fences = oclw__grow(&queue->device->rt->heap, queue->fences, &queue->fence_capacity,
                              queue->fence_count + 2, sizeof *queue->fences);
    if (fences) queue->fences = (oclw__fence *)fences;
    return fences != NULL;
}

/* Takes over an event that marks the end of the last command. The queue is locked. */
static void oclw__fence_add(oclw_queue *queue, cl_event event, bool dependent,
                            oclw__record *record) {
    oclw__fence fence = {queue->submitted, event, dependent, record};
    queue->fences[queue->fence_count++] = fence;
    queue->results = 0;
}

/* Sees that a fence shows the use to be done. The queue is locked. */
static cl_int oclw__fence_ensure(oclw__use use) {
    if (oclw__fenced(use)) return CL_SUCCESS;
    if (!oclw__fence_reserve(use.queue)) return CL_OUT_OF_HOST_MEMORY;
    cl_event event = NULL;
    cl_int error = oclw__cl.EnqueueMarkerWithWaitList(use.queue->handle, 0, NULL, &event);
    if (!error) oclw__fence_add(use.queue, event, false, NULL);
    return error;
}

/* The queue is locked. */
static cl_int oclw__fence_now(oclw_queue *queue) {
    oclw__use last = {queue, queue->submitted};
    return oclw__fence_ensure(last);
}

static void oclw__command_drop_waits(oclw__command *command) {
    while (command->wait_count) oclw__cl.ReleaseEvent(command->waits[--command->wait_count]);
}

static cl_int oclw__command_after_handle(oclw__command *command, cl_event event) {
    for (cl_uint i = 0; i < command->wait_count; i++)
        if (command->waits[i] == event) return CL_SUCCESS;
    if (command->wait_count == OCLW__COUNT(command->waits)) {
        cl_event all = NULL;
        cl_int error = oclw__cl.EnqueueMarkerWithWaitList(
            command->queue->handle, command->wait_count, command->waits, &all);
        if (error) return error;
        oclw__command_drop_waits(command);
        command->waits[command->wait_count++] = all;
    }
    oclw__cl.RetainEvent(event);
    command->waits[command->wait_count++] = event;
    return CL_SUCCESS;
}

static oclw_status oclw__command_order_failed(oclw__command *command, cl_int error) {
    return OCLW__FAIL_CL(command->queue->device, error, "order a command after another");
}

static oclw_status oclw__command_after_other(oclw__command *command, oclw__use use) {
    oclw_queue *queue = use.queue;
    if (command->host_waits || queue->device->context != command->queue->device->context)
        return oclw__use_wait(use);

    cl_int error = CL_SUCCESS;
    oclw__lock(&queue->lock);
    if (use.serial > queue->completed) {
        error = oclw__fence_ensure(use);
        if (!error) error = oclw__flush(queue->device, queue->handle);
        if (!error) error = oclw__command_after_handle(command, oclw__fence_for(use)->event);
    }
    oclw__unlock(&queue->lock);
    return error ? oclw__command_order_failed(command, error) : OCLW_OK;
}

/* Orders the command after a use, by the cheapest means that works. */
static inline oclw_status oclw__command_after(oclw__command *command, oclw__use use) {
    bool follows = !use.queue || (use.queue == command->queue && use.queue->in_order);
    return follows ? OCLW_OK : oclw__command_after_other(command, use);
}

/* Orders the command after all that another on its queue has been told to wait for so far. */
static oclw_status oclw__command_after_same(oclw__command *command, const oclw__command *other) {
    cl_int error = CL_SUCCESS;
    for (cl_uint i = 0; i < other->wait_count && !error; i++)
        error = oclw__command_after_handle(command, other->waits[i]);
    return error ? oclw__command_order_failed(command, error) : OCLW_OK;
}

/* Whether a device need not or cannot wait for an event that is no user event of oclw's. One that
 * has ended may have failed, and drivers differ in what they make of that in a wait list. */
static bool oclw__host_awaits(const oclw_event *event, const oclw_device *device) {
    return event->use.queue || event->device->context != device->context ||
           oclw__event_status(event->handle) <= CL_COMPLETE;
}

static oclw_status oclw__command_after_event(oclw__command *command, oclw_event *event) {
    oclw_device *device = command->queue->device;
    if (!event) return oclw__fail_null_in(device->rt, "a command", "wait");
    OCLW__TRY(oclw__enter_event(event, "a command"));
    if (event->device->rt != device->rt) return oclw__fail_foreign(device->rt, "an event");
    if (event->use.queue && !oclw__use_done(event->use))
        return oclw__command_after(command, event->use);

    cl_event handle = event->handle;
    if (event->gate.handles)
        OCLW__TRY(oclw__gate_handle(device, &event->gate, &handle));
    else if (oclw__host_awaits(event, device))
        return oclw__event_wait(event);
    cl_int error = handle ? oclw__command_after_handle(command, handle) : CL_SUCCESS;
    return error ? oclw__command_order_failed(command, error) : OCLW_OK;
}

/* Fences off the queue's earlier work, so that the host can wait for that alone. */
static oclw_status oclw__command_shield(oclw__command *command) {
    oclw__lock(&command->queue->lock);
    cl_int error = oclw__fence_now(command->queue);
    oclw__unlock(&command->queue->lock);
    return error ? oclw__command_order_failed(command, error) : OCLW_OK;
}

/* `command` is zeroed but for its options. It must be ended even if this fails. */
static oclw_status oclw__command_begin(oclw__command *command, oclw_runtime *rt,
                                       const oclw_command_desc *desc) {
    command->queue = desc->queue;
    OCLW__TRY(oclw__queue_or_default(rt, &command->queue));
    if (desc->wait || desc->wait_count)
        OCLW__TRY(
            oclw__check_list(rt, desc->wait, desc->wait_count, "the wait list", "wait_count"));
    /* A user event may come to hold this command back, and the host must not wait for itself. */
    if (oclw__gated(command->queue->device->rt)) OCLW__TRY(oclw__command_shield(command));
    for (size_t i = 0; i < desc->wait_count; i++)
        OCLW__TRY(oclw__command_after_event(command, desc->wait[i]));
    if (desc->event) command->event = oclw__event_new(command->queue->device);
    return desc->event && !command->event ? oclw__failure() : OCLW_OK;
}

/* A copy that holds its own strings, as the command outlives the objects that lent them. */
static oclw__record *oclw__record_copy(const oclw__command *command) {
    const oclw__record *record = &command->record;
    const char *strings[] = {record->name, record->label, record->reason};
    size_t sizes[3], total = sizeof *record;
    for (size_t i = 0; i < 3; i++) total += sizes[i] = strings[i] ? strlen(strings[i]) + 1 : 0;
    oclw__record *copy = (oclw__record *)oclw__alloc_raw(&command->queue->device->rt->heap, total);
    if (!copy) return NULL;
    *copy = *record;
    const char **copies[] = {&copy->name, &copy->label, &copy->reason};
    char *next = (char *)(copy + 1);
    for (size_t i = 0; i < 3; next += sizes[i++])
        if (strings[i]) *copies[i] = (const char *)memcpy(next, strings[i], sizes[i]);
    copy->track = command->queue->track;
    copy->continued = command->pieces > 0;
    copy->start = oclw__now();
    return copy;
}

/* Counts a piece that the driver has accepted, and takes over its event. The queue is locked. */
static void oclw__command_count(oclw__command *command, cl_event event, oclw__record *record) {
    oclw_queue *queue = command->queue;
    command->use.queue = queue;
    command->use.serial = ++queue->submitted;
    command->crowded = queue->fence_count >= OCLW__MAX_FENCES ||
                       queue->submitted - queue->completed >= OCLW__MAX_UNWAITED;
    command->pieces++;
    if (event) oclw__fence_add(queue, event, command->wait_count != 0, record);
    oclw__command_drop_waits(command);
    if (!event) return;

    if (!queue->in_order) oclw__command_after_handle(command, event); /* for the next piece */
    oclw_event *result = command->event;
    if (!result) return;
    if (result->first) oclw__cl.ReleaseEvent(result->handle);
    if (!result->first) result->first = result->handle;
    oclw__cl.RetainEvent(event);
    result->handle = event;
    result->use = command->use;
    result->untimed = !queue->profiling;
}

static oclw__call oclw__command_call(const oclw__command *command) {
    oclw__call call = {command->queue->handle, CL_FALSE, command->wait_count,
                       command->wait_count ? command->waits : NULL, NULL};
    return call;
}

/* The queue is locked. */
static cl_int oclw__submit_async(oclw__command *command, oclw__enqueue *enqueue, const void *what,
                                 oclw__record *record) {
    oclw_queue *queue = command->queue;
    if (!oclw__fence_reserve(queue) || !oclw__sender_note(queue)) return CL_OUT_OF_HOST_MEMORY;
    if (!command->pieces && queue->results > command->results_used)
        (void)oclw__fence_now(queue); /* It only saves time. */

    cl_event event = NULL;
    oclw__call call = oclw__command_call(command);
    /* One that waits fails with what it waits for, and clFinish need not tell. */
    bool linked = command->event || command->awaited || call.wait_count;
    oclw__flush_plan flush = oclw__flush_plan_for(queue, linked || command->blocking);
    if (linked || record || !queue->in_order || oclw__flush_needs_event(queue, flush) ||
        (queue->submitted + 1) % OCLW__FENCE_INTERVAL == 0)
        call.event = &event;
    cl_int error = enqueue(what, &call);
    if (error) return error;
    queue->results = command->results_used + command->results_added;
    oclw__command_count(command, event, record);
    oclw__flush_as_planned(queue, flush, event);
    return CL_SUCCESS;
}

/* Drivers have a shorter path for a blocking transfer than for one that is waited for afterwards:
 * on NVIDIA 14 against 45 microseconds. The queue stays unlocked meanwhile. */
static cl_int oclw__submit_blocking(oclw__command *command, oclw__enqueue *enqueue,
                                    const void *what) {
    oclw_queue *queue = command->queue;
    oclw__lock(&queue->lock);
    oclw__watch earlier = oclw__watch_begin(queue, queue->submitted, true);
    oclw__unlock(&queue->lock);
    oclw__call call = oclw__command_call(command);
    call.blocking = CL_TRUE;
    cl_int error = enqueue(what, &call);
    if (error == CL_MEM_OBJECT_ALLOCATION_FAILURE) return error;
    if (error)
        (void)oclw__finish(queue->device, call.queue); /* It may be the failure of earlier work. */
    if (error || command->downloads)
        return oclw__watch_end(earlier, error) ? OCLW__REPORTED : CL_SUCCESS;
    oclw__lock(&queue->lock);
    oclw__command_count(command, NULL, NULL); /* An upload may still be on its way. */
    oclw__unlock(&queue->lock);
    return CL_SUCCESS;
}

/* Returns OCLW__REPORTED, or an OpenCL error that the caller is to report. */
static cl_int oclw__command_submit(oclw__command *command, oclw__enqueue *enqueue,
                                   const void *what) {
    oclw_queue *queue = command->queue;
    oclw_runtime *rt = queue->device->rt;
    bool traced = rt->trace && command->record.name && queue->profiling;
    bool driver_blocks = queue->in_order && !queue->device->quirks.weak_finish;
    if (command->blocking && driver_blocks && !traced && !command->event)
        return oclw__submit_blocking(command, enqueue, what);

    oclw__record *record = traced ? oclw__record_copy(command) : NULL;
    if (traced && !record) return CL_OUT_OF_HOST_MEMORY;
    oclw__lock(&queue->lock);
    cl_int error = oclw__submit_async(command, enqueue, what, record);
    oclw__unlock(&queue->lock);
    if (error) oclw__free(&rt->heap, record);
    return !error && command->blocking && oclw__use_wait(command->use) ? OCLW__REPORTED : error;
}

/* Waits for the older half of a crowded queue. Where that could deadlock, it only lets go of what
 * has ended. */
static oclw_status oclw__queue_relieve(oclw_queue *queue) {
    oclw__lock(&queue->lock);
    oclw__watch glance = oclw__watch_begin(queue, queue->submitted, false);
    oclw__use use = glance.use;
    if (queue->fence_count) use.serial = queue->fences[queue->fence_count / 2].serial;
    uint64_t middle = use.serial;
    if (!queue->in_order) use.serial = queue->completed + 1;
    oclw__unlock(&queue->lock);
    if (oclw__gated(queue->device->rt)) return oclw__watch_end(glance, CL_SUCCESS);
    for (; use.serial <= middle; use.serial++) OCLW__TRY(oclw__use_wait(use));
    return OCLW_OK;
}

static oclw_status oclw__command_end(oclw__command *command, oclw_status status,
                                     oclw_event **event) {
    oclw__command_drop_waits(command);
    if (!status && command->crowded) status = oclw__queue_relieve(command->queue);
    if (status && command->event) oclw__event_destroy(command->event);
    if (event) *event = status ? NULL : command->event;
    return status;
}

/* -- Reads that land late -------------------------------------------------------------------------
 *
 * NVIDIA's driver stages a small read, and copies it to the user's memory only once the host hears
 * that it is done. A write from that memory gets the old bytes, in the same queue or behind an
 * event. So a queue notes where such reads go, and the host waits before a write from there. */

/* The queue is locked. */
static void oclw__landings_prune(oclw_queue *queue) {
    size_t done = 0;
    while (done < queue->landing_count && queue->landings[done].serial <= queue->completed) done++;
    if (!done) return;
    queue->landing_count -= done;
    memmove(queue->landings, queue->landings + done, queue->landing_count * sizeof(oclw__landing));
}

static oclw_status oclw__landing_note(oclw__use read, const void *host, size_t size) {
    oclw_queue *queue = read.queue;
    oclw_runtime *rt = queue->device->rt;
    oclw__landing landing = {read.serial, (uintptr_t)host, (uintptr_t)host + size};
    oclw__lock(&queue->lock);
    oclw__landings_prune(queue);
    void *landings = oclw__grow(&rt->heap, queue->landings, &queue->landing_capacity,
                                queue->landing_count + 1, sizeof landing);
    if (landings) {
        queue->landings = (oclw__landing *)landings;
        queue->landings[queue->landing_count++] = landing;
    }
    oclw__unlock(&queue->lock);
    if (landings) return OCLW_OK;
    /* The read is under way, so a failure would leave the caller's memory in use. */
    return oclw__gated(rt) ? oclw__fail_memory(rt, "the record of a read") : oclw__use_wait(read);
}

/* The first read into the range that comes after `read`, or one with serial 0. */
static oclw__use oclw__landing_next(oclw__use read, const void *host, size_t size) {
    oclw_queue *queue = read.queue;
    oclw__use next = {queue, 0};
    oclw__lock(&queue->lock);
    oclw__landings_prune(queue);
    for (size_t i = 0; i < queue->landing_count && !next.serial; i++) {
        const oclw__landing *landing = &queue->landings[i];
        if (landing->serial > read.serial && (uintptr_t)host < landing->end &&
            landing->start < (uintptr_t)host + size)
            next.serial = landing->serial;
    }
    oclw__unlock(&queue->lock);
    return next;
}

/* Waits for a queue's reads into this memory. Behind a user event that could be for ever, and a
 * user event set by a callback, which would spare the wait, crashes that driver. */
static oclw_status oclw__landing_await_on(oclw_queue *queue, const oclw_device *target,
                                          const void *host, size_t size) {
    oclw__use read = {queue, 0};
    while ((read = oclw__landing_next(read, host, size)).serial) {
        if (oclw__gated(target->rt))
            return OCLW__FAIL(target->rt, OCLW_ERROR_UNSUPPORTED,
                              "cannot upload from %p to %s while a user event is unsignalled: a "
                              "read into that memory is unfinished, and this driver would send "
                              "the old bytes; use memory from oclw_host_alloc",
                              host, target->info->name);
        OCLW__TRY(oclw__use_wait(read));
    }
    return OCLW_OK;
}

/* Comes before an upload from this memory. The read may be another device's. */
static oclw_status oclw__landing_await(const oclw_device *target, const void *host, size_t size) {
    oclw_runtime *rt = target->rt;
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++) {
        if (!device->quirks.reads_land_late) continue;
        oclw__list queues = oclw__queues_of(device);
        OCLW__EACH (oclw_queue, queue, queues)
            OCLW__TRY(oclw__landing_await_on(queue, target, host, size));
    }
    return OCLW_OK;
}

/* == Memory: one buffer for all devices, whose bytes move only when they must ================== */

/* -- Extents, and sets of them that do not overlap ------------------------------------------------
 *
 * A set is a treap whose priorities are hashes of the starts, so it is balanced in any order of
 * use. */

/* The bytes from `start` up to `end`: offsets in a buffer, or addresses on the host. */
typedef struct {
    uintptr_t start, end;
} oclw__extent;

static inline oclw__extent oclw__extent_at(uintptr_t start, size_t size) {
    oclw__extent extent = {start, start + size};
    return extent;
}

static inline size_t oclw__extent_size(oclw__extent extent) { return extent.end - extent.start; }

static inline bool oclw__covers(oclw__extent outer, oclw__extent inner) {
    return outer.start <= inner.start && inner.end <= outer.end;
}

static inline bool oclw__overlap(oclw__extent a, oclw__extent b) {
    return a.start < b.end && b.start < a.end;
}

/* What two that overlap have in common. */
static oclw__extent oclw__intersection(oclw__extent a, oclw__extent b) {
    oclw__extent both = {OCLW__MAX(a.start, b.start), OCLW__MIN(a.end, b.end)};
    return both;
}

/* The smallest that covers both. */
static oclw__extent oclw__hull(oclw__extent a, oclw__extent b) {
    oclw__extent hull = {OCLW__MIN(a.start, b.start), OCLW__MAX(a.end, b.end)};
    return hull;
}

/* A member of a set. It lies inside the object that it stands for, its owner. */
typedef struct oclw__span {
    struct oclw__span *below, *above;
    oclw__extent at;
    void *owner;
} oclw__span;

/* The owner of a span that overlaps the extent, or NULL. */
static inline void *oclw__span_find(const oclw__span *tree, oclw__extent extent) {
    while (tree && !oclw__overlap(tree->at, extent))
        tree = extent.start < tree->at.start ? tree->below : tree->above;
    return tree ? tree->owner : NULL;
}

/* The owner of the first span that ends after `position`, or NULL. */
static void *oclw__span_after(const oclw__span *tree, uintptr_t position) {
    void *found = NULL;
    for (; tree; tree = tree->at.end > position ? tree->below : tree->above)
        if (tree->at.end > position) found = tree->owner;
    return found;
}

static oclw__span **oclw__span_toward(oclw__span *node, const oclw__span *span) {
    return span->at.start < node->at.start ? &node->below : &node->above;
}

static void oclw__span_add(oclw__span **tree, oclw__span *span, oclw__extent at, void *owner) {
    span->at = at;
    span->owner = owner;
    while (*tree && oclw__mix((*tree)->at.start) > oclw__mix(span->at.start))
        tree = oclw__span_toward(*tree, span);

    /* What hung here is split into the two sides of the new span. */
    oclw__span **below = &span->below, **above = &span->above;
    for (oclw__span *node = *tree; node;) {
        oclw__span ***side = node->at.start < span->at.start ? &below : &above;
        **side = node;
        *side = oclw__span_toward(node, span);
        node = **side;
    }
    *below = *above = NULL;
    *tree = span;
}

static void oclw__span_remove(oclw__span **tree, const oclw__span *span) {
    while (*tree != span) tree = oclw__span_toward(*tree, span);

    /* Its two sides are merged in its place. */
    oclw__span *below = span->below, *above = span->above;
    while (below && above) {
        oclw__span **side =
            oclw__mix(below->at.start) > oclw__mix(above->at.start) ? &below : &above;
        *tree = *side;
        tree = oclw__span_toward(*side, span);
        *side = *tree;
    }
    *tree = below ? below : above;
}

/* -- Users: the commands that a new one on the same memory must come after ------------------------
 *
 * OpenCL allows no two queues to work on one memory object at once, so a block's users each count
 * for all of it. Those of the host's bytes count for their own extents. */

static const oclw__extent oclw__everything = {0, UINTPTR_MAX};

typedef struct {
    oclw__use use;
    oclw__extent at;
    bool writes;
} oclw__user;

typedef struct {
    oclw__use last_write;
    oclw__user few[3], *many; /* the first, until they outgrow it */
    size_t count, capacity;
} oclw__users;

#define OCLW__EACH_USER(user, users)                                                             \
    for (oclw__user *user = oclw__users_list(users), *last = user + (users)->count; user < last; \
         user++)

static inline oclw__user *oclw__users_list(oclw__users *users) {
    return users->many ? users->many : users->few;
}

static inline size_t oclw__users_room(const oclw__users *users) {
    return users->many ? users->capacity : OCLW__COUNT(users->few);
}

static inline bool oclw__user_conflicts(const oclw__user *user, oclw__extent extent, bool writes) {
    return (writes || user->writes) && oclw__overlap(user->at, extent);
}

/* Makes room for one more: by forgetting those that are done, or else by growing. To let a new
 * reader stand in for an old one instead would hold it behind that one's user event. */
static oclw_status oclw__users_make_room(oclw__users *users, oclw_runtime *rt) {
    oclw__user *list = oclw__users_list(users);
    size_t kept = 0, room = oclw__users_room(users);
    OCLW__EACH_USER(user, users)
    if (!oclw__use_done(user->use)) list[kept++] = *user;
    users->count = kept;
    if (kept <= room / 2) return OCLW_OK;
    oclw__user *many = OCLW__NEW(&rt->heap, oclw__user, 2 * room);
    if (!many) return oclw__fail_memory(rt, "the list of a buffer's users");
    memcpy(many, list, kept * sizeof *many);
    oclw__free(&rt->heap, users->many);
    users->many = many;
    users->capacity = 2 * room;
    return OCLW_OK;
}

/* Orders a command after the users that it must follow, and sees that it can be added. */
static inline oclw_status oclw__users_order(oclw__users *users, oclw__command *command,
                                            oclw__extent extent, bool writes) {
    OCLW__EACH_USER(user, users)
    if (oclw__user_conflicts(user, extent, writes))
        OCLW__TRY(oclw__command_after(command, user->use));
    if (users->count < oclw__users_room(users)) return OCLW_OK;
    return oclw__users_make_room(users, command->queue->device->rt);
}

/* Adds a command that has been ordered after the others, and drops those that it stands for. On an
 * in-order queue it also takes in the last of its kind, unless that could put bytes behind a user
 * event that they do not wait for. */
static inline void oclw__users_add(oclw__users *users, oclw__use use, oclw__extent extent,
                                   bool writes) {
    if (!use.queue) return;
    if (writes) users->last_write = use;
    oclw__user added = {use, extent, writes}, *list = oclw__users_list(users);
    size_t kept = 0;
    OCLW__EACH_USER(user, users) {
        bool in_turn =
            user->use.queue == use.queue && (use.queue->in_order || user->use.serial == use.serial);
        if (oclw__covers(extent, user->at) && (writes || (in_turn && !user->writes))) continue;
        if (in_turn && (users->count == oclw__users_room(users) ||
                        (user->writes == writes &&
                         (users->count > 64 || !oclw__gated(use.queue->device->rt))))) {
            added.at = oclw__hull(added.at, user->at);
            added.writes = added.writes || user->writes;
        } else {
            list[kept++] = *user;
        }
    }
    OCLW_ASSERT(kept < oclw__users_room(users));
    list[kept] = added;
    users->count = kept + 1;
}

/* Waits for all of them even if one fails, as the caller may be about to free their memory. */
static oclw_status oclw__users_wait(oclw__users *users, oclw__extent extent, bool writes) {
    oclw_status status = OCLW_OK;
    OCLW__EACH_USER(user, users)
    if (oclw__user_conflicts(user, extent, writes))
        status = oclw__first(status, oclw__use_wait(user->use));
    return status;
}

static oclw_status oclw__users_wait_all(oclw__users *users) {
    return oclw__users_wait(users, oclw__everything, true);
}

static bool oclw__users_done(oclw__users *users) {
    OCLW__EACH_USER(user, users)
    if (!oclw__use_done(user->use)) return false;
    return true;
}

static void oclw__users_clear(oclw__users *users, oclw_runtime *rt) {
    if (users->many) oclw__free(&rt->heap, users->many);
    memset(users, 0, sizeof *users);
}

/* -- Slots: what each argument of a cl_kernel was last set to -------------------------------------
 *
 * They spare setting an argument again, and show which kernels still name a memory object that is
 * to be released. That search must not grow with the number of kernels. So a device counts the
 * blocks that it makes, and keeps its kernels in the order of the count at their last launch: those
 * that have not run since a block was made cannot name it. */

typedef struct {
    cl_mem mem;
    uint64_t bits;
    size_t size; /* 0 if nothing is known */
} oclw__slot;

typedef struct {
    oclw__link link;    /* in device->slots */
    oclw__atomic epoch; /* device->epoch at its last launch; changed under the device's lock */
    oclw__mutex lock;   /* held from the first argument to the enqueue */
    cl_kernel kernel;
    oclw__slot *items;
    size_t count;
} oclw__slots;

/* Comes between oclw__operation_begin and setting any argument. No queue or kernel is locked. */
static inline void oclw__slots_touch(oclw__slots *slots, oclw_device *device) {
    if (oclw__atomic_get(&slots->epoch) == oclw__atomic_get(&device->epoch)) return;
    oclw__lock(&device->lock);
    oclw__list_remove(&device->slots, &slots->link);
    oclw__list_add(&device->slots, &slots->link);
    oclw__atomic_add(&slots->epoch,
                     oclw__atomic_get(&device->epoch) - oclw__atomic_get(&slots->epoch));
    oclw__unlock(&device->lock);
}

/* Releases an object of a block that was made in the epoch `born`. Some drivers keep an object
 * alive while a kernel names it, and any may reuse its address. */
static void oclw__mem_release(oclw_device *device, cl_mem mem, long born, bool is_image) {
    static const oclw__slot unknown = OCLW__ZERO;
    cl_mem none = NULL;
    bool clears = !is_image && !device->quirks.refuses_null_buffer;
    oclw__lock(&device->lock);
    OCLW__EACH (oclw__slots, slots, device->slots) {
        long epoch = oclw__atomic_get(&slots->epoch);
        if (epoch && epoch < born) break;
        oclw__lock(&slots->lock);
        for (cl_uint i = 0; i < slots->count; i++) {
            if (slots->items[i].mem != mem) continue;
            if (clears) (void)oclw__cl.SetKernelArg(slots->kernel, i, sizeof(cl_mem), &none);
            slots->items[i] = unknown;
        }
        oclw__unlock(&slots->lock);
    }
    oclw__unlock(&device->lock);
    oclw__cl.ReleaseMemObject(mem);
}

/* -- Blocks: one cl_mem each, and the commands that last used it ------------------------------- */

/* What makes two memory objects interchangeable. */
typedef struct {
    size_t size;
    size_t pixels[3]; /* of an image, with a depth of 0 in 2D; else zeros */
    cl_image_format format;
} oclw__shape;

typedef enum {
    OCLW__POOLED, /* the device's own memory */
    OCLW__WRAP,   /* a CL_MEM_USE_HOST_PTR object over the host's bytes */
    OCLW__FOREIGN /* adopted */
} oclw__block_kind;

typedef struct {
    cl_buffer_region region;
    cl_mem mem;
} oclw__view;

typedef struct {
    oclw__link link; /* in the pool, while it is free */
    oclw_device *device;
    cl_mem mem;
    oclw__block_kind kind;
    long born;       /* see slots.c */
    bool untouched;  /* a wrap that no command has used: the driver has yet to upload it */
    oclw__span span; /* the bytes of a root that it holds; nearly always all of them */
    size_t lead;     /* where the first of those lies in mem */
    oclw__shape shape;
    oclw__users users;
    oclw__view *views; /* oldest first; see view.c */
    size_t view_count, view_capacity;
} oclw__block;

static cl_mem oclw__mem_create(oclw_device *device, const oclw__shape *shape, cl_mem_flags flags,
                               void *host, cl_int *error) {
    if (!shape->pixels[0])
        return oclw__cl.CreateBuffer(device->context, flags, shape->size, host, error);
    cl_image_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.image_type = shape->pixels[2] ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D;
    desc.image_width = shape->pixels[0];
    desc.image_height = shape->pixels[1];
    desc.image_depth = shape->pixels[2];
    return oclw__cl.CreateImage(device->context, flags, &shape->format, &desc, host, error);
}

/* Takes over `mem`. */
static oclw__block *oclw__block_new(oclw_device *device, cl_mem mem, oclw__block_kind kind,
                                    const oclw__shape *shape) {
    oclw__block *block = OCLW__NEW(&device->rt->heap, oclw__block, 1);
    if (!block) {
        oclw__cl.ReleaseMemObject(mem);
        oclw__fail_memory(device->rt, "the record of a memory object");
        return NULL;
    }
    block->device = device;
    block->mem = mem;
    block->kind = kind;
    block->born = oclw__atomic_add(&device->epoch, 1);
    block->untouched = kind == OCLW__WRAP;
    block->shape = *shape;
    return block;
}

/* Where a byte of the root lies in the block's memory object. */
static inline size_t oclw__block_offset(const oclw__block *block, size_t offset) {
    return offset - block->span.at.start + block->lead;
}

/* -- Views: sub-buffers, for slices that are lent or go to a kernel that takes no offset ----------
 *
 * PoCL crashes if a sub-buffer is released in flight. So views belong to their block, which shares
 * them among slices, and releases them all together once its commands are done. */

/* Views outnumber this only for the sake of live slices. */
#define OCLW__SPARE_VIEWS 64

static cl_mem oclw__view_find(const oclw__block *block, cl_buffer_region region, size_t *hint) {
    for (size_t n = 0; n < block->view_count; n++) {
        size_t i = (*hint + n) % block->view_count;
        if (memcmp(&block->views[i].region, &region, sizeof region) == 0)
            return block->views[*hint = i].mem;
    }
    return NULL;
}

static bool oclw__views_crowded(const oclw__block *block, size_t live_slices) {
    return block->view_count >= OCLW__SPARE_VIEWS + 2 * live_slices;
}

/* Where views clash, an event can keep a released one alive. So there a block keeps those that it
 * has, and gets none that overlaps them. */
static bool oclw__view_allowed(const oclw__block *block, cl_buffer_region region,
                               size_t live_slices, bool lent) {
    const oclw_device *device = block->device;
    if (region.origin % device->info->alignment || (device->quirks.bad_views && region.origin))
        return false;
    if (!device->quirks.views_clash || lent) return true;
    for (size_t i = 0; i < block->view_count; i++) {
        const cl_buffer_region *other = &block->views[i].region;
        if (other->origin < region.origin + region.size &&
            region.origin < other->origin + other->size)
            return false;
    }
    return !oclw__views_crowded(block, live_slices);
}

static cl_int oclw__view_add(oclw__block *block, cl_buffer_region region, cl_mem *mem) {
    void *views = oclw__grow(&block->device->rt->heap, block->views, &block->view_capacity,
                             block->view_count + 1, sizeof(oclw__view));
    if (!views) return CL_OUT_OF_HOST_MEMORY;
    block->views = (oclw__view *)views;
    cl_int error = CL_SUCCESS;
    *mem = oclw__cl.CreateSubBuffer(block->mem, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    oclw__view view = {region, *mem};
    if (!error) block->views[block->view_count++] = view;
    return error;
}

/* Waits for a block's commands, unless a user event could hold them back. Returns whether they have
 * ended. A failure among them is the runtime's to tell. */
static bool oclw__block_rest(oclw__block *block) {
    if (oclw__gated(block->device->rt)) return oclw__users_done(&block->users);
    (void)oclw__users_wait_all(&block->users);
    return true;
}

static bool oclw__view_held(const oclw__view *view) {
    cl_uint references = 0;
    return !OCLW__GET(MemObject, view->mem, CL_MEM_REFERENCE_COUNT, references) && references > 1;
}

/* If the last release of a view is the driver's, it races with the next command on the block. The
 * wait has an end, since the holder may be a borrower. */
static void oclw__views_await(const oclw__block *block) {
    uint64_t deadline = oclw__now() + 250000000;
    for (size_t i = 0; i < block->view_count; i++)
        while (oclw__view_held(&block->views[i]) && oclw__now() < deadline) oclw__yield();
}

/* Returns false if it has to be put off. */
static bool oclw__views_release(oclw__block *block) {
    if (!block->view_count) return true;
    if (block->device->quirks.views_race && !oclw__block_rest(block)) return false;
    if (block->device->quirks.views_linger) oclw__views_await(block);
    while (block->view_count)
        oclw__mem_release(block->device, block->views[--block->view_count].mem, block->born, false);
    return true;
}

/* Bounds the views of slices that have come and gone. */
static void oclw__views_trim(oclw__block *block, size_t live_slices) {
    if (oclw__views_crowded(block, live_slices) && !block->device->quirks.views_clash)
        (void)oclw__views_release(block);
}

/* -- The pool of freed blocks ---------------------------------------------------------------------
 *
 * A launch on a new buffer costs 16 times as much as one on a used buffer. A block keeps its last
 * users through the pool, so it can be handed out while they still run. */

/* Searching this many takes far less time than one allocation by the driver. */
#define OCLW__MAX_POOLED 1024
/* Blocks that double in size from one to the next add up to twice the largest. */
#define OCLW__POOL_MULTIPLE 3
#define OCLW__POOL_FLOOR (16 * OCLW__MIB)

static uint64_t oclw__pool_limit(const oclw_device *device) {
    if (device->rt->check) return 0;
    if (device->rt->pool_limit) return device->rt->pool_limit;
    cl_ulong memory = device->info->global_memory;
    return device->info->unified_memory ? OCLW__MIN(memory / 8, 1024 * OCLW__MIB) : memory / 4;
}

/* Rounds up by less than an eighth, so that nearby sizes share blocks. */
static size_t oclw__pool_size(const oclw_device *device, size_t size) {
    if (device->quirks.checks_bounds) return size;
    size_t step = 256;
    while (step <= size / 16) step *= 2;
    size_t rounded = (size + step - 1) / step * step;
    uint64_t limit = OCLW__MIN(oclw__pool_limit(device), device->info->max_allocation);
    return rounded >= size && rounded <= limit ? rounded : size;
}

/* The device is locked. */
static void oclw__pool_remove(oclw__block *block) {
    oclw__list_remove(&block->device->pool, &block->link);
    block->device->pool_bytes -= block->shape.size;
    block->device->pool_count--;
}

/* The device is locked. */
static void oclw__pool_count_use(const oclw__block *block) {
    oclw_device *device = block->device;
    device->used_bytes += block->shape.size;
    device->peak_bytes = OCLW__MAX(device->peak_bytes, device->used_bytes);
}

/* A buffer makes do with a block of up to twice its size, so that a few blocks serve temporaries of
 * many sizes; but not if the waste would matter, or the block be too large to pass as constant. */
static bool oclw__block_serves(const oclw__block *block, const oclw__shape *shape) {
    const oclw_device *device = block->device;
    size_t size = shape->size, held = block->shape.size;
    if (held == size) return !memcmp(&block->shape, shape, sizeof *shape);
    return held > size && held - size <= OCLW__MIN(size, device->info->global_memory / 256) &&
           !shape->pixels[0] && !block->shape.pixels[0] && !device->quirks.checks_bounds &&
           (size > device->info->constant_memory || held <= device->info->constant_memory);
}

/* Takes the smallest block that serves, or returns NULL. Its last users may still run, unless one
 * could be waiting for a user event, which must not hold up an unrelated buffer. If the host would
 * wait for them, it does so only to keep a loop from allocating without end. */
static oclw__block *oclw__pool_take(oclw_device *device, const oclw__shape *shape,
                                    bool host_waits) {
    oclw__block *found = NULL, *oldest_busy = NULL;
    bool gated = oclw__gated(device->rt);
    size_t busy = 0;
    oclw__lock(&device->lock);
    OCLW__EACH (oclw__block, block, device->pool) {
        if (!oclw__block_serves(block, shape)) continue;
        if ((gated || host_waits) && !oclw__users_done(&block->users))
            oldest_busy = block, busy++;
        else if (!found || block->shape.size < found->shape.size)
            found = block;
        if (found && found->shape.size == shape->size) break;
    }
    if (!found && !gated && busy > 1) found = oldest_busy;
    if (found) oclw__pool_remove(found), oclw__pool_count_use(found);
    oclw__unlock(&device->lock);
    return found;
}

/* One that cannot go yet is tried again with the next change to the pool. */
static void oclw__block_destroy(oclw__block *block) {
    oclw_device *device = block->device;
    bool is_image = block->shape.pixels[0] != 0;
    bool in_use = is_image && device->quirks.images_race && !oclw__block_rest(block);
    if (in_use || !oclw__views_release(block)) {
        oclw__lock(&device->lock);
        oclw__list_add(&device->doomed, &block->link);
        oclw__unlock(&device->lock);
        return;
    }
    oclw__mem_release(device, block->mem, block->born, is_image);
    oclw__users_clear(&block->users, device->rt);
    oclw__free(&device->rt->heap, block->views);
    oclw__free(&device->rt->heap, block);
}

/* Adds a block, or none, and releases the oldest ones until the rest fit in `limit`, and in a small
 * multiple of what has ever been in use at once. */
static void oclw__pool_update(oclw_device *device, oclw__block *added, uint64_t limit) {
    oclw__lock(&device->lock);
    oclw__list evicted = device->doomed;
    device->doomed.first = device->doomed.last = NULL;
    if (added) device->used_bytes -= added->shape.size;
    if (added && added->shape.size > limit) {
        oclw__list_add(&evicted, &added->link);
    } else if (added) {
        oclw__list_add(&device->pool, &added->link);
        device->pool_bytes += added->shape.size;
        device->pool_count++;
    }
    limit = OCLW__MIN(limit, OCLW__MAX(OCLW__POOL_MULTIPLE * device->peak_bytes, OCLW__POOL_FLOOR));
    while (device->pool.last &&
           (device->pool_bytes > limit || device->pool_count > OCLW__MAX_POOLED)) {
        oclw__block *oldest = (oclw__block *)device->pool.last;
        oclw__pool_remove(oldest);
        oclw__list_add(&evicted, &oldest->link);
    }
    oclw__unlock(&device->lock);
    for (oclw__link *link = evicted.first, *next; link; link = next) {
        next = link->next;
        oclw__block_destroy((oclw__block *)link);
    }
}

/* Gives up a block. Those that are not worth keeping are released. */
static void oclw__pool_give(oclw__block *block) {
    if (block->kind == OCLW__POOLED)
        oclw__pool_update(block->device, block, oclw__pool_limit(block->device));
    else
        oclw__block_destroy(block);
}

/* If the error says that the device is full, frees what can be, and asks for one more try. Drivers
 * allocate at creation or at the first use, so either can fail. */
static bool oclw__make_room(oclw_device *device, cl_int error) {
    if (error != CL_MEM_OBJECT_ALLOCATION_FAILURE && error != CL_OUT_OF_RESOURCES) return false;
    oclw__pool_update(device, NULL, 0);
    /* Released memory is free only once its last command is done. */
    return oclw__gated(device->rt) || !oclw__each_queue(device, oclw__queue_wait);
}

static cl_int oclw__submit_with_room(oclw__command *command, oclw__enqueue *enqueue,
                                     const void *what) {
    cl_int error = oclw__command_submit(command, enqueue, what);
    if (!oclw__make_room(command->queue->device, error)) return error;
    return oclw__command_submit(command, enqueue, what);
}

/* A block of the device's own memory for this command: from the pool, or else new. */
static cl_int oclw__pool_get(const oclw__command *command, const oclw__shape *shape,
                             oclw__block **block) {
    oclw_device *device = command->queue->device;
    *block = oclw__pool_take(device, shape, command->host_waits);
    if (*block) return CL_SUCCESS;
    cl_int error;
    cl_mem mem = oclw__mem_create(device, shape, CL_MEM_READ_WRITE, NULL, &error);
    if (oclw__make_room(device, error))
        mem = oclw__mem_create(device, shape, CL_MEM_READ_WRITE, NULL, &error);
    if (error) return error;
    *block = oclw__block_new(device, mem, OCLW__POOLED, shape);
    if (!*block) return OCLW__REPORTED;
    oclw__lock(&device->lock);
    oclw__pool_count_use(*block);
    oclw__unlock(&device->lock);
    return CL_SUCCESS;
}

OCLW_API oclw_pool_info oclw_pool_query(oclw_device *device) {
    oclw_pool_info info = OCLW__ZERO;
    if (OCLW__ENTER(device)) return info;
    oclw__lock(&device->lock);
    info.used = device->used_bytes;
    info.peak = device->peak_bytes;
    info.kept = device->pool_bytes;
    oclw__unlock(&device->lock);
    return info;
}

OCLW_API oclw_status oclw_pool_trim(oclw_device *device, uint64_t keep) {
    OCLW__TRY(OCLW__ENTER(device));
    oclw__pool_update(device, NULL, keep);
    return OCLW_OK;
}

/* -- Pins: wraps that no kernel sees --------------------------------------------------------------
 *
 * On NVIDIA's and AMD's discrete GPUs a CL_MEM_USE_HOST_PTR object locks its pages. Ordinary
 * transfers from and to them then skip a staging copy, and are four to seven times as fast. */

typedef struct {
    oclw_device *device;
    cl_mem mem;   /* NULL if there is none */
    void *mapped; /* where the driver looks only among mapped objects */
} oclw__pin;

static bool oclw__may_pin(const oclw_device *device, const void *host, size_t size) {
    oclw__wrap_use use = oclw__wrap_use_of(device, host, size, false);
    return !device->rt->check && (use == OCLW__WRAP_CACHES || use == OCLW__WRAP_PINS);
}

/* A pin only saves time, so a failure just leaves it empty. The device has its context. */
static oclw__pin oclw__pin_make(oclw_device *device, void *host, size_t size, cl_mem_flags access) {
    oclw__pin pin = {device, NULL, NULL};
    oclw_queue *queue =
        device->quirks.pins_need_map ? oclw__own_queue(device, OCLW__DOWNLOADS) : NULL;
    pin.mem =
        oclw__cl.CreateBuffer(device->context, access | CL_MEM_USE_HOST_PTR, size, host, NULL);
    /* A map of any part lists the whole object, and this one moves nothing. */
    if (pin.mem && queue)
        pin.mapped =
            oclw__cl.EnqueueMapBuffer(queue->handle, pin.mem, CL_TRUE,
                                      CL_MAP_WRITE_INVALIDATE_REGION, 0, 1, 0, NULL, NULL, NULL);
    return pin;
}

/* No transfer is using its pages. */
static void oclw__pin_release(oclw__pin *pin) {
    if (pin->mapped) {
        cl_command_queue queue = oclw__own_queue(pin->device, OCLW__DOWNLOADS)->handle;
        (void)oclw__cl.EnqueueUnmapMemObject(queue, pin->mem, pin->mapped, 0, NULL, NULL);
        (void)oclw__finish(pin->device, queue);
    }
    if (pin->mem) oclw__cl.ReleaseMemObject(pin->mem);
    memset(pin, 0, sizeof *pin);
}

/* -- Host memory: aligned for wrapping, and pinned where that speeds up transfers -------------- */

#define OCLW__PAGE ((size_t)4096)

/* Some drivers share memory with the host only in whole cache lines. */
#define OCLW__LINE ((size_t)64)

/* Returns page-aligned memory inside `*allocation`, after `header` bytes. The cache line of its
 * last byte is whole. */
static unsigned char *oclw__alloc_pages(oclw_runtime *rt, size_t header, size_t size,
                                        void **allocation) {
    size_t total;
    *allocation = oclw__mul_add(size, 1, header + OCLW__PAGE + OCLW__LINE, &total)
                      ? oclw__alloc_raw(&rt->heap, total)
                      : NULL;
    if (!*allocation) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_HOST_MEMORY,
                         "cannot allocate %zu bytes: the host is out of memory", size);
        return NULL;
    }
    unsigned char *start = (unsigned char *)*allocation + header;
    return start + (OCLW__PAGE - (uintptr_t)start % OCLW__PAGE) % OCLW__PAGE;
}

/* The header of an oclw_host_alloc. Guarded by rt->lock. */
typedef struct {
    oclw__span span; /* in rt->host_memory */
    unsigned char *memory;
    size_t size;
    bool settled, pinned; /* see oclw__host_pin */
    oclw__pin pin;
} oclw__host_memory;

/* Returns whether the range lies in memory of oclw_host_alloc that is pinned, and so must get no
 * other wrap. The first device to ask settles whether it is. */
static bool oclw__host_pin(oclw_device *device, const void *memory, size_t size) {
    oclw_runtime *rt = device->rt;
    oclw__lock(&rt->lock);
    oclw__host_memory *host = (oclw__host_memory *)oclw__span_find(
        rt->host_memory, oclw__extent_at((uintptr_t)memory, size));
    bool pins = host && !host->settled && oclw__may_pin(device, host->memory, host->size);
    bool pinned = pins || (host && host->pinned);
    if (host) host->settled = true, host->pinned = pinned;
    oclw__unlock(&rt->lock);
    if (!pins) return pinned;

    oclw__pin pin = oclw__pin_make(device, host->memory, host->size, CL_MEM_READ_WRITE);
    oclw__lock(&rt->lock);
    host->pin = pin;
    host->pinned = pin.mem != NULL;
    oclw__unlock(&rt->lock);
    return pin.mem != NULL;
}

/* rt->lock is not held, and the header is out of the tree. */
static void oclw__host_destroy(oclw_runtime *rt, oclw__host_memory *host) {
    oclw__pin_release(&host->pin);
    oclw__free(&rt->heap, host);
}

OCLW_API void *oclw_host_alloc(oclw_runtime *rt, size_t size) {
    void *allocation;
    if (OCLW__ENTER(rt)) return NULL;
    size = OCLW__MAX(size, 1);
    unsigned char *memory = oclw__alloc_pages(rt, sizeof(oclw__host_memory), size, &allocation);
    if (!memory) return NULL;
    oclw__host_memory *host = (oclw__host_memory *)memset(allocation, 0, sizeof *host);
    host->memory = memory;
    host->size = size;
    oclw__lock(&rt->lock);
    oclw__span_add(&rt->host_memory, &host->span, oclw__extent_at((uintptr_t)memory, size), host);
    oclw__unlock(&rt->lock);
    return memory;
}

OCLW_API oclw_status oclw_host_free(oclw_runtime *rt, void *memory) {
    OCLW__TRY(OCLW__ENTER(rt));
    OCLW__TRY(OCLW__ENTER(memory));
    oclw__lock(&rt->lock);
    oclw__host_memory *host = (oclw__host_memory *)oclw__span_find(
        rt->host_memory, oclw__extent_at((uintptr_t)memory, 1));
    if (host && host->memory != memory) host = NULL;
    bool wrapped = host && oclw__span_find(rt->wraps, host->span.at);
    if (host && !wrapped) oclw__span_remove(&rt->host_memory, &host->span);
    oclw__unlock(&rt->lock);
    if (!host || wrapped)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot free the host memory at %p: %s", memory,
                          host ? "it is still wrapped; free its buffers first"
                               : "it is not from this runtime's oclw_host_alloc");
    oclw__host_destroy(rt, host);
    return OCLW_OK;
}

/* -- Image formats, and what a device makes of them -------------------------------------------- */

typedef struct {
    const char *name;
    cl_uint value;
    unsigned char size; /* an order's channels, or a channel's bytes */
    bool packed;        /* a type whose size is the whole pixel's */
} oclw__format_part;

/* Those that OpenCL 1.2 does not name go by number. */
/* clang-format off */
#define OCLW__PART(name, size, packed) {#name, name, size, packed}
static const oclw__format_part oclw__format_parts[] = {
    OCLW__PART(CL_R, 1, false),              OCLW__PART(CL_A, 1, false),
    OCLW__PART(CL_RG, 2, false),             OCLW__PART(CL_RA, 2, false),
    OCLW__PART(CL_RGB, 3, false),            OCLW__PART(CL_RGBA, 4, false),
    OCLW__PART(CL_BGRA, 4, false),           OCLW__PART(CL_ARGB, 4, false),
    OCLW__PART(CL_INTENSITY, 1, false),      OCLW__PART(CL_LUMINANCE, 1, false),
    OCLW__PART(CL_RGBx, 4, false),           {"CL_DEPTH", 0x10BD, 1, false},
    {"CL_sRGBA", 0x10C1, 4, false},          {"CL_sBGRA", 0x10C2, 4, false},
    {"CL_ABGR", 0x10C3, 4, false},
    OCLW__PART(CL_SNORM_INT8, 1, false),     OCLW__PART(CL_SNORM_INT16, 2, false),
    OCLW__PART(CL_UNORM_INT8, 1, false),     OCLW__PART(CL_UNORM_INT16, 2, false),
    OCLW__PART(CL_SIGNED_INT8, 1, false),    OCLW__PART(CL_UNSIGNED_INT8, 1, false),
    OCLW__PART(CL_SIGNED_INT16, 2, false),   OCLW__PART(CL_UNSIGNED_INT16, 2, false),
    OCLW__PART(CL_SIGNED_INT32, 4, false),   OCLW__PART(CL_UNSIGNED_INT32, 4, false),
    OCLW__PART(CL_HALF_FLOAT, 2, false),     OCLW__PART(CL_FLOAT, 4, false),
    OCLW__PART(CL_UNORM_SHORT_565, 2, true), OCLW__PART(CL_UNORM_SHORT_555, 2, true),
    OCLW__PART(CL_UNORM_INT_101010, 4, true)};
/* clang-format on */

static const oclw__format_part *oclw__find_part(cl_uint value) {
    for (size_t i = 0; i < OCLW__COUNT(oclw__format_parts); i++)
        if (oclw__format_parts[i].value == value) return &oclw__format_parts[i];
    return NULL;
}

/* 0 for a format that oclw does not know. */
static size_t oclw__pixel_size(cl_image_format format) {
    const oclw__format_part *order = oclw__find_part(format.image_channel_order);
    const oclw__format_part *type = oclw__find_part(format.image_channel_data_type);
    return !order || !type ? 0 : type->packed ? type->size : (size_t)order->size * type->size;
}

/* The fill color that comes closest to setting every bit of a pixel. */
static cl_uint4 oclw__color_of_ones(cl_channel_type type) {
    const oclw__format_part *part = oclw__find_part(type);
    float level = type == CL_SNORM_INT8 ? -1.0f / 127 : type == CL_SNORM_INT16 ? -1.0f / 32767 : 1;
    /* Not every driver saturates. As an int or a float, the last of these is -1 or NaN. */
    cl_uint bits = type == CL_UNSIGNED_INT8 ? 0xFFu : type == CL_UNSIGNED_INT16 ? 0xFFFFu : ~0u;
    if (part && strstr(part->name, "NORM")) memcpy(&bits, &level, sizeof bits);
    cl_uint4 color = {{bits, bits, bits, bits}};
    return color;
}

static void oclw__print_part(oclw__text *text, const char *before, cl_uint value) {
    const oclw__format_part *part = oclw__find_part(value);
    if (part)
        oclw__text_print(text, "%s%s", before, part->name);
    else
        oclw__text_print(text, "%s0x%X", before, (unsigned)value);
}

/* There are 20 channel orders and 17 channel types. */
typedef struct {
    cl_image_format items[512];
    cl_uint count;
} oclw__formats;

static oclw_status oclw__list_formats(oclw_device *device, unsigned dims, oclw__formats *formats) {
    cl_uint count = formats->count = 0;
    if (!device->info->has_images) return OCLW_OK;
    OCLW__TRY(oclw__device_context(device));
    cl_int error =
        oclw__cl.GetSupportedImageFormats(device->context, CL_MEM_READ_WRITE,
                                          dims == 3 ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D,
                                          OCLW__COUNT(formats->items), formats->items, &count);
    if (error) return OCLW__FAIL_CL(device, error, "list the image formats");
    for (size_t i = 0; i < OCLW__MIN(count, OCLW__COUNT(formats->items)); i++)
        if (oclw__pixel_size(formats->items[i]))
            formats->items[formats->count++] = formats->items[i];
    return OCLW_OK;
}

static oclw_status oclw__fail_format(oclw_device *device, cl_image_format format,
                                     const oclw__formats *formats) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__print_part(&text, "cannot make an image of ", format.image_channel_order);
    oclw__print_part(&text, ", ", format.image_channel_data_type);
    oclw__text_print(&text, " on %s: it supports %s", device->info->name,
                     formats->count ? "only these formats:" : "no such images");
    for (cl_uint i = 0; i < formats->count; i++) {
        cl_channel_order order = formats->items[i].image_channel_order;
        bool new_order = !i || order != formats->items[i - 1].image_channel_order;
        if (new_order) oclw__print_part(&text, "\n  ", order);
        oclw__print_part(&text, new_order ? " with " : ", ",
                         formats->items[i].image_channel_data_type);
    }
    return oclw__fail_text(device->rt, OCLW_ERROR_UNSUPPORTED, &text);
}

static bool oclw__formats_have(const oclw__formats *formats, cl_image_format format) {
    for (cl_uint i = 0; i < formats->count; i++)
        if (!memcmp(&formats->items[i], &format, sizeof format)) return true;
    return false;
}

static size_t oclw__image_limit(const oclw_device *device, const oclw_range *size, unsigned d) {
    return size->dims == 3 ? device->info->max_image_3d[d] : device->info->max_image_2d[d];
}

/* The first dimension that is too long for the device, or size->dims. */
static unsigned oclw__image_excess(const oclw_device *device, const oclw_range *size) {
    unsigned d = 0;
    while (d < size->dims && size->size[d] <= oclw__image_limit(device, size, d)) d++;
    return d;
}

static oclw_status oclw__image_supported(oclw_device *device, const oclw_image_desc *image) {
    oclw__formats formats;
    const oclw_range *size = &image->size;
    OCLW__TRY(oclw__list_formats(device, size->dims, &formats));
    if (!oclw__formats_have(&formats, image->format))
        return oclw__fail_format(device, image->format, &formats);
    unsigned d = oclw__image_excess(device, size);
    if (d == size->dims) return OCLW_OK;
    return OCLW__FAIL(device->rt, OCLW_ERROR_LIMIT,
                      "cannot make an image of %zu pixels along %c on %s: its limit is %zu",
                      size->size[d], (int)('x' + d), device->info->name,
                      oclw__image_limit(device, size, d));
}

/* It is enough that one device can have the image. The reason given is device 0's. */
static oclw_status oclw__image_possible(oclw_runtime *rt, const oclw_image_desc *image) {
    for (size_t i = 0; i < rt->device_count; i++) {
        oclw_device *device = &rt->devices[i];
        oclw__formats formats;
        if (oclw__image_excess(device, &image->size) < image->size.dims) continue;
        OCLW__TRY(oclw__list_formats(device, image->size.dims, &formats));
        if (oclw__formats_have(&formats, image->format)) return OCLW_OK;
    }
    oclw_device *first = NULL;
    OCLW__TRY(oclw__device_or_default(rt, &first));
    return oclw__image_supported(first, image);
}

OCLW_API size_t oclw_device_image_formats(oclw_device *device, unsigned dims,
                                          cl_image_format *formats, size_t capacity) {
    oclw__formats all;
    if (OCLW__ENTER(device)) return 0;
    if (dims != 2 && dims != 3) {
        (void)OCLW__FAIL(device->rt, OCLW_ERROR_INVALID,
                         "cannot list the formats of %uD images: they are 2D or 3D", dims);
        return 0;
    }
    if (oclw__list_formats(device, dims, &all)) return 0;
    if (formats) memcpy(formats, all.items, OCLW__MIN(capacity, all.count) * sizeof *formats);
    return all.count;
}

/* -- Roots: what is behind a buffer, its slices, or an image --------------------------------------
 *
 * A root knows where its bytes are: on the host, and in a block on each device that has used them.
 * Which of those are up to date is the business of state.c, and which bytes a failure has touched
 * that of marks.c. At most one CL_MEM_USE_HOST_PTR object, the wrap or the pin, lies over the
 * host's bytes. */

typedef enum {
    OCLW__ALLOCATED,
    OCLW__WRAPPED, /* the host's bytes are the user's array */
    OCLW__SHARED,  /* SVM: one copy, the device's, which the host can map */
    OCLW__ADOPTED
} oclw__root_kind;

typedef struct oclw__root oclw__root;

/* An oclw_image is one of these too, and is never a slice. */
struct oclw_buffer {
    oclw__link link; /* a slice in root->slices; else the root in rt->roots */
    oclw__root *root;
    size_t offset, size;
    bool is_slice;
    oclw_type element; /* what the wrapped pointer pointed to in C, if a number; else 0 */
    size_t view_hint;  /* under the root's lock */
    size_t opens;      /* frees to come; under the root's lock */
    size_t holds; /* what keeps the struct: being open, slices, arguments set; under rt->lock */
    bool owned;   /* by a kernel */
};

/* Neighbouring bytes that are in one state. A flag for each holder follows it; see state.c. */
typedef struct {
    oclw__span span;
    oclw__use writer; /* the command that wrote them, until it is known to be done */
} oclw__stretch;

typedef struct {
    oclw__extent at;
    uint64_t ticket; /* of the thread whose call was refused; 0 if the bytes are lost */
} oclw__mark;

struct oclw__root {
    oclw_buffer whole;
    oclw_runtime *rt;
    oclw__root_kind kind;
    oclw_device *home;     /* of SVM or an adopted object */
    oclw_image_desc image; /* size.dims is 0 for a buffer */
    size_t pixel_size;
    oclw__span span;       /* in rt->wraps, for a wrapped array that is not empty */
    oclw__atomic constant; /* wrapped by oclw_buffer_wrap_const alone */

    oclw__mutex lock; /* guards the rest */
    char *label;
    oclw__list slices;
    size_t slice_count;
    bool retired; /* its memory has been given up */

    /* state.c */
    oclw__span *stretches; /* they cover the root */
    oclw__span *spares;    /* linked by `below` */
    size_t spare_count;
    long swept; /* rt->losses at the last look */

    /* marks.c */
    oclw__mark first_mark, *marks;
    size_t mark_count, mark_capacity;

    unsigned char *host; /* unless wrapped, NULL until it is needed */
    void *host_allocation;
    oclw__users host_users; /* uploads, and commands on the wrap */
    bool mapped;            /* SVM that the host may use */
    oclw__span **blocks;    /* for each device: one or none, unless the root exceeds its limit */

    /* place.c */
    oclw__block *wrap;
    oclw__pin pin;
    bool unwrappable; /* a driver has refused to wrap it */
    size_t alignment; /* the most that a kernel has asked for */
    uint64_t traffic; /* what implicit transfers have cost so far, in bytes */
    bool finished;    /* the host has it only because of oclw_finish */
    unsigned refills; /* uploads for that reason */

    /* results.c */
    bool fetched;     /* the host has read it before */
    oclw__use result; /* its last write, if that counts in the queue's `results` */

    /* loan.c */
    size_t loans;
    oclw_queue *borrower;
    oclw__extent lent;
    bool loan_writes;
};

/* For OCLW_ASSERT. It cannot tell who holds the lock. */
static inline bool oclw__root_locked(oclw__root *root) {
#ifndef OCLW_NO_THREADS
    if (oclw__try_lock(&root->lock)) return oclw__unlock(&root->lock), false;
#endif
    return root != NULL;
}

/* For messages: OCLW__ROOT in the format, and OCLW__ROOT_ARGS among the arguments. */
#define OCLW__ROOT "%s (%zu bytes)"
#define OCLW__ROOT_ARGS(root) oclw__root_name(root), (root)->whole.size

static const char *oclw__root_name(const oclw__root *root) {
    return root->label ? root->label : root->image.size.dims ? "an image" : "a buffer";
}

static bool oclw__root_constant(oclw__root *root) { return oclw__atomic_get(&root->constant) != 0; }

static oclw__shape oclw__root_shape(const oclw__root *root) {
    oclw__shape shape;
    memset(&shape, 0, sizeof shape); /* Shapes are compared as bytes. */
    const oclw_range *size = &root->image.size;
    shape.size = size->dims ? root->pixel_size : root->whole.size;
    for (unsigned d = 0; d < size->dims; d++) shape.size *= shape.pixels[d] = size->size[d];
    shape.format = root->image.format;
    return shape;
}

static inline oclw__extent oclw__extent_of(const oclw_buffer *buffer) {
    return oclw__extent_at(buffer->offset, buffer->size);
}

static inline bool oclw__is_whole(const oclw__root *root, oclw__extent extent) {
    return oclw__extent_size(extent) == root->whole.size;
}

/* The device's block that holds all of the extent, or NULL. */
static inline oclw__block *oclw__block_over(const oclw__root *root, const oclw_device *device,
                                            oclw__extent extent) {
    oclw__block *block = (oclw__block *)oclw__span_find(root->blocks[device->index], extent);
    return block && oclw__covers(block->span.at, extent) ? block : NULL;
}

/* The device's blocks in turn: start with NULL. */
static oclw__block *oclw__block_next(const oclw__root *root, const oclw_device *device,
                                     const oclw__block *block) {
    return (oclw__block *)oclw__span_after(root->blocks[device->index],
                                           block ? block->span.at.end : 0);
}

static void oclw__block_attach(oclw__root *root, oclw__block *block, oclw__extent at, size_t lead) {
    oclw__span_add(&root->blocks[block->device->index], &block->span, at, block);
    block->lead = lead;
}

static bool oclw__same_bytes(const oclw_buffer *a, const oclw_buffer *b) {
    return a->root == b->root && a->offset == b->offset && a->size == b->size;
}

static bool oclw__share_bytes(const oclw_buffer *a, const oclw_buffer *b) {
    return a->root == b->root && oclw__overlap(oclw__extent_of(a), oclw__extent_of(b));
}

/* -- Marks: bytes that must not pass for a result -------------------------------------------------
 *
 *     made by             the bytes          lifted by
 *     a refused call      are as they were   oclw_clear_error on that thread, or overwriting
 *     lost device work    are undefined      overwriting or discarding
 *
 * Marks may overlap, as those of two threads lapse apart. Where there is no room for one more, an
 * old one grows or stays: a byte may be marked needlessly, but none is missed. The root is locked.
 */

#define OCLW__MAX_MARKS 1024

static oclw__mark *oclw__marks(oclw__root *root) {
    return root->marks ? root->marks : &root->first_mark;
}

static bool oclw__mark_append(oclw__root *root, oclw__mark mark) {
    size_t count = root->mark_count;
    if (count >= OCLW__MAX_MARKS) return false;
    if (count) {
        oclw__mark *marks = (oclw__mark *)oclw__grow(&root->rt->heap, root->marks,
                                                     &root->mark_capacity, count + 1, sizeof mark);
        if (!marks) return false;
        if (!root->marks) *marks = root->first_mark;
        root->marks = marks;
    }
    oclw__marks(root)[root->mark_count++] = mark;
    return true;
}

static void oclw__mark_add(oclw__root *root, oclw__extent extent, uint64_t ticket) {
    OCLW_ASSERT(oclw__root_locked(root));
    if (extent.start == extent.end || root->retired || oclw__root_constant(root)) return;
    oclw__mark mark = {extent, ticket}, *marks = oclw__marks(root), *like = NULL;
    bool touches = false;
    for (size_t i = 0; i < root->mark_count && !touches; i++) {
        if (marks[i].ticket != ticket) continue;
        like = &marks[i];
        touches = like->at.start <= extent.end && extent.start <= like->at.end;
    }
    if (!touches && oclw__mark_append(root, mark)) return;
    if (!like) like = marks, like->ticket = 0;
    like->at = oclw__hull(like->at, extent);
}

OCLW__COLD static void oclw__mark_refused(oclw__root *root, oclw__extent extent) {
    oclw__mark_add(root, extent, oclw__ticket(root->rt));
}

OCLW__COLD static void oclw__mark_lost(oclw__root *root, oclw__extent extent) {
    oclw__mark_add(root, extent, 0);
}

/* Takes the marks off bytes that have been overwritten or discarded. */
static void oclw__marks_lift(oclw__root *root, oclw__extent extent) {
    for (size_t i = root->mark_count; i--;) {
        oclw__mark before = oclw__marks(root)[i], after = before;
        if (!oclw__overlap(before.at, extent)) continue;
        before.at.end = extent.start;
        after.at.start = extent.end;
        bool has_before = before.at.start < before.at.end,
             has_after = after.at.start < after.at.end;
        if (has_before && has_after && !oclw__mark_append(root, after)) continue;
        oclw__mark *marks = oclw__marks(root);
        marks[i] = has_before ? before : has_after ? after : marks[--root->mark_count];
    }
}

/* Fails if any of the bytes has a mark that stands. */
OCLW__COLD static oclw_status oclw__marks_check(oclw__root *root, oclw__extent extent) {
    oclw__mark *marks = oclw__marks(root), found = OCLW__ZERO;
    for (size_t i = root->mark_count; i--;) {
        if (!oclw__overlap(marks[i].at, extent)) continue;
        if (marks[i].ticket && !oclw__ticket_stands(root->rt, marks[i].ticket))
            marks[i] = marks[--root->mark_count];
        else if (!found.at.end || found.ticket)
            found = marks[i];
    }
    if (!found.at.end) return OCLW_OK;
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot read " OCLW__ROOT ": a command that should have written ",
                     OCLW__ROOT_ARGS(root));
    if (oclw__is_whole(root, found.at))
        oclw__text_print(&text, "it");
    else
        oclw__text_print(&text, "bytes %zu to %zu", (size_t)found.at.start,
                         (size_t)found.at.end - 1);
    oclw__text_print(
        &text, "%s",
        found.ticket ? " failed; overwrite it, or call oclw_clear_error on the thread that ran it"
                     : " was lost; overwrite or discard it");
    oclw__print_cause(&text, root->rt, found.ticket);
    return oclw__fail_text(root->rt, OCLW_ERROR_STALE, &text);
}

static void oclw__marks_free(oclw__root *root) {
    if (root->marks) oclw__free(&root->rt->heap, root->marks);
    root->marks = NULL;
    root->mark_count = root->mark_capacity = 0;
}

/* Marks a buffer that a refused call would have written. This one takes the root's lock. */
static void oclw__spoil(oclw_buffer *buffer) {
    oclw__lock(&buffer->root->lock);
    oclw__mark_refused(buffer->root, oclw__extent_of(buffer));
    oclw__unlock(&buffer->root->lock);
}

/* -- State: who has the newest value of each byte -------------------------------------------------
 *
 * A holder is the host or a device. A root is divided into stretches, each with a flag for every
 * holder: whether its copy of those bytes is valid. With no flag set, the bytes are undefined. Only
 * this file changes a flag, in one of these ways:
 *
 *     transition   when                                    flags of the extent afterwards
 *     gain         a holder has been brought the bytes     as before, and that holder's
 *     write        a command or the host writes them       only that holder's; for a discard, none
 *     drop         a holder's copy goes, or is in doubt    as before, but not that holder's
 *     sweep        a wait has found that work was lost     none, where it wrote; they are marked
 *
 * If the host alone is valid, it may be writing the bytes at any moment. So a device gains only
 * bytes that a command has named. SVM has one copy, which counts as its device's. The root is
 * locked throughout, and a transition on a part of it needs oclw__state_reserve first. */

#define OCLW__HOST ((size_t)0)
#define OCLW__NOBODY SIZE_MAX
#define OCLW__SPARE_STRETCHES 8

static inline size_t oclw__holder(const oclw_device *device) { return device->index + 1; }

static inline bool *oclw__flags(oclw__stretch *stretch) { return (bool *)(stretch + 1); }

static inline size_t oclw__stretch_size(const oclw_runtime *rt) {
    return sizeof(oclw__stretch) + (rt->device_count / 8 + 1) * 8;
}

/* NULL past the root's end. */
static inline oclw__stretch *oclw__stretch_at(const oclw__root *root, uintptr_t offset) {
    return (oclw__stretch *)oclw__span_find(root->stretches, oclw__extent_at(offset, 1));
}

static inline oclw__stretch *
oclw__stretch_after(const oclw__root *root, const oclw__stretch *stretch, oclw__extent extent) {
    return stretch->span.at.end < extent.end ? oclw__stretch_at(root, stretch->span.at.end) : NULL;
}

/* The stretches that overlap an extent, which is not empty. */
#define OCLW__EACH_STRETCH(stretch, root, extent)                                  \
    for (oclw__stretch *stretch = oclw__stretch_at(root, (extent).start); stretch; \
         stretch = oclw__stretch_after(root, stretch, extent))

static size_t oclw__stretch_holders(const oclw__root *root, oclw__stretch *stretch) {
    size_t count = 0;
    for (size_t holder = 0; holder <= root->rt->device_count; holder++)
        count += oclw__flags(stretch)[holder];
    return count;
}

/* The invariants, for OCLW_ASSERT: stretches leave no gap, and a valid copy has somewhere to be. */
static inline bool oclw__state_sound(oclw__root *root, oclw__extent extent) {
    uintptr_t reached = extent.start;
    OCLW__EACH_STRETCH(stretch, root, extent) {
        if (stretch->span.at.start > reached) return false;
        reached = stretch->span.at.end;
        if (oclw__flags(stretch)[OCLW__HOST] && (!root->host || root->kind == OCLW__SHARED))
            return false;
        for (size_t i = 0; i < root->rt->device_count; i++)
            if (oclw__flags(stretch)[i + 1] && !oclw__span_find(root->blocks[i], stretch->span.at))
                return false;
    }
    return reached >= extent.end && oclw__root_locked(root) && !(root->wrap && root->pin.mem);
}

/* -- Cutting and joining stretches -- */

/* The first stretch is part of the root's own allocation. */
static void oclw__state_init(oclw__root *root) {
    oclw__stretch *stretch = (oclw__stretch *)(root + 1);
    oclw__flags(stretch)[OCLW__HOST] = root->kind == OCLW__WRAPPED;
    stretch->span.at = oclw__extent_of(&root->whole);
    stretch->span.owner = stretch;
    root->stretches = &stretch->span;
    root->swept = oclw__atomic_get(&root->rt->losses);
}

static void oclw__stretch_delete(oclw__root *root, oclw__span *stretch) {
    if ((void *)stretch != (void *)(root + 1)) oclw__free(&root->rt->heap, stretch);
}

static void oclw__spare_add(oclw__root *root, oclw__span *stretch) {
    stretch->below = root->spares;
    root->spares = stretch;
    root->spare_count++;
}

static oclw__span *oclw__spare_take(oclw__root *root) {
    oclw__span *stretch = root->spares;
    root->spares = stretch->below;
    root->spare_count--;
    return stretch;
}

static void oclw__state_free(oclw__root *root) {
    while (root->spares) oclw__stretch_delete(root, oclw__spare_take(root));
    for (oclw__span *stretch; (stretch = root->stretches) != NULL;
         oclw__stretch_delete(root, stretch))
        oclw__span_remove(&root->stretches, stretch);
}

/* Sees that so many transitions cannot fail, each of which may cut a stretch at both ends. */
static oclw_status oclw__state_reserve(oclw__root *root, size_t transitions) {
    while (root->spare_count < 2 * transitions) {
        void *stretch = oclw__alloc_raw(&root->rt->heap, oclw__stretch_size(root->rt));
        if (!stretch) return oclw__fail_memory(root->rt, "the state of a part of a buffer");
        oclw__spare_add(root, (oclw__span *)stretch);
    }
    return OCLW_OK;
}

/* The same for one transition, which on the whole root cuts nothing. */
static oclw_status oclw__state_prepare(oclw__root *root, oclw__extent extent) {
    return oclw__is_whole(root, extent) ? OCLW_OK : oclw__state_reserve(root, 1);
}

static void oclw__state_cut(oclw__root *root, uintptr_t offset) {
    oclw__stretch *stretch = oclw__stretch_at(root, offset);
    if (!stretch || stretch->span.at.start == offset) return;
    OCLW_ASSERT(root->spares);
    oclw__stretch *rest =
        (oclw__stretch *)memcpy(oclw__spare_take(root), stretch, oclw__stretch_size(root->rt));
    oclw__extent extent = {offset, stretch->span.at.end};
    stretch->span.at.end = offset;
    oclw__span_add(&root->stretches, &rest->span, extent, rest);
}

/* Whether one writer can stand for both. It must not make finished bytes share the fate of those
 * that are still being written. */
static bool oclw__writers_alike(oclw__use a, oclw__use b) {
    if (a.queue == b.queue && a.serial == b.serial) return true;
    oclw__fate fate = oclw__use_fate(a);
    if (fate == OCLW__LOST || (fate == OCLW__PENDING && a.queue != b.queue)) return false;
    return fate == oclw__use_fate(b);
}

/* Joins like stretches in and around an extent, so that their number follows the state and not its
 * history. It starts two stretches early, as an array that grows leaves a finished one behind each
 * time. */
static void oclw__state_join(oclw__root *root, oclw__extent extent) {
    if (oclw__is_whole(root, root->stretches->at)) return;
    oclw__stretch *stretch = oclw__stretch_at(root, extent.start), *next;
    for (int i = 0; i < 2 && stretch->span.at.start; i++)
        stretch = oclw__stretch_at(root, stretch->span.at.start - 1);
    while (stretch->span.at.end <= extent.end &&
           (next = oclw__stretch_at(root, stretch->span.at.end)) != NULL) {
        if (memcmp(oclw__flags(stretch), oclw__flags(next), root->rt->device_count + 1) != 0 ||
            !oclw__writers_alike(stretch->writer, next->writer)) {
            stretch = next;
            continue;
        }
        oclw__span_remove(&root->stretches, &next->span);
        stretch->span.at.end = next->span.at.end;
        if (next->writer.serial > stretch->writer.serial) stretch->writer = next->writer;
        if (root->spare_count < OCLW__SPARE_STRETCHES)
            oclw__spare_add(root, &next->span);
        else
            oclw__stretch_delete(root, &next->span);
    }
}

/* -- Questions -- */

/* Whether the holder has all of the extent. */
static inline bool oclw__state_has(const oclw__root *root, oclw__extent extent, size_t holder) {
    OCLW__EACH_STRETCH(stretch, root, extent)
    if (!oclw__flags(stretch)[holder]) return false;
    return true;
}

/* Whether it has any of it. */
static bool oclw__state_has_some(const oclw__root *root, oclw__extent extent, size_t holder) {
    OCLW__EACH_STRETCH(stretch, root, extent)
    if (oclw__flags(stretch)[holder]) return true;
    return false;
}

/* Whether any of the extent would have to be brought to it. Undefined bytes need not. */
static bool oclw__state_lacks(const oclw__root *root, oclw__extent extent, size_t holder) {
    OCLW__EACH_STRETCH(stretch, root, extent)
    if (!oclw__flags(stretch)[holder] && oclw__stretch_holders(root, stretch)) return true;
    return false;
}

/* Where to get a stretch from: the host, else a device in this context, else any; or OCLW__NOBODY.
 */
static size_t oclw__stretch_source(const oclw__root *root, oclw__stretch *stretch,
                                   cl_context context) {
    size_t source = OCLW__NOBODY;
    for (size_t holder = 0; holder <= root->rt->device_count; holder++) {
        if (!oclw__flags(stretch)[holder]) continue;
        if (holder == OCLW__HOST || root->rt->devices[holder - 1].context == context) return holder;
        if (source == OCLW__NOBODY) source = holder;
    }
    return source;
}

/* Bytes that a holder has not got, and that one source has all of. */
typedef struct {
    oclw__extent at;
    size_t source;
} oclw__gap;

/* Finds the first gap in the extent, or returns false. `context` is the holder's. */
static bool oclw__state_gap(const oclw__root *root, oclw__extent extent, size_t holder,
                            cl_context context, oclw__gap *gap) {
    bool found = false;
    if (extent.start == extent.end) return false;
    OCLW__EACH_STRETCH(stretch, root, extent) {
        bool missing = !oclw__flags(stretch)[holder];
        size_t source = oclw__stretch_source(root, stretch, context);
        if (found && (!missing || source != gap->source)) break;
        if (!missing) continue;
        oclw__extent part = oclw__intersection(stretch->span.at, extent);
        gap->at = found ? oclw__hull(gap->at, part) : part;
        gap->source = source;
        found = true;
    }
    return found;
}

/* -- Transitions -- */

static void oclw__state_set(oclw__root *root, oclw__extent extent, size_t holder, bool valid) {
    oclw__state_cut(root, extent.start);
    oclw__state_cut(root, extent.end);
    OCLW__EACH_STRETCH(stretch, root, extent) oclw__flags(stretch)[holder] = valid;
    oclw__state_join(root, extent);
    OCLW_ASSERT(oclw__state_sound(root, extent));
}

static void oclw__state_gain(oclw__root *root, oclw__extent extent, size_t holder) {
    oclw__state_set(root, extent, holder, true);
}

static void oclw__state_drop(oclw__root *root, oclw__extent extent, size_t holder) {
    oclw__state_set(root, extent, holder, false);
}

static inline void oclw__stretch_write(const oclw__root *root, oclw__stretch *stretch,
                                       size_t holder, oclw__use writer) {
    if (root->kind == OCLW__SHARED) holder = oclw__holder(root->home);
    for (size_t i = 0; i <= root->rt->device_count; i++) oclw__flags(stretch)[i] = i == holder;
    stretch->writer = writer;
}

/* Whether a larger stretch can take a write as it is: it has that state, and is being written. */
static bool oclw__stretch_absorbs(const oclw__root *root, oclw__stretch *stretch, size_t holder,
                                  oclw__use writer) {
    return writer.queue && stretch->writer.queue == writer.queue && writer.queue->in_order &&
           oclw__flags(stretch)[holder] && oclw__stretch_holders(root, stretch) == 1 &&
           oclw__use_fate(stretch->writer) == OCLW__PENDING;
}

static void oclw__state_write_stretches(oclw__root *root, oclw__extent extent, size_t holder,
                                        oclw__use writer) {
    oclw__state_cut(root, extent.start);
    oclw__state_cut(root, extent.end);
    OCLW__EACH_STRETCH(stretch, root, extent) oclw__stretch_write(root, stretch, holder, writer);
    oclw__state_join(root, extent);
}

/* `writer` has no queue if the write is the host's, or is known to be done. */
static inline void oclw__state_write(oclw__root *root, oclw__extent extent, size_t holder,
                                     oclw__use writer) {
    oclw__stretch *stretch = oclw__stretch_at(root, extent.start);
    if (oclw__is_whole(root, extent) ? oclw__is_whole(root, stretch->span.at)
                                     : oclw__covers(stretch->span.at, extent) &&
                                           oclw__stretch_absorbs(root, stretch, holder, writer))
        oclw__stretch_write(root, stretch, holder, writer);
    else
        oclw__state_write_stretches(root, extent, holder, writer);
    root->finished = false;
    OCLW_ASSERT(oclw__state_sound(root, extent));
}

static const oclw__use oclw__no_use = OCLW__ZERO;

/* Gives a new writer to whatever the holder alone has of the extent. It cuts no stretch. */
static void oclw__state_rewrite(oclw__root *root, oclw__extent extent, size_t holder,
                                oclw__use writer) {
    OCLW__EACH_STRETCH(stretch, root, extent)
    if (oclw__flags(stretch)[holder] && oclw__stretch_holders(root, stretch) == 1)
        stretch->writer = writer;
}

/* Leaves what the host has to the host alone, which may have changed it. It cuts no stretch. */
static void oclw__state_trust_host(oclw__root *root) {
    oclw__extent whole = oclw__extent_of(&root->whole);
    OCLW__EACH_STRETCH(stretch, root, whole)
    if (oclw__flags(stretch)[OCLW__HOST])
        oclw__stretch_write(root, stretch, OCLW__HOST, oclw__no_use);
    oclw__state_join(root, whole);
}

/* A block whose last write was lost may have missed an upload. So its device gives up the bytes
 * that it shares with others. Those that it alone has share the fate of their own writers. */
static void oclw__stretch_sweep(oclw__root *root, oclw__stretch *stretch) {
    bool shared = oclw__stretch_holders(root, stretch) > 1;
    for (size_t i = 0; shared && i < root->rt->device_count; i++) {
        oclw__block *block =
            (oclw__block *)oclw__span_after(root->blocks[i], stretch->span.at.start);
        for (; block && block->span.at.start < stretch->span.at.end;
             block = oclw__block_next(root, block->device, block))
            if (oclw__use_lost(block->users.last_write)) oclw__flags(stretch)[i + 1] = false;
    }
    if (!oclw__use_lost(stretch->writer) && !(shared && !oclw__stretch_holders(root, stretch)))
        return;
    oclw__stretch_write(root, stretch, OCLW__NOBODY, oclw__no_use);
    oclw__mark_lost(root, stretch->span.at);
}

/* Learns what became of commands that failed after they were accepted. */
static inline void oclw__state_sweep(oclw__root *root) {
    long losses = oclw__atomic_get(&root->rt->losses);
    if (root->swept == losses || root->retired) return;
    root->swept = losses;
    oclw__extent whole = oclw__extent_of(&root->whole);
    OCLW__EACH_STRETCH(stretch, root, whole) oclw__stretch_sweep(root, stretch);
}

/* Fails if the bytes must not pass for a result. */
static inline oclw_status oclw__readable(oclw__root *root, oclw__extent extent) {
    oclw__state_sweep(root);
    return root->mark_count ? oclw__marks_check(root, extent) : OCLW_OK;
}

/* -- Handles: making roots, and keeping the structs for as long as anything holds them --------- */

/* It is in no list until it is published. Its first stretch and its table of blocks follow it. */
static oclw__root *oclw__root_new(oclw_runtime *rt, oclw__root_kind kind, size_t size) {
    size_t stretch_size = oclw__stretch_size(rt);
    oclw__root *root = (oclw__root *)oclw__alloc(
        &rt->heap, 1, sizeof *root + stretch_size + rt->device_count * sizeof(oclw__span *));
    if (!root) {
        oclw__fail_memory(rt, "the record of a buffer");
        return NULL;
    }
    root->whole.root = root;
    root->whole.size = size;
    root->whole.opens = root->whole.holds = 1;
    root->rt = rt;
    root->kind = kind;
    root->blocks = (oclw__span **)(void *)((char *)(root + 1) + stretch_size);
    oclw__mutex_init(&root->lock);
    oclw__state_init(root);
    return root;
}

/* Frees all that it has allocated, but not the struct. */
static void oclw__root_empty(oclw__root *root) {
    oclw__state_free(root);
    oclw__marks_free(root);
    oclw__users_clear(&root->host_users, root->rt);
    if (root->label) oclw__free(&root->rt->heap, root->label);
    root->image.label = root->label = NULL;
}

static void oclw__root_delete(oclw__root *root) {
    oclw__root_empty(root);
    oclw__mutex_destroy(&root->lock);
    oclw__free(&root->rt->heap, root);
}

static oclw_buffer *oclw__root_publish(oclw__root *root) {
    oclw__lock(&root->rt->lock);
    oclw__list_add(&root->rt->roots, &root->whole.link);
    oclw__unlock(&root->rt->lock);
    return &root->whole;
}

static bool oclw__buffer_is_open(const oclw_buffer *buffer) {
    oclw__lock(&buffer->root->lock);
    bool open = buffer->opens != 0;
    oclw__unlock(&buffer->root->lock);
    return open;
}

static void oclw__buffer_hold(oclw_buffer *buffer) {
    oclw__lock(&buffer->root->rt->lock);
    buffer->holds++;
    oclw__unlock(&buffer->root->rt->lock);
}

/* Under OCLW_CHECK a handle stays readable after its free, and closed. */
static void oclw__buffer_dispose(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    oclw_runtime *rt = root->rt;
    if (rt->check) {
        if (!buffer->is_slice) oclw__root_empty(root);
        buffer->holds = SIZE_MAX / 2; /* Setting it as an argument must not free it again. */
        oclw__quarantine(rt, &buffer->link);
    } else if (buffer->is_slice) {
        oclw__free(&rt->heap, buffer);
    } else {
        oclw__root_delete(root);
    }
}

static void oclw__buffer_drop(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    oclw_runtime *rt = root->rt;
    oclw__lock(&rt->lock);
    bool last_of_slice = buffer->is_slice && !--buffer->holds;
    bool last_of_root = (!buffer->is_slice || last_of_slice) && !--root->whole.holds;
    if (last_of_root) oclw__list_remove(&rt->roots, &root->whole.link);
    oclw__unlock(&rt->lock);
    if (last_of_slice) oclw__buffer_dispose(buffer);
    if (last_of_root) oclw__buffer_dispose(&root->whole);
}

/* The first step of a public call on a buffer or image. */
static oclw_status oclw__enter_buffer(const oclw_buffer *buffer, const char *call) {
    OCLW__TRY(oclw__enter(buffer, call));
    if (!buffer->root->rt->check || oclw__buffer_is_open(buffer)) return OCLW_OK;
    return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_ARGUMENT,
                      "%s cannot use " OCLW__ROOT ": it has been freed", call,
                      OCLW__ROOT_ARGS(buffer->root));
}

#define OCLW__ENTER_BUFFER(buffer) oclw__enter_buffer(buffer, __func__)

/* Visits the live roots, or only those whose memory is the user's, each under its lock alone.
 * Returns the first failure. */
static oclw_status oclw__each_root(oclw_runtime *rt, bool users_memory,
                                   oclw_status (*visit)(oclw__root *)) {
    oclw_status status = OCLW_OK;
    for (oclw__root *root = NULL, *next;; root = next) {
        oclw__lock(&rt->lock);
        next = (oclw__root *)(root ? root->whole.link.next : rt->roots.first);
        while (next && users_memory && next->kind != OCLW__WRAPPED && next->kind != OCLW__ADOPTED)
            next = (oclw__root *)next->whole.link.next;
        if (next) next->whole.holds++;
        oclw__unlock(&rt->lock);
        if (root) oclw__buffer_drop(&root->whole);
        if (!next) return status;
        oclw__lock(&next->lock);
        if (!next->retired) status = oclw__first(status, visit(next));
        oclw__unlock(&next->lock);
    }
}

/* -- One description of every read, write, copy and fill, and its OpenCL call ------------------ */

typedef struct {
    oclw_buffer *buffer; /* NULL for host memory */
    cl_mem mem;
    unsigned char *host; /* the first byte */
    size_t offset;       /* of the first byte in a buffer's root; once mem is known, in that */
    size_t origin[3];    /* of the first pixel in an image */
    size_t row_pitch, slice_pitch;
} oclw__end;

typedef struct {
    oclw__end from, to;
    size_t region[3]; /* x counts pixels if is_image */
    size_t row_size;  /* in bytes */
    bool is_image;
    const void *pattern; /* makes it a fill */
    size_t pattern_size;
} oclw__transfer;

static size_t oclw__transfer_bytes(const oclw__transfer *transfer) {
    return transfer->row_size * transfer->region[1] * transfer->region[2];
}

/* Whether its rows have gaps between them, and its height would fill a row exactly. */
static bool oclw__transfer_is_tall(const oclw__transfer *transfer) {
    size_t pitch = (transfer->from.buffer ? &transfer->to : &transfer->from)->row_pitch;
    return transfer->row_size < pitch &&
           transfer->row_size / transfer->region[0] * transfer->region[1] == pitch;
}

static const char *oclw__transfer_name(const oclw__transfer *transfer) {
    if (transfer->pattern) return "fill";
    return !transfer->from.buffer ? "upload" : !transfer->to.buffer ? "download" : "copy";
}

/* A transfer of an extent of a buffer, or of a whole image. At both ends are its bytes on the host.
 */
static oclw__transfer oclw__transfer_of(const oclw__root *root, oclw__extent extent) {
    const oclw_image_desc *image = &root->image;
    oclw__transfer transfer = OCLW__ZERO;
    transfer.is_image = image->size.dims != 0;
    transfer.region[0] = transfer.row_size = oclw__extent_size(extent);
    transfer.region[1] = transfer.region[2] = 1;
    for (unsigned d = 0; d < image->size.dims; d++) transfer.region[d] = image->size.size[d];
    if (transfer.is_image) transfer.row_size = transfer.region[0] * root->pixel_size;
    transfer.from.host = root->host ? root->host + extent.start : NULL;
    transfer.from.offset = extent.start;
    transfer.from.row_pitch = image->row_pitch;
    transfer.from.slice_pitch = image->slice_pitch;
    transfer.to = transfer.from;
    return transfer;
}

/* Makes an end the place that its bytes have in a block. */
static void oclw__end_in_block(oclw__end *end, oclw__root *root, const oclw__block *block) {
    end->buffer = &root->whole;
    end->mem = block->mem;
    end->offset = oclw__block_offset(block, end->offset);
}

static cl_int oclw__enqueue_image(const oclw__transfer *transfer, const oclw__call *call) {
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    const size_t *region = transfer->region;
    const oclw__end *host = from->buffer ? to : from;
    size_t slice_pitch = region[2] > 1 ? host->slice_pitch : 0; /* A 2D image allows no other. */
    if (transfer->pattern)
        return oclw__cl.EnqueueFillImage(call->queue, to->mem, transfer->pattern, to->origin,
                                         region, OCLW__CALL_TAIL(call));
    if (!from->buffer)
        return oclw__cl.EnqueueWriteImage(call->queue, to->mem, call->blocking, to->origin, region,
                                          host->row_pitch, slice_pitch, host->host,
                                          OCLW__CALL_TAIL(call));
    if (!to->buffer)
        return oclw__cl.EnqueueReadImage(call->queue, from->mem, call->blocking, from->origin,
                                         region, host->row_pitch, slice_pitch, host->host,
                                         OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyImage(call->queue, from->mem, to->mem, from->origin, to->origin,
                                     region, OCLW__CALL_TAIL(call));
}

/* Any origin with the same offset is legal, but drivers want x within a row. */
static void oclw__rect_origin(const oclw__end *end, size_t origin[3]) {
    size_t offset = end->buffer ? end->offset : 0;
    origin[2] = offset / end->slice_pitch;
    origin[1] = offset % end->slice_pitch / end->row_pitch;
    origin[0] = offset % end->slice_pitch % end->row_pitch;
}

static cl_int oclw__enqueue_rect(const oclw__transfer *transfer, const oclw__call *call) {
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    size_t from_origin[3], to_origin[3];
    oclw__rect_origin(from, from_origin);
    oclw__rect_origin(to, to_origin);
    if (!from->buffer)
        return oclw__cl.EnqueueWriteBufferRect(call->queue, to->mem, call->blocking, to_origin,
                                               from_origin, transfer->region, to->row_pitch,
                                               to->slice_pitch, from->row_pitch, from->slice_pitch,
                                               from->host, OCLW__CALL_TAIL(call));
    if (!to->buffer)
        return oclw__cl.EnqueueReadBufferRect(call->queue, from->mem, call->blocking, from_origin,
                                              to_origin, transfer->region, from->row_pitch,
                                              from->slice_pitch, to->row_pitch, to->slice_pitch,
                                              to->host, OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyBufferRect(call->queue, from->mem, to->mem, from_origin, to_origin,
                                          transfer->region, from->row_pitch, from->slice_pitch,
                                          to->row_pitch, to->slice_pitch, OCLW__CALL_TAIL(call));
}

static cl_int oclw__enqueue_transfer(const void *what, const oclw__call *call) {
    const oclw__transfer *transfer = (const oclw__transfer *)what;
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    size_t size = transfer->row_size;
    if (transfer->is_image) return oclw__enqueue_image(transfer, call);
    if (transfer->region[1] > 1 || transfer->region[2] > 1)
        return oclw__enqueue_rect(transfer, call);
    if (transfer->pattern)
        return oclw__cl.EnqueueFillBuffer(call->queue, to->mem, transfer->pattern,
                                          transfer->pattern_size, to->offset, size,
                                          OCLW__CALL_TAIL(call));
    if (!from->buffer)
        return oclw__cl.EnqueueWriteBuffer(call->queue, to->mem, call->blocking, to->offset, size,
                                           from->host, OCLW__CALL_TAIL(call));
    if (!to->buffer)
        return oclw__cl.EnqueueReadBuffer(call->queue, from->mem, call->blocking, from->offset,
                                          size, to->host, OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyBuffer(call->queue, from->mem, to->mem, from->offset, to->offset,
                                      size, OCLW__CALL_TAIL(call));
}

/* Names the transfer for the trace. */
static void oclw__transfer_describe(const oclw__transfer *transfer, oclw__command *command,
                                    const char *reason) {
    command->downloads = !transfer->to.buffer;
    command->record.kind = OCLW_PROFILE_TRANSFER;
    command->record.name = oclw__transfer_name(transfer);
    command->record.reason = reason;
    command->record.bytes = oclw__transfer_bytes(transfer);
}

/* One row of a transfer, counted through all of its slices. */
static oclw__transfer oclw__transfer_row(const oclw__transfer *transfer, size_t index) {
    oclw__transfer row = *transfer;
    oclw__end *ends[] = {&row.from, &row.to};
    size_t y = index % transfer->region[1], z = index / transfer->region[1];
    row.region[1] = row.region[2] = 1;
    for (size_t i = 0; i < 2; i++) {
        size_t skipped = z * ends[i]->slice_pitch + y * ends[i]->row_pitch;
        ends[i]->offset += skipped;
        ends[i]->origin[1] += y;
        ends[i]->origin[2] += z;
        if (ends[i]->host) ends[i]->host += skipped;
    }
    return row;
}

/* Does the transfer between its ends' host pointers. A fill repeats the pattern's first byte. */
static void oclw__transfer_on_host(const oclw__transfer *transfer) {
    for (size_t i = 0; i < transfer->region[1] * transfer->region[2]; i++) {
        oclw__transfer row = oclw__transfer_row(transfer, i);
        if (row.pattern)
            memset(row.to.host, *(const unsigned char *)row.pattern, row.row_size);
        else
            memmove(row.to.host, row.from.host, row.row_size);
    }
}

/* -- Claims: what a command does to some bytes of a root, and whether it may ------------------- */

typedef struct {
    oclw__root *root;
    oclw__extent at;
    bool reads, writes;
    bool keeps;       /* some of the old bytes matter */
    bool gaps;        /* it stands for several claims, and covers bytes that none of them does */
    size_t alignment; /* that a kernel counts on, or 0 */
} oclw__claim;

static inline oclw__claim oclw__claim_of(const oclw_buffer *buffer, oclw_access access) {
    bool reads = access != OCLW_OVERWRITE;
    oclw__claim claim = {
        buffer->root, oclw__extent_of(buffer), reads, access != OCLW_READ, reads, false, 0};
    return claim;
}

static inline bool oclw__claims_all(const oclw__claim *claim) {
    return !claim->gaps && oclw__is_whole(claim->root, claim->at);
}

/* Makes one claim stand for another on the same root too. */
static void oclw__claim_merge(oclw__claim *claim, const oclw__claim *other) {
    if (oclw__covers(other->at, claim->at))
        claim->gaps = false;
    else if (!oclw__covers(claim->at, other->at))
        claim->gaps = true;
    claim->at = oclw__hull(claim->at, other->at);
    claim->reads = claim->reads || other->reads;
    claim->writes = claim->writes || other->writes;
    claim->keeps = claim->keeps || other->keeps || claim->gaps;
    claim->alignment = OCLW__MAX(claim->alignment, other->alignment);
}

static inline oclw_status oclw__claim_allowed(const oclw__claim *claim) {
    oclw__root *root = claim->root;
    if (claim->writes && oclw__root_constant(root))
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                          "cannot write " OCLW__ROOT ": it was wrapped as const",
                          OCLW__ROOT_ARGS(root));
    if (claim->reads) return oclw__readable(root, claim->at);
    oclw__state_sweep(root);
    return OCLW_OK;
}

/* Whether the root's memory is there to be used. */
static inline oclw_status oclw__root_available(oclw__root *root) {
    if (!root->loans && !root->retired) return OCLW_OK;
    return OCLW__FAIL(
        root->rt, OCLW_ERROR_INVALID, "cannot use " OCLW__ROOT ": %s", OCLW__ROOT_ARGS(root),
        root->loans ? "its cl_mem is lent out; release it first"
                    : "it was freed, and its array has been wrapped anew; take a new slice");
}

/* -- Moving a root's bytes between the host and blocks, in order with their users -------------- */

/* Large enough that its transfers matter. */
#define OCLW__LARGE OCLW__MIB

/* What each transfer adds to root->traffic beside its bytes: a wrap saves 2 microseconds a call. */
#define OCLW__CALL_TRAFFIC (OCLW__MIB / 16)

/* On an H100, making and releasing a wrap takes 190 microseconds, and transfers through it save 160
 * for each MiB. So a small array starts out copied, and is wrapped or pinned once it has moved
 * often enough to repay that. */
#define OCLW__WRAP_AT_ONCE (OCLW__MIB * 3 / 4)
#define OCLW__WRAP_TRAFFIC (2 * OCLW__WRAP_AT_ONCE)

static cl_mem_flags oclw__root_access(oclw__root *root) {
    return oclw__root_constant(root) ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
}

/* Orders a command on a block. A wrap may be the host's very bytes, so it has the users of that
 * extent of them too. */
static inline oclw_status oclw__block_order(oclw__root *root, oclw__block *block,
                                            oclw__extent extent, oclw__command *command,
                                            bool writes) {
    OCLW__TRY(oclw__users_order(&block->users, command, oclw__everything, writes));
    return block == root->wrap ? oclw__users_order(&root->host_users, command, extent, writes)
                               : OCLW_OK;
}

static inline void oclw__block_use(oclw__root *root, oclw__block *block, oclw__extent extent,
                                   oclw__use use, bool writes) {
    oclw__users_add(&block->users, use, oclw__everything, writes);
    if (block == root->wrap) oclw__users_add(&root->host_users, use, extent, writes);
}

static oclw_status oclw__submitted(oclw__root *root, const oclw__command *command, cl_int error,
                                   const char *verb) {
    if (error == OCLW__REPORTED) return oclw__failure();
    return error ? OCLW__FAIL_CL(command->queue->device, error, "%s " OCLW__ROOT, verb,
                                 OCLW__ROOT_ARGS(root))
                 : OCLW_OK;
}

/* Submits a command that is about one root, and reports a failure. */
static oclw_status oclw__submit(oclw__root *root, oclw__command *command, oclw__enqueue *enqueue,
                                const void *what, const char *verb) {
    command->record.label = root->label;
    return oclw__submitted(root, command, oclw__submit_with_room(command, enqueue, what), verb);
}

/* Submits a transfer as all rows but the last, and then that one, in every slice. */
static oclw_status oclw__transfer_submit_in_two(const oclw__transfer *transfer, oclw__root *root,
                                                oclw__command *command) {
    oclw__transfer top = *transfer, bottom = oclw__transfer_row(transfer, --top.region[1]);
    bottom.region[2] = top.region[2];
    OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &top, command->record.name));
    return oclw__submit(root, command, oclw__enqueue_transfer, &bottom, command->record.name);
}

/* Submits a transfer whole, or row by row where the driver would get its rectangle wrong. NVIDIA's
 * refuses some that lie near the end of a buffer and start in the middle of its rows. */
static oclw_status oclw__transfer_submit(const oclw__transfer *transfer, oclw__root *root,
                                         oclw__command *command) {
    const char *verb = command->record.name;
    const oclw__quirks *quirks = &command->queue->device->quirks;
    size_t rows = transfer->is_image ? 1 : transfer->region[1] * transfer->region[2];
    bool with_host = !transfer->from.buffer || !transfer->to.buffer;
    if (rows == 1 || !with_host || !quirks->bad_host_pitches) {
        if (quirks->bad_tall_rects && oclw__transfer_is_tall(transfer))
            return oclw__transfer_submit_in_two(transfer, root, command);
        command->record.label = root->label;
        cl_int error = oclw__submit_with_room(command, oclw__enqueue_transfer, transfer);
        if (error != CL_INVALID_VALUE || rows == 1 || !quirks->refuses_end_rects)
            return oclw__submitted(root, command, error, verb);
    }
    for (size_t i = 0; i < rows; i++) {
        oclw__transfer row = oclw__transfer_row(transfer, i);
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &row, verb));
    }
    return OCLW_OK;
}

/* Sets up a blocking command that reads a block: on the default queue, unless it would wait there
 * for work that it does not need. */
static oclw_status oclw__fetch_command(oclw__block *block, oclw__command *command) {
    oclw__use last = {oclw__own_queue(block->device, OCLW__DEFAULT), 0};
    if (!last.queue) return oclw__failure();
    oclw__use writer = block->users.last_write;
    if (writer.queue == last.queue) last = writer;
    command->blocking = true;
    command->host_waits = (writer.queue && writer.queue != last.queue) || oclw__work_beyond(last);
    command->queue =
        command->host_waits ? oclw__own_queue(block->device, OCLW__DOWNLOADS) : last.queue;
    return command->queue ? OCLW_OK : oclw__failure();
}

/* Moves an extent from one block to another. NULL stands for the host. */
static oclw_status oclw__move(oclw__root *root, oclw__extent extent, oclw__block *from,
                              oclw__block *to, oclw__command *command, const char *reason) {
    oclw__transfer transfer = oclw__transfer_of(root, extent);
    if (from) oclw__end_in_block(&transfer.from, root, from);
    if (to) oclw__end_in_block(&transfer.to, root, to);
    oclw__transfer_describe(&transfer, command, reason);

    /* Between a wrap and its own array, the specification allows no other command at that time. */
    bool exclusive = !to && from == root->wrap;
    oclw_status status = from ? oclw__block_order(root, from, extent, command, exclusive)
                              : oclw__users_order(&root->host_users, command, extent, false);
    if (!status)
        status = to ? oclw__block_order(root, to, extent, command, true)
                    : oclw__users_order(&root->host_users, command, extent, true);
    if (!status) status = oclw__transfer_submit(&transfer, root, command);

    if (from) oclw__block_use(root, from, extent, command->use, exclusive);
    if (to) oclw__users_add(&to->users, command->use, oclw__everything, true);
    if (to && (!from || to == root->wrap))
        oclw__users_add(&root->host_users, command->use, extent, from != NULL);
    if (!from || !to) root->traffic += oclw__extent_size(extent) + OCLW__CALL_TRAFFIC;
    return oclw__command_end(command, status, NULL);
}

/* Pins the host's bytes if that will pay, with so many more of them about to move. On an H100 a pin
 * costs 190 microseconds and 40 for each MiB, and saves 120 for each MiB moved. */
static void oclw__root_pin(oclw__root *root, oclw_device *device, size_t coming) {
    size_t size = root->whole.size;
    bool pays = coming >= OCLW__WRAP_AT_ONCE
                    ? root->traffic + coming >= size / 2
                    : root->traffic >= OCLW__MAX(OCLW__WRAP_TRAFFIC, (uint64_t)size * 4);
    if (!pays || root->wrap || root->pin.mem || root->unwrappable || root->image.size.dims ||
        !oclw__may_pin(device, root->host, size) || oclw__host_pin(device, root->host, size))
        return;
    root->pin = oclw__pin_make(device, root->host, size, oclw__root_access(root));
    root->unwrappable = !root->pin.mem;
}

/* For transfers that the caller makes itself, from and to parts of a wrapped array. */
static void oclw__buffer_pin(oclw_buffer *buffer, oclw_device *device) {
    oclw__root *root = buffer->root;
    oclw__lock(&root->lock);
    if (root->host && !root->loans) oclw__root_pin(root, device, buffer->size);
    oclw__unlock(&root->lock);
}

static oclw_status oclw__host_reserve(oclw__root *root) {
    if (!root->host)
        root->host = oclw__alloc_pages(root->rt, 0, root->whole.size, &root->host_allocation);
    return root->host ? OCLW_OK : oclw__failure();
}

/* The block that has the start of a gap, which is cut to what that block has. */
static oclw__block *oclw__gap_block(const oclw__root *root, oclw__gap *gap) {
    const oclw_device *device = &root->rt->devices[gap->source - 1];
    oclw__block *block = oclw__block_over(root, device, oclw__extent_at(gap->at.start, 1));
    gap->at = oclw__intersection(gap->at, block->span.at);
    return block;
}

/* Gives the host what only devices have of an extent, and waits for it. */
static oclw_status oclw__download(oclw__root *root, oclw__extent extent, const char *reason) {
    for (oclw__gap gap; oclw__state_gap(root, extent, OCLW__HOST, NULL, &gap);
         extent.start = gap.at.end) {
        if (gap.source == OCLW__NOBODY) continue;
        oclw__block *block = oclw__gap_block(root, &gap);
        oclw__command command = OCLW__ZERO;
        OCLW__TRY(oclw__host_reserve(root));
        OCLW__TRY(oclw__state_prepare(root, gap.at));
        OCLW__TRY(oclw__fetch_command(block, &command));
        /* Memory of oclw's own that is fetched only once would not repay a pin. */
        if (root->traffic) oclw__root_pin(root, block->device, oclw__extent_size(gap.at));
        OCLW__TRY(oclw__move(root, gap.at, block, NULL, &command, reason));
        oclw__state_gain(root, gap.at, OCLW__HOST);
    }
    return OCLW_OK;
}

static void oclw__count_refill(oclw__root *root) {
    bool counts = root->finished && root->whole.size >= OCLW__LARGE;
    if (!counts || ++root->refills != 8) return;
    oclw__warn(root->rt,
               OCLW__ROOT
               " is uploaded again after each oclw_finish; in a loop, call oclw_wait, or "
               "oclw_buffer_host on only the arrays that the host needs",
               OCLW__ROOT_ARGS(root));
}

static const char *oclw__reason_of(const oclw__command *user) {
    return user->record.reason ? user->record.reason : user->record.name;
}

/* Fills a gap in a block in time for `user`, and may shorten the gap. With `queue_busy`, a large
 * one is filled beside the queue's work. */
static oclw_status oclw__upload(oclw__root *root, oclw__gap *gap, oclw__block *block,
                                oclw__command *user, bool queue_busy) {
    oclw_device *device = block->device;
    const char *reason = oclw__reason_of(user);
    oclw__block *peer = gap->source == OCLW__HOST ? NULL : oclw__gap_block(root, gap);
    if (peer && peer->device->context != device->context) {
        OCLW__TRY(oclw__download(root, gap->at, reason));
        peer = NULL;
    }
    OCLW__TRY(oclw__state_prepare(root, gap->at));
    if (!peer) oclw__root_pin(root, device, oclw__extent_size(gap->at));

    oclw__command command = OCLW__ZERO;
    command.queue = user->queue;
    if (queue_busy && oclw__extent_size(gap->at) >= 4 * OCLW__LARGE) {
        OCLW__TRY(oclw__command_shield(user)); /* NVIDIA would put a later marker behind it. */
        command.queue = oclw__own_queue(device, OCLW__UPLOADS);
        command.awaited = true;
    }
    if (!command.queue) return oclw__failure();
    oclw__count_refill(root);
    OCLW__TRY(oclw__move(root, gap->at, peer, block, &command, reason));
    oclw__state_gain(root, gap->at, oclw__holder(device));
    return OCLW_OK;
}

/* Gives up a block and whatever it holds. A wrap's commands are waited for first. The root is
 * retiring, or has had oclw__state_prepare for the block's extent. */
static oclw_status oclw__block_release(oclw__root *root, oclw__block *block) {
    oclw_status status = OCLW_OK;
    if (block == root->wrap) {
        status = oclw__users_wait_all(&block->users);
        oclw__users_clear(&block->users, root->rt); /* Nothing may put off its release. */
        root->wrap = NULL;
    }
    if (!root->retired) oclw__state_drop(root, block->span.at, oclw__holder(block->device));
    oclw__span_remove(&root->blocks[block->device->index], &block->span);
    oclw__pool_give(block);
    return status;
}

/* Gives up a block, after the host has got what it would otherwise lose. With no reason, those
 * bytes do not matter. */
static oclw_status oclw__block_evict(oclw__root *root, oclw__block *block, const char *reason) {
    oclw__extent rest = block->span.at;
    for (oclw__gap gap;
         reason && oclw__state_gap(root, rest, OCLW__HOST, block->device->context, &gap);
         rest.start = gap.at.end)
        if (gap.source != OCLW__NOBODY &&
            oclw__state_has_some(root, gap.at, oclw__holder(block->device)))
            OCLW__TRY(oclw__download(root, gap.at, reason));
    OCLW__TRY(oclw__state_prepare(root, block->span.at));
    oclw_status status = block == root->wrap ? oclw__users_wait_all(&block->users) : OCLW_OK;
    oclw__state_sweep(root); /* Only the block can tell whether it missed an upload. */
    return oclw__first(status, oclw__block_release(root, block));
}

/* -- Preparing a block: SVM's maps, poison, and what drivers need before a first use ----------- */

typedef struct {
    const cl_mem *mem; /* NVIDIA's driver reads it when the command runs, so it must last */
    cl_mem_migration_flags flags;
} oclw__migration;

static cl_int oclw__enqueue_migration(const void *what, const oclw__call *call) {
    const oclw__migration *migration = (const oclw__migration *)what;
    return oclw__cl.EnqueueMigrateMemObjects(call->queue, 1, migration->mem, migration->flags,
                                             OCLW__CALL_TAIL(call));
}

/* Always with an event: PoCL 6 skips a map that has none, and then crashes in an unmap that has. */
static cl_int oclw__enqueue_map(const void *what, const oclw__call *call) {
    const oclw__root *root = (const oclw__root *)what;
    cl_event spare = NULL;
    oclw__call own = *call;
    if (!own.event) own.event = &spare;
    cl_int error;
    if (root->mapped)
        error = oclw__cl.EnqueueSVMUnmap(own.queue, root->host, OCLW__CALL_TAIL(&own));
    else
        error = oclw__cl.EnqueueSVMMap(own.queue, own.blocking, CL_MAP_READ | CL_MAP_WRITE,
                                       root->host, root->whole.size, OCLW__CALL_TAIL(&own));
    if (spare) oclw__cl.ReleaseEvent(spare);
    return error;
}

/* Runs one command of the library's own that has a block to itself. */
static oclw_status oclw__rewrite(oclw__root *root, oclw__block *block, oclw__command *command,
                                 oclw__enqueue *enqueue, const void *what, const char *verb) {
    oclw_status status = oclw__block_order(root, block, block->span.at, command, true);
    if (!status) status = oclw__submit(root, command, enqueue, what, verb);
    oclw__block_use(root, block, block->span.at, command->use, true);
    return oclw__command_end(command, status, NULL);
}

/* Hands SVM over to a queue, or with none to the host. */
static oclw_status oclw__svm_hand_over(oclw__root *root, oclw_queue *queue) {
    if (root->mapped == !queue) return OCLW_OK;
    oclw__command command = OCLW__ZERO;
    command.queue = queue;
    command.downloads = !queue;
    if (!queue) OCLW__TRY(oclw__fetch_command(root->wrap, &command));
    oclw_status status =
        oclw__rewrite(root, root->wrap, &command, oclw__enqueue_map, root, "map or unmap");
    if (status && !command.pieces) return status;
    /* It was accepted, and may or may not have run. */
    if (status) oclw__mark_refused(root, oclw__extent_of(&root->whole));
    root->mapped = !queue;
    return status;
}

/* Comes before clSVMFree, as Intel's runtime and PoCL 7.1 never free what is still mapped. */
static oclw_status oclw__svm_unmap(oclw__root *root) {
    if (!root->mapped) return OCLW_OK;
    oclw__command unhindered = OCLW__ZERO;
    OCLW__TRY(oclw__fetch_command(root->wrap, &unhindered));
    return oclw__svm_hand_over(root, unhindered.queue);
}

/* Sets every byte of an extent of a block, or with no block of the host's copy. An image takes a
 * color. */
static oclw_status oclw__paint(oclw__root *root, oclw__extent extent, oclw__block *block,
                               oclw_queue *queue, const void *byte) {
    oclw__transfer fill = oclw__transfer_of(root, extent);
    fill.pattern = byte;
    fill.pattern_size = 1;
    if (!block) {
        oclw__transfer_on_host(&fill);
        return OCLW_OK;
    }
    oclw__command command = OCLW__ZERO;
    command.queue = queue;
    oclw__end_in_block(&fill.to, root, block);
    return oclw__rewrite(root, block, &command, oclw__enqueue_transfer, &fill, "prepare");
}

/* Fills undefined bytes with ones, which read as NaN or -1. */
static oclw_status oclw__poison(oclw__root *root, oclw__extent extent, oclw__block *block,
                                oclw_queue *queue) {
    cl_uint4 ones = oclw__color_of_ones(block ? root->image.format.image_channel_data_type : 0);
    return oclw__paint(root, extent, block, queue, &ones);
}

/* A driver uploads a new wrap at its first use. This spares that upload where the bytes do not
 * matter, and otherwise makes it now: left to itself, NVIDIA's uploads each sub-buffer anew, over
 * what earlier ones have written. */
static oclw_status oclw__first_touch(oclw__root *root, oclw__block *block, bool keeps,
                                     const oclw__command *user) {
    if (keeps && block->device->info->unified_memory) return OCLW_OK;
    oclw__migration migration = {&block->mem, 0};
    oclw__command command = OCLW__ZERO;
    command.queue = user->queue;
    if (keeps) {
        oclw__transfer upload = oclw__transfer_of(root, block->span.at);
        upload.to.buffer = &root->whole;
        oclw__transfer_describe(&upload, &command, oclw__reason_of(user));
    } else {
        migration.flags = CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    }
    oclw_status status = oclw__users_order(&root->host_users, &command, block->span.at, !keeps);
    if (!status)
        status = oclw__submit(root, &command, oclw__enqueue_migration, &migration, "prepare");
    oclw__users_add(&block->users, command.use, oclw__everything, true);
    oclw__users_add(&root->host_users, command.use, block->span.at, !keeps);
    return oclw__command_end(&command, status, NULL);
}

/* A new object of the device's own is no different: NVIDIA's sets it up anew for each sub-buffer
 * until a command has used it whole. Its bytes are undefined, so one of them may be filled. */
static oclw_status oclw__first_view(oclw__root *root, oclw__block *block, oclw__command *user) {
    static const unsigned char zero = 0;
    if (block->kind != OCLW__POOLED || block->users.last_write.queue ||
        !block->device->quirks.views_set_up_anew)
        return OCLW_OK;
    OCLW__TRY(
        oclw__paint(root, oclw__extent_at(block->span.at.start, 1), block, user->queue, &zero));
    return oclw__block_order(root, block, block->span.at, user, true);
}

/* -- Placing: which block a device gets for a root ------------------------------------------------
 *
 *     the device                       gets
 *     shares the host's memory         the wrap, unless the array is misaligned for a kernel
 *     keeps a copy of a wrap (NVIDIA)  the wrap, for commands on all of an array that moves enough
 *     any other, or otherwise          a block of its own memory; move.c may pin the array
 *
 * A root that is too large for one block is the business of window.c. */

/* Under OCLW_CHECK a block has this many more bytes at each end, to show overruns. */
#define OCLW__GUARD ((size_t)4096)

static oclw_status oclw__unwrap(oclw__root *root, const char *reason) {
    if (root->wrap) return oclw__block_evict(root, root->wrap, reason);
    oclw_status status = root->pin.mem ? oclw__users_wait_all(&root->host_users) : OCLW_OK;
    oclw__pin_release(&root->pin);
    return status;
}

/* A wrap of oclw's own memory takes in the rest of its last cache line. */
static size_t oclw__wrap_size(const oclw__root *root, const oclw_device *device) {
    size_t size = oclw__root_shape(root).size;
    bool rounds = root->host_allocation && device->quirks.wrap_multiple && !root->image.size.dims;
    return rounds ? (size + OCLW__LINE - 1) / OCLW__LINE * OCLW__LINE : size;
}

static bool oclw__host_aligned(const oclw__root *root, size_t alignment) {
    return !alignment || !((uintptr_t)root->host & (alignment - 1));
}

/* What a wrap of the root would do for the device's kernels. */
static oclw__wrap_use oclw__root_wrap_use(const oclw__root *root, const oclw_device *device) {
    bool is_image = root->image.size.dims != 0;
    if (!root->host || root->unwrappable || root->kind == OCLW__ADOPTED || root->rt->check)
        return OCLW__WRAP_USELESS;
    /* A driver would treat an image's padding, which may be other pixels, as its own. */
    if (is_image && oclw__root_shape(root).size != root->whole.size) return OCLW__WRAP_USELESS;
    oclw__wrap_use use =
        oclw__wrap_use_of(device, root->host, oclw__wrap_size(root, device), is_image);
    /* Kernels run on the very bytes, and may load them with aligned instructions. */
    bool aligned = oclw__host_aligned(root, OCLW__MAX(root->alignment, root->pixel_size));
    return use == OCLW__WRAP_CACHES || (use == OCLW__WRAP_SHARES && aligned) ? use
                                                                             : OCLW__WRAP_USELESS;
}

/* A block with valid bytes is given up only for a write to all of the root, and only if the host
 * has what the command needs. */
static inline bool oclw__keeps_block(const oclw__claim *claim, const oclw_device *device) {
    const oclw__root *root = claim->root;
    if (claim->writes && oclw__claims_all(claim) &&
        (!claim->keeps || oclw__state_has(root, claim->at, OCLW__HOST)))
        return false;
    return !oclw__claims_all(claim) || oclw__state_has_some(root, claim->at, oclw__holder(device));
}

/* Whether the device is sure to keep a block that it has. */
static inline bool oclw__placed(const oclw__claim *claim, const oclw__block *block) {
    const oclw__root *root = claim->root;
    if (block->untouched) return false;
    if (block != root->wrap) return !root->host || oclw__keeps_block(claim, block->device);
    return oclw__host_aligned(root, claim->alignment) || !block->device->info->unified_memory;
}

/* Whether a device that could have the wrap, and has not, should take it now. */
static bool oclw__should_wrap(const oclw__claim *claim, oclw_device *device, oclw__wrap_use use) {
    oclw__root *root = claim->root;
    size_t size = root->whole.size;
    bool taken = root->wrap || root->pin.mem;
    if (!claim->writes && taken) return false;
    if (use == OCLW__WRAP_CACHES && (root->pin.mem || !oclw__claims_all(claim))) return false;
    /* Taking it would make the host wait, perhaps for a user event that it has yet to signal. */
    bool waits = taken || (claim->keeps && oclw__state_lacks(root, claim->at, OCLW__HOST));
    if (waits && oclw__gated(device->rt)) return false;
    if (oclw__host_pin(device, root->host, size)) return false;
    bool wastes_copy = claim->keeps && oclw__state_has(root, claim->at, oclw__holder(device));
    bool pays_at_once = use == OCLW__WRAP_SHARES || size >= OCLW__WRAP_AT_ONCE;
    if (pays_at_once && (root->kind == OCLW__WRAPPED || !wastes_copy)) return true;
    return root->traffic >= OCLW__MAX(OCLW__WRAP_TRAFFIC, (uint64_t)size * 4);
}

/* Makes the device's block the wrap. If the driver refuses, as NVIDIA's does for read-only pages,
 * the root is copied from then on. With no reason, the claim overwrites all of it. */
static oclw_status oclw__wrap(const oclw__claim *claim, oclw_device *device, const char *reason) {
    oclw__root *root = claim->root;
    oclw__extent whole = oclw__extent_of(&root->whole);
    if (reason && oclw__claims_all(claim)) OCLW__TRY(oclw__download(root, whole, reason));
    OCLW__TRY(oclw__unwrap(root, reason));
    cl_int error;
    oclw__shape shape = oclw__root_shape(root);
    shape.size = oclw__wrap_size(root, device);
    cl_mem mem = oclw__mem_create(device, &shape, oclw__root_access(root) | CL_MEM_USE_HOST_PTR,
                                  root->host, &error);
    root->unwrappable = error != CL_SUCCESS;
    if (error) return OCLW_OK;
    oclw__block *block = oclw__block_new(device, mem, OCLW__WRAP, &shape);
    if (!block) return oclw__failure();
    oclw__block *own = oclw__block_next(root, device, NULL);
    if (own) (void)oclw__block_release(root, own);
    oclw__block_attach(root, block, whole, 0);
    root->wrap = block;
    return OCLW_OK;
}

static bool oclw__has_guards(const oclw__root *root, const oclw_device *device, size_t size) {
    return root->rt->check && !root->image.size.dims && !device->quirks.checks_bounds &&
           !device->quirks.bad_views && size + 2 * OCLW__GUARD <= device->info->max_allocation;
}

/* Gives a command's device a block of its own memory for an extent, with `lead` bytes before it. */
static oclw_status oclw__allocate(oclw__root *root, oclw__extent extent, size_t lead,
                                  const oclw__command *command) {
    static const unsigned char guard_byte = 0xA5; /* As a float, adding or scaling changes it. */
    oclw_device *device = command->queue->device;
    oclw__shape shape = oclw__root_shape(root);
    size_t size = lead + oclw__extent_size(extent);
    size_t guard = oclw__has_guards(root, device, size) ? OCLW__GUARD : 0;
    if (!root->image.size.dims) shape.size = oclw__pool_size(device, size + 2 * guard);
    oclw__block *block = NULL;
    OCLW__TRY(oclw__submitted(root, command, oclw__pool_get(command, &shape, &block), "allocate"));
    oclw__block_attach(root, block, extent, lead + guard);
    if (!guard) return OCLW_OK;
    /* The extent starts before the root does, and its offset in the block comes out as 0. */
    oclw__extent all = oclw__extent_at(extent.start - block->lead, shape.size);
    return oclw__paint(root, all, block, command->queue, &guard_byte);
}

static oclw_status oclw__fail_too_large(oclw__root *root, size_t size, const oclw_device *device) {
    return OCLW__FAIL(root->rt, OCLW_ERROR_LIMIT,
                      "cannot use %zu bytes of " OCLW__ROOT
                      " at once on %s: its largest allocation is %llu bytes; use "
                      "slices, or oclw_launch_parts",
                      size, OCLW__ROOT_ARGS(root), device->info->name,
                      (unsigned long long)device->info->max_allocation);
}

/* Sees that the command's device has a block for all of the root, and the best one. */
static oclw_status oclw__place(const oclw__claim *claim, const oclw__command *command) {
    oclw__root *root = claim->root;
    oclw_device *device = command->queue->device;
    oclw__block *block = oclw__block_over(root, device, claim->at);
    if (block && oclw__placed(claim, block)) return OCLW_OK;
    if (!block && root->image.size.dims) {
        OCLW__TRY(oclw__image_supported(device, &root->image));
        size_t size = oclw__root_shape(root).size;
        if (size > device->info->max_allocation) return oclw__fail_too_large(root, size, device);
    }
    const char *reason = claim->keeps || !oclw__claims_all(claim) ? "another device" : NULL;
    root->alignment = OCLW__MAX(root->alignment, claim->alignment);
    oclw__wrap_use use = oclw__root_wrap_use(root, device);
    bool has_wrap = block && block == root->wrap;
    if (has_wrap && !use) OCLW__TRY(oclw__unwrap(root, reason));
    if (!has_wrap && use && oclw__should_wrap(claim, device, use))
        OCLW__TRY(oclw__wrap(claim, device, reason));
    if (root->blocks[device->index]) return OCLW_OK;
    return oclw__allocate(root, oclw__extent_of(&root->whole), 0, command);
}

/* -- Windows: blocks for parts of a root that exceeds a device's largest allocation ---------------
 *
 * A window is made for the bytes that a command names, and stays for later ones: the tensors of a
 * huge model then move once. A device's windows never overlap, and all go when they would crowd it.
 */

static inline bool oclw__needs_windows(const oclw__root *root, const oclw_device *device) {
    return root->whole.size > device->info->max_allocation && !root->image.size.dims && !root->home;
}

/* Evicts the device's windows that overlap an extent. */
static oclw_status oclw__windows_evict(oclw__root *root, oclw_device *device, oclw__extent extent) {
    for (void *block; (block = oclw__span_find(root->blocks[device->index], extent)) != NULL;)
        OCLW__TRY(oclw__block_evict(root, (oclw__block *)block, "room on the device"));
    return OCLW_OK;
}

/* Comes before a command that needs new windows of so many bytes. */
static oclw_status oclw__windows_make_room(oclw__root *root, oclw_device *device, size_t size) {
    oclw__lock(&device->lock);
    uint64_t used = device->used_bytes;
    oclw__unlock(&device->lock);
    /* Memory that is also the host's must hold the array too. */
    uint64_t room = device->info->global_memory / 4 * (device->info->unified_memory ? 1 : 3);
    return used + size <= room ? OCLW_OK
                               : oclw__windows_evict(root, device, oclw__extent_of(&root->whole));
}

/* Sees that one window holds all of the extent. A byte's offset there is aligned as in the root. */
static oclw_status oclw__window_open(oclw__root *root, oclw__extent extent,
                                     const oclw__command *command) {
    oclw_device *device = command->queue->device;
    if (oclw__block_over(root, device, extent)) return OCLW_OK;
    size_t size = oclw__extent_size(extent),
           lead = extent.start % OCLW__MAX(device->info->alignment, 128u);
    if (lead + size > device->info->max_allocation) return oclw__fail_too_large(root, size, device);
    OCLW__TRY(oclw__windows_evict(root, device, extent));
    return oclw__allocate(root, extent, lead, command);
}

/* -- Acquiring: making bytes ready on a device or on the host -------------------------------------
 *
 * Every use of memory comes through oclw__acquire or oclw__acquire_host, with the root locked.
 * Acquiring only adds valid copies. None is invalidated until oclw__commit, once the driver has
 * accepted the command, so a command that it refuses loses nothing. */

/* What one argument of a command, or one end of a transfer, needs. */
typedef struct {
    oclw_buffer *buffer;
    oclw__claim claim;
    const char *param;  /* of a kernel; else NULL */
    cl_mem *mem;        /* receives the object to use */
    bool takes_offset;  /* the kernel adds `offset` to its pointer, so it needs no sub-buffer */
    bool may_be_longer; /* *mem may go on past the buffer, as for any global parameter */

    /* Known once the operation has begun. */
    oclw__block *block;
    size_t offset;           /* of the buffer's first byte in *mem */
    oclw__block *proxy;      /* see proxy.c */
    unsigned char *snapshot; /* see check.c */
} oclw__need;

/* A command on memory; see operation.c. */
typedef struct {
    oclw__command command;
    oclw__need *needs;
    size_t need_count;
    oclw__claim *claims; /* room for one a need; merged by root, and sorted by address */
    size_t claim_count;
    bool heavy;    /* worth a fence, if it writes a large result */
    bool lends;    /* the loans of this queue do not stand in its way */
    bool rejected; /* as bad input, so its buffers are not marked */
} oclw__operation;

#define OCLW__EACH_NEED(need, op) \
    for (oclw__need *need = (op)->needs; need < (op)->needs + (op)->need_count; need++)
#define OCLW__EACH_CLAIM(claim, op) \
    for (const oclw__claim *claim = (op)->claims; claim < (op)->claims + (op)->claim_count; claim++)

/* The need's extent, with those of the command's other needs that overlap it or each other. */
static oclw__extent oclw__need_cluster(const oclw__operation *op, const oclw__need *need) {
    oclw__extent cluster = need->claim.at;
    for (size_t size = 0; size != oclw__extent_size(cluster);) {
        size = oclw__extent_size(cluster);
        OCLW__EACH_NEED(other, op)
        if (other->claim.root == need->claim.root && oclw__overlap(other->claim.at, cluster))
            cluster = oclw__hull(cluster, other->claim.at);
    }
    return cluster;
}

static oclw_status oclw__place_windows(oclw__operation *op, oclw__root *root) {
    oclw_device *device = op->command.queue->device;
    size_t missing = 0;
    OCLW__EACH_NEED(need, op)
    if (need->claim.root == root && !oclw__block_over(root, device, need->claim.at))
        missing += oclw__extent_size(need->claim.at);
    if (!missing) return OCLW_OK;
    if (root->loans) return oclw__root_available(root); /* A lent window must stay. */
    OCLW__TRY(oclw__windows_make_room(root, device, missing));
    /* A new window may evict an old one that an earlier need was to use, hence the second pass. */
    for (int pass = 0; pass < 2; pass++) OCLW__EACH_NEED(need, op)
    if (need->claim.root == root)
        OCLW__TRY(oclw__window_open(root, oclw__need_cluster(op, need), &op->command));
    return OCLW_OK;
}

/* The first command on a wrap, or on an adopted object. A new wrap starts out with the host's
 * bytes, which counts only for those that the host cannot go on to change. */
static oclw_status oclw__block_start(const oclw__claim *claim, oclw__block *block,
                                     const oclw__command *command) {
    oclw__root *root = claim->root;
    bool all = oclw__claims_all(claim), keeps = claim->keeps || !all;
    bool loaded = block == root->wrap && keeps && (all || oclw__root_constant(root)) &&
                  oclw__state_has(root, block->span.at, OCLW__HOST);
    if (block == root->wrap && all && !loaded)
        keeps = keeps && block->device->info->unified_memory &&
                oclw__state_has_some(root, claim->at, OCLW__HOST);
    OCLW__TRY(oclw__first_touch(root, block, keeps, command));
    block->untouched = false;
    if (loaded) oclw__state_gain(root, block->span.at, oclw__holder(block->device));
    return OCLW_OK;
}

/* Sees that the command's device has blocks for all that it does to one root. */
static oclw_status oclw__place_root(oclw__operation *op, const oclw__claim *claim) {
    oclw__root *root = claim->root;
    oclw__command *command = &op->command;
    oclw_device *device = command->queue->device;
    if (root->kind == OCLW__SHARED) return oclw__svm_hand_over(root, command->queue);
    if (oclw__needs_windows(root, device)) return oclw__place_windows(op, root);
    if (!root->loans) OCLW__TRY(oclw__place(claim, command));
    oclw__block *block = oclw__block_over(root, device, claim->at);
    return block->untouched ? oclw__block_start(claim, block, command) : OCLW_OK;
}

/* Brings what the block lacks of the need's bytes. */
static oclw_status oclw__need_fill(oclw__need *need, oclw__command *command, bool queue_busy) {
    oclw__root *root = need->claim.root;
    oclw_device *device = command->queue->device;
    oclw__extent rest = need->claim.at;
    for (oclw__gap gap; oclw__state_gap(root, rest, oclw__holder(device), device->context, &gap);
         rest.start = gap.at.end) {
        if (gap.source != OCLW__NOBODY) {
            OCLW__TRY(oclw__upload(root, &gap, need->block, command, queue_busy));
            continue;
        }
        if (root->rt->check) OCLW__TRY(oclw__poison(root, gap.at, need->block, command->queue));
        OCLW__TRY(oclw__state_prepare(root, gap.at));
        oclw__state_gain(root, gap.at, oclw__holder(device));
    }
    return OCLW_OK;
}

/* Whether a large upload would do well to run beside the queue's work. */
static bool oclw__queue_busy(const oclw__operation *op) {
    oclw__use nothing = {op->command.queue, 0};
    oclw_device *device = nothing.queue->device;
    OCLW__EACH_CLAIM(claim, op)
    if (oclw__extent_size(claim->at) >= 4 * OCLW__LARGE)
        return !device->info->unified_memory && !oclw__gated(device->rt) &&
               oclw__work_beyond(nothing);
    return false;
}

static oclw_status oclw__bring(oclw__operation *op) {
    bool queue_busy = oclw__queue_busy(op);
    OCLW__EACH_CLAIM(claim, op) OCLW__TRY(oclw__place_root(op, claim));
    OCLW__EACH_NEED(need, op) {
        need->block = oclw__block_over(need->claim.root, op->command.queue->device, need->claim.at);
        if (need->claim.keeps) OCLW__TRY(oclw__need_fill(need, &op->command, queue_busy));
    }
    return OCLW_OK;
}

/* Whether the need's bytes are on the device already, in a block that will stay. */
static inline bool oclw__need_at_hand(oclw__need *need, const oclw_device *device) {
    const oclw__claim *claim = &need->claim;
    need->block = oclw__block_over(claim->root, device, claim->at);
    return need->block && !claim->root->mapped && oclw__placed(claim, need->block) &&
           (!claim->keeps || oclw__state_has(claim->root, claim->at, oclw__holder(device)));
}

/* Makes every need's block ready, and orders the command after its users. */
static inline oclw_status oclw__acquire(oclw__operation *op) {
    bool at_hand = true;
    OCLW__EACH_NEED(need, op)
    at_hand = at_hand && oclw__need_at_hand(need, op->command.queue->device);
    if (!at_hand) OCLW__TRY(oclw__bring(op));
    OCLW__EACH_NEED(need, op) {
        oclw__root *root = need->claim.root;
        if (need->claim.writes && !oclw__is_whole(root, need->claim.at))
            OCLW__TRY(oclw__state_reserve(root, op->need_count));
        OCLW__TRY(
            oclw__block_order(root, need->block, need->claim.at, &op->command, need->claim.writes));
    }
    return OCLW_OK;
}

/* Records that the driver has accepted the command. */
static inline void oclw__commit(const oclw__operation *op) {
    oclw__use use = op->command.use;
    OCLW__EACH_NEED(need, op) {
        const oclw__claim *claim = &need->claim;
        oclw__block_use(claim->root, need->block, need->claim.at, use, claim->writes);
        if (!claim->writes) continue;
        oclw__state_write(claim->root, claim->at, oclw__holder(need->block->device), use);
        if (claim->root->mark_count && !claim->keeps) oclw__marks_lift(claim->root, claim->at);
    }
}

/* Under OCLW_CHECK, the host finds poison in the bytes that nobody has. */
static void oclw__poison_undefined(oclw__root *root, oclw__extent extent) {
    for (oclw__gap gap; oclw__state_gap(root, extent, OCLW__HOST, NULL, &gap);
         extent.start = gap.at.end)
        if (gap.source == OCLW__NOBODY) (void)oclw__poison(root, gap.at, NULL, NULL);
}

/* Makes the host's bytes ready. Even after a failure, no device is using them. */
static oclw_status oclw__acquire_host(const oclw__claim *claim, const char *reason) {
    oclw__root *root = claim->root;
    bool is_svm = root->kind == OCLW__SHARED;
    oclw__state_sweep(root);
    oclw_status status = is_svm ? oclw__svm_hand_over(root, NULL) : oclw__host_reserve(root);
    if (!status && !is_svm && claim->keeps) status = oclw__download(root, claim->at, reason);
    OCLW__TRY(oclw__first(
        status,
        oclw__users_wait(&root->host_users, is_svm ? oclw__everything : claim->at, claim->writes)));
    OCLW__TRY(oclw__state_prepare(root, claim->at));
    oclw__state_sweep(root); /* Another thread's wait may have met the failure of this writer. */
    if (root->rt->check) oclw__poison_undefined(root, claim->at);
    if (claim->writes)
        oclw__state_write(root, claim->at, OCLW__HOST, oclw__no_use);
    else if (!is_svm)
        oclw__state_gain(root, claim->at, OCLW__HOST);
    root->fetched = root->fetched || claim->reads;
    if (!claim->keeps) oclw__marks_lift(root, claim->at);
    return OCLW_OK;
}

/* -- OCLW_CHECK: catching writes that were not declared -------------------------------------------
 *
 * A launch's arguments are read before and after it, together with the bytes on either side. Those
 * are the block's guards, or for a slice its neighbours. */

/* The bytes of a snapshot before the need's own, and after them. */
static size_t oclw__margin(const oclw__need *need, bool after) {
    const oclw__block *block = need->block;
    if (need->claim.root->image.size.dims) return 0;
    size_t room = after ? block->shape.size - oclw__block_offset(block, need->claim.at.end)
                        : oclw__block_offset(block, need->claim.at.start);
    /* In SVM, a kernel may rightly follow a pointer out of its slice. */
    return need->claim.root->kind == OCLW__SHARED ? 0 : OCLW__MIN(room, OCLW__GUARD);
}

/* It may start before the root does, so only its size and its offsets in the block are meaningful.
 */
static oclw__extent oclw__need_surround(const oclw__need *need) {
    oclw__extent extent = {need->claim.at.start - oclw__margin(need, false),
                           need->claim.at.end + oclw__margin(need, true)};
    return extent;
}

/* Reads an extent of the need's block, or with `writes` writes it, and waits. */
static oclw_status oclw__check_exchange(const oclw__need *need, oclw__extent extent,
                                        oclw_queue *queue, unsigned char *bytes, bool writes) {
    oclw__root *root = need->claim.root;
    oclw__transfer transfer = oclw__transfer_of(root, need->claim.at);
    if (!transfer.is_image) transfer.region[0] = transfer.row_size = oclw__extent_size(extent);
    transfer.from.offset = transfer.to.offset = extent.start;
    oclw__end_in_block(writes ? &transfer.to : &transfer.from, root, need->block);
    (writes ? &transfer.from : &transfer.to)->host = bytes;
    oclw__command command = OCLW__ZERO;
    command.queue = queue;
    command.blocking = true;
    oclw__transfer_describe(&transfer, &command, "OCLW_CHECK");
    oclw_status status = oclw__block_order(root, need->block, need->block->span.at, &command, true);
    if (!status) status = oclw__transfer_submit(&transfer, root, &command);
    oclw__block_use(root, need->block, need->block->span.at, command.use, true);
    return oclw__command_end(&command, status, NULL);
}

/* The caller frees *bytes, even if this fails. */
static oclw_status oclw__need_read(const oclw__need *need, oclw_queue *queue,
                                   unsigned char **bytes) {
    oclw__root *root = need->claim.root;
    oclw__extent extent = oclw__need_surround(need);
    *bytes = OCLW__NEW(&root->rt->heap, unsigned char, oclw__extent_size(extent));
    if (!*bytes) return oclw__fail_memory(root->rt, "a copy for OCLW_CHECK");
    if (root->image.size.dims && oclw__state_has(root, extent, OCLW__HOST))
        memcpy(*bytes, root->host, root->whole.size); /* for the padding between its rows */
    return oclw__check_exchange(need, extent, queue, *bytes, false);
}

/* Where the host's bytes count as the same as the device's, they must be. */
static oclw_status oclw__check_host(const oclw__need *need) {
    oclw__root *root = need->claim.root;
    const unsigned char *own = need->snapshot + oclw__margin(need, false);
    OCLW__EACH_STRETCH(stretch, root, need->claim.at) {
        oclw__extent part = oclw__intersection(stretch->span.at, need->claim.at);
        if (oclw__flags(stretch)[OCLW__HOST] &&
            memcmp(own + (part.start - need->claim.at.start), root->host + part.start,
                   oclw__extent_size(part)) != 0)
            return OCLW__FAIL(
                root->rt, OCLW_ERROR_CHECK,
                "the host changed " OCLW__ROOT ", passed for \"%s\", while it was read-only, and "
                "a GPU would not see that; %s",
                OCLW__ROOT_ARGS(root), need->param,
                oclw__root_constant(root) ? "use oclw_buffer_wrap"
                                          : "call oclw_buffer_host with OCLW_READ_WRITE first");
    }
    return OCLW_OK;
}

/* Whether any need reads or, with `writes`, writes a part of this extent of the root. */
static bool oclw__operation_touches(const oclw__operation *op, const oclw__root *root,
                                    oclw__extent extent, bool writes) {
    OCLW__EACH_NEED(need, op)
    if (need->claim.root == root && oclw__overlap(need->claim.at, extent) &&
        (writes ? need->claim.writes : need->claim.reads))
        return true;
    return false;
}

/* Snapshots block, so there are none while a user event could be in the way. */
static oclw_status oclw__check_before(oclw__operation *op) {
    oclw_queue *queue = op->command.queue;
    OCLW__EACH_NEED(need, op) {
        oclw__root *root = need->claim.root;
        if (need->param && !need->claim.keeps &&
            !oclw__operation_touches(op, root, need->claim.at, false))
            OCLW__TRY(oclw__poison(root, need->claim.at, need->block, queue));
    }
    OCLW__EACH_NEED(need, op) {
        if (!need->param || oclw__gated(queue->device->rt)) continue;
        OCLW__TRY(oclw__need_read(need, queue, &need->snapshot));
        if (need->claim.reads) OCLW__TRY(oclw__check_host(need));
    }
    OCLW__EACH_NEED(need, op)
    OCLW__TRY(
        oclw__block_order(need->claim.root, need->block, need->block->span.at, &op->command, true));
    return OCLW_OK;
}

static oclw_status oclw__fail_stray(const oclw__operation *op, const oclw__need *need, size_t at) {
    oclw__root *root = need->claim.root;
    const char *kernel = op->command.record.name;
    size_t before = oclw__margin(need, false), size = need->buffer->size;
    if (at >= before && at - before < size)
        return OCLW__FAIL(root->rt, OCLW_ERROR_CHECK,
                          "kernel \"%s\" wrote byte %zu of " OCLW__ROOT
                          ", passed read-only for \"%s\"; "
                          "pass it as writable, or mend the kernel",
                          kernel, at - before, OCLW__ROOT_ARGS(root), need->param);
    return OCLW__FAIL(
        root->rt, OCLW_ERROR_CHECK,
        "kernel \"%s\" wrote out of bounds through \"%s\", at byte %s%zu of the %zu that it was "
        "given of %s; check the range and the kernel's indices",
        kernel, need->param, at < before ? "-" : "", at < before ? before - at : at - before, size,
        oclw__root_name(root));
}

/* Reports the first byte that has changed and should not have, and puts all such bytes back. */
static oclw_status oclw__check_need(const oclw__operation *op, const oclw__need *need) {
    oclw__extent extent = oclw__need_surround(need);
    unsigned char *now = NULL;
    oclw_status status = oclw__need_read(need, op->command.queue, &now);
    size_t size = oclw__extent_size(extent), stray = size, own = oclw__margin(need, false);
    for (size_t at = 0; !status && at < size; at++) {
        if (at == own && need->claim.writes) at += need->buffer->size;
        if (at == size || now[at] == need->snapshot[at] ||
            oclw__operation_touches(op, need->claim.root, oclw__extent_at(extent.start + at, 1),
                                    true))
            continue;
        stray = OCLW__MIN(stray, at);
        now[at] = need->snapshot[at];
    }
    if (stray < size) status = oclw__check_exchange(need, extent, op->command.queue, now, true);
    oclw__free(&need->claim.root->rt->heap, now);
    return status || stray == size ? status : oclw__fail_stray(op, need, stray);
}

/* Written arguments go first, as an overrun of one may have landed in another. */
static oclw_status oclw__check_after(oclw__operation *op, oclw_status status) {
    bool ran = !status;
    for (int writes = 1; writes >= 0; writes--) OCLW__EACH_NEED(need, op) {
            if (!need->snapshot || need->claim.writes != (writes != 0)) continue;
            if (ran) status = oclw__first(status, oclw__check_need(op, need));
            oclw__free(&need->claim.root->rt->heap, need->snapshot);
        }
    return status;
}

/* -- Slices for kernels that take no offset -------------------------------------------------------
 *
 * Such a kernel gets a view. Where the driver allows none, it gets a proxy: a block of its own, to
 * which the slice is copied for that one launch. */

static oclw_status oclw__proxy_copy(const oclw__need *need, bool back, oclw__command *command) {
    oclw__root *root = need->claim.root;
    oclw__transfer copy = oclw__transfer_of(root, need->claim.at);
    oclw__end_in_block(back ? &copy.to : &copy.from, root, need->block);
    oclw__end_in_block(back ? &copy.from : &copy.to, root, need->proxy);
    oclw__record record = command->record;
    oclw__transfer_describe(&copy, command, "a slice with no sub-buffer");
    oclw_status status =
        oclw__submit(root, command, oclw__enqueue_transfer, &copy, "copy a slice of");
    command->record = record;
    return status;
}

/* Makes need->proxy hold the slice's bytes in time for `user`. It must be ended even if this fails.
 */
static oclw_status oclw__proxy_begin(oclw__need *need, oclw__command *user) {
    oclw__root *root = need->claim.root;
    oclw__shape shape = oclw__root_shape(root);
    shape.size = oclw__pool_size(user->queue->device, need->buffer->size);
    OCLW__TRY(
        oclw__submitted(root, user, oclw__pool_get(user, &shape, &need->proxy), "copy a slice of"));
    oclw__block *proxy = need->proxy;
    proxy->span.at = need->claim.at;
    proxy->lead = 0;

    oclw__command command = OCLW__ZERO;
    command.queue = user->queue;
    /* The caller's events may stand for raw commands that write an adopted object. */
    oclw_status status = oclw__command_after_same(&command, user);
    if (!status) status = oclw__block_order(root, need->block, need->claim.at, &command, false);
    if (!status) status = oclw__users_order(&proxy->users, &command, oclw__everything, true);
    if (!status) status = oclw__proxy_copy(need, false, &command);
    oclw__block_use(root, need->block, need->claim.at, command.use, false);
    oclw__users_add(&proxy->users, command.use, oclw__everything, true);
    OCLW__TRY(oclw__command_end(&command, status, NULL));
    OCLW__TRY(oclw__block_order(root, need->block, need->claim.at, user,
                                false)); /* It has one more reader now. */
    return oclw__users_order(&proxy->users, user, oclw__everything, true);
}

/* Whether the command writes exactly these bytes, through one need or another. */
static bool oclw__operation_writes(const oclw__operation *op, const oclw_buffer *buffer) {
    OCLW__EACH_NEED(need, op)
    if (need->claim.writes && oclw__same_bytes(need->buffer, buffer)) return true;
    return false;
}

/* Written bytes go back as one more piece of the command. */
static oclw_status oclw__proxies_end(oclw__operation *op, oclw_status status) {
    OCLW__EACH_NEED(need, op) {
        if (!need->proxy) continue;
        if (!status && oclw__operation_writes(op, need->buffer))
            status = oclw__proxy_copy(need, true, &op->command);
        oclw__users_add(&need->proxy->users, op->command.use, oclw__everything, true);
        oclw__pool_give(need->proxy);
    }
    return status;
}

/* A written proxy goes back whole, over whatever the kernel has put there by another way: through
 * another argument or, in SVM, through a pointer. A loan has no end that a copy could follow. */
static oclw_status oclw__proxy_allowed(const oclw__operation *op, const oclw__need *need) {
    oclw__root *root = need->claim.root;
    const oclw_device_info *device = op->command.queue->device->info;
    if (op->lends || root->kind == OCLW__SHARED)
        return OCLW__FAIL(
            root->rt, need->offset % device->alignment ? OCLW_ERROR_RANGE : OCLW_ERROR_UNSUPPORTED,
            "cannot use the slice at offset %zu of " OCLW__ROOT
            " for \"%s\" of %s on %s: it must keep its "
            "address, and %s; use a multiple of %u, or the whole buffer and an index",
            need->buffer->offset, OCLW__ROOT_ARGS(root), need->param, op->command.record.name,
            device->name,
            need->offset % device->alignment ? "is misaligned for a sub-buffer"
                                             : "the driver allows no sub-buffer there",
            (unsigned)device->alignment);
    if (!oclw__operation_writes(op, need->buffer)) return OCLW_OK;
    OCLW__EACH_NEED(other, op)
    if (other->claim.writes && oclw__share_bytes(other->buffer, need->buffer) &&
        !oclw__same_bytes(other->buffer, need->buffer))
        return OCLW__FAIL(root->rt, OCLW_ERROR_OVERLAP,
                          "cannot use overlapping parts of " OCLW__ROOT
                          " for \"%s\" and \"%s\" of %s on %s: both may be written; use "
                          "oclw_in on one that is only read, or pass one buffer and an index",
                          OCLW__ROOT_ARGS(root), other->param, need->param, op->command.record.name,
                          device->name);
    return OCLW_OK;
}

/* Gives the need an object that starts at its first byte. */
static oclw_status oclw__need_own_object(oclw__operation *op, oclw__need *need) {
    oclw__root *root = need->claim.root;
    oclw__block *block = need->block;
    cl_buffer_region region = {need->offset, need->buffer->size};
    *need->mem = oclw__view_find(block, region, &need->buffer->view_hint);
    for (const oclw__need *earlier = op->needs; earlier < need && !*need->mem; earlier++)
        if (earlier->proxy && oclw__same_bytes(earlier->buffer, need->buffer))
            *need->mem = earlier->proxy->mem;
    if (*need->mem) return OCLW_OK;

    if (!root->loans) OCLW__TRY(oclw__first_view(root, block, &op->command));
    if (oclw__view_allowed(block, region, root->slice_count, op->lends))
        return oclw__submitted(root, &op->command, oclw__view_add(block, region, need->mem),
                               "slice");
    OCLW__TRY(oclw__proxy_allowed(op, need));
    OCLW__TRY(oclw__proxy_begin(need, &op->command));
    *need->mem = need->proxy->mem;
    return OCLW_OK;
}

/* Whether the block's own object will do for the need. */
static inline bool oclw__need_takes_block(const oclw__need *need) {
    if (!need->param || need->takes_offset) return true;
    return !need->offset && (need->buffer->size == oclw__extent_size(need->block->span.at) ||
                             (need->may_be_longer && !need->block->device->quirks.checks_bounds));
}

/* Finds each need its object. */
static inline oclw_status oclw__needs_resolve(oclw__operation *op) {
    bool any_other = false;
    OCLW__EACH_NEED(need, op) {
        need->offset = oclw__block_offset(need->block, need->buffer->offset);
        *need->mem = need->block->mem;
        any_other = any_other || !oclw__need_takes_block(need);
    }
    if (!any_other) return OCLW_OK;
    OCLW__EACH_NEED(need, op)
    if (!need->claim.root->loans) oclw__views_trim(need->block, need->claim.root->slice_count);
    OCLW__EACH_NEED(need, op) {
        if (oclw__need_takes_block(need)) continue;
        OCLW__TRY(oclw__need_own_object(op, need));
        need->offset = 0;
    }
    return OCLW_OK;
}

/* -- Results: fetching one without waiting for later work -----------------------------------------
 *
 * That takes a fence right after the command that wrote it, but a loop over the same buffers needs
 * none, and a fence costs a third of a launch. So a queue only counts its large results, and
 * command.c puts the fence off until a command comes that leaves one of them alone. */

static inline bool oclw__is_result(const oclw__operation *op, const oclw__claim *claim) {
    if (!op->heavy || !claim->writes) return false;
    bool for_host = claim->root->kind == OCLW__WRAPPED || claim->root->fetched;
    return oclw__extent_size(claim->at) >= (for_host ? 1 : 16) * OCLW__LARGE;
}

/* Comes before the command is submitted. */
static inline void oclw__results_count(oclw__operation *op) {
    oclw__command *command = &op->command;
    OCLW__EACH_CLAIM(claim, op) {
        oclw__use result = claim->root->result;
        if (result.queue == command->queue && !oclw__use_fenced(result))
            command->results_used++;
        else if (oclw__is_result(op, claim))
            command->results_added++;
    }
}

/* Comes after. */
static inline void oclw__results_note(const oclw__operation *op) {
    OCLW__EACH_CLAIM(claim, op)
    if (claim->writes)
        claim->root->result = oclw__is_result(op, claim) ? op->command.use : oclw__no_use;
}

/* -- Operations: commands on buffers --------------------------------------------------------------
 *
 * Launches, transfers and loans all go: list the needs, begin, submit, end. In between, the roots
 * are locked and ready on the queue's device. */

static inline oclw__need *oclw__operation_need(oclw__operation *op, oclw_buffer *buffer,
                                               oclw__claim claim, const char *param, cl_mem *mem) {
    size_t i = 0;
    while (i < op->claim_count && (uintptr_t)op->claims[i].root < (uintptr_t)claim.root) i++;
    if (i < op->claim_count && op->claims[i].root == claim.root) {
        oclw__claim_merge(&op->claims[i], &claim);
    } else {
        for (size_t j = op->claim_count++; j > i; j--) op->claims[j] = op->claims[j - 1];
        op->claims[i] = claim;
    }
    oclw__need *need = &op->needs[op->need_count++];
    need->buffer = buffer;
    need->claim = claim;
    need->param = param;
    need->mem = mem;
    need->takes_offset = need->may_be_longer = false;
    need->proxy = NULL;
    need->snapshot = NULL;
    return need;
}

static inline oclw_status oclw__need_allowed(const oclw__operation *op, const oclw__need *need) {
    oclw__root *root = need->claim.root;
    oclw_device *device = op->command.queue->device;
    if (!need->buffer->opens && !need->param)
        return OCLW__FAIL(root->rt, OCLW_ERROR_ARGUMENT,
                          "cannot use " OCLW__ROOT ": it has been freed", OCLW__ROOT_ARGS(root));
    if (!need->buffer->opens)
        return OCLW__FAIL(root->rt, OCLW_ERROR_ARGUMENT,
                          "cannot use " OCLW__ROOT
                          " for \"%s\" of %s: it has been freed; set another",
                          OCLW__ROOT_ARGS(root), need->param, op->command.record.name);
    if (!op->lends || !root->loans || root->borrower != op->command.queue)
        OCLW__TRY(oclw__root_available(root));
    if (root->kind != OCLW__SHARED || root->home == device) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                      "cannot use " OCLW__ROOT " on %s: it is shared virtual memory of another "
                      "device; copy it to an ordinary buffer first",
                      OCLW__ROOT_ARGS(root), device->info->name);
}

/* A NULL event stands for an earlier failure, whatever the status that it gives. */
static bool oclw__follows_failure(const oclw_command_desc *desc) {
    for (size_t i = 0; desc->wait && i < desc->wait_count; i++)
        if (!desc->wait[i]) return true;
    return false;
}

/* The operation must be ended even if this fails. */
static oclw_status oclw__operation_begin(oclw__operation *op, oclw_runtime *rt,
                                         const oclw_command_desc *desc) {
    oclw_status status = oclw__command_begin(&op->command, rt, desc);
    OCLW__EACH_CLAIM(claim, op) oclw__lock(&claim->root->lock);
    op->rejected = status == OCLW_ERROR_INVALID && !oclw__follows_failure(desc);
    if (status) return status;

    op->rejected = true;
    OCLW__EACH_NEED(need, op) OCLW__TRY(oclw__need_allowed(op, need));
    op->rejected = false;
    OCLW__EACH_NEED(need, op) OCLW__TRY(oclw__claim_allowed(&need->claim));
    OCLW__TRY(oclw__acquire(op));
    if (rt->check && !op->lends) OCLW__TRY(oclw__check_before(op));
    OCLW__TRY(oclw__needs_resolve(op));
    oclw__results_count(op);
    return OCLW_OK;
}

/* If only some pieces of the command were accepted, its bytes are neither old nor new. */
OCLW__COLD static void oclw__operation_mark(const oclw__operation *op, bool cut_short) {
    OCLW__EACH_NEED(need, op) {
        if (!need->claim.writes) continue;
        (cut_short ? oclw__mark_lost : oclw__mark_refused)(need->claim.root, need->claim.at);
    }
}

static oclw_status oclw__operation_end(oclw__operation *op, oclw_status status,
                                       oclw_event **event) {
    oclw__command *command = &op->command;
    status = oclw__proxies_end(op, status);
    bool cut_short = status && command->pieces;
    if (!status || cut_short) {
        oclw__commit(op);
        oclw__results_note(op);
    }
    if (command
            ->blocking) /* Another thread's wait may have met the failure of what this has read. */
        OCLW__EACH_NEED(need, op)
    if (!status && need->claim.reads) status = oclw__readable(need->claim.root, need->claim.at);
    if (op->need_count && op->claims->root->rt->check) status = oclw__check_after(op, status);
    if (status && !op->rejected) oclw__operation_mark(op, cut_short);
    OCLW__EACH_CLAIM(claim, op) oclw__unlock(&claim->root->lock);
    return oclw__command_end(command, status, event);
}

/* A command with nothing to do still has its place in the order, and its event. */
static oclw_status oclw__command_mark(oclw__command *command) {
    if (!command->event && !command->wait_count) return OCLW_OK;
    command->record.name = NULL;
    cl_int error = oclw__command_submit(command, oclw__enqueue_marker, NULL);
    return error ? OCLW__FAIL_CL(command->queue->device, error, "enqueue a marker") : OCLW_OK;
}

static oclw_status oclw__do_nothing(oclw_runtime *rt, const oclw_command_desc *desc) {
    oclw__command command = OCLW__ZERO;
    if (!desc->queue && !desc->event && !desc->wait && !desc->wait_count) return OCLW_OK;
    oclw_status status = oclw__command_begin(&command, rt, desc);
    if (!status) status = oclw__command_mark(&command);
    return oclw__command_end(&command, status, desc->event);
}

/* -- Handing bytes back to the host or their owner, and freeing buffers ------------------------ */

static oclw_status oclw__access_known(oclw_runtime *rt, oclw_access access) {
    if (access == OCLW_READ_WRITE || access == OCLW_READ || access == OCLW_OVERWRITE)
        return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "%d is no oclw_access; pass OCLW_READ, OCLW_READ_WRITE or OCLW_OVERWRITE",
                      (int)access);
}

/* Acquires for the host's own use of the bytes. The root is locked. */
static oclw_status oclw__hand_to_host(const oclw__claim *claim, const char *reason) {
    OCLW__TRY(oclw__root_available(claim->root));
    OCLW__TRY(oclw__claim_allowed(claim));
    oclw_status status = oclw__acquire_host(claim, reason);
    if (status && claim->writes)
        oclw__mark_refused(claim->root, claim->at); /* It will lack the host's writes. */
    return !status && claim->reads ? oclw__readable(claim->root, claim->at) : status;
}

OCLW_API void *oclw_buffer_host(oclw_buffer *buffer, oclw_access access) {
    if (OCLW__ENTER_BUFFER(buffer) || oclw__access_known(buffer->root->rt, access)) return NULL;
    oclw__root *root = buffer->root;
    /* NULL would read as failure, and an empty wrap may be of NULL. */
    if (!buffer->size)
        return root->kind == OCLW__WRAPPED && root->host ? root->host + buffer->offset
                                                         : (void *)buffer;
    oclw__claim claim = oclw__claim_of(buffer, access);
    oclw__lock(&root->lock);
    oclw_status status = oclw__hand_to_host(&claim, "oclw_buffer_host");
    if (!status && !claim.reads && root->rt->check)
        status = oclw__poison(root, claim.at, NULL, NULL);
    void *bytes = status ? NULL : root->host + buffer->offset;
    oclw__unlock(&root->lock);
    return bytes;
}

/* No state can say that SVM is undefined, so OCLW_CHECK poisons it now. */
static oclw_status oclw__svm_poison(oclw_buffer *buffer) {
    oclw_runtime *rt = buffer->root->rt;
    if (!rt->check || oclw__gated(rt)) return OCLW_OK;
    return oclw_buffer_host(buffer, OCLW_OVERWRITE) ? OCLW_OK : oclw__failure();
}

OCLW_API oclw_status oclw_buffer_discard(oclw_buffer *buffer) {
    OCLW__TRY(OCLW__ENTER_BUFFER(buffer));
    oclw__root *root = buffer->root;
    oclw__claim claim = oclw__claim_of(buffer, OCLW_OVERWRITE);
    oclw__lock(&root->lock);
    oclw_status status = oclw__root_available(root);
    if (!status) status = oclw__claim_allowed(&claim);
    if (!status) status = oclw__state_prepare(root, claim.at);
    if (!status && buffer->size) {
        oclw__state_write(root, claim.at, OCLW__NOBODY, oclw__no_use);
        oclw__marks_lift(root, claim.at);
    }
    oclw__unlock(&root->lock);
    return !status && root->kind == OCLW__SHARED ? oclw__svm_poison(buffer) : status;
}

/* Brings the newest bytes back to an adopted object, which its owner may then change. */
static oclw_status oclw__return_adopted(oclw_buffer *buffer, oclw__claim claim,
                                        const char *reason) {
    oclw__root *root = claim.root;
    oclw__block *block = oclw__block_next(root, root->home, NULL);
    oclw__need need;
    oclw__claim merged;
    oclw__operation op = OCLW__ZERO;
    op.needs = &need;
    op.claims = &merged;
    oclw__operation_need(&op, buffer, claim, NULL, NULL);
    OCLW__TRY(oclw__fetch_command(block, &op.command));
    op.command.record.reason = reason;
    oclw_status status = oclw__acquire(&op);
    status = oclw__first(status, oclw__users_wait_all(&block->users));
    oclw__state_sweep(root);
    if (!status) oclw__commit(&op);
    return oclw__command_end(&op.command, status, NULL);
}

/* The user may refill the array even if this fails, so the host's bytes count from here on. */
static oclw_status oclw__return_array(const oclw__claim *claim, const char *reason) {
    oclw__root *root = claim->root;
    oclw_status status = oclw__acquire_host(claim, reason);
    if (!status || !claim->writes) return status;
    oclw__extent rest = claim->at;
    for (oclw__gap gap; oclw__state_gap(root, rest, OCLW__HOST, NULL, &gap);
         rest.start = gap.at.end)
        oclw__mark_lost(root, gap.at);
    if (!oclw__state_prepare(root, claim->at))
        oclw__state_write(root, claim->at, OCLW__HOST, oclw__no_use);
    return status;
}

/* Hands the user's array or object back, with the newest bytes. The root is locked. */
static oclw_status oclw__hand_back(oclw_buffer *buffer, const char *reason) {
    oclw__root *root = buffer->root;
    if (!buffer->size || root->retired ||
        (root->kind != OCLW__WRAPPED && root->kind != OCLW__ADOPTED))
        return OCLW_OK;
    oclw__claim claim =
        oclw__claim_of(buffer, oclw__root_constant(root) ? OCLW_READ : OCLW_READ_WRITE);
    claim.reads = false;
    OCLW__TRY(oclw__root_available(root));
    return root->kind == OCLW__ADOPTED ? oclw__return_adopted(buffer, claim, reason)
                                       : oclw__return_array(&claim, reason);
}

static oclw_status oclw__root_finish(oclw__root *root) {
    bool was_on_device = root->finished;
    for (size_t i = 0; i < root->rt->device_count && root->whole.size; i++)
        was_on_device =
            was_on_device || oclw__state_has_some(root, oclw__extent_of(&root->whole), i + 1);
    OCLW__TRY(oclw__hand_back(&root->whole, "oclw_finish"));
    root->finished = was_on_device && !oclw__root_constant(root);
    return OCLW_OK;
}

/* Lets go of all memory but the struct. The root is locked. */
static oclw_status oclw__root_retire(oclw__root *root) {
    oclw_runtime *rt = root->rt;
    oclw_status status = oclw__svm_unmap(root);
    root->retired = true;
    if (root->host) status = oclw__first(status, oclw__users_wait_all(&root->host_users));
    for (size_t i = 0; i < rt->device_count; i++)
        while (root->blocks[i])
            status = oclw__first(status,
                                 oclw__block_release(root, (oclw__block *)root->blocks[i]->owner));
    if (root->pin.mem) oclw__pin_release(&root->pin);
    if (root->kind == OCLW__SHARED) oclw__cl.SVMFree(root->home->context, root->host);
    if (root->host_allocation) oclw__free(&rt->heap, root->host_allocation);
    if (!root->span.owner) return status;
    oclw__lock(&rt->lock);
    oclw__span_remove(&rt->wraps, &root->span);
    oclw__unlock(&rt->lock);
    return status;
}

/* Frees a handle once. The root is locked, and the caller drops the handle if it is then closed. */
static oclw_status oclw__buffer_close(oclw_buffer *buffer, const char *reason) {
    oclw__root *root = buffer->root;
    oclw_status status = OCLW_OK;
    /* While the whole is open, freeing a slice must not cost a download and an upload. */
    if ((root->kind == OCLW__WRAPPED || root->kind == OCLW__ADOPTED) &&
        (!buffer->is_slice || !root->whole.opens)) {
        status = oclw__hand_back(buffer, reason);
        if (!status && !root->retired) status = oclw__readable(root, oclw__extent_of(buffer));
    }
    if (--buffer->opens) return status;
    if (buffer->is_slice) {
        root->slice_count--;
        oclw__list_remove(&root->slices, &buffer->link);
    }
    if (root->whole.opens || root->retired) return status;
    if (!root->slices.first) return oclw__first(status, oclw__root_retire(root));
    if (root->kind != OCLW__WRAPPED) return status;
    /* Slices are left, but the array may be about to go. */
    status = oclw__first(status, oclw__users_wait_all(&root->host_users));
    return oclw__first(status, oclw__unwrap(root, reason));
}

static oclw_status oclw__buffer_free(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    oclw__lock(&root->lock);
    bool refused = !buffer->opens || root->loans;
    oclw_status status = root->loans ? oclw__root_available(root) : OCLW_OK;
    if (!buffer->opens)
        status = OCLW__FAIL(root->rt, OCLW_ERROR_INVALID, "cannot free " OCLW__ROOT " twice",
                            OCLW__ROOT_ARGS(root));
    if (!refused) status = oclw__buffer_close(buffer, "oclw_buffer_free");
    bool closed = !refused && !buffer->opens;
    oclw__unlock(&root->lock);
    if (closed) oclw__buffer_drop(buffer);
    return status;
}

OCLW_API oclw_status oclw_buffer_free(oclw_buffer *buffer) {
    OCLW__TRY(OCLW__ENTER(buffer));
    if (!buffer->owned) return oclw__buffer_free(buffer);
    return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID,
                      "cannot free " OCLW__ROOT
                      ": a kernel owns it; it goes with the kernel's program",
                      OCLW__ROOT_ARGS(buffer->root));
}

/* For oclw_close: nothing runs any more, and nothing else holds the root. */
static void oclw__root_destroy(oclw__root *root) {
    oclw_runtime *rt = root->rt;
    oclw__lock(&root->lock);
    if (!root->retired) (void)oclw__root_retire(root);
    oclw__unlock(&root->lock);
    for (oclw__link *link = root->slices.first, *next; link; link = next) {
        next = link->next;
        oclw__free(&rt->heap, link);
    }
    oclw__list_remove(&rt->roots, &root->whole.link);
    oclw__root_delete(root);
}

/* -- Making buffers: allocated, shared, wrapped and sliced ------------------------------------- */

/* Whether some device could hold it. */
static oclw_status oclw__size_allowed(oclw_runtime *rt, size_t size) {
    cl_ulong limit = 0;
    for (size_t i = 0; i < rt->device_count; i++)
        limit = OCLW__MAX(limit, rt->devices[i].info->max_allocation);
    if (size <= limit) return OCLW_OK;
    return OCLW__FAIL(
        rt, OCLW_ERROR_LIMIT,
        "cannot allocate %zu bytes: the devices' largest allocation is %llu bytes; wrap "
        "an array and use oclw_launch_parts",
        size, (unsigned long long)limit);
}

OCLW_API oclw_buffer *oclw_buffer_alloc(oclw_runtime *rt, size_t size) {
    if (OCLW__ENTER(rt) || oclw__size_allowed(rt, size)) return NULL;
    oclw__root *root = oclw__root_new(rt, OCLW__ALLOCATED, size);
    return root ? oclw__root_publish(root) : NULL;
}

/* Gives a new root its one block for good. */
static oclw_buffer *oclw__root_settle_on(oclw__root *root, oclw_device *device, cl_mem mem) {
    oclw__shape shape = oclw__root_shape(root);
    oclw__block *block = oclw__block_new(device, mem, OCLW__FOREIGN, &shape);
    if (!block) return NULL;
    root->home = device;
    oclw__lock(&root->lock);
    oclw__block_attach(root, block, oclw__extent_of(&root->whole), 0);
    oclw__state_write(root, block->span.at, oclw__holder(device), oclw__no_use);
    oclw__unlock(&root->lock);
    if (root->kind == OCLW__SHARED) root->wrap = block;
    block->untouched = root->kind == OCLW__ADOPTED; /* It may be a wrap of its owner's. */
    return oclw__root_publish(root);
}

OCLW_API oclw_buffer *oclw_buffer_alloc_svm(oclw_device *device, size_t size) {
    if (OCLW__ENTER(device)) return NULL;
    oclw_runtime *rt = device->rt;
    if (!device->info->has_svm) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_UNSUPPORTED,
                         "cannot allocate shared virtual memory on %s: it has none; see "
                         "oclw_device_info.has_svm",
                         device->info->name);
        return NULL;
    }
    if (!size) return oclw_buffer_alloc(rt, 0);
    if (oclw__size_allowed(rt, size) || oclw__device_context(device)) return NULL;
    oclw__root *root = oclw__root_new(rt, OCLW__SHARED, size);
    if (!root) return NULL;

    /* A buffer over SVM is the same memory, so transfers and arguments need no code of their own.
     * Besides, on NVIDIA a parameter that was once given an address never takes a buffer again. */
    cl_int error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    void *svm = oclw__cl.SVMAlloc(device->context, CL_MEM_READ_WRITE, size, 0);
    if (!svm && oclw__make_room(device, error))
        svm = oclw__cl.SVMAlloc(device->context, CL_MEM_READ_WRITE, size, 0);
    cl_mem mem =
        svm ? oclw__cl.CreateBuffer(device->context, CL_MEM_USE_HOST_PTR, size, svm, &error) : NULL;
    root->host = (unsigned char *)svm;
    if (mem && oclw__root_settle_on(root, device, mem)) {
        (void)oclw__svm_poison(&root->whole); /* The runtime keeps a failure. */
        return &root->whole;
    }
    if (!mem)
        (void)OCLW__FAIL_CL(device, error, "allocate %zu bytes of shared virtual memory", size);
    if (svm) oclw__cl.SVMFree(device->context, svm);
    oclw__root_delete(root);
    return NULL;
}

/* Whether two roots over the host's memory are the same array, in the same shape. */
static bool oclw__same_array(const oclw__root *a, const oclw__root *b) {
    oclw__shape shape_a = oclw__root_shape(a), shape_b = oclw__root_shape(b);
    return a->host == b->host && a->whole.size == b->whole.size &&
           a->image.row_pitch == b->image.row_pitch && !memcmp(&shape_a, &shape_b, sizeof shape_a);
}

/* Whoever wraps an array again may have changed it. Bytes that only a device has still win. */
static oclw_status oclw__array_renew(oclw__root *root, bool constant) {
    oclw__extent whole = oclw__extent_of(&root->whole);
    bool was_constant = oclw__root_constant(root);
    if (root->loans) return was_constant && !constant ? oclw__root_available(root) : OCLW_OK;
    oclw__state_sweep(root);
    if (was_constant && !constant) {
        OCLW__TRY(oclw__unwrap(root, NULL));
        OCLW__TRY(oclw__users_wait_all(&root->host_users));
        oclw__atomic_add(&root->constant, -1);
    } else if (was_constant && root->wrap && root->wrap->device->info->unified_memory) {
        /* An upload might write to read-only pages, so the wrap is made anew. While commands may
         * be waiting to read the array, it cannot have changed. */
        if (oclw__gated(root->rt) && !oclw__users_done(&root->wrap->users)) return OCLW_OK;
        OCLW__TRY(oclw__unwrap(root, NULL));
    }
    oclw__state_trust_host(root);
    if (!root->whole.opens) oclw__marks_lift(root, whole); /* It may be another array by now. */
    return OCLW_OK;
}

/* Counts one more wrap of a root that the wanted one overlaps. Leaves *buffer NULL if the root
 * turns out to be no obstacle. */
static oclw_status oclw__wrap_again(oclw__root *root, oclw__root *wanted, oclw_buffer **buffer) {
    if (root->retired) return OCLW_OK;
    if (oclw__same_array(root, wanted)) {
        OCLW__TRY(oclw__array_renew(root, oclw__root_constant(wanted)));
        if (!root->whole.opens) root->whole.element = OCLW_TYPE_OTHER;
        if (!root->whole.opens++) oclw__buffer_hold(&root->whole);
        *buffer = &root->whole;
        return OCLW_OK;
    }
    /* Only forgotten slices keep it, and its array has probably been freed. They fail from now on.
     */
    if (!root->whole.opens && !root->loans &&
        oclw__state_has(root, oclw__extent_of(&root->whole), OCLW__HOST))
        return oclw__root_retire(root);
    return OCLW__FAIL(root->rt, OCLW_ERROR_OVERLAP,
                      "cannot wrap %zu bytes at %p: they overlap " OCLW__ROOT " at %p; wrap the "
                      "whole array once, and take parts of it with oclw_buffer_slice",
                      wanted->whole.size, (void *)wanted->host, OCLW__ROOT_ARGS(root),
                      (void *)root->host);
}

/* Publishes a new root over an array, or deletes it in favour of the one that wraps it already. */
static oclw_buffer *oclw__root_wrap(oclw__root *root, const void *host, bool constant) {
    oclw_runtime *rt = root->rt;
    size_t size = root->whole.size;
    root->host = (unsigned char *)(uintptr_t)host; /* NOLINT(performance-no-int-to-ptr) */
    oclw__atomic_add(&root->constant, constant);
    if (!size) return oclw__root_publish(root);

    oclw_buffer *buffer = NULL;
    oclw_status status = OCLW_OK;
    if (!host || size > UINTPTR_MAX - (uintptr_t)host)
        status = OCLW__FAIL(rt, host ? OCLW_ERROR_RANGE : OCLW_ERROR_INVALID,
                            "cannot wrap %zu bytes: %s", size,
                            host ? "the size overflows the address space" : "the array is NULL");
    while (!status && !buffer) {
        oclw__lock(&rt->lock);
        oclw__extent array = oclw__extent_at((uintptr_t)host, size);
        oclw__root *other = (oclw__root *)oclw__span_find(rt->wraps, array);
        if (other) {
            other->whole.holds++;
        } else {
            oclw__span_add(&rt->wraps, &root->span, array, root);
            oclw__list_add(&rt->roots, &root->whole.link);
        }
        oclw__unlock(&rt->lock);
        if (!other) return &root->whole;
        oclw__lock(&other->lock);
        status = oclw__wrap_again(other, root, &buffer);
        oclw__unlock(&other->lock);
        oclw__buffer_drop(&other->whole);
    }
    oclw__root_delete(root);
    return buffer;
}

OCLW_API oclw_buffer *(oclw_buffer_wrap)(oclw_runtime *rt, void *host, size_t size) {
    oclw__root *root = OCLW__ENTER(rt) ? NULL : oclw__root_new(rt, OCLW__WRAPPED, size);
    return root ? oclw__root_wrap(root, host, false) : NULL;
}

OCLW_API oclw_buffer *(oclw_buffer_wrap_const)(oclw_runtime *rt, const void *host, size_t size) {
    oclw__root *root = OCLW__ENTER(rt) ? NULL : oclw__root_new(rt, OCLW__WRAPPED, size);
    return root ? oclw__root_wrap(root, host, true) : NULL;
}

/* An array that is wrapped with two types at once is checked against neither. */
OCLW_API oclw_buffer *oclw__buffer_typed(oclw_buffer *buffer, oclw_type element) {
    if (!buffer) return NULL;
    oclw__lock(&buffer->root->lock);
    if (buffer->opens > 1 && buffer->element != element) element = OCLW_TYPE_OTHER;
    if (buffer->element != element) buffer->element = element;
    oclw__unlock(&buffer->root->lock);
    return buffer;
}

static oclw_status oclw__range_inside(const oclw_buffer *buffer, const char *verb, size_t offset,
                                      size_t size) {
    if (offset <= buffer->size && size <= buffer->size - offset) return OCLW_OK;
    return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_RANGE,
                      "cannot %s %zu bytes at offset %zu: that is outside %s%s, which has %zu",
                      verb, size, offset, buffer->is_slice ? "a slice of " : "",
                      oclw__root_name(buffer->root), buffer->size);
}

/* A command that is given a NULL slice cannot tell what to mark, so the mark is made here: on what
 * the buffer has of the slice, or with none of it on the whole buffer. */
static oclw_buffer *oclw__slice_failed(oclw_buffer *buffer, size_t offset, size_t size) {
    oclw__extent part = oclw__extent_of(buffer);
    if (offset < buffer->size)
        part = oclw__extent_at(part.start + offset, OCLW__MIN(size, buffer->size - offset));
    oclw__lock(&buffer->root->lock);
    oclw__mark_refused(buffer->root, part);
    oclw__unlock(&buffer->root->lock);
    return NULL;
}

OCLW_API oclw_buffer *oclw_buffer_slice(oclw_buffer *buffer, size_t offset, size_t size) {
    if (OCLW__ENTER_BUFFER(buffer)) return NULL;
    if (oclw__range_inside(buffer, "slice", offset, size))
        return oclw__slice_failed(buffer, offset, size);
    oclw__root *root = buffer->root;
    oclw_runtime *rt = root->rt;
    oclw_buffer *slice = OCLW__NEW(&rt->heap, oclw_buffer, 1);
    if (!slice) {
        oclw__fail_memory(rt, "the record of a slice");
        return oclw__slice_failed(buffer, offset, size);
    }
    slice->root = root;
    slice->offset = buffer->offset + offset;
    slice->size = size;
    slice->is_slice = true;
    slice->element = buffer->element;
    slice->opens = slice->holds = 1;
    oclw__buffer_hold(&root->whole);
    oclw__lock(&root->lock);
    oclw__list_add(&root->slices, &slice->link);
    root->slice_count++;
    oclw__unlock(&root->lock);
    return slice;
}

OCLW_API size_t oclw_buffer_size(const oclw_buffer *buffer) {
    return OCLW__ENTER(buffer) ? 0 : buffer->size;
}

OCLW_API oclw_buffer_info oclw_buffer_query(oclw_buffer *buffer) {
    oclw_buffer_info none = OCLW__ZERO;
    if (OCLW__ENTER(buffer)) return none;
    oclw_buffer_info info = {buffer->root->rt, &buffer->root->whole, buffer->offset, buffer->size};
    return info;
}

OCLW_API void oclw_buffer_mark(oclw_buffer *buffer) {
    if (!OCLW__ENTER(buffer)) oclw__spoil(buffer);
}

OCLW_API oclw_status oclw_buffer_label(oclw_buffer *buffer, const char *label) {
    OCLW__TRY(OCLW__ENTER_BUFFER(buffer));
    oclw__root *root = buffer->root;
    char *copy = label ? oclw__copy_string(&root->rt->heap, label) : NULL;
    if (label && !copy) return oclw__fail_memory(root->rt, "a label");
    oclw__lock(&root->lock);
    oclw__free(&root->rt->heap, root->label);
    root->label = copy;
    oclw__unlock(&root->lock);
    return OCLW_OK;
}

/* -- Requests: checking a read, write, copy or fill, and turning it into a transfer ------------ */

/* What a call asks for, before it has been checked. */
typedef struct {
    const char *call;
    oclw_buffer *from, *to; /* NULL for the host's end */
    const void *host;
    oclw_rect rect;
    const void *pattern;
    size_t pattern_size;
    const oclw_command_desc *desc; /* NULL: the call blocks */
} oclw__request;

/* The bytes from an end's first to its last. */
static bool oclw__end_extent(const oclw__transfer *transfer, const oclw__end *end, size_t *extent) {
    return oclw__mul_add(transfer->region[1] - 1, end->row_pitch, transfer->row_size, extent) &&
           oclw__mul_add(transfer->region[2] - 1, end->slice_pitch, *extent, extent);
}

static oclw_status oclw__pixels_inside(oclw__transfer *transfer, oclw__end *end,
                                       const oclw_rect_end *place, const char *call) {
    const oclw__root *root = end->buffer->root;
    for (unsigned d = 0; d < 3; d++) {
        size_t size = d < root->image.size.dims ? root->image.size.size[d] : 1;
        end->origin[d] = place->origin[d];
        if (place->origin[d] > size || transfer->region[d] > size - place->origin[d])
            return OCLW__FAIL(
                root->rt, OCLW_ERROR_RANGE,
                "%s cannot reach %zu pixels from %c = %zu: that is outside %s, which has %zu", call,
                transfer->region[d], (int)('x' + d), place->origin[d], oclw__root_name(root), size);
    }
    end->row_pitch = root->image.row_pitch;
    end->slice_pitch = root->image.slice_pitch;
    end->offset = end->origin[0] * root->pixel_size + end->origin[1] * end->row_pitch +
                  end->origin[2] * end->slice_pitch;
    return OCLW_OK;
}

/* Works out one end of a transfer that is not empty. */
static oclw_status oclw__end_resolve(oclw__transfer *transfer, oclw__end *end,
                                     const oclw_rect_end *place, const oclw__request *request) {
    const oclw__root *root = (request->from ? request->from : request->to)->root;
    if (end->buffer && transfer->is_image)
        return oclw__pixels_inside(transfer, end, place, request->call);

    size_t tight = 0, extent = 0, offset = 0;
    end->row_pitch = place->row_pitch ? place->row_pitch : transfer->row_size;
    bool fits = oclw__mul_add(end->row_pitch, transfer->region[1], 0, &tight);
    end->slice_pitch = place->slice_pitch ? place->slice_pitch : tight;
    fits = fits && oclw__end_extent(transfer, end, &extent) &&
           oclw__mul_add(place->origin[0], OCLW__MAX(root->pixel_size, 1), 0, &offset) &&
           oclw__mul_add(place->origin[1], end->row_pitch, offset, &offset) &&
           oclw__mul_add(place->origin[2], end->slice_pitch, offset, &offset);
    if (!fits || (!end->buffer && extent > SIZE_MAX - offset))
        return OCLW__FAIL(root->rt, OCLW_ERROR_RANGE,
                          "%s cannot reach its rectangle: a size overflows", request->call);
    if (end->row_pitch < transfer->row_size || end->slice_pitch < tight ||
        end->slice_pitch % end->row_pitch)
        return OCLW__FAIL(
            root->rt, OCLW_ERROR_RANGE,
            "%s cannot use pitches of %zu and %zu bytes: the first must hold a row of "
            "%zu, and the second be a multiple of it that holds %zu rows",
            request->call, end->row_pitch, end->slice_pitch, transfer->row_size,
            transfer->region[1]);
    if (end->buffer) {
        end->offset = end->buffer->offset + offset;
        return oclw__range_inside(end->buffer, end == &transfer->to ? "write" : "read", offset,
                                  extent);
    }
    if (!request->host) { /* Like a NULL buffer, it may stand for an earlier failure. */
        if (request->to) oclw__spoil(request->to);
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID, "%s was given NULL for the host's memory",
                          request->call);
    }
    end->host =
        (unsigned char *)(uintptr_t)request->host + offset; /* NOLINT(performance-no-int-to-ptr) */
    return OCLW_OK;
}

/* Whether two ends in one root may share a byte. */
static bool oclw__ends_overlap(const oclw__transfer *transfer) {
    size_t from = transfer->from.offset, to = transfer->to.offset;
    const oclw__end *first = from < to ? &transfer->from : &transfer->to;
    const oclw__end *second = from < to ? &transfer->to : &transfer->from;
    size_t gap = from < to ? to - from : from - to, extent = 0;
    (void)oclw__end_extent(transfer, first, &extent);
    if (gap >= extent) return false;
    if (first->row_pitch != second->row_pitch || first->slice_pitch != second->slice_pitch)
        return true;
    size_t x = gap % first->row_pitch, y = gap % first->slice_pitch;
    size_t plane = (transfer->region[1] - 1) * first->row_pitch + transfer->row_size;
    return !(x >= transfer->row_size && first->row_pitch - x >= transfer->row_size) &&
           !(y >= plane && first->slice_pitch - y >= plane);
}

/* Whether the host's end lies in the buffer's own array. */
static bool oclw__in_own_array(const oclw__transfer *transfer, const oclw__root *root) {
    const oclw__end *end = transfer->from.buffer ? &transfer->to : &transfer->from;
    size_t extent = 0;
    (void)oclw__end_extent(transfer, end, &extent);
    return end->host && oclw__overlap(oclw__extent_at((uintptr_t)end->host, extent), root->span.at);
}

static oclw_status oclw__transfer_distinct(const oclw__transfer *transfer, const char *call) {
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    oclw__root *root = (from->buffer ? from : to)->buffer->root;
    bool same_pitches = from->row_pitch == to->row_pitch && from->slice_pitch == to->slice_pitch;
    bool clash;
    if (from->buffer && to->buffer)
        clash = to->buffer->root == root &&
                (oclw__ends_overlap(transfer) ||
                 (!same_pitches && transfer->region[1] * transfer->region[2] > 1));
    else /* Bytes may go to their own place in the array, which the specification allows. */
        clash = oclw__in_own_array(transfer, root) &&
                (!same_pitches ||
                 (from->buffer ? to->host - from->offset : from->host - to->offset) != root->host);
    if (!clash) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_OVERLAP,
                      "%s cannot move bytes within " OCLW__ROOT
                      ": the two ends overlap, or differ in pitch; go through another buffer",
                      call, OCLW__ROOT_ARGS(root));
}

/* Checks a request, and turns it into a transfer. An empty one has no bytes. */
static oclw_status oclw__transfer_resolve(oclw__transfer *transfer, oclw__request *request) {
    oclw__root *root = (request->from ? request->from : request->to)->root;
    oclw_runtime *rt = root->rt;
    oclw_rect *rect = &request->rect;
    if (request->to && request->to->root->rt != rt)
        return oclw__fail_foreign(rt, "a buffer or image");
    transfer->is_image = root->image.size.dims != 0;
    OCLW__TRY(oclw__range_expand(rt, "the rectangle", &rect->size, 1, rect->size.size));
    if (!rect->size.dims && !transfer->is_image)
        return OCLW__FAIL(rt, OCLW_ERROR_RANGE, "%s was given a rectangle with no size",
                          request->call);
    for (unsigned d = 0; d < 3; d++)
        transfer->region[d] = rect->size.dims || d >= root->image.size.dims
                                  ? rect->size.size[d]
                                  : root->image.size.size[d];
    transfer->from.buffer = request->from;
    transfer->to.buffer = request->to;
    transfer->pattern = request->pattern;
    transfer->pattern_size = request->pattern_size;
    if (!oclw__mul_add(transfer->region[0], OCLW__MAX(root->pixel_size, 1), 0, &transfer->row_size))
        transfer->row_size = SIZE_MAX;
    if (!transfer->region[0] || !transfer->region[1] || !transfer->region[2]) {
        transfer->row_size = 0;
        if (transfer->is_image) return OCLW_OK;
        if (request->from)
            OCLW__TRY(oclw__range_inside(request->from, "read", rect->from.origin[0], 0));
        return request->to ? oclw__range_inside(request->to, "write", rect->to.origin[0], 0)
                           : OCLW_OK;
    }
    if (!request->pattern)
        OCLW__TRY(oclw__end_resolve(transfer, &transfer->from, &rect->from, request));
    OCLW__TRY(oclw__end_resolve(transfer, &transfer->to, &rect->to, request));
    return oclw__transfer_distinct(transfer, request->call);
}

/* -- Routing: running a request where its bytes are, on a queue or on the host ----------------- */

/* From the end's first byte to its last; for an image, all of it. */
static oclw__claim oclw__end_claim(const oclw__transfer *transfer, const oclw__end *end) {
    oclw__root *root = end->buffer->root;
    oclw__claim claim =
        oclw__claim_of(end->buffer, end == &transfer->to ? OCLW_OVERWRITE : OCLW_READ);
    size_t size = oclw__root_shape(root).size;
    if (!transfer->is_image) {
        (void)oclw__end_extent(transfer, end, &size);
        claim.at = oclw__extent_at(end->offset, size);
    }
    claim.keeps = claim.reads || oclw__transfer_bytes(transfer) < size;
    return claim;
}

/* A small blocking write need not wait for the queue's work: it can go from a copy of its bytes.
 * Returns whether it was tried in that way. */
static bool oclw__write_staged(oclw__transfer *transfer, oclw__root *root, oclw__command *command) {
    if (root->kind != OCLW__ALLOCATED || oclw__transfer_bytes(transfer) != transfer->row_size)
        return false;
    oclw__staged *staged =
        oclw__staged_new(command->queue, transfer->from.host, transfer->row_size);
    if (!staged) return false;
    transfer->from.host = (unsigned char *)(staged + 1);
    command->blocking = false;
    (void)oclw__transfer_submit(transfer, root, command);
    oclw__staged_keep(staged, command->queue, command->use);
    return true;
}

/* Submits a transfer, with what the driver needs done for its end in the user's memory, if any. */
static oclw_status oclw__transfer_with_host(oclw__transfer *transfer, oclw__root *root,
                                            oclw__command *command) {
    oclw_device *device = command->queue->device;
    const oclw__end *end = command->downloads ? &transfer->to : &transfer->from;
    size_t extent = 0;
    bool pinned =
        end->host && oclw__may_pin(device, end->host, 1) && oclw__host_pin(device, end->host, 1);
    bool late = end->host && !pinned && device->quirks.reads_land_late &&
                oclw__end_extent(transfer, end, &extent);
    if (late && !command->downloads) OCLW__TRY(oclw__landing_await(device, end->host, extent));
    if (command->blocking && !command->downloads && oclw__write_staged(transfer, root, command))
        return command->pieces ? OCLW_OK : oclw__failure();
    OCLW__TRY(oclw__transfer_submit(transfer, root, command));
    late = late && command->downloads && !command->blocking &&
           oclw__transfer_bytes(transfer) < OCLW__LARGE;
    return late ? oclw__landing_note(command->use, end->host, extent) : OCLW_OK;
}

static oclw_status oclw__transfer_on_device(oclw__transfer *transfer, const char *call,
                                            const oclw_command_desc *desc,
                                            const oclw__command *options) {
    oclw__need needs[2];
    oclw__claim claims[2];
    oclw__operation op = OCLW__ZERO;
    op.command = *options;
    op.needs = needs;
    op.claims = claims;
    op.heavy = oclw__transfer_bytes(transfer) >= OCLW__LARGE;
    oclw__end *ends[] = {&transfer->from, &transfer->to};
    for (size_t i = 0; i < 2; i++) {
        if (!ends[i]->buffer) continue;
        oclw__claim claim = oclw__end_claim(transfer, ends[i]);
        /* A read into the array has the buffer to itself. */
        if (!transfer->to.buffer && oclw__in_own_array(transfer, claim.root)) claim.writes = true;
        oclw__operation_need(&op, ends[i]->buffer, claim, NULL, &ends[i]->mem);
    }
    oclw__root *root = needs[op.need_count - 1].claim.root;
    oclw__transfer_describe(transfer, &op.command, call);
    oclw_status status = oclw__operation_begin(&op, root->rt, desc);
    for (size_t i = 0, n = 0; !status && i < 2; i++)
        if (ends[i]->buffer)
            ends[i]->offset = oclw__block_offset(needs[n++].block, ends[i]->offset);
    if (!status) status = oclw__transfer_with_host(transfer, root, &op.command);
    root->fetched = root->fetched || !transfer->to.buffer;
    return oclw__operation_end(&op, status, desc->event);
}

/* The block that has the newest of all the claim's bytes, or for a write of some; or NULL. */
static oclw__block *oclw__newest_block(const oclw__claim *claim) {
    oclw__root *root = claim->root;
    for (size_t i = 0; i < root->rt->device_count; i++) {
        oclw__block *block = oclw__block_over(root, &root->rt->devices[i], claim->at);
        if (block && oclw__state_has_some(root, claim->at, i + 1) &&
            (claim->writes || !oclw__state_lacks(root, claim->at, i + 1)))
            return block;
    }
    return NULL;
}

/* Finds a blocking write its queue: the default one, unless it would wait there for work that it
 * does not need. A small one does not wait at all; see oclw__write_staged. */
static oclw_status oclw__store_command(const oclw__claim *claim, oclw__block *block,
                                       oclw__command *command) {
    oclw__root *root = claim->root;
    oclw_device *device = block ? block->device : root->home;
    for (size_t i = 0; !device && i < root->rt->device_count; i++)
        if (root->blocks[i]) device = &root->rt->devices[i];
    OCLW__TRY(oclw__device_or_default(root->rt, &device));
    oclw__use nothing = {oclw__own_queue(device, OCLW__DEFAULT), 0};
    if (!nothing.queue) return oclw__failure();
    if (!block) block = oclw__block_over(root, device, claim->at);
    bool aside = oclw__gated(root->rt) || oclw__extent_size(claim->at) > OCLW__MAX_STAGED;
    command->host_waits = aside && oclw__work_beyond(nothing) &&
                          (oclw__gated(root->rt) || !block || oclw__users_done(&block->users));
    command->queue = command->host_waits ? oclw__own_queue(device, OCLW__DOWNLOADS) : nothing.queue;
    return command->queue ? OCLW_OK : oclw__failure();
}

/* A blocking read or write goes to where the newest bytes are, so that only its range moves. */
static oclw_status oclw__transfer_blocking(oclw__transfer *transfer, const char *call) {
    bool reads = transfer->from.buffer != NULL;
    oclw__end *end = reads ? &transfer->from : &transfer->to;
    oclw__claim claim = oclw__end_claim(transfer, end);
    oclw__root *root = claim.root;
    oclw__command options = OCLW__ZERO;
    oclw_status status = OCLW_OK;
    options.blocking = true;

    oclw__lock(&root->lock);
    oclw__state_sweep(root);
    oclw__block *block = root->retired ? NULL : oclw__newest_block(&claim);
    bool on_host =
        root->retired || root->mapped ||
        (reads ? !block || !oclw__state_lacks(root, claim.at, OCLW__HOST) : !block && root->host);
    if (on_host) {
        status = oclw__hand_to_host(&claim, call);
        if (!status) end->host = root->host + end->offset;
        if (!status) oclw__transfer_on_host(transfer);
    } else {
        status = reads ? oclw__fetch_command(block, &options)
                       : oclw__store_command(&claim, block, &options);
        if (status && claim.writes) oclw__mark_refused(root, claim.at);
    }
    oclw__unlock(&root->lock);
    if (on_host || status) return status;
    oclw_command_desc desc = {options.queue, NULL, 0, NULL};
    return oclw__transfer_on_device(transfer, call, &desc, &options);
}

/* Whether a read on this queue would first move its bytes there. */
static bool oclw__bytes_elsewhere(const oclw__transfer *transfer, const oclw_queue *queue) {
    oclw__claim claim = oclw__end_claim(transfer, &transfer->from);
    oclw__root *root = claim.root;
    oclw__lock(&root->lock);
    bool elsewhere =
        root->mapped ||
        (!root->retired && oclw__state_lacks(root, claim.at, oclw__holder(queue->device)));
    oclw__unlock(&root->lock);
    return elsewhere;
}

/* An asynchronous read of bytes that are elsewhere: the host takes its place in the queue. */
static oclw_status oclw__read_in_place(oclw__transfer *transfer, const char *call,
                                       const oclw_command_desc *desc) {
    oclw__command command = OCLW__ZERO;
    command.host_waits = true;
    oclw_status status = oclw__command_begin(&command, desc->queue->device->rt, desc);
    if (!status) status = oclw__command_mark(&command);
    if (!status && command.queue->in_order) status = oclw__queue_wait(command.queue);
    if (!status) status = oclw__use_wait(command.use);
    if (!status) status = oclw__transfer_blocking(transfer, call);
    return oclw__command_end(&command, status, desc->event);
}

/* SVM serves one device, so a transfer that names no queue goes to that one's. */
static oclw_status oclw__svm_queue(const oclw_buffer *buffer, oclw_command_desc *desc) {
    if (desc->queue || !buffer || buffer->root->kind != OCLW__SHARED) return OCLW_OK;
    desc->queue = oclw__own_queue(buffer->root->home, OCLW__DEFAULT);
    return desc->queue ? OCLW_OK : oclw__failure();
}

static oclw_status oclw__request_run(oclw__request *request) {
    static const oclw__command plain = OCLW__ZERO;
    oclw__root *root = (request->from ? request->from : request->to)->root;
    oclw__transfer transfer = OCLW__ZERO;
    OCLW__TRY(oclw__transfer_resolve(&transfer, request));
    if (!transfer.row_size)
        return request->desc ? oclw__do_nothing(root->rt, request->desc) : OCLW_OK;
    if (!request->desc) return oclw__transfer_blocking(&transfer, request->call);

    oclw_command_desc desc = *request->desc;
    if (oclw__svm_queue(request->from, &desc) || oclw__svm_queue(request->to, &desc)) {
        if (request->to) oclw__spoil(request->to);
        return oclw__failure();
    }
    if (!request->to && !oclw__gated(root->rt)) {
        OCLW__TRY(oclw__queue_or_default(root->rt, &desc.queue));
        if (oclw__bytes_elsewhere(&transfer, desc.queue))
            return oclw__read_in_place(&transfer, request->call, &desc);
    }
    return oclw__transfer_on_device(&transfer, request->call, &desc, &plain);
}

/* -- The calls that read, write, copy and fill buffers ----------------------------------------- */

static const oclw_command_desc *oclw__async(const oclw_command_desc *desc) {
    static const oclw_command_desc defaults = OCLW__ZERO;
    if (desc && desc->event) *desc->event = NULL;
    return desc ? desc : &defaults;
}

/* Moves a rectangle from a buffer or image, or with `writes` to one. */
static oclw_status oclw__exchange(const char *call, oclw_buffer *buffer, bool writes,
                                  const oclw_rect *rect, const void *host,
                                  const oclw_command_desc *desc) {
    OCLW__TRY(oclw__enter_buffer(buffer, call));
    oclw__request request = OCLW__ZERO;
    request.call = call;
    *(writes ? &request.to : &request.from) = buffer;
    request.host = host;
    if (rect) request.rect = *rect;
    request.desc = desc;
    return oclw__request_run(&request);
}

static oclw_status oclw__copy_rect(const char *call, oclw_buffer *to, oclw_buffer *from,
                                   const oclw_rect *rect, const oclw_command_desc *desc) {
    oclw__request request = OCLW__ZERO;
    request.desc = oclw__async(desc);
    OCLW__TRY(oclw__enter(to, call));
    if (!from) {
        oclw__spoil(to);
        return oclw__fail_null_in(to->root->rt, call, "from");
    }
    if (memcmp(&to->root->image.format, &from->root->image.format, sizeof(cl_image_format)) != 0)
        return OCLW__FAIL(to->root->rt, OCLW_ERROR_INVALID,
                          "cannot copy between images of different formats; convert in a kernel");
    request.call = call;
    request.from = from;
    request.to = to;
    if (rect) request.rect = *rect;
    return oclw__request_run(&request);
}

static oclw_rect oclw__line(size_t from, size_t to, size_t size) {
    oclw_rect rect = OCLW__ZERO;
    rect.size = oclw_1d(size);
    rect.from.origin[0] = from;
    rect.to.origin[0] = to;
    return rect;
}

OCLW_API oclw_status oclw_buffer_read(oclw_buffer *buffer, size_t offset, size_t size, void *to) {
    oclw_rect line = oclw__line(offset, 0, size);
    return oclw__exchange(__func__, buffer, false, &line, to, NULL);
}

OCLW_API oclw_status oclw_buffer_write(oclw_buffer *buffer, size_t offset, size_t size,
                                       const void *from) {
    oclw_rect line = oclw__line(0, offset, size);
    return oclw__exchange(__func__, buffer, true, &line, from, NULL);
}

OCLW_API oclw_status oclw_buffer_read_async(oclw_buffer *buffer, size_t offset, size_t size,
                                            void *to, const oclw_command_desc *desc) {
    oclw_rect line = oclw__line(offset, 0, size);
    return oclw__exchange(__func__, buffer, false, &line, to, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_write_async(oclw_buffer *buffer, size_t offset, size_t size,
                                             const void *from, const oclw_command_desc *desc) {
    oclw_rect line = oclw__line(0, offset, size);
    return oclw__exchange(__func__, buffer, true, &line, from, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_read_rect(oclw_buffer *buffer, const oclw_rect *rect, void *to,
                                           const oclw_command_desc *desc) {
    return oclw__exchange(__func__, buffer, false, rect, to, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_write_rect(oclw_buffer *buffer, const oclw_rect *rect,
                                            const void *from, const oclw_command_desc *desc) {
    return oclw__exchange(__func__, buffer, true, rect, from, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_read_rect_async(oclw_buffer *buffer, const oclw_rect *rect,
                                                 void *to, const oclw_command_desc *desc) {
    return oclw__exchange(__func__, buffer, false, rect, to, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_write_rect_async(oclw_buffer *buffer, const oclw_rect *rect,
                                                  const void *from, const oclw_command_desc *desc) {
    return oclw__exchange(__func__, buffer, true, rect, from, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_copy(oclw_buffer *to, size_t to_offset, oclw_buffer *from,
                                      size_t from_offset, size_t size,
                                      const oclw_command_desc *desc) {
    oclw_rect line = oclw__line(from_offset, to_offset, size);
    return oclw__copy_rect(__func__, to, from, &line, desc);
}

OCLW_API oclw_status oclw_buffer_copy_rect(oclw_buffer *to, oclw_buffer *from,
                                           const oclw_rect *rect, const oclw_command_desc *desc) {
    return oclw__copy_rect(__func__, to, from, rect, desc);
}

static oclw_status oclw__fill(const char *call, oclw_buffer *buffer, const oclw_rect *rect,
                              const void *pattern, size_t pattern_size,
                              const oclw_command_desc *desc) {
    oclw__request request = OCLW__ZERO;
    if (!pattern)
        return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID, "%s was given nothing to fill with",
                          call);
    request.call = call;
    request.to = buffer;
    if (rect) request.rect = *rect;
    request.pattern = pattern;
    request.pattern_size = pattern_size;
    request.desc = desc;
    return oclw__request_run(&request);
}

OCLW_API oclw_status oclw_buffer_fill(oclw_buffer *buffer, size_t offset, size_t size,
                                      const void *pattern, size_t pattern_size,
                                      const oclw_command_desc *desc) {
    desc = oclw__async(desc);
    OCLW__TRY(OCLW__ENTER(buffer));
    OCLW__TRY(oclw__range_inside(buffer, "fill", offset, size));
    if (!pattern_size || 128 % pattern_size || (buffer->offset + offset) % pattern_size ||
        size % pattern_size)
        return OCLW__FAIL(
            buffer->root->rt, OCLW_ERROR_INVALID,
            "cannot fill %zu bytes at offset %zu of " OCLW__ROOT " with a pattern of %zu: "
            "its size must be a power of two up to 128 that divides both",
            size, buffer->offset + offset, OCLW__ROOT_ARGS(buffer->root), pattern_size);
    oclw_rect line = oclw__line(0, offset, size);
    return oclw__fill(__func__, buffer, &line, pattern, pattern_size, desc);
}

OCLW_API oclw_status oclw_buffer_prefetch(oclw_buffer *buffer, const oclw_command_desc *desc) {
    desc = oclw__async(desc);
    OCLW__TRY(OCLW__ENTER(buffer));
    oclw__root *root = buffer->root;
    if (!buffer->size) return oclw__do_nothing(root->rt, desc);
    oclw_command_desc placed = *desc;
    OCLW__TRY(oclw__svm_queue(buffer, &placed));
    oclw__need need;
    oclw__claim claim;
    cl_mem mem = NULL;
    oclw__operation op = OCLW__ZERO;
    op.needs = &need;
    op.claims = &claim;
    op.command.record.kind = OCLW_PROFILE_TRANSFER;
    op.command.record.name = "prefetch";
    op.command.record.reason = __func__;
    oclw__operation_need(&op, buffer, oclw__claim_of(buffer, OCLW_READ), NULL, &mem);
    oclw_status status = oclw__operation_begin(&op, root->rt, &placed);
    if (!status) status = oclw__command_mark(&op.command); /* Acquiring has done the work. */
    return oclw__operation_end(&op, status, desc->event);
}

OCLW_API oclw_buffer *(oclw_buffer_from_copy)(oclw_runtime *rt, const void *data, size_t size) {
    oclw_buffer *buffer = OCLW__ENTER(rt) ? NULL : oclw_buffer_alloc(rt, size);
    oclw_rect line = oclw__line(0, 0, size);
    if (!buffer || !oclw__exchange(__func__, buffer, true, &line, data, NULL)) return buffer;
    (void)oclw__buffer_free(buffer);
    return NULL;
}

/* -- Images, which are roots with a shape, and samplers ---------------------------------------- */

static oclw_buffer *oclw__image_buffer(oclw_image *image) { return (oclw_buffer *)image; }

/* Fills in the defaults, and finds how many bytes the host's pixels span. */
static oclw_status oclw__image_layout(oclw_runtime *rt, oclw_image_desc *image, size_t *extent) {
    const size_t *size = image->size.size;
    OCLW__TRY(oclw__range_expand(rt, "the image's size", &image->size, 1, image->size.size));
    if (image->size.dims < 2 || !size[0] || !size[1] || !size[2])
        return OCLW__FAIL(
            rt, OCLW_ERROR_RANGE,
            "cannot make an image: give its size with oclw_2d or oclw_3d, and no zero");
    if (!image->format.image_channel_order) image->format.image_channel_order = CL_RGBA;
    if (!image->format.image_channel_data_type)
        image->format.image_channel_data_type = CL_UNORM_INT8;
    OCLW__TRY(oclw__image_possible(rt, image));

    size_t row = size[0] * oclw__pixel_size(image->format), plane = 0;
    if (!image->row_pitch) image->row_pitch = row;
    bool fits = oclw__mul_add(image->row_pitch, size[1], 0, &plane);
    if (!image->slice_pitch || image->size.dims == 2) image->slice_pitch = plane;
    if (fits && image->row_pitch >= row && image->slice_pitch >= plane &&
        oclw__mul_add(image->slice_pitch, size[2] - 1, plane - (image->row_pitch - row), extent))
        return OCLW_OK;
    return OCLW__FAIL(
        rt, OCLW_ERROR_RANGE,
        "cannot make an image with pitches of %zu and %zu bytes: they must hold a row of "
        "%zu bytes and %zu rows, and not overflow",
        image->row_pitch, image->slice_pitch, row, size[1]);
}

static oclw__root *oclw__image_new(oclw_runtime *rt, oclw__root_kind kind,
                                   const oclw_image_desc *desc) {
    oclw_image_desc image = OCLW__ZERO;
    size_t extent = 0;
    if (desc) image = *desc;
    oclw__root *root =
        oclw__image_layout(rt, &image, &extent) ? NULL : oclw__root_new(rt, kind, extent);
    if (!root) return NULL;
    root->image = image;
    root->pixel_size = oclw__pixel_size(image.format);
    if (!oclw_buffer_label(&root->whole, image.label)) {
        root->image.label = root->label;
        return root;
    }
    oclw__root_delete(root);
    return NULL;
}

OCLW_API oclw_image *oclw_image_alloc(oclw_runtime *rt, const oclw_image_desc *desc) {
    oclw__root *root = OCLW__ENTER(rt) ? NULL : oclw__image_new(rt, OCLW__ALLOCATED, desc);
    return root ? (oclw_image *)oclw__root_publish(root) : NULL;
}

OCLW_API oclw_image *oclw_image_wrap(oclw_runtime *rt, void *pixels, const oclw_image_desc *desc) {
    oclw__root *root = OCLW__ENTER(rt) ? NULL : oclw__image_new(rt, OCLW__WRAPPED, desc);
    return root ? (oclw_image *)oclw__root_wrap(root, pixels, false) : NULL;
}

OCLW_API oclw_image *oclw_image_wrap_const(oclw_runtime *rt, const void *pixels,
                                           const oclw_image_desc *desc) {
    oclw__root *root = OCLW__ENTER(rt) ? NULL : oclw__image_new(rt, OCLW__WRAPPED, desc);
    return root ? (oclw_image *)oclw__root_wrap(root, pixels, true) : NULL;
}

OCLW_API const oclw_image_desc *oclw_image_query(oclw_image *image) {
    return OCLW__ENTER(image) ? NULL : &oclw__image_buffer(image)->root->image;
}

OCLW_API void *oclw_image_host(oclw_image *image, oclw_access access) {
    return OCLW__ENTER(image) ? NULL : oclw_buffer_host(oclw__image_buffer(image), access);
}

OCLW_API oclw_status oclw_image_discard(oclw_image *image) {
    OCLW__TRY(OCLW__ENTER(image));
    return oclw_buffer_discard(oclw__image_buffer(image));
}

OCLW_API oclw_status oclw_image_free(oclw_image *image) {
    OCLW__TRY(OCLW__ENTER(image));
    return oclw__buffer_free(oclw__image_buffer(image));
}

OCLW_API oclw_status oclw_image_read(oclw_image *image, const oclw_rect *rect, void *to) {
    return oclw__exchange(__func__, oclw__image_buffer(image), false, rect, to, NULL);
}

OCLW_API oclw_status oclw_image_write(oclw_image *image, const oclw_rect *rect, const void *from) {
    return oclw__exchange(__func__, oclw__image_buffer(image), true, rect, from, NULL);
}

OCLW_API oclw_status oclw_image_read_async(oclw_image *image, const oclw_rect *rect, void *to,
                                           const oclw_command_desc *desc) {
    return oclw__exchange(__func__, oclw__image_buffer(image), false, rect, to, oclw__async(desc));
}

OCLW_API oclw_status oclw_image_write_async(oclw_image *image, const oclw_rect *rect,
                                            const void *from, const oclw_command_desc *desc) {
    return oclw__exchange(__func__, oclw__image_buffer(image), true, rect, from, oclw__async(desc));
}

OCLW_API oclw_status oclw_image_copy(oclw_image *to, oclw_image *from, const oclw_rect *rect,
                                     const oclw_command_desc *desc) {
    return oclw__copy_rect(__func__, oclw__image_buffer(to), oclw__image_buffer(from), rect, desc);
}

OCLW_API oclw_status oclw_image_fill(oclw_image *image, const oclw_rect *rect, const void *color,
                                     const oclw_command_desc *desc) {
    desc = oclw__async(desc);
    OCLW__TRY(OCLW__ENTER(image));
    return oclw__fill(__func__, oclw__image_buffer(image), rect, color, sizeof(cl_float4), desc);
}

/* Guarded by rt->lock. */
struct oclw_sampler {
    oclw__link link; /* in rt->samplers */
    oclw_runtime *rt;
    oclw_sampler_desc desc;
    cl_sampler *handles; /* for each device, made on first use */
};

OCLW_API oclw_sampler *oclw_sampler_get(oclw_runtime *rt, const oclw_sampler_desc *desc) {
    oclw_sampler_desc wanted = OCLW__ZERO;
    if (OCLW__ENTER(rt)) return NULL;
    if (desc) wanted = *desc;
    if (!wanted.addressing) wanted.addressing = CL_ADDRESS_CLAMP_TO_EDGE;
    cl_addressing_mode last = wanted.normalized ? CL_ADDRESS_MIRRORED_REPEAT : CL_ADDRESS_CLAMP;
    if (wanted.addressing < CL_ADDRESS_NONE || wanted.addressing > last) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                         "cannot make a sampler with addressing 0x%X: use a CL_ADDRESS_ value, and "
                         "normalized coordinates for the repeating ones",
                         (unsigned)wanted.addressing);
        return NULL;
    }
    oclw_sampler *sampler = NULL;
    oclw__lock(&rt->lock);
    OCLW__EACH (oclw_sampler, known, rt->samplers)
        if (known->desc.normalized == wanted.normalized && known->desc.linear == wanted.linear &&
            known->desc.addressing == wanted.addressing)
            sampler = known;
    size_t size = sizeof *sampler + rt->device_count * sizeof(cl_sampler);
    if (!sampler && (sampler = (oclw_sampler *)oclw__alloc(&rt->heap, 1, size)) != NULL) {
        sampler->rt = rt;
        sampler->desc = wanted;
        sampler->handles = (cl_sampler *)(sampler + 1);
        oclw__list_add(&rt->samplers, &sampler->link);
    }
    oclw__unlock(&rt->lock);
    if (!sampler) oclw__fail_memory(rt, "a sampler");
    return sampler;
}

/* The device has its context. */
static oclw_status oclw__sampler_on(oclw_sampler *sampler, oclw_device *device,
                                    cl_sampler *handle) {
    const oclw_sampler_desc *desc = &sampler->desc;
    cl_sampler *slot = &sampler->handles[device->index];
    cl_int error = CL_SUCCESS;
    oclw__lock(&sampler->rt->lock);
    if (!*slot)
        *slot = oclw__cl.CreateSampler(device->context, desc->normalized, desc->addressing,
                                       desc->linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &error);
    *handle = *slot;
    oclw__unlock(&sampler->rt->lock);
    return error ? OCLW__FAIL_CL(device, error, "create a sampler") : OCLW_OK;
}

static void oclw__sampler_destroy(oclw_sampler *sampler) {
    oclw_runtime *rt = sampler->rt;
    for (size_t i = 0; i < rt->device_count; i++)
        if (sampler->handles[i]) oclw__cl.ReleaseSampler(sampler->handles[i]);
    oclw__list_remove(&rt->samplers, &sampler->link);
    oclw__free(&rt->heap, sampler);
}

/* -- Memory objects lent to raw OpenCL, and adopted from it ------------------------------------ */

static cl_int oclw__enqueue_barrier(const void *what, const oclw__call *call) {
    (void)what;
    return oclw__cl.EnqueueBarrierWithWaitList(call->queue, OCLW__CALL_TAIL(call));
}

OCLW_API cl_mem oclw_buffer_acquire(oclw_buffer *buffer, oclw_queue *queue, oclw_access access) {
    if (OCLW__ENTER_BUFFER(buffer) || oclw__access_known(buffer->root->rt, access)) return NULL;
    oclw__root *root = buffer->root;
    if (!buffer->size) {
        (void)OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                         "cannot lend an empty buffer: OpenCL has no memory objects of 0 bytes");
        return NULL;
    }
    oclw__need need;
    oclw__claim claim, wanted = oclw__claim_of(buffer, access);
    cl_mem mem = NULL;
    oclw_command_desc desc = {queue, NULL, 0, NULL};
    oclw__operation op = OCLW__ZERO;
    op.needs = &need;
    op.claims = &claim;
    op.lends = true;
    op.command.record.name = __func__;
    wanted.alignment = 128; /* The borrower's kernels may count on that of the widest type. */
    oclw__operation_need(&op, buffer, wanted, "the loan", &mem);
    oclw_status status = oclw__operation_begin(&op, root->rt, &desc);
    op.command.record.name = NULL;
    if (!status && op.command.wait_count)
        status = oclw__submit(root, &op.command, oclw__enqueue_barrier, NULL, "lend");
    if (!status) {
        root->loan_writes = wanted.writes || (root->loans && root->loan_writes);
        root->lent = root->loans ? oclw__hull(root->lent, wanted.at) : wanted.at;
        root->borrower = op.command.queue;
        root->loans++;
        oclw__atomic_add(&root->borrower->loans, 1);
    }
    op.command.crowded = false; /* The loan stands, so nothing more may fail. */
    return oclw__operation_end(&op, status, NULL) ? NULL : mem;
}

/* Enqueues the marker that stands for the borrower's commands among the block's users. It replaces
 * others there, such as that of a nested loan, and so it must follow them too. */
static oclw_status oclw__loan_mark(oclw__root *root, oclw__command *command, cl_event done) {
    oclw_queue *queue = command->queue;
    if (done)
        (void)oclw__command_after_handle(command, done); /* The first cannot fail. */
    else if (!queue->in_order) /* Only a marker with no wait list follows the whole queue. */
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_marker, NULL, "take back"));
    for (oclw__block *block = NULL; (block = oclw__block_next(root, queue->device, block)) != NULL;)
        OCLW__TRY(oclw__block_order(root, block, root->lent, command, root->loan_writes));
    return oclw__submit(root, command, oclw__enqueue_marker, NULL, "take back");
}

static oclw_status oclw__release_allowed(oclw__root *root, cl_event done) {
    if (!root->loans)
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                          "cannot release " OCLW__ROOT ": it is not lent", OCLW__ROOT_ARGS(root));
    cl_context context = NULL;
    if (!done) return OCLW_OK;
    cl_int error = OCLW__GET(Event, done, CL_EVENT_CONTEXT, context);
    if (error ? error != CL_INVALID_EVENT : context == root->borrower->device->context)
        return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                      "cannot release " OCLW__ROOT " after this event: it is not of the context "
                      "of the loan; pass the event of your last command, or NULL",
                      OCLW__ROOT_ARGS(root));
}

/* The loan ends even if this fails. The root is locked. */
static oclw_status oclw__loan_end(oclw__root *root, cl_event done) {
    oclw__command command = OCLW__ZERO;
    command.queue = root->borrower;
    bool shut = false;
    oclw_status status = done && !oclw__event_admit(root->rt, done, &shut)
                             ? oclw__failure()
                             : oclw__loan_mark(root, &command, done);
    if (status) (void)oclw__queue_wait(command.queue);
    oclw_device *device = command.queue->device;
    oclw__use use = status ? oclw__no_use : command.use;
    for (oclw__block *block = NULL; (block = oclw__block_next(root, device, block)) != NULL;)
        oclw__block_use(root, block, root->lent, use, root->loan_writes);
    if (root->loan_writes) oclw__state_rewrite(root, root->lent, oclw__holder(device), use);
    if (status && root->loan_writes) oclw__mark_refused(root, root->lent);
    root->loans--;
    status = oclw__command_end(&command, status, NULL);
    oclw__atomic_add(&command.queue->loans, -1);
    return status;
}

OCLW_API oclw_status oclw_buffer_release(oclw_buffer *buffer, cl_event done) {
    OCLW__TRY(OCLW__ENTER(buffer));
    oclw__root *root = buffer->root;
    oclw__lock(&root->lock);
    oclw_status status = oclw__release_allowed(root, done);
    if (!status) status = oclw__loan_end(root, done);
    oclw__unlock(&root->lock);
    return status;
}

OCLW_API cl_mem oclw_image_acquire(oclw_image *image, oclw_queue *queue, oclw_access access) {
    return OCLW__ENTER(image) ? NULL
                              : oclw_buffer_acquire(oclw__image_buffer(image), queue, access);
}

OCLW_API oclw_status oclw_image_release(oclw_image *image, cl_event done) {
    OCLW__TRY(OCLW__ENTER(image));
    return oclw_buffer_release(oclw__image_buffer(image), done);
}

static cl_int oclw__describe_image(cl_mem mem, bool is_3d, oclw_image_desc *image) {
    size_t *size = image->size.size;
    image->size.dims = is_3d ? 3 : 2;
    cl_int error = OCLW__GET(Image, mem, CL_IMAGE_FORMAT, image->format);
    if (!error) error = OCLW__GET(Image, mem, CL_IMAGE_WIDTH, size[0]);
    if (!error) error = OCLW__GET(Image, mem, CL_IMAGE_HEIGHT, size[1]);
    return error || !is_3d ? error : OCLW__GET(Image, mem, CL_IMAGE_DEPTH, size[2]);
}

static oclw_buffer *oclw__adopt(oclw_runtime *rt, cl_mem mem, bool as_image) {
    cl_context context = NULL;
    cl_mem_object_type type = 0;
    size_t size = 0;
    oclw_image_desc image = OCLW__ZERO;
    cl_int error = OCLW__GET(MemObject, mem, CL_MEM_CONTEXT, context);
    if (!error) error = OCLW__GET(MemObject, mem, CL_MEM_TYPE, type);
    if (!error) error = OCLW__GET(MemObject, mem, CL_MEM_SIZE, size);
    bool is_image = type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE3D;
    if (!error && is_image)
        error = oclw__describe_image(mem, type == CL_MEM_OBJECT_IMAGE3D, &image);
    oclw_device *device = oclw__adopter(rt, "a memory object", error, context, NULL);
    if (!device) return NULL;
    if (as_image ? !is_image : type != CL_MEM_OBJECT_BUFFER) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot adopt this memory object: it is not %s",
                         as_image ? "a 2D or 3D image" : "a buffer");
        return NULL;
    }
    oclw__root *root = as_image ? oclw__image_new(rt, OCLW__ADOPTED, &image)
                                : oclw__root_new(rt, OCLW__ADOPTED, size);
    if (!root) return NULL;
    oclw__cl.RetainMemObject(mem);
    if (oclw__root_settle_on(root, device, mem)) return &root->whole;
    oclw__root_delete(root);
    return NULL;
}

OCLW_API oclw_buffer *oclw_buffer_adopt(oclw_runtime *rt, cl_mem mem) {
    return oclw__enter_adoption(rt, mem, __func__) ? NULL : oclw__adopt(rt, mem, false);
}

OCLW_API oclw_image *oclw_image_adopt(oclw_runtime *rt, cl_mem mem) {
    return oclw__enter_adoption(rt, mem, __func__) ? NULL
                                                   : (oclw_image *)oclw__adopt(rt, mem, true);
}

/* == Scanner: what a program includes, and what its kernels can reach ========================== */

/* It is no preprocessor, since only the driver knows all the macros. It reads the #if branches that
 * the compiler may take into one list of tokens, and finds out which names lead to which. */

/* -- What the scanner offers ------------------------------------------------------------------- */

/* These functions report nothing, and touch neither files nor the driver. Each may return
 * OCLW_ERROR_HOST_MEMORY. */

typedef enum {
    OCLW__OPTION_OTHER,    /* the value is the whole word */
    OCLW__OPTION_FOLDER,   /* -I dir, -Idir */
    OCLW__OPTION_DEFINE,   /* -D name[=value], -Dname[=value] */
    OCLW__OPTION_UNDEFINE, /* -U name, -Uname */
    OCLW__OPTION_INCLUDE   /* -include file */
} oclw__option_kind;

typedef struct {
    oclw__option_kind kind;
    const char *value;   /* without flag and quotes: "dir", "name=value" */
    const char *written; /* flag, quotes and all, to be passed on to a driver */
} oclw__option;

typedef struct {
    oclw__option *items;
    size_t count;
    char *strings;
} oclw__options;

/* Splits at blanks outside "double" and 'single' quotes; a backslash is an ordinary character. The
 * text may be NULL. An unclosed quote, or a flag that lacks its value, is OCLW_ERROR_INVALID. A
 * failure leaves the options empty. */
static oclw_status oclw__options_split(const oclw_allocator *heap, const char *text,
                                       oclw__options *options);
static void oclw__options_free(const oclw_allocator *heap, oclw__options *options);
/* Whether it surely brings no file, no macro of the user's and no other language. */
static bool oclw__option_is_inert(const oclw__option *option);

#define OCLW__MAX_INCLUDE_DEPTH 200
#define OCLW__MAX_SCANNED ((size_t)1 << 28) /* bytes in all files together */
#define OCLW__WIDEST_ALIGNMENT 128          /* of a double16 */

typedef struct {
    void *id; /* the caller's own; the same for the same file. NULL for a source without a path */
    const char *bytes; /* with no byte order mark; valid until oclw__scan_run returns */
    size_t size;
} oclw__scan_file;

/* An #include or a __has_include. */
typedef struct {
    void *from; /* the id of its file */
    const char *name;
    bool angled;
    size_t start, end; /* of the name with its quotes, or of its macros, in that file's bytes */
} oclw__scan_include;

/* Finds the file. It is called once for every include that is read, and in order.
 * OCLW_ERROR_NOT_FOUND is an answer; any other failure ends the scan with that status. */
typedef oclw_status oclw__scan_lookup(void *user, const oclw__scan_include *include,
                                      oclw__scan_file *found);

/* What a kernel may reach, through its helpers and macros. */
enum {
    OCLW__REACH_RANGE = 1 << 0,   /* get_global_size, get_global_offset, get_global_linear_id */
    OCLW__REACH_GROUP = 1 << 1,   /* whatever else shows the local size, such as get_local_id */
    OCLW__REACH_PEERS = 1 << 2,   /* barriers, local memory, collectives: no item may leave early */
    OCLW__REACH_ORDER = 1 << 3,   /* atomics, fences, volatile */
    OCLW__REACH_EFFECTS = 1 << 4, /* printf, pipes, enqueue_kernel, program-scope variables */
    OCLW__REACH_LOCAL = 1 << 5,   /* the keyword `local`, in text that the scan saw */
    OCLW__REACH_UNKNOWN = 1 << 6, /* asm, a vendor's built-in, or text out of sight */
    OCLW__REACH_ANY = (1 << 7) - 1 - OCLW__REACH_LOCAL,
    /* A kernel with none of these cannot tell how its range is cut into launches and groups. */
    OCLW__REACH_SHAPE = OCLW__REACH_RANGE | OCLW__REACH_GROUP | OCLW__REACH_PEERS
};

/* How a tailored build changes one parameter. */
typedef struct {
    bool offset;     /* a global or constant pointer gets a signed offset in bytes */
    bool restricted; /* such a pointer is declared restrict */
    bool fixed;      /* an integer is the constant `value`; the parameter stays, and is not read */
    int64_t value;
} oclw__param_edit;

/* How a tailored build changes a kernel. After its own arguments, the kernel then takes a cl_long
 * for each offset, and last an oclw__whole_range if either of the two fields below is set. */
typedef struct {
    const oclw__param_edit *params; /* one for each parameter, or NULL */
    /* The functions of OCLW__REACH_RANGE, get_num_groups and get_group_id answer for the whole
     * range. For the last two, a launch must start a whole number of groups into it. */
    bool true_range;
    /* In this many dimensions, items at or past the range's `end` return at once. This implies
     * true_range. */
    unsigned guard_dims;
} oclw__edits;

/* The range that the user asked for. An unused dimension has offset 0, size 1 and end 1. */
typedef struct {
    cl_ulong offset[3], size[3], end[3];
} oclw__whole_range;

/* A request to edit a kernel's definition, with its parameters as the driver reports them. */
typedef struct {
    const char *kernel;
    const oclw_param_info *params;
    size_t param_count;
    oclw__edits edits;
} oclw__scan_edit;

/* Replaces the bytes from `start` to `end` of a file. The text has no line break. */
typedef struct {
    void *file; /* its id */
    size_t start, end;
    size_t text, text_size; /* a part of the scan's patch_text */
} oclw__patch;

typedef struct {
    const oclw__scan_file *sources; /* compiled as one, with an empty line after each */
    size_t source_count;
    bool hidden_input; /* the compiler gets options that are not inert */
    oclw__scan_lookup *lookup;
    void *user;
    const oclw__scan_edit *edit; /* or NULL; such a scan does not look for AUTOMATIC parameters */
    /* A cautious scan reads every #if branch, and holds whatever the driver defines. A trusting one
     * skips dead branches and follows computed includes. It holds only if the compiler accepts the
     * scan's preamble, and reaches no include that was missing. */
    bool trusting;
} oclw__scan_desc;

/* In the log of a compiler that does not accept the preamble. */
#define OCLW__MISTRUSTED "oclw_assumed_an_undefined_macro"

/* Any text that is added to the program must be scanned with it, except oclw's own definition of
 * AUTOMATIC. -D, -U and -include come as lines of source. */
typedef struct {
    bool opaque;      /* the lookups may not be all that the compiler reads: do not cache */
    bool uncacheable; /* it uses __DATE__, __TIME__ or __TIMESTAMP__ */
    bool unresolved;  /* an #include that the compiler may reach was not found */
    bool doubtful;    /* a trusting scan lost track of the macros, and says nothing: scan again */
    bool includes_unseen;   /* it may include a file that no lookup was for */
    bool uses_automatic;    /* the name AUTOMATIC appears */
    bool defines_automatic; /* in a branch that is or may be taken */

    /* For an edit. The patches are sorted by file and place, and also remove the functions that the
     * kernel does not need. */
    bool edited; /* false if the definition cannot be edited so */
    oclw__patch *patches;
    size_t patch_count;
    oclw__text patch_text;

    oclw__text preamble; /* lines that go before the program */
    struct oclw__scanner *state;
} oclw__scan;

/* OCLW_ERROR_LIMIT means one of the two limits above. A failure leaves the scan zeroed. The scan
 * keeps no pointer into the desc, but does keep `heap`. */
static oclw_status oclw__scan_run(const oclw_allocator *heap, const oclw__scan_desc *desc,
                                  oclw__scan *scan);
static void oclw__scan_free(oclw__scan *scan); /* accepts a zeroed one */

/* The queries take names as the driver gives them. They change nothing and cannot fail. */

/* The OCLW__REACH_ bits of all that the kernel may reach. */
static unsigned oclw__scan_reach(const oclw__scan *scan, const char *kernel);

/* The widest alignment that the kernel may assume of a buffer, a power of two from 1 to 128. The
 * types of its parameters do not count: the caller adds the one that concerns it. */
static size_t oclw__scan_alignment(const oclw__scan *scan, const char *kernel);

/* Roughly how many bytes of private arrays each of its items has, in the text that was seen. */
static size_t oclw__scan_private_bytes(const oclw__scan *scan, const char *kernel);

/* Adds the program's own types that kernels seem to take, each as source and followed by ';'. */
static void oclw__scan_list_types(const oclw__scan *scan, oclw__text *out);

typedef enum { OCLW__PLAIN, OCLW__AUTOMATIC, OCLW__AMBIGUOUS } oclw__param_origin;

/* Whether the parameter is written as AUTOMATIC(type, name). The answer is ambiguous where it hangs
 * on an #if that only the driver can evaluate, or on macros that generate the parameter. The caller
 * must then fail, or ask the compiler: unless the source defines the macro, a build with
 *
 *     #define AUTOMATIC(type, name) type name, int oclw__automatic_##name
 *
 * lists a marker after each automatic parameter. A name in an #if counts as undefined if nothing
 * defines it and it is not of a kind that drivers define (__x, cl_x, CL_X, FP_X, ...). Text that
 * the scan could not see is not known to use the macro. */
static oclw__param_origin oclw__scan_automatic(const oclw__scan *scan, const char *kernel,
                                               const char *param);

/* -- Compiler options, split into words -------------------------------------------------------- */

static const char oclw__option_blanks[] = " \t\n\v\f\r";

/* Copies a word without its quotes to *out, and advances both. Fails at an unclosed quote. */
static bool oclw__option_word(const char **text, char **out) {
    const char *at = *text + strspn(*text, oclw__option_blanks);
    char quote = 0;
    for (; *at && (quote || !strchr(oclw__option_blanks, *at)); at++) {
        if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else
            *(*out)++ = *at;
    }
    *(*out)++ = 0;
    *text = at;
    return !quote;
}

static bool oclw__option_read(const char **text, char **out, oclw__option *option) {
    static const char *const flags[] = {"", "-I", "-D", "-U", "-include"}; /* by kind */
    const char *start = *text, *word = *out;
    if (!oclw__option_word(text, out)) return false;
    size_t kind = OCLW__COUNT(flags) - 1;
    if (strcmp(word, flags[kind]) != 0) kind--; /* -include-pch is another flag */
    while (strncmp(word, flags[kind], strlen(flags[kind])) != 0) kind--;
    option->kind = (oclw__option_kind)kind;
    option->value = word + strlen(flags[kind]);
    if (kind && !*option->value) {
        option->value = *out;
        if (!oclw__option_word(text, out) || !*option->value) return false;
    }
    size_t size = (size_t)(*text - start);
    option->written = (const char *)memcpy(*out, start, size);
    (*out)[size] = 0;
    *out += size + 1;
    return true;
}

static void oclw__options_free(const oclw_allocator *heap, oclw__options *options) {
    oclw__free(heap, options->items);
    oclw__free(heap, options->strings);
    memset(options, 0, sizeof *options);
}

static oclw_status oclw__options_split(const oclw_allocator *heap, const char *text,
                                       oclw__options *options) {
    memset(options, 0, sizeof *options);
    if (!text) return OCLW_OK;
    /* Each word is stored twice, with a terminator where the text has a blank. */
    char *out = options->strings = OCLW__NEW(heap, char, 2 * (strlen(text) + 2));
    oclw_status status = out ? OCLW_OK : OCLW_ERROR_HOST_MEMORY;
    size_t capacity = 0;
    while (!status && *(text += strspn(text, oclw__option_blanks))) {
        void *items =
            oclw__grow(heap, options->items, &capacity, options->count + 1, sizeof(oclw__option));
        if (items) options->items = (oclw__option *)items;
        if (!items)
            status = OCLW_ERROR_HOST_MEMORY;
        else if (!oclw__option_read(&text, &out, &options->items[options->count++]))
            status = OCLW_ERROR_INVALID;
    }
    if (status) oclw__options_free(heap, options);
    return status;
}

/* Not so: -isystem, -Wp,-DA, -cl-std=CLC++. */
static bool oclw__option_is_inert(const oclw__option *option) {
    const char *word = option->value;
    if (option->kind != OCLW__OPTION_OTHER || strchr(word, ',') || strstr(word, "++")) return false;
    return !*word || !strncmp(word, "-cl-", 4) || (*word == '-' && strspn(word + 1, "wWgO"));
}

/* -- The scanner's data ------------------------------------------------------------------------ */

/* A punctuation character, one of the values below, the index of a name's symbol, or an integer
 * with OCLW__T_INTEGER added. */
typedef uint32_t oclw__token;
#define OCLW__T_INTEGER 0x80000000u

/* clang-format off */
#define OCLW__WORDS(X)                                                                           \
    X(IF, "if") X(IFDEF, "ifdef") X(IFNDEF, "ifndef") X(ELIF, "elif") X(ELIFDEF, "elifdef")      \
    X(ELIFNDEF, "elifndef") X(ELSE, "else") X(ENDIF, "endif") X(DEFINE, "define")                \
    X(UNDEF, "undef") X(INCLUDE, "include") X(INCLUDE_NEXT, "include_next") X(IMPORT, "import")  \
    X(EMBED, "embed") X(INCLUDE_MACROS, "__include_macros") X(PRAGMA, "pragma") X(ONCE, "once")  \
    X(DEFINED, "defined") X(HAS_INCLUDE, "__has_include") X(AUTOMATIC, "AUTOMATIC")              \
    X(TYPEDEF, "typedef") X(STRUCT, "struct") X(UNION, "union") X(SIZEOF, "sizeof")              \
    X(ATTRIBUTE, "__attribute__") X(ALIGNED, "aligned") X(PRAGMA_OPERATOR, "_Pragma")    \
    X(ENUM, "enum") X(VOID, "void") X(STATIC, "static") X(KERNEL, "kernel") X(KERNEL_, "__kernel")
#define OCLW__WORD_TOKEN(name, text) OCLW__T_##name,

enum {
    OCLW__T_END,         /* of a line or a list */
    OCLW__T_OTHER = 128, /* a string, or a number or operator that does not matter */
    OCLW__T_PASTE, OCLW__T_OR, OCLW__T_AND, OCLW__T_EQ, OCLW__T_NE, OCLW__T_LE, OCLW__T_GE,
    OCLW__T_SHIFT,
    /* Marks that directives leave in the code. The last three say whether the compiler reads on. */
    OCLW__T_FILE, OCLW__T_BRANCH, OCLW__T_BRANCH_END, OCLW__T_NO, OCLW__T_MAYBE, OCLW__T_YES,
    OCLW__WORDS(OCLW__WORD_TOKEN)
    OCLW__T_OTHER_NAMES
};
/* clang-format on */

/* Ordered, so that "and" is the smaller of two and "or" the larger. */
typedef enum { OCLW__NO, OCLW__MAYBE, OCLW__YES } oclw__truth;

/* Traits pass from a name to whatever uses it. */
enum {
    OCLW__POINTS = 0xFF,    /* a bit for each alignment of a type that it points to */
    OCLW__HOLDS = 0xFF00,   /* the same, shifted, for types that it only names */
    OCLW__REACH_SHIFT = 16, /* seven bits hold the OCLW__REACH_ bits */
    OCLW__RANGE = OCLW__REACH_RANGE << OCLW__REACH_SHIFT,
    OCLW__GROUPS = OCLW__REACH_GROUP << OCLW__REACH_SHIFT,
    OCLW__PEERS = (OCLW__REACH_PEERS | OCLW__REACH_GROUP) << OCLW__REACH_SHIFT,
    OCLW__ORDERS = OCLW__REACH_ORDER << OCLW__REACH_SHIFT,
    OCLW__EFFECTS = OCLW__REACH_EFFECTS << OCLW__REACH_SHIFT,
    OCLW__LOCAL = OCLW__REACH_LOCAL << OCLW__REACH_SHIFT,
    OCLW__UNKNOWN = OCLW__REACH_UNKNOWN << OCLW__REACH_SHIFT,
    OCLW__NEEDS_RANGE = 1 << 23, /* it names a function that a tailored build answers itself */
    OCLW__STATE = 1 << 24,       /* it names a variable that outlives a launch */
    OCLW__PASTES = 1 << 25,      /* it has ## */
    OCLW__BRACES = 1 << 26,      /* a macro that has braces */
    OCLW__DECLARES = 1 << 27,    /* a macro that has a semicolon, or asm */
    OCLW__ALIASES = 1 << 28, /* it names types in ways that are not followed: all held may point */
    OCLW__IMMUTABLE = 1 << 29, /* it has const, constant or typedef */
    OCLW__POINTER = 1 << 30,   /* only in a use: what the name holds, the user points to */
    OCLW__ANYTHING = OCLW__REACH_ANY << OCLW__REACH_SHIFT | OCLW__WIDEST_ALIGNMENT,
    /* What a function passes on, and what a macro does. */
    OCLW__CALLED = (OCLW__BRACES - 1) & ~OCLW__HOLDS,
    OCLW__EXPANDED = OCLW__POINTER - 1
};

/* Only in a use, too: the user gets the name's arrays, as it is not just pointed to. */
#define OCLW__ARRAYS 0x80000000u

/* Roles stay with their symbol. */
enum {
    OCLW__IS_KEYWORD = 1 << 0,   /* or a built-in type */
    OCLW__IS_MACRO = 1 << 1,     /* in any branch */
    OCLW__IS_PARAMETER = 1 << 2, /* of the macro in hand */
    OCLW__IS_PROTOTYPE = 1 << 3,
    OCLW__IS_FUNCTION = 1 << 4,
    OCLW__IS_AT_TOP = 1 << 5,      /* used outside all braces */
    OCLW__IS_ARGUMENT = 1 << 6,    /* used in what may be a macro's arguments */
    OCLW__IS_ITEM = 1 << 7,        /* no name, but a piece of top-level code */
    OCLW__IS_DECLARATION = 1 << 8, /* an item that declares types or variables */
    OCLW__IS_STRAY = 1 << 9,       /* an item that could define any name */
    OCLW__IS_QUEUED = 1 << 10,
    OCLW__IS_CLOCK = 1 << 11,      /* __TIME__ */
    OCLW__IS_OPAQUE = 1 << 12,     /* __has_embed */
    OCLW__IS_ODD_PRAGMA = 1 << 13, /* in a #pragma, it changes what names mean */
    OCLW__IS_IN_MACRO = 1 << 14,   /* written in a macro's body or arguments */
    OCLW__IS_VARIABLE = 1 << 15,   /* an item that declares one, perhaps a constant */
    OCLW__IS_BUILT_IN = 1 << 16,   /* a work-item function that a tailored build answers itself */
    OCLW__IS_NEEDED = 1 << 17,     /* by the kernel that is being edited */
    OCLW__IS_STATEMENT = 1 << 18,  /* a word that starts one, and is followed by a value */
    OCLW__IS_SET = 1 << 19,        /* surely defined or undefined by the program, so far */
    OCLW__IS_ASSUMED = 1 << 20,    /* taken not to be one of the driver's macros */
    OCLW__IS_TYPEDEF = 1 << 21,
    OCLW__IS_POINTER_TYPE = 1 << 22,
    OCLW__IS_STRUCT = 1 << 23,
    OCLW__IS_ENUM = 1 << 24,
    OCLW__IS_SURE = 1 << 25,   /* declared, or used in a head, in code that is surely compiled */
    OCLW__IS_IN_HEAD = 1 << 26 /* used where it may be the type of a kernel's parameter */
};

/* A name, a file or an item. */
typedef struct {
    uint32_t name, size, hash; /* name is an offset in the scanner's spellings */
    uint32_t traits;
    uint32_t users, uses, params; /* lists of ties; `uses` only during an edit */
    oclw__token value;            /* a macro's index in `macros`, if it is sure; a file's guard */
    uint32_t array_bytes; /* the most that one function, macro or type within its reach declares */
    uint32_t roles;
    uint8_t defined; /* an oclw__truth, at the line in hand */
    uint8_t origins; /* of parameters with this name, where the kernel is not known */
} oclw__symbol;

typedef struct {
    oclw__token symbol;
    uint32_t bits, next; /* 0 ends a list */
} oclw__tie;

/* Where a token stands in the bytes of its file. */
typedef struct {
    void *file;
    uint32_t start, end;
} oclw__spot;

typedef struct {
    oclw__token *items;
    oclw__spot *places; /* of each item, only during an edit */
    size_t count, capacity, place_capacity;
} oclw__tokens;

typedef struct oclw__scanner {
    const oclw_allocator *heap;
    oclw_status status; /* once set, additions are dropped, so that one check is enough */
    const oclw__scan_desc *desc;
    oclw__scan *result;

    oclw__symbol *symbols;
    oclw__tie *ties;
    oclw__token *slots; /* a hash table of the symbols */
    size_t symbol_count, symbol_capacity, tie_count, tie_capacity, slot_count, bytes_read;
    oclw__text spellings;
    oclw__text definitions; /* of macros, each terminated; only in a trusting scan */

    /* These two start and end with OCLW__T_END, so that every token has neighbours. */
    oclw__tokens code;
    oclw__tokens macros; /* each: a truth mark, the name, its offset in `definitions` as an
 integer, parameters, an end, the body, an end */
    oclw__tokens
        functions; /* each definition: its name, and its first and last index in the code */
    oclw__tokens line, stack;
    oclw__spot place; /* of the token in hand, during an edit */
    size_t patch_capacity;
    oclw__truth live;   /* whether the compiler reads the line in hand */
    oclw__truth marked; /* what the last mark in the code says of that */

    bool unsure;     /* a condition may have been evaluated wrongly */
    bool unseen;     /* the compiler may read text that the scan has not */
    bool tangled;    /* an item may not end where it seems to, so all count for every kernel */
    bool foreign;    /* there are names beyond ASCII, which can be spelled in several ways */
    bool missing;    /* an include was not found, in any branch */
    bool repeated;   /* a file was included again */
    bool embedded;   /* a file starts or ends inside an item */
    bool half_brace; /* there is a % that could be pasted into %> */
    bool pragma_operator, odd_word;     /* _Pragma appears; a word of an odd pragma does */
    uint32_t shared_traits, all_traits; /* of every kernel; of one that was not found */
    uint32_t array_bytes, largest_arrays,
        stray_arrays;        /* all; the most in any symbol; in a stray */
    unsigned shared_origins; /* of every parameter that a macro may have written */
} oclw__scanner;

/* -- Symbols, and what is known of OpenCL C's own names ---------------------------------------- */

static void *oclw__scan_grow(oclw__scanner *s, void *items, size_t *capacity, size_t count,
                             size_t item_size) {
    void *grown = s->status ? NULL : oclw__grow(s->heap, items, capacity, count + 1, item_size);
    if (!grown) s->status = oclw__first(s->status, OCLW_ERROR_HOST_MEMORY);
    return grown ? grown : items;
}

/* Whether there is room for one more in the array. */
#define OCLW__SCAN_ROOM(s, type, items, count, capacity)                             \
    ((count) < (capacity) ||                                                         \
     ((items) = (type *)oclw__scan_grow(s, items, &(capacity), count, sizeof(type)), \
      (count) < (capacity)))

static void oclw__tokens_add(oclw__scanner *s, oclw__tokens *list, oclw__token token) {
    if (!OCLW__SCAN_ROOM(s, oclw__token, list->items, list->count, list->capacity)) return;
    if (s->desc->edit) {
        if (!OCLW__SCAN_ROOM(s, oclw__spot, list->places, list->count, list->place_capacity))
            return;
        list->places[list->count] = s->place;
    }
    list->items[list->count++] = token;
}

/* Adds to the front of a list, or to its first tie if that has the same symbol. */
static void oclw__ties_add(oclw__scanner *s, uint32_t *list, oclw__token symbol, uint32_t bits) {
    if (*list && s->ties[*list].symbol == symbol) {
        s->ties[*list].bits |= bits;
    } else if (OCLW__SCAN_ROOM(s, oclw__tie, s->ties, s->tie_count, s->tie_capacity)) {
        oclw__tie tie = {symbol, bits, *list};
        *list = (uint32_t)s->tie_count;
        s->ties[s->tie_count++] = tie;
    }
}

static bool oclw__is_identifier(oclw__token t) { return t > OCLW__T_YES && t < OCLW__T_INTEGER; }
static bool oclw__is_mark(oclw__token t) { return t >= OCLW__T_FILE && t <= OCLW__T_YES; }

static bool oclw__has_role(const oclw__scanner *s, oclw__token t, unsigned roles) {
    return oclw__is_identifier(t) && (s->symbols[t].roles & roles);
}

static void oclw__add_role(oclw__scanner *s, oclw__token t, unsigned roles) {
    s->symbols[t].roles |= roles;
}

static void oclw__drop_role(oclw__scanner *s, oclw__token t, unsigned roles) {
    s->symbols[t].roles &= ~roles;
}

/* Whether the compiler may see something else in this token's place. */
static bool oclw__is_veiled(const oclw__scanner *s, oclw__token t) {
    return oclw__is_mark(t) || oclw__has_role(s, t, OCLW__IS_MACRO | OCLW__IS_PARAMETER);
}

/* Whether it is a name that the program chose, and stands for itself. */
static bool oclw__is_chosen(const oclw__scanner *s, oclw__token t) {
    return oclw__is_identifier(t) &&
           !oclw__has_role(s, t, OCLW__IS_MACRO | OCLW__IS_PARAMETER | OCLW__IS_KEYWORD);
}

/* The first symbols stand for no name. A failure returns one of them, which is safe to write to. */
static oclw__token oclw__symbol_new(oclw__scanner *s) {
    if (!OCLW__SCAN_ROOM(s, oclw__symbol, s->symbols, s->symbol_count, s->symbol_capacity))
        return OCLW__T_OTHER;
    memset(&s->symbols[s->symbol_count], 0, sizeof *s->symbols);
    return (oclw__token)s->symbol_count++;
}

/* The slot that holds the name, or the empty one that would. */
static oclw__token *oclw__symbol_slot(const oclw__scanner *s, const char *name, size_t size,
                                      uint32_t hash) {
    for (size_t i = hash;; i++) {
        oclw__token *slot = &s->slots[i & (s->slot_count - 1)];
        const oclw__symbol *symbol = &s->symbols[*slot];
        if (!*slot || (symbol->hash == hash && symbol->size == size &&
                       !memcmp(s->spellings.data + symbol->name, name, size)))
            return slot;
    }
}

/* In these two, 0 if there is none. */
static oclw__token oclw__symbol_find_part(const oclw__scanner *s, const char *name, size_t size) {
    return *oclw__symbol_slot(s, name, size, (uint32_t)oclw__hash(name, size));
}

static oclw__token oclw__symbol_find(const oclw__scanner *s, const char *name) {
    return oclw__symbol_find_part(s, name, strlen(name));
}

static void oclw__symbols_rehash(oclw__scanner *s) {
    size_t count = 1024;
    while (count < 4 * s->symbol_count) count *= 2;
    oclw__token *slots = OCLW__NEW(s->heap, oclw__token, count);
    if (!slots) {
        s->status = OCLW_ERROR_HOST_MEMORY;
        return;
    }
    oclw__free(s->heap, s->slots);
    s->slots = slots;
    s->slot_count = count;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        const oclw__symbol *old = &s->symbols[t];
        *oclw__symbol_slot(s, s->spellings.data + old->name, old->size, old->hash) = t;
    }
}

static bool oclw__in_family(const char *name, size_t size, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (**prefixes == *name && strlen(*prefixes) <= size &&
            !memcmp(*prefixes, name, strlen(*prefixes)))
            return true;
    return false;
}

/* Whole families are ruled out, since drivers add to them. oclw__names_begin lets some back in. */
static uint32_t oclw__name_traits(const char *name, size_t size) {
    /* clang-format off */
    static const char *const vendors[] = {
        "__", "_Z", "_cl_", "_pocl", "pocl_", "intel_", "amd_", "arm_", "qcom_", "img_swap",
        NULL};
    static const char *const internals[] = {
        "get_global_", "_local_", "_group_", "_global_", "_num_groups", "_sub_group", NULL};
    static const char *const groups[] = {
        "get_local_", "get_group_", "get_num_groups", "get_enqueued_", "get_kernel_", "reqd_",
        "max_work_group_", "work_group_size_hint", "get_sub_group_", "get_num_sub_groups",
        "get_max_sub_group_", NULL};
    static const char *const peers[] = {
        "work_group_", "sub_group_", "async_work_group_", "named_barrier", NULL};
    static const char *const atomics[] = {"atomic_", "atom_", NULL};
    static const char *const enqueues[] = {"enqueue_", NULL};
    /* clang-format on */
    if (oclw__in_family(name, size, vendors)) return OCLW__ANYTHING;
    if (oclw__in_family(name, size, internals)) return OCLW__ANYTHING & ~OCLW__POINTS;
    if (oclw__in_family(name, size, groups)) return OCLW__GROUPS;
    if (oclw__in_family(name, size, peers)) return OCLW__PEERS;
    if (oclw__in_family(name, size, atomics)) return OCLW__ORDERS;
    return oclw__in_family(name, size, enqueues) ? OCLW__PEERS | OCLW__EFFECTS : 0;
}

/* Drivers define macros of their own: in the families that the specification uses, under their own
 * names, and in lower case for extensions and built-in functions. Other names start undefined. */
static bool oclw__may_be_predefined(const char *name, size_t size) {
    /* clang-format off */
    static const char *const families[] = {
        "CL_", "CLK_", "FP_", "FLT_", "DBL_", "HALF_", "M_", "CHAR_", "SCHAR_", "UCHAR_", "SHRT_",
        "USHRT_", "INT_", "UINT_", "LONG_", "ULONG_", "HUGE_VAL", "MAXFLOAT", "INFINITY", "NAN",
        "NULL", "ATOMIC_", "MAX_WORK_DIM", "POCL_", "LLVM_", "CLANG_", "AUTOMATIC", NULL};
    static const char *const elsewhere[] = {
        "__cplusplus", "__CUDACC__", "__CUDA_ARCH__", "__HIPCC__", "__METAL_VERSION__", NULL};
    /* clang-format on */
    /* Headers that are shared with other languages ask for those, and guards end in _H. */
    size_t stem = size;
    while (stem && name[stem - 1] == '_') stem--;
    if (oclw__in_family(name, size, elsewhere) || (stem > 2 && !memcmp(name + stem - 2, "_H", 2)))
        return false;
    return *name < 'A' || *name > 'Z' || oclw__in_family(name, size, families);
}

static oclw__token oclw__scan_intern(oclw__scanner *s, const char *name, size_t size) {
    if (!s->status && 2 * s->symbol_count >= s->slot_count) oclw__symbols_rehash(s);
    if (s->status) return OCLW__T_OTHER;
    uint32_t hash = (uint32_t)oclw__hash(name, size);
    oclw__token *slot = oclw__symbol_slot(s, name, size, hash);
    if (*slot) return *slot;
    oclw__text_add(&s->spellings, name, size);
    if (s->spellings.failed) s->status = OCLW_ERROR_HOST_MEMORY;
    oclw__token token = oclw__symbol_new(s);
    if (s->status) return OCLW__T_OTHER;
    oclw__symbol *symbol = &s->symbols[token];
    symbol->name = (uint32_t)(s->spellings.size - size);
    symbol->size = (uint32_t)size;
    symbol->hash = hash;
    symbol->traits = oclw__name_traits(name, size);
    symbol->defined = oclw__may_be_predefined(name, size) ? OCLW__MAYBE : OCLW__NO;
    return *slot = token;
}

/* A name that starts with __ is taken for a vendor's built-in, until the program surely defines it.
 */
static void oclw__claim_name(oclw__scanner *s, oclw__token name) {
    oclw__symbol *symbol = &s->symbols[name];
    if (s->desc->trusting && s->live == OCLW__YES && symbol->traits == OCLW__ANYTHING)
        symbol->traits = 0;
}

/* Whether a trusting scan is in a branch that the compiler skips. */
static bool oclw__is_skipping(const oclw__scanner *s) {
    return s->live == OCLW__NO && s->desc->trusting;
}

/* Describes each word in a list, with the suffix after it. */
static void oclw__scan_describe(oclw__scanner *s, const char *words, const char *suffix,
                                uint32_t traits, unsigned roles) {
    while (*words && !s->status) {
        char name[64];
        size_t size = strcspn(words, " ");
        memcpy(name, words, size);
        memcpy(name + size, suffix, strlen(suffix) + 1);
        oclw__token token = oclw__scan_intern(s, name, strlen(name));
        s->symbols[token].traits = traits;
        oclw__add_role(s, token, roles);
        words += size + (words[size] == ' ');
    }
}

static void oclw__describe_vectors(oclw__scanner *s) {
    static const char *const types[] = {"char uchar", "short ushort half", "int uint float",
                                        "long ulong double"};
    static const char *const lanes[] = {"", "2", "3", "4", "8", "16"};
    static const uint32_t widths[] = {0, 2, 4, 4, 8, 16};
    for (size_t i = 0; i < OCLW__COUNT(lanes); i++) {
        for (size_t t = 0; t < OCLW__COUNT(types); t++)
            oclw__scan_describe(s, types[t], lanes[i], widths[i] << t << 8, OCLW__IS_KEYWORD);
        oclw__scan_describe(s, "vloada_half vstorea_half", lanes[i], 2 * widths[i], 0);
        for (const char *mode = "ezpn"; *mode; mode++) {
            char suffix[8];
            snprintf(suffix, sizeof suffix, "%s_rt%c", lanes[i], *mode);
            oclw__scan_describe(s, "vstorea_half", suffix, 2 * widths[i], 0);
        }
    }
}

#define OCLW__WORD_TEXT(name, text) text " "

static void oclw__names_begin(oclw__scanner *s) {
    static const struct {
        const char *words;
        uint32_t traits;
        unsigned roles;
    } known[] = {
        {OCLW__WORDS(OCLW__WORD_TEXT), 0, 0}, /* first, and so numbered as in the enum */
        {"void bool size_t signed unsigned restrict static extern inline struct union enum sizeof "
         "if else for while switch return kernel global private read_only write_only read_write "
         "__kernel __global __private __generic __read_only __write_only __read_write "
         "__attribute__ __inline __inline__ __restrict __restrict__ _Static_assert",
         0, OCLW__IS_KEYWORD},
        {"get_global_id __VA_ARGS__ __FILE__ __LINE__ __func__ __OPENCL_VERSION__ __packed__ "
         "__OPENCL_C_VERSION__ __always_inline__ __overloadable__ __unused__",
         0, 0},
        {"const __const constant __constant typedef", OCLW__IMMUTABLE, OCLW__IS_KEYWORD},
        {"return else do case goto", 0, OCLW__IS_STATEMENT},
        {"volatile __volatile__", OCLW__ORDERS, OCLW__IS_KEYWORD},
        {"local __local", OCLW__PEERS | OCLW__LOCAL, OCLW__IS_KEYWORD},
        {"get_global_size get_global_offset get_global_linear_id", OCLW__RANGE | OCLW__NEEDS_RANGE,
         OCLW__IS_BUILT_IN},
        {"get_group_id get_num_groups", OCLW__GROUPS | OCLW__NEEDS_RANGE, OCLW__IS_BUILT_IN},
        {"barrier to_local wait_group_events", OCLW__PEERS, 0},
        {"mem_fence read_mem_fence write_mem_fence atomic_work_item_fence memory_scope_work_group "
         "memory_scope_sub_group",
         OCLW__GROUPS | OCLW__ORDERS, 0},
        {"kernel_exec", OCLW__GROUPS, 0},
        {"printf pipe read_pipe write_pipe", OCLW__EFFECTS, 0},
        {"asm __asm __asm__", OCLW__ANYTHING | OCLW__DECLARES, OCLW__IS_KEYWORD},
        {"typeof __typeof __typeof__ _Alignas ext_vector_type vector_size", OCLW__WIDEST_ALIGNMENT,
         OCLW__IS_KEYWORD},
        {"__DATE__ __TIME__ __TIMESTAMP__", 0, OCLW__IS_CLOCK},
        {"__has_include_next __has_embed", 0, OCLW__IS_OPAQUE},
        {"attribute weak redefine_extname pop_macro include_alias", 0, OCLW__IS_ODD_PRAGMA},
        {"AUTOMATIC", 0, OCLW__IS_MACRO},
    };
    while (s->symbol_count < OCLW__T_IF && !s->status) oclw__symbol_new(s);
    for (size_t i = 0; i < OCLW__COUNT(known); i++)
        oclw__scan_describe(s, known[i].words, "", known[i].traits, known[i].roles);
    oclw__describe_vectors(s);
    s->tie_count = 1;
}

/* -- Tokens, as clang reads them --------------------------------------------------------------- */

typedef struct {
    char *text; /* without trigraphs and splices; its lines end in \n, and a NUL ends it */
    char *at;
    void *id;
    const char *bytes, *bytes_end; /* the file as it is */
    const char *raw, *cooked;      /* one place in the bytes and in the text; it only advances */
    oclw__token file;              /* its symbol, if it was included */
    oclw__token guard; /* the name in an #ifndef that came first, until that branch ends */
    size_t depth;      /* of the stack of conditions when it began */
} oclw__lexer;

static bool oclw__lex_is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
static bool oclw__lex_is_digit(char c) { return c >= '0' && c <= '9'; }

static bool oclw__lex_is_letter(char c) {
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$';
}

/* Returns the end of the line break that a backslash before `at` removes, or NULL. */
static const char *oclw__lex_splice(const char *at, const char *end) {
    while (at < end && oclw__lex_is_blank(*at)) at++;
    if (at == end || (*at != '\n' && *at != '\r')) return NULL;
    return at + (end - at > 1 && at[0] + at[1] == '\n' + '\r' ? 2 : 1);
}

/* Takes the text's next character from the bytes; 0 at their end. */
static inline char oclw__lex_cook(oclw__scanner *s, const char **raw, const char *end) {
    static const char trigraphs[] = "=()<>!-/'", meanings[] = "#[]{}|~\\^";
    while (*raw < end) {
        char c = *(*raw)++;
        const char *at = *raw, *found;
        if (c == '?' && end - at >= 2 && *at == '?' && at[1] &&
            (found = strchr(trigraphs, at[1]))) {
            c = meanings[found - trigraphs];
            *raw += 2;
            /* A compiler without trigraphs would end comments and strings elsewhere. */
            if (c == '\\' || c == '^') s->result->opaque = true;
        }
        found = c == '\\' ? oclw__lex_splice(*raw, end) : NULL;
        if (!found) return (char)(c == '\r' ? '\n' : c ? c : ' ');
        *raw = found;
    }
    return 0;
}

/* Where a place in the text lies in the bytes. Places must be asked for in order. */
static size_t oclw__lex_offset(oclw__scanner *s, oclw__lexer *lexer, const char *place) {
    for (; lexer->cooked < place; lexer->cooked++) oclw__lex_cook(s, &lexer->raw, lexer->bytes_end);
    return (size_t)(lexer->raw - lexer->bytes);
}

static bool oclw__lex_begin(oclw__scanner *s, const oclw__scan_file *file, oclw__lexer *lexer) {
    memset(lexer, 0, sizeof *lexer);
    if (!s->status && file->size > OCLW__MAX_SCANNED - s->bytes_read) s->status = OCLW_ERROR_LIMIT;
    if (s->status) return false;
    s->bytes_read += file->size;
    lexer->cooked = lexer->text = lexer->at = (char *)oclw__alloc_raw(s->heap, file->size + 1);
    if (!lexer->text) {
        s->status = OCLW_ERROR_HOST_MEMORY;
        return false;
    }
    lexer->id = file->id;
    lexer->depth = s->stack.count;
    const char *raw = lexer->raw = lexer->bytes = file->size ? file->bytes : "";
    const char *end = lexer->bytes_end = raw + file->size;
    for (char *out = lexer->text; (*out = oclw__lex_cook(s, &raw, end)) != 0;) out++;
    return true;
}

/* The length of a byte beyond ASCII or a universal character name, or 0. */
static size_t oclw__lex_foreign(const char *at) {
    if (*at != '\\' || (at[1] | 32) != 'u') return *at & 0x80 ? 1 : 0;
    size_t size = 2, limit = at[1] == 'u' ? 6 : 10;
    while (size < limit && at[size] && strchr("0123456789abcdefABCDEF", at[size])) size++;
    return size;
}

/* Skips blanks and comments. Some foreign characters are blanks to clang and the rest are letters:
 * reading all as blanks hides no name. */
static char *oclw__lex_skip(oclw__scanner *s, char *at) {
    for (;;) {
        while (oclw__lex_is_blank(*at)) at++;
        if (at[0] == '/' && at[1] == '/') return at + strcspn(at, "\n");
        if (at[0] == '/' && at[1] == '*') {
            for (at += 2; *at && (at[0] != '*' || at[1] != '/');) at++;
            if (!*at) s->result->opaque = true; /* It goes on in the next source. */
            at += *at ? 2 : 0;
            continue;
        }
        size_t foreign = oclw__lex_foreign(at);
        if (!foreign) return at;
        s->foreign = true;
        at += foreign;
    }
}

/* One that is not closed takes the rest of its line. */
static char *oclw__lex_quoted(char *at) {
    char quote = *at++;
    for (; *at && *at != '\n' && *at != quote; at++)
        if (*at == '\\' && at[1] && at[1] != '\n') at++;
    return at + (*at == quote);
}

/* A string may turn out to be a pragma. */
static void oclw__lex_note_words(oclw__scanner *s, const char *at, const char *end) {
    while (at < end) {
        const char *word = ++at;
        while (at < end && oclw__lex_is_letter(*at)) at++;
        oclw__token name = oclw__symbol_find_part(s, word, (size_t)(at - word));
        if (oclw__has_role(s, name, OCLW__IS_ODD_PRAGMA)) s->odd_word = true;
    }
}

static oclw__token oclw__lex_number(oclw__lexer *lexer) {
    char *at = lexer->at;
    uint32_t value = 0;
    for (; oclw__lex_is_digit(*at) && value < OCLW__T_INTEGER / 16; at++)
        value = value * 10 + (uint32_t)(*at - '0');
    bool octal = *lexer->at == '0' && value;
    while ((*at | 32) == 'u' || (*at | 32) == 'l') at++;
    const char *integer_end = at;
    while (oclw__lex_is_letter(*at) || oclw__lex_is_digit(*at) || *at == '.') at++;
    lexer->at = at;
    return at == integer_end && !octal ? OCLW__T_INTEGER + value : (oclw__token)OCLW__T_OTHER;
}

static oclw__token oclw__lex_operator(oclw__lexer *lexer) {
    /* clang-format off */
    static const struct { char text[5]; unsigned char token; } pairs[] = {
        {"%:%:", OCLW__T_PASTE}, {"##", OCLW__T_PASTE}, {"%:", '#'}, {"<%", '{'}, {"%>", '}'},
        {"<:", '['}, {":>", ']'}, {"<<", OCLW__T_SHIFT}, {"||", OCLW__T_OR}, {"&&", OCLW__T_AND},
        {"==", OCLW__T_EQ}, {"!=", OCLW__T_NE}, {"<=", OCLW__T_LE}, {">=", OCLW__T_GE}};
    /* clang-format on */
    const char *at = lexer->at;
    bool may_pair = at[1] == '=' || (at[1] >= '#' && at[1] <= '&') || at[1] == ':' ||
                    at[1] == '<' || at[1] == '>' || at[1] == '|';
    for (size_t i = 0; may_pair && i < OCLW__COUNT(pairs); i++) {
        const char *text = pairs[i].text;
        if (text[0] != at[0] || text[1] != at[1] || strncmp(at, text, strlen(text)) != 0) continue;
        lexer->at += strlen(text);
        return pairs[i].token;
    }
    return (oclw__token)*lexer->at++;
}

static oclw__token oclw__lex_token(oclw__scanner *s, oclw__lexer *lexer) {
    char *start = lexer->at, *at = start;
    if (!*at || *at == '\n') return OCLW__T_END;
    if (oclw__lex_is_digit(*at)) return oclw__lex_number(lexer);
    if (*at == '"' || *at == '\'') {
        lexer->at = oclw__lex_quoted(at);
        oclw__lex_note_words(s, at, lexer->at);
        return OCLW__T_OTHER;
    }
    if (!oclw__lex_is_letter(*at)) return oclw__lex_operator(lexer);
    while (oclw__lex_is_letter(*at) || oclw__lex_is_digit(*at)) at++;
    lexer->at = at;
    oclw__token name = oclw__scan_intern(s, start, (size_t)(at - start));
    if (oclw__is_skipping(s)) return name;
    if (name == OCLW__T_AUTOMATIC) s->result->uses_automatic = true;
    if (oclw__has_role(s, name, OCLW__IS_CLOCK)) s->result->uncacheable = true;
    if (oclw__has_role(s, name, OCLW__IS_OPAQUE)) s->result->includes_unseen = true;
    if (oclw__has_role(s, name, OCLW__IS_ODD_PRAGMA)) s->odd_word = true;
    if (name == OCLW__T_PRAGMA_OPERATOR) s->pragma_operator = true;
    return name;
}

/* The next token. At the end of a line it gives OCLW__T_END, and stays there. */
static oclw__token oclw__lex(oclw__scanner *s, oclw__lexer *lexer) {
    const char *start = lexer->at = oclw__lex_skip(s, lexer->at);
    oclw__token token = oclw__lex_token(s, lexer);
    if (s->desc->edit) {
        s->place.file = lexer->id;
        s->place.start = (uint32_t)oclw__lex_offset(s, lexer, start);
        s->place.end = (uint32_t)oclw__lex_offset(s, lexer, lexer->at);
    }
    return token;
}

/* Skips empty lines, and says whether anything follows them. */
static bool oclw__lex_more(oclw__scanner *s, oclw__lexer *lexer) {
    while (*(lexer->at = oclw__lex_skip(s, lexer->at)) == '\n') lexer->at++;
    return *lexer->at != 0;
}

/* -- Which #if branches the compiler takes, as far as that is plain ---------------------------- */

typedef struct {
    oclw__scanner *s;
    const oclw__token *at;
    bool in_code; /* it is an array's bound, where a name that is no macro is not 0 */
    bool failed;
    unsigned macros; /* followed so far */
} oclw__formula;

/* The value of something that only the driver knows. No other is negative. */
#define OCLW__UNDECIDED (-1)

static oclw__truth oclw__truth_not(oclw__truth a) { return (oclw__truth)(OCLW__YES - a); }

static oclw__truth oclw__truth_of(long value) {
    return value == OCLW__UNDECIDED ? OCLW__MAYBE : value ? OCLW__YES : OCLW__NO;
}

static long oclw__truth_value(oclw__truth truth) {
    return truth == OCLW__MAYBE ? OCLW__UNDECIDED : truth == OCLW__YES;
}

/* Relies on the driver having no macro of that name. A trusting scan has the compiler check it. */
static void oclw__assume_undefined(oclw__scanner *s, oclw__token name) {
    if (!oclw__has_role(s, name, OCLW__IS_SET) && name != OCLW__T_DEFINED)
        oclw__add_role(s, name, OCLW__IS_ASSUMED);
}

static oclw__truth oclw__is_defined(oclw__scanner *s, oclw__token name) {
    if (!oclw__is_identifier(name)) return OCLW__MAYBE;
    if (s->symbols[name].defined == OCLW__NO) oclw__assume_undefined(s, name);
    return (oclw__truth)s->symbols[name].defined;
}

/* The macro's entry in s->macros, if it surely has that definition now. */
static const oclw__token *oclw__macro_of(const oclw__scanner *s, oclw__token name) {
    return s->symbols[name].value ? s->macros.items + s->symbols[name].value : NULL;
}

static bool oclw__formula_take(oclw__formula *c, oclw__token token) {
    return *c->at == token && c->at++;
}

static int oclw__precedence(oclw__token op) {
    if (op == OCLW__T_OR || op == OCLW__T_AND) return op == OCLW__T_OR ? 1 : 2;
    if (op == OCLW__T_EQ || op == OCLW__T_NE) return 3;
    if (op == '<' || op == '>' || op == OCLW__T_LE || op == OCLW__T_GE) return 4;
    if (op == OCLW__T_SHIFT) return 5;
    if (op == '+' || op == '-') return 6;
    return op == '*' || op == '/' || op == '%' ? 7 : 0;
}

/* A result that is negative or large stays undecided, which leaves types and overflow aside. */
static long oclw__formula_calculate(oclw__token op, int64_t a, int64_t b) {
    int64_t result = OCLW__UNDECIDED;
    if (op == '+' || op == '-') result = op == '+' ? a + b : a - b;
    if (op == '*') result = a * b;
    if ((op == '/' || op == '%') && b) result = op == '/' ? a / b : a % b;
    if (op == OCLW__T_SHIFT && b < 31) result = a << b;
    return result < 0 || result > INT32_MAX ? OCLW__UNDECIDED : (long)result;
}

static long oclw__formula_apply(oclw__token op, long a, long b) {
    oclw__truth x = oclw__truth_of(a), y = oclw__truth_of(b);
    if (op == OCLW__T_OR) return oclw__truth_value(OCLW__MAX(x, y));
    if (op == OCLW__T_AND) return oclw__truth_value(OCLW__MIN(x, y));
    if (a == OCLW__UNDECIDED || b == OCLW__UNDECIDED) return OCLW__UNDECIDED;
    switch (op) {
    case OCLW__T_EQ: return a == b;
    case OCLW__T_NE: return a != b;
    case OCLW__T_LE: return a <= b;
    case OCLW__T_GE: return a >= b;
    case '<': return a < b;
    case '>': return a > b;
    default: return oclw__formula_calculate(op, a, b);
    }
}

static long oclw__formula_read(oclw__formula *c, int floor, unsigned depth);

/* A macro counts only if its body is one operand: another could bring operators of any precedence.
 * For a bound, near enough will do. */
static long oclw__formula_macro(oclw__formula *c, oclw__token name, unsigned depth) {
    const oclw__token *macro = oclw__macro_of(c->s, name), *after = c->at;
    long value = OCLW__UNDECIDED;
    if (macro && !macro[3] && *after != '(' && ++c->macros < 256) {
        c->at = macro + 4;
        if (*c->at) value = oclw__formula_read(c, c->in_code ? 0 : INT_MAX, depth + 1);
        c->failed |= *c->at || c->at == macro + 4;
        c->at = after;
    } else {
        c->failed = true;
    }
    return value;
}

static long oclw__formula_leaf(oclw__formula *c, unsigned depth) {
    bool asks = oclw__formula_take(c, OCLW__T_DEFINED);
    bool enclosed = asks && oclw__formula_take(c, '(');
    oclw__token t = *c->at;
    if (t) c->at++;
    if (enclosed && !oclw__formula_take(c, ')')) c->failed = true;
    oclw__truth defined = c->in_code ? OCLW__MAYBE : oclw__is_defined(c->s, t);
    if (asks || defined == OCLW__NO) return oclw__truth_value(defined);
    if (t >= OCLW__T_INTEGER) return (long)(t - OCLW__T_INTEGER);
    if (oclw__has_role(c->s, t, OCLW__IS_MACRO)) return oclw__formula_macro(c, t, depth);
    c->failed |= !oclw__is_identifier(t);
    return OCLW__UNDECIDED;
}

/* Reads an operand, and all operators that bind more tightly than `floor`. */
static long oclw__formula_read(oclw__formula *c, int floor, unsigned depth) {
    long value = OCLW__UNDECIDED;
    if (depth > 64) {
        c->failed = true;
    } else if (oclw__formula_take(c, '!')) {
        value = oclw__formula_apply(OCLW__T_EQ, oclw__formula_read(c, INT_MAX, depth + 1), 0);
    } else if (oclw__formula_take(c, '(')) {
        value = oclw__formula_read(c, 0, depth + 1);
        if (!oclw__formula_take(c, ')')) c->failed = true;
    } else {
        value = oclw__formula_leaf(c, depth);
    }
    while (!c->failed && oclw__precedence(*c->at) > floor) {
        oclw__token op = *c->at++;
        long right = oclw__formula_read(c, oclw__precedence(op), depth + 1);
        value = oclw__formula_apply(op, value, right);
    }
    return value;
}

/* The bound that starts at `at`, with the macros as the program leaves them, or OCLW__UNDECIDED. */
static long oclw__evaluate_bound(oclw__scanner *s, const oclw__token *at) {
    oclw__formula c = {s, at, true, false, 0};
    long value = oclw__formula_read(&c, 0, 0);
    return c.failed || *c.at != ']' ? OCLW__UNDECIDED : value;
}

static oclw__truth oclw__scan_evaluate(oclw__scanner *s, oclw__token directive) {
    oclw__formula c = {s, s->line.items, false, false, 0};
    if (directive == OCLW__T_ELSE) return OCLW__YES;
    if (directive == OCLW__T_IFDEF) return oclw__is_defined(s, *c.at);
    if (directive == OCLW__T_IFNDEF) return oclw__truth_not(oclw__is_defined(s, *c.at));
    if (directive != OCLW__T_IF && directive != OCLW__T_ELIF) return OCLW__MAYBE;
    long value = oclw__formula_read(&c, 0, 0);
    return c.failed || *c.at ? OCLW__MAYBE : oclw__truth_of(value);
}

/* In a trusting scan, a branch that is surely taken or surely skipped leaves no trace. */
static bool oclw__marks_branch(const oclw__scanner *s) {
    return !s->desc->trusting || s->live == OCLW__MAYBE;
}

/* Follows #if, #endif and all between, with the rest of the directive in s->line. For each open
 * #if, the stack holds whether it is read at all, and whether a branch has been taken. */
static void oclw__scan_branch(oclw__scanner *s, oclw__token directive) {
    if (directive <= OCLW__T_IFNDEF) {
        oclw__tokens_add(s, &s->stack, s->live);
        oclw__tokens_add(s, &s->stack, OCLW__NO);
    }
    if (s->status || !s->stack.count) return;
    /* Older compilers skip these two. */
    if (directive == OCLW__T_ELIFDEF || directive == OCLW__T_ELIFNDEF) s->unsure = true;
    if (directive > OCLW__T_IFNDEF && oclw__marks_branch(s))
        oclw__tokens_add(s, &s->code, OCLW__T_BRANCH_END);
    oclw__token *open = s->stack.items + s->stack.count - 2;
    s->live = (oclw__truth)open[0];
    if (directive == OCLW__T_ENDIF) {
        s->stack.count -= 2;
    } else {
        oclw__truth taken = (oclw__truth)open[1];
        bool settled = s->live == OCLW__NO || taken == OCLW__YES;
        oclw__truth holds = settled ? OCLW__NO : oclw__scan_evaluate(s, directive);
        open[1] = OCLW__MAX(taken, holds);
        holds = OCLW__MIN(holds, oclw__truth_not(taken));
        s->live = OCLW__MIN(s->live, holds);
        if (oclw__marks_branch(s)) oclw__tokens_add(s, &s->code, OCLW__T_BRANCH);
    }
    if (s->desc->trusting && (s->live == OCLW__NO || s->live == s->marked)) return;
    s->marked = s->live;
    oclw__tokens_add(s, &s->code, OCLW__T_NO + (oclw__token)s->live);
}

/* Follows a #define or an #undef. */
static void oclw__scan_assign(oclw__scanner *s, oclw__token name, oclw__truth defined,
                              oclw__token value) {
    oclw__symbol *symbol = &s->symbols[name];
    if (s->live == OCLW__NO) return;
    bool sure = s->live == OCLW__YES;
    symbol->defined = (uint8_t)(sure || symbol->defined == defined ? defined : OCLW__MAYBE);
    symbol->value = sure ? value : 0;
    if (sure) oclw__add_role(s, name, OCLW__IS_SET);
}

/* -- Expanding the macros in a computed #include --------------------------------------------------
 *
 * This is a small part of a preprocessor, on text: enough for `#include PATH(DIR/file.h)`. It gives
 * up on whatever it is not sure of, such as a macro whose definition hangs on the driver, one that
 * names itself, or variable arguments. */

#define OCLW__MAX_MACRO_ARGUMENTS 8
#define OCLW__MAX_EXPANSION_DEPTH 32
#define OCLW__MAX_EXPANSION_STEPS 100000 /* tokens, so that a macro that doubles itself ends */

typedef struct {
    const char *start, *end;
} oclw__phrase;

typedef struct {
    oclw__phrase items[OCLW__MAX_MACRO_ARGUMENTS];
    size_t count;
} oclw__phrases;

typedef struct {
    oclw__scanner *s;
    size_t depth, steps;
} oclw__expansion;

/* Adds the rest of a line and a terminator, with one space for each run of blanks and comments. */
static void oclw__copy_line(oclw__scanner *s, char *at, oclw__text *out) {
    for (char *next; *(next = oclw__lex_skip(s, at)) && *next != '\n';) {
        if (next != at) oclw__text_add(out, " ", 1);
        at = *next == '"' || *next == '\'' ? oclw__lex_quoted(next) : next + 1;
        while (oclw__lex_is_letter(*at) || oclw__lex_is_digit(*at)) at++;
        oclw__text_add(out, next, (size_t)(at - next));
    }
    oclw__text_add(out, "", 1);
    if (out->failed) s->status = OCLW_ERROR_HOST_MEMORY;
}

static oclw__phrase oclw__phrase_trim(const char *start, const char *end) {
    while (start < end && *start == ' ') start++;
    while (start < end && end[-1] == ' ') end--;
    oclw__phrase phrase = {start, end};
    return phrase;
}

static void oclw__phrase_add(oclw__text *out, const char *start, const char *end) {
    oclw__text_add(out, start, (size_t)(end - start));
}

/* The end of the name, number, string or single character at `at`. */
static const char *oclw__piece_end(const char *at, const char *end) {
    char first = *at++;
    if (first == '"' || first == '\'') {
        while (at < end && *at != first) at += *at == '\\' && at + 1 < end ? 2 : 1;
        return at + (at < end);
    }
    bool number = oclw__lex_is_digit(first);
    if (!number && !oclw__lex_is_letter(first)) return at;
    for (; at < end; at++) {
        bool exponent = (*at == '+' || *at == '-') && strchr("eEpP", at[-1]);
        bool in_number = number && (*at == '.' || exponent);
        if (!in_number && !oclw__lex_is_letter(*at) && !oclw__lex_is_digit(*at)) break;
    }
    return at;
}

/* Splits the list in the parentheses that open at `at`. Returns their end, or NULL. */
static const char *oclw__split_list(const char *at, const char *end, oclw__phrases *list) {
    const char *start = ++at;
    for (size_t depth = 0; at < end; at = oclw__piece_end(at, end)) {
        if (!depth && (*at == ',' || *at == ')')) {
            if (list->count == OCLW__MAX_MACRO_ARGUMENTS) return NULL;
            list->items[list->count++] = oclw__phrase_trim(start, at);
            if (*at == ')') return at + 1;
            start = at + 1;
        }
        depth += *at == '(';
        depth -= *at == ')';
    }
    return NULL;
}

static const oclw__phrase *oclw__argument_for(const oclw__phrases *params,
                                              const oclw__phrases *args, const char *name,
                                              const char *end) {
    for (size_t i = 0; i < params->count; i++)
        if (params->items[i].end - params->items[i].start == end - name &&
            !memcmp(params->items[i].start, name, (size_t)(end - name)))
            return &args->items[i];
    return NULL;
}

static bool oclw__expand(oclw__expansion *x, oclw__phrase text, oclw__text *out);

/* Writes a macro's body with the arguments in place, and # and ## carried out. */
static bool oclw__substitute(oclw__expansion *x, oclw__phrase body, const oclw__phrases *params,
                             const oclw__phrases *args, oclw__text *out) {
    bool pasted = false, quoted = false;
    for (const char *at = body.start, *next; at < body.end; at = next) {
        next = oclw__piece_end(at, body.end);
        const char *ahead = oclw__phrase_trim(next, body.end).start;
        bool pastes = !strncmp(ahead, "##", 2);
        const oclw__phrase *arg = oclw__argument_for(params, args, at, next);
        if (*at == '#' && !pasted && params->count) {
            quoted = true;
            next = ahead;
            continue;
        }
        if (quoted) {
            if (!arg || memchr(arg->start, '"', (size_t)(arg->end - arg->start))) return false;
            oclw__text_print(out, "\"%.*s\"", (int)(arg->end - arg->start), arg->start);
        } else if (arg && !pasted && !pastes) {
            if (!oclw__expand(x, *arg, out)) return false;
        } else {
            oclw__phrase_add(out, arg ? arg->start : at, arg ? arg->end : next);
        }
        if (pastes) next = oclw__phrase_trim(ahead + 2, body.end).start;
        pasted = pastes;
        quoted = false;
    }
    return true;
}

/* Expands the macro with that definition, whose name ends at *at, and moves past its arguments. */
static bool oclw__expand_macro(oclw__expansion *x, const char *definition, const char **at,
                               const char *end, oclw__text *out) {
    const char *body = definition, *body_end = definition + strlen(definition);
    oclw__phrases params = OCLW__ZERO, args = OCLW__ZERO;
    if (strstr(definition, "...") || strstr(definition, "%:")) return false;
    if (*definition == '(') {
        const char *open = oclw__phrase_trim(*at, end).start;
        body = oclw__split_list(definition, body_end, &params);
        *at = open < end && *open == '(' ? oclw__split_list(open, end, &args) : NULL;
        if (!body || !*at || params.count != args.count) return false;
    }
    oclw__text replaced = oclw__text_new(x->s->heap);
    bool done = oclw__substitute(x, oclw__phrase_trim(body, body_end), &params, &args, &replaced);
    if (replaced.failed) out->failed = true;
    const char *text = oclw__text_string(&replaced);
    done = done && oclw__expand(x, oclw__phrase_trim(text, text + replaced.size), out);
    oclw__text_free(&replaced);
    return done;
}

static bool oclw__expand(oclw__expansion *x, oclw__phrase text, oclw__text *out) {
    oclw__scanner *s = x->s;
    bool done = ++x->depth <= OCLW__MAX_EXPANSION_DEPTH;
    for (const char *at = text.start, *next; done && at < text.end; at = next) {
        next = oclw__piece_end(at, text.end);
        x->steps += (size_t)(next - at);
        if (x->steps > OCLW__MAX_EXPANSION_STEPS) return false;
        oclw__token name =
            oclw__lex_is_letter(*at) ? oclw__scan_intern(s, at, (size_t)(next - at)) : 0;
        if (!oclw__has_role(s, name, OCLW__IS_MACRO) || s->symbols[name].defined == OCLW__NO) {
            if (name) oclw__assume_undefined(s, name);
            oclw__phrase_add(out, at, next);
            continue;
        }
        const oclw__token *macro = oclw__macro_of(s, name);
        done = macro && oclw__expand_macro(x, s->definitions.data + (macro[2] - OCLW__T_INTEGER),
                                           &next, text.end, out);
    }
    x->depth--;
    return done;
}

/* Expands the rest of a line into a header's name, with its quotes or angle brackets. */
static bool oclw__expand_header(oclw__scanner *s, char *line, oclw__text *name) {
    oclw__text text = oclw__text_new(s->heap);
    oclw__expansion x = {s, 0, 0};
    oclw__copy_line(s, line, &text);
    bool done = !s->status &&
                oclw__expand(&x, oclw__phrase_trim(text.data, text.data + text.size - 1), name);
    oclw__text_free(&text);
    if (name->failed) s->status = OCLW_ERROR_HOST_MEMORY;
    if (!done || s->status || name->size < 3) return false;
    bool angled = *name->data == '<';
    size_t last = 1 + strcspn(name->data + 1, angled ? "> " : "\"");
    return (angled || *name->data == '"') && last == name->size - 1 &&
           name->data[last - 1] != '\\' && name->data[last] == (angled ? '>' : '"');
}

/* -- Directives: from files to one list of code and one of macros ------------------------------ */

static bool oclw__look_up(oclw__scanner *s, const oclw__scan_include *include,
                          oclw__scan_file *file) {
    oclw_status status = s->status ? s->status : s->desc->lookup(s->desc->user, include, file);
    if (status != OCLW_ERROR_NOT_FOUND) s->status = status;
    return !status;
}

/* Reads the name of a header and looks it up. */
static bool oclw__find_header(oclw__scanner *s, oclw__lexer *lexer, oclw__scan_file *file) {
    char *start = lexer->at = oclw__lex_skip(s, lexer->at), *end = start;
    char closer = *start == '<' ? '>' : '"';
    /* In a skipped branch, a quote or a comment between angles would count as one. */
    if (*start == '<') end += 1 + strcspn(start + 1, "<>\"'*\n");
    if (*start == '"') end += 1 + strcspn(start + 1, "\"\n");
    if (end == start || *end != closer || end[-1] == '\\') {
        s->result->includes_unseen = true;
        return false;
    }
    *end = 0;
    lexer->at = end + 1;
    oclw__scan_include include = {lexer->id, start + 1, closer == '>', 0, 0};
    include.start = oclw__lex_offset(s, lexer, start);
    include.end = oclw__lex_offset(s, lexer, lexer->at);
    return oclw__look_up(s, &include, file);
}

/* Reads the rest of a directive into s->line. */
static void oclw__scan_line(oclw__scanner *s, oclw__lexer *lexer, bool looks_up) {
    oclw__token t, last = OCLW__T_END;
    s->line.count = 0;
    do {
        oclw__scan_file file;
        oclw__tokens_add(s, &s->line, t = oclw__lex(s, lexer));
        if (last == OCLW__T_HAS_INCLUDE && t == '(' && looks_up) oclw__find_header(s, lexer, &file);
        last = t;
    } while (t);
}

/* Reads the rest of an #include, which may be macros that make a name, and looks it up. */
static bool oclw__find_included(oclw__scanner *s, oclw__lexer *lexer, oclw__scan_file *file) {
    char *start = lexer->at = oclw__lex_skip(s, lexer->at);
    if (!s->desc->trusting || !oclw__lex_is_letter(*start))
        return oclw__find_header(s, lexer, file);
    oclw__text name = oclw__text_new(s->heap);
    bool found = oclw__expand_header(s, start, &name);
    s->result->includes_unseen |= !found;
    if (found) {
        name.data[name.size - 1] = 0;
        oclw__scan_include include = {lexer->id, name.data + 1, *name.data == '<', 0, 0};
        include.start = oclw__lex_offset(s, lexer, start);
        oclw__scan_line(s, lexer, false);
        include.end = oclw__lex_offset(s, lexer, lexer->at);
        found = oclw__look_up(s, &include, file);
    }
    oclw__text_free(&name);
    return found;
}

static void oclw__read_define(oclw__scanner *s, oclw__lexer *lexer) {
    oclw__token name = oclw__lex(s, lexer);
    bool has_params = *lexer->at == '(';
    oclw__token definition = OCLW__T_INTEGER + (oclw__token)s->definitions.size;
    if (s->desc->trusting) oclw__copy_line(s, lexer->at, &s->definitions);
    oclw__scan_line(s, lexer, true);
    if (s->status || !oclw__is_identifier(name)) return;
    const oclw__token *at = s->line.items;
    oclw__add_role(s, name, OCLW__IS_MACRO);
    oclw__scan_assign(s, name, OCLW__YES, (oclw__token)s->macros.count);
    oclw__claim_name(s, name);
    oclw__tokens_add(s, &s->macros, OCLW__T_NO + (oclw__token)s->live);
    oclw__tokens_add(s, &s->macros, name);
    oclw__tokens_add(s, &s->macros, definition);
    for (; has_params && *at && *at != ')'; at++)
        if (oclw__is_identifier(*at)) oclw__tokens_add(s, &s->macros, *at);
    oclw__tokens_add(s, &s->macros, OCLW__T_END);
    for (at += has_params && *at; *at; at++) {
        /* It would search from wherever the macro is used. */
        if (*at == OCLW__T_HAS_INCLUDE) s->result->includes_unseen = true;
        if (s->line.places) s->place = s->line.places[at - s->line.items];
        oclw__tokens_add(s, &s->macros, *at);
    }
    oclw__tokens_add(s, &s->macros, OCLW__T_END);
}

static void oclw__read_pragma(oclw__scanner *s, const oclw__lexer *lexer) {
    if (s->line.items[0] == OCLW__T_ONCE && s->live == OCLW__YES)
        s->symbols[lexer->file].value = OCLW__T_ONCE;
    for (const oclw__token *at = s->line.items; *at; at++)
        if (oclw__has_role(s, *at, OCLW__IS_ODD_PRAGMA)) s->result->opaque = true;
}

/* Follows a condition, and notices an #ifndef that guards the whole file. */
static void oclw__read_branch(oclw__scanner *s, oclw__lexer *lexer, oclw__token directive,
                              bool is_first) {
    if (is_first && directive == OCLW__T_IFNDEF) lexer->guard = s->line.items[0];
    if (directive > OCLW__T_IFNDEF && s->stack.count == lexer->depth + 2) {
        if (lexer->guard && directive == OCLW__T_ENDIF && !oclw__lex_more(s, lexer))
            s->symbols[lexer->file].value = lexer->guard;
        lexer->guard = 0;
    }
    oclw__scan_branch(s, directive);
}

/* Reads what follows a #. Returns whether that is a file to include. */
static bool oclw__read_directive(oclw__scanner *s, oclw__lexer *lexer, bool is_first,
                                 oclw__scan_file *file) {
    oclw__token directive = oclw__lex(s, lexer);
    bool is_branch = directive >= OCLW__T_IF && directive <= OCLW__T_ENDIF;
    if (oclw__is_skipping(s) && !is_branch) {
        oclw__scan_line(s, lexer, false);
        return false;
    }
    if (directive == OCLW__T_DEFINE) {
        oclw__read_define(s, lexer);
        return false;
    }
    bool found = directive == OCLW__T_INCLUDE && oclw__find_included(s, lexer, file);
    const char *rest = lexer->at;
    oclw__scan_line(s, lexer, true);
    if (s->status) return false;
    if (is_branch) {
        oclw__read_branch(s, lexer, directive, is_first);
    } else if (directive == OCLW__T_UNDEF) {
        if (oclw__is_identifier(s->line.items[0]))
            oclw__scan_assign(s, s->line.items[0], OCLW__NO, 0);
    } else if (directive == OCLW__T_INCLUDE) {
        s->missing |= !found;
        s->result->unresolved |= !found && s->live != OCLW__NO;
    } else if (directive >= OCLW__T_INCLUDE_NEXT && directive <= OCLW__T_INCLUDE_MACROS) {
        s->result->includes_unseen = true;
    } else {
        if (directive == OCLW__T_PRAGMA) oclw__read_pragma(s, lexer);
        /* In #warning and its like, a comment opens only if the branch is skipped. */
        if (memchr(rest, '\n', (size_t)(lexer->at - rest))) s->result->opaque = true;
    }
    return found;
}

/* Reads up to the next file to include, or else to the end. */
static bool oclw__scan_lines(oclw__scanner *s, oclw__lexer *lexer, oclw__scan_file *file) {
    for (bool is_first = lexer->at == lexer->text; !s->status && oclw__lex_more(s, lexer);
         is_first = false) {
        oclw__token t = oclw__lex(s, lexer);
        if (t == '#' && oclw__read_directive(s, lexer, is_first, file)) return true;
        if (t == '#') continue;
        for (; t; t = oclw__lex(s, lexer))
            if (!oclw__is_skipping(s)) oclw__tokens_add(s, &s->code, t);
    }
    return false;
}

/* Returns a new symbol for the file, or 0 if it has been read before. */
static oclw__token oclw__first_visit(oclw__scanner *s, const oclw__scan_file *file) {
    char key[1 + sizeof file->id] = {'"'}; /* unlike any name */
    memcpy(key + 1, &file->id, sizeof file->id);
    size_t known = s->symbol_count;
    oclw__token symbol = oclw__scan_intern(s, key, sizeof key);
    if (symbol >= known) return symbol;
    /* Unguarded, it could take other branches this time. */
    oclw__token guard = s->symbols[symbol].value;
    bool skipped = guard == OCLW__T_ONCE || oclw__is_defined(s, guard) == OCLW__YES;
    if (s->live != OCLW__NO && !skipped) s->unsure = true;
    s->repeated = true;
    return 0;
}

/* Reads a file and all that it includes. */
static void oclw__scan_tree(oclw__scanner *s, oclw__scan_file file) {
    oclw__lexer *open = OCLW__NEW(s->heap, oclw__lexer, OCLW__MAX_INCLUDE_DEPTH + 1);
    if (!open) s->status = oclw__first(s->status, OCLW_ERROR_HOST_MEMORY);
    size_t depth = 0;
    if (open && oclw__lex_begin(s, &file, open)) depth++;
    while (depth) {
        oclw__token symbol;
        if (!oclw__scan_lines(s, &open[depth - 1], &file)) {
            oclw__free(s->heap, open[--depth].text);
        } else if ((symbol = oclw__first_visit(s, &file)) != 0) {
            if (depth > OCLW__MAX_INCLUDE_DEPTH)
                s->status = OCLW_ERROR_LIMIT;
            else if (oclw__lex_begin(s, &file, &open[depth]))
                open[depth++].file = symbol;
        }
        oclw__tokens_add(s, &s->code, OCLW__T_FILE);
    }
    oclw__free(s->heap, open);
}

/* Writes lines that fail to compile if the driver defines a name that the scan took it not to. */
static void oclw__write_assumptions(const oclw__scanner *s, oclw__text *out) {
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (oclw__has_role(s, t, OCLW__IS_ASSUMED))
            oclw__text_print(out, "%s defined(%.*s)", out->size ? " ||" : "#if",
                             (int)s->symbols[t].size, s->spellings.data + s->symbols[t].name);
    if (out->size) oclw__text_print(out, "\n#error " OCLW__MISTRUSTED "\n#endif\n");
}

static void oclw__scan_program(oclw__scanner *s) {
    static const char language[] = "__OPENCL_VERSION__"; /* Headers shared with the host ask. */
    oclw__scan *scan = s->result;
    s->live = s->marked = OCLW__YES;
    oclw__scan_assign(s, oclw__scan_intern(s, language, strlen(language)), OCLW__YES, 0);
    oclw__tokens_add(s, &s->code, OCLW__T_END);
    oclw__tokens_add(s, &s->macros, OCLW__T_END);
    for (size_t i = 0; i < s->desc->source_count && !s->status; i++)
        oclw__scan_tree(s, s->desc->sources[i]);
    oclw__tokens_add(s, &s->code, OCLW__T_END);
    oclw__tokens_add(s, &s->macros, OCLW__T_END);
    /* _Pragma may get its words through macros, so they count wherever they are. */
    if (s->desc->hidden_input || scan->includes_unseen || (s->pragma_operator && s->odd_word))
        scan->opaque = true;
    if (scan->opaque || s->foreign) s->unsure = true;
    if (s->desc->trusting) {
        scan->doubtful = s->unsure;
        oclw__write_assumptions(s, &scan->preamble);
        return;
    }
    if (scan->unresolved) s->unsure = true;
    if (s->unsure && s->missing) scan->unresolved = true;
    s->unseen = scan->opaque || scan->unresolved;
}

/* -- A rough count of the private arrays that a kernel reaches ------------------------------------
 *
 * CPU drivers keep the arrays of a whole work-group on one thread's stack, and do not say how large
 * they are. Too high a count only costs smaller groups. */

#define OCLW__UNKNOWN_BOUND 1024
#define OCLW__MOST_ARRAY_BYTES (1u << 24)
#define OCLW__UNSEEN_ARRAY_BYTES 4096 /* for code that is out of sight */

/* If a statement declares private variables, gives the size of one, and moves to the first name. */
static uint64_t oclw__declared_size(const oclw__scanner *s, const oclw__token **at) {
    uint32_t traits = 0;
    const oclw__token *word = *at;
    for (; oclw__is_identifier(*word) && oclw__is_identifier(word[1]); word++) {
        if (oclw__has_role(s, *word, OCLW__IS_STATEMENT)) return 0;
        traits |= s->symbols[*word].traits;
    }
    /* Neither local memory nor a constant table is there once for each item. */
    bool is_private = word > *at && !(traits & (OCLW__LOCAL | OCLW__IMMUTABLE));
    *at = word;
    return is_private ? OCLW__MAX((traits & OCLW__HOLDS) >> 8, sizeof(cl_double)) : 0;
}

/* The bytes of all arrays that are declared from `at` to `end`. */
static uint32_t oclw__array_bytes(oclw__scanner *s, const oclw__token *at, const oclw__token *end) {
    uint64_t total = 0, element = 0, array = 0;
    size_t depth = 0;
    for (bool starts = true, in_value = false; at < end; at++) {
        if (oclw__is_mark(*at)) continue;
        if (starts) {
            array = element = oclw__declared_size(s, &at);
            depth = 0;
            in_value = false;
        }
        if (*at == '[' && !depth && !in_value && element) {
            long bound = oclw__evaluate_bound(s, at + 1);
            array *= (uint64_t)(bound > 0 ? bound : OCLW__UNKNOWN_BOUND);
            array = OCLW__MIN(array, OCLW__MOST_ARRAY_BYTES);
        }
        bool in_braces = in_value && (*at == '{' || (*at == '}' && depth));
        depth += *at == '(' || *at == '[' || (in_braces && *at == '{');
        depth -= depth && (*at == ')' || *at == ']' || (in_braces && *at == '}'));
        if (*at == ']' && at[1] != '[' && !depth && !in_value) total += array;
        if (!depth && (*at == '=' || *at == ',')) in_value = *at == '=';
        if (!depth && *at == ',') array = element;
        starts = *at == ';' || (!in_braces && (*at == '{' || *at == '}'));
    }
    return (uint32_t)OCLW__MIN(total, OCLW__MOST_ARRAY_BYTES);
}

static void oclw__note_arrays(oclw__scanner *s, oclw__token owner, const oclw__token *at,
                              const oclw__token *end) {
    uint32_t bytes = oclw__array_bytes(s, at, end);
    /* Powers of two, so that a symbol's count can rise only a few times while it spreads. */
    while (bytes & (bytes - 1)) bytes += bytes & (0 - bytes);
    s->symbols[owner].array_bytes = OCLW__MAX(s->symbols[owner].array_bytes, bytes);
    s->array_bytes = OCLW__MIN(s->array_bytes + bytes, OCLW__MOST_ARRAY_BYTES);
}

/* A symbol knows only the largest count that it reaches, so this allows for two such. */
static size_t oclw__scan_private_bytes(const oclw__scan *scan, const char *kernel) {
    const oclw__scanner *s = scan->state;
    oclw__token name = oclw__symbol_find(s, kernel);
    if (s->tangled || !oclw__has_role(s, name, OCLW__IS_FUNCTION))
        return OCLW__MIN(2 * s->largest_arrays, s->array_bytes);
    return OCLW__MIN(2 * OCLW__MAX(s->symbols[name].array_bytes, s->stray_arrays), s->array_bytes);
}

/* -- The types that kernels' parameters are likely to have ----------------------------------------
 *
 * The first build can then ask the compiler about them (programs/probe.c). A type that is missed,
 * or one that turns out not to exist, only costs another build. */

/* Marks the tags and typedef names that a declaration defines. */
static void oclw__define_types(oclw__scanner *s, const oclw__token *at, const oclw__token *end,
                               bool is_sure) {
    bool is_typedef = false;
    for (size_t depth = 0; at < end; at++) {
        depth += *at == '{' || *at == '(' || *at == '[';
        depth -= depth && (*at == '}' || *at == ')' || *at == ']');
        is_typedef |= *at == OCLW__T_TYPEDEF;
        if (depth || !oclw__is_chosen(s, *at)) continue;
        unsigned role = 0;
        if (at[1] == '{')
            role = at[-1] == OCLW__T_STRUCT ? OCLW__IS_STRUCT
                   : at[-1] == OCLW__T_ENUM ? OCLW__IS_ENUM
                                            : 0;
        else if (is_typedef && (at[1] == ';' || at[1] == ',' || at[1] == OCLW__T_ATTRIBUTE))
            role = at[-1] == '*' ? OCLW__IS_POINTER_TYPE : OCLW__IS_TYPEDEF;
        if (role) oclw__add_role(s, *at, is_sure ? role | OCLW__IS_SURE : role);
    }
}

static void oclw__scan_list_types(const oclw__scan *scan, oclw__text *out) {
    static const struct {
        unsigned role;
        const char *before, *after;
    } forms[] = {{OCLW__IS_TYPEDEF, "", ""},
                 {OCLW__IS_STRUCT, "struct ", ""},
                 {OCLW__IS_ENUM, "enum ", ""},
                 {OCLW__IS_POINTER_TYPE, "__typeof__(*(", ")0)"}};
    const oclw__scanner *s = scan->state;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        const oclw__symbol *symbol = &s->symbols[t];
        if (!(symbol->roles & OCLW__IS_SURE) || !(symbol->roles & OCLW__IS_IN_HEAD)) continue;
        for (size_t i = 0; i < OCLW__COUNT(forms); i++)
            if (symbol->roles & forms[i].role)
                oclw__text_print(out, "%s%.*s%s;", forms[i].before, (int)symbol->size,
                                 s->spellings.data + symbol->name, forms[i].after);
    }
}

/* -- Who uses which name, and the traits that flow along those uses ---------------------------- */

/* A walk over one macro or one top-level item. The scanner's stack holds what is open. */
typedef struct {
    oclw__token user;
    bool in_macro;
    bool is_kernel, may_be_kernel; /* an item that has the keyword so far; or a macro instead */
    size_t parens, braces;
    size_t arguments; /* the count of parens from which on a macro may take all as arguments */
} oclw__walk;

/* Whether the text that ends at `at` may yield the name of a macro. */
static bool oclw__may_end_macro(const oclw__scanner *s, const oclw__token *at) {
    return *at == ')' || oclw__is_veiled(s, *at) || (*at && at[-1] == OCLW__T_PASTE);
}

/* Brackets and #if branches must nest, or else the compiler may pair them differently. So may a
 * macro that gets braces as arguments: FIRST({, }). */
static void oclw__walk_nest(oclw__scanner *s, oclw__walk *walk, const oclw__token *at) {
    oclw__token t = *at, opener = t == ')' ? '(' : t == '}' ? '{' : (oclw__token)OCLW__T_BRANCH;
    if (t >= OCLW__T_NO && t <= OCLW__T_YES) s->live = (oclw__truth)(t - OCLW__T_NO);
    if (t == '(' || t == '{' || t == OCLW__T_BRANCH) {
        oclw__tokens_add(s, &s->stack, t);
        walk->parens += t == '(';
        walk->braces += t == '{';
        if (t == '{' && walk->arguments) s->tangled = true;
        if (t == '(' && !walk->arguments && oclw__may_end_macro(s, at - 1))
            walk->arguments = walk->parens;
    } else if (t != ')' && t != '}' && t != OCLW__T_BRANCH_END) {
        return;
    } else if (s->stack.count && s->stack.items[s->stack.count - 1] == opener) {
        s->stack.count--;
        walk->parens -= t == ')';
        walk->braces -= t == '}';
        if (walk->parens < walk->arguments) walk->arguments = 0;
    } else {
        s->tangled = true;
    }
}

/* Whether `at` is the type in a cast or a sizeof, and not a macro's argument. */
static bool oclw__is_cast(const oclw__scanner *s, const oclw__token *at) {
    if (at[-1] != '(' || at[1] != ')' || oclw__may_end_macro(s, at - 2)) return false;
    return at[-2] == OCLW__T_SIZEOF || (at[2] && at[2] != ',' && at[2] != ')');
}

/* If `at` names a type, whether a pointer to it may be made here. Only plain values are not. */
static bool oclw__may_point(const oclw__scanner *s, const oclw__walk *walk, const oclw__token *at) {
    if (!oclw__is_chosen(s, at[1]))
        return at[1] == '*' || at[1] == '(' || at[1] == ')' || at[1] == ',' || at[1] == '[' ||
               oclw__is_identifier(at[1]) || oclw__is_mark(at[1]);
    /* An array that is a parameter is a pointer. */
    return oclw__is_veiled(s, at[2]) || (at[2] == '[' && (walk->parens || walk->in_macro));
}

/* Whether the % at `at` surely has an operand beside it. */
static bool oclw__is_remainder(const oclw__scanner *s, const oclw__token *at) {
    return oclw__is_chosen(s, at[-1]) || oclw__is_chosen(s, at[1]) || at[1] == '(' ||
           at[1] == '=' || at[1] >= OCLW__T_INTEGER;
}

static uint32_t oclw__aligned_to(const oclw__token *at) {
    if (at[1] != '(' || at[2] <= OCLW__T_INTEGER || at[3] != ')') return OCLW__WIDEST_ALIGNMENT;
    return OCLW__MIN(at[2] - OCLW__T_INTEGER, OCLW__WIDEST_ALIGNMENT);
}

/* Whether the `static` at `at`, in a function, may declare something that changes. */
static bool oclw__is_static_variable(const oclw__scanner *s, const oclw__token *at) {
    for (int i = -1; i <= 2 && (i < 0 || at[i]); i++)
        if (oclw__is_identifier(at[i]) && (s->symbols[at[i]].traits & OCLW__IMMUTABLE))
            return false;
    return true;
}

/* The traits that a token gives its user by being there. */
static uint32_t oclw__token_traits(const oclw__scanner *s, const oclw__walk *walk,
                                   const oclw__token *at) {
    uint32_t aliases = walk->in_macro || walk->braces ? (uint32_t)OCLW__ALIASES : 0;
    switch (*at) {
    /* A pasted name may be any of OpenCL's own. Nobody pastes a vendor's together. */
    case OCLW__T_PASTE: return OCLW__PASTES | (OCLW__ANYTHING & ~OCLW__UNKNOWN);
    case OCLW__T_STATIC: return walk->braces && oclw__is_static_variable(s, at) ? OCLW__STATE : 0;
    case OCLW__T_ALIGNED: return oclw__aligned_to(at);
    case OCLW__T_TYPEDEF: return aliases;
    case OCLW__T_STRUCT:
    case OCLW__T_UNION: return oclw__is_chosen(s, at[1]) && at[2] != '{' ? 0 : aliases;
    case '*': return at[-1] == ',' ? aliases : 0; /* float4 a, *b */
    case '{': return OCLW__BRACES;
    case ';': return OCLW__DECLARES;
    default: return 0;
    }
}

/* Notes the names that may be the types of a kernel's parameters. A macro may hold a kernel or some
 * of its parameters, and so may a macro's arguments. */
static void oclw__walk_head(oclw__scanner *s, oclw__walk *walk, oclw__token name) {
    if (walk->braces) return;
    walk->is_kernel |= name == OCLW__T_KERNEL || name == OCLW__T_KERNEL_;
    bool in_head = walk->parens && (walk->is_kernel || walk->may_be_kernel);
    if (in_head || walk->in_macro) oclw__add_role(s, name, OCLW__IS_IN_HEAD);
    if (in_head && !walk->in_macro && !walk->arguments && s->live == OCLW__YES)
        oclw__add_role(s, name, OCLW__IS_SURE);
    walk->may_be_kernel |= !walk->parens && oclw__has_role(s, name, OCLW__IS_MACRO);
}

static void oclw__walk_step(oclw__scanner *s, oclw__walk *walk, const oclw__token *at) {
    oclw__token t = *at;
    s->symbols[walk->user].traits |= oclw__token_traits(s, walk, at);
    if (!oclw__is_identifier(t)) {
        if (t == '%' && !oclw__is_remainder(s, at)) s->half_brace = true;
        oclw__walk_nest(s, walk, at);
    } else if (!oclw__has_role(s, t, OCLW__IS_PARAMETER)) {
        uint32_t passed = OCLW__EXPANDED;
        oclw__walk_head(s, walk, t);
        /* The type of one of a kernel's parameters says nothing of how the others are aligned. */
        if (walk->is_kernel && !walk->in_macro && walk->parens && !walk->braces)
            passed &= ~(uint32_t)(OCLW__HOLDS | OCLW__POINTS);
        else if (oclw__is_cast(s, at))
            passed &= ~(uint32_t)OCLW__HOLDS;
        else if (oclw__may_point(s, walk, at))
            passed |= OCLW__POINTER;
        if (!(passed & OCLW__POINTER) || at[1] == '(' || oclw__is_veiled(s, t))
            passed |= OCLW__ARRAYS;
        oclw__ties_add(s, &s->symbols[t].users, walk->user, passed);
        if (walk->arguments) oclw__add_role(s, t, OCLW__IS_ARGUMENT);
        if (!walk->braces && !walk->in_macro) oclw__add_role(s, t, OCLW__IS_AT_TOP);
    }
}

typedef void oclw__macro_visitor(oclw__scanner *s, oclw__token name, bool is_live,
                                 const oclw__token *body, const oclw__token *end);

/* Visits every definition, with its parameters marked as such. */
static void oclw__each_macro(oclw__scanner *s, oclw__macro_visitor *visit) {
    for (const oclw__token *head = s->macros.items + 1, *end; *head; head = end + 1) {
        const oclw__token *at;
        for (at = head + 3; *at; at++) oclw__add_role(s, *at, OCLW__IS_PARAMETER);
        for (end = ++at; *end;) end++;
        visit(s, head[1], head[0] != OCLW__T_NO || s->unsure, at, end);
        for (at = head + 3; *at; at++) oclw__drop_role(s, *at, OCLW__IS_PARAMETER);
    }
}

static void oclw__walk_macro(oclw__scanner *s, oclw__token name, bool is_live,
                             const oclw__token *body, const oclw__token *end) {
    oclw__walk walk = {name, true, false, false, 0, 0, 0};
    if (name == OCLW__T_AUTOMATIC && is_live) s->result->defines_automatic = true;
    s->stack.count = 0;
    oclw__note_arrays(s, name, body, end);
    for (; body < end; body++) {
        oclw__walk_step(s, &walk, body);
        /* Declarations of arrays are read before traits have spread, and need these two. */
        if (oclw__is_identifier(*body))
            s->symbols[name].traits |= s->symbols[*body].traits & (OCLW__LOCAL | OCLW__IMMUTABLE);
    }
    if (s->stack.count) s->tangled = true;
}

static uint32_t oclw__point_to_held(uint32_t traits) {
    return traits | (traits & OCLW__HOLDS) >> 8;
}

static void oclw__enqueue_symbol(oclw__scanner *s, oclw__token t) {
    if (s->symbols[t].roles & OCLW__IS_QUEUED) return;
    oclw__add_role(s, t, OCLW__IS_QUEUED);
    oclw__tokens_add(s, &s->stack, t);
}

/* Passes traits from names to their users until none is left to pass. A symbol comes round again
 * only when it has gained a bit, so this is linear. */
static void oclw__spread_traits(oclw__scanner *s) {
    s->stack.count = 0;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (s->symbols[t].traits || s->symbols[t].array_bytes) oclw__enqueue_symbol(s, t);
    while (s->stack.count) {
        oclw__token t = s->stack.items[--s->stack.count];
        oclw__symbol *used = &s->symbols[t];
        oclw__drop_role(s, t, OCLW__IS_QUEUED);
        if (used->traits & OCLW__ALIASES) used->traits = oclw__point_to_held(used->traits);
        for (uint32_t i = used->users; i; i = s->ties[i].next) {
            const oclw__tie *use = &s->ties[i];
            uint32_t passed = used->traits & use->bits, *traits = &s->symbols[use->symbol].traits;
            if (use->bits & OCLW__POINTER) passed = oclw__point_to_held(passed);
            if (passed & ~*traits) oclw__enqueue_symbol(s, use->symbol);
            *traits |= passed;
            uint32_t *bytes = &s->symbols[use->symbol].array_bytes;
            if (!(use->bits & OCLW__ARRAYS) || *bytes >= used->array_bytes) continue;
            *bytes = used->array_bytes;
            oclw__enqueue_symbol(s, use->symbol);
        }
    }
}

/* -- Top-level items: where each ends, and which names it defines ------------------------------ */

/* Two fallbacks keep this safe. An item whose name is in doubt is a stray, and counts for every
 * kernel. If it is in doubt where items end, the program is tangled, and all of them count. */

/* The parenthesis that the one at `close` closes, or NULL. */
static const oclw__token *oclw__opening(const oclw__token *begin, const oclw__token *close) {
    size_t depth = 0;
    for (; close >= begin; close--) {
        depth += *close == ')';
        if (*close == '(' && !--depth) return close;
    }
    return NULL;
}

/* The last token before `end` that is no part of an attribute. */
static const oclw__token *oclw__before_attributes(const oclw__token *begin,
                                                  const oclw__token *end) {
    while (end > begin && end[-1] == ')') {
        const oclw__token *open = oclw__opening(begin, end - 1);
        if (!open || open[-1] != OCLW__T_ATTRIBUTE) break;
        end = open - 1;
    }
    return end - 1;
}

/* The name of the function whose parameters plainly end at `last`, or 0. */
static oclw__token oclw__function_name(const oclw__scanner *s, const oclw__token *begin,
                                       const oclw__token *last) {
    const oclw__token *open = *last == ')' ? oclw__opening(begin, last) : NULL;
    if (!open || open - begin < 2 || !oclw__is_chosen(s, open[-1])) return 0;
    /* A driver's own macros may lead to a reserved name. */
    const oclw__symbol *name = &s->symbols[open[-1]];
    if ((name->traits & (OCLW__RANGE | OCLW__GROUPS)) &&
        (name->size < 2 || memcmp(s->spellings.data + name->name, "__", 2) != 0))
        return 0;
    /* Parameters must not be taken for a declarator in parentheses: real (f(int x)). */
    bool starts_as_type = oclw__has_role(s, open[1], OCLW__IS_KEYWORD) &&
                          open[1] != OCLW__T_ATTRIBUTE && !oclw__is_veiled(s, open[1]);
    bool ends_in_name = oclw__is_chosen(s, last[-1]) && open[1] != '*' && last - open > 2;
    return open + 1 == last || starts_as_type || ends_in_name ? open[-1] : 0;
}

static void oclw__define_function(oclw__scanner *s, oclw__token item, oclw__token name,
                                  unsigned role) {
    if (name) oclw__ties_add(s, &s->symbols[item].users, name, OCLW__CALLED | OCLW__ARRAYS);
    oclw__add_role(s, name ? name : item, name ? role : (unsigned)OCLW__IS_STRAY);
}

/* Whether the declaration that ends at `end` ends in a variable's name or in an array's size. */
static bool oclw__ends_in_variable(const oclw__scanner *s, const oclw__token *begin,
                                   const oclw__token *end) {
    const oclw__token *last = oclw__before_attributes(begin, end);
    if (last <= begin) return false;
    bool is_tag =
        last[-1] == OCLW__T_STRUCT || last[-1] == OCLW__T_UNION || last[-1] == OCLW__T_ENUM;
    return *last == ']' || (oclw__is_chosen(s, *last) && !is_tag);
}

/* Ties a declaration to each name in it that is not plainly a type or a size. */
static void oclw__define_names(oclw__scanner *s, oclw__token item, const oclw__token *begin,
                               const oclw__token *end) {
    uint32_t passed = OCLW__CALLED | OCLW__HOLDS | OCLW__ARRAYS;
    size_t braces = 0;
    oclw__add_role(s, item, OCLW__IS_DECLARATION);
    if (oclw__ends_in_variable(s, begin, end)) oclw__add_role(s, item, OCLW__IS_VARIABLE);
    for (const oclw__token *at = begin; at < end; at++) {
        braces += *at == '{';
        braces -= *at == '}' && braces;
        if (braces || at[1] == ']') continue;
        if (*at == '=') oclw__add_role(s, item, OCLW__IS_VARIABLE);
        if (*at == '*') passed |= OCLW__POINTER;
        if (oclw__has_role(s, *at, OCLW__IS_MACRO)) oclw__add_role(s, item, OCLW__IS_STRAY);
        if (oclw__is_chosen(s, *at) && at[1] != '*' && !oclw__is_chosen(s, at[1]))
            oclw__ties_add(s, &s->symbols[item].users, *at, passed);
    }
}

/* Walks the item that starts at `begin`, and returns its last token. */
static const oclw__token *oclw__walk_item(oclw__scanner *s, const oclw__token *begin) {
    oclw__walk walk = {oclw__symbol_new(s), false, false, false, 0, 0, 0};
    oclw__add_role(s, walk.user, OCLW__IS_ITEM);
    const oclw__token *at, *head = begin; /* after the last closing brace */
    oclw__token name = 0;
    bool has_data = false, has_body = false;
    size_t lowest = s->stack.count;
    bool is_sure = s->live == OCLW__YES;
    for (at = begin; *at; at++) {
        bool outside = !walk.parens && !walk.braces;
        if (outside && (*at == '{' || *at == ';')) {
            const oclw__token *last = oclw__before_attributes(head, at);
            /* Braces after = or a word hold data or members. Any others may be a body. */
            has_body = *at == '{' && *last != '=' &&
                       (!oclw__is_identifier(*last) || oclw__is_veiled(s, *last));
            has_data |= *at == '{' && !has_body;
            name = has_data ? 0 : oclw__function_name(s, head, last);
            if (*at == ';') break;
        }
        has_data |= outside && (*at == '=' || *at == OCLW__T_TYPEDEF);
        s->embedded |= *at == OCLW__T_FILE;
        oclw__walk_step(s, &walk, at);
        lowest = OCLW__MIN(lowest, s->stack.count);
        if (*at != '}' || walk.parens || walk.braces) continue;
        if (has_body) break;
        head = at + 1;
    }
    /* If it ends in a branch that began after it did, it may go on. */
    if (!*at || s->stack.count > lowest) s->tangled = true;
    oclw__note_arrays(s, walk.user, begin, at);
    if (!has_body) oclw__define_types(s, begin, at, is_sure);
    if (has_body && name) {
        oclw__claim_name(s, name);
        oclw__tokens_add(s, &s->functions, name);
        oclw__tokens_add(s, &s->functions, (oclw__token)(begin - s->code.items));
        oclw__tokens_add(s, &s->functions, (oclw__token)(at - s->code.items));
    }
    if (has_body || name)
        oclw__define_function(s, walk.user, name,
                              has_body ? OCLW__IS_FUNCTION : OCLW__IS_PROTOTYPE);
    else
        oclw__define_names(s, walk.user, begin, at);
    return *at ? at : at - 1;
}

static void oclw__walk_code(oclw__scanner *s) {
    oclw__walk between = {0, false, false, false, 0, 0, 0};
    s->stack.count = 0;
    s->live = OCLW__YES;
    for (const oclw__token *at = s->code.items + 1; *at && !s->status; at++) {
        if (oclw__is_mark(*at))
            oclw__walk_nest(s, &between, at);
        else
            at = oclw__walk_item(s, at);
    }
    /* A function with no body in sight is an alias, or an intrinsic of the driver. */
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (oclw__has_role(s, t, OCLW__IS_PROTOTYPE) && !oclw__has_role(s, t, OCLW__IS_FUNCTION))
            s->symbols[t].traits |= OCLW__ANYTHING;
}

/* The traits of all symbols that have one of the roles and all of `traits`. */
static uint32_t oclw__scan_gather(const oclw__scanner *s, unsigned roles, uint32_t traits) {
    uint32_t sum = 0;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (oclw__has_role(s, t, roles) && (s->symbols[t].traits & traits) == traits)
            sum |= s->symbols[t].traits;
    return sum;
}

/* Whether a macro with one of the traits may be expanded in that role. Pasting can name any. */
static bool oclw__may_expand(const oclw__scanner *s, unsigned role, uint32_t traits) {
    uint32_t found = oclw__scan_gather(s, role, 0);
    if (found & OCLW__PASTES) found |= oclw__scan_gather(s, OCLW__IS_MACRO, 0);
    return (found & traits) != 0;
}

/* Since OpenCL 2.0, a program may have variables that keep their values from launch to launch. A
 * macro may be what makes one constant, so this follows the spreading of traits. */
static bool oclw__find_state(oclw__scanner *s) {
    bool found = false;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        if (!oclw__has_role(s, t, OCLW__IS_VARIABLE) || (s->symbols[t].traits & OCLW__IMMUTABLE))
            continue;
        s->symbols[t].traits |= OCLW__STATE;
        found = true;
    }
    return found;
}

static void oclw__find_reach(oclw__scanner *s) {
    oclw__each_macro(s, oclw__walk_macro);
    oclw__walk_code(s);
    oclw__spread_traits(s);
    if (oclw__find_state(s)) oclw__spread_traits(s);
    uint32_t all = oclw__scan_gather(s, OCLW__IS_ITEM, 0);
    bool pastes_tricks = (all & OCLW__PASTES) && (s->half_brace || s->pragma_operator);
    if (s->foreign || (s->repeated && s->embedded) || pastes_tricks ||
        oclw__may_expand(s, OCLW__IS_AT_TOP, OCLW__BRACES | OCLW__DECLARES) ||
        oclw__may_expand(s, OCLW__IS_ARGUMENT, OCLW__BRACES))
        s->tangled = true;

    uint32_t strays = oclw__scan_gather(s, OCLW__IS_STRAY, 0) |
                      oclw__scan_gather(s, OCLW__IS_DECLARATION, OCLW__ALIASES);
    if (s->foreign) all |= oclw__scan_gather(s, OCLW__IS_MACRO, 0);
    if (s->unseen) strays |= OCLW__ANYTHING;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        uint32_t bytes = s->symbols[t].array_bytes;
        s->largest_arrays = OCLW__MAX(s->largest_arrays, bytes);
        if (oclw__has_role(s, t, OCLW__IS_STRAY) && !oclw__has_role(s, t, OCLW__IS_DECLARATION))
            s->stray_arrays = OCLW__MAX(s->stray_arrays, bytes);
    }
    s->all_traits = oclw__point_to_held(all | strays);
    s->shared_traits = s->tangled ? s->all_traits : oclw__point_to_held(strays);
}

static uint32_t oclw__kernel_traits(const oclw__scanner *s, const char *kernel) {
    oclw__token name = oclw__symbol_find(s, kernel);
    if (!oclw__has_role(s, name, OCLW__IS_FUNCTION)) return s->all_traits;
    return s->symbols[name].traits | s->shared_traits;
}

/* -- AUTOMATIC parameters ---------------------------------------------------------------------- */

/* The driver says which parameters there are. So it is enough to gather every way in which one
 * could have been written, and to see whether those agree. */
enum {
    OCLW__AS_PLAIN = 1 << OCLW__PLAIN,
    OCLW__AS_AUTOMATIC = 1 << OCLW__AUTOMATIC,
    OCLW__AS_EITHER = OCLW__AS_PLAIN | OCLW__AS_AUTOMATIC,
    OCLW__IN_HEAD = 1 << 2,   /* it is a parameter if the compiler reads this head */
    OCLW__LIVE_HEAD = 1 << 3, /* and the compiler does */
    OCLW__NEW_HEAD = 1 << 4   /* no parameter: the start of a head */
};

/* Removes the branches that are surely skipped, and all marks but those around undecided ones. */
static void oclw__drop_skipped(oclw__scanner *s) {
    oclw__token *out = s->code.items + 1, live = OCLW__T_YES;
    size_t depth = 0;
    for (const oclw__token *at = out; *at; at++) {
        depth += *at == OCLW__T_BRANCH;
        depth -= *at == OCLW__T_BRANCH_END;
        if (*at >= OCLW__T_NO && *at <= OCLW__T_YES) {
            oclw__token next = s->unsure && depth ? (oclw__token)OCLW__T_MAYBE : *at;
            if (live == OCLW__T_MAYBE || next == OCLW__T_MAYBE)
                *out++ = next == OCLW__T_NO ? live : next;
            live = next;
        } else if (!oclw__is_mark(*at) && live != OCLW__T_NO) {
            *out++ = *at;
        }
    }
    *out = OCLW__T_END;
}

/* Where the parentheses that open at `at` end: at their own end, or at what cannot be in them. */
static const oclw__token *oclw__closing(const oclw__token *at) {
    for (size_t depth = 0; *at && *at != '{' && *at != '}' && *at != ';'; at++) {
        depth += *at == '(';
        if (*at == ')' && !--depth) break;
    }
    return at;
}

static void oclw__mention_param(oclw__scanner *s, oclw__token kernel, oclw__token name,
                                uint32_t bits) {
    if (kernel)
        oclw__ties_add(s, &s->symbols[kernel].params, name, bits);
    else
        s->symbols[name].origins |= (uint8_t)(bits & OCLW__AS_EITHER);
}

/* Notes the AUTOMATIC at `at`, and returns its last token. */
static const oclw__token *oclw__note_automatic(oclw__scanner *s, oclw__token kernel, uint32_t bits,
                                               const oclw__token *at) {
    const oclw__token *close = at[1] == '(' ? oclw__closing(at + 1) : at + 1;
    if (at[1] == '(' && *close == ')' && close[-2] == ',' && oclw__is_chosen(s, close[-1])) {
        oclw__mention_param(s, kernel, close[-1], bits | OCLW__AS_AUTOMATIC);
        return close;
    }
    s->shared_origins = OCLW__AS_EITHER; /* Macros supply the name. */
    return close - 1;
}

/* Notes what may be parameters: of a kernel, or with 0, of any. */
static void oclw__mention_params(oclw__scanner *s, oclw__token kernel, uint32_t bits,
                                 const oclw__token *at, const oclw__token *end) {
    for (size_t depth = 0; at < end; at++) {
        oclw__token t = *at, next = at[1];
        depth += t == '(';
        depth -= t == ')' && depth;
        uint32_t sure = depth == 1 ? bits : 0; /* Deeper down it is some macro's argument. */
        bool pastes =
            t == OCLW__T_PASTE || (oclw__is_veiled(s, t) && (s->symbols[t].traits & OCLW__PASTES));
        if (depth && pastes) s->shared_origins |= OCLW__AS_PLAIN;
        if (t == OCLW__T_AUTOMATIC) at = oclw__note_automatic(s, kernel, sure, at);
        if (!oclw__is_chosen(s, t)) continue;
        if (!kernel) oclw__add_role(s, t, OCLW__IS_IN_MACRO);
        if (!next || next == ',' || next == ')' || next == '[' || next == OCLW__T_ATTRIBUTE ||
            oclw__is_veiled(s, next))
            oclw__mention_param(s, kernel, t, sure | OCLW__AS_PLAIN);
    }
}

static void oclw__note_macro(oclw__scanner *s, oclw__token name, bool is_live,
                             const oclw__token *body, const oclw__token *end) {
    if (is_live && name != OCLW__T_AUTOMATIC) oclw__mention_params(s, 0, 0, body, end);
}

static void oclw__note_list(oclw__scanner *s, const oclw__token *open, const oclw__token *close,
                            bool is_live) {
    oclw__token owner = open[-1];
    if (*close != ')' || !oclw__is_identifier(owner) || oclw__is_veiled(s, owner)) {
        oclw__mention_params(s, 0, 0, open - (owner == OCLW__T_AUTOMATIC), close);
        return;
    }
    /* Calls and prototypes say nothing. */
    if (!oclw__is_chosen(s, owner) ||
        (close[1] != '{' && !oclw__is_identifier(close[1]) && !oclw__is_mark(close[1])))
        return;
    uint32_t bits = is_live ? OCLW__IN_HEAD | OCLW__LIVE_HEAD : (uint32_t)OCLW__IN_HEAD;
    for (const oclw__token *at = open; at < close; at++)
        if (oclw__is_mark(*at)) bits = 0;
    oclw__mention_param(s, owner, '(', OCLW__NEW_HEAD);
    oclw__mention_params(s, owner, bits, open, close);
    oclw__mention_param(s, owner, ')', 0); /* Keeps an empty head apart from the next. */
}

/* This finds heads by their look, so that it works in a tangled program too. */
static void oclw__find_automatic(oclw__scanner *s) {
    if (s->unseen || s->foreign || (s->repeated && s->embedded))
        s->shared_origins = OCLW__AS_EITHER;
    oclw__each_macro(s, oclw__note_macro);
    oclw__drop_skipped(s);
    bool is_live = true;
    size_t braces = 0;
    for (const oclw__token *at = s->code.items + 1; *at; at++) {
        if (oclw__is_mark(*at)) is_live = *at == OCLW__T_YES;
        braces += *at == '{' && !s->tangled;
        braces -= *at == '}' && braces;
        if (*at != '(' || braces) continue;
        const oclw__token *close = oclw__closing(at);
        oclw__note_list(s, at, close, is_live);
        for (; at + 1 < close; at++)
            if (oclw__is_mark(at[1])) is_live = at[1] == OCLW__T_YES;
    }
}

static oclw__param_origin oclw__scan_automatic(const oclw__scan *scan, const char *kernel,
                                               const char *param) {
    if (!scan->uses_automatic) return OCLW__PLAIN;
    const oclw__scanner *s = scan->state;
    const oclw__symbol *owner = &s->symbols[oclw__symbol_find(s, kernel)];
    oclw__token name = oclw__symbol_find(s, param);
    uint32_t ways = 0;
    size_t heads = 0, heads_with_it = 0;
    for (uint32_t i = owner->params; i; i = s->ties[i].next) {
        uint32_t bits = s->ties[i].bits;
        heads += (bits & OCLW__NEW_HEAD) != 0;
        if (s->ties[i].symbol != name) continue;
        heads_with_it += (bits & OCLW__IN_HEAD) != 0;
        ways |= bits;
    }
    bool in_sight = (ways & OCLW__LIVE_HEAD) ||
                    (heads && heads_with_it == heads && !(owner->roles & OCLW__IS_IN_MACRO));
    if (!in_sight) ways |= s->symbols[name].origins | s->shared_origins;
    if ((ways & OCLW__AS_EITHER) == OCLW__AS_EITHER) return OCLW__AMBIGUOUS;
    return ways & OCLW__AS_AUTOMATIC ? OCLW__AUTOMATIC : OCLW__PLAIN;
}

/* -- Editing a kernel's definition for a tailored build -------------------------------------------
 *
 * With an offset for y, a constant for n and a guard,
 *
 *     kernel void k(global int *y, int n) {
 *
 * becomes, still on one line and with some casts,
 *
 *     kernel void k(global int *oclw__was_y, int oclw__was_n, long oclw__offset_0,
 *                   oclw__whole_range oclw__range) {
 *         if (oclw__is_past(oclw__range, 1)) return;
 *         __typeof__(oclw__was_y) y = (global char *)oclw__was_y + oclw__offset_0;
 *         __typeof__(oclw__was_n) n = 42;
 *
 * A new kernel that called the old one would be simpler, but PoCL and Oclgrind then get its local
 * arrays wrong. Helpers that ask about the range get it as a first parameter.
 *
 * The scanner expands no macros, so it can miss a place. Each edit is therefore made so that a miss
 * does not compile, or shows in the count of parameters. */

#define OCLW__RANGE_PARAM "oclw__whole_range oclw__range"

/* The macros need a variable oclw__range, so they do not compile in a helper that was missed. */
static const char oclw__range_preamble[] =
    "typedef struct { ulong offset[3], size[3], end[3]; } oclw__whole_range;\n"
    "#define OCLW__AT(v, d, rest) ((size_t)(d == 0 ? v[0] : d == 1 ? v[1] : d == 2 ? v[2] : "
    "rest))\n"
    "#define OCLW__ASK(name) __attribute__((always_inline)) size_t name(oclw__whole_range r, uint "
    "d)\n"
    "OCLW__ASK(oclw__global_size) { return OCLW__AT(r.size, d, 1); }\n"
    "OCLW__ASK(oclw__global_offset) { return OCLW__AT(r.offset, d, 0); }\n"
    "OCLW__ASK(oclw__num_groups) { return (oclw__global_size(r, d) - 1) / get_local_size(d) + 1; "
    "}\n"
    "OCLW__ASK(oclw__group_id) {\n"
    "    return get_group_id(d) +\n"
    "           (get_global_offset(d) - oclw__global_offset(r, d)) / get_local_size(d);\n"
    "}\n"
    "OCLW__ASK(oclw__linear_id) {\n"
    "    return ((get_global_id(2) - r.offset[2]) * r.size[1] + get_global_id(1) - r.offset[1]) *\n"
    "           r.size[0] + get_global_id(0) - r.offset[0];\n"
    "}\n"
    "OCLW__ASK(oclw__is_past) {\n"
    "    return get_global_id(0) >= r.end[0] | (d > 1 && get_global_id(1) >= r.end[1]) |\n"
    "           (d > 2 && get_global_id(2) >= r.end[2]);\n"
    "}\n"
    "#define get_global_size(d) oclw__global_size(oclw__range, d)\n"
    "#define get_global_offset(d) oclw__global_offset(oclw__range, d)\n"
    "#define get_num_groups(d) oclw__num_groups(oclw__range, d)\n"
    "#define get_group_id(d) oclw__group_id(oclw__range, d)\n"
    "#define get_global_linear_id() oclw__linear_id(oclw__range, 0)\n";

typedef enum { OCLW__BEFORE, OCLW__INSTEAD, OCLW__AFTER } oclw__patch_side;

/* Starts a patch at a token. Its text is all that oclw__patch_print adds before the next one. */
static void oclw__patch_begin(oclw__scanner *s, const oclw__tokens *list, const oclw__token *at,
                              oclw__patch_side side) {
    oclw__scan *scan = s->result;
    const oclw__spot *place = &list->places[at - list->items];
    oclw__patch patch = {place->file, side == OCLW__AFTER ? place->end : place->start,
                         side == OCLW__BEFORE ? place->start : place->end, scan->patch_text.size,
                         0};
    if (OCLW__SCAN_ROOM(s, oclw__patch, scan->patches, scan->patch_count, s->patch_capacity))
        scan->patches[scan->patch_count++] = patch;
}

OCLW__PRINTF(2, 3)
static void oclw__patch_print(oclw__scanner *s, const char *format, ...) {
    oclw__scan *scan = s->result;
    if (s->status) return;
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&scan->patch_text, format, args);
    va_end(args);
    oclw__patch *patch = &scan->patches[scan->patch_count - 1];
    patch->text_size = scan->patch_text.size - patch->text;
    if (scan->patch_text.failed) s->status = OCLW_ERROR_HOST_MEMORY;
}

static int oclw__patch_order(const void *first, const void *second) {
    const oclw__patch *a = (const oclw__patch *)first, *b = (const oclw__patch *)second;
    if (a->file != b->file) return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    if (a->end != b->end) return a->end < b->end ? -1 : 1;
    return (a->text > b->text) - (a->text < b->text);
}

/* -- Leaving out what the kernel does not need ------------------------------------------------- */

static void oclw__mark_needed(oclw__scanner *s, oclw__token t) {
    if (oclw__has_role(s, t, OCLW__IS_NEEDED)) return;
    oclw__add_role(s, t, OCLW__IS_NEEDED);
    oclw__tokens_add(s, &s->stack, t);
}

/* Marks all that the kernel leads to, and all that is left in because its name is in doubt. */
static void oclw__find_needed(oclw__scanner *s, oclw__token kernel) {
    s->stack.count = 0;
    oclw__mark_needed(s, kernel);
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        if (oclw__has_role(s, t, OCLW__IS_STRAY | OCLW__IS_DECLARATION)) oclw__mark_needed(s, t);
        for (uint32_t i = s->symbols[t].users; i; i = s->ties[i].next)
            oclw__ties_add(s, &s->symbols[s->ties[i].symbol].uses, t, 0);
    }
    while (s->stack.count)
        for (uint32_t i = s->symbols[s->stack.items[--s->stack.count]].uses; i; i = s->ties[i].next)
            oclw__mark_needed(s, s->ties[i].symbol);
}

/* A pasted name may be any helper's, and a _Pragma before a function holds for what follows it. */
static bool oclw__may_remove(const oclw__scanner *s, const oclw__token *head, bool pastes) {
    bool is_kernel = false;
    for (; *head && *head != '{'; head++) {
        is_kernel |= *head == OCLW__T_KERNEL || *head == OCLW__T_KERNEL_;
        if (*head == OCLW__T_PRAGMA_OPERATOR || (s->pragma_operator && *head != OCLW__T_AUTOMATIC &&
                                                 oclw__has_role(s, *head, OCLW__IS_MACRO)))
            return false;
    }
    return is_kernel || !pastes;
}

/* Removes functions token by token, so that the directives inside them stay. Their tokens become
 * OCLW__T_OTHER, which keeps later edits away. */
static void oclw__remove_unneeded(oclw__scanner *s, oclw__token kernel) {
    if (s->tangled || oclw__symbol_find(s, "__COUNTER__")) return;
    oclw__find_needed(s, kernel);
    bool pastes = (oclw__scan_gather(s, OCLW__IS_NEEDED, 0) & OCLW__PASTES) != 0;
    for (size_t i = 0; i < s->functions.count && !s->status; i += 3) {
        const oclw__token *function = &s->functions.items[i];
        oclw__token *at = s->code.items + function[1];
        if (oclw__has_role(s, function[0], OCLW__IS_NEEDED) || !oclw__may_remove(s, at, pastes))
            continue;
        for (; at <= s->code.items + function[2]; at++) {
            if (oclw__is_mark(*at)) continue;
            oclw__patch_begin(s, &s->code, at, OCLW__INSTEAD);
            *at = OCLW__T_OTHER;
        }
    }
}

/* -- The kernel, and helpers that need the range ----------------------------------------------- */

/* Gives the range to each helper that needs it, in its declarations and in the calls of it. Fails
 * if a work-item function is named in a way that its macro might not catch: (get_group_id)(0). */
static bool oclw__pass_range(oclw__scanner *s, const oclw__tokens *list, oclw__token kernel) {
    size_t braces = 0;
    for (const oclw__token *at = list->items + 1; at + 1 < list->items + list->count; at++) {
        braces += *at == '{';
        braces -= *at == '}' && braces;
        if (!oclw__is_identifier(*at) || *at == kernel) continue;
        const oclw__symbol *symbol = &s->symbols[*at];
        if (!(symbol->traits & OCLW__NEEDS_RANGE)) continue;
        if (symbol->roles & OCLW__IS_BUILT_IN) {
            if (at[1] == ')' || (symbol->roles & OCLW__IS_MACRO)) return false;
        } else if ((symbol->roles & OCLW__IS_FUNCTION) && at[1] == '(') {
            bool is_void = at[2] == OCLW__T_VOID && at[3] == ')';
            oclw__patch_begin(s, list, at + 1 + is_void, is_void ? OCLW__INSTEAD : OCLW__AFTER);
            oclw__patch_print(s, "%s%s",
                              list == &s->code && !braces ? OCLW__RANGE_PARAM : "oclw__range",
                              is_void || at[2] == ')' ? "" : ", ");
        }
    }
    return true;
}

static void oclw__append_params(oclw__scanner *s, const oclw__token *close) {
    const oclw__scan_edit *edit = s->desc->edit;
    bool is_void = !edit->param_count && close[-1] == OCLW__T_VOID;
    oclw__patch_begin(s, &s->code, close - is_void, is_void ? OCLW__INSTEAD : OCLW__BEFORE);
    for (size_t i = 0; i < edit->param_count; i++)
        if (edit->edits.params[i].offset) oclw__patch_print(s, ", long oclw__offset_%zu", i);
    if (edit->edits.true_range)
        oclw__patch_print(s, "%s" OCLW__RANGE_PARAM, edit->param_count ? ", " : "");
}

/* Edits a parameter's name wherever it stands between `open` and `close`. Returns whether it does:
 * a macro may bring it. */
static bool oclw__edit_name(oclw__scanner *s, size_t index, const oclw__token *open,
                            const oclw__token *close) {
    const char *spelling = s->desc->edit->params[index].name;
    const oclw__param_edit *edit = &s->desc->edit->edits.params[index];
    oclw__token name = oclw__symbol_find(s, spelling);
    bool found = false;
    for (const oclw__token *at = open; at < close; at++) {
        bool is_last =
            at[1] == ',' || at[1] == ')' || at[1] == OCLW__T_ATTRIBUTE || oclw__is_mark(at[1]);
        if (*at != name || (!is_last && at[1] != '[')) continue;
        oclw__patch_begin(s, &s->code, at, OCLW__INSTEAD);
        oclw__patch_print(s, "%s%s%s", edit->restricted && is_last ? " __restrict " : "",
                          edit->offset || edit->fixed ? "oclw__was_" : "", spelling);
        found = true;
    }
    return found;
}

/* A new variable takes the parameter's name, because the parameter may be const. One that could not
 * be renamed is assigned to, or for a constant left alone. */
static void oclw__edit_param(oclw__scanner *s, size_t index, const oclw__token *open,
                             const oclw__token *close, const oclw__token *body) {
    const oclw_param_info *param = &s->desc->edit->params[index];
    const oclw__param_edit *edit = &s->desc->edit->edits.params[index];
    if (!edit->offset && !edit->restricted && !edit->fixed) return;
    const char *name = param->name;
    const char *was = oclw__edit_name(s, index, open, close) ? "oclw__was_" : "";
    if (!edit->offset && !(edit->fixed && *was)) return;
    oclw__patch_begin(s, &s->code, body, OCLW__AFTER);
    if (*was) oclw__patch_print(s, " __typeof__(%s%s)", was, name);
    oclw__patch_print(s, " %s = (__typeof__(%s%s))", name, was, name);
    if (edit->offset)
        oclw__patch_print(s, "((%s char *)%s%s + oclw__offset_%zu);",
                          param->kind == OCLW_PARAM_CONSTANT ? "__constant" : "__global", was, name,
                          index);
    else
        oclw__patch_print(s, "0x%llxUL;", (unsigned long long)edit->value);
}

/* Edits the prototype or definition, if it is one, whose name is at `at`. Heads are found by their
 * look, so that this works in a tangled program too. Returns whether it is a definition. */
static bool oclw__edit_head(oclw__scanner *s, const oclw__token *at) {
    const oclw__scan_edit *edit = s->desc->edit;
    const oclw__token *close = oclw__closing(at + 1), *body = close + 1;
    if (*close != ')') return false;
    while (oclw__is_identifier(*body)) { /* an attribute, or a macro for one */
        if (*++body != '(') continue;
        body = oclw__closing(body);
        body += *body == ')';
    }
    if (*body != '{' && (*body != ';' || at[-1] != OCLW__T_VOID)) return false;
    oclw__append_params(s, close);
    if (*body != '{') return false;
    if (edit->edits.guard_dims) {
        oclw__patch_begin(s, &s->code, body, OCLW__AFTER);
        oclw__patch_print(s, " if (oclw__is_past(oclw__range, %u)) return;",
                          edit->edits.guard_dims);
    }
    for (size_t i = 0; i < edit->param_count; i++) oclw__edit_param(s, i, at + 1, close, body);
    return true;
}

/* A second build would have program-scope variables of its own, so those rule out every edit. */
static void oclw__edit_program(oclw__scanner *s) {
    const oclw__scan_edit *edit = s->desc->edit;
    oclw__scan *scan = s->result;
    uint32_t obstacles = OCLW__STATE;
    if (edit->edits.true_range) obstacles |= OCLW__UNKNOWN;
    if (edit->edits.guard_dims) obstacles |= OCLW__PEERS & ~OCLW__GROUPS;
    oclw__token kernel = oclw__symbol_find(s, edit->kernel);
    if (!oclw__is_chosen(s, kernel) || (oclw__kernel_traits(s, edit->kernel) & obstacles)) return;

    oclw__remove_unneeded(s, kernel);
    for (const oclw__token *at = s->code.items + 1; *at; at++)
        if (*at == kernel && at[1] == '(') scan->edited |= oclw__edit_head(s, at);
    if (edit->edits.true_range) {
        oclw__text_print(&scan->preamble, "%s", oclw__range_preamble);
        scan->edited &= oclw__pass_range(s, &s->code, kernel);
        scan->edited &= oclw__pass_range(s, &s->macros, kernel);
    }
    if (scan->patch_count)
        qsort(scan->patches, scan->patch_count, sizeof *scan->patches, oclw__patch_order);
}

/* -- A scan from start to end, and the questions about kernels --------------------------------- */

static void oclw__scan_free_tokens(oclw__scanner *s) {
    oclw__tokens *lists[] = {&s->code, &s->macros, &s->functions, &s->line, &s->stack};
    for (size_t i = 0; i < OCLW__COUNT(lists); i++) {
        oclw__free(s->heap, lists[i]->items);
        oclw__free(s->heap, lists[i]->places);
    }
    oclw__text_free(&s->definitions);
}

static void oclw__scan_free(oclw__scan *scan) {
    oclw__scanner *s = scan->state;
    if (!s) return;
    oclw__free(s->heap, scan->patches);
    oclw__text_free(&scan->patch_text);
    oclw__text_free(&scan->preamble);
    memset(scan, 0, sizeof *scan);
    oclw__free(s->heap, s->symbols);
    oclw__free(s->heap, s->ties);
    oclw__free(s->heap, s->slots);
    oclw__text_free(&s->spellings);
    oclw__free(s->heap, s);
}

static void oclw__scan_analyse(oclw__scanner *s) {
    oclw__find_reach(s);
    if (s->status) return;
    if (s->desc->edit)
        oclw__edit_program(s);
    else if (s->result->uses_automatic)
        oclw__find_automatic(s);
}

static oclw_status oclw__scan_run(const oclw_allocator *heap, const oclw__scan_desc *desc,
                                  oclw__scan *scan) {
    memset(scan, 0, sizeof *scan);
    oclw__scanner *s = scan->state = OCLW__NEW(heap, oclw__scanner, 1);
    if (!s) return OCLW_ERROR_HOST_MEMORY;
    s->heap = heap;
    s->desc = desc;
    s->result = scan;
    s->spellings = s->definitions = scan->patch_text = scan->preamble = oclw__text_new(heap);
    oclw__names_begin(s);
    if (!s->status) oclw__scan_program(s);
    if (!s->status && !scan->doubtful) oclw__scan_analyse(s);
    oclw__scan_free_tokens(s);
    oclw_status status = scan->preamble.failed ? OCLW_ERROR_HOST_MEMORY : s->status;
    if (status) oclw__scan_free(scan);
    return status;
}

static unsigned oclw__scan_reach(const oclw__scan *scan, const char *kernel) {
    uint32_t traits = oclw__kernel_traits(scan->state, kernel);
    if (traits & OCLW__STATE) traits |= OCLW__EFFECTS;
    return traits >> OCLW__REACH_SHIFT & (OCLW__REACH_ANY | OCLW__REACH_LOCAL);
}

static size_t oclw__scan_alignment(const oclw__scan *scan, const char *kernel) {
    uint32_t traits = oclw__kernel_traits(scan->state, kernel);
    size_t alignment = OCLW__WIDEST_ALIGNMENT;
    while (alignment > 1 && !(traits & alignment)) alignment /= 2;
    return alignment;
}

/* == Programs: sources, builds, the cache and exports ========================================== */

/* -- Programs and their builds, as the layers above see them ----------------------------------- */

typedef struct {
    const char *name;
    oclw_param_info *params;
    size_t param_count;
    unsigned reach;            /* OCLW__REACH_ bits */
    bool may_cut, names_local; /* these two follow from it */
    size_t private_bytes;      /* of its arrays, for each item: a rough count that errs high */
    size_t alignment;          /* that its pointers may be assumed to have */
} oclw__signature;

/* A program on one device. Nothing in it changes once it is handed out. */
typedef struct {
    cl_program handle;
    oclw__signature *kernels; /* sorted by strcmp */
    size_t kernel_count;
    const char *log;
    const char *flags; /* what its binary is to be built with */
} oclw__build;

/* An order for a tailored build: see tailor.c. */
typedef struct oclw__tailoring oclw__tailoring;

struct oclw_program {
    oclw__link link; /* in rt->programs, under rt->lock; for a variant, in its parent's list */
    oclw_runtime *rt;
    oclw_device *device; /* that it is built for first */
    const char *name;    /* for messages: the label, the path or "<source>" */
    oclw__mutex kernels_lock;
    oclw__list kernels; /* the launch layer's */

    struct oclw__snapshot *snapshot; /* shared with its variants */
    oclw__text *recipe;
    const char *variant; /* its own options; NULL unless it is one */
    oclw__thread thread; /* of a background build */
    bool has_thread;

    struct oclw__outcome *outcomes; /* by device; these two are under the snapshot's lock */
    oclw__list variants;
    oclw__tailoring *tailorings; /* under the builder's lock */
};

/* Builds on first use, or waits for the build in the background. A failure is reported, with the
 * whole log, each time. */
static oclw_status oclw__program_build(oclw_program *program, oclw_device *device,
                                       const oclw__build **build);
/* Whether the build has ended, well or not. If not, the builder thread is asked for it. This never
 * waits, and reports nothing. */
static inline bool oclw__program_poll(oclw_program *program, oclw_device *device);
/* The same sources with more options, which win. The program owns it, has one for each string, and
 * does not build it. */
static oclw_status oclw__program_variant(oclw_program *program, const char *options,
                                         oclw_program **variant);

/* A tailored build: the program with one kernel edited, and without the other kernels. Its one
 * signature lists the added parameters too. The program owns it, and has one for the same edits.
 *
 * NULL means that the caller must do without: there is no source, the definition cannot be edited,
 * or the compiler refuses the result. Nothing is reported, and a refusal is remembered. This blocks
 * while it builds. The program must have been built for the device. */
static inline const oclw__build *oclw__tailor(oclw_program *program, oclw_device *device,
                                              const char *kernel, const oclw__edits *edits);
/* The same, but NULL if it would have to compile, or to wait for another build. */
static inline const oclw__build *oclw__tailor_cached(oclw_program *program, oclw_device *device,
                                                     const char *kernel, const oclw__edits *edits);
/* Orders the same from the runtime's builder thread, and returns at once. NULL: do without. */
static inline oclw__tailoring *oclw__tailor_later(oclw_program *program, oclw_device *device,
                                                  const char *kernel, const oclw__edits *edits);
/* Whether the order has ended; then *build is the result, or NULL. It takes no lock. */
static inline bool oclw__tailoring_done(oclw__tailoring *order, const oclw__build **build);

/* Frees its variants too. The kernels of all of them must be gone. */
static void oclw__program_destroy(oclw_program *program);

/* Small cache entries that hold for one exact build, included files too. The program must have been
 * built for the device. Loading adds to `out`. */
static bool oclw__note_load(oclw_program *program, oclw_device *device, const char *topic,
                            oclw__text *out);
static void oclw__note_store(oclw_program *program, oclw_device *device, const char *topic,
                             const void *bytes, size_t size);

static oclw_status oclw__cache_open(oclw_runtime *rt, const oclw_desc *desc);
static void oclw__cache_close(oclw_runtime *rt);

static oclw_status oclw__builder_open(oclw_runtime *rt);
/* Drops the orders that have not been started, and waits for the one that has. */
static void oclw__builder_stop(oclw_runtime *rt);
static void oclw__builder_close(oclw_runtime *rt);

static size_t oclw__type_size(oclw_type type);

/* These make no OpenCL calls. */

/* -- Digests: 128 bits that tell contents apart, against accidents but not against forgery ----- */

typedef struct {
    uint64_t low, high;
} oclw__digest;

#define OCLW__DIGEST_FORMAT "%016llx%016llx"
#define OCLW__DIGEST_PARTS(digest) \
    (unsigned long long)(digest).high, (unsigned long long)(digest).low

static bool oclw__digest_equal(oclw__digest a, oclw__digest b) {
    return a.low == b.low && a.high == b.high;
}

static uint64_t oclw__little_endian(const char *bytes) {
    static const uint16_t one = 1;
    uint64_t word = 0;
    if (*(const unsigned char *)&one)
        memcpy(&word, bytes, sizeof word);
    else
        for (int i = 7; i >= 0; i--) word = word << 8 | (unsigned char)bytes[i];
    return word;
}

/* A later word can undo a change in its lane, but not the trace that it left in the lane's sum. */
static void oclw__digest_blocks(uint64_t lanes[4], uint64_t sums[4], const char *at, size_t count) {
    for (; count; count--)
        for (int i = 0; i < 4; i++, at += 8) {
            uint64_t x = (lanes[i] ^ oclw__little_endian(at)) * 0x9E3779B97F4A7C15u;
            lanes[i] = (x ^ x >> 32) * 0xD6E8FEB86659FD93u;
            sums[i] += lanes[i] ^ lanes[i] >> 29;
        }
}

/* The size counts too, so where one addition ends and the next begins is part of the digest. */
static void oclw__digest_add(oclw__digest *digest, const void *bytes, size_t size) {
    uint64_t lanes[4] = {1, 2, 3, 4}, sums[4] = {size, 0, 0, 0};
    char last[32] = {0};
    size_t rest = size % sizeof last;
    if (rest) memcpy(last, (const char *)bytes + size - rest, rest);
    oclw__digest_blocks(lanes, sums, (const char *)bytes, size / sizeof last);
    oclw__digest_blocks(lanes, sums, last, 1);
    for (int i = 0; i < 4; i++) {
        digest->low = oclw__mix((digest->low ^ lanes[i]) + digest->high);
        digest->high = oclw__mix((digest->high ^ sums[i]) + digest->low);
    }
    digest->low = oclw__mix((digest->low ^ size) + digest->high);
}

static void oclw__digest_add_string(oclw__digest *digest, const char *string) {
    oclw__digest_add(digest, string, strlen(string));
}

/* A number that no other call, thread or process is likely to get. */
static unsigned long long oclw__nonce(void) {
    uint64_t now = oclw__now();
    return oclw__mix(oclw__mix(now ^ oclw__process_id() << 40) ^ (uintptr_t)&now);
}

/* -- Paths, and files read or written whole. An int result is 0 or an errno value. ------------- */

#define OCLW__MAX_FILE OCLW__MAX_SCANNED

static bool oclw__is_separator(char c) { return c && strchr(OCLW__SEPARATORS, c); }

/* "" if it is not set. */
static const char *oclw__arena_env(oclw__arena *arena, const char *name) {
    char *value = oclw__env(arena->heap, name, &arena->failed);
    const char *copy = value ? oclw__arena_print(arena, "%s", value) : "";
    oclw__free(arena->heap, value);
    return copy;
}

static const char *oclw__arena_cwd(oclw__arena *arena) {
    char *folder = oclw__folder_current(arena->heap);
    if (!folder) arena->failed = true;
    const char *copy = folder ? oclw__arena_print(arena, "%s", folder) : "";
    oclw__free(arena->heap, folder);
    return copy;
}

/* What `path` means to someone who stands in `folder`. */
static const char *oclw__path_join(oclw__arena *arena, const char *folder, const char *path) {
    if (!*folder || oclw__path_absolute(path)) return path;
    const char *separator = oclw__is_separator(folder[strlen(folder) - 1]) ? "" : "/";
    return oclw__arena_print(arena, "%s%s%s", folder, separator, path);
}

/* Up to and including the last separator. */
static const char *oclw__path_folder(oclw__arena *arena, const char *path) {
    size_t size = strlen(path);
    while (size && !oclw__is_separator(path[size - 1])) size--;
    return oclw__arena_print(arena, "%.*s", (int)size, path);
}

/* Moves *at past the next separator in `path`, and gives the folder that ends there, or NULL. */
static const char *oclw__path_step(oclw__arena *arena, const char *path, const char **at) {
    const char *end = strpbrk(*at, OCLW__SEPARATORS);
    if (!end) return NULL;
    *at = end + 1;
    return oclw__arena_print(arena, "%.*s", (int)(end - path), path);
}

/* Drops "./" and "name/../". Only for paths that name no real file, and so cross no link. */
static const char *oclw__path_tidy(oclw__arena *arena, const char *path) {
    char *tidy = oclw__arena_take(arena, strlen(path));
    if (!tidy) return "";
    size_t size = 0, fixed = 0;
    for (size_t part; path[part = strcspn(path, OCLW__SEPARATORS)]; path += part + 1) {
        bool up = part == 2 && !memcmp(path, "..", 2);
        if (up && size > fixed) {
            do size--;
            while (size > fixed && tidy[size - 1] != '/');
        } else if (part ? part > 1 || *path != '.' : !size) {
            memcpy(tidy + size, path, part);
            size += part;
            tidy[size++] = '/';
            if (up || !part) fixed = size;
        }
    }
    memcpy(tidy + size, path, strlen(path) + 1);
    return tidy;
}

static const char *oclw__file_problem(int error) {
    if (error == EISDIR) return "it is a folder";
    if (error == ESPIPE) return "it is not a regular file";
    return error == EFBIG ? "it is larger than the limit of 256 MiB" : oclw__strerror(error);
}

static int oclw__file_check(const oclw__path_info *info) {
    return info->folder ? EISDIR : info->regular ? 0 : ESPIPE;
}

static int oclw__handle_read_all(oclw__arena *arena, oclw__handle handle, oclw__bytes *bytes,
                                 oclw__path_info *info) {
    int error = oclw__handle_query(handle, info);
    if (!error) error = oclw__file_check(info);
    if (error) return error;
    if (info->size > OCLW__MAX_FILE) return EFBIG;
    size_t size = (size_t)info->size, done = 0;
    char *data = oclw__arena_take(arena, size);
    if (!data) return ENOMEM;
    for (size_t moved; done < size; done += moved) {
        error = oclw__handle_read(handle, data + done, size - done, &moved);
        if (error && error != EINTR) return error;
        if (!error && !moved) break;
    }
    data[done] = 0;
    *bytes = oclw__bytes_of(data, done);
    return 0;
}

/* The bytes are terminated. */
static int oclw__file_read(oclw__arena *arena, const char *path, oclw__bytes *bytes,
                           oclw__path_info *info) {
    oclw__handle handle = 0;
    int error = oclw__handle_open(path, &handle);
    if (error) return error;
    error = oclw__handle_read_all(arena, handle, bytes, info);
    oclw__handle_close(handle);
    return error;
}

/* Makes a new file, or nothing at all. */
static int oclw__file_create(const char *path, const oclw__text *text, bool secret) {
    oclw__handle handle = 0;
    int error = text->failed ? ENOMEM : oclw__handle_create(path, secret, &handle);
    if (error) return error;
    for (size_t done = 0, moved; done < text->size && !error; done += moved) {
        error = oclw__handle_write(handle, text->data + done, text->size - done, &moved);
        if (error == EINTR) error = 0;
    }
    int closed = oclw__handle_close(handle);
    if (error || closed) oclw__path_remove(path);
    return error ? error : closed;
}

/* Readers see the old file or the new one. Nothing is synced: after a power cut, the checksum finds
 * what is missing. */
static int oclw__file_replace(oclw__arena *scratch, const char *path, const oclw__text *text,
                              bool secret) {
    const char *draft = oclw__arena_print(scratch, "%s.%016llx", path, oclw__nonce());
    int error = scratch->failed ? ENOMEM : oclw__file_create(draft, text, secret);
    if (error) return error;
    error = oclw__path_replace(draft, path);
    if (error) oclw__path_remove(draft);
    return error;
}

/* -- OpenCL C's numbers and vectors ------------------------------------------------------------ */

static const struct {
    const char *name;
    size_t size;
} oclw__types[] = {{"other", 0},  {"char", 1}, {"uchar", 1}, {"short", 2},
                   {"ushort", 2}, {"int", 4},  {"uint", 4},  {"long", 8},
                   {"ulong", 8},  {"half", 2}, {"float", 4}, {"double", 8}};

static const struct {
    const char *suffix;
    unsigned count;
} oclw__lanes[] = {{"", 1}, {"2", 2}, {"3", 3}, {"4", 4}, {"8", 8}, {"16", 16}};

OCLW_API const char *oclw_type_name(oclw_type type) {
    return (size_t)type < OCLW__COUNT(oclw__types) ? oclw__types[type].name : "unknown";
}

static size_t oclw__type_size(oclw_type type) { return oclw__types[type].size; }

/* Gives a parameter a built-in type, if the numbers make one. */
static bool oclw__type_assign(oclw_param_info *param, uint64_t type, uint64_t lanes) {
    if (type == OCLW_TYPE_OTHER || type >= OCLW__COUNT(oclw__types)) return false;
    for (size_t i = 0; i < OCLW__COUNT(oclw__lanes); i++) {
        if (lanes != oclw__lanes[i].count) continue;
        param->type = (oclw_type)type;
        param->lanes = oclw__lanes[i].count;
        param->size = oclw__type_size(param->type) * (lanes == 3 ? 4 : param->lanes);
        param->alignment = param->size;
        return true;
    }
    return false;
}

/* The same for a name: "float4", "unsigned int". */
static bool oclw__type_assign_named(oclw_param_info *param, const char *name) {
    bool is_unsigned = oclw__skip_prefix(&name, "unsigned ");
    for (unsigned type = OCLW_TYPE_CHAR; type < OCLW__COUNT(oclw__types); type++) {
        const char *base = oclw__types[type].name, *suffix = name;
        if ((is_unsigned && *base++ != 'u') || !oclw__skip_prefix(&suffix, base)) continue;
        for (size_t i = 0; i < OCLW__COUNT(oclw__lanes); i++)
            if (!strcmp(suffix, oclw__lanes[i].suffix))
                return oclw__type_assign(param, type, oclw__lanes[i].count);
    }
    return false;
}

/* -- The format of cache entries and exports ------------------------------------------------------
 *
 * A file is a magic of 8 bytes, a version, a body, and the digest of all that. A number is written
 * in groups of 7 bits, lowest first; a string is its size and its bytes. */

#define OCLW__MAGIC_SIZE 8
#define OCLW__DIGEST_SIZE 16

typedef struct {
    const char *magic;
    unsigned oldest, version; /* that can be read; that is written */
} oclw__file_kind;

/* Users keep exports, so every earlier version must still be read. Version 2 added what each kernel
 * can reach, and tailored builds. */
static const oclw__file_kind oclw__export_file = {"\211oclwPRG", 1, 2};

static void oclw__put_number(oclw__text *out, uint64_t number) {
    unsigned char bytes[10];
    size_t size = 0;
    for (; number > 127; number >>= 7) bytes[size++] = (unsigned char)(number | 128);
    bytes[size++] = (unsigned char)number;
    oclw__text_add(out, bytes, size);
}

static void oclw__put_bytes(oclw__text *out, oclw__bytes bytes) {
    oclw__put_number(out, bytes.size);
    oclw__text_add(out, bytes.data, bytes.size);
}

static void oclw__put_string(oclw__text *out, const char *string) {
    oclw__put_bytes(out, oclw__string_bytes(string));
}

static void oclw__put_digest(oclw__text *out, oclw__digest digest) {
    unsigned char bytes[OCLW__DIGEST_SIZE];
    for (int i = 0; i < OCLW__DIGEST_SIZE; i++)
        bytes[i] = (unsigned char)((i < 8 ? digest.low : digest.high) >> i % 8 * 8);
    oclw__text_add(out, bytes, sizeof bytes);
}

static void oclw__put_start(oclw__text *out, oclw__file_kind kind) {
    oclw__text_add(out, kind.magic, OCLW__MAGIC_SIZE);
    oclw__put_number(out, kind.version);
}

static void oclw__put_end(oclw__text *out) {
    oclw__digest digest = OCLW__ZERO;
    oclw__digest_add(&digest, out->data, out->size);
    oclw__put_digest(out, digest);
}

/* Once anything is amiss it only sets `failed` and gives zeros, so one check is enough. */
typedef struct {
    oclw__bytes rest;
    bool failed;
    uint64_t version; /* of the file */
} oclw__reader;

static oclw__bytes oclw__get_raw(oclw__reader *in, size_t size) {
    if (size > in->rest.size) in->failed = true;
    if (in->failed) return oclw__bytes_of("", 0);
    in->rest.data += size;
    in->rest.size -= size;
    return oclw__bytes_of(in->rest.data - size, size);
}

static uint64_t oclw__get_number(oclw__reader *in, uint64_t largest) {
    uint64_t number = 0, byte = 128;
    for (unsigned shift = 0; shift < 64 && byte > 127; shift += 7) {
        byte = (unsigned char)*oclw__get_raw(in, 1).data;
        number |= (byte & 127) << shift;
    }
    if (byte > 127 || number > largest) in->failed = true;
    return in->failed ? 0 : number;
}

/* Of things that follow. This bounds what a file can make its reader allocate. */
static size_t oclw__get_count(oclw__reader *in, size_t least_size) {
    return (size_t)oclw__get_number(in, in->rest.size / least_size);
}

static oclw__bytes oclw__get_bytes(oclw__reader *in) {
    return oclw__get_raw(in, oclw__get_count(in, 1));
}

static const char *oclw__get_string(oclw__reader *in, oclw__arena *arena) {
    oclw__bytes bytes = oclw__get_bytes(in);
    const char *string = oclw__arena_copy(arena, bytes.data, bytes.size);
    if (!string || strlen(string) != bytes.size) in->failed = true;
    return in->failed ? "" : string;
}

static oclw__digest oclw__get_digest(oclw__reader *in) {
    oclw__digest digest = OCLW__ZERO;
    const char *bytes = oclw__get_raw(in, OCLW__DIGEST_SIZE).data;
    if (in->failed) return digest;
    digest.low = oclw__little_endian(bytes);
    digest.high = oclw__little_endian(bytes + 8);
    return digest;
}

static bool oclw__has_magic(oclw__bytes file, oclw__file_kind kind) {
    return file.size >= OCLW__MAGIC_SIZE && !memcmp(file.data, kind.magic, OCLW__MAGIC_SIZE);
}

/* Checks a file and starts to read its body. Returns NULL, or what is wrong with it. */
static const char *oclw__get_start(oclw__reader *in, oclw__bytes file, oclw__file_kind kind) {
    oclw__reader whole = {file, !oclw__has_magic(file, kind), 0};
    in->rest = oclw__get_raw(&whole, file.size - OCLW__DIGEST_SIZE);
    oclw__digest digest = OCLW__ZERO;
    oclw__digest_add(&digest, in->rest.data, in->rest.size);
    in->failed = !oclw__digest_equal(digest, oclw__get_digest(&whole)) || whole.failed;
    if (in->failed) return "it is damaged or cut short";
    oclw__get_raw(in, OCLW__MAGIC_SIZE);
    in->version = oclw__get_number(in, UINT64_MAX);
    in->failed = in->version < kind.oldest || in->version > kind.version;
    return in->failed ? "a newer version of oclw wrote it" : NULL;
}

#define OCLW__LEAST_PARAM 10 /* bytes */
#define OCLW__LEAST_KERNEL 4

static void oclw__put_param(oclw__text *out, const oclw_param_info *param) {
    oclw__put_string(out, param->name);
    oclw__put_string(out, param->type_name);
    oclw__put_number(out, param->kind);
    oclw__put_number(out, param->access);
    oclw__put_number(out, param->write_only);
    oclw__put_number(out, param->automatic);
    oclw__put_number(out, param->type);
    oclw__put_number(out, param->lanes);
    oclw__put_number(out, param->size);
    oclw__put_number(out, param->alignment);
}

static size_t oclw__get_alignment(oclw__reader *in) {
    size_t alignment = (size_t)oclw__get_number(in, UINT32_MAX);
    if (alignment & (alignment - 1)) in->failed = true;
    return alignment;
}

/* Launches convert numbers by these fields, so they must agree with each other. */
static void oclw__get_param(oclw__reader *in, oclw__arena *arena, oclw_param_info *param) {
    param->name = oclw__get_string(in, arena);
    param->type_name = oclw__get_string(in, arena);
    param->kind = (oclw_param_kind)oclw__get_number(in, OCLW_PARAM_SAMPLER);
    param->access = (oclw_access)oclw__get_number(in, OCLW_READ);
    param->write_only = oclw__get_number(in, 1) != 0;
    param->automatic = oclw__get_number(in, 1) != 0;
    uint64_t type = oclw__get_number(in, UINT64_MAX), lanes = oclw__get_number(in, UINT64_MAX);
    size_t size = (size_t)oclw__get_number(in, SIZE_MAX);
    if (oclw__type_assign(param, type, lanes) ? size != param->size : type || lanes)
        in->failed = true;
    param->size = size;
    param->alignment = oclw__get_alignment(in);
}

static void oclw__put_signature(oclw__text *out, const oclw__signature *kernel) {
    oclw__put_string(out, kernel->name);
    oclw__put_number(out, kernel->reach);
    oclw__put_number(out, kernel->private_bytes);
    oclw__put_number(out, kernel->alignment);
    oclw__put_number(out, kernel->param_count);
    for (size_t i = 0; i < kernel->param_count; i++) oclw__put_param(out, &kernel->params[i]);
}

static void oclw__signature_set_reach(oclw__signature *kernel, unsigned reach) {
    kernel->reach = reach;
    kernel->may_cut = !(reach & OCLW__REACH_SHAPE);
    kernel->names_local = (reach & OCLW__REACH_LOCAL) != 0;
}

static unsigned oclw__get_reach(oclw__reader *in) {
    /* Version 1 said only that a kernel may be cut (1), or that it names local memory (2). */
    static const unsigned of_version_1[] = {OCLW__REACH_ANY,
                                            OCLW__REACH_ORDER | OCLW__REACH_EFFECTS,
                                            OCLW__REACH_ANY | OCLW__REACH_LOCAL};
    if (in->version == 1) return of_version_1[oclw__get_number(in, 2)];
    return (unsigned)oclw__get_number(in, OCLW__REACH_ANY | OCLW__REACH_LOCAL);
}

static void oclw__get_signature(oclw__reader *in, oclw__arena *arena, oclw__signature *kernel) {
    kernel->name = oclw__get_string(in, arena);
    oclw__signature_set_reach(kernel, oclw__get_reach(in));
    kernel->private_bytes =
        in->version == 1 ? OCLW__UNSEEN_ARRAY_BYTES : (size_t)oclw__get_number(in, UINT32_MAX);
    kernel->alignment = oclw__get_alignment(in);
    kernel->param_count = oclw__get_count(in, OCLW__LEAST_PARAM);
    kernel->params = OCLW__ARENA_NEW(arena, oclw_param_info, kernel->param_count);
    if (!kernel->params || !kernel->alignment) in->failed = true;
    for (size_t i = 0; i < kernel->param_count && !in->failed; i++)
        oclw__get_param(in, arena, &kernel->params[i]);
}

static void oclw__put_build(oclw__text *out, const oclw__build *build, oclw__bytes binary) {
    oclw__put_string(out, build->flags);
    oclw__put_string(out, build->log);
    oclw__put_number(out, build->kernel_count);
    for (size_t i = 0; i < build->kernel_count; i++) oclw__put_signature(out, &build->kernels[i]);
    oclw__put_bytes(out, binary);
}

/* Fills all but the handle, and returns the binary. */
static oclw__bytes oclw__get_build(oclw__reader *in, oclw__arena *arena, oclw__build *build) {
    build->flags = oclw__get_string(in, arena);
    build->log = oclw__get_string(in, arena);
    build->kernel_count = oclw__get_count(in, OCLW__LEAST_KERNEL);
    build->kernels = OCLW__ARENA_NEW(arena, oclw__signature, build->kernel_count);
    if (!build->kernels) in->failed = true;
    for (size_t i = 0; i < build->kernel_count && !in->failed; i++) {
        oclw__get_signature(in, arena, &build->kernels[i]);
        if (i && strcmp(build->kernels[i - 1].name, build->kernels[i].name) >= 0) in->failed = true;
    }
    return oclw__get_bytes(in);
}

/* -- The cache: a private folder of checksummed files, found by key, under a size limit -------- */

#ifdef OCLW_NO_CACHE

static oclw_status oclw__cache_open(oclw_runtime *rt, const oclw_desc *desc) {
    (void)rt, (void)desc;
    return OCLW_OK;
}

static void oclw__cache_close(oclw_runtime *rt) { (void)rt; }

static bool oclw__cache_load(oclw_runtime *rt, oclw__arena *arena, oclw__digest key,
                             oclw__reader *body) {
    (void)rt, (void)arena, (void)key, (void)body;
    return false;
}

static void oclw__cache_store(oclw_runtime *rt, oclw__digest key, const oclw__text *body) {
    (void)rt, (void)key, (void)body;
}

static bool oclw__cache_ready(oclw_runtime *rt) { return rt->cache != NULL; }

#else

/* Raise the version when an entry changes, or what is known about kernels: old ones are rebuilt. */
static const oclw__file_kind oclw__entry_file = {"\211oclwENT", 4, 4};

#define OCLW__CACHE_BYTES (256 * (uint64_t)OCLW__MIB)
#define OCLW__CACHE_FILES 2048 /* so that a look at all of them takes milliseconds */
#define OCLW__DRAFT_LIFE ((int64_t)3600 * 1000000000)

struct oclw__cache {
    oclw__arena arena;  /* holds this struct too */
    const char *folder; /* ends in a separator */
    uint64_t limit;
};

static const char *oclw__cache_choose(oclw__arena *arena, const oclw_desc *desc) {
    static const char *const bases[] = {OCLW__USER_CACHES};
    if (desc->cache_dir && *desc->cache_dir) return desc->cache_dir;
    const char *folder = oclw__arena_env(arena, "OCLW_CACHE_DIR");
    for (size_t i = 0; i < OCLW__COUNT(bases) && !*folder; i += 2) {
        const char *base = oclw__arena_env(arena, bases[i]);
        if (oclw__path_absolute(base)) folder = oclw__path_join(arena, base, bases[i + 1]);
    }
    return folder;
}

/* The folder need not exist yet. */
static bool oclw__cache_allowed(oclw_runtime *rt, const char *folder) {
    oclw__path_info info = OCLW__ZERO;
    if (oclw__path_query(folder, &info) || (info.folder && info.trusted)) return true;
    oclw__warn(rt,
               "cannot cache programs in %s: %s; set OCLW_CACHE_DIR to a folder of your own with "
               "mode 700",
               folder,
               info.folder ? "they are executable code, and others can write there"
                           : "it is not a folder");
    return false;
}

static oclw_status oclw__cache_open(oclw_runtime *rt, const oclw_desc *desc) {
    if (desc->no_cache || !oclw__env_flag("OCLW_CACHE", true)) return OCLW_OK;
    oclw__arena arena = oclw__arena_new(&rt->heap);
    struct oclw__cache *cache = OCLW__ARENA_NEW(&arena, struct oclw__cache, 1);
    const char *folder = oclw__cache_choose(&arena, desc);
    if (*folder) folder = oclw__path_join(&arena, oclw__arena_cwd(&arena), folder);
    const char *prefix = oclw__path_join(&arena, folder, "");
    bool failed = !cache || arena.failed;
    if (failed || !*folder || !oclw__cache_allowed(rt, folder)) {
        oclw__arena_free(&arena);
        return failed ? oclw__fail_memory(rt, "the program cache") : OCLW_OK;
    }
    cache->arena = arena;
    cache->folder = prefix;
    cache->limit = desc->cache_limit ? desc->cache_limit : OCLW__CACHE_BYTES;
    rt->cache = cache;
    return OCLW_OK;
}

static void oclw__cache_close(oclw_runtime *rt) {
    if (!rt->cache) return;
    oclw__arena arena = rt->cache->arena;
    oclw__arena_free(&arena);
    rt->cache = NULL;
}

static const char *oclw__cache_path(oclw_runtime *rt, oclw__arena *arena, oclw__digest key) {
    return oclw__arena_print(arena, "%s" OCLW__DIGEST_FORMAT ".oclw", rt->cache->folder,
                             OCLW__DIGEST_PARTS(key));
}

/* Each file is checked for itself, as the folder may have been swapped since it was. */
static bool oclw__cache_load(oclw_runtime *rt, oclw__arena *arena, oclw__digest key,
                             oclw__reader *body) {
    if (!rt->cache) return false;
    const char *path = oclw__cache_path(rt, arena, key);
    oclw__path_info info = OCLW__ZERO;
    oclw__bytes file = OCLW__ZERO;
    if (oclw__file_read(arena, path, &file, &info) || !info.trusted) return false;
    if (oclw__get_start(body, file, oclw__entry_file)) return false;
    if (!oclw__digest_equal(oclw__get_digest(body), key)) return false;
    oclw__path_touch(path); /* Eviction goes by this time. */
    return true;
}

/* Whether entries can be stored. Makes the folder, and those above it, if need be. */
static bool oclw__cache_ready(oclw_runtime *rt) {
    if (!rt->cache) return false;
    oclw__path_info info = OCLW__ZERO;
    if (oclw__path_query(rt->cache->folder, &info)) {
        oclw__arena scratch = oclw__arena_new(&rt->heap);
        for (const char *at = rt->cache->folder; *at;)
            oclw__folder_create(oclw__path_step(&scratch, rt->cache->folder, &at));
        oclw__arena_free(&scratch);
        oclw__path_query(rt->cache->folder, &info);
    }
    return info.folder && info.trusted;
}

typedef struct {
    const char *path;
    uint64_t size;
    int64_t used;
    bool draft; /* being written, or left by a writer that was killed */
} oclw__stored;

typedef struct {
    oclw__arena *scratch;
    const char *folder;
    oclw__stored *files;
    size_t count, capacity;
} oclw__inventory;

/* Counts only the names that oclw__cache_path and oclw__file_replace make. */
static void oclw__inventory_add(void *user, const char *name) {
    static const char hex[] = "0123456789abcdef";
    oclw__inventory *all = (oclw__inventory *)user;
    const char *rest = name + strspn(name, hex);
    if (rest - name != 32 || !oclw__skip_prefix(&rest, ".oclw")) return;
    if (*rest && (*rest != '.' || strspn(rest + 1, hex) != 16 || rest[17])) return;

    oclw__path_info info = OCLW__ZERO;
    const char *path = oclw__path_join(all->scratch, all->folder, name);
    if (oclw__path_query(path, &info) || !info.regular) return;
    void *files = oclw__grow(all->scratch->heap, all->files, &all->capacity, all->count + 1,
                             sizeof *all->files);
    if (!files) return;
    oclw__stored file = {path, info.size, info.modified, *rest != 0};
    all->files = (oclw__stored *)files;
    all->files[all->count++] = file;
}

static int oclw__newest_first(const void *a, const void *b) {
    int64_t first = ((const oclw__stored *)a)->used, second = ((const oclw__stored *)b)->used;
    return (first < second) - (first > second);
}

/* Evicts the least recently used files, until one more of `size` bytes fits. */
static void oclw__cache_make_room(oclw_runtime *rt, oclw__arena *scratch, const char *replaced,
                                  uint64_t size) {
    oclw__path_info old = OCLW__ZERO;
    if (!oclw__path_query(replaced, &old) && old.size >= size) return;
    oclw__inventory all = {scratch, rt->cache->folder, NULL, 0, 0};
    oclw__folder_list(all.folder, oclw__inventory_add, &all);
    if (all.count) qsort(all.files, all.count, sizeof *all.files, oclw__newest_first);
    for (size_t i = 0; i < all.count; i++) {
        const oclw__stored *file = &all.files[i];
        if (!strcmp(file->path, replaced)) continue;
        bool abandoned = file->draft && file->used < all.files[0].used - OCLW__DRAFT_LIFE;
        if (!abandoned) size += file->size;
        if (abandoned || size > rt->cache->limit || i + 1 >= OCLW__CACHE_FILES)
            oclw__path_remove(file->path);
    }
    oclw__free(&rt->heap, all.files);
}

/* Follows oclw__cache_ready. A failure only costs a later build. It removes the old entry, which
 * might ask for the same slow export on every run. */
static void oclw__cache_store(oclw_runtime *rt, oclw__digest key, const oclw__text *body) {
    oclw__text file = oclw__text_new(&rt->heap);
    oclw__put_start(&file, oclw__entry_file);
    oclw__put_digest(&file, key);
    oclw__text_add(&file, body->data, body->size);
    oclw__put_end(&file);
    oclw__arena scratch = oclw__arena_new(&rt->heap);
    const char *path = oclw__cache_path(rt, &scratch, key);
    bool fits = !body->failed && file.size <= OCLW__MIN(rt->cache->limit, OCLW__MAX_FILE);
    if (fits) oclw__cache_make_room(rt, &scratch, path, file.size);
    if (!fits || oclw__file_replace(&scratch, path, &file, true)) oclw__path_remove(path);
    oclw__arena_free(&scratch);
    oclw__text_free(&file);
}

#endif

/* -- A program's files, each read once, so that every build of it sees the same text ----------- */

typedef struct oclw__file {
    const char *path;  /* as the user or an #include wrote it; NULL for a source without one */
    const char *shown; /* in logs */
    oclw__bytes text;  /* terminated; its data is NULL if there is no such file */
    oclw__digest digest;
    bool given; /* in the desc, as opposed to found on disk */

    /* Of a path that was looked for on disk. */
    struct oclw__file *original; /* the first path that led to this file; NULL if there is none */

    /* These belong to the build in progress. */
    uint64_t round; /* the last one in which it was needed */
    struct oclw__file *next_needed;
    struct oclw__include *includes, *last_include; /* in its text, in order */
    const char *place;                             /* where the driver finds it */
} oclw__file;

typedef enum { OCLW__OPENCL_C, OCLW__SPIRV, OCLW__EXPORTED } oclw__language;

typedef struct oclw__snapshot {
    oclw__arena arena;
    oclw__language language; /* of the sources; there is only one unless it is OpenCL C */
    const char *cwd;         /* at creation: relative paths start here */
    oclw__file *sources, *headers;
    size_t source_count, header_count;
    oclw__table *given; /* the headers, by path */

    oclw__mutex lock; /* guards the rest, the arena, and the builds of a program and its variants */
    oclw__table *searched;  /* every path that was looked for on disk */
    oclw__table *originals; /* the files found there, by identity */
    uint64_t round;
} oclw__snapshot;

#define OCLW__SPIRV_MAGIC 0x07230203u

static oclw__language oclw__language_of(oclw__bytes bytes) {
    uint32_t word = 0;
    if (bytes.size >= sizeof word) memcpy(&word, bytes.data, sizeof word);
    if (word == OCLW__SPIRV_MAGIC) return OCLW__SPIRV;
    return oclw__has_magic(bytes, oclw__export_file) ? OCLW__EXPORTED : OCLW__OPENCL_C;
}

static void oclw__file_set(oclw__file *file, oclw__bytes text) {
    if (oclw__skip_prefix(&text.data, "\357\273\277")) text.size -= 3; /* a byte order mark */
    file->text = text;
    oclw__digest_add_string(&file->digest, file->shown);
    oclw__digest_add(&file->digest, text.data, text.size);
}

static oclw_status oclw__fail_read(oclw_runtime *rt, const char *path, int error) {
    if (error == ENOMEM) return oclw__fail_memory(rt, "a program's files");
    return OCLW__FAIL(rt, error == EFBIG ? OCLW_ERROR_LIMIT : OCLW_ERROR_FILE,
                      "cannot read %s: %s; check the path and its permissions", path,
                      oclw__file_problem(error));
}

/* Drivers would stop at a zero byte, each in its own way. */
static oclw_status oclw__file_require_text(oclw_runtime *rt, const oclw__file *file) {
    if (!memchr(file->text.data, 0, file->text.size)) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_FILE,
                      "cannot read %s as OpenCL C: it has zero bytes, as UTF-16 and binary files "
                      "do; save it as UTF-8",
                      file->shown);
}

/* Copies a source or a header from a desc, and reads it if it has no text. */
static oclw_status oclw__snapshot_take(oclw_runtime *rt, oclw__snapshot *snapshot, oclw__file *file,
                                       const char *path, oclw__bytes bytes) {
    oclw__arena *arena = &snapshot->arena;
    file->given = true;
    if (path) file->shown = file->path = oclw__arena_print(arena, "%s", path);
    oclw__path_info info = OCLW__ZERO;
    int error = 0;
    if (!bytes.data)
        error = oclw__file_read(arena, path, &bytes, &info);
    else if (bytes.size > OCLW__MAX_FILE)
        error = EFBIG;
    else
        bytes.data = oclw__arena_copy(arena, bytes.data, bytes.size);
    if (error || arena->failed) return oclw__fail_read(rt, file->shown, error ? error : ENOMEM);
    oclw__file_set(file, bytes);
    return OCLW_OK;
}

/* Errors after which a compiler goes on to the next folder. */
static bool oclw__means_absent(int error) {
    return error == ENOENT || error == ENOTDIR || error == EACCES || error == ENAMETOOLONG ||
           error == ELOOP;
}

/* Two paths to one file must stay one file, for #pragma once and so that cycles end. A file's
 * number alone is not enough: a new file can take it over. */
static int oclw__snapshot_identify(oclw__snapshot *snapshot, oclw__file *file,
                                   const oclw__path_info *info) {
    const uint64_t numbers[] = {info->volume, info->number};
    oclw__digest identity = OCLW__ZERO;
    oclw__digest_add(&identity, numbers, sizeof numbers);
    oclw__digest_add(&identity, file->text.data, file->text.size);
    char key[2 * OCLW__DIGEST_SIZE + 1];
    snprintf(key, sizeof key, OCLW__DIGEST_FORMAT, OCLW__DIGEST_PARTS(identity));
    file->original =
        (oclw__file *)oclw__table_add(&snapshot->arena, &snapshot->originals, key, file);
    if (!file->original) return ENOMEM;
    file->digest = file->original->digest;
    return 0;
}

static int oclw__snapshot_read(oclw__snapshot *snapshot, const char *absolute, oclw__file *file) {
    oclw__path_info info = OCLW__ZERO;
    oclw__bytes text = OCLW__ZERO;
    int error = oclw__path_query(absolute, &info);
    if (oclw__means_absent(error) || info.folder) return 0;
    if (!error) error = oclw__file_read(&snapshot->arena, absolute, &text, &info);
    if (error) return error;
    oclw__file_set(file, text);
    return oclw__snapshot_identify(snapshot, file, &info);
}

/* What is at a path, or was when it was first looked for. Returns 0 or an errno value. */
static int oclw__snapshot_search(oclw__snapshot *snapshot, oclw__arena *scratch, const char *path,
                                 oclw__file **found) {
    *found = (oclw__file *)oclw__table_find(snapshot->searched, path);
    if (*found) return 0;
    const char *absolute = oclw__path_join(scratch, snapshot->cwd, path);
    oclw__file *file = OCLW__ARENA_NEW(&snapshot->arena, oclw__file, 1);
    if (!file || scratch->failed) return ENOMEM;
    file->shown = file->path = oclw__arena_copy(&snapshot->arena, path, strlen(path));
    int error = file->path ? oclw__snapshot_read(snapshot, absolute, file) : ENOMEM;
    if (error) return error;
    *found = (oclw__file *)oclw__table_add(&snapshot->arena, &snapshot->searched, path, file);
    return *found ? 0 : ENOMEM;
}

/* -- Defines and options --------------------------------------------------------------------------
 *
 * Drivers disagree on quotes in options, so macros reach them as lines of source, and folders
 * hardly ever. */

enum {
    OCLW__MACROS,   /* source that comes before the user's */
    OCLW__INCLUDES, /* the same for -include, which follows all macros */
    OCLW__FOLDERS,  /* for #include, each with its terminator */
    OCLW__FLAGS,    /* for the driver */
    OCLW__RECIPE_PARTS
};

#define OCLW__OWN_FLAGS "-cl-kernel-arg-info" /* the start of OCLW__FLAGS */

#define OCLW__NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

#define OCLW__EACH_FOLDER(folder, recipe)                                           \
    for (const char *folder = oclw__text_string(&(recipe)[OCLW__FOLDERS]); *folder; \
         folder += strlen(folder) + 1)

static oclw_define oclw__define(const char *name, oclw_define_kind kind, int64_t integer,
                                double real, const char *text) {
    oclw_define define = {name, kind, integer, real, text};
    return define;
}

OCLW_API oclw_define oclw_define_int(const char *name, int64_t value) {
    return oclw__define(name, OCLW_DEFINE_INT, value, 0, NULL);
}

OCLW_API oclw_define oclw_define_float(const char *name, float value) {
    return oclw__define(name, OCLW_DEFINE_FLOAT, 0, (double)value, NULL);
}

OCLW_API oclw_define oclw_define_double(const char *name, double value) {
    return oclw__define(name, OCLW_DEFINE_DOUBLE, 0, value, NULL);
}

OCLW_API oclw_define oclw_define_text(const char *name, const char *value) {
    return oclw__define(name, OCLW_DEFINE_TEXT, 0, 0, value);
}

/* A question mark could start a trigraph. */
static void oclw__write_string(oclw__text *out, const char *string) {
    oclw__text_print(out, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        bool plain = *at >= ' ' && *at <= '~' && !strchr("\"\\?", *at);
        oclw__text_print(out, plain ? "%c" : "\\%03o", *at);
    }
    oclw__text_print(out, "\"");
}

/* No suffix and no needless parentheses, so that `float##N` works. */
static void oclw__write_integer(oclw__text *out, int64_t value) {
    if (value == INT64_MIN)
        oclw__text_print(out, "(%lld-1)", (long long)value + 1);
    else
        oclw__text_print(out, value < 0 ? "(%lld)" : "%lld", (long long)value);
}

/* In hexadecimal and without a point, which leaves nothing to the locale or to rounding. */
static void oclw__write_real(oclw__text *out, double value, bool single) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const char *sign = bits >> 63 ? "-" : "";
    int exponent = (int)(bits >> 52 & 0x7FF);
    unsigned long long unit = 1ull << 52, fraction = bits & (unit - 1);
    if (exponent == 0x7FF)
        oclw__text_print(out, "(%s%s%s)", sign, single ? "" : "(double)",
                         fraction ? "NAN" : "INFINITY");
    else
        oclw__text_print(out, "(%s0x%llxp%d%s)", sign, exponent ? fraction | unit : fraction,
                         OCLW__MAX(exponent, 1) - 1075, single ? "f" : "");
}

/* The last definition of a name wins, and without a warning. */
static void oclw__write_undefine(oclw__text *out, const char *name) {
    oclw__text_print(out, "#undef %.*s\n", (int)strspn(name, OCLW__NAME_CHARACTERS), name);
}

static const char *oclw__define_problem(const oclw_define *define) {
    const char *name = define->name;
    if (!name || !*name || name[strspn(name, OCLW__NAME_CHARACTERS)] || strspn(name, "0123456789"))
        return "its name is not an identifier";
    if ((unsigned)define->kind > OCLW_DEFINE_TEXT) return "its kind is not an oclw_define_kind";
    return define->kind == OCLW_DEFINE_TEXT && !define->text ? "its text is NULL" : NULL;
}

static oclw_status oclw__recipe_define(oclw_program *program, const oclw_define *define) {
    const char *problem = oclw__define_problem(define);
    if (problem)
        return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                          "cannot define \"%s\" for %s: %s; for code, put -D in the options",
                          define->name ? define->name : "", program->name, problem);
    oclw__text *out = &program->recipe[OCLW__MACROS];
    oclw__write_undefine(out, define->name);
    oclw__text_print(out, "#define %s ", define->name);
    switch (define->kind) {
    case OCLW_DEFINE_INT: oclw__write_integer(out, define->integer); break;
    case OCLW_DEFINE_FLOAT: oclw__write_real(out, (double)(float)define->real, true); break;
    case OCLW_DEFINE_DOUBLE: oclw__write_real(out, define->real, false); break;
    case OCLW_DEFINE_TEXT: oclw__write_string(out, define->text); break;
    }
    oclw__text_print(out, "\n");
    return OCLW_OK;
}

/* As in compilers, the value ends with its line. The comment keeps a last backslash from joining
 * the next one. */
static void oclw__write_macro(oclw__text *out, const char *macro) {
    size_t name = strcspn(macro, "=\r\n");
    const char *value = macro[name] == '=' ? macro + name + 1 : "1";
    oclw__write_undefine(out, macro);
    oclw__text_print(out, "#define %.*s %.*s //\n", (int)name, macro, (int)strcspn(value, "\r\n"),
                     value);
}

static void oclw__recipe_folder(oclw__text *recipe, const char *folder) {
    if (!*folder) folder = ".";
    oclw__text_add(&recipe[OCLW__FOLDERS], folder, strlen(folder) + 1);
}

/* Whether it can stand between the quotes of an #include, which knows no escapes. */
static bool oclw__includable(const char *path) {
    return !strpbrk(path, "\"\r\n") && !strstr(path, "??");
}

static bool oclw__recipe_option(oclw__text *recipe, const oclw__option *option) {
    switch (option->kind) {
    case OCLW__OPTION_FOLDER: oclw__recipe_folder(recipe, option->value); break;
    case OCLW__OPTION_DEFINE: oclw__write_macro(&recipe[OCLW__MACROS], option->value); break;
    case OCLW__OPTION_UNDEFINE: oclw__write_undefine(&recipe[OCLW__MACROS], option->value); break;
    case OCLW__OPTION_OTHER: oclw__text_print(&recipe[OCLW__FLAGS], " %s", option->written); break;
    case OCLW__OPTION_INCLUDE:
        oclw__text_print(&recipe[OCLW__INCLUDES], "#include \"%s\"\n", option->value);
        return oclw__includable(option->value);
    }
    return true;
}

/* Adds the options, and checks that all that was added so far has found memory. */
static oclw_status oclw__recipe_finish(oclw_program *program, const char *text) {
    oclw_runtime *rt = program->rt;
    oclw__text *recipe = program->recipe;
    oclw__options options = OCLW__ZERO;
    oclw_status status = oclw__options_split(&rt->heap, text, &options);
    for (size_t i = 0; i < options.count; i++)
        if (!oclw__recipe_option(recipe, &options.items[i])) status = OCLW_ERROR_INVALID;
    oclw__options_free(&rt->heap, &options);
    if (status == OCLW_ERROR_INVALID)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                          "cannot build %s with the options `%s`: they are malformed; close every "
                          "quote, and give -I, -D, -U and -include a value",
                          program->name, text);
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++)
        if (recipe[i].failed) status = OCLW_ERROR_HOST_MEMORY;
    return status ? oclw__fail_memory(rt, "a program's options") : OCLW_OK;
}

/* -- Planning a build: which files it needs, and the digests that name it ---------------------- */

/* What became of a program, or of a tailored build of it, on one device. */
typedef struct oclw__outcome {
    oclw__link link; /* in the builder's queue */
    oclw_program *program;
    oclw_device *device;
    const oclw__tailoring *order; /* NULL for the plain build */
    bool queued;                  /* it has been given to the builder; under that one's lock */
    oclw__atomic tried;           /* by the builder */

    oclw__atomic built; /* from then on nothing changes, and reading needs no lock */
    oclw__build build;
    oclw__arena arena; /* holds what the build points to */
    char *failure;     /* the message, if trying again would not help */
    bool cacheable;
    oclw__digest inputs;   /* of all that went into it */
    oclw__reader tailored; /* of an export: the part that holds its tailored builds */
} oclw__outcome;

struct oclw__tailoring {
    oclw__tailoring *next;
    const oclw__signature *plain;
    oclw__scan_edit edit;
    const char *key; /* the kernel and the edits, as text */
    oclw__outcome outcome;
};

static void oclw__outcome_init(oclw__outcome *outcome, oclw_program *program, oclw_device *device) {
    outcome->program = program;
    outcome->device = device;
    outcome->arena = oclw__arena_new(&program->rt->heap);
}

typedef struct oclw__include {
    struct oclw__include *next;
    const oclw__file *to; /* NULL if it was not found */
    size_t start, end;    /* of its name in the text, with the quotes or angle brackets */
} oclw__include;

typedef enum {
    OCLW__AWAITED,    /* a caller waits for the build */
    OCLW__UNAWAITED,  /* the builder makes it */
    OCLW__ONLY_CACHED /* the caller would rather do without than wait for a compile */
} oclw__urgency;

/* A build in progress. It holds the snapshot's lock. */
typedef struct {
    oclw_program *program;
    oclw__snapshot *snapshot;
    oclw_device *device;
    const oclw__tailoring *order; /* NULL for the plain build */
    oclw__outcome *outcome;
    oclw__arena scratch;
    oclw__digest key; /* of all but the files on disk that #include finds */

    oclw__file prelude;
    oclw__file *needed, **needed_end; /* every path that was looked at, and the headers in use */
    oclw__scan scan;
    bool cautious;     /* a trusting scan would not hold */
    bool hidden_files; /* options may bring files, or folders to search */
    bool asks_later;   /* the first build is not to ask about types */
    oclw__urgency urgency;
    bool hidden_options; /* the environment adds options that oclw cannot see */
    bool live;           /* the driver must find files by itself, so nothing is known about them */
} oclw__job;

static void oclw__job_forget_files(oclw__job *job) {
    job->snapshot->round++;
    job->needed = NULL;
    job->prelude.includes = NULL;
    job->needed_end = &job->needed;
    for (size_t i = 0; i < job->snapshot->source_count; i++)
        job->snapshot->sources[i].includes = NULL;
}

static void oclw__job_need(oclw__job *job, oclw__file *file) {
    if (file->round == job->snapshot->round) return;
    file->round = job->snapshot->round;
    file->next_needed = NULL;
    file->includes = NULL;
    *job->needed_end = file;
    job->needed_end = &file->next_needed;
}

static int oclw__job_search(oclw__job *job, const char *path, oclw__file **file) {
    int error = oclw__snapshot_search(job->snapshot, &job->scratch, path, file);
    if (error) return error;
    if ((*file)->original) oclw__job_need(job, (*file)->original);
    oclw__job_need(job, *file);
    return 0;
}

static void oclw__digest_add_files(oclw__digest *digest, const oclw__file *files, size_t count) {
    oclw__digest_add(digest, &count, sizeof count);
    for (size_t i = 0; i < count; i++)
        oclw__digest_add(digest, &files[i].digest, sizeof files[i].digest);
}

/* Such as -isystem, -iquote, -Wp,-I and @file. */
static bool oclw__may_bring_files(const char *options) {
    return strstr(options, "-i") || strstr(options, "-I") || strchr(options, '@');
}

/* The variables with which the driver builds differently. Some add options that oclw cannot see. */
static void oclw__job_read_environment(oclw__job *job) {
    const oclw__quirks *quirks = &job->device->quirks;
    const char *lists[] = {quirks->build_variables, quirks->option_variables};
    oclw__bytes name;
    for (size_t i = 0; i < OCLW__COUNT(lists); i++)
        for (const char *at = lists[i]; at && oclw__phrase_next(&at, " ", &name);) {
            const char *value = oclw__arena_env(
                &job->scratch, oclw__arena_print(&job->scratch, "%.*s", (int)name.size, name.data));
            oclw__digest_add_string(&job->key, value);
            if (!*value || lists[i] != quirks->option_variables) continue;
            job->hidden_options = true;
            job->hidden_files |= oclw__may_bring_files(value);
        }
}

static void oclw__job_make_key(oclw__job *job) {
    const oclw_device_info *info = job->device->info;
    const char *const identity[] = {
        OCLW_VERSION_STRING, info->platform->name, info->platform->version_text, info->name,
        info->vendor,        info->version_text,   info->driver_version,         info->extensions};
    oclw__digest *key = &job->key;
    for (size_t i = 0; i < OCLW__COUNT(identity); i++) oclw__digest_add_string(key, identity[i]);
    oclw__job_read_environment(job);
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++)
        oclw__digest_add(key, job->program->recipe[i].data, job->program->recipe[i].size);
    oclw__digest_add_files(key, job->snapshot->sources, job->snapshot->source_count);
    oclw__digest_add_files(key, job->snapshot->headers, job->snapshot->header_count);
    if (job->order) oclw__digest_add_string(key, job->order->key);
}

/* Of the key, and of what was at each path. */
static oclw__digest oclw__job_inputs(const oclw__job *job) {
    oclw__digest inputs = job->key;
    for (const oclw__file *file = job->needed; file; file = file->next_needed)
        if (!file->given) oclw__digest_add_files(&inputs, file, 1);
    return inputs;
}

static void oclw__job_start(oclw__job *job, oclw__outcome *outcome) {
    oclw_program *program = outcome->program;
    memset(job, 0, sizeof *job);
    job->program = program;
    job->snapshot = program->snapshot;
    job->device = outcome->device;
    job->order = outcome->order;
    job->outcome = outcome;
    job->scratch = oclw__arena_new(&program->rt->heap);
    const char *prelude =
        oclw__arena_print(&job->scratch, "%s%s", oclw__text_string(&program->recipe[OCLW__MACROS]),
                          oclw__text_string(&program->recipe[OCLW__INCLUDES]));
    job->prelude.shown = "<options>";
    job->prelude.text = oclw__string_bytes(prelude);
    oclw__job_forget_files(job);
    oclw__job_make_key(job);
}

static void oclw__job_end(oclw__job *job) {
    oclw__scan_free(&job->scan);
    oclw__arena_free(&job->scratch);
}

static oclw_status oclw__job_fail_memory(const oclw__job *job) {
    return oclw__fail_memory(job->program->rt, "what it takes to build a program");
}

static oclw__file *oclw__job_find_given(oclw__job *job, const char *path) {
    oclw__table *given = job->snapshot->given;
    if (!given) return NULL;
    return (oclw__file *)oclw__table_find(given, oclw__path_tidy(&job->scratch, path));
}

/* Does nothing once an earlier place has had the file. */
static oclw_status oclw__job_find_on_disk(oclw__job *job, const char *path, oclw__file **found) {
    if (*found) return OCLW_OK;
    oclw__file *file = NULL;
    int error = oclw__job_search(job, path, &file);
    if (error) return oclw__fail_read(job->program->rt, path, error);
    *found = file->original;
    return *found ? oclw__file_require_text(job->program->rt, *found) : OCLW_OK;
}

/* The working directory comes last, wherever a driver would put it. */
static oclw_status oclw__job_find(oclw__job *job, const oclw__file *from, const char *name,
                                  bool angled, oclw__file **found) {
    oclw__arena *scratch = &job->scratch;
    const char *sibling = NULL;
    if (from->path && !angled)
        sibling = oclw__path_join(scratch, oclw__path_folder(scratch, from->path), name);
    *found = sibling ? oclw__job_find_given(job, sibling) : NULL;
    if (!*found) *found = oclw__job_find_given(job, name);
    if (sibling) OCLW__TRY(oclw__job_find_on_disk(job, sibling, found));
    OCLW__EACH_FOLDER (folder, job->program->recipe) {
        OCLW__TRY(oclw__job_find_on_disk(job, oclw__path_join(scratch, folder, name), found));
    }
    return oclw__job_find_on_disk(job, name, found);
}

/* Notes an include, for staging to point it at the file that was found. */
static oclw_status oclw__job_add_include(oclw__job *job, const oclw__scan_include *written,
                                         const oclw__file *to) {
    oclw__file *from = (oclw__file *)written->from;
    oclw__include *include = OCLW__ARENA_NEW(&job->scratch, oclw__include, 1);
    if (!include || job->scratch.failed) return oclw__job_fail_memory(job);
    include->to = to;
    include->start = written->start;
    include->end = written->end;
    *(from->includes ? &from->last_include->next : &from->includes) = include;
    from->last_include = include;
    return OCLW_OK;
}

static oclw__scan_file oclw__file_to_scan(oclw__file *file) {
    oclw__scan_file scanned = {file, file->text.data, file->text.size};
    return scanned;
}

typedef struct {
    oclw__job *job;
    oclw_status reported;
} oclw__lookup_state;

static oclw_status oclw__job_lookup(void *user, const oclw__scan_include *include,
                                    oclw__scan_file *found) {
    oclw__lookup_state *state = (oclw__lookup_state *)user;
    oclw__job *job = state->job;
    const oclw__file *from = (const oclw__file *)include->from;
    oclw__file *file = NULL;
    state->reported = oclw__job_find(job, from, include->name, include->angled, &file);
    if (!state->reported) state->reported = oclw__job_add_include(job, include, file);
    if (state->reported) return state->reported;
    if (!file) return OCLW_ERROR_NOT_FOUND;
    oclw__job_need(job, file);
    *found = oclw__file_to_scan(file);
    return OCLW_OK;
}

static oclw_status oclw__job_scan(oclw__job *job, const oclw__scan_file *sources, size_t count) {
    oclw_runtime *rt = job->program->rt;
    oclw__options flags = OCLW__ZERO;
    oclw__lookup_state state = {job, OCLW_OK};
    oclw__scan_desc desc = {sources,          count,  job->hidden_options,
                            oclw__job_lookup, &state, job->order ? &job->order->edit : NULL,
                            !job->cautious};
    oclw_status status =
        oclw__options_split(&rt->heap, job->program->recipe[OCLW__FLAGS].data, &flags);
    for (size_t i = 0; i < flags.count; i++) {
        if (oclw__option_is_inert(&flags.items[i])) continue;
        desc.hidden_input = true;
        job->hidden_files |= oclw__may_bring_files(flags.items[i].value);
    }
    if (!status) status = oclw__scan_run(&rt->heap, &desc, &job->scan);
    oclw__options_free(&rt->heap, &flags);
    if (!status || state.reported) return status;
    if (status != OCLW_ERROR_LIMIT) return oclw__job_fail_memory(job);
    return OCLW__FAIL(rt, OCLW_ERROR_LIMIT,
                      "cannot build %s: its includes nest more than %d deep, or its files have "
                      "more than %zu MiB together; split the program",
                      job->program->name, OCLW__MAX_INCLUDE_DEPTH, OCLW__MAX_SCANNED / OCLW__MIB);
}

/* Scans the sources, and with that reads every file that they may include. */
static oclw_status oclw__job_plan(oclw__job *job) {
    oclw__snapshot *snapshot = job->snapshot;
    oclw__scan_free(&job->scan);
    oclw__job_forget_files(job);
    if (snapshot->language != OCLW__OPENCL_C) return OCLW_OK;
    size_t count = snapshot->source_count + 1;
    oclw__scan_file *sources = OCLW__ARENA_NEW(&job->scratch, oclw__scan_file, count);
    if (!sources || job->scratch.failed) return oclw__job_fail_memory(job);
    for (size_t i = 0; i < count; i++)
        sources[i] = oclw__file_to_scan(i ? &snapshot->sources[i - 1] : &job->prelude);
    OCLW__TRY(oclw__job_scan(job, sources, count));
    if (job->scan.doubtful) {
        job->cautious = true;
        return oclw__job_plan(job);
    }
    job->live |= job->scan.opaque;
    return OCLW_OK;
}

static bool oclw__job_cacheable(const oclw__job *job) {
    return !job->live && !job->hidden_options && !job->scan.uncacheable;
}

/* -- Staging: what the driver is given to compile -------------------------------------------------
 *
 * The driver does the including, but it does not choose the files. For the length of a build, the
 * headers are copied from the snapshot to a private folder, and each #include names its copy. So it
 * compiles the very bytes that were hashed, whatever the working directory or the spaces in a path.
 *
 * A live build cannot do that. There the driver gets the user's own folders. */

#define OCLW__NOWHERE "/oclw-found-no-such-file"
#define OCLW__MAX_STAGES 1000 /* of one name */

/* From `line` on, what the driver may call `actual` is the user's `shown`. */
typedef struct oclw__alias {
    struct oclw__alias *next;
    const char *actual, *shown;
    unsigned long line;
} oclw__alias;

typedef struct oclw__litter {
    struct oclw__litter *next;
    const char *path;
} oclw__litter;

typedef struct {
    oclw__job *job;
    const char *folder;   /* NULL until there is one */
    oclw__litter *litter; /* newest first */
    oclw__alias *aliases;
    oclw__text source, flags;
    const char *warnings; /* if a build had to be mended: the log of its first try */
} oclw__stage;

static oclw__stage oclw__stage_new(oclw__job *job) {
    oclw__text empty = oclw__text_new(job->scratch.heap);
    oclw__stage stage = {job, NULL, NULL, NULL, empty, empty, NULL};
    return stage;
}

static void oclw__stage_clear(oclw__stage *stage) {
    for (oclw__litter *item = stage->litter; item; item = item->next) oclw__path_remove(item->path);
    oclw__text_free(&stage->source);
    oclw__text_free(&stage->flags);
    *stage = oclw__stage_new(stage->job);
}

static void oclw__stage_alias(oclw__stage *stage, const char *actual, const char *shown,
                              unsigned long line) {
    oclw__alias *alias = OCLW__ARENA_NEW(&stage->job->scratch, oclw__alias, 1);
    if (!alias) return;
    oclw__alias filled = {stage->aliases, actual, shown, line};
    *alias = filled;
    stage->aliases = alias;
}

/* Makes a file with that text, a link to that target, or else a folder, to be removed later. */
static int oclw__stage_make(oclw__stage *stage, const char *path, const oclw__text *text,
                            const char *target) {
    oclw__litter *item = OCLW__ARENA_NEW(&stage->job->scratch, oclw__litter, 1);
    if (!item || stage->job->scratch.failed) return ENOMEM;
    int error = text     ? oclw__file_create(path, text, true)
                : target ? oclw__folder_link(target, path)
                         : oclw__folder_create(path);
    if (error) return error;
    item->next = stage->litter;
    item->path = path;
    stage->litter = item;
    return 0;
}

/* Whether every driver takes it as one word in its options. */
static bool oclw__path_plain(const char *path) {
    return !path[strspn(path, OCLW__NAME_CHARACTERS OCLW__SEPARATORS ".:+-")];
}

/* The name follows from the contents, so a driver's own cache hits exactly when it should. A folder
 * that exists is another build's. */
static int oclw__stage_make_folder(oclw__stage *stage) {
    oclw__arena *scratch = &stage->job->scratch;
    const char *bases[] = {oclw__arena_env(scratch, OCLW__TEMP_VARIABLE), OCLW__TEMP_FOLDER};
    oclw__digest inputs = oclw__job_inputs(stage->job);
    int error = ENOENT;
    for (size_t i = 0; i < OCLW__COUNT(bases) && error; i++) {
        if (!oclw__path_absolute(bases[i]) || !oclw__includable(bases[i])) continue;
        error = EEXIST;
        for (int n = 0; n < OCLW__MAX_STAGES && error == EEXIST; n++) {
            const char *folder = oclw__arena_print(scratch, "%s/oclw-" OCLW__DIGEST_FORMAT "-%d",
                                                   bases[i], OCLW__DIGEST_PARTS(inputs), n);
            error = oclw__stage_make(stage, folder, NULL, NULL);
            if (!error) stage->folder = folder;
        }
    }
    return error;
}

/* NULL leaves the #include as it is. A missing file stays missing, so that a build that succeeds
 * has surely done without it. */
static const char *oclw__stage_target(const oclw__job *job, const oclw__include *include) {
    if (!include->to) return job->live ? NULL : OCLW__NOWHERE;
    return oclw__includable(include->to->place) ? include->to->place : NULL;
}

/* Intel's compiler knows no escapes here, so what would need one is replaced. */
static void oclw__write_line_directive(oclw__text *out, const char *path) {
    oclw__text_print(out, "#line 1 \"");
    for (const unsigned char *at = (const unsigned char *)path; *at;) {
        size_t size = *at < ' ' || strchr("\"\\?", *at) ? 0 : oclw__utf8_length(at);
        oclw__text_add(out, size ? (const char *)at : *at == '\\' ? "/" : "_", size ? size : 1);
        at += size ? size : 1;
    }
    oclw__text_print(out, "\"\n");
}

/* A file's text on its way out, with parts replaced from first to last. */
typedef struct {
    oclw__text *out;
    const char *text;
    size_t copied;
} oclw__draft;

/* Copies up to `start`, and leaves out all before `end`. What is left out may be spliced from
 * several lines, and later ones keep their numbers. */
static void oclw__draft_skip(oclw__draft *file, size_t start, size_t end) {
    oclw__text_add(file->out, file->text + file->copied, start - file->copied);
    for (file->copied = start; file->copied < end; file->copied++)
        if (file->text[file->copied] == '\n') oclw__text_print(file->out, "\\\n");
}

/* Writes a file with its includes redirected and its patches applied. It adds one line in front. A
 * last line that ends in a backslash joins an empty one. */
static void oclw__stage_render(const oclw__job *job, const oclw__file *file, oclw__text *out) {
    oclw__write_line_directive(out, file->shown);
    oclw__draft draft = {out, file->text.data, 0};
    const oclw__scan *scan = &job->scan;
    size_t next = 0;
    while (next < scan->patch_count && scan->patches[next].file != file) next++;
    for (const oclw__include *include = file->includes;; include = include->next) {
        for (; next < scan->patch_count; next++) {
            const oclw__patch *patch = &scan->patches[next];
            if (patch->file != file || (include && patch->start > include->start)) break;
            oclw__draft_skip(&draft, patch->start, patch->end);
            oclw__text_add(out, oclw__text_string(&scan->patch_text) + patch->text,
                           patch->text_size);
        }
        if (!include) break;
        const char *target = oclw__stage_target(job, include);
        if (!target) continue;
        oclw__draft_skip(&draft, include->start, include->end);
        oclw__text_print(out, "\"%s\"", target);
    }
    oclw__draft_skip(&draft, file->text.size, file->text.size);
    oclw__text_print(out, "\n\n");
}

static bool oclw__stage_copies(const oclw__job *job, const oclw__file *file) {
    return file->given || (file->original == file && !job->live);
}

/* In a live build, a header from memory keeps its name, unless that would lead out of the stage. */
static void oclw__stage_place(oclw__stage *stage, oclw__file *file, size_t number) {
    oclw__job *job = stage->job;
    if (!oclw__stage_copies(job, file))
        file->place = oclw__path_join(&job->scratch, job->snapshot->cwd, file->path);
    else if (job->live && !strstr(file->path, "..") && !strchr(file->path, ':') &&
             !oclw__path_absolute(file->path) && oclw__includable(file->path))
        file->place = oclw__path_join(&job->scratch, stage->folder, file->path);
    else
        file->place = oclw__arena_print(&job->scratch, "%s/oclw-%zu.h", stage->folder, number);
}

static int oclw__stage_copy(oclw__stage *stage, const oclw__file *file) {
    oclw__arena *scratch = &stage->job->scratch;
    const char *folder, *at = file->place + strlen(stage->folder) + 1;
    while ((folder = oclw__path_step(scratch, file->place, &at)) != NULL)
        oclw__stage_make(stage, folder, NULL, NULL); /* It may be there already. */
    oclw__text text = oclw__text_new(scratch->heap);
    oclw__stage_render(stage->job, file, &text);
    int error = oclw__stage_make(stage, file->place, &text, NULL);
    oclw__text_free(&text);
    oclw__stage_alias(stage, file->place, file->shown, 2);
    return error;
}

static int oclw__stage_headers(oclw__stage *stage) {
    oclw__job *job = stage->job;
    for (size_t i = 0; job->live && i < job->snapshot->header_count; i++)
        oclw__job_need(job, &job->snapshot->headers[i]);
    size_t number = 0;
    int error = 0;
    for (oclw__file *file = job->needed; file && !error; file = file->next_needed) {
        if (oclw__stage_copies(job, file) && !stage->folder) error = oclw__stage_make_folder(stage);
        if (!error) oclw__stage_place(stage, file, number++);
    }
    if (job->scratch.failed) return ENOMEM;
    for (oclw__file *file = job->needed; file && !error; file = file->next_needed)
        if (oclw__stage_copies(job, file)) error = oclw__stage_copy(stage, file);
    return error;
}

/* A driver may split options at every space, quoted or not. There a link stands in if it can. */
static void oclw__stage_offer(oclw__stage *stage, const char *folder) {
    oclw__arena *scratch = &stage->job->scratch;
    const char *path = oclw__path_join(scratch, stage->job->snapshot->cwd, folder);
    bool quotable = oclw__includable(path) && !stage->job->device->quirks.splits_options;
    if (!oclw__path_plain(path) && !quotable &&
        (stage->folder || !oclw__stage_make_folder(stage))) {
        const char *link =
            oclw__arena_print(scratch, "%s/oclw-%zu.d", stage->folder, stage->flags.size);
        if (oclw__path_plain(link) && !oclw__stage_make(stage, link, NULL, path)) {
            oclw__stage_alias(stage, link, path, 1);
            path = link;
        }
    }
    if (*path && oclw__path_plain(path))
        oclw__text_print(&stage->flags, " -I %s", path);
    else if (*path && oclw__includable(path))
        oclw__text_print(&stage->flags, " -I \"%s/.\"", path); /* A last \ would hide the quote. */
}

static void oclw__stage_offer_folders(oclw__stage *stage) {
    oclw__job *job = stage->job;
    if (stage->folder) oclw__stage_offer(stage, stage->folder);
    for (size_t i = 0; i < job->snapshot->source_count; i++) {
        const char *path = job->snapshot->sources[i].path;
        if (path) oclw__stage_offer(stage, oclw__path_folder(&job->scratch, path));
    }
    OCLW__EACH_FOLDER (folder, job->program->recipe) oclw__stage_offer(stage, folder);
    oclw__stage_offer(stage, "");
}

/* A driver's own cache may look at nothing but the source, so in a live build that must change when
 * an included file does. If oclw may not know all of them, it changes every time. */
static void oclw__stage_stamp(oclw__stage *stage) {
    const oclw__job *job = stage->job;
    oclw__digest stamp = oclw__job_inputs(job);
    if (job->scan.includes_unseen || job->scan.unresolved || job->hidden_files)
        stamp.low = oclw__nonce();
    oclw__text_print(&stage->source, "// " OCLW__DIGEST_FORMAT "\n", OCLW__DIGEST_PARTS(stamp));
}

/* Logs that ignore #line count the lines of the whole source, after the one line that
 * oclw__stage_compile puts first. */
static void oclw__stage_sources(oclw__stage *stage) {
    oclw__job *job = stage->job;
    oclw__text *out = &stage->source;
    const char *name = job->device->quirks.source_name;
    unsigned long line = 2;
    oclw__text_add(out, job->scan.preamble.data, job->scan.preamble.size);
    for (size_t i = 0, counted = 0; i <= job->snapshot->source_count; i++) {
        const oclw__file *file = i ? &job->snapshot->sources[i - 1] : &job->prelude;
        for (; name && counted < out->size; counted++) line += out->data[counted] == '\n';
        if (name) oclw__stage_alias(stage, name, file->shown, line + 1);
        oclw__stage_render(job, file, out);
    }
    if (job->live) oclw__stage_stamp(stage);
}

/* Returns 0 or an errno value. */
static int oclw__stage_fill(oclw__stage *stage) {
    oclw__job *job = stage->job;
    int error = oclw__stage_headers(stage);
    if (error) return error;
    oclw__text_print(&stage->flags, "%s", job->program->recipe[OCLW__FLAGS].data);
    if (job->live) oclw__stage_offer_folders(stage);
    oclw__stage_sources(stage);
    return job->scratch.failed || stage->source.failed || stage->flags.failed ? ENOMEM : 0;
}

/* -- Build logs: the user's own files and lines, and none of the drivers' small talk ----------- */

/* Whether a line of the log is one that Intel's and NVIDIA's drivers write for every program. */
static bool oclw__log_chatter(const char *line) {
    static const char *const starts[] = {"Compilation started",
                                         "Compilation done",
                                         "Linking started",
                                         "Linking done",
                                         "Device build started",
                                         "Device build done",
                                         "Options used by backend compiler",
                                         "Kernel \"",
                                         "Kernel <",
                                         "Done.",
                                         "remark: <unknown>",
                                         "(): Warning: Function "};
    for (size_t i = 0; i < OCLW__COUNT(starts); i++)
        if (oclw__skip_prefix(&line, starts[i])) return true;
    return false;
}

/* Translates the place that the log names at `at`, if any. Returns what is left. */
static const char *oclw__log_translate(const oclw__alias *alias, const char *at, oclw__text *out) {
    for (; alias; alias = alias->next) {
        const char *rest = at;
        if (*at != *alias->actual || !oclw__skip_prefix(&rest, alias->actual)) continue;
        size_t digits = *rest == ':' ? strspn(rest + 1, "0123456789") : 0;
        unsigned long line = digits ? strtoul(rest + 1, NULL, 10) : alias->line;
        if (line < alias->line) continue;
        oclw__text_print(out, "%s", alias->shown);
        if (digits) oclw__text_print(out, ":%lu", line - alias->line + 1);
        return digits ? rest + 1 + digits : rest;
    }
    oclw__text_add(out, at, 1);
    return at + 1;
}

/* NULL if memory runs out. A failed build keeps every line. */
static const char *oclw__log_tidy(oclw__arena *arena, const char *log, const oclw__alias *aliases,
                                  bool succeeded) {
    oclw__text out = oclw__text_new(arena->heap);
    while (*log) {
        size_t size = strcspn(log, "\n");
        const char *end = log + size + (log[size] != 0);
        if (succeeded && (oclw__log_chatter(log) || (!out.size && !size))) log = end;
        while (log < end) log = oclw__log_translate(aliases, log, &out);
    }
    const char *tidy = out.failed ? NULL : oclw__arena_copy(arena, out.data, out.size);
    oclw__text_free(&out);
    return tidy;
}

/* -- Programs as the driver has them. These report nothing, and return OpenCL's errors. -------- */

/* What a question is about: a parameter if there is a kernel, else a build if there is a device. */
typedef struct {
    cl_program program;
    cl_device_id device;
    cl_kernel kernel;
    cl_uint param;
} oclw__subject;

static cl_int oclw__subject_ask(const oclw__subject *subject, cl_uint what, size_t room,
                                void *answer, size_t *size) {
    if (subject->kernel)
        return oclw__cl.GetKernelArgInfo(subject->kernel, subject->param, what, room, answer, size);
    if (subject->device)
        return oclw__cl.GetProgramBuildInfo(subject->program, subject->device, what, room, answer,
                                            size);
    return oclw__cl.GetProgramInfo(subject->program, what, room, answer, size);
}

/* An answer of any size, terminated. Does nothing if there is an error already. */
static char *oclw__subject_fetch(const oclw__subject *subject, cl_uint what, oclw__arena *arena,
                                 cl_int *error) {
    size_t size = 0;
    if (!*error) *error = oclw__subject_ask(subject, what, 0, NULL, &size);
    char *answer = *error ? NULL : OCLW__ARENA_NEW(arena, char, size);
    if (!*error && !answer) *error = CL_OUT_OF_HOST_MEMORY;
    if (!*error && size) *error = oclw__subject_ask(subject, what, size, answer, NULL);
    return *error ? NULL : answer;
}

static void oclw__driver_release(cl_program *handle) {
    if (*handle) oclw__cl.ReleaseProgram(*handle);
    *handle = NULL;
}

/* Whether the fault lies with the program, so that there is a log and no use in trying again. */
static bool oclw__driver_refused(cl_int error) {
    return error == CL_BUILD_PROGRAM_FAILURE || error == CL_INVALID_BUILD_OPTIONS ||
           error == CL_INVALID_BINARY || error == CL_INVALID_VALUE ||
           error == CL_COMPILE_PROGRAM_FAILURE || error == CL_LINK_PROGRAM_FAILURE;
}

static cl_int oclw__driver_build(oclw_device *device, cl_program handle, const char *flags) {
    return oclw__cl.BuildProgram(handle, 1, &device->info->id, flags, NULL, NULL);
}

/* In these three, a handle may come with an error, for the sake of its log. */
static cl_int oclw__driver_load(oclw_device *device, oclw__bytes binary, const char *flags,
                                cl_program *handle) {
    const unsigned char *data = (const unsigned char *)binary.data;
    cl_int error = 0;
    *handle = oclw__cl.CreateProgramWithBinary(device->context, 1, &device->info->id, &binary.size,
                                               &data, NULL, &error);
    return error ? error : oclw__driver_build(device, *handle, flags);
}

static cl_int oclw__driver_load_spirv(oclw_device *device, oclw__bytes module, const char *flags,
                                      cl_program *handle) {
    cl_int error = 0;
    *handle = oclw__cl.CreateProgramWithIL(device->context, module.data, module.size, &error);
    return error ? error : oclw__driver_build(device, *handle, flags);
}

/* PoCL's headers turn a built-in function's name into this and the name, on a kernel too. */
#define OCLW__RENAMED "_cl_"

static cl_kernel oclw__driver_kernel(cl_program handle, const char *name, cl_int *error) {
    cl_kernel kernel = oclw__cl.CreateKernel(handle, name, error);
    if (*error != CL_INVALID_KERNEL_NAME) return kernel;
    char renamed[128];
    snprintf(renamed, sizeof renamed, OCLW__RENAMED "%.100s", name);
    return oclw__cl.CreateKernel(handle, renamed, error);
}

static const char *oclw__driver_log(oclw_device *device, cl_program handle, oclw__arena *arena,
                                    cl_int *error) {
    oclw__subject build = {handle, device->info->id, NULL, 0};
    return oclw__subject_fetch(&build, CL_PROGRAM_BUILD_LOG, arena, error);
}

/* The log of a build that ended in `error`, if that is the compiler's refusal; else "". */
static const char *oclw__failure_log(oclw__job *job, cl_program handle, cl_int error) {
    if (error != CL_BUILD_PROGRAM_FAILURE) return "";
    error = CL_SUCCESS;
    const char *log = oclw__driver_log(job->device, handle, &job->scratch, &error);
    return log ? log : "";
}

/* The binary is terminated. In a shared context a program has a place for every device. PoCL fills
 * the first, whichever device was built for. */
static cl_int oclw__driver_binary(oclw_device *device, cl_program handle, oclw__arena *arena,
                                  oclw__bytes *binary) {
    oclw__subject program = {handle, NULL, NULL, 0};
    cl_uint count = 0;
    cl_int error = oclw__subject_ask(&program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL);
    if (error) return error;
    cl_device_id *ids = OCLW__ARENA_NEW(arena, cl_device_id, count);
    size_t *sizes = OCLW__ARENA_NEW(arena, size_t, count);
    char **places = OCLW__ARENA_NEW(arena, char *, count);
    if (!ids || !sizes || !places) return CL_OUT_OF_HOST_MEMORY;
    error =
        oclw__subject_ask(&program, CL_PROGRAM_DEVICES, count * sizeof(cl_device_id), ids, NULL);
    if (!error)
        error = oclw__subject_ask(&program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes,
                                  NULL);
    *binary = oclw__bytes_of(NULL, 0);
    for (cl_uint i = 0; i < count && !error; i++) {
        places[i] = oclw__arena_take(arena, sizes[i]);
        if (!places[i]) error = CL_OUT_OF_HOST_MEMORY;
        if (sizes[i] && (!binary->size || ids[i] == device->info->id))
            *binary = oclw__bytes_of(places[i], sizes[i]);
    }
    if (error || !binary->size) return error ? error : CL_INVALID_PROGRAM_EXECUTABLE;
    return oclw__subject_ask(&program, CL_PROGRAM_BINARIES, count * sizeof *places, places, NULL);
}

/* Copies PTX without the parameter info of kernels that have no parameters: five lists with a
 * heading and no item, and a node that counts 0. */
static void oclw__drop_empty_info(const char *ptx, oclw__text *out) {
    for (const char *node; (node = strstr(ptx, "\n.metadata ")) != NULL;) {
        const char *end = node + strcspn(node, "}");
        const char *item = (const char *)memchr(node, ',', (size_t)(end - node));
        const char *count = item ? (const char *)memchr(item, '.', (size_t)(end - item)) : NULL;
        bool empty = !item || (count && !strncmp(count, ".b32 0,", strlen(".b32 0,")));
        end += *end != 0;
        oclw__text_add(out, ptx, (size_t)((empty ? node : end) - ptx));
        ptx = end;
    }
    oclw__text_add(out, ptx, strlen(ptx) + 1);
}

/* NVIDIA's assembler refuses what its compiler writes about a kernel with no parameters. The failed
 * build still yields that text, so this builds it without. Otherwise the failure stands. */
static cl_int oclw__driver_mend(oclw__stage *stage, const char *flags, cl_program *handle) {
    oclw__job *job = stage->job;
    oclw__bytes ptx = OCLW__ZERO;
    const char *log = oclw__failure_log(job, *handle, CL_BUILD_PROGRAM_FAILURE);
    const char *complaint = strstr(log, "Parsing error near '}'");
    if (!complaint || oclw__driver_binary(job->device, *handle, &job->scratch, &ptx))
        return CL_BUILD_PROGRAM_FAILURE;

    oclw__text mended = oclw__text_new(job->scratch.heap);
    oclw__drop_empty_info(ptx.data, &mended);
    oclw__bytes binary = oclw__bytes_of(mended.data, mended.size);
    cl_program built = NULL;
    cl_int error = mended.failed ? CL_OUT_OF_HOST_MEMORY
                                 : oclw__driver_load(job->device, binary, flags, &built);
    oclw__text_free(&mended);
    oclw__driver_release(error ? &built : handle);
    if (error) return CL_BUILD_PROGRAM_FAILURE;
    *handle = built;
    /* The compiler has had its say before the assembler's line. */
    while (complaint > log && complaint[-1] != '\n') complaint--;
    stage->warnings = oclw__arena_copy(&job->scratch, log, (size_t)(complaint - log));
    return CL_SUCCESS;
}

/* Compiles what is staged, and then `tail`, if any. `automatic` is the body of that macro, unless
 * the program has its own; NULL gives the usual one, in the build that the user gets. */
static cl_int oclw__stage_compile(oclw__stage *stage, const char *automatic, const char *tail,
                                  cl_program *handle) {
    oclw__job *job = stage->job;
    const char *head = "\n";
    if (!job->scan.defines_automatic)
        head = oclw__arena_print(&job->scratch, "#define AUTOMATIC(t, x) %s\n",
                                 automatic ? automatic : "t x");
    /* Text that the user did not write must not fail on a warning. */
    const char *flags = oclw__arena_print(&job->scratch, "%s%s", stage->flags.data,
                                          automatic || job->order ? " -w" : "");
    if (job->scratch.failed) return CL_OUT_OF_HOST_MEMORY;
    const char *strings[] = {head, stage->source.data, tail};
    cl_int error = 0;
    *handle =
        oclw__cl.CreateProgramWithSource(job->device->context, tail ? 3 : 2, strings, NULL, &error);
    if (!error) error = oclw__driver_build(job->device, *handle, flags);
    if (error != CL_BUILD_PROGRAM_FAILURE || !job->device->quirks.bad_empty_info) return error;
    return oclw__driver_mend(stage, flags, handle);
}

/* -- A program's kernels and their parameters, as the driver describes them -------------------- */

typedef struct {
    cl_kernel_arg_address_qualifier space;
    cl_kernel_arg_access_qualifier access;
    cl_kernel_arg_type_qualifier qualifiers;
} oclw__qualifiers;

#define OCLW__PROBE "oclw__probe_"      /* starts the name of a kernel that is not the user's */
#define OCLW__CL_ARG_TYPE_PIPE (1 << 3) /* from OpenCL 2.0 */

static oclw_param_kind oclw__param_kind(const char *type, const oclw__qualifiers *is) {
    if (!*type || (is->qualifiers & OCLW__CL_ARG_TYPE_PIPE)) return OCLW_PARAM_UNKNOWN;
    if (!strcmp(type, "queue_t")) return OCLW_PARAM_UNKNOWN;
    if (!strcmp(type, "sampler_t")) return OCLW_PARAM_SAMPLER;
    if (is->access != CL_KERNEL_ARG_ACCESS_NONE && !strchr(type, '*')) return OCLW_PARAM_IMAGE;
    switch (is->space) {
    case CL_KERNEL_ARG_ADDRESS_GLOBAL: return OCLW_PARAM_GLOBAL;
    case CL_KERNEL_ARG_ADDRESS_CONSTANT: return OCLW_PARAM_CONSTANT;
    case CL_KERNEL_ARG_ADDRESS_LOCAL: return OCLW_PARAM_LOCAL;
    default: return OCLW_PARAM_VALUE;
    }
}

static bool oclw__param_is_pointer(const oclw_param_info *param) {
    return param->kind == OCLW_PARAM_GLOBAL || param->kind == OCLW_PARAM_CONSTANT ||
           param->kind == OCLW_PARAM_LOCAL;
}

/* The type of the value, or of what the pointer points to, as source; "" if it has no such type. */
static const char *oclw__param_base(oclw__arena *scratch, const oclw_param_info *param) {
    const char *type = param->type_name;
    if (!oclw__param_is_pointer(param)) return param->kind == OCLW_PARAM_VALUE ? type : "";
    size_t size = strlen(type) - 1;
    if (type[size] != '*') return oclw__arena_print(scratch, "__typeof__(*(%s)0)", type);
    while (size && type[size - 1] == ' ') size--;
    const char *base = oclw__arena_copy(scratch, type, size);
    return base && strcmp(base, "void") ? base : "";
}

static void oclw__param_classify(oclw_param_info *param, const oclw__qualifiers *is) {
    param->kind = oclw__param_kind(param->type_name, is);
    bool image = param->kind == OCLW_PARAM_IMAGE;
    bool to_const = oclw__param_is_pointer(param) && (is->qualifiers & CL_KERNEL_ARG_TYPE_CONST);
    if (to_const || param->kind == OCLW_PARAM_CONSTANT ||
        (image && is->access == CL_KERNEL_ARG_ACCESS_READ_ONLY))
        param->access = OCLW_READ;
    param->write_only = image && is->access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
}

static cl_int oclw__reflect_param(const oclw__subject *subject, oclw__arena *arena,
                                  oclw_param_info *param) {
    cl_int error = 0;
    oclw__qualifiers is = OCLW__ZERO;
    const char *name = oclw__subject_fetch(subject, CL_KERNEL_ARG_NAME, arena, &error);
    const char *type = oclw__subject_fetch(subject, CL_KERNEL_ARG_TYPE_NAME, arena, &error);
    if (!error)
        error = oclw__subject_ask(subject, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof is.space,
                                  &is.space, NULL);
    if (!error)
        error = oclw__subject_ask(subject, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof is.access,
                                  &is.access, NULL);
    if (!error)
        error = oclw__subject_ask(subject, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof is.qualifiers,
                                  &is.qualifiers, NULL);
    param->name = name ? name : "";
    param->type_name = error ? "" : type;
    oclw__param_classify(param, &is);
    return error == CL_KERNEL_ARG_INFO_NOT_AVAILABLE ? 0 : error;
}

static cl_int oclw__reflect_kernel(cl_program handle, oclw__arena *arena, oclw__signature *kernel) {
    cl_int error = 0;
    oclw__subject subject = {NULL, NULL, oclw__driver_kernel(handle, kernel->name, &error), 0};
    if (error) return error;
    cl_uint count = 0;
    error = oclw__cl.GetKernelInfo(subject.kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    kernel->param_count = count;
    kernel->params = OCLW__ARENA_NEW(arena, oclw_param_info, count);
    kernel->alignment = OCLW__WIDEST_ALIGNMENT;
    kernel->private_bytes = OCLW__UNSEEN_ARRAY_BYTES;
    oclw__signature_set_reach(kernel, OCLW__REACH_ANY);
    if (!error && !kernel->params) error = CL_OUT_OF_HOST_MEMORY;
    for (; subject.param < count && !error; subject.param++)
        error = oclw__reflect_param(&subject, arena, &kernel->params[subject.param]);
    oclw__cl.ReleaseKernel(subject.kernel);
    return error;
}

static int oclw__signature_order(const void *a, const void *b) {
    return strcmp(((const oclw__signature *)a)->name, ((const oclw__signature *)b)->name);
}

/* Takes PoCL's prefix off the names that the user wrote. */
static void oclw__restore_names(oclw__signature *kernel) {
    oclw__skip_prefix(&kernel->name, OCLW__RENAMED);
    for (size_t i = 0; i < kernel->param_count && kernel->params; i++)
        if (kernel->params[i].name) oclw__skip_prefix(&kernel->params[i].name, OCLW__RENAMED);
}

/* Fills in the kernels of a build that has its handle. */
static cl_int oclw__reflect(const oclw_device *device, oclw__build *build, oclw__arena *arena) {
    oclw__subject program = {build->handle, NULL, NULL, 0};
    size_t count = 0;
    cl_int error = oclw__subject_ask(&program, CL_PROGRAM_NUM_KERNELS, sizeof count, &count, NULL);
    build->kernel_count = 0;
    build->kernels = OCLW__ARENA_NEW(arena, oclw__signature, count);
    if (!build->kernels) return CL_OUT_OF_HOST_MEMORY;
    char *name =
        count ? oclw__subject_fetch(&program, CL_PROGRAM_KERNEL_NAMES, arena, &error) : NULL;
    for (char *next; name && *name && build->kernel_count < count && !error; name = next) {
        next = name + strcspn(name, ";");
        if (*next) *next++ = 0;
        if (!strncmp(name, OCLW__PROBE, strlen(OCLW__PROBE))) continue;
        oclw__signature *kernel = &build->kernels[build->kernel_count++];
        kernel->name = name;
        error = oclw__reflect_kernel(build->handle, arena, kernel);
        if (device->quirks.renames_kernels) oclw__restore_names(kernel);
    }
    qsort(build->kernels, build->kernel_count, sizeof *build->kernels, oclw__signature_order);
    return error;
}

/* -- Asking the compiler what neither the driver nor the scanner can tell -------------------------
 *
 * Drivers give a typedef's name, not its type. So the source gets an empty kernel at its end, with
 * three parameters for each such name. They point to arrays whose lengths are the answer, and the
 * driver gives those back in its type names: "char[12]*".
 *
 * The first build asks about the types that the scanner expects. Any others take a second build. */

#define OCLW__PROBE_TYPES 32 /* in one kernel: its parameters must fit in 1,024 bytes */

/* A type is coded as its oclw_type times this, plus its lanes. */
#define OCLW__TYPE_CODE 32
enum { OCLW__CODE_OTHER = 1, OCLW__CODE_SAMPLER };

typedef struct {
    const char *type;
    size_t answer[3]; /* its code, its size + 1 and its alignment; zeros if there is none */
} oclw__question;

typedef struct {
    oclw__question *items;
    size_t count;
} oclw__questions;

/* The user's macros must not give the names new meanings. */
static void oclw__probe_undefine(oclw__text *out, const char *type) {
    while (*(type += strcspn(type, OCLW__NAME_CHARACTERS))) {
        if (!strspn(type, "0123456789")) oclw__write_undefine(out, type);
        type += strspn(type, OCLW__NAME_CHARACTERS);
    }
}

static bool oclw__device_has_type(const oclw_device_info *info, unsigned type, unsigned lanes) {
    if (type == OCLW_TYPE_DOUBLE) return info->double_config != 0;
    return type != OCLW_TYPE_HALF || lanes == 1 || info->half_config;
}

static void oclw__probe_write_start(oclw__text *out, const oclw_device_info *info) {
    oclw__text_print(
        out, "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Weverything\"\n#endif\n");
    if (info->half_config) oclw__text_print(out, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
    if (info->double_config)
        oclw__text_print(out, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    oclw__text tests = oclw__text_new(out->heap);
    for (unsigned type = OCLW_TYPE_CHAR; type < OCLW__COUNT(oclw__types); type++)
        for (size_t i = 0; i < OCLW__COUNT(oclw__lanes); i++) {
            if (!oclw__device_has_type(info, type, oclw__lanes[i].count)) continue;
            const char *name = oclw__types[type].name, *suffix = oclw__lanes[i].suffix;
            oclw__text_print(out, "#undef %s%s\n", name, suffix);
            oclw__text_print(&tests, "OCLW__IS(T, %s%s) ? %u : ", name, suffix,
                             type * OCLW__TYPE_CODE + oclw__lanes[i].count);
        }
    oclw__text_print(out,
                     "#define OCLW__IS __builtin_types_compatible_p\n"
                     "#define OCLW__CODE(T) %sOCLW__IS(T, signed char) ? %d : "
                     "OCLW__IS(T, sampler_t) ? %d : %d\n",
                     oclw__text_string(&tests), OCLW_TYPE_CHAR * OCLW__TYPE_CODE + 1,
                     OCLW__CODE_SAMPLER, OCLW__CODE_OTHER);
    if (tests.failed) out->failed = true;
    oclw__text_free(&tests);
}

/* The source that asks the questions, or NULL if memory runs out. */
static const char *oclw__probe_source(oclw__job *job, const oclw__question *questions,
                                      size_t count) {
    oclw__text out = oclw__text_new(job->scratch.heap);
    oclw__probe_write_start(&out, job->device->info);
    for (size_t i = 0; i < count; i++) oclw__probe_undefine(&out, questions[i].type);
    for (size_t i = 0; i < count; i++) {
        const char *type = questions[i].type;
        if (i % OCLW__PROBE_TYPES == 0)
            oclw__text_print(&out, "__kernel void " OCLW__PROBE "%zu(\n", i / OCLW__PROBE_TYPES);
        bool is_last = (i + 1) % OCLW__PROBE_TYPES == 0 || i + 1 == count;
        oclw__text_print(&out,
                         "__global char (*oclw__code_%zu)[OCLW__CODE(%s)],\n"
                         "__global char (*oclw__size_%zu)[sizeof(%s) + 1],\n"
                         "__global char (*oclw__alignment_%zu)[__alignof__(%s)]%s\n",
                         i, type, i, type, i, type, is_last ? ") {}" : ",");
    }
    const char *source = out.failed ? NULL : oclw__arena_copy(&job->scratch, out.data, out.size);
    oclw__text_free(&out);
    return source;
}

/* Reads the answers from a build of that source. */
static cl_int oclw__probe_read(oclw__arena *scratch, cl_program handle, oclw__question *questions,
                               size_t count) {
    oclw__signature probe = OCLW__ZERO;
    for (size_t i = 0; i < count; i++) {
        size_t first = i % OCLW__PROBE_TYPES * 3;
        if (!first) {
            probe.name = oclw__arena_print(scratch, OCLW__PROBE "%zu", i / OCLW__PROBE_TYPES);
            if (scratch->failed) return CL_OUT_OF_HOST_MEMORY;
            cl_int error = oclw__reflect_kernel(handle, scratch, &probe);
            if (error) return error;
        }
        for (size_t part = 0; part < 3 && first + 3 <= probe.param_count; part++) {
            const char *length = strchr(probe.params[first + part].type_name, '[');
            questions[i].answer[part] = length ? (size_t)strtoull(length + 1, NULL, 10) : 0;
        }
    }
    return CL_SUCCESS;
}

/* The questions for the first build: one kernel's worth of the types that the scanner expects. */
static oclw__questions oclw__probe_expect(oclw__job *job) {
    oclw__text list = oclw__text_new(job->scratch.heap);
    oclw__questions expected = {OCLW__ARENA_NEW(&job->scratch, oclw__question, OCLW__PROBE_TYPES),
                                0};
    if (!job->order) oclw__scan_list_types(&job->scan, &list);
    if (list.failed) job->scratch.failed = true;
    oclw__bytes type;
    for (const char *at = oclw__text_string(&list); expected.items &&
                                                    expected.count < OCLW__PROBE_TYPES &&
                                                    oclw__phrase_next(&at, ";", &type);)
        expected.items[expected.count++].type =
            oclw__arena_print(&job->scratch, "%.*s", (int)type.size, type.data);
    oclw__text_free(&list);
    return expected;
}

/* The compiler may refuse to answer. A failure without a word in the log is the driver's own. */
static cl_int oclw__probe_build(oclw__stage *stage, oclw__question *questions, size_t count,
                                bool *refused) {
    oclw__job *job = stage->job;
    const char *tail = oclw__probe_source(job, questions, count);
    cl_program handle = NULL;
    cl_int error = tail ? oclw__stage_compile(stage, "t x", tail, &handle) : CL_OUT_OF_HOST_MEMORY;
    if (!error) error = oclw__probe_read(&job->scratch, handle, questions, count);
    *refused = *oclw__failure_log(job, handle, error) != 0;
    oclw__driver_release(&handle);
    return *refused ? 0 : error;
}

/* Asks again by halves: a type that the compiler cannot measure, such as an incomplete struct, must
 * not spoil it for the others. */
static cl_int oclw__probe_split(oclw__stage *stage, oclw__question *questions, size_t count) {
    const size_t bounds[] = {0, count / 2, count};
    cl_int error = 0;
    for (size_t i = 0; i < 2 && count > 1 && !error; i++) {
        bool refused = false;
        size_t half = bounds[i + 1] - bounds[i];
        error = oclw__probe_build(stage, questions + bounds[i], half, &refused);
        if (refused) error = oclw__probe_split(stage, questions + bounds[i], half);
    }
    return error;
}

/* A compiler that is not clang may refuse every question, even one about int. */
static cl_int oclw__probe_ask(oclw__stage *stage, oclw__question *questions, size_t count) {
    bool refused = false;
    cl_int error = oclw__probe_build(stage, questions, count, &refused);
    if (!refused || count == 1) return error;
    oclw__question control = {"int", {0, 0, 0}};
    error = oclw__probe_build(stage, &control, 1, &refused);
    return error || refused ? error : oclw__probe_split(stage, questions, count);
}

static void oclw__probe_apply(oclw_param_info *param, const size_t answer[3]) {
    if (answer[0] == OCLW__CODE_SAMPLER) param->kind = OCLW_PARAM_SAMPLER;
    if (answer[0] != OCLW__CODE_OTHER &&
        !oclw__type_assign(param, answer[0] / OCLW__TYPE_CODE, answer[0] % OCLW__TYPE_CODE))
        return;
    if (!param->type) param->size = answer[1] - 1;
    param->alignment = answer[2];
}

/* Types each parameter by its name or by the answer for it, and adds the questions that lack. The
 * name of an unnamed struct has a path in it, and is never written as source. */
static void oclw__probe_collect(oclw__job *job, oclw__table **by_type, oclw__questions *all) {
    const oclw__build *build = &job->outcome->build;
    for (size_t k = 0; k < build->kernel_count; k++)
        for (size_t p = 0; p < build->kernels[k].param_count; p++) {
            oclw_param_info *param = &build->kernels[k].params[p];
            const char *type = oclw__param_base(&job->scratch, param);
            if (oclw__type_assign_named(param, type) || !*type) continue;
            if (type[strspn(type, OCLW__NAME_CHARACTERS " (*)")]) continue;
            oclw__question *fresh = &all->items[all->count];
            oclw__question *question =
                (oclw__question *)oclw__table_add(&job->scratch, by_type, type, fresh);
            if (question == fresh) all->items[all->count++].type = type;
            if (question) oclw__probe_apply(param, question->answer);
        }
}

static cl_int oclw__probe_types(oclw__stage *stage, oclw__questions asked) {
    oclw__job *job = stage->job;
    const oclw__build *build = &job->outcome->build;
    size_t params = 0;
    for (size_t k = 0; k < build->kernel_count; k++) params += build->kernels[k].param_count;
    oclw__questions all = {OCLW__ARENA_NEW(&job->scratch, oclw__question, params), 0};
    if (!all.items) return CL_OUT_OF_HOST_MEMORY;
    cl_int error = oclw__probe_read(&job->scratch, build->handle, asked.items, asked.count);
    oclw__table *by_type = NULL;
    for (size_t i = 0; i < asked.count; i++)
        oclw__table_add(&job->scratch, &by_type, asked.items[i].type, &asked.items[i]);
    oclw__probe_collect(job, &by_type, &all);
    if (!error && all.count && job->snapshot->language == OCLW__OPENCL_C) {
        error = oclw__probe_ask(stage, all.items, all.count);
        if (!error) oclw__probe_collect(job, &by_type, &all);
    }
    return job->scratch.failed ? CL_OUT_OF_HOST_MEMORY : error;
}

#define OCLW__MARKER "oclw__automatic_"

/* Builds the program with a marker after each AUTOMATIC parameter, and lists its kernels. */
static cl_int oclw__probe_markers(oclw__stage *stage, oclw__build *marked) {
    cl_int error =
        oclw__stage_compile(stage, "t x, int " OCLW__MARKER "##x", "\n", &marked->handle);
    if (!error) error = oclw__reflect(stage->job->device, marked, &stage->job->scratch);
    oclw__driver_release(&marked->handle);
    return error;
}

static bool oclw__has_marker(const oclw__signature *kernel, const char *param) {
    for (size_t i = 0; i < kernel->param_count; i++) {
        const char *name = kernel->params[i].name;
        if (!oclw__skip_prefix(&name, OCLW__MARKER)) continue;
        /* A macro that passes the name on has let PoCL rename it. */
        if (!strcmp(name, param) ||
            (oclw__skip_prefix(&name, OCLW__RENAMED) && !strcmp(name, param)))
            return true;
    }
    return false;
}

static oclw_status oclw__probe_automatic(oclw__stage *stage, oclw__build *marked, size_t k,
                                         oclw_param_info *param) {
    oclw__job *job = stage->job;
    const oclw__build *build = &job->outcome->build;
    oclw__param_origin origin =
        oclw__scan_automatic(&job->scan, build->kernels[k].name, param->name);
    param->automatic = origin == OCLW__AUTOMATIC;
    if (origin != OCLW__AMBIGUOUS) return OCLW_OK;
    cl_int error = 0;
    if (!marked->kernels && !job->scan.defines_automatic)
        error = oclw__probe_markers(stage, marked);
    if (error && error != CL_BUILD_PROGRAM_FAILURE)
        return OCLW__FAIL_CL(job->device, error, "find the AUTOMATIC parameters of %s",
                             job->program->name);
    if (error || !marked->kernels || marked->kernel_count != build->kernel_count)
        return OCLW__FAIL(job->program->rt, OCLW_ERROR_BUILD,
                          "cannot tell whether parameter %s of kernel %s in %s is AUTOMATIC: that "
                          "hangs on macros or on an #if; write it the same way in every branch%s",
                          param->name, build->kernels[k].name, job->program->name,
                          job->scan.defines_automatic ? ", or leave it to oclw to define AUTOMATIC"
                                                      : "");
    param->automatic = oclw__has_marker(&marked->kernels[k], param->name);
    return OCLW_OK;
}

/* Learns all that there is to know about the kernels of a fresh build, which has `asked`. */
static oclw_status oclw__probe_kernels(oclw__stage *stage, oclw__questions asked) {
    oclw__job *job = stage->job;
    oclw__build *build = &job->outcome->build, marked = OCLW__ZERO;
    cl_int error = oclw__reflect(job->device, build, &job->outcome->arena);
    if (!error) error = oclw__probe_types(stage, asked);
    if (error)
        return OCLW__FAIL_CL(job->device, error, "list the kernels of %s", job->program->name);
    if (job->snapshot->language != OCLW__OPENCL_C) return OCLW_OK;
    for (size_t k = 0; k < build->kernel_count; k++) {
        oclw__signature *kernel = &build->kernels[k];
        unsigned unseen = job->live ? (unsigned)OCLW__REACH_ANY : 0;
        oclw__signature_set_reach(kernel, oclw__scan_reach(&job->scan, kernel->name) | unseen);
        kernel->private_bytes = oclw__scan_private_bytes(&job->scan, kernel->name) +
                                (job->live ? OCLW__UNSEEN_ARRAY_BYTES : 0);
        if (!job->live) kernel->alignment = oclw__scan_alignment(&job->scan, kernel->name);
        for (size_t p = 0; p < kernel->param_count; p++) {
            oclw_param_info *param = &kernel->params[p];
            OCLW__TRY(oclw__probe_automatic(stage, &marked, k, param));
            /* A type that the compiler did not measure may have any alignment. */
            if (oclw__param_is_pointer(param) && !param->alignment &&
                *oclw__param_base(&job->scratch, param))
                kernel->alignment = OCLW__WIDEST_ALIGNMENT;
        }
    }
    return OCLW_OK;
}

/* -- Building from OpenCL C or SPIR-V ---------------------------------------------------------- */

/* Some drivers say so only in the log. */
static bool oclw__flags_refused(cl_int error, const char *log) {
    if (error == CL_INVALID_BUILD_OPTIONS) return true;
    return log && (strstr(log, "create Clang invocation") || strstr(log, "unknown argument: '") ||
                   strstr(log, "Error in processing command line"));
}

static oclw_status oclw__fail_build(oclw__job *job, cl_int error, const char *log) {
    const char *name = job->program->name;
    if (!oclw__driver_refused(error)) return OCLW__FAIL_CL(job->device, error, "build %s", name);
    const char *advice = "mend what the compiler reports";
    const char *flags = job->program->recipe[OCLW__FLAGS].data;
    if (oclw__flags_refused(error, log) && oclw__skip_prefix(&flags, OCLW__OWN_FLAGS " "))
        advice = oclw__arena_print(&job->scratch, "check the options `%s`", flags);
    else if (job->snapshot->language == OCLW__SPIRV)
        advice = "check the module with spirv-val, and its version against the driver's";
    else if (job->scan.unresolved)
        advice = "mend what the compiler reports, and name the folders of headers in include_dirs";
    return OCLW__FAIL(job->program->rt, OCLW_ERROR_BUILD, "cannot build %s for %s: %s (%d); %s%s%s",
                      name, job->device->info->name, oclw_cl_error_name(error), (int)error, advice,
                      log && *log ? ":\n" : "", log ? log : "");
}

static oclw_status oclw__fail_tailor(const oclw__job *job) {
    return OCLW__FAIL(job->program->rt, OCLW_ERROR_BUILD, "cannot tailor kernel \"%s\" of %s",
                      job->order->plain->name, job->program->name);
}

/* Keeps the log of a build, and reports the error that it ended with. */
static oclw_status oclw__compile_end(oclw__stage *stage, cl_int error) {
    oclw__job *job = stage->job;
    oclw__build *build = &job->outcome->build;
    cl_int log_error = CL_SUCCESS;
    const char *log = NULL;
    if (build->handle)
        log = oclw__driver_log(job->device, build->handle, &job->scratch, &log_error);
    if (stage->warnings) log = stage->warnings;
    build->log = log ? oclw__log_tidy(&job->outcome->arena, log, stage->aliases, !error) : NULL;
    build->flags = job->program->recipe[OCLW__FLAGS].data;
    if (log && !build->log) return oclw__job_fail_memory(job);
    if (log_error)
        return OCLW__FAIL_CL(job->device, log_error, "read the build log of %s",
                             job->program->name);
    return error ? oclw__fail_build(job, error, build->log) : OCLW_OK;
}

/* A driver's SPIR-V reader may end the process on bad input, so this catches the likely accident: a
 * module must be whole instructions, the last of which ends a function. */
static bool oclw__spirv_whole(oclw__bytes module) {
    const uint32_t function_end = 1u << 16 | 56;
    uint32_t word = 0;
    size_t at = 5 * sizeof word;
    for (; at + sizeof word <= module.size; at += (word >> 16) * sizeof word) {
        memcpy(&word, module.data + at, sizeof word);
        if (!(word >> 16)) return false;
    }
    return at == module.size && word == function_end;
}

static oclw_status oclw__compile_spirv(oclw__stage *stage) {
    oclw__job *job = stage->job;
    oclw_program *program = job->program;
    oclw__bytes module = job->snapshot->sources[0].text;
    if (!oclw__spirv_whole(module))
        return OCLW__FAIL(program->rt, OCLW_ERROR_BUILD,
                          "cannot load %s: the SPIR-V is damaged or cut short; compile it again",
                          program->name);
    if (!job->device->info->has_spirv || !oclw__cl.CreateProgramWithIL)
        return OCLW__FAIL(program->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot load %s on %s: its driver does not take SPIR-V; build from "
                          "OpenCL C, or choose another device with OCLW_DEVICE",
                          program->name, job->device->info->name);
    return oclw__compile_end(stage, oclw__driver_load_spirv(job->device, module,
                                                            program->recipe[OCLW__FLAGS].data,
                                                            &job->outcome->build.handle));
}

/* After a failure, gives up whichever of oclw's own additions may be its cause. Returns false if
 * there is none left, so that the failure is the program's. */
static bool oclw__compile_retreat(oclw__job *job, int trouble, const char *log, bool asked) {
    /* Headers cannot be staged, or the driver may have one that oclw did not find. */
    if (!job->live && (trouble || strstr(log, OCLW__NOWHERE)) && !strstr(log, OCLW__MISTRUSTED))
        job->live = job->cautious = true;
    else if (!job->cautious && strstr(log, OCLW__MISTRUSTED))
        job->cautious = true;
    else if (asked && *log)
        job->asks_later = true;
    else
        return false;
    return true;
}

/* Sets the questions about types that the build has asked. */
static oclw_status oclw__compile_source(oclw__stage *stage, oclw__questions *asked) {
    oclw__job *job = stage->job;
    cl_program *handle = &job->outcome->build.handle;
    OCLW__TRY(oclw__job_plan(job));
    if (job->order && !job->scan.edited) return oclw__fail_tailor(job);
    *asked = oclw__probe_expect(job);
    if (job->asks_later) asked->count = 0;
    const char *tail = asked->count ? oclw__probe_source(job, asked->items, asked->count) : NULL;
    int trouble = asked->count && !tail ? ENOMEM : oclw__stage_fill(stage);
    if (trouble == ENOMEM) return oclw__job_fail_memory(job);
    cl_int error = trouble ? 0 : oclw__stage_compile(stage, NULL, tail, handle);
    if (oclw__compile_retreat(job, trouble, oclw__failure_log(job, *handle, error), tail != NULL)) {
        oclw__driver_release(handle);
        oclw__stage_clear(stage);
        return oclw__compile_source(stage, asked);
    }
    if (!trouble) return oclw__compile_end(stage, error);
    return OCLW__FAIL(
        job->program->rt, OCLW_ERROR_FILE,
        "cannot write the headers of %s to a temporary folder: %s; set " OCLW__TEMP_VARIABLE
        " to a folder that has room",
        job->program->name, oclw__file_problem(trouble));
}

static void oclw__signature_append(oclw__signature *kernel, const char *name, size_t size) {
    oclw_param_info *param = &kernel->params[kernel->param_count++];
    bool is_long = size == sizeof(cl_long) && oclw__type_assign(param, OCLW_TYPE_LONG, 1);
    param->name = name;
    param->type_name = is_long ? "long" : "oclw__whole_range";
    param->kind = OCLW_PARAM_VALUE;
    param->size = size;
    param->alignment = sizeof(cl_long);
}

/* Gives a tailored build its signature. The count of parameters shows whether the compiler has read
 * the definition that was edited, and not one that a macro made. */
static oclw_status oclw__describe_tailored(oclw__job *job) {
    const oclw__signature *plain = job->order->plain;
    const oclw__edits *edits = &job->order->edit.edits;
    oclw__build *build = &job->outcome->build;
    oclw__arena *arena = &job->outcome->arena;
    oclw__signature *kernel = OCLW__ARENA_NEW(arena, oclw__signature, 1), compiled = *plain;
    oclw_param_info *params = OCLW__ARENA_NEW(arena, oclw_param_info, 2 * plain->param_count + 1);
    if (!kernel || !params) return oclw__job_fail_memory(job);
    *kernel = *plain;
    kernel->params =
        (oclw_param_info *)memcpy(params, plain->params, plain->param_count * sizeof *params);
    for (size_t i = 0; i < plain->param_count; i++)
        if (edits->params[i].offset) oclw__signature_append(kernel, "offset", sizeof(cl_long));
    if (edits->true_range) {
        oclw__signature_append(kernel, "range", sizeof(oclw__whole_range));
        oclw__signature_set_reach(kernel, plain->reach & ~(unsigned)OCLW__REACH_RANGE);
    }
    build->kernels = kernel;
    build->kernel_count = 1;
    cl_int error = oclw__reflect_kernel(build->handle, &job->scratch, &compiled);
    if (error) return OCLW__FAIL_CL(job->device, error, "create kernel \"%s\"", plain->name);
    return compiled.param_count == kernel->param_count ? OCLW_OK : oclw__fail_tailor(job);
}

/* `known` says that the outcome has its kernels already, from the cache. */
static oclw_status oclw__compile(oclw__job *job, bool known) {
    oclw__stage stage = oclw__stage_new(job);
    oclw__questions asked = OCLW__ZERO;
    oclw_status status = job->snapshot->language == OCLW__SPIRV
                             ? oclw__compile_spirv(&stage)
                             : oclw__compile_source(&stage, &asked);
    if (!status && job->order)
        status = job->live ? oclw__fail_tailor(job) : oclw__describe_tailored(job);
    else if (!status && (!known || job->live))
        status = oclw__probe_kernels(&stage, asked);
    oclw__stage_clear(&stage);
    return status;
}

/* -- Builds and notes in the cache ----------------------------------------------------------------
 *
 * An entry is found by the job's key. It lists every path that #include looked at, and holds only
 * while each has what it had then, be that nothing. So a hit needs no scan. */

/* On PoCL an export compiles every kernel, at many times the cost of the build. There an entry
 * starts without a binary, and gets one once rebuilding has cost as much as the export would. */
#define OCLW__EXPORT_COST_PER_KERNEL ((uint64_t)50 * 1000000) /* nanoseconds */

typedef struct {
    const char **paths;
    size_t path_count;
    oclw__digest inputs;
    uint64_t credit; /* nanoseconds left to spend on rebuilds, if it has no binary */
    oclw__bytes binary;
} oclw__entry;

static void oclw__entry_read(oclw__reader *in, oclw__arena *scratch, oclw__entry *entry,
                             oclw__arena *arena, oclw__build *build) {
    entry->path_count = oclw__get_count(in, 1);
    entry->paths = OCLW__ARENA_NEW(scratch, const char *, entry->path_count);
    if (!entry->paths) in->failed = true;
    for (size_t i = 0; i < entry->path_count && !in->failed; i++)
        entry->paths[i] = oclw__get_string(in, scratch);
    entry->inputs = oclw__get_digest(in);
    entry->credit = oclw__get_number(in, UINT64_MAX);
    entry->binary = oclw__get_build(in, arena, build);
}

/* Fills the outcome's build, but for its handle. */
static bool oclw__entry_load(oclw__job *job, oclw__entry *entry) {
    oclw__reader in = OCLW__ZERO;
    if (job->hidden_options || !oclw__cache_load(job->program->rt, &job->scratch, job->key, &in))
        return false;
    oclw__entry_read(&in, &job->scratch, entry, &job->outcome->arena, &job->outcome->build);
    if (in.failed) return false;
    oclw__file *file = NULL;
    for (size_t i = 0; i < entry->path_count; i++)
        if (oclw__job_search(job, entry->paths[i], &file)) return false;
    return oclw__digest_equal(entry->inputs, oclw__job_inputs(job));
}

static void oclw__entry_store(oclw__job *job, uint64_t credit) {
    oclw_runtime *rt = job->program->rt;
    const oclw__build *build = &job->outcome->build;
    oclw__bytes binary = OCLW__ZERO;
    if (!oclw__cache_ready(rt)) return;
    if (!credit && oclw__driver_binary(job->device, build->handle, &job->scratch, &binary)) return;
    size_t count = 0;
    for (const oclw__file *file = job->needed; file; file = file->next_needed)
        count += !file->given;
    oclw__text body = oclw__text_new(&rt->heap);
    oclw__put_number(&body, count);
    for (const oclw__file *file = job->needed; file; file = file->next_needed)
        if (!file->given) oclw__put_string(&body, file->path);
    oclw__put_digest(&body, oclw__job_inputs(job));
    oclw__put_number(&body, credit);
    oclw__put_build(&body, build, binary);
    oclw__cache_store(rt, job->key, &body);
    oclw__text_free(&body);
}

static uint64_t oclw__export_cost(const oclw__job *job, uint64_t build_time) {
    if (!job->device->quirks.slow_export || job->urgency == OCLW__UNAWAITED) return 0;
    return build_time + job->outcome->build.kernel_count * OCLW__EXPORT_COST_PER_KERNEL;
}

/* Builds from the cache if it can, and keeps the cache up to date. */
static oclw_status oclw__entry_build(oclw__job *job, bool *hit) {
    oclw__build *build = &job->outcome->build;
    oclw__entry entry = OCLW__ZERO;
    *hit = oclw__entry_load(job, &entry);
    if (*hit && entry.binary.size) {
        *hit = !oclw__driver_load(job->device, entry.binary, build->flags, &build->handle);
        if (*hit) return OCLW_OK;
        oclw__driver_release(&build->handle);
    }
    if (job->urgency == OCLW__ONLY_CACHED) return OCLW_ERROR_NOT_FOUND;
    const char *log = build->log;
    uint64_t start = oclw__now();
    OCLW__TRY(oclw__compile(job, *hit));
    uint64_t spent = oclw__now() - start;
    if (!oclw__job_cacheable(job)) return OCLW_OK;
    if (*hit) build->log = log; /* The driver's own cache need not keep warnings. */
    oclw__entry_store(job, *hit ? entry.credit - OCLW__MIN(spent, entry.credit)
                                : oclw__export_cost(job, spent));
    return OCLW_OK;
}

static bool oclw__note_key(oclw_program *program, oclw_device *device, const char *topic,
                           oclw__digest *key) {
    oclw__outcome *outcome = &program->outcomes[device->index];
    if (!oclw__atomic_get(&outcome->built)) return false;
    *key = outcome->inputs;
    oclw__digest_add_string(key, topic);
    return outcome->cacheable;
}

static bool oclw__note_load(oclw_program *program, oclw_device *device, const char *topic,
                            oclw__text *out) {
    oclw__digest key;
    oclw__reader in = OCLW__ZERO;
    oclw__arena scratch = oclw__arena_new(&program->rt->heap);
    bool found = oclw__note_key(program, device, topic, &key) &&
                 oclw__cache_load(program->rt, &scratch, key, &in);
    if (found) oclw__text_add(out, in.rest.data, in.rest.size);
    oclw__arena_free(&scratch);
    return found && !out->failed;
}

static void oclw__note_store(oclw_program *program, oclw_device *device, const char *topic,
                             const void *bytes, size_t size) {
    oclw__digest key;
    if (!oclw__note_key(program, device, topic, &key) || !oclw__cache_ready(program->rt)) return;
    oclw__text body = oclw__text_new(&program->rt->heap);
    oclw__text_add(&body, bytes, size);
    oclw__cache_store(program->rt, key, &body);
    oclw__text_free(&body);
}

/* -- Loading an export: see export.c for what it holds ----------------------------------------- */

/* The part that follows a device's build: pairs of a key and a tailored build. */
static oclw__reader oclw__get_tailored(oclw__reader *in) {
    oclw__reader part = *in;
    part.rest = in->version > 1 ? oclw__get_bytes(in) : oclw__bytes_of("", 0);
    return part;
}

/* Finds the build for a device: from the same driver if there is one, else for the driver to judge.
 * Among twins, it takes the one that was tailored most. Lists what the file has, and leaves `in`
 * failed if it is malformed. */
static oclw__reader oclw__import_choose(oclw__reader *in, oclw__arena *scratch,
                                        const oclw_device_info *info, oclw__text *contents) {
    oclw__reader chosen = {in->rest, true, in->version};
    size_t best = 0;
    while (in->rest.size && !in->failed) {
        const char *name = oclw__get_string(in, scratch), *driver = oclw__get_string(in, scratch);
        oclw__text_print(contents, "%s%s (driver %s)", contents->size ? ", " : "", name, driver);
        oclw__reader start = *in;
        oclw__build skipped;
        oclw__get_build(in, scratch, &skipped);
        size_t merit = 1 + oclw__get_tailored(in).rest.size;
        if (!strcmp(driver, info->driver_version)) merit += OCLW__MAX_FILE;
        if (strcmp(name, info->name) != 0 || merit <= best) continue;
        best = merit;
        chosen = start;
    }
    return chosen;
}

/* Sets the problem, unless it is a lack of memory or the driver's own. */
static cl_int oclw__import_build(oclw__job *job, oclw__text *contents, const char **problem) {
    oclw__build *build = &job->outcome->build;
    oclw__reader in;
    *problem = oclw__get_start(&in, job->snapshot->sources[0].text, oclw__export_file);
    if (*problem) return 0;
    oclw__reader chosen = oclw__import_choose(&in, &job->scratch, job->device->info, contents);
    oclw__bytes binary = oclw__get_build(&chosen, &job->outcome->arena, build);
    job->outcome->tailored = oclw__get_tailored(&chosen);
    if (job->scratch.failed || job->outcome->arena.failed) return CL_OUT_OF_HOST_MEMORY;
    if (in.failed || !binary.size) {
        *problem = in.failed ? "it is malformed" : "it has no binary for that device";
        return 0;
    }
    cl_int error = oclw__driver_load(job->device, binary, build->flags, &build->handle);
    if (oclw__driver_refused(error))
        *problem = oclw__arena_print(&job->scratch, "the driver refuses the binary with %s (%d)",
                                     oclw_cl_error_name(error), (int)error);
    return error;
}

static oclw_status oclw__import_tailored(oclw__job *job) {
    oclw__reader in = job->program->outcomes[job->device->index].tailored;
    oclw__build *build = &job->outcome->build;
    oclw__bytes binary = OCLW__ZERO;
    for (bool found = false; !found && !in.failed;) {
        found = !strcmp(oclw__get_string(&in, &job->scratch), job->order->key);
        binary = oclw__get_build(&in, found ? &job->outcome->arena : &job->scratch, build);
    }
    if (job->scratch.failed || job->outcome->arena.failed) return oclw__job_fail_memory(job);
    if (in.failed) return oclw__fail_tailor(job);
    cl_int error = oclw__driver_load(job->device, binary, build->flags, &build->handle);
    if (oclw__driver_refused(error)) return oclw__fail_tailor(job);
    if (error) return OCLW__FAIL_CL(job->device, error, "load %s", job->program->name);
    return oclw__describe_tailored(job);
}

static oclw_status oclw__import(oclw__job *job) {
    if (job->order) return oclw__import_tailored(job);
    oclw_program *program = job->program;
    const oclw_device_info *info = job->device->info;
    oclw__text contents = oclw__text_new(&program->rt->heap);
    const char *problem = NULL;
    cl_int error = oclw__import_build(job, &contents, &problem);
    oclw_status status = OCLW_OK;
    if (problem)
        status =
            OCLW__FAIL(program->rt, OCLW_ERROR_BUILD,
                       "cannot load %s on %s (driver %s): %s; export it again on such a "
                       "device, or build from source%s%s",
                       program->name, info->name, info->driver_version, problem,
                       contents.size ? ". It was made for " : "", oclw__text_string(&contents));
    else if (error)
        status = OCLW__FAIL_CL(job->device, error, "load %s", program->name);
    oclw__text_free(&contents);
    return status;
}

/* -- One build for each device, made by whoever asks first ------------------------------------- */

static oclw_status oclw__job_run(oclw__job *job) {
    OCLW__TRY(oclw__device_context(job->device));
    const char *name = job->program->name;
    if (job->order)
        name = oclw__arena_print(&job->scratch, "%s (tailored)", job->order->plain->name);
    if (job->scratch.failed) return oclw__job_fail_memory(job);
    oclw__record record = OCLW__ZERO;
    record.kind = OCLW_PROFILE_BUILD;
    record.name = name;
    record.start = oclw__now();
    oclw_status status = job->snapshot->language == OCLW__EXPORTED
                             ? oclw__import(job)
                             : oclw__entry_build(job, &record.cache_hit);
    record.end = oclw__now();
    if (job->program->rt->trace && !(status && job->urgency == OCLW__ONLY_CACHED))
        oclw__trace_add(job->program->rt, &record);
    job->outcome->cacheable = !status && oclw__job_cacheable(job);
    job->outcome->inputs = oclw__job_inputs(job);
    return status;
}

/* A failure reaches only this thread's message: the logger must not run under the lock. */
static oclw_status oclw__outcome_settle(oclw__outcome *outcome, oclw__urgency urgency) {
    if (oclw__atomic_get(&outcome->built)) return OCLW_OK;
    if (outcome->failure) return OCLW__FAIL(NULL, OCLW_ERROR_BUILD, "%s", outcome->failure);
    oclw__job job;
    oclw__job_start(&job, outcome);
    job.urgency = urgency;
    oclw_status status = oclw__job_run(&job);
    oclw__job_end(&job);
    if (!status) {
        oclw__atomic_add(&outcome->built, 1);
        return OCLW_OK;
    }
    oclw__driver_release(&outcome->build.handle);
    oclw__arena_free(&outcome->arena);
    if (status == OCLW_ERROR_BUILD)
        outcome->failure = oclw__copy_string(&outcome->program->rt->heap, oclw_error_message());
    return status;
}

static oclw_status oclw__build_quietly(oclw__outcome *outcome, oclw__urgency urgency) {
    if (oclw__atomic_get(&outcome->built)) return OCLW_OK;
    oclw__mutex *lock = &outcome->program->snapshot->lock;
    if (urgency != OCLW__ONLY_CACHED)
        oclw__lock(lock);
    else if (!oclw__try_lock(lock))
        return OCLW_ERROR_NOT_FOUND;
    oclw__quiet_begin();
    oclw_status status = oclw__outcome_settle(outcome, urgency);
    oclw__unlock(lock);
    oclw__quiet_end();
    return status;
}

static oclw_status oclw__program_build(oclw_program *program, oclw_device *device,
                                       const oclw__build **build) {
    oclw_status status = oclw__build_quietly(&program->outcomes[device->index], OCLW__AWAITED);
    if (status) return OCLW__FAIL(program->rt, status, "%s", oclw_error_message());
    *build = &program->outcomes[device->index].build;
    return OCLW_OK;
}

static void oclw__background_main(void *outcome) {
    (void)oclw__build_quietly((oclw__outcome *)outcome, OCLW__AWAITED);
}

/* Headers are read before this returns, as the caller may change them from then on. The first use
 * builds if no thread could. */
static oclw_status oclw__background_start(oclw_program *program) {
    oclw__outcome *outcome = &program->outcomes[program->device->index];
    oclw__job job;
    oclw__job_start(&job, outcome);
    oclw_status status = oclw__job_plan(&job);
    oclw__job_end(&job);
    program->has_thread =
        !status && oclw__thread_start(&program->thread, oclw__background_main, outcome);
    return status;
}

static const oclw__build *oclw__program_built(oclw_program *program, oclw_device *device) {
    const oclw__build *build = NULL;
    if (!oclw__device_or_default(program->rt, &device))
        oclw__program_build(program, device, &build);
    return build;
}

OCLW_API const char *oclw_program_log(oclw_program *program, oclw_device *device) {
    const oclw__build *build = OCLW__ENTER(program) ? NULL : oclw__program_built(program, device);
    return build ? build->log : NULL;
}

OCLW_API cl_program oclw_program_cl(oclw_program *program, oclw_device *device) {
    const oclw__build *build = OCLW__ENTER(program) ? NULL : oclw__program_built(program, device);
    return build ? build->handle : NULL;
}

static void oclw__outcome_release(oclw_runtime *rt, oclw__outcome *outcome) {
    oclw__driver_release(&outcome->build.handle);
    oclw__arena_free(&outcome->arena);
    oclw__free(&rt->heap, outcome->failure);
}

/* -- The builder: a runtime's thread for builds that nobody waits for -----------------------------
 *
 * It starts with the first request, and builds one at a time. A compile cannot be interrupted, so
 * freeing a program or closing waits for that one, and drops the rest. */

struct oclw__builder {
    oclw__mutex lock; /* guards the rest and every program's tailorings; not held during a build */
    oclw__condition changed;
    oclw__list queue; /* of outcomes, newest first */
    const oclw__outcome *current;
    oclw__thread thread;
    bool started, stopping;
};

static oclw_status oclw__builder_open(oclw_runtime *rt) {
    rt->builder = OCLW__NEW(&rt->heap, struct oclw__builder, 1);
    if (!rt->builder) return oclw__fail_memory(rt, "a runtime");
    oclw__mutex_init(&rt->builder->lock);
    oclw__condition_init(&rt->builder->changed);
    return OCLW_OK;
}

static void oclw__builder_main(void *user) {
    struct oclw__builder *builder = (struct oclw__builder *)user;
    oclw__lock(&builder->lock);
    while (!builder->stopping) {
        oclw__outcome *outcome = (oclw__outcome *)builder->queue.last;
        if (!outcome) {
            oclw__condition_wait(&builder->changed, &builder->lock);
            continue;
        }
        oclw__list_remove(&builder->queue, &outcome->link);
        builder->current = outcome;
        oclw__unlock(&builder->lock);
        (void)oclw__build_quietly(outcome, OCLW__UNAWAITED);
        oclw__atomic_add(&outcome->tried, 1);
        oclw__lock(&builder->lock);
        builder->current = NULL;
        oclw__condition_wake(&builder->changed);
    }
    oclw__unlock(&builder->lock);
}

/* Queues a build, once. Returns false if there can be no thread. */
static bool oclw__builder_take(struct oclw__builder *builder, oclw__outcome *outcome) {
    oclw__lock(&builder->lock);
    if (!builder->started && !builder->stopping)
        builder->started = oclw__thread_start(&builder->thread, oclw__builder_main, builder);
    bool working = builder->started;
    if (working && !outcome->queued) {
        outcome->queued = true;
        oclw__list_add(&builder->queue, &outcome->link);
        oclw__condition_wake(&builder->changed);
    }
    oclw__unlock(&builder->lock);
    return working;
}

static inline bool oclw__program_poll(oclw_program *program, oclw_device *device) {
    oclw__outcome *outcome = &program->outcomes[device->index];
    if (oclw__atomic_get(&outcome->built) || oclw__atomic_get(&outcome->tried)) return true;
    (void)oclw__builder_take(program->rt->builder, outcome);
    return false;
}

/* Makes the builder let go of a program and its variants, which share the snapshot. */
static void oclw__builder_forget(oclw_runtime *rt, const oclw__snapshot *snapshot) {
    struct oclw__builder *builder = rt->builder;
    oclw__lock(&builder->lock);
    OCLW__EACH (oclw__outcome, outcome, builder->queue)
        if (outcome->program->snapshot == snapshot)
            oclw__list_remove(&builder->queue, &outcome->link);
    while (builder->current && builder->current->program->snapshot == snapshot)
        oclw__condition_wait(&builder->changed, &builder->lock);
    oclw__unlock(&builder->lock);
}

static void oclw__builder_stop(oclw_runtime *rt) {
    struct oclw__builder *builder = rt->builder;
    if (!builder) return;
    oclw__lock(&builder->lock);
    bool started = builder->started;
    builder->started = false;
    builder->stopping = true;
    oclw__condition_wake(&builder->changed);
    oclw__unlock(&builder->lock);
    if (started) oclw__thread_join(&builder->thread);
}

static void oclw__builder_close(oclw_runtime *rt) {
    if (!rt->builder) return;
    oclw__condition_destroy(&rt->builder->changed);
    oclw__mutex_destroy(&rt->builder->lock);
    oclw__free(&rt->heap, rt->builder);
}

/* -- Tailored builds ------------------------------------------------------------------------------
 *
 * A launch knows things that the compiler did not: where a slice starts, the true size of a padded
 * range, that two buffers are apart. A tailored build is the program with one kernel edited to take
 * them in (scanner/edit.c). An order names the kernel and the edits, and is built and cached by the
 * same steps as the program itself. */

/* Names the kernel and the edits: "saxpy 0+ 1+r 2=7 range 1". Exports hold these keys, so their
 * form must not change. */
static void oclw__write_order_key(oclw__text *key, const oclw__signature *kernel,
                                  const oclw__edits *edits) {
    oclw__text_print(key, "%s", kernel->name);
    for (size_t i = 0; edits->params && i < kernel->param_count; i++) {
        const oclw__param_edit *edit = &edits->params[i];
        if (!edit->offset && !edit->restricted && !edit->fixed) continue;
        oclw__text_print(key, " %zu%s%s", i, edit->offset ? "+" : "", edit->restricted ? "r" : "");
        if (edit->fixed) oclw__text_print(key, "=%lld", (long long)edit->value);
    }
    if (edits->true_range || edits->guard_dims)
        oclw__text_print(key, " range %u", edits->guard_dims);
}

/* One allocation holds the order, its parameters' edits and its key. */
static oclw__tailoring *oclw__order_new(oclw_program *program, oclw_device *device,
                                        const oclw__signature *kernel, const oclw__edits *edits,
                                        const oclw__text *key) {
    size_t params_size = kernel->param_count * sizeof(oclw__param_edit);
    oclw__tailoring *order = (oclw__tailoring *)oclw__alloc(
        &program->rt->heap, 1, sizeof *order + params_size + key->size + 1);
    if (!order) return NULL;
    oclw__param_edit *params = (oclw__param_edit *)(order + 1);
    if (edits->params) memcpy(params, edits->params, params_size);
    oclw__scan_edit edit = {kernel->name, kernel->params, kernel->param_count, *edits};
    edit.edits.params = params;
    edit.edits.true_range |= edits->guard_dims != 0;
    order->plain = kernel;
    order->edit = edit;
    order->key = (const char *)memcpy(params + kernel->param_count, key->data, key->size);
    oclw__outcome_init(&order->outcome, program, device);
    order->outcome.order = order;
    return order;
}

/* The plain kernel, if it can be tailored at all. What cannot be cached might build differently a
 * second time. */
static const oclw__signature *oclw__tailorable(oclw_program *program, oclw_device *device,
                                               const char *name) {
    oclw__outcome *plain = &program->outcomes[device->index];
    if (!oclw__atomic_get(&plain->built)) return NULL;
    bool has_source = program->snapshot->language == OCLW__OPENCL_C && plain->cacheable;
    if (!has_source && !plain->tailored.rest.size) return NULL;
    for (size_t i = 0; i < plain->build.kernel_count; i++)
        if (!strcmp(plain->build.kernels[i].name, name)) return &plain->build.kernels[i];
    return NULL;
}

/* Finds the program's order for these edits, or adds it. */
static oclw__tailoring *oclw__order_for(oclw_program *program, oclw_device *device,
                                        const char *name, const oclw__edits *edits) {
    const oclw__signature *kernel = oclw__tailorable(program, device, name);
    if (!kernel) return NULL;
    oclw__text key = oclw__text_new(&program->rt->heap);
    oclw__write_order_key(&key, kernel, edits);
    oclw__lock(&program->rt->builder->lock);
    oclw__tailoring *order = key.failed ? NULL : program->tailorings;
    while (order && (order->outcome.device != device || strcmp(order->key, key.data) != 0))
        order = order->next;
    if (!order && !key.failed &&
        (order = oclw__order_new(program, device, kernel, edits, &key)) != NULL) {
        order->next = program->tailorings;
        program->tailorings = order;
    }
    oclw__unlock(&program->rt->builder->lock);
    oclw__text_free(&key);
    return order;
}

static const oclw__build *oclw__order_fill(oclw__tailoring *order, oclw__urgency urgency) {
    if (!order) return NULL;
    oclw__silence before = oclw__silence_begin();
    oclw_status status = oclw__build_quietly(&order->outcome, urgency);
    oclw__silence_end(before);
    return status ? NULL : &order->outcome.build;
}

static inline const oclw__build *oclw__tailor(oclw_program *program, oclw_device *device,
                                              const char *kernel, const oclw__edits *edits) {
    return oclw__order_fill(oclw__order_for(program, device, kernel, edits), OCLW__AWAITED);
}

static inline const oclw__build *oclw__tailor_cached(oclw_program *program, oclw_device *device,
                                                     const char *kernel, const oclw__edits *edits) {
    return oclw__order_fill(oclw__order_for(program, device, kernel, edits), OCLW__ONLY_CACHED);
}

static inline oclw__tailoring *oclw__tailor_later(oclw_program *program, oclw_device *device,
                                                  const char *kernel, const oclw__edits *edits) {
    oclw__tailoring *order = oclw__order_for(program, device, kernel, edits);
    return order && oclw__builder_take(program->rt->builder, &order->outcome) ? order : NULL;
}

static inline bool oclw__tailoring_done(oclw__tailoring *order, const oclw__build **build) {
    if (!oclw__atomic_get(&order->outcome.tried)) return false;
    *build = oclw__atomic_get(&order->outcome.built) ? &order->outcome.build : NULL;
    return true;
}

/* The builder must have let go of the program. */
static void oclw__tailorings_free(oclw_program *program) {
    for (oclw__tailoring *order = program->tailorings, *next; order; order = next) {
        next = order->next;
        oclw__outcome_release(program->rt, &order->outcome);
        oclw__free(&program->rt->heap, order);
    }
}

/* -- Exports: for each device, its name, its driver's version, its build and tailored builds --- */

static cl_int oclw__export_build(oclw_program *program, oclw_device *device,
                                 const oclw__build *build, oclw__arena *scratch, oclw__text *out) {
    oclw__bytes binary = OCLW__ZERO;
    oclw__lock(&program->snapshot->lock); /* A driver may compile for this. */
    cl_int error = oclw__driver_binary(device, build->handle, scratch, &binary);
    oclw__unlock(&program->snapshot->lock);
    if (!error) oclw__put_build(out, build, binary);
    return error;
}

/* Whether an order is of use to other runs. One with restrict or constants suits only this one. */
static bool oclw__is_exportable(const oclw__tailoring *order) {
    for (size_t i = 0; i < order->edit.param_count; i++)
        if (order->edit.edits.params[i].restricted || order->edit.edits.params[i].fixed)
            return false;
    return true;
}

/* Writes the tailored builds that were made so far, or those that the program was loaded with. */
static cl_int oclw__export_tailored(oclw_program *program, oclw_device *device,
                                    oclw__arena *scratch, oclw__text *out) {
    if (program->snapshot->language == OCLW__EXPORTED) {
        oclw__put_bytes(out, program->outcomes[device->index].tailored.rest);
        return CL_SUCCESS;
    }
    oclw__text part = oclw__text_new(scratch->heap);
    cl_int error = CL_SUCCESS;
    oclw__lock(&program->rt->builder->lock);
    oclw__tailoring *order = program->tailorings; /* The list grows only at its front. */
    oclw__unlock(&program->rt->builder->lock);
    for (; order && !error; order = order->next) {
        if (order->outcome.device != device || !oclw__atomic_get(&order->outcome.built) ||
            !oclw__is_exportable(order))
            continue;
        oclw__put_string(&part, order->key);
        error = oclw__export_build(program, device, &order->outcome.build, scratch, &part);
    }
    oclw__put_bytes(out, oclw__bytes_of(part.data, part.size));
    if (part.failed) out->failed = true;
    oclw__text_free(&part);
    return error;
}

static oclw_status oclw__export_device(oclw_program *program, oclw_device *device,
                                       oclw__arena *scratch, oclw__text *out) {
    const oclw__build *build = NULL;
    OCLW__TRY(oclw__program_build(program, device, &build));
    oclw__put_string(out, device->info->name);
    oclw__put_string(out, device->info->driver_version);
    cl_int error = oclw__export_build(program, device, build, scratch, out);
    if (!error) error = oclw__export_tailored(program, device, scratch, out);
    return error ? OCLW__FAIL_CL(device, error, "get the binary of %s", program->name) : OCLW_OK;
}

static oclw_status oclw__export(oclw_program *program, const char *path, oclw__arena *scratch,
                                oclw__text *out) {
    oclw_runtime *rt = program->rt;
    oclw__put_start(out, oclw__export_file);
    for (size_t i = 0; i < rt->device_count; i++)
        OCLW__TRY(oclw__export_device(program, &rt->devices[i], scratch, out));
    oclw__put_end(out);
    oclw__path_info info = OCLW__ZERO;
    int error = oclw__path_query(path, &info) ? 0 : oclw__file_check(&info);
    if (!error)
        error = out->size > OCLW__MAX_FILE ? EFBIG : oclw__file_replace(scratch, path, out, false);
    if (!error) return OCLW_OK;
    if (error == ENOMEM) return oclw__fail_memory(rt, "an exported program");
    return OCLW__FAIL(rt, OCLW_ERROR_FILE, "cannot export %s to %s: %s; choose another path",
                      program->name, path, oclw__file_problem(error));
}

OCLW_API oclw_status oclw_program_export(oclw_program *program, const char *path) {
    OCLW__TRY(OCLW__ENTER(program));
    if (!path)
        return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                          "cannot export %s: the path is NULL; name a file", program->name);
    oclw__arena scratch = oclw__arena_new(&program->rt->heap);
    oclw__text out = oclw__text_new(&program->rt->heap);
    oclw_status status = oclw__export(program, path, &scratch, &out);
    oclw__text_free(&out);
    oclw__arena_free(&scratch);
    return status;
}

/* -- Making and ending programs ---------------------------------------------------------------- */

/* A program and all its variants live in the arena of their snapshot. */
static oclw_program *oclw__program_new(oclw_runtime *rt, oclw__snapshot *snapshot,
                                       const char *name) {
    oclw_program *program = OCLW__ARENA_NEW(&snapshot->arena, oclw_program, 1);
    if (!program) return NULL;
    program->recipe = OCLW__ARENA_NEW(&snapshot->arena, oclw__text, OCLW__RECIPE_PARTS);
    program->outcomes = OCLW__ARENA_NEW(&snapshot->arena, oclw__outcome, rt->device_count);
    program->name = oclw__arena_copy(&snapshot->arena, name, strlen(name));
    if (!program->recipe || !program->outcomes || !program->name) return NULL;
    program->rt = rt;
    program->snapshot = snapshot;
    oclw__mutex_init(&program->kernels_lock);
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++) program->recipe[i] = oclw__text_new(&rt->heap);
    for (size_t i = 0; i < rt->device_count; i++)
        oclw__outcome_init(&program->outcomes[i], program, &rt->devices[i]);
    return program;
}

static void oclw__program_release(oclw_program *program) {
    OCLW__EACH (oclw_program, variant, program->variants) oclw__program_release(variant);
    oclw__tailorings_free(program);
    for (size_t i = 0; i < program->rt->device_count; i++)
        oclw__outcome_release(program->rt, &program->outcomes[i]);
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++) oclw__text_free(&program->recipe[i]);
    oclw__mutex_destroy(&program->kernels_lock);
}

static void oclw__snapshot_free(oclw_runtime *rt, oclw__snapshot *snapshot) {
    oclw__mutex_destroy(&snapshot->lock);
    oclw__arena_free(&snapshot->arena);
    oclw__free(&rt->heap, snapshot);
}

static void oclw__program_destroy(oclw_program *program) {
    oclw_runtime *rt = program->rt;
    if (program->has_thread) oclw__thread_join(&program->thread);
    oclw__builder_forget(rt, program->snapshot);
    oclw__lock(&rt->lock);
    oclw__list_remove(&rt->programs, &program->link);
    oclw__unlock(&rt->lock);
    oclw__program_release(program);
    oclw__snapshot_free(rt, program->snapshot);
}

static oclw_status oclw__variant_add(oclw_program *program, const char *options,
                                     oclw_program **added) {
    const char *copy = oclw__arena_copy(&program->snapshot->arena, options, strlen(options));
    oclw_program *variant =
        copy ? oclw__program_new(program->rt, program->snapshot, program->name) : NULL;
    if (!variant) return oclw__fail_memory(program->rt, "a variant of a program");
    variant->variant = copy;
    variant->device = program->device;
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++)
        oclw__text_add(&variant->recipe[i], program->recipe[i].data, program->recipe[i].size);
    oclw_status status = oclw__recipe_finish(variant, options);
    if (status) {
        oclw__program_release(variant);
        return status;
    }
    oclw__list_add(&program->variants, &variant->link);
    *added = variant;
    return OCLW_OK;
}

static oclw_status oclw__program_variant(oclw_program *program, const char *options,
                                         oclw_program **variant) {
    if (program->snapshot->language == OCLW__EXPORTED)
        return OCLW__FAIL(program->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot build %s with `%s`: it was exported without its source; export "
                          "each variant as a program of its own",
                          program->name, options);
    *variant = NULL;
    oclw__quiet_begin();
    oclw__lock(&program->snapshot->lock);
    OCLW__EACH (oclw_program, known, program->variants)
        if (!strcmp(known->variant, options)) *variant = known;
    oclw_status status = *variant ? OCLW_OK : oclw__variant_add(program, options, variant);
    oclw__unlock(&program->snapshot->lock);
    oclw__quiet_end();
    return status ? OCLW__FAIL(program->rt, status, "%s", oclw_error_message()) : OCLW_OK;
}

static oclw_status oclw__program_check_lists(oclw_runtime *rt, const oclw_program_desc *desc) {
    OCLW__TRY(oclw__check_list(rt, desc->sources, desc->source_count, "oclw_program_desc.sources",
                               "source_count"));
    OCLW__TRY(oclw__check_list(rt, desc->headers, desc->header_count, "oclw_program_desc.headers",
                               "header_count"));
    OCLW__TRY(oclw__check_list(rt, desc->include_dirs, desc->include_dir_count,
                               "oclw_program_desc.include_dirs", "include_dir_count"));
    return oclw__check_list(rt, desc->defines, desc->define_count, "oclw_program_desc.defines",
                            "define_count");
}

static const char *oclw__program_desc_problem(const oclw_program_desc *desc) {
    if (!desc || !desc->source_count) return "it has no source; set sources and source_count";
    for (size_t i = 0; i < desc->source_count; i++)
        if (!desc->sources[i].path && !desc->sources[i].text)
            return "a source has neither text nor a path";
    for (size_t i = 0; i < desc->header_count; i++)
        if (!desc->headers[i].path || !*desc->headers[i].path) return "a header has no path";
    for (size_t i = 0; i < desc->include_dir_count; i++)
        if (!desc->include_dirs[i]) return "an include folder is NULL";
    return NULL;
}

static oclw__bytes oclw__source_text(const oclw_source *source) {
    return oclw__bytes_of(source->text, source->text ? strlen(source->text) : 0);
}

/* A program's only source may be a binary: the one given, or a file that turns out to be one. */
static oclw_status oclw__program_take_source(oclw_program *program, const oclw_source *source,
                                             size_t index, oclw__bytes binary) {
    oclw_runtime *rt = program->rt;
    oclw__snapshot *snapshot = program->snapshot;
    oclw__file *file = &snapshot->sources[index];
    bool alone = snapshot->source_count == 1;
    file->shown =
        alone ? "<source>" : oclw__arena_print(&snapshot->arena, "<source %zu>", index + 1);
    OCLW__TRY(oclw__snapshot_take(rt, snapshot, file, source->path,
                                  binary.data ? binary : oclw__source_text(source)));
    if (!source->text && !file->text.size)
        return OCLW__FAIL(rt, OCLW_ERROR_FILE,
                          "cannot build %s: the file is empty; check that it was saved",
                          file->shown);
    if (alone) snapshot->language = oclw__language_of(file->text);
    return snapshot->language == OCLW__OPENCL_C ? oclw__file_require_text(rt, file) : OCLW_OK;
}

static oclw_status oclw__program_take_header(oclw_program *program, const oclw_source *header,
                                             size_t index) {
    oclw__snapshot *snapshot = program->snapshot;
    oclw__file *file = &snapshot->headers[index];
    OCLW__TRY(
        oclw__snapshot_take(program->rt, snapshot, file, header->path, oclw__source_text(header)));
    file->path = oclw__path_tidy(&snapshot->arena, file->path);
    void *named = oclw__table_add(&snapshot->arena, &snapshot->given, file->path, file);
    if (named != file && !snapshot->arena.failed)
        return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                          "cannot create %s: two of its headers are named %s; give it once",
                          program->name, file->path);
    return oclw__file_require_text(program->rt, file);
}

static oclw_status oclw__program_fill(oclw_program *program, const oclw_program_desc *desc,
                                      oclw__bytes binary) {
    oclw__snapshot *snapshot = program->snapshot;
    if (!desc->label && desc->source_count > 1)
        program->name = oclw__arena_print(&snapshot->arena, "%s and %zu more", program->name,
                                          desc->source_count - 1);
    snapshot->cwd = oclw__arena_cwd(&snapshot->arena);
    snapshot->sources = OCLW__ARENA_NEW(&snapshot->arena, oclw__file, desc->source_count);
    snapshot->headers = OCLW__ARENA_NEW(&snapshot->arena, oclw__file, desc->header_count);
    snapshot->source_count = desc->source_count;
    snapshot->header_count = desc->header_count;
    for (size_t i = 0; i < desc->source_count && !snapshot->arena.failed; i++)
        OCLW__TRY(oclw__program_take_source(program, &desc->sources[i], i, binary));
    for (size_t i = 0; i < desc->header_count && !snapshot->arena.failed; i++)
        OCLW__TRY(oclw__program_take_header(program, &desc->headers[i], i));
    if (snapshot->arena.failed) return oclw__fail_memory(program->rt, "a program's files");

    oclw__text_print(&program->recipe[OCLW__FLAGS], OCLW__OWN_FLAGS);
    for (size_t i = 0; i < desc->include_dir_count; i++)
        oclw__recipe_folder(program->recipe, desc->include_dirs[i]);
    for (size_t i = 0; i < desc->define_count; i++)
        OCLW__TRY(oclw__recipe_define(program, &desc->defines[i]));
    OCLW__TRY(oclw__recipe_finish(program, desc->options));
    program->device = desc->device;
    return oclw__device_or_default(program->rt, &program->device);
}

static oclw_program *oclw__program_open(oclw_runtime *rt, const char *name) {
    oclw__snapshot *snapshot = OCLW__NEW(&rt->heap, oclw__snapshot, 1);
    if (!snapshot) return NULL;
    snapshot->arena = oclw__arena_new(&rt->heap);
    oclw__mutex_init(&snapshot->lock);
    oclw_program *program = oclw__program_new(rt, snapshot, name);
    if (!program) {
        oclw__snapshot_free(rt, snapshot);
        return NULL;
    }
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->programs, &program->link);
    oclw__unlock(&rt->lock);
    return program;
}

/* Reads a program's files, and does not build it. */
static oclw_program *oclw__program_read(oclw_runtime *rt, const oclw_program_desc *desc,
                                        oclw__bytes binary) {
    if (desc && oclw__program_check_lists(rt, desc)) return NULL;
    const char *problem = oclw__program_desc_problem(desc);
    if (problem) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot create a program: %s", problem);
        return NULL;
    }
    const char *name = desc->label ? desc->label : desc->sources[0].path;
    oclw_program *program = oclw__program_open(rt, name ? name : "<source>");
    if (!program)
        oclw__fail_memory(rt, "a program");
    else if (!oclw__program_fill(program, desc, binary))
        return program;
    else
        oclw__program_destroy(program);
    return NULL;
}

static oclw_program *oclw__program_make(oclw_runtime *rt, const oclw_program_desc *desc,
                                        oclw__bytes binary) {
    oclw_program *program = oclw__program_read(rt, desc, binary);
    if (!program) return NULL;
    const oclw__build *build = NULL;
    oclw_status status = desc->background ? oclw__background_start(program)
                                          : oclw__program_build(program, program->device, &build);
    if (status) oclw__program_destroy(program);
    return status ? NULL : program;
}

static oclw_program *oclw__program_make_one(oclw_runtime *rt, const char *path, const char *text,
                                            oclw__bytes binary, const char *options) {
    oclw_source source = {path, text};
    oclw_program_desc desc = OCLW__ZERO;
    desc.sources = &source;
    desc.source_count = 1;
    desc.options = options;
    return oclw__program_make(rt, &desc, binary);
}

OCLW_API oclw_program *oclw_program_create(oclw_runtime *rt, const oclw_program_desc *desc) {
    return OCLW__ENTER(rt) ? NULL : oclw__program_make(rt, desc, oclw__bytes_of(NULL, 0));
}

OCLW_API oclw_program *oclw_program_from_source(oclw_runtime *rt, const char *source,
                                                const char *options) {
    if (OCLW__ENTER(rt)) return NULL;
    return oclw__program_make_one(rt, NULL, source, oclw__bytes_of(NULL, 0), options);
}

OCLW_API oclw_program *oclw_program_from_file(oclw_runtime *rt, const char *path,
                                              const char *options) {
    if (OCLW__ENTER(rt)) return NULL;
    return oclw__program_make_one(rt, path, NULL, oclw__bytes_of(NULL, 0), options);
}

OCLW_API oclw_program *oclw_program_from_binary(oclw_runtime *rt, const void *data, size_t size,
                                                const char *options) {
    if (OCLW__ENTER(rt)) return NULL;
    oclw__bytes binary = oclw__bytes_of(data, data ? size : 0);
    if (oclw__language_of(binary) != OCLW__OPENCL_C)
        return oclw__program_make_one(rt, "<binary>", NULL, binary, options);
    (void)OCLW__FAIL(rt, OCLW_ERROR_BUILD,
                     "cannot load a program from %zu bytes: they are neither SPIR-V nor what "
                     "oclw_program_export writes; for OpenCL C, use oclw_program_from_source",
                     binary.size);
    return NULL;
}

/* == Launches: checked arguments, fast work-groups, and tuning ================================= */

/* -- Planning work-groups, with no OpenCL calls ---------------------------------------------------
 *
 * A driver that is given no local size must find one that divides the range: for a prime, that is
 * 1, and 150 times too slow. A local size from here need not divide it, if the range can be padded,
 * or cut into a body and edges. Every size has three dimensions here. */

typedef struct {
    size_t max_group, max_local[3];
    size_t units, warp;
    bool cpu;
    bool compiles_per_shape;
    bool tiled; /* the kernel has a local array */
} oclw__limits;

/* Whoever sizes a local array, or sums over one in a tree, tends to assume a GPU's usual groups. So
 * on every device a tiled kernel gets powers of two, of up to this many work-items. */
#define OCLW__TILE 256
#define OCLW__CPU_GROUP 4096 /* the largest that oclw picks */

typedef struct {
    size_t offset[3], global[3], local[3];
} oclw__piece;

static size_t oclw__product(const size_t size[3]) {
    size_t product;
    return oclw__mul_add(size[0], size[1], 0, &product) &&
                   oclw__mul_add(product, size[2], 0, &product)
               ? product
               : SIZE_MAX;
}

static bool oclw__divides(const size_t local[3], const size_t global[3]) {
    return global[0] % local[0] == 0 && global[1] % local[1] == 0 && global[2] % local[2] == 0;
}

static size_t oclw__power_of_two_within(size_t limit) {
    size_t power = 1;
    while (power <= limit / 2) power *= 2;
    return power;
}

static size_t oclw__divisor_within(size_t n, size_t limit, bool power_of_two) {
    if (power_of_two) return OCLW__MIN(n & (0 - n), oclw__power_of_two_within(limit));
    size_t divisor = OCLW__MIN(n, limit);
    while (n % divisor) divisor--;
    return divisor;
}

/* How many work-items a group should have. A GPU wants 256, or fewer to reach all of its units. A
 * CPU wants large groups, four a core for balance, in few enough sizes to spare compiles. */
static size_t oclw__group_size(const oclw__limits *limits, size_t items) {
    size_t size = limits->cpu ? OCLW__CPU_GROUP : 256;
    while (size > 64 && items / size < limits->units * (size > 256 ? 4 : 1))
        size /= limits->cpu ? 8 : 2;
    return oclw__power_of_two_within(OCLW__MIN(size, limits->max_group));
}

/* How wide a group starts out. On an H100, 16 x 16 is within 5% of the best for a stencil and half
 * as fast for a transpose, where wider groups are four times slower. */
static size_t oclw__group_width(const oclw__limits *limits, const size_t global[3], size_t group) {
    if (global[1] == 1 && global[2] == 1) return group;
    return OCLW__MIN(group, limits->cpu && !limits->tiled ? 64u : 16u);
}

/* The fastest shape, whether or not it divides the range. */
static void oclw__body_shape(const oclw__limits *limits, const size_t global[3], size_t local[3]) {
    size_t group = oclw__group_size(limits, oclw__product(global));
    size_t depth = global[1] > 1 && global[2] > 1 ? 2 : 1;
    size_t wishes[3] = {oclw__group_width(limits, global, group), group / 16 / depth, depth};
    local[0] = local[1] = local[2] = 1;
    /* What a short dimension cannot use goes to the others in the second round. */
    for (unsigned step = 0; step < 6; step++) {
        unsigned d = step % 3;
        size_t room = OCLW__MIN(group / (oclw__product(local) / local[d]), limits->max_local[d]);
        if (step < 3) room = OCLW__MIN(room, OCLW__MAX(wishes[d], 1));
        size_t size = oclw__power_of_two_within(OCLW__MIN(room, global[d]));
        bool any_size = !limits->compiles_per_shape && !limits->tiled;
        local[d] = global[d] <= room && any_size ? global[d] : size;
    }
}

/* A large shape near `body` that divides the range. */
static void oclw__dividing_shape(const oclw__limits *limits, const size_t global[3],
                                 const size_t body[3], bool power_of_two, size_t local[3]) {
    size_t items = oclw__product(global), group = oclw__group_size(limits, items);
    size_t share = OCLW__MAX(items / limits->units, group); /* larger groups leave cores idle */
    group = OCLW__MIN(limits->max_group, limits->cpu ? OCLW__MIN(group * 2, share) : 256);
    local[0] = local[1] = local[2] = 1;
    for (unsigned step = 0; step < 6; step++) {
        unsigned d = step % 3;
        size_t room = OCLW__MIN(group / (oclw__product(local) / local[d]), limits->max_local[d]);
        if (step < 3) room = OCLW__MIN(room, body[d] * 2);
        local[d] = oclw__divisor_within(global[d], room, power_of_two);
    }
}

/* Whether a shape that divides is close enough to the body's to beat a cut's extra launches. */
static bool oclw__good_enough(const oclw__limits *limits, const size_t global[3],
                              const size_t body[3], const size_t local[3]) {
    size_t items = oclw__product(global), size = oclw__product(local), wish = oclw__product(body);
    if (items <= limits->units * 8) return true; /* Every work-item runs at once as it is. */
    size_t lanes = OCLW__MAX(wish, (size + limits->warp - 1) / limits->warp * limits->warp);
    size_t percent = items < 4 * OCLW__MIB ? 50 : 85;
    return size * 100 >= lanes * percent && local[0] * 2 >= OCLW__MIN(body[0], 32u);
}

/* A CPU runs a group's rows as loops, and long ones feed its vectors and its prefetcher. So it gets
 * whole rows, or equal shares of them. False if they are too short, or too few for its cores. */
static bool oclw__row_shape(const oclw__limits *limits, const size_t global[3], size_t local[3]) {
    if (!limits->cpu || limits->tiled || global[1] * global[2] < 4 * limits->units) return false;
    size_t longest = OCLW__MIN(OCLW__MIN(limits->max_group, limits->max_local[0]), OCLW__CPU_GROUP);
    /* At such widths a column falls into one set of the cache, and a kernel that walks columns
     * takes up to twice as long as in PoCL's own groups of 512 x 8. */
    if (limits->compiles_per_shape && global[0] % 1024 == 0) longest = OCLW__MIN(longest, 512u);
    local[0] = oclw__divisor_within(global[0], longest, false);
    size_t rows = OCLW__MAX(oclw__group_size(limits, oclw__product(global)) / local[0], 1);
    local[1] = oclw__divisor_within(global[1], OCLW__MIN(rows, limits->max_local[1]), false);
    local[2] = 1;
    return local[0] >= 64;
}

/* With only a few groups a core, one more on some cores keeps all the others waiting. So a short
 * line gets the size near 64 that leaves the busiest core the least to do, if any divides it. */
static bool oclw__balanced_shape(const oclw__limits *limits, const size_t global[3],
                                 size_t local[3]) {
    size_t share = global[0] / limits->units, least = SIZE_MAX;
    if (!limits->cpu || limits->tiled || global[1] * global[2] > 1 || share < 64 || share >= 256)
        return false;
    size_t largest = OCLW__MIN(OCLW__MIN(limits->max_group, limits->max_local[0]), 128u);
    for (size_t size = largest; size >= 32; size--) {
        size_t load = ((global[0] / size - 1) / limits->units + 1) * size;
        if (global[0] % size == 0 && load < least) least = load, local[0] = size;
    }
    local[1] = local[2] = 1;
    return least != SIZE_MAX;
}

typedef enum { OCLW__WHOLE_GROUPS, OCLW__MAY_CUT, OCLW__MAY_PAD } oclw__freedom;

/* Powers of two make hundreds of shapes in three dimensions, and powers of eight some twenty. */
static void oclw__coarsen(size_t local[3]) {
    for (unsigned d = 0; d < 3; d++) {
        size_t side = 1;
        while (side <= local[d] / 8) side *= 8;
        local[d] = side;
    }
}

/* `frugal` says that shapes must come from a small set, as each costs a compile. */
static void oclw__plan_local(const oclw__limits *limits, const size_t global[3],
                             oclw__freedom freedom, bool frugal, size_t local[3]) {
    if (!frugal && oclw__row_shape(limits, global, local)) return;
    if (!frugal && oclw__balanced_shape(limits, global, local)) return;
    size_t body[3];
    oclw__body_shape(limits, global, body);
    bool uses_body = freedom == OCLW__MAY_PAD || oclw__divides(body, global);
    if (!uses_body) {
        oclw__dividing_shape(limits, global, body, frugal || limits->tiled, local);
        uses_body =
            freedom == OCLW__MAY_CUT && (frugal || !oclw__good_enough(limits, global, body, local));
    }
    if (uses_body) memcpy(local, body, sizeof body);
    if (frugal && (global[1] > 1 || global[2] > 1)) oclw__coarsen(local);
}

/* Piece number `edges` of a range takes the remainder in each dimension whose bit is set, and the
 * whole groups in the others. Returns false if that leaves it empty. */
static bool oclw__cut(const oclw__piece *whole, unsigned edges, bool frugal, oclw__piece *piece) {
    *piece = *whole;
    for (unsigned d = 0; d < 3; d++) {
        size_t rest = whole->global[d] % whole->local[d];
        piece->global[d] -= rest;
        if (edges >> d & 1) {
            piece->offset[d] += piece->global[d];
            piece->global[d] = rest;
            piece->local[d] = frugal ? 1 : rest;
        }
        if (!piece->global[d]) return false;
    }
    return true;
}

/* -- Numbers: reading any type, and converting to another -------------------------------------- */

/* Any number that an argument can hold, without loss. */
typedef struct {
    bool is_real, negative;
    double real;
    uint64_t bits; /* two's complement */
} oclw__number;

typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} oclw__scalar;

static bool oclw__type_is_real(oclw_type type) { return type >= OCLW_TYPE_HALF; }
static bool oclw__type_is_signed(oclw_type type) { return (type - OCLW_TYPE_CHAR) % 2 == 0; }

static double oclw__magnitude(double x) { return x < 0 ? -x : x; }

static double oclw__from_half(uint16_t half) {
    oclw__scalar scale;
    unsigned exponent = half >> 10 & 31u, fraction = half & 1023u;
    scale.u64 = (uint64_t)(exponent == 31 ? 2047 : OCLW__MAX(exponent, 1) + 1023 - 25) << 52;
    double magnitude = scale.f64 * (exponent == 31 ? !fraction : fraction + (exponent ? 1024 : 0));
    return half >> 15 ? -magnitude : magnitude;
}

/* Rounds to nearest, ties to even. */
static uint16_t oclw__to_half(double real) {
    oclw__scalar in;
    in.f64 = real;
    unsigned sign = (unsigned)(in.u64 >> 63) << 15;
    int exponent = (int)(in.u64 >> 52 & 2047) - 1023;
    uint64_t fraction = in.u64 & ((UINT64_C(1) << 52) - 1);
    if (exponent > 15) return (uint16_t)(sign | (exponent == 1024 && fraction ? 0x7E00 : 0x7C00));
    if (exponent < -25) return (uint16_t)sign;
    int shift = 42 + OCLW__MAX(-14 - exponent, 0);
    fraction |= UINT64_C(1) << 52;
    fraction = (fraction + (UINT64_C(1) << (shift - 1)) - 1 + (fraction >> shift & 1)) >> shift;
    return (uint16_t)(sign | (((unsigned)OCLW__MAX(exponent + 14, 0) << 10) + fraction));
}

static oclw__number oclw__number_read(oclw_type type, const void *bytes) {
    oclw__number number = OCLW__ZERO;
    oclw__scalar in;
    size_t size = oclw__type_size(type);
    in.u64 = 0;
    switch (size) { /* A copy of a known size is one instruction, not a call. */
    case 1: memcpy(&in, bytes, 1); break;
    case 2: memcpy(&in, bytes, 2); break;
    case 4: memcpy(&in, bytes, 4); break;
    default: memcpy(&in, bytes, 8); break;
    }
    number.is_real = oclw__type_is_real(type);
    if (number.is_real) {
        number.real = size == 2 ? oclw__from_half(in.u16) : size == 4 ? (double)in.f32 : in.f64;
        return number;
    }
    number.bits = size == 1 ? in.u8 : size == 2 ? in.u16 : size == 4 ? in.u32 : in.u64;
    number.negative = oclw__type_is_signed(type) && number.bits >> (size * 8 - 1);
    if (number.negative) number.bits |= ~UINT64_C(0) << (size * 8 - 1);
    number.real = number.negative ? -(double)(0 - number.bits) : (double)number.bits;
    return number;
}

static bool oclw__number_to_real(oclw__number number, size_t size, oclw__scalar *out) {
    double magnitude = oclw__magnitude(number.real);
    /* Overflow starts halfway from the largest value to the next power of two. */
    double overflow = size == 2 ? 65520.0 : 3.4028235677973366e38;
    if (size < 8 && magnitude >= overflow && magnitude <= DBL_MAX) return false;
    if (size == 8) out->f64 = number.real;
    if (size == 2) out->u16 = oclw__to_half(number.real);
    if (size == 4) /* Through a double, a large integer would be rounded twice. */
        out->f32 = number.is_real    ? (float)number.real
                   : number.negative ? -(float)(0 - number.bits)
                                     : (float)number.bits;
    return true;
}

/* False if an integer type would change the value, or a floating one overflow. */
static bool oclw__number_convert(oclw__number number, oclw_type type, oclw__scalar *out) {
    size_t size = oclw__type_size(type);
    if (oclw__type_is_real(type)) return oclw__number_to_real(number, size, out);
    if (number.is_real) {
        double magnitude = oclw__magnitude(number.real);
        if (!(magnitude < 18446744073709551616.0)) return false;
        number.bits = (uint64_t)magnitude;
        number.negative = number.real < 0;
        if ((double)number.bits < magnitude || (number.negative && number.bits > UINT64_C(1) << 63))
            return false;
        if (number.negative) number.bits = 0 - number.bits;
    }
    uint64_t largest = ~UINT64_C(0) >> (64 - size * 8 + oclw__type_is_signed(type));
    if (number.negative ? !oclw__type_is_signed(type) || ~number.bits > largest
                        : number.bits > largest)
        return false;
    if (size == 1) out->u8 = (uint8_t)number.bits;
    if (size == 2) out->u16 = (uint16_t)number.bits;
    if (size == 4) out->u32 = (uint32_t)number.bits;
    if (size == 8) out->u64 = number.bits;
    return true;
}

/* -- Arguments: making them, and fitting one to its parameter ---------------------------------- */

OCLW_API oclw_arg oclw_arg_buffer(oclw_buffer *buffer) { return oclw__make_buffer(buffer); }

OCLW_API oclw_arg oclw_in(oclw_buffer *buffer) {
    return oclw__make_arg(OCLW__ARG_BUFFER, buffer, OCLW_READ, 0);
}

OCLW_API oclw_arg oclw_out(oclw_buffer *buffer) {
    return oclw__make_arg(OCLW__ARG_BUFFER, buffer, OCLW_OVERWRITE, 0);
}

OCLW_API oclw_arg oclw_arg_image(oclw_image *image) {
    return oclw__make_arg(OCLW__ARG_IMAGE, image, OCLW_READ_WRITE, 0);
}

OCLW_API oclw_arg oclw_arg_sampler(oclw_sampler *sampler) {
    return oclw__make_arg(OCLW__ARG_SAMPLER, sampler, OCLW_READ, 0);
}

OCLW_API oclw_arg oclw_local(size_t size) {
    return oclw__make_arg(OCLW__ARG_LOCAL, NULL, OCLW_READ, size);
}

OCLW_API oclw_arg oclw_null(void) { return oclw__make_arg(OCLW__ARG_NULL, NULL, OCLW_READ, 0); }

OCLW_API oclw_arg oclw_part_offset(void) {
    return oclw__make_arg(OCLW__ARG_PART_OFFSET, NULL, OCLW_READ, 0);
}

OCLW_API oclw_arg oclw_part_count(void) {
    return oclw__make_arg(OCLW__ARG_PART_COUNT, NULL, OCLW_READ, 0);
}

OCLW_API oclw_arg oclw_bytes(const void *value, size_t size) {
    oclw_arg arg =
        oclw__make_arg(value && size ? OCLW__ARG_BYTES : OCLW__ARG_INVALID, NULL, OCLW_READ, size);
    arg.value.pointer = value;
    return arg;
}

OCLW_API oclw_arg oclw_raw(const void *value, size_t size) {
    oclw_arg arg = oclw_bytes(value, size);
    if (arg.kind == OCLW__ARG_BYTES) arg.kind = OCLW__ARG_RAW;
    return arg;
}

OCLW_API oclw_arg oclw_arg_number(oclw_type type, unsigned lanes, const void *value) {
    if (lanes == 3) lanes = 4;
    if (!value || type <= OCLW_TYPE_OTHER || type > OCLW_TYPE_DOUBLE || !lanes || 16 % lanes)
        return oclw__make_arg(OCLW__ARG_INVALID, NULL, OCLW_READ, 0);
    return oclw__make_number(type, lanes, value, oclw__type_size(type) * lanes);
}

OCLW_API oclw_arg oclw_split(oclw_arg buffer, size_t step, size_t halo) {
    if (buffer.kind != OCLW__ARG_BUFFER)
        return oclw__make_arg(OCLW__ARG_INVALID, NULL, OCLW_READ, 0);
    buffer.split = true;
    buffer.size = step;
    buffer.halo = halo;
    return buffer;
}

/* The buffer or image, or NULL. */
static oclw_buffer *oclw__arg_memory(const oclw_arg *arg) {
    return arg->kind == OCLW__ARG_BUFFER || arg->kind == OCLW__ARG_IMAGE
               ? (oclw_buffer *)arg->object
               : NULL;
}

/* Whether it points to `size` bytes of the caller's. */
static inline bool oclw__arg_has_bytes(const oclw_arg *arg) {
    return arg->kind == OCLW__ARG_BYTES || arg->kind == OCLW__ARG_RAW;
}

/* What a launch does to an argument's memory. A const wrap is only ever read. */
static inline oclw_access oclw__arg_access(const oclw_arg *arg, const oclw_param_info *param) {
    bool constant =
        arg->access != OCLW_OVERWRITE && oclw__root_constant(oclw__arg_memory(arg)->root);
    if (param && param->write_only) return OCLW_READ_WRITE;
    return constant || (param && param->access == OCLW_READ) ? OCLW_READ : (oclw_access)arg->access;
}

/* What goes to clSetKernelArg. */
typedef struct {
    const void *bytes; /* NULL for local memory */
    size_t size;
    bool is_mem;
    union {
        oclw__scalar scalar;
        cl_mem mem;
        cl_sampler sampler;
    } as;
} oclw__value;

/* An argument's form is its kind, access, type and lanes. In a loop that stays the same while the
 * values change, so it is checked apart from them. Never 0. */
static inline uint64_t oclw__arg_form(const oclw_arg *arg) {
    return UINT64_C(1) << 32 | ((uint32_t)arg->kind | (uint32_t)arg->access << 8 |
                                (uint32_t)arg->type << 16 | (uint32_t)arg->lanes << 24);
}

/* Whether all of it is in `value.bits`. */
static inline bool oclw__arg_is_small_number(const oclw_arg *arg) {
    return arg->kind == OCLW__ARG_NUMBER && arg->size <= sizeof arg->value.bits;
}

/* The oclw__fit functions return NULL, or what is wrong and what to do. */
static const char *oclw__fit_number_form(const oclw_arg *arg, const oclw_param_info *param) {
    if (param->kind == OCLW_PARAM_UNKNOWN && arg->lanes > 1) return NULL;
    if (!param->type)
        return param->size ? "pass a struct with oclw_bytes"
                           : "its size is unknown, so pass it exactly with oclw_bytes";
    if (arg->type == param->type && arg->lanes == (param->lanes == 3 ? 4 : param->lanes))
        return NULL;
    if (arg->lanes > 1 || param->lanes > 1)
        return "vectors are not converted; pass the matching cl_ type";
    if (arg->type == OCLW_TYPE_USHORT && param->type == OCLW_TYPE_HALF)
        return "a cl_half cannot be told from an integer; pass a float, or its bits with "
               "oclw_bytes";
    return NULL;
}

static const char *oclw__fit_form(const oclw_arg *arg, const oclw_param_info *param) {
    if (arg->kind == OCLW__ARG_INVALID)
        return "make it with OCLW_ARG or an oclw_ function, from valid values";
    if (arg->kind == OCLW__ARG_RAW) return NULL;
    switch (param->kind) {
    case OCLW_PARAM_GLOBAL:
    case OCLW_PARAM_CONSTANT:
        if (arg->kind == OCLW__ARG_NULL) return NULL;
        if (arg->kind != OCLW__ARG_BUFFER) return "pass a buffer, or oclw_null()";
        return arg->access == OCLW_OVERWRITE && param->access == OCLW_READ
                   ? "the kernel cannot write it, so leave out oclw_out"
                   : NULL;
    case OCLW_PARAM_LOCAL: return arg->kind == OCLW__ARG_LOCAL ? NULL : "pass oclw_local(size)";
    case OCLW_PARAM_IMAGE: return arg->kind == OCLW__ARG_IMAGE ? NULL : "pass an oclw_image";
    case OCLW_PARAM_SAMPLER: return arg->kind == OCLW__ARG_SAMPLER ? NULL : "pass an oclw_sampler";
    case OCLW_PARAM_VALUE:
    case OCLW_PARAM_UNKNOWN: break;
    }
    if (arg->kind == OCLW__ARG_NUMBER) return oclw__fit_number_form(arg, param);
    if (param->kind == OCLW_PARAM_UNKNOWN || arg->kind == OCLW__ARG_BYTES) return NULL;
    return "pass a number, a vector or oclw_bytes";
}

static inline const char *oclw__fit_number(const oclw_arg *arg, const oclw_param_info *param,
                                           oclw__value *value) {
    if (oclw__arg_is_small_number(arg))
        value->as.scalar.u64 = arg->value.bits;
    else
        value->bytes = arg->value.bytes;
    if (arg->type == param->type || arg->lanes > 1) return NULL;
    value->as.scalar.u64 = 0;
    value->size = oclw__type_size(param->type);
    if (oclw__number_convert(oclw__number_read((oclw_type)arg->type, arg->value.bytes), param->type,
                             &value->as.scalar))
        return NULL;
    return "the value would change; cast it if that is meant";
}

/* Whether an array of `element` can be meant for this pointer. Either type may be unknown. */
static bool oclw__elements_match(oclw_type element, const oclw_param_info *param) {
    if (!param->type || param->size == 1) return true; /* structs and bytes can hold anything */
    if (oclw__type_is_real(element)) return element == param->type;
    if (param->type == OCLW_TYPE_HALF && oclw__type_size(element) == 2) return true; /* cl_half */
    return !oclw__type_is_real(param->type) || param->lanes > 1;
}

static inline const char *oclw__fit_buffer(const oclw_buffer *buffer, const oclw_param_info *param,
                                           const oclw_device *device) {
    if (buffer->element && buffer->element != param->type &&
        !oclw__elements_match(buffer->element, param))
        return "the types of their elements differ; if that is meant, wrap the array as a void "
               "pointer";
    if (param->kind == OCLW_PARAM_CONSTANT && buffer->size > device->info->constant_memory)
        return "it exceeds the device's constant memory; make the parameter global const";
    return NULL;
}

static const char *oclw__fit_image(const oclw_buffer *image, const oclw_param_info *param) {
    const char *type = image->root->image.size.dims == 2 ? "image2d_t" : "image3d_t";
    if (strncmp(param->type_name, "image", 5) != 0 || !strcmp(param->type_name, type)) return NULL;
    return "its dimensions differ";
}

/* For an argument whose form fits. Leaves memory objects and samplers for the caller to fill in. */
static inline const char *oclw__fit_value(const oclw_arg *arg, const oclw_param_info *param,
                                          const oclw_device *device, oclw__value *value) {
    value->bytes = &value->as;
    value->size = arg->size;
    value->is_mem = false;
    value->as.scalar.u64 = 0;
    if (arg->kind == OCLW__ARG_NUMBER) return oclw__fit_number(arg, param, value);
    if (arg->kind == OCLW__ARG_LOCAL) {
        value->bytes = NULL;
        return arg->size ? NULL : "local memory needs at least one byte";
    }
    if (oclw__arg_has_bytes(arg)) {
        value->bytes = arg->value.pointer;
        return param->kind != OCLW_PARAM_VALUE || !param->size || arg->size == param->size
                   ? NULL
                   : "the sizes differ; compare the two layouts";
    }
    value->size = sizeof(cl_mem);
    value->is_mem = arg->kind != OCLW__ARG_SAMPLER;
    if (arg->kind == OCLW__ARG_BUFFER)
        return oclw__fit_buffer(oclw__arg_memory(arg), param, device);
    return arg->kind == OCLW__ARG_IMAGE ? oclw__fit_image(oclw__arg_memory(arg), param) : NULL;
}

static void oclw__print_type(oclw__text *text, oclw_type type, unsigned lanes) {
    oclw__text_print(text, "%s", oclw_type_name(type));
    if (lanes > 1) oclw__text_print(text, "%u", lanes);
}

static void oclw__print_arg(oclw__text *text, const oclw_arg *arg) {
    static const char *const kinds[] = {
        "an invalid argument", "the ",         "bytes",          "a buffer",    "an image",
        "a sampler",           "local memory", "a null pointer", "a raw value", "oclw_part_offset",
        "oclw_part_count"};
    if (arg->kind == OCLW__ARG_BYTES) oclw__text_print(text, "%zu ", arg->size);
    oclw__text_print(text, "%s", kinds[arg->kind]);
    const oclw_buffer *memory = oclw__arg_memory(arg);
    if (memory) oclw__text_print(text, " of %zu bytes", memory->size);
    if (memory && memory->element)
        oclw__text_print(text, ", wrapped as %s[],", oclw_type_name(memory->element));
    if (arg->kind != OCLW__ARG_NUMBER) return;
    oclw__print_type(text, (oclw_type)arg->type, arg->lanes);
    if (arg->lanes > 1) return;
    oclw__number number = oclw__number_read((oclw_type)arg->type, arg->value.bytes);
    if (number.is_real)
        oclw__text_print(text, " %.*g", arg->type == OCLW_TYPE_DOUBLE ? 17 : 9, number.real);
    else
        oclw__text_print(text, " %s%llu", number.negative ? "-" : "",
                         (unsigned long long)(number.negative ? 0 - number.bits : number.bits));
}

static void oclw__print_param(oclw__text *text, const oclw_param_info *param) {
    static const char *const spaces[] = {"", "", "global ", "constant ", "local ", "", ""};
    oclw__text_print(text, "%s%s", spaces[param->kind],
                     *param->type_name ? param->type_name : "type unknown");
    if (param->kind != OCLW_PARAM_VALUE) return;
    oclw_param_info spelled = OCLW__ZERO;
    if (param->type && !oclw__type_assign_named(&spelled, param->type_name)) {
        oclw__text_print(text, ", which is ");
        oclw__print_type(text, param->type, param->lanes);
    }
    if (param->size && !param->type) oclw__text_print(text, ", of %zu bytes", param->size);
}

/* Whether its object, if it has one, is there and of this runtime. `taker` is a kernel or call. */
static inline oclw_status oclw__arg_belongs(oclw_runtime *rt, const oclw_arg *arg,
                                            const char *taker, const char *name) {
    if (arg->kind > OCLW__ARG_PART_COUNT)
        return OCLW__FAIL(rt, OCLW_ERROR_ARGUMENT,
                          "cannot pass an argument to %s for \"%s\": it was never initialized",
                          taker, name);
    if (arg->kind < OCLW__ARG_BUFFER || arg->kind > OCLW__ARG_SAMPLER) return OCLW_OK;
    if (!arg->object) return oclw__fail_null_in(rt, taker, name);
    oclw_runtime *owner = arg->kind == OCLW__ARG_SAMPLER ? ((oclw_sampler *)arg->object)->rt
                                                         : oclw__arg_memory(arg)->root->rt;
    if (owner == rt) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "cannot pass an object of another runtime to %s for \"%s\"; make it from "
                      "the same oclw_open",
                      taker, name);
}

OCLW__COLD static oclw_status oclw__fail_arg(oclw_runtime *rt, const oclw_kernel_info *kernel,
                                             size_t index, const oclw_arg *arg, const char *fault) {
    const oclw_param_info *param = &kernel->params[index];
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot pass ");
    oclw__print_arg(&text, arg);
    oclw__text_print(&text, " for parameter %zu, \"%s\" (", index, param->name);
    oclw__print_param(&text, param);
    oclw__text_print(&text, "), of kernel \"%s\": %s", kernel->name, fault);
    return oclw__fail_text(rt, OCLW_ERROR_ARGUMENT, &text);
}

static oclw_status oclw__arg_check_form(oclw_runtime *rt, const oclw_kernel_info *kernel,
                                        size_t index, const oclw_arg *arg) {
    OCLW__TRY(oclw__arg_belongs(rt, arg, kernel->name, kernel->params[index].name));
    const char *fault = oclw__fit_form(arg, &kernel->params[index]);
    return fault ? oclw__fail_arg(rt, kernel, index, arg, fault) : OCLW_OK;
}

/* Checks and converts an argument whose form has been checked. */
static inline oclw_status oclw__arg_convert(oclw_device *device, const oclw_kernel_info *kernel,
                                            size_t index, const oclw_arg *arg, oclw__value *value) {
    OCLW__TRY(oclw__arg_belongs(device->rt, arg, kernel->name, kernel->params[index].name));
    const char *fault = oclw__fit_value(arg, &kernel->params[index], device, value);
    return fault ? oclw__fail_arg(device->rt, kernel, index, arg, fault) : OCLW_OK;
}

/* Both checks, for an argument that is not about to be launched. */
static oclw_status oclw__arg_check(oclw_device *device, const oclw_kernel_info *kernel,
                                   size_t index, const oclw_arg *arg) {
    oclw__value value;
    OCLW__TRY(oclw__arg_check_form(device->rt, kernel, index, arg));
    return oclw__arg_convert(device, kernel, index, arg, &value);
}

/* -- Arguments kept under a name, by a kernel or by the runtime -----------------------------------
 *
 * All of it is guarded by rt->lock. A launch holds the arguments that it uses, so another thread
 * may replace them meanwhile. */

typedef struct {
    size_t holds;
    oclw_arg arg; /* the bytes of an oclw_bytes follow the struct */
} oclw__held;

typedef struct {
    oclw__link link;
    oclw__held *held;   /* NULL once an attempt to replace it has failed */
    oclw_buffer *owned; /* from oclw_kernel_alloc */
    const char *name;   /* follows the struct */
} oclw__binding;

static oclw__binding *oclw__binding_find(const oclw__list *bindings, const char *name) {
    OCLW__EACH (oclw__binding, binding, *bindings)
        if (*binding->name == *name && !strcmp(binding->name, name)) return binding;
    return NULL;
}

static oclw__held *oclw__held_under(const oclw__list *bindings, const char *name) {
    oclw__binding *binding = oclw__binding_find(bindings, name);
    return binding ? binding->held : NULL;
}

static oclw__held *oclw__held_new(oclw_runtime *rt, const oclw_arg *arg) {
    size_t extra = oclw__arg_has_bytes(arg) ? arg->size : 0, size;
    if (!oclw__mul_add(extra, 1, sizeof(oclw__held), &size)) return NULL;
    oclw__held *held = (oclw__held *)oclw__alloc_raw(&rt->heap, size);
    if (!held) return NULL;
    held->holds = 1;
    held->arg = *arg;
    if (extra) held->arg.value.pointer = memcpy(held + 1, arg->value.pointer, extra);
    if (oclw__arg_memory(arg)) oclw__buffer_hold(oclw__arg_memory(arg));
    return held;
}

/* Lets go of each that is not NULL. rt->lock is not held. */
static void oclw__held_drop(oclw_runtime *rt, oclw__held **helds, size_t count) {
    oclw__lock(&rt->lock);
    for (size_t i = 0; i < count; i++)
        if (helds[i] && --helds[i]->holds) helds[i] = NULL;
    oclw__unlock(&rt->lock);
    for (size_t i = 0; i < count; i++) {
        if (!helds[i]) continue;
        if (oclw__arg_memory(&helds[i]->arg)) oclw__buffer_drop(oclw__arg_memory(&helds[i]->arg));
        oclw__free(&rt->heap, helds[i]);
    }
}

/* Replaces an argument with no allocation, if nothing that it holds on to changes. */
static bool oclw__binding_update(oclw_runtime *rt, oclw__list *bindings, const char *name,
                                 const oclw_arg *arg) {
    oclw__lock(&rt->lock);
    oclw__held *held = oclw__held_under(bindings, name);
    bool done = held && held->holds == 1 && !oclw__arg_has_bytes(arg) &&
                oclw__arg_memory(arg) == oclw__arg_memory(&held->arg);
    if (done) held->arg = *arg;
    oclw__unlock(&rt->lock);
    return done;
}

static oclw__binding *oclw__binding_add(oclw_runtime *rt, oclw__list *bindings, const char *name) {
    size_t size = strlen(name) + 1;
    oclw__binding *binding = (oclw__binding *)oclw__alloc(&rt->heap, 1, sizeof *binding + size);
    if (!binding) return NULL;
    binding->name = (const char *)memcpy(binding + 1, name, size);
    oclw__list_add(bindings, &binding->link);
    return binding;
}

/* With `owns`, the binding takes over the argument's buffer, and frees the one that it owned. */
static oclw_status oclw__binding_set(oclw_runtime *rt, oclw__list *bindings, const char *name,
                                     const oclw_arg *arg, bool owns) {
    if (!owns && oclw__binding_update(rt, bindings, name, arg)) return OCLW_OK;
    oclw__held *held = oclw__held_new(rt, arg);
    oclw_buffer *disowned = NULL;
    oclw__lock(&rt->lock);
    oclw__binding *binding = held ? oclw__binding_find(bindings, name) : NULL;
    if (held && !binding) binding = oclw__binding_add(rt, bindings, name);
    if (binding) {
        oclw__held *old = binding->held;
        binding->held = held;
        held = old;
        if (owns) disowned = binding->owned, binding->owned = oclw__arg_memory(arg);
    }
    oclw__unlock(&rt->lock);
    oclw__held_drop(rt, &held, 1);
    if (disowned) (void)oclw__buffer_free(disowned);
    return binding ? OCLW_OK : oclw__fail_memory(rt, "a named argument");
}

static void oclw__binding_unset(oclw_runtime *rt, oclw__list *bindings, const char *name) {
    oclw__lock(&rt->lock);
    oclw__binding *binding = oclw__binding_find(bindings, name);
    oclw__held *held = binding ? binding->held : NULL;
    if (binding) binding->held = NULL;
    oclw__unlock(&rt->lock);
    oclw__held_drop(rt, &held, 1);
}

static void oclw__bindings_free(oclw_runtime *rt, oclw__list *bindings) {
    while (bindings->first) {
        oclw__binding *binding = (oclw__binding *)bindings->first;
        oclw__list_remove(bindings, &binding->link);
        oclw__held_drop(rt, &binding->held, 1);
        if (binding->owned) (void)oclw__buffer_free(binding->owned);
        oclw__free(&rt->heap, binding);
    }
}

/* -- What a kernel has learnt about running faster --------------------------------------------- */

/* What a tuning found. The cache keeps it as it is, followed by the variant's options, so it has
 * one layout in 32-bit and 64-bit processes. */
typedef struct {
    uint64_t launch; /* a hash of the launch that it was tried on */
    uint64_t search; /* and of all that was asked */
    uint64_t dims, local[3];
    uint64_t shaped; /* nonzero unless that is what the range would get anyway */
    double seconds, untuned_seconds;
} oclw__winner;

/* Part of every instance, and guarded by the lock of its slots. */
typedef struct {
    oclw__atomic tunings; /* winners so far; spares other launches the lock */
    oclw__winner winner;
    struct oclw__instance *best; /* the winning variant, or itself; NULL if it was not tuned */
} oclw__learnt;

/* Part of every prepared launch, and zeroed whenever its range changes. */
typedef struct {
    long tunings; /* `winner` and `best` are copies from when there had been so many */
    oclw__winner winner;
    struct oclw__instance *best;
} oclw__launch_memo;

/* Called for a kernel's plain instance, before any other thread can see it. */
static void oclw__adapt_open(oclw_program *program, struct oclw__instance *instance);

/* -- The objects of a launch ----------------------------------------------------------------------
 *
 * Instance: a kernel on one device, with its cl_kernel and what the driver says about it.
 * Operand:  an argument that has been checked against its parameter, and converted for the driver.
 * Plan:     how a range is run: by which instance, and in which work-groups.
 *
 * Every launch, whether the user's, a tuner's trial or one part of many, takes the same steps:
 *
 *     oclw__launch_prepare   checks the range and makes the plan
 *     oclw__launch_rebind    checks and converts the arguments that differ from last time
 *     oclw__launch_submit    locks and acquires the memory, enqueues, and commits
 *
 * A prepared launch belongs to one thread at a time, and can be rebound and submitted again. */

#define OCLW__MAX_PARAMS 256

/* A kernel keeps this many prepared launches on each device, for its most recent ranges. */
#define OCLW__CACHED_LAUNCHES 8

/* Where each local size costs a compile, only a kernel's first few ranges get their best one. */
#define OCLW__STEADY_RANGES 4

typedef struct oclw__instance {
    oclw__slots slots; /* its lock guards `raw`, `placeholder`, `next` and new `steady` ranges */
    oclw_device *device;
    cl_program program;
    const oclw__signature *signature;
    oclw_kernel_info info;
    size_t *alignments; /* by parameter: what the kernel may assume of the pointer */
    size_t automatic_count;
    oclw__limits limits;
    cl_kernel raw;      /* for oclw_kernel_cl */
    cl_mem placeholder; /* for empty buffers, where the driver takes no NULL */

    uint64_t steady[OCLW__STEADY_RANGES]; /* hashes of those ranges */
    oclw__atomic steady_count;

    oclw__mutex cache_lock;        /* only ever tried, so it has no place in the order of locks */
    struct oclw__launch *launches; /* made at the first launch */
    struct oclw__launch *cache[OCLW__CACHED_LAUNCHES]; /* those, the most recently used first */

    oclw__learnt learnt;
    char *variant;               /* the options that set this one apart, or NULL */
    struct oclw__instance *next; /* a chain of the instances that were made from it */
} oclw__instance;

typedef struct {
    oclw__atomic ready;
    oclw__instance *instance;
} oclw__instance_cell;

struct oclw_kernel {
    oclw__link link; /* in program->kernels */
    oclw_program *program;
    const char *name;
    oclw__list settings;        /* of oclw__binding */
    oclw__instance_cell *cells; /* for each device; the first is filled from the start */
};

/* One argument for each parameter: passed, set or bound. */
typedef struct {
    const oclw_kernel_info *kernel;
    const oclw_arg *items[OCLW__MAX_PARAMS]; /* NULL where there is none */
    oclw__held *helds[OCLW__MAX_PARAMS];
    size_t held_count;
    bool complete; /* none is missing, and none is left over */
} oclw__arguments;

typedef struct {
    oclw__instance *instance; /* the kernel as it was written, or another that can stand in */
    oclw__piece whole;
    bool pad;    /* round up to whole groups; otherwise a remainder runs as edges */
    bool frugal; /* see oclw__plan_local */
} oclw__plan;

typedef struct {
    uint64_t form;       /* of the last argument that fitted; 0 if there is none */
    uint64_t given;      /* its bits before conversion, if it is a number */
    oclw_buffer *buffer; /* or image; NULL if there is none, or it is empty */
    oclw_access access;
    oclw__value value;
} oclw__operand;

typedef struct oclw__launch {
    oclw_kernel *kernel;
    oclw__instance *instance; /* the kernel as it was written */

    /* From oclw__launch_prepare. */
    oclw_launch_desc desc; /* only its ranges and `pad` count */
    unsigned dims;         /* 0 unless it succeeded */
    size_t items;          /* as asked for, before any padding */
    oclw__piece asked;     /* its local size is zero if the caller gave none */
    oclw__plan plan;
    oclw__launch_memo memo;

    /* From oclw__launch_rebind. */
    const oclw__arguments *all;
    oclw__operand *operands;
    cl_ulong local_memory; /* of its oclw_local arguments */
    size_t local_items;    /* the plan has no larger groups; see oclw__local_array_items */
    bool sliced;           /* some buffer does not start where its root does */
} oclw__launch;

/* -- Instances: a kernel on one device --------------------------------------------------------- */

static const oclw__signature *oclw__signature_find(const oclw__build *build, const char *name) {
    for (size_t low = 0, high = build->kernel_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name, build->kernels[middle].name);
        if (!order) return &build->kernels[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

static oclw_status oclw__fail_no_kernel(oclw_program *program, oclw_device *device,
                                        const oclw__build *build, const char *name) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot find kernel \"%s\" in %s on %s: it has %s", name, program->name,
                     device->info->name, build->kernel_count ? "" : "no kernels");
    for (size_t i = 0; i < build->kernel_count; i++)
        oclw__text_print(&text, "%s%s", i ? ", " : "", build->kernels[i].name);
    return oclw__fail_text(program->rt, OCLW_ERROR_NOT_FOUND, &text);
}

/* A few bytes are a flag, a counter, or the driver's own. */
static bool oclw__has_local_array(const oclw_kernel_info *info, const oclw__signature *signature) {
    for (size_t i = 0; i < info->param_count; i++)
        if (info->params[i].kind == OCLW_PARAM_LOCAL) return true;
    if (!info->local_memory) return signature->names_local; /* Some drivers always report none. */
    return !info->may_cut && info->local_memory >= 32;
}

static void oclw__instance_set_limits(oclw__instance *instance, const oclw__signature *signature) {
    const oclw_kernel_info *info = &instance->info;
    const oclw_device_info *device = instance->device->info;
    oclw__limits *limits = &instance->limits;
    limits->tiled = oclw__has_local_array(info, signature);
    limits->max_group = OCLW__MAX(OCLW__MIN(info->max_group_size, device->max_group_size), 1);
    if (limits->tiled) limits->max_group = OCLW__MIN(limits->max_group, OCLW__TILE);
    for (unsigned d = 0; d < 3; d++) limits->max_local[d] = OCLW__MAX(device->max_local[d], 1);
    limits->units = OCLW__MAX(device->compute_units, 1);
    limits->warp = info->group_size_multiple;
    limits->cpu = device->type == OCLW_DEVICE_CPU;
    limits->compiles_per_shape = instance->device->quirks.compiles_per_shape;
}

static cl_int oclw__instance_describe(oclw__instance *instance) {
    oclw_kernel_info *info = &instance->info;
    const oclw_device_info *device = instance->device->info;
    const struct {
        cl_kernel_work_group_info name;
        size_t size;
        void *value;
    } queries[] = {
        {CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t), &info->max_group_size},
        {CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, sizeof(size_t), &info->group_size_multiple},
        {CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof info->required_local, info->required_local},
        {CL_KERNEL_LOCAL_MEM_SIZE, sizeof(cl_ulong), &info->local_memory},
        {CL_KERNEL_PRIVATE_MEM_SIZE, sizeof(cl_ulong), &info->private_memory}};
    for (size_t i = 0; i < OCLW__COUNT(queries); i++) {
        cl_int error =
            oclw__cl.GetKernelWorkGroupInfo(instance->slots.kernel, device->id, queries[i].name,
                                            queries[i].size, queries[i].value, NULL);
        if (error) return error;
    }
    /* A driver may leave out the dimensions that are 1. */
    for (unsigned d = 1; d < 3; d++)
        info->required_local[d] =
            info->required_local[0] ? OCLW__MAX(info->required_local[d], 1) : 0;
    /* PoCL 7.1 says 0 for a program that was loaded from a binary. */
    info->group_size_multiple = OCLW__MAX(info->group_size_multiple, 1);
    return CL_SUCCESS;
}

static size_t oclw__pointer_alignment(const oclw__signature *signature,
                                      const oclw_param_info *param) {
    /* Nothing is loaded through a void pointer without a cast, which the scanner sees. */
    size_t declared = param->alignment                     ? param->alignment
                      : !strcmp(param->type_name, "void*") ? 1
                                                           : OCLW__WIDEST_ALIGNMENT;
    return OCLW__MAX(declared, signature->alignment);
}

/* Destroys the instances that were made from it too. */
static void oclw__instance_destroy(oclw__instance *instance) {
    for (oclw__instance *next; instance; instance = next) {
        oclw_device *device = instance->device;
        next = instance->next;
        oclw__lock(&device->lock);
        oclw__list_remove(&device->slots, &instance->slots.link);
        oclw__unlock(&device->lock);
        if (instance->slots.kernel) oclw__cl.ReleaseKernel(instance->slots.kernel);
        if (instance->raw) oclw__cl.ReleaseKernel(instance->raw);
        if (instance->placeholder) oclw__cl.ReleaseMemObject(instance->placeholder);
        oclw__mutex_destroy(&instance->slots.lock);
        oclw__mutex_destroy(&instance->cache_lock);
        oclw__free(&device->rt->heap, instance->launches);
        oclw__free(&device->rt->heap, instance->variant);
        oclw__free(&device->rt->heap, instance);
    }
}

static oclw__instance *oclw__instance_from(oclw_device *device, cl_program program,
                                           const oclw__signature *signature) {
    size_t count = signature->param_count;
    oclw__instance *instance = (oclw__instance *)oclw__alloc(
        &device->rt->heap, 1, sizeof *instance + count * (sizeof(oclw__slot) + sizeof(size_t)));
    if (!instance) {
        oclw__fail_memory(device->rt, "a kernel");
        return NULL;
    }
    instance->device = device;
    instance->program = program;
    instance->signature = signature;
    instance->info.name = signature->name;
    instance->info.params = signature->params;
    instance->info.param_count = instance->slots.count = count;
    instance->info.may_cut = signature->may_cut;
    instance->slots.items = (oclw__slot *)(instance + 1);
    instance->alignments = (size_t *)(instance->slots.items + count);
    for (size_t i = 0; i < count; i++) {
        instance->automatic_count += signature->params[i].automatic;
        instance->alignments[i] = oclw__pointer_alignment(signature, &signature->params[i]);
    }
    oclw__mutex_init(&instance->slots.lock);
    oclw__mutex_init(&instance->cache_lock);
    oclw__lock(&device->lock);
    oclw__list_add(&device->slots, &instance->slots.link);
    oclw__unlock(&device->lock);

    cl_int error;
    instance->slots.kernel = oclw__driver_kernel(program, signature->name, &error);
    if (!error) error = oclw__instance_describe(instance);
    if (!error) {
        oclw__instance_set_limits(instance, signature);
        return instance;
    }
    oclw__instance_destroy(instance);
    (void)OCLW__FAIL_CL(device, error, "create kernel \"%s\"", signature->name);
    return NULL;
}

static oclw__instance *oclw__instance_new(oclw_program *program, oclw_device *device,
                                          const char *name) {
    const oclw__build *build = NULL;
    if (oclw__program_build(program, device, &build)) return NULL;
    const oclw__signature *signature = oclw__signature_find(build, name);
    if (signature && signature->param_count <= OCLW__MAX_PARAMS)
        return oclw__instance_from(device, build->handle, signature);
    if (signature)
        (void)OCLW__FAIL(
            program->rt, OCLW_ERROR_LIMIT,
            "cannot use kernel \"%s\": it has %zu parameters, and oclw's limit is %d; gather "
            "some in a struct",
            name, signature->param_count, OCLW__MAX_PARAMS);
    else
        oclw__fail_no_kernel(program, device, build, name);
    return NULL;
}

/* The instance for the program with more options; with none, `base` itself. */
static oclw__instance *oclw__instance_variant(oclw_program *program, oclw__instance *base,
                                              const char *options) {
    if (!*options) return base;
    oclw__lock(&base->slots.lock);
    oclw__instance *found = base->next;
    while (found && strcmp(found->variant, options) != 0) found = found->next;
    oclw__unlock(&base->slots.lock);
    if (found || oclw__program_variant(program, options, &program)) return found;

    found = oclw__instance_new(program, base->device, base->info.name);
    if (!found) return NULL;
    found->variant = oclw__copy_string(&program->rt->heap, options);
    if (!found->variant) {
        oclw__instance_destroy(found);
        oclw__fail_memory(program->rt, "a variant of a kernel");
        return NULL;
    }
    oclw__lock(&base->slots.lock);
    found->next = base->next;
    base->next = found;
    oclw__unlock(&base->slots.lock);
    return found;
}

/* What goes to the kernel for a buffer of no bytes. */
static oclw_status oclw__instance_placeholder(oclw__instance *instance, cl_mem *mem) {
    oclw_device *device = instance->device;
    if (!device->quirks.refuses_null_buffer) return OCLW_OK;
    cl_int error = CL_SUCCESS;
    oclw__lock(&instance->slots.lock);
    if (!instance->placeholder)
        instance->placeholder = oclw__cl.CreateBuffer(device->context, CL_MEM_READ_WRITE,
                                                      OCLW__WIDEST_ALIGNMENT, NULL, &error);
    *mem = instance->placeholder;
    oclw__unlock(&instance->slots.lock);
    return error ? OCLW__FAIL_CL(device, error, "make an empty buffer") : OCLW_OK;
}

/* -- Kernels: finding them in a program, and their instance on each device --------------------- */

static oclw__instance *oclw__kernel_instance(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance_cell *cell = &kernel->cells[device->index];
    if (oclw__atomic_get(&cell->ready)) return cell->instance;

    /* No lock is held through a build, so two threads may both make one. */
    oclw__instance *made = oclw__instance_new(kernel->program, device, kernel->name);
    if (!made) return NULL;
    oclw__adapt_open(kernel->program, made);
    oclw__lock(&kernel->program->kernels_lock);
    if (!cell->instance) {
        cell->instance = made;
        oclw__atomic_add(&cell->ready, 1);
    }
    oclw__unlock(&kernel->program->kernels_lock);
    if (made != cell->instance) oclw__instance_destroy(made);
    return cell->instance;
}

static void oclw__kernel_destroy(oclw_kernel *kernel) {
    oclw_runtime *rt = kernel->program->rt;
    for (size_t i = 0; i < rt->device_count; i++) oclw__instance_destroy(kernel->cells[i].instance);
    oclw__bindings_free(rt, &kernel->settings);
    oclw__free(&rt->heap, kernel);
}

/* Adds `made`, if any, unless the program has a kernel of that name already. */
static oclw_kernel *oclw__kernel_find(oclw_program *program, const char *name, oclw_kernel *made) {
    oclw__lock(&program->kernels_lock);
    oclw_kernel *kernel = (oclw_kernel *)program->kernels.first;
    while (kernel && strcmp(kernel->name, name) != 0) kernel = (oclw_kernel *)kernel->link.next;
    if (!kernel && made) oclw__list_add(&program->kernels, &(kernel = made)->link);
    oclw__unlock(&program->kernels_lock);
    return kernel;
}

OCLW_API oclw_kernel *oclw_program_kernel(oclw_program *program, const char *name) {
    if (OCLW__ENTER(program)) return NULL;
    oclw_runtime *rt = program->rt;
    if (!name) name = "";
    oclw_kernel *kernel = oclw__kernel_find(program, name, NULL);
    if (kernel) return kernel;

    size_t size = sizeof *kernel + rt->device_count * sizeof(oclw__instance_cell);
    oclw_kernel *made = (oclw_kernel *)oclw__alloc(&rt->heap, 1, size);
    if (!made) {
        oclw__fail_memory(rt, "a kernel");
        return NULL;
    }
    made->program = program;
    made->name = name;
    made->cells = (oclw__instance_cell *)(made + 1);
    if (oclw__kernel_instance(made, rt->devices)) {
        made->name = made->cells[0].instance->info.name;
        kernel = oclw__kernel_find(program, name, made);
    }
    if (kernel != made) oclw__kernel_destroy(made);
    return kernel;
}

OCLW_API size_t oclw_program_kernel_count(oclw_program *program) {
    const oclw__build *build = NULL;
    if (OCLW__ENTER(program) || oclw__program_build(program, program->rt->devices, &build))
        return 0;
    return build->kernel_count;
}

OCLW_API oclw_kernel *oclw_program_kernel_at(oclw_program *program, size_t index) {
    const oclw__build *build = NULL;
    if (OCLW__ENTER(program) || oclw__program_build(program, program->rt->devices, &build))
        return NULL;
    if (index < build->kernel_count)
        return oclw_program_kernel(program, build->kernels[index].name);
    (void)OCLW__FAIL(program->rt, OCLW_ERROR_RANGE, "cannot get kernel %zu of %s: it has %zu",
                     index, program->name, build->kernel_count);
    return NULL;
}

OCLW_API void oclw_program_free(oclw_program *program) {
    if (OCLW__ENTER(program)) return;
    while (program->kernels.first) {
        oclw_kernel *kernel = (oclw_kernel *)program->kernels.first;
        oclw__list_remove(&program->kernels, &kernel->link);
        oclw__kernel_destroy(kernel);
    }
    oclw__program_destroy(program);
}

static oclw__instance *oclw__instance_on(oclw_kernel *kernel, oclw_device *device) {
    return oclw__device_or_default(kernel->program->rt, &device)
               ? NULL
               : oclw__kernel_instance(kernel, device);
}

OCLW_API const oclw_kernel_info *oclw_kernel_query(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance *instance = OCLW__ENTER(kernel) ? NULL : oclw__instance_on(kernel, device);
    return instance ? &instance->info : NULL;
}

OCLW_API cl_kernel oclw_kernel_cl(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance *instance = OCLW__ENTER(kernel) ? NULL : oclw__instance_on(kernel, device);
    if (!instance) return NULL;
    cl_int error = CL_SUCCESS;
    oclw__lock(&instance->slots.lock);
    if (!instance->raw)
        instance->raw = oclw__driver_kernel(instance->program, kernel->name, &error);
    cl_kernel raw = instance->raw;
    oclw__unlock(&instance->slots.lock);
    if (error) (void)OCLW__FAIL_CL(instance->device, error, "create kernel \"%s\"", kernel->name);
    return raw;
}

/* -- Arguments by name, and gathering all those of one launch ---------------------------------- */

static void oclw__print_param_names(oclw__text *text, const oclw_kernel_info *kernel) {
    const char *separator = "";
    oclw__text_print(text, "(");
    for (size_t i = 0; i < kernel->param_count; i++) {
        if (kernel->params[i].automatic) continue;
        oclw__text_print(text, "%s%s", separator, kernel->params[i].name);
        separator = ", ";
    }
    oclw__text_print(text, ")");
}

static oclw_status oclw__param_index(oclw_kernel *kernel, const char *name, size_t *index) {
    const oclw_kernel_info *info = &kernel->cells[0].instance->info;
    oclw_runtime *rt = kernel->program->rt;
    size_t i = name && *name ? 0 : info->param_count;
    while (i < info->param_count && strcmp(info->params[i].name, name) != 0) i++;
    *index = i;
    if (i < info->param_count && !info->params[i].automatic) return OCLW_OK;
    if (i < info->param_count)
        return OCLW__FAIL(rt, OCLW_ERROR_ARGUMENT,
                          "cannot set \"%s\" of kernel \"%s\": it is AUTOMATIC; use oclw_bind",
                          name, info->name);
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot find parameter \"%s\" of kernel \"%s\": it has ",
                     name ? name : "", info->name);
    oclw__print_param_names(&text, info);
    return oclw__fail_text(rt, OCLW_ERROR_NOT_FOUND, &text);
}

/* In a plain launch, the range is one part. */
static const oclw_arg *oclw__arg_in_part(const oclw_arg *arg, uint64_t offset, uint64_t count,
                                         oclw_arg *number) {
    if (arg->kind != OCLW__ARG_PART_OFFSET && arg->kind != OCLW__ARG_PART_COUNT) return arg;
    *number =
        oclw_arg_number(OCLW_TYPE_ULONG, 1, arg->kind == OCLW__ARG_PART_OFFSET ? &offset : &count);
    return number;
}

/* `rt` is NULL for a NULL kernel. The buffer's runtime may then know of no failure, and its close
 * would pass off the old bytes as the result. */
static void oclw__arg_spoil(const oclw_arg *arg, const oclw_param_info *param,
                            const oclw_runtime *rt) {
    oclw_buffer *buffer = arg ? oclw__arg_memory(arg) : NULL;
    oclw_runtime *owner = buffer ? buffer->root->rt : NULL;
    if (!owner || (rt && rt != owner) || oclw__arg_access(arg, param) == OCLW_READ) return;
    oclw__spoil(buffer);
    if (!rt && !oclw__has_failed(owner)) oclw__complain(owner, "%s", oclw_error_message());
}

/* After a failure to set a name, no launch may run on its value from before. That launch will not
 * know what it was meant to write, so the mark is made here. */
static void oclw__setting_failed(oclw_runtime *rt, oclw__list *bindings, const char *name,
                                 const oclw_arg *arg) {
    if (oclw__forked()) return;
    if (rt && name) oclw__binding_unset(rt, bindings, name);
    oclw__arg_spoil(arg, NULL, rt);
}

static oclw_status oclw__bind(oclw_runtime *rt, const char *name, const oclw_arg *arg) {
    if (!name || arg->kind == OCLW__ARG_INVALID)
        return OCLW__FAIL(rt, OCLW_ERROR_ARGUMENT, "cannot bind \"%s\": the %s is not valid",
                          name ? name : "", name ? "argument" : "name");
    OCLW__TRY(oclw__arg_belongs(rt, arg, "oclw_bind", name));
    return oclw__binding_set(rt, &rt->bindings, name, arg, false);
}

OCLW_API oclw_status oclw_bind(oclw_runtime *rt, const char *name, oclw_arg arg) {
    OCLW__TRY(OCLW__ENTER(rt));
    oclw_status status = oclw__bind(rt, name, &arg);
    if (status) oclw__setting_failed(rt, &rt->bindings, name, &arg);
    return status;
}

static oclw_status oclw__kernel_set(oclw_kernel *kernel, const char *name, const oclw_arg *arg,
                                    bool owns) {
    oclw__instance *first = kernel->cells[0].instance;
    size_t index;
    oclw_arg number;
    OCLW__TRY(oclw__param_index(kernel, name, &index));
    OCLW__TRY(
        oclw__arg_check(first->device, &first->info, index, oclw__arg_in_part(arg, 0, 0, &number)));
    return oclw__binding_set(kernel->program->rt, &kernel->settings, name, arg, owns);
}

OCLW_API oclw_status oclw_kernel_set(oclw_kernel *kernel, const char *name, oclw_arg arg) {
    oclw_status status = OCLW__ENTER(kernel);
    if (!status) status = oclw__kernel_set(kernel, name, &arg, false);
    if (status)
        oclw__setting_failed(kernel ? kernel->program->rt : NULL, kernel ? &kernel->settings : NULL,
                             name, &arg);
    return status;
}

OCLW_API oclw_buffer *oclw_kernel_alloc(oclw_kernel *kernel, const char *name, size_t size) {
    if (OCLW__ENTER(kernel)) return NULL;
    oclw_buffer *buffer = oclw_buffer_alloc(kernel->program->rt, size);
    oclw_arg arg = oclw_arg_buffer(buffer);
    if (buffer) buffer->owned = true;
    if (!oclw_buffer_label(buffer, name) && !oclw__kernel_set(kernel, name, &arg, true))
        return buffer;
    oclw__setting_failed(kernel->program->rt, &kernel->settings, name, NULL);
    if (buffer) (void)oclw__buffer_free(buffer);
    return NULL;
}

OCLW_API oclw_buffer *oclw_kernel_buffer(oclw_kernel *kernel, const char *name) {
    size_t index;
    if (OCLW__ENTER(kernel) || oclw__param_index(kernel, name, &index)) return NULL;
    oclw_runtime *rt = kernel->program->rt;
    oclw__lock(&rt->lock);
    oclw__held *held = oclw__held_under(&kernel->settings, name);
    bool is_buffer = held && held->arg.kind == OCLW__ARG_BUFFER;
    oclw_buffer *buffer = is_buffer ? oclw__arg_memory(&held->arg) : NULL;
    oclw__unlock(&rt->lock);
    if (buffer && oclw__buffer_is_open(buffer)) return buffer;
    (void)OCLW__FAIL(
        rt, OCLW_ERROR_ARGUMENT,
        "cannot get the buffer for \"%s\" of kernel \"%s\": %s; call oclw_kernel_alloc or "
        "oclw_kernel_set",
        name, kernel->name, buffer ? "it has been freed" : "none is set");
    return NULL;
}

/* Takes what there is, and must be followed by oclw__arguments_drop. */
static void oclw__arguments_gather(oclw__arguments *all, oclw_kernel *kernel,
                                   const oclw__instance *instance, oclw_args args) {
    oclw_runtime *rt = kernel->program->rt;
    const oclw_kernel_info *info = all->kernel = &instance->info;
    bool looks_up = !args.count || instance->automatic_count;
    size_t next = 0;
    all->held_count = 0;
    all->complete =
        !args.count || (args.items && args.count == info->param_count - instance->automatic_count);
    if (all->complete && !looks_up) { /* the usual case */
        for (size_t i = 0; i < args.count; i++) all->items[i] = &args.items[i];
        return;
    }
    if (looks_up) oclw__lock(&rt->lock);
    for (size_t i = 0; i < info->param_count; i++) {
        const oclw_param_info *param = &info->params[i];
        all->items[i] = NULL;
        if (args.count && !param->automatic) {
            if (args.items && next < args.count) all->items[i] = &args.items[next++];
            continue;
        }
        oclw__held *held =
            oclw__held_under(param->automatic ? &rt->bindings : &kernel->settings, param->name);
        all->complete = all->complete && held;
        if (!held) continue;
        held->holds++;
        all->helds[all->held_count++] = held;
        all->items[i] = &held->arg;
    }
    if (looks_up) oclw__unlock(&rt->lock);
}

static void oclw__arguments_drop(oclw__arguments *all, oclw_runtime *rt) {
    if (all->held_count) oclw__held_drop(rt, all->helds, all->held_count);
}

static oclw_status oclw__arguments_complete(const oclw__arguments *all,
                                            const oclw__instance *instance, oclw_args args) {
    if (all->complete) return OCLW_OK;
    const oclw_kernel_info *info = all->kernel;
    oclw_runtime *rt = instance->device->rt;
    size_t wanted = info->param_count - instance->automatic_count;
    if (args.count && args.count != wanted) {
        oclw__text text = oclw__text_new(&oclw__malloc);
        oclw__text_print(&text, "cannot launch kernel \"%s\" with %zu argument%s: it takes %zu ",
                         info->name, args.count, args.count == 1 ? "" : "s", wanted);
        oclw__print_param_names(&text, info);
        if (args.count < wanted)
            oclw__text_print(&text, "; pass all of them, or set all by name and pass none");
        else if (instance->automatic_count)
            oclw__text_print(&text, "; leave out those that are AUTOMATIC");
        return oclw__fail_text(rt, OCLW_ERROR_ARGUMENT, &text);
    }
    for (size_t i = 0; i < info->param_count; i++)
        if (!all->items[i])
            return OCLW__FAIL(
                rt, OCLW_ERROR_ARGUMENT,
                "cannot launch kernel \"%s\": parameter %zu, \"%s\", has no argument; %s",
                info->name, i, info->params[i].name,
                info->params[i].automatic ? "it is AUTOMATIC, so call oclw_bind"
                                          : "pass it, or call oclw_kernel_set");
    return OCLW_OK;
}

/* Marks what a launch that failed would have written, as far as that can be told. */
static void oclw__arguments_spoil(oclw_kernel *kernel, oclw_args args) {
    oclw_runtime *rt = kernel ? kernel->program->rt : NULL;
    const oclw__instance *first = kernel ? kernel->cells[0].instance : NULL;
    bool matched = first && args.count == first->info.param_count - first->automatic_count;
    for (size_t i = 0; !matched && args.items && i < args.count; i++)
        oclw__arg_spoil(&args.items[i], NULL, rt);
    if (!kernel) return;
    oclw__arguments all;
    oclw__arguments_gather(&all, kernel, first, args);
    for (size_t i = 0; i < first->info.param_count; i++)
        oclw__arg_spoil(all.items[i], &first->info.params[i], rt);
    oclw__arguments_drop(&all, rt);
}

/* -- The first choice of work-groups for a launch ---------------------------------------------- */

#define OCLW__SIZE "%zu x %zu x %zu"
#define OCLW__SIZE_ARGS(size) (size)[0], (size)[1], (size)[2]

static oclw__freedom oclw__freedom_of(const oclw__instance *instance, bool pad) {
    if (pad) return OCLW__MAY_PAD;
    return instance->info.may_cut && !instance->info.required_local[0] ? OCLW__MAY_CUT
                                                                       : OCLW__WHOLE_GROUPS;
}

/* Neither limit can be trusted alone: NVIDIA reports 256 for a kernel that runs groups of 1024, and
 * AMD reports 256 for the device, but more for a kernel that requires more. */
static size_t oclw__largest_group(const oclw__instance *instance) {
    return OCLW__MAX(instance->device->info->max_group_size, instance->info.max_group_size);
}

static bool oclw__group_fits(const oclw__instance *instance, const size_t local[3]) {
    const size_t *most = instance->limits.max_local;
    return local[0] <= most[0] && local[1] <= most[1] && local[2] <= most[2] &&
           oclw__product(local) <= oclw__largest_group(instance);
}

/* NULL, or why the instance cannot run the range in such groups on any device. */
static const char *oclw__group_fault(const oclw__launch *launch, const oclw__instance *instance,
                                     const size_t local[3], bool may_be_ragged) {
    const size_t *required = instance->info.required_local;
    if (required[0] && memcmp(required, local, 3 * sizeof *local) != 0)
        return "that is not its reqd_work_group_size; leave the local size out";
    for (unsigned d = launch->dims; d < 3; d++)
        if (local[d] > 1) return "the range has too few dimensions for that";
    if (!may_be_ragged && !oclw__divides(local, launch->asked.global))
        return "that does not divide the range; set .pad if the kernel checks its bounds";
    return NULL;
}

/* The local size that the caller or the kernel insists on, or NULL. */
static const size_t *oclw__fixed_local(const oclw__instance *instance, const oclw__piece *whole) {
    return whole->local[0]                    ? whole->local
           : instance->info.required_local[0] ? instance->info.required_local
                                              : NULL;
}

/* Whether the range is one of the kernel's first few, which this may make it. */
static bool oclw__range_is_steady(oclw__instance *instance, const size_t global[3], bool pad) {
    uint64_t hash = pad;
    for (unsigned d = 0; d < 3; d++) hash = oclw__mix(hash + global[d]);
    size_t count = (size_t)oclw__atomic_get(&instance->steady_count);
    for (size_t i = 0; i < count; i++)
        if (instance->steady[i] == hash) return true;
    if (count == OCLW__STEADY_RANGES) return false;
    oclw__lock(&instance->slots.lock);
    if (count == (size_t)oclw__atomic_get(&instance->steady_count)) {
        instance->steady[count] = hash;
        oclw__atomic_add(&instance->steady_count, 1);
    }
    oclw__unlock(&instance->slots.lock);
    return true;
}

/* Whether the instance can run the launch in groups that oclw has chosen. */
static bool oclw__shape_works(const oclw__launch *launch, const oclw__instance *instance,
                              const size_t shape[3]) {
    bool may_be_ragged = oclw__freedom_of(instance, launch->desc.pad) != OCLW__WHOLE_GROUPS;
    return oclw__group_fits(instance, shape) &&
           !oclw__group_fault(launch, instance, shape, may_be_ragged);
}

#define OCLW__IN_GROUPS "cannot launch kernel \"%s\" over " OCLW__SIZE " in groups of " OCLW__SIZE

static oclw_status oclw__fixed_check(const oclw__launch *launch, const oclw__instance *instance,
                                     const size_t fixed[3]) {
    const oclw_device *device = instance->device;
    const char *fault = oclw__group_fault(launch, instance, fixed, launch->desc.pad);
    if (fault)
        return OCLW__FAIL(device->rt, OCLW_ERROR_RANGE, OCLW__IN_GROUPS ": %s", instance->info.name,
                          OCLW__SIZE_ARGS(launch->asked.global), OCLW__SIZE_ARGS(fixed), fault);
    if (oclw__group_fits(instance, fixed)) return OCLW_OK;
    return OCLW__FAIL(device->rt, OCLW_ERROR_LIMIT,
                      OCLW__IN_GROUPS
                      " on %s: its largest work-group has %zu items, within " OCLW__SIZE
                      "; use a smaller local size",
                      instance->info.name, OCLW__SIZE_ARGS(launch->asked.global),
                      OCLW__SIZE_ARGS(fixed), device->info->name, oclw__largest_group(instance),
                      OCLW__SIZE_ARGS(instance->limits.max_local));
}

/* Beyond its limit a driver gives wrong ids, or aborts. Padding counts. */
static oclw_status oclw__ids_check(const oclw__launch *launch, const oclw__plan *plan) {
    const oclw_device *device = plan->instance->device;
    const oclw__piece *whole = &plan->whole;
    unsigned bits = device->quirks.id_bits ? device->quirks.id_bits : device->info->address_bits;
    if (!bits || bits >= 64) return OCLW_OK;
    /* With 32 bits the size must fit too, and not only the last id. */
    uint64_t limit = (UINT64_C(1) << bits) - (bits == 32);
    for (unsigned d = 0; d < launch->dims; d++) {
        uint64_t end = (uint64_t)whole->offset[d] + whole->global[d];
        if (plan->pad) end += whole->local[d] - 1 - (whole->global[d] - 1) % whole->local[d];
        if (end > limit)
            return OCLW__FAIL(
                device->rt, OCLW_ERROR_LIMIT,
                "cannot launch kernel \"%s\" on %s: its ids reach %llu in dimension %u, and "
                "the driver's limit is %llu; use more dimensions, or a loop in the kernel",
                launch->kernel->name, device->info->name, (unsigned long long)end - 1, d,
                (unsigned long long)limit - 1);
    }
    return OCLW_OK;
}

/* An oclw_local array most likely has an element for each work-item, so groups that oclw chooses
 * are no larger. Returns `limit`, lowered to that; 0 is none. A few elements are counters. */
static size_t oclw__local_array_items(const oclw_param_info *param, size_t size, size_t limit) {
    size_t items = param->size ? size / param->size : 0;
    return items >= 16 && items < (limit ? limit : OCLW__TILE) ? items : limit;
}

/* Plans the launch's range for an instance, as if nothing had been learnt. */
static oclw_status oclw__plan_default(const oclw__launch *launch, oclw__instance *instance,
                                      oclw__plan *plan) {
    const size_t *global = launch->asked.global,
                 *fixed = oclw__fixed_local(instance, &launch->asked);
    plan->instance = instance;
    plan->whole = launch->asked;
    plan->pad = launch->desc.pad;
    plan->frugal = false;
    if (!launch->items) return OCLW_OK;
    if (fixed) {
        memcpy(plan->whole.local, fixed, sizeof plan->whole.local);
        OCLW__TRY(oclw__fixed_check(launch, instance, fixed));
        return oclw__ids_check(launch, plan);
    }
    plan->frugal =
        instance->limits.compiles_per_shape && !oclw__range_is_steady(instance, global, plan->pad);
    oclw__limits limits = instance->limits;
    if (launch->local_items) limits.max_group = OCLW__MIN(limits.max_group, launch->local_items);
    oclw__plan_local(&limits, global, oclw__freedom_of(instance, plan->pad), plan->frugal,
                     plan->whole.local);
    return oclw__ids_check(launch, plan);
}

/* -- OCLW_CHECK: arguments that a driver takes, but that are almost surely mistakes ------------ */

static oclw_status oclw__check_whole_elements(const oclw__launch *launch, size_t index) {
    const oclw_param_info *param = &launch->instance->info.params[index];
    size_t size = launch->operands[index].buffer->size;
    if (!param->size || size % param->size == 0) return OCLW_OK;
    return OCLW__FAIL(launch->instance->device->rt, OCLW_ERROR_CHECK,
                      "cannot pass %zu bytes for \"%s\" (%s) of kernel \"%s\": that is no whole "
                      "number of its elements, which have %zu bytes; %s",
                      size, param->name, param->type_name, launch->kernel->name, param->size,
                      param->lanes == 3 ? "a 3-vector takes the room of a 4-vector"
                                        : "compare the host's type with the kernel's");
}

/* A GPU reads images through a cache that the kernel's own writes do not reach. */
static oclw_status oclw__check_image_once(const oclw__launch *launch, size_t index) {
    const oclw_param_info *params = launch->instance->info.params;
    const oclw__operand *image = &launch->operands[index];
    for (size_t i = 0; i < index; i++) {
        const oclw__operand *other = &launch->operands[i];
        if (other->buffer != image->buffer ||
            (other->access == OCLW_READ && image->access == OCLW_READ))
            continue;
        return OCLW__FAIL(launch->instance->device->rt, OCLW_ERROR_CHECK,
                          "cannot pass one image for both \"%s\" and \"%s\" of kernel \"%s\": "
                          "what it reads is undefined while it writes; write another image",
                          params[i].name, params[index].name, launch->kernel->name);
    }
    return OCLW_OK;
}

static oclw_status oclw__check_operands(const oclw__launch *launch) {
    for (size_t i = 0; i < launch->instance->info.param_count; i++) {
        if (!launch->operands[i].buffer) continue;
        OCLW__TRY(launch->all->items[i]->kind == OCLW__ARG_IMAGE
                      ? oclw__check_image_once(launch, i)
                      : oclw__check_whole_elements(launch, i));
    }
    return OCLW_OK;
}

/* -- The three steps of a launch: prepare, rebind and submit ----------------------------------- */

/* A launch of fewer work-items pays for no event, whatever it writes. */
#define OCLW__HEAVY_ITEMS 65536

/* An array of launches, in one allocation with their operands. Reports a failure with NULL. */
static oclw__launch *oclw__launches_new(oclw_kernel *kernel, oclw__instance *instance,
                                        size_t count) {
    oclw_runtime *rt = kernel->program->rt;
    size_t params = instance->info.param_count;
    oclw__launch *launches = (oclw__launch *)oclw__alloc(
        &rt->heap, count, sizeof *launches + params * sizeof(oclw__operand));
    if (!launches) oclw__fail_memory(rt, "a launch");
    for (size_t i = 0; launches && i < count; i++) {
        launches[i].kernel = kernel;
        launches[i].instance = instance;
        launches[i].operands = (oclw__operand *)(launches + count) + i * params;
    }
    return launches;
}

static oclw__launch *oclw__launch_new(oclw_kernel *kernel, oclw__instance *instance) {
    return oclw__launches_new(kernel, instance, 1);
}

static void oclw__launch_free(oclw__launch *launch) {
    if (launch) oclw__free(&launch->kernel->program->rt->heap, launch);
}

/* Checks the ranges against each other, and expands them to three dimensions. */
static oclw_status oclw__launch_ranges(oclw__launch *launch, const oclw_launch_desc *desc) {
    oclw__piece *whole = &launch->asked;
    oclw_runtime *rt = launch->kernel->program->rt;
    unsigned dims = desc->global.dims, local_dims = desc->local.dims,
             offset_dims = desc->offset.dims;
    OCLW__TRY(oclw__range_expand(rt, "the global range", &desc->global, 1, whole->global));
    OCLW__TRY(
        oclw__range_expand(rt, "the local range", &desc->local, local_dims ? 1 : 0, whole->local));
    OCLW__TRY(oclw__range_expand(rt, "the offset", &desc->offset, 0, whole->offset));
    const char *fault = NULL;
    if (!dims) fault = "it has no global range; give one with oclw_1d, oclw_2d or oclw_3d";
    if (local_dims && !oclw__product(whole->local)) fault = "its local size has a zero";
    if (dims && ((local_dims && local_dims != dims) || (offset_dims && offset_dims != dims)))
        fault = "its global range, local size and offset differ in their dims";
    for (unsigned d = 0; d < dims; d++) /* Half, so that padding cannot overflow either. */
        if ((whole->global[d] | whole->offset[d]) > SIZE_MAX / 2)
            fault = "its range overflows; is a size negative?";
    launch->dims = dims;
    launch->items = oclw__product(whole->global);
    if (!fault && launch->items == SIZE_MAX) fault = "its range overflows";
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_RANGE, "cannot launch kernel \"%s\": %s",
                              launch->kernel->name, fault)
                 : OCLW_OK;
}

/* The operands stay as they are, since none depends on the range. */
static oclw_status oclw__launch_prepare(oclw__launch *launch, const oclw_launch_desc *desc) {
    memset(&launch->memo, 0, sizeof launch->memo);
    launch->desc = *desc;
    oclw_status status = oclw__launch_ranges(launch, desc);
    if (!status) status = oclw__plan_default(launch, launch->instance, &launch->plan);
    if (status) launch->dims = 0;
    return status;
}

/* Looks up what the driver takes for an argument that is an object. */
static inline oclw_status oclw__operand_object(oclw__launch *launch, oclw__operand *operand,
                                               const oclw_arg *arg, const oclw_param_info *param) {
    if (arg->kind == OCLW__ARG_SAMPLER)
        return oclw__sampler_on((oclw_sampler *)arg->object, launch->instance->device,
                                &operand->value.as.sampler);
    oclw_buffer *buffer = (oclw_buffer *)arg->object;
    if (!buffer->size) return oclw__instance_placeholder(launch->instance, &operand->value.as.mem);
    operand->buffer = buffer;
    operand->access = oclw__arg_access(arg, param);
    if (buffer->offset) launch->sliced = true;
    return OCLW_OK;
}

/* `all` is complete, and must last until the launch has been submitted. */
static oclw_status oclw__launch_rebind(oclw__launch *launch, const oclw__arguments *all) {
    oclw_device *device = launch->instance->device;
    const oclw_kernel_info *info = &launch->instance->info;
    size_t local_items = 0;
    launch->all = all;
    launch->local_memory = 0;
    launch->sliced = false;
    for (size_t i = 0; i < info->param_count; i++) {
        oclw_arg number;
        const oclw_arg *arg =
            oclw__arg_in_part(all->items[i], 0, launch->asked.global[launch->dims - 1], &number);
        oclw__operand *operand = &launch->operands[i];
        uint64_t form = oclw__arg_form(arg);
        bool same_form = form == operand->form;
        if (same_form && oclw__arg_is_small_number(arg) && arg->value.bits == operand->given)
            continue;

        /* Objects are looked at each time, as a new one may have the address of a freed one. */
        operand->form = 0;
        operand->buffer = NULL;
        if (!same_form) OCLW__TRY(oclw__arg_check_form(device->rt, info, i, arg));
        OCLW__TRY(oclw__arg_convert(device, info, i, arg, &operand->value));
        operand->form = form;
        operand->given = arg->value.bits;
        if (arg->object) OCLW__TRY(oclw__operand_object(launch, operand, arg, &info->params[i]));
        if (arg->kind != OCLW__ARG_LOCAL) continue;
        launch->local_memory += OCLW__MIN(arg->size, UINT32_MAX);
        local_items = oclw__local_array_items(&info->params[i], arg->size, local_items);
    }
    if (device->rt->check) OCLW__TRY(oclw__check_operands(launch));
    if (local_items == launch->local_items) return OCLW_OK;
    launch->local_items = local_items;
    oclw_launch_desc desc = launch->desc;
    return oclw__launch_prepare(launch, &desc);
}

/* One clEnqueueNDRangeKernel. */
typedef struct {
    const oclw__launch *launch;
    oclw__instance *instance;
    oclw__piece piece;
} oclw__dispatch;

/* Sets an argument, unless the cl_kernel has it already. The slots are locked. */
static inline cl_int oclw__set_value(oclw__slots *slots, size_t index, const oclw__value *value) {
    oclw__slot *slot = &slots->items[index], wanted = {value->is_mem ? value->as.mem : NULL, 0, 0};
    if (value->bytes == &value->as)
        wanted.bits = value->as.scalar.u64, wanted.size = value->size;
    else if (!value->bytes)
        wanted.bits = value->size, wanted.size = SIZE_MAX;
    if (wanted.size && wanted.size == slot->size && wanted.bits == slot->bits) return CL_SUCCESS;
    slot->size = 0;
    cl_int error = oclw__cl.SetKernelArg(slots->kernel, (cl_uint)index, value->size, value->bytes);
    if (!error) *slot = wanted;
    return error;
}

static cl_int oclw__enqueue_dispatch(const void *what, const oclw__call *call) {
    const oclw__dispatch *dispatch = (const oclw__dispatch *)what;
    const oclw__launch *launch = dispatch->launch;
    const oclw__piece *piece = &dispatch->piece;
    oclw__slots *slots = &dispatch->instance->slots;
    bool has_offset = piece->offset[0] | piece->offset[1] | piece->offset[2];
    cl_int error = CL_SUCCESS;
    oclw__lock(&slots->lock);
    for (size_t i = 0; i < slots->count && !error; i++)
        error = oclw__set_value(slots, i, &launch->operands[i].value);
    if (!error)
        error = oclw__cl.EnqueueNDRangeKernel(call->queue, slots->kernel, launch->dims,
                                              has_offset ? piece->offset : NULL, piece->global,
                                              piece->local, OCLW__CALL_TAIL(call));
    oclw__unlock(&slots->lock);
    return error;
}

OCLW__COLD static oclw_status oclw__fail_dispatch(const oclw__dispatch *dispatch, cl_int error) {
    const oclw__launch *launch = dispatch->launch;
    oclw_device *device = launch->instance->device;
    const oclw_kernel_info *info = &launch->instance->info;
    bool null_refused = error == CL_INVALID_MEM_OBJECT && device->quirks.refuses_null_buffer;
    for (size_t i = 0; null_refused && i < info->param_count; i++)
        if (launch->all->items[i]->kind == OCLW__ARG_NULL)
            return OCLW__FAIL(
                device->rt, OCLW_ERROR_UNSUPPORTED,
                "cannot pass oclw_null() for \"%s\" of kernel \"%s\" on %s: its driver "
                "has no null pointers; pass any buffer, and a flag for the kernel to test",
                info->params[i].name, info->name, device->info->name);
    return OCLW__FAIL_CL(device, error, "launch kernel \"%s\" in groups of " OCLW__SIZE, info->name,
                         OCLW__SIZE_ARGS(dispatch->piece.local));
}

/* Enqueues the range whole, padded, or as a body and edges. */
static oclw_status oclw__launch_enqueue(const oclw__launch *launch, const oclw__plan *plan,
                                        oclw__command *command) {
    const oclw__piece *whole = &plan->whole;
    oclw__dispatch dispatch = {launch, plan->instance, *whole};
    unsigned ragged = 0;
    for (unsigned d = 0; d < launch->dims; d++) {
        size_t rest = whole->global[d] % whole->local[d];
        if (rest && plan->pad) dispatch.piece.global[d] += whole->local[d] - rest;
        if (rest && !plan->pad) ragged |= 1u << d;
    }
    for (unsigned edges = 0; edges <= ragged; edges++) {
        if (ragged && !oclw__cut(whole, edges, plan->frugal, &dispatch.piece)) continue;
        cl_int error = oclw__submit_with_room(command, oclw__enqueue_dispatch, &dispatch);
        if (error) return oclw__fail_dispatch(&dispatch, error);
    }
    return OCLW_OK;
}

static oclw_status oclw__local_memory_check(const oclw__launch *launch,
                                            const oclw__instance *instance) {
    const oclw_device *device = instance->device;
    cl_ulong needed = instance->info.local_memory + launch->local_memory;
    if (needed <= device->info->local_memory) return OCLW_OK;
    return OCLW__FAIL(
        device->rt, OCLW_ERROR_LIMIT,
        "cannot launch kernel \"%s\" on %s: it needs %llu bytes of local memory, and the "
        "limit is %llu; use smaller groups",
        launch->kernel->name, device->info->name, (unsigned long long)needed,
        (unsigned long long)device->info->local_memory);
}

/* Lists the memory that the operands need. Each gets its cl_mem when the operation begins. */
static void oclw__launch_needs(oclw__launch *launch, const oclw__instance *instance,
                               oclw__operation *op) {
    for (size_t i = 0; i < instance->info.param_count; i++) {
        oclw__operand *operand = &launch->operands[i];
        if (!operand->buffer) continue;
        const oclw_param_info *param = &instance->info.params[i];
        oclw__claim claim = oclw__claim_of(operand->buffer, operand->access);
        if (param->write_only) claim.reads = false;
        if (launch->all->items[i]->kind == OCLW__ARG_BUFFER)
            claim.alignment = instance->alignments[i];
        oclw__need *need =
            oclw__operation_need(op, operand->buffer, claim, param->name, &operand->value.as.mem);
        need->may_be_longer = param->kind == OCLW_PARAM_GLOBAL;
    }
}

/* `desc` has a queue of the instance's device. The plan is the launch's own, or a better one. */
static oclw_status oclw__launch_submit(oclw__launch *launch, const oclw__plan *plan,
                                       const oclw_command_desc *desc) {
    oclw_runtime *rt = plan->instance->device->rt;
    OCLW__TRY(oclw__local_memory_check(launch, plan->instance));
    if (!launch->items) return oclw__do_nothing(rt, desc);
    oclw__need needs[OCLW__MAX_PARAMS];
    oclw__claim claims[OCLW__MAX_PARAMS];
    oclw__operation op = OCLW__ZERO;
    op.needs = needs;
    op.claims = claims;
    op.heavy = launch->items >= OCLW__HEAVY_ITEMS;
    op.command.record.kind = OCLW_PROFILE_KERNEL;
    op.command.record.name = launch->kernel->name;
    oclw__launch_needs(launch, plan->instance, &op);
    oclw_status status = oclw__operation_begin(&op, rt, desc);
    if (!status) oclw__slots_touch(&plan->instance->slots, plan->instance->device);
    if (!status) status = oclw__launch_enqueue(launch, plan, &op.command);
    return oclw__operation_end(&op, status, desc->event);
}

/* -- Running a launch as its kernel has learnt to ---------------------------------------------- */

static oclw_range oclw__winner_local(const oclw__winner *winner) {
    oclw_range local = {(unsigned)winner->dims, {0, 0, 0}};
    for (unsigned d = 0; d < 3; d++) local.size[d] = (size_t)winner->local[d];
    return local;
}

/* Returns the winning instance, or NULL if there was no tuning. */
static oclw__instance *oclw__winner_get(oclw__instance *instance, oclw__winner *winner) {
    if (!oclw__atomic_get(&instance->learnt.tunings)) return NULL;
    oclw__lock(&instance->slots.lock);
    oclw__instance *best = instance->learnt.best;
    *winner = instance->learnt.winner;
    oclw__unlock(&instance->slots.lock);
    return best;
}

static void oclw__winner_set(oclw__instance *instance, oclw__instance *best,
                             const oclw__winner *winner) {
    oclw__lock(&instance->slots.lock);
    oclw__atomic_add(&instance->learnt.tunings, 1);
    instance->learnt.winner = *winner;
    instance->learnt.best = best;
    oclw__unlock(&instance->slots.lock);
}

/* Takes up what an earlier run has tuned. Without it the kernel is only slower. */
static void oclw__adapt_open(oclw_program *program, oclw__instance *instance) {
    oclw__text note = oclw__text_new(&program->rt->heap);
    oclw__winner winner;
    if (oclw__note_load(program, instance->device, instance->info.name, &note) &&
        note.size >= sizeof winner) {
        memcpy(&winner, note.data, sizeof winner);
        oclw__quiet_begin();
        oclw__instance *best = oclw__instance_variant(program, instance, note.data + sizeof winner);
        oclw__quiet_end();
        if (best) oclw__winner_set(instance, best, &winner);
    }
    oclw__text_free(&note);
}

static void oclw__winner_store(oclw_program *program, oclw__instance *instance,
                               oclw__instance *best, const oclw__winner *winner) {
    oclw__winner_set(instance, best, winner);
    oclw__text note = oclw__text_new(&program->rt->heap);
    oclw__text_add(&note, winner, sizeof *winner);
    oclw__text_print(&note, "%s", best->variant ? best->variant : "");
    if (!note.failed)
        oclw__note_store(program, instance->device, instance->info.name, note.data, note.size);
    oclw__text_free(&note);
}

static bool oclw__within(const size_t shape[3], const size_t global[3]) {
    return shape[0] <= global[0] && shape[1] <= global[1] && shape[2] <= global[2];
}

/* Covers what decides whether a variant or a shape runs, and how its groups share out the work. */
static uint64_t oclw__launch_hash(const oclw__launch *launch) {
    const oclw__piece *whole = &launch->asked;
    const oclw__arguments *all = launch->all;
    uint64_t hash = oclw__mix(launch->dims * 2u + launch->desc.pad);
    for (unsigned d = 0; d < launch->dims; d++) {
        hash = oclw__mix(hash + whole->global[d]);
        hash = oclw__mix(hash + whole->local[d]);
        hash = oclw__mix(hash + whole->offset[d]);
    }
    for (size_t i = 0; i < all->kernel->param_count; i++)
        if (all->items[i]->kind == OCLW__ARG_LOCAL) hash = oclw__mix(hash + all->items[i]->size);
    return hash;
}

/* Changes the plan to what a tuning found, if that serves this launch.
 *
 * A winner is known to work only for the launch that it was tried on: elsewhere a variant may drop
 * a remainder or run out of local memory, and a kernel may outgrow its arrays in other groups. All
 * that carries over is a shape, to a kernel that cannot tell its groups apart. */
static void oclw__plan_as_tuned(const oclw__launch *launch, oclw__plan *plan) {
    const oclw__winner *winner = &launch->memo.winner;
    oclw__instance *base = launch->instance, *best = launch->memo.best;
    oclw_range tuned = oclw__winner_local(winner);
    bool carries_over = best == base && winner->shaped && base->info.may_cut &&
                        !launch->asked.local[0] && tuned.dims == launch->dims &&
                        oclw__within(tuned.size, launch->asked.global);
    bool tried = winner->launch == oclw__launch_hash(launch);
    if ((!tried && !carries_over) || !oclw__shape_works(launch, best, tuned.size)) return;
    plan->frugal = !tried && best->limits.compiles_per_shape;
    plan->instance = best;
    memcpy(plan->whole.local, tuned.size, sizeof tuned.size);
}

/* Submits a launch that has been prepared and rebound, by the best plan that is known for it. */
static oclw_status oclw__adapt_submit(oclw__launch *launch, const oclw_command_desc *desc) {
    long tunings = oclw__atomic_get(&launch->instance->learnt.tunings);
    if (!tunings || !launch->items) return oclw__launch_submit(launch, &launch->plan, desc);
    if (launch->memo.tunings != tunings)
        launch->memo.best = oclw__winner_get(launch->instance, &launch->memo.winner);
    launch->memo.tunings = tunings;
    oclw__plan plan = launch->plan;
    oclw__plan_as_tuned(launch, &plan);
    return oclw__launch_submit(launch, &plan, desc);
}

/* -- oclw_launch, and its cache of prepared launches ------------------------------------------- */

static inline bool oclw__range_equal(const oclw_range *a, const oclw_range *b) {
    return a->size[0] == b->size[0] && a->dims == b->dims && a->size[1] == b->size[1] &&
           a->size[2] == b->size[2];
}

static inline bool oclw__prepared_for(const oclw__launch *launch, const oclw_launch_desc *desc) {
    const oclw_launch_desc *own = &launch->desc;
    return oclw__range_equal(&own->global, &desc->global) &&
           oclw__range_equal(&own->local, &desc->local) &&
           oclw__range_equal(&own->offset, &desc->offset) && own->pad == desc->pad && launch->dims;
}

/* Brings a launch that is prepared for `desc` to the front of the cache, which is locked. If there
 * is none, the least recently used is prepared for it. */
static oclw_status oclw__launch_recall(oclw_kernel *kernel, oclw__instance *instance,
                                       const oclw_launch_desc *desc) {
    oclw__launch **cache = instance->cache;
    if (!instance->launches) {
        instance->launches = oclw__launches_new(kernel, instance, OCLW__CACHED_LAUNCHES);
        if (!instance->launches) return oclw__failure();
        for (size_t i = 0; i < OCLW__CACHED_LAUNCHES; i++) cache[i] = &instance->launches[i];
    }
    size_t i = 0;
    while (i < OCLW__CACHED_LAUNCHES && !oclw__prepared_for(cache[i], desc)) i++;
    bool found = i < OCLW__CACHED_LAUNCHES;
    if (!found) i--;
    oclw__launch *launch = cache[i];
    for (; i; i--) cache[i] = cache[i - 1];
    cache[0] = launch;
    return found ? OCLW_OK : oclw__launch_prepare(launch, desc);
}

static oclw_status oclw__launch_with(oclw__launch *launch, oclw_args args,
                                     const oclw_command_desc *command) {
    oclw__arguments all;
    oclw__arguments_gather(&all, launch->kernel, launch->instance, args);
    oclw_status status = oclw__arguments_complete(&all, launch->instance, args);
    if (!status) status = oclw__launch_rebind(launch, &all);
    if (!status) status = oclw__adapt_submit(launch, command);
    oclw__arguments_drop(&all, launch->instance->device->rt);
    return status;
}

static oclw_status oclw__launch_kernel(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                       oclw_args args) {
    oclw_command_desc command = {desc->queue, desc->wait, desc->wait_count, desc->event};
    OCLW__TRY(oclw__queue_or_default(kernel->program->rt, &command.queue));
    oclw__instance *instance = oclw__kernel_instance(kernel, command.queue->device);
    if (!instance) return oclw__failure();

    /* A launch can block, so no thread waits for the cache: it prepares a launch of its own. */
    bool cached = oclw__try_lock(&instance->cache_lock);
    oclw__launch *own = cached ? NULL : oclw__launch_new(kernel, instance);
    if (!cached && !own) return oclw__failure();
    oclw_status status =
        cached ? oclw__launch_recall(kernel, instance, desc) : oclw__launch_prepare(own, desc);
    if (!status) status = oclw__launch_with(cached ? instance->cache[0] : own, args, &command);
    if (cached) oclw__unlock(&instance->cache_lock);
    oclw__launch_free(own);
    return status;
}

OCLW_API oclw_status oclw_launch(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                 oclw_args args) {
    static const oclw_launch_desc none = OCLW__ZERO;
    if (!desc) desc = &none;
    if (desc->event) *desc->event = NULL;
    oclw_status status = OCLW__ENTER(kernel);
    if (!status) status = oclw__launch_kernel(kernel, desc, args);
    if (status && !oclw__forked()) oclw__arguments_spoil(kernel, args);
    return status;
}

OCLW_API oclw_launch_desc oclw_grouped(oclw_range global, oclw_range local) {
    oclw_launch_desc desc = OCLW__ZERO;
    desc.global = global;
    desc.local = local;
    return desc;
}

OCLW_API oclw_launch_desc oclw_padded(oclw_range global, oclw_range local) {
    oclw_launch_desc desc = oclw_grouped(global, local);
    desc.pad = true;
    return desc;
}

/* -- Trials: running one launch again and again, on copies of what it writes ------------------- */

/* What stands in for an argument whose root the launch writes. Arguments that share a root share
 * its clone, so they overlap as the originals do. */
typedef struct {
    oclw_buffer *original;   /* NULL if the argument is passed as it is */
    oclw_buffer *clone;      /* of the whole root; only its first argument has it */
    oclw_buffer *twin;       /* the same bytes of the clone: a slice, or for an image the clone */
    unsigned char *expected; /* the untuned kernel's result, if it writes through this argument */
} oclw__stand_in;

typedef struct {
    oclw_runtime *rt;
    oclw_command_desc on_queue; /* a profiling queue of its own */
    oclw__arguments all;        /* point into `args` */
    oclw_arg args[OCLW__MAX_PARAMS];
    oclw__stand_in stand_ins[OCLW__MAX_PARAMS];
    size_t count;
    bool host_clock; /* the device's has proved useless */
} oclw__trial;

static bool oclw__writes_through(const oclw__arguments *all, size_t index) {
    const oclw_arg *arg = all->items[index];
    return oclw__arg_memory(arg) && oclw__arg_memory(arg)->size &&
           oclw__arg_access(arg, &all->kernel->params[index]) != OCLW_READ;
}

static bool oclw__writes_root(const oclw__arguments *all, const oclw__root *root) {
    for (size_t i = 0; i < all->kernel->param_count; i++)
        if (oclw__writes_through(all, i) && oclw__arg_memory(all->items[i])->root == root)
            return true;
    return false;
}

static oclw_buffer *oclw__trial_clone(oclw__trial *trial, oclw__stand_in *stand_in) {
    const oclw__root *root = stand_in->original->root;
    for (const oclw__stand_in *other = trial->stand_ins; other < stand_in; other++)
        if (other->clone && other->original->root == root) return other->clone;
    oclw_image_desc image = root->image;
    image.row_pitch = image.slice_pitch = 0;
    stand_in->clone = image.size.dims ? oclw__image_buffer(oclw_image_alloc(trial->rt, &image))
                                      : oclw_buffer_alloc(trial->rt, root->whole.size);
    return stand_in->clone;
}

static oclw_status oclw__trial_refuse(oclw__trial *trial, size_t index, oclw_status status,
                                      const char *why) {
    const oclw_kernel_info *info = trial->all.kernel;
    return OCLW__FAIL(trial->rt, status, "cannot tune kernel \"%s\" on the memory for \"%s\": %s",
                      info->name, info->params[index].name, why);
}

static oclw_status oclw__trial_substitute(oclw__trial *trial, const oclw__arguments *all,
                                          size_t index) {
    oclw_arg *arg = &trial->args[index];
    oclw_buffer *buffer = oclw__arg_memory(arg);
    if (!buffer || !buffer->size || !oclw__writes_root(all, buffer->root)) return OCLW_OK;
    if (!oclw__buffer_is_open(buffer))
        return oclw__trial_refuse(trial, index, OCLW_ERROR_ARGUMENT,
                                  "it has been freed; set another");
    if (buffer->root->kind == OCLW__SHARED)
        return oclw__trial_refuse(trial, index, OCLW_ERROR_UNSUPPORTED,
                                  "it is shared virtual memory that the kernel writes, and a copy "
                                  "would still point into the original");
    oclw__stand_in *stand_in = &trial->stand_ins[index];
    stand_in->original = buffer;
    oclw_buffer *clone = oclw__trial_clone(trial, stand_in);
    arg->object = stand_in->twin = !clone || arg->kind == OCLW__ARG_IMAGE
                                       ? clone
                                       : oclw_buffer_slice(clone, buffer->offset, buffer->size);
    /* What the kernel leaves unwritten must be the same in every run. */
    if (arg->access == OCLW_OVERWRITE) arg->access = OCLW_READ_WRITE;
    return stand_in->twin ? OCLW_OK : oclw__failure();
}

/* `trial` is zeroed, and must be closed even if this fails. The arguments have been checked. */
static oclw_status oclw__trial_open(oclw__trial *trial, oclw_device *device,
                                    const oclw__arguments *all) {
    const oclw_queue_desc profiling = {true, false, "tuning"};
    trial->rt = device->rt;
    trial->all.kernel = all->kernel;
    trial->count = all->kernel->param_count;
    trial->on_queue.queue = oclw_queue_create(device, &profiling);
    if (!trial->on_queue.queue) return oclw__failure();
    for (size_t i = 0; i < trial->count; i++) {
        trial->args[i] = *all->items[i];
        trial->all.items[i] = &trial->args[i];
        OCLW__TRY(oclw__trial_substitute(trial, all, i));
    }
    return OCLW_OK;
}

static void oclw__trial_close(oclw__trial *trial) {
    for (size_t i = trial->count; i--;) { /* backwards, so that a clone outlives its twins */
        const oclw__stand_in *stand_in = &trial->stand_ins[i];
        if (stand_in->twin && stand_in->twin->is_slice) (void)oclw__buffer_free(stand_in->twin);
        if (stand_in->clone) (void)oclw__buffer_free(stand_in->clone);
        oclw__free(&trial->rt->heap, stand_in->expected);
    }
    if (trial->on_queue.queue) (void)oclw_queue_free(trial->on_queue.queue);
}

static oclw_rect oclw__whole_rect(const oclw_buffer *buffer) {
    oclw_rect rect = OCLW__ZERO;
    if (!buffer->root->image.size.dims) rect.size = oclw_1d(buffer->size);
    return rect;
}

static oclw_status oclw__trial_reset(oclw__trial *trial) {
    for (const oclw__stand_in *each = trial->stand_ins; each < trial->stand_ins + trial->count;
         each++) {
        if (!each->twin) continue;
        /* This lifts the mark that a refused candidate has left. */
        if (each->clone) OCLW__TRY(oclw_buffer_discard(each->clone));
        oclw_rect rect = oclw__whole_rect(each->twin);
        OCLW__TRY(oclw__copy_rect("oclw_kernel_tune", each->twin, each->original, &rect,
                                  &trial->on_queue));
    }
    return OCLW_OK;
}

/* Runs the launch once on fresh copies, and times it. */
static oclw_status oclw__trial_run(oclw__trial *trial, oclw__launch *launch, const oclw__plan *plan,
                                   double *seconds) {
    OCLW__TRY(oclw__trial_reset(trial));
    if (trial->host_clock) OCLW__TRY(oclw__queue_wait(trial->on_queue.queue));
    uint64_t began = oclw__now();
    oclw_event *event = NULL;
    oclw_event_times times = OCLW__ZERO;
    oclw_command_desc timed = {trial->on_queue.queue, NULL, 0, &event};
    OCLW__TRY(oclw__launch_rebind(launch, &trial->all));
    OCLW__TRY(oclw__launch_submit(launch, plan, &timed));
    oclw_status status = oclw_event_profile(event, &times);
    uint64_t spent = oclw__now() - began;
    oclw__event_destroy(event);
    /* Mesa 22's rusticl says that every command takes one nanosecond. The run that shows it has
     * the copies in its time, but is never the only one. */
    if (!status && times.ended <= times.started + 1) trial->host_clock = true;
    *seconds = (double)(trial->host_clock ? spent : times.ended - times.started) * 1e-9;
    return status;
}

/* Downloads a twin into a new allocation, which is the caller's even if this fails. */
static oclw_status oclw__trial_read(oclw__trial *trial, oclw_buffer *twin, unsigned char **bytes) {
    oclw_rect rect = oclw__whole_rect(twin);
    *bytes = OCLW__NEW(&trial->rt->heap, unsigned char, twin->size);
    if (!*bytes) return oclw__fail_memory(trial->rt, "the results of a tuning");
    return oclw__exchange("oclw_kernel_tune", twin, false, &rect, *bytes, NULL);
}

/* Takes the last run's results as the right ones. */
static oclw_status oclw__trial_expect(oclw__trial *trial) {
    for (size_t i = 0; i < trial->count; i++)
        if (oclw__writes_through(&trial->all, i))
            OCLW__TRY(
                oclw__trial_read(trial, trial->stand_ins[i].twin, &trial->stand_ins[i].expected));
    return OCLW_OK;
}

static bool oclw__is_nan(double x) { return !(oclw__magnitude(x) >= 0); }

static bool oclw__close_enough(oclw_type type, const unsigned char *expected,
                               const unsigned char *actual, size_t size, double tolerance) {
    if (!memcmp(expected, actual, size)) return true;
    if (!oclw__type_is_real(type)) return false;
    size_t step = oclw__type_size(type);
    double largest = 0, worst = 0;
    for (size_t at = 0; at + step <= size; at += step) {
        double a = oclw__number_read(type, expected + at).real,
               b = oclw__number_read(type, actual + at).real;
        if (oclw__magnitude(a) <= DBL_MAX) largest = OCLW__MAX(largest, oclw__magnitude(a));
        if (!memcmp(expected + at, actual + at, step) || (oclw__is_nan(a) && oclw__is_nan(b)))
            continue;
        if (!(oclw__magnitude(a - b) <= DBL_MAX)) return false; /* NaN or infinite */
        worst = OCLW__MAX(worst, oclw__magnitude(a - b));
    }
    size_t tail = size % step;
    return worst <= tolerance * largest &&
           !memcmp(expected + size - tail, actual + size - tail, tail);
}

static oclw_type oclw__element_type(const oclw_buffer *buffer, const oclw_param_info *param) {
    const oclw_image_desc *image = &buffer->root->image;
    if (!image->size.dims) return param->type;
    cl_channel_type channel = image->format.image_channel_data_type;
    return channel == CL_FLOAT        ? OCLW_TYPE_FLOAT
           : channel == CL_HALF_FLOAT ? OCLW_TYPE_HALF
                                      : OCLW_TYPE_OTHER;
}

static bool oclw__trial_agrees(oclw__trial *trial, double tolerance) {
    bool agrees = true;
    for (size_t i = 0; agrees && i < trial->count; i++) {
        const oclw__stand_in *each = &trial->stand_ins[i];
        if (!each->expected) continue;
        unsigned char *actual = NULL;
        oclw_type type = oclw__element_type(each->twin, &trial->all.kernel->params[i]);
        agrees = !oclw__trial_read(trial, each->twin, &actual) &&
                 oclw__close_enough(type, each->expected, actual, each->twin->size, tolerance);
        oclw__free(&trial->rt->heap, actual);
    }
    return agrees;
}

/* -- Tuning: the search for the fastest local size and variant --------------------------------- */

#define OCLW__MAX_SHAPES 128

typedef struct {
    oclw_kernel *kernel;
    const oclw_tune_desc *desc;
    oclw__instance *base, *best;
    size_t shapes[OCLW__MAX_SHAPES][3], shape_count;
    oclw__winner winner;
    oclw_tune_result result;
    oclw__trial trial;
    oclw__launch *launch;
    oclw__plan plan; /* of the candidate */
} oclw__tuning;

/* Powers of two. Where each costs a compile or there are three dimensions, fewer of them. */
static void oclw__list_shapes(oclw__tuning *tuning) {
    const oclw__limits *limits = &tuning->base->limits;
    const size_t *global = tuning->launch->asked.global;
    unsigned dims = tuning->launch->dims;
    size_t most = limits->tiled ? OCLW__TILE : limits->cpu ? OCLW__CPU_GROUP : 1024;
    most = OCLW__MIN(most, tuning->base->device->info->max_group_size);
    size_t step = dims == 3 || (dims == 2 && limits->cpu) ? 4 : 2;
    for (size_t size = OCLW__MIN(dims == 1 ? 16u : 64u, most); size <= most;
         size *= dims > 1 && limits->cpu && !limits->tiled ? 8 : 2)
        for (size_t x = dims == 1 ? size : 1; x <= size; x *= step)
            for (size_t y = dims == 2 ? size / x : 1; x * y <= size; y *= step) {
                size_t shape[3] = {x, y, size / x / y};
                if (oclw__within(shape, global) && tuning->shape_count < OCLW__MAX_SHAPES)
                    memcpy(tuning->shapes[tuning->shape_count++], shape, sizeof shape);
            }
}

/* The least of a few runs, and of fewer if it is slow or clearly behind. The first may include a
 * compile, so it says neither; and one disturbed run must not put a candidate behind. */
static oclw_status oclw__tuning_time(oclw__tuning *tuning, double *seconds) {
    double spent = 0;
    for (int run = 0; run < 9 && spent < 0.1; run++) {
        double once = 0;
        OCLW__TRY(oclw__trial_run(&tuning->trial, tuning->launch, &tuning->plan, &once));
        if (!run || once < *seconds) *seconds = once;
        if (run) spent += once;
        if (tuning->best && run >= 2 && *seconds > 1.5 * tuning->winner.seconds) break;
    }
    return OCLW_OK;
}

/* Sets up the launch for a shape, or with NULL for the one that the instance would get anyway. */
static oclw_status oclw__tuning_aim(oclw__tuning *tuning, oclw__instance *instance,
                                    const size_t *shape) {
    if (!shape) return oclw__plan_default(tuning->launch, instance, &tuning->plan);
    oclw__plan plan = {instance, tuning->launch->asked, tuning->launch->desc.pad, false};
    memcpy(plan.whole.local, shape, sizeof plan.whole.local);
    tuning->plan = plan;
    return OCLW_OK;
}

/* Makes the launch that has just run the winner so far. */
static void oclw__tuning_crown(oclw__tuning *tuning, double seconds, bool shaped) {
    tuning->best = tuning->plan.instance;
    tuning->winner.seconds = seconds;
    tuning->winner.shaped = shaped;
    tuning->winner.dims = tuning->launch->dims;
    for (unsigned d = 0; d < 3; d++) tuning->winner.local[d] = tuning->plan.whole.local[d];
}

/* Whether the candidate ran, and either is too slow to matter or gives the same results. */
static bool oclw__tuning_try(oclw__tuning *tuning, oclw__instance *instance, const size_t *shape) {
    double seconds = 0;
    if (oclw__tuning_aim(tuning, instance, shape) || oclw__tuning_time(tuning, &seconds))
        return false;
    /* The margin keeps noise from unseating the default. */
    bool wins = seconds < tuning->winner.seconds && seconds < 0.98 * tuning->winner.untuned_seconds;
    if ((wins || !shape) && !oclw__trial_agrees(&tuning->trial, tuning->desc->tolerance))
        return false;
    if (wins) oclw__tuning_crown(tuning, seconds, shape != NULL);
    return true;
}

static bool oclw__same_params(const oclw_kernel_info *a, const oclw_kernel_info *b) {
    bool same = a->param_count == b->param_count;
    for (size_t i = 0; same && i < a->param_count; i++) {
        const oclw_param_info *p = &a->params[i], *q = &b->params[i];
        same = p->kind == q->kind && p->access == q->access && p->write_only == q->write_only &&
               p->automatic == q->automatic && !strcmp(p->name, q->name);
    }
    return same;
}

/* Whether every argument that fits one kernel fits the other. A pointer may change its type, as
 * from float to float4. */
static bool oclw__interchangeable(const oclw_kernel_info *a, const oclw_kernel_info *b) {
    bool same = oclw__same_params(a, b);
    for (size_t i = 0; same && i < a->param_count; i++) {
        const oclw_param_info *p = &a->params[i], *q = &b->params[i];
        same = p->kind != OCLW_PARAM_VALUE ||
               (p->type == q->type && p->lanes == q->lanes && p->size == q->size);
    }
    return same;
}

/* A variant that does not build, or is another kernel, gives NULL. */
static oclw__instance *oclw__tuning_variant(oclw__tuning *tuning, size_t index) {
    const char *options = tuning->desc->variants[index] ? tuning->desc->variants[index] : "";
    oclw__quiet_begin();
    oclw__instance *instance =
        oclw__instance_variant(tuning->kernel->program, tuning->base, options);
    oclw__quiet_end();
    if (instance && oclw__interchangeable(&instance->info, &tuning->base->info)) return instance;
    oclw__warn(tuning->trial.rt, "tuning kernel \"%s\" leaves out variant \"%s\": %s",
               tuning->kernel->name, options,
               instance ? "its parameters differ" : oclw_error_message());
    tuning->result.tried++;
    tuning->result.rejected++;
    return NULL;
}

/* Each variant in turn runs in its own groups, then in every shape. The program as it is comes
 * first, and has had its own groups already. */
static oclw_status oclw__tuning_search(oclw__tuning *tuning) {
    const oclw_progress *progress = &tuning->desc->progress;
    size_t each = tuning->shape_count + 1, total = each * (tuning->desc->variant_count + 1);
    oclw__instance *instance = tuning->base;
    for (size_t done = 1;; done++) {
        if (progress->report && !progress->report(done, total, progress->user))
            return OCLW__FAIL(tuning->trial.rt, OCLW_ERROR_CANCELLED,
                              "the tuning of kernel \"%s\" was cancelled", tuning->kernel->name);
        if (done == total) return OCLW_OK;
        const size_t *shape = done % each ? tuning->shapes[done % each - 1] : NULL;
        if (!shape) instance = oclw__tuning_variant(tuning, done / each - 1);
        if (!instance || (shape && (instance->info.required_local[0] ||
                                    !oclw__shape_works(tuning->launch, instance, shape))))
            continue;
        long losses = oclw__atomic_get(&tuning->trial.rt->losses);
        oclw__quiet_begin();
        tuning->result.tried++;
        tuning->result.rejected += !oclw__tuning_try(tuning, instance, shape);
        oclw__quiet_end();
        /* A refusal rules out one candidate, but a fault may have taken the device with it. */
        if (losses != oclw__atomic_get(&tuning->trial.rt->losses))
            return OCLW__FAIL(tuning->trial.rt, OCLW_ERROR_DRIVER, "cannot tune kernel \"%s\": %s",
                              tuning->kernel->name, oclw_error_message());
    }
}

static oclw_status oclw__tuning_measure(oclw__tuning *tuning, const oclw__arguments *all) {
    const oclw_launch_desc *launch = &tuning->desc->launch;
    for (size_t i = 0; i < launch->wait_count; i++)
        OCLW__TRY(launch->wait[i]
                      ? oclw_event_wait(launch->wait[i])
                      : oclw__fail_null_in(tuning->base->device->rt, "oclw_kernel_tune", "wait"));
    OCLW__TRY(oclw__trial_open(&tuning->trial, tuning->base->device, all));
    OCLW__TRY(oclw__tuning_aim(tuning, tuning->base, NULL));
    OCLW__TRY(oclw__tuning_time(tuning, &tuning->winner.untuned_seconds));
    OCLW__TRY(oclw__trial_expect(&tuning->trial));
    oclw__tuning_crown(tuning, tuning->winner.untuned_seconds, false);
    tuning->result.tried = 1;
    /* An oclw_local argument is sized for these groups, so no variant may run in others. */
    if (tuning->launch->local_memory) tuning->launch->asked = tuning->plan.whole;
    if (!tuning->launch->asked.local[0]) oclw__list_shapes(tuning);
    OCLW__TRY(oclw__tuning_search(tuning));
    oclw__winner_store(tuning->kernel->program, tuning->base, tuning->best, &tuning->winner);
    return OCLW_OK;
}

static uint64_t oclw__search_hash(const oclw_tune_desc *desc, uint64_t launch_hash) {
    oclw__scalar tolerance;
    tolerance.f64 = desc->tolerance;
    uint64_t hash = oclw__mix(launch_hash + tolerance.u64);
    for (size_t i = 0; i < desc->variant_count; i++) {
        for (const char *c = desc->variants[i]; c && *c; c++)
            hash = oclw__mix(hash + (unsigned char)*c);
        hash = oclw__mix(hash + 256);
    }
    return hash;
}

static oclw_status oclw__tuning_check(oclw__tuning *tuning, const oclw__arguments *all) {
    const oclw__instance *base = tuning->base;
    const oclw_tune_desc *desc = tuning->desc;
    OCLW__TRY(oclw__check_list(base->device->rt, desc->variants, desc->variant_count,
                               "oclw_tune_desc.variants", "variant_count"));
    OCLW__TRY(oclw__check_list(base->device->rt, desc->launch.wait, desc->launch.wait_count,
                               "the wait list", "wait_count"));
    const char *fault = NULL;
    if (!tuning->launch->items) fault = "its range is empty";

    if (!(desc->tolerance >= 0 && desc->tolerance <= DBL_MAX))
        fault = "the tolerance must be finite, and 0 or more";
    if (fault)
        return OCLW__FAIL(base->device->rt, OCLW_ERROR_INVALID, "cannot tune kernel \"%s\": %s",
                          tuning->kernel->name, fault);
    return oclw__launch_rebind(tuning->launch, all);
}

static oclw_status oclw__tuning_run(oclw__tuning *tuning, const oclw__arguments *all) {
    OCLW__TRY(oclw__tuning_check(tuning, all));
    uint64_t launch = oclw__launch_hash(tuning->launch);
    uint64_t search = oclw__search_hash(tuning->desc, launch);
    tuning->best = oclw__winner_get(tuning->base, &tuning->winner);
    if (tuning->best && tuning->winner.search == search && !tuning->desc->again) return OCLW_OK;
    tuning->best = NULL;
    tuning->winner.launch = launch;
    tuning->winner.search = search;
    oclw_status status = oclw__tuning_measure(tuning, all);
    oclw__trial_close(&tuning->trial);
    return status;
}

static oclw_status oclw__tune(oclw__tuning *tuning, oclw_args args) {
    oclw_queue *queue = tuning->desc->launch.queue;
    OCLW__TRY(oclw__queue_or_default(tuning->kernel->program->rt, &queue));
    tuning->base = oclw__kernel_instance(tuning->kernel, queue->device);
    tuning->launch = tuning->base ? oclw__launch_new(tuning->kernel, tuning->base) : NULL;
    if (!tuning->launch) return oclw__failure();
    OCLW__TRY(oclw__launch_prepare(tuning->launch, &tuning->desc->launch));
    oclw__arguments all;
    oclw__arguments_gather(&all, tuning->kernel, tuning->base, args);
    oclw_status status = oclw__arguments_complete(&all, tuning->base, args);
    if (!status) status = oclw__tuning_run(tuning, &all);
    oclw__arguments_drop(&all, queue->device->rt);
    if (status) return status;
    tuning->result.local = oclw__winner_local(&tuning->winner);
    tuning->result.variant = tuning->best->variant ? tuning->best->variant : "";
    tuning->result.seconds = tuning->winner.seconds;
    tuning->result.untuned_seconds = tuning->winner.untuned_seconds;
    return OCLW_OK;
}

OCLW_API oclw_status oclw_kernel_tune(oclw_kernel *kernel, const oclw_tune_desc *desc,
                                      oclw_args args, oclw_tune_result *result) {
    static const oclw_tune_desc none = OCLW__ZERO;
    static const oclw_tune_result nothing = {{0, {0, 0, 0}}, "", 0, 0, 0, 0};
    if (!desc) desc = &none;
    if (result) *result = nothing;
    if (desc->launch.event) *desc->launch.event = NULL;
    OCLW__TRY(OCLW__ENTER(kernel));
    oclw_runtime *rt = kernel->program->rt;
    oclw__tuning *tuning = OCLW__NEW(&rt->heap, oclw__tuning, 1);
    if (!tuning) return oclw__fail_memory(rt, "a tuning");
    tuning->kernel = kernel;
    tuning->desc = desc;
    bool had_failed = oclw_error_status() != OCLW_OK;
    oclw_status status = oclw__tune(tuning, args);
    if (!status && !had_failed) oclw__remember(OCLW_OK, NULL); /* A rejection is no failure. */
    if (!status && result) *result = tuning->result;
    oclw__launch_free(tuning->launch);
    oclw__free(&rt->heap, tuning);
    return status;
}

/* == Partitioned launches: one range in parts, on every device, inside a budget ================ */

/* -- A partitioned launch in progress -------------------------------------------------------------
 *
 * Offsets and lengths count steps: indices of the range's last dimension. */

/* Parts in flight on a device: one going up, one running and one coming down. */
#define OCLW__PARTS_IN_FLIGHT 3

/* A buffer that reaches the devices in pieces. Arguments that split it alike share one. */
typedef struct {
    oclw_buffer *buffer;
    unsigned char *host;
    size_t step, halo; /* with a step of 0, each piece is all of it */
    oclw_access access;
} oclw__split;

typedef struct {
    size_t offset, length;
} oclw__part;

/* An in-order queue that takes one part at a time through upload, kernel and download. */
typedef struct {
    oclw_queue *queue;
    oclw_buffer *pieces[OCLW__MAX_PARAMS]; /* by split */
    oclw_event *launched;
    oclw__part part; /* empty once it is done */
    uint64_t began;
    size_t load; /* the worker's steps in flight when it began, or 0 if its time tells nothing */
} oclw__lane;

/* One device's share of the work. */
typedef struct {
    struct oclw__parts *job;
    oclw_device *device;
    bool peer;      /* of the first worker's kind */
    size_t longest; /* part that its pieces hold; 0 if the device is too small to take part */
    size_t lane_count;
    oclw__lane lanes[OCLW__PARTS_IN_FLIGHT];
    size_t begun, ended;  /* parts, which take the lanes in turn */
    oclw__launch *launch; /* made for its first part */
    oclw__thread thread;
    bool called, running; /* a thread was asked for; there is one to join */

    /* Guarded by the job's lock. */
    size_t in_flight, last_length;
    double pace; /* seconds a step; 0 until it has been measured */
} oclw__worker;

typedef struct oclw__parts {
    oclw_runtime *rt;
    oclw_kernel *kernel;
    const oclw_parts_desc *desc;
    oclw_launch_desc launch; /* of the whole range */
    size_t total, items_a_step;
    size_t grain; /* every part but the last is this times a power of two */
    oclw__arguments all;
    oclw__split splits[OCLW__MAX_PARAMS], *splits_end;
    oclw__split *split_of[OCLW__MAX_PARAMS]; /* by parameter, or NULL */
    oclw__worker *workers; /* the first has the best device, and the caller's thread */
    oclw__worker *workers_end;
    size_t reported;

    oclw__mutex lock; /* guards the rest; never held through a call to a driver */
    oclw__condition changed;
    size_t next, done;
    oclw_status status;  /* the first failure, which stops every worker */
    oclw_device *failed; /* NULL if it was cancelled */
    char *cause;
} oclw__parts;

/* -- Split buffers: which arguments may go in pieces, and the bytes of each piece -------------- */

static oclw_buffer *oclw__memory_at(const oclw__parts *job, size_t index) {
    return oclw__arg_memory(job->all.items[index]);
}

static oclw_access oclw__access_at(const oclw__parts *job, size_t index) {
    return oclw__arg_access(job->all.items[index], &job->all.kernel->params[index]);
}

#define OCLW__REFUSE(job, index, status, format, ...)                                   \
    OCLW__FAIL((job)->rt, status,                                                       \
               "cannot launch kernel \"%s\" in parts: the argument for \"%s\" " format, \
               (job)->kernel->name, (job)->all.kernel->params[index].name, __VA_ARGS__)

/* Checks a buffer or image by itself. */
static oclw_status oclw__split_allowed(const oclw__parts *job, size_t index) {
    const oclw_arg *arg = job->all.items[index];
    const oclw_buffer *buffer = oclw__arg_memory(arg);
    bool written = buffer->size && oclw__access_at(job, index) != OCLW_READ;
    const char *fault = NULL;
    if (written && !arg->split)
        fault = arg->kind == OCLW__ARG_IMAGE
                    ? "is an image that is written, and images cannot be split; write a buffer"
                    : "is written but not split; use oclw_split, or oclw_in if it is only read";
    if (written && arg->halo) fault = "is written, so it can have no halo; write another buffer";
    size_t element = job->all.kernel->params[index].size;
    if (arg->split && element && arg->size % element)
        fault = "is split in the middle of an element; give the step in bytes";
    if (arg->split && !arg->size) fault = "is split with a step of 0; give the bytes of one step";
    if (!oclw__buffer_is_open(buffer)) fault = "has been freed; set another";
    if (fault) return OCLW__REFUSE(job, index, OCLW_ERROR_ARGUMENT, "%s", fault);
    if (!arg->split || buffer->size / arg->size >= job->total) return OCLW_OK;
    return OCLW__REFUSE(job, index, OCLW_ERROR_RANGE,
                        "is too short: it has %zu bytes, and the range has %zu steps of %zu",
                        buffer->size, job->total, arg->size);
}

static bool oclw__split_alike(const oclw_arg *a, const oclw_arg *b) {
    const oclw_buffer *x = oclw__arg_memory(a), *y = oclw__arg_memory(b);
    return a->split && b->split && a->size == b->size && a->halo == b->halo &&
           oclw__same_bytes(x, y);
}

/* Finds whether an argument lies in a buffer that another writes. One part must not read what
 * another writes, so they can share bytes only if they are split alike. */
static oclw_status oclw__split_neighbours(const oclw__parts *job, size_t index, bool *written) {
    const oclw_buffer *a = oclw__memory_at(job, index);
    for (size_t i = 0; i < job->all.kernel->param_count; i++) {
        const oclw_buffer *b = oclw__memory_at(job, i);
        if (!b || !b->size || b->root != a->root || oclw__access_at(job, i) == OCLW_READ) continue;
        *written = true;
        if (oclw__share_bytes(a, b) && !oclw__split_alike(job->all.items[index], job->all.items[i]))
            return OCLW__REFUSE(job, index, OCLW_ERROR_OVERLAP,
                                "overlaps that for \"%s\", which is written; split both alike, "
                                "with no halo, or pass a copy",
                                job->all.kernel->params[i].name);
    }
    return OCLW_OK;
}

static void oclw__split_add(oclw__parts *job, size_t index) {
    const oclw_arg *arg = job->all.items[index];
    oclw_access access = oclw__access_at(job, index);
    for (size_t i = 0; i < index; i++) {
        if (!oclw__split_alike(arg, job->all.items[i])) continue;
        oclw__split *shared = job->split_of[index] = job->split_of[i];
        if (shared->access != access) shared->access = OCLW_READ_WRITE;
        return;
    }
    oclw__split split = {oclw__arg_memory(arg), NULL, arg->size, arg->halo, access};
    job->split_of[index] = job->splits_end++;
    *job->split_of[index] = split;
}

/* Checks every argument, and lists the splits. */
static oclw_status oclw__splits_find(oclw__parts *job, oclw_device *device) {
    size_t count = job->all.kernel->param_count;
    for (size_t i = 0; i < count; i++) {
        oclw_arg number;
        const oclw_arg *arg =
            oclw__arg_in_part(job->all.items[i], OCLW__MAX(job->total, 1) - 1, 0, &number);
        OCLW__TRY(oclw__arg_check(device, job->all.kernel, i, arg));
        if (oclw__arg_memory(arg)) OCLW__TRY(oclw__split_allowed(job, i));
    }
    for (size_t i = 0; i < count; i++) {
        bool written = false;
        if (!oclw__memory_at(job, i) || !oclw__memory_at(job, i)->size) continue;
        OCLW__TRY(oclw__split_neighbours(job, i, &written));
        /* A slice that went whole would take along the bytes that parts are writing. */
        if (job->all.items[i]->split || written) oclw__split_add(job, i);
    }
    return OCLW_OK;
}

/* Takes the split buffers to the host, where they stay. */
static oclw_status oclw__splits_take(oclw__parts *job, oclw_device *device) {
    for (oclw__split *split = job->splits; split < job->splits_end; split++) {
        if (!oclw_buffer_host(split->buffer, split->access)) return oclw__failure();
        oclw__buffer_pin(split->buffer, device);
        /* Again, as a new pin counts as an up-to-date copy. */
        split->host = (unsigned char *)oclw_buffer_host(split->buffer, split->access);
        if (!split->host) return oclw__failure();
    }
    return OCLW_OK;
}

/* The bytes of so many steps and a halo, as far as the buffer has them. */
static size_t oclw__split_reach(const oclw__split *split, size_t steps) {
    size_t size = split->buffer->size, bytes = size;
    if (split->step && steps <= SIZE_MAX - split->halo)
        (void)oclw__mul_add(steps + split->halo, split->step, 0, &bytes);
    return OCLW__MIN(bytes, size);
}

/* The size of a piece that holds any part of this length. */
static size_t oclw__piece_size(const oclw__split *split, size_t length) {
    return oclw__split_reach(split, length + OCLW__MIN(split->halo, SIZE_MAX - length));
}

/* Where a part's piece starts on the host, and its size. */
static unsigned char *oclw__piece_bytes(const oclw__split *split, oclw__part part, size_t *size) {
    size_t start = (part.offset - OCLW__MIN(part.offset, split->halo)) * split->step;
    *size = oclw__split_reach(split, part.offset + part.length) - start;
    return split->host + start;
}

/* -- How long a device's parts are, and how many it has in flight ------------------------------ */

/* Filling and draining the pipeline costs about two parts, so each device gets at least this many.
 * Parts of more bytes than this would be no faster, and only hold memory. */
#define OCLW__PARTS_WANTED 24
#define OCLW__PART_BYTES (32 * OCLW__MIB)

typedef struct {
    uint64_t bytes, largest;
} oclw__footprint;

/* The pool rounds a size up by less than an eighth, or to a multiple of 256. */
static void oclw__footprint_add(oclw__footprint *footprint, uint64_t size, size_t copies) {
    footprint->bytes += copies * (size + OCLW__MAX(size / 8, 256));
    footprint->largest = OCLW__MAX(footprint->largest, size);
}

/* Whether an argument is the first to bring all of its buffer to the device, as a slice does. */
static bool oclw__goes_whole(const oclw__parts *job, size_t index) {
    const oclw_buffer *buffer = oclw__memory_at(job, index);
    if (!buffer || job->split_of[index]) return false;
    for (size_t i = 0; i < index; i++) {
        const oclw_buffer *earlier = oclw__memory_at(job, i);
        if (earlier && !job->split_of[i] && earlier->root == buffer->root) return false;
    }
    return true;
}

static oclw__footprint oclw__footprint_of(oclw__parts *job, size_t length, size_t lanes) {
    oclw__footprint footprint = OCLW__ZERO;
    for (size_t i = 0; i < job->all.kernel->param_count; i++)
        if (oclw__goes_whole(job, i))
            oclw__footprint_add(&footprint, oclw__memory_at(job, i)->root->whole.size, 1);
    for (oclw__split *split = job->splits; split < job->splits_end; split++)
        oclw__footprint_add(&footprint, oclw__piece_size(split, length), lanes);
    return footprint;
}

static uint64_t oclw__budget(const oclw__worker *worker) {
    uint64_t given = worker->job->desc->budget, memory = worker->device->info->global_memory;
    return given ? OCLW__MIN(given, memory) : memory / 2;
}

static bool oclw__budget_allows(const oclw__worker *worker, size_t length, size_t lanes) {
    oclw__footprint footprint = oclw__footprint_of(worker->job, length, lanes);
    return footprint.bytes <= oclw__budget(worker) &&
           footprint.largest <= worker->device->info->max_allocation;
}

/* The longest length for a part that is within a limit, or else the shortest. Powers of two share
 * pooled pieces and compiled shapes, and any local size that oclw picks divides them: so only the
 * range's last part is ever padded. */
static size_t oclw__length_within(const oclw__parts *job, size_t limit) {
    return job->grain * oclw__power_of_two_within(limit / job->grain);
}

/* The length that is fastest, if memory is no object. */
static size_t oclw__length_wanted(const oclw__worker *worker) {
    oclw__parts *job = worker->job;
    const oclw_device_info *info = worker->device->info;
    size_t length = job->total / OCLW__PARTS_WANTED, peers = 0;
    for (oclw__worker *other = job->workers; other < job->workers_end; other++)
        peers += other->peer;
    length /= OCLW__MAX(peers, 1);
    for (oclw__split *split = job->splits; split < job->splits_end; split++)
        if (split->step) length = OCLW__MIN(length, OCLW__PART_BYTES / split->step);
    /* A part with fewer work-items than this would leave some of the device idle. */
    size_t items = (size_t)info->compute_units * (info->type == OCLW_DEVICE_CPU ? 64 : 4096);
    size_t filling = OCLW__MIN(items / job->items_a_step, job->total * 2 - 1);
    return oclw__length_within(job, OCLW__MAX(length, filling));
}

/* Shortens the parts until they fit, and as a last resort gives up lanes. */
static void oclw__budget_plan(oclw__worker *worker) {
    size_t length = oclw__length_wanted(worker);
    size_t lanes = worker->device->quirks.queues_clash ? 1 : OCLW__PARTS_IN_FLIGHT;
    while (lanes && !oclw__budget_allows(worker, length, lanes)) {
        if (length > worker->job->grain)
            length /= 2;
        else
            lanes--;
    }
    worker->longest = lanes ? length : 0;
    worker->lane_count = lanes;
}

static oclw_status oclw__fail_budget(const oclw__worker *worker) {
    oclw__parts *job = worker->job;
    const oclw_device_info *info = worker->device->info;
    oclw__footprint least = oclw__footprint_of(job, job->grain, 1);
    bool over = least.largest <= info->max_allocation;
    return OCLW__FAIL(job->rt, OCLW_ERROR_LIMIT,
                      "cannot launch kernel \"%s\" in parts on %s: a part of %zu step%s, with the "
                      "buffers that go whole, needs %llu bytes%s is %llu; %ssplit more finely",
                      job->kernel->name, info->name, job->grain, job->grain == 1 ? "" : "s",
                      (unsigned long long)(over ? least.bytes : least.largest),
                      over ? ", and the budget" : " in one piece, and the largest allocation",
                      (unsigned long long)(over ? oclw__budget(worker) : info->max_allocation),
                      over ? "raise it, or " : "");
}

/* -- Which device takes the next part -------------------------------------------------------------
 *
 * A part cannot be taken back, so a device gets one only if it should be done with it before its
 * rivals are done with the rest. Peers are taken to be fast until they are measured. Any other
 * device is taken to be slow, and works its way up from a tiny part. The job is locked. */

/* Paces vary by this factor from part to part. */
#define OCLW__PACE_MARGIN 1.5

/* Seconds to allow a device that is no peer: for its context and a build, or once it has those, for
 * compiling a new local size. PoCL takes about half of each. */
#define OCLW__COLD_START 2.0
#define OCLW__WARM_START 0.15

static bool oclw__same_kind(const oclw_device_info *a, const oclw_device_info *b) {
    return a->platform == b->platform && a->type == b->type &&
           a->unified_memory == b->unified_memory;
}

/* The other devices that have been measured, and are not much slower than this one. */
typedef struct {
    double steps_a_second;
    double backlog; /* their steps in flight, of which half are taken to be done */
    bool faster;    /* one of them is */
} oclw__rivals;

static oclw__rivals oclw__rivals_of(const oclw__worker *worker) {
    oclw__rivals rivals = OCLW__ZERO;
    double pace = worker->pace > 0 ? worker->pace : DBL_MAX;
    for (oclw__worker *other = worker->job->workers; other < worker->job->workers_end; other++) {
        if (other == worker || other->pace <= 0 || other->pace / OCLW__PACE_MARGIN > pace) continue;
        rivals.steps_a_second += 1 / other->pace;
        rivals.backlog += (double)other->in_flight / 2;
        rivals.faster = rivals.faster || other->pace < pace;
    }
    return rivals;
}

static double oclw__start_time(const oclw__worker *worker) {
    if (worker->peer) return 0;
    oclw__instance_cell *cell = &worker->job->kernel->cells[worker->device->index];
    return oclw__atomic_get(&cell->ready) ? OCLW__WARM_START : OCLW__COLD_START;
}

/* How many times slower than its rivals a device may turn out to be. */
static double oclw__feared_slowdown(const oclw__worker *worker) {
    oclw_device_type best = worker->job->workers->device->info->type;
    return worker->device->info->type == OCLW_DEVICE_CPU && best != OCLW_DEVICE_CPU ? 1000 : 16;
}

static bool oclw__in_time(const oclw__worker *worker, size_t length) {
    const oclw__parts *job = worker->job;
    oclw__rivals rivals = oclw__rivals_of(worker);
    bool measured = worker->pace > 0;
    if (!measured && (worker->peer || rivals.steps_a_second <= 0)) return worker->peer;
    /* The fastest device never stays idle, so the job always advances. */
    if (rivals.steps_a_second <= 0 || (!rivals.faster && !worker->in_flight)) return true;
    double pace = measured ? worker->pace : oclw__feared_slowdown(worker) / rivals.steps_a_second;
    double own = (double)(worker->in_flight + length) * pace * OCLW__PACE_MARGIN;
    double rest = (double)(job->total - job->next - length) + rivals.backlog;
    return oclw__start_time(worker) + own <= rest / rivals.steps_a_second;
}

/* The length of the part that a worker should begin now, or 0. */
static size_t oclw__next_length(const oclw__worker *worker) {
    const oclw__parts *job = worker->job;
    size_t left = job->total - job->next, length = worker->longest;
    size_t lanes = worker == job->workers || worker->pace > 0 ? worker->lane_count : 1;
    if (job->status || worker->begun - worker->ended >= lanes) return 0;
    if (!worker->peer) {
        size_t limit = worker->last_length ? worker->last_length * 8 : job->total >> 16;
        length = OCLW__MIN(length, oclw__length_within(job, limit));
    }
    /* Shorter parts are less efficient: they are only for a device that would have none. */
    size_t shortest = worker->peer || worker->in_flight ? length : job->grain;
    for (; length && length >= shortest; length /= 2)
        if (oclw__in_time(worker, OCLW__MIN(length, left))) return OCLW__MIN(length, left);
    return 0;
}

static oclw__lane *oclw__part_begin(oclw__worker *worker, size_t length) {
    oclw__lane *lane = &worker->lanes[worker->begun++ % worker->lane_count];
    lane->part.offset = worker->job->next;
    lane->part.length = worker->last_length = length;
    worker->job->next += length;
    worker->in_flight += length;
    lane->began = oclw__now();
    lane->load = worker->ended ? worker->in_flight : 0; /* The first ones wait for compilers. */
    return lane;
}

/* A part takes as long as all that was in flight when it began, whether the driver runs commands in
 * the background or inside the calls. */
static void oclw__part_end(oclw__worker *worker, oclw__lane *lane) {
    if (lane->load) worker->pace = (double)(oclw__now() - lane->began) * 1e-9 / (double)lane->load;
    worker->ended++;
    worker->in_flight -= lane->part.length;
    worker->job->done += lane->part.length;
    lane->part.length = 0;
}

/* -- Taking one part through a device: upload, kernel and download ----------------------------- */

/* Nobody else knows the piece, so its lock may follow any other. */
static oclw_status oclw__piece_label(oclw_buffer *piece, oclw__root *root) {
    oclw__lock(&root->lock);
    oclw_status status = oclw_buffer_label(piece, root->label);
    oclw__unlock(&root->lock);
    return status;
}

/* On an H100 a new queue costs 170 microseconds and a new buffer 72, so the device keeps the queues
 * and the pool the pieces. */
static oclw_status oclw__lane_open(oclw__worker *worker, oclw__lane *lane) {
    static const oclw__queue_role roles[OCLW__PARTS_IN_FLIGHT] = {OCLW__DEFAULT, OCLW__SECOND_LANE,
                                                                  OCLW__THIRD_LANE};
    oclw__parts *job = worker->job;
    lane->queue = oclw__own_queue(worker->device, roles[lane - worker->lanes]);
    if (!lane->queue) return oclw__failure();
    for (size_t i = 0; job->splits + i < job->splits_end; i++) {
        size_t size = oclw__piece_size(&job->splits[i], worker->longest);
        lane->pieces[i] = oclw_buffer_alloc(job->rt, size);
        if (!lane->pieces[i]) return oclw__failure();
        OCLW__TRY(oclw__piece_label(lane->pieces[i], job->splits[i].buffer->root));
    }
    return OCLW_OK;
}

static oclw_status oclw__lane_transfer(oclw__parts *job, oclw__lane *lane, bool upload) {
    oclw_command_desc on_lane = {lane->queue, NULL, 0, NULL};
    for (size_t i = 0; job->splits + i < job->splits_end; i++) {
        if (job->splits[i].access == (upload ? OCLW_OVERWRITE : OCLW_READ)) continue;
        size_t size;
        unsigned char *bytes = oclw__piece_bytes(&job->splits[i], lane->part, &size);
        oclw_rect line = oclw__line(0, 0, size);
        OCLW__TRY(
            oclw__exchange("oclw_launch_parts", lane->pieces[i], upload, &line, bytes, &on_lane));
    }
    return OCLW_OK;
}

/* The job's arguments with a part's pieces and numbers, for which `room` has a place each. */
static void oclw__lane_arguments(const oclw__parts *job, const oclw__lane *lane,
                                 oclw__arguments *all, oclw_arg *room) {
    all->kernel = job->all.kernel;
    all->held_count = 0;
    for (size_t i = 0; i < all->kernel->param_count; i++) {
        const oclw_arg *arg = job->all.items[i];
        all->items[i] = oclw__arg_in_part(arg, lane->part.offset, lane->part.length, &room[i]);
        if (!job->split_of[i]) continue;
        oclw_buffer *piece = lane->pieces[job->split_of[i] - job->splits];
        room[i] = oclw__make_arg(OCLW__ARG_BUFFER, piece, oclw__access_at(job, i), 0);
        all->items[i] = &room[i];
    }
}

/* As oclw_launch, which has no way to replace an AUTOMATIC argument for one launch. */
static oclw_status oclw__lane_launch(oclw__worker *worker, oclw__lane *lane) {
    const oclw__parts *job = worker->job;
    if (!worker->launch) {
        oclw__instance *instance = oclw__kernel_instance(job->kernel, worker->device);
        if (!instance) return oclw__failure();
        if (!oclw__same_params(&instance->info, job->all.kernel))
            return OCLW__FAIL(job->rt, OCLW_ERROR_ARGUMENT,
                              "it has other parameters there; leave that device out");
        worker->launch = oclw__launch_new(job->kernel, instance);
        if (!worker->launch) return oclw__failure();
    }
    oclw_launch_desc desc = job->launch;
    desc.global.size[desc.global.dims - 1] = lane->part.length;
    oclw_command_desc command = {lane->queue, NULL, 0, &lane->launched};
    oclw__arguments all;
    oclw_arg room[OCLW__MAX_PARAMS];
    oclw__lane_arguments(job, lane, &all, room);
    OCLW__TRY(oclw__launch_prepare(worker->launch, &desc));
    OCLW__TRY(oclw__launch_rebind(worker->launch, &all));
    return oclw__adapt_submit(worker->launch, &command);
}

static oclw_status oclw__lane_submit(oclw__worker *worker, oclw__lane *lane) {
    if (!lane->queue) OCLW__TRY(oclw__lane_open(worker, lane));
    OCLW__TRY(oclw__lane_transfer(worker->job, lane, true));
    OCLW__TRY(oclw__lane_launch(worker, lane));
    return oclw__lane_transfer(worker->job, lane, false);
}

static oclw_status oclw__lane_wait(oclw__lane *lane) {
    oclw_status status = oclw_queue_wait(lane->queue);
    if (!lane->launched) return status;
    /* A queue reports a failure once, perhaps to another thread's wait. The event keeps it. */
    if (!status) status = oclw_event_wait(lane->launched);
    (void)oclw_event_free(lane->launched);
    lane->launched = NULL;
    return status;
}

/* Afterwards no command uses the host's arrays. The result of each part is known by now. */
static void oclw__lane_close(oclw__lane *lane) {
    if (!lane->queue) return;
    if (lane->part.length) (void)oclw__lane_wait(lane);
    for (size_t i = 0; i < OCLW__COUNT(lane->pieces) && lane->pieces[i]; i++)
        (void)oclw_buffer_free(lane->pieces[i]);
}

/* -- The workers, and the call that runs them -----------------------------------------------------
 *
 * The caller's thread drives the best device, and between its parts reports progress and starts a
 * thread for each other device that has become worth it. A short job so pays for none. */

/* Keeps the first failure, with this thread's message if it is a device's. The job is locked. */
static void oclw__parts_stop(oclw__parts *job, oclw_status status, oclw_device *device) {
    if (job->status) return;
    job->status = status;
    job->failed = device;
    if (device) job->cause = oclw__copy_string(&job->rt->heap, oclw_error_message());
    oclw__condition_wake(&job->changed);
}

/* Begins a part of this length, or with 0 waits for the oldest. The job is locked. */
static oclw_status oclw__worker_advance(oclw__worker *worker, size_t length) {
    oclw__parts *job = worker->job;
    oclw__lane *lane = length ? oclw__part_begin(worker, length)
                              : &worker->lanes[worker->ended % worker->lane_count];
    oclw__unlock(&job->lock);
    oclw__quiet_begin(); /* The call reports one failure, once it knows what is not done. */
    oclw_status status = length ? oclw__lane_submit(worker, lane) : oclw__lane_wait(lane);
    oclw__quiet_end();
    oclw__lock(&job->lock);
    if (status) oclw__parts_stop(job, status, worker->device);
    if (!status && !length) oclw__part_end(worker, lane);
    oclw__condition_wake(&job->changed);
    return status;
}

static void oclw__worker_run(void *argument);

/* The job is locked before and after. */
static void oclw__parts_supervise(oclw__parts *job) {
    const oclw_progress *progress = &job->desc->progress;
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++) {
        if (worker == job->workers || worker->called || !oclw__next_length(worker)) continue;
        worker->called = true; /* If there is no thread to be had, the others do its share. */
        worker->running = oclw__thread_start(&worker->thread, oclw__worker_run, worker);
    }
    while (progress->report && !job->status && job->reported < job->done) {
        job->reported = job->done;
        oclw__unlock(&job->lock);
        bool go_on = progress->report(job->reported, job->total, progress->user);
        oclw__lock(&job->lock);
        if (!go_on) oclw__parts_stop(job, OCLW_ERROR_CANCELLED, NULL);
    }
}

static void oclw__worker_run(void *argument) {
    oclw__worker *worker = (oclw__worker *)argument;
    oclw__parts *job = worker->job;
    bool supervises = worker == job->workers;
    oclw__lock(&job->lock);
    for (oclw_status status = OCLW_OK; !status;) {
        if (supervises) oclw__parts_supervise(job);
        size_t length = oclw__next_length(worker);
        if (length || worker->in_flight)
            status = oclw__worker_advance(worker, length);
        else if (job->status || (supervises ? job->done : job->next) == job->total)
            break;
        else
            oclw__condition_wait(&job->changed, &job->lock);
    }
    oclw__unlock(&job->lock);
    oclw__quiet_begin();
    for (size_t i = 0; i < worker->lane_count; i++) oclw__lane_close(&worker->lanes[i]);
    oclw__quiet_end();
}

/* The first part from `offset` on that is not done: one left in a lane, or all not begun. */
static oclw__part oclw__part_undone(const oclw__parts *job, size_t offset) {
    oclw__part first = {job->next, offset <= job->next ? job->total - job->next : 0};
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        for (size_t i = 0; i < worker->lane_count; i++) {
            oclw__part part = worker->lanes[i].part;
            if (part.length && part.offset >= offset && part.offset < first.offset) first = part;
        }
    return first;
}

static void oclw__print_undone(oclw__text *text, const oclw__parts *job) {
    const char *separator = "";
    for (oclw__part part = oclw__part_undone(job, 0); part.length; separator = ", ") {
        size_t first = part.offset, end = first;
        for (; part.length && part.offset == end; part = oclw__part_undone(job, end))
            end += part.length;
        oclw__text_print(text, "%s%zu to %zu", separator, first, end - 1);
    }
    if (!*separator) oclw__text_print(text, "none");
}

static oclw_status oclw__parts_fail(const oclw__parts *job) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot finish kernel \"%s\" in parts (steps not done, of %zu: ",
                     job->kernel->name, job->total);
    oclw__print_undone(&text, job);
    if (job->failed)
        oclw__text_print(&text, "): device %zu, %s, failed: %s", job->failed->index,
                         job->failed->info->name,
                         job->cause ? job->cause : oclw_status_text(job->status));
    else
        oclw__text_print(&text, "): the progress callback cancelled it");
    return oclw__fail_text(job->rt, job->status, &text);
}

static oclw_status oclw__parts_run(oclw__parts *job) {
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        oclw__budget_plan(worker);
    if (!job->workers->longest) return oclw__fail_budget(job->workers);
    OCLW__TRY(oclw__splits_take(job, job->workers->device));
    oclw__worker_run(job->workers);
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        if (worker->running) oclw__thread_join(&worker->thread);
    return job->status ? oclw__parts_fail(job) : OCLW_OK;
}

static bool oclw__parts_uses(const oclw_parts_desc *desc, const oclw_device *device) {
    for (size_t i = 0; i < desc->device_count; i++)
        if (desc->devices[i] == device) return true;
    return !desc->device_count;
}

/* Makes a worker for each device, best first, however the caller has listed them. */
static oclw_status oclw__parts_staff(oclw__parts *job) {
    oclw_runtime *rt = job->rt;
    const oclw_parts_desc *desc = job->desc;
    OCLW__TRY(oclw__check_list(rt, desc->devices, desc->device_count, "oclw_parts_desc.devices",
                               "device_count"));
    for (size_t i = 0; i < desc->device_count; i++) {
        if (!desc->devices[i]) return oclw__fail_null_in(rt, "oclw_launch_parts", "devices");
        if (desc->devices[i]->rt != rt) return oclw__fail_foreign(rt, "a device");
    }
    job->workers = job->workers_end = OCLW__NEW(&rt->heap, oclw__worker, rt->device_count);
    if (!job->workers) return oclw__fail_memory(rt, "the workers of a partitioned launch");
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++) {
        if (!oclw__parts_uses(desc, device)) continue;
        oclw__worker *worker = job->workers_end++;
        worker->job = job;
        worker->device = device;
        worker->peer = oclw__same_kind(device->info, job->workers->device->info);
    }
    return OCLW_OK;
}

/* Checks the range as a plain launch on the best device would, and finds its steps. */
static oclw_status oclw__parts_measure(oclw__parts *job) {
    oclw_launch_desc *desc = &job->launch;
    desc->global = job->desc->global;
    desc->local = job->desc->local;
    desc->pad = job->desc->pad;
    oclw__instance *instance = oclw__kernel_instance(job->kernel, job->workers->device);
    oclw__launch *plain = job->workers->launch =
        instance ? oclw__launch_new(job->kernel, instance) : NULL;
    if (!plain) return oclw__failure();
    OCLW__TRY(oclw__launch_prepare(plain, desc));
    size_t items = plain->items, last = plain->dims - 1;
    job->grain = 1;
    if (!items) return OCLW_OK;
    job->total = plain->asked.global[last];
    job->items_a_step = items / job->total;
    if (!oclw__fixed_local(plain->instance, &plain->asked)) return OCLW_OK;
    desc->local.dims = plain->dims;
    memcpy(desc->local.size, plain->plan.whole.local, sizeof desc->local.size);
    job->grain = plain->plan.whole.local[last];
    return OCLW_OK;
}

static oclw_status oclw__parts_launch(oclw__parts *job, oclw_args args) {
    OCLW__TRY(oclw__parts_staff(job));
    OCLW__TRY(oclw__parts_measure(job));
    const oclw__instance *instance = job->workers->launch->instance;
    oclw__arguments_gather(&job->all, job->kernel, instance, args);
    oclw_status status = oclw__arguments_complete(&job->all, instance, args);
    if (!status) status = oclw__splits_find(job, job->workers->device);
    if (!status && job->total) status = oclw__parts_run(job);
    oclw__arguments_drop(&job->all, job->rt);
    return status;
}

static oclw_status oclw__launch_parts(oclw_kernel *kernel, const oclw_parts_desc *desc,
                                      oclw_args args) {
    oclw_runtime *rt = kernel->program->rt;
    oclw__parts *job = OCLW__NEW(&rt->heap, oclw__parts, 1);
    if (!job) return oclw__fail_memory(rt, "a partitioned launch");
    job->rt = rt;
    job->kernel = kernel;
    job->desc = desc;
    job->splits_end = job->splits;
    oclw__mutex_init(&job->lock);
    oclw__condition_init(&job->changed);
    oclw_status status = oclw__parts_launch(job, args);
    oclw__condition_destroy(&job->changed);
    oclw__mutex_destroy(&job->lock);
    oclw__free(&rt->heap, job->cause);
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        oclw__launch_free(worker->launch);
    oclw__free(&rt->heap, job->workers);
    oclw__free(&rt->heap, job);
    return status;
}

OCLW_API oclw_status oclw_launch_parts(oclw_kernel *kernel, const oclw_parts_desc *desc,
                                       oclw_args args) {
    static const oclw_parts_desc none = OCLW__ZERO;
    oclw_status status = OCLW__ENTER(kernel);
    if (!status) status = oclw__launch_parts(kernel, desc ? desc : &none, args);
    if (status && !oclw__forked()) oclw__arguments_spoil(kernel, args);
    return status;
}

/* == The runtime: opening, waiting and closing ================================================= */

static oclw_status oclw__each_queue_of(oclw_runtime *rt, oclw_status (*visit)(oclw_queue *)) {
    oclw_status status = OCLW_OK;
    for (size_t i = 0; i < rt->device_count; i++)
        status = oclw__first(status, oclw__each_queue(&rt->devices[i], visit));
    return status;
}

/* A driver may run a callback some time after the wait for its event has returned, or for a failed
 * command never. Returns whether all have run. */
static bool oclw__await_callbacks(oclw_runtime *rt) {
    uint64_t deadline = oclw__now() + UINT64_C(5000000000);
    while (oclw__atomic_get(&rt->callbacks) && oclw__now() < deadline) oclw__yield();
    return !oclw__atomic_get(&rt->callbacks);
}

/* Nothing runs any more. */
static void oclw__destroy_objects(oclw_runtime *rt) {
    while (rt->programs.first) oclw_program_free((oclw_program *)rt->programs.first);
    for (oclw__link *kit; (kit = rt->algorithms.first) != NULL; oclw__free(&rt->heap, kit))
        oclw__list_remove(&rt->algorithms, kit);
    oclw__bindings_free(rt, &rt->bindings);
    while (rt->roots.first) oclw__root_destroy((oclw__root *)rt->roots.first);
    while (rt->samplers.first) oclw__sampler_destroy((oclw_sampler *)rt->samplers.first);
    while (rt->events.first) oclw__event_destroy((oclw_event *)rt->events.first);
    while (rt->host_memory) {
        oclw__host_memory *host = (oclw__host_memory *)rt->host_memory->owner;
        oclw__span_remove(&rt->host_memory, &host->span);
        oclw__host_destroy(rt, host);
    }
    /* In a shared context, a block's last users may be on the queues of any device. */
    for (size_t i = 0; i < rt->device_count; i++) oclw__pool_update(&rt->devices[i], NULL, 0);
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++)
        while (device->queues.first) oclw__queue_destroy((oclw_queue *)device->queues.first);
}

/* Returns the runtime's first failure. */
static oclw_status oclw__destroy(oclw_runtime *rt) {
    bool quiet = oclw__await_callbacks(rt);
    if (!quiet) oclw__warn(rt, "closing before the driver has run every event callback");
    oclw__builder_stop(rt);
    if (rt->device_count) oclw__destroy_objects(rt);
    oclw__builder_close(rt);
    oclw__cache_close(rt);
    oclw__trace_close(rt);
    oclw__devices_close(rt);
    oclw_status status = oclw__first_failure(rt);
    oclw__failures_free(rt);
    oclw__mutex_destroy(&rt->lock);
    oclw_allocator heap = rt->heap;
    if (quiet) oclw__free(&heap, rt); /* A late callback needs it. */
    return status;
}

OCLW_API oclw_runtime *oclw_open(const oclw_desc *desc) {
    static const oclw_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    if (OCLW__ENTER(desc)) return NULL;
    bool paired = !desc->allocator.alloc == !desc->allocator.free;
    oclw_runtime *rt = paired ? OCLW__NEW(&desc->allocator, oclw_runtime, 1) : NULL;
    if (!rt) {
        oclw__quiet_begin();
        if (paired)
            oclw__fail_memory(NULL, "a runtime");
        else
            (void)OCLW__FAIL(NULL, OCLW_ERROR_INVALID,
                             "cannot open with half an allocator: set both alloc and free");
        oclw__quiet_end();
        oclw__log(&desc->logger, OCLW_LOG_ERROR, oclw_error_message());
        return NULL;
    }
    rt->heap = desc->allocator;
    rt->logger = desc->logger;
    rt->check = desc->check || oclw__env_flag("OCLW_CHECK", false);
    rt->pool_limit = desc->pool_limit;
    oclw__mutex_init(&rt->lock);
    oclw__watch_fork();
    if (!oclw__devices_open(rt, desc) && !oclw__trace_open(rt, desc) &&
        !oclw__cache_open(rt, desc) && !oclw__builder_open(rt))
        return rt;
    (void)oclw__destroy(rt);
    return NULL;
}

OCLW_API oclw_status oclw_wait(oclw_runtime *rt) {
    OCLW__TRY(OCLW__ENTER(rt));
    (void)oclw__each_queue_of(rt, oclw__queue_settle);
    return oclw__first_failure(rt);
}

OCLW_API oclw_status oclw_finish(oclw_runtime *rt) {
    OCLW__TRY(OCLW__ENTER(rt));
    (void)oclw__each_root(rt, true, oclw__root_finish);
    return oclw_wait(rt);
}

static oclw_status oclw__root_end_loans(oclw__root *root) {
    root->loans = 0;
    return OCLW_OK;
}

OCLW_API oclw_status oclw_close(oclw_runtime *rt) {
    OCLW__TRY(OCLW__ENTER(rt));
    OCLW__EACH (oclw_event, event, rt->events) (void)oclw__event_signal(event, true);
    (void)oclw__each_queue_of(rt, oclw__queue_wait);
    (void)oclw__each_root(rt, false, oclw__root_end_loans);
    (void)oclw_finish(rt);
    return oclw__destroy(rt);
}
#ifndef OCLW_NO_ALGORITHMS

/* == Algorithms: reduce, scan, select, sort and gather, written on the public API ============== */

/* Each X.cl.h is the OpenCL C of X.cl, as a string. */

static const char oclw__group_cl[] =
    "\n" // Reduce and scan across a work-group, in OpenCL C 1.2. Users' kernels include it as oclw_group.h.
    "\n" //
    "\n" // The work-items put their values in rows in local memory. Each row is scanned by one work-item,
    "\n" // then the rows' ends are. That takes four barriers whatever the group's size. Rows have an odd
    "\n" // length, so that the work-items that walk them side by side use different banks.
    "#ifndef OCLW_GROUP_H\n"
    "#define OCLW_GROUP_H\n"
    "\n"
    "#ifndef OCLW_GROUP_SIZE\n"
    "#define OCLW_GROUP_SIZE (get_local_size(0) * get_local_size(1) * get_local_size(2))\n"
    "#endif\n"
    "\n"
    "#define OCLW_DEFINE_GROUP(reduce, scan, type, combine, identity) \\\n"
        "type scan(type oclw_value, local type *oclw_rows, type *oclw_total) { \\\n"
            "const uint oclw_size = OCLW_GROUP_SIZE, oclw_width = oclw_size > 17 * 17 ? 33 : 17; \\\n"
            "const uint oclw_me = get_local_id(0) + \\\n"
                "get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2)); \\\n"
            "oclw_rows[oclw_me] = oclw_value; \\\n"
            "barrier(CLK_LOCAL_MEM_FENCE); \\\n"
            "if (oclw_me * oclw_width < oclw_size) { \\\n"
                "local type *oclw_row = oclw_rows + oclw_me * oclw_width; \\\n"
                "type oclw_sum = oclw_row[0]; \\\n"
                "for (uint oclw_k = 1; oclw_k < oclw_width; oclw_k++) \\\n"
                    "if (oclw_me * oclw_width + oclw_k < oclw_size) \\\n"
                        "oclw_row[oclw_k] = oclw_sum = combine(oclw_sum, oclw_row[oclw_k]); \\\n"
            "} \\\n"
            "barrier(CLK_LOCAL_MEM_FENCE); \\\n"
            "if (oclw_me == 0 && oclw_size > oclw_width) { \\\n"
                "type oclw_sum = oclw_rows[oclw_width - 1]; \\\n"
                "for (uint oclw_k = oclw_width; oclw_k < oclw_size; oclw_k += oclw_width) { \\\n"
                    "local type *oclw_end = oclw_rows + min(oclw_k + oclw_width, oclw_size) - 1; \\\n"
                    "*oclw_end = oclw_sum = combine(oclw_sum, *oclw_end); \\\n"
                "} \\\n"
            "} \\\n"
            "barrier(CLK_LOCAL_MEM_FENCE); \\\n"
            "const uint oclw_first = oclw_me / oclw_width * oclw_width; \\\n"
            "type oclw_before = identity; \\\n"
            "if (oclw_first) oclw_before = oclw_rows[oclw_first - 1]; \\\n"
            "if (oclw_me > oclw_first) oclw_before = combine(oclw_before, oclw_rows[oclw_me - 1]); \\\n"
            "*oclw_total = oclw_rows[oclw_size - 1]; \\\n"
            "barrier(CLK_LOCAL_MEM_FENCE); \\\n"
            "return oclw_before; \\\n"
        "} \\\n"
        "type reduce(type oclw_value, local type *oclw_rows) { \\\n"
            "type oclw_total; \\\n"
            "scan(oclw_value, oclw_rows, &oclw_total); \\\n"
            "return oclw_total; \\\n"
        "}\n"
    "\n"
    "#define OCLW_ADD(a, b) ((a) + (b))\n"
    "\n"
    "#endif\n"
    "";

static const char oclw__common_cl[] =
    "\n" // What the algorithms' kernels share. Each work-group takes one *chunk* of consecutive elements,
    "\n" // and walks it in *tiles* of ITEMS elements for each work-item. On a CPU, GROUP is 1.
    "\n" //
    "\n" // The host defines GROUP, ITEMS and the types: T for results and keys, U for the unsigned integer
    "\n" // of its size, and AS_T and AS_U to get from one to the other.
    "#define TILE (GROUP * ITEMS)\n"
    "#define ME (GROUP == 1 ? 0u : (uint)get_local_id(0))\n"
    "#define CHUNK_START (get_group_id(0) * chunk)\n"
    "#define CHUNK_END min(CHUNK_START + chunk, n)\n"
    "#define UNROLL _Pragma(\"unroll\")\n"
    "#define INLINE static __attribute__((always_inline))\n" // or private arrays end up in memory
    "#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP, 1, 1)))\n"
    "\n"
    "\n" // Over a work-item's share of a tile. Neighbouring work-items get neighbouring elements from
    "\n" // STRIPED, as global memory likes it; one gets consecutive elements from BLOCKED. ITEMS is odd on a
    "\n" // GPU, so that BLOCKED spreads over the banks of local memory.
    "#define EACH(k) UNROLL for (uint k = 0; k < ITEMS; k++)\n"
    "#define STRIPED(k) ((k) * GROUP + ME)\n"
    "#define BLOCKED(k) (ME * ITEMS + (k))\n"
    "\n"
    "#if GROUP == 1\n"
    "#define SYNC()\n"
    "#define DEFINE_GROUP(reduce, scan, type, combine, identity) \\\n"
        "type reduce(type value, local type *rows) { return value; } \\\n"
        "type scan(type value, local type *rows, type *total) { \\\n"
            "*total = value; \\\n"
            "return identity; \\\n"
        "}\n"
    "#else\n"
    "#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#define DEFINE_GROUP OCLW_DEFINE_GROUP\n"
    "#endif\n"
    "\n"
    "DEFINE_GROUP(group_count, group_count_before, uint, OCLW_ADD, 0)\n"
    "\n"
    "#define TOP_BIT ((U)1 << (8 * sizeof(U) - 1))\n"
    "\n"
    "\n" // An unsigned number that sorts as the value does: upward if `flip` is 0, downward if it is all
    "\n" // ones. -0 is less than +0, and NaNs come last either way.
    "INLINE U order_of(T value, U flip) {\n"
        "U bits = AS_U(value);\n"
    "#if REAL\n"
        "if ((bits & ~TOP_BIT) > AS_U((T)INFINITY)) return ~(U)0;\n"
        "return bits ^ (bits & TOP_BIT ? ~(U)0 : TOP_BIT) ^ flip;\n"
    "#else\n"
        "return bits ^ (SIGNED ? TOP_BIT : 0) ^ flip;\n"
    "#endif\n"
    "}\n"
    "\n"
    "INLINE T value_of(U order, U flip) {\n"
        "order ^= flip;\n"
    "#if REAL\n"
        "return AS_T((U)(order & TOP_BIT ? order ^ TOP_BIT : ~order));\n"
    "#else\n"
        "return AS_T((U)(order ^ (SIGNED ? TOP_BIT : 0)));\n"
    "#endif\n"
    "}\n"
    "";

static const char oclw__fold_cl[] =
    "\n" // Folding elements with an operator, for reduce, scan and select. The host defines the inputs'
    "\n" // types X and Y, and term(), which makes a T of them. Terms are folded as *states* of type S.
    "#if CUSTOM\n" // the host defines combine() and identity()
    "#define S T\n"
    "#define IDENTITY identity()\n"
    "#define STATE(value) (value)\n"
    "#define VALUE(state) (state)\n"
    "#elif EXTREME\n" // the minimum is the last in descending order, and the maximum in ascending
    "#define S U\n"
    "#define S16 U16\n"
    "#define IDENTITY (REAL ? STATE((T)(FLIP ? INFINITY : -INFINITY)) : 0)\n"
    "#define STATE(value) order_of(value, (U)FLIP)\n"
    "#define VALUE(state) value_of(state, (U)FLIP)\n"
    "INLINE S combine(S a, S b) { return max(a, b); }\n"
    "#else\n" // Integers are summed without their sign, so that they wrap around.
    "#if REAL\n"
    "#define S T\n"
    "#define S16 T16\n"
    "#else\n"
    "#define S U\n"
    "#define S16 U16\n"
    "#endif\n"
    "#define IDENTITY 0\n"
    "#define STATE(value) ((S)(value))\n"
    "#define VALUE(state) AS_T((S)(state))\n"
    "INLINE S combine(S a, S b) { return a + b; }\n"
    "#endif\n"
    "\n"
    "DEFINE_GROUP(group_fold, group_fold_before, S, combine, IDENTITY)\n"
    "\n"
    "\n" // These follow every function's other parameters. Without a second input, ys is never read.
    "#define INPUTS global const X *xs, global const Y *ys, ulong8 numbers\n"
    "#define PASS xs, ys, numbers\n"
    "#define LOAD(first, at) STATE(term((xs + (first))[at], HAS_Y ? (ys + (first))[at] : 0, (first) + (at), numbers))\n"
    "\n"
    "\n" // With no branch around it, a work-item's loads can all be in flight at once.
    "INLINE S load_or_identity(ulong first, uint at, uint count, INPUTS) {\n"
        "S state = LOAD(first, min(at, count - 1));\n"
        "return at < count ? state : IDENTITY;\n"
    "}\n"
    "\n"
    "\n" // Gives each work-item its consecutive states of a tile.
    "INLINE void load_blocked(S *mine, local S *tile, ulong first, uint count, INPUTS) {\n"
        "EACH(k) tile[STRIPED(k)] = load_or_identity(first, STRIPED(k), count, PASS);\n"
        "SYNC();\n"
        "EACH(k) mine[k] = tile[BLOCKED(k)];\n"
    "}\n"
    "\n"
    "\n" // Folds a work-item's share of a tile: its consecutive elements if the operator is the caller's,
    "\n" // which need not commute. Otherwise they go to lanes, which are then folded in halves.
    "INLINE S fold_share(local S *tile, ulong first, uint count, INPUTS) {\n"
        "S state = IDENTITY;\n"
    "#if GROUP == 1\n"
        "if (CUSTOM | (count < TILE)) {\n"
            "for (uint at = 0; at < count; at++) state = combine(state, LOAD(first, at));\n"
            "return state;\n"
        "}\n"
    "#define LANES 32\n"
        "S lanes[LANES];\n"
        "UNROLL for (uint k = 0; k < LANES; k++) lanes[k] = LOAD(first, k);\n"
        "for (ulong row = first + LANES; row < first + TILE; row += LANES)\n"
            "UNROLL for (uint k = 0; k < LANES; k++) lanes[k] = combine(lanes[k], LOAD(row, k));\n"
    "#else\n"
    "#define LANES ITEMS\n"
        "S lanes[LANES];\n"
        "if (CUSTOM) {\n"
            "load_blocked(lanes, tile, first, count, PASS);\n"
            "EACH(k) state = combine(state, lanes[k]);\n"
            "return state;\n"
        "}\n"
        "EACH(k) lanes[k] = load_or_identity(first, STRIPED(k), count, PASS);\n"
    "#endif\n"
        "UNROLL for (uint gap = 16; gap; gap /= 2)\n"
            "UNROLL for (uint k = 0; k < 16; k++)\n"
                "if (k < gap && k + gap < LANES) lanes[k] = combine(lanes[k], lanes[k + gap]);\n"
        "return lanes[0];\n"
    "}\n"
    "\n"
    "\n" // Folds the totals of the first `count` chunks, in order and in short runs.
    "INLINE S fold_totals(global const T *totals, uint count, local S *rows) {\n"
        "uint share = (count + GROUP - 1) / GROUP, end = min(ME * share + share, count);\n"
        "S state = IDENTITY;\n"
        "for (uint first = ME * share; first < end; first += 32) {\n"
            "S run = STATE(totals[first]);\n"
            "for (uint at = first + 1; at < min(first + 32, end); at++)\n"
                "run = combine(run, STATE(totals[at]));\n"
            "state = combine(state, run);\n"
        "}\n"
        "return group_fold(state, rows);\n"
    "}\n"
    "";

static const char oclw__reduce_cl[] =
    "\n" // Reduce: a total for each chunk, then the total of those. Scan and select start with the first.
    "#if WHERE\n"
    "DEFINE_GROUP(group_least, group_least_before, ulong, min, ULONG_MAX)\n"
    "\n"
    "\n" // The index of the first greatest state in a work-item's share of a tile.
    "INLINE ulong find_in_share(ulong first, ulong end, INPUTS) {\n"
        "uint count = min(end - first, (ulong)TILE), place = ME;\n"
        "S best = IDENTITY;\n"
        "for (uint k = 0; k < ITEMS; k++) {\n"
            "S state = load_or_identity(first, STRIPED(k), count, PASS);\n"
            "if (state > best) best = state, place = STRIPED(k);\n"
        "}\n"
        "return first + place;\n"
    "}\n"
    "#endif\n"
    "\n"
    "kernel IN_GROUPS void reduce_chunks(global T *totals, global ulong *places, ulong n, ulong chunk,\n"
                                        "global const X *xs, global const Y *ys, ulong8 numbers) {\n"
        "local S tile[CUSTOM ? TILE : 1], rows[GROUP];\n"
        "S state = IDENTITY;\n"
        "ulong end = CHUNK_END, best_tile = CHUNK_START;\n"
        "for (ulong first = CHUNK_START; first < end; first += TILE) {\n"
            "S share = fold_share(tile, first, min(end - first, (ulong)TILE), PASS);\n"
    "#if CUSTOM\n"
            "share = group_fold(share, rows);\n"
    "#elif WHERE\n"
            "if (share > state) best_tile = first;\n"
    "#endif\n"
            "state = combine(state, share);\n"
        "}\n"
        "S total = CUSTOM ? state : group_fold(state, rows);\n"
        "if (ME == 0) totals[get_group_id(0)] = VALUE(total);\n"
    "#if WHERE\n" // Only the work-items that hold the winner look for it, each in one tile.
        "local ulong place_rows[GROUP];\n"
        "ulong place = n && state == total ? find_in_share(best_tile, end, PASS) : n;\n"
        "place = group_least(place, place_rows);\n"
        "if (ME == 0) places[get_group_id(0)] = place;\n"
    "#endif\n"
    "}\n"
    "\n"
    "kernel IN_GROUPS void reduce_totals(global T *to, global ulong *where, global const T *totals,\n"
                                        "global const ulong *places, uint count) {\n"
        "local S rows[GROUP];\n"
        "S total = fold_totals(totals, count, rows);\n"
        "if (ME == 0) *to = VALUE(total);\n"
    "#if WHERE\n"
        "local ulong place_rows[GROUP];\n"
        "ulong place = ULONG_MAX;\n"
        "for (uint at = ME; at < count; at += GROUP)\n"
            "if (STATE(totals[at]) == total) place = min(place, places[at]);\n"
        "place = group_least(place, place_rows);\n"
        "if (ME == 0) *where = place;\n"
    "#endif\n"
    "}\n"
    "";

static const char oclw__scan_cl[] =
    "\n" // Scan: each group folds the totals of the chunks before its own, and goes on from there. So the
    "\n" // input is read twice, but no group waits for another. `to` may be an input.
    "#if GROUP == 1\n"
    "#if EXTREME\n"
    "#define JOIN max\n"
    "#else\n"
    "#define JOIN OCLW_ADD\n"
    "#endif\n"
    "#define MOVED_UP(v) (S16)(zero.s0, v.s012, v.s3456, v.s789abcde)\n"
    "\n"
    "\n" // Scans a tile that follows the state `before`, and returns the tile's own total.
    "INLINE S scan_tile(global T *to, S before, local S *tile, local S *rows, ulong first, uint count,\n"
                       "INPUTS) {\n"
        "S total = IDENTITY;\n"
        "ulong at = first, end = first + count;\n"
    "#if !CUSTOM\n" // A vector is scanned in four steps. A state of 0 changes no sum and no maximum.
        "for (const S16 zero = 0; at + 16 <= end; at += 16) {\n"
            "S lanes[16];\n"
            "UNROLL for (uint k = 0; k < 16; k++) lanes[k] = LOAD(at, k);\n"
            "S16 v = vload16(0, lanes);\n"
            "v = JOIN(v, MOVED_UP(v));\n"
            "v = JOIN(v, (S16)(zero.s01, v.s01, v.s2345, v.s6789abcd));\n"
            "v = JOIN(v, (S16)(zero.s0123, v.s0123, v.s456789ab));\n"
            "v = JOIN(v, (S16)(zero.lo, v.lo));\n"
            "vstore16(JOIN(INCLUSIVE ? v : MOVED_UP(v), (S16)combine(before, total)), 0, lanes);\n"
            "UNROLL for (uint k = 0; k < 16; k++) (to + at)[k] = VALUE(lanes[k]);\n"
            "total = combine(total, v.sf);\n"
        "}\n"
    "#endif\n"
        "for (; at < end; at++) {\n"
            "S next = combine(total, LOAD(at, 0));\n"
            "to[at] = VALUE(combine(before, INCLUSIVE ? next : total));\n"
            "total = next;\n"
        "}\n"
        "return total;\n"
    "}\n"
    "#else\n"
    "INLINE S scan_tile(global T *to, S before, local S *tile, local S *rows, ulong first, uint count,\n"
                       "INPUTS) {\n"
        "S mine[ITEMS], total;\n"
        "load_blocked(mine, tile, first, count, PASS);\n"
        "EACH(k) if (k) mine[k] = combine(mine[k - 1], mine[k]);\n"
        "S start = combine(before, group_fold_before(mine[ITEMS - 1], rows, &total));\n"
        "EACH(k) tile[BLOCKED(k)] = INCLUSIVE ? combine(start, mine[k])\n"
                                   ": k       ? combine(start, mine[max(k, 1u) - 1])\n"
                                             ": start;\n"
        "SYNC();\n"
        "EACH(k) if (STRIPED(k) < count) (to + first)[STRIPED(k)] = VALUE(tile[STRIPED(k)]);\n"
        "return total;\n"
    "}\n"
    "#endif\n"
    "\n"
    "kernel IN_GROUPS void scan_chunks(global T *to, global const T *totals, ulong n, ulong chunk,\n"
                                      "global const X *xs, global const Y *ys, ulong8 numbers) {\n"
        "local S tile[GROUP > 1 ? TILE : 1], rows[GROUP];\n"
        "S chunks = fold_totals(totals, get_group_id(0), rows), tiles = IDENTITY;\n"
        "for (ulong first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {\n"
            "uint count = min(end - first, (ulong)TILE);\n"
            "tiles = combine(tiles, scan_tile(to, combine(chunks, tiles), tile, rows, first, count, PASS));\n"
        "}\n"
    "}\n"
    "";

static const char oclw__select_cl[] =
    "\n" // Select: a term is 1 for an element to keep, so the totals of the chunks before a group's own say
    "\n" // where its output starts. The host defines the output's type V, and INDICES.
    "#define KEPT(first, at) (INDICES ? (V)((first) + (at)) : (V)(xs + (first))[at])\n"
    "\n"
    "kernel IN_GROUPS void select_chunks(global V *to, global ulong *count, global const ulong *totals,\n"
                                        "ulong n, ulong chunk, global const X *xs, global const Y *ys,\n"
                                        "ulong8 numbers) {\n"
        "local ulong rows[GROUP];\n"
        "bool last = get_group_id(0) == get_num_groups(0) - 1;\n"
        "ulong next = fold_totals(totals, get_group_id(0), rows), end = CHUNK_END;\n"
    "#if GROUP == 1\n"
        "\n" // Every element is written, and then overwritten unless it is kept: a branch would be
        "\n" // mispredicted. Stopping at the chunk's last kept one spares the next chunk's first.
        "ulong limit = last ? n : next + totals[get_group_id(0)];\n"
        "_Pragma(\"unroll 4\") for (ulong at = CHUNK_START; at < end && next < limit; at++) {\n"
            "ulong keep = LOAD(at, 0);\n"
            "to[next] = KEPT(at, 0);\n"
            "next += keep;\n"
        "}\n"
    "#else\n"
        "local V tile[TILE];\n"
        "local uchar keeps[TILE];\n"
        "local uint count_rows[GROUP];\n"
        "for (ulong first = CHUNK_START; first < end; first += TILE) {\n"
            "uint size = min(end - first, (ulong)TILE), mask = 0, kept;\n"
            "EACH(k) {\n"
                "keeps[STRIPED(k)] = load_or_identity(first, STRIPED(k), size, PASS);\n"
                "tile[STRIPED(k)] = KEPT(first, min(STRIPED(k), size - 1));\n"
            "}\n"
            "SYNC();\n"
            "V mine[ITEMS];\n"
            "EACH(k) mine[k] = tile[BLOCKED(k)], mask |= (uint)keeps[BLOCKED(k)] << k;\n"
            "uint place = group_count_before(popcount(mask), count_rows, &kept);\n"
            "EACH(k) if (mask >> k & 1) tile[place++] = mine[k];\n"
            "SYNC();\n"
            "EACH(k) if (STRIPED(k) < kept) (to + next)[STRIPED(k)] = tile[STRIPED(k)];\n"
            "next += kept;\n"
        "}\n"
    "#endif\n"
        "if (last && ME == 0) *count = next;\n"
    "}\n"
    "";

static const char oclw__digits_cl[] =
    "\n" // Sort: a radix sort from the lowest digit up, with three launches for each digit of 8 bits. The
    "\n" // two here find where each chunk's keys of each digit go; scatter.cl moves them there.
    "#define DIGITS 256\n"
    "#define EACH_DIGIT(d) for (uint d = ME; d < DIGITS; d += GROUP)\n"
    "#define DIGIT(key) ((uint)(order_of(key, (U)flip) >> shift) & mask)\n"
    "\n"
    "DEFINE_GROUP(group_sum, group_sum_before, ulong, OCLW_ADD, 0)\n"
    "\n"
    "\n" // `counts` has a row for each digit, and in it a count for each chunk.
    "kernel IN_GROUPS void sort_count(global ulong *counts, global const T *keys, ulong n, ulong chunk,\n"
                                     "ulong flip, uint shift, uint mask) {\n"
        "local uint seen[DIGITS];\n"
        "EACH_DIGIT(d) seen[d] = 0;\n"
        "SYNC();\n"
        "for (ulong first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {\n"
            "uint count = min(end - first, (ulong)TILE);\n"
    "#if GROUP == 1\n"
            "_Pragma(\"unroll 4\") for (uint at = 0; at < count; at++) seen[DIGIT((keys + first)[at])]++;\n"
    "#else\n"
            "T mine[ITEMS];\n"
            "EACH(k) mine[k] = (keys + first)[min(STRIPED(k), count - 1)];\n"
            "EACH(k) if (STRIPED(k) < count) atomic_inc(&seen[DIGIT(mine[k])]);\n"
    "#endif\n"
        "}\n"
        "SYNC();\n"
        "EACH_DIGIT(d) counts[d * get_num_groups(0) + get_group_id(0)] = seen[d];\n"
    "}\n"
    "\n"
    "\n" // A group for each digit scans its row. The rows' totals go after the last row.
    "kernel IN_GROUPS void sort_offsets(global ulong *counts, uint chunks) {\n"
        "local ulong rows[GROUP];\n"
        "global ulong *row = counts + get_group_id(0) * chunks;\n"
        "uint share = (chunks + GROUP - 1) / GROUP, end = min(ME * share + share, chunks);\n"
        "ulong sum = 0, total;\n"
        "for (uint at = ME * share; at < end; at++) sum += row[at];\n"
        "sum = group_sum_before(sum, rows, &total);\n"
        "for (uint at = ME * share; at < end; at++) {\n"
            "ulong count = row[at];\n"
            "row[at] = sum;\n"
            "sum += count;\n"
        "}\n"
        "if (ME == 0) counts[(ulong)DIGITS * chunks + get_group_id(0)] = total;\n"
    "}\n"
    "\n"
    "\n" // Sets next[d] to the place of this chunk's first key with the digit d.
    "INLINE void find_places(local ulong *next, global const ulong *counts, local ulong *rows) {\n"
        "const uint share = DIGITS / GROUP;\n"
        "global const ulong *totals = counts + DIGITS * get_num_groups(0);\n"
        "ulong sum = 0, total;\n"
        "for (uint d = ME * share; d < ME * share + share; d++) sum += totals[d];\n"
        "sum = group_sum_before(sum, rows, &total);\n"
        "for (uint d = ME * share; d < ME * share + share; d++) {\n"
            "next[d] = sum + counts[d * get_num_groups(0) + get_group_id(0)];\n"
            "sum += totals[d];\n"
        "}\n"
    "}\n"
    "";

static const char oclw__scatter_cl[] =
    "\n" // Sort: moving a chunk's keys, and their values of type V, to their places for one digit. With
    "\n" // `numbering`, a key's value is its index.
    "\n" //
    "\n" // A GPU first sorts each tile in local memory, so that it writes runs of neighbours. What it sorts
    "\n" // are *tags*, a key's digit above its position in the tile, in two rounds of four bits.
    "#if GROUP > 1\n"
    "#define POSITION(tag) ((tag) & 0xFFFF)\n"
    "#define DIGIT_IN(tag) ((tag) >> 16u)\n"
    "#define ROWS 9\n" // eight of counters, and one that makes the stride odd
    "\n"
    "\n" // Sorts the work-items' tags into `tags`, stably, by the four bits from `shift` up.
    "INLINE void sort_tags(local uint *tags, local uint *rows, const uint *mine, uint shift) {\n"
        "\n" // A work-item has at most 15 tags, so it can count them in the 16 nibbles of a register.
        "ulong nibbles = 0;\n"
        "uint places[ITEMS];\n"
        "EACH(k) {\n"
            "uint at = (mine[k] >> shift & 15) * 4;\n"
            "places[k] = (uint)(nibbles >> at) & 15;\n"
            "nibbles += 1ul << at;\n"
        "}\n"
        "\n" // The counts are then scanned, by digit and within that by work-item, two digits to a word.
        "local uint *counters = tags;\n"
        "UNROLL for (uint row = 0; row < ROWS; row++)\n"
            "counters[row * GROUP + ME] = row == 8 ? 0\n"
                ": ((uint)nibbles >> 4 * row & 15) | ((uint)(nibbles >> 32) >> 4 * row & 15) << 16;\n"
        "SYNC();\n"
        "uint before[ROWS], sum = 0, total;\n"
        "UNROLL for (uint k = 0; k < ROWS; k++)\n"
            "before[k] = sum, sum += counters[ME * ROWS + k];\n"
        "sum = group_count_before(sum, rows, &total);\n"
        "UNROLL for (uint k = 0; k < ROWS; k++)\n"
            "counters[ME * ROWS + k] = sum + before[k] + (total << 16);\n"
        "SYNC();\n"
        "EACH(k) {\n"
            "uint digit = mine[k] >> shift;\n"
            "places[k] += counters[(digit & 7) * GROUP + ME] >> (digit & 8) * 2 & 0xFFFF;\n"
        "}\n"
        "SYNC();\n"
        "EACH(k) tags[places[k]] = mine[k];\n"
        "SYNC();\n"
    "}\n"
    "#endif\n"
    "\n"
    "kernel IN_GROUPS void sort_scatter(global T *keys_to, global void *values_to, global const T *keys,\n"
                                       "global const void *values, global const ulong *counts, ulong n,\n"
                                       "ulong chunk, ulong flip, uint shift, uint mask, uint numbering) {\n"
        "global V *value_to = (global V *)values_to;\n"
        "global const V *value = (global const V *)values;\n"
        "local ulong next[DIGITS], base[DIGITS];\n"
        "find_places(next, counts, base);\n"
    "#if GROUP == 1\n"
        "_Pragma(\"unroll 2\") for (ulong at = CHUNK_START, end = CHUNK_END; at < end; at++) {\n"
            "T key = keys[at];\n"
            "ulong place = next[DIGIT(key)]++;\n"
            "keys_to[place] = key;\n"
            "if (HAS_V) value_to[place] = numbering ? (V)at : value[at];\n"
        "}\n"
    "#else\n"
        "local union {\n"
            "T keys[TILE];\n"
            "V values[TILE];\n"
        "} tile;\n"
        "local uint tags[GROUP * (ITEMS > ROWS ? ITEMS : ROWS)], rows[GROUP];\n"
        "for (ulong first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {\n"
            "uint count = min(end - first, (ulong)TILE), mine[ITEMS];\n"
            "EACH(k) tile.keys[STRIPED(k)] = (keys + first)[min(STRIPED(k), count - 1)];\n"
            "SYNC();\n"
            "\n" // Positions past the end get the last digit, and so stay past the end.
            "EACH(k) mine[k] = (BLOCKED(k) < count ? DIGIT(tile.keys[BLOCKED(k)]) : 255) << 16 | BLOCKED(k);\n"
            "sort_tags(tags, rows, mine, 16);\n"
            "EACH(k) mine[k] = tags[BLOCKED(k)];\n"
            "SYNC();\n"
            "sort_tags(tags, rows, mine, 20);\n"
            "\n" // The first of each run sets the digit's base, and the last moves its next place on.
            "EACH(k) {\n"
                "uint at = STRIPED(k), digit = DIGIT_IN(mine[k] = tags[at]);\n"
                "if (!at || DIGIT_IN(tags[at - 1]) != digit) base[digit] = next[digit] - at;\n"
            "}\n"
            "SYNC();\n"
            "EACH(k) if (STRIPED(k) < count) {\n"
                "uint at = STRIPED(k), digit = DIGIT_IN(mine[k]);\n"
                "ulong place = base[digit] + at;\n"
                "keys_to[place] = tile.keys[POSITION(mine[k])];\n"
                "if (at + 1 == count || DIGIT_IN(tags[at + 1]) != digit) next[digit] = place + 1;\n"
            "}\n"
            "SYNC();\n"
    "#if HAS_V\n"
            "if (numbering)\n"
                "EACH(k) tile.values[STRIPED(k)] = first + STRIPED(k);\n"
            "else\n"
                "EACH(k) tile.values[STRIPED(k)] = (value + first)[min(STRIPED(k), count - 1)];\n"
            "SYNC();\n"
            "EACH(k) if (STRIPED(k) < count)\n"
                "value_to[base[DIGIT_IN(mine[k])] + STRIPED(k)] = tile.values[POSITION(mine[k])];\n"
            "SYNC();\n"
    "#endif\n"
        "}\n"
    "#endif\n"
    "}\n"
    "";

static const char oclw__gather_cl[] =
    "\n" // Gather: an element is WORDS words of type V, and an index has type T. `n` counts words.
    "kernel IN_GROUPS void gather_chunks(global void *to, global const void *from, ulong elements,\n"
                                        "global const T *indices, ulong n, ulong chunk) {\n"
        "_Pragma(\"unroll 4\") for (ulong at = CHUNK_START + ME, end = CHUNK_END; at < end; at += GROUP) {\n"
            "ulong index = indices[at / WORDS];\n" // A negative one becomes too large.
            "((global V *)to)[at] = index < elements ? ((global const V *)from)[index * WORDS + at % WORDS] : 0;\n"
        "}\n"
    "}\n"
    "";

/* -- Kits: an algorithm's kernels, built for one device and one choice of types and expressions ---
 *
 * A runtime keeps every kit until it closes. */

typedef enum { OCLW__REDUCE, OCLW__SCAN, OCLW__SELECT, OCLW__SORT, OCLW__GATHER } oclw__algorithm;

static const struct {
    const char *call, *verb;
    oclw_source sources[3];
    const char *kernels[3];
} oclw__algorithms[] = {
    {"oclw_reduce",
     "reduce",
     {{"fold.cl", oclw__fold_cl}, {"reduce.cl", oclw__reduce_cl}, {NULL, NULL}},
     {"reduce_chunks", "reduce_totals", NULL}},
    {"oclw_scan",
     "scan",
     {{"fold.cl", oclw__fold_cl}, {"reduce.cl", oclw__reduce_cl}, {"scan.cl", oclw__scan_cl}},
     {"reduce_chunks", "scan_chunks", NULL}},
    {"oclw_select",
     "select",
     {{"fold.cl", oclw__fold_cl}, {"reduce.cl", oclw__reduce_cl}, {"select.cl", oclw__select_cl}},
     {"reduce_chunks", "select_chunks", NULL}},
    {"oclw_sort",
     "sort",
     {{"digits.cl", oclw__digits_cl}, {"scatter.cl", oclw__scatter_cl}, {NULL, NULL}},
     {"sort_count", "sort_offsets", "sort_scatter"}},
    {"oclw_gather",
     "gather",
     {{"gather.cl", oclw__gather_cl}, {NULL, NULL}, {NULL, NULL}},
     {"gather_chunks", NULL, NULL}},
};

#define OCLW__MAX_NUMBERS 8

/* All but the expressions that a kit is built for. It is compared as bytes, padding included. */
typedef struct {
    oclw_device *device;
    oclw__algorithm algorithm;
    oclw_type t, x, y, v; /* as the kernels name them; OCLW_TYPE_OTHER where there is none */
    oclw_type numbers[OCLW__MAX_NUMBERS];
    oclw_operator op;
    size_t words; /* in an element to gather */
    bool where, inclusive, indices;
} oclw__kit_choice;

/* NULL where there is none. */
typedef struct {
    const char *term, *combine, *identity;
} oclw__expressions;

typedef struct {
    oclw__link link;
    oclw__kit_choice choice;
    oclw__expressions expressions; /* their text follows the struct */
    size_t group, items;           /* work-items in a group, and elements of a tile for each */
    oclw_kernel *kernels[3];
} oclw__kit;

static oclw_type oclw__unsigned_type(size_t size) {
    return size == 1   ? OCLW_TYPE_UCHAR
           : size == 2 ? OCLW_TYPE_USHORT
           : size == 4 ? OCLW_TYPE_UINT
                       : OCLW_TYPE_ULONG;
}

static bool oclw__choice_has_double(const oclw__kit_choice *choice) {
    return choice->t == OCLW_TYPE_DOUBLE || choice->x == OCLW_TYPE_DOUBLE ||
           choice->y == OCLW_TYPE_DOUBLE;
}

/* The largest tile that fits in local memory, in groups of up to `group`. A CPU does best with a
 * plain loop on each core, as does any device that can give a group no more. */
static void oclw__kit_fit(oclw__kit *kit, size_t group) {
    const oclw__kit_choice *choice = &kit->choice;
    const oclw_device_info *info = oclw_device_query(choice->device);
    size_t width = oclw__type_size(choice->v);
    if (choice->algorithm != OCLW__SELECT) width = OCLW__MAX(width, oclw__type_size(choice->t));
    bool sorts = choice->algorithm == OCLW__SORT;
    bool plain = info->type == OCLW_DEVICE_CPU && !choice->device->quirks.short_loops;
    for (kit->group = group; !plain && kit->group >= 16; kit->group /= 2) {
        if (kit->group > OCLW__MIN(info->max_group_size, info->max_local[0])) continue;
        for (kit->items = width == 8 && !sorts ? 7 : 15; kit->items >= 7; kit->items -= 2) {
            size_t share = kit->items * width + (sorts ? OCLW__MAX(kit->items, 9) * 4 : kit->items);
            /* The rest is the rows of group scans, and sort's two tables of digits. */
            if (kit->group * (share + 16) + 4096 <= info->local_memory) return;
        }
    }
    kit->group = 1;
    kit->items = 256;
}

/* A build log names the expression by its role, and counts its lines from 1. */
static void oclw__print_body(oclw__text *text, const char *role, const char *expression,
                             const char *after) {
    oclw__text_print(text, "return (\n#line 1 \"%s\"\n%s\n)%s; }\n", role, expression, after);
}

/* The caller's expressions come first, where they can see none of the kernels' names. */
static void oclw__print_expressions(oclw__text *text, const oclw__kit *kit) {
    const oclw__kit_choice *choice = &kit->choice;
    const char *t = oclw_type_name(choice->t);
    oclw__text_print(text, "static %s term(%s x, %s %s, ulong i, ulong8 oclw_numbers) {\n", t,
                     oclw_type_name(choice->x), choice->y ? oclw_type_name(choice->y) : "int",
                     choice->y ? "y" : "oclw_unused");
    for (size_t i = 0; i < OCLW__MAX_NUMBERS && choice->numbers[i]; i++) {
        const char *name = oclw_type_name(choice->numbers[i]);
        size_t lanes = 8 / oclw__type_size(choice->numbers[i]);
        oclw__text_print(text, "const %s p%zu = as_%s", name, i, name);
        if (lanes > 1) oclw__text_print(text, "%zu", lanes);
        oclw__text_print(text, "(oclw_numbers.s%zu)%s;\n", i, lanes > 1 ? ".s0" : "");
    }
    if (choice->algorithm == OCLW__SELECT)
        oclw__print_body(text, "condition", kit->expressions.term, " != 0");
    else
        oclw__print_body(text, "map", kit->expressions.term ? kit->expressions.term : "x", "");
    if (!kit->expressions.combine) return;
    oclw__text_print(text, "static %s combine(%s a, %s b) {\n", t, t, t);
    oclw__print_body(text, "combine", kit->expressions.combine, "");
    oclw__text_print(text, "static %s identity(void) {\n", t);
    oclw__print_body(text, "identity", kit->expressions.identity, "");
}

static void oclw__print_prelude(oclw__text *text, const oclw__kit *kit) {
    const oclw__kit_choice *choice = &kit->choice;
    const char *t = oclw_type_name(choice->t);
    const char *u = oclw_type_name(oclw__unsigned_type(oclw__type_size(choice->t)));
    const char *y = oclw_type_name(choice->y ? choice->y : OCLW_TYPE_UCHAR);
    if (oclw__choice_has_double(choice))
        oclw__text_print(text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    /* Two kernels evaluate each term, and must round it alike. */
    oclw__text_print(text, "#pragma OPENCL FP_CONTRACT OFF\n");
    if (choice->x) oclw__print_expressions(text, kit);
    oclw__text_print(text,
                     "#define GROUP %zu\n#define OCLW_GROUP_SIZE GROUP\n#define ITEMS %zu\n"
                     "#define T %s\n#define U %s\n#define T16 %s16\n#define U16 %s16\n"
                     "#define AS_T as_%s\n#define AS_U as_%s\n"
                     "#define REAL %d\n#define SIGNED %d\n#define X %s\n#define Y %s\n"
                     "#define HAS_Y %d\n#define V %s\n#define HAS_V %d\n#define WORDS %zu\n"
                     "#define CUSTOM %d\n#define EXTREME %d\n#define FLIP %d\n#define WHERE %d\n"
                     "#define INCLUSIVE %d\n#define INDICES %d\n",
                     kit->group, kit->items, t, u, t, u, t, u, oclw__type_is_real(choice->t),
                     oclw__type_is_signed(choice->t), oclw_type_name(choice->x), y, choice->y != 0,
                     oclw_type_name(choice->v ? choice->v : OCLW_TYPE_UCHAR), choice->v != 0,
                     choice->words, kit->expressions.combine != NULL, choice->op != OCLW_SUM,
                     choice->op == OCLW_MIN ? -1 : 0, choice->where, choice->inclusive,
                     choice->indices);
}

static oclw_program *oclw__kit_program(oclw_runtime *rt, const oclw__kit *kit) {
    oclw__text prelude = oclw__text_new(&rt->heap);
    oclw__print_prelude(&prelude, kit);
    const oclw_source *own = oclw__algorithms[kit->choice.algorithm].sources;
    oclw_source sources[] = {{"prelude.cl", prelude.data},
                             oclw_group_header(),
                             {"common.cl", oclw__common_cl},
                             own[0],
                             own[1],
                             own[2]};
    oclw_program_desc desc = OCLW__ZERO;
    desc.sources = sources;
    desc.source_count = own[2].text ? 6 : own[1].text ? 5 : 4;
    desc.label = oclw__algorithms[kit->choice.algorithm].call;
    desc.device = kit->choice.device;
    oclw_program *program = prelude.failed ? NULL : oclw_program_create(rt, &desc);
    if (prelude.failed) oclw__fail_memory(rt, "the source of an algorithm");
    oclw__text_free(&prelude);
    return program;
}

/* Only a built kernel tells how large its groups may be, so a second build may be needed. */
static oclw_status oclw__kit_build(oclw_runtime *rt, oclw__kit *kit) {
    const char *const *names = oclw__algorithms[kit->choice.algorithm].kernels;
    for (size_t allowed = 256;;) {
        oclw__kit_fit(kit, oclw__power_of_two_within(allowed));
        oclw_program *program = oclw__kit_program(rt, kit);
        oclw_status status = program ? OCLW_OK : oclw__failure();
        for (size_t i = 0; !status && i < OCLW__COUNT(kit->kernels) && names[i]; i++) {
            kit->kernels[i] = oclw_program_kernel(program, names[i]);
            const oclw_kernel_info *info = oclw_kernel_query(kit->kernels[i], kit->choice.device);
            if (!info) status = oclw__failure();
            if (info) allowed = OCLW__MIN(allowed, OCLW__MAX(info->max_group_size, 1));
        }
        if (!status && kit->group <= allowed) return OCLW_OK;
        if (program) oclw_program_free(program);
        OCLW__TRY(status);
    }
}

static bool oclw__same_expression(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

static oclw__kit *oclw__kit_new(oclw_runtime *rt, const oclw__kit_choice *choice,
                                oclw__expressions expressions) {
    const char **texts[] = {&expressions.term, &expressions.combine, &expressions.identity};
    size_t size = sizeof(oclw__kit);
    for (size_t i = 0; i < OCLW__COUNT(texts); i++) size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    oclw__kit *kit = (oclw__kit *)oclw__alloc(&rt->heap, 1, size);
    if (!kit) return NULL;
    char *room = (char *)(kit + 1);
    for (size_t i = 0; i < OCLW__COUNT(texts); i++) {
        if (!*texts[i]) continue;
        size = strlen(*texts[i]) + 1;
        *texts[i] = (const char *)memcpy(room, *texts[i], size);
        room += size;
    }
    memcpy(&kit->choice, choice, sizeof *choice);
    kit->expressions = expressions;
    return kit;
}

/* Two threads that miss the same kit both build it, which is harmless. */
static oclw_status oclw__kit_get(oclw_runtime *rt, const oclw__kit_choice *choice,
                                 oclw__expressions expressions, const oclw__kit **found) {
    oclw__lock(&rt->lock);
    oclw__list kits = rt->algorithms; /* It grows only at its front, so it can be walked as is. */
    oclw__unlock(&rt->lock);
    OCLW__EACH (oclw__kit, known, kits) {
        *found = known;
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding is zeroed */
        if (!memcmp(&known->choice, choice, sizeof *choice) &&
            oclw__same_expression(known->expressions.term, expressions.term) &&
            oclw__same_expression(known->expressions.combine, expressions.combine) &&
            oclw__same_expression(known->expressions.identity, expressions.identity))
            return OCLW_OK;
    }
    oclw__kit *kit = oclw__kit_new(rt, choice, expressions);
    oclw_status status =
        kit ? oclw__kit_build(rt, kit) : oclw__fail_memory(rt, "the record of an algorithm");
    if (status) {
        oclw__free(&rt->heap, kit);
        return status;
    }
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->algorithms, &kit->link);
    oclw__unlock(&rt->lock);
    *found = kit;
    return OCLW_OK;
}

OCLW_API oclw_source oclw_group_header(void) {
    oclw_source header = {"oclw_group.h", oclw__group_cl};
    return header;
}

/* -- Tasks: what every algorithm's call does, from checking its buffers to marking them -----------
 *
 * A call checks everything, and gets its kit, before its first command. */

typedef struct {
    const char *role; /* in messages */
    oclw_buffer *buffer;
    bool optional, written;
} oclw__task_buffer;

typedef struct {
    oclw_runtime *rt;
    const char *verb;
    const oclw__task_buffer *buffers;
    size_t buffer_count;
    oclw_command_desc command; /* with its queue filled in */
    oclw__kit_choice choice;
    const oclw__kit *kit;
    size_t chunk, chunks; /* elements for each work-group, and how many groups that makes */
    oclw_buffer *temporaries[5];
    size_t temporary_count;
} oclw__task;

#define OCLW__FAIL_TASK(task, status, format, ...) \
    OCLW__FAIL((task)->rt, status, "cannot %s: " format, (task)->verb, __VA_ARGS__)

/* A scan may write each result over the element that it has just read. */
static oclw_status oclw__task_apart(const oclw__task *task, const oclw__task_buffer *a,
                                    const oclw__task_buffer *b) {
    if (!a->buffer || !b->buffer || (!a->written && !b->written)) return OCLW_OK;
    oclw_buffer_info p = oclw_buffer_query(a->buffer), q = oclw_buffer_query(b->buffer);
    if (p.whole != q.whole || !p.size || !q.size) return OCLW_OK;
    if (p.offset >= q.offset + q.size || q.offset >= p.offset + p.size) return OCLW_OK;
    const oclw__kit_choice *choice = &task->choice;
    oclw_type input = b == &task->buffers[1] ? choice->x : choice->y;
    if (choice->algorithm == OCLW__SCAN && p.offset == q.offset &&
        oclw__type_size(input) == oclw__type_size(choice->t))
        return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_OVERLAP,
                           "`%s` and `%s` overlap; give `%s` its own bytes", a->role, b->role,
                           a->written ? a->role : b->role);
}

static oclw_status oclw__task_begin(oclw__task *task, oclw__algorithm algorithm,
                                    const oclw_command_desc *command,
                                    const oclw__task_buffer *buffers, size_t count) {
    const char *call = oclw__algorithms[algorithm].call;
    memset(task, 0, sizeof *task);
    task->verb = oclw__algorithms[algorithm].verb;
    task->choice.algorithm = algorithm;
    task->buffers = buffers;
    task->buffer_count = count;
    if (command) task->command = *command;
    if (task->command.event) *task->command.event = NULL;

    oclw_buffer *any = NULL;
    for (size_t i = 0; i < count && !any; i++) any = buffers[i].buffer;
    OCLW__TRY(oclw__enter(any, call));
    task->rt = oclw_buffer_query(any).runtime;
    for (size_t i = 0; i < count; i++)
        if (!buffers[i].buffer && !buffers[i].optional)
            return oclw__fail_null_in(task->rt, call, buffers[i].role);
    if (!task->command.queue) task->command.queue = oclw_device_queue(oclw_device_at(task->rt, 0));
    task->choice.device = oclw_queue_device(task->command.queue);
    return task->choice.device ? OCLW_OK : oclw__failure();
}

static oclw_status oclw__task_type(const oclw__task *task, const char *role, oclw_type type) {
    if (type < OCLW_TYPE_CHAR || type > OCLW_TYPE_DOUBLE || type == OCLW_TYPE_HALF)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID,
                               "`%s` is %s; use an integer type, float or double", role,
                               type == OCLW_TYPE_HALF ? "half" : "no number's type");
    const oclw_device_info *info = oclw_device_query(task->choice.device);
    if (type != OCLW_TYPE_DOUBLE || info->double_config) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_UNSUPPORTED,
                           "`%s` is double, which %s lacks; use float, or another device", role,
                           info->name);
}

/* Checks a type for the indices of n elements. */
static oclw_status oclw__task_index_type(const oclw__task *task, oclw_type type, size_t n) {
    if (type < OCLW_TYPE_CHAR || type > OCLW_TYPE_ULONG)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID, "`%s` is no integer type; use one",
                               "index_type");
    if (!n || n - 1 <= UINT64_MAX >> (64 - 8 * oclw__type_size(type) + oclw__type_is_signed(type)))
        return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                           "the indices of %zu elements do not fit in a %s; use a wider type", n,
                           oclw_type_name(type));
}

/* Counts a buffer's elements. */
static oclw_status oclw__task_length(const oclw__task *task, const char *role, oclw_buffer *buffer,
                                     size_t element_size, size_t *n) {
    size_t size = oclw_buffer_size(buffer);
    *n = size / element_size;
    if (size % element_size == 0) return OCLW_OK;
    return OCLW__FAIL_TASK(
        task, OCLW_ERROR_RANGE,
        "`%s` has %zu bytes, which is no whole number of %zu-byte elements; check "
        "the type, or take a slice",
        role, size, element_size);
}

/* Checks that an output has room for n elements, and makes its argument. If they fill it, its old
 * bytes need not reach the device. */
static oclw_status oclw__task_output(const oclw__task *task, const char *role, oclw_buffer *buffer,
                                     size_t n, size_t element_size, oclw_arg *arg) {
    size_t size = oclw_buffer_size(buffer);
    if (size / element_size < n)
        return OCLW__FAIL_TASK(
            task, OCLW_ERROR_RANGE,
            "`%s` has %zu bytes, and needs room for %zu element%s of %zu; make it "
            "larger",
            role, size, n, n == 1 ? "" : "s", element_size);
    *arg = size == n * element_size ? oclw_out(buffer) : oclw_arg_buffer(buffer);
    return OCLW_OK;
}

/* Gets the kit for the task's choice, and cuts n elements into chunks. These grow with the square
 * root of n, as their number then does. So a group spends little on the totals of the chunks before
 * it, and no run of a floating sum is long. */
static oclw_status oclw__task_plan(oclw__task *task, oclw__expressions expressions, size_t n) {
    for (size_t i = 0; i < task->buffer_count; i++)
        for (size_t j = i + 1; j < task->buffer_count; j++)
            OCLW__TRY(oclw__task_apart(task, &task->buffers[i], &task->buffers[j]));
    OCLW__TRY(oclw__kit_get(task->rt, &task->choice, expressions, &task->kit));
    size_t tile = task->kit->group * task->kit->items;
    /* A CPU's chunk must be worth waking a core. On a GPU, a few tiles are not worth the second
     * launch that they would cost a fold. */
    task->chunk = task->kit->group == 1 ? 128 * tile : tile;
    if (task->choice.x && n <= 4 * tile) task->chunk *= 4;
    while (n / task->chunk > task->chunk / 8) task->chunk *= 2;
    task->chunks = n ? (n - 1) / task->chunk + 1 : 1;
    return OCLW_OK;
}

/* It lasts until the task ends. */
static oclw_status oclw__task_temporary(oclw__task *task, size_t size, oclw_buffer **buffer) {
    *buffer = oclw_buffer_alloc(task->rt, size);
    if (!*buffer) return oclw__failure();
    task->temporaries[task->temporary_count++] = *buffer;
    return OCLW_OK;
}

static oclw_arg oclw__ulong_arg(uint64_t value) {
    return oclw_arg_number(OCLW_TYPE_ULONG, 1, &value);
}

/* Every command gets the caller's wait list. The last gets the event: it depends on all others
 * through their buffers. */
static oclw_status oclw__task_launch(const oclw__task *task, size_t kernel, size_t groups,
                                     bool last, const oclw_arg *items, size_t count) {
    oclw_launch_desc desc = OCLW__ZERO;
    desc.global = oclw_1d(groups * task->kit->group);
    desc.local = oclw_1d(task->kit->group);
    desc.queue = task->command.queue;
    desc.wait = task->command.wait;
    desc.wait_count = task->command.wait_count;
    desc.event = last ? task->command.event : NULL;
    oclw_args args = {items, count};
    return oclw_launch(task->kit->kernels[kernel], &desc, args);
}

static oclw_status oclw__task_end(oclw__task *task, oclw_status status) {
    if (!task->rt) return status;
    while (task->temporary_count)
        status = oclw__first(status, oclw_buffer_free(task->temporaries[--task->temporary_count]));
    if (!status) return OCLW_OK;
    for (size_t i = 0; i < task->buffer_count; i++)
        if (task->buffers[i].written) oclw_buffer_mark(task->buffers[i].buffer);
    if (task->command.event && *task->command.event) {
        (void)oclw_event_free(*task->command.event);
        *task->command.event = NULL;
    }
    return status;
}

/* -- Reduce, scan and select, which all start by folding each chunk to a total -------------------
 *
 * Their options are subsets of reduce's, so its desc serves all three. */

typedef struct {
    oclw__task task;
    size_t n;
    oclw_arg xs, ys, numbers;
} oclw__fold;

/* The kernels take the numbers' bytes in a ulong8, and the kit knows their types. */
static oclw_status oclw__fold_numbers(oclw__fold *fold, oclw_args numbers) {
    oclw__task *task = &fold->task;
    uint64_t slots[OCLW__MAX_NUMBERS] = {0};
    if (numbers.count > OCLW__MAX_NUMBERS || (numbers.count && !numbers.items))
        return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                               "`numbers` is no list of up to %d; make it with OCLW_ARGS",
                               OCLW__MAX_NUMBERS);
    for (size_t i = 0; i < numbers.count; i++) {
        const oclw_arg *arg = &numbers.items[i];
        oclw_type type = (oclw_type)arg->type;
        if (arg->kind != OCLW__ARG_NUMBER || arg->lanes != 1)
            return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                                   "p%zu is no single number; pass a buffer as `second`", i);
        oclw__number number = oclw__number_read(type, arg->value.bytes);
        if (number.is_real && !(type == OCLW_TYPE_DOUBLE && oclw__choice_has_double(&task->choice)))
            type = OCLW_TYPE_FLOAT;
        oclw__scalar value;
        if (!oclw__number_convert(number, type, &value))
            return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                                   "p%zu is %g, which is too large for a float; use a smaller one",
                                   i, number.real);
        memcpy(&slots[i], &value, oclw__type_size(type));
        task->choice.numbers[i] = type;
    }
    fold->numbers = oclw_arg_number(OCLW_TYPE_ULONG, OCLW__MAX_NUMBERS, slots);
    return OCLW_OK;
}

static const char *oclw__operator_problem(const oclw_reduce_desc *desc) {
    if ((unsigned)desc->op > OCLW_MAX) return "`op` is unknown; use OCLW_SUM, OCLW_MIN or OCLW_MAX";
    if (!desc->combine != !desc->identity) return "`combine` and `identity` go together; set both";
    if (desc->combine && desc->op) return "both `op` and `combine` are set; choose one";
    if (desc->where && !desc->op) return "a sum has no `where`; set op to OCLW_MIN or OCLW_MAX";
    if (desc->second && !desc->map) return "nothing uses `second`; set `map`, such as \"x * y\"";
    return NULL;
}

/* Checks the inputs and the operator, and notes them in the task's choice. */
static oclw_status oclw__fold_inputs(oclw__fold *fold, oclw_buffer *from, oclw_type type,
                                     const oclw_reduce_desc *desc) {
    oclw__task *task = &fold->task;
    oclw__kit_choice *choice = &task->choice;
    const char *problem = oclw__operator_problem(desc);
    if (problem) return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID, "%s", problem);
    choice->op = desc->op;
    choice->x = type;
    choice->t = desc->result_type ? desc->result_type : type;
    OCLW__TRY(oclw__task_type(task, "type", type));
    OCLW__TRY(oclw__task_type(task, "result_type", choice->t));
    OCLW__TRY(oclw__task_length(task, "from", from, oclw__type_size(type), &fold->n));
    fold->xs = oclw_arg_buffer(from);
    fold->ys = desc->second ? oclw_arg_buffer(desc->second) : oclw_null();
    if (desc->second) {
        size_t n = 0;
        choice->y = desc->second_type ? desc->second_type : type;
        OCLW__TRY(oclw__task_type(task, "second_type", choice->y));
        OCLW__TRY(oclw__task_length(task, "second", desc->second, oclw__type_size(choice->y), &n));
        if (n != fold->n)
            return OCLW__FAIL_TASK(
                task, OCLW_ERROR_RANGE,
                "`from` has %zu elements and `second` %zu; check second_type, or "
                "take a slice",
                fold->n, n);
    }
    return oclw__fold_numbers(fold, desc->numbers);
}

static oclw_status oclw__fold_plan(oclw__fold *fold, const oclw_reduce_desc *desc) {
    oclw__expressions expressions = {desc->map, desc->combine, desc->identity};
    return oclw__task_plan(&fold->task, expressions, fold->n);
}

static oclw_status oclw__fold_chunks(const oclw__fold *fold, size_t chunks, oclw_arg totals,
                                     oclw_arg places, bool last) {
    oclw_arg n = oclw__ulong_arg(fold->n), chunk = oclw__ulong_arg(fold->task.chunk);
    oclw_arg args[] = {totals, places, n, chunk, fold->xs, fold->ys, fold->numbers};
    return oclw__task_launch(&fold->task, 0, chunks, last, args, OCLW__COUNT(args));
}

/* For scan and select: the totals of all chunks but the last, which no group needs. */
static oclw_status oclw__fold_earlier_chunks(oclw__fold *fold, oclw_arg *totals) {
    size_t count = fold->task.chunks - 1;
    oclw_buffer *buffer = NULL;
    *totals = oclw_null();
    if (!count) return OCLW_OK;
    OCLW__TRY(
        oclw__task_temporary(&fold->task, count * oclw__type_size(fold->task.choice.t), &buffer));
    *totals = oclw_arg_buffer(buffer);
    return oclw__fold_chunks(fold, count, oclw_out(buffer), oclw_null(), false);
}

static oclw_status oclw__reduce(oclw__fold *fold, oclw_buffer *to, const oclw_reduce_desc *desc) {
    oclw__task *task = &fold->task;
    size_t size = oclw__type_size(task->choice.t);
    oclw_arg result, where = oclw_null();
    OCLW__TRY(oclw__task_output(task, "to", to, 1, size, &result));
    if (desc->where) OCLW__TRY(oclw__task_output(task, "where", desc->where, 1, 8, &where));
    task->choice.where = desc->where != NULL;
    OCLW__TRY(oclw__fold_plan(fold, desc));
    if (task->chunks == 1) return oclw__fold_chunks(fold, 1, result, where, true);

    oclw_buffer *totals = NULL, *places = NULL;
    OCLW__TRY(oclw__task_temporary(task, task->chunks * size, &totals));
    if (desc->where) OCLW__TRY(oclw__task_temporary(task, task->chunks * 8, &places));
    OCLW__TRY(oclw__fold_chunks(fold, task->chunks, oclw_out(totals),
                                places ? oclw_out(places) : oclw_null(), false));
    oclw_arg args[] = {result, where, oclw_arg_buffer(totals),
                       places ? oclw_arg_buffer(places) : oclw_null(),
                       oclw__ulong_arg(task->chunks)};
    return oclw__task_launch(task, 1, 1, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_reduce(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                                 const oclw_reduce_desc *desc) {
    static const oclw_reduce_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    oclw__task_buffer buffers[] = {{"to", to, false, true},
                                   {"from", from, false, false},
                                   {"second", desc->second, true, false},
                                   {"where", desc->where, true, true}};
    oclw__fold fold;
    oclw_status status =
        oclw__task_begin(&fold.task, OCLW__REDUCE, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__fold_inputs(&fold, from, type, desc);
    if (!status) status = oclw__reduce(&fold, to, desc);
    return oclw__task_end(&fold.task, status);
}

static oclw_status oclw__scan_buffer(oclw__fold *fold, oclw_buffer *to,
                                     const oclw_reduce_desc *desc) {
    oclw__task *task = &fold->task;
    oclw_arg result, totals;
    OCLW__TRY(oclw__task_output(task, "to", to, fold->n, oclw__type_size(task->choice.t), &result));
    OCLW__TRY(oclw__fold_plan(fold, desc));
    OCLW__TRY(oclw__fold_earlier_chunks(fold, &totals));
    oclw_arg n = oclw__ulong_arg(fold->n), chunk = oclw__ulong_arg(task->chunk);
    oclw_arg args[] = {result, totals, n, chunk, fold->xs, fold->ys, fold->numbers};
    return oclw__task_launch(task, 1, task->chunks, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_scan(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                               const oclw_scan_desc *desc) {
    static const oclw_scan_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    oclw_reduce_desc options = {desc->command,     desc->op,     desc->combine,     desc->identity,
                                desc->map,         desc->second, desc->second_type, desc->numbers,
                                desc->result_type, NULL};
    oclw__task_buffer buffers[] = {{"to", to, false, true},
                                   {"from", from, false, false},
                                   {"second", desc->second, true, false}};
    oclw__fold fold;
    oclw_status status =
        oclw__task_begin(&fold.task, OCLW__SCAN, &desc->command, buffers, OCLW__COUNT(buffers));
    fold.task.choice.inclusive = desc->inclusive;
    if (!status) status = oclw__fold_inputs(&fold, from, type, &options);
    if (!status) status = oclw__scan_buffer(&fold, to, &options);
    return oclw__task_end(&fold.task, status);
}

static oclw_status oclw__select(oclw__fold *fold, oclw_buffer *to, oclw_buffer *count,
                                oclw_type index_type, const oclw_reduce_desc *desc) {
    oclw__task *task = &fold->task;
    oclw_arg result, counted, totals;
    if (index_type) OCLW__TRY(oclw__task_index_type(task, index_type, fold->n));
    task->choice.indices = index_type != 0;
    task->choice.v = index_type ? index_type : task->choice.x;
    OCLW__TRY(oclw__task_output(task, "to", to, fold->n, oclw__type_size(task->choice.v), &result));
    OCLW__TRY(oclw__task_output(task, "count", count, 1, 8, &counted));
    OCLW__TRY(oclw__fold_plan(fold, desc));
    OCLW__TRY(oclw__fold_earlier_chunks(fold, &totals));
    oclw_arg n = oclw__ulong_arg(fold->n), chunk = oclw__ulong_arg(task->chunk);
    oclw_arg args[] = {result, counted, totals, n, chunk, fold->xs, fold->ys, fold->numbers};
    return oclw__task_launch(task, 1, task->chunks, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_select(oclw_buffer *to, oclw_buffer *count, oclw_buffer *from,
                                 oclw_type type, const char *condition,
                                 const oclw_select_desc *desc) {
    static const oclw_select_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    oclw_reduce_desc options = {
        desc->command, OCLW_SUM,        NULL, NULL, condition, desc->second, desc->second_type,
        desc->numbers, OCLW_TYPE_ULONG, NULL};
    oclw__task_buffer buffers[] = {{"to", to, false, true},
                                   {"count", count, false, true},
                                   {"from", from, false, false},
                                   {"second", desc->second, true, false}};
    oclw__fold fold;
    oclw_status status =
        oclw__task_begin(&fold.task, OCLW__SELECT, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status && !condition)
        status = OCLW__FAIL_TASK(&fold.task, OCLW_ERROR_INVALID,
                                 "`condition` is NULL; give one, such as \"%s\"", "x > 0");
    if (!status) status = oclw__fold_inputs(&fold, from, type, &options);
    if (!status) status = oclw__select(&fold, to, count, desc->index_type, &options);
    return oclw__task_end(&fold.task, status);
}

/* -- Sort and gather --------------------------------------------------------------------------- */

#define OCLW__DIGIT_BITS 8 /* as in digits.cl */

static const oclw__expressions oclw__no_expressions = {NULL, NULL, NULL};

/* The widest word, up to 8 bytes, that all of these sizes and offsets are multiples of. */
static size_t oclw__word_size(size_t sizes) {
    sizes |= 8;
    return sizes & (0 - sizes);
}

static oclw_status oclw__gather(oclw__task *task, oclw_buffer *to, oclw_buffer *from,
                                size_t element_size, oclw_buffer *indices, oclw_type index_type) {
    size_t n = 0, elements = 0;
    oclw_arg result;
    if (!element_size)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID, "`%s` is 0; give an element's bytes",
                               "element_size");
    OCLW__TRY(oclw__task_index_type(task, index_type, 0));
    OCLW__TRY(oclw__task_length(task, "indices", indices, oclw__type_size(index_type), &n));
    OCLW__TRY(oclw__task_length(task, "from", from, element_size, &elements));
    OCLW__TRY(oclw__task_output(task, "to", to, n, element_size, &result));
    size_t word = oclw__word_size(element_size | oclw_buffer_query(to).offset |
                                  oclw_buffer_query(from).offset);
    task->choice.t = index_type;
    task->choice.v = oclw__unsigned_type(word);
    task->choice.words = element_size / word;
    n *= task->choice.words;
    OCLW__TRY(oclw__task_plan(task, oclw__no_expressions, n));
    oclw_arg args[] = {result,
                       oclw_arg_buffer(from),
                       oclw__ulong_arg(elements),
                       oclw_arg_buffer(indices),
                       oclw__ulong_arg(n),
                       oclw__ulong_arg(task->chunk)};
    return oclw__task_launch(task, 0, task->chunks, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_gather(oclw_buffer *to, oclw_buffer *from, size_t element_size,
                                 oclw_buffer *indices, oclw_type index_type,
                                 const oclw_command_desc *desc) {
    oclw__task_buffer buffers[] = {
        {"to", to, false, true}, {"from", from, false, false}, {"indices", indices, false, false}};
    oclw__task task;
    oclw_status status = oclw__task_begin(&task, OCLW__GATHER, desc, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__gather(&task, to, from, element_size, indices, index_type);
    return oclw__task_end(&task, status);
}

/* Each pass moves the pairs from one side to the other. Side 0 has the caller's buffers. */
typedef struct {
    oclw__task task;
    size_t n;
    unsigned first_bit, end_bit;
    bool descending, numbering;
    oclw_buffer *keys[2], *values[2], *counts;
} oclw__sort;

static oclw_status oclw__sort_copy(const oclw__sort *sort, oclw_buffer *to, oclw_buffer *from) {
    oclw_command_desc command = sort->task.command;
    command.event = NULL;
    return oclw_buffer_copy(to, 0, from, 0, oclw_buffer_size(from), &command);
}

static oclw_status oclw__sort_pass(const oclw__sort *sort, unsigned bit, unsigned side, bool last) {
    const oclw__task *task = &sort->task;
    bool numbering = sort->numbering && bit == sort->first_bit;
    oclw_arg keys = oclw_arg_buffer(sort->keys[side]), counts = oclw_arg_buffer(sort->counts);
    oclw_arg n = oclw__ulong_arg(sort->n), chunk = oclw__ulong_arg(task->chunk);
    oclw_arg flip = oclw__ulong_arg(sort->descending ? UINT64_MAX : 0);
    oclw_arg shift = oclw__ulong_arg(bit);
    oclw_arg mask = oclw__ulong_arg((1u << OCLW__MIN(sort->end_bit - bit, OCLW__DIGIT_BITS)) - 1);

    oclw_arg count[] = {oclw_out(sort->counts), keys, n, chunk, flip, shift, mask};
    OCLW__TRY(oclw__task_launch(task, 0, task->chunks, false, count, OCLW__COUNT(count)));
    oclw_arg offsets[] = {counts, oclw__ulong_arg(task->chunks)};
    OCLW__TRY(
        oclw__task_launch(task, 1, 1u << OCLW__DIGIT_BITS, false, offsets, OCLW__COUNT(offsets)));
    oclw_arg keys_to = oclw_out(sort->keys[!side]), values = oclw_null(), values_to = oclw_null();
    if (sort->values[0]) values_to = oclw_out(sort->values[!side]);
    if (sort->values[0] && !numbering) values = oclw_arg_buffer(sort->values[side]);
    oclw_arg scatter[] = {keys_to,
                          values_to,
                          keys,
                          values,
                          counts,
                          n,
                          chunk,
                          flip,
                          shift,
                          mask,
                          oclw__ulong_arg(numbering)};
    return oclw__task_launch(task, 2, task->chunks, last, scatter, OCLW__COUNT(scatter));
}

/* `last` is false if another command follows the passes. */
static oclw_status oclw__sort_passes(oclw__sort *sort, bool last) {
    oclw__task *task = &sort->task;
    if (sort->values[0]) {
        size_t size = oclw_buffer_size(sort->values[0]);
        task->choice.v = oclw__unsigned_type(size / sort->n);
        OCLW__TRY(oclw__task_temporary(task, size, &sort->values[1]));
    }
    OCLW__TRY(oclw__task_plan(task, oclw__no_expressions, sort->n));
    OCLW__TRY(oclw__task_temporary(task, oclw_buffer_size(sort->keys[0]), &sort->keys[1]));
    OCLW__TRY(
        oclw__task_temporary(task, (task->chunks + 1) * 8 << OCLW__DIGIT_BITS, &sort->counts));

    /* To end on side 0, an odd number of passes starts from a copy on side 1. */
    unsigned side = (sort->end_bit - sort->first_bit + OCLW__DIGIT_BITS - 1) / OCLW__DIGIT_BITS % 2;
    if (side) OCLW__TRY(oclw__sort_copy(sort, sort->keys[1], sort->keys[0]));
    if (side && sort->values[0] && !sort->numbering)
        OCLW__TRY(oclw__sort_copy(sort, sort->values[1], sort->values[0]));
    for (unsigned bit = sort->first_bit; bit < sort->end_bit; bit += OCLW__DIGIT_BITS, side ^= 1)
        OCLW__TRY(
            oclw__sort_pass(sort, bit, side, last && bit + OCLW__DIGIT_BITS >= sort->end_bit));
    return OCLW_OK;
}

/* Values that are no single word move once, after the keys have been sorted with their indices. */
static oclw_status oclw__sort_by_indices(oclw__sort *sort, oclw_buffer *values) {
    oclw__task *task = &sort->task;
    oclw_type type = (uint64_t)(sort->n - 1) >> 32 ? OCLW_TYPE_ULONG : OCLW_TYPE_UINT;
    size_t size = oclw_buffer_size(values);
    oclw_buffer *copy = NULL;
    sort->numbering = true;
    OCLW__TRY(oclw__task_temporary(task, sort->n * oclw__type_size(type), &sort->values[0]));
    OCLW__TRY(oclw__task_temporary(task, size, &copy));
    OCLW__TRY(oclw__sort_copy(sort, copy, values));
    OCLW__TRY(oclw__sort_passes(sort, false));
    return oclw_gather(values, copy, size / sort->n, sort->values[0], type, &task->command);
}

static oclw_status oclw__sort_bits(oclw__sort *sort, oclw_type type, const oclw_sort_desc *desc) {
    unsigned bits = 8 * (unsigned)oclw__type_size(type);
    if ((desc->first_bit || desc->bit_count) &&
        (oclw__type_is_real(type) || oclw__type_is_signed(type)))
        return OCLW__FAIL_TASK(&sort->task, OCLW_ERROR_INVALID,
                               "a range of bits has no order in a %s; use unsigned keys",
                               oclw_type_name(type));
    if (desc->first_bit >= bits || desc->bit_count > bits - desc->first_bit)
        return OCLW__FAIL_TASK(
            &sort->task, OCLW_ERROR_RANGE,
            "%u bits from bit %u are outside a %s, which has %u; check the range", desc->bit_count,
            desc->first_bit, oclw_type_name(type), bits);
    sort->first_bit = desc->first_bit;
    sort->end_bit = desc->bit_count ? desc->first_bit + desc->bit_count : bits;
    return OCLW_OK;
}

static oclw_status oclw__sort_pairs(oclw__sort *sort, oclw_buffer *keys, oclw_buffer *values,
                                    oclw_type type, const oclw_sort_desc *desc) {
    oclw__task *task = &sort->task;
    OCLW__TRY(oclw__task_type(task, "type", type));
    OCLW__TRY(oclw__task_length(task, "keys", keys, oclw__type_size(type), &sort->n));
    OCLW__TRY(oclw__sort_bits(sort, type, desc));
    size_t n = sort->n, bytes = values ? oclw_buffer_size(values) : 0, size = n ? bytes / n : 0;
    if (values && (size * n != bytes || (n && !size)))
        return OCLW__FAIL_TASK(
            task, OCLW_ERROR_RANGE,
            "the %zu bytes of `values` do not divide among %zu keys; take a slice "
            "with one element for each",
            bytes, n);
    if (!n) return oclw_buffer_prefetch(keys, &task->command); /* which gives the event */

    task->choice.t = type;
    sort->descending = desc->descending;
    sort->numbering = desc->permutation;
    sort->keys[0] = keys;
    sort->values[0] = values;
    if (desc->permutation && size != 4 && size != 8)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                               "`values` has %zu bytes for each key; a permutation needs 4 or 8",
                               size);
    if (desc->permutation) OCLW__TRY(oclw__task_index_type(task, oclw__unsigned_type(size), n));
    bool one_word = !values || oclw__word_size(size | oclw_buffer_query(values).offset) == size;
    return one_word || desc->permutation ? oclw__sort_passes(sort, true)
                                         : oclw__sort_by_indices(sort, values);
}

OCLW_API oclw_status oclw_sort(oclw_buffer *keys, oclw_buffer *values, oclw_type type,
                               const oclw_sort_desc *desc) {
    static const oclw_sort_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    oclw__task_buffer buffers[] = {{"keys", keys, false, true},
                                   {"values", values, !desc->permutation, true}};
    oclw__sort sort = OCLW__ZERO;
    oclw_status status =
        oclw__task_begin(&sort.task, OCLW__SORT, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__sort_pairs(&sort, keys, values, type, desc);
    return oclw__task_end(&sort.task, status);
}
#endif

#endif /* OCLW_IMPLEMENTATION */

/*
This software is available under two licences. Choose whichever you prefer.

Alternative A: the MIT License

Copyright (c) 2027 the oclw authors

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
associated documentation files (the "Software"), to deal in the Software without restriction,
including without limitation the rights to use, copy, modify, merge, publish, distribute,
sublicense, and/or sell copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all copies or
substantial portions of the Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT
NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND
NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM,
DAMAGES OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT
OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.

Alternative B: the Unlicense

This is free and unencumbered software released into the public domain.

Anyone is free to copy, modify, publish, use, compile, sell, or distribute this software, either in
source code form or as a compiled binary, for any purpose, commercial or non-commercial, and by any
means.

In jurisdictions that recognize copyright laws, the author or authors of this software dedicate any
and all copyright interest in the software to the public domain. We make this dedication for the
benefit of the public at large and to the detriment of our heirs and successors. We intend this
dedication to be an overt act of relinquishment in perpetuity of all present and future rights to
this software under copyright law.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT
NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND
NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY,
WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE
SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.

For more information, please refer to <https://unlicense.org>
*/
