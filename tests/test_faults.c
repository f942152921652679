/* Scenarios that together use the whole API, each under every fault of faults.h. Those of
 * oclw_open, of reports and traces, and of cold builds and the cache are beside their other tests.
 */
#include "faults.h"

#define LARGE (4 * MIB) /* enough to be wrapped, fenced and uploaded on a queue of its own */

static const char kernels[] =
    "#define I get_global_id(0)\n"
    "kernel void sum(global uint *y, global const uint *x, uint a) { y[I] = x[I] + a; }\n"
    "kernel void raise(global uint *y, uint a) { y[I] += a; }\n";

static _Alignas(4096) uint32_t arrays[3][LARGE / sizeof(uint32_t)];

static uint32_t *array(size_t index, uint32_t first) {
    return count_up(arrays[index], BYTES, first);
}

static oclw_kernel *kernel(const char *name) { return oclw_program_kernel(program, name); }

/* GO("raise", ON(queue), y, 1), with more fields of oclw_launch_desc after the queue. */
#define ON(...) (&(oclw_launch_desc){.global = oclw_1d(WORDS), .queue = __VA_ARGS__})
#define GO(name, on, ...) oclw_launch(kernel(name), on, OCLW_ARGS(__VA_ARGS__))

static void pretend_discrete(void) { pretend_unified(CL_FALSE); }

/* A small device, for which these ranges are worth cutting and partitioning. */
static void pretend_rusticl(void) { pretend_platform("rusticl"); }

static void pretend_one_unit(void) {
    const cl_uint one = 1;
    fixture.strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_COMPUTE_UNITS, &one,
                           sizeof one);
}

/* -- Buffers ----------------------------------------------------------------------------------- */

static void the_short_program(void) {
    uint32_t *y = array(0, 0);
    oclw_buffer *bx = oclw_buffer_wrap_const(rt, array(1, base), size);
    oclw_buffer *by = oclw_buffer_wrap(rt, y, size);
    oclw_buffer *between = oclw_buffer_alloc(rt, size);
    GO("sum", ON(NULL), oclw_out(between), bx, 1);
    GO("sum", ON(NULL), by, oclw_in(between), 2);
    oclw_buffer_free(between);
    oclw_buffer_free(bx);
    expect_at_the_end(by, y, base + 3);
}

static void a_loop_with_the_host(void) {
    uint32_t *y = array(0, base);
    oclw_buffer *by = oclw_buffer_wrap(rt, y, size);
    GO("raise", ON(NULL), by, 1);
    oclw_wait(rt);
    oclw_buffer_host(by, OCLW_READ_WRITE);
    for (size_t i = 0; i < WORDS; i++) y[i] += 10;
    GO("raise", ON(NULL), by, 2);
    expect_host(oclw_buffer_host(by, OCLW_READ), base + 13);
    GO("raise", ON(NULL), by, 3);
    expect(oclw_finish(rt), y, base + 16);
    count_up(y, BYTES, base + 100);
    GO("raise", ON(NULL), by, 4);
    expect(oclw_buffer_free(by), y, base + 104);
}

static void a_const_wrap_made_writable(void) {
    oclw_buffer *x = oclw_buffer_wrap_const(rt, array(0, base), size);
    oclw_buffer *y = oclw_buffer_alloc(rt, size);
    GO("sum", ON(NULL), oclw_out(y), x, 1);
    oclw_buffer *writable = oclw_buffer_wrap(rt, arrays[0], size);
    GO("sum", ON(NULL), writable, y, 2);
    oclw_buffer_free(x);
    oclw_buffer_free(y);
    expect(oclw_buffer_free(writable), arrays[0], base + 3);
}

static void transfers(void) {
    const uint32_t first = base;
    const oclw_rect rows = {.size = oclw_3d(BYTES / 4, 2, 2)};
    oclw_buffer *a = oclw_buffer_from_copy(rt, array(0, base), size);
    oclw_buffer *b = oclw_buffer_wrap(rt, array(1, 0), size);
    oclw_buffer_label(a, "a");
    oclw_buffer_write(a, 0, 4, &(uint32_t){0});
    oclw_buffer_fill(a, 0, 4, &first, sizeof first, NULL);
    oclw_buffer_prefetch(b, NULL);
    oclw_buffer_copy(b, 0, a, 0, BYTES, NULL);
    expect_in(b, base);

    oclw_buffer_discard(a);
    oclw_buffer_write(a, 0, BYTES, oclw_buffer_host(b, OCLW_READ));
    expect_in(a, base);
    oclw_buffer_write_rect_async(a, &rows, array(2, base + 1), NULL);
    oclw_buffer_copy_rect(b, a, &rows, NULL);
    oclw_event *read = NULL;
    oclw_buffer_read_rect_async(b, &rows, array(0, 0), &(oclw_command_desc){.event = &read});
    expect(oclw_event_wait(read), arrays[0], base + 1);
    oclw_event_free(read);
    oclw_buffer_free(a);
    expect(oclw_buffer_free(b), arrays[1], base + 1);
}

/* Where the driver refuses to wrap the large array, it goes up on a queue of its own. */
static void an_upload_beside_other_work(void) {
    oclw_buffer *y = oclw_buffer_from_copy(rt, array(0, base), BYTES);
    oclw_buffer *x = oclw_buffer_wrap_const(rt, array(1, base), size);
    GO("raise", ON(NULL), y, 1);
    GO("sum", ON(NULL), y, x, 2);
    expect_in(y, base + 2);
    oclw_buffer_free(x);
    oclw_buffer_free(y);
}

static void staging_in_host_memory(void) {
    uint32_t *staging = oclw_host_alloc(rt, size);
    oclw_buffer *a = oclw_buffer_from_copy(rt, array(0, base), size);
    oclw_buffer *b = oclw_buffer_wrap(rt, array(1, 0), size);
    oclw_status fetched = oclw_buffer_read_async(a, 0, BYTES, staging, NULL);
    if (!fetched) {
        oclw_buffer_write_async(b, 0, BYTES, staging, NULL);
        expect_in(b, base);
    }
    oclw_wait(rt);
    oclw_host_free(rt, staging);
    oclw_buffer_free(a);
    oclw_buffer_free(b);
}

static void slices(void) {
    uint32_t *y = count_up(arrays[0], 2 * BYTES, base);
    oclw_buffer *whole = oclw_buffer_wrap(rt, y, 2 * BYTES);
    oclw_buffer *low = oclw_buffer_slice(whole, 0, BYTES);
    oclw_buffer *high = oclw_buffer_slice(whole, BYTES, BYTES);
    expect_that(oclw_buffer_size(high) == BYTES);
    GO("sum", ON(NULL), oclw_out(low), high, 1);
    oclw_buffer_free(low);
    expect_in(whole, base + WORDS + 1);
    GO("raise", ON(NULL), high, 2);
    oclw_buffer_free(whole);
    expect(oclw_buffer_free(high), y + WORDS, base + WORDS + 2);
}

/* On NVIDIA the first slice gets a sub-buffer, and the others are copied for each launch. */
static void overlapping_slices(void) {
    oclw_buffer *whole = oclw_buffer_alloc(rt, 4 * BYTES);
    oclw_buffer *wide = oclw_buffer_slice(whole, 0, 2 * BYTES);
    oclw_buffer *low = oclw_buffer_slice(whole, 0, BYTES);
    oclw_buffer *high = oclw_buffer_slice(whole, BYTES, BYTES);
    oclw_buffer *x = oclw_buffer_wrap_const(rt, array(0, base), BYTES);
    oclw_event *ran = NULL;
    GO("sum", ON(NULL), wide, x, 1);
    GO("sum", ON(NULL), low, low, 2);
    GO("sum", ON(NULL, .event = &ran), oclw_out(high), low, 3);
    expect_in(high, base + 6);
    expect_in(wide, base + 3);
    oclw_event_free(ran);
    oclw_buffer *all[] = {x, high, low, wide, whole};
    for (size_t i = 0; i < COUNT(all); i++) oclw_buffer_free(all[i]);
}

static void shared_virtual_memory(void) {
    oclw_buffer *svm = oclw_buffer_alloc_svm(first_device(), size);
    uint32_t *words = oclw_buffer_host(svm, OCLW_OVERWRITE);
    if (words) count_up(words, BYTES, base);
    GO("raise", ON(NULL), svm, 1);
    expect_host(oclw_buffer_host(svm, OCLW_READ), base + 1);
    oclw_buffer_write_async(svm, 0, BYTES, array(0, base + 2), NULL);
    expect_in(svm, base + 2);
    oclw_buffer_free(svm);
}

/* -- Images ------------------------------------------------------------------------------------ */

static const char image_kernels[] =
    "kernel void paint(write_only image2d_t to, read_only image2d_t from, sampler_t s, uint a) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    write_imageui(to, at, read_imageui(from, s, at) + a);\n"
    "}\n";

static const oclw_image_desc square = {
    .size = {2, {8, 8}}, .format = {CL_RGBA, CL_UNSIGNED_INT32}, .label = "square"};

static void images(void) {
    const uint32_t corner[] = {base + 2, base + 3, base + 4, base + 5};
    const oclw_rect pixel = {.size = oclw_2d(1, 1)};
    expect_that(oclw_device_image_formats(first_device(), 2, NULL, 0) > 0);
    oclw_image *in = oclw_image_wrap_const(rt, array(0, base), &square);
    oclw_image *out = oclw_image_wrap(rt, array(1, 0), &square);
    oclw_image *work = oclw_image_alloc(rt, oclw_image_query(in));
    oclw_arg sampler = oclw_arg_sampler(oclw_sampler_get(rt, NULL));
    oclw_run(kernel("paint"), square.size, oclw_arg_image(work), in, sampler, 1);
    oclw_image_copy(out, work, NULL, NULL);
    expect_host(oclw_image_host(out, OCLW_READ), base + 1);

    oclw_image_discard(work);
    oclw_image_write(work, NULL, array(2, base + 2));
    oclw_image_write_async(work, &pixel, arrays[0], NULL);
    oclw_image_fill(work, &pixel, corner, NULL);
    uint32_t pixels[WORDS] = {0};
    expect(oclw_image_read(work, NULL, pixels), pixels, base + 2);
    oclw_event *read = NULL;
    oclw_image_read_async(out, NULL, pixels, &(oclw_command_desc){.event = &read});
    expect(oclw_event_wait(read), pixels, base + 1);
    oclw_event_free(read);
    oclw_image_copy(out, work, NULL, NULL);
    oclw_image_free(in);
    oclw_image_free(work);
    expect(oclw_image_free(out), arrays[1], base + 2);
}

/* -- Queues, events and devices ---------------------------------------------------------------- */

static void a_look_at_the_devices(void) {
    oclw_device *last = oclw_device_at(rt, oclw_device_count(rt) - 1);
    expect_that(oclw_device_query(last) && !oclw_device_has_extension(last, "none"));
    expect_that(oclw_platform_at(rt, oclw_platform_count(rt) - 1));
    expect_that(oclw_report(rt, OCLW_REPORT_DEVICES) && oclw_report(rt, OCLW_REPORT_BLOCKLIST));
    expect_that(*oclw_device_type_name(OCLW_DEVICE_CPU) && *oclw_type_name(OCLW_TYPE_INT));
    oclw_status status = oclw_wait(rt);
    expect_that(*oclw_status_name(status) && *oclw_status_text(status) && *oclw_cl_error_name(0));
}

static void ignore(oclw_event_state state, void *user) { (void)state, (void)user; }

static void events_out_of_order(void) {
    oclw_queue_desc desc = {.profiling = true, .out_of_order = true, .label = "side"};
    oclw_queue *side = oclw_queue_create(first_device(), &desc);
    oclw_buffer *y = oclw_buffer_wrap(rt, array(0, base), size);
    oclw_event *ran = NULL, *read = NULL;
    oclw_event_times times;
    GO("raise", ON(side), y, 1);
    GO("raise", ON(side, .event = &ran), y, 2);
    oclw_queue_flush(side);
    oclw_buffer_read_async(y, 0, BYTES, array(1, 0), &(oclw_command_desc){side, &ran, 1, &read});
    oclw_event_poll(ran);
    expect(oclw_event_wait(read), arrays[1], base + 3);
    expect_that(!oclw_event_profile(ran, &times) && oclw_queue_device(side) == first_device());
    oclw_event_free(ran);
    oclw_event_free(read);
    oclw_queue_wait(side);
    oclw_queue_free(side);
    expect_at_the_end(y, arrays[0], base + 3);
}

static void queues_behind_a_user_event(void) {
    oclw_queue *side = oclw_queue_create(first_device(), NULL);
    oclw_buffer *x = oclw_buffer_from_copy(rt, array(0, base), size);
    oclw_buffer *y = oclw_buffer_wrap(rt, array(1, 0), size);
    oclw_event *gate = oclw_event_create(rt);
    oclw_event_notify(gate, ignore, NULL);
    GO("raise", ON(side, .wait = &gate, .wait_count = 1), x, 1);
    GO("sum", ON(NULL), y, x, 2);
    oclw_buffer_read_async(y, 0, BYTES, arrays[2], NULL);
    oclw_event_signal(gate);
    expect_in(y, base + 3);
    expect(oclw_wait(rt), arrays[2], base + 3);
    oclw_event_free(gate);
    oclw_queue_free(side);
    oclw_buffer_free(x);
    expect_at_the_end(y, arrays[1], base + 3);
}

static void back_and_forth(void) {
    oclw_queue *other = oclw_device_queue(oclw_device_at(rt, 1));
    oclw_buffer *x = oclw_buffer_from_copy(rt, array(0, base), size);
    oclw_buffer *y = oclw_buffer_wrap(rt, array(1, 0), size);
    GO("raise", ON(NULL), x, 1);
    GO("sum", ON(other), y, x, 2);
    GO("raise", ON(NULL), y, 3);
    oclw_event *read = NULL;
    oclw_buffer_read_async(y, 0, BYTES, array(2, 0), &(oclw_command_desc){other, NULL, 0, &read});
    expect(oclw_event_wait(read), arrays[2], base + 6);
    oclw_event_free(read);
    GO("sum", ON(other), x, y, 4);
    expect_in(x, base + 10);
    oclw_buffer_free(x);
    expect_at_the_end(y, arrays[1], base + 6);
}

/* -- Raw OpenCL -------------------------------------------------------------------------------- */

static void a_loan_to_a_raw_launch(void) {
    const size_t global = WORDS;
    const cl_uint amount = 2;
    oclw_buffer *y = oclw_buffer_wrap(rt, array(0, base), size);
    GO("raise", ON(NULL), y, 1);
    oclw_queue *side = oclw_queue_create(first_device(), NULL);
    cl_command_queue queue = oclw_queue_cl(side);
    cl_kernel raise = oclw_kernel_cl(kernel("raise"), NULL);
    cl_mem mem = oclw_buffer_acquire(y, side, OCLW_READ_WRITE), none = NULL;
    cl_event done = NULL;
    if (mem && raw(!queue || !raise) && raw(clSetKernelArg(raise, 0, sizeof mem, &mem))) {
        if (raw(clSetKernelArg(raise, 1, sizeof amount, &amount)))
            raw(clEnqueueNDRangeKernel(queue, raise, 1, NULL, &global, NULL, 0, NULL, &done));
        raw(clSetKernelArg(raise, 0, sizeof none, &none));
    }
    oclw_buffer_release(y, done);
    if (done) clReleaseEvent(done);
    GO("raise", ON(NULL), y, 3);
    oclw_queue_free(side);
    expect(oclw_buffer_free(y), arrays[0], base + 6);
}

static void adoption(void) {
    cl_context context = oclw_device_cl_context(first_device());
    cl_device_id id = oclw_device_cl_id(first_device());
    cl_int error = CL_SUCCESS;
    cl_command_queue queue = context ? clCreateCommandQueue(context, id, 0, &error) : NULL;
    cl_mem mem = queue ? clCreateBuffer(context, 0, BYTES, NULL, &error) : NULL;
    cl_event written = NULL;
    if (mem)
        error =
            clEnqueueWriteBuffer(queue, mem, CL_TRUE, 0, BYTES, array(0, base), 0, NULL, &written);
    if (raw(error || !written)) {
        oclw_queue *theirs = oclw_queue_adopt(rt, queue);
        oclw_event *event = oclw_event_adopt(rt, written);
        oclw_buffer *y = oclw_buffer_adopt(rt, mem);
        expect_that(oclw_event_cl(event) == written);
        GO("raise", ON(theirs, .wait = &event, .wait_count = 1), y, 1);
        uint32_t *words = oclw_buffer_host(y, OCLW_READ_WRITE);
        for (size_t i = 0; words && i < WORDS; i++) words[i] += 2;
        oclw_status status = oclw_buffer_free(y);
        raw(clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, BYTES, arrays[1], 0, NULL, NULL));
        expect(status, arrays[1], base + 3);
        oclw_event_free(event);
        oclw_queue_free(theirs);
    }
    if (written) clReleaseEvent(written);
    if (mem) clReleaseMemObject(mem);
    if (queue) clReleaseCommandQueue(queue);
}

static void an_image_lent_and_adopted(void) {
    oclw_image *image = oclw_image_alloc(rt, &square);
    oclw_image_write(image, NULL, array(0, base));
    cl_mem mem = oclw_image_acquire(image, NULL, OCLW_READ);
    raw(mem ? clFinish(oclw_queue_cl(oclw_device_queue(first_device()))) : CL_SUCCESS);
    oclw_image *again = oclw_image_adopt(rt, mem);
    expect(oclw_image_read(again, NULL, arrays[1]), arrays[1], base);
    oclw_image_free(again);
    oclw_image_release(image, NULL);
    oclw_image_free(image);
}

/* -- Arguments and launches -------------------------------------------------------------------- */

static const char named_kernels[] =
    "kernel void k(global uint *y, global AUTOMATIC(const uint *, x), AUTOMATIC(uint, a), uint b,\n"
    "              global uint *unused, local uint *scratch) {\n"
    "    y[get_global_id(0)] = x[get_global_id(0)] + a + b;\n"
    "}\n";

/* Each name is set twice, so a launch after a failure could find the value from before. */
static void named_arguments(void) {
    const uint32_t one = 1, two = 2;
    oclw_kernel *k = kernel("k");
    oclw_buffer *x = oclw_buffer_wrap_const(rt, array(0, base), BYTES);
    oclw_buffer *next_x = oclw_buffer_from_copy(rt, array(1, base + 100), BYTES);
    oclw_buffer *y = oclw_buffer_wrap(rt, array(2, 0), BYTES);
    oclw_bind(rt, "x", oclw_arg_buffer(x));
    oclw_bind(rt, "a", oclw_arg_number(OCLW_TYPE_UINT, 1, &one));
    oclw_kernel_set(k, "b", OCLW_ARG(10));
    oclw_kernel_set(k, "unused", oclw_null());
    oclw_kernel_set(k, "scratch", oclw_local(4));
    oclw_kernel_alloc(k, "y", BYTES);
    oclw_run(k, oclw_1d(WORDS));
    expect_in(oclw_kernel_buffer(k, "y"), base + 11);

    oclw_bind(rt, "x", oclw_in(next_x));
    oclw_bind(rt, "a", oclw_bytes(&two, sizeof two));
    oclw_kernel_set(k, "b", oclw_bytes(&two, sizeof two));
    oclw_kernel_set(k, "y", oclw_out(y));
    oclw_run(k, oclw_1d(WORDS));
    oclw_buffer_free(x);
    oclw_buffer_free(next_x);
    expect(oclw_buffer_free(y), arrays[2], base + 104);
}

/* Only a kernel as written is cut on every driver. */
static void pretend_one_unit_unedited(void) {
    set_env("OCLW_ADAPT", "0");
    pretend_one_unit();
}

static void a_cut_launch(void) {
    enum { PRIME = 509 };
    oclw_buffer *y = oclw_buffer_wrap(rt, count_up(arrays[0], 2 * BYTES, base), 2 * BYTES);
    oclw_event *ran = NULL;
    oclw_launch_desc desc = {.global = oclw_1d(PRIME), .event = &ran};
    uint64_t launches = fixture.strict->count(STRICT_LAUNCHES);
    oclw_launch(kernel("raise"), &desc, OCLW_ARGS(y, 1));
    expect_that(fixture.strict->count(STRICT_LAUNCHES) > launches + 1);
    oclw_event_free(ran);
    expect_some(oclw_buffer_free(y), arrays[0], base + 1, PRIME);
}

static const char tuned_kernels[] = "#ifndef SLIP\n#define SLIP 0\n#endif\n"
                                    "kernel void raise(global uint *y, uint a) {\n"
                                    "    y[get_global_id(0)] += a + SLIP;\n"
                                    "}\n";

/* No fault may let the wrong variant win, or a trial reach the real buffer. */
static void tuning(void) {
    enum { FEW = 8 };
    const char *variant = "-DSLIP=1";
    oclw_tune_desc desc = {
        .launch.global = oclw_1d(FEW), .variants = &variant, .variant_count = 1, .again = true};
    oclw_buffer *y = oclw_buffer_wrap(rt, array(0, base), FEW * sizeof(uint32_t));
    oclw_kernel_tune(kernel("raise"), &desc, OCLW_ARGS(y, 1), NULL);
    oclw_launch(kernel("raise"), &desc.launch, OCLW_ARGS(y, 1));
    expect_some(oclw_buffer_free(y), arrays[0], base + 1, FEW);
}

static const char part_kernels[] =
    "kernel void k(global uint *y, global const uint *x, global const uint *a) {\n"
    "    y[get_global_id(0)] = x[get_global_id(0)] + *a;\n"
    "}\n";

static void parts(void) {
    const uint32_t one = 1;
    oclw_buffer *x = oclw_buffer_from_copy(rt, array(0, base), BYTES);
    oclw_buffer *a = oclw_buffer_wrap_const(rt, &one, sizeof one);
    oclw_buffer *y = oclw_buffer_wrap(rt, array(1, 0), size);
    oclw_status status = oclw_launch_parts(
        kernel("k"), &(oclw_parts_desc){.global = oclw_1d(WORDS)},
        OCLW_ARGS(oclw_split(oclw_out(y), 4, 0), oclw_split(oclw_in(x), 4, 1), a));
    expect(status, arrays[1], base + 1);
    oclw_buffer_free(x);
    oclw_buffer_free(a);
    expect(oclw_buffer_free(y), arrays[1], base + 1);
}

/* -- Programs ---------------------------------------------------------------------------------- */

static const char *export_path, *export_bytes;
static size_t export_size;

static void run_and_free(oclw_program *loaded) {
    oclw_kernel *k = oclw_program_kernel_at(loaded, oclw_program_kernel_count(loaded) - 1);
    expect_that(oclw_kernel_query(k, NULL) && oclw_program_log(loaded, NULL) &&
                oclw_program_cl(loaded, NULL));
    oclw_buffer *y = oclw_buffer_wrap(rt, array(0, base), BYTES);
    oclw_run(k, oclw_1d(WORDS), y, 1);
    oclw_program_free(loaded);
    expect(oclw_buffer_free(y), arrays[0], base + 1);
}

static void an_export(void) {
    if (oclw_program_export(program, export_path))
        run_and_free(oclw_program_from_binary(rt, export_bytes, export_size, NULL));
    else
        run_and_free(oclw_program_from_file(rt, export_path, NULL));
}

static void a_background_build(void) {
    const oclw_source source = {"tuned.cl", tuned_kernels};
    const oclw_define defines[] = {oclw_define_int("SLIP", 0), oclw_define_float("F", 0.5f),
                                   oclw_define_double("D", 0.5), oclw_define_text("T", "text")};
    oclw_program_desc desc = {.sources = &source,
                              .source_count = 1,
                              .defines = defines,
                              .define_count = COUNT(defines),
                              .background = true};
    run_and_free(oclw_program_create(rt, &desc));
}

static void a_profiled_program(void) {
    oclw_profile_row row;
    the_short_program();
    oclw_wait(rt);
    expect_that(oclw_profile_query(rt, &row, 1) > 0);
}

/* -- Where each is played ---------------------------------------------------------------------- */

static void sweep_every_kind_of_device(void (*scenario)(void), stage on) {
    sweep(scenario, on);
    stage checked = on;
    checked.desc.check = true;
    sweep(scenario, checked);
    on.disguise = pretend_discrete;
    on.desc.profile = true;
    sweep(scenario, on);
    on.disguise = pretend_nvidia;
    on.desc.profile = false;
    on.size = MIB;
    sweep(scenario, on);
}

static const oclw_device_info *ask_the_device(void) {
    (void)need_layer();
    rt = open_runtime(NULL);
    return first_info();
}

#define SWEEPS(scenario, how, ...)                     \
    static void faults_in_##scenario(void **state) {   \
        (void)state;                                   \
        how(scenario, (stage){.source = __VA_ARGS__}); \
    }

SWEEPS(the_short_program, sweep_every_kind_of_device, kernels, .reopens = true)
SWEEPS(a_profiled_program, sweep, kernels, .desc.profile = true, .disguise = pretend_discrete,
       .size = LARGE)
SWEEPS(a_loop_with_the_host, sweep_every_kind_of_device, kernels)
SWEEPS(a_const_wrap_made_writable, sweep_every_kind_of_device, kernels)
SWEEPS(a_look_at_the_devices, sweep, NULL, .reopens = true)
SWEEPS(an_upload_beside_other_work, sweep, kernels, .disguise = pretend_discrete, .size = LARGE)
SWEEPS(transfers, sweep_every_kind_of_device, NULL)
SWEEPS(staging_in_host_memory, sweep_every_kind_of_device, NULL)
SWEEPS(slices, sweep_every_kind_of_device, kernels)
SWEEPS(overlapping_slices, sweep, kernels, .disguise = pretend_nvidia)
SWEEPS(events_out_of_order, sweep_every_kind_of_device, kernels)
SWEEPS(queues_behind_a_user_event, sweep_every_kind_of_device, kernels)
SWEEPS(a_loan_to_a_raw_launch, sweep_every_kind_of_device, kernels)
SWEEPS(adoption, sweep, kernels)
SWEEPS(named_arguments, sweep, named_kernels, .reopens = true)
SWEEPS(a_cut_launch, sweep, kernels, .disguise = pretend_one_unit_unedited)
SWEEPS(tuning, sweep, tuned_kernels)
SWEEPS(a_background_build, sweep, NULL)

static void faults_in_shared_virtual_memory(void **state) {
    (void)state;
    need_capability(ask_the_device()->has_svm, "shared virtual memory");
    sweep(shared_virtual_memory, (stage){.source = kernels, .reopens = true});
    sweep(shared_virtual_memory, (stage){.source = kernels, .desc.check = true});
    /* There a map does not block by itself, so the wait for it can fail apart. */
    sweep(shared_virtual_memory, (stage){.source = kernels, .disguise = pretend_rusticl});
}

static void faults_in_images(void **state) {
    (void)state;
    need_capability(ask_the_device()->has_images, "images");
    sweep_every_kind_of_device(images, (stage){.source = image_kernels});
    sweep(an_image_lent_and_adopted, (stage){.source = NULL});
}

static void faults_between_two_devices(void **state) {
    (void)state;
    sweep_every_kind_of_device(back_and_forth, (stage){.source = kernels, .two_devices = true});
    sweep(back_and_forth,
          (stage){.source = kernels, .desc.shared_context = true, .two_devices = true});
}

static void faults_in_parts(void **state) {
    (void)state;
    sweep(parts, (stage){.source = part_kernels, .disguise = pretend_one_unit, .reopens = true});
    sweep(parts, (stage){.source = part_kernels, .disguise = pretend_one_unit});
    sweep(parts, (stage){.source = part_kernels, .disguise = pretend_nvidia, .size = MIB});
}

static void faults_in_an_export(void **state) {
    (void)state;
    (void)ask_the_device();
    export_path = temp_path("program.bin");
    assert_ok(oclw_program_export(oclw_program_from_source(rt, tuned_kernels, NULL), export_path));
    export_bytes = read_file(export_path, &export_size);
    sweep(an_export, (stage){.source = tuned_kernels});
}

static void every_scenario_keeps_the_message_of_a_failed_open(void **state) {
    (void)state;
    void (*const scenarios[])(void) = {a_profiled_program,
                                       a_loop_with_the_host,
                                       a_const_wrap_made_writable,
                                       transfers,
                                       staging_in_host_memory,
                                       slices,
                                       shared_virtual_memory,
                                       images,
                                       a_look_at_the_devices,
                                       events_out_of_order,
                                       queues_behind_a_user_event,
                                       back_and_forth,
                                       a_loan_to_a_raw_launch,
                                       adoption,
                                       an_image_lent_and_adopted,
                                       named_arguments,
                                       tuning,
                                       parts,
                                       an_export,
                                       a_background_build};
    oclw_desc desc = fixture_desc(NULL);
    fail_allocation(1, false);
    rt = oclw_open(&desc);
    program = oclw_program_from_source(rt, kernels, NULL);
    for (size_t i = 0; i < COUNT(scenarios); i++) {
        memset(&run, 0, sizeof run);
        scenarios[i]();
        assert_int_equal(run.wrong_line, 0);
        assert_fails_and_keep(oclw_close(rt), OCLW_ERROR_HOST_MEMORY, "cannot allocate a runtime");
    }
    assert_int_equal(fixture.errors, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(faults_in_the_short_program),
        TEST(faults_in_a_profiled_program),
        TEST(faults_in_a_loop_with_the_host),
        TEST(faults_in_a_const_wrap_made_writable),
        TEST(faults_in_transfers),
        TEST(faults_in_an_upload_beside_other_work),
        TEST(faults_in_staging_in_host_memory),
        TEST(faults_in_slices),
        TEST(faults_in_overlapping_slices),
        TEST(faults_in_shared_virtual_memory),
        TEST(faults_in_images),
        TEST(faults_in_a_look_at_the_devices),
        TEST(faults_in_events_out_of_order),
        TEST(faults_in_queues_behind_a_user_event),
        TEST(faults_between_two_devices),
        TEST(faults_in_a_loan_to_a_raw_launch),
        TEST(faults_in_adoption),
        TEST(faults_in_named_arguments),
        TEST(faults_in_a_cut_launch),
        TEST(faults_in_tuning),
        TEST(faults_in_parts),
        TEST(faults_in_an_export),
        TEST(faults_in_a_background_build),
        TEST(every_scenario_keeps_the_message_of_a_failed_open),
    };
    return RUN_TESTS(tests);
}
