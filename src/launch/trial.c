/* -- A test bench for one launch, on copies of what it writes -----------------------------------
 */

typedef struct {
    oclw_buffer *original; /* the whole root */
    oclw_buffer *clone;
    unsigned char *expected, *actual; /* the untuned kernel's result, and room for another */
} oclw__double;

typedef struct {
    oclw_runtime *rt;
    oclw_command_desc on_queue; /* a profiling queue of its own */
    oclw__arguments all;        /* point into `args` */
    oclw_arg args[OCLW__MAX_PARAMS];
    oclw_buffer *slices[OCLW__MAX_PARAMS]; /* of the clones, by parameter */
    oclw__double doubles[OCLW__MAX_PARAMS];
    size_t double_count;
} oclw__bench;

static oclw__double *oclw__bench_double(oclw__bench *bench, const oclw_arg *arg) {
    oclw_buffer *buffer = oclw__arg_memory(arg);
    for (size_t i = 0; buffer && i < bench->double_count; i++)
        if (bench->doubles[i].original == &buffer->root->whole) return &bench->doubles[i];
    return NULL;
}

static oclw_status oclw__bench_clone(oclw__bench *bench, oclw__root *root) {
    if (root->kind == OCLW__SHARED)
        return OCLW__FAIL(
            bench->rt, OCLW_ERROR_UNSUPPORTED,
            "cannot tune on shared virtual memory that the kernel writes: a copy would "
            "still point into the original");
    oclw__double *twin = &bench->doubles[bench->double_count];
    oclw_image_desc image = root->image;
    image.row_pitch = image.slice_pitch = 0;
    twin->original = &root->whole;
    twin->clone = image.size.dims ? oclw__image_buffer(oclw_image_alloc(bench->rt, &image))
                                  : oclw_buffer_alloc(bench->rt, root->whole.size);
    if (!twin->clone) return oclw__failure();
    bench->double_count++;
    twin->expected = OCLW__NEW(&bench->rt->heap, unsigned char, twin->clone->size);
    twin->actual = OCLW__NEW(&bench->rt->heap, unsigned char, twin->clone->size);
    return twin->expected && twin->actual ? OCLW_OK
                                          : oclw__fail_memory(bench->rt, "the results of a tuning");
}

/* `bench` is zeroed, and must be closed even if this fails. The arguments have been checked. */
static oclw_status oclw__bench_open(oclw__bench *bench, oclw_device *device,
                                    const oclw__arguments *all) {
    const oclw_queue_desc profiling = {true, false, "tuning"};
    const oclw_kernel_info *info = bench->all.kernel = all->kernel;
    bench->rt = device->rt;
    bench->on_queue.queue = oclw_queue_create(device, &profiling);
    if (!bench->on_queue.queue) return oclw__failure();
    for (size_t i = 0; i < info->param_count; i++) {
        const oclw_arg *arg = all->items[i];
        oclw_buffer *buffer = oclw__arg_memory(arg);
        if (buffer && buffer->size && oclw__arg_access(arg, &info->params[i]) != OCLW_READ &&
            !oclw__bench_double(bench, arg))
            OCLW__TRY(oclw__bench_clone(bench, buffer->root));
    }
    for (size_t i = 0; i < info->param_count; i++) {
        oclw_arg *arg = &bench->args[i];
        *arg = *all->items[i];
        bench->all.items[i] = arg;
        oclw__double *twin = oclw__bench_double(bench, arg);
        if (!twin) continue;
        oclw_buffer *buffer = oclw__arg_memory(arg);
        if (buffer->views)
            bench->slices[i] = oclw_buffer_slice(twin->clone, buffer->offset, buffer->size);
        arg->object = buffer->views ? bench->slices[i] : twin->clone;
        if (!arg->object) return oclw__failure();
        /* What the kernel leaves unwritten must be the same in every run. */
        if (arg->access == OCLW_OVERWRITE) arg->access = OCLW_READ_WRITE;
    }
    return OCLW_OK;
}

static void oclw__bench_close(oclw__bench *bench) {
    for (size_t i = 0; i < OCLW__MAX_PARAMS; i++)
        if (bench->slices[i]) (void)oclw__buffer_free(bench->slices[i]);
    for (oclw__double *twin = bench->doubles; twin < bench->doubles + bench->double_count; twin++) {
        (void)oclw__buffer_free(twin->clone);
        oclw__free(&bench->rt->heap, twin->expected);
        oclw__free(&bench->rt->heap, twin->actual);
    }
    if (bench->on_queue.queue) (void)oclw_queue_free(bench->on_queue.queue);
}

static oclw_rect oclw__whole_rect(const oclw_buffer *buffer) {
    oclw_rect rect = OCLW__ZERO;
    if (!buffer->root->image.size.dims) rect.size = oclw_1d(buffer->size);
    return rect;
}

/* Runs the launch once on fresh copies, and times it. */
static oclw_status oclw__bench_run(oclw__bench *bench, oclw__launch *launch, double *seconds) {
    for (oclw__double *twin = bench->doubles; twin < bench->doubles + bench->double_count; twin++) {
        oclw_rect rect = oclw__whole_rect(twin->clone);
        OCLW__TRY(oclw__copy_rect("oclw_kernel_tune", twin->clone, twin->original, &rect,
                                  &bench->on_queue));
    }
    oclw_event *event = NULL;
    oclw_event_times times = OCLW__ZERO;
    oclw_command_desc timed = {bench->on_queue.queue, NULL, 0, &event};
    oclw__piece whole = launch->whole;
    oclw_status status = oclw__launch_run(launch, &bench->all, &timed);
    launch->whole = whole;
    if (status) return status;
    status = oclw_event_profile(event, &times);
    oclw__event_destroy(event);
    *seconds = times.ended > times.started ? (double)(times.ended - times.started) * 1e-9 : 0;
    return status;
}

static oclw_status oclw__bench_read(oclw__bench *bench, bool as_expected) {
    for (oclw__double *twin = bench->doubles; twin < bench->doubles + bench->double_count; twin++) {
        oclw_rect rect = oclw__whole_rect(twin->clone);
        OCLW__TRY(oclw__exchange("oclw_kernel_tune", twin->clone, false, &rect,
                                 as_expected ? twin->expected : twin->actual, NULL));
    }
    return OCLW_OK;
}

static double oclw__magnitude(double x) { return x < 0 ? -x : x; }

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
        if (!memcmp(expected + at, actual + at, step)) continue;
        if (!(oclw__magnitude(a - b) <= DBL_MAX)) return false; /* NaN or infinite */
        worst = OCLW__MAX(worst, oclw__magnitude(a - b));
    }
    return worst <= tolerance * largest;
}

static oclw_type oclw__element_type(const oclw_buffer *buffer, const oclw_param_info *param) {
    const oclw_image_desc *image = &buffer->root->image;
    if (!image->size.dims) return param->type;
    cl_channel_type channel = image->format.image_channel_data_type;
    return channel == CL_FLOAT        ? OCLW_TYPE_FLOAT
           : channel == CL_HALF_FLOAT ? OCLW_TYPE_HALF
                                      : OCLW_TYPE_OTHER;
}

static bool oclw__bench_agrees(oclw__bench *bench, double tolerance) {
    for (size_t i = 0; i < bench->all.kernel->param_count; i++) {
        oclw_buffer *buffer = oclw__arg_memory(&bench->args[i]);
        for (oclw__double *twin = bench->doubles;
             buffer && twin < bench->doubles + bench->double_count; twin++)
            if (twin->clone->root == buffer->root &&
                !oclw__close_enough(oclw__element_type(buffer, &bench->all.kernel->params[i]),
                                    twin->expected + buffer->offset, twin->actual + buffer->offset,
                                    buffer->size, tolerance))
                return false;
    }
    return true;
}
