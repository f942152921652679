// Select: a term is 1 for an element to keep, so the totals of the chunks before a group's own say
// where its output starts. The host defines the output's type V, and INDICES.
#define KEPT(first, at) (INDICES ? (V)((first) + (at)) : (V)(xs + (first))[at])

// Writes an element, and returns 1 if it is to be kept.
INLINE ulong put(global V *to, ulong at, ulong8 numbers, INPUTS) {
    ulong keep = LOAD(at, 0);
    *to = KEPT(at, 0);
    return keep;
}

kernel IN_GROUPS void select_chunks(global V *to, global ulong *count, global const ulong *totals,
                                    ulong n, ulong chunk, global const X *xs, global const Y *ys,
                                    ulong8 numbers) {
    local ulong rows[GROUP];
    bool last = get_group_id(0) == get_num_groups(0) - 1;
    // The bounds keep the writes inside `to` even if the totals' launch was lost.
    ulong next = min(fold_totals(totals, get_group_id(0), rows), CHUNK_START), end = CHUNK_END;
#if GROUP == 1
    // Every element is written, and then overwritten unless it is kept: a branch would be
    // mispredicted. Stopping at the chunk's last kept one spares the next chunk's first.
    ulong limit = last ? n : min(next + totals[get_group_id(0)], n);
    for (ulong at = CHUNK_START; at < end && next < limit;) {
        if (at + 16 <= end && next + 16 <= limit)
            UNROLL for (uint k = 0; k < 16; k++) next += put(to + next, at++, PASS);
        else
            next += put(to + next, at++, PASS);
    }
#else
    local V tile[TILE];
    local uchar keeps[TILE];
    local uint count_rows[GROUP];
    for (ulong first = CHUNK_START; first < end; first += TILE) {
        uint size = min(end - first, (ulong)TILE), mask = 0, kept;
        EACH(k) {
            keeps[STRIPED(k)] = load_or_identity(first, STRIPED(k), size, PASS);
            tile[STRIPED(k)] = KEPT(first, min(STRIPED(k), size - 1));
        }
        SYNC();
        V mine[ITEMS];
        EACH(k) mine[k] = tile[BLOCKED(k)], mask |= (uint)keeps[BLOCKED(k)] << k;
        uint place = popcount(mask);
        GROUP_SCAN(uint, place, kept, count_rows, OCLW_ADD, 0);
        EACH(k) if (mask >> k & 1) tile[place++] = mine[k];
        SYNC();
        EACH(k) if (STRIPED(k) < kept) (to + next)[STRIPED(k)] = tile[STRIPED(k)];
        next += kept;
    }
#endif
    if (last && ME == 0) *count = next;
}
