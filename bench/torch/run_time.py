"""Prints the seconds of one call under `torch.compile`, with Taut and with Inductor, which take turns on one thread."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from models import MODELS, TOLERANCE


def step_of(backend: str, name: str, trains: bool) -> Callable[[], Any]:
    """It gives the output, or for a training step the gradient of the last matrix."""
    torch.manual_seed(0)
    model, make_inputs, network = MODELS[name]()
    compiled, inputs = torch.compile(model, backend=backend), make_inputs(1)

    def train() -> Any:
        network.zero_grad()
        output = compiled(*inputs)
        output.backward(torch.linspace(-1, 1, output.numel()).reshape(output.shape))
        return [weights.grad for weights in network.parameters() if weights.grad is not None and weights.dim() > 1][-1]

    return train if trains else torch.no_grad()(lambda: compiled(*inputs))


def main(name: str, mode: str) -> None:
    torch.set_num_threads(1)
    steps = [step_of(backend, name, mode == "training") for backend in ("taut", "inductor")]
    got, expected = (step() for step in steps)
    if not (got - expected).abs().max() <= 10 * TOLERANCE * expected.abs().max():
        sys.exit(f"{name}, {mode}: the two back ends disagree")
    best = [float("inf")] * 2
    for turn in range(24):
        start = time.thread_time()
        steps[turn // 3 % 2]()
        best[turn // 3 % 2] = min(best[turn // 3 % 2], time.thread_time() - start)
    print(json.dumps(best))


if __name__ == "__main__":
    main(*sys.argv[1:])
