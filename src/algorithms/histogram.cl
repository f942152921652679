// Histogram: oclw_place() is an element's bin, of oclw_room, and oclw_term() its weight. A group
// adds up its chunk in local memory, in several copies of each bin, so that neighbours which hit
// one bin do not wait for each other. If `copies` is 0 the bins do not fit, and it adds to `to`.
#if REAL
#if T_SIZE == 8
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define atomic_cmpxchg_of_u atom_cmpxchg
#else
#define atomic_cmpxchg_of_u atomic_cmpxchg
#endif
#define ADD_TO_BIN(space, bin, weight)                                                      \
    for (U old = 0, seen; (seen = atomic_cmpxchg_of_u((volatile space U *)(bin), old,       \
                                                      AS_U(AS_T(old) + weight))) != old;)   \
    old = seen
#elif T_SIZE == 8 // OpenCL 1.2 adds only 32 bits at once, so this carries by itself.
#define ADD_TO_BIN(space, bin, weight)                                           \
    do {                                                                         \
        volatile space uint *halves = (volatile space uint *)(bin);              \
        uint low = weight, high = (U)weight >> 32;                               \
        high += atomic_add(halves + LOW, low) > ~low;                            \
        if (high) atomic_add(halves + !LOW, high);                               \
    } while (0)
#else
#define ADD_TO_BIN(space, bin, weight) atomic_add(bin, weight)
#endif

#if REAL
#define WRAPPING T
#else
#define WRAPPING U
#endif

// It takes the inputs so that a launch which refuses one of them does so before `to` has changed.
kernel IN_GROUPS void histogram_clear(global T *to, I chunk, INPUTS) {
    for (I at = CHUNK_START + ME; at < min(CHUNK_START + chunk, oclw_room); at += GROUP) to[at] = 0;
}

kernel IN_GROUPS void histogram_chunks(global T *to, local T *bins, uint copies, I chunk, INPUTS) {
    const uint size = oclw_room * copies;
    for (uint at = ME; at < size; at += GROUP) bins[at] = 0;
    barrier(CLK_LOCAL_MEM_FENCE); // Even in a group of one, or PoCL 7.1 counts everything twice.
#if GROUP == 1
    if (copies) EACH_IN_CHUNK(at) {
        I bin = EVALUATE(oclw_place, at, 0);
        if (bin >= oclw_room) continue;
        local T *own = bins + bin * copies + (at & (copies - 1));
        *own = (WRAPPING)*own + (WRAPPING)EVALUATE(oclw_term, at, 0);
    }
#else
    if (copies) for (I first = CHUNK_START, end = CHUNK_END; first < end; first += TILE) {
        uint count = min(end - first, (I)TILE);
        I mine[ITEMS];
        EACH(k) mine[k] = EVALUATE(oclw_place, first, min(STRIPED(k), count - 1));
        EACH(k) if (STRIPED(k) < count && mine[k] < oclw_room) {
            T weight = EVALUATE(oclw_term, first, STRIPED(k));
            ADD_TO_BIN(local, bins + (uint)mine[k] * copies + (ME & (copies - 1)), weight);
        }
    }
#endif
    if (!copies) EACH_IN_CHUNK(at) {
        I bin = EVALUATE(oclw_place, at, 0);
        if (bin >= oclw_room) continue;
        T weight = EVALUATE(oclw_term, at, 0);
        ADD_TO_BIN(global, to + bin, weight);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = ME; copies && bin < oclw_room; bin += GROUP) {
        WRAPPING sum = 0; // Each starts at another copy, and so in another bank.
        for (uint k = 0; k < copies; k++) sum += bins[bin * copies + ((bin + k) & (copies - 1))];
        T weight = sum;
        if (weight != 0) ADD_TO_BIN(global, to + bin, weight);
    }
}
