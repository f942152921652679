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

/* The other devices that have been measured, and are not much slower than this one. */
typedef struct {
    double steps_a_second;
    double backlog; /* their steps in flight, of which half are taken to be done */
    bool faster;    /* one of them is */
} oclw__rivals;

static oclw__rivals oclw__rivals_of(const oclw__worker *worker) {
    oclw__rivals rivals = OCLW__ZERO;
    double pace = worker->pace > 0 ? worker->pace : DBL_MAX;
    for (oclw__worker *other = worker->job->workers; other < worker->job->workers_end; other++) {
        if (other == worker || other->pace <= 0 || other->pace / OCLW__PACE_MARGIN > pace) continue;
        rivals.steps_a_second += 1 / other->pace;
        rivals.backlog += (double)other->in_flight / 2;
        rivals.faster = rivals.faster || other->pace < pace;
    }
    return rivals;
}

static double oclw__start_time(const oclw__worker *worker) {
    if (worker->peer) return 0;
    oclw__instance_cell *cell = &worker->job->kernel->cells[worker->device->index];
    return oclw__atomic_get(&cell->ready) ? OCLW__WARM_START : OCLW__COLD_START;
}

/* How many times slower than its rivals a device may turn out to be. */
static double oclw__feared_slowdown(const oclw__worker *worker) {
    oclw_device_type best = worker->job->workers->device->info->type;
    return worker->device->info->type == OCLW_DEVICE_CPU && best != OCLW_DEVICE_CPU ? 1000 : 16;
}

static bool oclw__in_time(const oclw__worker *worker, size_t length) {
    const oclw__parts *job = worker->job;
    oclw__rivals rivals = oclw__rivals_of(worker);
    bool measured = worker->pace > 0;
    if (!measured && (worker->peer || rivals.steps_a_second <= 0)) return worker->peer;
    /* The fastest device never stays idle, so the job always advances. */
    if (rivals.steps_a_second <= 0 || (!rivals.faster && !worker->in_flight)) return true;
    double pace = measured ? worker->pace : oclw__feared_slowdown(worker) / rivals.steps_a_second;
    double own = (double)(worker->in_flight + length) * pace * OCLW__PACE_MARGIN;
    double rest = (double)(job->total - job->next - length) + rivals.backlog;
    return oclw__start_time(worker) + own <= rest / rivals.steps_a_second;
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
