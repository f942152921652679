// Sort: moving a chunk's keys, and their values, to their places for one digit. With `numbering`, a
// key's value is its index.
//
// If an earlier launch was lost, the counts are garbage. The limits on places then keep the writes
// away from other buffers.
kernel IN_GROUPS void sort_scatter(global T *keys_to, global WORD *values_to, global const T *keys,
                                   global const WORD *values, global const I *counts,
                                   global const I *owners, U flip, U mask, uint shift,
                                   uint numbering, uint scanned, I chunk, INPUTS) {
    local I next[DIGITS], base[GROUP > DIGITS ? GROUP : DIGITS];
    oclw_chunk own = find_chunk(GROUP_ID, owners, chunk, PASS);
    find_places(next, counts, base, own, scanned);
#if GROUP == 1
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
    local uint tags[TAGS], rows[GROUP], unsorted;
    for (I first = own.start; first < own.end; first += TILE) {
        uint count = min(own.end - first, (I)TILE), mine[ITEMS], wrong = 0;
        // Positions past the end get the last digit, and so stay past the end.
        EACH(k) {
            T key = tile.keys[TEAMED(k)] = (keys + first)[min(TEAMED(k), count - 1)];
            mine[k] = TEAMED(k) < count ? DIGIT(key) : DIGITS - 1;
        }
        if (ME == 0) unsorted = 0;
        guess_tags(tags, rows, base, next, n - count, mine);
        EACH(k) mine[k] = tags[STRIPED(k)], wrong |= tags[max(STRIPED(k), 1u) - 1] > mine[k];
        if (wrong) atomic_or(&unsorted, 1);
        SYNC();
        // A loop of no rounds, as some compilers mistake a barrier under an `if`.
        for (uint bit = 16, end = unsorted ? 24 : 16; bit < end; bit += 4) {
            if (bit == 16) EACH(k) tags[POSITION(mine[k])] = mine[k];
            SYNC();
            sort_tags(tags, rows, bit);
            EACH(k) mine[k] = tags[STRIPED(k)];
        }
#if HAS_V
        WORD moved[ITEMS];
        if (numbering)
            EACH(k) moved[k] = numbered(first + STRIPED(k));
        else
            EACH(k) moved[k] = (values + first)[min(STRIPED(k), count - 1)];
#endif
        EACH(k) if (STRIPED(k) < count)
            keys_to[base[DIGIT_IN(mine[k])] + STRIPED(k)] = tile.keys[POSITION(mine[k])];
        SYNC();
#if HAS_V
        EACH(k) tile.values[STRIPED(k)] = moved[k];
        SYNC();
        EACH(k) if (STRIPED(k) < count)
            values_to[base[DIGIT_IN(mine[k])] + STRIPED(k)] = tile.values[POSITION(mine[k])];
        SYNC();
#endif
    }
#endif
}
