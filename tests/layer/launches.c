/* Kernel launches: their ranges, their arguments, and crashes on request. */
#include "internal.h"

static cl_int check_range(const strict_launch *launch, const kernel *k, bool has_local,
                          function called) {
    for (cl_uint i = 0; i < launch->dims; i++) {
        size_t global = launch->global[i];
        size_t local = launch->local[i];
        if (!global) {
            report(STRICT_EMPTY_RANGE, called, "kernel %s has no work-items in dimension %u",
                   k->name, i);
            return CL_INVALID_GLOBAL_WORK_SIZE;
        }
        if (imitated->narrow_ranges && global > UINT32_MAX) return CL_INVALID_GLOBAL_WORK_SIZE;
        if (has_local && (!local || global % local)) {
            report(STRICT_NON_UNIFORM, called,
                   "kernel %s has %zu work-items in groups of %zu in dimension %u", k->name, global,
                   local, i);
            return CL_INVALID_WORK_GROUP_SIZE;
        }
    }
    return CL_SUCCESS;
}

static bool group_exceeds(strict_query query, cl_device_id device, cl_uint parameter,
                          size_t items) {
    size_t limit = 0;
    return made_up_limit(query, device, parameter, &limit, sizeof limit) && items > limit;
}

static cl_int check_limits(const strict_launch *launch, cl_kernel handle, cl_device_id device) {
    size_t items = 1;
    for (cl_uint i = 0; i < launch->dims; i++) items *= launch->local[i];
    if ((items > required_group_limit(handle, device) &&
         group_exceeds(STRICT_DEVICE_INFO, device, CL_DEVICE_MAX_WORK_GROUP_SIZE, items)) ||
        group_exceeds(STRICT_WORK_GROUP_INFO, device, CL_KERNEL_WORK_GROUP_SIZE, items))
        return CL_INVALID_WORK_GROUP_SIZE;

    size_t sides[3] = {SIZE_MAX, SIZE_MAX, SIZE_MAX};
    (void)made_up_limit(STRICT_DEVICE_INFO, device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sides,
                        sizeof sides);
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (launch->local[i] > sides[i]) return CL_INVALID_WORK_ITEM_SIZE;
    return CL_SUCCESS;
}

static void use_arguments(command *c, const kernel *k) {
    for (cl_uint i = 0; i < k->parameter_count; i++) {
        memory *argument = k->parameters[i].argument;
        if (!argument) continue;
        if (!argument->base.references) {
            report(STRICT_RELEASED_ARGUMENT, c->called,
                   "argument %u of kernel %s has been released", i, k->name);
            command_refuse(c, CL_INVALID_MEM_OBJECT);
        }
        bool writes = k->parameters[i].writes && !(argument->flags & CL_MEM_READ_ONLY);
        use_memory(c, argument, region_span(0, argument->size), writes);
    }
}

/* Returns the kernel, marked as being launched, unless the command is refused outright. */
static kernel *begin_launch(command *c, cl_kernel handle, const strict_launch *launch,
                            bool has_local) {
    if (c->error) return NULL;
    kernel *k = object_require(KERNEL, handle, c->called);
    if (!k || kernel_is_shared(k, false, c->called)) {
        c->error = k ? CL_INVALID_OPERATION : CL_INVALID_KERNEL;
        return NULL;
    }
    k->launchers++;
    c->error =
        launch->dims ? check_range(launch, k, has_local, c->called) : CL_INVALID_WORK_DIMENSION;
    use_arguments(c, k);
    return object_link(k);
}

static bool crash_is_due(queue *q) {
    lock();
    bool due = options[STRICT_CRASH_LAUNCH] && --options[STRICT_CRASH_LAUNCH] == 0;
    if (due) {
        counters[STRICT_FAULTS_FIRED]++;
        *(options[STRICT_CRASH_IS_BRIEF] ? &q->crash_epoch : &q->base.context->crash_epoch) = epoch;
    }
    unlock();
    return due;
}

static cl_int launch_kernel(command *c, cl_kernel handle, cl_uint dims, const size_t *offset,
                            const size_t *global, const size_t *local) {
    strict_launch launch = {.dims = dims <= 3 ? dims : 0, .queue = c->handle};
    for (cl_uint i = 0; i < launch.dims; i++) {
        if (offset) launch.offset[i] = offset[i];
        if (global) launch.global[i] = global[i];
        if (local) launch.local[i] = local[i];
    }
    command_open(c);
    kernel *k = begin_launch(c, handle, &launch, local != NULL);
    if (command_admit(c) && local) c->error = check_limits(&launch, handle, c->queue->device);
    if (!c->error) {
        c->duration = made_up_duration(k, &launch);
        c->crashes = crash_is_due(c->queue);
        c->error = c->crashes ? command_stand_in(c)
                              : driver.clEnqueueNDRangeKernel(c->handle, handle, dims, offset,
                                                              global, local, DRIVER_EVENTS(c));
    }
    lock();
    if (!c->error) {
        tally_launch(&launch);
        cost_launch(c, k, &launch);
    }
    if (k) k->launchers--;
    object_unlink(k);
    unlock();
    return command_close(c);
}

cl_int layer_clEnqueueNDRangeKernel(cl_command_queue q, cl_kernel handle, cl_uint dims,
                                    const size_t *offset, const size_t *global, const size_t *local,
                                    EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueNDRangeKernel, false);
    return launch_kernel(&c, handle, dims, offset, global, local);
}

cl_int layer_clEnqueueTask(cl_command_queue q, cl_kernel handle, EVENT_PARAMETERS) {
    const size_t one = 1;
    command c = COMMAND(clEnqueueTask, false);
    return launch_kernel(&c, handle, 1, NULL, &one, &one);
}
