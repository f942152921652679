// Partitioned launches: overlap, arrays beyond the budget or the device, and several devices.
#include "groups/basics.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <cmath>
#include <unistd.h>

namespace {

struct Plan {
    size_t devices = 1; // the first so many; 0 for a plain launch
    bool kept = true;   // one wrap serves all runs; else each run is a first call
    uint64_t budget = 0;
};

void launch(oclw_kernel *kernel, oclw_buffer *y, const Job &job,
            const std::vector<oclw_device *> &devices, uint64_t budget) {
    if (devices.empty()) {
        oclw_run(kernel, job.range, y, churn_multiplier, job.steps, job.items());
        return;
    }
    oclw_parts_desc desc = {};
    desc.global = job.range;
    desc.devices = devices.data();
    desc.device_count = devices.size();
    desc.budget = budget;
    oclw_launch_parts(
        kernel, &desc,
        OCLW_ARGS(oclw_split(OCLW_ARG(y), sizeof(cl_uint), 0), churn_multiplier, job.steps, 0));
}

// From host array to host array.
Trial churn_trial(size_t items, size_t rounds, Plan plan) {
    Workload work = churn(items, rounds);
    work.on_oclw = [=](Session &session, const Job &job) {
        std::vector<oclw_device *> devices(plan.devices);
        for (size_t i = 0; i < plan.devices; i++)
            devices[i] = require(oclw_device_at(session.rt, i));
        oclw_kernel *kernel = session.kernel("churn");
        const Array &array = job.arrays[0];
        if (plan.kept) {
            return Solver{[=, &job, y = session.wrap(array)] {
                launch(kernel, y, job, devices, plan.budget);
                require(oclw_buffer_host(y, OCLW_READ_WRITE));
            }};
        }
        return Solver{[=, &job, &array, rt = session.rt] {
            oclw_buffer *y = oclw_buffer_wrap(rt, array.data(), array.bytes());
            launch(kernel, y, job, devices, plan.budget);
            require(oclw_buffer_free(y));
        }};
    };
    return oclw_contestant(work).prepare();
}

double best_of_three(const Trial &trial) {
    return std::min({trial.sample(1), trial.sample(1), trial.sample(1)});
}

// The rounds with which the kernel takes as long as one transfer of its array.
size_t calibrate(size_t items) {
    auto kernel_ms = [=](size_t rounds) {
        return best_of_three(oclw_contestant(churn(items, rounds)).prepare());
    };
    size_t rounds = 1;
    double kernel = kernel_ms(rounds);
    double transfer = (best_of_three(churn_trial(items, rounds, {0})) - kernel) / 2;
    for (int step = 0; step < 6 && std::abs(kernel - transfer) > 0.03 * transfer; step++) {
        double wanted = double(rounds) * transfer / kernel;
        if (wanted < 1.5) break; // shared memory: there is nothing to overlap
        rounds = size_t(wanted);
        kernel = kernel_ms(rounds);
    }
    return rounds;
}

Table overlap_table() {
    size_t bytes = scaled(256 * MiB, 64 * KiB);
    auto rounds = std::make_shared<size_t>(0);
    auto contestant = [=](const char *column, Plan plan) {
        return Contestant{column, "", [=] {
                              if (!*rounds) *rounds = calibrate(bytes / 4);
                              return churn_trial(bytes / 4, *rounds, plan);
                          }};
    };
    return {"parts-overlap",
            size_text(bytes) + ", with a kernel as long as one transfer",
            {"plain", "parts"},
            {{"steady", {contestant("plain", {0, true}), contestant("parts", {1, true})}},
             {"first-call", {contestant("plain", {0, false}), contestant("parts", {1, false})}}}};
}

Contestant per_gib(const char *column, size_t bytes, uint64_t budget) {
    return {column, "", [=] {
                if (bytes > size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 2)
                    throw Unavailable(size_text(bytes) + " is too much for this host");
                Trial trial = churn_trial(bytes / 4, 1, {1, true, budget});
                trial.sample = [=, sample = trial.sample](size_t runs) {
                    return sample(runs) * double(GiB) / double(bytes);
                };
                return trial;
            }};
}

Table growth_table() {
    size_t bytes = scaled(256 * MiB, 256 * KiB), budget = bytes / 2;
    return {"parts-growth",
            "a budget of " + size_text(budget),
            {"tenfold", "base"},
            {{"base " + size_text(bytes),
              {per_gib("tenfold", 10 * bytes, budget), per_gib("base", bytes, budget)}}},
            "ms/GiB"};
}

Table huge_table() {
    size_t limit = the_device().max_allocation, bytes = (limit + limit / 16) / 64 * 64;
    return {"huge",
            "beyond the largest allocation, " + size_text(limit),
            {"whole", "an eighth"},
            {{"array " + size_text(bytes),
              {per_gib("whole", bytes, 0), per_gib("an eighth", bytes / 8, 0)}}},
            "ms/GiB",
            true};
}

std::vector<double> on_equal_devices(const std::string &devices_and_items) {
    size_t space = 0, devices = std::stoul(devices_and_items, &space);
    Trial trial = churn_trial(std::stoul(devices_and_items.substr(space)), 1024, {devices});
    double best = best_of_three(trial);
    trial.verify();
    return {best};
}

Contestant equal_devices(const char *column, size_t devices) {
    // The devices are CPU cores whatever device 0 is, so only a quick run scales the problem.
    std::string argument = format("%zu %d", devices, options.quick ? 1 << 12 : 1 << 17);
    return {column, "", [=] {
                if (!has_platform("Portable Computing Language"))
                    throw Unavailable("PoCL is not installed");
                return self_measured([=] {
                    return run_in_child(run_on_equal_devices, argument,
                                        {{"POCL_DEVICES", "basic basic"},
                                         {"OCLW_DEVICE", "Portable Computing Language"}})
                        .at(0);
                });
            }};
}

Table device_table() {
    auto with_slower = [](const char *column, size_t devices) {
        return Contestant{column, "", [=] {
                              if (oclw_device_count(Session().rt) < 2)
                                  throw Unavailable("there is no second device");
                              return churn_trial(scaled(1 << 25, 4096), scaled(16384, 16),
                                                 {devices});
                          }};
    };
    return {"parts-devices",
            "a compute-bound kernel",
            {"one", "two"},
            {{"equal PoCL cores", {equal_devices("one", 1), equal_devices("two", 2)}, Pace::Once},
             {"slower second device", {with_slower("one", 1), with_slower("two", 2)}}}};
}

} // namespace

const ChildTask run_on_equal_devices = {"equal-devices", on_equal_devices};

Tables parts_tables() { return {overlap_table(), growth_table(), device_table(), huge_table()}; }
