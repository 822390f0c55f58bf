"""Tuning from Python, from the program, and on a cluster. What holds here holds whichever schedule wins."""

import copy
import os
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx_models import text_model

import taut
from taut import op

A, B = np.random.default_rng(0).integers(-4, 5, (2, 48, 48)).astype(np.float32)
MODEL = """(float[48, 48] a, float[48, 48] b) => (int64[2, n] places) {
  product = MatMul(a, b)  positive = Relu(product)  places = NonZero(positive)
}"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TAUT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TAUT_USE_TUNING", raising=False)


def product(rows=48):
    a, b = taut.placeholder((rows, 48), "float32", "a"), taut.placeholder((48, 48), "float32", "b")
    arguments = [a, b, op.relu(op.matmul(a, b))]
    return taut.Schedule(arguments[-1]), arguments


def assert_multiplies(schedule, arguments):
    np.testing.assert_array_equal(taut.build(schedule, arguments)(A, B), (A @ B).clip(0))


def until(trials, reports):
    return lambda progress: reports.append(progress) or progress.trials < trials


def test_the_choices_can_be_pasted_and_are_the_ones_that_are_kept():
    (schedule, arguments), reports = product(), []
    pasted, kept = copy.copy(schedule), copy.copy(schedule)
    choices = taut.tune(schedule, arguments, progress=until(20, reports))
    assert reports[-1].trials >= 20 and reports[-1].best_seconds <= reports[-1].automatic_seconds
    assert_multiplies(schedule, arguments)
    exec(choices, {"s": pasted, "taut": taut})
    taut.auto_schedule(kept, tuned=True)
    assert repr(pasted) == repr(kept) == repr(schedule)


def test_symbolic_sizes_take_their_values_from_the_inputs():
    schedule, arguments = product(taut.size_var("n"))
    taut.tune(schedule, arguments, [A[:13], B.T], progress=until(5, []))
    assert_multiplies(schedule, arguments)


def test_ctrl_c_leaves_the_best_so_far():
    schedule, arguments = product()
    with pytest.raises(KeyboardInterrupt):
        taut.tune(schedule, arguments, progress=lambda now: now.trials < 3 or os.kill(os.getpid(), signal.SIGINT))
    assert len(schedule.trace()) > 0
    assert_multiplies(schedule, arguments)


def test_what_does_not_fit_is_refused_and_changes_nothing():
    schedule, arguments = product(taut.size_var("n"))
    for inputs, options, cause in [
        ([], {}, "no array can be made up for a"),
        ([A], {}, "has 2 inputs, but got 1"),
        ([A, B[1:]], {}, r"b has the shape \(48, 48\)"),
        ([A, B.astype(float)], {}, "f64"),
        ([A, B], {"seconds": float("nan")}, "cannot tune for nan seconds"),
        ([A, B], {"cluster": "somewhere"}, "distributed.Client"),
    ]:
        with pytest.raises(taut.Error, match=cause):
            taut.tune(schedule, arguments, inputs, **options)
    assert len(schedule.trace()) == 0


def test_a_session_tunes_each_kernel_of_a_run():
    model, feed = text_model(MODEL).SerializeToString(), {"a": A, "b": B}
    session = taut.onnx.Session(model)
    assert "tensor_by_number" in session.tune(feed, progress=until(10, []))
    for tuned in session, taut.onnx.Session(model):
        np.testing.assert_array_equal(tuned.run(None, feed)[0], np.nonzero((A @ B).clip(0)))
    with pytest.raises(taut.Error, match="its own threads"):
        session.tune(feed, threads=3)


def test_the_program_ends_with_the_best_so_far_on_ctrl_c(tmp_path):
    onnx.save(text_model(MODEL), tmp_path / "model.onnx")
    np.save(tmp_path / "a.npy", A)
    program = [sys.executable, "-m", "taut", "tune"]
    options = {"cwd": tmp_path, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    words = ["model.onnx", "--input", "a=a.npy", "--input", "b=a.npy", "--seconds", "500", "--export", "results"]
    with subprocess.Popen(program + words, **options) as search:
        assert "tuning" in search.stderr.readline()
        search.send_signal(signal.SIGINT)
        schedule, messages = search.communicate()
    assert search.returncode == 0 and "tuned in" in messages and "tensor_by_number" in schedule
    assert "results imported" in subprocess.run([*program, "--import", "results"], check=True, **options).stderr
    assert subprocess.run(program, check=False, **options).returncode == 2


def trials_by_worker(cluster):
    return cluster.run(lambda dask_worker: dask_worker.state.executed_count)


def test_workers_share_the_trials_and_a_lost_one_costs_only_its_own(cluster):
    (schedule, arguments), killed = product(), []

    def kill_one_midway(progress):
        if progress.trials >= 6 and not killed:
            assert min(trials_by_worker(cluster).values()) >= 2
            killed.append(progress.trials)
            os.kill(min(cluster.run(os.getpid).values()), signal.SIGKILL)
        return not killed or progress.trials < killed[0] + 6

    taut.tune(schedule, arguments, seconds=500, threads=1, cluster=cluster, progress=kill_one_midway)
    assert killed
    assert_multiplies(schedule, arguments)


def test_the_trials_that_waited_for_a_lost_worker_go_to_another(cluster, monkeypatch):
    from taut.dask import _trials

    def time_or_die(dies):
        from taut.dask import _trials

        _trials._tuned_machine = lambda threads: ("fake", threads)  # So a restarted worker gets no trials.
        _trials._timer_of = lambda _problem: lambda _best, _trace: os._exit(1) if dies else 0.5

    for number, worker in enumerate(cluster.nthreads()):
        cluster.run(time_or_die, number == 0, workers=[worker])
    monkeypatch.setattr(_trials, "_tuned_machine", lambda threads: ("fake", threads))
    trials, trace = _trials.Trials(cluster, 1), product()[0].trace()
    trials.learn(0, ())
    assert sorted(trials.time(0, trace, [trace] * 6)) == [0.5] * 5 + [float("inf")]


def test_only_workers_with_this_cpu_measure(cluster):
    def pretend_another_cpu():
        from taut.dask import _trials

        _trials._tuned_machine = lambda threads: ("another", threads)

    (schedule, arguments), (odd, even) = product(), cluster.nthreads()
    cluster.run(pretend_another_cpu, workers=[odd])
    taut.tune(schedule, arguments, threads=1, cluster=cluster, progress=until(6, []))
    counts = trials_by_worker(cluster)
    assert counts[odd] <= 1 and counts[even] >= 6  # Any worker may hold the problem.
    cluster.run(pretend_another_cpu)
    with pytest.raises(taut.Error, match="no worker has this CPU"):
        taut.tune(product()[0], arguments, threads=1, cluster=cluster)
