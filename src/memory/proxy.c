/* -- Slices for kernels that take no offset -------------------------------------------------------
 *
 * Such a kernel gets a view. Where the driver allows none, it gets a proxy: a block of its own, to
 * which the slice is copied for that one launch or loan. */

#define OCLW__PROXY_REASON "a slice with no sub-buffer"

/* Gives the need a proxy, and copies the slice to it ahead of the command `user`. Even if this
 * fails, oclw__proxies_end must follow. */
static oclw_status oclw__proxy_begin(oclw__need *need, oclw__command *user) {
    oclw__root *root = need->claim.root;
    oclw__spec spec = OCLW__ZERO;
    spec.size = oclw__pool_size(user->queue->device, need->buffer->size);
    OCLW__TRY(
        oclw__submitted(root, user, oclw__pool_get(user, &spec, &need->proxy), "copy a slice of"));
    need->proxy->span.at = need->claim.at;
    oclw__views_trim(need->proxy, 0);

    oclw__transfer copy =
        oclw__transfer_of(root, need->claim.at, need->block, need->proxy, OCLW__PROXY_REASON);
    oclw__command command;
    oclw__command_init(&command, user->queue, 0);
    /* The caller's events may stand for raw commands that write an adopted object. */
    oclw_status status = oclw__command_after_same(&command, user);
    OCLW__TRY(status ? oclw__command_end(&command, status, NULL) : oclw__move(&copy, &command));
    /* Both blocks have one more user now. */
    OCLW__TRY(oclw__block_order(root, need->block, need->claim.at, user, false));
    return oclw__users_order(&need->proxy->users, user, oclw__everything, true);
}

/* Copies the proxy back, as a further call of the command that has written it. */
static oclw_status oclw__proxy_return(const oclw__need *need, oclw__command *command) {
    oclw__transfer copy = oclw__transfer_of(need->claim.root, need->claim.at, need->proxy,
                                            need->block, OCLW__PROXY_REASON);
    oclw__record record = command->record;
    oclw__transfer_describe(&copy, command);
    oclw_status status = oclw__submit_piece(&copy, command);
    command->record = record;
    return status;
}

/* Whether the command writes exactly these bytes, through one need or another. */
static bool oclw__operation_writes(const oclw__operation *op, const oclw_buffer *buffer) {
    OCLW__EACH_NEED (need, op)
        if (need->claim.writes && oclw__same_bytes(need->buffer, buffer)) return true;
    return false;
}

/* Copies written proxies back, as further calls of the command, and returns all to the pool. */
static oclw_status oclw__proxies_end(oclw__operation *op, oclw_status status) {
    OCLW__EACH_NEED (need, op) {
        if (!need->proxy) continue;
        if (!status && oclw__operation_writes(op, need->buffer))
            status = oclw__proxy_return(need, &op->command);
        oclw__pool_give_after(need->proxy, op->command.use);
        need->proxy = NULL;
    }
    return status;
}

/* A written proxy is copied back whole. So it is refused where that could undo what the kernel has
 * written by another way: through another argument or, in SVM, through a pointer. */
static oclw_status oclw__proxy_allowed(const oclw__operation *op, const oclw__need *need) {
    oclw__root *root = need->claim.root;
    const oclw_device_info *device = op->command.queue->device->info;
    if (root->kind == OCLW__SHARED)
        return OCLW__FAIL(
            root->rt, need->offset % device->alignment ? OCLW_ERROR_RANGE : OCLW_ERROR_UNSUPPORTED,
            "cannot use the slice at offset %zu of " OCLW__ROOT
            " for \"%s\" of %s on %s: it must keep its "
            "address, and %s; use a multiple of %u, or the whole buffer and an index",
            need->buffer->offset, OCLW__ROOT_ARGS(root), need->param, op->command.record.name,
            device->name,
            need->offset % device->alignment ? "is misaligned for a sub-buffer"
                                             : "the driver allows no sub-buffer there",
            (unsigned)device->alignment);
    if (!oclw__operation_writes(op, need->buffer)) return OCLW_OK;
    OCLW__EACH_NEED (other, op)
        if (other->claim.writes && oclw__share_bytes(other->buffer, need->buffer) &&
            !oclw__same_bytes(other->buffer, need->buffer))
            return OCLW__FAIL(root->rt, OCLW_ERROR_OVERLAP,
                              "cannot use overlapping parts of " OCLW__ROOT
                              " for \"%s\" and \"%s\" of %s on %s: both may be written; use "
                              "oclw_in on one that is only read, or pass one buffer and an index",
                              OCLW__ROOT_ARGS(root), other->param, need->param,
                              op->command.record.name, device->name);
    return OCLW_OK;
}

/* The proxy that some need has for the same bytes, which all such needs must then use; or NULL. */
static oclw__block *oclw__need_proxy(const oclw__operation *op, const oclw__need *need) {
    OCLW__EACH_NEED (other, op)
        if (other->proxy && oclw__same_bytes(other->buffer, need->buffer)) return other->proxy;
    return NULL;
}

/* A 2D image needs a stricter alignment than a buffer, which a proxy has. */
static inline bool oclw__overlay_misaligned(const oclw__need *need) {
    const oclw_image_desc *image = need->buffer->image;
    if (image->type != OCLW_IMAGE_2D) return false;
    size_t multiple =
        need->block->device->info->image_base_alignment * oclw__pixel_size(image->format);
    uintptr_t start = need->offset;
    if (need->block == need->claim.root->wrap)
        start = (uintptr_t)need->claim.root->host + need->buffer->offset;
    return multiple && start % multiple;
}

/* Gives the need a view that starts at its first byte, or sees that it has a proxy. */
static oclw_status oclw__need_own_object(oclw__operation *op, oclw__need *need) {
    oclw__root *root = need->claim.root;
    oclw__block *block = need->block;
    cl_buffer_region region = {need->offset, need->buffer->size};
    bool may_view = !need->overlay ||
                    (!block->device->quirks.bad_view_overlays && !oclw__overlay_misaligned(need));
    *need->mem = may_view ? oclw__view_find(block, region, &need->buffer->view_hint) : NULL;
    if (*need->mem || oclw__need_proxy(op, need)) return OCLW_OK;

    if (!root->loans) OCLW__TRY(oclw__first_view(root, block, &op->command));
    if (may_view && oclw__view_allowed(block, region, root->slice_count))
        return oclw__submitted(root, &op->command, oclw__view_add(block, region, need->mem),
                               "slice");
    OCLW__TRY(oclw__proxy_allowed(op, need));
    op->follows_up = true;
    return oclw__proxy_begin(need, &op->command);
}

/* Whether the block's own object will do for the need. */
static inline bool oclw__need_takes_block(const oclw__need *need) {
    if (need->overlay) {
        const oclw__root *root = need->claim.root;
        bool is_wrap = need->block == root->wrap && root->kind != OCLW__SHARED;
        return !need->offset && !oclw__overlay_misaligned(need) &&
               !(is_wrap && need->block->device->quirks.bad_wrap_overlays);
    }
    if (need->takes_offset) return true;
    return !need->offset && (need->buffer->size == oclw__extent_size(need->block->span.at) ||
                             (need->may_be_longer && oclw__may_oversize(need->block->device)));
}

/* Sets each need's *mem: to its block's object, a view, a proxy, or an overlay on one of those. */
static inline oclw_status oclw__needs_resolve(oclw__operation *op) {
    bool any_other = false;
    OCLW__EACH_NEED (need, op) {
        need->offset = oclw__block_offset(need->block, need->buffer->offset);
        *need->mem = need->block->mem;
        any_other = any_other || need->overlay || !oclw__need_takes_block(need);
    }
    if (!any_other) return OCLW_OK;
    OCLW__EACH_NEED (need, op)
        if (!need->claim.root->loans) oclw__views_trim(need->block, need->claim.root->slice_count);
    OCLW__EACH_NEED (need, op) {
        if (oclw__need_takes_block(need)) continue;
        op->repeats = false; /* A steady launch takes no view or proxy. */
        OCLW__TRY(oclw__need_own_object(op, need));
        need->offset = 0;
    }
    OCLW__EACH_NEED (need, op) {
        oclw__block *proxy = oclw__need_proxy(op, need);
        if (proxy) {
            *need->mem = proxy->mem;
            need->offset = 0;
        }
        if (!need->overlay) continue;
        oclw_device *device = need->block->device;
        if (op->need_count == 1 && !op->lends && device->quirks.lone_overlays_crash)
            return OCLW__FAIL(device->rt, OCLW_ERROR_UNSUPPORTED,
                              "cannot run %s on %s: its driver crashes if an image over a buffer "
                              "is a command's only "
                              "memory object; use the buffer itself, or pass a second one",
                              op->command.record.name, device->info->name);
        OCLW__TRY(oclw__overlay_get(proxy ? proxy : need->block, need->buffer->image,
                                    &need->buffer->overlay_hint, need->mem));
    }
    return OCLW_OK;
}
