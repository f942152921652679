/* Happens-before, by vector clocks. A lane is a chain of commands, each after the one before: an
 * in-order queue has one, an out-of-order queue several, and a user event one of its own (a gate).
 * A clock lists the last step of each lane that precedes something. Steps that the host knows to be
 * complete precede all that follows and are left out, which keeps clocks short. */
#include "internal.h"

typedef struct lane {
    uint64_t last, done;
    bool taken, is_gate;
} lane;

static LIST(lane) lanes;

/* A lane keeps counting when it changes hands, so its old steps stay done. */
size_t lane_take(bool is_gate) {
    size_t i = 0;
    while (i < lanes.count && (lanes.items[i].taken || !tick_done(lane_last(i)))) i++;
    if (i == lanes.count) APPEND(lanes, (lane){0});
    lanes.items[i].taken = true;
    lanes.items[i].is_gate = is_gate;
    return i;
}

void lane_give_back(size_t index) { lanes.items[index].taken = false; }
tick lane_last(size_t index) { return (tick){index, lanes.items[index].last}; }
tick lane_advance(size_t index) { return (tick){index, ++lanes.items[index].last}; }
bool tick_done(tick at) { return at.step <= lanes.items[at.lane].done; }

static tick *entry(const vclock *clock, size_t index) {
    for (size_t i = 0; i < clock->count; i++)
        if (clock->items[i].lane == index) return &clock->items[i];
    return NULL;
}

bool vclock_has(const vclock *clock, tick at) {
    const tick *known = entry(clock, at.lane);
    return tick_done(at) || (known && at.step <= known->step);
}

bool vclock_gated(const vclock *clock) {
    for (size_t i = 0; i < clock->count; i++)
        if (lanes.items[clock->items[i].lane].is_gate && !tick_done(clock->items[i])) return true;
    return false;
}

void vclock_add(vclock *clock, tick at) {
    if (vclock_has(clock, at)) return;
    tick *known = entry(clock, at.lane);
    if (known)
        known->step = at.step;
    else
        APPEND(*clock, at);
}

void vclock_join(vclock *clock, const vclock *other) {
    size_t kept = 0;
    for (size_t i = 0; i < clock->count; i++)
        if (!tick_done(clock->items[i])) clock->items[kept++] = clock->items[i];
    clock->count = kept;
    for (size_t i = 0; i < other->count; i++) vclock_add(clock, other->items[i]);
}

void vclock_observe(const vclock *clock) {
    for (size_t i = 0; i < clock->count; i++) {
        tick at = clock->items[i];
        if (!tick_done(at)) lanes.items[at.lane].done = at.step;
    }
}
