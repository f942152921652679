// Map. `to` may be an input. A GPU moves elements in *packs* of PACK neighbours where the buffers'
// alignment allows it: as one X_PACK, Y_PACK or T_PACK.
kernel IN_GROUPS void map_chunks(global T *to, I chunk, INPUTS) {
    I at = CHUNK_START, end = CHUNK_END;
#if PLACED
    for (at += ME; at < end; at += GROUP) {
        I place = EVALUATE(oclw_place, at, 0);
        if (place < oclw_room) to[place] = EVALUATE(oclw_term, at, 0);
    }
#else // All of a tile is loaded before any is stored, which lets a CPU use vectors in place.
    for (; at + TILE * PACK <= end; at += TILE * PACK) {
        at &= -(I)(TILE * PACK); // changes nothing, but shows the compiler the low bits of i
        union { T_PACK whole; T lanes[PACK]; } t[ITEMS];
        EACH(k) {
#if HAS_X
            union { X_PACK whole; X lanes[PACK]; } x;
            x.whole = ((global const X_PACK *)(xs + at))[STRIPED(k)];
#endif
#if HAS_Y
            union { Y_PACK whole; Y lanes[PACK]; } y;
            y.whole = ((global const Y_PACK *)(ys + at))[STRIPED(k)];
#endif
            UNROLL for (uint j = 0; j < PACK; j++)
                t[k].lanes[j] = CALL(oclw_term, x.lanes[j], y.lanes[j], at + STRIPED(k) * PACK + j);
        }
        EACH(k) ((global T_PACK *)(to + at))[STRIPED(k)] = t[k].whole;
    }
    for (at += ME; at < end; at += GROUP) to[at] = EVALUATE(oclw_term, at, 0);
#endif
}
