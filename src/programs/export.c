/* -- Exported programs: for each device, its name, its driver's version and a build ------------ */

static oclw_status oclw__export_device(oclw_program *program, oclw_device *device,
                                       oclw__arena *scratch, oclw__text *out) {
    const oclw__build *build = NULL;
    OCLW__TRY(oclw__program_build(program, device, &build));
    oclw__bytes binary = OCLW__ZERO;
    oclw__lock(&program->snapshot->lock); /* A driver may compile for this. */
    cl_int error = oclw__driver_binary(device, build->handle, scratch, &binary);
    oclw__unlock(&program->snapshot->lock);
    if (error) return OCLW__FAIL_CL(device, error, "get the binary of %s", program->name);
    oclw__put_string(out, device->info->name);
    oclw__put_string(out, device->info->driver_version);
    oclw__put_build(out, build, binary);
    return OCLW_OK;
}

static oclw_status oclw__export(oclw_program *program, const char *path, oclw__arena *scratch,
                                oclw__text *out) {
    oclw_runtime *rt = program->rt;
    oclw__put_start(out, oclw__export_file);
    for (size_t i = 0; i < rt->device_count; i++)
        OCLW__TRY(oclw__export_device(program, &rt->devices[i], scratch, out));
    oclw__put_end(out);
    oclw__path_info info = OCLW__ZERO;
    int error = oclw__path_query(path, &info) ? 0 : oclw__file_check(&info);
    if (!error)
        error = out->size > OCLW__MAX_FILE ? EFBIG : oclw__file_replace(scratch, path, out, false);
    if (!error) return OCLW_OK;
    if (error == ENOMEM) return oclw__fail_memory(rt, "an exported program");
    return OCLW__FAIL(rt, OCLW_ERROR_FILE, "cannot export %s to %s: %s; choose another path",
                      program->name, path, oclw__file_problem(error));
}

OCLW_API oclw_status oclw_program_export(oclw_program *program, const char *path) {
    OCLW__TRY(OCLW__ENTER(program));
    if (!path)
        return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                          "cannot export %s: the path is NULL; name a file", program->name);
    oclw__arena scratch = oclw__arena_new(&program->rt->heap);
    oclw__text out = oclw__text_new(&program->rt->heap);
    oclw_status status = oclw__export(program, path, &scratch, &out);
    oclw__text_free(&out);
    oclw__arena_free(&scratch);
    return status;
}

/* Finds the build for a device: from the same driver if there is one, else for the driver to judge.
 * Lists what the file has, and leaves `in` failed if it is malformed. */
static oclw__reader oclw__import_choose(oclw__reader *in, oclw__arena *scratch,
                                        const oclw_device_info *info, oclw__text *contents) {
    oclw__reader chosen = {in->rest, true};
    while (in->rest.size && !in->failed) {
        const char *name = oclw__get_string(in, scratch), *driver = oclw__get_string(in, scratch);
        oclw__text_print(contents, "%s%s (driver %s)", contents->size ? ", " : "", name, driver);
        if (!strcmp(name, info->name) && (chosen.failed || !strcmp(driver, info->driver_version)))
            chosen = *in;
        oclw__build skipped;
        oclw__get_build(in, scratch, &skipped);
    }
    return chosen;
}

/* Sets the problem, unless it is a lack of memory or the driver's own. */
static cl_int oclw__import_build(oclw__job *job, oclw__text *contents, const char **problem) {
    oclw__build *build = &job->outcome->build;
    oclw__reader in;
    *problem = oclw__get_start(&in, job->snapshot->sources[0].text, oclw__export_file);
    if (*problem) return 0;
    oclw__reader chosen = oclw__import_choose(&in, &job->scratch, job->device->info, contents);
    oclw__bytes binary = oclw__get_build(&chosen, &job->outcome->arena, build);
    if (job->scratch.failed || job->outcome->arena.failed) return CL_OUT_OF_HOST_MEMORY;
    if (in.failed || !binary.size) {
        *problem = in.failed ? "it is malformed" : "it has no binary for that device";
        return 0;
    }
    cl_int error = oclw__driver_load(job->device, binary, build->flags, &build->handle);
    if (oclw__driver_refused(error))
        *problem = oclw__arena_print(&job->scratch, "the driver refuses the binary with %s (%d)",
                                     oclw_cl_error_name(error), (int)error);
    return error;
}

static oclw_status oclw__import(oclw__job *job) {
    oclw_program *program = job->program;
    const oclw_device_info *info = job->device->info;
    oclw__text contents = oclw__text_new(&program->rt->heap);
    const char *problem = NULL;
    cl_int error = oclw__import_build(job, &contents, &problem);
    oclw_status status = OCLW_OK;
    if (problem)
        status =
            OCLW__FAIL(program->rt, OCLW_ERROR_BUILD,
                       "cannot load %s on %s (driver %s): %s; export it again on such a "
                       "device, or build from source%s%s",
                       program->name, info->name, info->driver_version, problem,
                       contents.size ? ". It was made for " : "", oclw__text_string(&contents));
    else if (error)
        status = OCLW__FAIL_CL(job->device, error, "load %s", program->name);
    oclw__text_free(&contents);
    return status;
}
