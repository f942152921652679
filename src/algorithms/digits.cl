// Sort: a radix sort from the lowest digit up, with three launches for each digit of 8 bits. The
// two here find where each chunk's keys of each digit go; scatter.cl moves them there. A chunk lies
// inside one segment, and a plain sort has one row. short.cl takes the short segments.
#define DIGITS 256
#define EACH_DIGIT(d) for (uint d = ME; d < DIGITS; d += GROUP)
#define DIGIT(key) ((uint)(ORDER(key) >> shift) % DIGITS)

// `counts` has a row for each digit, and in it a count for each chunk and room for one more.
#define ROW(counts, digit, chunks) ((counts) + (digit) * (I)((chunks) + 1))

typedef struct {
    I start, end, segment_start;
    uint first_of_segment, end_of_segment; // as numbers of chunks
} oclw_chunk;

INLINE oclw_chunk find_chunk(uint own, global const I *owners, I chunk, INPUTS) {
    I segment = row_length ? own / ((row_length - 1) / chunk + 1) : owners[2 * own];
    I start = OFFSET(segment), end = OFFSET(segment + 1);
    uint count = (end - start - 1) / chunk + 1;
    uint first = row_length ? segment * count : owners[2 * own + 1];
    I at = start + (own - first) * chunk;
    return (oclw_chunk){at, min(at + chunk, end), start, first, first + count};
}

kernel IN_GROUPS void sort_count(global I *counts, global const T *keys, global const I *owners,
                                 U flip, U mask, uint shift, I chunk, INPUTS) {
    local uint seen[DIGITS];
    EACH_DIGIT(d) seen[d] = 0;
    SYNC();
    oclw_chunk own = find_chunk(BACKWARD_ID, owners, chunk, PASS);
    uint count = own.end - own.start;
    keys += own.start;
#if GROUP == 1
    _Pragma("unroll 4") for (uint at = 0; at < count; at++) seen[DIGIT(keys[at])]++;
#else
    T mine[ITEMS];
    FOR_WHOLE_OR_PART(EACH(k) mine[k] = keys[min(STRIPED(k), count - 1)])
    EACH(k) if (STRIPED(k) < count) atomic_inc(&seen[DIGIT(mine[k])]);
#endif
    SYNC();
    EACH_DIGIT(d) ROW(counts, d, GROUPS)[BACKWARD_ID] = seen[d];
}

// A group for each digit scans its row. If no segment has many chunks, the host spares this launch,
// and each group of the next adds up the rows for itself.
kernel IN_GROUPS void sort_offsets(global I *counts, uint chunks) {
    global I *row = ROW(counts, GROUP_ID, chunks);
    I before = 0, total;
#if GROUP == 1
    for (uint at = 0; at < chunks; at++) total = row[at], row[at] = before, before += total;
    row[chunks] = before;
#else
    local I tile[TILE], rows[GROUP];
    for (uint first = 0; first <= chunks; first += TILE) {
        I mine[ITEMS], sum = 0;
        uint count = min(chunks + 1 - first, (uint)TILE);
        EACH(k) mine[k] = first + STRIPED(k) < chunks ? (row + first)[STRIPED(k)] : 0;
        EACH(k) tile[STRIPED(k)] = mine[k];
        SYNC();
        EACH(k) mine[k] = sum, sum += tile[BLOCKED(k)];
        GROUP_SCAN(I, sum, total, rows, OCLW_ADD, 0);
        EACH(k) tile[BLOCKED(k)] = before + sum + mine[k];
        SYNC();
        EACH(k) if (STRIPED(k) < count) (row + first)[STRIPED(k)] = tile[STRIPED(k)];
        before += total;
    }
#endif
}

// Over a work-item's consecutive digits.
#define SHARE ((DIGITS + GROUP - 1) / GROUP)
#define EACH_OWN_DIGIT(d) for (uint d = ME * SHARE; d < min(ME * SHARE + SHARE, (uint)DIGITS); d++)

// Sets next[d] to the place of this chunk's first key with the digit d.
INLINE void find_places(local I *next, global const I *counts, local I *rows, oclw_chunk own,
                        uint scanned) {
    I sum = 0, total;
    EACH_OWN_DIGIT(d) {
        global const I *row = ROW(counts, d, GROUPS);
        if (scanned) {
            next[d] = sum + row[GROUP_ID] - row[own.first_of_segment];
            sum += row[own.end_of_segment] - row[own.first_of_segment];
        } else {
            for (uint at = own.first_of_segment; at < own.end_of_segment; at++) {
                if (at == GROUP_ID) next[d] = sum;
                sum += row[at];
            }
        }
    }
    GROUP_SCAN(I, sum, total, rows, OCLW_ADD, 0);
    EACH_OWN_DIGIT(d) next[d] += own.segment_start + sum;
}

// A key's index, as its value.
INLINE oclw_word numbered(I index) {
    union { oclw_wide wide; uint narrow; oclw_word word; } as = {widened(index)};
    if (sizeof(V) < 8) as.narrow = index;
    return as.word;
}
