/* -- Tailored instances: a kernel that takes more than its own arguments --------------------------
 *
 * A slice reaches such a kernel as its root's cl_mem and an offset in bytes, which needs neither a
 * sub-buffer nor a copy. And a launch of a part of a range can be told the whole range, for
 * get_global_size and its kin to answer with. */

static bool oclw__is_buffer_param(const oclw_param_info *param) {
    return param->kind == OCLW_PARAM_GLOBAL || param->kind == OCLW_PARAM_CONSTANT;
}

/* Gives every pointer an offset, so that one build serves whichever arguments are slices. */
static void oclw__edit_offsets(const oclw__instance *instance, oclw__param_edit *params) {
    for (size_t i = 0; i < instance->info.param_count; i++)
        params[i].offset = oclw__is_buffer_param(&instance->info.params[i]);
}

/* Edits that add the offsets and nothing else. `params` has room for every parameter. */
static oclw__edits oclw__offset_edits(const oclw__instance *instance, oclw__param_edit *params) {
    oclw__edits edits = {params, false, 0, false};
    memset(params, 0, instance->info.param_count * sizeof *params);
    oclw__edit_offsets(instance, params);
    return edits;
}

/* The lock of `plain` is held. */
static oclw__instance *oclw__instance_of_build(const oclw__instance *plain,
                                               const oclw__build *build) {
    oclw__instance *found = plain->next;
    while (found && found->signature != build->kernels) found = found->next;
    return found;
}

/* The instance for a build that was tailored from `base` with these edits. It lasts as long as
 * `base`. NULL, with nothing reported, if there is no build or no kernel can be made of it. */
static oclw__instance *oclw__instance_tailored(oclw__instance *base, const oclw__edits *edits,
                                               const oclw__build *build) {
    if (!build) return NULL;
    oclw__instance *plain = base->plain, *made = NULL;
    oclw__lock(&plain->slots.lock);
    oclw__instance *found = oclw__instance_of_build(plain, build);
    oclw__unlock(&plain->slots.lock);
    if (found || oclw__instance_create(base->device, build->handle, build->kernels, &made))
        return found;

    made->plain = plain;
    made->tailored = true;
    made->info.param_count = base->info.param_count;
    made->takes_range = edits->true_range || edits->guard_dims || edits->shifted;
    made->shifted = edits->shifted;
    for (size_t i = 0; edits->params && i < base->info.param_count; i++)
        made->pointers[i].takes_offset = edits->params[i].offset;
    oclw__lock(&plain->slots.lock);
    found = oclw__instance_of_build(plain, build); /* by another thread, meanwhile */
    if (!found) made->next = plain->next, plain->next = made;
    oclw__unlock(&plain->slots.lock);
    if (found) oclw__instance_destroy(made);
    return found ? found : made;
}

/* `base` with an offset for every pointer, or NULL. This blocks while it builds. */
static oclw__instance *oclw__instance_with_offsets(oclw__instance *base, bool true_range,
                                                   bool shifted) {
    oclw__param_edit params[OCLW__MAX_PARAMS];
    oclw__edits edits = oclw__offset_edits(base, params);
    edits.true_range = true_range;
    edits.shifted = shifted;
    return oclw__instance_tailored(
        base, &edits, oclw__tailor(base->source, base->device, base->info.name, &edits));
}

/* Whether the tailored kernel can run these groups. An edit can cost registers, which lowers its
 * limit. */
static bool oclw__runs_same_groups(const oclw__instance *tailored, const oclw__instance *base,
                                   const size_t local[3]) {
    size_t most = tailored->info.max_group_size;
    return most >= base->info.max_group_size || most >= oclw__product(local);
}

/* The instance that runs a plan whose arguments include slices. If that is still the plan's own,
 * the memory layer makes sub-buffers or copies. */
static oclw__instance *oclw__instance_for_slices(const oclw__plan *plan) {
    oclw__instance *base = plan->instance;
    oclw__instance_cell *cell = &base->for_slices;
    if (base->tailored) return base;
    if (!oclw__atomic_get(&cell->ready)) {
        oclw__instance *made = oclw__instance_with_offsets(base, false, false);
        oclw__lock(&base->slots.lock);
        if (!oclw__atomic_get(&cell->ready)) {
            cell->instance = made;
            oclw__atomic_add(&cell->ready, 1);
        }
        oclw__unlock(&base->slots.lock);
    }
    bool serves = cell->instance && oclw__runs_same_groups(cell->instance, base, plan->whole.local);
    return serves ? cell->instance : base;
}

/* Whether the kernel can reach the buffer by an offset into its root. */
static bool oclw__takes_as_offset(const oclw__instance *instance, size_t index,
                                  const oclw_buffer *buffer) {
    const oclw__pointer *pointer = &instance->pointers[index];
    return pointer->takes_offset && !(buffer->offset & (pointer->alignment - 1)) &&
           (instance->info.params[index].kind != OCLW_PARAM_CONSTANT ||
            buffer->root->whole.size <= instance->device->info->constant_memory);
}

/* What the work-item functions answer in the plain launch, and where the plan's items end. */
static void oclw__whole_range_of(const oclw__launch *launch, const oclw__plan *plan,
                                 oclw__whole_range *range) {
    bool pad = launch->desc.pad;
    for (unsigned d = 0; d < 3; d++) {
        range->offset[d] = launch->asked.offset[d];
        range->size[d] = pad ? oclw__padded(&launch->plan.whole, d) : launch->asked.global[d];
        range->end[d] =
            plan->whole.offset[d] + (pad ? oclw__padded(&plan->whole, d) : plan->whole.global[d]);
    }
}
