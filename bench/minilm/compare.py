"""Times all-MiniLM-L6-v2 in Taut and in ONNX Runtime, in turns on one thread, and compares their outputs."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

ROUNDS = 30
TOLERANCE = 1e-4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("taut", help="the program that taut_side.cc builds to")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=128)
    arguments = parser.parse_args()

    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shape = (arguments.batch, arguments.tokens)
    random = np.random.default_rng(0)
    mask = np.ones(shape, np.int64)
    mask[:, arguments.tokens - arguments.tokens // 8 :] = 0
    inputs = {
        "input_ids": random.integers(0, 30522, shape),
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, shape),
    }
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def time_theirs() -> float:
        start = time.process_time()
        session.run(None, inputs)
        return time.process_time() - start

    with tempfile.TemporaryDirectory() as folder:
        for name, array in inputs.items():
            np.save(Path(folder, name), array)
        command = [arguments.taut, model, folder]
        environment = os.environ | {"TAUT_NUM_THREADS": "1"}
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        ) as taut:
            assert taut.stdin and taut.stdout
            steps = [float(seconds) for seconds in taut.stdout.readline().split()]
            difference = np.abs(np.load(Path(folder, "output.npy")) - session.run(None, inputs)[0]).max()
            ours: list[float] = []
            theirs: list[float] = []
            for _ in range(ROUNDS):  # Each goes twice, so that its second run finds its own data in the caches.
                print("\n", file=taut.stdin, flush=True)
                ours += [float(taut.stdout.readline()), float(taut.stdout.readline())]
                theirs += [time_theirs(), time_theirs()]

    print(f"largest difference: {difference:.1e}")
    print("build: {:.2f} s (import {:.2f}, auto_schedule {:.2f}, compile {:.2f})".format(sum(steps), *steps))
    print(f"Taut: {min(ours) * 1e3:.1f} ms; ONNX Runtime {onnxruntime.__version__}: {min(theirs) * 1e3:.1f} ms")
    print(f"ratio: {min(ours) / min(theirs):.2f} of the best, {np.median(ours) / np.median(theirs):.2f} of medians")
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
