/* -- Preparing a block: SVM's maps, and what drivers need before a first use ------------------ */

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

/* Unmaps SVM for a queue, or with NULL maps it for the host, unless that is so already. */
static oclw_status oclw__svm_hand_over(oclw__root *root, oclw_queue *queue) {
    if (root->mapped == !queue) return OCLW_OK;
    oclw__command command;
    oclw__command_init(&command, queue, 0);
    if (!queue) {
        OCLW__TRY(oclw__fetch_command(root->wrap, &command));
        command.options |= OCLW__WRITES_HOST;
    }
    oclw__extent all = root->wrap->span.at;
    oclw_status status = oclw__block_order(root, root->wrap, all, &command, true);
    if (!status) status = oclw__submit(root, &command, oclw__enqueue_map, root, "map or unmap");
    oclw__block_use(root, root->wrap, all, command.use, true);
    status = oclw__command_end(&command, status, NULL);
    if (status && !command.calls) return status;
    if (status) oclw__mark_refused(root, all); /* It was accepted, and may or may not have run. */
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
        oclw__transfer upload =
            oclw__transfer_of(root, block->span.at, NULL, block, oclw__reason_of(user));
        oclw__transfer_describe(&upload, &command);
        command.record.name = "upload";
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
    OCLW__TRY(oclw__paint(root, oclw__extent_at(block->span.at.start, 1), block, user->queue, &zero,
                          "a sub-buffer"));
    return oclw__block_order(root, block, block->span.at, user, true);
}
