"""Runs a model's file in Taut and in ONNX Runtime, on one thread each, and compares the outputs and the times."""

import time

import numpy as np
from isolation import Outcome, in_short
from onnx_models import onnxruntime_session

import taut


def error_of(found, expected):
    """The length of the difference over that of what is expected."""
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return np.inf
    differs = (found != expected) & ~(np.isnan(found) & np.isnan(expected))
    distance = np.linalg.norm(found[differs].astype(float) - expected[differs])
    size = np.linalg.norm(expected[np.isfinite(expected)].astype(float))
    return np.nan_to_num(distance / size, nan=np.inf) if distance else 0.0


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def first_result(make_session, feed):
    session, opening = timed(make_session)
    outputs, running = timed(lambda: session.run(None, feed))
    return session, outputs, opening + running


def compare(path, feed, tolerance, rounds=3):
    peer, expected, peer_start = first_result(lambda: onnxruntime_session(path, optimized=True), feed)
    try:
        ours, found, our_start = first_result(lambda: taut.onnx.Session(path, threads=1), feed)
    except taut.Error as refusal:
        return Outcome("refused", in_short(refusal, 600))
    error = max(error_of(*pair) for pair in zip(found, expected, strict=True))
    report = f"error {error:.1e}, first result in {our_start:.1f} s against {peer_start:.1f} s"
    if rounds:
        times = [[timed(lambda s=s: s.run(None, feed))[1] for s in (ours, peer)] for _ in range(rounds)]
        our_run, peer_run = np.min(times, axis=0)
        report += f", runs in {our_run * 1e3:.1f} ms, {our_run / peer_run:.2f}x"
    return Outcome("agrees" if error <= tolerance else "differs", report)
