/* -- Preparing a block: SVM's maps, fills, and what drivers need before a first use ----------- */

typedef struct {
    const cl_mem *mem; /* NVIDIA's driver reads it when the command runs, so it must last */
    cl_mem_migration_flags flags;
} oclw__migration;

static cl_int oclw__enqueue_migration(const void *what, const oclw__call *call) {
    const oclw__migration *migration = (const oclw__migration *)what;
    return oclw__cl.EnqueueMigrateMemObjects(call->queue, 1, migration->mem, migration->flags,
                                             OCLW__CALL_TAIL(call));
}

/* Maps SVM, or unmaps it if it is mapped. It always asks for an event: PoCL 6 skips a map that has
 * none, and then crashes in an unmap that has one. */
static cl_int oclw__enqueue_map(const void *what, const oclw__call *call) {
    const oclw__root *root = (const oclw__root *)what;
    cl_event spare = NULL;
    oclw__call own = *call;
    if (!own.event) own.event = &spare;
    cl_int error;
    if (root->mapped)
        error = oclw__cl.EnqueueSVMUnmap(own.queue, root->host, OCLW__CALL_TAIL(&own));
    else
        error = oclw__cl.EnqueueSVMMap(own.queue, own.blocking, CL_MAP_READ | CL_MAP_WRITE,
                                       root->host, root->whole.size, OCLW__CALL_TAIL(&own));
    if (spare) oclw__cl.ReleaseEvent(spare);
    return error;
}

/* Submits and ends a command of oclw's own, ordered as a write to the whole block. */
static oclw_status oclw__rewrite(oclw__root *root, oclw__block *block, oclw__command *command,
                                 oclw__enqueue *enqueue, const void *what, const char *verb) {
    oclw_status status = oclw__block_order(root, block, block->span.at, command, true);
    if (!status) status = oclw__submit(root, command, enqueue, what, verb);
    oclw__block_use(root, block, block->span.at, command->use, true);
    return oclw__command_end(command, status, NULL);
}

/* Unmaps SVM for a queue, or with NULL maps it for the host, unless that is so already. */
static oclw_status oclw__svm_hand_over(oclw__root *root, oclw_queue *queue) {
    if (root->mapped == !queue) return OCLW_OK;
    oclw__command command;
    oclw__command_init(&command, queue, 0);
    if (!queue) {
        OCLW__TRY(oclw__fetch_command(root->wrap, &command));
        command.options |= OCLW__WRITES_HOST;
    }
    oclw_status status =
        oclw__rewrite(root, root->wrap, &command, oclw__enqueue_map, root, "map or unmap");
    if (status && !command.calls) return status;
    /* It was accepted, and may or may not have run. */
    oclw__claim all = oclw__claim_of(&root->whole, OCLW_READ_WRITE);
    if (status) oclw__claim_failed(&all, false);
    root->mapped = !queue;
    return status;
}

/* Comes before clSVMFree, as Intel's runtime and PoCL 7.1 never free what is still mapped. */
static oclw_status oclw__svm_unmap(oclw__root *root) {
    if (!root->mapped) return OCLW_OK;
    oclw__command unhindered;
    OCLW__TRY(oclw__fetch_command(root->wrap, &unhindered));
    return oclw__svm_hand_over(root, unhindered.queue);
}

/* Fills an extent of a block, or with no block of the host's copy, with one byte. For an image's
 * block, `byte` is a fill color. No flag changes. */
static oclw_status oclw__paint(oclw__root *root, oclw__extent extent, oclw__block *block,
                               oclw_queue *queue, const void *byte) {
    oclw__transfer fill = oclw__transfer_of(root, extent);
    fill.pattern = byte;
    fill.pattern_size = 1;
    if (!block) {
        oclw__transfer_on_host(&fill);
        return OCLW_OK;
    }
    oclw__command command;
    oclw__command_init(&command, queue, 0);
    oclw__end_in_block(&fill.to, root, block);
    return oclw__rewrite(root, block, &command, oclw__enqueue_transfer, &fill, "prepare");
}

/* A driver uploads a new wrap at its first use. Without `keeps`, this tells it not to. With it,
 * this makes the upload now: left to itself, NVIDIA's driver uploads each sub-buffer anew, over
 * what earlier ones have written. */
static oclw_status oclw__first_touch(oclw__root *root, oclw__block *block, bool keeps,
                                     const oclw__command *user) {
    if (keeps && block->device->info->unified_memory) return OCLW_OK;
    oclw__migration migration = {&block->mem, 0};
    oclw__command command;
    oclw__command_init(&command, user->queue, 0);
    if (keeps) {
        oclw__transfer upload = oclw__transfer_of(root, block->span.at);
        upload.to.buffer = &root->whole;
        oclw__transfer_describe(&upload, &command, oclw__reason_of(user));
    } else {
        migration.flags = CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    }
    oclw_status status = oclw__users_order(&root->host_users, &command, block->span.at, !keeps);
    if (!status)
        status = oclw__submit(root, &command, oclw__enqueue_migration, &migration, "prepare");
    oclw__users_add(&block->users, command.use, oclw__everything, true);
    oclw__users_add(&root->host_users, command.use, block->span.at, !keeps);
    return oclw__command_end(&command, status, NULL);
}

/* For the quirk views_set_up_anew: uses a new block itself before any view of it is used, by
 * filling one byte. No command has written the block yet, so that byte is undefined. */
static oclw_status oclw__first_view(oclw__root *root, oclw__block *block, oclw__command *user) {
    static const unsigned char zero = 0;
    if (block->kind != OCLW__POOLED || block->users.last_write.queue ||
        !block->device->quirks.views_set_up_anew)
        return OCLW_OK;
    OCLW__TRY(
        oclw__paint(root, oclw__extent_at(block->span.at.start, 1), block, user->queue, &zero));
    return oclw__block_order(root, block, block->span.at, user, true);
}
