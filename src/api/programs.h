/* == Programs =====================================================================================
 *
 * A program serves all devices: it is built at once for one, usually device 0, and for another on
 * first use. Builds are cached on disk under a key that covers every included file. Where a call
 * takes a device, NULL means device 0. */

/* With text, the path only names it in logs and for #include; without, the file is read. */
typedef struct {
    const char *path;
    const char *text;
} oclw_source;

typedef enum {
    OCLW_DEFINE_INT,
    OCLW_DEFINE_FLOAT,
    OCLW_DEFINE_DOUBLE,
    OCLW_DEFINE_TEXT /* becomes a string literal; for code, put -D in the options */
} oclw_define_kind;

/* A macro whose value arrives exactly, under any locale. */
typedef struct {
    const char *name;
    oclw_define_kind kind;
    int64_t integer;
    double real;
    const char *text;
} oclw_define;

OCLW_API oclw_define oclw_define_int(const char *name, int64_t value);
OCLW_API oclw_define oclw_define_float(const char *name, float value);
OCLW_API oclw_define oclw_define_double(const char *name, double value);
OCLW_API oclw_define oclw_define_text(const char *name, const char *value);

/* All of it is copied. A list without its count, or a count without its list, is an error. */
typedef struct {
    const oclw_source *sources; /* compiled as one, in this order */
    size_t source_count;
    const oclw_source *headers; /* text that #include finds by its path, before any folder */
    size_t header_count;
    const char *const *include_dirs;
    size_t include_dir_count;
    const oclw_define *defines;
    size_t define_count;
    const char *options; /* for the compiler, as for clBuildProgram; double quotes keep spaces */
    bool background;     /* read the files, and leave the build's failure to the first use */
    const char *label;
    oclw_device *device; /* to build for at once; default: device 0 */
} oclw_program_desc;

/* These block until the program is built, unless it is built in the background. The message of a
 * failed build holds the compiler's whole log. */
OCLW_API oclw_program *oclw_program_create(oclw_runtime *rt, const oclw_program_desc *desc);
OCLW_API oclw_program *oclw_program_from_source(oclw_runtime *rt, const char *source,
                                                const char *options);
/* OpenCL C, or anything that oclw_program_from_binary takes. */
OCLW_API oclw_program *oclw_program_from_file(oclw_runtime *rt, const char *path,
                                              const char *options);
/* What oclw_program_export wrote, SPIR-V, or a binary from the driver or its offline compiler.
 * An export is refused with options that it was not built with.
 * Where the driver gives no parameter info for the last two, only the number of arguments is
 * checked, and numbers are refused unless they come through oclw_bytes. */
OCLW_API oclw_program *oclw_program_from_binary(oclw_runtime *rt, const void *data, size_t size,
                                                const char *options);
/* Takes a cl_program that you have built or linked in a context of the runtime, and retains it. It
 * serves the devices that it was built for. Launches are checked as for a driver's binary, so build
 * it with -cl-kernel-arg-info. */
OCLW_API oclw_program *oclw_program_adopt(oclw_runtime *rt, cl_program program);
/* Writes the binaries for all of the runtime's devices, with what launches are checked against,
 * and the builds that its launches have needed so far. */
OCLW_API oclw_status oclw_program_export(oclw_program *program, const char *path);
/* The compiler's warnings; "" if it had none. */
OCLW_API const char *oclw_program_log(oclw_program *program, oclw_device *device);
/* Frees its kernels too. Launches in flight are not disturbed; a compile in progress is waited
 * for. */
OCLW_API oclw_status oclw_program_free(oclw_program *program);

/* Kernels are owned by the program, which has one for each name. */
OCLW_API oclw_kernel *oclw_program_kernel(oclw_program *program, const char *name);
OCLW_API size_t oclw_program_kernel_count(oclw_program *program);
OCLW_API oclw_kernel *oclw_program_kernel_at(oclw_program *program, size_t index);

typedef enum {
    OCLW_PARAM_UNKNOWN, /* the driver gave no info */
    OCLW_PARAM_VALUE,
    OCLW_PARAM_GLOBAL, /* pointers, by address space */
    OCLW_PARAM_CONSTANT,
    OCLW_PARAM_LOCAL,
    OCLW_PARAM_IMAGE,
    OCLW_PARAM_SAMPLER
} oclw_param_kind;

typedef struct {
    const char *name, *type_name; /* as declared: "y", "real*" */
    oclw_param_kind kind;
    oclw_access access; /* OCLW_READ for const, constant and read_only; else OCLW_READ_WRITE */
    bool write_only;    /* an image declared so */
    bool automatic;     /* see oclw_bind */
    /* The value, or what the pointer points to, with typedefs resolved. Zero where unknown. */
    oclw_type type;
    unsigned lanes; /* 1 for a number */
    size_t size, alignment;
} oclw_param_info;

typedef struct {
    const char *name;
    const oclw_param_info *params;
    size_t param_count;
    size_t max_group_size, group_size_multiple;
    size_t required_local[3];              /* reqd_work_group_size, or zeros */
    cl_ulong local_memory, private_memory; /* in bytes, without oclw_local arguments */
    /* True if the kernel uses no local or group ids, sizes of the range, barriers or local memory.
     * oclw may then cut an awkward range into several launches. */
    bool may_cut;
} oclw_kernel_info;

OCLW_API const oclw_kernel_info *oclw_kernel_query(oclw_kernel *kernel, oclw_device *device);
