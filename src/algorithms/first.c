/* -- Sorting only the first k: see first.cl ---------------------------------------------------- */

/* A sort's kernels turn a key into an unsigned number, flip that, and compare the mask's bits. */
typedef struct {
    oclw_arg flip, mask;
    unsigned first_bit, end_bit;
} oclw__key_order;

static oclw__key_order oclw__key_order_of(const oclw__task *task, const oclw_sort_desc *desc) {
    unsigned bits = 8 * (unsigned)oclw__code_size(&task->choice, task->choice.t);
    unsigned end = desc->bit_count ? desc->first_bit + desc->bit_count : bits;
    uint64_t mask = UINT64_MAX >> (64 - end) & UINT64_MAX << desc->first_bit;
    oclw__key_order order = {oclw__integer(desc->descending ? UINT64_MAX >> (64 - bits) : 0),
                             oclw__integer(mask), desc->first_bit, end};
    return order;
}

/* The desc for a sort of temporaries, by the same bits as the caller's. */
static oclw_sort_desc oclw__inner_sort(const oclw__task *task, const oclw_sort_desc *desc,
                                       size_t row_length) {
    oclw_sort_desc inner = OCLW__ZERO;
    inner.command = oclw__task_command(task);
    inner.descending = desc->descending;
    inner.first_bit = desc->first_bit;
    inner.bit_count = desc->bit_count;
    inner.first = desc->first;
    inner.row_length = row_length;
    return inner;
}

/* The keys in a cell, or 0 if a whole sort is as fast. Near the square root of length / k, there
 * are as many minima as candidates. */
static size_t oclw__first_cell(const oclw__task *task, size_t k) {
    oclw_device *device = task->choice.device;
    size_t ratio = k ? task->row_length / k : 0, cell = 8;
    /* A GPU's short sorts are bound by their launches, of which this has three times as many. */
    size_t least = oclw__runs_plain_loops(device)
                       ? 16384
                       : 32768 * (size_t)oclw_device_query(device)->compute_units;
    if (ratio < cell * cell || task->n < least) return 0;
    while (cell < 16384 && 2 * cell * cell <= ratio) cell *= 2;
    return (uint64_t)(task->n / cell) >> 32 ? 0 : cell;
}

/* Finds each row's k cells with the least minima, and lists them in the order of their places. */
static oclw_status oclw__first_choose(oclw__task *task, oclw__task *step, size_t cell,
                                      const oclw_sort_desc *desc, oclw_buffer **chosen) {
    size_t cells = task->row_length / cell, all = cells * task->segments;
    size_t size = oclw__code_size(&task->choice, task->choice.t), group = step->kit->group;
    oclw_buffer *minima = NULL, *order = NULL;
    OCLW__TRY(oclw__task_temporary(task, NULL, all * size, &minima));
    OCLW__TRY(oclw__task_temporary(task, NULL, all * 4, &order));
    OCLW__TRY(oclw__task_temporary(task, NULL, desc->first * task->segments * 4, chosen));

    oclw__key_order keys = oclw__key_order_of(task, desc);
    oclw_arg find[] = {oclw_out(minima),
                       oclw_arg_buffer(task->buffers[OCLW__TO].buffer),
                       oclw__integer(task->row_length),
                       oclw__integer(cells),
                       oclw__integer(cell),
                       keys.flip,
                       keys.mask};
    step->n = all;
    oclw__task_cut(step,
                   group == 1 ? 32768 / cell : OCLW__MAX(32 * group / cell, (group + 31) / 32));
    OCLW__TRY(OCLW__LAUNCH(step, 0, step->chunks, false, find));

    oclw_sort_desc by_minimum = oclw__inner_sort(task, desc, cells);
    by_minimum.descending = false; /* They have been flipped. */
    by_minimum.permutation = true;
    OCLW__TRY(oclw_sort(minima, order, (oclw_type)oclw__unsigned_code(size), &by_minimum));
    oclw_arg choose[] = {oclw_out(*chosen), oclw_arg_buffer(order), oclw__integer(cells),
                         oclw__integer(desc->first)};
    OCLW__TRY(oclw__task_spread(step, 1, desc->first * task->segments, false, choose,
                                OCLW__COUNT(choose)));
    oclw_sort_desc by_place = OCLW__ZERO;
    by_place.command = by_minimum.command;
    by_place.row_length = desc->first;
    return oclw_sort(*chosen, NULL, OCLW_TYPE_UINT, &by_place);
}

static oclw_status oclw__sort_first(oclw__task *task, size_t cell, const oclw_sort_desc *desc) {
    const oclw__task_buffer *keys = &task->buffers[OCLW__TO], *values = &task->buffers[OCLW__EXTRA];
    size_t width = desc->first * cell + task->row_length % cell, all = width * task->segments;
    oclw_buffer *chosen = NULL, *candidates = NULL, *their_values = NULL;
    oclw__task step;
    oclw__task_step(&step, task, OCLW__SORT_FIRST);
    step.choice.t = task->choice.t;
    step.choice.v = task->choice.v;
    OCLW__TRY(oclw__task_plan(&step));
    OCLW__TRY(oclw__first_choose(task, &step, cell, desc, &chosen));
    if (desc->permutation) {
        oclw_map_desc numbering = OCLW__ZERO;
        numbering.command = oclw__task_command(task);
        OCLW__TRY(oclw__map_as(OCLW__SORT, values->buffer, NULL,
                               (oclw_type)oclw__unsigned_code(values->element_size), "i",
                               &numbering));
    }
    OCLW__TRY(oclw__task_temporary(task, NULL, all * keys->element_size, &candidates));
    if (values->buffer)
        OCLW__TRY(oclw__task_temporary(task, NULL, all * values->element_size, &their_values));

    oclw_arg args[] = {oclw_out(candidates),
                       oclw__task_out(&step, their_values),
                       oclw_arg_buffer(keys->buffer),
                       oclw__task_in(&step, values->buffer),
                       oclw_arg_buffer(chosen),
                       oclw__integer(task->row_length),
                       oclw__integer(width),
                       oclw__integer(desc->first),
                       oclw__integer(cell)};
    OCLW__TRY(oclw__task_spread(&step, 2, all, false, args, OCLW__COUNT(args)));
    oclw_sort_desc inner = oclw__inner_sort(task, desc, width);
    OCLW__TRY(oclw_sort(candidates, their_values, (oclw_type)task->choice.t, &inner));
    args[0] = args[2];
    args[1] = args[3];
    args[2] = oclw_arg_buffer(candidates);
    args[3] = oclw__task_in(&step, their_values);
    return oclw__task_spread(&step, 3, all, true, args, OCLW__COUNT(args));
}
