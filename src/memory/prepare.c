/* -- Preparing a block: SVM's maps, poison, and what drivers need before a first use ----------- */

typedef struct {
    const cl_mem *mem; /* NVIDIA's driver reads it when the command runs, so it must last */
    cl_mem_migration_flags flags;
} oclw__migration;

static cl_int oclw__enqueue_migration(const void *what, const oclw__call *call) {
    const oclw__migration *migration = (const oclw__migration *)what;
    return oclw__cl.EnqueueMigrateMemObjects(call->queue, 1, migration->mem, migration->flags,
                                             OCLW__CALL_TAIL(call));
}

/* Always with an event: PoCL 6 skips a map that has none, and then crashes in an unmap that has. */
static cl_int oclw__enqueue_map(const void *what, const oclw__call *call) {
    const oclw__root *root = (const oclw__root *)what;
    cl_event spare = NULL;
    oclw__call own = *call;
    if (!own.event) own.event = &spare;
    cl_int error;
    if (root->host_valid)
        error = oclw__cl.EnqueueSVMUnmap(own.queue, root->host, OCLW__CALL_TAIL(&own));
    else
        error = oclw__cl.EnqueueSVMMap(own.queue, own.blocking, CL_MAP_READ | CL_MAP_WRITE,
                                       root->host, root->whole.size, OCLW__CALL_TAIL(&own));
    if (spare) oclw__cl.ReleaseEvent(spare);
    return error;
}

/* Runs one command of the library's own that has a block to itself. */
static oclw_status oclw__rewrite(oclw__root *root, oclw__block *block, oclw__command *command,
                                 oclw__enqueue *enqueue, const void *what, const char *verb) {
    oclw_status status = oclw__block_order(root, block, command, true);
    if (!status) status = oclw__submit(root, command, enqueue, what, verb);
    oclw__block_use(root, block, command->use, true);
    return oclw__command_end(command, status, NULL);
}

/* Hands SVM over to a queue, or with none to the host. */
static oclw_status oclw__svm_hand_over(oclw__root *root, oclw_queue *queue) {
    if (root->host_valid == !queue) return OCLW_OK;
    oclw__command command = OCLW__ZERO;
    command.queue = queue;
    command.downloads = !queue;
    if (!queue) OCLW__TRY(oclw__fetch_command(root->wrap, &command));
    oclw_status status =
        oclw__rewrite(root, root->wrap, &command, oclw__enqueue_map, root, "map or unmap");
    if (status && !command.pieces) return status;
    if (status) root->spoiled = true; /* It was accepted, and may or may not have run. */
    root->host_valid = !queue;
    root->copies[root->home->index].valid = queue != NULL;
    return status;
}

/* Comes before clSVMFree, as Intel's runtime and PoCL 7.1 never free what is still mapped. */
static oclw_status oclw__svm_unmap(oclw__root *root) {
    if (root->kind != OCLW__SHARED || !root->host_valid) return OCLW_OK;
    oclw__command unhindered = OCLW__ZERO;
    OCLW__TRY(oclw__fetch_command(root->wrap, &unhindered));
    return oclw__svm_hand_over(root, unhindered.queue);
}

/* Fills a buffer with ones, which read as NaN or -1, in a block or with none on the host. */
static oclw_status oclw__poison(oclw_buffer *buffer, oclw__block *block, oclw_queue *queue) {
    cl_channel_type type = block ? buffer->root->image.format.image_channel_data_type : 0;
    cl_uint4 ones = oclw__color_of_ones(type);
    oclw__transfer fill = oclw__transfer_whole(buffer);
    fill.pattern = &ones;
    fill.pattern_size = 1;
    if (!block) {
        oclw__transfer_on_host(&fill);
        return OCLW_OK;
    }
    oclw__command command = OCLW__ZERO;
    command.queue = queue;
    fill.to.mem = block->mem;
    return oclw__rewrite(buffer->root, block, &command, oclw__enqueue_transfer, &fill, "poison");
}

/* A driver uploads a new wrap at its first use. This spares that upload where the bytes do not
 * matter, and otherwise makes it now: left to itself, NVIDIA's uploads each sub-buffer anew, over
 * what earlier ones have written. */
static oclw_status oclw__first_touch(oclw__root *root, oclw__copy *copy,
                                     const oclw__command *user) {
    oclw__block *block = copy->block;
    if (copy->valid && block->device->info->unified_memory) return OCLW_OK;
    oclw__migration migration = {&block->mem, 0};
    oclw__command command = OCLW__ZERO;
    command.queue = user->queue;
    if (copy->valid) {
        oclw__transfer upload = oclw__transfer_whole(&root->whole);
        upload.to.buffer = &root->whole;
        oclw__transfer_describe(&upload, &command, oclw__reason_of(user));
    } else {
        migration.flags = CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    }
    oclw_status status = oclw__users_order(&root->host_users, &command, !copy->valid);
    if (!status)
        status = oclw__submit(root, &command, oclw__enqueue_migration, &migration, "prepare");
    oclw__users_add(&block->users, command.use, true);
    oclw__users_add(&root->host_users, command.use, !copy->valid);
    return oclw__command_end(&command, status, NULL);
}

/* A new object of the device's own is no different: NVIDIA's sets it up anew for each sub-buffer
 * until a command has used it whole. Its bytes are undefined, so one of them may be filled. */
static oclw_status oclw__first_view(oclw__root *root, oclw__block *block, oclw__command *user) {
    static const unsigned char zero = 0;
    if (block->kind != OCLW__POOLED || block->users.writer.queue ||
        block->device->info->unified_memory)
        return OCLW_OK;
    oclw__transfer fill = oclw__transfer_whole(&root->whole);
    fill.region[0] = fill.row_size = fill.pattern_size = 1;
    fill.pattern = &zero;
    fill.to.mem = block->mem;
    oclw__command command = OCLW__ZERO;
    command.queue = user->queue;
    OCLW__TRY(oclw__rewrite(root, block, &command, oclw__enqueue_transfer, &fill, "prepare"));
    return oclw__block_order(root, block, user, true);
}
