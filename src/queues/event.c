/* -- Events: those of commands, user events, and adopted ones ---------------------------------- */

struct oclw_event {
    oclw__link link; /* in rt->events */
    oclw_device *device;
    cl_event handle;
    cl_event first;  /* of a command that took several calls, the first; else NULL */
    oclw__use use;   /* none for user events and adopted ones */
    bool freed;      /* and kept out of reuse by OCLW_CHECK */
    bool untimed;    /* its queue does not profile, though some drivers would give times */
    oclw__gate gate; /* zeros unless it is a user event */
};

static oclw_event *oclw__event_new(oclw_device *device) {
    oclw_runtime *rt = device->rt;
    oclw_event *event = OCLW__NEW(&rt->heap, oclw_event, 1);
    if (!event) {
        oclw__fail_memory(rt, "an event");
        return NULL;
    }
    event->device = device;
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->events, &event->link);
    oclw__unlock(&rt->lock);
    return event;
}

static void oclw__event_destroy(oclw_event *event) {
    oclw_runtime *rt = event->device->rt;
    oclw__lock(&rt->lock);
    oclw__list_remove(&rt->events, &event->link);
    oclw__unlock(&rt->lock);
    oclw__gate_destroy(rt, &event->gate);
    if (event->handle) oclw__cl.ReleaseEvent(event->handle);
    if (event->first) oclw__cl.ReleaseEvent(event->first);
    event->freed = true;
    oclw__handle_free(rt, &event->link);
}

/* The first step of a public call on an event. */
static oclw_status oclw__enter_event(const oclw_event *event, const char *call) {
    OCLW__TRY(oclw__enter(event, call));
    if (!event->freed) return OCLW_OK;
    return OCLW__FAIL(event->device->rt, OCLW_ERROR_INVALID,
                      "%s cannot use an event: it has been freed", call);
}

static oclw_status oclw__event_wait(oclw_event *event) {
    bool waits = !event->use.queue && oclw__event_status(event->handle) >= 0;
    if (waits && event->device->quirks.waits_spin)
        (void)oclw__sleep_until(event->device, NULL, event->handle);
    cl_int error = waits ? oclw__cl.WaitForEvents(1, &event->handle) : CL_SUCCESS;
    OCLW__TRY(oclw__use_wait(event->use));
    cl_int status = oclw__event_status(event->handle);
    if (status < 0) error = status;
    if (error) return OCLW__FAIL_CL(event->device, error, "wait for an event");
    return oclw__use_lost(event->use) ? oclw__fail_lost(event->device, "an event's command")
                                      : OCLW_OK;
}

OCLW_API oclw_event *oclw_event_create(oclw_runtime *rt) {
    oclw_device *device = NULL;
    if (OCLW__ENTER(rt) || oclw__device_or_default(rt, &device) || oclw__device_context(device))
        return NULL;
    oclw_event *event = oclw__event_new(device);
    if (!event || !oclw__gate_create(device, &event->gate, &event->handle)) return event;
    oclw__event_destroy(event);
    return NULL;
}

/* Checks an event from raw OpenCL, and flushes its queue so that others can wait for it. Returns a
 * device of its context, or NULL on failure. *shut tells whether it is an unsignalled user
 * event. */
static oclw_device *oclw__event_admit(oclw_runtime *rt, cl_event handle, bool *shut) {
    cl_context context = NULL;
    cl_command_queue queue = NULL;
    cl_int error = OCLW__GET(Event, handle, CL_EVENT_CONTEXT, context);
    if (!error) error = OCLW__GET(Event, handle, CL_EVENT_COMMAND_QUEUE, queue);
    oclw_device *device = oclw__adopter(rt, "an event", error, context, NULL);
    if (!device) return NULL;
    cl_int status = oclw__event_status(handle);
    *shut = !queue && status > CL_COMPLETE;
    /* Once it has ended, its queue may be gone. */
    if (status > CL_COMPLETE) error = oclw__flush(device, queue);
    if (!error) return device;
    (void)OCLW__FAIL_CL(device, error, "flush the queue of an event");
    return NULL;
}

OCLW_API oclw_event *oclw_event_adopt(oclw_runtime *rt, cl_event handle) {
    if (oclw__enter_adoption(rt, handle, __func__)) return NULL;
    bool shut = false;
    oclw_device *device = oclw__event_admit(rt, handle, &shut);
    oclw_event *event = device ? oclw__event_new(device) : NULL;
    if (!event) return NULL;
    oclw__cl.RetainEvent(handle);
    event->handle = handle;
    if (shut) oclw__gate_shut(rt, &event->gate, handle);
    return event;
}

OCLW_API cl_event oclw_event_cl(oclw_event *event) {
    return oclw__enter_event(event, __func__) ? NULL : event->handle;
}

OCLW_API oclw_status oclw_event_signal(oclw_event *event) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    if (event->gate.handles) return oclw__gate_open(event->device->rt, &event->gate, false);
    return OCLW__FAIL(event->device->rt, OCLW_ERROR_INVALID,
                      "cannot signal this event: only those from oclw_event_create can be");
}

OCLW_API oclw_status oclw_event_wait(oclw_event *event) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    return oclw__event_wait(event);
}

static oclw_event_state oclw__event_state(cl_int state) {
    switch (state) {
    case CL_COMPLETE: return OCLW_EVENT_COMPLETE;
    case CL_RUNNING: return OCLW_EVENT_RUNNING;
    case CL_SUBMITTED: return OCLW_EVENT_SUBMITTED;
    case CL_QUEUED: return OCLW_EVENT_QUEUED;
    default: return OCLW_EVENT_FAILED;
    }
}

OCLW_API oclw_event_state oclw_event_poll(oclw_event *event) {
    if (oclw__enter_event(event, __func__)) return OCLW_EVENT_FAILED;
    cl_int state = -1;
    cl_int error = OCLW__GET(Event, event->handle, CL_EVENT_COMMAND_EXECUTION_STATUS, state);
    if (error) (void)OCLW__FAIL_CL(event->device, error, "poll an event");
    /* The wait returns at once, and makes the command's memory visible and its failure known. */
    if (error || (state <= CL_COMPLETE && oclw__event_wait(event))) return OCLW_EVENT_FAILED;
    return oclw__event_state(state);
}

OCLW_API oclw_status oclw_event_profile(oclw_event *event, oclw_event_times *times) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    oclw_runtime *rt = event->device->rt;
    if (!times) return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot store an event's times at NULL");
    cl_int error = CL_PROFILING_INFO_NOT_AVAILABLE;
    if (!event->gate.handles && !event->untimed) {
        OCLW__TRY(oclw__event_wait(event));
        cl_event first = event->first ? event->first : event->handle;
        error = oclw__event_time(event->device, first, CL_PROFILING_COMMAND_QUEUED, &times->queued);
        if (!error)
            error = oclw__event_time(event->device, first, CL_PROFILING_COMMAND_SUBMIT,
                                     &times->submitted);
        if (!error)
            error =
                oclw__event_time(event->device, first, CL_PROFILING_COMMAND_START, &times->started);
        if (!error)
            error = oclw__event_time(event->device, event->handle, CL_PROFILING_COMMAND_END,
                                     &times->ended);
    }
    if (error == CL_PROFILING_INFO_NOT_AVAILABLE)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                          "cannot give the times of this event: it has none; run the command on a "
                          "queue made with oclw_queue_desc.profiling");
    return error ? OCLW__FAIL_CL(event->device, error, "get an event's times") : OCLW_OK;
}

typedef struct {
    oclw_runtime *rt;
    oclw_event_callback *callback;
    void *user;
} oclw__notice;

static void oclw__notice_free(oclw__notice *notice) {
    oclw_runtime *rt = notice->rt;
    oclw__free(&rt->heap, notice);
    oclw__atomic_add(&rt->callbacks, -1); /* From here on, rt may be closed. */
}

static void CL_CALLBACK oclw__notice_deliver(cl_event event, cl_int state, void *data) {
    oclw__notice *notice = (oclw__notice *)data;
    (void)event;
    (void)oclw__atomic_get(&notice->rt->callbacks); /* Pairs with the count in oclw_event_notify. */
    notice->callback(oclw__event_state(state), notice->user);
    oclw__notice_free(notice);
}

OCLW_API oclw_status oclw_event_notify(oclw_event *event, oclw_event_callback *callback,
                                       void *user) {
    OCLW__TRY(oclw__enter_event(event, __func__));
    oclw_runtime *rt = event->device->rt;
    if (!callback) return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot notify a NULL callback");
    cl_int state = oclw__event_status(event->handle);
    if (state <= CL_COMPLETE) { /* Oclgrind never calls back for an event that has ended. */
        callback(oclw__event_state(state), user);
        return OCLW_OK;
    }
    oclw__notice *notice = OCLW__NEW(&rt->heap, oclw__notice, 1);
    if (!notice) return oclw__fail_memory(rt, "an event callback");
    notice->rt = rt;
    notice->callback = callback;
    notice->user = user;
    oclw__atomic_add(&rt->callbacks, 1);
    cl_int error =
        oclw__cl.SetEventCallback(event->handle, CL_COMPLETE, oclw__notice_deliver, notice);
    if (!error) return OCLW_OK;
    oclw__notice_free(notice);
    return OCLW__FAIL_CL(event->device, error, "set an event callback");
}

OCLW_API oclw_status oclw_event_free(oclw_event *event) {
    if (!event) return oclw_error_status();
    OCLW__TRY(oclw__enter_event(event, __func__));
    oclw_status status = oclw__gate_open(event->device->rt, &event->gate, true);
    oclw__event_destroy(event);
    return status;
}
