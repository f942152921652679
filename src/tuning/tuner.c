/* -- The tuner: what a runtime's kernels share for their trials -------------------------------- */

/* A device's track: oclw's own queue for trials and samples. They need times, which the user's
 * queues may not give. */
typedef struct {
    oclw__mutex lock; /* guards the rest but `survey`; only ever tried, so that no launch waits */
    oclw_queue *queue;
    oclw_queue *guest; /* the user's queue that it last worked for */
    cl_event end;      /* of that work */

    oclw_program *survey; /* under rt->lock; see survey.c */
} oclw__track;

/* What a command has taken, once it is done. */
typedef struct {
    cl_event first, last; /* retained; NULL if there was no command */
    uint64_t by_host;     /* nanoseconds, if the host has timed it instead */
} oclw__timing;

/* A trial that has been enqueued. One allocation, with its tallies. */
typedef struct {
    oclw__link link;
    oclw__trial *trial; /* in the search's wave */
    double estimate;    /* what the ledger was charged */
    oclw__timing opening, plain, best, candidate, closing;
    struct oclw__tally *tallies; /* for each parameter; `closing` is the read that fills them */
    bool reading; /* that read has been asked for, and even if that failed it may run */
} oclw__flight;

struct oclw__tuner {
    oclw__track *tracks; /* for each device */
    oclw__list orphans;  /* flights that have outlived their kernels; under rt->lock */
};

static void oclw__timing_drop(oclw__timing *timing) {
    if (timing->first) oclw__cl.ReleaseEvent(timing->first);
    if (timing->last) oclw__cl.ReleaseEvent(timing->last);
    timing->first = timing->last = NULL;
}

/* `event` may be NULL, and stays the caller's. */
static void oclw__timing_keep(oclw__timing *timing, const oclw_event *event) {
    if (!event) return;
    oclw__timing_drop(timing);
    timing->first = event->first ? event->first : event->handle;
    timing->last = event->handle;
    oclw__cl.RetainEvent(timing->first);
    oclw__cl.RetainEvent(timing->last);
}

static void oclw__timing_take(oclw__timing *timing, oclw_event *event) {
    oclw__timing_keep(timing, event);
    if (event) (void)oclw_event_free(event);
}

static bool oclw__timing_pending(const oclw__timing *timing) {
    return timing->last && oclw__event_status(timing->last) > CL_COMPLETE;
}

/* From the start of one to the end of another. Negative if either has failed, or has no times. */
static double oclw__timing_span(const oclw__timing *from, const oclw__timing *to) {
    cl_ulong start = 0, end = 0;
    if (!from->first || !to->last || oclw__event_status(to->last) != CL_COMPLETE ||
        oclw__event_time(from->first, CL_PROFILING_COMMAND_START, &start) ||
        oclw__event_time(to->last, CL_PROFILING_COMMAND_END, &end) || end < start)
        return -1;
    return (double)(end - start) * 1e-9;
}

static double oclw__timing_seconds(const oclw__timing *timing) {
    return timing->by_host ? (double)timing->by_host * 1e-9 : oclw__timing_span(timing, timing);
}

/* Nothing writes its tallies any more. */
static void oclw__flight_free(oclw_runtime *rt, oclw__flight *flight) {
    oclw__timing *timings[] = {&flight->opening, &flight->plain, &flight->best, &flight->candidate,
                               &flight->closing};
    for (size_t i = 0; i < OCLW__COUNT(timings); i++) oclw__timing_drop(timings[i]);
    oclw__free(&rt->heap, flight);
}

/* Adopts the flights, and frees those that the device is done with. It cannot wait for the others,
 * which may be behind a user event. */
static void oclw__flights_abandon(oclw_runtime *rt, oclw__list *flights) {
    oclw__list *orphans = &rt->tuner->orphans;
    oclw__lock(&rt->lock);
    for (oclw__link *link; (link = flights->first) != NULL; oclw__list_add(orphans, link))
        oclw__list_remove(flights, link);
    for (oclw__link *link = orphans->first, *next; link; link = next) {
        next = link->next;
        oclw__flight *flight = (oclw__flight *)link;
        if (flight->reading && (!flight->closing.last || oclw__timing_pending(&flight->closing)))
            continue;
        oclw__list_remove(orphans, link);
        oclw__flight_free(rt, flight);
    }
    oclw__unlock(&rt->lock);
}

/* A queue that only oclw knows of. Its commands have times, but stay out of the user's profile. */
static oclw_queue *oclw__trial_queue(oclw_device *device, bool lasting) {
    const oclw_queue_desc desc = {true, false, "tuning"};
    oclw__lock(&device->lock);
    oclw_queue *queue = oclw__queue_open(device, &desc, lasting);
    oclw__unlock(&device->lock);
    if (!queue) return NULL;
    oclw__lock(&queue->lock);
    queue->profiling = false;
    oclw__unlock(&queue->lock);
    return queue;
}

/* Learns which of the track's commands are done, as some programs never wait for more than their
 * own queue. Until then they hold events, and count as users of the buffers that they read, which
 * keeps the user's launches off their fast path. */
static void oclw__track_reap(const oclw_device *device) {
    oclw__track *track = &device->rt->tuner->tracks[device->index];
    if (!oclw__try_lock(&track->lock)) return;
    oclw_queue *queue = track->queue;
    oclw__unlock(&track->lock);
    if (!queue) return;
    oclw__lock(&queue->lock);
    oclw__watch glance = oclw__watch_begin(queue, queue->submitted, false);
    oclw__unlock(&queue->lock);
    (void)oclw__watch_end(glance, CL_SUCCESS);
}

/* Whether it can take more without making the host wait. */
static bool oclw__track_has_room(const oclw__track *track) {
    oclw__lock(&track->queue->lock);
    bool room = track->queue->fence_count < OCLW__MAX_FENCES / 2;
    oclw__unlock(&track->queue->lock);
    return room;
}

static oclw_status oclw__marker(oclw_queue *queue, oclw_event *const *wait, size_t wait_count,
                                oclw_event **event) {
    oclw_command_desc desc = {queue, wait, wait_count, event};
    return oclw__do_nothing(queue->device->rt, &desc);
}

/* Takes the device's track, and puts what follows on it where the described command would run.
 * Returns NULL if the track is in use, or could come to wait for a user event. */
static oclw__track *oclw__track_enter(const oclw_command_desc *desc) {
    oclw_queue *guest = desc->queue;
    oclw_runtime *rt = guest->device->rt;
    oclw__track *track = &rt->tuner->tracks[guest->device->index];
    if (!guest->in_order || oclw__gated(rt) || !oclw__try_lock(&track->lock)) return NULL;
    if (!track->queue) track->queue = oclw__trial_queue(guest->device, true);
    /* One of the user's queues must not come to wait for another. */
    bool vacant = track->guest == guest || !track->end || oclw__event_status(track->end) <= 0;
    oclw_event *start = NULL;
    bool entered = track->queue && vacant && oclw__track_has_room(track) &&
                   !oclw__marker(guest, desc->wait, desc->wait_count, &start) && !oclw__gated(rt) &&
                   !oclw__marker(track->queue, &start, 1, NULL);
    if (start) (void)oclw_event_free(start);
    if (entered) track->guest = guest;
    if (!entered) oclw__unlock(&track->lock);
    return entered ? track : NULL;
}

/* Puts the guest's next command after the track's work, which so has the device to itself. Returns
 * false if that has failed. */
static bool oclw__track_leave(oclw__track *track) {
    oclw_event *end = NULL;
    bool ordered =
        !oclw__marker(track->queue, NULL, 0, &end) && !oclw__marker(track->guest, &end, 1, NULL);
    if (end && track->end) oclw__cl.ReleaseEvent(track->end);
    if (end) oclw__cl.RetainEvent(track->end = end->handle);
    if (end) (void)oclw_event_free(end);
    oclw__unlock(&track->lock);
    return ordered;
}

static oclw_status oclw__tuner_open(oclw_runtime *rt, const oclw_desc *desc) {
    if (!rt->device_count) return OCLW_OK;
    rt->tuner = (struct oclw__tuner *)oclw__alloc(
        &rt->heap, 1, sizeof *rt->tuner + rt->device_count * sizeof(oclw__track));
    if (!rt->tuner) return oclw__fail_memory(rt, "a runtime");
    /* The checks of OCLW_CHECK make every launch wait, and its times mean nothing. */
    rt->adapts = !desc->no_adapt && !rt->check && oclw__env_flag("OCLW_ADAPT", true);
    rt->tuner->tracks = (oclw__track *)(rt->tuner + 1);
    for (size_t i = 0; i < rt->device_count; i++) oclw__mutex_init(&rt->tuner->tracks[i].lock);
    return OCLW_OK;
}

/* Every queue has been waited for, and every kernel freed. */
static void oclw__tuner_close(oclw_runtime *rt) {
    struct oclw__tuner *tuner = rt->tuner;
    if (!tuner) return;
    for (oclw__link *link = tuner->orphans.first, *next; link; link = next) {
        next = link->next;
        oclw__flight_free(rt, (oclw__flight *)link);
    }
    for (size_t i = 0; i < rt->device_count; i++) {
        if (tuner->tracks[i].end) oclw__cl.ReleaseEvent(tuner->tracks[i].end);
        oclw__mutex_destroy(&tuner->tracks[i].lock);
    }
    oclw__free(&rt->heap, tuner);
    rt->tuner = NULL;
}
