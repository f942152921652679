/* The path that every enqueue takes. A blocking command goes to the driver as a non-blocking one
 * and a wait, so that it is on record, for other threads, while it blocks. */
#include "internal.h"

enum { MAX_LANES = 64 };

void command_refuse(command *c, cl_int error) {
    if (!c->error) c->error = error;
}

static void check_wait(command *c, cl_event handle) {
    const event_record *awaited = object_require(EVENT, handle, c->called);
    if (!awaited) {
        command_refuse(c, CL_INVALID_EVENT_WAIT_LIST);
    } else if (awaited->base.context != c->queue->base.context) {
        report(STRICT_FOREIGN_EVENT, c->called, "waits on an event of another context");
        command_refuse(c, CL_INVALID_CONTEXT);
    } else if (awaited->queue && awaited->queue != c->queue && !tick_done(awaited->at) &&
               awaited->position > awaited->queue->flushed) {
        report(STRICT_UNFLUSHED_WAIT, c->called, "waits on an event of an unflushed queue");
    }
    if (awaited && awaited->queue && awaited->queue->crash_epoch == epoch)
        c->queue->crash_epoch = epoch;
}

void command_open(command *c) {
    cl_int fault = enter(c->called);
    lock();
    c->queue = object_link(object_require(QUEUE, c->handle, c->called));
    if (c->queue) c->queue->callers++;
    if (!c->queue || !c->waits != !c->wait_list) {
        c->error = c->queue ? CL_INVALID_EVENT_WAIT_LIST : CL_INVALID_COMMAND_QUEUE;
        return;
    }
    for (cl_uint i = 0; i < c->waits; i++) check_wait(c, c->wait_list[i]);
    if (c->error) return;

    bool crashed =
        c->blocking ? queue_take_crash(c->queue) : c->queue->base.context->crash_epoch == epoch;
    if (crashed) fault = STRICT_KERNEL_FAULT;
    *(c->blocking ? &c->verdict : &c->error) = fault;
}

memory *command_memory(command *c, cl_mem handle) {
    memory *found = object_require(MEM, handle, c->called);
    if (!found) command_refuse(c, CL_INVALID_MEM_OBJECT);
    return found;
}

void use_memory(command *c, memory *target, region where, bool writes) {
    if (!target || c->error) return;
    if (target->base.context != c->queue->base.context) {
        command_refuse(c, CL_INVALID_CONTEXT);
        return;
    }
    if (target->root->gl_shared && !target->root->gl_acquired) {
        command_refuse(c, CL_INVALID_GL_OBJECT);
        return;
    }
    where.start += target->offset;
    APPEND(c->uses, ((use){object_link(target), where, writes}));
}

void use_host(command *c, const void *pointer, region where, bool writes) {
    where.start += (uintptr_t)pointer;
    APPEND(c->uses, ((use){NULL, where, writes}));
}

void command_moves(command *c, strict_counter traffic, size_t bytes) {
    c->traffic = traffic;
    c->bytes = bytes;
}

static void allocate_lazily(command *c) {
    for (size_t i = 0; i < c->uses.count && !c->error; i++) {
        memory *root = c->uses.items[i].target ? c->uses.items[i].target->root : NULL;
        if (!root || root->charged) continue;
        if (memory_fits(root->device_bytes))
            memory_charge(root);
        else
            c->error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
}

cl_event *command_event(command *c) {
    return c->event_ret || c->blocking || c->late ? &c->event : NULL;
}

cl_int command_stand_in(command *c) {
    return driver.clEnqueueMarkerWithWaitList(c->handle, DRIVER_EVENTS(c));
}

bool command_admit(command *c) {
    if (!c->verdict) allocate_lazily(c);
    bool any_late = late_pending();
    unlock();
    if (c->error) return false;
    if (c->verdict) {
        c->error = command_stand_in(c);
        return false;
    }
    for (size_t i = 0; any_late && i < c->uses.count; i++)
        if (!c->uses.items[i].target) late_land_within(&c->uses.items[i].where);
    return true;
}

void command_predecessors(const command *c, vclock *clock) {
    vclock_join(clock, c->follows_all ? &c->queue->all : &c->queue->barrier);
    for (cl_uint i = 0; i < c->waits; i++) {
        const event_record *awaited = object_find(EVENT, c->wait_list[i]);
        if (awaited) vclock_join(clock, &awaited->after);
    }
}

/* Continues a lane that the command follows. Past the cap it shares one, which can hide a race. */
static size_t choose_lane(queue *q, const vclock *after) {
    for (size_t i = 0; i < q->lanes.count; i++)
        if (vclock_has(after, lane_last(q->lanes.items[i]))) return q->lanes.items[i];
    if (q->lanes.count == MAX_LANES) return q->lanes.items[q->enqueued % MAX_LANES];
    size_t fresh = lane_take(false);
    APPEND(q->lanes, fresh);
    return fresh;
}

static void record_use(const command *c, const use *touched) {
    footprint print = {touched->where, touched->writes, c->called, c->at};
    memory *root = touched->target ? touched->target->root : NULL;
    races_check(root ? &root->past : NULL, &print, &c->after);
    if (!root) return;

    if (root->overlaps)
        report(STRICT_OVERLAPPING_WRAPS, c->called,
               "uses the wrap of array %p while another wrap overlaps it", (void *)root->array);
    bool maps_svm = c->called == FN_clEnqueueSVMMap || c->called == FN_clEnqueueSVMUnmap;
    if (root->mappings.count && root->base.kind == SVM && !maps_svm &&
        !(root->flags & CL_MEM_SVM_FINE_GRAIN_BUFFER))
        report(STRICT_SVM_MAPPED, c->called, "uses SVM %p while it is mapped", root->base.handle);

    bool discards_all = c->discards && touched->target->size == root->size;
    if (discards_all && root->upload_epoch == epoch)
        counters[STRICT_BYTES_TO_DEVICE] -= root->device_bytes;
    root->upload_epoch = 0;
}

static void record(command *c) {
    queue *q = c->queue;
    command_predecessors(c, &c->after);
    c->at = lane_advance(choose_lane(q, &c->after));
    vclock_add(&c->after, c->at);
    vclock_join(&q->all, &c->after);
    if (q->in_order || c->is_barrier) vclock_join(&q->barrier, &c->after);
    c->position = ++q->enqueued;
    counters[STRICT_UNFLUSHED]++;
    if (c->blocking) queue_mark_flushed(q, c->position);
    if (c->verdict) return;

    cost_transfer(c);
    for (size_t i = 0; i < c->uses.count; i++) record_use(c, &c->uses.items[i]);
    if (c->late) late_submit(c);
}

static void hand_out_event(command *c) {
    event_record *given = event_add(c->event, c->queue);
    given->queue = c->queue;
    given->at = c->at;
    given->position = c->position;
    given->crashed = c->crashes;
    given->duration = c->duration;
    vclock_join(&given->after, &c->after);
    counters[STRICT_EVENTS_REQUESTED]++;
    *c->event_ret = c->event;
    c->event = NULL;
}

cl_int command_close(command *c) {
    lock();
    if (!c->error) record(c);
    if (c->queue) c->queue->callers--;
    unlock();
    if (!c->error && c->blocking) {
        c->error = driver.clWaitForEvents(1, &c->event);
        if (wait_ended(c->error)) host_synchronise(&c->after);
    }
    if (c->verdict) c->error = c->verdict;
    if (c->late) late_close(c);

    lock();
    if (!c->error && c->event_ret) hand_out_event(c);
    for (size_t i = 0; i < c->uses.count; i++) object_unlink(c->uses.items[i].target);
    object_unlink(c->queue);
    unlock();
    if (c->event) (void)driver.clReleaseEvent(c->event);
    free(c->uses.items);
    free(c->after.items);
    return c->error;
}
