/* -- Pending writes: which bytes of a root to mark if a command turns out to be lost --------------
 *
 * A write is noted when it is submitted, and forgotten once it is known to be done, or its bytes
 * have been replaced. The root is locked. */

static const oclw__use oclw__no_use = OCLW__ZERO;

static void oclw__writes_prune(oclw__root *root) {
    size_t kept = 0;
    for (size_t i = 0; i < root->write_count; i++)
        if (oclw__use_fate(root->writes[i].use) != OCLW__DONE)
            root->writes[kept++] = root->writes[i];
    root->write_count = kept;
}

/* Sees that so many more writes fit. It grows the list unless pruning frees half of it, so that
 * each write is looked at about twice. */
static bool oclw__writes_reserve(oclw__root *root, size_t more) {
    if (root->write_count + more <= root->write_capacity) return true;
    oclw__writes_prune(root);
    void *writes = oclw__outgrow(root->rt, root->writes, &root->first_write, &root->write_capacity,
                                 2 * root->write_count + more, sizeof(oclw__write));
    if (writes) root->writes = (oclw__write *)writes;
    return root->write_count + more <= root->write_capacity;
}

static void oclw__writes_append(oclw__root *root, oclw__write write) {
    if (oclw__writes_reserve(root, 1))
        root->writes[root->write_count++] = write;
    else
        root->writes_missed = true;
}

/* For bytes that the host has overwritten or discarded. */
static void oclw__writes_forget(oclw__root *root, oclw__extent extent) {
    size_t count = root->write_count;
    if (count && oclw__use_fate(root->writes[count - 1].use) == OCLW__DONE)
        oclw__writes_prune(root);
    for (size_t i = 0; i < root->write_count;) {
        oclw__write *writes = root->writes, old = writes[i];
        if (!oclw__overlap(old.at, extent)) {
            i++;
            continue;
        }
        writes[i] = writes[--root->write_count];
        oclw__write before = {{old.at.start, extent.start}, old.use},
                    after = {{extent.end, old.at.end}, old.use};
        if (before.at.start < before.at.end) oclw__writes_append(root, before);
        if (after.at.start < after.at.end) oclw__writes_append(root, after);
        if (!oclw__covers(extent, old.at)) i = 0; /* Appending may have pruned the list. */
    }
}

/* Notes a write; a use with no queue is the host's. It replaces earlier writes that it covers,
 * since it follows them and is lost if they are. */
OCLW__INLINE void oclw__writes_note(oclw__root *root, oclw__extent extent, oclw__use use) {
    oclw__write write = {extent, use}, *writes = root->writes;
    if (oclw__is_whole(root, extent)) {
        *writes = write;
        root->write_count = use.queue != NULL;
        root->writes_missed = false;
    } else if (!use.queue) {
        oclw__writes_forget(root, extent);
    } else if (root->write_count && oclw__covers(extent, writes[root->write_count - 1].at)) {
        writes[root->write_count - 1] = write;
    } else {
        oclw__writes_append(root, write);
    }
}
