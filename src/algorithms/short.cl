// Sort: segments of up to `longest` keys, in place and in one launch. Each group takes those that
// start in its cell. A CPU merges, and a GPU makes all passes of the radix sort in local memory.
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
#endif

kernel IN_GROUPS void sort_short(global T *keys, global WORD *values, uint longest, U flip, U mask,
                                 uint first_bit, uint end_bit, uint numbering, I chunk, INPUTS) {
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
    local uint tags[TAGS], rows[GROUP], starts[DIGITS + 1];
    // An id is a number for the key's segment above the key's first position. The last passes sort
    // by that number. Other groups' keys get numbers that leave them where they are.
    uint ids[ITEMS], mine[ITEMS], own = 0;
    EACH(k) {
        I at = min(first + TEAMED(k), n - 1);
        I s = row_length ? at / row_length : search_offsets(offsets, at, low, high);
        I start = OFFSET(s) - first, length = OFFSET(s + 1) - OFFSET(s);
        bool is_own = start < cell && length <= longest && TEAMED(k) < start + length;
        ids[k] = (row_length ? s - low : is_own ? start : TEAMED(k)) << 16 | TEAMED(k);
        own |= (uint)is_own << k;
    }
#define EACH_OWN(k) EACH(k) if (own >> k & 1)
    EACH(k) tile.orders[TEAMED(k)] = own >> k & 1 ? ORDER((keys + first)[TEAMED(k)]) : ~(U)0;
    uint any = own, key_passes = (end_bit - first_bit + 7) / 8;
    uint id_passes = row_length == cell ? 0 : row_length > TILE / DIGITS ? 1 : 2;
    GROUP_REDUCE(uint, any, rows, max);
    for (uint pass = 0, passes = any ? key_passes + id_passes : 0; pass < passes; pass++) {
        if (pass < key_passes)
            EACH(k) mine[k] = (tile.orders[POSITION(ids[k])] >> (first_bit + 8 * pass)) % DIGITS;
        else
            EACH(k) mine[k] = (ids[k] >> (16 + 8 * (pass - key_passes))) % DIGITS;
        sort_tile(tags, rows, starts, mine);
        EACH(k) tags[TEAMED(k)] = ids[k];
        SYNC();
        EACH(k) ids[k] = tags[POSITION(mine[k])];
        SYNC();
    }
    EACH_OWN(k) tile.keys[TEAMED(k)] = (keys + first)[TEAMED(k)];
    SYNC();
    EACH_OWN(k) (keys + first)[TEAMED(k)] = tile.keys[POSITION(ids[k])];
#if HAS_V
    SYNC();
    EACH_OWN(k) tile.values[TEAMED(k)] =
        numbering ? numbered(first + TEAMED(k)) : (values + first)[TEAMED(k)];
    SYNC();
    EACH_OWN(k) (values + first)[TEAMED(k)] = tile.values[POSITION(ids[k])];
#endif
#endif
}
