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

/* Gives a new SVM or adopted root a block on its home for good. Takes over `mem`. */
static oclw__block *oclw__root_settle(oclw__root *root, cl_mem mem) {
    oclw__spec spec = oclw__root_spec(root);
    oclw__block *block = oclw__block_new(root->home, mem, &spec);
    if (!block) return NULL;
    oclw__root_lock(root);
    oclw__block_attach(root, block, oclw__extent_of(&root->whole), 0);
    oclw__state_write(root, block->span.at, oclw__holder(root->home), oclw__no_use);
    oclw__root_unlock(root);
    if (root->kind == OCLW__SHARED) root->wrap = block;
    block->untouched = root->kind == OCLW__ADOPTED; /* It may be a wrap of its owner's. */
    return block;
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
    root->home = device;
    if (!mem)
        (void)OCLW__FAIL_CL(device, error, "allocate %zu bytes of shared virtual memory", size);
    if (!mem || !oclw__root_settle(root, mem)) {
        oclw__root_destroy(root);
        return NULL;
    }
    (void)oclw__check_discarded(oclw__root_publish(root)); /* The runtime keeps a failure. */
    return &root->whole;
}

static bool oclw__same_array(const oclw__root *a, const oclw__root *b) {
    if (a->host != b->host || a->whole.size != b->whole.size) return false;
    oclw__spec first = oclw__root_spec(a), second = oclw__root_spec(b);
    return a->image.row_pitch == b->image.row_pitch && oclw__same_spec(&first, &second);
}

/* The root that keeps a new one from wrapping its array: one that overlaps it, unless both are
 * const; or else one of the very same array. rt->lock is held. */
static oclw__root *oclw__array_rival(oclw__root *wanted) {
    oclw__root *same = NULL;
    for (const oclw__span *span = NULL;
         (span = oclw__array_next(wanted->rt, wanted->array, span)) != NULL;) {
        oclw__root *other = (oclw__root *)span->owner;
        if (oclw__same_array(other, wanted))
            same = other;
        else if (!oclw__root_constant(other) || !oclw__root_constant(wanted))
            return other;
    }
    return same;
}

/* Whoever wraps an array again may have changed it, so the devices' copies of what the host has are
 * dropped. Bytes that only a device has stay the newest. */
static oclw_status oclw__array_renew(oclw__root *root, bool constant) {
    oclw_runtime *rt = root->rt;
    bool was_constant = oclw__root_constant(root);
    if (root->loans) return was_constant && !constant ? oclw__root_available(root) : OCLW_OK;
    oclw__state_sweep(root);
    if (was_constant && !constant) {
        OCLW__TRY(oclw__unwrap(root));
        OCLW__TRY(oclw__users_wait_all(&root->host_users));
        /* Another thread may just have wrapped some of the array. */
        oclw__lock(&rt->lock);
        bool alone = oclw__array_next(rt, root->array, NULL) == &root->span &&
                     !oclw__array_next(rt, root->array, &root->span);
        if (alone) oclw__atomic_set(&root->constant, false);
        oclw__unlock(&rt->lock);
        if (!alone)
            return OCLW__FAIL(rt, OCLW_ERROR_OVERLAP,
                              "cannot wrap " OCLW__ROOT
                              " for writing: a const wrap overlaps it; free that first",
                              OCLW__ROOT_ARGS(root));
    } else if (was_constant && root->wrap && root->wrap->device->info->unified_memory) {
        /* An upload might write to read-only pages, so the wrap is made anew. While commands may
         * be waiting to read the array, it cannot have changed. */
        if (oclw__users_gated(&root->wrap->users)) return OCLW_OK;
        OCLW__TRY(oclw__unwrap(root));
    }
    oclw__state_trust(root, OCLW__HOST);
    /* If it was freed, it may be another array by now. */
    if (!root->whole.opens) oclw__marks_lift(root, oclw__extent_of(&root->whole));
    return OCLW_OK;
}

/* Decides what becomes of a root that is in the place of a new one, `wanted`. The same array or
 * adopted object reopens it. If it can be retired instead, that makes way. Anything else fails. The
 * root is locked. */
static oclw_status oclw__root_again(oclw__root *root, oclw__root *wanted) {
    if (root->kind == OCLW__ADOPTED) {
        oclw__state_trust(root, oclw__holder(root->home)); /* Its owner may have changed it. */
    } else if (oclw__same_array(root, wanted)) {
        OCLW__TRY(oclw__array_renew(root, oclw__root_constant(wanted)));
    } else if (!root->whole.opens && !root->loans &&
               oclw__state_has(root, oclw__extent_of(&root->whole), OCLW__HOST)) {
        /* The buffer was freed and only slices keep the root, so its array has probably been freed
         * too. Those slices fail from now on. */
        return oclw__root_retire(root);
    } else {
        return OCLW__FAIL(root->rt, OCLW_ERROR_OVERLAP,
                          "cannot wrap %zu bytes at %p: they overlap " OCLW__ROOT
                          " at %p; wrap both as const, or the "
                          "whole array once, and take parts of it with oclw_buffer_slice",
                          wanted->whole.size, (void *)wanted->host, OCLW__ROOT_ARGS(root),
                          (void *)root->host);
    }
    if (root->whole.opens++) return OCLW_OK;
    root->whole.element = OCLW_TYPE_OTHER;
    oclw__buffer_hold(&root->whole);
    return OCLW_OK;
}

/* Publishes a new root at `place` among the arrays or adopted objects. Two roots over the same
 * memory would not see each other's writes. So if there is one already, that is returned, and the
 * new one destroyed, as it is on failure. */
static oclw_buffer *oclw__root_enter(oclw__root *root, oclw__extent place) {
    oclw_runtime *rt = root->rt;
    for (;;) {
        oclw__lock(&rt->lock);
        bool adopted = root->kind == OCLW__ADOPTED;
        oclw__root *other =
            adopted ? (oclw__root *)oclw__span_find(rt->adopted, place) : oclw__array_rival(root);
        if (other)
            other->whole.holds++;
        else if (adopted)
            oclw__span_add(&rt->adopted, &root->span, place, root);
        else
            root->unwrappable = oclw__array_add(rt, &root->span, place, root);
        if (!other) oclw__list_add(&rt->roots, &root->whole.link);
        oclw__unlock(&rt->lock);
        if (!other) return &root->whole;

        oclw__root_lock(other);
        oclw_status status = other->retired ? OCLW_OK : oclw__root_again(other, root);
        bool gone = other->retired; /* It has made way, or has just been freed. */
        oclw__root_unlock(other);
        oclw__buffer_drop(&other->whole);
        if (gone && !status) continue;
        oclw__root_destroy(root);
        return status ? NULL : &other->whole;
    }
}

/* Takes over a new root, which is NULL if that has failed, and gives it its array. */
static oclw_buffer *oclw__root_wrap(oclw__root *root, const void *host, bool constant) {
    if (!root) return NULL;
    size_t size = root->whole.size;
    root->host = (unsigned char *)(uintptr_t)host; /* NOLINT(performance-no-int-to-ptr) */
    oclw__atomic_set(&root->constant, constant);
    if (!size) return oclw__root_publish(root);
    root->array = oclw__extent_at((uintptr_t)host, size);
    if (host && root->array.start < root->array.end) return oclw__root_enter(root, root->array);
    (void)OCLW__FAIL(root->rt, host ? OCLW_ERROR_RANGE : OCLW_ERROR_INVALID,
                     "cannot wrap %zu bytes: %s", size,
                     host ? "the size overflows the address space" : "the array is NULL");
    oclw__root_destroy(root);
    return NULL;
}

OCLW_API oclw_buffer *(oclw_buffer_wrap)(oclw_runtime *rt, void *host, size_t size) {
    if (OCLW__ENTER(rt)) return NULL;
    return oclw__root_wrap(oclw__root_new(rt, OCLW__WRAPPED, size), host, false);
}

OCLW_API oclw_buffer *(oclw_buffer_wrap_const)(oclw_runtime *rt, const void *host, size_t size) {
    if (OCLW__ENTER(rt)) return NULL;
    return oclw__root_wrap(oclw__root_new(rt, OCLW__WRAPPED, size), host, true);
}

/* An array that is wrapped with two types at once is checked against neither. Other threads read
 * the fields with no lock, so a wrap of the same type must not store to them. */
OCLW_API oclw_buffer *oclw__buffer_typed(oclw_buffer *buffer, oclw_type element, size_t lanes) {
    if (!buffer || OCLW__ENTER_BUFFER(buffer)) return NULL;
    oclw__root_lock(buffer->root);
    bool wrapped_twice = buffer->opens > 1;
    if (wrapped_twice && buffer->element != element) element = OCLW_TYPE_OTHER;
    if (!element || (wrapped_twice && buffer->lanes != lanes)) lanes = 0;
    if (buffer->element != element) buffer->element = element;
    if (buffer->lanes != lanes) buffer->lanes = lanes;
    oclw__root_unlock(buffer->root);
    return buffer;
}

OCLW_API oclw_buffer *oclw_buffer_typed(oclw_buffer *buffer, oclw_type element) {
    if (!buffer || OCLW__ENTER_BUFFER(buffer)) return NULL;
    if ((unsigned)element > OCLW_TYPE_DOUBLE) {
        (void)OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID,
                         "cannot give a buffer the type %d; use an OCLW_TYPE_ value", (int)element);
        return NULL;
    }
    return oclw__buffer_typed(buffer, element, 0);
}

static oclw_status oclw__range_inside(const oclw_buffer *buffer, const char *verb, size_t offset,
                                      size_t size) {
    if (offset <= buffer->size && size <= buffer->size - offset) return OCLW_OK;
    return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_RANGE,
                      "cannot %s %zu bytes at offset %zu: that is outside %s%s, which has %zu",
                      verb, size, offset, buffer->is_slice ? "a slice of " : "",
                      oclw__root_name(buffer->root), buffer->size);
}

/* Returns NULL for a slice that could not be made. A command that is then given that NULL cannot
 * tell what to mark, so the mark is made here: on the part of the slice that lies in the buffer, or
 * on the whole buffer if none does. */
static oclw_buffer *oclw__slice_failed(oclw_buffer *buffer, size_t offset, size_t size) {
    oclw__extent part = oclw__extent_of(buffer);
    if (offset < buffer->size)
        part = oclw__extent_at(part.start + offset, OCLW__MIN(size, buffer->size - offset));
    oclw__spoil_part(buffer->root, part);
    return NULL;
}

/* With `image`, the slice is an image over its bytes, and keeps a copy of the desc. */
static oclw_buffer *oclw__slice_new(oclw_buffer *buffer, size_t offset, size_t size,
                                    const oclw_image_desc *image) {
    oclw__root *root = buffer->root;
    oclw_runtime *rt = root->rt;
    oclw_buffer *slice =
        (oclw_buffer *)oclw__alloc(&rt->heap, 1, sizeof *slice + (image ? sizeof *image : 0));
    if (!slice) {
        oclw__fail_memory(rt, "the record of a slice");
        return oclw__slice_failed(buffer, offset, size);
    }
    if (image) slice->image = (const oclw_image_desc *)memcpy(slice + 1, image, sizeof *image);
    slice->root = root;
    slice->offset = buffer->offset + offset;
    slice->size = size;
    slice->is_slice = true;
    slice->element = image ? OCLW_TYPE_OTHER : buffer->element;
    slice->lanes = image ? 0 : buffer->lanes;
    slice->opens = slice->holds = 1;
    oclw__buffer_number(slice);
    oclw__buffer_hold(&root->whole);
    oclw__lock(&root->mutex);
    oclw__list_add(&root->slices, &slice->link);
    root->slice_count++;
    oclw__unlock(&root->mutex);
    return slice;
}

OCLW_API oclw_buffer *oclw_buffer_slice(oclw_buffer *buffer, size_t offset, size_t size) {
    if (OCLW__ENTER_BUFFER(buffer)) return NULL;
    if (oclw__range_inside(buffer, "slice", offset, size))
        return oclw__slice_failed(buffer, offset, size);
    return oclw__slice_new(buffer, offset, size, NULL);
}

OCLW_API size_t oclw_buffer_size(const oclw_buffer *buffer) {
    return OCLW__ENTER(buffer) ? 0 : buffer->size;
}

OCLW_API oclw_buffer_info oclw_buffer_query(oclw_buffer *buffer) {
    oclw_buffer_info none = OCLW__ZERO;
    if (OCLW__ENTER(buffer)) return none;
    oclw__root *root = buffer->root;
    oclw_buffer_info info = {root->rt,        &root->whole,  buffer->offset,           buffer->size,
                             buffer->element, buffer->lanes, oclw__root_constant(root)};
    return info;
}

OCLW_API void oclw_buffer_mark(oclw_buffer *buffer) {
    if (!OCLW__ENTER(buffer)) oclw__spoil(buffer);
}

OCLW_API oclw_status oclw_buffer_label(oclw_buffer *buffer, const char *label) {
    OCLW__TRY(OCLW__ENTER_BUFFER(buffer));
    oclw__root *root = buffer->root;
    char *copy = label ? oclw__copy_string(&root->rt->heap, label) : NULL;
    if (label && !copy) return oclw__fail_memory(root->rt, "a label");
    oclw__root_lock(root);
    oclw__free(&root->rt->heap, root->label);
    root->label = copy;
    oclw__root_unlock(root);
    return OCLW_OK;
}
