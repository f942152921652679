#include "contestants/raw.hpp"

#include "contestants/session.hpp"

#include <stdexcept>

namespace raw {

void check(cl_int error) {
    if (error != CL_SUCCESS) throw std::runtime_error(oclw_cl_error_name(error));
}

cl_context context() {
    static const Owned<cl_context> shared =
        own(clReleaseContext, clCreateContext, nullptr, 1, &the_device().id, nullptr, nullptr);
    return shared.get();
}

Owned<cl_command_queue> queue() {
    return own(clReleaseCommandQueue, clCreateCommandQueue, context(), the_device().id, 0);
}

Owned<cl_mem> buffer(size_t bytes, cl_mem_flags flags, void *host) {
    return own(clReleaseMemObject, clCreateBuffer, context(), CL_MEM_READ_WRITE | flags, bytes,
               host);
}

Owned<cl_program> program(const std::string &source, const char *flags) {
    const char *text = source.c_str();
    auto built = own(clReleaseProgram, clCreateProgramWithSource, context(), 1, &text, nullptr);
    check(clBuildProgram(built.get(), 0, nullptr, flags, nullptr, nullptr));
    return built;
}

Owned<cl_kernel> kernel(cl_program program, const std::string &name) {
    return own(clReleaseKernel, clCreateKernel, program, name.c_str());
}

std::shared_ptr<void> pinned(const Owned<cl_command_queue> &queue, size_t bytes) {
    Owned<cl_mem> memory = buffer(bytes, CL_MEM_ALLOC_HOST_PTR);
    auto unmap = [=](void *mapped) {
        clEnqueueUnmapMemObject(queue.get(), memory.get(), mapped, 0, nullptr, nullptr);
        clFinish(queue.get());
    };
    return own(unmap, clEnqueueMapBuffer, queue.get(), memory.get(), CL_TRUE,
               CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr);
}

Memory::Memory(Owned<cl_mem> owned, size_t size) : handle(std::move(owned)), bytes(size) {
    static uint64_t made = 0;
    serial = ++made;
}

namespace {

cl_mem handle(const Buffer &buffer) { return static_cast<const Memory &>(buffer).handle.get(); }

class RawPeer : public Peer {
  public:
    using Peer::Peer;

    PeerPtr another_queue() const override { return raw_peer(style); }
    KernelPtr kernel(const std::string &name) override { return tuned_kernel(queue_, name); }

    BufferPtr alloc(size_t bytes) override {
        return std::make_shared<Memory>(buffer(bytes), bytes);
    }

    BufferPtr temporary(size_t bytes) override {
        if (!kept_ || kept_->bytes < bytes) kept_ = std::make_shared<Memory>(buffer(bytes), bytes);
        return kept_;
    }

    BufferPtr wrap(const Array &array) override {
        return std::make_shared<Memory>(buffer(array.bytes(), CL_MEM_USE_HOST_PTR, array.data()),
                                        array.bytes());
    }

    void write(const Buffer &buffer, const Array &from, Wait wait) override {
        check(clEnqueueWriteBuffer(queue_.get(), handle(buffer), wait == Wait::Yes, 0, from.bytes(),
                                   from.data(), 0, nullptr, nullptr));
    }

    void read(const Buffer &buffer, const Array &to, Wait wait) override {
        check(clEnqueueReadBuffer(queue_.get(), handle(buffer), wait == Wait::Yes, 0, to.bytes(),
                                  to.data(), 0, nullptr, nullptr));
    }

    cl_uint read_word(const Buffer &buffer) override {
        if (style.transfer == Transfer::Copy) return Peer::read_word(buffer);
        if (!word_) word_ = pinned(queue_, sizeof(cl_uint));
        Array word(word_.get(), 1);
        read(buffer, word, Wait::Yes);
        return *word.data();
    }

    void map(const Buffer &buffer, cl_map_flags flags, size_t bytes, Wait wait) override {
        cl_int error = CL_SUCCESS;
        clEnqueueMapBuffer(queue_.get(), handle(buffer), wait == Wait::Yes, flags, 0, bytes, 0,
                           nullptr, nullptr, &error);
        check(error);
    }

    void unmap(const Buffer &buffer, void *mapped) override {
        check(clEnqueueUnmapMemObject(queue_.get(), handle(buffer), mapped, 0, nullptr, nullptr));
    }

    void flush() override { check(clFlush(queue_.get())); }
    void finish() override { check(clFinish(queue_.get())); }

  private:
    Owned<cl_command_queue> queue_ = queue();
    std::shared_ptr<Memory> kept_;
    std::shared_ptr<void> word_;
};

} // namespace
} // namespace raw

PeerPtr raw_peer(Style style) { return std::make_shared<raw::RawPeer>(style); }
