/* -- The language of OCLW_DEVICE: "gpu", "1", "nvidia,intel" ----------------------------------- */

/* By oclw_device_type. */
static const char *const oclw__device_types[] = {"any", "GPU",    "accelerator",
                                                 "CPU", "custom", NULL};

OCLW_API const char *oclw_device_type_name(oclw_device_type type) {
    return (size_t)type <= OCLW_DEVICE_CUSTOM ? oclw__device_types[type] : "unknown";
}

static bool oclw__term_chooses(oclw__bytes term, const oclw_device_info *info, size_t index) {
    for (int type = OCLW_DEVICE_GPU; type <= OCLW_DEVICE_CPU; type++)
        if (oclw__phrase_is(oclw__device_types[type], term)) return (int)info->type == type;

    /* A longer number is a model's name: "4090". */
    const char *end = term.data;
    unsigned number = 0;
    if (oclw__read_digits(&end, 2, &number) && end == term.data + term.size) return number == index;

    return oclw__mentions(info->name, term) || oclw__vendor_is(info, term) ||
           oclw__mentions(info->platform->name, term) ||
           oclw__mentions(info->platform->vendor, term);
}

/* `index` is the device's rank among those to choose from. A blank selector chooses them all. */
static bool oclw__selector_chooses(const char *selector, const oclw_device_info *info,
                                   size_t index) {
    bool blank = true;
    for (oclw__bytes term; oclw__phrase_next(&selector, ",", &term); blank = false)
        if (oclw__term_chooses(term, info, index)) return true;
    return blank;
}
