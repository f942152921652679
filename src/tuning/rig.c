/* -- The rig: running the user's launch on copies, and comparing what it writes -------------------
 *
 * Each root that the launch writes has two clones. Every trial copies the start to the work clone
 * and runs on that, so arguments that share a root overlap as the originals do. */

typedef struct {
    const oclw_buffer *original; /* some argument of the root; NULL if this one has no clones */
    oclw__extent at;             /* the bytes of the root that they cover */
    oclw_buffer *start, *work;
    unsigned char *expected; /* what the launch by rule leaves in the work clone */
} oclw__clone;

typedef struct {
    oclw__arena arena; /* has its arrays */
    const oclw__launch *real;
    oclw__launch *launch;
    oclw_queue *queue;
    bool host_clock; /* the device's is useless, so wait for each run and time that */
    bool shows;      /* the launch changes some byte, so that a skipped one can show */
    size_t count;
    oclw__arguments all; /* point into `args` */
    oclw_arg *args;
    oclw__clone *clones;  /* at the first written argument of each root */
    unsigned char *bytes; /* room for the largest */
} oclw__rig;

static oclw_rect oclw__whole_rect(const oclw_buffer *buffer) {
    oclw_rect rect = OCLW__ZERO;
    if (!buffer->image) rect.size = oclw_1d(buffer->size);
    return rect;
}

static oclw_status oclw__rig_exchange(oclw_buffer *clone, bool writes, unsigned char *bytes) {
    oclw_rect rect = oclw__whole_rect(clone);
    return oclw__exchange("oclw_kernel_tune", clone, writes, &rect, bytes, NULL);
}

static oclw_status oclw__rig_copy(oclw__rig *rig, oclw_buffer *to, oclw_buffer *from) {
    oclw_command_desc desc = {rig->queue, NULL, 0, NULL};
    oclw_rect rect = oclw__whole_rect(to);
    return oclw__copy_rect("oclw_kernel_tune", to, from, &rect, &desc);
}

/* The clones of an argument's root, or NULL if the launch does not write it. */
static oclw__clone *oclw__clone_of(const oclw__rig *rig, size_t index) {
    const oclw__operand *operands = rig->real->operands;
    for (size_t i = 0; operands[index].buffer && i < rig->count; i++)
        if (oclw__operand_writes(&operands[i]) &&
            operands[i].buffer->root == operands[index].buffer->root)
            return &rig->clones[i];
    return NULL;
}

/* NULL, or why a trial cannot write a copy in this argument's place. */
static const char *oclw__uncopyable(const oclw__rig *rig, size_t index) {
    const oclw__operand *operand = &rig->real->operands[index];
    const oclw__instance *base = rig->real->instance;
    if (operand->buffer && !oclw__buffer_is_open(operand->buffer))
        return "it has been freed; set another";
    /* Reading a pipe changes it, and pipes are among a kernel's effects. */
    if (operand->unseen && !operand->buffer &&
        (base->info.params[index].access != OCLW_READ ||
         base->signature->reach & OCLW__REACH_EFFECTS))
        return "it comes from oclw_raw, so trials would change the original; use oclw_buffer_adopt";
    if (!oclw__clone_of(rig, index)) return NULL;
    if (operand->buffer->image && operand->buffer->is_slice)
        return "it is an image over a buffer that the kernel writes; tune on an ordinary image";
    if (operand->unseen)
        return "it is shared virtual memory that the kernel writes, and a copy would still point "
               "into the original";
    return NULL;
}

/* A kernel may read around its slice, so a clone has all of the root, if a device can hold that. It
 * starts on a page, so that every argument is aligned as its original is. */
static void oclw__clone_cover(oclw__clone *clone, const oclw_buffer *buffer, cl_ulong largest) {
    oclw__extent at =
        oclw__extent_of(buffer->root->whole.size <= largest ? &buffer->root->whole : buffer);
    at.start -= at.start % 4096;
    clone->at = clone->original ? oclw__hull(clone->at, at) : at;
    clone->original = buffer;
}

static oclw_status oclw__clone_make(oclw__rig *rig, oclw__clone *clone) {
    oclw__root *root = clone->original->root;
    size_t size = clone->at.end - clone->at.start;
    oclw_image_desc image = root->image;
    image.row_pitch = image.slice_pitch = 0;
    oclw_buffer **both[] = {&clone->start, &clone->work};
    for (size_t i = 0; i < OCLW__COUNT(both); i++) {
        *both[i] = image.size.dims ? oclw__image_buffer(oclw_image_alloc(root->rt, &image))
                                   : oclw_buffer_alloc(root->rt, size);
        if (!*both[i]) return oclw__failure();
    }
    clone->expected = (unsigned char *)oclw__arena_take(&rig->arena, clone->work->size);
    if (!clone->expected) return oclw__fail_memory(root->rt, "the results of a tuning");

    /* The user's handle of the whole may have been freed, so this goes through one of its own. */
    oclw_buffer *source =
        image.size.dims ? &root->whole : oclw__slice_new(&root->whole, clone->at.start, size, NULL);
    if (!source) return oclw__failure();
    oclw_status status = oclw__rig_copy(rig, clone->start, source);
    if (source->is_slice) (void)oclw__buffer_free(source);
    return status;
}

/* The rig is zeroed, and `real` has been bound. Whether or not this succeeds, oclw__rig_close must
 * follow. */
static oclw_status oclw__rig_open(oclw__rig *rig, const oclw__launch *real) {
    oclw_device *device = real->instance->device;
    size_t count = real->instance->info.param_count;
    rig->real = real;
    rig->arena = oclw__arena_new(&device->rt->heap);
    rig->args = OCLW__ARENA_NEW(&rig->arena, oclw_arg, count);
    rig->clones = OCLW__ARENA_NEW(&rig->arena, oclw__clone, count);
    if (!rig->args || !rig->clones) return oclw__fail_memory(device->rt, "a tuning");
    rig->count = count;
    rig->all.kernel = &real->instance->info;
    for (size_t i = 0; i < count; i++) {
        rig->args[i] = *real->operands[i].arg;
        rig->all.items[i] = &rig->args[i];
        const char *why = oclw__uncopyable(rig, i);
        bool freed = real->operands[i].buffer && !oclw__buffer_is_open(real->operands[i].buffer);
        if (why)
            return OCLW__FAIL(device->rt, freed ? OCLW_ERROR_ARGUMENT : OCLW_ERROR_UNSUPPORTED,
                              "cannot tune kernel \"%s\" on the memory for \"%s\": %s",
                              real->kernel->name, real->instance->info.params[i].name, why);
        oclw__clone *clone = oclw__clone_of(rig, i);
        if (clone) oclw__clone_cover(clone, real->operands[i].buffer, device->info->max_allocation);
    }
    /* Its commands have times, but stay out of the user's profile. */
    const oclw_queue_desc desc = {true, false, "tuning"};
    if (!(rig->queue = oclw_queue_create(device, &desc))) return oclw__failure();
    rig->queue->profiling = false;

    size_t largest = 1;
    for (oclw__clone *clone = rig->clones; clone < rig->clones + rig->count; clone++) {
        if (!clone->original) continue;
        OCLW__TRY(oclw__clone_make(rig, clone));
        largest = OCLW__MAX(largest, clone->work->size);
    }
    for (size_t i = 0; i < rig->count; i++) {
        const oclw_buffer *original = real->operands[i].buffer;
        const oclw__clone *clone = oclw__clone_of(rig, i);
        if (!clone) continue;
        rig->args[i].object =
            original->image ? clone->work
                            : oclw_buffer_slice(clone->work, original->offset - clone->at.start,
                                                original->size);
        if (!rig->args[i].object) return oclw__failure();
        /* What the kernel leaves unwritten must be the same in every run. */
        rig->args[i].access =
            oclw__operand_writes(&real->operands[i]) ? OCLW_READ_WRITE : OCLW_READ;
    }
    rig->bytes = (unsigned char *)oclw__arena_take(&rig->arena, largest);
    if (!rig->bytes) return oclw__fail_memory(device->rt, "the results of a tuning");
    if (!(rig->launch = oclw__launch_new(real->kernel, real->instance))) return oclw__failure();
    OCLW__TRY(oclw__launch_range(rig->launch, &real->desc));
    OCLW__TRY(oclw__launch_bind(rig->launch, &rig->all));
    rig->launch->facts = real->facts; /* Copies may be apart where adopted originals are not. */
    return OCLW_OK;
}

/* Returns the status of the work that was still on its queue. */
static oclw_status oclw__rig_close(oclw__rig *rig) {
    oclw_status status = oclw_queue_free(rig->queue);
    for (size_t i = 0; i < rig->count; i++) {
        oclw_buffer *stand_in = oclw__arg_memory(&rig->args[i]);
        if (stand_in && stand_in->is_slice && stand_in != rig->real->operands[i].arg->object)
            (void)oclw__buffer_free(stand_in);
    }
    for (size_t i = 0; i < rig->count; i++) {
        if (rig->clones[i].start) (void)oclw__buffer_free(rig->clones[i].start);
        if (rig->clones[i].work) (void)oclw__buffer_free(rig->clones[i].work);
    }
    oclw__launch_free(rig->launch);
    oclw__arena_free(&rig->arena);
    return status;
}

/* Runs a plan from the start, and waits for it. Given `refused`, a driver's refusal is no failure.
 */
static oclw_status oclw__rig_run(oclw__rig *rig, oclw__plan *plan, double *seconds, bool *refused) {
    oclw_device *device = rig->queue->device;
    for (oclw__clone *clone = rig->clones; clone < rig->clones + rig->count; clone++)
        if (clone->original) OCLW__TRY(oclw__rig_copy(rig, clone->work, clone->start));
    if (rig->host_clock) OCLW__TRY(oclw__queue_wait(rig->queue));
    oclw_event *event = NULL;
    oclw_command_desc desc = {rig->queue, NULL, 0, &event};
    uint64_t began = oclw__now();
    if (refused) {
        oclw__attempt attempt = oclw__attempt_begin();
        oclw_status status = oclw__launch_submit(rig->launch, plan, &desc);
        oclw__attempt_end(attempt);
        if (status == OCLW_ERROR_HOST_MEMORY) return oclw__fail_memory(device->rt, "a trial");
        if ((*refused = status != OCLW_OK)) return OCLW_OK;
    } else {
        OCLW__TRY(oclw__launch_submit(rig->launch, plan, &desc));
    }
    oclw_status status = oclw__queue_wait(rig->queue);
    *seconds = rig->host_clock
                   ? (double)(oclw__now() - began) * 1e-9
                   : oclw__seconds_between(device, event->first ? event->first : event->handle,
                                           event->handle);
    (void)oclw_event_free(event);
    if (status || *seconds > 1.5e-9) return status;
    /* Mesa 22's rusticl says that every command takes one nanosecond. */
    rig->host_clock = true;
    return oclw__rig_run(rig, plan, seconds, refused);
}

static oclw_type oclw__element_type(const oclw_buffer *buffer, const oclw_param_info *param) {
    if (!buffer->image) return param->type;
    cl_channel_type channel = buffer->root->image.format.image_channel_data_type;
    return channel == CL_FLOAT        ? OCLW_TYPE_FLOAT
           : channel == CL_HALF_FLOAT ? OCLW_TYPE_HALF
                                      : OCLW_TYPE_OTHER;
}

/* Changes an argument's bytes in a start, if the kernel could skip work there unnoticed, because
 * they may hold the answer already. Bytes that are never read become NaN, or the answer's opposite.
 * Others may be indices, and so only move along by one element. Returns whether it has changed any.
 */
static bool oclw__rig_disturb(const oclw__rig *rig, size_t index, unsigned char *start,
                              const unsigned char *expected, size_t size) {
    const oclw__instance *base = rig->real->instance;
    const oclw_param_info *param = &base->info.params[index];
    const oclw__habits *habits = &base->signature->habits;
    uint64_t bit = index < OCLW__KNOWN_PARAMS ? (uint64_t)1 << index : 0;
    bool unread = param->write_only || (habits->outputs & bit) ||
                  rig->real->operands[index].access == OCLW_OVERWRITE;
    const oclw__operand *operands = rig->real->operands;
    for (size_t i = 0; i < rig->count; i++)
        if (i != index && operands[i].buffer &&
            oclw__share_bytes(operands[i].buffer, operands[index].buffer))
            unread = false;
    if (unread) {
        memset(start, 0xFF, size);
        /* That is no number in a floating type, so no tolerance covers it. */
        oclw_type type = oclw__element_type(operands[index].buffer, param);
        for (size_t i = 0; !oclw__type_is_real(type) && i < size; i++)
            start[i] = (unsigned char)~expected[i];
        return true;
    }
    size_t step = param->size ? param->size : sizeof(cl_uint);
    if ((habits->inputs & bit) || size <= step || memcmp(start, expected, size) != 0) return false;
    memmove(start, start + step, size - step);
    memcpy(start + size - step, expected, step);
    return true;
}

/* Runs the launch by rule, for the results that all others must give. */
static oclw_status oclw__rig_expect(oclw__rig *rig, oclw__plan *plan) {
    double seconds;
    for (unsigned pass = 0; pass < 2; pass++) {
        OCLW__TRY(oclw__rig_run(rig, plan, &seconds, NULL));
        for (oclw__clone *clone = rig->clones; clone < rig->clones + rig->count; clone++) {
            if (!clone->original) continue;
            OCLW__TRY(oclw__rig_exchange(clone->work, false, clone->expected));
            OCLW__TRY(oclw__rig_exchange(clone->start, false, rig->bytes));
            if (pass) rig->shows |= memcmp(rig->bytes, clone->expected, clone->work->size) != 0;
            bool disturbed = false;
            for (size_t i = 0; !pass && i < rig->count; i++) {
                if (oclw__clone_of(rig, i) != clone || rig->args[i].access == OCLW_READ) continue;
                const oclw_buffer *own = oclw__arg_memory(&rig->args[i]);
                disturbed |= oclw__rig_disturb(rig, i, rig->bytes + own->offset,
                                               clone->expected + own->offset, own->size);
            }
            if (disturbed) OCLW__TRY(oclw__rig_exchange(clone->start, true, rig->bytes));
        }
    }
    return OCLW_OK;
}

static bool oclw__is_nan(double x) { return !(oclw__magnitude(x) >= 0); }

static bool oclw__close_enough(oclw_type type, const unsigned char *expected,
                               const unsigned char *actual, size_t size, double tolerance) {
    if (!memcmp(expected, actual, size)) return true;
    if (!oclw__type_is_real(type)) return false;
    size_t step = oclw__type_size(type);
    double largest = 0, worst = 0;
    for (size_t at = 0; at + step <= size; at += step) {
        double a = oclw__number_read(type, expected + at).real,
               b = oclw__number_read(type, actual + at).real;
        if (oclw__magnitude(a) <= DBL_MAX) largest = OCLW__MAX(largest, oclw__magnitude(a));
        if (!memcmp(expected + at, actual + at, step) || (oclw__is_nan(a) && oclw__is_nan(b)))
            continue;
        if (!(oclw__magnitude(a - b) <= DBL_MAX)) return false; /* NaN or infinite */
        worst = OCLW__MAX(worst, oclw__magnitude(a - b));
    }
    size_t tail = size % step;
    return worst <= tolerance * largest &&
           !memcmp(expected + size - tail, actual + size - tail, tail);
}

/* The one comparison: whether the last run has left what was expected in each written argument. */
static oclw_status oclw__rig_compare(oclw__rig *rig, double tolerance, bool *agrees) {
    *agrees = true;
    for (oclw__clone *clone = rig->clones; *agrees && clone < rig->clones + rig->count; clone++) {
        if (!clone->original) continue;
        OCLW__TRY(oclw__rig_exchange(clone->work, false, rig->bytes));
        for (size_t i = 0; i < rig->count; i++) {
            if (oclw__clone_of(rig, i) != clone || rig->args[i].access == OCLW_READ) continue;
            const oclw_buffer *own = oclw__arg_memory(&rig->args[i]);
            *agrees &= oclw__close_enough(oclw__element_type(own, &rig->all.kernel->params[i]),
                                          clone->expected + own->offset, rig->bytes + own->offset,
                                          own->size, tolerance);
        }
    }
    return OCLW_OK;
}
