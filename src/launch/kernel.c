/* -- Kernels, and their instances on each device ----------------------------------------------- */

#define OCLW__MAX_PARAMS 256

typedef struct {
    size_t global[3], local[3];
    oclw__freedom freedom;
    bool frugal;
} oclw__plan;

/* A range as it was asked for, and as it ran; see repeat.c. */
typedef struct {
    oclw_range global, local;
    bool pad;
    long tunings; /* it holds until the next one */
    struct oclw__instance *instance;
    size_t items;
    oclw__piece piece;
} oclw__repeat;

/* What a tuning found. The cache keeps it as it is, followed by the variant's options, so it has
 * one layout in 32-bit and 64-bit processes. */
typedef struct {
    uint64_t launch; /* a hash of the launch that it was tried on */
    uint64_t search; /* and of all that was asked */
    uint64_t dims, local[3];
    uint64_t shaped; /* nonzero unless that is what the range would get anyway */
    double seconds, untuned_seconds;
} oclw__winner;

typedef struct oclw__instance {
    oclw__slots slots; /* its lock guards new plans, the winner and `raw` too */
    oclw_device *device;
    cl_program program;
    oclw_kernel_info info;
    size_t alignment;
    size_t automatic_count;
    oclw__limits limits;
    cl_kernel raw;

    /* For the first ranges, as planning takes up to a microsecond. Once counted, one is fixed. */
    oclw__plan plans[16];
    oclw__repeat repeats[8];
    oclw__atomic plan_count, repeat_count;

    oclw__atomic tunings; /* winners so far; spares other launches the lock */
    oclw__winner winner;
    struct oclw__instance *best; /* the winning variant, or itself; NULL if it was not tuned */
    char *variant;               /* the options that set this one apart, or NULL */
    struct oclw__instance *next; /* a chain of the variants that were made from it */
} oclw__instance;

typedef struct {
    oclw__atomic ready;
    oclw__instance *instance;
} oclw__instance_cell;

struct oclw_kernel {
    oclw__link link; /* in program->kernels */
    oclw_program *program;
    const char *name;
    oclw__list settings;        /* of oclw__binding */
    oclw__instance_cell *cells; /* for each device; the first is filled from the start */
};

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

/* A few bytes are a flag, a counter, or the driver's own. PoCL 5 and 6 always report none. */
static bool oclw__has_local_array(const oclw_kernel_info *info, const oclw__signature *signature) {
    for (size_t i = 0; i < info->param_count; i++)
        if (info->params[i].kind == OCLW_PARAM_LOCAL) return true;
    return info->local_memory ? !info->may_cut && info->local_memory >= 32 : signature->names_local;
}

static void oclw__instance_set_limits(oclw__instance *instance, const oclw__signature *signature) {
    const oclw_kernel_info *info = &instance->info;
    const oclw_device_info *device = instance->device->info;
    oclw__limits *limits = &instance->limits;
    limits->tiled = oclw__has_local_array(info, signature);
    limits->max_group = OCLW__MAX(OCLW__MIN(info->max_group_size, device->max_group_size), 1);
    if (limits->tiled) limits->max_group = OCLW__MIN(limits->max_group, OCLW__TILE);
    for (unsigned d = 0; d < 3; d++) limits->max_local[d] = OCLW__MAX(device->max_local[d], 1);
    limits->units = OCLW__MAX(device->compute_units, 1);
    limits->warp = info->group_size_multiple;
    limits->cpu = device->type == OCLW_DEVICE_CPU;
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

/* Destroys its variants too. */
static void oclw__instance_destroy(oclw__instance *instance) {
    for (oclw__instance *next; instance; instance = next) {
        oclw_device *device = instance->device;
        next = instance->next;
        oclw__lock(&device->lock);
        oclw__list_remove(&device->slots, &instance->slots.link);
        oclw__unlock(&device->lock);
        if (instance->slots.kernel) oclw__cl.ReleaseKernel(instance->slots.kernel);
        if (instance->raw) oclw__cl.ReleaseKernel(instance->raw);
        oclw__mutex_destroy(&instance->slots.lock);
        oclw__free(&device->rt->heap, instance->variant);
        oclw__free(&device->rt->heap, instance);
    }
}

static oclw__instance *oclw__instance_from(oclw_device *device, cl_program program,
                                           const oclw__signature *signature) {
    size_t count = signature->param_count;
    oclw__instance *instance = (oclw__instance *)oclw__alloc(
        &device->rt->heap, 1, sizeof *instance + count * sizeof(oclw__slot));
    if (!instance) {
        oclw__fail_memory(device->rt, "a kernel");
        return NULL;
    }
    instance->device = device;
    instance->program = program;
    instance->info.name = signature->name;
    instance->info.params = signature->params;
    instance->info.param_count = instance->slots.count = count;
    instance->info.may_cut = signature->may_cut;
    instance->alignment = signature->alignment;
    for (size_t i = 0; i < count; i++) instance->automatic_count += signature->params[i].automatic;
    instance->slots.items = (oclw__slot *)(instance + 1);
    oclw__mutex_init(&instance->slots.lock);
    oclw__lock(&device->lock);
    oclw__list_add(&device->slots, &instance->slots.link);
    oclw__unlock(&device->lock);

    cl_int error;
    instance->slots.kernel = oclw__driver_kernel(program, signature->name, &error);
    if (!error) error = oclw__instance_describe(instance);
    if (!error) {
        oclw__instance_set_limits(instance, signature);
        return instance;
    }
    oclw__instance_destroy(instance);
    (void)OCLW__FAIL_CL(device, error, "create kernel \"%s\"", signature->name);
    return NULL;
}

static oclw__instance *oclw__instance_new(oclw_program *program, oclw_device *device,
                                          const char *name) {
    const oclw__build *build = NULL;
    if (oclw__program_build(program, device, &build)) return NULL;
    const oclw__signature *signature = oclw__signature_find(build, name);
    if (signature && signature->param_count <= OCLW__MAX_PARAMS)
        return oclw__instance_from(device, build->handle, signature);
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
    while (found && strcmp(found->variant, options) != 0) found = found->next;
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
    found->next = base->next;
    base->next = found;
    oclw__unlock(&base->slots.lock);
    return found;
}

static oclw_range oclw__winner_local(const oclw__winner *winner) {
    oclw_range local = {(unsigned)winner->dims, {0, 0, 0}};
    for (unsigned d = 0; d < 3; d++) local.size[d] = (size_t)winner->local[d];
    return local;
}

/* Returns the winning instance, or NULL if there was no tuning. */
static oclw__instance *oclw__winner_get(oclw__instance *instance, oclw__winner *winner) {
    if (!oclw__atomic_get(&instance->tunings)) return NULL;
    oclw__lock(&instance->slots.lock);
    oclw__instance *best = instance->best;
    *winner = instance->winner;
    oclw__unlock(&instance->slots.lock);
    return best;
}

static void oclw__winner_set(oclw__instance *instance, oclw__instance *best,
                             const oclw__winner *winner) {
    oclw__lock(&instance->slots.lock);
    oclw__atomic_add(&instance->tunings, 1);
    instance->winner = *winner;
    instance->best = best;
    oclw__unlock(&instance->slots.lock);
}

/* Takes up what an earlier run has tuned. Without it the kernel is only slower. */
static void oclw__winner_load(oclw_program *program, oclw__instance *instance) {
    oclw__text note = oclw__text_new(&program->rt->heap);
    oclw__winner winner;
    if (oclw__note_load(program, instance->device, instance->info.name, &note) &&
        note.size >= sizeof winner) {
        memcpy(&winner, note.data, sizeof winner);
        oclw__quiet_begin();
        oclw__instance *best = oclw__instance_variant(program, instance, note.data + sizeof winner);
        oclw__quiet_end();
        if (best) oclw__winner_set(instance, best, &winner);
    }
    oclw__text_free(&note);
}

static void oclw__winner_store(oclw_program *program, oclw__instance *instance,
                               oclw__instance *best, const oclw__winner *winner) {
    oclw__winner_set(instance, best, winner);
    oclw__text note = oclw__text_new(&program->rt->heap);
    oclw__text_add(&note, winner, sizeof *winner);
    oclw__text_print(&note, "%s", best->variant ? best->variant : "");
    if (!note.failed)
        oclw__note_store(program, instance->device, instance->info.name, note.data, note.size);
    oclw__text_free(&note);
}

static oclw__instance *oclw__kernel_instance(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance_cell *cell = &kernel->cells[device->index];
    if (oclw__atomic_get(&cell->ready)) return cell->instance;

    /* No lock is held through a build, so two threads may both make one. */
    oclw__instance *made = oclw__instance_new(kernel->program, device, kernel->name);
    if (!made) return NULL;
    oclw__winner_load(kernel->program, made);
    oclw__lock(&kernel->program->kernels_lock);
    if (!cell->instance) {
        cell->instance = made;
        oclw__atomic_add(&cell->ready, 1);
    }
    oclw__unlock(&kernel->program->kernels_lock);
    if (made != cell->instance) oclw__instance_destroy(made);
    return cell->instance;
}

static void oclw__kernel_destroy(oclw_kernel *kernel) {
    oclw_runtime *rt = kernel->program->rt;
    for (size_t i = 0; i < rt->device_count; i++) oclw__instance_destroy(kernel->cells[i].instance);
    oclw__bindings_free(rt, &kernel->settings);
    oclw__free(&rt->heap, kernel);
}

/* Adds `made`, if any, unless the program has a kernel of that name already. */
static oclw_kernel *oclw__kernel_find(oclw_program *program, const char *name, oclw_kernel *made) {
    oclw__lock(&program->kernels_lock);
    oclw_kernel *kernel = (oclw_kernel *)program->kernels.first;
    while (kernel && strcmp(kernel->name, name) != 0) kernel = (oclw_kernel *)kernel->link.next;
    if (!kernel && made) oclw__list_add(&program->kernels, &(kernel = made)->link);
    oclw__unlock(&program->kernels_lock);
    return kernel;
}

OCLW_API oclw_kernel *oclw_program_kernel(oclw_program *program, const char *name) {
    if (OCLW__ENTER(program)) return NULL;
    oclw_runtime *rt = program->rt;
    if (!name) name = "";
    oclw_kernel *kernel = oclw__kernel_find(program, name, NULL);
    if (kernel) return kernel;

    size_t size = sizeof *kernel + rt->device_count * sizeof(oclw__instance_cell);
    oclw_kernel *made = (oclw_kernel *)oclw__alloc(&rt->heap, 1, size);
    if (!made) {
        oclw__fail_memory(rt, "a kernel");
        return NULL;
    }
    made->program = program;
    made->name = name;
    made->cells = (oclw__instance_cell *)(made + 1);
    if (oclw__kernel_instance(made, rt->devices)) {
        made->name = made->cells[0].instance->info.name;
        kernel = oclw__kernel_find(program, name, made);
    }
    if (kernel != made) oclw__kernel_destroy(made);
    return kernel;
}

OCLW_API size_t oclw_program_kernel_count(oclw_program *program) {
    const oclw__build *build = NULL;
    if (OCLW__ENTER(program) || oclw__program_build(program, program->rt->devices, &build))
        return 0;
    return build->kernel_count;
}

OCLW_API oclw_kernel *oclw_program_kernel_at(oclw_program *program, size_t index) {
    const oclw__build *build = NULL;
    if (OCLW__ENTER(program) || oclw__program_build(program, program->rt->devices, &build))
        return NULL;
    if (index < build->kernel_count)
        return oclw_program_kernel(program, build->kernels[index].name);
    (void)OCLW__FAIL(program->rt, OCLW_ERROR_RANGE, "cannot get kernel %zu of %s: it has %zu",
                     index, program->name, build->kernel_count);
    return NULL;
}

OCLW_API void oclw_program_free(oclw_program *program) {
    if (OCLW__ENTER(program)) return;
    while (program->kernels.first) {
        oclw_kernel *kernel = (oclw_kernel *)program->kernels.first;
        oclw__list_remove(&program->kernels, &kernel->link);
        oclw__kernel_destroy(kernel);
    }
    oclw__program_destroy(program);
}

static oclw__instance *oclw__instance_on(oclw_kernel *kernel, oclw_device *device) {
    return oclw__device_or_default(kernel->program->rt, &device)
               ? NULL
               : oclw__kernel_instance(kernel, device);
}

OCLW_API const oclw_kernel_info *oclw_kernel_query(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance *instance = OCLW__ENTER(kernel) ? NULL : oclw__instance_on(kernel, device);
    return instance ? &instance->info : NULL;
}

OCLW_API cl_kernel oclw_kernel_cl(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance *instance = OCLW__ENTER(kernel) ? NULL : oclw__instance_on(kernel, device);
    if (!instance) return NULL;
    cl_int error = CL_SUCCESS;
    oclw__lock(&instance->slots.lock);
    if (!instance->raw)
        instance->raw = oclw__driver_kernel(instance->program, kernel->name, &error);
    cl_kernel raw = instance->raw;
    oclw__unlock(&instance->slots.lock);
    if (error) (void)OCLW__FAIL_CL(instance->device, error, "create kernel \"%s\"", kernel->name);
    return raw;
}
