/* -- Launching ----------------------------------------------------------------------------------
 */

typedef struct {
    oclw__instance *instance;
    unsigned dims;
    bool pad;
    oclw__piece whole, piece;
    oclw__value values[OCLW__MAX_PARAMS];
} oclw__launch;

#define OCLW__SIZE "%zu x %zu x %zu"
#define OCLW__SIZE_ARGS(size) (size)[0], (size)[1], (size)[2]

/* Checks the ranges against each other, and expands them. Without a local size, that stays zero. */
static oclw_status oclw__launch_ranges(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                       oclw__piece *whole) {
    oclw_runtime *rt = kernel->program->rt;
    oclw_range global = desc->global, local = desc->local, offset = desc->offset;
    OCLW__TRY(oclw__range_expand(rt, "the global range", &global, 1));
    OCLW__TRY(oclw__range_expand(rt, "the local range", &local, local.dims ? 1 : 0));
    OCLW__TRY(oclw__range_expand(rt, "the offset", &offset, 0));
    const char *fault = NULL;
    if (!global.dims) fault = "it has no global range; give one with oclw_1d, oclw_2d or oclw_3d";
    if (local.dims && !oclw__product(local.size)) fault = "its local size has a zero";
    if (global.dims &&
        ((local.dims && local.dims != global.dims) || (offset.dims && offset.dims != global.dims)))
        fault = "its global range, local size and offset differ in their dims";
    for (unsigned d = 0; d < 3; d++) {
        whole->global[d] = global.size[d];
        whole->local[d] = local.size[d];
        whole->offset[d] = offset.size[d];
        /* Half, so that padding cannot overflow either. */
        if (global.size[d] > SIZE_MAX / 2 || offset.size[d] > SIZE_MAX / 2)
            fault = "its range overflows; is a size negative?";
    }
    if (!fault && oclw__product(global.size) == SIZE_MAX) fault = "its range overflows";
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_RANGE, "cannot launch kernel \"%s\": %s", kernel->name,
                              fault)
                 : OCLW_OK;
}

static oclw__freedom oclw__freedom_of(const oclw__instance *instance, bool pad) {
    if (pad) return OCLW__MAY_PAD;
    return instance->info.may_cut && !instance->info.required_local[0] ? OCLW__MAY_CUT
                                                                       : OCLW__WHOLE_GROUPS;
}

/* NULL, or why the instance cannot run the range in such groups. The kernel's own limit is left to
 * the driver, since NVIDIA's reports 256 and runs 1024. */
static const char *oclw__local_fault(const oclw__instance *instance, const size_t global[3],
                                     const size_t local[3], unsigned dims, oclw__freedom freedom) {
    const size_t *required = instance->info.required_local;
    if (required[0] && memcmp(required, local, 3 * sizeof *local) != 0)
        return "that is not its reqd_work_group_size; leave the local size out";
    for (unsigned d = 0; d < 3; d++) {
        if (d >= dims && local[d] > 1) return "the range has too few dimensions for that";
        if (local[d] > instance->limits.max_local[d] ||
            oclw__product(local) > instance->device->info->max_group_size)
            return "that exceeds the device's largest work-group; use a smaller local size";
    }
    if (freedom == OCLW__WHOLE_GROUPS && !oclw__divides(local, global))
        return "that does not divide the range; set .pad if the kernel checks its bounds";
    return NULL;
}

/* The local size that the caller or the kernel insists on, or NULL. */
static const size_t *oclw__fixed_local(const oclw__instance *instance, const oclw__piece *whole) {
    return whole->local[0]                    ? whole->local
           : instance->info.required_local[0] ? instance->info.required_local
                                              : NULL;
}

/* The instance is locked. */
static void oclw__plan_recall(oclw__instance *instance, oclw__piece *whole, oclw__freedom freedom) {
    size_t capacity = OCLW__COUNT(instance->plans);
    oclw__plan *plan = instance->plans, *end = plan + OCLW__MIN(instance->plan_count, capacity);
    while (plan < end && (plan->freedom != freedom ||
                          memcmp(plan->global, whole->global, sizeof plan->global) != 0))
        plan++;
    if (plan == end) {
        bool frugal = instance->plan_count >= capacity;
        plan = &instance->plans[instance->plan_count++ % capacity];
        oclw__plan_local(&instance->limits, whole->global, freedom, frugal, plan->local);
        memcpy(plan->global, whole->global, sizeof plan->global);
        plan->freedom = freedom;
    }
    memcpy(whole->local, plan->local, sizeof whole->local);
}

static const char *oclw__fixed_fault(const oclw__launch *launch, const oclw__instance *instance,
                                     const size_t *fixed) {
    return oclw__local_fault(instance, launch->whole.global, fixed, launch->dims,
                             launch->pad ? OCLW__MAY_PAD : OCLW__WHOLE_GROUPS);
}

/* Whether an instance that is free to choose may run the launch in such groups. */
static bool oclw__shape_suits(const oclw__launch *launch, const oclw__instance *instance,
                              const size_t shape[3]) {
    const size_t *global = launch->whole.global;
    return shape[0] <= global[0] && shape[1] <= global[1] && shape[2] <= global[2] &&
           !oclw__local_fault(instance, global, shape, launch->dims,
                              oclw__freedom_of(instance, launch->pad));
}

/* Switches to what a tuning found, as far as it suits the range. True if that settles the local
 * size. */
static bool oclw__launch_use_winner(oclw__launch *launch) {
    oclw__instance *base = launch->instance;
    oclw__lock(&base->slots.lock);
    oclw__instance *best = base->best;
    oclw_range tuned = base->winner.local;
    bool shaped = base->winner.shaped != 0;
    oclw__unlock(&base->slots.lock);
    const size_t *fixed = best ? oclw__fixed_local(best, &launch->whole) : NULL;
    if (!best || (fixed && oclw__fixed_fault(launch, best, fixed))) return false;
    launch->instance = best;
    if (fixed || !shaped || tuned.dims != launch->dims ||
        !oclw__shape_suits(launch, best, tuned.size))
        return false;
    memcpy(launch->whole.local, tuned.size, sizeof tuned.size);
    return true;
}

/* Settles the local size as if nothing were tuned. */
static oclw_status oclw__launch_plan(oclw__launch *launch) {
    oclw__instance *instance = launch->instance;
    oclw__piece *whole = &launch->whole;
    const size_t *fixed = oclw__fixed_local(instance, whole);
    const char *fault = fixed ? oclw__fixed_fault(launch, instance, fixed) : NULL;
    if (fault)
        return OCLW__FAIL(instance->device->rt, OCLW_ERROR_RANGE,
                          "cannot launch kernel \"%s\" over " OCLW__SIZE " in groups of " OCLW__SIZE
                          " on %s: %s",
                          instance->info.name, OCLW__SIZE_ARGS(whole->global),
                          OCLW__SIZE_ARGS(fixed), instance->device->info->name, fault);
    if (fixed) {
        memmove(whole->local, fixed, sizeof whole->local);
        return OCLW_OK;
    }
    oclw__lock(&instance->slots.lock);
    oclw__plan_recall(instance, whole, oclw__freedom_of(instance, launch->pad));
    oclw__unlock(&instance->slots.lock);
    return OCLW_OK;
}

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
        if (ragged && !oclw__cut(&launch->instance->limits, whole, edges, &launch->piece)) continue;
        cl_int error = oclw__submit_with_room(command, oclw__enqueue_piece, launch);
        if (error)
            return OCLW__FAIL_CL(launch->instance->device, error,
                                 "launch kernel \"%s\" in groups of " OCLW__SIZE,
                                 launch->instance->info.name, OCLW__SIZE_ARGS(launch->piece.local));
    }
    return OCLW_OK;
}

static void oclw__launch_need(oclw__launch *launch, oclw__operation *op, size_t index,
                              const oclw_arg *arg) {
    const oclw_param_info *param = &launch->instance->info.params[index];
    oclw_buffer *buffer = oclw__arg_memory(arg);
    oclw__claim claim = oclw__claim_of(buffer, oclw__arg_access(arg, param));
    if (param->write_only) claim.reads = false;
    /* Nothing is loaded through a void pointer without a cast, which the scanner sees. */
    size_t declared = param->alignment                     ? param->alignment
                      : !strcmp(param->type_name, "void*") ? 1
                                                           : 128;
    if (arg->kind == OCLW__ARG_BUFFER)
        claim.alignment = OCLW__MAX(declared, launch->instance->alignment);
    oclw__operation_need(op, buffer, claim, param->name, &launch->values[index].as.mem);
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
        if (value->bytes && value->size <= sizeof value->as.scalar && value->bytes != &value->as)
            value->bytes = memcpy(&value->as, value->bytes, value->size);
        if (oclw__arg_memory(arg) && oclw__arg_memory(arg)->size)
            oclw__launch_need(launch, op, i, arg);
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
    size_t items = oclw__product(launch->whole.global);
    op.needs = needs;
    op.claims = claims;
    op.heavy = items >= 65536;
    op.command.record.kind = OCLW_PROFILE_KERNEL;
    op.command.record.name = launch->instance->info.name;
    OCLW__TRY(oclw__launch_arguments(launch, &op, all));
    if (!items) return oclw__do_nothing(rt, desc);
    oclw_status status = oclw__operation_begin(&op, rt, desc);
    if (!status) status = oclw__launch_submit(launch, &op.command);
    return oclw__operation_end(&op, status, desc->event);
}

/* Fills in what does not depend on the arguments, and the queue. */
static oclw_status oclw__launch_begin(oclw__launch *launch, oclw_kernel *kernel,
                                      const oclw_launch_desc *desc, oclw_queue **queue) {
    OCLW__TRY(oclw__launch_ranges(kernel, desc, &launch->whole));
    *queue = desc->queue;
    OCLW__TRY(oclw__queue_or_default(kernel->program->rt, queue));
    launch->dims = desc->global.dims;
    launch->pad = desc->pad;
    launch->instance = oclw__kernel_instance(kernel, (*queue)->device);
    return launch->instance ? OCLW_OK : oclw__failure();
}

static oclw_status oclw__launch_kernel(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                       oclw_args args) {
    oclw__launch launch;
    oclw_command_desc command = {NULL, desc->wait, desc->wait_count, desc->event};
    OCLW__TRY(oclw__launch_begin(&launch, kernel, desc, &command.queue));
    if (oclw__product(launch.whole.global) && !oclw__launch_use_winner(&launch))
        OCLW__TRY(oclw__launch_plan(&launch));
    oclw__arguments all;
    oclw__arguments_gather(&all, kernel, launch.instance, args);
    oclw_status status = oclw__arguments_complete(&all, launch.instance, args);
    if (!status) status = oclw__launch_run(&launch, &all, &command);
    oclw__arguments_drop(&all, kernel->program->rt);
    return status;
}

OCLW_API oclw_status oclw_launch(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                 oclw_args args) {
    static const oclw_launch_desc none = OCLW__ZERO;
    if (!desc) desc = &none;
    if (desc->event) *desc->event = NULL;
    oclw_status status = OCLW__ENTER(kernel);
    if (!status) status = oclw__launch_kernel(kernel, desc, args);
    if (status && !oclw__forked()) oclw__arguments_spoil(kernel, args);
    return status;
}
