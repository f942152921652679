// Each type of image beside raw OpenCL: filled from a buffer, read by a kernel, and copied back.
#include "groups/images.hpp"
#include "contestants/raw.hpp"
#include "contestants/workload.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

namespace {

// A pixel is one word. An image over a buffer is neither filled nor copied, as it is that buffer.
constexpr cl_image_format word_format = {CL_RGBA, CL_UNSIGNED_INT8};
constexpr size_t group = 256;

struct Picture {
    const char *name; // of the type in OpenCL C, without its "_t"
    oclw_image_type type;
    cl_mem_object_type raw_type;
    oclw_range size;
    size_t rounds;

    size_t words() const { return size.size[0] * size.size[1] * size.size[2]; }
    bool over_buffer() const { return type == OCLW_IMAGE_1D_BUFFER; }
    // NVIDIA's driver cannot copy between a buffer and a 1D array, so that type is only read.
    bool copied() const { return !over_buffer() && type != OCLW_IMAGE_1D_ARRAY; }

    std::string source() const {
        const char *const places[] = {"i", "(int2)(i % W, i / W)",
                                      "(int4)(i % W, i / W % H, i / W / H, 0)"};
        return format("#define W %zu\n#define H %zu\n"
                      "kernel void read(global uchar4 *y, read_only %s_t x) {\n"
                      "    int i = get_global_id(0);\n"
                      "    y[i] = convert_uchar4(read_imageui(x, %s));\n"
                      "}\n",
                      size.size[0], size.size[1], name, places[size.dims - 1]);
    }
};

void expect_noise(const Array &words) {
    words.expect([](size_t i) { return noise(i, 1); });
}

Trial with_oclw(const Picture &picture) {
    auto session = std::make_shared<Session>();
    oclw_runtime *rt = session->rt;
    size_t bytes = 4 * picture.words();
    oclw_buffer *x = session->alloc(bytes), *y = session->alloc(bytes), *z = session->alloc(bytes);
    require(oclw_buffer_write(x, 0, bytes, noise_array(picture.words(), 1).data()));
    oclw_image_desc desc = {picture.size, word_format, 0, 0, nullptr, picture.type};
    std::shared_ptr<oclw_image> image(
        require(picture.over_buffer() ? oclw_image_over_buffer(x, CL_RGBA, CL_UNSIGNED_INT8)
                                      : oclw_image_alloc(rt, &desc)),
        oclw_image_free);
    std::shared_ptr<oclw_program> program(
        require(oclw_program_from_source(rt, picture.source().c_str(), nullptr)),
        oclw_program_free);
    oclw_kernel *kernel = require(oclw_program_kernel(program.get(), "read"));
    if (!picture.over_buffer())
        require(oclw_image_copy_from_buffer(image.get(), x, nullptr, nullptr));

    auto run = [=] {
        for (size_t round = 0; round < picture.rounds; round++) {
            if (picture.copied()) oclw_image_copy_from_buffer(image.get(), x, nullptr, nullptr);
            oclw_run(kernel, oclw_1d(picture.words()), y, image.get());
            if (picture.copied()) oclw_buffer_copy_from_image(z, image.get(), nullptr, nullptr);
        }
        require(oclw_wait(rt));
    };
    return timed(session, run, [=, kept = program](size_t) {
        Array words(picture.words());
        for (oclw_buffer *result : {y, picture.copied() ? z : y}) {
            require(oclw_buffer_read(result, 0, bytes, words.data()));
            expect_noise(words);
        }
    });
}

Trial with_raw(const Picture &picture) {
    size_t bytes = 4 * picture.words();
    auto queue = raw::queue();
    auto x = raw::buffer(bytes, CL_MEM_COPY_HOST_PTR, noise_array(picture.words(), 1).data());
    auto y = raw::buffer(bytes), z = raw::buffer(bytes);
    cl_image_desc desc = {};
    desc.image_type = picture.raw_type;
    desc.image_width = picture.size.size[0];
    desc.image_height = picture.size.size[1];
    desc.image_array_size = picture.size.size[picture.size.dims - 1];
    desc.buffer = picture.over_buffer() ? x.get() : nullptr;
    Array pixels = noise_array(picture.words(), 1);
    void *first = picture.over_buffer() ? nullptr : pixels.data();
    auto image = raw::own(clReleaseMemObject, clCreateImage, raw::context(),
                          CL_MEM_READ_WRITE | (first ? CL_MEM_COPY_HOST_PTR : 0), &word_format,
                          &desc, first);
    auto kernel = raw::kernel(raw::program(picture.source(), "").get(), "read");
    cl_mem arguments[] = {y.get(), image.get()};
    for (cl_uint i = 0; i < 2; i++)
        raw::check(clSetKernelArg(kernel.get(), i, sizeof(cl_mem), &arguments[i]));

    auto run = [=] {
        const size_t origin[3] = {}, *region = picture.size.size, items = picture.words();
        for (size_t round = 0; round < picture.rounds; round++) {
            if (picture.copied())
                raw::check(clEnqueueCopyBufferToImage(queue.get(), x.get(), image.get(), 0, origin,
                                                      region, 0, nullptr, nullptr));
            raw::check(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &items, &group,
                                              0, nullptr, nullptr));
            if (picture.copied())
                raw::check(clEnqueueCopyImageToBuffer(queue.get(), image.get(), z.get(), origin,
                                                      region, 0, 0, nullptr, nullptr));
        }
        raw::check(clFinish(queue.get()));
    };
    return timed(nullptr, run, [=](size_t) {
        Array words(picture.words());
        for (cl_mem result : {y.get(), picture.copied() ? z.get() : y.get()}) {
            raw::check(clEnqueueReadBuffer(queue.get(), result, CL_TRUE, 0, bytes, words.data(), 0,
                                           nullptr, nullptr));
            expect_noise(words);
        }
    });
}

} // namespace

Table image_table() {
    size_t side = std::max(group, power_of_two_within(scaled_side(2048)));
    const Picture pictures[] = {
        {"image1d", OCLW_IMAGE_1D, CL_MEM_OBJECT_IMAGE1D, oclw_1d(2048), 100},
        {"image1d_array", OCLW_IMAGE_1D_ARRAY, CL_MEM_OBJECT_IMAGE1D_ARRAY, oclw_2d(side, side), 1},
        {"image2d_array", OCLW_IMAGE_2D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY, oclw_3d(side, side, 4),
         1},
        {"image1d_buffer", OCLW_IMAGE_1D_BUFFER, CL_MEM_OBJECT_IMAGE1D_BUFFER, oclw_1d(2048), 1000},
        {"image1d_buffer", OCLW_IMAGE_1D_BUFFER, CL_MEM_OBJECT_IMAGE1D_BUFFER,
         oclw_1d(16 * side * side), 1}};
    std::vector<Row> rows;
    for (const Picture &picture : pictures) {
        auto contestant = [picture](Trial (*prepare)(const Picture &)) {
            return [=] {
                if (!the_device().has_images) throw Unavailable("the device has no images");
                return prepare(picture);
            };
        };
        rows.push_back({format("%s%s %zu x ", picture.name, picture.rounds > 1 ? "-small" : "",
                               picture.rounds) +
                            size_text(4 * picture.words()),
                        {{"oclw", "", contestant(with_oclw)}, {"raw", "", contestant(with_raw)}}});
    }
    return {"images", "a copy from a buffer, a kernel that reads it, and a copy back", raw_columns,
            rows};
}
