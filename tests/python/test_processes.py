"""Threads, signals, forks and memory."""

import concurrent.futures
import ctypes
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest

import taut
from taut import op

X = np.arange(4096, dtype=np.float32).reshape(64, 64)


def parallel_kernel(factor, **options):
    x = taut.placeholder(X.shape, X.dtype)
    y = op.multiply(x, factor)
    s = taut.Schedule([y])
    s[y].parallel(y.axis(0))
    return taut.build(s, [x, y], **options)


def build_and_run(factor):
    return parallel_kernel(factor)(X)


def long_schedule(stages):
    x = y = taut.placeholder((64, 64), "float32")
    for k in range(stages):
        y = op.softmax(op.matmul(y, op.full((64, 64), k, "float32")), k % 2)
    return taut.Schedule([y]), [x, y]


def in_new_process(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, timeout=300).stdout


def test_the_program_comes_with_the_package():
    assert (
        subprocess.check_output([sys.executable, "-m", "taut", "--version"], text=True) == f"taut {taut.__version__}\n"
    )


def test_importing_taut_imports_no_large_package():
    assert in_new_process("import sys, taut; print({'numpy', 'onnx', 'torch'} & set(sys.modules))") == "set()\n"


@pytest.fixture
def without_preemption():
    """Another thread then runs only while this one gives the GIL up."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield
    sys.setswitchinterval(interval)


def test_a_kernel_releases_the_gil(compiled, without_preemption):
    # The kernel sleeps in C until a Python thread has woken it, or else gives 1 or more: the seconds that were left.
    rest = taut.compute((), lambda: taut.call_extern("uint32", "sleep", [taut.cast("uint32", 60)]))
    kernel, main, done = compiled([], rest), threading.get_ident(), threading.Event()

    def wake():
        while not done.wait(0.01):
            signal.pthread_kill(main, signal.SIGUSR1)

    previous, waker = signal.signal(signal.SIGUSR1, lambda *_: None), threading.Thread(target=wake)
    waker.start()
    seconds_left = kernel()
    done.set()
    waker.join()
    signal.signal(signal.SIGUSR1, previous)
    assert seconds_left > 0


def test_a_build_releases_the_gil(without_preemption):
    s, arguments = long_schedule(50)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    go.set()
    taut.build(s, arguments)
    assert ran
    other.join()


def test_threads_build_and_call_at_once():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for factor, result in enumerate(pool.map(build_and_run, range(16))):
            np.testing.assert_array_equal(result, X * factor)


def test_ctrl_c_stops_a_long_step_and_changes_nothing(without_preemption):
    s, _ = long_schedule(2000)
    go = threading.Event()
    presser = threading.Thread(target=lambda: go.wait() and os.kill(os.getpid(), signal.SIGINT))
    presser.start()
    with pytest.raises(KeyboardInterrupt):
        go.set()
        taut.auto_schedule(s)
    presser.join()
    assert len(s.trace()) == 0  # Had the step run to its end, it would have left its directives.
    np.testing.assert_array_equal(build_and_run(2), X * 2)


def test_a_process_ends_while_daemon_threads_build_and_call():
    code = f"""if True:
        import itertools, sys, threading, time
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        from test_processes import X, build_and_run, parallel_kernel
        for action, value in (build_and_run, 2), (parallel_kernel(2), X):
            threading.Thread(target=sum, args=[map(action, itertools.repeat(value))], daemon=True).start()
        time.sleep(0.2)
        print("done")
    """
    assert in_new_process(code) == "done\n"


def test_a_kernel_keeps_to_its_number_of_threads():
    callers = set()

    def copy_row(inputs, output):
        callers.add(threading.get_ident())
        time.sleep(0.002)  # Any worker has time to join in.
        output[...] = inputs[0]

    row, x = taut.placeholder((64,), X.dtype), taut.placeholder(X.shape, X.dtype)
    y = op.identity(x)
    s = taut.Schedule([y])
    s[y].parallel(y.axis(0)).tensorize(y.axis(1), taut.Intrinsic(op.identity(row), [row], copy_row))
    np.testing.assert_array_equal(taut.build(s, [x, y], threads=1)(X), X)
    assert callers == {threading.get_ident()}
    with pytest.raises(taut.Error, match="-1 threads"):
        parallel_kernel(2, threads=-1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_build_run_and_fail(method):
    kernel = parallel_kernel(3)
    kernel(X)  # The parent now has worker threads, which a child of a fork lacks.
    with multiprocessing.get_context(method).Pool(2) as pool:
        np.testing.assert_array_equal(pool.map(build_and_run, [1, 2]), [X, X * 2])
        np.testing.assert_array_equal(pool.map(kernel, [X, X.T]), [X * 3, X.T * 3])
        np.testing.assert_array_equal(pool.apply(parallel_kernel, [5])(X), X * 5)
        with pytest.raises(taut.Error, match="must be f32"):
            pool.apply(kernel, [X[0]])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_process_forks_while_another_thread_builds():
    kernel = parallel_kernel(3)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        builds = [pool.submit(build_and_run, 1) for _ in range(30)]
        for _ in range(10):
            if (child := os.fork()) == 0:
                os._exit(0 if np.array_equal(kernel(X), build_and_run(3)) else 1)
            assert os.waitpid(child, 0)[1] == 0
    assert all(np.array_equal(build.result(), X) for build in builds)


def test_a_function_lives_as_long_as_its_kernel(compiled):
    def fill(inputs, outputs):
        outputs[0].fill(7)

    watch, kernel = weakref.ref(fill), compiled([], taut.extern_stage((), ["int8"], [], fill))
    del fill
    assert kernel() == 7
    del kernel
    assert watch() is None


class Mallinfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def held():
    """The bytes that malloc has given out, and the blocks that Python has."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo
    mapped, in_arenas = mallinfo().counts[4:8:3]  # hblkhd and uordblks.
    return np.array([mapped + in_arenas, sys.getallocatedblocks()])


def growth(action, times):
    for k in range(times // 4):
        action(k)
    before = held()
    for k in range(times):
        action(k)
    return (held() - before) / times


def test_builds_leave_no_memory_behind():
    assert (growth(build_and_run, 300) < [200, 0.5]).all()


def test_calls_and_errors_leave_no_memory_behind(doubling):
    small = X[:2, :2]

    def call(_):
        doubling(doubling(small), taut.Array((2, 2), "float32"))
        np.from_dlpack(doubling(taut.Array.from_dlpack(small)))
        try:
            doubling(small[0])
        except taut.Error:
            return

    assert (growth(call, 10_000) < [4, 0.1]).all()
