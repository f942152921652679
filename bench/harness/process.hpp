// Child processes, started by exec because OpenCL does not survive fork.
#pragma once
#include <cstdio>
#include <map>
#include <string>
#include <sys/types.h>
#include <vector>

using Command = std::vector<std::string>;
using Environment = std::map<std::string, std::string>; // on top of this process's

class Process {
  public:
    explicit Process(const Command &command, const Environment &environment = {});
    Process(const Process &) = delete;
    Process &operator=(const Process &) = delete;
    ~Process();

    void write_line(const std::string &line);
    std::string read_line(); // throws if the child has ended
    void wait();             // closes its input; throws unless it then exits with 0

  private:
    int reap();
    std::string name_;
    pid_t pid_ = 0;
    FILE *input_ = nullptr, *output_ = nullptr;
};

std::string describe_exit(int wait_status);

// Work that needs a process of its own: `bench --child NAME ARGUMENT` calls it.
struct ChildTask {
    const char *name;
    std::vector<double> (*run)(const std::string &argument);
};

// New folders for the caches of oclw and of the drivers.
Environment empty_caches(bool oclw_cache = true);

// Returns what the task returned.
std::vector<double> run_in_child(const ChildTask &task, const std::string &argument,
                                 const Environment &environment);
