// Sort: moving a chunk's keys, and their values, to their places for one digit. With `numbering`, a
// key's value is its index.
//
// If an earlier launch was lost, the counts are garbage. The limits on places then keep the writes
// away from other buffers.
#define LOAD_TEAMED(to, from) \
    FOR_WHOLE_OR_PART(EACH(k) to[k] = (from + own.start)[min(TEAMED(k), count - 1)])
#define STORE_SORTED(to, from)                       \
    FOR_WHOLE_OR_PART(EACH(k) if (TEAMED(k) < count) \
                          to[next[DIGIT_IN(mine[k])] + TEAMED(k)] = from[POSITION(mine[k])])

kernel IN_GROUPS void sort_scatter(global T *keys_to, global WORD *values_to, global const T *keys,
                                   global const WORD *values, global const I *counts,
                                   global const I *owners, U flip, U mask, uint shift,
                                   uint numbering, uint scanned, I chunk, INPUTS) {
    local I next[DIGITS], place_rows[GROUP];
    oclw_chunk own = find_chunk(GROUP_ID, owners, chunk, PASS);
#if GROUP == 1
    find_places(next, counts, place_rows, own, scanned);
    for (I at = own.start; at < own.end; at++) {
        T key = keys[at];
        I place = min(next[DIGIT(key)]++, n - 1);
        keys_to[place] = key;
#if HAS_V
        values_to[place] = numbering ? numbered(at) : values[at];
#endif
    }
#else
    local union {
        T keys[TILE];
        WORD values[TILE];
    } tile;
    local uint tags[TAGS], rows[GROUP], starts[DIGITS + 1];
    // A chunk is one tile: the groups that run together then write neighbours.
    uint count = own.end - own.start, mine[ITEMS];
    T loaded[ITEMS];
    LOAD_TEAMED(loaded, keys)
    find_places(next, counts, place_rows, own, scanned); // while those arrive
    // Positions past the end get the last digit, and so stay past the end.
    EACH(k) tile.keys[TEAMED(k)] = loaded[k];
    EACH(k) mine[k] = TEAMED(k) < count ? DIGIT(loaded[k]) : DIGITS - 1;
    sort_tile(tags, rows, starts, mine);
#if HAS_V
    WORD moved[ITEMS];
    if (numbering) {
        EACH(k) moved[k] = numbered(own.start + TEAMED(k));
    } else {
        LOAD_TEAMED(moved, values)
    }
#endif
    EACH_OWN_DIGIT(d) next[d] = min(next[d] - starts[d], n - count);
    SYNC();
    STORE_SORTED(keys_to, tile.keys)
#if HAS_V
    SYNC();
    EACH(k) tile.values[TEAMED(k)] = moved[k];
    SYNC();
    STORE_SORTED(values_to, tile.values)
#endif
#endif
}
