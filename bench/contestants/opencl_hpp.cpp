// Khronos's C++ bindings. The example in their header launches through KernelFunctor.
#include "contestants/peer.hpp"
#include "contestants/session.hpp"

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_CL_1_2_DEFAULT_BUILD
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

namespace {

const cl::Context &context() {
    static const cl::Context shared(cl::Device(the_device().id, true));
    return shared;
}

const cl::Program &program() {
    static const cl::Program shared(context(), kernel_source(), true);
    return shared;
}

struct HppBuffer : Buffer {
    HppBuffer(cl_mem_flags flags, size_t bytes, void *host)
        : buffer(context(), CL_MEM_READ_WRITE | flags, bytes, host) {}
    cl::Buffer buffer;
};

const cl::Buffer &native(const Buffer &buffer) {
    return static_cast<const HppBuffer &>(buffer).buffer;
}

class HppKernel : public Kernel {
  public:
    HppKernel(cl::CommandQueue queue, const std::string &name, bool fast)
        : queue_(std::move(queue)), kernel_(program(), name.c_str()), functor_(kernel_),
          fast_(fast) {}

    void set(Args args) override {
        cl_uint index = 0;
        for (const Arg &arg : args) {
            if (arg.buffer)
                kernel_.setArg(index++, native(*arg.buffer));
            else
                kernel_.setArg(index++, arg.number);
        }
    }

    void enqueue(const oclw_range &global) override {
        const size_t *size = global.size;
        cl::NDRange range = global.dims == 1 ? cl::NDRange(size[0]) : cl::NDRange(size[0], size[1]);
        if (fast_)
            queue_.enqueueNDRangeKernel(kernel_, cl::NullRange, range);
        else
            functor_(cl::EnqueueArgs(queue_, range));
    }

  private:
    cl::CommandQueue queue_;
    cl::Kernel kernel_;
    cl::KernelFunctor<> functor_;
    bool fast_;
};

class HppPeer : public Peer {
  public:
    using Peer::Peer;

    PeerPtr another_queue() const override { return opencl_hpp_peer(style); }

    KernelPtr kernel(const std::string &name) override {
        return std::make_shared<HppKernel>(queue_, name, style.fast);
    }

    BufferPtr alloc(size_t bytes) override {
        return std::make_shared<HppBuffer>(0, bytes, nullptr);
    }

    BufferPtr wrap(const Array &array) override {
        return std::make_shared<HppBuffer>(CL_MEM_USE_HOST_PTR, array.bytes(), array.data());
    }

    void write(const Buffer &buffer, const Array &from, Wait wait) override {
        queue_.enqueueWriteBuffer(native(buffer), wait == Wait::Yes, 0, from.bytes(), from.data());
    }

    void read(const Buffer &buffer, const Array &to, Wait wait) override {
        queue_.enqueueReadBuffer(native(buffer), wait == Wait::Yes, 0, to.bytes(), to.data());
    }

    void map(const Buffer &buffer, cl_map_flags flags, size_t bytes, Wait wait) override {
        queue_.enqueueMapBuffer(native(buffer), wait == Wait::Yes, flags, 0, bytes);
    }

    void unmap(const Buffer &buffer, void *mapped) override {
        queue_.enqueueUnmapMemObject(native(buffer), mapped);
    }

    void flush() override { queue_.flush(); }
    void finish() override { queue_.finish(); }

  private:
    cl::CommandQueue queue_{context()};
};

} // namespace

PeerPtr opencl_hpp_peer(Style style) { return std::make_shared<HppPeer>(style); }
