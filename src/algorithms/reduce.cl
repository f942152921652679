// Reduce: a total for each chunk, then the total of those. Scan and select start with the first.
#if WHERE
// The index of the first greatest state in a work-item's share of a tile.
INLINE I find_in_share(I first, I end, INPUTS) {
    uint count = min(end - first, (I)TILE), place = ME;
    S best = IDENTITY;
    for (uint k = 0; k < ITEMS; k++) {
        S state = load_or_identity(first, STRIPED(k), count, PASS);
        if (state > best) best = state, place = STRIPED(k);
    }
    return first + place;
}
#endif

kernel IN_GROUPS void reduce_chunks(global T *totals, global PLACE *places, I chunk, INPUTS) {
    local S tile[GROUP == 1 ? 1 : CUSTOM ? TILE : 1], rows[GROUP];
    S state = IDENTITY;
    I start = BACKWARD_ID * chunk, end = min(start + chunk, n), best_tile = start;
#if SEGMENTS // A scan needs only the segment that goes on into the next chunk.
    start = max(start, OFFSET(SEGMENT_OF_CELL(end)));
#endif
    for (I first = start; first < end; first += TILE) {
        S share = fold_share(tile, first, min(end - first, (I)TILE), PASS);
#if CUSTOM
        GROUP_REDUCE(S, share, rows, combine);
#elif WHERE
        if (share > state) best_tile = first;
#endif
        state = combine(state, share);
    }
    S total = state;
    if (!CUSTOM) GROUP_REDUCE(S, total, rows, combine);
    if (ME == 0) totals[BACKWARD_ID] = VALUE(total);
#if WHERE // Only the work-items that hold the winner look for it, each in one tile.
    local I place_rows[GROUP];
    I place = n && state == total ? find_in_share(best_tile, end, PASS) : n;
    GROUP_REDUCE(I, place, place_rows, min);
    if (ME == 0) places[BACKWARD_ID] = widened(place);
#endif
}

#if REDUCES
kernel IN_GROUPS void reduce_totals(global T *to, global PLACE *where, global const T *totals,
                                    global const PLACE *places, uint count) {
    local S rows[GROUP];
    S total = fold_totals(totals, count, rows, 0);
    if (ME == 0) *to = VALUE(total);
#if WHERE
    local uint winner_rows[GROUP];
    uint winner = count - 1;
    for (uint at = ME; at < count; at += GROUP)
        if (STATE(totals[at]) == total) winner = min(winner, at);
    GROUP_REDUCE(uint, winner, winner_rows, min);
    if (ME == 0) *where = places[winner];
#endif
}
#endif
