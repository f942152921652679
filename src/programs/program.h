/* -- Programs and their builds, as the layers above see them ----------------------------------- */

typedef struct {
    const char *name;
    oclw_param_info *params;
    size_t param_count;
    unsigned reach;            /* OCLW__REACH_ bits */
    bool may_cut, names_local; /* these two follow from it */
    size_t private_bytes;      /* of its arrays, for each item: a rough count that errs high */
    size_t alignment;          /* that its pointers may be assumed to have */
} oclw__signature;

/* A program on one device. Nothing in it changes once it is handed out. */
typedef struct {
    cl_program handle;
    oclw__signature *kernels; /* sorted by strcmp */
    size_t kernel_count;
    const char *log;
    const char *flags; /* what its binary is to be built with */
} oclw__build;

/* An order for a tailored build: see tailor.c. */
typedef struct oclw__tailoring oclw__tailoring;

struct oclw_program {
    oclw__link link; /* in rt->programs, under rt->lock; for a variant, in its parent's list */
    oclw_runtime *rt;
    bool freed;          /* and kept out of reuse by OCLW_CHECK */
    oclw_device *device; /* that it is built for first */
    const char *name;    /* for messages: the label, the path or "<source>" */
    bool own;            /* the code is oclw's, so its kernels do not tune themselves */
    oclw__mutex kernels_lock;
    oclw__list kernels; /* the launch layer's */

    struct oclw__snapshot *snapshot; /* shared with its variants */
    oclw__text *recipe;
    const char *variant; /* its own options; NULL unless it is one */
    oclw__thread thread; /* of a background build */
    bool has_thread;

    struct oclw__outcome *outcomes; /* by device; these two are under the snapshot's lock */
    oclw__list variants;
    oclw__tailoring *tailorings; /* under the builder's lock */
};

/* The first step of a public call on a program. */
static oclw_status oclw__enter_program(const oclw_program *program, const char *call) {
    OCLW__TRY(oclw__enter(program, call));
    if (!program->freed) return OCLW_OK;
    return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID, "%s cannot use a program: it has been freed",
                      call);
}

#define OCLW__ENTER_PROGRAM(program) oclw__enter_program(program, __func__)

/* Builds on first use, or waits for the build in the background. A failure is reported, with the
 * whole log, each time. */
static oclw_status oclw__program_build(oclw_program *program, oclw_device *device,
                                       const oclw__build **build);
/* Whether the build has ended, well or not. If not, the builder thread is asked for it. This never
 * waits, and reports nothing. */
static bool oclw__program_poll(oclw_program *program, oclw_device *device);
/* The same sources with more options, which win. The program owns it, has one for each string, and
 * does not build it. */
static oclw_status oclw__program_variant(oclw_program *program, const char *options,
                                         oclw_program **variant);

/* A tailored build: the program with one kernel edited, and without the other kernels. Its one
 * signature lists the added parameters too. The program owns it, and has one for the same edits.
 *
 * NULL means that the caller must do without: there is no source, the definition cannot be edited,
 * or the compiler refuses the result. Nothing is reported, and a refusal is remembered. This blocks
 * while it builds. The program must have been built for the device. */
static const oclw__build *oclw__tailor(oclw_program *program, oclw_device *device,
                                       const char *kernel, const oclw__edits *edits);
/* The same, but NULL if it would have to compile, or to wait for another build. */
static const oclw__build *oclw__tailor_cached(oclw_program *program, oclw_device *device,
                                              const char *kernel, const oclw__edits *edits);
/* Orders the same from the runtime's builder thread, and returns at once. NULL: do without. */
static oclw__tailoring *oclw__tailor_later(oclw_program *program, oclw_device *device,
                                           const char *kernel, const oclw__edits *edits);
/* Whether the order has ended; then *build is the result, or NULL. It takes no lock. */
static bool oclw__tailoring_done(oclw__tailoring *order, const oclw__build **build);

/* Frees its variants too. The kernels of all of them must be gone. */
static void oclw__program_destroy(oclw_program *program);

/* Small cache entries that hold for one exact build, included files too. The program must have been
 * built for the device. Loading adds to `out`. */
static bool oclw__note_load(oclw_program *program, oclw_device *device, const char *topic,
                            oclw__text *out);
static void oclw__note_store(oclw_program *program, oclw_device *device, const char *topic,
                             const void *bytes, size_t size);

static oclw_status oclw__cache_open(oclw_runtime *rt, const oclw_desc *desc);
static void oclw__cache_close(oclw_runtime *rt);

static oclw_status oclw__builder_open(oclw_runtime *rt);
/* Drops the orders that have not been started, and waits for the one that has. */
static void oclw__builder_stop(oclw_runtime *rt);
static void oclw__builder_close(oclw_runtime *rt);

static size_t oclw__type_size(oclw_type type);
