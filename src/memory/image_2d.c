/* -- 2D images over a buffer: slices whose desc has the pitch of their rows -------------------- */

/* As for any image, it is enough that one device can have it. */
static oclw_status oclw__rows_possible(oclw_runtime *rt, const oclw_image_desc *image) {
    for (size_t i = 0; i < rt->device_count; i++)
        if (oclw__pitch_suits(&rt->devices[i], image)) return OCLW_OK;
    return oclw__pitch_supported(rt->devices, image);
}

OCLW_API oclw_image *oclw_image_over_buffer_2d(oclw_buffer *buffer, const oclw_image_desc *desc) {
    if (OCLW__ENTER_BUFFER(buffer)) return NULL;
    oclw_runtime *rt = buffer->root->rt;
    oclw_image_desc image = OCLW__ZERO;
    size_t extent = 0;
    if (desc) image = *desc;
    oclw_status status = oclw__image_layout(rt, &image, &extent);
    if (!status && (image.type != OCLW_IMAGE_2D || image.label))
        status = OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot make a 2D image over a buffer: %s",
                            image.label ? "it takes the buffer's label; use oclw_buffer_label"
                                        : "give its size with oclw_2d, and no other type");
    if (!status && buffer->offset % oclw__pixel_size(image.format))
        status = OCLW__FAIL(rt, OCLW_ERROR_RANGE,
                            "cannot make an image over the slice at offset %zu of %s: start it at "
                            "a whole pixel",
                            buffer->offset, oclw__root_name(buffer->root));
    /* OpenCL wants the last row's padding too. */
    if (!status) status = oclw__range_inside(buffer, "make an image over", 0, image.slice_pitch);
    if (!status) status = oclw__rows_possible(rt, &image);
    return (oclw_image *)(status ? oclw__slice_failed(buffer, 0, buffer->size)
                                 : oclw__slice_new(buffer, 0, image.slice_pitch, &image));
}
