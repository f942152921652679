#include "first.h"

#define CL_HPP_CL_1_2_DEFAULT_BUILD
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

int main(int argc, char **argv) try {
    if (argc != 4) return EXIT_FAILURE;
    std::vector<cl::Platform> platforms;
    std::vector<cl::Device> devices;
    cl::Platform::get(&platforms);
    platforms.at(platform_index(argv)).getDevices(CL_DEVICE_TYPE_ALL, &devices);
    cl::Device device = devices.at(device_index(argv));
    if (only_opens(argv)) return EXIT_SUCCESS;

    std::vector<int> y(ITEMS);
    cl::Context context(device);
    cl::CommandQueue queue(context);
    cl::KernelFunctor<cl::Buffer> increment(cl::Program(context, source, true), "increment");
    cl::Buffer buffer(queue, y.begin(), y.end(), false);
    increment(cl::EnqueueArgs(queue, cl::NDRange(ITEMS)), buffer);
    cl::copy(queue, buffer, y.begin(), y.end());
    return exit_status(y.data());
} catch (const std::exception &) {
    return EXIT_FAILURE;
}
