/* -- Choosing devices: each is rejected with a reason, or ranked ------------------------------- */

/* An objection is the reason to reject something, or NULL if there is none. */
static const char *oclw__version_objection(oclw__census *census, const char *what, const char *text,
                                           oclw_version version, oclw_version least) {
    if (!version.major)
        return oclw__arena_print(&census->arena, "%s, \"%s\", is malformed", what, text);
    if (oclw__version_reaches(version, least.major, least.minor)) return NULL;
    return oclw__arena_print(&census->arena, "%s is %u.%u, and %u.%u is needed", what,
                             version.major, version.minor, least.major, least.minor);
}

static const char *oclw__filter_objection(oclw__census *census, const oclw_device_info *info,
                                          const oclw_device_filter *filter) {
    if (filter->type && filter->type != info->type)
        return oclw__arena_print(&census->arena, "the filter asks for the type %s",
                                 oclw__device_types[filter->type]);
    if (filter->vendor && !oclw__vendor_is(info, oclw__string_bytes(filter->vendor)))
        return oclw__arena_print(&census->arena,
                                 "the filter asks for the vendor \"%s\", not \"%s\"",
                                 filter->vendor, info->vendor);
    if (filter->name && !oclw__mentions(info->name, oclw__string_bytes(filter->name)))
        return oclw__arena_print(&census->arena, "the filter asks for the name \"%s\"",
                                 filter->name);
    if (info->global_memory < filter->min_memory)
        return oclw__arena_print(
            &census->arena, "the filter asks for %llu bytes of memory; it has %llu",
            (unsigned long long)filter->min_memory, (unsigned long long)info->global_memory);
    const char *wanted = filter->extensions ? filter->extensions : "";
    for (oclw__bytes name; oclw__phrase_next(&wanted, OCLW__SPACES, &name);)
        if (!oclw__has_words(info->extensions, name))
            return oclw__arena_print(&census->arena, "it lacks the extension %.*s", (int)name.size,
                                     name.data);
    if (filter->accept && !filter->accept(info, filter->user))
        return "the filter's accept function refused it";
    return NULL;
}

/* The blocklist comes first, as it explains whatever else is wrong with a driver. */
static const char *oclw__device_objection(oclw__census *census, const oclw_device_info *info,
                                          const oclw_device_filter *filter, oclw_version least) {
    const char *objection = oclw__blocklist_objection(census, info);
    if (!objection) objection = info->platform->rejection;
    if (!objection) objection = info->rejection;
    if (objection) return objection;
    if (!info->available) return "the driver says that it is not available";
    if (!info->has_compiler) return "it has no compiler";
    if (!info->compute_units || !info->max_group_size || !info->max_local[0] ||
        !info->max_allocation || !info->alignment)
        return "the driver gives zero for one of its limits";

    objection =
        oclw__version_objection(census, "its version", info->version_text, info->version, least);
    if (objection) return objection;
    /* Every 3.0 device compiles OpenCL C 3.0, but its string says 1.2 unless it has all of 2.0. */
    if (least.major >= 3) least.major = 1, least.minor = 2;
    objection = oclw__version_objection(census, "its OpenCL C version", info->c_version_text,
                                        info->c_version, least);
    if (objection) return objection;

    if (census->adopted && !oclw__id_among(info->id, census->adopted, census->adopted_count))
        return "it is not in the adopted context";
    if (census->property_platform &&
        census->property_platform != (cl_context_properties)info->platform->id)
        return "the context properties name another platform";
    return oclw__filter_objection(census, info, filter);
}

static int oclw__rank_class(const oclw_device_info *info) {
    bool integrated = info->unified_memory || oclw__quirks_of(info).integrated;
    return 2 * (int)info->type + (info->type == OCLW_DEVICE_GPU && integrated);
}

/* A compute unit is 8 lanes to one maker of GPUs and 128 to another, so their memory is the fairer
 * measure of size. Drivers for the CPU all have the same memory, whatever share they report. */
static bool oclw__outranks(const oclw_device_info *a, const oclw_device_info *b) {
    if (oclw__rank_class(a) != oclw__rank_class(b))
        return oclw__rank_class(a) < oclw__rank_class(b);
    bool by_units = a->type == OCLW_DEVICE_CPU ? a->compute_units != b->compute_units
                                               : a->global_memory == b->global_memory;
    return by_units ? a->compute_units > b->compute_units : a->global_memory > b->global_memory;
}

typedef struct {
    oclw_device_info **infos; /* best first; equals stay in the drivers' order */
    size_t count;
} oclw__ranking;

static void oclw__ranking_insert(oclw__ranking *ranking, oclw_device_info *info) {
    size_t at = ranking->count++;
    for (; at && oclw__outranks(info, ranking->infos[at - 1]); at--)
        ranking->infos[at] = ranking->infos[at - 1];
    ranking->infos[at] = info;
}

/* If the device is a GPU behind a layer such as OpenCLOn12, the same GPU under its native driver,
 * or NULL. Their names differ and older layers give no UUID, so this goes by maker and kind. */
static const oclw_device_info *oclw__native_of(const oclw__ranking *ranking,
                                               const oclw_device_info *info) {
    if (info->type != OCLW_DEVICE_GPU || !oclw__quirks_of(info).layered) return NULL;
    for (size_t i = 0; i < ranking->count; i++) {
        const oclw_device_info *other = ranking->infos[i];
        if (other->vendor_id == info->vendor_id &&
            oclw__rank_class(other) == oclw__rank_class(info) && !oclw__quirks_of(other).layered)
            return other;
    }
    return NULL;
}

/* Duplicates go last, so that dropping them changes no other device's index. */
static void oclw__ranking_demote_duplicates(oclw__ranking *ranking) {
    for (size_t at = ranking->count, end = at; at--;) {
        oclw_device_info *info = ranking->infos[at];
        if (!oclw__native_of(ranking, info)) continue;
        end--;
        for (size_t i = at; i < end; i++) ranking->infos[i] = ranking->infos[i + 1];
        ranking->infos[end] = info;
    }
}

/* This follows the selectors, so that they can choose a layer instead of the native driver. */
static void oclw__ranking_drop_duplicates(oclw__census *census, oclw__ranking *ranking) {
    size_t kept = 0;
    for (size_t i = 0; i < ranking->count; i++) {
        oclw_device_info *info = ranking->infos[i];
        const oclw_device_info *native = oclw__native_of(ranking, info);
        if (native)
            info->rejection = oclw__arena_print(
                &census->arena,
                "it is %s again, behind a layer; OCLW_DEVICE=\"%s\" would choose it instead",
                native->name, info->platform->name);
        else
            ranking->infos[kept++] = info;
    }
    ranking->count = kept;
}

/* `source` says where the selector, which may be NULL, came from. */
static void oclw__ranking_narrow(oclw__census *census, oclw__ranking *ranking, const char *source,
                                 const char *selector) {
    size_t kept = 0;
    for (size_t i = 0; i < ranking->count; i++) {
        oclw_device_info *info = ranking->infos[i];
        if (!selector || oclw__selector_chooses(selector, info, i))
            ranking->infos[kept++] = info;
        else
            info->rejection =
                oclw__arena_print(&census->arena, "%s=\"%s\" does not choose it; \"%u\" would",
                                  source, selector, (unsigned)i);
    }
    ranking->count = kept;
}

static oclw__ranking oclw__choose(oclw__census *census, const oclw_desc *desc) {
    oclw__ranking ranking = {
        OCLW__ARENA_NEW(&census->arena, oclw_device_info *, census->device_count), 0};
    if (!ranking.infos || census->arena.failed) return ranking;
    const oclw_version usual = {1, 2};
    oclw_version least = desc->filter.min_version.major ? desc->filter.min_version : usual;
    for (size_t p = 0; p < census->platform_count; p++) {
        oclw_platform_info *platform = &census->platforms[p];
        if (!platform->rejection)
            platform->rejection = oclw__version_objection(
                census, "the platform's version", platform->version_text, platform->version, least);
        if (!platform->rejection && !platform->device_count)
            platform->rejection = "the platform has no devices";
        for (size_t i = 0; i < platform->device_count; i++) {
            oclw_device_info *info = &oclw__census_devices(platform)[i];
            info->rejection = oclw__device_objection(census, info, &desc->filter, least);
            if (!info->rejection) oclw__ranking_insert(&ranking, info);
        }
    }
    oclw__ranking_demote_duplicates(&ranking);
    char *selector = oclw__env(census->arena.heap, "OCLW_DEVICE", &census->arena.failed);
    oclw__ranking_narrow(census, &ranking, "oclw_desc.device", desc->device);
    oclw__ranking_narrow(census, &ranking, "OCLW_DEVICE", selector);
    oclw__free(census->arena.heap, selector);
    oclw__ranking_drop_duplicates(census, &ranking);
    return ranking;
}
