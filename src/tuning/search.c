/* -- The search: each build in turn, and for each a climb through the shapes of groups --------- */

#define OCLW__MAX_SHAPES 48  /* that are tried for one build */
#define OCLW__WIN_BELOW 0.98 /* a candidate must take less than this share of the best's time */

typedef struct {
    oclw__method method;
    oclw__plan plan;
    double seconds; /* 0 if it cannot run, or is wrong */
} oclw__candidate;

typedef struct {
    const oclw_tune_desc *desc;
    oclw__rig *rig;
    oclw__candidate best;
    size_t variant; /* of the best, counted from 1; or 0 */
    size_t done, total;
    size_t tried, rejected;
} oclw__search;

/* Notes the least time of a few runs. It gives up once that is well above `rival`, but not on one
 * bad run, nor on one that `may_compile`. */
static oclw_status oclw__candidate_time(oclw__search *search, oclw__candidate *candidate,
                                        double rival, bool may_compile, bool *refused) {
    double spent = 0, seconds = 0;
    candidate->seconds = DBL_MAX;
    for (unsigned run = 0; run < 7; run++) {
        if (run >= 2u + may_compile && (spent >= 0.01 || candidate->seconds / 1.2 > rival)) break;
        OCLW__TRY(oclw__rig_run(search->rig, &candidate->plan, &seconds, refused));
        if (refused && *refused) break;
        candidate->seconds = OCLW__MIN(candidate->seconds, seconds);
        spent += seconds;
    }
    return OCLW_OK;
}

static oclw_status oclw__search_report(const oclw__search *search) {
    const oclw_progress *progress = &search->desc->progress;
    const oclw_kernel *kernel = search->rig->launch->kernel;
    if (!progress->report || progress->report(search->done, search->total, progress->user))
        return OCLW_OK;
    return OCLW__FAIL(kernel->program->rt, OCLW_ERROR_CANCELLED,
                      "the tuning of kernel \"%s\" was cancelled", kernel->name);
}

/* Plans a candidate, times it, and compares its results if `is_new` code or if it beats `rival`. */
static oclw_status oclw__candidate_try(oclw__search *search, oclw__candidate *candidate,
                                       double rival, bool is_new) {
    const oclw__launch *launch = search->rig->launch;
    oclw_runtime *rt = launch->instance->device->rt;
    OCLW__TRY(oclw__search_report(search));
    oclw__attempt attempt = oclw__attempt_begin();
    oclw_status status = oclw__plan_by(launch, &candidate->method, &candidate->plan);
    oclw__attempt_end(attempt);
    if (status == OCLW_ERROR_HOST_MEMORY) return oclw__fail_memory(rt, "a tuning");

    /* An oclw_local argument is sized for the usual groups, so no variant may require others. */
    bool regroups = launch->facts.local_memory &&
                    memcmp(candidate->plan.whole.local, search->best.plan.whole.local,
                           sizeof candidate->plan.whole.local) != 0;
    bool refused = status || regroups, agrees = true;
    bool may_compile = is_new || launch->instance->limits.compiles_per_shape;
    if (!refused) OCLW__TRY(oclw__candidate_time(search, candidate, rival, may_compile, &refused));
    if (!refused && (is_new || candidate->seconds < OCLW__WIN_BELOW * rival))
        OCLW__TRY(oclw__rig_compare(search->rig, search->desc->tolerance, &agrees));
    search->tried++;
    search->rejected += refused || !agrees;
    if (refused || !agrees) candidate->seconds = 0;
    return OCLW_OK;
}

/* Shapes that are far apart, so that a climb is not stuck on the first hill. */
static bool oclw__seed_shape(const oclw__launch *launch, unsigned index, size_t shape[3]) {
    static const unsigned short seeds[2][3][4][3] = {
        {{{32, 1, 1}, {4, 1, 1}, {256, 1, 1}, {1024, 1, 1}},
         {{32, 8, 1}, {8, 8, 1}, {2, 64, 1}, {128, 2, 1}},
         {{32, 8, 1}, {8, 8, 4}, {4, 8, 8}, {128, 2, 1}}},
        {{{16, 1, 1}, {256, 1, 1}, {4, 1, 1}, {4096, 1, 1}},
         {{8, 128, 1}, {32, 8, 1}, {1024, 4, 1}, {128, 16, 1}},
         {{32, 8, 1}, {256, 4, 4}, {8, 8, 16}, {256, 1, 1}}}};
    if (index >= 4) return false;
    for (unsigned d = 0; d < 3; d++)
        shape[d] = OCLW__MIN(seeds[launch->instance->limits.cpu][launch->dims - 1][index][d],
                             oclw__power_of_two_within(launch->asked.global[d]));
    return true;
}

/* Moves a candidate to better groups, until no neighbour is faster. The groups of a kernel that can
 * tell them apart may change too, if its results do not. But an oclw_local argument is sized for
 * the usual ones. */
static oclw_status oclw__climb(oclw__search *search, oclw__candidate *top, bool seeds) {
    const oclw__launch *launch = search->rig->launch;
    const oclw__instance *instance = top->plan.instance;
    const oclw__limits *limits = &instance->limits;
    if (oclw__fixed_local(instance, &launch->asked) || launch->facts.local_memory) return OCLW_OK;
    /* NVIDIA reports a limit of 256 for kernels that run larger groups; a refusal is harmless. */
    size_t most = limits->cpu || limits->tiled ? limits->max_group
                                               : OCLW__MIN(oclw__largest_group(instance), 1024);
    size_t seen[OCLW__MAX_SHAPES][3], count = 1;
    memcpy(seen[0], top->plan.whole.local, sizeof *seen);
    for (unsigned seed = seeds ? 0 : UINT_MAX, move = 0;
         move < OCLW__MOVES && count < OCLW__MAX_SHAPES;) {
        oclw__candidate next = *top;
        size_t *shape = next.method.shape, i = 0;
        if (oclw__seed_shape(launch, seed, shape))
            seed++;
        else if (!oclw__shape_move(limits, top->plan.call.global, most, top->plan.whole.local,
                                   move++, shape))
            continue;
        while (i < count && memcmp(seen[i], shape, sizeof *seen) != 0) i++;
        if (i < count || oclw__product(shape) > most || !oclw__shape_works(launch, instance, shape))
            continue;
        memcpy(seen[count++], shape, sizeof *seen);
        OCLW__TRY(oclw__candidate_try(search, &next, top->seconds, false));
        if (next.seconds > 0 && next.seconds < OCLW__WIN_BELOW * top->seconds)
            *top = next, move = 0;
    }
    return OCLW_OK;
}

/* Makes a candidate the best if it beats that twice, each time just after the other has run. */
static oclw_status oclw__challenge(oclw__search *search, oclw__candidate *candidate, bool *wins) {
    oclw__candidate *best = &search->best;
    *wins = candidate->seconds > 0 && candidate->seconds < OCLW__WIN_BELOW * best->seconds;
    if (!*wins) return OCLW_OK;
    OCLW__TRY(oclw__candidate_time(search, best, DBL_MAX, false, NULL));
    OCLW__TRY(oclw__candidate_time(search, candidate, DBL_MAX, false, NULL));
    *wins = candidate->seconds < OCLW__WIN_BELOW * best->seconds;
    if (*wins) *best = *candidate;
    return OCLW_OK;
}

/* Tries another build. One that is far behind in its first groups will not catch up in others. */
static oclw_status oclw__search_build(oclw__search *search, const oclw__method *method, bool seeds,
                                      bool *wins) {
    oclw__candidate candidate = search->best;
    candidate.method = *method;
    *wins = false;
    OCLW__TRY(oclw__candidate_try(search, &candidate, search->best.seconds, true));
    if (candidate.seconds > 0 && (seeds || candidate.seconds < 1.2 * search->best.seconds))
        OCLW__TRY(oclw__climb(search, &candidate, seeds));
    return oclw__challenge(search, &candidate, wins);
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

/* The base instance of a variant, counted from 1; or for 0 the kernel's. One that does not build,
 * or is another kernel, gives NULL and a warning. */
static oclw__instance *oclw__variant_instance(oclw__instance *base, const oclw_tune_desc *desc,
                                              size_t number) {
    const char *options = number ? desc->variants[number - 1] : NULL;
    const oclw__edits none = OCLW__ZERO;
    oclw__instance *instance = NULL;
    oclw_program *variant = NULL;
    if (!options || !*options) return base;
    oclw__attempt attempt = oclw__attempt_begin();
    bool built = !oclw__program_variant(base->program, options, &variant) &&
                 !oclw__instance_edition(base, &none, variant, &instance);
    const char *why =
        !built                                           ? oclw_error_message()
        : instance->signature->reach & OCLW__REACH_STATE ? "it has variables that outlive a launch"
        : !oclw__interchangeable(&instance->info, &base->info) ? "its parameters differ"
                                                               : NULL;
    if (why)
        oclw__warn(base->device->rt, "tuning kernel \"%s\" leaves out variant \"%s\": %s",
                   base->info.name, options, why);
    oclw__attempt_end(attempt);
    return why ? NULL : instance;
}

static oclw_status oclw__search_variants(oclw__search *search) {
    const oclw__launch *launch = search->rig->launch;
    for (size_t i = 0; i < search->desc->variant_count; i++, search->done++) {
        oclw__instance *variant = oclw__variant_instance(launch->instance, search->desc, i + 1);
        if (variant == launch->instance) continue;
        if (!variant || !search->rig->shows) {
            OCLW__TRY(oclw__search_report(search));
            search->tried++, search->rejected++;
            continue;
        }
        bool wins;
        oclw__method method = oclw__method_by_rule(launch, variant);
        OCLW__TRY(oclw__search_build(search, &method, true, &wins));
        if (wins) search->variant = i + 1;
    }
    if (search->desc->variant_count && !search->rig->shows)
        oclw__warn(launch->instance->device->rt,
                   "tuning kernel \"%s\" leaves out every variant: the launch changes no byte, so "
                   "a wrong one would not show; give it real data",
                   launch->kernel->name);
    return OCLW_OK;
}

/* The edits that the rules did not choose. */
enum { OCLW__FLIP_RESTRICT, OCLW__NO_BUNDLE, OCLW__CONSTANTS, OCLW__FIRST_BUNDLE };
#define OCLW__BUNDLES 6
#define OCLW__OTHER_EDITS (OCLW__FIRST_BUNDLE + OCLW__BUNDLES)

/* Changes the best's edits in one way. Returns false if that does not suit the launch. */
static bool oclw__other_edits(const oclw__launch *launch, unsigned way, oclw__method *method) {
    static const unsigned char bundles[2][OCLW__BUNDLES][2] = {
        {{2, 1}, {4, 1}, {8, 1}, {16, 1}}, {{1, 2}, {1, 4}, {4, 1}, {2, 4}, {4, 2}, {1, 8}}};
    const oclw__instance *base = method->base;
    oclw__edits *edits = &method->edits, before = *edits;
    if (!(base->signature->habits.flags & OCLW__HABIT_EDITABLE)) return false;
    if (way == OCLW__FLIP_RESTRICT) {
        if (launch->facts.apart && !(base->signature->reach & OCLW__BARS_RESTRICT) &&
            !edits->bundle[0])
            edits->restricted = !edits->restricted;
    } else if (way == OCLW__NO_BUNDLE) {
        edits->bundle[0] = edits->bundle[1] = 0;
    } else if (way == OCLW__CONSTANTS) {
        oclw__edit_constants(launch, edits);
    } else if (base->device->info->type != OCLW_DEVICE_CPU &&
               launch->items > OCLW__BUNDLE_ABOVE / 4 && oclw__may_bundle(launch, base)) {
        const unsigned char *bundle =
            bundles[launch->asked.global[1] > 1][way - OCLW__FIRST_BUNDLE];
        if (bundle[0]) oclw__edit_bundle_of(edits, bundle[0], bundle[1]);
    }
    return !oclw__edits_equal(edits, &before);
}

/* Searches, from the launch by rule, whose time it gives. */
static oclw_status oclw__search_run(oclw__search *search, double *untuned_seconds) {
    oclw__launch *launch = search->rig->launch;
    oclw__candidate first = {oclw__method_by_rule(launch, launch->instance), OCLW__ZERO, 0};
    search->total = 1 + search->desc->variant_count + OCLW__OTHER_EDITS;
    OCLW__TRY(oclw__search_report(search));
    /* A launch's own plan gives up edits that the driver refuses, and so the search does too. */
    OCLW__TRY(oclw__plan_by(launch, &first.method, &launch->plan));
    OCLW__TRY(oclw__rig_expect(search->rig, &launch->plan));
    first.plan = launch->plan;
    first.method.edits = *first.plan.instance->edits;
    OCLW__TRY(oclw__candidate_time(search, &first, DBL_MAX, false, NULL));
    *untuned_seconds = first.seconds;
    search->best = first;
    search->tried = 1;

    bool wins;
    if (search->rig->shows || oclw__groups_unseen(launch, launch->instance))
        OCLW__TRY(oclw__climb(search, &first, true));
    OCLW__TRY(oclw__challenge(search, &first, &wins));
    search->done++;
    OCLW__TRY(oclw__search_variants(search));
    for (unsigned way = 0; way < OCLW__OTHER_EDITS; way++, search->done++) {
        oclw__method method = search->best.method;
        if (oclw__other_edits(launch, way, &method))
            OCLW__TRY(oclw__search_build(search, &method, false, &wins));
    }
    /* The best may have been timed again in a slower moment. */
    search->best.seconds = OCLW__MIN(search->best.seconds, *untuned_seconds);
    return oclw__search_report(search);
}
