/* -- Routing: running a user's transfer where its bytes are, on a queue or on the host --------- */

/* The claim of one end: from its first byte to its last, or for an image all of it. */
static inline oclw__claim oclw__end_claim(const oclw__transfer *transfer, const oclw__end *end) {
    oclw__claim claim =
        oclw__claim_of(end->buffer, end == &transfer->to ? OCLW_OVERWRITE : OCLW_READ);
    size_t size = end->size;
    if (oclw__is_image(claim.root))
        size = oclw__root_spec(claim.root).size;
    else
        claim.at = oclw__extent_at(end->offset, size);
    claim.keeps = claim.reads || oclw__transfer_bytes(transfer) < size;
    return claim;
}

/* Submits a transfer, with what the driver needs done for its end in the user's memory, if any. */
static oclw_status oclw__transfer_with_host(oclw__transfer *transfer, oclw__command *command) {
    oclw_device *device = command->queue->device;
    const oclw__end *end = oclw__host_end(transfer);
    bool uploads = end == &transfer->from, blocks = (command->options & OCLW__BLOCKS) != 0;
    if (!end->host) return oclw__transfer_submit(transfer, command);
    bool pinned = oclw__may_pin(device, end->host, 1) && oclw__host_pin(device, end->host, 1);
    bool lands_late = device->quirks.reads_land_late && !pinned;
    if (lands_late && uploads) OCLW__TRY(oclw__landing_await(device, end->host, end->size));

    /* A small blocking write need not wait for the queue's work: it can go from a copy of its
     * bytes. */
    bool may_stage = blocks && uploads && transfer->root->kind == OCLW__ALLOCATED &&
                     oclw__transfer_rows(transfer) == 1;
    oclw__staged *staged =
        may_stage ? oclw__staged_new(command->queue, end->host, end->size) : NULL;
    if (staged) {
        transfer->from.host = (unsigned char *)(staged + 1);
        command->options &= ~(unsigned)OCLW__BLOCKS;
        oclw_status status = oclw__transfer_submit(transfer, command);
        oclw__staged_keep(staged, command->queue, command->use);
        return command->calls ? OCLW_OK : status;
    }

    OCLW__TRY(oclw__transfer_submit(transfer, command));
    lands_late = lands_late && !uploads && !blocks && oclw__transfer_bytes(transfer) < OCLW__LARGE;
    return lands_late ? oclw__landing_note(command->use, end->host, end->size) : OCLW_OK;
}

static oclw_status oclw__transfer_on_device(oclw__transfer *transfer, const oclw_command_desc *desc,
                                            unsigned options) {
    oclw__end *from = &transfer->from, *to = &transfer->to;
    oclw__need needs[2], *source = NULL, *target = NULL;
    oclw__claim claims[2];
    oclw__operation op;
    oclw__operation_init(&op, needs, claims, options);
    if (from->buffer)
        source =
            oclw__operation_need(&op, from->buffer, oclw__end_claim(transfer, from), NULL, NULL);
    if (to->buffer)
        target = oclw__operation_need(&op, to->buffer, oclw__end_claim(transfer, to), NULL, NULL);
    /* A read into the array has the buffer to itself. */
    if (source && oclw__in_own_array(transfer)) source->claim.writes = true;
    op.heavy = oclw__transfer_bytes(transfer) >= OCLW__LARGE;
    oclw__transfer_describe(transfer, &op.command);
    oclw_status status = oclw__operation_begin(&op, transfer->root->rt, desc);
    if (!status) {
        from->block = source ? source->block : NULL;
        to->block = target ? target->block : NULL;
        status = oclw__transfer_with_host(transfer, &op.command);
    }
    if (!target) transfer->root->fetched = true;
    return oclw__operation_end(&op, status, desc->event);
}

/* The block that a blocking transfer should use, or NULL. For a read it must lack none of the
 * claim's bytes; for a write, having some is enough. */
static oclw__block *oclw__newest_block(const oclw__claim *claim) {
    oclw__root *root = claim->root;
    for (size_t i = 0; i < root->rt->device_count; i++) {
        oclw__block *block = oclw__block_over(root, &root->rt->devices[i], claim->at);
        if (block && oclw__state_has_some(root, claim->at, i + 1) &&
            (claim->writes || !oclw__state_lacks(root, claim->at, i + 1)))
            return block;
    }
    return NULL;
}

/* Finds a blocking write its queue: the default one, unless it would wait there for work that it
 * does not need. A small one does not wait at all; see oclw__transfer_with_host. */
static oclw_status oclw__store_command(const oclw__claim *claim, oclw__block *block,
                                       oclw__command *command) {
    oclw__root *root = claim->root;
    oclw_device *device = block ? block->device : root->home;
    for (size_t i = 0; !device && i < root->rt->device_count; i++)
        if (root->blocks[i]) device = &root->rt->devices[i];
    OCLW__TRY(oclw__device_or_default(root->rt, &device));
    oclw__use nothing = {oclw__own_queue(device, OCLW__DEFAULT), 0};
    if (!nothing.queue) return oclw__failure();
    if (!block) block = oclw__block_over(root, device, claim->at);
    bool gated = oclw__queue_gated(nothing.queue) || oclw__root_gated(root);
    bool large = oclw__extent_size(claim->at) > OCLW__MAX_STAGED;
    bool aside = (gated || large) && oclw__work_beyond(nothing) &&
                 (gated || !block || oclw__users_done(&block->users));
    return oclw__blocking_command(command, device, aside);
}

/* A blocking read or write goes to where the newest bytes are, so that only its range moves. */
static oclw_status oclw__transfer_blocking(oclw__transfer *transfer) {
    bool reads = transfer->from.buffer != NULL;
    oclw__end *end = reads ? &transfer->from : &transfer->to;
    oclw__claim claim = oclw__end_claim(transfer, end);
    oclw__root *root = claim.root;
    oclw__command route;
    oclw_status status = OCLW_OK;

    oclw__root_lock(root);
    oclw__state_sweep(root);
    oclw__block *block = root->retired ? NULL : oclw__newest_block(&claim);
    bool reads_host = reads && (!block || !oclw__state_lacks(root, claim.at, OCLW__HOST));
    bool writes_host = !reads && !block && root->host;
    bool on_host = root->retired || root->mapped || reads_host || writes_host;
    if (on_host) {
        status = oclw__hand_to_host(&claim, transfer->reason);
        if (!status) end->host = root->host + end->offset;
        if (!status) oclw__transfer_on_host(transfer);
    } else {
        status =
            reads ? oclw__fetch_command(block, &route) : oclw__store_command(&claim, block, &route);
        if (status && !reads) oclw__mark_refused(root, claim.at);
    }
    oclw__root_unlock(root);
    if (on_host || status) return status;
    oclw_command_desc desc = {route.queue, NULL, 0, NULL};
    return oclw__transfer_on_device(transfer, &desc, route.options);
}

/* An asynchronous read. If the queue's device lacks its bytes, they are not moved there and back:
 * the host waits for the command's turn in the queue, and then does a blocking read. That is unless
 * it could be waiting for a gate. */
static oclw_status oclw__read_async(oclw__transfer *transfer, const oclw_command_desc *desc) {
    oclw_queue *queue = desc->queue;
    oclw__root *root = transfer->root;
    oclw__extent extent = oclw__end_claim(transfer, &transfer->from).at;
    bool gated = desc->wait_count ? oclw__gated(root->rt) : oclw__queue_gated(queue);
    oclw__root_lock(root);
    bool elsewhere = root->mapped || (!root->retired &&
                                      oclw__state_lacks(root, extent, oclw__holder(queue->device)));
    bool blocks = elsewhere && !gated && !oclw__root_gated(root);
    oclw__root_unlock(root);
    if (!blocks) return oclw__transfer_on_device(transfer, desc, 0);

    oclw__command command;
    oclw__command_init(&command, NULL, OCLW__HOST_WAITS);
    oclw_status status = oclw__command_begin(&command, root->rt, desc);
    if (!status) status = oclw__command_marker(&command);
    if (!status && queue->in_order) status = oclw__queue_wait(queue);
    if (!status) status = oclw__use_wait(command.use);
    if (!status) status = oclw__transfer_blocking(transfer);
    return oclw__command_end(&command, status, desc->event);
}

/* SVM serves one device, so a transfer that names no queue goes to that one's. */
static oclw_status oclw__svm_queue(const oclw_buffer *buffer, oclw_command_desc *desc) {
    if (desc->queue || !buffer || buffer->root->kind != OCLW__SHARED) return OCLW_OK;
    desc->queue = oclw__own_queue(buffer->root->home, OCLW__DEFAULT);
    return desc->queue ? OCLW_OK : oclw__failure();
}

/* The host's end of a transfer may lie in arrays that other buffers wrap, whose newest bytes may be
 * on a device. So those parts are first handed to the host, as by oclw_buffer_host. This may
 * block. */
static oclw_status oclw__host_end_claim(const oclw__transfer *transfer) {
    oclw_runtime *rt = transfer->root->rt;
    const oclw__end *end = oclw__host_end(transfer);
    oclw__extent bytes = oclw__extent_at((uintptr_t)end->host, end->size);
    bool writes = end == &transfer->to, has_gaps = oclw__transfer_bytes(transfer) < end->size;
    oclw_status status = OCLW_OK;
    for (oclw__root *root = NULL, *next; end->host; root = next) {
        oclw__lock(&rt->lock);
        const oclw__span *span =
            status ? NULL : oclw__array_next(rt, bytes, root ? &root->span : NULL);
        next = span ? (oclw__root *)span->owner : NULL;
        if (next) next->whole.holds++;
        oclw__unlock(&rt->lock);
        if (root) oclw__buffer_drop(&root->whole);
        if (!next) break;
        if (next == transfer->root) continue;

        oclw__extent part = oclw__intersection(next->array, bytes);
        oclw__claim claim = oclw__claim_of(&next->whole, writes ? OCLW_OVERWRITE : OCLW_READ);
        if (!oclw__is_image(next))
            claim.at = oclw__extent_at(part.start - next->array.start, oclw__extent_size(part));
        claim.keeps = !writes || has_gaps || oclw__extent_size(part) < oclw__extent_size(claim.at);
        oclw__root_lock(next);
        /* If only slices are left of it, the memory may be another array's by now. */
        if (next->whole.opens) status = oclw__hand_to_host(&claim, transfer->reason);
        oclw__root_unlock(next);
    }
    return status;
}

/* Runs the transfer of a public call, as oclw__transfer_resolve takes it. With no desc it blocks.
 */
static oclw_status oclw__transfer_run(oclw__transfer *transfer, const char *call,
                                      const oclw_rect *rect, const oclw_command_desc *desc) {
    oclw_buffer *from = transfer->from.buffer, *to = transfer->to.buffer;
    transfer->root = (to ? to : from)->root;
    transfer->reason = call;
    oclw_runtime *rt = transfer->root->rt;
    OCLW__TRY(oclw__transfer_resolve(transfer, rect));
    if (!transfer->row_size) return desc ? oclw__do_nothing(rt, desc) : OCLW_OK;
    oclw_status status = oclw__host_end_claim(transfer);
    if (!status && !desc) return oclw__transfer_blocking(transfer);

    oclw_command_desc placed = OCLW__ZERO;
    if (desc) placed = *desc;
    if (!status) status = oclw__svm_queue(from, &placed);
    if (!status) status = oclw__svm_queue(to, &placed);
    if (status && to) oclw__spoil(to);
    OCLW__TRY(status);
    if (to) return oclw__transfer_on_device(transfer, &placed, 0);
    OCLW__TRY(oclw__queue_or_default(rt, &placed.queue));
    return oclw__read_async(transfer, &placed);
}
