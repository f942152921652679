/* -- Sizes in one to three dimensions ---------------------------------------------------------- */

OCLW_API oclw_range oclw_1d(size_t x) {
    oclw_range range = {1, {x, 1, 1}};
    return range;
}

OCLW_API oclw_range oclw_2d(size_t x, size_t y) {
    oclw_range range = {2, {x, y, 1}};
    return range;
}

OCLW_API oclw_range oclw_3d(size_t x, size_t y, size_t z) {
    oclw_range range = {3, {x, y, z}};
    return range;
}

/* Gives all three sizes of a range, with `unused` beyond its dimensions. They may be its own. */
static inline oclw_status oclw__range_expand(oclw_runtime *rt, const char *what,
                                             const oclw_range *range, size_t unused,
                                             size_t size[3]) {
    size_t stray = 0;
    for (unsigned d = 0; d < 3; d++) {
        if (d >= range->dims) stray |= range->size[d];
        size[d] = d < range->dims ? range->size[d] : unused;
    }
    if (range->dims <= 3 && stray <= (range->dims ? 1u : 0u)) return OCLW_OK;
    return OCLW__FAIL(
        rt, OCLW_ERROR_RANGE,
        "cannot use %s: its sizes do not fit its %u dims; make it with oclw_1d, oclw_2d "
        "or oclw_3d",
        what, range->dims);
}
