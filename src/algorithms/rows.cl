// Reduce by segments. Each group finishes the segments that lie inside its chunk, and leaves two
// folds in `ends`: of the segment that goes on into the next chunk, and after those of all chunks,
// of the one that came in from the last. A second launch joins them.
INLINE void store_result(global T *to, global PLACE *where, I segment, S state, INPUTS) {
#if RANKED
    to[segment] = value_of_order(state.order, FLIP);
    where[segment] = widened(state.at < n ? state.at : OFFSET(segment));
#else
    to[segment] = VALUE(state);
#endif
}

kernel IN_GROUPS void reduce_segments(global T *to, global PLACE *where, global TOTAL *ends,
                                      I chunk, INPUTS) {
    S state = IDENTITY;
#if GROUP == 1
    I s = SEGMENT_OF_CELL(CHUNK_START);
    for (I first = CHUNK_START, end = CHUNK_END; first < end; s++) {
        I stop = OFFSET(s + 1);
        if (stop == first) continue;
        for (uint count; first < min(stop, end); first += count) {
            count = min(min(stop, end) - first, (I)TILE);
            state = combine(state, fold_share(0, first, count, PASS));
        }
        if (stop > end) break;
        if (OFFSET(s) < CHUNK_START)
            ends[GROUPS + GROUP_ID] = VALUE(state);
        else
            store_result(to, where, s, state, PASS);
        state = IDENTITY;
    }
#else // A segment's result is the inclusive scan's at its last element.
    local S tile[TILE];
    local oclw_run rows[GROUP];
    local uint heads[GROUP];
    heads[ME] = 0;
    for (I first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {
        SYNC();
        uint count = min(end - first, (I)TILE);
        I low = SEGMENT_OF_CELL(first), high = min(SEGMENT_OF_CELL(first + TILE), segments - 1);
        oclw_run total = scan_tile(tile, rows, heads, state, first, count, PASS);
        state = join_runs(RUN(state, 0), total).state;
        EACH_SEGMENT(s, low, high) {
            I start = OFFSET(s), stop = OFFSET(s + 1);
            if (start == stop || stop - first > count) continue;
            if (start < CHUNK_START)
                ends[GROUPS + GROUP_ID] = VALUE(tile[stop - first - 1]);
            else
                store_result(to, where, s, tile[stop - first - 1], PASS);
        }
    }
#endif
    if (ME == 0) ends[GROUP_ID] = VALUE(state);
}

// Each group finishes the segment that came into its chunk and ended there. Together they give the
// empty segments their identity, for which there may be more groups than chunks.
kernel IN_GROUPS void reduce_ends(global T *to, global PLACE *where, global const TOTAL *ends,
                                  uint chunks, I chunk, INPUTS) {
    local S rows[GROUP];
    I s = 0;
    uint since = GROUP_ID;
    if (GROUP_ID && GROUP_ID < chunks) {
        s = SEGMENT_OF_CELL(CHUNK_START);
        if (OFFSET(s + 1) <= CHUNK_END) since = OFFSET(s) / chunk;
    }
    S state = fold_totals(ends + since, GROUP_ID - since, rows, n);
    if (ME == 0 && since < GROUP_ID)
        store_result(to, where, s, combine(state, STATE(ends[chunks + GROUP_ID])), PASS);
    I share = row_length ? 0 : segments / GROUPS + 1, end = min((GROUP_ID + 1) * share, segments);
    for (s = GROUP_ID * share + ME; s < end; s += GROUP)
        if (offsets[s] == offsets[s + 1]) store_result(to, where, s, IDENTITY, PASS);
}
