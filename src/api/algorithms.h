/* == Algorithms ===================================================================================
 *
 * Each works on a whole buffer or slice, and leaves its result on the device. It returns without
 * waiting, except that the first call with new types or expressions builds their kernels, and that
 * one with `offsets` waits to check them. If it fails, it marks its outputs. Outputs must not
 * overlap inputs or each other, except as stated; one that is longer than needed keeps the bytes
 * beyond that. An optional buffer that failed to be made counts as not given; oclw_wait and
 * oclw_close report that failure.
 *
 * An expression is OpenCL C. It can use the element x, its index i, the element y of `second`, the
 * functions of oclw_math_header, and p0 to p7, which are the `numbers`:
 *
 *     .numbers = {OCLW_ARG(0.5), OCLW_ARG(limit), oclw_array(table, OCLW_TYPE_FLOAT)}
 *
 * New values need no new build. A number keeps its type, but a double is rounded to float if all
 * inputs are floats and the result is no double. Integer sums wrap around. Floating sums are summed
 * as a tree, and on one device give the same bits on every run. -0 counts as less than +0.
 *
 * An oclw_array as the kth makes pk a read-only array, with pk_count elements. OCLW_TYPE_OTHER
 * stands for the desc's `element`. OCLW_CHECK finds a pk[index] outside it, and waits to do so. */

/* A vector, or a type that the desc's `source` defines: {"float4", sizeof(cl_float4)}. */
typedef struct {
    const char *name;
    size_t size; /* on the host; it must be the same on the device */
} oclw_own_type;

/* In every desc that takes an expression. */
#define OCLW__EXPRESSION_FIELDS                                                        \
    oclw_buffer *second;   /* as many elements as `from` has */                        \
    oclw_type second_type; /* default: that of `from` */                               \
    oclw_arg numbers[8];   /* numbers, vectors and arrays */                           \
    const char *source;    /* OpenCL C with functions and types for the expressions */ \
    oclw_own_type element; /* the type of `from`, if the call's is OCLW_TYPE_OTHER */

/* Each x or expression is converted to this type first. The default is that of `from`. */
#define OCLW__RESULT_FIELDS \
    oclw_type result_type;  \
    oclw_own_type result; /* in place of result_type */

/* With one of the first two, each row or segment is reduced, scanned or sorted by itself. Indices
 * still count from the start of the buffer. */
#define OCLW__SEGMENT_FIELDS                                                                  \
    size_t row_length;                                                                        \
    oclw_buffer *offsets;  /* each segment's start, from 0 up, then the number of elements */ \
    oclw_type offset_type; /* OCLW_TYPE_UINT, the default, or OCLW_TYPE_ULONG */

typedef struct {
    oclw_command_desc command;
    /* An expression for the index in `to`, in place of i. One outside `to` is left out. Elements
     * that nothing names stay as they are, and one that is named twice gets either value. */
    const char *place;
    OCLW__EXPRESSION_FIELDS
    OCLW__RESULT_FIELDS
} oclw_map_desc;

/* Sets to[i] to the expression. `to` may be the very bytes of `from` or `second`. If `from` is NULL
 * there is no x, and `type` and the length are those of `to`. */
OCLW_API oclw_status oclw_map(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                              const char *expression, const oclw_map_desc *desc);

/* A NaN wins both the minimum and the maximum. Over no elements, these give 0, the type's largest
 * value and its smallest, which for floating types are infinite. */
typedef enum { OCLW_SUM, OCLW_MIN, OCLW_MAX } oclw_operator;

typedef struct {
    oclw_command_desc command;
    oclw_operator op;
    /* In place of op: an associative expression of a and b, and its identity: "a * b" and "1". a is
     * from earlier elements than b, so it need not commute. */
    const char *combine, *identity;
    const char *map; /* an expression to reduce in place of x: "x * y" */
    OCLW__EXPRESSION_FIELDS
    OCLW__RESULT_FIELDS
    oclw_buffer *where; /* receives the cl_ulong index of the first minimum or maximum */
    OCLW__SEGMENT_FIELDS
} oclw_reduce_desc;

/* Writes the sum of the elements of `from` to the start of `to`, or one for each segment. */
OCLW_API oclw_status oclw_reduce(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                                 const oclw_reduce_desc *desc);

typedef struct {
    oclw_command_desc command;
    bool inclusive;   /* to[i] takes in from[i] too */
    oclw_operator op; /* this and the rest are as in oclw_reduce_desc */
    const char *combine, *identity;
    const char *map;
    OCLW__EXPRESSION_FIELDS
    OCLW__RESULT_FIELDS
    OCLW__SEGMENT_FIELDS
} oclw_scan_desc;

/* Sets to[i] to the sum of the elements before from[i]. `to` may be the very bytes of `from` or
 * `second`. */
OCLW_API oclw_status oclw_scan(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                               const oclw_scan_desc *desc);

typedef struct {
    oclw_command_desc command;
    OCLW__EXPRESSION_FIELDS
    oclw_type index_type; /* an integer type: write the kept elements' indices in their place */
} oclw_select_desc;

/* Writes the elements for which the expression holds to `to`, in order, and their number to `count`
 * as a cl_ulong. `to` needs room for all elements; the room that is not used becomes undefined. */
OCLW_API oclw_status oclw_select(oclw_buffer *to, oclw_buffer *count, oclw_buffer *from,
                                 oclw_type type, const char *condition,
                                 const oclw_select_desc *desc);

typedef struct {
    oclw_command_desc command;
    /* An expression to add in place of 1, which needs a result_type. Floating weights are added in
     * no fixed order, so their sums' last bits can differ between runs. */
    const char *weight;
    OCLW__EXPRESSION_FIELDS
    oclw_type result_type; /* of 4 or 8 bytes; default: OCLW_TYPE_UINT */
} oclw_histogram_desc;

/* Sets to[b] to the number of elements whose `bin` is b. That is an expression, or NULL for x; a
 * floating one is rounded down. A bin outside `to`, or a NaN, is left out. */
OCLW_API oclw_status oclw_histogram(oclw_buffer *to, oclw_buffer *from, oclw_type type,
                                    const char *bin, const oclw_histogram_desc *desc);

typedef struct {
    oclw_command_desc command;
    bool descending;
    /* Compare only these bits of the keys, which must be unsigned. Each 8 cost one pass. */
    unsigned first_bit, bit_count; /* a count of 0 is all from first_bit up */
    /* `values` is only written: a cl_uint or cl_ulong for each key, its index before the sort. */
    bool permutation;
    size_t first;       /* only so many, of each segment, need be in order; the rest follow */
    const char *key;    /* an expression to compare in place of x: "fabs(x)" */
    oclw_type key_type; /* which is converted to this; default: `type` */
    OCLW__EXPRESSION_FIELDS
    OCLW__SEGMENT_FIELDS
} oclw_sort_desc;

/* Sorts the keys in place, ascending. Equal keys keep their order, and NaNs come last in either
 * direction. `values` is NULL, or has an element of any size for each key, which moves with it.
 * That size is the buffer's over the number of keys, so slice the two alike. If oclw saw the type
 * of its array, a value must be one number or one element, such as a cl_float4. Needs temporary
 * memory as large as both. */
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

/* "oclw_math.h", likewise. A random number is a function of a seed and an index, both ulong, by
 * Philox4x32-10. All but the normal ones have the same bits on every device.
 *
 *     uint oclw_random(seed, i)       32 random bits
 *     float oclw_uniform(seed, i)     from 0 up to but not 1
 *     float oclw_normal(seed, i)      with mean 0 and variance 1
 *     uint4 oclw_philox(uint4 counter, uint2 key)
 *     size_t oclw_lower_bound(sorted, count, value)   how many of a global array are less
 *     size_t oclw_upper_bound(sorted, count, value)   how many are less or equal */
OCLW_API oclw_source oclw_math_header(void);
