// Segments: rows of row_length elements, or if that is 0, what lies between neighbouring offsets.
//
// To spare each group a search of all offsets, the elements are cut into *cells*. `firsts` has the
// segment of each cell's first element, and `segments` for cells past the end.
#define OFFSET(segment) (row_length ? (segment) * row_length : (I)offsets[segment])
#define SEGMENT_OF_CELL(start) \
    (row_length ? min((start) / row_length, segments) : firsts[(start) / cell])

// The last segment from `low` to `high` that starts no later than an element.
INLINE I search_offsets(global const O *offsets, I at, I low, I high) {
    while (low < high) {
        I middle = high - (high - low) / 2;
        if (offsets[middle] <= at)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}
