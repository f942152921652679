/* -- Edited builds --------------------------------------------------------------------------------
 *
 * A launch knows things that the compiler did not: where a slice starts, the true size of a padded
 * range, that two buffers are apart. An edited build is the program with one kernel tailored to
 * take them in (scanner/edit.c). An order names the kernel and the edits, and is built and cached
 * by the same steps as the program itself. */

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

/* One allocation holds the order and its key. */
static oclw__tailoring *oclw__order_add(oclw_program *program, oclw_device *device,
                                        const oclw__signature *kernel, const oclw__edits *edits,
                                        const oclw__text *key) {
    oclw__tailoring *order =
        (oclw__tailoring *)oclw__alloc(&program->rt->heap, 1, sizeof *order + key->size + 1);
    if (!order) return NULL;
    order->key = (const char *)memcpy(order + 1, key->data, key->size);
    oclw__scan_edit edit = {kernel->name, kernel->params, kernel->param_count, *edits};
    order->edit = edit;
    order->kernel = *kernel;
    order->kernel.edits = *edits;
    if (edits->true_range) order->kernel.reach &= ~(unsigned)OCLW__REACH_RANGE;
    oclw__outcome_init(&order->outcome, program, device);
    order->outcome.order = order;
    order->outcome.build.kernels = &order->kernel;
    order->outcome.build.kernel_count = 1;
    order->next = program->tailorings;
    return program->tailorings = order;
}

static oclw_status oclw__tailor(oclw_program *program, oclw_device *device,
                                const oclw__signature *kernel, const oclw__edits *edits,
                                const oclw__build **build) {
    oclw__language language = program->snapshot->language;
    /* What cannot be cached might build differently a second time. */
    bool has_source = language == OCLW__OPENCL_C && program->outcomes[device->index].cacheable;
    *build = NULL;
    if ((!has_source && language != OCLW__EXPORTED) || !oclw__arguments_fit(device, kernel, edits))
        return OCLW_OK;

    oclw__text key = oclw__text_new(&program->rt->heap);
    oclw__write_order_key(&key, kernel, edits);
    oclw__lock(&program->kernels_lock);
    oclw__tailoring *order = key.failed ? NULL : program->tailorings;
    while (order && (order->outcome.device != device || strcmp(order->key, key.data) != 0))
        order = order->next;
    if (!order && !key.failed) order = oclw__order_add(program, device, kernel, edits, &key);
    oclw__unlock(&program->kernels_lock);
    oclw__text_free(&key);
    if (!order) return oclw__fail_memory(program->rt, "an edited build");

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
