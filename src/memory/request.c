/* -- Requests: checking the rectangle of a user's transfer, and working out its ends ----------- */

/* The end that is in the user's memory, if the transfer has one. */
static const oclw__end *oclw__host_end(const oclw__transfer *transfer) {
    return transfer->from.buffer ? &transfer->to : &transfer->from;
}

/* Whether that lies in the buffer's own array. */
static bool oclw__in_own_array(const oclw__transfer *transfer) {
    const oclw__end *end = oclw__host_end(transfer);
    return end->host && transfer->root->kind == OCLW__WRAPPED &&
           oclw__overlap(oclw__extent_at((uintptr_t)end->host, end->size), transfer->root->array);
}

static const oclw_image_desc *oclw__end_image(const oclw__end *end) {
    return end->buffer ? end->buffer->image : NULL;
}

/* Works out one end of a transfer that is not empty. A step in x is `unit` bytes. */
static oclw_status oclw__end_resolve(const oclw__transfer *transfer, oclw__end *end,
                                     const oclw_rect_end *place, size_t unit) {
    oclw_runtime *rt = transfer->root->rt;
    const size_t *region = transfer->region, *origin = place->origin;
    const oclw_image_desc *image = oclw__end_image(end);
    for (unsigned d = 0; image && d < 3; d++) {
        size_t size = image->size.size[d];
        end->origin[d] = origin[d];
        if (origin[d] > size || region[d] > size - origin[d])
            return OCLW__FAIL(
                rt, OCLW_ERROR_RANGE,
                "%s cannot reach %zu pixels from %c = %zu: that is outside %s, which has %zu",
                transfer->reason, region[d], (int)('x' + d), origin[d],
                oclw__root_name(end->buffer->root), size);
    }

    size_t tight = 0, offset = 0;
    end->row_pitch = image ? image->row_pitch : place->row_pitch;
    end->slice_pitch = image ? image->slice_pitch : place->slice_pitch;
    if (image && image->size.dims < 3) end->slice_pitch = end->row_pitch * image->size.size[1];
    if (!end->row_pitch) end->row_pitch = transfer->row_size;
    bool fits = oclw__mul_add(end->row_pitch, region[1], 0, &tight);
    if (!end->slice_pitch) end->slice_pitch = tight;
    size_t pitches[] = {unit, end->row_pitch, end->slice_pitch};
    end->size = unit;
    for (unsigned d = 0; d < 3 && fits; d++)
        if (region[d] > 1 || origin[d])
            fits = oclw__mul_add(region[d] - 1, pitches[d], end->size, &end->size) &&
                   oclw__mul_add(origin[d], pitches[d], offset, &offset);
    if (!fits || (!end->buffer && end->size > SIZE_MAX - offset))
        return OCLW__FAIL(rt, OCLW_ERROR_RANGE, "%s cannot reach its rectangle: a size overflows",
                          transfer->reason);
    bool pitched = !image && (place->row_pitch || place->slice_pitch);
    if (pitched && (end->row_pitch < transfer->row_size || end->slice_pitch < tight ||
                    end->slice_pitch % end->row_pitch))
        return OCLW__FAIL(
            rt, OCLW_ERROR_RANGE,
            "%s cannot use pitches of %zu and %zu bytes: the first must hold a row of "
            "%zu, and the second be a multiple of it that holds %zu rows",
            transfer->reason, end->row_pitch, end->slice_pitch, transfer->row_size, region[1]);
    if (end->buffer) {
        end->offset = end->buffer->offset + offset;
        return oclw__range_inside(end->buffer, end == &transfer->to ? "write" : "read", offset,
                                  end->size);
    }
    if (!end->host) { /* Like a NULL buffer, it may stand for an earlier failure. */
        if (transfer->to.buffer) oclw__spoil(transfer->to.buffer);
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "%s was given NULL for the host's memory",
                          transfer->reason);
    }
    end->host += offset;
    return OCLW_OK;
}

/* Whether a transfer within one root may write bytes that it also reads. */
static bool oclw__ends_clash(const oclw__transfer *transfer) {
    const oclw__end *from = &transfer->from, *to = &transfer->to;
    bool same_pitches = from->row_pitch == to->row_pitch && from->slice_pitch == to->slice_pitch;
    if (oclw__in_own_array(transfer)) {
        /* Bytes may go to their own place in the array, which the specification allows. */
        const oclw__end *in_buffer = from->buffer ? from : to;
        return !same_pitches ||
               oclw__host_end(transfer)->host != transfer->root->host + in_buffer->offset;
    }
    if (!from->buffer || !to->buffer || from->buffer->root != to->buffer->root) return false;
    if (!same_pitches && oclw__transfer_rows(transfer) > 1) return true;
    size_t distance = OCLW__MAX(from->offset, to->offset) - OCLW__MIN(from->offset, to->offset);
    if (distance >= from->size) return false;

    /* One end's rows may lie in the gaps between the other's, or its slices between the other's. */
    size_t x = distance % from->row_pitch, y = distance % from->slice_pitch;
    size_t plane = (transfer->region[1] - 1) * from->row_pitch + transfer->row_size;
    bool between_rows = x >= transfer->row_size && from->row_pitch - x >= transfer->row_size;
    bool between_slices = y >= plane && from->slice_pitch - y >= plane;
    return !between_rows && !between_slices;
}

/* An image has no pitches, and a fill no source. Such a field was meant for the other end, unless
 * that has one too, as in a rectangle that serves several calls. */
static oclw_status oclw__rect_has_effect(const oclw__transfer *transfer, const oclw_rect *rect) {
    const oclw_rect_end *ends[] = {&rect->from, &rect->to};
    bool unpitched[] = {transfer->pattern || oclw__end_image(&transfer->from),
                        oclw__end_image(&transfer->to) != NULL};
    for (size_t i = 0; i < 2; i++) {
        const oclw_rect_end *end = ends[i], *other = ends[1 - i];
        if (unpitched[i] &&
            ((end->row_pitch && !other->row_pitch) || (end->slice_pitch && !other->slice_pitch)))
            return OCLW__FAIL(
                transfer->root->rt, OCLW_ERROR_INVALID,
                "%s cannot use the pitches of `%s`: only a buffer and the host's memory "
                "have any; clear them, or set those of the other end",
                transfer->reason, i ? "to" : "from");
    }
    const size_t *from = rect->from.origin, *to = rect->to.origin;
    if (transfer->pattern && (from[0] || from[1] || from[2]) && !(to[0] || to[1] || to[2]))
        return OCLW__FAIL(transfer->root->rt, OCLW_ERROR_INVALID,
                          "%s cannot use from.origin: a fill has no source; set to.origin",
                          transfer->reason);
    return OCLW_OK;
}

/* Checks the rectangle, which may be NULL, and completes a transfer that has only what the user
 * gave: the buffers or the host's pointer, and any pattern. An empty one has no row_size. */
static oclw_status oclw__transfer_resolve(oclw__transfer *transfer, const oclw_rect *rect) {
    static const oclw_rect whole_image = OCLW__ZERO;
    oclw_runtime *rt = transfer->root->rt;
    oclw__end *ends[] = {&transfer->from, &transfer->to};
    size_t *region = transfer->region, unit = 1;
    if (!rect) rect = &whole_image;
    OCLW__TRY(oclw__range_expand(rt, "the rectangle", &rect->size, 1, region));
    const oclw_image_desc *image = oclw__end_image(ends[0]);
    if (!image) image = oclw__end_image(ends[1]);
    if (image) {
        OCLW__TRY(oclw__rect_has_effect(transfer, rect));
        if (!rect->size.dims) memcpy(region, image->size.size, sizeof transfer->region);
        unit = oclw__pixel_size(image->format);
    } else if (!rect->size.dims) {
        return OCLW__FAIL(rt, OCLW_ERROR_RANGE, "%s was given a rectangle with no size",
                          transfer->reason);
    }
    bool empty = !region[0] || !region[1] || !region[2];
    if (!empty && !oclw__mul_add(region[0], unit, 0, &transfer->row_size))
        transfer->row_size = SIZE_MAX;

    for (size_t i = transfer->pattern ? 1 : 0; i < 2; i++) {
        oclw_rect_end place = i ? rect->to : rect->from;
        /* As in OpenCL, a slice pitch is the distance of a 1D array's layers: rows to oclw. */
        if (image && image->type == OCLW_IMAGE_1D_ARRAY && place.slice_pitch >= place.row_pitch) {
            place.row_pitch = place.slice_pitch;
            place.slice_pitch = 0;
        }
        if (!empty)
            OCLW__TRY(oclw__end_resolve(transfer, ends[i], &place, unit));
        else if (!image && ends[i]->buffer)
            OCLW__TRY(
                oclw__range_inside(ends[i]->buffer, i ? "write" : "read", place.origin[0], 0));
    }
    if (empty) return OCLW_OK;
    if (oclw__ends_clash(transfer))
        return OCLW__FAIL(rt, OCLW_ERROR_OVERLAP,
                          "%s cannot move bytes within " OCLW__ROOT
                          ": the two ends overlap, or differ in pitch; go through another buffer",
                          transfer->reason, OCLW__ROOT_ARGS(transfer->root));

    /* To OpenCL's transfers an image over a buffer is that buffer, whose x counts bytes. Since they
     * fill it row by row, rows with no gaps are joined. */
    for (size_t i = 0; i < 2; i++)
        if (ends[i]->buffer && oclw__is_image(ends[i]->buffer->root)) return OCLW_OK;
    if (transfer->pattern && transfer->to.size == oclw__transfer_bytes(transfer)) {
        transfer->row_size = transfer->to.size;
        region[1] = 1;
    }
    region[0] = transfer->row_size;
    return OCLW_OK;
}
