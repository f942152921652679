/* -- Arguments by name, and gathering all those of one launch ---------------------------------- */

static void oclw__print_param_names(oclw__text *text, const oclw_kernel_info *kernel) {
    const char *separator = "";
    oclw__text_print(text, "(");
    for (size_t i = 0; i < kernel->param_count; i++) {
        if (kernel->params[i].automatic) continue;
        oclw__text_print(text, "%s%s", separator, kernel->params[i].name);
        separator = ", ";
    }
    oclw__text_print(text, ")");
}

static oclw_status oclw__param_index(oclw_kernel *kernel, const char *name, size_t *index) {
    const oclw_kernel_info *info = &oclw__first_instance(kernel)->info;
    oclw_runtime *rt = kernel->program->rt;
    size_t i = name && *name ? 0 : info->param_count;
    while (i < info->param_count && strcmp(info->params[i].name, name) != 0) i++;
    *index = i;
    if (i < info->param_count && !info->params[i].automatic) return OCLW_OK;
    if (i < info->param_count)
        return OCLW__FAIL(rt, OCLW_ERROR_ARGUMENT,
                          "cannot set \"%s\" of kernel \"%s\": it is AUTOMATIC; use oclw_bind",
                          name, info->name);
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot find parameter \"%s\" of kernel \"%s\": it has ",
                     name ? name : "", info->name);
    oclw__print_param_names(&text, info);
    return oclw__fail_text(rt, OCLW_ERROR_NOT_FOUND, &text);
}

/* Marks an argument's memory, if a failed call would have written it. `rt` is NULL if the kernel
 * was. The buffer's runtime is then told of the failure, or its oclw_close would pass off old bytes
 * as the result. */
static void oclw__arg_spoil(const oclw_arg *arg, const oclw_param_info *param,
                            const oclw_runtime *rt) {
    oclw_buffer *buffer = arg ? oclw__arg_memory(arg) : NULL;
    oclw_runtime *owner = buffer ? buffer->root->rt : NULL;
    if (!owner || (rt && rt != owner) || oclw__arg_access(arg, param) == OCLW_READ) return;
    oclw__spoil(buffer);
    if (!rt && !oclw__has_failed(owner)) oclw__complain(owner, "%s", oclw_error_message());
}

/* Unsets a name that could not be set, so that no launch runs on its old value. Such a launch will
 * fail without knowing which buffer it was meant to write, so that is marked here. */
static void oclw__setting_failed(oclw_runtime *rt, oclw__list *bindings, const char *name,
                                 const oclw_arg *arg) {
    if (oclw__orphaned()) return;
    if (rt && name) oclw__binding_unset(rt, bindings, name);
    oclw__arg_spoil(arg, NULL, rt);
}

static oclw_status oclw__bind(oclw_runtime *rt, const char *name, const oclw_arg *arg) {
    if (!name || arg->kind == OCLW__ARG_INVALID)
        return OCLW__FAIL(rt, OCLW_ERROR_ARGUMENT, "cannot bind \"%s\": the %s is not valid",
                          name ? name : "", name ? "argument" : "name");
    OCLW__TRY(oclw__arg_belongs(rt, arg, "oclw_bind", name));
    return oclw__binding_set(rt, &rt->bindings, name, arg, false);
}

OCLW_API oclw_status oclw_bind(oclw_runtime *rt, const char *name, oclw_arg arg) {
    OCLW__TRY(OCLW__ENTER(rt));
    oclw_status status = oclw__bind(rt, name, &arg);
    if (status) oclw__setting_failed(rt, &rt->bindings, name, &arg);
    return status;
}

static oclw_status oclw__kernel_set(oclw_kernel *kernel, const char *name, const oclw_arg *arg,
                                    bool owns) {
    oclw__instance *first = oclw__first_instance(kernel);
    size_t index;

    OCLW__TRY(oclw__param_index(kernel, name, &index));
    OCLW__TRY(oclw__arg_check(first->device, &first->info, index, arg));
    return oclw__binding_set(kernel->program->rt, &kernel->settings, name, arg, owns);
}

OCLW_API oclw_status oclw_kernel_set(oclw_kernel *kernel, const char *name, oclw_arg arg) {
    oclw_status status = OCLW__ENTER_KERNEL(kernel);
    if (status) kernel = NULL; /* It may have been freed. */
    if (!status) status = oclw__kernel_set(kernel, name, &arg, false);
    if (status)
        oclw__setting_failed(kernel ? kernel->program->rt : NULL, kernel ? &kernel->settings : NULL,
                             name, &arg);
    return status;
}

OCLW_API oclw_buffer *oclw_kernel_alloc(oclw_kernel *kernel, const char *name, size_t size) {
    if (OCLW__ENTER_KERNEL(kernel)) return NULL;
    oclw_buffer *buffer = oclw_buffer_alloc(kernel->program->rt, size);
    oclw_arg arg = oclw_arg_buffer(buffer);
    if (buffer) buffer->owned = true;
    if (!oclw_buffer_label(buffer, name) && !oclw__kernel_set(kernel, name, &arg, true))
        return buffer;
    oclw__setting_failed(kernel->program->rt, &kernel->settings, name, NULL);
    if (buffer) (void)oclw__buffer_free(buffer);
    return NULL;
}

OCLW_API oclw_buffer *oclw_kernel_buffer(oclw_kernel *kernel, const char *name) {
    size_t index;
    if (OCLW__ENTER_KERNEL(kernel) || oclw__param_index(kernel, name, &index)) return NULL;
    oclw_runtime *rt = kernel->program->rt;
    oclw__lock(&rt->lock);
    oclw__held *held = oclw__held_under(&kernel->settings, name);
    bool is_buffer = held && held->arg.kind == OCLW__ARG_BUFFER;
    oclw_buffer *buffer = is_buffer ? oclw__arg_memory(&held->arg) : NULL;
    oclw__unlock(&rt->lock);
    if (buffer && oclw__buffer_is_open(buffer)) return buffer;
    (void)OCLW__FAIL(
        rt, OCLW_ERROR_ARGUMENT,
        "cannot get the buffer for \"%s\" of kernel \"%s\": %s; call oclw_kernel_alloc or "
        "oclw_kernel_set",
        name, kernel->name, buffer ? "it has been freed" : "none is set");
    return NULL;
}

/* Finds an argument for each parameter: passed, set or bound. It never fails: see all->complete.
 * oclw__arguments_drop must follow. */
static void oclw__arguments_gather(oclw__arguments *all, oclw_kernel *kernel,
                                   const oclw__instance *instance, oclw_args args) {
    oclw_runtime *rt = kernel->program->rt;
    const oclw_kernel_info *info = all->kernel = &instance->info;
    all->held_count = 0;
    bool looks_up = !args.count || instance->automatic_count;
    size_t next = 0;
    all->complete =
        !args.count || (args.items && args.count == info->param_count - instance->automatic_count);
    if (looks_up) oclw__lock(&rt->lock);
    for (size_t i = 0; i < info->param_count; i++) {
        const oclw_param_info *param = &info->params[i];
        all->items[i] = NULL;
        if (args.count && !param->automatic) {
            if (args.items && next < args.count) all->items[i] = &args.items[next++];
            continue;
        }
        oclw__held *held =
            oclw__held_under(param->automatic ? &rt->bindings : &kernel->settings, param->name);
        all->complete = all->complete && held;
        if (!held) continue;
        held->holds++;
        all->helds[all->held_count++] = held;
        all->items[i] = &held->arg;
    }
    if (looks_up) oclw__unlock(&rt->lock);
}

static inline void oclw__arguments_drop(oclw__arguments *all, oclw_runtime *rt) {
    if (all->held_count) oclw__held_drop(rt, all->helds, all->held_count);
}

static oclw_status oclw__arguments_complete(const oclw__arguments *all,
                                            const oclw__instance *instance, oclw_args args) {
    if (all->complete) return OCLW_OK;
    const oclw_kernel_info *info = all->kernel;
    oclw_runtime *rt = instance->device->rt;
    size_t wanted = info->param_count - instance->automatic_count;
    if (args.count && args.count != wanted) {
        oclw__text text = oclw__text_new(&oclw__malloc);
        oclw__text_print(&text, "cannot launch kernel \"%s\" with %zu argument%s: it takes %zu ",
                         info->name, args.count, args.count == 1 ? "" : "s", wanted);
        oclw__print_param_names(&text, info);
        if (args.count < wanted)
            oclw__text_print(&text, "; pass all of them, or set all by name and pass none");
        else if (instance->automatic_count)
            oclw__text_print(&text, "; leave out those that are AUTOMATIC");
        return oclw__fail_text(rt, OCLW_ERROR_ARGUMENT, &text);
    }
    for (size_t i = 0; i < info->param_count; i++)
        if (!all->items[i])
            return OCLW__FAIL(
                rt, OCLW_ERROR_ARGUMENT,
                "cannot launch kernel \"%s\": parameter %zu, \"%s\", has no argument; %s",
                info->name, i, info->params[i].name,
                info->params[i].automatic ? "it is AUTOMATIC, so call oclw_bind"
                                          : "pass it, or call oclw_kernel_set");
    return OCLW_OK;
}

/* Marks what a launch that failed would have written, as far as that can be told. */
static void oclw__arguments_spoil(oclw_kernel *kernel, oclw_args args) {
    if (kernel && kernel->freed_in) kernel = NULL;
    oclw_runtime *rt = kernel ? kernel->program->rt : NULL;
    const oclw__instance *first = kernel ? oclw__first_instance(kernel) : NULL;
    bool matched = first && args.count == first->info.param_count - first->automatic_count;
    for (size_t i = 0; !matched && args.items && i < args.count; i++)
        oclw__arg_spoil(&args.items[i], NULL, rt);
    if (!kernel) return;
    oclw__arguments all;
    oclw__arguments_gather(&all, kernel, first, args);
    for (size_t i = 0; i < first->info.param_count; i++)
        oclw__arg_spoil(all.items[i], &first->info.params[i], rt);
    oclw__arguments_drop(&all, rt);
}
