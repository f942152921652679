/* -- Samples: timing one of the user's launches, with no wait -------------------------------------
 *
 * Only a profiling queue gives times, and on NVIDIA such a queue makes every event and blocking
 * read 6 microseconds slower. So a queue that does not profile has a twin that does, and a timed
 * kernel runs there, between two markers that keep it in its place. Nothing else in oclw can tell.
 */

#define OCLW__SAMPLE_COST                                                   \
    30e-6 /* seconds for which those markers leave the device idle, at most \
           */

/* Makes a kernel's call, and sets *sample to an event that will have its times. If that cannot be
 * had, the kernel just runs. The queue is locked. */
static cl_int oclw__enqueue_sampled(oclw_queue *queue, oclw__enqueue *enqueue, const void *what,
                                    const oclw__call *call, cl_event *sample) {
    oclw_device *device = queue->device;
    cl_int error = CL_SUCCESS;
    oclw__call timed = *call;
    timed.event = sample;
    if (queue->profiling) {
        error = enqueue(what, &timed);
        if (!error && call->event) oclw__cl.RetainEvent(*call->event = *sample);
        return error;
    }
    if (call->event || oclw__queue_gated(queue)) return enqueue(what, call);
    if (!queue->twin)
        queue->twin = oclw__cl.CreateCommandQueue(device->context, device->info->id,
                                                  CL_QUEUE_PROFILING_ENABLE, &error);
    cl_event start = NULL;
    if (error || oclw__cl.EnqueueMarkerWithWaitList(call->queue, 0, NULL, &start))
        return enqueue(what, call);
    timed.queue = queue->twin;
    timed.wait_count = 1;
    timed.waits = &start;
    error = oclw__flush(device, call->queue);
    if (!error) error = enqueue(what, &timed);
    oclw__cl.ReleaseEvent(start);
    if (error) return error;
    if (oclw__flush(device, queue->twin) ||
        oclw__cl.EnqueueMarkerWithWaitList(call->queue, 1, sample, NULL))
        (void)oclw__finish(device, queue->twin); /* The user's queue must not run ahead. */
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
