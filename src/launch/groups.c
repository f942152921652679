/* -- A launch's ranges, and the work-groups and variant that it gets --------------------------- */

typedef struct {
    oclw__instance *instance;
    unsigned dims;
    bool pad;
    bool frugal;  /* see oclw__plan_local */
    size_t items; /* as asked for, before any padding */
    oclw__piece whole, piece;
    oclw__value values[OCLW__MAX_PARAMS];
} oclw__launch;

#define OCLW__SIZE "%zu x %zu x %zu"
#define OCLW__SIZE_ARGS(size) (size)[0], (size)[1], (size)[2]

/* Checks the ranges against each other, and expands them. Without a local size, that stays zero. */
static oclw_status oclw__launch_ranges(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                       oclw__launch *launch) {
    oclw__piece *whole = &launch->whole;
    oclw_runtime *rt = kernel->program->rt;
    unsigned dims = desc->global.dims, local_dims = desc->local.dims,
             offset_dims = desc->offset.dims;
    OCLW__TRY(oclw__range_expand(rt, "the global range", &desc->global, 1, whole->global));
    OCLW__TRY(
        oclw__range_expand(rt, "the local range", &desc->local, local_dims ? 1 : 0, whole->local));
    OCLW__TRY(oclw__range_expand(rt, "the offset", &desc->offset, 0, whole->offset));
    const char *fault = NULL;
    if (!dims) fault = "it has no global range; give one with oclw_1d, oclw_2d or oclw_3d";
    if (local_dims && !oclw__product(whole->local)) fault = "its local size has a zero";
    if (dims && ((local_dims && local_dims != dims) || (offset_dims && offset_dims != dims)))
        fault = "its global range, local size and offset differ in their dims";
    for (unsigned d = 0; d < dims; d++) /* Half, so that padding cannot overflow either. */
        if ((whole->global[d] | whole->offset[d]) > SIZE_MAX / 2)
            fault = "its range overflows; is a size negative?";
    launch->dims = dims;
    launch->pad = desc->pad;
    launch->frugal = false;
    launch->items = oclw__product(whole->global);
    if (!fault && launch->items == SIZE_MAX) fault = "its range overflows";
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_RANGE, "cannot launch kernel \"%s\": %s", kernel->name,
                              fault)
                 : OCLW_OK;
}

static oclw__freedom oclw__freedom_of(const oclw__instance *instance, bool pad) {
    if (pad) return OCLW__MAY_PAD;
    return instance->info.may_cut && !instance->info.required_local[0] ? OCLW__MAY_CUT
                                                                       : OCLW__WHOLE_GROUPS;
}

/* The kernel's own limit is left to the driver, since NVIDIA's reports 256 and runs 1024. */
static bool oclw__group_fits(const oclw__instance *instance, const size_t local[3]) {
    const size_t *most = instance->limits.max_local;
    return local[0] <= most[0] && local[1] <= most[1] && local[2] <= most[2] &&
           oclw__product(local) <= instance->device->info->max_group_size;
}

/* NULL, or why the instance cannot run the range in such groups on any device. */
static const char *oclw__group_fault(const oclw__launch *launch, const oclw__instance *instance,
                                     const size_t local[3], bool may_be_ragged) {
    const size_t *required = instance->info.required_local;
    if (required[0] && memcmp(required, local, 3 * sizeof *local) != 0)
        return "that is not its reqd_work_group_size; leave the local size out";
    for (unsigned d = launch->dims; d < 3; d++)
        if (local[d] > 1) return "the range has too few dimensions for that";
    if (!may_be_ragged && !oclw__divides(local, launch->whole.global))
        return "that does not divide the range; set .pad if the kernel checks its bounds";
    return NULL;
}

/* The local size that the caller or the kernel insists on, or NULL. */
static const size_t *oclw__fixed_local(const oclw__instance *instance, const oclw__piece *whole) {
    return whole->local[0]                    ? whole->local
           : instance->info.required_local[0] ? instance->info.required_local
                                              : NULL;
}

/* After this many ranges, a kernel's range counts as ever-changing. */
#define OCLW__STEADY_RANGES 4

static oclw__plan oclw__plan_recall(oclw__instance *instance, const size_t global[3],
                                    oclw__freedom freedom) {
    size_t count = (size_t)oclw__atomic_get(&instance->plan_count);
    for (const oclw__plan *plan = instance->plans; plan < instance->plans + count; plan++)
        if (plan->global[0] == global[0] && plan->global[1] == global[1] &&
            plan->global[2] == global[2] && plan->freedom == freedom)
            return *plan;
    bool frugal = instance->limits.compiles_per_shape && count >= OCLW__STEADY_RANGES;
    oclw__plan made = {{global[0], global[1], global[2]}, {0, 0, 0}, freedom, frugal};
    oclw__plan_local(&instance->limits, global, freedom, frugal, made.local);
    if (count == OCLW__COUNT(instance->plans)) return made;
    oclw__lock(&instance->slots.lock);
    if (count == (size_t)oclw__atomic_get(&instance->plan_count)) {
        instance->plans[count] = made;
        oclw__atomic_add(&instance->plan_count, 1);
    }
    oclw__unlock(&instance->slots.lock);
    return made;
}

/* Whether the instance can run the launch in groups that oclw has chosen. */
static bool oclw__shape_works(const oclw__launch *launch, const oclw__instance *instance,
                              const size_t shape[3]) {
    bool may_be_ragged = oclw__freedom_of(instance, launch->pad) != OCLW__WHOLE_GROUPS;
    return oclw__group_fits(instance, shape) &&
           !oclw__group_fault(launch, instance, shape, may_be_ragged);
}

static bool oclw__within(const size_t shape[3], const size_t global[3]) {
    return shape[0] <= global[0] && shape[1] <= global[1] && shape[2] <= global[2];
}

/* Covers what decides whether a variant or a shape runs, and how its groups share out the work. */
static uint64_t oclw__launch_hash(const oclw__launch *launch, const oclw__arguments *all) {
    const oclw__piece *whole = &launch->whole;
    uint64_t hash = oclw__mix(launch->dims * 2u + launch->pad);
    for (unsigned d = 0; d < launch->dims; d++) {
        hash = oclw__mix(hash + whole->global[d]);
        hash = oclw__mix(hash + whole->local[d]);
        hash = oclw__mix(hash + whole->offset[d]);
    }
    for (size_t i = 0; i < all->kernel->param_count; i++)
        if (all->items[i]->kind == OCLW__ARG_LOCAL) hash = oclw__mix(hash + all->items[i]->size);
    return hash;
}

/* Settles the instance and the local size by what a tuning found, or returns false.
 *
 * A winner is known to work only for the launch that it was tried on: elsewhere a variant may drop
 * a remainder or run out of local memory, and a kernel may outgrow its arrays in other groups. All
 * that carries over is a shape, to a kernel that cannot tell its groups apart. */
static bool oclw__launch_use_winner(oclw__launch *launch, const oclw__arguments *all) {
    oclw__winner winner;
    oclw__instance *base = launch->instance, *best = oclw__winner_get(base, &winner);
    if (!best) return false;
    oclw_range tuned = oclw__winner_local(&winner);
    bool carries_over = best == base && winner.shaped && base->info.may_cut &&
                        !launch->whole.local[0] && tuned.dims == launch->dims &&
                        oclw__within(tuned.size, launch->whole.global);
    bool tried = winner.launch == oclw__launch_hash(launch, all);
    if ((!tried && !carries_over) || !oclw__shape_works(launch, best, tuned.size)) return false;
    launch->frugal = !tried && best->limits.compiles_per_shape;
    launch->instance = best;
    memcpy(launch->whole.local, tuned.size, sizeof tuned.size);
    return true;
}

#define OCLW__IN_GROUPS "cannot launch kernel \"%s\" over " OCLW__SIZE " in groups of " OCLW__SIZE

static oclw_status oclw__fixed_check(const oclw__launch *launch, const size_t fixed[3]) {
    const oclw__instance *instance = launch->instance;
    const oclw_device *device = instance->device;
    const char *fault = oclw__group_fault(launch, instance, fixed, launch->pad);
    if (fault)
        return OCLW__FAIL(device->rt, OCLW_ERROR_RANGE, OCLW__IN_GROUPS ": %s", instance->info.name,
                          OCLW__SIZE_ARGS(launch->whole.global), OCLW__SIZE_ARGS(fixed), fault);
    if (oclw__group_fits(instance, fixed)) return OCLW_OK;
    return OCLW__FAIL(device->rt, OCLW_ERROR_LIMIT,
                      OCLW__IN_GROUPS
                      " on %s: its largest work-group has %zu items, within " OCLW__SIZE
                      "; use a smaller local size",
                      instance->info.name, OCLW__SIZE_ARGS(launch->whole.global),
                      OCLW__SIZE_ARGS(fixed), device->info->name, device->info->max_group_size,
                      OCLW__SIZE_ARGS(instance->limits.max_local));
}

/* Settles the local size as if nothing were tuned. */
static oclw_status oclw__launch_plan(oclw__launch *launch) {
    oclw__instance *instance = launch->instance;
    oclw__piece *whole = &launch->whole;
    const size_t *fixed = oclw__fixed_local(instance, whole);
    if (fixed) {
        memmove(whole->local, fixed, sizeof whole->local);
        return oclw__fixed_check(launch, fixed);
    }
    oclw__plan plan =
        oclw__plan_recall(instance, whole->global, oclw__freedom_of(instance, launch->pad));
    memcpy(whole->local, plan.local, sizeof whole->local);
    launch->frugal = plan.frugal;
    return OCLW_OK;
}
