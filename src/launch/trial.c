/* -- Trials: running one launch again and again, on copies of what it writes ------------------- */

/* What stands in for an argument whose root the launch writes. Arguments that share a root share
 * its clone, so they overlap as the originals do. */
typedef struct {
    oclw_buffer *original;   /* NULL if the argument is passed as it is */
    oclw_buffer *clone;      /* of the whole root; only its first argument has it */
    oclw_buffer *twin;       /* the same bytes of the clone: a slice, or for an image the clone */
    unsigned char *expected; /* the untuned kernel's result, if it writes through this argument */
} oclw__stand_in;

typedef struct {
    oclw_runtime *rt;
    oclw_command_desc on_queue; /* a profiling queue of its own */
    oclw__arguments all;        /* point into `args` */
    oclw_arg args[OCLW__MAX_PARAMS];
    oclw__stand_in stand_ins[OCLW__MAX_PARAMS];
    size_t count;
    bool host_clock; /* the device's has proved useless */
} oclw__trial;

static bool oclw__writes_through(const oclw__arguments *all, size_t index) {
    const oclw_arg *arg = all->items[index];
    return oclw__arg_memory(arg) && oclw__arg_memory(arg)->size &&
           oclw__arg_access(arg, &all->kernel->params[index]) != OCLW_READ;
}

static bool oclw__writes_root(const oclw__arguments *all, const oclw__root *root) {
    for (size_t i = 0; i < all->kernel->param_count; i++)
        if (oclw__writes_through(all, i) && oclw__arg_memory(all->items[i])->root == root)
            return true;
    return false;
}

static oclw_buffer *oclw__trial_clone(oclw__trial *trial, oclw__stand_in *stand_in) {
    const oclw__root *root = stand_in->original->root;
    for (const oclw__stand_in *other = trial->stand_ins; other < stand_in; other++)
        if (other->clone && other->original->root == root) return other->clone;
    oclw_image_desc image = root->image;
    image.row_pitch = image.slice_pitch = 0;
    stand_in->clone = image.size.dims ? oclw__image_buffer(oclw_image_alloc(trial->rt, &image))
                                      : oclw_buffer_alloc(trial->rt, root->whole.size);
    return stand_in->clone;
}

static oclw_status oclw__trial_refuse(oclw__trial *trial, size_t index, oclw_status status,
                                      const char *why) {
    const oclw_kernel_info *info = trial->all.kernel;
    return OCLW__FAIL(trial->rt, status, "cannot tune kernel \"%s\" on the memory for \"%s\": %s",
                      info->name, info->params[index].name, why);
}

static oclw_status oclw__trial_substitute(oclw__trial *trial, const oclw__arguments *all,
                                          size_t index) {
    oclw_arg *arg = &trial->args[index];
    oclw_buffer *buffer = oclw__arg_memory(arg);
    if (!buffer || !buffer->size || !oclw__writes_root(all, buffer->root)) return OCLW_OK;
    if (!oclw__buffer_is_open(buffer))
        return oclw__trial_refuse(trial, index, OCLW_ERROR_ARGUMENT,
                                  "it has been freed; set another");
    if (buffer->root->kind == OCLW__SHARED)
        return oclw__trial_refuse(trial, index, OCLW_ERROR_UNSUPPORTED,
                                  "it is shared virtual memory that the kernel writes, and a copy "
                                  "would still point into the original");
    oclw__stand_in *stand_in = &trial->stand_ins[index];
    stand_in->original = buffer;
    oclw_buffer *clone = oclw__trial_clone(trial, stand_in);
    arg->object = stand_in->twin = !clone || arg->kind == OCLW__ARG_IMAGE
                                       ? clone
                                       : oclw_buffer_slice(clone, buffer->offset, buffer->size);
    /* What the kernel leaves unwritten must be the same in every run. */
    if (arg->access == OCLW_OVERWRITE) arg->access = OCLW_READ_WRITE;
    return stand_in->twin ? OCLW_OK : oclw__failure();
}

/* `trial` is zeroed, and must be closed even if this fails. The arguments have been checked. */
static oclw_status oclw__trial_open(oclw__trial *trial, oclw_device *device,
                                    const oclw__arguments *all) {
    const oclw_queue_desc profiling = {true, false, "tuning"};
    trial->rt = device->rt;
    trial->all.kernel = all->kernel;
    trial->count = all->kernel->param_count;
    trial->on_queue.queue = oclw_queue_create(device, &profiling);
    if (!trial->on_queue.queue) return oclw__failure();
    for (size_t i = 0; i < trial->count; i++) {
        trial->args[i] = *all->items[i];
        trial->all.items[i] = &trial->args[i];
        OCLW__TRY(oclw__trial_substitute(trial, all, i));
    }
    return OCLW_OK;
}

static void oclw__trial_close(oclw__trial *trial) {
    for (size_t i = trial->count; i--;) { /* backwards, so that a clone outlives its twins */
        const oclw__stand_in *stand_in = &trial->stand_ins[i];
        if (stand_in->twin && stand_in->twin->is_slice) (void)oclw__buffer_free(stand_in->twin);
        if (stand_in->clone) (void)oclw__buffer_free(stand_in->clone);
        oclw__free(&trial->rt->heap, stand_in->expected);
    }
    if (trial->on_queue.queue) (void)oclw_queue_free(trial->on_queue.queue);
}

static oclw_rect oclw__whole_rect(const oclw_buffer *buffer) {
    oclw_rect rect = OCLW__ZERO;
    if (!buffer->root->image.size.dims) rect.size = oclw_1d(buffer->size);
    return rect;
}

static oclw_status oclw__trial_reset(oclw__trial *trial) {
    for (const oclw__stand_in *each = trial->stand_ins; each < trial->stand_ins + trial->count;
         each++) {
        if (!each->twin) continue;
        /* This lifts the mark that a refused candidate has left. */
        if (each->clone) OCLW__TRY(oclw_buffer_discard(each->clone));
        oclw_rect rect = oclw__whole_rect(each->twin);
        OCLW__TRY(oclw__copy_rect("oclw_kernel_tune", each->twin, each->original, &rect,
                                  &trial->on_queue));
    }
    return OCLW_OK;
}

/* Runs the launch once on fresh copies, and times it. */
static oclw_status oclw__trial_run(oclw__trial *trial, oclw__launch *launch, const oclw__plan *plan,
                                   double *seconds) {
    OCLW__TRY(oclw__trial_reset(trial));
    if (trial->host_clock) OCLW__TRY(oclw__queue_wait(trial->on_queue.queue));
    uint64_t began = oclw__now();
    oclw_event *event = NULL;
    oclw_event_times times = OCLW__ZERO;
    oclw_command_desc timed = {trial->on_queue.queue, NULL, 0, &event};
    OCLW__TRY(oclw__launch_rebind(launch, &trial->all));
    OCLW__TRY(oclw__launch_submit(launch, plan, &timed));
    oclw_status status = oclw_event_profile(event, &times);
    uint64_t spent = oclw__now() - began;
    oclw__event_destroy(event);
    /* Mesa 22's rusticl says that every command takes one nanosecond. The run that shows it has
     * the copies in its time, but is never the only one. */
    if (!status && times.ended <= times.started + 1) trial->host_clock = true;
    *seconds = (double)(trial->host_clock ? spent : times.ended - times.started) * 1e-9;
    return status;
}

/* Downloads a twin into a new allocation, which is the caller's even if this fails. */
static oclw_status oclw__trial_read(oclw__trial *trial, oclw_buffer *twin, unsigned char **bytes) {
    oclw_rect rect = oclw__whole_rect(twin);
    *bytes = OCLW__NEW(&trial->rt->heap, unsigned char, twin->size);
    if (!*bytes) return oclw__fail_memory(trial->rt, "the results of a tuning");
    return oclw__exchange("oclw_kernel_tune", twin, false, &rect, *bytes, NULL);
}

/* Takes the last run's results as the right ones. */
static oclw_status oclw__trial_expect(oclw__trial *trial) {
    for (size_t i = 0; i < trial->count; i++)
        if (oclw__writes_through(&trial->all, i))
            OCLW__TRY(
                oclw__trial_read(trial, trial->stand_ins[i].twin, &trial->stand_ins[i].expected));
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

static oclw_type oclw__element_type(const oclw_buffer *buffer, const oclw_param_info *param) {
    const oclw_image_desc *image = &buffer->root->image;
    if (!image->size.dims) return param->type;
    cl_channel_type channel = image->format.image_channel_data_type;
    return channel == CL_FLOAT        ? OCLW_TYPE_FLOAT
           : channel == CL_HALF_FLOAT ? OCLW_TYPE_HALF
                                      : OCLW_TYPE_OTHER;
}

static bool oclw__trial_agrees(oclw__trial *trial, double tolerance) {
    bool agrees = true;
    for (size_t i = 0; agrees && i < trial->count; i++) {
        const oclw__stand_in *each = &trial->stand_ins[i];
        if (!each->expected) continue;
        unsigned char *actual = NULL;
        oclw_type type = oclw__element_type(each->twin, &trial->all.kernel->params[i]);
        agrees = !oclw__trial_read(trial, each->twin, &actual) &&
                 oclw__close_enough(type, each->expected, actual, each->twin->size, tolerance);
        oclw__free(&trial->rt->heap, actual);
    }
    return agrees;
}
