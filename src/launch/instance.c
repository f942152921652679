/* -- Instances: a kernel on one device --------------------------------------------------------- */

static const oclw__signature *oclw__signature_find(const oclw__build *build, const char *name) {
    for (size_t low = 0, high = build->kernel_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name, build->kernels[middle].name);
        if (!order) return &build->kernels[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

static oclw_status oclw__fail_no_kernel(oclw_program *program, oclw_device *device,
                                        const oclw__build *build, const char *name) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot find kernel \"%s\" in %s on %s: it has %s", name, program->name,
                     device->info->name, build->kernel_count ? "" : "no kernels");
    for (size_t i = 0; i < build->kernel_count; i++)
        oclw__text_print(&text, "%s%s", i ? ", " : "", build->kernels[i].name);
    return oclw__fail_text(program->rt, OCLW_ERROR_NOT_FOUND, &text);
}

/* A few bytes of local memory are no array, but a flag, a counter, or the driver's own. */
static bool oclw__has_local_array(const oclw_kernel_info *info, const oclw__signature *signature) {
    for (size_t i = 0; i < info->param_count; i++)
        if (info->params[i].kind == OCLW_PARAM_LOCAL) return true;
    if (!info->local_memory) return signature->names_local; /* Some drivers always report none. */
    return !info->may_cut && info->local_memory >= 32;
}

/* A CPU driver may keep the private arrays of a whole group on one thread's stack, and some systems
 * give a thread only twice this. */
#define OCLW__GROUP_STACK ((size_t)256 << 10)

static void oclw__instance_set_limits(oclw__instance *instance, const oclw__signature *signature) {
    const oclw_kernel_info *info = &instance->info;
    const oclw_device_info *device = instance->device->info;
    oclw__limits *limits = &instance->limits;
    limits->tiled = oclw__has_local_array(info, signature);
    /* A kernel that can tell its groups may rely on the size that was reported. */
    bool any_size = instance->device->quirks.understates_groups && info->may_cut;
    size_t reported = any_size ? SIZE_MAX : info->max_group_size;
    limits->max_group = OCLW__MAX(OCLW__MIN(reported, device->max_group_size), 1);
    if (limits->tiled) limits->max_group = OCLW__MIN(limits->max_group, OCLW__TILE);
    for (unsigned d = 0; d < 3; d++) limits->max_local[d] = OCLW__MAX(device->max_local[d], 1);
    limits->units = OCLW__MAX(device->compute_units, 1);
    limits->warp = info->group_size_multiple;
    limits->cpu = device->type == OCLW_DEVICE_CPU;
    if (limits->cpu && signature->private_bytes)
        limits->max_group =
            OCLW__MIN(limits->max_group,
                      oclw__power_of_two_within(OCLW__GROUP_STACK / signature->private_bytes));
    limits->compiles_per_shape = instance->device->quirks.compiles_per_shape;
}

static cl_int oclw__instance_describe(oclw__instance *instance) {
    oclw_kernel_info *info = &instance->info;
    const oclw_device_info *device = instance->device->info;
    const struct {
        cl_kernel_work_group_info name;
        size_t size;
        void *value;
    } queries[] = {
        {CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t), &info->max_group_size},
        {CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, sizeof(size_t), &info->group_size_multiple},
        {CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof info->required_local, info->required_local},
        {CL_KERNEL_LOCAL_MEM_SIZE, sizeof(cl_ulong), &info->local_memory},
        {CL_KERNEL_PRIVATE_MEM_SIZE, sizeof(cl_ulong), &info->private_memory}};
    for (size_t i = 0; i < OCLW__COUNT(queries); i++) {
        cl_int error =
            oclw__cl.GetKernelWorkGroupInfo(instance->slots.kernel, device->id, queries[i].name,
                                            queries[i].size, queries[i].value, NULL);
        if (error) return error;
    }
    /* A driver may leave out the dimensions that are 1. */
    for (unsigned d = 1; d < 3; d++)
        info->required_local[d] =
            info->required_local[0] ? OCLW__MAX(info->required_local[d], 1) : 0;
    /* PoCL 7.1 says 0 for a program that was loaded from a binary. */
    info->group_size_multiple = OCLW__MAX(info->group_size_multiple, 1);
    return CL_SUCCESS;
}

static size_t oclw__pointer_alignment(const oclw__signature *signature,
                                      const oclw_param_info *param) {
    /* Nothing is loaded through a void pointer without a cast, which the scanner sees. */
    size_t declared = param->alignment                     ? param->alignment
                      : !strcmp(param->type_name, "void*") ? 1
                                                           : OCLW__WIDEST_ALIGNMENT;
    return OCLW__MAX(declared, signature->alignment);
}

/* Destroys the instances that were made from it too. */
static void oclw__instance_destroy(oclw__instance *instance) {
    for (oclw__instance *next; instance; instance = next) {
        oclw_device *device = instance->device;
        next = instance->next;
        oclw__lock(&device->lock);
        oclw__list_remove(&device->slots, &instance->slots.link);
        oclw__unlock(&device->lock);
        if (instance->slots.kernel) oclw__cl.ReleaseKernel(instance->slots.kernel);
        if (instance->raw) oclw__cl.ReleaseKernel(instance->raw);
        if (instance->placeholder) oclw__cl.ReleaseMemObject(instance->placeholder);
        oclw__mutex_destroy(&instance->slots.lock);
        oclw__mutex_destroy(&instance->cache_lock);
        oclw__free(&device->rt->heap, instance->launches);
        oclw__free(&device->rt->heap, instance->variant);
        oclw__free(&device->rt->heap, instance);
    }
}

/* Returns an error without reporting it, since a launch can do without a tailored instance. */
static cl_int oclw__instance_create(oclw_device *device, cl_program program,
                                    const oclw__signature *signature, oclw__instance **made) {
    size_t count = signature->param_count;
    oclw__instance *instance = (oclw__instance *)oclw__alloc(
        &device->rt->heap, 1,
        sizeof *instance + count * (sizeof(oclw__slot) + sizeof(oclw__pointer)));
    if (!instance) return CL_OUT_OF_HOST_MEMORY;
    instance->plain = instance;
    instance->device = device;
    instance->program = program;
    instance->signature = signature;
    instance->info.name = signature->name;
    instance->info.params = signature->params;
    instance->info.param_count = instance->slots.count = count;
    instance->info.may_cut = signature->may_cut;
    instance->slots.items = (oclw__slot *)(instance + 1);
    instance->pointers = (oclw__pointer *)(instance->slots.items + count);
    for (size_t i = 0; i < count; i++) {
        instance->automatic_count += signature->params[i].automatic;
        instance->pointers[i].alignment = oclw__pointer_alignment(signature, &signature->params[i]);
    }
    oclw__mutex_init(&instance->slots.lock);
    oclw__mutex_init(&instance->cache_lock);

    cl_int error;
    instance->slots.kernel = oclw__driver_kernel(program, signature->name, &error);
    if (!error) error = oclw__instance_describe(instance);
    if (!error) oclw__instance_set_limits(instance, signature);
    if (error) oclw__instance_destroy(instance);
    *made = error ? NULL : instance;
    return error;
}

static oclw__instance *oclw__instance_new(oclw_program *program, oclw_device *device,
                                          const char *name) {
    const oclw__build *build = NULL;
    if (oclw__program_build(program, device, &build)) return NULL;
    const oclw__signature *signature = oclw__signature_find(build, name);
    if (signature && signature->param_count <= OCLW__MAX_PARAMS) {
        oclw__instance *instance = NULL;
        cl_int error = oclw__instance_create(device, build->handle, signature, &instance);
        if (error) (void)OCLW__FAIL_CL(device, error, "create kernel \"%s\"", name);
        if (instance) instance->source = program;
        return instance;
    }
    if (signature)
        (void)OCLW__FAIL(
            program->rt, OCLW_ERROR_LIMIT,
            "cannot use kernel \"%s\": it has %zu parameters, and oclw's limit is %d; gather "
            "some in a struct",
            name, signature->param_count, OCLW__MAX_PARAMS);
    else
        oclw__fail_no_kernel(program, device, build, name);
    return NULL;
}

/* The instance for the program with more options; with none, `base` itself. */
static oclw__instance *oclw__instance_variant(oclw_program *program, oclw__instance *base,
                                              const char *options) {
    if (!*options) return base;
    oclw__lock(&base->slots.lock);
    oclw__instance *found = base->next;
    while (found && (!found->variant || strcmp(found->variant, options) != 0)) found = found->next;
    oclw__unlock(&base->slots.lock);
    if (found || oclw__program_variant(program, options, &program)) return found;

    found = oclw__instance_new(program, base->device, base->info.name);
    if (!found) return NULL;
    found->variant = oclw__copy_string(&program->rt->heap, options);
    if (!found->variant) {
        oclw__instance_destroy(found);
        oclw__fail_memory(program->rt, "a variant of a kernel");
        return NULL;
    }
    oclw__lock(&base->slots.lock);
    found->plain = base;
    found->next = base->next;
    base->next = found;
    oclw__unlock(&base->slots.lock);
    return found;
}

/* What goes to the kernel for a buffer of no bytes. */
static oclw_status oclw__instance_placeholder(oclw__instance *instance, cl_mem *mem) {
    oclw_device *device = instance->device;
    if (!device->quirks.refuses_null_buffer) return OCLW_OK;
    cl_int error = CL_SUCCESS;
    oclw__lock(&instance->slots.lock);
    if (!instance->placeholder)
        instance->placeholder = oclw__cl.CreateBuffer(device->context, CL_MEM_READ_WRITE,
                                                      OCLW__WIDEST_ALIGNMENT, NULL, &error);
    *mem = instance->placeholder;
    oclw__unlock(&instance->slots.lock);
    return error ? OCLW__FAIL_CL(device, error, "make an empty buffer") : OCLW_OK;
}

static bool oclw__same_params(const oclw_kernel_info *a, const oclw_kernel_info *b) {
    bool same = a->param_count == b->param_count;
    for (size_t i = 0; same && i < a->param_count; i++) {
        const oclw_param_info *p = &a->params[i], *q = &b->params[i];
        same = p->kind == q->kind && p->access == q->access && p->write_only == q->write_only &&
               p->automatic == q->automatic && !strcmp(p->name, q->name);
    }
    return same;
}
