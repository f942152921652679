// Whole programs, each timed in a fresh process, with cold caches and then with what that run left
// in them. A program makes its inputs before the clock starts, and checks its result afterwards.
#include "contestants/host.hpp"
#include "contestants/workload.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace {

class Program {
  public:
    virtual ~Program() = default;
    virtual double run(Host &host) = 0; // returns the ms that count
    virtual void check() const = 0;
};

// All of its work counts, from the build to the last read.
class WholeProgram : public Program {
  public:
    explicit WholeProgram(const std::string &name)
        : source_(read_file(options.sources / "programs" / (name + ".cl"))) {}

    double run(Host &host) final {
        return milliseconds([&] { work(host, host.build(source_)); });
    }

  private:
    virtual void work(Host &host, Host::Program *program) = 0;
    std::string source_;
};

// Launches each of its kernels once.
class Edges : public WholeProgram {
  public:
    explicit Edges(size_t side)
        : WholeProgram("edges"), n_(cl_int(side)), pixels_(noise_array(side * side)),
          edges_(side * side) {}

    void check() const override {
        auto inside = [&](int at) { return std::clamp(at, 0, n_ - 1); };
        auto grey = [&](int x, int y) {
            uint32_t p = pixels_.data()[inside(y) * n_ + inside(x)];
            return int(77 * (p & 255) + 150 * (p >> 8 & 255) + 29 * (p >> 16 & 255)) >> 8;
        };
        auto across = [&](int x, int y) {
            return (grey(x - 1, y) + 2 * grey(x, y) + grey(x + 1, y)) / 4;
        };
        auto blurred = [&](int x, int y) {
            return (across(x, y - 1) + 2 * across(x, y) + across(x, y + 1)) / 4;
        };
        // A sample, which starts at the last pixel because that is the likeliest to be missed.
        for (int i = n_ * n_ - 1; i >= 0; i -= 101) {
            int x = i % n_, y = i / n_, here = blurred(x, y);
            int slope = (std::abs(blurred(inside(x + 1), y) - here) +
                         std::abs(blurred(x, inside(y + 1)) - here)) /
                        2;
            int expected = slope < least ? 0 : slope;
            if (edges_[i] != expected) wrong_result(i, edges_[i], expected);
        }
    }

  private:
    static constexpr cl_int least = 8;

    void work(Host &host, Host::Program *program) override {
        Host::Memory *pixels = host.buffer(pixels_.bytes()), *a = host.buffer(edges_.size()),
                     *b = host.buffer(edges_.size());
        auto pass = [&](const char *name, Host::Memory *to, Host::Memory *from) {
            host.queue->launch({host.kernel(program, name), oclw_2d(n_, n_), {to, from, n_, n_}});
        };
        host.queue->write(pixels, pixels_.data());
        pass("to_grey", a, pixels);
        pass("blur_rows", b, a);
        pass("blur_columns", a, b);
        pass("gradient", b, a);
        host.queue->launch(
            {host.kernel(program, "threshold"), oclw_1d(edges_.size()), {b, n_ * n_, least}});
        host.queue->read(b, edges_.data(), edges_.size());
    }

    cl_int n_;
    Array pixels_;
    std::vector<cl_uchar> edges_;
};

// Its ranges shrink at each step. Every unknown of its equations is 1.
class Gauss : public WholeProgram {
  public:
    explicit Gauss(size_t n) : WholeProgram("gauss"), n_(n), matrix_(n * (n + 1)) {
        for (size_t i = 0; i < n; i++) {
            double sum = 0;
            for (size_t j = 0; j < n; j++) {
                row(i)[j] = i == j ? float(n) : float(noise(i * n + j)) / 4294967296.F;
                sum += row(i)[j];
            }
            row(i)[n] = float(sum);
        }
    }

    void check() const override {
        std::vector<double> unknowns(n_);
        for (size_t i = n_; i-- > 0;) {
            double rest = row(i)[n_];
            for (size_t j = i + 1; j < n_; j++) rest -= row(i)[j] * unknowns[j];
            unknowns[i] = rest / row(i)[i];
            if (!(std::abs(unknowns[i] - 1) < 1e-4)) wrong_result(i, unknowns[i], 1);
        }
    }

  private:
    float *row(size_t i) const { return matrix_.data<float>() + i * (n_ + 1); }

    void work(Host &host, Host::Program *program) override {
        Host::Memory *a = host.buffer(matrix_.bytes()), *factors = host.buffer(n_ * sizeof(float));
        Host::Launch find = {host.kernel(program, "find_factors"), {}, {factors, a, cl_int(n_), 0}};
        Host::Launch subtract = {
            host.kernel(program, "subtract_rows"), {}, {a, factors, cl_int(n_), 0}};
        host.queue->write(a, matrix_.data());
        for (size_t k = 0; k + 1 < n_; k++) {
            find.global = oclw_1d(n_ - k - 1);
            subtract.global = oclw_2d(n_ - k, n_ - k - 1);
            find.arguments.back() = subtract.arguments.back() = cl_int(k);
            host.queue->launch(find);
            host.queue->launch(subtract);
        }
        host.queue->read(a, matrix_.data(), matrix_.bytes());
    }

    size_t n_;
    Array matrix_;
};

// Thousands of short launches that swap two buffers, with a look at them after every 500.
class Automaton : public WholeProgram {
  public:
    explicit Automaton(size_t steps) : WholeProgram("automaton"), steps_(cl_int(steps)) {}

    void check() const override {
        Array now = noise_array(n), next(n);
        for (cl_int step = 1; step <= steps_; step++) {
            const uint32_t *old = now.data();
            for (int i = 0; i < n; i++)
                next.data()[i] =
                    (old[std::max(i - 1, 0)] ^ (old[i] | old[std::min(i + 1, n - 1)])) + step;
            std::swap(now, next);
        }
        cells_.expect_like(now);
    }

  private:
    static constexpr cl_int n = 2000;

    void work(Host &host, Host::Program *program) override {
        Host::Memory *now = host.buffer(cells_.bytes()), *next = host.buffer(cells_.bytes());
        Host::Launch launch = {host.kernel(program, "advance"), oclw_1d(n), {}};
        host.queue->write(now, cells_.data());
        for (cl_int step = 1; step <= steps_; step++) {
            launch.arguments = {next, now, n, step};
            host.queue->launch(launch);
            std::swap(now, next);
            if (step % 500 == 0 || step == steps_)
                host.queue->read(now, cells_.data(), cells_.bytes());
        }
    }

    cl_int steps_;
    Array cells_ = noise_array(n);
};

// Only a build and one launch of each kernel count. The ranges are by turns long and round, and
// short and odd, as oclw may run those in different forms.
class ManyKernels : public Program {
  public:
    explicit ManyKernels(size_t count) : count_(count) {
        for (size_t k = 0; k < count; k++)
            source_ +=
                format("kernel void stage%zu(global uint *y, global const uint *x, int n) {\n"
                       "    int i = get_global_id(0);\n"
                       "    if (i >= n) return;\n"
                       "    uint v = y[i] ^ x[i];\n"
                       "    y[i] = (v ^ v >> %zu) * %uU;\n"
                       "}\n",
                       k, shift(k), factor(k));
    }

    double run(Host &host) override {
        Host::Memory *y = host.buffer(y_.bytes()), *x = host.buffer(y_.bytes());
        host.queue->write(y, y_.data());
        host.queue->write(x, noise_array(longest, 1).data());
        host.queue->finish();
        double spent = milliseconds([&] {
            Host::Program *program = host.build(source_);
            for (size_t k = 0; k < count_; k++)
                host.queue->launch({host.kernel(program, format("stage%zu", k)),
                                    oclw_1d(length(k)),
                                    {y, x, cl_int(length(k))}});
            host.queue->finish();
        });
        host.queue->read(y, y_.data(), y_.bytes());
        return spent;
    }

    void check() const override {
        auto near_an_end = [](size_t i) { return i < 2 * shortest || i > longest - shortest; };
        for (size_t i = 0; i < longest; i += near_an_end(i) ? 1 : 101) {
            uint32_t expected = noise(i);
            for (size_t k = 0; k < count_; k++) {
                uint32_t v = expected ^ noise(i, 1);
                if (i < length(k)) expected = (v ^ v >> shift(k)) * factor(k);
            }
            if (y_.data()[i] != expected) wrong_result(i, y_.data()[i], expected);
        }
    }

  private:
    static constexpr size_t longest = 1 << 20, shortest = 1001;
    static size_t length(size_t k) { return k % 2 ? shortest : longest; }
    static size_t shift(size_t k) { return 1 + k % 19; }
    static uint32_t factor(size_t k) { return noise(k) | 1; }

    size_t count_;
    std::string source_;
    Array y_ = noise_array(longest);
};

std::unique_ptr<Program> make_program(const std::string &name, size_t size) {
    if (name == "edges") return std::make_unique<Edges>(size);
    if (name == "gauss") return std::make_unique<Gauss>(size);
    if (name == "automaton") return std::make_unique<Automaton>(size);
    return std::make_unique<ManyKernels>(size);
}

// Returns the ms of the program's work, and those from before its context until after it.
std::vector<double> time_program(const std::string &argument) {
    std::string name, column;
    size_t size = 0, platform = 0, device = 0;
    std::istringstream(argument) >> name >> size >> column >> platform >> device;
    std::unique_ptr<Program> program = make_program(name, size);
    double work = 0;
    double whole = milliseconds([&] {
        std::unique_ptr<Host> host = column == "raw" ? book_host(platform, device) : oclw_host();
        work = program->run(*host);
    });
    program->check();
    return {work, whole};
}

// Adds the cold row and the warm one. To save runs, the second takes over the first's caches.
void add_rows(Table &table, const std::string &name, size_t size) {
    auto filled = std::make_shared<std::map<std::string, Environment>>(); // by column
    for (bool warm : {false, true}) {
        auto prepare = [=](const std::string &column) {
            std::string argument = format("%s %zu %s %zu %zu", name.c_str(), size, column.c_str(),
                                          platform_index(), device_index());
            auto run = [=](bool from_cold) {
                if (from_cold) (*filled)[column] = empty_caches();
                return run_in_child(run_whole_program, argument, filled->at(column));
            };
            if (warm && !filled->count(column)) run(true);

            auto wholes = std::make_shared<std::vector<double>>();
            Trial trial = self_measured([=] {
                std::vector<double> times = run(!warm);
                wholes->push_back(times.at(1));
                return times.at(0);
            });
            trial.samples = few_samples(1);
            trial.details = [=] {
                std::sort(wholes->begin(), wholes->end());
                return Figures{{"whole", wholes->at(wholes->size() / 2)}};
            };
            return trial;
        };
        table.rows.push_back(row_of(format("%s-%zu,%s", name.c_str(), size, warm ? "warm" : "cold"),
                                    raw_columns, prepare));
    }
}

Table timed_in_a_process(const std::string &group, const std::string &title) {
    Table table = {group,
                   title + ", against raw by the book; whole: with making and closing the context",
                   raw_columns,
                   {}};
    table.cells = {{"oclw", "oclw"},
                   {"raw", "raw"},
                   {"oclw / raw", "oclw", "raw"},
                   {"oclw whole", "oclw:whole"},
                   {"raw whole", "raw:whole"},
                   {"oclw / raw", "oclw:whole", "raw:whole"}};
    return table;
}

} // namespace

const ChildTask run_whole_program = {"program", time_program};

Tables program_tables() {
    Table programs = timed_in_a_process("programs", "from the build to the last read");
    add_rows(programs, "edges", scaled_side(4000));
    add_rows(programs, "gauss", scaled_side(2000));
    add_rows(programs, "automaton", scaled(20000, 50));

    Table launches = timed_in_a_process("first-launches", "a build and one launch of each kernel");
    for (size_t count : {1, 20, 200})
        if (!options.quick || count == 1) add_rows(launches, "kernels", count);
    return {programs, launches};
}
