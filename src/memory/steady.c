/* -- Steady launches: those that find their memory as the last ones left it -----------------------
 *
 * In a loop, a launch has nothing to move, wait for or check. So once two operations in a row
 * have used a root on one queue, the root becomes resident there:
 *
 *   - All of it has one block on that device, and every user of that block is on that queue.
 *   - It has no marks, and is neither lent, mapped nor shared with OpenGL.
 *   - The queue's lock guards it, in place of its own.
 *
 * A launch whose roots are all resident takes that one lock, tests one number for each, and leaves
 * its serial there. Any kernel may do so, with the buffers in any order. Everything else, but for
 * making and freeing a slice, locks a root with oclw__root_lock, which ends the residence. So no
 * other code has to say what it has changed, and a launch that is turned away simply runs as an
 * operation.
 *
 *     if (oclw__steady_begin(queue, &work)) {
 *         error = one clEnqueue call on queue->handle, with no wait list and no event
 *         oclw__steady_end(queue, &work, error == CL_SUCCESS);
 *     }
 */

/* A launch, as this file sees it. */
typedef struct {
    const char *name;
    size_t items;
    oclw__slots *slots;
    oclw__need *needs;
    size_t need_count;
    oclw__results results; /* from oclw__steady_begin */
    bool changed;          /* an argument, or a need's *mem or offset, may differ from last time */
} oclw__work;

/* A launch of fewer work-items is not worth a fence, whatever it writes; see results.c. */
#define OCLW__HEAVY_ITEMS 65536

/* Whether all roots of an operation that has just been committed can become resident. If so, it
 * fills in their residences, all but the queue. */
static bool oclw__residence_prepare(const oclw__operation *op) {
    const oclw_queue *queue = op->command.queue;
    size_t holder = oclw__holder(queue->device);
    if (!queue->plain || op->command.calls > 1) return false;
    OCLW__EACH_CLAIM (claim, op) {
        oclw__root *root = claim->root;
        oclw__extent whole = oclw__extent_of(&root->whole);
        oclw__block *block = oclw__block_over(root, queue->device, whole);
        if (!block || root->mark_count || !oclw__users_precede(&block->users, queue) ||
            (block == root->wrap && !oclw__users_precede(&root->host_users, queue)))
            return false;
        OCLW_ASSERT(!block->untouched && !block->lead && !root->loans && !root->mapped);

        oclw__residence *residence = &root->residence;
        residence->block = block;
        /* A kernel on the host's very bytes can count only on the lowest bit of their address. */
        uintptr_t address = (uintptr_t)root->host;
        bool in_place = block == root->wrap && queue->device->info->unified_memory;
        residence->alignment = in_place ? address & (~address + 1) : SIZE_MAX;
        residence->allows[0] = root->whole.opens && oclw__state_has(root, whole, holder);
        residence->allows[1] = residence->allows[0] && oclw__state_has_alone(root, whole, holder);
        memset(residence->last, 0, sizeof residence->last);
        residence->last[0].at.start = residence->last[1].at.start = UINTPTR_MAX;
    }
    /* A steady launch cannot prune or grow a list of pending writes. */
    OCLW__EACH_NEED (need, op)
        if (need->claim.writes && need->buffer->is_slice &&
            !oclw__writes_reserve(need->claim.root, op->need_count))
            return false;
    return true;
}

/* Whether a slice of a resident root is ready as it is. If so, the need is filled in. */
static bool oclw__steady_slice(oclw__need *need, size_t need_count) {
    const oclw__claim *claim = &need->claim;
    const oclw__root *root = claim->root;
    oclw_buffer *slice = need->buffer;
    oclw__block *block = need->block = root->residence.block;
    size_t holder = oclw__holder(block->device);
    bool valid = root->residence.allows[claim->writes];
    if (!valid && claim->writes) valid = oclw__state_has_alone(root, claim->at, holder);
    if (!valid && !claim->writes) valid = oclw__state_has(root, claim->at, holder);
    if (!valid || !slice->opens) return false;
    if (claim->writes && root->write_count + need_count > root->write_capacity) return false;
    need->offset = slice->offset;
    if (!oclw__need_takes_block(need)) return false;
    if (!need->overlay) return true;
    return (need_count > 1 || !block->device->quirks.lone_overlays_crash) &&
           oclw__overlay_find(block, slice->image, &slice->overlay_hint, need->mem);
}

/* Whether the launch is steady. If so, each need has its *mem and its offset, and the queue stays
 * locked until oclw__steady_end. It never waits for a device, and reports no failure. */
OCLW__INLINE bool oclw__steady_begin(oclw_queue *queue, oclw__work *work) {
    oclw__need *need = work->needs, *end = need + work->need_count;
    /* Most launches that will be turned away can be spared the lock. */
    if (!queue->plain ||
        (need < end && !oclw__atomic_get(&need->claim.root->residence.queue_number)))
        return false;
    long losses = oclw__atomic_get(&queue->device->rt->losses);
    long epoch = oclw__atomic_get(&work->slots->epoch);
    oclw__lock(&queue->lock);
    for (; need < end; need++) {
        oclw__root *root = need->claim.root;
        oclw__residence *residence = &root->residence;
        if (oclw__atomic_get(&residence->queue_number) != queue->number || root->swept != losses ||
            residence->block->born > epoch || need->claim.alignment > residence->alignment)
            break;
        bool is_slice = need->buffer->is_slice;
        if (is_slice || *need->mem != residence->block->mem) {
            *need->mem = residence->block->mem;
            need->offset = 0;
            work->changed = true;
        }
        if (is_slice ? !oclw__steady_slice(need, work->need_count)
                     : !residence->allows[need->claim.writes])
            break;
    }
    bool steady = need == end && !oclw__fence_due(queue) && !oclw__queue_gated(queue);
    bool heavy = work->items >= OCLW__HEAVY_ITEMS;
    work->results.used = work->results.added = 0;
    if (steady && (heavy || queue->results)) {
        work->results = oclw__results_count(queue, work->needs, work->need_count, heavy);
        steady = queue->results <= work->results.used; /* or the others need a fence first */
    }
    if (steady && oclw__sender_note(queue)) return true;
    oclw__unlock(&queue->lock);
    return false;
}

/* Records the launch, if the driver has `accepted` it, and unlocks the queue. */
OCLW__INLINE void oclw__steady_end(oclw_queue *queue, const oclw__work *work, bool accepted) {
    if (accepted) {
        oclw__use use = {queue, ++queue->submitted};
        OCLW__EACH_NEED (need, work) {
            const oclw__claim *claim = &need->claim;
            oclw__residence *residence = &claim->root->residence;
            residence->last[claim->writes].serial = use.serial;
            oclw__extent *at = &residence->last[claim->writes].at;
            *at = need->buffer->is_slice ? oclw__hull(*at, claim->at) : claim->at;
            if (claim->writes) oclw__writes_note(claim->root, claim->at, use);
        }
        queue->results = work->results.used + work->results.added;
        if (queue->results)
            oclw__results_note(work->needs, work->need_count, work->items >= OCLW__HEAVY_ITEMS,
                               use);
        oclw__forecast_add(&queue->forecast, work->name, work->items);
        if (!queue->device->quirks.runs_unflushed) (void)oclw__flush(queue->device, queue->handle);
    }
    oclw__unlock(&queue->lock);
}

/* Makes the operation for a launch that is not steady. `claims` has room for one for each need. */
static inline void oclw__operation_of(oclw__operation *op, const oclw__work *work,
                                      oclw__claim *claims) {
    oclw__operation_init(op, work->needs, claims, 0);
    op->need_count = work->need_count;
    op->slots = work->slots;
    op->heavy = work->items >= OCLW__HEAVY_ITEMS;
    op->command.size = work->items;
    op->command.record.kind = OCLW_PROFILE_KERNEL;
    op->command.record.name = work->name;
}
