/* -- Placing: whether a device gets the wrap, or a block of its own ---------------------------- */

/* On an H100, making and releasing a wrap takes 190 microseconds, and transfers through it save 160
 * for each MiB. A smaller array is copied until that has cost as much. */
#define OCLW__WRAP_AT_ONCE (OCLW__MIB * 3 / 4)
#define OCLW__WRAP_TRAFFIC (2 * OCLW__WRAP_AT_ONCE)

/* Gives up the wrap. With a reason, what only it holds is brought home first. */
static oclw_status oclw__unwrap(oclw__root *root, const char *reason) {
    if (!root->wrap) return OCLW_OK;
    oclw__copy *copy = &root->copies[root->wrap->device->index];
    if (copy->valid) OCLW__TRY(oclw__download(root, reason));
    return oclw__copy_release(root, copy);
}

static bool oclw__may_wrap(const oclw__root *root, const oclw_device *device) {
    if (!root->host || root->unwrappable || root->kind == OCLW__ADOPTED) return false;
    if (root->rt->check || device->quirks.bad_wraps) return false;
    /* A driver would treat an image's padding, which may be other pixels, as its own. */
    if (root->image.size.dims && oclw__root_shape(root).size != root->whole.size) return false;
    /* Kernels run on the very bytes, and may load them with aligned instructions. */
    size_t alignment = OCLW__MAX(root->alignment, root->pixel_size);
    return !device->info->unified_memory ||
           ((uintptr_t)root->host & (OCLW__MAX(alignment, 1) - 1)) == 0;
}

/* An up-to-date copy is given up only for a write, and only if the host has the bytes too. */
static bool oclw__keeps_copy(const oclw__claim *claim, const oclw__copy *copy) {
    return claim->keeps && copy->valid && !(claim->writes && claim->root->host_valid);
}

/* Whether a device that could have the wrap, and has not, should take it now. */
static bool oclw__should_wrap(const oclw__claim *claim, oclw_device *device) {
    oclw__root *root = claim->root;
    size_t size = root->whole.size;
    bool wastes_copy = claim->keeps && root->copies[device->index].valid;
    if (!claim->writes && root->wrap) return false;
    if (oclw__keeps_copy(claim, &root->copies[device->index])) return false;
    /* Taking it would make the host wait, perhaps for a user event that it has yet to signal. */
    bool waits = root->wrap || (claim->keeps && !root->host_valid);
    if (waits && oclw__gated(device->rt)) return false;
    if (oclw__host_pin(device, root->host, size)) return false;
    bool pays_at_once = device->info->unified_memory || size >= OCLW__WRAP_AT_ONCE;
    if (pays_at_once && (root->kind == OCLW__WRAPPED || !wastes_copy)) return true;
    return root->traffic >= OCLW__MAX(OCLW__WRAP_TRAFFIC, (uint64_t)size * 4);
}

/* Makes the device's block the wrap. If the driver refuses, as NVIDIA's does for read-only pages,
 * the root is copied from then on. */
static oclw_status oclw__wrap(oclw__root *root, oclw_device *device, const char *reason) {
    oclw__copy *copy = &root->copies[device->index];
    OCLW__TRY(oclw__download(root, reason));
    OCLW__TRY(oclw__unwrap(root, reason));
    cl_int error;
    oclw__shape shape = oclw__root_shape(root);
    cl_mem_flags access = oclw__root_constant(root) ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    cl_mem mem = oclw__mem_create(device, &shape, access | CL_MEM_USE_HOST_PTR, root->host, &error);
    root->unwrappable = error != CL_SUCCESS;
    if (error) return OCLW_OK;
    oclw__block *block = oclw__block_new(device, mem, OCLW__WRAP, &shape);
    if (!block) return oclw__failure();
    (void)oclw__copy_release(root, copy);
    root->wrap = copy->block = block;
    copy->valid = root->host_valid;
    return OCLW_OK;
}

static oclw__shape oclw__pooled_shape(const oclw__root *root, const oclw_device *device) {
    oclw__shape shape = oclw__root_shape(root);
    if (!root->image.size.dims) shape.size = oclw__pool_size(device, shape.size);
    return shape;
}

/* A block of the device's own memory, for a root or a part of it. */
static oclw_status oclw__allocate(oclw__root *root, oclw_device *device, oclw__shape shape,
                                  oclw__block **block) {
    *block = oclw__pool_take(device, &shape);
    if (*block) return OCLW_OK;
    cl_int error;
    cl_mem mem = oclw__mem_create(device, &shape, CL_MEM_READ_WRITE, NULL, &error);
    if (oclw__make_room(device, error))
        mem = oclw__mem_create(device, &shape, CL_MEM_READ_WRITE, NULL, &error);
    if (error) return OCLW__FAIL_CL(device, error, "allocate " OCLW__ROOT, OCLW__ROOT_ARGS(root));
    *block = oclw__block_new(device, mem, OCLW__POOLED, &shape);
    return *block ? OCLW_OK : oclw__failure();
}

static oclw_status oclw__fits(oclw__root *root, oclw_device *device) {
    if (root->image.size.dims) OCLW__TRY(oclw__image_supported(device, &root->image));
    if (oclw__root_shape(root).size <= device->info->max_allocation) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_LIMIT,
                      "cannot use " OCLW__ROOT " on %s: its largest allocation is %llu bytes; use "
                      "oclw_launch_parts",
                      OCLW__ROOT_ARGS(root), device->info->name,
                      (unsigned long long)device->info->max_allocation);
}

/* Whether the device is sure to keep the block that it has. */
static inline bool oclw__placed(const oclw__claim *claim, const oclw__copy *copy) {
    const oclw__root *root = claim->root;
    if (!copy->block || copy->block->untouched) return false;
    if (copy->block != root->wrap) return !root->host || oclw__keeps_copy(claim, copy);
    return !claim->alignment || !((uintptr_t)root->host & (claim->alignment - 1)) ||
           !copy->block->device->info->unified_memory;
}

/* Sees that the device has a block, and the best one. */
static oclw_status oclw__place(const oclw__claim *claim, oclw_device *device, const char *reason) {
    oclw__root *root = claim->root;
    oclw__copy *copy = &root->copies[device->index];
    bool has_wrap = copy->block && copy->block == root->wrap;
    if (oclw__placed(claim, copy)) return OCLW_OK;
    if (!copy->block || copy->block->untouched) OCLW__TRY(oclw__fits(root, device));
    if (!claim->keeps) reason = NULL;
    root->alignment = OCLW__MAX(root->alignment, claim->alignment);
    bool may_wrap = oclw__may_wrap(root, device);
    if (has_wrap && !may_wrap) OCLW__TRY(oclw__unwrap(root, reason));
    if (!has_wrap && may_wrap && oclw__should_wrap(claim, device))
        OCLW__TRY(oclw__wrap(root, device, reason));
    return copy->block
               ? OCLW_OK
               : oclw__allocate(root, device, oclw__pooled_shape(root, device), &copy->block);
}

/* Pins a wrapped array for transfers to and from parts of it, where that speeds them up. The wrap
 * that does so takes no device memory until a command uses it. */
static void oclw__buffer_pin(oclw_buffer *buffer, oclw_device *device) {
    oclw__root *root = buffer->root;
    oclw__lock(&root->lock);
    if (device->quirks.wraps_pin && !root->wrap && root->host_valid && !root->loans &&
        root->whole.size >= OCLW__WRAP_AT_ONCE && oclw__may_wrap(root, device) &&
        !oclw__host_pin(device, root->host, root->whole.size))
        (void)oclw__wrap(root, device, NULL);
    oclw__unlock(&root->lock);
}
