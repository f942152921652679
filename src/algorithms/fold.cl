// Folding elements with an operator, for reduce, scan and select. oclw_term() makes a T of each
// element. Terms are folded as *states* of type S.
#define combine oclw_combine
#if CUSTOM // the caller's expressions define the operator
#define S T
#define IDENTITY oclw_identity()
#define STATE(value) (value)
#define VALUE(state) (state)
#elif EXTREME // the minimum is the last in descending order, and the maximum in ascending
// All ones for a minimum, but not as a constant, which Intel's CPU compiler gets wrong in vectors.
#define FLIP (MINIMUM ? (U)0 - get_work_dim() : 0)
#if REAL
#define LEAST order_of(MINIMUM ? INFINITY : -INFINITY, FLIP)
#else
#define LEAST 0
#endif
#if WHERE && SEGMENTS // The state carries its index, and chunks hand on states, not values.
#define RANKED 1
typedef struct { U order; I at; } oclw_ranked;
#define S oclw_ranked
#define TOTAL S
#define IDENTITY ((S){LEAST, n})
#define STATE(value) (value)
#define VALUE(state) (state)
#define LOAD(first, at) ((S){order_of(EVALUATE(oclw_term, first, at), FLIP), (first) + (at)})
INLINE S combine(S a, S b) {
    return (b.order == a.order ? b.at < a.at : b.order > a.order) ? b : a;
}
#else
#define S U
#define S16 U16
#define IDENTITY LEAST
#define STATE(value) order_of(value, FLIP)
#define VALUE(state) value_of_order(state, FLIP)
INLINE S combine(S a, S b) { return max(a, b); }
#endif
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

#ifndef RANKED
#define RANKED 0
#define TOTAL T
#define LOAD(first, at) STATE(EVALUATE(oclw_term, first, at))
#endif

// With no branch around it, a work-item's loads can all be in flight at once.
INLINE S load_or_identity(I first, uint at, uint count, INPUTS) {
    S state = LOAD(first, min(at, count - 1));
    return at < count ? state : IDENTITY;
}

// Folds a work-item's share of a tile: its consecutive elements if the operator is the caller's,
// which need not commute. Otherwise they go to lanes, which are then folded in halves.
INLINE S fold_share(local S *tile, I first, uint count, INPUTS) {
    S state = IDENTITY;
#if GROUP == 1
    if (CUSTOM | RANKED | (count < TILE)) {
        for (uint at = 0; at < count; at++) state = combine(state, LOAD(first, at));
        return state;
    }
#define LANES 32
    S lanes[LANES];
    UNROLL for (uint k = 0; k < LANES; k++) lanes[k] = LOAD(first, k);
    for (I row = first + LANES; row < first + TILE; row += LANES)
        UNROLL for (uint k = 0; k < LANES; k++) lanes[k] = combine(lanes[k], LOAD(row, k));
#else
#define LANES ITEMS
    S lanes[LANES];
    EACH(k) lanes[k] = load_or_identity(first, STRIPED(k), count, PASS);
    if (CUSTOM) {
        EACH(k) tile[STRIPED(k)] = lanes[k];
        SYNC();
        EACH(k) state = combine(state, tile[BLOCKED(k)]);
        return state;
    }
#endif
    UNROLL for (uint gap = 16; gap; gap /= 2)
        UNROLL for (uint k = 0; k < 16; k++)
            if (k < gap && k + gap < LANES) lanes[k] = combine(lanes[k], lanes[k + gap]);
    return lanes[0];
}

// Folds the totals of `count` chunks, in order and in short runs.
INLINE S fold_totals(global const TOTAL *totals, uint count, local S *rows, I n) {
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
