/* -- The rig: running the user's launch on copies of the memory that it writes ----------------- */

/* A check needs two sets of copies: the plain kernel writes the first, the candidate the second. */
enum { OCLW__EXPECTED, OCLW__ACTUAL, OCLW__SIDES };

/* What stands in for an argument whose root the launch writes. Arguments that share a root share
 * its clone, so they overlap as the originals do. */
typedef struct {
    size_t leader;     /* the first argument of that root, which owns the clones */
    size_t start, end; /* the leader's: the bytes of the root that a clone covers */
    bool copied;       /* false if the argument is passed as it is */
    oclw_buffer *clones[OCLW__SIDES];
    oclw_buffer *twins[OCLW__SIDES]; /* the argument's bytes in the clone: itself, or a slice */
} oclw__stand_in;

/* One allocation, with its arrays. It lasts only as long as the call that made it. */
typedef struct {
    const oclw__launch *real;
    oclw__launch *launch;
    oclw_queue *queue;
    size_t count;
    size_t bytes; /* of one set of clones */
    bool has_images;
    bool host_clock;     /* the device's is useless, so wait for each run and time that */
    oclw__arguments all; /* point into `args` */
    oclw_arg *args;
    oclw__stand_in *stand_ins;
} oclw__rig;

static bool oclw__writes_root(const oclw__launch *launch, const oclw__root *root) {
    for (size_t i = 0; i < launch->instance->info.param_count; i++)
        if (oclw__operand_writes(&launch->operands[i]) && launch->operands[i].buffer->root == root)
            return true;
    return false;
}

/* NULL, or why a trial cannot write a copy in this argument's place. */
static const char *oclw__uncopyable(const oclw__launch *launch, size_t index) {
    const oclw__operand *operand = &launch->operands[index];
    /* Reading a pipe changes it, and pipes are among a kernel's effects. */
    if (oclw__is_raw_object(launch, index) &&
        (launch->instance->info.params[index].access != OCLW_READ ||
         launch->instance->signature->reach & OCLW__REACH_EFFECTS))
        return "it comes from oclw_raw, so trials would change the original; use oclw_buffer_adopt";
    if (!operand->buffer || !oclw__writes_root(launch, operand->buffer->root)) return NULL;
    if (operand->buffer->image && operand->buffer->is_slice)
        return "it is an image over a buffer that the kernel writes; tune on an ordinary image";
    if (operand->buffer->root->kind == OCLW__SHARED)
        return "it is shared virtual memory that the kernel writes, and a copy would still point "
               "into the original";
    return NULL;
}

/* Two sets of clones may take a quarter of the memory that is left. */
static bool oclw__room_for_trial(oclw_device *device, size_t bytes) {
    uint64_t memory = device->info->global_memory, used = oclw_pool_query(device).used;
    return used < memory && bytes <= (memory - used) / 4 / OCLW__SIDES;
}

/* A clone starts on a page of its root, so that every twin is aligned as its original is. */
static void oclw__rig_lay_out(oclw__rig *rig) {
    const oclw__operand *operands = rig->real->operands;
    for (size_t i = 0; i < rig->count; i++) {
        const oclw_buffer *buffer = operands[i].buffer;
        if (!buffer || !oclw__writes_root(rig->real, buffer->root)) continue;
        size_t first = 0;
        while (!operands[first].buffer || operands[first].buffer->root != buffer->root) first++;
        oclw__stand_in *leader = &rig->stand_ins[first];
        size_t start = buffer->offset / 4096 * 4096, end = buffer->offset + buffer->size;
        rig->bytes -= leader->end - leader->start;
        leader->start = first == i ? start : OCLW__MIN(leader->start, start);
        leader->end = OCLW__MAX(leader->end, (end + 3) / 4 * 4);
        rig->bytes += leader->end - leader->start;
        rig->stand_ins[i].leader = first;
        rig->stand_ins[i].copied = true;
        rig->has_images = rig->has_images || buffer->image;
    }
}

/* The clones go back to the pool, which gives way to the user's allocations. */
static void oclw__rig_free(oclw__rig *rig) {
    if (!rig) return;
    for (size_t i = rig->count; i--;) /* backwards, so that a clone outlives its twins */
        for (unsigned side = 0; side < OCLW__SIDES; side++) {
            const oclw__stand_in *each = &rig->stand_ins[i];
            if (each->twins[side] && each->twins[side]->is_slice)
                (void)oclw__buffer_free(each->twins[side]);
            if (each->clones[side]) (void)oclw__buffer_free(each->clones[side]);
        }
    oclw__launch_free(rig->launch);
    oclw__free(&rig->real->instance->device->rt->heap, rig);
}

/* `real` has been rebound. No device memory is taken yet, and the caller sets the queue. */
static oclw__rig *oclw__rig_new(const oclw__launch *real) {
    oclw_runtime *rt = real->instance->device->rt;
    size_t count = real->instance->info.param_count;
    oclw__rig *rig = (oclw__rig *)oclw__alloc(
        &rt->heap, 1, sizeof *rig + count * (sizeof(oclw_arg) + sizeof(oclw__stand_in)));
    if (!rig) {
        oclw__fail_memory(rt, "a tuning");
        return NULL;
    }
    rig->real = real;
    rig->count = count;
    rig->args = (oclw_arg *)(rig + 1);
    rig->stand_ins = (oclw__stand_in *)(rig->args + count);
    rig->all.kernel = real->all->kernel;
    oclw__rig_lay_out(rig);
    for (size_t i = 0; i < count; i++) {
        rig->args[i] = *real->all->items[i];
        rig->all.items[i] = &rig->args[i];
        /* What the kernel leaves unwritten must be the same in every run. */
        if (rig->args[i].access == OCLW_OVERWRITE) rig->args[i].access = OCLW_READ_WRITE;
    }
    rig->launch = oclw__launch_new(real->kernel, real->instance);
    if (rig->launch && !oclw__launch_prepare(rig->launch, &real->desc)) return rig;
    oclw__rig_free(rig);
    return NULL;
}

static oclw_status oclw__rig_clone(oclw__rig *rig, size_t index, unsigned side) {
    const oclw_buffer *original = rig->real->operands[index].buffer;
    oclw__stand_in *own = &rig->stand_ins[index], *leader = &rig->stand_ins[own->leader];
    oclw_image_desc image = original->root->image;
    image.row_pitch = image.slice_pitch = 0;
    if (!leader->clones[side])
        leader->clones[side] =
            image.size.dims ? oclw__image_buffer(oclw_image_alloc(original->root->rt, &image))
                            : oclw_buffer_alloc(original->root->rt, leader->end - leader->start);
    oclw_buffer *clone = leader->clones[side];
    own->twins[side] =
        !clone || image.size.dims || clone->size == original->size
            ? clone
            : oclw_buffer_slice(clone, original->offset - leader->start, original->size);
    return own->twins[side] ? OCLW_OK : oclw__failure();
}

static oclw_rect oclw__whole_rect(const oclw_buffer *buffer) {
    oclw_rect rect = OCLW__ZERO;
    if (!buffer->image) rect.size = oclw_1d(buffer->size);
    return rect;
}

/* Gives a twin its original's bytes. Bytes that have no defined value become zeros. If `opening`
 * is empty, it gets the first command. */
static oclw_status oclw__rig_refill(oclw__rig *rig, size_t index, unsigned side,
                                    oclw__timing *opening) {
    const oclw__operand *original = &rig->real->operands[index];
    oclw_buffer *clone = rig->stand_ins[index].clones[side],
                *twin = rig->stand_ins[index].twins[side];
    bool keeps = original->access != OCLW_OVERWRITE || twin->image;
    oclw_event *event = NULL;
    oclw_command_desc desc = {rig->queue, NULL, 0, opening->last ? NULL : &event};
    oclw_status status = OCLW_OK;
    if (clone && (twin != clone || !keeps)) {
        const cl_uint zero = 0;
        status = oclw_buffer_fill(clone, 0, clone->size, &zero, sizeof zero, &desc);
        desc.event = NULL;
    }
    oclw_rect rect = oclw__whole_rect(twin);
    if (!status && keeps)
        status = oclw__copy_rect("oclw_kernel_tune", twin, original->buffer, &rect, &desc);
    oclw__timing_take(opening, event);
    return status;
}

/* Makes one set of copies equal to the user's memory. */
static oclw_status oclw__rig_reset(oclw__rig *rig, unsigned side, oclw__timing *opening) {
    for (size_t i = 0; i < rig->count; i++) {
        if (!rig->stand_ins[i].copied) continue;
        if (!rig->stand_ins[i].twins[side]) OCLW__TRY(oclw__rig_clone(rig, i, side));
        OCLW__TRY(oclw__rig_refill(rig, i, side, opening));
    }
    return OCLW_OK;
}

static oclw_status oclw__rig_offer(oclw__rig *rig, const oclw__plan *plan,
                                   const oclw_command_desc *desc, bool *refused) {
    oclw__silence silence = oclw__silence_begin();
    oclw_status status = oclw__launch_submit(rig->launch, plan, desc);
    oclw__silence_end(silence);
    if (status == OCLW_ERROR_HOST_MEMORY)
        return oclw__fail_memory(rig->queue->device->rt, "a trial");
    *refused = status != OCLW_OK;
    return OCLW_OK;
}

/* Enqueues the launch on one set of copies. Given `refused`, the driver's refusal is no failure. */
static oclw_status oclw__rig_run(oclw__rig *rig, unsigned side, const oclw__plan *plan,
                                 oclw__timing *timing, bool *refused) {
    for (size_t i = 0; i < rig->count; i++)
        if (rig->stand_ins[i].copied) rig->args[i].object = rig->stand_ins[i].twins[side];
    OCLW__TRY(oclw__launch_rebind(rig->launch, &rig->all));
    oclw_event *event = NULL;
    oclw_command_desc desc = {rig->queue, NULL, 0, &event};
    if (rig->host_clock) OCLW__TRY(oclw__queue_wait(rig->queue));
    uint64_t began = oclw__now();
    oclw_status status = refused ? oclw__rig_offer(rig, plan, &desc, refused)
                                 : oclw__launch_submit(rig->launch, plan, &desc);
    oclw__timing_take(timing, event);
    if (!event || !rig->host_clock) return status;
    status = oclw__queue_wait(rig->queue);
    timing->by_host = oclw__now() - began;
    return status;
}
