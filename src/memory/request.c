/* -- Requests: checking a read, write, copy or fill, and turning it into a transfer ------------ */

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

/* The bytes from an end's first to its last. */
static bool oclw__end_extent(const oclw__transfer *transfer, const oclw__end *end, size_t *extent) {
    return oclw__mul_add(transfer->region[1] - 1, end->row_pitch, transfer->row_size, extent) &&
           oclw__mul_add(transfer->region[2] - 1, end->slice_pitch, *extent, extent);
}

/* The image at either end, or NULL. */
static const oclw_image_desc *oclw__request_image(const oclw__request *request) {
    if (request->from && request->from->image) return request->from->image;
    return request->to ? request->to->image : NULL;
}

/* How many bytes one step in x is: a pixel if either end is an image, else 1. */
static size_t oclw__request_unit(const oclw__request *request) {
    const oclw_image_desc *image = oclw__request_image(request);
    return image ? oclw__pixel_size(image->format) : 1;
}

static oclw_status oclw__pixels_inside(oclw__transfer *transfer, oclw__end *end,
                                       const oclw_rect_end *place, const char *call) {
    const oclw__root *root = end->buffer->root;
    const oclw_image_desc *image = end->buffer->image;
    for (unsigned d = 0; d < 3; d++) {
        size_t size = image->size.size[d];
        end->origin[d] = place->origin[d];
        if (place->origin[d] > size || transfer->region[d] > size - place->origin[d])
            return OCLW__FAIL(
                root->rt, OCLW_ERROR_RANGE,
                "%s cannot reach %zu pixels from %c = %zu: that is outside %s, which has %zu", call,
                transfer->region[d], (int)('x' + d), place->origin[d], oclw__root_name(root), size);
    }
    end->type = root->image.type; /* To a transfer, an image over a buffer is that buffer. */
    end->row_pitch = image->row_pitch;
    end->slice_pitch =
        image->size.dims < 3 ? image->row_pitch * image->size.size[1] : image->slice_pitch;
    end->offset = end->buffer->offset + end->origin[0] * oclw__pixel_size(image->format) +
                  end->origin[1] * end->row_pitch + end->origin[2] * end->slice_pitch;
    return OCLW_OK;
}

/* Works out one end of a transfer that is not empty. */
static oclw_status oclw__end_resolve(oclw__transfer *transfer, oclw__end *end,
                                     const oclw_rect_end *place, const oclw__request *request) {
    const oclw__root *root = (request->from ? request->from : request->to)->root;
    if (end->buffer && end->buffer->image)
        return oclw__pixels_inside(transfer, end, place, request->call);

    size_t tight = 0, extent = 0, offset = 0;
    end->row_pitch = place->row_pitch ? place->row_pitch : transfer->row_size;
    bool fits = oclw__mul_add(end->row_pitch, transfer->region[1], 0, &tight);
    end->slice_pitch = place->slice_pitch ? place->slice_pitch : tight;
    fits = fits && oclw__end_extent(transfer, end, &extent) &&
           oclw__mul_add(place->origin[0], oclw__request_unit(request), 0, &offset) &&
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
    return end->host && root->kind == OCLW__WRAPPED &&
           oclw__overlap(oclw__extent_at((uintptr_t)end->host, extent), root->span.at);
}

/* Fails if a transfer within one root may write bytes that it also reads. */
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

/* An image has no pitches, and a fill no source. Such a field was meant for the other end, unless
 * that has one too, as in a rectangle that serves several calls. */
static oclw_status oclw__rect_has_effect(const oclw__request *request, oclw_runtime *rt) {
    const oclw_rect_end *ends[] = {&request->rect.from, &request->rect.to};
    bool unpitched[] = {request->pattern || (request->from && request->from->image),
                        request->to && request->to->image};
    for (size_t i = 0; i < 2; i++) {
        const oclw_rect_end *end = ends[i], *other = ends[1 - i];
        if (unpitched[i] &&
            ((end->row_pitch && !other->row_pitch) || (end->slice_pitch && !other->slice_pitch)))
            return OCLW__FAIL(
                rt, OCLW_ERROR_INVALID,
                "%s cannot use the pitches of `%s`: only a buffer and the host's memory "
                "have any; clear them, or set those of the other end",
                request->call, i ? "to" : "from");
    }
    const size_t *from = ends[0]->origin, *to = ends[1]->origin;
    if (request->pattern && (from[0] || from[1] || from[2]) && !(to[0] || to[1] || to[2]))
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                          "%s cannot use from.origin: a fill has no source; set to.origin",
                          request->call);
    return OCLW_OK;
}

/* As in OpenCL, a slice pitch is the distance of a 1D array's layers, which are rows to oclw. */
static void oclw__layers_as_rows(oclw_rect_end *end) {
    if (!end->slice_pitch || end->slice_pitch < end->row_pitch) return;
    end->row_pitch = end->slice_pitch;
    end->slice_pitch = 0;
}

/* Checks a request, and turns it into a transfer. An empty one has no bytes. */
static oclw_status oclw__transfer_resolve(oclw__transfer *transfer, oclw__request *request) {
    oclw__root *root = (request->from ? request->from : request->to)->root;
    oclw_runtime *rt = root->rt;
    oclw_rect *rect = &request->rect;
    if (request->to && request->to->root->rt != rt)
        return oclw__fail_foreign(rt, "a buffer or image");
    const oclw_image_desc *image = oclw__request_image(request);
    OCLW__TRY(oclw__range_expand(rt, "the rectangle", &rect->size, 1, rect->size.size));
    if (!rect->size.dims && !image)
        return OCLW__FAIL(rt, OCLW_ERROR_RANGE, "%s was given a rectangle with no size",
                          request->call);
    if (image) OCLW__TRY(oclw__rect_has_effect(request, rt));
    if (image && image->type == OCLW_IMAGE_1D_ARRAY) {
        oclw__layers_as_rows(&rect->from);
        oclw__layers_as_rows(&rect->to);
    }
    memcpy(transfer->region, rect->size.dims ? rect->size.size : image->size.size,
           sizeof transfer->region);
    transfer->from.buffer = request->from;
    transfer->to.buffer = request->to;
    transfer->pattern = request->pattern;
    transfer->pattern_size = request->pattern_size;
    if (!oclw__mul_add(transfer->region[0], oclw__request_unit(request), 0, &transfer->row_size))
        transfer->row_size = SIZE_MAX;
    if (!transfer->region[0] || !transfer->region[1] || !transfer->region[2]) {
        transfer->row_size = 0;
        if (image) return OCLW_OK;
        if (request->from)
            OCLW__TRY(oclw__range_inside(request->from, "read", rect->from.origin[0], 0));
        return request->to ? oclw__range_inside(request->to, "write", rect->to.origin[0], 0)
                           : OCLW_OK;
    }
    if (!request->pattern)
        OCLW__TRY(oclw__end_resolve(transfer, &transfer->from, &rect->from, request));
    OCLW__TRY(oclw__end_resolve(transfer, &transfer->to, &rect->to, request));
    if (!oclw__has_image(transfer)) transfer->region[0] = transfer->row_size;
    return oclw__transfer_distinct(transfer, request->call);
}
