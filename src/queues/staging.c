/* -- Staging: copies of small writes, which a queue keeps until it has sent them --------------- */

#define OCLW__MAX_STAGED (OCLW__MIB / 4)   /* for one write */
#define OCLW__STAGING_ROOM (8 * OCLW__MIB) /* for one queue */

/* The bytes follow it. */
typedef struct {
    oclw__link link; /* in queue->staged, newest first */
    uint64_t serial;
    size_t size;
} oclw__staged;

/* NULL if the write is to be made directly: the queue is idle, or there is no room. */
static oclw__staged *oclw__staged_new(oclw_queue *queue, const void *bytes, size_t size) {
    oclw__lock(&queue->lock);
    bool wanted = queue->in_order && queue->completed < queue->submitted &&
                  size <= OCLW__MAX_STAGED && queue->staged_bytes + size <= OCLW__STAGING_ROOM;
    oclw__unlock(&queue->lock);
    if (!wanted) return NULL;
    oclw__staged *staged =
        (oclw__staged *)oclw__alloc_raw(&queue->device->rt->heap, sizeof *staged + size);
    if (!staged) return NULL;
    staged->size = size;
    memcpy(staged + 1, bytes, size);
    return staged;
}

/* Frees the oldest copies, as far as their writes are done. The queue is locked. */
static void oclw__staged_prune(oclw_queue *queue) {
    for (oclw__staged *oldest; (oldest = (oclw__staged *)queue->staged.last) != NULL &&
                               oldest->serial <= queue->completed;) {
        oclw__list_remove(&queue->staged, &oldest->link);
        queue->staged_bytes -= oldest->size;
        oclw__free(&queue->device->rt->heap, oldest);
    }
}

/* Keeps a copy until its write, if there was one, is done. */
static void oclw__staged_keep(oclw__staged *staged, oclw_queue *queue, oclw__use write) {
    oclw__lock(&queue->lock);
    staged->serial = write.serial;
    oclw__list_add(&queue->staged, &staged->link);
    queue->staged_bytes += staged->size;
    oclw__staged_prune(queue);
    oclw__unlock(&queue->lock);
}
