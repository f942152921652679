/* libFuzzer: the option splitter. */

#include "../scanner.h"

static const oclw_allocator heap = {NULL, NULL, NULL};

/* What is passed on to a driver must split into the same option again. */
static void check_round_trip(const oclw__option *option) {
    oclw__options again;
    if (oclw__options_split(&heap, option->written, false, &again) || again.count != 1) abort();
    if (again.items->kind != option->kind || strcmp(again.items->value, option->value)) abort();
    if (oclw__option_is_inert(option) && option->kind != OCLW__OPTION_OTHER) abort();
    oclw__options_free(&heap, &again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = oclw__copy_bytes(&heap, data, size);
    oclw__options options;
    oclw__options_split(&heap, text, false, &options);
    for (size_t i = 0; i < options.count; i++) check_round_trip(&options.items[i]);
    oclw__options_free(&heap, &options);
    free(text);
    return 0;
}
