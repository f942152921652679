/* -- Making bytes ready, on a device or on the host -----------------------------------------------
 *
 * Every use of memory but a steady launch comes through oclw__make_ready or oclw__ready_on_host,
 * with the root locked. That adds valid copies, and the others stay valid until oclw__commit, once
 * the driver has accepted the command. So a command that it refuses loses nothing, with one
 * exception: placing a root that is to be overwritten whole may give up a block unsaved. Its bytes
 * then count as lost. */

/* Brings what the block lacks of the claim's bytes, ahead of the command. */
static oclw_status oclw__block_refresh(const oclw__claim *claim, oclw__block *block,
                                       oclw__command *command, bool queue_busy) {
    oclw__root *root = claim->root;
    size_t holder = oclw__holder(block->device);
    oclw__extent rest = claim->at;
    for (oclw__gap gap; oclw__state_gap(root, rest, holder, block->device->context, &gap);
         rest.start = gap.at.end) {
        if (gap.source != OCLW__NOBODY) {
            OCLW__TRY(oclw__upload(root, &gap, block, command, queue_busy));
            continue;
        }
        /* Undefined bytes need no move, and the commit gives the device those that it writes. */
        OCLW__TRY(oclw__check_undefined(root, gap.at, block, command->queue));
        if (claim->writes) continue;
        OCLW__TRY(oclw__state_prepare(root, gap.at));
        oclw__state_gain(root, gap.at, holder);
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
            OCLW__TRY(oclw__block_refresh(claim, need->block, &op->command, queue_busy));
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
