/* -- Reads, writes, copies and fills that the user asks for -------------------------------------
 */

/* What a call asks for, before it has been checked. */
typedef struct {
    const char *call;
    oclw_buffer *from, *to; /* NULL for the host's end */
    const void *host;
    oclw_rect rect;
    const void *pattern;
    size_t pattern_size;
    const oclw_command_desc *desc; /* NULL: the call blocks */
} oclw__request;

static const oclw_command_desc *oclw__async(const oclw_command_desc *desc) {
    static const oclw_command_desc defaults = OCLW__ZERO;
    if (desc && desc->event) *desc->event = NULL;
    return desc ? desc : &defaults;
}

/* The bytes from an end's first to its last. */
static bool oclw__end_extent(const oclw__transfer *transfer, const oclw__end *end, size_t *extent) {
    return oclw__mul_add(transfer->region[1] - 1, end->row_pitch, transfer->row_size, extent) &&
           oclw__mul_add(transfer->region[2] - 1, end->slice_pitch, *extent, extent);
}

static oclw_status oclw__pixels_inside(oclw__transfer *transfer, oclw__end *end,
                                       const oclw_rect_end *place, const char *call) {
    const oclw__root *root = end->buffer->root;
    for (unsigned d = 0; d < 3; d++) {
        size_t size = d < root->image.size.dims ? root->image.size.size[d] : 1;
        end->origin[d] = place->origin[d];
        if (place->origin[d] > size || transfer->region[d] > size - place->origin[d])
            return OCLW__FAIL(
                root->rt, OCLW_ERROR_RANGE,
                "%s cannot reach %zu pixels from %c = %zu: that is outside %s, which has %zu", call,
                transfer->region[d], (int)('x' + d), place->origin[d], oclw__root_name(root), size);
    }
    end->row_pitch = root->image.row_pitch;
    end->slice_pitch = root->image.slice_pitch;
    end->offset = end->origin[0] * root->pixel_size + end->origin[1] * end->row_pitch +
                  end->origin[2] * end->slice_pitch;
    return OCLW_OK;
}

/* Works out one end of a transfer that is not empty. */
static oclw_status oclw__end_resolve(oclw__transfer *transfer, oclw__end *end,
                                     const oclw_rect_end *place, const oclw__request *request) {
    const oclw__root *root = (request->from ? request->from : request->to)->root;
    if (end->buffer && transfer->is_image)
        return oclw__pixels_inside(transfer, end, place, request->call);

    size_t tight = 0, extent = 0, offset = 0;
    end->row_pitch = place->row_pitch ? place->row_pitch : transfer->row_size;
    bool fits = oclw__mul_add(end->row_pitch, transfer->region[1], 0, &tight);
    end->slice_pitch = place->slice_pitch ? place->slice_pitch : tight;
    fits = fits && oclw__end_extent(transfer, end, &extent) &&
           oclw__mul_add(place->origin[0], OCLW__MAX(root->pixel_size, 1), 0, &offset) &&
           oclw__mul_add(place->origin[1], end->row_pitch, offset, &offset) &&
           oclw__mul_add(place->origin[2], end->slice_pitch, offset, &offset);
    if (!fits || (!end->buffer && extent > SIZE_MAX - offset))
        return OCLW__FAIL(root->rt, OCLW_ERROR_RANGE,
                          "%s cannot reach its rectangle: a size overflows", request->call);
    if (end->row_pitch < transfer->row_size || end->slice_pitch < tight ||
        end->slice_pitch % end->row_pitch)
        return OCLW__FAIL(
            root->rt, OCLW_ERROR_RANGE,
            "%s cannot use pitches of %zu and %zu bytes: the first must hold a row of "
            "%zu, and the second be a multiple of it that holds %zu rows",
            request->call, end->row_pitch, end->slice_pitch, transfer->row_size,
            transfer->region[1]);
    if (end->buffer) {
        end->offset = end->buffer->offset + offset;
        return oclw__range_inside(end->buffer, end == &transfer->to ? "write" : "read", offset,
                                  extent);
    }
    if (!request->host) { /* Like a NULL buffer, it may stand for an earlier failure. */
        if (request->to) oclw__spoil(request->to);
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID, "%s was given NULL for the host's memory",
                          request->call);
    }
    end->host =
        (unsigned char *)(uintptr_t)request->host + offset; /* NOLINT(performance-no-int-to-ptr) */
    return OCLW_OK;
}

/* Whether two ends in one root may share a byte. */
static bool oclw__ends_overlap(const oclw__transfer *transfer) {
    size_t from = transfer->from.offset, to = transfer->to.offset;
    const oclw__end *first = from < to ? &transfer->from : &transfer->to;
    const oclw__end *second = from < to ? &transfer->to : &transfer->from;
    size_t gap = from < to ? to - from : from - to, extent = 0;
    (void)oclw__end_extent(transfer, first, &extent);
    if (gap >= extent) return false;
    if (first->row_pitch != second->row_pitch || first->slice_pitch != second->slice_pitch)
        return true;
    size_t x = gap % first->row_pitch, y = gap % first->slice_pitch;
    size_t plane = (transfer->region[1] - 1) * first->row_pitch + transfer->row_size;
    return !(x >= transfer->row_size && first->row_pitch - x >= transfer->row_size) &&
           !(y >= plane && first->slice_pitch - y >= plane);
}

/* Whether the host's end lies in the buffer's own array. */
static bool oclw__in_own_array(const oclw__transfer *transfer, const oclw__root *root) {
    const oclw__end *end = transfer->from.buffer ? &transfer->to : &transfer->from;
    size_t extent = 0;
    (void)oclw__end_extent(transfer, end, &extent);
    return end->host && (uintptr_t)end->host < root->span.end &&
           root->span.start < (uintptr_t)end->host + extent;
}

static oclw_status oclw__transfer_distinct(const oclw__transfer *transfer, const char *call) {
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    oclw__root *root = (from->buffer ? from : to)->buffer->root;
    bool same_pitches = from->row_pitch == to->row_pitch && from->slice_pitch == to->slice_pitch;
    bool clash;
    if (from->buffer && to->buffer)
        clash = to->buffer->root == root &&
                (oclw__ends_overlap(transfer) ||
                 (!same_pitches && transfer->region[1] * transfer->region[2] > 1));
    else /* Bytes may go to their own place in the array, which the specification allows. */
        clash = oclw__in_own_array(transfer, root) &&
                (!same_pitches ||
                 (from->buffer ? to->host - from->offset : from->host - to->offset) != root->host);
    if (!clash) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_OVERLAP,
                      "%s cannot move bytes within " OCLW__ROOT
                      ": the two ends overlap, or differ in pitch; go through another buffer",
                      call, OCLW__ROOT_ARGS(root));
}

/* Checks a request, and turns it into a transfer. An empty one has no bytes. */
static oclw_status oclw__transfer_resolve(oclw__transfer *transfer, oclw__request *request) {
    oclw__root *root = (request->from ? request->from : request->to)->root;
    oclw_runtime *rt = root->rt;
    oclw_rect *rect = &request->rect;
    if (request->to && request->to->root->rt != rt)
        return oclw__fail_foreign(rt, "a buffer or image");
    transfer->is_image = root->image.size.dims != 0;
    OCLW__TRY(oclw__range_expand(rt, "the rectangle", &rect->size, 1, rect->size.size));
    if (!rect->size.dims && !transfer->is_image)
        return OCLW__FAIL(rt, OCLW_ERROR_RANGE, "%s was given a rectangle with no size",
                          request->call);
    for (unsigned d = 0; d < 3; d++)
        transfer->region[d] = rect->size.dims || d >= root->image.size.dims
                                  ? rect->size.size[d]
                                  : root->image.size.size[d];
    transfer->from.buffer = request->from;
    transfer->to.buffer = request->to;
    transfer->pattern = request->pattern;
    transfer->pattern_size = request->pattern_size;
    if (!oclw__mul_add(transfer->region[0], OCLW__MAX(root->pixel_size, 1), 0, &transfer->row_size))
        transfer->row_size = SIZE_MAX;
    if (!transfer->region[0] || !transfer->region[1] || !transfer->region[2]) {
        transfer->row_size = 0;
        if (transfer->is_image) return OCLW_OK;
        if (request->from)
            OCLW__TRY(oclw__range_inside(request->from, "read", rect->from.origin[0], 0));
        return request->to ? oclw__range_inside(request->to, "write", rect->to.origin[0], 0)
                           : OCLW_OK;
    }
    if (!request->pattern)
        OCLW__TRY(oclw__end_resolve(transfer, &transfer->from, &rect->from, request));
    OCLW__TRY(oclw__end_resolve(transfer, &transfer->to, &rect->to, request));
    return oclw__transfer_distinct(transfer, request->call);
}

static oclw__claim oclw__end_claim(const oclw__transfer *transfer, const oclw__end *end) {
    oclw__root *root = end->buffer->root;
    bool writes = end == &transfer->to;
    bool whole = oclw__transfer_bytes(transfer) == oclw__root_shape(root).size;
    oclw__claim claim = {root, !writes, writes, !writes || !whole, 0};
    return claim;
}

/* Submits a transfer whole, or row by row where the driver would get its rectangle wrong. NVIDIA's
 * refuses some that lie near the end of a buffer and start in the middle of its rows. */
static oclw_status oclw__transfer_submit(const oclw__transfer *transfer, oclw__root *root,
                                         oclw__command *command) {
    const char *verb = command->record.name;
    size_t rows = transfer->is_image ? 1 : transfer->region[1] * transfer->region[2];
    bool with_host = !transfer->from.buffer || !transfer->to.buffer;
    if (rows == 1 || !with_host || !command->queue->device->quirks.bad_host_pitches) {
        command->record.label = root->label;
        cl_int error = oclw__submit_with_room(command, oclw__enqueue_transfer, transfer);
        if (error != CL_INVALID_VALUE || rows == 1)
            return oclw__submitted(root, command, error, verb);
    }
    for (size_t i = 0; i < rows; i++) {
        oclw__transfer row = oclw__transfer_row(transfer, i);
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &row, verb));
    }
    return OCLW_OK;
}

/* Submits a transfer, with what the driver needs done for its end in the user's memory, if any. */
static oclw_status oclw__transfer_with_host(oclw__transfer *transfer, oclw__root *root,
                                            oclw__command *command) {
    oclw_device *device = command->queue->device;
    const oclw__end *end = command->downloads ? &transfer->to : &transfer->from;
    size_t extent = 0;
    bool pinned = end->host && device->quirks.wraps_pin && oclw__host_pin(device, end->host, 1);
    bool late = end->host && !pinned && device->quirks.reads_land_late &&
                oclw__end_extent(transfer, end, &extent);
    if (late && !command->downloads) OCLW__TRY(oclw__landing_await(device, end->host, extent));
    OCLW__TRY(oclw__transfer_submit(transfer, root, command));
    late = late && command->downloads && !command->blocking &&
           oclw__transfer_bytes(transfer) < OCLW__LARGE;
    return late ? oclw__landing_note(command->use, end->host, extent) : OCLW_OK;
}

static oclw_status oclw__transfer_on_device(oclw__transfer *transfer, const char *call,
                                            const oclw_command_desc *desc,
                                            const oclw__command *options) {
    oclw__need needs[2];
    oclw__claim claims[2];
    oclw__operation op = OCLW__ZERO;
    op.command = *options;
    op.needs = needs;
    op.claims = claims;
    op.heavy = oclw__transfer_bytes(transfer) >= OCLW__LARGE;
    oclw__end *ends[] = {&transfer->from, &transfer->to};
    for (size_t i = 0; i < 2; i++) {
        if (!ends[i]->buffer) continue;
        oclw__claim claim = oclw__end_claim(transfer, ends[i]);
        /* A read into the array has the buffer to itself. */
        if (!transfer->to.buffer && oclw__in_own_array(transfer, claim.root)) claim.writes = true;
        oclw__operation_need(&op, ends[i]->buffer, claim, NULL, &ends[i]->mem);
    }
    oclw__root *root = needs[op.need_count - 1].claim.root;
    oclw__transfer_describe(transfer, &op.command, call);
    oclw_status status = oclw__operation_begin(&op, root->rt, desc);
    if (!status) status = oclw__transfer_with_host(transfer, root, &op.command);
    root->fetched = root->fetched || !transfer->to.buffer;
    return oclw__operation_end(&op, status, desc->event);
}

/* A blocking read or write goes to where the newest bytes are, so that only its range moves. */
static oclw_status oclw__transfer_blocking(oclw__transfer *transfer, const char *call) {
    bool reads = transfer->from.buffer != NULL;
    oclw__end *end = reads ? &transfer->from : &transfer->to;
    oclw__claim claim = oclw__end_claim(transfer, end);
    oclw__root *root = claim.root;
    oclw__command options = OCLW__ZERO;
    oclw_status status = OCLW_OK;
    options.blocking = true;

    oclw__lock(&root->lock);
    oclw__root_sweep(root);
    oclw__copy *copy = oclw__valid_copy(root, NULL);
    bool gated = oclw__atomic_get(&root->rt->gates) != 0; /* The default queue may be stuck. */
    bool on_host = copy ? reads && root->host_valid : root->host || gated;
    if (on_host) {
        status = oclw__hand_to_host(&claim, call);
        if (!status) end->host = root->host + end->offset;
        if (!status) oclw__transfer_on_host(transfer);
    } else if (copy && (reads || gated)) {
        status = oclw__fetch_command(copy->block, &options);
    } else if (copy || root->home) {
        options.queue = oclw__own_queue(copy ? copy->block->device : root->home, OCLW__DEFAULT);
        if (!options.queue) status = oclw__failure();
    }
    if (status && claim.writes && !on_host) root->spoiled = true;
    oclw__unlock(&root->lock);
    if (on_host || status) return status;
    oclw_command_desc desc = {options.queue, NULL, 0, NULL};
    return oclw__transfer_on_device(transfer, call, &desc, &options);
}

/* Whether reading a range on this queue would first move the whole buffer there. */
static bool oclw__bytes_elsewhere(oclw__root *root, const oclw_queue *queue) {
    oclw__lock(&root->lock);
    bool elsewhere = !root->copies[queue->device->index].valid && oclw__root_defined(root);
    oclw__unlock(&root->lock);
    return elsewhere;
}

/* An asynchronous read of bytes that are elsewhere: the host takes its place in the queue. */
static oclw_status oclw__read_in_place(oclw__transfer *transfer, const char *call,
                                       const oclw_command_desc *desc) {
    oclw__command command = OCLW__ZERO;
    command.host_waits = true;
    oclw_status status = oclw__command_begin(&command, desc->queue->device->rt, desc);
    if (!status) status = oclw__command_mark(&command);
    if (!status && command.queue->in_order) status = oclw__queue_wait(command.queue);
    if (!status) status = oclw__use_wait(command.use);
    if (!status) status = oclw__transfer_blocking(transfer, call);
    return oclw__command_end(&command, status, desc->event);
}

/* SVM serves one device, so a transfer that names no queue goes to that one's. */
static oclw_status oclw__svm_queue(const oclw_buffer *buffer, oclw_command_desc *desc) {
    if (desc->queue || !buffer || buffer->root->kind != OCLW__SHARED) return OCLW_OK;
    desc->queue = oclw__own_queue(buffer->root->home, OCLW__DEFAULT);
    return desc->queue ? OCLW_OK : oclw__failure();
}

static oclw_status oclw__request_run(oclw__request *request) {
    static const oclw__command plain = OCLW__ZERO;
    oclw__root *root = (request->from ? request->from : request->to)->root;
    oclw__transfer transfer = OCLW__ZERO;
    OCLW__TRY(oclw__transfer_resolve(&transfer, request));
    if (!transfer.row_size)
        return request->desc ? oclw__do_nothing(root->rt, request->desc) : OCLW_OK;
    if (!request->desc) return oclw__transfer_blocking(&transfer, request->call);

    oclw_command_desc desc = *request->desc;
    if (oclw__svm_queue(request->from, &desc) || oclw__svm_queue(request->to, &desc)) {
        if (request->to) oclw__spoil(request->to);
        return oclw__failure();
    }
    if (!request->to && !oclw__atomic_get(&root->rt->gates)) {
        OCLW__TRY(oclw__queue_or_default(root->rt, &desc.queue));
        if (oclw__bytes_elsewhere(root, desc.queue))
            return oclw__read_in_place(&transfer, request->call, &desc);
    }
    return oclw__transfer_on_device(&transfer, request->call, &desc, &plain);
}

/* Moves a rectangle from a buffer or image, or with `writes` to one. */
static oclw_status oclw__exchange(const char *call, oclw_buffer *buffer, bool writes,
                                  const oclw_rect *rect, const void *host,
                                  const oclw_command_desc *desc) {
    OCLW__TRY(oclw__enter(buffer, call));
    oclw__request request = OCLW__ZERO;
    request.call = call;
    *(writes ? &request.to : &request.from) = buffer;
    request.host = host;
    if (rect) request.rect = *rect;
    request.desc = desc;
    return oclw__request_run(&request);
}

static oclw_status oclw__copy_rect(const char *call, oclw_buffer *to, oclw_buffer *from,
                                   const oclw_rect *rect, const oclw_command_desc *desc) {
    oclw__request request = OCLW__ZERO;
    request.desc = oclw__async(desc);
    OCLW__TRY(oclw__enter(to, call));
    if (!from) {
        oclw__spoil(to);
        return oclw__fail_null_in(to->root->rt, call, "from");
    }
    if (memcmp(&to->root->image.format, &from->root->image.format, sizeof(cl_image_format)) != 0)
        return OCLW__FAIL(to->root->rt, OCLW_ERROR_INVALID,
                          "cannot copy between images of different formats; convert in a kernel");
    request.call = call;
    request.from = from;
    request.to = to;
    if (rect) request.rect = *rect;
    return oclw__request_run(&request);
}

static oclw_rect oclw__line(size_t from, size_t to, size_t size) {
    oclw_rect rect = OCLW__ZERO;
    rect.size = oclw_1d(size);
    rect.from.origin[0] = from;
    rect.to.origin[0] = to;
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

OCLW_API oclw_status oclw_buffer_read_rect(oclw_buffer *buffer, const oclw_rect *rect, void *to,
                                           const oclw_command_desc *desc) {
    return oclw__exchange(__func__, buffer, false, rect, to, oclw__async(desc));
}

OCLW_API oclw_status oclw_buffer_write_rect(oclw_buffer *buffer, const oclw_rect *rect,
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
    oclw__request request = OCLW__ZERO;
    if (!pattern)
        return OCLW__FAIL(buffer->root->rt, OCLW_ERROR_INVALID, "%s was given nothing to fill with",
                          call);
    request.call = call;
    request.to = buffer;
    if (rect) request.rect = *rect;
    request.pattern = pattern;
    request.pattern_size = pattern_size;
    request.desc = desc;
    return oclw__request_run(&request);
}

OCLW_API oclw_status oclw_buffer_fill(oclw_buffer *buffer, size_t offset, size_t size,
                                      const void *pattern, size_t pattern_size,
                                      const oclw_command_desc *desc) {
    desc = oclw__async(desc);
    OCLW__TRY(OCLW__ENTER(buffer));
    OCLW__TRY(oclw__range_inside(buffer, "fill", offset, size));
    if (!pattern_size || 128 % pattern_size || (buffer->offset + offset) % pattern_size ||
        size % pattern_size)
        return OCLW__FAIL(
            buffer->root->rt, OCLW_ERROR_INVALID,
            "cannot fill %zu bytes at offset %zu of " OCLW__ROOT " with a pattern of %zu: "
            "its size must be a power of two up to 128 that divides both",
            size, buffer->offset + offset, OCLW__ROOT_ARGS(buffer->root), pattern_size);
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
    cl_mem mem = NULL;
    oclw__operation op = OCLW__ZERO;
    op.needs = &need;
    op.claims = &claim;
    op.command.record.kind = OCLW_PROFILE_TRANSFER;
    op.command.record.name = "prefetch";
    op.command.record.reason = __func__;
    oclw__operation_need(&op, buffer, oclw__claim_of(buffer, OCLW_READ), NULL, &mem);
    oclw_status status = oclw__operation_begin(&op, root->rt, &placed);
    if (!status) status = oclw__command_mark(&op.command); /* Acquiring has done the work. */
    return oclw__operation_end(&op, status, desc->event);
}

OCLW_API oclw_buffer *oclw_buffer_from_copy(oclw_runtime *rt, const void *data, size_t size) {
    oclw_buffer *buffer = OCLW__ENTER(rt) ? NULL : oclw_buffer_alloc(rt, size);
    oclw_rect line = oclw__line(0, 0, size);
    if (!buffer || !oclw__exchange(__func__, buffer, true, &line, data, NULL)) return buffer;
    (void)oclw__buffer_free(buffer);
    return NULL;
}
