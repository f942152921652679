/* Buffers, and what all memory objects share: private storage and the device's budget. */
#include "internal.h"

#define HOST_FLAGS (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)
#define ACCESS_FLAGS (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)

bool memory_fits(size_t bytes) {
    uint64_t budget = options[STRICT_DEVICE_BUDGET];
    if (!budget || counters[STRICT_LIVE_DEVICE_BYTES] + bytes <= budget) return true;
    counters[STRICT_FAULTS_FIRED]++;
    return false;
}

void memory_charge(memory *root) {
    if (root->charged) return;
    root->charged = true;
    uint64_t live = counters[STRICT_LIVE_DEVICE_BYTES] += root->device_bytes;
    if (live > counters[STRICT_PEAK_DEVICE_BYTES]) counters[STRICT_PEAK_DEVICE_BYTES] = live;
}

bool exceeds_allocation_limit(const context *owner, size_t size) {
    for (size_t i = 0; i < owner->device_count; i++) {
        cl_ulong limit = 0;
        if (made_up_limit(STRICT_DEVICE_INFO, owner->devices[i], CL_DEVICE_MAX_MEM_ALLOC_SIZE,
                          &limit, sizeof limit) &&
            size > limit)
            return true;
    }
    return false;
}

static void end_memory(object *base, function called) {
    memory *self = (memory *)base;
    if (self->charged) counters[STRICT_LIVE_DEVICE_BYTES] -= self->device_bytes;
    if (self->array && self->root == self) wrap_end(self, called);
}

static void free_memory(object *base) {
    free(((memory *)base)->mappings.items);
    free(((memory *)base)->past.items);
}

memory *memory_add(object_kind of, void *handle, void *parent, size_t size) {
    memory *self = object_add(of, handle, sizeof *self, parent);
    self->base.on_end = end_memory;
    self->base.on_free = free_memory;
    self->root = self;
    self->size = size;
    self->type = CL_MEM_OBJECT_BUFFER;
    return self;
}

memory *memory_add_view(cl_mem handle, memory *parent, size_t offset, size_t size,
                        cl_mem_flags flags) {
    memory *self = memory_add(MEM, handle, parent, size);
    self->root = parent->root;
    self->offset = parent->offset + offset;
    self->array = parent->array ? parent->array + offset : NULL;
    self->flags = flags | (parent->flags & HOST_FLAGS);
    if (!(flags & ACCESS_FLAGS)) self->flags |= parent->flags & ACCESS_FLAGS;
    return self;
}

memory *memory_add_root(cl_mem handle, const creation *plan) {
    memory *self = memory_add(MEM, handle, plan->owner, region_end(&plan->layout));
    self->flags = plan->flags;
    self->device_bytes = region_bytes(&plan->layout);
    if (!options[STRICT_LAZY_ALLOCATION]) memory_charge(self);
    if (plan->flags & CL_MEM_USE_HOST_PTR) wrap_begin(self, plan->array, plan->called);
    cost_creation(self, plan->called == FN_clCreateImage);
    if (plan->array && (!self->on_host || imitated->unified)) {
        self->upload_epoch = epoch;
        counters[STRICT_BYTES_TO_DEVICE] += self->device_bytes;
    }
    return self;
}

static void *pack_rows(const char *array, const region *layout) {
    char *packed = allocate(region_bytes(layout));
    char *next = packed;
    for (size_t z = 0; z < layout->slices; z++)
        for (size_t y = 0; y < layout->rows; y++, next += layout->width)
            memcpy(next, array + z * layout->slice_pitch + y * layout->row_pitch, layout->width);
    return packed;
}

static cl_int check_creation(const creation *plan, size_t bytes) {
    bool wraps = (plan->flags & CL_MEM_USE_HOST_PTR) != 0;
    bool copies = (plan->flags & CL_MEM_COPY_HOST_PTR) != 0;
    if (wraps && (plan->flags & HOST_FLAGS) != CL_MEM_USE_HOST_PTR) return CL_INVALID_VALUE;
    if ((wraps || copies) != (plan->array != NULL)) return CL_INVALID_HOST_PTR;
    if (!bytes || exceeds_allocation_limit(plan->owner, bytes))
        return plan->called == FN_clCreateImage ? CL_INVALID_IMAGE_SIZE : CL_INVALID_BUFFER_SIZE;
    lock();
    bool fits = options[STRICT_LAZY_ALLOCATION] || memory_fits(bytes);
    unlock();
    return fits ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

cl_int creation_prepare(creation *plan) {
    size_t bytes = region_bytes(&plan->layout);
    cl_int error = check_creation(plan, bytes);
    if (error) return error;
    if (!plan->array && bytes <= POISON_LIMIT)
        plan->scratch = memset(allocate(bytes), STRICT_POISON, bytes);
    else if (plan->array && region_end(&plan->layout) != bytes)
        plan->scratch = pack_rows(plan->array, &plan->layout);
    plan->contents = plan->scratch ? plan->scratch : plan->array;
    plan->driver_flags = plan->flags & ~(cl_mem_flags)CL_MEM_USE_HOST_PTR;
    if (plan->contents) plan->driver_flags |= CL_MEM_COPY_HOST_PTR;
    return CL_SUCCESS;
}

/* Such a buffer is the allocation itself under another name, so it gets no private copy. */
static cl_mem create_over_svm(cl_context owner, cl_mem_flags flags, size_t size, void *pointer,
                              cl_int *error_ret) {
    cl_mem handle = driver.clCreateBuffer(owner, flags, size, pointer, error_ret);
    lock();
    memory *svm = svm_find(pointer);
    if (handle && svm)
        memory_add_view(handle, svm, (uintptr_t)pointer - svm->place.start, size, flags);
    unlock();
    return handle;
}

static bool is_svm_of(const context *owner, const void *pointer) {
    lock();
    const memory *svm = svm_find(pointer);
    bool found = svm && svm->base.context == owner;
    unlock();
    return found;
}

cl_mem layer_clCreateBuffer(cl_context owner, cl_mem_flags flags, size_t size, void *array,
                            cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateBuffer, owner);
    if (error) return give_handle(NULL, error, error_ret);
    creation plan = {.called = FN_clCreateBuffer,
                     .owner = context_find(owner),
                     .flags = flags,
                     .array = array,
                     .layout = region_span(0, size)};
    if ((flags & CL_MEM_USE_HOST_PTR) && is_svm_of(plan.owner, array))
        return create_over_svm(owner, flags, size, array, error_ret);
    error = creation_prepare(&plan);
    if (error) return give_handle(NULL, error, error_ret);

    cl_mem handle = driver.clCreateBuffer(owner, plan.driver_flags, size, plan.contents, error_ret);
    free(plan.scratch);
    lock();
    if (handle) memory_add_root(handle, &plan);
    unlock();
    return handle;
}

static cl_int check_alignment(const context *owner, size_t origin) {
    for (size_t i = 0; i < owner->device_count; i++) {
        cl_uint bits = 0;
        (void)device_info(owner->devices[i], CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof bits, &bits,
                          NULL);
        if (bits < 8 || origin % (bits / 8) == 0) continue;
        lock();
        report(STRICT_MISALIGNED, FN_clCreateSubBuffer, "origin %zu is not a multiple of %u bytes",
               origin, bits / 8);
        unlock();
        return CL_MISALIGNED_SUB_BUFFER_OFFSET;
    }
    return CL_SUCCESS;
}

cl_mem layer_clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                               const void *info, cl_int *error_ret) {
    const cl_buffer_region *part = info;
    cl_int error = enter(FN_clCreateSubBuffer);
    if (error) return give_handle(NULL, error, error_ret);
    lock();
    memory *parent = object_require(MEM, buffer, FN_clCreateSubBuffer);
    unlock();
    if (!parent) return give_handle(NULL, CL_INVALID_MEM_OBJECT, error_ret);
    error = part ? check_alignment(parent->base.context, part->origin) : CL_INVALID_VALUE;
    if (error) return give_handle(NULL, error, error_ret);

    cl_mem handle = driver.clCreateSubBuffer(buffer, flags, type, info, error_ret);
    lock();
    if (handle) memory_add_view(handle, parent, part->origin, part->size, flags);
    unlock();
    return handle;
}

/* Hides that the driver was given other flags and another pointer than the application's. */
cl_int layer_clGetMemObjectInfo(cl_mem handle, cl_mem_info what, INFO_PARAMETERS) {
    cl_int error = enter(FN_clGetMemObjectInfo);
    if (!error) error = driver.clGetMemObjectInfo(handle, what, INFO_ARGUMENTS);
    if (error || !value) return error;
    lock();
    const memory *self = object_find(MEM, handle);
    if (self && what == CL_MEM_FLAGS) {
        cl_mem_flags *flags = value;
        *flags = (*flags & ~(cl_mem_flags)HOST_FLAGS) | (self->flags & HOST_FLAGS);
    } else if (self && what == CL_MEM_HOST_PTR && self->root->base.kind != SVM) {
        error = give_info(&self->array, sizeof self->array, INFO_ARGUMENTS);
    }
    unlock();
    return error;
}
