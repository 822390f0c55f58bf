"""Runs ONNX's node tests and some models on the device cuda, and looks at no result. Under the mock of the driver, that
collects their PTX."""

import contextlib
import sys
from pathlib import Path

import numpy as np
import onnx
from isolation import Outcome, outcomes
from onnx_suite import node_cases

import taut.onnx.backend


def load(case):
    inputs = [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in case.data_sets[0][0]]
    with contextlib.suppress(taut.Error):  # The mock computes nothing, so a shape that comes from data is rubbish.
        taut.onnx.backend.prepare(case.model, "CUDA", threads=1).run(inputs)
    return Outcome("loaded")


if __name__ == "__main__":
    taut.Stream.wrap(0)
    for folder in map(Path, sys.argv[1:]):
        taut.onnx.Session(folder / "model.onnx", device="cuda").run(None, dict(np.load(folder / "inputs.npz")))
    for case, outcome in outcomes(load, node_cases(), seconds=5):
        if outcome.kind != "loaded":
            print(f"{case.name}: {outcome.kind} on the mock's rubbish: {outcome.detail}")
