#include "groups/reference.hpp"

#include <algorithm>
#include <cmath>

namespace host {

// Just enough of OpenCL C.
using std::clamp;
using uint = uint32_t;
struct float4 {
    float x, y, z, w;
};
thread_local size_t ids[2];
size_t get_global_id(uint dim) { return ids[dim]; }
float rsqrt(float x) { return 1 / std::sqrt(x); }

#define kernel inline
#define global
#include "kernels.cl"
#undef kernel
#undef global

static_assert(DEGREE == graph_degree && UNREACHED == unreached);

template <class T, void (*Kernel)(T *, const T *, uint, uint)>
void launch(const Problem &problem, const Array &to, const Array &from) {
    size_t width = problem.width(), height = problem.height();
    in_parallel(problem.items(), 1024, [&](size_t begin, size_t end) {
        ids[0] = begin % width;
        ids[1] = begin / width;
        for (size_t i = begin; i < end; i++) {
            Kernel(to.data<T>(), from.data<T>(), width, height);
            if (++ids[0] < width) continue;
            ids[0] = 0;
            ids[1]++;
        }
    });
}

} // namespace host

Array reference_chain(const Problem &problem, Array input) {
    using namespace host;
    const std::map<std::string, decltype(&launch<float, diffuse>)> launchers = {
        {"diffuse", launch<float, diffuse>},
        {"gravitate", launch<float4, gravitate>},
        {"blur", launch<uint32_t, blur>},
        {"grey", launch<uint32_t, grey>},
        {"sobel", launch<uint32_t, sobel>}};
    Array output(input.count());
    for (size_t step = 0; step < problem.steps; step++) {
        for (const std::string &name : problem.kernels) {
            launchers.at(name)(problem, output, input);
            std::swap(input, output);
        }
    }
    return input;
}
