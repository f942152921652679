/* 1D images, arrays of images, images over buffers, and copies between images and buffers. A pixel
 * is one word here. */
#include "faults.h"

enum { W = 16, H = 4, LAYERS = 4 };
static const cl_image_format word_format = {CL_RGBA, CL_UNSIGNED_INT8};

static const char image_kernels[] =
    "#define I (int)get_global_id(0)\n"
    "#define KERNELS(name, type, at) \\\n"
    "kernel void read_##name(global uint *y, read_only type x) { \\\n"
    "    y[I] = as_uint(convert_uchar4(read_imageui(x, at))); } \\\n"
    "kernel void write_##name(write_only type y, uint first, constant int *spare) { \\\n"
    "    write_imageui(y, at, convert_uint4(as_uchar4(first + I))); }\n"
    "KERNELS(line, image1d_t, I)\n"
    "KERNELS(lines, image1d_array_t, (int2)(I % 64, I / 64))\n"
    "KERNELS(planes, image2d_array_t, (int4)(I % 16, I / 16 % 4, I / 64, 0))\n"
    "KERNELS(rows, image2d_t, (int2)(I % 32, I / 32))\n"
    "KERNELS(over, image1d_buffer_t, I)\n";

static const struct {
    oclw_image_type type;
    oclw_range size;
    const char *read, *write;
} kinds[] = {{OCLW_IMAGE_1D, {1, {WORDS, 1, 1}}, "read_line", "write_line"},
             {OCLW_IMAGE_1D_ARRAY, {2, {(size_t)W * H, LAYERS, 1}}, "read_lines", "write_lines"},
             {OCLW_IMAGE_2D_ARRAY, {3, {W, H, LAYERS}}, "read_planes", "write_planes"}};

#define RUN_IMAGE(name, ...) \
    oclw_run(oclw_program_kernel(program, name), oclw_1d(WORDS), __VA_ARGS__)

/* Older PoCL needs a second memory object beside an image over a buffer. */
static oclw_status write_image(const char *kernel, oclw_image *image, uint32_t first) {
    oclw_buffer *spare = oclw_buffer_alloc(rt, 4);
    oclw_status status = RUN_IMAGE(kernel, image, first, spare);
    oclw_buffer_free(spare);
    return status;
}

static void open_images(const oclw_desc *desc) {
    rt = open_buffers(desc);
    need_capability(first_info()->has_images, "images");
    program = oclw_program_from_source(rt, image_kernels, NULL);
}

static oclw_image_desc desc_of(size_t kind) {
    return (oclw_image_desc){
        .size = kinds[kind].size, .format = word_format, .type = kinds[kind].type};
}

static oclw_image *over(oclw_buffer *buffer) {
    return oclw_image_over_buffer(buffer, CL_RGBA, CL_UNSIGNED_INT8);
}

static void assert_kernel_reads(const char *kernel, oclw_image *image, uint32_t first) {
    oclw_buffer *y = oclw_buffer_alloc(rt, BYTES);
    assert_ok(RUN_IMAGE(kernel, y, image));
    assert_holds(y, first);
    assert_ok(oclw_buffer_free(y));
}

/* -- 1D images and arrays ---------------------------------------------------------------------- */

static void kernels_read_and_write_every_type(void **state) {
    (void)state;
    open_images(NULL);
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        oclw_image_desc desc = desc_of(kind);
        uint32_t *pixels = counting(BYTES, 5);
        oclw_image *image = oclw_image_wrap(rt, pixels, &desc);
        assert_int_equal(oclw_image_query(image)->type, kinds[kind].type);
        assert_kernel_reads(kinds[kind].read, image, 5);
        assert_ok(write_image(kinds[kind].write, image, 900));
        assert_ok(oclw_image_free(image));
        assert_counts(pixels, 900);
    }
}

static void layers_may_have_gaps_on_the_host(void **state) {
    (void)state;
    open_images(NULL);
    for (size_t kind = 1; kind < COUNT(kinds); kind++) {
        oclw_image_desc desc = desc_of(kind);
        *(kind == 1 ? &desc.row_pitch : &desc.slice_pitch) = BYTES / 2;
        uint32_t *pixels = test_alloc(2 * BYTES), layer = WORDS / LAYERS;
        for (size_t i = 0; i < LAYERS; i++)
            count_up(pixels + 2 * i * layer, BYTES / LAYERS, i * layer);
        oclw_image *image = oclw_image_wrap(rt, pixels, &desc);
        assert_kernel_reads(kinds[kind].read, image, 0);
        assert_ok(write_image(kinds[kind].write, image, 1000));
        assert_handle(oclw_image_host(image, OCLW_READ));
        for (size_t i = 0; i < 2 * WORDS; i++)
            assert_int_equal(pixels[i],
                             i / layer % 2 ? 0 : 1000 + i / layer / 2 * layer + i % layer);
    }
}

static void one_layer_is_filled_and_read(void **state) {
    (void)state;
    open_images(NULL);
    for (size_t kind = 1; kind < COUNT(kinds); kind++) {
        oclw_image_desc desc = desc_of(kind);
        oclw_image *image = oclw_image_alloc(rt, &desc);
        oclw_rect layer = {desc.size, .to.origin = {0, kind == 1 ? 2 : 0, kind == 1 ? 0 : 2}};
        layer.size.size[kind] = 1;
        uint32_t words[WORDS];
        assert_ok(oclw_image_write(image, NULL, counting(BYTES, 0)));
        assert_ok(oclw_image_fill(image, &layer, (cl_uint[]){7, 0, 0, 0}, NULL));
        assert_ok(oclw_image_read(image, NULL, words));
        for (size_t i = 0; i < WORDS; i++)
            assert_int_equal(words[i], i / (WORDS / LAYERS) == 2 ? 7 : i);
    }
}

static void a_type_must_suit_its_size_and_its_parameter(void **state) {
    (void)state;
    open_images(NULL);
    oclw_image_desc desc = {.size = oclw_2d(W, H), .type = OCLW_IMAGE_2D_ARRAY};
    assert_null_fails(oclw_image_alloc(rt, &desc), OCLW_ERROR_RANGE, "image2d_array_t", "takes 3");
    desc.type = (oclw_image_type)99;
    assert_null_fails(oclw_image_alloc(rt, &desc), OCLW_ERROR_INVALID, "type 99");
    desc.type = OCLW_IMAGE_1D_BUFFER;
    assert_null_fails(oclw_image_alloc(rt, &desc), OCLW_ERROR_INVALID, "oclw_image_over_buffer");
    desc = (oclw_image_desc){.size = oclw_2d(W, first_info()->max_image_layers + 1),
                             .type = OCLW_IMAGE_1D_ARRAY};
    assert_null_fails(oclw_image_alloc(rt, &desc), OCLW_ERROR_LIMIT, "along y");
    oclw_image *plain = oclw_image_alloc(rt, &(oclw_image_desc){.size = kinds[1].size});
    assert_fails(write_image("write_lines", plain, 0), OCLW_ERROR_ARGUMENT, "image1d_array_t",
                 "its type");
    assert_null_fails(over(oclw_buffer_alloc(rt, 6)), OCLW_ERROR_RANGE, "6 bytes", "whole number");
    assert_null_fails(over(oclw_buffer_slice(oclw_buffer_alloc(rt, 6), 2, 4)), OCLW_ERROR_RANGE,
                      "offset 2");
    assert_null_fails(over(oclw_buffer_alloc(rt, 0)), OCLW_ERROR_RANGE, "0 bytes");
}

/* -- Images over buffers ----------------------------------------------------------------------- */

static void an_image_shares_the_bytes_of_its_buffer_or_slice(void **state) {
    (void)state;
    static const size_t offsets[] = {0, 4, 4096};
    for (size_t way = 0; way < 4 * COUNT(offsets); way++) {
        if (way % 6 == 0) open_images(&(oclw_desc){.check = way > 0});
        size_t offset = offsets[way % 3], first = offset / 4;
        oclw_buffer *whole =
            way % 2 ? on_device(8192, 0) : oclw_buffer_wrap(rt, counting(8192, 0), 8192);
        oclw_buffer *slice = oclw_buffer_slice(whole, offset, BYTES);
        oclw_image *image = over(slice);
        assert_int_equal(oclw_image_query(image)->size.size[0], WORDS);
        assert_kernel_reads("read_over", image, first);
        assert_ok(RUN("inc", slice));
        assert_kernel_reads("read_over", image, first + 1);
        assert_ok(write_image("write_over", image, 50));
        assert_ok(RUN("inc", slice));
        assert_counts(oclw_image_host(image, OCLW_READ_WRITE), 51);
        assert_int_equal(((const uint32_t *)oclw_buffer_host(whole, OCLW_READ))[first + WORDS],
                         first + WORDS);
        assert_ok(oclw_buffer_free(slice));
        assert_ok(oclw_buffer_free(whole));
        assert_kernel_reads("read_over", image, 51);
        assert_ok(oclw_image_free(image));
        excuse_reports(STRICT_WRAP_STILL_ARGUMENT); /* An image argument cannot be unset. */
    }
}

static void an_image_alone_works_or_is_refused_where_it_would_crash(void **state) {
    (void)state;
    open_images(NULL);
    oclw_kernel *alone = build_kernel(
        "kernel void k(write_only image1d_buffer_t y) { write_imageui(y, 0, (uint4)(65)); }", NULL);
    oclw_buffer *buffer = oclw_buffer_alloc(rt, 4);
    oclw_status status = oclw_run(alone, oclw_1d(1), over(buffer));
    if (on_driver("PoCL") && strtol(first_info()->driver_version, NULL, 10) < 7)
        assert_fails(status, OCLW_ERROR_UNSUPPORTED, "only memory object");
    else
        assert_memory_equal(oclw_buffer_host(buffer, OCLW_READ), "AAAA", 4);
}

static void transfers_on_an_image_over_a_buffer_count_pixels(void **state) {
    (void)state;
    open_images(NULL);
    oclw_buffer *whole = on_device(2 * BYTES, 0);
    oclw_image *image = over(oclw_buffer_slice(whole, 8, BYTES));
    oclw_image_desc desc = desc_of(0);
    oclw_image *line = oclw_image_alloc(rt, &desc);
    uint32_t words[2] = {70, 71};
    assert_ok(oclw_image_copy(line, image, NULL, NULL));
    assert_kernel_reads("read_line", line, 2);
    assert_ok(oclw_image_write(image, &(oclw_rect){oclw_1d(2), .to.origin = {3}}, words));
    assert_memory_equal(oclw_buffer_host(whole, OCLW_READ),
                        ((uint32_t[]){0, 1, 2, 3, 4, 70, 71, 7}), 32);
    assert_ok(oclw_image_fill(image, &(oclw_rect){oclw_1d(1), .to.origin = {1}},
                              (cl_uint[]){9, 0, 0, 0}, NULL));
    assert_memory_equal(oclw_buffer_host(whole, OCLW_READ), ((uint32_t[]){0, 1, 2, 9, 4, 70}), 24);
    assert_fails(
        oclw_image_read(image, &(oclw_rect){oclw_1d(2), .from.origin = {WORDS - 1}}, words),
        OCLW_ERROR_RANGE, "pixels");
}

static void images_over_temporaries_are_reused_and_bounded(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_images(NULL);
    oclw_buffer *whole = on_device(2 * BYTES, 0), *y = oclw_buffer_alloc(rt, BYTES);
    for (size_t i = 0; i < 220; i++) {
        if (i == 20) assert_int_equal(strict->calls("clCreateImage"), 1);
        oclw_buffer *slice = oclw_buffer_slice(whole, 0, BYTES + (i < 20 ? 0 : 4 * i));
        oclw_image *image = over(slice);
        assert_ok(RUN_IMAGE("read_over", y, image));
        assert_ok(oclw_image_free(image));
        assert_ok(oclw_buffer_free(slice));
    }
    assert_in_range(strict->count(STRICT_LIVE_MEMS), 1, 75);
    assert_holds(y, 0);
}

static void images_over_one_buffer_keep_their_own_format_and_width(void **state) {
    (void)state;
    open_images(NULL);
    oclw_kernel *k = build_kernel("kernel void k(global uint *y, read_only image1d_buffer_t x) {\n"
                                  "    *y = read_imageui(x, get_global_id(0)).x;\n}",
                                  NULL);
    oclw_buffer *whole = on_device(BYTES, 0x100), *y = oclw_buffer_alloc(rt, 4);
    const struct {
        oclw_image *image;
        size_t pixel;
        uint32_t red;
    } cases[] = {{over(oclw_buffer_slice(whole, 0, BYTES / 4)), 3, 3},
                 {oclw_image_over_buffer(whole, CL_RGBA, CL_UNSIGNED_INT32), 3, 0x10C},
                 {over(whole), WORDS - 1, WORDS - 1}};
    for (size_t turn = 0; turn < 12; turn++) {
        size_t c = turn / 2 % COUNT(cases);
        oclw_launch_desc desc = {.global = oclw_1d(1), .offset = oclw_1d(cases[c].pixel)};
        assert_ok(oclw_run(k, desc, y, cases[c].image));
        assert_memory_equal(oclw_buffer_host(y, OCLW_READ), &cases[c].red, 4);
    }
}

enum { ROW = 32, ROWS = WORDS / ROW };

static oclw_image *over_rows(oclw_buffer *buffer, size_t pitch) {
    return oclw_image_over_buffer_2d(
        buffer, &(oclw_image_desc){oclw_2d(ROW, ROWS), word_format, .row_pitch = 4 * pitch});
}

/* Returns a pitch, in pixels, that leaves gaps between the rows. */
static size_t open_for_rows(const oclw_desc *desc) {
    open_images(desc);
    size_t alignment = first_info()->image_pitch_alignment;
    need_capability(alignment != 0, "2D images over a buffer");
    return (ROW / alignment + 1) * alignment;
}

static void a_2d_image_shares_the_rows_of_its_buffer_or_slice(void **state) {
    (void)state;
    static const size_t offsets[] = {0, 4, 128, 4096};
    for (size_t way = 0, pitch = 0; way < 6 * COUNT(offsets); way++) {
        if (way % 12 == 0) pitch = open_for_rows(&(oclw_desc){.check = way > 0});
        size_t first = offsets[way % 4] / 4, bytes = 4 * (first + pitch * ROWS), skew = way % 3 / 2;
        oclw_buffer *whole = way % 3
                                 ? oclw_buffer_wrap(rt, counting(bytes + 128, 0) + 32 * skew, bytes)
                                 : on_device(bytes, 0);
        oclw_buffer *y = oclw_buffer_alloc(rt, BYTES);
        oclw_image *image =
            over_rows(oclw_buffer_slice(whole, 4 * first, bytes - 4 * first), pitch);
        size_t start = first + 32 * skew;
        size_t copies = fixture.strict ? fixture.strict->calls("clEnqueueCopyBuffer") : 0;
        assert_ok(RUN_IMAGE("read_rows", y, image));
        /* Some drivers forgive a misaligned image. */
        if (fixture.strict && way < 12 && !skew && first % first_info()->image_base_alignment)
            assert_true(fixture.strict->calls("clEnqueueCopyBuffer") > copies);
        const uint32_t *words = oclw_buffer_host(y, OCLW_READ);
        for (size_t i = 0; i < WORDS; i++)
            assert_int_equal(words[i], start + i / ROW * pitch + i % ROW);
        assert_ok(write_image("write_rows", image, 90000));
        words = (const uint32_t *)oclw_buffer_host(whole, OCLW_READ) + first;
        for (size_t i = 0; i < pitch * ROWS; i++)
            assert_int_equal(words[i],
                             i % pitch < ROW ? 90000 + i / pitch * ROW + i % pitch : start + i);
        excuse_reports(STRICT_WRAP_STILL_ARGUMENT);
    }
}

static void transfers_on_a_2d_image_over_a_buffer_skip_the_gaps(void **state) {
    (void)state;
    size_t pitch = open_for_rows(NULL);
    oclw_buffer *whole = on_device(8 * pitch * ROWS, 0);
    oclw_image *image = over_rows(whole, pitch), *sparse = over_rows(whole, 2 * pitch);
    oclw_image *plain =
        oclw_image_alloc(rt, &(oclw_image_desc){.size = oclw_2d(ROW, ROWS), .format = word_format});
    assert_ok(oclw_image_write(sparse, NULL, counting(BYTES, 700)));
    assert_kernel_reads("read_rows", sparse, 700);
    assert_ok(oclw_image_copy(plain, sparse, NULL, NULL));
    assert_ok(oclw_image_copy(image, plain, NULL, NULL));
    assert_kernel_reads("read_rows", image, 700);
    assert_ok(oclw_image_fill(image, &(oclw_rect){oclw_2d(1, 2), .to.origin = {ROW - 1, 1}},
                              (cl_uint[]){9, 0, 0, 0}, NULL));
    const uint32_t *end = (const uint32_t *)oclw_buffer_host(whole, OCLW_READ) + ROW - 2;
    for (uint32_t y = 0; y < 4; y++, end += pitch) {
        uint32_t word = 700 + y * ROW + ROW - 2;
        assert_memory_equal(
            end, ((uint32_t[]){word, y == 1 || y == 2 ? 9 : word + 1, y * pitch + ROW}), 12);
    }
    oclw_image *tight = oclw_image_over_buffer_2d(
        whole, &(oclw_image_desc){.size = oclw_2d(pitch, 2), .format = word_format});
    assert_ok(oclw_image_fill(tight, NULL, (cl_uint[]){5, 0, 0, 0}, NULL));
    end = (const uint32_t *)oclw_buffer_host(whole, OCLW_READ) + 2 * pitch - 1;
    assert_memory_equal(end, ((uint32_t[]){5, 700 + 2 * ROW}), 8);
}

static void a_2d_image_must_suit_its_buffer_and_a_device(void **state) {
    (void)state;
    open_images(NULL);
    oclw_buffer *buffer = oclw_buffer_alloc(rt, 2 * BYTES);
    oclw_image_desc labelled = {oclw_2d(2, 2), .label = "mine"}, line = {.size = oclw_1d(2)};
    assert_null_fails(oclw_image_over_buffer_2d(buffer, &labelled), OCLW_ERROR_INVALID, "label");
    assert_null_fails(oclw_image_over_buffer_2d(buffer, &line), OCLW_ERROR_INVALID, "oclw_2d");
    assert_null_fails(over_rows(buffer, 2 * ROW + 1), OCLW_ERROR_RANGE, "outside");
    assert_null_fails(over_rows(oclw_buffer_slice(buffer, 2, BYTES), 0), OCLW_ERROR_RANGE,
                      "offset 2");
    if (!first_info()->image_pitch_alignment)
        assert_null_fails(over_rows(buffer, 0), OCLW_ERROR_UNSUPPORTED, "it has none");
    else if ((ROW + 1) % first_info()->image_pitch_alignment)
        assert_null_fails(over_rows(buffer, ROW + 1), OCLW_ERROR_RANGE, "a multiple of");
}

/* -- Adoption and copies ----------------------------------------------------------------------- */

static void every_type_is_adopted(void **state) {
    (void)state;
    open_images(NULL);
    cl_context context = oclw_device_cl_context(first_device());
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, counting(BYTES, 3), NULL);
    cl_image_desc descs[] = {
        {CL_MEM_OBJECT_IMAGE1D, .image_width = WORDS},
        {CL_MEM_OBJECT_IMAGE1D_ARRAY, .image_width = WORDS / LAYERS, .image_array_size = LAYERS},
        {CL_MEM_OBJECT_IMAGE2D_ARRAY, W, H, .image_array_size = LAYERS},
        {CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = WORDS, .buffer = buffer}};
    for (size_t kind = 0; kind < COUNT(descs); kind++) {
        bool is_over = kind == COUNT(kinds);
        cl_mem mem = clCreateImage(context, is_over ? 0 : CL_MEM_COPY_HOST_PTR, &word_format,
                                   &descs[kind], is_over ? NULL : counting(BYTES, 3), NULL);
        oclw_image *image = oclw_image_adopt(rt, mem);
        assert_kernel_reads(is_over ? "read_over" : kinds[kind].read, image, 3);
        assert_int_equal(oclw_image_query(image)->type,
                         is_over ? OCLW_IMAGE_1D_BUFFER : kinds[kind].type);
        if (is_over) {
            assert_ok(RUN("inc", oclw_buffer_adopt(rt, buffer)));
            assert_kernel_reads("read_over", image, 4);
        }
        assert_ok(oclw_image_free(image));
        clReleaseMemObject(mem);
    }
    clReleaseMemObject(buffer);
}

static void pixels_are_copied_between_buffers_and_images_on_the_device(void **state) {
    (void)state;
    if (fixture.strict) pretend_nvidia(); /* whose 1D arrays take a detour */
    open_images(NULL);
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        oclw_image_desc desc = desc_of(kind);
        oclw_image *image = oclw_image_alloc(rt, &desc);
        oclw_buffer *from = on_device(2 * BYTES, 0), *to = oclw_buffer_alloc(rt, BYTES);
        assert_ok(
            oclw_image_copy_from_buffer(image, oclw_buffer_slice(from, 12, BYTES), NULL, NULL));
        assert_ok(oclw_buffer_copy_from_image(to, image, NULL, NULL));
        assert_moved(0, 0);
        assert_holds(to, 3);
        assert_kernel_reads(kinds[kind].read, image, 3);
        assert_fails(
            oclw_buffer_copy_from_image(oclw_buffer_slice(to, 4, BYTES - 4), image, NULL, NULL),
            OCLW_ERROR_RANGE, "outside");
    }
}

static void a_copy_follows_the_buffers_pitches(void **state) {
    (void)state;
    open_images(NULL);
    oclw_image *image =
        oclw_image_alloc(rt, &(oclw_image_desc){.size = oclw_2d(3, 2), .format = word_format});
    oclw_buffer *buffer = on_device(BYTES, 0);
    oclw_rect in = {.from = {.origin = {1, 1}, .row_pitch = 40}},
              out = {oclw_2d(2, 2), .from.origin = {1}, .to.row_pitch = 12};
    assert_ok(oclw_image_copy_from_buffer(image, buffer, &in, NULL));
    assert_memory_equal(oclw_image_host(image, OCLW_READ), ((uint32_t[]){11, 12, 13, 21, 22, 23}),
                        24);
    assert_ok(oclw_buffer_copy_from_image(buffer, image, &out, NULL));
    assert_memory_equal(oclw_buffer_host(buffer, OCLW_READ), ((uint32_t[]){12, 13, 2, 22, 23, 5}),
                        24);
}

static void through_every_kind_of_image(void) {
    static uint32_t words[WORDS + 1];
    oclw_image_desc desc = desc_of(1);
    oclw_buffer *whole = oclw_buffer_wrap(rt, count_up(words, sizeof words, base), sizeof words);
    oclw_buffer *slice = oclw_buffer_slice(whole, 4, BYTES), *y = oclw_buffer_alloc(rt, BYTES);
    oclw_image *lines = oclw_image_alloc(rt, &desc), *view = over(slice);
    RUN_IMAGE("read_over", oclw_out(y), view);
    oclw_image_copy_from_buffer(lines, y, NULL, NULL);
    write_image("write_over", view, base + 7);
    expect_in(slice, base + 7);
    oclw_buffer_copy_from_image(slice, lines, NULL, NULL);
    expect_in(slice, base + 1);
    oclw_image_free(view), oclw_image_free(lines);
    oclw_buffer_free(y), oclw_buffer_free(slice), oclw_buffer_free(whole);
}

static void faults_in_images_of_every_kind(void **state) {
    (void)state;
    open_images(NULL);
    sweep(through_every_kind_of_image, (stage){.source = image_kernels});
}

static void the_layers_of_a_1d_array_are_a_slice_pitch_apart(void **state) {
    (void)state;
    open_images(NULL);
    const size_t width = WORDS / LAYERS, pitch = 2 * width * sizeof(uint32_t);
    uint32_t *pixels = test_alloc(2 * BYTES), *copy = test_alloc(2 * BYTES);
    for (uint32_t i = 0; i < WORDS; i++) pixels[i / width * 2 * width + i % width] = 5 + i;
    oclw_image_desc desc = desc_of(1);
    desc.slice_pitch = pitch;
    oclw_image *image = oclw_image_wrap(rt, pixels, &desc);
    assert_kernel_reads("read_lines", image, 5);
    assert_ok(oclw_image_read(image, &(oclw_rect){.to.slice_pitch = pitch}, copy));
    assert_memory_equal(copy, pixels, 2 * BYTES);
    assert_kernel_reads("read_lines", oclw_image_wrap(rt, copy, oclw_image_query(image)), 5);
}

static void a_field_with_no_effect_is_refused(void **state) {
    (void)state;
    open_images(NULL);
    const oclw_image_desc cramped[] = {
        {.size = oclw_1d(W), .row_pitch = 4},
        {.size = oclw_2d(W, H), .slice_pitch = 8 * (size_t)W},
        {.size = oclw_2d(W, H), .type = OCLW_IMAGE_1D_ARRAY, .row_pitch = 128, .slice_pitch = 64}};
    for (size_t i = 0; i < COUNT(cramped); i++)
        assert_null_fails(oclw_image_alloc(rt, &cramped[i]), OCLW_ERROR_RANGE, "pitches");

    uint32_t pixels[2 * W * H] = {0};
    oclw_image *image =
        oclw_image_alloc(rt, &(oclw_image_desc){oclw_2d(W, H), .format = word_format});
    oclw_rect wrong_end = {.to.row_pitch = 8 * (size_t)W}, both_ends = wrong_end;
    both_ends.from = both_ends.to;
    assert_fails(oclw_image_write(image, &wrong_end, pixels), OCLW_ERROR_INVALID, "other end");
    assert_ok(oclw_image_write(image, &both_ends, pixels));
    oclw_rect corner = {oclw_2d(1, 1), .from.origin = {2, 2}};
    assert_fails(oclw_image_fill(image, &corner, pixels, NULL), OCLW_ERROR_INVALID, "to.origin");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(kernels_read_and_write_every_type),
        TEST(layers_may_have_gaps_on_the_host),
        TEST(one_layer_is_filled_and_read),
        TEST(a_type_must_suit_its_size_and_its_parameter),
        TEST(an_image_shares_the_bytes_of_its_buffer_or_slice),
        TEST(an_image_alone_works_or_is_refused_where_it_would_crash),
        TEST(transfers_on_an_image_over_a_buffer_count_pixels),
        TEST(images_over_temporaries_are_reused_and_bounded),
        TEST(images_over_one_buffer_keep_their_own_format_and_width),
        TEST(a_2d_image_shares_the_rows_of_its_buffer_or_slice),
        TEST(transfers_on_a_2d_image_over_a_buffer_skip_the_gaps),
        TEST(a_2d_image_must_suit_its_buffer_and_a_device),
        TEST(every_type_is_adopted),
        TEST(pixels_are_copied_between_buffers_and_images_on_the_device),
        TEST(a_copy_follows_the_buffers_pitches),
        TEST(faults_in_images_of_every_kind),
        TEST(the_layers_of_a_1d_array_are_a_slice_pitch_apart),
        TEST(a_field_with_no_effect_is_refused),
    };
    return RUN_TESTS(tests);
}
