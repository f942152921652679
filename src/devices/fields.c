/* -- The fields of the info structs: one table says how each is asked for and how it is shown -- */

typedef enum {
    OCLW__SHOW_TEXT,
    OCLW__SHOW_YES_NO,
    OCLW__SHOW_NUMBER,
    OCLW__SHOW_HEX,
    OCLW__SHOW_BYTES,
    OCLW__SHOW_CHOICE, /* `names` has one for each value */
    OCLW__SHOW_FLAGS   /* `names` has one for each bit */
} oclw__field_form;

typedef struct {
    const char *key, *label; /* in JSON, and for people */
    size_t offset, size, item_size;
    oclw__field_form form;
    const char *const *names; /* ended by NULL */
    bool vital;               /* oclw cannot work without the answer */
    cl_uint queries[7];       /* one for each item; none for a field that census.c works out */
} oclw__field;

static const char *const oclw__fp_names[] = {
    "denormals",     "inf-nan",           "round-to-nearest",
    "round-to-zero", "round-to-inf",      "fma",
    "soft-float",    "exact-divide-sqrt", NULL};
static const char *const oclw__cache_type_names[] = {"none", "read-only", "read-write", NULL};
static const char *const oclw__local_type_names[] = {"none", "local", "global", NULL};
static const char *const oclw__execution_names[] = {"kernels", "native-kernels", NULL};
static const char *const oclw__queue_flag_names[] = {"out-of-order", "profiling", NULL};

/* clang-format off */
#define OCLW__FIELD(owner, member, item, form, names, vital, label, ...)                   \
    {#member, label, offsetof(owner, member), sizeof(((owner *)0)->member), sizeof(item), \
     OCLW__SHOW_##form, names, vital, {__VA_ARGS__}}

#define OCLW__PLATFORM_TEXT(member, label, query) \
    OCLW__FIELD(oclw_platform_info, member, char *, TEXT, NULL, true, label, query)
#define OCLW__VITAL(member, item, form, label, query) \
    OCLW__FIELD(oclw_device_info, member, item, form, NULL, true, label, query)
#define OCLW__MINOR(member, item, form, label, ...) \
    OCLW__FIELD(oclw_device_info, member, item, form, NULL, false, label, __VA_ARGS__)
#define OCLW__NAMED(member, item, form, names, label, query) \
    OCLW__FIELD(oclw_device_info, member, item, form, names, false, label, query)
#define OCLW__WIDTHS(member, label, query)                                                \
    OCLW__FIELD(oclw_device_info, member, cl_uint, NUMBER, NULL, false, label,            \
                query##_CHAR, query##_SHORT, query##_INT, query##_LONG, query##_HALF,     \
                query##_FLOAT, query##_DOUBLE)

static const oclw__field oclw__platform_fields[] = {
    OCLW__PLATFORM_TEXT(name, "name", CL_PLATFORM_NAME),
    OCLW__PLATFORM_TEXT(vendor, "vendor", CL_PLATFORM_VENDOR),
    OCLW__PLATFORM_TEXT(version_text, "version", CL_PLATFORM_VERSION),
    OCLW__PLATFORM_TEXT(profile, "profile", CL_PLATFORM_PROFILE),
    OCLW__PLATFORM_TEXT(extensions, "extensions", CL_PLATFORM_EXTENSIONS),
};

static const oclw__field oclw__device_fields[] = {
    OCLW__VITAL(name, char *, TEXT, "name", CL_DEVICE_NAME),
    OCLW__NAMED(type, oclw_device_type, CHOICE, oclw__device_types, "type", 0),
    OCLW__VITAL(vendor, char *, TEXT, "vendor", CL_DEVICE_VENDOR),
    OCLW__MINOR(vendor_id, cl_uint, HEX, "vendor id", CL_DEVICE_VENDOR_ID),
    OCLW__VITAL(driver_version, char *, TEXT, "driver version", CL_DRIVER_VERSION),
    OCLW__VITAL(version_text, char *, TEXT, "version", CL_DEVICE_VERSION),
    OCLW__VITAL(c_version_text, char *, TEXT, "OpenCL C version", CL_DEVICE_OPENCL_C_VERSION),
    OCLW__MINOR(profile, char *, TEXT, "profile", CL_DEVICE_PROFILE),
    OCLW__VITAL(available, bool, YES_NO, "availability", CL_DEVICE_AVAILABLE),
    OCLW__VITAL(has_compiler, bool, YES_NO, "compiler", CL_DEVICE_COMPILER_AVAILABLE),
    OCLW__MINOR(has_linker, bool, YES_NO, "linker", CL_DEVICE_LINKER_AVAILABLE),
    OCLW__MINOR(has_spirv, bool, YES_NO, "SPIR-V", 0),

    OCLW__VITAL(compute_units, cl_uint, NUMBER, "compute units", CL_DEVICE_MAX_COMPUTE_UNITS),
    OCLW__MINOR(clock_mhz, cl_uint, NUMBER, "clock (MHz)", CL_DEVICE_MAX_CLOCK_FREQUENCY),
    OCLW__VITAL(max_dims, cl_uint, NUMBER, "dimensions", CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS),
    OCLW__MINOR(max_local, size_t, NUMBER, "largest local sizes", 0),
    OCLW__VITAL(max_group_size, size_t, NUMBER, "largest work-group",
                CL_DEVICE_MAX_WORK_GROUP_SIZE),
    OCLW__MINOR(max_parameter_size, size_t, BYTES, "room for arguments",
                CL_DEVICE_MAX_PARAMETER_SIZE),
    OCLW__MINOR(max_loop_rounds, cl_uint, NUMBER, "limit on loop rounds", 0),
    OCLW__WIDTHS(preferred_width, "preferred vector widths", CL_DEVICE_PREFERRED_VECTOR_WIDTH),
    OCLW__WIDTHS(native_width, "native vector widths", CL_DEVICE_NATIVE_VECTOR_WIDTH),
    OCLW__NAMED(half_config, cl_ulong, FLAGS, oclw__fp_names, "half", 0),
    OCLW__NAMED(float_config, cl_ulong, FLAGS, oclw__fp_names, "float", CL_DEVICE_SINGLE_FP_CONFIG),
    OCLW__NAMED(double_config, cl_ulong, FLAGS, oclw__fp_names, "double",
                CL_DEVICE_DOUBLE_FP_CONFIG),

    OCLW__VITAL(address_bits, cl_uint, NUMBER, "address bits", CL_DEVICE_ADDRESS_BITS),
    OCLW__MINOR(little_endian, bool, YES_NO, "little-endian", CL_DEVICE_ENDIAN_LITTLE),
    OCLW__VITAL(global_memory, cl_ulong, BYTES, "global memory", CL_DEVICE_GLOBAL_MEM_SIZE),
    OCLW__VITAL(max_allocation, cl_ulong, BYTES, "largest buffer", CL_DEVICE_MAX_MEM_ALLOC_SIZE),
    OCLW__VITAL(alignment, cl_uint, BYTES, "buffer alignment", CL_DEVICE_MEM_BASE_ADDR_ALIGN),
    OCLW__MINOR(unified_memory, bool, YES_NO, "shares host memory", CL_DEVICE_HOST_UNIFIED_MEMORY),
    OCLW__MINOR(has_svm, bool, YES_NO, "shared virtual memory", 0),
    OCLW__MINOR(has_ecc, bool, YES_NO, "ECC", CL_DEVICE_ERROR_CORRECTION_SUPPORT),
    OCLW__NAMED(cache_type, cl_uint, CHOICE, oclw__cache_type_names, "cache type",
                CL_DEVICE_GLOBAL_MEM_CACHE_TYPE),
    OCLW__MINOR(cache_size, cl_ulong, BYTES, "cache", CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
    OCLW__MINOR(cache_line, cl_uint, BYTES, "cache line", CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE),
    OCLW__VITAL(constant_memory, cl_ulong, BYTES, "constant memory",
                CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
    OCLW__MINOR(max_constant_args, cl_uint, NUMBER, "constant arguments",
                CL_DEVICE_MAX_CONSTANT_ARGS),
    OCLW__VITAL(local_memory, cl_ulong, BYTES, "local memory", CL_DEVICE_LOCAL_MEM_SIZE),
    OCLW__NAMED(local_memory_type, cl_uint, CHOICE, oclw__local_type_names, "local memory type",
                CL_DEVICE_LOCAL_MEM_TYPE),

    OCLW__MINOR(has_images, bool, YES_NO, "images", CL_DEVICE_IMAGE_SUPPORT),
    OCLW__MINOR(max_image_2d, size_t, NUMBER, "largest 2D image", CL_DEVICE_IMAGE2D_MAX_WIDTH,
                CL_DEVICE_IMAGE2D_MAX_HEIGHT),
    OCLW__MINOR(max_image_3d, size_t, NUMBER, "largest 3D image", CL_DEVICE_IMAGE3D_MAX_WIDTH,
                CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH),
    OCLW__MINOR(max_image_buffer, size_t, NUMBER, "pixels over a buffer",
                CL_DEVICE_IMAGE_MAX_BUFFER_SIZE),
    OCLW__MINOR(max_image_layers, size_t, NUMBER, "layers of an image array",
                CL_DEVICE_IMAGE_MAX_ARRAY_SIZE),
    OCLW__MINOR(image_pitch_alignment, cl_uint, NUMBER, "image pitch alignment", 0),
    OCLW__MINOR(image_base_alignment, cl_uint, NUMBER, "image base alignment", 0),
    OCLW__MINOR(max_read_images, cl_uint, NUMBER, "images read", CL_DEVICE_MAX_READ_IMAGE_ARGS),
    OCLW__MINOR(max_write_images, cl_uint, NUMBER, "images written",
                CL_DEVICE_MAX_WRITE_IMAGE_ARGS),
    OCLW__MINOR(max_samplers, cl_uint, NUMBER, "samplers", CL_DEVICE_MAX_SAMPLERS),

    OCLW__MINOR(timer_resolution_ns, size_t, NUMBER, "timer resolution (ns)",
                CL_DEVICE_PROFILING_TIMER_RESOLUTION),
    OCLW__NAMED(execution_capabilities, cl_ulong, FLAGS, oclw__execution_names, "executes",
                CL_DEVICE_EXECUTION_CAPABILITIES),
    OCLW__NAMED(queue_capabilities, cl_ulong, FLAGS, oclw__queue_flag_names, "queues",
                CL_DEVICE_QUEUE_PROPERTIES),
    OCLW__VITAL(extensions, char *, TEXT, "extensions", CL_DEVICE_EXTENSIONS),
};
/* clang-format on */

static const char *oclw__field_text(const oclw__field *field, const void *info) {
    const char *text;
    memcpy(&text, (const char *)info + field->offset, sizeof text);
    return text;
}

static uint64_t oclw__field_number(const oclw__field *field, const void *info, size_t item) {
    const char *at = (const char *)info + field->offset + item * field->item_size;
    union {
        uint8_t byte;
        uint32_t word;
        uint64_t wide;
    } value;
    memcpy(&value, at, field->item_size);
    return field->item_size == 1 ? value.byte : field->item_size == 4 ? value.word : value.wide;
}
