// Sort: a GPU first sorts each tile in local memory, so that it writes runs of neighbours. What it
// sorts are *tags*, a key's digit above its position in the tile. There are two ways.
#if GROUP > 1
#define POSITION(tag) ((tag) & 0xFFFF)
#define DIGIT_IN(tag) ((tag) >> 16u)
#define ROWS 9 // eight of counters, and one that makes the stride odd
#define TAGS (GROUP < 32 ? DIGITS : GROUP * (ITEMS > ROWS ? ITEMS : ROWS))

// The quick way. Each *team* of work-items takes consecutive positions, and numbers its tags of
// each digit with an atomic counter. Equal digits keep their order if the team runs in step and its
// members are served in turn. GPUs tend to do so but none promises it, so the result is checked.
#define TEAM (GROUP < 32 ? GROUP : 32)
#define TEAMED(k) (ME / TEAM * TEAM * ITEMS + (k) * TEAM + ME % TEAM)

// `mine` has the digits at TEAMED. Sets starts[d] to where the tags of a digit start, and clears
// the word after those.
INLINE void guess_tags(local uint *tags, local uint *rows, local uint *starts, uint *mine) {
    local uint *counters = tags + ME / TEAM * DIGITS;
    for (uint at = ME; at < GROUP / TEAM * DIGITS; at += GROUP) tags[at] = 0;
    SYNC();
    EACH(k) mine[k] = mine[k] << 16 | atomic_inc(&counters[mine[k]]);
    SYNC();
    if (ME == 0) starts[DIGITS] = 0;
    uint sum = 0, total;
    EACH_OWN_DIGIT(d) UNROLL for (uint team = 0; team < GROUP / TEAM; team++)
        sum += tags[team * DIGITS + d];
    GROUP_SCAN(uint, sum, total, rows, OCLW_ADD, 0);
    EACH_OWN_DIGIT(d) {
        starts[d] = sum;
        UNROLL for (uint team = 0; team < GROUP / TEAM; team++) {
            uint count = tags[team * DIGITS + d];
            tags[team * DIGITS + d] = sum;
            sum += count;
        }
    }
    SYNC();
    EACH(k) mine[k] += counters[DIGIT_IN(mine[k])];
    SYNC();
    EACH(k) tags[POSITION(mine[k])] = (mine[k] & 0xFFFF0000) | TEAMED(k);
    SYNC();
}

// The sure way. Sorts the tags at BLOCKED into `tags`, stably, by the four bits from `shift` up.
INLINE void sort_tags(local uint *tags, local uint *rows, uint shift) {
    // A work-item has at most 15 tags, so it can count them in the 16 nibbles of two registers.
    uint low = 0, high = 0, mine[ITEMS];
    EACH(k) {
        uint tag = tags[BLOCKED(k)], upper = tag >> shift & 8, at = (tag >> shift & 7) * 4;
        mine[k] = tag | (upper ? high : low) >> at << 28;
        low += !upper << at, high += !!upper << at;
    }
    SYNC();
    // The counts are then scanned, by digit and within that by work-item, two digits to a word.
    local uint *counters = tags;
    UNROLL for (uint row = 0; row < ROWS; row++)
        counters[row * GROUP + ME] =
            row == 8 ? 0 : (low >> 4 * row & 15) | (high >> 4 * row & 15) << 16;
    SYNC();
    uint sum = 0, total, places[ITEMS];
    UNROLL for (uint k = 0; k < ROWS; k++) sum += counters[ME * ROWS + k];
    GROUP_SCAN(uint, sum, total, rows, OCLW_ADD, 0);
    UNROLL for (uint k = 0; k < ROWS; k++) {
        uint count = counters[ME * ROWS + k];
        counters[ME * ROWS + k] = sum + (total << 16);
        sum += count;
    }
    SYNC();
    EACH(k) {
        uint digit = mine[k] >> shift, pair = counters[(digit & 7) * GROUP + ME];
        places[k] = POSITION(pair >> (digit & 8) * 2) + (mine[k] >> 28);
    }
    SYNC();
    EACH(k) tags[places[k]] = mine[k] & 0xFFFFFF;
    SYNC();
}

// Replaces the digits in `mine` with the sorted tags, both at TEAMED.
INLINE void sort_tile(local uint *tags, local uint *rows, local uint *starts, uint *mine) {
    local uint *unsorted = starts + DIGITS;
    uint wrong = 0;
    guess_tags(tags, rows, starts, mine);
    EACH(k) mine[k] = tags[TEAMED(k)], wrong |= tags[max(TEAMED(k), 1u) - 1] > mine[k];
    if (wrong) atomic_or(unsorted, 1);
    SYNC();
    for (uint bit = 16, end = *unsorted ? 24 : 16; bit < end; bit += 4) {
        if (bit == 16) EACH(k) tags[POSITION(mine[k])] = mine[k];
        SYNC();
        sort_tags(tags, rows, bit);
        EACH(k) mine[k] = tags[TEAMED(k)];
    }
}
#endif
