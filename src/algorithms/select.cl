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

kernel IN_GROUPS void select_chunks(global V *to, global oclw_wide *count, global const I *totals,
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
    local V tile[TILE];
    local uint masks[GROUP], count_rows[GROUP];
    for (I first = CHUNK_START; first < end; first += TILE) {
        uint size = min(end - first, (I)TILE), mask = 0, kept;
        EACH(k) {
            mask |= (uint)load_or_identity(first, STRIPED(k), size, PASS) << k;
            tile[STRIPED(k)] = KEPT(first, min(STRIPED(k), size - 1));
        }
        masks[ME] = mask;
        SYNC();
        V mine[ITEMS];
        mask = 0;
        EACH(k) {
            mine[k] = tile[BLOCKED(k)];
            mask |= (masks[BLOCKED(k) % GROUP] >> BLOCKED(k) / GROUP & 1) << k;
        }
        uint place = popcount(mask);
        GROUP_SCAN(uint, place, kept, count_rows, OCLW_ADD, 0);
        EACH(k) if (mask >> k & 1) tile[place++] = mine[k];
        SYNC();
        EACH(k) if (STRIPED(k) < kept) (to + next)[STRIPED(k)] = tile[STRIPED(k)];
        next += kept;
    }
#endif
    if (last && ME == 0) *count = widened(next);
}
