/* Maps. The driver does not know a wrap's array, so there a map is a read into the array and an
 * unmap is a write from it. */
#include "internal.h"

static bool downloads(const mapping *map) { return !(map->flags & CL_MAP_WRITE_INVALIDATE_REGION); }

static bool uploads(const mapping *map) {
    return (map->flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION)) != 0;
}

void use_map(command *c, const mapping *map) {
    memory *target = map->owner;
    if (!target) return;
    if (!region_bytes(&map->where) || map->where.start > target->size ||
        region_end(&map->where) - map->where.start > target->size - map->where.start) {
        command_refuse(c, CL_INVALID_VALUE);
    } else if (target->array && downloads(map)) {
        use_download(c, target, map->where, target->array, map->where);
    } else {
        use_memory(c, target, map->where, !downloads(map));
        if (downloads(map)) command_moves(c, STRICT_BYTES_TO_HOST, region_bytes(&map->where));
    }
}

void *map_close(command *c, const mapping *map, cl_int *error_ret) {
    cl_int error = command_close(c);
    if (error) return give_handle(NULL, error, error_ret);
    lock();
    APPEND(map->owner->mappings, *map);
    unlock();
    return give_handle(map->pointer, CL_SUCCESS, error_ret);
}

static mapping *find_mapping(const memory *target, const void *pointer) {
    for (size_t i = target ? target->mappings.count : 0; i-- > 0;)
        if (target->mappings.items[i].pointer == pointer) return &target->mappings.items[i];
    return NULL;
}

mapping use_unmap(command *c, memory *target, const void *pointer) {
    mapping *found = find_mapping(target, pointer);
    if (!found) {
        command_refuse(c, CL_INVALID_VALUE);
        return (mapping){0};
    }
    mapping map = *found;
    *found = target->mappings.items[--target->mappings.count];
    if (target->array && uploads(&map)) {
        use_upload(c, target, map.where, target->array, map.where);
    } else {
        /* Ending a read map touches no bytes, but is still a command on the object. */
        use_memory(c, target, uploads(&map) ? map.where : region_span(0, 0), uploads(&map));
        if (uploads(&map)) command_moves(c, STRICT_BYTES_TO_DEVICE, region_bytes(&map.where));
    }
    return map;
}

cl_int unmap_close(command *c, const mapping *map) {
    lock();
    if (c->error && map->owner) APPEND(map->owner->mappings, *map);
    unlock();
    return command_close(c);
}

static size_t slice_pitch_of(const memory *image) {
    if (image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY) return image->row_pitch;
    bool sliced =
        image->type == CL_MEM_OBJECT_IMAGE3D || image->type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    return sliced ? image->slice_pitch : 0;
}

static cl_int map_wrap(command *c, mapping *map) {
    const memory *wrap = map->owner;
    map->pointer = wrap->array + map->where.start;
    if (!downloads(map)) return command_stand_in(c);
    if (wrap->type == CL_MEM_OBJECT_BUFFER)
        return driver.clEnqueueReadBuffer(c->handle, wrap->base.handle, CL_FALSE, map->where.start,
                                          map->where.width, map->pointer, DRIVER_EVENTS(c));
    return driver.clEnqueueReadImage(c->handle, wrap->base.handle, CL_FALSE, map->origin,
                                     map->extent, wrap->row_pitch, slice_pitch_of(wrap),
                                     map->pointer, DRIVER_EVENTS(c));
}

static cl_int unmap_wrap(command *c, const mapping *map) {
    const memory *wrap = map->owner;
    if (!uploads(map)) return command_stand_in(c);
    if (wrap->type == CL_MEM_OBJECT_BUFFER)
        return driver.clEnqueueWriteBuffer(c->handle, wrap->base.handle, CL_FALSE, map->where.start,
                                           map->where.width, map->pointer, DRIVER_EVENTS(c));
    return driver.clEnqueueWriteImage(c->handle, wrap->base.handle, CL_FALSE, map->origin,
                                      map->extent, wrap->row_pitch, slice_pitch_of(wrap),
                                      map->pointer, DRIVER_EVENTS(c));
}

void *layer_clEnqueueMapBuffer(cl_command_queue q, cl_mem buffer, cl_bool blocking,
                               cl_map_flags flags, size_t offset, size_t size, EVENT_PARAMETERS,
                               cl_int *error_ret) {
    command c = COMMAND(clEnqueueMapBuffer, blocking);
    command_open(&c);
    mapping map = {
        .owner = command_memory(&c, buffer), .flags = flags, .where = region_span(offset, size)};
    use_map(&c, &map);
    if (!command_admit(&c)) return map_close(&c, &map, error_ret);
    if (map.owner->array)
        c.error = map_wrap(&c, &map);
    else
        map.pointer = driver.clEnqueueMapBuffer(q, buffer, CL_FALSE, flags, offset, size,
                                                DRIVER_EVENTS(&c), &c.error);
    return map_close(&c, &map, error_ret);
}

void *layer_clEnqueueMapImage(cl_command_queue q, cl_mem image, cl_bool blocking,
                              cl_map_flags flags, const size_t *origin, const size_t *extent,
                              size_t *row_pitch, size_t *slice_pitch, EVENT_PARAMETERS,
                              cl_int *error_ret) {
    if (!origin || !extent || !row_pitch) return give_handle(NULL, CL_INVALID_VALUE, error_ret);
    command c = COMMAND(clEnqueueMapImage, blocking);
    command_open(&c);
    mapping map = {.owner = command_memory(&c, image), .flags = flags};
    map.where = image_region(map.owner, origin, extent);
    memcpy(map.origin, origin, sizeof map.origin);
    memcpy(map.extent, extent, sizeof map.extent);
    use_map(&c, &map);
    if (!command_admit(&c)) return map_close(&c, &map, error_ret);
    if (map.owner->array) {
        *row_pitch = map.owner->row_pitch;
        if (slice_pitch) *slice_pitch = slice_pitch_of(map.owner);
        c.error = map_wrap(&c, &map);
    } else {
        map.pointer = driver.clEnqueueMapImage(q, image, CL_FALSE, flags, origin, extent, row_pitch,
                                               slice_pitch, DRIVER_EVENTS(&c), &c.error);
    }
    return map_close(&c, &map, error_ret);
}

cl_int layer_clEnqueueUnmapMemObject(cl_command_queue q, cl_mem handle, void *pointer,
                                     EVENT_PARAMETERS) {
    command c = COMMAND(clEnqueueUnmapMemObject, false);
    command_open(&c);
    mapping map = use_unmap(&c, command_memory(&c, handle), pointer);
    if (command_admit(&c) && map.owner)
        c.error = map.owner->array
                      ? unmap_wrap(&c, &map)
                      : driver.clEnqueueUnmapMemObject(q, handle, pointer, DRIVER_EVENTS(&c));
    return unmap_close(&c, &map);
}
