// The algorithms' jobs on PyOpenCL, in a child that times itself. Arrays travel through files.
#include "contestants/algorithm.hpp"
#include "contestants/workload.hpp"
#include "harness/options.hpp"
#include "harness/process.hpp"
#include "harness/text.hpp"

#include <fstream>

namespace {

std::string ask(const std::string &request) {
    static Process worker({python_interpreter(), options.sources / "contestants/algorithm_peer.py",
                           the_device().platform->name, std::to_string(device_index())});
    worker.write_line(request);
    std::string reply = worker.read_line();
    if (reply.rfind("unavailable ", 0) == 0) throw Unavailable("PyOpenCL is " + reply);
    if (reply.rfind("ok ", 0) != 0) throw std::runtime_error(reply);
    return reply.substr(3);
}

template <class T> std::vector<T> take_file(const std::filesystem::path &path) {
    std::vector<T> items(std::filesystem::file_size(path) / sizeof(T));
    std::ifstream(path, std::ios::binary)
        .read(reinterpret_cast<char *>(items.data()), std::streamsize(items.size() * sizeof(T)));
    std::filesystem::remove(path);
    return items;
}

} // namespace

Runner python_runner(Algorithm job, const KeysPtr &keys) {
    if (job == Algorithm::Histogram || keys->first ||
        (!keys->offsets.empty() && job != Algorithm::Scan))
        throw Unavailable("PyOpenCL has no such algorithm");
    python_interpreter();
    std::filesystem::path folder = fresh_folder();
    write_file(folder / "keys", keys->bytes.data(), keys->bytes.size());
    write_file(folder / "offsets", keys->offsets.data(), keys->offsets.size() * 4);
    ask(format("prepare\t%s\t%s\t%zu", folder.c_str(), algorithm_names[int(job)], keys->width));
    auto answer = [folder] {
        uint64_t number = std::stoull(ask("answer\t" + folder.string()));
        return Answer{number, take_file<uint8_t>(folder / "keys"),
                      take_file<uint32_t>(folder / "values")};
    };
    return {[](size_t n) { return std::stod(ask(format("run\t%zu", n))); }, answer};
}
