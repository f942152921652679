/* Reads, writes, copies, fills and migrations: each says what it touches, then goes to the driver.
 */
#include "internal.h"

void use_download(command *c, memory *source, region where, void *pointer, region host) {
    use_memory(c, source, where, false);
    use_host(c, pointer, host, true);
    command_moves(c, STRICT_BYTES_TO_HOST, region_bytes(&where));
    if (!source || !source->array || !(source->root->flags & CL_MEM_READ_ONLY)) return;

    region wrapped = region_span((uintptr_t)source->root->array, source->root->size);
    host.start += (uintptr_t)pointer;
    if (regions_overlap(&wrapped, &host))
        report(STRICT_READ_ONLY_WRITTEN, c->called,
               "writes to array %p, which is wrapped as CL_MEM_READ_ONLY", (void *)source->array);
}

void use_upload(command *c, memory *target, region where, const void *pointer, region host) {
    use_memory(c, target, where, true);
    use_host(c, pointer, host, false);
    command_moves(c, STRICT_BYTES_TO_DEVICE, region_bytes(&where));
}

static void use_copy(command *c, memory *source, region from, memory *target, region to) {
    use_memory(c, source, from, false);
    use_memory(c, target, to, true);
    command_moves(c, STRICT_BYTES_ON_DEVICE, region_bytes(&from));
}

cl_int layer_clEnqueueReadBuffer(cl_command_queue q, cl_mem buffer, cl_bool blocking, size_t offset,
                                 size_t size, void *pointer, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueReadBuffer, blocking);
    command_open(&c);
    use_download(&c, command_memory(&c, buffer), region_span(offset, size), pointer,
                 region_span(0, size));
    void *landing = late_redirect(&c, pointer, size);
    SUBMIT(clEnqueueReadBuffer, buffer, CL_FALSE, offset, size, landing);
}

cl_int layer_clEnqueueWriteBuffer(cl_command_queue q, cl_mem buffer, cl_bool blocking,
                                  size_t offset, size_t size, const void *pointer,
                                  EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueWriteBuffer, blocking);
    command_open(&c);
    use_upload(&c, command_memory(&c, buffer), region_span(offset, size), pointer,
               region_span(0, size));
    SUBMIT(clEnqueueWriteBuffer, buffer, CL_FALSE, offset, size, pointer);
}

cl_int layer_clEnqueueCopyBuffer(cl_command_queue q, cl_mem source, cl_mem target, size_t from,
                                 size_t to, size_t size, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueCopyBuffer, false);
    command_open(&c);
    use_copy(&c, command_memory(&c, source), region_span(from, size), command_memory(&c, target),
             region_span(to, size));
    SUBMIT(clEnqueueCopyBuffer, source, target, from, to, size);
}

cl_int layer_clEnqueueFillBuffer(cl_command_queue q, cl_mem buffer, const void *pattern,
                                 size_t pattern_size, size_t offset, size_t size,
                                 EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueFillBuffer, false);
    command_open(&c);
    use_memory(&c, command_memory(&c, buffer), region_span(offset, size), true);
    SUBMIT(clEnqueueFillBuffer, buffer, pattern, pattern_size, offset, size);
}

/* A read or a write of a box in a buffer, and of one in an image. */
#define RECT_TRANSFER(name, pointer_type, use_transfer)                                            \
    cl_int layer_##name(cl_command_queue q, cl_mem buffer, cl_bool blocking, const size_t *origin, \
                        const size_t *host_origin, const size_t *extent, size_t row, size_t slice, \
                        size_t host_row, size_t host_slice, pointer_type pointer,                  \
                        EVENT_PARAMETERS) {                                                        \
        command c = COMMAND(name, blocking);                                                       \
        command_open(&c);                                                                          \
        use_transfer(&c, command_memory(&c, buffer), region_box(origin, extent, 1, row, slice),    \
                     pointer, region_box(host_origin, extent, 1, host_row, host_slice));           \
        SUBMIT(name, buffer, CL_FALSE, origin, host_origin, extent, row, slice, host_row,          \
               host_slice, pointer);                                                               \
    }
#define IMAGE_TRANSFER(name, pointer_type, use_transfer)                                           \
    cl_int layer_##name(cl_command_queue q, cl_mem handle, cl_bool blocking, const size_t *origin, \
                        const size_t *extent, size_t row, size_t slice, pointer_type pointer,      \
                        EVENT_PARAMETERS) {                                                        \
        command c = COMMAND(name, blocking);                                                       \
        command_open(&c);                                                                          \
        memory *image = command_memory(&c, handle);                                                \
        use_transfer(&c, image, image_region(image, origin, extent), pointer,                      \
                     image_host_region(image, extent, row, slice));                                \
        SUBMIT(name, handle, CL_FALSE, origin, extent, row, slice, pointer);                       \
    }

RECT_TRANSFER(clEnqueueReadBufferRect, void *, use_download)
RECT_TRANSFER(clEnqueueWriteBufferRect, const void *, use_upload)
IMAGE_TRANSFER(clEnqueueReadImage, void *, use_download)
IMAGE_TRANSFER(clEnqueueWriteImage, const void *, use_upload)

cl_int layer_clEnqueueCopyBufferRect(cl_command_queue q, cl_mem source, cl_mem target,
                                     const size_t *from, const size_t *to, const size_t *extent,
                                     size_t from_row, size_t from_slice, size_t to_row,
                                     size_t to_slice, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueCopyBufferRect, false);
    command_open(&c);
    use_copy(&c, command_memory(&c, source), region_box(from, extent, 1, from_row, from_slice),
             command_memory(&c, target), region_box(to, extent, 1, to_row, to_slice));
    SUBMIT(clEnqueueCopyBufferRect, source, target, from, to, extent, from_row, from_slice, to_row,
           to_slice);
}

cl_int layer_clEnqueueCopyImage(cl_command_queue q, cl_mem source, cl_mem target,
                                const size_t *from, const size_t *to, const size_t *extent,
                                EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueCopyImage, false);
    command_open(&c);
    memory *read = command_memory(&c, source);
    memory *written = command_memory(&c, target);
    use_copy(&c, read, image_region(read, from, extent), written,
             image_region(written, to, extent));
    SUBMIT(clEnqueueCopyImage, source, target, from, to, extent);
}

cl_int layer_clEnqueueFillImage(cl_command_queue q, cl_mem handle, const void *colour,
                                const size_t *origin, const size_t *extent, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueFillImage, false);
    command_open(&c);
    memory *image = command_memory(&c, handle);
    use_memory(&c, image, image_region(image, origin, extent), true);
    SUBMIT(clEnqueueFillImage, handle, colour, origin, extent);
}

cl_int layer_clEnqueueCopyImageToBuffer(cl_command_queue q, cl_mem source, cl_mem target,
                                        const size_t *origin, const size_t *extent, size_t offset,
                                        EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueCopyImageToBuffer, false);
    command_open(&c);
    memory *image = command_memory(&c, source);
    region pixels = image_region(image, origin, extent);
    use_copy(&c, image, pixels, command_memory(&c, target),
             region_span(offset, region_bytes(&pixels)));
    SUBMIT(clEnqueueCopyImageToBuffer, source, target, origin, extent, offset);
}

cl_int layer_clEnqueueCopyBufferToImage(cl_command_queue q, cl_mem source, cl_mem target,
                                        size_t offset, const size_t *origin, const size_t *extent,
                                        EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueCopyBufferToImage, false);
    command_open(&c);
    memory *image = command_memory(&c, target);
    region pixels = image_region(image, origin, extent);
    use_copy(&c, command_memory(&c, source), region_span(offset, region_bytes(&pixels)), image,
             pixels);
    SUBMIT(clEnqueueCopyBufferToImage, source, target, offset, origin, extent);
}

/* Makes discarded contents really wrong. The fills form a chain, whose last event is returned. */
static cl_event poison_discarded(const command *c) {
    static const unsigned char poison = STRICT_POISON;
    cl_event last = NULL;
    for (size_t i = 0; i < c->uses.count; i++) {
        const memory *m = c->uses.items[i].target;
        if (m->type != CL_MEM_OBJECT_BUFFER || m->size > POISON_LIMIT) continue;
        cl_event next = NULL;
        if (driver.clEnqueueFillBuffer(c->handle, m->base.handle, &poison, 1, 0, m->size,
                                       last ? 1 : c->waits, last ? &last : c->wait_list, &next))
            continue;
        if (last) (void)driver.clReleaseEvent(last);
        last = next;
    }
    return last;
}

cl_int layer_clEnqueueMigrateMemObjects(cl_command_queue q, cl_uint count, const cl_mem *list,
                                        cl_mem_migration_flags flags, EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueMigrateMemObjects, false);
    c.discards = (flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0;
    command_open(&c);
    for (cl_uint i = 0; list && i < count; i++) {
        memory *moved = command_memory(&c, list[i]);
        if (moved) use_memory(&c, moved, region_span(0, moved->size), c.discards);
    }
    if (!command_admit(&c)) return command_close(&c);

    cl_event poisoned = c.discards ? poison_discarded(&c) : NULL;
    if (poisoned) {
        flags &= ~(cl_mem_migration_flags)CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
        waits = 1;
        wait_list = &poisoned;
    }
    c.error = driver.clEnqueueMigrateMemObjects(q, count, list, flags, waits, wait_list,
                                                command_event(&c));
    if (poisoned) (void)driver.clReleaseEvent(poisoned);
    return command_close(&c);
}
