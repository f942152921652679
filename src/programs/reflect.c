/* -- A program's kernels and their parameters, as the driver describes them -------------------- */

typedef struct {
    cl_kernel_arg_address_qualifier space;
    cl_kernel_arg_access_qualifier access;
    cl_kernel_arg_type_qualifier qualifiers;
} oclw__qualifiers;

#define OCLW__PROBE "oclw__probe_"      /* starts the name of a kernel that is not the user's */
#define OCLW__CL_ARG_TYPE_PIPE (1 << 3) /* from OpenCL 2.0 */

static oclw_param_kind oclw__param_kind(const char *type, const oclw__qualifiers *is) {
    if (!*type || (is->qualifiers & OCLW__CL_ARG_TYPE_PIPE)) return OCLW_PARAM_UNKNOWN;
    if (!strcmp(type, "queue_t")) return OCLW_PARAM_UNKNOWN;
    if (!strcmp(type, "sampler_t")) return OCLW_PARAM_SAMPLER;
    if (is->access != CL_KERNEL_ARG_ACCESS_NONE && !strchr(type, '*')) return OCLW_PARAM_IMAGE;
    switch (is->space) {
    case CL_KERNEL_ARG_ADDRESS_GLOBAL: return OCLW_PARAM_GLOBAL;
    case CL_KERNEL_ARG_ADDRESS_CONSTANT: return OCLW_PARAM_CONSTANT;
    case CL_KERNEL_ARG_ADDRESS_LOCAL: return OCLW_PARAM_LOCAL;
    default: return OCLW_PARAM_VALUE;
    }
}

static bool oclw__param_is_pointer(const oclw_param_info *param) {
    return param->kind == OCLW_PARAM_GLOBAL || param->kind == OCLW_PARAM_CONSTANT ||
           param->kind == OCLW_PARAM_LOCAL;
}

/* The type of the value, or of what the pointer points to, as source; "" if it has no such type. */
static const char *oclw__param_base(oclw__arena *scratch, const oclw_param_info *param) {
    const char *type = param->type_name;
    if (!oclw__param_is_pointer(param)) return param->kind == OCLW_PARAM_VALUE ? type : "";
    size_t size = strlen(type) - 1;
    if (type[size] != '*') return oclw__arena_print(scratch, "__typeof__(*(%s)0)", type);
    while (size && type[size - 1] == ' ') size--;
    const char *base = oclw__arena_copy(scratch, type, size);
    return base && strcmp(base, "void") ? base : "";
}

static void oclw__param_classify(oclw_param_info *param, const oclw__qualifiers *is) {
    param->kind = oclw__param_kind(param->type_name, is);
    bool image = param->kind == OCLW_PARAM_IMAGE;
    bool to_const = oclw__param_is_pointer(param) && (is->qualifiers & CL_KERNEL_ARG_TYPE_CONST);
    if (to_const || param->kind == OCLW_PARAM_CONSTANT ||
        (image && is->access == CL_KERNEL_ARG_ACCESS_READ_ONLY))
        param->access = OCLW_READ;
    param->write_only = image && is->access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
}

static cl_int oclw__reflect_param(const oclw__subject *subject, oclw__arena *arena,
                                  oclw_param_info *param) {
    cl_int error = 0;
    oclw__qualifiers is = OCLW__ZERO;
    const char *name = oclw__subject_fetch(subject, CL_KERNEL_ARG_NAME, arena, &error);
    const char *type = oclw__subject_fetch(subject, CL_KERNEL_ARG_TYPE_NAME, arena, &error);
    if (!error)
        error = oclw__subject_ask(subject, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof is.space,
                                  &is.space, NULL);
    if (!error)
        error = oclw__subject_ask(subject, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof is.access,
                                  &is.access, NULL);
    if (!error)
        error = oclw__subject_ask(subject, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof is.qualifiers,
                                  &is.qualifiers, NULL);
    param->name = name ? name : "";
    param->type_name = error ? "" : type;
    oclw__param_classify(param, &is);
    return error == CL_KERNEL_ARG_INFO_NOT_AVAILABLE ? 0 : error;
}

static cl_int oclw__reflect_kernel(cl_program handle, oclw__arena *arena, oclw__signature *kernel) {
    cl_int error = 0;
    oclw__subject subject = {NULL, NULL, oclw__driver_kernel(handle, kernel->name, &error), 0};
    kernel->alignment = OCLW__WIDEST_ALIGNMENT;
    kernel->private_bytes = OCLW__UNSEEN_ARRAY_BYTES;
    kernel->reach = OCLW__REACH_ANY;
    if (error) return error;
    cl_uint count = 0;
    error = oclw__cl.GetKernelInfo(subject.kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    kernel->param_count = count;
    kernel->params = OCLW__ARENA_NEW(arena, oclw_param_info, count);
    if (!error && !kernel->params) error = CL_OUT_OF_HOST_MEMORY;
    for (; subject.param < count && !error; subject.param++)
        error = oclw__reflect_param(&subject, arena, &kernel->params[subject.param]);
    oclw__cl.ReleaseKernel(subject.kernel);
    return error;
}

static int oclw__signature_order(const void *a, const void *b) {
    return strcmp(((const oclw__signature *)a)->name, ((const oclw__signature *)b)->name);
}

/* Takes PoCL's prefix off the names that the user wrote. */
static void oclw__restore_names(oclw__signature *kernel) {
    oclw__skip_prefix(&kernel->name, OCLW__RENAMED);
    for (size_t i = 0; i < kernel->param_count && kernel->params; i++)
        if (kernel->params[i].name) oclw__skip_prefix(&kernel->params[i].name, OCLW__RENAMED);
}

/* Fills in the kernels of a build that has its handle. */
static cl_int oclw__reflect(const oclw_device *device, oclw__build *build, oclw__arena *arena) {
    oclw__subject program = {build->handle, NULL, NULL, 0};
    size_t count = 0;
    cl_int error = oclw__subject_ask(&program, CL_PROGRAM_NUM_KERNELS, sizeof count, &count, NULL);
    build->kernel_count = 0;
    build->kernels = OCLW__ARENA_NEW(arena, oclw__signature, count);
    if (!build->kernels) return CL_OUT_OF_HOST_MEMORY;
    char *name =
        count ? oclw__subject_fetch(&program, CL_PROGRAM_KERNEL_NAMES, arena, &error) : NULL;
    for (char *next; name && *name && build->kernel_count < count && !error; name = next) {
        next = name + strcspn(name, ";");
        if (*next) *next++ = 0;
        if (!strncmp(name, OCLW__PROBE, strlen(OCLW__PROBE))) continue;
        oclw__signature *kernel = &build->kernels[build->kernel_count++];
        kernel->name = name;
        error = oclw__reflect_kernel(build->handle, arena, kernel);
        /* The others still work. Whoever asks for this one gets the driver's error then. */
        if (error == CL_INVALID_KERNEL_NAME || error == CL_INVALID_KERNEL_DEFINITION) error = 0;
        if (device->quirks.renames_kernels) oclw__restore_names(kernel);
    }
    qsort(build->kernels, build->kernel_count, sizeof *build->kernels, oclw__signature_order);
    return error;
}
