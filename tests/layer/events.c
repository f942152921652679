/* Events, markers, and every way in which the host learns that commands are complete. */
#include "internal.h"

typedef void(CL_CALLBACK *event_notify)(cl_event, cl_int, void *);

static _Thread_local bool in_callback;

static void free_event(object *base) {
    event_record *self = (event_record *)base;
    if (!self->queue) lane_give_back(self->at.lane);
    free(self->after.items);
}

event_record *event_add(cl_event handle, void *parent) {
    event_record *self = object_add(EVENT, handle, sizeof *self, parent);
    self->base.on_free = free_event;
    return self;
}

typedef struct callback {
    event_notify notify;
    void *data;
    event_record *held;
} callback;

void host_synchronise(const vclock *finished) {
    lock();
    vclock_observe(finished);
    unlock();
    late_land();
}

bool wait_ended(cl_int result) {
    return result == CL_SUCCESS || result == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

cl_int layer_clFlush(cl_command_queue handle) {
    cl_int error = enter(FN_clFlush);
    if (error) return error;
    lock();
    queue *self = object_require(QUEUE, handle, FN_clFlush);
    if (self) queue_mark_flushed(self, self->enqueued);
    if (imitated->finish_locks && in_callback)
        report(STRICT_DEADLOCK, FN_clFlush,
               "needs a lock that a clFinish may hold until this callback returns");
    cost_flush();
    unlock();
    return self ? driver.clFlush(handle) : CL_INVALID_COMMAND_QUEUE;
}

cl_int layer_clFinish(cl_command_queue handle) {
    cl_int verdict = enter(FN_clFinish);
    vclock awaited = {0};
    lock();
    queue *self = object_require(QUEUE, handle, FN_clFinish);
    if (self) {
        queue_mark_flushed(self, self->enqueued);
        vclock_join(&awaited, &self->all);
        if (imitated->finish_locks && vclock_gated(&awaited))
            report(STRICT_DEADLOCK, FN_clFinish,
                   "keeps the queue from the thread that is to signal a user event");
        if (queue_take_crash(self)) verdict = STRICT_KERNEL_FAULT;
    }
    bool must_wait = self && (late_pending() || counters[STRICT_FAULTS_FIRED]);
    unlock();
    /* rusticl 22.3 does not wait for commands that were already flushed, but does for a new one.
     * The fault is left for tests to find, except where it would free staging that is in use, or
     * where the caller's own new command may have been made to fail. */
    if (must_wait) (void)driver.clEnqueueMarkerWithWaitList(handle, 0, NULL, NULL);
    cl_int error = self ? driver.clFinish(handle) : CL_INVALID_COMMAND_QUEUE;
    if (wait_ended(error)) host_synchronise(&awaited);
    free(awaited.items);
    return verdict ? verdict : error;
}

static cl_int check_events(cl_uint count, const cl_event *list) {
    if (!count || !list) return CL_INVALID_VALUE;
    const context *owner = NULL;
    for (cl_uint i = 0; i < count; i++) {
        const event_record *each = object_require(EVENT, list[i], FN_clWaitForEvents);
        if (!each) return CL_INVALID_EVENT;
        if (owner && each->base.context != owner) {
            report(STRICT_FOREIGN_EVENT, FN_clWaitForEvents, "the events are of several contexts");
            return CL_INVALID_CONTEXT;
        }
        owner = each->base.context;
    }
    return CL_SUCCESS;
}

cl_int layer_clWaitForEvents(cl_uint count, const cl_event *list) {
    cl_int verdict = enter(FN_clWaitForEvents);
    vclock awaited = {0};
    lock();
    cl_int error = check_events(count, list);
    for (cl_uint i = 0; !error && i < count; i++) {
        event_record *each = object_find(EVENT, list[i]);
        vclock_join(&awaited, &each->after);
        if (!each->queue) continue;
        queue_mark_flushed(each->queue, each->queue->enqueued);
        if (queue_take_crash(each->queue) || each->crashed) verdict = STRICT_KERNEL_FAULT;
    }
    unlock();
    if (!error) error = driver.clWaitForEvents(count, list);
    if (wait_ended(error)) host_synchronise(&awaited);
    free(awaited.items);
    return verdict ? verdict : error;
}

static event_record *hold_event(cl_event handle) {
    lock();
    event_record *self = object_link(object_find(EVENT, handle));
    unlock();
    return self;
}

/* Acts on a status that the application is about to see, and lets go of the record. */
static cl_int reveal_status(event_record *held, cl_int status) {
    if (!held) return status;
    if (status <= CL_COMPLETE) {
        host_synchronise(&held->after);
        if (held->crashed) status = STRICT_KERNEL_FAULT;
    }
    lock();
    object_unlink(held);
    unlock();
    return status;
}

cl_int layer_clGetEventInfo(cl_event handle, cl_event_info what, INFO_PARAMETERS) {
    cl_int error = enter(FN_clGetEventInfo);
    if (!error) error = driver.clGetEventInfo(handle, what, INFO_ARGUMENTS);
    if (!error && value && what == CL_EVENT_COMMAND_EXECUTION_STATUS)
        *(cl_int *)value = reveal_status(hold_event(handle), *(cl_int *)value);
    return error;
}

static void CL_CALLBACK relay(cl_event handle, cl_int status, void *data) {
    lock(); /* shows ThreadSanitizer the order that an uninstrumented driver may hide */
    callback asked = *(callback *)data;
    unlock();
    free(data);
    status = reveal_status(asked.held, status);
    in_callback = true;
    asked.notify(handle, status, asked.data);
    in_callback = false;
}

cl_int layer_clSetEventCallback(cl_event handle, cl_int when, event_notify notify, void *data) {
    cl_int error = enter(FN_clSetEventCallback);
    if (error || !notify) return error ? error : CL_INVALID_VALUE;
    callback *asked = allocate(sizeof *asked);
    lock();
    event_record *held = object_link(object_require(EVENT, handle, FN_clSetEventCallback));
    *asked = (callback){notify, data, held};
    unlock();
    error = held ? driver.clSetEventCallback(handle, when, relay, asked) : CL_INVALID_EVENT;
    if (error) {
        (void)reveal_status(held, CL_QUEUED);
        free(asked);
    }
    return error;
}

cl_event layer_clCreateUserEvent(cl_context owner, cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateUserEvent, owner);
    if (error) return give_handle(NULL, error, error_ret);
    cl_event handle = driver.clCreateUserEvent(owner, error_ret);
    if (!handle) return NULL;
    lock();
    event_record *self = event_add(handle, object_find(CONTEXT, owner));
    self->at = lane_advance(lane_take(true));
    vclock_add(&self->after, self->at);
    unlock();
    return handle;
}

cl_int layer_clSetUserEventStatus(cl_event handle, cl_int status) {
    (void)enter(FN_clSetUserEventStatus);
    lock();
    const event_record *self = object_require(EVENT, handle, FN_clSetUserEventStatus);
    if (self && !self->queue && status <= CL_COMPLETE) {
        vclock_observe(&self->after);
        races_settle();
    }
    unlock();
    return self ? driver.clSetUserEventStatus(handle, status) : CL_INVALID_EVENT;
}

cl_int layer_clEnqueueMarkerWithWaitList(cl_command_queue q, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueMarkerWithWaitList, false);
    c.follows_all = !waits;
    command_open(&c);
    if (command_admit(&c)) c.error = command_stand_in(&c);
    return command_close(&c);
}

cl_int layer_clEnqueueBarrierWithWaitList(cl_command_queue q, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueBarrierWithWaitList, false);
    c.follows_all = !waits;
    c.is_barrier = true;
    command_open(&c);
    if (command_admit(&c)) c.error = driver.clEnqueueBarrierWithWaitList(q, DRIVER_EVENTS(&c));
    return command_close(&c);
}
