/* Kernels: their parameters, as the driver tells them, and the arguments that are set. */
#include "internal.h"

/* The size of a scalar or vector type; 0 for any other name, typedefs included. */
static size_t built_in_size(const char *name) {
    static const struct {
        const char *name;
        size_t size;
    } scalars[] = {{"char", 1}, {"short", 2}, {"int", 4},   {"long", 8},
                   {"half", 2}, {"float", 4}, {"double", 8}},
      widths[] = {{"", 1}, {"2", 2}, {"3", 4}, {"4", 4}, {"8", 8}, {"16", 16}};
    if (strncmp(name, "unsigned ", strlen("unsigned ")) == 0) name += strlen("unsigned ");
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        bool is_integer = i < 4;
        const char *rest = name + (is_integer && name[0] == 'u');
        size_t length = strlen(scalars[i].name);
        if (strncmp(rest, scalars[i].name, length) != 0) continue;
        for (size_t j = 0; j < COUNT_OF(widths); j++)
            if (strcmp(rest + length, widths[j].name) == 0) return scalars[i].size * widths[j].size;
    }
    return 0;
}

/* A parameter that the driver says nothing about counts as read, so as not to invent races. */
static kernel_parameter describe(cl_kernel handle, cl_uint index) {
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_access_qualifier access = 0;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    char type[64] = "";
#define QUERY(what, into) \
    driver.clGetKernelArgInfo(handle, index, what, sizeof(into), &(into), NULL)
    if (QUERY(CL_KERNEL_ARG_ADDRESS_QUALIFIER, space) ||
        QUERY(CL_KERNEL_ARG_ACCESS_QUALIFIER, access) ||
        QUERY(CL_KERNEL_ARG_TYPE_QUALIFIER, qualifiers))
        return (kernel_parameter){.kind = UNKNOWN_PARAMETER};
    if (QUERY(CL_KERNEL_ARG_TYPE_NAME, type)) type[0] = '\0'; /* too long to be built in */
#undef QUERY
    if (access != CL_KERNEL_ARG_ACCESS_NONE && !strchr(type, '*') && strncmp(type, "image", 5) == 0)
        return (kernel_parameter){.kind = MEMORY_PARAMETER,
                                  .writes = access != CL_KERNEL_ARG_ACCESS_READ_ONLY};
    if (space == CL_KERNEL_ARG_ADDRESS_CONSTANT)
        return (kernel_parameter){.kind = MEMORY_PARAMETER};
    if (space == CL_KERNEL_ARG_ADDRESS_GLOBAL)
        return (kernel_parameter){.kind = MEMORY_PARAMETER,
                                  .writes = !(qualifiers & CL_KERNEL_ARG_TYPE_CONST)};
    if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) return (kernel_parameter){.kind = VALUE_PARAMETER};
    return (kernel_parameter){.kind = VALUE_PARAMETER, .size = built_in_size(type)};
}

static void bind_argument(kernel_parameter *slot, memory *argument) {
    if (argument) argument->root->arguments++;
    if (slot->argument) slot->argument->root->arguments--;
    object_link(argument);
    object_unlink(slot->argument);
    slot->argument = argument;
}

static void end_kernel(object *base, function called) {
    (void)called;
    kernel *self = (kernel *)base;
    for (cl_uint i = 0; i < self->parameter_count; i++) bind_argument(&self->parameters[i], NULL);
}

static void free_kernel(object *self) { free(((kernel *)self)->parameters); }

static cl_kernel track(cl_kernel handle, cl_program owner) {
    if (!handle) return NULL;
    kernel found = {0};
    (void)driver.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, sizeof found.name - 1, found.name,
                                 NULL);
    (void)driver.clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof found.parameter_count,
                                 &found.parameter_count, NULL);
    found.parameters = allocate(found.parameter_count * sizeof *found.parameters);
    for (cl_uint i = 0; i < found.parameter_count; i++) found.parameters[i] = describe(handle, i);
    lock();
    kernel *self = object_add(KERNEL, handle, sizeof *self, object_find(PROGRAM, owner));
    found.base = self->base;
    *self = found;
    self->base.on_end = end_kernel;
    self->base.on_free = free_kernel;
    unlock();
    return handle;
}

cl_kernel layer_clCreateKernel(cl_program owner, const char *name, cl_int *error_ret) {
    cl_int error = enter(FN_clCreateKernel);
    if (error) return give_handle(NULL, error, error_ret);
    return track(driver.clCreateKernel(owner, name, error_ret), owner);
}

cl_int layer_clCreateKernelsInProgram(cl_program owner, cl_uint room, cl_kernel *list,
                                      cl_uint *count_ret) {
    cl_uint count = 0;
    cl_int error = enter(FN_clCreateKernelsInProgram);
    if (!error) error = driver.clCreateKernelsInProgram(owner, room, list, &count);
    if (error) return error;
    for (cl_uint i = 0; list && i < count; i++) (void)track(list[i], owner);
    if (count_ret) *count_ret = count;
    return CL_SUCCESS;
}

cl_int layer_clGetKernelArgInfo(cl_kernel handle, cl_uint index, cl_kernel_arg_info what,
                                INFO_PARAMETERS) {
    cl_int error = enter(FN_clGetKernelArgInfo);
    if (error) return error;
    lock();
    const kernel *self = object_require(KERNEL, handle, FN_clGetKernelArgInfo);
    const program *owner = self ? (program *)self->base.parent : NULL;
    if (!owner || !owner->tells_parameters)
        error = self ? CL_KERNEL_ARG_INFO_NOT_AVAILABLE : CL_INVALID_KERNEL;
    unlock();
    return error ? error : driver.clGetKernelArgInfo(handle, index, what, INFO_ARGUMENTS);
}

static cl_device_id only_device(cl_kernel handle) {
    lock();
    const kernel *self = object_find(KERNEL, handle);
    cl_device_id device = self && self->base.context ? self->base.context->devices[0] : NULL;
    unlock();
    return device;
}

size_t required_group_limit(cl_kernel handle, cl_device_id device) {
    size_t sides[3] = {0};
    lock();
    bool applies = imitated->runs_required_groups;
    unlock();
    if (applies)
        (void)driver.clGetKernelWorkGroupInfo(handle, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                              sizeof sides, sides, NULL);
    return sides[0] * sides[1] * sides[2];
}

cl_int layer_clGetKernelWorkGroupInfo(cl_kernel handle, cl_device_id device,
                                      cl_kernel_work_group_info what, INFO_PARAMETERS) {
    cl_int error = enter(FN_clGetKernelWorkGroupInfo);
    if (error) return error;
    cl_device_id meant = device ? device : only_device(handle);
    if (made_up_answer(STRICT_WORK_GROUP_INFO, device_target(meant), what, INFO_ARGUMENTS, &error))
        return error;
    error = driver.clGetKernelWorkGroupInfo(handle, device, what, INFO_ARGUMENTS);
    if (error || !value || what != CL_KERNEL_WORK_GROUP_SIZE) return error;

    /* No kernel's limit is above its device's, unless the profile allows it. */
    size_t *answer = value, required = required_group_limit(handle, meant), limit = SIZE_MAX;
    (void)made_up_limit(STRICT_DEVICE_INFO, meant, CL_DEVICE_MAX_WORK_GROUP_SIZE, &limit,
                        sizeof limit);
    if (required || limit < *answer) *answer = required ? required : limit;
    return CL_SUCCESS;
}

/* Launches only read the kernel, so several at once are legal. */
bool kernel_is_shared(const kernel *self, bool setting, function called) {
    if (!self->being_set && !(setting && self->launchers)) return false;
    report(STRICT_KERNEL_SHARED, called, "another thread is in a call on kernel %s", self->name);
    return true;
}

typedef struct setting {
    kernel *owner;
    kernel_parameter *slot;
    memory *argument;
} setting;

static cl_int begin_setting(setting *s, function called, cl_kernel handle, cl_uint index) {
    kernel *self = object_require(KERNEL, handle, called);
    if (!self) return CL_INVALID_KERNEL;
    if (index >= self->parameter_count) return CL_INVALID_ARG_INDEX;
    if (kernel_is_shared(self, true, called)) return CL_INVALID_OPERATION;
    self->being_set = true;
    s->owner = object_link(self);
    s->slot = &self->parameters[index];
    return CL_SUCCESS;
}

static cl_int end_setting(const setting *s, cl_int error) {
    if (!s->owner) return error;
    lock();
    if (!error && !s->owner->base.ended) bind_argument(s->slot, s->argument);
    s->owner->being_set = false;
    object_unlink(s->argument);
    object_unlink(s->owner);
    unlock();
    return error;
}

static cl_int check_argument(setting *s, cl_uint index, size_t size, const void *value) {
    if (s->slot->size && size != s->slot->size) {
        report(STRICT_ARGUMENT_SIZE, FN_clSetKernelArg,
               "%zu bytes for parameter %u of kernel %s, which has %zu", size, index,
               s->owner->name, s->slot->size);
        return CL_INVALID_ARG_SIZE;
    }
    cl_mem handle = NULL;
    if (s->slot->kind == VALUE_PARAMETER || size != sizeof(cl_mem)) return CL_SUCCESS;
    if (value) memcpy(&handle, value, size);
    if (!handle && s->slot->kind == MEMORY_PARAMETER && imitated->refuses_null_buffer)
        return CL_INVALID_MEM_OBJECT;
    bool certain = handle && s->slot->kind == MEMORY_PARAMETER;
    s->argument = object_link(certain ? object_require(MEM, handle, FN_clSetKernelArg)
                                      : object_find(MEM, handle));
    return certain && !s->argument ? CL_INVALID_MEM_OBJECT : CL_SUCCESS;
}

cl_int layer_clSetKernelArg(cl_kernel handle, cl_uint index, size_t size, const void *value) {
    setting s = {0};
    cl_int error = enter(FN_clSetKernelArg);
    lock();
    if (!error) error = begin_setting(&s, FN_clSetKernelArg, handle, index);
    if (!error) error = check_argument(&s, index, size, value);
    unlock();
    return end_setting(&s, error ? error : driver.clSetKernelArg(handle, index, size, value));
}

cl_int layer_clSetKernelArgSVMPointer(cl_kernel handle, cl_uint index, const void *pointer) {
    setting s = {0};
    cl_int error = enter(FN_clSetKernelArgSVMPointer);
    lock();
    if (!error) error = begin_setting(&s, FN_clSetKernelArgSVMPointer, handle, index);
    if (!error) s.argument = object_link(svm_find(pointer));
    unlock();
    return end_setting(&s, error ? error : driver.clSetKernelArgSVMPointer(handle, index, pointer));
}
