/* -- Choices: which kernels to build, and for which types and expressions ---------------------- */

typedef enum {
    OCLW__REDUCE,
    OCLW__REDUCE_SEGMENTS,
    OCLW__SCAN,
    OCLW__SELECT,
    OCLW__MAP,
    OCLW__HISTOGRAM,
    OCLW__GATHER,
    OCLW__SORT,
    OCLW__SORT_FIRST,
    OCLW__SORT_COMMIT,
    OCLW__SURVEY
} oclw__algorithm;

#define OCLW__CL(name) \
    { #name ".cl", oclw__##name##_cl }

/* clang-format off */
static const struct {
    const char *call, *verb; /* NULL for a step of another */
    size_t group, items; /* in a GPU's tile of 4-byte elements, as timed on an H100 and an H200 */
    const char *kernels[4];
    oclw_source sources[4];
} oclw__algorithms[] = {
    {"oclw_reduce", "reduce", 256, 15, {"reduce_chunks", "reduce_totals"},
     {OCLW__CL(fold), OCLW__CL(reduce)}},
    {NULL, NULL, 128, 27, {"reduce_segments", "reduce_ends"},
     {OCLW__CL(fold), OCLW__CL(tile), OCLW__CL(rows)}},
    {"oclw_scan", "scan", 256, 15, {"reduce_chunks", "scan_chunks"},
     {OCLW__CL(fold), OCLW__CL(reduce), OCLW__CL(tile), OCLW__CL(scan)}},
    {"oclw_select", "select", 128, 21, {"reduce_chunks", "select_chunks"},
     {OCLW__CL(fold), OCLW__CL(reduce), OCLW__CL(tile), OCLW__CL(select)}},
    {"oclw_map", "map", 256, 2, {"map_chunks"}, {OCLW__CL(map)}},
    {"oclw_histogram", "make a histogram", 256, 15, {"histogram_clear", "histogram_chunks"},
     {OCLW__CL(histogram)}},
    {"oclw_gather", "gather", 256, 1, {"gather_chunks"}, {OCLW__CL(gather)}},
    {"oclw_sort", "sort", 256, 15, {"sort_count", "sort_offsets", "sort_scatter", "sort_short"},
     {OCLW__CL(digits), OCLW__CL(tags), OCLW__CL(scatter), OCLW__CL(short)}},
    {NULL, NULL, 256, 1, {"first_minima", "first_choose", "first_gather", "first_return"},
     {OCLW__CL(first)}},
    {NULL, NULL, 256, 1, {"sort_commit"}, {OCLW__CL(commit)}},
    {NULL, NULL, 256, 1, {"survey_offsets"}, {OCLW__CL(survey)}},
};
/* clang-format on */

/* An oclw_type, one of these three, or 0 for none. */
typedef unsigned char oclw__type_code;
#define OCLW__OWN_ELEMENT 12 /* the desc's `element` */
#define OCLW__OWN_RESULT 13  /* and its `result` */
#define OCLW__UINT2 14

/* The caller's OpenCL C. The names of types come first, then the expressions. */
typedef enum {
    OCLW__ELEMENT_TEXT,
    OCLW__RESULT_TEXT,
    OCLW__SOURCE_TEXT,
    OCLW__TERM_TEXT,  /* what is folded, written or added for an element */
    OCLW__PLACE_TEXT, /* and where it goes */
    OCLW__COMBINE_TEXT,
    OCLW__IDENTITY_TEXT,
    OCLW__TEXT_KINDS
} oclw__text_kind;

#define OCLW__MAX_NUMBERS 8

/* It is zeroed whole, and compared as bytes up to `texts`. */
typedef struct {
    oclw_device *device;
    size_t own_sizes[2]; /* of the caller's element and result */
    size_t words;        /* in an element to gather */
    oclw__algorithm algorithm;
    oclw__type_code t, x, y, v, o, i; /* as the kernels name them */
    oclw__type_code numbers[OCLW__MAX_NUMBERS];
    unsigned char lanes[OCLW__MAX_NUMBERS]; /* of those; 0 for an array */
    unsigned char op, pack;
    bool where, inclusive, indices, segments;
    bool checks_arrays;
    const char *texts[OCLW__TEXT_KINDS]; /* NULL where there is none */
    const char *roles[OCLW__TEXT_KINDS]; /* the field or parameter that gave each; else NULL */
} oclw__kit_choice;

static bool oclw__code_is_own(oclw__type_code code) {
    return code == OCLW__OWN_ELEMENT || code == OCLW__OWN_RESULT;
}

static bool oclw__code_is_real(oclw__type_code code) {
    return code >= OCLW_TYPE_HALF && code <= OCLW_TYPE_DOUBLE;
}

static bool oclw__code_is_signed(oclw__type_code code) {
    return code == OCLW_TYPE_CHAR || code == OCLW_TYPE_SHORT || code == OCLW_TYPE_INT ||
           code == OCLW_TYPE_LONG;
}

/* 0 for the caller's own types. */
static size_t oclw__number_size(unsigned code) {
    static const unsigned char sizes[] = {0, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 0, 0, 8};
    return sizes[code];
}

static size_t oclw__code_size(const oclw__kit_choice *choice, oclw__type_code code) {
    if (oclw__code_is_own(code)) return choice->own_sizes[code - OCLW__OWN_ELEMENT];
    return oclw__number_size(code);
}

/* In the kernels. A type that is not used is a uint. */
static const char *oclw__code_name(oclw__type_code code) {
    static const char *const names[] = {"oclw_element", "oclw_result", "uint2"};
    if (code >= OCLW__OWN_ELEMENT) return names[code - OCLW__OWN_ELEMENT];
    return code ? oclw_type_name((oclw_type)code) : "uint";
}

static oclw__type_code oclw__unsigned_code(size_t size) {
    return size == 1   ? OCLW_TYPE_UCHAR
           : size == 2 ? OCLW_TYPE_USHORT
           : size == 4 ? OCLW_TYPE_UINT
                       : OCLW_TYPE_ULONG;
}

/* The widest word, up to 8 bytes, that all of these sizes and offsets are multiples of. */
static size_t oclw__word_size(size_t sizes) {
    sizes |= 8;
    return sizes & (0 - sizes);
}

static oclw__type_code oclw__word_code(size_t size) {
    return size == 8 ? (oclw__type_code)OCLW__UINT2 : oclw__unsigned_code(size);
}

/* A CPU does best with a plain loop on each core, if it runs loops of any length. */
static bool oclw__runs_plain_loops(oclw_device *device) {
    const oclw_device_info *info = oclw_device_query(device);
    return info->type == OCLW_DEVICE_CPU && !info->max_loop_rounds;
}
