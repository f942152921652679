/* -- Tasks: what every algorithm's call does, from checking its buffers to marking them -----------
 *
 * A call checks everything, and gets its kit, before its first command. */

typedef struct {
    const char *role; /* in messages */
    oclw_buffer *buffer;
    oclw_type type; /* of its elements; OCLW_TYPE_OTHER if any will do */
    bool optional, written;
} oclw__task_buffer;

typedef struct {
    oclw_runtime *rt;
    const char *verb;
    const oclw__task_buffer *buffers;
    size_t buffer_count;
    oclw_command_desc command; /* with its queue filled in */
    oclw__kit_choice choice;
    const oclw__kit *kit;
    size_t chunk, chunks; /* elements for each work-group, and how many groups that makes */
    oclw_buffer *temporaries[5];
    size_t temporary_count;
} oclw__task;

#define OCLW__FAIL_TASK(task, status, format, ...) \
    OCLW__FAIL((task)->rt, status, "cannot %s: " format, (task)->verb, __VA_ARGS__)

static oclw_type oclw__type_or(oclw_type type, oclw_type fallback) {
    return type ? type : fallback;
}

/* Refuses an array of another type. Only an integer's sign may differ. */
static oclw_status oclw__task_suits(const oclw__task *task, const oclw__task_buffer *given) {
    oclw_type element = given->buffer ? oclw__wrapped_type(given->buffer) : OCLW_TYPE_OTHER;
    if (!element || !given->type) return OCLW_OK;
    if (oclw__type_size(element) == oclw__type_size(given->type) &&
        (element >= OCLW_TYPE_HALF) == (given->type >= OCLW_TYPE_HALF))
        return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_ARGUMENT,
                           "`%s` was wrapped as %s[], and is to hold %s; correct `type`, or the "
                           "desc's result_type, second_type or index_type; if that is meant, "
                           "wrap the array as a void pointer",
                           given->role, oclw_type_name(element), oclw_type_name(given->type));
}

/* Refuses an output that overlaps another buffer. The exception is a scan in place, which writes
 * each result over the element that it has just read. */
static oclw_status oclw__task_apart(const oclw__task *task, const oclw__task_buffer *a,
                                    const oclw__task_buffer *b) {
    if (!a->buffer || !b->buffer || (!a->written && !b->written)) return OCLW_OK;
    oclw_buffer_info p = oclw_buffer_query(a->buffer), q = oclw_buffer_query(b->buffer);
    if (p.whole != q.whole || !p.size || !q.size) return OCLW_OK;
    if (p.offset >= q.offset + q.size || q.offset >= p.offset + p.size) return OCLW_OK;
    if (task->choice.algorithm == OCLW__SCAN && p.offset == q.offset &&
        oclw__type_size(a->type) == oclw__type_size(b->type))
        return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_OVERLAP,
                           "`%s` and `%s` overlap; give `%s` its own bytes", a->role, b->role,
                           a->written ? a->role : b->role);
}

static oclw_status oclw__task_begin(oclw__task *task, oclw__algorithm algorithm,
                                    const oclw_command_desc *command,
                                    const oclw__task_buffer *buffers, size_t count) {
    const char *call = oclw__algorithms[algorithm].call;
    memset(task, 0, sizeof *task);
    task->verb = oclw__algorithms[algorithm].verb;
    task->choice.algorithm = algorithm;
    task->buffers = buffers;
    task->buffer_count = count;
    if (command) task->command = *command;
    if (task->command.event) *task->command.event = NULL;

    oclw_buffer *any = NULL;
    for (size_t i = 0; i < count && !any; i++) any = buffers[i].buffer;
    OCLW__TRY(oclw__enter(any, call));
    task->rt = oclw_buffer_query(any).runtime;
    for (size_t i = 0; i < count; i++)
        if (!buffers[i].buffer && !buffers[i].optional)
            return oclw__fail_null_in(task->rt, call, buffers[i].role);
    if (!task->command.queue) task->command.queue = oclw_device_queue(oclw_device_at(task->rt, 0));
    task->choice.device = oclw_queue_device(task->command.queue);
    return task->choice.device ? OCLW_OK : oclw__failure();
}

static oclw_status oclw__task_type(const oclw__task *task, const char *role, oclw_type type) {
    if (type < OCLW_TYPE_CHAR || type > OCLW_TYPE_DOUBLE || type == OCLW_TYPE_HALF)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID,
                               "`%s` is %s; use an integer type, float or double", role,
                               type == OCLW_TYPE_HALF ? "half" : "no number's type");
    const oclw_device_info *info = oclw_device_query(task->choice.device);
    if (type != OCLW_TYPE_DOUBLE || info->double_config) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_UNSUPPORTED,
                           "`%s` is double, which %s lacks; use float, or another device", role,
                           info->name);
}

/* Checks a type for the indices of n elements. */
static oclw_status oclw__task_index_type(const oclw__task *task, oclw_type type, size_t n) {
    if (type < OCLW_TYPE_CHAR || type > OCLW_TYPE_ULONG)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID, "`%s` is no integer type; use one",
                               "index_type");
    if (!n || n - 1 <= UINT64_MAX >> (64 - 8 * oclw__type_size(type) + oclw__type_is_signed(type)))
        return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                           "the indices of %zu elements do not fit in a %s; use a wider type", n,
                           oclw_type_name(type));
}

/* Counts a buffer's elements. */
static oclw_status oclw__task_length(const oclw__task *task, const char *role, oclw_buffer *buffer,
                                     size_t element_size, size_t *n) {
    size_t size = oclw_buffer_size(buffer);
    *n = size / element_size;
    if (size % element_size == 0) return OCLW_OK;
    return OCLW__FAIL_TASK(
        task, OCLW_ERROR_RANGE,
        "`%s` has %zu bytes, which is no whole number of %zu-byte elements; check "
        "the type, or take a slice",
        role, size, element_size);
}

/* Checks that an output has room for n elements, and makes its argument. If they fill it, its old
 * bytes need not reach the device. */
static oclw_status oclw__task_output(const oclw__task *task, const char *role, oclw_buffer *buffer,
                                     size_t n, size_t element_size, oclw_arg *arg) {
    size_t size = oclw_buffer_size(buffer);
    if (size / element_size < n)
        return OCLW__FAIL_TASK(
            task, OCLW_ERROR_RANGE,
            "`%s` has %zu bytes, and needs room for %zu element%s of %zu; make it "
            "larger",
            role, size, n, n == 1 ? "" : "s", element_size);
    *arg = size == n * element_size ? oclw_out(buffer) : oclw_arg_buffer(buffer);
    return OCLW_OK;
}

/* Gets the kit for the task's choice, and cuts n elements into chunks. These grow with the square
 * root of n, as their number then does. So a group spends little on the totals of the chunks before
 * it, and no run of a floating sum is long. */
static oclw_status oclw__task_plan(oclw__task *task, oclw__expressions expressions, size_t n) {
    for (size_t i = 0; i < task->buffer_count; i++) {
        OCLW__TRY(oclw__task_suits(task, &task->buffers[i]));
        for (size_t j = i + 1; j < task->buffer_count; j++)
            OCLW__TRY(oclw__task_apart(task, &task->buffers[i], &task->buffers[j]));
    }
    OCLW__TRY(oclw__kit_get(task->rt, &task->choice, expressions, &task->kit));
    size_t tile = task->kit->group * task->kit->items;
    /* A CPU's chunk must be worth waking a core. On a GPU, a few tiles are not worth the second
     * launch that they would cost a fold. */
    task->chunk = task->kit->group == 1 ? 128 * tile : tile;
    if (task->choice.x && n <= 4 * tile) task->chunk *= 4;
    /* A GPU sorts faster in shorter chunks: the groups that run together then write neighbours. */
    size_t stretch = task->choice.algorithm == OCLW__SORT && task->kit->group > 1 ? 1 : 8;
    while (n / task->chunk > task->chunk / stretch) task->chunk *= 2;
    task->chunks = n ? (n - 1) / task->chunk + 1 : 1;
    return OCLW_OK;
}

/* A buffer that oclw__task_end frees. */
static oclw_status oclw__task_temporary(oclw__task *task, size_t size, oclw_buffer **buffer) {
    *buffer = oclw_buffer_alloc(task->rt, size);
    if (!*buffer) return oclw__failure();
    task->temporaries[task->temporary_count++] = *buffer;
    return OCLW_OK;
}

/* An input, and an output that the kernel overwrites. A NULL buffer becomes the kit's empty one. */
static oclw_arg oclw__task_in(const oclw__task *task, oclw_buffer *buffer) {
    return oclw_arg_buffer(buffer ? buffer : task->kit->empty);
}

static oclw_arg oclw__task_out(const oclw__task *task, oclw_buffer *buffer) {
    return oclw_out(buffer ? buffer : task->kit->empty);
}

static oclw_arg oclw__ulong_arg(uint64_t value) {
    return oclw_arg_number(OCLW_TYPE_ULONG, 1, &value);
}

/* Every command gets the caller's wait list. The last gets the event: it depends on all others
 * through their buffers. */
static oclw_status oclw__task_launch(const oclw__task *task, size_t kernel, size_t groups,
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

static oclw_status oclw__task_end(oclw__task *task, oclw_status status) {
    if (!task->rt) return status;
    while (task->temporary_count)
        status = oclw__first(status, oclw_buffer_free(task->temporaries[--task->temporary_count]));
    if (!status) return OCLW_OK;
    for (size_t i = 0; i < task->buffer_count; i++)
        if (task->buffers[i].written && task->buffers[i].buffer)
            oclw_buffer_mark(task->buffers[i].buffer);
    if (task->command.event && *task->command.event) {
        (void)oclw_event_free(*task->command.event);
        *task->command.event = NULL;
    }
    return status;
}
