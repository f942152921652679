// Whole small applications, from host array to host array, and a kernel that no wrapper can speed
// up.
#include "groups/basics.hpp"
#include "groups/groups.hpp"
#include "groups/reference.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <optional>
#include <queue>

namespace {

// Computes a reference when the first contestant is checked, and keeps it for the others.
std::function<const Array &()> once(std::function<Array()> compute) {
    return [compute = std::move(compute),
            kept = std::make_shared<std::optional<Array>>()]() -> const Array & {
        if (!*kept) kept->emplace(compute());
        return **kept;
    };
}

Array unit_floats(size_t count) {
    Array array(count);
    array.fill([](size_t i) { return float(noise(i) >> 8) / (1 << 24); });
    return array;
}

// == Chains: upload, pass the data through kernels between two buffers, download ==================

template <class Stage, class Memory, class Launch>
void run_stages(const std::vector<Stage> &kernels, size_t steps, Memory from, const Memory &spare,
                const Memory &result, Launch launch) {
    size_t left = steps * kernels.size();
    for (size_t step = 0; step < steps; step++) {
        for (const Stage &kernel : kernels) {
            const Memory &to = left-- % 2 ? result : spare;
            launch(kernel, to, from);
            from = to;
        }
    }
}

Solver chain_on_oclw(Session &session, const Job &job) {
    oclw_buffer *source = session.wrap(job.arrays[0]), *result = session.wrap(job.arrays[1]);
    oclw_buffer *spare = session.alloc(job.arrays[1].bytes());
    std::vector<oclw_kernel *> kernels;
    for (const std::string &name : job.kernels) {
        kernels.push_back(session.kernel(name));
        session.tune(kernels.back(), job.range,
                     OCLW_ARGS(result, source, job.width(), job.height()));
    }
    return {[=, &job] {
        run_stages(kernels, job.steps, source, spare, result,
                   [&](oclw_kernel *kernel, oclw_buffer *to, oclw_buffer *from) {
                       oclw_run(kernel, job.range, to, from, job.width(), job.height());
                   });
        require(oclw_buffer_host(result, OCLW_READ));
        require(oclw_buffer_host(source, OCLW_READ_WRITE)); // as if to put the next input there
    }};
}

Solver chain_on_peer(const PeerPtr &peer, const Job &job) {
    auto source = mirror(peer, job.arrays[0], Flow::In),
         result = mirror(peer, job.arrays[1], Flow::Out);
    BufferPtr spare = peer->alloc(job.arrays[1].bytes());
    std::vector<KernelPtr> kernels(job.kernels.size());
    for (size_t i = 0; i < kernels.size(); i++) kernels[i] = peer->kernel(job.kernels[i]);
    return {[=, &job] {
        source->to_device();
        result->to_device();
        run_stages(kernels, job.steps, source->buffer, spare, result->buffer,
                   [&](const KernelPtr &kernel, const BufferPtr &to, const BufferPtr &from) {
                       kernel->launch(job.range, {to, from, job.width(), job.height()});
                   });
        source->to_host(Wait::No);
        result->to_host();
    }};
}

// With a tolerance the words are floats.
Workload chain(const Problem &problem, size_t words_per_item, float tolerance) {
    size_t words = problem.items() * words_per_item;
    auto input = [=] { return tolerance > 0 ? unit_floats(words) : noise_array(words); };
    auto inputs = [=](const Problem &) { return arrays_of(input(), noise_array(words, 1)); };
    auto reference = once([=] { return reference_chain(problem, input()); });
    auto check = [=](const Job &job, size_t) { job.arrays[1].expect_like(reference(), tolerance); };
    return {problem, inputs, check, chain_on_oclw, chain_on_peer, "chain", Shortcut::Mapping};
}

// == Breadth-first search: after each level the host reads whether it found anything ==============

// Edges lead a short way ahead, which makes the graph some 150 levels deep.
Array graph(size_t nodes) {
    Array edges(nodes * graph_degree);
    edges.fill([=](size_t e) {
        return uint32_t((e / graph_degree + 1 + noise(e) % (nodes / 128)) % nodes);
    });
    return edges;
}

Array reference_search(size_t nodes) {
    Array edges = graph(nodes), levels(nodes);
    levels.fill([](size_t node) { return node == 0 ? 0 : unreached; });
    uint32_t *level = levels.data();
    for (std::queue<size_t> open({0}); !open.empty(); open.pop()) {
        for (size_t e = 0; e < graph_degree; e++) {
            uint32_t next = edges.data()[open.front() * graph_degree + e];
            if (level[next] != unreached) continue;
            level[next] = level[open.front()] + 1;
            open.push(next);
        }
    }
    return levels;
}

Workload search(size_t nodes) {
    oclw_range range = oclw_1d(nodes);
    auto inputs = [=](const Problem &) { return arrays_of(graph(nodes), noise_array(nodes)); };
    auto reference = once([=] { return reference_search(nodes); });
    auto check = [=](const Job &job, size_t) { job.arrays[1].expect_like(reference()); };
    auto on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *start = session.kernel("search_start"), *step = session.kernel("search_step");
        oclw_buffer *edges = session.wrap_const(job.arrays[0]),
                    *levels = session.wrap(job.arrays[1]);
        oclw_buffer *deepest = session.alloc(sizeof(cl_uint));
        return Solver{[=] {
            oclw_run(start, range, levels, nodes);
            for (cl_uint level = 0, flag = 0; flag == level; level++) {
                oclw_run(step, range, levels, deepest, edges, level, nodes);
                require(oclw_buffer_read(deepest, 0, sizeof flag, &flag));
            }
            require(oclw_buffer_host(levels, OCLW_READ));
        }};
    };
    auto on_peer = [=](const PeerPtr &peer, const Job &job) {
        KernelPtr start = peer->kernel("search_start"), step = peer->kernel("search_step");
        auto edges = mirror(peer, job.arrays[0], Flow::In),
             levels = mirror(peer, job.arrays[1], Flow::Out);
        BufferPtr deepest = peer->alloc(sizeof(cl_uint));
        return Solver{[=] {
            levels->to_device();
            start->launch(range, {levels->buffer, nodes});
            for (cl_uint level = 0, flag = 0; flag == level; level++) {
                step->launch(range, {levels->buffer, deepest, edges->buffer, level, nodes});
                flag = peer->read_word(*deepest);
            }
            levels->to_host();
        }};
    };
    Problem problem = {{"search_start", "search_step"}, range};
    return {problem, inputs, check, on_oclw, on_peer, "search", Shortcut::Mapping};
}

// == Video: one frame is filtered while the one before it comes back ==============================
//
// The arrays are two input frames, two output frames and a log. In place of a decoder and an
// encoder, the host stamps each frame's first pixel and logs what the filter made of it.

uint32_t stamp(size_t frame) { return uint32_t(frame * 4); }

template <class Submit, class Fetch> void play(const Job &job, Submit submit, Fetch fetch) {
    for (size_t frame = 0; frame <= job.steps; frame++) {
        if (frame < job.steps) {
            *job.arrays[frame % 2].data() = stamp(frame);
            submit(frame % 2);
        }
        if (frame > 0) {
            size_t slot = (frame - 1) % 2;
            fetch(slot);
            job.arrays[4].data()[frame - 1] = *job.arrays[2 + slot].data();
        }
    }
}

void check_video(const Job &job, size_t) {
    for (size_t frame = job.steps - 2; frame < job.steps; frame++) {
        Array input = noise_array(job.items(), frame % 2);
        *input.data() = stamp(frame);
        job.arrays[2 + frame % 2].expect_like(
            reference_chain({job.kernels, job.range}, std::move(input)));
    }
    job.arrays[4].expect([&](size_t frame) { // the first pixel depends only on its 2x2 corner
        Array corner(4);
        corner.fill([&](size_t i) {
            return i ? noise(i / 2 * job.width() + i % 2, frame % 2) : stamp(frame);
        });
        return *reference_chain({job.kernels, oclw_2d(2, 2)}, std::move(corner)).data();
    });
}

Solver video_on_oclw(Session &session, const Job &job) {
    oclw_kernel *kernel = session.kernel("blur");
    oclw_buffer *in[] = {session.wrap(job.arrays[0]), session.wrap(job.arrays[1])};
    oclw_buffer *out[] = {session.wrap(job.arrays[2]), session.wrap(job.arrays[3])};
    session.tune(kernel, job.range, OCLW_ARGS(out[0], in[0], job.width(), job.height()));
    require(oclw_buffer_host(in[0], OCLW_READ_WRITE));
    auto submit = [=, &job](size_t slot) {
        oclw_run(kernel, job.range, out[slot], in[slot], job.width(), job.height());
    };
    auto fetch = [=](size_t slot) {
        require(oclw_buffer_host(out[slot], OCLW_READ));
        require(oclw_buffer_host(in[slot], OCLW_READ_WRITE));
    };
    return {[=, &job] { play(job, submit, fetch); }};
}

Solver video_on_peer(const PeerPtr &first, const Job &job) {
    struct Slot {
        PeerPtr peer;
        KernelPtr kernel;
        std::shared_ptr<Mirror> in, out;
    };
    std::vector<Slot> slots;
    for (const PeerPtr &peer : {first, first->another_queue()}) {
        size_t s = slots.size();
        slots.push_back({peer, peer->kernel("blur"), mirror(peer, job.arrays[s], Flow::In),
                         mirror(peer, job.arrays[2 + s], Flow::Out)});
        slots[s].in->to_host();
    }
    auto submit = [slots, &job](size_t s) {
        const auto &[peer, kernel, in, out] = slots[s];
        in->to_device(Wait::No);
        out->to_device(Wait::No);
        kernel->launch(job.range, {out->buffer, in->buffer, job.width(), job.height()});
        in->to_host(Wait::No);
        out->to_host(Wait::No);
        peer->flush();
    };
    auto fetch = [slots](size_t s) { slots[s].peer->finish(); };
    return {[=, &job] { play(job, std::cref(submit), std::cref(fetch)); }};
}

Workload video(const Problem &problem) {
    auto inputs = [](const Problem &video) {
        std::vector<Array> arrays;
        for (uint32_t i = 0; i < 5; i++)
            arrays.push_back(noise_array(i < 4 ? video.items() : video.steps, i));
        return arrays;
    };
    return {problem, inputs, check_video, video_on_oclw, video_on_peer, "video", Shortcut::Mapping};
}

} // namespace

Tables application_tables() {
    size_t items = power_of_two_within(scaled(1 << 22, 256)), rounds = scaled(4096, 16);
    size_t nodes = scaled(1000000, 2000), bodies = scaled_side(16000);
    std::vector<Row> rows = {against_all(format("compute %zu", items), churn(items, rounds)),
                             against_all(format("search %zu", nodes), search(nodes)),
                             against_all(format("n-body %zu, 3 steps", bodies),
                                         chain({{"gravitate"}, oclw_1d(bodies), 3}, 8, 1e-3F))};

    auto add_2d = [&](const std::string &name, const Workload &work) {
        const Problem &problem = work.problem;
        std::string size = format(" %zux%zu", problem.width(), problem.height());
        if (problem.steps > 1) size += format(", %zu steps", problem.steps);
        rows.push_back(against_all(name + size, work));
        rows.push_back(against_raw(name + "-tuned", work, tuned));
    };
    auto area = [](size_t width, size_t height) {
        return oclw_2d(scaled_side(width), scaled_side(height));
    };
    add_2d("stencil", chain({{"diffuse"}, area(2000, 2000), scaled_side(100)}, 1, 1e-4F));
    add_2d("image", chain({{"blur", "grey", "sobel"}, area(4000, 3000)}, 1, 0));
    add_2d("video", video({{"blur"}, area(1920, 1080), 24}));
    // Smaller frames are uploaded on the kernel's queue, so these rely on memory/results.c.
    rows.push_back(against_raw("small-video 24 steps", video({{"blur"}, area(1280, 720), 24})));
    return {{"apps", "a compute-bound kernel, and applications", all_columns, rows}};
}
