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
OCLW_API oclw_status oclw_buffer_copy_rect(oclw_buffer *to, oclw_buffer *from,
                                           const oclw_rect *rect, const oclw_command_desc *desc);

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
 * buffer is read if the parameter is const or constant, and otherwise read and written. With no
 * local size, a kernel with a local parameter or 32 bytes of local variables gets groups of a power
 * of two, up to 256 work-items.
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
 *     oclw_run(kernel, global, ...)   oclw_launch on the default queue
 *
 * Exactly the requested work-items run, once each. A kernel may have up to 256 parameters. */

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
