/* Objects that others use too: those of OpenGL, those adopted twice, and sub-devices. No CPU driver
 * shares with OpenGL, so the strict layer plays its part. */
#include "faults.h"

static cl_mem raw_buffer(uint32_t first) {
    return clCreateBuffer(oclw_device_cl_context(first_device()), CL_MEM_COPY_HOST_PTR, 2 * BYTES,
                          counting(2 * BYTES, first), NULL);
}

static void pretend_sharing(void) {
    device_says(STRICT_ALL, CL_DEVICE_EXTENSIONS, "cl_khr_gl_sharing");
}

/* What OpenGL does between two commands: a write that oclw does not see. */
static void draw(cl_mem mem, uint32_t first) {
    cl_command_queue queue = oclw_queue_cl(oclw_device_queue(first_device()));
    assert_int_equal(fixture.strict->count(STRICT_LIVE_GL_ACQUIRED), 0);
    fixture.strict->share_with_gl(mem, false);
    assert_int_equal(
        clEnqueueWriteBuffer(queue, mem, CL_TRUE, 0, BYTES, counting(BYTES, first), 0, NULL, NULL),
        CL_SUCCESS);
    assert_int_equal(clFinish(queue), CL_SUCCESS);
    fixture.strict->share_with_gl(mem, true);
}

static void every_command_acquires_and_releases_a_gl_buffer(void **state) {
    (void)state;
    need_layer();
    for (int way = 0; way < 3; way++) {
        pretend_sharing();
        rt = open_buffers(&(oclw_desc){.check = way == 1, .shared_context = way == 2});
        oclw_queue *last = oclw_queue_create(oclw_device_at(rt, oclw_device_count(rt) - 1),
                                             &(oclw_queue_desc){.out_of_order = true});
        cl_mem mem = raw_buffer(0);
        fixture.strict->share_with_gl(mem, true);
        oclw_buffer *shared = oclw_buffer_adopt(rt, mem), *y = oclw_buffer_alloc(rt, BYTES);
        uint32_t words[WORDS];
        assert_ok(RUN("inc", shared));
        assert_ok(RUN("add", oclw_buffer_slice(shared, BYTES, BYTES),
                      oclw_buffer_slice(shared, 0, BYTES)));
        assert_ok(oclw_buffer_read(shared, 0, BYTES, words));
        assert_counts(words, 1);
        for (uint32_t frame = 100; frame < 400; frame += 100) {
            assert_ok(oclw_wait(rt));
            draw(mem, frame);
            assert_holds(shared, frame);
            assert_ok(RUN_ON(last, "copy", y, shared));
            assert_holds(y, frame);
        }
        assert_ok(oclw_buffer_copy(shared, BYTES, y, 0, BYTES, NULL));
        assert_fails(oclw_launch(kernel_named("inc"),
                                 &(oclw_launch_desc){.global = oclw_1d(WORDS), .local = oclw_1d(0)},
                                 OCLW_ARGS(shared)),
                     OCLW_ERROR_RANGE, "zero");
        assert_holds(oclw_buffer_slice(shared, BYTES, BYTES), 300);
        assert_ok(close_runtime());
        assert_int_equal(fixture.strict->count(STRICT_LIVE_GL_ACQUIRED), 0);
        clReleaseMemObject(mem);
    }
}

static void a_kernel_draws_into_a_gl_texture_and_its_event_covers_the_release(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    pretend_sharing();
    rt = open_buffers(&(oclw_desc){.profile = true});
    need_capability(first_info()->has_images, "images");
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, .image_width = 2, .image_height = 1};
    cl_mem mem = clCreateImage(oclw_device_cl_context(first_device()), 0,
                               &(cl_image_format){CL_RGBA, CL_UNSIGNED_INT8}, &desc, NULL, NULL);
    strict->share_with_gl(mem, true);
    oclw_kernel *paint =
        build_kernel("kernel void paint(write_only image2d_t to) { write_imageui(to, "
                     "(int2)(get_global_id(0), 0), (uint4)(65)); }",
                     NULL);
    oclw_image *texture = oclw_image_adopt(rt, mem);
    oclw_event *done = NULL;
    assert_ok(oclw_launch(paint, &(oclw_launch_desc){.global = oclw_1d(2), .event = &done},
                          OCLW_ARGS(texture)));
    assert_ok(oclw_event_wait(done));
    assert_int_equal(strict->calls("clEnqueueAcquireGLObjects"), 1);
    assert_int_equal(strict->calls("clEnqueueReleaseGLObjects"), 1);
    oclw_profile_row rows[4];
    for (size_t i = oclw_profile_query(rt, rows, COUNT(rows)); i--;)
        assert_int_equal(rows[i].calls, 1);
    assert_memory_equal(oclw_image_host(texture, OCLW_READ), "AAAAAAAA", 8);
    clReleaseMemObject(mem);
}

static void the_layer_refuses_a_gl_object_that_is_not_acquired(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    rt = open_buffers(NULL); /* Without the extension, oclw does not ask. */
    cl_mem mem = raw_buffer(0);
    need_capability(!strstr(first_info()->extensions, "_gl_sharing"), "an absence of GL sharing");
    strict->share_with_gl(mem, true);
    assert_fails(RUN("inc", oclw_buffer_adopt(rt, mem)), OCLW_ERROR_DRIVER, "CL_INVALID_GL_OBJECT");
    strict->share_with_gl(mem, false);
    clReleaseMemObject(mem);
}

static void a_frame(void) {
    static uint32_t words[WORDS];
    cl_int error = CL_SUCCESS;
    cl_context context = oclw_device_cl_context(first_device());
    cl_mem mem = context ? clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES,
                                          count_up(words, BYTES, base), &error)
                         : NULL;
    if (!raw(error) || !mem) return;
    fixture.strict->share_with_gl(mem, true);
    oclw_buffer *shared = oclw_buffer_adopt(rt, mem);
    oclw_run(oclw_program_kernel(program, "inc"), oclw_1d(WORDS), shared);
    expect_in(shared, base + 1);
    expect_host(oclw_buffer_host(shared, OCLW_READ), base + 1);
    oclw_buffer_free(shared);
    clReleaseMemObject(mem);
}

static void faults_around_a_gl_buffer(void **state) {
    (void)state;
    sweep(a_frame, (stage){.source = buffer_kernels, .disguise = pretend_sharing});
}

static void each_launch_of_a_loop_acquires_and_no_copy_is_lent(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    pretend_sharing();
    rt = open_buffers(&(oclw_desc){.no_adapt = true});
    cl_mem mem = raw_buffer(0);
    strict->share_with_gl(mem, true);
    oclw_buffer *shared = oclw_buffer_adopt(rt, mem);
    for (int i = 0; i < 5; i++) assert_ok(RUN("inc", shared));
    assert_int_equal(strict->calls("clEnqueueAcquireGLObjects"), 5);
    assert_null_fails(oclw_buffer_acquire(oclw_buffer_slice(shared, 4, BYTES), NULL, OCLW_READ),
                      OCLW_ERROR_UNSUPPORTED, "lend the whole");
    assert_holds(shared, 5);
    clReleaseMemObject(mem);
}

static void an_object_adopted_twice_is_one_buffer(void **state) {
    (void)state;
    rt = open_buffers(NULL);
    cl_mem mem = raw_buffer(0);
    oclw_buffer *first = oclw_buffer_adopt(rt, mem);
    assert_holds(first, 0);
    cl_command_queue queue = oclw_queue_cl(oclw_device_queue(first_device()));
    assert_int_equal(
        clEnqueueWriteBuffer(queue, mem, CL_TRUE, 0, BYTES, counting(BYTES, 8), 0, NULL, NULL),
        CL_SUCCESS);
    assert_ok(oclw_wait(rt));
    assert_ptr_equal(oclw_buffer_adopt(rt, mem), first);
    assert_ok(oclw_buffer_free(first));
    assert_holds(first, 8);
    assert_ok(oclw_buffer_free(first));
    clReleaseMemObject(mem);
}

static void sub_devices_of_an_adopted_context_work_as_devices(void **state) {
    (void)state;
    open_buffers(NULL);
    skip_on_driver("PoCL", "names the parent in place of a context's sub-devices");
    cl_device_partition_property units[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1,
                                            CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id parts[2];
    cl_uint most = 0;
    clGetDeviceInfo(first_info()->id, CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sizeof most, &most,
                    NULL);
    need_capability(most > 1 && !clCreateSubDevices(first_info()->id, units, 2, parts, NULL),
                    "sub-devices");
    cl_context context = clCreateContext(NULL, 2, parts, NULL, NULL, NULL);
    rt = open_buffers(&(oclw_desc){.context = context});
    assert_int_equal(oclw_device_count(rt), 2);
    oclw_buffer *y = oclw_buffer_wrap(rt, counting(BYTES, 0), BYTES);
    for (size_t i = 0; i < 4; i++) {
        oclw_device *device = oclw_device_at(rt, i % 2);
        assert_ptr_equal(oclw_device_cl_id(device), parts[i % 2]);
        assert_int_equal(oclw_device_query(device)->compute_units, 1);
        assert_ok(RUN_ON(oclw_device_queue(device), "inc", y));
    }
    assert_holds(y, 4);
    assert_ok(close_runtime());
    clReleaseContext(context), clReleaseDevice(parts[0]), clReleaseDevice(parts[1]);
}

static void a_release_that_would_wait_for_a_user_event_is_refused(void **state) {
    (void)state;
    need_layer()->imitate("intel-arc", false);
    pretend_sharing();
    rt = open_buffers(NULL);
    cl_mem mem = raw_buffer(0);
    fixture.strict->share_with_gl(mem, true);
    oclw_buffer *shared = oclw_buffer_adopt(rt, mem);
    oclw_event *gate = oclw_event_create(rt), *done = NULL;
    assert_fails(RUN_AFTER(gate, NULL, "inc", shared), OCLW_ERROR_UNSUPPORTED, "signal");
    assert_ok(oclw_event_signal(gate));
    oclw_launch_desc desc = {.global = oclw_1d(WORDS), .event = &done};
    desc.queue = oclw_queue_create(first_device(), &(oclw_queue_desc){.out_of_order = true});
    assert_ok(LAUNCH("inc", &desc, shared));
    assert_ok(oclw_event_wait(done));
    assert_int_equal(fixture.strict->calls("clEnqueueReleaseGLObjects"), 1);

    /* The release is made with the queue unlocked, so a marker has to stand for it there. */
    uint64_t markers = fixture.strict->calls("clEnqueueMarkerWithWaitList");
    assert_ok(RUN("inc", shared));
    assert_int_equal(fixture.strict->calls("clEnqueueMarkerWithWaitList"), markers + 1);
    assert_holds(shared, 2);
    clReleaseMemObject(mem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_command_acquires_and_releases_a_gl_buffer),
        TEST(a_kernel_draws_into_a_gl_texture_and_its_event_covers_the_release),
        TEST(the_layer_refuses_a_gl_object_that_is_not_acquired),
        TEST(faults_around_a_gl_buffer),
        TEST(each_launch_of_a_loop_acquires_and_no_copy_is_lent),
        TEST(an_object_adopted_twice_is_one_buffer),
        TEST(sub_devices_of_an_adopted_context_work_as_devices),
        TEST(a_release_that_would_wait_for_a_user_event_is_refused),
    };
    return RUN_TESTS(tests);
}
