/* -- Sizes in one to three dimensions -----------------------------------------------------------
 */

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

/* Fills in the sizes beyond a range's dimensions. */
static oclw_status oclw__range_expand(oclw_runtime *rt, const char *what, oclw_range *range,
                                      size_t unused) {
    bool stray = false;
    for (unsigned d = range->dims; d < 3; d++) {
        stray = stray || range->size[d] > (range->dims ? 1 : 0);
        range->size[d] = unused;
    }
    if (range->dims <= 3 && !stray) return OCLW_OK;
    return OCLW__FAIL(
        rt, OCLW_ERROR_RANGE,
        "cannot use %s: its sizes do not fit its %u dims; make it with oclw_1d, oclw_2d "
        "or oclw_3d",
        what, range->dims);
}
