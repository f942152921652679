// A problem that several contestants solve, with one source of inputs and one check for them all.
#pragma once
#include "contestants/peer.hpp"
#include "contestants/session.hpp"
#include "harness/table.hpp"

struct Problem {
    std::vector<std::string> kernels;
    oclw_range range = {};
    size_t steps = 1;

    size_t width() const { return range.size[0]; }
    size_t height() const { return range.dims > 1 ? range.size[1] : 1; }
    size_t items() const { return width() * height(); }
};

// Each contestant has arrays of its own, so that no two wrap the same bytes.
struct Job : Problem {
    std::vector<Array> arrays;
};

// What a contestant returns once it is set up. `run` is timed. `collect` is not: it brings home
// results that `run` leaves on the device.
struct Solver {
    std::function<void()> run, collect = nullptr;
};

// The peers' opt-in fast path that bears on a workload.
enum class Shortcut { None, Mapping, KeptArguments, Pool };

struct Workload {
    Problem problem;
    std::function<std::vector<Array>(const Problem &)> inputs;
    std::function<void(const Job &, size_t runs)> check;
    std::function<Solver(Session &, const Job &)> on_oclw;
    std::function<Solver(const PeerPtr &, const Job &)> on_peer = nullptr;
    std::string on_python = {}; // a function in pyopencl_peer.py
    Shortcut shortcut = Shortcut::None;

    Job job() const { return {problem, inputs(problem)}; }
};

template <class... Arrays> std::vector<Array> arrays_of(Arrays... arrays) {
    std::vector<Array> list;
    (list.push_back(std::move(arrays)), ...);
    return list;
}

extern const std::vector<std::string> all_columns, raw_columns;

Contestant oclw_contestant(const Workload &work, const Setup &setup = {},
                           const std::string &column = "oclw");
Contestant raw_contestant(const Workload &work, Transfer transfer);
Contestant python_contestant(const Workload &work, bool fast);
std::string python_interpreter(); // one that has PyOpenCL; throws Unavailable

Row against_raw(const std::string &name, const Workload &work, const Setup &setup = {});
Row against_all(const std::string &name, const Workload &work);
