// What a wait costs the thread that waits, and what threads cost one another.
#include "contestants/host.hpp"
#include "contestants/workload.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <ctime>
#include <future>
#include <random>
#include <thread>

namespace {

// -- A kernel that takes as long as is asked ------------------------------------------------------

// One work-item, which leaves the rest of the device to others.
const char *const spin_source = R"(
kernel void spin(global uint *y, int multiplier, int rounds) {
    uint value = *y;
    for (int r = 0; r < rounds; r++) value = value * multiplier + 1;
    *y = value;
})";

class Spinner {
  public:
    Spinner(Host &host, Host::Queue *queue) : queue_(queue), word_(host.buffer(sizeof(cl_uint))) {
        const cl_uint zero = 0;
        queue_->write(word_, &zero);
        launch_ = {host.kernel(host.build(spin_source), "spin"),
                   oclw_1d(1),
                   {word_, multiplier, 0},
                   oclw_1d(1)};
        until_finished(1);
        until_event(1);
        until_read(1);
    }

    // Each of these launches the kernel, and waits for it in its own way.
    void until_finished(cl_int rounds) {
        queue_->launch(next(rounds));
        queue_->finish();
    }

    void until_event(cl_int rounds) { queue_->launch_and_wait(next(rounds)); }

    void until_read(cl_int rounds) {
        queue_->launch(next(rounds));
        verify();
    }

    void verify() const {
        cl_uint found = 0, expected = 0, factor = multiplier, step = 1;
        queue_->read(word_, &found, sizeof found);
        for (uint64_t left = rounds_; left; left /= 2) {
            if (left % 2) expected = expected * factor + step;
            step += step * factor;
            factor *= factor;
        }
        if (found != expected) wrong_result(0, found, expected);
    }

  private:
    static constexpr cl_int multiplier = 1664525;

    const Host::Launch &next(cl_int rounds) {
        rounds_ += uint64_t(rounds);
        launch_.arguments.back() = rounds;
        return launch_;
    }

    Host::Queue *queue_;
    Host::Memory *word_;
    Host::Launch launch_ = {};
    uint64_t rounds_ = 0;
};

using Way = void (Spinner::*)(cl_int rounds);

cl_int rounds_for(double ms) {
    static const double rounds_per_ms = [] {
        Host &host = shared_host("raw");
        Spinner spinner(host, host.queue);
        auto best_of_three = [&](cl_int rounds) {
            auto once = [&] { return milliseconds([&] { spinner.until_finished(rounds); }); };
            return std::min({once(), once(), once()});
        };
        cl_int rounds = 1 << 14;
        while (rounds < 1 << 30 && best_of_three(rounds) < 5) rounds *= 4;
        try {
            spinner.verify();
        } catch (const std::runtime_error &error) { // as on rusticl with llvmpipe
            throw Unavailable(format("raw OpenCL cannot run a long loop here: %s", error.what()));
        }
        return rounds / best_of_three(rounds);
    }();
    return cl_int(std::clamp(ms * rounds_per_ms, 1.0, double(CL_INT_MAX)));
}

// -- Waits ----------------------------------------------------------------------------------------

double cpu_ms(clockid_t clock) {
    timespec now = {};
    clock_gettime(clock, &now);
    return double(now.tv_sec) * 1e3 + double(now.tv_nsec) / 1e6;
}

Trial wait_trial(const std::string &column, Way way, double kernel_ms) {
    struct State {
        Spinner spinner;
        double wall = 0, thread = 0, process = 0; // ms in all samples
    };
    Host &host = shared_host(column);
    auto state = std::make_shared<State>(State{{host, host.queue}});
    auto sample = [state, way, rounds = rounds_for(kernel_ms)](size_t runs) {
        state->process -= cpu_ms(CLOCK_PROCESS_CPUTIME_ID);
        state->thread -= cpu_ms(CLOCK_THREAD_CPUTIME_ID);
        double spent = milliseconds([&] {
            for (size_t i = 0; i < runs; i++) (state->spinner.*way)(rounds);
        });
        state->thread += cpu_ms(CLOCK_THREAD_CPUTIME_ID);
        state->process += cpu_ms(CLOCK_PROCESS_CPUTIME_ID);
        state->wall += spent;
        return spent / double(runs);
    };
    Trial trial = {state, sample, [state] { state->spinner.verify(); }};
    trial.details = [state] {
        return Figures{{"thread", 100 * state->thread / state->wall},
                       {"process", 100 * state->process / state->wall}};
    };
    if (kernel_ms >= 100) trial.samples = few_samples(kernel_ms > 100 ? 1 : 3);
    return trial;
}

Table waits_table() {
    Table table = {
        "waits", "a launch and a wait for it; the CPU's time in % of a core", raw_columns, {}};
    table.cells = {{"oclw", "oclw"},
                   {"raw", "raw"},
                   {"oclw / raw", "oclw", "raw"},
                   {"oclw thread", "oclw:thread"},
                   {"process", "oclw:process"},
                   {"raw thread", "raw:thread"},
                   {"process", "raw:process"}};
    const std::pair<const char *, Way> ways[] = {{"wait", &Spinner::until_finished},
                                                 {"event", &Spinner::until_event},
                                                 {"read", &Spinner::until_read}};
    for (double ms : {0.05, 1., 10., 100., 500.}) {
        if (options.quick && ms > 10) break;
        for (const auto &[name, way] : ways)
            table.rows.push_back(row_of(format("%s,%gms", name, ms), raw_columns,
                                        [ms, way = way](const std::string &column) {
                                            return wait_trial(column, way, ms);
                                        }));
    }
    return table;
}

// -- Threads --------------------------------------------------------------------------------------

constexpr size_t most_threads = 8;
constexpr cl_int items = 256;

std::string adding_kernel(size_t number, cl_uint amount = 1) {
    return format("kernel void add%zu(global uint *y, int n) {\n"
                  "    int i = get_global_id(0);\n"
                  "    if (i < n) y[i] += %uU;\n"
                  "}\n",
                  number, amount);
}

// Threads that make short launches, each on its own queue and buffer.
class Crew {
  public:
    Crew(Host &host, size_t threads, size_t kernels) {
        std::string source;
        for (size_t k = 0; k < kernels; k++) source += adding_kernel(k);
        Host::Program *program = host.build(source);
        const cl_uint zeros[items] = {};
        for (size_t t = 0; t < threads; t++) {
            Host::Memory *y = host.buffer(sizeof zeros);
            Host::Kernel *kernel = host.kernel(program, format("add%zu", t % kernels));
            members_.push_back({host.new_queue(), y, {kernel, oclw_1d(items), {y, items}}});
            members_.back().queue->write(y, zeros);
        }
    }

    // Returns the microseconds until all are done, over the launches of all.
    double run() {
        size_t each = scaled(8000, 80) / members_.size();
        std::vector<std::future<void>> threads;
        double spent = milliseconds([&] {
            for (const Member &member : members_)
                threads.push_back(std::async(std::launch::async, [&member, each] {
                    for (size_t i = 0; i < each; i++) member.queue->launch(member.launch);
                    member.queue->finish();
                }));
            for (auto &thread : threads) thread.get();
        });
        done_ += each;
        return 1000 * spent / double(each * members_.size());
    }

    void verify() const {
        Array found(items);
        for (const Member &member : members_) {
            member.queue->read(member.y, found.data(), found.bytes());
            found.expect([&](size_t) { return cl_uint(done_); });
        }
    }

  private:
    struct Member {
        Host::Queue *queue;
        Host::Memory *y;
        Host::Launch launch;
    };
    std::vector<Member> members_;
    size_t done_ = 0;
};

// Sets up a long call for one more thread to make while the crew works.
using Bystander = std::function<std::function<void()>(Host &)>;

Bystander waiting(Way way) {
    return [way](Host &host) {
        return [way, rounds = rounds_for(options.quick ? 10 : 100),
                spinner = std::make_shared<Spinner>(host, host.new_queue())] {
            (*spinner.*way)(rounds);
        };
    };
}

// The random numbers keep the program out of every cache.
std::function<void()> building(Host &host) {
    return [&host] {
        std::string source;
        for (size_t k = 0; k < most_threads; k++)
            source += adding_kernel(k, std::random_device{}());
        host.build(source);
    };
}

Row crew_row(const char *name, size_t threads, size_t kernels,
             const Bystander &bystander = nullptr) {
    return row_of(name, raw_columns, [=](const std::string &column) {
        Host &host = shared_host(column);
        auto crew = std::make_shared<Crew>(host, threads, kernels);
        auto verify = [crew] { crew->verify(); };
        if (!bystander) return Trial{crew, [crew](size_t) { return crew->run(); }, verify};

        crew->run();
        auto sample = [crew, call = bystander(host)](size_t) {
            std::future<void> other = std::async(std::launch::async, call);
            std::this_thread::sleep_for(std::chrono::milliseconds(2)); // for it to get going
            double result = crew->run();
            other.get();
            return result;
        };
        return Trial{crew, sample, verify, few_samples(3)};
    });
}

Table threads_table() {
    return {"threads",
            "time for each tiny launch, by threads on their own queues; beside: a ninth thread "
            "waits 100 ms or builds",
            raw_columns,
            {crew_row("one", 1, 1), crew_row("eight", most_threads, 1),
             crew_row("eight-kernels", most_threads, most_threads),
             crew_row("beside-a-wait", most_threads, 1, waiting(&Spinner::until_finished)),
             crew_row("beside-a-read", most_threads, 1, waiting(&Spinner::until_read)),
             crew_row("beside-a-build", most_threads, 1, building)},
            "µs"};
}

} // namespace

Tables wait_tables() { return {threads_table(), waits_table()}; }
