/* -- Map, histogram and gather, which need no fold --------------------------------------------- */

/* How many neighbours a GPU's work-item moves at once: 16 bytes of the widest type. */
static unsigned char oclw__map_pack(const oclw__task *task) {
    const oclw__kit_choice *choice = &task->choice;
    if (choice->texts[OCLW__PLACE_TEXT] || oclw__runs_plain_loops(choice->device) ||
        choice->texts[OCLW__ELEMENT_TEXT] || choice->texts[OCLW__RESULT_TEXT])
        return 1;
    size_t widest = 1;
    for (size_t i = 0; i < OCLW__TASK_BUFFERS; i++) {
        if (!task->buffers[i].buffer) continue;
        if (oclw_buffer_query(task->buffers[i].buffer).offset % 16) return 1;
        widest = OCLW__MAX(widest, task->buffers[i].element_size);
    }
    return (unsigned char)(16 / widest);
}

static oclw_status oclw__map(oclw__task *task, oclw_type type, const oclw_map_desc *desc) {
    oclw__kit_choice *choice = &task->choice;
    oclw__task_buffer *to = &task->buffers[OCLW__TO];
    const oclw__inputs inputs = OCLW__INPUTS_OF(desc);
    oclw_arg result[1];
    oclw__task_text(task, OCLW__PLACE_TEXT, "place", desc->place, NULL);
    OCLW__TRY(oclw__task_types(task, type, desc->element, desc->result_type, desc->result));
    if (!task->buffers[OCLW__FROM].buffer) {
        if (choice->t != choice->x)
            return oclw__task_refuse(task, "with no `from`, `type` is that of `to`; leave out the "
                                           "result's type");
        choice->x = 0;
        OCLW__TRY(oclw__task_count(task, to, choice->t, &task->n));
    }
    OCLW__TRY(oclw__task_inputs(task, &inputs));
    if (desc->place) {
        size_t room = 0;
        OCLW__TRY(oclw__task_count(task, to, choice->t, &room));
        oclw__task_input(task, oclw__integer(room));
        result[0] = oclw_arg_buffer(to->buffer);
    } else {
        OCLW__TRY(oclw__task_output(task, OCLW__TO, choice->t, task->n, &result[0]));
    }
    choice->pack = oclw__map_pack(task);
    OCLW__TRY(oclw__task_plan(task));
    size_t group = task->kit->group, step = group * task->kit->items * choice->pack;
    if (group > 1) oclw__task_cut(task, task->n >> 30 ? 64 * step : step);
    return OCLW__LAUNCH(task, 0, task->chunks, true, result);
}

/* `as` is the algorithm that the caller sees, in messages. */
static oclw_status oclw__map_as(oclw__algorithm as, oclw_buffer *to, oclw_buffer *from,
                                oclw_type type, const char *expression, const oclw_map_desc *desc) {
    const oclw__task_buffer buffers[] = {{"to", to, false, true, 0},
                                         OCLW__ZERO,
                                         {"from", from, true, false, 0},
                                         {"second", desc->second, true, false, 0}};
    oclw__task task;
    oclw_status status = oclw__task_begin(&task, as, &desc->command, buffers, OCLW__COUNT(buffers));
    task.choice.algorithm = OCLW__MAP;
    oclw__task_text(&task, OCLW__TERM_TEXT, as == OCLW__SORT ? "key" : "expression", expression,
                    NULL);
    if (!status && !expression)
        status = oclw__task_refuse(&task, "`expression` is NULL; give one, such as \"2 * x\"");
    if (!status) status = oclw__map(&task, type, desc);
    return oclw__task_end(&task, status);
}

OCLW_API oclw_status oclw_map(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                              const char *expression, const oclw_map_desc *desc) {
    static const oclw_map_desc defaults = OCLW__ZERO;
    return oclw__map_as(OCLW__MAP, to, from, type, expression, desc ? desc : &defaults);
}

/* How many copies of each bin a group keeps in local memory. It makes the chunks long enough to be
 * worth clearing those and adding them up. */
static size_t oclw__histogram_copies(oclw__task *task, size_t bins) {
    size_t size = oclw__code_size(&task->choice, task->choice.t), copies = 1;
    cl_ulong local_memory = oclw_device_query(task->choice.device)->local_memory;
    if (!bins || bins > task->n || (cl_ulong)bins * size + 1024 > local_memory) return 0;
    while (task->chunk < 4 * bins) oclw__task_cut(task, 2 * task->chunk);
    size_t most = task->kit->group == 1 ? 4 : 32;
    size_t room = OCLW__MIN((size_t)OCLW__MIN(local_memory / 2, 16384) / size, task->chunk / 2);
    while (copies < most && 2 * copies * bins <= room) copies *= 2;
    return copies;
}

static oclw_status oclw__histogram(oclw__task *task, oclw_type type, const char *bin,
                                   const oclw_histogram_desc *desc) {
    oclw__kit_choice *choice = &task->choice;
    oclw__task_buffer *to = &task->buffers[OCLW__TO];
    const oclw__inputs inputs = OCLW__INPUTS_OF(desc);
    size_t bins = 0;
    oclw__task_text(task, OCLW__PLACE_TEXT, "bin", bin, "x");
    oclw__task_text(task, OCLW__TERM_TEXT, "weight", desc->weight, "1");
    OCLW__TRY(oclw__task_either_type(task, OCLW__ELEMENT_TEXT, type, desc->element, &choice->x));
    oclw_type sum_type = desc->result_type ? desc->result_type : OCLW_TYPE_UINT;
    OCLW__TRY(oclw__task_type(task, "result_type", sum_type, &choice->t));
    if (oclw__number_size(sum_type) < 4)
        return oclw__task_refuse(task, "`result_type` is too narrow; use one of 4 or 8 bytes");
    if (desc->weight && !desc->result_type)
        return oclw__task_refuse(task,
                                 "`weight` is set without `result_type`; give the sums' type");
    if (sum_type == OCLW_TYPE_DOUBLE &&
        !oclw_device_has_extension(choice->device, "cl_khr_int64_base_atomics"))
        return OCLW__FAIL_TASK(task, OCLW_ERROR_UNSUPPORTED,
                               "%s cannot add to doubles atomically; use float, or sort and then "
                               "reduce by segments",
                               oclw_device_query(choice->device)->name);
    if (!bin && !desc->weight) OCLW__TRY(oclw__task_needs_expression(task, &inputs, "bin"));
    OCLW__TRY(oclw__task_inputs(task, &inputs));
    OCLW__TRY(oclw__task_count(task, to, choice->t, &bins));
    uint64_t exact = choice->t == OCLW_TYPE_FLOAT  ? 1 << 24
                     : choice->t == OCLW_TYPE_INT  ? INT32_MAX
                     : choice->t == OCLW_TYPE_UINT ? UINT32_MAX
                                                   : UINT64_MAX;
    if (!desc->weight && task->n > exact)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                               "a %s cannot count %zu elements; set a wider `result_type`",
                               oclw__code_name(choice->t), task->n);
    oclw__task_input(task, oclw__integer(bins));
    OCLW__TRY(oclw__task_plan(task));

    oclw_arg clear[] = {oclw_out(to->buffer)};
    OCLW__TRY(OCLW__LAUNCH(task, 0, oclw__chunks_of(bins, task->chunk), false, clear));
    size_t copies = oclw__histogram_copies(task, bins);
    oclw_arg args[] = {oclw_arg_buffer(to->buffer),
                       oclw_local(OCLW__MAX(copies * bins, 1) * to->element_size),
                       oclw__integer(copies)};
    return OCLW__LAUNCH(task, 1, task->chunks, true, args);
}

OCLW_API oclw_status oclw_histogram(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                                    const char *bin, const oclw_histogram_desc *desc) {
    static const oclw_histogram_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    const oclw__task_buffer buffers[] = {{"to", to, false, true, 0},
                                         OCLW__ZERO,
                                         {"from", from, false, false, 0},
                                         {"second", desc->second, true, false, 0}};
    oclw__task task;
    oclw_status status =
        oclw__task_begin(&task, OCLW__HISTOGRAM, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__histogram(&task, type, bin, desc);
    return oclw__task_end(&task, status);
}

static oclw_status oclw__gather(oclw__task *task, size_t element_size, oclw_type index_type) {
    oclw__task_buffer *to = &task->buffers[OCLW__TO], *from = &task->buffers[OCLW__FROM];
    oclw__task_buffer *indices = &task->buffers[OCLW__EXTRA];
    size_t n = 0, elements = 0;
    oclw_arg result;
    if (!element_size)
        return oclw__task_refuse(task, "`element_size` is 0; give an element's bytes");
    OCLW__TRY(oclw__task_index_type(task, index_type, 0));
    task->choice.t = (oclw__type_code)index_type;
    to->element_size = from->element_size = element_size;
    OCLW__TRY(oclw__task_count(task, indices, task->choice.t, &n));
    OCLW__TRY(oclw__task_divide(task, from, &elements));
    oclw_type typed = oclw_buffer_query(from->buffer).element;
    if (typed && element_size % oclw__number_size(typed))
        return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                               "`from` is typed as %s[], which elements of %zu bytes would cut "
                               "up; correct `element_size`",
                               oclw_type_name(typed), element_size);
    if (typed) OCLW__TRY(oclw__task_holds(task, to, (oclw__type_code)typed));
    to->element_size = element_size;
    OCLW__TRY(oclw__task_output(task, OCLW__TO, 0, n, &result));

    size_t word = oclw__word_size(element_size | oclw_buffer_query(to->buffer).offset |
                                  oclw_buffer_query(from->buffer).offset);
    task->choice.v = oclw__word_code(word);
    task->choice.words = element_size / word;
    task->largest = OCLW__MAX(n, elements) * task->choice.words;
    OCLW__TRY(oclw__task_plan(task));
    oclw_arg args[] = {result, oclw_arg_buffer(from->buffer), oclw__integer(elements),
                       oclw_arg_buffer(indices->buffer)};
    return oclw__task_spread(task, 0, n * task->choice.words, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_gather(oclw_buffer *to, oclw_buffer *from, size_t element_size,
                                 oclw_buffer *indices, oclw_type index_type,
                                 const oclw_command_desc *desc) {
    const oclw__task_buffer buffers[] = {{"to", to, false, true, 0},
                                         {"indices", indices, false, false, 0},
                                         {"from", from, false, false, 0}};
    oclw__task task;
    oclw_status status = oclw__task_begin(&task, OCLW__GATHER, desc, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__gather(&task, element_size, index_type);
    return oclw__task_end(&task, status);
}
