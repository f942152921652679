/* -- Routing: running a request where its bytes are, on a queue or on the host ----------------- */

/* The claim of one end: from its first byte to its last, or for an image all of it. */
static oclw__claim oclw__end_claim(const oclw__transfer *transfer, const oclw__end *end) {
    oclw__root *root = end->buffer->root;
    oclw__claim claim =
        oclw__claim_of(end->buffer, end == &transfer->to ? OCLW_OVERWRITE : OCLW_READ);
    size_t size = oclw__root_spec(root).size;
    if (!end->type) {
        (void)oclw__end_extent(transfer, end, &size);
        claim.at = oclw__extent_at(end->offset, size);
    }
    claim.keeps = claim.reads || oclw__transfer_bytes(transfer) < size;
    return claim;
}

/* Submits a transfer, with what the driver needs done for its end in the user's memory, if any. */
static oclw_status oclw__transfer_with_host(oclw__transfer *transfer, oclw__root *root,
                                            oclw__command *command) {
    oclw_device *device = command->queue->device;
    bool downloads = !transfer->to.buffer, blocks = (command->options & OCLW__BLOCKS) != 0;
    const oclw__end *end = downloads ? &transfer->to : &transfer->from;
    size_t extent = 0;
    bool pinned =
        end->host && oclw__may_pin(device, end->host, 1) && oclw__host_pin(device, end->host, 1);
    bool late = end->host && !pinned && device->quirks.reads_land_late &&
                oclw__end_extent(transfer, end, &extent);
    if (late && !downloads) OCLW__TRY(oclw__landing_await(device, end->host, extent));

    /* A small blocking write need not wait for the queue's work: it can go from a copy of its
     * bytes. */
    bool may_stage = blocks && !downloads && root->kind == OCLW__ALLOCATED &&
                     oclw__transfer_bytes(transfer) == transfer->row_size;
    oclw__staged *staged =
        may_stage ? oclw__staged_new(command->queue, end->host, transfer->row_size) : NULL;
    if (staged) {
        transfer->from.host = (unsigned char *)(staged + 1);
        command->options &= ~(unsigned)OCLW__BLOCKS;
        oclw_status status = oclw__transfer_submit(transfer, root, command);
        oclw__staged_keep(staged, command->queue, command->use);
        return command->calls ? OCLW_OK : status;
    }

    OCLW__TRY(oclw__transfer_submit(transfer, root, command));
    late = late && downloads && !blocks && oclw__transfer_bytes(transfer) < OCLW__LARGE;
    return late ? oclw__landing_note(command->use, end->host, extent) : OCLW_OK;
}

static oclw_status oclw__transfer_on_device(oclw__transfer *transfer, const char *call,
                                            const oclw_command_desc *desc, unsigned options) {
    oclw__need needs[2];
    oclw__claim claims[2];
    oclw__operation op;
    oclw__operation_init(&op, needs, claims, options);
    op.heavy = oclw__transfer_bytes(transfer) >= OCLW__LARGE;
    oclw__end *ends[] = {&transfer->from, &transfer->to};
    for (size_t i = 0; i < 2; i++) {
        if (!ends[i]->buffer) continue;
        oclw__claim claim = oclw__end_claim(transfer, ends[i]);
        /* A read into the array has the buffer to itself. */
        if (!transfer->to.buffer && oclw__in_own_array(transfer, claim.root)) claim.writes = true;
        oclw__operation_need(&op, ends[i]->buffer, claim, NULL, &ends[i]->mem);
    }
    oclw__root *root = needs[op.need_count - 1].claim.root;
    oclw__transfer_describe(transfer, &op.command, call);
    oclw_status status = oclw__operation_begin(&op, root->rt, desc);
    for (size_t i = 0, n = 0; !status && i < 2; i++)
        if (ends[i]->buffer)
            ends[i]->offset = oclw__block_offset(needs[n++].block, ends[i]->offset);
    if (!status) status = oclw__transfer_with_host(transfer, root, &op.command);
    root->fetched = root->fetched || !transfer->to.buffer;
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
static oclw_status oclw__transfer_blocking(oclw__transfer *transfer, const char *call) {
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
        status = oclw__hand_to_host(&claim, call);
        if (!status) end->host = root->host + end->offset;
        if (!status) oclw__transfer_on_host(transfer);
    } else {
        status =
            reads ? oclw__fetch_command(block, &route) : oclw__store_command(&claim, block, &route);
        if (status) oclw__claim_failed(&claim, false);
    }
    oclw__root_unlock(root);
    if (on_host || status) return status;
    oclw_command_desc desc = {route.queue, NULL, 0, NULL};
    return oclw__transfer_on_device(transfer, call, &desc, route.options);
}

/* Whether a read would first move its bytes to its queue, and the host can safely wait instead. */
static bool oclw__reads_in_place(const oclw__transfer *transfer, const oclw_command_desc *desc) {
    oclw_queue *queue = desc->queue;
    if (desc->wait_count ? oclw__gated(queue->device->rt) : oclw__queue_gated(queue)) return false;
    oclw__claim claim = oclw__end_claim(transfer, &transfer->from);
    oclw__root *root = claim.root;
    oclw__root_lock(root);
    bool elsewhere =
        root->mapped ||
        (!root->retired && oclw__state_lacks(root, claim.at, oclw__holder(queue->device)));
    bool in_place = elsewhere && !oclw__root_gated(root);
    oclw__root_unlock(root);
    return in_place;
}

/* An asynchronous read of bytes that the queue's device lacks. Rather than move them there and
 * back, the host waits for the command's turn in the queue, and then does a blocking read. */
static oclw_status oclw__read_in_place(oclw__transfer *transfer, const char *call,
                                       const oclw_command_desc *desc) {
    oclw__command command;
    oclw__command_init(&command, NULL, OCLW__HOST_WAITS);
    oclw_status status = oclw__command_begin(&command, desc->queue->device->rt, desc);
    if (!status) status = oclw__command_marker(&command);
    if (!status && command.queue->in_order) status = oclw__queue_wait(command.queue);
    if (!status) status = oclw__use_wait(command.use);
    if (!status) status = oclw__transfer_blocking(transfer, call);
    return oclw__command_end(&command, status, desc->event);
}

/* SVM serves one device, so a transfer that names no queue goes to that one's. */
static oclw_status oclw__svm_queue(const oclw_buffer *buffer, oclw_command_desc *desc) {
    if (desc->queue || !buffer || buffer->root->kind != OCLW__SHARED) return OCLW_OK;
    desc->queue = oclw__own_queue(buffer->root->home, OCLW__DEFAULT);
    return desc->queue ? OCLW_OK : oclw__failure();
}

/* Hands the host that part of a root's array which a transfer is about to read or write. */
static oclw_status oclw__array_claim(oclw__root *root, oclw__extent bytes,
                                     const oclw__transfer *transfer, const char *call) {
    oclw__extent part = oclw__intersection(root->span.at, bytes);
    bool writes = transfer->from.buffer != NULL,
         has_gaps = oclw__transfer_bytes(transfer) < oclw__extent_size(bytes);
    oclw__claim claim = oclw__claim_of(&root->whole, writes ? OCLW_OVERWRITE : OCLW_READ);
    if (!oclw__is_image(root))
        claim.at = oclw__extent_at(part.start - root->span.at.start, oclw__extent_size(part));
    claim.keeps = !writes || has_gaps || oclw__extent_size(part) < oclw__extent_size(claim.at);
    oclw__root_lock(root);
    /* If only slices are left of it, the memory may be another array's by now. */
    oclw_status status = root->whole.opens ? oclw__hand_to_host(&claim, call) : OCLW_OK;
    oclw__root_unlock(root);
    return status;
}

/* The host's end of a transfer may lie in arrays that other buffers wrap, whose newest bytes may be
 * on a device. So those parts are first handed to the host, as by oclw_buffer_host. This may
 * block. */
static oclw_status oclw__host_end_claim(const oclw__transfer *transfer, oclw__root *own,
                                        const char *call) {
    oclw_runtime *rt = own->rt;
    const oclw__end *end = transfer->from.buffer ? &transfer->to : &transfer->from;
    size_t size = 0;
    if (!end->host || !oclw__end_extent(transfer, end, &size)) return OCLW_OK;
    oclw__extent bytes = oclw__extent_at((uintptr_t)end->host, size);
    oclw_status status = OCLW_OK;
    for (oclw__root *root = NULL, *next;; root = next) {
        oclw__lock(&rt->lock);
        const oclw__span *span =
            status ? NULL : oclw__array_next(rt, bytes, root ? &root->span : NULL);
        next = span ? (oclw__root *)span->owner : NULL;
        if (next) next->whole.holds++;
        oclw__unlock(&rt->lock);
        if (root) oclw__buffer_drop(&root->whole);
        if (!next) return status;
        if (next != own) status = oclw__array_claim(next, bytes, transfer, call);
    }
}

static oclw_status oclw__request_run(oclw__request *request) {
    oclw__root *root = (request->from ? request->from : request->to)->root;
    oclw__transfer transfer = OCLW__ZERO;
    OCLW__TRY(oclw__transfer_resolve(&transfer, request));
    if (!transfer.row_size)
        return request->desc ? oclw__do_nothing(root->rt, request->desc) : OCLW_OK;
    if (oclw__host_end_claim(&transfer, root, request->call)) {
        if (request->to) oclw__spoil(request->to);
        return oclw__failure();
    }
    if (!request->desc) return oclw__transfer_blocking(&transfer, request->call);

    oclw_command_desc desc = *request->desc;
    if (oclw__svm_queue(request->from, &desc) || oclw__svm_queue(request->to, &desc)) {
        if (request->to) oclw__spoil(request->to);
        return oclw__failure();
    }
    if (!request->to) {
        OCLW__TRY(oclw__queue_or_default(root->rt, &desc.queue));
        if (oclw__reads_in_place(&transfer, &desc))
            return oclw__read_in_place(&transfer, request->call, &desc);
    }
    return oclw__transfer_on_device(&transfer, request->call, &desc, 0);
}
