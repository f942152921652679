#include "contestants/host.hpp"
#include "contestants/raw.hpp"
#include "contestants/session.hpp"

#include <algorithm>

namespace {

using raw::check;
using raw::own;
using raw::Owned;

struct BookProgram : Host::Program {
    Owned<cl_program> handle;
};

struct BookKernel : Host::Kernel {
    Owned<cl_kernel> handle;
    std::vector<Host::Argument> set;
};

struct BookMemory : Host::Memory {
    Owned<cl_mem> handle;
};

cl_mem mem_of(const Host::Memory *memory) {
    return static_cast<const BookMemory *>(memory)->handle.get();
}

template <class Number> void set_argument(cl_kernel kernel, cl_uint index, Number number) {
    check(clSetKernelArg(kernel, index, sizeof number, &number));
}

void set_argument(cl_kernel kernel, cl_uint index, Host::Memory *memory) {
    cl_mem mem = mem_of(memory);
    check(clSetKernelArg(kernel, index, sizeof(cl_mem), &mem));
}

class BookQueue : public Host::Queue {
  public:
    BookQueue(Owned<cl_command_queue> queue, bool profiling)
        : queue_(std::move(queue)), profiling_(profiling) {}

    void launch(const Host::Launch &launch) override { submit(launch, nullptr); }

    double launch_and_wait(const Host::Launch &launch) override {
        cl_event event = nullptr;
        submit(launch, &event);
        Owned<cl_event> owner(event, clReleaseEvent);
        check(clWaitForEvents(1, &event));
        if (!profiling_) return 0;
        auto when = [=](cl_profiling_info stage) {
            cl_ulong nanoseconds = 0;
            check(clGetEventProfilingInfo(event, stage, sizeof nanoseconds, &nanoseconds, nullptr));
            return nanoseconds;
        };
        return double(when(CL_PROFILING_COMMAND_END) - when(CL_PROFILING_COMMAND_START)) / 1e6;
    }

    void finish() override { check(clFinish(queue_.get())); }

    void write(Host::Memory *buffer, const void *from) override {
        check(clEnqueueWriteBuffer(queue_.get(), mem_of(buffer), CL_TRUE, 0, buffer->bytes, from, 0,
                                   nullptr, nullptr));
    }

    void read(Host::Memory *buffer, void *to, size_t bytes) override {
        check(clEnqueueReadBuffer(queue_.get(), mem_of(buffer), CL_TRUE, 0, bytes, to, 0, nullptr,
                                  nullptr));
    }

    void load(Host::Memory *memory, cl_mem from) override {
        const size_t origin[3] = {}, region[3] = {memory->side, memory->side, 1};
        check(memory->side ? clEnqueueCopyBufferToImage(queue_.get(), from, mem_of(memory), 0,
                                                        origin, region, 0, nullptr, nullptr)
                           : clEnqueueCopyBuffer(queue_.get(), from, mem_of(memory), 0, 0,
                                                 memory->bytes, 0, nullptr, nullptr));
        finish();
    }

    void store(Host::Memory *memory, cl_mem to) override {
        const size_t origin[3] = {}, region[3] = {memory->side, memory->side, 1};
        check(memory->side ? clEnqueueCopyImageToBuffer(queue_.get(), mem_of(memory), to, origin,
                                                        region, 0, 0, nullptr, nullptr)
                           : clEnqueueCopyBuffer(queue_.get(), mem_of(memory), to, 0, 0,
                                                 memory->bytes, 0, nullptr, nullptr));
        finish();
    }

  private:
    void submit(const Host::Launch &launch, cl_event *event) {
        auto &kernel = *static_cast<BookKernel *>(launch.kernel);
        kernel.set.resize(launch.arguments.size()); // with null memory, which no launch passes
        for (cl_uint i = 0; i < launch.arguments.size(); i++) {
            if (kernel.set[i] == launch.arguments[i]) continue;
            kernel.set[i] = launch.arguments[i];
            std::visit([&](auto value) { set_argument(kernel.handle.get(), i, value); },
                       kernel.set[i]);
        }

        const oclw_range &global = launch.global;
        const size_t usual[] = {global.dims == 1 ? 256U : 32U, 8, 1};
        const size_t *local = launch.local.dims ? launch.local.size : usual;
        size_t padded[3] = {};
        for (unsigned d = 0; d < std::min(global.dims, 3U); d++)
            padded[d] = (global.size[d] + local[d] - 1) / local[d] * local[d];
        check(clEnqueueNDRangeKernel(queue_.get(), kernel.handle.get(), global.dims, nullptr,
                                     padded, local, 0, nullptr, event));
    }

    Owned<cl_command_queue> queue_;
    bool profiling_;
};

class BookHost : public Host {
  public:
    BookHost(Owned<cl_context> context, cl_device_id device)
        : context_(std::move(context)), device_(device) {
        queue = BookHost::new_queue(false);
    }

    Program *build(const std::string &source) override {
        const char *text = source.c_str();
        BookProgram program;
        program.handle =
            own(clReleaseProgram, clCreateProgramWithSource, context_.get(), 1, &text, nullptr);
        check(clBuildProgram(program.handle.get(), 0, nullptr, "", nullptr, nullptr));
        return keep(program);
    }

    Kernel *kernel(Program *program, const std::string &name) override {
        BookKernel made;
        made.handle = raw::kernel(static_cast<BookProgram *>(program)->handle.get(), name);
        return keep(made);
    }

    Memory *buffer(size_t bytes) override {
        BookMemory memory;
        memory.bytes = bytes;
        memory.handle = own(clReleaseMemObject, clCreateBuffer, context_.get(), CL_MEM_READ_WRITE,
                            bytes, nullptr);
        return keep(memory);
    }

    Memory *image(size_t side) override {
        const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
        cl_image_desc desc = {};
        desc.image_type = CL_MEM_OBJECT_IMAGE2D;
        desc.image_width = desc.image_height = side;
        BookMemory memory;
        memory.bytes = 4 * side * side;
        memory.side = side;
        memory.handle = own(clReleaseMemObject, clCreateImage, context_.get(), CL_MEM_READ_WRITE,
                            &format, &desc, nullptr);
        return keep(memory);
    }

    Queue *new_queue(bool profiling) override {
        return keep(BookQueue(own(clReleaseCommandQueue, clCreateCommandQueue, context_.get(),
                                  device_, profiling ? CL_QUEUE_PROFILING_ENABLE : 0),
                              profiling));
    }

  private:
    Owned<cl_context> context_;
    cl_device_id device_;
};

} // namespace

std::unique_ptr<Host> book_host() {
    check(clRetainContext(raw::context()));
    return std::make_unique<BookHost>(Owned<cl_context>(raw::context(), clReleaseContext),
                                      the_device().id);
}

std::unique_ptr<Host> book_host(size_t platform, size_t device) {
    std::vector<cl_platform_id> platforms(platform + 1);
    std::vector<cl_device_id> devices(device + 1);
    check(clGetPlatformIDs(cl_uint(platforms.size()), platforms.data(), nullptr));
    check(clGetDeviceIDs(platforms.back(), CL_DEVICE_TYPE_ALL, cl_uint(devices.size()),
                         devices.data(), nullptr));
    return std::make_unique<BookHost>(
        own(clReleaseContext, clCreateContext, nullptr, 1, &devices.back(), nullptr, nullptr),
        devices.back());
}
