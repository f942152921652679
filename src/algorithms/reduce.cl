// Reduce: a total for each chunk, then the total of those. Scan and select start with the first.
#if WHERE
// The index of the first greatest state in a work-item's share of a tile.
INLINE ulong find_in_share(ulong first, ulong end, ulong8 numbers, INPUTS) {
    uint count = min(end - first, (ulong)TILE), place = ME;
    S best = IDENTITY;
    for (uint k = 0; k < ITEMS; k++) {
        S state = load_or_identity(first, STRIPED(k), count, PASS);
        if (state > best) best = state, place = STRIPED(k);
    }
    return first + place;
}
#endif

kernel IN_GROUPS void reduce_chunks(global T *totals, global ulong *places, ulong n, ulong chunk,
                                    global const X *xs, global const Y *ys, ulong8 numbers) {
    local S tile[CUSTOM ? TILE : 1], rows[GROUP];
    S state = IDENTITY;
    ulong end = CHUNK_END, best_tile = CHUNK_START;
    for (ulong first = CHUNK_START; first < end; first += TILE) {
        S share = fold_share(tile, first, min(end - first, (ulong)TILE), PASS);
#if CUSTOM
        GROUP_REDUCE(S, share, rows, combine);
#elif WHERE
        if (share > state) best_tile = first;
#endif
        state = combine(state, share);
    }
    S total = state;
    if (!CUSTOM) GROUP_REDUCE(S, total, rows, combine);
    if (ME == 0) totals[get_group_id(0)] = VALUE(total);
#if WHERE // Only the work-items that hold the winner look for it, each in one tile.
    local ulong place_rows[GROUP];
    ulong place = n && state == total ? find_in_share(best_tile, end, PASS) : n;
    GROUP_REDUCE(ulong, place, place_rows, min);
    if (ME == 0) places[get_group_id(0)] = place;
#endif
}

kernel IN_GROUPS void reduce_totals(global T *to, global ulong *where, global const T *totals,
                                    global const ulong *places, uint count) {
    local S rows[GROUP];
    S total = fold_totals(totals, count, rows);
    if (ME == 0) *to = VALUE(total);
#if WHERE
    local ulong place_rows[GROUP];
    ulong place = ULONG_MAX;
    for (uint at = ME; at < count; at += GROUP)
        if (STATE(totals[at]) == total) place = min(place, places[at]);
    GROUP_REDUCE(ulong, place, place_rows, min);
    if (ME == 0) *where = place;
#endif
}
