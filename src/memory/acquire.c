/* -- Acquiring: making a root's bytes ready on a device or on the host ----------------------------
 *
 * Every use of memory comes through oclw__acquire or oclw__acquire_host, with the root locked.
 * oclw__acquire_at_once is the former for a launch that repeats, and must accept no more. */

/* Makes the device's copy ready, and orders the command after its users. Nothing is invalidated
 * until oclw__commit, so a command that the driver refuses loses nothing. */
static oclw_status oclw__acquire(const oclw__claim *claim, oclw__command *command,
                                 bool queue_busy) {
    oclw__root *root = claim->root;
    oclw_queue *queue = command->queue;
    oclw__copy *copy = &root->copies[queue->device->index];
    /* A ranged transfer moves only its range, so it makes do with any block that is up to date. */
    bool stays = command->record.kind == OCLW_PROFILE_TRANSFER && copy->valid && claim->keeps &&
                 !copy->block->untouched;
    if (root->kind == OCLW__SHARED)
        OCLW__TRY(oclw__svm_hand_over(root, queue));
    else if (!root->loans && !stays)
        OCLW__TRY(oclw__place(claim, queue->device, "another device"));

    oclw__block *block = copy->block;
    if (block->untouched) {
        copy->valid = copy->valid && claim->keeps;
        OCLW__TRY(oclw__first_touch(root, copy, command));
        block->untouched = false;
    }
    if (!root->loans) oclw__views_trim(block, root->slice_count);
    if (!copy->valid && claim->keeps) {
        if (oclw__root_defined(root))
            OCLW__TRY(oclw__upload(root, block, command, queue_busy));
        else if (root->rt->check)
            OCLW__TRY(oclw__poison(&root->whole, block, queue));
        copy->valid = true;
    }
    return oclw__block_order(root, block, command, claim->writes);
}

/* Acquires a whole buffer if that takes no transfer, wait or driver's call, and all is well. */
static inline oclw__block *oclw__acquire_at_once(const oclw__claim *claim, oclw_queue *queue) {
    oclw__root *root = claim->root;
    oclw__copy *copy = &root->copies[queue->device->index];
    if (!root->whole.opens || root->spoiled || root->loans || oclw__atomic_get(&root->rt->losses) ||
        (claim->writes && oclw__root_constant(root)))
        return NULL;
    if (!copy->valid) { /* A temporary will do, if the pool has a block for it. */
        if (root->host || oclw__root_defined(root) || !claim->writes || !root->whole.size)
            return NULL;
        oclw__shape shape = oclw__pooled_shape(root, queue->device);
        if (!copy->block) copy->block = oclw__pool_take(queue->device, &shape);
    }
    bool ready = oclw__placed(claim, copy) && oclw__users_precede(&copy->block->users, queue) &&
                 (copy->block != root->wrap || oclw__users_precede(&root->host_users, queue));
    return ready ? copy->block : NULL;
}

static inline void oclw__commit(const oclw__claim *claim, oclw_device *device, oclw__use use) {
    oclw__root *root = claim->root;
    oclw__copy *copy = &root->copies[device->index];
    oclw__block_use(root, copy->block, use, claim->writes);
    if (!claim->writes) return;
    oclw__invalidate(root);
    copy->valid = true;
    root->writer = use;
    root->spoiled = root->spoiled && claim->keeps;
}

/* Makes the host's bytes ready. Even after a failure, no device is using them. */
static oclw_status oclw__acquire_host(const oclw__claim *claim, const char *reason) {
    oclw__root *root = claim->root;
    oclw__root_sweep(root);
    bool undefined = !oclw__root_defined(root);
    oclw_status status = root->kind == OCLW__SHARED
                             ? oclw__svm_hand_over(root, NULL)
                             : oclw__download(root, claim->keeps ? reason : NULL);
    status = oclw__first(status, oclw__users_wait(&root->host_users, claim->writes));
    if (status) return status;
    oclw__root_sweep(root); /* Another thread's wait may have met the failure of this writer. */
    if (undefined && root->rt->check) (void)oclw__poison(&root->whole, NULL, NULL);
    if (claim->writes) oclw__invalidate(root);
    root->host_valid = true;
    root->fetched = root->fetched || claim->reads;
    root->spoiled = root->spoiled && claim->keeps;
    return OCLW_OK;
}
