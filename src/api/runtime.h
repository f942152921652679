/* == Runtime ======================================================================================
 *
 * A runtime owns everything made from it. Any call may come from any thread, but nothing may use
 * an object while it is being freed. In every struct, zero is the default; a NULL desc is all
 * zeros, and nothing that a desc points to need outlive the call. */

/* A device must pass every field that is set. Text matches a part of the name, in any case. */
typedef struct {
    oclw_device_type type;
    const char *vendor, *name;
    oclw_version min_version; /* of platform, device and OpenCL C; default 1.2 */
    const char *extensions;   /* separated by spaces */
    cl_ulong min_memory;
    bool (*accept)(const oclw_device_info *info, void *user);
    void *user;
} oclw_device_filter;

typedef struct {
    const char *vendor;         /* a part of the device's vendor, in any case */
    const char *driver_version; /* whole words of the driver's version; NULL for all */
    const char *name, *reason;  /* for people */
    bool allow;                 /* lifts the entries that block the same devices */
} oclw_blocklist_entry;

typedef enum { OCLW_LOG_ERROR, OCLW_LOG_WARNING } oclw_log_level;

/* Callbacks may run on any thread, several at once, and must not call oclw. */
typedef struct {
    void (*write)(oclw_log_level level, const char *message, void *user);
    void *user;
} oclw_logger;

typedef struct {
    void *(*alloc)(size_t size, void *user); /* aligned as by malloc; set both or neither */
    void (*free)(void *memory, void *user);
    void *user;
} oclw_allocator;

typedef struct {
    /* "gpu", "cpu", "accelerator", an index of one or two digits, or a part of the name of a
     * device, vendor or platform; commas join several. OCLW_DEVICE narrows the result further. */
    const char *device;
    const char *cache_dir; /* default: OCLW_CACHE_DIR, else "oclw" in the user's cache folder */
    oclw_device_filter filter;
    const oclw_blocklist_entry *blocklist; /* added to the built-in entries */
    size_t blocklist_count;
    bool ignore_blocklist; /* as OCLW_IGNORE_BLOCKLIST=1 */
    bool allow_no_device;  /* open all the same, to see what was rejected and why */

    /* As OCLW_ADAPT=0: every kernel runs as written, and no launch is timed. */
    bool no_adapt;

    bool no_cache;        /* as OCLW_CACHE=0 */
    uint64_t cache_limit; /* bytes on disk; default 256 MiB */
    /* The most bytes of freed buffers that a device keeps. Default: a quarter of a discrete
     * device's memory, else an eighth up to 1 GiB. 1 keeps none. */
    uint64_t pool_limit;

    /* As OCLW_CHECK=1: finds on any device what would fail on a discrete GPU. Every device keeps
     * its own copy, and undefined bytes are 0xFF. A write to read-only memory or just outside a
     * buffer is an error, and so is using a freed handle. It is slow. */
    bool check;
    bool profile;      /* gather the figures of oclw_profile_query; OCLW_PROFILE=1 prints them */
    const char *trace; /* write a Chrome trace to this file; default: OCLW_TRACE */

    bool shared_context; /* one context for the chosen devices of each platform, not one each */
    const cl_context_properties *context_properties; /* ended by 0; oclw adds the platform */
    cl_context context; /* adopt this context, and consider only its devices */

    oclw_logger logger; /* default: stderr */
    oclw_allocator allocator;
} oclw_desc;

/* Finds the devices that pass the desc, and ranks them. Contexts and queues are made on first use.
 * End it with oclw_close. */
OCLW_API oclw_runtime *oclw_open(const oclw_desc *desc);
/* Waits for all work, and moves no data: to read an array, call oclw_buffer_host or oclw_finish. */
OCLW_API oclw_status oclw_wait(oclw_runtime *rt);
/* Waits, and hands every wrapped array back to the host. Each is uploaded again when next used, so
 * a loop should call oclw_buffer_host on what it needs instead. */
OCLW_API oclw_status oclw_finish(oclw_runtime *rt);
/* Does as oclw_finish, then frees everything made from rt, and rt. Like the two above, it returns
 * the oldest failure that has not been cleared. */
OCLW_API oclw_status oclw_close(oclw_runtime *rt);
