/* -- Gates: user events, and the queues that are behind them --------------------------------------
 *
 * A gate is a user event, oclw's own or an adopted one, and is shut until it is signalled. A queue
 * is gated from when a command on it waits for a shut gate, or for work on a gated queue, until no
 * gate is shut. So is any queue that raw commands can reach, as oclw cannot see their wait lists.
 *
 * Gated work may be waiting for the very thread that is calling oclw. So one rule holds in every
 * layer: never wait for it unless the user asked to. Code that would wait only to save time or
 * memory takes its slower way instead. */

typedef struct {
    oclw__link link;  /* in rt->adopted_gates, while it is adopted and shut */
    cl_event adopted; /* its owner signals it; NULL for a gate of oclw's own */
    /* An OpenCL event serves one context, so oclw's own gate has one for each device, made when a
     * command there first waits for it. */
    cl_event *handles;
    bool shut;    /* as far as oclw knows; rt->gates counts these */
    bool awaited; /* a command has waited for it while it was shut */
} oclw__gate;     /* Guarded by rt->lock. */

/* Nobody tells oclw when an adopted gate is signalled. So this asks the driver, until it finds one
 * that is still shut. */
OCLW__COLD static void oclw__gates_poll(oclw_runtime *rt) {
    oclw__lock(&rt->lock);
    for (oclw__gate *gate; (gate = (oclw__gate *)rt->adopted_gates.first) != NULL &&
                           oclw__event_status(gate->adopted) <= CL_COMPLETE;) {
        gate->shut = false;
        oclw__list_remove(&rt->adopted_gates, &gate->link);
        oclw__atomic_add(&rt->gates, -1);
    }
    oclw__unlock(&rt->lock);
}

/* Whether any gate is shut. rt->lock is not held. */
static inline bool oclw__gated(oclw_runtime *rt) {
    if (!oclw__atomic_get(&rt->gates)) return false;
    oclw__gates_poll(rt);
    return oclw__atomic_get(&rt->gates) != 0;
}

static inline bool oclw__queue_gated(oclw_queue *queue) {
    oclw_runtime *rt = queue->device->rt;
    return oclw__gated(rt) &&
           (oclw__atomic_get(&queue->shared) ||
            oclw__atomic_get(&queue->gate_round) == oclw__atomic_get(&rt->gate_round));
}

/* Whether waiting for the use may be waiting for a gate. Its queue is not locked. */
static bool oclw__use_gated(oclw__use use) {
    return use.queue && oclw__queue_gated(use.queue) && !oclw__use_done(use);
}

/* `adopted` is NULL for a gate of oclw's own. */
static void oclw__gate_shut(oclw_runtime *rt, oclw__gate *gate, cl_event adopted) {
    oclw__lock(&rt->lock);
    gate->shut = true;
    gate->adopted = adopted;
    if (adopted) oclw__list_add(&rt->adopted_gates, &gate->link);
    if (!oclw__atomic_get(&rt->gates)) oclw__atomic_add(&rt->gate_round, 1);
    oclw__atomic_add(&rt->gates, 1);
    oclw__unlock(&rt->lock);
}

/* Makes a shut gate of oclw's own. *handle is the caller's to release. */
static oclw_status oclw__gate_create(oclw_device *device, oclw__gate *gate, cl_event *handle) {
    oclw_runtime *rt = device->rt;
    gate->handles = OCLW__NEW(&rt->heap, cl_event, rt->device_count);
    if (!gate->handles) return oclw__fail_memory(rt, "a user event");
    cl_int error = CL_SUCCESS;
    *handle = gate->handles[device->index] = oclw__cl.CreateUserEvent(device->context, &error);
    if (error) return OCLW__FAIL_CL(device, error, "create a user event");
    oclw__cl.RetainEvent(*handle);
    oclw__gate_shut(rt, gate, NULL);
    return OCLW_OK;
}

static void oclw__gate_destroy(oclw_runtime *rt, oclw__gate *gate) {
    for (size_t i = 0; gate->handles && i < rt->device_count; i++)
        if (gate->handles[i]) oclw__cl.ReleaseEvent(gate->handles[i]);
    oclw__free(&rt->heap, gate->handles);
}

/* What a command on `device` must wait for to be behind oclw's own gate: NULL once it is open. */
static oclw_status oclw__gate_handle(oclw_device *device, oclw__gate *gate, cl_event *handle) {
    cl_int error = CL_SUCCESS;
    cl_event *kept = &gate->handles[device->index];
    oclw__lock(&device->rt->lock);
    if (gate->shut && !*kept) *kept = oclw__cl.CreateUserEvent(device->context, &error);
    *handle = gate->shut ? *kept : NULL;
    if (*handle) gate->awaited = true;
    oclw__unlock(&device->rt->lock);
    return error ? OCLW__FAIL_CL(device, error, "wait for a user event") : OCLW_OK;
}

/* A flush that runs the queue to its end would never return from behind a gate. */
static bool oclw__gate_bars_flush(const oclw_device *device) {
    return device->quirks.flush_blocks && oclw__gated(device->rt);
}

static cl_int oclw__flush(const oclw_device *device, cl_command_queue handle) {
    return !handle || oclw__gate_bars_flush(device) ? CL_SUCCESS : oclw__cl.Flush(handle);
}

static oclw_status oclw__queue_flush(oclw_queue *queue) {
    oclw__lock(&queue->lock);
    cl_int error = oclw__flush(queue->device, queue->handle);
    oclw__unlock(&queue->lock);
    return error ? OCLW__FAIL_CL(queue->device, error, "flush a queue") : OCLW_OK;
}

/* Signals oclw's own gate, or stops counting an adopted one. Does nothing unless it is shut.
 * `abandoned` says that it is being freed, which is an error if commands are behind it. */
static oclw_status oclw__gate_open(oclw_runtime *rt, oclw__gate *gate, bool abandoned) {
    oclw__lock(&rt->lock);
    bool shut = gate->shut;
    gate->shut = false;
    if (shut && gate->adopted) oclw__list_remove(&rt->adopted_gates, &gate->link);
    oclw__unlock(&rt->lock);
    if (!shut) return OCLW_OK;

    oclw_status status = OCLW_OK;
    for (size_t i = 0; gate->handles && i < rt->device_count; i++) {
        cl_event handle = gate->handles[i];
        if (!handle || !oclw__cl.SetUserEventStatus(handle, CL_COMPLETE)) continue;
        /* Try once more, since the commands behind it would otherwise wait for ever. */
        cl_int error = oclw__cl.SetUserEventStatus(handle, CL_COMPLETE);
        if (error) status = OCLW__FAIL_CL(&rt->devices[i], error, "signal a user event");
    }
    OCLW__TRY(status);
    oclw__lock(&rt->lock);
    oclw__atomic_add(&rt->gates, -1);
    oclw__unlock(&rt->lock);
    for (size_t i = 0; gate->handles && i < rt->device_count; i++)
        if (rt->devices[i].quirks.flush_blocks) /* Its flushes were skipped meanwhile. */
            OCLW__TRY(oclw__each_queue(&rt->devices[i], oclw__queue_flush));
    if (!abandoned || !gate->awaited) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "a user event was freed or closed while commands waited for it, and they "
                      "have been let run; call oclw_event_signal first");
}
