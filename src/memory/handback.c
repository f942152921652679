/* -- Handing bytes back to the host or their owner, and freeing buffers ------------------------ */

static oclw_status oclw__access_known(oclw_runtime *rt, oclw_access access) {
    if (access == OCLW_READ_WRITE || access == OCLW_READ || access == OCLW_OVERWRITE)
        return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "%d is no oclw_access; pass OCLW_READ, OCLW_READ_WRITE or OCLW_OVERWRITE",
                      (int)access);
}

/* Makes the bytes ready for the host's own use. The root is locked. */
static oclw_status oclw__hand_to_host(const oclw__claim *claim, const char *reason) {
    OCLW__TRY(oclw__root_available(claim->root));
    OCLW__TRY(oclw__claim_allowed(claim));
    oclw_status status = oclw__ready_on_host(claim, reason);
    /* If that failed, the bytes will lack the host's writes. */
    if (status && claim->writes) oclw__mark_refused(claim->root, claim->at);
    return !status && claim->reads ? oclw__readable(claim->root, claim->at) : status;
}

OCLW_API void *oclw_buffer_host(oclw_buffer *buffer, oclw_access access) {
    if (OCLW__ENTER_BUFFER(buffer) || oclw__access_known(buffer->root->rt, access)) return NULL;
    oclw__root *root = buffer->root;
    /* NULL would read as failure, and an empty wrap may be of NULL. */
    if (!buffer->size)
        return root->kind == OCLW__WRAPPED && root->host ? root->host + buffer->offset
                                                         : (void *)buffer;
    oclw__claim claim = oclw__claim_of(buffer, access);
    oclw__root_lock(root);
    oclw_status status = oclw__hand_to_host(&claim, "oclw_buffer_host");
    if (!status && !claim.reads) status = oclw__check_undefined(root, claim.at, NULL, NULL);
    void *bytes = status ? NULL : root->host + buffer->offset;
    oclw__root_unlock(root);
    return bytes;
}

OCLW_API oclw_status oclw_buffer_discard(oclw_buffer *buffer) {
    OCLW__TRY(OCLW__ENTER_BUFFER(buffer));
    oclw__root *root = buffer->root;
    oclw__claim claim = oclw__claim_of(buffer, OCLW_OVERWRITE);
    oclw__root_lock(root);
    oclw_status status = oclw__root_available(root);
    if (!status) status = oclw__claim_allowed(&claim);
    if (!status) status = oclw__state_prepare(root, claim.at);
    if (!status && buffer->size) {
        oclw__state_write(root, claim.at, OCLW__NOBODY, oclw__no_use);
        oclw__marks_lift(root, claim.at);
    }
    oclw__root_unlock(root);
    return status ? status : oclw__check_discarded(buffer);
}

/* Hands the user's array or adopted object back, with the newest bytes, and its owner may then
 * change it. The root is locked. */
static oclw_status oclw__hand_back(oclw_buffer *buffer, const char *reason) {
    oclw__root *root = buffer->root;
    if (!buffer->size || root->retired) return OCLW_OK;
    OCLW__TRY(oclw__root_available(root));
    oclw__claim claim =
        oclw__claim_of(buffer, oclw__root_constant(root) ? OCLW_READ : OCLW_READ_WRITE);
    claim.reads = false;
    if (root->kind == OCLW__ADOPTED) {
        oclw__block *block = oclw__block_next(root, root->home, NULL);
        oclw__command fetch;
        OCLW__TRY(oclw__fetch_command(block, &fetch));
        fetch.record.reason = reason;
        oclw_status status = oclw__block_refresh(&claim, block, &fetch, false);
        status = oclw__first(status, oclw__users_wait_all(&block->users));
        oclw__state_sweep(root);
        if (!status) status = oclw__state_prepare(root, claim.at);
        if (!status) oclw__state_write(root, claim.at, oclw__holder(root->home), oclw__no_use);
        return status;
    }

    oclw_status status = oclw__ready_on_host(&claim, reason);
    if (!status || !claim.writes) return status;
    /* The user may refill the array all the same. So the host becomes the only holder anyway, and
     * what did not arrive is marked. */
    oclw__extent rest = claim.at;
    for (oclw__gap gap; oclw__state_gap(root, rest, OCLW__HOST, NULL, &gap);
         rest.start = gap.at.end)
        oclw__mark_lost(root, gap.at);
    if (!oclw__state_prepare(root, claim.at))
        oclw__state_write(root, claim.at, OCLW__HOST, oclw__no_use);
    return status;
}

static oclw_status oclw__root_finish(oclw__root *root) {
    bool was_on_device = root->finished;
    for (size_t i = 0; i < root->rt->device_count && root->whole.size; i++)
        was_on_device =
            was_on_device || oclw__state_has_some(root, oclw__extent_of(&root->whole), i + 1);
    OCLW__TRY(oclw__hand_back(&root->whole, "oclw_finish"));
    root->finished = was_on_device && !oclw__root_constant(root);
    return OCLW_OK;
}

/* Lets go of all memory but the struct. The root is locked. */
static oclw_status oclw__root_retire(oclw__root *root) {
    oclw_runtime *rt = root->rt;
    oclw_status status = OCLW_OK;
    if (root->mapped) { /* Intel's runtime and PoCL 7.1 never free SVM that is still mapped. */
        oclw__command unhindered;
        status = oclw__fetch_command(root->wrap, &unhindered);
        if (!status) status = oclw__svm_hand_over(root, unhindered.queue);
    }
    root->retired = true;
    if (root->host) status = oclw__first(status, oclw__users_wait_all(&root->host_users));
    for (size_t i = 0; i < rt->device_count; i++)
        while (root->blocks[i])
            status = oclw__first(status,
                                 oclw__block_release(root, (oclw__block *)root->blocks[i]->owner));
    if (root->pin.mem) oclw__pin_release(&root->pin);
    if (root->kind == OCLW__SHARED && root->host) oclw__cl.SVMFree(root->home->context, root->host);
    if (root->host_allocation) oclw__free(&rt->heap, root->host_allocation);
    if (!root->span.owner) return status;
    oclw__lock(&rt->lock);
    if (root->kind == OCLW__ADOPTED)
        oclw__span_remove(&rt->adopted, &root->span);
    else
        oclw__array_remove(rt, &root->span);
    oclw__unlock(&rt->lock);
    return status;
}

/* The root's mutex is held. If it is resident, a steady launch may have the slice by name. */
static void oclw__slice_close(oclw_buffer *slice) {
    oclw__root *root = slice->root;
    bool resident = oclw__root_resident(root);
    if (resident) oclw__lock(&root->residence.queue->lock);
    slice->opens = 0;
    if (resident) oclw__unlock(&root->residence.queue->lock);
    root->slice_count--;
    oclw__list_remove(&root->slices, &slice->link);
}

/* Counts one free of a handle; the last closes it. The root's mutex is held, and the caller drops a
 * closed handle. */
static oclw_status oclw__buffer_close(oclw_buffer *buffer, const char *reason) {
    oclw__root *root = buffer->root;
    if (buffer->is_slice) oclw__slice_close(buffer);
    /* While the whole is open, that moves no bytes, and leaves the root resident. */
    if (buffer->is_slice && root->whole.opens) return OCLW_OK;
    if (oclw__root_resident(root)) oclw__root_recall(root);
    oclw_status status = OCLW_OK;
    if (oclw__is_external(root)) {
        status = oclw__hand_back(buffer, reason);
        if (!status && !root->retired) status = oclw__readable(root, oclw__extent_of(buffer));
    }
    if (!buffer->is_slice) buffer->opens--;
    if (root->whole.opens || root->retired) return status;
    if (!root->slices.first) return oclw__first(status, oclw__root_retire(root));
    if (root->kind != OCLW__WRAPPED) return status;
    /* Slices are left, but the array may be about to go. */
    status = oclw__first(status, oclw__users_wait_all(&root->host_users));
    oclw_status unsaved = oclw__block_save(root, root->wrap, reason);
    return oclw__first(status, unsaved ? unsaved : oclw__unwrap(root));
}

static oclw_status oclw__buffer_free(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    oclw_status status;
    oclw__lock(&root->mutex);
    bool was_open = buffer->opens != 0;
    if (!was_open)
        status = OCLW__FAIL(root->rt, OCLW_ERROR_INVALID, "cannot free " OCLW__ROOT " twice",
                            OCLW__ROOT_ARGS(root));
    else
        status = root->loans ? oclw__root_available(root)
                             : oclw__buffer_close(buffer, "oclw_buffer_free");
    bool closed = was_open && !buffer->opens;
    oclw__unlock(&root->mutex);
    if (closed) oclw__buffer_drop(buffer);
    return status;
}

OCLW_API oclw_status oclw_buffer_free(oclw_buffer *buffer) {
    if (!buffer) return oclw_error_status();
    OCLW__TRY(OCLW__ENTER(buffer));
    if (!buffer->owned) return oclw__buffer_free(buffer);
    return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID,
                      "cannot free " OCLW__ROOT
                      ": a kernel owns it; it goes with the kernel's program",
                      OCLW__ROOT_ARGS(buffer->root));
}

/* For a root that nothing else can reach: one that was never published, or any in oclw_close. */
static void oclw__root_destroy(oclw__root *root) {
    oclw_runtime *rt = root->rt;
    oclw__root_lock(root);
    if (!root->retired) (void)oclw__root_retire(root);
    oclw__root_unlock(root);
    for (oclw__link *link = root->slices.first, *next; link; link = next) {
        next = link->next;
        oclw__free(&rt->heap, link);
    }
    oclw__lock(&rt->lock);
    oclw__list_remove(&rt->roots, &root->whole.link);
    oclw__unlock(&rt->lock);
    oclw__root_empty(root);
    oclw__mutex_destroy(&root->mutex);
    oclw__free(&rt->heap, root);
}
