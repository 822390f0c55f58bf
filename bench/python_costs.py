"""What the Python package costs: its import, a call beside numpy.add, and memory over many builds and calls.

scripts/run bench/python_costs.py
"""

import os
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np

import taut

x, y, z = np.ones((3, 16), np.float32)


def adder(size: taut.Expr | int) -> taut.Kernel:
    a, b = taut.placeholder(size, "float32"), taut.placeholder(size, "float32")
    c = taut.op.add(a, b)
    return taut.build(taut.Schedule([c]), [a, b, c])


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def time_import() -> None:
    code = "import time; start = time.perf_counter(); import taut; print(time.perf_counter() - start)"
    seconds = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(10)]
    print(f"import taut: {min(seconds):.3f} s at best, {max(seconds):.3f} s at worst")


def time_calls(label: str, kernel: taut.Kernel) -> None:
    for arguments in "x, y", "x, y, z":
        timers = [timeit.Timer(f"f({arguments})", globals={**globals(), "f": f}) for f in (kernel, np.add)]
        ours, theirs = np.min([[timer.timeit(1000) * 1e6 for timer in timers] for _ in range(200)], axis=0)
        print(f"{label}, kernel({arguments}): {ours:.0f} ns, numpy.add {theirs:.0f} ns, ratio {ours / theirs:.2f}")


def watch_memory() -> None:
    for builds in range(1, 5001):
        adder(builds)
        if builds in (500, 5000):
            print(f"after {builds} builds: {resident_megabytes():.1f} MB")
    kernel = adder(taut.size_var())
    for calls in range(1, 1_000_001):
        kernel(x, y)
        if calls in (1000, 1_000_000):
            print(f"after {calls} calls: {resident_megabytes():.1f} MB")


time_import()
time_calls("constant size", adder(16))
time_calls("symbolic size", adder(taut.size_var()))
watch_memory()
