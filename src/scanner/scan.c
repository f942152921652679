/* -- A scan from start to end, and the questions about kernels --------------------------------- */

static void oclw__scan_free_tokens(oclw__scanner *s) {
    oclw__tokens *lists[] = {&s->code, &s->macros, &s->line, &s->stack};
    for (size_t i = 0; i < OCLW__COUNT(lists); i++) oclw__free(s->heap, lists[i]->items);
}

static void oclw__scan_free(oclw__scan *scan) {
    oclw__scanner *s = scan->state;
    memset(scan, 0, sizeof *scan);
    if (!s) return;
    oclw__free(s->heap, s->symbols);
    oclw__free(s->heap, s->ties);
    oclw__free(s->heap, s->slots);
    oclw__text_free(&s->spellings);
    oclw__free(s->heap, s);
}

static oclw_status oclw__scan_run(const oclw_allocator *heap, const oclw__scan_desc *desc,
                                  oclw__scan *scan) {
    memset(scan, 0, sizeof *scan);
    oclw__scanner *s = scan->state = OCLW__NEW(heap, oclw__scanner, 1);
    if (!s) return OCLW_ERROR_HOST_MEMORY;
    s->heap = heap;
    s->desc = desc;
    s->result = scan;
    s->spellings = oclw__text_new(heap);
    oclw__names_begin(s);
    if (!s->status) oclw__scan_program(s);
    if (!s->status) oclw__find_reach(s);
    if (!s->status && scan->uses_automatic) oclw__find_automatic(s);
    oclw__scan_free_tokens(s);
    oclw_status status = s->status;
    if (status) oclw__scan_free(scan);
    return status;
}

static uint32_t oclw__kernel_traits(const oclw__scanner *s, const char *kernel) {
    oclw__token name = oclw__symbol_find(s, kernel);
    if (!oclw__has_role(s, name, OCLW__IS_FUNCTION)) return s->all_traits;
    return s->symbols[name].traits | s->shared_traits;
}

static bool oclw__scan_may_cut(const oclw__scan *scan, const char *kernel) {
    return !(oclw__kernel_traits(scan->state, kernel) & OCLW__GROUPS);
}

static bool oclw__scan_names_local(const oclw__scan *scan, const char *kernel) {
    return (oclw__kernel_traits(scan->state, kernel) & OCLW__LOCAL) != 0;
}

static size_t oclw__scan_alignment(const oclw__scan *scan, const char *kernel) {
    uint32_t traits = oclw__kernel_traits(scan->state, kernel);
    size_t alignment = OCLW__WIDEST_ALIGNMENT;
    while (alignment > 1 && !(traits & alignment)) alignment /= 2;
    return alignment;
}
