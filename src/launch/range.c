/* -- Planning work-groups, with no OpenCL calls ---------------------------------------------------
 *
 * A driver that is given no local size must find one that divides the range: for a prime, that is
 * 1, and 150 times too slow. A local size from here need not divide it, if the range can be padded,
 * or cut into a body and edges. Every size has three dimensions here. */

/* What the planner knows of a kernel on a device. */
typedef struct {
    size_t max_group, max_local[3];
    size_t units, warp; /* compute units; the preferred multiple of a group's size */
    bool cpu;
    bool compiles_per_shape;
    bool tiled;   /* the kernel has a local array */
    bool lengthy; /* its work-items seem to run long */
    bool columns; /* its first index seems to walk down columns */
    size_t width; /* of the groups that suit it, in two or three dimensions */
} oclw__limits;

/* Whoever sizes a local array, or sums over one in a tree, tends to assume a GPU's usual groups. So
 * on every device a tiled kernel gets powers of two, of up to this many work-items. */
#define OCLW__TILE 256
#define OCLW__CPU_GROUP 4096 /* the largest that oclw picks */

typedef struct {
    size_t offset[3], global[3], local[3];
} oclw__ndrange;

static size_t oclw__product(const size_t size[3]) {
    size_t product;
    return oclw__mul_add(size[0], size[1], 0, &product) &&
                   oclw__mul_add(product, size[2], 0, &product)
               ? product
               : SIZE_MAX;
}

static bool oclw__divides(const size_t local[3], const size_t global[3]) {
    return global[0] % local[0] == 0 && global[1] % local[1] == 0 && global[2] % local[2] == 0;
}

/* The global size in one dimension, rounded up to whole groups. It is not 0. */
static size_t oclw__padded(const oclw__ndrange *ndrange, unsigned d) {
    return ((ndrange->global[d] - 1) / ndrange->local[d] + 1) * ndrange->local[d];
}

static size_t oclw__power_of_two_within(size_t limit) {
    size_t power = 1;
    while (power <= limit / 2) power *= 2;
    return power;
}

/* The largest divisor of n up to `limit`; with `power_of_two`, the largest that is one. */
static size_t oclw__divisor_within(size_t n, size_t limit, bool power_of_two) {
    if (power_of_two) return OCLW__MIN(n & (0 - n), oclw__power_of_two_within(limit));
    size_t divisor = OCLW__MIN(n, limit);
    while (n % divisor) divisor--;
    return divisor;
}

/* How many work-items a group should have. A GPU wants 256, or fewer if some units would get no
 * group, and a few long items want a group for each of a unit's four schedulers. A CPU wants large
 * groups, but four for each core, for balance; its sizes go in steps of 8, as each may cost a
 * compile. Where one does, tall groups for columns would leave much of a range to slow edges. */
static size_t oclw__group_size(const oclw__limits *limits, size_t items) {
    bool stays_short = limits->columns && limits->compiles_per_shape;
    size_t size = limits->cpu && !stays_short ? OCLW__CPU_GROUP : 256;
    while (size > 64 && items / size < limits->units * (size > 256 ? 4 : 1))
        size /= limits->cpu ? 8 : 2;
    while (limits->lengthy && !limits->cpu && size > 4 && items / size < limits->units * 2)
        size /= 2;
    return oclw__power_of_two_within(OCLW__MIN(size, limits->max_group));
}

/* On a CPU whose shapes cost nothing, columns need be few only where they collide in the cache: if
 * rows are a multiple of 4 KiB long. Elsewhere, and for long items, 16 of them fill its vectors. */
static size_t oclw__body_width(const oclw__limits *limits, const size_t global[3]) {
    if (!limits->cpu || !limits->columns || limits->compiles_per_shape) return limits->width;
    return global[1] % 1024 == 0 && !limits->lengthy ? 8 : 16;
}

/* The fastest shape, whether or not it divides the range. */
static void oclw__body_shape(const oclw__limits *limits, const size_t global[3], size_t local[3]) {
    size_t group = oclw__group_size(limits, oclw__product(global));
    size_t depth = global[1] > 1 && global[2] > 1 ? 2 : 1;
    bool is_line = global[1] == 1 && global[2] == 1;
    size_t width = is_line ? group : OCLW__MIN(group, oclw__body_width(limits, global));
    size_t wishes[3] = {width, group / OCLW__MIN(width, 16u) / depth, depth};
    local[0] = local[1] = local[2] = 1;
    /* What a short dimension cannot use goes to the others in the second round. */
    for (unsigned step = 0; step < 6; step++) {
        unsigned d = step % 3;
        size_t room = OCLW__MIN(group / (oclw__product(local) / local[d]), limits->max_local[d]);
        if (step < 3) room = OCLW__MIN(room, OCLW__MAX(wishes[d], 1));
        size_t size = oclw__power_of_two_within(OCLW__MIN(room, global[d]));
        bool any_size = !limits->compiles_per_shape && !limits->tiled;
        local[d] = global[d] <= room && any_size ? global[d] : size;
    }
}

/* A large shape near `body` that divides the range. */
static void oclw__dividing_shape(const oclw__limits *limits, const size_t global[3],
                                 const size_t body[3], bool power_of_two, size_t local[3]) {
    size_t items = oclw__product(global), group = oclw__group_size(limits, items);
    size_t share = OCLW__MAX(items / limits->units, group); /* larger groups leave cores idle */
    group = OCLW__MIN(limits->max_group, limits->cpu ? OCLW__MIN(group * 2, share) : 256);
    local[0] = local[1] = local[2] = 1;
    for (unsigned step = 0; step < 6; step++) {
        unsigned d = step % 3;
        size_t room = OCLW__MIN(group / (oclw__product(local) / local[d]), limits->max_local[d]);
        if (step < 3) room = OCLW__MIN(room, body[d] * 2);
        /* If rows start on 32-byte sectors, so should groups: 30 x 8 can take 1.6 times as long as
         * 40 x 6. */
        bool keeps_sectors = !d && !limits->cpu && global[1] > 1 && room >= 8;
        size_t unit = keeps_sectors ? oclw__divisor_within(global[0], 8, true) : 1;
        local[d] = unit * oclw__divisor_within(global[d] / unit, room / unit, power_of_two);
    }
}

/* Whether a shape that divides is close enough to the body's to beat a cut's extra launches. */
static bool oclw__good_enough(const oclw__limits *limits, const size_t global[3],
                              const size_t body[3], const size_t local[3]) {
    size_t items = oclw__product(global), size = oclw__product(local), wish = oclw__product(body);
    /* Every work-item runs at once as it is. */
    if (items <= limits->units * (limits->cpu ? 8 : 32)) return true;
    /* More columns leave the cache, or part of a vector idle. A small range minds that less. */
    size_t widest = items < OCLW__MIB ? 2 * body[0] : body[0];
    if (limits->cpu && limits->columns && local[0] > widest) return false;
    size_t lanes = OCLW__MAX(wish, (size + limits->warp - 1) / limits->warp * limits->warp);
    size_t percent = items < 4 * OCLW__MIB ? 50 : 85;
    return size * 100 >= lanes * percent && local[0] * 2 >= OCLW__MIN(body[0], 32u);
}

/* A shape that divides the range: up to `width` wide, and with as many rows as fill a group. */
static void oclw__rows_within(const oclw__limits *limits, const size_t global[3], size_t width,
                              size_t local[3]) {
    size_t group = oclw__group_size(limits, oclw__product(global));
    width = OCLW__MIN(width, OCLW__MIN(limits->max_group, limits->max_local[0]));
    local[0] = oclw__divisor_within(global[0], width, false);
    size_t rows = OCLW__MAX(group / local[0], 1);
    local[1] = oclw__divisor_within(global[1], OCLW__MIN(rows, limits->max_local[1]), false);
    local[2] = 1;
}

/* A CPU runs a group's rows as loops, and long ones feed its vectors and its prefetcher. But a
 * kernel that walks columns needs some height too, or takes three times as long. Returns false if
 * the rows are too short, or too few for its cores. */
static bool oclw__row_shape(const oclw__limits *limits, const size_t global[3], size_t local[3]) {
    if (!limits->cpu || limits->tiled || limits->columns) return false;
    if (global[1] * global[2] < 4 * limits->units) return false;
    size_t width = OCLW__MAX(oclw__group_size(limits, oclw__product(global)) / 16, 64);
    /* At such widths a column falls into one set of the cache. */
    if (global[0] % 1024 == 0) width = OCLW__MIN(width, 128u);
    oclw__rows_within(limits, global, width, local);
    if (local[0] < 64 || local[1] < 8) oclw__rows_within(limits, global, OCLW__CPU_GROUP, local);
    return local[0] >= 64;
}

/* Where each shape costs a compile, a guarded kernel keeps to one for nearly all ranges. Another
 * pays only for long items that are too few to fill the device, or where the padding would be most
 * of the work. PoCL compiles a 1D range of under 65,536 items anew in any case. */
static void oclw__sole_shape(const oclw__limits *limits, unsigned dims, const size_t global[3],
                             size_t local[3]) {
    const size_t few = 65536;
    size_t items = oclw__product(global), group = 256;
    if (limits->cpu && (dims > 1 || items >= few)) group = 1024;
    bool underfills = limits->cpu ? items / 512 < limits->units : items < few;
    if (limits->lengthy && dims == 1 && underfills) group = 32;
    if (dims > 1 && !limits->columns) group = OCLW__MIN(group, 8 * limits->width);
    group = oclw__power_of_two_within(OCLW__MIN(group, limits->max_group));
    local[0] = OCLW__MIN(dims == 1 ? group : OCLW__MIN(group, limits->width), limits->max_local[0]);
    local[1] = dims == 1 ? 1 : OCLW__MIN(group / local[0], limits->max_local[1]);
    local[2] = 1;
    for (unsigned d = 0; d < 2 && items > few; d++)
        while (local[d] > 2 * global[d]) local[d] = OCLW__MAX(local[d] / 8, 1);
}

/* What may be done about a range that the groups do not divide. */
typedef enum { OCLW__WHOLE_GROUPS, OCLW__MAY_CUT, OCLW__MAY_PAD, OCLW__GUARDED } oclw__freedom;

/* Rounds each side down to a power of eight. That leaves some twenty shapes to compile in three
 * dimensions, where powers of two make hundreds. */
static void oclw__coarsen(size_t local[3]) {
    for (unsigned d = 0; d < 3; d++) {
        size_t side = 1;
        while (side <= local[d] / 8) side *= 8;
        local[d] = side;
    }
}

/* Chooses the local size. Where each shape costs a compile it comes from a small set, unless the
 * range is large enough to repay one that divides it better. */
static void oclw__plan_local(const oclw__limits *limits, unsigned dims, const size_t global[3],
                             oclw__freedom freedom, size_t local[3]) {
    bool repays = freedom == OCLW__WHOLE_GROUPS && oclw__product(global) >= OCLW__MIB;
    bool frugal = limits->compiles_per_shape && !repays;
    if (frugal && freedom == OCLW__GUARDED) {
        oclw__sole_shape(limits, dims, global, local);
        return;
    }
    if (!frugal && oclw__row_shape(limits, global, local)) return;
    size_t body[3];
    oclw__body_shape(limits, global, body);
    bool uses_body = freedom >= OCLW__MAY_PAD || oclw__divides(body, global);
    if (!uses_body) {
        oclw__dividing_shape(limits, global, body, frugal || limits->tiled, local);
        uses_body =
            freedom == OCLW__MAY_CUT && (frugal || !oclw__good_enough(limits, global, body, local));
    }
    if (uses_body) memcpy(local, body, sizeof body);
    if (frugal && (global[1] > 1 || global[2] > 1)) oclw__coarsen(local);
}

/* One launch of a cut range. `edges` has a bit for each dimension: set for the remainder there,
 * clear for the whole groups, so 0 is the body. With `frugal`, edges run in groups that are 1 wide,
 * so that few shapes are compiled. Returns false if that subrange is empty. */
static bool oclw__cut(const oclw__ndrange *whole, unsigned edges, bool frugal,
                      oclw__ndrange *ndrange) {
    *ndrange = *whole;
    for (unsigned d = 0; d < 3; d++) {
        size_t rest = whole->global[d] % whole->local[d];
        ndrange->global[d] -= rest;
        if (edges >> d & 1) {
            ndrange->offset[d] += ndrange->global[d];
            ndrange->global[d] = rest;
            ndrange->local[d] = frugal ? 1 : rest;
        }
        if (!ndrange->global[d]) return false;
    }
    return true;
}

#define OCLW__MOVES 12

/* A shape near another, for a search: one side doubles, one halves, or both. Returns false if that
 * gives nothing, more than `most` work-items, or a side far longer than the range's. */
static bool oclw__shape_move(const oclw__limits *limits, const size_t global[3], size_t most,
                             const size_t from[3], unsigned move, size_t to[3]) {
    enum { X, Y, Z, NONE };
    static const unsigned char moves[OCLW__MOVES][2] = {{Y, X},    {X, Y},    {NONE, X}, {NONE, Y},
                                                        {X, NONE}, {Y, NONE}, {Z, X},    {X, Z},
                                                        {Z, Y},    {Y, Z},    {Z, NONE}, {NONE, Z}};
    for (unsigned d = 0; d < 3; d++) {
        to[d] = oclw__power_of_two_within(from[d]);
        if (moves[move][0] == d) to[d] *= 2;
        if (moves[move][1] == d) to[d] /= 2;
        if (!to[d] || to[d] > limits->max_local[d] || to[d] / 2 >= global[d]) return false;
    }
    return oclw__product(to) <= most;
}
