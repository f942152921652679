/* Short ways to make buffers, for the tests of the memory layer. */
#ifndef MEMORY_H
#define MEMORY_H

#include "buffers.h"

#define rt fixture.rt

static inline oclw_buffer *wrap(size_t size, uint32_t first) {
    return oclw_buffer_wrap(rt, counting(size, first), size);
}

static inline oclw_buffer *scratch(void) { return oclw_buffer_alloc(rt, BYTES); }

static inline uint64_t address_on_device(oclw_buffer *x) {
    uint64_t address = 0;
    oclw_buffer *y = scratch();
    assert_ok(RUN_ONCE("address", y, x));
    assert_ok(oclw_buffer_read(y, 0, sizeof address, &address));
    return address;
}

/* For before oclw_open: only a discrete device has exact counts for parts of an array. */
static inline void discrete_if_strict(void) {
    if (fixture.strict) pretend_unified(CL_FALSE);
}

/* For tests that count wraps or events, which a profile of the strict layer changes. */
static inline void need_no_profile(void) {
    if (fixture.strict && fixture.strict->profile()) skip_because("counts what differs by driver");
}

#endif
