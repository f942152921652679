/* The entry points for the OpenCL loader and for tests. */
#include "internal.h"

#define EXPORT __attribute__((visibility("default")))

cl_icd_dispatch driver;
uint64_t options[STRICT_OPTIONS];
uint64_t epoch = 1;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static cl_icd_dispatch dispatch;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

static void api_reset(void) {
    lock();
    epoch++;
    memset(options, 0, sizeof options);
    calls_reset();
    tally_reset();
    answers_reset();
    platforms_reset();
    programs_reset();
    races_reset();
    times_reset();
    profiles_reset();
    unlock();
    imitate_as_told();
}

static void api_set(strict_option option, uint64_t value) {
    lock();
    if ((unsigned)option < STRICT_OPTIONS) options[option] = value;
    unlock();
}

EXPORT const strict_api *strict_get_api(void) {
    static const strict_api api = {
        .reset = api_reset,
        .set = api_set,
        .reports = api_reports,
        .take_reports = api_take_reports,
        .count = api_count,
        .calls = api_calls,
        .launch = api_launch,
        .answer = api_answer,
        .refuse = api_refuse,
        .add_platform = api_add_platform,
        .build_log = api_build_log,
        .time_launches = api_time_launches,
        .inject = api_inject,
        .share_with_gl = api_share_with_gl,
        .imitate = api_imitate,
        .profile = api_profile,
    };
    return driver.clGetPlatformIDs ? &api : NULL;
}

EXPORT cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                             size_t *param_value_size_ret) {
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    return give_info(&version, sizeof version, param_value_size, param_value, param_value_size_ret);
}

EXPORT cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                          cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret) {
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret) return CL_INVALID_VALUE;
    size_t entries = sizeof driver / sizeof(void *);
    if (num_entries < entries) entries = num_entries;
    memcpy(&driver, target_dispatch, entries * sizeof(void *));
    dispatch = driver;
#define X(name, error) dispatch.name = layer_##name;
    FUNCTIONS(X)
#undef X
    *num_entries_ret = (cl_uint)entries;
    *layer_dispatch_ret = &dispatch;
    return CL_SUCCESS;
}
