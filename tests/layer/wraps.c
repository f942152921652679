/* The rules on the lifetime of CL_MEM_USE_HOST_PTR objects. */
#include "internal.h"

static range *wraps;

typedef struct arrival {
    memory *wrap;
    function called;
} arrival;

static void meet(memory *other, void *data) {
    const arrival *arrived = data;
    other->overlaps++;
    arrived->wrap->overlaps++;
    if (history_busy(&other->past))
        report(STRICT_WRAP_BUSY, arrived->called,
               "array %p is wrapped again while commands on its wrap are not known complete",
               (void *)other->array);
}

static void part(memory *other, void *data) {
    (void)data;
    other->overlaps--;
}

void wrap_begin(memory *self, void *array, function called) {
    self->array = array;
    self->place = range_of(self, array);
    ranges_visit(wraps, self->place.start, self->place.end, meet, &(arrival){self, called});
    ranges_insert(&wraps, &self->place);
    counters[STRICT_WRAPS_CREATED]++;
    counters[STRICT_LIVE_WRAPS]++;
}

void wrap_end(memory *self, function called) {
    if (history_busy(&self->past))
        report(STRICT_WRAP_BUSY, called,
               "the wrap of array %p is released while commands on it are not known complete",
               (void *)self->array);
    if (self->arguments && self->type == CL_MEM_OBJECT_BUFFER)
        report(STRICT_WRAP_STILL_ARGUMENT, called,
               "the wrap of array %p is released while a kernel has it as an argument",
               (void *)self->array);
    ranges_remove(&wraps, &self->place);
    ranges_visit(wraps, self->place.start, self->place.end, part, NULL);
    counters[STRICT_LIVE_WRAPS]--;
}

static void note_mapped(memory *wrap, void *found) {
    if (wrap->mappings.count) *(bool *)found = true;
}

bool wrap_is_mapped_over(const region *host) {
    bool found = false;
    ranges_visit(wraps, host->start, host->start + 1, note_mapped, &found);
    return found;
}
