/* -- The timeline: a Chrome trace, streamed to its file ---------------------------------------- */

#define OCLW__TIMELINE_BATCH 16384 /* bytes gathered for one write */
#define OCLW__TIMELINE_FILES 100   /* runtimes that can trace to one name at once */

/* Perfetto cannot show slices that overlap on one row, as builds and out-of-order commands do, so
 * a track has several rows, called lanes. Tracks whose numbers are far apart share their state. */
#define OCLW__LANES 8
#define OCLW__LANE_TRACKS 64

typedef struct {
    FILE *file; /* NULL if there is no timeline */
    oclw__text path, batch;
    int error; /* the first errno; nothing is written after it */
    uint64_t origin;
    uint64_t lane_ends[OCLW__LANE_TRACKS][OCLW__LANES]; /* 0 until the lane is used */
} oclw__timeline;

static void oclw__timeline_note_error(oclw__timeline *timeline) {
    if (!timeline->error) timeline->error = errno ? errno : EIO;
}

/* Call it only between events, so that even a trace that is cut short ends on a whole one. */
static void oclw__timeline_flush(oclw__timeline *timeline, size_t at_least) {
    oclw__text *batch = &timeline->batch;
    if (batch->failed && !timeline->error) timeline->error = ENOMEM;
    if (batch->size < at_least) return;
    errno = 0;
    if (!timeline->error && fwrite(batch->data, 1, batch->size, timeline->file) != batch->size)
        oclw__timeline_note_error(timeline);
    batch->size = 0;
}

/* `label` may be NULL. */
static void oclw__timeline_name(oclw__timeline *timeline, unsigned track, unsigned lane,
                                const char *name, const char *label) {
    oclw__text *batch = &timeline->batch;
    oclw__text_print(batch,
                     ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%u,\"name\":\"thread_name\","
                     "\"args\":{\"name\":\"",
                     1 + track * OCLW__LANES + lane);
    oclw__json_escape(batch, name);
    if (label) oclw__text_print(batch, ": ");
    if (label) oclw__json_escape(batch, label);
    oclw__text_print(batch, "\"}}");
    oclw__timeline_flush(timeline, OCLW__TIMELINE_BATCH);
}

static void oclw__timeline_track(oclw__timeline *timeline, unsigned track, const char *name,
                                 const char *label) {
    memset(timeline->lane_ends[track % OCLW__LANE_TRACKS], 0, sizeof *timeline->lane_ends);
    oclw__timeline_name(timeline, track, 0, name, label);
}

/* A detail of an event, unless its value is NULL. */
static void oclw__timeline_detail(oclw__text *batch, const char *key, const char *value) {
    if (!value) return;
    oclw__text_print(batch, ",\"%s\":", key);
    oclw__json_string(batch, value);
}

/* An event goes to the first lane that is free, or else to the last. */
static void oclw__timeline_add(oclw__timeline *timeline, const oclw__record *record) {
    uint64_t *ends = timeline->lane_ends[record->track % OCLW__LANE_TRACKS];
    unsigned lane = 0;
    while (lane + 1 < OCLW__LANES && ends[lane] > record->start) lane++;
    if (lane && !ends[lane])
        oclw__timeline_name(timeline, record->track, lane, "(overlaps the row above)", NULL);
    ends[lane] = OCLW__MAX(ends[lane], record->end);

    oclw__text *batch = &timeline->batch;
    uint64_t since = OCLW__MAX(record->start, timeline->origin) - timeline->origin;
    oclw__decimal start = oclw__thousandths(since);
    oclw__decimal length = oclw__thousandths(record->end - record->start);
    oclw__text_print(batch,
                     ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%u,\"ts\":%s,\"dur\":%s,\"cat\":\"%s\","
                     "\"name\":",
                     1 + record->track * OCLW__LANES + lane, start.text, length.text,
                     oclw__profile_kinds[record->kind]);
    oclw__json_string(batch, record->name);
    if (record->kind == OCLW_PROFILE_BUILD)
        oclw__text_print(batch, ",\"args\":{\"cache_hit\":%s",
                         record->cache_hit ? "true" : "false");
    else if (record->kind == OCLW_PROFILE_KERNEL)
        oclw__text_print(batch, ",\"args\":{\"continued\":%s",
                         record->continued ? "true" : "false");
    else
        oclw__text_print(batch, ",\"args\":{\"bytes\":%llu", (unsigned long long)record->bytes);
    oclw__timeline_detail(batch, "label", record->label);
    oclw__timeline_detail(batch, "reason", record->reason);
    oclw__text_print(batch, "}}");
    oclw__timeline_flush(timeline, OCLW__TIMELINE_BATCH);
}

static oclw_status oclw__timeline_fail(oclw_runtime *rt, const oclw__timeline *timeline) {
    if (timeline->error == ENOMEM) return oclw__fail_memory(rt, "room for the trace");
    return OCLW__FAIL(rt, OCLW_ERROR_FILE,
                      "cannot write the trace to %s: %s; name another file in OCLW_TRACE or "
                      "oclw_desc.trace",
                      timeline->path.data, oclw__strerror(timeline->error));
}

/* Whether or not this succeeds, oclw__timeline_close must follow. */
static oclw_status oclw__timeline_open(oclw_runtime *rt, oclw__timeline *timeline,
                                       const char *name) {
    oclw__text *path = &timeline->path;
    *path = timeline->batch = oclw__text_new(&rt->heap);
    /* A device or a pipe is for anyone to share, and no file belongs beside it. */
    oclw__path_info info = OCLW__ZERO;
    bool shared = !oclw__path_query(name, &info) && !info.regular, taken = true;
    size_t stem = strlen(name);
    if (stem >= 5 && !strcmp(name + stem - 5, ".json")) stem -= 5;
    /* The first is the name itself; then "trace.json" becomes "trace.2.json". */
    for (unsigned number = 1; taken && number <= OCLW__TIMELINE_FILES; number++) {
        oclw__text_free(path);
        oclw__text_add(path, name, stem);
        if (number > 1) oclw__text_print(path, ".%u", number);
        oclw__text_print(path, "%s", name + stem);
        if (path->failed) return oclw__fail_memory(rt, "the name of the trace");
        timeline->file = oclw__file_claim(path->data, shared, &taken);
    }
    if (!timeline->file) {
        oclw__timeline_note_error(timeline);
        return oclw__timeline_fail(rt, timeline);
    }
    if (strcmp(path->data, name) != 0)
        oclw__warn(rt, "another runtime is tracing to %s, so this one traces to %s", name,
                   path->data);
    setvbuf(timeline->file, NULL, _IONBF, 0); /* A forked child's exit would write it again. */
    timeline->origin = oclw__now();
    oclw__text_print(&timeline->batch, "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,"
                                       "\"name\":\"process_name\",\"args\":{\"name\":\"oclw\"}}");
    oclw__timeline_track(timeline, 0, "builds", NULL);
    return OCLW_OK;
}

static void oclw__timeline_close(oclw_runtime *rt, oclw__timeline *timeline) {
    if (timeline->file) {
        oclw__text_print(&timeline->batch, "\n]}\n");
        oclw__timeline_flush(timeline, 0);
        if (fclose(timeline->file)) oclw__timeline_note_error(timeline);
        if (timeline->error) oclw__timeline_fail(rt, timeline);
    }
    oclw__free(&rt->heap, timeline->path.data);
    oclw__free(&rt->heap, timeline->batch.data);
}
