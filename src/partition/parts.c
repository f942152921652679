/* -- The workers, and the call that runs them -----------------------------------------------------
 *
 * The caller's thread drives the best device, and between its parts reports progress and starts a
 * thread for each other device that has become worth it. A short job so pays for none. */

/* Keeps the first failure, with this thread's message if it is a device's. The job is locked. */
static void oclw__parts_stop(oclw__parts *job, oclw_status status, oclw_device *device) {
    if (job->status) return;
    job->status = status;
    job->failed = device;
    if (device) job->cause = oclw__copy_string(&job->rt->heap, oclw_error_message());
    oclw__condition_wake(&job->changed);
}

static oclw_status oclw__lane_submit(oclw__worker *worker, oclw__lane *lane) {
    if (!worker->launch) OCLW__TRY(oclw__worker_prepare(worker));
    if (!lane->queue) OCLW__TRY(oclw__lane_open(worker, lane));
    OCLW__TRY(oclw__check_reach(worker, lane));
    OCLW__TRY(oclw__lane_transfer(worker->job, lane, true));
    OCLW__TRY(oclw__lane_launch(worker, lane, &lane->launched));
    return oclw__lane_transfer(worker->job, lane, false);
}

/* Begins a part of this length, or with 0 waits for the oldest. The job is locked. */
static oclw_status oclw__worker_advance(oclw__worker *worker, size_t length) {
    oclw__parts *job = worker->job;
    oclw__lane *lane = length ? oclw__part_begin(worker, length)
                              : &worker->lanes[worker->ended % worker->lane_count];
    oclw__unlock(&job->lock);
    oclw__quiet_begin(); /* The call reports one failure, once it knows what is not done. */
    oclw_status status = length ? oclw__lane_submit(worker, lane) : oclw__lane_wait(lane);
    oclw__quiet_end();
    oclw__lock(&job->lock);
    if (status) oclw__parts_stop(job, status, worker->device);
    if (!status && !length) oclw__part_end(worker, lane);
    oclw__condition_wake(&job->changed);
    return status;
}

static void oclw__worker_run(void *argument);

/* The job is locked before and after. */
static void oclw__parts_supervise(oclw__parts *job) {
    const oclw_progress *progress = &job->desc->progress;
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++) {
        if (worker == job->workers || worker->called || !oclw__next_length(worker)) continue;
        worker->called = true; /* If there is no thread to be had, the others do its share. */
        worker->running = oclw__thread_start(&worker->thread, oclw__worker_run, worker);
    }
    while (progress->report && !job->status && job->reported < job->done) {
        job->reported = job->done;
        oclw__unlock(&job->lock);
        bool go_on = progress->report(job->reported, job->total, progress->user);
        oclw__lock(&job->lock);
        if (!go_on) oclw__parts_stop(job, OCLW_ERROR_CANCELLED, NULL);
    }
}

static void oclw__worker_run(void *argument) {
    oclw__worker *worker = (oclw__worker *)argument;
    oclw__parts *job = worker->job;
    bool supervises = worker == job->workers;
    oclw__lock(&job->lock);
    for (oclw_status status = OCLW_OK; !status;) {
        if (supervises) oclw__parts_supervise(job);
        size_t length = oclw__next_length(worker);
        if (length || worker->in_flight)
            status = oclw__worker_advance(worker, length);
        else if (job->status || (supervises ? job->done : job->next) == job->total)
            break;
        else
            oclw__condition_wait(&job->changed, &job->lock);
    }
    oclw__unlock(&job->lock);
    oclw__quiet_begin();
    for (size_t i = 0; i < worker->lane_count; i++) oclw__lane_close(&worker->lanes[i]);
    oclw__quiet_end();
}

/* The first part from `offset` on that is not done: one left in a lane, or all not begun. */
static oclw__part oclw__part_undone(const oclw__parts *job, size_t offset) {
    oclw__part first = {job->next, offset <= job->next ? job->total - job->next : 0};
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        for (size_t i = 0; i < worker->lane_count; i++) {
            oclw__part part = worker->lanes[i].part;
            if (part.length && part.offset >= offset && part.offset < first.offset) first = part;
        }
    return first;
}

static oclw_status oclw__parts_fail(const oclw__parts *job) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot finish kernel \"%s\" in parts (steps not done, of %zu: ",
                     job->kernel->name, job->total);
    const char *separator = "";
    for (oclw__part part = oclw__part_undone(job, 0); part.length; separator = ", ") {
        size_t first = part.offset, end = first;
        for (; part.length && part.offset == end; part = oclw__part_undone(job, end))
            end += part.length;
        oclw__text_print(&text, "%s%zu to %zu", separator, first, end - 1);
    }
    if (!*separator) oclw__text_print(&text, "none");
    if (job->failed)
        oclw__text_print(&text, "): device %zu, %s, failed: %s", job->failed->index,
                         job->failed->info->name,
                         job->cause ? job->cause : oclw_status_text(job->status));
    else
        oclw__text_print(&text, "): the progress callback cancelled it");
    return oclw__fail_text(job->rt, job->status, &text);
}

/* Makes a worker for each device, best first, however the caller has listed them. */
static oclw_status oclw__parts_staff(oclw__parts *job) {
    oclw_runtime *rt = job->rt;
    const oclw_parts_desc *desc = job->desc;
    OCLW__TRY(oclw__check_list(rt, desc->devices, desc->device_count, "oclw_parts_desc.devices",
                               "device_count"));
    for (size_t i = 0; i < desc->device_count; i++) {
        if (!desc->devices[i]) return oclw__fail_null_in(rt, "oclw_launch_parts", "devices");
        if (desc->devices[i]->rt != rt) return oclw__fail_foreign(rt, "a device");
    }
    job->workers = job->workers_end = OCLW__NEW(&rt->heap, oclw__worker, rt->device_count);
    if (!job->workers) return oclw__fail_memory(rt, "the workers of a partitioned launch");
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++) {
        bool listed = !desc->device_count;
        for (size_t i = 0; i < desc->device_count; i++) listed |= desc->devices[i] == device;
        if (!listed) continue;
        oclw__worker *worker = job->workers_end++;
        worker->job = job;
        worker->device = device;
        worker->peer = oclw__same_kind(device->info, job->workers->device->info);
    }
    return OCLW_OK;
}

/* Decides how the range is divided, so that the kernel cannot tell it from the plain launch. */
static oclw_status oclw__parts_divide(oclw__parts *job) {
    oclw__worker *first = job->workers;
    oclw__launch *plain = first->launch;
    unsigned reach = plain->instance->signature->reach;
    plain->plan.whole = plain->asked; /* Parts need to know the plain launch's groups. */
    OCLW__TRY(oclw__plan_on(plain, plain->instance, NULL, &plain->plan));
    job->items_a_step = plain->items / job->total;
    if (oclw__step_too_short(job))
        job->undivided = "a split buffer has an element for each work-item, but its steps cover "
                         "only some; in 2D a step is a whole row, and in 3D a whole plane";
    else if (oclw__may_stride(job))
        job->undivided =
            "it asks for its range's size, and may stride over a split buffer that has more than "
            "an element for each work-item; "
            "launch one work-item for each element, or split a slice that ends with the range";
    else
        OCLW__TRY(oclw__instance_for_parts(job, plain->instance, &first->instance));
    if (!job->undivided && !first->instance)
        job->undivided = "oclw cannot edit it; build it from source that can be cached, with a "
                         "head that no macro makes and no asm";

    if (job->undivided) {
        first->instance = plain->instance;
        job->workers_end = first + 1;
        job->grain = job->total;
        for (oclw__split *split = job->splits; split < job->splits_end; split++) split->step = 0;
        return oclw__ids_check(&plain->plan, plain->dims);
    }
    /* If the kernel can tell its groups, parts have those of the plain launch. */
    bool same_groups = plain->asked.local[0] || reach & (OCLW__REACH_GROUP | OCLW__REACH_PEERS) ||
                       (job->launch.pad && reach & OCLW__REACH_RANGE);
    job->grain = same_groups ? plain->plan.whole.local[plain->dims - 1] : 1;
    if (same_groups) {
        job->launch.local.dims = plain->dims;
        memcpy(job->launch.local.size, plain->plan.whole.local, sizeof job->launch.local.size);
    } else {
        job->launch.pad = false; /* Parts are cut exactly. */
    }
    return oclw__launch_range(plain, &job->launch);
}

/* The best device's launch has its range, and the arguments have been gathered. */
static oclw_status oclw__parts_run(oclw__parts *job, oclw_args args) {
    oclw__launch *plain = job->workers->launch;
    OCLW__TRY(oclw__arguments_complete(&job->all, plain->instance, args));
    OCLW__TRY(oclw__launch_bind(plain, &job->all));
    job->total = plain->items ? plain->asked.global[plain->dims - 1] : 0;
    OCLW__TRY(oclw__splits_find(job));
    if (!job->total) return OCLW_OK;
    OCLW__TRY(oclw__parts_divide(job));
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        oclw__budget_plan(worker);
    if (!job->workers->longest) return oclw__fail_budget(job->workers);
    if (job->undivided)
        oclw__warn(job->rt, "kernel \"%s\" runs as one part, because %s", job->kernel->name,
                   job->undivided);
    oclw__check_margins(job);

    /* The split buffers go to the host, and stay there. */
    for (oclw__split *split = job->splits; split < job->splits_end; split++) {
        split->host = (unsigned char *)oclw_buffer_host(split->buffer, split->access);
        if (!split->host) return oclw__failure();
        oclw__buffer_pin(split->buffer, job->workers->device);
    }
    oclw__worker_run(job->workers);
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        if (worker->running) oclw__thread_join(&worker->thread);
    return job->status ? oclw__parts_fail(job) : OCLW_OK;
}

static oclw_status oclw__launch_parts(oclw_kernel *kernel, const oclw_parts_desc *desc,
                                      oclw_args args) {
    oclw_runtime *rt = kernel->program->rt;
    oclw__parts *job = OCLW__NEW(&rt->heap, oclw__parts, 1);
    if (!job) return oclw__fail_memory(rt, "a partitioned launch");
    job->rt = rt;
    job->kernel = kernel;
    job->desc = desc;
    job->launch = oclw_grouped(desc->global, desc->local);
    job->launch.pad = desc->pad;
    job->splits_end = job->splits;
    oclw__mutex_init(&job->lock);
    oclw__condition_init(&job->changed);
    oclw_status status = oclw__parts_staff(job);
    if (!status) status = oclw__worker_prepare(job->workers);
    if (!status) {
        oclw__arguments_gather(&job->all, kernel, job->workers->launch->instance, args);
        status = oclw__parts_run(job, args);
        oclw__arguments_drop(&job->all, rt);
    }
    oclw__condition_destroy(&job->changed);
    oclw__mutex_destroy(&job->lock);
    oclw__free(&rt->heap, job->cause);
    for (oclw__worker *worker = job->workers; worker < job->workers_end; worker++)
        oclw__launch_free(worker->launch);
    oclw__free(&rt->heap, job->workers);
    oclw__free(&rt->heap, job);
    return status;
}

OCLW_API oclw_status oclw_launch_parts(oclw_kernel *kernel, const oclw_parts_desc *desc,
                                       oclw_args args) {
    static const oclw_parts_desc none = OCLW__ZERO;
    oclw_status status = OCLW__ENTER_KERNEL(kernel);
    if (!status) status = oclw__launch_parts(kernel, desc ? desc : &none, args);
    if (status && !oclw__orphaned()) oclw__arguments_spoil(kernel, args);
    return status;
}
