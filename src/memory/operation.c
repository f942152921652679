/* -- Operations: commands on buffers --------------------------------------------------------------
 *
 * Launches, transfers and loans all go: list the needs, begin, submit, end. In between, the roots
 * are locked and ready on the queue's device. */

typedef struct {
    oclw_buffer *buffer;
    oclw__claim claim;
    const char *param;     /* of a kernel, which takes a slice as a sub-buffer; else NULL */
    cl_mem *mem;           /* receives the object to use */
    unsigned char *before; /* see check.c */
    oclw__block *proxy;    /* see proxy.c */
    bool takes_offset;     /* the kernel adds `offset` to its pointer, so it needs no sub-buffer */
    bool may_be_longer;    /* *mem may go on past the buffer, as for any global parameter */
    size_t offset;         /* of the buffer's first byte in *mem, once the operation has begun */
} oclw__need;

typedef struct {
    oclw__command command;
    oclw__need *needs;
    size_t need_count;
    oclw__claim *claims; /* room for one a need; merged by root, and sorted by address */
    size_t claim_count;
    bool heavy;    /* worth a fence, if it writes a large result */
    bool lends;    /* the loans of this queue do not stand in its way */
    bool rejected; /* as bad input, so its buffers are not marked */
} oclw__operation;

static inline oclw__need *oclw__operation_need(oclw__operation *op, oclw_buffer *buffer,
                                               oclw__claim claim, const char *param, cl_mem *mem) {
    oclw__need need = {buffer, claim, param, mem, NULL, NULL, false, false, 0};
    op->needs[op->need_count++] = need;

    size_t i = 0;
    while (i < op->claim_count && (uintptr_t)op->claims[i].root < (uintptr_t)claim.root) i++;
    oclw__claim *merged = &op->claims[i];
    if (i < op->claim_count && merged->root == claim.root) {
        claim.reads = claim.reads || merged->reads;
        claim.writes = claim.writes || merged->writes;
        claim.keeps = claim.reads || (claim.keeps && merged->keeps);
        claim.alignment = OCLW__MAX(claim.alignment, merged->alignment);
    } else {
        for (size_t j = op->claim_count++; j > i; j--) op->claims[j] = op->claims[j - 1];
    }
    *merged = claim;
    return &op->needs[op->need_count - 1];
}

static bool oclw__needs_view(const oclw__need *need) {
    return need->param && !need->takes_offset && need->buffer->size < need->claim.root->whole.size;
}

static oclw_status oclw__need_allowed(const oclw__operation *op, const oclw__need *need) {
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
    if (!op->lends || root->borrower != op->command.queue) OCLW__TRY(oclw__root_unlent(root));
    if (root->kind == OCLW__SHARED && root->home != device)
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                          "cannot use " OCLW__ROOT " on %s: it is shared virtual memory of another "
                          "device; copy it to an ordinary buffer first",
                          OCLW__ROOT_ARGS(root), device->info->name);
    if (!oclw__needs_view(need)) return OCLW_OK;

    if (device->quirks.bad_views && need->buffer->offset)
        return OCLW__FAIL(root->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot use the slice at offset %zu of " OCLW__ROOT
                          " for \"%s\" of %s on %s: its driver ignores the offset; pass the "
                          "whole buffer and an index",
                          need->buffer->offset, OCLW__ROOT_ARGS(root), need->param,
                          op->command.record.name, device->info->name);
    /* 512 is NVIDIA's. Some drivers do not check, and then load from misaligned addresses. */
    size_t alignment = OCLW__MAX(device->info->alignment, root->rt->check ? 512u : 1u);
    if (need->buffer->offset % alignment == 0) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_RANGE,
                      "cannot use the slice at offset %zu of " OCLW__ROOT
                      " for \"%s\" of %s on %s: "
                      "it is misaligned; make the offset a multiple of %zu",
                      need->buffer->offset, OCLW__ROOT_ARGS(root), need->param,
                      op->command.record.name, device->info->name, alignment);
}

/* Whether the command writes exactly these bytes, through one need or another. */
static bool oclw__operation_writes(const oclw__operation *op, const oclw_buffer *buffer) {
    for (const oclw__need *need = op->needs; need < op->needs + op->need_count; need++)
        if (need->claim.writes && oclw__same_bytes(need->buffer, buffer)) return true;
    return false;
}

/* A written proxy goes back whole, over whatever the kernel has put there by another way: through
 * another argument or, in SVM, through a pointer. */
static oclw_status oclw__need_may_proxy(const oclw__operation *op, const oclw__need *need) {
    oclw__root *root = need->claim.root;
    if (root->kind == OCLW__SHARED)
        return OCLW__FAIL(root->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot use the slice at offset %zu of " OCLW__ROOT
                          " for \"%s\" of %s on %s: beside the slices that kernels took before, "
                          "it cannot keep its address; pass the whole buffer and an index",
                          need->buffer->offset, OCLW__ROOT_ARGS(root), need->param,
                          op->command.record.name, op->command.queue->device->info->name);
    if (!oclw__operation_writes(op, need->buffer)) return OCLW_OK;
    for (const oclw__need *other = op->needs; other < op->needs + op->need_count; other++)
        if (other->claim.writes && oclw__share_bytes(other->buffer, need->buffer) &&
            !oclw__same_bytes(other->buffer, need->buffer))
            return OCLW__FAIL(root->rt, OCLW_ERROR_OVERLAP,
                              "cannot use overlapping parts of " OCLW__ROOT
                              " for \"%s\" and \"%s\" of %s on %s: both may be written; use "
                              "oclw_in on one that is only read, or pass one buffer and an index",
                              OCLW__ROOT_ARGS(root), other->param, need->param,
                              op->command.record.name, op->command.queue->device->info->name);
    return OCLW_OK;
}

static oclw_status oclw__need_object(oclw__operation *op, oclw__need *need) {
    oclw_buffer *buffer = need->buffer;
    oclw__root *root = buffer->root;
    oclw_device *device = op->command.queue->device;
    oclw__block *block = root->copies[device->index].block;
    cl_buffer_region region = {buffer->offset, buffer->size};
    need->offset = need->takes_offset ? buffer->offset : 0;
    *need->mem =
        oclw__needs_view(need) ? oclw__view_find(block, region, &buffer->view_hint) : block->mem;
    for (const oclw__need *earlier = op->needs; earlier < need && !*need->mem; earlier++)
        if (earlier->proxy && oclw__same_bytes(earlier->buffer, buffer))
            *need->mem = earlier->proxy->mem;
    if (*need->mem) return OCLW_OK;

    if (!root->loans) OCLW__TRY(oclw__first_view(root, block, &op->command));
    if (!op->lends && !oclw__view_allowed(block, region, root->slice_count)) {
        OCLW__TRY(oclw__need_may_proxy(op, need));
        OCLW__TRY(oclw__proxy_begin(buffer, &op->command, &need->proxy));
        *need->mem = need->proxy->mem;
        return OCLW_OK;
    }
    cl_int error = oclw__view_add(block, region, need->mem);
    return error ? OCLW__FAIL_CL(device, error, "slice " OCLW__ROOT, OCLW__ROOT_ARGS(root))
                 : OCLW_OK;
}

static oclw_status oclw__operation_end_proxies(oclw__operation *op, oclw_status status) {
    for (const oclw__need *need = op->needs; need < op->needs + op->need_count; need++) {
        if (!need->proxy) continue;
        bool written = !status && oclw__operation_writes(op, need->buffer);
        status =
            oclw__first(status, oclw__proxy_end(need->buffer, need->proxy, written, &op->command));
    }
    return status;
}

/* Whether any need that shares bytes with this one reads or, with `writes`, writes. */
static bool oclw__need_shared(const oclw__operation *op, const oclw__need *need, bool writes) {
    for (const oclw__need *other = op->needs; other < op->needs + op->need_count; other++)
        if (oclw__share_bytes(need->buffer, other->buffer) &&
            (writes ? other->claim.writes : other->claim.reads))
            return true;
    return false;
}

/* Snapshots block, so there are none while a user event could be in the way. */
static oclw_status oclw__need_check_before(oclw__operation *op, oclw__need *need) {
    oclw_queue *queue = op->command.queue;
    oclw__root *root = need->claim.root;
    oclw__block *block = root->copies[queue->device->index].block;
    if (need->claim.reads) {
        if (oclw__gated(queue->device->rt)) return OCLW_OK;
        return oclw__check_before(need->buffer, queue, need->param, &need->before);
    }
    /* A write_only image keeps the pixels that the kernel leaves alone. */
    if (root->image.size.dims && need->claim.keeps) return OCLW_OK;
    if (oclw__need_shared(op, need, false)) return OCLW_OK;
    OCLW__TRY(oclw__poison(need->buffer, block, queue));
    return oclw__block_order(root, block, &op->command, true);
}

static bool oclw__is_result(const oclw__operation *op, const oclw__claim *claim) {
    const oclw__root *root = claim->root;
    bool for_host = root->kind == OCLW__WRAPPED || root->fetched;
    return op->heavy && claim->writes && root->whole.size >= (for_host ? 1 : 16) * OCLW__LARGE;
}

static void oclw__operation_count_results(oclw__operation *op) {
    oclw__command *command = &op->command;
    for (const oclw__claim *claim = op->claims; claim < op->claims + op->claim_count; claim++) {
        const oclw__root *root = claim->root;
        if (root->result && root->writer.queue == command->queue && !oclw__use_fenced(root->writer))
            command->results_used++;
        else if (oclw__is_result(op, claim))
            command->results_added++;
    }
}

/* Whether a large upload would do well to run beside the queue's work. */
static bool oclw__operation_busy(const oclw__operation *op) {
    oclw__use nothing = {op->command.queue, 0};
    oclw_device *device = nothing.queue->device;
    for (const oclw__claim *claim = op->claims; claim < op->claims + op->claim_count; claim++)
        if (claim->root->whole.size >= OCLW__LARGE && !claim->root->copies[device->index].valid)
            return !device->info->unified_memory && !oclw__gated(device->rt) &&
                   oclw__work_beyond(nothing);
    return false;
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
    for (size_t i = 0; i < op->claim_count; i++) oclw__lock(&op->claims[i].root->lock);
    op->rejected = status == OCLW_ERROR_INVALID && !oclw__follows_failure(desc);
    if (status) return status;

    for (size_t i = 0; i < op->need_count && !status; i++)
        status = oclw__need_allowed(op, &op->needs[i]);
    op->rejected = status != OCLW_OK;
    if (status) return status;
    for (size_t i = 0; i < op->claim_count; i++) OCLW__TRY(oclw__claim_allowed(&op->claims[i]));

    bool busy = oclw__operation_busy(op);
    for (size_t i = 0; i < op->claim_count; i++)
        OCLW__TRY(oclw__acquire(&op->claims[i], &op->command, busy));
    for (size_t i = 0; rt->check && !op->lends && i < op->need_count; i++)
        if (op->needs[i].param) OCLW__TRY(oclw__need_check_before(op, &op->needs[i]));
    for (size_t i = 0; i < op->need_count; i++) OCLW__TRY(oclw__need_object(op, &op->needs[i]));
    oclw__operation_count_results(op);
    return OCLW_OK;
}

static oclw_status oclw__operation_check_after(oclw__operation *op, oclw_status status) {
    for (oclw__need *need = op->needs; need < op->needs + op->need_count; need++) {
        if (!need->before) continue;
        if (!status && !oclw__need_shared(op, need, true))
            status = oclw__check_after(need->buffer, op->command.queue, op->command.record.name,
                                       need->param, need->before);
        oclw__free(&need->claim.root->rt->heap, need->before);
    }
    return status;
}

static void oclw__operation_commit(const oclw__operation *op) {
    for (const oclw__claim *claim = op->claims; claim < op->claims + op->claim_count; claim++) {
        oclw__commit(claim, op->command.queue->device, op->command.use);
        if (oclw__is_result(op, claim)) claim->root->result = true;
    }
}

static oclw_status oclw__operation_end(oclw__operation *op, oclw_status status,
                                       oclw_event **event) {
    oclw__command *command = &op->command;
    const oclw__claim *end = op->claims + op->claim_count;
    status = oclw__operation_end_proxies(op, status);
    if (!status || command->pieces) oclw__operation_commit(op);
    /* Another thread's wait may have met the failure of what this has just read. */
    for (const oclw__claim *claim = op->claims; claim < end && !status && command->blocking;
         claim++)
        if (claim->reads) status = oclw__root_readable(claim->root);
    status = oclw__operation_check_after(op, status);
    for (const oclw__claim *claim = op->claims; claim < end; claim++) {
        oclw__root *root = claim->root;
        if (status && !op->rejected && claim->writes && !oclw__root_constant(root))
            root->spoiled = true;
        oclw__unlock(&root->lock);
    }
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
