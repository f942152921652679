/* -- Blocks: OpenCL memory objects, their last users, and the kernel arguments that name them -- */

/* The commands that a new one on the same bytes must come after. */
typedef struct {
    oclw__use writer;
    oclw__use readers[8]; /* since the writer; on an in-order queue, only the last */
    size_t reader_count;
} oclw__users;

/* Where a reader on this queue is recorded: at reader_count if it needs a new place. */
static size_t oclw__reader_index(const oclw__users *users, const oclw_queue *queue) {
    size_t i = 0;
    while (i < users->reader_count && (users->readers[i].queue != queue || !queue->in_order)) i++;
    return i;
}

static oclw_status oclw__users_order(oclw__users *users, oclw__command *command, bool writes) {
    OCLW__TRY(oclw__command_after(command, users->writer));
    for (size_t i = 0; writes && i < users->reader_count; i++)
        OCLW__TRY(oclw__command_after(command, users->readers[i]));
    if (writes || oclw__reader_index(users, command->queue) < OCLW__COUNT(users->readers))
        return OCLW_OK;

    /* The table is full. This reader will replace the first, and so must stand in for it. */
    size_t kept = 0;
    for (size_t i = 0; i < users->reader_count; i++)
        if (!oclw__use_done(users->readers[i])) users->readers[kept++] = users->readers[i];
    users->reader_count = kept;
    return kept < OCLW__COUNT(users->readers) ? OCLW_OK
                                              : oclw__command_after(command, users->readers[0]);
}

/* Whether the queue's own order puts a new command after all of them. */
static bool oclw__users_precede(const oclw__users *users, const oclw_queue *queue) {
    return queue->in_order && (!users->writer.queue || users->writer.queue == queue) &&
           (!users->reader_count || (users->reader_count == 1 && users->readers[0].queue == queue));
}

static inline void oclw__users_add(oclw__users *users, oclw__use use, bool writes) {
    if (!use.queue) return;
    if (writes) {
        users->writer = use;
        users->reader_count = 0;
        return;
    }
    size_t i = oclw__reader_index(users, use.queue);
    if (i == OCLW__COUNT(users->readers)) {
        i--;
        memmove(users->readers, users->readers + 1, i * sizeof use);
    }
    users->readers[i] = use;
    users->reader_count = OCLW__MAX(users->reader_count, i + 1);
}

/* Waits for all of them even if one fails, as the caller may be about to free their memory. */
static oclw_status oclw__users_wait(const oclw__users *users, bool writes) {
    oclw_status status = oclw__use_wait(users->writer);
    for (size_t i = 0; writes && i < users->reader_count; i++)
        status = oclw__first(status, oclw__use_wait(users->readers[i]));
    return status;
}

static bool oclw__users_done(const oclw__users *users) {
    for (size_t i = 0; i < users->reader_count; i++)
        if (!oclw__use_done(users->readers[i])) return false;
    return !users->writer.queue || oclw__use_done(users->writer);
}

/* What makes two memory objects interchangeable. */
typedef struct {
    size_t size;
    size_t pixels[3]; /* of an image, with a depth of 0 in 2D; else zeros */
    cl_image_format format;
} oclw__shape;

typedef enum {
    OCLW__POOLED, /* the device's own memory */
    OCLW__WRAP,   /* a CL_MEM_USE_HOST_PTR object over the host's bytes */
    OCLW__FOREIGN /* adopted */
} oclw__block_kind;

typedef struct {
    cl_buffer_region region;
    cl_mem mem;
} oclw__view;

typedef struct {
    oclw__link link; /* in the pool, while it is free */
    oclw_device *device;
    cl_mem mem;
    oclw__block_kind kind;
    bool untouched; /* a wrap that no command has used: the driver has yet to upload it */
    oclw__shape shape;
    oclw__users users;
    oclw__view *views; /* oldest first; see view.c */
    size_t view_count, view_capacity;
} oclw__block;

/* What a cl_kernel's arguments were last set to. It spares setting them again, and shows where a
 * memory object is still named. */
typedef struct {
    cl_mem mem;
    uint64_t bits;
    size_t size; /* 0 if nothing is known */
} oclw__slot;

typedef struct {
    oclw__link link;  /* in device->slots */
    oclw__mutex lock; /* held from the first argument to the enqueue */
    cl_kernel kernel;
    oclw__slot *items;
    size_t count;
} oclw__slots;

/* Comes between oclw__operation_begin and setting any argument. No queue or kernel is locked. */
static inline void oclw__slots_touch(oclw__slots *slots, oclw_device *device) {
    (void)slots, (void)device;
}

/* Some drivers keep an object alive while a kernel names it, and any may reuse its address. */
static void oclw__mem_release(oclw_device *device, cl_mem mem, bool is_image) {
    static const oclw__slot unknown = OCLW__ZERO;
    cl_mem none = NULL;
    oclw__lock(&device->lock);
    OCLW__EACH (oclw__slots, slots, device->slots) {
        oclw__lock(&slots->lock);
        for (cl_uint i = 0; i < slots->count; i++) {
            if (slots->items[i].mem != mem) continue;
            if (!is_image) (void)oclw__cl.SetKernelArg(slots->kernel, i, sizeof(cl_mem), &none);
            slots->items[i] = unknown;
        }
        oclw__unlock(&slots->lock);
    }
    oclw__unlock(&device->lock);
    oclw__cl.ReleaseMemObject(mem);
}

static cl_mem oclw__mem_create(oclw_device *device, const oclw__shape *shape, cl_mem_flags flags,
                               void *host, cl_int *error) {
    if (!shape->pixels[0])
        return oclw__cl.CreateBuffer(device->context, flags, shape->size, host, error);
    cl_image_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.image_type = shape->pixels[2] ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D;
    desc.image_width = shape->pixels[0];
    desc.image_height = shape->pixels[1];
    desc.image_depth = shape->pixels[2];
    return oclw__cl.CreateImage(device->context, flags, &shape->format, &desc, host, error);
}

/* Takes over `mem`. */
static oclw__block *oclw__block_new(oclw_device *device, cl_mem mem, oclw__block_kind kind,
                                    const oclw__shape *shape) {
    oclw__block *block = OCLW__NEW(&device->rt->heap, oclw__block, 1);
    if (!block) {
        oclw__cl.ReleaseMemObject(mem);
        oclw__fail_memory(device->rt, "the record of a memory object");
        return NULL;
    }
    block->device = device;
    block->mem = mem;
    block->kind = kind;
    block->untouched = kind == OCLW__WRAP;
    block->shape = *shape;
    return block;
}
