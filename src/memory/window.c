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

/* The need's extent, grown until no other need of the command overlaps it only in part. Windows
 * cannot overlap, so such needs must share one. */
static oclw__extent oclw__need_cluster(const oclw__operation *op, const oclw__need *need) {
    oclw__extent cluster = need->claim.at;
    for (size_t size = 0; size != oclw__extent_size(cluster);) {
        size = oclw__extent_size(cluster);
        OCLW__EACH_NEED (other, op)
            if (other->claim.root == need->claim.root && oclw__overlap(other->claim.at, cluster))
                cluster = oclw__hull(cluster, other->claim.at);
    }
    return cluster;
}

/* Sees that one window holds all of each need on the root. */
static oclw_status oclw__place_windows(const oclw__operation *op, oclw__root *root) {
    oclw_device *device = op->command.queue->device;
    uint64_t missing = 0;
    OCLW__EACH_NEED (need, op)
        if (need->claim.root == root && !oclw__block_over(root, device, need->claim.at))
            missing += oclw__extent_size(need->claim.at);
    if (!missing) return OCLW_OK;
    if (root->loans) return oclw__root_available(root); /* A lent window must stay. */
    /* Memory that is also the host's must hold the array too. */
    uint64_t room = device->info->global_memory / 4 * (device->info->unified_memory ? 1 : 3);
    if (oclw_pool_query(device).used + missing > room)
        OCLW__TRY(oclw__windows_evict(root, device, oclw__extent_of(&root->whole)));

    /* A new window may evict an old one that an earlier need was to use, hence the second pass. */
    for (int pass = 0; pass < 2; pass++)
        OCLW__EACH_NEED (need, op) {
            oclw__extent extent = oclw__need_cluster(op, need);
            if (need->claim.root != root || oclw__block_over(root, device, extent)) continue;
            /* A byte's offset in the window is aligned as in the root. */
            size_t lead = extent.start % OCLW__MAX(device->info->alignment, 128u);
            OCLW__TRY(oclw__fits_one_block(root, device, lead + oclw__extent_size(extent)));
            OCLW__TRY(oclw__windows_evict(root, device, extent));
            OCLW__TRY(oclw__allocate(root, extent, lead, &op->command));
        }
    return OCLW_OK;
}
