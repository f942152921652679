// Sorting only the first k keys of each row. A row is cut into `cells` cells and a shorter tail.
// The first k keys all lie in the tail or in the k cells with the least minima, so only those
// *candidates* are sorted. They then take the place of the row's first cells, and the cells that
// they displace take theirs. Here, n counts what a kernel writes.
kernel IN_GROUPS void first_minima(global U *minima, global const T *keys, I length, I cells,
                                   uint cell, U flip, U mask, I chunk, INPUTS) {
    local U found[GROUP];
    const uint lanes = min(cell / 8, min(32u, (uint)GROUP)); // work-items to a cell
    for (I first = CHUNK_START, end = CHUNK_END; first < end; first += GROUP / lanes) {
        I own = min(first + ME / lanes, end - 1);
        global const T *from = keys + own / cells * length + own % cells * cell + ME % lanes;
        U least = ORDER(*from);
        for (uint at = 0; at < cell; at += 8 * lanes)
            UNROLL for (uint k = 0; k < 8; k++) least = min(least, ORDER(from[at + k * lanes]));
        found[ME] = least;
        SYNC();
        if (ME < GROUP / lanes && first + ME < end) {
            least = found[ME * lanes];
            for (uint k = 0; k < lanes; k++)
                least = min(least, found[ME * lanes + ((ME + k) & (lanes - 1))]);
            minima[first + ME] = least;
        }
        SYNC();
    }
}

// From the order of the minima to the numbers of each row's k cells.
kernel IN_GROUPS void first_choose(global uint *chosen, global const uint *order, I cells, I k,
                                   I chunk, INPUTS) {
    EACH_IN_CHUNK(at) chosen[at] = order[at / k * cells + at % k] % cells;
}

// A row has `width` candidates. A chosen cell is limited, in case an earlier launch was lost.
#define CHOSEN(index) min((I)chosen[at / width * k + (index)], length / cell - 1)
#define IN_ROW(place) (at / width * length + (place))
#define IN_TAIL (at % width >= k * cell)
#define TAIL IN_ROW(at % width + length - width)

kernel IN_GROUPS void first_gather(global T *candidates, global WORD *their_values,
                                   global const T *keys, global const WORD *values,
                                   global const uint *chosen, I length, I width, I k, uint cell,
                                   I chunk, INPUTS) {
    EACH_IN_CHUNK(at) {
        I from = IN_TAIL ? TAIL : IN_ROW(CHOSEN(at % width / cell) * cell + at % width % cell);
        candidates[at] = keys[from];
        if (HAS_V) their_values[at] = values[from];
    }
}

// How many of a row's chosen cells, which are in order, come before this one.
INLINE I chosen_before(global const uint *chosen, I k, I cell) {
    return chosen[0] >= cell ? 0 : search_offsets(chosen, cell - 1, 0, k - 1) + 1;
}

kernel IN_GROUPS void first_return(global T *keys, global WORD *values, global const T *candidates,
                                   global const WORD *their_values, global const uint *chosen,
                                   I length, I width, I k, uint cell, I chunk, INPUTS) {
    EACH_IN_CHUNK(at) {
        global const uint *row = chosen + at / width * k;
        I own = at % width / cell, to = IN_TAIL ? TAIL : IN_ROW(at % width);
        I before = chosen_before(row, k, own);
        // The jth of the first k cells that was not chosen goes to the jth chosen one beyond them.
        if (!IN_TAIL && (before == k || row[before] != own)) {
            I hole = CHOSEN(min(chosen_before(row, k, k) + own - before, k - 1));
            hole = IN_ROW(hole * cell + at % width % cell);
            keys[hole] = keys[to];
            if (HAS_V) values[hole] = values[to];
        }
        keys[to] = candidates[at];
        if (HAS_V) values[to] = their_values[at];
    }
}
