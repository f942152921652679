/* -- Adapting: running each launch by the best method known, and searching between launches -------
 *
 * Every launch is counted, has its facts checked, and takes its case's winner if they hold. Now and
 * then one also visits the case: it takes in results, orders builds, and enqueues trials ahead of
 * itself. A visit waits for nothing, and its failures only postpone the search. */

/* A case's first sample comes after so many launches or work-items, so most programs have none. */
#define OCLW__LAUNCHES_UNTIMED 16
#define OCLW__ITEMS_UNTIMED (UINT64_C(1) << 26)

#define OCLW__MAX_SEARCHES 8 /* on new facts, by one kernel in one process; then no constants */

#ifdef OCLW_NO_THREADS
#define OCLW__BUILDS_IN_BACKGROUND false
#else
#define OCLW__BUILDS_IN_BACKGROUND true
#endif

typedef struct {
    oclw__launch *launch;
    const oclw_command_desc *desc;
    struct oclw__learner *learner;
    oclw__case *subject;
    oclw__facts facts;
    oclw__plan usual, plan; /* without the case's winner, and as the launch will run */
    oclw__haste haste;
    bool may_try;
    oclw__rig *rig;
    oclw__track *track; /* NULL until it has been entered */
    double step;        /* what this visit's trials are estimated to take */
} oclw__visit;

/* Makes the answer of oclw_kernel_tune the usual plan, or only its groups if its facts fail.
 * Returns whether that leaves nothing to learn. The learner is locked. */
static bool oclw__plan_as_asked(oclw__visit *visit) {
    const oclw__answer *answer = &visit->learner->answer;
    if (!visit->learner->asked || !oclw__has_layout(visit->launch, &answer->layout)) return false;
    bool holds = !oclw__facts_broken(&answer->method.facts, &visit->facts);
    oclw__method groups = OCLW__ZERO;
    for (unsigned d = 0; d < 3; d++) groups.group.side[d] = (uint32_t)answer->local[d];
    groups.guard = holds && answer->method.guard;
    return oclw__method_plan(visit->launch, &groups,
                             holds ? visit->learner->asked : visit->launch->instance,
                             &visit->usual) &&
           holds && !answer->provisional;
}

/* Returns whether the winner's facts hold. The learner is locked. */
static bool oclw__plan_as_learnt(oclw__visit *visit) {
    const oclw__lesson *lesson = &visit->subject->lesson;
    visit->plan = visit->usual;
    if (lesson->ledger.gain <= 1) return true;
    if (oclw__facts_broken(&lesson->winner.facts, &visit->facts)) return false;
    if (oclw__method_plan(visit->launch, &lesson->winner, visit->subject->instance, &visit->plan) &&
        visit->plan.instance->limits.compiles_per_shape)
        visit->plan.frugal = !oclw__has_layout(visit->launch, &lesson->layout);
    return true;
}

/* Whether the launch can run a second time unnoticed, and its results be compared on the device. */
static bool oclw__may_try(const oclw__launch *launch) {
    const oclw__instance *instance = launch->instance;
    if (instance->signature->reach & OCLW__REACH_EFFECTS || oclw__takes_unseen_memory(launch))
        return false;
    bool writes = false;
    for (size_t i = 0; i < instance->info.param_count; i++) {
        const oclw__operand *operand = &launch->operands[i];
        if (!operand->buffer || !oclw__writes_root(launch, operand->buffer->root)) continue;
        if (operand->buffer->image) return false;
        writes = true;
    }
    return writes;
}

/* Begins a search if the kernel has run long enough, or has left its last search behind. The
 * learner is locked. */
static void oclw__visit_begin_search(oclw__visit *visit) {
    const oclw__launch *launch = visit->launch;
    const oclw__instance *instance = launch->instance;
    oclw__lesson *lesson = &visit->subject->lesson;
    oclw__ledger *ledger = &lesson->ledger;
    double patience = oclw__ledger_patience(ledger);
    bool first = lesson->stage == OCLW__WATCHING;
    if ((first ? ledger->seconds : ledger->missed) < patience || visit->subject->flights.first ||
        !visit->may_try)
        return;

    oclw__method none = OCLW__ZERO, *most = &lesson->most;
    if (lesson->winner.facts.apart || lesson->winner.facts.fixed)
        oclw__case_crown(visit->subject, &none, 1);
    oclw__facts steady = visit->facts;
    oclw__facts_keep_steady(&steady, &lesson->habits, ledger->seconds - patience / 2);
    bool builds_anew = oclw__facts_broken(&steady, &most->facts) != 0;
    if (builds_anew && visit->learner->searches++ >= OCLW__MAX_SEARCHES) steady.fixed = 0;
    most->facts = steady;
    most->guard = lesson->winner.guard || oclw__wants_guard(launch);

    oclw__search_rules rules = oclw__rules_for(launch, most, oclw__groups_unseen(launch));
    /* Items that synchronise may wait for ones in another band. */
    if (instance->info.may_cut && !(instance->signature->reach & OCLW__REACH_ORDER))
        rules.bands = oclw__band_count(&instance->limits, launch->dims, launch->asked.global,
                                       ledger->pace * ledger->gain);
    /* The middle band is the most typical, but a driver that compiles for each shape of groups
     * compiles again for a range with an offset. */
    rules.typical = instance->limits.compiles_per_shape ? 0 : rules.bands / 2;
    oclw__candidate best = {lesson->winner.guard ? OCLW__BUILD_GUARD : OCLW__BUILD_PLAIN,
                            lesson->winner.group};
    oclw__search_begin(&lesson->search, &rules, best, ledger->gain);
    lesson->stage = lesson->search.phase == OCLW__ENDED ? OCLW__SETTLED : OCLW__SEARCHING;
    lesson->layout = oclw__layout_of(launch);
    ledger->restarts += !first;
    ledger->missed = 0;
}

static void oclw__visit_load_winner(oclw__visit *visit) {
    oclw__case *subject = visit->subject;
    oclw__lock(&visit->learner->lock);
    oclw__method winner = subject->lesson.winner;
    bool wanted = subject->lesson.ledger.gain > 1 && !subject->instance &&
                  !oclw__facts_broken(&winner.facts, &visit->facts);
    oclw__unlock(&visit->learner->lock);
    oclw__instance *instance = NULL;
    if (wanted) (void)oclw__method_build(visit->launch, &winner, visit->haste, &instance);
    oclw__lock(&visit->learner->lock);
    if (instance && !memcmp(&winner, &subject->lesson.winner, sizeof winner))
        subject->instance = instance;
    (void)oclw__plan_as_learnt(visit);
    oclw__unlock(&visit->learner->lock);
}

/* Launches with the same hash are likely to take the same time. */
static uint64_t oclw__work_hash(const oclw__visit *visit) {
    uint64_t hash = oclw__mix(visit->launch->items);
    for (size_t i = 0; i < OCLW__FACT_PARAMS; i++) hash = oclw__mix(hash + visit->facts.values[i]);
    return hash;
}

/* A trial as the search asks for it, copied from under the lock. */
typedef struct {
    oclw__trial *original;
    oclw__trial trial;
    oclw__method best, candidate;
    uint32_t bands;
    double run;         /* an estimate for the best candidate on one band */
    double gain, ratio; /* of the plain kernel's time, and the candidate's, to that */
} oclw__next_trial;

/* Returns false if there is nothing to try on this launch. */
static bool oclw__visit_next_trial(oclw__visit *visit, oclw__next_trial *next) {
    oclw__lesson *lesson = &visit->subject->lesson;
    oclw__lock(&visit->learner->lock);
    bool open =
        lesson->stage == OCLW__SEARCHING && !oclw__facts_broken(&lesson->most.facts, &visit->facts);
    next->original = open ? oclw__search_next(&lesson->search) : NULL;
    if (next->original) {
        next->trial = *next->original;
        next->best = lesson->winner;
        next->candidate = oclw__method_of(&lesson->most, next->trial.candidate);
        next->bands = lesson->search.rules.bands;
        next->run = lesson->ledger.pace / next->bands;
        next->gain = lesson->ledger.gain;
        next->ratio = oclw__expected_ratio(&lesson->search, next->original);
    }
    oclw__unlock(&visit->learner->lock);
    return next->original != NULL;
}

/* Returns false if a build is not ready. Otherwise *ending says whether the trial can run. */
static bool oclw__visit_match(oclw__visit *visit, const oclw__next_trial *next,
                              oclw__matchup *matchup, oclw__ending *ending) {
    const oclw__launch *launch = visit->launch;
    oclw__instance *best = NULL, *candidate = NULL;
    bool ready = oclw__method_build(launch, &next->candidate, visit->haste, &candidate);
    ready = oclw__survey_build(launch->instance->device, visit->haste, &matchup->survey) && ready;
    if (!oclw__method_build(launch, &next->best, visit->haste, &best) || !ready) return false;

    matchup->plain = matchup->best = matchup->candidate = visit->usual;
    matchup->best_is_plain = oclw__method_plain(&next->best);
    matchup->checks = next->trial.checks;
    matchup->paired = next->trial.paired || visit->subject->paired != oclw__work_hash(visit);
    *ending = !oclw__method_plan(launch, &next->candidate, candidate, &matchup->candidate)
                  ? OCLW__UNFIT
              : !matchup->survey || !oclw__method_plan(launch, &next->best, best, &matchup->best)
                  ? OCLW__VOID
                  : OCLW__RAN;
    oclw__plan *plans[] = {&matchup->plain, &matchup->best, &matchup->candidate};
    for (size_t i = 0; i < OCLW__COUNT(plans); i++)
        oclw__band_narrow(&plans[i]->whole, launch->dims,
                          visit->usual.whole.local[launch->dims - 1], next->trial.band,
                          next->bands);
    return true;
}

/* Until a trial has shown what its copies cost, the guess is a slow device's. */
static double oclw__visit_estimate(const oclw__visit *visit, const oclw__next_trial *next,
                                   const oclw__matchup *matchup) {
    const oclw__limits *limits = &visit->launch->instance->limits;
    double runs = next->ratio + matchup->paired +
                  (matchup->checks && !matchup->best_is_plain ? next->gain : 0);
    double overhead = visit->subject->overhead > 0
                          ? visit->subject->overhead
                          : (double)visit->rig->bytes / (limits->cpu ? 2e9 : 5e10);
    return runs * next->run + (1 + matchup->checks) * overhead;
}

static void oclw__visit_report(oclw__visit *visit, oclw__trial *trial, oclw__ending ending) {
    oclw__trial_result result = {ending, OCLW__BLANK, 0, 0};
    oclw__lock(&visit->learner->lock);
    oclw__case_report(visit->subject, trial, &result);
    oclw__unlock(&visit->learner->lock);
}

static bool oclw__visit_affords(oclw__visit *visit, const oclw__trial *trial, double estimate) {
    const oclw__ledger *ledger = &visit->subject->lesson.ledger;
    bool may_stall = trial->fresh && visit->launch->instance->limits.compiles_per_shape;
    /* The driver may compile for this trial. One such at a time, as its cost shows only later. */
    if (may_stall && visit->subject->flights.first) return false;
    oclw__lock(&visit->learner->lock);
    bool affords = oclw__ledger_affords(ledger, visit->step, estimate) &&
                   (!may_stall || oclw__ledger_affords_stall(ledger));
    oclw__unlock(&visit->learner->lock);
    return affords;
}

/* Enqueues a trial on the track, which has been entered. Returns whether it is in flight. */
static bool oclw__visit_enqueue(oclw__visit *visit, oclw__trial *trial,
                                const oclw__matchup *matchup, double estimate) {
    oclw__case *subject = visit->subject;
    visit->rig->queue = visit->track->queue;
    oclw__flight *flight = oclw__flight_new(visit->rig);
    bool refused = false;
    bool flies = flight && !oclw__trial_enqueue(visit->rig, matchup, flight, &refused) && !refused;
    visit->step += estimate;
    subject->paired = flies ? oclw__work_hash(visit) : 0;
    oclw__lock(&visit->learner->lock);
    oclw__ledger_charge(&subject->lesson.ledger, estimate);
    if (flies) trial->state = OCLW__IN_FLIGHT;
    oclw__unlock(&visit->learner->lock);

    oclw__list failed = OCLW__ZERO;
    if (flight) {
        flight->trial = trial;
        flight->estimate = estimate;
        oclw__list_add(flies ? &subject->flights : &failed, &flight->link);
    }
    if (flies) return true;
    oclw__flights_abandon(visit->track->queue->device->rt, &failed);
    oclw__visit_report(visit, trial, refused ? OCLW__REJECTED : OCLW__VOID);
    return false;
}

/* Starts the next trial if the builds, the budget and the device allow. Returns whether another
 * may follow. */
static bool oclw__visit_try(oclw__visit *visit) {
    oclw__next_trial next;
    oclw__matchup matchup;
    oclw__ending ending = OCLW__VOID;
    if (!visit->may_try || !oclw__visit_next_trial(visit, &next) ||
        !oclw__visit_match(visit, &next, &matchup, &ending))
        return false;
    if (ending == OCLW__RAN && !visit->rig) visit->rig = oclw__rig_new(visit->launch);
    if (ending == OCLW__RAN &&
        (!visit->rig || !oclw__room_for_trial(visit->launch->instance->device, visit->rig->bytes)))
        ending = OCLW__VOID;
    double estimate = ending == OCLW__RAN ? oclw__visit_estimate(visit, &next, &matchup) : 0;
    if (!oclw__visit_affords(visit, &next.trial, estimate)) return false;
    if (ending != OCLW__RAN) {
        oclw__visit_report(visit, next.original, ending);
        return ending == OCLW__UNFIT;
    }
    if (!visit->track) visit->track = oclw__track_enter(visit->desc);
    return visit->track && oclw__track_has_room(visit->track) &&
           oclw__visit_enqueue(visit, next.original, &matchup, estimate);
}

/* The learner is locked. */
static bool oclw__sample_due(const oclw__case *each) {
    const oclw__ledger *ledger = &each->lesson.ledger;
    if (each->sample.last || each->launches < each->next_sample) return false;
    if (ledger->last_sample <= 0)
        return ledger->unpriced >= OCLW__LAUNCHES_UNTIMED || each->items >= OCLW__ITEMS_UNTIMED;
    if (each->loaded && oclw__ledger_tiny(ledger)) return false;
    return each->lesson.stage != OCLW__SETTLED || ledger->missed > 0 || ledger->pace <= 0;
}

/* Submits the user's launch with an event, on the track unless its own queue gives times. */
static oclw_status oclw__visit_sample(oclw__visit *visit) {
    oclw_event *own = NULL;
    oclw_command_desc desc = *visit->desc;
    if (!desc.event) desc.event = &own;
    if (visit->track) desc.queue = visit->track->queue;
    oclw_status status = oclw__launch_submit(visit->launch, &visit->plan, &desc);
    if (!status) oclw__timing_keep(&visit->subject->sample, *desc.event);
    if (own) (void)oclw_event_free(own);
    return status;
}

/* Takes in results and starts trials. Returns whether this launch is to be a sample. The track
 * stays entered only if that sample must run on it. */
static bool oclw__visit_work(oclw__visit *visit) {
    oclw__case *subject = visit->subject;
    oclw__lock(&visit->learner->lock);
    oclw__case_collect(subject, visit->launch->instance);
    oclw__visit_begin_search(visit);
    bool samples = visit->may_try && oclw__sample_due(subject);
    oclw__unlock(&visit->learner->lock);
    oclw__track_reap(visit->launch->instance->device);
    oclw__visit_load_winner(visit);
    while (oclw__visit_try(visit)) continue;
    oclw__rig_free(visit->rig);

    bool needs_track = samples && !visit->desc->queue->profiling;
    if (needs_track && !visit->track) visit->track = oclw__track_enter(visit->desc);
    if (needs_track) return visit->track != NULL;
    if (visit->track) (void)oclw__track_leave(visit->track);
    visit->track = NULL;
    return samples;
}

/* Chooses the launch that visits next: the first at which there may be news. Returns whether to
 * save the lessons now, since a program may never close its runtime. */
static bool oclw__visit_end(oclw__visit *visit) {
    oclw__case *subject = visit->subject;
    oclw__lock(&visit->learner->lock);
    const oclw__lesson *lesson = &subject->lesson;
    const oclw__ledger *ledger = &lesson->ledger;
    uint64_t stride = ledger->pace > 0 ? oclw__ledger_launches(ledger, OCLW__STEP / 4, 64)
                                       : OCLW__MAX(OCLW__MIN(subject->launches / 8, 64), 1);
    if (oclw__ledger_tiny(ledger) && ledger->gain <= 1 && !subject->sample.last) {
        if (subject->loaded) subject->next_sample = OCLW__LAUNCHES_UNTIMED * 16;
        stride = OCLW__MAX(subject->next_sample, subject->launches + 64) - subject->launches;
    }
    /* After a sample on the track, launches are off their fast path until a visit reaps it. */
    if (visit->track) stride = 1;
    subject->barred = !visit->may_try;
    subject->next_visit = subject->launches + stride;
    subject->visited = subject->loaded = false;
    bool saves = subject->changed || (lesson->stage != OCLW__SETTLED &&
                                      ledger->seconds > 1.5 * subject->saved + OCLW__WARM_UP / 2);
    oclw__unlock(&visit->learner->lock);
    return saves;
}

static oclw_status oclw__visit_and_submit(oclw__visit *visit) {
    oclw__launch *launch = visit->launch;
    visit->haste = visit->subject->loaded ? OCLW__BUILD_IF_CACHED : OCLW__BUILD_LATER;
    visit->may_try =
        OCLW__BUILDS_IN_BACKGROUND && visit->desc->queue->in_order && oclw__may_try(launch);
    visit->rig = NULL;
    visit->track = NULL;
    visit->step = 0;
    oclw__silence silence = oclw__silence_begin();
    bool samples = oclw__visit_work(visit);
    oclw__silence_end(silence);

    oclw_status status = samples ? oclw__visit_sample(visit)
                                 : oclw__launch_submit(launch, &visit->plan, visit->desc);

    silence = oclw__silence_begin();
    oclw_queue *detour = visit->track ? visit->track->queue : NULL;
    bool ordered = !detour || oclw__track_leave(visit->track);
    if (oclw__visit_end(visit)) oclw__learner_save(launch->kernel->program, launch->instance);
    oclw__silence_end(silence);
    /* The user's queue must not run ahead of the user's launch. */
    return ordered ? status : oclw__first(status, oclw__queue_wait(detour));
}

/* Whether no case has taken measurable time, and none has a winner. The learner is locked. */
static bool oclw__all_cases_idle(const struct oclw__learner *learner) {
    for (size_t i = 0; i < OCLW__MAX_CASES && learner->cases[i]; i++)
        if (learner->cases[i]->lesson.ledger.seconds > 0 ||
            learner->cases[i]->lesson.ledger.gain > 1)
            return false;
    return true;
}

/* Counts and plans the launch, and returns whether it visits its case. The learner is locked. */
static bool oclw__case_count(oclw__visit *visit) {
    oclw__launch *launch = visit->launch;
    oclw__case *subject = visit->subject;
    oclw__lesson *lesson = &subject->lesson;
    bool covered = oclw__plan_as_learnt(visit);
    if (lesson->stage == OCLW__SEARCHING)
        covered = !oclw__facts_broken(&lesson->most.facts, &visit->facts);
    if (lesson->stage == OCLW__SETTLED && lesson->search.doubts) covered = false;
    oclw__ledger_count(&lesson->ledger, covered);
    oclw__habits_note(&lesson->habits, &visit->facts, lesson->ledger.seconds);
    subject->launches++;
    subject->items += launch->items;
    if (subject->visited) return false;
    if (subject->launches >= subject->next_visit) return subject->visited = true;
    if ((subject->barred || oclw__ledger_tiny(&lesson->ledger)) && lesson->ledger.gain <= 1) {
        launch->memo.unwatched =
            (size_t)OCLW__MIN(subject->next_visit - subject->launches - 1, 256);
        launch->memo.any_range = oclw__all_cases_idle(visit->learner);
        subject->launches += launch->memo.unwatched;
    }
    return false;
}

static oclw_status oclw__watch_and_submit(oclw__launch *launch, const oclw_command_desc *desc) {
    oclw_device *device = launch->instance->device;
    oclw__visit visit;
    visit.launch = launch;
    visit.desc = desc;
    visit.learner = launch->instance->learnt.learner;
    visit.usual = launch->plan;
    bool adapts = device->rt->adapts && !oclw__kernels_take_turns(device);
    bool exempt = !visit.learner || !oclw__range_tunable(launch);
    launch->memo.unwatched = !adapts || exempt ? SIZE_MAX : 0;
    launch->memo.any_range = !adapts || !visit.learner;
    if (exempt) return oclw__launch_submit(launch, &launch->plan, desc);

    oclw__facts_of(launch, &visit.facts);
    oclw__lock(&visit.learner->lock);
    bool answered = oclw__plan_as_asked(&visit);
    visit.plan = visit.usual;
    visit.subject = adapts && !answered ? oclw__case_of(visit.learner, launch) : NULL;
    bool visits = visit.subject && oclw__case_count(&visit);
    oclw__unlock(&visit.learner->lock);
    return visits ? oclw__visit_and_submit(&visit) : oclw__launch_submit(launch, &visit.plan, desc);
}

static oclw_status oclw__adapt_submit(oclw__launch *launch, const oclw_command_desc *desc) {
    if (!launch->memo.unwatched || oclw__atomic_get(&launch->instance->learnt.asked))
        return oclw__watch_and_submit(launch, desc);
    launch->memo.unwatched--;
    return oclw__launch_submit(launch, oclw__plan_unwatched(launch), desc);
}
