/* Enumeration, versions, ranking, choice, the blocklist, reports and contexts. */
#include <pthread.h>

#include "json.h"
#include "support.h"

#define GIB ((cl_ulong)1 << 30)
#define ANSWER(device, parameter, type, ...)                                             \
    fixture.strict->answer(STRICT_DEVICE_INFO, device, parameter, (type[]){__VA_ARGS__}, \
                           sizeof((type[]){__VA_ARGS__}))

/* The first platform, with that many devices. ONLY_MADE_UP keeps the real ones out of the way. */
#define ONLY_MADE_UP .filter.vendor = "Acme"
static int make_up_platform(unsigned devices) {
    int platform = need_layer()->add_platform(devices);
    platform_says(platform, CL_PLATFORM_NAME, "Imaginary Platform");
    platform_says(platform, CL_PLATFORM_VENDOR, "Storytellers");
    platform_says(platform, CL_PLATFORM_VERSION, "OpenCL 3.0 ");
    for (int i = 0; i < (int)devices; i++) {
        device_says(STRICT_MADE_UP_DEVICE(platform, i), CL_DEVICE_VENDOR, "Acme Corp.");
        device_says(STRICT_MADE_UP_DEVICE(platform, i), CL_DEVICE_VERSION, "OpenCL 3.0 ");
        device_says(STRICT_MADE_UP_DEVICE(platform, i), CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.2");
    }
    return platform;
}

static int make_up_device(void) { return STRICT_MADE_UP_DEVICE(make_up_platform(1), 0); }

/* In an order that has nothing to do with their rank. */
static void make_up_machine(void) {
    static const struct {
        const char *name;
        cl_device_type type;
        cl_ulong memory;
        cl_uint units;
        cl_bool unified;
    } devices[] = {
        {"Laptop", CL_DEVICE_TYPE_CPU, 64 * GIB, 4, CL_TRUE},
        {"Onboard", CL_DEVICE_TYPE_GPU, 64 * GIB, 96, CL_TRUE},
        {"Card 1060", CL_DEVICE_TYPE_GPU, 6 * GIB, 512, CL_FALSE},
        {"Fabric", CL_DEVICE_TYPE_ACCELERATOR, 128 * GIB, 1, CL_FALSE},
        {"Card 4080", CL_DEVICE_TYPE_GPU, 24 * GIB, 76, CL_FALSE},
        {"Server", CL_DEVICE_TYPE_CPU, 32 * GIB, 64, CL_TRUE},
        {"Card 4090", CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT, 24 * GIB, 128, CL_FALSE},
        {"Simulator", 0xF, GIB, 1, CL_FALSE},
    };
    int platform = make_up_platform(COUNT(devices));
    for (int i = 0; i < (int)COUNT(devices); i++) {
        int device = STRICT_MADE_UP_DEVICE(platform, i);
        device_says(device, CL_DEVICE_NAME, devices[i].name);
        ANSWER(device, CL_DEVICE_TYPE, cl_device_type, devices[i].type);
        ANSWER(device, CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong, devices[i].memory);
        ANSWER(device, CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint, devices[i].units);
        ANSWER(device, CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool, devices[i].unified);
    }
}

/* The names of the devices that a desc chooses, best first. */
static const char *chosen(oclw_desc desc) {
    static char names[1024];
    desc.allow_no_device = true;
    oclw_runtime *rt = open_runtime(&desc);
    names[0] = '\0';
    for (size_t i = 0, at = 0; i < oclw_device_count(rt); i++, at = strlen(names))
        snprintf(names + at, sizeof names - at, "%s%s", i ? "," : "",
                 oclw_device_query(oclw_device_at(rt, i))->name);
    return names;
}

#define assert_chooses(names, ...) \
    assert_string_equal(chosen((oclw_desc){ONLY_MADE_UP, __VA_ARGS__}), names)

static const oclw_device_info *first_listed(oclw_desc desc) {
    desc.allow_no_device = true;
    const oclw_platform_info *platform = oclw_platform_at(open_runtime(&desc), 0);
    if (!platform || !platform->device_count) abort();
    assert_true(!platform->devices->device != !platform->devices->rejection);
    return platform->devices;
}

#define FIRST(...) first_listed((oclw_desc){__VA_ARGS__})

static void info_is_what_the_driver_says(void **state) {
    (void)state;
    oclw_device *device = oclw_device_at(open_runtime(NULL), 0);
    const oclw_device_info *info = oclw_device_query(device);
    assert_ptr_equal(info->device, device);
    assert_ptr_equal(info->id, oclw_device_cl_id(device));
#define ROW(parameter, field) \
    { CL_DEVICE_##parameter, &info->field, sizeof info->field }
    const struct {
        cl_uint parameter;
        const void *value;
        size_t size;
    } rows[] = {
        ROW(VENDOR_ID, vendor_id),
        ROW(MAX_COMPUTE_UNITS, compute_units),
        ROW(ADDRESS_BITS, address_bits),
        ROW(MAX_WORK_ITEM_SIZES, max_local),
        ROW(MAX_WORK_GROUP_SIZE, max_group_size),
        ROW(PREFERRED_VECTOR_WIDTH_LONG, preferred_width.for_long),
        ROW(PREFERRED_VECTOR_WIDTH_HALF, preferred_width.for_half),
        ROW(NATIVE_VECTOR_WIDTH_FLOAT, native_width.for_float),
        ROW(NATIVE_VECTOR_WIDTH_DOUBLE, native_width.for_double),
        ROW(SINGLE_FP_CONFIG, float_config),
        ROW(GLOBAL_MEM_SIZE, global_memory),
        ROW(MAX_MEM_ALLOC_SIZE, max_allocation),
        ROW(LOCAL_MEM_SIZE, local_memory),
        ROW(IMAGE2D_MAX_HEIGHT, max_image_2d[1]),
        ROW(IMAGE3D_MAX_DEPTH, max_image_3d[2]),
        ROW(QUEUE_PROPERTIES, queue_capabilities),
        {CL_DEVICE_NAME, info->name, strlen(info->name) + 1},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        char answer[1024];
        assert_int_equal(clGetDeviceInfo(info->id, rows[i].parameter, sizeof answer, answer, NULL),
                         CL_SUCCESS);
        assert_memory_equal(answer, rows[i].value, rows[i].size);
    }
    cl_uint bits = 0;
    clGetDeviceInfo(info->id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof bits, &bits, NULL);
    assert_int_equal(info->alignment * 8, bits);
}

static void parses_real_version_strings(void **state) {
    (void)state;
    static const struct {
        const char *text;
        unsigned major, minor;
    } rows[] = {
        {"OpenCL 3.0 CUDA 13.0.100", 3, 0},
        {"OpenCL 1.2 CUDA 9.0.125", 1, 2},
        {"OpenCL 2.1 AMD-APP.dbg (3649.0)", 2, 1},
        {"OpenCL 3.0 NEO ", 3, 0},
        {"OpenCL 3.1 (Build 0)", 3, 1},
        {"OpenCL 2.1", 2, 1},
        {"OpenCL 3.0 ", 3, 0},
        {"OpenCL 1.2 (May  8 2021 03:14:28)", 1, 2},
        {"OpenCL 1.1 Mesa 25.0.1-arch1.2", 1, 1},
        {"OpenCL 2.0 Adreno(TM) 650", 2, 0},
        {"OpenCL 1.2 V6.2.4.p1.150331", 1, 2},
        {"OpenCL 1.0 Intel(R) FPGA SDK for OpenCL(TM), Version 17.1", 1, 0},
        {"OpenCL 1.2 (Oclgrind 21.10)", 1, 2},
        {"OpenCL 3.0 CLVK on Vulkan v1.2.289 driver 100671495", 3, 0},
        {"OpenCL C 1.2 ", 1, 2},
        {"OpenCL C 1.2 PoCL", 1, 2},
        {"coprthr-1.5.0-RC1 (Marathon)", 0, 0},
        {"", 0, 0},
        /* Made up. */
        {"OpenCL 1.10", 1, 10},
        {"OpenCL 3", 0, 0},
        {"OpenCL 3.", 0, 0},
        {"OpenCL 0.9", 0, 0},
        {"OpenCL 4294967299.0", 0, 0},
    };
    for (size_t i = 0; i < COUNT(rows) * 3; i++) {
        const char *text = rows[i / 3].text;
        oclw_version expected = {rows[i / 3].major, rows[i / 3].minor};
        need_layer()->reset();
        int platform = make_up_platform(1), device = STRICT_MADE_UP_DEVICE(platform, 0);
        if (i % 3 == 0) platform_says(platform, CL_PLATFORM_VERSION, text);
        if (i % 3 == 1) device_says(device, CL_DEVICE_VERSION, text);
        if (i % 3 == 2) device_says(device, CL_DEVICE_OPENCL_C_VERSION, text);
        const oclw_device_info *info = FIRST(0);
        oclw_version found[] = {info->platform->version, info->version, info->c_version};
        assert_memory_equal(&found[i % 3], &expected, sizeof expected);
        if (expected.major * 100 + expected.minor >= 102)
            assert_null(info->rejection);
        else
            assert_contains(info->rejection, expected.major ? "1.2 is needed" : "malformed");
        assert_ok(close_runtime());
        assert_nothing_left();
    }
}

static void the_least_version_is_adjustable(void **state) {
    (void)state;
    int device = make_up_device();
    assert_null(FIRST(.filter.min_version = {3, 0})->rejection);
    assert_contains(FIRST(.filter.min_version = {3, 1})->rejection, "3.1 is needed");
    assert_contains(FIRST(.filter.min_version = {2, 0})->rejection, "OpenCL C version is 1.2");
    device_says(device, CL_DEVICE_VERSION, "OpenCL 1.1 ");
    assert_null(FIRST(.filter.min_version = {1, 1})->rejection);
}

static void passes_over_bad_platforms(void **state) {
    (void)state;
    need_layer();
    size_t real = oclw_device_count(open_runtime(NULL));
    make_up_platform(0);
    fixture.strict->refuse(STRICT_PLATFORM_INFO, make_up_platform(1), STRICT_ANY_PARAMETER,
                           CL_INVALID_PLATFORM);
    fixture.strict->refuse(STRICT_DEVICE_IDS, make_up_platform(1), STRICT_ANY_PARAMETER,
                           CL_OUT_OF_RESOURCES);
    oclw_runtime *rt = open_runtime(NULL);
    assert_int_equal(oclw_device_count(rt), real);
    for (size_t i = 0; i < 3; i++) assert_non_null(oclw_platform_at(rt, i)->rejection);
    const char *report = oclw_report(rt, OCLW_REPORT_DEVICES);
    assert_contains(report, "rejected: the platform has no devices");
    assert_contains(report, "rejected: asking for its name fails: CL_INVALID_PLATFORM (-32)");
    assert_contains(report, "rejected: asking for its devices fails: CL_OUT_OF_RESOURCES (-5)");
    assert_json(oclw_report(rt, OCLW_REPORT_DEVICES_JSON));
    assert_handle(oclw_device_cl_context(oclw_device_at(rt, 0)));
    assert_int_equal(fixture.errors + fixture.warnings, 0);
}

static void rejects_devices_that_cannot_work(void **state) {
    (void)state;
    int device = make_up_device();
    ANSWER(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, size_t, 0);
    assert_contains(FIRST(0)->rejection, "zero for one of its limits");
    ANSWER(device, CL_DEVICE_COMPILER_AVAILABLE, cl_bool, CL_FALSE);
    assert_contains(FIRST(0)->rejection, "no compiler");
    ANSWER(device, CL_DEVICE_AVAILABLE, cl_bool, CL_FALSE);
    assert_contains(FIRST(0)->rejection, "not available");
    fixture.strict->refuse(STRICT_DEVICE_INFO, device, STRICT_ANY_PARAMETER, CL_INVALID_DEVICE);
    const oclw_device_info *info = FIRST(0);
    assert_contains(info->rejection, "CL_INVALID_DEVICE (-33)");
    assert_string_equal(info->name, "");
    assert_json(oclw_report(fixture.rt, OCLW_REPORT_DEVICES_JSON));
}

static void does_without_minor_answers(void **state) {
    (void)state;
    int device = make_up_device();
    fixture.strict->refuse(STRICT_DEVICE_INFO, device, CL_DEVICE_PROFILE, CL_INVALID_VALUE);
    fixture.strict->refuse(STRICT_DEVICE_INFO, device, CL_DEVICE_MAX_SAMPLERS, CL_INVALID_VALUE);
    ANSWER(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, size_t, 5, 4, 3, 2, 1);
    const oclw_device_info *info = FIRST(0);
    assert_null(info->rejection);
    assert_string_equal(info->profile, "");
    assert_int_equal(info->max_samplers, 0);
    assert_int_equal(info->max_local[2], 3);
}

static void optional_features_need_their_version_or_extension(void **state) {
    (void)state;
    enum { HALF_FP_CONFIG = 0x1033, SVM_CAPABILITIES = 0x1053, IL_VERSION = 0x105B };
    int device = make_up_device();
    ANSWER(device, SVM_CAPABILITIES, cl_bitfield, 1);
    device_says(device, IL_VERSION, "SPIR-V_1.2");
    ANSWER(device, HALF_FP_CONFIG, cl_bitfield, CL_FP_INF_NAN);
    device_says(device, CL_DEVICE_EXTENSIONS, "cl_khr_fp16");
    const oclw_device_info *info = FIRST(0);
    assert_true(info->has_svm && info->has_spirv && info->half_config);
    device_says(device, CL_DEVICE_EXTENSIONS, "");
    device_says(device, CL_DEVICE_VERSION, "OpenCL 1.2 ");
    info = FIRST(0);
    assert_false(info->has_svm || info->has_spirv || info->half_config);
}

static void extensions_are_whole_words_and_never_cut(void **state) {
    (void)state;
    char *list = test_alloc(17000);
    size_t size = 0;
    for (size_t i = 0; size < 16384; i++, size = strlen(list))
        snprintf(list + size, 17000 - size, "cl_acme_feature_%zu  ", i);
    snprintf(list + size, 17000 - size, "cl_very_last");
    device_says(make_up_device(), CL_DEVICE_EXTENSIONS, list);
    const oclw_device_info *info = FIRST(.filter.extensions = " cl_very_last  cl_acme_feature_0 ");
    assert_string_equal(info->extensions, list);
    assert_contains(oclw_report(fixture.rt, OCLW_REPORT_DEVICES), list);
    assert_true(oclw_device_has_extension(info->device, "cl_acme_feature_0"));
    assert_true(oclw_device_has_extension(info->device, "cl_very_last"));
    const char *absent[] = {"cl_acme_feature_", "very_last", "CL_VERY_LAST", "", " ", NULL};
    for (size_t i = 0; i < COUNT(absent); i++)
        assert_false(oclw_device_has_extension(info->device, absent[i]));
    assert_string_equal(FIRST(.filter.extensions = "cl_very_last cl_very")->rejection,
                        "it lacks the extension cl_very");
}

static void ranks_by_kind_then_size(void **state) {
    (void)state;
    make_up_machine();
    assert_chooses("Card 4090,Card 4080,Card 1060,Onboard,Fabric,Server,Laptop,Simulator",
                   .device = NULL);
}

static void make_up_gpu(int device, const char *name, cl_uint maker, cl_bool unified,
                        cl_ulong memory) {
    device_says(device, CL_DEVICE_NAME, name);
    ANSWER(device, CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_GPU);
    ANSWER(device, CL_DEVICE_VENDOR_ID, cl_uint, maker);
    ANSWER(device, CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool, unified);
    ANSWER(device, CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong, memory);
}

static void a_radeon_apu_on_rusticl_ranks_as_integrated(void **state) {
    (void)state;
    int mesa = make_up_platform(2);
    platform_says(mesa, CL_PLATFORM_NAME, "rusticl");
    make_up_gpu(STRICT_MADE_UP_DEVICE(mesa, 0), "APU (radeonsi, renoir)", 0x1002, CL_FALSE,
                8 * GIB);
    make_up_gpu(STRICT_MADE_UP_DEVICE(mesa, 1), "Card (radeonsi, navi24)", 0x1002, CL_FALSE,
                4 * GIB);
    assert_chooses("Card (radeonsi, navi24),APU (radeonsi, renoir)", .device = NULL);
}

static void only_a_cpu_on_rusticl_limits_its_loops(void **state) {
    (void)state;
    int mesa = make_up_platform(1), device = STRICT_MADE_UP_DEVICE(mesa, 0);
    ANSWER(device, CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_CPU);
    assert_int_equal(FIRST(0)->max_loop_rounds, 0);
    platform_says(mesa, CL_PLATFORM_NAME, "rusticl");
    assert_int_equal(FIRST(0)->max_loop_rounds, 65535);
    ANSWER(device, CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_GPU);
    assert_int_equal(FIRST(0)->max_loop_rounds, 0);
}

static void a_gpu_behind_a_layer_counts_once(void **state) {
    (void)state;
    int layer = make_up_platform(3), native = make_up_platform(1);
    platform_says(layer, CL_PLATFORM_NAME, "OpenCLOn12");
    make_up_gpu(STRICT_MADE_UP_DEVICE(layer, 0), "Layered", 0x8086, CL_TRUE, 8 * GIB);
    make_up_gpu(STRICT_MADE_UP_DEVICE(layer, 1), "Software", 0x1414, CL_TRUE, 8 * GIB);
    make_up_gpu(STRICT_MADE_UP_DEVICE(layer, 2), "Card", 0x8086, CL_FALSE, 4 * GIB);
    make_up_gpu(STRICT_MADE_UP_DEVICE(native, 0), "Native", 0x8086, CL_TRUE, 6 * GIB);

    assert_chooses("Card,Native,Software", .device = NULL);
    assert_contains(oclw_report(fixture.rt, OCLW_REPORT_DEVICES), "it is Native again");
    assert_chooses("Card,Native", .device = "gpu");
    assert_chooses("Software", .device = "2");
    assert_chooses("Layered", .device = "3");
    assert_chooses("Card,Software,Layered", .device = "OpenCLOn12");
    assert_chooses("Layered", .filter.name = "Layered");
}

static void selectors_choose(void **state) {
    (void)state;
    make_up_machine();
    assert_chooses("Card 4090,Card 4080,Card 1060,Onboard", .device = "gpu");
    assert_chooses("Server,Laptop,Simulator", .device = "CPU");
    assert_chooses("Fabric", .device = "accelerator");
    assert_chooses("Card 1060", .device = "2");
    assert_chooses("Simulator", .device = "07");
    assert_chooses("Card 4080", .device = "4080");
    assert_chooses("Card 4090,Card 4080", .device = "card 40");
    assert_chooses("Card 4090,Fabric,Laptop", .device = " lap , 0,,accelerator,nothing,");
    assert_chooses("", .device = "40");
    const char *all[] = {"", " , ", "acme", "IMAGINARY", "storytellers"};
    for (size_t i = 0; i < COUNT(all); i++) {
        chosen((oclw_desc){ONLY_MADE_UP, .device = all[i]});
        assert_int_equal(oclw_device_count(fixture.rt), 8);
    }
}

static void the_variable_narrows_further(void **state) {
    (void)state;
    make_up_machine();
    set_env("OCLW_DEVICE", "1");
    assert_chooses("Card 4080", .device = NULL);
    assert_chooses("Laptop", .device = "cpu");
    set_env("OCLW_DEVICE", "gpu");
    assert_chooses("", .device = "cpu");
}

static bool has_units(const oclw_device_info *info, void *units) {
    return info->compute_units == *(cl_uint *)units;
}

static void filters_choose(void **state) {
    (void)state;
    make_up_machine();
    cl_uint units = 96;
    assert_chooses("Fabric", .filter.type = OCLW_DEVICE_ACCELERATOR);
    assert_chooses("Card 4090,Card 4080,Card 1060", .filter.name = "CARD");
    assert_chooses("Onboard,Fabric,Laptop", .filter.min_memory = 64 * GIB);
    assert_chooses("Laptop", .filter.min_memory = 64 * GIB, .filter.type = OCLW_DEVICE_CPU);
    assert_chooses("Onboard", .filter.accept = has_units, .filter.user = &units);
    assert_contains(FIRST(.filter.vendor = "Zenith")->rejection, "\"Zenith\", not \"Acme Corp.\"");
}

static void no_match_lists_what_there_is(void **state) {
    (void)state;
    const char *name = oclw_device_query(oclw_device_at(open_runtime(NULL), 0))->name;
    set_env("OCLW_DEVICE", "no such thing");
    assert_null_fails(try_open((oclw_desc){0}), OCLW_ERROR_NO_DEVICE, name,
                      "OCLW_DEVICE=\"no such thing\"", "\"0\" would", "21.19.134.1");
    assert_int_equal(fixture.errors, 1);

    oclw_runtime *rt = open_runtime(&(oclw_desc){.allow_no_device = true});
    assert_int_equal(oclw_device_count(rt), 0);
    assert_null_fails(oclw_device_at(rt, 0), OCLW_ERROR_NO_DEVICE, "no such thing");
    assert_null_fails(oclw_program_from_source(rt, "kernel void a() {}", NULL),
                      OCLW_ERROR_NO_DEVICE, "no such thing");
}

static void no_driver_says_what_to_install(void **state) {
    (void)state;
    need_layer()->refuse(STRICT_DEVICE_IDS, STRICT_ALL, STRICT_ANY_PARAMETER, CL_DEVICE_NOT_FOUND);
    assert_null_fails(try_open((oclw_desc){0}), OCLW_ERROR_NO_DEVICE, "install", "no devices");
    assert_contains(
        oclw_report(open_runtime(&(oclw_desc){.allow_no_device = true}), OCLW_REPORT_DEVICES),
        "pocl-opencl-icd");
    fixture.strict->set(STRICT_HIDE_PLATFORMS, 1);
    assert_null_fails(try_open((oclw_desc){0}), OCLW_ERROR_NO_DRIVER, "pocl-opencl-icd");
    oclw_runtime *rt = open_runtime(&(oclw_desc){.allow_no_device = true});
    assert_int_equal(oclw_platform_count(rt), 0);
    assert_contains(oclw_report(rt, OCLW_REPORT_DEVICES), "pocl-opencl-icd");
    assert_json(oclw_report(rt, OCLW_REPORT_DEVICES_JSON));
}

static void blocks_the_known_driver(void **state) {
    (void)state;
    int platform = make_up_platform(1), device = STRICT_MADE_UP_DEVICE(platform, 0);
    device_says(device, CL_DEVICE_VENDOR, "Advanced Micro Devices, Inc.");
    device_says(device, CL_DRIVER_VERSION, "21.19.134.10");
    assert_null(FIRST(.device = "amd")->rejection);
    device_says(device, CL_DRIVER_VERSION, "21.19.134.1 (VM)");
    assert_contains(FIRST(0)->rejection, "16.9.1");

    oclw_blocklist_entry lift = {.vendor = "Advanced Micro", .allow = true};
    assert_null(FIRST(.blocklist = &lift, .blocklist_count = 1)->rejection);
    assert_contains(oclw_report(fixture.rt, OCLW_REPORT_BLOCKLIST), "allowed: Advanced Micro");
    assert_null(FIRST(.ignore_blocklist = true)->rejection);
    set_env("OCLW_IGNORE_BLOCKLIST", "1");
    assert_null(FIRST(0)->rejection);
    set_env("OCLW_IGNORE_BLOCKLIST", "0");
    assert_non_null(FIRST(0)->rejection);

    platform_says(platform, CL_PLATFORM_NAME, "Portable Computing Language");
    assert_null(FIRST(0)->rejection);
}

static void users_extend_the_blocklist(void **state) {
    (void)state;
    device_says(make_up_device(), CL_DRIVER_VERSION, "3649.0 (HSA1.1,LC)");
    char reason[] = "it loses writes";
    oclw_blocklist_entry entries[] = {{"Zenith", NULL, "other", "other", false},
                                      {"acme", "HSA1.1", "the spring release", reason, false}};
    const oclw_device_info *info = FIRST(.blocklist = entries, .blocklist_count = 2);
    reason[0] = '\0';
    assert_contains(info->rejection, "(the spring release): it loses writes");
    assert_contains(oclw_report(fixture.rt, OCLW_REPORT_BLOCKLIST), "it loses writes");
    assert_contains(oclw_report(fixture.rt, OCLW_REPORT_BLOCKLIST), "21.19.134.1");

    oclw_blocklist_entry everything = {0};
    assert_null_fails(try_open((oclw_desc){.blocklist = &everything, .blocklist_count = 1}),
                      OCLW_ERROR_NO_DEVICE, "any vendor, any driver", "OCLW_IGNORE_BLOCKLIST");
}

static void reports_show_every_form(void **state) {
    (void)state;
    int device = make_up_device();
    device_says(device, CL_DEVICE_NAME, AWKWARD_TEXT);
    ANSWER(device, CL_DEVICE_VENDOR_ID, cl_uint, 0x10DE);
    ANSWER(device, CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong, 5 * GIB + GIB / 2);
    ANSWER(device, CL_DEVICE_GLOBAL_MEM_CACHE_TYPE, cl_uint, 77);
    ANSWER(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, size_t, 1024, 512, 64);
    ANSWER(device, CL_DEVICE_SINGLE_FP_CONFIG, cl_device_fp_config, CL_FP_INF_NAN | CL_FP_FMA);
    ANSWER(device, CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF, cl_uint, 13);
    oclw_runtime *rt = open_runtime(NULL);

    const char *text = oclw_report(rt, OCLW_REPORT_DEVICES);
    const char *lines[] = {" 0x10de\n",          " 5.5 GiB\n",      " unknown\n",
                           " 1024 x 512 x 64\n", " inf-nan, fma\n", "half 13, float"};
    for (size_t i = 0; i < COUNT(lines); i++) assert_contains(text, lines[i]);
    assert_ptr_equal(oclw_report(rt, OCLW_REPORT_DEVICES), text);

    const char *json = oclw_report(rt, OCLW_REPORT_DEVICES_JSON);
    assert_json(json);
    assert_contains(json, AWKWARD_JSON);
    assert_contains(json, "\"global_memory\": 5905580032,");
    assert_contains(json, "\"max_local\": [1024, 512, 64],");
    assert_contains(json, "\"float_config\": [\"inf-nan\", \"fma\"],");
}

static void refuses_bad_input(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    assert_null_fails(oclw_device_at(rt, oclw_device_count(rt)), OCLW_ERROR_RANGE,
                      "oclw_device_count");
    assert_null_fails(oclw_platform_at(rt, SIZE_MAX), OCLW_ERROR_RANGE, "oclw_platform_count");
    assert_null_fails(oclw_report(rt, (oclw_report_kind)3), OCLW_ERROR_INVALID, "report 3");
    assert_null_fails(try_open((oclw_desc){.filter.type = (oclw_device_type)99}),
                      OCLW_ERROR_INVALID, "filter.type");
    assert_null_fails(try_open((oclw_desc){.filter.min_version.minor = 2}), OCLW_ERROR_INVALID,
                      "min_version");
    assert_null_fails(try_open((oclw_desc){.blocklist_count = 1}), OCLW_ERROR_INVALID, "blocklist");

    oclw_runtime *other = try_open((oclw_desc){0});
    oclw_program *program = oclw_program_from_source(rt, "kernel void a() {}", NULL);
    assert_null_fails(oclw_program_cl(program, oclw_device_at(other, 0)), OCLW_ERROR_INVALID,
                      "another runtime");
    assert_ok(oclw_close(other));
}

static void contexts_are_made_on_first_use(void **state) {
    (void)state;
    need_layer();
    open_runtime(NULL);
    oclw_device *second = need_two_devices();
    assert_int_equal(fixture.strict->calls("clCreateContext"), 0);
    fixture.strict->inject((strict_fault){1, "clCreateContext", false, CL_DEVICE_NOT_AVAILABLE});
    assert_null_fails(oclw_device_cl_context(second), OCLW_ERROR_DRIVER, "create a context",
                      oclw_device_query(second)->name, "CL_DEVICE_NOT_AVAILABLE (-2)");
    cl_context context = oclw_device_cl_context(second);
    assert_handle(context);
    assert_ptr_equal(oclw_device_cl_context(second), context);
    assert_int_equal(fixture.strict->calls("clCreateContext"), 2); /* the refused one too */
    assert_ptr_not_equal(oclw_device_cl_context(oclw_device_at(fixture.rt, 0)), context);
}

static void *context_of(void *device) { return oclw_device_cl_context(device); }

static void threads_get_one_shared_context(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(&(oclw_desc){.shared_context = true});
    oclw_device *devices[] = {oclw_device_at(rt, 0), need_two_devices()};
    if (oclw_device_query(devices[0])->platform != oclw_device_query(devices[1])->platform)
        skip_because("needs two devices of one platform");
    pthread_t threads[8];
    void *contexts[8];
    for (size_t i = 0; i < 8; i++) pthread_create(&threads[i], NULL, context_of, devices[i % 2]);
    for (size_t i = 0; i < 8; i++) pthread_join(threads[i], &contexts[i]);
    assert_non_null(contexts[0]);
    for (size_t i = 1; i < 8; i++) assert_ptr_equal(contexts[i], contexts[0]);
}

static void passes_context_properties(void **state) {
    (void)state;
    cl_platform_id real = oclw_device_query(oclw_device_at(open_runtime(NULL), 0))->platform->id;
    if (fixture.strict) make_up_machine();
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)real, 0};
    oclw_device *device =
        oclw_device_at(open_runtime(&(oclw_desc){.context_properties = properties}), 0);
    assert_ptr_equal(oclw_device_query(device)->platform->id, real);
    assert_handle(oclw_device_cl_context(device));

    skip_on_driver("Oclgrind", "prints an error for an invalid property");
    cl_context_properties unknown[] = {0x7654, 1, CL_CONTEXT_PLATFORM, properties[1], 0};
    device = oclw_device_at(open_runtime(&(oclw_desc){.context_properties = unknown}), 0);
    assert_null_fails(oclw_device_cl_context(device), OCLW_ERROR_DRIVER, "with your properties");
}

static void adopt_context_on(cl_device_id id) {
    cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    assert_non_null(context);
    /* PoCL 3.1 answers with a sub-device's parent. */
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof id, &id, NULL);
    oclw_runtime *rt = open_runtime(&(oclw_desc){.context = context});
    cl_context_properties none = 0;
    assert_null_fails(try_open((oclw_desc){.context = context, .context_properties = &none}),
                      OCLW_ERROR_INVALID, "context_properties");
    clReleaseContext(context);
    assert_int_equal(oclw_device_count(rt), 1);
    assert_ptr_equal(oclw_device_cl_id(oclw_device_at(rt, 0)), id);
    assert_ptr_equal(oclw_device_cl_context(oclw_device_at(rt, 0)), context);
    assert_handle(oclw_device_queue(oclw_device_at(rt, 0)));
}

static void adopts_a_context(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    adopt_context_on(oclw_device_cl_id(oclw_device_at(rt, oclw_device_count(rt) - 1)));
}

static void adopts_a_context_of_a_sub_device(void **state) {
    (void)state;
    cl_device_id whole = oclw_device_cl_id(oclw_device_at(open_runtime(NULL), 0)), part = NULL;
    cl_device_partition_property one_unit[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1,
                                               CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_uint parts = 0;
    clGetDeviceInfo(whole, CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sizeof parts, &parts, NULL);
    need_capability(parts > 1 && !clCreateSubDevices(whole, one_unit, 1, &part, NULL),
                    "sub-devices");
    adopt_context_on(part);
    assert_ok(close_runtime());
    clReleaseDevice(part);
}

/* A device that did not answer is rejected; anything else must end in a message. */
static void open_and_look(void) {
    oclw_blocklist_entry entry = {"Acme", NULL, "a name", "a reason", false};
    cl_context_properties properties = 0;
    oclw_runtime *rt = try_open((oclw_desc){.blocklist = &entry,
                                            .blocklist_count = 1,
                                            .context_properties = &properties,
                                            .no_cache = true});
    const char *json = oclw_report(rt, OCLW_REPORT_DEVICES_JSON);
    if (json) assert_json(json);
    bool worked = json && oclw_device_cl_context(oclw_device_at(rt, 0));
    assert_int_equal(oclw_close(rt) == OCLW_OK, worked);
    if (!worked) assert_contains(oclw_error_message(), "cannot ");
    oclw_clear_error(NULL);
    clear_log();
    assert_nothing_left();
}

static void faults_in_each_allocation(void **state) {
    (void)state;
    if (fixture.strict) make_up_device();
    set_env("OCLW_DEVICE", "0");
    for (int from_then_on = 0; from_then_on < 2; from_then_on++)
        for (size_t nth = 1, before = SIZE_MAX; before != fixture.failed_allocations; nth++) {
            before = fixture.failed_allocations;
            fail_allocation(nth, from_then_on);
            open_and_look();
        }
}

static void faults_in_each_driver_call(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    for (int persistent = 0; persistent < 2; persistent++)
        for (uint64_t nth = 1, before = UINT64_MAX; before != strict->count(STRICT_FAULTS_FIRED);
             nth++) {
            before = strict->count(STRICT_FAULTS_FIRED);
            strict->inject((strict_fault){.nth = nth, .persistent = persistent});
            open_and_look();
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(info_is_what_the_driver_says),
        TEST(parses_real_version_strings),
        TEST(the_least_version_is_adjustable),
        TEST(passes_over_bad_platforms),
        TEST(rejects_devices_that_cannot_work),
        TEST(does_without_minor_answers),
        TEST(optional_features_need_their_version_or_extension),
        TEST(extensions_are_whole_words_and_never_cut),
        TEST(ranks_by_kind_then_size),
        TEST(a_radeon_apu_on_rusticl_ranks_as_integrated),
        TEST(only_a_cpu_on_rusticl_limits_its_loops),
        TEST(a_gpu_behind_a_layer_counts_once),
        TEST(selectors_choose),
        TEST(the_variable_narrows_further),
        TEST(filters_choose),
        TEST(no_match_lists_what_there_is),
        TEST(no_driver_says_what_to_install),
        TEST(blocks_the_known_driver),
        TEST(users_extend_the_blocklist),
        TEST(reports_show_every_form),
        TEST(refuses_bad_input),
        TEST(contexts_are_made_on_first_use),
        TEST(threads_get_one_shared_context),
        TEST(passes_context_properties),
        TEST(adopts_a_context),
        TEST(adopts_a_context_of_a_sub_device),
        TEST(faults_in_each_allocation),
        TEST(faults_in_each_driver_call),
    };
    return RUN_TESTS(tests);
}
