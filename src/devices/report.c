/* -- The census as text, as JSON, and as the reason why there is no device --------------------- */

typedef struct {
    oclw__text *text;
    bool json;
    int indent;
} oclw__sheet;

/* Rounded to a tenth of its unit; JSON has the exact figure. */
static void oclw__show_bytes(oclw__text *text, uint64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    unsigned unit = 0;
    while (unit + 1 < OCLW__COUNT(units) && bytes >> 10 * (unit + 1)) unit++;
    uint64_t size = (uint64_t)1 << 10 * unit;
    unsigned long long tenths = bytes / size * 10 + (bytes % size * 10 + size / 2) / size;
    oclw__text_print(text, "%llu", tenths / 10);
    if (bytes % size) oclw__text_print(text, ".%llu", tenths % 10);
    oclw__text_print(text, " %s", units[unit]);
}

static void oclw__show_string(const oclw__sheet *sheet, const char *string) {
    if (sheet->json)
        oclw__json_string(sheet->text, string);
    else
        oclw__text_print(sheet->text, "%s", string);
}

static void oclw__show_choice(const oclw__sheet *sheet, const char *const *names, uint64_t value) {
    for (; *names && value; value--) names++;
    oclw__show_string(sheet, *names ? *names : "unknown");
}

static void oclw__show_flags(const oclw__sheet *sheet, const char *const *names, uint64_t bits) {
    const char *separator = "";
    if (sheet->json || !bits) oclw__text_print(sheet->text, "%s", sheet->json ? "[" : "none");
    for (; *names; names++, bits >>= 1) {
        if (!(bits & 1)) continue;
        oclw__text_print(sheet->text, "%s", separator);
        oclw__show_string(sheet, *names);
        separator = ", ";
    }
    if (sheet->json) oclw__text_print(sheet->text, "]");
}

static void oclw__show_number(const oclw__sheet *sheet, const oclw__field *field, uint64_t value) {
    static const char *const answers[2][2] = {{"no", "yes"}, {"false", "true"}};
    if (field->form == OCLW__SHOW_YES_NO)
        oclw__text_print(sheet->text, "%s", answers[sheet->json][value != 0]);
    else if (field->form == OCLW__SHOW_CHOICE)
        oclw__show_choice(sheet, field->names, value);
    else if (field->form == OCLW__SHOW_FLAGS)
        oclw__show_flags(sheet, field->names, value);
    else if (field->form == OCLW__SHOW_BYTES && !sheet->json)
        oclw__show_bytes(sheet->text, value);
    else if (field->form == OCLW__SHOW_HEX && !sheet->json)
        oclw__text_print(sheet->text, "0x%llx", (unsigned long long)value);
    else
        oclw__text_print(sheet->text, "%llu", (unsigned long long)value);
}

/* A field of several items is an array in JSON. In text it is a size, or else vector widths. */
static void oclw__show_items(const oclw__sheet *sheet, const oclw__field *field, const void *info) {
    static const char *const types[] = {"char", "short", "int", "long", "half", "float", "double"};
    size_t count = field->size / field->item_size;
    bool widths = count == OCLW__COUNT(types), array = sheet->json && count > 1;
    if (array) oclw__text_print(sheet->text, "[");
    for (size_t i = 0; i < count; i++) {
        if (i) oclw__text_print(sheet->text, "%s", array || widths ? ", " : " x ");
        if (widths && !array) oclw__text_print(sheet->text, "%s ", types[i]);
        oclw__show_number(sheet, field, oclw__field_number(field, info, i));
    }
    if (array) oclw__text_print(sheet->text, "]");
}

/* Each field starts a line, so in JSON something must come before the first. */
static void oclw__show_fields(const oclw__sheet *sheet, const oclw__field *fields, size_t count,
                              const void *info) {
    for (const oclw__field *field = fields; field < fields + count; field++) {
        if (sheet->json)
            oclw__text_print(sheet->text, ",\n%*s\"%s\": ", sheet->indent, "", field->key);
        else
            oclw__text_print(sheet->text, "\n%*s%-*s", sheet->indent, "", 30 - sheet->indent,
                             field->label);
        if (field->form == OCLW__SHOW_TEXT)
            oclw__show_string(sheet, oclw__field_text(field, info));
        else
            oclw__show_items(sheet, field, info);
    }
}

static void oclw__show_heading(const oclw__sheet *sheet, const char *what, size_t index,
                               const char *rejection) {
    if (sheet->json) {
        oclw__text_print(sheet->text, "{\"rejection\": ");
        oclw__json_string(sheet->text, rejection);
    } else if (rejection) {
        oclw__text_print(sheet->text, "%s rejected: %s", what, rejection);
    } else {
        oclw__text_print(sheet->text, "%s %u", what, (unsigned)index);
    }
}

static void oclw__show_platform(oclw__text *text, bool json, const oclw_platform_info *platform,
                                size_t index) {
    const oclw__sheet outer = {text, json, 2}, inner = {text, json, 4};
    oclw__show_heading(&outer, "Platform", index, platform->rejection);
    oclw__show_fields(&outer, oclw__platform_fields, OCLW__COUNT(oclw__platform_fields), platform);
    if (json) oclw__text_print(text, ",\n  \"devices\": [");
    for (size_t i = 0; i < platform->device_count; i++) {
        const oclw_device_info *info = &platform->devices[i];
        size_t rank = info->device ? info->device->index : 0;
        oclw__text_print(text, "%s\n  ", !json ? "\n" : i ? "," : "");
        oclw__show_heading(&inner, "Device", rank, info->rejection);
        if (json && info->device) oclw__text_print(text, ", \"index\": %u", (unsigned)rank);
        oclw__show_fields(&inner, oclw__device_fields, OCLW__COUNT(oclw__device_fields), info);
        if (json) oclw__text_print(text, "}");
    }
    oclw__text_print(text, "%s", json ? "]}" : "\n");
}

/* For a census with no device at all. */
static void oclw__show_what_to_install(oclw__text *text, const oclw__census *census) {
    if (census->platform_count)
        oclw__text_print(text, "no driver has one; " OCLW__INSTALL_ADVICE);
    else if (oclw__cl.loaded)
        oclw__text_print(text, "no OpenCL driver is installed; " OCLW__INSTALL_ADVICE);
    else
        oclw__text_print(text, "the OpenCL loader, " OCLW__LOADER ", is missing or older than 1.2; "
                               "it comes with a driver, so " OCLW__INSTALL_ADVICE);
}

static void oclw__show_census(oclw__text *text, const oclw__census *census, bool json) {
    if (json) oclw__text_print(text, "{\"platforms\": [\n");
    for (size_t i = 0; i < census->platform_count; i++) {
        if (i) oclw__text_print(text, "%s\n", json ? "," : "");
        oclw__show_platform(text, json, &census->platforms[i], i);
    }
    if (json) {
        oclw__text_print(text, "]}\n");
    } else if (!census->device_count) {
        oclw__text_print(text, "%sThere is no device: ", census->platform_count ? "\n" : "");
        oclw__show_what_to_install(text, census);
        oclw__text_print(text, "\n");
    }
}

static void oclw__show_blocklist(oclw__text *text, const oclw__census *census) {
    oclw__text_print(text, "Blocklist%s:", census->ignore_blocklist ? " (ignored)" : "");
    for (size_t i = 0; i < census->blocklist_count; i++) {
        oclw__text_print(text, "\n  %s", census->blocklist[i].allow ? "allowed: " : "");
        oclw__blocklist_describe(text, &census->blocklist[i]);
    }
}

static const char *oclw__or_unnamed(const char *name) { return *name ? name : "(unnamed)"; }

static oclw_status oclw__fail_no_device(oclw_runtime *rt) {
    const oclw__census *census = rt->census;
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot find an OpenCL device: ");
    if (census->device_count)
        oclw__text_print(&text,
                         "every one was rejected; choose differently, or install another driver");
    else
        oclw__show_what_to_install(&text, census);
    if (!census->platform_count) return oclw__fail_text(rt, OCLW_ERROR_NO_DRIVER, &text);
    oclw__text_print(&text, ". There is:");
    for (size_t p = 0; p < census->platform_count; p++) {
        const oclw_platform_info *platform = &census->platforms[p];
        oclw__text_print(&text, "\n  %s:", oclw__or_unnamed(platform->name));
        if (!platform->device_count) oclw__text_print(&text, " %s", platform->rejection);
        for (size_t i = 0; i < platform->device_count; i++) {
            const oclw_device_info *info = &platform->devices[i];
            oclw__text_print(&text, "\n    %s (%s): %s", oclw__or_unnamed(info->name),
                             oclw__device_types[info->type], info->rejection);
        }
    }
    oclw__text_print(&text, "\n");
    oclw__show_blocklist(&text, census);
    return oclw__fail_text(rt, OCLW_ERROR_NO_DEVICE, &text);
}

OCLW_API const char *oclw_report(oclw_runtime *rt, oclw_report_kind kind) {
    if (OCLW__ENTER(rt)) return NULL;
    if ((unsigned)kind > OCLW_REPORT_BLOCKLIST) {
        (void)OCLW__FAIL(
            rt, OCLW_ERROR_INVALID,
            "cannot write report %d: there is no such kind; pass an OCLW_REPORT_ value", (int)kind);
        return NULL;
    }
    const char key[] = {'o', 'c', 'l', 'w', (char)kind};
    const void *report = oclw_memo_find(rt, key, sizeof key);
    if (report) return (const char *)report;
    oclw__text text = oclw__text_new(&rt->heap);
    if (kind == OCLW_REPORT_BLOCKLIST) {
        oclw__show_blocklist(&text, rt->census);
        oclw__text_print(&text, "\n");
    } else {
        oclw__show_census(&text, rt->census, kind == OCLW_REPORT_DEVICES_JSON);
    }
    if (text.failed)
        oclw__fail_memory(rt, "a report");
    else
        report = oclw_memo_add(rt, key, sizeof key, text.data, text.size + 1);
    oclw__text_free(&text);
    return (const char *)report;
}
