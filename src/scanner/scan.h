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

/* Splits at blanks outside "double" and 'single' quotes; a backslash is an ordinary character. The
 * text may be NULL. An unclosed quote, or a flag that lacks its value, is OCLW_ERROR_INVALID. A
 * failure leaves the options empty. */
static oclw_status oclw__options_split(const oclw_allocator *heap, const char *text,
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
    size_t start, end; /* of the name with its quotes, in the bytes of that file */
} oclw__scan_include;

/* Finds the file. It is called once for every include, in every #if branch, and in order.
 * OCLW_ERROR_NOT_FOUND is an answer; any other failure ends the scan with that status. */
typedef oclw_status oclw__scan_lookup(void *user, const oclw__scan_include *include,
                                      oclw__scan_file *found);

typedef struct {
    const oclw__scan_file *sources; /* compiled as one, with an empty line after each */
    size_t source_count;
    bool hidden_input; /* the compiler gets options that are not inert */
    oclw__scan_lookup *lookup;
    void *user;
} oclw__scan_desc;

/* Any text that is added to the program must be scanned with it, except oclw's own definition of
 * AUTOMATIC. -D, -U and -include come as lines of source. */
typedef struct {
    bool opaque;            /* the lookups may not be all that the compiler reads: do not cache */
    bool uncacheable;       /* it uses __DATE__, __TIME__ or __TIMESTAMP__ */
    bool unresolved;        /* an #include that the compiler may reach was not found */
    bool uses_automatic;    /* the name AUTOMATIC appears */
    bool defines_automatic; /* in a branch that is or may be taken */
    struct oclw__scanner *state;
} oclw__scan;

/* OCLW_ERROR_LIMIT means one of the two limits above. A failure leaves the scan zeroed. The scan
 * keeps no pointer into the desc, but does keep `heap`. */
static oclw_status oclw__scan_run(const oclw_allocator *heap, const oclw__scan_desc *desc,
                                  oclw__scan *scan);
static void oclw__scan_free(oclw__scan *scan); /* accepts a zeroed one */

/* The queries take names as the driver gives them. They change nothing and cannot fail. */

/* Whether nothing that the kernel can reach, in any #if branch, can tell how its range is cut. */
static bool oclw__scan_may_cut(const oclw__scan *scan, const char *kernel);

/* Whether it may reach the keyword `local`. Text that the scan could not see does not count. */
static bool oclw__scan_names_local(const oclw__scan *scan, const char *kernel);

/* The widest alignment that the kernel may assume of a buffer, a power of two from 1 to 128. The
 * caller takes the larger of this and the alignment of the parameter's own type. */
static size_t oclw__scan_alignment(const oclw__scan *scan, const char *kernel);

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
