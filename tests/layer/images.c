/* Images: their layout and their creation. */
#include "internal.h"

static size_t channel_count(cl_channel_order order) {
    switch (order) {
    case CL_R:
    case CL_A:
    case CL_INTENSITY:
    case CL_LUMINANCE:
    case CL_DEPTH: return 1;
    case CL_RG:
    case CL_RA:
    case CL_Rx: return 2;
    case CL_RGB:
    case CL_RGx:
    case CL_sRGB: return 3;
    default: return 4;
    }
}

static size_t pixel_size(const cl_image_format *format) {
    size_t channels = channel_count(format->image_channel_order);
    switch (format->image_channel_data_type) {
    case CL_UNORM_SHORT_565:
    case CL_UNORM_SHORT_555: return 2;
    case CL_UNORM_INT_101010:
    case CL_UNORM_INT_101010_2: return 4;
    case CL_SIGNED_INT32:
    case CL_UNSIGNED_INT32:
    case CL_FLOAT: return 4 * channels;
    case CL_SNORM_INT16:
    case CL_UNORM_INT16:
    case CL_SIGNED_INT16:
    case CL_UNSIGNED_INT16:
    case CL_HALF_FLOAT: return 2 * channels;
    default: return channels;
    }
}

static const size_t corner[3] = {0, 0, 0};

static region pitched(cl_mem_object_type type, const size_t *extent, size_t element,
                      size_t row_pitch, size_t slice_pitch) {
    /* OpenCL indexes the layers of a 1D array as rows, but spaces them by the slice pitch. */
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice_pitch) row_pitch = slice_pitch;
    return region_box(corner, extent, element, row_pitch, slice_pitch);
}

region image_region(const memory *image, const size_t *origin, const size_t *extent) {
    if (!image) return region_span(0, 0);
    return region_box(origin, extent, image->element, image->row_pitch, image->slice_pitch);
}

region image_host_region(const memory *image, const size_t *extent, size_t row_pitch,
                         size_t slice_pitch) {
    if (!image) return region_span(0, 0);
    return pitched(image->type, extent, image->element, row_pitch, slice_pitch);
}

static region layout_of(const cl_image_desc *desc, size_t element) {
    size_t extent[3] = {desc->image_width, desc->image_height, 1};
    switch (desc->image_type) {
    case CL_MEM_OBJECT_IMAGE3D: extent[2] = desc->image_depth; break;
    case CL_MEM_OBJECT_IMAGE2D_ARRAY: extent[2] = desc->image_array_size; break;
    case CL_MEM_OBJECT_IMAGE2D: break;
    case CL_MEM_OBJECT_IMAGE1D_ARRAY: extent[1] = desc->image_array_size; break;
    default: extent[1] = 1; break;
    }
    return pitched(desc->image_type, extent, element, desc->image_row_pitch,
                   desc->image_slice_pitch);
}

/* The driver sees only packed rows, so it cannot check the pitches itself. */
static bool pitches_valid(const creation *plan, const cl_image_desc *desc, size_t element) {
    const region *layout = &plan->layout;
    if (!plan->array) return !desc->image_row_pitch && !desc->image_slice_pitch;
    if (layout->row_pitch < layout->width || layout->row_pitch % element) return false;
    if (layout->slices < 2 || !layout->row_pitch) return true;
    return layout->slice_pitch >= layout->rows * layout->row_pitch &&
           layout->slice_pitch % layout->row_pitch == 0;
}

static cl_mem create_private(creation *plan, const cl_image_format *format, cl_image_desc desc,
                             cl_int *error_ret) {
    bool valid = pitches_valid(plan, &desc, pixel_size(format));
    cl_int error = valid ? creation_prepare(plan) : CL_INVALID_IMAGE_DESCRIPTOR;
    if (error) return give_handle(NULL, error, error_ret);
    desc.image_row_pitch = desc.image_slice_pitch = 0;
    cl_mem handle = driver.clCreateImage(plan->owner->base.handle, plan->driver_flags, format,
                                         &desc, plan->contents, error_ret);
    free(plan->scratch);
    return handle;
}

cl_mem layer_clCreateImage(cl_context owner, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *desc, void *array, cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateImage, owner);
    if (error) return give_handle(NULL, error, error_ret);
    if (!format) return give_handle(NULL, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, error_ret);
    if (!desc) return give_handle(NULL, CL_INVALID_IMAGE_DESCRIPTOR, error_ret);
    creation plan = {.called = FN_clCreateImage,
                     .owner = context_find(owner),
                     .flags = flags,
                     .array = array,
                     .layout = layout_of(desc, pixel_size(format))};
    cl_mem handle = desc->buffer
                        ? driver.clCreateImage(owner, flags, format, desc, array, error_ret)
                        : create_private(&plan, format, *desc, error_ret);
    if (!handle) return NULL;

    lock();
    memory *parent = object_find(MEM, desc->buffer);
    memory *self = parent ? memory_add_view(handle, parent, 0, region_end(&plan.layout), flags)
                          : memory_add_root(handle, &plan);
    self->type = desc->image_type;
    self->element = pixel_size(format);
    self->row_pitch = plan.layout.row_pitch;
    self->slice_pitch = plan.layout.slice_pitch;
    unlock();
    return handle;
}
