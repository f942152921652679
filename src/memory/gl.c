/* -- Objects shared with OpenGL: acquired before each command on them, and released after ---------
 *
 * Both calls count as part of that command, so its event and its place among the block's
 * users cover them. Of such an object, root->gl is set. The rest of the layer has these hooks,
 * which do nothing for any other:
 *
 *     oclw__gl_adopt                       finds out whether an adopted object is one
 *     oclw__gl_may_alias                   two of them may stand for the same bytes
 *     oclw__gl_renew                       before each claim: OpenGL may have written it
 *     oclw__gl_submit                      around a call of oclw's own
 *     oclw__gl_acquire, oclw__gl_release   around an operation */

typedef struct {
    const cl_mem *mem; /* the block's own field, as a driver may read it late */
    bool releases;
} oclw__gl_step;

static cl_int oclw__enqueue_gl(const void *what, const oclw__call *call) {
    const oclw__gl_step *step = (const oclw__gl_step *)what;
    return (step->releases ? oclw__cl.EnqueueReleaseGLObjects : oclw__cl.EnqueueAcquireGLObjects)(
        call->queue, 1, step->mem, OCLW__CALL_TAIL(call));
}

/* Drivers say no with various errors, so only a lack of resources is a failure. One without the
 * extension may have a null pointer for the query. */
static oclw_status oclw__gl_adopt(oclw__root *root, oclw__block *block) {
    cl_uint type = 0, name = 0;
    if (!strstr(block->device->info->extensions, "_gl_sharing") || !oclw__cl.GetGLObjectInfo ||
        !oclw__cl.EnqueueAcquireGLObjects || !oclw__cl.EnqueueReleaseGLObjects)
        return OCLW_OK;
    cl_int error = oclw__cl.GetGLObjectInfo(block->mem, &type, &name);
    if (error == CL_OUT_OF_RESOURCES || error == CL_OUT_OF_HOST_MEMORY)
        return OCLW__FAIL_CL(block->device, error, "ask whether OpenGL shares an object");
    root->gl = !error;
    if (root->gl) block->untouched = false; /* It is no wrap. */
    return OCLW_OK;
}

static inline bool oclw__gl_may_alias(const oclw__root *a, const oclw__root *b) {
    return a->gl && b->gl;
}

static inline void oclw__gl_renew(oclw__root *root) {
    if (root->gl) oclw__state_trust(root, oclw__holder(root->home));
}

/* Whether oclw must acquire the object from OpenGL for this command. During a loan, that is up to
 * the borrower. */
static inline bool oclw__gl_wanted(const oclw__root *root, const oclw__command *command) {
    return root->gl && !root->gl_held && !root->loans &&
           command->queue->device->context == root->home->context;
}

/* A release that waits for the queue must not keep it locked. So it is made apart from the command,
 * and a marker behind it takes its place there. */
static cl_int oclw__gl_step_submit(oclw__command *command, const oclw__gl_step *step) {
    if (!step->releases || !command->queue->device->quirks.gl_release_waits)
        return oclw__command_submit(command, oclw__enqueue_gl, step);
    cl_event released = NULL;
    oclw__call call = oclw__command_call(command);
    call.event = &released;
    cl_int error = oclw__enqueue_gl(step, &call);
    if (error) return error;
    /* OpenGL has the object now. Without a marker, the command has to end here. */
    if (!oclw__command_after_handle(command, released) &&
        !oclw__command_submit(command, oclw__enqueue_marker, NULL))
        return oclw__cl.ReleaseEvent(released);
    return oclw__wait_and_release(released);
}

/* Acquires or releases. Neither is traced, or counts in command->calls, which would make a refused
 * command seem half done. */
static cl_int oclw__gl_hand_over(oclw__root *root, oclw__command *command, bool releases) {
    oclw__gl_step step = {&oclw__block_next(root, root->home, NULL)->mem, releases};
    const char *name = command->record.name;
    unsigned blocks = command->options & OCLW__BLOCKS;
    size_t calls = command->calls;
    if (!releases && !blocks && command->queue->device->quirks.gl_release_waits &&
        oclw__queue_gated(command->queue)) {
        (void)OCLW__FAIL(root->rt, OCLW_ERROR_UNSUPPORTED,
                         "cannot use " OCLW__ROOT
                         " while a user event holds the queue: %s would wait "
                         "for that to hand it back to OpenGL; signal the event first",
                         OCLW__ROOT_ARGS(root), command->queue->device->info->name);
        return OCLW__REPORTED;
    }
    command->record.name = NULL;
    command->options &= ~blocks;
    cl_int error = oclw__gl_step_submit(command, &step);
    if (error && releases) /* Twice, since OpenGL would otherwise never get it back. */
        error = oclw__gl_step_submit(command, &step);
    command->record.name = name;
    command->options |= blocks;
    command->calls = calls;
    root->gl_held = !releases && !error;
    return !error && releases && blocks && oclw__use_wait(command->use) ? OCLW__REPORTED : error;
}

/* Makes one call of a command that is about one root. */
static cl_int oclw__gl_submit(oclw__root *root, oclw__command *command, oclw__enqueue *enqueue,
                              const void *what) {
    command->record.label = root->label;
    if (!oclw__gl_wanted(root, command)) return oclw__submit_with_room(command, enqueue, what);
    cl_int error = oclw__gl_hand_over(root, command, false);
    if (error) return error;
    error = oclw__submit_with_room(command, enqueue, what);
    cl_int late = oclw__gl_hand_over(root, command, true);
    return error ? error : late;
}

static oclw_status oclw__gl_acquire(oclw__operation *op) {
    OCLW__EACH_CLAIM (claim, op) {
        if (!claim->root->gl) continue;
        op->repeats = false; /* A steady launch acquires nothing. */
        if (op->lends && op->needs->proxy)
            return OCLW__FAIL(claim->root->rt, OCLW_ERROR_UNSUPPORTED,
                              "cannot lend this slice of " OCLW__ROOT
                              ": the driver allows no sub-buffer there, and OpenGL "
                              "does not share a copy; lend the whole, and pass an offset",
                              OCLW__ROOT_ARGS(claim->root));
        if (op->lends || !oclw__gl_wanted(claim->root, &op->command)) continue;
        op->follows_up = true;
        cl_int error = oclw__gl_hand_over(claim->root, &op->command, false);
        OCLW__TRY(oclw__submitted(claim->root, &op->command, error, "acquire from OpenGL"));
    }
    return OCLW_OK;
}

/* Passes on the operation's status, unless this is the first to fail. */
static oclw_status oclw__gl_release(oclw__operation *op, oclw_status status) {
    oclw__command *command = &op->command;
    OCLW__EACH_NEED (need, op) {
        oclw__root *root = need->claim.root;
        if (!root->gl_held) continue;
        cl_int error = oclw__gl_hand_over(root, command, true);
        /* Even if the command was refused, this much of it has used the object. */
        oclw__users_add(&need->block->users, command->use, oclw__everything, false);
        status = oclw__first(status, oclw__submitted(root, command, error, "release to OpenGL"));
    }
    return status;
}
