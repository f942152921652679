/* libFuzzer: the source scanner. An @ ends a file; the first is the source, and an #include finds
 * one of the four by the first letter of its name. */

#include "../scanner.h"

enum { FILES = 4 };

static size_t last_end[FILES + 1];
static bool trusting;

/* Staging replaces these bytes, so they must come in order, and end as a name does. */
static void check_place(const oclw__scan_file *files, const oclw__scan_include *include) {
    size_t i = include->from != NULL;
    while (i && files[i - 1].id != include->from) i++;
    const oclw__scan_file *file = &files[i ? i - 1 : 0];
    if (include->start < last_end[i] || include->end <= include->start) abort();
    if (include->end > file->size) abort();
    if (!trusting && file->bytes[include->end - 1] != (include->angled ? '>' : '"')) abort();
    last_end[i] = include->end;
}

static oclw_status find(void *user, const oclw__scan_include *include, oclw__scan_file *found) {
    check_place(user, include);
    *found = ((oclw__scan_file *)user)[(unsigned char)*include->name % FILES];
    return found->id ? OCLW_OK : OCLW_ERROR_NOT_FOUND;
}

static const oclw_allocator heap = {NULL, NULL, NULL};

static void scan_with(oclw__scan_desc desc, oclw__scan *scan) {
    memset(last_end, 0, sizeof last_end);
    trusting = desc.trusting;
    if (oclw__scan_run(&heap, &desc, scan)) abort();
}

/* Staging relies on patches that lie in their files, in order and apart. */
static void check_edit(oclw__scan_desc desc, const oclw__scan_file *files,
                       const oclw__edits *edits) {
    static const oclw_param_info params[] = {
        {.name = "p", .kind = OCLW_PARAM_GLOBAL},
        {.name = "x", .kind = OCLW_PARAM_VALUE, .type = OCLW_TYPE_INT, .lanes = 1}};
    oclw__scan_edit edit = {"k", params, 2, {0}};
    oclw__scan scan;
    if (edits) edit.edits = *edits;
    desc.edit = edits ? &edit : NULL;
    desc.usual = desc.guards = !edits;
    desc.source_count = 1;
    scan_with(desc, &scan);
    for (size_t i = 0; scan.edited && i < scan.patch_count; i++) {
        const oclw__patch *patch = &scan.patches[i];
        size_t n = patch->file ? FILES - 1 : 0;
        while (n && files[n].id != patch->file) n--;
        if (patch->start > patch->end || patch->end > files[n].size) abort();
        if (i && patch[-1].file == patch->file && patch[-1].end > patch->start) abort();
    }
    oclw__habits habits = oclw__scan_habits(&scan, "k", 2);
    if ((habits.inputs & habits.outputs) || habits.flags > OCLW__HABIT_ANY) abort();
    if (oclw__scan_usual(&scan, "k").guard > 3) abort();
    oclw__scan_free(&scan);
}

static void check_edits(oclw__scan_desc desc, const oclw__scan_file *files) {
    oclw__edits edits = {.offsets = true, .restricted = true, .true_range = true, .constants = 1};
    check_edit(desc, files, NULL);
    check_edit(desc, files, &edits);
    edits.guard = edits.bundle[0] = edits.bundle[1] = 2;
    check_edit(desc, files, &edits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char seen[] = "kernel void seen(global int *p) { *p = get_local_id(0); }";
    oclw__scan_file files[FILES] = {{NULL, NULL, 0}};
    for (size_t i = 0, at = 0; i < FILES && at < size; at += files[i++].size + 1) {
        const uint8_t *end = memchr(data + at, '@', size - at);
        files[i].size = end ? (size_t)(end - data) - at : size - at;
        /* Each in its own block, so that reading past its end is caught. */
        files[i].bytes = files[i].id = memcpy(malloc(files[i].size), data + at, files[i].size);
    }

    oclw__scan_file sources[] = {{NULL, files[0].bytes, files[0].size},
                                 {NULL, seen, sizeof seen - 1}};
    oclw__scan_desc desc = {
        sources, 2, false, find, files, .trusting = true, .has_variables = true};
    oclw__scan scan;
    check_edits(desc, files);
    scan_with(desc, &scan);
    oclw__scan_free(&scan);
    desc.trusting = false;
    check_edits(desc, files);
    scan_with(desc, &scan);
    /* Nothing before it may hide it. */
    if (!(oclw__scan_reach(&scan, "seen") & OCLW__REACH_GROUP)) abort();
    size_t alignment = oclw__scan_alignment(&scan, "k");
    if (!alignment || alignment > 128 || (alignment & (alignment - 1))) abort();
    if (oclw__scan_automatic(&scan, "k", "x") > OCLW__AMBIGUOUS) abort();
    oclw__scan_free(&scan);
    for (size_t i = 0; i < FILES; i++) free(files[i].id);
    return 0;
}
