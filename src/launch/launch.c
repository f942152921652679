/* -- Launching --------------------------------------------------------------------------------- */

/* A launch of fewer work-items pays for no event, whatever it writes. */
#define OCLW__HEAVY_ITEMS 65536

/* Sets the arguments that differ from last time. The slots are locked. */
static cl_int oclw__set_values(oclw__slots *slots, const oclw__value *values) {
    for (cl_uint i = 0; i < slots->count; i++) {
        const oclw__value *value = &values[i];
        oclw__slot *slot = &slots->items[i], wanted = {value->is_mem ? value->as.mem : NULL, 0, 0};
        if (value->bytes == &value->as)
            wanted.bits = value->as.scalar.u64, wanted.size = value->size;
        else if (!value->bytes)
            wanted.bits = value->size, wanted.size = SIZE_MAX;
        if (wanted.size && wanted.size == slot->size && wanted.bits == slot->bits) continue;
        slot->size = 0;
        cl_int error = oclw__cl.SetKernelArg(slots->kernel, i, value->size, value->bytes);
        if (error) return error;
        *slot = wanted;
    }
    return CL_SUCCESS;
}

static cl_int oclw__enqueue_piece(const void *what, const oclw__call *call) {
    const oclw__launch *launch = (const oclw__launch *)what;
    const oclw__piece *piece = &launch->piece;
    oclw__slots *slots = &launch->instance->slots;
    bool has_offset = piece->offset[0] || piece->offset[1] || piece->offset[2];
    oclw__lock(&slots->lock);
    cl_int error = oclw__set_values(slots, launch->values);
    if (!error)
        error = oclw__cl.EnqueueNDRangeKernel(call->queue, slots->kernel, launch->dims,
                                              has_offset ? piece->offset : NULL, piece->global,
                                              piece->local, OCLW__CALL_TAIL(call));
    oclw__unlock(&slots->lock);
    return error;
}

static oclw_status oclw__launch_submit(oclw__launch *launch, oclw__command *command) {
    oclw__piece *whole = &launch->whole;
    unsigned ragged = 0;
    for (unsigned d = 0; d < launch->dims; d++) {
        size_t rest = whole->global[d] % whole->local[d];
        if (rest && launch->pad) whole->global[d] += whole->local[d] - rest;
        if (rest && !launch->pad) ragged |= 1u << d;
    }
    launch->piece = *whole;
    for (unsigned edges = 0; edges <= ragged; edges++) {
        if (ragged && !oclw__cut(whole, edges, launch->frugal, &launch->piece)) continue;
        cl_int error = oclw__submit_with_room(command, oclw__enqueue_piece, launch);
        if (error)
            return OCLW__FAIL_CL(launch->instance->device, error,
                                 "launch kernel \"%s\" in groups of " OCLW__SIZE,
                                 launch->instance->info.name, OCLW__SIZE_ARGS(launch->piece.local));
    }
    return OCLW_OK;
}

static inline oclw__claim oclw__launch_claim(const oclw__instance *instance,
                                             const oclw_param_info *param, const oclw_arg *arg) {
    oclw__claim claim = oclw__claim_of((oclw_buffer *)arg->object, oclw__arg_access(arg, param));
    if (param->write_only) claim.reads = false;
    /* Nothing is loaded through a void pointer without a cast, which the scanner sees. */
    size_t declared = param->alignment                     ? param->alignment
                      : !strcmp(param->type_name, "void*") ? 1
                                                           : OCLW__WIDEST_ALIGNMENT;
    if (arg->kind == OCLW__ARG_BUFFER) claim.alignment = OCLW__MAX(declared, instance->alignment);
    return claim;
}

/* Checks every argument, and lists the memory that they need. */
static oclw_status oclw__launch_arguments(oclw__launch *launch, oclw__operation *op,
                                          const oclw__arguments *all) {
    oclw_device *device = launch->instance->device;
    const oclw_kernel_info *info = &launch->instance->info;
    cl_ulong local_memory = info->local_memory;
    for (size_t i = 0; i < info->param_count; i++) {
        oclw_arg number;
        oclw__value *value = &launch->values[i];
        const oclw_arg *arg =
            oclw__arg_in_part(all->items[i], 0, launch->whole.global[launch->dims - 1], &number);
        OCLW__TRY(oclw__arg_check(device, info, i, arg, value));
        if (oclw__arg_memory(arg) && oclw__arg_memory(arg)->size)
            oclw__operation_need(op, oclw__arg_memory(arg),
                                 oclw__launch_claim(launch->instance, &info->params[i], arg),
                                 info->params[i].name, &value->as.mem);
        if (arg->kind == OCLW__ARG_SAMPLER)
            OCLW__TRY(oclw__sampler_on((oclw_sampler *)arg->object, device, &value->as.sampler));
        if (arg->kind == OCLW__ARG_LOCAL) local_memory += OCLW__MIN(arg->size, UINT32_MAX);
    }
    if (local_memory <= device->info->local_memory) return OCLW_OK;
    return OCLW__FAIL(
        device->rt, OCLW_ERROR_LIMIT,
        "cannot launch kernel \"%s\" on %s: it needs %llu bytes of local memory, and the "
        "limit is %llu; use smaller groups",
        info->name, device->info->name, (unsigned long long)local_memory,
        (unsigned long long)device->info->local_memory);
}

/* Runs a launch that has its instance, its ranges and, unless it is empty, its local size. */
static oclw_status oclw__launch_run(oclw__launch *launch, const oclw__arguments *all,
                                    const oclw_command_desc *desc) {
    oclw_runtime *rt = launch->instance->device->rt;
    oclw__need needs[OCLW__MAX_PARAMS];
    oclw__claim claims[OCLW__MAX_PARAMS];
    oclw__operation op = OCLW__ZERO;
    op.needs = needs;
    op.claims = claims;
    op.heavy = launch->items >= OCLW__HEAVY_ITEMS;
    op.command.record.kind = OCLW_PROFILE_KERNEL;
    op.command.record.name = launch->instance->info.name;
    OCLW__TRY(oclw__launch_arguments(launch, &op, all));
    if (!launch->items) return oclw__do_nothing(rt, desc);
    oclw_status status = oclw__operation_begin(&op, rt, desc);
    if (!status) status = oclw__launch_submit(launch, &op.command);
    return oclw__operation_end(&op, status, desc->event);
}

/* Fills in the instance, and the queue if there is none. */
static oclw_status oclw__launch_place(oclw__launch *launch, oclw_kernel *kernel,
                                      oclw_queue **queue) {
    OCLW__TRY(oclw__queue_or_default(kernel->program->rt, queue));
    launch->instance = oclw__kernel_instance(kernel, (*queue)->device);
    return launch->instance ? OCLW_OK : oclw__failure();
}

/* Fills in all that does not depend on the arguments. */
static oclw_status oclw__launch_begin(oclw__launch *launch, oclw_kernel *kernel,
                                      const oclw_launch_desc *desc, oclw_queue **queue) {
    OCLW__TRY(oclw__launch_ranges(kernel, desc, launch));
    *queue = desc->queue;
    return oclw__launch_place(launch, kernel, queue);
}
