/* libFuzzer: the option splitter, and the scanner's reading of what it yields. */

#include "../scanner.h"

static const oclw_allocator heap = {NULL, NULL, NULL};

static oclw_status find_nothing(void *user, void *from, const char *name, bool angled,
                                oclw__scan_file *found) {
    (void)user, (void)from, (void)name, (void)angled, (void)found;
    return OCLW_ERROR_NOT_FOUND;
}

/* What is passed on to a driver must split into the same option again. */
static void check_round_trip(const oclw__option *option) {
    oclw__options again;
    if (oclw__options_split(&heap, option->written, &again) || again.count != 1) abort();
    if (again.items->kind != option->kind || strcmp(again.items->value, option->value)) abort();
    oclw__options_free(&heap, &again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = oclw__copy_bytes(&heap, data, size);
    oclw__options options;
    if (!oclw__options_split(&heap, text, &options)) {
        for (size_t i = 0; i < options.count; i++) check_round_trip(&options.items[i]);
        oclw__scan_desc desc = {NULL, 0, &options, find_nothing, NULL};
        oclw__scan scan;
        if (oclw__scan_run(&heap, &desc, &scan)) abort();
        oclw__scan_free(&scan);
    }
    oclw__options_free(&heap, &options);
    free(text);
    return 0;
}
