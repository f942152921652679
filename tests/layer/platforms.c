/* Enumeration and queries, over real and made-up platforms and devices. */
#include "internal.h"

enum {
    MAX_PLATFORMS = 16,
    MAX_DEVICES = 64,
    MAX_MADE_UP = 8,
    STRIDE = MAX_MADE_UP + 1, /* a platform, then its devices */
    FIRST_MADE_UP_TARGET = 1000,
};

static struct {
    cl_platform_id platforms[MAX_PLATFORMS], first_platform;
    cl_device_id devices[MAX_DEVICES];
    cl_uint platform_count, device_count;
} real;

/* A made-up handle is the address of one of these; the driver never sees it. */
static void *slots[MAX_MADE_UP * STRIDE];
static unsigned made_up_devices[MAX_MADE_UP], made_up_count;

static cl_uint at_most(cl_uint count, cl_uint limit) { return count < limit ? count : limit; }

static void list_real(void) {
    cl_uint count = 0;
    if (driver.clGetPlatformIDs(MAX_PLATFORMS, real.platforms, &count)) return;
    real.platform_count = at_most(count, MAX_PLATFORMS);
    for (cl_uint i = 0; i < real.platform_count; i++) {
        cl_uint room = MAX_DEVICES - real.device_count;
        cl_device_id *next = real.devices + real.device_count;
        if (driver.clGetDeviceIDs(real.platforms[i], CL_DEVICE_TYPE_ALL, room, next, &count))
            continue;
        if (!real.device_count) real.first_platform = real.platforms[i];
        real.device_count += at_most(count, room);
    }
}

/* Late, because a loader is not ready for calls while it starts its layers. */
static void need_real(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_real);
}

cl_platform_id first_real_platform(void) {
    need_real();
    return real.first_platform;
}

cl_device_id first_real_device(void) {
    need_real();
    return real.devices[0];
}

bool is_made_up(const void *platform_or_device) {
    return (uintptr_t)platform_or_device - (uintptr_t)slots < sizeof slots;
}

static size_t slot_of(const void *handle) { return (size_t)((void *const *)handle - slots); }

static int platform_target(cl_platform_id platform) {
    need_real();
    if (is_made_up(platform)) return FIRST_MADE_UP_TARGET + (int)slot_of(platform);
    for (cl_uint i = 0; i < real.platform_count; i++)
        if (real.platforms[i] == platform) return (int)i;
    return NO_TARGET;
}

int device_target(cl_device_id device) {
    need_real();
    if (is_made_up(device)) return FIRST_MADE_UP_TARGET + (int)slot_of(device);
    for (cl_uint i = 0; i < real.device_count; i++)
        if (real.devices[i] == device) return (int)i;
    return NO_TARGET;
}

void platforms_reset(void) { made_up_count = 0; }

int api_add_platform(unsigned devices) {
    lock();
    if (made_up_count == MAX_MADE_UP || devices > MAX_MADE_UP) {
        (void)fputs("strict layer: too many made-up platforms or devices\n", stderr);
        abort();
    }
    made_up_devices[made_up_count] = devices;
    int target = FIRST_MADE_UP_TARGET + (int)(made_up_count++ * STRIDE);
    unlock();
    return target;
}

static cl_int give_list(const void *handles, cl_uint count, cl_uint room, void *list,
                        cl_uint *count_ret, cl_int if_empty) {
    if (list ? !room : !count_ret) return CL_INVALID_VALUE;
    if (list) memcpy(list, handles, at_most(count, room) * sizeof(void *));
    if (count_ret) *count_ret = count;
    return count ? CL_SUCCESS : if_empty;
}

cl_int layer_clGetPlatformIDs(cl_uint room, cl_platform_id *list, cl_uint *count_ret) {
    cl_int error = enter(FN_clGetPlatformIDs);
    if (error) return error;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, imitate_as_told);
    need_real();
    void *all[MAX_MADE_UP + MAX_PLATFORMS];
    cl_uint count = 0;
    lock();
    for (size_t i = 0; i < made_up_count; i++) all[count++] = &slots[i * STRIDE];
    for (size_t i = 0; i < real.platform_count; i++) all[count++] = real.platforms[i];
    if (options[STRICT_HIDE_PLATFORMS]) count = 0;
    unlock();
    return give_list(all, count, room, list, count_ret, CL_PLATFORM_NOT_FOUND_KHR);
}

cl_int layer_clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, INFO_PARAMETERS) {
    cl_int error = enter(FN_clGetPlatformInfo);
    if (error) return error;
    int target = platform_target(platform);
    if (made_up_answer(STRICT_PLATFORM_INFO, target, what, INFO_ARGUMENTS, &error)) return error;
    if (is_made_up(platform)) platform = real.first_platform;
    return driver.clGetPlatformInfo(platform, what, INFO_ARGUMENTS);
}

cl_int device_info(cl_device_id device, cl_device_info what, INFO_PARAMETERS) {
    cl_int error = CL_SUCCESS;
    int target = device_target(device);
    if (made_up_answer(STRICT_DEVICE_INFO, target, what, INFO_ARGUMENTS, &error)) return error;
    if (!is_made_up(device)) return driver.clGetDeviceInfo(device, what, INFO_ARGUMENTS);
    if (what != CL_DEVICE_PLATFORM)
        return driver.clGetDeviceInfo(real.devices[0], what, INFO_ARGUMENTS);
    void *platform = &slots[slot_of(device) / STRIDE * STRIDE];
    return give_info(&platform, sizeof platform, INFO_ARGUMENTS);
}

cl_int layer_clGetDeviceInfo(cl_device_id device, cl_device_info what, INFO_PARAMETERS) {
    cl_int error = enter(FN_clGetDeviceInfo);
    return error ? error : device_info(device, what, INFO_ARGUMENTS);
}

static cl_uint all_devices(cl_platform_id platform, cl_device_id devices[MAX_DEVICES]) {
    cl_uint count = 0;
    if (!is_made_up(platform)) {
        if (driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count))
            return 0;
        return at_most(count, MAX_DEVICES);
    }
    size_t slot = slot_of(platform);
    lock();
    for (; count < made_up_devices[slot / STRIDE]; count++)
        devices[count] = (cl_device_id)&slots[slot + 1 + count];
    unlock();
    return count;
}

static bool has_type(cl_device_id device, cl_uint index, cl_device_type wanted) {
    if (wanted == CL_DEVICE_TYPE_ALL) return true;
    cl_device_type type = 0;
    (void)device_info(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    if (index == 0) type |= CL_DEVICE_TYPE_DEFAULT;
    return (type & wanted) != 0;
}

cl_int layer_clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                            cl_device_id *list, cl_uint *count_ret) {
    cl_int error = enter(FN_clGetDeviceIDs);
    if (error) return error;
    int target = platform_target(platform);
    if (made_up_answer(STRICT_DEVICE_IDS, target, 0, 0, NULL, NULL, &error)) return error;
    if (!is_made_up(platform) && !any_answers())
        return driver.clGetDeviceIDs(platform, type, room, list, count_ret);

    cl_device_id devices[MAX_DEVICES];
    cl_uint total = all_devices(platform, devices);
    cl_uint count = 0;
    for (cl_uint i = 0; i < total; i++)
        if (has_type(devices[i], i, type)) devices[count++] = devices[i];
    return give_list(devices, count, room, list, count_ret, CL_DEVICE_NOT_FOUND);
}

cl_int layer_clCreateSubDevices(cl_device_id device, const cl_device_partition_property *how,
                                cl_uint room, cl_device_id *list, cl_uint *count_ret) {
    cl_int error = enter(FN_clCreateSubDevices);
    if (!error && is_made_up(device)) error = CL_DEVICE_PARTITION_FAILED;
    return error ? error : driver.clCreateSubDevices(device, how, room, list, count_ret);
}

cl_int layer_clRetainDevice(cl_device_id device) {
    (void)enter(FN_clRetainDevice);
    return is_made_up(device) ? CL_SUCCESS : driver.clRetainDevice(device);
}

cl_int layer_clReleaseDevice(cl_device_id device) {
    (void)enter(FN_clReleaseDevice);
    return is_made_up(device) ? CL_SUCCESS : driver.clReleaseDevice(device);
}

void *layer_clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    (void)enter(FN_clGetExtensionFunctionAddressForPlatform);
    if (is_made_up(platform)) return NULL;
    return driver.clGetExtensionFunctionAddressForPlatform(platform, name);
}
