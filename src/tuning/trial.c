/* -- Trials: enqueueing one without waiting, and reading its result later ---------------------- */

/* The plans of one trial, each already narrowed to its band. */
typedef struct {
    oclw__plan plain, best, candidate;
    bool best_is_plain;
    bool paired, checks;
    oclw_kernel *survey; /* with NULL, a check leaves the comparison to the caller */
} oclw__matchup;

/* Surveys the clones of one side against the other's. A first pass also looks at the inputs, but
 * not at those that would take a build for slices, or a copy for alignment. */
static oclw_status oclw__trial_survey(oclw__rig *rig, oclw_kernel *kernel, oclw_buffer *tallies,
                                      bool first_pass) {
    unsigned from = first_pass ? OCLW__ACTUAL : OCLW__EXPECTED;
    size_t field = first_pass ? offsetof(oclw__tally, effect) : offsetof(oclw__tally, mismatch);
    for (size_t i = 0; i < rig->count; i++) {
        const oclw__stand_in *each = &rig->stand_ins[i];
        oclw_buffer *a = each->clones[from], *b = each->clones[!from];
        if (!each->copied && first_pass &&
            rig->real->instance->pointers[i].alignment >= sizeof(cl_uint))
            a = b = rig->real->operands[i].buffer;
        if (!b || b->is_slice || b->image) continue;
        OCLW__TRY(oclw__survey_run(kernel, rig->queue, a, b, rig->all.kernel->params[i].type,
                                   tallies, i * sizeof(oclw__tally) + field));
    }
    return OCLW_OK;
}

/* Runs the plain kernel and the candidate on a set of copies each. `tallies` may be NULL. */
static oclw_status oclw__trial_check(oclw__rig *rig, const oclw__matchup *matchup,
                                     oclw__flight *flight, oclw_buffer *tallies, bool *refused) {
    const cl_uint zero = 0;
    oclw_event *event = NULL;
    oclw_command_desc desc = {rig->queue, NULL, 0, NULL};
    OCLW__TRY(oclw__rig_reset(rig, OCLW__ACTUAL, &flight->opening));
    OCLW__TRY(oclw__rig_reset(rig, OCLW__EXPECTED, &flight->opening));
    OCLW__TRY(oclw__rig_run(rig, OCLW__EXPECTED, &matchup->plain, &flight->plain, NULL));
    if (tallies) OCLW__TRY(oclw_buffer_fill(tallies, 0, tallies->size, &zero, sizeof zero, &desc));
    if (tallies) OCLW__TRY(oclw__trial_survey(rig, matchup->survey, tallies, true));
    OCLW__TRY(oclw__rig_run(rig, OCLW__ACTUAL, &matchup->candidate, &flight->candidate, refused));
    if (*refused || !tallies) return OCLW_OK;
    OCLW__TRY(oclw__trial_survey(rig, matchup->survey, tallies, false));
    desc.event = &event;
    flight->reading = true;
    OCLW__TRY(oclw_buffer_read_async(tallies, 0, tallies->size, flight->tallies, &desc));
    oclw__timing_take(&flight->closing, event);
    return OCLW_OK;
}

static oclw__flight *oclw__flight_new(const oclw__rig *rig) {
    oclw_runtime *rt = rig->queue->device->rt;
    oclw__flight *flight = (oclw__flight *)oclw__alloc(
        &rt->heap, 1, sizeof *flight + rig->count * sizeof(oclw__tally));
    if (flight) flight->tallies = (oclw__tally *)(flight + 1);
    if (!flight) oclw__fail_memory(rt, "a trial");
    return flight;
}

/* Fails for what is not the candidate's fault. */
static oclw_status oclw__trial_enqueue(oclw__rig *rig, const oclw__matchup *matchup,
                                       oclw__flight *flight, bool *refused) {
    *refused = false;
    if (matchup->paired && !(matchup->checks && matchup->best_is_plain)) {
        OCLW__TRY(oclw__rig_reset(rig, OCLW__EXPECTED, &flight->opening));
        OCLW__TRY(oclw__rig_run(rig, OCLW__EXPECTED, &matchup->best, &flight->best, NULL));
    }
    if (!matchup->checks) {
        OCLW__TRY(oclw__rig_reset(rig, OCLW__EXPECTED, &flight->opening));
        return oclw__rig_run(rig, OCLW__EXPECTED, &matchup->candidate, &flight->candidate, refused);
    }
    oclw_buffer *tallies = NULL;
    if (matchup->survey && rig->count) {
        tallies = oclw_buffer_alloc(rig->queue->device->rt, rig->count * sizeof(oclw__tally));
        if (!tallies) return oclw__failure();
    }
    oclw_status status = oclw__trial_check(rig, matchup, flight, tallies, refused);
    if (tallies) (void)oclw__buffer_free(tallies);
    return status;
}

static const oclw__timing *oclw__flight_last(const oclw__flight *flight) {
    return flight->closing.last ? &flight->closing : &flight->candidate;
}

/* The flight has landed. If a check was left to the caller, this finds no difference. */
static oclw__trial_result oclw__flight_result(const oclw__flight *flight,
                                              const oclw_kernel_info *kernel) {
    const oclw__timing *best = flight->best.last ? &flight->best : &flight->plain;
    oclw__trial_result result = {OCLW__RAN, OCLW__BLANK, oclw__timing_seconds(&flight->candidate),
                                 best->last ? oclw__timing_seconds(best) : 0};
    cl_event closing = flight->closing.last;
    /* The wait returns at once, but only then need a driver have delivered the bytes. */
    if (result.seconds < 0 || result.best_seconds < 0 ||
        (closing && (oclw__cl.WaitForEvents(1, &closing) || oclw__event_status(closing)))) {
        result.ending = OCLW__VOID;
        return result;
    }
    if (!closing) return result;
    result.evidence = oclw__evidence_of(flight->tallies, kernel);
    for (size_t i = 0; i < kernel->param_count; i++)
        if (flight->tallies[i].mismatch.differing) result.ending = OCLW__REJECTED;
    return result;
}

/* How long its kernels ran. */
static double oclw__flight_runs(const oclw__flight *flight) {
    const oclw__timing *runs[] = {&flight->plain, &flight->best, &flight->candidate};
    double sum = 0;
    for (size_t i = 0; i < OCLW__COUNT(runs); i++) {
        double seconds = oclw__timing_seconds(runs[i]);
        sum += OCLW__MAX(seconds, 0);
    }
    return sum;
}
