"""What the measurements of tuning share."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import taut


def best_times(runs: Sequence[Callable[[], object]]) -> list[float]:
    """The least CPU time of each, in turns."""
    best = [float("inf")] * len(runs)
    for turn in range(5 * 3 * len(runs)):
        k = turn // 3 % len(runs)
        start = time.process_time()
        runs[k]()
        best[k] = min(best[k], time.process_time() - start)
    return best


def arrays_for(tensors: Sequence[taut.Tensor]) -> list[Any]:
    """They start at cache lines, as each compiler's own do."""
    random = np.random.default_rng(0)
    arrays = [taut.Array(tensor.shape(), tensor.dtype()).values() for tensor in tensors]
    for array in arrays:
        array[...] = random.random(array.shape) * (1 if array.dtype.kind == "f" else 100)
    return arrays


def automatic_and_tuned(arguments: list[taut.Tensor], arrays: list[Any], seconds: float) -> list[Callable[[], object]]:
    """The last argument is the output."""
    automatic, tuned = taut.Schedule(arguments[-1]), taut.Schedule(arguments[-1])
    taut.auto_schedule(automatic)
    taut.tune(tuned, arguments, arrays[:-1], seconds=seconds, threads=1, cached=False)
    first, second = (taut.build(schedule, arguments, threads=1) for schedule in (automatic, tuned))
    return [lambda: first(*arrays), lambda: second(*arrays)]
