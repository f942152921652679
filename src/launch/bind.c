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
    for (size_t i = 0; i < count * params; i++)
        operands[i].form = operands[i].was.form = OCLW__NO_FORM;
    for (size_t i = 0; i < count; i++) {
        launches[i].kernel = kernel;
        launches[i].instance = instance;
        launches[i].operands = operands + i * params;
        launches[i].work.name = kernel->name;
        launches[i].work.needs = needs + i * params;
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
    launch->work.items = launch->items;
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_RANGE, "cannot launch kernel \"%s\": %s",
                              launch->kernel->name, fault)
                 : OCLW_OK;
}

/* Whether the kernel can reach the buffer by an offset into its root. */
static bool oclw__takes_as_offset(const oclw__instance *instance, size_t index,
                                  const oclw_buffer *buffer) {
    oclw_param_kind kind = instance->info.params[index].kind;
    bool fits = kind == OCLW_PARAM_GLOBAL ||
                (kind == OCLW_PARAM_CONSTANT &&
                 buffer->root->whole.size <= instance->device->info->constant_memory);
    return instance->edits->offsets && fits &&
           !(buffer->offset & (instance->alignments[index] - 1));
}

/* Says what the operand's buffer needs, for the instance that the needs are listed for. */
static inline void oclw__operand_list(const oclw__launch *launch, oclw__operand *operand) {
    const oclw__instance *instance = launch->listed_for;
    size_t index = (size_t)(operand - launch->operands);
    const oclw_param_info *param = &instance->info.params[index];
    oclw__claim claim = oclw__claim_of(operand->buffer, operand->access);
    if (param->write_only) claim.reads = false;
    if (!operand->buffer->image) claim.alignment = instance->alignments[index];
    oclw__need_init(operand->need, operand->buffer, claim, param->name, &operand->value.as.mem);
    operand->need->may_be_longer = param->kind == OCLW_PARAM_GLOBAL;
    operand->need->takes_offset = oclw__takes_as_offset(instance, index, operand->buffer);
}

/* The part of binding that only a buffer or an image has. `had` says that there was one before. */
static inline void oclw__operand_bind_memory(oclw__launch *launch, oclw__operand *operand,
                                             oclw_buffer *buffer, const oclw_param_info *param,
                                             bool had) {
    operand->buffer = buffer;
    operand->was.element = buffer->element;
    operand->was.constant = oclw__root_constant(buffer->root);
    operand->access = oclw__arg_access(operand->arg, param);
    operand->unseen = buffer->root->kind == OCLW__SHARED; /* SVM can hold pointers. */
    if (!had) launch->listed_for = NULL;
    if (launch->listed_for) oclw__operand_list(launch, operand);
}

/* Checks and converts an argument that differs from the last. */
static oclw_status oclw__operand_bind(oclw__launch *launch, oclw__operand *operand) {
    oclw__instance *instance = launch->instance;
    oclw_runtime *rt = instance->device->rt;
    const oclw_arg *arg = operand->arg;
    size_t index = (size_t)(operand - launch->operands);
    const oclw_param_info *param = &instance->info.params[index];
    uint64_t form = oclw__arg_form(arg);
    bool same_form = form == operand->form, had_memory = operand->buffer != NULL;
    /* Numbers change at every launch of a loop, and no fact depends on their values. */
    bool is_value = arg->kind == OCLW__ARG_NUMBER || arg->kind == OCLW__ARG_BYTES;
    if (!same_form || !is_value) launch->summed_up = false;
    if (launch->has_constants) launch->planned = false;
    launch->work.changed = true;
    operand->form = operand->was.form = OCLW__NO_FORM;
    operand->buffer = NULL;

    oclw_status status =
        same_form ? OCLW_OK : oclw__arg_check_form(rt, &instance->info, index, arg);
    if (!status)
        status = oclw__arg_convert(instance->device, &instance->info, index, arg, &operand->value);
    oclw_buffer *buffer = status ? NULL : oclw__arg_memory(arg);
    if (!status && arg->kind == OCLW__ARG_SAMPLER)
        status = oclw__sampler_on((oclw_sampler *)arg->object, instance->device,
                                  &operand->value.as.sampler);
    if (buffer && !buffer->size)
        status = oclw__instance_placeholder(instance, &operand->value.as.mem);
    /* Bytes from oclw_raw may be any object, unless the parameter is plainly a value. */
    operand->unseen = arg->kind == OCLW__ARG_RAW && param->kind != OCLW_PARAM_LOCAL &&
                      param->kind != OCLW_PARAM_SAMPLER &&
                      (param->kind != OCLW_PARAM_VALUE || param->type == OCLW_TYPE_OTHER);
    if (buffer && buffer->size)
        oclw__operand_bind_memory(launch, operand, buffer, param, had_memory);
    else if (had_memory)
        launch->listed_for = NULL;
    OCLW__TRY(status);

    operand->form = form;
    operand->was.object = arg->object;
    operand->was.bits = buffer ? (uint64_t)buffer->serial : arg->value.bits;
    operand->was.size = buffer ? buffer->size : arg->size;
    /* Bytes may have changed behind their pointer, and an empty buffer is not kept to compare. */
    bool repeatable = buffer ? buffer->size != 0 : operand->value.tag != OCLW__TAG_UNTRACKED;
    if (repeatable) operand->was.form = form;
    return OCLW_OK;
}

/* The one comparison of an argument with the last. The last buffer may have been freed, so it is
 * read only if this argument has its address. A sampler lasts as long as its runtime. */
OCLW__INLINE oclw_status oclw__operand_take(oclw__launch *launch, oclw__operand *operand,
                                            const oclw_arg *arg, const oclw_runtime *rt) {
    const oclw_buffer *buffer = operand->buffer;
    bool same = oclw__arg_form(arg) == operand->was.form && arg->object == operand->was.object;
    operand->arg = arg;
    if (!buffer)
        same = same && arg->value.bits == operand->was.bits && arg->size == operand->was.size;
    else
        same = same && (uint64_t)buffer->serial == operand->was.bits &&
               buffer->size == operand->was.size && buffer->element == operand->was.element &&
               buffer->root->rt == rt && oclw__root_constant(buffer->root) == operand->was.constant;
    return same ? OCLW_OK : oclw__operand_bind(launch, operand);
}

static inline bool oclw__operand_writes(const oclw__operand *operand) {
    return operand->buffer && operand->access != OCLW_READ;
}

static bool oclw__facts_equal(const oclw__facts *a, const oclw__facts *b) {
    return a->sliced == b->sliced && a->apart == b->apart && a->local_items == b->local_items &&
           a->local_memory == b->local_memory;
}

/* Works out what follows from all operands together, after one has changed. Even two slices that do
 * not overlap are not apart, since a kernel may read around its slice. */
static oclw_status oclw__launch_sum_up(oclw__launch *launch) {
    const oclw_kernel_info *info = &launch->instance->info;
    oclw__facts facts = OCLW__ZERO;
    facts.apart = true;
    OCLW__TRY(oclw__check_operands(launch));
    for (size_t i = 0; i < info->param_count; i++) {
        const oclw__operand *operand = &launch->operands[i];
        if (operand->unseen) facts.apart = false;
        if (operand->value.tag == OCLW__TAG_LOCAL) {
            facts.local_memory += OCLW__MIN(operand->value.size, UINT32_MAX);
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
    /* An answer of oclw_kernel_tune is matched by the size of each local array, not their sum. */
    bool answer_may_differ = launch->answer_count && facts.local_memory;
    if (answer_may_differ || !oclw__facts_equal(&facts, &launch->facts)) launch->planned = false;
    launch->facts = facts;
    launch->summed_up = true;
    return OCLW_OK;
}

/* `all` is complete, and must last until the launch has been submitted. */
static oclw_status oclw__launch_bind(oclw__launch *launch, const oclw__arguments *all) {
    const oclw_runtime *rt = launch->instance->device->rt;
    for (size_t i = 0; i < launch->instance->info.param_count; i++)
        OCLW__TRY(oclw__operand_take(launch, &launch->operands[i], all->items[i], rt));
    return launch->summed_up ? OCLW_OK : oclw__launch_sum_up(launch);
}

/* Plans a launch that has been bound. This blocks if it needs a build. `cached` says that the base
 * instance's cache_lock is held, without which there can be no study. */
static oclw_status oclw__launch_plan(oclw__launch *launch, bool cached) {
    oclw__instance *base = launch->instance;
    launch->planned = false;
    launch->answer_count = oclw__atomic_get(&base->answer_count);
    launch->study = NULL;
    launch->has_constants = launch->refused = false;
    launch->plan.instance = base;
    launch->plan.is_plain = false;
    if (launch->items) {
        oclw__method method;
        launch->tuned = launch->answer_count && oclw__method_as_tuned(launch, &method);
        if (!launch->tuned) method = oclw__method_by_rule(launch, base);
        OCLW__TRY(oclw__plan_by(launch, &method, &launch->plan));
        memcpy(launch->first_shape, launch->plan.whole.local, sizeof launch->first_shape);
        if (cached && !launch->tuned) launch->study = oclw__study_for(launch);
        if (launch->study) (void)oclw__study_apply_best(launch);
        oclw__plan_explain(launch);
    }
    launch->planned = true;
    return OCLW_OK;
}
