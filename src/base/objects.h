/* -- The runtime and its devices, which every layer shares ----------------------------------------
 *
 * Locks are taken in this order: roots (by address), a device's turn, a device, a queue, a kernel
 * instance, and last the runtime's. Of these, only roots and a turn stay locked while the host
 * waits for a device. A steady launch locks no root: see memory/steady.c. */

struct oclw_device {
    oclw_runtime *rt;
    size_t index;
    const oclw_device_info *info;
    oclw__quirks quirks;
    uint64_t pool_limit;

    oclw__mutex turn; /* guards the next two, and comes before `lock`; see oclw__command_submit */
    oclw_queue *last_queue;
    uint64_t last_launch;

    oclw__mutex lock;   /* guards the rest */
    cl_context context; /* made on first use; fixed from then on */
    oclw__list queues;
    oclw_queue *own_queues[6]; /* by oclw__queue_role */
    oclw__atomic has_default;  /* then the first of those is fixed, and needs no lock */
    oclw__list pool;           /* of freed blocks, newest first */
    oclw__list doomed;         /* blocks that a user event keeps from being released */
    uint64_t pool_bytes;
    size_t pool_count;
    uint64_t used_bytes, peak_bytes; /* of the blocks that are out of the pool */
    oclw__list slots;   /* the arguments of every kernel instance, those in recent use first */
    oclw__atomic epoch; /* counts the blocks made; see slots.c */
};

/* One thread's failures; see accounts.c. Tickets and failures are numbered from rt->tickets. */
typedef struct {
    oclw__link link; /* in rt->accounts */
    long thread;
    uint64_t ticket;
    bool has_marks;     /* its ticket has been given out */
    oclw_status status; /* of its first failure, until that is cleared */
    char *message;
    uint64_t first, latest;        /* the numbers of its first and latest failure */
    uint64_t heard;                /* the `latest` of the account that a wait has told it of */
    uint64_t logged[8], log_count; /* hashes of its last messages in the log */
    size_t followers;              /* failures left out of the log since */
} oclw__account;

struct oclw_runtime {
    /* Fixed once oclw_open returns. */
    oclw_allocator heap;
    oclw_logger logger;
    bool check;
    bool adapts;          /* kernels may be edited, and their groups timed */
    oclw_device *devices; /* the usable ones, best first */
    size_t device_count;
    struct oclw__census *census; /* every platform and device, and how to make contexts */
    struct oclw__trace *trace;   /* NULL unless tracing or profiling */
    struct oclw__cache *cache;   /* NULL if there is none */

    void *module;            /* keeps the library that oclw is part of loaded; or NULL */
    oclw_runtime *next_open; /* under the lock in exit.c */

    oclw__atomic gates;       /* user events not yet signalled; see queues/gate.c */
    oclw__atomic gate_round;  /* how often that count has left zero */
    oclw__atomic queue_count; /* of those ever made */
    oclw__atomic serials;     /* the last that a buffer was given */
    oclw__atomic losses;      /* how often a wait has found that work was lost */
    oclw__atomic callbacks;   /* event callbacks yet to return */

    oclw__mutex lock; /* guards the rest */
    oclw__owner *owners;
    oclw__list accounts;
    oclw__account spare_account;
    uint64_t tickets;
    oclw__list freed; /* handles that OCLW_CHECK keeps out of reuse, newest first */
    size_t freed_count;
    oclw__list adopted_gates; /* those that were shut when last asked */
    oclw__list events, roots, samplers, programs, bindings, memos;
    struct oclw__span *wraps, *adopted, *host_memory; /* trees of address ranges */
    struct oclw__span *guests;                        /* see memory/arrays.c */
};
