#include "groups/steps.hpp"

#include "contestants/raw.hpp"
#include "groups/basics.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <array>

namespace {

constexpr size_t formula_count = 4;

const char *const bodies[formula_count] = {
    "out[i] += a[i] + b[i];", "out[i] = (a[i] ^ a[i] >> 7) * b[i];",
    "uint sum = 0; for (uint j = 0; j < n; j++) sum += a[j] * b[i * n + j]; out[i] = sum;",
    "uint sum = 0; for (uint j = 0; j < n; j++) sum += a[j] * b[j * 64 + i]; out[i] = sum;"};

void run_on_host(const Step &step, const std::vector<Array> &arrays) {
    auto words = [&](const Words &of) { return arrays[of.array].data() + of.offset; };
    uint32_t *out = words(step.out);
    const uint32_t *a = words(step.a), *b = words(step.b);
    for (size_t i = 0; i < step.items; i++) {
        uint32_t sum = 0;
        for (size_t j = 0; j < step.n; j++)
            sum += a[j] * b[step.formula == Formula::Rows ? i * step.n + j : j * 64 + i];
        out[i] = step.formula == Formula::Add     ? out[i] + a[i] + b[i]
                 : step.formula == Formula::Scale ? (a[i] ^ a[i] >> 7) * b[i]
                                                  : sum;
    }
}

size_t kernel_index(const Step &step) { return step.copy * formula_count + size_t(step.formula); }

std::string source_of(const Script &script, bool raw) {
    std::string source;
    for (size_t k = 0; k < script.copies * formula_count; k++)
        source += format("kernel void k%zu(global uint *out, global const uint *a, "
                         "global const uint *b, uint n%s) {\n"
                         "    uint i = get_global_id(0);\n    %s\n    %s\n}\n",
                         k, raw ? ", uint out_at, uint b_at, uint items" : "",
                         raw ? "if (i >= items) return; out += out_at, b += b_at;" : "",
                         bodies[k % formula_count]);
    return source;
}

// An argument for oclw: a handle, or what to slice anew for each launch.
struct Handle {
    oclw_buffer *buffer;
    size_t offset, size; // the size is 0 if the buffer is passed as it is

    oclw_buffer *open() const { return size ? oclw_buffer_slice(buffer, offset, size) : buffer; }
    void close(oclw_buffer *opened) const {
        if (size) oclw_buffer_free(opened);
    }
};

Solver with_oclw(const Script &script, Session &session, const Job &job) {
    struct Launch {
        oclw_kernel *kernel;
        size_t items;
        Handle out, a, b;
        cl_uint n;
    };
    std::string source = source_of(script, false);
    oclw_program *program = oclw_program_from_source(session.rt, source.c_str(), nullptr);
    std::vector<oclw_buffer *> buffers;
    buffers.reserve(job.arrays.size());
    for (const Array &array : job.arrays) buffers.push_back(session.wrap(array));
    std::map<std::array<size_t, 3>, oclw_buffer *> kept; // they end with the session's runtime
    auto handle = [&](const Words &words) -> Handle {
        oclw_buffer *whole = buffers[words.array];
        if (words.passing == Words::Whole) return {whole, 0, 0};
        if (words.passing == Words::NewSlice) return {whole, 4 * words.offset, 4 * words.count};
        oclw_buffer *&slice = kept[{words.array, words.offset, words.count}];
        if (!slice) slice = require(oclw_buffer_slice(whole, 4 * words.offset, 4 * words.count));
        return {slice, 0, 0};
    };
    std::vector<Launch> launches;
    launches.reserve(script.steps.size());
    for (const Step &step : script.steps)
        launches.push_back(
            {oclw_program_kernel(program, format("k%zu", kernel_index(step)).c_str()), step.items,
             handle(step.out), handle(step.a), handle(step.b), step.n});
    return resident(session, buffers[0], [launches] {
        for (const Launch &launch : launches) {
            oclw_buffer *out = launch.out.open(), *b = launch.b.open();
            oclw_run(launch.kernel, oclw_1d(launch.items), out, launch.a.buffer, b, launch.n);
            launch.out.close(out);
            launch.b.close(b);
        }
    });
}

struct RawKernel {
    raw::Owned<cl_kernel> handle;
    std::array<cl_mem, 3> buffers = {};
    std::array<cl_uint, 4> numbers = {~0U, ~0U, ~0U, ~0U};

    template <class Values> void set(cl_uint first, Values &known, const Values &wanted) {
        for (cl_uint i = 0; i < wanted.size(); i++)
            if (known[i] != wanted[i])
                raw::check(clSetKernelArg(handle.get(), first + i, sizeof known / known.size(),
                                          &wanted[i]));
        known = wanted;
    }
};

Solver with_raw(const std::shared_ptr<Script> &script, const Job &job) {
    auto queue = raw::queue();
    auto program = raw::program(source_of(*script, true), "");
    auto kernels = std::make_shared<std::vector<RawKernel>>();
    for (size_t k = 0; k < script->copies * formula_count; k++)
        kernels->push_back({raw::kernel(program.get(), format("k%zu", k))});
    std::vector<raw::Owned<cl_mem>> buffers;
    buffers.reserve(job.arrays.size());
    for (const Array &array : job.arrays)
        buffers.push_back(raw::buffer(array.bytes(), CL_MEM_COPY_HOST_PTR, array.data()));
    size_t local = std::min(the_device().max_group_size, size_t{64});
    auto run = [=] {
        for (const Step &step : script->steps) {
            RawKernel &kernel = (*kernels)[kernel_index(step)];
            kernel.set(0, kernel.buffers,
                       {buffers[step.out.array].get(), buffers[step.a.array].get(),
                        buffers[step.b.array].get()});
            kernel.set(
                3, kernel.numbers,
                {step.n, cl_uint(step.out.offset), cl_uint(step.b.offset), cl_uint(step.items)});
            size_t global = (step.items + local - 1) / local * local;
            raw::check(clEnqueueNDRangeKernel(queue.get(), kernel.handle.get(), 1, nullptr, &global,
                                              &local, 0, nullptr, nullptr));
        }
        raw::check(clFinish(queue.get()));
    };
    return {run, [=, &result = job.arrays[0]] {
                raw::check(clEnqueueReadBuffer(queue.get(), buffers[0].get(), CL_TRUE, 0,
                                               result.bytes(), result.data(), 0, nullptr, nullptr));
            }};
}

} // namespace

Workload follow(const std::function<Script()> &write) {
    auto script = std::make_shared<Script>();
    Workload work;
    work.inputs = [=](const Problem &) {
        if (script->steps.empty()) *script = write();
        std::vector<Array> arrays;
        for (size_t count : script->arrays)
            arrays.push_back(noise_array(count, uint32_t(arrays.size())));
        return arrays;
    };
    work.check = [script, inputs = work.inputs](const Job &job, size_t runs) {
        std::vector<Array> arrays = inputs(job);
        for (size_t run = 0; run < runs; run++)
            for (const Step &step : script->steps) run_on_host(step, arrays);
        job.arrays[0].expect_like(arrays[0]);
    };
    work.on_oclw = [=](Session &session, const Job &job) {
        return with_oclw(*script, session, job);
    };
    work.on_peer = [=](const PeerPtr &, const Job &job) { return with_raw(script, job); };
    return work;
}
