// Time to the first result, and to compile: the programs in startup/, each a whole process.
#include "contestants/workload.hpp"
#include "groups/groups.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

namespace {

Contestant whole_process(const std::string &column, const std::function<Command()> &make,
                         bool warm) {
    return {column, "", [=] {
                auto run = [command = make()] {
                    return milliseconds([&] { Process(command).wait(); });
                };
                if (warm) run();
                return self_measured(run);
            }};
}

// `goal` is "open", to stop once the device is found, or "result".
Row start(const std::string &name, const std::string &goal) {
    auto with_arguments = [=](Command command) {
        command.insert(command.end(),
                       {goal, std::to_string(platform_index()), std::to_string(device_index())});
        return command;
    };
    bool fills_caches = goal == "result";
    auto built = [=](const char *column, const char *program) {
        return whole_process(
            column, [=] { return with_arguments({options.self.parent_path() / program}); },
            fills_caches);
    };
    auto script = [=] {
        return with_arguments(
            {python_interpreter(), options.sources / "startup/first_pyopencl.py"});
    };
    return {name,
            {built("oclw", "first_oclw"), built("raw", "first_raw"),
             built("opencl.hpp", "first_hpp"), built("Boost.Compute", "first_boost"),
             whole_process("PyOpenCL", script, fills_caches)},
            Pace::Single};
}

Contestant compile(const char *column, const std::string &compiler, const char *file,
                   const Command &flags) {
    auto make = [=] {
        Command command = {
            compiler, "-DCL_TARGET_OPENCL_VERSION=120",   "-I", options.sources / "..",
            "-c",     options.sources / "startup" / file, "-o", fresh_folder() / "object.o"};
        command.insert(command.end(), flags.begin(), flags.end());
        return command;
    };
    return whole_process(column, make, false);
}

Table compile_table() {
    Row user = {"program -O2",
                {compile("oclw", "cc", "first_oclw.c", {"-O2"}),
                 compile("raw", "cc", "first_raw.c", {"-O2"}),
                 compile("opencl.hpp", "c++", "first_hpp.cpp", {"-O2"}),
                 compile("Boost.Compute", "c++", "first_boost.cpp", {"-O2"})},
                Pace::Once};
    Table table = {"compile",
                   "the startup programs, and oclw's with the implementation in it",
                   {"oclw", "raw", "opencl.hpp", "Boost.Compute"},
                   {user},
                   "ms",
                   options.quick};
    for (const std::string level : {"-O0", "-O2"})
        table.rows.push_back(
            {"implementation " + level,
             {compile("oclw", "cc", "first_oclw.c", {level, "-DOCLW_IMPLEMENTATION"})},
             Pace::Once});
    return table;
}

} // namespace

Tables startup_tables() {
    Table table = {"startup",
                   "a whole process, with warm caches",
                   {"oclw", "raw", "opencl.hpp", "Boost.Compute", "PyOpenCL"},
                   {start("first-result", "result"), start("open", "open")}};
    return {table, compile_table()};
}
