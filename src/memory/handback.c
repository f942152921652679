/* -- Handing bytes back to the host or their owner, and freeing buffers ------------------------ */

static oclw_status oclw__access_known(oclw_runtime *rt, oclw_access access) {
    if (access == OCLW_READ_WRITE || access == OCLW_READ || access == OCLW_OVERWRITE)
        return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "%d is no oclw_access; pass OCLW_READ, OCLW_READ_WRITE or OCLW_OVERWRITE",
                      (int)access);
}

/* Acquires for the host's own use of the bytes. The root is locked. */
static oclw_status oclw__hand_to_host(const oclw__claim *claim, const char *reason) {
    OCLW__TRY(oclw__root_unlent(claim->root));
    OCLW__TRY(oclw__claim_allowed(claim));
    oclw_status status = oclw__acquire_host(claim, reason);
    if (status && claim->writes) claim->root->spoiled = true; /* It will lack the host's writes. */
    return !status && claim->reads ? oclw__root_readable(claim->root) : status;
}

OCLW_API void *oclw_buffer_host(oclw_buffer *buffer, oclw_access access) {
    if (OCLW__ENTER(buffer) || oclw__access_known(buffer->root->rt, access)) return NULL;
    oclw__root *root = buffer->root;
    /* NULL would read as failure, and an empty wrap may be of NULL. */
    if (!buffer->size)
        return root->kind == OCLW__WRAPPED && root->host ? root->host + buffer->offset
                                                         : (void *)buffer;
    oclw__claim claim = oclw__claim_of(buffer, access);
    oclw__lock(&root->lock);
    oclw_status status = oclw__hand_to_host(&claim, "oclw_buffer_host");
    if (!status && !claim.reads && root->rt->check) status = oclw__poison(buffer, NULL, NULL);
    void *bytes = status ? NULL : root->host + buffer->offset;
    oclw__unlock(&root->lock);
    return bytes;
}

/* No valid bit can say that SVM or a part of a root is undefined, so OCLW_CHECK poisons it now. */
static oclw_status oclw__check_undefined(oclw_buffer *buffer) {
    oclw_runtime *rt = buffer->root->rt;
    if (!rt->check || oclw__gated(rt)) return OCLW_OK;
    return oclw_buffer_host(buffer, OCLW_OVERWRITE) ? OCLW_OK : oclw__failure();
}

OCLW_API oclw_status oclw_buffer_discard(oclw_buffer *buffer) {
    OCLW__TRY(OCLW__ENTER(buffer));
    oclw__root *root = buffer->root;
    oclw__claim claim = oclw__claim_of(buffer, OCLW_OVERWRITE);
    oclw__lock(&root->lock);
    oclw_status status = oclw__root_unlent(root);
    if (!status) status = oclw__claim_allowed(&claim);
    if (!status && !claim.keeps) {
        oclw__undefine(root);
        root->spoiled = false;
    }
    oclw__unlock(&root->lock);
    OCLW__TRY(status);
    return claim.keeps || root->kind == OCLW__SHARED ? oclw__check_undefined(buffer) : OCLW_OK;
}

/* Brings the newest bytes back to an adopted object, which its owner may then change. */
static oclw_status oclw__return_adopted(const oclw__claim *claim, const char *reason) {
    oclw__root *root = claim->root;
    oclw__command command = OCLW__ZERO;
    command.record.reason = reason;
    command.queue = oclw__own_queue(root->home, OCLW__DEFAULT);
    if (!command.queue) return oclw__failure();
    oclw_status status = oclw__acquire(claim, &command, false);
    oclw__users *users = &root->copies[root->home->index].block->users;
    status = oclw__first(status, oclw__users_wait(users, true));
    oclw__root_sweep(root);
    if (!status) oclw__commit(claim, root->home, command.use);
    return oclw__command_end(&command, status, NULL);
}

/* The user may refill the array even if this fails, so the host's bytes count from here on. */
static oclw_status oclw__return_array(const oclw__claim *claim, const char *reason) {
    oclw__root *root = claim->root;
    oclw_status status = oclw__acquire_host(claim, reason);
    if (!status || !claim->writes) return status;
    root->spoiled = root->spoiled || !root->host_valid;
    oclw__invalidate(root);
    root->host_valid = true;
    return status;
}

/* Hands the user's array or object back, with the newest bytes. The root is locked. */
static oclw_status oclw__root_return(oclw__root *root, const char *reason) {
    oclw__claim claim = {root, false, !oclw__root_constant(root), true, 0};
    if (!root->whole.size) return OCLW_OK;
    OCLW__TRY(oclw__root_unlent(root));
    if (root->kind == OCLW__ADOPTED) return oclw__return_adopted(&claim, reason);
    return root->kind == OCLW__WRAPPED ? oclw__return_array(&claim, reason) : OCLW_OK;
}

static oclw_status oclw__root_finish(oclw__root *root) {
    bool was_on_device = root->finished || oclw__valid_copy(root, NULL);
    OCLW__TRY(oclw__root_return(root, "oclw_finish"));
    root->finished = was_on_device && !oclw__root_constant(root);
    return OCLW_OK;
}

/* Lets go of all memory but the struct. The root is locked. */
static oclw_status oclw__root_retire(oclw__root *root) {
    oclw_runtime *rt = root->rt;
    oclw_status status = oclw__svm_unmap(root);
    status = oclw__first(status, oclw__users_wait(&root->host_users, true));
    for (size_t i = 0; i < rt->device_count; i++)
        status = oclw__first(status, oclw__copy_release(root, &root->copies[i]));
    if (root->kind == OCLW__SHARED) oclw__cl.SVMFree(root->home->context, root->host);
    oclw__free(&rt->heap, root->host_allocation);
    root->retired = true;
    if (!root->span.owner) return status;
    oclw__lock(&rt->lock);
    oclw__span_remove(&rt->wraps, &root->span);
    oclw__unlock(&rt->lock);
    return status;
}

/* Frees a handle once. The root is locked, and the caller drops the handle if it is then closed. */
static oclw_status oclw__buffer_close(oclw_buffer *buffer, const char *reason) {
    oclw__root *root = buffer->root;
    oclw_status status = OCLW_OK;
    /* While the whole is open, freeing a slice must not cost a download and an upload. */
    if (!buffer->is_slice || !root->whole.opens) {
        status = oclw__root_return(root, reason);
        if (!status && (root->kind == OCLW__WRAPPED || root->kind == OCLW__ADOPTED))
            status = oclw__root_readable(root);
    }
    if (--buffer->opens) return status;
    if (buffer->is_slice) {
        root->slice_count--;
        oclw__list_remove(&root->slices, &buffer->link);
    }
    if (!root->whole.opens && !root->slices.first)
        return oclw__first(status, oclw__root_retire(root));
    if (root->kind != OCLW__WRAPPED || root->whole.opens) return status;
    /* Slices are left, but the array may be about to go. */
    status = oclw__first(status, oclw__users_wait(&root->host_users, true));
    return oclw__first(status, oclw__unwrap(root, NULL));
}

static oclw_status oclw__buffer_free(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    oclw__lock(&root->lock);
    bool refused = !buffer->opens || root->loans;
    oclw_status status = oclw__root_unlent(root);
    if (!buffer->opens)
        status = OCLW__FAIL(root->rt, OCLW_ERROR_INVALID, "cannot free " OCLW__ROOT " twice",
                            OCLW__ROOT_ARGS(root));
    if (!refused) status = oclw__buffer_close(buffer, "oclw_buffer_free");
    bool closed = !refused && !buffer->opens;
    oclw__unlock(&root->lock);
    if (closed) oclw__buffer_drop(buffer);
    return status;
}

OCLW_API oclw_status oclw_buffer_free(oclw_buffer *buffer) {
    OCLW__TRY(OCLW__ENTER(buffer));
    if (!buffer->owned) return oclw__buffer_free(buffer);
    return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID,
                      "cannot free " OCLW__ROOT
                      ": a kernel owns it; it goes with the kernel's program",
                      OCLW__ROOT_ARGS(buffer->root));
}

/* For oclw_close: nothing runs any more, and nothing else holds the root. */
static void oclw__root_destroy(oclw__root *root) {
    oclw_runtime *rt = root->rt;
    if (!root->retired) (void)oclw__root_retire(root);
    for (oclw__link *link = root->slices.first, *next; link; link = next) {
        next = link->next;
        oclw__free(&rt->heap, link);
    }
    oclw__list_remove(&rt->roots, &root->whole.link);
    oclw__root_delete(root);
}
