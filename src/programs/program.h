/* -- Programs and their builds, as the layers above see them ----------------------------------- */

typedef struct {
    const char *name;
    oclw_param_info *params;
    size_t param_count;
    bool may_cut, names_local;
    size_t alignment; /* that its pointers may be assumed to have */
} oclw__signature;

/* A program on one device. Nothing in it changes once it is handed out. */
typedef struct {
    cl_program handle;
    oclw__signature *kernels; /* sorted by strcmp */
    size_t kernel_count;
    const char *log;
    const char *flags; /* what its binary is to be built with */
} oclw__build;

struct oclw_program {
    oclw__link link; /* in rt->programs, under rt->lock; for a variant, in its parent's list */
    oclw_runtime *rt;
    const char *name; /* for messages: the label, the path or "<source>" */
    oclw__mutex kernels_lock;
    oclw__list kernels; /* the launch layer's */

    struct oclw__snapshot *snapshot; /* shared with its variants */
    oclw__text *recipe;
    const char *variant; /* its own options; NULL unless it is one */
    oclw__thread builder;
    bool has_builder;

    struct oclw__outcome *outcomes; /* by device; these two are under the snapshot's lock */
    oclw__list variants;
};

/* Builds on first use, or waits for the build in the background. A failure is reported, with the
 * whole log, each time. */
static oclw_status oclw__program_build(oclw_program *program, oclw_device *device,
                                       const oclw__build **build);
/* The same sources with more options, which win. The program owns it, has one for each string, and
 * does not build it. */
static oclw_status oclw__program_variant(oclw_program *program, const char *options,
                                         oclw_program **variant);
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

static size_t oclw__type_size(oclw_type type);
