/* Contexts, queues and samplers. */
#include "internal.h"

typedef void(CL_CALLBACK *context_notify)(const char *, const void *, size_t, void *);

static void free_context(object *self) { free(((context *)self)->devices); }

static cl_context track_context(cl_context handle) {
    if (!handle) return NULL;
    size_t size = 0;
    (void)driver.clGetContextInfo(handle, CL_CONTEXT_DEVICES, 0, NULL, &size);
    cl_device_id *devices = allocate(size);
    if (driver.clGetContextInfo(handle, CL_CONTEXT_DEVICES, size, devices, NULL)) size = 0;
    lock();
    context *self = object_add(CONTEXT, handle, sizeof *self, NULL);
    self->base.context = self;
    self->base.on_free = free_context;
    self->devices = devices;
    self->device_count = size / sizeof(cl_device_id);
    unlock();
    return handle;
}

context *context_find(cl_context handle) {
    lock();
    context *self = object_find(CONTEXT, handle);
    unlock();
    return self;
}

cl_int enter_context(function called, cl_context handle) {
    cl_int error = enter(called);
    lock();
    if (!object_find(CONTEXT, handle)) {
        report_stale(CONTEXT, handle, called);
        error = CL_INVALID_CONTEXT;
    }
    unlock();
    return error;
}

static bool names_made_up_platform(const cl_context_properties *properties) {
    for (; properties && properties[0]; properties += 2) {
        void *platform = NULL;
        memcpy(&platform, &properties[1], sizeof platform);
        if (properties[0] == CL_CONTEXT_PLATFORM && is_made_up(platform)) return true;
    }
    return false;
}

cl_context layer_clCreateContext(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices, context_notify notify, void *data,
                                 cl_int *error_ret) {
    cl_int error = enter(FN_clCreateContext);
    bool made_up = names_made_up_platform(properties);
    for (cl_uint i = 0; devices && i < count; i++) made_up |= is_made_up(devices[i]);
    if (!error && made_up) error = CL_DEVICE_NOT_AVAILABLE;
    if (error) return give_handle(NULL, error, error_ret);
    return track_context(
        driver.clCreateContext(properties, count, devices, notify, data, error_ret));
}

cl_context layer_clCreateContextFromType(const cl_context_properties *properties,
                                         cl_device_type type, context_notify notify, void *data,
                                         cl_int *error_ret) {
    cl_int error = enter(FN_clCreateContextFromType);
    if (!error && names_made_up_platform(properties)) error = CL_DEVICE_NOT_AVAILABLE;
    if (error) return give_handle(NULL, error, error_ret);
    return track_context(driver.clCreateContextFromType(properties, type, notify, data, error_ret));
}

static void free_queue(object *base) {
    queue *self = (queue *)base;
    for (size_t i = 0; i < self->lanes.count; i++) lane_give_back(self->lanes.items[i]);
    free(self->lanes.items);
    free(self->all.items);
    free(self->barrier.items);
}

static cl_command_queue track_queue(cl_command_queue handle, cl_context owner,
                                    cl_device_id device) {
    if (!handle) return NULL;
    cl_command_queue_properties bits = 0;
    (void)driver.clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL);
    lock();
    queue *self = object_add(QUEUE, handle, sizeof *self, object_find(CONTEXT, owner));
    self->base.on_free = free_queue;
    self->device = device;
    self->in_order = !(bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    unlock();
    return handle;
}

void queue_mark_flushed(queue *self, uint64_t position) {
    if (position <= self->flushed) return;
    counters[STRICT_UNFLUSHED] -= position - self->flushed;
    self->flushed = position;
}

bool queue_take_crash(queue *self) {
    bool crashed = self->crash_epoch == epoch || self->base.context->crash_epoch == epoch;
    self->crash_epoch = 0;
    return crashed;
}

cl_command_queue layer_clCreateCommandQueue(cl_context owner, cl_device_id device,
                                            cl_command_queue_properties bits, cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateCommandQueue, owner);
    if (error) return give_handle(NULL, error, error_ret);
    return track_queue(driver.clCreateCommandQueue(owner, device, bits, error_ret), owner, device);
}

cl_command_queue layer_clCreateCommandQueueWithProperties(cl_context owner, cl_device_id device,
                                                          const cl_queue_properties *properties,
                                                          cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateCommandQueueWithProperties, owner);
    if (error) return give_handle(NULL, error, error_ret);
    return track_queue(
        driver.clCreateCommandQueueWithProperties(owner, device, properties, error_ret), owner,
        device);
}

static cl_sampler track_sampler(cl_sampler handle, cl_context owner) {
    lock();
    if (handle) object_add(SAMPLER, handle, sizeof(object), object_find(CONTEXT, owner));
    unlock();
    return handle;
}

cl_sampler layer_clCreateSampler(cl_context owner, cl_bool normalized,
                                 cl_addressing_mode addressing, cl_filter_mode filter,
                                 cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateSampler, owner);
    if (error) return give_handle(NULL, error, error_ret);
    return track_sampler(driver.clCreateSampler(owner, normalized, addressing, filter, error_ret),
                         owner);
}

cl_sampler layer_clCreateSamplerWithProperties(cl_context owner,
                                               const cl_sampler_properties *properties,
                                               cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateSamplerWithProperties, owner);
    if (error) return give_handle(NULL, error, error_ret);
    return track_sampler(driver.clCreateSamplerWithProperties(owner, properties, error_ret), owner);
}
