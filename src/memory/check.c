/* -- OCLW_CHECK: catching writes that were not declared -------------------------------------------
 *
 * A launch's arguments are read before and after it, together with the bytes on either side: the
 * block's margins, or for a slice its neighbours. The need keeps the copy from before. */

/* How many bytes such a copy has before the need's own, or with `after` behind them. */
static size_t oclw__margin(const oclw__need *need, bool after) {
    const oclw__block *block = need->block;
    if (oclw__is_image(need->claim.root)) return 0;
    size_t room = after ? block->spec.size - oclw__block_offset(block, need->claim.at.end)
                        : oclw__block_offset(block, need->claim.at.start);
    /* In SVM, a kernel may rightly follow a pointer out of its slice. */
    return need->claim.root->kind == OCLW__SHARED ? 0 : OCLW__MIN(room, OCLW__BLOCK_MARGIN);
}

/* The extent of that copy. Its start may wrap below 0, so use only its size and its offsets in the
 * block. */
static oclw__extent oclw__need_surround(const oclw__need *need) {
    oclw__extent extent = {need->claim.at.start - oclw__margin(need, false),
                           need->claim.at.end + oclw__margin(need, true)};
    return extent;
}

/* Reads those bytes from the need's block, or with `writes` writes them, and waits. */
static oclw_status oclw__check_exchange(const oclw__need *need, oclw_queue *queue,
                                        unsigned char *bytes, bool writes) {
    oclw__transfer transfer =
        oclw__transfer_of(need->claim.root, oclw__need_surround(need), NULL, NULL, "OCLW_CHECK");
    (writes ? &transfer.from : &transfer.to)->host = bytes;
    (writes ? &transfer.to : &transfer.from)->block = need->block;
    oclw__command command;
    oclw__command_init(&command, queue, OCLW__BLOCKS);
    return oclw__move(&transfer, &command);
}

/* The caller frees *bytes, even if this fails. */
static oclw_status oclw__need_read(const oclw__need *need, oclw_queue *queue,
                                   unsigned char **bytes) {
    oclw__root *root = need->claim.root;
    oclw__extent extent = oclw__need_surround(need);
    *bytes = OCLW__NEW(&root->rt->heap, unsigned char, oclw__extent_size(extent));
    if (!*bytes) return oclw__fail_memory(root->rt, "a copy for OCLW_CHECK");
    if (oclw__is_image(root) && oclw__state_has(root, extent, OCLW__HOST))
        memcpy(*bytes, root->host, root->whole.size); /* for the padding between its rows */
    return oclw__check_exchange(need, queue, *bytes, false);
}

/* Fails if the host's copy is flagged valid but differs from the device's: the user has changed
 * it. */
static oclw_status oclw__check_host(const oclw__need *need) {
    oclw__root *root = need->claim.root;
    const unsigned char *own = need->before + oclw__margin(need, false);
    OCLW__EACH_STRETCH (stretch, root, need->claim.at) {
        oclw__extent part = oclw__intersection(stretch->span.at, need->claim.at);
        if (oclw__flags(stretch)[OCLW__HOST] &&
            memcmp(own + (part.start - need->claim.at.start), root->host + part.start,
                   oclw__extent_size(part)) != 0)
            return OCLW__FAIL(
                root->rt, OCLW_ERROR_CHECK,
                "the host changed " OCLW__ROOT ", passed for \"%s\", while it was read-only, and "
                "a GPU would not see that; %s",
                OCLW__ROOT_ARGS(root), need->param,
                oclw__root_constant(root) ? "use oclw_buffer_wrap"
                                          : "call oclw_buffer_host with OCLW_READ_WRITE first");
    }
    return OCLW_OK;
}

/* Whether any need reads or, with `writes`, writes a part of this extent of the root. */
static bool oclw__operation_touches(const oclw__operation *op, const oclw__root *root,
                                    oclw__extent extent, bool writes) {
    OCLW__EACH_NEED (need, op)
        if (need->claim.root == root && oclw__overlap(need->claim.at, extent) &&
            (writes ? need->claim.writes : need->claim.reads))
            return true;
    return false;
}

/* Poisons what is to be overwritten, and makes the copies. Making one blocks, so there are none
 * for a gated operation. */
static oclw_status oclw__check_before(oclw__operation *op) {
    oclw_queue *queue = op->command.queue;
    if (!queue->device->rt->check || op->lends) return OCLW_OK;
    op->checked = !oclw__operation_gated(op);
    OCLW__EACH_NEED (need, op) {
        oclw__root *root = need->claim.root;
        if (need->param && !need->claim.keeps &&
            !oclw__operation_touches(op, root, need->claim.at, false))
            OCLW__TRY(oclw__check_undefined(root, need->claim.at, need->block, queue));
    }
    OCLW__EACH_NEED (need, op) {
        if (!need->param || !op->checked) continue;
        OCLW__TRY(oclw__need_read(need, queue, &need->before));
        if (need->claim.reads) OCLW__TRY(oclw__check_host(need));
    }
    OCLW__EACH_NEED (need, op)
        OCLW__TRY(oclw__block_order(need->claim.root, need->block, need->block->span.at,
                                    &op->command, true));
    return OCLW_OK;
}

static oclw_status oclw__fail_stray(const oclw__operation *op, const oclw__need *need, size_t at) {
    oclw__root *root = need->claim.root;
    const char *kernel = op->command.record.name;
    size_t lead = oclw__margin(need, false), size = need->buffer->size;
    if (at >= lead && at - lead < size)
        return OCLW__FAIL(root->rt, OCLW_ERROR_CHECK,
                          "kernel \"%s\" wrote byte %zu of " OCLW__ROOT
                          ", passed read-only for \"%s\"; "
                          "pass it as writable, or mend the kernel",
                          kernel, at - lead, OCLW__ROOT_ARGS(root), need->param);
    return OCLW__FAIL(
        root->rt, OCLW_ERROR_CHECK,
        "kernel \"%s\" wrote out of bounds through \"%s\", at byte %s%zu of the %zu that it was "
        "given of %s; check the range and the kernel's indices",
        kernel, need->param, at < lead ? "-" : "", at < lead ? lead - at : at - lead, size,
        oclw__root_name(root));
}

/* Reports the first byte that has changed and should not have, and puts all such bytes back. */
static oclw_status oclw__check_need(const oclw__operation *op, const oclw__need *need) {
    oclw__extent extent = oclw__need_surround(need);
    unsigned char *now = NULL;
    oclw_status status = oclw__need_read(need, op->command.queue, &now);
    size_t size = oclw__extent_size(extent), stray = size, own = oclw__margin(need, false);
    for (size_t at = 0; !status && at < size; at++) {
        if (at == own && need->claim.writes) at += need->buffer->size;
        if (at == size || now[at] == need->before[at] ||
            oclw__operation_touches(op, need->claim.root, oclw__extent_at(extent.start + at, 1),
                                    true))
            continue;
        stray = OCLW__MIN(stray, at);
        now[at] = need->before[at];
    }
    if (stray < size) status = oclw__check_exchange(need, op->command.queue, now, true);
    oclw__free(&need->claim.root->rt->heap, now);
    return status || stray == size ? status : oclw__fail_stray(op, need, stray);
}

/* Written arguments go first, as an overrun of one may have landed in another. */
static oclw_status oclw__check_after(oclw__operation *op, oclw_status status) {
    bool ran = !status;
    for (int writes = 1; op->checked && writes >= 0; writes--)
        OCLW__EACH_NEED (need, op) {
            if (!need->before || need->claim.writes != (writes != 0)) continue;
            if (ran) status = oclw__first(status, oclw__check_need(op, need));
            oclw__free(&need->claim.root->rt->heap, need->before);
        }
    return status;
}
