"""Image pipelines against Halide's autoscheduler Adams2019. Each is written once, for both compilers."""

import functools
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import halide
import numpy as np
from racing import arrays_for, automatic_and_tuned, best_times

import taut

HEIGHT, WIDTH = 1536, 2560
Image = Callable[[Any, Any], Any]
Stage = Callable[[int, Image], Image]  # It takes the border that a stage has beyond the output, and its formula.


def blur(source: Image, stage: Stage) -> None:
    rows = stage(2, lambda y, x: (source(y, x) + source(y, x + 1) + source(y, x + 2)) // 3)
    stage(0, lambda y, x: (rows(y, x) + rows(y + 1, x) + rows(y + 2, x)) // 3)


def harris(source: Image, stage: Stage) -> None:
    def smoothed(slope: Callable[[int], Any]) -> Any:
        return (slope(0) + 2 * slope(1) + slope(2)) * 0.125

    dx = stage(2, lambda y, x: smoothed(lambda k: source(y + k, x + 2) - source(y + k, x)))
    dy = stage(2, lambda y, x: smoothed(lambda k: source(y + 2, x + k) - source(y, x + k)))

    def box(a: Image, b: Image) -> Image:
        return stage(0, lambda y, x: sum(a(y + p, x + q) * b(y + p, x + q) for p in range(3) for q in range(3)))

    xx, yy, xy = box(dx, dx), box(dy, dy), box(dx, dy)
    trace = stage(0, lambda y, x: xx(y, x) + yy(y, x))
    stage(0, lambda y, x: xx(y, x) * yy(y, x) - xy(y, x) * xy(y, x) - 0.0625 * trace(y, x) * trace(y, x))


def unsharp(source: Image, stage: Stage) -> None:
    weights = list(enumerate(count / 64 for count in (1, 6, 15, 20, 15, 6, 1)))
    down = stage(6, lambda y, x: sum(source(y + k, x) * weight for k, weight in weights))
    soft = stage(0, lambda y, x: sum(down(y, x + k) * weight for k, weight in weights))
    stage(0, lambda y, x: 2 * source(y + 3, x + 3) - soft(y, x))


def stencil_chain(source: Image, stage: Stage) -> None:
    def weighed(image: Image, y: Any, x: Any) -> Any:
        return sum(image(y + p, x + q) * (3 * p + q + 1) for p in range(3) for q in range(3))

    for border in range(10, -1, -2):
        source = stage(border, functools.partial(weighed, source))


PIPELINES = [(blur, "uint16"), (harris, "float32"), (unsharp, "float32"), (stencil_chain, "uint16")]
BORDER = 12


def in_taut(pipeline: Any, dtype: str) -> list[taut.Tensor]:
    tensors = [taut.placeholder((HEIGHT + BORDER, WIDTH + BORDER), dtype)]

    def stage(border: int, formula: Image) -> Image:
        tensors.append(tensor := taut.compute((HEIGHT + border, WIDTH + border), formula))
        return lambda y, x: tensor[y, x]

    pipeline(lambda y, x: tensors[0][y, x], stage)
    return [tensors[0], tensors[-1]]


def by_adams(pipeline: Any, source: Any, result: Any) -> Callable[[], object]:
    pixels, target, stages = halide.Buffer(source), halide.Buffer(result), []
    row, column = halide.Var(), halide.Var()

    def stage(_border: int, formula: Image) -> Image:
        stages.append(function := halide.Func())
        function[column, row] = formula(row, column)
        return lambda y, x: function[x, y]

    pipeline(lambda y, x: pixels[x, y], stage)
    stages[-1].set_estimates([(0, WIDTH), (0, HEIGHT)]).bound(column, 0, WIDTH).bound(row, 0, HEIGHT)
    whole = halide.Pipeline(stages[-1])
    whole.apply_autoscheduler(halide.get_host_target(), halide.AutoschedulerParams("Adams2019", {"parallelism": "1"}))
    return lambda: whole.realize(target)


def measure(seconds: float) -> None:
    halide.load_plugin(str(next(Path(halide.__file__).parent.glob("lib*/libautoschedule_adams2019.so"))))
    print("| Pipeline | Adams2019, ms | Automatic, ms | Tuned, ms | Adams2019 / tuned |\n|---|---|---|---|---|")
    ratios = []
    for pipeline, dtype in PIPELINES:
        arguments = in_taut(pipeline, dtype)
        arrays, theirs = arrays_for(arguments), arrays_for(arguments[1:])[0]
        times = best_times([by_adams(pipeline, arrays[0], theirs), *automatic_and_tuned(arguments, arrays, seconds)])
        np.testing.assert_allclose(arrays[1], theirs, rtol=1e-4, atol=1e-4)
        ratios.append(times[0] / times[2])
        print(f"| {pipeline.__name__} |", *(f"{t * 1e3:.3g} |" for t in times), f"{ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | | {statistics.geometric_mean(ratios):.2f} |")
