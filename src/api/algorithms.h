/* == Algorithms ===================================================================================
 *
 * Each works on a whole buffer or slice of integers, floats or doubles, and leaves its result on
 * the device. It returns without waiting, except that the first call with new types or expressions
 * builds their kernels. If it fails, it marks its outputs. Outputs must not overlap inputs or each
 * other, except as stated; one that is longer than needed keeps the bytes beyond that. An optional
 * buffer that failed to be made counts as not given; oclw_wait and oclw_close report that failure.
 *
 * An expression is OpenCL C. It can use the element x, its index i, the element y of `second`, and
 * p0 to p7, which are the `numbers`: .numbers = {OCLW_ARG(0.5), OCLW_ARG(limit)}. New values
 * need no new build. A number keeps its type, but a double is rounded to float unless x, y or the
 * result is a double. Integer sums wrap around. Floating sums are summed as a tree, and on one
 * device give the same bits on every run. -0 counts as less than +0. */

/* A NaN wins both the minimum and the maximum. Over no elements, these give 0, the type's largest
 * value and its smallest, which for floating types are infinite. */
typedef enum { OCLW_SUM, OCLW_MIN, OCLW_MAX } oclw_operator;

typedef struct {
    oclw_command_desc command;
    oclw_operator op;
    /* In place of op: an associative expression of a and b, and its identity: "a * b" and "1". a is
     * from earlier elements than b, so it need not commute. */
    const char *combine, *identity;
    const char *map;       /* an expression to reduce in place of x: "x * y" */
    oclw_buffer *second;   /* as many elements as `from` has */
    oclw_type second_type; /* default: `type` */
    oclw_arg numbers[8];
    oclw_type result_type; /* each x or map is converted to this first; default: `type` */
    oclw_buffer *where;    /* receives the cl_ulong index of the first minimum or maximum */
} oclw_reduce_desc;

/* Writes the sum of the elements of `from` to the start of `to`. */
OCLW_API oclw_status oclw_reduce(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                                 const oclw_reduce_desc *desc);

typedef struct {
    oclw_command_desc command;
    bool inclusive;   /* to[i] takes in from[i] too */
    oclw_operator op; /* this and the rest are as in oclw_reduce_desc */
    const char *combine, *identity;
    const char *map;
    oclw_buffer *second;
    oclw_type second_type;
    oclw_arg numbers[8];
    oclw_type result_type;
} oclw_scan_desc;

/* Sets to[i] to the sum of the elements before from[i]. `to` may be the very bytes of an input. */
OCLW_API oclw_status oclw_scan(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                               const oclw_scan_desc *desc);

typedef struct {
    oclw_command_desc command;
    oclw_buffer *second; /* these three are as in oclw_reduce_desc */
    oclw_type second_type;
    oclw_arg numbers[8];
    oclw_type index_type; /* an integer type: write the kept elements' indices in their place */
} oclw_select_desc;

/* Writes the elements for which the expression holds to `to`, in order, and their number to `count`
 * as a cl_ulong. `to` needs room for all elements; the room that is not used becomes undefined. */
OCLW_API oclw_status oclw_select(oclw_buffer *to, oclw_buffer *count, oclw_buffer *from,
                                 oclw_type type, const char *condition,
                                 const oclw_select_desc *desc);

typedef struct {
    oclw_command_desc command;
    bool descending;
    /* Compare only these bits of the keys, which must be unsigned. Each 8 cost one pass. */
    unsigned first_bit, bit_count; /* a count of 0 is all from first_bit up */
    /* `values` is only written: a cl_uint or cl_ulong for each key, its index before the sort. */
    bool permutation;
} oclw_sort_desc;

/* Sorts the keys in place, ascending. Equal keys keep their order, and NaNs come last in either
 * direction. `values` is NULL, or has an element of any size for each key, which moves with it.
 * That size is the buffer's over the number of keys, so slice the two alike. Needs temporary memory
 * as large as both. */
OCLW_API oclw_status oclw_sort(oclw_buffer *keys, oclw_buffer *values, oclw_type type,
                               const oclw_sort_desc *desc);

/* Sets to[i] to from[indices[i]] for each index, or to zeros where that is outside `from`. */
OCLW_API oclw_status oclw_gather(oclw_buffer *to, oclw_buffer *from, size_t element_size,
                                 oclw_buffer *indices, oclw_type index_type,
                                 const oclw_command_desc *desc);

/* "oclw_group.h", for the headers of an oclw_program_desc. It gives kernels two statements:
 *
 *     OCLW_GROUP_REDUCE(type, value, scratch, combine);
 *     OCLW_GROUP_SCAN(type, value, total, scratch, combine, identity);
 *
 * The first replaces the variable `value` with the total over the work-group. The second replaces
 * it with the total over the work-items before this one, and sets `total`. `combine` is an
 * associative function or macro, such as max or OCLW_ADD, and `scratch` a local array with an
 * element for each work-item. The whole group, of any size and shape, must reach the statement. */
OCLW_API oclw_source oclw_group_header(void);
