/* Programs, and whether their kernels may tell their parameters. */
#include "internal.h"

#define PARAMETER_OPTION "-cl-kernel-arg-info"

typedef void(CL_CALLBACK *program_notify)(cl_program, void *);

static char *made_up_log;

static void replace_text(char **text, const char *with) {
    free(*text);
    *text = with ? duplicate(with, strlen(with) + 1) : NULL;
}

void programs_reset(void) { replace_text(&made_up_log, NULL); }

void api_build_log(const char *text) {
    lock();
    replace_text(&made_up_log, text);
    unlock();
}

static void free_program(object *self) {
    free(((program *)self)->build_options);
    free(((program *)self)->shapes.items);
}

static cl_program track(cl_program handle, cl_context owner, program traits) {
    if (!handle) return NULL;
    lock();
    program *self = object_add(PROGRAM, handle, sizeof *self, object_find(CONTEXT, owner));
    traits.base = self->base;
    *self = traits;
    self->base.on_free = free_program;
    unlock();
    return handle;
}

cl_program layer_clCreateProgramWithSource(cl_context owner, cl_uint count, const char **strings,
                                           const size_t *lengths, cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateProgramWithSource, owner);
    if (error) return give_handle(NULL, error, error_ret);
    lock();
    const char *preamble = imitated->preamble;
    unlock();
    cl_program handle = driver.clCreateProgramWithSource(owner, count, strings, lengths, error_ret);
    if (handle && preamble) {
        char *source = source_of(handle);
        (void)driver.clReleaseProgram(handle);
        handle = driver.clCreateProgramWithSource(owner, 2, (const char *[]){preamble, source},
                                                  NULL, error_ret);
        free(source);
    }
    return track(handle, owner, (program){.from_source = true});
}

cl_program layer_clCreateProgramWithIL(cl_context owner, const void *il, size_t size,
                                       cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateProgramWithIL, owner);
    if (error) return give_handle(NULL, error, error_ret);
    return track(driver.clCreateProgramWithIL(owner, il, size, error_ret), owner, (program){0});
}

cl_program layer_clCreateProgramWithBuiltInKernels(cl_context owner, cl_uint count,
                                                   const cl_device_id *devices, const char *names,
                                                   cl_int *error_ret) {
    cl_int error = enter_context(FN_clCreateProgramWithBuiltInKernels, owner);
    if (error) return give_handle(NULL, error, error_ret);
    return track(driver.clCreateProgramWithBuiltInKernels(owner, count, devices, names, error_ret),
                 owner, (program){.from_binary = true});
}

/* NVIDIA's assembler refuses some sound programs. The binary that a thread loads next is its mended
 * source, whose parameters can be learnt in no other way. */
static _Thread_local bool assembler_refused;

cl_program layer_clCreateProgramWithBinary(cl_context owner, cl_uint count,
                                           const cl_device_id *devices, const size_t *sizes,
                                           const unsigned char **binaries, cl_int *statuses,
                                           cl_int *error_ret) {
    bool mends_source = assembler_refused;
    assembler_refused = false;
    cl_int error = enter_context(FN_clCreateProgramWithBinary, owner);
    lock();
    if (!error && options[STRICT_REFUSE_BINARIES]) error = CL_INVALID_BINARY;
    bool is_text = options[STRICT_TEXT_BINARIES];
    unlock();
    for (cl_uint i = 0; error == CL_INVALID_BINARY && statuses && i < count; i++)
        statuses[i] = error;
    if (error) return give_handle(NULL, error, error_ret);
    cl_program made = is_text ? driver.clCreateProgramWithSource(owner, 1, (const char **)binaries,
                                                                 sizes, error_ret)
                              : driver.clCreateProgramWithBinary(owner, count, devices, sizes,
                                                                 binaries, statuses, error_ret);
    return track(made, owner, (program){.from_binary = !mends_source});
}

/* Notes a build, and gives options for the driver, to be freed: the layer wants to know the
 * parameters even when the application did not ask to. */
static cl_int begin_build(function called, cl_program handle, const char *asked, char **given) {
    cl_int error = enter(called);
    if (error) return error;
    if (!asked) asked = "";
    lock();
    program *self = object_require(PROGRAM, handle, called);
    if (self) {
        bool has_option = strstr(asked, PARAMETER_OPTION) != NULL;
        self->tells_parameters = has_option && !self->from_binary;
        replace_text(&self->build_options, asked);
        counters[self->from_binary ? STRICT_BINARY_BUILDS : STRICT_SOURCE_BUILDS]++;

        size_t size = sizeof PARAMETER_OPTION + 1 + strlen(asked);
        const char *prefix = self->from_source && !has_option ? PARAMETER_OPTION " " : "";
        *given = allocate(size);
        (void)snprintf(*given, size, "%s%s", prefix, asked);
    }
    unlock();
    return self ? CL_SUCCESS : CL_INVALID_PROGRAM;
}

static bool log_has(cl_program handle, cl_device_id device, const char *word) {
    size_t size = 0;
    (void)driver.clGetProgramBuildInfo(handle, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = allocate(size + 1);
    bool found =
        !driver.clGetProgramBuildInfo(handle, device, CL_PROGRAM_BUILD_LOG, size, log, NULL) &&
        strstr(log, word);
    free(log);
    return found;
}

cl_int layer_clBuildProgram(cl_program handle, cl_uint count, const cl_device_id *devices,
                            const char *asked, program_notify notify, void *data) {
    char *given = NULL;
    cl_int error = begin_build(FN_clBuildProgram, handle, asked, &given);
    if (!error) error = driver.clBuildProgram(handle, count, devices, given, notify, data);
    if (!error) keep_source(handle, given);
    assembler_refused =
        error == CL_BUILD_PROGRAM_FAILURE && devices && log_has(handle, *devices, "ptxas");
    free(given);
    return error;
}

cl_int layer_clCompileProgram(cl_program handle, cl_uint count, const cl_device_id *devices,
                              const char *asked, cl_uint header_count, const cl_program *headers,
                              const char **header_names, program_notify notify, void *data) {
    char *given = NULL;
    cl_int error = begin_build(FN_clCompileProgram, handle, asked, &given);
    if (!error)
        error = driver.clCompileProgram(handle, count, devices, given, header_count, headers,
                                        header_names, notify, data);
    free(given);
    return error;
}

cl_program layer_clLinkProgram(cl_context owner, cl_uint count, const cl_device_id *devices,
                               const char *asked, cl_uint input_count, const cl_program *inputs,
                               program_notify notify, void *data, cl_int *error_ret) {
    cl_int error = enter_context(FN_clLinkProgram, owner);
    if (error) return give_handle(NULL, error, error_ret);
    program traits = {.tells_parameters = true};
    lock();
    for (cl_uint i = 0; inputs && i < input_count; i++) {
        const program *input = object_find(PROGRAM, inputs[i]);
        if (!input || !input->tells_parameters) traits.tells_parameters = false;
    }
    unlock();
    return track(driver.clLinkProgram(owner, count, devices, asked, input_count, inputs, notify,
                                      data, error_ret),
                 owner, traits);
}

cl_int layer_clGetProgramBuildInfo(cl_program handle, cl_device_id device,
                                   cl_program_build_info what, INFO_PARAMETERS) {
    cl_int error = enter(FN_clGetProgramBuildInfo);
    if (error) return error;
    if (made_up_answer(STRICT_BUILD_INFO, device_target(device), what, INFO_ARGUMENTS, &error))
        return error;
    lock();
    const program *self = object_find(PROGRAM, handle);
    const char *text = NULL;
    if (self && what == CL_PROGRAM_BUILD_LOG) text = made_up_log;
    if (self && what == CL_PROGRAM_BUILD_OPTIONS) text = self->build_options;
    if (text) error = give_info(text, strlen(text) + 1, INFO_ARGUMENTS);
    unlock();
    return text ? error : driver.clGetProgramBuildInfo(handle, device, what, INFO_ARGUMENTS);
}
