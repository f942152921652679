/* -- Tailored builds ------------------------------------------------------------------------------
 *
 * A launch knows things that the compiler did not: where a slice starts, the true size of a padded
 * range, that two buffers are apart. A tailored build is the program with one kernel edited to take
 * them in (scanner/edit.c). An order names the kernel and the edits, and is built and cached by the
 * same steps as the program itself. */

/* Names the kernel and the edits: "saxpy 0+ 1+ range 1 restrict". Exports hold these keys, so their
 * form must not change. */
static void oclw__write_order_key(oclw__text *key, const oclw__signature *kernel,
                                  const oclw__edits *edits) {
    oclw__text_print(key, "%s", kernel->name);
    for (size_t i = 0; edits->offsets && i < kernel->param_count; i++)
        if (oclw__is_buffer_param(&kernel->params[i])) oclw__text_print(key, " %zu+", i);
    if (edits->shifted)
        oclw__text_print(key, " shifted");
    else if (oclw__takes_range(edits))
        oclw__text_print(key, " range %d", edits->guard);
    if (edits->restricted) oclw__text_print(key, " restrict");
    if (edits->bundle[0]) oclw__text_print(key, " %d x %d", edits->bundle[0], edits->bundle[1]);
    for (size_t i = 0; i < edits->constants; i++)
        oclw__text_print(key, " =%lld", (long long)edits->values[i]);
}

/* Whether the driver has room for the kernel's arguments with those that the edits add. */
static bool oclw__arguments_fit(const oclw_device *device, const oclw__signature *kernel,
                                const oclw__edits *edits) {
    size_t bytes = oclw__takes_range(edits) ? sizeof(oclw__whole_range) : 0;
    for (size_t i = 0; i < kernel->param_count; i++) {
        const oclw_param_info *param = &kernel->params[i];
        size_t size =
            param->kind == OCLW_PARAM_VALUE && param->size ? param->size : sizeof(cl_long);
        bytes += size + (edits->offsets && oclw__is_buffer_param(param) ? sizeof(cl_long) : 0);
    }
    return bytes <= device->info->max_parameter_size || !device->info->max_parameter_size;
}

/* Finds the program's order for these edits, or adds it. One allocation holds it and its key. */
static oclw__tailoring *oclw__order_for(oclw_program *program, oclw_device *device,
                                        const oclw__signature *kernel, const oclw__edits *edits) {
    oclw__text key = oclw__text_new(&program->rt->heap);
    oclw__write_order_key(&key, kernel, edits);
    oclw__lock(&program->kernels_lock);
    oclw__tailoring *order = key.failed ? NULL : program->tailorings;
    while (order && (order->outcome.device != device || strcmp(order->key, key.data) != 0))
        order = order->next;
    if (!order && !key.failed &&
        (order = (oclw__tailoring *)oclw__alloc(key.heap, 1, sizeof *order + key.size + 1)) !=
            NULL) {
        oclw__scan_edit edit = {kernel->name, kernel->params, kernel->param_count, *edits};
        order->kernel = kernel;
        order->edit = edit;
        order->key = (const char *)memcpy(order + 1, key.data, key.size);
        oclw__outcome_init(&order->outcome, program, device);
        order->outcome.order = order;
        order->next = program->tailorings;
        program->tailorings = order;
    }
    oclw__unlock(&program->kernels_lock);
    oclw__text_free(&key);
    return order;
}

static oclw_status oclw__tailor(oclw_program *program, oclw_device *device,
                                const oclw__signature *kernel, const oclw__edits *edits,
                                const oclw__build **build) {
    const oclw__outcome *usual = &program->outcomes[device->index];
    /* What cannot be cached might build differently a second time. */
    bool has_source = program->snapshot->language == OCLW__OPENCL_C && usual->cacheable;
    *build = NULL;
    if ((!has_source && !usual->tailored.rest.size) || !oclw__arguments_fit(device, kernel, edits))
        return OCLW_OK;
    oclw__tailoring *order = oclw__order_for(program, device, kernel, edits);
    if (!order) return oclw__fail_memory(program->rt, "a tailored build");

    oclw__attempt attempt = oclw__attempt_begin();
    oclw_status status = oclw__build_quietly(&order->outcome);
    if (!status) *build = &order->outcome.build;
    if (!status || status == OCLW_ERROR_BUILD) {
        oclw__attempt_end(attempt);
        return OCLW_OK;
    }
    oclw__text message = oclw__text_new(&oclw__malloc);
    oclw__text_print(&message, "%s", oclw_error_message());
    oclw__attempt_end(attempt);
    return oclw__fail_text(program->rt, status, &message);
}

static void oclw__tailorings_free(oclw_program *program) {
    for (oclw__tailoring *order = program->tailorings, *next; order; order = next) {
        next = order->next;
        oclw__outcome_release(program->rt, &order->outcome);
        oclw__free(&program->rt->heap, order);
    }
}
