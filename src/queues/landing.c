/* -- Reads that land late -------------------------------------------------------------------------
 *
 * NVIDIA's driver stages a small read, and copies it to the user's memory only once the host hears
 * that it is done. A write from that memory gets the old bytes, in the same queue or behind an
 * event. So a queue notes where such reads go, and the host waits before a write from there. */

/* The queue is locked. */
static void oclw__landings_prune(oclw_queue *queue) {
    size_t done = 0;
    while (done < queue->landing_count && queue->landings[done].serial <= queue->completed) done++;
    if (!done) return;
    queue->landing_count -= done;
    memmove(queue->landings, queue->landings + done, queue->landing_count * sizeof(oclw__landing));
}

static oclw_status oclw__landing_note(oclw__use read, const void *host, size_t size) {
    oclw_queue *queue = read.queue;
    oclw_runtime *rt = queue->device->rt;
    oclw__landing landing = {read.serial, (uintptr_t)host, (uintptr_t)host + size};
    oclw__lock(&queue->lock);
    oclw__landings_prune(queue);
    void *landings = oclw__grow(&rt->heap, queue->landings, &queue->landing_capacity,
                                queue->landing_count + 1, sizeof landing);
    if (landings) {
        queue->landings = (oclw__landing *)landings;
        queue->landings[queue->landing_count++] = landing;
    }
    oclw__unlock(&queue->lock);
    if (landings) return OCLW_OK;
    /* The read is under way, so a failure would leave the caller's memory in use. */
    return oclw__use_gated(read) ? oclw__fail_memory(rt, "the record of a read")
                                 : oclw__use_wait(read);
}

/* Moves *read on to its queue's next read into this memory, or returns false. */
static bool oclw__landing_next(oclw__use *read, const void *host, size_t size) {
    oclw_queue *queue = read->queue;
    bool found = false;
    oclw__lock(&queue->lock);
    oclw__landings_prune(queue);
    for (size_t i = 0; i < queue->landing_count && !found; i++) {
        const oclw__landing *landing = &queue->landings[i];
        found = landing->serial > read->serial && (uintptr_t)host < landing->end &&
                landing->start < (uintptr_t)host + size;
        if (found) read->serial = landing->serial;
    }
    oclw__unlock(&queue->lock);
    return found;
}

/* Waits for the reads into this memory, on any device, before an upload from it. If one is gated
 * that could be for ever, so it fails instead. Holding the upload behind a user event that a
 * callback sets would spare the wait, but crashes that driver. */
static oclw_status oclw__landing_await(const oclw_device *target, const void *host, size_t size) {
    oclw_runtime *rt = target->rt;
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++) {
        if (!device->quirks.reads_land_late) continue;
        oclw__list queues = oclw__queues_of(device);
        OCLW__EACH (oclw_queue, queue, queues)
            for (oclw__use read = {queue, 0}; oclw__landing_next(&read, host, size);) {
                if (oclw__use_gated(read))
                    return OCLW__FAIL(
                        rt, OCLW_ERROR_UNSUPPORTED,
                        "cannot upload from %p to %s while a user event is unsignalled: a "
                        "read into that memory is unfinished, and this driver would send "
                        "the old bytes; use memory from oclw_host_alloc",
                        host, target->info->name);
                OCLW__TRY(oclw__use_wait(read));
            }
    }
    return OCLW_OK;
}
