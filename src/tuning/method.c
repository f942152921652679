/* -- Methods: from a candidate to a build, and to a plan for one launch ------------------------ */

/* All zeros is the plain kernel in its usual groups. */
typedef struct {
    oclw__facts facts; /* that its build assumes */
    oclw__group group;
    uint32_t guard; /* its build ignores items beyond the range, so any range is one launch */
} oclw__method;

static bool oclw__method_tailored(const oclw__method *method) {
    return method->facts.apart || method->facts.fixed || method->guard;
}

static bool oclw__method_plain(const oclw__method *method) {
    return !oclw__method_tailored(method) && !method->group.side[0];
}

/* `most` has all that the search may assume. */
static oclw__method oclw__method_of(const oclw__method *most, oclw__candidate candidate) {
    oclw__method method = *most;
    if (candidate.build > OCLW__BUILD_ALL_FACTS) method.facts.fixed = 0;
    if (candidate.build > OCLW__BUILD_RESTRICT) method.facts.apart = 0;
    if (candidate.build > OCLW__BUILD_GUARD) method.guard = false;
    method.group = candidate.group;
    return method;
}

/* What decides whether a method can run a launch, and how its groups share out the work. It has no
 * padding, so two can be compared as bytes. */
typedef struct {
    uint64_t global[3], local[3], offset[3];
    uint32_t dims;
    uint16_t pad, sliced;
    uint64_t local_arrays; /* a hash of the sizes of its oclw_local arguments */
} oclw__layout;

static oclw__layout oclw__layout_of(const oclw__launch *launch) {
    oclw__layout layout = OCLW__ZERO;
    for (unsigned d = 0; d < 3; d++) {
        layout.global[d] = launch->asked.global[d];
        layout.local[d] = launch->asked.local[d];
        layout.offset[d] = launch->asked.offset[d];
    }
    layout.dims = launch->dims;
    layout.pad = launch->desc.pad;
    layout.sliced = launch->sliced;
    for (size_t i = 0; launch->local_memory && i < launch->instance->info.param_count; i++)
        if (launch->all->items[i]->kind == OCLW__ARG_LOCAL)
            layout.local_arrays = oclw__mix(layout.local_arrays + launch->all->items[i]->size);
    return layout;
}

static bool oclw__has_layout(const oclw__launch *launch, const oclw__layout *layout) {
    oclw__layout own = oclw__layout_of(launch);
    return !memcmp(&own, layout, sizeof own);
}

/* Other groups pad or cut a range elsewhere, and some drivers get ids wrong from 2^31 on. */
static bool oclw__range_tunable(const oclw__launch *launch) {
    for (unsigned d = 0; d < launch->dims; d++)
        if (launch->asked.offset[d] + launch->asked.global[d] > INT32_MAX - OCLW__CPU_GROUP)
            return false;
    return launch->items != 0;
}

/* Whether oclw may choose the groups without the kernel's noticing. A padded range ends where its
 * groups do. */
static bool oclw__groups_unseen(const oclw__launch *launch) {
    unsigned telling = OCLW__REACH_GROUP | OCLW__REACH_PEERS;
    if (launch->desc.pad) telling |= OCLW__REACH_RANGE;
    return !launch->asked.local[0] && !launch->instance->info.required_local[0] &&
           !(launch->instance->signature->reach & telling);
}

/* A range that the usual shapes all divide would only pay for a guard. */
static bool oclw__wants_guard(const oclw__launch *launch) {
    static const size_t round[3][3] = {{256, 1, 1}, {64, 64, 1}, {32, 8, 8}};
    if (launch->desc.pad || !oclw__groups_unseen(launch)) return false;
    for (unsigned d = 0; d < launch->dims; d++)
        if (launch->asked.global[d] > 1 && launch->asked.global[d] % round[launch->dims - 1][d])
            return true;
    return false;
}

/* The rules for a search of the launch's whole range, with no variants. */
static oclw__search_rules oclw__rules_for(const oclw__launch *launch, const oclw__method *most,
                                          bool tries_shapes) {
    const oclw__limits *limits = &launch->instance->limits;
    /* NVIDIA reports a limit of 256 for kernels that run larger groups; a refusal is harmless. */
    size_t largest = limits->cpu || limits->tiled
                         ? limits->max_group
                         : OCLW__MIN(oclw__largest_group(launch->instance), 1024);
    oclw__search_rules rules = OCLW__ZERO;
    rules.space =
        oclw__shape_space_of(limits, tries_shapes ? largest : 0, launch->dims, &launch->plan.whole);
    if (most->facts.fixed) rules.tailored |= 1u << OCLW__BUILD_ALL_FACTS;
    if (most->facts.apart) rules.tailored |= 1u << OCLW__BUILD_RESTRICT;
    if (most->guard) rules.tailored |= 1u << OCLW__BUILD_GUARD;
    rules.bands = 1;
    return rules;
}

typedef enum {
    OCLW__BUILD_NOW,
    OCLW__BUILD_LATER,    /* in the background */
    OCLW__BUILD_IF_CACHED /* now if that takes no compile, and otherwise later */
} oclw__haste;

/* Sets *instance, to NULL if there can be none. Returns false if its build is not ready yet. */
static bool oclw__method_build(const oclw__launch *launch, const oclw__method *method,
                               oclw__haste haste, oclw__instance **instance) {
    oclw__instance *plain = *instance = launch->instance;
    if (!oclw__method_tailored(method)) return true;
    oclw__param_edit params[OCLW__MAX_PARAMS];
    memset(params, 0, sizeof params);
    if (launch->sliced) oclw__edit_offsets(plain, params);
    for (size_t i = 0; i < OCLW__MIN(plain->info.param_count, OCLW__FACT_PARAMS); i++) {
        params[i].restricted = method->facts.apart >> i & 1;
        params[i].fixed = method->facts.fixed >> i & 1;
        if (params[i].fixed)
            params[i].value =
                (int64_t)oclw__number_read(plain->info.params[i].type, &method->facts.values[i])
                    .bits;
    }
    oclw__edits edits = OCLW__ZERO;
    edits.params = params;
    edits.guard_dims = method->guard ? launch->dims : 0;
    oclw_program *program = launch->kernel->program;
    const char *name = plain->info.name;
    const oclw__build *build = NULL;
    if (haste == OCLW__BUILD_NOW) build = oclw__tailor(program, plain->device, name, &edits);
    if (haste == OCLW__BUILD_IF_CACHED)
        build = oclw__tailor_cached(program, plain->device, name, &edits);
    oclw__tailoring *order = build || haste == OCLW__BUILD_NOW
                                 ? NULL
                                 : oclw__tailor_later(program, plain->device, name, &edits);
    bool ready = !order || oclw__tailoring_done(order, &build);
    *instance = oclw__instance_tailored(plain, &edits, build);
    return ready;
}

/* Changes *plan, which is the usual one, to run by a method. Returns false, and leaves it alone, if
 * the method does not suit this launch's range. The caller checks the facts. */
static bool oclw__method_plan(const oclw__launch *launch, const oclw__method *method,
                              oclw__instance *instance, oclw__plan *plan) {
    if (!instance) return false;
    if (instance == launch->instance && oclw__method_plain(method)) return true;
    oclw__plan made = *plan;
    made.instance = instance;
    made.pad = launch->desc.pad || method->guard;
    for (unsigned d = 0; d < 3 && method->group.side[0]; d++)
        made.whole.local[d] = method->group.side[d];
    /* A CPU's driver may crash over groups whose private memory exceeds its stack. */
    bool too_large = instance->limits.cpu && !launch->asked.local[0] &&
                     !instance->info.required_local[0] &&
                     oclw__product(made.whole.local) > instance->limits.max_group;
    if (too_large || !oclw__shape_works(launch, instance, made.whole.local)) return false;
    *plan = made;
    return true;
}

/* "restrict on y, x; n = 1024; a guard; groups of 32 x 8" */
static void oclw__method_print(oclw__text *text, const oclw__method *method,
                               const oclw_kernel_info *kernel, unsigned dims) {
    size_t start = text->size, count = OCLW__MIN(kernel->param_count, OCLW__FACT_PARAMS);
    for (size_t i = 0; i < count; i++)
        if (method->facts.apart >> i & 1)
            oclw__text_print(text, "%s%s", text->size > start ? ", " : "restrict on ",
                             kernel->params[i].name);
    for (size_t i = 0; i < count; i++) {
        if (!(method->facts.fixed >> i & 1)) continue;
        oclw__number number = oclw__number_read(kernel->params[i].type, &method->facts.values[i]);
        oclw__text_print(text, "%s%s = %s%llu", text->size > start ? "; " : "",
                         kernel->params[i].name, number.negative ? "-" : "",
                         (unsigned long long)(number.negative ? 0 - number.bits : number.bits));
    }
    if (method->guard) oclw__text_print(text, "%sa guard", text->size > start ? "; " : "");
    for (unsigned d = 0; d < dims && method->group.side[0]; d++)
        oclw__text_print(text, "%s%u",
                         d                    ? " x "
                         : text->size > start ? "; groups of "
                                              : "groups of ",
                         (unsigned)method->group.side[d]);
}
