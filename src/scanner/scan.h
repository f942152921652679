/* -- What the scanner offers ------------------------------------------------------------------- */

/* These functions report nothing, and touch neither files nor the driver. Each may return
 * OCLW_ERROR_HOST_MEMORY. */

typedef enum {
    OCLW__OPTION_OTHER,    /* the value is the whole word */
    OCLW__OPTION_FOLDER,   /* -I dir, -Idir */
    OCLW__OPTION_DEFINE,   /* -D name[=value], -Dname[=value] */
    OCLW__OPTION_UNDEFINE, /* -U name, -Uname */
    OCLW__OPTION_INCLUDE   /* -include file */
} oclw__option_kind;

typedef struct {
    oclw__option_kind kind;
    const char *value;   /* without flag and quotes: "dir", "name=value" */
    const char *written; /* flag, quotes and all, to be passed on to a driver */
} oclw__option;

typedef struct {
    oclw__option *items;
    size_t count;
    char *strings;
} oclw__options;

/* Splits at blanks outside quotes, by the rules in options.c. The text may be NULL. An unclosed
 * quote, or a flag that lacks its value, is OCLW_ERROR_INVALID. A failure leaves the options empty.
 * With `strips`, -DA='0' gives 0 and not a character. */
static oclw_status oclw__options_split(const oclw_allocator *heap, const char *text, bool strips,
                                       oclw__options *options);
static void oclw__options_free(const oclw_allocator *heap, oclw__options *options);
/* Whether it surely brings no file, no macro of the user's and no other language. */
static bool oclw__option_is_inert(const oclw__option *option);

#define OCLW__MAX_INCLUDE_DEPTH 200
#define OCLW__MAX_SCANNED ((size_t)1 << 28) /* bytes in all files together */
#define OCLW__WIDEST_ALIGNMENT 128          /* of a double16 */

typedef struct {
    void *id; /* the caller's own; the same for the same file. NULL for a source without a path */
    const char *bytes; /* with no byte order mark; valid until oclw__scan_run returns */
    size_t size;
} oclw__scan_file;

/* An #include or a __has_include. */
typedef struct {
    void *from; /* the id of its file */
    const char *name;
    bool angled;
    size_t start, end; /* of the name with its quotes, or of its macros, in that file's bytes */
} oclw__scan_include;

/* Finds the file. It is called once for every include that is read, and in order.
 * OCLW_ERROR_NOT_FOUND is an answer; any other failure ends the scan with that status. */
typedef oclw_status oclw__scan_lookup(void *user, const oclw__scan_include *include,
                                      oclw__scan_file *found);

/* What a kernel may reach, through its helpers and macros. */
enum {
    OCLW__REACH_RANGE = 1 << 0,   /* get_global_size, get_global_offset, get_global_linear_id */
    OCLW__REACH_GROUP = 1 << 1,   /* whatever else shows the local size, such as get_local_id */
    OCLW__REACH_PEERS = 1 << 2,   /* barriers, local memory, collectives: no item may leave early */
    OCLW__REACH_ORDER = 1 << 3,   /* atomics, fences, volatile */
    OCLW__REACH_EFFECTS = 1 << 4, /* printf, pipes, enqueue_kernel, program-scope variables */
    OCLW__REACH_LOCAL = 1 << 5,   /* the keyword `local`, in text that the scan saw */
    OCLW__REACH_UNKNOWN = 1 << 6, /* asm, a vendor's built-in, or text out of sight */
    OCLW__REACH_STATE = 1 << 7, /* among the effects, a variable that outlives a launch was seen */
    OCLW__REACH_ANY = (1 << 7) - 1 - OCLW__REACH_LOCAL,
    /* A kernel with none of these cannot tell how its range is cut into launches and groups. */
    OCLW__REACH_SHAPE = OCLW__REACH_RANGE | OCLW__REACH_GROUP | OCLW__REACH_PEERS
};

/* These rule out an edit. Work-items that synchronise may rightly read what others wrote, which
 * restrict can break, and a guard or a bundle would show in the groups. */
#define OCLW__BARS_RESTRICT (0u | OCLW__REACH_PEERS | OCLW__REACH_ORDER | OCLW__REACH_UNKNOWN)
#define OCLW__BARS_GUARD (0u | OCLW__REACH_GROUP | OCLW__REACH_PEERS | OCLW__REACH_UNKNOWN)
#define OCLW__BARS_BUNDLE (OCLW__BARS_RESTRICT | OCLW__BARS_GUARD)

#define OCLW__MAX_CONSTANTS 12

/* How a build changes a kernel; all zeros is the kernel as written. It has no padding, so two can
 * be compared as bytes. After its own arguments, an edited kernel takes a cl_long for each offset,
 * and last an oclw__whole_range if oclw__takes_range says so. */
typedef struct {
    bool offsets;    /* each global or constant pointer gets a signed offset in bytes */
    bool restricted; /* each is declared restrict */
    /* The functions of OCLW__REACH_RANGE, get_num_groups and get_group_id answer for the whole
     * range. For the last two, a launch must start a whole number of groups into it. */
    bool true_range;
    /* For ids beyond what a driver can count: the launch has no offset, and get_global_id adds the
     * range's `end`, which is 0 in an unused dimension. It needs true_range. */
    bool shifted;
    /* In this many dimensions, work-items at or past the range's `end` return at once. Ids must be
     * below 2^31. */
    uint8_t guard;
    /* Each work-item runs this many of the range's, along x and along y; see bundle.c. It needs
     * true_range and a guard. */
    uint8_t bundle[2];
    /* So many of the integer parameters, from the first, are the constants in `values`. The
     * parameters stay, and are not read. */
    uint8_t constants;
    int64_t values[OCLW__MAX_CONSTANTS];
} oclw__edits;

static inline bool oclw__takes_range(const oclw__edits *edits) {
    return edits->true_range || edits->guard;
}

static inline bool oclw__is_buffer_param(const oclw_param_info *param) {
    return param->kind == OCLW_PARAM_GLOBAL || param->kind == OCLW_PARAM_CONSTANT;
}

static inline bool oclw__is_integer_param(const oclw_param_info *param) {
    return param->kind == OCLW_PARAM_VALUE && param->lanes == 1 && param->type >= OCLW_TYPE_CHAR &&
           param->type <= OCLW_TYPE_ULONG;
}

/* What a kernel's text suggests about how it runs. A wrong guess costs speed, never a result. */
enum {
    OCLW__HABIT_LOOPS = 1 << 0,   /* it has a loop that may be long */
    OCLW__HABIT_HEAVY = 1 << 1,   /* it has much code, or calls a costly function */
    OCLW__HABIT_UPDATES = 1 << 2, /* it reads an element that it also writes */
    OCLW__HABIT_MINGLES = 1 << 3, /* it reads other elements of a buffer that it writes */
    /* As the first id grows, an index moves down a column of a matrix, not along a row. */
    OCLW__HABIT_READS_COLUMNS = 1 << 4,
    OCLW__HABIT_WRITES_COLUMNS = 1 << 5,
    OCLW__HABIT_EDITABLE = 1 << 6, /* its definition is in plain sight, and nothing calls it */
    OCLW__HABIT_ANY = (1 << 7) - 1
};

typedef struct {
    unsigned flags; /* OCLW__HABIT_ bits */
    /* A bit for each of the first 64 parameters that is only loaded from, or only stored to. */
    uint64_t inputs, outputs;
} oclw__habits;

/* The range that the user asked for. An unused dimension has offset 0, size 1 and end 1. */
typedef struct {
    cl_ulong offset[3], size[3], end[3];
} oclw__whole_range;

/* A request to edit a kernel's definition, with its parameters as the driver reports them. */
typedef struct {
    const char *kernel;
    const oclw_param_info *params;
    size_t param_count;
    oclw__edits edits;
} oclw__scan_edit;

/* Replaces the bytes from `start` to `end` of a file. The text has no line break. */
typedef struct {
    void *file; /* its id */
    size_t start, end;
    size_t text, text_size; /* a part of the scan's patch_text */
} oclw__patch;

typedef struct {
    const oclw__scan_file *sources; /* compiled as one, with an empty line after each */
    size_t source_count;
    bool hidden_input; /* the compiler gets options that are not inert */
    oclw__scan_lookup *lookup;
    void *user;
    const oclw__scan_edit *edit; /* or NULL; such a scan does not look for AUTOMATIC parameters */
    bool usual;                  /* with no `edit`: give every kernel its usual form; see forms.c */
    bool guards;                 /* that form has a guard */
    bool cpu;                    /* edits are for a CPU's compiler */
    /* A cautious scan reads every #if branch, and holds whatever the driver defines. A trusting one
     * skips dead branches and follows computed includes. It holds only if the compiler accepts the
     * scan's preamble, and reaches no include that was missing. With hidden input, any scan is
     * cautious. */
    bool trusting;
    bool has_variables; /* the language is OpenCL C 2.0 or later */
} oclw__scan_desc;

/* In the log of a compiler that does not accept the preamble. */
#define OCLW__MISTRUSTED "oclw_assumed_an_undefined_macro"

/* Any text that is added to the program must be scanned with it, except oclw's own definition of
 * AUTOMATIC. -D, -U and -include come as lines of source. */
typedef struct {
    bool opaque;      /* the lookups may not be all that the compiler reads: do not cache */
    bool uncacheable; /* it uses __DATE__, __TIME__ or __TIMESTAMP__ */
    bool unresolved;  /* an #include that the compiler may reach was not found */
    bool doubtful;    /* a trusting scan lost track of the macros, and says nothing: scan again */
    bool includes_unseen;   /* it may include a file that no lookup was for */
    bool uses_automatic;    /* the name AUTOMATIC appears */
    bool defines_automatic; /* in a branch that is or may be taken */

    /* The patches are sorted by file and place. For one kernel's edit, they also remove the
     * functions that it does not need. */
    bool edited; /* false if that edit cannot be made, or no kernel has a usual form */
    oclw__patch *patches;
    size_t patch_count;
    oclw__text patch_text;

    oclw__text preamble; /* lines that go before the program */
    struct oclw__scanner *state;
} oclw__scan;

/* OCLW_ERROR_LIMIT means one of the two limits above. A failure leaves the scan zeroed. The scan
 * keeps no pointer into the desc, but does keep `heap`. */
static oclw_status oclw__scan_run(const oclw_allocator *heap, const oclw__scan_desc *desc,
                                  oclw__scan *scan);
static void oclw__scan_free(oclw__scan *scan); /* accepts a zeroed one */

/* The queries take names as the driver gives them. They change nothing and cannot fail. */

/* The OCLW__REACH_ bits of all that the kernel may reach. */
static unsigned oclw__scan_reach(const oclw__scan *scan, const char *kernel);

/* The widest alignment that the kernel may assume of a buffer, a power of two from 1 to 128. The
 * types of its parameters do not count: the caller adds the one that concerns it. */
static size_t oclw__scan_alignment(const oclw__scan *scan, const char *kernel);

/* Roughly how many bytes of private arrays each of its items has, in the text that was seen. */
static size_t oclw__scan_private_bytes(const oclw__scan *scan, const char *kernel);

/* Whether the kernel is seen to write through the parameter, even a const one. Not for an edit. */
static bool oclw__scan_stores(const oclw__scan *scan, const char *kernel, const char *param);

/* Known only to a scan for the usual forms. `param_count` is the driver's. */
static oclw__habits oclw__scan_habits(const oclw__scan *scan, const char *kernel,
                                      size_t param_count);
/* The edits that such a scan has made to the kernel. */
static oclw__edits oclw__scan_usual(const oclw__scan *scan, const char *kernel);

/* Adds the program's own types that kernels seem to take, each as source and followed by ';'. */
static void oclw__scan_list_types(const oclw__scan *scan, oclw__text *out);

typedef enum { OCLW__PLAIN, OCLW__AUTOMATIC, OCLW__AMBIGUOUS } oclw__param_origin;

/* Whether the parameter is written as AUTOMATIC(type, name). The answer is ambiguous where it hangs
 * on an #if that only the driver can evaluate, or on macros that generate the parameter. The caller
 * must then fail, or ask the compiler: unless the source defines the macro, a build with
 *
 *     #define AUTOMATIC(type, name) type name, int oclw__automatic_##name
 *
 * lists a marker after each automatic parameter. A name in an #if counts as undefined if nothing
 * defines it and it is not of a kind that drivers define (__x, cl_x, CL_X, FP_X, ...). Text that
 * the scan could not see is not known to use the macro. */
static oclw__param_origin oclw__scan_automatic(const oclw__scan *scan, const char *kernel,
                                               const char *param);
