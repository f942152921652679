/* -- Which device takes the next part -------------------------------------------------------------
 *
 * A part cannot be taken back, so a device gets one only if it should be done with it before its
 * rivals are done with the rest. Peers are taken to be fast until they are measured. Any other
 * device is taken to be slow, and works its way up from a tiny part. The job is locked. */

/* Paces vary by this factor from part to part. */
#define OCLW__PACE_MARGIN 1.5

/* Seconds to allow a device that is no peer: for its context and a build, or once it has those, for
 * compiling a new local size. PoCL takes about half of each. */
#define OCLW__COLD_START 2.0
#define OCLW__WARM_START 0.15

static bool oclw__same_kind(const oclw_device_info *a, const oclw_device_info *b) {
    return a->platform == b->platform && a->type == b->type &&
           a->unified_memory == b->unified_memory;
}

static bool oclw__in_time(const oclw__worker *worker, size_t length) {
    const oclw__parts *job = worker->job;
    bool measured = worker->pace > 0;
    if (!measured && worker->peer) return true;

    /* Its rivals are the other devices that have been measured, and are not much slower. Half of
     * their steps in flight are taken to be done. */
    double pace = measured ? worker->pace : DBL_MAX;
    double steps_a_second = 0, rest = (double)(job->total - job->next - length);
    bool fastest = true;
    for (oclw__worker *other = job->workers; other < job->workers_end; other++) {
        if (other == worker || other->pace <= 0 || other->pace / OCLW__PACE_MARGIN > pace) continue;
        steps_a_second += 1 / other->pace;
        rest += (double)other->in_flight / 2;
        if (other->pace < pace) fastest = false;
    }
    if (steps_a_second <= 0) return measured;
    /* The fastest device never stays idle, so the job always advances. */
    if (fastest && !worker->in_flight) return true;

    if (!measured) { /* It may turn out to be so many times slower than its rivals. */
        bool cpu_beside_gpu = worker->device->info->type == OCLW_DEVICE_CPU &&
                              job->workers->device->info->type != OCLW_DEVICE_CPU;
        pace = (cpu_beside_gpu ? 1000 : 16) / steps_a_second;
    }
    double seconds = (double)(worker->in_flight + length) * pace * OCLW__PACE_MARGIN;
    bool built = oclw__atomic_get(&job->kernel->cells[worker->device->index].ready) != 0;
    if (!worker->peer) seconds += built ? OCLW__WARM_START : OCLW__COLD_START;
    return seconds <= rest / steps_a_second;
}

/* The length of the part that a worker should begin now, or 0. */
static size_t oclw__next_length(const oclw__worker *worker) {
    const oclw__parts *job = worker->job;
    size_t left = job->total - job->next, length = worker->longest;
    size_t lanes = worker == job->workers || worker->pace > 0 ? worker->lane_count : 1;
    if (job->status || worker->begun - worker->ended >= lanes) return 0;
    if (!worker->peer) {
        size_t limit = worker->last_length ? worker->last_length * 8 : job->total >> 16;
        length = OCLW__MIN(length, oclw__length_within(job, limit));
    }
    /* Shorter parts are less efficient: they are only for a device that would have none. */
    size_t shortest = worker->peer || worker->in_flight ? length : job->grain;
    for (; length && length >= shortest; length /= 2)
        if (oclw__in_time(worker, OCLW__MIN(length, left))) return OCLW__MIN(length, left);
    return 0;
}

static oclw__lane *oclw__part_begin(oclw__worker *worker, size_t length) {
    oclw__lane *lane = &worker->lanes[worker->begun++ % worker->lane_count];
    lane->part.offset = worker->job->next;
    lane->part.length = worker->last_length = length;
    worker->job->next += length;
    worker->in_flight += length;
    lane->began = oclw__now();
    lane->load = worker->ended ? worker->in_flight : 0; /* The first ones wait for compilers. */
    return lane;
}

/* A part takes as long as all that was in flight when it began, whether the driver runs commands in
 * the background or inside the calls. */
static void oclw__part_end(oclw__worker *worker, oclw__lane *lane) {
    if (lane->load) worker->pace = (double)(oclw__now() - lane->began) * 1e-9 / (double)lane->load;
    worker->ended++;
    worker->in_flight -= lane->part.length;
    worker->job->done += lane->part.length;
    lane->part.length = 0;
}
