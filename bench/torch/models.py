"""Compiles three pretrained models with no fallback, checks them against eager PyTorch, and times their first call.

Each model and back end gets a new process and empty caches. The back ends take turns.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

#: A function, what makes its inputs for a batch size, and the module that has its weights.
Model = tuple[Callable[..., Any], Callable[[int], tuple[Any, ...]], Any]

LEAST_RATIO = 3
TOLERANCE = 1e-4  # Of the largest element of the output.


def resnet() -> Model:
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    return model, lambda batch: (torch.randn(batch, 3, 224, 224),), model


def minilm() -> Model:
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()

    def inputs(batch: int) -> tuple[Any, ...]:
        lengths = torch.randint(64, 128, (batch, 1))
        return torch.randint(30000, (batch, 128)), (torch.arange(128) < lengths).long()

    return lambda tokens, mask: model(tokens, attention_mask=mask).last_hidden_state, inputs, model


def smollm() -> Model:
    import torch
    import transformers

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    return (
        lambda tokens: model(tokens, use_cache=False).logits,
        lambda batch: (torch.randint(49000, (batch, 32)),),
        model,
    )


MODELS = {"ResNet-18": resnet, "MiniLM": minilm, "SmolLM2-135M": smollm}


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(function: Callable[..., Any], inputs: tuple[Any, ...]) -> tuple[Any, float, float]:
    start, cpu_start = time.perf_counter(), cpu_seconds()
    return function(*inputs), time.perf_counter() - start, cpu_seconds() - cpu_start


def measure(name: str, backend: str, batches: list[int]) -> dict[str, float]:
    import torch

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model, make_inputs, _ = MODELS[name]()
    compiled = torch.compile(model, backend=backend, options={"fallback": False} if backend == "taut" else None)
    figures = {"error": 0.0}
    for batch in batches:
        inputs = make_inputs(batch)
        expected = model(*inputs)
        got, seconds, cpu = timed(compiled, inputs)
        error = ((got - expected).abs().max() / expected.abs().max()).nan_to_num(torch.inf).item()
        figures["error"] = max(figures["error"], error)
        if "first" not in figures:
            figures |= {"first": seconds, "cpu": cpu}
            turns = [(timed(compiled, inputs)[1], timed(model, inputs)[1]) for _ in range(3)]
            figures["run"], figures["eager"] = map(min, zip(*turns, strict=True))
    return figures | {"compiles": torch._dynamo.utils.counters["stats"]["unique_graphs"]}


def in_new_process(name: str, backend: str, batches: list[int]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as empty:
        # Inductor keeps its precompiled headers under TMPDIR, wherever its cache is.
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": empty, "TMPDIR": empty, "XDG_CACHE_HOME": empty}
        environment.setdefault("HF_HOME", os.path.join(os.getenv("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
        command = [sys.executable, __file__, name, "--measure", backend, "--batches", *map(str, batches)]
        figures: dict[str, float] = json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])
    print(
        f"{name:13} {backend:9} first call {figures['first']:5.1f} s ({figures['cpu']:.1f} s of CPU), then",
        f"{figures['run'] * 1e3:.0f} ms beside eager's {figures['eager'] * 1e3:.0f} ms, error {figures['error']:.1e},",
        f"{figures['compiles']} compiles for batches of {batches}",
        flush=True,
    )
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)}; by default all")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 2, 3], help="the batch sizes that Taut is given")
    parser.add_argument("--no-inductor", action="store_true", help="only checks Taut")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.models) - MODELS.keys():
        parser.error(f"there is no model {min(unknown)}")
    if options.measure:
        print(json.dumps(measure(options.models[0], options.measure, options.batches)))
        return 0

    misses = []
    for name in options.models or MODELS:
        own = in_new_process(name, "taut", options.batches)
        if own["error"] > TOLERANCE or own["compiles"] > 2:
            misses.append(f"{name} differs from eager PyTorch, or compiles too often")
        if not options.no_inductor:
            ratio = in_new_process(name, "inductor", options.batches[:1])["first"] / own["first"]
            print(f"{name:13} Taut's first call comes {ratio:.1f}x sooner", flush=True)
            if ratio < LEAST_RATIO:
                misses.append(f"{name} is not {LEAST_RATIO}x sooner")
    for miss in misses:
        print("Missed:", miss)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
