/* -- Making, handing back and freeing buffers ---------------------------------------------------
 */

/* Whether some device could hold it. */
static oclw_status oclw__size_allowed(oclw_runtime *rt, size_t size) {
    cl_ulong limit = 0;
    for (size_t i = 0; i < rt->device_count; i++)
        limit = OCLW__MAX(limit, rt->devices[i].info->max_allocation);
    if (size <= limit) return OCLW_OK;
    return OCLW__FAIL(
        rt, OCLW_ERROR_LIMIT,
        "cannot allocate %zu bytes: the devices' largest allocation is %llu bytes; wrap "
        "an array and use oclw_launch_parts",
        size, (unsigned long long)limit);
}

OCLW_API oclw_buffer *oclw_buffer_alloc(oclw_runtime *rt, size_t size) {
    if (OCLW__ENTER(rt) || oclw__size_allowed(rt, size)) return NULL;
    oclw__root *root = oclw__root_new(rt, OCLW__ALLOCATED, size);
    return root ? oclw__root_publish(root) : NULL;
}

/* Gives a new root its one block for good. */
static oclw_buffer *oclw__root_settle_on(oclw__root *root, oclw_device *device, cl_mem mem) {
    oclw__shape shape = oclw__root_shape(root);
    oclw__block *block = oclw__block_new(device, mem, OCLW__FOREIGN, &shape);
    if (!block) return NULL;
    root->home = device;
    root->copies[device->index].block = block;
    root->copies[device->index].valid = true;
    if (root->kind == OCLW__SHARED) root->wrap = block;
    block->untouched = root->kind == OCLW__ADOPTED; /* It may be a wrap of its owner's. */
    return oclw__root_publish(root);
}

/* No valid bit can say that SVM or a part of a root is undefined, so OCLW_CHECK poisons it at once.
 */
static oclw_status oclw__check_undefined(oclw_buffer *buffer) {
    oclw_runtime *rt = buffer->root->rt;
    if (!rt->check || oclw__atomic_get(&rt->gates)) return OCLW_OK;
    return oclw_buffer_host(buffer, OCLW_OVERWRITE) ? OCLW_OK : oclw__failure();
}

OCLW_API oclw_buffer *oclw_buffer_alloc_svm(oclw_device *device, size_t size) {
    if (OCLW__ENTER(device)) return NULL;
    oclw_runtime *rt = device->rt;
    if (!device->info->has_svm) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_UNSUPPORTED,
                         "cannot allocate shared virtual memory on %s: it has none; see "
                         "oclw_device_info.has_svm",
                         device->info->name);
        return NULL;
    }
    if (!size) return oclw_buffer_alloc(rt, 0);
    if (oclw__size_allowed(rt, size) || oclw__device_context(device)) return NULL;
    oclw__root *root = oclw__root_new(rt, OCLW__SHARED, size);
    if (!root) return NULL;

    /* A buffer over SVM is the same memory, so transfers and arguments need no code of their own.
     * Besides, on NVIDIA a parameter that was once given an address never takes a buffer again. */
    cl_int error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    void *svm = oclw__cl.SVMAlloc(device->context, CL_MEM_READ_WRITE, size, 0);
    if (!svm && oclw__make_room(device, error))
        svm = oclw__cl.SVMAlloc(device->context, CL_MEM_READ_WRITE, size, 0);
    cl_mem mem =
        svm ? oclw__cl.CreateBuffer(device->context, CL_MEM_USE_HOST_PTR, size, svm, &error) : NULL;
    root->host = (unsigned char *)svm;
    if (mem && oclw__root_settle_on(root, device, mem)) {
        (void)oclw__check_undefined(&root->whole); /* The runtime keeps a failure. */
        return &root->whole;
    }
    if (!mem)
        (void)OCLW__FAIL_CL(device, error, "allocate %zu bytes of shared virtual memory", size);
    if (svm) oclw__cl.SVMFree(device->context, svm);
    oclw__root_delete(root);
    return NULL;
}

/* Counts one more wrap of a root that the new one, `twin`, overlaps. Leaves *buffer NULL if another
 * thread has freed it meanwhile. */
static oclw_status oclw__wrap_again(oclw__root *root, oclw__root *twin, oclw_buffer **buffer) {
    if (root->retired) return OCLW_OK;
    oclw__shape shape = oclw__root_shape(root), twin_shape = oclw__root_shape(twin);
    if (root->host != twin->host || root->whole.size != twin->whole.size ||
        memcmp(&shape, &twin_shape, sizeof shape) != 0 ||
        root->image.row_pitch != twin->image.row_pitch)
        return OCLW__FAIL(
            root->rt, OCLW_ERROR_OVERLAP,
            "cannot wrap %zu bytes at %p: they overlap " OCLW__ROOT " at %p; wrap the "
            "whole array once, and take parts of it with oclw_buffer_slice",
            twin->whole.size, (void *)twin->host, OCLW__ROOT_ARGS(root), (void *)root->host);
    if (oclw__root_constant(root) && !oclw__root_constant(twin)) {
        oclw__claim claim = {root, false, true, true, 0}; /* The host may write it from now on. */
        OCLW__TRY(oclw__root_unlent(root));
        OCLW__TRY(oclw__unwrap(root, NULL));
        OCLW__TRY(oclw__acquire_host(&claim, "oclw_buffer_wrap"));
        oclw__atomic_add(&root->constant, -1);
    }
    if (!root->whole.opens++) oclw__buffer_hold(&root->whole);
    *buffer = &root->whole;
    return OCLW_OK;
}

/* Publishes a new root over an array, or deletes it in favour of the one that wraps it already. */
static oclw_buffer *oclw__root_wrap(oclw__root *root, const void *host, bool constant) {
    oclw_runtime *rt = root->rt;
    size_t size = root->whole.size;
    root->host = (unsigned char *)(uintptr_t)host; /* NOLINT(performance-no-int-to-ptr) */
    root->host_valid = true;
    oclw__atomic_add(&root->constant, constant);
    if (!size) return oclw__root_publish(root);

    oclw_buffer *buffer = NULL;
    oclw_status status = OCLW_OK;
    if (!host || size > UINTPTR_MAX - (uintptr_t)host)
        status = OCLW__FAIL(rt, host ? OCLW_ERROR_RANGE : OCLW_ERROR_INVALID,
                            "cannot wrap %zu bytes: %s", size,
                            host ? "the size overflows the address space" : "the array is NULL");
    while (!status && !buffer) {
        oclw__lock(&rt->lock);
        oclw__span *span = oclw__span_find(rt->wraps, host, size);
        oclw__root *other = span ? (oclw__root *)span->owner : NULL;
        if (other) {
            other->whole.holds++;
        } else {
            oclw__span_add(&rt->wraps, &root->span, host, size, root);
            oclw__list_add(&rt->roots, &root->whole.link);
        }
        oclw__unlock(&rt->lock);
        if (!other) return &root->whole;
        oclw__lock(&other->lock);
        status = oclw__wrap_again(other, root, &buffer);
        oclw__unlock(&other->lock);
        oclw__buffer_drop(&other->whole);
    }
    oclw__root_delete(root);
    return buffer;
}

OCLW_API oclw_buffer *oclw_buffer_wrap(oclw_runtime *rt, void *host, size_t size) {
    oclw__root *root = OCLW__ENTER(rt) ? NULL : oclw__root_new(rt, OCLW__WRAPPED, size);
    return root ? oclw__root_wrap(root, host, false) : NULL;
}

OCLW_API oclw_buffer *oclw_buffer_wrap_const(oclw_runtime *rt, const void *host, size_t size) {
    oclw__root *root = OCLW__ENTER(rt) ? NULL : oclw__root_new(rt, OCLW__WRAPPED, size);
    return root ? oclw__root_wrap(root, host, true) : NULL;
}

static oclw_status oclw__range_inside(const oclw_buffer *buffer, const char *verb, size_t offset,
                                      size_t size) {
    if (offset <= buffer->size && size <= buffer->size - offset) return OCLW_OK;
    return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_RANGE,
                      "cannot %s %zu bytes at offset %zu: that is outside %s%s, which has %zu",
                      verb, size, offset, buffer->is_slice ? "a slice of " : "",
                      oclw__root_name(buffer->root), buffer->size);
}

OCLW_API oclw_buffer *oclw_buffer_slice(oclw_buffer *buffer, size_t offset, size_t size) {
    if (OCLW__ENTER(buffer) || oclw__range_inside(buffer, "slice", offset, size)) return NULL;
    oclw__root *root = buffer->root;
    oclw_runtime *rt = root->rt;
    oclw_buffer *slice = OCLW__NEW(&rt->heap, oclw_buffer, 1);
    if (!slice) {
        oclw__fail_memory(rt, "the record of a slice");
        oclw__spoil(buffer); /* A command that is given the NULL cannot tell what to mark. */
        return NULL;
    }
    slice->root = root;
    slice->offset = buffer->offset + offset;
    slice->size = size;
    slice->is_slice = true;
    slice->opens = slice->holds = 1;
    oclw__buffer_hold(&root->whole);
    oclw__lock(&root->lock);
    oclw__list_add(&root->slices, &slice->link);
    root->slice_count++;
    oclw__unlock(&root->lock);
    return slice;
}

OCLW_API size_t oclw_buffer_size(const oclw_buffer *buffer) {
    return OCLW__ENTER(buffer) ? 0 : buffer->size;
}

OCLW_API oclw_status oclw_buffer_label(oclw_buffer *buffer, const char *label) {
    OCLW__TRY(OCLW__ENTER(buffer));
    oclw__root *root = buffer->root;
    char *copy = label ? oclw__copy_string(&root->rt->heap, label) : NULL;
    if (label && !copy) return oclw__fail_memory(root->rt, "a label");
    oclw__lock(&root->lock);
    oclw__free(&root->rt->heap, root->label);
    root->label = copy;
    oclw__unlock(&root->lock);
    return OCLW_OK;
}

static oclw_status oclw__access_known(oclw_runtime *rt, oclw_access access) {
    if (access == OCLW_READ_WRITE || access == OCLW_READ || access == OCLW_OVERWRITE)
        return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "%d is no oclw_access", (int)access);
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
    oclw_status status = oclw__users_wait(&root->host_users, true);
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
                      "cannot free " OCLW__ROOT ": a kernel owns it",
                      OCLW__ROOT_ARGS(buffer->root));
}

/* Pins a wrapped array for transfers to and from parts of it, where that speeds them up. The wrap
 * that does so takes no device memory until a command uses it. */
static void oclw__buffer_pin(oclw_buffer *buffer, oclw_device *device) {
    oclw__root *root = buffer->root;
    oclw__lock(&root->lock);
    if (device->quirks.wraps_pin && !root->wrap && root->host_valid && !root->loans &&
        root->whole.size >= OCLW__WRAP_AT_ONCE && oclw__may_wrap(root, device) &&
        !oclw__host_pin(device, root->host, root->whole.size))
        (void)oclw__wrap(root, device, NULL);
    oclw__unlock(&root->lock);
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
