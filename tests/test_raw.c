/* Raw OpenCL both ways: handles that oclw gives out or lends, and those that it adopts. */
#include "workload.h"

#define assert_cl(call) assert_int_equal(call, CL_SUCCESS)
#define assert_info(getter, object, what, expected)                  \
    do {                                                             \
        void *found = NULL;                                          \
        assert_cl(getter(object, what, sizeof found, &found, NULL)); \
        assert_ptr_equal(found, expected);                           \
    } while (0)

static cl_context context_of(oclw_device *on) { return oclw_device_cl_context(on); }

static cl_command_queue raw_queue(oclw_queue *queue) {
    return oclw_queue_cl(queue ? queue : oclw_device_queue(device));
}

/* Runs `shift` by raw calls, after an event unless that is NULL. Returns its event. */
static cl_event raw_shift(oclw_queue *queue, cl_mem mem, cl_uint digit, cl_event after) {
    cl_kernel kernel = oclw_kernel_cl(shift, queue ? oclw_queue_device(queue) : NULL);
    size_t global = N, local = 8;
    cl_event done = NULL;
    cl_mem none = NULL;
    assert_handle(mem);
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &mem));
    assert_cl(clSetKernelArg(kernel, 1, sizeof digit, &digit));
    assert_cl(clEnqueueNDRangeKernel(raw_queue(queue), kernel, 1, NULL, &global, &local,
                                     after ? 1 : 0, after ? &after : NULL, &done));
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &none));
    return done;
}

static void shift_on_loan(oclw_buffer *buffer, oclw_queue *queue, cl_uint digit, bool by_event) {
    cl_event done =
        raw_shift(queue, oclw_buffer_acquire(buffer, queue, OCLW_READ_WRITE), digit, NULL);
    assert_ok(oclw_buffer_release(buffer, by_event ? done : NULL));
    assert_cl(clReleaseEvent(done));
}

static cl_uint raw_value(oclw_queue *queue, cl_mem mem) {
    cl_uint array[N];
    assert_cl(clEnqueueReadBuffer(raw_queue(queue), mem, CL_TRUE, 0, BYTES, array, 0, NULL, NULL));
    return array_value(array);
}

static cl_mem raw_buffer(cl_context context, cl_uint value) {
    cl_mem mem = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, array_of(value), NULL);
    assert_non_null(mem);
    return mem;
}

static cl_context raw_context(void) {
    cl_device_id id = oclw_device_cl_id(device);
    cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    assert_non_null(context);
    return context;
}

/* -- Handles ----------------------------------------------------------------------------------- */

static void handles_fit_together_on_every_device(void **state) {
    (void)state;
    open_workload(NULL);
    for (size_t i = 0; i < oclw_device_count(rt); i++) {
        oclw_device *each = oclw_device_at(rt, i);
        oclw_queue *queue = oclw_device_queue(each);
        oclw_event *done = NULL;
        assert_ok(run(add, ON(queue, .event = &done), buffer_of(0), 1));
        assert_ptr_equal(oclw_device_cl_id(each), oclw_device_query(each)->id);
        assert_info(clGetCommandQueueInfo, raw_queue(queue), CL_QUEUE_DEVICE,
                    oclw_device_cl_id(each));
        assert_info(clGetCommandQueueInfo, raw_queue(queue), CL_QUEUE_CONTEXT, context_of(each));
        assert_info(clGetEventInfo, oclw_event_cl(done), CL_EVENT_COMMAND_QUEUE, raw_queue(queue));
        assert_info(clGetProgramInfo, oclw_program_cl(program, each), CL_PROGRAM_CONTEXT,
                    context_of(each));
        assert_info(clGetKernelInfo, oclw_kernel_cl(add, each), CL_KERNEL_PROGRAM,
                    oclw_program_cl(program, each));
    }
    assert_ptr_equal(oclw_kernel_cl(add, NULL), oclw_kernel_cl(add, device));
}

static void a_retained_handle_outlives_the_runtime(void **state) {
    (void)state;
    open_workload(NULL);
    cl_context context = context_of(device);
    cl_command_queue queue = raw_queue(NULL);
    assert_cl(clRetainContext(context));
    assert_cl(clRetainCommandQueue(queue));
    assert_ok(close_runtime());
    cl_mem mem = raw_buffer(context, 5);
    cl_uint array[N];
    assert_cl(clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, BYTES, array, 0, NULL, NULL));
    assert_int_equal(array_value(array), 5);
    assert_cl(clReleaseMemObject(mem) | clReleaseCommandQueue(queue) | clReleaseContext(context));
}

static void raw_arguments_do_not_disturb_launches(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *mine = buffer_of(0), *lent = buffer_of(0);
    assert_ok(run(shift, ON(NULL), mine, 1));
    shift_on_loan(lent, NULL, 9, false);
    assert_ok(run(shift, ON(NULL), mine, 1));
    assert_int_equal(value_of(mine), 11);
    assert_int_equal(value_of(lent), 9);
}

/* -- Loans ------------------------------------------------------------------------------------- */

static void a_loan_takes_its_place_between_launches(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_device *last = oclw_device_at(rt, oclw_device_count(rt) - 1);
    oclw_queue *queues[] = {NULL, new_queue(device, false), new_queue(device, true),
                            oclw_device_queue(last)};
    for (size_t i = 0; i < 4 * COUNT(queues); i++) {
        oclw_buffer *y = i & 1 ? buffer_of(1) : oclw_buffer_wrap(rt, array_of(1), BYTES);
        assert_ok(run(shift, ON(NULL), y, 2));
        shift_on_loan(y, queues[i / 4], 3, i & 2);
        assert_ok(run(shift, ON(NULL), y, 4));
        assert_int_equal(value_of(y), 1234);
    }
}

static void a_loan_does_not_make_the_host_wait(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = new_queue(device, true);
    oclw_buffer *y = buffer_of(1);
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(run(shift, ON(NULL, &gate, 1), y, 2));
    shift_on_loan(y, queue, 3, true);
    assert_ok(run(shift, ON(NULL), y, 4));
    assert_ok(oclw_event_signal(gate));
    assert_int_equal(value_of(y), 1234);
    excuse_unflushed_waits();
}

static void the_access_of_a_loan_decides_what_moves(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_workload(NULL);
    oclw_buffer *x = oclw_buffer_wrap(rt, array_of(6), BYTES);
    assert_int_equal(raw_value(NULL, oclw_buffer_acquire(x, NULL, OCLW_READ)), 6);
    assert_ok(oclw_buffer_release(x, NULL));
    strict->reset();
    assert_int_equal(array_value(oclw_buffer_host(x, OCLW_READ_WRITE)), 6);
    assert_int_equal(strict->count(STRICT_BYTES_TO_HOST), 0);

    cl_uint seven = 7;
    cl_mem mem = oclw_buffer_acquire(x, NULL, OCLW_OVERWRITE);
    assert_cl(clEnqueueFillBuffer(raw_queue(NULL), mem, &seven, 4, 0, BYTES, 0, NULL, NULL));
    assert_ok(oclw_buffer_release(x, NULL));
    assert_int_equal(array_value(oclw_buffer_host(x, OCLW_READ)), 7);
    assert_int_equal(strict->count(STRICT_BYTES_TO_DEVICE), 0);
    assert_int_equal(strict->count(STRICT_BYTES_TO_HOST), BYTES);
}

static void a_lent_buffer_refuses_all_else(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = new_queue(device, false);
    oclw_buffer *y = oclw_buffer_wrap(rt, array_of(1), BYTES);
    assert_ok(oclw_buffer_label(y, "samples"));
    assert_handle(oclw_buffer_acquire(y, queue, OCLW_READ));
    assert_fails(run(add, ON(queue), y, 1), OCLW_ERROR_INVALID, "samples", "is lent out");
    assert_fails(oclw_buffer_write(y, 0, BYTES, array_of(0)), OCLW_ERROR_INVALID, "is lent out");
    assert_fails(oclw_buffer_discard(y), OCLW_ERROR_INVALID, "is lent out");
    assert_fails(oclw_buffer_free(y), OCLW_ERROR_INVALID, "is lent out");
    assert_fails(oclw_finish(rt), OCLW_ERROR_INVALID, "is lent out");
    assert_null_fails(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_INVALID, "is lent out");
    assert_null_fails(oclw_buffer_acquire(y, NULL, OCLW_READ), OCLW_ERROR_INVALID, "is lent out");
    assert_fails(oclw_queue_free(queue), OCLW_ERROR_INVALID, "a cl_mem is lent on it");
    assert_ok(oclw_buffer_release(y, NULL));
    assert_fails(oclw_buffer_release(y, NULL), OCLW_ERROR_INVALID, "samples", "it is not lent");
    assert_ok(oclw_queue_free(queue));
    assert_int_equal(value_of(y), 1);
}

static void bad_loans_are_refused(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *constant = oclw_buffer_wrap_const(rt, array_of(1), BYTES);
    assert_null_fails(oclw_buffer_acquire(constant, NULL, OCLW_READ_WRITE), OCLW_ERROR_INVALID,
                      "wrapped as const");
    assert_null_fails(oclw_buffer_acquire(constant, NULL, (oclw_access)9), OCLW_ERROR_INVALID,
                      "9 is no oclw_access");
    assert_null_fails(oclw_buffer_acquire(oclw_buffer_alloc(rt, 0), NULL, OCLW_READ),
                      OCLW_ERROR_INVALID, "an empty buffer");
    assert_fails(oclw_buffer_release(constant, NULL), OCLW_ERROR_INVALID, "it is not lent");
}

static void a_release_with_a_foreign_event_changes_nothing(void **state) {
    (void)state;
    open_workload(NULL);
    cl_context context = raw_context();
    cl_event foreign = clCreateUserEvent(context, NULL);
    assert_cl(clSetUserEventStatus(foreign, CL_COMPLETE));
    oclw_buffer *y = buffer_of(1);
    cl_event done = raw_shift(NULL, oclw_buffer_acquire(y, NULL, OCLW_READ_WRITE), 2, NULL);
    assert_fails_and_keep(oclw_buffer_release(y, foreign), OCLW_ERROR_INVALID,
                          "not of the context");
    assert_ok(oclw_buffer_release(y, done));
    assert_int_equal(value_of(y), 12);
    oclw_clear_error(rt);
    assert_cl(clReleaseEvent(done) | clReleaseEvent(foreign) | clReleaseContext(context));
}

static void loans_on_one_queue_nest(void **state) {
    (void)state;
    open_workload(NULL);
    cl_uint *array = array_of(1);
    oclw_buffer *y = oclw_buffer_wrap(rt, array, BYTES);
    cl_mem outer = oclw_buffer_acquire(y, NULL, OCLW_READ);
    shift_on_loan(y, NULL, 2, false);
    assert_fails(run(add, ON(NULL), y, 1), OCLW_ERROR_INVALID, "is lent out");
    assert_int_equal(raw_value(NULL, outer), 12);
    assert_ok(oclw_buffer_release(y, NULL));
    assert_ok(oclw_buffer_free(y));
    assert_int_equal(array_value(array), 12);
}

static void slices_are_lent_side_by_side(void **state) {
    (void)state;
    open_workload(NULL);
    enum { STRIDE = 4096 };
    oclw_queue *queue = new_queue(device, true);
    cl_uint *array = test_alloc(3 * STRIDE);
    oclw_buffer *whole = oclw_buffer_wrap(rt, array, 3 * STRIDE);
    oclw_buffer *a = oclw_buffer_slice(whole, STRIDE, BYTES);
    oclw_buffer *b = oclw_buffer_slice(whole, 2 * STRIDE, BYTES);
    cl_mem mem_a = oclw_buffer_acquire(a, queue, OCLW_READ_WRITE);
    cl_mem mem_b = oclw_buffer_acquire(b, queue, OCLW_READ_WRITE);

    /* The one released first ends last, and later commands must follow it all the same. */
    oclw_event *gate = oclw_event_create(rt);
    cl_event done_b = raw_shift(queue, mem_b, 2, NULL);
    cl_event done_a = raw_shift(queue, mem_a, 1, oclw_event_cl(gate));
    assert_ok(oclw_buffer_release(a, done_a));
    assert_ok(oclw_buffer_release(b, done_b));
    assert_ok(run(shift, ON(NULL), a, 3));
    assert_ok(oclw_event_signal(gate));
    assert_ok(oclw_finish(rt));
    assert_int_equal(array_value(array), 0);
    assert_int_equal(array_value(array + STRIDE / 4), 13);
    assert_int_equal(array_value(array + 2 * STRIDE / 4), 2);
    assert_cl(clReleaseEvent(done_a) | clReleaseEvent(done_b));
    excuse_unflushed_waits();
}

static void closing_ends_a_loan(void **state) {
    (void)state;
    open_workload(NULL);
    cl_uint *array = array_of(1);
    oclw_queue *queue = new_queue(device, false);
    cl_mem mem = oclw_buffer_acquire(oclw_buffer_wrap(rt, array, BYTES), queue, OCLW_READ_WRITE);
    assert_cl(clReleaseEvent(raw_shift(queue, mem, 2, NULL)));
    assert_ok(close_runtime());
    assert_int_equal(array_value(array), 12);
}

static const size_t origin[3] = {0}, square[3] = {8, 8, 1};

static void an_image_is_lent(void **state) {
    (void)state;
    open_workload(NULL);
    need_capability(oclw_device_query(device)->has_images, "images");
    cl_uint *pixels = array_of(1), *seen = array_of(0);
    oclw_image *image = oclw_image_wrap(rt, pixels, &(oclw_image_desc){.size = oclw_2d(8, 8)});
    cl_mem mem = oclw_image_acquire(image, NULL, OCLW_READ_WRITE);
    assert_cl(clEnqueueReadImage(raw_queue(NULL), mem, CL_FALSE, origin, square, 0, 0, seen, 0,
                                 NULL, NULL));
    assert_cl(clEnqueueWriteImage(raw_queue(NULL), mem, CL_FALSE, origin, square, 0, 0, array_of(2),
                                  0, NULL, NULL));
    assert_fails(oclw_image_free(image), OCLW_ERROR_INVALID, "is lent out");
    assert_ok(oclw_image_release(image, NULL));
    assert_ok(oclw_image_free(image));
    assert_int_equal(array_value(seen), 1);
    assert_int_equal(array_value(pixels), 2);
}

/* -- Adoption ---------------------------------------------------------------------------------- */

static void a_context_is_adopted(void **state) {
    (void)state;
    open_workload(NULL);
    cl_device_id id = oclw_device_cl_id(device);
    cl_context context = raw_context();
    cl_mem mem = raw_buffer(context, 1);
    open_workload(&(oclw_desc){.context = context});
    assert_cl(clReleaseContext(context));
    assert_int_equal(oclw_device_count(rt), 1);
    assert_ptr_equal(oclw_device_cl_id(device), id);
    assert_ptr_equal(context_of(device), context);
    oclw_buffer *y = oclw_buffer_adopt(rt, mem);
    assert_cl(clReleaseMemObject(mem));
    assert_ok(run(shift, ON(NULL), y, 2));
    assert_int_equal(value_of(y), 12);
}

static void context_properties_reach_the_driver(void **state) {
    (void)state;
    open_workload(NULL);
    cl_context_properties platform = (cl_context_properties)oclw_device_query(device)->platform->id;
    cl_context_properties given[] = {CL_CONTEXT_PLATFORM, platform, 0}, found[8] = {0};
    open_workload(&(oclw_desc){.context_properties = given});
    assert_cl(
        clGetContextInfo(context_of(device), CL_CONTEXT_PROPERTIES, sizeof found, found, NULL));
    assert_memory_equal(found, given, sizeof given);

    cl_context_properties unknown[] = {0x7FFF, 1, 0};
    cl_device_id id = oclw_device_cl_id(device);
    cl_context lax = clCreateContext(unknown, 1, &id, NULL, NULL, NULL);
    if (lax) { /* Oclgrind accepts any property. */
        assert_cl(clReleaseContext(lax));
        return;
    }
    rt = open_runtime(&(oclw_desc){.context_properties = unknown});
    assert_null_fails(oclw_device_cl_context(oclw_device_at(rt, 0)), OCLW_ERROR_DRIVER,
                      "with your properties");
}

static void a_queue_is_adopted_with_its_properties(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_device *last = oclw_device_at(rt, oclw_device_count(rt) - 1);
    cl_command_queue handle =
        clCreateCommandQueue(context_of(last), oclw_device_cl_id(last),
                             oclw_device_query(last)->queue_capabilities & 3, NULL);
    oclw_queue *queue = oclw_queue_adopt(rt, handle);
    assert_ptr_equal(oclw_queue_device(queue), last);
    assert_ptr_equal(oclw_queue_cl(queue), handle);
    oclw_buffer *y = buffer_of(0);
    oclw_event *done = NULL;
    oclw_event_times times;
    for (int i = 1; i <= 4; i++) assert_ok(run(shift, ON(queue, .event = &done), y, i));
    assert_ok(oclw_event_profile(done, &times));
    assert_ok(oclw_queue_free(queue));
    assert_int_equal(value_of(y), 1234);
    assert_cl(clFinish(handle) | clReleaseCommandQueue(handle));
}

static void an_adopted_event_orders_commands_on_every_device(void **state) {
    (void)state;
    open_workload(NULL);
    if (!fixture.strict)
        skip_on_driver("NVIDIA", "lets a write pass the small read that it waits for");
    oclw_queue *raw = new_queue(device, false);
    cl_mem mem = raw_buffer(context_of(device), 8);
    for (size_t i = 0; i < oclw_device_count(rt); i++) {
        cl_uint *between = array_of(0);
        cl_event handle = NULL;
        assert_cl(clEnqueueReadBuffer(raw_queue(raw), mem, CL_FALSE, 0, BYTES, between, 0, NULL,
                                      &handle));
        oclw_event *read = oclw_event_adopt(rt, handle);
        assert_ptr_equal(oclw_event_cl(read), handle);
        assert_cl(clReleaseEvent(handle));
        oclw_buffer *y = oclw_buffer_alloc(rt, BYTES);
        oclw_queue *queue = oclw_device_queue(oclw_device_at(rt, i));
        assert_ok(oclw_buffer_write_async(y, 0, BYTES, between, &ON(queue, &read, 1)));
        assert_int_equal(value_of(y), 8);
        assert_int_equal(oclw_event_poll(read), OCLW_EVENT_COMPLETE);
        assert_fails(oclw_event_signal(read), OCLW_ERROR_INVALID, "oclw_event_create");
    }
    assert_cl(clReleaseMemObject(mem));
}

static void an_adopted_user_event_gates_many_commands(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *y = buffer_of(0);
    cl_event handle = clCreateUserEvent(context_of(device), NULL);
    oclw_event *gate = oclw_event_adopt(rt, handle);
    for (int i = 0; i < 300; i++) assert_ok(run(add, ON(NULL, &gate, 1), y, 1));
    assert_cl(clSetUserEventStatus(handle, CL_COMPLETE) | clReleaseEvent(handle));
    assert_int_equal(value_of(y), 300);
    assert_ok(oclw_event_free(gate));
}

static void a_failed_adopted_event_fails_what_waits_for_it(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_buffer *y = buffer_of(0);
    cl_event handle = clCreateUserEvent(context_of(device), NULL);
    oclw_event *gate = oclw_event_adopt(rt, handle);
    assert_cl(clSetUserEventStatus(handle, -77) | clReleaseEvent(handle));
    assert_fails_and_keep(run(add, ON(NULL, &gate, 1), y, 1), OCLW_ERROR_DRIVER,
                          "wait for an event");
    assert_int_equal(oclw_event_poll(gate), OCLW_EVENT_FAILED);
    assert_null_fails(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_STALE, "should have written");
}

static void a_command_fails_with_the_event_that_it_waits_for(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *queue = new_queue(device, false);
    oclw_buffer *y = buffer_of(0);
    /* PoCL can end a command twice if one dependency fails while another ends, so leave it one. */
    assert_ok(oclw_wait(rt));
    cl_event handle = clCreateUserEvent(context_of(device), NULL);
    oclw_event *gate = oclw_event_adopt(rt, handle);
    assert_ok(run(add, ON(queue, &gate, 1), y, 1));
    assert_cl(clSetUserEventStatus(handle, -77) | clReleaseEvent(handle));
    assert_fails_and_keep(oclw_queue_wait(queue), OCLW_ERROR_DRIVER, "complete the queued work");
    assert_null_fails(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_STALE, "should have written");
    (void)oclw_queue_free(queue); /* A driver may fail all later work on it, as Mesa 25 does. */
    oclw_clear_error(rt);
}

static void an_adopted_buffer_gets_the_newest_bytes_back(void **state) {
    (void)state;
    open_workload(NULL);
    oclw_queue *last = oclw_device_queue(oclw_device_at(rt, oclw_device_count(rt) - 1));
    cl_mem mem = raw_buffer(context_of(device), 1);
    oclw_buffer *y = oclw_buffer_adopt(rt, mem);
    assert_int_equal(oclw_buffer_size(y), BYTES);
    assert_ok(run(shift, ON(last), y, 2));
    assert_ok(oclw_finish(rt));
    assert_int_equal(raw_value(NULL, mem), 12);

    cl_event done = raw_shift(NULL, mem, 3, NULL);
    assert_cl(clWaitForEvents(1, &done));
    assert_ok(run(shift, ON(last), y, 4));
    cl_uint *host = oclw_buffer_host(y, OCLW_READ_WRITE);
    fill_array(host, array_value(host) * 10 + 5);
    assert_ok(oclw_buffer_free(y));
    assert_int_equal(raw_value(NULL, mem), 12345);
    assert_cl(clReleaseEvent(done) | clReleaseMemObject(mem));
}

static cl_mem raw_image(cl_mem_object_type type, cl_uint value) {
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc desc = {.image_type = type, .image_width = 8, .image_height = 8};
    if (type == CL_MEM_OBJECT_IMAGE3D) desc.image_height = 4, desc.image_depth = 2;
    cl_mem mem = clCreateImage(context_of(device), CL_MEM_COPY_HOST_PTR, &format, &desc,
                               array_of(value), NULL);
    assert_non_null(mem);
    return mem;
}

static void images_are_adopted_with_their_shape(void **state) {
    (void)state;
    open_workload(NULL);
    need_capability(oclw_device_query(device)->has_images, "images");
    oclw_queue *last = oclw_device_queue(oclw_device_at(rt, oclw_device_count(rt) - 1));
    for (unsigned dims = 2; dims <= 3; dims++) {
        cl_mem mem = raw_image(dims == 2 ? CL_MEM_OBJECT_IMAGE2D : CL_MEM_OBJECT_IMAGE3D, 3);
        assert_null_fails(oclw_buffer_adopt(rt, mem), OCLW_ERROR_INVALID, "not a buffer");
        oclw_image *image = oclw_image_adopt(rt, mem);
        oclw_image_desc desc = *oclw_image_query(image);
        assert_int_equal(desc.size.dims, dims);
        assert_int_equal(desc.size.size[0] * desc.size.size[1] * desc.size.size[2], N);
        assert_int_equal(desc.format.image_channel_data_type, CL_UNSIGNED_INT8);
        assert_int_equal(array_value(oclw_image_host(image, OCLW_READ)), 3);
        assert_ok(oclw_image_write_async(image, NULL, array_of(4), &ON(last)));
        assert_ok(oclw_image_free(image));
        cl_uint seen[N];
        assert_cl(clEnqueueReadImage(raw_queue(NULL), mem, CL_TRUE, origin, desc.size.size, 0, 0,
                                     seen, 0, NULL, NULL));
        assert_int_equal(array_value(seen), 4);
        assert_cl(clReleaseMemObject(mem));
    }
}

static void objects_of_other_contexts_are_not_adopted(void **state) {
    (void)state;
    open_workload(NULL);
    cl_context context = raw_context();
    cl_command_queue queue = clCreateCommandQueue(context, oclw_device_cl_id(device), 0, NULL);
    cl_event event = clCreateUserEvent(context, NULL);
    cl_mem mem = raw_buffer(context, 0), own = raw_buffer(context_of(device), 0);
    assert_null_fails(oclw_queue_adopt(rt, queue), OCLW_ERROR_INVALID, "a queue",
                      "oclw_desc.context");
    assert_null_fails(oclw_event_adopt(rt, event), OCLW_ERROR_INVALID, "an event", "no context");
    assert_null_fails(oclw_buffer_adopt(rt, mem), OCLW_ERROR_INVALID, "no context");
    assert_null_fails(oclw_image_adopt(rt, own), OCLW_ERROR_INVALID, "not an image");
    assert_cl(clSetUserEventStatus(event, CL_COMPLETE) | clReleaseEvent(event));
    assert_cl(clReleaseMemObject(mem) | clReleaseMemObject(own));
    assert_cl(clReleaseCommandQueue(queue) | clReleaseContext(context));
}

static void null_is_not_adopted(void **state) {
    (void)state;
    open_workload(NULL);
    assert_null_fails(oclw_queue_adopt(rt, NULL), OCLW_ERROR_NULL_HANDLE, "oclw_queue_adopt");
    assert_null_fails(oclw_event_adopt(rt, NULL), OCLW_ERROR_NULL_HANDLE, "oclw_event_adopt");
    assert_null_fails(oclw_buffer_adopt(rt, NULL), OCLW_ERROR_NULL_HANDLE, "oclw_buffer_adopt");
    assert_null_fails(oclw_image_adopt(rt, NULL), OCLW_ERROR_NULL_HANDLE, "oclw_image_adopt");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(handles_fit_together_on_every_device),
        TEST(a_retained_handle_outlives_the_runtime),
        TEST(raw_arguments_do_not_disturb_launches),
        TEST(a_loan_takes_its_place_between_launches),
        TEST(a_loan_does_not_make_the_host_wait),
        TEST(the_access_of_a_loan_decides_what_moves),
        TEST(a_lent_buffer_refuses_all_else),
        TEST(bad_loans_are_refused),
        TEST(a_release_with_a_foreign_event_changes_nothing),
        TEST(loans_on_one_queue_nest),
        TEST(slices_are_lent_side_by_side),
        TEST(closing_ends_a_loan),
        TEST(an_image_is_lent),
        TEST(a_context_is_adopted),
        TEST(context_properties_reach_the_driver),
        TEST(a_queue_is_adopted_with_its_properties),
        TEST(an_adopted_event_orders_commands_on_every_device),
        TEST(an_adopted_user_event_gates_many_commands),
        TEST(a_failed_adopted_event_fails_what_waits_for_it),
        TEST(a_command_fails_with_the_event_that_it_waits_for),
        TEST(an_adopted_buffer_gets_the_newest_bytes_back),
        TEST(images_are_adopted_with_their_shape),
        TEST(objects_of_other_contexts_are_not_adopted),
        TEST(null_is_not_adopted),
    };
    return RUN_TESTS(tests);
}
