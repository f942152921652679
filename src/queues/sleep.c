/* -- Sleeping through long waits ------------------------------------------------------------------
 *
 * NVIDIA's waits spin on a core until the work is done. So oclw polls an event instead, sleeps
 * between polls, and calls the driver's wait only once that will return at once.
 *
 * Polling a queue takes a marker, which a wait of ten microseconds would feel, and there is no way
 * out of the driver's wait once it has begun. So a queue makes a forecast: a wait goes straight to
 * the driver if the latest ones were all brief, and were for the same kernels and about as much
 * work. A wrong forecast costs one spinning wait, and many of the next ones then poll. */

#define OCLW__BRIEF_WAIT 4000000u    /* nanoseconds; no wait sleeps before it has lasted so long */
#define OCLW__LONGEST_SLEEP 2000000u /* nanoseconds */

/* Returns true once the event has ended, or false if it cannot be polled. Each pause is a 64th of
 * the time so far, which bounds how late the end is noticed. One that is too short for a sleep
 * still keeps out of the driver, whose locks other threads need. `queue` is the event's, or NULL if
 * that is flushed. */
static bool oclw__sleep_until(const oclw_device *device, cl_command_queue queue, cl_event event) {
    if (oclw__gate_bars_flush(device) || oclw__flush(device, queue)) return false;
    uint64_t start = oclw__now();
    for (cl_int state = CL_QUEUED;
         !OCLW__GET(Event, event, CL_EVENT_COMMAND_EXECUTION_STATUS, state);) {
        if (state <= CL_COMPLETE) return true;
        uint64_t now = oclw__now(), pause = OCLW__MIN((now - start) / 64, OCLW__LONGEST_SLEEP);
        if (now - start >= OCLW__BRIEF_WAIT)
            oclw__sleep(pause);
        else
            while (oclw__now() - now < pause) continue;
    }
    return false;
}

/* The same for all that is now on the queue. The caller releases *marker, unless it stays NULL. A
 * failure is left to the driver's wait, which follows. */
static bool oclw__sleep_behind(const oclw_device *device, cl_command_queue queue,
                               cl_event *marker) {
    return !oclw__cl.EnqueueMarkerWithWaitList(queue, 0, NULL, marker) &&
           oclw__sleep_until(device, queue, *marker);
}

/* Counts a command of so many work-items or bytes. Its name is told by its address. The queue is
 * locked, here and below. */
static inline void oclw__forecast_add(oclw__forecast *forecast, const char *name, uint64_t size) {
    forecast->names |= (uint64_t)1 << ((uintptr_t)name * UINT64_C(0x9E3779B97F4A7C15) >> 58);
    forecast->load += size + 4096; /* Even the smallest command takes time. */
}

static bool oclw__forecast_is_brief(const oclw__forecast *forecast, bool raw) {
    if (forecast->doubts) return false;
    if (raw) return forecast->brief_raw;
    return !(forecast->names & ~forecast->brief_names) &&
           forecast->load / 2 <= forecast->brief_load;
}

/* Learns from a wait that took so many nanoseconds. */
static void oclw__forecast_correct(oclw__forecast *forecast, uint64_t took, bool polled, bool raw) {
    if (took < OCLW__BRIEF_WAIT) {
        forecast->brief_names |= forecast->names;
        forecast->brief_load = OCLW__MAX(forecast->brief_load, forecast->load);
        if (raw) forecast->brief_raw = true;
        if (forecast->doubts) forecast->doubts--;
        return;
    }
    /* After a wrong forecast, the markers of the next waits may cost about 1% of this one. */
    uint64_t doubts = OCLW__DOUBTS + (polled ? 0 : took / 250000);
    forecast->doubts = OCLW__MAX(forecast->doubts, doubts);
    forecast->brief_names = forecast->brief_load = 0;
    forecast->brief_raw = false;
}
