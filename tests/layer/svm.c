/* Shared virtual memory. It stays the driver's own; the layer only follows its use. */
#include "internal.h"

typedef void(CL_CALLBACK *svm_free_function)(cl_command_queue, cl_uint, void **, void *);

static range *allocations;

static void keep(memory *found, void *data) { *(memory **)data = found; }

memory *svm_find(const void *pointer) {
    memory *found = NULL;
    ranges_visit(allocations, (uintptr_t)pointer, (uintptr_t)pointer + 1, keep, &found);
    return found;
}

void *layer_clSVMAlloc(cl_context owner, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    if (enter_context(FN_clSVMAlloc, owner)) return NULL;
    if (exceeds_allocation_limit(context_find(owner), size)) return NULL;
    lock();
    bool fits = memory_fits(size);
    unlock();
    void *pointer = fits ? driver.clSVMAlloc(owner, flags, size, alignment) : NULL;
    if (!pointer) return NULL;

    lock();
    memory *self = memory_add(SVM, pointer, object_find(CONTEXT, owner), size);
    self->flags = flags;
    self->device_bytes = size;
    self->place = range_of(self, pointer);
    memory_charge(self);
    ranges_insert(&allocations, &self->place);
    unlock();
    return pointer;
}

static bool forget(const void *pointer, function called) {
    lock();
    memory *self = object_require(SVM, pointer, called);
    bool known = self != NULL;
    if (known) {
        /* clSVMFree, unlike a release, does not wait for the commands that use the memory. */
        if (called == FN_clSVMFree && history_busy(&self->past))
            report(STRICT_WRAP_BUSY, called,
                   "SVM %p is freed while commands on it are not known complete", pointer);
        ranges_remove(&allocations, &self->place);
        object_release(&self->base, called);
    }
    unlock();
    return known;
}

void layer_clSVMFree(cl_context owner, void *pointer) {
    (void)enter(FN_clSVMFree);
    if (forget(pointer, FN_clSVMFree)) driver.clSVMFree(owner, pointer);
}

cl_int layer_clEnqueueSVMFree(cl_command_queue q, cl_uint count, void **pointers,
                              svm_free_function free_function, void *data, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueSVMFree, false);
    command_open(&c);
    if (!command_admit(&c)) return command_close(&c);
    for (cl_uint i = 0; !free_function && pointers && i < count; i++)
        (void)forget(pointers[i], c.called);
    c.error = driver.clEnqueueSVMFree(q, count, pointers, free_function, data, DRIVER_EVENTS(&c));
    return command_close(&c);
}

static memory *find_in_context(const command *c, const void *pointer) {
    memory *svm = svm_find(pointer);
    return svm && c->queue && svm->base.context == c->queue->base.context ? svm : NULL;
}

static region span_within(const memory *svm, const void *pointer, size_t size) {
    return region_span((uintptr_t)pointer - svm->place.start, size);
}

/* Returns whether the pointer is to SVM, and not to the host's own memory. */
static bool use_pointer(command *c, const void *pointer, size_t size, bool writes) {
    memory *svm = find_in_context(c, pointer);
    if (svm)
        use_memory(c, svm, span_within(svm, pointer, size), writes);
    else
        use_host(c, pointer, region_span(0, size), writes);
    return svm != NULL;
}

cl_int layer_clEnqueueSVMMemcpy(cl_command_queue q, cl_bool blocking, void *target,
                                const void *source, size_t size, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueSVMMemcpy, blocking);
    command_open(&c);
    bool from_device = use_pointer(&c, source, size, false);
    if (use_pointer(&c, target, size, true))
        command_moves(&c, from_device ? STRICT_BYTES_ON_DEVICE : STRICT_BYTES_TO_DEVICE, size);
    else if (from_device)
        command_moves(&c, STRICT_BYTES_TO_HOST, size);
    SUBMIT(clEnqueueSVMMemcpy, CL_FALSE, target, source, size);
}

cl_int layer_clEnqueueSVMMemFill(cl_command_queue q, void *target, const void *pattern,
                                 size_t pattern_size, size_t size, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueSVMMemFill, false);
    command_open(&c);
    (void)use_pointer(&c, target, size, true);
    SUBMIT(clEnqueueSVMMemFill, target, pattern, pattern_size, size);
}

cl_int layer_clEnqueueSVMMap(cl_command_queue q, cl_bool blocking, cl_map_flags flags,
                             void *pointer, size_t size, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueSVMMap, blocking);
    command_open(&c);
    mapping map = {.owner = find_in_context(&c, pointer), .pointer = pointer, .flags = flags};
    if (map.owner)
        map.where = span_within(map.owner, pointer, size);
    else
        command_refuse(&c, CL_INVALID_VALUE);
    use_map(&c, &map);
    if (command_admit(&c))
        c.error = driver.clEnqueueSVMMap(q, CL_FALSE, flags, pointer, size, DRIVER_EVENTS(&c));
    cl_int error = CL_SUCCESS;
    (void)map_close(&c, &map, &error);
    return error;
}

cl_int layer_clEnqueueSVMUnmap(cl_command_queue q, void *pointer, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueSVMUnmap, false);
    command_open(&c);
    mapping map = use_unmap(&c, find_in_context(&c, pointer), pointer);
    if (command_admit(&c)) c.error = driver.clEnqueueSVMUnmap(q, pointer, DRIVER_EVENTS(&c));
    return unmap_close(&c, &map);
}
