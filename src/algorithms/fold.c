/* -- Reduce, scan and select, which all start by folding each chunk to a total -------------------
 *
 * Select folds too: it sums a 1 for each element that it keeps. */

/* What the descs of reduce and scan have in common. */
typedef struct {
    oclw_operator op;
    const char *combine, *identity, *map;
    oclw__inputs inputs;
    oclw_type result_type;
    oclw_own_type result;
    size_t row_length;
    oclw_type offset_type;
} oclw__fold_options;

#define OCLW__FOLD_OPTIONS(desc)                                                           \
    {                                                                                      \
        (desc)->op, (desc)->combine, (desc)->identity, (desc)->map, OCLW__INPUTS_OF(desc), \
            (desc)->result_type, (desc)->result, (desc)->row_length, (desc)->offset_type   \
    }

/* Checks the types, the operator, the inputs and the segments, and notes them in the task. */
static oclw_status oclw__fold_begin(oclw__task *task, oclw_type type,
                                    const oclw__fold_options *options) {
    OCLW__TRY(oclw__task_types(task, type, options->inputs.element, options->result_type,
                               options->result));
    bool own = oclw__code_is_own(task->choice.t); /* A vector has a sum as it is. */
    if ((unsigned)options->op > OCLW_MAX)
        return oclw__task_refuse(task, "`op` is unknown; use OCLW_SUM, OCLW_MIN or OCLW_MAX");
    if (!options->combine != !options->identity)
        return oclw__task_refuse(task, "`combine` and `identity` go together; set both");
    if (options->combine && options->op)
        return oclw__task_refuse(task, "both `op` and `combine` are set; choose one");
    if (own && options->op)
        return oclw__task_refuse(task, "a type of your own has no minimum or maximum; set "
                                       "`combine` and `identity`");
    task->choice.op = (unsigned char)options->op;
    oclw__task_text(task, OCLW__TERM_TEXT, "map", options->map, "x");
    oclw__task_text(task, OCLW__COMBINE_TEXT, "combine", options->combine, own ? "a + b" : NULL);
    oclw__task_text(task, OCLW__IDENTITY_TEXT, "identity", options->identity, own ? "0" : NULL);
    if (!options->map) OCLW__TRY(oclw__task_needs_expression(task, &options->inputs, "map"));
    OCLW__TRY(oclw__task_inputs(task, &options->inputs));
    return oclw__task_segments(task, options->row_length, options->offset_type);
}

static oclw_status oclw__fold_plan(oclw__task *task) {
    OCLW__TRY(oclw__task_plan(task));
    size_t group = task->kit->group;
    return oclw__task_add_segments(task, group == 1 ? task->chunk : group * task->kit->items, NULL);
}

/* For scan and select: the totals of all chunks but the last, which no group needs. */
static oclw_status oclw__fold_earlier_chunks(oclw__task *task, oclw_arg *totals) {
    size_t count = task->chunks - 1, size = oclw__code_size(&task->choice, task->choice.t);
    oclw_buffer *buffer = NULL;
    if (count) OCLW__TRY(oclw__task_temporary(task, NULL, count * size, &buffer));
    *totals = oclw__task_in(task, buffer);
    if (!count) return OCLW_OK;
    oclw_arg args[] = {oclw_out(buffer), oclw__task_out(task, NULL)};
    return OCLW__LAUNCH(task, 0, count, false, args);
}

static oclw_status oclw__reduce_whole(oclw__task *task, oclw_arg result, oclw_arg where) {
    oclw_arg direct[] = {result, where};
    if (task->chunks == 1) return OCLW__LAUNCH(task, 0, 1, true, direct);
    oclw_buffer *totals = NULL, *places = NULL;
    size_t size = oclw__code_size(&task->choice, task->choice.t);
    OCLW__TRY(oclw__task_temporary(task, NULL, task->chunks * size, &totals));
    if (task->choice.where) OCLW__TRY(oclw__task_temporary(task, NULL, task->chunks * 8, &places));
    oclw_arg chunks[] = {oclw_out(totals), oclw__task_out(task, places)};
    OCLW__TRY(OCLW__LAUNCH(task, 0, task->chunks, false, chunks));
    oclw_arg args[] = {result, where, oclw_arg_buffer(totals), oclw__task_in(task, places),
                       oclw__integer(task->chunks)};
    return oclw__task_launch_bare(task, 1, 1, true, args, OCLW__COUNT(args));
}

static oclw_status oclw__reduce_segments(oclw__task *task, oclw_arg result, oclw_arg where) {
    oclw_buffer *ends = NULL;
    size_t size = 2 * task->chunks * oclw__tile_width(&task->choice);
    OCLW__TRY(oclw__task_temporary(task, NULL, size, &ends));
    /* Rows leave nothing for the second launch unless one of them crosses a chunk's end. */
    bool is_all = task->row_length && (task->chunks == 1 || task->chunk % task->row_length == 0);
    oclw_arg chunks[] = {result, where, oclw_out(ends)};
    OCLW__TRY(OCLW__LAUNCH(task, 0, task->chunks, is_all, chunks));
    if (is_all) return OCLW_OK;
    oclw_arg args[] = {oclw_arg_buffer(task->buffers[OCLW__TO].buffer),
                       oclw__task_in(task, task->buffers[OCLW__EXTRA].buffer),
                       oclw_arg_buffer(ends), oclw__integer(task->chunks)};
    size_t groups = OCLW__MAX(task->chunks, task->segments / task->chunk);
    return OCLW__LAUNCH(task, 1, groups, true, args);
}

static oclw_status oclw__reduce(oclw__task *task) {
    oclw__kit_choice *choice = &task->choice;
    oclw_arg result, where;
    choice->where = task->buffers[OCLW__EXTRA].buffer != NULL;
    if (choice->where && !choice->op)
        return oclw__task_refuse(task, "a sum has no `where`; set op to OCLW_MIN or OCLW_MAX");
    OCLW__TRY(oclw__task_output(task, OCLW__TO, choice->t, task->segments, &result));
    if (choice->where)
        OCLW__TRY(oclw__task_output(task, OCLW__EXTRA, OCLW_TYPE_ULONG, task->segments, &where));
    if (choice->segments) choice->algorithm = OCLW__REDUCE_SEGMENTS, choice->inclusive = true;
    OCLW__TRY(oclw__fold_plan(task));
    if (!choice->where) where = oclw__task_out(task, NULL);
    return choice->segments ? oclw__reduce_segments(task, result, where)
                            : oclw__reduce_whole(task, result, where);
}

OCLW_API oclw_status oclw_reduce(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                                 const oclw_reduce_desc *desc) {
    static const oclw_reduce_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    const oclw__fold_options options = OCLW__FOLD_OPTIONS(desc);
    const oclw__task_buffer buffers[] = {{"to", to, false, true, 0},
                                         {"where", desc->where, true, true, 0},
                                         {"from", from, false, false, 0},
                                         {"second", desc->second, true, false, 0},
                                         {"offsets", desc->offsets, true, false, 0}};
    oclw__task task;
    oclw_status status =
        oclw__task_begin(&task, OCLW__REDUCE, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__fold_begin(&task, type, &options);
    if (!status) status = oclw__reduce(&task);
    return oclw__task_end(&task, status);
}

static oclw_status oclw__scan_buffer(oclw__task *task) {
    oclw_arg args[2];
    OCLW__TRY(oclw__task_output(task, OCLW__TO, task->choice.t, task->n, &args[0]));
    OCLW__TRY(oclw__fold_plan(task));
    OCLW__TRY(oclw__fold_earlier_chunks(task, &args[1]));
    return OCLW__LAUNCH(task, 1, task->chunks, true, args);
}

OCLW_API oclw_status oclw_scan(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                               const oclw_scan_desc *desc) {
    static const oclw_scan_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    const oclw__fold_options options = OCLW__FOLD_OPTIONS(desc);
    const oclw__task_buffer buffers[] = {{"to", to, false, true, 0},
                                         OCLW__ZERO,
                                         {"from", from, false, false, 0},
                                         {"second", desc->second, true, false, 0},
                                         {"offsets", desc->offsets, true, false, 0}};
    oclw__task task;
    oclw_status status =
        oclw__task_begin(&task, OCLW__SCAN, &desc->command, buffers, OCLW__COUNT(buffers));
    task.choice.inclusive = desc->inclusive;
    if (!status) status = oclw__fold_begin(&task, type, &options);
    if (!status) status = oclw__scan_buffer(&task);
    return oclw__task_end(&task, status);
}

static oclw_status oclw__select(oclw__task *task, oclw_type type, const char *condition,
                                const oclw_select_desc *desc) {
    oclw__kit_choice *choice = &task->choice;
    const oclw__inputs inputs = OCLW__INPUTS_OF(desc);
    oclw_arg args[3];
    if (!condition)
        return oclw__task_refuse(task, "`condition` is NULL; give one, such as \"x > 0\"");
    oclw__task_text(task, OCLW__TERM_TEXT, "condition", condition, NULL);
    OCLW__TRY(oclw__task_either_type(task, OCLW__ELEMENT_TEXT, type, desc->element, &choice->x));
    OCLW__TRY(oclw__task_inputs(task, &inputs));
    choice->inclusive = true;
    choice->indices = desc->index_type != OCLW_TYPE_OTHER;
    if (choice->indices) OCLW__TRY(oclw__task_index_type(task, desc->index_type, task->n));
    choice->v = choice->indices ? (oclw__type_code)desc->index_type : choice->x;
    OCLW__TRY(oclw__task_output(task, OCLW__TO, choice->v, task->n, &args[0]));
    OCLW__TRY(oclw__task_output(task, OCLW__EXTRA, OCLW_TYPE_ULONG, 1, &args[1]));
    OCLW__TRY(oclw__task_plan(task));
    OCLW__TRY(oclw__fold_earlier_chunks(task, &args[2]));
    return OCLW__LAUNCH(task, 1, task->chunks, true, args);
}

OCLW_API oclw_status oclw_select(oclw_buffer *to, oclw_buffer *count, oclw_buffer *from,
                                 oclw_type type, const char *condition,
                                 const oclw_select_desc *desc) {
    static const oclw_select_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    const oclw__task_buffer buffers[] = {{"to", to, false, true, 0},
                                         {"count", count, false, true, 0},
                                         {"from", from, false, false, 0},
                                         {"second", desc->second, true, false, 0}};
    oclw__task task;
    oclw_status status =
        oclw__task_begin(&task, OCLW__SELECT, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__select(&task, type, condition, desc);
    return oclw__task_end(&task, status);
}
