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

/* Comes before the first command on a wrap or an adopted object, which a driver uploads at its
 * first use. If the bytes do not matter, this tells it not to. Otherwise it makes the upload now:
 * left to itself, NVIDIA's driver uploads each sub-buffer anew, over what earlier ones have
 * written.
 *
 * A new wrap thus starts out with the host's bytes. But it counts as valid only if the command
 * claims them all or the array is const: the host is free to go on changing bytes that no command
 * has named. */
static oclw_status oclw__block_start(const oclw__claim *claim, oclw__block *block,
                                     const oclw__command *user) {
    oclw__root *root = claim->root;
    oclw__extent whole = block->span.at;
    bool is_wrap = block == root->wrap, unified = block->device->info->unified_memory;
    bool all = oclw__claims_all(claim), keeps = claim->keeps || !all;
    bool loaded = is_wrap && keeps && (all || oclw__root_constant(root)) &&
                  oclw__state_has(root, whole, OCLW__HOST);
    if (is_wrap && all && !loaded)
        keeps = keeps && unified && oclw__state_has_some(root, whole, OCLW__HOST);
    if (!keeps || !unified) {
        oclw__migration migration = {&block->mem,
                                     keeps ? 0u : CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED};
        oclw__command command;
        oclw__command_init(&command, user->queue, 0);
        if (keeps)
            oclw__command_describe(&command, "upload", oclw__reason_of(user),
                                   oclw__root_spec(root).size);
        oclw_status status = oclw__users_order(&root->host_users, &command, whole, !keeps);
        if (!status)
            status = oclw__submit(root, &command, oclw__enqueue_migration, &migration, "prepare");
        oclw__users_add(&block->users, command.use, oclw__everything, true);
        oclw__users_add(&root->host_users, command.use, whole, !keeps);
        OCLW__TRY(oclw__command_end(&command, status, NULL));
    }
    block->untouched = false;
    if (loaded) oclw__state_gain(root, whole, oclw__holder(block->device));
    return OCLW_OK;
}

/* For the quirk views_set_up_anew: uses a new block itself before any view of it is used, by
 * filling one byte. No command has written the block yet, so that byte is undefined. */
static oclw_status oclw__first_view(oclw__root *root, oclw__block *block, oclw__command *user) {
    static const unsigned char zero = 0;
    if (!block->pooled || block->users.last_write.queue || !block->device->quirks.views_set_up_anew)
        return OCLW_OK;
    OCLW__TRY(oclw__paint(root, oclw__extent_at(block->span.at.start, 1), block, user->queue, &zero,
                          "a sub-buffer"));
    return oclw__block_order(root, block, block->span.at, user, true);
}
