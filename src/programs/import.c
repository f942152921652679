/* -- Loading an export: see export.c for what it holds ----------------------------------------- */

#define OCLW__USUAL_KEY "" /* of the usual build, where that is not the one as written */

/* The part that follows a device's build as written: pairs of a key and another build. */
static oclw__reader oclw__get_tailored(oclw__reader *in) {
    oclw__reader part = *in;
    part.rest = in->version > 1 ? oclw__get_bytes(in) : oclw__bytes_of("", 0);
    return part;
}

/* Finds the build for a device: from the same driver if there is one, else for the driver to judge.
 * Among equals, it takes the one that was tailored most. Lists what the file has, and leaves `in`
 * failed if it is malformed. */
static oclw__reader oclw__import_choose(oclw__reader *in, oclw__arena *scratch,
                                        const oclw_device_info *info, oclw__text *contents) {
    oclw__reader chosen = {in->rest, true, in->version};
    size_t best = 0;
    while (in->rest.size && !in->failed) {
        const char *name = oclw__get_string(in, scratch), *driver = oclw__get_string(in, scratch);
        oclw__text_print(contents, "%s%s (driver %s)", contents->size ? ", " : "", name, driver);
        oclw__reader start = *in;
        oclw__build skipped;
        oclw__get_build(in, scratch, &skipped);
        size_t merit = 1 + oclw__get_tailored(in).rest.size;
        if (!strcmp(driver, info->driver_version)) merit += OCLW__MAX_FILE;
        if (strcmp(name, info->name) != 0 || merit <= best) continue;
        best = merit;
        chosen = start;
    }
    return chosen;
}

/* Whether the export was built with every option that it is now loaded with, as far as it says. */
static bool oclw__import_has_options(oclw__job *job, oclw__bytes known) {
    const size_t digits = 16;
    if (known.size % digits) return true;
    oclw__text asked = oclw__text_new(job->scratch.heap);
    oclw__recipe_hash(job->program->recipe, &asked);
    if (asked.failed) job->scratch.failed = true;
    bool found = true;
    for (size_t i = 0; found && i < asked.size; i += digits) {
        found = false;
        for (size_t at = 0; !found && at < known.size; at += digits)
            found = !memcmp(known.data + at, asked.data + i, digits);
    }
    oclw__text_free(&asked);
    return found;
}

/* Reads the build that has this key, and returns its binary; or nothing if there is none. */
static oclw__bytes oclw__import_find(oclw__job *job, oclw__reader in, const char *key) {
    while (in.rest.size && !in.failed) {
        bool found = !strcmp(oclw__get_string(&in, &job->scratch), key);
        oclw__build build = OCLW__ZERO;
        oclw__bytes binary =
            oclw__get_build(&in, found ? &job->outcome->arena : &job->scratch, &build);
        if (!found || in.failed) continue;
        job->outcome->build = build;
        return binary;
    }
    return oclw__bytes_of(NULL, 0);
}

/* Sets the problem, unless it is a lack of memory or the driver's own. */
static cl_int oclw__import_build(oclw__job *job, oclw__text *contents, const char **problem) {
    oclw__build *build = &job->outcome->build;
    oclw__reader in;
    *problem = oclw__get_start(&in, job->snapshot->sources[0].text, oclw__export_file);
    if (*problem) return 0;
    job->outcome->options = in.version > 1 ? oclw__get_bytes(&in) : oclw__string_bytes("?");
    if (!in.failed && !oclw__import_has_options(job, job->outcome->options)) {
        *problem = "it was built without some of the defines or options that you give, and they "
                   "cannot take effect now";
        return 0;
    }
    oclw__reader chosen = oclw__import_choose(&in, &job->scratch, job->device->info, contents);
    oclw__bytes binary = oclw__get_build(&chosen, &job->outcome->arena, build);
    job->outcome->tailored = oclw__get_tailored(&chosen);
    oclw__bytes usual = OCLW__ZERO;
    if (job->outcome->usual)
        usual = oclw__import_find(job, job->outcome->tailored, OCLW__USUAL_KEY);
    if (usual.size) binary = usual;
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

static oclw_status oclw__import_tailored(oclw__job *job) {
    oclw__reader in = job->program->outcomes[job->device->index].tailored;
    oclw__build *build = &job->outcome->build;
    oclw__bytes binary = oclw__import_find(job, in, job->order->key);
    if (job->scratch.failed || job->outcome->arena.failed) return oclw__job_fail_memory(job);
    if (!binary.size) return oclw__fail_tailor(job);
    cl_int error = oclw__driver_load(job->device, binary, build->flags, &build->handle);
    if (oclw__driver_refused(error)) return oclw__fail_tailor(job);
    if (error) return OCLW__FAIL_CL(job->device, error, "load %s", job->program->name);
    return oclw__describe_tailored(job);
}

static oclw_status oclw__import(oclw__job *job) {
    if (job->order) return oclw__import_tailored(job);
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
