/* -- One build for each device, made by whoever asks first ------------------------------------- */

static oclw_status oclw__job_run(oclw__job *job) {
    OCLW__TRY(oclw__device_context(job->device));
    const char *name = job->program->name;
    if (job->order)
        name = oclw__arena_print(&job->scratch, "%s (tailored)", job->order->kernel->name);
    else if (job->outcome != &job->program->outcomes[job->device->index])
        name = oclw__arena_print(&job->scratch, "%s (as written)", name);
    if (job->scratch.failed) return oclw__job_fail_memory(job);
    oclw__record record = OCLW__ZERO;
    record.kind = OCLW_PROFILE_BUILD;
    record.name = name;
    record.start = oclw__now();
    oclw__language language = job->snapshot->language;
    oclw_status status = language == OCLW__EXPORTED   ? oclw__import(job)
                         : language == OCLW__PREBUILT ? oclw__foreign_build(job)
                                                      : oclw__entry_build(job, &record.cache_hit);
    record.end = oclw__now();
    if (job->program->rt->trace && !(status && job->order))
        oclw__trace_add(job->program->rt, &record);
    job->outcome->cacheable = !status && oclw__job_cacheable(job);
    job->outcome->inputs = oclw__job_inputs(job);
    return status;
}

/* A failure reaches only this thread's message: the logger must not run under the lock. */
static oclw_status oclw__outcome_settle(oclw__outcome *outcome) {
    if (oclw__atomic_get(&outcome->built)) return OCLW_OK;
    if (outcome->failure) return OCLW__FAIL(NULL, OCLW_ERROR_BUILD, "%s", outcome->failure);
    oclw__job job;
    oclw__job_start(&job, outcome);
    oclw_status status = oclw__job_run(&job);
    oclw__job_end(&job);
    oclw__exit_watch();
    if (!status) {
        oclw__atomic_add(&outcome->built, 1);
        return OCLW_OK;
    }
    oclw__driver_release(&outcome->build.handle);
    oclw__arena_free(&outcome->arena);
    if (status == OCLW_ERROR_BUILD)
        outcome->failure = oclw__copy_string(&outcome->program->rt->heap, oclw_error_message());
    return status;
}

static oclw_status oclw__build_quietly(oclw__outcome *outcome) {
    if (oclw__atomic_get(&outcome->built)) return OCLW_OK;
    oclw__mutex *lock = &outcome->program->snapshot->lock;
    oclw__lock(lock);
    oclw__quiet_begin();
    oclw_status status = oclw__outcome_settle(outcome);
    oclw__unlock(lock);
    oclw__quiet_end();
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
    oclw_status status = oclw__job_plan(&job);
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

static void oclw__outcome_release(oclw_runtime *rt, oclw__outcome *outcome) {
    oclw__driver_release(&outcome->build.handle);
    oclw__arena_free(&outcome->arena);
    oclw__free(&rt->heap, outcome->failure);
}
