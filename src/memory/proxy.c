/* -- Proxies: a slice that can have no view is copied to a block of its own for one launch ----- */

static oclw_status oclw__proxy_copy(oclw_buffer *slice, oclw__block *proxy, bool back,
                                    oclw__command *command) {
    oclw__root *root = slice->root;
    oclw__transfer copy = oclw__transfer_whole(slice);
    oclw__end *in_root = back ? &copy.to : &copy.from, *in_proxy = back ? &copy.from : &copy.to;
    in_root->buffer = in_proxy->buffer = slice;
    in_root->mem = root->copies[proxy->device->index].block->mem;
    in_proxy->mem = proxy->mem;
    in_proxy->offset = 0;
    oclw__record record = command->record;
    oclw__transfer_describe(&copy, command, "overlapping slices");
    oclw_status status =
        oclw__submit(root, command, oclw__enqueue_transfer, &copy, "copy a slice of");
    command->record = record;
    return status;
}

/* Makes *proxy hold the slice's bytes in time for `user`. It must be ended even if this fails. */
static oclw_status oclw__proxy_begin(oclw_buffer *slice, oclw__command *user, oclw__block **proxy) {
    oclw__root *root = slice->root;
    oclw_device *device = user->queue->device;
    oclw__block *block = root->copies[device->index].block;
    oclw__shape shape = oclw__root_shape(root);
    shape.size = oclw__pool_size(device, slice->size);
    OCLW__TRY(oclw__allocate(root, device, shape, proxy));

    oclw__command command = OCLW__ZERO;
    command.queue = user->queue;
    /* The caller's events may stand for raw commands that write an adopted object. */
    oclw_status status = oclw__command_after_same(&command, user);
    if (!status) status = oclw__block_order(root, block, &command, false);
    if (!status) status = oclw__users_order(&(*proxy)->users, &command, true);
    if (!status) status = oclw__proxy_copy(slice, *proxy, false, &command);
    oclw__block_use(root, block, command.use, false);
    oclw__users_add(&(*proxy)->users, command.use, true);
    OCLW__TRY(oclw__command_end(&command, status, NULL));
    OCLW__TRY(oclw__block_order(root, block, user, false)); /* It has one more reader now. */
    return oclw__users_order(&(*proxy)->users, user, true);
}

/* Written bytes go back as one more piece of the command. */
static oclw_status oclw__proxy_end(oclw_buffer *slice, oclw__block *proxy, bool written,
                                   oclw__command *user) {
    oclw_status status = written ? oclw__proxy_copy(slice, proxy, true, user) : OCLW_OK;
    oclw__users_add(&proxy->users, user->use, true);
    oclw__pool_give(proxy);
    return status;
}
