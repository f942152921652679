/* -- Moving a root's bytes between the host and blocks, in order with their users -----------------
 *
 * These are the transfers that oclw adds, most of them to bring a holder up to date. The reads,
 * writes, copies and fills that the user asks for go through route.c. Both end in
 * oclw__transfer_submit. */

/* Large enough that its transfers matter. */
#define OCLW__LARGE OCLW__MIB

/* An upload of this size repays the events that it takes to run it beside a queue's work. */
#define OCLW__UPLOAD_ASIDE (4 * OCLW__MIB)

/* What each transfer adds to root->traffic beside its bytes: a wrap saves 2 microseconds a call. */
#define OCLW__CALL_TRAFFIC (OCLW__MIB / 16)

/* On an H100, making and releasing a wrap takes 190 microseconds, and transfers through it save 160
 * for each MiB. So a small array starts out copied, and is wrapped or pinned once it has moved
 * often enough to repay that. */
#define OCLW__WRAP_AT_ONCE (OCLW__MIB * 3 / 4)
#define OCLW__WRAP_TRAFFIC (2 * OCLW__WRAP_AT_ONCE)

static cl_mem_flags oclw__root_access(oclw__root *root) {
    return oclw__root_constant(root) ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
}

/* Orders a command after a block's users. A wrap may be the host's very bytes, so the command also
 * follows the users of that extent on the host. */
static inline oclw_status oclw__block_order(oclw__root *root, oclw__block *block,
                                            oclw__extent extent, oclw__command *command,
                                            bool writes) {
    OCLW__TRY(oclw__users_order(&block->users, command, oclw__everything, writes));
    return block == root->wrap ? oclw__users_order(&root->host_users, command, extent, writes)
                               : OCLW_OK;
}

/* Records the command that oclw__block_order has ordered. */
static inline void oclw__block_use(oclw__root *root, oclw__block *block, oclw__extent extent,
                                   oclw__use use, bool writes) {
    oclw__users_add(&block->users, use, oclw__everything, writes);
    if (block == root->wrap) oclw__users_add(&root->host_users, use, extent, writes);
}

/* Sets up a blocking command that reads a block: on the default queue, unless it would wait there
 * for work that it does not need. */
static oclw_status oclw__fetch_command(oclw__block *block, oclw__command *command) {
    oclw__use last = {oclw__own_queue(block->device, OCLW__DEFAULT), 0};
    if (!last.queue) return oclw__failure();
    oclw__use writer = block->users.last_write;
    if (writer.queue == last.queue) last = writer;
    bool aside = (writer.queue && writer.queue != last.queue) || oclw__work_beyond(last);
    return oclw__blocking_command(command, block->device, aside);
}

/* Runs a transfer of oclw's own, within one root, and ends its command. No flag changes. */
static oclw_status oclw__move(const oclw__transfer *transfer, oclw__command *command) {
    oclw__root *root = transfer->root;
    oclw__block *from = transfer->from.block, *to = transfer->to.block;
    oclw__extent extent = oclw__extent_at(transfer->to.offset, transfer->to.size);
    oclw__transfer_describe(transfer, command);

    /* Between a wrap and its own array, the specification allows no other command at that time. */
    bool exclusive = !to && from == root->wrap, uploads = transfer->from.host != NULL;
    oclw_status status = from ? oclw__block_order(root, from, extent, command, exclusive) : OCLW_OK;
    if (!status && (uploads || !to))
        status = oclw__users_order(&root->host_users, command, extent, !uploads);
    if (!status && to) status = oclw__block_order(root, to, extent, command, true);
    if (!status) status = oclw__transfer_submit(transfer, command);

    if (from) oclw__block_use(root, from, extent, command->use, exclusive);
    if (to) oclw__users_add(&to->users, command->use, oclw__everything, true);
    if (to && (uploads || to == root->wrap))
        oclw__users_add(&root->host_users, command->use, extent, !uploads);
    if (transfer->from.host || transfer->to.host)
        root->traffic += oclw__extent_size(extent) + OCLW__CALL_TRAFFIC;
    return oclw__command_end(command, status, NULL);
}

/* Fills an extent of a block with one byte. For an image, `byte` is a fill color. */
static oclw_status oclw__paint(oclw__root *root, oclw__extent extent, oclw__block *block,
                               oclw_queue *queue, const void *byte, const char *reason) {
    oclw__transfer fill = oclw__transfer_of(root, extent, NULL, block, reason);
    fill.pattern = byte;
    fill.pattern_size = 1;
    oclw__command command;
    oclw__command_init(&command, queue, 0);
    return oclw__move(&fill, &command);
}

/* Pins the host's bytes if that will pay, given that `coming` bytes are about to move. On an H100 a
 * pin costs 190 microseconds and 40 for each MiB, and saves 120 for each MiB moved. */
static void oclw__root_pin(oclw__root *root, oclw_device *device, size_t coming) {
    size_t size = root->whole.size;
    bool pays = coming >= OCLW__WRAP_AT_ONCE
                    ? root->traffic + coming >= size / 2
                    : root->traffic >= OCLW__MAX(OCLW__WRAP_TRAFFIC, (uint64_t)size * 4);
    if (!pays || root->wrap || root->pin.mem || root->unwrappable || oclw__is_image(root) ||
        !oclw__may_pin(device, root->host, size) || oclw__host_pin(device, root->host, size))
        return;
    root->pin = oclw__pin_make(device, root->host, size, oclw__root_access(root));
    root->unwrappable = !root->pin.mem;
}

/* For transfers that the caller makes itself, from and to parts of a wrapped array. */
static void oclw__buffer_pin(oclw_buffer *buffer, oclw_device *device) {
    oclw__root *root = buffer->root;
    oclw__root_lock(root);
    if (root->host && !root->loans) oclw__root_pin(root, device, buffer->size);
    oclw__root_unlock(root);
}

static oclw_status oclw__host_reserve(oclw__root *root) {
    if (!root->host)
        root->host = oclw__alloc_pages(root->rt, 0, root->whole.size, &root->host_allocation);
    return root->host ? OCLW_OK : oclw__failure();
}

/* The source's block that holds the start of a gap. The gap is shortened to end with that block. */
static oclw__block *oclw__gap_block(const oclw__root *root, oclw__gap *gap) {
    const oclw_device *device = &root->rt->devices[gap->source - 1];
    oclw__block *block = oclw__block_over(root, device, oclw__extent_at(gap->at.start, 1));
    gap->at = oclw__intersection(gap->at, block->span.at);
    return block;
}

/* Gives the host what only devices have of an extent, and waits for it. */
static oclw_status oclw__download(oclw__root *root, oclw__extent extent, const char *reason) {
    for (oclw__gap gap; oclw__state_gap(root, extent, OCLW__HOST, NULL, &gap);
         extent.start = gap.at.end) {
        if (gap.source == OCLW__NOBODY) continue;
        oclw__block *block = oclw__gap_block(root, &gap);
        oclw__command command;
        OCLW__TRY(oclw__host_reserve(root));
        OCLW__TRY(oclw__state_prepare(root, gap.at));
        OCLW__TRY(oclw__fetch_command(block, &command));
        /* Memory of oclw's own that is fetched only once would not repay a pin. */
        if (root->traffic) oclw__root_pin(root, block->device, oclw__extent_size(gap.at));
        oclw__transfer download = oclw__transfer_of(root, gap.at, block, NULL, reason);
        download.to.host = root->host + gap.at.start;
        OCLW__TRY(oclw__move(&download, &command));
        oclw__state_gain(root, gap.at, OCLW__HOST);
    }
    return OCLW_OK;
}

static const char *oclw__reason_of(const oclw__command *user) {
    return user->record.reason ? user->record.reason : user->record.name;
}

/* Brings a gap's bytes to a block ahead of the command `user`, and may shorten the gap. With
 * `queue_busy`, a large upload goes on another queue, to overlap the work that is on this one. */
static oclw_status oclw__upload(oclw__root *root, oclw__gap *gap, oclw__block *block,
                                oclw__command *user, bool queue_busy) {
    oclw_device *device = block->device;
    const char *reason = oclw__reason_of(user);
    oclw__block *peer = gap->source == OCLW__HOST ? NULL : oclw__gap_block(root, gap);
    if (peer && (peer->device->context != device->context || device->quirks.bad_peer_copies)) {
        OCLW__TRY(oclw__download(root, gap->at, reason));
        peer = NULL;
    }
    OCLW__TRY(oclw__state_prepare(root, gap->at));
    if (!peer) oclw__root_pin(root, device, oclw__extent_size(gap->at));

    bool aside = queue_busy && oclw__extent_size(gap->at) >= OCLW__UPLOAD_ASIDE;
    /* Fence the earlier work now, as NVIDIA's driver would put a later marker behind the upload. */
    if (aside) OCLW__TRY(oclw__command_shield(user));
    oclw_queue *queue = aside ? oclw__own_queue(device, OCLW__UPLOADS) : user->queue;
    if (!queue) return oclw__failure();
    oclw__command command;
    oclw__command_init(&command, queue, aside ? OCLW__FENCED : 0);
    if (root->finished && root->whole.size >= OCLW__LARGE && ++root->refills == 8)
        oclw__warn(root->rt,
                   OCLW__ROOT
                   " is uploaded again after each oclw_finish; in a loop, call oclw_wait, or "
                   "oclw_buffer_host on only the arrays that the host needs",
                   OCLW__ROOT_ARGS(root));
    oclw__transfer upload = oclw__transfer_of(root, gap->at, peer, block, reason);
    if (!peer) upload.from.host = root->host + gap->at.start;
    OCLW__TRY(oclw__move(&upload, &command));
    oclw__state_gain(root, gap->at, oclw__holder(device));
    return OCLW_OK;
}

/* Takes a block from its root, whatever is in it. A wrap's commands are waited for. The root is
 * retired, or has had oclw__state_prepare for the block's extent. */
static oclw_status oclw__block_release(oclw__root *root, oclw__block *block) {
    oclw_status status = OCLW_OK;
    if (block == root->wrap) {
        status = oclw__users_wait_all(&block->users);
        oclw__users_clear(&block->users, root->rt); /* Nothing may put off its release. */
        root->wrap = NULL;
    }
    if (!root->retired) oclw__state_drop(root, block->span.at, oclw__holder(block->device));
    oclw__span_remove(&root->blocks[block->device->index], &block->span);
    oclw__pool_give(block);
    return status;
}

/* Downloads those of a block's bytes that the host lacks. The block may be NULL. */
static oclw_status oclw__block_save(oclw__root *root, const oclw__block *block,
                                    const char *reason) {
    if (!block) return OCLW_OK;
    oclw__extent rest = block->span.at;
    for (oclw__gap gap; oclw__state_gap(root, rest, OCLW__HOST, block->device->context, &gap);
         rest.start = gap.at.end)
        if (gap.source != OCLW__NOBODY &&
            oclw__state_has_some(root, gap.at, oclw__holder(block->device)))
            OCLW__TRY(oclw__download(root, gap.at, reason));
    return OCLW_OK;
}

/* Gives up a block of a root that is still in use. Bytes that only it has are lost, so save it
 * first if they matter. It is not for a lent block, or for the one on root->home. */
static oclw_status oclw__block_evict(oclw__root *root, oclw__block *block) {
    OCLW__TRY(oclw__state_prepare(root, block->span.at));
    oclw_status status = block == root->wrap ? oclw__users_wait_all(&block->users) : OCLW_OK;
    oclw__state_sweep(root); /* Only the block can tell whether it missed an upload. */
    return oclw__first(status, oclw__block_release(root, block));
}
