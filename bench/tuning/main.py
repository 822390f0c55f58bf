"""What tuning gains, on one thread: see scripts/compare-tuning."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

import numpy as np
from racing import best_times

import taut


def measure_model(folder: Path, seconds: float) -> None:
    feed = dict(np.load(folder / "inputs.npz"))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TAUT_CACHE_DIR"] = cache
        automatic, tuned = (taut.onnx.Session(folder / "model.onnx", threads=1) for _ in range(2))
        expected = automatic.run(None, feed)
        tuned.tune(feed, seconds=seconds)
        np.testing.assert_allclose(tuned.run(None, feed)[0], expected[0], rtol=1e-3, atol=1e-3)
        before, after = best_times([lambda: automatic.run(None, feed), lambda: tuned.run(None, feed)])
    print(f"| {folder.name} | {before * 1e3:.3g} ms | {after * 1e3:.3g} ms | {before / after:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("race", choices=["unseen", "metaschedule", "models"])
    parser.add_argument("folders", nargs="*", type=Path, help="for models: each has model.onnx and inputs.npz")
    parser.add_argument("--seconds", type=float, help="by default 60 for a kernel, and 300 for a model")
    parser.add_argument("--tvm-seconds", type=float, default=600)
    given = parser.parse_args()
    os.environ.update(TVM_NUM_THREADS="1", TAUT_USE_TUNING="1")
    if given.race == "models":
        for model in given.folders:
            measure_model(model, given.seconds or 300)
    else:
        others = [given.tvm_seconds] if given.race == "metaschedule" else []
        importlib.import_module(given.race).measure(given.seconds or 60, *others)
