// What the algorithms' kernels share. Each work-group takes one *chunk* of consecutive elements,
// and walks it in *tiles* of ITEMS elements for each work-item. On a CPU, GROUP is 1.
//
// oclw__print_macros defines the capitals that these files do not. T is the type of results and
// keys, and U the unsigned integer of its size; AS_T and AS_U get from one to the other.
#define TILE (GROUP * ITEMS)
#define ME (GROUP == 1 ? 0u : (uint)get_local_id(0))
#define CHUNK_START (get_group_id(0) * chunk)
#define CHUNK_END min(CHUNK_START + chunk, n)
#define UNROLL _Pragma("unroll")
#define INLINE static __attribute__((always_inline)) // or private arrays end up in memory
#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP, 1, 1)))

// Over a work-item's share of a tile. Neighbouring work-items get neighbouring elements from
// STRIPED, as global memory likes it; one gets consecutive elements from BLOCKED. ITEMS is odd on a
// GPU, so that BLOCKED spreads over the banks of local memory.
#define EACH(k) UNROLL for (uint k = 0; k < ITEMS; k++)
#define STRIPED(k) ((k) * GROUP + ME)
#define BLOCKED(k) (ME * ITEMS + (k))

#if GROUP == 1
#define SYNC()
#define GROUP_REDUCE(type, value, rows, combine) (void)0
#define GROUP_SCAN(type, value, total, rows, combine, identity) total = value, value = identity
#else
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define GROUP_REDUCE OCLW_GROUP_REDUCE
#define GROUP_SCAN OCLW_GROUP_SCAN
#endif

#define TOP_BIT ((U)1 << (8 * sizeof(U) - 1))

// An unsigned number that sorts as the value does: upward if `flip` is 0, downward if it is all
// ones. -0 is less than +0, and NaNs come last either way.
INLINE U order_of(T value, U flip) {
    U bits = AS_U(value);
#if REAL
    if ((bits & ~TOP_BIT) > AS_U((T)INFINITY)) return ~(U)0;
    return bits ^ (bits & TOP_BIT ? ~(U)0 : TOP_BIT) ^ flip;
#else
    return bits ^ (SIGNED ? TOP_BIT : 0) ^ flip;
#endif
}

INLINE T value_of(U order, U flip) {
    order ^= flip;
#if REAL
    return AS_T((U)(order & TOP_BIT ? order ^ TOP_BIT : ~order));
#else
    return AS_T((U)(order ^ (SIGNED ? TOP_BIT : 0)));
#endif
}
