/* -- Small ranges of awkward sizes ----------------------------------------------------------------
 *
 * A small range of an awkward size costs a search for a divisor, and then tiny groups or a second
 * launch for its edge. That is as much as the launch itself. So a kernel that keeps getting new
 * ranges, or an awkward one that the tuner leaves alone, is built again in the background with a
 * guard: work-items past the end return at once. Any range is then padded to one launch of a fixed
 * shape. */

/* A kernel is guarded after this many such launches. A range that has then come back this often
 * gets a plan of its own again, so that the tuner sees it. */
#define OCLW__GUARD_AFTER 256

/* The guarded instance, or NULL if there is none so far. This counts the request, and never blocks.
 * The cache is locked. */
static oclw__instance *oclw__instance_guarded(oclw__instance *plain) {
    if (plain->guard.ended) return plain->guard.instance;
    if (plain->guard.requests < OCLW__GUARD_AFTER) {
        plain->guard.requests++;
        return NULL;
    }
    oclw__param_edit params[OCLW__MAX_PARAMS];
    oclw__edits edits = oclw__offset_edits(plain, params);
    edits.guard_dims = 3;
    const oclw__build *build = NULL;
    if (!plain->guard.order)
        plain->guard.order =
            oclw__tailor_later(plain->source, plain->device, plain->info.name, &edits);
    if (plain->guard.order && !oclw__tailoring_done(plain->guard.order, &build)) return NULL;
    plain->guard.ended = true;
    return plain->guard.instance = oclw__instance_tailored(plain, &edits, build);
}

/* Plans a range for the guarded instance, or returns false if there is none or it would not
 * pay. On a large range the guard can cost more than it saves. A CPU's limit is lower, as the guard
 * may keep its compiler from vectorizing. */
static bool oclw__plan_guarded(const oclw__launch *launch, oclw__plan *plan) {
    oclw__instance *plain = launch->instance;
    size_t largest = plain->limits.cpu ? OCLW__MIB / 16 : OCLW__MIB;
    if (!plain->device->rt->adapts || launch->asked.local[0] || launch->desc.pad ||
        !launch->items || launch->items > largest ||
        plain->signature->reach & (OCLW__REACH_GROUP | OCLW__REACH_PEERS | OCLW__REACH_UNKNOWN))
        return false;
    oclw__instance *guarded = oclw__instance_guarded(plain);
    if (!guarded) return false;
    plan->instance = guarded;
    plan->whole = launch->asked;
    plan->pad = true;
    plan->frugal = guarded->limits.compiles_per_shape;
    size_t *local = plan->whole.local;
    if (launch->dims > 1) {
        oclw__plan_local(&guarded->limits, plan->whole.global, OCLW__MAY_PAD, true, local);
    } else {
        local[0] = OCLW__MIN(oclw__group_size(&guarded->limits, launch->items),
                             guarded->limits.max_local[0]);
        local[1] = local[2] = 1;
    }
    return true;
}

/* Whether the launch's own plan has edges, or groups that leave most of a warp idle. On a CPU only
 * the tuner's trials can tell if a guard is better. With an offset, padding might pass the driver's
 * last id. */
static bool oclw__plan_is_awkward(const oclw__launch *launch) {
    const oclw__limits *limits = &launch->instance->limits;
    const oclw__ndrange *whole = &launch->plan.whole;
    if (!launch->items || launch->plan.pad || limits->cpu || launch->desc.offset.dims) return false;
    return !oclw__divides(whole->local, whole->global) ||
           oclw__product(whole->local) * 2 < OCLW__MIN(limits->warp, launch->items);
}

/* The plan for a launch that the tuner does not watch, most often as its kernel is too short to
 * time. Only a cached launch is used twice, and so gets here; the cache is locked. */
static inline const oclw__plan *oclw__plan_unwatched(oclw__launch *launch) {
    if (!launch->awkward) return &launch->plan;
    bool ready = launch->guarded.instance || oclw__plan_guarded(launch, &launch->guarded);
    return ready ? &launch->guarded : &launch->plan;
}
