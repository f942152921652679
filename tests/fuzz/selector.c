/* The device selector, against a plain model. An input is the selector, a device's name and its
 * vendor, separated by zeros. */
#define _GNU_SOURCE
#include <assert.h>
#include <strings.h>

#define OCLW_IMPLEMENTATION
#include "../../src/oclw.h"

static bool model_term(const char *term, const oclw_device_info *info, size_t index) {
    if (!strcasecmp(term, "gpu")) return info->type == OCLW_DEVICE_GPU;
    if (!strcasecmp(term, "cpu")) return info->type == OCLW_DEVICE_CPU;
    if (!strcasecmp(term, "accelerator")) return info->type == OCLW_DEVICE_ACCELERATOR;
    if (strlen(term) <= 2 && !term[strspn(term, "0123456789")])
        return strtoul(term, NULL, 10) == index;
    if (!strcasecmp(term, "amd") && strcasestr(info->vendor, "Advanced Micro Devices")) return true;
    return strcasestr(info->name, term) || strcasestr(info->vendor, term) ||
           strcasestr(info->platform->name, term) || strcasestr(info->platform->vendor, term);
}

/* Cuts the selector up. */
static bool model(char *selector, const oclw_device_info *info, size_t index) {
    bool blank = true;
    for (char *term; (term = strsep(&selector, ","));) {
        term += strspn(term, " \t\r\n");
        for (char *end = strchr(term, 0); end > term && strchr(" \t\r\n", end[-1]);) *--end = 0;
        if (*term && model_term(term, info, index)) return true;
        if (*term) blank = false;
    }
    return blank;
}

/* Each string gets a block of its own, so that reading past it is caught. */
static char *take_string(const uint8_t **data, size_t *size) {
    size_t length = strnlen((const char *)*data, *size), used = OCLW__MIN(length + 1, *size);
    char *string = strndup((const char *)*data, length);
    assert(string);
    *data += used;
    *size -= used;
    return string;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t index = size % 12;
    oclw_platform_info platform = {.name = "Some Platform", .vendor = "Its Makers"};
    oclw_device_info info = {.platform = &platform, .type = (oclw_device_type)(1 + size % 4)};
    char *selector = take_string(&data, &size);
    char *name = take_string(&data, &size), *vendor = take_string(&data, &size);
    info.name = name;
    info.vendor = vendor;
    if (oclw__has_words(name, oclw__string_bytes(selector))) assert(strstr(name, selector));
    bool chosen = oclw__selector_chooses(selector, &info, index);
    assert(chosen == model(selector, &info, index));
    free(selector), free(name), free(vendor);
    return 0;
}
