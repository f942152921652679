// Tuned raw OpenCL's launches. The search for a local size runs at the first launch of a range,
// which is the warm-up, on copies of the buffers.
#include "contestants/raw.hpp"
#include "contestants/session.hpp"
#include "harness/measure.hpp"
#include "harness/options.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

namespace raw {
namespace {

using Size = std::array<size_t, 2>;

Size size_of(const oclw_range &range) {
    return {range.size[0], range.dims > 1 ? range.size[1] : 1};
}

struct Shape {
    Shape(const oclw_range &range, Size group) : dims(range.dims), local(group) {
        global = exact = size_of(range);
        if (!local[0]) return;
        for (size_t d = 0; d < 2; d++) global[d] = (exact[d] + local[d] - 1) / local[d] * local[d];
    }

    void enqueue(cl_command_queue queue, cl_kernel kernel) const {
        check(clEnqueueNDRangeKernel(queue, kernel, dims, nullptr, global.data(),
                                     local[0] ? local.data() : nullptr, 0, nullptr, nullptr));
    }

    cl_uint dims;
    Size local, exact = {}, global = {}; // a local size of zero leaves it to the driver
};

std::vector<Size> candidates(cl_uint dims, size_t largest) {
    bool gpu = the_device().type == OCLW_DEVICE_GPU;
    std::vector<Size> sizes;
    if (!gpu || largest < 64) sizes.push_back({0, 0});
    size_t step = gpu ? 2 : 4; // CPU drivers compile the kernel again for each size
    for (size_t items = 64; items <= std::min(largest, options.quick ? 64 : largest);
         items *= step) {
        sizes.push_back({items, 1});
        if (dims == 1 || options.quick) continue;
        for (size_t width = 4; width < items; width *= step)
            if (items / width <= the_device().max_local[1]) sizes.push_back({width, items / width});
    }
    return sizes;
}

cl_program shared_program(bool padded) {
    static const Owned<cl_program> programs[] = {program(kernel_source(), ""),
                                                 program(kernel_source(), "-DPADDED")};
    return programs[padded].get();
}

struct Value {
    cl_mem memory = nullptr;
    size_t bytes = 0;
    uint64_t identity = 0; // a buffer's serial, or the number itself

    void apply(cl_kernel kernel, cl_uint index) const {
        auto number = cl_uint(identity);
        check(memory ? clSetKernelArg(kernel, index, sizeof(cl_mem), &memory)
                     : clSetKernelArg(kernel, index, sizeof number, &number));
    }
};

void apply_all(const std::vector<Value> &values, cl_kernel kernel) {
    for (cl_uint i = 0; i < values.size(); i++) values[i].apply(kernel, i);
}

class TunedKernel : public Kernel {
  public:
    TunedKernel(Owned<cl_command_queue> queue, const std::string &name)
        : queue_(std::move(queue)), name_(name), exact_(kernel(shared_program(false), name)),
          padded_(kernel(shared_program(true), name)) {}

    void set(Args args) override {
        values_.resize(args.size());
        cl_uint index = 0;
        for (const Arg &arg : args) {
            const auto *memory = static_cast<const Memory *>(arg.buffer);
            Value value = memory ? Value{memory->handle.get(), memory->bytes, memory->serial}
                                 : Value{nullptr, 0, arg.number};
            if (shape_ && value.identity != values_[index].identity)
                value.apply(kernel_for(*shape_), index);
            values_[index++] = value;
        }
    }

    void enqueue(const oclw_range &global) override {
        if (!shape_ || shape_->exact != size_of(global)) {
            static std::map<std::pair<std::string, Size>, Size> winners;
            auto key = std::make_pair(name_, size_of(global));
            if (!winners.count(key)) winners.emplace(key, search(global));
            shape_.emplace(global, winners[key]);
            apply_all(values_, kernel_for(*shape_));
        }
        shape_->enqueue(queue_.get(), kernel_for(*shape_));
    }

  private:
    // The bounds check is paid for only where the range needs it.
    cl_kernel kernel_for(const Shape &shape) const {
        return (shape.global == shape.exact ? exact_ : padded_).get();
    }

    double time(const Shape &shape, size_t launches) const {
        double spent = milliseconds([&] {
            for (size_t i = 0; i < launches; i++) shape.enqueue(queue_.get(), kernel_for(shape));
            check(clFinish(queue_.get()));
        });
        return spent / double(launches);
    }

    Size search(const oclw_range &global) const {
        std::vector<Owned<cl_mem>> copies;
        std::vector<Value> values = values_;
        for (Value &value : values) {
            if (!value.memory) continue;
            cl_mem copy = copies.emplace_back(buffer(value.bytes)).get();
            check(clEnqueueCopyBuffer(queue_.get(), value.memory, copy, 0, 0, value.bytes, 0,
                                      nullptr, nullptr));
            value.memory = copy;
        }
        size_t largest = the_device().max_local[0];
        for (cl_kernel kernel : {exact_.get(), padded_.get()}) {
            apply_all(values, kernel);
            size_t limit = 0;
            check(clGetKernelWorkGroupInfo(kernel, the_device().id, CL_KERNEL_WORK_GROUP_SIZE,
                                           sizeof limit, &limit, nullptr));
            // NVIDIA answers 256 for kernels that can run larger groups, so those are tried too.
            if (the_device().type != OCLW_DEVICE_GPU) largest = std::min(largest, limit);
        }
        return fastest(global, candidates(global.dims, largest));
    }

    Size fastest(const oclw_range &global, const std::vector<Size> &sizes) const {
        Size winner = {};
        double best = INFINITY;
        for (Size size : sizes) {
            Shape shape(global, size);
            try {
                time(shape, 1);
            } catch (const std::runtime_error &) {
                continue; // too large for this kernel
            }
            double own = time(shape, 1);
            size_t launches = std::min(1 + size_t(0.5 / own), size_t{16});
            for (int round = 0; round < 3 && own < 2 * best; round++)
                own = std::min(own, time(shape, launches));
            if (own < best) {
                best = own;
                winner = size;
            }
        }
        return winner;
    }

    Owned<cl_command_queue> queue_;
    std::string name_;
    Owned<cl_kernel> exact_, padded_;
    std::vector<Value> values_;
    std::optional<Shape> shape_;
};

} // namespace

KernelPtr tuned_kernel(const Owned<cl_command_queue> &queue, const std::string &name) {
    return std::make_shared<TunedKernel>(queue, name);
}

} // namespace raw
