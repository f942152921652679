// What a launch costs in each of oclw's modes and with each kind of argument, and what many
// launches do to its memory.
#include "contestants/raw.hpp"
#include "groups/basics.hpp"
#include "groups/groups.hpp"
#include "groups/steps.hpp"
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

const char *const staged_source = R"(
typedef struct { uint factor, items; float unused[6]; } settings;
kernel void staged(global uint *y, global const uint *x, local uint *room, settings s) {
    room[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] += s.factor * room[get_local_id(0)];
})";

struct Settings {
    cl_uint factor, items;
    cl_float unused[6];
};

// The same sum through local memory, with a struct whose bytes change for each launch.
Workload local_and_struct(Workload work) {
    constexpr size_t group = 32;
    work.on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *kernel = oclw_program_kernel(
            oclw_program_from_source(session.rt, staged_source, nullptr), "staged");
        oclw_buffer *y = session.wrap(job.arrays[0]), *x = session.wrap_const(job.arrays[1]);
        return resident(session, y, [=, &job] {
            for (Settings s = {axpy_factor, 0, {}}; s.items < job.steps; s.items++)
                oclw_run(kernel, oclw_grouped(job.range, oclw_1d(group)), y, x,
                         oclw_local(4 * group), oclw_bytes(&s, sizeof s));
        });
    };
    work.on_peer = [=](const PeerPtr &, const Job &job) {
        auto queue = raw::queue();
        auto kernel = raw::kernel(raw::program(staged_source, "").get(), "staged");
        std::vector<raw::Owned<cl_mem>> buffers;
        for (cl_uint i = 0; i < 2; i++) {
            cl_mem mem = buffers
                             .emplace_back(raw::buffer(job.arrays[i].bytes(), CL_MEM_COPY_HOST_PTR,
                                                       job.arrays[i].data()))
                             .get();
            raw::check(clSetKernelArg(kernel.get(), i, sizeof(cl_mem), &mem));
        }
        raw::check(clSetKernelArg(kernel.get(), 2, 4 * group, nullptr));
        auto run = [=, &job] {
            size_t local = group;
            for (Settings s = {axpy_factor, 0, {}}; s.items < job.steps; s.items++) {
                raw::check(clSetKernelArg(kernel.get(), 3, sizeof s, &s));
                raw::check(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr,
                                                  job.range.size, &local, 0, nullptr, nullptr));
            }
            raw::check(clFinish(queue.get()));
        };
        return Solver{run, [=, &y = job.arrays[0]] {
                          raw::check(clEnqueueReadBuffer(queue.get(), buffers[0].get(), CL_TRUE, 0,
                                                         y.bytes(), y.data(), 0, nullptr, nullptr));
                      }};
    };
    return work;
}

// Each launch adds to the next row of a table. Rows of 384 bytes suit no GPU's sub-buffers.
Workload over_rows(size_t launches, size_t rows, Words::Passing passing) {
    return follow([=] {
        constexpr size_t width = 96;
        Script script = {{rows * width, width, width}, {}};
        for (size_t i = 0; i < launches; i++)
            script.steps.push_back(
                {Formula::Add, width, {0, i * 7 % rows * width, width, passing}, {1}, {2}});
        return script;
    });
}

// Each launch has the next of so many ranges, and of so many kernels.
Workload varied(size_t launches, size_t ranges, size_t kernels) {
    return follow([=] {
        size_t first = 1024, longest = first + ranges;
        Script script = {{longest, longest, longest}, {}, kernels};
        for (size_t i = 0; i < launches; i++)
            script.steps.push_back(
                {Formula::Add, first + i % ranges, {0}, {1}, {2}, 0, i % kernels});
        return script;
    });
}

// The shape of a transformer's decode loop, in integers: 72 launches a token, over tensors at
// multiples of 32 bytes in one file of weights, and a cache that grows by a row for each token.
Script decode(size_t tokens) {
    constexpr size_t layers = 6, dim = 64, hidden = 128;
    enum { State, Normed, Query, Scores, Mixed, Hidden, Delta, Weights, Cache };
    Script script = {{dim, dim, dim, tokens, dim, hidden, dim, 0, 2 * layers * tokens * dim}, {}};
    for (size_t token = 0; token < tokens; token++) {
        size_t &file_size = script.arrays[Weights] = 0;
        auto tensor = [&](size_t count) {
            file_size += 8 + count;
            return Words{Weights, file_size - count, count, Words::KeptSlice};
        };
        auto cache = [&](size_t table, size_t row, size_t rows) {
            return Words{Cache, (table * tokens + row) * dim, rows * dim, Words::NewSlice};
        };
        for (size_t keys = 0, values = 1; keys < 2 * layers; keys += 2, values += 2)
            script.steps.insert(
                script.steps.end(),
                {{Formula::Scale, dim, {Normed}, {State}, tensor(dim)},
                 {Formula::Rows, dim, {Query}, {Normed}, tensor(dim * dim), dim},
                 {Formula::Rows, dim, cache(keys, token, 1), {Normed}, tensor(dim * dim), dim},
                 {Formula::Rows, dim, cache(values, token, 1), {Normed}, tensor(dim * dim), dim},
                 {Formula::Rows, token + 1, {Scores}, {Query}, cache(keys, 0, token + 1), dim},
                 {Formula::Columns,
                  dim,
                  {Mixed},
                  {Scores},
                  cache(values, 0, token + 1),
                  cl_uint(token + 1)},
                 {Formula::Rows, dim, {Delta}, {Mixed}, tensor(dim * dim), dim},
                 {Formula::Add, dim, {State}, {Delta}, tensor(dim)},
                 {Formula::Scale, dim, {Normed}, {State}, tensor(dim)},
                 {Formula::Rows, hidden, {Hidden}, {Normed}, tensor(hidden * dim), dim},
                 {Formula::Rows, dim, {Delta}, {Hidden}, tensor(dim * hidden), hidden},
                 {Formula::Add, dim, {State}, {Delta}, tensor(dim)}});
    }
    return script;
}

Table arguments_table(size_t count) {
    size_t tokens = count / 72 + 1;
    return {"arguments",
            format("%zu tiny launches", count),
            raw_columns,
            {against_raw("kept-slices", over_rows(count, 64, Words::KeptSlice), isolated),
             against_raw("new-slices", over_rows(count, 1000, Words::NewSlice), isolated),
             against_raw("local-and-struct", local_and_struct(launches(count)), isolated),
             against_raw("changing-range", varied(count, count, 1), isolated),
             against_raw(format("decode %zu tokens", tokens),
                         follow([=] { return decode(tokens); }), isolated)}};
}

Table growth_table(size_t count) {
    auto row = [](const char *what, size_t base, const std::function<Workload(size_t)> &work) {
        return Row{format("%s %zu", what, base),
                   {oclw_contestant(work(10 * base), isolated, "tenfold"),
                    oclw_contestant(work(base), isolated, "base")}};
    };
    return {
        "launch-growth",
        format("%zu tiny launches", count),
        {"tenfold", "base"},
        {row("slices", count / 10, [=](size_t n) { return over_rows(count, n, Words::KeptSlice); }),
         row("kernels", scaled(10), [=](size_t n) { return varied(count, 1, n); }),
         row("ranges", count / 100 + 1, [=](size_t n) { return varied(count, n, 1); })}};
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
            arguments_table(count),
            growth_table(count),
            {"crowd", title + " among live buffers", {many, "10"}, {crowded}},
            memory_table()};
}
