/* -- Waiting, and learning what is done -------------------------------------------------------- */

/* The first fence that shows the use to be done, or NULL. The queue is locked. */
static oclw__fence *oclw__fence_for(oclw__use use) {
    size_t low = 0, high = use.queue->fence_count;
    while (low < high) { /* Behind a user event, there can be any number. */
        size_t middle = low + (high - low) / 2;
        if (use.queue->fences[middle].serial < use.serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low < use.queue->fence_count ? &use.queue->fences[low] : NULL;
}

/* Whether the use is done or has a fence after it, so that waiting for it need not take in the
 * whole queue. The queue is locked. */
static inline bool oclw__fenced(oclw__use use) {
    const oclw_queue *queue = use.queue;
    return use.serial <= queue->completed ||
           (queue->fence_count && use.serial <= queue->fences[queue->fence_count - 1].serial);
}

/* Makes room for the two fences that a command can add. It allocates only if the host could not
 * wait for older ones. The queue is locked. */
static bool oclw__fence_reserve(oclw_queue *queue) {
    if (queue->fence_count + 2 <= queue->fence_capacity) return true;
    void *fences = oclw__grow(&queue->device->rt->heap, queue->fences, &queue->fence_capacity,
                              queue->fence_count + 2, sizeof *queue->fences);
    if (fences) queue->fences = (oclw__fence *)fences;
    return fences != NULL;
}

/* Takes over an event that marks the end of the last command. The queue is locked. */
static void oclw__fence_add(oclw_queue *queue, cl_event event, bool dependent,
                            oclw__record *record) {
    oclw__fence fence = {queue->submitted, event, dependent, record};
    queue->fences[queue->fence_count++] = fence;
    queue->results = 0;
}

/* Sees that a fence shows the use to be done. The queue is locked. */
static cl_int oclw__fence_ensure(oclw__use use) {
    if (oclw__fenced(use)) return CL_SUCCESS;
    if (!oclw__fence_reserve(use.queue)) return CL_OUT_OF_HOST_MEMORY;
    cl_event event = NULL;
    cl_int error = oclw__cl.EnqueueMarkerWithWaitList(use.queue->handle, 0, NULL, &event);
    if (!error) oclw__fence_add(use.queue, event, false, NULL);
    return error;
}

/* The queue is locked. */
static cl_int oclw__fence_now(oclw_queue *queue) {
    oclw__use last = {queue, queue->submitted};
    return oclw__fence_ensure(last);
}

/* Drops the fences up to `serial`, and returns the first failure among them. It stops at one that
 * has not ended, unless a wait has shown that `all_ended`. The queue is locked. */
static cl_int oclw__reap(oclw_queue *queue, uint64_t serial, bool all_ended) {
    cl_int error = CL_SUCCESS;
    size_t count = 0;
    for (; count < queue->fence_count && queue->fences[count].serial <= serial; count++) {
        oclw__fence *fence = &queue->fences[count];
        cl_int state = oclw__event_status(fence->event);
        if (state > CL_COMPLETE && !all_ended) break;
        /* Intel's driver calls a command complete that it has dropped with its wait list. */
        if (state == CL_COMPLETE && fence->dependent)
            state = oclw__cl.WaitForEvents(1, &fence->event);
        if (state < 0 && !error) error = state;
        if (state == CL_COMPLETE && fence->record) oclw__fence_trace(queue, fence);
        queue->completed = OCLW__MAX(queue->completed, fence->serial);
        oclw__free(&queue->device->rt->heap, fence->record);
        oclw__cl.ReleaseEvent(fence->event);
    }
    queue->fence_count -= count;
    if (count)
        memmove(queue->fences, queue->fences + count, queue->fence_count * sizeof(oclw__fence));
    return error;
}

/* What the host notes before it waits, with the queue unlocked. Another thread's wait may advance
 * `completed` meanwhile without hearing of a failure, so a loss is counted from `sound`. */
typedef struct {
    oclw__use use;
    bool all;       /* the wait covers every command up to that one */
    uint64_t sound; /* queue->completed before the wait */
    bool raw;       /* oclw's commands are done, so it can only be for the user's own */
    bool sleeps;    /* it is to poll before it calls the driver's wait; see sleep.c */
    uint64_t start; /* when it began, if the forecast is to learn from it; else 0 */
} oclw__watch;

/* The queue is locked. */
static oclw__watch oclw__watch_begin(oclw_queue *queue, uint64_t serial, bool all) {
    bool idle = queue->completed == queue->submitted;
    oclw__watch watch = {{queue, serial}, all, queue->completed, idle, false, 0};
    if (!queue->device->quirks.waits_spin || (idle && !oclw__atomic_get(&queue->shared)))
        return watch;
    watch.sleeps = !oclw__forecast_is_brief(&queue->forecast, watch.raw);
    watch.start = oclw__now();
    return watch;
}

/* Corrects the forecast by a wait that has just ended. The queue is locked. */
static void oclw__watch_learn(oclw__watch watch) {
    if (!watch.start) return;
    uint64_t took = oclw__now() - watch.start;
    oclw__forecast_correct(&watch.use.queue->forecast, took, watch.sleeps, watch.raw);
}

/* Takes note of a wait that gave `error`. A driver does not say which command failed, so all that
 * were not yet known to be done count as lost. */
static oclw_status oclw__watch_end(oclw__watch watch, cl_int error) {
    oclw_queue *queue = watch.use.queue;
    oclw__lock(&queue->lock);
    cl_int cause = oclw__reap(queue, watch.use.serial, watch.all);
    if (watch.all) queue->completed = OCLW__MAX(queue->completed, watch.use.serial);
    oclw__watch_learn(watch);
    if (queue->completed == queue->submitted) {
        queue->results = 0;
        queue->forecast.names = queue->forecast.load = 0;
    }
    oclw__staged_prune(queue);
    if (cause) error = cause;
    if (error) oclw__loss_note(queue, watch.sound);
    oclw__unlock(&queue->lock);
    if (!error) return OCLW_OK;
    oclw_status status = OCLW__FAIL_CL(queue->device, error, "complete the queued work");
    oclw__loss_told(queue);
    return status;
}

static cl_int oclw__wait_and_release(cl_event event) {
    cl_int error = oclw__cl.WaitForEvents(1, &event);
    oclw__cl.ReleaseEvent(event);
    return error;
}

/* Whether clFinish and blocking transfers really wait for all earlier commands of their queue. */
static bool oclw__blocking_works(const oclw_device *device) { return !device->quirks.weak_finish; }

static cl_int oclw__finish(const oclw_device *device, cl_command_queue handle) {
    if (oclw__blocking_works(device) && !device->quirks.finish_locks)
        return oclw__cl.Finish(handle);
    /* Not clFinish after the marker, since another thread may flush in between. */
    cl_event last = NULL;
    cl_int error = oclw__cl.EnqueueMarkerWithWaitList(handle, 0, NULL, &last);
    if (!error) return oclw__wait_and_release(last);
    (void)oclw__cl.Finish(handle);
    return error;
}

static oclw_status oclw__queue_wait(oclw_queue *queue) {
    oclw__lock(&queue->lock);
    oclw__watch watch = oclw__watch_begin(queue, queue->submitted, true);
    cl_command_queue handle = queue->handle;
    bool may_be_freed = handle && !queue->own;
    if (may_be_freed) oclw__cl.RetainCommandQueue(handle);
    oclw__unlock(&queue->lock);
    if (!handle) return OCLW_OK;
    /* After a sleep, clFinish would take in what other threads have added meanwhile. */
    cl_event marker = NULL;
    if (watch.sleeps) (void)oclw__sleep_behind(queue->device, handle, &marker);
    cl_int error = marker ? oclw__wait_and_release(marker) : oclw__finish(queue->device, handle);
    if (may_be_freed) oclw__cl.ReleaseCommandQueue(handle);
    return oclw__watch_end(watch, error);
}

/* Waits for the first fence at or after the use, or if there is none for the whole queue. */
static oclw_status oclw__use_wait(oclw__use use) {
    oclw_queue *queue = use.queue;
    if (!queue) return OCLW_OK;
    oclw__lock(&queue->lock);
    bool done = use.serial <= queue->completed;
    /* A wait for the whole queue could take in what another thread is about to put behind a gate.
     */
    if (!done && oclw__gated(queue->device->rt)) (void)oclw__fence_ensure(use);
    oclw__fence *fence = done ? NULL : oclw__fence_for(use);
    if (!fence) {
        oclw__unlock(&queue->lock);
        return done ? OCLW_OK : oclw__queue_wait(queue);
    }
    oclw__watch watch = oclw__watch_begin(queue, fence->serial, queue->in_order);
    cl_event event = fence->event;
    oclw__cl.RetainEvent(event);
    if (watch.sleeps) (void)oclw__flush(queue->device, queue->handle);
    oclw__unlock(&queue->lock);
    if (watch.sleeps) (void)oclw__sleep_until(queue->device, NULL, event);
    return oclw__watch_end(watch, oclw__wait_and_release(event));
}

static uint64_t oclw__queue_submitted(oclw_queue *queue) {
    oclw__lock(&queue->lock);
    uint64_t serial = queue->submitted;
    oclw__unlock(&queue->lock);
    return serial;
}

/* Whether the queue has commands that a wait for this use would not cover. With serial 0: whether
 * it has any that are not known to be done. */
static bool oclw__work_beyond(oclw__use use) {
    oclw_queue *queue = use.queue;
    oclw__lock(&queue->lock);
    uint64_t reach = queue->completed;
    if (use.serial > reach) {
        oclw__fence *fence = oclw__fence_for(use);
        reach = fence ? fence->serial : queue->submitted;
    }
    bool beyond = reach < queue->submitted;
    oclw__unlock(&queue->lock);
    return beyond;
}

/* The queue has been waited for. */
static void oclw__queue_destroy(oclw_queue *queue) {
    const oclw_allocator *heap = &queue->device->rt->heap;
    oclw__list_remove(&queue->device->queues, &queue->link);
    if (queue->handle && !queue->device->quirks.fragile_queues)
        oclw__cl.ReleaseCommandQueue(queue->handle);
    if (queue->twin) oclw__cl.ReleaseCommandQueue(queue->twin);
    oclw__mutex_destroy(&queue->lock);
    oclw__free(heap, queue->fences);
    oclw__free(heap, queue->landings);
    oclw__free(heap, queue->earlier_losses);
    oclw__free(heap, queue->senders);
    oclw__free(heap, queue);
}

OCLW_API oclw_status oclw_queue_flush(oclw_queue *queue) {
    OCLW__TRY(OCLW__ENTER(queue));
    OCLW__TRY(oclw__queue_usable(queue->device->rt, queue));
    return oclw__queue_flush(queue);
}

/* What oclw_wait does to each queue: waits, and reports any lost work of this thread's not yet
 * told. */
static oclw_status oclw__queue_settle(oclw_queue *queue) {
    OCLW__TRY(oclw__queue_wait(queue));
    bool untold = oclw__loss_stands(queue, false) && !oclw__has_failed(queue->device->rt);
    return untold ? oclw__fail_lost(queue->device, "this thread's commands") : OCLW_OK;
}

OCLW_API oclw_status oclw_queue_wait(oclw_queue *queue) {
    OCLW__TRY(OCLW__ENTER(queue));
    OCLW__TRY(oclw__queue_usable(queue->device->rt, queue));
    OCLW__TRY(oclw__queue_wait(queue));
    return oclw__loss_stands(queue, true) ? oclw__fail_lost(queue->device, "a queue's commands")
                                          : OCLW_OK;
}

OCLW_API oclw_status oclw_queue_free(oclw_queue *queue) {
    if (!queue) return oclw_error_status();
    OCLW__TRY(OCLW__ENTER(queue));
    oclw_device *device = queue->device;
    OCLW__TRY(oclw__queue_usable(device->rt, queue));
    if (queue->own)
        return OCLW__FAIL(device->rt, OCLW_ERROR_INVALID,
                          "cannot free the default queue of %s: oclw_close does that",
                          device->info->name);
    if (oclw__atomic_get(&queue->loans))
        return OCLW__FAIL(device->rt, OCLW_ERROR_INVALID,
                          "cannot free a queue of %s: a cl_mem is lent on it; release that first",
                          device->info->name);
    oclw_status status = oclw__queue_wait(queue);
    oclw__lock(&device->lock);
    oclw__lock(&queue->lock);
    cl_command_queue handle = queue->handle;
    queue->handle = NULL;
    oclw__unlock(&queue->lock);
    oclw__unlock(&device->lock);
    oclw__cl.ReleaseCommandQueue(handle);
    return status;
}
