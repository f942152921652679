/* -- Moving a root's bytes between the host and blocks, in order with their users -------------- */

/* Large enough that its transfers matter. */
#define OCLW__LARGE OCLW__MIB

/* What each transfer adds to root->traffic beside its bytes: a wrap saves 2 microseconds a call. */
#define OCLW__CALL_TRAFFIC (OCLW__MIB / 16)

/* Orders a command on a block. A wrap may be the host's very bytes, so it has their users too. */
static oclw_status oclw__block_order(oclw__root *root, oclw__block *block, oclw__command *command,
                                     bool writes) {
    OCLW__TRY(oclw__users_order(&block->users, command, writes));
    return block == root->wrap ? oclw__users_order(&root->host_users, command, writes) : OCLW_OK;
}

static void oclw__block_use(oclw__root *root, oclw__block *block, oclw__use use, bool writes) {
    oclw__users_add(&block->users, use, writes);
    if (block == root->wrap) oclw__users_add(&root->host_users, use, writes);
}

static oclw_status oclw__submitted(oclw__root *root, const oclw__command *command, cl_int error,
                                   const char *verb) {
    if (error == OCLW__REPORTED) return oclw__failure();
    return error ? OCLW__FAIL_CL(command->queue->device, error, "%s " OCLW__ROOT, verb,
                                 OCLW__ROOT_ARGS(root))
                 : OCLW_OK;
}

/* Submits a command that is about one root, and reports a failure. */
static oclw_status oclw__submit(oclw__root *root, oclw__command *command, oclw__enqueue *enqueue,
                                const void *what, const char *verb) {
    command->record.label = root->label;
    return oclw__submitted(root, command, oclw__submit_with_room(command, enqueue, what), verb);
}

/* Submits a transfer as all rows but the last, and then that one, in every slice. */
static oclw_status oclw__transfer_submit_in_two(const oclw__transfer *transfer, oclw__root *root,
                                                oclw__command *command) {
    oclw__transfer top = *transfer, bottom = oclw__transfer_row(transfer, --top.region[1]);
    bottom.region[2] = top.region[2];
    OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &top, command->record.name));
    return oclw__submit(root, command, oclw__enqueue_transfer, &bottom, command->record.name);
}

/* Submits a transfer whole, or row by row where the driver would get its rectangle wrong. NVIDIA's
 * refuses some that lie near the end of a buffer and start in the middle of its rows. */
static oclw_status oclw__transfer_submit(const oclw__transfer *transfer, oclw__root *root,
                                         oclw__command *command) {
    const char *verb = command->record.name;
    const oclw__quirks *quirks = &command->queue->device->quirks;
    size_t rows = transfer->is_image ? 1 : transfer->region[1] * transfer->region[2];
    bool with_host = !transfer->from.buffer || !transfer->to.buffer;
    if (rows == 1 || !with_host || !quirks->bad_host_pitches) {
        if (quirks->bad_tall_rects && oclw__transfer_is_tall(transfer))
            return oclw__transfer_submit_in_two(transfer, root, command);
        command->record.label = root->label;
        cl_int error = oclw__submit_with_room(command, oclw__enqueue_transfer, transfer);
        if (error != CL_INVALID_VALUE || rows == 1)
            return oclw__submitted(root, command, error, verb);
    }
    for (size_t i = 0; i < rows; i++) {
        oclw__transfer row = oclw__transfer_row(transfer, i);
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_transfer, &row, verb));
    }
    return OCLW_OK;
}

/* Sets up a blocking command that reads a block: on the default queue, unless it would wait there
 * for work that it does not need. */
static oclw_status oclw__fetch_command(oclw__block *block, oclw__command *command) {
    oclw__use last = {oclw__own_queue(block->device, OCLW__DEFAULT), 0};
    if (!last.queue) return oclw__failure();
    oclw__use writer = block->users.writer;
    if (writer.queue == last.queue) last = writer;
    command->blocking = true;
    command->host_waits = (writer.queue && writer.queue != last.queue) || oclw__work_beyond(last);
    command->queue =
        command->host_waits ? oclw__own_queue(block->device, OCLW__DOWNLOADS) : last.queue;
    return command->queue ? OCLW_OK : oclw__failure();
}

/* Moves all of a root from one block to another. NULL stands for the host. */
static oclw_status oclw__move(oclw__root *root, oclw__block *from, oclw__block *to,
                              oclw__command *command, const char *reason) {
    oclw__transfer transfer = oclw__transfer_whole(&root->whole);
    if (from) transfer.from.buffer = &root->whole, transfer.from.mem = from->mem;
    if (to) transfer.to.buffer = &root->whole, transfer.to.mem = to->mem;
    oclw__transfer_describe(&transfer, command, reason);

    /* Between a wrap and its own array, the specification allows no other command at that time. */
    bool exclusive = !to && from == root->wrap;
    oclw_status status = from ? oclw__block_order(root, from, command, exclusive)
                              : oclw__users_order(&root->host_users, command, false);
    if (!status)
        status = to ? oclw__block_order(root, to, command, true)
                    : oclw__users_order(&root->host_users, command, true);
    if (!status) status = oclw__transfer_submit(&transfer, root, command);

    if (from) oclw__block_use(root, from, command->use, false);
    if (to) oclw__users_add(&to->users, command->use, true);
    if (to && (!from || to == root->wrap))
        oclw__users_add(&root->host_users, command->use, from != NULL);
    if (!from || !to) root->traffic += root->whole.size + OCLW__CALL_TRAFFIC;
    return oclw__command_end(command, status, NULL);
}

/* Sees that the host has room. With a reason, it also gets what only a device has. */
static oclw_status oclw__download(oclw__root *root, const char *reason) {
    if (!root->host)
        root->host = oclw__alloc_pages(root->rt, 0, root->whole.size, &root->host_allocation);
    if (!root->host) return oclw__failure();
    oclw__copy *newest = root->host_valid ? NULL : oclw__valid_copy(root, NULL);
    if (!newest || !reason) return OCLW_OK;
    oclw__command command = OCLW__ZERO;
    OCLW__TRY(oclw__fetch_command(newest->block, &command));
    OCLW__TRY(oclw__move(root, newest->block, NULL, &command, reason));
    root->host_valid = true;
    return OCLW_OK;
}

static void oclw__count_refill(oclw__root *root) {
    if (!root->finished || root->whole.size < OCLW__LARGE || ++root->refills != 8) return;
    oclw__warn(root->rt,
               OCLW__ROOT
               " is uploaded again after each oclw_finish; in a loop, call oclw_wait, or "
               "oclw_buffer_host on only the arrays that the host needs",
               OCLW__ROOT_ARGS(root));
}

static const char *oclw__reason_of(const oclw__command *user) {
    return user->record.reason ? user->record.reason : user->record.name;
}

/* Brings the newest bytes to a block, in time for `user`. */
static oclw_status oclw__upload(oclw__root *root, oclw__block *block, oclw__command *user,
                                bool queue_busy) {
    oclw_device *device = block->device;
    const char *reason = oclw__reason_of(user);
    oclw__copy *peer = oclw__valid_copy(root, device->context);
    if (root->host_valid || !peer || peer->block->device->context != device->context) peer = NULL;
    if (!peer) OCLW__TRY(oclw__download(root, reason));

    oclw__command command = OCLW__ZERO;
    command.queue = user->queue;
    if (queue_busy && root->whole.size >= 4 * OCLW__LARGE) { /* It can run beside that work. */
        OCLW__TRY(oclw__command_shield(user)); /* NVIDIA would put a later marker behind it. */
        command.queue = oclw__own_queue(device, OCLW__UPLOADS);
        command.awaited = true;
    }
    if (!command.queue) return oclw__failure();
    oclw__count_refill(root);
    return oclw__move(root, peer ? peer->block : NULL, block, &command, reason);
}
