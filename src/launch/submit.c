/* -- Submitting a launch: its memory, its arguments and its calls ------------------------------ */

/* One clEnqueueNDRangeKernel. */
typedef struct {
    const oclw__launch *launch;
    const oclw__plan *plan;
    const oclw__ndrange *ndrange; /* the plan's call, or a piece of it */
    oclw_queue *queue;
} oclw__dispatch;

static cl_int oclw__slot_set(oclw__slots *slots, size_t index, const oclw__value *value) {
    oclw__slot *slot = &slots->items[index];
    cl_int error = oclw__cl.SetKernelArg(slots->kernel, (cl_uint)index, value->size, value->bytes);
    slot->size = error || value->tag == OCLW__TAG_UNTRACKED ? 0 : value->tag;
    slot->bits = value->as.scalar.u64;
    if (!error) slot->mem = value->is_mem ? value->as.mem : NULL;
    return error;
}

/* Sets an argument, unless the cl_kernel has it already. The slots are locked. */
static inline cl_int oclw__set_value(oclw__slots *slots, size_t index, const oclw__value *value) {
    const oclw__slot *slot = &slots->items[index];
    bool same = slot->bits == value->as.scalar.u64 && slot->size == value->tag;
    return same ? CL_SUCCESS : oclw__slot_set(slots, index, value);
}

/* Sets the arguments that an edited kernel takes after its own. The slots are locked. */
static inline cl_int oclw__set_added_values(const oclw__dispatch *dispatch) {
    const oclw__launch *launch = dispatch->launch;
    oclw__instance *instance = dispatch->plan->instance;
    const oclw__need *need = launch->needs;
    size_t next = instance->info.param_count;
    for (size_t i = 0; instance->edits->offsets && i < instance->info.param_count; i++) {
        const oclw__operand *operand = &launch->operands[i];
        oclw__value value = {&value.as, sizeof(cl_long), sizeof(cl_long), false, {{0}}};
        if (operand->buffer) value.as.scalar.u64 = need++->offset - (uint64_t)operand->origin;
        if (!oclw__is_buffer_param(&instance->info.params[i])) continue;
        cl_int error = oclw__set_value(&instance->slots, next++, &value);
        if (error) return error;
    }
    if (next == instance->slots.count) return CL_SUCCESS;

    const oclw__whole_range *range = &dispatch->plan->range;
    oclw__whole_range shifted;
    if (instance->edits->shifted) {
        shifted = *range;
        for (unsigned d = 0; d < 3; d++) shifted.end[d] = dispatch->ndrange->offset[d];
        range = &shifted;
    }
    if (!memcmp(&instance->range, range, sizeof *range)) return CL_SUCCESS;
    cl_int error =
        oclw__cl.SetKernelArg(instance->slots.kernel, (cl_uint)next, sizeof *range, range);
    instance->range = *range;
    if (error) instance->range.size[0] = 0;
    return error;
}

static inline cl_int oclw__enqueue_kernel(const void *what, const oclw__call *call) {
    const oclw__dispatch *dispatch = (const oclw__dispatch *)what;
    const oclw__launch *launch = dispatch->launch;
    const oclw__ndrange *ndrange = dispatch->ndrange;
    oclw__instance *instance = dispatch->plan->instance;
    oclw__slots *slots = &instance->slots;
    size_t count = instance->info.param_count;
    bool has_offset =
        (ndrange->offset[0] | ndrange->offset[1] | ndrange->offset[2]) && !instance->edits->shifted;
    cl_int error = CL_SUCCESS;
    oclw__lock(&slots->lock);
    for (size_t i = 0; i < count && !error; i++)
        error = oclw__set_value(slots, i, &launch->operands[i].value);
    if (!error && slots->count > count) error = oclw__set_added_values(dispatch);
    if (!error)
        error = oclw__cl.EnqueueNDRangeKernel(call->queue, slots->kernel, launch->dims,
                                              has_offset ? ndrange->offset : NULL, ndrange->global,
                                              ndrange->local, OCLW__CALL_TAIL(call));
    oclw__unlock(&slots->lock);
    return error;
}

static cl_int oclw__enqueue_dispatch(const void *what, const oclw__call *call) {
    const oclw__dispatch *dispatch = (const oclw__dispatch *)what;
    cl_event *sample = dispatch->launch->sample;
    return sample ? oclw__enqueue_sampled(dispatch->queue, oclw__enqueue_kernel, what, call, sample)
                  : oclw__enqueue_kernel(what, call);
}

OCLW__COLD static oclw_status oclw__fail_dispatch(const oclw__dispatch *dispatch, cl_int error) {
    const oclw__launch *launch = dispatch->launch;
    oclw_device *device = launch->instance->device;
    const oclw_kernel_info *info = &launch->instance->info;
    bool null_refused = error == CL_INVALID_MEM_OBJECT && device->quirks.refuses_null_buffer;
    for (size_t i = 0; null_refused && i < info->param_count; i++)
        if (launch->all->items[i]->kind == OCLW__ARG_NULL)
            return OCLW__FAIL(
                device->rt, OCLW_ERROR_UNSUPPORTED,
                "cannot pass oclw_null() for \"%s\" of kernel \"%s\" on %s: its driver "
                "has no null pointers; pass any buffer, and a flag for the kernel to test",
                info->params[i].name, info->name, device->info->name);
    return OCLW__FAIL_CL(device, error, "launch kernel \"%s\" in groups of " OCLW__SIZE, info->name,
                         OCLW__SIZE_ARGS(dispatch->ndrange->local));
}

/* An edge at the far end may need a larger global offset than the driver takes. In such a
 * dimension, this gives the edge the first ids and the body the rest. */
static void oclw__edges_first(const oclw__plan *plan, unsigned edges, oclw__ndrange *ndrange) {
    const oclw__ndrange *whole = &plan->call;
    uint64_t limit = oclw__offset_limit(plan->instance->device);
    for (unsigned d = 0; d < 3; d++)
        if (whole->offset[d] + whole->global[d] > limit)
            ndrange->offset[d] =
                whole->offset[d] + (edges >> d & 1 ? 0 : whole->global[d] % whole->local[d]);
}

/* An edit can cost registers, and then the driver may refuse large groups that the kernel as
 * written runs. NVIDIA's reports a limit of 256 for all kernels, so only the refusal tells. */
static bool oclw__edit_may_be_refused(const oclw__launch *launch, const oclw__plan *plan,
                                      cl_int error) {
    const oclw__edits *edits = plan->instance->edits;
    return (error == CL_OUT_OF_RESOURCES || error == CL_INVALID_WORK_GROUP_SIZE) &&
           plan == &launch->plan && (edits->restricted || edits->guard) &&
           oclw__product(plan->whole.local) > plan->instance->info.max_group_size;
}

/* Enqueues the range in one call, or as a body and edges. */
static oclw_status oclw__launch_enqueue(oclw__launch *launch, const oclw__plan *plan,
                                        oclw__command *command) {
    oclw__ndrange piece = plan->call;
    oclw__dispatch dispatch = {launch, plan, &piece, command->queue};
    bool frugal = plan->instance->limits.compiles_per_shape;
    for (unsigned edges = 0; edges <= plan->ragged; edges++) {
        if (plan->ragged && !oclw__cut(&plan->call, edges, frugal, &piece)) continue;
        if (plan->ragged) oclw__edges_first(plan, edges, &piece);
        cl_int error = oclw__submit_with_room(command, oclw__enqueue_dispatch, &dispatch);
        if (!error) continue;
        if (!command->calls && oclw__edit_may_be_refused(launch, plan, error)) {
            oclw__edits edits = OCLW__ZERO;
            oclw__instance *unedited = NULL;
            edits.offsets = plan->instance->edits->offsets;
            OCLW__TRY(oclw__instance_edited(launch->instance, &edits, &unedited));
            if (!unedited) return oclw__fail_dispatch(&dispatch, error);
            OCLW__TRY(oclw__plan_on(launch, unedited, NULL, &launch->plan));
            oclw__slots_touch(&unedited->slots, unedited->device);
            return oclw__launch_enqueue(launch, plan, command);
        }
        return oclw__fail_dispatch(&dispatch, error);
    }
    return OCLW_OK;
}

static oclw_status oclw__local_memory_check(const oclw__launch *launch,
                                            const oclw__instance *instance) {
    const oclw_device *device = instance->device;
    cl_ulong needed = instance->info.local_memory + launch->local_memory;
    if (needed <= device->info->local_memory) return OCLW_OK;
    return OCLW__FAIL(
        device->rt, OCLW_ERROR_LIMIT,
        "cannot launch kernel \"%s\" on %s: it needs %llu bytes of local memory, and the "
        "limit is %llu; use smaller groups",
        launch->kernel->name, device->info->name, (unsigned long long)needed,
        (unsigned long long)device->info->local_memory);
}

/* Whether the kernel can reach the buffer by an offset into its root. */
static bool oclw__takes_as_offset(const oclw__instance *instance, size_t index,
                                  const oclw_buffer *buffer) {
    oclw_param_kind kind = instance->info.params[index].kind;
    bool fits = kind == OCLW_PARAM_GLOBAL ||
                (kind == OCLW_PARAM_CONSTANT &&
                 buffer->root->whole.size <= instance->device->info->constant_memory);
    return instance->edits->offsets && fits &&
           !(buffer->offset & (instance->alignments[index] - 1));
}

/* Lists the memory that the operands need. Each gets its cl_mem when the operation begins. */
static void oclw__launch_list_needs(oclw__launch *launch, const oclw__instance *instance) {
    oclw__operation list;
    list.needs = launch->needs;
    list.need_count = 0;
    for (size_t i = 0; i < instance->info.param_count; i++) {
        oclw__operand *operand = &launch->operands[i];
        if (!operand->buffer) continue;
        const oclw_param_info *param = &instance->info.params[i];
        oclw__claim claim = oclw__claim_of(operand->buffer, operand->access);
        if (param->write_only) claim.reads = false;
        if (launch->all->items[i]->kind == OCLW__ARG_BUFFER)
            claim.alignment = instance->alignments[i];
        oclw__need *need = oclw__operation_need(&list, operand->buffer, claim, param->name,
                                                &operand->value.as.mem);
        need->may_be_longer = param->kind == OCLW_PARAM_GLOBAL;
        need->takes_offset = oclw__takes_as_offset(instance, i, operand->buffer);
    }
    launch->need_count = list.need_count;
    launch->listed_for = instance;
}

/* Submits a launch that has been bound, by its own plan or another. `desc` has a queue of the
 * instance's device. */
static inline oclw_status oclw__launch_submit(oclw__launch *launch, const oclw__plan *plan,
                                              const oclw_command_desc *desc) {
    oclw__instance *instance = plan->instance;
    oclw_queue *queue = desc->queue;
    OCLW__TRY(oclw__local_memory_check(launch, instance));
    if (!launch->items) return oclw__do_nothing(instance->device->rt, desc);
    if (launch->listed_for != instance) oclw__launch_list_needs(launch, instance);

    oclw__work work = {launch->kernel->name, launch->items,      &instance->slots,
                       launch->needs,        launch->need_count, {0, 0}};
    bool is_one_call =
        !plan->ragged && !launch->sample && !desc->event && !desc->wait && !desc->wait_count;
    if (is_one_call && oclw__steady_begin(queue, &work)) {
        oclw__dispatch dispatch = {launch, plan, &plan->call, queue};
        oclw__call call = {queue->handle, CL_FALSE, 0, NULL, NULL};
        cl_int error = oclw__enqueue_kernel(&dispatch, &call);
        oclw__steady_end(queue, &work, !error);
        if (!error) return OCLW_OK;
        if (!oclw__edit_may_be_refused(launch, plan, error) &&
            !oclw__make_room(queue->device, error))
            return oclw__fail_dispatch(&dispatch, error);
    }

    oclw__operation op;
    oclw__operation_of(&op, &work, launch->claims);
    oclw_status status = oclw__operation_begin(&op, instance->device->rt, desc);
    if (!status) status = oclw__launch_enqueue(launch, plan, &op.command);
    launch->sample = NULL;
    return oclw__operation_end(&op, status, desc->event);
}
