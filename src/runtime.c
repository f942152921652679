/* == The runtime: opening, waiting and closing ================================================= */

static oclw_status oclw__each_queue_of(oclw_runtime *rt, oclw_status (*visit)(oclw_queue *)) {
    oclw_status status = OCLW_OK;
    for (size_t i = 0; i < rt->device_count; i++)
        status = oclw__first(status, oclw__each_queue(&rt->devices[i], visit));
    return status;
}

/* Waits for the user's event callbacks, and returns whether all have run. A driver may run one some
 * time after the wait for its event has returned, or for a failed command never. */
static bool oclw__callbacks_await(oclw_runtime *rt) {
    uint64_t deadline = oclw__now() + UINT64_C(5000000000);
    while (oclw__atomic_get(&rt->callbacks) && oclw__now() < deadline) oclw__yield();
    return !oclw__atomic_get(&rt->callbacks);
}

/* Nothing runs any more. */
static void oclw__destroy_objects(oclw_runtime *rt) {
    while (rt->programs.first) oclw_program_free((oclw_program *)rt->programs.first);
    oclw__bindings_free(rt, &rt->bindings);
    while (rt->roots.first) oclw__root_destroy((oclw__root *)rt->roots.first);
    while (rt->samplers.first) oclw__sampler_destroy((oclw_sampler *)rt->samplers.first);
    while (rt->events.first) oclw__event_destroy((oclw_event *)rt->events.first);
    while (rt->host_memory) {
        oclw__host_memory *host = (oclw__host_memory *)rt->host_memory->owner;
        oclw__span_remove(&rt->host_memory, &host->span);
        oclw__host_destroy(rt, host);
    }
    /* In a shared context, a block's last users may be on the queues of any device. */
    for (size_t i = 0; i < rt->device_count; i++) oclw__pool_update(&rt->devices[i], NULL, 0);
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++)
        while (device->queues.first) oclw__queue_destroy((oclw_queue *)device->queues.first);
}

/* Returns the runtime's first failure. */
static oclw_status oclw__destroy(oclw_runtime *rt) {
    oclw__exit_delist(rt);
    oclw__owners_close(rt);
    bool quiet = oclw__callbacks_await(rt);
    if (!quiet) oclw__warn(rt, "closing before the driver has run every event callback");
    if (rt->device_count) oclw__destroy_objects(rt);
    for (oclw__link *memo; (memo = rt->memos.first) != NULL; oclw__free(&rt->heap, memo))
        oclw__list_remove(&rt->memos, memo);
    oclw__cache_close(rt);
    oclw__trace_close(rt);
    oclw__devices_close(rt);
    oclw_status status = oclw__first_failure(rt);
    oclw__failures_free(rt);
    oclw__mutex_destroy(&rt->lock);
    oclw_allocator heap = rt->heap;
    if (quiet) oclw__free(&heap, rt); /* A late callback needs it. */
    return status;
}

OCLW_API oclw_runtime *oclw_open(const oclw_desc *desc) {
    static const oclw_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    if (OCLW__ENTER(desc)) return NULL;
    bool paired = !desc->allocator.alloc == !desc->allocator.free;
    oclw_runtime *rt = paired ? OCLW__NEW(&desc->allocator, oclw_runtime, 1) : NULL;
    if (!rt) {
        oclw__quiet_begin();
        if (paired)
            oclw__fail_memory(NULL, "a runtime");
        else
            (void)OCLW__FAIL(NULL, OCLW_ERROR_INVALID,
                             "cannot open with half an allocator: set both alloc and free");
        oclw__quiet_end();
        oclw__log(&desc->logger, OCLW_LOG_ERROR, oclw_error_message());
        return NULL;
    }
    rt->heap = desc->allocator;
    rt->logger = desc->logger;
    rt->check = desc->check || oclw__env_flag("OCLW_CHECK", false);
    rt->adapts = !desc->no_adapt && !rt->check && oclw__env_flag("OCLW_ADAPT", true);
    oclw__mutex_init(&rt->lock);
    oclw__watch_threads();
    if (!oclw__devices_open(rt, desc) && !oclw__trace_open(rt, desc) &&
        !oclw__cache_open(rt, desc)) {
        for (size_t i = 0; i < rt->device_count; i++) {
            oclw__pool_open(&rt->devices[i], desc->pool_limit);
            oclw__check_open(&rt->devices[i]);
        }
        oclw__exit_enlist(rt);
        return rt;
    }
    (void)oclw__destroy(rt);
    return NULL;
}

OCLW_API oclw_status oclw_wait(oclw_runtime *rt) {
    OCLW__TRY(OCLW__ENTER(rt));
    (void)oclw__each_queue_of(rt, oclw__queue_settle);
    return oclw__first_failure(rt);
}

OCLW_API oclw_status oclw_finish(oclw_runtime *rt) {
    OCLW__TRY(OCLW__ENTER(rt));
    (void)oclw__each_root(rt, true, oclw__root_finish);
    return oclw_wait(rt);
}

OCLW_API oclw_status oclw_close(oclw_runtime *rt) {
    OCLW__TRY(OCLW__ENTER(rt));
    OCLW__EACH (oclw_event, event, rt->events) (void)oclw__gate_open(rt, &event->gate, true);
    (void)oclw__each_queue_of(rt, oclw__queue_wait);
    (void)oclw__each_root(rt, false, oclw__root_end_loans);
    (void)oclw_finish(rt);
    return oclw__destroy(rt);
}
