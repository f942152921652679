/* -- The runtime and its devices, which every layer shares ----------------------------------------
 *
 * Locks are taken in this order: roots (by address), a device, a queue, a kernel instance, and last
 * the runtime's. Only roots stay locked while the host waits for a device. */

struct oclw_device {
    oclw_runtime *rt;
    size_t index;
    const oclw_device_info *info;
    oclw__quirks quirks;

    oclw__mutex lock;   /* guards the rest */
    cl_context context; /* made on first use; fixed from then on */
    oclw__list queues;
    oclw_queue *own_queues[5]; /* by oclw__queue_role */
    oclw__atomic has_default;  /* then the first of those is fixed, and needs no lock */
    oclw__list pool;           /* of freed blocks, newest first */
    oclw__list doomed;         /* blocks that a user event keeps from being released */
    uint64_t pool_bytes;
    size_t pool_count;
    oclw__list slots; /* the arguments of every kernel instance */
};

struct oclw_runtime {
    /* Fixed once oclw_open returns. */
    oclw_allocator heap;
    oclw_logger logger;
    bool check;
    uint64_t pool_limit;
    oclw_device *devices; /* the usable ones, best first */
    size_t device_count;
    struct oclw__census *census;   /* every platform and device, and how to make contexts */
    struct oclw__trace *trace;     /* NULL unless tracing or profiling */
    struct oclw__cache *cache;     /* NULL if there is none */
    struct oclw__builder *builder; /* makes tailored builds in the background */

    oclw__atomic gates;     /* user events not yet signalled: waiting unasked could deadlock */
    oclw__atomic losses;    /* nonzero once a queue has lost work */
    oclw__atomic callbacks; /* event callbacks yet to return */

    oclw__mutex lock; /* guards the rest */
    oclw_status status;
    char *message;
    oclw__list events, roots, samplers, programs, bindings;
    oclw__list algorithms;                  /* the programs that they have built */
    struct oclw__span *wraps, *host_memory; /* trees of address ranges */
};
