/* Made-up durations for launches, so that no test depends on a real clock. */
#include "internal.h"

static strict_timer *timer;

void times_reset(void) { timer = NULL; }

void api_time_launches(strict_timer *with) {
    lock();
    timer = with;
    unlock();
}

uint64_t made_up_duration(const kernel *k, const strict_launch *launch) {
    lock();
    strict_timer *ask = timer;
    const program *owner = (const program *)k->base.parent;
    /* They stay as they are: a program that has kernels cannot be built again. */
    const char *build_options = owner && owner->build_options ? owner->build_options : "";
    unlock();
    if (!ask) return 0;
    strict_launch told = *launch;
    char *source = source_of(owner ? owner->base.handle : NULL);
    told.kernel = k->name;
    told.source = source;
    uint64_t duration = ask(build_options, &told);
    free(source);
    return duration;
}

cl_int layer_clGetEventProfilingInfo(cl_event handle, cl_profiling_info what, INFO_PARAMETERS) {
    cl_int error = enter(FN_clGetEventProfilingInfo);
    if (!error) error = driver.clGetEventProfilingInfo(handle, what, INFO_ARGUMENTS);
    if (error || !value) return error;
    lock();
    const event_record *self = object_find(EVENT, handle);
    if (self && self->duration)
        *(cl_ulong *)value = what < CL_PROFILING_COMMAND_END ? 0 : self->duration;
    if (imitated->counts_ticks) *(cl_ulong *)value = *(cl_ulong *)value / 125 * 3;
    unlock();
    return CL_SUCCESS;
}
