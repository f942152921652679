/* Counts calls, and fails the ones that a test asks for. */
#include "internal.h"

static const struct {
    const char *name;
    cl_int error;
} functions[] = {
#define X(name, error) {#name, error},
    FUNCTIONS(X)
#undef X
};

static uint64_t calls[FUNCTION_COUNT];
static strict_fault plan;
static function planned_function; /* FUNCTION_COUNT for all */

const char *function_name(function called) { return functions[called].name; }

static function function_named(const char *name) {
    int i = 0;
    while (i < FUNCTION_COUNT && strcmp(functions[i].name, name) != 0) i++;
    return (function)i;
}

static cl_int planned_error(function called) {
    if (!plan.nth || functions[called].error == CL_SUCCESS) return CL_SUCCESS;
    if (planned_function != FUNCTION_COUNT && planned_function != called) return CL_SUCCESS;
    if (--plan.nth) return CL_SUCCESS;
    if (plan.persistent) plan.nth = 1;
    counters[STRICT_FAULTS_FIRED]++;
    return plan.error ? plan.error : functions[called].error;
}

cl_int enter(function called) {
    lock();
    calls[called]++;
    cl_int error = planned_error(called);
    unlock();
    return error;
}

void calls_reset(void) {
    memset(calls, 0, sizeof calls);
    plan.nth = 0;
}

uint64_t api_calls(const char *name) {
    function only = name ? function_named(name) : FUNCTION_COUNT;
    if (name && only == FUNCTION_COUNT) return UINT64_MAX;
    uint64_t total = 0;
    lock();
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (!name || (function)i == only) total += calls[i];
    unlock();
    return total;
}

void api_inject(strict_fault fault) {
    function only = fault.function ? function_named(fault.function) : FUNCTION_COUNT;
    if (fault.function && only == FUNCTION_COUNT) {
        /* A misspelt name would let a test pass without its fault. */
        (void)fprintf(stderr, "strict layer: cannot fail unknown function %s\n", fault.function);
        abort();
    }
    lock();
    plan = fault;
    planned_function = only;
    unlock();
}

/* Calls that are only counted and failed. */
#define FORWARD(name, parameters, arguments)          \
    cl_int layer_##name parameters {                  \
        cl_int error = enter(FN_##name);              \
        return error ? error : driver.name arguments; \
    }
#define FORWARD_QUERY(name, handle_type)                               \
    FORWARD(name, (handle_type handle, cl_uint what, INFO_PARAMETERS), \
            (handle, what, INFO_ARGUMENTS))

FORWARD_QUERY(clGetContextInfo, cl_context)
FORWARD_QUERY(clGetCommandQueueInfo, cl_command_queue)
FORWARD_QUERY(clGetImageInfo, cl_mem)
FORWARD_QUERY(clGetSamplerInfo, cl_sampler)
FORWARD_QUERY(clGetProgramInfo, cl_program)
FORWARD_QUERY(clGetKernelInfo, cl_kernel)
FORWARD(clGetSupportedImageFormats,
        (cl_context owner, cl_mem_flags flags, cl_mem_object_type type, cl_uint room,
         cl_image_format *formats, cl_uint *count),
        (owner, flags, type, room, formats, count))
FORWARD(clSetMemObjectDestructorCallback,
        (cl_mem handle, void(CL_CALLBACK *notify)(cl_mem, void *), void *data),
        (handle, notify, data))
FORWARD(clSetKernelExecInfo, (cl_kernel handle, cl_uint what, size_t size, const void *value),
        (handle, what, size, value))
