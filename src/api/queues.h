/* == Queues and events ============================================================================
 *
 * Commands are flushed for you, and those that share a buffer run in the order of the calls, on
 * whichever queues and devices. Once work on a queue has failed, waiting for the queue or its
 * events fails until oclw_clear_error.
 *
 * A call that submits a command does not wait for it, but may wait for earlier work. It does if
 * that work is in another context, if it uses a wrapped array that the call takes as host memory,
 * or if the queue has grown very long. */

typedef struct {
    bool profiling;    /* its events have times */
    bool out_of_order; /* commands that share no buffer may overlap, where the device can */
    const char *label;
} oclw_queue_desc;

/* The device's default queue. It is the runtime's, and cannot be freed. */
OCLW_API oclw_queue *oclw_device_queue(oclw_device *device);
/* The queue is yours to free, or to leave to oclw_close. */
OCLW_API oclw_queue *oclw_queue_create(oclw_device *device, const oclw_queue_desc *desc);
OCLW_API oclw_device *oclw_queue_device(oclw_queue *queue);
/* Sends the queue's commands to the device now. They would start without it. */
OCLW_API oclw_status oclw_queue_flush(oclw_queue *queue);
/* Blocks until the queue's commands are done. It moves no data. */
OCLW_API oclw_status oclw_queue_wait(oclw_queue *queue);
OCLW_API oclw_status oclw_queue_free(oclw_queue *queue); /* waits first */

/* Where and when a command runs. A call that takes one returns before the command is done: host
 * memory given to it is in use until its event, its queue or the runtime has been waited for. */
typedef struct {
    oclw_queue *queue;       /* default: device 0's */
    oclw_event *const *wait; /* start after these, which may be of any device */
    size_t wait_count;
    oclw_event **event; /* receives the command's event, or NULL on failure; yours to free */
} oclw_command_desc;

typedef enum {
    OCLW_EVENT_FAILED,
    OCLW_EVENT_QUEUED,
    OCLW_EVENT_SUBMITTED,
    OCLW_EVENT_RUNNING,
    OCLW_EVENT_COMPLETE
} oclw_event_state;

typedef struct {
    cl_ulong queued, submitted, started, ended; /* nanoseconds on the device's clock */
} oclw_event_times;

typedef void oclw_event_callback(oclw_event_state state, void *user);

/* Blocks until the event completes or fails. */
OCLW_API oclw_status oclw_event_wait(oclw_event *event);
/* Does not block. After OCLW_EVENT_COMPLETE, the event counts as waited for. */
OCLW_API oclw_event_state oclw_event_poll(oclw_event *event);
/* Waits. The event must come from a queue made with .profiling. */
OCLW_API oclw_status oclw_event_profile(oclw_event *event, oclw_event_times *times);
/* Calls back once the event completes or fails, on any thread, and before oclw_close returns. The
 * callback must not call oclw. */
OCLW_API oclw_status oclw_event_notify(oclw_event *event, oclw_event_callback *callback,
                                       void *user);
/* A user event, yours to free: commands that wait for it start once it is signalled. Until then, a
 * call that has to wait for one of them blocks. Freeing or closing it unsignalled signals it, and
 * is an error if a command waited for it. */
OCLW_API oclw_event *oclw_event_create(oclw_runtime *rt);
OCLW_API oclw_status oclw_event_signal(oclw_event *event);
/* Neither waits for the event's command nor cancels it. */
OCLW_API oclw_status oclw_event_free(oclw_event *event);
