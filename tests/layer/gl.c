/* Sharing with OpenGL, which no driver here has: an ordinary object stands in for a shared one, and
 * a marker for each hand-over. */
#include "internal.h"

void api_share_with_gl(cl_mem handle, int shared) {
    lock();
    memory *self = object_find(MEM, handle);
    if (self) self->gl_shared = shared;
    unlock();
}

cl_int layer_clGetGLObjectInfo(cl_mem handle, cl_gl_object_type *type, cl_GLuint *name) {
    cl_int error = enter(FN_clGetGLObjectInfo);
    lock();
    const memory *self = object_find(MEM, handle);
    if (!error && !(self && self->gl_shared)) error = CL_INVALID_GL_OBJECT;
    unlock();
    if (!error && type) *type = CL_GL_OBJECT_BUFFER;
    if (!error && name) *name = 1;
    return error;
}

/* A hand-over counts as a read, so it races with a write that it is not ordered with. */
static cl_int hand_over(command *c, cl_uint count, const cl_mem *list, bool acquires) {
    command_open(c);
    memory *target = count == 1 ? command_memory(c, *list) : NULL;
    bool valid = target && target->gl_shared && target->gl_acquired != acquires;
    if (valid) {
        target->gl_acquired = true;
        use_memory(c, target, region_span(0, target->size), false);
        target->gl_acquired = !acquires;
    } else {
        command_refuse(c, CL_INVALID_GL_OBJECT);
    }
    if (!acquires && imitated->gl_release_waits && !c->error) {
        c->blocking = !vclock_gated(&c->queue->all); /* A test would never come back from that. */
        if (!c->blocking)
            report(STRICT_DEADLOCK, c->called, "waits for a queue that a user event holds");
    }
    if (command_admit(c)) c->error = command_stand_in(c);
    cl_int error = command_close(c);
    if (error || !valid) return error;
    lock();
    target->gl_acquired = acquires;
    counters[STRICT_LIVE_GL_ACQUIRED] += acquires ? 1 : -1;
    unlock();
    return CL_SUCCESS;
}

cl_int layer_clEnqueueAcquireGLObjects(cl_command_queue q, cl_uint count, const cl_mem *list,
                                       EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueAcquireGLObjects, false);
    return hand_over(&c, count, list, true);
}

cl_int layer_clEnqueueReleaseGLObjects(cl_command_queue q, cl_uint count, const cl_mem *list,
                                       EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueReleaseGLObjects, false);
    return hand_over(&c, count, list, false);
}
