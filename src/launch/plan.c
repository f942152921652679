/* -- Plans: the work-groups and the calls in which an instance runs a range -------------------- */

#define OCLW__SIZE "%zu x %zu x %zu"
#define OCLW__SIZE_ARGS(size) (size)[0], (size)[1], (size)[2]

static oclw__freedom oclw__freedom_of(const oclw__instance *instance, bool pad) {
    if (instance->edits->guard) return OCLW__GUARDED;
    if (pad) return OCLW__MAY_PAD;
    return instance->info.may_cut && !instance->info.required_local[0] ? OCLW__MAY_CUT
                                                                       : OCLW__WHOLE_GROUPS;
}

/* Neither limit can be trusted alone: NVIDIA reports 256 for a kernel that runs groups of 1024, and
 * AMD reports 256 for the device, but more for a kernel that requires more. */
static size_t oclw__largest_group(const oclw__instance *instance) {
    return OCLW__MAX(instance->device->info->max_group_size, instance->info.max_group_size);
}

static bool oclw__group_fits(const oclw__instance *instance, const size_t local[3]) {
    const size_t *most = instance->limits.max_local;
    return local[0] <= most[0] && local[1] <= most[1] && local[2] <= most[2] &&
           oclw__product(local) <= oclw__largest_group(instance);
}

/* NULL, or why the instance cannot run the range in such groups on any device. */
static const char *oclw__group_fault(const oclw__launch *launch, const oclw__instance *instance,
                                     const size_t local[3], bool may_be_ragged) {
    const size_t *required = instance->info.required_local;
    if (required[0] && memcmp(required, local, 3 * sizeof *local) != 0)
        return "that is not its reqd_work_group_size; leave the local size out";
    for (unsigned d = launch->dims; d < 3; d++)
        if (local[d] > 1) return "the range has too few dimensions for that";
    if (!may_be_ragged && !oclw__divides(local, launch->asked.global))
        return "that does not divide the range; set .pad if the kernel checks its bounds";
    return NULL;
}

/* The local size that the caller or the kernel insists on, or NULL. */
static const size_t *oclw__fixed_local(const oclw__instance *instance, const oclw__ndrange *whole) {
    return whole->local[0]                    ? whole->local
           : instance->info.required_local[0] ? instance->info.required_local
                                              : NULL;
}

/* Whether the instance can run the launch in groups that oclw has chosen. */
static bool oclw__shape_works(const oclw__launch *launch, const oclw__instance *instance,
                              const size_t shape[3]) {
    bool may_be_ragged = oclw__freedom_of(instance, launch->desc.pad) != OCLW__WHOLE_GROUPS;
    return oclw__group_fits(instance, shape) &&
           !oclw__group_fault(launch, instance, shape, may_be_ragged);
}

#define OCLW__IN_GROUPS "cannot launch kernel \"%s\" over " OCLW__SIZE " in groups of " OCLW__SIZE

static oclw_status oclw__fixed_check(const oclw__launch *launch, const oclw__instance *instance,
                                     const size_t fixed[3]) {
    const oclw_device *device = instance->device;
    const char *fault = oclw__group_fault(launch, instance, fixed, launch->desc.pad);
    if (fault)
        return OCLW__FAIL(device->rt, OCLW_ERROR_RANGE, OCLW__IN_GROUPS ": %s", instance->info.name,
                          OCLW__SIZE_ARGS(launch->asked.global), OCLW__SIZE_ARGS(fixed), fault);
    if (oclw__group_fits(instance, fixed)) return OCLW_OK;
    return OCLW__FAIL(device->rt, OCLW_ERROR_LIMIT,
                      OCLW__IN_GROUPS
                      " on %s: its largest work-group has %zu items, within " OCLW__SIZE
                      "; use a smaller local size",
                      instance->info.name, OCLW__SIZE_ARGS(launch->asked.global),
                      OCLW__SIZE_ARGS(fixed), device->info->name, oclw__largest_group(instance),
                      OCLW__SIZE_ARGS(instance->limits.max_local));
}

/* Ids must be below this: beyond it a driver gives wrong ones, or aborts. With 32 bits the size
 * must fit too, and not only the last id. */
static uint64_t oclw__id_limit(const oclw_device *device) {
    unsigned bits = device->info->address_bits, known = device->quirks.id_bits;
    if (known && (!bits || known < bits)) bits = known;
    return !bits || bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - (bits == 32);
}

/* The same for a global offset. */
static uint64_t oclw__offset_limit(const oclw_device *device) {
    uint64_t limit = oclw__id_limit(device), edge_room = 2 * device->info->max_group_size;
    return device->quirks.short_offsets ? OCLW__MIN(limit, (UINT64_C(1) << 31) - edge_room) : limit;
}

/* Checks the first `dims` dimensions of a plan, with its padding. */
static oclw_status oclw__ids_check(const oclw__plan *plan, unsigned dims) {
    const oclw_device *device = plan->instance->device;
    const oclw__ndrange *whole = &plan->whole;
    uint64_t limit = oclw__id_limit(device);
    for (unsigned d = 0; d < dims; d++) {
        uint64_t end = plan->range.end[d];
        if (end > limit)
            return OCLW__FAIL(
                device->rt, OCLW_ERROR_LIMIT,
                "cannot launch kernel \"%s\" on %s: its ids reach %llu in dimension %u, and "
                "the driver's limit is %llu; use more dimensions, or oclw_launch_parts",
                plan->instance->info.name, device->info->name, (unsigned long long)end - 1, d,
                (unsigned long long)limit - 1);
        if (whole->offset[d] && whole->offset[d] >= oclw__offset_limit(device))
            return OCLW__FAIL(device->rt, OCLW_ERROR_LIMIT,
                              "cannot launch kernel \"%s\" on %s: its driver gives wrong ids at an "
                              "offset of %zu; pass the offset as an argument",
                              plan->instance->info.name, device->info->name, whole->offset[d]);
    }
    return OCLW_OK;
}

/* An oclw_local array most likely has an element for each work-item, so groups that oclw chooses
 * are no larger than it. Returns `limit`, where 0 is none, lowered to its length. An array of under
 * 16 elements is taken for counters, and sets no limit. */
static size_t oclw__local_array_items(const oclw_param_info *param, size_t size, size_t limit) {
    size_t items = param->size ? size / param->size : 0;
    return items >= 16 && items < (limit ? limit : OCLW__TILE) ? items : limit;
}

static oclw_status oclw__local_memory_check(const oclw__launch *launch,
                                            const oclw__instance *instance) {
    const oclw_device *device = instance->device;
    cl_ulong needed = instance->info.local_memory + launch->facts.local_memory;
    if (needed <= device->info->local_memory) return OCLW_OK;
    return OCLW__FAIL(
        device->rt, OCLW_ERROR_LIMIT,
        "cannot launch kernel \"%s\" on %s: it needs %llu bytes of local memory, and the "
        "limit is %llu; use smaller groups",
        launch->kernel->name, device->info->name, (unsigned long long)needed,
        (unsigned long long)device->info->local_memory);
}

/* How many work-items the driver runs for `count` of the range's, along dimension `d`. */
static size_t oclw__bundled(const oclw__edits *edits, unsigned d, size_t count) {
    if (!edits->bundle[0] || d == 2) return count;
    size_t run = d ? 1 : OCLW__BUNDLE_STRIDE;
    return ((count - 1) / (run * edits->bundle[d]) + 1) * run;
}

/* Works out the driver's call, and what the work-item functions answer in an edited kernel. */
static void oclw__plan_finish(const oclw__launch *launch, oclw__plan *plan) {
    const oclw__edits *edits = plan->instance->edits;
    const oclw__ndrange *whole = &plan->whole;
    plan->call = *whole;
    plan->ragged = 0;
    plan->fresh = true;
    plan->has_offset =
        (whole->offset[0] | whole->offset[1] | whole->offset[2]) && !edits->bundle[0];
    for (unsigned d = 0; d < 3; d++) {
        size_t count = whole->global[d], all = launch->asked.global[d], side = whole->local[d];
        if (plan->pad) count = oclw__padded(whole, d), all = ((all - 1) / side + 1) * side;
        plan->range.offset[d] = launch->asked.offset[d];
        plan->range.size[d] = all;
        plan->range.end[d] = (cl_ulong)whole->offset[d] + count;
        plan->call.global[d] = oclw__bundled(edits, d, count);
        if (edits->bundle[0]) plan->call.offset[d] = 0;
        if (side == 1) continue;
        if (edits->guard)
            plan->call.global[d] = oclw__padded(&plan->call, d);
        else if (count % side)
            plan->ragged |= 1u << d;
    }
    plan->is_plain = !plan->ragged && !edits->shifted;
}

/* Plans the work-items in plan->whole, which are the launch's or a part of them, for an instance.
 * The groups are `shape`, which must work; or with NULL the fixed ones, or else the likely best. */
static oclw_status oclw__plan_on(const oclw__launch *launch, oclw__instance *instance,
                                 const size_t *shape, oclw__plan *plan) {
    const size_t *fixed = oclw__fixed_local(instance, &launch->asked);
    OCLW__TRY(oclw__local_memory_check(launch, instance));
    plan->instance = instance;
    /* Under a guard, what runs must not depend on groups that oclw chooses. */
    plan->pad = launch->desc.pad && (fixed || !instance->edits->guard);
    if (fixed) OCLW__TRY(oclw__fixed_check(launch, instance, fixed));
    if (fixed || shape) {
        memcpy(plan->whole.local, fixed ? fixed : shape, sizeof plan->whole.local);
    } else {
        oclw__limits limits = instance->limits;
        size_t global[3], most = launch->facts.local_items;
        if (most) limits.max_group = OCLW__MIN(limits.max_group, most);
        for (unsigned d = 0; d < 3; d++)
            global[d] = oclw__bundled(instance->edits, d, plan->whole.global[d]);
        /* Beyond a guard's dimensions the range is 1 wide, and nothing would stop its padding. */
        unsigned guard = instance->edits->guard;
        oclw__plan_local(&limits, guard ? OCLW__MIN(guard, launch->dims) : launch->dims, global,
                         oclw__freedom_of(instance, plan->pad), plan->whole.local);
    }
    oclw__plan_finish(launch, plan);
    return oclw__ids_check(plan, launch->dims - launch->partitioned);
}
