/* -- Which group shapes to try, with no OpenCL calls ----------------------------------------------
 *
 * There are too many shapes to time them all, and bad ones cost the most. So a search times a few
 * that are far apart, and then the neighbours of the fastest until none of those is faster. */

typedef struct {
    uint32_t side[3]; /* all zeros: the groups that the launch would get anyway */
} oclw__group;

/* The shapes that a search may choose from. All their sides are powers of two. */
typedef struct {
    oclw__group first, longest; /* what the launch gets untuned; the limit for each side */
    uint32_t dims, most_items;  /* with no items, the groups must stay as they are */
    uint32_t cpu;
    uint32_t costly; /* each costs a compile, so they are further apart, and tried one by one */
} oclw__shape_space;

#define OCLW__SEEDS 4
#define OCLW__NEIGHBOURS 12

/* No side of a tried shape is longer than this in the last dimension. */
static size_t oclw__tallest(unsigned dims) { return dims == 1 ? 4096 : dims == 2 ? 128 : 16; }

static bool oclw__group_equal(const oclw__group *a, const oclw__group *b) {
    return !memcmp(a, b, sizeof *a);
}

/* `whole` has the untuned local size. */
static oclw__shape_space oclw__shape_space_of(const oclw__limits *limits, size_t most_items,
                                              unsigned dims, const oclw__ndrange *whole) {
    oclw__shape_space space = OCLW__ZERO;
    for (unsigned d = 0; d < 3; d++) {
        size_t longest = OCLW__MIN(whole->global[d], limits->max_local[d]);
        longest = OCLW__MIN(longest, d + 1 == dims ? oclw__tallest(dims) : OCLW__CPU_GROUP);
        space.first.side[d] = (uint32_t)whole->local[d];
        space.longest.side[d] = (uint32_t)oclw__power_of_two_within(longest);
    }
    space.dims = dims;
    space.most_items = (uint32_t)OCLW__MIN(most_items, OCLW__CPU_GROUP);
    space.cpu = limits->cpu;
    space.costly = limits->compiles_per_shape;
    return space;
}

static bool oclw__space_has(const oclw__shape_space *space, const oclw__group *group) {
    uint64_t items = 1;
    for (unsigned d = 0; d < 3; d++) {
        if (!group->side[d] || group->side[d] > space->longest.side[d]) return false;
        items *= group->side[d];
    }
    return items <= space->most_items;
}

/* Small groups spread a few long-running items over more units, and tall ones suit a kernel whose
 * first index walks columns. The first row is a GPU's, and the second a CPU's. */
static oclw__group oclw__seed(const oclw__shape_space *space, unsigned index) {
    static const oclw__group seeds[2][3][OCLW__SEEDS] = {
        {{{{32, 1, 1}}, {{8, 1, 1}}, {{256, 1, 1}}, {{1024, 1, 1}}},
         {{{32, 8, 1}}, {{8, 8, 1}}, {{4, 64, 1}}, {{128, 2, 1}}},
         {{{32, 8, 1}}, {{8, 8, 4}}, {{4, 8, 8}}, {{128, 2, 1}}}},
        {{{{16, 1, 1}}, {{256, 1, 1}}, {{4, 1, 1}}, {{4096, 1, 1}}},
         {{{8, 128, 1}}, {{32, 8, 1}}, {{1024, 4, 1}}, {{128, 16, 1}}},
         {{{32, 8, 1}}, {{256, 4, 4}}, {{8, 8, 16}}, {{256, 1, 1}}}}};
    oclw__group seed = seeds[space->cpu != 0][space->dims - 1][index];
    for (unsigned d = 0; d < 3; d++) seed.side[d] = OCLW__MIN(seed.side[d], space->longest.side[d]);
    return seed;
}

/* One side grows, one shrinks, or both. The result need not be in the space. */
static oclw__group oclw__neighbour(const oclw__shape_space *space, oclw__group group,
                                   unsigned index) {
    enum { X, Y, Z, NONE };
    static const unsigned char moves[OCLW__NEIGHBOURS][2] = {
        {X, Y}, {Y, X}, {X, NONE}, {NONE, X}, {Y, NONE}, {NONE, Y},
        {X, Z}, {Z, X}, {Y, Z},    {Z, Y},    {Z, NONE}, {NONE, Z}};
    for (unsigned d = 0; d < 3; d++) {
        group.side[d] = (uint32_t)oclw__power_of_two_within(group.side[d]);
        if (moves[index][0] == d) group.side[d] *= space->costly ? 4 : 2;
        if (moves[index][1] == d) group.side[d] /= space->costly ? 4 : 2;
    }
    return group;
}
