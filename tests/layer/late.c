/* STRICT_LATE_READS: a non-blocking read goes to a staging block, and is copied to its target when
 * the host learns that it is complete, or when another command needs those bytes. */
#include "internal.h"

enum { MAX_PENDING = 256 };

typedef struct late_read {
    struct late_read *next;
    void *target;
    size_t size;
    cl_event event;
    tick at;
    bool deferred, awaited;
    unsigned owners; /* the list, and each thread that waits for it */
    char staging[];
} late_read;

static late_read *pending;
static size_t pending_count;

bool late_pending(void) { return pending != NULL; }

void *late_redirect(command *c, void *pointer, size_t size) {
    if (!options[STRICT_LATE_READS] || c->blocking || c->error || !pointer) return pointer;
    if (size > POISON_LIMIT || pending_count >= MAX_PENDING) return pointer;
    /* The layer may have to wait for the read, which must not hang on a user event. */
    vclock before = {0};
    command_predecessors(c, &before);
    bool gated = vclock_gated(&before);
    free(before.items);
    if (gated) return pointer;

    c->late = allocate(sizeof *c->late + size);
    c->late->target = pointer;
    c->late->size = size;
    return c->late->staging;
}

void late_submit(command *c) {
    c->late->at = c->at;
    c->late->event = c->event;
    /* With another thread on the queue, our order may not be the driver's; see late_close. */
    c->late->deferred = c->queue->callers == 1;
}

void late_close(command *c) {
    late_read *read = c->late;
    if (!c->error && read->deferred) {
        (void)driver.clRetainEvent(read->event);
        lock();
        read->owners = 1;
        read->next = pending;
        pending = read;
        pending_count++;
        unlock();
        late_land(); /* another thread may have finished the queue meanwhile */
        return;
    }
    if (!c->error && driver.clWaitForEvents(1, &read->event) == CL_SUCCESS)
        memcpy(read->target, read->staging, read->size);
    free(read);
}

static void let_go(late_read *read) {
    lock();
    bool last = --read->owners == 0;
    unlock();
    if (!last) return;
    (void)driver.clReleaseEvent(read->event);
    free(read);
}

/* Copies under the lock, so that no other thread returns from its own wait before the bytes land.
 */
static late_read *land_one(void) {
    lock();
    late_read **link = &pending;
    while (*link && !(*link)->awaited && !tick_done((*link)->at)) link = &(*link)->next;
    late_read *read = *link;
    if (read) {
        memcpy(read->target, read->staging, read->size);
        *link = read->next;
        pending_count--;
    }
    unlock();
    return read;
}

void late_land(void) {
    for (late_read *read = land_one(); read; read = land_one()) let_go(read);
}

static late_read *hold_one_within(const region *where) {
    lock();
    late_read *read = pending;
    for (; read; read = read->next) {
        region target = region_span((uintptr_t)read->target, read->size);
        if (regions_overlap(&target, where)) break;
    }
    if (read) read->owners++;
    unlock();
    return read;
}

void late_land_within(const region *where) {
    for (late_read *read = hold_one_within(where); read; read = hold_one_within(where)) {
        (void)driver.clWaitForEvents(1, &read->event);
        lock();
        read->awaited = true;
        unlock();
        let_go(read);
        late_land();
    }
}
