/* -- The runtime's devices: opening, closing and looking at them ------------------------------- */

static oclw_status oclw__check_device_desc(oclw_runtime *rt, const oclw_desc *desc) {
    const char *fault = NULL;
    if ((unsigned)desc->filter.type > (unsigned)OCLW_DEVICE_CUSTOM)
        fault = "filter.type is no device type; use an OCLW_DEVICE_ value, not a CL_DEVICE_TYPE_";
    else if (desc->filter.min_version.minor && !desc->filter.min_version.major)
        fault = "filter.min_version has a minor number and no major one; set both";
    else if (desc->blocklist_count && !desc->blocklist)
        fault = "blocklist is NULL, but blocklist_count is not 0; set both or neither";
    else if (desc->blocklist_count > SIZE_MAX / sizeof *desc->blocklist)
        fault = "blocklist_count is larger than any array; give the number of entries";
    else if (desc->context && desc->context_properties)
        fault = "an adopted context takes no more properties; set context or context_properties";
    return fault ? OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot open a runtime: %s", fault) : OCLW_OK;
}

/* Whether or not this succeeds, oclw__devices_close must follow. */
static oclw_status oclw__devices_open(oclw_runtime *rt, const oclw_desc *desc) {
    OCLW__TRY(oclw__check_device_desc(rt, desc));
    oclw__census *census = rt->census = OCLW__NEW(&rt->heap, oclw__census, 1);
    if (!census) return oclw__fail_memory(rt, "the list of devices");
    census->arena = oclw__arena_new(&rt->heap);
    census->shared_context = desc->shared_context || desc->context;
    oclw__blocklist_keep(census, desc);
    if (desc->context_properties) oclw__properties_keep(census, desc->context_properties);

    /* There is no device yet to name in these failures. */
    bool loaded = oclw__cl_load();
    cl_int error =
        loaded && desc->context ? oclw__adopted_devices_keep(census, desc->context) : CL_SUCCESS;
    if (error)
        return OCLW__FAIL(rt, oclw__cl_status(error),
                          "cannot list the devices of the context to adopt: %s (%d); check that it "
                          "has not been released",
                          oclw_cl_error_name(error), (int)error);
    if (loaded) error = oclw__survey(census);
    if (error)
        return OCLW__FAIL(rt, oclw__cl_status(error),
                          "cannot list the OpenCL platforms: %s (%d); see whether clinfo can, and "
                          "if not, install the drivers again",
                          oclw_cl_error_name(error), (int)error);

    oclw__ranking ranking = oclw__choose(census, desc);
    rt->devices = OCLW__ARENA_NEW(&census->arena, oclw_device, ranking.count);
    if (!rt->devices || census->arena.failed) return oclw__fail_memory(rt, "the list of devices");
    if (!ranking.count) return desc->allow_no_device ? OCLW_OK : oclw__fail_no_device(rt);
    for (size_t i = 0; i < ranking.count; i++) {
        oclw_device *device = ranking.infos[i]->device = &rt->devices[rt->device_count++];
        device->rt = rt;
        device->index = i;
        device->info = ranking.infos[i];
        device->quirks = oclw__quirks_of(device->info);
        oclw__mutex_init(&device->turn);
        oclw__mutex_init(&device->lock);
    }

    if (!desc->context) return OCLW_OK;
    error = oclw__cl.RetainContext(desc->context);
    if (error) return OCLW__FAIL_CL(rt->devices, error, "adopt a context");
    oclw__context_share(rt->devices, desc->context);
    return OCLW_OK;
}

static void oclw__devices_close(oclw_runtime *rt) {
    for (size_t i = 0; i < rt->device_count; i++) {
        oclw_device *device = &rt->devices[i];
        if (device->context && oclw__context_holder(device) == device)
            oclw__cl.ReleaseContext(device->context);
        oclw__mutex_destroy(&device->turn);
        oclw__mutex_destroy(&device->lock);
    }
    if (rt->census) oclw__arena_free(&rt->census->arena);
    oclw__free(&rt->heap, rt->census);
}

/* NULL becomes device 0. */
static oclw_status oclw__device_or_default(oclw_runtime *rt, oclw_device **device) {
    if (*device && (*device)->rt != rt)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                          "cannot use %s: it is a device of another runtime; take one from this "
                          "runtime with oclw_device_at",
                          (*device)->info->name);
    if (!rt->device_count) return oclw__fail_no_device(rt);
    if (!*device) *device = rt->devices;
    return OCLW_OK;
}

static oclw_status oclw__check_place(oclw_runtime *rt, const char *what, size_t index,
                                     size_t count) {
    if (index < count) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_RANGE,
                      "cannot take %s %llu: the runtime has %u; stay below oclw_%s_count", what,
                      (unsigned long long)index, (unsigned)count, what);
}

OCLW_API size_t oclw_device_count(oclw_runtime *rt) {
    return OCLW__ENTER(rt) ? 0 : rt->device_count;
}

OCLW_API oclw_device *oclw_device_at(oclw_runtime *rt, size_t index) {
    oclw_device *first = NULL;
    if (OCLW__ENTER(rt) || oclw__device_or_default(rt, &first)) return NULL;
    return oclw__check_place(rt, "device", index, rt->device_count) ? NULL : first + index;
}

OCLW_API size_t oclw_platform_count(oclw_runtime *rt) {
    return OCLW__ENTER(rt) ? 0 : rt->census->platform_count;
}

OCLW_API const oclw_platform_info *oclw_platform_at(oclw_runtime *rt, size_t index) {
    if (OCLW__ENTER(rt) || oclw__check_place(rt, "platform", index, rt->census->platform_count))
        return NULL;
    return &rt->census->platforms[index];
}

OCLW_API const oclw_device_info *oclw_device_query(oclw_device *device) {
    return OCLW__ENTER(device) ? NULL : device->info;
}

OCLW_API bool oclw_device_has_extension(oclw_device *device, const char *name) {
    return !OCLW__ENTER(device) && name && !strpbrk(name, OCLW__SPACES) &&
           oclw__has_words(device->info->extensions, oclw__string_bytes(name));
}

OCLW_API cl_device_id oclw_device_cl_id(oclw_device *device) {
    return OCLW__ENTER(device) ? NULL : device->info->id;
}
