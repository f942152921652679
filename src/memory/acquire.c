/* -- Acquiring: making a root's bytes ready on a device or on the host ---------------------------
 *
 * Every use of memory comes through oclw__acquire or oclw__acquire_host, with the root locked. */

/* Large enough that its transfers matter. */
#define OCLW__LARGE OCLW__MIB

/* On an H100, making and releasing a wrap takes 190 microseconds, and transfers through it save 160
 * for each MiB and 2 for each call. A smaller array is copied until that has cost as much. */
#define OCLW__WRAP_AT_ONCE (OCLW__MIB * 3 / 4)
#define OCLW__WRAP_TRAFFIC (2 * OCLW__WRAP_AT_ONCE)
#define OCLW__CALL_TRAFFIC (OCLW__MIB / 16)

/* All that one command does to one root. */
typedef struct {
    oclw__root *root;
    bool reads, writes;
    bool keeps; /* some of the old bytes matter */
    size_t alignment;
} oclw__claim;

static oclw__claim oclw__claim_of(const oclw_buffer *buffer, oclw_access access) {
    oclw__root *root = buffer->root;
    oclw__claim claim = {root, access != OCLW_OVERWRITE, access != OCLW_READ,
                         access != OCLW_OVERWRITE || buffer->size < root->whole.size, 0};
    return claim;
}

static oclw_status oclw__claim_allowed(const oclw__claim *claim) {
    oclw__root *root = claim->root;
    if (claim->writes && oclw__root_constant(root))
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                          "cannot write " OCLW__ROOT ": it was wrapped as const",
                          OCLW__ROOT_ARGS(root));
    if (claim->reads) return oclw__root_readable(root);
    oclw__root_sweep(root);
    return OCLW_OK;
}

static oclw_status oclw__root_unlent(oclw__root *root) {
    if (!root->loans) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                      "cannot use " OCLW__ROOT ": its cl_mem is lent out; release it first",
                      OCLW__ROOT_ARGS(root));
}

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
    if (!status)
        status =
            oclw__submit(root, command, oclw__enqueue_transfer, &transfer, command->record.name);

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

/* Gives up the wrap. With a reason, what only it holds is brought home first. */
static oclw_status oclw__unwrap(oclw__root *root, const char *reason) {
    if (!root->wrap) return OCLW_OK;
    oclw__copy *copy = &root->copies[root->wrap->device->index];
    if (copy->valid) OCLW__TRY(oclw__download(root, reason));
    return oclw__copy_release(root, copy);
}

static bool oclw__may_wrap(const oclw__root *root, const oclw_device *device) {
    if (!root->host || root->unwrappable || root->kind == OCLW__ADOPTED) return false;
    if (root->rt->check || device->quirks.bad_wraps) return false;
    /* A driver would treat an image's padding, which may be other pixels, as its own. */
    if (root->image.size.dims && oclw__root_shape(root).size != root->whole.size) return false;
    /* Kernels run on the very bytes, and may load them with aligned instructions. */
    size_t alignment = OCLW__MAX(root->alignment, root->pixel_size);
    return !device->info->unified_memory ||
           ((uintptr_t)root->host & (OCLW__MAX(alignment, 1) - 1)) == 0;
}

/* An up-to-date copy is given up only for a write, and only if the host has the bytes too. */
static bool oclw__keeps_copy(const oclw__claim *claim, const oclw__copy *copy) {
    return claim->keeps && copy->valid && !(claim->writes && claim->root->host_valid);
}

/* Whether a device that could have the wrap, and has not, should take it now. */
static bool oclw__should_wrap(const oclw__claim *claim, oclw_device *device) {
    oclw__root *root = claim->root;
    size_t size = root->whole.size;
    bool wastes_copy = claim->keeps && root->copies[device->index].valid;
    if (!claim->writes && root->wrap) return false;
    if (oclw__keeps_copy(claim, &root->copies[device->index])) return false;
    /* Taking it would make the host wait, perhaps for a user event that it has yet to signal. */
    bool waits = root->wrap || (claim->keeps && !root->host_valid);
    if (waits && oclw__gated(device)) return false;
    if (oclw__host_pin(device, root->host, size)) return false;
    bool pays_at_once = device->info->unified_memory || size >= OCLW__WRAP_AT_ONCE;
    if (pays_at_once && (root->kind == OCLW__WRAPPED || !wastes_copy)) return true;
    return root->traffic >= OCLW__MAX(OCLW__WRAP_TRAFFIC, (uint64_t)size * 4);
}

/* Makes the device's block the wrap. If the driver refuses, as NVIDIA's does for read-only pages,
 * the root is copied from then on. */
static oclw_status oclw__wrap(oclw__root *root, oclw_device *device, const char *reason) {
    oclw__copy *copy = &root->copies[device->index];
    OCLW__TRY(oclw__download(root, reason));
    OCLW__TRY(oclw__unwrap(root, reason));
    cl_int error;
    oclw__shape shape = oclw__root_shape(root);
    cl_mem_flags access = oclw__root_constant(root) ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    cl_mem mem = oclw__mem_create(device, &shape, access | CL_MEM_USE_HOST_PTR, root->host, &error);
    root->unwrappable = error != CL_SUCCESS;
    if (error) return OCLW_OK;
    oclw__block *block = oclw__block_new(device, mem, OCLW__WRAP, &shape);
    if (!block) return oclw__failure();
    (void)oclw__copy_release(root, copy);
    root->wrap = copy->block = block;
    copy->valid = root->host_valid;
    return OCLW_OK;
}

static oclw__shape oclw__pooled_shape(const oclw__root *root, const oclw_device *device) {
    oclw__shape shape = oclw__root_shape(root);
    if (!root->image.size.dims) shape.size = oclw__pool_size(device, shape.size);
    return shape;
}

/* A block of the device's own memory, for a root or a part of it. */
static oclw_status oclw__allocate(oclw__root *root, oclw_device *device, oclw__shape shape,
                                  oclw__block **block) {
    *block = oclw__pool_take(device, &shape);
    if (*block) return OCLW_OK;
    cl_int error;
    cl_mem mem = oclw__mem_create(device, &shape, CL_MEM_READ_WRITE, NULL, &error);
    if (oclw__make_room(device, error))
        mem = oclw__mem_create(device, &shape, CL_MEM_READ_WRITE, NULL, &error);
    if (error) return OCLW__FAIL_CL(device, error, "allocate " OCLW__ROOT, OCLW__ROOT_ARGS(root));
    *block = oclw__block_new(device, mem, OCLW__POOLED, &shape);
    return *block ? OCLW_OK : oclw__failure();
}

static oclw_status oclw__fits(oclw__root *root, oclw_device *device) {
    if (root->image.size.dims) OCLW__TRY(oclw__image_supported(device, &root->image));
    if (oclw__root_shape(root).size <= device->info->max_allocation) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_LIMIT,
                      "cannot use " OCLW__ROOT " on %s: its largest allocation is %llu bytes; use "
                      "oclw_launch_parts",
                      OCLW__ROOT_ARGS(root), device->info->name,
                      (unsigned long long)device->info->max_allocation);
}

/* Whether the device is sure to keep the block that it has. */
static inline bool oclw__placed(const oclw__claim *claim, const oclw__copy *copy) {
    const oclw__root *root = claim->root;
    if (!copy->block || copy->block->untouched) return false;
    if (copy->block != root->wrap) return !root->host || oclw__keeps_copy(claim, copy);
    return !claim->alignment || !((uintptr_t)root->host & (claim->alignment - 1)) ||
           !copy->block->device->info->unified_memory;
}

/* Sees that the device has a block, and the best one. */
static oclw_status oclw__place(const oclw__claim *claim, oclw_device *device, const char *reason) {
    oclw__root *root = claim->root;
    oclw__copy *copy = &root->copies[device->index];
    bool has_wrap = copy->block && copy->block == root->wrap;
    if (oclw__placed(claim, copy)) return OCLW_OK;
    if (!copy->block || copy->block->untouched) OCLW__TRY(oclw__fits(root, device));
    if (!claim->keeps) reason = NULL;
    root->alignment = OCLW__MAX(root->alignment, claim->alignment);
    bool may_wrap = oclw__may_wrap(root, device);
    if (has_wrap && !may_wrap) OCLW__TRY(oclw__unwrap(root, reason));
    if (!has_wrap && may_wrap && oclw__should_wrap(claim, device))
        OCLW__TRY(oclw__wrap(root, device, reason));
    return copy->block
               ? OCLW_OK
               : oclw__allocate(root, device, oclw__pooled_shape(root, device), &copy->block);
}

typedef struct {
    const cl_mem *mem; /* NVIDIA's driver reads it when the command runs, so it must last */
    cl_mem_migration_flags flags;
} oclw__migration;

static cl_int oclw__enqueue_migration(const void *what, const oclw__call *call) {
    const oclw__migration *migration = (const oclw__migration *)what;
    return oclw__cl.EnqueueMigrateMemObjects(call->queue, 1, migration->mem, migration->flags,
                                             OCLW__CALL_TAIL(call));
}

static cl_int oclw__enqueue_map(const void *what, const oclw__call *call) {
    const oclw__root *root = (const oclw__root *)what;
    if (root->host_valid)
        return oclw__cl.EnqueueSVMUnmap(call->queue, root->host, OCLW__CALL_TAIL(call));
    return oclw__cl.EnqueueSVMMap(call->queue, call->blocking, CL_MAP_READ | CL_MAP_WRITE,
                                  root->host, root->whole.size, OCLW__CALL_TAIL(call));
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
    OCLW__TRY(oclw__rewrite(root, root->wrap, &command, oclw__enqueue_map, root, "map or unmap"));
    root->host_valid = !queue;
    root->copies[root->home->index].valid = queue != NULL;
    return OCLW_OK;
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

/* Acquires a whole buffer if that takes no transfer, wait or driver's call, and nothing is amiss.
 */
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
