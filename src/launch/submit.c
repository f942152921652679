/* -- Submitting a launch: its memory, its arguments and its calls ------------------------------ */

/* One clEnqueueNDRangeKernel. */
typedef struct {
    const oclw__launch *launch;
    oclw__plan *plan;
    const oclw__ndrange *ndrange; /* the plan's call, or a piece of it */
    oclw_queue *queue;
} oclw__dispatch;

/* Sets an argument, unless the cl_kernel has it already. The slots are locked. */
static inline cl_int oclw__slot_set(oclw__slots *slots, size_t index, const oclw__value *value) {
    oclw__slot *slot = &slots->items[index];
    if (slot->bits == value->as.scalar.u64 && slot->size == value->tag) return CL_SUCCESS;
    cl_int error = oclw__cl.SetKernelArg(slots->kernel, (cl_uint)index, value->size, value->bytes);
    slot->size = error || value->tag == OCLW__TAG_UNTRACKED ? 0 : value->tag;
    slot->bits = value->as.scalar.u64;
    if (!error) slot->mem = value->is_mem ? value->as.mem : NULL;
    return error;
}

/* Sets the arguments that the cl_kernel lacks: the user's, and then those of its edits. The slots
 * are locked. */
static cl_int oclw__set_arguments(const oclw__launch *launch, oclw__plan *plan) {
    oclw__instance *instance = plan->instance;
    oclw__slots *slots = &instance->slots;
    size_t count = instance->info.param_count, next = count;
    cl_int error = CL_SUCCESS;
    slots->setter = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = oclw__slot_set(slots, i, &launch->operands[i].value);
    for (size_t i = 0; instance->edits->offsets && i < count && !error; i++) {
        if (!oclw__is_buffer_param(&instance->info.params[i])) continue;
        const oclw__operand *operand = &launch->operands[i];
        oclw__value value = {&value.as, sizeof(cl_long), sizeof(cl_long), false, {{0}}};
        if (operand->buffer)
            value.as.scalar.u64 = operand->need->offset - (uint64_t)operand->origin;
        error = oclw__slot_set(slots, next++, &value);
    }
    bool has_range = next == slots->count || (instance->ranged == plan && !plan->fresh);
    if (!error && !has_range)
        error =
            oclw__cl.SetKernelArg(slots->kernel, (cl_uint)next, sizeof plan->range, &plan->range);
    instance->ranged = error ? NULL : plan;
    plan->fresh = false;
    return error;
}

/* A shifted kernel takes the offset in its range, and the driver gets none. */
static cl_int oclw__enqueue_kernel(const void *what, const oclw__call *call) {
    const oclw__dispatch *dispatch = (const oclw__dispatch *)what;
    oclw__plan *plan = dispatch->plan;
    const size_t *offset = dispatch->ndrange->offset;
    bool shifted = plan->instance->edits->shifted;
    for (unsigned d = 0; shifted && d < 3; d++) plan->range.end[d] = offset[d], plan->fresh = true;
    if (shifted || !(offset[0] | offset[1] | offset[2])) offset = NULL;
    oclw__slots *slots = &plan->instance->slots;
    oclw__lock(&slots->lock);
    cl_int error = oclw__set_arguments(dispatch->launch, plan);
    if (!error)
        error = oclw__cl.EnqueueNDRangeKernel(call->queue, slots->kernel, dispatch->launch->dims,
                                              offset, dispatch->ndrange->global,
                                              dispatch->ndrange->local, OCLW__CALL_TAIL(call));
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
        if (launch->operands[i].arg->kind == OCLW__ARG_NULL)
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
static oclw_status oclw__launch_enqueue(oclw__launch *launch, oclw__plan *plan,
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
            launch->listed_for = NULL;
            launch->refused = true;
            oclw__plan_explain(launch);
            oclw__slots_touch(&unedited->slots, unedited->device);
            return oclw__launch_enqueue(launch, plan, command);
        }
        return oclw__fail_dispatch(&dispatch, error);
    }
    return OCLW_OK;
}

/* Lists the memory that the operands need. Each gets its cl_mem when the launch is submitted. */
static void oclw__launch_list_needs(oclw__launch *launch, oclw__instance *instance) {
    oclw__work *work = &launch->work;
    launch->listed_for = instance;
    work->slots = &instance->slots;
    work->need_count = 0;
    work->changed = true;
    for (size_t i = 0; i < instance->info.param_count; i++) {
        oclw__operand *operand = &launch->operands[i];
        if (!operand->buffer) continue;
        operand->need = &work->needs[work->need_count++];
        oclw__operand_list(launch, operand);
    }
}

/* Submits a launch that is not steady, or that the driver has refused as one with `error`. */
static oclw_status oclw__launch_operate(oclw__launch *launch, oclw__plan *plan,
                                        const oclw_command_desc *desc, cl_int error) {
    oclw_device *device = plan->instance->device;
    if (!launch->items) return oclw__do_nothing(device->rt, desc);
    if (error && !oclw__edit_may_be_refused(launch, plan, error) &&
        !oclw__make_room(device, error)) {
        oclw__dispatch dispatch = {launch, plan, &plan->call, desc->queue};
        return oclw__fail_dispatch(&dispatch, error);
    }
    launch->work.changed = true;
    oclw__operation op;
    oclw__operation_of(&op, &launch->work, launch->claims);
    oclw_status status = oclw__operation_begin(&op, device->rt, desc);
    if (!status) status = oclw__launch_enqueue(launch, plan, &op.command);
    launch->sample = NULL;
    return oclw__operation_end(&op, status, desc->event);
}

/* Submits a launch that has been bound, by its own plan or another. `desc` has a queue of the
 * instance's device. */
OCLW__INLINE oclw_status oclw__launch_submit(oclw__launch *launch, oclw__plan *plan,
                                             const oclw_command_desc *desc) {
    oclw_queue *queue = desc->queue;
    oclw__work *work = &launch->work;
    if (launch->listed_for != plan->instance) oclw__launch_list_needs(launch, plan->instance);
    bool is_linked = ((uintptr_t)desc->event | (uintptr_t)desc->wait | desc->wait_count) != 0;
    if (!plan->is_plain || is_linked || launch->sample || !oclw__steady_begin(queue, work))
        return oclw__launch_operate(launch, plan, desc, CL_SUCCESS);

    oclw__slots *slots = work->slots;
    cl_int error = CL_SUCCESS;
    oclw__lock(&slots->lock);
    if (slots->setter != launch || work->changed || plan->fresh) {
        error = oclw__set_arguments(launch, plan);
        if (!error) slots->setter = launch;
        work->changed = false;
    }
    if (!error)
        error = oclw__cl.EnqueueNDRangeKernel(queue->handle, slots->kernel, launch->dims,
                                              plan->has_offset ? plan->call.offset : NULL,
                                              plan->call.global, plan->call.local, 0, NULL, NULL);
    oclw__unlock(&slots->lock);
    oclw__steady_end(queue, work, !error);
    return error ? oclw__launch_operate(launch, plan, desc, error) : OCLW_OK;
}
