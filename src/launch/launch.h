/* -- The objects of a launch ----------------------------------------------------------------------
 *
 * Instance: a kernel of one build on one device, with its cl_kernel. A kernel's base instance is
 *           that of the program's usual build, and owns those of other edits and of variants.
 * Operand:  an argument that has been checked against its parameter, and converted for the driver.
 * Plan:     how a range is run: by which instance, and in which work-groups.
 *
 * Every launch, whether the user's, a tuning's trial or one part of many, takes the same steps:
 *
 *     oclw__launch_range    checks the range
 *     oclw__launch_bind     checks and converts the arguments that differ, and sums up their facts
 *     oclw__launch_plan     chooses the instance and the groups, if the range or a fact is new
 *     oclw__launch_submit   makes the memory ready, and enqueues
 *
 * The first three are in bind.c. run.c has its own loop for the second, for arguments that are all
 * passed in order. A launch belongs to one thread at a time, and can be bound and run again. */

#define OCLW__MAX_PARAMS 256

/* A kernel keeps this many launches on each device, for its most recent ranges. */
#define OCLW__CACHED_LAUNCHES 8

typedef struct oclw__instance oclw__instance;

/* What came of asking a base instance for some edits, or for a variant. */
typedef struct oclw__edition {
    struct oclw__edition *next;
    oclw__edits edits;
    const oclw_program *variant; /* or NULL */
    oclw__instance *instance;    /* NULL if there can be none */
} oclw__edition;

struct oclw__instance {
    oclw__slots slots; /* its lock also guards `raw`, `placeholder`, `editions` and `answers` */
    oclw_device *device;
    oclw_program *program; /* the kernel's, or a variant of it */
    const oclw__build *build;
    const oclw__signature *signature;
    const oclw__edits *edits; /* the signature's */
    bool fits;                /* the driver has room for the arguments that the edits add */
    oclw_kernel_info info;
    size_t *alignments; /* for each parameter, what the kernel may assume of its pointer */
    size_t automatic_count;
    oclw__limits limits;
    const struct oclw__plan *ranged; /* whose `range` is now set as the last argument */
    cl_kernel raw;                   /* for oclw_kernel_cl */
    cl_mem placeholder;              /* for empty buffers, where the driver takes no NULL */
    oclw__atomic described;          /* not 0 once the profile has its plan */

    /* The rest is a base instance's. */
    oclw__edition *editions;
    struct oclw__answer *answers; /* of oclw_kernel_tune, newest first */
    oclw__atomic answer_count;
    oclw__mutex cache_lock;        /* only ever tried, so it has no place in the order of locks */
    struct oclw__launch *launches; /* made at the first launch */
    struct oclw__launch *cache[OCLW__CACHED_LAUNCHES]; /* the same, most recently used first */
    struct oclw__studies *studies;                     /* under the cache's lock */
};

/* A kernel's base instance on one device. Filled once, and read with no lock once it is ready. */
typedef struct {
    oclw__atomic ready;
    oclw__instance *instance;
} oclw__instance_cell;

struct oclw_kernel {
    oclw__link link; /* in program->kernels */
    oclw_program *program;
    const char *name;
    oclw__list settings;        /* of oclw__binding */
    oclw__instance_cell *cells; /* its base instance on each device */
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

typedef struct oclw__plan {
    oclw__instance *instance;
    oclw__ndrange whole; /* the work-items to run, and their groups */
    bool pad;            /* more are to run, up to whole groups */

    /* These follow from the rest; see oclw__plan_finish. */
    oclw__ndrange call;      /* as the driver gets it */
    unsigned ragged;         /* a bit for each dimension in which that must be cut */
    oclw__whole_range range; /* for an edited kernel */
    bool fresh;              /* no cl_kernel has been given `range` yet */
    bool has_offset;
    bool is_plain; /* one enqueue of `call` runs it, so it can be steady */
} oclw__plan;

typedef struct {
    const oclw_arg *arg; /* it lasts until the launch has been submitted */
    uint64_t form;       /* of the last argument that fitted, or OCLW__NO_FORM */
    struct {             /* What an argument must match, to need no second look. */
        uint64_t form;   /* OCLW__NO_FORM if every one needs it */
        const void *object;
        uint64_t bits; /* of a number; a buffer's serial */
        size_t size;
        oclw_type element; /* These two can change while a buffer lives. */
        bool constant;
    } was;
    oclw_buffer *buffer; /* or image; NULL if there is none, or it is empty */
    oclw_access access;
    bool unseen; /* it may lead to memory that oclw does not follow */
    oclw__need *need;
    oclw__value value;
    cl_long origin; /* in a partitioned launch: where its piece starts in the whole buffer */
} oclw__operand;

/* What a plan needs to know about the arguments. oclw__launch_sum_up finds these, and a launch is
 * planned again when oclw__facts_equal sees a change. A new value of a number or of oclw_bytes does
 * not bring that about; for a plan that depends on one, see `has_constants`. */
typedef struct {
    bool sliced;           /* some buffer does not start where its root does */
    bool apart;            /* no memory that is written can be reached through another argument */
    size_t local_items;    /* if not 0, groups that oclw chooses are no larger */
    cl_ulong local_memory; /* of its oclw_local arguments */
} oclw__facts;

typedef struct oclw__launch {
    oclw_kernel *kernel;
    oclw__instance *instance; /* the base */

    /* From oclw__launch_range. */
    oclw_launch_desc desc; /* only its ranges and `pad` count */
    unsigned dims;         /* 0 unless it succeeded */
    size_t items;          /* as asked for, before any padding */
    oclw__ndrange asked;   /* its local size is zero if the caller gave none */

    /* From oclw__launch_bind. */
    oclw__operand *operands;
    bool summed_up; /* the facts are up to date */
    oclw__facts facts;

    /* From oclw__launch_plan. */
    bool planned;
    bool tuned;         /* by an answer of oclw_kernel_tune */
    bool refused;       /* the driver has refused the edited kernel in these groups */
    bool has_constants; /* its integers are compiled in, so any new value plans it again */
    long answer_count;  /* the instance's at that time */
    oclw__plan plan;
    struct oclw__study *study; /* if its groups may change by timing */
    size_t first_shape[3];     /* the groups by rule, from which a study starts */
    cl_event *sample;          /* where the next call's event goes, if that is to be timed */

    /* From oclw__launch_submit, and kept until a buffer changes. */
    const oclw__instance *listed_for; /* whose needs these are; NULL if they are out of date */
    oclw__work work;
    oclw__claim *claims;

    bool partitioned; /* it runs in parts, so its last dimension may be of any size */
    bool on_pieces;   /* its buffers are pieces of ones that have been checked */
} oclw__launch;
