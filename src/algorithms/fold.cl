// Folding elements with an operator, for reduce, scan and select. The host defines the inputs'
// types X and Y, and term(), which makes a T of them. Terms are folded as *states* of type S.
#if CUSTOM // the host defines combine() and identity()
#define S T
#define IDENTITY identity()
#define STATE(value) (value)
#define VALUE(state) (state)
#elif EXTREME // the minimum is the last in descending order, and the maximum in ascending
#define S U
#define S16 U16
#if REAL
#define IDENTITY STATE((T)(MINIMUM ? INFINITY : -INFINITY))
#else
#define IDENTITY 0
#endif
// All ones for a minimum, but not as a constant, which Intel's CPU compiler gets wrong in vectors.
#define FLIP (MINIMUM ? (U)0 - get_work_dim() : 0)
#define STATE(value) order_of(value, FLIP)
#define VALUE(state) value_of(state, FLIP)
INLINE S combine(S a, S b) { return max(a, b); }
#else // Integers are summed without their sign, so that they wrap around.
#if REAL
#define S T
#define S16 T16
#else
#define S U
#define S16 U16
#endif
#define IDENTITY 0
#define STATE(value) ((S)(value))
#define VALUE(state) AS_T((S)(state))
INLINE S combine(S a, S b) { return a + b; }
#endif

// Without a second input, ys is never read. For oclw's scanner to see that no buffer needs a
// vector's alignment, this macro has no vector type, and no list that it ends starts with a macro.
#define INPUTS global const X *xs, global const Y *ys
#define PASS numbers, xs, ys
#define LOAD(first, at) \
    STATE(term((xs + (first))[at], HAS_Y ? (ys + (first))[at] : 0, (first) + (at), numbers))

// With no branch around it, a work-item's loads can all be in flight at once.
INLINE S load_or_identity(ulong first, uint at, uint count, ulong8 numbers, INPUTS) {
    S state = LOAD(first, min(at, count - 1));
    return at < count ? state : IDENTITY;
}

// Gives each work-item its consecutive states of a tile.
INLINE void load_blocked(private S *mine, local S *tile, ulong first, uint count, ulong8 numbers,
                         INPUTS) {
    EACH(k) tile[STRIPED(k)] = load_or_identity(first, STRIPED(k), count, PASS);
    SYNC();
    EACH(k) mine[k] = tile[BLOCKED(k)];
}

// Folds a work-item's share of a tile: its consecutive elements if the operator is the caller's,
// which need not commute. Otherwise they go to lanes, which are then folded in halves.
INLINE S fold_share(local S *tile, ulong first, uint count, ulong8 numbers, INPUTS) {
    S state = IDENTITY;
#if GROUP == 1
    if (CUSTOM | (count < TILE)) {
        for (uint at = 0; at < count; at++) state = combine(state, LOAD(first, at));
        return state;
    }
#define LANES 32
    S lanes[LANES];
    UNROLL for (uint k = 0; k < LANES; k++) lanes[k] = LOAD(first, k);
    for (ulong row = first + LANES; row < first + TILE; row += LANES)
        UNROLL for (uint k = 0; k < LANES; k++) lanes[k] = combine(lanes[k], LOAD(row, k));
#else
#define LANES ITEMS
    S lanes[LANES];
    if (CUSTOM) {
        load_blocked(lanes, tile, first, count, PASS);
        EACH(k) state = combine(state, lanes[k]);
        return state;
    }
    EACH(k) lanes[k] = load_or_identity(first, STRIPED(k), count, PASS);
#endif
    UNROLL for (uint gap = 16; gap; gap /= 2)
        UNROLL for (uint k = 0; k < 16; k++)
            if (k < gap && k + gap < LANES) lanes[k] = combine(lanes[k], lanes[k + gap]);
    return lanes[0];
}

// Folds the totals of the first `count` chunks, in order and in short runs.
INLINE S fold_totals(global const T *totals, uint count, local S *rows) {
    uint share = (count + GROUP - 1) / GROUP, end = min(ME * share + share, count);
    S state = IDENTITY;
    for (uint first = ME * share; first < end; first += 32) {
        S run = STATE(totals[first]);
        for (uint at = first + 1; at < min(first + 32, end); at++)
            run = combine(run, STATE(totals[at]));
        state = combine(state, run);
    }
    GROUP_REDUCE(S, state, rows, combine);
    return state;
}
