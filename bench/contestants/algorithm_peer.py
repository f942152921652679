"""The algorithms' jobs on PyOpenCL: answers algorithm_python.cpp's requests, one a line.

Each job uses PyOpenCL's own algorithm, built once, and its memory pool.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl import algorithm, array, clrandom, cltypes, elementwise, reduction, scan, tools

# Takes the keys, and their indices or a flag at the start of each segment.
# Gives a number and the output arrays.
Result = tuple[int, list[array.Array]]
Job = Callable[[array.Array, array.Array], Result]


def into_new(fill: Callable[[array.Array, array.Array, array.Array], object]) -> Job:
    def job(keys: array.Array, other: array.Array) -> Result:
        out = array.empty_like(keys)
        fill(out, keys, other)
        return 0, [out]

    return job


def make_job(name: str, context: cl.Context, dtype: np.dtype[Any]) -> Job:
    ctype = tools.dtype_to_ctype(dtype)
    if name == "copy":
        return lambda keys, _: (0, [keys.copy()])
    if name == "map":
        affine = elementwise.ElementwiseKernel(
            context, f"{ctype} *y, const {ctype} *x", "y[i] = 3 * x[i] + 1"
        )
        return into_new(lambda out, keys, _: affine(out, keys))
    if name == "uniform":
        generator = clrandom.PhiloxGenerator(context)
        return into_new(lambda out, *_: generator.fill_uniform(out.view(np.float32)))
    if name == "segments":
        segmented = scan.GenericScanKernel(
            context,
            dtype,
            arguments=f"{ctype} *y, {ctype} *x, unsigned char *starts",
            input_expr="x[i]",
            scan_expr="across_seg_boundary ? b : a + b",
            neutral="0",
            is_segment_start_expr="starts[i]",
            output_statement="y[i] = item - x[i]",
        )
        return into_new(lambda *arrays: segmented(*arrays, allocator=arrays[0].allocator))
    if name == "sum":
        return lambda keys, _: (int(array.sum(keys, dtype=dtype).get()), [])
    if name == "argmax":
        argmax = reduction.ReductionKernel(
            context,
            cltypes.ulong2,
            neutral="(ulong2)(0, ULONG_MAX)",
            reduce_expr="(a).x > (b).x || ((a).x == (b).x && (a).y < (b).y) ? (a) : (b)",
            map_expr="(ulong2)(x[i], i)",
            arguments=f"const {ctype} *x",
        )
        return lambda keys, _: (int(argmax(keys, allocator=keys.allocator).get()["y"]), [])
    if name == "scan":
        exclusive = scan.ExclusiveScanKernel(context, dtype, "a + b", "0")
        return lambda keys, _: (0, [exclusive(keys, "new", allocator=keys.allocator)])
    if name == "select":

        def select(keys: array.Array, _: array.Array) -> Result:
            kept, count, _event = algorithm.copy_if(keys, "ary[i] & 1")
            return int(count.get()), [kept]

        return select
    moved = 2 if name == "pairs" else 1
    sorter = algorithm.RadixSort(
        context,
        ", ".join([f"{ctype} *keys", "unsigned *values"][:moved]),
        key_expr="keys[i]",
        sort_arg_names=["keys", "values"][:moved],
        key_dtype=dtype,
    )
    return lambda keys, values: (0, sorter(*[keys, values][:moved], allocator=keys.allocator)[0])


class Worker:
    job: Job
    keys: array.Array
    indices: array.Array
    result: Result

    def __init__(self, platform_name: str, device_index: str) -> None:
        platform = next(p for p in cl.get_platforms() if p.name.strip() == platform_name.strip())
        self.queue = cl.CommandQueue(cl.Context([platform.get_devices()[int(device_index)]]))
        self.pool = tools.MemoryPool(tools.ImmediateAllocator(self.queue))
        self.jobs: dict[tuple[str, str], Job] = {}

    def prepare(self, folder: str, name: str, width: str) -> None:
        keys = np.fromfile(Path(folder, "keys"), f"u{width}")
        offsets = np.fromfile(Path(folder, "offsets"), np.uint32)
        indices: np.ndarray[Any, Any] = np.arange(keys.size if name == "pairs" else 1, dtype="u4")
        if offsets.size:
            name, indices = "segments", np.zeros(keys.size, np.uint8)
            indices[offsets[:-1]] = 1
        self.pool.free_held()
        self.keys = array.to_device(self.queue, keys, allocator=self.pool)
        self.indices = array.to_device(self.queue, indices, allocator=self.pool)
        if (name, width) not in self.jobs:
            self.jobs[name, width] = make_job(name, self.queue.context, keys.dtype)
        self.job = self.jobs[name, width]

    def run(self, length: str) -> float:
        keys, indices = self.keys[: int(length)], self.indices[: int(length)]
        start = time.perf_counter()
        self.result = self.job(keys, indices)
        self.queue.finish()
        return (time.perf_counter() - start) * 1000

    def answer(self, folder: str) -> int:
        number, arrays = self.result
        for index, name in enumerate(["keys", "values"]):
            found = arrays[index].get() if index < len(arrays) else np.empty(0)
            found.tofile(Path(folder, name))
        return number


def main() -> None:
    worker = Worker(*sys.argv[1:])
    for line in sys.stdin:
        verb, *words = line.rstrip().split("\t")
        try:
            print("ok", getattr(worker, verb)(*words), flush=True)
        except TypeError as error:  # such as for a scan of bytes
            print("unavailable", error, flush=True)
        except (cl.Error, MemoryError, OSError) as error:
            print(" ".join(str(error).split()), flush=True)


if __name__ == "__main__":
    main()
