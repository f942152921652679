/* -- Rows and segments: see segments.cl and survey.cl ------------------------------------------ */

/* Counts the rows or segments of the task's n elements. With neither, there is one. */
static oclw_status oclw__task_segments(oclw__task *task, size_t row_length, oclw_type offset_type) {
    oclw__task_buffer *offsets = &task->buffers[OCLW__OFFSETS];
    task->choice.segments = row_length || offsets->buffer;
    if (!offsets->buffer) {
        if (offset_type)
            return oclw__task_refuse(task, "`offset_type` is set without `offsets`; set both");
        task->row_length = task->n && row_length ? row_length : OCLW__MAX(task->n, 1);
        task->segments = row_length ? task->n / row_length : 1;
        if (task->choice.segments) task->choice.o = OCLW_TYPE_UINT;
        if (!row_length || task->n % row_length == 0) return OCLW_OK;
        return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                               "%zu elements are no whole number of rows of %zu; check "
                               "`row_length`, or take a slice",
                               task->n, row_length);
    }
    if (row_length)
        return oclw__task_refuse(task, "both `row_length` and `offsets` are set; choose one");
    if (offset_type && offset_type != OCLW_TYPE_UINT && offset_type != OCLW_TYPE_ULONG)
        return oclw__task_refuse(task, "`offset_type` is neither uint nor ulong; use one of them");
    task->choice.o = (oclw__type_code)(offset_type ? offset_type : OCLW_TYPE_UINT);
    OCLW__TRY(oclw__task_count(task, offsets, task->choice.o, &task->segments));
    if (task->segments--) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                           "`%s` is empty; give one more offset than there are segments",
                           "offsets");
}

/* What a sort asks of the survey, and learns from it. */
typedef struct {
    size_t longest; /* of the segments that get no chunks */
    oclw_buffer *owners;
    size_t chunks;
} oclw__long_segments;

/* Checks the offsets, which waits for them. `sort` may be NULL. */
static oclw_status oclw__task_survey(oclw__task *task, size_t cell, oclw__long_segments *sort,
                                     oclw_buffer **firsts) {
    oclw__task step;
    oclw__task_step(&step, task, OCLW__SURVEY);
    step.choice.o = task->choice.o;
    OCLW__TRY(oclw__task_plan(&step));
    size_t index_size = oclw__code_size(&step.choice, step.choice.i), cells = task->n / cell + 3;
    size_t most = sort ? task->n / task->chunk + task->n / sort->longest + 1 : 0;
    cl_uint found[2] = {0, 0};
    oclw_buffer *result = NULL;
    OCLW__TRY(oclw__task_temporary(task, found, sizeof found, &result));
    OCLW__TRY(oclw__task_temporary(task, NULL, cells * index_size, firsts));
    if (sort) OCLW__TRY(oclw__task_temporary(task, NULL, 2 * most * index_size, &sort->owners));
    oclw_arg args[] = {oclw_arg_buffer(result),
                       oclw_out(*firsts),
                       oclw__task_out(&step, sort ? sort->owners : NULL),
                       oclw_arg_buffer(task->buffers[OCLW__OFFSETS].buffer),
                       oclw__integer(task->segments),
                       oclw__integer(task->n),
                       oclw__integer(cell),
                       oclw__integer(sort ? sort->longest : 0),
                       oclw__integer(sort ? task->chunk : 0),
                       oclw__integer(most)};
    OCLW__TRY(oclw__task_spread(&step, 0, OCLW__MAX(task->segments + 1, cells), false, args,
                                OCLW__COUNT(args)));
    OCLW__TRY(oclw_buffer_read(result, 0, sizeof found, found));
    if (sort) sort->chunks = found[1];
    if (!found[0]) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                           "offset %u of the %zu is out of place; they must start at 0, never "
                           "fall, and end at the number of elements, %zu",
                           (unsigned)~found[0], task->segments + 1, task->n);
}

/* Adds the segments, if there are any, to the inputs of a task that has its plan. */
static oclw_status oclw__task_add_segments(oclw__task *task, size_t cell,
                                           oclw__long_segments *sort) {
    oclw_buffer *offsets = task->buffers[OCLW__OFFSETS].buffer, *firsts = NULL;
    if (!task->choice.segments) return OCLW_OK;
    if (offsets) OCLW__TRY(oclw__task_survey(task, cell, sort, &firsts));
    oclw__task_input(task, oclw__integer(task->segments));
    oclw__task_input(task, oclw__integer(task->row_length));
    oclw__task_input(task, oclw__integer(cell));
    oclw__task_input(task, oclw__task_in(task, offsets));
    oclw__task_input(task, oclw__task_in(task, firsts));
    return OCLW_OK;
}
