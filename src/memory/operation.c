/* -- Operations: commands on buffers --------------------------------------------------------------
 *
 * Launches, transfers and loans all go: list the needs, begin, submit, end. In between, the roots
 * are locked and ready on the queue's device. */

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

/* A NULL event stands for an earlier failure, whatever the status that it gives. */
static bool oclw__follows_failure(const oclw_command_desc *desc) {
    for (size_t i = 0; desc->wait && i < desc->wait_count; i++)
        if (!desc->wait[i]) return true;
    return false;
}

/* The operation must be ended even if this fails. */
static oclw_status oclw__operation_begin(oclw__operation *op, oclw_runtime *rt,
                                         const oclw_command_desc *desc) {
    oclw_status status = oclw__command_begin(&op->command, rt, desc);
    OCLW__EACH_CLAIM(claim, op) oclw__lock(&claim->root->lock);
    op->rejected = status == OCLW_ERROR_INVALID && !oclw__follows_failure(desc);
    if (status) return status;

    op->rejected = true;
    OCLW__EACH_NEED(need, op) OCLW__TRY(oclw__need_allowed(op, need));
    op->rejected = false;
    OCLW__EACH_NEED(need, op) OCLW__TRY(oclw__claim_allowed(&need->claim));
    OCLW__TRY(oclw__acquire(op));
    if (rt->check && !op->lends) OCLW__TRY(oclw__check_before(op));
    OCLW__TRY(oclw__needs_resolve(op));
    oclw__results_count(op);
    OCLW__EACH_CLAIM(claim, op)
    if (!op->lends && oclw__gl_wanted(claim->root, &op->command))
        OCLW__TRY(oclw__submitted(claim->root, &op->command,
                                  oclw__gl_hand_over(claim->root, &op->command, false),
                                  "acquire from OpenGL"));
    return OCLW_OK;
}

/* If only some pieces of the command were accepted, its bytes are neither old nor new. */
OCLW__COLD static void oclw__operation_mark(const oclw__operation *op, bool cut_short) {
    OCLW__EACH_NEED(need, op) {
        if (!need->claim.writes) continue;
        (cut_short ? oclw__mark_lost : oclw__mark_refused)(need->claim.root, need->claim.at);
    }
}

/* Even if the command was refused, this much of it has used the object. */
static oclw_status oclw__operation_release_gl(oclw__operation *op, oclw__root *root) {
    oclw__command *command = &op->command;
    cl_int error = oclw__gl_hand_over(root, command, true);
    oclw__block *block =
        oclw__block_over(root, command->queue->device, oclw__extent_of(&root->whole));
    oclw__users_add(&block->users, command->use, oclw__everything, false);
    return oclw__submitted(root, command, error, "release to OpenGL");
}

static oclw_status oclw__operation_end(oclw__operation *op, oclw_status status,
                                       oclw_event **event) {
    oclw__command *command = &op->command;
    status = oclw__proxies_end(op, status);
    OCLW__EACH_CLAIM(claim, op)
    if (claim->root->gl_held)
        status = oclw__first(status, oclw__operation_release_gl(op, claim->root));
    bool cut_short = status && command->pieces;
    if (!status || cut_short) {
        oclw__commit(op);
        oclw__results_note(op);
    }
    if (command
            ->blocking) /* Another thread's wait may have met the failure of what this has read. */
        OCLW__EACH_NEED(need, op)
    if (!status && need->claim.reads) status = oclw__readable(need->claim.root, need->claim.at);
    if (op->need_count && op->claims->root->rt->check) status = oclw__check_after(op, status);
    if (status && !op->rejected) oclw__operation_mark(op, cut_short);
    OCLW__EACH_CLAIM(claim, op) oclw__unlock(&claim->root->lock);
    return oclw__command_end(command, status, event);
}

/* A command with nothing to do still has its place in the order, and its event. */
static oclw_status oclw__command_mark(oclw__command *command) {
    if (!command->event && !command->wait_count) return OCLW_OK;
    command->record.name = NULL;
    cl_int error = oclw__command_submit(command, oclw__enqueue_marker, NULL);
    return error ? OCLW__FAIL_CL(command->queue->device, error, "enqueue a marker") : OCLW_OK;
}

static oclw_status oclw__do_nothing(oclw_runtime *rt, const oclw_command_desc *desc) {
    oclw__command command = OCLW__ZERO;
    if (!desc->queue && !desc->event && !desc->wait && !desc->wait_count) return OCLW_OK;
    oclw_status status = oclw__command_begin(&command, rt, desc);
    if (!status) status = oclw__command_mark(&command);
    return oclw__command_end(&command, status, desc->event);
}
