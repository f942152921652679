/* -- Making buffers: allocated, shared, wrapped and sliced ------------------------------------- */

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
    slice->element = buffer->element;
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

OCLW_API oclw_buffer_info oclw_buffer_query(oclw_buffer *buffer) {
    oclw_buffer_info none = OCLW__ZERO;
    if (OCLW__ENTER(buffer)) return none;
    oclw_buffer_info info = {buffer->root->rt, &buffer->root->whole, buffer->offset, buffer->size};
    return info;
}

OCLW_API void oclw_buffer_mark(oclw_buffer *buffer) {
    if (!OCLW__ENTER(buffer)) oclw__spoil(buffer);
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
