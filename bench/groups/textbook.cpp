// Untuned kernels, through oclw's defaults and through raw OpenCL by the book: a plain build, with
// the range padded to groups of 256 or 32 x 8.
#include "contestants/raw.hpp"
#include "contestants/session.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <cmath>

namespace {

const char *const book = "by the book", *const learnt = "oclw", *const fresh = "oclw at first";

enum class Extra : size_t { None, Radius, Step }; // an argument after n

struct Textbook {
    const char *name;
    size_t side;             // on a GPU
    size_t dims;             // of the range, which is n along each
    std::vector<int> powers; // each buffer has n to this power; the first is the result
    Extra extra = Extra::None;
    size_t tile = 0; // the side of the groups that its local memory calls for
};

const Textbook kernels[] = {
    {"gemm", 2048, 2, {2, 2, 2}},
    {"gram", 1024, 2, {2, 2}},
    {"matvec", 4096, 1, {1, 2, 1}},
    {"vecmat", 4096, 1, {1, 2, 1}},
    {"correlation", 256, 1, {2, 2}},
    {"matmul", 1024, 2, {2, 2, 2}},
    {"convolution", 4096, 2, {2, 2, 1}, Extra::Radius},
    {"elimination", 4096, 2, {2}, Extra::Step},
    {"jacobi", 4096, 2, {2, 2}},
    {"heat3d", 256, 3, {3, 3}},
    {"transpose", 4096, 2, {2, 2}},
    {"tiled_matmul", 2048, 2, {2, 2, 2}, Extra::None, 16},
    {"tiled_transpose", 4096, 2, {2, 2}, Extra::None, 16},
    {"reduction", 4096, 1, {2, 2}, Extra::None, 256},
};

const std::string &source() {
    static const std::string text = read_file(options.sources / "textbook.cl");
    return text;
}

// A kernel at one size, with its inputs.
struct Problem {
    Problem(const Textbook &textbook, size_t n) : kernel(textbook), side(n) {
        for (int power : kernel.powers) {
            auto seed = uint32_t(inputs.size());
            inputs.emplace_back(size_t(std::pow(double(n), power))).fill([=](size_t i) {
                return float(noise(i, seed)) / 2147483648.f - 1;
            });
        }
        global.dims = local.dims = unsigned(kernel.dims);
        const size_t usual[] = {kernel.dims == 1 ? 256u : 32u, 8, 1};
        for (size_t d = 0; d < std::min(kernel.dims, std::size(usual)); d++) {
            global.size[d] = kernel.tile && kernel.dims == 1 ? n * n : n;
            local.size[d] = kernel.tile ? kernel.tile : usual[d];
        }
    }

    std::vector<cl_int> numbers(size_t launch) const {
        if (kernel.extra == Extra::None) return {cl_int(side)};
        return {cl_int(side),
                kernel.extra == Extra::Radius ? (side > 25 ? 2 : 1) : cl_int(launch % 8)};
    }

    const Textbook &kernel;
    size_t side;
    std::vector<Array> inputs;
    oclw_range global = {}, local = {};
};

class Host {
  public:
    virtual ~Host() = default;
    virtual void upload() = 0;
    virtual void launch(size_t count) = 0; // and wait
    virtual void download(const Array &to) = 0;

    Array result(const Problem &problem) {
        Array array(problem.inputs[0].count());
        upload();
        launch(3);
        download(array);
        return array;
    }
};

class ByTheBook : public Host {
  public:
    explicit ByTheBook(const Problem &problem) : problem_(problem) {
        static const auto program = raw::program(source(), "");
        kernel_ = raw::kernel(program.get(), problem.kernel.name);
        for (const Array &input : problem.inputs) {
            cl_mem mem = buffers_.emplace_back(raw::buffer(input.bytes())).get();
            raw::check(
                clSetKernelArg(kernel_.get(), cl_uint(buffers_.size() - 1), sizeof(cl_mem), &mem));
        }
    }

    void upload() override {
        for (size_t i = 0; i < buffers_.size(); i++)
            raw::check(clEnqueueWriteBuffer(queue_.get(), buffers_[i].get(), CL_TRUE, 0,
                                            problem_.inputs[i].bytes(), problem_.inputs[i].data(),
                                            0, nullptr, nullptr));
    }

    void launch(size_t count) override {
        const size_t *local = problem_.local.size;
        size_t padded[3] = {};
        for (unsigned d = 0; d < problem_.global.dims; d++)
            padded[d] = (problem_.global.size[d] + local[d] - 1) / local[d] * local[d];
        for (size_t i = 0; i < count; i++) {
            auto index = cl_uint(buffers_.size());
            for (cl_int number : problem_.numbers(i))
                raw::check(clSetKernelArg(kernel_.get(), index++, sizeof number, &number));
            raw::check(clEnqueueNDRangeKernel(queue_.get(), kernel_.get(), problem_.global.dims,
                                              nullptr, padded, local, 0, nullptr, nullptr));
        }
        raw::check(clFinish(queue_.get()));
    }

    void download(const Array &to) override {
        raw::check(clEnqueueReadBuffer(queue_.get(), buffers_[0].get(), CL_TRUE, 0, to.bytes(),
                                       to.data(), 0, nullptr, nullptr));
    }

  private:
    const Problem &problem_;
    raw::Owned<cl_command_queue> queue_ = raw::queue();
    raw::Owned<cl_kernel> kernel_;
    std::vector<raw::Owned<cl_mem>> buffers_;
};

class ThroughOclw : public Host {
  public:
    ThroughOclw(const Problem &problem, bool learns) : problem_(problem) {
        static const std::shared_ptr<oclw_runtime> unlearning = open(false);
        rt_ = learns ? open(true) : unlearning;
        program_ = require(oclw_program_from_source(rt_.get(), source().c_str(), nullptr));
        kernel_ = require(oclw_program_kernel(program_, problem.kernel.name));
        for (const Array &input : problem.inputs)
            buffers_.push_back(require(oclw_buffer_alloc(rt_.get(), input.bytes())));
    }

    ThroughOclw(const ThroughOclw &) = delete;
    ThroughOclw &operator=(const ThroughOclw &) = delete;

    ~ThroughOclw() override {
        for (oclw_buffer *buffer : buffers_) oclw_buffer_free(buffer);
        oclw_program_free(program_);
    }

    void upload() override {
        for (size_t i = 0; i < buffers_.size(); i++)
            require(oclw_buffer_write(buffers_[i], 0, problem_.inputs[i].bytes(),
                                      problem_.inputs[i].data()));
    }

    void launch(size_t count) override {
        oclw_launch_desc desc = {};
        desc.global = problem_.global;
        if (problem_.kernel.tile) desc.local = problem_.local, desc.pad = true;
        for (size_t i = 0; i < count; i++) {
            std::vector<oclw_arg> args;
            args.reserve(buffers_.size() + 2);
            for (oclw_buffer *buffer : buffers_) args.push_back(OCLW_ARG(buffer));
            for (cl_int number : problem_.numbers(i)) args.push_back(OCLW_ARG(number));
            oclw_launch(kernel_, &desc, {args.data(), args.size()});
        }
        require(oclw_wait(rt_.get()));
    }

    void download(const Array &to) override {
        require(oclw_buffer_read(buffers_[0], 0, to.bytes(), to.data()));
    }

  private:
    // With an empty cache, so that it starts from nothing.
    static std::shared_ptr<oclw_runtime> open(bool learns) {
        std::string cache = fresh_folder();
        oclw_desc desc = {};
        desc.cache_dir = cache.c_str();
        desc.no_adapt = !learns;
        return {require(oclw_open(&desc)), oclw_close};
    }

    const Problem &problem_;
    std::shared_ptr<oclw_runtime> rt_;
    oclw_program *program_ = nullptr;
    oclw_kernel *kernel_ = nullptr;
    std::vector<oclw_buffer *> buffers_;
};

// The host waits after every eight launches, as a program does that looks at its results.
Trial trial(const Textbook &kernel, size_t side, const std::string &column) {
    struct State {
        Problem problem;
        std::unique_ptr<Host> host;
    };
    auto state = std::make_shared<State>(State{{kernel, side}, nullptr});
    if (column == book)
        state->host = std::make_unique<ByTheBook>(state->problem);
    else
        state->host = std::make_unique<ThroughOclw>(state->problem, column == learnt);
    Host &host = *state->host;
    const Problem &problem = state->problem;
    host.upload();
    double learning_ms = column != learnt ? 0 : options.quick ? 10 : 1000 * options.learn;
    while (learning_ms > 0) learning_ms -= milliseconds([&] { host.launch(8); });
    return {state,
            [&](size_t runs) { return milliseconds([&] { host.launch(runs); }) / double(runs); },
            [&host, &problem, column] {
                Array result = host.result(problem);
                // Intel's CPU runtime rounds differently in other groups, also in raw OpenCL.
                result.expect_like(ByTheBook(problem).result(problem), 1e-3F);
                if (column == learnt)
                    result.expect_like(ThroughOclw(problem, false).result(problem));
            }};
}

std::string summary(const Results &results) {
    std::string text;
    for (const char *column : {learnt, fresh}) {
        double logs = 0, count = 0, least = INFINITY;
        for (const auto &[row, figures] : results) {
            if (!figures.count(book) || !figures.count(column)) continue;
            double speed = figures.at(book) / figures.at(column);
            least = std::min(least, speed);
            for (const Textbook &kernel : kernels)
                if (!kernel.tile && row.substr(0, row.find(',')) == kernel.name)
                    logs += std::log(speed), count++;
        }
        if (count > 0)
            text += format("- Speed of %s: a geometric mean of %.2fx without local memory, and at "
                           "least %.2fx on any kernel.\n",
                           column, std::exp(logs / count), least);
    }
    return text;
}

} // namespace

Tables textbook_tables() {
    Table table = {"textbook",
                   format("untuned kernels, after %g s of running", options.learn),
                   {book, learnt, fresh},
                   {}};
    table.summary = summary;
    for (const Textbook &kernel : kernels) {
        double scale = std::pow(options.scale, kernel.dims == 3 ? 1. / 3 : 1. / 2);
        size_t round =
            power_of_two_within(std::max(size_t(double(kernel.side) * scale), size_t{16}));
        for (size_t side : {round, prime_below(round)}) {
            Row row = {format("%s,%s %zu", kernel.name, side == round ? "round" : "odd", side), {}};
            for (const std::string &column : table.columns)
                row.contestants.push_back(
                    {column, "", [&kernel, side, column] { return trial(kernel, side, column); }});
            table.rows.push_back(row);
        }
    }
    return {table};
}
