/* -- Making bytes ready, on a device or on the host -----------------------------------------------
 *
 * Every use of memory but a steady launch comes through oclw__make_ready or oclw__ready_on_host,
 * with the root locked. That adds valid copies, and the others stay valid until oclw__commit, once
 * the driver has accepted the command. So a command that it refuses loses nothing, with one
 * exception: placing a root that is to be overwritten whole may give up a block unsaved. Its bytes
 * then count as lost. */

/* Whether waiting for the operation's queue, or for its memory, may be waiting for a gate. */
static bool oclw__operation_gated(const oclw__operation *op) {
    OCLW__EACH_CLAIM (claim, op)
        if (oclw__root_gated(claim->root)) return true;
    return oclw__queue_gated(op->command.queue);
}

/* The need's extent, grown until no other need of the command overlaps it only in part. Windows
 * cannot overlap, so such needs must share one. */
static oclw__extent oclw__need_cluster(const oclw__operation *op, const oclw__need *need) {
    oclw__extent cluster = need->claim.at;
    for (size_t size = 0; size != oclw__extent_size(cluster);) {
        size = oclw__extent_size(cluster);
        OCLW__EACH_NEED (other, op)
            if (other->claim.root == need->claim.root && oclw__overlap(other->claim.at, cluster))
                cluster = oclw__hull(cluster, other->claim.at);
    }
    return cluster;
}

static oclw_status oclw__place_windows(oclw__operation *op, oclw__root *root) {
    oclw_device *device = op->command.queue->device;
    size_t missing = 0;
    OCLW__EACH_NEED (need, op)
        if (need->claim.root == root && !oclw__block_over(root, device, need->claim.at))
            missing += oclw__extent_size(need->claim.at);
    if (!missing) return OCLW_OK;
    if (root->loans) return oclw__root_available(root); /* A lent window must stay. */
    OCLW__TRY(oclw__windows_make_room(root, device, missing));
    /* A new window may evict an old one that an earlier need was to use, hence the second pass. */
    for (int pass = 0; pass < 2; pass++)
        OCLW__EACH_NEED (need, op)
            if (need->claim.root == root)
                OCLW__TRY(oclw__window_open(root, oclw__need_cluster(op, need), &op->command));
    return OCLW_OK;
}

/* Comes before the first command on a wrap or an adopted object. A new wrap starts out with the
 * host's bytes. But it counts as valid only if the command claims them all or the array is const:
 * the host is free to go on changing bytes that no command has named. */
static oclw_status oclw__block_start(const oclw__claim *claim, oclw__block *block,
                                     const oclw__command *command) {
    oclw__root *root = claim->root;
    bool all = oclw__claims_all(claim), keeps = claim->keeps || !all;
    bool loaded = block == root->wrap && keeps && (all || oclw__root_constant(root)) &&
                  oclw__state_has(root, block->span.at, OCLW__HOST);
    if (block == root->wrap && all && !loaded)
        keeps = keeps && block->device->info->unified_memory &&
                oclw__state_has_some(root, claim->at, OCLW__HOST);
    OCLW__TRY(oclw__first_touch(root, block, keeps, command));
    block->untouched = false;
    if (loaded) oclw__state_gain(root, block->span.at, oclw__holder(block->device));
    return OCLW_OK;
}

/* Brings what the block lacks of the need's bytes. */
static oclw_status oclw__need_fill(oclw__need *need, oclw__command *command, bool queue_busy) {
    oclw__root *root = need->claim.root;
    oclw_device *device = command->queue->device;
    oclw__extent rest = need->claim.at;
    for (oclw__gap gap; oclw__state_gap(root, rest, oclw__holder(device), device->context, &gap);
         rest.start = gap.at.end) {
        if (gap.source != OCLW__NOBODY) {
            OCLW__TRY(oclw__upload(root, &gap, need->block, command, queue_busy));
            continue;
        }
        OCLW__TRY(oclw__check_undefined(root, gap.at, need->block, command->queue));
        /* Undefined bytes need no move, and the commit will give the device those that it writes.
         */
        if (need->claim.writes && !root->rt->check) continue;
        OCLW__TRY(oclw__state_prepare(root, gap.at));
        oclw__state_gain(root, gap.at, oclw__holder(device));
    }
    return OCLW_OK;
}

/* Makes every need's block ready, and orders the command after its users. */
static oclw_status oclw__make_ready(oclw__operation *op) {
    oclw_device *device = op->command.queue->device;
    oclw__use nothing = {op->command.queue, 0};
    bool large = false; /* A large upload does well to run beside the work that is on the queue. */
    OCLW__EACH_CLAIM (claim, op)
        large = large || oclw__extent_size(claim->at) >= OCLW__UPLOAD_ASIDE;
    bool queue_busy = large && !device->info->unified_memory && oclw__work_beyond(nothing) &&
                      !oclw__operation_gated(op);

    /* First the device gets blocks for all that the command does to each root. */
    OCLW__EACH_CLAIM (claim, op) {
        oclw__root *root = claim->root;
        oclw__block *block = oclw__block_over(root, device, claim->at);
        if (root->kind == OCLW__SHARED) {
            OCLW__TRY(oclw__svm_hand_over(root, op->command.queue));
        } else if (oclw__needs_windows(root, device)) {
            OCLW__TRY(oclw__place_windows(op, root));
        } else if (!block || !oclw__placed(claim, block)) {
            if (!root->loans) OCLW__TRY(oclw__place(claim, block, &op->command));
            block = oclw__block_over(root, device, claim->at);
            if (block->untouched) OCLW__TRY(oclw__block_start(claim, block, &op->command));
        }
    }
    /* Then the blocks get the bytes that they lack. */
    OCLW__EACH_NEED (need, op) {
        const oclw__claim *claim = &need->claim;
        need->block = oclw__block_over(claim->root, device, claim->at);
        if (claim->keeps && !oclw__state_has(claim->root, claim->at, oclw__holder(device)))
            OCLW__TRY(oclw__need_fill(need, &op->command, queue_busy));
    }
    /* Those uploads are users too, so ordering comes last. */
    OCLW__EACH_NEED (need, op) {
        const oclw__claim *claim = &need->claim;
        if (claim->writes && !oclw__is_whole(claim->root, claim->at))
            OCLW__TRY(oclw__state_reserve(claim->root, op->need_count));
        OCLW__TRY(
            oclw__block_order(claim->root, need->block, claim->at, &op->command, claim->writes));
    }
    return OCLW_OK;
}

/* Records that the driver has accepted the command. */
static inline void oclw__commit(const oclw__operation *op) {
    oclw__use use = op->command.use;
    OCLW__EACH_NEED (need, op) {
        const oclw__claim *claim = &need->claim;
        oclw__block_use(claim->root, need->block, need->claim.at, use, claim->writes);
        if (!claim->writes) continue;
        oclw__state_write(claim->root, claim->at, oclw__holder(need->block->device), use);
        if (claim->root->mark_count && !claim->keeps) oclw__marks_lift(claim->root, claim->at);
    }
}

/* Makes the host's copy ready for the claim, and commits it at once. It blocks. Even after a
 * failure, no device is using those bytes. */
static oclw_status oclw__ready_on_host(const oclw__claim *claim, const char *reason) {
    oclw__root *root = claim->root;
    bool is_svm = root->kind == OCLW__SHARED;
    oclw__state_sweep(root);
    oclw_status status = is_svm ? oclw__svm_hand_over(root, NULL) : oclw__host_reserve(root);
    if (!status && !is_svm && claim->keeps) status = oclw__download(root, claim->at, reason);
    OCLW__TRY(oclw__first(
        status,
        oclw__users_wait(&root->host_users, is_svm ? oclw__everything : claim->at, claim->writes)));
    OCLW__TRY(oclw__state_prepare(root, claim->at));
    oclw__state_sweep(root); /* Another thread's wait may have met the failure of this writer. */
    oclw__check_host_gaps(root, claim->at);
    if (claim->writes)
        oclw__state_write(root, claim->at, OCLW__HOST, oclw__no_use);
    else if (!is_svm)
        oclw__state_gain(root, claim->at, OCLW__HOST);
    root->fetched = root->fetched || claim->reads;
    if (!claim->keeps) oclw__marks_lift(root, claim->at);
    return OCLW_OK;
}
