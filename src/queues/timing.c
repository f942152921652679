/* -- Timing commands for the trace ----------------------------------------------------------------
 *
 * The queues know the trace by two hooks: oclw__record_keep when a command is submitted, and
 * oclw__fence_trace once it has ended. The queue is locked in the second. */

/* A copy that holds its own strings, as a command outlives the objects that lent them. */
static oclw__record *oclw__record_keep(const oclw__record *record, const oclw_queue *queue,
                                       bool continued) {
    const char *strings[] = {record->name, record->label, record->reason};
    size_t sizes[3], total = sizeof *record;
    for (size_t i = 0; i < 3; i++) total += sizes[i] = strings[i] ? strlen(strings[i]) + 1 : 0;
    oclw__record *copy = (oclw__record *)oclw__alloc_raw(&queue->device->rt->heap, total);
    if (!copy) return NULL;
    *copy = *record;
    const char **copies[] = {&copy->name, &copy->label, &copy->reason};
    char *next = (char *)(copy + 1);
    for (size_t i = 0; i < 3; next += sizes[i++])
        if (strings[i]) *copies[i] = (const char *)memcpy(next, strings[i], sizes[i]);
    copy->track = queue->track;
    copy->continued = continued;
    copy->start = oclw__now();
    return copy;
}

/* In nanoseconds. */
static cl_int oclw__event_time(const oclw_device *device, cl_event event, cl_profiling_info which,
                               cl_ulong *time) {
    cl_int error = oclw__cl.GetEventProfilingInfo(event, which, sizeof *time, time, NULL);
    if (!error && device->quirks.counts_ticks) *time = *time * 125 / 3;
    return error;
}

static void oclw__fence_trace(oclw_queue *queue, const oclw__fence *fence) {
    oclw__record *record = fence->record;
    cl_ulong queued = 0, start, end;
    if ((!queue->clock_known &&
         oclw__event_time(queue->device, fence->event, CL_PROFILING_COMMAND_QUEUED, &queued)) ||
        oclw__event_time(queue->device, fence->event, CL_PROFILING_COMMAND_START, &start) ||
        oclw__event_time(queue->device, fence->event, CL_PROFILING_COMMAND_END, &end))
        return;
    if (!queue->clock_known) queue->clock_offset = record->start - queued;
    queue->clock_known = true;
    record->start = start + queue->clock_offset;
    record->end = OCLW__MAX(start, end) + queue->clock_offset;
    oclw__trace_add(queue->device->rt, record);
}
