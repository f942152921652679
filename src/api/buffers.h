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

/* The calls that make a buffer return one that is yours to free, or to leave to oclw_close. In C11
 * and C++, those that take an array note its type for launches to check; a cast to void * opts out.
 * They do not block, except to copy, or to wrap a const array again while commands read it.
 *
 * This one makes a buffer of your array, which stays yours. Wrapping the same array again returns
 * the same buffer, to be freed once more, and says that the host may have changed its bytes. A
 * partial overlap is an error, unless both wraps are const: use slices. */
OCLW_API oclw_buffer *oclw_buffer_wrap(oclw_runtime *rt, void *host, size_t size);
/* For an array that nobody changes while it is wrapped. It is uploaded once for each device. Such
 * wraps may overlap each other. */
OCLW_API oclw_buffer *oclw_buffer_wrap_const(oclw_runtime *rt, const void *host, size_t size);
/* Pooled, so cheap enough for temporaries. Like malloc, it promises no contents. */
OCLW_API oclw_buffer *oclw_buffer_alloc(oclw_runtime *rt, size_t size);
/* Allocates, and writes as oclw_buffer_write does: `data` may be reused on return. */
OCLW_API oclw_buffer *oclw_buffer_from_copy(oclw_runtime *rt, const void *data, size_t size);
/* Coarse-grained shared virtual memory, for that device alone: the address from oclw_buffer_host is
 * the one that kernels see, so it can hold pointers into itself or into other SVM arguments. */
OCLW_API oclw_buffer *oclw_buffer_alloc_svm(oclw_device *device, size_t size);
/* A part of the buffer, to be freed like one. It keeps the buffer's memory alive, though not a
 * wrapped array. The offset need only suit the element's type. Slices that do not overlap never
 * disturb each other's bytes, host pointers or marks. */
OCLW_API oclw_buffer *oclw_buffer_slice(oclw_buffer *buffer, size_t offset, size_t size);
OCLW_API size_t oclw_buffer_size(const oclw_buffer *buffer);
/* Says what the buffer holds, for launches and algorithms to check, and returns it. For vectors,
 * give the type of a lane; OCLW_TYPE_OTHER ends the checks. Slices made later take the type too. */
OCLW_API oclw_buffer *oclw_buffer_typed(oclw_buffer *buffer, oclw_type element);
/* Behind the calls that take an array, and not for calling: the same, with the lanes. */
OCLW_API oclw_buffer *oclw__buffer_typed(oclw_buffer *buffer, oclw_type element, size_t lanes);

typedef struct {
    oclw_runtime *runtime;
    oclw_buffer *whole;  /* the buffer that a slice is part of; else the buffer itself */
    size_t offset, size; /* within the whole */
    oclw_type element;   /* of the array that it was made from, or from oclw_buffer_typed */
    size_t lanes;        /* numbers in each element of that array: 4 for cl_float4; 0 if unknown */
    bool constant;       /* it wraps a const array, which no command may write */
} oclw_buffer_info;

/* For code that is handed buffers: where to make temporaries, and which overlap. Zeros for NULL. */
OCLW_API oclw_buffer_info oclw_buffer_query(oclw_buffer *buffer);
/* For a function of yours that fails before it could write the buffer: marks the bytes as a refused
 * command would, so that reading them fails. See Errors. */
OCLW_API void oclw_buffer_mark(oclw_buffer *buffer);
/* Names the whole buffer and all its slices, in messages and traces. The label is copied. */
OCLW_API oclw_status oclw_buffer_label(oclw_buffer *buffer, const char *label);
/* Waits, and returns the bytes for the host to use until the next command on any of them, or the
 * free. For a wrapped array, that is the array itself; otherwise the memory is the buffer's.
 * OCLW_READ spares the next upload, OCLW_OVERWRITE the download. */
OCLW_API void *oclw_buffer_host(oclw_buffer *buffer, oclw_access access);
/* Makes the bytes undefined, so that they are not moved, and lifts their marks. It frees no
 * memory. */
OCLW_API oclw_status oclw_buffer_discard(oclw_buffer *buffer);
/* Commands in flight are not disturbed. It waits for those that use the host's copy of the bytes,
 * and leaves the newest bytes in a wrapped array. Freeing a slice before its buffer does
 * neither. */
OCLW_API oclw_status oclw_buffer_free(oclw_buffer *buffer);

/* These two block until your memory has the bytes, or may be reused. */
OCLW_API oclw_status oclw_buffer_read(oclw_buffer *buffer, size_t offset, size_t size, void *to);
OCLW_API oclw_status oclw_buffer_write(oclw_buffer *buffer, size_t offset, size_t size,
                                       const void *from);

/* Calls that take an oclw_command_desc return before the command is done; see Queues for when they
 * wait. This one also blocks if the newest bytes are not on the queue's device. */
OCLW_API oclw_status oclw_buffer_read_async(oclw_buffer *buffer, size_t offset, size_t size,
                                            void *to, const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_write_async(oclw_buffer *buffer, size_t offset, size_t size,
                                             const void *from, const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_copy(oclw_buffer *to, size_t to_offset, oclw_buffer *from,
                                      size_t from_offset, size_t size,
                                      const oclw_command_desc *desc);
/* pattern_size is a power of two up to 128 that divides offset and size. The pattern may be reused
 * on return. */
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

/* One end of a rectangular transfer. x counts bytes, or pixels at both ends if either is an
 * image. Pitches count bytes, and default to those of a tight rectangle. An image's end takes none.
 */
typedef struct {
    size_t origin[3];
    size_t row_pitch, slice_pitch;
} oclw_rect_end;

typedef struct {
    oclw_range size;
    oclw_rect_end from, to;
} oclw_rect;

/* As oclw_buffer_read and oclw_buffer_write, for a rectangle: these two block. */
OCLW_API oclw_status oclw_buffer_read_rect(oclw_buffer *buffer, const oclw_rect *rect, void *to);
OCLW_API oclw_status oclw_buffer_write_rect(oclw_buffer *buffer, const oclw_rect *rect,
                                            const void *from);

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
 * left. On some drivers it waits for the commands that last used that memory. */
OCLW_API oclw_status oclw_pool_trim(oclw_device *device, uint64_t keep);

/* Page-aligned memory, which every device can wrap at its best. It lasts until it is freed, or
 * oclw_close. */
OCLW_API void *oclw_host_alloc(oclw_runtime *rt, size_t size);
/* Fails while the memory is wrapped. Transfers from and to it must have been waited for. */
OCLW_API oclw_status oclw_host_free(oclw_runtime *rt, void *memory);
