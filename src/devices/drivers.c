/* -- The table of drivers: which has which quirks -------------------------------------------------
 *
 * No other file tells drivers apart. A device takes the quirks of every row that it matches.
 * docs/drivers.md has the evidence, and says which drivers were run and which were only read. */

#define OCLW__POCL "Portable Computing Language"

typedef struct {
    const char *platform; /* a part of the platform's name */
    const char *models;   /* parts of a device's name or version, with | between; NULL for all */
    oclw_device_type type;
    long since; /* the first major version of the driver, or negated the first without it; or 0 */

    uint64_t flags; /* OCLW__HAS(this) | OCLW__HAS(that); the rest are as in oclw__quirks */
    unsigned wrap_multiple, id_bits;
    const char *source_name, *build_variables, *option_variables;
} oclw__driver_row;

#define OCLW__HAS(flag) ((uint64_t)1 << offsetof(oclw__quirks, flag))

/* clang-format off */
static const oclw__driver_row oclw__drivers[] = {
    /* Drivers that the tests run on. */
    {OCLW__POCL, NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(compiles_per_shape) | OCLW__HAS(slow_export) | OCLW__HAS(renames_kernels) |
         OCLW__HAS(splits_options) | OCLW__HAS(views_race) | OCLW__HAS(views_linger) |
         OCLW__HAS(bad_view_overlays),
     0, 0, NULL, "POCL_KERNELLIB_NAME POCL_LLVM_CPU_NAME POCL_WORK_GROUP_METHOD",
     "POCL_EXTRA_BUILD_FLAGS"},
    {OCLW__POCL, NULL, OCLW_DEVICE_CPU, -6, OCLW__HAS(ranges_clash), 0, 0, NULL, NULL, NULL},
    {OCLW__POCL, NULL, OCLW_DEVICE_ANY, -7, OCLW__HAS(lone_overlays_crash), 0, 0, NULL, NULL, NULL},
    {OCLW__POCL, NULL, OCLW_DEVICE_CPU, 7, OCLW__HAS(drops_guards), 0, 0, NULL, NULL, NULL},
    {OCLW__POCL, "pocl-remote", OCLW_DEVICE_ANY, 0,
     OCLW__HAS(bad_wraps) | OCLW__HAS(bad_views) | OCLW__HAS(bad_host_pitches) |
         OCLW__HAS(bad_peer_copies) | OCLW__HAS(fragile_queues),
     0, 0, NULL, NULL, NULL},
    {"Oclgrind", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(builds_clash) | OCLW__HAS(flush_blocks) | OCLW__HAS(checks_bounds),
     0, 0, "input.cl", NULL, "OCLGRIND_BUILD_OPTIONS"},
    {"rusticl", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(weak_finish) | OCLW__HAS(images_race) | OCLW__HAS(bad_tall_rects) |
         OCLW__HAS(bad_view_overlays) | OCLW__HAS(bad_wrap_overlays) | OCLW__HAS(trusts_binaries),
     0, 32, NULL, NULL, NULL},
    {"rusticl", NULL, OCLW_DEVICE_CPU, 0, OCLW__HAS(short_loops) | OCLW__HAS(understates_groups),
     0, 0, NULL, NULL, NULL},
    {"rusticl", NULL, OCLW_DEVICE_ANY, 26, 0, 0, 0, "input.cl", NULL, NULL},
    {"rusticl", NULL, OCLW_DEVICE_CPU, 26, OCLW__HAS(queues_clash), 0, 0, NULL, NULL, NULL},
    {"Intel(R) OpenCL", NULL, OCLW_DEVICE_CPU, 0,
     OCLW__HAS(bad_out_of_order) | OCLW__HAS(reads_die_at_exit),
     0, 31, NULL,
     "CL_CONFIG_CPU_TARGET_ARCH CL_CONFIG_USE_VECTORIZER CL_CONFIG_CPU_VECTORIZER_MODE",
     NULL},
    {"NVIDIA CUDA", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(bundles_pay) | OCLW__HAS(shapes_keep_code) |
         OCLW__HAS(bad_empty_info) | OCLW__HAS(runs_unflushed) | OCLW__HAS(reads_land_late) |
         OCLW__HAS(wraps_cached) | OCLW__HAS(wraps_pin) | OCLW__HAS(views_race) |
         OCLW__HAS(views_clash) | OCLW__HAS(views_set_up_anew) | OCLW__HAS(refuses_end_rects) |
         OCLW__HAS(short_offsets) | OCLW__HAS(first_layer_only) | OCLW__HAS(strips_single_quotes) |
         OCLW__HAS(short_fills) | OCLW__HAS(waits_spin),
     0, 0, "<kernel>", NULL, NULL},

    /* Drivers whose sources or manuals were read. */
    {"AMD Accelerated Parallel Processing", NULL, OCLW_DEVICE_GPU, 0,
     OCLW__HAS(wraps_pin) | OCLW__HAS(pins_need_map) | OCLW__HAS(gl_release_waits),
     0, 32, NULL,
     "GPU_ENABLE_WAVE32_MODE GPU_ENABLE_WGP_MODE GPU_ENABLE_LC AMD_OCL_LINK_OPTIONS "
     "AMD_OCL_LINK_OPTIONS_APPEND",
     "AMD_OCL_BUILD_OPTIONS AMD_OCL_BUILD_OPTIONS_APPEND"},
    {"Intel(R) OpenCL", NULL, OCLW_DEVICE_GPU, 0, OCLW__HAS(gl_release_waits),
     64, 0, NULL, NULL, NULL},
    {"rusticl",
     "kaveri|kabini|carrizo|stoney|raven|renoir|vangogh|yellow_carp|rembrandt|mendocino|gfx1036|"
     "gfx1103|phoenix|gfx115",
     OCLW_DEVICE_GPU, 0, OCLW__HAS(integrated), 0, 0, NULL, NULL, NULL},
    {"Apple", "Apple M", OCLW_DEVICE_GPU, 0, OCLW__HAS(counts_ticks), 0, 0, NULL, NULL, NULL},
    {"clvk", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(layered) | OCLW__HAS(compiles_per_shape) | OCLW__HAS(refuses_null_buffer) |
         OCLW__HAS(bad_wraps) | OCLW__HAS(finish_locks),
     0, 32, NULL,
     "CLVK_SPIRV_ARCH CLVK_PHYSICAL_ADDRESSING CLVK_CLSPV_PATH CLVK_CLSPV_NATIVE_BUILTINS "
     "CLVK_CLSPV_LIBRARY_BUILTINS",
     "CLVK_CLSPV_OPTIONS"},
    {"OpenCLOn12", NULL, OCLW_DEVICE_ANY, 0,
     OCLW__HAS(layered) | OCLW__HAS(compiles_per_shape) | OCLW__HAS(bad_wraps),
     0, 32, NULL, NULL, NULL},
    {"Clover", NULL, OCLW_DEVICE_ANY, 0, 0,
     0, 0, NULL, NULL, "CLOVER_EXTRA_BUILD_OPTIONS CLOVER_EXTRA_COMPILE_OPTIONS"},
    {"ARM Platform", NULL, OCLW_DEVICE_GPU, 0, OCLW__HAS(bad_wraps), 0, 0, NULL, NULL, NULL},
};
/* clang-format on */

static bool oclw__platform_is(const oclw_device_info *info, const char *name) {
    return oclw__mentions(info->platform->name, oclw__string_bytes(name));
}

static bool oclw__row_matches(const oclw__driver_row *row, const oclw_device_info *info) {
    long major = strtol(info->driver_version, NULL, 10);
    if (!oclw__platform_is(info, row->platform) || (row->type && row->type != info->type))
        return false;
    if (row->since < 0 ? major >= -row->since : row->since && major < row->since) return false;
    const char *models = row->models;
    for (oclw__bytes model; models && oclw__phrase_next(&models, "|", &model);)
        if (oclw__mentions(info->name, model) || oclw__mentions(info->version_text, model))
            return true;
    return !models;
}

/* This fails to compile if the flags outgrow a row's 64 bits. */
typedef char oclw__flags_fit[offsetof(oclw__quirks, wrap_multiple) <= 64 ? 1 : -1];

static oclw__quirks oclw__quirks_of(const oclw_device_info *info) {
    const bool yes = true;
    oclw__quirks quirks = OCLW__ZERO;
    for (const oclw__driver_row *row = oclw__drivers;
         row < oclw__drivers + OCLW__COUNT(oclw__drivers); row++) {
        if (!oclw__row_matches(row, info)) continue;
        for (size_t offset = 0; offset < offsetof(oclw__quirks, wrap_multiple); offset++)
            if (row->flags >> offset & 1) memcpy((char *)&quirks + offset, &yes, sizeof yes);
        if (row->wrap_multiple) quirks.wrap_multiple = row->wrap_multiple;
        if (row->id_bits) quirks.id_bits = row->id_bits;
        if (row->source_name) quirks.source_name = row->source_name;
        if (row->build_variables) quirks.build_variables = row->build_variables;
        if (row->option_variables) quirks.option_variables = row->option_variables;
    }
    return quirks;
}

/* What a CL_MEM_USE_HOST_PTR object over some host memory is good for. */
typedef enum {
    OCLW__WRAP_USELESS, /* nothing: an ordinary object and transfers are at least as good */
    OCLW__WRAP_SHARES,  /* kernels work on the very bytes, at full speed */
    OCLW__WRAP_CACHES,  /* kernels work on a copy in the device's memory, and transfers are fast */
    OCLW__WRAP_PINS     /* transfers are fast, but a kernel would reach across the bus */
} oclw__wrap_use;

/* A discrete GPU's kernels get a wrap only if its driver is known to cache it. GPUs keep images in
 * layouts of their own, so they share none with the host. */
static inline oclw__wrap_use oclw__wrap_use_of(const oclw_device *device, const void *host,
                                               size_t size, bool is_image) {
    const oclw__quirks *quirks = &device->quirks;
    if (quirks->bad_wraps) return OCLW__WRAP_USELESS;
    if (!device->info->unified_memory) {
        if (quirks->wraps_cached) return OCLW__WRAP_CACHES;
        return quirks->wraps_pin && !is_image ? OCLW__WRAP_PINS : OCLW__WRAP_USELESS;
    }
    bool copied = (is_image && device->info->type == OCLW_DEVICE_GPU) ||
                  (quirks->wrap_multiple && ((uintptr_t)host | size) % quirks->wrap_multiple);
    return copied ? OCLW__WRAP_USELESS : OCLW__WRAP_SHARES;
}
