/* -- Handles: making roots, and keeping the structs for as long as anything holds them --------- */

/* A launch must tell a handle from an earlier one that had its address. Only whole buffers from
 * oclw_buffer_alloc do without a serial, as one is as good as another of its size and type. */
static void oclw__buffer_number(oclw_buffer *buffer) {
    buffer->serial = oclw__atomic_add(&buffer->root->rt->serials, 1);
}

/* The root is in no list until it is published. Its first stretch and its table of blocks are in
 * the same allocation. */
static oclw__root *oclw__root_new(oclw_runtime *rt, oclw__root_kind kind, size_t size) {
    size_t stretch_size = oclw__stretch_size(rt);
    oclw__root *root = (oclw__root *)oclw__alloc(
        &rt->heap, 1, sizeof *root + stretch_size + rt->device_count * sizeof(oclw__span *));
    if (!root) {
        oclw__fail_memory(rt, "the record of a buffer");
        return NULL;
    }
    root->whole.root = root;
    root->whole.size = size;
    root->whole.opens = root->whole.holds = 1;
    root->rt = rt;
    root->kind = kind;
    if (kind != OCLW__ALLOCATED) oclw__buffer_number(&root->whole);
    root->blocks = (oclw__span **)(void *)((char *)(root + 1) + stretch_size);
    root->writes = &root->first_write;
    root->marks = &root->first_mark;
    root->write_capacity = root->mark_capacity = 1;
    oclw__users_clear(&root->host_users, rt);
    oclw__mutex_init(&root->mutex);
    oclw__state_init(root);
    return root;
}

/* Frees the root's bookkeeping, but not the struct. Its memory goes in oclw__root_retire. */
static void oclw__root_empty(oclw__root *root) {
    oclw__stretches_free(root, root->stretches);
    if (root->spares) oclw__stretches_free(root, root->spares);
    if (root->marks != &root->first_mark) oclw__free(&root->rt->heap, root->marks);
    if (root->writes != &root->first_write) oclw__free(&root->rt->heap, root->writes);
    root->mark_count = root->write_count = 0;
    oclw__users_clear(&root->host_users, root->rt);
    if (root->label) oclw__free(&root->rt->heap, root->label);
    root->image.label = root->label = NULL;
}

static oclw_buffer *oclw__root_publish(oclw__root *root) {
    oclw__lock(&root->rt->lock);
    oclw__list_add(&root->rt->roots, &root->whole.link);
    oclw__unlock(&root->rt->lock);
    return &root->whole;
}

static void oclw__buffer_hold(oclw_buffer *buffer) {
    oclw__lock(&buffer->root->rt->lock);
    buffer->holds++;
    oclw__unlock(&buffer->root->rt->lock);
}

/* Undoes one hold. The last frees the struct, and a slice's then lets go of its root. */
static void oclw__buffer_drop(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    oclw_runtime *rt = root->rt;
    oclw__lock(&rt->lock);
    bool last_of_slice = buffer->is_slice && !--buffer->holds;
    bool last_of_root = (!buffer->is_slice || last_of_slice) && !--root->whole.holds;
    if (last_of_root) oclw__list_remove(&rt->roots, &root->whole.link);
    oclw__unlock(&rt->lock);
    if (last_of_slice && !oclw__check_keep(buffer)) oclw__free(&rt->heap, buffer);
    if (!last_of_root) return;
    oclw__root_empty(root);
    if (oclw__check_keep(&root->whole)) return;
    oclw__mutex_destroy(&root->mutex);
    oclw__free(&rt->heap, root);
}

/* The first step of a public call on a buffer or image. */
static oclw_status oclw__enter_buffer(const oclw_buffer *buffer, const char *call) {
    OCLW__TRY(oclw__enter(buffer, call));
    return oclw__check_handle(buffer, call);
}

#define OCLW__ENTER_BUFFER(buffer) oclw__enter_buffer(buffer, __func__)

/* Whether a kernel could reach the same memory through both. Const arrays may overlap. Adopted
 * objects may be parts of one buffer, stand for one of OpenGL's, or lie over an array that is in
 * use otherwise. */
static inline bool oclw__roots_may_alias(const oclw__root *a, const oclw__root *b) {
    return a == b || oclw__overlap(a->array, b->array) ||
           (a->parent && (a->parent == b->parent || oclw__gl_may_alias(a, b)));
}

/* Visits each root that is not retired, holding only that root's lock. `users_memory` picks the
 * wrapped and adopted ones. Returns the first failure. */
static oclw_status oclw__each_root(oclw_runtime *rt, bool users_memory,
                                   oclw_status (*visit)(oclw__root *)) {
    oclw_status status = OCLW_OK;
    for (oclw__root *root = NULL, *next;; root = next) {
        oclw__lock(&rt->lock);
        next = (oclw__root *)(root ? root->whole.link.next : rt->roots.first);
        while (next && users_memory && !oclw__is_external(next))
            next = (oclw__root *)next->whole.link.next;
        if (next) next->whole.holds++;
        oclw__unlock(&rt->lock);
        if (root) oclw__buffer_drop(&root->whole);
        if (!next) return status;
        oclw__root_lock(next);
        if (!next->retired) status = oclw__first(status, visit(next));
        oclw__root_unlock(next);
    }
}
