/* -- Loans: memory objects that raw OpenCL uses for a while ------------------------------------ */

static cl_int oclw__enqueue_barrier(const void *what, const oclw__call *call) {
    (void)what;
    return oclw__cl.EnqueueBarrierWithWaitList(call->queue, OCLW__CALL_TAIL(call));
}

/* Loans on one root nest, and are wound up together when the last is released. */
typedef struct {
    oclw__link link; /* in root->borrowed */
    oclw__need need; /* with the block that is lent, and a proxy if the borrower has a copy */
} oclw__loan;

/* Takes over the need's proxy. */
static oclw_status oclw__loan_begin(oclw__need *need, oclw__command *command) {
    oclw__root *root = need->claim.root;
    /* A proxy and the bytes that it copies cannot both be lent while either may be written. */
    OCLW__EACH (oclw__loan, other, root->borrowed)
        if ((other->need.proxy || need->proxy) &&
            (other->need.claim.writes || need->claim.writes) &&
            oclw__overlap(other->need.claim.at, need->claim.at))
            return OCLW__FAIL(root->rt, OCLW_ERROR_OVERLAP,
                              "cannot lend overlapping parts of " OCLW__ROOT
                              " at once: the driver allows no sub-buffer for "
                              "one of them; lend the whole, and pass offsets",
                              OCLW__ROOT_ARGS(root));
    if (command->wait_count)
        OCLW__TRY(oclw__submitted(
            root, command, oclw__submit_with_room(command, oclw__enqueue_barrier, NULL), "lend"));
    oclw__loan *loan = OCLW__NEW(&root->rt->heap, oclw__loan, 1);
    if (!loan) return oclw__fail_memory(root->rt, "the record of a loan");
    loan->need = *need;
    need->proxy = NULL;
    oclw__list_add(&root->borrowed, &loan->link);
    root->borrower = command->queue;
    root->loans++;
    oclw__atomic_add(&root->borrower->loans, 1);
    return OCLW_OK;
}

OCLW_API cl_mem oclw_buffer_acquire(oclw_buffer *buffer, oclw_queue *queue, oclw_access access) {
    if (OCLW__ENTER_BUFFER(buffer) || oclw__access_known(buffer->root->rt, access)) return NULL;
    oclw__root *root = buffer->root;
    if (!buffer->size) {
        (void)OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                         "cannot lend an empty buffer: OpenCL has no memory objects of 0 bytes");
        return NULL;
    }
    oclw__need need;
    oclw__claim claim, wanted = oclw__claim_of(buffer, access);
    cl_mem mem = NULL;
    oclw_command_desc desc = {queue, NULL, 0, NULL};
    oclw__operation op;
    oclw__operation_init(&op, &need, &claim, 0);
    op.lends = true;
    op.command.record.name = __func__;
    wanted.alignment = 128; /* The borrower's kernels may count on that of the widest type. */
    oclw__operation_need(&op, buffer, wanted, "the loan", &mem);
    oclw_status status = oclw__operation_begin(&op, root->rt, &desc);
    op.command.record.name = NULL;
    if (!status) status = oclw__loan_begin(&need, &op.command);
    op.command.crowded = false; /* The loan stands, so nothing more may fail. */
    return oclw__operation_end(&op, status, NULL) ? NULL : mem;
}

/* Enqueues the OpenCL marker that stands for the borrower's commands among the block's users. It
 * will replace other users, such as a nested loan's marker, so it must follow them too. At the last
 * release, written proxies are then copied back. */
static oclw_status oclw__loan_marker(oclw__root *root, oclw__command *command, cl_event done) {
    bool shut = false;
    if (done && !oclw__event_admit(root->rt, done, &shut)) return oclw__failure();
    if (done)
        OCLW__TRY(oclw__command_after_raw(command, done));
    else if (!command->queue
                  ->in_order) /* Only a marker with no wait list follows the whole queue. */
        OCLW__TRY(oclw__submit(root, command, oclw__enqueue_marker, NULL, "take back"));
    OCLW__EACH (oclw__loan, loan, root->borrowed) {
        const oclw__need *need = &loan->need;
        OCLW__TRY(
            oclw__block_order(root, need->block, need->claim.at, command, need->claim.writes));
        if (need->proxy)
            OCLW__TRY(oclw__users_order(&need->proxy->users, command, oclw__everything, true));
    }
    OCLW__TRY(oclw__submit(root, command, oclw__enqueue_marker, NULL, "take back"));
    OCLW__EACH (oclw__loan, loan, root->borrowed)
        if (root->loans == 1 && loan->need.proxy && loan->need.claim.writes)
            OCLW__TRY(oclw__proxy_return(&loan->need, command));
    return OCLW_OK;
}

/* The loan ends even if this fails. The root is locked. */
static oclw_status oclw__loan_end(oclw__root *root, cl_event done) {
    oclw__command command;
    oclw__command_init(&command, root->borrower, 0);
    oclw_status status = oclw__loan_marker(root, &command, done);
    if (status) (void)oclw__queue_wait(command.queue);
    oclw__use use = status ? oclw__no_use : command.use;
    OCLW__EACH (oclw__loan, loan, root->borrowed) {
        const oclw__need *need = &loan->need;
        oclw__block_use(root, need->block, need->claim.at, use, need->claim.writes);
        if (need->proxy) oclw__users_add(&need->proxy->users, use, oclw__everything, true);
        if (need->claim.writes && !status) oclw__writes_note(root, need->claim.at, use);
        if (need->claim.writes && status) oclw__mark_refused(root, need->claim.at);
    }
    for (root->loans--; !root->loans && root->borrowed.first;) {
        oclw__loan *loan = (oclw__loan *)root->borrowed.first;
        oclw__list_remove(&root->borrowed, &loan->link);
        if (loan->need.proxy) oclw__pool_give(loan->need.proxy);
        oclw__free(&root->rt->heap, loan);
    }
    status = oclw__command_end(&command, status, NULL);
    oclw__atomic_add(&command.queue->loans, -1);
    return status;
}

static bool oclw__event_is_foreign(cl_event event, const oclw_device *device) {
    cl_context context = NULL;
    cl_int error = OCLW__GET(Event, event, CL_EVENT_CONTEXT, context);
    return error ? error == CL_INVALID_EVENT : context != device->context;
}

OCLW_API oclw_status oclw_buffer_release(oclw_buffer *buffer, cl_event done) {
    OCLW__TRY(OCLW__ENTER(buffer));
    oclw__root *root = buffer->root;
    oclw__root_lock(root);
    oclw_status status;
    if (!root->loans)
        status = OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                            "cannot release " OCLW__ROOT ": it is not lent", OCLW__ROOT_ARGS(root));
    else if (done && oclw__event_is_foreign(done, root->borrower->device))
        status =
            OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                       "cannot release " OCLW__ROOT " after this event: it is not of the context "
                       "of the loan; pass the event of your last command, or NULL",
                       OCLW__ROOT_ARGS(root));
    else
        status = oclw__loan_end(root, done);
    oclw__root_unlock(root);
    return status;
}

OCLW_API cl_mem oclw_image_acquire(oclw_image *image, oclw_queue *queue, oclw_access access) {
    return OCLW__ENTER(image) ? NULL
                              : oclw_buffer_acquire(oclw__image_buffer(image), queue, access);
}

OCLW_API oclw_status oclw_image_release(oclw_image *image, cl_event done) {
    OCLW__TRY(OCLW__ENTER(image));
    return oclw_buffer_release(oclw__image_buffer(image), done);
}

/* For oclw_close. The root is locked. */
static oclw_status oclw__root_end_loans(oclw__root *root) {
    while (root->loans) (void)oclw__loan_end(root, NULL);
    return OCLW_OK;
}
