// Raw OpenCL: owners for its handles, and the context that the raw trials share.
#pragma once
#include "contestants/peer.hpp"

#include <type_traits>

namespace raw {

void check(cl_int error);

template <class Handle> using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// Calls a clCreate function with these arguments, and checks its last one.
template <class Release, class Create, class... Values>
auto own(Release release, Create create, Values... values) {
    cl_int error = CL_SUCCESS;
    auto handle = create(values..., &error);
    check(error);
    return Owned<decltype(handle)>(handle, release);
}

cl_context context();
Owned<cl_command_queue> queue();
Owned<cl_mem> buffer(size_t bytes, cl_mem_flags flags = 0, void *host = nullptr);
Owned<cl_program> program(const std::string &source, const char *flags);
Owned<cl_kernel> kernel(cl_program program, const std::string &name);
// Host memory that the driver has pinned.
std::shared_ptr<void> pinned(const Owned<cl_command_queue> &queue, size_t bytes);

struct Memory : Buffer {
    Memory(Owned<cl_mem> owned, size_t size);
    Owned<cl_mem> handle;
    size_t bytes;
    uint64_t serial; // unlike the handle, it is never used again
};

// Sets arguments only when they change, and launches with the best of many local sizes.
KernelPtr tuned_kernel(const Owned<cl_command_queue> &queue, const std::string &name);

} // namespace raw
