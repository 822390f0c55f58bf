"""Compares random graphs with ONNX Runtime. Where the two differ, ONNX's reference evaluator decides."""

import argparse
import collections
import multiprocessing
import sys

import numpy as np
import onnx
from isolation import Outcome, in_short, outcomes
from onnx_models import TOLERANCES, assert_same, by_reference
from random_models.control_flow import ALL_RECIPES
from random_models.damage import damaged
from random_models.graph import Graph

import taut

GOOD = {"agrees", "agrees with the reference alone", "ran", "gave an Error", "crashed ONNX Runtime"}

# Drawing a graph runs ONNX Runtime, whose crashes are not Taut's. This outlives the process that crashes.
is_drawing = multiprocessing.RawValue("b")


def drawn(seed):
    is_drawing.value = True
    graph = Graph(seed)
    graph.grow(ALL_RECIPES, graph.randint(2, 8))
    is_drawing.value = False
    return graph


def by_one_session(contents, feeds):
    """The first run gets a kernel for its sizes, and the others share one with symbolic sizes."""
    session = taut.onnx.Session(contents, threads=1, kept_kernels=1, notice=lambda _text: None)
    return [session.run(None, feed) for feed in feeds]


def assert_close(graph, found, expected):
    """An error is relative to the largest number around, and to the coarsest type that it may have come through."""
    tensors = [array for value in graph.pool for array in value.runs]
    rtol = max((TOLERANCES.get(array.dtype.name, 0) for array in tensors), default=0)
    rtol = max(rtol, 1e-5)  # ONNX Runtime computes some f64 operators in f32.
    for actual, wanted in zip(found, expected, strict=True):
        is_float = wanted.dtype.kind == "f"
        assert_same([actual], [wanted], rtol * is_float, rtol * is_float * float(np.abs(wanted).max(initial=4)))


def verdict(graph, outputs, node=None):
    model, feeds = graph.model(outputs)
    try:
        runs = by_one_session(model.SerializeToString(), feeds)
    except taut.Error as error:
        return Outcome("crashed" if isinstance(error, taut.InternalError) else "refused", in_short(error, 500))
    outcome = Outcome("agrees")
    for run, found in enumerate(runs):
        try:
            assert_close(graph, found, [value.runs[run] for value in outputs])
        except AssertionError as difference:
            if not (node and reference_gives(graph, node, run, found)):
                return Outcome("wrong", f"in run {run}: {in_short(difference, 500)}")
            outcome = Outcome("agrees with the reference alone")
    return outcome


def reference_gives(graph, node, run, found):
    model, feeds = graph.alone(node)
    try:
        assert_close(graph, found, by_reference(model, feeds[run]))
    except Exception:  # noqa: BLE001
        return False
    return True


def compare(seed):
    graph = drawn(seed)
    whole = verdict(graph, graph.results())
    if whole.kind == "agrees":
        return whole
    for node in graph.nodes:  # Finds the first node at fault.
        outputs = [graph.known[name] for name in node.output]
        if outputs[0] in graph.pool and (part := verdict(graph, outputs, node)).kind != "agrees":
            return Outcome(part.kind, f"{node.op_type} {node.output[0]} at opset {graph.opset} {part.detail}")
    return whole


def damaged_model(seed):
    graph = drawn(seed)
    model, feeds = graph.model(graph.results())
    return damaged(graph, model), feeds


def survive(seed):
    try:
        by_one_session(*damaged_model(seed))
    except taut.Error as error:
        return Outcome("crashed" if isinstance(error, taut.InternalError) else "gave an Error", in_short(error))
    return Outcome("ran")


def judged(trial, seeds):
    for seed, outcome in outcomes(trial, seeds, seconds=10):
        by_the_peer = outcome.detail.startswith("exit status") and is_drawing.value
        yield seed, Outcome("crashed ONNX Runtime") if by_the_peer else outcome


def show(seed, damage):
    graph = drawn(seed)
    model, feeds = damaged_model(seed) if damage else graph.model(graph.results())
    print(onnx.printer.to_text(onnx.load_from_string(model) if damage else model))
    for feed in feeds:
        print({name: array.tolist() if array.size < 9 else array.shape for name, array in feed.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--damage", action="store_true", help="damage each model, and expect an Error or any result")
    parser.add_argument("--show", action="store_true", help="print each model and its inputs")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    counts = collections.Counter()
    for seed, outcome in judged(survive if arguments.damage else compare, seeds):
        counts[outcome.kind] += 1
        if arguments.show:
            show(seed, arguments.damage)
        if arguments.show or outcome.kind not in ("agrees", "ran", "gave an Error"):
            print(f"seed {seed}: {outcome.kind}: {outcome.detail}", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return 0 if set(counts) <= GOOD else 1


if __name__ == "__main__":
    sys.exit(main())
