/* -- Patches: changes to the text that keep every line in its place ---------------------------- */

typedef enum { OCLW__BEFORE, OCLW__INSTEAD, OCLW__AFTER } oclw__patch_side;

/* Starts a patch at a token. Its text is all that is added to the result before the next one. */
static oclw__text *oclw__patch_in(oclw__scanner *s, const oclw__tokens *list, const oclw__token *at,
                                  oclw__patch_side side) {
    oclw__scan *scan = s->result;
    const oclw__spot *place = &list->places[at - list->items];
    oclw__patch patch = {place->file, place->start, place->end, scan->patch_text.size, 0};
    if (side == OCLW__BEFORE) patch.end = patch.start;
    if (side == OCLW__AFTER) patch.start = patch.end;
    if (OCLW__SCAN_ROOM(s, oclw__patch, scan->patches, scan->patch_count, s->patch_capacity))
        scan->patches[scan->patch_count++] = patch;
    return &scan->patch_text;
}

static oclw__text *oclw__patch_at(oclw__scanner *s, const oclw__token *at, oclw__patch_side side) {
    return oclw__patch_in(s, &s->code, at, side);
}

static int oclw__patch_order(const void *first, const void *second) {
    const oclw__patch *a = (const oclw__patch *)first, *b = (const oclw__patch *)second;
    if (a->file != b->file) return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    if (a->end != b->end) return a->end < b->end ? -1 : 1;
    return (a->text > b->text) - (a->text < b->text);
}

static void oclw__patches_end(oclw__scan *scan) {
    for (size_t i = scan->patch_count, end = scan->patch_text.size; i--;
         end = scan->patches[i].text)
        scan->patches[i].text_size = end - scan->patches[i].text;
    if (scan->patch_count)
        qsort(scan->patches, scan->patch_count, sizeof *scan->patches, oclw__patch_order);
}
