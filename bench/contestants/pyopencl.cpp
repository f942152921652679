// PyOpenCL runs in one long-lived child, which times itself. Arrays travel to it and back through
// files, outside the timing, so that it has the same inputs and checks as the others.
#include "contestants/workload.hpp"
#include "harness/options.hpp"
#include "harness/process.hpp"
#include "harness/text.hpp"

#include <fstream>

namespace {

std::string find_interpreter() {
    if (options.python == "none") return "";
    const char *probe = "import importlib.util as u; exit(not u.find_spec('pyopencl'))";
    Command paths = {"python3", "/usr/bin/python3"};
    if (!options.python.empty()) paths = {options.python};
    for (const std::string &path : paths) {
        try {
            Process({path, "-c", probe}).wait();
            return path;
        } catch (const std::runtime_error &) {
            continue;
        }
    }
    return "";
}

std::string ask(const std::string &request) {
    static Process worker({python_interpreter(), options.sources / "contestants/pyopencl_peer.py",
                           options.sources / "kernels.cl", the_device().platform->name,
                           std::to_string(device_index())});
    worker.write_line(request);
    std::string reply = worker.read_line();
    if (reply.rfind("ok ", 0) != 0) throw std::runtime_error(reply);
    return reply.substr(3);
}

class RemoteJob {
  public:
    RemoteJob(const Workload &work, bool fast) : job_(work.job()), check_(work.check) {
        for (size_t i = 0; i < job_.arrays.size(); i++)
            write_file(file(i), job_.arrays[i].data(), job_.arrays[i].bytes());
        std::string words =
            work.on_python + format("\t%d\t%zu\t%zu", fast, job_.steps, job_.width());
        if (job_.range.dims > 1) words += format(",%zu", job_.height());
        for (const std::string &kernel : job_.kernels) words += "\t" + kernel;
        request("prepare", words);
    }

    double sample(size_t runs) {
        runs_ += runs;
        return std::stod(request("sample", std::to_string(runs)));
    }

    void verify() {
        request("collect", "");
        for (size_t i = 0; i < job_.arrays.size(); i++) {
            const Array &array = job_.arrays[i];
            if (!std::ifstream(file(i), std::ios::binary)
                     .read(array.data<char>(), std::streamsize(array.bytes())))
                throw std::runtime_error("PyOpenCL returned no array");
            std::filesystem::remove(file(i));
        }
        check_(job_, runs_);
    }

  private:
    std::filesystem::path file(size_t index) const { return folder_ / std::to_string(index); }

    std::string request(const std::string &verb, const std::string &words) const {
        return ask(verb + "\t" + folder_.string() + "\t" + words);
    }

    std::filesystem::path folder_ = fresh_folder(); // also names the job
    Job job_;
    decltype(Workload::check) check_;
    size_t runs_ = 0;
};

} // namespace

std::string python_interpreter() {
    static const std::string path = find_interpreter();
    if (path.empty()) throw Unavailable("no Python with PyOpenCL was found");
    return path;
}

Contestant python_contestant(const Workload &work, bool fast) {
    return {fast ? "PyOpenCL fast" : "PyOpenCL", "", [=] {
                python_interpreter();
                auto job = std::make_shared<RemoteJob>(work, fast);
                return Trial{nullptr, [job](size_t runs) { return job->sample(runs); },
                             [job] { job->verify(); }};
            }};
}
