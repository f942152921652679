/* -- Submitting transfers: in one call, or by a detour around a driver's fault ----------------- */

/* Submits a command that is about one root, and reports a failure. */
static oclw_status oclw__submit(oclw__root *root, oclw__command *command, oclw__enqueue *enqueue,
                                const void *what, const char *verb) {
    return oclw__submitted(root, command, oclw__submit_on(root, command, enqueue, what), verb);
}

/* Small enough to stay in a GPU's cache, and a multiple of every pattern. */
#define OCLW__FILL_SCRATCH (16 * OCLW__MIB)

/* The steps of a detour through a block that is borrowed from the pool. */
typedef oclw_status oclw__detour(const oclw__transfer *transfer, oclw__root *root,
                                 oclw__command *command, const oclw__end *scratch);

static oclw_status oclw__take_detour(const oclw__transfer *transfer, oclw__root *root,
                                     oclw__command *command, const oclw__spec *spec,
                                     oclw__detour *detour) {
    oclw__block *block = NULL;
    OCLW__TRY(oclw__submitted(root, command, oclw__pool_get(command, spec, &block),
                              command->record.name));
    oclw__end scratch = {&root->whole, block->mem, spec->type, NULL, 0,
                         {0, 0, 0},    spec->size, spec->size};
    oclw_status status = oclw__users_order(&block->users, command, oclw__everything, true);
    if (!status) status = detour(transfer, root, command, &scratch);
    oclw__users_add(&block->users, command->use, oclw__everything, true);
    oclw__pool_give(block);
    return status;
}

/* Fills the scratch block, and copies that as often as it takes. */
static oclw_status oclw__fill_by_copies(const oclw__transfer *fill, oclw__root *root,
                                        oclw__command *command, const oclw__end *scratch) {
    oclw__transfer step = *fill;
    step.to = *scratch;
    step.region[0] = step.row_size = OCLW__MIN(fill->row_size, scratch->row_pitch);
    OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &step, "fill"));
    step.pattern = NULL;
    step.from = *scratch;
    step.to = fill->to;
    command->record.bytes = 0;
    for (size_t left = fill->row_size; left;
         left -= step.row_size, step.to.offset += step.row_size) {
        step.region[0] = step.row_size = OCLW__MIN(left, step.row_size);
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &step, "fill"));
    }
    return OCLW_OK;
}

/* Copies between a buffer and a 1D array, each layer through the scratch block, an array of one. */
static oclw_status oclw__copy_by_layers(const oclw__transfer *copy, oclw__root *root,
                                        oclw__command *command, const oclw__end *scratch) {
    for (size_t layer = 0; layer < copy->region[1]; layer++) {
        oclw__transfer in = oclw__transfer_row(copy, layer), out = in;
        in.to = out.from = *scratch;
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &in, "copy"));
        command->record.bytes = 0;
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &out, "copy"));
    }
    return OCLW_OK;
}

/* OpenCL fills only from a multiple of the pattern's size, and a slice may start anywhere. So the
 * aligned middle gets the pattern rotated, and each end gets ever shorter parts of it. */
static oclw_status oclw__fill_submit(const oclw__transfer *fill, oclw__root *root,
                                     oclw__command *command) {
    const oclw_device *device = command->queue->device;
    size_t period = fill->pattern_size;
    unsigned char twice[256];
    memcpy(twice, fill->pattern, period);
    memcpy(twice + period, fill->pattern, period);
    oclw__transfer step = *fill;
    for (size_t done = 0; done < fill->row_size; done += step.row_size) {
        size_t left = fill->row_size - done, unit = period;
        step.to.offset = fill->to.offset + done;
        while (step.to.offset % unit || unit > left) unit /= 2;
        step.pattern = twice + done % period;
        step.pattern_size = unit;
        step.region[0] = step.row_size = unit < period ? unit : left - left % unit;
        if (device->quirks.short_fills && (uint64_t)step.to.offset + step.row_size > UINT32_MAX) {
            oclw__spec spec = OCLW__ZERO;
            spec.size = oclw__pool_size(device, OCLW__MIN(step.row_size, OCLW__FILL_SCRATCH));
            OCLW__TRY(oclw__take_detour(&step, root, command, &spec, oclw__fill_by_copies));
        } else {
            OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &step, "fill"));
        }
        command->record.bytes = 0;
    }
    return OCLW_OK;
}

/* OpenCL fills no rectangle of a buffer, which a 2D image over one needs. */
static oclw_status oclw__fill_rows(const oclw__transfer *fill, oclw__root *root,
                                   oclw__command *command) {
    size_t rows = fill->region[1] * fill->region[2];
    size_t joined = fill->to.row_pitch == fill->row_size ? fill->region[1] : 1;
    for (size_t i = 0; i < rows; i += joined) {
        oclw__transfer row = oclw__transfer_row(fill, i);
        row.region[0] = row.row_size *= joined;
        OCLW__TRY(oclw__fill_submit(&row, root, command));
    }
    return OCLW_OK;
}

/* Whether one call can move all of a transfer's rows. */
static bool oclw__moves_whole(const oclw__transfer *transfer, const oclw_device *device) {
    const oclw__end *linear = transfer->from.type ? &transfer->to : &transfer->from;
    if (!oclw__has_image(transfer))
        return !device->quirks.bad_host_pitches || (transfer->from.buffer && transfer->to.buffer);
    /* OpenCL's copies between an image and a buffer take no pitches. */
    return linear->type || !linear->buffer ||
           (linear->row_pitch == transfer->row_size &&
            linear->slice_pitch == linear->row_pitch * transfer->region[1]);
}

/* Submits a transfer whole, or in parts where the driver would refuse its rectangle or get it
 * wrong. */
static oclw_status oclw__transfer_submit(const oclw__transfer *transfer, oclw__root *root,
                                         oclw__command *command) {
    const char *verb = command->record.name;
    const oclw_device *device = command->queue->device;
    size_t rows = transfer->region[1] * transfer->region[2];
    if (transfer->pattern && !transfer->to.type) return oclw__fill_rows(transfer, root, command);
    const oclw__end *image = transfer->from.type ? &transfer->from : &transfer->to;
    if (device->quirks.first_layer_only && image->type == OCLW_IMAGE_1D_ARRAY &&
        transfer->from.buffer && transfer->to.buffer &&
        !(transfer->from.type && transfer->to.type)) {
        oclw_image_desc layer = image->buffer->root->image;
        layer.size.size[1] = 1;
        oclw__spec spec = oclw__image_spec(&layer);
        return oclw__take_detour(transfer, root, command, &spec, oclw__copy_by_layers);
    }
    if (rows == 1 || oclw__moves_whole(transfer, device)) {
        /* Tall: the rows have gaps between them, and the height, taken as a width, is the pitch. */
        size_t pitch = (transfer->from.buffer ? &transfer->to : &transfer->from)->row_pitch;
        if (device->quirks.bad_tall_rects && transfer->row_size < pitch &&
            transfer->row_size / transfer->region[0] * transfer->region[1] == pitch) {
            oclw__transfer top = *transfer,
                           last_rows = oclw__transfer_row(transfer, --top.region[1]);
            last_rows.region[2] = top.region[2];
            OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &top, verb));
            return oclw__submit(root, command, oclw__enqueue_transfer, &last_rows, verb);
        }
        cl_int error = oclw__submit_on(root, command, oclw__enqueue_transfer, transfer);
        if (error != CL_INVALID_VALUE || rows == 1 || oclw__has_image(transfer) ||
            !device->quirks.refuses_end_rects)
            return oclw__submitted(root, command, error, verb);
    }
    for (size_t i = 0; i < rows; i++) {
        oclw__transfer row = oclw__transfer_row(transfer, i);
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &row, verb));
    }
    return OCLW_OK;
}
