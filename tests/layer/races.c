/* Finds commands that touch the same bytes in no fixed order. Histories are bounded: one that
 * overflows may miss a race, and never invents one. */
#include "internal.h"

enum { HISTORY_LENGTH = 128, MAX_SUSPECTS = 64 };

/* A command held back by a user event also follows whatever the host has seen complete by the time
 * it sets that event, so the verdict must wait until then. */
typedef struct suspect {
    footprint earlier, later;
    bool on_host;
    vclock after;
} suspect;

static history host_past;
static LIST(suspect) suspects;

static void report_race(const suspect *race) {
    report(STRICT_RACE, race->later.called,
           "race: %s %zu bytes of %s at %#zx, in no order with an earlier %s that %s %zu at %#zx",
           race->later.writes ? "writes" : "reads", region_bytes(&race->later.where),
           race->on_host ? "host memory" : "a memory object", race->later.where.start,
           function_name(race->earlier.called), race->earlier.writes ? "writes" : "reads",
           region_bytes(&race->earlier.where), race->earlier.where.start);
}

static void accuse(suspect race, const vclock *after) {
    if (options[STRICT_IGNORE_RACES]) return;
    if (!vclock_gated(after)) {
        report_race(&race);
    } else if (suspects.count < MAX_SUSPECTS) {
        vclock_join(&race.after, after);
        APPEND(suspects, race);
    }
}

void races_settle(void) {
    size_t kept = 0;
    for (size_t i = 0; i < suspects.count; i++) {
        suspect *race = &suspects.items[i];
        if (vclock_gated(&race->after)) {
            suspects.items[kept++] = *race;
            continue;
        }
        if (!tick_done(race->earlier.at)) report_race(race);
        free(race->after.items);
    }
    suspects.count = kept;
}

/* Whether whatever races with `old` would also race with `next`, which follows it. */
static bool supersedes(const footprint *next, const footprint *old) {
    return (next->writes || !old->writes) && region_covers(&next->where, &old->where);
}

void races_check(history *past, const footprint *next, const vclock *after) {
    bool on_host = !past;
    if (on_host) past = &host_past;
    size_t kept = 0;
    for (size_t i = 0; i < past->count; i++) {
        const footprint *old = &past->items[i];
        if (vclock_has(after, old->at)) {
            if (tick_done(old->at) || supersedes(next, old)) continue;
        } else if ((old->writes || next->writes) && regions_overlap(&old->where, &next->where)) {
            accuse((suspect){.earlier = *old, .later = *next, .on_host = on_host}, after);
        }
        past->items[kept++] = *old;
    }
    if (kept == HISTORY_LENGTH) memmove(past->items, past->items + 1, --kept * sizeof *next);
    past->count = kept;
    APPEND(*past, *next);
}

bool history_busy(const history *past) {
    for (size_t i = 0; i < past->count; i++)
        if (!tick_done(past->items[i].at)) return true;
    return false;
}

void races_reset(void) {
    host_past.count = 0;
    while (suspects.count) free(suspects.items[--suspects.count].after.items);
}
