/* -- Programs that come compiled: an export, a driver's own binary, or an adopted cl_program ------
 *
 * Launches of the last two are checked as far as the driver describes the parameters. */

static oclw_status oclw__fail_import(oclw__job *job, const char *problem) {
    const oclw_device_info *info = job->device->info;
    oclw__text made_for = oclw__arena_text(&job->scratch);
    for (const oclw__exported_device *device = job->snapshot->exported.devices; device;
         device = device->next)
        oclw__text_print(&made_for, "%s %s (driver %s)", made_for.size ? "," : ". It was made for",
                         device->name, device->driver);
    return OCLW__FAIL(job->rt, OCLW_ERROR_BUILD,
                      "cannot load %s on %s (driver %s): %s; export it again on such a device, or "
                      "build from source%s",
                      job->program->name, info->name, info->driver_version, problem,
                      oclw__text_string(&made_for));
}

static oclw_status oclw__load_export(oclw__job *job) {
    const oclw__export *exported = &job->snapshot->exported;
    if (exported->problem) return oclw__fail_import(job, exported->problem);
    const oclw__exported_device *device = oclw__export_choose(exported, job->device->info);
    if (!device) return oclw__fail_import(job, "it has no binary for that device");

    const oclw__packed *packed = NULL;
    if (job->order || job->outcome->usual)
        packed = oclw__export_find(device, job->order ? job->order->key : OCLW__USUAL_KEY);
    if (!packed && job->order) return oclw__fail_edit(job);
    if (!packed) packed = &device->as_written;
    oclw__build *build = &job->outcome->build;
    oclw__job_describe(job, &packed->build);
    cl_int error = oclw__driver_load(job->device, packed->binary, build->flags, &build->handle);
    if (!error) return OCLW_OK;
    if (!oclw__driver_refused(error))
        return OCLW__FAIL_CL(job->device, error, "load %s", job->program->name);
    return oclw__fail_import(job, oclw__arena_print(&job->scratch,
                                                    "the driver refuses the binary with %s (%d)",
                                                    oclw_cl_error_name(error), (int)error));
}

static oclw_status oclw__load_binary(oclw__job *job) {
    oclw__bytes binary = job->snapshot->sources[0].text;
    /* A driver that aborts on other bytes gets only those that start as its own do: with a version
     * number of 1, or in later releases with its name. */
    bool harmless = !job->device->quirks.trusts_binaries || !memcmp(binary.data, "\1\0\0\0", 4) ||
                    !strncmp(binary.data, "rusticl", strlen("rusticl"));
    cl_int error = harmless ? oclw__driver_load(job->device, binary, job->program->recipe.flags,
                                                &job->outcome->build.handle)
                            : CL_INVALID_BINARY;
    OCLW__TRY(oclw__compile_end(job, error));
    return oclw__probe_kernels(job);
}

/* Whether the adopted program is in the device's context, and has been built for the device. */
static oclw_status oclw__adopted_suits(cl_program handle, oclw_device *device, bool *suits) {
    cl_device_id id = device->info->id;
    cl_context context = NULL;
    cl_build_status status = CL_BUILD_ERROR;
    cl_int error = OCLW__GET(Program, handle, CL_PROGRAM_CONTEXT, context);
    if (!error && oclw__device_of_context(device->rt, context, id))
        error = oclw__cl.GetProgramBuildInfo(handle, id, CL_PROGRAM_BUILD_STATUS, sizeof status,
                                             &status, NULL);
    if (error && error != CL_INVALID_DEVICE) return OCLW__FAIL_CL(device, error, "adopt a program");

    /* One of built-in kernels needs no build. The size of their names counts a terminator. */
    size_t names = 0, kernels = 0;
    if (status == CL_BUILD_NONE)
        oclw__cl.GetDeviceInfo(id, CL_DEVICE_BUILT_IN_KERNELS, 0, NULL, &names);
    if (names > 1) OCLW__GET(Program, handle, CL_PROGRAM_NUM_KERNELS, kernels);
    *suits = status == CL_BUILD_SUCCESS || kernels;
    return OCLW_OK;
}

static oclw_status oclw__load_adopted(oclw__job *job) {
    bool suits = false;
    OCLW__TRY(oclw__adopted_suits(job->snapshot->adopted, job->device, &suits));
    if (!suits)
        return OCLW__FAIL(job->rt, OCLW_ERROR_INVALID,
                          "cannot use an adopted program on %s: it was not built for that device, "
                          "in that device's context; build and adopt one for each context",
                          job->device->info->name);
    oclw__cl.RetainProgram(job->outcome->build.handle = job->snapshot->adopted);
    OCLW__TRY(oclw__compile_end(job, CL_SUCCESS));
    return oclw__probe_kernels(job);
}
