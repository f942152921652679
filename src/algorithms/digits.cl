// Sort: a radix sort from the lowest digit up, with three launches for each digit of 8 bits. The
// two here find where each chunk's keys of each digit go; scatter.cl moves them there.
#define DIGITS 256
#define EACH_DIGIT(d) for (uint d = ME; d < DIGITS; d += GROUP)
#define DIGIT(key) ((uint)(order_of(key, (U)flip) >> shift) & mask)

// `counts` has a row for each digit, and in it a count for each chunk.
kernel IN_GROUPS void sort_count(global ulong *counts, global const T *keys, ulong n, ulong chunk,
                                 ulong flip, uint shift, uint mask) {
    local uint seen[DIGITS];
    EACH_DIGIT(d) seen[d] = 0;
    SYNC();
    for (ulong first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {
        uint count = min(end - first, (ulong)TILE);
#if GROUP == 1
        _Pragma("unroll 4") for (uint at = 0; at < count; at++) seen[DIGIT((keys + first)[at])]++;
#else
        T mine[ITEMS];
        EACH(k) mine[k] = (keys + first)[min(STRIPED(k), count - 1)];
        EACH(k) if (STRIPED(k) < count) atomic_inc(&seen[DIGIT(mine[k])]);
#endif
    }
    SYNC();
    EACH_DIGIT(d) counts[d * get_num_groups(0) + get_group_id(0)] = seen[d];
}

// A group for each digit scans its row. The rows' totals go after the last row. Up to FEW_CHUNKS,
// the host spares this launch, and each group of the next adds up the rows for itself.
kernel IN_GROUPS void sort_offsets(global ulong *counts, uint chunks) {
    local ulong rows[GROUP];
    global ulong *row = counts + get_group_id(0) * chunks;
    uint share = (chunks + GROUP - 1) / GROUP, end = min(ME * share + share, chunks);
    ulong sum = 0, total;
    for (uint at = ME * share; at < end; at++) sum += row[at];
    GROUP_SCAN(ulong, sum, total, rows, OCLW_ADD, 0);
    for (uint at = ME * share; at < end; at++) {
        ulong count = row[at];
        row[at] = sum;
        sum += count;
    }
    if (ME == 0) counts[(ulong)DIGITS * chunks + get_group_id(0)] = total;
}

// Sets next[d] to the place of this chunk's first key with the digit d.
INLINE void find_places(local ulong *next, global const ulong *counts, local ulong *rows) {
    const uint share = DIGITS / GROUP, chunks = get_num_groups(0), own = get_group_id(0);
    ulong sum = 0, total;
    for (uint k = 0; k < share; k++) {
        uint d = ME * share + k;
        global const ulong *row = counts + (ulong)d * chunks;
        if (chunks > FEW_CHUNKS) {
            next[d] = sum + row[own];
            sum += counts[(ulong)DIGITS * chunks + d];
        } else {
            for (uint at = 0; at < chunks; at++) {
                if (at == own) next[d] = sum;
                sum += row[at];
            }
        }
    }
    GROUP_SCAN(ulong, sum, total, rows, OCLW_ADD, 0);
    for (uint k = 0; k < share; k++) next[ME * share + k] += sum;
}
