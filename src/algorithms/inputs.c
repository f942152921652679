/* -- What an expression sees: its types, `from`, `second`, and the numbers and arrays ---------- */

/* A desc's OCLW__EXPRESSION_FIELDS. */
typedef struct {
    oclw_type second_type;
    const oclw_arg *numbers;
    const char *source;
    oclw_own_type element;
} oclw__inputs;

#define OCLW__INPUTS_OF(desc) \
    { (desc)->second_type, (desc)->numbers, (desc)->source, (desc)->element }

/* Notes the caller's text, or if that is NULL the default. */
static void oclw__task_text(oclw__task *task, oclw__text_kind kind, const char *role,
                            const char *text, const char *otherwise) {
    task->choice.texts[kind] = text ? text : otherwise;
    task->choice.roles[kind] = text ? role : NULL;
}

/* Takes a type that the caller gives either as an oclw_type or as an own one. With neither, *code
 * stays as it is, unless that is none. */
static oclw_status oclw__task_either_type(oclw__task *task, oclw__text_kind kind, oclw_type type,
                                          oclw_own_type own, oclw__type_code *code) {
    const char *role = kind == OCLW__ELEMENT_TEXT ? "type" : "result_type";
    const char *own_role = kind == OCLW__ELEMENT_TEXT ? "element" : "result";
    if (!own.name && !own.size)
        return type || !*code ? oclw__task_type(task, role, type, code) : OCLW_OK;
    if (!own.name || !own.size)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID,
                               "`%s` needs both a name and a size; set the two", own_role);
    if (type)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID,
                               "both `%s` and `%s` are given; make the first OCLW_TYPE_OTHER", role,
                               own_role);
    oclw__task_text(task, kind, own_role, own.name, NULL);
    task->choice.own_sizes[kind] = own.size;
    *code = (oclw__type_code)(OCLW__OWN_ELEMENT + (unsigned)kind);
    return OCLW_OK;
}

/* Sets the type of x, and that of the result, which is the same unless it is given. */
static oclw_status oclw__task_types(oclw__task *task, oclw_type type, oclw_own_type element,
                                    oclw_type result_type, oclw_own_type result) {
    oclw__kit_choice *choice = &task->choice;
    OCLW__TRY(oclw__task_either_type(task, OCLW__ELEMENT_TEXT, type, element, &choice->x));
    choice->t = choice->x;
    return oclw__task_either_type(task, OCLW__RESULT_TEXT, result_type, result, &choice->t);
}

/* Refuses what only an expression could use, if there is none. */
static oclw_status oclw__task_needs_expression(const oclw__task *task, const oclw__inputs *inputs,
                                               const char *role) {
    const char *unused =
        task->buffers[OCLW__FROM_2].buffer || inputs->second_type ? "second" : NULL;
    for (size_t k = 0; k < OCLW__MAX_NUMBERS; k++)
        if (oclw_arg_query(&inputs->numbers[k]).kind) unused = "numbers";
    const char *const *texts = task->choice.texts;
    if (inputs->source && !inputs->element.name && !texts[OCLW__RESULT_TEXT] &&
        !texts[OCLW__COMBINE_TEXT])
        unused = "source";
    if (!unused) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID, "nothing uses `%s`; set `%s`, or leave it out",
                           unused, role);
}

static oclw_status oclw__task_second(oclw__task *task, oclw_type type) {
    oclw__task_buffer *second = &task->buffers[OCLW__FROM_2];
    size_t n = 0;
    if (!second->buffer)
        return type ? oclw__task_refuse(task, "`second_type` is set without `second`; set both")
                    : OCLW_OK;
    if (!task->choice.x) return oclw__task_refuse(task, "`second` is set without `from`; set both");
    task->choice.y = task->choice.x;
    if (type) OCLW__TRY(oclw__task_type(task, "second_type", type, &task->choice.y));
    OCLW__TRY(oclw__task_count(task, second, task->choice.y, &n));
    oclw__task_input(task, oclw_arg_buffer(second->buffer));
    if (n == task->n) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                           "`from` has %zu elements and `second` %zu; check second_type, or take a "
                           "slice",
                           task->n, n);
}

static oclw_status oclw__task_array(oclw__task *task, size_t k, const char *role,
                                    oclw_arg_info given) {
    oclw__kit_choice *choice = &task->choice;
    oclw__task_buffer array = {role, given.buffer, false, false, 0};
    size_t count = 0;
    if (!array.buffer) return oclw__task_lacks(task, role);
    if (!given.type && choice->texts[OCLW__ELEMENT_TEXT])
        choice->numbers[k] = OCLW__OWN_ELEMENT;
    else
        OCLW__TRY(oclw__task_type(task, role, given.type, &choice->numbers[k]));
    OCLW__TRY(oclw__task_count(task, &array, choice->numbers[k], &count));
    OCLW__TRY(oclw__task_apart(task, &task->buffers[OCLW__TO], &array, false));
    OCLW__TRY(oclw__task_apart(task, &task->buffers[OCLW__EXTRA], &array, false));
    choice->checks_arrays = oclw_runtime_query(task->rt).check;
    if (choice->checks_arrays && !count) /* A stray index reads the first element instead. */
        OCLW__TRY(oclw__task_temporary(task, NULL, array.element_size, &array.buffer));
    oclw__task_input(task, oclw_in(array.buffer));
    oclw__task_input(task, oclw__integer(count));
    return OCLW_OK;
}

/* Whether all that the expression reads are floats, and its result is no double. A double is then
 * rounded as a launch would round it, so that 0.1 equals a stored 0.1f. Beside an integer, that
 * would change comparisons. */
static bool oclw__task_is_of_floats(const oclw__task *task, const oclw_arg *numbers) {
    const oclw__kit_choice *choice = &task->choice;
    for (size_t k = 0; k < OCLW__MAX_NUMBERS; k++) {
        oclw_arg_info given = oclw_arg_query(&numbers[k]);
        if (given.buffer && given.type != OCLW_TYPE_FLOAT) return false;
    }
    return (choice->x ? choice->x : choice->t) == OCLW_TYPE_FLOAT &&
           (!choice->y || choice->y == OCLW_TYPE_FLOAT) && choice->t != OCLW_TYPE_DOUBLE;
}

static oclw_status oclw__task_number(oclw__task *task, const oclw_arg *numbers, size_t k) {
    const char role[] = {'p', (char)('0' + k), 0};
    oclw_arg_info given = oclw_arg_query(&numbers[k]);
    if (!given.kind) return OCLW_OK;
    if (!given.lanes)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                               "%s is no number or vector; pass a buffer through oclw_array", role);
    if (given.kind == OCLW_PARAM_GLOBAL) return oclw__task_array(task, k, role, given);
    if (given.lanes == 1 && given.type == OCLW_TYPE_HALF) given.type = OCLW_TYPE_FLOAT;
    if (given.lanes == 1 && given.type == OCLW_TYPE_DOUBLE) {
        double real;
        memcpy(&real, given.value, sizeof real);
        /* Without doubles, a float will do if it is exact, and so are the integers around it. */
        bool is_exact = real > -16777216.0 && real < 16777216.0 && !((double)(float)real < real) &&
                        !((double)(float)real > real);
        if (oclw__task_is_of_floats(task, numbers) ||
            (is_exact && !oclw_device_query(task->choice.device)->double_config))
            given.type = OCLW_TYPE_FLOAT;
    }
    task->choice.lanes[k] = (unsigned char)given.lanes;
    oclw__task_input(task, numbers[k]);
    return oclw__task_type(task, role, given.type, &task->choice.numbers[k]);
}

/* Counts `from`, and adds all that the expressions see to the task's inputs. The types are set. */
static oclw_status oclw__task_inputs(oclw__task *task, const oclw__inputs *inputs) {
    oclw__task_text(task, OCLW__SOURCE_TEXT, "source", inputs->source, NULL);
    if (task->choice.x) {
        OCLW__TRY(oclw__task_count(task, &task->buffers[OCLW__FROM], task->choice.x, &task->n));
        oclw__task_input(task, oclw_arg_buffer(task->buffers[OCLW__FROM].buffer));
    }
    OCLW__TRY(oclw__task_second(task, inputs->second_type));
    for (size_t k = 0; k < OCLW__MAX_NUMBERS; k++)
        OCLW__TRY(oclw__task_number(task, inputs->numbers, k));
    if (!task->choice.checks_arrays) return OCLW_OK;
    const cl_uint none = 0;
    OCLW__TRY(oclw__task_temporary(task, &none, sizeof none, &task->faults));
    oclw__task_input(task, oclw_arg_buffer(task->faults));
    return OCLW_OK;
}
