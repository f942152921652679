/* -- The blocklist: drivers that are too faulty to use ----------------------------------------- */

static const oclw_blocklist_entry oclw__built_in_blocklist[] = {
    {"AMD", "21.19.134.1", "AMD release 16.9.1", "it reports an invalid OpenCL version", false},
};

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

/* PoCL gives its processor's maker as the vendor, and is the driver of last resort, so the
 * built-in entries pass it by. */
static const oclw_blocklist_entry *oclw__blocklist_find(const oclw__census *census,
                                                        const oclw_device_info *info) {
    const oclw_blocklist_entry *found = NULL;
    size_t first = oclw__platform_is(info, OCLW__POCL) ? OCLW__COUNT(oclw__built_in_blocklist) : 0;
    for (size_t i = first; i < census->blocklist_count && !census->ignore_blocklist; i++) {
        const oclw_blocklist_entry *entry = &census->blocklist[i];
        if (entry->vendor && !oclw__vendor_is(info, oclw__string_bytes(entry->vendor))) continue;
        if (entry->driver_version &&
            !oclw__has_words(info->driver_version, oclw__string_bytes(entry->driver_version)))
            continue;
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
