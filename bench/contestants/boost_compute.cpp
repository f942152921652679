// Boost.Compute, with custom kernels as in its "simple_kernel" and "mapped_view" examples.
#include "contestants/peer.hpp"
#include "contestants/session.hpp"

#include <boost/compute/container/mapped_view.hpp>
#include <boost/compute/core.hpp>

namespace compute = boost::compute;

namespace {

const compute::context &context() {
    static const compute::context shared{compute::device(the_device().id)};
    return shared;
}

const compute::program &program() {
    static const auto shared = compute::program::build_with_source(kernel_source(), context());
    return shared;
}

struct BoostBuffer : Buffer {
    explicit BoostBuffer(compute::buffer memory) : buffer(std::move(memory)) {}
    compute::buffer buffer;
};

const compute::buffer &native(const Buffer &buffer) {
    return static_cast<const BoostBuffer &>(buffer).buffer;
}

class BoostKernel : public Kernel {
  public:
    BoostKernel(compute::command_queue queue, const std::string &name)
        : queue_(std::move(queue)), kernel_(program(), name) {}

    void set(Args args) override {
        size_t index = 0;
        for (const Arg &arg : args) {
            if (arg.buffer)
                kernel_.set_arg(index++, native(*arg.buffer));
            else
                kernel_.set_arg(index++, arg.number);
        }
    }

    void enqueue(const oclw_range &global) override {
        queue_.enqueue_nd_range_kernel(kernel_, global.dims, nullptr, global.size, nullptr);
    }

  private:
    compute::command_queue queue_;
    compute::kernel kernel_;
};

class BoostPeer : public Peer {
  public:
    using Peer::Peer;

    PeerPtr another_queue() const override { return boost_compute_peer(style); }

    KernelPtr kernel(const std::string &name) override {
        return std::make_shared<BoostKernel>(queue_, name);
    }

    BufferPtr alloc(size_t bytes) override {
        return std::make_shared<BoostBuffer>(compute::buffer(context(), bytes));
    }

    BufferPtr wrap(const Array &array) override {
        compute::mapped_view<cl_uint> view(array.data(), array.count(), context());
        return std::make_shared<BoostBuffer>(view.get_buffer());
    }

    void write(const Buffer &buffer, const Array &from, Wait wait) override {
        if (wait == Wait::Yes)
            queue_.enqueue_write_buffer(native(buffer), 0, from.bytes(), from.data());
        else
            queue_.enqueue_write_buffer_async(native(buffer), 0, from.bytes(), from.data());
    }

    void read(const Buffer &buffer, const Array &to, Wait wait) override {
        if (wait == Wait::Yes)
            queue_.enqueue_read_buffer(native(buffer), 0, to.bytes(), to.data());
        else
            queue_.enqueue_read_buffer_async(native(buffer), 0, to.bytes(), to.data());
    }

    void map(const Buffer &buffer, cl_map_flags flags, size_t bytes, Wait wait) override {
        compute::event mapped;
        if (wait == Wait::Yes)
            queue_.enqueue_map_buffer(native(buffer), flags, 0, bytes);
        else
            queue_.enqueue_map_buffer_async(native(buffer), flags, 0, bytes, mapped);
    }

    void unmap(const Buffer &buffer, void *mapped) override {
        queue_.enqueue_unmap_buffer(native(buffer), mapped);
    }

    void flush() override { queue_.flush(); }
    void finish() override { queue_.finish(); }

  private:
    compute::command_queue queue_{context(), context().get_device()};
};

} // namespace

PeerPtr boost_compute_peer(Style style) { return std::make_shared<BoostPeer>(style); }
