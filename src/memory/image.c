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
