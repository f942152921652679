/* -- Windows: blocks for parts of a root that exceeds a device's largest allocation ---------------
 *
 * A window is made for the bytes that a command names, and stays for later ones: the tensors of a
 * huge model then move once. A root's windows on one device never overlap. When a new one would
 * fill the device too far, all the others of that root are evicted. */

static inline bool oclw__needs_windows(const oclw__root *root, const oclw_device *device) {
    return root->whole.size > device->info->max_allocation && !oclw__is_image(root) && !root->home;
}

/* Saves and evicts the device's windows that overlap an extent. */
static oclw_status oclw__windows_evict(oclw__root *root, oclw_device *device, oclw__extent extent) {
    for (void *block; (block = oclw__span_find(root->blocks[device->index], extent)) != NULL;) {
        OCLW__TRY(oclw__block_save(root, (oclw__block *)block, "room on the device"));
        OCLW__TRY(oclw__block_evict(root, (oclw__block *)block));
    }
    return OCLW_OK;
}

/* Comes before a command that needs new windows of so many bytes. */
static oclw_status oclw__windows_make_room(oclw__root *root, oclw_device *device, size_t size) {
    oclw__lock(&device->lock);
    uint64_t used = device->used_bytes;
    oclw__unlock(&device->lock);
    /* Memory that is also the host's must hold the array too. */
    uint64_t room = device->info->global_memory / 4 * (device->info->unified_memory ? 1 : 3);
    return used + size <= room ? OCLW_OK
                               : oclw__windows_evict(root, device, oclw__extent_of(&root->whole));
}

/* Sees that one window holds all of the extent. A byte's offset there is aligned as in the root. */
static oclw_status oclw__window_open(oclw__root *root, oclw__extent extent,
                                     const oclw__command *command) {
    oclw_device *device = command->queue->device;
    if (oclw__block_over(root, device, extent)) return OCLW_OK;
    size_t size = oclw__extent_size(extent),
           lead = extent.start % OCLW__MAX(device->info->alignment, 128u);
    if (lead + size > device->info->max_allocation) return oclw__fail_too_large(root, size, device);
    OCLW__TRY(oclw__windows_evict(root, device, extent));
    return oclw__allocate(root, extent, lead, command);
}
