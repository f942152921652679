/* -- Reduce, scan and select, which all start by folding each chunk to a total -------------------
 *
 * Select folds too: it sums a 1 for each element that it keeps. */

/* What the three descs have in common. */
typedef struct {
    oclw_operator op;
    const char *combine, *identity, *map;
    oclw_buffer *second;
    oclw_type second_type, result_type;
    const oclw_arg *numbers;
} oclw__fold_options;

/* From an oclw_reduce_desc or an oclw_scan_desc. */
#define OCLW__FOLD_OPTIONS(desc)                                                    \
    {                                                                               \
        (desc)->op, (desc)->combine, (desc)->identity, (desc)->map, (desc)->second, \
            (desc)->second_type, (desc)->result_type, (desc)->numbers               \
    }

typedef struct {
    oclw__task task;
    size_t n;
    oclw_arg xs, ys, numbers;
} oclw__fold;

/* The kernels take the numbers' bytes in a ulong8, and the kit knows their types. */
static oclw_status oclw__fold_numbers(oclw__fold *fold, const oclw_arg *numbers) {
    oclw__task *task = &fold->task;
    uint64_t slots[OCLW__MAX_NUMBERS] = {0};
    for (size_t i = 0; i < OCLW__MAX_NUMBERS; i++) {
        const oclw_arg *arg = &numbers[i];
        if (arg->kind == OCLW__ARG_INVALID) continue; /* left as zeros */
        oclw_type type = (oclw_type)arg->type;
        if (arg->kind != OCLW__ARG_NUMBER || arg->lanes != 1)
            return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                                   "p%zu is no single number; pass a buffer as `second`", i);
        oclw__number number = oclw__number_read(type, arg->value.bytes);
        if (number.is_real && !(type == OCLW_TYPE_DOUBLE && oclw__choice_has_double(&task->choice)))
            type = OCLW_TYPE_FLOAT;
        oclw__scalar value;
        if (!oclw__number_convert(number, type, &value))
            return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                                   "p%zu is %g, which is too large for a float; use a smaller one",
                                   i, number.real);
        memcpy(&slots[i], &value, oclw__type_size(type));
        task->choice.numbers[i] = type;
    }
    fold->numbers = oclw_arg_number(OCLW_TYPE_ULONG, OCLW__MAX_NUMBERS, slots);
    return OCLW_OK;
}

static const char *oclw__operator_problem(const oclw__fold_options *options) {
    if ((unsigned)options->op > OCLW_MAX)
        return "`op` is unknown; use OCLW_SUM, OCLW_MIN or OCLW_MAX";
    if (!options->combine != !options->identity)
        return "`combine` and `identity` go together; set both";
    if (options->combine && options->op) return "both `op` and `combine` are set; choose one";
    if (options->second && !options->map)
        return "nothing uses `second`; set `map`, such as \"x * y\"";
    return NULL;
}

/* Checks the inputs and the operator, and notes them in the task's choice. */
static oclw_status oclw__fold_inputs(oclw__fold *fold, oclw_buffer *from, oclw_type type,
                                     const oclw__fold_options *options) {
    oclw__task *task = &fold->task;
    oclw__kit_choice *choice = &task->choice;
    const char *problem = oclw__operator_problem(options);
    if (problem) return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID, "%s", problem);
    choice->op = (unsigned char)options->op;
    choice->x = type;
    choice->t = oclw__type_or(options->result_type, type);
    OCLW__TRY(oclw__task_type(task, "type", type));
    OCLW__TRY(oclw__task_type(task, "result_type", choice->t));
    OCLW__TRY(oclw__task_length(task, "from", from, oclw__type_size(type), &fold->n));
    fold->xs = oclw_arg_buffer(from);
    if (options->second) {
        size_t n = 0;
        choice->y = oclw__type_or(options->second_type, type);
        OCLW__TRY(oclw__task_type(task, "second_type", choice->y));
        OCLW__TRY(
            oclw__task_length(task, "second", options->second, oclw__type_size(choice->y), &n));
        if (n != fold->n)
            return OCLW__FAIL_TASK(
                task, OCLW_ERROR_RANGE,
                "`from` has %zu elements and `second` %zu; check second_type, or "
                "take a slice",
                fold->n, n);
    }
    return oclw__fold_numbers(fold, options->numbers);
}

static oclw_status oclw__fold_plan(oclw__fold *fold, const oclw__fold_options *options) {
    oclw__expressions expressions = {options->map ? options->map : "x", options->combine,
                                     options->identity};
    OCLW__TRY(oclw__task_plan(&fold->task, expressions, fold->n));
    fold->ys = oclw__task_in(&fold->task, options->second);
    return OCLW_OK;
}

static oclw_status oclw__fold_chunks(const oclw__fold *fold, size_t chunks, oclw_arg totals,
                                     oclw_arg places, bool last) {
    oclw_arg n = oclw__ulong_arg(fold->n), chunk = oclw__ulong_arg(fold->task.chunk);
    oclw_arg args[] = {totals, places, n, chunk, fold->xs, fold->ys, fold->numbers};
    return oclw__task_launch(&fold->task, 0, chunks, last, args, OCLW__COUNT(args));
}

/* For scan and select: the totals of all chunks but the last, which no group needs. */
static oclw_status oclw__fold_earlier_chunks(oclw__fold *fold, oclw_arg *totals) {
    size_t count = fold->task.chunks - 1;
    oclw_buffer *buffer = NULL;
    *totals = oclw__task_in(&fold->task, NULL);
    if (!count) return OCLW_OK;
    OCLW__TRY(
        oclw__task_temporary(&fold->task, count * oclw__type_size(fold->task.choice.t), &buffer));
    *totals = oclw_arg_buffer(buffer);
    return oclw__fold_chunks(fold, count, oclw_out(buffer), oclw__task_out(&fold->task, NULL),
                             false);
}

/* `index` is the desc's `where`, and may be NULL. */
static oclw_status oclw__reduce(oclw__fold *fold, oclw_buffer *to, oclw_buffer *index,
                                const oclw__fold_options *options) {
    oclw__task *task = &fold->task;
    size_t size = oclw__type_size(task->choice.t);
    oclw_arg result, where;
    if (index && !options->op)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID,
                               "a sum has no `%s`; set op to OCLW_MIN or OCLW_MAX", "where");
    OCLW__TRY(oclw__task_output(task, "to", to, 1, size, &result));
    if (index) OCLW__TRY(oclw__task_output(task, "where", index, 1, 8, &where));
    task->choice.where = index != NULL;
    OCLW__TRY(oclw__fold_plan(fold, options));
    if (!index) where = oclw__task_out(task, NULL);
    if (task->chunks == 1) return oclw__fold_chunks(fold, 1, result, where, true);

    oclw_buffer *totals = NULL, *places = NULL;
    OCLW__TRY(oclw__task_temporary(task, task->chunks * size, &totals));
    if (index) OCLW__TRY(oclw__task_temporary(task, task->chunks * 8, &places));
    OCLW__TRY(oclw__fold_chunks(fold, task->chunks, oclw_out(totals), oclw__task_out(task, places),
                                false));
    oclw_arg args[] = {result, where, oclw_arg_buffer(totals), oclw__task_in(task, places),
                       oclw__ulong_arg(task->chunks)};
    return oclw__task_launch(task, 1, 1, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_reduce(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                                 const oclw_reduce_desc *desc) {
    static const oclw_reduce_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    const oclw__fold_options options = OCLW__FOLD_OPTIONS(desc);
    oclw__task_buffer buffers[] = {
        {"to", to, oclw__type_or(desc->result_type, type), false, true},
        {"from", from, type, false, false},
        {"second", desc->second, oclw__type_or(desc->second_type, type), true, false},
        {"where", desc->where, OCLW_TYPE_ULONG, true, true}};
    oclw__fold fold;
    oclw_status status =
        oclw__task_begin(&fold.task, OCLW__REDUCE, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__fold_inputs(&fold, from, type, &options);
    if (!status) status = oclw__reduce(&fold, to, desc->where, &options);
    return oclw__task_end(&fold.task, status);
}

static oclw_status oclw__scan_buffer(oclw__fold *fold, oclw_buffer *to,
                                     const oclw__fold_options *options) {
    oclw__task *task = &fold->task;
    oclw_arg result, totals;
    OCLW__TRY(oclw__task_output(task, "to", to, fold->n, oclw__type_size(task->choice.t), &result));
    OCLW__TRY(oclw__fold_plan(fold, options));
    OCLW__TRY(oclw__fold_earlier_chunks(fold, &totals));
    oclw_arg n = oclw__ulong_arg(fold->n), chunk = oclw__ulong_arg(task->chunk);
    oclw_arg args[] = {result, totals, n, chunk, fold->xs, fold->ys, fold->numbers};
    return oclw__task_launch(task, 1, task->chunks, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_scan(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                               const oclw_scan_desc *desc) {
    static const oclw_scan_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    const oclw__fold_options options = OCLW__FOLD_OPTIONS(desc);
    oclw__task_buffer buffers[] = {
        {"to", to, oclw__type_or(desc->result_type, type), false, true},
        {"from", from, type, false, false},
        {"second", desc->second, oclw__type_or(desc->second_type, type), true, false}};
    oclw__fold fold;
    oclw_status status =
        oclw__task_begin(&fold.task, OCLW__SCAN, &desc->command, buffers, OCLW__COUNT(buffers));
    fold.task.choice.inclusive = desc->inclusive;
    if (!status) status = oclw__fold_inputs(&fold, from, type, &options);
    if (!status) status = oclw__scan_buffer(&fold, to, &options);
    return oclw__task_end(&fold.task, status);
}

static oclw_status oclw__select(oclw__fold *fold, oclw_buffer *to, oclw_buffer *count,
                                oclw_type index_type, const oclw__fold_options *options) {
    oclw__task *task = &fold->task;
    oclw_arg result, counted, totals;
    if (index_type) OCLW__TRY(oclw__task_index_type(task, index_type, fold->n));
    task->choice.indices = index_type != 0;
    task->choice.v = oclw__type_or(index_type, task->choice.x);
    OCLW__TRY(oclw__task_output(task, "to", to, fold->n, oclw__type_size(task->choice.v), &result));
    OCLW__TRY(oclw__task_output(task, "count", count, 1, 8, &counted));
    OCLW__TRY(oclw__fold_plan(fold, options));
    OCLW__TRY(oclw__fold_earlier_chunks(fold, &totals));
    oclw_arg n = oclw__ulong_arg(fold->n), chunk = oclw__ulong_arg(task->chunk);
    oclw_arg args[] = {result, counted, totals, n, chunk, fold->xs, fold->ys, fold->numbers};
    return oclw__task_launch(task, 1, task->chunks, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_select(oclw_buffer *to, oclw_buffer *count, oclw_buffer *from,
                                 oclw_type type, const char *condition,
                                 const oclw_select_desc *desc) {
    static const oclw_select_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    const oclw__fold_options options = {OCLW_SUM,        NULL,         NULL,
                                        condition,       desc->second, desc->second_type,
                                        OCLW_TYPE_ULONG, desc->numbers};
    oclw__task_buffer buffers[] = {
        {"to", to, oclw__type_or(desc->index_type, type), false, true},
        {"count", count, OCLW_TYPE_ULONG, false, true},
        {"from", from, type, false, false},
        {"second", desc->second, oclw__type_or(desc->second_type, type), true, false}};
    oclw__fold fold;
    oclw_status status =
        oclw__task_begin(&fold.task, OCLW__SELECT, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status && !condition)
        status = OCLW__FAIL_TASK(&fold.task, OCLW_ERROR_INVALID,
                                 "`condition` is NULL; give one, such as \"%s\"", "x > 0");
    if (!status) status = oclw__fold_inputs(&fold, from, type, &options);
    if (!status) status = oclw__select(&fold, to, count, desc->index_type, &options);
    return oclw__task_end(&fold.task, status);
}
