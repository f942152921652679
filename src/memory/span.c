/* -- Extents, and sets of them that do not overlap ------------------------------------------------
 *
 * A set is a treap whose priorities are hashes of the starts, so it is balanced in any order of
 * use. */

/* The bytes from `start` up to `end`: offsets in a buffer, or addresses on the host. */
typedef struct {
    uintptr_t start, end;
} oclw__extent;

static inline oclw__extent oclw__extent_at(uintptr_t start, size_t size) {
    oclw__extent extent = {start, start + size};
    return extent;
}

static inline size_t oclw__extent_size(oclw__extent extent) { return extent.end - extent.start; }

static inline bool oclw__covers(oclw__extent outer, oclw__extent inner) {
    return outer.start <= inner.start && inner.end <= outer.end;
}

static inline bool oclw__overlap(oclw__extent a, oclw__extent b) {
    return a.start < b.end && b.start < a.end;
}

/* The two must overlap. */
static oclw__extent oclw__intersection(oclw__extent a, oclw__extent b) {
    oclw__extent both = {OCLW__MAX(a.start, b.start), OCLW__MIN(a.end, b.end)};
    return both;
}

/* The smallest extent that covers both, with any gap between them. */
static oclw__extent oclw__hull(oclw__extent a, oclw__extent b) {
    oclw__extent hull = {OCLW__MIN(a.start, b.start), OCLW__MAX(a.end, b.end)};
    return hull;
}

/* A member of a set. It is a field of the object that it stands for, its owner. */
typedef struct oclw__span {
    struct oclw__span *below, *above;
    oclw__extent at;
    void *owner;
} oclw__span;

/* The owner of a span that overlaps the extent, or NULL. */
static inline void *oclw__span_find(const oclw__span *tree, oclw__extent extent) {
    while (tree && !oclw__overlap(tree->at, extent))
        tree = extent.start < tree->at.start ? tree->below : tree->above;
    return tree ? tree->owner : NULL;
}

/* The owner of the first span that ends after `position`, or NULL. */
static void *oclw__span_after(const oclw__span *tree, uintptr_t position) {
    void *found = NULL;
    for (; tree; tree = tree->at.end > position ? tree->below : tree->above)
        if (tree->at.end > position) found = tree->owner;
    return found;
}

static oclw__span **oclw__span_toward(oclw__span *node, const oclw__span *span) {
    return span->at.start < node->at.start ? &node->below : &node->above;
}

static void oclw__span_add(oclw__span **tree, oclw__span *span, oclw__extent at, void *owner) {
    span->at = at;
    span->owner = owner;
    while (*tree && oclw__mix((*tree)->at.start) > oclw__mix(span->at.start))
        tree = oclw__span_toward(*tree, span);

    /* What hung here is split into the two sides of the new span. */
    oclw__span **below = &span->below, **above = &span->above;
    for (oclw__span *node = *tree; node; node = *oclw__span_toward(node, span)) {
        if (node->at.start < span->at.start) {
            *below = node;
            below = &node->above;
        } else {
            *above = node;
            above = &node->below;
        }
    }
    *below = *above = NULL;
    *tree = span;
}

static void oclw__span_remove(oclw__span **tree, const oclw__span *span) {
    while (*tree != span) tree = oclw__span_toward(*tree, span);

    /* Its two sides are merged in its place. */
    oclw__span *below = span->below, *above = span->above;
    while (below && above) {
        oclw__span **side =
            oclw__mix(below->at.start) > oclw__mix(above->at.start) ? &below : &above;
        *tree = *side;
        tree = oclw__span_toward(*side, span);
        *side = *tree;
    }
    *tree = below ? below : above;
}
