/* -- A scan from start to end, and the questions about kernels --------------------------------- */

static void oclw__scan_free(oclw__scan *scan) {
    oclw__scanner *s = scan->state;
    if (!s) return;
    void *arrays[] = {s->symbols, s->ties, s->macros, s->functions, scan->patches};
    for (size_t i = 0; i < OCLW__COUNT(arrays); i++) oclw__free(s->heap, arrays[i]);
    oclw__tokens *lists[] = {&s->code, &s->bodies, &s->pragmas, &s->line, &s->stack};
    for (size_t i = 0; i < OCLW__COUNT(lists); i++) {
        oclw__free(s->heap, lists[i]->items);
        oclw__free(s->heap, lists[i]->places);
    }
    oclw__text_free(&scan->patch_text);
    oclw__text_free(&scan->preamble);
    oclw__arena_free(&s->arena);
    oclw__free(s->heap, s);
    memset(scan, 0, sizeof *scan);
}

static void oclw__scan_analyse(oclw__scanner *s) {
    oclw__scan *scan = s->result;
    /* No usual forms where no other form could be built later. */
    if (!s->desc->edit && (scan->opaque || scan->uncacheable)) s->editing = false;
    oclw__find_reach(s);
    if (s->status) return;
    if (s->desc->edit) {
        oclw__edit_kernel(s);
    } else {
        if (s->editing) oclw__give_usual_forms(s);
        if (scan->uses_automatic) oclw__find_automatic(s);
        oclw__find_stores(s);
    }
    oclw__patches_end(scan);
}

static oclw_status oclw__scan_run(const oclw_allocator *heap, const oclw__scan_desc *desc,
                                  oclw__scan *scan) {
    memset(scan, 0, sizeof *scan);
    oclw__scanner *s = scan->state = OCLW__NEW(heap, oclw__scanner, 1);
    if (!s) return OCLW_ERROR_HOST_MEMORY;
    s->heap = heap;
    s->arena = oclw__arena_new(heap);
    s->desc = desc;
    s->result = scan;
    s->tie_count = s->macro_count = 1;
    s->unsure = desc->hidden_input;
    s->trusting = desc->trusting && !s->unsure;
    s->editing = desc->edit || (desc->usual && !desc->hidden_input);
    scan->patch_text = scan->preamble = oclw__text_new(heap);
    oclw__names_begin(s);
    if (!s->status) oclw__scan_program(s);
    if (!s->status && !scan->doubtful) oclw__scan_analyse(s);
    bool failed = s->arena.failed || scan->patch_text.failed || scan->preamble.failed;
    oclw_status status = failed ? OCLW_ERROR_HOST_MEMORY : s->status;
    if (status) oclw__scan_free(scan);
    return status;
}

static unsigned oclw__scan_reach(const oclw__scan *scan, const char *kernel) {
    oclw__trait_set traits = oclw__kernel_traits(scan->state, kernel);
    unsigned state = traits & OCLW__STATE ? OCLW__REACH_EFFECTS | OCLW__REACH_STATE : 0;
    return state | ((unsigned)traits >> OCLW__REACH_SHIFT & (OCLW__REACH_ANY | OCLW__REACH_LOCAL));
}

static size_t oclw__highest_bit(oclw__trait_set bits) {
    while (bits & (bits - 1)) bits &= bits - 1;
    return (size_t)bits;
}

static size_t oclw__scan_alignment(const oclw__scan *scan, const char *kernel) {
    return oclw__highest_bit((oclw__kernel_traits(scan->state, kernel) & OCLW__POINTS) | 1);
}

/* The traits do not tell how often a size is reached, so this allows for the largest twice. */
static size_t oclw__scan_private_bytes(const oclw__scan *scan, const char *kernel) {
    size_t largest =
        oclw__highest_bit(oclw__kernel_traits(scan->state, kernel) >> OCLW__ARRAY_SHIFT);
    return OCLW__MIN(2 * largest, scan->state->array_bytes);
}
