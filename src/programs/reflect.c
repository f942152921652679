/* -- A program's kernels and their parameters, as the driver describes them -------------------- */

#define OCLW__PROBE "oclw__probe_"      /* starts the name of a kernel that is not the user's */
#define OCLW__CL_ARG_TYPE_PIPE (1 << 3) /* from OpenCL 2.0 */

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

static cl_int oclw__reflect_param(const oclw__subject *subject, oclw__arena *arena,
                                  oclw_param_info *param) {
    cl_int error = 0;
    const char *name = oclw__subject_fetch(subject, CL_KERNEL_ARG_NAME, arena, &error);
    const char *type = oclw__subject_fetch(subject, CL_KERNEL_ARG_TYPE_NAME, arena, &error);
    cl_uint space = 0, access = 0;
    cl_bitfield qualifiers = 0;
    oclw__subject_ask(subject, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, &error);
    oclw__subject_ask(subject, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, &error);
    oclw__subject_ask(subject, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers,
                      &error);
    param->name = name ? name : "";
    param->type_name = type = error ? "" : type;

    if (!*type || (qualifiers & OCLW__CL_ARG_TYPE_PIPE) || !strcmp(type, "queue_t")) {
        param->kind = OCLW_PARAM_UNKNOWN;
    } else if (!strcmp(type, "sampler_t")) {
        param->kind = OCLW_PARAM_SAMPLER;
    } else if (access != CL_KERNEL_ARG_ACCESS_NONE && !strchr(type, '*')) {
        param->kind = OCLW_PARAM_IMAGE;
        if (access == CL_KERNEL_ARG_ACCESS_READ_ONLY) param->access = OCLW_READ;
        param->write_only = access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
    } else {
        param->kind = space == CL_KERNEL_ARG_ADDRESS_GLOBAL     ? OCLW_PARAM_GLOBAL
                      : space == CL_KERNEL_ARG_ADDRESS_CONSTANT ? OCLW_PARAM_CONSTANT
                      : space == CL_KERNEL_ARG_ADDRESS_LOCAL    ? OCLW_PARAM_LOCAL
                                                                : OCLW_PARAM_VALUE;
        bool to_const = oclw__param_is_pointer(param) && (qualifiers & CL_KERNEL_ARG_TYPE_CONST);
        if (to_const || param->kind == OCLW_PARAM_CONSTANT) param->access = OCLW_READ;
    }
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
    error = OCLW__GET(Kernel, subject.kernel, CL_KERNEL_NUM_ARGS, count);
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
    cl_int error = OCLW__GET(Program, build->handle, CL_PROGRAM_NUM_KERNELS, count);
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
