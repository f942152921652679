/* -- Split buffers: which arguments may go in pieces, and the bytes of each piece -------------- */

static oclw_buffer *oclw__memory_at(const oclw__parts *job, size_t index) {
    return oclw__arg_memory(job->all.items[index]);
}

static oclw_access oclw__access_at(const oclw__parts *job, size_t index) {
    return oclw__arg_access(job->all.items[index], &job->all.kernel->params[index]);
}

#define OCLW__REFUSE(job, index, status, format, ...)                                   \
    OCLW__FAIL((job)->rt, status,                                                       \
               "cannot launch kernel \"%s\" in parts: the argument for \"%s\" " format, \
               (job)->kernel->name, (job)->all.kernel->params[index].name, __VA_ARGS__)

/* Checks a buffer or image by itself. */
static oclw_status oclw__split_allowed(const oclw__parts *job, size_t index) {
    const oclw_arg *arg = job->all.items[index];
    const oclw_buffer *buffer = oclw__arg_memory(arg);
    bool written = buffer->size && oclw__access_at(job, index) != OCLW_READ;
    const char *fault = NULL;
    if (written && !arg->split)
        fault = arg->kind == OCLW__ARG_IMAGE
                    ? "is an image that is written, and images cannot be split; write a buffer"
                    : "is written but not split; use oclw_split, or oclw_in if it is only read";
    if (written && arg->halo) fault = "is written, so it can have no halo; write another buffer";
    size_t element = job->all.kernel->params[index].size;
    if (arg->split && element && arg->size % element)
        fault = "is split in the middle of an element; give the step in bytes";
    if (arg->split && !arg->size) fault = "is split with a step of 0; give the bytes of one step";
    if (!oclw__buffer_is_open(buffer)) fault = "has been freed; set another";
    if (fault) return OCLW__REFUSE(job, index, OCLW_ERROR_ARGUMENT, "%s", fault);
    if (!arg->split || buffer->size / arg->size >= job->total) return OCLW_OK;
    return OCLW__REFUSE(job, index, OCLW_ERROR_RANGE,
                        "is too short: it has %zu bytes, and the range has %zu steps of %zu",
                        buffer->size, job->total, arg->size);
}

static bool oclw__split_alike(const oclw_arg *a, const oclw_arg *b) {
    const oclw_buffer *x = oclw__arg_memory(a), *y = oclw__arg_memory(b);
    return a->split && b->split && a->size == b->size && a->halo == b->halo &&
           oclw__same_bytes(x, y);
}

/* Finds whether an argument lies in a buffer that another writes. One part must not read what
 * another writes, so they can share bytes only if they are split alike. */
static oclw_status oclw__split_neighbours(const oclw__parts *job, size_t index, bool *written) {
    const oclw_buffer *a = oclw__memory_at(job, index);
    for (size_t i = 0; i < job->all.kernel->param_count; i++) {
        const oclw_buffer *b = oclw__memory_at(job, i);
        if (!b || !b->size || b->root != a->root || oclw__access_at(job, i) == OCLW_READ) continue;
        *written = true;
        if (oclw__share_bytes(a, b) && !oclw__split_alike(job->all.items[index], job->all.items[i]))
            return OCLW__REFUSE(job, index, OCLW_ERROR_OVERLAP,
                                "overlaps that for \"%s\", which is written; split both alike, "
                                "with no halo, or pass a copy",
                                job->all.kernel->params[i].name);
    }
    return OCLW_OK;
}

static void oclw__split_add(oclw__parts *job, size_t index) {
    const oclw_arg *arg = job->all.items[index];
    oclw_access access = oclw__access_at(job, index);
    size_t alignment = job->workers->launch->instance->alignments[index];
    for (size_t i = 0; i < index; i++) {
        if (!oclw__split_alike(arg, job->all.items[i])) continue;
        oclw__split *shared = job->split_of[index] = job->split_of[i];
        shared->alignment = OCLW__MAX(shared->alignment, alignment);
        if (shared->access != access) shared->access = OCLW_READ_WRITE;
        return;
    }
    oclw__split split = {oclw__arg_memory(arg), NULL, arg->size, arg->halo, alignment, 0, access};
    job->split_of[index] = job->splits_end++;
    *job->split_of[index] = split;
}

/* Lists the splits. The arguments fit their parameters. */
static oclw_status oclw__splits_find(oclw__parts *job) {
    size_t count = job->all.kernel->param_count;
    for (size_t i = 0; i < count; i++)
        if (oclw__memory_at(job, i)) OCLW__TRY(oclw__split_allowed(job, i));
    for (size_t i = 0; i < count; i++) {
        bool written = false;
        if (!oclw__memory_at(job, i) || !oclw__memory_at(job, i)->size) continue;
        OCLW__TRY(oclw__split_neighbours(job, i, &written));
        /* A slice that went whole would take room for all of the buffer that parts are writing. */
        if (job->all.items[i]->split || written) oclw__split_add(job, i);
    }
    return OCLW_OK;
}

/* Whether the kernel may stride over a split buffer by the size of its range, which would take it
 * out of every piece. It would have to know that size, and the buffer would hold more than an
 * element for each work-item. */
static bool oclw__may_stride(const oclw__parts *job) {
    const oclw__launch *plain = job->workers->launch;
    unsigned reach = plain->instance->signature->reach;
    if (!(reach & (OCLW__REACH_RANGE | OCLW__REACH_GROUP))) return false;
    for (size_t i = 0; i < job->all.kernel->param_count; i++) {
        const oclw_arg *arg = job->all.items[i];
        if (!arg->split) continue;
        size_t covered =
            job->launch.pad ? oclw__padded(&plain->plan.whole, plain->dims - 1) : job->total;
        size_t steps = oclw__arg_memory(arg)->size / arg->size,
               element = job->all.kernel->params[i].size;
        if (steps > covered && (steps - covered - 1) / 2 >= arg->halo) return true;
        if (plain->dims == 1 && reach & OCLW__REACH_RANGE && element && arg->size > element)
            return true;
    }
    return false;
}

/* Whether a step looks like one element's, given where a row's was meant: the buffer has an element
 * for each work-item, but a step has fewer than the work-items that share it. */
static bool oclw__step_too_short(const oclw__parts *job) {
    for (size_t i = 0; i < job->all.kernel->param_count; i++) {
        const oclw_arg *arg = job->all.items[i];
        size_t element = job->all.kernel->params[i].size;
        if (!arg->split || !element || arg->size / element >= job->items_a_step) continue;
        size_t size = oclw__arg_memory(arg)->size;
        bool covered = (size / arg->size - job->total) / 2 <= arg->halo;
        if (!covered && size / element >= job->total * job->items_a_step) return true;
    }
    return false;
}

/* The bytes of so many steps and a halo, as far as the buffer has them. */
static size_t oclw__split_reach(const oclw__split *split, size_t steps) {
    size_t size = split->buffer->size, bytes = size;
    if (split->step && steps <= SIZE_MAX - split->halo)
        (void)oclw__mul_add(steps + split->halo, split->step, 0, &bytes);
    return OCLW__MIN(bytes, size);
}

/* The size of a piece that holds any part of this length, with a margin on each side. */
static size_t oclw__piece_size(const oclw__split *split, size_t length, size_t margin) {
    size_t size = oclw__split_reach(split, length + OCLW__MIN(split->halo, SIZE_MAX - length));
    size_t slack = 2 * margin + ((split->step | margin) % split->alignment ? split->alignment : 0);
    return size + OCLW__MIN(slack, split->buffer->size - size);
}

/* In bytes of the split buffer. */
typedef struct {
    size_t origin;     /* of the piece's first byte; aligned, so that the kernel's pointer is too */
    size_t start, end; /* what the part may use */
} oclw__piece_bytes;

static oclw__piece_bytes oclw__piece_of(const oclw__split *split, oclw__part part) {
    size_t start = (part.offset - OCLW__MIN(part.offset, split->halo)) * split->step;
    size_t origin = (start - OCLW__MIN(start, split->margin)) / split->alignment * split->alignment;
    oclw__piece_bytes bytes = {origin, start, oclw__split_reach(split, part.offset + part.length)};
    return bytes;
}
