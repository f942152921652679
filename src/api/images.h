/* == Images and samplers ==========================================================================
 *
 * Images follow the rules of buffers. A NULL rect, or one with no size, means the whole image. */

typedef enum {
    OCLW_IMAGE_DEFAULT, /* 1D, 2D or 3D, as its size is */
    OCLW_IMAGE_1D,
    OCLW_IMAGE_2D,
    OCLW_IMAGE_3D,
    OCLW_IMAGE_1D_ARRAY, /* the last dimension of an array counts its layers */
    OCLW_IMAGE_2D_ARRAY,
    OCLW_IMAGE_1D_BUFFER /* only from oclw_image_over_buffer and oclw_image_adopt */
} oclw_image_type;

typedef struct {
    oclw_range size;        /* in pixels */
    cl_image_format format; /* default: CL_RGBA, CL_UNORM_INT8 */
    /* Of the host's pixels, in bytes; default: tight. An array's layers are slice_pitch apart. */
    size_t row_pitch, slice_pitch;
    const char *label; /* pixels that are wrapped again keep their first */
    oclw_image_type type;
} oclw_image_desc;

/* An oclw_image_ call does, blocks and owns as its oclw_buffer_ namesake does. */
OCLW_API oclw_image *oclw_image_alloc(oclw_runtime *rt, const oclw_image_desc *desc);
OCLW_API oclw_image *oclw_image_wrap(oclw_runtime *rt, void *pixels, const oclw_image_desc *desc);
OCLW_API oclw_image *oclw_image_wrap_const(oclw_runtime *rt, const void *pixels,
                                           const oclw_image_desc *desc);
/* An image1d_buffer_t. Like a slice, it shares the buffer's bytes and state and keeps its memory
 * alive. The buffer must start at a whole pixel, and hold a whole number of them. */
OCLW_API oclw_image *oclw_image_over_buffer(oclw_buffer *buffer, cl_channel_order order,
                                            cl_channel_type type);
/* The same as an image2d_t, over the buffer's first height * row_pitch bytes. That pitch must be a
 * multiple of oclw_device_info.image_pitch_alignment pixels. */
OCLW_API oclw_image *oclw_image_over_buffer_2d(oclw_buffer *buffer, const oclw_image_desc *desc);
/* The desc is the image's, and lasts as long. */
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
/* The buffer's end may have pitches, but is fastest without. */
OCLW_API oclw_status oclw_image_copy_from_buffer(oclw_image *to, oclw_buffer *from,
                                                 const oclw_rect *rect,
                                                 const oclw_command_desc *desc);
OCLW_API oclw_status oclw_buffer_copy_from_image(oclw_buffer *to, oclw_image *from,
                                                 const oclw_rect *rect,
                                                 const oclw_command_desc *desc);
/* color is four floats, or four ints or unsigned ints for an unnormalized integer format. For an
 * image over a buffer, the call waits while a device converts it. */
OCLW_API oclw_status oclw_image_fill(oclw_image *image, const oclw_rect *rect, const void *color,
                                     const oclw_command_desc *desc);

/* Stores up to `capacity` of the device's formats for images of 1 to 3 dims; returns how many it
 * has. */
OCLW_API size_t oclw_device_image_formats(oclw_device *device, unsigned dims,
                                          cl_image_format *formats, size_t capacity);

typedef struct {
    bool normalized;               /* coordinates run from 0 to 1 */
    bool linear;                   /* interpolate; default: the nearest pixel */
    cl_addressing_mode addressing; /* default: CL_ADDRESS_CLAMP_TO_EDGE */
} oclw_sampler_desc;

/* Equal descs give the same sampler. It is the runtime's, and lasts until oclw_close. */
OCLW_API oclw_sampler *oclw_sampler_get(oclw_runtime *rt, const oclw_sampler_desc *desc);
