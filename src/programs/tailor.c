/* -- Tailored builds ------------------------------------------------------------------------------
 *
 * A launch knows things that the compiler did not: where a slice starts, the true size of a padded
 * range, that two buffers are apart. A tailored build is the program with one kernel edited to take
 * them in (scanner/edit.c). An order names the kernel and the edits, and is built and cached by the
 * same steps as the program itself. */

/* Names the kernel and the edits: "saxpy 0+ 1+r 2=7 range 1". Exports hold these keys, so their
 * form must not change. */
static void oclw__write_order_key(oclw__text *key, const oclw__signature *kernel,
                                  const oclw__edits *edits) {
    oclw__text_print(key, "%s", kernel->name);
    for (size_t i = 0; edits->params && i < kernel->param_count; i++) {
        const oclw__param_edit *edit = &edits->params[i];
        if (!edit->offset && !edit->restricted && !edit->fixed) continue;
        oclw__text_print(key, " %zu%s%s", i, edit->offset ? "+" : "", edit->restricted ? "r" : "");
        if (edit->fixed) oclw__text_print(key, "=%lld", (long long)edit->value);
    }
    if (edits->shifted)
        oclw__text_print(key, " shifted");
    else if (edits->true_range || edits->guard_dims)
        oclw__text_print(key, " range %u", edits->guard_dims);
}

/* One allocation holds the order, its parameters' edits and its key. */
static oclw__tailoring *oclw__order_new(oclw_program *program, oclw_device *device,
                                        const oclw__signature *kernel, const oclw__edits *edits,
                                        const oclw__text *key) {
    size_t params_size = kernel->param_count * sizeof(oclw__param_edit);
    oclw__tailoring *order = (oclw__tailoring *)oclw__alloc(
        &program->rt->heap, 1, sizeof *order + params_size + key->size + 1);
    if (!order) return NULL;
    oclw__param_edit *params = (oclw__param_edit *)(order + 1);
    if (edits->params) memcpy(params, edits->params, params_size);
    oclw__scan_edit edit = {kernel->name, kernel->params, kernel->param_count, *edits};
    edit.edits.params = params;
    edit.edits.true_range |= edits->guard_dims || edits->shifted;
    order->plain = kernel;
    order->edit = edit;
    order->key = (const char *)memcpy(params + kernel->param_count, key->data, key->size);
    oclw__outcome_init(&order->outcome, program, device);
    order->outcome.order = order;
    return order;
}

/* The plain kernel, if it can be tailored at all. What cannot be cached might build differently a
 * second time. */
static const oclw__signature *oclw__tailorable(oclw_program *program, oclw_device *device,
                                               const char *name) {
    oclw__outcome *plain = &program->outcomes[device->index];
    if (!oclw__atomic_get(&plain->built)) return NULL;
    bool has_source = program->snapshot->language == OCLW__OPENCL_C && plain->cacheable;
    if (!has_source && !plain->tailored.rest.size) return NULL;
    for (size_t i = 0; i < plain->build.kernel_count; i++)
        if (!strcmp(plain->build.kernels[i].name, name)) return &plain->build.kernels[i];
    return NULL;
}

/* Finds the program's order for these edits, or adds it. */
static oclw__tailoring *oclw__order_for(oclw_program *program, oclw_device *device,
                                        const char *name, const oclw__edits *edits) {
    const oclw__signature *kernel = oclw__tailorable(program, device, name);
    if (!kernel) return NULL;
    oclw__text key = oclw__text_new(&program->rt->heap);
    oclw__write_order_key(&key, kernel, edits);
    oclw__lock(&program->rt->builder->lock);
    oclw__tailoring *order = key.failed ? NULL : program->tailorings;
    while (order && (order->outcome.device != device || strcmp(order->key, key.data) != 0))
        order = order->next;
    if (!order && !key.failed &&
        (order = oclw__order_new(program, device, kernel, edits, &key)) != NULL) {
        order->next = program->tailorings;
        program->tailorings = order;
    }
    oclw__unlock(&program->rt->builder->lock);
    oclw__text_free(&key);
    return order;
}

static const oclw__build *oclw__order_fill(oclw__tailoring *order, oclw__urgency urgency) {
    if (!order) return NULL;
    oclw__silence before = oclw__silence_begin();
    oclw_status status = oclw__build_quietly(&order->outcome, urgency);
    oclw__silence_end(before);
    return status ? NULL : &order->outcome.build;
}

static const oclw__build *oclw__tailor(oclw_program *program, oclw_device *device,
                                       const char *kernel, const oclw__edits *edits) {
    return oclw__order_fill(oclw__order_for(program, device, kernel, edits), OCLW__AWAITED);
}

static const oclw__build *oclw__tailor_cached(oclw_program *program, oclw_device *device,
                                              const char *kernel, const oclw__edits *edits) {
    return oclw__order_fill(oclw__order_for(program, device, kernel, edits), OCLW__ONLY_CACHED);
}

static oclw__tailoring *oclw__tailor_later(oclw_program *program, oclw_device *device,
                                           const char *kernel, const oclw__edits *edits) {
    oclw__tailoring *order = oclw__order_for(program, device, kernel, edits);
    return order && oclw__builder_take(program->rt->builder, &order->outcome) ? order : NULL;
}

static bool oclw__tailoring_done(oclw__tailoring *order, const oclw__build **build) {
    if (!oclw__atomic_get(&order->outcome.tried)) return false;
    *build = oclw__atomic_get(&order->outcome.built) ? &order->outcome.build : NULL;
    return true;
}

/* The builder must have let go of the program. */
static void oclw__tailorings_free(oclw_program *program) {
    for (oclw__tailoring *order = program->tailorings, *next; order; order = next) {
        next = order->next;
        oclw__outcome_release(program->rt, &order->outcome);
        oclw__free(&program->rt->heap, order);
    }
}
