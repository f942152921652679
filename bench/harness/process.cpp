#include "harness/process.hpp"

#include "harness/options.hpp"
#include "harness/table.hpp"
#include "harness/text.hpp"

#include <cstring>
#include <fcntl.h>
#include <spawn.h>
#include <sstream>
#include <sys/wait.h>
#include <unistd.h>

namespace {

// CUDA's OpenCL loader cuts this variable short in place, so children need it as it first was.
const char *const drivers = "OCL_ICD_FILENAMES";
const char *const first_drivers = std::getenv(drivers) ? strdup(std::getenv(drivers)) : nullptr;

std::vector<std::string> merged(Environment changes) {
    std::vector<std::string> entries;
    if (first_drivers) changes.emplace(drivers, first_drivers);
    for (char **entry = environ; *entry; entry++)
        if (!changes.count({*entry, std::strcspn(*entry, "=")})) entries.emplace_back(*entry);
    for (const auto &[name, value] : changes) entries.emplace_back(name).append("=").append(value);
    return entries;
}

std::vector<char *> pointers(std::vector<std::string> &words) {
    std::vector<char *> list(words.size() + 1);
    for (size_t i = 0; i < words.size(); i++) list[i] = words[i].data();
    return list;
}

} // namespace

Process::Process(const Command &command, const Environment &environment) : name_(command[0]) {
    int in[2], out[2];
    if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC)) throw std::runtime_error("out of pipes");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
    std::vector<std::string> words = command, variables = merged(environment);
    int error = posix_spawnp(&pid_, name_.c_str(), &actions, nullptr, pointers(words).data(),
                             pointers(variables).data());
    posix_spawn_file_actions_destroy(&actions);
    close(in[0]);
    close(out[1]);
    if (error) {
        close(in[1]);
        close(out[0]);
        throw Unavailable(name_ + ": " + std::strerror(error));
    }
    input_ = fdopen(in[1], "w");
    output_ = fdopen(out[0], "r");
}

Process::~Process() {
    if (pid_) reap();
}

int Process::reap() {
    (void)std::fclose(input_);
    while (std::fgetc(output_) != EOF) {
    }
    (void)std::fclose(output_);
    int status = 0;
    waitpid(pid_, &status, 0);
    pid_ = 0;
    return status;
}

void Process::write_line(const std::string &line) {
    if (!pid_ || std::fputs((line + "\n").c_str(), input_) < 0 || std::fflush(input_))
        throw std::runtime_error(name_ + " has ended");
}

std::string Process::read_line() {
    std::string line;
    for (int c = 0; (c = std::fgetc(output_)) != '\n'; line += char(c))
        if (c == EOF) throw std::runtime_error(name_ + " " + describe_exit(reap()));
    return line;
}

void Process::wait() {
    if (int status = reap()) throw std::runtime_error(name_ + " " + describe_exit(status));
}

std::string describe_exit(int wait_status) {
    if (WIFSIGNALED(wait_status)) return format("died: %s", strsignal(WTERMSIG(wait_status)));
    return format("exited with %d", WEXITSTATUS(wait_status));
}

Environment empty_caches(bool oclw_cache) {
    return {{"OCLW_CACHE", oclw_cache ? "1" : "0"},
            {"OCLW_CACHE_DIR", fresh_folder()},
            {"POCL_CACHE_DIR", fresh_folder()},
            {"CUDA_CACHE_PATH", fresh_folder()},
            {"MESA_SHADER_CACHE_DIR", fresh_folder()}};
}

std::vector<double> run_in_child(const ChildTask &task, const std::string &argument,
                                 const Environment &environment) {
    Process child({options.self, "--child", task.name, argument, "--sources", options.sources,
                   "--limit", std::to_string(options.limit)},
                  environment);
    std::istringstream line(child.read_line());
    std::vector<double> results;
    for (double result = 0; line >> result;) results.push_back(result);
    child.wait();
    return results;
}
