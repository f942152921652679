/* -- oclw_kernel_tune: the whole search at once, with the caller's variants too --------------- */

typedef struct {
    const oclw_tune_desc *desc;
    oclw__launch *launch;
    oclw__rig *rig;
    oclw_kernel *survey; /* NULL if it cannot be built */
    /* The array follows the struct. Each is NULL until the search gets to it. */
    oclw__instance **variants;
    oclw__method most;
    oclw__search search;
} oclw__tuning;

/* -- Comparing on the host, for images and for results that need only be close -- */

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
    if (!buffer->image) return param->type;
    cl_channel_type channel = buffer->root->image.format.image_channel_data_type;
    return channel == CL_FLOAT        ? OCLW_TYPE_FLOAT
           : channel == CL_HALF_FLOAT ? OCLW_TYPE_HALF
                                      : OCLW_TYPE_OTHER;
}

/* Compares what the last check wrote through one argument, and clears *agrees if it differs. */
static oclw_status oclw__compare_on_host(const oclw__rig *rig, size_t index, double tolerance,
                                         bool *agrees) {
    oclw_runtime *rt = rig->queue->device->rt;
    oclw_buffer *const *twins = rig->stand_ins[index].twins;
    size_t size = twins[0]->size;
    oclw_rect rect = oclw__whole_rect(twins[0]);
    unsigned char *bytes = (unsigned char *)oclw__alloc(&rt->heap, OCLW__SIDES, size);
    oclw_status status = bytes ? OCLW_OK : oclw__fail_memory(rt, "the results of a tuning");
    for (unsigned side = 0; side < OCLW__SIDES && !status; side++)
        status = oclw__exchange("oclw_kernel_tune", twins[side], false, &rect, bytes + side * size,
                                NULL);
    oclw_type type = oclw__element_type(twins[0], &rig->all.kernel->params[index]);
    if (!status && !oclw__close_enough(type, bytes, bytes + size, size, tolerance)) *agrees = false;
    oclw__free(&rt->heap, bytes);
    return status;
}

/* -- Candidates -- */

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

/* A variant that does not build, or is another kernel, gives NULL and a warning. */
static oclw__instance *oclw__tuning_variant(oclw__tuning *tuning, size_t index) {
    const oclw__launch *launch = tuning->launch;
    const char *options = tuning->desc->variants[index] ? tuning->desc->variants[index] : "";
    if (tuning->variants[index]) return tuning->variants[index];
    oclw__attempt attempt = oclw__attempt_begin();
    oclw__quiet_begin();
    oclw__instance *instance =
        oclw__instance_variant(launch->kernel->program, launch->instance, options);
    oclw__quiet_end();
    bool stateless = instance && !(instance->signature->reach & OCLW__REACH_STATE);
    if (stateless && oclw__interchangeable(&instance->info, &launch->instance->info))
        tuning->variants[index] = instance;
    else
        oclw__warn(launch->instance->device->rt,
                   "tuning kernel \"%s\" leaves out variant \"%s\": %s", launch->kernel->name,
                   options,
                   stateless  ? "its parameters differ"
                   : instance ? "it has variables that outlive a launch"
                              : oclw_error_message());
    oclw__attempt_end(attempt);
    return tuning->variants[index];
}

/* Builds a candidate if need be, and says whether it can run. */
static oclw__ending oclw__tuning_plan(oclw__tuning *tuning, oclw__candidate candidate,
                                      oclw__plan *plan) {
    const oclw__launch *launch = tuning->launch;
    oclw__method method = oclw__method_of(&tuning->most, candidate);
    oclw__instance *instance = NULL;
    *plan = launch->plan;
    if (candidate.build < OCLW__BUILD_VARIANTS) {
        (void)oclw__method_build(launch, &method, OCLW__BUILD_NOW, &instance);
        return oclw__method_plan(launch, &method, instance, plan) ? OCLW__RAN : OCLW__UNFIT;
    }
    instance = oclw__tuning_variant(tuning, candidate.build - OCLW__BUILD_VARIANTS);
    if (!instance) return OCLW__REJECTED;
    /* An oclw_local argument is sized for the usual groups, so no variant may run in others. */
    bool own_groups = !candidate.group.side[0] && !launch->local_memory;
    oclw__silence silence = oclw__silence_begin();
    bool runs = own_groups ? !oclw__plan_default(launch, instance, plan)
                           : oclw__method_plan(launch, &method, instance, plan);
    oclw__silence_end(silence);
    return runs ? OCLW__RAN : candidate.group.side[0] ? OCLW__UNFIT : OCLW__REJECTED;
}

/* -- Running the search -- */

/* Runs a trial whose candidate can run, and waits for it. */
static oclw_status oclw__tuning_run(oclw__tuning *tuning, const oclw__matchup *matchup,
                                    oclw__trial_result *result) {
    oclw__rig *rig = tuning->rig;
    oclw_device *device = rig->queue->device;
    oclw__flight *flight = oclw__flight_new(rig);
    if (!flight) return oclw__failure();
    bool refused = false;
    oclw_status status = oclw__trial_enqueue(rig, matchup, flight, &refused);
    status = oclw__first(status, oclw__queue_wait(rig->queue));
    if (!status && !refused) *result = oclw__flight_result(flight, rig->all.kernel);
    if (refused) result->ending = OCLW__REJECTED;
    oclw__flight_free(device->rt, flight);
    if (status || result->ending != OCLW__VOID) return status;
    return OCLW__FAIL_CL(device, CL_PROFILING_INFO_NOT_AVAILABLE, "time kernel \"%s\"",
                         tuning->launch->kernel->name);
}

static oclw_status oclw__tuning_try(oclw__tuning *tuning, const oclw__trial *trial,
                                    oclw__trial_result *result) {
    const oclw__search *search = &tuning->search;
    oclw__matchup matchup;
    matchup.plain = tuning->launch->plan;
    matchup.best_is_plain = search->best.build == OCLW__BUILD_PLAIN && !search->best.group.side[0];
    matchup.paired = trial->paired;
    matchup.checks = trial->checks;
    matchup.survey = tuning->survey;
    result->ending = oclw__tuning_plan(tuning, trial->candidate, &matchup.candidate);
    if (result->ending != OCLW__RAN) return OCLW_OK;
    if (oclw__tuning_plan(tuning, search->best, &matchup.best) != OCLW__RAN)
        return oclw__fail_memory(tuning->rig->queue->device->rt, "a tuning");
    OCLW__TRY(oclw__tuning_run(tuning, &matchup, result));

    /* The tolerance is for the caller's variants and for shapes, not for oclw's own builds. */
    bool tailored = oclw__is_tailored(trial->candidate.build), agrees = true;
    bool differs = result->ending == OCLW__REJECTED && result->seconds > 0 && !tailored;
    bool unseen = result->ending == OCLW__RAN && (!tuning->survey || tuning->rig->has_images);
    if (!trial->checks || !(differs || unseen)) return OCLW_OK;
    for (size_t i = 0; i < tuning->rig->count; i++)
        if (oclw__operand_writes(&tuning->launch->operands[i]))
            OCLW__TRY(oclw__compare_on_host(tuning->rig, i, tailored ? 0 : tuning->desc->tolerance,
                                            &agrees));
    result->ending = agrees ? OCLW__RAN : OCLW__REJECTED;
    if (tuning->rig->has_images) result->evidence = OCLW__BLANK;
    return OCLW_OK;
}

/* The least of a few runs of the plain kernel. If the driver refuses that, the tuning fails. */
static oclw_status oclw__tuning_time_plain(oclw__tuning *tuning, double *seconds) {
    oclw__rig *rig = tuning->rig;
    oclw__timing opening = OCLW__ZERO, timing = OCLW__ZERO;
    oclw_status status = OCLW_OK;
    *seconds = DBL_MAX;
    for (int run = 0; run < 4 && !status && (run < 2 || *seconds < 0.1); run++) {
        status = oclw__rig_reset(rig, OCLW__EXPECTED, &opening);
        if (!status)
            status = oclw__rig_run(rig, OCLW__EXPECTED, &tuning->launch->plan, &timing, NULL);
        status = oclw__first(status, oclw__queue_wait(rig->queue));
        double once = oclw__timing_seconds(&timing);
        /* Mesa 22's rusticl says that every command takes one nanosecond. */
        if (once <= 1.5e-9) rig->host_clock = true;
        if (once > 1.5e-9 || run) *seconds = OCLW__MIN(*seconds, OCLW__MAX(once, 1e-9));
    }
    oclw__timing_drop(&opening);
    oclw__timing_drop(&timing);
    return status;
}

static void oclw__tuning_begin(oclw__tuning *tuning) {
    const oclw__launch *launch = tuning->launch;
    struct oclw__learner *learner = launch->instance->learnt.learner;
    oclw__silence silence = oclw__silence_begin();
    (void)oclw__survey_build(launch->instance->device, OCLW__BUILD_NOW, &tuning->survey);
    oclw__silence_end(silence);
    if (tuning->survey && !tuning->rig->has_images) {
        oclw__facts_of(launch, &tuning->most.facts);
        tuning->most.guard = oclw__wants_guard(launch);
    }
    oclw__lock(&learner->lock);
    const oclw__case *known = oclw__case_of(learner, launch);
    if (known) oclw__facts_keep_steady(&tuning->most.facts, &known->lesson.habits, -1);
    oclw__unlock(&learner->lock);

    /* The groups of a kernel that can tell them apart may change too, if its results do not. */
    bool tries_shapes =
        !oclw__fixed_local(launch->instance, &launch->asked) && !launch->local_memory;
    oclw__search_rules rules = oclw__rules_for(launch, &tuning->most, tries_shapes);
    oclw__candidate plain = {OCLW__BUILD_PLAIN, {{0, 0, 0}}};
    rules.variants = (uint32_t)tuning->desc->variant_count;
    rules.thorough = true;
    oclw__search_begin(&tuning->search, &rules, plain, 1);
}

static oclw_status oclw__tuning_search(oclw__tuning *tuning) {
    const oclw_progress *progress = &tuning->desc->progress;
    oclw__search *search = &tuning->search;
    oclw__tuning_begin(tuning);
    for (;;) {
        if (progress->report &&
            !progress->report(search->build, OCLW__BUILD_VARIANTS + search->rules.variants,
                              progress->user))
            return OCLW__FAIL(tuning->rig->queue->device->rt, OCLW_ERROR_CANCELLED,
                              "the tuning of kernel \"%s\" was cancelled",
                              tuning->launch->kernel->name);
        oclw__trial *trial = oclw__search_next(search);
        oclw__trial_result result = {OCLW__RAN, OCLW__BLANK, 0, 0};
        if (!trial) return OCLW_OK;
        OCLW__TRY(oclw__tuning_try(tuning, trial, &result));
        oclw__search_report(search, trial, &result);
    }
}

/* Waits for the launch's events, and refuses memory that cannot be copied. */
static oclw_status oclw__tuning_open(oclw__tuning *tuning) {
    const oclw__launch *launch = tuning->launch;
    const oclw_launch_desc *desc = &tuning->desc->launch;
    oclw_device *device = launch->instance->device;
    if (launch->instance->signature->reach & OCLW__REACH_STATE)
        return OCLW__FAIL(device->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot tune kernel \"%s\": trials would change its program-scope or "
                          "static variables; keep that state in a buffer",
                          launch->kernel->name);
    for (size_t i = 0; i < desc->wait_count; i++)
        OCLW__TRY(desc->wait[i] ? oclw_event_wait(desc->wait[i])
                                : oclw__fail_null_in(device->rt, "oclw_kernel_tune", "wait"));
    for (size_t i = 0; i < launch->instance->info.param_count; i++) {
        oclw_buffer *buffer = launch->operands[i].buffer;
        bool freed = buffer && !oclw__buffer_is_open(buffer);
        const char *why = freed ? "it has been freed; set another" : oclw__uncopyable(launch, i);
        if (why)
            return OCLW__FAIL(device->rt, freed ? OCLW_ERROR_ARGUMENT : OCLW_ERROR_UNSUPPORTED,
                              "cannot tune kernel \"%s\" on the memory for \"%s\": %s",
                              launch->kernel->name, launch->instance->info.params[i].name, why);
    }
    tuning->rig = oclw__rig_new(launch);
    if (!tuning->rig || oclw__device_context(device)) return oclw__failure();
    tuning->rig->queue = oclw__trial_queue(device, false);
    return tuning->rig->queue ? OCLW_OK : oclw__failure();
}

/* Searches, and fills in what the answer is. */
static oclw_status oclw__tuning_measure(oclw__tuning *tuning, oclw__answer *answer,
                                        oclw__instance **winner) {
    oclw_status status = oclw__tuning_open(tuning);
    if (!status) status = oclw__tuning_time_plain(tuning, &answer->untuned_seconds);
    if (!status) status = oclw__tuning_search(tuning);
    oclw_queue *queue = tuning->rig ? tuning->rig->queue : NULL;
    oclw__rig_free(tuning->rig);
    if (queue) status = oclw__first(status, oclw_queue_free(queue));
    if (status) return status;

    oclw__candidate best = tuning->search.best;
    oclw__plan plan;
    if (oclw__tuning_plan(tuning, best, &plan) != OCLW__RAN)
        return oclw__fail_memory(tuning->launch->instance->device->rt, "a tuning");
    *winner = plan.instance;
    answer->method = oclw__method_of(&tuning->most, best);
    answer->variant = best.build < OCLW__BUILD_VARIANTS ? 0 : best.build - OCLW__BUILD_VARIANTS + 1;
    answer->provisional = tuning->search.doubts && !answer->variant;
    answer->seconds = answer->untuned_seconds / tuning->search.gain;
    for (unsigned d = 0; d < 3; d++) answer->local[d] = plan.whole.local[d];
    return OCLW_OK;
}

/* The instance for an answer that an earlier call has found, or NULL. */
static oclw__instance *oclw__tuning_recall(oclw__tuning *tuning, const oclw__answer *answer) {
    oclw__instance *instance = NULL;
    if (answer->variant) return oclw__tuning_variant(tuning, (size_t)answer->variant - 1);
    (void)oclw__method_build(tuning->launch, &answer->method, OCLW__BUILD_NOW, &instance);
    return instance;
}

/* Lets the launch's case have an answer that any program may use: one that the kernel could have
 * come to by itself. A variant is right only for the arguments that its author had in mind. The
 * learner is locked. */
static void oclw__tuning_teach(const oclw__tuning *tuning, const oclw__answer *answer,
                               oclw__instance *winner) {
    const oclw__launch *launch = tuning->launch;
    if (answer->variant || (answer->method.group.side[0] && !oclw__groups_unseen(launch))) return;
    oclw__case *each = oclw__case_of(launch->instance->learnt.learner, launch);
    if (!each) return;
    oclw__case_crown(each, &answer->method, tuning->search.gain);
    each->instance = winner;
    each->lesson.layout = answer->layout;
    each->lesson.stage = answer->provisional ? OCLW__WATCHING : OCLW__SETTLED;
    each->lesson.search.doubts = false;
}

static uint64_t oclw__search_hash(const oclw_tune_desc *desc, const oclw__launch *launch) {
    oclw__scalar tolerance;
    tolerance.f64 = desc->tolerance;
    uint64_t hash = oclw__mix(tolerance.u64 + 1);
    for (size_t i = 0; i < desc->variant_count; i++) {
        for (const char *c = desc->variants[i]; c && *c; c++)
            hash = oclw__mix(hash + (unsigned char)*c);
        hash = oclw__mix(hash + 256);
    }
    /* A winner was right for these numbers. For others, a variant has to show it again. */
    oclw__facts facts;
    oclw__facts_of(launch, &facts);
    for (size_t i = 0; i < OCLW__FACT_PARAMS; i++) hash = oclw__mix(hash + facts.values[i]);
    return oclw__mix(hash + facts.apart);
}

/* The launch has been rebound. */
static oclw_status oclw__tuning_answer(oclw__tuning *tuning, oclw_tune_result *result) {
    oclw__launch *launch = tuning->launch;
    struct oclw__learner *learner = launch->instance->learnt.learner;
    uint64_t search = oclw__search_hash(tuning->desc, launch);
    oclw__lock(&learner->lock);
    oclw__answer answer = learner->answer;
    oclw__unlock(&learner->lock);
    bool known =
        answer.search == search && oclw__has_layout(launch, &answer.layout) && !tuning->desc->again;
    oclw__instance *winner = known ? oclw__tuning_recall(tuning, &answer) : NULL;
    known = winner != NULL;
    if (!known) OCLW__TRY(oclw__tuning_measure(tuning, &answer, &winner));
    answer.layout = oclw__layout_of(launch);
    answer.search = search;

    oclw__lock(&learner->lock);
    learner->answer = answer;
    learner->asked = winner;
    if (!known) oclw__tuning_teach(tuning, &answer, winner);
    oclw__unlock(&learner->lock);
    oclw__atomic_add(&launch->instance->learnt.asked, 1);
    if (!known) oclw__learner_save(launch->kernel->program, launch->instance);

    result->local.dims = launch->dims;
    for (unsigned d = 0; d < 3; d++) result->local.size[d] = (size_t)answer.local[d];
    result->variant = answer.variant && winner->variant ? winner->variant : "";
    result->seconds = answer.seconds;
    result->untuned_seconds = answer.untuned_seconds;
    result->tried = tuning->search.tried;
    result->rejected = tuning->search.rejected;
    return OCLW_OK;
}

static oclw_status oclw__tune_desc_check(const oclw_kernel *kernel, const oclw_tune_desc *desc) {
    oclw_runtime *rt = kernel->program->rt;
    OCLW__TRY(oclw__check_list(rt, desc->variants, desc->variant_count, "oclw_tune_desc.variants",
                               "variant_count"));
    OCLW__TRY(oclw__check_list(rt, desc->launch.wait, desc->launch.wait_count, "the wait list",
                               "wait_count"));
    const char *fault = NULL;
    if (desc->variant_count > UINT16_MAX) fault = "it can take no more than 65,535 variants";
    if (!(desc->tolerance >= 0 && desc->tolerance <= DBL_MAX))
        fault = "the tolerance must be finite, and 0 or more";
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot tune kernel \"%s\": %s", kernel->name,
                              fault)
                 : OCLW_OK;
}

static oclw_status oclw__tune(oclw__tuning *tuning, oclw_kernel *kernel, oclw_args args,
                              oclw_tune_result *result) {
    oclw_runtime *rt = kernel->program->rt;
    oclw_queue *queue = tuning->desc->launch.queue;
    OCLW__TRY(oclw__queue_or_default(rt, &queue));
    oclw__instance *instance = oclw__kernel_instance(kernel, queue->device);

    tuning->launch = instance ? oclw__launch_new(kernel, instance) : NULL;
    if (!tuning->launch) return oclw__failure();
    OCLW__TRY(oclw__launch_prepare(tuning->launch, &tuning->desc->launch));
    if (!oclw__range_tunable(tuning->launch))
        return OCLW__FAIL(
            rt, OCLW_ERROR_INVALID, "cannot tune kernel \"%s\": its range %s", kernel->name,
            tuning->launch->items ? "has ids near 2^31 or beyond; tune on a smaller one"
                                  : "is empty");
    oclw__arguments all;
    oclw__arguments_gather(&all, kernel, instance, args);
    oclw_status status = oclw__arguments_complete(&all, instance, args);
    if (!status) status = oclw__launch_rebind(tuning->launch, &all);
    if (!status) status = oclw__tuning_answer(tuning, result);
    oclw__arguments_drop(&all, rt);
    return status;
}

OCLW_API oclw_status oclw_kernel_tune(oclw_kernel *kernel, const oclw_tune_desc *desc,
                                      oclw_args args, oclw_tune_result *result) {
    static const oclw_tune_desc none = OCLW__ZERO;
    oclw_tune_result found = {{0, {0, 0, 0}}, "", 0, 0, 0, 0};
    if (!desc) desc = &none;
    if (result) *result = found;
    if (desc->launch.event) *desc->launch.event = NULL;
    OCLW__TRY(OCLW__ENTER_KERNEL(kernel));
    OCLW__TRY(oclw__tune_desc_check(kernel, desc));
    oclw_runtime *rt = kernel->program->rt;
    oclw__tuning *tuning = (oclw__tuning *)oclw__alloc(
        &rt->heap, 1, sizeof *tuning + desc->variant_count * sizeof(oclw__instance *));
    if (!tuning) return oclw__fail_memory(rt, "a tuning");
    tuning->desc = desc;
    tuning->variants = (oclw__instance **)(tuning + 1);
    oclw_status status = oclw__tune(tuning, kernel, args, &found);
    if (!status && result) *result = found;
    oclw__launch_free(tuning->launch);
    oclw__free(&rt->heap, tuning);
    return status;
}
