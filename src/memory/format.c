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

static bool oclw__formats_have(const oclw__formats *formats, cl_image_format format) {
    for (cl_uint i = 0; i < formats->count; i++)
        if (!memcmp(&formats->items[i], &format, sizeof format)) return true;
    return false;
}

static size_t oclw__image_limit(const oclw_device *device, oclw_image_type type, unsigned d) {
    const oclw_device_info *info = device->info;
    if (type == OCLW_IMAGE_1D_BUFFER) return info->max_image_buffer;
    if (type == OCLW_IMAGE_3D) return info->max_image_3d[d];
    bool is_array = type == OCLW_IMAGE_1D_ARRAY || type == OCLW_IMAGE_2D_ARRAY;
    return is_array && d + 1 == oclw__image_types[type].dims ? info->max_image_layers
                                                             : info->max_image_2d[d];
}

/* The first dimension that is too long for the device, or the number of dimensions. */
static unsigned oclw__image_excess(const oclw_device *device, const oclw_image_desc *image) {
    unsigned d = 0;
    while (d < image->size.dims && image->size.size[d] <= oclw__image_limit(device, image->type, d))
        d++;
    return d;
}

static oclw_status oclw__image_supported(oclw_device *device, const oclw_image_desc *image) {
    oclw__formats formats;
    const oclw_range *size = &image->size;
    OCLW__TRY(oclw__list_formats(device, image->type, &formats));
    if (!oclw__formats_have(&formats, image->format))
        return oclw__fail_format(device, image->format, &formats);
    unsigned d = oclw__image_excess(device, image);
    if (d == size->dims) return OCLW_OK;
    return OCLW__FAIL(device->rt, OCLW_ERROR_LIMIT,
                      "cannot make an image of %zu pixels along %c on %s: its limit is %zu",
                      size->size[d], (int)('x' + d), device->info->name,
                      oclw__image_limit(device, image->type, d));
}

/* It is enough that one device can have the image. The reason given is device 0's. */
static oclw_status oclw__image_possible(oclw_runtime *rt, const oclw_image_desc *image) {
    for (size_t i = 0; i < rt->device_count; i++) {
        oclw_device *device = &rt->devices[i];
        oclw__formats formats;
        if (oclw__image_excess(device, image) < image->size.dims) continue;
        OCLW__TRY(oclw__list_formats(device, image->type, &formats));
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
    if (dims < 1 || dims > 3) {
        (void)OCLW__FAIL(device->rt, OCLW_ERROR_INVALID,
                         "cannot list the formats of %uD images: they are 1D, 2D or 3D", dims);
        return 0;
    }
    if (oclw__list_formats(device, (oclw_image_type)dims, &all)) return 0;
    if (formats) memcpy(formats, all.items, OCLW__MIN(capacity, all.count) * sizeof *formats);
    return all.count;
}
