/* -- Blocks: one cl_mem each, and the commands that last used it ------------------------------- */

/* What a memory object is made to. Two with the same spec are interchangeable. */
typedef struct {
    size_t size;
    oclw_image_type type; /* this and the rest are zero for a buffer */
    cl_image_format format;
    size_t pixels[3];
} oclw__spec;

static oclw__spec oclw__image_spec(const oclw_image_desc *image) {
    oclw__spec spec = OCLW__ZERO;
    spec.type = image->type;
    spec.format = image->format;
    spec.size = oclw__pixel_size(image->format);
    for (unsigned d = 0; d < image->size.dims; d++)
        spec.size *= spec.pixels[d] = image->size.size[d];
    return spec;
}

static bool oclw__same_spec(const oclw__spec *a, const oclw__spec *b) {
    return a->size == b->size && a->type == b->type &&
           (!a->type || (!memcmp(&a->format, &b->format, sizeof a->format) &&
                         !memcmp(a->pixels, b->pixels, sizeof a->pixels)));
}

typedef struct {
    cl_buffer_region region;
    cl_mem mem;
} oclw__view;

/* An image over a block, or over one of its views. */
typedef struct {
    cl_mem under, mem;
    oclw_image_desc image;
} oclw__overlay;

typedef struct {
    oclw__link link; /* in the pool, while it is free */
    oclw_device *device;
    cl_mem mem;
    bool pooled;     /* the device's own memory, and no wrap or adopted object */
    long born;       /* the device's epoch; see slots.c */
    bool untouched;  /* a wrap or adopted object that the driver may have yet to upload */
    oclw__span span; /* the extent of a root that it has room for: all, unless a window */
    size_t lead;     /* where the first of those lies in mem */
    oclw__spec spec;
    oclw__users users;
    oclw__view *views; /* oldest first; see view.c */
    size_t view_count, view_capacity;
    oclw__overlay *overlays;
    size_t overlay_count, overlay_capacity;
} oclw__block;

static cl_image_desc oclw__cl_image_desc(const oclw__spec *spec) {
    cl_image_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.image_type = oclw__image_types[spec->type].cl;
    desc.image_width = spec->pixels[0];
    if (spec->type == OCLW_IMAGE_1D_ARRAY)
        desc.image_array_size = spec->pixels[1];
    else
        desc.image_height = spec->pixels[1];
    if (spec->type == OCLW_IMAGE_2D_ARRAY) desc.image_array_size = spec->pixels[2];
    if (spec->type == OCLW_IMAGE_3D) desc.image_depth = spec->pixels[2];
    return desc;
}

static cl_mem oclw__mem_create(oclw_device *device, const oclw__spec *spec, cl_mem_flags flags,
                               void *host, cl_int *error) {
    if (!spec->type) return oclw__cl.CreateBuffer(device->context, flags, spec->size, host, error);
    cl_image_desc desc = oclw__cl_image_desc(spec);
    return oclw__cl.CreateImage(device->context, flags, &spec->format, &desc, host, error);
}

/* Takes over `mem`, and releases it on failure. */
static oclw__block *oclw__block_new(oclw_device *device, cl_mem mem, const oclw__spec *spec) {
    oclw__block *block = OCLW__NEW(&device->rt->heap, oclw__block, 1);
    if (!block) {
        oclw__cl.ReleaseMemObject(mem);
        oclw__fail_memory(device->rt, "the record of a memory object");
        return NULL;
    }
    block->device = device;
    block->mem = mem;
    block->born = oclw__atomic_add(&device->epoch, 1);
    block->spec = *spec;
    oclw__users_clear(&block->users, device->rt);
    return block;
}

/* Where a byte of the root lies in the block's memory object. */
static inline size_t oclw__block_offset(const oclw__block *block, size_t offset) {
    return offset - block->span.at.start + block->lead;
}

/* Whether a kernel may get an object that is larger than its buffer. That would hide an overrun
 * from a driver that checks bounds. */
static inline bool oclw__may_oversize(const oclw_device *device) {
    return !device->quirks.checks_bounds;
}
