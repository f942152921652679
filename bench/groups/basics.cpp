#include "groups/basics.hpp"

#include "harness/options.hpp"

namespace {

constexpr size_t tiny = 256; // items in a launch that costs only its overhead

std::vector<Array> one_array(const Problem &problem) {
    return arrays_of(noise_array(problem.items()));
}

std::vector<Array> two_arrays(const Problem &problem) {
    return arrays_of(noise_array(problem.items()), noise_array(problem.items(), 1));
}

void check_increments(const Job &job, size_t runs) {
    job.arrays[0].expect(
        [added = runs * job.steps](size_t i) { return uint32_t(noise(i) + added); });
}

void check_churn(const Job &job, size_t runs) {
    uint32_t factor = 1, term = 0; // all the rounds together are one affine map
    for (size_t round = 0; round < runs * job.steps; round++) {
        factor *= churn_multiplier;
        term = term * churn_multiplier + 1;
    }
    job.arrays[0].expect([=](size_t i) { return noise(i) * factor + term; });
}

Solver resident(const PeerPtr &peer, const std::shared_ptr<Mirror> &result,
                std::function<void()> enqueue) {
    auto run = [peer, enqueue = std::move(enqueue)] {
        enqueue();
        peer->finish();
    };
    return {run, [result] { result->to_host(); }};
}

} // namespace

Solver resident(const Session &session, oclw_buffer *result, std::function<void()> enqueue) {
    auto run = [rt = session.rt, enqueue = std::move(enqueue)] {
        enqueue();
        require(oclw_wait(rt));
    };
    return {run, [result] { require(oclw_buffer_host(result, OCLW_READ)); }};
}

Workload round_trip(size_t items) {
    auto check = [](const Job &job, size_t runs) {
        job.arrays[0].expect([=](size_t i) { return uint32_t(noise(i) + (i ? runs : 2 * runs)); });
    };
    auto on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("increment");
        oclw_buffer *y = session.wrap(job.arrays[0]);
        return Solver{[=, &job] {
            oclw_run(kernel, oclw_1d(items), y, items);
            require(oclw_buffer_host(y, OCLW_READ_WRITE));
            take_host_turn(job);
        }};
    };
    auto on_peer = [=](const PeerPtr &peer, const Job &job) {
        KernelPtr kernel = peer->kernel("increment");
        auto y = mirror(peer, job.arrays[0]);
        return Solver{[=, &job] {
            y->to_device();
            kernel->launch(oclw_1d(items), {y->buffer, items});
            y->to_host();
            take_host_turn(job);
        }};
    };
    Problem problem = {{"increment"}, oclw_1d(items)};
    return {problem, one_array, check, on_oclw, on_peer, "round_trip", Shortcut::Mapping};
}

Workload launches(size_t count) {
    auto check = [=](const Job &job, size_t runs) {
        job.arrays[0].expect([=](size_t i) {
            return uint32_t(noise(i) + runs * count * axpy_factor * noise(i, 1));
        });
    };
    auto on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("axpy");
        oclw_buffer *y = session.wrap(job.arrays[0]), *x = session.wrap_const(job.arrays[1]);
        return resident(session, y, [=] {
            for (size_t i = 0; i < count; i++)
                oclw_run(kernel, oclw_1d(tiny), y, x, axpy_factor, tiny);
        });
    };
    auto on_peer = [=](const PeerPtr &peer, const Job &job) {
        KernelPtr kernel = peer->kernel("axpy");
        auto y = mirror(peer, job.arrays[0]), x = mirror(peer, job.arrays[1]);
        return resident(peer, y, [=, range = job.range] {
            for (size_t i = 0; i < count; i++) {
                if (i == 0 || !peer->style.fast)
                    kernel->set({y->buffer, x->buffer, axpy_factor, tiny});
                kernel->enqueue(range);
            }
        });
    };
    Problem problem = {{"axpy"}, oclw_1d(tiny), count};
    return {problem, two_arrays, check, on_oclw, on_peer, "launches", Shortcut::KeptArguments};
}

// NVIDIA carves buffers under 2 MiB out of larger blocks. So the size of the result decides whether
// a new temporary finds such a block at hand, or has to have one made.
Workload temporaries(size_t count, size_t result_bytes) {
    auto inputs = [=](const Problem &) { return arrays_of(noise_array(result_bytes / 4)); };
    auto check = [=](const Job &job, size_t runs) {
        job.arrays[0].expect(
            [=](size_t i) { return uint32_t(noise(i) + (i < tiny ? runs * count : 0)); });
    };
    auto on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("increment_through");
        oclw_buffer *y = session.wrap(job.arrays[0]);
        return resident(session, y, [=, rt = session.rt] {
            for (size_t i = 0; i < count; i++) {
                oclw_buffer *temporary = oclw_buffer_alloc(rt, MiB);
                oclw_run(kernel, oclw_1d(tiny), y, temporary, tiny);
                oclw_buffer_free(temporary);
            }
        });
    };
    auto on_peer = [=](const PeerPtr &peer, const Job &job) {
        KernelPtr kernel = peer->kernel("increment_through");
        auto y = mirror(peer, job.arrays[0]);
        return resident(peer, y, [=, range = job.range] {
            for (size_t i = 0; i < count; i++)
                kernel->launch(range, {y->buffer, peer->temporary(MiB), tiny});
        });
    };
    Problem problem = {{"increment_through"}, oclw_1d(tiny), count};
    return {problem, inputs, check, on_oclw, on_peer, "temporaries", Shortcut::Pool};
}

Workload increment(size_t items) {
    auto on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("increment");
        oclw_buffer *y = session.wrap(job.arrays[0]);
        return resident(session, y, [=] { oclw_run(kernel, oclw_1d(items), y, items); });
    };
    auto on_peer = [=](const PeerPtr &peer, const Job &job) {
        KernelPtr kernel = peer->kernel("increment");
        auto y = mirror(peer, job.arrays[0]);
        return resident(peer, y, [=] { kernel->launch(oclw_1d(items), {y->buffer, items}); });
    };
    Problem problem = {{"increment"}, oclw_1d(items)};
    return {problem, one_array, check_increments, on_oclw, on_peer, "increment"};
}

Workload transpose(size_t side) {
    oclw_range range = oclw_2d(side, side);
    auto check = [=](const Job &job, size_t) {
        job.arrays[1].expect([=](size_t i) { return noise(i % side * side + i / side); });
    };
    auto on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("transpose");
        oclw_buffer *from = session.wrap_const(job.arrays[0]), *to = session.wrap(job.arrays[1]);
        session.tune(kernel, range, OCLW_ARGS(to, from, side, side));
        return resident(session, to, [=] { oclw_run(kernel, range, to, from, side, side); });
    };
    auto on_peer = [=](const PeerPtr &peer, const Job &job) {
        KernelPtr kernel = peer->kernel("transpose");
        auto from = mirror(peer, job.arrays[0]), to = mirror(peer, job.arrays[1]);
        return resident(peer, to, [=] {
            kernel->launch(range, {to->buffer, from->buffer, side, side});
        });
    };
    return {{{"transpose"}, range}, two_arrays, check, on_oclw, on_peer, "transpose"};
}

Workload churn(size_t items, size_t rounds) {
    oclw_range range = oclw_1d(items);
    auto on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("churn");
        oclw_buffer *y = session.wrap(job.arrays[0]);
        return resident(session, y,
                        [=] { oclw_run(kernel, range, y, churn_multiplier, rounds, items); });
    };
    auto on_peer = [=](const PeerPtr &peer, const Job &job) {
        KernelPtr kernel = peer->kernel("churn");
        auto y = mirror(peer, job.arrays[0]);
        return resident(peer, y, [=] {
            kernel->launch(range, {y->buffer, churn_multiplier, rounds, items});
        });
    };
    return {{{"churn"}, range, rounds}, one_array, check_churn, on_oclw, on_peer, "churn"};
}
