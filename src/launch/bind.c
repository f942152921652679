/* -- The steps before a launch is submitted: its range, its arguments and its plan ------------- */

/* An array of launches, in one allocation with their operands. Reports a failure with NULL. */
static oclw__launch *oclw__launches_new(oclw_kernel *kernel, oclw__instance *instance,
                                        size_t count) {
    oclw_runtime *rt = kernel->program->rt;
    size_t params = instance->info.param_count;
    size_t each = sizeof(oclw__operand) + sizeof(oclw__need) + sizeof(oclw__claim);
    oclw__launch *launches =
        (oclw__launch *)oclw__alloc(&rt->heap, count, sizeof *launches + params * each);
    if (!launches) {
        oclw__fail_memory(rt, "a launch");
        return NULL;
    }
    oclw__operand *operands = (oclw__operand *)(launches + count);
    oclw__need *needs = (oclw__need *)(operands + count * params);
    oclw__claim *claims = (oclw__claim *)(needs + count * params);
    for (size_t i = 0; i < count; i++) {
        launches[i].kernel = kernel;
        launches[i].instance = instance;
        launches[i].operands = operands + i * params;
        launches[i].needs = needs + i * params;
        launches[i].claims = claims + i * params;
    }
    return launches;
}

static oclw__launch *oclw__launch_new(oclw_kernel *kernel, oclw__instance *instance) {
    return oclw__launches_new(kernel, instance, 1);
}

static void oclw__launch_free(oclw__launch *launch) {
    if (launch) oclw__free(&launch->kernel->program->rt->heap, launch);
}

/* Checks the ranges against each other, and expands them to three dimensions. */
static oclw_status oclw__launch_range(oclw__launch *launch, const oclw_launch_desc *desc) {
    launch->desc = *desc;
    launch->dims = 0;
    launch->planned = false;
    oclw__ndrange *whole = &launch->asked;
    oclw_runtime *rt = launch->kernel->program->rt;
    unsigned dims = desc->global.dims, local_dims = desc->local.dims,
             offset_dims = desc->offset.dims;
    OCLW__TRY(oclw__range_expand(rt, "the global range", &desc->global, 1, whole->global));
    OCLW__TRY(
        oclw__range_expand(rt, "the local range", &desc->local, local_dims ? 1 : 0, whole->local));
    OCLW__TRY(oclw__range_expand(rt, "the offset", &desc->offset, 0, whole->offset));
    const char *fault = NULL;
    if (!dims) fault = "it has no global range; give one with oclw_1d, oclw_2d or oclw_3d";
    if (local_dims && !oclw__product(whole->local)) fault = "its local size has a zero";
    if (dims && ((local_dims && local_dims != dims) || (offset_dims && offset_dims != dims)))
        fault = "its global range, local size and offset differ in their dims";
    for (unsigned d = 0; d < dims; d++) /* Half, so that padding cannot overflow either. */
        if ((whole->global[d] | whole->offset[d]) > SIZE_MAX / 2)
            fault = "its range overflows; is a size negative?";
    launch->items = oclw__product(whole->global);
    if (!fault && launch->items == SIZE_MAX) fault = "its range overflows";
    if (!fault) launch->dims = dims;
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_RANGE, "cannot launch kernel \"%s\": %s",
                              launch->kernel->name, fault)
                 : OCLW_OK;
}

/* Whether the operand was made from an equal argument, and so needs no new check or conversion. */
static inline bool oclw__operand_holds(const oclw__operand *operand, const oclw_arg *arg,
                                       const oclw_runtime *rt) {
    if (oclw__arg_form(arg) != operand->form) return false;
    if (arg->kind == OCLW__ARG_NUMBER)
        return arg->value.bits == operand->given && oclw__arg_is_small_number(arg);
    if (arg->kind == OCLW__ARG_LOCAL) return arg->size == operand->value.size;
    const oclw_buffer *buffer = operand->buffer;
    if (!buffer) /* A sampler lasts as long as its runtime. */
        return arg->kind == OCLW__ARG_NULL ||
               (arg->kind == OCLW__ARG_SAMPLER && (uintptr_t)arg->object == operand->given);
    if (buffer != arg->object || rt->check) return false;
    if (buffer->image && buffer->image->type != operand->was.image) return false;
    return buffer->root == operand->was.root && buffer->offset == operand->was.offset &&
           buffer->size == operand->was.size && buffer->element == operand->was.element &&
           buffer->root->rt == rt && oclw__root_constant(buffer->root) == operand->was.constant;
}

static oclw_status oclw__operand_bind(oclw__launch *launch, size_t index, const oclw_arg *arg) {
    oclw__instance *instance = launch->instance;
    oclw__operand *operand = &launch->operands[index];
    uint64_t form = oclw__arg_form(arg), known = operand->form;
    if (operand->buffer || arg->object) launch->listed_for = NULL;
    operand->form = 0;
    operand->buffer = NULL;
    if (form != known)
        OCLW__TRY(oclw__arg_check_form(instance->device->rt, &instance->info, index, arg));
    OCLW__TRY(oclw__arg_convert(instance->device, &instance->info, index, arg, &operand->value));
    operand->given = arg->value.bits;
    if (arg->kind == OCLW__ARG_SAMPLER) {
        OCLW__TRY(oclw__sampler_on((oclw_sampler *)arg->object, instance->device,
                                   &operand->value.as.sampler));
        operand->given = (uintptr_t)arg->object;
    }
    operand->form = form;
    /* Bytes from oclw_raw may be any object, unless the parameter is plainly a value. */
    const oclw_param_info *param = &instance->info.params[index];
    operand->unseen = arg->kind == OCLW__ARG_RAW && param->kind != OCLW_PARAM_LOCAL &&
                      param->kind != OCLW_PARAM_SAMPLER &&
                      (param->kind != OCLW_PARAM_VALUE || param->type == OCLW_TYPE_OTHER);
    oclw_buffer *buffer = oclw__arg_memory(arg);
    if (!buffer) return OCLW_OK;
    if (!buffer->size) return oclw__instance_placeholder(instance, &operand->value.as.mem);
    operand->buffer = buffer;
    operand->was.root = buffer->root;
    operand->was.offset = buffer->offset;
    operand->was.size = buffer->size;
    operand->was.element = buffer->element;
    if (buffer->image) operand->was.image = buffer->image->type;
    operand->was.constant = oclw__root_constant(buffer->root);
    operand->access = oclw__arg_access(arg, param);
    operand->unseen = buffer->root->kind == OCLW__SHARED; /* SVM can hold pointers. */
    return OCLW_OK;
}

static inline bool oclw__operand_writes(const oclw__operand *operand) {
    return operand->buffer && operand->access != OCLW_READ;
}

/* Works out what follows from all operands together, after one has changed. Even two slices that do
 * not overlap are not apart, since a kernel may read around its slice. */
static void oclw__launch_sum_up(oclw__launch *launch) {
    const oclw_kernel_info *info = &launch->instance->info;
    oclw__facts facts = {false, true, 0};
    launch->local_memory = 0;
    for (size_t i = 0; i < info->param_count; i++) {
        const oclw__operand *operand = &launch->operands[i];
        if (operand->unseen) facts.apart = false;
        if (operand->value.tag == OCLW__TAG_LOCAL) {
            launch->local_memory += OCLW__MIN(operand->value.size, UINT32_MAX);
            facts.local_items =
                oclw__local_array_items(&info->params[i], operand->value.size, facts.local_items);
        }
        if (!operand->buffer) continue;
        if (operand->buffer->offset) facts.sliced = true;
        for (const oclw__operand *other = launch->operands; other < operand; other++)
            if (other->buffer && (operand->access != OCLW_READ || other->access != OCLW_READ) &&
                oclw__roots_may_alias(operand->buffer->root, other->buffer->root))
                facts.apart = false;
    }
    const oclw__facts *known = &launch->facts;
    if (facts.sliced != known->sliced || facts.apart != known->apart ||
        facts.local_items != known->local_items || (launch->answer_count && launch->local_memory))
        launch->planned = false;
    launch->facts = facts;
    launch->summed_up = true;
}

/* `all` is complete, and must last until the launch has been submitted. */
static inline oclw_status oclw__launch_bind(oclw__launch *launch, const oclw__arguments *all) {
    const oclw_runtime *rt = launch->instance->device->rt;
    size_t count = launch->instance->info.param_count;
    launch->all = all;
    for (size_t i = 0; i < count; i++) {
        const oclw_arg *arg = all->items[i];
        oclw__operand *operand = &launch->operands[i];
        if (oclw__operand_holds(operand, arg, rt)) continue;
        bool only_a_value = arg->kind <= OCLW__ARG_BYTES && oclw__arg_form(arg) == operand->form;
        if (!only_a_value) launch->summed_up = false;
        if (launch->has_constants) launch->planned = false;
        OCLW__TRY(oclw__operand_bind(launch, i, arg));
    }
    if (rt->check) OCLW__TRY(oclw__check_operands(launch));
    if (!launch->summed_up) oclw__launch_sum_up(launch);
    return OCLW_OK;
}

/* Plans a launch that has been bound. This blocks if it needs a build. `cached` says that the base
 * instance's cache is locked, without which there can be no study. */
static oclw_status oclw__launch_plan(oclw__launch *launch, bool cached) {
    oclw__instance *base = launch->instance;
    launch->answer_count = oclw__atomic_get(&base->answer_count);
    launch->study = NULL;
    launch->has_constants = false;
    launch->plan.instance = base;
    if (launch->items) {
        oclw__method method;
        launch->tuned = launch->answer_count && oclw__method_as_tuned(launch, &method);
        if (!launch->tuned) method = oclw__method_by_rule(launch, base);
        OCLW__TRY(oclw__plan_by(launch, &method, &launch->plan));
        memcpy(launch->first_shape, launch->plan.whole.local, sizeof launch->first_shape);
        if (cached && !launch->tuned) launch->study = oclw__study_for(launch);
        if (launch->study) (void)oclw__study_apply_best(launch);
        if (base->device->rt->trace && oclw__atomic_add(&launch->plan.instance->described, 1) == 1)
            oclw__plan_describe(launch, launch->tuned ? ", by oclw_kernel_tune" : "");
    }
    launch->planned = true;
    return OCLW_OK;
}
