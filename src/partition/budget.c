/* -- How long a device's parts are, and how many it has in flight ------------------------------ */

/* Filling and draining the pipeline costs about two parts, so each device gets at least this many.
 * Parts of more bytes than this would be no faster, and only hold memory. */
#define OCLW__PARTS_WANTED 24
#define OCLW__PART_BYTES (32 * OCLW__MIB)

typedef struct {
    uint64_t bytes, largest;
} oclw__footprint;

/* The pool rounds a size up by less than an eighth, or to a multiple of 256. */
static void oclw__footprint_add(oclw__footprint *footprint, uint64_t size, size_t copies) {
    footprint->bytes += copies * (size + OCLW__MAX(size / 8, 256));
    footprint->largest = OCLW__MAX(footprint->largest, size);
}

/* The bytes that an argument which is not split adds to a device. A slice brings room for all of
 * its buffer, once, unless that is beyond the largest allocation. */
static size_t oclw__whole_bytes(const oclw__worker *worker, size_t index) {
    const oclw__parts *job = worker->job;
    const oclw_buffer *buffer = oclw__memory_at(job, index);
    if (!buffer || job->split_of[index]) return 0;
    if (buffer->root->whole.size > worker->device->info->max_allocation) return buffer->size;
    for (size_t i = 0; i < index; i++) {
        const oclw_buffer *earlier = oclw__memory_at(job, i);
        if (earlier && !job->split_of[i] && earlier->root == buffer->root) return 0;
    }
    return buffer->root->whole.size;
}

static oclw__footprint oclw__footprint_of(const oclw__worker *worker, size_t length, size_t lanes) {
    oclw__parts *job = worker->job;
    oclw__footprint footprint = OCLW__ZERO;
    for (size_t i = 0; i < job->all.kernel->param_count; i++) {
        size_t bytes = oclw__whole_bytes(worker, i);
        if (bytes) oclw__footprint_add(&footprint, bytes, 1);
    }
    for (oclw__split *split = job->splits; split < job->splits_end; split++)
        oclw__footprint_add(&footprint, oclw__piece_size(split, length, 0), lanes);
    return footprint;
}

static uint64_t oclw__budget(const oclw__worker *worker) {
    uint64_t given = worker->job->desc->budget, memory = worker->device->info->global_memory;
    return given ? OCLW__MIN(given, memory) : memory / 2;
}

/* The longest length for a part that is within a limit, or else the shortest. Powers of two share
 * pooled pieces and compiled shapes. */
static size_t oclw__length_within(const oclw__parts *job, size_t limit) {
    return job->grain * oclw__power_of_two_within(limit / job->grain);
}

/* The length that is fastest, if memory is no object. */
static size_t oclw__length_wanted(const oclw__worker *worker) {
    oclw__parts *job = worker->job;
    const oclw_device_info *info = worker->device->info;
    size_t length = job->total / OCLW__PARTS_WANTED, peers = 0;
    for (oclw__worker *other = job->workers; other < job->workers_end; other++)
        peers += other->peer;
    length /= OCLW__MAX(peers, 1);
    for (oclw__split *split = job->splits; split < job->splits_end; split++)
        if (split->step) length = OCLW__MIN(length, OCLW__PART_BYTES / split->step);
    /* A part with fewer work-items than this would leave some of the device idle. */
    size_t items = (size_t)info->compute_units * (info->type == OCLW_DEVICE_CPU ? 64 : 4096);
    size_t filling = OCLW__MIN(items / job->items_a_step, job->total * 2 - 1);
    length = OCLW__MAX(length, filling);
    return oclw__length_within(job,
                               (size_t)OCLW__MIN(length, oclw__offset_limit(worker->device) / 2));
}

/* Shortens the parts until they fit, and as a last resort gives up lanes. */
static void oclw__budget_plan(oclw__worker *worker) {
    size_t length = oclw__length_wanted(worker);
    size_t lanes = oclw__kernels_take_turns(worker->device) ? 1 : OCLW__PARTS_IN_FLIGHT;
    while (lanes) {
        oclw__footprint footprint = oclw__footprint_of(worker, length, lanes);
        if (footprint.bytes <= oclw__budget(worker) &&
            footprint.largest <= worker->device->info->max_allocation)
            break;
        if (length > worker->job->grain)
            length /= 2;
        else
            lanes--;
    }
    worker->longest = lanes ? length : 0;
    worker->lane_count = lanes;
}

static oclw_status oclw__fail_budget(const oclw__worker *worker) {
    oclw__parts *job = worker->job;
    const oclw_device_info *info = worker->device->info;
    oclw__footprint least = oclw__footprint_of(worker, job->grain, 1);
    bool over = least.largest <= info->max_allocation;
    if (job->undivided)
        return OCLW__FAIL(job->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot launch kernel \"%s\" in parts on %s: it must run undivided, and "
                          "its %llu bytes exceed the %s, because %s",
                          job->kernel->name, info->name, (unsigned long long)least.bytes,
                          over ? "budget" : "largest allocation", job->undivided);
    return OCLW__FAIL(job->rt, OCLW_ERROR_LIMIT,
                      "cannot launch kernel \"%s\" in parts on %s: a part of %zu step%s, with its "
                      "halo and the buffers that go whole, needs %llu bytes%s is %llu; %ssplit "
                      "more finely, and count halos in steps",
                      job->kernel->name, info->name, job->grain, job->grain == 1 ? "" : "s",
                      (unsigned long long)(over ? least.bytes : least.largest),
                      over ? ", and the budget" : " in one piece, and the largest allocation",
                      (unsigned long long)(over ? oclw__budget(worker) : info->max_allocation),
                      over ? "raise it, or " : "");
}
