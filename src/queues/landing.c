/* -- Reads that land late ------------------------------------------------------------------------
 *
 * NVIDIA's driver stages a small read, and copies it to the user's memory only once the host hears
 * that it is done. A write from that memory gets the old bytes, in the same queue or behind an
 * event. So a queue notes where such reads go, and a write from there waits for the host's word. */

static void oclw__landing_note(oclw__use read, const void *host, size_t size) {
    oclw_queue *queue = read.queue;
    uintptr_t start = (uintptr_t)host, end = start + size;
    oclw__lock(&queue->lock);
    bool others = queue->landing.serial > queue->completed;
    queue->landing.start = others ? OCLW__MIN(queue->landing.start, start) : start;
    queue->landing.end = others ? OCLW__MAX(queue->landing.end, end) : end;
    queue->landing.serial = OCLW__MAX(queue->landing.serial, read.serial);
    oclw__unlock(&queue->lock);
}

/* For when the host must not wait: its word comes through a user event, which a callback sets. */
typedef struct {
    oclw__link link; /* in rt->relays, as releasing the event in the callback crashes the driver */
    oclw_runtime *rt;
    cl_event landed;
    oclw__atomic spent;
} oclw__relay;

static void CL_CALLBACK oclw__relay_fire(cl_event read, cl_int state, void *user) {
    oclw__relay *relay = (oclw__relay *)user;
    oclw_runtime *rt = relay->rt;
    (void)read;
    (void)oclw__cl.SetUserEventStatus(relay->landed, state);
    oclw__atomic_add(&relay->spent, 1);
    oclw__atomic_add(&rt->callbacks, -1);
}

/* Frees the oldest relays, for as long as they have fired. */
static void oclw__relays_sweep(oclw_runtime *rt) {
    oclw__lock(&rt->lock);
    for (oclw__relay *relay;
         (relay = (oclw__relay *)rt->relays.last) && oclw__atomic_get(&relay->spent);) {
        oclw__list_remove(&rt->relays, &relay->link);
        oclw__cl.ReleaseEvent(relay->landed);
        oclw__free(&rt->heap, relay);
    }
    oclw__unlock(&rt->lock);
}

static cl_int oclw__landing_after(oclw__command *command, cl_event read) {
    oclw_device *device = command->queue->device;
    oclw_runtime *rt = device->rt;
    oclw__relays_sweep(rt);
    cl_int error = CL_OUT_OF_HOST_MEMORY;
    oclw__relay *relay = OCLW__NEW(&rt->heap, oclw__relay, 1);
    if (relay) relay->landed = oclw__cl.CreateUserEvent(device->context, &error);
    if (error) {
        oclw__free(&rt->heap, relay);
        return error;
    }
    relay->rt = rt;
    oclw__atomic_add(&rt->callbacks, 1);
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->relays, &relay->link);
    oclw__unlock(&rt->lock);
    error = oclw__command_after_handle(command, relay->landed);
    if (!error) error = oclw__cl.SetEventCallback(read, CL_COMPLETE, oclw__relay_fire, relay);
    if (error) oclw__relay_fire(read, CL_COMPLETE, relay);
    return error;
}

static oclw_status oclw__landing_await_on(oclw_queue *queue, oclw__command *command,
                                          const void *host, size_t size) {
    cl_event fence = NULL;
    oclw__lock(&queue->lock);
    oclw__use read = {queue, queue->landing.serial};
    bool pending = read.serial > queue->completed && (uintptr_t)host < queue->landing.end &&
                   queue->landing.start < (uintptr_t)host + size;
    bool relays = pending && oclw__gated(queue->device);
    cl_int error = relays ? oclw__fence_ensure(read) : CL_SUCCESS;
    if (relays && !error) oclw__cl.RetainEvent(fence = oclw__fence_for(read)->event);
    bool in_order = queue->in_order;
    oclw__unlock(&queue->lock);
    if (pending && !relays) return in_order ? oclw__use_wait(read) : oclw__queue_wait(queue);
    if (fence) {
        error = oclw__landing_after(command, fence);
        oclw__cl.ReleaseEvent(fence);
    }
    return error ? oclw__command_order_failed(command, error) : OCLW_OK;
}

/* Holds a write from this memory back until earlier reads into it have landed. */
static oclw_status oclw__landing_await(oclw__command *command, const void *host, size_t size) {
    oclw__list queues = oclw__queues_of(command->queue->device);
    OCLW__EACH (oclw_queue, queue, queues)
        OCLW__TRY(oclw__landing_await_on(queue, command, host, size));
    return OCLW_OK;
}
