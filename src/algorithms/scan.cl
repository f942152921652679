// Scan: each group folds the totals of the chunks before its own, and goes on from there. So the
// input is read twice, but no group waits for another. `to` may be an input.
#if GROUP == 1
#if EXTREME
#define JOIN max
#else
#define JOIN OCLW_ADD
#endif
#define MOVED_UP(v) (S16)(zero.s0, v.s012, v.s3456, v.s789abcde)

// Scans elements that follow the state `before`, and returns their own total.
INLINE S scan_in_turn(global T *to, S before, I at, I end, INPUTS) {
    S total = IDENTITY;
#if !CUSTOM // A vector is scanned in four steps. A state of 0 changes no sum and no maximum.
    for (const S16 zero = 0; at + 16 <= end; at += 16) {
        S lanes[16];
        UNROLL for (uint k = 0; k < 16; k++) lanes[k] = LOAD(at, k);
        S16 v = vload16(0, lanes);
        v = JOIN(v, MOVED_UP(v));
        v = JOIN(v, (S16)(zero.s01, v.s01, v.s2345, v.s6789abcd));
        v = JOIN(v, (S16)(zero.s0123, v.s0123, v.s456789ab));
        v = JOIN(v, (S16)(zero.lo, v.lo));
        vstore16(JOIN(INCLUSIVE ? v : MOVED_UP(v), (S16)combine(before, total)), 0, lanes);
        UNROLL for (uint k = 0; k < 16; k++) (to + at)[k] = VALUE(lanes[k]);
        total = combine(total, v.sf);
    }
#endif
    for (; at < end; at++) {
        S next = combine(total, LOAD(at, 0));
        to[at] = VALUE(combine(before, INCLUSIVE ? next : total));
        total = next;
    }
    return total;
}
#endif

// Earlier chunks and earlier tiles are folded apart, which keeps the runs of a floating sum short.
kernel IN_GROUPS void scan_chunks(global T *to, global const T *totals, I chunk, INPUTS) {
    local S total_rows[GROUP];
    uint since = 0;
#if SEGMENTS
    I segment = SEGMENT_OF_CELL(CHUNK_START);
    since = OFFSET(segment) / chunk;
#endif
    S chunks = fold_totals(totals + since, GROUP_ID - since, total_rows, n), tiles = IDENTITY;
#if GROUP == 1
    for (I first = CHUNK_START, end = CHUNK_END, stop; first < end; first = stop) {
        stop = min(first + TILE, end);
#if SEGMENTS
        while (OFFSET(segment + 1) <= first) segment++, chunks = tiles = IDENTITY;
        stop = min(stop, OFFSET(segment + 1));
#endif
        tiles = combine(tiles, scan_in_turn(to, combine(chunks, tiles), first, stop, PASS));
    }
#else
    local S tile[TILE];
    local oclw_run rows[GROUP];
    local uint heads[SEGMENTS ? GROUP : 1];
#if SEGMENTS
    heads[ME] = 0;
    SYNC();
#endif
    for (I first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {
        uint count = min(end - first, (I)TILE);
        oclw_run total = scan_tile(tile, rows, heads, combine(chunks, tiles), first, count, PASS);
        FOR_WHOLE_OR_PART(
            EACH(k) if (STRIPED(k) < count) (to + first)[STRIPED(k)] = VALUE(tile[STRIPED(k)]))
        if (CUT(total)) chunks = tiles = IDENTITY;
        tiles = combine(tiles, total.state);
    }
#endif
}
