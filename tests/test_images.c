/* Images and samplers: shapes, pitches, kernels, devices, bytes moved, formats and bad input. */
#include "support.h"

/* A pixel is four bytes, handled here as one number. */
enum { W = 8, H = 6, D = 3, PADDING = 0xEE };
static const cl_image_format bytes4 = {CL_RGBA, CL_UNSIGNED_INT8};
static const size_t plane_bytes = sizeof(cl_uint) * W * H;

static const char source[] =
    "#define X get_global_id(0)\n"
    "#define Y get_global_id(1)\n"
    "#define Z get_global_id(2)\n"
    "kernel void brighten(write_only image2d_t to, read_only image2d_t from) {\n"
    "    write_imageui(to, (int2)(X, Y), read_imageui(from, (int2)(X, Y)) + (uint4)(0, 0, 0, 1));\n"
    "}\n"
    "kernel void flatten(global uchar4 *to, read_only image3d_t from) {\n"
    "    to[(Z * 6 + Y) * 8 + X] = convert_uchar4(read_imageui(from, (int4)(X, Y, Z, 0)));\n"
    "}\n"
    "kernel void sample(global float *to, read_only image2d_t from, sampler_t how, float x) {\n"
    "    *to = read_imagef(from, how, (float2)(x, 0.5f)).x;\n"
    "}\n";

static oclw_runtime *rt;
static oclw_device *device;
static oclw_program *program;

static void open_with_images(const oclw_desc *desc) {
    rt = open_runtime(desc);
    device = oclw_device_at(rt, 0);
    program = NULL;
    need_capability(oclw_device_query(device)->has_images, "images");
}

static oclw_kernel *kernel(const char *name) {
    if (!program) program = oclw_program_from_source(rt, source, NULL);
    return oclw_program_kernel(program, name);
}

static oclw_status brighten(oclw_image *to, oclw_image *from, oclw_queue *queue) {
    oclw_launch_desc desc = {.global = oclw_2d(W, H), .local = oclw_2d(1, 1), .queue = queue};
    return oclw_launch(kernel("brighten"), &desc, OCLW_ARGS(to, from));
}

static oclw_queue *last_queue(void) {
    return oclw_device_queue(oclw_device_at(rt, oclw_device_count(rt) - 1));
}

/* -- Pictures: pixels on the host, with what they should be ------------------------------------ */

typedef struct {
    oclw_image_desc desc;
    size_t depth, size;
    unsigned char *bytes;
} picture;

static unsigned char *pixel(const picture *p, size_t x, size_t y, size_t z) {
    return p->bytes + z * p->desc.slice_pitch + y * p->desc.row_pitch + 4 * x;
}

/* Each pixel holds its x, y and z, and then `alpha`. Rows and slices have `gap` more bytes. */
static picture picture_of(unsigned dims, size_t gap, unsigned char alpha) {
    picture p = {.desc = {.size = dims == 3 ? oclw_3d(W, H, D) : oclw_2d(W, H), .format = bytes4}};
    p.depth = p.desc.size.size[2];
    p.desc.row_pitch = sizeof(cl_uint) * W + gap;
    p.desc.slice_pitch = p.desc.row_pitch * (H + (gap != 0));
    p.size = p.desc.slice_pitch * p.depth;
    p.bytes = memset(test_alloc(p.size), PADDING, p.size);
    for (size_t i = 0; i < p.depth * W * H; i++) {
        unsigned char value[4] = {i % W, i / W % H, i / W / H, alpha};
        memcpy(pixel(&p, value[0], value[1], value[2]), value, 4);
    }
    return p;
}

static oclw_image *wrap(const picture *p) { return oclw_image_wrap(rt, p->bytes, &p->desc); }

static oclw_image *blank(unsigned dims) {
    picture p = picture_of(dims, 0, 0);
    return oclw_image_alloc(rt, &p.desc);
}

static void assert_same(const void *bytes, picture expected) {
    assert_handle(bytes);
    assert_memory_equal(bytes, expected.bytes, expected.size);
}

static void assert_reads_as(oclw_image *image, picture expected) {
    oclw_rect rect = {.to = {{0}, expected.desc.row_pitch, expected.desc.slice_pitch}};
    void *bytes = memset(test_alloc(expected.size), PADDING, expected.size);
    assert_ok(oclw_image_read(image, &rect, bytes));
    assert_same(bytes, expected);
}

/* Does to pictures what a transfer of this rectangle does to images. */
static void model_copy(picture *to, const picture *from, const oclw_rect *rect) {
    const size_t *a = rect->from.origin, *b = rect->to.origin, *size = rect->size.size;
    for (size_t z = 0; z < size[2]; z++)
        for (size_t y = 0; y < size[1]; y++)
            memcpy(pixel(to, b[0], b[1] + y, b[2] + z), pixel(from, a[0], a[1] + y, a[2] + z),
                   4 * size[0]);
}

static oclw_rect inner_rect(unsigned dims) {
    if (dims == 2) return (oclw_rect){oclw_2d(3, 2), {.origin = {1, 2}}, {.origin = {4, 3}}};
    return (oclw_rect){oclw_3d(3, 2, 2), {.origin = {1, 2, 1}}, {.origin = {4, 3, 0}}};
}

/* -- Transfers --------------------------------------------------------------------------------- */

static void defaults_are_filled_in(void **state) {
    (void)state;
    open_with_images(NULL);
    char label[] = "sky";
    oclw_image *image =
        oclw_image_alloc(rt, &(oclw_image_desc){.size = oclw_3d(W, H, D), .label = label});
    label[0] = 'x';
    const oclw_image_desc *desc = oclw_image_query(image);
    assert_int_equal(desc->format.image_channel_order, CL_RGBA);
    assert_int_equal(desc->format.image_channel_data_type, CL_UNORM_INT8);
    assert_int_equal(desc->row_pitch, 4 * W);
    assert_int_equal(desc->slice_pitch, plane_bytes);
    assert_string_equal(desc->label, "sky");
    assert_ok(oclw_image_free(image));
}

static void whole_images_make_a_round_trip(void **state) {
    (void)state;
    open_with_images(NULL);
    for (unsigned dims = 2; dims <= 3; dims++) {
        oclw_image *image = blank(dims), *other = blank(dims);
        picture p = picture_of(dims, 0, 1), seen = picture_of(dims, 0, 0);
        assert_ok(oclw_image_write(image, NULL, p.bytes));
        assert_ok(oclw_image_copy(other, image, NULL, NULL));
        assert_ok(oclw_image_read_async(other, NULL, seen.bytes, NULL));
        assert_ok(oclw_wait(rt));
        assert_same(seen.bytes, p);
        assert_reads_as(other, picture_of(dims, 12, 1));
        assert_same(oclw_image_host(other, OCLW_READ), p);
    }
}

static void rectangles_move_only_their_pixels(void **state) {
    (void)state;
    open_with_images(NULL);
    for (unsigned i = 0; i < 4; i++) {
        unsigned dims = 2 + i % 2;
        picture model = picture_of(dims, 4, 1), array = picture_of(dims, 4, 1);
        picture patch = picture_of(dims, 12, 2), seen = picture_of(dims, 12, 3),
                expected = picture_of(dims, 12, 3);
        oclw_image *image = wrap(&array);
        oclw_rect in = inner_rect(dims), out = {in.size, in.to, in.from};
        in.from.row_pitch = out.to.row_pitch = patch.desc.row_pitch;
        in.from.slice_pitch = out.to.slice_pitch = patch.desc.slice_pitch;
        if (i < 2) { /* where the pixels are: on the host */
            assert_ok(oclw_image_write(image, &in, patch.bytes));
        } else {
            assert_ok(oclw_image_write_async(image, &in, patch.bytes, NULL));
        }
        assert_ok(oclw_image_read(image, &out, seen.bytes));
        model_copy(&model, &patch, &in);
        model_copy(&expected, &model, &out);
        assert_same(seen.bytes, expected);
        assert_ok(oclw_image_free(image));
        assert_same(array.bytes, model);
    }
}

static void rectangles_are_copied_between_2d_and_3d_and_within_an_image(void **state) {
    (void)state;
    open_with_images(NULL);
    picture flat = picture_of(2, 0, 1), deep = picture_of(3, 0, 2);
    picture flat_model = picture_of(2, 0, 1), deep_model = picture_of(3, 0, 2);
    oclw_image *a = wrap(&flat), *b = wrap(&deep);
    oclw_rect into = {oclw_2d(3, 2), {.origin = {1, 1}}, {.origin = {2, 3, 2}}};
    oclw_rect back = {oclw_2d(W, 2), {.origin = {0, 3, 2}}, {.origin = {0, 4}}};
    oclw_rect beside = {oclw_2d(W / 2, H), {.origin = {0}}, {.origin = {W / 2}}};
    assert_ok(oclw_image_copy(b, a, &into, NULL));
    assert_ok(oclw_image_copy(a, b, &back, NULL));
    assert_ok(oclw_image_copy(a, a, &beside, NULL));
    model_copy(&deep_model, &flat_model, &into);
    model_copy(&flat_model, &deep_model, &back);
    model_copy(&flat_model, &flat_model, &beside);
    assert_ok(oclw_finish(rt));
    assert_same(flat.bytes, flat_model);
    assert_same(deep.bytes, deep_model);
}

static void a_fill_covers_its_rectangle(void **state) {
    (void)state;
    open_with_images(NULL);
    static const cl_uint color[4] = {9, 9, 9, 9};
    for (unsigned dims = 2; dims <= 3; dims++) {
        picture array = picture_of(dims, 8, 1), model = picture_of(dims, 8, 1),
                nines = picture_of(dims, 0, 0);
        memset(nines.bytes, 9, nines.size);
        oclw_rect rect = inner_rect(dims);
        oclw_image *image = wrap(&array), *whole = blank(dims);
        assert_ok(oclw_image_fill(image, &rect, color, NULL));
        assert_ok(oclw_image_fill(whole, NULL, color, NULL));
        model_copy(&model, &nines, &rect);
        assert_same(oclw_image_host(image, OCLW_READ), model);
        assert_reads_as(whole, nines);
    }
}

static void a_normalized_fill_takes_floats(void **state) {
    (void)state;
    open_with_images(NULL);
    oclw_image *image = oclw_image_alloc(rt, &(oclw_image_desc){.size = oclw_2d(1, 1)});
    assert_ok(oclw_image_fill(image, NULL, (cl_float[]){1, 0, 1, 0}, NULL));
    assert_memory_equal(oclw_image_host(image, OCLW_READ), "\xFF\0\xFF\0", 4);
}

static void an_empty_rectangle_does_nothing(void **state) {
    (void)state;
    open_with_images(NULL);
    picture p = picture_of(2, 0, 1);
    oclw_image *image = wrap(&p);
    oclw_rect rect = {.size = oclw_2d(3, 0)};
    assert_ok(oclw_image_write(image, &rect, NULL));
    assert_ok(oclw_image_read_async(image, &rect, NULL, NULL));
    assert_ok(oclw_image_copy(image, image, &rect, NULL));
    assert_reads_as(image, picture_of(2, 0, 1));
}

/* -- Kernels, pitches and devices -------------------------------------------------------------- */

static void kernels_never_write_the_padding(void **state) {
    (void)state;
    open_with_images(NULL);
    static const size_t gaps[] = {0, 4, 32, 3};
    for (size_t i = 0; i < COUNT(gaps); i++) {
        picture from = picture_of(2, gaps[(i + 1) % COUNT(gaps)], 1),
                to = picture_of(2, gaps[i], 0);
        assert_ok(brighten(wrap(&to), oclw_image_wrap_const(rt, from.bytes, &from.desc), NULL));
        /* The padding is the host's all along. */
        picture expected = picture_of(2, gaps[i], 2);
        if (gaps[i]) *pixel(&to, W, 1, 0) = *pixel(&expected, W, 1, 0) = 5;
        assert_ok(oclw_finish(rt));
        assert_same(to.bytes, expected);
    }
}

/* Mesa 25's rusticl would read it back as if it had no padding. */
static void an_image_as_tall_as_its_pitch_keeps_its_padding(void **state) {
    (void)state;
    enum { SIDE = 16, WIDTH = 12 };
    if (fixture.strict) pretend_platform("rusticl");
    open_with_images(NULL);
    cl_uint(*rows)[SIDE] = test_alloc(2 * SIDE * sizeof *rows);
    oclw_image_desc desc = {oclw_3d(WIDTH, SIDE, 2), bytes4, .row_pitch = sizeof *rows};
    oclw_image *image = oclw_image_wrap(rt, rows, &desc);
    assert_ok(oclw_image_fill(image, NULL, (cl_uint[]){1, 1, 1, 1}, NULL));
    oclw_rect last_row = {oclw_3d(WIDTH, 1, 2), .to.origin = {0, SIDE - 1, 0}};
    assert_ok(oclw_image_fill(image, &last_row, (cl_uint[]){2, 2, 2, 2}, NULL));
    assert_handle(oclw_image_host(image, OCLW_READ));
    for (size_t y = 0; y < 2 * SIDE; y++) {
        cl_uint color = y % SIDE == SIDE - 1 ? 0x02020202 : 0x01010101;
        for (size_t x = 0; x < SIDE; x++) assert_int_equal(rows[y][x], x < WIDTH ? color : 0);
    }
}

static void a_wrap_ends_with_its_last_pixel(void **state) {
    (void)state;
    open_with_images(NULL);
    picture p = picture_of(3, 8, 1);
    assert_handle(wrap(&p));
    assert_handle(oclw_buffer_wrap(rt, pixel(&p, W, H - 1, D - 1), 8));
    assert_null_fails(oclw_buffer_wrap(rt, pixel(&p, W - 1, H - 1, D - 1), 4), OCLW_ERROR_OVERLAP,
                      "an image");
}

static void kernels_read_3d_images(void **state) {
    (void)state;
    open_with_images(NULL);
    for (size_t gap = 0; gap <= 8; gap += 8) {
        picture p = picture_of(3, gap, 7);
        oclw_buffer *flat = oclw_buffer_alloc(rt, plane_bytes * D);
        oclw_launch_desc desc = {.global = p.desc.size, .local = oclw_3d(1, 1, 1)};
        assert_ok(oclw_launch(kernel("flatten"), &desc, OCLW_ARGS(oclw_out(flat), wrap(&p))));
        assert_same(oclw_buffer_host(flat, OCLW_READ), picture_of(3, 0, 7));
    }
}

static void a_write_only_image_keeps_the_pixels_that_are_not_written(void **state) {
    (void)state;
    open_with_images(NULL);
    picture from = picture_of(2, 0, 1), to = picture_of(2, 4, 5);
    picture model = picture_of(2, 4, 5), bright = picture_of(2, 0, 2);
    oclw_rect rect = {.size = oclw_2d(W, 2)};
    oclw_launch_desc desc = {.global = rect.size, .local = oclw_2d(1, 1)};
    assert_ok(oclw_launch(kernel("brighten"), &desc, OCLW_ARGS(wrap(&to), wrap(&from))));
    assert_ok(oclw_finish(rt));
    model_copy(&model, &bright, &rect);
    assert_same(to.bytes, model);
}

static void images_follow_the_work_across_devices(void **state) {
    (void)state;
    for (unsigned i = 0; i < 4; i++) {
        open_with_images(&(oclw_desc){.shared_context = i & 1});
        need_capability(oclw_device_query(need_two_devices())->has_images, "images");
        size_t gap = i & 2 ? 8 : 0;
        picture p = picture_of(2, gap, 0);
        oclw_image *a = wrap(&p), *b = blank(2);
        for (int round = 0; round < 3; round++) {
            assert_ok(brighten(b, a, round == 1 ? last_queue() : NULL));
            assert_ok(brighten(a, b, round == 1 ? NULL : last_queue()));
        }
        assert_reads_as(b, picture_of(2, 0, 5));
        assert_same(oclw_image_host(a, OCLW_READ), picture_of(2, gap, 6));
    }
}

static void the_host_changes_pixels_between_launches(void **state) {
    (void)state;
    open_with_images(NULL);
    picture p = picture_of(2, 0, 0);
    oclw_image *a = wrap(&p), *b = blank(2);
    for (unsigned char alpha = 1; alpha < 4; alpha++) {
        assert_ptr_equal(oclw_image_host(a, alpha % 2 ? OCLW_READ_WRITE : OCLW_OVERWRITE), p.bytes);
        memcpy(p.bytes, picture_of(2, 0, alpha).bytes, p.size);
        assert_ok(brighten(b, a, NULL));
        assert_reads_as(b, picture_of(2, 0, alpha + 1));
    }
}

static void wrapping_again_is_counted_and_needs_the_same_shape(void **state) {
    (void)state;
    open_with_images(NULL);
    picture p = picture_of(2, 0, 1), other = picture_of(2, 0, 4);
    oclw_image *image = oclw_image_wrap_const(rt, p.bytes, &p.desc);
    assert_fails(brighten(image, wrap(&other), NULL), OCLW_ERROR_INVALID, "wrapped as const");
    assert_fails(oclw_image_write(image, NULL, other.bytes), OCLW_ERROR_INVALID,
                 "wrapped as const");
    oclw_image_desc turned = {.size = oclw_2d(H, W), .format = bytes4};
    assert_null_fails(oclw_image_wrap(rt, p.bytes, &turned), OCLW_ERROR_OVERLAP,
                      "overlap an image");
    assert_null_fails(oclw_buffer_wrap(rt, p.bytes, p.size), OCLW_ERROR_OVERLAP,
                      "overlap an image");
    assert_ptr_equal(wrap(&p), image);
    assert_ok(oclw_image_free(image));
    assert_ok(brighten(image, wrap(&other), NULL));
    assert_ok(oclw_image_free(image));
    assert_same(p.bytes, picture_of(2, 0, 5));
}

/* -- Bytes moved ------------------------------------------------------------------------------- */

#define assert_moved(up, down)                                               \
    do {                                                                     \
        assert_int_equal(fixture.strict->count(STRICT_BYTES_TO_DEVICE), up); \
        assert_int_equal(fixture.strict->count(STRICT_BYTES_TO_HOST), down); \
    } while (0)

static void pixels_move_once_and_padding_never(void **state) {
    (void)state;
    need_layer();
    for (size_t gap = 0; gap <= 16; gap += 16) {
        open_with_images(NULL);
        fixture.strict->reset();
        picture from = picture_of(2, gap, 1), to = picture_of(2, gap, 0);
        oclw_image *a = oclw_image_wrap_const(rt, from.bytes, &from.desc), *b = wrap(&to);
        assert_ok(oclw_image_discard(b));
        for (int i = 0; i < 3; i++) assert_ok(brighten(b, a, NULL));
        assert_ok(oclw_wait(rt));
        assert_moved(plane_bytes, 0);
        assert_same(oclw_image_host(b, OCLW_READ), picture_of(2, gap, 2));
        assert_ok(oclw_finish(rt));
        assert_moved(plane_bytes, plane_bytes);
    }
}

static void a_const_image_is_uploaded_once_for_each_device(void **state) {
    (void)state;
    need_layer();
    open_with_images(NULL);
    need_two_devices();
    picture p = picture_of(2, 0, 1);
    oclw_image *from = oclw_image_wrap_const(rt, p.bytes, &p.desc), *to[] = {blank(2), blank(2)};
    for (int i = 0; i < 4; i++) {
        assert_ok(brighten(to[i % 2], from, i % 2 ? last_queue() : NULL));
        assert_ok(oclw_finish(rt));
    }
    assert_moved(2 * plane_bytes, 0);
}

static void a_rectangle_moves_only_its_bytes(void **state) {
    (void)state;
    need_layer();
    open_with_images(NULL);
    oclw_image *image = blank(3);
    oclw_rect rect = {.size = oclw_3d(3, 2, 2)};
    cl_uint patch[12] = {0};
    assert_ok(oclw_image_fill(image, NULL, patch, NULL));
    assert_ok(oclw_image_write(image, &rect, patch));
    assert_ok(oclw_image_read(image, &rect, patch));
    assert_moved(sizeof patch, sizeof patch);
}

static void freed_images_are_pooled_by_shape(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_with_images(NULL);
    for (unsigned i = 0; i < 6; i++) {
        oclw_image *image = blank(2 + i % 2);
        assert_ok(oclw_image_fill(image, NULL, (cl_uint[4]){0}, NULL));
        assert_ok(oclw_image_free(image));
    }
    assert_int_equal(strict->calls("clCreateImage"), 2);
}

/* -- Samplers ---------------------------------------------------------------------------------- */

/* Samples a row whose four pixels are 10, 20, 30 and 40. */
static float sampled(oclw_sampler_desc how, float x, oclw_queue *queue) {
    static const float row[4][4] = {{10}, {20}, {30}, {40}};
    oclw_image_desc desc = {.size = oclw_2d(4, 1), .format = {CL_RGBA, CL_FLOAT}};
    oclw_image *image = oclw_image_wrap_const(rt, row, &desc);
    oclw_buffer *out = oclw_buffer_alloc(rt, sizeof(float));
    float value = -1;
    assert_ok(oclw_launch(kernel("sample"),
                          &(oclw_launch_desc){.global = oclw_1d(1), .queue = queue},
                          OCLW_ARGS(oclw_out(out), image, oclw_sampler_get(rt, &how), x)));
    assert_ok(oclw_buffer_read(out, 0, sizeof value, &value));
    return value;
}

static void samplers_do_what_their_settings_say(void **state) {
    (void)state;
    open_with_images(NULL);
    static const struct {
        oclw_sampler_desc how;
        float x, expected;
    } cases[] = {
        {{false, false, 0}, 1.5F, 20},
        {{false, false, 0}, 9.5F, 40},
        {{false, false, CL_ADDRESS_CLAMP}, 9.5F, 0},
        {{false, true, 0}, 2, 25},
        {{true, false, 0}, 0.625F, 30},
        {{true, false, CL_ADDRESS_REPEAT}, 1.125F, 10},
        {{true, false, CL_ADDRESS_MIRRORED_REPEAT}, 1.125F, 40},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_float_equal(sampled(cases[i].how, cases[i].x, NULL), cases[i].expected, 0.1);
    assert_float_equal(sampled(cases[0].how, 1.5F, last_queue()), 20, 0.1);
}

static void a_runtime_has_one_sampler_for_each_setting(void **state) {
    (void)state;
    open_with_images(NULL);
    oclw_sampler *plain = oclw_sampler_get(rt, NULL);
    assert_ptr_equal(
        oclw_sampler_get(rt, &(oclw_sampler_desc){.addressing = CL_ADDRESS_CLAMP_TO_EDGE}), plain);
    assert_ptr_not_equal(oclw_sampler_get(rt, &(oclw_sampler_desc){.linear = true}), plain);
    assert_null_fails(oclw_sampler_get(rt, &(oclw_sampler_desc){.addressing = CL_ADDRESS_REPEAT}),
                      OCLW_ERROR_INVALID, "normalized coordinates");
    assert_null_fails(oclw_sampler_get(rt, &(oclw_sampler_desc){.addressing = 7}),
                      OCLW_ERROR_INVALID, "addressing 0x7");
}

/* -- Formats ----------------------------------------------------------------------------------- */

static void the_format_query_respects_its_capacity(void **state) {
    (void)state;
    open_with_images(NULL);
    cl_image_format formats[3] = {{0}};
    size_t count = oclw_device_image_formats(device, 2, NULL, 0);
    assert_true(count > 2);
    assert_int_equal(oclw_device_image_formats(device, 2, formats, 2), count);
    assert_true(formats[1].image_channel_order && !formats[2].image_channel_order);
    assert_int_equal(oclw_device_image_formats(device, 4, formats, 2), 0);
    assert_fails(oclw_error_status(), OCLW_ERROR_INVALID, "4D images");
}

static void every_listed_format_has_the_pixel_size_that_the_driver_gives(void **state) {
    (void)state;
    open_with_images(NULL);
    cl_image_format formats[512];
    for (unsigned dims = 2; dims <= 3; dims++) {
        size_t count = oclw_device_image_formats(device, dims, formats, COUNT(formats));
        for (size_t i = 0; i < count; i++) {
            oclw_image_desc desc = {.size = {dims, {4, 2, dims - 1}}, .format = formats[i]};
            oclw_image *image = oclw_image_alloc(rt, &desc);
            cl_mem mem = oclw_image_acquire(image, NULL, OCLW_OVERWRITE);
            size_t size = 0;
            assert_handle(mem);
            clGetImageInfo(mem, CL_IMAGE_ELEMENT_SIZE, sizeof size, &size, NULL);
            assert_ok(oclw_image_release(image, NULL));
            if (oclw_image_query(image)->row_pitch != 4 * size)
                fail_msg("0x%X with 0x%X has %zu bytes", formats[i].image_channel_order,
                         formats[i].image_channel_data_type, size);
            assert_ok(oclw_image_free(image));
        }
    }
}

static void an_unsupported_format_lists_the_supported_ones(void **state) {
    (void)state;
    open_with_images(NULL);
    oclw_image_desc desc = {.size = oclw_2d(W, H), .format = {CL_BGRA, CL_UNORM_SHORT_565}};
    assert_null_fails(oclw_image_alloc(rt, &desc), OCLW_ERROR_UNSUPPORTED,
                      "CL_BGRA, CL_UNORM_SHORT_565", oclw_device_query(device)->name,
                      "CL_RGBA with ", "CL_UNORM_INT8");
    assert_int_equal(fixture.errors, 1);
    desc.format.image_channel_order = 0x1234;
    assert_null_fails(oclw_image_alloc(rt, &desc), OCLW_ERROR_UNSUPPORTED, "0x1234");
}

static void an_image_needs_only_one_device_that_has_images(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    cl_bool no = CL_FALSE;
    strict->answer(STRICT_DEVICE_INFO, 0, CL_DEVICE_IMAGE_SUPPORT, &no, sizeof no);
    rt = open_runtime(NULL);
    oclw_device *without = oclw_device_at(rt, 0);
    for (size_t i = 1; i < oclw_device_count(rt) && oclw_device_query(without)->has_images; i++)
        without = oclw_device_at(rt, i);
    assert_int_equal(oclw_device_image_formats(without, 2, NULL, 0), 0);
    oclw_image *image = blank(2);
    if (oclw_device_count(rt) > 1) assert_int_equal(oclw_error_status(), OCLW_OK);
    oclw_command_desc on = {.queue = oclw_device_queue(without)};
    assert_fails(oclw_image_fill(image, NULL, (cl_uint[4]){0}, &on), OCLW_ERROR_UNSUPPORTED,
                 "supports no such images");
}

/* -- Bad input and OCLW_CHECK ------------------------------------------------------------------ */

static void bad_shapes_are_refused(void **state) {
    (void)state;
    open_with_images(NULL);
    static const struct {
        oclw_image_desc desc;
        oclw_status status;
        const char *reason;
    } cases[] = {
        {{.size = {0}}, OCLW_ERROR_RANGE, "oclw_2d or oclw_3d"},
        {{.size = {3, {W, H, 0}}}, OCLW_ERROR_RANGE, "no zero"},
        {{.size = {2, {W, H, D}}}, OCLW_ERROR_RANGE, "do not fit its 2 dims"},
        {{.size = {2, {W, SIZE_MAX}}}, OCLW_ERROR_LIMIT, "along y"},
        {{.size = {2, {W, H}}, .row_pitch = 4 * W - 1}, OCLW_ERROR_RANGE, "a row of 32 bytes"},
        {{.size = {2, {W, H}}, .row_pitch = SIZE_MAX / 2}, OCLW_ERROR_RANGE, "overflow"},
        {{.size = {3, {W, H, D}}, .slice_pitch = 4 * W * H - 4}, OCLW_ERROR_RANGE, "6 rows"},
        {{.size = {3, {W, H, D}}, .slice_pitch = SIZE_MAX / 2}, OCLW_ERROR_RANGE, "overflow"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_null_fails(oclw_image_alloc(rt, &cases[i].desc), cases[i].status, cases[i].reason);
    assert_null_fails(oclw_image_alloc(rt, NULL), OCLW_ERROR_RANGE, "oclw_2d or oclw_3d");
    assert_null_fails(oclw_image_wrap(rt, NULL, oclw_image_query(blank(2))), OCLW_ERROR_INVALID,
                      "is NULL");
}

static void bad_transfers_change_nothing(void **state) {
    (void)state;
    open_with_images(NULL);
    picture p = picture_of(2, 0, 1), host = picture_of(3, 0, 2);
    p.desc.label = "sky";
    oclw_image *image = wrap(&p),
               *normalized = oclw_image_alloc(rt, &(oclw_image_desc){.size = oclw_2d(W, H)});
    oclw_rect wide = {.size = oclw_2d(W, 1), .to = {.origin = {1}}};
    oclw_rect far = {.size = oclw_2d(2, 2), .to = {.origin = {0, SIZE_MAX}}};
    oclw_rect cramped = {.size = oclw_2d(W, 2), .from = {.row_pitch = 4}};
    oclw_rect onto_itself = {.size = oclw_2d(4, 4), .to = {.origin = {3, 1}}};
    assert_fails_and_keep(oclw_image_write(image, &wide, host.bytes), OCLW_ERROR_RANGE, "x = 1",
                          "sky");
    assert_fails_and_keep(oclw_image_fill(image, &far, host.bytes, NULL), OCLW_ERROR_RANGE,
                          "from y");
    assert_fails_and_keep(oclw_image_write(image, &cramped, host.bytes), OCLW_ERROR_RANGE,
                          "pitches of 4");
    assert_fails_and_keep(oclw_image_read(image, NULL, NULL), OCLW_ERROR_INVALID, "NULL");
    assert_fails_and_keep(oclw_image_fill(image, NULL, NULL, NULL), OCLW_ERROR_INVALID,
                          "nothing to fill");
    assert_fails_and_keep(oclw_image_copy(image, blank(3), NULL, NULL), OCLW_ERROR_RANGE, "from z");
    assert_fails_and_keep(oclw_image_copy(image, normalized, NULL, NULL), OCLW_ERROR_INVALID,
                          "different formats");
    assert_fails_and_keep(oclw_image_copy(image, image, &onto_itself, NULL), OCLW_ERROR_OVERLAP,
                          "sky");
    assert_reads_as(image, picture_of(2, 0, 1));
    oclw_clear_error(rt);
}

/* rusticl's launches would write to freed memory. */
static void images_may_be_freed_while_in_use(void **state) {
    (void)state;
    open_with_images(&(oclw_desc){.pool_limit = 1});
    picture p = picture_of(2, 0, 1);
    oclw_image *from = wrap(&p);
    for (int i = 0; i < 200; i++) {
        oclw_image *to = blank(2);
        assert_ok(brighten(to, from, NULL));
        assert_ok(oclw_image_free(from));
        from = to;
    }
    assert_reads_as(from, picture_of(2, 0, 201));
}

static void arguments_must_fit_image_parameters(void **state) {
    (void)state;
    open_with_images(NULL);
    oclw_buffer *buffer = oclw_buffer_alloc(rt, plane_bytes);
    oclw_range one = oclw_1d(1);
    assert_fails(brighten(blank(2), blank(3), NULL), OCLW_ERROR_ARGUMENT, "\"from\"", "image2d_t");
    assert_fails(oclw_run(kernel("brighten"), one, buffer, blank(2)), OCLW_ERROR_ARGUMENT,
                 "\"to\"");
    assert_fails(oclw_run(kernel("flatten"), one, blank(3), blank(3)), OCLW_ERROR_ARGUMENT,
                 "\"to\"");
    assert_fails(oclw_run(kernel("sample"), one, buffer, blank(2), 0, 0), OCLW_ERROR_ARGUMENT,
                 "\"how\"");
}

static void a_failed_launch_marks_its_image(void **state) {
    (void)state;
    open_with_images(NULL);
    picture p = picture_of(2, 0, 1);
    oclw_image *image = blank(2);
    assert_fails_and_keep(brighten(image, blank(3), NULL), OCLW_ERROR_ARGUMENT, "\"from\"");
    assert_fails_and_keep(oclw_image_read(image, NULL, p.bytes), OCLW_ERROR_STALE, "an image");
    assert_ok(oclw_image_write(image, NULL, p.bytes));
    assert_reads_as(image, picture_of(2, 0, 1));
    oclw_clear_error(rt);
}

static void the_check_poisons_undefined_pixels(void **state) {
    (void)state;
    open_with_images(&(oclw_desc){.check = true});
    static const cl_channel_type types[] = {CL_UNORM_INT8,   CL_UNORM_INT16, CL_UNSIGNED_INT8,
                                            CL_SIGNED_INT16, CL_HALF_FLOAT,  CL_FLOAT};
    unsigned char ones[16];
    memset(ones, 0xFF, sizeof ones);
    for (size_t i = 0; i < COUNT(types); i++) {
        oclw_image_desc desc = {.size = oclw_2d(1, 1), .format = {CL_RGBA, types[i]}};
        oclw_image *on_host = oclw_image_alloc(rt, &desc), *copied = oclw_image_alloc(rt, &desc);
        size_t size = oclw_image_query(copied)->row_pitch;
        assert_ok(oclw_image_copy(copied, oclw_image_alloc(rt, &desc), NULL, NULL));
        assert_memory_equal(oclw_image_host(on_host, OCLW_READ), ones, size);
        assert_memory_equal(oclw_image_host(copied, OCLW_READ), ones, size);
    }
}

static void the_check_spares_the_padding(void **state) {
    (void)state;
    open_with_images(&(oclw_desc){.check = true});
    picture from = picture_of(2, 8, 1), to = picture_of(2, 8, 0);
    oclw_image *image = wrap(&to);
    assert_handle(oclw_image_host(image, OCLW_OVERWRITE));
    assert_int_equal(*pixel(&to, 0, 1, 0), 0xFF);
    assert_ok(brighten(image, wrap(&from), NULL));
    assert_same(oclw_image_host(image, OCLW_READ), picture_of(2, 8, 2));
}

static void the_check_finds_a_changed_const_image(void **state) {
    (void)state;
    open_with_images(&(oclw_desc){.check = true});
    picture p = picture_of(2, 8, 1);
    oclw_image *from = oclw_image_wrap_const(rt, p.bytes, &p.desc), *to = blank(2);
    assert_ok(brighten(to, from, NULL));
    *pixel(&p, W, 0, 0) = 1;
    assert_ok(brighten(to, from, NULL));
    *pixel(&p, 1, 1, 0) = 9;
    assert_fails(brighten(to, from, NULL), OCLW_ERROR_CHECK, "the host changed an image",
                 "\"from\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(defaults_are_filled_in),
        TEST(whole_images_make_a_round_trip),
        TEST(rectangles_move_only_their_pixels),
        TEST(rectangles_are_copied_between_2d_and_3d_and_within_an_image),
        TEST(a_fill_covers_its_rectangle),
        TEST(a_normalized_fill_takes_floats),
        TEST(an_empty_rectangle_does_nothing),
        TEST(kernels_never_write_the_padding),
        TEST(an_image_as_tall_as_its_pitch_keeps_its_padding),
        TEST(a_wrap_ends_with_its_last_pixel),
        TEST(kernels_read_3d_images),
        TEST(a_write_only_image_keeps_the_pixels_that_are_not_written),
        TEST(images_follow_the_work_across_devices),
        TEST(the_host_changes_pixels_between_launches),
        TEST(wrapping_again_is_counted_and_needs_the_same_shape),
        TEST(pixels_move_once_and_padding_never),
        TEST(a_const_image_is_uploaded_once_for_each_device),
        TEST(a_rectangle_moves_only_its_bytes),
        TEST(freed_images_are_pooled_by_shape),
        TEST(samplers_do_what_their_settings_say),
        TEST(a_runtime_has_one_sampler_for_each_setting),
        TEST(the_format_query_respects_its_capacity),
        TEST(every_listed_format_has_the_pixel_size_that_the_driver_gives),
        TEST(an_unsupported_format_lists_the_supported_ones),
        TEST(an_image_needs_only_one_device_that_has_images),
        TEST(bad_shapes_are_refused),
        TEST(bad_transfers_change_nothing),
        TEST(images_may_be_freed_while_in_use),
        TEST(arguments_must_fit_image_parameters),
        TEST(a_failed_launch_marks_its_image),
        TEST(the_check_poisons_undefined_pixels),
        TEST(the_check_spares_the_padding),
        TEST(the_check_finds_a_changed_const_image),
    };
    return RUN_TESTS(tests);
}
