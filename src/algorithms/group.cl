// Reduce and scan across a work-group, in OpenCL C 1.2. Users' kernels include it as oclw_group.h.
//
// The work-items put their values in rows in local memory. Each row is scanned by one work-item,
// then the rows' ends are. That takes four barriers whatever the group's size. Rows have an odd
// length, so that the work-items that walk them side by side use different banks.
#ifndef OCLW_GROUP_H
#define OCLW_GROUP_H

#ifndef OCLW_GROUP_SIZE
#define OCLW_GROUP_SIZE (get_local_size(0) * get_local_size(1) * get_local_size(2))
#endif

#define OCLW_DEFINE_GROUP(reduce, scan, type, combine, identity)                              \
    type scan(type oclw_value, local type *oclw_rows, type *oclw_total) {                     \
        const uint oclw_size = OCLW_GROUP_SIZE, oclw_width = oclw_size > 17 * 17 ? 33 : 17;   \
        const uint oclw_me = get_local_id(0) +                                                \
            get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));      \
        oclw_rows[oclw_me] = oclw_value;                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                         \
        if (oclw_me * oclw_width < oclw_size) {                                               \
            local type *oclw_row = oclw_rows + oclw_me * oclw_width;                          \
            type oclw_sum = oclw_row[0];                                                      \
            for (uint oclw_k = 1; oclw_k < oclw_width; oclw_k++)                              \
                if (oclw_me * oclw_width + oclw_k < oclw_size)                                \
                    oclw_row[oclw_k] = oclw_sum = combine(oclw_sum, oclw_row[oclw_k]);        \
        }                                                                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                                         \
        if (oclw_me == 0 && oclw_size > oclw_width) {                                         \
            type oclw_sum = oclw_rows[oclw_width - 1];                                        \
            for (uint oclw_k = oclw_width; oclw_k < oclw_size; oclw_k += oclw_width) {        \
                local type *oclw_end = oclw_rows + min(oclw_k + oclw_width, oclw_size) - 1;   \
                *oclw_end = oclw_sum = combine(oclw_sum, *oclw_end);                          \
            }                                                                                 \
        }                                                                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                                         \
        const uint oclw_first = oclw_me / oclw_width * oclw_width;                            \
        type oclw_before = identity;                                                          \
        if (oclw_first) oclw_before = oclw_rows[oclw_first - 1];                              \
        if (oclw_me > oclw_first) oclw_before = combine(oclw_before, oclw_rows[oclw_me - 1]); \
        *oclw_total = oclw_rows[oclw_size - 1];                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                                         \
        return oclw_before;                                                                   \
    }                                                                                         \
    type reduce(type oclw_value, local type *oclw_rows) {                                     \
        type oclw_total;                                                                      \
        scan(oclw_value, oclw_rows, &oclw_total);                                             \
        return oclw_total;                                                                    \
    }

#define OCLW_ADD(a, b) ((a) + (b))

#endif
