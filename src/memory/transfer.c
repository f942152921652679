/* -- One description of every read, write, copy and fill, and its OpenCL call ------------------ */

/* The source or the destination of a transfer: in a block, or else in the host's memory. */
typedef struct {
    oclw_buffer *buffer; /* as the user named it; it gets its block when the operation begins */
    oclw__block *block;
    unsigned char *host; /* the first byte */
    size_t offset, size; /* in the root: from the first byte to the last, with the gaps */
    size_t origin[3];    /* of the first pixel in an image */
    size_t row_pitch, slice_pitch;
} oclw__end;

typedef struct {
    oclw__root *root;   /* the destination's, unless that is the host */
    const char *reason; /* for the trace and messages: the user's call, or why oclw moves bytes */
    oclw__end from, to;
    size_t region[3];    /* x counts pixels if either end is an image */
    size_t row_size;     /* in bytes */
    const void *pattern; /* makes it a fill, which has no source */
    size_t pattern_size;
} oclw__transfer;

static size_t oclw__transfer_rows(const oclw__transfer *transfer) {
    return transfer->region[1] * transfer->region[2];
}

static size_t oclw__transfer_bytes(const oclw__transfer *transfer) {
    return transfer->row_size * oclw__transfer_rows(transfer);
}

/* A transfer of an extent of a buffer, or of a whole image. For an end with no block, the caller
 * sets `host`. */
static oclw__transfer oclw__transfer_of(oclw__root *root, oclw__extent extent, oclw__block *from,
                                        oclw__block *to, const char *reason) {
    const oclw_image_desc *image = &root->image;
    size_t size = oclw__extent_size(extent);
    oclw__end end = {
        NULL, NULL, NULL, extent.start, size, {0, 0, 0}, image->row_pitch, image->slice_pitch};
    oclw__transfer transfer = {root, reason, end, end, {size, 1, 1}, size, NULL, 0};
    transfer.from.block = from;
    transfer.to.block = to;
    for (unsigned d = 0; d < image->size.dims; d++) transfer.region[d] = image->size.size[d];
    if (image->type) transfer.row_size = transfer.region[0] * oclw__pixel_size(image->format);
    return transfer;
}

/* One row of a transfer, counted through all of its slices. */
static oclw__transfer oclw__transfer_row(const oclw__transfer *transfer, size_t index) {
    oclw__transfer row = *transfer;
    oclw__end *ends[] = {&row.from, &row.to};
    size_t y = index % transfer->region[1], z = index / transfer->region[1];
    row.region[1] = row.region[2] = 1;
    for (size_t i = 0; i < 2; i++) {
        size_t skipped = z * ends[i]->slice_pitch + y * ends[i]->row_pitch;
        ends[i]->offset += skipped;
        ends[i]->origin[1] += y;
        ends[i]->origin[2] += z;
        if (ends[i]->host) ends[i]->host += skipped;
    }
    return row;
}

/* Names a command that moves bytes, for the trace and for messages. */
static void oclw__command_describe(oclw__command *command, const char *name, const char *reason,
                                   size_t bytes) {
    command->record.kind = OCLW_PROFILE_TRANSFER;
    command->record.name = name;
    command->record.reason = reason;
    command->record.bytes = command->size = bytes;
}

static void oclw__transfer_describe(const oclw__transfer *transfer, oclw__command *command) {
    const char *name = transfer->pattern     ? "fill"
                       : transfer->from.host ? "upload"
                       : transfer->to.host   ? "download"
                                             : "copy";
    oclw__command_describe(command, name, transfer->reason, oclw__transfer_bytes(transfer));
    if (transfer->to.host) command->options |= OCLW__WRITES_HOST;
}

/* The type of the end's memory object, if that is an image; else 0. */
static oclw_image_type oclw__end_type(const oclw__end *end) {
    return end->block ? end->block->spec.type : OCLW_IMAGE_DEFAULT;
}

/* Of its first byte, from its memory object's start or its host pointer. */
static size_t oclw__end_offset(const oclw__end *end) {
    return end->block ? oclw__block_offset(end->block, end->offset) : 0;
}

static cl_int oclw__enqueue_image(const oclw__transfer *transfer, const oclw__call *call) {
    const oclw__end *from = &transfer->from, *to = &transfer->to, *host = from->block ? to : from;
    const size_t *region = transfer->region;
    size_t slice_pitch = region[2] > 1 ? host->slice_pitch : 0; /* A 2D image allows no other. */
    /* The layers of a 1D array are rows to oclw, and slices to the specification. */
    if (oclw__end_type(from->block ? from : to) == OCLW_IMAGE_1D_ARRAY)
        slice_pitch = host->row_pitch;
    cl_mem source = from->block ? from->block->mem : NULL,
           target = to->block ? to->block->mem : NULL;
    if (transfer->pattern)
        return oclw__cl.EnqueueFillImage(call->queue, target, transfer->pattern, to->origin, region,
                                         OCLW__CALL_TAIL(call));
    if (!source)
        return oclw__cl.EnqueueWriteImage(call->queue, target, call->blocking, to->origin, region,
                                          host->row_pitch, slice_pitch, host->host,
                                          OCLW__CALL_TAIL(call));
    if (!target)
        return oclw__cl.EnqueueReadImage(call->queue, source, call->blocking, from->origin, region,
                                         host->row_pitch, slice_pitch, host->host,
                                         OCLW__CALL_TAIL(call));
    if (!oclw__end_type(from))
        return oclw__cl.EnqueueCopyBufferToImage(call->queue, source, target,
                                                 oclw__end_offset(from), to->origin, region,
                                                 OCLW__CALL_TAIL(call));
    if (!oclw__end_type(to))
        return oclw__cl.EnqueueCopyImageToBuffer(call->queue, source, target, from->origin, region,
                                                 oclw__end_offset(to), OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyImage(call->queue, source, target, from->origin, to->origin, region,
                                     OCLW__CALL_TAIL(call));
}

/* Any origin with the same offset is legal, but drivers want x within a row. */
static void oclw__rect_origin(const oclw__end *end, size_t origin[3]) {
    size_t offset = oclw__end_offset(end);
    origin[2] = offset / end->slice_pitch;
    origin[1] = offset % end->slice_pitch / end->row_pitch;
    origin[0] = offset % end->slice_pitch % end->row_pitch;
}

static cl_int oclw__enqueue_rect(const oclw__transfer *transfer, const oclw__call *call) {
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    size_t from_origin[3], to_origin[3];
    oclw__rect_origin(from, from_origin);
    oclw__rect_origin(to, to_origin);
    if (!from->block)
        return oclw__cl.EnqueueWriteBufferRect(
            call->queue, to->block->mem, call->blocking, to_origin, from_origin, transfer->region,
            to->row_pitch, to->slice_pitch, from->row_pitch, from->slice_pitch, from->host,
            OCLW__CALL_TAIL(call));
    if (!to->block)
        return oclw__cl.EnqueueReadBufferRect(call->queue, from->block->mem, call->blocking,
                                              from_origin, to_origin, transfer->region,
                                              from->row_pitch, from->slice_pitch, to->row_pitch,
                                              to->slice_pitch, to->host, OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyBufferRect(
        call->queue, from->block->mem, to->block->mem, from_origin, to_origin, transfer->region,
        from->row_pitch, from->slice_pitch, to->row_pitch, to->slice_pitch, OCLW__CALL_TAIL(call));
}

static cl_int oclw__enqueue_transfer(const void *what, const oclw__call *call) {
    const oclw__transfer *transfer = (const oclw__transfer *)what;
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    if (oclw__end_type(from) || oclw__end_type(to)) return oclw__enqueue_image(transfer, call);
    if (oclw__transfer_rows(transfer) > 1) return oclw__enqueue_rect(transfer, call);
    size_t from_offset = oclw__end_offset(from), to_offset = oclw__end_offset(to),
           size = transfer->row_size;
    if (transfer->pattern)
        return oclw__cl.EnqueueFillBuffer(call->queue, to->block->mem, transfer->pattern,
                                          transfer->pattern_size, to_offset, size,
                                          OCLW__CALL_TAIL(call));
    if (!from->block)
        return oclw__cl.EnqueueWriteBuffer(call->queue, to->block->mem, call->blocking, to_offset,
                                           size, from->host, OCLW__CALL_TAIL(call));
    if (!to->block)
        return oclw__cl.EnqueueReadBuffer(call->queue, from->block->mem, call->blocking,
                                          from_offset, size, to->host, OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyBuffer(call->queue, from->block->mem, to->block->mem, from_offset,
                                      to_offset, size, OCLW__CALL_TAIL(call));
}

/* Does the transfer between its ends' host pointers. A fill repeats the pattern's first byte. */
static void oclw__transfer_on_host(const oclw__transfer *transfer) {
    for (size_t i = 0; i < oclw__transfer_rows(transfer); i++) {
        oclw__transfer row = oclw__transfer_row(transfer, i);
        if (row.pattern)
            memset(row.to.host, *(const unsigned char *)row.pattern, row.row_size);
        else
            memmove(row.to.host, row.from.host, row.row_size);
    }
}
