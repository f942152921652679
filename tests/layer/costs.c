/* What costs on the driver that a profile imitates. With no profile, only traffic counts. */
#include "internal.h"

void cost_creation(memory *root, bool is_image) {
    size_t multiple = imitated->wrap_multiple;
    if (!imitated->name || !root->array) return;
    root->on_host = multiple && !is_image && ((uintptr_t)root->array | root->size) % multiple == 0;
    if (!root->on_host) counters[STRICT_BYTES_COPIED_AT_CREATION] += root->device_bytes;
}

static bool crosses_bus(const command *c) {
    for (size_t i = 0; i < c->uses.count && !imitated->unified; i++)
        if (c->uses.items[i].target && c->uses.items[i].target->root->on_host) return true;
    return false;
}

/* Whether this is the first launch of the kernel in such groups, by any cl_kernel of its program.
 */
static bool is_new_shape(const kernel *k, const strict_launch *launch) {
    program *owner = (program *)k->base.parent;
    shape next = {.local = {1, 1, 1}};
    memcpy(next.kernel, k->name, sizeof next.kernel);
    memcpy(next.local, launch->local, launch->dims * sizeof *next.local);
    /* With no local size the driver picks one, which may differ for each range. */
    if (!next.local[0]) memcpy(next.global, launch->global, sizeof next.global);
    for (size_t i = 0; i < owner->shapes.count; i++)
        if (memcmp(&owner->shapes.items[i], &next, sizeof next) == 0) return false;
    APPEND(owner->shapes, next);
    return true;
}

void cost_launch(const command *c, const kernel *k, const strict_launch *launch) {
    counters[STRICT_LAUNCHES_ON_HOST_MEMORY] += crosses_bus(c);
    if (imitated->compiles_per_shape && k->base.parent)
        counters[STRICT_SHAPE_COMPILES] += is_new_shape(k, launch);
}

void cost_transfer(const command *c) {
    const use *device = NULL, *host = NULL;
    for (size_t i = 0; i < c->uses.count; i++)
        *(c->uses.items[i].target ? &device : &host) = &c->uses.items[i];
    const memory *root = device && host ? device->target->root : NULL;
    /* Between a wrap in host memory and its own array, the real driver has nothing to move. */
    bool in_place =
        root && root->on_host && host->where.start == (uintptr_t)root->array + device->where.start;
    if (!in_place || imitated->unified) counters[c->traffic] += c->bytes;
    if (!imitated->name || !root || in_place) return;
    counters[STRICT_BYTES_MOVED] += c->bytes;
    if (imitated->mapped_wraps_pin && !wrap_is_mapped_over(&host->where))
        counters[STRICT_BYTES_UNPINNED] += c->bytes;
}

void cost_flush(void) { counters[STRICT_COSTLY_FLUSHES] += imitated->flushes_cost; }
