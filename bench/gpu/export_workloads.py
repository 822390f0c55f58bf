"""Exports each workload under its automatic schedule, as NAME.o, with NAME.ptx beside it for a GPU."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from workloads import WORKLOADS

import taut
from taut import Tensor, op


class TautOperators:
    add = staticmethod(op.add)
    matmul = staticmethod(op.matmul)
    relu = staticmethod(op.relu)
    gelu = staticmethod(op.gelu)
    layer_norm = staticmethod(op.layer_norm)
    reshape = reshaped_copy = staticmethod(op.reshape)
    transpose = transposed_copy = staticmethod(op.transpose)

    def __init__(self) -> None:
        self.inputs: list[Tensor] = []

    def input(self, shape: Sequence[int], dtype: str = "float32", **_values: float) -> Tensor:
        self.inputs.append(taut.placeholder(shape, dtype))
        return self.inputs[-1]

    def softmax(self, x: Tensor) -> Tensor:
        return op.softmax(x, -1)

    def linear(self, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        return op.add(op.matmul(x, weights), bias)

    def rows(self, table: Tensor, indices: Tensor) -> Tensor:
        return op.gather(table, indices)

    def embedding_bag(self, table: Tensor, indices: Tensor) -> Tensor:
        """A checked index would make each call wait for the GPU, which PyTorch's does not."""
        return op.reduce_sum(op.gather(table, indices, out_of_range=op.OutOfRange.clip), [1])

    def attention(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scores = op.multiply(op.matmul(q, op.transpose(k, (0, 1, 3, 2))), int(q.shape()[3]) ** -0.5)
        return op.matmul(op.softmax(scores, -1), v)

    def conv(self, x: Tensor, weights: Tensor, bias: Tensor, stride: int, pad: int) -> Tensor:
        convolved = op.conv(x, weights, strides=[stride] * 2, pad_before=[pad] * 2, pad_after=[pad] * 2)
        return op.add(convolved, op.reshape(bias, (-1, 1, 1)))

    def max_pool(self, x: Tensor) -> Tensor:
        return op.max_pool(x, [3, 3], strides=[2, 2], pad_before=[1, 1], pad_after=[1, 1])

    def image_means(self, x: Tensor) -> Tensor:
        return op.reduce_mean(x, [2, 3])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--cpu", default="")
    parser.add_argument("--shrink", type=int, default=1, help="divides the sizes")
    arguments = parser.parse_args()
    for name, workload in WORKLOADS.items():
        f = TautOperators()
        outputs = taut.graph.optimize([workload.define(f, arguments.shrink)], device=arguments.device)
        schedule = taut.Schedule(outputs)
        taut.auto_schedule(schedule, device=arguments.device)
        tensors, stem = [*f.inputs, *outputs], arguments.folder / name
        taut.export_kernel(schedule, tensors, stem.with_suffix(".o"), device=arguments.device, cpu=arguments.cpu)
        if arguments.device == "cuda":
            stem.with_suffix(".ptx").write_text(taut.build(schedule, tensors, device="cuda").assembly())
    (arguments.folder / "settings.json").write_text(
        json.dumps({"device": arguments.device, "shrink": arguments.shrink})
    )


if __name__ == "__main__":
    main()
