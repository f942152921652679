/* -- oclw_launch ----------------------------------------------------------------------------------
 *
 * A kernel keeps its recent launches; "the cache" here is those, and not the program cache. One
 * that comes again finds its range checked and planned, and its arguments converted, and goes
 * straight to the driver. Whatever differs is a miss, which repeats only the steps that depend on
 * it. */

/* The bits in which two ranges differ. */
static inline size_t oclw__range_difference(const oclw_range *a, const oclw_range *b) {
    return (a->dims ^ b->dims) | (a->size[0] ^ b->size[0]) | (a->size[1] ^ b->size[1]) |
           (a->size[2] ^ b->size[2]);
}

OCLW__INLINE bool oclw__has_ranges(const oclw__launch *launch, const oclw_launch_desc *desc) {
    const oclw_launch_desc *own = &launch->desc;
    if (own->global.size[0] != desc->global.size[0] || !launch->dims) return false;
    return own->pad == desc->pad && !(oclw__range_difference(&own->global, &desc->global) |
                                      oclw__range_difference(&own->local, &desc->local) |
                                      oclw__range_difference(&own->offset, &desc->offset));
}

/* Brings a launch with the ranges of `desc` to the front of the cache, which is locked. If there is
 * none, the least recently used gets those ranges. */
static oclw_status oclw__launch_recall(oclw_kernel *kernel, oclw__instance *base,
                                       const oclw_launch_desc *desc) {
    oclw__launch **cache = base->cache;
    if (!base->launches) {
        base->launches = oclw__launches_new(kernel, base, OCLW__CACHED_LAUNCHES);
        if (!base->launches) return oclw__failure();
        for (size_t i = 0; i < OCLW__CACHED_LAUNCHES; i++) cache[i] = &base->launches[i];
    }
    size_t i = 0;
    while (i < OCLW__CACHED_LAUNCHES && !oclw__has_ranges(cache[i], desc)) i++;
    bool found = i < OCLW__CACHED_LAUNCHES;
    if (!found) i--;
    oclw__launch *launch = cache[i];
    for (; i; i--) cache[i] = cache[i - 1];
    cache[0] = launch;
    return found ? OCLW_OK : oclw__launch_range(launch, desc);
}

/* Plans a launch that has been bound, if need be, and submits it. */
OCLW__INLINE oclw_status oclw__launch_go(oclw__launch *launch, bool cached,
                                         const oclw_command_desc *command) {
    if (!launch->planned ||
        launch->answer_count != oclw__atomic_get(&launch->instance->answer_count))
        OCLW__TRY(oclw__launch_plan(launch, cached));
    if (launch->study) oclw__study_launch(launch, command->queue);
    return oclw__launch_submit(launch, &launch->plan, command);
}

/* For arguments of which some may be set or bound by name, or missing. */
static oclw_status oclw__launch_gathered(oclw__launch *launch, oclw_args args, bool cached,
                                         const oclw_command_desc *command) {
    oclw__instance *base = launch->instance;
    oclw__arguments all;
    oclw__arguments_gather(&all, launch->kernel, base, args);
    oclw_status status = oclw__arguments_complete(&all, base, args);
    if (!status) status = oclw__launch_bind(launch, &all);
    if (!status) status = oclw__launch_go(launch, cached, command);
    oclw__arguments_drop(&all, base->device->rt);
    return status;
}

/* The cache is locked. */
OCLW__INLINE oclw_status oclw__launch_cached(oclw_kernel *kernel, oclw__instance *base,
                                             const oclw_launch_desc *desc, oclw_args args,
                                             const oclw_command_desc *command) {
    if (!base->cache[0] || !oclw__has_ranges(base->cache[0], desc))
        OCLW__TRY(oclw__launch_recall(kernel, base, desc));
    oclw__launch *launch = base->cache[0];
    if (!args.items || args.count != base->info.param_count || base->automatic_count)
        return oclw__launch_gathered(launch, args, true, command);

    const oclw_runtime *rt = base->device->rt;
    oclw__operand *operand = launch->operands;
    for (const oclw_arg *arg = args.items, *end = arg + args.count; arg < end; arg++)
        OCLW__TRY(oclw__operand_take(launch, operand++, arg, rt));
    if (!launch->summed_up) OCLW__TRY(oclw__launch_sum_up(launch));
    return oclw__launch_go(launch, true, command);
}

OCLW__INLINE oclw_status oclw__launch_kernel(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                             oclw_args args) {
    oclw_command_desc command = {desc->queue, desc->wait, desc->wait_count, desc->event};
    OCLW__TRY(oclw__queue_or_default(kernel->program->rt, &command.queue));
    oclw__instance *base = oclw__kernel_instance(kernel, command.queue->device);
    if (!base) return oclw__failure();
    if (oclw__try_lock(&base->cache_lock)) {
        oclw_status status = oclw__launch_cached(kernel, base, desc, args, &command);
        oclw__unlock(&base->cache_lock);
        return status;
    }
    /* A launch can block, so no thread waits for the cache: it makes a launch of its own. */
    oclw__launch *own = oclw__launch_new(kernel, base);
    oclw_status status = own ? oclw__launch_range(own, desc) : oclw__failure();
    if (!status) status = oclw__launch_gathered(own, args, false, &command);
    oclw__launch_free(own);
    return status;
}

OCLW_API oclw_status oclw_launch(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                 oclw_args args) {
    static const oclw_launch_desc none = OCLW__ZERO;
    if (!desc) desc = &none;
    if (desc->event) *desc->event = NULL;
    oclw_status status = OCLW__ENTER_KERNEL(kernel);
    if (!status) status = oclw__launch_kernel(kernel, desc, args);
    if (status && !oclw__orphaned()) oclw__arguments_spoil(kernel, args);
    return status;
}

OCLW_API oclw_launch_desc oclw_grouped(oclw_range global, oclw_range local) {
    oclw_launch_desc desc = OCLW__ZERO;
    desc.global = global;
    desc.local = local;
    return desc;
}

OCLW_API oclw_launch_desc oclw_padded(oclw_range global, oclw_range local) {
    oclw_launch_desc desc = oclw_grouped(global, local);
    desc.pad = true;
    return desc;
}
