"""The SGEMM and the convolution of bench/kernels against TVM's MetaSchedule. Each is written once, for both."""

import tempfile
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import tvm
from racing import arrays_for, automatic_and_tuned, best_times
from tvm import te
from tvm.s_tir import meta_schedule

import taut

TAUT = SimpleNamespace(
    given=taut.placeholder,
    compute=taut.compute,
    axis=taut.reduce_axis,
    sum=taut.sum,
    max=taut.max,
    choose=taut.select,
    both=lambda a, b: a & b,
)
TVM = SimpleNamespace(
    given=te.placeholder,
    compute=te.compute,
    axis=lambda n: te.reduce_axis((0, n)),
    sum=te.sum,
    max=tvm.tirx.max,
    choose=te.if_then_else,
    both=te.all,
)


def sgemm(te: Any) -> list[Any]:
    a, b, k = te.given((1024, 1024), "float32", "a"), te.given((1024, 1024), "float32", "b"), te.axis(1024)
    return [a, b, te.compute((1024, 1024), lambda i, j: te.sum(a[i, k] * b[k, j], [k]), "c")]


def conv(te: Any) -> list[Any]:
    shapes = {"image": (56, 56, 64), "weights": (3, 3, 64, 64), "bias": (64,)}
    image, weights, bias = (te.given(shape, "float32", name) for name, shape in shapes.items())
    ky, kx, k = te.axis(3), te.axis(3), te.axis(64)

    def pad(y: Any, x: Any, c: Any) -> Any:
        return te.choose(te.both(te.both(y >= 1, y < 57), te.both(x >= 1, x < 57)), image[y - 1, x - 1, c], 0.0)

    padded = te.compute((58, 58, 64), pad, "padded")
    sums = te.compute(
        (56, 56, 64), lambda y, x, c: te.sum(padded[y + ky, x + kx, k] * weights[ky, kx, k, c], [ky, kx, k]), "sums"
    )
    return [
        image,
        weights,
        bias,
        te.compute((56, 56, 64), lambda y, x, c: te.max(sums[y, x, c] + bias[c], 0.0), "output"),
    ]


def by_tvm(define: Any, arrays: list[Any], seconds: float) -> tuple[Callable[[], object], Any, str]:
    """Its search has no clock, so it goes in rounds that share their workers, a database and a cost model."""
    function = te.create_prim_func(define(TVM))
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), "num-cores": 1})
    with tempfile.TemporaryDirectory() as folder:
        shared = {
            "builder": meta_schedule.builder.LocalBuilder(max_workers=1),
            "runner": meta_schedule.runner.LocalRunner(),
            "database": meta_schedule.database.JSONDatabase(work_dir=folder),
            "cost_model": meta_schedule.cost_model.XGBModel(num_tuning_cores=1),
        }
        start = time.monotonic()
        while time.monotonic() - start < seconds:
            meta_schedule.tune_tir(function, target, folder, 32, num_trials_per_iter=32, num_tuning_cores=1, **shared)
        effort = f"{len(shared['database'])} trials in {time.monotonic() - start:.0f} s"
        kernel = tvm.compile(
            meta_schedule.tir_integration.compile_tir(shared["database"], function, target).mod, target
        )
    theirs = [tvm.runtime.tensor(array) for array in arrays]
    return lambda: kernel(*theirs), theirs[-1], effort


def measure(seconds: float, tvm_seconds: float) -> None:
    rows = ["| Kernel | MetaSchedule's search | MetaSchedule, ms | Automatic, ms | Tuned, ms |\n|---|---|---|---|---|"]
    for define in sgemm, conv:
        arguments = define(TAUT)
        arrays = arrays_for(arguments)
        run, result, effort = by_tvm(define, arrays, tvm_seconds)
        times = best_times([run, *automatic_and_tuned(arguments, arrays, seconds)])
        np.testing.assert_allclose(arrays[-1], result.numpy(), rtol=1e-4)
        rows.append(f"| {define.__name__} | {effort} | " + " ".join(f"{t * 1e3:.3g} |" for t in times))
    print(*rows, sep="\n")  # After all that TVM prints.
