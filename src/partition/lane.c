/* -- Taking one part through a device: upload, kernel and download ----------------------------- */

/* Gives the instance that runs parts on a device, or NULL if the kernel cannot be edited. Where
 * the driver cannot take a part's global offset, the kernel takes it as an argument. */
static oclw_status oclw__instance_for_parts(const oclw__parts *job, oclw__instance *base,
                                            oclw__instance **instance) {
    uint64_t padding = base->device->info->max_group_size;
    oclw__edits edits = OCLW__ZERO;
    edits.offsets = true;
    edits.shifted = job->total + padding > oclw__offset_limit(base->device);
    edits.true_range =
        edits.shifted || (base->signature->reach & (OCLW__REACH_RANGE | OCLW__REACH_GROUP));
    return oclw__instance_edited(base, &edits, instance);
}

/* Builds the kernel for a worker's device, and prepares the whole range there, which checks it. */
static oclw_status oclw__worker_prepare(oclw__worker *worker) {
    const oclw__parts *job = worker->job;
    oclw__instance *plain = oclw__kernel_instance(job->kernel, worker->device);
    if (!plain) return oclw__failure();
    if (worker != job->workers) { /* The first has decided how the range is divided. */
        if (!oclw__same_params(&plain->info, job->all.kernel))
            return OCLW__FAIL(job->rt, OCLW_ERROR_ARGUMENT,
                              "it has other parameters there; leave that device out");
        OCLW__TRY(oclw__instance_for_parts(job, plain, &worker->instance));
        if (!worker->instance)
            return OCLW__FAIL(job->rt, OCLW_ERROR_UNSUPPORTED,
                              "it cannot be edited to run in parts there; leave that device out");
    }
    worker->launch = oclw__launch_new(job->kernel, plain);
    if (!worker->launch) return oclw__failure();
    worker->launch->partitioned = true;
    return oclw__launch_range(worker->launch, &job->launch);
}

/* On an H100 a new queue costs 170 microseconds, so the device keeps one for each lane. While a
 * user event is unsignalled, any queue that others use may come to wait for it. */
static oclw_status oclw__lane_open(oclw__worker *worker, oclw__lane *lane) {
    static const oclw__queue_role roles[OCLW__PARTS_IN_FLIGHT] = {
        OCLW__FIRST_LANE, OCLW__SECOND_LANE, OCLW__THIRD_LANE};
    static const oclw_queue_desc own = {false, false, "lane"};
    oclw__parts *job = worker->job;
    oclw_device *device = worker->device;
    lane->owns_queue = oclw__gated(device->rt);
    oclw__queue_role role =
        oclw__kernels_take_turns(device) ? OCLW__DEFAULT : roles[lane - worker->lanes];
    lane->queue =
        lane->owns_queue ? oclw_queue_create(device, &own) : oclw__own_queue(device, role);
    if (!lane->queue) return oclw__failure();

    for (size_t i = 0; job->splits + i < job->splits_end; i++) {
        const oclw__split *split = &job->splits[i];
        lane->pieces[i] =
            oclw_buffer_alloc(job->rt, oclw__piece_size(split, worker->longest, split->margin));
        if (!lane->pieces[i]) return oclw__failure();
        /* Nobody else knows the piece, so its lock may follow any other. */
        oclw__root_lock(split->buffer->root);
        oclw_status status = oclw_buffer_label(lane->pieces[i], split->buffer->root->label);
        oclw__root_unlock(split->buffer->root);
        OCLW__TRY(status);
    }
    return OCLW_OK;
}

static oclw_status oclw__lane_transfer(oclw__parts *job, oclw__lane *lane, bool upload) {
    oclw_command_desc on_lane = {lane->queue, NULL, 0, NULL};
    for (size_t i = 0; job->splits + i < job->splits_end; i++) {
        const oclw__split *split = &job->splits[i];
        if (split->access == (upload ? OCLW_OVERWRITE : OCLW_READ)) continue;
        oclw__piece_bytes bytes = oclw__piece_of(split, lane->part);
        size_t at = bytes.start - bytes.origin;
        oclw_rect line = oclw__line(upload ? 0 : at, upload ? at : 0, bytes.end - bytes.start);
        OCLW__TRY(oclw__exchange("oclw_launch_parts", lane->pieces[i], upload, &line,
                                 split->host + bytes.start, &on_lane));
    }
    return OCLW_OK;
}

/* A launch that is not divided runs as the plain one would. */
static oclw_status oclw__part_plan(const oclw__worker *worker, oclw__part part) {
    oclw__launch *launch = worker->launch;
    if (worker->job->undivided) return oclw__launch_plan(launch, false);
    launch->plan.whole = launch->asked;
    launch->plan.whole.offset[launch->dims - 1] = part.offset;
    launch->plan.whole.global[launch->dims - 1] = part.length;
    return oclw__plan_on(launch, worker->instance, NULL, &launch->plan);
}

/* Launches the lane's part, on the job's arguments with the lane's pieces. */
static oclw_status oclw__lane_launch(oclw__worker *worker, oclw__lane *lane, oclw_event **event) {
    const oclw__parts *job = worker->job;
    oclw__launch *launch = worker->launch;
    oclw__arguments all = job->all;
    oclw_arg pieces[OCLW__MAX_PARAMS];
    for (size_t i = 0; i < all.kernel->param_count; i++) {
        const oclw__split *split = job->split_of[i];
        if (!split) continue;
        oclw_access access = oclw__access_at(job, i);
        if (split->margin && access == OCLW_OVERWRITE) access = OCLW_READ_WRITE; /* to keep it */
        pieces[i] = oclw__make_arg(OCLW__ARG_BUFFER, lane->pieces[split - job->splits], access, 0);
        all.items[i] = &pieces[i];
        launch->operands[i].origin = (cl_long)oclw__piece_of(split, lane->part).origin;
    }
    launch->on_pieces = true;
    OCLW__TRY(oclw__launch_bind(launch, &all));
    OCLW__TRY(oclw__part_plan(worker, lane->part));
    oclw_command_desc command = {lane->queue, NULL, 0, event};
    oclw_event *earlier[OCLW__PARTS_IN_FLIGHT];
    for (size_t i = 0; worker->device->quirks.ranges_clash && i < worker->lane_count; i++) {
        if (!worker->lanes[i].launched) continue;
        earlier[command.wait_count++] = worker->lanes[i].launched;
        command.wait = earlier;
    }
    return oclw__launch_submit(launch, &launch->plan, &command);
}

static oclw_status oclw__lane_wait(oclw__lane *lane) {
    oclw_status status = oclw_queue_wait(lane->queue);
    if (!lane->launched) return status;
    /* A queue reports a failure once, perhaps to another thread's wait. The event keeps it. */
    if (!status) status = oclw_event_wait(lane->launched);
    (void)oclw_event_free(lane->launched);
    lane->launched = NULL;
    return status;
}

/* Afterwards no command uses the host's arrays. The result of each part is known by now. */
static void oclw__lane_close(oclw__lane *lane) {
    if (!lane->queue) return;
    if (lane->part.length) (void)oclw__lane_wait(lane);
    for (size_t i = 0; i < OCLW__COUNT(lane->pieces) && lane->pieces[i]; i++)
        (void)oclw_buffer_free(lane->pieces[i]);
    if (lane->owns_queue) (void)oclw_queue_free(lane->queue);
}
