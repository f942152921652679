/* -- One description of every read, write, copy and fill, and its OpenCL call ------------------ */

/* The source or the destination of a transfer. */
typedef struct {
    oclw_buffer *buffer; /* NULL for host memory */
    cl_mem mem;
    oclw_image_type type; /* of mem, if that is an image */
    unsigned char *host;  /* the first byte */
    size_t offset;        /* of the first byte: in the root at first, in `mem` once that is set */
    size_t origin[3];     /* of the first pixel in an image */
    size_t row_pitch, slice_pitch;
} oclw__end;

typedef struct {
    oclw__end from, to;
    size_t region[3];    /* x counts pixels if either end is an image */
    size_t row_size;     /* in bytes */
    const void *pattern; /* makes it a fill */
    size_t pattern_size;
} oclw__transfer;

static bool oclw__has_image(const oclw__transfer *transfer) {
    return transfer->from.type || transfer->to.type;
}

static size_t oclw__transfer_bytes(const oclw__transfer *transfer) {
    return transfer->row_size * transfer->region[1] * transfer->region[2];
}

/* A transfer of an extent of a buffer, or of a whole image. Both ends start out as the host's copy;
 * move one or both with oclw__end_in_block. */
static oclw__transfer oclw__transfer_of(const oclw__root *root, oclw__extent extent) {
    const oclw_image_desc *image = &root->image;
    oclw__transfer transfer = OCLW__ZERO;
    transfer.region[0] = transfer.row_size = oclw__extent_size(extent);
    transfer.region[1] = transfer.region[2] = 1;
    for (unsigned d = 0; d < image->size.dims; d++) transfer.region[d] = image->size.size[d];
    if (image->type) transfer.row_size = transfer.region[0] * oclw__pixel_size(image->format);
    transfer.from.host = root->host ? root->host + extent.start : NULL;
    transfer.from.offset = extent.start;
    transfer.from.row_pitch = image->row_pitch;
    transfer.from.slice_pitch = image->slice_pitch;
    transfer.to = transfer.from;
    return transfer;
}

/* Points an end at the same bytes in a block. */
static void oclw__end_in_block(oclw__end *end, oclw__root *root, const oclw__block *block) {
    end->buffer = &root->whole;
    end->mem = block->mem;
    end->type = block->spec.type;
    end->offset = oclw__block_offset(block, end->offset);
}

static cl_int oclw__enqueue_image(const oclw__transfer *transfer, const oclw__call *call) {
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    const size_t *region = transfer->region;
    const oclw__end *host = from->buffer ? to : from;
    size_t slice_pitch = region[2] > 1 ? host->slice_pitch : 0; /* A 2D image allows no other. */
    /* The layers of a 1D array are rows to oclw, and slices to the specification. */
    if (from->type == OCLW_IMAGE_1D_ARRAY || to->type == OCLW_IMAGE_1D_ARRAY)
        slice_pitch = host->row_pitch;
    if (transfer->pattern)
        return oclw__cl.EnqueueFillImage(call->queue, to->mem, transfer->pattern, to->origin,
                                         region, OCLW__CALL_TAIL(call));
    if (!from->buffer)
        return oclw__cl.EnqueueWriteImage(call->queue, to->mem, call->blocking, to->origin, region,
                                          host->row_pitch, slice_pitch, host->host,
                                          OCLW__CALL_TAIL(call));
    if (!to->buffer)
        return oclw__cl.EnqueueReadImage(call->queue, from->mem, call->blocking, from->origin,
                                         region, host->row_pitch, slice_pitch, host->host,
                                         OCLW__CALL_TAIL(call));
    if (!from->type)
        return oclw__cl.EnqueueCopyBufferToImage(call->queue, from->mem, to->mem, from->offset,
                                                 to->origin, region, OCLW__CALL_TAIL(call));
    if (!to->type)
        return oclw__cl.EnqueueCopyImageToBuffer(call->queue, from->mem, to->mem, from->origin,
                                                 region, to->offset, OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyImage(call->queue, from->mem, to->mem, from->origin, to->origin,
                                     region, OCLW__CALL_TAIL(call));
}

/* Any origin with the same offset is legal, but drivers want x within a row. */
static void oclw__rect_origin(const oclw__end *end, size_t origin[3]) {
    size_t offset = end->buffer ? end->offset : 0;
    origin[2] = offset / end->slice_pitch;
    origin[1] = offset % end->slice_pitch / end->row_pitch;
    origin[0] = offset % end->slice_pitch % end->row_pitch;
}

static cl_int oclw__enqueue_rect(const oclw__transfer *transfer, const oclw__call *call) {
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    size_t from_origin[3], to_origin[3];
    oclw__rect_origin(from, from_origin);
    oclw__rect_origin(to, to_origin);
    if (!from->buffer)
        return oclw__cl.EnqueueWriteBufferRect(call->queue, to->mem, call->blocking, to_origin,
                                               from_origin, transfer->region, to->row_pitch,
                                               to->slice_pitch, from->row_pitch, from->slice_pitch,
                                               from->host, OCLW__CALL_TAIL(call));
    if (!to->buffer)
        return oclw__cl.EnqueueReadBufferRect(call->queue, from->mem, call->blocking, from_origin,
                                              to_origin, transfer->region, from->row_pitch,
                                              from->slice_pitch, to->row_pitch, to->slice_pitch,
                                              to->host, OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyBufferRect(call->queue, from->mem, to->mem, from_origin, to_origin,
                                          transfer->region, from->row_pitch, from->slice_pitch,
                                          to->row_pitch, to->slice_pitch, OCLW__CALL_TAIL(call));
}

static cl_int oclw__enqueue_transfer(const void *what, const oclw__call *call) {
    const oclw__transfer *transfer = (const oclw__transfer *)what;
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    size_t size = transfer->row_size;
    if (oclw__has_image(transfer)) return oclw__enqueue_image(transfer, call);
    if (transfer->region[1] > 1 || transfer->region[2] > 1)
        return oclw__enqueue_rect(transfer, call);
    if (transfer->pattern)
        return oclw__cl.EnqueueFillBuffer(call->queue, to->mem, transfer->pattern,
                                          transfer->pattern_size, to->offset, size,
                                          OCLW__CALL_TAIL(call));
    if (!from->buffer)
        return oclw__cl.EnqueueWriteBuffer(call->queue, to->mem, call->blocking, to->offset, size,
                                           from->host, OCLW__CALL_TAIL(call));
    if (!to->buffer)
        return oclw__cl.EnqueueReadBuffer(call->queue, from->mem, call->blocking, from->offset,
                                          size, to->host, OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueCopyBuffer(call->queue, from->mem, to->mem, from->offset, to->offset,
                                      size, OCLW__CALL_TAIL(call));
}

/* Names the transfer for the trace. */
static void oclw__transfer_describe(const oclw__transfer *transfer, oclw__command *command,
                                    const char *reason) {
    if (!transfer->to.buffer) command->options |= OCLW__WRITES_HOST;
    command->record.kind = OCLW_PROFILE_TRANSFER;
    command->record.name = transfer->pattern        ? "fill"
                           : !transfer->from.buffer ? "upload"
                           : !transfer->to.buffer   ? "download"
                                                    : "copy";
    command->record.reason = reason;
    command->record.bytes = command->size = oclw__transfer_bytes(transfer);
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

/* Does the transfer between its ends' host pointers. A fill repeats the pattern's first byte. */
static void oclw__transfer_on_host(const oclw__transfer *transfer) {
    for (size_t i = 0; i < transfer->region[1] * transfer->region[2]; i++) {
        oclw__transfer row = oclw__transfer_row(transfer, i);
        if (row.pattern)
            memset(row.to.host, *(const unsigned char *)row.pattern, row.row_size);
        else
            memmove(row.to.host, row.from.host, row.row_size);
    }
}
