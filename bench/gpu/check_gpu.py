"""Checks the kernels of a bundle on a GPU, and times them beside PyTorch and Triton. It needs only PyTorch."""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from exported import Argument, Library
from workloads import WORKLOADS, Workload

BUNDLE = Path(__file__).parent
SECONDS_FOR_TRITON = 300  # It compiles slowly, so it is left out once the run has taken this long.
FLOATS = {(2, 16): torch.float16, (2, 32): torch.float32, (2, 64): torch.float64, (4, 16): torch.bfloat16}


class TorchOperators:
    """Takes its inputs from a list, and adds seeded ones where that ends."""

    add, matmul, reshape, transpose = map(staticmethod, (torch.add, torch.matmul, torch.reshape, torch.permute))
    relu, gelu, attention = map(staticmethod, (F.relu, F.gelu, F.scaled_dot_product_attention))

    def __init__(self, inputs: list[torch.Tensor], device: str) -> None:
        self.inputs, self.device, self.taken = inputs, device, 0

    def input(self, shape: Sequence[int], dtype: str = "float32", scale: float = 1, below: int = 0) -> torch.Tensor:
        if self.taken == len(self.inputs):
            made = (
                torch.randint(below, shape, device=self.device)
                if below
                else torch.randn(shape, device=self.device) * scale
            )
            self.inputs.append(made.to(getattr(torch, dtype)))
        self.taken += 1
        return self.inputs[self.taken - 1]

    def reshaped_copy(self, x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        return x.reshape(shape).clone()

    def transposed_copy(self, x: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
        return x.permute(order).contiguous()

    def softmax(self, x: torch.Tensor) -> torch.Tensor:
        return x.softmax(-1)

    def layer_norm(self, x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return F.layer_norm(x, scale.shape, scale, bias)

    def linear(self, x: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return F.linear(x, weights.T, bias)

    def rows(self, table: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
        return F.embedding(indices, table)

    def embedding_bag(self, table: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
        return F.embedding_bag(indices, table, mode="sum")

    def conv(self, x: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor, stride: int, pad: int) -> torch.Tensor:
        return F.conv2d(x, weights, bias, stride, pad)

    def max_pool(self, x: torch.Tensor) -> torch.Tensor:
        return F.max_pool2d(x, 3, 2, 1)

    def image_means(self, x: torch.Tensor) -> torch.Tensor:
        return x.mean((2, 3))


def fault_of_case(library: Library, description: Path, device: str) -> str | None:
    """A kernel of the fuzzer must give what it gave where it was found right."""
    recorded, arguments, expected = description.with_suffix(".bin").read_bytes(), [], []
    for line in description.read_text().splitlines():
        is_output, code, bits, *shape = map(int, line.split())
        size = math.prod(shape) * bits // 8
        expected.append(torch.tensor(list(recorded[:size]), dtype=torch.uint8))
        recorded = recorded[size:]
        arguments.append(Argument((~expected[-1] if is_output else expected[-1].clone()).to(device), code, bits, shape))
    try:
        library.bound(description.stem, arguments)()
    except RuntimeError as error:
        return str(error)
    for position, (argument, wanted) in enumerate(zip(arguments, expected, strict=True)):
        kind = FLOATS.get((argument.code, argument.bits), torch.uint8) if len(wanted) else torch.uint8
        if not torch.allclose(
            argument.memory.cpu().view(kind).double(), wanted.view(kind).double(), 0, 0, equal_nan=True
        ):
            return f"argument {position} differs"
    return None


def seconds_of(run: Callable[[], object], device: str) -> float:
    """The median of batches of calls, each of which ends when the device is idle."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            run()
        getattr(torch, device).synchronize()
        return (time.perf_counter() - start) / calls

    batch(1)
    calls = math.ceil(0.03 / batch(1))
    return statistics.median(batch(calls) for _ in range(5))


def by_triton(eager: Callable[[], Any], device: str) -> str:
    torch.compiler.reset()
    try:
        compiled = torch.compile(eager, options={"max_autotune_gemm": True, "max_autotune_gemm_backends": "TRITON"})
        return f"{seconds_of(compiled, device) * 1e3:.3f} ms"
    except Exception as error:  # noqa: BLE001 (a peer that cannot run is no fault of Taut's)
        return f"failed: {type(error).__name__}"


def check_workload(
    library: Library, name: str, workload: Workload, settings: dict[str, Any], with_triton: bool
) -> tuple[bool, bool]:
    """Whether it is right, and whether it meets its target."""
    device = settings["device"]
    inputs: list[torch.Tensor] = []
    torch.manual_seed(0)

    def eager() -> Any:
        return workload.define(TorchOperators(inputs, device), settings["shrink"])

    expected = eager()
    output = torch.full(expected.shape, math.nan, dtype=expected.dtype, device=device)
    run = library.bound(name, [Argument.of(x) for x in (*inputs, output)])
    run()
    error = float((output.float() - expected.float()).abs().max() / expected.abs().max())
    own, theirs = seconds_of(run, device), seconds_of(eager, device)
    report = f"{name}: error {error:.1e}, Taut {own * 1e3:.3f} ms, PyTorch {theirs * 1e3:.3f} ms ({own / theirs:.2f}x)"
    is_met = own <= theirs * (workload.most_time or math.inf)
    if workload.least_bandwidth:
        moved = (workload.moved_bytes or 0) // settings["shrink"] or sum(x.nbytes for x in (*inputs, output))
        source, target = (torch.zeros(moved // 2, dtype=torch.uint8, device=device) for _ in range(2))
        share = seconds_of(lambda: target.copy_(source), device) / own
        report += f", {share:.0%} of a copy's bandwidth"
        is_met = share >= workload.least_bandwidth
    if with_triton and len(inputs) <= 3:
        report += f", Triton {by_triton(eager, device)}"
    is_right = error <= workload.tolerance
    print(report + ("" if is_right else ": WRONG") + ("" if is_met else ": misses its target"), flush=True)
    return is_right, is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail on a missed target too")
    checks_targets = parser.parse_args().check
    start, settings = time.monotonic(), json.loads((BUNDLE / "settings.json").read_text())
    on_gpu = settings["device"] == "cuda"
    if on_gpu and not torch.cuda.is_available():
        print(
            f"There is no GPU here. Copy {BUNDLE} to a machine with one, and run check_gpu.py there.", file=sys.stderr
        )
        return 1
    print(torch.cuda.get_device_name() if on_gpu else "A rehearsal on the CPU", "with PyTorch", torch.__version__)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    library = Library(BUNDLE / "libkernels.so")

    cases = sorted(BUNDLE.glob("cases/*.txt"))
    faults = [f"{case.stem}: {fault}" for case in cases if (fault := fault_of_case(library, case, settings["device"]))]
    print(*faults, f"{len(cases)} kernels of the fuzzer: {len(faults)} wrong", sep="\n", flush=True)
    outcomes = [
        check_workload(library, name, workload, settings, on_gpu and time.monotonic() - start < SECONDS_FOR_TRITON)
        for name, workload in WORKLOADS.items()
    ]
    print(f"{time.monotonic() - start:.0f} s")
    is_good = cases and not faults and all(is_right and (is_met or not checks_targets) for is_right, is_met in outcomes)
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
