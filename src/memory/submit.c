/* -- Submitting transfers: in one call, or by a detour around a driver's fault ----------------- */

/* Makes one call of a command that is about one root, and reports a failure. */
static oclw_status oclw__submit(oclw__root *root, oclw__command *command, oclw__enqueue *enqueue,
                                const void *what, const char *verb) {
    return oclw__submitted(root, command, oclw__gl_submit(root, command, enqueue, what), verb);
}

/* Submits one of the calls that a transfer takes. The trace has all its bytes from the first. */
static oclw_status oclw__submit_piece(const oclw__transfer *piece, oclw__command *command) {
    OCLW__TRY(
        oclw__submit(piece->root, command, oclw__enqueue_transfer, piece, command->record.name));
    command->record.bytes = 0;
    return OCLW_OK;
}

/* Submits a transfer in pieces, each by way of a scratch block from the pool. The pieces of a copy
 * are its rows. Those of a fill are as long as the block, which is filled only once. */
static oclw_status oclw__detour(const oclw__transfer *transfer, const oclw__spec *spec,
                                oclw__command *command) {
    oclw__end scratch = {NULL, NULL, NULL, 0, spec->size, {0, 0, 0}, spec->size, spec->size};
    OCLW__TRY(oclw__submitted(transfer->root, command,
                              oclw__pool_get(command, spec, &scratch.block), command->record.name));
    oclw_status status = oclw__users_order(&scratch.block->users, command, oclw__everything, true);
    size_t bytes = oclw__transfer_bytes(transfer);
    size_t step = transfer->pattern ? spec->size : transfer->row_size;
    for (size_t done = 0; !status && done < bytes; done += step) {
        oclw__transfer in = oclw__transfer_row(transfer, done / transfer->row_size);
        if (transfer->pattern) {
            in.to.offset += done;
            in.row_size = OCLW__MIN(bytes - done, step);
        }
        oclw__transfer out = in;
        in.to = out.from = scratch;
        out.pattern = NULL;
        if (!transfer->pattern || !done) status = oclw__submit_piece(&in, command);
        if (!status) status = oclw__submit_piece(&out, command);
    }
    oclw__pool_give_after(scratch.block, command->use);
    return status;
}

/* Small enough to stay in a GPU's cache, and a multiple of every pattern. */
#define OCLW__FILL_SCRATCH (16 * OCLW__MIB)

/* Fills one row of a buffer. OpenCL fills only from a multiple of the pattern's size, and a slice
 * may start anywhere. So the aligned middle gets the pattern rotated, and each end gets ever
 * shorter parts of it. */
static oclw_status oclw__fill_row(const oclw__transfer *fill, oclw__command *command) {
    const oclw_device *device = command->queue->device;
    size_t period = fill->pattern_size;
    unsigned char twice[256];
    memcpy(twice, fill->pattern, period);
    memcpy(twice + period, fill->pattern, period);
    oclw__transfer piece = *fill;
    for (size_t done = 0; done < fill->row_size; done += piece.row_size) {
        piece.to.offset = fill->to.offset + done;
        size_t start = oclw__end_offset(&piece.to), left = fill->row_size - done, unit = period;
        while (start % unit || unit > left) unit /= 2;
        piece.pattern = twice + done % period;
        piece.pattern_size = unit;
        piece.row_size = unit < period ? unit : left - left % unit;
        if (device->quirks.short_fills && (uint64_t)start + piece.row_size > UINT32_MAX) {
            oclw__spec spec = OCLW__ZERO;
            spec.size = oclw__pool_size(device, OCLW__MIN(piece.row_size, OCLW__FILL_SCRATCH));
            OCLW__TRY(oclw__detour(&piece, &spec, command));
        } else {
            OCLW__TRY(oclw__submit_piece(&piece, command));
        }
    }
    return OCLW_OK;
}

/* Submits a transfer whole, or in pieces where the driver would refuse it or get it wrong. */
static oclw_status oclw__transfer_submit(const oclw__transfer *transfer, oclw__command *command) {
    const oclw__quirks *quirks = &command->queue->device->quirks;
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    const oclw__end *image = oclw__end_type(from) ? from : to, *other = image == from ? to : from;
    oclw_image_type type = oclw__end_type(image); /* 0 if neither end is an image */
    bool image_and_buffer = type && other->block && !oclw__end_type(other);
    if (image_and_buffer && type == OCLW_IMAGE_1D_ARRAY && quirks->first_layer_only) {
        oclw__spec one_layer = image->block->spec;
        one_layer.size /= one_layer.pixels[1];
        one_layer.pixels[1] = 1;
        return oclw__detour(transfer, &one_layer, command);
    }

    /* OpenCL fills no rectangle of a buffer, and its copies between an image and a buffer take no
     * pitches. */
    size_t rows = oclw__transfer_rows(transfer);
    bool fills_buffer = transfer->pattern && !type;
    bool by_rows = fills_buffer ||
                   (image_and_buffer && other->size > oclw__transfer_bytes(transfer)) ||
                   (quirks->bad_host_pitches && !type && (from->host || to->host));
    if (!by_rows) {
        /* Tall: the rows have gaps between them, and the height, taken as a width, is the pitch. */
        size_t pitch = (from->block ? to : from)->row_pitch;
        if (quirks->bad_tall_rects && transfer->row_size < pitch &&
            transfer->row_size / transfer->region[0] * transfer->region[1] == pitch) {
            oclw__transfer last_rows = oclw__transfer_row(transfer, transfer->region[1] - 1),
                           top = *transfer;
            last_rows.region[2] = top.region[2];
            top.region[1]--;
            OCLW__TRY(oclw__submit_piece(&top, command));
            return oclw__submit_piece(&last_rows, command);
        }
        cl_int error = oclw__gl_submit(transfer->root, command, oclw__enqueue_transfer, transfer);
        by_rows = error == CL_INVALID_VALUE && quirks->refuses_end_rects && !type && rows > 1;
        if (!by_rows) return oclw__submitted(transfer->root, command, error, command->record.name);
    }
    for (size_t i = 0; i < rows; i++) {
        oclw__transfer row = oclw__transfer_row(transfer, i);
        OCLW__TRY(fills_buffer ? oclw__fill_row(&row, command) : oclw__submit_piece(&row, command));
    }
    return OCLW_OK;
}
