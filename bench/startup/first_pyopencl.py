"""PyOpenCL's startup program. first.h describes the arguments."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = "kernel void increment(global int *y) { y[get_global_id(0)] += 1; }"


def main(goal: str, platform_index: str, device_index: str) -> int:
    device = cl.get_platforms()[int(platform_index)].get_devices()[int(device_index)]
    if goal == "open":
        return 0

    y = np.zeros(256, np.int32)
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=y)
    cl.Program(context, SOURCE).build().increment(queue, y.shape, None, buffer)
    cl.enqueue_copy(queue, y, buffer)
    return int((y != 1).any())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
