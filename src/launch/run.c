/* -- oclw_launch, and its cache of recent launches --------------------------------------------- */

static inline bool oclw__range_equal(const oclw_range *a, const oclw_range *b) {
    return a->size[0] == b->size[0] && a->dims == b->dims && a->size[1] == b->size[1] &&
           a->size[2] == b->size[2];
}

static inline bool oclw__prepared_for(const oclw__launch *launch, const oclw_launch_desc *desc) {
    const oclw_launch_desc *own = &launch->desc;
    return oclw__range_equal(&own->global, &desc->global) &&
           oclw__range_equal(&own->local, &desc->local) &&
           oclw__range_equal(&own->offset, &desc->offset) && own->pad == desc->pad && launch->dims;
}

/* Brings a launch with the ranges of `desc` to the front of the cache, which is locked. If there is
 * none, the least recently used gets those ranges. */
static oclw_status oclw__launch_recall(oclw_kernel *kernel, oclw__instance *instance,
                                       const oclw_launch_desc *desc) {
    oclw__launch **cache = instance->cache;
    if (!instance->launches) {
        instance->launches = oclw__launches_new(kernel, instance, OCLW__CACHED_LAUNCHES);
        if (!instance->launches) return oclw__failure();
        for (size_t i = 0; i < OCLW__CACHED_LAUNCHES; i++) cache[i] = &instance->launches[i];
    }
    size_t i = 0;
    while (i < OCLW__CACHED_LAUNCHES && !oclw__prepared_for(cache[i], desc)) i++;
    bool found = i < OCLW__CACHED_LAUNCHES;
    if (!found) i--;
    oclw__launch *launch = cache[i];
    for (; i; i--) cache[i] = cache[i - 1];
    cache[0] = launch;
    return found ? OCLW_OK : oclw__launch_range(launch, desc);
}

static oclw_status oclw__launch_with(oclw__launch *launch, oclw_args args, bool cached,
                                     const oclw_command_desc *command) {
    oclw__instance *base = launch->instance;
    oclw__arguments all;
    oclw__arguments_gather(&all, launch->kernel, base, args);
    oclw_status status = all.complete ? OCLW_OK : oclw__arguments_complete(&all, base, args);
    if (!status) status = oclw__launch_bind(launch, &all);
    if (launch->answer_count != oclw__atomic_get(&base->answer_count)) launch->planned = false;
    if (!status && !launch->planned) status = oclw__launch_plan(launch, cached);
    if (!status && launch->study) oclw__study_launch(launch, command->queue);
    if (!status) status = oclw__launch_submit(launch, &launch->plan, command);
    oclw__arguments_drop(&all, base->device->rt);
    return status;
}

static oclw_status oclw__launch_kernel(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                       oclw_args args) {
    oclw_command_desc command = {desc->queue, desc->wait, desc->wait_count, desc->event};
    OCLW__TRY(oclw__queue_or_default(kernel->program->rt, &command.queue));
    oclw__instance *instance = oclw__kernel_instance(kernel, command.queue->device);
    if (!instance) return oclw__failure();

    /* A launch can block, so no thread waits for the cache: it makes a launch of its own. */
    bool cached = oclw__try_lock(&instance->cache_lock);
    oclw__launch *own = cached ? NULL : oclw__launch_new(kernel, instance);
    if (!cached && !own) return oclw__failure();
    oclw_status status =
        cached ? oclw__launch_recall(kernel, instance, desc) : oclw__launch_range(own, desc);
    if (!status)
        status = oclw__launch_with(cached ? instance->cache[0] : own, args, cached, &command);
    if (cached) oclw__unlock(&instance->cache_lock);
    if (own) oclw__launch_free(own);
    return status;
}

OCLW_API oclw_status oclw_launch(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                 oclw_args args) {
    static const oclw_launch_desc none = OCLW__ZERO;
    if (!desc) desc = &none;
    if (desc->event) *desc->event = NULL;
    oclw_status status = OCLW__ENTER_KERNEL(kernel);
    if (!status) status = oclw__launch_kernel(kernel, desc, args);
    if (status && !oclw__forked()) oclw__arguments_spoil(kernel, args);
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
