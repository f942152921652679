// Scan: each group folds the totals of the chunks before its own, and goes on from there. So the
// input is read twice, but no group waits for another. `to` may be an input.
#if GROUP == 1
#if EXTREME
#define JOIN max
#else
#define JOIN OCLW_ADD
#endif
#define MOVED_UP(v) (S16)(zero.s0, v.s012, v.s3456, v.s789abcde)

// Scans a tile that follows the state `before`, and returns the tile's own total.
INLINE S scan_tile(global T *to, S before, local S *tile, local S *rows, ulong first, uint count,
                   ulong8 numbers, INPUTS) {
    S total = IDENTITY;
    ulong at = first, end = first + count;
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
#else
INLINE S scan_tile(global T *to, S before, local S *tile, local S *rows, ulong first, uint count,
                   ulong8 numbers, INPUTS) {
    S mine[ITEMS], total;
    load_blocked(mine, tile, first, count, PASS);
    EACH(k) if (k) mine[k] = combine(mine[k - 1], mine[k]);
    S start = mine[ITEMS - 1];
    GROUP_SCAN(S, start, total, rows, combine, IDENTITY);
    start = combine(before, start);
    EACH(k) tile[BLOCKED(k)] = INCLUSIVE ? combine(start, mine[k])
                               : k       ? combine(start, mine[max(k, 1u) - 1])
                                         : start;
    // In place, work-items past the end have read the last element, which is written next.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    EACH(k) if (STRIPED(k) < count) (to + first)[STRIPED(k)] = VALUE(tile[STRIPED(k)]);
    return total;
}
#endif

kernel IN_GROUPS void scan_chunks(global T *to, global const T *totals, ulong n, ulong chunk,
                                  global const X *xs, global const Y *ys, ulong8 numbers) {
    local S tile[GROUP > 1 ? TILE : 1], rows[GROUP];
    S chunks = fold_totals(totals, get_group_id(0), rows), tiles = IDENTITY;
    for (ulong first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {
        uint count = min(end - first, (ulong)TILE);
        S total = scan_tile(to, combine(chunks, tiles), tile, rows, first, count, PASS);
        tiles = combine(tiles, total);
    }
}
