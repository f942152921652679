// Select: a term is 1 for an element to keep, so the totals of the chunks before a group's own say
// where its output starts. The output's type is V.
#if INDICES
#define KEPT(first, at) ((V)((first) + (at)))
#else
#define KEPT(first, at) (xs + (first))[at]
#endif

// Writes an element, and returns 1 if it is to be kept.
INLINE I put_if_kept(global V *to, I at, INPUTS) {
    I keep = LOAD(at, 0);
    *to = KEPT(at, 0);
    return keep;
}

kernel IN_GROUPS void select_chunks(global V *to, global oclw_wide *total, global const I *totals,
                                    I chunk, INPUTS) {
    local I rows[GROUP];
    bool last = GROUP_ID == GROUPS - 1;
    // The bounds keep the writes inside `to` even if the totals' launch was lost.
    I next = min(fold_totals(totals, GROUP_ID, rows, n), CHUNK_START), end = CHUNK_END;
#if GROUP == 1
    // Every element is written, and then overwritten unless it is kept: a branch would be
    // mispredicted. Stopping at the chunk's last kept one spares the next chunk's first.
    I limit = last ? n : min(next + totals[GROUP_ID], n);
    for (I at = CHUNK_START; at < end && next < limit;) {
        if (at + 16 <= end && next + 16 <= limit)
            UNROLL for (uint k = 0; k < 16; k++) next += put_if_kept(to + next, at++, PASS);
        else
            next += put_if_kept(to + next, at++, PASS);
    }
#else
    local I tile[TILE];
    local oclw_run run_rows[GROUP];
    for (I first = CHUNK_START; first < end; first += TILE) {
        uint count = min(end - first, (I)TILE);
        V mine[ITEMS];
        FOR_WHOLE_OR_PART(EACH(k) mine[k] = KEPT(first, min(STRIPED(k), count - 1)))
        I kept = scan_tile(tile, run_rows, 0, 0, first, count, PASS).state;
        // The inclusive scan rises at each element that is kept, and at none past the end.
        EACH(k) {
            I place = STRIPED(k) ? tile[STRIPED(k) - 1] : 0;
            if (tile[STRIPED(k)] != place) (to + next)[place] = mine[k];
        }
        SYNC();
        next += kept;
    }
#endif
    if (last && ME == 0) *total = widened(next);
}
