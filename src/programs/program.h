/* -- Programs and their builds, as the layers above see them ----------------------------------- */

typedef struct {
    const char *name;
    oclw_param_info *params;
    size_t param_count;
    unsigned reach;       /* OCLW__REACH_ bits */
    size_t private_bytes; /* of its arrays, for each item: a rough count that errs high */
    size_t alignment;     /* that its pointers may be assumed to have */
    oclw__habits habits;
    oclw__edits edits; /* that it has in this build; `params` lists only the user's */
} oclw__signature;

/* How many arguments the driver's kernel takes: the user's, and those that the edits add. */
static size_t oclw__argument_count(const oclw__signature *kernel) {
    size_t count = kernel->param_count + oclw__takes_range(&kernel->edits);
    for (size_t i = 0; kernel->edits.offsets && i < kernel->param_count; i++)
        count += oclw__is_buffer_param(&kernel->params[i]);
    return count;
}

/* A program on one device. Nothing in it changes once it is handed out. */
typedef struct {
    cl_program handle;
    oclw__signature *kernels; /* sorted by strcmp */
    size_t kernel_count;
    const char *log;
    const char *flags; /* what its binary is to be built with */
} oclw__build;

static bool oclw__edits_equal(const oclw__edits *a, const oclw__edits *b) {
    return !memcmp(a, b, offsetof(oclw__edits, values) + a->constants * sizeof *a->values);
}

static bool oclw__is_edited(const oclw__edits *edits) {
    static const oclw__edits none = OCLW__ZERO;
    return !oclw__edits_equal(edits, &none);
}

static bool oclw__has_edits(const oclw__build *build) {
    for (size_t i = 0; i < build->kernel_count; i++)
        if (oclw__is_edited(&build->kernels[i].edits)) return true;
    return false;
}

/* What a program is built with, besides its files: see recipe.c. The strings never change, so a
 * variant starts from a copy of this struct. */
typedef struct {
    const char *macros;          /* source that comes before the user's */
    const char *stripped_macros; /* in their place, for a driver that strips single quotes */
    const char *includes;        /* the same for -include, which follows all macros */
    const char *flags;           /* for the driver */
    const char **folders;        /* for #include */
    size_t folder_count;
    bool hidden_input; /* a flag may bring files, macros or another language */
    bool hidden_files; /* it may be files, or folders to search */
} oclw__recipe;

/* An order for an edited build: see tailor.c. */
typedef struct oclw__tailoring oclw__tailoring;

struct oclw_program {
    oclw__link link; /* in rt->programs, under rt->lock; for a variant, in its parent's list */
    oclw_runtime *rt;
    bool freed;          /* and kept out of reuse by OCLW_CHECK */
    oclw_device *device; /* that it is built for first */
    const char *name;    /* for messages: the label, the path or "<source>" */
    oclw__mutex kernels_lock;
    oclw__list kernels; /* the launch layer's */

    struct oclw__snapshot *snapshot; /* shared with its variants */
    oclw__recipe recipe;
    const char *variant; /* its own options; NULL unless it is one */
    oclw__thread thread; /* of a background build */
    bool has_thread;

    /* For each device the usual build, and then for each the one as written. These two are under
     * the snapshot's lock. */
    struct oclw__outcome *outcomes;
    oclw__list variants;
    oclw__tailoring *tailorings; /* under `kernels_lock`; it grows only at its front */
};

/* The first step of a public call on a program. */
static oclw_status oclw__enter_program(const oclw_program *program, const char *call) {
    OCLW__TRY(oclw__enter(program, call));
    if (!program->freed) return OCLW_OK;
    return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID, "%s cannot use a program: it has been freed",
                      call);
}

#define OCLW__ENTER_PROGRAM(program) oclw__enter_program(program, __func__)

/* The program's usual build, in which kernels may have restrict and a guard; see scanner/forms.c.
 * It builds on first use, or waits for the build in the background. A failure is reported, with the
 * whole log, each time. */
static oclw_status oclw__program_build(oclw_program *program, oclw_device *device,
                                       const oclw__build **build);
/* The same for the build in which no kernel is edited, which may be that one. */
static oclw_status oclw__program_as_written(oclw_program *program, oclw_device *device,
                                            const oclw__build **build);
/* The same sources with more options, which win. The program owns it, has one for each string, and
 * does not build it. */
static oclw_status oclw__program_variant(oclw_program *program, const char *options,
                                         oclw_program **variant);

/* An edited build: the program with one kernel of its usual build edited, and without the other
 * kernels. The program owns it, and has one for the same edits. This blocks while it builds.
 *
 * *build is NULL if the caller must do without: there is no source, the definition cannot be
 * edited, or the compiler refuses the result. That is no failure, and is the same in every run. */
static oclw_status oclw__tailor(oclw_program *program, oclw_device *device,
                                const oclw__signature *kernel, const oclw__edits *edits,
                                const oclw__build **build);

/* Small cache entries that hold for one exact build, included files too. The program must have been
 * built for the device. Loading adds to `out`. */
static bool oclw__note_load(oclw_program *program, oclw_device *device, const char *topic,
                            oclw__text *out);
static void oclw__note_store(oclw_program *program, oclw_device *device, const char *topic,
                             const void *bytes, size_t size);
