// The program cache. Every build runs in a new process, with cache folders that only it has seen.
#include "contestants/raw.hpp"
#include "groups/basics.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

namespace {

constexpr size_t items = 256;

// A program of about this size. In a library, most of the functions are there for other programs.
struct Sample {
    size_t bytes;
    bool library = false;
};

// Writes it, with a kernel "increment" that shows that the build works.
std::string program_file(Sample sample) {
    std::string source = "kernel void increment(global uint *y) { y[get_global_id(0)] += 1; }\n";
    for (uint32_t k = 0; source.size() < sample.bytes; k++) {
        source += format("%s void generated_%u(global uint *y) {\n"
                         "    uint v = y[get_global_id(0)];\n",
                         sample.library && k % 16 ? "static inline" : "kernel", k);
        for (size_t line = 0; line < 50; line++)
            source += format("    v = (v ^ v >> %zu) * %uU + %zuU;\n", 1 + line % 19,
                             noise(line, k) | 1, line);
        source += "    y[get_global_id(0)] = v;\n}\n";
    }
    std::string path = fresh_folder() / "program.cl";
    write_file(path, source.data(), source.size());
    return path;
}

// These two return the time from source text to kernel, with the context already made.

double time_oclw_build(const std::string &path) {
    std::string source = read_file(path);
    Workload work = increment(items);
    Job job = work.job();
    oclw_runtime *rt = require(oclw_open(nullptr));
    oclw_device_queue(oclw_device_at(rt, 0));
    oclw_kernel *kernel = nullptr;
    double spent = milliseconds([&] {
        kernel =
            oclw_program_kernel(oclw_program_from_source(rt, source.c_str(), nullptr), "increment");
    });
    oclw_run(kernel, job.range, oclw_buffer_wrap(rt, job.arrays[0].data(), job.arrays[0].bytes()));
    require(oclw_close(rt));
    work.check(job, 1);
    return spent;
}

double time_driver_build(const std::string &path) {
    std::string source = read_file(path);
    Workload work = increment(items);
    Job job = work.job();
    const Array &array = job.arrays[0];
    raw::Owned<cl_command_queue> queue = raw::queue();
    raw::Owned<cl_program> program;
    raw::Owned<cl_kernel> kernel;
    double spent = milliseconds([&] {
        program = raw::program(source, "");
        kernel = raw::kernel(program.get(), "increment");
    });
    raw::Owned<cl_mem> buffer = raw::buffer(array.bytes(), CL_MEM_COPY_HOST_PTR, array.data());
    cl_mem y = buffer.get();
    raw::check(clSetKernelArg(kernel.get(), 0, sizeof(cl_mem), &y));
    raw::check(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &items, nullptr, 0,
                                      nullptr, nullptr));
    raw::check(clEnqueueReadBuffer(queue.get(), y, CL_TRUE, 0, array.bytes(), array.data(), 0,
                                   nullptr, nullptr));
    work.check(job, 1);
    return spent;
}

Environment empty_caches(bool oclw_cache) {
    return {{"OCLW_CACHE", oclw_cache ? "1" : "0"},
            {"OCLW_CACHE_DIR", fresh_folder()},
            {"POCL_CACHE_DIR", fresh_folder()},
            {"CUDA_CACHE_PATH", fresh_folder()},
            {"MESA_SHADER_CACHE_DIR", fresh_folder()}};
}

Contestant warm(const char *column, const ChildTask &task, Sample sample) {
    return {column, "", [=] {
                auto build = [task, path = program_file(sample), caches = empty_caches(true)] {
                    return run_in_child(task, path, caches);
                };
                build();
                return self_measured(build);
            }};
}

Contestant cold(const char *column, bool oclw_cache, Sample sample) {
    return {column, "", [=] {
                return self_measured([oclw_cache, path = program_file(sample)] {
                    Environment caches = empty_caches(oclw_cache);
                    return milliseconds([&] { run_in_child(build_with_oclw, path, caches); });
                });
            }};
}

} // namespace

const ChildTask build_with_oclw = {"oclw-build", time_oclw_build};
const ChildTask build_with_driver = {"driver-build", time_driver_build};

Tables cache_tables() {
    Table warm_table = {"cache-warm", "a build through each warm cache", {"driver", "oclw"}, {}};
    Table cold_table = {
        "cache-cold", "a whole first run, with oclw's cache on and off", {"on", "off"}, {}};
    auto add = [&](const std::string &name, Sample sample, Pace cold_pace) {
        warm_table.rows.push_back(
            {name,
             {warm("driver", build_with_driver, sample), warm("oclw", build_with_oclw, sample)},
             Pace::Single});
        cold_table.rows.push_back(
            {name, {cold("on", true, sample), cold("off", false, sample)}, cold_pace});
    };
    add("small", {0}, Pace::Single);
    size_t large =
        options.quick ? 4000 : 500000; // a build's cost does not depend on the device's speed
    add(format("library %zu KB", large / 1000), {large, true}, Pace::Single);
    add(format("kernels %zu KB", large / 1000), {large}, Pace::Slow);
    return {warm_table, cold_table};
}
