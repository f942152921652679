/* -- Flushing: seeing that commands start ---------------------------------------------------------
 *
 * Most drivers get a flush after every command. Where a flush costs, commands go in batches:
 *
 *   - A command on a queue that is known to be idle is flushed at once.
 *   - The next is flushed too, with a callback for its end. It is the batch's leader.
 *   - While the leader has not ended the device is busy, so later commands are held back.
 *   - The callback flushes them. It takes no lock, as the driver may call it from anywhere.
 *
 * So no command needs a later call of the user's in order to start. */

/* A long batch is flushed after so many commands, so that the device need not run dry first. */
#define OCLW__BATCH_LIMIT 64

typedef enum { OCLW__FLUSH_NEVER, OCLW__FLUSH_NOW, OCLW__FLUSH_IN_BATCH } oclw__flush_plan;

static cl_int oclw__flush(const oclw_device *device, cl_command_queue handle) {
    return !handle || oclw__gate_bars_flush(device) ? CL_SUCCESS : oclw__cl.Flush(handle);
}

static oclw_status oclw__queue_flush(oclw_queue *queue) {
    oclw__lock(&queue->lock);
    cl_int error = oclw__flush(queue->device, queue->handle);
    oclw__unlock(&queue->lock);
    return error ? OCLW__FAIL_CL(queue->device, error, "flush a queue") : OCLW_OK;
}

/* Comes before a command is enqueued. It is `urgent` if someone is about to wait for it, or if it
 * waits for others. The queue is locked. */
static inline oclw__flush_plan oclw__flush_plan_for(oclw_queue *queue, bool urgent) {
    const oclw__quirks *quirks = &queue->device->quirks;
    if (quirks->runs_unflushed) return OCLW__FLUSH_NEVER;
    bool batches = quirks->flush_costs && !urgent && queue->in_order &&
                   queue->completed < queue->submitted && !oclw__gated(queue->device->rt);
    return batches ? OCLW__FLUSH_IN_BATCH : OCLW__FLUSH_NOW;
}

/* Whether the command will lead a batch, and so needs an event. */
static inline bool oclw__flush_needs_event(oclw_queue *queue, oclw__flush_plan plan) {
    return plan == OCLW__FLUSH_IN_BATCH && !oclw__atomic_get(&queue->batch.size);
}

static void CL_CALLBACK oclw__batch_end(cl_event leader, cl_int state, void *data) {
    oclw__batch *batch = (oclw__batch *)data;
    (void)leader, (void)state;
    (void)oclw__atomic_get(&batch->callbacks); /* Pairs with the count in oclw__batch_lead. */
    cl_command_queue handle = batch->handle;
    if (oclw__atomic_take(&batch->size) > 1) (void)oclw__cl.Flush(handle);
    oclw__atomic_add(&batch->callbacks, -1); /* From here on, the queue may be freed. */
}

/* Starts a batch by setting its leader's callback. If there is no event or that fails, there is no
 * batch, and the next command tries again. */
static void oclw__batch_lead(oclw_queue *queue, cl_event leader) {
    oclw__batch *batch = &queue->batch;
    batch->handle = queue->handle;
    oclw__atomic_add(&batch->callbacks, 1);
    if (leader && !oclw__cl.SetEventCallback(leader, CL_COMPLETE, oclw__batch_end, batch)) return;
    oclw__atomic_add(&batch->callbacks, -1);
    (void)oclw__atomic_take(&batch->size);
}

/* Comes after the command is enqueued, with its event if it has one. A flush that fails needs no
 * report, since the wait that makes up for it fails too. The queue is locked. */
static inline void oclw__flush_as_planned(oclw_queue *queue, oclw__flush_plan plan,
                                          cl_event event) {
    if (plan == OCLW__FLUSH_NEVER && !event) return;
    /* Either the callback sees this count and flushes the command, or the count starts anew. */
    long place = plan == OCLW__FLUSH_IN_BATCH ? oclw__atomic_add(&queue->batch.size, 1) : 0;
    if (place == 1) oclw__batch_lead(queue, event); /* first, as a flush may end the leader */
    if (!place || place % OCLW__BATCH_LIMIT == 1) (void)oclw__flush(queue->device, queue->handle);
}

/* Waits until a count of callbacks is zero, and returns whether it is. A driver may run one some
 * time after the wait for its event has returned, or for a failed command never. */
static bool oclw__callbacks_await(oclw__atomic *callbacks) {
    uint64_t deadline = oclw__now() + UINT64_C(5000000000);
    while (oclw__atomic_get(callbacks) && oclw__now() < deadline) oclw__yield();
    return !oclw__atomic_get(callbacks);
}
