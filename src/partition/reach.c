/* -- OCLW_CHECK: finding a kernel that reaches outside its step and halo --------------------------
 *
 * Every piece gets a margin on each side, and each part is rehearsed before it runs. A margin that
 * has changed shows a write. Results that change along with a margin show a read. The hooks are
 * oclw__check_margins and oclw__check_reach. */

#define OCLW__MARGIN (64 * OCLW__MIB) /* at most */

static void oclw__check_margins(oclw__parts *job) {
    if (!job->rt->check) return;
    uint64_t margin = OCLW__MARGIN;
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        margin = OCLW__MIN(margin, worker->device->info->max_allocation / 4);
    for (oclw__split *split = job->splits; split < job->splits_end; split++)
        if (split->step) split->margin = (size_t)OCLW__MIN(margin, split->buffer->size);
}

typedef struct {
    oclw__worker *worker;
    oclw__lane *lane;
    unsigned char *sent, *received; /* room for the largest piece */
    const oclw__split *poisoned;    /* whose margins differ from the first rehearsal's, or NULL */
} oclw__rehearsal;

/* Fills `sent` with a piece, and uploads that or downloads to `received`. A buffer that is only
 * read has its true bytes in the margins, so the first rehearsal gives the plain launch's results.
 * A written one has a pattern there, since its true bytes belong to other parts. */
static oclw_status oclw__rehearsal_exchange(const oclw__rehearsal *rehearsal,
                                            const oclw__split *split, bool upload) {
    oclw__lane *lane = rehearsal->lane;
    oclw_buffer *piece = lane->pieces[split - rehearsal->worker->job->splits];
    oclw__piece_bytes bytes = oclw__piece_of(split, lane->part);
    bool poisoned = split == rehearsal->poisoned;
    memset(rehearsal->sent, poisoned ? 0xFF : 0xA5, piece->size);
    if (!poisoned && split->access == OCLW_READ) {
        bytes.start = bytes.origin;
        bytes.end = bytes.origin + OCLW__MIN(piece->size, split->buffer->size - bytes.origin);
    }
    memcpy(rehearsal->sent + (bytes.start - bytes.origin), split->host + bytes.start,
           bytes.end - bytes.start);
    oclw_command_desc on_lane = {lane->queue, NULL, 0, NULL};
    oclw_rect line = oclw__line(0, 0, piece->size);
    oclw_status status = oclw__exchange("oclw_launch_parts", piece, upload, &line,
                                        upload ? rehearsal->sent : rehearsal->received, &on_lane);
    return oclw__first(status, oclw_queue_wait(lane->queue));
}

static oclw_status oclw__fail_reach(const oclw__rehearsal *rehearsal, const oclw__split *split,
                                    const char *verb) {
    const oclw__parts *job = rehearsal->worker->job;
    oclw__part part = rehearsal->lane->part;
    oclw__piece_bytes bytes = oclw__piece_of(split, part);
    size_t index = 0;
    while (job->split_of[index] != split) index++;
    return OCLW__FAIL(job->rt, OCLW_ERROR_CHECK,
                      "in steps %zu to %zu, kernel \"%s\" %s \"%s\" outside bytes %zu to %zu; "
                      "correct its step%s",
                      part.offset, part.offset + part.length - 1, job->kernel->name, verb,
                      job->all.kernel->params[index].name, bytes.start, bytes.end - 1,
                      split->access == OCLW_READ ? " or halo, or pass it whole" : "");
}

/* Runs the part once, checks the margins of what it writes, and hashes the results. */
static oclw_status oclw__rehearse(const oclw__rehearsal *rehearsal, uint64_t *hash) {
    const oclw__parts *job = rehearsal->worker->job;
    for (const oclw__split *split = job->splits; split < job->splits_end; split++)
        OCLW__TRY(oclw__rehearsal_exchange(rehearsal, split, true));
    OCLW__TRY(oclw__lane_launch(rehearsal->worker, rehearsal->lane, NULL));
    *hash = 0;
    for (const oclw__split *split = job->splits; split < job->splits_end; split++) {
        if (split->access == OCLW_READ) continue;
        OCLW__TRY(oclw__rehearsal_exchange(rehearsal, split, false));
        oclw__piece_bytes bytes = oclw__piece_of(split, rehearsal->lane->part);
        size_t start = bytes.start - bytes.origin, end = bytes.end - bytes.origin;
        size_t size = rehearsal->lane->pieces[split - job->splits]->size;
        if (memcmp(rehearsal->sent, rehearsal->received, start) != 0 ||
            memcmp(rehearsal->sent + end, rehearsal->received + end, size - end) != 0)
            return oclw__fail_reach(rehearsal, split, "writes");
        *hash =
            oclw__mix(*hash + oclw__hash((const char *)rehearsal->received + start, end - start));
    }
    return OCLW_OK;
}

/* Changes nothing on the host. A kernel that prints is not rehearsed, as that would show. */
static oclw_status oclw__check_reach(oclw__worker *worker, oclw__lane *lane) {
    const oclw__parts *job = worker->job;
    if (!job->rt->check || job->undivided ||
        worker->instance->signature->reach & OCLW__REACH_EFFECTS)
        return OCLW_OK;
    size_t size = 0;
    for (size_t i = 0; job->splits + i < job->splits_end; i++)
        size = OCLW__MAX(size, lane->pieces[i]->size);
    unsigned char *room = (unsigned char *)oclw__alloc(&job->rt->heap, 2, size);
    if (!room) return oclw__fail_memory(job->rt, "a piece for OCLW_CHECK");
    oclw__rehearsal rehearsal = {worker, lane, room, room + size, NULL};
    uint64_t expected = 0, found = 0;
    oclw_status status = oclw__rehearse(&rehearsal, &expected);
    /* With atomics, results may differ from run to run anyway. */
    bool repeats = !(worker->instance->signature->reach & OCLW__REACH_ORDER);
    for (const oclw__split *split = job->splits; split < job->splits_end; split++) {
        if (status || !repeats || !split->margin) continue;
        rehearsal.poisoned = split;
        status = oclw__rehearse(&rehearsal, &found);
        if (!status && found != expected) status = oclw__fail_reach(&rehearsal, split, "reads");
    }
    oclw__free(&job->rt->heap, room);
    return status;
}
