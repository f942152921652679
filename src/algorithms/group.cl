// Reduce and scan across a work-group, in OpenCL C 1.2. Users' kernels include it as oclw_group.h.
//
// These are statements. A macro that defined functions would hide from oclw's scanner which kernels
// reach a barrier, and every kernel of the program would be treated as if it did.
#ifndef OCLW_GROUP_H
#define OCLW_GROUP_H

#ifndef OCLW_GROUP_SIZE
#define OCLW_GROUP_SIZE (get_local_size(0) * get_local_size(1) * get_local_size(2))
#endif

#define OCLW_ADD(a, b) ((a) + (b))

// One work-item scans every `step`th value from `first` on, and the `last`. It loads several before
// it stores any, so that it waits for local memory only once for them all.
#define OCLW__SCAN_ALONE(type, scratch, combine, first, step, last)                   \
    type oclw_sum = (scratch)[first];                                                 \
    for (uint oclw_at = first; oclw_at < last; oclw_at += 8 * step) {                 \
        type oclw_next[8];                                                            \
        _Pragma("unroll") for (uint oclw_k = 0; oclw_k < 8; oclw_k++)                 \
            oclw_next[oclw_k] = (scratch)[min(oclw_at + oclw_k * step + step, last)]; \
        _Pragma("unroll") for (uint oclw_k = 0; oclw_k < 8; oclw_k++)                 \
            if (oclw_at + oclw_k * step < last)                                       \
                (scratch)[min(oclw_at + oclw_k * step + step, last)] = oclw_sum =     \
                    combine(oclw_sum, oclw_next[oclw_k]);                             \
    }

// The values go to rows in local memory. Each row is scanned by one work-item, then the rows' ends
// are. Rows have an odd length, so that those who walk them side by side use different banks.
#define OCLW__SCAN_ROWS(type, value, scratch, combine)                                      \
    const uint oclw_size = OCLW_GROUP_SIZE, oclw_width = oclw_size > 17 * 17 ? 33 : 17;     \
    const uint oclw_me = get_local_id(0) +                                                  \
        get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));        \
    (scratch)[oclw_me] = value;                                                             \
    barrier(CLK_LOCAL_MEM_FENCE);                                                           \
    if (oclw_me * oclw_width < oclw_size) {                                                 \
        const uint oclw_last = min(oclw_me * oclw_width + oclw_width, oclw_size) - 1;       \
        OCLW__SCAN_ALONE(type, scratch, combine, oclw_me * oclw_width, 1, oclw_last)        \
    }                                                                                       \
    barrier(CLK_LOCAL_MEM_FENCE);                                                           \
    if (oclw_me == 0) {                                                                     \
        const uint oclw_first_end = min(oclw_width, oclw_size) - 1;                         \
        OCLW__SCAN_ALONE(type, scratch, combine, oclw_first_end, oclw_width, oclw_size - 1) \
    }                                                                                       \
    barrier(CLK_LOCAL_MEM_FENCE)

#define OCLW_GROUP_REDUCE(type, value, scratch, combine) \
    do {                                                 \
        OCLW__SCAN_ROWS(type, value, scratch, combine);  \
        value = (scratch)[oclw_size - 1];                \
        barrier(CLK_LOCAL_MEM_FENCE);                    \
    } while (0)

#define OCLW_GROUP_SCAN(type, value, total, scratch, combine, identity)           \
    do {                                                                          \
        OCLW__SCAN_ROWS(type, value, scratch, combine);                           \
        const uint oclw_first = oclw_me / oclw_width * oclw_width;                \
        value = identity;                                                         \
        if (oclw_first) value = (scratch)[oclw_first - 1];                        \
        if (oclw_me > oclw_first) value = combine(value, (scratch)[oclw_me - 1]); \
        total = (scratch)[oclw_size - 1];                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                             \
    } while (0)

#endif
