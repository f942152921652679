/* What the tests of algorithms share: arrays of any type, seeded sizes and data, and plain C's
 * order. A plain run tests the device as it is. Under the strict layer it poses as a discrete GPU,
 * so a CPU driver runs both kinds of kernel.
 *
 * Each round of a random test builds kernels, which is what takes the time. OCLW_TEST_ROUNDS=40
 * runs that many, and OCLW_TEST_SEED others. */
#ifndef ALGORITHMS_H
#define ALGORITHMS_H

#include "buffers.h"

#include <math.h>

typedef struct {
    oclw_type type;
    size_t size;
    bool is_signed, is_real;
} kind;

static const kind kinds[] = {
    {OCLW_TYPE_FLOAT, 4, true, true},   {OCLW_TYPE_CHAR, 1, true, false},
    {OCLW_TYPE_ULONG, 8, false, false}, {OCLW_TYPE_USHORT, 2, false, false},
    {OCLW_TYPE_DOUBLE, 8, true, true},  {OCLW_TYPE_INT, 4, true, false},
    {OCLW_TYPE_UCHAR, 1, false, false}, {OCLW_TYPE_LONG, 8, true, false},
    {OCLW_TYPE_SHORT, 2, true, false},  {OCLW_TYPE_UINT, 4, false, false},
};

static inline oclw_runtime *open_algorithms(void) {
    if (!fixture.strict) return open_runtime(NULL);
    if (!fixture.strict->profile()) pretend_unified(CL_FALSE);
    open_runtime(NULL);
    /* Its usual way to run a group miscompiles a GPU's kernels, which it gets only in disguise. */
    if (on_driver("PoCL 7")) set_env("POCL_WORK_GROUP_METHOD", "cbs");
    return fixture.rt;
}

static inline void open_without_doubles(void) {
    cl_device_fp_config none = 0;
    need_layer()->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_DOUBLE_FP_CONFIG, &none,
                         sizeof none);
    open_algorithms();
}

/* Opens a runtime, and builds a source that includes one of the algorithms' headers. */
static inline oclw_program *open_with_header(oclw_source header, const char *text) {
    oclw_source source = {NULL, text};
    oclw_program_desc desc = {
        .sources = &source, .source_count = 1, .headers = &header, .header_count = 1};
    oclw_program *program = oclw_program_create(open_runtime(NULL), &desc);
    assert_handle(program);
    return program;
}

static inline size_t rounds(size_t usual) {
    const char *asked = getenv("OCLW_TEST_ROUNDS");
    return asked ? strtoul(asked, NULL, 10) : usual;
}

/* Every type in turn. Float stands in for double where there is none. */
static inline kind kind_at(size_t index) {
    index %= COUNT(kinds);
    if (kinds[index].type == OCLW_TYPE_DOUBLE && !first_info()->double_config) index = 0;
    return kinds[index];
}

/* Several chunks on any device. */
static inline size_t many(void) { return on_driver("Oclgrind") ? 16001 : 250007; }

#define LENGTHS 8

/* The edge cases, a length beside a whole number of tiles, and random ones of every magnitude. */
static inline size_t length_at(size_t index) {
    if (index < 2) return index;
    if (index == 2) return 3840 * (1 + random_below(4)) - 1 + random_below(3);
    if (index == 3) return many();
    size_t most = on_driver("Oclgrind") ? 4000 : on_driver("NVIDIA") ? 2500000 : 200000;
    return 2 + random_below(most >> random_below(11));
}

/* -- Elements, as their bits ------------------------------------------------------------------- */

static inline uint64_t get(const void *array, size_t size, size_t index) {
    uint64_t bits = 0;
    return memcpy(&bits, (const char *)array + index * size, size), bits;
}

static inline void put(void *array, size_t size, size_t index, uint64_t bits) {
    memcpy((char *)array + index * size, &bits, size);
}

static inline uint64_t real_bits(kind of, double value) {
    float single = (float)value;
    return get(of.size == 4 ? (void *)&single : &value, of.size, 0);
}

static inline long double number(kind of, uint64_t bits) {
    union {
        uint64_t bits;
        float single;
        double real;
    } as = {bits};
    if (of.is_real) return of.size == 4 ? as.single : as.real;
    unsigned unused = 64 - 8 * (unsigned)of.size;
    return of.is_signed ? (long double)((int64_t)(bits << unused) >> unused) : (long double)bits;
}

/* Whether a sorts strictly before b. */
static inline bool precedes(kind of, uint64_t a, uint64_t b, bool descending) {
    long double x = number(of, a), y = number(of, b);
    if (isnan(x) || isnan(y)) return !isnan(x);
    if (x == y) return !signbit(x) != !signbit(y) && !signbit(x) == descending;
    return descending ? x > y : x < y;
}

static inline uint64_t combined(kind of, oclw_operator op, uint64_t a, uint64_t b) {
    if (op != OCLW_SUM) return precedes(of, a, b, op == OCLW_MIN) ? b : a;
    if (of.is_real) return real_bits(of, (double)(number(of, a) + number(of, b)));
    return (a + b) & UINT64_MAX >> (64 - 8 * of.size);
}

/* A NaN that wins need not keep its bits. */
static inline bool same_number(kind of, uint64_t a, uint64_t b) {
    return a == b || (isnan(number(of, a)) && isnan(number(of, b)));
}

/* What compare_indices sorts by. */
static struct {
    kind of;
    const void *keys;
    oclw_sort_desc desc;
} sorting;

static inline uint64_t compared_bits(size_t index) {
    uint64_t bits = get(sorting.keys, sorting.of.size, index) >> sorting.desc.first_bit;
    return sorting.desc.bit_count ? bits & UINT64_MAX >> (64 - sorting.desc.bit_count) : bits;
}

static inline int compare_indices(const void *a, const void *b) {
    size_t i = *(const size_t *)a, j = *(const size_t *)b;
    uint64_t x = compared_bits(i), y = compared_bits(j);
    if (precedes(sorting.of, x, y, sorting.desc.descending)) return -1;
    return precedes(sorting.of, y, x, sorting.desc.descending) || i > j ? 1 : -1;
}

/* Any bits, or all equal, few distinct, rising or falling. Floating ones get their special values
 * too, unless `summable` asks for whole numbers whose sums are exact in any order. */
static inline void *random_array(kind of, size_t n, bool summable) {
    static const double special[] = {0.0, -0.0, INFINITY, -INFINITY, 1, -1, NAN, -NAN};
    void *array = malloc(n * of.size + 1);
    size_t pattern = random_below(6), distinct = 2 + random_below(COUNT(special) - 1);
    uint64_t first = random_next();
    for (size_t i = 0; i < n; i++) {
        uint64_t bits = pattern < 2    ? random_next()
                        : pattern == 2 ? first
                        : pattern == 3 ? first * random_below(distinct)
                        : pattern == 4 ? i - n / 2
                                       : n / 2 - i;
        if (of.is_real && summable)
            bits = real_bits(of, (double)(bits % 5) - 2);
        else if (of.is_real && pattern == 3)
            bits = real_bits(of, special[random_below(distinct)]);
        else if (of.is_real && pattern)
            bits = real_bits(of, (double)(int64_t)bits);
        put(array, of.size, i, bits);
    }
    return array;
}

/* -- Buffers ----------------------------------------------------------------------------------- */

static inline oclw_buffer *room(size_t bytes) { return oclw_buffer_alloc(fixture.rt, bytes); }

static inline oclw_buffer *buffer_of(const void *array, size_t size) {
    return oclw_buffer_from_copy(fixture.rt, array, size);
}

static inline uint64_t word_in(oclw_buffer *buffer, size_t size) {
    uint64_t bits = 0;
    assert_ok(oclw_buffer_read(buffer, 0, size, &bits));
    return bits;
}

/* The buffer starts with these elements. `what` describes the case. */
static inline void assert_elements(oclw_buffer *buffer, const void *expected, size_t n, size_t size,
                                   const char *what) {
    char *got = malloc(n * size + 1);
    assert_ok(oclw_buffer_read(buffer, 0, n * size, got));
    size_t i = 0;
    while (i < n && !memcmp(got + i * size, (const char *)expected + i * size, size)) i++;
    free(got);
    if (i < n) fail_msg("%s: element %zu of %zu is wrong", what, i, n);
}

#endif
