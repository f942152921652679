/* -- The rules: which code runs a launch ----------------------------------------------------------
 *
 * Edited code may round differently, so the same launch must always get the same edits. The rules
 * therefore read only the kernel, the device, the range and the arguments: no clock, no cache and
 * no earlier launch. Only an answer of oclw_kernel_tune overrides them. */

/* A bundle takes a build of its own, and at this size a light kernel takes a few microseconds. */
#define OCLW__BUNDLE_ABOVE OCLW__MIB

/* A way to run a launch. */
typedef struct {
    oclw__instance *base; /* the kernel's, or a variant's */
    oclw__edits edits;    /* without `offsets`, which follow from the arguments */
    size_t shape[3];      /* of its groups; zeros for the likely best */
} oclw__method;

/* What an answer of oclw_kernel_tune is matched by. It has no padding, and is compared as bytes. */
typedef struct {
    uint64_t global[3], local[3], offset[3];
    uint32_t dims, pad;
    uint64_t local_arrays; /* a hash of the sizes of its oclw_local arguments */
} oclw__layout;

typedef struct oclw__answer {
    struct oclw__answer *next;
    oclw__layout layout;
    oclw__method method;
} oclw__answer;

static oclw__layout oclw__layout_of(const oclw__launch *launch) {
    oclw__layout layout = OCLW__ZERO;
    for (unsigned d = 0; d < 3; d++) {
        layout.global[d] = launch->asked.global[d];
        layout.local[d] = launch->asked.local[d];
        layout.offset[d] = launch->asked.offset[d];
    }
    layout.dims = launch->dims;
    layout.pad = launch->desc.pad;
    for (size_t i = 0; i < launch->instance->info.param_count; i++)
        if (launch->operands[i].value.tag == OCLW__TAG_LOCAL)
            layout.local_arrays = oclw__mix(layout.local_arrays + launch->operands[i].value.size);
    return layout;
}

/* Makes the launch's integers the edits' constants. */
static void oclw__edit_constants(const oclw__launch *launch, oclw__edits *edits) {
    const oclw_kernel_info *info = &launch->instance->info;
    edits->constants = 0;
    for (size_t i = 0; i < info->param_count && edits->constants < OCLW__MAX_CONSTANTS; i++) {
        if (!oclw__is_integer_param(&info->params[i])) continue;
        oclw__value value = launch->operands[i].value;
        bool whole = value.size == info->params[i].size; /* oclw_raw may bring any bytes. */
        if (!whole) return;
        edits->values[edits->constants++] =
            (int64_t)oclw__number_read(info->params[i].type, value.bytes).bits;
    }
}

/* A guard and a bundle count in 31 bits, with room for the padding. */
static bool oclw__ids_are_small(const oclw__launch *launch) {
    const oclw__ndrange *asked = &launch->asked;
    for (unsigned d = 0; d < launch->dims; d++)
        if (asked->offset[d] + asked->global[d] > INT32_MAX - OCLW__MIB) return false;
    return true;
}

/* Whether the groups may change without the kernel's noticing. A padded range ends where its groups
 * do, which shows in its size. */
static bool oclw__groups_unseen(const oclw__launch *launch, const oclw__instance *base) {
    unsigned telling = OCLW__BARS_GUARD | (launch->desc.pad ? (unsigned)OCLW__REACH_RANGE : 0);
    return !oclw__fixed_local(base, &launch->asked) && !(base->signature->reach & telling);
}

static bool oclw__may_bundle(const oclw__launch *launch, const oclw__instance *base) {
    const oclw__signature *kernel = base->signature;
    bool sized = launch->asked.local[0] || oclw__groups_unseen(launch, base);
    return (kernel->habits.flags & OCLW__HABIT_EDITABLE) && !(kernel->reach & OCLW__BARS_BUNDLE) &&
           sized && launch->facts.apart && oclw__ids_are_small(launch);
}

static void oclw__edit_bundle_of(oclw__edits *edits, unsigned wide, unsigned tall) {
    edits->bundle[0] = (uint8_t)wide;
    edits->bundle[1] = (uint8_t)tall;
    edits->guard = 3;
    edits->true_range = edits->restricted = true;
}

/* Gives a light kernel the bundle that was best for its kind on an H100. Rows below each other
 * share loads, and bytes need more items to fill the bus. But a compiler can tell one item's store
 * from the next one's load only within a row. */
static void oclw__choose_bundle(const oclw__launch *launch, const oclw__instance *base,
                                oclw__edits *edits) {
    unsigned habits = base->signature->habits.flags;
    if (habits & (OCLW__HABIT_LOOPS | OCLW__HABIT_HEAVY | OCLW__HABIT_MINGLES)) return;
    size_t element = SIZE_MAX; /* the smallest in any buffer */
    bool has_images = false;
    for (size_t i = 0; i < base->info.param_count; i++) {
        const oclw_param_info *param = &base->info.params[i];
        if (param->kind == OCLW_PARAM_GLOBAL && param->size)
            element = OCLW__MIN(element, param->size);
        has_images = has_images || param->kind == OCLW_PARAM_IMAGE;
    }
    if (element > sizeof(cl_double) && !has_images) return; /* It fills the bus as it is. */

    const size_t *global = launch->asked.global;
    bool is_wide = global[0] >= 16 * OCLW__BUNDLE_STRIDE, is_tall = global[1] >= 16;
    if (is_tall && (has_images || base->limits.columns))
        oclw__edit_bundle_of(edits, 1, 2);
    else if (is_tall && !(habits & OCLW__HABIT_UPDATES))
        oclw__edit_bundle_of(edits, element == 1 && is_wide ? 2 : 1, 4);
    else if (is_wide)
        oclw__edit_bundle_of(edits, element == 1 && !is_tall ? 8 : 4, 1);
}

/* Whether a kernel whose usual form has no guard, or none in some dimension, needs one. */
static bool oclw__needs_guard(const oclw__launch *launch, const oclw__instance *base) {
    if (!oclw__pads_odd_ranges(base->device) || !oclw__groups_unseen(launch, base)) return false;
    size_t shape[3];
    oclw__plan_local(&base->limits, launch->dims, launch->asked.global, OCLW__GUARDED, shape);
    return !oclw__divides(shape, launch->asked.global);
}

static oclw__method oclw__method_by_rule(const oclw__launch *launch, oclw__instance *base) {
    oclw__method method = {base, *base->edits, {0, 0, 0}};
    oclw__edits *edits = &method.edits;
    if (!(base->signature->habits.flags & OCLW__HABIT_EDITABLE)) return method;
    if (!launch->facts.apart) edits->restricted = false;

    const size_t *global = launch->asked.global;
    uint8_t dims = global[2] > 1 ? 3 : global[1] > 1 ? 2 : 1;
    if (!oclw__ids_are_small(launch)) {
        edits->guard = 0;
    } else if (edits->guard < dims && (edits->guard || oclw__needs_guard(launch, base))) {
        edits->guard = 3;
        edits->true_range = (base->signature->reach & OCLW__REACH_RANGE) != 0;
    }
    if (base->device->quirks.bundles_pay && launch->items > OCLW__BUNDLE_ABOVE &&
        oclw__may_bundle(launch, base))
        oclw__choose_bundle(launch, base, edits);
    return method;
}

/* Finds the newest answer for the launch's layout, and drops from it what these arguments do not
 * bear out. Returns false if there is none. */
static bool oclw__method_as_tuned(oclw__launch *launch, oclw__method *method) {
    oclw__instance *base = launch->instance;
    oclw__layout layout = oclw__layout_of(launch);
    oclw__lock(&base->slots.lock);
    const oclw__answer *answer = base->answers;
    while (answer && memcmp(&answer->layout, &layout, sizeof layout) != 0) answer = answer->next;
    if (answer) *method = answer->method;
    oclw__unlock(&base->slots.lock);
    if (!answer) return false;

    oclw__edits *edits = &method->edits, actual = *edits;
    launch->has_constants = edits->constants != 0;
    oclw__edit_constants(launch, &actual);
    if (!oclw__edits_equal(edits, &actual)) edits->constants = 0;
    if (!launch->facts.apart) edits->restricted = false, edits->bundle[0] = edits->bundle[1] = 0;
    return true;
}

/* Plans the launch by a method. If the kernel cannot be edited so, it gives up first what took a
 * build of its own, then all that is for speed, and last the offsets. Without those, the memory
 * layer makes sub-buffers or copies. */
static oclw_status oclw__plan_by(const oclw__launch *launch, const oclw__method *method,
                                 oclw__plan *plan) {
    static const oclw__edits none = OCLW__ZERO;
    oclw__instance *base = method->base, *instance = NULL;
    oclw__edits edits = method->edits;
    for (unsigned step = 0; !instance; step++) {
        if (step == 1) {
            bool usual_serves =
                edits.guard >= base->edits->guard && base->edits->guard >= launch->dims;
            edits =
                launch->facts.apart && (usual_serves || !base->edits->guard) ? *base->edits : none;
        }
        if (step == 2) edits = none;
        edits.offsets = launch->facts.sliced && step < 3;
        OCLW__TRY(oclw__instance_edited(base, &edits, &instance));
    }
    bool has_shape = method->shape[0] && oclw__shape_works(launch, instance, method->shape);
    plan->whole = launch->asked;
    return oclw__plan_on(launch, instance, has_shape ? method->shape : NULL, plan);
}
