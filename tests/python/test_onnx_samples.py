"""Seeded samples of what scripts/onnx-suite and scripts/onnx-fuzz run in full."""

import random

import onnx_fuzz
import onnx_suite
from isolation import outcomes


def test_a_sample_of_the_node_tests_passes():
    cases = [case for case in onnx_suite.node_cases() if onnx_suite.is_ordinary(case)]
    cases = random.Random(0).sample(sorted(cases, key=lambda case: case.name), 200)
    left = {case.name: outcome for case, outcome in outcomes(onnx_suite.judge, cases) if outcome.kind != "passed"}
    assert not [name for name, outcome in left.items() if outcome.kind in onnx_suite.FAULTS], left
    assert len(left) <= (1 - onnx_suite.LEAST_SHARE_OF_ORDINARY) * len(cases), left


def faults_of(trial, seeds):
    return {seed: outcome for seed, outcome in onnx_fuzz.judged(trial, seeds) if outcome.kind not in onnx_fuzz.GOOD}


def test_random_graphs_agree_with_onnxruntime():
    assert not faults_of(onnx_fuzz.compare, range(60))


def test_damaged_models_run_or_give_an_error():
    assert not faults_of(onnx_fuzz.survive, range(100))
