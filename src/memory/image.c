/* -- Images: roots with a format, or slices of a buffer with one ------------------------------- */

static oclw_buffer *oclw__image_buffer(oclw_image *image) { return (oclw_buffer *)image; }

static cl_image_format oclw__format_or_default(cl_image_format format) {
    if (!format.image_channel_order) format.image_channel_order = CL_RGBA;
    if (!format.image_channel_data_type) format.image_channel_data_type = CL_UNORM_INT8;
    return format;
}

/* Fills in the defaults, and finds how many bytes the host's pixels span. */
static oclw_status oclw__image_layout(oclw_runtime *rt, oclw_image_desc *image, size_t *extent) {
    const size_t *size = image->size.size;
    OCLW__TRY(oclw__range_expand(rt, "the image's size", &image->size, 1, image->size.size));
    if (!image->size.dims || !size[0] || !size[1] || !size[2])
        return OCLW__FAIL(
            rt, OCLW_ERROR_RANGE,
            "cannot make an image: give its size with oclw_1d, oclw_2d or oclw_3d, and no zero");
    if (!image->type) image->type = (oclw_image_type)image->size.dims;
    if ((size_t)image->type >= OCLW__COUNT(oclw__image_types))
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                          "cannot make an image of type %d; use an OCLW_IMAGE_ value",
                          (int)image->type);
    if (image->size.dims != oclw__image_types[image->type].dims)
        return OCLW__FAIL(rt, OCLW_ERROR_RANGE,
                          "cannot make an %s with a size of %u dims: it takes %u",
                          oclw__image_types[image->type].name, image->size.dims,
                          oclw__image_types[image->type].dims);
    image->format = oclw__format_or_default(image->format);
    OCLW__TRY(oclw__image_possible(rt, image, false));

    /* The layers of a 1D array are slices to OpenCL and rows to oclw, so both its pitches end up as
     * their distance. A pitch with nothing to step over ends up tight. */
    bool is_1d_array = image->type == OCLW_IMAGE_1D_ARRAY;
    size_t row = size[0] * oclw__pixel_size(image->format), rows = is_1d_array ? 1 : size[1],
           plane = 0;
    if (!image->row_pitch) image->row_pitch = row;
    bool fits = oclw__mul_add(image->row_pitch, rows, 0, &plane);
    if (!image->slice_pitch) image->slice_pitch = plane;
    if (!fits || image->row_pitch < row || image->slice_pitch < plane ||
        !oclw__mul_add(image->slice_pitch, size[is_1d_array ? 1 : 2] - 1,
                       plane - (image->row_pitch - row), extent))
        return OCLW__FAIL(
            rt, OCLW_ERROR_RANGE,
            "cannot make an image with pitches of %zu and %zu bytes: they must hold a row of "
            "%zu bytes and %zu rows, and not overflow",
            image->row_pitch, image->slice_pitch, row, rows);
    if (image->size.dims == 1) image->row_pitch = row;
    if (is_1d_array) image->row_pitch = image->slice_pitch;
    if (image->size.dims < 3) image->slice_pitch = image->row_pitch * rows;
    return OCLW_OK;
}

static oclw__root *oclw__image_new(oclw_runtime *rt, oclw__root_kind kind,
                                   const oclw_image_desc *desc) {
    oclw_image_desc image = OCLW__ZERO;
    size_t extent = 0;
    if (desc) image = *desc;
    if (image.type == OCLW_IMAGE_1D_BUFFER && kind != OCLW__ADOPTED) {
        (void)OCLW__FAIL(
            rt, OCLW_ERROR_INVALID,
            "cannot make an image1d_buffer_t without a buffer; use oclw_image_over_buffer");
        return NULL;
    }
    oclw__root *root =
        oclw__image_layout(rt, &image, &extent) ? NULL : oclw__root_new(rt, kind, extent);
    if (!root) return NULL;
    root->image = image;
    root->whole.image = &root->image;
    oclw__buffer_number(&root->whole);
    if (!oclw_buffer_label(&root->whole, image.label)) {
        root->image.label = root->label;
        return root;
    }
    oclw__root_destroy(root);
    return NULL;
}

OCLW_API oclw_image *oclw_image_alloc(oclw_runtime *rt, const oclw_image_desc *desc) {
    oclw__root *root = OCLW__ENTER(rt) ? NULL : oclw__image_new(rt, OCLW__ALLOCATED, desc);
    return root ? (oclw_image *)oclw__root_publish(root) : NULL;
}

OCLW_API oclw_image *oclw_image_wrap(oclw_runtime *rt, void *pixels, const oclw_image_desc *desc) {
    if (OCLW__ENTER(rt)) return NULL;
    return (oclw_image *)oclw__root_wrap(oclw__image_new(rt, OCLW__WRAPPED, desc), pixels, false);
}

OCLW_API oclw_image *oclw_image_wrap_const(oclw_runtime *rt, const void *pixels,
                                           const oclw_image_desc *desc) {
    if (OCLW__ENTER(rt)) return NULL;
    return (oclw_image *)oclw__root_wrap(oclw__image_new(rt, OCLW__WRAPPED, desc), pixels, true);
}

/* Checks an image over the first bytes of a buffer, and fills in its defaults. Its slice_pitch is
 * then its size, as OpenCL wants the last row's padding too. */
static oclw_status oclw__overlay_layout(const oclw_buffer *buffer, oclw_image_desc *image) {
    oclw_runtime *rt = buffer->root->rt;
    size_t extent = 0;
    OCLW__TRY(oclw__image_layout(rt, image, &extent));
    size_t pixel_size = oclw__pixel_size(image->format);
    if (buffer->offset % pixel_size)
        return OCLW__FAIL(rt, OCLW_ERROR_RANGE,
                          "cannot make an image over the slice at offset %zu of %s: make that a "
                          "multiple of a pixel's %zu bytes",
                          buffer->offset, oclw__root_name(buffer->root), pixel_size);
    OCLW__TRY(oclw__range_inside(buffer, "make an image over", 0, image->slice_pitch));
    return image->type == OCLW_IMAGE_2D ? oclw__image_possible(rt, image, true) : OCLW_OK;
}

/* The first `size` bytes of a buffer, as a 1D image. */
static oclw_buffer *oclw__image_over(oclw_buffer *buffer, size_t size, cl_image_format format) {
    size_t pixel_size = oclw__pixel_size(oclw__format_or_default(format));
    if (!pixel_size) pixel_size = 1; /* The layout will refuse the format. */
    oclw_image_desc image = {oclw_1d(size / pixel_size), format, 0, 0, NULL, OCLW_IMAGE_1D_BUFFER};
    if (!size || size % pixel_size)
        (void)OCLW__FAIL(buffer->root->rt, OCLW_ERROR_RANGE,
                         "cannot make an image over %zu bytes of %s: that is no whole number of "
                         "pixels of %zu bytes, or none; take a slice",
                         size, oclw__root_name(buffer->root), pixel_size);
    else if (!oclw__overlay_layout(buffer, &image))
        return oclw__slice_new(buffer, 0, size, &image);
    return oclw__slice_failed(buffer, 0, size);
}

OCLW_API oclw_image *oclw_image_over_buffer(oclw_buffer *buffer, cl_channel_order order,
                                            cl_channel_type type) {
    cl_image_format format = {order, type};
    return OCLW__ENTER_BUFFER(buffer)
               ? NULL
               : (oclw_image *)oclw__image_over(buffer, buffer->size, format);
}

OCLW_API oclw_image *oclw_image_over_buffer_2d(oclw_buffer *buffer, const oclw_image_desc *desc) {
    if (OCLW__ENTER_BUFFER(buffer)) return NULL;
    oclw_image_desc image = OCLW__ZERO;
    if (desc) image = *desc;
    if (image.label || image.size.dims != 2 || (image.type && image.type != OCLW_IMAGE_2D))
        (void)OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID,
                         "cannot make a 2D image over a buffer: %s",
                         image.label ? "it takes the buffer's label; use oclw_buffer_label"
                                     : "give its size with oclw_2d, and no other type");
    else if (!oclw__overlay_layout(buffer, &image))
        return (oclw_image *)oclw__slice_new(buffer, 0, image.slice_pitch, &image);
    return (oclw_image *)oclw__slice_failed(buffer, 0, buffer->size);
}

OCLW_API const oclw_image_desc *oclw_image_query(oclw_image *image) {
    return OCLW__ENTER(image) ? NULL : oclw__image_buffer(image)->image;
}

OCLW_API void *oclw_image_host(oclw_image *image, oclw_access access) {
    return OCLW__ENTER(image) ? NULL : oclw_buffer_host(oclw__image_buffer(image), access);
}

OCLW_API oclw_status oclw_image_discard(oclw_image *image) {
    OCLW__TRY(OCLW__ENTER(image));
    return oclw_buffer_discard(oclw__image_buffer(image));
}

OCLW_API oclw_status oclw_image_free(oclw_image *image) {
    if (!image) return oclw_error_status();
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

OCLW_API oclw_status oclw_image_copy_from_buffer(oclw_image *to, oclw_buffer *from,
                                                 const oclw_rect *rect,
                                                 const oclw_command_desc *desc) {
    return oclw__copy_rect(__func__, oclw__image_buffer(to), from, rect, desc);
}

OCLW_API oclw_status oclw_buffer_copy_from_image(oclw_buffer *to, oclw_image *from,
                                                 const oclw_rect *rect,
                                                 const oclw_command_desc *desc) {
    return oclw__copy_rect(__func__, to, oclw__image_buffer(from), rect, desc);
}

/* Drivers get fills of an image over a buffer wrong, so oclw fills the buffer with a pixel's bytes.
 * To learn those, it fills an image of one pixel and reads it back, on a queue that has no other
 * work. */
static oclw_status oclw__color_to_pixel(oclw_runtime *rt, cl_image_format format, const void *color,
                                        void *pixel) {
    oclw_image_desc one = {oclw_2d(1, 1), format, 0, 0, NULL, OCLW_IMAGE_2D};
    oclw_command_desc aside = {oclw__own_queue(rt->devices, OCLW__DOWNLOADS), NULL, 0, NULL};
    oclw_image *image = aside.queue ? oclw_image_alloc(rt, &one) : NULL;
    if (!image) return oclw__failure();
    oclw_status status = oclw_image_fill(image, NULL, color, &aside);
    if (!status) status = oclw_image_read(image, NULL, pixel);
    return oclw__first(status, oclw_image_free(image));
}

OCLW_API oclw_status oclw_image_fill(oclw_image *image, const oclw_rect *rect, const void *color,
                                     const oclw_command_desc *desc) {
    oclw_buffer *buffer = oclw__image_buffer(image);
    desc = oclw__async(desc);
    OCLW__TRY(OCLW__ENTER_BUFFER(buffer));
    cl_float4 pixel;
    size_t size = sizeof pixel;
    if (buffer->is_slice && color) {
        size = oclw__pixel_size(buffer->image->format);
        oclw_status status =
            oclw__color_to_pixel(buffer->root->rt, buffer->image->format, color, &pixel);
        if (status) oclw__spoil(buffer);
        OCLW__TRY(status);
        color = &pixel;
    }
    return oclw__fill(__func__, buffer, rect, color, size, desc);
}
