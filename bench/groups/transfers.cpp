// Each kind of transfer beside the raw call. All of them move a square of words, or its middle,
// between three places: host memory and two buffers or images.
#include "contestants/raw.hpp"
#include "contestants/workload.hpp"
#include "groups/groups.hpp"
#include "groups/images.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

namespace {

enum class Verb { Read, Write, Copy, Fill };
enum class Form { Linear, Rect, Image };
enum Place : uint32_t { Host, First, Second }; // also the seed of what it starts with

constexpr uint32_t red = 0xFF0000FF;
constexpr float red_color[] = {1, 0, 0, 1};

struct Move {
    Verb verb;
    Form form;
    size_t side;
    bool blocking = false, pinned = false;
    size_t burst = 1; // transfers in a run, with one wait after the last

    size_t words() const { return side * side; }
    size_t bytes() const { return 4 * words(); }
    size_t margin() const { return form == Form::Rect ? side / 4 : 0; }
    Place target() const { return verb == Verb::Read ? Host : verb == Verb::Copy ? Second : First; }

    oclw_rect rect() const {
        oclw_rect_end end = {{4 * margin(), margin(), 0}, 4 * side, 0};
        size_t inner = side - 2 * margin();
        return {{2, {4 * inner, inner, 1}}, end, end};
    }

    uint32_t expected(size_t i) const {
        auto inside = [&](size_t at) { return at >= margin() && at < side - margin(); };
        if (!inside(i % side) || !inside(i / side)) return noise(i, target());
        return verb == Verb::Fill ? red : noise(i, verb == Verb::Write ? Host : First);
    }
};

class Mover {
  public:
    virtual ~Mover() = default;
    virtual void *pinned_memory() = 0;
    virtual void create(Place place, const Array &contents) = 0;
    virtual void enqueue(const Move &move, Place place, void *host) = 0;
    virtual void wait() = 0;
};

class OclwMover : public Mover {
  public:
    explicit OclwMover(const Move &move) : move_(move) {}

    ~OclwMover() override {
        oclw_wait(session_.rt);
        for (oclw_image *image : images_)
            if (image) oclw_image_free(image);
        if (pinned_) oclw_host_free(session_.rt, pinned_);
    }

    void *pinned_memory() override {
        return pinned_ = require(oclw_host_alloc(session_.rt, move_.bytes()));
    }

    void create(Place place, const Array &contents) override {
        if (move_.form == Form::Image) {
            oclw_image_desc desc = {};
            desc.size = oclw_2d(move_.side, move_.side);
            images_[place] = require(oclw_image_alloc(session_.rt, &desc));
            oclw_image_write_async(images_[place], nullptr, contents.data(), nullptr);
        } else {
            buffers_[place] = session_.alloc(move_.bytes());
            oclw_buffer_write_async(buffers_[place], 0, move_.bytes(), contents.data(), nullptr);
        }
        wait();
    }

    void enqueue(const Move &move, Place place, void *host) override {
        switch (move.form) {
        case Form::Linear: return require(linear(move, buffers_[place], host));
        case Form::Rect: return require(rect(move, buffers_[place], host));
        case Form::Image: return require(image(move, images_[place], host));
        }
    }

    void wait() override { require(oclw_wait(session_.rt)); }

  private:
    oclw_status linear(const Move &move, oclw_buffer *buffer, void *host) {
        size_t bytes = move.bytes();
        if (move.verb == Verb::Read)
            return move.blocking ? oclw_buffer_read(buffer, 0, bytes, host)
                                 : oclw_buffer_read_async(buffer, 0, bytes, host, nullptr);
        if (move.verb == Verb::Write)
            return move.blocking ? oclw_buffer_write(buffer, 0, bytes, host)
                                 : oclw_buffer_write_async(buffer, 0, bytes, host, nullptr);
        if (move.verb == Verb::Copy)
            return oclw_buffer_copy(buffers_[Second], 0, buffer, 0, bytes, nullptr);
        return oclw_buffer_fill(buffer, 0, bytes, &red, sizeof red, nullptr);
    }

    oclw_status rect(const Move &move, oclw_buffer *buffer, void *host) {
        oclw_rect rect = move.rect();
        if (move.verb == Verb::Read)
            return oclw_buffer_read_rect_async(buffer, &rect, host, nullptr);
        if (move.verb == Verb::Write)
            return oclw_buffer_write_rect_async(buffer, &rect, host, nullptr);
        return oclw_buffer_copy_rect(buffers_[Second], buffer, &rect, nullptr);
    }

    oclw_status image(const Move &move, oclw_image *image, void *host) {
        if (move.verb == Verb::Read) return oclw_image_read(image, nullptr, host);
        if (move.verb == Verb::Write) return oclw_image_write(image, nullptr, host);
        if (move.verb == Verb::Copy)
            return oclw_image_copy(images_[Second], image, nullptr, nullptr);
        return oclw_image_fill(image, nullptr, red_color, nullptr);
    }

    Move move_;
    Session session_;
    oclw_buffer *buffers_[3] = {};
    oclw_image *images_[3] = {};
    void *pinned_ = nullptr;
};

class RawMover : public Mover {
  public:
    explicit RawMover(const Move &move) : move_(move) {}

    void *pinned_memory() override {
        pinned_ = raw::pinned(queue_, move_.bytes());
        return pinned_.get();
    }

    void create(Place place, const Array &contents) override {
        if (move_.form != Form::Image) {
            memory_[place] = raw::buffer(move_.bytes(), CL_MEM_COPY_HOST_PTR, contents.data());
            return;
        }
        cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
        cl_image_desc desc = {};
        desc.image_type = CL_MEM_OBJECT_IMAGE2D;
        desc.image_width = desc.image_height = move_.side;
        memory_[place] =
            raw::own(clReleaseMemObject, clCreateImage, raw::context(),
                     CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, &format, &desc, contents.data());
    }

    void enqueue(const Move &move, Place place, void *host) override {
        switch (move.form) {
        case Form::Linear: return raw::check(linear(move, memory_[place].get(), host));
        case Form::Rect: return raw::check(rect(move, memory_[place].get(), host));
        case Form::Image: return raw::check(image(move, memory_[place].get(), host));
        }
    }

    void wait() override { raw::check(clFinish(queue_.get())); }

  private:
    // Calls a clEnqueue function with no events.
    template <class Call, class... Values> cl_int call(Call function, Values... values) {
        return function(queue_.get(), values..., 0, nullptr, nullptr);
    }

    cl_int linear(const Move &move, cl_mem buffer, void *host) {
        size_t bytes = move.bytes();
        if (move.verb == Verb::Read)
            return call(clEnqueueReadBuffer, buffer, move.blocking, 0, bytes, host);
        if (move.verb == Verb::Write)
            return call(clEnqueueWriteBuffer, buffer, move.blocking, 0, bytes, host);
        if (move.verb == Verb::Copy)
            return call(clEnqueueCopyBuffer, buffer, memory_[Second].get(), 0, 0, bytes);
        return call(clEnqueueFillBuffer, buffer, &red, sizeof red, 0, bytes);
    }

    cl_int rect(const Move &move, cl_mem buffer, void *host) {
        oclw_rect rect = move.rect();
        const size_t *at = rect.from.origin, *size = rect.size.size, pitch = rect.from.row_pitch;
        if (move.verb == Verb::Read)
            return call(clEnqueueReadBufferRect, buffer, CL_FALSE, at, at, size, pitch, 0, pitch, 0,
                        host);
        if (move.verb == Verb::Write)
            return call(clEnqueueWriteBufferRect, buffer, CL_FALSE, at, at, size, pitch, 0, pitch,
                        0, host);
        return call(clEnqueueCopyBufferRect, buffer, memory_[Second].get(), at, at, size, pitch, 0,
                    pitch, 0);
    }

    cl_int image(const Move &move, cl_mem image, void *host) {
        const size_t at[3] = {}, size[] = {move.side, move.side, 1};
        if (move.verb == Verb::Read)
            return call(clEnqueueReadImage, image, CL_TRUE, at, size, 0, 0, host);
        if (move.verb == Verb::Write)
            return call(clEnqueueWriteImage, image, CL_TRUE, at, size, 0, 0, host);
        if (move.verb == Verb::Copy)
            return call(clEnqueueCopyImage, image, memory_[Second].get(), at, at, size);
        return call(clEnqueueFillImage, image, red_color, at, size);
    }

    Move move_;
    raw::Owned<cl_command_queue> queue_ = raw::queue();
    raw::Owned<cl_mem> memory_[3];
    std::shared_ptr<void> pinned_;
};

template <class Kind> Trial trial(const Move &move) {
    if (move.form == Form::Image && !the_device().has_images)
        throw Unavailable("the device has no images");
    auto mover = std::make_shared<Kind>(move);
    auto host = std::make_shared<Array>(move.pinned ? Array(mover->pinned_memory(), move.words())
                                                    : Array(move.words()));
    host->fill([](size_t i) { return noise(i, Host); });
    mover->create(First, noise_array(move.words(), First));
    if (move.verb == Verb::Copy) mover->create(Second, noise_array(move.words(), Second));

    auto run = [=] {
        for (size_t i = 0; i < move.burst; i++) mover->enqueue(move, First, host->data());
        if (!move.blocking) mover->wait();
    };
    auto verify = [=](size_t) {
        if (move.target() != Host) {
            host->fill([](size_t) { return uint32_t{0}; });
            Form whole = move.form == Form::Image ? Form::Image : Form::Linear;
            mover->enqueue({Verb::Read, whole, move.side, true}, move.target(), host->data());
        }
        host->expect([&](size_t i) { return move.expected(i); });
    };
    return timed(nullptr, run, verify);
}

Row row(const Move &move) {
    const char *const verbs[] = {"read", "write", "copy", "fill"};
    const char *const forms[] = {"", "-rect", "-image"};
    bool async = move.form == Form::Linear && move.verb <= Verb::Write && !move.blocking;
    std::string name = format("%s%s%s%s ", verbs[int(move.verb)], forms[int(move.form)],
                              async ? "-async" : "", move.pinned ? "-pinned" : "");
    if (move.burst > 1) name += format("%zu x ", move.burst);
    name += size_text(move.form == Form::Rect ? move.bytes() / 4 : move.bytes());
    return {name,
            {{"oclw", "", [=] { return trial<OclwMover>(move); }},
             {"raw", "", [=] { return trial<RawMover>(move); }}}};
}

} // namespace

Tables transfer_tables() {
    size_t small = 32, large = std::max(2 * small, power_of_two_within(scaled_side(4096)));
    std::vector<Row> rows;
    for (size_t side : {small, large}) {
        size_t burst = side == small ? 8 : 1;
        for (Verb verb : {Verb::Read, Verb::Write})
            for (bool pinned : {false, true})
                for (bool blocking : {true, false})
                    rows.push_back(
                        row({verb, Form::Linear, side, blocking, pinned, blocking ? 1 : burst}));
        for (Verb verb : {Verb::Copy, Verb::Fill})
            rows.push_back(row({verb, Form::Linear, side, false, false, burst}));
    }
    for (Verb verb : {Verb::Read, Verb::Write, Verb::Copy})
        rows.push_back(row({verb, Form::Rect, large}));
    for (Verb verb : {Verb::Read, Verb::Write, Verb::Copy, Verb::Fill})
        rows.push_back(row({verb, Form::Image, large, verb <= Verb::Write}));
    return {{"transfers", "pinned is oclw_host_alloc against a mapped CL_MEM_ALLOC_HOST_PTR buffer",
             raw_columns, rows},
            image_table()};
}
