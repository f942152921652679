// Sort: moving a chunk's keys, and their values of type V, to their places for one digit. With
// `numbering`, a key's value is its index.
//
// A GPU first sorts each tile in local memory, so that it writes runs of neighbours. What it sorts
// are *tags*, a key's digit above its position in the tile, in two rounds of four bits.
//
// If an earlier launch was lost, the counts are garbage. The calls of min() on places then keep
// the writes away from other buffers.
#if GROUP > 1
#define POSITION(tag) ((tag) & 0xFFFF)
#define DIGIT_IN(tag) ((tag) >> 16u)
#define ROWS 9 // eight of counters, and one that makes the stride odd

// Sorts the work-items' tags into `tags`, stably, by the four bits from `shift` up.
INLINE void sort_tags(local uint *tags, local uint *rows, const uint *mine, uint shift) {
    // A work-item has at most 15 tags, so it can count them in the 16 nibbles of a register.
    ulong nibbles = 0;
    uint places[ITEMS];
    EACH(k) {
        uint at = (mine[k] >> shift & 15) * 4;
        places[k] = (uint)(nibbles >> at) & 15;
        nibbles += 1ul << at;
    }
    // The counts are then scanned, by digit and within that by work-item, two digits to a word.
    local uint *counters = tags;
    UNROLL for (uint row = 0; row < ROWS; row++)
        counters[row * GROUP + ME] = row == 8 ? 0
            : ((uint)nibbles >> 4 * row & 15) | ((uint)(nibbles >> 32) >> 4 * row & 15) << 16;
    SYNC();
    uint before[ROWS], sum = 0, total;
    UNROLL for (uint k = 0; k < ROWS; k++)
        before[k] = sum, sum += counters[ME * ROWS + k];
    GROUP_SCAN(uint, sum, total, rows, OCLW_ADD, 0);
    UNROLL for (uint k = 0; k < ROWS; k++)
        counters[ME * ROWS + k] = sum + before[k] + (total << 16);
    SYNC();
    EACH(k) {
        uint digit = mine[k] >> shift;
        places[k] += counters[(digit & 7) * GROUP + ME] >> (digit & 8) * 2 & 0xFFFF;
    }
    SYNC();
    EACH(k) tags[places[k]] = mine[k];
    SYNC();
}
#endif

kernel IN_GROUPS void sort_scatter(global T *keys_to, global void *values_to, global const T *keys,
                                   global const void *values, global const ulong *counts, ulong n,
                                   ulong chunk, ulong flip, uint shift, uint mask, uint numbering) {
    global V *value_to = (global V *)values_to;
    global const V *value = (global const V *)values;
    local ulong next[DIGITS], base[DIGITS];
    find_places(next, counts, base);
#if GROUP == 1
    for (ulong at = CHUNK_START, end = CHUNK_END; at < end; at++) {
        T key = keys[at];
        ulong place = min(next[DIGIT(key)]++, n - 1);
        keys_to[place] = key;
        if (HAS_V) value_to[place] = numbering ? (V)at : value[at];
    }
#else
    local union {
        T keys[TILE];
        V values[TILE];
    } tile;
    local uint tags[GROUP * (ITEMS > ROWS ? ITEMS : ROWS)], rows[GROUP];
    for (ulong first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {
        uint count = min(end - first, (ulong)TILE), mine[ITEMS];
        EACH(k) tile.keys[STRIPED(k)] = (keys + first)[min(STRIPED(k), count - 1)];
        SYNC();
        EACH(k) { // Positions past the end get the last digit, and so stay past the end.
            uint digit = DIGIT(tile.keys[BLOCKED(k)]);
            mine[k] = (BLOCKED(k) < count ? digit : DIGITS - 1) << 16 | BLOCKED(k);
        }
        sort_tags(tags, rows, mine, 16);
        EACH(k) mine[k] = tags[BLOCKED(k)];
        SYNC();
        sort_tags(tags, rows, mine, 20);
        // The first of each run sets the digit's base, and the last moves its next place on.
        EACH(k) {
            uint at = STRIPED(k), digit = DIGIT_IN(mine[k] = tags[at]);
            if (!at || DIGIT_IN(tags[at - 1]) != digit)
                base[digit] = min(next[digit] - at, n - count);
        }
        SYNC();
        EACH(k) if (STRIPED(k) < count) {
            uint at = STRIPED(k), digit = DIGIT_IN(mine[k]);
            ulong place = base[digit] + at;
            keys_to[place] = tile.keys[POSITION(mine[k])];
            if (at + 1 == count || DIGIT_IN(tags[at + 1]) != digit) next[digit] = place + 1;
        }
        SYNC();
#if HAS_V
        if (numbering)
            EACH(k) tile.values[STRIPED(k)] = first + STRIPED(k);
        else
            EACH(k) tile.values[STRIPED(k)] = (value + first)[min(STRIPED(k), count - 1)];
        SYNC();
        EACH(k) if (STRIPED(k) < count)
            value_to[base[DIGIT_IN(mine[k])] + STRIPED(k)] = tile.values[POSITION(mine[k])];
        SYNC();
#endif
    }
#endif
}
