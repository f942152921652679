/* -- The objects of a launch ----------------------------------------------------------------------
 *
 * Instance: a kernel on one device, with its cl_kernel and what the driver says about it.
 * Operand:  an argument that has been checked against its parameter, and converted for the driver.
 * Plan:     how a range is run: by which instance, and in which work-groups.
 *
 * Every launch, whether the user's, a tuner's trial or one part of many, takes the same steps:
 *
 *     oclw__launch_prepare   checks the range and makes the plan
 *     oclw__launch_rebind    checks and converts the arguments that differ from last time
 *     oclw__launch_submit    locks and acquires the memory, enqueues, and commits
 *
 * A prepared launch belongs to one thread at a time, and can be rebound and submitted again. */

#define OCLW__MAX_PARAMS 256

/* A kernel keeps this many prepared launches on each device, for its most recent ranges. */
#define OCLW__CACHED_LAUNCHES 8

/* Where each local size costs a compile, only a kernel's first few ranges get their best one. */
#define OCLW__STEADY_RANGES 4

/* Filled once, and read with no lock once it is ready. */
typedef struct {
    oclw__atomic ready;
    struct oclw__instance *instance;
} oclw__instance_cell;

/* How an instance takes a buffer for one parameter; see tailored.c for offsets. */
typedef struct {
    size_t alignment; /* that the kernel may assume of the pointer */
    bool takes_offset;
} oclw__pointer;

typedef struct oclw__instance {
    oclw__slots slots; /* its lock guards `raw`, `placeholder`, `next` and new `steady` ranges */
    oclw_device *device;
    oclw_program *source; /* the kernel's program or a variant of it; NULL if it is tailored */
    cl_program program;
    const oclw__signature *signature;
    oclw_kernel_info info;
    oclw__pointer *pointers; /* by parameter */
    size_t automatic_count;
    oclw__limits limits;
    cl_kernel raw;      /* for oclw_kernel_cl */
    cl_mem placeholder; /* for empty buffers, where the driver takes no NULL */

    uint64_t steady[OCLW__STEADY_RANGES]; /* hashes of its first ranges */
    oclw__atomic steady_count;

    oclw__mutex cache_lock;        /* only ever tried, so it has no place in the order of locks */
    struct oclw__launch *launches; /* made at the first launch */
    struct oclw__launch *cache[OCLW__CACHED_LAUNCHES]; /* the same, most recently used first */

    struct { /* see guard.c; under the cache's lock */
        size_t requests;
        oclw__tailoring *order; /* the build that was asked of the builder */
        bool ended;             /* that is over, and `instance` is final */
        struct oclw__instance *instance;
    } guard;

    /* A tailored one has more slots than parameters: see oclw__edits. */
    bool tailored, takes_range, shifted;
    oclw__instance_cell for_slices; /* the same kernel with offsets; NULL if that failed */

    oclw__learnt learnt;
    char *variant;                /* the options that set this one apart, or NULL */
    struct oclw__instance *plain; /* the kernel as it was written, which may be this one */
    struct oclw__instance *next;  /* in the chain of those that `plain` owns, under its lock */
} oclw__instance;

struct oclw_kernel {
    oclw__link link; /* in program->kernels */
    oclw_program *program;
    const char *name;
    oclw__list settings;        /* of oclw__binding */
    oclw__instance_cell *cells; /* by device */
    oclw_runtime *freed_in; /* set once it has been freed, and kept out of reuse by OCLW_CHECK */
};

/* The first step of a public call on a kernel. */
static inline oclw_status oclw__enter_kernel(const oclw_kernel *kernel, const char *call) {
    OCLW__TRY(oclw__enter(kernel, call));
    if (!kernel->freed_in) return OCLW_OK;
    return OCLW__FAIL(kernel->freed_in, OCLW_ERROR_INVALID,
                      "%s cannot use a kernel: its program has been freed", call);
}

#define OCLW__ENTER_KERNEL(kernel) oclw__enter_kernel(kernel, __func__)

/* One argument for each parameter: passed, set or bound. */
typedef struct {
    const oclw_kernel_info *kernel;
    const oclw_arg *items[OCLW__MAX_PARAMS]; /* NULL where there is none */
    oclw__held *helds[OCLW__MAX_PARAMS];
    size_t held_count;
    bool complete; /* none is missing, and none is left over */
} oclw__arguments;

typedef struct {
    oclw__instance *instance; /* the kernel as it was written, or another that can stand in */
    oclw__ndrange whole;
    bool pad;    /* round up to whole groups; otherwise a remainder runs as edges */
    bool frugal; /* see oclw__plan_local */
} oclw__plan;

typedef struct {
    uint64_t form;       /* of the last argument that fitted; 0 if there is none */
    uint64_t given;      /* a number's bits before conversion, or a sampler's address */
    oclw_buffer *buffer; /* or image; NULL if there is none, or it is empty */
    oclw_access access;
    struct { /* that buffer when it was checked, as a new one may reuse its address */
        oclw__root *root;
        size_t offset, size;
        oclw_type element;
        oclw_image_type image;
        bool constant;
    } was;
    oclw__value value;
    cl_long origin; /* in a partitioned launch: where its piece starts in the whole buffer */
    cl_long offset; /* what the kernel adds to its pointer, while the launch is being submitted */
} oclw__operand;

typedef struct oclw__launch {
    oclw_kernel *kernel;
    oclw__instance *instance; /* the kernel as it was written */

    /* From oclw__launch_prepare. */
    oclw_launch_desc desc; /* only its ranges and `pad` count */
    unsigned dims;         /* 0 unless it succeeded */
    size_t items;          /* as asked for, before any padding */
    oclw__ndrange asked;   /* its local size is zero if the caller gave none */
    oclw__plan plan;
    oclw__launch_memo memo;
    size_t repeats;     /* how often the range has come back with a guarded plan; see guard.c */
    bool awkward;       /* a guarded plan would beat `plan` */
    oclw__plan guarded; /* that plan; it has no instance until the build is there */

    /* From oclw__launch_rebind. */
    const oclw__arguments *all;
    oclw__operand *operands;
    bool summed_up;        /* the next three are up to date */
    cl_ulong local_memory; /* of its oclw_local arguments */
    size_t local_items;    /* the plan has no larger groups; see oclw__local_array_items */
    bool sliced;           /* some buffer does not start where its root does */

    /* From oclw__launch_submit, and kept until a buffer changes. */
    const oclw__instance *listed_for; /* whose needs these are; NULL if they are out of date */
    oclw__need *needs;
    oclw__claim *claims;
    size_t need_count;

    bool partitioned; /* it runs in parts, so its last dimension may be of any size */
    bool on_pieces;   /* its buffers are pieces of ones that have been checked */
} oclw__launch;
