/* -- Patches: changes to the text that keep every line in its place ---------------------------- */

typedef enum { OCLW__BEFORE, OCLW__INSTEAD, OCLW__AFTER } oclw__patch_side;

/* Starts a patch at a token. Its text is all that oclw__patch_print adds before the next one. */
static void oclw__patch_begin(oclw__scanner *s, const oclw__tokens *list, const oclw__token *at,
                              oclw__patch_side side) {
    oclw__scan *scan = s->result;
    const oclw__spot *place = &list->places[at - list->items];
    oclw__patch patch = {place->file, side == OCLW__AFTER ? place->end : place->start,
                         side == OCLW__BEFORE ? place->start : place->end, scan->patch_text.size,
                         0};
    if (OCLW__SCAN_ROOM(s, oclw__patch, scan->patches, scan->patch_count, s->patch_capacity))
        scan->patches[scan->patch_count++] = patch;
}

OCLW__PRINTF(2, 3)
static void oclw__patch_print(oclw__scanner *s, const char *format, ...) {
    oclw__scan *scan = s->result;
    if (s->status) return;
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&scan->patch_text, format, args);
    va_end(args);
    oclw__patch *patch = &scan->patches[scan->patch_count - 1];
    patch->text_size = scan->patch_text.size - patch->text;
    if (scan->patch_text.failed) s->status = OCLW_ERROR_HOST_MEMORY;
}

static int oclw__patch_order(const void *first, const void *second) {
    const oclw__patch *a = (const oclw__patch *)first, *b = (const oclw__patch *)second;
    if (a->file != b->file) return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    if (a->end != b->end) return a->end < b->end ? -1 : 1;
    return (a->text > b->text) - (a->text < b->text);
}
