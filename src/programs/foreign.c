/* -- Programs that oclw did not compile: a driver's own binary, or an adopted cl_program ----------
 *
 * Launches are checked as far as the driver describes the parameters. */

/* A driver that aborts on other bytes gets only those that start as its own do: with a version
 * number of 1, or in later releases with its name. */
static bool oclw__binary_is_harmless(const oclw_device *device, oclw__bytes binary) {
    return !device->quirks.trusts_binaries || !memcmp(binary.data, "\1\0\0\0", 4) ||
           !strncmp(binary.data, "rusticl", strlen("rusticl"));
}

static oclw_status oclw__foreign_load(oclw__stage *stage) {
    oclw__job *job = stage->job;
    oclw__bytes binary = job->snapshot->sources[0].text;
    cl_int error =
        oclw__binary_is_harmless(job->device, binary)
            ? oclw__driver_load(job->device, binary, job->program->recipe[OCLW__FLAGS].data,
                                &job->outcome->build.handle)
            : CL_INVALID_BINARY;
    return oclw__compile_end(stage, error);
}

static bool oclw__has_built_in_kernels(const oclw_device *device) {
    size_t size = 0; /* of their names, with the terminator */
    return !oclw__cl.GetDeviceInfo(device->info->id, CL_DEVICE_BUILT_IN_KERNELS, 0, NULL, &size) &&
           size > 1;
}

/* Whether a program is in the device's context, and has been built for the device. One of built-in
 * kernels needs no build. */
static cl_int oclw__foreign_suits(cl_program handle, oclw_device *device, bool *suits) {
    oclw__subject program = {handle, NULL, NULL, 0}, build = {handle, device->info->id, NULL, 0};
    cl_context context = NULL;
    cl_build_status status = CL_BUILD_ERROR;
    size_t kernels = 0;
    *suits = false;
    cl_int error =
        oclw__subject_ask(&program, CL_PROGRAM_CONTEXT, sizeof(cl_context), &context, NULL);
    if (error || !oclw__device_of_context(device->rt, context, device->info->id)) return error;
    error = oclw__subject_ask(&build, CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL);
    if (!error && status == CL_BUILD_NONE && oclw__has_built_in_kernels(device) &&
        !oclw__subject_ask(&program, CL_PROGRAM_NUM_KERNELS, sizeof kernels, &kernels, NULL))
        status = kernels ? CL_BUILD_SUCCESS : status;
    *suits = status == CL_BUILD_SUCCESS;
    return error == CL_INVALID_DEVICE ? CL_SUCCESS : error;
}

static oclw_status oclw__foreign_share(oclw__stage *stage) {
    oclw__job *job = stage->job;
    bool suits = false;
    cl_int error = oclw__foreign_suits(job->snapshot->adopted, job->device, &suits);
    if (error) return OCLW__FAIL_CL(job->device, error, "adopt a program");
    if (!suits)
        return OCLW__FAIL(job->program->rt, OCLW_ERROR_INVALID,
                          "cannot use an adopted program on %s: it was not built for that device, "
                          "in that device's context; build and adopt one for each context",
                          job->device->info->name);
    oclw__cl.RetainProgram(job->outcome->build.handle = job->snapshot->adopted);
    return oclw__compile_end(stage, CL_SUCCESS);
}

static oclw_status oclw__foreign_build(oclw__job *job) {
    oclw__stage stage = oclw__stage_new(job);
    oclw__questions none = OCLW__ZERO;
    OCLW__TRY(job->snapshot->adopted ? oclw__foreign_share(&stage) : oclw__foreign_load(&stage));
    return oclw__probe_kernels(&stage, none);
}
