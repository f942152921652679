"""PyOpenCL's side of the benchmark: answers pyopencl.cpp's requests, one a line.

Each solver is the Python form of the function of the same name in groups/.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.tools

Words = npt.NDArray[np.uint32]
Run = Callable[[], None]

# A mirror's flow, as the kernels see it, is also how the host maps it.
IN = cl.map_flags.WRITE_INVALIDATE_REGION
OUT = cl.map_flags.READ
IN_OUT = cl.map_flags.READ | cl.map_flags.WRITE


class Mirror:
    """A host array and its buffer: copied as in the tutorial, or wrapped and mapped."""

    def __init__(self, queue: cl.CommandQueue, array: Words, flow: int, mapped: bool) -> None:
        self.queue, self.array, self.flow, self.mapped = queue, array, flow, mapped
        how = cl.mem_flags.USE_HOST_PTR if mapped else cl.mem_flags.COPY_HOST_PTR
        self.buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | how, hostbuf=array)
        self.on_host = False
        self.mapping: cl.MemoryMap = None
        self.copy: cl.Event = None  # dropping a copy's event would wait for it

    def to_device(self, wait: bool = True) -> None:
        if self.on_host and self.mapped:
            self.mapping.release(self.queue)
        elif self.on_host and self.flow != OUT:
            self.copy = cl.enqueue_copy(self.queue, self.buffer, self.array, is_blocking=wait)
        self.on_host = False

    def to_host(self, wait: bool = True) -> None:
        if self.mapped:
            view, _ = cl.enqueue_map_buffer(
                self.queue, self.buffer, self.flow, 0, self.array.shape, np.uint32, is_blocking=wait
            )
            self.mapping = view.base
        elif self.flow != IN:
            self.copy = cl.enqueue_copy(self.queue, self.array, self.buffer, is_blocking=wait)
        self.on_host = True


@dataclass
class Job:
    queue: cl.CommandQueue
    kernels: list[cl.Kernel]
    size: tuple[int, ...]
    steps: int
    arrays: list[Words]
    fast: bool
    mirrors: list[Mirror] = field(default_factory=list)

    @property
    def width(self) -> np.uint32:
        return np.uint32(self.size[0])

    @property
    def height(self) -> np.uint32:
        return np.uint32(self.size[1] if len(self.size) > 1 else 1)

    def mirror(self, index: int, flow: int, queue: cl.CommandQueue | None = None) -> Mirror:
        self.mirrors.append(Mirror(queue or self.queue, self.arrays[index], flow, self.fast))
        return self.mirrors[-1]

    def resident(self, index: int) -> cl.Buffer:
        """A buffer that stays on the device until the results are collected."""
        self.mirrors.append(Mirror(self.queue, self.arrays[index], IN_OUT, mapped=False))
        return self.mirrors[-1].buffer

    def alloc(self, size: int) -> cl.Buffer:
        return cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)

    def collect(self) -> None:
        for mirror in self.mirrors:
            if not mirror.on_host:
                mirror.to_host()


def round_trip(job: Job) -> Run:
    y = job.mirror(0, IN_OUT)

    def run() -> None:
        y.to_device()
        job.kernels[0](job.queue, job.size, None, y.buffer, job.width)
        y.to_host()
        y.array[0] += 1

    return run


def launches(job: Job) -> Run:
    kernel, queue, size = job.kernels[0], job.queue, job.size
    args = job.resident(0), job.resident(1), np.uint32(3), job.width

    def run() -> None:
        for _ in range(job.steps):
            kernel(queue, size, None, *args)
        queue.finish()

    def run_with_kept_arguments() -> None:
        kernel.set_args(*args)
        for _ in range(job.steps):
            cl.enqueue_nd_range_kernel(queue, kernel, size, None)
        queue.finish()

    return run_with_kept_arguments if job.fast else run


def temporaries(job: Job) -> Run:
    y, n = job.resident(0), job.width
    alloc = job.alloc
    if job.fast:
        alloc = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(job.queue))

    def run() -> None:
        for _ in range(job.steps):
            job.kernels[0](job.queue, job.size, None, y, alloc(1 << 20), n)
        job.queue.finish()

    return run


def one_launch(job: Job, *args: object) -> Run:
    def run() -> None:
        job.kernels[0](job.queue, job.size, None, *args)
        job.queue.finish()

    return run


def increment(job: Job) -> Run:
    return one_launch(job, job.resident(0), job.width)


def transpose(job: Job) -> Run:
    return one_launch(job, job.resident(1), job.resident(0), job.width, job.height)


def churn(job: Job) -> Run:
    return one_launch(job, job.resident(0), np.uint32(1664525), np.uint32(job.steps), job.width)


def chain(job: Job) -> Run:
    source, result = job.mirror(0, IN), job.mirror(1, OUT)
    targets = job.alloc(result.array.nbytes), result.buffer
    stages, width, height = job.kernels * job.steps, job.width, job.height

    def run() -> None:
        source.to_device()
        result.to_device()
        latest = source.buffer
        for done, kernel in enumerate(stages):
            target = targets[(len(stages) - done) % 2]
            kernel(job.queue, job.size, None, target, latest, width, height)
            latest = target
        source.to_host(wait=False)
        result.to_host()

    return run


def search(job: Job) -> Run:
    start, step = job.kernels
    edges, levels, deepest, n = job.resident(0), job.mirror(1, OUT), job.alloc(4), job.width
    flag = np.zeros(1, np.uint32)

    def run() -> None:
        levels.to_device()
        start(job.queue, job.size, None, levels.buffer, n)
        level = flag[0] = 0
        while flag[0] == level:
            step(job.queue, job.size, None, levels.buffer, deepest, edges, np.uint32(level), n)
            cl.enqueue_copy(job.queue, flag, deepest)
            level += 1
        levels.to_host()

    return run


def video(job: Job) -> Run:
    queues = job.queue, cl.CommandQueue(job.queue.context)
    slots = [(q, job.mirror(s, IN, q), job.mirror(2 + s, OUT, q)) for s, q in enumerate(queues)]
    log, width, height = job.arrays[4], job.width, job.height
    job.collect()

    def run() -> None:
        for frame in range(job.steps + 1):
            if frame < job.steps:
                queue, source, result = slots[frame % 2]
                source.array[0] = frame * 4
                source.to_device(wait=False)
                result.to_device(wait=False)
                job.kernels[0](queue, job.size, None, result.buffer, source.buffer, width, height)
                source.to_host(wait=False)
                result.to_host(wait=False)
                queue.flush()
            if frame > 0:
                queue, _, result = slots[(frame - 1) % 2]
                queue.finish()
                log[frame - 1] = result.array[0]

    return run


SOLVERS: dict[str, Callable[[Job], Run]] = {
    solver.__name__: solver
    for solver in (
        round_trip,
        launches,
        temporaries,
        increment,
        transpose,
        churn,
        chain,
        search,
        video,
    )
}


class Worker:
    def __init__(self, source: str, platform_name: str, device_index: str) -> None:
        platform = next(p for p in cl.get_platforms() if p.name.strip() == platform_name.strip())
        self.context = cl.Context([platform.get_devices()[int(device_index)]])
        self.program = cl.Program(self.context, Path(source).read_text()).build()
        self.jobs: dict[Path, tuple[Job, Run]] = {}

    def prepare(
        self, folder: Path, solver: str, fast: str, steps: str, size: str, *names: str
    ) -> None:
        job = Job(
            cl.CommandQueue(self.context),
            [cl.Kernel(self.program, name) for name in names],
            tuple(int(side) for side in size.split(",")),
            int(steps),
            [np.fromfile(path, np.uint32) for path in sorted(folder.iterdir())],
            fast == "1",
        )
        self.jobs[folder] = job, SOLVERS[solver](job)

    def sample(self, folder: Path, runs: str) -> float:
        _, run = self.jobs[folder]
        start = time.perf_counter()
        for _ in range(int(runs)):
            run()
        return (time.perf_counter() - start) * 1000 / int(runs)

    def collect(self, folder: Path) -> None:
        job, _ = self.jobs.pop(folder)
        job.collect()
        for index, array in enumerate(job.arrays):
            array.tofile(folder / str(index))
        for mirror in job.mirrors:  # nothing may be mapped or in flight when its array goes
            mirror.to_device()
            mirror.queue.finish()


def main() -> None:
    worker = Worker(*sys.argv[1:])
    for line in sys.stdin:
        verb, folder, *words = line.rstrip().split("\t")
        try:
            print("ok", getattr(worker, verb)(Path(folder), *words), flush=True)
        except (cl.Error, MemoryError, OSError) as error:
            print(" ".join(str(error).split()), flush=True)


if __name__ == "__main__":
    main()
