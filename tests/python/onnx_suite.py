"""Runs the node tests of the package onnx through taut.onnx.backend, and lists those that do not pass."""

import argparse
import collections
import dataclasses
import functools
import os
import pickle
import re
import sys
import warnings
from pathlib import Path

import onnx
import onnx.backend.test
import onnx.reference
from isolation import Outcome, in_short, outcomes
from onnx.backend.test.loader import load_model_tests

import taut.onnx.backend

BUILD = Path(os.environ.get("TAUT_BUILD_DIR", Path(__file__).parents[2] / "build"))
ORDINARY_TYPES = re.compile(r"BOOL|U?INT(8|16|32|64)|B?FLOAT16|FLOAT|DOUBLE")
LEAST_SHARE_OF_ALL, LEAST_SHARE_OF_ORDINARY = 0.93, 0.98
FAULTS = {"wrong", "crashed", "hung"}


def node_cases():
    """ONNX takes seconds to make them, so they are kept."""
    kept = BUILD / f"onnx-{onnx.__version__}-cases.pickle"
    if kept.exists():
        return pickle.loads(kept.read_bytes())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some overflow on purpose.
        cases = load_model_tests(kind="node")
    BUILD.mkdir(exist_ok=True)
    draft = kept.with_suffix(f".{os.getpid()}")
    draft.write_bytes(pickle.dumps(cases))
    draft.replace(kept)
    return cases


def is_ordinary(case):
    """It takes and gives tensors of ordinary types, by default-domain operators not named for sequences or optionals."""
    graph = case.model.graph
    types = [value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]]
    return all(ORDINARY_TYPES.fullmatch(onnx.TensorProto.DataType.Name(type_)) for type_ in types) and not any(
        node.domain or re.search("Sequence|Optional", node.op_type) for node in graph.node
    )


def is_random(case):
    """Its recorded outputs are what NumPy's generator happened to draw."""
    operators = {node.op_type for node in case.model.graph.node}
    return any(re.match("Random|Bernoulli|Multinomial", name) for name in operators) or (
        "training_dropout" in case.name and "zero_ratio" not in case.name
    )


def with_rank(outputs):
    """ONNX's comparison raises a TypeError for a scalar in a sequence, so each element there gets one more axis."""
    return [[element[None] for element in output] if isinstance(output, list) else output for output in outputs]


def check(case, run):
    for sides in case.data_sets:
        inputs, expected = (
            [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in side] for side in sides
        )
        onnx.backend.test.BackendTest.assert_similar_outputs(
            with_rank(expected), with_rank(run(inputs)), case.rtol, case.atol
        )


def reference_misses(case):
    names = [value.name for value in case.model.graph.input]
    try:
        check(case, lambda inputs: onnx.reference.ReferenceEvaluator(case.model).run(None, dict(zip(names, inputs))))
    except Exception:  # noqa: BLE001
        return True
    return False


def rounded_once(model, inputs):
    """What the reference evaluator gives if each node works in f64, and then rounds its results to their types."""
    evaluator = onnx.reference.ReferenceEvaluator(model)
    values = evaluator.run(None, dict(zip(evaluator.input_names, inputs)), intermediate=True)
    for node in evaluator.rt_nodes_:
        given = [values[name] for name in node.input]
        results = node.run(*(x.astype(float) if x is not None and x.dtype.kind == "f" else x for x in given))
        values |= {name: result.astype(values[name].dtype) for name, result in zip(node.output, results)}
    return [values[name] for name in evaluator.output_names]


def is_only_more_exact(device, case):
    try:
        inputs = case.data_sets[0][0]
        exact = dataclasses.replace(case, data_sets=[(inputs, rounded_once(case.model, inputs))])
        check(exact, taut.onnx.backend.prepare(case.model, device).run)
    except Exception:  # noqa: BLE001
        return False
    return True


def judge(case, device="CPU"):
    try:
        check(case, taut.onnx.backend.prepare(case.model, device, threads=1).run)
    except taut.InternalError as error:
        return Outcome("crashed", in_short(error))
    except taut.Error as error:
        return Outcome("wrong" if "on the simulated device" in error.cause() else "refused", in_short(error))
    except AssertionError as error:
        if is_random(case):
            return Outcome("random", "it draws other numbers than NumPy")
        if reference_misses(case):
            return Outcome("missed by the reference too", in_short(error))
        return Outcome("more exact than the record" if is_only_more_exact(device, case) else "wrong", in_short(error))
    return Outcome("passed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("regex", nargs="?", default="", help="only the cases whose names match")
    parser.add_argument("--device", default="CPU", type=str.upper, choices=["CPU", "CUDA", "SIMULATED"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [case for case in node_cases() if re.search(arguments.regex, case.name)]
    counts, ordinary = collections.Counter(), collections.Counter()
    for case, outcome in outcomes(functools.partial(judge, device=arguments.device), cases):
        counts[outcome.kind] += 1
        ordinary[outcome.kind] += is_ordinary(case)
        if outcome.kind != "passed":
            print(f"{case.name}: {outcome.kind}: {outcome.detail}", flush=True)

    good = bool(cases) and not FAULTS & set(counts)
    for title, tally, least in ("all", counts, LEAST_SHARE_OF_ALL), ("ordinary", ordinary, LEAST_SHARE_OF_ORDINARY):
        if total := sum(tally.values()):
            others = "".join(f", {count} {kind}" for kind, count in tally.items() if count and kind != "passed")
            print(f"{title}: {tally['passed']} of {total} pass ({tally['passed'] / total:.1%}){others}")
            good &= tally["passed"] >= least * total
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
