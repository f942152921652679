/* -- Which of the host's arrays are wrapped -------------------------------------------------------
 *
 * The spans in rt->wraps do not overlap, so only their roots may put a CL_MEM_USE_HOST_PTR object
 * over their bytes. A const array that overlaps one of them is a guest instead: it is kept in the
 * chain rt->guests, and always copied. rt->lock is held throughout. */

/* Returns whether the span has become a guest. */
static bool oclw__array_add(oclw_runtime *rt, oclw__span *span, oclw__extent at, void *owner) {
    if (!oclw__span_find(rt->wraps, at)) {
        oclw__span_add(&rt->wraps, span, at, owner);
        return false;
    }
    oclw__span guest = {NULL, rt->guests, at, owner};
    *span = guest;
    rt->guests = span;
    return true;
}

static void oclw__array_remove(oclw_runtime *rt, const oclw__span *span) {
    oclw__span **link = &rt->guests;
    while (*link && *link != span) link = &(*link)->above;
    if (*link)
        *link = span->above;
    else
        oclw__span_remove(&rt->wraps, span);
}

/* Orders spans that may overlap. NULL comes before all. */
static bool oclw__array_follows(const oclw__span *span, const oclw__span *other) {
    if (!other) return true;
    return span->at.end != other->at.end ? span->at.end > other->at.end
                                         : (uintptr_t)span > (uintptr_t)other;
}

/* The wrapped arrays that overlap the extent, in turn: start with NULL. `last` may have been
 * removed since, so the lock may be dropped between two calls. */
static const oclw__span *oclw__array_next(const oclw_runtime *rt, oclw__extent extent,
                                          const oclw__span *last) {
    const oclw__span *next = NULL;
    for (const oclw__span *span = rt->wraps; span;) {
        bool later = span->at.end > extent.start && oclw__array_follows(span, last);
        if (later && span->at.start < extent.end) next = span;
        span = later ? span->below : span->above;
    }
    for (const oclw__span *guest = rt->guests; guest; guest = guest->above)
        if (oclw__overlap(guest->at, extent) && oclw__array_follows(guest, last) &&
            (!next || oclw__array_follows(next, guest)))
            next = guest;
    return next;
}
