/* -- Drivers known to be faulty, and those that need other treatment --------------------------- */

static const oclw_blocklist_entry oclw__built_in_blocklist[] = {
    {"AMD", "21.19.134.1", "AMD release 16.9.1", "it reports an invalid OpenCL version", false},
};

#define OCLW__POCL "Portable Computing Language"

static bool oclw__platform_is(const oclw_device_info *info, const char *name) {
    return oclw__mentions(info->platform->name, oclw__string_bytes(name));
}

static oclw__quirks oclw__quirks_of(const oclw_device_info *info) {
    oclw__quirks quirks = OCLW__ZERO;
    if (oclw__platform_is(info, OCLW__POCL))
        quirks.compiles_per_shape = quirks.slow_export = quirks.renames_kernels =
            quirks.views_race = quirks.views_linger = true;
    if (strstr(info->version_text, "pocl-remote"))
        quirks.bad_wraps = quirks.bad_views = quirks.bad_host_pitches = quirks.fragile_queues =
            true;
    if (oclw__platform_is(info, "Oclgrind")) {
        quirks.flush_blocks = quirks.checks_bounds = true;
        quirks.source_name = "input.cl";
    }
    if (oclw__platform_is(info, "NVIDIA CUDA")) {
        quirks.wraps_pin = quirks.reads_land_late = quirks.runs_unflushed = true;
        quirks.views_race = quirks.views_clash = true;
        quirks.source_name = "<kernel>";
    }
    if (oclw__platform_is(info, "rusticl")) {
        quirks.weak_finish = quirks.images_race = quirks.bad_tall_rects = true;
        bool recent = strtol(info->driver_version, NULL, 10) >= 26;
        quirks.queues_clash = recent && info->type == OCLW_DEVICE_CPU;
        if (recent) quirks.source_name = "input.cl";
    }
    quirks.bad_out_of_order =
        info->type == OCLW_DEVICE_CPU && oclw__platform_is(info, "Intel(R) OpenCL");
    return quirks;
}

static const char *oclw__blocklist_string(oclw__census *census, const char *string) {
    return string && *string ? oclw__arena_print(&census->arena, "%s", string) : NULL;
}

/* The report needs the user's entries after oclw_open has returned. */
static void oclw__blocklist_keep(oclw__census *census, const oclw_desc *desc) {
    size_t built_in = OCLW__COUNT(oclw__built_in_blocklist);
    size_t count = built_in + desc->blocklist_count;
    census->ignore_blocklist =
        desc->ignore_blocklist || oclw__env_flag("OCLW_IGNORE_BLOCKLIST", false);
    census->blocklist = OCLW__ARENA_NEW(&census->arena, oclw_blocklist_entry, count);
    if (!census->blocklist) return;
    census->blocklist_count = count;
    memcpy(census->blocklist, oclw__built_in_blocklist, sizeof oclw__built_in_blocklist);
    for (size_t i = 0; i < desc->blocklist_count; i++) {
        oclw_blocklist_entry *entry = &census->blocklist[built_in + i];
        entry->vendor = oclw__blocklist_string(census, desc->blocklist[i].vendor);
        entry->driver_version = oclw__blocklist_string(census, desc->blocklist[i].driver_version);
        entry->name = oclw__blocklist_string(census, desc->blocklist[i].name);
        entry->reason = oclw__blocklist_string(census, desc->blocklist[i].reason);
        entry->allow = desc->blocklist[i].allow;
    }
}

static bool oclw__blocklist_matches(const oclw_blocklist_entry *entry,
                                    const oclw_device_info *info) {
    if (entry->vendor && !oclw__vendor_is(info, oclw__string_bytes(entry->vendor))) return false;
    return !entry->driver_version ||
           oclw__has_words(info->driver_version, oclw__string_bytes(entry->driver_version));
}

/* PoCL gives its processor's maker as the vendor, and is the driver of last resort, so the
 * built-in entries pass it by. */
static const oclw_blocklist_entry *oclw__blocklist_find(const oclw__census *census,
                                                        const oclw_device_info *info) {
    const oclw_blocklist_entry *found = NULL;
    size_t first = oclw__platform_is(info, OCLW__POCL) ? OCLW__COUNT(oclw__built_in_blocklist) : 0;
    for (size_t i = first; i < census->blocklist_count && !census->ignore_blocklist; i++) {
        const oclw_blocklist_entry *entry = &census->blocklist[i];
        if (!oclw__blocklist_matches(entry, info)) continue;
        if (entry->allow) return NULL;
        if (!found) found = entry;
    }
    return found;
}

static void oclw__blocklist_describe(oclw__text *text, const oclw_blocklist_entry *entry) {
    oclw__text_print(text, "%s, ", entry->vendor ? entry->vendor : "any vendor");
    if (entry->driver_version)
        oclw__text_print(text, "driver %s", entry->driver_version);
    else
        oclw__text_print(text, "any driver");
    if (entry->name) oclw__text_print(text, " (%s)", entry->name);
    if (entry->reason) oclw__text_print(text, ": %s", entry->reason);
}

/* Why the device is blocked, or NULL. */
static const char *oclw__blocklist_objection(oclw__census *census, const oclw_device_info *info) {
    const oclw_blocklist_entry *entry = oclw__blocklist_find(census, info);
    if (!entry) return NULL;
    oclw__text text = oclw__text_new(census->arena.heap);
    oclw__blocklist_describe(&text, entry);
    if (text.failed) census->arena.failed = true;
    const char *objection = oclw__arena_print(
        &census->arena,
        "it is on the blocklist: %s; update the driver, or set OCLW_IGNORE_BLOCKLIST=1",
        oclw__text_string(&text));
    oclw__text_free(&text);
    return objection;
}
