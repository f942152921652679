/* -- Kernels: finding them in a program, and their instance on each device --------------------- */

/* The instance on the program's own device, which every kernel has from the start. */
static oclw__instance *oclw__first_instance(const oclw_kernel *kernel) {
    return kernel->cells[kernel->program->device->index].instance;
}

/* No lock is held through a build, so two threads may both make one. */
static oclw__instance *oclw__kernel_make_instance(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance_cell *cell = &kernel->cells[device->index];
    oclw__instance *made = oclw__base_instance_new(kernel->program, device, kernel->name);
    if (!made) return NULL;
    oclw__lock(&kernel->program->kernels_lock);
    if (!cell->instance) {
        cell->instance = made;
        oclw__atomic_add(&cell->ready, 1);
    }
    oclw__unlock(&kernel->program->kernels_lock);
    if (made != cell->instance) oclw__instance_destroy(made);
    return cell->instance;
}

static inline oclw__instance *oclw__kernel_instance(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance_cell *cell = &kernel->cells[device->index];
    return oclw__atomic_get(&cell->ready) ? cell->instance
                                          : oclw__kernel_make_instance(kernel, device);
}

static void oclw__kernel_destroy(oclw_kernel *kernel) {
    oclw_runtime *rt = kernel->program->rt;
    for (size_t i = 0; i < rt->device_count; i++) {
        oclw__instance *base = kernel->cells[i].instance;
        if (!base) continue;
        for (oclw__answer *answer; (answer = base->answers) != NULL; oclw__free(&rt->heap, answer))
            base->answers = answer->next;
        oclw__studies_close(base);
        oclw__instance_destroy(base);
    }
    oclw__bindings_free(rt, &kernel->settings);
    kernel->freed_in = rt;
    oclw__handle_free(rt, &kernel->link);
}

/* Returns the program's kernel of that name. If there is none, it adds and returns `made`, which
 * may be NULL. */
static oclw_kernel *oclw__kernel_find(oclw_program *program, const char *name, oclw_kernel *made) {
    oclw__lock(&program->kernels_lock);
    oclw_kernel *kernel = (oclw_kernel *)program->kernels.first;
    while (kernel && strcmp(kernel->name, name) != 0) kernel = (oclw_kernel *)kernel->link.next;
    if (!kernel && made) oclw__list_add(&program->kernels, &(kernel = made)->link);
    oclw__unlock(&program->kernels_lock);
    return kernel;
}

OCLW_API oclw_kernel *oclw_program_kernel(oclw_program *program, const char *name) {
    if (OCLW__ENTER_PROGRAM(program)) return NULL;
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
    if (oclw__kernel_instance(made, program->device)) {
        made->name = oclw__first_instance(made)->info.name;
        kernel = oclw__kernel_find(program, name, made);
    }
    if (kernel != made) oclw__kernel_destroy(made);
    return kernel;
}

OCLW_API size_t oclw_program_kernel_count(oclw_program *program) {
    const oclw__build *build = NULL;
    if (OCLW__ENTER_PROGRAM(program) || oclw__program_build(program, program->device, &build))
        return 0;
    return build->kernel_count;
}

OCLW_API oclw_kernel *oclw_program_kernel_at(oclw_program *program, size_t index) {
    const oclw__build *build = NULL;
    if (OCLW__ENTER_PROGRAM(program) || oclw__program_build(program, program->device, &build))
        return NULL;
    if (index < build->kernel_count)
        return oclw_program_kernel(program, build->kernels[index].name);
    (void)OCLW__FAIL(program->rt, OCLW_ERROR_RANGE, "cannot get kernel %zu of %s: it has %zu",
                     index, program->name, build->kernel_count);
    return NULL;
}

OCLW_API oclw_status oclw_program_export(oclw_program *program, const char *path) {
    OCLW__TRY(OCLW__ENTER_PROGRAM(program));
    oclw_runtime *rt = program->rt;
    if (!path)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot export %s: the path is NULL; name a file",
                          program->name);
    /* Its kernels must not be running; see oclw__export_may_abort. */
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++)
        if (device->quirks.ranges_clash && !oclw__gated(rt))
            OCLW__TRY(oclw__each_queue(device, oclw__queue_wait));
    oclw__arena scratch = oclw__arena_new(&rt->heap);
    oclw_status status = oclw__export_write(program, path, &scratch);
    oclw__arena_free(&scratch);
    return status;
}

OCLW_API oclw_status oclw_program_free(oclw_program *program) {
    if (!program) return oclw_error_status();
    OCLW__TRY(OCLW__ENTER_PROGRAM(program));
    while (program->kernels.first) {
        oclw_kernel *kernel = (oclw_kernel *)program->kernels.first;
        oclw__list_remove(&program->kernels, &kernel->link);
        oclw__kernel_destroy(kernel);
    }
    oclw__program_destroy(program);
    return OCLW_OK;
}

static oclw__instance *oclw__instance_on(oclw_kernel *kernel, oclw_device *device) {
    return oclw__device_or_default(kernel->program->rt, &device)
               ? NULL
               : oclw__kernel_instance(kernel, device);
}

OCLW_API const oclw_kernel_info *oclw_kernel_query(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance *instance =
        OCLW__ENTER_KERNEL(kernel) ? NULL : oclw__instance_on(kernel, device);
    return instance ? &instance->info : NULL;
}

OCLW_API cl_kernel oclw_kernel_cl(oclw_kernel *kernel, oclw_device *device) {
    oclw__instance *instance =
        OCLW__ENTER_KERNEL(kernel) ? NULL : oclw__instance_on(kernel, device);
    const oclw__edits none = OCLW__ZERO;
    if (!instance || oclw__instance_edited(instance, &none, &instance)) return NULL;
    cl_int error = CL_SUCCESS;
    oclw__lock(&instance->slots.lock);
    if (!instance->raw)
        instance->raw = oclw__driver_kernel(instance->build->handle, kernel->name, &error);
    cl_kernel raw = instance->raw;
    oclw__unlock(&instance->slots.lock);
    if (error) (void)OCLW__FAIL_CL(instance->device, error, "create kernel \"%s\"", kernel->name);
    return raw;
}
