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
    /* Some drivers always report none. */
    if (!info->local_memory) return (signature->reach & OCLW__REACH_LOCAL) != 0;
    return !info->may_cut && info->local_memory >= 32;
}

/* A CPU driver may keep the private arrays of a whole group on one thread's stack, and some systems
 * give a thread only twice this. */
#define OCLW__GROUP_STACK ((size_t)256 << 10)

/* How wide a kernel's groups should be, by its habits. Stores down a column gain most from narrow
 * groups: on a CPU, a group's columns may all fall into one set of the cache, which has about eight
 * lines. On an H100, images lie in tiles, a loop gains from sharing rows with other items, and
 * short work from long runs of memory. */
static size_t oclw__width_for(const oclw__instance *instance, unsigned habits) {
    const oclw__limits *limits = &instance->limits;
    if (limits->tiled) return 16;
    if (habits & OCLW__HABIT_WRITES_COLUMNS) return 4;
    if (limits->cpu) return !limits->columns ? 64 : limits->lengthy ? 16 : 8;
    if (limits->columns) return limits->lengthy ? 8 : 16;
    if (limits->lengthy || !habits) return 32;
    bool writes_image = false;
    for (size_t i = 0; i < instance->info.param_count; i++) {
        const oclw_param_info *param = &instance->info.params[i];
        if (param->kind == OCLW_PARAM_GLOBAL && param->access != OCLW_READ) return 64;
        writes_image = writes_image || param->write_only;
    }
    return writes_image ? 8 : 64;
}

static void oclw__instance_set_limits(oclw__instance *instance, unsigned habits) {
    const oclw__signature *signature = instance->signature;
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
    if (signature->reach & OCLW__BARS_GUARD) habits = 0; /* It may count on the usual groups. */
    limits->lengthy = habits & (OCLW__HABIT_LOOPS | OCLW__HABIT_HEAVY);
    limits->columns = habits & (OCLW__HABIT_READS_COLUMNS | OCLW__HABIT_WRITES_COLUMNS);
    limits->width = oclw__width_for(instance, habits);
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

/* Destroys its editions too. Accepts NULL. */
static void oclw__instance_destroy(oclw__instance *instance) {
    if (!instance) return;
    oclw_device *device = instance->device;
    for (oclw__edition *edition; (edition = instance->editions) != NULL;) {
        instance->editions = edition->next;
        oclw__instance_destroy(edition->instance);
        oclw__free(&device->rt->heap, edition);
    }
    oclw__lock(&device->lock);
    oclw__list_remove(&device->slots, &instance->slots.link);
    oclw__unlock(&device->lock);
    if (instance->slots.kernel) oclw__cl.ReleaseKernel(instance->slots.kernel);
    if (instance->raw) oclw__cl.ReleaseKernel(instance->raw);
    if (instance->placeholder) oclw__cl.ReleaseMemObject(instance->placeholder);
    oclw__mutex_destroy(&instance->slots.lock);
    oclw__mutex_destroy(&instance->cache_lock);
    oclw__free(&device->rt->heap, instance->launches);
    oclw__free(&device->rt->heap, instance);
}

/* The kernel of that name in a build. Only the usual build knows its habits, so an instance of
 * another gets them from `base`, which is otherwise NULL. Reports a failure with NULL. */
static oclw__instance *oclw__instance_new(oclw_program *program, oclw_device *device,
                                          const oclw__build *build, const char *name,
                                          const oclw__instance *base) {
    const oclw__signature *signature = oclw__signature_find(build, name);
    if (!signature) {
        oclw__fail_no_kernel(program, device, build, name);
        return NULL;
    }
    size_t count = signature->param_count, slots = oclw__argument_count(signature);
    if (count > OCLW__MAX_PARAMS) {
        (void)OCLW__FAIL(program->rt, OCLW_ERROR_LIMIT,
                         "cannot use kernel \"%s\": it has %zu parameters, and oclw's limit is %d; "
                         "gather some in a struct",
                         name, count, OCLW__MAX_PARAMS);
        return NULL;
    }
    oclw__instance *instance = (oclw__instance *)oclw__alloc(
        &device->rt->heap, 1, sizeof *instance + slots * (sizeof(oclw__slot) + sizeof(size_t)));
    if (!instance) {
        oclw__fail_memory(device->rt, "a kernel");
        return NULL;
    }
    instance->device = device;
    instance->program = program;
    instance->build = build;
    instance->signature = signature;
    instance->edits = &signature->edits;
    instance->info.name = signature->name;
    instance->info.params = signature->params;
    instance->info.param_count = count;
    instance->info.may_cut = !(signature->reach & OCLW__REACH_SHAPE);
    instance->fits = !oclw__takes_range(instance->edits) ||
                     oclw__arguments_fit(device, signature, instance->edits);
    instance->slots.count = slots;
    instance->slots.items = (oclw__slot *)(instance + 1);
    instance->alignments = (size_t *)(instance->slots.items + slots);
    for (size_t i = 0; i < count; i++) {
        instance->automatic_count += signature->params[i].automatic;
        instance->alignments[i] = oclw__pointer_alignment(signature, &signature->params[i]);
    }
    oclw__mutex_init(&instance->slots.lock);
    oclw__mutex_init(&instance->cache_lock);

    cl_int error;
    instance->slots.kernel = oclw__driver_kernel(build->handle, name, &error);
    if (!error) error = oclw__instance_describe(instance);
    if (error) {
        (void)OCLW__FAIL_CL(device, error, "create kernel \"%s\"", name);
        oclw__instance_destroy(instance);
        return NULL;
    }
    oclw__instance_set_limits(instance, (base ? base->signature : signature)->habits.flags);
    return instance;
}

static oclw__instance *oclw__base_instance_new(oclw_program *program, oclw_device *device,
                                               const char *name) {
    const oclw__build *build = NULL;
    if (oclw__program_build(program, device, &build)) return NULL;
    return oclw__instance_new(program, device, build, name, NULL);
}

/* Finds the edition that is like `wanted`. If there is none and `adds`, it is `wanted` itself. */
static oclw__edition *oclw__edition_find(oclw__instance *base, oclw__edition *wanted, bool adds) {
    oclw__lock(&base->slots.lock);
    oclw__edition *found = base->editions;
    while (found &&
           (found->variant != wanted->variant || !oclw__edits_equal(&found->edits, &wanted->edits)))
        found = found->next;
    if (!found && adds) {
        wanted->next = base->editions;
        found = base->editions = wanted;
    }
    oclw__unlock(&base->slots.lock);
    return found;
}

/* Gives the kernel's instance with exactly these edits, or else the base instance of a variant. It
 * lasts as long as `base`, and is NULL if the kernel cannot be edited so. This blocks while it
 * builds, with no lock held, so two threads may both make one. */
static oclw_status oclw__instance_edition(oclw__instance *base, const oclw__edits *edits,
                                          oclw_program *variant, oclw__instance **instance) {
    oclw_device *device = base->device;
    oclw__edition wanted = {NULL, *edits, variant, NULL};
    oclw__edition *found = oclw__edition_find(base, &wanted, false);
    if (!found) {
        const oclw__build *build = NULL;
        oclw_program *program = variant ? variant : base->program;
        if (variant)
            OCLW__TRY(oclw__program_build(variant, device, &build));
        else if (oclw__is_edited(edits))
            OCLW__TRY(oclw__tailor(program, device, base->signature, edits, &build));
        else
            OCLW__TRY(oclw__program_as_written(program, device, &build));
        if (build) {
            wanted.instance =
                oclw__instance_new(program, device, build, base->info.name, variant ? NULL : base);
            if (!wanted.instance) return oclw__failure();
        }
        oclw__edition *made = OCLW__NEW(&device->rt->heap, oclw__edition, 1);
        if (made) {
            *made = wanted;
            found = oclw__edition_find(base, made, true);
        }
        if (!made || found != made) {
            oclw__instance_destroy(wanted.instance);
            oclw__free(&device->rt->heap, made);
        }
        if (!made) return oclw__fail_memory(device->rt, "a kernel");
    }
    *instance = found->instance;
    return OCLW_OK;
}

/* The same for edits, where the usual build may have them already. */
static oclw_status oclw__instance_edited(oclw__instance *base, const oclw__edits *edits,
                                         oclw__instance **instance) {
    *instance = base;
    if (oclw__edits_equal(edits, base->edits) && base->fits) return OCLW_OK;
    return oclw__instance_edition(base, edits, NULL, instance);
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
