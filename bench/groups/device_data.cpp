#include "groups/device_data.hpp"

namespace {

const char *const source = R"(
uint noise(uint index, uint seed) {
    ulong mixed = (index + 1 + ((ulong)seed << 40)) * 0x9E3779B97F4A7C15;
    return (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 32;
}

kernel void fill_bytes(uint n, global uchar *to, uint seed) {
    uint i = get_global_id(0);
    if (i < n) to[i] = noise(i, seed);
}

kernel void fill_floats(uint n, global float *to, uint seed) {
    uint i = get_global_id(0);
    if (i < n) to[i] = noise(i, seed) / 2147483648.f - 1;
}

kernel void compare_bytes(uint n, global uint *first, global uchar *a, global uchar *b, int most) {
    uint i = get_global_id(0);
    if (i < n && abs(a[i] - b[i]) > most && i < *first) atomic_min(first, i);
}

kernel void compare_floats(uint n, global uint *first, global float *a, global float *b,
                           float most) {
    uint i = get_global_id(0);
    if (i < n && !(fabs(a[i] - b[i]) <= most) && i < *first) atomic_min(first, i);
})";

cl_command_queue queue() {
    static const raw::Owned<cl_command_queue> shared = raw::queue();
    return shared.get();
}

template <class... Values> void run(const char *name, size_t count, Values... values) {
    static const raw::Owned<cl_program> program = raw::program(source, "");
    raw::Owned<cl_kernel> kernel = raw::kernel(program.get(), name);
    cl_uint index = 0;
    auto set = [&](auto value) {
        raw::check(clSetKernelArg(kernel.get(), index++, sizeof value, &value));
    };
    set(cl_uint(count));
    (set(values), ...);
    size_t local = 256, global = (count + local - 1) / local * local;
    raw::check(clEnqueueNDRangeKernel(queue(), kernel.get(), 1, nullptr, &global, &local, 0,
                                      nullptr, nullptr));
    raw::check(clFinish(queue()));
}

template <class... Values>
std::optional<size_t> compare(const char *name, size_t count, Values... values) {
    cl_uint first = CL_UINT_MAX;
    raw::Owned<cl_mem> word = raw::buffer(sizeof first, CL_MEM_COPY_HOST_PTR, &first);
    run(name, count, word.get(), values...);
    raw::check(clEnqueueReadBuffer(queue(), word.get(), CL_TRUE, 0, sizeof first, &first, 0,
                                   nullptr, nullptr));
    if (first == CL_UINT_MAX) return std::nullopt;
    return first;
}

} // namespace

void DeviceData::fill_with_bytes(cl_uint seed) { run("fill_bytes", bytes_, mem(), seed); }

void DeviceData::fill_with_floats(cl_uint seed) {
    run("fill_floats", bytes_ / sizeof(cl_float), mem(), seed);
}

std::optional<size_t> DeviceData::first_other_byte(const DeviceData &other,
                                                   cl_int tolerance) const {
    return compare("compare_bytes", bytes_, mem(), other.mem(), tolerance);
}

std::optional<size_t> DeviceData::first_other_float(const DeviceData &other,
                                                    cl_float tolerance) const {
    return compare("compare_floats", bytes_ / sizeof(cl_float), mem(), other.mem(), tolerance);
}
