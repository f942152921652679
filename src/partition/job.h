/* -- A partitioned launch in progress -------------------------------------------------------------
 *
 * Step:   one index of the range's last dimension. Offsets and lengths count steps.
 * Part:   consecutive steps, which one launch runs.
 * Piece:  the bytes of a split buffer that a part needs, in a buffer of its own on the device.
 * Worker: a device, and the thread that drives it.
 * Lane:   one of a worker's queues, with a piece for each split buffer.
 *
 * A part is launched with a global offset, through an edited kernel that moves each pointer back
 * to where its array would start. So ids and indices are those of the plain launch. */

/* Parts in flight on a device: one going up, one running and one coming down. */
#define OCLW__PARTS_IN_FLIGHT 3

/* A buffer that reaches the devices in pieces. Arguments that split it alike share one. */
typedef struct {
    oclw_buffer *buffer;
    unsigned char *host;
    size_t step, halo; /* with a step of 0, each piece is all of it */
    size_t alignment;  /* that the kernel may assume of the array's start */
    size_t margin;     /* bytes of OCLW_CHECK's on each side of a piece */
    oclw_access access;
} oclw__split;

typedef struct {
    size_t offset, length;
} oclw__part;

/* An in-order queue that takes one part at a time through upload, kernel and download. */
typedef struct {
    oclw_queue *queue;
    bool owns_queue;
    oclw_buffer *pieces[OCLW__MAX_PARAMS]; /* by split */
    oclw_event *launched;
    oclw__part part; /* empty once it is done */
    uint64_t began;
    size_t load; /* the worker's steps in flight when it began, or 0 if its time tells nothing */
} oclw__lane;

/* One device's share of the work. */
typedef struct {
    struct oclw__parts *job;
    oclw_device *device;
    bool peer;      /* of the first worker's kind */
    size_t longest; /* part that its pieces hold; 0 if the device is too small to take part */
    size_t lane_count;
    oclw__lane lanes[OCLW__PARTS_IN_FLIGHT];
    size_t begun, ended;      /* parts, which take the lanes in turn */
    oclw__launch *launch;     /* of the whole range; these two are made for its first part */
    oclw__instance *instance; /* that runs the parts */
    oclw__thread thread;
    bool called, running; /* a thread was asked for; there is one to join */

    /* Guarded by the job's lock. */
    size_t in_flight, last_length;
    double pace; /* seconds a step; 0 until it has been measured */
} oclw__worker;

typedef struct oclw__parts {
    oclw_runtime *rt;
    oclw_kernel *kernel;
    const oclw_parts_desc *desc;
    oclw_launch_desc launch; /* of the whole range */
    const char *undivided;   /* why it must run as one part, or NULL */
    size_t total, items_a_step;
    size_t grain; /* every part but the last is this times a power of two */
    oclw__arguments all;
    oclw__split splits[OCLW__MAX_PARAMS], *splits_end;
    oclw__split *split_of[OCLW__MAX_PARAMS]; /* by parameter, or NULL */
    oclw__worker *workers; /* the first has the best device, and the caller's thread */
    oclw__worker *workers_end;
    size_t reported;

    oclw__mutex lock; /* guards the rest; never held through a call to a driver */
    oclw__condition changed;
    size_t next, done;
    oclw_status status;  /* the first failure, which stops every worker */
    oclw_device *failed; /* NULL if it was cancelled */
    char *cause;
} oclw__parts;
