/* -- Views: sub-buffers, for slices that are lent or go to a kernel that takes no offset ----------
 *
 * PoCL crashes if a sub-buffer is released in flight. So views belong to their block, which shares
 * them among slices, and releases them all together once its commands are done. The same
 * goes for overlays, the images that lie over a buffer. */

/* A block keeps this many views, and two more for each live slice. So too for overlays. */
#define OCLW__SPARE_VIEWS 64

/* Returns NULL if there is none. The search starts at *hint, where the caller's last one ended. */
static cl_mem oclw__view_find(const oclw__block *block, cl_buffer_region region, size_t *hint) {
    for (size_t n = 0; n < block->view_count; n++) {
        size_t i = (*hint + n) % block->view_count;
        if (memcmp(&block->views[i].region, &region, sizeof region) == 0)
            return block->views[*hint = i].mem;
    }
    return NULL;
}

static bool oclw__views_crowded(const oclw__block *block, size_t live_slices) {
    return block->view_count >= OCLW__SPARE_VIEWS + 2 * live_slices;
}

/* Whether the driver can be given a new view of this region. With the quirk views_clash, releasing
 * the old ones does not help, as an event can keep one alive. So there a block keeps its views, and
 * gets none that overlaps them. */
static bool oclw__view_allowed(const oclw__block *block, cl_buffer_region region,
                               size_t live_slices) {
    const oclw_device *device = block->device;
    if (region.origin % device->info->alignment || (device->quirks.bad_views && region.origin))
        return false;
    if (!device->quirks.views_clash) return true;
    for (size_t i = 0; i < block->view_count; i++) {
        const cl_buffer_region *other = &block->views[i].region;
        if (other->origin < region.origin + region.size &&
            region.origin < other->origin + other->size)
            return false;
    }
    return !oclw__views_crowded(block, live_slices);
}

static cl_int oclw__view_add(oclw__block *block, cl_buffer_region region, cl_mem *mem) {
    void *views = oclw__grow(&block->device->rt->heap, block->views, &block->view_capacity,
                             block->view_count + 1, sizeof(oclw__view));
    if (!views) return CL_OUT_OF_HOST_MEMORY;
    block->views = (oclw__view *)views;
    cl_int error = CL_SUCCESS;
    *mem = oclw__cl.CreateSubBuffer(block->mem, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    oclw__view view = {region, *mem};
    if (!error) block->views[block->view_count++] = view;
    return error;
}

/* Whether a block's views and overlays, and `with_itself` its own object, can be released without
 * crashing the driver. It waits for the block's commands if that is what it takes, unless
 * they are gated. A failure among them is kept by the runtime, and not returned. */
static bool oclw__release_is_safe(oclw__block *block, bool with_itself) {
    const oclw__quirks *quirks = &block->device->quirks;
    bool has_images = block->overlay_count || (with_itself && block->spec.type);
    bool races = (quirks->views_race && (block->view_count || block->overlay_count)) ||
                 (quirks->images_race && has_images);
    if (races && oclw__users_gated(&block->users)) return false;
    if (races) (void)oclw__users_wait_all(&block->users);
    return true;
}

static void oclw__overlays_release(oclw__block *block) {
    while (block->overlay_count)
        oclw__mem_release(block->device, block->overlays[--block->overlay_count].mem, block->born,
                          true);
}

static void oclw__views_release(oclw__block *block) {
    oclw__overlays_release(block);
    /* If the last release of a view is the driver's, it races with the next command on the block.
     * So wait until the driver has let go; but not for long, as raw code may have retained one. */
    bool lingers = block->view_count && block->device->quirks.views_linger;
    uint64_t deadline = lingers ? oclw__now() + 250000000 : 0;
    for (size_t i = 0; lingers && i < block->view_count; i++) {
        cl_uint references = 0;
        while (!OCLW__GET(MemObject, block->views[i].mem, CL_MEM_REFERENCE_COUNT, references) &&
               references > 1 && oclw__now() < deadline)
            oclw__yield();
    }
    while (block->view_count)
        oclw__mem_release(block->device, block->views[--block->view_count].mem, block->born, false);
}

/* Views and overlays outlive the slices that asked for them. This releases all once too many pile
 * up. */
static void oclw__views_trim(oclw__block *block, size_t live_slices) {
    bool views = oclw__views_crowded(block, live_slices) && !block->device->quirks.views_clash;
    bool overlays = block->overlay_count >= OCLW__SPARE_VIEWS + 2 * live_slices;
    if (!(views || overlays) || !oclw__release_is_safe(block, false)) return;
    oclw__overlays_release(block);
    if (views) oclw__views_release(block);
}

/* Replaces *mem, which is the block's object or one of its views, by an image over it. Returns
 * false if the block has no such image yet. The hint is as for views. */
static inline bool oclw__overlay_find(const oclw__block *block, const oclw_image_desc *image,
                                      size_t *hint, cl_mem *mem) {
    for (size_t n = 0, i = *hint; n < block->overlay_count; n++, i++) {
        if (i >= block->overlay_count) i = 0;
        const oclw__overlay *overlay = &block->overlays[i];
        const oclw_image_desc *had = &overlay->image;
        if (overlay->under != *mem || had->type != image->type ||
            had->row_pitch != image->row_pitch ||
            memcmp(had->size.size, image->size.size, sizeof had->size.size) != 0 ||
            memcmp(&had->format, &image->format, sizeof image->format) != 0)
            continue;
        *hint = i;
        *mem = overlay->mem;
        return true;
    }
    return false;
}

/* The same, but it makes the image if there is none. */
static oclw_status oclw__overlay_get(oclw__block *block, const oclw_image_desc *image, size_t *hint,
                                     cl_mem *mem) {
    if (oclw__overlay_find(block, image, hint, mem)) return OCLW_OK;
    oclw_device *device = block->device;
    oclw__overlay wanted = {*mem, NULL, *image};
    bool has_rows = image->type == OCLW_IMAGE_2D;
    OCLW__TRY(oclw__image_supported(device, image, has_rows));
    void *overlays = oclw__grow(&device->rt->heap, block->overlays, &block->overlay_capacity,
                                block->overlay_count + 1, sizeof wanted);
    if (!overlays) return oclw__fail_memory(device->rt, "the record of an image");
    block->overlays = (oclw__overlay *)overlays;
    cl_int error = CL_SUCCESS;
    oclw__spec spec = oclw__image_spec(image);
    cl_image_desc desc = oclw__cl_image_desc(&spec);
    if (has_rows) desc.image_row_pitch = image->row_pitch;
    /* The last field, whose name strict C hides in newer headers. */
    memcpy((char *)(&desc + 1) - sizeof(cl_mem), mem, sizeof(cl_mem));
    wanted.mem = oclw__cl.CreateImage(device->context, 0, &image->format, &desc, NULL, &error);
    if (error) return OCLW__FAIL_CL(device, error, "make an image over a buffer");
    block->overlays[block->overlay_count++] = wanted;
    *mem = wanted.mem;
    return OCLW_OK;
}
