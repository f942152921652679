/* -- Programs as the driver has them. These report nothing, and return OpenCL's errors. -------- */

/* What a question is about: a parameter if there is a kernel, else a build if there is a device. */
typedef struct {
    cl_program program;
    cl_device_id device;
    cl_kernel kernel;
    cl_uint param;
} oclw__subject;

static cl_int oclw__subject_query(const oclw__subject *subject, cl_uint what, size_t room,
                                  void *answer, size_t *size) {
    if (subject->kernel)
        return oclw__cl.GetKernelArgInfo(subject->kernel, subject->param, what, room, answer, size);
    if (subject->device)
        return oclw__cl.GetProgramBuildInfo(subject->program, subject->device, what, room, answer,
                                            size);
    return oclw__cl.GetProgramInfo(subject->program, what, room, answer, size);
}

/* An answer of a known size. Like the next, this does nothing if there is an error already. */
static void oclw__subject_ask(const oclw__subject *subject, cl_uint what, size_t size, void *answer,
                              cl_int *error) {
    if (!*error) *error = oclw__subject_query(subject, what, size, answer, NULL);
}

/* An answer of any size, terminated. */
static char *oclw__subject_fetch(const oclw__subject *subject, cl_uint what, oclw__arena *arena,
                                 cl_int *error) {
    size_t size = 0;
    if (!*error) *error = oclw__subject_query(subject, what, 0, NULL, &size);
    char *answer = *error ? NULL : OCLW__ARENA_NEW(arena, char, size);
    if (!*error && !answer) *error = CL_OUT_OF_HOST_MEMORY;
    if (size) oclw__subject_ask(subject, what, size, answer, error);
    return *error ? NULL : answer;
}

static void oclw__driver_release(cl_program *handle) {
    if (*handle) oclw__cl.ReleaseProgram(*handle);
    *handle = NULL;
}

/* Whether the fault lies with the program, so that there is a log and no use in trying again. */
static bool oclw__driver_refused(cl_int error) {
    return error == CL_BUILD_PROGRAM_FAILURE || error == CL_INVALID_BUILD_OPTIONS ||
           error == CL_INVALID_BINARY || error == CL_INVALID_VALUE ||
           error == CL_COMPILE_PROGRAM_FAILURE || error == CL_LINK_PROGRAM_FAILURE;
}

static oclw__mutex oclw__build_turn; /* for a driver that can make only one build at a time */

static void oclw__build_turn_init(void) { oclw__mutex_init(&oclw__build_turn); }

static cl_int oclw__driver_build(oclw_device *device, cl_program handle, const char *flags) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__build_turn_init);
    if (device->quirks.builds_clash) oclw__lock(&oclw__build_turn);
    cl_int error = oclw__cl.BuildProgram(handle, 1, &device->info->id, flags, NULL, NULL);
    if (device->quirks.builds_clash) oclw__unlock(&oclw__build_turn);
    return error;
}

/* In these two, a handle may come with an error, for the sake of its log. */
static cl_int oclw__driver_load(oclw_device *device, oclw__bytes binary, const char *flags,
                                cl_program *handle) {
    const unsigned char *data = (const unsigned char *)binary.data;
    cl_int error = 0;
    *handle = oclw__cl.CreateProgramWithBinary(device->context, 1, &device->info->id, &binary.size,
                                               &data, NULL, &error);
    return error ? error : oclw__driver_build(device, *handle, flags);
}

static cl_int oclw__driver_compile(oclw_device *device, cl_uint count, const char **strings,
                                   const char *flags, cl_program *handle) {
    cl_int error = 0;
    *handle = oclw__cl.CreateProgramWithSource(device->context, count, strings, NULL, &error);
    return error ? error : oclw__driver_build(device, *handle, flags);
}

/* PoCL's headers turn a built-in function's name into this and the name, on a kernel too. */
#define OCLW__RENAMED "_cl_"

static cl_kernel oclw__driver_kernel(cl_program handle, const char *name, cl_int *error) {
    cl_kernel kernel = oclw__cl.CreateKernel(handle, name, error);
    if (*error != CL_INVALID_KERNEL_NAME) return kernel;
    char renamed[128];
    snprintf(renamed, sizeof renamed, OCLW__RENAMED "%.100s", name);
    return oclw__cl.CreateKernel(handle, renamed, error);
}

static const char *oclw__driver_log(oclw_device *device, cl_program handle, oclw__arena *arena,
                                    cl_int *error) {
    oclw__subject build = {handle, device->info->id, NULL, 0};
    return oclw__subject_fetch(&build, CL_PROGRAM_BUILD_LOG, arena, error);
}

/* The log of a build that ended in `error`, if that is the compiler's refusal; else "". */
static const char *oclw__failure_log(oclw__job *job, cl_program handle, cl_int error) {
    if (error != CL_BUILD_PROGRAM_FAILURE) return "";
    error = CL_SUCCESS;
    const char *log = oclw__driver_log(job->device, handle, &job->scratch, &error);
    return log ? log : "";
}

/* The binary is terminated. In a shared context a program has a place for every device. PoCL fills
 * the first, whichever device was built for. */
static cl_int oclw__driver_binary(oclw_device *device, cl_program handle, oclw__arena *arena,
                                  oclw__bytes *binary) {
    oclw__subject program = {handle, NULL, NULL, 0};
    cl_uint count = 0;
    cl_int error = OCLW__GET(Program, handle, CL_PROGRAM_NUM_DEVICES, count);
    cl_device_id *ids = OCLW__ARENA_NEW(arena, cl_device_id, count);
    size_t *sizes = OCLW__ARENA_NEW(arena, size_t, count);
    char **places = OCLW__ARENA_NEW(arena, char *, count);
    if (!ids || !sizes || !places) return CL_OUT_OF_HOST_MEMORY;
    oclw__subject_ask(&program, CL_PROGRAM_DEVICES, count * sizeof(cl_device_id), ids, &error);
    oclw__subject_ask(&program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, &error);
    *binary = oclw__bytes_of(NULL, 0);
    for (cl_uint i = 0; i < count && !error; i++) {
        places[i] = oclw__arena_take(arena, sizes[i]);
        if (!places[i]) error = CL_OUT_OF_HOST_MEMORY;
        if (sizes[i] && (!binary->size || ids[i] == device->info->id))
            *binary = oclw__bytes_of(places[i], sizes[i]);
    }
    if (!error && !binary->size) error = CL_INVALID_PROGRAM_EXECUTABLE;
    oclw__subject_ask(&program, CL_PROGRAM_BINARIES, count * sizeof *places, places, &error);
    return error;
}

/* Copies PTX without the parameter info of kernels that have no parameters: five lists with a
 * heading and no item, and a node that counts 0. */
static void oclw__drop_empty_info(const char *ptx, oclw__text *out) {
    for (const char *node; (node = strstr(ptx, "\n.metadata ")) != NULL;) {
        const char *end = node + strcspn(node, "}");
        const char *item = (const char *)memchr(node, ',', (size_t)(end - node));
        const char *count = item ? (const char *)memchr(item, '.', (size_t)(end - item)) : NULL;
        bool empty = !item || (count && !strncmp(count, ".b32 0,", strlen(".b32 0,")));
        end += *end != 0;
        oclw__text_add(out, ptx, (size_t)((empty ? node : end) - ptx));
        ptx = end;
    }
    oclw__text_add(out, ptx, strlen(ptx) + 1);
}

/* NVIDIA's assembler refuses what its compiler writes about a kernel with no parameters. The failed
 * build still yields that text, so this builds it without. Otherwise the failure stands. */
static cl_int oclw__driver_mend(oclw__job *job, const char *flags, cl_program *handle) {
    oclw__bytes ptx = OCLW__ZERO;
    const char *log = oclw__failure_log(job, *handle, CL_BUILD_PROGRAM_FAILURE);
    const char *complaint = strstr(log, "Parsing error near '}'");
    if (!complaint || oclw__driver_binary(job->device, *handle, &job->scratch, &ptx))
        return CL_BUILD_PROGRAM_FAILURE;

    oclw__text mended = oclw__arena_text(&job->scratch);
    oclw__drop_empty_info(ptx.data, &mended);
    if (mended.failed) return CL_OUT_OF_HOST_MEMORY;
    cl_program built = NULL;
    cl_int error =
        oclw__driver_load(job->device, oclw__bytes_of(mended.data, mended.size), flags, &built);
    oclw__driver_release(error ? &built : handle);
    if (error) return CL_BUILD_PROGRAM_FAILURE;
    *handle = built;
    /* The compiler has had its say before the assembler's line. */
    while (complaint > log && complaint[-1] != '\n') complaint--;
    job->stage.warnings = oclw__arena_copy(&job->scratch, log, (size_t)(complaint - log));
    return CL_SUCCESS;
}

/* Compiles what is staged, and then `tail`, if any. `automatic` is the body of that macro, unless
 * the program has its own; NULL gives the usual one, in the build that the user gets. */
static cl_int oclw__stage_compile(oclw__job *job, const char *automatic, const char *tail,
                                  cl_program *handle) {
    const char *head = "\n";
    if (!job->scan.defines_automatic)
        head = oclw__arena_print(&job->scratch, "#define AUTOMATIC(t, x) %s\n",
                                 automatic ? automatic : "t x");
    /* Text that the user did not write must not fail on a warning. */
    const char *flags = oclw__arena_print(&job->scratch, "%s%s", job->stage.flags.data,
                                          automatic || job->order ? " -w" : "");
    if (job->scratch.failed) return CL_OUT_OF_HOST_MEMORY;
    if (!automatic) {
        job->stage.head = head;
        job->stage.tail = tail;
        job->stage.all_flags = flags;
    }
    const char *strings[] = {head, job->stage.source.data, tail};
    cl_int error = oclw__driver_compile(job->device, tail ? 3 : 2, strings, flags, handle);
    if (error != CL_BUILD_PROGRAM_FAILURE || !job->device->quirks.bad_empty_info) return error;
    return oclw__driver_mend(job, flags, handle);
}
