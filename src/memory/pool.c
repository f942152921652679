/* -- The pool of freed blocks ---------------------------------------------------------------------
 *
 * A launch on a new buffer costs 16 times as much as one on a used buffer. A block keeps its last
 * users through the pool, so it can be handed out while they still run. */

/* Searching this many takes far less time than one allocation by the driver. */
#define OCLW__MAX_POOLED 1024

static uint64_t oclw__pool_limit(const oclw_device *device) {
    if (device->rt->check) return 0;
    if (device->rt->pool_limit) return device->rt->pool_limit;
    cl_ulong memory = device->info->global_memory;
    return device->info->unified_memory ? OCLW__MIN(memory / 8, 1024 * OCLW__MIB) : memory / 4;
}

/* Rounds up by less than an eighth, so that nearby sizes share blocks. */
static size_t oclw__pool_size(const oclw_device *device, size_t size) {
    if (device->quirks.checks_bounds) return size;
    size_t step = 256;
    while (step <= size / 16) step *= 2;
    size_t rounded = (size + step - 1) / step * step;
    uint64_t limit = OCLW__MIN(oclw__pool_limit(device), device->info->max_allocation);
    return rounded >= size && rounded <= limit ? rounded : size;
}

/* The device is locked. */
static void oclw__pool_remove(oclw__block *block) {
    oclw__list_remove(&block->device->pool, &block->link);
    block->device->pool_bytes -= block->shape.size;
    block->device->pool_count--;
}

/* A last user may be waiting for a user event, which must not hold up an unrelated buffer. */
static oclw__block *oclw__pool_take(oclw_device *device, const oclw__shape *shape) {
    oclw__block *found = NULL;
    bool gated = oclw__gated(device->rt);
    oclw__lock(&device->lock);
    OCLW__EACH (oclw__block, block, device->pool) {
        if (memcmp(&block->shape, shape, sizeof *shape) != 0) continue;
        if (gated && !oclw__users_done(&block->users)) continue;
        oclw__pool_remove(found = block);
        break;
    }
    oclw__unlock(&device->lock);
    return found;
}

/* One that cannot go yet is tried again with the next change to the pool. */
static void oclw__block_destroy(oclw__block *block) {
    oclw_device *device = block->device;
    bool is_image = block->shape.pixels[0] != 0;
    bool in_use = is_image && device->quirks.images_race && !oclw__block_rest(block);
    if (in_use || !oclw__views_release(block)) {
        oclw__lock(&device->lock);
        oclw__list_add(&device->doomed, &block->link);
        oclw__unlock(&device->lock);
        return;
    }
    oclw__mem_release(device, block->mem, is_image);
    oclw__free(&device->rt->heap, block->views);
    oclw__free(&device->rt->heap, block);
}

/* Adds a block, or none, and releases the oldest ones until the rest fit in `limit`. */
static void oclw__pool_update(oclw_device *device, oclw__block *added, uint64_t limit) {
    oclw__lock(&device->lock);
    oclw__list evicted = device->doomed;
    device->doomed.first = device->doomed.last = NULL;
    if (added) {
        oclw__list_add(&device->pool, &added->link);
        device->pool_bytes += added->shape.size;
        device->pool_count++;
    }
    while (device->pool.last &&
           (device->pool_bytes > limit || device->pool_count > OCLW__MAX_POOLED)) {
        oclw__block *oldest = (oclw__block *)device->pool.last;
        oclw__pool_remove(oldest);
        oclw__list_add(&evicted, &oldest->link);
    }
    oclw__unlock(&device->lock);
    for (oclw__link *link = evicted.first, *next; link; link = next) {
        next = link->next;
        oclw__block_destroy((oclw__block *)link);
    }
}

/* Gives up a block. Those that are not worth keeping are released. */
static void oclw__pool_give(oclw__block *block) {
    uint64_t limit = oclw__pool_limit(block->device);
    if (block->kind == OCLW__POOLED && block->shape.size <= limit)
        oclw__pool_update(block->device, block, limit);
    else
        oclw__block_destroy(block);
}

/* If the error says that the device is full, frees what can be, and asks for one more try. Drivers
 * allocate at creation or at the first use, so either can fail. */
static bool oclw__make_room(oclw_device *device, cl_int error) {
    if (error != CL_MEM_OBJECT_ALLOCATION_FAILURE && error != CL_OUT_OF_RESOURCES) return false;
    oclw__pool_update(device, NULL, 0);
    /* Released memory is free only once its last command is done. */
    return oclw__gated(device->rt) || !oclw__each_queue(device, oclw__queue_wait);
}

static cl_int oclw__submit_with_room(oclw__command *command, oclw__enqueue *enqueue,
                                     const void *what) {
    cl_int error = oclw__command_submit(command, enqueue, what);
    if (!oclw__make_room(command->queue->device, error)) return error;
    return oclw__command_submit(command, enqueue, what);
}
