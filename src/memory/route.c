/* -- Routing: running a request where its bytes are, on a queue or on the host ----------------- */

static oclw__claim oclw__end_claim(const oclw__transfer *transfer, const oclw__end *end) {
    oclw__root *root = end->buffer->root;
    bool writes = end == &transfer->to;
    bool whole = oclw__transfer_bytes(transfer) == oclw__root_shape(root).size;
    oclw__claim claim = {root, !writes, writes, !writes || !whole, 0};
    return claim;
}

/* Submits a transfer, with what the driver needs done for its end in the user's memory, if any. */
static oclw_status oclw__transfer_with_host(oclw__transfer *transfer, oclw__root *root,
                                            oclw__command *command) {
    oclw_device *device = command->queue->device;
    const oclw__end *end = command->downloads ? &transfer->to : &transfer->from;
    size_t extent = 0;
    bool pinned = end->host && device->quirks.wraps_pin && oclw__host_pin(device, end->host, 1);
    bool late = end->host && !pinned && device->quirks.reads_land_late &&
                oclw__end_extent(transfer, end, &extent);
    if (late && !command->downloads) OCLW__TRY(oclw__landing_await(device, end->host, extent));
    OCLW__TRY(oclw__transfer_submit(transfer, root, command));
    late = late && command->downloads && !command->blocking &&
           oclw__transfer_bytes(transfer) < OCLW__LARGE;
    return late ? oclw__landing_note(command->use, end->host, extent) : OCLW_OK;
}

static oclw_status oclw__transfer_on_device(oclw__transfer *transfer, const char *call,
                                            const oclw_command_desc *desc,
                                            const oclw__command *options) {
    oclw__need needs[2];
    oclw__claim claims[2];
    oclw__operation op = OCLW__ZERO;
    op.command = *options;
    op.needs = needs;
    op.claims = claims;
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
    if (!status) status = oclw__transfer_with_host(transfer, root, &op.command);
    root->fetched = root->fetched || !transfer->to.buffer;
    return oclw__operation_end(&op, status, desc->event);
}

/* A blocking read or write goes to where the newest bytes are, so that only its range moves. */
static oclw_status oclw__transfer_blocking(oclw__transfer *transfer, const char *call) {
    bool reads = transfer->from.buffer != NULL;
    oclw__end *end = reads ? &transfer->from : &transfer->to;
    oclw__claim claim = oclw__end_claim(transfer, end);
    oclw__root *root = claim.root;
    oclw__command options = OCLW__ZERO;
    oclw_status status = OCLW_OK;
    options.blocking = true;

    oclw__lock(&root->lock);
    oclw__root_sweep(root);
    oclw__copy *copy = oclw__valid_copy(root, NULL);
    bool gated = oclw__gated(root->rt); /* The default queue may be stuck. */
    bool on_host = copy ? reads && root->host_valid : root->host || gated;
    if (on_host) {
        status = oclw__hand_to_host(&claim, call);
        if (!status) end->host = root->host + end->offset;
        if (!status) oclw__transfer_on_host(transfer);
    } else if (copy && (reads || gated)) {
        status = oclw__fetch_command(copy->block, &options);
    } else if (copy || root->home) {
        options.queue = oclw__own_queue(copy ? copy->block->device : root->home, OCLW__DEFAULT);
        if (!options.queue) status = oclw__failure();
    }
    if (status && claim.writes && !on_host) root->spoiled = true;
    oclw__unlock(&root->lock);
    if (on_host || status) return status;
    oclw_command_desc desc = {options.queue, NULL, 0, NULL};
    return oclw__transfer_on_device(transfer, call, &desc, &options);
}

/* Whether reading a range on this queue would first move the whole buffer there. */
static bool oclw__bytes_elsewhere(oclw__root *root, const oclw_queue *queue) {
    oclw__lock(&root->lock);
    bool elsewhere = !root->copies[queue->device->index].valid && oclw__root_defined(root);
    oclw__unlock(&root->lock);
    return elsewhere;
}

/* An asynchronous read of bytes that are elsewhere: the host takes its place in the queue. */
static oclw_status oclw__read_in_place(oclw__transfer *transfer, const char *call,
                                       const oclw_command_desc *desc) {
    oclw__command command = OCLW__ZERO;
    command.host_waits = true;
    oclw_status status = oclw__command_begin(&command, desc->queue->device->rt, desc);
    if (!status) status = oclw__command_mark(&command);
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

static oclw_status oclw__request_run(oclw__request *request) {
    static const oclw__command plain = OCLW__ZERO;
    oclw__root *root = (request->from ? request->from : request->to)->root;
    oclw__transfer transfer = OCLW__ZERO;
    OCLW__TRY(oclw__transfer_resolve(&transfer, request));
    if (!transfer.row_size)
        return request->desc ? oclw__do_nothing(root->rt, request->desc) : OCLW_OK;
    if (!request->desc) return oclw__transfer_blocking(&transfer, request->call);

    oclw_command_desc desc = *request->desc;
    if (oclw__svm_queue(request->from, &desc) || oclw__svm_queue(request->to, &desc)) {
        if (request->to) oclw__spoil(request->to);
        return oclw__failure();
    }
    if (!request->to && !oclw__gated(root->rt)) {
        OCLW__TRY(oclw__queue_or_default(root->rt, &desc.queue));
        if (oclw__bytes_elsewhere(root, desc.queue))
            return oclw__read_in_place(&transfer, request->call, &desc);
    }
    return oclw__transfer_on_device(&transfer, request->call, &desc, &plain);
}
