/* The rules for errors: names, NULL handles, the first failure, threads, the log and fork. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static void every_status_has_its_own_name_and_text(void **state) {
    (void)state;
    for (oclw_status a = OCLW_OK; a <= OCLW_ERROR_FORKED; a++) {
        assert_contains(oclw_status_name(a), a ? "OCLW_ERROR_" : "OCLW_OK");
        for (oclw_status b = OCLW_OK; b < a; b++)
            assert_string_not_equal(oclw_status_text(a), oclw_status_text(b));
    }
    assert_string_equal(oclw_status_name(OCLW_ERROR_BUILD), "OCLW_ERROR_BUILD");
    assert_string_equal(oclw_status_name((oclw_status)(OCLW_ERROR_FORKED + 1)), "unknown");
    assert_string_equal(oclw_status_text((oclw_status)-1), "unknown");
    assert_string_equal(oclw_type_name(OCLW_TYPE_DOUBLE), "double");
    assert_string_equal(oclw_type_name((oclw_type)-1), "unknown");
    assert_string_equal(oclw_device_type_name(OCLW_DEVICE_CUSTOM), "custom");
    assert_string_equal(oclw_device_type_name((oclw_device_type)-1), "unknown");
}

static void every_opencl_error_has_a_name(void **state) {
    (void)state;
    static const int ranges[][2] = {{-19, 0},       {-72, -30},     {-1013, -1000},
                                    {-1093, -1092}, {-1121, -1121}, {-1142, -1138}};
    for (size_t i = 0; i < COUNT(ranges); i++)
        for (int error = ranges[i][0]; error <= ranges[i][1]; error++)
            assert_memory_equal(oclw_cl_error_name(error), "CL_", 3);
#define assert_named(error) assert_string_equal(oclw_cl_error_name(error), #error)
    assert_named(CL_SUCCESS);
    assert_named(CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    assert_named(CL_INVALID_VALUE);
    assert_named(CL_INVALID_DEVICE_PARTITION_COUNT);
    assert_string_equal(oclw_cl_error_name(-1001), "CL_PLATFORM_NOT_FOUND_KHR");
    assert_contains(oclw_cl_error_name(-9999), "NVIDIA");
    assert_contains(oclw_cl_error_name(-20), "unknown");
    assert_contains(oclw_cl_error_name(INT32_MIN), "unknown");
}

static void a_null_handle_names_the_call(void **state) {
    (void)state;
    oclw_clear_error(open_runtime(NULL));
    assert_int_equal(oclw_error_status(), OCLW_OK);
    assert_string_equal(oclw_error_message(), "");
    assert_null_fails(oclw_device_at(NULL, 0), OCLW_ERROR_NULL_HANDLE, "oclw_device_at");
    assert_null_fails(oclw_report(NULL, OCLW_REPORT_DEVICES), OCLW_ERROR_NULL_HANDLE,
                      "oclw_report");
    assert_fails(oclw_close(NULL), OCLW_ERROR_NULL_HANDLE, "oclw_close");
}

static void a_chain_keeps_the_failure_that_broke_it(void **state) {
    (void)state;
    oclw_runtime *rt = try_open((oclw_desc){.device = "no such thing"});
    oclw_device *device = oclw_device_at(rt, 0);
    assert_false(oclw_device_count(rt) || oclw_platform_count(rt) || oclw_platform_at(rt, 0) ||
                 oclw_profile_query(rt, NULL, 0) || oclw_device_query(device) ||
                 oclw_device_has_extension(device, "cl_khr_fp64") || oclw_device_cl_id(device) ||
                 oclw_device_cl_context(device));
    oclw_kernel *kernel = oclw_program_kernel(oclw_program_from_source(rt, "", NULL), "k");
    assert_int_equal(oclw_run(kernel, oclw_1d(1), oclw_buffer_alloc(rt, 4)), OCLW_ERROR_NO_DEVICE);
    assert_fails(oclw_close(rt), OCLW_ERROR_NO_DEVICE, "no such thing");
    assert_int_equal(fixture.errors, 1);
}

static void the_runtime_keeps_its_first_failure(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    oclw_device_at(rt, 1001);
    oclw_report(rt, (oclw_report_kind)9);
    assert_int_equal(oclw_error_status(), OCLW_ERROR_INVALID);
    assert_fails_and_keep(oclw_wait(rt), OCLW_ERROR_RANGE, "1001");
    assert_fails(oclw_finish(rt), OCLW_ERROR_RANGE, "1001");
    assert_string_equal(oclw_error_message(), "");
    assert_ok(oclw_wait(rt));

    oclw_device_at(rt, 1002);
    assert_fails_and_keep(close_runtime(), OCLW_ERROR_RANGE, "1002");
    assert_int_equal(fixture.errors, 3);
}

static void *fail_alone(void *rt) {
    bool clean = !oclw_error_status() && !*oclw_error_message();
    oclw_device_at(rt, 1003);
    return clean && strstr(oclw_error_message(), "1003") ? rt : NULL;
}

static void each_thread_has_its_own_message(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    oclw_clear_error(rt);
    oclw_device_query(NULL);
    const char *mine = oclw_error_message();
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, fail_alone, rt), 0);
    pthread_join(thread, &result);
    assert_non_null(result);
    assert_contains(mine, "oclw_device_query");
    assert_fails(oclw_wait(rt), OCLW_ERROR_RANGE, "1003");
}

static void a_long_message_is_whole(void **state) {
    (void)state;
    char *name = memset(test_alloc(100001), 'x', 100000);
    assert_null_fails(try_open((oclw_desc){.device = name}), OCLW_ERROR_NO_DEVICE, name,
                      "Blocklist");
}

/* Runs in a child, with stderr in a file, and returns what it printed. It must exit with 0. */
static const char *in_child(bool (*run)(void)) {
    const char *path = temp_path("stderr");
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) {
        alarm(20);
        bool passed = freopen(path, "w", stderr) && run();
        fflush(stderr);
        _exit(!passed);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    return read_file(path, NULL);
}

static bool use_everything(void) {
    return oclw_wait(fixture.rt) == OCLW_ERROR_FORKED && !oclw_device_at(fixture.rt, 0) &&
           !oclw_open(NULL) && oclw_error_status() == OCLW_ERROR_FORKED &&
           oclw_close(fixture.rt) == OCLW_ERROR_FORKED;
}

static void a_forked_child_gets_errors_on_stderr(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    assert_handle(oclw_device_queue(oclw_device_at(rt, 0)));
    assert_contains(in_child(use_everything),
                    "oclw error: cannot call oclw_wait in a forked child");
    assert_ok(oclw_wait(rt));
}

static void a_driver_error_has_name_number_device_and_advice(void **state) {
    (void)state;
    static const struct {
        cl_int error;
        oclw_status status;
        const char *code, *advice;
    } rows[] = {
        {CL_OUT_OF_HOST_MEMORY, OCLW_ERROR_HOST_MEMORY, "CL_OUT_OF_HOST_MEMORY (-6)", "free some"},
        {CL_MEM_OBJECT_ALLOCATION_FAILURE, OCLW_ERROR_DEVICE_MEMORY, "FAILURE (-4)", "free some"},
        {CL_DEVICE_NOT_AVAILABLE, OCLW_ERROR_DRIVER, "(-2)", "OCLW_DEVICE"},
        {STRICT_KERNEL_FAULT, OCLW_ERROR_DRIVER, "(-9999)", "out of bounds"},
        {-777, OCLW_ERROR_DRIVER, "(-777)", "another device"},
    };
    need_layer();
    oclw_device *device = oclw_device_at(open_runtime(NULL), 0);
    for (size_t i = 0; i < COUNT(rows); i++) {
        fixture.strict->inject((strict_fault){1, "clCreateContext", false, rows[i].error});
        assert_null_fails(oclw_device_cl_context(device), rows[i].status, rows[i].code,
                          rows[i].advice, oclw_device_query(device)->name);
    }
}

static void an_allocator_needs_both_functions(void **state) {
    (void)state;
    oclw_desc desc = fixture_desc(NULL);
    desc.allocator.free = NULL;
    assert_null_fails(oclw_open(&desc), OCLW_ERROR_INVALID, "allocator");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_status_has_its_own_name_and_text),
        TEST(every_opencl_error_has_a_name),
        TEST(a_null_handle_names_the_call),
        TEST(a_chain_keeps_the_failure_that_broke_it),
        TEST(the_runtime_keeps_its_first_failure),
        TEST(each_thread_has_its_own_message),
        TEST(a_long_message_is_whole),
        TEST(a_forked_child_gets_errors_on_stderr),
        TEST(a_driver_error_has_name_number_device_and_advice),
        TEST(an_allocator_needs_both_functions),
    };
    return RUN_TESTS(tests);
}
