// Sort: a merge sort, in place and in one launch, for segments of up to `longest` keys. Each group
// takes those that start in its cell.
#if GROUP == 1
INLINE void sort_segment(global T *keys, global WORD *values, I start, uint length, U flip, U mask,
                         uint numbering) {
    U orders[2][ITEMS];
    uint positions[2][ITEMS], side = 0;
    T old_keys[ITEMS];
    for (uint at = 0; at < length; at++)
        orders[0][at] = ORDER(old_keys[at] = keys[start + at]), positions[0][at] = at;
    for (uint width = 1; width < length; width *= 2, side ^= 1)
        for (uint to = 0; to < length;) {
            uint a = to, b = min(a + width, length), middle = b, end = min(b + width, length);
            for (; to < end; to++) { // with no branch, which would be mispredicted
                uint right = (a == middle) | ((b < end) & (orders[side][min(b, end - 1)] <
                                                           orders[side][min(a, end - 1)]));
                uint from = a + ((b - a) & -right);
                orders[!side][to] = orders[side][from];
                positions[!side][to] = positions[side][from];
                a += !right, b += right;
            }
        }
    for (uint at = 0; at < length; at++) keys[start + at] = old_keys[positions[side][at]];
#if HAS_V
    WORD old[ITEMS];
    for (uint at = 0; at < length; at++)
        old[at] = numbering ? numbered(start + at) : values[start + at];
    for (uint at = 0; at < length; at++) values[start + at] = old[positions[side][at]];
#endif
}
#else
// Where a key goes when its run of `width` keys is merged with the neighbouring one.
INLINE uint merged_place(local const U *segment, uint length, uint place, U order, uint width) {
    uint other = (place & -width) ^ width, end = min(other + width, length), passed = other;
    if (other >= length) return place;
    bool later = place & width;
    for (uint step = width; step; step /= 2) {
        U probe = segment[min(passed + step, end) - 1];
        if (later ? probe <= order : probe < order) passed = min(passed + step, end);
    }
    return (place & ~width) + passed - other;
}
#endif

kernel IN_GROUPS void sort_short(global T *keys, global WORD *values, uint longest, U flip, U mask,
                                 uint numbering, I chunk, INPUTS) {
    I first = GROUP_ID * cell;
    I low = SEGMENT_OF_CELL(first), high = min(SEGMENT_OF_CELL(first + cell), segments - 1);
#if GROUP == 1
    for (I s = low; s <= high; s++)
        if (OFFSET(s) - first < cell && OFFSET(s + 1) - OFFSET(s) <= longest)
            sort_segment(keys, values, OFFSET(s), OFFSET(s + 1) - OFFSET(s), flip, mask, numbering);
#else
    local union {
        U orders[TILE];
        T keys[TILE];
        WORD values[TILE];
    } tile;
    local uint rows[GROUP];
    U orders[ITEMS];
    // A span is a segment's start in the tile above its length, or 0 for another group's key.
    uint spans[ITEMS], places[ITEMS], widest = 0;
    EACH(k) {
        I at = min(first + STRIPED(k), n - 1);
        I s = row_length ? at / row_length : search_offsets(offsets, at, low, high);
        I start = OFFSET(s) - first, length = OFFSET(s + 1) - OFFSET(s);
        bool own = start < cell && length <= longest && STRIPED(k) < start + length;
        spans[k] = own ? start << 16 | length : 0;
        places[k] = STRIPED(k) - start;
        widest = max(widest, POSITION(spans[k]));
    }
    EACH(k) orders[k] = spans[k] ? ORDER((keys + first)[STRIPED(k)]) : 0;
    GROUP_REDUCE(uint, widest, rows, max);
#define SEGMENT(array, k) (array + (spans[k] >> 16))
    for (uint width = 1; width < widest; width *= 2) {
        EACH(k) if (spans[k]) SEGMENT(tile.orders, k)[places[k]] = orders[k];
        SYNC();
        EACH(k) places[k] =
            merged_place(SEGMENT(tile.orders, k), POSITION(spans[k]), places[k], orders[k], width);
        SYNC();
    }
    EACH(k) if (spans[k]) SEGMENT(tile.keys, k)[places[k]] = (keys + first)[STRIPED(k)];
    SYNC();
    EACH(k) if (spans[k]) (keys + first)[STRIPED(k)] = tile.keys[STRIPED(k)];
#if HAS_V
    SYNC();
    EACH(k) if (spans[k]) SEGMENT(tile.values, k)[places[k]] =
        numbering ? numbered(first + STRIPED(k)) : (values + first)[STRIPED(k)];
    SYNC();
    EACH(k) if (spans[k]) (values + first)[STRIPED(k)] = tile.values[STRIPED(k)];
#endif
#endif
}
