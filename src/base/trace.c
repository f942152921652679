/* -- Where the time goes: work is recorded once, for the profile and the timeline -------------- */

/* Its strings need last only for the call that takes it. */
typedef struct {
    oclw_profile_kind kind;
    const char *name, *label, *reason; /* the last two may be NULL */
    uint64_t bytes, start, end;        /* times are by oclw__now */
    unsigned track;                    /* 0 is the host */
    bool cache_hit;
    bool continued; /* a further subrange of one launch: its time counts, but not as a launch */
} oclw__record;

#include "json.c"
#include "profile.c"
#include "timeline.c"

typedef struct oclw__trace {
    bool print;
    oclw__mutex lock; /* guards the rest; no other is taken under it */
    unsigned tracks;
    oclw__profile profile;
    oclw__timeline timeline;
    oclw__text lessons; /* what kernels have learnt, to follow the profile */
} oclw__trace;

static oclw_status oclw__trace_create(oclw_runtime *rt, const char *path, bool print) {
    oclw__trace *trace = rt->trace = OCLW__NEW(&rt->heap, oclw__trace, 1);
    if (!trace) return oclw__fail_memory(rt, "the profile");
    oclw__mutex_init(&trace->lock);
    trace->profile.arena = oclw__arena_new(&rt->heap);
    trace->lessons = oclw__text_new(&rt->heap);
    if (path) OCLW__TRY(oclw__timeline_open(rt, &trace->timeline, path));
    trace->print = print;
    return OCLW_OK;
}

/* Leaves rt->trace NULL if nothing is asked for. Either way, oclw__trace_close must follow. */
static oclw_status oclw__trace_open(oclw_runtime *rt, const oclw_desc *desc) {
    bool failed = false, print = oclw__env_flag("OCLW_PROFILE", false);
    bool named = desc->trace && *desc->trace;
    char *variable = named ? NULL : oclw__env(&rt->heap, "OCLW_TRACE", &failed);
    if (failed) return oclw__fail_memory(rt, "the name of the trace");
    const char *path = named ? desc->trace : variable;
    bool shown = path || print;
    oclw_status status = OCLW_OK;
    if (shown || desc->profile) status = oclw__trace_create(rt, path, print);
    oclw__free(&rt->heap, variable);
    for (size_t i = 0; shown && !status && i < rt->device_count; i++)
        if (!rt->devices[i].info->timer_resolution_ns)
            oclw__warn(rt, "%s has no clock, so the times of its commands mean nothing",
                       rt->devices[i].info->name);
    return status;
}

/* A failure to write the trace is reported here, and becomes the runtime's. */
static void oclw__trace_close(oclw_runtime *rt) {
    oclw__trace *trace = rt->trace;
    if (!trace) return;
    rt->trace = NULL;
    if (trace->print) oclw__profile_print(&trace->profile);
    if (trace->lessons.size) fprintf(stderr, "oclw tuning:\n%s", trace->lessons.data);
    oclw__text_free(&trace->lessons);
    oclw__arena_free(&trace->profile.arena);
    oclw__timeline_close(rt, &trace->timeline);
    oclw__mutex_destroy(&trace->lock);
    oclw__free(&rt->heap, trace);
}

/* A new track for a queue, whose label may be NULL. */
static unsigned oclw__trace_track(oclw_runtime *rt, const char *device_name,
                                  const char *queue_label) {
    oclw__trace *trace = rt->trace;
    if (!trace) return 0;
    oclw__lock(&trace->lock);
    unsigned track = ++trace->tracks;
    if (trace->timeline.file)
        oclw__timeline_track(&trace->timeline, track, device_name, queue_label);
    oclw__unlock(&trace->lock);
    return track;
}

static void oclw__trace_add(oclw_runtime *rt, const oclw__record *record) {
    oclw__trace *trace = rt->trace;
    if (!trace) return;
    oclw__record sound = *record;
    sound.end = OCLW__MAX(sound.start, sound.end); /* A driver's clock may run backwards. */
    oclw__lock(&trace->lock);
    oclw__profile_add(&trace->profile, &sound);
    if (trace->timeline.file) oclw__timeline_add(&trace->timeline, &sound);
    oclw__unlock(&trace->lock);
}

static void oclw__trace_lesson(oclw_runtime *rt, const char *line) {
    if (!rt->trace || !rt->trace->print) return;
    oclw__lock(&rt->trace->lock);
    oclw__text_print(&rt->trace->lessons, "  %s\n", line);
    oclw__unlock(&rt->trace->lock);
}

OCLW_API size_t oclw_profile_query(oclw_runtime *rt, oclw_profile_row *rows, size_t capacity) {
    if (OCLW__ENTER(rt)) return 0;
    if (!rt->trace || (capacity && !rows)) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot query the profile: %s",
                         rt->trace ? "rows is NULL; to count the rows, pass a capacity of 0"
                                   : "the runtime keeps none; open it with oclw_desc.profile, or "
                                     "set OCLW_PROFILE=1");
        return 0;
    }
    oclw__profile *profile = &rt->trace->profile;
    oclw__lock(&rt->trace->lock);
    oclw__profile_sort(profile);
    size_t count = profile->count;
    for (size_t i = 0; i < OCLW__MIN(capacity, count); i++) {
        rows[i] = profile->totals[i]->row;
        rows[i].seconds = (double)profile->totals[i]->nanoseconds / 1e9;
    }
    oclw__unlock(&rt->trace->lock);
    return count;
}
