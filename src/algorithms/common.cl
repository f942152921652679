// What the algorithms' kernels share. Each work-group takes one *chunk* of consecutive elements,
// and walks it in *tiles* of ITEMS elements for each work-item. On a CPU, GROUP is 1.
//
// source.c defines the capitals that these files do not. T is the type of results and keys, and U
// the unsigned integer of its size; AS_T and AS_U get from one to the other. I is the type of
// indices. INPUTS stands for the parameters that all of an algorithm's kernels end with, from the
// length n on, and PASS hands them to a function.
//
// Some GPUs lack 8-bit or 64-bit integers, so those appear only where the caller's data has them.
#define TILE (GROUP * ITEMS)
#define ME ((uint)get_local_id(0) % GROUP) // which tells the compiler its range
#define GROUP_ID ((uint)get_group_id(0))
#define GROUPS ((uint)get_num_groups(0))
#define CHUNK_START (GROUP_ID * chunk)
#define CHUNK_END min(CHUNK_START + chunk, n)
#define UNROLL _Pragma("unroll")
#define INLINE static __attribute__((always_inline)) // or private arrays end up in memory
#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP, 1, 1)))

// The first of two launches that read the same input goes backward. What it has read last is then
// still in the cache when the second starts.
#define BACKWARD_ID (GROUPS - 1 - GROUP_ID)

// Over a work-item's share of a tile. Neighbouring work-items get neighbouring elements from
// STRIPED, as global memory likes it; one gets consecutive elements from BLOCKED. ITEMS is odd on a
// GPU, so that BLOCKED spreads over the banks of local memory.
#define EACH(k) UNROLL for (uint k = 0; k < ITEMS; k++)
#define STRIPED(k) ((k) * GROUP + ME)
#define BLOCKED(k) (ME * ITEMS + (k))
// Compiles a statement twice: for a whole tile, in which the tests against `count` fall away, and
// for a shorter one.
#define FOR_WHOLE_OR_PART(statement) \
    if (count == TILE) {             \
        const uint count = TILE;     \
        statement;                   \
    } else {                         \
        statement;                   \
    }
#define EACH_IN_CHUNK(at) for (I at = CHUNK_START + ME, end = CHUNK_END; at < end; at += GROUP)

// The caller's expression `f` for an element of the inputs xs and ys.
#define EVALUATE(f, first, at) CALL(f, (xs + (first))[at], (ys + (first))[at], (first) + (at))

#if GROUP == 1
#define SYNC()
#define GROUP_REDUCE(type, value, rows, combine) (void)0
#define GROUP_SCAN(type, value, total, rows, combine, identity) total = value, value = identity
#else
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define GROUP_REDUCE OCLW_GROUP_REDUCE
#define GROUP_SCAN OCLW_GROUP_SCAN
#endif

// An index in 64 bits. As structs, these and words fit a wrapped array of any type.
typedef struct { uint low_or_high[2]; } oclw_wide;
#ifdef __ENDIAN_LITTLE__
#define LOW 0
#else
#define LOW 1
#endif
INLINE oclw_wide widened(I index) {
    oclw_wide wide;
    wide.low_or_high[LOW] = index;
    wide.low_or_high[!LOW] = index >> 16 >> 16;
    return wide;
}

// Bytes that are only moved.
typedef struct { V bits; } oclw_word;

#if SCALAR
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

INLINE T value_of_order(U order, U flip) {
    order ^= flip;
#if REAL
    return AS_T((U)(order & TOP_BIT ? order ^ TOP_BIT : ~order));
#else
    return AS_T((U)(order ^ (SIGNED ? TOP_BIT : 0)));
#endif
}

// For the kernels of a sort, which compare the bits of `mask`.
#define ORDER(key) ((U)(order_of(key, flip) & mask))
#endif
