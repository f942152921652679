/* -- Tuning: the search for the fastest local size and variant --------------------------------- */

#define OCLW__MAX_SHAPES 128

typedef struct {
    oclw_kernel *kernel;
    const oclw_tune_desc *desc;
    oclw__instance *base, *best;
    size_t shapes[OCLW__MAX_SHAPES][3], shape_count;
    oclw__winner winner;
    oclw_tune_result result;
    oclw__trial trial;
    oclw__launch *launch;
    oclw__plan plan; /* of the candidate */
} oclw__tuning;

/* Powers of two. Where each costs a compile or there are three dimensions, fewer of them. */
static void oclw__list_shapes(oclw__tuning *tuning) {
    const oclw__limits *limits = &tuning->base->limits;
    const size_t *global = tuning->launch->asked.global;
    unsigned dims = tuning->launch->dims;
    size_t most = limits->tiled ? OCLW__TILE : limits->cpu ? OCLW__CPU_GROUP : 1024;
    most = OCLW__MIN(most, tuning->base->device->info->max_group_size);
    size_t step = dims == 3 || (dims == 2 && limits->cpu) ? 4 : 2;
    for (size_t size = OCLW__MIN(dims == 1 ? 16u : 64u, most); size <= most;
         size *= dims > 1 && limits->cpu && !limits->tiled ? 8 : 2)
        for (size_t x = dims == 1 ? size : 1; x <= size; x *= step)
            for (size_t y = dims == 2 ? size / x : 1; x * y <= size; y *= step) {
                size_t shape[3] = {x, y, size / x / y};
                if (oclw__within(shape, global) && tuning->shape_count < OCLW__MAX_SHAPES)
                    memcpy(tuning->shapes[tuning->shape_count++], shape, sizeof shape);
            }
}

/* The least of a few runs, and of fewer if it is slow or clearly behind. The first may include a
 * compile, so it says neither; and one disturbed run must not put a candidate behind. */
static oclw_status oclw__tuning_time(oclw__tuning *tuning, double *seconds) {
    double spent = 0;
    for (int run = 0; run < 9 && spent < 0.1; run++) {
        double once = 0;
        OCLW__TRY(oclw__trial_run(&tuning->trial, tuning->launch, &tuning->plan, &once));
        if (!run || once < *seconds) *seconds = once;
        if (run) spent += once;
        if (tuning->best && run >= 2 && *seconds > 1.5 * tuning->winner.seconds) break;
    }
    return OCLW_OK;
}

/* Sets up the launch for a shape, or with NULL for the one that the instance would get anyway. */
static oclw_status oclw__tuning_aim(oclw__tuning *tuning, oclw__instance *instance,
                                    const size_t *shape) {
    if (!shape) return oclw__plan_default(tuning->launch, instance, &tuning->plan);
    oclw__plan plan = {instance, tuning->launch->asked, tuning->launch->desc.pad, false};
    memcpy(plan.whole.local, shape, sizeof plan.whole.local);
    tuning->plan = plan;
    return OCLW_OK;
}

/* Makes the launch that has just run the winner so far. */
static void oclw__tuning_crown(oclw__tuning *tuning, double seconds, bool shaped) {
    tuning->best = tuning->plan.instance;
    tuning->winner.seconds = seconds;
    tuning->winner.shaped = shaped;
    tuning->winner.dims = tuning->launch->dims;
    for (unsigned d = 0; d < 3; d++) tuning->winner.local[d] = tuning->plan.whole.local[d];
}

/* Whether the candidate ran, and either is too slow to matter or gives the same results. */
static bool oclw__tuning_try(oclw__tuning *tuning, oclw__instance *instance, const size_t *shape) {
    double seconds = 0;
    if (oclw__tuning_aim(tuning, instance, shape) || oclw__tuning_time(tuning, &seconds))
        return false;
    /* The margin keeps noise from unseating the default. */
    bool wins = seconds < tuning->winner.seconds && seconds < 0.98 * tuning->winner.untuned_seconds;
    if ((wins || !shape) && !oclw__trial_agrees(&tuning->trial, tuning->desc->tolerance))
        return false;
    if (wins) oclw__tuning_crown(tuning, seconds, shape != NULL);
    return true;
}

static bool oclw__same_params(const oclw_kernel_info *a, const oclw_kernel_info *b) {
    bool same = a->param_count == b->param_count;
    for (size_t i = 0; same && i < a->param_count; i++) {
        const oclw_param_info *p = &a->params[i], *q = &b->params[i];
        same = p->kind == q->kind && p->access == q->access && p->write_only == q->write_only &&
               p->automatic == q->automatic && !strcmp(p->name, q->name);
    }
    return same;
}

/* Whether every argument that fits one kernel fits the other. A pointer may change its type, as
 * from float to float4. */
static bool oclw__interchangeable(const oclw_kernel_info *a, const oclw_kernel_info *b) {
    bool same = oclw__same_params(a, b);
    for (size_t i = 0; same && i < a->param_count; i++) {
        const oclw_param_info *p = &a->params[i], *q = &b->params[i];
        same = p->kind != OCLW_PARAM_VALUE ||
               (p->type == q->type && p->lanes == q->lanes && p->size == q->size);
    }
    return same;
}

/* A variant that does not build, or is another kernel, gives NULL. */
static oclw__instance *oclw__tuning_variant(oclw__tuning *tuning, size_t index) {
    const char *options = tuning->desc->variants[index] ? tuning->desc->variants[index] : "";
    oclw__quiet_begin();
    oclw__instance *instance =
        oclw__instance_variant(tuning->kernel->program, tuning->base, options);
    oclw__quiet_end();
    if (instance && oclw__interchangeable(&instance->info, &tuning->base->info)) return instance;
    oclw__warn(tuning->trial.rt, "tuning kernel \"%s\" leaves out variant \"%s\": %s",
               tuning->kernel->name, options,
               instance ? "its parameters differ" : oclw_error_message());
    tuning->result.tried++;
    tuning->result.rejected++;
    return NULL;
}

/* Each variant in turn runs in its own groups, then in every shape. The program as it is comes
 * first, and has had its own groups already. */
static oclw_status oclw__tuning_search(oclw__tuning *tuning) {
    const oclw_progress *progress = &tuning->desc->progress;
    size_t each = tuning->shape_count + 1, total = each * (tuning->desc->variant_count + 1);
    oclw__instance *instance = tuning->base;
    for (size_t done = 1;; done++) {
        if (progress->report && !progress->report(done, total, progress->user))
            return OCLW__FAIL(tuning->trial.rt, OCLW_ERROR_CANCELLED,
                              "the tuning of kernel \"%s\" was cancelled", tuning->kernel->name);
        if (done == total) return OCLW_OK;
        const size_t *shape = done % each ? tuning->shapes[done % each - 1] : NULL;
        if (!shape) instance = oclw__tuning_variant(tuning, done / each - 1);
        if (!instance || (shape && (instance->info.required_local[0] ||
                                    !oclw__shape_works(tuning->launch, instance, shape))))
            continue;
        long losses = oclw__atomic_get(&tuning->trial.rt->losses);
        oclw__quiet_begin();
        tuning->result.tried++;
        tuning->result.rejected += !oclw__tuning_try(tuning, instance, shape);
        oclw__quiet_end();
        /* A refusal rules out one candidate, but a fault may have taken the device with it. */
        if (losses != oclw__atomic_get(&tuning->trial.rt->losses))
            return OCLW__FAIL(tuning->trial.rt, OCLW_ERROR_DRIVER, "cannot tune kernel \"%s\": %s",
                              tuning->kernel->name, oclw_error_message());
    }
}

static oclw_status oclw__tuning_measure(oclw__tuning *tuning, const oclw__arguments *all) {
    const oclw_launch_desc *launch = &tuning->desc->launch;
    for (size_t i = 0; i < launch->wait_count; i++)
        OCLW__TRY(launch->wait[i]
                      ? oclw_event_wait(launch->wait[i])
                      : oclw__fail_null_in(tuning->base->device->rt, "oclw_kernel_tune", "wait"));
    OCLW__TRY(oclw__trial_open(&tuning->trial, tuning->base->device, all));
    OCLW__TRY(oclw__tuning_aim(tuning, tuning->base, NULL));
    OCLW__TRY(oclw__tuning_time(tuning, &tuning->winner.untuned_seconds));
    OCLW__TRY(oclw__trial_expect(&tuning->trial));
    oclw__tuning_crown(tuning, tuning->winner.untuned_seconds, false);
    tuning->result.tried = 1;
    /* An oclw_local argument is sized for these groups, so no variant may run in others. */
    if (tuning->launch->local_memory) tuning->launch->asked = tuning->plan.whole;
    if (!tuning->launch->asked.local[0]) oclw__list_shapes(tuning);
    OCLW__TRY(oclw__tuning_search(tuning));
    oclw__winner_store(tuning->kernel->program, tuning->base, tuning->best, &tuning->winner);
    return OCLW_OK;
}

static uint64_t oclw__search_hash(const oclw_tune_desc *desc, uint64_t launch_hash) {
    oclw__scalar tolerance;
    tolerance.f64 = desc->tolerance;
    uint64_t hash = oclw__mix(launch_hash + tolerance.u64);
    for (size_t i = 0; i < desc->variant_count; i++) {
        for (const char *c = desc->variants[i]; c && *c; c++)
            hash = oclw__mix(hash + (unsigned char)*c);
        hash = oclw__mix(hash + 256);
    }
    return hash;
}

static oclw_status oclw__tuning_check(oclw__tuning *tuning, const oclw__arguments *all) {
    const oclw__instance *base = tuning->base;
    const oclw_tune_desc *desc = tuning->desc;
    OCLW__TRY(oclw__check_list(base->device->rt, desc->variants, desc->variant_count,
                               "oclw_tune_desc.variants", "variant_count"));
    OCLW__TRY(oclw__check_list(base->device->rt, desc->launch.wait, desc->launch.wait_count,
                               "the wait list", "wait_count"));
    const char *fault = NULL;
    if (!tuning->launch->items) fault = "its range is empty";

    if (!(desc->tolerance >= 0 && desc->tolerance <= DBL_MAX))
        fault = "the tolerance must be finite, and 0 or more";
    if (fault)
        return OCLW__FAIL(base->device->rt, OCLW_ERROR_INVALID, "cannot tune kernel \"%s\": %s",
                          tuning->kernel->name, fault);
    return oclw__launch_rebind(tuning->launch, all);
}

static oclw_status oclw__tuning_run(oclw__tuning *tuning, const oclw__arguments *all) {
    OCLW__TRY(oclw__tuning_check(tuning, all));
    uint64_t launch = oclw__launch_hash(tuning->launch);
    uint64_t search = oclw__search_hash(tuning->desc, launch);
    tuning->best = oclw__winner_get(tuning->base, &tuning->winner);
    if (tuning->best && tuning->winner.search == search && !tuning->desc->again) return OCLW_OK;
    tuning->best = NULL;
    tuning->winner.launch = launch;
    tuning->winner.search = search;
    oclw_status status = oclw__tuning_measure(tuning, all);
    oclw__trial_close(&tuning->trial);
    return status;
}

static oclw_status oclw__tune(oclw__tuning *tuning, oclw_args args) {
    oclw_queue *queue = tuning->desc->launch.queue;
    OCLW__TRY(oclw__queue_or_default(tuning->kernel->program->rt, &queue));
    tuning->base = oclw__kernel_instance(tuning->kernel, queue->device);
    tuning->launch = tuning->base ? oclw__launch_new(tuning->kernel, tuning->base) : NULL;
    if (!tuning->launch) return oclw__failure();
    OCLW__TRY(oclw__launch_prepare(tuning->launch, &tuning->desc->launch));
    oclw__arguments all;
    oclw__arguments_gather(&all, tuning->kernel, tuning->base, args);
    oclw_status status = oclw__arguments_complete(&all, tuning->base, args);
    if (!status) status = oclw__tuning_run(tuning, &all);
    oclw__arguments_drop(&all, queue->device->rt);
    if (status) return status;
    tuning->result.local = oclw__winner_local(&tuning->winner);
    tuning->result.variant = tuning->best->variant ? tuning->best->variant : "";
    tuning->result.seconds = tuning->winner.seconds;
    tuning->result.untuned_seconds = tuning->winner.untuned_seconds;
    return OCLW_OK;
}

OCLW_API oclw_status oclw_kernel_tune(oclw_kernel *kernel, const oclw_tune_desc *desc,
                                      oclw_args args, oclw_tune_result *result) {
    static const oclw_tune_desc none = OCLW__ZERO;
    static const oclw_tune_result nothing = {{0, {0, 0, 0}}, "", 0, 0, 0, 0};
    if (!desc) desc = &none;
    if (result) *result = nothing;
    if (desc->launch.event) *desc->launch.event = NULL;
    OCLW__TRY(OCLW__ENTER(kernel));
    oclw_runtime *rt = kernel->program->rt;
    oclw__tuning *tuning = OCLW__NEW(&rt->heap, oclw__tuning, 1);
    if (!tuning) return oclw__fail_memory(rt, "a tuning");
    tuning->kernel = kernel;
    tuning->desc = desc;
    bool had_failed = oclw_error_status() != OCLW_OK;
    oclw_status status = oclw__tune(tuning, args);
    if (!status && !had_failed) oclw__remember(OCLW_OK, NULL); /* A rejection is no failure. */
    if (!status && result) *result = tuning->result;
    oclw__launch_free(tuning->launch);
    oclw__free(&rt->heap, tuning);
    return status;
}
