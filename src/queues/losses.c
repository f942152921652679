/* -- Lost work: commands that the driver accepted, and then may not have run ----------------------
 *
 * A driver reports a failure once, to whichever wait comes first, and does not say which command
 * failed. So a queue remembers which of its commands may have been hit, for their buffers and
 * events to ask later, and which threads sent them, so that each hears of it at its next wait. */

/* Moves this thread's entry to the front, and drops those with nothing left to hear of. */
static bool oclw__sender_promote(oclw_queue *queue) {
    oclw__sender own = {oclw__thread_number(), 0, false, 0};
    void *room = oclw__grow(&queue->device->rt->heap, queue->senders, &queue->sender_capacity,
                            queue->sender_count + 1, sizeof own);
    if (!room) return false;
    oclw__sender *senders = queue->senders = (oclw__sender *)room;
    size_t kept = 0;
    for (size_t i = 0; i < queue->sender_count; i++) {
        if (senders[i].thread == own.thread)
            own = senders[i];
        else if (senders[i].lost || senders[i].serial > queue->completed)
            senders[kept++] = senders[i];
    }
    memmove(senders + 1, senders, kept * sizeof own);
    senders[0] = own;
    queue->sender_count = kept + 1;
    return true;
}

/* Notes that this thread is about to send a command. False if there is no memory. The queue is
 * locked. */
static inline bool oclw__sender_note(oclw_queue *queue) {
    bool in_front = queue->sender_count && queue->senders[0].thread == oclw__thread_number();
    if (!in_front && !oclw__sender_promote(queue)) return false;
    queue->senders[0].serial = queue->submitted + 1;
    return true;
}

/* Counts as lost every command after serial `sound`, the last known to be good. The queue is
 * locked. */
static void oclw__loss_note(oclw_queue *queue, uint64_t sound) {
    oclw__loss *last = &queue->last_loss;
    void *earlier = last->until && last->until < sound
                        ? oclw__grow(&queue->device->rt->heap, queue->earlier_losses,
                                     &queue->loss_capacity, queue->loss_count + 1, sizeof *last)
                        : NULL;
    if (earlier) {
        queue->earlier_losses = (oclw__loss *)earlier;
        queue->earlier_losses[queue->loss_count++] = *last;
    }
    /* Otherwise it merges with the last loss. With no memory, so do the commands between. */
    if (earlier || !last->until || sound < last->after) last->after = sound;
    last->until = queue->submitted;
    for (oclw__sender *s = queue->senders; s < queue->senders + queue->sender_count; s++)
        if (s->serial > sound) s->lost = true, s->ticket = 0;
    oclw__atomic_add(&queue->device->rt->losses, 1);
}

typedef enum { OCLW__PENDING, OCLW__DONE, OCLW__LOST } oclw__fate;

/* What is known so far. It does not ask the driver. */
static oclw__fate oclw__use_fate(oclw__use use) {
    oclw_queue *queue = use.queue;
    if (!queue) return OCLW__DONE;
    oclw__lock(&queue->lock);
    const oclw__loss *loss = &queue->last_loss;
    for (size_t i = queue->loss_count; i && use.serial <= loss->after;)
        loss = &queue->earlier_losses[--i];
    oclw__fate fate = use.serial > loss->after && use.serial <= loss->until ? OCLW__LOST
                      : use.serial <= queue->completed                      ? OCLW__DONE
                                                                            : OCLW__PENDING;
    oclw__unlock(&queue->lock);
    return fate;
}

/* Whether a wait has shown it to have ended, well or not. It does not ask the driver. */
static bool oclw__use_done(oclw__use use) {
    oclw__lock(&use.queue->lock);
    bool done = use.serial <= use.queue->completed;
    oclw__unlock(&use.queue->lock);
    return done;
}

static bool oclw__use_lost(oclw__use use) { return oclw__use_fate(use) == OCLW__LOST; }

/* This thread's entry, if it has lost work on the queue. The queue is locked. */
static oclw__sender *oclw__sender_if_lost(oclw_queue *queue) {
    for (oclw__sender *s = queue->senders; s < queue->sender_count + queue->senders; s++)
        if (s->lost && s->thread == oclw__thread_number()) return s;
    return NULL;
}

/* Links the failure that this thread has just reported to the queue, so that clearing it clears the
 * loss. */
static void oclw__loss_told(oclw_queue *queue) {
    oclw_runtime *rt = queue->device->rt;
    oclw__lock(&queue->lock);
    oclw__sender *own = oclw__sender_if_lost(queue);
    if (own) own->ticket = oclw__ticket(rt);
    queue->failure = oclw__failure_number(rt);
    oclw__unlock(&queue->lock);
}

/* Whether this thread has lost work on the queue that it has yet to hear of, or to clear. With
 * `anyones`, a loss that another thread has reported and not cleared counts too. */
static bool oclw__loss_stands(oclw_queue *queue, bool anyones) {
    oclw_runtime *rt = queue->device->rt;
    if (!oclw__atomic_get(&rt->losses)) return false;
    oclw__lock(&queue->lock);
    oclw__sender *own = oclw__sender_if_lost(queue);
    if (own && own->ticket) own->lost = oclw__ticket_stands(rt, own->ticket);
    if (own && !own->ticket) own->ticket = oclw__ticket(rt);
    bool stands = (own && own->lost) || (anyones && oclw__failure_stands(rt, queue->failure));
    oclw__unlock(&queue->lock);
    return stands;
}

static oclw_status oclw__fail_lost(oclw_device *device, const char *what) {
    return OCLW__FAIL(device->rt, OCLW_ERROR_STALE,
                      "cannot vouch for %s on %s: an earlier wait found that work on the queue had "
                      "failed; call oclw_clear_error, and run it again",
                      what, device->info->name);
}
