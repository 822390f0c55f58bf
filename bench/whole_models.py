"""Races whole models against ONNX Runtime and OpenVINO. A ratio is Taut's figure over that of the better peer.

More races have names of their own: `unlisted` for ten models drawn at random, `generation` against llama.cpp, `inductor`
for torch.compile, and `kernels` for the automatic schedule against hand-written ones.
"""

import argparse
import functools
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/python/models"))

Feed = dict[str, Any]
Run = Callable[[Feed], list[Any]]

MODELS = "minilm minilm-int8 resnet18 resnet50 resnet18-int8 mobilenetv3 vit-small whisper-encoder smollm2 smollm2-4bit piper"
# For those with open dimensions: other inputs, after which a session that keeps one kernel goes over to symbolic sizes.
OTHER_SIZES: dict[str, Callable[[str, Any], Any]] = {
    "minilm": lambda _name, array: np.concatenate([array, array])[:, :50],
    "smollm2": lambda name, array: array[:, :, :9] if name.startswith("past") else array,
}
TORCH_MODELS = {"inference": ["ResNet-18", "MiniLM", "SmolLM2-135M"], "training": ["ResNet-18", "MiniLM"]}
MOST_TOGETHER, MOST_FOR_ONE, MOST_IF_SYMBOLIC, MOST_IF_COLD, SECONDS_THAT_WILL_DO = 0.85, 1.05, 1.1, 2, 1


def with_taut(path: Path, threads: int, **options: Any) -> Run:
    import taut

    session = taut.onnx.Session(path, threads=threads, **options)
    return lambda feed: session.run(None, feed)


def with_onnxruntime(path: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = onnxruntime.InferenceSession(path, options)
    return lambda feed: list(session.run(None, feed))


def with_openvino(path: Path, threads: int) -> Run:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda feed: list(request.infer(feed, share_inputs=True, share_outputs=True).values())


def best_times(runs: list[Run], feed: Feed) -> list[float]:
    """In turns. The pause lets the threads of the one before stop spinning."""
    best = [float("inf")] * len(runs)
    for _ in range(4):
        for k, run in enumerate(runs):
            time.sleep(0.15)
            for _ in range(3):
                start = time.perf_counter()
                run(feed)
                best[k] = min(best[k], time.perf_counter() - start)
    return best


def start_here(library: str, path: Path) -> None:
    """Prints the seconds from the file to a first result, and the peak of this process's memory in MiB."""
    __import__(library)
    feed = dict(np.load(path.with_name("inputs.npz")))
    start = time.perf_counter()
    (with_taut if library == "taut" else with_onnxruntime)(path, 2)(feed)
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) >> 10]))


def start_apart(library: str, path: Path, cache: str) -> Any:
    command = [sys.executable, __file__, "--start", library, str(path)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"TAUT_CACHE_DIR": cache}))


def marked(misses: list[str], name: str, what: str, figure: float, most: float, digits: int = 2) -> str:
    """The figure as text, in bold if it misses its target."""
    if figure <= most:
        return f"{figure:.{digits}f}"
    misses.append(f"{name}, {what}: {figure:.3f} is above {most:.3f}")
    return f"**{figure:.{digits}f}**"


def race(name: str, folder: Path, misses: list[str]) -> list[float]:
    """Prints a row of the table, and gives the ratios on one thread and on two."""
    import check
    import zoo

    judged = functools.partial(marked, misses, name)
    path, feed = zoo.made(folder, name)
    cells, ratios = [name], []
    for threads in 1, 2:
        runs = [make(path, threads) for make in (with_taut, with_onnxruntime, with_openvino)]
        error = max(map(check.error_of, runs[0](feed), runs[1](feed)))
        if error > check.TOLERANCES.get(name, check.TOLERANCE):
            sys.exit(f"{name}: the outputs differ from ONNX Runtime's by {error:.1e}")
        ours, *peers = best_times(runs, feed)
        ratios.append(ours / min(peers))
        if threads == 1:
            cells.append(" / ".join(f"{seconds * 1e3:.1f}" for seconds in (ours, *peers)))
        cells.append(judged(f"{threads} threads", ratios[-1], MOST_FOR_ONE))

    cells.append("")
    if name in OTHER_SIZES:
        symbolic = with_taut(path, 1, kept_kernels=1)
        symbolic({key: OTHER_SIZES[name](key, array) for key, array in feed.items()})
        open_sizes, fixed = best_times([symbolic, with_taut(path, 1)], feed)
        cells[-1] = judged("symbolic", open_sizes / fixed, MOST_IF_SYMBOLIC)

    with tempfile.TemporaryDirectory() as cache:
        (peer, peer_memory), (cold, memory), (cached, _) = (
            start_apart(library, path, cache) for library in ("onnxruntime", "taut", "taut")
        )
    cold_text = judged("cold start", cold, max(MOST_IF_COLD * peer, SECONDS_THAT_WILL_DO))
    cells.append(f"{cold_text} / {judged('cached start', cached, peer)} / {peer:.2f}")
    cells.append(f"{judged('memory', memory, peer_memory, 0)} / {peer_memory}")
    print("|", " | ".join(cells), "|", flush=True)
    return ratios


def race_models(names: list[str], folder: Path, misses: list[str]) -> None:
    print(
        "| Model | Taut / ONNX Runtime / OpenVINO, ms | 1 thread | 2 threads | Symbolic | First result: cold / cached / ONNX Runtime, s | Peak MiB: Taut / ONNX Runtime |"
    )
    print("|---" * 7 + "|")
    together = [statistics.geometric_mean(column) for column in zip(*(race(name, folder, misses) for name in names))]
    cells = [marked(misses, "together", f"{k + 1} threads", ratio, MOST_TOGETHER) for k, ratio in enumerate(together)]
    print(f"| Together | | {cells[0]} | {cells[1]} | | | |\n")


def race_unlisted(folder: Path, misses: list[str]) -> None:
    """The variable SEED draws others. Another process exports them, since that changes PyTorch's settings."""
    drawing = f"{os.environ.get('SEED', '1')} --count 10 --full-width --folder".split()
    command = [sys.executable, str(ROOT / "tests/python/models/architectures.py"), *drawing, str(folder)]
    places = [Path(line) for line in subprocess.check_output(command, text=True).splitlines()]
    race_models([place.name for place in places], places[0].parent, misses)


def race_generation(folder: Path, misses: list[str]) -> None:
    import generation
    import zoo

    print("| 128 tokens | Threads | Taut, s | llama.cpp, s | Ratio |\n|---|---|---|---|---|")
    for (name, precision), threads in itertools.product(generation.PRECISIONS.items(), (1, 2)):
        path, _ = zoo.made(folder, name)
        ours, peer = generation.seconds_of_taut(path, threads), generation.seconds_of_llama(path, precision, threads)
        ratio = marked(misses, name, f"generation on {threads} threads", ours / peer, MOST_FOR_ONE)
        print(f"| {name} | {threads} | {ours:.2f} | {peer:.2f} | {ratio} |", flush=True)
    print()


def race_inductor(_folder: Path, misses: list[str]) -> None:
    print("| `torch.compile` | Taut, ms | Inductor, ms | Ratio |\n|---|---|---|---|")
    for mode, names in TORCH_MODELS.items():
        ratios = []
        for name in names:
            command = [sys.executable, str(ROOT / "bench/torch/run_time.py"), name, mode]
            report = subprocess.check_output(command, env=os.environ | {"TAUT_NUM_THREADS": "1"})
            ours, peer = json.loads(report.splitlines()[-1])
            ratios.append(ours / peer)
            print(f"| {name}, {mode} | {ours * 1e3:.1f} | {peer * 1e3:.1f} | {ratios[-1]:.2f} |", flush=True)
        print(f"| Together | | | {marked(misses, 'torch.compile', mode, statistics.geometric_mean(ratios), 1)} |")
    print()


def race_kernels(_folder: Path, misses: list[str]) -> None:
    sys.stdout.flush()
    if subprocess.run([ROOT / "scripts/bench", "auto_schedule", "--check"], check=False).returncode != 0:
        misses.append("kernels: the automatic schedule misses its target, or its benchmark failed")


OTHER_RACES = {
    "unlisted": race_unlisted,
    "generation": race_generation,
    "inductor": race_inductor,
    "kernels": race_kernels,
}


def main() -> int:
    everything = [*MODELS.split(), *OTHER_RACES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", default=everything, help=f"by default: {' '.join(everything)}"
    )
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    parser.add_argument("--folder", type=Path, default=Path(os.environ.get("TAUT_BUILD_DIR", "build")) / "models")
    parser.add_argument("--start", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.start:
        start_here(arguments.start[0], Path(arguments.start[1]))
        return 0

    misses: list[str] = []
    if models := [name for name in arguments.names if name not in OTHER_RACES]:
        race_models(models, arguments.folder, misses)
    for name in arguments.names:
        if name in OTHER_RACES:
            OTHER_RACES[name](arguments.folder, misses)
    print("", *misses, f"{len(misses)} targets are missed", sep="\n")
    return int(arguments.check and bool(misses))


if __name__ == "__main__":
    sys.exit(main())
