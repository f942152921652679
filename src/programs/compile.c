/* -- Building from OpenCL C or SPIR-V ---------------------------------------------------------- */

/* Some drivers say so only in the log. */
static bool oclw__flags_refused(cl_int error, const char *log) {
    if (error == CL_INVALID_BUILD_OPTIONS) return true;
    return log && (strstr(log, "create Clang invocation") || strstr(log, "unknown argument: '") ||
                   strstr(log, "Error in processing command line"));
}

/* For a program that the driver has refused. */
static oclw_status oclw__fail_build(oclw__job *job, cl_int error, const char *log) {
    const oclw__snapshot *snapshot = job->snapshot;
    const char *text = snapshot->source_count == 1 ? snapshot->sources[0].text.data : "";
    const char *advice = "mend what the compiler reports";
    const char *flags = job->program->recipe.flags;
    if (oclw__flags_refused(error, log) && oclw__skip_prefix(&flags, OCLW__OWN_FLAGS " "))
        advice = oclw__arena_print(&job->scratch, "check the options `%s`", flags);
    else if (snapshot->language == OCLW__SPIRV)
        advice = "check the module with spirv-val, and its version against the driver's";
    else if (snapshot->language == OCLW__PREBUILT)
        advice = "a binary suits only the driver and device that it was compiled for, and OpenCL C "
                 "must be UTF-8";
    else if (strpbrk(text, "./\\") && !strpbrk(text, "{;#\n"))
        advice = "the source looks like a file's name; use oclw_program_from_file";
    else if (job->scan.unresolved && log && strstr(log, "oclw_group.h"))
        advice = "add oclw_group_header() to the program's headers";
    else if (job->scan.unresolved)
        advice = "mend what the compiler reports, and name the folders of headers in include_dirs";
    return OCLW__FAIL(job->rt, OCLW_ERROR_BUILD, "cannot build %s for %s: %s (%d); %s%s%s",
                      job->program->name, job->device->info->name, oclw_cl_error_name(error),
                      (int)error, advice, log && *log ? ":\n" : "", log ? log : "");
}

static oclw_status oclw__fail_edit(const oclw__job *job) {
    return OCLW__FAIL(job->rt, OCLW_ERROR_BUILD, "cannot edit kernel \"%s\" of %s",
                      job->order->kernel.name, job->program->name);
}

/* Keeps the log of a build, and reports the error that it ended with. */
static oclw_status oclw__compile_end(oclw__job *job, cl_int error) {
    if (error && !oclw__driver_refused(error))
        return OCLW__FAIL_CL(job->device, error, "build %s", job->program->name);
    oclw__build *build = &job->outcome->build;
    cl_int log_error = CL_SUCCESS;
    const char *log = NULL;
    if (build->handle)
        log = oclw__driver_log(job->device, build->handle, &job->scratch, &log_error);
    if (job->stage.warnings) log = job->stage.warnings;
    build->log = log ? oclw__log_tidy(&job->outcome->arena, log, job->stage.aliases, !error) : NULL;
    build->flags = job->program->recipe.flags;
    if (log && !build->log) return oclw__job_fail_memory(job);
    if (log_error)
        return OCLW__FAIL_CL(job->device, log_error, "read the build log of %s",
                             job->program->name);
    return error ? oclw__fail_build(job, error, build->log) : OCLW_OK;
}

/* A driver's SPIR-V reader may end the process on bad input, so this catches the likely accident: a
 * module must be whole instructions, the last of which ends a function. */
static bool oclw__spirv_whole(oclw__bytes module) {
    const uint32_t function_end = 1u << 16 | 56;
    uint32_t word = 0;
    size_t at = 5 * sizeof word;
    for (; at + sizeof word <= module.size; at += (word >> 16) * sizeof word) {
        memcpy(&word, module.data + at, sizeof word);
        if (!(word >> 16)) return false;
    }
    return at == module.size && word == function_end;
}

static oclw_status oclw__compile_spirv(oclw__job *job) {
    oclw_program *program = job->program;
    oclw__bytes module = job->snapshot->sources[0].text;
    if (!oclw__spirv_whole(module))
        return OCLW__FAIL(program->rt, OCLW_ERROR_BUILD,
                          "cannot load %s: the SPIR-V is damaged or cut short; compile it again",
                          program->name);
    if (!job->device->info->has_spirv || !oclw__cl.CreateProgramWithIL)
        return OCLW__FAIL(program->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot load %s on %s: its driver does not take SPIR-V; build from "
                          "OpenCL C, or choose another device with OCLW_DEVICE",
                          program->name, job->device->info->name);
    cl_program *handle = &job->outcome->build.handle;
    cl_int error = 0;
    *handle = oclw__cl.CreateProgramWithIL(job->device->context, module.data, module.size, &error);
    if (!error) error = oclw__driver_build(job->device, *handle, program->recipe.flags);
    return oclw__compile_end(job, error);
}

/* After a failure, gives up whichever of oclw's own additions may be its cause. Returns false if
 * there is none left, so that the failure is the program's. */
static bool oclw__compile_retreat(oclw__job *job, cl_int error) {
    if (error != CL_BUILD_PROGRAM_FAILURE) return false;
    const char *log = oclw__failure_log(job, job->outcome->build.handle, error);
    bool assumed = !job->cautious && job->scan.preamble.size;
    if (assumed && (!*log || strstr(log, OCLW__MISTRUSTED)))
        job->cautious = true;
    else if (!job->live && strstr(log, OCLW__NOWHERE))
        job->live = true; /* The driver may have a header that oclw did not find. */
    else if (job->asked_count)
        job->asks_later = true;
    else if (!job->order && job->scan.edited)
        job->unedited = true;
    else
        return false;
    return true;
}

static oclw_status oclw__compile_source(oclw__job *job) {
    cl_program *handle = &job->outcome->build.handle;
    for (;;) {
        OCLW__TRY(oclw__job_plan(job));
        if (job->order && !job->scan.edited) return oclw__fail_edit(job);
        const char *tail = oclw__probe_expect(job);
        int trouble = oclw__stage_fill(job);
        if (trouble == ENOMEM || job->scratch.failed) return oclw__job_fail_memory(job);
        if (trouble && job->live)
            return OCLW__FAIL(job->rt, OCLW_ERROR_FILE,
                              "cannot write the headers of %s to a temporary folder: %s; set %s "
                              "to a folder that has room",
                              job->program->name, oclw__file_problem(trouble), OCLW__TEMP_VARIABLE);
        if (trouble) {
            job->live = true; /* Then only headers from memory need a stage. */
        } else {
            cl_int error = oclw__stage_compile(job, NULL, tail, handle);
            if (!oclw__compile_retreat(job, error)) return oclw__compile_end(job, error);
        }
        oclw__driver_release(handle);
        oclw__stage_clear(job);
    }
}

/* The count of parameters shows whether the compiler has read the definition that was edited, and
 * not one that a macro made. */
static oclw_status oclw__confirm_edit(oclw__job *job) {
    if (job->live) return oclw__fail_edit(job);
    const oclw__signature *kernel = &job->order->kernel;
    oclw__signature compiled = *kernel;
    cl_int error = oclw__reflect_kernel(job->outcome->build.handle, &job->scratch, &compiled);
    if (error) return OCLW__FAIL_CL(job->device, error, "create kernel \"%s\"", kernel->name);
    return compiled.param_count == oclw__argument_count(kernel) ? OCLW_OK : oclw__fail_edit(job);
}

/* `known` says that the build has its kernels and its log already, from the cache. It becomes false
 * if the program no longer compiles to the same. */
static oclw_status oclw__compile(oclw__job *job, bool *known) {
    oclw__build *build = &job->outcome->build;
    const char *log = build->log;
    bool was_edited = *known && oclw__has_edits(build);
    job->unedited = *known && !was_edited;
    bool spirv = job->snapshot->language == OCLW__SPIRV;
    OCLW__TRY(spirv ? oclw__compile_spirv(job) : oclw__compile_source(job));
    if (job->live || job->scan.edited != was_edited) *known = false;
    if (*known) build->log = log; /* The driver's own cache need not keep warnings. */
    if (job->order) return oclw__confirm_edit(job);
    return *known ? OCLW_OK : oclw__probe_kernels(job);
}
