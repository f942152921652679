/* -- Submitting commands --------------------------------------------------------------------------
 *
 * A command is made, told what it must come after, submitted, and ended. It may take several
 * clEnqueue calls: for a range that is cut, or a rectangle that moves row by row. */

/* Tiny launches get a fence this rarely, and only so that the host can bound their number. */
#define OCLW__FENCE_INTERVAL 1024
#define OCLW__MAX_UNWAITED (8 * OCLW__FENCE_INTERVAL)

/* How many of the queue's large results a command uses, and how many it adds; see memory/results.c.
 */
typedef struct {
    size_t used, added;
} oclw__results;

typedef enum {
    OCLW__BLOCKS = 1,      /* host memory is the caller's again when submitting returns */
    OCLW__WRITES_HOST = 2, /* it writes host memory, so if it blocks it is done on return */
    OCLW__HOST_WAITS = 4, /* the host waits for other queues' work, so as not to hold this one up */
    OCLW__FENCED = 8      /* another queue is about to wait for it, so it gets its fence at once */
} oclw__command_option;

typedef struct {
    oclw_queue *queue;
    unsigned options;    /* of oclw__command_option */
    uint64_t size;       /* in work-items or bytes, for the queue's forecast; see sleep.c */
    oclw__record record; /* for the trace; with no name, nothing is traced */
    oclw__results results;

    oclw_event *event; /* for the caller, if one was asked for */
    oclw__use use;     /* the last call made, unless it is known to be done */
    size_t calls;      /* that the driver has accepted */
    bool crowded;      /* the queue has too much unwaited work; see oclw__queue_relieve */
    cl_uint wait_count;
    cl_event waits[16]; /* retained */
} oclw__command;

/* Every command starts here. `queue` is NULL if oclw__command_begin is to choose it. */
static inline void oclw__command_init(oclw__command *command, oclw_queue *queue, unsigned options) {
    memset(command, 0, offsetof(oclw__command, waits));
    command->queue = queue;
    command->options = options;
}

/* A command of oclw's own that blocks: on the device's default queue, or `aside` from its work. */
static oclw_status oclw__blocking_command(oclw__command *command, oclw_device *device, bool aside) {
    oclw_queue *queue = oclw__own_queue(device, aside ? OCLW__DOWNLOADS : OCLW__DEFAULT);
    oclw__command_init(command, queue, OCLW__BLOCKS | (aside ? OCLW__HOST_WAITS : 0));
    return queue ? OCLW_OK : oclw__failure();
}

/* One clEnqueue call, with the arguments that all of them share. */
typedef struct {
    cl_command_queue queue;
    cl_bool blocking;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event;
} oclw__call;

#define OCLW__CALL_TAIL(call) (call)->wait_count, (call)->waits, (call)->event

typedef cl_int oclw__enqueue(const void *what, const oclw__call *call);

static cl_int oclw__enqueue_marker(const void *what, const oclw__call *call) {
    (void)what;
    return oclw__cl.EnqueueMarkerWithWaitList(call->queue, OCLW__CALL_TAIL(call));
}

static void oclw__command_drop_waits(oclw__command *command) {
    while (command->wait_count) oclw__cl.ReleaseEvent(command->waits[--command->wait_count]);
}

/* Adds an event to the wait list. A full list is first folded into one marker. */
static cl_int oclw__command_after_handle(oclw__command *command, cl_event event) {
    for (cl_uint i = 0; i < command->wait_count; i++)
        if (command->waits[i] == event) return CL_SUCCESS;
    if (command->wait_count == OCLW__COUNT(command->waits)) {
        cl_event all = NULL;
        cl_int error = oclw__cl.EnqueueMarkerWithWaitList(
            command->queue->handle, command->wait_count, command->waits, &all);
        if (error) return error;
        oclw__command_drop_waits(command);
        command->waits[command->wait_count++] = all;
    }
    oclw__cl.RetainEvent(event);
    command->waits[command->wait_count++] = event;
    return CL_SUCCESS;
}

/* Turns the error of one of these steps into a status. */
static oclw_status oclw__command_ordered(oclw__command *command, cl_int error) {
    return error ? OCLW__FAIL_CL(command->queue->device, error, "order a command after another")
                 : OCLW_OK;
}

/* Fences off the queue's earlier work, so that the host can wait for that alone. */
static oclw_status oclw__command_shield(oclw__command *command) {
    oclw__lock(&command->queue->lock);
    cl_int error = oclw__fence_now(command->queue);
    oclw__unlock(&command->queue->lock);
    return oclw__command_ordered(command, error);
}

/* Comes before the command gets something in its wait list that may be behind a gate. A later wait
 * for earlier work must then not take the command in, since the waiting thread may be the one that
 * is to signal. */
static oclw_status oclw__command_gate(oclw__command *command) {
    oclw_queue *queue = command->queue;
    oclw__atomic_set(&queue->gate_round, oclw__atomic_get(&queue->device->rt->gate_round));
    return oclw__command_shield(command);
}

/* Puts an event of raw OpenCL's in the wait list. What that waits for is unknown. */
static oclw_status oclw__command_after_raw(oclw__command *command, cl_event event) {
    oclw__atomic_set(&command->queue->shared, true);
    if (oclw__queue_gated(command->queue)) OCLW__TRY(oclw__command_shield(command));
    return oclw__command_ordered(command, oclw__command_after_handle(command, event));
}

/* Follows a use by its fence. An event cannot cross contexts, so there the host waits. */
static oclw_status oclw__command_after_other(oclw__command *command, oclw__use use) {
    oclw_queue *queue = use.queue;
    if ((command->options & OCLW__HOST_WAITS) ||
        queue->device->context != command->queue->device->context)
        return oclw__use_wait(use);
    if (oclw__use_gated(use)) OCLW__TRY(oclw__command_gate(command));

    cl_int error = CL_SUCCESS;
    oclw__lock(&queue->lock);
    if (use.serial > queue->completed) {
        error = oclw__fence_ensure(use);
        if (!error) error = oclw__flush(queue->device, queue->handle);
        if (!error) error = oclw__command_after_handle(command, oclw__fence_for(use)->event);
    }
    oclw__unlock(&queue->lock);
    return oclw__command_ordered(command, error);
}

/* Orders the command after a use, by the cheapest means that works. */
static inline oclw_status oclw__command_after(oclw__command *command, oclw__use use) {
    bool follows = !use.queue || (use.queue == command->queue && use.queue->in_order);
    return follows ? OCLW_OK : oclw__command_after_other(command, use);
}

/* Gives the command the wait list that `other`, on the same queue, has so far. */
static oclw_status oclw__command_after_same(oclw__command *command, const oclw__command *other) {
    cl_int error = CL_SUCCESS;
    for (cl_uint i = 0; i < other->wait_count && !error; i++)
        error = oclw__command_after_handle(command, other->waits[i]);
    return oclw__command_ordered(command, error);
}

static oclw_status oclw__command_after_event(oclw__command *command, oclw_event *event) {
    oclw_device *device = command->queue->device;
    if (!event) return oclw__fail_null_in(device->rt, "a command", "wait");
    OCLW__TRY(oclw__enter_event(event, "a command"));
    if (event->device->rt != device->rt) return oclw__fail_foreign(device->rt, "an event");
    if (event->use.queue && !oclw__use_done(event->use))
        return oclw__command_after(command, event->use);

    if (event->gate.handles) {
        cl_event shut = NULL;
        OCLW__TRY(oclw__gate_handle(device, &event->gate, &shut));
        if (!shut) return OCLW_OK;
        OCLW__TRY(oclw__command_gate(command));
        return oclw__command_ordered(command, oclw__command_after_handle(command, shut));
    }
    /* The host waits for an event of another context, and for one that has ended. That may have
     * failed, and drivers differ in what they make of such an event in a list. */
    bool for_host = event->use.queue || event->device->context != device->context ||
                    oclw__event_status(event->handle) <= CL_COMPLETE;
    return for_host ? oclw__event_wait(event) : oclw__command_after_raw(command, event->handle);
}

/* Gives a command of the user's its queue, wait list and event. It must be ended even if this
 * fails. */
static oclw_status oclw__command_begin(oclw__command *command, oclw_runtime *rt,
                                       const oclw_command_desc *desc) {
    command->queue = desc->queue;
    OCLW__TRY(oclw__queue_or_default(rt, &command->queue));
    if (desc->wait || desc->wait_count)
        OCLW__TRY(
            oclw__check_list(rt, desc->wait, desc->wait_count, "the wait list", "wait_count"));
    /* Behind a gate, each command is fenced off from the next, which may be behind another. */
    if (oclw__queue_gated(command->queue)) OCLW__TRY(oclw__command_shield(command));
    for (size_t i = 0; i < desc->wait_count; i++)
        OCLW__TRY(oclw__command_after_event(command, desc->wait[i]));
    if (desc->event) command->event = oclw__event_new(command->queue->device);
    return desc->event && !command->event ? oclw__failure() : OCLW_OK;
}

/* Whether the next command is due a fence, so that the host can bound the queue's length. */
static inline bool oclw__fence_due(const oclw_queue *queue) {
    return (queue->submitted + 1) % OCLW__FENCE_INTERVAL == 0;
}

/* Counts a call that the driver has accepted, and takes over its event. The queue is locked. */
static void oclw__command_count(oclw__command *command, cl_event event, oclw__record *record) {
    oclw_queue *queue = command->queue;
    command->use.queue = queue;
    command->use.serial = ++queue->submitted;
    command->crowded = queue->fence_count >= OCLW__MAX_FENCES ||
                       queue->submitted - queue->completed >= OCLW__MAX_UNWAITED;
    command->calls++;
    oclw__forecast_add(&queue->forecast, command->record.name, command->size);
    if (event) oclw__fence_add(queue, event, command->wait_count != 0, record);
    oclw__command_drop_waits(command);
    if (!event) return;

    if (!queue->in_order) oclw__command_after_handle(command, event); /* for the next call */
    oclw_event *result = command->event;
    if (!result) return;
    if (result->first) oclw__cl.ReleaseEvent(result->handle);
    if (!result->first) result->first = result->handle;
    oclw__cl.RetainEvent(event);
    result->handle = event;
    result->use = command->use;
    result->untimed = !queue->profiling;
}

static oclw__call oclw__command_call(const oclw__command *command) {
    oclw__call call = {command->queue->handle, CL_FALSE, command->wait_count,
                       command->wait_count ? command->waits : NULL, NULL};
    return call;
}

/* The queue is locked. */
static cl_int oclw__submit_async(oclw__command *command, oclw__enqueue *enqueue, const void *what,
                                 oclw__record *record) {
    oclw_queue *queue = command->queue;
    if (!oclw__fence_reserve(queue) || !oclw__sender_note(queue)) return CL_OUT_OF_HOST_MEMORY;
    if (!command->calls && queue->results > command->results.used)
        (void)oclw__fence_now(queue); /* It only saves time. */

    cl_event event = NULL;
    oclw__call call = oclw__command_call(command);
    /* A command with a wait list needs an event too: it fails if one of those events does, and
     * clFinish need not report that. */
    bool linked = command->event || (command->options & OCLW__FENCED) || call.wait_count;
    if (linked || record || !queue->in_order || oclw__fence_due(queue)) call.event = &event;
    cl_int error = enqueue(what, &call);
    if (error) return error;
    queue->results = command->results.used + command->results.added;
    oclw__command_count(command, event, record);
    /* A flush that fails needs no report, since the wait that makes up for it fails too. */
    if (event || !queue->device->quirks.runs_unflushed)
        (void)oclw__flush(queue->device, queue->handle);
    return CL_SUCCESS;
}

/* Drivers have a shorter path for a blocking transfer than for one that is waited for afterwards:
 * on NVIDIA 14 against 45 microseconds. The queue stays unlocked meanwhile. */
static cl_int oclw__submit_blocking(oclw__command *command, oclw__enqueue *enqueue,
                                    const void *what) {
    oclw_queue *queue = command->queue;
    oclw__lock(&queue->lock);
    oclw__watch earlier = oclw__watch_begin(queue, queue->submitted, true);
    oclw__unlock(&queue->lock);
    for (cl_uint i = 0; queue->device->quirks.waits_spin && i < command->wait_count; i++)
        (void)oclw__sleep_until(queue->device, NULL, command->waits[i]);
    cl_event marker = NULL;
    bool slept = earlier.sleeps && oclw__sleep_behind(queue->device, queue->handle, &marker);
    if (marker) oclw__cl.ReleaseEvent(marker);
    /* Other threads may have added work meanwhile, which may be gated. What this command follows
     * has ended, so it can go on another queue. */
    if (slept && (oclw__queue_submitted(queue) > earlier.use.serial || oclw__queue_gated(queue))) {
        queue = oclw__own_queue(queue->device, OCLW__DOWNLOADS);
        if (!queue) return OCLW__REPORTED;
        command->queue = queue;
    }
    oclw__call call = oclw__command_call(command);
    call.blocking = CL_TRUE;
    cl_int error = enqueue(what, &call);
    /* These refuse the call alone, and the caller may know another way. */
    if (error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_INVALID_VALUE) return error;
    if (error)
        (void)oclw__finish(queue->device, call.queue); /* It may be the failure of earlier work. */
    if (error || (command->options & OCLW__WRITES_HOST))
        return oclw__watch_end(earlier, error) ? OCLW__REPORTED : CL_SUCCESS;
    oclw__lock(&queue->lock);
    if (queue == earlier.use.queue) oclw__watch_learn(earlier);
    oclw__command_count(command, NULL, NULL); /* An upload may still be on its way. */
    oclw__unlock(&queue->lock);
    return CL_SUCCESS;
}

/* Makes one clEnqueue call of a command, and waits for it if the command is blocking. */
static inline cl_int oclw__submit_call(oclw__command *command, oclw__enqueue *enqueue,
                                       const void *what) {
    oclw_queue *queue = command->queue;
    oclw_runtime *rt = queue->device->rt;
    bool traced = rt->trace && command->record.name && queue->profiling;
    bool driver_blocks = queue->in_order && oclw__blocking_works(queue->device);
    if ((command->options & OCLW__BLOCKS) && driver_blocks && !traced && !command->event)
        return oclw__submit_blocking(command, enqueue, what);

    oclw__record *record =
        traced ? oclw__record_keep(&command->record, queue, command->calls > 0) : NULL;
    if (traced && !record) return CL_OUT_OF_HOST_MEMORY;
    oclw__lock(&queue->lock);
    cl_int error = oclw__submit_async(command, enqueue, what, record);
    oclw__unlock(&queue->lock);
    if (error) oclw__free(&rt->heap, record);
    return !error && (command->options & OCLW__BLOCKS) && oclw__use_wait(command->use)
               ? OCLW__REPORTED
               : error;
}

/* Whether no two of the device's queues may run kernels at once. */
static inline bool oclw__kernels_take_turns(const oclw_device *device) {
    return device->quirks.queues_clash;
}

/* Submits one call. Returns CL_SUCCESS, OCLW__REPORTED, or an OpenCL error that the caller is to
 * report. */
static cl_int oclw__command_submit(oclw__command *command, oclw__enqueue *enqueue,
                                   const void *what) {
    oclw_device *device = command->queue->device;
    bool is_kernel = command->record.name && command->record.kind == OCLW_PROFILE_KERNEL;
    if (!is_kernel || !oclw__kernels_take_turns(device))
        return oclw__submit_call(command, enqueue, what);

    /* It follows the device's last kernel, on whichever queue. Were that gated, the added order
     * could deadlock. */
    oclw__lock(&device->turn);
    oclw__use last = {device->last_queue, device->last_launch};
    if (oclw__use_gated(last)) last.queue = NULL;
    cl_int error = oclw__command_after(command, last) ? OCLW__REPORTED
                                                      : oclw__submit_call(command, enqueue, what);
    if (!error) device->last_queue = command->use.queue, device->last_launch = command->use.serial;
    oclw__unlock(&device->turn);
    return error;
}

/* Waits for the older half of a crowded queue. Where that could deadlock, it only lets go of what
 * has ended. */
static oclw_status oclw__queue_relieve(oclw_queue *queue) {
    oclw__lock(&queue->lock);
    oclw__watch glance = oclw__watch_begin(queue, queue->submitted, false);
    glance.start = 0; /* It does not wait. */
    oclw__use use = glance.use;
    if (queue->fence_count) use.serial = queue->fences[queue->fence_count / 2].serial;
    uint64_t middle = use.serial;
    if (!queue->in_order) use.serial = queue->completed + 1;
    oclw__unlock(&queue->lock);
    if (oclw__queue_gated(queue)) return oclw__watch_end(glance, CL_SUCCESS);
    for (; use.serial <= middle; use.serial++) OCLW__TRY(oclw__use_wait(use));
    return OCLW_OK;
}

/* Returns the command's final status. *event gets its event, or NULL on failure. It waits if the
 * queue is crowded. */
static oclw_status oclw__command_end(oclw__command *command, oclw_status status,
                                     oclw_event **event) {
    oclw__command_drop_waits(command);
    if (!status && command->crowded) status = oclw__queue_relieve(command->queue);
    if (status && command->event) oclw__event_destroy(command->event);
    if (event) *event = status ? NULL : command->event;
    return status;
}
