/* -- Operations: commands on buffers --------------------------------------------------------------
 *
 * Launches, transfers and loans all go: list the needs, begin, submit, end. In between, the roots
 * are locked and ready on the queue's device. */

/* Adds a need, before the operation begins. op->needs and op->claims each have room for one more.
 * Claims are sorted by the root's address, which is the order of locking. */
static inline oclw__need *oclw__operation_need(oclw__operation *op, oclw_buffer *buffer,
                                               oclw__claim claim, const char *param, cl_mem *mem) {
    size_t i = 0;
    while (i < op->claim_count && (uintptr_t)op->claims[i].root < (uintptr_t)claim.root) i++;
    if (i < op->claim_count && op->claims[i].root == claim.root) {
        oclw__claim_merge(&op->claims[i], &claim);
    } else {
        for (size_t j = op->claim_count++; j > i; j--) op->claims[j] = op->claims[j - 1];
        op->claims[i] = claim;
    }
    oclw__need *need = &op->needs[op->need_count++];
    need->buffer = buffer;
    need->claim = claim;
    need->param = param;
    need->mem = mem;
    need->takes_offset = need->may_be_longer = false;
    need->overlay = param && buffer->is_slice && buffer->image;
    need->proxy = NULL;
    need->snapshot = NULL;
    return need;
}

static inline oclw_status oclw__need_allowed(const oclw__operation *op, const oclw__need *need) {
    oclw__root *root = need->claim.root;
    oclw_device *device = op->command.queue->device;
    if (!need->buffer->opens && !need->param)
        return OCLW__FAIL(root->rt, OCLW_ERROR_ARGUMENT,
                          "cannot use " OCLW__ROOT ": it has been freed", OCLW__ROOT_ARGS(root));
    if (!need->buffer->opens)
        return OCLW__FAIL(root->rt, OCLW_ERROR_ARGUMENT,
                          "cannot use " OCLW__ROOT
                          " for \"%s\" of %s: it has been freed; set another",
                          OCLW__ROOT_ARGS(root), need->param, op->command.record.name);
    if (!op->lends || !root->loans || root->borrower != op->command.queue)
        OCLW__TRY(oclw__root_available(root));
    if (root->kind != OCLW__SHARED || root->home == device) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                      "cannot use " OCLW__ROOT " on %s: it is shared virtual memory of another "
                      "device; copy it to an ordinary buffer first",
                      OCLW__ROOT_ARGS(root), device->info->name);
}

/* Whether the wait list has a NULL event. That stands for an earlier failure, so the command's
 * buffers are marked even if the status is that of bad input. */
static bool oclw__follows_failure(const oclw_command_desc *desc) {
    for (size_t i = 0; desc->wait && i < desc->wait_count; i++)
        if (!desc->wait[i]) return true;
    return false;
}

/* The fast path: whether the need requires no check, transfer, wait or new object, since its block
 * is valid and only this queue is using it. If so, the need is filled in. In a loop nearly all
 * pass. */
static inline bool oclw__need_at_hand(const oclw__operation *op, oclw__need *need, long losses) {
    const oclw__claim *claim = &need->claim;
    oclw__root *root = claim->root;
    oclw_queue *queue = op->command.queue;
    if (root->loans || root->mark_count || root->swept != losses || root->gl || root->mapped ||
        !need->buffer->opens)
        return false;
    if (claim->writes && (oclw__root_constant(root) || (!oclw__is_whole(root, claim->at) &&
                                                        root->spare_count < 2 * op->need_count)))
        return false;
    oclw__block *block = need->block = oclw__block_over(root, queue->device, claim->at);
    if (!block || !oclw__users_precede(&block->users, queue) ||
        (block == root->wrap && !oclw__users_precede(&root->host_users, queue)) ||
        !oclw__placed(claim, block) ||
        (claim->keeps && !oclw__state_has(root, claim->at, oclw__holder(queue->device))))
        return false;
    need->offset = oclw__block_offset(block, need->buffer->offset);
    *need->mem = block->mem;
    if (!oclw__need_takes_block(need)) return false;
    return !need->overlay ||
           (oclw__overlay_allowed(op) &&
            oclw__overlay_find(block, need->buffer->image, &need->buffer->overlay_hint, need->mem));
}

/* Checks the needs, and makes them ready. */
static oclw_status oclw__operation_ready(oclw__operation *op, oclw_runtime *rt) {
    long losses = oclw__atomic_get(&rt->losses);
    bool at_hand = !rt->check;
    OCLW__EACH_NEED (need, op) at_hand = at_hand && oclw__need_at_hand(op, need, losses);
    op->at_hand = at_hand;
    if (at_hand) return OCLW_OK;

    op->rejected = true;
    OCLW__EACH_NEED (need, op) OCLW__TRY(oclw__need_allowed(op, need));
    op->rejected = false;
    OCLW__EACH_NEED (need, op) OCLW__TRY(oclw__claim_allowed(&need->claim));
    OCLW__TRY(oclw__acquire(op));
    OCLW__TRY(oclw__check_before(op));
    OCLW__TRY(oclw__needs_resolve(op));
    return oclw__gl_acquire(op);
}

/* Locks the roots, and makes the needs ready. The operation must be ended even if this fails. */
static oclw_status oclw__operation_begin(oclw__operation *op, oclw_runtime *rt,
                                         const oclw_command_desc *desc) {
    oclw_status status = oclw__command_begin(&op->command, rt, desc);
    OCLW__EACH_CLAIM (claim, op) oclw__lock(&claim->root->lock);
    op->rejected = status == OCLW_ERROR_INVALID && !oclw__follows_failure(desc);
    if (!status) status = oclw__operation_ready(op, rt);
    if (!status) oclw__results_count(op);
    return status;
}

/* Checks again what a blocking command has just read: another thread's wait may have found
 * meanwhile that its writer was lost. */
static oclw_status oclw__operation_vouch(const oclw__operation *op) {
    OCLW__EACH_NEED (need, op)
        if (need->claim.reads) OCLW__TRY(oclw__readable(need->claim.root, need->claim.at));
    return OCLW_OK;
}

/* Commits or marks, as `status` says, and unlocks the roots. Returns the operation's final
 * status. */
static oclw_status oclw__operation_end(oclw__operation *op, oclw_status status,
                                       oclw_event **event) {
    oclw__command *command = &op->command;
    if (!op->at_hand) status = oclw__gl_release(op, oclw__proxies_end(op, status));
    bool cut_short = status && command->calls;
    if (!status || cut_short) {
        oclw__commit(op);
        oclw__results_note(op);
    }
    if (!status && (command->options & OCLW__BLOCKS)) status = oclw__operation_vouch(op);
    status = oclw__check_after(op, status);
    if (status && !op->rejected)
        OCLW__EACH_NEED (need, op) oclw__claim_failed(&need->claim, cut_short);
    OCLW__EACH_CLAIM (claim, op) {
        claim->root->unsaved = false;
        oclw__unlock(&claim->root->lock);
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
