#include "contestants/host.hpp"
#include "contestants/session.hpp"

#include <stdexcept>

namespace {

struct OclwProgram : Host::Program {
    oclw_program *handle = nullptr;
};

struct OclwKernel : Host::Kernel {
    oclw_kernel *handle = nullptr;
};

struct OclwMemory : Host::Memory {
    oclw_buffer *buffer = nullptr;
    oclw_image *image = nullptr;
};

const OclwMemory &own(const Host::Memory *memory) {
    return *static_cast<const OclwMemory *>(memory);
}

oclw_kernel *kernel_of(const Host::Launch &launch) {
    return static_cast<OclwKernel *>(launch.kernel)->handle;
}

// On the stack, as OCLW_ARGS has them.
class Arguments {
  public:
    explicit Arguments(const Host::Launch &launch) : count_(launch.arguments.size()) {
        if (count_ > std::size(items_)) throw std::length_error("too many arguments");
        for (size_t i = 0; i < count_; i++)
            items_[i] = std::visit([](auto value) { return convert(value); }, launch.arguments[i]);
    }

    oclw_args list() const { return {items_, count_}; }

  private:
    template <class Number> static oclw_arg convert(Number number) { return OCLW_ARG(number); }
    static oclw_arg convert(Host::Memory *memory) {
        return memory->side ? OCLW_ARG(own(memory).image) : OCLW_ARG(own(memory).buffer);
    }

    oclw_arg items_[8];
    size_t count_;
};

class OclwQueue : public Host::Queue {
  public:
    OclwQueue(oclw_runtime *rt, oclw_queue *queue, bool profiling)
        : rt_(rt), queue_(queue), profiling_(profiling) {}

    void launch(const Host::Launch &launch) override { submit(launch, nullptr); }

    double launch_and_wait(const Host::Launch &launch) override {
        oclw_event *event = nullptr;
        oclw_event_times times = {};
        submit(launch, &event);
        require(profiling_ ? oclw_event_profile(event, &times) : oclw_event_wait(event));
        require(oclw_event_free(event));
        return double(times.ended - times.started) / 1e6;
    }

    void tune(const Host::Launch &launch) override {
        oclw_tune_desc desc = {};
        desc.launch = describe(launch);
        require(oclw_kernel_tune(kernel_of(launch), &desc, Arguments(launch).list(), nullptr));
    }

    void finish() override { require(queue_ ? oclw_queue_wait(queue_) : oclw_wait(rt_)); }

    void write(Host::Memory *buffer, const void *from) override {
        require(oclw_buffer_write(own(buffer).buffer, 0, buffer->bytes, from));
    }

    void read(Host::Memory *buffer, void *to, size_t bytes) override {
        require(oclw_buffer_read(own(buffer).buffer, 0, bytes, to));
    }

    void load(Host::Memory *memory, cl_mem from) override {
        oclw_buffer *other = require(oclw_buffer_adopt(rt_, from));
        oclw_command_desc desc = {queue_, nullptr, 0, nullptr};
        require(memory->side
                    ? oclw_image_copy_from_buffer(own(memory).image, other, nullptr, &desc)
                    : oclw_buffer_copy(own(memory).buffer, 0, other, 0, memory->bytes, &desc));
        finish();
        require(oclw_buffer_free(other));
    }

    void store(Host::Memory *memory, cl_mem to) override {
        oclw_buffer *other = require(oclw_buffer_adopt(rt_, to));
        oclw_command_desc desc = {queue_, nullptr, 0, nullptr};
        require(memory->side
                    ? oclw_buffer_copy_from_image(other, own(memory).image, nullptr, &desc)
                    : oclw_buffer_copy(other, 0, own(memory).buffer, 0, memory->bytes, &desc));
        finish();
        require(oclw_buffer_free(other));
    }

  private:
    oclw_launch_desc describe(const Host::Launch &launch) const {
        oclw_launch_desc desc = {};
        desc.global = launch.global;
        desc.queue = queue_;
        desc.pad = launch.needs_local;
        if (launch.needs_local) desc.local = launch.local;
        return desc;
    }

    void submit(const Host::Launch &launch, oclw_event **event) const {
        oclw_launch_desc desc = describe(launch);
        desc.event = event;
        require(oclw_launch(kernel_of(launch), &desc, Arguments(launch).list()));
    }

    oclw_runtime *rt_;
    oclw_queue *queue_; // null for the default one
    bool profiling_;
};

class OclwHost : public Host {
  public:
    explicit OclwHost(const oclw_desc &desc) : rt_(require(oclw_open(&desc)), oclw_close) {
        require(oclw_device_queue(device())); // makes the context now, as the book does
        queue = keep(OclwQueue(rt_.get(), nullptr, false));
    }

    Program *build(const std::string &source) override {
        OclwProgram program;
        program.handle = require(oclw_program_from_source(rt_.get(), source.c_str(), nullptr));
        return keep(program);
    }

    Kernel *kernel(Program *program, const std::string &name) override {
        OclwKernel made;
        made.handle =
            require(oclw_program_kernel(static_cast<OclwProgram *>(program)->handle, name.c_str()));
        return keep(made);
    }

    Memory *buffer(size_t bytes) override {
        OclwMemory memory;
        memory.bytes = bytes;
        memory.buffer = require(oclw_buffer_alloc(rt_.get(), bytes));
        return keep(memory);
    }

    Memory *image(size_t side) override {
        oclw_image_desc desc = {};
        desc.size = oclw_2d(side, side);
        OclwMemory memory;
        memory.bytes = 4 * side * side;
        memory.side = side;
        memory.image = require(oclw_image_alloc(rt_.get(), &desc));
        return keep(memory);
    }

    Queue *new_queue(bool profiling) override {
        oclw_queue_desc desc = {profiling, false, nullptr};
        return keep(OclwQueue(rt_.get(), require(oclw_queue_create(device(), &desc)), profiling));
    }

  private:
    oclw_device *device() const { return oclw_device_at(rt_.get(), 0); }

    std::unique_ptr<oclw_runtime, decltype(&oclw_close)> rt_;
};

} // namespace

std::unique_ptr<Host> oclw_host(const oclw_desc &desc) { return std::make_unique<OclwHost>(desc); }

Host &shared_host(const std::string &column) {
    static std::unique_ptr<Host> raw, oclw;
    std::unique_ptr<Host> &host = column == "raw" ? raw : oclw;
    if (!host) host = column == "raw" ? book_host() : oclw_host();
    return *host;
}
