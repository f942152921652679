/* -- The pool of freed blocks ---------------------------------------------------------------------
 *
 * A launch on a new buffer costs 16 times as much as one on a used buffer. A block keeps its last
 * users through the pool, so it can be handed out while they still run. */

/* Searching this many takes far less time than one allocation by the driver. */
#define OCLW__MAX_POOLED 1024
/* The pool keeps at most this multiple of the peak use, or the floor if that is more. That is room
 * for a temporary that keeps doubling, whose blocks add up to twice the largest. */
#define OCLW__POOL_MULTIPLE 3
#define OCLW__POOL_FLOOR (16 * OCLW__MIB)

/* A `limit` of 0 asks for the default. */
static void oclw__pool_open(oclw_device *device, uint64_t limit) {
    cl_ulong memory = device->info->global_memory;
    if (!limit)
        limit = device->info->unified_memory ? OCLW__MIN(memory / 8, 1024 * OCLW__MIB) : memory / 4;
    device->pool_limit = limit;
}

/* Rounds up by less than an eighth, so that nearby sizes share blocks. */
static size_t oclw__pool_size(const oclw_device *device, size_t size) {
    if (!oclw__may_oversize(device)) return size;
    size_t step = 256;
    while (step <= size / 256) step *= 16;
    while (step <= size / 16) step *= 2;
    size_t rounded = (size + step - 1) & ~(step - 1);
    uint64_t limit = OCLW__MIN(device->pool_limit, device->info->max_allocation);
    return rounded >= size && rounded <= limit ? rounded : size;
}

/* The device is locked. */
static void oclw__pool_remove(oclw__block *block) {
    oclw__list_remove(&block->device->pool, &block->link);
    block->device->pool_bytes -= block->spec.size;
    block->device->pool_count--;
}

/* A buffer makes do with a block of up to twice its size, so that a few blocks serve temporaries of
 * many sizes. But the waste must be small beside the device's memory, and a buffer that fits
 * constant memory needs a block that fits too. */
static bool oclw__block_serves(const oclw__block *block, const oclw__spec *spec) {
    const oclw_device *device = block->device;
    size_t size = spec->size, held = block->spec.size;
    if (held == size) return oclw__same_spec(&block->spec, spec);
    return held > size && held - size <= OCLW__MIN(size, device->info->global_memory / 256) &&
           !spec->type && !block->spec.type && oclw__may_oversize(device) &&
           (size > device->info->constant_memory || held <= device->info->constant_memory);
}

/* Takes the smallest block that serves, or returns NULL. A block whose users still run will do,
 * with two exceptions. If they are gated, they would hold the new buffer behind a user event.
 * With `host_waits`, the host would block on them; it does so only if several such blocks are busy,
 * to keep a loop from allocating without end. The device is locked. */
static oclw__block *oclw__pool_take(oclw_device *device, const oclw__spec *spec, bool host_waits) {
    oclw__block *found = NULL, *oldest_busy = NULL;
    size_t busy = 0;
    OCLW__EACH (oclw__block, block, device->pool) {
        if (!oclw__block_serves(block, spec) || oclw__users_gated(&block->users)) continue;
        if (host_waits && !oclw__users_done(&block->users)) {
            oldest_busy = block;
            busy++;
        } else if (!found || block->spec.size < found->spec.size) {
            found = block;
        }
        if (found && found->spec.size == spec->size) break;
    }
    if (!found && busy > 1) found = oldest_busy;
    if (found) oclw__pool_remove(found);
    return found;
}

/* Releases a block. If that is not safe yet, it goes on device->doomed, and the next
 * oclw__pool_update tries again. */
static void oclw__block_destroy(oclw__block *block) {
    oclw_device *device = block->device;
    if (!oclw__release_is_safe(block, true)) {
        oclw__lock(&device->lock);
        oclw__list_add(&device->doomed, &block->link);
        oclw__unlock(&device->lock);
        return;
    }
    oclw__views_release(block);
    oclw__mem_release(device, block->mem, block->born, block->spec.type != 0);
    oclw__free(&device->rt->heap, block->overlays);
    oclw__users_clear(&block->users, device->rt);
    oclw__free(&device->rt->heap, block->views);
    oclw__free(&device->rt->heap, block);
}

/* Adds a block, or none, and releases the oldest ones until the rest fit in `limit`, and in a small
 * multiple of what has ever been in use at once. */
static void oclw__pool_update(oclw_device *device, oclw__block *added, uint64_t limit) {
    oclw__lock(&device->lock);
    oclw__list evicted = device->doomed;
    device->doomed.first = device->doomed.last = NULL;
    if (added) device->used_bytes -= added->spec.size;
    if (added && added->spec.size > limit) {
        oclw__list_add(&evicted, &added->link);
    } else if (added) {
        oclw__list_add(&device->pool, &added->link);
        device->pool_bytes += added->spec.size;
        device->pool_count++;
    }
    limit = OCLW__MIN(limit, OCLW__MAX(OCLW__POOL_MULTIPLE * device->peak_bytes, OCLW__POOL_FLOOR));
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

/* Gives up a block. The device's own memory goes to the pool; a wrap or adopted object is
 * released. */
static void oclw__pool_give(oclw__block *block) {
    if (block->pooled)
        oclw__pool_update(block->device, block, block->device->pool_limit);
    else
        oclw__block_destroy(block);
}

/* Gives up a scratch block, which this command has used. */
static void oclw__pool_give_after(oclw__block *block, oclw__use use) {
    oclw__users_add(&block->users, use, oclw__everything, true);
    oclw__pool_give(block);
}

/* If the error says that the device is full, frees what it can, and returns true for one more try.
 * Drivers allocate at creation or at the first use, so either can fail. */
static bool oclw__make_room(oclw_device *device, cl_int error) {
    if (error != CL_MEM_OBJECT_ALLOCATION_FAILURE && error != CL_OUT_OF_RESOURCES) return false;
    oclw__pool_update(device, NULL, 0);
    /* Released memory is free only once its last command is done. */
    oclw__list queues = oclw__queues_of(device);
    OCLW__EACH (oclw_queue, queue, queues)
        if (!oclw__queue_gated(queue) && oclw__queue_wait(queue)) return false;
    return true;
}

static cl_int oclw__submit_with_room(oclw__command *command, oclw__enqueue *enqueue,
                                     const void *what) {
    cl_int error = oclw__command_submit(command, enqueue, what);
    if (!oclw__make_room(command->queue->device, error)) return error;
    return oclw__command_submit(command, enqueue, what);
}

/* A block of the device's own memory for this command: from the pool, or else new. Its offsets
 * count from 0, until it is given a place in a root. */
static cl_int oclw__pool_get(const oclw__command *command, const oclw__spec *spec,
                             oclw__block **block) {
    oclw_device *device = command->queue->device;
    oclw__lock(&device->lock);
    *block = oclw__pool_take(device, spec, (command->options & OCLW__HOST_WAITS) != 0);
    if (!*block) {
        oclw__unlock(&device->lock);
        cl_int error;
        cl_mem mem = oclw__mem_create(device, spec, CL_MEM_READ_WRITE, NULL, &error);
        if (oclw__make_room(device, error))
            mem = oclw__mem_create(device, spec, CL_MEM_READ_WRITE, NULL, &error);
        if (error) return error;
        *block = oclw__block_new(device, mem, spec);
        if (!*block) return OCLW__REPORTED;
        (*block)->pooled = true;
        oclw__lock(&device->lock);
    }
    device->used_bytes += (*block)->spec.size;
    device->peak_bytes = OCLW__MAX(device->peak_bytes, device->used_bytes);
    oclw__unlock(&device->lock);
    (*block)->span.at.start = (*block)->lead = 0;
    return CL_SUCCESS;
}

OCLW_API oclw_pool_info oclw_pool_query(oclw_device *device) {
    oclw_pool_info info = OCLW__ZERO;
    if (OCLW__ENTER(device)) return info;
    oclw__lock(&device->lock);
    info.used = device->used_bytes;
    info.peak = device->peak_bytes;
    info.kept = device->pool_bytes;
    oclw__unlock(&device->lock);
    return info;
}

OCLW_API oclw_status oclw_pool_trim(oclw_device *device, uint64_t keep) {
    OCLW__TRY(OCLW__ENTER(device));
    oclw__pool_update(device, NULL, keep);
    return OCLW_OK;
}
