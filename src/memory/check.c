/* -- OCLW_CHECK: catching writes that were not declared ---------------------------------------- */

/* Downloads a buffer from the queue's device into a new allocation, laid out as on the host. */
static oclw_status oclw__check_read(oclw_buffer *buffer, oclw_queue *queue, unsigned char **bytes) {
    oclw__root *root = buffer->root;
    oclw__block *block = root->copies[queue->device->index].block;
    *bytes = OCLW__NEW(&root->rt->heap, unsigned char, buffer->size);
    if (!*bytes) return oclw__fail_memory(root->rt, "a copy for OCLW_CHECK");
    if (root->host_valid) memcpy(*bytes, root->host + buffer->offset, buffer->size); /* padding */

    oclw__transfer transfer = oclw__transfer_whole(buffer);
    transfer.from.buffer = buffer;
    transfer.from.mem = block->mem;
    transfer.to.host = *bytes;
    oclw__command command = OCLW__ZERO;
    command.queue = queue;
    command.blocking = true;
    oclw__transfer_describe(&transfer, &command, "OCLW_CHECK");
    oclw_status status = oclw__block_order(root, block, &command, true);
    if (!status) status = oclw__transfer_submit(&transfer, root, &command);
    return oclw__command_end(&command, status, NULL);
}

/* Takes a snapshot before a launch. If the host's bytes count as the same, they must be. */
static oclw_status oclw__check_before(oclw_buffer *buffer, oclw_queue *queue, const char *param,
                                      unsigned char **before) {
    oclw__root *root = buffer->root;
    OCLW__TRY(oclw__check_read(buffer, queue, before));
    if (!root->host_valid || !memcmp(*before, root->host + buffer->offset, buffer->size))
        return OCLW_OK;
    return OCLW__FAIL(
        root->rt, OCLW_ERROR_CHECK,
        "the host changed " OCLW__ROOT ", passed for \"%s\", while it was read-only, and "
        "a GPU would not see that; %s",
        OCLW__ROOT_ARGS(root), param,
        oclw__root_constant(root) ? "use oclw_buffer_wrap"
                                  : "call oclw_buffer_host with OCLW_READ_WRITE first");
}

static oclw_status oclw__check_after(oclw_buffer *buffer, oclw_queue *queue, const char *kernel,
                                     const char *param, const unsigned char *before) {
    oclw__root *root = buffer->root;
    unsigned char *after = NULL;
    oclw_status status = oclw__check_read(buffer, queue, &after);
    size_t at = 0;
    while (!status && at < buffer->size && before[at] == after[at]) at++;
    oclw__free(&root->rt->heap, after);
    if (status || at == buffer->size) return status;
    if (root->host_valid && root->kind != OCLW__SHARED)
        root->copies[queue->device->index].valid = false;
    return OCLW__FAIL(root->rt, OCLW_ERROR_CHECK,
                      "kernel \"%s\" wrote byte %zu of " OCLW__ROOT
                      ", passed read-only for \"%s\"; "
                      "pass it as writable, or mend the kernel",
                      kernel, at, OCLW__ROOT_ARGS(root), param);
}
