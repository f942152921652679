/* -- Types and formats of images, and what a device makes of them ------------------------------ */

static const struct {
    cl_mem_object_type cl;
    unsigned dims;
    const char *name;                                   /* in OpenCL C */
} oclw__image_types[] = {{CL_MEM_OBJECT_BUFFER, 0, ""}, /* by oclw_image_type */
                         {CL_MEM_OBJECT_IMAGE1D, 1, "image1d_t"},
                         {CL_MEM_OBJECT_IMAGE2D, 2, "image2d_t"},
                         {CL_MEM_OBJECT_IMAGE3D, 3, "image3d_t"},
                         {CL_MEM_OBJECT_IMAGE1D_ARRAY, 2, "image1d_array_t"},
                         {CL_MEM_OBJECT_IMAGE2D_ARRAY, 3, "image2d_array_t"},
                         {CL_MEM_OBJECT_IMAGE1D_BUFFER, 1, "image1d_buffer_t"}};

/* A channel order or a channel type. */
typedef struct {
    const char *name;
    unsigned char size; /* an order's channels, or a channel's bytes; 0 if oclw does not offer it */
    bool packed;        /* a type whose size is the whole pixel's */
} oclw__format_part;

/* Each in the order of OpenCL's constants, which are consecutive. */
/* clang-format off */
#define OCLW__PART(name, size) {"CL_" #name, size, false}
#define OCLW__PACKED(name, size) {"CL_" #name, size, true}
static const oclw__format_part oclw__channel_orders[] = {
    OCLW__PART(R, 1),         OCLW__PART(A, 1),         OCLW__PART(RG, 2),
    OCLW__PART(RA, 2),        OCLW__PART(RGB, 3),       OCLW__PART(RGBA, 4),
    OCLW__PART(BGRA, 4),      OCLW__PART(ARGB, 4),      OCLW__PART(INTENSITY, 1),
    OCLW__PART(LUMINANCE, 1), OCLW__PART(Rx, 0),        OCLW__PART(RGx, 0),
    OCLW__PART(RGBx, 4),      OCLW__PART(DEPTH, 1),     OCLW__PART(DEPTH_STENCIL, 0),
    OCLW__PART(sRGB, 0),      OCLW__PART(sRGBx, 0),     OCLW__PART(sRGBA, 4),
    OCLW__PART(sBGRA, 4),     OCLW__PART(ABGR, 4)};
static const oclw__format_part oclw__channel_types[] = {
    OCLW__PART(SNORM_INT8, 1),         OCLW__PART(SNORM_INT16, 2),
    OCLW__PART(UNORM_INT8, 1),         OCLW__PART(UNORM_INT16, 2),
    OCLW__PACKED(UNORM_SHORT_565, 2),  OCLW__PACKED(UNORM_SHORT_555, 2),
    OCLW__PACKED(UNORM_INT_101010, 4), OCLW__PART(SIGNED_INT8, 1),
    OCLW__PART(SIGNED_INT16, 2),       OCLW__PART(SIGNED_INT32, 4),
    OCLW__PART(UNSIGNED_INT8, 1),      OCLW__PART(UNSIGNED_INT16, 2),
    OCLW__PART(UNSIGNED_INT32, 4),     OCLW__PART(HALF_FLOAT, 2),
    OCLW__PART(FLOAT, 4)};
/* clang-format on */

/* NULL for a constant that is in neither table. */
static const oclw__format_part *oclw__find_part(cl_uint value) {
    cl_uint order = value - CL_R, type = value - CL_SNORM_INT8;
    if (order < OCLW__COUNT(oclw__channel_orders)) return &oclw__channel_orders[order];
    return type < OCLW__COUNT(oclw__channel_types) ? &oclw__channel_types[type] : NULL;
}

/* 0 for a format that oclw does not offer. */
static size_t oclw__pixel_size(cl_image_format format) {
    const oclw__format_part *order = oclw__find_part(format.image_channel_order);
    const oclw__format_part *type = oclw__find_part(format.image_channel_data_type);
    if (!order || !type || !order->size) return 0;
    return type->packed ? type->size : (size_t)order->size * type->size;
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

static oclw_status oclw__list_formats(oclw_device *device, oclw_image_type type,
                                      oclw__formats *formats) {
    cl_uint count = formats->count = 0;
    if (!device->info->has_images) return OCLW_OK;
    OCLW__TRY(oclw__device_context(device));
    cl_int error = oclw__cl.GetSupportedImageFormats(
        device->context, CL_MEM_READ_WRITE, oclw__image_types[type].cl, OCLW__COUNT(formats->items),
        formats->items, &count);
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

static size_t oclw__image_limit(const oclw_device *device, oclw_image_type type, unsigned d) {
    const oclw_device_info *info = device->info;
    if (type == OCLW_IMAGE_1D_BUFFER) return info->max_image_buffer;
    if (type == OCLW_IMAGE_3D) return info->max_image_3d[d];
    bool is_array = type == OCLW_IMAGE_1D_ARRAY || type == OCLW_IMAGE_2D_ARRAY;
    return is_array && d + 1 == oclw__image_types[type].dims ? info->max_image_layers
                                                             : info->max_image_2d[d];
}

/* Fails unless the device can have the image. `over_rows` says that it is 2D, and over a buffer. */
static oclw_status oclw__image_supported(oclw_device *device, const oclw_image_desc *image,
                                         bool over_rows) {
    const oclw_device_info *info = device->info;
    oclw__formats formats;
    OCLW__TRY(oclw__list_formats(device, image->type, &formats));
    cl_uint i = 0;
    while (i < formats.count &&
           memcmp(&formats.items[i], &image->format, sizeof image->format) != 0)
        i++;
    if (i == formats.count) return oclw__fail_format(device, image->format, &formats);
    for (unsigned d = 0; d < image->size.dims; d++) {
        size_t limit = oclw__image_limit(device, image->type, d);
        if (image->size.size[d] > limit)
            return OCLW__FAIL(device->rt, OCLW_ERROR_LIMIT,
                              "cannot make an image of %zu pixels along %c on %s: its limit is %zu",
                              image->size.size[d], (int)('x' + d), info->name, limit);
    }

    size_t multiple = info->image_pitch_alignment * oclw__pixel_size(image->format);
    if (over_rows && !multiple)
        return OCLW__FAIL(device->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot make a 2D image over a buffer on %s: it has none; use "
                          "oclw_image_copy_from_buffer",
                          info->name);
    if (over_rows && image->row_pitch % multiple)
        return OCLW__FAIL(device->rt, OCLW_ERROR_RANGE,
                          "cannot make a 2D image over rows of %zu bytes on %s: make row_pitch a "
                          "multiple of %zu",
                          image->row_pitch, info->name, multiple);
    return OCLW_OK;
}

/* It is enough that one device can have the image. The reason given is device 0's. */
static oclw_status oclw__image_possible(oclw_runtime *rt, const oclw_image_desc *image,
                                        bool over_rows) {
    oclw_device *first = NULL;
    OCLW__TRY(oclw__device_or_default(rt, &first));
    oclw__attempt before = oclw__attempt_begin();
    size_t i = 0;
    while (i < rt->device_count && oclw__image_supported(&rt->devices[i], image, over_rows)) i++;
    oclw__attempt_end(before);
    return i < rt->device_count ? OCLW_OK : oclw__image_supported(first, image, over_rows);
}

OCLW_API size_t oclw_device_image_formats(oclw_device *device, unsigned dims,
                                          cl_image_format *formats, size_t capacity) {
    oclw__formats all;
    if (OCLW__ENTER(device)) return 0;
    if (dims < 1 || dims > 3) {
        (void)OCLW__FAIL(device->rt, OCLW_ERROR_INVALID,
                         "cannot list the formats of %uD images: they are 1D, 2D or 3D", dims);
        return 0;
    }
    if (oclw__list_formats(device, (oclw_image_type)dims, &all)) return 0;
    if (formats) memcpy(formats, all.items, OCLW__MIN(capacity, all.count) * sizeof *formats);
    return all.count;
}
