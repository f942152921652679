/* -- Tasks: what every algorithm's call does, from checking its buffers to marking them -----------
 *
 * A call checks everything, and gets its kit, before it writes one of the caller's buffers. */

typedef struct {
    const char *role; /* in messages; NULL if the call has no such buffer */
    oclw_buffer *buffer;
    bool optional, written;
    size_t element_size; /* once it has been counted */
} oclw__task_buffer;

/* A task's buffers. The extra one is a call's `where`, `count`, `indices` or `values`. */
enum { OCLW__TO, OCLW__EXTRA, OCLW__FROM, OCLW__FROM_2, OCLW__OFFSETS, OCLW__TASK_BUFFERS };

#define OCLW__MAX_INPUTS (2 * OCLW__MAX_NUMBERS + 10)

typedef struct {
    oclw_runtime *rt;
    const char *call, *verb;   /* in messages */
    oclw_command_desc command; /* with its queue filled in */
    oclw__task_buffer buffers[OCLW__TASK_BUFFERS];
    oclw__kit_choice choice;
    const oclw__kit *kit;
    size_t n;
    size_t largest;              /* of all that the kernels count or index */
    size_t segments, row_length; /* the length is 0 if there are offsets */
    size_t chunk, chunks;        /* elements for each work-group, and how many groups that makes */
    oclw_buffer *faults;         /* under OCLW_CHECK: a bit for each array that was overrun */
    oclw_buffer *temporaries[OCLW__MAX_NUMBERS + 8];
    size_t temporary_count, input_count;
    oclw_arg inputs[OCLW__MAX_INPUTS]; /* what follows n among a kernel's INPUTS; not zeroed */
} oclw__task;

/* The value is the status; as a macro, it shows that to compilers and analyzers too. */
#define OCLW__FAIL_TASK(task, status, format, ...)                                          \
    (oclw_error_raise((task)->rt, status, "cannot %s: " format, (task)->verb, __VA_ARGS__), \
     (status))

static oclw_status oclw__task_refuse(const oclw__task *task, const char *problem) {
    return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID, "%s", problem);
}

static oclw_status oclw__task_lacks(const oclw__task *task, const char *role) {
    return oclw_error_raise(task->rt, OCLW_ERROR_NULL_HANDLE,
                            "%s was given a NULL handle for \"%s\"", task->call, role);
}

/* `buffers` has the first `count` of the enumeration's. */
static oclw_status oclw__task_begin(oclw__task *task, oclw__algorithm algorithm,
                                    const oclw_command_desc *command,
                                    const oclw__task_buffer *buffers, size_t count) {
    memset(task, 0, offsetof(oclw__task, inputs));
    memcpy(task->buffers, buffers, count * sizeof *buffers);
    task->call = oclw__algorithms[algorithm].call;
    task->verb = oclw__algorithms[algorithm].verb;
    task->choice.algorithm = algorithm;
    if (command) task->command = *command;
    if (task->command.event) *task->command.event = NULL;

    oclw_buffer *any = NULL;
    for (size_t i = 0; i < count && !any; i++) any = buffers[i].buffer;
    if (!any) return oclw__task_lacks(task, buffers->role);
    task->rt = oclw_buffer_query(any).runtime;
    if (!task->rt) return oclw_error_status();
    for (const oclw__task_buffer *given = buffers; given < buffers + count; given++) {
        if (given->role && !given->buffer && !given->optional)
            return oclw__task_lacks(task, given->role);
        if (given->buffer && given->written && oclw_buffer_query(given->buffer).constant)
            return OCLW__FAIL_TASK(
                task, OCLW_ERROR_ARGUMENT,
                "`%s` is written, but was wrapped as const; use oclw_buffer_wrap", given->role);
    }
    if (!task->command.queue) task->command.queue = oclw_device_queue(oclw_device_at(task->rt, 0));
    task->choice.device = oclw_queue_device(task->command.queue);
    return task->choice.device ? OCLW_OK : oclw_error_status();
}

/* Begins a step with a kit of its own. It needs no end, as `task` keeps the temporaries. */
static void oclw__task_step(oclw__task *step, const oclw__task *task, oclw__algorithm algorithm) {
    memset(step, 0, offsetof(oclw__task, inputs));
    step->rt = task->rt;
    step->call = task->call;
    step->verb = task->verb;
    step->command = task->command;
    step->largest = task->largest;
    step->choice.algorithm = algorithm;
    step->choice.device = task->choice.device;
}

/* For a command that is not the task's last. */
static oclw_command_desc oclw__task_command(const oclw__task *task) {
    oclw_command_desc command = task->command;
    command.event = NULL;
    return command;
}

/* -- Types and sizes -- */

static oclw_status oclw__task_type(const oclw__task *task, const char *role, oclw_type type,
                                   oclw__type_code *code) {
    if (type < OCLW_TYPE_CHAR || type > OCLW_TYPE_DOUBLE || type == OCLW_TYPE_HALF)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID,
                               "`%s` is %s; use an integer type, float or double", role,
                               type == OCLW_TYPE_HALF ? "half" : "no number's type");
    *code = (oclw__type_code)type;
    const oclw_device_info *info = oclw_device_query(task->choice.device);
    if (type != OCLW_TYPE_DOUBLE || info->double_config) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_UNSUPPORTED,
                           "`%s` is double, which %s lacks; use float, or another device", role,
                           info->name);
}

/* Checks a type for the indices of n elements. */
static oclw_status oclw__task_index_type(const oclw__task *task, oclw_type type, size_t n) {
    if (type < OCLW_TYPE_CHAR || type > OCLW_TYPE_ULONG)
        return oclw__task_refuse(task, "`index_type` is no integer type; use one");
    size_t bits = 8 * oclw__number_size(type) - oclw__code_is_signed((oclw__type_code)type);
    if (!n || n - 1 <= UINT64_MAX >> (64 - bits)) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                           "the indices of %zu elements do not fit in a %s; use a wider type", n,
                           oclw_type_name(type));
}

/* Notes the type of a buffer's elements, and refuses an array of another. Only an integer's sign
 * may differ, and the caller's own types may lie over any array. */
static oclw_status oclw__task_holds(const oclw__task *task, oclw__task_buffer *given,
                                    oclw__type_code code) {
    oclw_type typed = oclw_buffer_query(given->buffer).element;
    given->element_size = oclw__code_size(&task->choice, code);
    if (!typed || oclw__code_is_own(code)) return OCLW_OK;
    if (oclw__number_size(typed) == given->element_size &&
        oclw__code_is_real((oclw__type_code)typed) == oclw__code_is_real(code))
        return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                           "`%s` is typed as %s[], and is to hold %s; correct `type`, or the "
                           "desc's type for that buffer, such as result_type; if that is meant, "
                           "wrap the array as a void pointer, or call oclw_buffer_typed",
                           given->role, oclw_type_name(typed), oclw__code_name(code));
}

/* Counts the elements of a buffer whose element_size is set. */
static oclw_status oclw__task_divide(oclw__task *task, const oclw__task_buffer *given, size_t *n) {
    size_t size = oclw_buffer_size(given->buffer);
    *n = size / given->element_size;
    task->largest = OCLW__MAX(task->largest, *n);
    if (size % given->element_size == 0) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                           "`%s` has %zu bytes, which is no whole number of %zu-byte elements; "
                           "check the type, or take a slice",
                           given->role, size, given->element_size);
}

static oclw_status oclw__task_count(oclw__task *task, oclw__task_buffer *given,
                                    oclw__type_code code, size_t *n) {
    OCLW__TRY(oclw__task_holds(task, given, code));
    return oclw__task_divide(task, given, n);
}

/* Checks that an output has room for n elements, and makes its argument. If they fill it, its old
 * bytes need not reach the device. With no type, its element_size is set. */
static oclw_status oclw__task_output(oclw__task *task, size_t index, oclw__type_code code, size_t n,
                                     oclw_arg *arg) {
    oclw__task_buffer *given = &task->buffers[index];
    if (code) OCLW__TRY(oclw__task_holds(task, given, code));
    size_t size = oclw_buffer_size(given->buffer);
    if (size / given->element_size < n)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                               "`%s` has %zu bytes, and needs room for %zu element%s of %zu; make "
                               "it larger",
                               given->role, size, n, n == 1 ? "" : "s", given->element_size);
    *arg =
        size == n * given->element_size ? oclw_out(given->buffer) : oclw_arg_buffer(given->buffer);
    return OCLW_OK;
}

/* Refuses an output that overlaps another buffer, unless `in_place` allows it the very same
 * elements. */
static oclw_status oclw__task_apart(const oclw__task *task, const oclw__task_buffer *output,
                                    const oclw__task_buffer *other, bool in_place) {
    if (!output->buffer || !other->buffer || !output->written) return OCLW_OK;
    oclw_buffer_info p = oclw_buffer_query(output->buffer), q = oclw_buffer_query(other->buffer);
    if (p.whole != q.whole || !p.size || !q.size) return OCLW_OK;
    if (p.offset >= q.offset + q.size || q.offset >= p.offset + p.size) return OCLW_OK;
    if (in_place && p.offset == q.offset && output->element_size == other->element_size)
        return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_OVERLAP,
                           "`%s` and `%s` overlap; give `%s` its own bytes", output->role,
                           other->role, output->role);
}

/* A scan and a map write each result over the element that they have just read. */
static oclw_status oclw__task_all_apart(const oclw__task *task) {
    const oclw__kit_choice *choice = &task->choice;
    bool in_place = choice->algorithm == OCLW__SCAN ||
                    (choice->algorithm == OCLW__MAP && !choice->texts[OCLW__PLACE_TEXT]);
    for (size_t i = OCLW__TO; i <= OCLW__EXTRA; i++)
        for (size_t j = i + 1; j < OCLW__TASK_BUFFERS; j++)
            OCLW__TRY(oclw__task_apart(task, &task->buffers[i], &task->buffers[j],
                                       in_place && j != OCLW__OFFSETS));
    return OCLW_OK;
}

/* -- Launches -- */

static size_t oclw__chunks_of(size_t n, size_t chunk) { return n ? (n - 1) / chunk + 1 : 1; }

static void oclw__task_cut(oclw__task *task, size_t chunk) {
    task->chunk = chunk;
    task->chunks = oclw__chunks_of(task->n, chunk);
}

/* After a kit has failed: if a type of the caller's has another size on the device, says so more
 * plainly than the build's log did. */
static oclw_status oclw__task_explain(const oclw__task *task) {
    const oclw__kit_choice *choice = &task->choice;
    const char *sized = strstr(oclw_error_message(), OCLW__WRONG_SIZE);
    size_t own = sized && sized[strlen(OCLW__WRONG_SIZE)] == '1';
    bool has_failed_first = sized && !strstr(oclw_error_message(), "unknown type");
    if (!has_failed_first || !choice->texts[own]) return oclw_error_status();
    return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                           "`%s` gives %s %zu bytes, which is not its size on %s; compare the two "
                           "layouts, and mind that a vector is aligned to its size",
                           choice->roles[own], choice->texts[own], choice->own_sizes[own],
                           oclw_device_query(choice->device)->name);
}

/* Gets the kit for the task's choice, and cuts the elements into chunks. These grow with the square
 * root of n, as their number then does. So a group spends little on the totals of the chunks before
 * it, and no run of a floating sum is long. */
static oclw_status oclw__task_plan(oclw__task *task) {
    oclw__kit_choice *choice = &task->choice;
    OCLW__TRY(oclw__task_all_apart(task));
    /* A GPU is faster with 32 bits, and a CPU with the width of its addresses. */
    bool wide = task->largest > INT32_MAX - (1 << 24) ||
                (sizeof(void *) == 8 && oclw__runs_plain_loops(choice->device));
    choice->i = wide ? OCLW_TYPE_ULONG : OCLW_TYPE_UINT;
    if (choice->algorithm == OCLW__SELECT) choice->t = choice->i;
    task->kit = oclw__kit_get(task->rt, task->call, choice);
    if (!task->kit) return oclw__task_explain(task);

    /* A CPU's chunk must be worth waking a core. On a GPU, a few tiles are not worth the second
     * launch that they would cost a fold. */
    size_t tile = task->kit->group * task->kit->items;
    size_t chunk = task->kit->group == 1 ? 32768 : tile;
    if (choice->algorithm <= OCLW__SELECT && task->n <= 4 * tile) chunk *= 4;
    size_t stretch = task->kit->group == 1 ? 8 : 2;
    while (task->n / chunk > chunk / stretch) chunk *= 2;
    oclw__task_cut(task, chunk);
    return OCLW_OK;
}

/* A buffer that oclw__task_end frees. It has `data`, unless that is NULL. */
static oclw_status oclw__task_temporary(oclw__task *task, const void *data, size_t size,
                                        oclw_buffer **buffer) {
    OCLW_ASSERT(task->temporary_count < OCLW__COUNT(task->temporaries));
    *buffer = oclw_buffer_alloc(task->rt, size);
    if (!*buffer) return oclw_error_status();
    task->temporaries[task->temporary_count++] = *buffer;
    oclw_command_desc command = {task->command.queue, NULL, 0, NULL};
    return data ? oclw_buffer_fill(*buffer, 0, size, data, size, &command) : OCLW_OK;
}

/* An input, and an output that the kernel overwrites. A NULL buffer becomes the kit's empty one. */
static oclw_arg oclw__task_in(const oclw__task *task, oclw_buffer *buffer) {
    return oclw_arg_buffer(buffer ? buffer : task->kit->empty);
}

static oclw_arg oclw__task_out(const oclw__task *task, oclw_buffer *buffer) {
    return oclw_out(buffer ? buffer : task->kit->empty);
}

/* A launch converts it to the parameter's type. */
static oclw_arg oclw__integer(uint64_t value) {
    return oclw_arg_number(OCLW_TYPE_ULONG, 1, &value);
}

static void oclw__task_input(oclw__task *task, oclw_arg arg) {
    OCLW_ASSERT(task->input_count < OCLW__MAX_INPUTS);
    task->inputs[task->input_count++] = arg;
}

/* Every command gets the caller's wait list. The last gets the event: it depends on all others
 * through their buffers. */
static oclw_status oclw__task_launch_bare(const oclw__task *task, size_t kernel, size_t groups,
                                          bool last, const oclw_arg *items, size_t count) {
    oclw_launch_desc desc = OCLW__ZERO;
    desc.global = oclw_1d(groups * task->kit->group);
    desc.local = oclw_1d(task->kit->group);
    desc.queue = task->command.queue;
    desc.wait = task->command.wait;
    desc.wait_count = task->command.wait_count;
    desc.event = last ? task->command.event : NULL;
    oclw_args args = {items, count};
    return oclw_launch(task->kit->kernels[kernel], &desc, args);
}

/* For a kernel whose own parameters are followed by the size of a chunk and the INPUTS. */
static oclw_status oclw__task_launch(const oclw__task *task, size_t kernel, size_t groups,
                                     bool last, const oclw_arg *own, size_t count) {
    oclw_arg all[16 + OCLW__MAX_INPUTS];
    memcpy(all, own, count * sizeof *own);
    all[count++] = oclw__integer(task->chunk);
    all[count++] = oclw__integer(task->n);
    memcpy(all + count, task->inputs, task->input_count * sizeof *all);
    return oclw__task_launch_bare(task, kernel, groups, last, all, count + task->input_count);
}

#define OCLW__LAUNCH(task, kernel, groups, last, own) \
    oclw__task_launch(task, kernel, groups, last, own, OCLW__COUNT(own))

/* The same over n things that need no fold, a few to each work-item. */
static oclw_status oclw__task_spread(oclw__task *task, size_t kernel, size_t n, bool last,
                                     const oclw_arg *own, size_t count) {
    size_t group = task->kit->group;
    task->n = n;
    oclw__task_cut(task, group == 1 ? 32768 : n < 4096 * group ? group : 8 * group);
    return oclw__task_launch(task, kernel, task->chunks, last, own, count);
}

/* -- The end -- */

static oclw_status oclw__task_end(oclw__task *task, oclw_status status) {
    if (!task->rt) return status;
    cl_uint overrun = 0;
    if (!status && task->faults)
        status = oclw_buffer_read(task->faults, 0, sizeof overrun, &overrun);
    for (unsigned k = 0; !status && overrun >> k; k++)
        if (overrun >> k & 1)
            status = OCLW__FAIL_TASK(task, OCLW_ERROR_CHECK,
                                     "an expression read outside the array p%u; keep its index "
                                     "below p%u_count",
                                     k, k);
    while (task->temporary_count)
        status = oclw__first(status, oclw_buffer_free(task->temporaries[--task->temporary_count]));
    if (!status) return OCLW_OK;
    for (size_t i = 0; i < OCLW__TASK_BUFFERS; i++)
        if (task->buffers[i].written && task->buffers[i].buffer)
            oclw_buffer_mark(task->buffers[i].buffer);
    if (task->command.event && *task->command.event) {
        (void)oclw_event_free(*task->command.event);
        *task->command.event = NULL;
    }
    return status;
}
