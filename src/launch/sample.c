/* -- Samples: timing one of the user's launches, with no wait -------------------------------------
 *
 * Only a profiling queue gives times, and on NVIDIA such a queue makes every event and blocking
 * read 6 microseconds slower. So a queue that does not profile has a twin that does, and a timed
 * kernel runs there, between two markers that keep it in its place. Nothing else in oclw can tell.
 */

/* The seconds for which those markers leave the device idle, at most. */
#define OCLW__SAMPLE_COST 30e-6

/* Gives an event that completes when the call may start, or NULL if the twin cannot follow it. */
static cl_event oclw__twin_start(oclw_queue *queue, const oclw__call *call) {
    oclw_device *device = queue->device;
    cl_event start = NULL;
    if (oclw__queue_gated(queue)) return NULL;
    if (!queue->twin)
        queue->twin = oclw__cl.CreateCommandQueue(device->context, device->info->id,
                                                  CL_QUEUE_PROFILING_ENABLE, NULL);
    if (!queue->twin ||
        oclw__cl.EnqueueMarkerWithWaitList(call->queue, call->wait_count, call->waits, &start))
        return NULL;
    if (!oclw__flush(device, call->queue)) return start;
    oclw__cl.ReleaseEvent(start);
    return NULL;
}

/* Makes a kernel's call, and sets *sample to an event that will have its times. If that cannot be
 * had, the kernel just runs. The queue is locked. */
static cl_int oclw__enqueue_sampled(oclw_queue *queue, oclw__enqueue *enqueue, const void *what,
                                    const oclw__call *call, cl_event *sample) {
    oclw__call timed = *call;
    cl_event start = NULL;
    timed.event = sample;
    if (!queue->profiling) {
        if (!(start = oclw__twin_start(queue, call))) return enqueue(what, call);
        timed.queue = queue->twin;
        timed.wait_count = 1;
        timed.waits = &start;
    }
    cl_int error = enqueue(what, &timed);
    if (start) oclw__cl.ReleaseEvent(start);
    if (error) return error;
    if (call->event) oclw__cl.RetainEvent(*call->event = *sample);
    if (start && (oclw__flush(queue->device, queue->twin) ||
                  oclw__cl.EnqueueMarkerWithWaitList(call->queue, 1, sample, NULL)))
        (void)oclw__finish(queue->device, queue->twin); /* The user's queue must not run ahead. */
    return CL_SUCCESS;
}

/* From the start of one finished command to the end of another; 0 if the driver does not say. */
static double oclw__seconds_between(const oclw_device *device, cl_event first, cl_event last) {
    cl_ulong start = 0, end = 0;
    if (oclw__event_status(last) != CL_COMPLETE ||
        oclw__event_time(device, first, CL_PROFILING_COMMAND_START, &start) ||
        oclw__event_time(device, last, CL_PROFILING_COMMAND_END, &end) || end < start)
        return 0;
    return (double)(end - start) * 1e-9;
}
