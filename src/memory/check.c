/* -- OCLW_CHECK: freed handles, undefined bytes, and writes that were not declared ----------------
 *
 * The rest of the layer knows the check by these hooks, which do nothing while it is off:
 *
 *     oclw__check_open                               turn the pool, wraps and pins off
 *     oclw__check_keep, oclw__check_handle           keep a freed handle, and catch its use
 *     oclw__check_margin, oclw__check_new_block      give a block margins, to show overruns
 *     oclw__check_undefined, oclw__check_host_gaps,  fill undefined bytes with poison
 *       oclw__check_discarded
 *     oclw__check_before, oclw__check_after          compare a launch's memory */

/* Every buffer gets new memory, and every device a copy of its own. */
static void oclw__check_open(oclw_device *device) {
    if (!device->rt->check) return;
    device->pool_limit = 0;
    device->quirks.bad_wraps = true;
}

/* Takes over a handle that nothing holds, and keeps it readable. False if the check is off. */
static bool oclw__check_keep(oclw_buffer *buffer) {
    if (!buffer->root->rt->check) return false;
    buffer->holds = SIZE_MAX / 2; /* Setting it as an argument must not free it again. */
    oclw__handle_free(buffer->root->rt, &buffer->link);
    return true;
}

static inline oclw_status oclw__check_handle(const oclw_buffer *buffer, const char *call) {
    bool freed = buffer->root->rt->check && !oclw__buffer_is_open(buffer);
    return freed ? oclw__fail_freed(buffer->root, call) : OCLW_OK;
}

/* A block has this many more bytes at each end, to show overruns. */
#define OCLW__BLOCK_MARGIN ((size_t)4096)

/* The margin for a new block of this size. */
static size_t oclw__check_margin(const oclw__root *root, const oclw_device *device, size_t size) {
    bool possible = root->rt->check && !oclw__is_image(root) && oclw__may_oversize(device) &&
                    !device->quirks.bad_views &&
                    size + 2 * OCLW__BLOCK_MARGIN <= device->info->max_allocation;
    return possible ? OCLW__BLOCK_MARGIN : 0;
}

/* Fills all of a new block that has margins. */
static oclw_status oclw__check_new_block(oclw__root *root, oclw__block *block, oclw_queue *queue) {
    static const unsigned char margin_byte = 0xA5; /* As a float, adding or scaling changes it. */
    /* Its start may wrap below 0; oclw__block_offset undoes that. */
    oclw__extent all = oclw__extent_at(block->span.at.start - block->lead, block->spec.size);
    return oclw__paint(root, all, block, queue, &margin_byte, "OCLW_CHECK");
}

/* The fill color that comes closest to setting every bit of a pixel. */
static cl_uint4 oclw__color_of_ones(cl_channel_type type) {
    const oclw__format_part *part = oclw__find_part(type);
    float level = type == CL_SNORM_INT8 ? -1.0f / 127 : type == CL_SNORM_INT16 ? -1.0f / 32767 : 1;
    /* Not every driver saturates. As an int or a float, the last of these is -1 or NaN. */
    cl_uint bits = type == CL_UNSIGNED_INT8 ? 0xFFu : type == CL_UNSIGNED_INT16 ? 0xFFFFu : ~0u;
    if (part && strstr(part->name, "NORM")) memcpy(&bits, &level, sizeof bits);
    cl_uint4 color = {{bits, bits, bits, bits}};
    return color;
}

/* Fills undefined bytes with ones, which read as NaN or -1. With no block, they are the host's. */
static oclw_status oclw__check_undefined(oclw__root *root, oclw__extent extent, oclw__block *block,
                                         oclw_queue *queue) {
    if (!root->rt->check) return OCLW_OK;
    cl_uint4 ones = oclw__color_of_ones(block ? root->image.format.image_channel_data_type : 0);
    if (block) return oclw__paint(root, extent, block, queue, &ones, "OCLW_CHECK");
    oclw__transfer fill = oclw__transfer_of(root, extent, NULL, NULL, NULL);
    fill.pattern = &ones;
    fill.to.host = root->host + extent.start;
    oclw__transfer_on_host(&fill);
    return OCLW_OK;
}

/* The host finds poison in the bytes that nobody has. */
static void oclw__check_host_gaps(oclw__root *root, oclw__extent extent) {
    for (oclw__gap gap; root->rt->check && oclw__state_gap(root, extent, OCLW__HOST, NULL, &gap);
         extent.start = gap.at.end)
        if (gap.source == OCLW__NOBODY) (void)oclw__check_undefined(root, gap.at, NULL, NULL);
}

/* SVM's one copy is always flagged valid, so it is poisoned at once and not at its next use. The
 * root is not locked. */
static oclw_status oclw__check_discarded(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    if (!root->rt->check || root->kind != OCLW__SHARED) return OCLW_OK;
    oclw__root_lock(root);
    bool gated = oclw__root_gated(root);
    oclw__root_unlock(root);
    return gated || oclw_buffer_host(buffer, OCLW_OVERWRITE) ? OCLW_OK : oclw__failure();
}

/* -- Stray writes --
 *
 * A launch's arguments are read before and after it, together with the bytes on either side: the
 * block's margins, or for a slice its neighbours. The need keeps the copy from before. */

/* The extent of such a copy. Its start may wrap below 0, so use only differences from it. */
static oclw__extent oclw__need_surround(const oclw__need *need) {
    oclw__extent extent = need->claim.at;
    /* In SVM, a kernel may rightly follow a pointer out of its slice. */
    if (oclw__is_image(need->claim.root) || need->claim.root->kind == OCLW__SHARED) return extent;
    size_t before = oclw__block_offset(need->block, extent.start);
    size_t after = need->block->spec.size - oclw__block_offset(need->block, extent.end);
    extent.start -= OCLW__MIN(before, OCLW__BLOCK_MARGIN);
    extent.end += OCLW__MIN(after, OCLW__BLOCK_MARGIN);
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
    uintptr_t start = oclw__need_surround(need).start;
    OCLW__EACH_STRETCH (stretch, root, need->claim.at) {
        oclw__extent part = oclw__intersection(stretch->span.at, need->claim.at);
        if (oclw__flags(stretch)[OCLW__HOST] &&
            memcmp(need->before + (part.start - start), root->host + part.start,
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
    if (!queue->device->rt->check || !op->slots) return OCLW_OK;
    op->checked = !oclw__operation_gated(op);
    OCLW__EACH_NEED (need, op) need->before = NULL;
    OCLW__EACH_NEED (need, op) {
        oclw__root *root = need->claim.root;
        if (!need->claim.keeps && !oclw__operation_touches(op, root, need->claim.at, false))
            OCLW__TRY(oclw__check_undefined(root, need->claim.at, need->block, queue));
    }
    if (op->checked)
        OCLW__EACH_NEED (need, op) {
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
    size_t lead = need->claim.at.start - oclw__need_surround(need).start, size = need->buffer->size;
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
    size_t size = oclw__extent_size(extent), stray = size,
           own = need->claim.at.start - extent.start;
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
