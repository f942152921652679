/* -- One build for each device, made by whoever asks first ------------------------------------- */

static void oclw__outcome_clear(oclw__outcome *outcome) {
    oclw__driver_release(&outcome->build.handle);
    oclw__arena_free(&outcome->arena);
}

static oclw_status oclw__job_run(oclw__job *job) {
    OCLW__TRY(oclw__device_context(job->device));
    oclw__record record = OCLW__ZERO;
    record.kind = OCLW_PROFILE_BUILD;
    record.name = job->program->name;
    if (job->order)
        record.name = oclw__arena_print(&job->scratch, "%s (tailored)", job->order->kernel.name);
    else if (job->outcome != &job->program->outcomes[job->device->index])
        record.name = oclw__arena_print(&job->scratch, "%s (as written)", record.name);
    if (job->scratch.failed) return oclw__job_fail_memory(job);
    record.start = oclw__now();
    oclw__language language = job->snapshot->language;
    oclw_status status = job->snapshot->adopted       ? oclw__load_adopted(job)
                         : language == OCLW__PREBUILT ? oclw__load_binary(job)
                         : language == OCLW__EXPORTED ? oclw__load_export(job)
                                                      : oclw__entry_build(job, &record.cache_hit);
    oclw__stage_clear(job);
    record.end = oclw__now();
    if (!status || !job->order) oclw__trace_add(job->rt, &record);
    job->outcome->cacheable = !status && oclw__job_cacheable(job);
    job->outcome->inputs = oclw__job_inputs(job);
    return status;
}

/* A failure reaches only this thread's message: the logger must not run under the lock. */
static oclw_status oclw__build_quietly(oclw__outcome *outcome) {
    if (oclw__atomic_get(&outcome->built)) return OCLW_OK;
    oclw_program *program = outcome->program;
    oclw_status status = OCLW_OK;
    oclw__lock(&program->snapshot->lock);
    oclw__quiet_begin();
    if (outcome->failure) {
        status = OCLW__FAIL(NULL, OCLW_ERROR_BUILD, "%s", outcome->failure);
    } else if (!oclw__atomic_get(&outcome->built)) {
        oclw__job job;
        oclw__job_start(&job, outcome);
        status = oclw__job_run(&job);
        oclw__job_end(&job);
        oclw__exit_watch();
        if (status) oclw__outcome_clear(outcome);
        if (status == OCLW_ERROR_BUILD)
            outcome->failure = oclw__arena_copy(&outcome->arena, oclw_error_message(),
                                                strlen(oclw_error_message()));
        oclw__atomic_set(&outcome->built, !status);
    }
    oclw__quiet_end();
    oclw__unlock(&program->snapshot->lock);
    return status;
}

static oclw_status oclw__outcome_build(oclw__outcome *outcome, const oclw__build **build) {
    oclw_status status = oclw__build_quietly(outcome);
    if (status) return OCLW__FAIL(outcome->program->rt, status, "%s", oclw_error_message());
    *build = &outcome->build;
    return OCLW_OK;
}

static oclw_status oclw__program_build(oclw_program *program, oclw_device *device,
                                       const oclw__build **build) {
    return oclw__outcome_build(&program->outcomes[device->index], build);
}

static oclw_status oclw__program_as_written(oclw_program *program, oclw_device *device,
                                            const oclw__build **build) {
    OCLW__TRY(oclw__program_build(program, device, build));
    if (!oclw__has_edits(*build)) return OCLW_OK;
    return oclw__outcome_build(&program->outcomes[program->rt->device_count + device->index],
                               build);
}

static void oclw__background_main(void *outcome) {
    (void)oclw__build_quietly((oclw__outcome *)outcome);
}

/* Headers are read before this returns, as the caller may change them from then on. The first use
 * builds if no thread could. */
static oclw_status oclw__background_start(oclw_program *program) {
    oclw__outcome *outcome = &program->outcomes[program->device->index];
    oclw__job job;
    oclw__job_start(&job, outcome);
    job.unedited = true; /* This scan is only to find the files. */
    oclw_status status = job.snapshot->language == OCLW__OPENCL_C ? oclw__job_plan(&job) : OCLW_OK;
    oclw__job_end(&job);
    program->has_thread =
        !status && oclw__thread_start(&program->thread, oclw__background_main, outcome);
    return status;
}

/* A warning quotes its line, which must be the user's own. */
OCLW_API const char *oclw_program_log(oclw_program *program, oclw_device *device) {
    const oclw__build *build = NULL;
    if (OCLW__ENTER_PROGRAM(program) || oclw__device_or_default(program->rt, &device) ||
        oclw__program_build(program, device, &build))
        return NULL;
    return *build->log && oclw__program_as_written(program, device, &build) ? NULL : build->log;
}

OCLW_API cl_program oclw_program_cl(oclw_program *program, oclw_device *device) {
    const oclw__build *build = NULL;
    if (OCLW__ENTER_PROGRAM(program) || oclw__device_or_default(program->rt, &device) ||
        oclw__program_as_written(program, device, &build))
        return NULL;
    return build->handle;
}
