// Scanning a tile on a GPU, for scan, and for reduce by segments. A *head* is the first element of
// a segment, and `heads` has a word for each work-item, with a bit for each of its elements.
#if GROUP > 1
// The fold of some neighbours. If there is a head among them, it starts at the last one.
typedef struct {
    S state;
#if SEGMENTS
    uint cut;
#endif
} oclw_run;

#if SEGMENTS
#define RUN(state, cut) ((oclw_run){state, cut})
#define CUT(run) (run).cut

// Shares out the segments from `low` to `high`, but jumps over long rows of empty ones.
#define EACH_SEGMENT(s, low, high) for (I s = low + ME; s <= high; s = next_segment(s, high, PASS))
INLINE I next_segment(I s, I high, INPUTS) {
    if (row_length || s + GROUP >= high || offsets[s] != offsets[s + GROUP]) return s + GROUP;
    return s + (search_offsets(offsets, offsets[s], s, high) - s) / GROUP * GROUP;
}
#else
#define RUN(state, cut) ((oclw_run){state})
#define CUT(run) 0
#endif

INLINE oclw_run join_runs(oclw_run a, oclw_run b) {
    return CUT(b) ? b : RUN(combine(a.state, b.state), CUT(a));
}

// Leaves each element's result in `tile`, for a tile that follows the state `before`, and returns
// the tile's own fold. `heads` is all zeros before and after.
INLINE oclw_run scan_tile(local S *tile, local oclw_run *rows, local uint *heads, S before, I first,
                          uint count, INPUTS) {
    S mine[ITEMS];
    uint cuts = 0;
    FOR_WHOLE_OR_PART(EACH(k) mine[k] = load_or_identity(first, STRIPED(k), count, PASS))
#if SEGMENTS
    I low = SEGMENT_OF_CELL(first), high = SEGMENT_OF_CELL(first + TILE);
    EACH_SEGMENT(s, low, high) {
        I at = OFFSET(s) - first;
        if (at < count) atomic_or(&heads[(uint)at / ITEMS], 1u << (uint)at % ITEMS);
    }
#endif
    EACH(k) tile[STRIPED(k)] = mine[k];
    SYNC();
    if (SEGMENTS) cuts = heads[ME], heads[ME] = 0;
    EACH(k) {
        mine[k] = tile[BLOCKED(k)];
        if (k && !(cuts >> k & 1)) mine[k] = combine(mine[k - 1], mine[k]);
    }
    oclw_run earlier = RUN(mine[ITEMS - 1], cuts), total;
    GROUP_SCAN(oclw_run, earlier, total, rows, join_runs, RUN(IDENTITY, 0));
    S start = join_runs(RUN(before, 0), earlier).state, last = start;
    EACH(k) {
        if (cuts >> k & 1) start = last = IDENTITY;
        S next = combine(start, mine[k]);
        tile[BLOCKED(k)] = INCLUSIVE ? next : last;
        last = next;
    }
    // In place, work-items past the end have read the last element, which is written next.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return total;
}
#endif
