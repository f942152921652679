/* -- Contexts: one for each device, one for each platform, or the user's ----------------------- */

static void oclw__properties_keep(oclw__census *census, const cl_context_properties *properties) {
    size_t count = 0;
    while (properties[count]) count += 2;
    census->properties = OCLW__ARENA_NEW(&census->arena, cl_context_properties, count);
    for (size_t i = 0; census->properties && i < count; i += 2) {
        if (properties[i] == CL_CONTEXT_PLATFORM) {
            census->property_platform = properties[i + 1];
            continue;
        }
        census->properties[census->property_count++] = properties[i];
        census->properties[census->property_count++] = properties[i + 1];
    }
}

static cl_int oclw__adopted_devices_keep(oclw__census *census, cl_context context) {
    size_t size = 0;
    cl_int error = oclw__cl.GetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &size);
    census->adopted = error ? NULL : (cl_device_id *)oclw__arena_zeroed(&census->arena, 1, size);
    if (!census->adopted) return error;
    census->adopted_count = size / sizeof(cl_device_id);
    return oclw__cl.GetContextInfo(context, CL_CONTEXT_DEVICES, size, census->adopted, NULL);
}

/* Of the devices that share a context, the first holds the one reference to it, and its lock
 * guards the making of it for them all. */
static oclw_device *oclw__context_holder(oclw_device *device) {
    if (!device->rt->census->shared_context) return device;
    oclw_device *holder = device->rt->devices;
    while (holder->info->platform != device->info->platform) holder++;
    return holder;
}

static void oclw__context_share(oclw_device *holder, cl_context context) {
    oclw_runtime *rt = holder->rt;
    for (size_t i = 0; i < rt->device_count; i++)
        if (oclw__context_holder(&rt->devices[i]) == holder) rt->devices[i].context = context;
}

static cl_int oclw__context_make(oclw_device *holder) {
    oclw_runtime *rt = holder->rt;
    const oclw__census *census = rt->census;
    cl_device_id *ids = OCLW__NEW(&rt->heap, cl_device_id, rt->device_count);
    /* The user's properties, with the platform before them and a zero after. */
    cl_context_properties *properties =
        OCLW__NEW(&rt->heap, cl_context_properties, census->property_count + 3);
    cl_int error = CL_OUT_OF_HOST_MEMORY;
    if (ids && properties) {
        cl_uint count = 0;
        for (size_t i = 0; i < rt->device_count; i++)
            if (oclw__context_holder(&rt->devices[i]) == holder)
                ids[count++] = rt->devices[i].info->id;
        properties[0] = CL_CONTEXT_PLATFORM;
        properties[1] = (cl_context_properties)holder->info->platform->id;
        for (size_t i = 0; i < census->property_count; i++)
            properties[2 + i] = census->properties[i];
        cl_context context = oclw__cl.CreateContext(properties, count, ids, NULL, NULL, &error);
        if (!error) oclw__context_share(holder, context);
    }
    oclw__free(&rt->heap, properties);
    oclw__free(&rt->heap, ids);
    return error;
}

/* Once this succeeds, device->context may be read freely. No device's lock may be held. */
static oclw_status oclw__device_context(oclw_device *device) {
    oclw_device *holder = oclw__context_holder(device);
    oclw__lock(&holder->lock);
    cl_int error = holder->context ? CL_SUCCESS : oclw__context_make(holder);
    oclw__unlock(&holder->lock);
    if (!error) return OCLW_OK;
    return OCLW__FAIL_CL(device, error, "create a context%s",
                         device->rt->census->property_count ? " with your properties" : "");
}

/* The best device in that context, or the one with that id. NULL, unreported, if there is none.
 * No device's lock may be held. */
static oclw_device *oclw__device_of_context(oclw_runtime *rt, cl_context context, cl_device_id id) {
    for (size_t i = 0; context && i < rt->device_count; i++) {
        oclw_device *device = &rt->devices[i], *holder = oclw__context_holder(device);
        oclw__lock(&holder->lock);
        bool inside = holder->context == context;
        oclw__unlock(&holder->lock);
        if (inside && (!id || id == device->info->id)) return device;
    }
    return NULL;
}

OCLW_API cl_context oclw_device_cl_context(oclw_device *device) {
    return OCLW__ENTER(device) || oclw__device_context(device) ? NULL : device->context;
}
