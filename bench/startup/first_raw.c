#include "first.h"

#include <CL/cl.h>

enum { MOST = 64 };

int main(int argc, char **argv) {
    if (argc != 4) return EXIT_FAILURE;
    cl_platform_id platforms[MOST];
    cl_device_id devices[MOST];
    if (clGetPlatformIDs(MOST, platforms, NULL) ||
        clGetDeviceIDs(platforms[platform_index(argv)], CL_DEVICE_TYPE_ALL, MOST, devices, NULL))
        return EXIT_FAILURE;
    cl_device_id device = devices[device_index(argv)];
    if (only_opens(argv)) return EXIT_SUCCESS;

    int y[ITEMS] = {0};
    size_t items = ITEMS;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "increment", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof y, y, NULL);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);
    clReleaseMemObject(buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return exit_status(y);
}
