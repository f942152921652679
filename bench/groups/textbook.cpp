// Untuned kernels, through oclw's defaults and through raw OpenCL by the book: at their first
// launch, after they have run for a while, and after oclw_kernel_tune.
#include "contestants/host.hpp"
#include "contestants/raw.hpp"
#include "contestants/session.hpp"
#include "groups/device_data.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <cmath>

namespace {

// -- The kernels ----------------------------------------------------------------------------------

enum class Type { Float, Byte, Short, Rgb, Image };

struct Input {
    int power; // it has n to this power elements
    Type type = Type::Float;
};

// The range for a side of n, and the numbers that follow the buffers.
enum class Shape {
    Line,    // n; n
    Flat,    // n * n, in one dimension; n * n
    Square,  // n x n; n
    Picture, // n x n; n and n
    Cube     // n x n x n; n
};

struct Step {}; // stands for an argument that counts launches, from 0 to 7 and again

struct Textbook {
    const char *name;
    size_t side; // on a GPU
    Shape shape;
    std::vector<Input> inputs; // the first is the result
    std::variant<std::monostate, cl_int, cl_float, Step> last_argument = {};
    size_t tile = 0;    // the side of the groups that its local memory calls for
    int byte_slack = 0; // for bytes that are rounded from floats
};

const Input vector = {1}, floats = {2}, bytes = {2, Type::Byte}, shorts = {2, Type::Short},
            rgb = {2, Type::Rgb}, image = {2, Type::Image};

const std::vector<Textbook> textbook_kernels = {
    {"gemm", 2048, Shape::Square, {floats, floats, floats}},
    {"gram", 1024, Shape::Square, {floats, floats}},
    {"matvec", 4096, Shape::Line, {vector, floats, vector}},
    {"vecmat", 4096, Shape::Line, {vector, floats, vector}},
    {"correlation", 256, Shape::Line, {floats, floats}},
    {"matmul", 1024, Shape::Square, {floats, floats, floats}},
    {"convolution", 4096, Shape::Square, {floats, floats, vector}, 2},
    {"elimination", 4096, Shape::Square, {floats}, Step{}},
    {"jacobi", 4096, Shape::Square, {floats, floats}},
    {"heat3d", 256, Shape::Cube, {{3}, {3}}},
    {"transpose", 4096, Shape::Square, {floats, floats}},
    {"tiled_matmul", 2048, Shape::Square, {floats, floats, floats}, {}, 16},
    {"tiled_transpose", 4096, Shape::Square, {floats, floats}, {}, 16},
    {"reduction", 4096, Shape::Flat, {floats, floats}, {}, 256},
};

const std::vector<Textbook> light_kernels = {
    {"saxpy", 6144, Shape::Flat, {floats, floats}, 0.5F},
    {"vector_add", 6144, Shape::Flat, {floats, floats, floats}},
    {"brighten", 6144, Shape::Flat, {bytes}, 10},
    {"mix_shorts", 6144, Shape::Flat, {shorts, shorts, shorts}},
    {"pcm_to_float", 6144, Shape::Flat, {floats, shorts}, 1.25F},
    {"rgb_to_grey", 6144, Shape::Picture, {bytes, rgb}},
    {"stencil", 6144, Shape::Picture, {floats, floats}},
    {"sobel", 6144, Shape::Picture, {bytes, bytes}},
    {"filter5x5", 6144, Shape::Picture, {floats, floats, vector}},
    {"resize", 6144, Shape::Picture, {bytes, bytes}, 0.625F, 0, 1},
    {"eliminate", 6144, Shape::Picture, {floats, vector}, Step{}},
    {"sharpen_image", 6144, Shape::Picture, {image, image}, {}, 0, 1},
};

// Each kernel is a program of its own, which keeps the many builds short.
std::string source_of(const std::string &group, const std::string &name) {
    std::string text = read_file(options.sources / (group + ".cl"));
    size_t start = text.find("kernel void " + name + "("), end = text.find("\n}\n", start);
    if (end == std::string::npos) throw std::runtime_error(group + ".cl has no kernel " + name);
    return text.substr(start, end - start) + "\n}\n";
}

// -- A kernel at one size -------------------------------------------------------------------------

struct Problem {
    Problem(const std::string &group, const Textbook &textbook, size_t n);
    DeviceData new_result() const { return DeviceData(inputs[0].bytes()); }
    void expect_right(const DeviceData &result) const;

    const Textbook &kernel;
    size_t side;
    std::string source;
    std::vector<DeviceData> inputs;
    std::unique_ptr<DeviceData> reference; // what one launch by the book gives
};

// A host that has just built the kernel and has its inputs. It has launched nothing.
class Runner {
  public:
    Runner(const Problem &problem, bool by_the_book, bool profiling = false)
        : problem_(problem), host_(by_the_book ? book_host() : oclw_without_history()),
          queue_(profiling ? host_->new_queue(true) : host_->queue) {
        launch_.kernel = host_->kernel(host_->build(problem.source), problem.kernel.name);
        for (size_t i = 0; i < problem.inputs.size(); i++)
            launch_.arguments.emplace_back(problem.kernel.inputs[i].type == Type::Image
                                               ? host_->image(problem.side)
                                               : host_->buffer(problem.inputs[i].bytes()));
        add_range_and_numbers();
        load();
    }

    void tune() { queue_->tune(launch_); }
    double launch_once() { return queue_->launch_and_wait(step(0)); }

    void launch_and_finish(size_t count) {
        for (size_t i = 0; i < count; i++) queue_->launch(step(i));
        queue_->finish();
    }

    DeviceData result() const {
        DeviceData data = problem_.new_result();
        queue_->store(memory(0), data.mem());
        return data;
    }

    DeviceData result_of_one_launch() {
        load();
        launch_and_finish(1);
        return result();
    }

  private:
    // A context takes 0.1 s to make on a GPU, so it borrows the book's.
    static std::unique_ptr<Host> oclw_without_history() {
        oclw_desc desc = {};
        desc.context = raw::context();
        desc.no_cache = true;
        return oclw_host(desc);
    }

    void add_range_and_numbers() {
        const Textbook &kernel = problem_.kernel;
        size_t n = problem_.side, length = kernel.shape == Shape::Flat ? n * n : n;
        bool linear = kernel.shape == Shape::Line || kernel.shape == Shape::Flat;
        launch_.global = linear                        ? oclw_1d(length)
                         : kernel.shape == Shape::Cube ? oclw_3d(n, n, n)
                                                       : oclw_2d(n, n);
        if (kernel.inputs[0].type == Type::Image) launch_.local = oclw_2d(16, 16);
        if (kernel.tile) {
            launch_.local = linear ? oclw_1d(kernel.tile) : oclw_2d(kernel.tile, kernel.tile);
            launch_.needs_local = true;
        }

        auto &arguments = launch_.arguments;
        arguments.insert(arguments.end(), kernel.shape == Shape::Picture ? 2 : 1, cl_int(length));
        if (const auto *number = std::get_if<cl_int>(&kernel.last_argument))
            arguments.emplace_back(*number);
        if (const auto *number = std::get_if<cl_float>(&kernel.last_argument))
            arguments.emplace_back(*number);
        if (counts_steps()) arguments.emplace_back(0);
    }

    bool counts_steps() const {
        return std::holds_alternative<Step>(problem_.kernel.last_argument);
    }
    Host::Memory *memory(size_t i) const { return std::get<Host::Memory *>(launch_.arguments[i]); }

    void load() {
        for (size_t i = 0; i < problem_.inputs.size(); i++)
            queue_->load(memory(i), problem_.inputs[i].mem());
    }

    const Host::Launch &step(size_t number) {
        if (counts_steps()) launch_.arguments.back() = cl_int(number % 8);
        return launch_;
    }

    const Problem &problem_;
    std::unique_ptr<Host> host_;
    Host::Queue *queue_;
    Host::Launch launch_ = {};
};

Problem::Problem(const std::string &group, const Textbook &textbook, size_t n)
    : kernel(textbook), side(n), source(source_of(group, kernel.name)) {
    for (const Input &input : kernel.inputs) {
        if (input.type == Type::Image && !the_device().has_images)
            throw Unavailable("the device has no images");
        const size_t element_bytes[] = {4, 1, 2, 3, 4};
        auto count = size_t(std::pow(double(n), input.power));
        DeviceData &data = inputs.emplace_back(count * element_bytes[size_t(input.type)]);
        if (input.type == Type::Float)
            data.fill_with_floats(cl_uint(inputs.size()));
        else
            data.fill_with_bytes(cl_uint(inputs.size()));
    }
    Runner book(*this, true);
    book.launch_and_finish(1);
    reference = std::make_unique<DeviceData>(book.result());
    if (!reference->first_other_byte(inputs[0], 0))
        throw std::runtime_error("the kernel changes nothing");
}

// Floats need not be equal: Intel's CPU runtime rounds differently even in other groups.
void Problem::expect_right(const DeviceData &result) const {
    bool is_float = kernel.inputs[0].type == Type::Float;
    auto wrong = is_float ? result.first_other_float(*reference, 1e-3F)
                          : result.first_other_byte(*reference, kernel.byte_slack);
    if (wrong)
        throw std::runtime_error(
            format("wrong result: %s %zu is not raw's", is_float ? "float" : "byte", *wrong));
}

// -- The columns ----------------------------------------------------------------------------------

using ProblemPtr = std::shared_ptr<Problem>;

// Each sample starts from nothing, and is the time on the device, which leaves out any build.
Trial first_launch(const ProblemPtr &problem, bool by_the_book) {
    Trial trial = self_measured([=] {
        Runner runner(*problem, by_the_book, true);
        double spent = runner.launch_once();
        problem->expect_right(runner.result());
        return spent;
    });
    trial.samples = few_samples(3);
    return trial;
}

// The time by the host's clock, for each of a few launches and one wait.
Trial steady_launches(const ProblemPtr &problem, const std::string &column) {
    auto runner = std::make_shared<Runner>(*problem, column == "raw");
    auto sample = [runner](size_t runs) {
        return milliseconds([&] { runner->launch_and_finish(runs); }) / double(runs);
    };
    auto verify = [=] {
        DeviceData result = runner->result_of_one_launch();
        problem->expect_right(result);
        if (column == "later" &&
            result.first_other_byte(Runner(*problem, false).result_of_one_launch(), 0))
            throw std::runtime_error("the bits are not those of a first launch");
    };
    Trial trial = {problem, sample, verify};
    if (column == "tuned") {
        double seconds = milliseconds([&] { runner->tune(); }) / 1000;
        trial.details = [=] { return Figures{{"seconds", seconds}}; };
    }
    if (column == "later") {
        // The host waits after every eight launches, as a program does that looks at its results.
        runner->launch_and_finish(1);
        double left_ms = options.quick ? 10 : 1000 * options.learn;
        while (left_ms > 0) left_ms -= milliseconds([&] { runner->launch_and_finish(8); });
    }
    return trial;
}

// -- The tables -----------------------------------------------------------------------------------

const std::vector<std::string> first_columns = {"raw first", "first"},
                               every_column = {"raw first", "first", "raw", "later", "tuned"};
const std::vector<Cell> cells = {{"raw, ms", "raw first"},  {"first", "raw first", "first"},
                                 {"raw later, ms", "raw"},  {"later", "raw", "later"},
                                 {"tuned", "raw", "tuned"}, {"tuning, s", "tuned:seconds"}};

std::string summary(const std::vector<Textbook> &kernels, const Results &results) {
    auto has_tile = [&](const std::string &row) {
        return std::any_of(kernels.begin(), kernels.end(), [&](const Textbook &kernel) {
            return kernel.tile && row.substr(0, row.find(',')) == kernel.name;
        });
    };
    std::string text;
    for (const Cell &cell : cells) {
        double logs = 0, count = 0;
        std::pair<double, std::string> worst = {INFINITY, ""};
        for (const auto &[row, figures] : results) {
            if (!figures.count(cell.figure) || !figures.count(cell.over)) continue;
            double speed = figures.at(cell.figure) / figures.at(cell.over);
            worst = std::min(worst, {speed, row});
            if (!has_tile(row)) logs += std::log(speed), count++;
        }
        if (count > 0)
            text += format("- %s: geometric mean %.2fx over %g rows without local memory; worst "
                           "%.2fx (%s)\n",
                           cell.title.c_str(), std::exp(logs / count), count, worst.first,
                           worst.second.c_str());
    }
    return text;
}

// Scaled by a power of two, to stay round.
size_t round_side(const Textbook &kernel) {
    double power = std::floor(std::log2(options.scale) / (kernel.shape == Shape::Cube ? 3 : 2));
    return std::max(size_t(double(kernel.side) * std::exp2(power)), size_t{32});
}

Row kernel_row(const std::string &group, const Textbook &kernel, bool odd,
               const std::vector<std::string> &columns) {
    size_t side = odd ? prime_below(round_side(kernel)) : round_side(kernel);
    auto shared = std::make_shared<std::weak_ptr<Problem>>(); // among the row's trials
    auto prepare = [=, &kernel](const std::string &column) {
        ProblemPtr problem = shared->lock();
        if (!problem) *shared = problem = std::make_shared<Problem>(group, kernel, side);
        if (column == "first" || column == "raw first")
            return first_launch(problem, column != "first");
        return steady_launches(problem, column);
    };
    return row_of(format("%s,%s %zu", kernel.name, odd ? "odd" : "round", side), columns, prepare);
}

Table speed_table(const std::string &group, const std::vector<Textbook> &kernels) {
    Table table = {group,
                   format("oclw's speed over raw OpenCL by the book, at the first launch, after "
                          "%g s and after oclw_kernel_tune",
                          options.learn),
                   every_column,
                   {},
                   "n"};
    table.cells = cells;
    table.summary = [&kernels](const Results &results) { return summary(kernels, results); };
    for (size_t i = 0; i < kernels.size(); i++) {
        for (bool odd : {false, true}) {
            // The last columns take seconds, so the kernels take turns at having them at each size.
            bool in_full = options.thorough || (!kernels[i].tile && odd == (i % 2 == 1));
            table.rows.push_back(
                kernel_row(group, kernels[i], odd, in_full ? every_column : first_columns));
        }
    }
    return table;
}

} // namespace

Tables textbook_tables() {
    return {speed_table("textbook", textbook_kernels), speed_table("light", light_kernels)};
}
