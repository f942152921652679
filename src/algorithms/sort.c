/* -- Sort and gather --------------------------------------------------------------------------- */

#define OCLW__DIGIT_BITS 8 /* as in digits.cl */

static const oclw__expressions oclw__no_expressions = {NULL, NULL, NULL};

/* The widest word, up to 8 bytes, that all of these sizes and offsets are multiples of. */
static size_t oclw__word_size(size_t sizes) {
    sizes |= 8;
    return sizes & (0 - sizes);
}

static void oclw__gather_choose(oclw__kit_choice *choice, oclw_buffer *to, oclw_buffer *from,
                                size_t element_size, oclw_type index_type) {
    size_t word = oclw__word_size(element_size | oclw_buffer_query(to).offset |
                                  oclw_buffer_query(from).offset);
    choice->t = index_type;
    choice->v = oclw__unsigned_type(word);
    choice->words = element_size / word;
}

static oclw_status oclw__gather(oclw__task *task, oclw_buffer *to, oclw_buffer *from,
                                size_t element_size, oclw_buffer *indices, oclw_type index_type) {
    size_t n = 0, elements = 0;
    oclw_arg result;
    if (!element_size)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_INVALID, "`%s` is 0; give an element's bytes",
                               "element_size");
    OCLW__TRY(oclw__task_index_type(task, index_type, 0));
    OCLW__TRY(oclw__task_length(task, "indices", indices, oclw__type_size(index_type), &n));
    OCLW__TRY(oclw__task_length(task, "from", from, element_size, &elements));
    OCLW__TRY(oclw__task_output(task, "to", to, n, element_size, &result));
    oclw__gather_choose(&task->choice, to, from, element_size, index_type);
    n *= task->choice.words;
    OCLW__TRY(oclw__task_plan(task, oclw__no_expressions, n));
    oclw_arg args[] = {result,
                       oclw_arg_buffer(from),
                       oclw__ulong_arg(elements),
                       oclw_arg_buffer(indices),
                       oclw__ulong_arg(n),
                       oclw__ulong_arg(task->chunk)};
    return oclw__task_launch(task, 0, task->chunks, true, args, OCLW__COUNT(args));
}

OCLW_API oclw_status oclw_gather(oclw_buffer *to, oclw_buffer *from, size_t element_size,
                                 oclw_buffer *indices, oclw_type index_type,
                                 const oclw_command_desc *desc) {
    oclw__task_buffer buffers[] = {{"to", to, OCLW_TYPE_OTHER, false, true},
                                   {"from", from, OCLW_TYPE_OTHER, false, false},
                                   {"indices", indices, index_type, false, false}};
    oclw__task task;
    oclw_status status = oclw__task_begin(&task, OCLW__GATHER, desc, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__gather(&task, to, from, element_size, indices, index_type);
    return oclw__task_end(&task, status);
}

/* Each pass moves the pairs from one side to the other. Side 0 has the caller's buffers. */
typedef struct {
    oclw__task task;
    size_t n;
    unsigned first_bit, end_bit;
    bool descending, numbering;
    oclw_buffer *keys[2], *values[2], *counts;
} oclw__sort;

static oclw_status oclw__sort_copy(const oclw__sort *sort, oclw_buffer *to, oclw_buffer *from) {
    oclw_command_desc command = sort->task.command;
    command.event = NULL;
    return oclw_buffer_copy(to, 0, from, 0, oclw_buffer_size(from), &command);
}

static oclw_status oclw__sort_pass(const oclw__sort *sort, unsigned bit, unsigned side, bool last) {
    const oclw__task *task = &sort->task;
    bool numbering = sort->numbering && bit == sort->first_bit;
    oclw_arg keys = oclw_arg_buffer(sort->keys[side]), counts = oclw_arg_buffer(sort->counts);
    oclw_arg n = oclw__ulong_arg(sort->n), chunk = oclw__ulong_arg(task->chunk);
    oclw_arg flip = oclw__ulong_arg(sort->descending ? UINT64_MAX : 0);
    oclw_arg shift = oclw__ulong_arg(bit);
    oclw_arg mask = oclw__ulong_arg((1u << OCLW__MIN(sort->end_bit - bit, OCLW__DIGIT_BITS)) - 1);

    oclw_arg count[] = {oclw_out(sort->counts), keys, n, chunk, flip, shift, mask};
    OCLW__TRY(oclw__task_launch(task, 0, task->chunks, false, count, OCLW__COUNT(count)));
    oclw_arg offsets[] = {counts, oclw__ulong_arg(task->chunks)};
    if (task->chunks > OCLW__FEW_CHUNKS)
        OCLW__TRY(oclw__task_launch(task, 1, 1u << OCLW__DIGIT_BITS, false, offsets,
                                    OCLW__COUNT(offsets)));
    oclw_arg keys_to = oclw_out(sort->keys[!side]),
             values_to = oclw__task_out(task, sort->values[!side]);
    oclw_arg values = oclw__task_in(task, numbering ? NULL : sort->values[side]);
    oclw_arg scatter[] = {keys_to,
                          values_to,
                          keys,
                          values,
                          counts,
                          n,
                          chunk,
                          flip,
                          shift,
                          mask,
                          oclw__ulong_arg(numbering)};
    return oclw__task_launch(task, 2, task->chunks, last, scatter, OCLW__COUNT(scatter));
}

/* `last` is false if another command follows the passes. */
static oclw_status oclw__sort_passes(oclw__sort *sort, bool last) {
    oclw__task *task = &sort->task;
    if (sort->values[0]) {
        size_t size = oclw_buffer_size(sort->values[0]);
        task->choice.v = oclw__unsigned_type(size / sort->n);
        OCLW__TRY(oclw__task_temporary(task, size, &sort->values[1]));
    }
    OCLW__TRY(oclw__task_plan(task, oclw__no_expressions, sort->n));
    OCLW__TRY(oclw__task_temporary(task, oclw_buffer_size(sort->keys[0]), &sort->keys[1]));
    OCLW__TRY(
        oclw__task_temporary(task, (task->chunks + 1) * 8 << OCLW__DIGIT_BITS, &sort->counts));

    /* To end on side 0, an odd number of passes starts from a copy on side 1. */
    unsigned side = (sort->end_bit - sort->first_bit + OCLW__DIGIT_BITS - 1) / OCLW__DIGIT_BITS % 2;
    if (side) OCLW__TRY(oclw__sort_copy(sort, sort->keys[1], sort->keys[0]));
    if (side && sort->values[0] && !sort->numbering)
        OCLW__TRY(oclw__sort_copy(sort, sort->values[1], sort->values[0]));
    for (unsigned bit = sort->first_bit; bit < sort->end_bit; bit += OCLW__DIGIT_BITS, side ^= 1) {
        bool ends = last && bit + OCLW__DIGIT_BITS >= sort->end_bit;
        OCLW__TRY(oclw__sort_pass(sort, bit, side, ends));
    }
    return OCLW_OK;
}

/* Values that are no single word move once, after the keys have been sorted with their indices. */
static oclw_status oclw__sort_by_indices(oclw__sort *sort, oclw_buffer *values) {
    oclw__task *task = &sort->task;
    oclw_type type = (uint64_t)(sort->n - 1) >> 32 ? OCLW_TYPE_ULONG : OCLW_TYPE_UINT;
    size_t size = oclw_buffer_size(values);
    oclw_buffer *copy = NULL;
    sort->numbering = true;
    OCLW__TRY(oclw__task_temporary(task, sort->n * oclw__type_size(type), &sort->values[0]));
    OCLW__TRY(oclw__task_temporary(task, size, &copy));

    /* The gather's kit is built now, so that its failure leaves the keys as they were. */
    oclw__kit_choice gather;
    const oclw__kit *kit = NULL;
    memset(&gather, 0, sizeof gather);
    gather.device = task->choice.device;
    gather.algorithm = OCLW__GATHER;
    oclw__gather_choose(&gather, values, copy, size / sort->n, type);
    OCLW__TRY(oclw__kit_get(task->rt, &gather, oclw__no_expressions, &kit));

    OCLW__TRY(oclw__sort_copy(sort, copy, values));
    OCLW__TRY(oclw__sort_passes(sort, false));
    oclw_status status =
        oclw_gather(values, copy, size / sort->n, sort->values[0], type, &task->command);
    if (status) oclw__mark_for_good(sort->keys[0]); /* They have moved without their values. */
    return status;
}

static oclw_status oclw__sort_bits(oclw__sort *sort, oclw_type type, const oclw_sort_desc *desc) {
    unsigned bits = 8 * (unsigned)oclw__type_size(type);
    if ((desc->first_bit || desc->bit_count) &&
        (oclw__type_is_real(type) || oclw__type_is_signed(type)))
        return OCLW__FAIL_TASK(&sort->task, OCLW_ERROR_INVALID,
                               "a range of bits has no order in a %s; use unsigned keys",
                               oclw_type_name(type));
    if (desc->first_bit >= bits || desc->bit_count > bits - desc->first_bit)
        return OCLW__FAIL_TASK(
            &sort->task, OCLW_ERROR_RANGE,
            "%u bits from bit %u are outside a %s, which has %u; check the range", desc->bit_count,
            desc->first_bit, oclw_type_name(type), bits);
    sort->first_bit = desc->first_bit;
    sort->end_bit = desc->bit_count ? desc->first_bit + desc->bit_count : bits;
    return OCLW_OK;
}

static oclw_status oclw__sort_pairs(oclw__sort *sort, oclw_buffer *keys, oclw_buffer *values,
                                    oclw_type type, const oclw_sort_desc *desc) {
    oclw__task *task = &sort->task;
    OCLW__TRY(oclw__task_type(task, "type", type));
    OCLW__TRY(oclw__task_length(task, "keys", keys, oclw__type_size(type), &sort->n));
    OCLW__TRY(oclw__sort_bits(sort, type, desc));
    size_t n = sort->n, bytes = values ? oclw_buffer_size(values) : 0, size = n ? bytes / n : 0;
    size_t unit = values ? OCLW__MAX(oclw__type_size(oclw__wrapped_type(values)), 1) : 1;
    if (values && (size * n != bytes || (n && !size) || size % unit))
        return OCLW__FAIL_TASK(
            task, OCLW_ERROR_RANGE,
            "the %zu bytes of `values` do not divide among %zu keys; take a slice "
            "with one element for each",
            bytes, n);
    if (!n) return oclw_buffer_prefetch(keys, &task->command); /* which gives the event */

    task->choice.t = type;
    sort->descending = desc->descending;
    sort->numbering = desc->permutation;
    sort->keys[0] = keys;
    sort->values[0] = values;
    if (desc->permutation && size != 4 && size != 8)
        return OCLW__FAIL_TASK(task, OCLW_ERROR_RANGE,
                               "`values` has %zu bytes for each key; a permutation needs 4 or 8",
                               size);
    if (desc->permutation) OCLW__TRY(oclw__task_index_type(task, oclw__unsigned_type(size), n));
    bool one_word = !values || oclw__word_size(size | oclw_buffer_query(values).offset) == size;
    return one_word || desc->permutation ? oclw__sort_passes(sort, true)
                                         : oclw__sort_by_indices(sort, values);
}

OCLW_API oclw_status oclw_sort(oclw_buffer *keys, oclw_buffer *values, oclw_type type,
                               const oclw_sort_desc *desc) {
    static const oclw_sort_desc defaults = OCLW__ZERO;
    if (!desc) desc = &defaults;
    oclw__task_buffer buffers[] = {{"keys", keys, type, false, true},
                                   {"values", values, OCLW_TYPE_OTHER, !desc->permutation, true}};
    oclw__sort sort = OCLW__ZERO;
    oclw_status status =
        oclw__task_begin(&sort.task, OCLW__SORT, &desc->command, buffers, OCLW__COUNT(buffers));
    if (!status) status = oclw__sort_pairs(&sort, keys, values, type, desc);
    return oclw__task_end(&sort.task, status);
}
