/* -- Taking one part through a device: upload, kernel and download ----------------------------- */

/* Nobody else knows the piece, so its lock may follow any other. */
static oclw_status oclw__piece_label(oclw_buffer *piece, oclw__root *root) {
    oclw__lock(&root->lock);
    oclw_status status = oclw_buffer_label(piece, root->label);
    oclw__unlock(&root->lock);
    return status;
}

/* On an H100 a new queue costs 170 microseconds and a new buffer 72, so the device keeps the queues
 * and the pool the pieces. */
static oclw_status oclw__lane_open(oclw__worker *worker, oclw__lane *lane) {
    static const oclw__queue_role roles[OCLW__PARTS_IN_FLIGHT] = {OCLW__DEFAULT, OCLW__SECOND_LANE,
                                                                  OCLW__THIRD_LANE};
    oclw__parts *job = worker->job;
    lane->queue = oclw__own_queue(worker->device, roles[lane - worker->lanes]);
    if (!lane->queue) return oclw__failure();
    for (size_t i = 0; job->splits + i < job->splits_end; i++) {
        size_t size = oclw__piece_size(&job->splits[i], worker->longest);
        lane->pieces[i] = oclw_buffer_alloc(job->rt, size);
        if (!lane->pieces[i]) return oclw__failure();
        OCLW__TRY(oclw__piece_label(lane->pieces[i], job->splits[i].buffer->root));
    }
    return OCLW_OK;
}

static oclw_status oclw__lane_transfer(oclw__parts *job, oclw__lane *lane, bool upload) {
    oclw_command_desc on_lane = {lane->queue, NULL, 0, NULL};
    for (size_t i = 0; job->splits + i < job->splits_end; i++) {
        if (job->splits[i].access == (upload ? OCLW_OVERWRITE : OCLW_READ)) continue;
        size_t size;
        unsigned char *bytes = oclw__piece_bytes(&job->splits[i], lane->part, &size);
        oclw_rect line = oclw__line(0, 0, size);
        OCLW__TRY(
            oclw__exchange("oclw_launch_parts", lane->pieces[i], upload, &line, bytes, &on_lane));
    }
    return OCLW_OK;
}

/* The job's arguments with a part's pieces and numbers, for which `room` has a place each. */
static void oclw__lane_arguments(const oclw__parts *job, const oclw__lane *lane,
                                 oclw__arguments *all, oclw_arg *room) {
    all->kernel = job->all.kernel;
    all->held_count = 0;
    for (size_t i = 0; i < all->kernel->param_count; i++) {
        const oclw_arg *arg = job->all.items[i];
        all->items[i] = oclw__arg_in_part(arg, lane->part.offset, lane->part.length, &room[i]);
        if (!job->split_of[i]) continue;
        oclw_buffer *piece = lane->pieces[job->split_of[i] - job->splits];
        room[i] = oclw__make_arg(OCLW__ARG_BUFFER, piece, oclw__access_at(job, i), 0);
        all->items[i] = &room[i];
    }
}

/* As oclw_launch, which has no way to replace an AUTOMATIC argument for one launch. */
static oclw_status oclw__lane_launch(oclw__worker *worker, oclw__lane *lane) {
    const oclw__parts *job = worker->job;
    if (!worker->launch) {
        oclw__instance *instance = oclw__kernel_instance(job->kernel, worker->device);
        if (!instance) return oclw__failure();
        if (!oclw__same_params(&instance->info, job->all.kernel))
            return OCLW__FAIL(job->rt, OCLW_ERROR_ARGUMENT,
                              "it has other parameters there; leave that device out");
        worker->launch = oclw__launch_new(job->kernel, instance);
        if (!worker->launch) return oclw__failure();
    }
    oclw_launch_desc desc = job->launch;
    desc.global.size[desc.global.dims - 1] = lane->part.length;
    oclw_command_desc command = {lane->queue, NULL, 0, &lane->launched};
    oclw__arguments all;
    oclw_arg room[OCLW__MAX_PARAMS];
    oclw__lane_arguments(job, lane, &all, room);
    OCLW__TRY(oclw__launch_prepare(worker->launch, &desc));
    OCLW__TRY(oclw__launch_rebind(worker->launch, &all));
    return oclw__adapt_submit(worker->launch, &command);
}

static oclw_status oclw__lane_submit(oclw__worker *worker, oclw__lane *lane) {
    if (!lane->queue) OCLW__TRY(oclw__lane_open(worker, lane));
    OCLW__TRY(oclw__lane_transfer(worker->job, lane, true));
    OCLW__TRY(oclw__lane_launch(worker, lane));
    return oclw__lane_transfer(worker->job, lane, false);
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
}
