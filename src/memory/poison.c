/* -- OCLW_CHECK: margins around blocks, and poison in undefined bytes -----------------------------
 *
 * The rest of the layer knows the check by the hooks here, which do nothing while it is off, and by
 * the two in check.c. */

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

/* Fills undefined bytes with ones, which read as NaN or -1: in a block, or with NULL on the host.
 */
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
