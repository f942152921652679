#include "contestants/workload.hpp"

#include "harness/measure.hpp"

const std::vector<std::string> raw_columns = {"oclw", "raw"};
const std::vector<std::string> all_columns = {"oclw",          "raw",
                                              "opencl.hpp",    "opencl.hpp fast",
                                              "Boost.Compute", "Boost.Compute fast",
                                              "PyOpenCL",      "PyOpenCL fast"};

namespace {

// Members are destroyed from the last, so buffers go before the arrays under them.
struct State {
    Job job;
    std::unique_ptr<Session> session;
    Solver solver;
};

Trial trial(const Workload &work, const std::function<Solver(State &)> &set_up) {
    auto owner = std::make_shared<State>();
    State *state = owner.get();
    state->job = work.job();
    state->solver = set_up(*state);
    return timed(
        owner, [state] { state->solver.run(); },
        [state, check = work.check](size_t runs) {
            if (state->solver.collect) state->solver.collect();
            if (state->session) require(oclw_wait(state->session->rt));
            check(state->job, runs);
        });
}

std::function<Trial()> on_peer(const Workload &work, PeerPtr (*open)(Style), Style style) {
    return [=] {
        return trial(work, [&](State &state) { return work.on_peer(open(style), state.job); });
    };
}

void add_wrapper(Row &row, const Workload &work, const std::string &name, PeerPtr (*open)(Style)) {
    row.contestants.push_back({name, "", on_peer(work, open, {})});
    if (work.shortcut == Shortcut::Mapping)
        row.contestants.push_back({name + " fast", "", on_peer(work, open, {Transfer::Map, true})});
    if (work.shortcut == Shortcut::KeptArguments)
        row.contestants.push_back(
            {name + " fast", "", on_peer(work, open, {Transfer::Copy, true})});
}

} // namespace

Contestant oclw_contestant(const Workload &work, const Setup &setup, const std::string &column) {
    return {column, "", [=] {
                return trial(work, [&](State &state) {
                    state.session = std::make_unique<Session>(setup);
                    return work.on_oclw(*state.session, state.job);
                });
            }};
}

Contestant raw_contestant(const Workload &work, Transfer transfer) {
    const char *const names[] = {"copy", "wrap", "map"};
    return {"raw", names[int(transfer)], on_peer(work, raw_peer, {transfer, true})};
}

Row against_raw(const std::string &name, const Workload &work, const Setup &setup) {
    Row row{name, {oclw_contestant(work, setup), raw_contestant(work, Transfer::Copy)}};
    if (work.shortcut == Shortcut::Mapping)
        for (Transfer transfer : {Transfer::Wrap, Transfer::Map})
            row.contestants.push_back(raw_contestant(work, transfer));
    return row;
}

Row against_all(const std::string &name, const Workload &work) {
    Row row = against_raw(name, work);
    add_wrapper(row, work, "opencl.hpp", opencl_hpp_peer);
    add_wrapper(row, work, "Boost.Compute", boost_compute_peer);
    row.contestants.push_back(python_contestant(work, false));
    if (work.shortcut != Shortcut::None) row.contestants.push_back(python_contestant(work, true));
    return row;
}
