/* Finds the address ranges that overlap a given one, among any number, in logarithmic time: a treap
 * ordered by start, in which each node knows the furthest end below it. */
#include "internal.h"

range range_of(memory *owner, const void *start) {
    uintptr_t first = (uintptr_t)start;
    return (range){.start = first, .end = first + owner->size, .owner = owner};
}

static uint64_t priority(const range *node) {
    uint64_t bits = (uintptr_t)node * UINT64_C(0x9E3779B97F4A7C15);
    return (bits ^ (bits >> 29)) * UINT64_C(0xBF58476D1CE4E5B9);
}

static bool is_after(const range *a, const range *b) {
    return a->start != b->start ? a->start > b->start : (uintptr_t)a > (uintptr_t)b;
}

static range *refresh(range *node) {
    node->subtree_end = node->end;
    for (int side = 0; side < 2; side++) {
        const range *child = node->child[side];
        if (child && child->subtree_end > node->subtree_end) node->subtree_end = child->subtree_end;
    }
    return node;
}

void ranges_insert(range **tree, range *node) {
    range *top = *tree;
    if (!top) {
        *tree = refresh(node);
        return;
    }
    int side = is_after(node, top);
    ranges_insert(&top->child[side], node);
    range *child = top->child[side];
    if (priority(child) > priority(top)) {
        top->child[side] = child->child[!side];
        child->child[!side] = refresh(top);
        top = child;
    }
    *tree = refresh(top);
}

static range *merge(range *before, range *after) {
    if (!before || !after) return before ? before : after;
    if (priority(before) > priority(after)) {
        before->child[1] = merge(before->child[1], after);
        return refresh(before);
    }
    after->child[0] = merge(before, after->child[0]);
    return refresh(after);
}

void ranges_remove(range **tree, range *node) {
    range *top = *tree;
    if (top == node) {
        *tree = merge(node->child[0], node->child[1]);
    } else if (top) {
        ranges_remove(&top->child[is_after(node, top)], node);
        refresh(top);
    }
}

void ranges_visit(range *tree, uintptr_t start, uintptr_t end,
                  void (*visit)(memory *found, void *data), void *data) {
    if (!tree || tree->subtree_end <= start) return;
    ranges_visit(tree->child[0], start, end, visit, data);
    if (tree->start >= end) return;
    if (tree->end > start) visit(tree->owner, data);
    ranges_visit(tree->child[1], start, end, visit, data);
}
