"""A five-stage filter on worker processes of this machine, and the size of its task graph for larger clusters."""

import argparse
import collections
import functools
import math
import operator
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import dask
import dask.array as da
import distributed
import numpy as np
import psutil
import scipy.ndimage
import zarr

import taut
import taut.dask

HALO = 5
BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
LAPLACE = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
BOX = np.full((3, 3), 0.125)
Filter = Callable[[Any], Any]


def five_stages(x: taut.Tensor) -> taut.Tensor:
    """A Gaussian in two passes, a Laplacian, a dilation and a box. Each repeats its input's border."""
    height, width = x.shape()

    def stage(source: taut.Tensor, weights: Any, combine: Any = operator.add) -> taut.Tensor:
        def element(i: taut.Expr, j: taut.Expr) -> Any:
            i, j = i - len(weights) // 2, j - len(weights[0]) // 2
            taps = [
                source[taut.clamp(i + p, 0, height - 1), taut.clamp(j + q, 0, width - 1)] * float(weight)
                for (p, q), weight in np.ndenumerate(weights)
                if weight
            ]
            return functools.reduce(combine, taps)

        return taut.compute((height, width), element)

    smooth = stage(stage(x, BINOMIAL[None, :]), BINOMIAL[:, None])
    return stage(stage(stage(smooth, LAPLACE), np.ones((3, 3)), taut.max), BOX)


def by_taut(array: Any) -> Any:
    x = taut.placeholder(array.shape, "float32")
    return taut.dask.apply(five_stages(x), {x: array})


def in_scipy(block: Any) -> Any:
    for axis in 1, 0:
        block = scipy.ndimage.correlate1d(block, BINOMIAL, axis, mode="nearest")
    block = scipy.ndimage.maximum_filter(scipy.ndimage.correlate(block, LAPLACE, mode="nearest"), 3, mode="nearest")
    return scipy.ndimage.correlate(block, BOX, mode="nearest")


def by_scipy(array: Any) -> Any:
    return da.map_overlap(in_scipy, array, depth=HALO, boundary="none", dtype=array.dtype)


class CountedArray:
    """A Zarr array that notes the size of each read in a file."""

    def __init__(self, path: Path) -> None:
        self.array, self.log = zarr.open_array(path), path.with_suffix(".reads")
        self.shape, self.dtype, self.ndim = self.array.shape, self.array.dtype, 2
        self.log.write_text("")

    def __getitem__(self, index: Any) -> Any:
        part = np.asarray(self.array[index])
        with self.log.open("a") as log:
            print(part.nbytes, file=log)
        return part


class Outcome(NamedTuple):
    seconds: float
    cpu_seconds: list[float]  # Of each worker.
    read_share: float


def run(make: Filter, folder: Path, workers: int, memory: int, kill_after: float | None = None) -> Outcome:
    source = CountedArray(folder / "input")
    target: Any = zarr.create_array(
        folder / "output", shape=source.shape, chunks=source.array.chunks, dtype="f4", compressors=None, overwrite=True
    )
    os.sync()  # No run pays for writing the files of the one before.
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    with (
        distributed.LocalCluster(n_workers=workers, memory_limit=memory, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(lambda: [__import__(name) and 0 for name in ("taut.dask", "scipy.ndimage", "zarr")])
        processes = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        before, start = [sum(process.cpu_times()[:2]) for process in processes], time.monotonic()
        if kill_after is not None:
            threading.Timer(kill_after, processes.pop().send_signal, [signal.SIGKILL]).start()
        da.store(make(da.from_array(source, source.array.chunks, meta=np.empty((0, 0), "f4"))), target, lock=False)
        seconds = time.monotonic() - start
        used = [sum(process.cpu_times()[:2]) - earlier for process, earlier in zip(processes, before, strict=False)]
    return Outcome(seconds, used, sum(map(int, source.log.read_text().split())) / source.array.nbytes)


def output_matches(folder: Path, expected: Any, tolerance: float = 0) -> bool:
    output = zarr.open_array(folder / "output")
    strips = (slice(row, row + 2048) for row in range(0, len(expected), 2048))
    return all(np.abs(output[strip] - expected[strip]).max() <= tolerance for strip in strips)


def race(folder: Path, side: int, chunks: tuple[int, ...]) -> bool:
    values = np.random.default_rng(0).random((side, side), np.float32)
    zarr.create_array(folder / "input", data=values, chunks=chunks, compressors=None)
    x = taut.placeholder(values.shape, "float32")
    schedule = taut.Schedule([y := five_stages(x)])
    taut.auto_schedule(schedule)
    expected, memory = taut.build(schedule, [x, y])(values), values.nbytes // 8
    del values
    print(f"{side} x {side} f32, {expected.nbytes >> 20} MiB; each worker may hold {memory >> 20} MiB")

    def report(name: str, outcome: Outcome, tolerance: float = 0) -> tuple[Outcome, bool]:
        is_equal = output_matches(folder, expected, tolerance)
        used = " + ".join(f"{seconds:.1f}" for seconds in outcome.cpu_seconds)
        print(f"| {name} | {outcome.seconds:.1f} | {used} | {outcome.read_share:.2f} | {is_equal} |", flush=True)
        return outcome, is_equal

    print("| Run | Wall, s | Workers' CPU, s | Bytes read / size | Equal |\n|---|---|---|---|---|")
    one, first = report("One worker", run(by_taut, folder, 1, memory))
    two, second = report("Two workers", run(by_taut, folder, 2, memory))
    _, third = report("Two, one killed", run(by_taut, folder, 2, memory, two.seconds / 2))
    peer, fourth = report("Two, map_overlap", run(by_scipy, folder, 2, memory), 1e-5)
    targets = {
        "equals one kernel": first and second and third and fourth,
        "reads at most 1.1x": two.read_share <= 1.1,
        "shares the work evenly": max(two.cpu_seconds) <= 1.25 * min(two.cpu_seconds),
        "two take at most 1.15x the CPU time of one": sum(two.cpu_seconds) <= 1.15 * sum(one.cpu_seconds),
        "is 3x as fast as map_overlap": peer.seconds >= 3 * two.seconds,
    }
    print(*(f"{'met' if is_met else 'MISSED'}: {target}" for target, is_met in targets.items()), sep="\n")
    return all(targets.values())


def describe_graphs() -> None:
    """Each worker has a square of 4 x 4 chunks. It fetches, once, each bundle of parts of the others' chunks."""
    print("| Workers | Array | Chunks | Tasks | Time to build | Bytes between workers | For each worker |")
    print("|---|---|---|---|---|---|---|")
    for down, across in (1, 1), (2, 5), (10, 10), (25, 40):
        source = da.empty((4 * down * 2048, 4 * across * 2048), chunks=2048, dtype="f4")
        start = time.process_time()
        result = by_taut(source)
        seconds, tasks = time.process_time() - start, result.dask.layers[result.name]
        fetched = set()
        for name, row, column in dask.core.flatten(result.__dask_keys__()):
            for key in tasks[name, row, column].dependencies:
                if isinstance(key, tuple) and key in tasks:
                    fetched.add(((row // 4, column // 4), key))
        traffic: collections.Counter[tuple[int, int]] = collections.Counter()
        for worker, key in fetched:
            chunk, boxes = tasks[key].args
            if (chunk.key[1] // 4, chunk.key[2] // 4) != worker:
                traffic[worker] += sum(4 * math.prod(np.subtract(end, begin)) for begin, end in boxes)
        sizes = [dask.utils.format_bytes(n) for n in (source.nbytes, traffic.total(), max(traffic.values(), default=0))]
        cells = [f"{down * across:,}", sizes[0], f"{source.npartitions:,}", f"{len(tasks):,}", f"{seconds:.2f} s"]
        print("|", " | ".join(cells + sizes[1:]), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=32768)
    parser.add_argument("--chunks", type=int, nargs=2, default=[2048, 2048])
    parser.add_argument("--folder", help="for the arrays; by default the system's temporary one")
    parser.add_argument("--graphs", action="store_true")
    given = parser.parse_args()
    if given.graphs:
        describe_graphs()
        sys.exit()
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        sys.exit(0 if race(Path(scratch), given.side, tuple(given.chunks)) else 1)
