/* == Launches =====================================================================================
 *
 *     oclw_run(kernel, oclw_1d(n), ...)                             in groups that oclw chooses
 *     oclw_run(kernel, oclw_padded(oclw_1d(n), oclw_1d(64)), ...)   or with any oclw_launch_desc
 *
 * A launch returns before the kernel has run. Exactly the requested work-items run, once each. A
 * kernel may have up to 256 parameters. With no local size, one that uses local arrays gets groups
 * of a power of two, up to 256 work-items.
 *
 * A launch may run the kernel with edits that make it faster, such as restrict. They follow from
 * the launch alone, so it gives the same bits in every run. Floating results may differ in the last
 * place from those of the kernel as written. */

typedef struct {
    oclw_range global;
    oclw_range local;        /* default: the kernel's required size, its tuned one, or a fast one */
    oclw_range offset;       /* of the global ids */
    oclw_queue *queue;       /* default: device 0's */
    bool pad;                /* the kernel checks its bounds: global may be rounded up */
    oclw_event *const *wait; /* as in oclw_command_desc */
    size_t wait_count;
    oclw_event **event;
} oclw_launch_desc;

/* Checks the arguments, brings their bytes to the queue's device, and enqueues the kernel. With no
 * args, it takes those that were set by name. It blocks while it builds, as for a kernel's first
 * launch on a device, with a slice or over a large range; see Queues for its other waits. */
OCLW_API oclw_status oclw_launch(oclw_kernel *kernel, const oclw_launch_desc *desc, oclw_args args);

/* A desc with these ranges; the second also sets `pad`. A zeroed `local` is the default. */
OCLW_API oclw_launch_desc oclw_grouped(oclw_range global, oclw_range local);
OCLW_API oclw_launch_desc oclw_padded(oclw_range global, oclw_range local);

/* Called on the caller's thread as long work advances. Return false to cancel. */
typedef struct {
    bool (*report)(size_t done, size_t total, void *user);
    void *user;
} oclw_progress;

typedef struct {
    oclw_launch_desc launch;     /* a local size here is kept */
    const char *const *variants; /* options to try on top of the program's: "-DTILE=16" */
    size_t variant_count;
    /* How far floating results may be from the untuned kernel's, as a share of the buffer's largest
     * magnitude. Default: equal. Other types must always be equal. */
    double tolerance;
    bool again; /* measure even if the cache has the winner of this same search */
    oclw_progress progress;
} oclw_tune_desc;

typedef struct {
    oclw_range local;
    const char *variant; /* "" for the program as it is; lasts as long as the program */
    double seconds, untuned_seconds;
    size_t tried, rejected; /* both 0 if the winner came from the cache */
} oclw_tune_result;

/* Searches for the fastest way to run one launch: its integers as constants, several items to a
 * work-item, shapes of groups, and the variants. It blocks, and leaves every buffer as it was. The
 * winner serves this runtime's launches on that device with the same ranges and oclw_local sizes.
 * A later run must call this again, and then finds it in the cache. A variant may have its own
 * reqd_work_group_size, which .pad follows. result may be NULL, and is zeroed on failure. */
OCLW_API oclw_status oclw_kernel_tune(oclw_kernel *kernel, const oclw_tune_desc *desc,
                                      oclw_args args, oclw_tune_result *result);
