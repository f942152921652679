/* -- Sort -----------------------------------------------------------------------------------------
 *
 * Every launch that writes the caller's buffers moves keys and values together. So a sort that is
 * cut short leaves the same pairs in another order, and loses nothing. */

#define OCLW__DIGIT_BITS 8  /* as in digits.cl */
#define OCLW__FEW_CHUNKS 16 /* in a segment; see sort_offsets */

/* Each pass moves the pairs from one side to the other. Side 0 has the caller's buffers. */
typedef struct {
    oclw__task *task;
    oclw__key_order order;
    bool numbering;
    oclw__long_segments segments;
    oclw_buffer *keys[2], *values[2], *counts;
} oclw__sort;

static oclw_status oclw__sort_copy(const oclw__task *task, oclw_buffer *to, oclw_buffer *from,
                                   bool last) {
    oclw_command_desc command = last ? task->command : oclw__task_command(task);
    return oclw_buffer_copy(to, 0, from, 0, oclw_buffer_size(from), &command);
}

static oclw_status oclw__sort_pass(const oclw__sort *sort, unsigned bit, unsigned side) {
    const oclw__task *task = sort->task;
    size_t chunks = sort->segments.chunks;
    bool numbering = sort->numbering && bit == sort->order.first_bit;
    bool scans = (task->row_length ? chunks / task->segments : chunks) > OCLW__FEW_CHUNKS;
    oclw_arg keys = oclw_arg_buffer(sort->keys[side]), counts = oclw_arg_buffer(sort->counts);
    oclw_arg owners = oclw__task_in(task, sort->segments.owners), shift = oclw__integer(bit);

    oclw_arg count[] = {oclw_out(sort->counts), keys, owners, sort->order.flip,
                        sort->order.mask,       shift};
    OCLW__TRY(OCLW__LAUNCH(task, 0, chunks, false, count));
    oclw_arg offsets[] = {counts, oclw__integer(chunks)};
    if (scans)
        OCLW__TRY(oclw__task_launch_bare(task, 1, 1u << OCLW__DIGIT_BITS, false, offsets,
                                         OCLW__COUNT(offsets)));
    /* Between offsets, the caller's buffers also hold the short segments, which must stay. */
    oclw_arg (*output)(const oclw__task *, oclw_buffer *) =
        side && !task->row_length ? oclw__task_in : oclw__task_out;
    oclw_arg scatter[] = {output(task, sort->keys[!side]),
                          output(task, sort->values[!side]),
                          keys,
                          oclw__task_in(task, numbering ? NULL : sort->values[side]),
                          counts,
                          owners,
                          sort->order.flip,
                          sort->order.mask,
                          shift,
                          oclw__integer(numbering),
                          oclw__integer(scans)};
    return OCLW__LAUNCH(task, 2, chunks, bit + OCLW__DIGIT_BITS >= sort->order.end_bit, scatter);
}

/* For keys that are numbers, and values that are single words. */
static oclw_status oclw__sort_directly(oclw__task *task, const oclw_sort_desc *desc) {
    oclw__sort sort = OCLW__ZERO;
    sort.task = task;
    sort.order = oclw__key_order_of(task, desc);
    sort.numbering = desc->permutation;
    sort.keys[0] = task->buffers[OCLW__TO].buffer;
    sort.values[0] = task->buffers[OCLW__EXTRA].buffer;
    task->choice.segments = true;
    if (!task->choice.o) task->choice.o = OCLW_TYPE_UINT;
    OCLW__TRY(oclw__task_plan(task));

    /* On a GPU, all the short segments that start in a cell must fit in one tile. */
    size_t tile = task->kit->group * task->kit->items, length = task->row_length,
           cell = task->chunk;
    sort.segments.longest = tile;
    if (task->kit->group > 1) {
        if (!length) sort.segments.longest = tile / 4;
        cell =
            length && length <= tile ? OCLW__MIN(tile - tile % length, task->n) : tile - tile / 4;
        oclw__task_cut(task, tile);
    }
    OCLW__TRY(oclw__task_add_segments(task, cell, &sort.segments));
    if (!task->n) return oclw_buffer_prefetch(sort.keys[0], &task->command); /* for the event */
    if (length > tile) sort.segments.chunks = task->segments * oclw__chunks_of(length, task->chunk);
    if (sort.segments.chunks) { /* Get all that the passes need, before a launch moves a key. */
        size_t row = (sort.segments.chunks + 1) * oclw__code_size(&task->choice, task->choice.i);
        OCLW__TRY(oclw__task_temporary(task, NULL, row << OCLW__DIGIT_BITS, &sort.counts));
        OCLW__TRY(oclw__task_temporary(task, NULL, oclw_buffer_size(sort.keys[0]), &sort.keys[1]));
        if (sort.values[0])
            OCLW__TRY(oclw__task_temporary(task, NULL, oclw_buffer_size(sort.values[0]),
                                           &sort.values[1]));
    }

    oclw_arg args[] = {oclw_arg_buffer(sort.keys[0]),
                       sort.numbering ? oclw_out(sort.values[0])
                                      : oclw__task_in(task, sort.values[0]),
                       oclw__integer(sort.segments.longest),
                       sort.order.flip,
                       sort.order.mask,
                       oclw__integer(sort.order.first_bit),
                       oclw__integer(sort.order.end_bit),
                       oclw__integer(sort.numbering)};
    if (length <= tile)
        OCLW__TRY(
            OCLW__LAUNCH(task, 3, oclw__chunks_of(task->n, cell), !sort.segments.chunks, args));
    if (!sort.segments.chunks) return OCLW_OK;

    /* To end on side 0, an odd number of passes starts from a copy on side 1. */
    unsigned first = sort.order.first_bit, end = sort.order.end_bit;
    unsigned side = (end - first + OCLW__DIGIT_BITS - 1) / OCLW__DIGIT_BITS % 2;
    if (side) OCLW__TRY(oclw__sort_copy(task, sort.keys[1], sort.keys[0], false));
    if (side && sort.values[0] && !sort.numbering)
        OCLW__TRY(oclw__sort_copy(task, sort.values[1], sort.values[0], false));
    for (unsigned bit = first; bit < end; bit += OCLW__DIGIT_BITS, side ^= 1)
        OCLW__TRY(oclw__sort_pass(&sort, bit, side));
    return OCLW_OK;
}

static oclw_status oclw__sort_commit(oclw__task *task, oclw_buffer *new_keys,
                                     oclw_buffer *new_values) {
    oclw_buffer *keys = task->buffers[OCLW__TO].buffer, *values = task->buffers[OCLW__EXTRA].buffer;
    oclw_buffer_info k = oclw_buffer_query(keys), v = oclw_buffer_query(values);
    size_t word = oclw__word_size(task->buffers[OCLW__TO].element_size |
                                  task->buffers[OCLW__EXTRA].element_size | k.offset | v.offset);
    oclw__task step;
    oclw__task_step(&step, task, OCLW__SORT_COMMIT);
    step.choice.v = oclw__word_code(word);
    step.largest = OCLW__MAX(k.size, v.size) / word;
    OCLW__TRY(oclw__task_plan(&step));
    oclw_arg args[] = {oclw_arg_buffer(keys),        oclw_arg_buffer(values),
                       oclw_arg_buffer(new_keys),    oclw_arg_buffer(new_values),
                       oclw__integer(k.size / word), oclw__integer(v.size / word)};
    return oclw__task_spread(&step, 0, step.largest, true, args, OCLW__COUNT(args));
}

static oclw_status oclw__sort_make_keys(const oclw__task *task, oclw_buffer *to, oclw_type type,
                                        const oclw_sort_desc *desc) {
    oclw_buffer *from = task->buffers[OCLW__TO].buffer;
    if (!desc->key) return oclw__sort_copy(task, to, from, false);
    oclw_map_desc map = OCLW__ZERO;
    map.command = oclw__task_command(task);
    map.second = desc->second;
    map.second_type = desc->second_type;
    memcpy(map.numbers, desc->numbers, sizeof map.numbers);
    map.source = desc->source;
    map.element = desc->element;
    map.result_type = (oclw_type)task->choice.t;
    return oclw__map_as(OCLW__SORT, to, from, type, desc->key, &map);
}

/* For a key that is an expression, or values that are no single word. The keys are sorted with
 * their indices, in temporaries, and all else then moves once. */
static oclw_status oclw__sort_by_indices(oclw__task *task, oclw_type type,
                                         const oclw_sort_desc *desc) {
    const oclw__task_buffer *elements = &task->buffers[OCLW__TO],
                            *values = &task->buffers[OCLW__EXTRA];
    size_t n = task->n, index_size = (uint64_t)n >> 32 ? 8 : 4;
    oclw_buffer *keys = NULL, *order = values->buffer, *moved = NULL;
    OCLW__TRY(oclw__task_all_apart(task));
    OCLW__TRY(oclw__task_temporary(task, NULL, n * oclw__code_size(&task->choice, task->choice.t),
                                   &keys));
    if (desc->permutation)
        index_size = values->element_size;
    else
        OCLW__TRY(oclw__task_temporary(task, NULL, n * index_size, &order));
    OCLW__TRY(oclw__sort_make_keys(task, keys, type, desc));
    oclw_sort_desc inner = oclw__inner_sort(task, desc, desc->row_length);
    inner.offsets = desc->offsets;
    inner.offset_type = desc->offset_type;
    inner.permutation = true;
    OCLW__TRY(oclw_sort(keys, order, (oclw_type)task->choice.t, &inner));
    if (!n) return oclw_buffer_prefetch(elements->buffer, &task->command); /* for the event */

    oclw_type index_type = (oclw_type)oclw__unsigned_code(index_size);
    if (desc->key) {
        OCLW__TRY(oclw__task_temporary(task, NULL, n * elements->element_size, &keys));
        OCLW__TRY(oclw_gather(keys, elements->buffer, elements->element_size, order, index_type,
                              &inner.command));
    }
    if (!values->buffer || desc->permutation)
        return oclw__sort_copy(task, elements->buffer, keys, true);
    OCLW__TRY(oclw__task_temporary(task, NULL, n * values->element_size, &moved));
    OCLW__TRY(oclw_gather(moved, values->buffer, values->element_size, order, index_type,
                          &inner.command));
    return oclw__sort_commit(task, keys, moved);
}

/* Counts the elements, and sets the type of what is compared. */
static oclw_status oclw__sort_check_keys(oclw__task *task, oclw_type type,
                                         const oclw_sort_desc *desc) {
    const oclw__inputs inputs = OCLW__INPUTS_OF(desc);
    oclw__type_code element = 0, *key = &task->choice.t;
    OCLW__TRY(oclw__task_either_type(task, OCLW__ELEMENT_TEXT, type, desc->element, &element));
    OCLW__TRY(oclw__task_count(task, &task->buffers[OCLW__TO], element, &task->n));
    if (oclw__code_is_own(element) && !(desc->key && desc->key_type))
        return oclw__task_refuse(task, "a type of your own has no order; set `key` and `key_type`");
    if (!desc->key && desc->key_type)
        return oclw__task_refuse(task, "`key_type` is set without `key`; set both");
    if (!desc->key) OCLW__TRY(oclw__task_needs_expression(task, &inputs, "key"));
    *key = element;
    if (desc->key_type) OCLW__TRY(oclw__task_type(task, "key_type", desc->key_type, key));

    unsigned bits = 8 * (unsigned)oclw__code_size(&task->choice, *key);
    if ((desc->first_bit || desc->bit_count) &&
        (oclw__code_is_real(*key) || oclw__code_is_signed(*key)))
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID,
                               "a range of bits has no order in a %s; use unsigned keys",
                               oclw__code_name(*key));
    if (desc->first_bit < bits && desc->bit_count <= bits - desc->first_bit) return OCLW_OK;
    return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                           "%u bits from bit %u are outside a %s, which has %u; check the range",
                           desc->bit_count, desc->first_bit, oclw__code_name(*key), bits);
}

/* Sets the size of a value. */
static oclw_status oclw__sort_check_values(oclw__task *task, bool permutation) {
    oclw__task_buffer *values = &task->buffers[OCLW__EXTRA];
    size_t n = task->n, bytes = oclw_buffer_size(values->buffer);
    size_t size = values->element_size = n ? bytes / n : 4;
    if (size * n != bytes || !size)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                               "the %zu bytes of `values` do not divide among %zu keys; take a "
                               "slice with one element for each",
                               bytes, n);
    /* A value is one number or one element; or any count of numbers, if the lanes are unknown. */
    oclw_buffer_info info = oclw_buffer_query(values->buffer);
    size_t number = info.element ? oclw__number_size(info.element) : 1;
    bool fits = info.lanes ? size == number || size == number * info.lanes : size % number == 0;
    if (n && !fits)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                               "`values` is typed as %s[], and has %zu of those for %zu keys; "
                               "take a slice with one element for each, or if a value is several, "
                               "give it OCLW_TYPE_OTHER with oclw_buffer_typed",
                               oclw_type_name(info.element), bytes / number, n);
    if (!permutation || !n) return OCLW_OK;
    if (size != 4 && size != 8)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                               "`values` has %zu bytes for each key; a permutation needs 4 or 8",
                               size);
    OCLW__TRY(oclw__task_holds(task, values, oclw__unsigned_code(size)));
    return oclw__task_index_type(task, (oclw_type)oclw__unsigned_code(size), n);
}

static oclw_status oclw__sort_pairs(oclw__task *task, oclw_type type, const oclw_sort_desc *desc) {
    const oclw__task_buffer *values = &task->buffers[OCLW__EXTRA];
    OCLW__TRY(oclw__sort_check_keys(task, type, desc));
    if (values->buffer) OCLW__TRY(oclw__sort_check_values(task, desc->permutation));
    OCLW__TRY(oclw__task_segments(task, desc->row_length, desc->offset_type));
    size_t size = values->element_size;
    bool is_word = !values->buffer || desc->permutation ||
                   oclw__word_size(size | oclw_buffer_query(values->buffer).offset) == size;
    if (desc->key || !is_word) return oclw__sort_by_indices(task, type, desc);

    if (values->buffer) task->choice.v = oclw__word_code(size);
    size_t cell = oclw__first_cell(task, desc->first);
    if (!cell) return oclw__sort_directly(task, desc);
    OCLW__TRY(oclw__task_all_apart(task));
    return oclw__sort_first(task, cell, desc);
}

OCLW_API oclw_status oclw_sort(oclw_buffer *keys, oclw_buffer *values, oclw_type type,
                               const oclw_sort_desc *desc) {
    static const oclw_sort_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    const oclw__task_buffer buffers[] = {
        {"keys", keys, false, true, 0},
        {"values", values, !desc->permutation, true, 0},
        OCLW__ZERO,
        {"second", desc->key ? NULL : desc->second, true, false, 0},
        {"offsets", desc->offsets, true, false, 0}};
    oclw__task task;
    oclw_status status =
        oclw__task_begin(&task, OCLW__SORT, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__sort_pairs(&task, type, desc);
    return oclw__task_end(&task, status);
}
