/* -- The three steps of a launch: prepare, rebind and submit ----------------------------------- */

/* An array of launches, in one allocation with their operands. Reports a failure with NULL. */
static oclw__launch *oclw__launches_new(oclw_kernel *kernel, oclw__instance *instance,
                                        size_t count) {
    oclw_runtime *rt = kernel->program->rt;
    size_t params = instance->info.param_count;
    size_t each = sizeof(oclw__operand) + sizeof(oclw__need) + sizeof(oclw__claim);
    oclw__launch *launches =
        (oclw__launch *)oclw__alloc(&rt->heap, count, sizeof *launches + params * each);
    if (!launches) {
        oclw__fail_memory(rt, "a launch");
        return NULL;
    }
    oclw__operand *operands = (oclw__operand *)(launches + count);
    oclw__need *needs = (oclw__need *)(operands + count * params);
    oclw__claim *claims = (oclw__claim *)(needs + count * params);
    for (size_t i = 0; i < count; i++) {
        launches[i].kernel = kernel;
        launches[i].instance = instance;
        launches[i].operands = operands + i * params;
        launches[i].needs = needs + i * params;
        launches[i].claims = claims + i * params;
    }
    return launches;
}

static oclw__launch *oclw__launch_new(oclw_kernel *kernel, oclw__instance *instance) {
    return oclw__launches_new(kernel, instance, 1);
}

static void oclw__launch_free(oclw__launch *launch) {
    if (launch) oclw__free(&launch->kernel->program->rt->heap, launch);
}

/* Checks the ranges against each other, and expands them to three dimensions. */
static oclw_status oclw__launch_ranges(oclw__launch *launch, const oclw_launch_desc *desc) {
    oclw__ndrange *whole = &launch->asked;
    oclw_runtime *rt = launch->kernel->program->rt;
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
    launch->items = oclw__product(whole->global);
    if (!fault && launch->items == SIZE_MAX) fault = "its range overflows";
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_RANGE, "cannot launch kernel \"%s\": %s",
                              launch->kernel->name, fault)
                 : OCLW_OK;
}

/* Checks the range, and makes the plan. The operands stay, since none depends on the range. Pass
 * `may_guard` only with the cache locked, as that lock covers instance->guard. */
static oclw_status oclw__launch_prepare_as(oclw__launch *launch, const oclw_launch_desc *desc,
                                           bool may_guard) {
    if (!launch->memo.any_range) launch->memo.unwatched = 0;
    launch->repeats = 0;
    launch->desc = *desc;
    oclw_status status = oclw__launch_ranges(launch, desc);
    if (!status)
        status = may_guard && oclw__plan_guarded(launch, &launch->plan)
                     ? oclw__ids_check(&launch->plan, launch->dims)
                     : oclw__plan_default(launch, launch->instance, &launch->plan);
    if (status) launch->dims = 0;
    launch->awkward = !status && oclw__plan_is_awkward(launch);
    launch->guarded.instance = NULL;
    return status;
}

static oclw_status oclw__launch_prepare(oclw__launch *launch, const oclw_launch_desc *desc) {
    return oclw__launch_prepare_as(launch, desc, false);
}

/* Whether the operand was made from an equal argument, and so needs no new check or conversion. */
static inline bool oclw__operand_holds(const oclw__operand *operand, const oclw_arg *arg,
                                       const oclw_runtime *rt) {
    if (oclw__arg_form(arg) != operand->form) return false;
    if (arg->kind == OCLW__ARG_NUMBER)
        return arg->value.bits == operand->given && oclw__arg_is_small_number(arg);
    if (arg->kind == OCLW__ARG_LOCAL) return arg->size == operand->value.size;
    const oclw_buffer *buffer = operand->buffer;
    if (!buffer) /* A sampler lasts as long as its runtime. */
        return arg->kind == OCLW__ARG_NULL ||
               (arg->kind == OCLW__ARG_SAMPLER && (uintptr_t)arg->object == operand->given);
    if (buffer != arg->object || rt->check) return false;
    if (buffer->image && buffer->image->type != operand->was.image) return false;
    return buffer->root == operand->was.root && buffer->offset == operand->was.offset &&
           buffer->size == operand->was.size && buffer->element == operand->was.element &&
           buffer->root->rt == rt && oclw__root_constant(buffer->root) == operand->was.constant;
}

static oclw_status oclw__operand_bind(oclw__launch *launch, size_t index, const oclw_arg *arg) {
    oclw__instance *instance = launch->instance;
    oclw__operand *operand = &launch->operands[index];
    uint64_t form = oclw__arg_form(arg), known = operand->form;
    if (operand->buffer || arg->object) launch->listed_for = NULL;
    operand->form = 0;
    operand->buffer = NULL;
    if (form != known)
        OCLW__TRY(oclw__arg_check_form(instance->device->rt, &instance->info, index, arg));
    OCLW__TRY(oclw__arg_convert(instance->device, &instance->info, index, arg, &operand->value));
    operand->given = arg->value.bits;
    if (arg->kind == OCLW__ARG_SAMPLER) {
        OCLW__TRY(oclw__sampler_on((oclw_sampler *)arg->object, instance->device,
                                   &operand->value.as.sampler));
        operand->given = (uintptr_t)arg->object;
    }
    operand->form = form;
    oclw_buffer *buffer = oclw__arg_memory(arg);
    if (!buffer) return OCLW_OK;
    if (!buffer->size) return oclw__instance_placeholder(instance, &operand->value.as.mem);
    operand->buffer = buffer;
    operand->was.root = buffer->root;
    operand->was.offset = buffer->offset;
    operand->was.size = buffer->size;
    operand->was.element = buffer->element;
    if (buffer->image) operand->was.image = buffer->image->type;
    operand->was.constant = oclw__root_constant(buffer->root);
    operand->access = oclw__arg_access(arg, &instance->info.params[index]);
    return OCLW_OK;
}

/* Works out what follows from all operands together, after one has changed. */
static oclw_status oclw__launch_sum_up(oclw__launch *launch) {
    const oclw_kernel_info *info = &launch->instance->info;
    size_t local_items = 0;
    launch->local_memory = 0;
    launch->sliced = false;
    for (size_t i = 0; i < info->param_count; i++) {
        const oclw__operand *operand = &launch->operands[i];
        if (operand->buffer && operand->was.offset) launch->sliced = true;
        if (operand->value.tag != OCLW__TAG_LOCAL) continue;
        launch->local_memory += OCLW__MIN(operand->value.size, UINT32_MAX);
        local_items = oclw__local_array_items(&info->params[i], operand->value.size, local_items);
    }
    launch->summed_up = true;
    if (local_items == launch->local_items) return OCLW_OK;
    launch->local_items = local_items;
    oclw_launch_desc desc = launch->desc;
    return oclw__launch_prepare(launch, &desc);
}

/* `all` is complete, and must last until the launch has been submitted. */
static inline oclw_status oclw__launch_rebind(oclw__launch *launch, const oclw__arguments *all) {
    const oclw_runtime *rt = launch->instance->device->rt;
    size_t count = launch->instance->info.param_count;
    launch->all = all;
    for (size_t i = 0; i < count; i++) {
        const oclw_arg *arg = all->items[i];
        oclw__operand *operand = &launch->operands[i];
        if (oclw__operand_holds(operand, arg, rt)) continue;
        bool only_a_value = arg->kind <= OCLW__ARG_BYTES && oclw__arg_form(arg) == operand->form;
        if (!only_a_value) launch->summed_up = false;
        OCLW__TRY(oclw__operand_bind(launch, i, arg));
    }
    if (rt->check) OCLW__TRY(oclw__check_operands(launch));
    return launch->summed_up ? OCLW_OK : oclw__launch_sum_up(launch);
}

/* One clEnqueueNDRangeKernel. */
typedef struct {
    const oclw__launch *launch;
    const oclw__plan *plan;
    oclw__instance *instance; /* the plan's, or the same with offsets for slices */
    oclw__ndrange ndrange;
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

/* Sets the arguments that a tailored kernel takes after its own. The slots are locked. */
static cl_int oclw__set_tailored_values(const oclw__dispatch *dispatch) {
    oclw__instance *instance = dispatch->instance;
    size_t next = instance->info.param_count;
    oclw__value value = {&value.as, sizeof(cl_long), sizeof(cl_long), false, {{0}}};
    for (size_t i = 0; i < instance->info.param_count; i++) {
        if (!instance->pointers[i].takes_offset) continue;
        value.as.scalar.u64 = (uint64_t)dispatch->launch->operands[i].offset;
        cl_int error = oclw__set_value(&instance->slots, next++, &value);
        if (error) return error;
    }
    if (!instance->takes_range) return CL_SUCCESS;
    oclw__whole_range range;
    oclw__whole_range_of(dispatch->launch, dispatch->plan, &range);
    for (unsigned d = 0; instance->shifted && d < 3; d++)
        range.end[d] = dispatch->ndrange.offset[d];
    value.bytes = &range;
    value.size = sizeof range;
    value.tag = OCLW__TAG_UNTRACKED;
    return oclw__slot_set(&instance->slots, next, &value);
}

static cl_int oclw__enqueue_dispatch(const void *what, const oclw__call *call) {
    const oclw__dispatch *dispatch = (const oclw__dispatch *)what;
    const oclw__launch *launch = dispatch->launch;
    const oclw__ndrange *ndrange = &dispatch->ndrange;
    oclw__slots *slots = &dispatch->instance->slots;
    bool has_offset = (ndrange->offset[0] | ndrange->offset[1] | ndrange->offset[2]) &&
                      !dispatch->instance->shifted;
    cl_int error = CL_SUCCESS;
    oclw__lock(&slots->lock);
    for (size_t i = 0, count = launch->instance->info.param_count; i < count && !error; i++)
        error = oclw__set_value(slots, i, &launch->operands[i].value);
    if (!error && dispatch->instance->tailored) error = oclw__set_tailored_values(dispatch);
    if (!error)
        error = oclw__cl.EnqueueNDRangeKernel(call->queue, slots->kernel, launch->dims,
                                              has_offset ? ndrange->offset : NULL, ndrange->global,
                                              ndrange->local, OCLW__CALL_TAIL(call));
    oclw__unlock(&slots->lock);
    return error;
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
                         OCLW__SIZE_ARGS(dispatch->ndrange.local));
}

/* An edge at the far end may need a larger global offset than the driver takes. In such a
 * dimension, this gives the edge the first ids and the body the rest. */
static void oclw__edges_first(const oclw__plan *plan, unsigned edges, oclw__ndrange *ndrange) {
    const oclw__ndrange *whole = &plan->whole;
    uint64_t limit = oclw__offset_limit(plan->instance->device);
    for (unsigned d = 0; d < 3; d++)
        if (whole->offset[d] + whole->global[d] > limit)
            ndrange->offset[d] =
                whole->offset[d] + (edges >> d & 1 ? 0 : whole->global[d] % whole->local[d]);
}

/* Enqueues the range whole, padded, or as a body and edges. */
static oclw_status oclw__launch_enqueue(const oclw__launch *launch, const oclw__plan *plan,
                                        oclw__instance *instance, oclw__command *command) {
    const oclw__ndrange *whole = &plan->whole;
    oclw__dispatch dispatch = {launch, plan, instance, *whole};
    unsigned ragged = 0;
    for (unsigned d = 0; d < launch->dims; d++) {
        size_t rest = whole->global[d] % whole->local[d];
        if (rest && plan->pad) dispatch.ndrange.global[d] += whole->local[d] - rest;
        if (rest && !plan->pad) ragged |= 1u << d;
    }
    for (unsigned edges = 0; edges <= ragged; edges++) {
        if (ragged && !oclw__cut(whole, edges, plan->frugal, &dispatch.ndrange)) continue;
        if (ragged) oclw__edges_first(plan, edges, &dispatch.ndrange);
        cl_int error = oclw__submit_with_room(command, oclw__enqueue_dispatch, &dispatch);
        if (error) return oclw__fail_dispatch(&dispatch, error);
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
            claim.alignment = instance->pointers[i].alignment;
        oclw__need *need = oclw__operation_need(&list, operand->buffer, claim, param->name,
                                                &operand->value.as.mem);
        need->may_be_longer = param->kind == OCLW_PARAM_GLOBAL;
        need->takes_offset = oclw__takes_as_offset(instance, i, operand->buffer);
    }
    launch->need_count = list.need_count;
    launch->listed_for = instance;
}

/* Learns where each buffer lies in its cl_mem, once the operation has begun. */
static void oclw__launch_offsets(oclw__launch *launch) {
    const oclw__need *need = launch->needs;
    for (size_t i = 0; i < launch->instance->info.param_count; i++) {
        oclw__operand *operand = &launch->operands[i];
        operand->offset = operand->buffer ? (cl_long)need++->offset - operand->origin : 0;
    }
}

/* Runs a launch of one call that needs no operation; see memory/steady.c. Returns whether that
 * settles it, with *status. */
static inline bool oclw__launch_steady(oclw__launch *launch, const oclw__plan *plan,
                                       oclw__instance *instance, oclw_queue *queue,
                                       oclw__work *work, oclw_status *status) {
    oclw__dispatch dispatch = {launch, plan, instance, plan->whole};
    for (unsigned d = 0; d < launch->dims; d++) {
        size_t rest = plan->whole.global[d] % plan->whole.local[d];
        if (rest && !plan->pad) return false;
        if (rest) dispatch.ndrange.global[d] += plan->whole.local[d] - rest;
    }
    if (!oclw__steady_begin(queue, work)) return false;
    if (instance->tailored) oclw__launch_offsets(launch);
    oclw__call call = {queue->handle, CL_FALSE, 0, NULL, NULL};
    cl_int error = oclw__enqueue_dispatch(&dispatch, &call);
    oclw__steady_end(queue, work, !error);
    if (error && oclw__make_room(queue->device, error)) return false;
    *status = error ? oclw__fail_dispatch(&dispatch, error) : OCLW_OK;
    return true;
}

/* `desc` has a queue of the instance's device. The plan is the launch's own, or a better one. */
static oclw_status oclw__launch_submit(oclw__launch *launch, const oclw__plan *plan,
                                       const oclw_command_desc *desc) {
    oclw_runtime *rt = plan->instance->device->rt;
    OCLW__TRY(oclw__local_memory_check(launch, plan->instance));
    if (!launch->items) return oclw__do_nothing(rt, desc);
    oclw__instance *instance = launch->sliced ? oclw__instance_for_slices(plan) : plan->instance;
    if (launch->listed_for != instance) oclw__launch_list_needs(launch, instance);

    oclw__work work = {launch->kernel->name, launch->items,      &instance->slots,
                       launch->needs,        launch->need_count, {0, 0}};
    oclw_status status = OCLW_OK;
    bool linked = desc->event || desc->wait || desc->wait_count;
    if (!linked && oclw__launch_steady(launch, plan, instance, desc->queue, &work, &status))
        return status;

    oclw__operation op;
    oclw__operation_of(&op, &work, launch->claims);
    status = oclw__operation_begin(&op, rt, desc);
    if (!status) {
        if (instance->tailored) oclw__launch_offsets(launch);
        status = oclw__launch_enqueue(launch, plan, instance, &op.command);
    }
    return oclw__operation_end(&op, status, desc->event);
}
