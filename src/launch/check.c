/* -- OCLW_CHECK: arguments that a driver takes, but that are almost surely mistakes ------------ */

static oclw_status oclw__check_whole_elements(const oclw__launch *launch, size_t index) {
    const oclw_param_info *param = &launch->instance->info.params[index];
    size_t size = launch->operands[index].buffer->size;
    if (!param->size || size % param->size == 0) return OCLW_OK;
    return OCLW__FAIL(launch->instance->device->rt, OCLW_ERROR_CHECK,
                      "cannot pass %zu bytes for \"%s\" (%s) of kernel \"%s\": that is no whole "
                      "number of its elements, which have %zu bytes; %s",
                      size, param->name, param->type_name, launch->kernel->name, param->size,
                      param->lanes == 3 ? "a 3-vector takes the room of a 4-vector"
                                        : "compare the host's type with the kernel's");
}

/* A GPU reads images through a cache that the kernel's own writes do not reach. */
static oclw_status oclw__check_image_once(const oclw__launch *launch, size_t index) {
    const oclw_param_info *params = launch->instance->info.params;
    const oclw__operand *image = &launch->operands[index];
    for (size_t i = 0; i < index; i++) {
        const oclw__operand *other = &launch->operands[i];
        if (other->buffer != image->buffer ||
            (other->access == OCLW_READ && image->access == OCLW_READ))
            continue;
        return OCLW__FAIL(launch->instance->device->rt, OCLW_ERROR_CHECK,
                          "cannot pass one image for both \"%s\" and \"%s\" of kernel \"%s\": "
                          "what it reads is undefined while it writes; write another image",
                          params[i].name, params[index].name, launch->kernel->name);
    }
    return OCLW_OK;
}

/* The launch's one hook. */
static inline oclw_status oclw__check_operands(const oclw__launch *launch) {
    if (!launch->instance->device->rt->check || launch->on_pieces) return OCLW_OK;
    for (size_t i = 0; i < launch->instance->info.param_count; i++) {
        if (!launch->operands[i].buffer) continue;
        OCLW__TRY(launch->operands[i].arg->kind == OCLW__ARG_IMAGE
                      ? oclw__check_image_once(launch, i)
                      : oclw__check_whole_elements(launch, i));
    }
    return OCLW_OK;
}
