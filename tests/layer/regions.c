/* The geometry of transfers, exact so that neighbouring tiles are not taken for a race. */
#include "internal.h"

region region_span(size_t start, size_t size) { return (region){start, size, 1, 1, size, size}; }

region region_box(const size_t *origin, const size_t *extent, size_t element, size_t row_pitch,
                  size_t slice_pitch) {
    if (!origin || !extent) return region_span(0, 0);
    region box = {0, extent[0] * element, extent[1], extent[2], row_pitch, slice_pitch};
    if (!box.row_pitch) box.row_pitch = box.width;
    if (!box.slice_pitch) box.slice_pitch = box.rows * box.row_pitch;
    box.start = origin[0] * element + origin[1] * box.row_pitch + origin[2] * box.slice_pitch;
    return box;
}

size_t region_bytes(const region *box) { return box->width * box->rows * box->slices; }

size_t region_end(const region *box) {
    if (!region_bytes(box)) return box->start;
    return box->start + (box->slices - 1) * box->slice_pitch + (box->rows - 1) * box->row_pitch +
           box->width;
}

static bool touches_span(const region *box, size_t start, size_t end) {
    for (size_t z = 0; z < box->slices; z++) {
        size_t first = box->start + z * box->slice_pitch;
        /* Of the rows that end after `start`, only the first can decide. */
        size_t y =
            first + box->width > start ? 0 : (start - first - box->width) / box->row_pitch + 1;
        if (y < box->rows && first + y * box->row_pitch < end) return true;
    }
    return false;
}

bool regions_overlap(const region *a, const region *b) {
    if (!region_bytes(a) || !region_bytes(b)) return false;
    if (a->start >= region_end(b) || b->start >= region_end(a)) return false;
    for (size_t z = 0; z < a->slices; z++) {
        for (size_t y = 0; y < a->rows; y++) {
            size_t start = a->start + z * a->slice_pitch + y * a->row_pitch;
            if (touches_span(b, start, start + a->width)) return true;
        }
    }
    return false;
}

/* May say no wrongly, for boxes with gaps. */
bool region_covers(const region *outer, const region *inner) {
    if (region_end(outer) - outer->start != region_bytes(outer))
        return memcmp(outer, inner, sizeof *outer) == 0;
    return outer->start <= inner->start && region_end(inner) <= region_end(outer);
}
