/* -- The census: everything that the drivers say about their platforms and devices ------------- */

typedef struct oclw__census {
    /* Holds its strings and arrays until the close. Once memory runs out, the census goes on with
     * what it has, so one check of the arena at the end is enough. */
    oclw__arena arena;

    oclw_platform_info *platforms;
    size_t platform_count, device_count; /* rejected ones too */
    oclw_blocklist_entry *blocklist;     /* the built-in entries, then the user's */
    size_t blocklist_count;
    bool ignore_blocklist;

    bool shared_context; /* an adopted one too */
    cl_device_id *adopted;
    size_t adopted_count;
    cl_context_properties *properties; /* the user's pairs, without the platform */
    size_t property_count;
    cl_context_properties property_platform; /* if the user named one */
} oclw__census;

/* Users see the devices as const; the census fills them in. */
static oclw_device_info *oclw__census_devices(const oclw_platform_info *platform) {
    return (oclw_device_info *)(uintptr_t)platform->devices; /* NOLINT(performance-no-int-to-ptr) */
}

/* A device if there is one, else a platform, with the first vital thing that it did not answer. */
typedef struct {
    oclw__census *census;
    cl_platform_id platform;
    cl_device_id device;
    const char *silence;
} oclw__interview;

static cl_int oclw__ask(const oclw__interview *interview, cl_uint query, size_t size, void *answer,
                        size_t *needed) {
    if (interview->device)
        return oclw__cl.GetDeviceInfo(interview->device, query, size, answer, needed);
    return oclw__cl.GetPlatformInfo(interview->platform, query, size, answer, needed);
}

static void oclw__insist(oclw__interview *interview, cl_int error, const char *label) {
    if (!error || interview->silence) return;
    interview->silence =
        oclw__arena_print(&interview->census->arena, "asking for its %s fails: %s (%d)", label,
                          oclw_cl_error_name(error), (int)error);
}

/* An answer of any length, with a terminator after it. *answer is "" if there is none. */
static cl_int oclw__ask_bytes(const oclw__interview *interview, cl_uint query, const char **answer,
                              size_t *size) {
    *answer = "";
    *size = 0;
    size_t needed = 0;
    cl_int error = oclw__ask(interview, query, 0, NULL, &needed);
    if (error || !needed) return error;
    char *bytes = OCLW__ARENA_NEW(&interview->census->arena, char, needed);
    error = bytes ? oclw__ask(interview, query, needed, bytes, NULL) : CL_OUT_OF_HOST_MEMORY;
    if (error) return error;
    *answer = bytes;
    *size = needed;
    return CL_SUCCESS;
}

static cl_int oclw__ask_item(const oclw__interview *interview, const oclw__field *field,
                             cl_uint query, char *item) {
    union {
        const char *text;
        cl_bool word;
        bool flag;
        cl_ulong number;
    } answer;
    memset(&answer, 0, sizeof answer);
    bool is_text = field->form == OCLW__SHOW_TEXT, is_flag = field->form == OCLW__SHOW_YES_NO;
    size_t size = is_flag ? sizeof answer.word : field->item_size;
    cl_int error = is_text ? oclw__ask_bytes(interview, query, &answer.text, &size)
                           : oclw__ask(interview, query, size, &answer, NULL);
    if (is_flag) answer.flag = answer.word != CL_FALSE;
    if (is_text || !error) memcpy(item, &answer, field->item_size);
    return error;
}

static void oclw__ask_fields(oclw__interview *interview, const oclw__field *fields, size_t count,
                             void *info) {
    for (const oclw__field *field = fields; field < fields + count; field++)
        for (size_t i = 0; i < OCLW__COUNT(field->queries) && field->queries[i]; i++) {
            char *item = (char *)info + field->offset + i * field->item_size;
            cl_int error = oclw__ask_item(interview, field, field->queries[i], item);
            if (field->vital) oclw__insist(interview, error, field->label);
        }
}

/* The type is a set of bits. Oclgrind sets them all, and runs on the CPU. So does Microsoft's
 * software renderer, which OpenCLOn12 lists as a GPU. */
static oclw_device_type oclw__ask_type(oclw__interview *interview, const oclw_device_info *info) {
    const cl_uint microsoft = 0x1414;
    cl_device_type bits = 0;
    oclw__insist(interview, oclw__ask(interview, CL_DEVICE_TYPE, sizeof bits, &bits, NULL), "type");
    if (bits & CL_DEVICE_TYPE_CPU || info->vendor_id == microsoft) return OCLW_DEVICE_CPU;
    if (bits & CL_DEVICE_TYPE_GPU) return OCLW_DEVICE_GPU;
    return bits & CL_DEVICE_TYPE_ACCELERATOR ? OCLW_DEVICE_ACCELERATOR : OCLW_DEVICE_CUSTOM;
}

/* Queries that the user's headers may lack. Each is an error on a device without the feature, and
 * some drivers print their errors. */
enum { OCLW__HALF_FP_CONFIG = 0x1033, OCLW__SVM_CAPABILITIES = 0x1053, OCLW__IL_VERSION = 0x105B };

static bool oclw__driver_reaches(const oclw_device_info *info, unsigned major, unsigned minor) {
    return oclw__version_reaches(info->version, major, minor) &&
           oclw__version_reaches(info->platform->version, major, minor);
}

static void oclw__ask_features(const oclw__interview *interview, oclw_device_info *info) {
    cl_device_fp_config half = 0;
    if (oclw__has_words(info->extensions, oclw__string_bytes("cl_khr_fp16")) &&
        !oclw__ask(interview, OCLW__HALF_FP_CONFIG, sizeof half, &half, NULL))
        info->half_config = half;

    const cl_uint pitch_query = 0x104A, base_query = 0x104B;
    cl_uint pitch = 0, base = 0;
    bool may_overlay =
        oclw__driver_reaches(info, 2, 0) ||
        oclw__has_words(info->extensions, oclw__string_bytes("cl_khr_image2d_from_buffer"));
    if (may_overlay && !oclw__ask(interview, pitch_query, sizeof pitch, &pitch, NULL) && pitch &&
        !oclw__ask(interview, base_query, sizeof base, &base, NULL)) {
        info->image_pitch_alignment = pitch;
        info->image_base_alignment = OCLW__MAX(base, 1);
    }

    /* A feature of a later version needs the loader's entry points as well as the driver's. */
    const cl_bitfield coarse_grained = 1;
    cl_bitfield kinds = 0;
    info->has_svm = oclw__cl.SVMAlloc && oclw__cl.SVMFree && oclw__cl.EnqueueSVMMap &&
                    oclw__cl.EnqueueSVMUnmap && oclw__driver_reaches(info, 2, 0) &&
                    !oclw__ask(interview, OCLW__SVM_CAPABILITIES, sizeof kinds, &kinds, NULL) &&
                    (kinds & coarse_grained);
    const char *languages;
    size_t size;
    info->has_spirv = oclw__cl.CreateProgramWithIL && oclw__driver_reaches(info, 2, 1) &&
                      !oclw__ask_bytes(interview, OCLW__IL_VERSION, &languages, &size) &&
                      strstr(languages, "SPIR-V");
}

static void oclw__survey_device(oclw__census *census, oclw_device_info *info) {
    oclw__interview interview = {census, NULL, info->id, NULL};
    oclw__ask_fields(&interview, oclw__device_fields, OCLW__COUNT(oclw__device_fields), info);
    /* A device may have more dimensions than the three that are kept, or fewer. */
    const char *sizes;
    size_t size;
    cl_int error = oclw__ask_bytes(&interview, CL_DEVICE_MAX_WORK_ITEM_SIZES, &sizes, &size);
    oclw__insist(&interview, error, "largest local sizes");
    memcpy(info->max_local, sizes, OCLW__MIN(size, sizeof info->max_local));
    info->type = oclw__ask_type(&interview, info);
    info->alignment = (info->alignment + 7) / 8; /* The driver counts bits. */
    info->version = oclw__version_parse(info->version_text);
    info->c_version = oclw__version_parse(info->c_version_text);
    oclw__ask_features(&interview, info);
    info->max_loop_rounds = oclw__quirks_of(info).short_loops ? 65535 : 0;
    info->rejection = interview.silence;
}

static bool oclw__id_among(cl_device_id id, const cl_device_id *ids, size_t count) {
    while (count && ids[count - 1] != id) count--;
    return count > 0;
}

static size_t oclw__ask_device_ids(oclw__interview *interview, cl_device_id **ids) {
    oclw__census *census = interview->census;
    cl_uint count = 0, listed = 0;
    cl_int error = oclw__cl.GetDeviceIDs(interview->platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    if (error == CL_DEVICE_NOT_FOUND || (!error && !count)) return 0;
    *ids =
        error ? NULL : OCLW__ARENA_NEW(&census->arena, cl_device_id, count + census->adopted_count);
    if (*ids)
        error =
            oclw__cl.GetDeviceIDs(interview->platform, CL_DEVICE_TYPE_ALL, count, *ids, &listed);
    oclw__insist(interview, error, "devices");
    if (!*ids || error) return 0;
    count = OCLW__MIN(count, listed);
    /* An adopted context may be made of sub-devices, which their platform does not list. */
    for (size_t i = 0; i < census->adopted_count; i++) {
        cl_device_id id = census->adopted[i];
        cl_platform_id owner = NULL;
        if (oclw__id_among(id, *ids, count)) continue;
        oclw__cl.GetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &owner, NULL);
        if (owner == interview->platform) (*ids)[count++] = id;
    }
    return count;
}

static void oclw__survey_platform(oclw__census *census, oclw_platform_info *platform) {
    oclw__interview interview = {census, platform->id, NULL, NULL};
    oclw__ask_fields(&interview, oclw__platform_fields, OCLW__COUNT(oclw__platform_fields),
                     platform);
    platform->version = oclw__version_parse(platform->version_text);
    cl_device_id *ids = NULL;
    size_t count = interview.silence ? 0 : oclw__ask_device_ids(&interview, &ids);
    platform->rejection = interview.silence;

    oclw_device_info *devices =
        count ? OCLW__ARENA_NEW(&census->arena, oclw_device_info, count) : NULL;
    if (!devices) return;
    platform->devices = devices;
    platform->device_count = count;
    census->device_count += count;
    for (size_t i = 0; i < count; i++) {
        devices[i].platform = platform;
        devices[i].id = ids[i];
        oclw__survey_device(census, &devices[i]);
    }
}

/* Fails only if the loader does. Having no platforms is not a failure. */
static cl_int oclw__survey(oclw__census *census) {
    const cl_int platform_not_found = -1001;
    cl_uint count = 0, listed = 0;
    cl_int error = oclw__cl.GetPlatformIDs(0, NULL, &count);
    if (error || !count) return error == platform_not_found ? CL_SUCCESS : error;

    cl_platform_id *ids = OCLW__ARENA_NEW(&census->arena, cl_platform_id, count);
    census->platforms = OCLW__ARENA_NEW(&census->arena, oclw_platform_info, count);
    if (!ids || !census->platforms) return CL_SUCCESS;
    error = oclw__cl.GetPlatformIDs(count, ids, &listed);
    census->platform_count = error ? 0 : OCLW__MIN(count, listed);
    for (size_t i = 0; i < census->platform_count; i++) {
        census->platforms[i].id = ids[i];
        oclw__survey_platform(census, &census->platforms[i]);
    }
    return error;
}
