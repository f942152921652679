/* -- Making and finding queues --------------------------------------------------------------------
 *
 * An OpenCL event for every command would slow launches down. So a queue counts its commands, and a
 * "use" names one by its queue and serial number. Only some commands get a "fence": an event that
 * the queue keeps until the command, and so every earlier one, is known to be done. */

typedef struct {
    oclw_queue *queue; /* NULL for none */
    uint64_t serial;
} oclw__use;

typedef struct {
    uint64_t serial;
    cl_event event;
    bool dependent;       /* its command had a wait list */
    oclw__record *record; /* for the trace, or NULL; its start is when it was enqueued */
} oclw__fence;

/* Where a read goes that may land late; see landing.c. */
typedef struct {
    uint64_t serial;
    uintptr_t start, end;
} oclw__landing;

/* Commands that a failure may have hit: those with serials in (after, until]. */
typedef struct {
    uint64_t after, until;
} oclw__loss;

/* A thread with commands on a queue, so that it can be told if they are lost; see losses.c. */
typedef struct {
    long thread;
    uint64_t serial; /* of its last command */
    bool lost;
    uint64_t ticket; /* of its account, once it has been told of the loss */
} oclw__sender;

/* What the next wait is likely to take, where the driver's waits spin; see sleep.c. */
typedef struct {
    uint64_t names, load; /* of the unwaited commands: a bit for each name, and their total size */
    uint64_t brief_names, brief_load; /* those that waits have lately found to be brief */
    bool brief_raw;                   /* so were waits for raw commands, which have no name */
    uint64_t doubts;                  /* how many more waits poll, whatever they are for */
} oclw__forecast;

/* A buffer may hold a use of a queue that the user has freed. So the struct lasts until the close,
 * keeps its counts, and serves the next queue that is made. */
struct oclw_queue {
    oclw__link link; /* in device->queues, which only grows, at the front */
    oclw_device *device;
    long number;             /* unique in the runtime, and never 0 */
    bool own;                /* made by oclw, and never freed */
    oclw__atomic shared;     /* it may hold raw commands, or wait for them */
    oclw__atomic gate_round; /* rt->gate_round when a command on it last went behind a gate */
    oclw__atomic loans;      /* of memory objects, to raw OpenCL on this queue */

    oclw__mutex lock;
    cl_command_queue handle; /* NULL once freed */
    cl_command_queue twin;   /* a profiling one, if a launch has been timed; see launch/sample.c */
    bool in_order, profiling;
    bool plain; /* a kernel on it needs only its clEnqueue call: no event, check or order */
    uint64_t submitted, completed; /* the last serial given out, and the last known to be done */
    oclw__loss last_loss, *earlier_losses; /* oldest first, and never forgotten */
    size_t loss_count, loss_capacity;
    uint64_t failure;      /* the number of the failure that reported the last loss */
    oclw__sender *senders; /* the latest first */
    size_t sender_count, sender_capacity;
    oclw__fence *fences; /* oldest first */
    size_t fence_count, fence_capacity;
    size_t results;          /* large results written since the last fence; see memory/results.c */
    oclw__landing *landings; /* oldest first */
    size_t landing_count, landing_capacity;
    oclw__list staged; /* see staging.c */
    size_t staged_bytes;
    oclw__forecast forecast;
    unsigned track; /* in the trace */
    bool clock_known;
    uint64_t clock_offset; /* from the device's clock to the host's */
};

/* Negative if its command failed, and CL_QUEUED if the driver does not say. */
static cl_int oclw__event_status(cl_event event) {
    cl_int status = CL_QUEUED;
    return OCLW__GET(Event, event, CL_EVENT_COMMAND_EXECUTION_STATUS, status) ? CL_QUEUED : status;
}

/* Implicit transfers get queues of their own, to pass unrelated work. So do the parts of a
 * partitioned launch. */
typedef enum {
    OCLW__DEFAULT,
    OCLW__UPLOADS,
    OCLW__DOWNLOADS,
    OCLW__FIRST_LANE,
    OCLW__SECOND_LANE,
    OCLW__THIRD_LANE
} oclw__queue_role;

/* Unwaited work is bounded: at this many fences the host waits for half of them. */
#define OCLW__MAX_FENCES 256

/* A new queue polls in this many waits before it trusts a forecast. So does one after a long wait.
 */
#define OCLW__DOUBTS 16

static oclw_queue *oclw__queue_new(oclw_device *device, bool own) {
    const oclw_allocator *heap = &device->rt->heap;
    oclw_queue *queue = OCLW__NEW(heap, oclw_queue, 1);
    if (!queue) return NULL;
    queue->fences = (oclw__fence *)oclw__grow(heap, NULL, &queue->fence_capacity,
                                              OCLW__MAX_FENCES + 8, sizeof *queue->fences);
    queue->senders =
        (oclw__sender *)oclw__grow(heap, NULL, &queue->sender_capacity, 1, sizeof *queue->senders);
    if (!queue->fences || !queue->senders) {
        oclw__free(heap, queue->fences);
        oclw__free(heap, queue->senders);
        oclw__free(heap, queue);
        return NULL;
    }
    queue->device = device;
    queue->number = oclw__atomic_add(&device->rt->queue_count, 1);
    queue->own = own;
    queue->forecast.doubts = OCLW__DOUBTS;
    oclw__mutex_init(&queue->lock);
    oclw__list_add(&device->queues, &queue->link);
    return queue;
}

/* Takes over `handle`. The device is locked. */
static oclw_queue *oclw__queue_attach(oclw_device *device, cl_command_queue handle,
                                      cl_command_queue_properties properties, const char *label,
                                      bool own) {
    oclw_queue *queue = NULL;
    OCLW__EACH (oclw_queue, spare, device->queues)
        if (!spare->handle && !own && !device->rt->check) queue = spare;
    if (!queue) queue = oclw__queue_new(device, own);
    if (!queue) {
        oclw__cl.ReleaseCommandQueue(handle);
        oclw__fail_memory(device->rt, "a queue");
        return NULL;
    }
    oclw__lock(&queue->lock);
    queue->handle = handle;
    oclw__atomic_set(&queue->shared, false);
    queue->failure = queue->sender_count = 0;
    queue->in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    queue->profiling = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
    queue->plain =
        queue->in_order && !device->rt->trace && !device->rt->check && !device->quirks.queues_clash;
    queue->track = oclw__trace_track(device->rt, device->info->name, label ? label : "queue");
    oclw__unlock(&queue->lock);
    return queue;
}

/* The device is locked, and has its context. */
static oclw_queue *oclw__queue_open(oclw_device *device, const oclw_queue_desc *desc, bool own) {
    cl_command_queue_properties properties = 0;
    if (desc->profiling || device->rt->trace) properties |= CL_QUEUE_PROFILING_ENABLE;
    /* Running in order is one way to run out of order. */
    if (desc->out_of_order && !device->quirks.bad_out_of_order)
        properties |= device->info->queue_capabilities & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    cl_int error;
    cl_command_queue handle =
        oclw__cl.CreateCommandQueue(device->context, device->info->id, properties, &error);
    if (!error) return oclw__queue_attach(device, handle, properties, desc->label, own);
    (void)OCLW__FAIL_CL(device, error, "create a queue");
    return NULL;
}

static oclw_queue *oclw__own_queue_locking(oclw_device *device, oclw__queue_role role) {
    static const oclw_queue_desc descs[] = {
        {false, false, "default"},    {false, false, "uploads"},     {false, false, "downloads"},
        {false, false, "first lane"}, {false, false, "second lane"}, {false, false, "third lane"}};
    oclw__lock(&device->lock);
    oclw_queue *queue = device->own_queues[role];
    oclw__unlock(&device->lock);
    if (queue || oclw__device_context(device)) return queue;

    oclw__lock(&device->lock);
    if (!device->own_queues[role])
        device->own_queues[role] = oclw__queue_open(device, &descs[role], true);
    queue = device->own_queues[role];
    oclw__unlock(&device->lock);
    if (queue && role == OCLW__DEFAULT) oclw__atomic_set(&device->has_default, true);
    return queue;
}

/* One of the queues that oclw makes for itself, on first use. NULL on failure. */
static oclw_queue *oclw__own_queue(oclw_device *device, oclw__queue_role role) {
    bool known = role == OCLW__DEFAULT && oclw__atomic_get(&device->has_default);
    return known ? device->own_queues[role] : oclw__own_queue_locking(device, role);
}

static oclw_status oclw__fail_foreign(oclw_runtime *rt, const char *object) {
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "cannot use %s of another runtime; make it from the same oclw_open", object);
}

/* Checks a queue that the user passed. It takes no lock, as no other thread may be freeing that
 * one. */
static oclw_status oclw__queue_usable(oclw_runtime *rt, const oclw_queue *queue) {
    if (queue->device->rt != rt) return oclw__fail_foreign(rt, "a queue");
    if (queue->handle) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot use a queue of %s: it has been freed",
                      queue->device->info->name);
}

static inline oclw_status oclw__queue_or_default(oclw_runtime *rt, oclw_queue **queue) {
    if (*queue) return oclw__queue_usable(rt, *queue);
    oclw_device *device = NULL;
    OCLW__TRY(oclw__device_or_default(rt, &device));
    *queue = oclw__own_queue(device, OCLW__DEFAULT);
    return *queue ? OCLW_OK : oclw__failure();
}

/* The list as it is now, which can be walked with no lock. */
static oclw__list oclw__queues_of(oclw_device *device) {
    oclw__lock(&device->lock);
    oclw__list queues = device->queues;
    oclw__unlock(&device->lock);
    return queues;
}

/* Returns the first failure. */
static oclw_status oclw__each_queue(oclw_device *device, oclw_status (*visit)(oclw_queue *)) {
    oclw__list queues = oclw__queues_of(device);
    oclw_status status = OCLW_OK;
    OCLW__EACH (oclw_queue, queue, queues) status = oclw__first(status, visit(queue));
    return status;
}

OCLW_API oclw_queue *oclw_device_queue(oclw_device *device) {
    return OCLW__ENTER(device) ? NULL : oclw__own_queue(device, OCLW__DEFAULT);
}

OCLW_API oclw_queue *oclw_queue_create(oclw_device *device, const oclw_queue_desc *desc) {
    static const oclw_queue_desc defaults = OCLW__ZERO;
    if (OCLW__ENTER(device) || oclw__device_context(device)) return NULL;
    oclw__lock(&device->lock);
    oclw_queue *queue = oclw__queue_open(device, desc ? desc : &defaults, false);
    oclw__unlock(&device->lock);
    return queue;
}

/* The first step of every adoption. */
static oclw_status oclw__enter_adoption(oclw_runtime *rt, const void *handle, const char *call) {
    OCLW__TRY(oclw__enter(rt, call));
    return handle ? OCLW_OK : oclw__fail_null_in(rt, call, "the OpenCL object");
}

/* The device that an object from raw OpenCL belongs to, or NULL with a report. `error` is that of
 * the queries for its context and id. */
static oclw_device *oclw__adopter(oclw_runtime *rt, const char *object, cl_int error,
                                  cl_context context, cl_device_id id) {
    oclw_device *device = error ? NULL : oclw__device_of_context(rt, context, id);
    if (error)
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot adopt %s: querying it gives %s (%d)",
                         object, oclw_cl_error_name(error), (int)error);
    else if (!device)
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                         "cannot adopt %s: it belongs to no context and device of this runtime; "
                         "use oclw_device_cl_context, or open the runtime with oclw_desc.context",
                         object);
    return device;
}

OCLW_API oclw_queue *oclw_queue_adopt(oclw_runtime *rt, cl_command_queue handle) {
    if (oclw__enter_adoption(rt, handle, __func__)) return NULL;
    cl_context context = NULL;
    cl_device_id id = NULL;
    cl_command_queue_properties properties = 0;
    cl_int error = OCLW__GET(CommandQueue, handle, CL_QUEUE_CONTEXT, context);
    if (!error) error = OCLW__GET(CommandQueue, handle, CL_QUEUE_DEVICE, id);
    if (!error) error = OCLW__GET(CommandQueue, handle, CL_QUEUE_PROPERTIES, properties);
    oclw_device *device = oclw__adopter(rt, "a queue", error, context, id);
    if (!device) return NULL;

    oclw__cl.RetainCommandQueue(handle);
    oclw__lock(&device->lock);
    oclw_queue *queue = oclw__queue_attach(device, handle, properties, "adopted", false);
    if (queue) oclw__atomic_set(&queue->shared, true);
    oclw__unlock(&device->lock);
    return queue;
}

OCLW_API oclw_device *oclw_queue_device(oclw_queue *queue) {
    return OCLW__ENTER(queue) ? NULL : queue->device;
}

OCLW_API cl_command_queue oclw_queue_cl(oclw_queue *queue) {
    if (OCLW__ENTER(queue) || oclw__queue_usable(queue->device->rt, queue)) return NULL;
    oclw__atomic_set(&queue->shared, true);
    return queue->handle;
}
