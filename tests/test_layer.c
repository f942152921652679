/* Proves, with raw OpenCL, that each report, counter and fault of the strict layer fires, and that
 * the legal form of each mistake passes. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "layer/strict.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <time.h>

#include <cmocka.h>

#include "filter.h"

enum { N = 1024, BYTES = N * sizeof(cl_int), POISON = (int)(STRICT_POISON * 0x01010101U) };

#define OK(call) assert_int_equal(call, CL_SUCCESS)
#define FAILS(call, error) assert_int_equal(call, error)
#define COUNT(counter, n) assert_int_equal(strict->count(STRICT_##counter), n)
/* Exactly these reports, and no other, since the last check. */
#define REPORTS(kind, n)                                     \
    do {                                                     \
        assert_int_equal(strict->reports(STRICT_##kind), n); \
        assert_int_equal(strict->take_reports(NULL, 0), n);  \
    } while (0)
#define NO_EVENTS 0, NULL, NULL

static const char *source =
    "kernel void bump(global int *y) { y[get_global_id(0)] += 1; }\n"
    "kernel void copy(global int *y, global const int *x) {\n"
    "    y[get_global_id(0)] = x[get_global_id(0)];\n"
    "}\n"
    "kernel void values(global int *y, uint a, float3 b) { y[0] = a + (int)b.x; }\n"
    "#ifdef __IMAGE_SUPPORT__\n"
    "kernel void look(global int *y, read_only image2d_t x) { y[0] = get_image_width(x); }\n"
    "kernel void paint(write_only image2d_t y) { write_imageui(y, (int2)(0), (uint4)(1)); }\n"
    "#endif\n";

static const strict_api *strict;
static cl_platform_id platform;
static cl_device_id device;
static int platform_index;
static cl_program program;
static cl_context context;
static cl_command_queue q1, q2;
static cl_int array[N], other[N];
static cl_int error;

/* What a test has made; the teardown releases it and then looks for leaks. */
static struct {
    cl_mem mems[16];
    cl_kernel kernels[8];
    cl_event events[16];
    int mem_count, kernel_count, event_count;
} made;

static cl_mem keep(cl_mem mem) {
    assert_non_null(mem);
    return made.mems[made.mem_count++] = mem;
}

static cl_event *new_event(void) { return &made.events[made.event_count++]; }
static cl_mem buffer(void) { return keep(clCreateBuffer(context, 0, BYTES, NULL, NULL)); }

static cl_mem wrap(void *bytes, size_t size) {
    return clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, bytes, NULL);
}

static cl_mem part(cl_mem whole, size_t origin, size_t size) {
    cl_buffer_region region = {origin, size};
    return clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
}

static cl_kernel kernel_on(const char *name, cl_mem first, cl_mem second) {
    cl_kernel k = made.kernels[made.kernel_count++] = clCreateKernel(program, name, NULL);
    OK(clSetKernelArg(k, 0, sizeof(cl_mem), &first));
    if (second) OK(clSetKernelArg(k, 1, sizeof(cl_mem), &second));
    return k;
}

static cl_int run(cl_command_queue q, cl_kernel k, size_t global, size_t local, cl_event *event) {
    return clEnqueueNDRangeKernel(q, k, 1, NULL, &global, local ? &local : NULL, 0, NULL, event);
}

static cl_int fill(cl_command_queue q, cl_mem mem, const cl_event *after, cl_event *event) {
    static const cl_int seven = 7;
    return clEnqueueFillBuffer(q, mem, &seven, sizeof seven, 0, 64, after != NULL, after, event);
}

static cl_int fetch(cl_command_queue q, cl_mem mem, cl_bool blocking, cl_int *into) {
    return clEnqueueReadBuffer(q, mem, blocking, 0, BYTES, into, NO_EVENTS);
}

static cl_int status_of(cl_event event) {
    cl_int status = CL_QUEUED;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

/* Without the markers, rusticl 22.3 would not wait for commands that were already flushed. */
static void finish(void) {
    OK(clEnqueueMarkerWithWaitList(q1, NO_EVENTS));
    OK(clEnqueueMarkerWithWaitList(q2, NO_EVENTS));
    OK(clFinish(q1));
    OK(clFinish(q2));
}

static cl_ulong device_number(cl_device_info what) {
    union {
        cl_uint narrow;
        cl_ulong wide;
    } number = {0};
    size_t size = 0;
    if (clGetDeviceInfo(device, what, sizeof number, &number, &size)) return 0;
    return size == sizeof number.narrow ? number.narrow : number.wide;
}

/* Some drivers run even their queues on the calling thread, with no locks. */
static bool is_oclgrind(void) {
    char name[256] = "";
    OK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    return strstr(name, "Oclgrind") != NULL;
}

static void need(bool capability, const char *what) {
    if (capability) return;
    print_message("skipped: the driver lacks %s\n", what);
    skip();
}

/* ---- Memory ---- */

static void a_wrap_is_a_private_copy(void **state) {
    (void)state;
    cl_mem mem = keep(wrap(array, BYTES));
    array[5] = -1;
    OK(run(q1, kernel_on("bump", mem, NULL), N, 0, NULL));
    finish();
    assert_int_equal(array[6], 6);
    OK(fetch(q1, mem, CL_TRUE, array));
    assert_int_equal(array[5], 6);

    void *pointer = NULL;
    cl_mem_flags flags = 0;
    OK(clGetMemObjectInfo(mem, CL_MEM_HOST_PTR, sizeof pointer, &pointer, NULL));
    OK(clGetMemObjectInfo(mem, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
    assert_ptr_equal(pointer, array);
    assert_int_equal(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR), CL_MEM_USE_HOST_PTR);
    COUNT(WRAPS_CREATED, 1);
    COUNT(LIVE_WRAPS, 1);
    COUNT(BYTES_TO_DEVICE, BYTES);
    COUNT(BYTES_TO_HOST, BYTES);
}

static void maps_move_bytes_both_ways(void **state) {
    (void)state;
    cl_mem mems[] = {keep(wrap(array, BYTES)), buffer()};
    for (int i = 0; i < 2; i++) {
        strict->reset();
        OK(fill(q1, mems[i], NULL, NULL));
        cl_int *mapped = clEnqueueMapBuffer(q1, mems[i], CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 8, 16,
                                            NO_EVENTS, &error);
        OK(error);
        if (i == 0) assert_ptr_equal(mapped, array + 2);
        assert_int_equal(mapped[0], 7);
        mapped[1] = 99;
        OK(clEnqueueUnmapMemObject(q1, mems[i], mapped, NO_EVENTS));
        FAILS(clEnqueueUnmapMemObject(q1, mems[i], mapped, NO_EVENTS), CL_INVALID_VALUE);
        COUNT(BYTES_TO_HOST, 16);
        COUNT(BYTES_TO_DEVICE, 16);
        OK(fetch(q1, mems[i], CL_TRUE, other));
        assert_int_equal(other[3], 99);
    }
    assert_int_equal(array[0], 0);
}

static void a_pitched_image_is_a_private_copy(void **state) {
    (void)state;
    need(device_number(CL_DEVICE_IMAGE_SUPPORT), "images");
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE3D,   4, 4, 2, .image_row_pitch = 32,
                          .image_slice_pitch = 256};
    cl_mem image = keep(clCreateImage(context, CL_MEM_USE_HOST_PTR, &format, &desc, array, NULL));
    COUNT(BYTES_TO_DEVICE, 128);
    memset(array, 0, sizeof array);

    size_t origin[3] = {1, 2, 1};
    size_t extent[3] = {2, 2, 1};
    size_t row = 0;
    size_t slice = 0;
    cl_int *mapped = clEnqueueMapImage(q1, image, CL_TRUE, CL_MAP_READ, origin, extent, &row,
                                       &slice, NO_EVENTS, &error);
    OK(error);
    assert_ptr_equal(mapped, array + 81);
    assert_true(row == 32 && slice == 256);
    assert_true(array[80] == 0 && array[81] == 81 && array[90] == 90);
    OK(clEnqueueUnmapMemObject(q1, image, mapped, NO_EVENTS));
    OK(clEnqueueCopyImageToBuffer(q1, image, buffer(), origin, extent, 0, NO_EVENTS));
    COUNT(BYTES_TO_HOST, 16);
    COUNT(BYTES_ON_DEVICE, 16);
}

static void new_and_discarded_memory_is_poisoned(void **state) {
    (void)state;
    OK(fetch(q1, buffer(), CL_TRUE, other));
    assert_int_equal(other[N - 1], POISON);

    cl_mem mem = keep(wrap(array, BYTES));
    cl_mem_migration_flags discard = CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    for (int i = 0; i < 2; i++) {
        OK(clEnqueueMigrateMemObjects(q1, 1, &mem, discard, NO_EVENTS));
        COUNT(BYTES_TO_DEVICE, 0);
    }
    OK(fetch(q1, mem, CL_TRUE, array));
    assert_int_equal(array[3], POISON);
}

static void late_reads_land_on_synchronisation(void **state) {
    (void)state;
    strict->set(STRICT_LATE_READS, 1);
    cl_mem from = keep(wrap(array, BYTES));
    cl_mem to = buffer();
    OK(fetch(q1, from, CL_FALSE, other));
    OK(clFlush(q1));
    OK(clFinish(q2));
    assert_int_equal(other[9], 0);
    OK(clFinish(q1));
    assert_int_equal(other[9], 9);

    /* A later command of the queue may rely on the read without the host's help. */
    other[9] = 0;
    OK(fetch(q1, from, CL_FALSE, other));
    OK(clEnqueueWriteBuffer(q1, to, CL_FALSE, 0, BYTES, other, NO_EVENTS));
    OK(fetch(q1, to, CL_TRUE, array));
    assert_int_equal(array[9], 9);
}

static void svm_is_shared_and_must_be_unmapped(void **state) {
    (void)state;
    need(device_number(CL_DEVICE_SVM_CAPABILITIES), "SVM");
    cl_int *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    cl_mem mem = wrap(svm, BYTES);
    COUNT(LIVE_SVM, 1);
    COUNT(LIVE_WRAPS, 0);
    OK(clEnqueueSVMMemcpy(q1, CL_TRUE, svm, array, BYTES, NO_EVENTS));
    COUNT(BYTES_TO_DEVICE, BYTES);
    cl_kernel k = kernel_on("bump", mem, NULL);
    OK(run(q1, k, N, 0, NULL));
    OK(clEnqueueSVMMap(q1, CL_TRUE, CL_MAP_READ, svm, BYTES, NO_EVENTS));
    assert_int_equal(svm[4], 5);
    REPORTS(SVM_MAPPED, 0);

    OK(run(q1, k, N, 0, NULL));
    OK(clSetKernelArgSVMPointer(k, 0, svm));
    OK(run(q1, k, N, 0, NULL));
    REPORTS(SVM_MAPPED, 2);
    OK(clEnqueueSVMUnmap(q1, svm, NO_EVENTS));
    OK(run(q1, k, N, 0, NULL));
    finish();
    OK(clReleaseMemObject(mem));
    clSVMFree(context, svm);
}

/* ---- Reports ---- */

static void overlapping_wraps_are_reported(void **state) {
    (void)state;
    cl_mem low = keep(wrap(array, BYTES / 2));
    keep(wrap(array + N / 2, BYTES / 2));
    OK(fill(q1, low, NULL, NULL));
    finish();
    cl_mem middle = wrap(array + N / 2 - 1, 8);
    REPORTS(OVERLAPPING_WRAPS, 0);
    OK(fill(q1, low, NULL, NULL));

    char text[512];
    assert_int_equal(strict->reports(STRICT_OVERLAPPING_WRAPS), 1);
    assert_int_equal(strict->take_reports(text, sizeof text), 1);
    assert_non_null(strstr(text, "clEnqueueFillBuffer: uses the wrap of array"));
    OK(clReleaseMemObject(middle));
    OK(fill(q1, low, NULL, NULL));
}

static void busy_wraps_are_reported(void **state) {
    (void)state;
    cl_mem mem = wrap(array, BYTES);
    OK(fill(q1, mem, NULL, NULL));
    OK(clReleaseMemObject(wrap(array, 4)));
    REPORTS(WRAP_BUSY, 1);
    OK(clReleaseMemObject(mem));
    REPORTS(WRAP_BUSY, 1);
}

static void released_arguments_are_reported(void **state) {
    (void)state;
    cl_mem mem = wrap(array, BYTES);
    cl_kernel k = kernel_on("bump", mem, NULL);
    OK(clReleaseMemObject(mem));
    REPORTS(WRAP_STILL_ARGUMENT, 1);
    FAILS(run(q1, k, N, 0, NULL), CL_INVALID_MEM_OBJECT);
    REPORTS(RELEASED_ARGUMENT, 1);
    FAILS(clReleaseMemObject(mem), CL_INVALID_MEM_OBJECT);
    FAILS(fill(q1, mem, NULL, NULL), CL_INVALID_MEM_OBJECT);
    REPORTS(BAD_HANDLE, 2);

    mem = wrap(array, BYTES);
    OK(clSetKernelArg(k, 0, sizeof(cl_mem), &mem));
    OK(clSetKernelArg(k, 0, sizeof(cl_mem), &(cl_mem){NULL}));
    OK(clReleaseMemObject(mem));
}

static void misused_events_are_reported(void **state) {
    (void)state;
    cl_context elsewhere = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_event *foreign = new_event();
    cl_event *own = new_event();
    *foreign = clCreateUserEvent(elsewhere, NULL);
    OK(clSetUserEventStatus(*foreign, CL_COMPLETE));
    OK(clReleaseContext(elsewhere));
    cl_mem mem = buffer();
    FAILS(fill(q1, mem, foreign, NULL), CL_INVALID_CONTEXT);
    OK(fill(q1, mem, NULL, own));
    FAILS(clWaitForEvents(2, foreign), CL_INVALID_CONTEXT);
    REPORTS(FOREIGN_EVENT, 2);

    COUNT(UNFLUSHED, 1);
    COUNT(EVENTS_REQUESTED, 1);
    OK(fill(q2, mem, own, NULL));
    REPORTS(UNFLUSHED_WAIT, 1);
    OK(clFlush(q1));
    OK(fill(q2, mem, own, NULL));
    COUNT(UNFLUSHED, 2);
}

static void bad_launches_are_reported(void **state) {
    (void)state;
    cl_mem mem = buffer();
    cl_kernel k = kernel_on("bump", mem, NULL);
    FAILS(run(q1, k, 0, 0, NULL), CL_INVALID_GLOBAL_WORK_SIZE);
    REPORTS(EMPTY_RANGE, 1);
    FAILS(run(q1, k, 10, 4, NULL), CL_INVALID_WORK_GROUP_SIZE);
    REPORTS(NON_UNIFORM, 1);
    assert_null(part(mem, 4, 64));
    FAILS(error, CL_MISALIGNED_SUB_BUFFER_OFFSET);
    REPORTS(MISALIGNED, 1);

    k = kernel_on("values", mem, NULL);
    FAILS(clSetKernelArg(k, 1, 8, array), CL_INVALID_ARG_SIZE);
    FAILS(clSetKernelArg(k, 2, 12, array), CL_INVALID_ARG_SIZE);
    OK(clSetKernelArg(k, 1, 4, array));
    OK(clSetKernelArg(k, 2, 16, array));
    REPORTS(ARGUMENT_SIZE, 2);
}

static void reading_into_a_read_only_array_is_reported(void **state) {
    (void)state;
    cl_mem mem =
        keep(clCreateBuffer(context, CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY, BYTES, array, NULL));
    OK(fetch(q1, mem, CL_TRUE, other));
    OK(fetch(q1, mem, CL_TRUE, array));
    REPORTS(READ_ONLY_WRITTEN, 1);
}

static void *set_until_reported(void *k) {
    time_t deadline = time(NULL) + 20;
    while (!strict->reports(STRICT_KERNEL_SHARED) && time(NULL) < deadline)
        (void)clSetKernelArg(k, 1, sizeof(cl_uint), array);
    return NULL;
}

static void a_shared_kernel_is_reported(void **state) {
    (void)state;
    cl_kernel k = kernel_on("values", buffer(), NULL);
    pthread_t thread;
    OK(pthread_create(&thread, NULL, set_until_reported, k));
    set_until_reported(k);
    OK(pthread_join(thread, NULL));
    assert_true(strict->reports(STRICT_KERNEL_SHARED) > 0);
    strict->reset();
}

/* ---- Races ---- */

static void unordered_commands_race(void **state) {
    (void)state;
    cl_mem x = buffer();
    OK(run(q1, kernel_on("copy", buffer(), x), N, 0, NULL));
    OK(run(q2, kernel_on("copy", buffer(), x), N, 0, NULL));
    REPORTS(RACE, 0);
    OK(run(q2, kernel_on("bump", x, NULL), N, 0, NULL));
    REPORTS(RACE, 1);
    finish();

    strict->set(STRICT_IGNORE_RACES, 1);
    OK(fill(q1, x, NULL, NULL));
    OK(fill(q2, x, NULL, NULL));
}

static void images_race_by_their_access(void **state) {
    (void)state;
    need(device_number(CL_DEVICE_IMAGE_SUPPORT), "images");
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 4};
    cl_mem image = keep(clCreateImage(context, 0, &format, &desc, NULL, NULL));
    OK(run(q1, kernel_on("look", buffer(), image), 1, 0, NULL));
    OK(clEnqueueReadImage(q2, image, CL_TRUE, (size_t[]){0, 0, 0}, (size_t[]){4, 4, 1}, 0, 0, other,
                          NO_EVENTS));
    assert_int_equal(other[15], POISON);
    REPORTS(RACE, 0);
    OK(run(q2, kernel_on("paint", image, NULL), 1, 0, NULL));
    REPORTS(RACE, 1);
}

static void races_are_judged_by_bytes(void **state) {
    (void)state;
    cl_mem whole = buffer();
    cl_kernel low = kernel_on("bump", keep(part(whole, 0, BYTES / 2)), NULL);
    cl_kernel high = kernel_on("bump", keep(part(whole, BYTES / 2, BYTES / 2)), NULL);
    OK(run(q1, low, N / 2, 0, NULL));
    OK(run(q2, high, N / 2, 0, NULL));
    REPORTS(RACE, 0);
    OK(fill(q2, whole, NULL, NULL));
    REPORTS(RACE, 1);
    finish();

    /* Tiles side by side interleave in memory; the third shares one column with the first. */
    const size_t columns[] = {0, 16, 15};
    const size_t zero[3] = {0, 0, 0};
    const size_t extent[3] = {16, 8, 1};
    for (int i = 0; i < 3; i++) {
        const size_t origin[3] = {columns[i], 0, 0};
        OK(clEnqueueWriteBufferRect(i ? q2 : q1, whole, CL_FALSE, origin, zero, extent, 64, 0, 0, 0,
                                    array, NO_EVENTS));
        REPORTS(RACE, i == 2);
    }
}

static void host_memory_races_too(void **state) {
    (void)state;
    cl_event *gate = new_event();
    *gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueReadBuffer(q1, buffer(), CL_FALSE, 0, BYTES, other, 1, gate, NULL));
    OK(clEnqueueWriteBuffer(q2, buffer(), CL_TRUE, 0, 4, other + N - 1, NO_EVENTS));
    OK(clSetUserEventStatus(*gate, CL_COMPLETE));
    REPORTS(RACE, 1);
}

static void CL_CALLBACK raise_flag(cl_event event, cl_int status, void *flag) {
    (void)event;
    atomic_store((atomic_int *)flag, status);
}

/* Call it before the event is flushed: Oclgrind never calls back for one that is complete. */
static cl_int status_by_callback(cl_event event) {
    static atomic_int status;
    atomic_store(&status, CL_QUEUED);
    OK(clSetEventCallback(event, CL_COMPLETE, raise_flag, &status));
    OK(clFlush(q1));
    while (atomic_load(&status) == CL_QUEUED) sched_yield();
    return atomic_load(&status);
}

static void every_kind_of_order_prevents_a_race(void **state) {
    (void)state;
    enum { FINISH, WAIT, BLOCKING, STATUS, CALLBACK, WAIT_LIST, MARKER, BARRIER, NOTHING };
    cl_mem mem = buffer();
    cl_mem unrelated = buffer();
    for (int way = FINISH; way <= NOTHING; way++) {
        cl_event *first = new_event();
        OK(fill(q1, mem, NULL, first));
        if (way != CALLBACK) OK(clFlush(q1));
        switch (way) {
        case FINISH: OK(clFinish(q1)); break;
        case WAIT: OK(clWaitForEvents(1, first)); break;
        case BLOCKING: OK(fetch(q1, unrelated, CL_TRUE, other)); break;
        case STATUS:
            while (status_of(*first) != CL_COMPLETE) sched_yield();
            break;
        case CALLBACK: OK(status_by_callback(*first)); break;
        case MARKER: OK(clEnqueueMarkerWithWaitList(q2, 1, first, NULL)); break;
        case BARRIER: OK(clEnqueueBarrierWithWaitList(q2, 1, first, NULL)); break;
        default: break;
        }
        OK(fill(q2, mem, way == WAIT_LIST ? first : NULL, NULL));
        REPORTS(RACE, way == NOTHING);
        finish();
    }
}

static void a_user_event_orders_what_the_host_saw_before_it(void **state) {
    (void)state;
    cl_mem mem = buffer();
    for (int waits = 0; waits < 2; waits++) {
        cl_event *gate = new_event();
        *gate = clCreateUserEvent(context, NULL);
        OK(fill(q1, mem, NULL, NULL));
        OK(fill(q2, mem, gate, NULL));
        if (waits) OK(clFinish(q1));
        OK(clSetUserEventStatus(*gate, CL_COMPLETE));
        REPORTS(RACE, !waits);
        finish();
    }
}

static void an_out_of_order_queue_needs_barriers(void **state) {
    (void)state;
    cl_command_queue q =
        clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    need(q != NULL, "out-of-order queues");
    cl_mem mem = buffer();
    cl_event *marker = new_event();
    OK(fill(q, mem, NULL, NULL));
    OK(clEnqueueBarrierWithWaitList(q, NO_EVENTS));
    OK(fill(q, mem, NULL, NULL));
    OK(clEnqueueMarkerWithWaitList(q, 0, NULL, marker));
    OK(fill(q, mem, marker, NULL));
    REPORTS(RACE, 0);
    OK(clEnqueueMarkerWithWaitList(q, NO_EVENTS));
    OK(fill(q, mem, NULL, NULL));
    REPORTS(RACE, 1);
    OK(clFinish(q));
    OK(clReleaseCommandQueue(q));
}

/* ---- Programs and counters ---- */

static cl_int parameter_info_after_building(cl_program built, const char *options) {
    OK(clBuildProgram(built, 0, NULL, options, NULL, NULL));
    cl_kernel k = clCreateKernel(built, "bump", NULL);
    char name[8];
    cl_int result = clGetKernelArgInfo(k, 0, CL_KERNEL_ARG_NAME, sizeof name, name, NULL);
    OK(clReleaseKernel(k));
    return result;
}

static void parameter_info_needs_source_and_the_option(void **state) {
    (void)state;
    const char *text = "kernel void bump(global int *y) { y[0]++; }";
    cl_program plain = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    FAILS(parameter_info_after_building(plain, NULL), CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    cl_program told = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    OK(parameter_info_after_building(told, "-cl-kernel-arg-info"));

    size_t size = 0;
    OK(clGetProgramInfo(told, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *bytes = test_malloc(size);
    const unsigned char *binary = bytes;
    OK(clGetProgramInfo(told, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL));
    cl_program loaded = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
    FAILS(parameter_info_after_building(loaded, "-cl-kernel-arg-info"),
          CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    COUNT(SOURCE_BUILDS, 2);
    COUNT(BINARY_BUILDS, 1);
    COUNT(LIVE_PROGRAMS, 4);

    strict->set(STRICT_REFUSE_BINARIES, 1);
    assert_null(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &error));
    FAILS(error, CL_INVALID_BINARY);
    test_free(bytes);
    OK(clReleaseProgram(plain));
    OK(clReleaseProgram(told));
    OK(clReleaseProgram(loaded));
}

static void launches_and_calls_are_counted(void **state) {
    (void)state;
    cl_kernel k = kernel_on("bump", buffer(), NULL);
    OK(run(q1, k, 64, 0, NULL));
    OK(run(q1, k, 32, 4, NULL));
    OK(clEnqueueNDRangeKernel(q1, k, 1, &(size_t){8}, &(size_t){16}, &(size_t){4}, NO_EVENTS));
    COUNT(LAUNCHES, 3);
    COUNT(LOCAL_SIZES, 2);
    strict_launch last = strict->launch(0);
    assert_true(last.dims == 1 && last.offset[0] == 8 && last.global[0] == 16 &&
                last.local[0] == 4);
    assert_int_equal(strict->launch(2).global[0], 64);
    assert_int_equal(strict->launch(3).dims, 0);
    assert_int_equal(strict->calls("clEnqueueNDRangeKernel"), 3);
    assert_int_equal(strict->calls(NULL), 6);
    assert_true(strict->calls("clNothing") == UINT64_MAX);
}

static void live_objects_are_counted(void **state) {
    (void)state;
    cl_mem mem = clCreateBuffer(context, 0, BYTES, NULL, NULL);
    OK(clRetainMemObject(mem));
    OK(clReleaseMemObject(mem));
    OK(clEnqueueCopyBuffer(q1, mem, buffer(), 0, 0, 40, 0, NULL, new_event()));
    kernel_on("bump", NULL, NULL);
    COUNT(LIVE_CONTEXTS, 1);
    COUNT(LIVE_QUEUES, 2);
    COUNT(LIVE_MEMS, 2);
    COUNT(LIVE_KERNELS, 1);
    COUNT(LIVE_EVENTS, 1);
    COUNT(LIVE_OBJECTS, 8);
    COUNT(BYTES_ON_DEVICE, 40);

    cl_mem view = part(mem, 0, 64);
    OK(clReleaseMemObject(mem));
    COUNT(LIVE_DEVICE_BYTES, 2 * BYTES);
    OK(clReleaseMemObject(view));
    COUNT(LIVE_DEVICE_BYTES, BYTES);
    COUNT(PEAK_DEVICE_BYTES, 2 * BYTES);

    need(device_number(CL_DEVICE_IMAGE_SUPPORT), "images");
    cl_sampler sampler =
        clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL);
    COUNT(LIVE_SAMPLERS, 1);
    OK(clReleaseSampler(sampler));
}

/* ---- Made-up answers ---- */

static void answers_can_be_made_up(void **state) {
    (void)state;
    char text[256];
    strict->answer(STRICT_PLATFORM_INFO, platform_index, CL_PLATFORM_NAME, "Acme", 5);
    OK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof text, text, NULL));
    assert_string_equal(text, "Acme");
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_NAME, "Anvil", 6);
    strict->refuse(STRICT_DEVICE_INFO, 1, CL_DEVICE_NAME, CL_OUT_OF_RESOURCES);
    OK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, NULL));
    assert_string_equal(text, "Anvil");
    strict->refuse(STRICT_DEVICE_INFO, 0, STRICT_ANY_PARAMETER, CL_INVALID_DEVICE);
    FAILS(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, NULL), CL_INVALID_DEVICE);
    strict->build_log("a warning");
    OK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL));
    assert_string_equal(text, "a warning");

    strict->reset();
    OK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, NULL));
    assert_string_not_equal(text, "Anvil");
}

#define MAKE_UP(query, what, type, number) \
    strict->answer(STRICT_##query, 0, what, &(type){number}, sizeof(type))

static void made_up_limits_are_enforced(void **state) {
    (void)state;
    cl_mem mem = buffer();
    cl_kernel k = kernel_on("bump", mem, NULL);
    MAKE_UP(DEVICE_INFO, CL_DEVICE_MAX_WORK_GROUP_SIZE, size_t, 4);
    size_t limit = 0;
    OK(clGetKernelWorkGroupInfo(k, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL));
    assert_int_equal(limit, 4);
    FAILS(run(q1, k, N, 8, NULL), CL_INVALID_WORK_GROUP_SIZE);
    OK(run(q1, k, N, 4, NULL));
    MAKE_UP(WORK_GROUP_INFO, CL_KERNEL_WORK_GROUP_SIZE, size_t, 2);
    FAILS(run(q1, k, N, 4, NULL), CL_INVALID_WORK_GROUP_SIZE);
    strict->answer(STRICT_DEVICE_INFO, 0, CL_DEVICE_MAX_WORK_ITEM_SIZES, (size_t[]){1, 1, 1},
                   3 * sizeof(size_t));
    FAILS(run(q1, k, N, 2, NULL), CL_INVALID_WORK_ITEM_SIZE);

    MAKE_UP(DEVICE_INFO, CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong, BYTES);
    buffer();
    assert_null(clCreateBuffer(context, 0, BYTES + 1, NULL, &error));
    FAILS(error, CL_INVALID_BUFFER_SIZE);
    MAKE_UP(DEVICE_INFO, CL_DEVICE_MEM_BASE_ADDR_ALIGN, cl_uint, 8 * 2048);
    keep(part(mem, 2048, 64));
    assert_null(part(mem, 1024, 64));
    REPORTS(MISALIGNED, 1);
}

static void platforms_can_be_made_up_or_hidden(void **state) {
    (void)state;
    strict->add_platform(0);
    strict->refuse(STRICT_DEVICE_IDS, strict->add_platform(1), 0, CL_OUT_OF_RESOURCES);
    int gpu = STRICT_MADE_UP_DEVICE(strict->add_platform(2), 1);
    strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_TYPE,
                   &(cl_device_type){CL_DEVICE_TYPE_CPU}, sizeof(cl_device_type));
    strict->answer(STRICT_DEVICE_INFO, gpu, CL_DEVICE_TYPE, &(cl_device_type){CL_DEVICE_TYPE_GPU},
                   sizeof(cl_device_type));

    cl_platform_id all[32];
    cl_device_id found = NULL;
    cl_uint count = 0;
    OK(clGetPlatformIDs(32, all, NULL));
    assert_ptr_equal(all[3 + platform_index], platform);
    FAILS(clGetDeviceIDs(all[0], CL_DEVICE_TYPE_ALL, 0, NULL, &count), CL_DEVICE_NOT_FOUND);
    FAILS(clGetDeviceIDs(all[1], CL_DEVICE_TYPE_ALL, 0, NULL, &count), CL_OUT_OF_RESOURCES);
    OK(clGetDeviceIDs(all[2], CL_DEVICE_TYPE_GPU, 1, &found, &count));
    assert_int_equal(count, 1);

    OK(clGetDeviceInfo(found, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), all, NULL));
    assert_ptr_equal(all[0], all[2]);
    OK(clGetDeviceInfo(found, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof count, &count, NULL));
    assert_int_equal(count, device_number(CL_DEVICE_MAX_COMPUTE_UNITS));
    assert_null(clCreateContext(NULL, 1, &found, NULL, NULL, &error));
    FAILS(error, CL_DEVICE_NOT_AVAILABLE);

    strict->set(STRICT_HIDE_PLATFORMS, 1);
    FAILS(clGetPlatformIDs(0, NULL, &count), -1001);
}

/* ---- Faults ---- */

static void the_nth_call_fails(void **state) {
    (void)state;
    cl_mem mem = buffer();
    strict->inject((strict_fault){.nth = 2});
    OK(clFlush(q1));
    OK(clRetainMemObject(mem));
    COUNT(FAULTS_FIRED, 0);
    FAILS(clFlush(q1), CL_OUT_OF_RESOURCES);
    OK(clFlush(q1));
    COUNT(FAULTS_FIRED, 1);

    strict->inject((strict_fault){.nth = 1, .function = "clFlush", .persistent = 1, .error = -77});
    OK(clFinish(q1));
    FAILS(clFlush(q1), -77);
    FAILS(clFlush(q1), -77);
    strict->inject((strict_fault){.nth = 1, .persistent = 1});
    OK(clReleaseMemObject(mem));
}

static void a_failed_wait_has_still_waited(void **state) {
    (void)state;
    cl_mem mem = buffer();
    cl_kernel k = kernel_on("bump", mem, NULL);
    for (int way = 0; way < 3; way++) {
        cl_event *done = new_event();
        OK(run(q1, k, N, 0, done));
        OK(clFlush(q1)); /* Or rusticl may call a later command complete before this one. */
        strict->inject((strict_fault){.nth = 1});
        if (way == 0) FAILS(clFinish(q1), CL_OUT_OF_RESOURCES);
        if (way == 1) FAILS(clWaitForEvents(1, done), CL_OUT_OF_RESOURCES);
        if (way == 2) FAILS(fetch(q1, mem, CL_TRUE, other), CL_OUT_OF_RESOURCES);
        assert_int_equal(status_of(*done), CL_COMPLETE);
    }
    assert_int_equal(other[0], 0);
}

static void a_crashed_kernel_kills_its_context(void **state) {
    (void)state;
    cl_mem mem = keep(wrap(array, BYTES));
    cl_kernel k = kernel_on("bump", mem, NULL);
    cl_event *crashed = new_event();
    strict->set(STRICT_CRASH_LAUNCH, 2);
    OK(run(q1, k, N, 0, NULL));
    OK(run(q1, k, N, 0, crashed));
    FAILS(status_by_callback(*crashed), STRICT_KERNEL_FAULT);
    FAILS(run(q1, k, N, 0, NULL), STRICT_KERNEL_FAULT);
    FAILS(clFinish(q1), STRICT_KERNEL_FAULT);
    FAILS(clFinish(q2), STRICT_KERNEL_FAULT);
    FAILS(clWaitForEvents(1, crashed), STRICT_KERNEL_FAULT);
    FAILS(fetch(q1, mem, CL_TRUE, other), STRICT_KERNEL_FAULT);
    FAILS(status_of(*crashed), STRICT_KERNEL_FAULT);
    COUNT(FAULTS_FIRED, 1);

    strict->reset();
    OK(fetch(q1, mem, CL_TRUE, other));
    assert_int_equal(other[0], 1);
}

static void a_brief_crash_fails_one_wait(void **state) {
    (void)state;
    cl_kernel k = kernel_on("bump", buffer(), NULL);
    strict->set(STRICT_CRASH_LAUNCH, 1);
    strict->set(STRICT_CRASH_IS_BRIEF, 1);
    OK(run(q1, k, N, 0, NULL));
    OK(run(q1, k, N, 0, NULL));
    OK(clFinish(q2));
    FAILS(clFinish(q1), STRICT_KERNEL_FAULT);
    OK(clFinish(q1));
}

static void a_full_device_refuses_early_or_late(void **state) {
    (void)state;
    strict->set(STRICT_DEVICE_BUDGET, BYTES);
    cl_mem first = clCreateBuffer(context, 0, BYTES, NULL, NULL);
    assert_null(clCreateBuffer(context, 0, 1, NULL, &error));
    FAILS(error, CL_MEM_OBJECT_ALLOCATION_FAILURE);

    strict->set(STRICT_LAZY_ALLOCATION, 1);
    cl_mem second = buffer();
    FAILS(fill(q1, second, NULL, NULL), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    OK(clReleaseMemObject(first));
    COUNT(LIVE_DEVICE_BYTES, 0);
    OK(fill(q1, second, NULL, NULL));
    COUNT(LIVE_DEVICE_BYTES, BYTES);
}

/* ---- Load ---- */

static void many_wraps_are_told_apart(void **state) {
    (void)state;
    enum { WRAPS = 20000, STEP = 7919 }; /* a prime, to release them out of order */
    static cl_int cells[WRAPS][16];
    static cl_mem wraps[WRAPS];
    for (int i = 0; i < WRAPS; i++) wraps[i] = wrap(cells[i], sizeof *cells);
    COUNT(LIVE_WRAPS, WRAPS);
    cl_mem across = wrap(&cells[1234][15], 8);
    for (int i = 1232; i < 1238; i++) OK(fill(q1, wraps[i], NULL, NULL));
    REPORTS(OVERLAPPING_WRAPS, 2);
    finish();
    OK(clReleaseMemObject(across));
    for (int i = 0; i < WRAPS; i++) OK(clReleaseMemObject(wraps[i * STEP % WRAPS]));
}

enum { ROUNDS = 200 };

/* Returns NULL if all went well; cmocka's assertions work only on the main thread. */
static void *bump_own_array(void *cells) {
    cl_kernel k = clCreateKernel(program, "bump", NULL);
    cl_int failed = CL_SUCCESS;
    for (int i = 0; i < ROUNDS && !failed; i++) {
        cl_mem mem = wrap(cells, BYTES);
        cl_event read = NULL;
        failed |= clSetKernelArg(k, 0, sizeof(cl_mem), &mem);
        failed |= run(q1, k, N, 0, NULL);
        failed |= clEnqueueReadBuffer(q1, mem, i % 2, 0, BYTES, cells, 0, NULL, &read);
        failed |= clWaitForEvents(1, &read);
        failed |= clReleaseEvent(read);
        failed |= clSetKernelArg(k, 0, sizeof(cl_mem), &(cl_mem){NULL});
        failed |= clReleaseMemObject(mem);
    }
    failed |= clReleaseKernel(k);
    return failed ? cells : NULL;
}

static void threads_share_a_queue(void **state) {
    (void)state;
    need(!is_oclgrind(), "thread safety");
    enum { THREADS = 4 };
    static cl_int cells[THREADS][N];
    pthread_t threads[THREADS];
    void *failures[THREADS];
    strict->set(STRICT_LATE_READS, 1);
    for (int i = 0; i < THREADS; i++)
        OK(pthread_create(&threads[i], NULL, bump_own_array, cells[i]));
    for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], &failures[i]));
    for (int i = 0; i < THREADS; i++) assert_true(!failures[i] && cells[i][N - 1] == ROUNDS);
    COUNT(LAUNCHES, THREADS * ROUNDS);
}

/* ---- Fixtures ---- */

static int open_device(void **state) {
    (void)state;
    cl_platform_id all[16];
    cl_uint count = 0;
    if (clGetPlatformIDs(16, all, &count)) return -1;
    for (cl_uint i = 0; i < count && i < 16 && !device; i++) {
        platform_index = (int)i;
        platform = all[i];
        if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) device = NULL;
    }
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    q1 = clCreateCommandQueue(context, device, 0, NULL);
    q2 = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    return clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
}

static int close_device(void **state) {
    (void)state;
    return clReleaseProgram(program) || clReleaseCommandQueue(q1) || clReleaseCommandQueue(q2) ||
           clReleaseContext(context) || strict->count(STRICT_LIVE_OBJECTS);
}

static int begin(void **state) {
    (void)state;
    memset(&made, 0, sizeof made);
    memset(other, 0, sizeof other);
    for (int i = 0; i < N; i++) array[i] = i;
    strict->reset();
    return 0;
}

static int end(void **state) {
    (void)state;
    char text[2048];
    uint64_t reports = strict->take_reports(text, sizeof text);
    if (reports) print_error("%s", text);
    strict->reset();
    finish();
    for (int i = 0; i < made.event_count; i++) OK(clReleaseEvent(made.events[i]));
    for (int i = 0; i < made.kernel_count; i++) OK(clReleaseKernel(made.kernels[i]));
    for (int i = 0; i < made.mem_count; i++) OK(clReleaseMemObject(made.mems[i]));
    COUNT(LIVE_OBJECTS, 4);
    COUNT(LIVE_DEVICE_BYTES, 0);
    COUNT(LIVE_WRAPS, 0);
    COUNT(UNFLUSHED, 0);
    return reports || strict->reports(STRICT_ANY_REPORT);
}

static void the_layer_is_loaded(void **state) {
    (void)state;
    print_message("skipped: needs the strict layer\n");
    skip();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void) {
    const struct CMUnitTest without_layer[] = {cmocka_unit_test(the_layer_is_loaded)};
    const struct CMUnitTest tests[] = {
        TEST(a_wrap_is_a_private_copy),
        TEST(maps_move_bytes_both_ways),
        TEST(a_pitched_image_is_a_private_copy),
        TEST(new_and_discarded_memory_is_poisoned),
        TEST(late_reads_land_on_synchronisation),
        TEST(svm_is_shared_and_must_be_unmapped),
        TEST(overlapping_wraps_are_reported),
        TEST(busy_wraps_are_reported),
        TEST(released_arguments_are_reported),
        TEST(misused_events_are_reported),
        TEST(bad_launches_are_reported),
        TEST(reading_into_a_read_only_array_is_reported),
        TEST(a_shared_kernel_is_reported),
        TEST(unordered_commands_race),
        TEST(images_race_by_their_access),
        TEST(races_are_judged_by_bytes),
        TEST(host_memory_races_too),
        TEST(every_kind_of_order_prevents_a_race),
        TEST(a_user_event_orders_what_the_host_saw_before_it),
        TEST(an_out_of_order_queue_needs_barriers),
        TEST(parameter_info_needs_source_and_the_option),
        TEST(launches_and_calls_are_counted),
        TEST(live_objects_are_counted),
        TEST(answers_can_be_made_up),
        TEST(made_up_limits_are_enforced),
        TEST(platforms_can_be_made_up_or_hidden),
        TEST(the_nth_call_fails),
        TEST(a_failed_wait_has_still_waited),
        TEST(a_crashed_kernel_kills_its_context),
        TEST(a_brief_crash_fails_one_wait),
        TEST(a_full_device_refuses_early_or_late),
        TEST(many_wraps_are_told_apart),
        TEST(threads_share_a_queue),
    };
    filter_tests();
    strict = strict_layer();
    if (!strict) return cmocka_run_group_tests(without_layer, NULL, NULL);
    return cmocka_run_group_tests(tests, open_device, close_device);
}
