/* -- oclw_kernel_tune: the search, or its result from the cache, becomes the kernel's answer --- */

/* What the cache keeps of a search, as it is. So it has no pointer and no size_t. */
typedef struct {
    oclw__edits edits;
    uint64_t variant; /* counted from 1 in the list that was given; or 0 */
    uint64_t shape[3];
    double seconds, untuned_seconds;
} oclw__finding;

/* Names all that a search depends on. A variant was right for these integers, and has to show it
 * again for others. */
static void oclw__search_topic(const oclw__launch *launch, const oclw_tune_desc *desc,
                               char topic[40]) {
    oclw__digest digest = OCLW__ZERO;
    oclw__layout layout = oclw__layout_of(launch);
    oclw__edits facts = OCLW__ZERO;
    facts.offsets = launch->facts.sliced;
    facts.restricted = launch->facts.apart;
    oclw__edit_constants(launch, &facts);
    oclw__digest_add_string(&digest, launch->kernel->name);
    oclw__digest_add(&digest, &layout, sizeof layout);
    oclw__digest_add(&digest, &facts, sizeof facts);
    oclw__digest_add(&digest, &desc->tolerance, sizeof desc->tolerance);
    for (size_t i = 0; i < desc->variant_count; i++)
        oclw__digest_add_string(&digest, desc->variants[i] ? desc->variants[i] : "");
    snprintf(topic, 40, "tune " OCLW__DIGEST_FORMAT, OCLW__DIGEST_PARTS(digest));
}

static bool oclw__finding_load(const oclw__instance *base, const oclw_tune_desc *desc,
                               const char *topic, oclw__finding *finding) {
    oclw__text note = oclw__text_new(&base->device->rt->heap);
    bool found =
        oclw__note_load(base->program, base->device, topic, &note) && note.size == sizeof *finding;
    if (found) memcpy(finding, note.data, sizeof *finding);
    oclw__text_free(&note);
    return found && finding->variant <= desc->variant_count &&
           finding->edits.constants <= OCLW__MAX_CONSTANTS;
}

static oclw_status oclw__finding_measure(const oclw__launch *launch, const oclw_tune_desc *desc,
                                         oclw__finding *finding, oclw_tune_result *result) {
    oclw_runtime *rt = launch->instance->device->rt;
    if (launch->instance->signature->reach & OCLW__REACH_STATE)
        return OCLW__FAIL(rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot tune kernel \"%s\": trials would change its program-scope or "
                          "static variables; keep that state in a buffer",
                          launch->kernel->name);
    for (size_t i = 0; i < desc->launch.wait_count; i++)
        OCLW__TRY(desc->launch.wait[i] ? oclw_event_wait(desc->launch.wait[i])
                                       : oclw__fail_null_in(rt, "oclw_kernel_tune", "wait"));
    oclw__rig rig = OCLW__ZERO;
    oclw__search search = OCLW__ZERO;
    search.desc = desc;
    search.rig = &rig;
    oclw_status status = oclw__rig_open(&rig, launch);
    if (!status) status = oclw__search_run(&search, &finding->untuned_seconds);
    OCLW__TRY(oclw__first(status, oclw__rig_close(&rig)));

    finding->edits = search.best.method.edits;
    finding->variant = search.variant;
    finding->seconds = search.best.seconds;
    for (unsigned d = 0; d < 3; d++) finding->shape[d] = search.best.plan.whole.local[d];
    result->tried = search.tried;
    result->rejected = search.rejected;
    return OCLW_OK;
}

/* Tunes a launch that has been bound. Its builds are made here, so that no launch waits for them.
 */
static oclw_status oclw__tune_launch(oclw__launch *launch, const oclw_tune_desc *desc,
                                     oclw_tune_result *result) {
    oclw__instance *base = launch->instance;
    oclw_runtime *rt = base->device->rt;
    char topic[40];
    oclw__finding finding = OCLW__ZERO;
    oclw__search_topic(launch, desc, topic);
    oclw__method method = OCLW__ZERO;
    if (!desc->again && oclw__finding_load(base, desc, topic, &finding))
        method.base = oclw__variant_instance(base, desc, (size_t)finding.variant);
    if (!method.base) { /* Nothing is cached, or its variant no longer builds. */
        OCLW__TRY(oclw__finding_measure(launch, desc, &finding, result));
        method.base = oclw__variant_instance(base, desc, (size_t)finding.variant);
        if (!method.base) return oclw__fail_memory(rt, "a tuning");
        oclw__note_store(base->program, base->device, topic, &finding, sizeof finding);
    }
    method.edits = finding.edits;
    for (unsigned d = 0; d < 3; d++) method.shape[d] = (size_t)finding.shape[d];
    OCLW__TRY(oclw__plan_by(launch, &method, &launch->plan));

    oclw__answer *answer = OCLW__NEW(&rt->heap, oclw__answer, 1);
    if (!answer) return oclw__fail_memory(rt, "a tuning");
    answer->layout = oclw__layout_of(launch);
    answer->method = method;
    oclw__lock(&base->slots.lock);
    answer->next = base->answers;
    base->answers = answer;
    oclw__unlock(&base->slots.lock);
    oclw__atomic_add(&base->answer_count, 1);
    oclw__atomic_set(&launch->plan.instance->described, 0);

    result->local.dims = launch->dims;
    memcpy(result->local.size, launch->plan.whole.local, sizeof result->local.size);
    result->variant = method.base->program->variant ? method.base->program->variant : "";
    result->seconds = finding.seconds;
    result->untuned_seconds = finding.untuned_seconds;
    return OCLW_OK;
}

static oclw_status oclw__tune(oclw__launch *launch, const oclw_tune_desc *desc, oclw_args args,
                              oclw_tune_result *result) {
    oclw_kernel *kernel = launch->kernel;
    OCLW__TRY(oclw__launch_range(launch, &desc->launch));
    if (!launch->items || !oclw__ids_are_small(launch))
        return OCLW__FAIL(kernel->program->rt, OCLW_ERROR_INVALID,
                          "cannot tune kernel \"%s\": its range %s", kernel->name,
                          launch->items ? "has ids near 2^31 or beyond; tune on a smaller one"
                                        : "is empty");
    oclw__arguments all;
    oclw__arguments_gather(&all, kernel, launch->instance, args);
    oclw_status status = oclw__arguments_complete(&all, launch->instance, args);
    if (!status) status = oclw__launch_bind(launch, &all);
    if (!status) status = oclw__tune_launch(launch, desc, result);
    oclw__arguments_drop(&all, kernel->program->rt);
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
    oclw_runtime *rt = kernel->program->rt;
    OCLW__TRY(oclw__check_list(rt, desc->variants, desc->variant_count, "oclw_tune_desc.variants",
                               "variant_count"));
    OCLW__TRY(oclw__check_list(rt, desc->launch.wait, desc->launch.wait_count, "the wait list",
                               "wait_count"));
    const char *fault = NULL;
    if (desc->variant_count > UINT16_MAX) fault = "it can take no more than 65,535 variants";
    if (!(desc->tolerance >= 0 && desc->tolerance <= DBL_MAX))
        fault = "the tolerance must be finite, and 0 or more";
    if (fault)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot tune kernel \"%s\": %s", kernel->name,
                          fault);
    oclw_queue *queue = desc->launch.queue;
    OCLW__TRY(oclw__queue_or_default(rt, &queue));
    oclw__instance *base = oclw__kernel_instance(kernel, queue->device);
    oclw__launch *launch = base ? oclw__launch_new(kernel, base) : NULL;
    if (!launch) return oclw__failure();
    oclw_status status = oclw__tune(launch, desc, args, &found);
    if (!status && result) *result = found;
    oclw__launch_free(launch);
    return status;
}
