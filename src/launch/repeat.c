/* -- The short way for a launch like an earlier one -----------------------------------------------
 *
 * A driver takes three to four microseconds for a launch, and deciding everything anew would add a
 * sixth. In a loop there is nothing to decide: the range has been seen, the arguments are numbers
 * and whole buffers, and those are on the queue already. This takes such a launch, and leaves any
 * other untouched, as it does one that the driver refuses. */

static bool oclw__range_equal(const oclw_range *a, const oclw_range *b) {
    return a->dims == b->dims && a->size[0] == b->size[0] && a->size[1] == b->size[1] &&
           a->size[2] == b->size[2];
}

static bool oclw__may_repeat(const oclw_launch_desc *desc) {
    static const oclw_range none = OCLW__ZERO;
    return !desc->event && !desc->wait_count && oclw__range_equal(&desc->offset, &none);
}

static const oclw__repeat *oclw__repeat_find(oclw__instance *instance,
                                             const oclw_launch_desc *desc) {
    long tunings = oclw__atomic_get(&instance->tunings);
    const oclw__repeat *end = instance->repeats + oclw__atomic_get(&instance->repeat_count);
    for (const oclw__repeat *repeat = instance->repeats; repeat < end; repeat++)
        if (oclw__range_equal(&repeat->global, &desc->global) &&
            oclw__range_equal(&repeat->local, &desc->local) && repeat->pad == desc->pad &&
            repeat->tunings == tunings)
            return repeat;
    return NULL;
}

/* Remembers a launch that has run in one piece, as planned after so many tunings of `instance`. */
static void oclw__repeat_note(oclw__instance *instance, long tunings, const oclw__launch *launch,
                              const oclw_launch_desc *desc) {
    long count = oclw__atomic_get(&instance->repeat_count);
    if (count == (long)OCLW__COUNT(instance->repeats) || !launch->items ||
        !oclw__may_repeat(desc) || oclw__repeat_find(instance, desc) ||
        !oclw__divides(launch->whole.local, launch->whole.global))
        return;
    oclw__repeat repeat = {desc->global,     desc->local,   desc->pad,    tunings,
                           launch->instance, launch->items, launch->whole};
    oclw__lock(&instance->slots.lock);
    if (count == oclw__atomic_get(&instance->repeat_count)) {
        instance->repeats[count] = repeat;
        oclw__atomic_add(&instance->repeat_count, 1);
    }
    oclw__unlock(&instance->slots.lock);
}

/* Claims a buffer, and leaves its root locked if it could lock it. Trying keeps to any order. */
static bool oclw__repeat_buffer(oclw__launch *launch, oclw__operation *op, size_t index,
                                const oclw_arg *arg) {
    const oclw_param_info *param = &launch->instance->info.params[index];
    oclw_buffer *buffer = (oclw_buffer *)arg->object;
    oclw_device *device = op->command.queue->device;
    if (param->kind != OCLW_PARAM_GLOBAL || !buffer || buffer->is_slice ||
        buffer->root->rt != device->rt || oclw__fit_pointer(arg, param, device->info) ||
        !oclw__try_lock(&buffer->root->lock))
        return false;
    oclw__claim *claim = &op->claims[op->claim_count++];
    *claim = oclw__launch_claim(launch->instance, param, arg);
    oclw__block *block = oclw__acquire_at_once(claim, op->command.queue);
    if (block) launch->values[index].as.mem = block->mem;
    return block != NULL;
}

static bool oclw__repeat_arguments(oclw__launch *launch, oclw__operation *op,
                                   const oclw__arguments *all) {
    const oclw_kernel_info *info = all->kernel;
    for (size_t i = 0; i < info->param_count; i++) {
        const oclw_arg *arg = all->items[i];
        oclw__value *value = &launch->values[i];
        value->bytes = &value->as;
        value->as.scalar.u64 = 0;
        value->is_mem = arg->kind == OCLW__ARG_BUFFER;
        value->size = value->is_mem ? sizeof(cl_mem) : arg->size;
        if (value->is_mem
                ? !oclw__repeat_buffer(launch, op, i, arg)
                : arg->kind != OCLW__ARG_NUMBER || info->params[i].kind != OCLW_PARAM_VALUE ||
                      oclw__fit_number(arg, &info->params[i], value))
            return false;
    }
    return true;
}

/* Returns whether it has launched, and then sets *status. */
static bool oclw__launch_again(oclw__launch *launch, const oclw_launch_desc *desc,
                               const oclw__arguments *all, oclw_queue *queue, oclw_status *status) {
    oclw_runtime *rt = queue->device->rt;
    if (rt->check || rt->trace || oclw__gated(rt) || !oclw__may_repeat(desc)) return false;
    oclw__instance *base = launch->instance;
    const oclw__repeat *repeat = oclw__repeat_find(base, desc);
    if (!repeat) return false;
    launch->instance = repeat->instance;
    launch->dims = desc->global.dims;
    launch->piece = repeat->piece;

    oclw__claim claims[OCLW__MAX_PARAMS];
    oclw__operation op = OCLW__ZERO;
    op.command.queue = queue;
    op.claims = claims;
    op.heavy = repeat->items >= OCLW__HEAVY_ITEMS;
    bool launched = oclw__repeat_arguments(launch, &op, all);
    if (launched) oclw__operation_count_results(&op);
    if (launched) launched = !oclw__command_submit(&op.command, oclw__enqueue_piece, launch);
    if (launched) oclw__operation_commit(&op);
    for (size_t i = 0; i < op.claim_count; i++) oclw__unlock(&claims[i].root->lock);
    if (launched) *status = oclw__command_end(&op.command, OCLW_OK, NULL);
    launch->instance = base;
    return launched;
}
