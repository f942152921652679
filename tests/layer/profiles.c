/* Profiles: the real devices answer as another driver's do, refuse what it refuses, and count what
 * costs there. Each fact names where it was read. "Typical" marks a value that differs from one
 * model to the next. None of these drivers was run. */
#include "internal.h"

#define KIB ((cl_ulong)1 << 10)

/* clang-format off */
/* Sources are in github.com/ROCm/clr, intel/compute-runtime, kpet/clvk and microsoft/OpenCLOn12. */
#define INTEL_GPU \
    .platform = "Intel(R) OpenCL Graphics", /* public clinfo output */ \
    .vendor = "Intel(R) Corporation", .vendor_id = 0x8086, \
    .alignment = 128, .group_multiple = 32, .local_memory = 64 * KIB, /* typical */ \
    .has_svm = true, .has_out_of_order = true, \
    .gl_release_waits = true /* opencl/source/sharings/gl/cl_gl_api.cpp */
#define INTEL_INTEGRATED INTEL_GPU, \
    .device = "Intel(R) UHD Graphics 630", .unified = true, /* typical */ \
    .units = 24, .max_group = 256, .max_side = 256, .has_double = true, \
    .wrap_multiple = 64 /* opencl/source/mem_obj/buffer.cpp, Buffer::checkMemory */
#define CLVK .platform = "clvk", \
    .vendor = "Unknown vendor", .vendor_id = 0x13b5, .device = "Mali-G710", /* typical */ \
    .max_group = 1024, .max_side = 1024, .group_multiple = 16, .alignment = 128, \
    .local_memory = 32 * KIB, \
    .unified = true,             /* src/device.hpp, for an integrated GPU */ \
    .units = 1,                  /* src/config.def, max_compute_units */ \
    .wrap_multiple = 0,          /* src/memory.cpp, cvk_buffer::init, always copies */ \
    .refuses_null_buffer = true, /* src/kernel.hpp, set_arg */ \
    .compiles_per_shape = true,  /* src/queue.cpp makes a pipeline for each local size */ \
    .flushes_cost = true,        /* src/queue.cpp: a flush ends the batch */ \
    .finish_locks = true         /* src/queue.cpp, cvk_command_queue::finish */

static const profile profiles[] = {
    {.name = "amd",
     .platform = "AMD Accelerated Parallel Processing", /* public clinfo output */
     .vendor = "Advanced Micro Devices, Inc.", .vendor_id = 0x1002,
     .device = "gfx1030", .units = 36, .group_multiple = 32, .alignment = 256, /* typical */
     .local_memory = 64 * KIB, .has_double = true, .has_svm = true,
     /* opencl/amdocl/cl_device.cpp answers with the preferred size, which rocsettings.cpp sets to
      * 256, and the largest to 1,024. cl_execute.cpp checks a launch only against the kernel's
      * limit, which is its required size if it has one. */
     .max_group = 256, .max_side = 1024, .runs_required_groups = true,
     .narrow_ranges = true, /* cl_execute.cpp, clEnqueueNDRangeKernel */
     /* rocclr/device/rocm/rocmemory.cpp, Buffer::create, locks the array where it is. */
     .wrap_multiple = 1,
     /* rocvirtual.cpp: submitMapMemory enters a wrap in the table that submitWriteMemory searches.
      * rocblit.cpp stages or pins any other memory anew for each transfer. */
     .mapped_wraps_pin = true,
     .flushes_cost = true}, /* cl_execute.cpp, clFlush, enqueues a marker */

    {.name = "intel-integrated", INTEL_INTEGRATED},

    {.name = "intel-arc", INTEL_GPU,
     .device = "Intel(R) Arc(TM) A770 Graphics", .units = 512, .max_group = 1024, /* typical */
     .max_side = 1024,
     /* buffer.cpp, Buffer::create, copies whenever the allocation is not in system memory. */
     .wrap_multiple = 0},

    /* The driver is closed. All is from public clinfo output of an M1 Max, but for wraps, which are
     * assumed to share. */
    {.name = "apple", .platform = "Apple", .vendor = "Apple", .vendor_id = 0x1027f00,
     .device = "Apple M1 Max", .version = "OpenCL 1.2 ", .unified = true, .units = 32,
     .max_group = 256, .max_side = 256, .group_multiple = 32, .alignment = 4096,
     .local_memory = 32 * KIB, .wrap_multiple = 1,
     .counts_ticks = true}, /* reported in issue 2489 of github.com/openmm/openmm */

    {.name = "clvk", CLVK},

    /* Vulkan makes these types optional, and clspv then refuses them: see -int8=0 in its manual. */
    {.name = "clvk-narrow", CLVK,
     .preamble = "#define char no_8_bits\n#define uchar no_8_bits\n"
                 "#define long no_64_bits\n#define ulong no_64_bits\n#line 1\n"},

    /* src/platform.hpp has the names, and src/device.cpp the limits, which are Direct3D's. */
    {.name = "openclon12", .platform = "OpenCLOn12", .vendor = "Microsoft", .vendor_id = 0x8086,
     .device = "Intel(R) UHD Graphics 630", .version = "OpenCL 1.2 D3D12 Implementation",
     .unified = true, .units = 1, .max_group = 1024, .max_side = 1024, .group_multiple = 64,
     .alignment = 256, .local_memory = 32 * KIB, .has_out_of_order = true,
     .wrap_multiple = 0,         /* src/resources.cpp, Resource::CreateBuffer, always copies */
     .compiles_per_shape = true, /* src/kernel_tasks.cpp, SpecializationKey */
     .flushes_cost = true},      /* src/device.cpp, ExecuteTasks, waits for the GPU after each */

    /* The layer is listed first. It reports all the shared memory: device.cpp, GetGlobalMemSize. */
    {.name = "intel-beside-openclon12", INTEL_INTEGRATED, .beside = "openclon12"},
};
/* clang-format on */

static const profile no_profile;
const profile *imitated = &no_profile;

void profiles_reset(void) { imitated = &no_profile; }

static const profile *profile_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(profiles); i++)
        if (strcmp(profiles[i].name, name) == 0) return &profiles[i];
    /* A misspelt name would let the tests pass without the profile. */
    (void)fprintf(stderr, "strict layer: there is no profile '%s'\n", name);
    abort();
}

static void says(strict_query query, int target, cl_uint parameter, const char *text) {
    if (text) api_answer(query, target, parameter, text, strlen(text) + 1);
}

#define ANSWER(query, parameter, type, ...) \
    api_answer(query, target, parameter, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define DEVICE(parameter, ...) ANSWER(STRICT_DEVICE_INFO, CL_DEVICE_##parameter, __VA_ARGS__)

static void hide_double(int target, cl_device_id real) {
    static const char extension[] = "cl_khr_fp64";
    char list[8192] = "";
    (void)driver.clGetDeviceInfo(real, CL_DEVICE_EXTENSIONS, sizeof list - 1, list, NULL);
    char *found = strstr(list, extension);
    if (found) memset(found, ' ', strlen(extension));
    says(STRICT_DEVICE_INFO, target, CL_DEVICE_EXTENSIONS, list);
    DEVICE(DOUBLE_FP_CONFIG, cl_device_fp_config, 0);
}

static void disguise_device(int target, const profile *as) {
    says(STRICT_DEVICE_INFO, target, CL_DEVICE_NAME, as->device);
    says(STRICT_DEVICE_INFO, target, CL_DEVICE_VENDOR, as->vendor);
    says(STRICT_DEVICE_INFO, target, CL_DEVICE_VERSION, as->version);
    DEVICE(TYPE, cl_device_type, CL_DEVICE_TYPE_GPU);
    DEVICE(VENDOR_ID, cl_uint, as->vendor_id);
    DEVICE(HOST_UNIFIED_MEMORY, cl_bool, as->unified);
    DEVICE(MAX_COMPUTE_UNITS, cl_uint, as->units);
    DEVICE(MAX_WORK_GROUP_SIZE, size_t, as->max_group);
    DEVICE(MAX_WORK_ITEM_SIZES, size_t, as->max_side, as->max_side, as->max_side);
    DEVICE(MEM_BASE_ADDR_ALIGN, cl_uint, as->alignment * 8);
    DEVICE(LOCAL_MEM_TYPE, cl_device_local_mem_type, CL_LOCAL);
    DEVICE(LOCAL_MEM_SIZE, cl_ulong, as->local_memory);
    ANSWER(STRICT_WORK_GROUP_INFO, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, size_t,
           as->group_multiple);
    if (!as->has_svm) DEVICE(SVM_CAPABILITIES, cl_device_svm_capabilities, 0);
    if (!as->has_out_of_order)
        DEVICE(QUEUE_PROPERTIES, cl_command_queue_properties, CL_QUEUE_PROFILING_ENABLE);
    if (!as->has_double) hide_double(target, first_real_device());
}

static void list_beside(const profile *other) {
    int platform = api_add_platform(1), target = STRICT_MADE_UP_DEVICE(platform, 0);
    says(STRICT_PLATFORM_INFO, platform, CL_PLATFORM_NAME, other->platform);
    disguise_device(target, other);
    DEVICE(GLOBAL_MEM_SIZE, cl_ulong, KIB << 30);
}

void api_imitate(const char *name, int alone) {
    const profile *as = profile_named(name);
    char real[128] = "", platform[256];
    if (!alone)
        (void)driver.clGetPlatformInfo(first_real_platform(), CL_PLATFORM_NAME, sizeof real - 1,
                                       real, NULL);
    (void)snprintf(platform, sizeof platform, "%s%s%s", as->platform, *real ? " " : "", real);
    says(STRICT_PLATFORM_INFO, STRICT_ALL, CL_PLATFORM_NAME, platform);
    disguise_device(STRICT_ALL, as);
    if (as->beside) list_beside(profile_named(as->beside));
    lock();
    imitated = as;
    unlock();
}

void imitate_as_told(void) {
    const char *name = getenv("STRICT_PROFILE");
    if (!name || !*name) return;
    api_imitate(name, false);
    answers_become_defaults();
}

const char *api_profile(void) {
    lock();
    const char *name = imitated->name;
    unlock();
    return name;
}
