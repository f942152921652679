/* -- The calls that read, write, copy and fill buffers ----------------------------------------- */

/* Starts an asynchronous call: clears its event, and never returns NULL, which would mean
 * blocking. */
static const oclw_command_desc *oclw__async(const oclw_command_desc *desc) {
    static const oclw_command_desc defaults = OCLW__ZERO;
    if (desc && desc->event) *desc->event = NULL;
    return desc ? desc : &defaults;
}

/* Moves a rectangle from a buffer or image, or with `writes` to one. */
static oclw_status oclw__exchange(const char *call, oclw_buffer *buffer, bool writes,
                                  const oclw_rect *rect, const void *host,
                                  const oclw_command_desc *desc) {
    OCLW__TRY(oclw__enter_buffer(buffer, call));
    oclw__transfer transfer = OCLW__ZERO;
    (writes ? &transfer.to : &transfer.from)->buffer = buffer;
    (writes ? &transfer.from : &transfer.to)->host =
        (unsigned char *)(uintptr_t)host; /* NOLINT(performance-no-int-to-ptr) */
    return oclw__transfer_run(&transfer, call, rect, desc);
}

static oclw_status oclw__copy_rect(const char *call, oclw_buffer *to, oclw_buffer *from,
                                   const oclw_rect *rect, const oclw_command_desc *desc) {
    desc = oclw__async(desc);
    OCLW__TRY(oclw__enter(to, call));
    if (!from) {
        oclw__spoil(to);
        return oclw__fail_null_in(to->root->rt, call, "from");
    }
    if (to->image && from->image &&
        memcmp(&to->image->format, &from->image->format, sizeof(cl_image_format)) != 0)
        return OCLW__FAIL(to->root->rt, OCLW_ERROR_INVALID,
                          "cannot copy between images of different formats; convert in a kernel");
    if (to->root->rt != from->root->rt)
        return oclw__fail_foreign(from->root->rt, "a buffer or image");
    oclw__transfer transfer = OCLW__ZERO;
    transfer.from.buffer = from;
    transfer.to.buffer = to;
    return oclw__transfer_run(&transfer, call, rect, desc);
}

static oclw_rect oclw__line(size_t from, size_t to, size_t size) {
    oclw_rect rect = {oclw_1d(size), {{from, 0, 0}, 0, 0}, {{to, 0, 0}, 0, 0}};
    return rect;
}

OCLW_API oclw_status oclw_buffer_read(oclw_buffer *buffer, size_t offset, size_t size, void *to) {
    oclw_rect line = oclw__line(offset, 0, size);
    return oclw__exchange(__func__, buffer, false, &line, to, NULL);
}

OCLW_API oclw_status oclw_buffer_write(oclw_buffer *buffer, size_t offset, size_t size,
                                       const void *from) {
    oclw_rect line = oclw__line(0, offset, size);
    return oclw__exchange(__func__, buffer, true, &line, from, NULL);
}

OCLW_API oclw_status oclw_buffer_read_async(oclw_buffer *buffer, size_t offset, size_t size,
                                            void *to, const oclw_command_desc *desc) {
    oclw_rect line = oclw__line(offset, 0, size);
    return oclw__exchange(__func__, buffer, false, &line, to, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_write_async(oclw_buffer *buffer, size_t offset, size_t size,
                                             const void *from, const oclw_command_desc *desc) {
    oclw_rect line = oclw__line(0, offset, size);
    return oclw__exchange(__func__, buffer, true, &line, from, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_read_rect(oclw_buffer *buffer, const oclw_rect *rect, void *to) {
    return oclw__exchange(__func__, buffer, false, rect, to, NULL);
}

OCLW_API oclw_status oclw_buffer_write_rect(oclw_buffer *buffer, const oclw_rect *rect,
                                            const void *from) {
    return oclw__exchange(__func__, buffer, true, rect, from, NULL);
}

OCLW_API oclw_status oclw_buffer_read_rect_async(oclw_buffer *buffer, const oclw_rect *rect,
                                                 void *to, const oclw_command_desc *desc) {
    return oclw__exchange(__func__, buffer, false, rect, to, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_write_rect_async(oclw_buffer *buffer, const oclw_rect *rect,
                                                  const void *from, const oclw_command_desc *desc) {
    return oclw__exchange(__func__, buffer, true, rect, from, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_copy(oclw_buffer *to, size_t to_offset, oclw_buffer *from,
                                      size_t from_offset, size_t size,
                                      const oclw_command_desc *desc) {
    oclw_rect line = oclw__line(from_offset, to_offset, size);
    return oclw__copy_rect(__func__, to, from, &line, desc);
}

OCLW_API oclw_status oclw_buffer_copy_rect(oclw_buffer *to, oclw_buffer *from,
                                           const oclw_rect *rect, const oclw_command_desc *desc) {
    return oclw__copy_rect(__func__, to, from, rect, desc);
}

static oclw_status oclw__fill(const char *call, oclw_buffer *buffer, const oclw_rect *rect,
                              const void *pattern, size_t pattern_size,
                              const oclw_command_desc *desc) {
    if (!pattern)
        return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID, "%s was given nothing to fill with",
                          call);
    oclw__transfer transfer = OCLW__ZERO;
    transfer.to.buffer = buffer;
    transfer.pattern = pattern;
    transfer.pattern_size = pattern_size;
    return oclw__transfer_run(&transfer, call, rect, desc);
}

OCLW_API oclw_status oclw_buffer_fill(oclw_buffer *buffer, size_t offset, size_t size,
                                      const void *pattern, size_t pattern_size,
                                      const oclw_command_desc *desc) {
    desc = oclw__async(desc);
    OCLW__TRY(OCLW__ENTER(buffer));
    OCLW__TRY(oclw__range_inside(buffer, "fill", offset, size));
    if (!pattern_size || 128 % pattern_size || offset % pattern_size || size % pattern_size)
        return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID,
                          "cannot fill %zu bytes at offset %zu of " OCLW__ROOT
                          " with a pattern of %zu: "
                          "its size must be a power of two up to 128 that divides both",
                          size, offset, OCLW__ROOT_ARGS(buffer->root), pattern_size);
    oclw_rect line = oclw__line(0, offset, size);
    return oclw__fill(__func__, buffer, &line, pattern, pattern_size, desc);
}

OCLW_API oclw_status oclw_buffer_prefetch(oclw_buffer *buffer, const oclw_command_desc *desc) {
    desc = oclw__async(desc);
    OCLW__TRY(OCLW__ENTER(buffer));
    oclw__root *root = buffer->root;
    if (!buffer->size) return oclw__do_nothing(root->rt, desc);
    oclw_command_desc placed = *desc;
    OCLW__TRY(oclw__svm_queue(buffer, &placed));
    oclw__need need;
    oclw__claim claim;
    oclw__operation op;
    oclw__operation_init(&op, &need, &claim, 0);
    oclw__command_describe(&op.command, "prefetch", __func__, 0);
    oclw__operation_need(&op, buffer, oclw__claim_of(buffer, OCLW_READ), NULL, NULL);
    oclw_status status = oclw__operation_begin(&op, root->rt, &placed);
    if (!status) status = oclw__command_marker(&op.command); /* Beginning has done the work. */
    return oclw__operation_end(&op, status, desc->event);
}

OCLW_API oclw_buffer *(oclw_buffer_from_copy)(oclw_runtime *rt, const void *data, size_t size) {
    oclw_buffer *buffer = OCLW__ENTER(rt) ? NULL : oclw_buffer_alloc(rt, size);
    oclw_rect line = oclw__line(0, 0, size);
    if (!buffer || !oclw__exchange(__func__, buffer, true, &line, data, NULL)) return buffer;
    (void)oclw__buffer_free(buffer);
    return NULL;
}
