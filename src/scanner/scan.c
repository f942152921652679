/* -- A scan from start to end, and the questions about kernels --------------------------------- */

static void oclw__scan_free_tokens(oclw__scanner *s) {
    oclw__tokens *lists[] = {&s->code,        &s->macros, &s->functions, &s->pragmas,
                             &s->opens_block, &s->line,   &s->stack};
    for (size_t i = 0; i < OCLW__COUNT(lists); i++) {
        oclw__free(s->heap, lists[i]->items);
        oclw__free(s->heap, lists[i]->places);
    }
    oclw__text_free(&s->definitions);
}

static void oclw__scan_free(oclw__scan *scan) {
    oclw__scanner *s = scan->state;
    if (!s) return;
    oclw__free(s->heap, scan->patches);
    oclw__text_free(&scan->patch_text);
    oclw__text_free(&scan->preamble);
    memset(scan, 0, sizeof *scan);
    oclw__free(s->heap, s->symbols);
    oclw__free(s->heap, s->ties);
    oclw__free(s->heap, s->kernels);
    oclw__free(s->heap, s->slots);
    oclw__text_free(&s->spellings);
    oclw__free(s->heap, s);
}

static void oclw__scan_analyse(oclw__scanner *s) {
    oclw__find_reach(s);
    if (s->status) return;
    oclw__scan *scan = s->result;
    if (s->desc->edit)
        oclw__tailor_kernel(s);
    else if (s->desc->usual)
        oclw__give_usual_forms(s);
    if (scan->patch_count)
        qsort(scan->patches, scan->patch_count, sizeof *scan->patches, oclw__patch_order);
    if (!s->desc->edit) oclw__find_stores(s);
    if (!s->desc->edit && scan->uses_automatic) oclw__find_automatic(s);
}

static oclw_status oclw__scan_run(const oclw_allocator *heap, const oclw__scan_desc *desc,
                                  oclw__scan *scan) {
    memset(scan, 0, sizeof *scan);
    oclw__scanner *s = scan->state = OCLW__NEW(heap, oclw__scanner, 1);
    if (!s) return OCLW_ERROR_HOST_MEMORY;
    s->heap = heap;
    s->desc = desc;
    s->result = scan;
    s->editing = desc->edit || desc->usual;
    s->spellings = s->definitions = scan->patch_text = scan->preamble = oclw__text_new(heap);
    oclw__names_begin(s);
    if (!s->status) oclw__scan_program(s);
    if (!s->status && !scan->doubtful) oclw__scan_analyse(s);
    oclw__scan_free_tokens(s);
    oclw_status status = scan->preamble.failed ? OCLW_ERROR_HOST_MEMORY : s->status;
    if (status) oclw__scan_free(scan);
    return status;
}

static unsigned oclw__scan_reach(const oclw__scan *scan, const char *kernel) {
    uint32_t traits = oclw__kernel_traits(scan->state, kernel);
    unsigned state = traits & OCLW__STATE ? OCLW__REACH_EFFECTS | OCLW__REACH_STATE : 0;
    return state | (traits >> OCLW__REACH_SHIFT & (OCLW__REACH_ANY | OCLW__REACH_LOCAL));
}

static size_t oclw__scan_alignment(const oclw__scan *scan, const char *kernel) {
    uint32_t traits = oclw__kernel_traits(scan->state, kernel);
    size_t alignment = OCLW__WIDEST_ALIGNMENT;
    while (alignment > 1 && !(traits & alignment)) alignment /= 2;
    return alignment;
}
