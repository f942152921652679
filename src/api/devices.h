/* == Devices ======================================================================================
 *
 * oclw_open ranks the usable devices: discrete GPUs, integrated GPUs, accelerators, CPUs, and each
 * kind by size. Device 0 is the default everywhere. No call here waits for a device. Strings and
 * structs are the runtime's, and last until oclw_close. */

typedef struct {
    unsigned major, minor; /* 0.0 if the driver's string is malformed */
} oclw_version;

typedef enum {
    OCLW_DEVICE_ANY,
    OCLW_DEVICE_GPU,
    OCLW_DEVICE_ACCELERATOR,
    OCLW_DEVICE_CPU,
    OCLW_DEVICE_CUSTOM
} oclw_device_type;

OCLW_API const char *oclw_device_type_name(oclw_device_type type); /* "GPU" */

typedef struct {
    cl_uint for_char, for_short, for_int, for_long, for_half, for_float, for_double;
} oclw_vector_widths;

typedef struct oclw_platform_info oclw_platform_info;

/* Sizes are in bytes. What the driver does not answer is zero or "". */
typedef struct {
    const oclw_platform_info *platform;
    oclw_device *device;   /* NULL if it was rejected, */
    const char *rejection; /* and then why; else NULL */
    cl_device_id id;

    const char *name, *vendor, *driver_version, *version_text, *c_version_text, *profile;
    const char *extensions;
    oclw_version version, c_version;
    oclw_device_type type;
    cl_uint vendor_id, compute_units, clock_mhz, address_bits;
    bool available, has_compiler, has_linker, little_endian, has_ecc;
    bool unified_memory; /* it shares the host's memory: a CPU or an integrated GPU */
    bool has_svm, has_spirv;

    cl_uint max_dims;
    size_t max_local[3], max_group_size, max_parameter_size;
    cl_uint max_loop_rounds; /* if not 0, a work-item's loops stop after so many in all */
    oclw_vector_widths preferred_width, native_width;
    cl_device_fp_config half_config, float_config, double_config; /* 0 if it lacks the type */

    cl_ulong global_memory, max_allocation, cache_size, constant_memory, local_memory;
    cl_device_mem_cache_type cache_type;
    cl_device_local_mem_type local_memory_type;
    cl_uint cache_line, max_constant_args;
    cl_uint alignment; /* of a buffer's start, and so of a sub-buffer */

    bool has_images;
    size_t max_image_2d[2], max_image_3d[3];
    size_t max_image_buffer, max_image_layers; /* pixels over a buffer; layers of an array */
    /* In pixels, for a 2D image over a buffer; 0 if the device has no such images. */
    cl_uint image_pitch_alignment, image_base_alignment;
    cl_uint max_read_images, max_write_images, max_samplers;

    size_t timer_resolution_ns;
    cl_device_exec_capabilities execution_capabilities;
    cl_command_queue_properties queue_capabilities;
} oclw_device_info;

struct oclw_platform_info {
    const char *rejection; /* why none of its devices was considered; else NULL */
    cl_platform_id id;
    const char *name, *vendor, *version_text, *profile, *extensions;
    oclw_version version;
    const oclw_device_info *devices; /* in the driver's order, rejected ones too */
    size_t device_count;
};

/* The usable devices, best first. An index beyond the count is OCLW_ERROR_RANGE. */
OCLW_API size_t oclw_device_count(oclw_runtime *rt);
OCLW_API oclw_device *oclw_device_at(oclw_runtime *rt, size_t index);
/* What the driver said of the device when the runtime was opened. */
OCLW_API const oclw_device_info *oclw_device_query(oclw_device *device);
/* Whether the device lists exactly this extension, such as "cl_khr_fp64". */
OCLW_API bool oclw_device_has_extension(oclw_device *device, const char *name);

/* Every platform that the loader lists, rejected ones too. */
OCLW_API size_t oclw_platform_count(oclw_runtime *rt);
OCLW_API const oclw_platform_info *oclw_platform_at(oclw_runtime *rt, size_t index);

typedef enum {
    OCLW_REPORT_DEVICES,      /* every platform and device in full, rejections included */
    OCLW_REPORT_DEVICES_JSON, /* the same as JSON */
    OCLW_REPORT_BLOCKLIST     /* the built-in entries and yours */
} oclw_report_kind;

/* Returns the text, ready to print. */
OCLW_API const char *oclw_report(oclw_runtime *rt, oclw_report_kind kind);
