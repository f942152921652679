// Builds and the program cache. Every build runs in a new process, with cache folders that only its
// contestant has seen.
#include "contestants/raw.hpp"
#include "groups/basics.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

namespace {

constexpr size_t items = 256;

enum class Kind {
    Kernels,
    Library,     // most of the functions are there for other programs
    Typedefs,    // the kernels take a typedef and a struct
    Computed,    // the code is in a header whose name a macro makes
    Uncacheable, // it has a pragma that oclw cannot follow
    Binary       // the driver's own
};

struct Sample {
    size_t bytes; // of source, roughly
    Kind kind = Kind::Kernels;
};

// The kernel "increment" shows that the build works.
std::string source_of(Sample sample) {
    std::string source = "kernel void increment(global uint *y) { y[get_global_id(0)] += 1; }\n";
    bool typed = sample.kind == Kind::Typedefs;
    if (typed)
        source += "typedef uint word;\ntypedef struct { word a; float b; } pair;\n"
                  "kernel void set(global word *y, pair p) { *y = p.a; }\n";
    for (uint32_t k = 0; source.size() < sample.bytes; k++) {
        source += format("%s void generated_%u(%s) {\n"
                         "    uint v = y[get_global_id(0)];\n",
                         sample.kind == Kind::Library && k % 16 ? "static inline" : "kernel", k,
                         typed ? "global word *y, pair p" : "global uint *y");
        for (size_t line = 0; line < 50; line++)
            source += format("    v = (v ^ v >> %zu) * %uU + %zuU;\n", 1 + line % 19,
                             noise(line, k) | 1, line);
        source += "    y[get_global_id(0)] = v;\n}\n";
    }
    return source;
}

std::string binary_of(const std::string &source) {
    raw::Owned<cl_program> program = raw::program(source, "");
    size_t size = 0;
    raw::check(
        clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr));
    std::string binary(size, '\0');
    char *bytes = binary.data();
    raw::check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr));
    return binary;
}

// What a child process is to build. It gets a folder that holds each field as a file.
struct Input {
    std::string source, binary, flags;
};

std::string write_input(Sample sample) {
    std::filesystem::path folder = fresh_folder();
    auto write = [&](const char *name, const std::string &text) {
        write_file(folder / name, text.data(), text.size());
    };
    Input input = {source_of(sample), "", ""};
    if (sample.kind == Kind::Computed) {
        write("code.h", input.source);
        input.source = "#define QUOTE(x) #x\n#define PATH(x) QUOTE(x)\n#include PATH(DIR/code.h)\n";
        input.flags = "-D DIR=" + folder.string();
    }
    if (sample.kind == Kind::Uncacheable)
        input.source += "#pragma push_macro(\"A\")\n#pragma pop_macro(\"A\")\n";
    if (sample.kind == Kind::Binary) input.binary = binary_of(input.source);
    write("source", input.source);
    write("binary", input.binary);
    write("flags", input.flags);
    return folder;
}

Input read_input(const std::filesystem::path &folder) {
    return {read_file(folder / "source"), read_file(folder / "binary"),
            read_file(folder / "flags")};
}

raw::Owned<cl_program> build_raw(cl_context context, const Input &input) {
    const char *text = input.source.c_str();
    const auto *bytes = reinterpret_cast<const unsigned char *>(input.binary.data());
    size_t size = input.binary.size();
    auto program =
        size ? raw::own(clReleaseProgram, clCreateProgramWithBinary, context, 1, &the_device().id,
                        &size, &bytes, nullptr)
             : raw::own(clReleaseProgram, clCreateProgramWithSource, context, 1, &text, nullptr);
    raw::check(clBuildProgram(program.get(), 0, nullptr, input.flags.c_str(), nullptr, nullptr));
    return program;
}

// These return the time from the input to a kernel, with the context already made.

std::vector<double> time_oclw(const std::function<oclw_program *(oclw_runtime *)> &build) {
    Workload work = increment(items);
    Job job = work.job();
    the_device(); // or build_raw would open its runtime on the clock
    oclw_runtime *rt = require(oclw_open(nullptr));
    oclw_device_queue(oclw_device_at(rt, 0));
    oclw_kernel *kernel = nullptr;
    double spent = milliseconds([&] { kernel = oclw_program_kernel(build(rt), "increment"); });
    oclw_run(kernel, job.range, oclw_buffer_wrap(rt, job.arrays[0].data(), job.arrays[0].bytes()));
    require(oclw_close(rt));
    work.check(job, 1);
    return {spent};
}

std::vector<double> time_oclw_build(const std::string &folder) {
    return time_oclw([input = read_input(folder)](oclw_runtime *rt) {
        const std::string &binary = input.binary;
        return binary.empty()
                   ? oclw_program_from_source(rt, input.source.c_str(), input.flags.c_str())
                   : oclw_program_from_binary(rt, binary.data(), binary.size(), nullptr);
    });
}

std::vector<double> time_adoption(const std::string &folder) {
    return time_oclw([input = read_input(folder)](oclw_runtime *rt) {
        return oclw_program_adopt(
            rt, build_raw(oclw_device_cl_context(oclw_device_at(rt, 0)), input).get());
    });
}

std::vector<double> time_driver_build(const std::string &folder) {
    Input input = read_input(folder);
    Workload work = increment(items);
    Job job = work.job();
    const Array &array = job.arrays[0];
    raw::Owned<cl_command_queue> queue = raw::queue();
    raw::Owned<cl_program> program;
    raw::Owned<cl_kernel> kernel;
    double spent = milliseconds([&] {
        program = build_raw(raw::context(), input);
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
    return {spent};
}

Contestant warm(const char *column, const ChildTask &task, Sample sample) {
    return {column, "", [=] {
                auto build = [task, folder = write_input(sample), caches = empty_caches()] {
                    return run_in_child(task, folder, caches).at(0);
                };
                build();
                return self_measured(build);
            }};
}

Contestant cold(const char *column, const ChildTask &task, Sample sample) {
    return {column, "", [=] {
                return self_measured([task, folder = write_input(sample)] {
                    return run_in_child(task, folder, empty_caches()).at(0);
                });
            }};
}

Contestant first_run(const char *column, bool oclw_cache, Sample sample) {
    return {column, "", [=] {
                return self_measured([oclw_cache, folder = write_input(sample)] {
                    Environment caches = empty_caches(oclw_cache);
                    return milliseconds([&] { run_in_child(build_with_oclw, folder, caches); });
                });
            }};
}

// A build's cost does not depend on the device's speed, so these sizes are not scaled.
size_t source_bytes(size_t wanted) { return options.quick ? 4000 : wanted; }

Table kinds_table() {
    size_t bytes = source_bytes(50000);
    auto row = [](const char *name, decltype(warm) start, Sample sample,
                  const ChildTask &task = build_with_oclw) {
        return Row{name,
                   {start("oclw", task, sample), start("raw", build_with_driver, sample)},
                   Pace::Single};
    };
    return {
        "builds",
        format("from source or binary to a kernel; all but the small have %zu KB", bytes / 1000),
        raw_columns,
        {row("cold-small", cold, {0}), row("cold-small-typedefs", cold, {0, Kind::Typedefs}),
         row("cold", cold, {bytes}), row("cold-typedefs", cold, {bytes, Kind::Typedefs}),
         row("warm-computed-include", warm, {bytes, Kind::Computed}),
         row("warm-uncacheable", warm, {bytes, Kind::Uncacheable}),
         row("warm-binary", warm, {bytes, Kind::Binary}),
         row("warm-adopted", warm, {bytes}, build_and_adopt)}};
}

} // namespace

const ChildTask build_with_oclw = {"oclw-build", time_oclw_build};
const ChildTask build_and_adopt = {"adoption", time_adoption};
const ChildTask build_with_driver = {"driver-build", time_driver_build};

Tables build_tables() {
    Table warm_table = {"cache-warm", "a build through each warm cache", {"driver", "oclw"}, {}};
    Table cold_table = {
        "cache-cold", "a whole first run, with oclw's cache on and off", {"on", "off"}, {}};
    auto add = [&](const std::string &name, Sample sample, Pace cold_pace) {
        warm_table.rows.push_back(
            {name,
             {warm("driver", build_with_driver, sample), warm("oclw", build_with_oclw, sample)},
             Pace::Single});
        cold_table.rows.push_back(
            {name, {first_run("on", true, sample), first_run("off", false, sample)}, cold_pace});
    };
    add("small", {0}, Pace::Single);
    size_t large = source_bytes(500000);
    add(format("library %zu KB", large / 1000), {large, Kind::Library}, Pace::Single);
    add(format("kernels %zu KB", large / 1000), {large}, Pace::Slow);
    return {kinds_table(), warm_table, cold_table};
}
