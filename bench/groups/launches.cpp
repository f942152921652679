// What a launch costs in each of oclw's modes, and what many launches do to its memory.
#include "groups/basics.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <atomic>
#include <malloc.h>
#include <unistd.h>

namespace {

Workload by_name(Workload work) {
    work.on_oclw = [](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("axpy");
        oclw_buffer *y = session.wrap(job.arrays[0]);
        oclw_kernel_set(kernel, "y", OCLW_ARG(y));
        oclw_kernel_set(kernel, "x", OCLW_ARG(session.wrap_const(job.arrays[1])));
        oclw_kernel_set(kernel, "a", OCLW_ARG(axpy_factor));
        oclw_kernel_set(kernel, "n", OCLW_ARG(job.items()));
        return resident(session, y, [=, &job] {
            for (size_t i = 0; i < job.steps; i++) oclw_run(kernel, job.range);
        });
    };
    return work;
}

Workload automatic(Workload work) {
    work.on_oclw = [](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("axpy_automatic");
        oclw_buffer *y = session.wrap(job.arrays[0]);
        oclw_bind(session.rt, "x", OCLW_ARG(session.wrap_const(job.arrays[1])));
        oclw_bind(session.rt, "n", OCLW_ARG(job.items()));
        return resident(session, y, [=, &job] {
            for (size_t i = 0; i < job.steps; i++) oclw_run(kernel, job.range, y, axpy_factor);
        });
    };
    return work;
}

// Half of the bystanders are wraps, and some of each kind have been on the device.
Workload among_buffers(Workload work, size_t count) {
    constexpr size_t words = 256;
    work.inputs = [=, inputs = work.inputs](const Problem &problem) {
        std::vector<Array> arrays = inputs(problem);
        arrays.push_back(noise_array(count / 2 * words));
        return arrays;
    };
    work.on_oclw = [=, on_oclw = work.on_oclw](Session &session, const Job &job) {
        for (size_t i = 0; i < count / 2; i++) {
            oclw_buffer *wrap = session.wrap(Array(job.arrays.back().data() + i * words, words));
            oclw_buffer *block = session.alloc(4 * words);
            if (i % 100 == 0)
                oclw_run(session.kernel("increment_through"), oclw_1d(words), wrap, block, words);
        }
        return on_oclw(session, job);
    };
    return work;
}

oclw_allocator counting_allocator(std::atomic<size_t> &live) {
    auto alloc = [](size_t size, void *user) {
        void *memory = std::malloc(size);
        *static_cast<std::atomic<size_t> *>(user) += malloc_usable_size(memory);
        return memory;
    };
    auto release = [](void *memory, void *user) {
        *static_cast<std::atomic<size_t> *>(user) -= malloc_usable_size(memory);
        std::free(memory);
    };
    return {alloc, release, &live};
}

double resident_set_kib() {
    std::string pages = read_file("/proc/self/statm");
    return std::stod(pages.substr(pages.find(' '))) * double(sysconf(_SC_PAGESIZE)) / KiB;
}

// Memory in use after a tenth of the launches and after all, with no wait in between.
Results footprints(size_t count) {
    std::atomic<size_t> live = 0;
    Setup setup = isolated;
    setup.desc.allocator = counting_allocator(live);
    Workload work = increment(256);
    Job job = work.job();
    Session session(setup);
    oclw_kernel *kernel = session.kernel("increment");
    oclw_buffer *y = session.wrap(job.arrays[0]);
    Results results;
    for (size_t done = 1; done <= count; done++) {
        oclw_run(kernel, job.range, y, job.items());
        if (done != count / 10 && done != count) continue;
        const char *column = done == count ? "all" : "a tenth";
        results["library"][column] = double(live) / KiB;
        results["process"][column] = resident_set_kib();
    }
    require(oclw_finish(session.rt));
    work.check(job, count);
    return results;
}

Table memory_table() {
    size_t count = scaled(1000000, 1000);
    Table table = {"memory",
                   format("in use over %zu unwaited launches", count),
                   {"all", "a tenth"},
                   {},
                   "KiB"};
    auto results = std::make_shared<Results>();
    for (const char *name : {"library", "process"}) {
        Row row = {name, {}, Pace::Once};
        for (const std::string &column : table.columns) {
            auto look_up = [=] {
                if (results->empty()) *results = footprints(count);
                return (*results)[name][column];
            };
            row.contestants.push_back({column, "", [=] { return self_measured(look_up); }});
        }
        table.rows.push_back(row);
    }
    return table;
}

} // namespace

Tables launch_tables() {
    size_t count = scaled(5000, 50), crowd = scaled(100000, 100);
    Workload work = launches(count);
    Setup profiled = isolated;
    profiled.desc.profile = true;
    std::vector<Row> modes = {against_raw("profiling-off", work),
                              against_raw("profiling-on", work, profiled),
                              against_raw("by-name", by_name(work), isolated),
                              against_raw("automatic", automatic(work), isolated)};
    std::string many = std::to_string(crowd), title = format("%zu tiny launches", count);
    Row crowded = {"live-buffers",
                   {oclw_contestant(among_buffers(work, crowd), isolated, many),
                    oclw_contestant(among_buffers(work, 10), isolated, "10")}};
    return {{"modes", title, raw_columns, modes},
            {"crowd", title + " among live buffers", {many, "10"}, {crowded}},
            memory_table()};
}
