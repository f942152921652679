/* -- Placing: which block a device gets for a root ------------------------------------------------
 *
 *     the device                       gets
 *     shares the host's memory         the wrap, unless the array is misaligned for a kernel
 *     keeps a copy of a wrap (NVIDIA)  the wrap, for commands on all of an array that moves enough
 *     any other, or otherwise          a block of its own memory; move.c may pin the array
 *
 * A root that is too large for one block gets windows instead; see window.c. */

/* Removes the wrap or the pin, whichever there is. It does not save the wrap's bytes. */
static oclw_status oclw__unwrap(oclw__root *root) {
    if (root->wrap) return oclw__block_evict(root, root->wrap);
    oclw_status status = root->pin.mem ? oclw__users_wait_all(&root->host_users) : OCLW_OK;
    oclw__pin_release(&root->pin);
    return status;
}

static bool oclw__host_aligned(const oclw__root *root, size_t alignment) {
    return !alignment || !((uintptr_t)root->host & (alignment - 1));
}

/* What a wrap of the root would do for the device's kernels. */
static oclw__wrap_use oclw__root_wrap_use(const oclw__root *root, const oclw_device *device) {
    bool is_image = oclw__is_image(root);
    if (!root->host || root->unwrappable || root->kind == OCLW__ADOPTED) return OCLW__WRAP_USELESS;
    /* A driver would treat an image's padding, which may be other pixels, as its own. */
    if (is_image && oclw__root_spec(root).size != root->whole.size) return OCLW__WRAP_USELESS;
    oclw__wrap_use use = oclw__wrap_use_of(device, root->host, root->whole.size, is_image);
    /* Kernels run on the very bytes, and may load them with aligned instructions. */
    bool aligned = oclw__host_aligned(
        root, OCLW__MAX(root->alignment, is_image ? oclw__pixel_size(root->image.format) : 1));
    return use == OCLW__WRAP_CACHES || (use == OCLW__WRAP_SHARES && aligned) ? use
                                                                             : OCLW__WRAP_USELESS;
}

/* Whether a device keeps the block that it has, with no second look. One with a block of its own
 * considers the wrap only for a claim on the whole root: a write that needs no bytes but the
 * host's, or any while its block has no valid bytes. */
static inline bool oclw__placed(const oclw__claim *claim, const oclw__block *block) {
    const oclw__root *root = claim->root;
    if (block->untouched) return false;
    if (block == root->wrap)
        return oclw__host_aligned(root, claim->alignment) || !block->device->info->unified_memory;
    if (!root->host || !oclw__claims_all(claim)) return true;
    bool starts_from_host =
        claim->writes && (!claim->keeps || oclw__state_has(root, claim->at, OCLW__HOST));
    return !starts_from_host && oclw__state_has_some(root, claim->at, oclw__holder(block->device));
}

/* Whether a device that could have the wrap, and has not, should take it now. */
static bool oclw__should_wrap(const oclw__claim *claim, oclw_device *device, oclw__wrap_use use) {
    oclw__root *root = claim->root;
    size_t size = root->whole.size;
    bool taken = root->wrap || root->pin.mem;
    if (!claim->writes && taken) return false;
    if (use == OCLW__WRAP_CACHES && (root->pin.mem || !oclw__claims_all(claim))) return false;
    /* Taking it would make the host wait, perhaps for a user event that it has yet to signal. */
    bool waits = taken || (claim->keeps && oclw__state_lacks(root, claim->at, OCLW__HOST));
    if (waits && oclw__root_gated(root)) return false;
    if (oclw__host_pin(device, root->host, size)) return false;
    bool wastes_copy = claim->keeps && oclw__state_has(root, claim->at, oclw__holder(device));
    bool pays_at_once = use == OCLW__WRAP_SHARES || size >= OCLW__WRAP_AT_ONCE;
    if (pays_at_once && (root->kind == OCLW__WRAPPED || !wastes_copy)) return true;
    return root->traffic >= OCLW__MAX(OCLW__WRAP_TRAFFIC, (uint64_t)size * 4);
}

/* Makes the device's block the wrap. If the driver refuses, as NVIDIA's does for read-only pages,
 * the root is copied from then on. The old blocks have been saved, if their bytes matter. */
static oclw_status oclw__wrap(oclw__root *root, oclw_device *device) {
    OCLW__TRY(oclw__unwrap(root));
    cl_int error;
    oclw__spec spec = oclw__root_spec(root);
    cl_mem mem = oclw__mem_create(device, &spec, oclw__root_access(root) | CL_MEM_USE_HOST_PTR,
                                  root->host, &error);
    root->unwrappable = error != CL_SUCCESS;
    if (error) return OCLW_OK;
    oclw__block *block = oclw__block_new(device, mem, &spec);
    if (!block) return oclw__failure();
    oclw__block *own = oclw__block_next(root, device, NULL);
    if (own) (void)oclw__block_release(root, own);
    oclw__block_attach(root, block, oclw__extent_of(&root->whole), 0);
    block->untouched = true;
    root->wrap = block;
    return OCLW_OK;
}

/* Gives a command's device a block of its own memory for an extent, with `lead` bytes before it. */
static oclw_status oclw__allocate(oclw__root *root, oclw__extent extent, size_t lead,
                                  const oclw__command *command) {
    oclw_device *device = command->queue->device;
    oclw__spec spec = oclw__root_spec(root);
    size_t size = lead + oclw__extent_size(extent);
    size_t margin = oclw__check_margin(root, device, size);
    if (!oclw__is_image(root)) spec.size = oclw__pool_size(device, size + 2 * margin);
    oclw__block *block = NULL;
    OCLW__TRY(oclw__submitted(root, command, oclw__pool_get(command, &spec, &block), "allocate"));
    oclw__block_attach(root, block, extent, lead + margin);
    return margin ? oclw__check_new_block(root, block, command->queue) : OCLW_OK;
}

static oclw_status oclw__fits_one_block(oclw__root *root, const oclw_device *device, size_t size) {
    if (size <= device->info->max_allocation) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_LIMIT,
                      "cannot use %zu bytes of " OCLW__ROOT
                      " at once on %s: its largest allocation is %llu bytes; use "
                      "slices, or oclw_launch_parts",
                      size, OCLW__ROOT_ARGS(root), device->info->name,
                      (unsigned long long)device->info->max_allocation);
}

/* Sees that the command's device has a block for all of the root, and the best one. `block` is the
 * one that it has, or NULL. */
static oclw_status oclw__place(const oclw__claim *claim, const oclw__block *block,
                               const oclw__command *command) {
    oclw__root *root = claim->root;
    oclw_device *device = command->queue->device;
    if (!block && oclw__is_image(root)) {
        OCLW__TRY(oclw__image_supported(device, &root->image, false));
        OCLW__TRY(oclw__fits_one_block(root, device, oclw__root_spec(root).size));
    }
    root->alignment = OCLW__MAX(root->alignment, claim->alignment);
    oclw__wrap_use use = oclw__root_wrap_use(root, device);
    bool has_wrap = block && block == root->wrap;
    bool drop_wrap = has_wrap && use == OCLW__WRAP_USELESS;
    bool make_wrap =
        !has_wrap && use != OCLW__WRAP_USELESS && oclw__should_wrap(claim, device, use);
    if (drop_wrap || make_wrap) {
        bool all = oclw__claims_all(claim), overwrites = all && !claim->keeps;
        root->unsaved = overwrites && oclw__state_lacks(root, claim->at, OCLW__HOST);
        if (make_wrap && all && !overwrites)
            OCLW__TRY(oclw__download(root, claim->at, "another device"));
        if (!overwrites) OCLW__TRY(oclw__block_save(root, root->wrap, "another device"));
        OCLW__TRY(make_wrap ? oclw__wrap(root, device) : oclw__unwrap(root));
    }
    if (root->blocks[device->index]) return OCLW_OK;
    return oclw__allocate(root, oclw__extent_of(&root->whole), 0, command);
}
