/* -- Marks: bytes that must not pass for a result -------------------------------------------------
 *
 *     made by             the bytes          lifted by
 *     a refused call      are as they were   oclw_clear_error on that thread, or overwriting
 *     lost device work    are undefined      overwriting or discarding
 *
 * Marks may overlap, since each thread lifts only its own. Where there is no room for one more, an
 * old one is widened or left whole: a byte may be marked needlessly, but none is missed. Only this
 * file sets a mark. The root is locked. */

#define OCLW__MAX_MARKS 1024

static bool oclw__mark_append(oclw__root *root, oclw__mark mark) {
    if (root->mark_count >= OCLW__MAX_MARKS) return false;
    void *marks = oclw__outgrow(root->rt, root->marks, &root->first_mark, &root->mark_capacity,
                                root->mark_count + 1, sizeof mark);
    if (!marks) return false;
    root->marks = (oclw__mark *)marks;
    root->marks[root->mark_count++] = mark;
    return true;
}

static void oclw__mark_add(oclw__root *root, oclw__extent extent, uint64_t ticket) {
    OCLW_ASSERT(oclw__root_locked(root));
    if (extent.start == extent.end || root->retired || oclw__root_constant(root)) return;
    oclw__mark mark = {extent, ticket}, *marks = root->marks, *like = NULL;
    bool touches = false;
    for (size_t i = 0; i < root->mark_count && !touches; i++) {
        if (marks[i].ticket != ticket) continue;
        like = &marks[i];
        touches = like->at.start <= extent.end && extent.start <= like->at.end;
    }
    if (!touches && oclw__mark_append(root, mark)) return;
    if (!like) { /* A mark that stands for two threads is neither's to lift. */
        like = marks;
        like->ticket = 0;
    }
    like->at = oclw__hull(like->at, extent);
}

OCLW__COLD static void oclw__mark_lost(oclw__root *root, oclw__extent extent) {
    oclw__mark_add(root, extent, 0);
}

/* For what a call would have written. If placing has given up the old bytes, they are lost. */
OCLW__COLD static void oclw__mark_refused(oclw__root *root, oclw__extent extent) {
    oclw__mark_add(root, extent, root->unsaved ? 0 : oclw__ticket(root->rt));
}

/* The same for a call that was refused before it had locked the root. */
static void oclw__spoil_part(oclw__root *root, oclw__extent part) {
    oclw__root_lock(root);
    oclw__mark_refused(root, part);
    oclw__root_unlock(root);
}

static void oclw__spoil(oclw_buffer *buffer) {
    oclw__spoil_part(buffer->root, oclw__extent_of(buffer));
}

/* Takes the marks off bytes that have been overwritten or discarded. */
static void oclw__marks_lift(oclw__root *root, oclw__extent extent) {
    for (size_t i = root->mark_count; i--;) {
        oclw__mark before = root->marks[i], after = before;
        if (!oclw__overlap(before.at, extent)) continue;
        before.at.end = extent.start;
        after.at.start = extent.end;
        bool has_before = before.at.start < before.at.end,
             has_after = after.at.start < after.at.end;
        if (has_before && has_after && !oclw__mark_append(root, after)) continue;
        root->marks[i] = has_before ? before : has_after ? after : root->marks[--root->mark_count];
    }
}

/* Fails if any of the bytes is marked. Marks whose thread has cleared its error are dropped on the
 * way. */
OCLW__COLD static oclw_status oclw__marks_check(oclw__root *root, oclw__extent extent) {
    oclw__mark *marks = root->marks, found = OCLW__ZERO;
    for (size_t i = root->mark_count; i--;) {
        if (!oclw__overlap(marks[i].at, extent)) continue;
        if (marks[i].ticket && !oclw__ticket_stands(root->rt, marks[i].ticket))
            marks[i] = marks[--root->mark_count];
        else if (!found.at.end || found.ticket)
            found = marks[i];
    }
    if (!found.at.end) return OCLW_OK;
    oclw__text text = oclw__text_new(&oclw__malloc);
    char part[64] = "it";
    if (!oclw__is_whole(root, found.at))
        snprintf(part, sizeof part, "bytes %zu to %zu", (size_t)found.at.start,
                 (size_t)found.at.end - 1);
    oclw__text_print(
        &text, "cannot read " OCLW__ROOT ": a command that should have written %s %s",
        OCLW__ROOT_ARGS(root), part,
        found.ticket ? "failed; overwrite it, or call oclw_clear_error on the thread that ran it"
                     : "was lost; overwrite or discard it");
    oclw__print_cause(&text, root->rt, found.ticket);
    return oclw__fail_text(root->rt, OCLW_ERROR_STALE, &text);
}
