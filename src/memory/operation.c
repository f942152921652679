/* -- Operations: commands on buffers --------------------------------------------------------------
 *
 * Launches, transfers and loans all go: list the needs, begin, submit, end. In between, the roots
 * are locked and ready on the queue's device. A launch comes here only if steady.c has turned it
 * away. */

/* Needs can serve one operation after another. */
static inline void oclw__need_init(oclw__need *need, oclw_buffer *buffer, oclw__claim claim,
                                   const char *param, cl_mem *mem) {
    need->buffer = buffer;
    need->claim = claim;
    need->param = param;
    need->mem = mem;
    need->offset = 0;
    need->proxy = NULL;
    need->takes_offset = need->may_be_longer = false;
    need->overlay = param && buffer->is_slice && buffer->image;
}

/* Adds a need, before the operation begins. */
static inline oclw__need *oclw__operation_need(oclw__operation *op, oclw_buffer *buffer,
                                               oclw__claim claim, const char *param, cl_mem *mem) {
    oclw__need_init(&op->needs[op->need_count], buffer, claim, param, mem);
    return &op->needs[op->need_count++];
}

/* Makes one claim for each root. They are sorted by its address, which is the order of locking. */
static void oclw__operation_merge(oclw__operation *op) {
    op->claim_count = 0;
    OCLW__EACH_NEED (need, op) {
        uintptr_t root = (uintptr_t)need->claim.root;
        size_t i = 0;
        while (i < op->claim_count && (uintptr_t)op->claims[i].root < root) i++;
        if (i < op->claim_count && (uintptr_t)op->claims[i].root == root) {
            oclw__claim_merge(&op->claims[i], &need->claim);
        } else {
            for (size_t j = op->claim_count++; j > i; j--) op->claims[j] = op->claims[j - 1];
            op->claims[i] = need->claim;
        }
    }
}

/* Fails for a write to a const array, or a read of marked bytes. It sweeps the root either way. */
static inline oclw_status oclw__claim_allowed(const oclw__claim *claim) {
    oclw__root *root = claim->root;
    if (claim->writes && oclw__root_constant(root))
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                          "cannot write " OCLW__ROOT ": it was wrapped as const",
                          OCLW__ROOT_ARGS(root));
    oclw__gl_renew(root);
    if (claim->reads) return oclw__readable(root, claim->at);
    oclw__state_sweep(root);
    return OCLW_OK;
}

static inline oclw_status oclw__need_allowed(const oclw__operation *op, const oclw__need *need) {
    oclw__root *root = need->claim.root;
    oclw_device *device = op->command.queue->device;
    if (!need->buffer->opens && need->param)
        return OCLW__FAIL(root->rt, OCLW_ERROR_ARGUMENT,
                          "cannot use " OCLW__ROOT
                          " for \"%s\" of %s: it has been freed; set another",
                          OCLW__ROOT_ARGS(root), need->param, op->command.record.name);
    if (!need->buffer->opens) return oclw__fail_freed(root, op->command.record.reason);
    if (!op->lends || !root->loans || root->borrower != op->command.queue)
        OCLW__TRY(oclw__root_available(root));
    if (root->kind != OCLW__SHARED || root->home == device) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                      "cannot use " OCLW__ROOT " on %s: it is shared virtual memory of another "
                      "device; copy it to an ordinary buffer first",
                      OCLW__ROOT_ARGS(root), device->info->name);
}

/* Locks the roots, checks the needs, and makes them ready. The operation must be ended even if this
 * fails. */
static oclw_status oclw__operation_begin(oclw__operation *op, oclw_runtime *rt,
                                         const oclw_command_desc *desc) {
    oclw_status status = oclw__command_begin(&op->command, rt, desc);
    oclw_queue *queue = op->command.queue;
    op->repeats = !op->lends && !desc->event && !desc->wait_count;
    oclw__operation_merge(op);
    OCLW__EACH_CLAIM (claim, op) {
        oclw__root_lock(claim->root);
        if (claim->root->residence.queue != queue) op->repeats = false;
    }
    /* A NULL event stands for an earlier failure, so it is no bad input, whatever the status. */
    op->rejected = status == OCLW_ERROR_INVALID;
    for (size_t i = 0; status && desc->wait && i < desc->wait_count; i++)
        if (!desc->wait[i]) op->rejected = false;
    OCLW__TRY(status);

    op->rejected = true;
    OCLW__EACH_NEED (need, op) OCLW__TRY(oclw__need_allowed(op, need));
    op->rejected = false;
    OCLW__EACH_NEED (need, op) OCLW__TRY(oclw__claim_allowed(&need->claim));

    OCLW__TRY(oclw__make_ready(op));
    OCLW__TRY(oclw__check_before(op));
    if (op->slots || op->lends) OCLW__TRY(oclw__needs_resolve(op));
    OCLW__TRY(oclw__gl_acquire(op));
    if (op->slots) oclw__slots_touch(op->slots, queue->device);
    oclw__results_plan(op);
    return OCLW_OK;
}

/* Commits or marks, as `status` says, and unlocks the roots. Returns the operation's final
 * status. */
static oclw_status oclw__operation_end(oclw__operation *op, oclw_status status,
                                       oclw_event **event) {
    oclw__command *command = &op->command;
    if (op->follows_up) status = oclw__gl_release(op, oclw__proxies_end(op, status));
    bool cut_short = status && command->calls; /* The driver had accepted some of its calls. */
    if (!status || cut_short) {
        oclw__commit(op);
        oclw__results_note(op->needs, op->need_count, op->heavy, command->use);
    }
    /* While a command blocked, another thread's wait may have found that its writer was lost. */
    if (command->options & OCLW__BLOCKS)
        OCLW__EACH_NEED (need, op)
            if (!status && need->claim.reads)
                status = oclw__readable(need->claim.root, need->claim.at);
    status = oclw__check_after(op, status);
    if (status && !op->rejected)
        OCLW__EACH_NEED (need, op) {
            if (need->claim.writes && cut_short) oclw__mark_lost(need->claim.root, need->claim.at);
            if (need->claim.writes && !cut_short)
                oclw__mark_refused(need->claim.root, need->claim.at);
        }

    bool resides = !status && op->repeats && oclw__residence_prepare(op);
    OCLW__EACH_CLAIM (claim, op) {
        oclw__root *root = claim->root;
        root->unsaved = false;
        root->residence.queue = command->queue;
        /* From here on the queue's lock guards the root, so this comes last. */
        if (resides) oclw__atomic_set(&root->residence.queue_number, command->queue->number);
        oclw__root_unlock(root);
    }
    return oclw__command_end(command, status, event);
}

/* Enqueues an OpenCL marker for a command with nothing to do, if it has a wait list or an event.
 * This has nothing to do with the marks of marks.c. */
static oclw_status oclw__command_marker(oclw__command *command) {
    if (!command->event && !command->wait_count) return OCLW_OK;
    command->record.name = NULL;
    cl_int error = oclw__command_submit(command, oclw__enqueue_marker, NULL);
    return error ? OCLW__FAIL_CL(command->queue->device, error, "enqueue a marker") : OCLW_OK;
}

static oclw_status oclw__do_nothing(oclw_runtime *rt, const oclw_command_desc *desc) {
    oclw__command command;
    oclw__command_init(&command, NULL, 0);
    if (!desc->queue && !desc->event && !desc->wait && !desc->wait_count) return OCLW_OK;
    oclw_status status = oclw__command_begin(&command, rt, desc);
    if (!status) status = oclw__command_marker(&command);
    return oclw__command_end(&command, status, desc->event);
}
