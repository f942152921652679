/* -- Sets of address ranges that do not overlap ---------------------------------------------------
 *
 * A treap whose priorities are hashes of the addresses, so it is balanced in any order of use. */

typedef struct oclw__span {
    struct oclw__span *below, *above;
    uintptr_t start, end;
    void *owner;
} oclw__span;

/* A span that overlaps the range, or NULL. */
static oclw__span *oclw__span_find(oclw__span *tree, const void *memory, size_t size) {
    uintptr_t start = (uintptr_t)memory;
    while (tree && (start >= tree->end || start + size <= tree->start))
        tree = start < tree->start ? tree->below : tree->above;
    return tree;
}

static oclw__span **oclw__span_toward(oclw__span *node, const oclw__span *span) {
    return span->start < node->start ? &node->below : &node->above;
}

static void oclw__span_add(oclw__span **tree, oclw__span *span, const void *memory, size_t size,
                           void *owner) {
    span->start = (uintptr_t)memory;
    span->end = span->start + size;
    span->owner = owner;
    while (*tree && oclw__mix((*tree)->start) > oclw__mix(span->start))
        tree = oclw__span_toward(*tree, span);

    /* What hung here is split into the two sides of the new span. */
    oclw__span **below = &span->below, **above = &span->above;
    for (oclw__span *node = *tree; node;) {
        oclw__span ***side = node->start < span->start ? &below : &above;
        **side = node;
        *side = oclw__span_toward(node, span);
        node = **side;
    }
    *below = *above = NULL;
    *tree = span;
}

static void oclw__span_remove(oclw__span **tree, const oclw__span *span) {
    while (*tree != span) tree = oclw__span_toward(*tree, span);

    /* Its two sides are merged in its place. */
    oclw__span *below = span->below, *above = span->above;
    while (below && above) {
        oclw__span **side = oclw__mix(below->start) > oclw__mix(above->start) ? &below : &above;
        *tree = *side;
        tree = oclw__span_toward(*side, span);
        *side = *tree;
    }
    *tree = below ? below : above;
}
