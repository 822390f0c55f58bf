"""The cache of machine code on disk. Whatever happens to it costs only time."""

import multiprocessing
import os
import random
import re
import resource
import signal
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import text_model

import taut

MOST_BYTES_ON_A_SHELF = 8 << 20


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TAUT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def assert_adds(number, **options):
    x = taut.placeholder((5,), "int32", "x")
    y = taut.compute((5,), lambda i: x[i] + number, "y")
    kernel = taut.build(taut.Schedule([y]), [x, y], **{"cached": True, "threads": 1} | options)
    assert kernel(np.arange(5, dtype=np.int32)).tolist() == list(range(number, number + 5))


def entries(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_equal_code_is_compiled_once_and_other_code_again(folder):
    assert_adds(1)
    (entry,) = entries(folder)
    first = entry.stat().st_ino
    assert_adds(1)
    assert entries(folder) == [entry] and entry.stat().st_ino == first
    assert_adds(2)
    assert_adds(1, cpu="x86-64" if os.uname().machine == "x86_64" else "generic")
    assert len(entries(folder)) == 3


def test_it_is_used_only_when_asked_for_and_named(folder, monkeypatch):
    assert_adds(1, cached=False)
    monkeypatch.setenv("TAUT_CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    assert_adds(1)
    assert not folder.exists()
    monkeypatch.delenv("TAUT_CACHE_DIR")
    assert_adds(1)
    assert len(entries(folder / "taut")) == 1


def test_a_damaged_or_foreign_entry_is_replaced(folder):
    assert_adds(2)
    (other,) = entries(folder)
    assert_adds(1)
    (entry,) = set(entries(folder)) - {other}
    whole = entry.read_bytes()
    for contents in (
        b"",
        whole[:40],
        whole[:-1],
        whole[:200] + bytes([whole[200] ^ 1]) + whole[201:],
        other.read_bytes(),
    ):
        entry.write_bytes(contents)
        assert_adds(1)
        assert entry.read_bytes() == whole


def test_a_folder_that_others_can_write_to_is_not_trusted(folder):
    assert_adds(1)
    (objects,) = folder.iterdir()
    objects.chmod(0o777)
    assert_adds(2)
    assert len(entries(folder)) == 1


def test_the_longest_unused_go_first(folder):
    assert_adds(1)
    (entry,) = entries(folder)
    entry.unlink()
    for age in 1, 2:
        with open(entry.with_name(f"filler{age}"), "wb") as file:
            file.truncate(MOST_BYTES_ON_A_SHELF // 2)
        os.utime(entry.with_name(f"filler{age}"), (0, time.time() - 100 * age))
    assert_adds(1)
    assert entries(folder) == [entry, entry.with_name("filler1")]


def in_a_process(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def test_a_disk_that_takes_nothing_is_no_error(folder):
    def with_no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        assert_adds(1)

    process = in_a_process(with_no_room)
    process.join()
    assert process.exitcode == 0 and not entries(folder)
    os.environ["TAUT_CACHE_DIR"] = "/dev/null/cache"
    assert_adds(1)


def test_writers_that_are_killed_leave_nothing_wrong(folder):
    def keep_writing():
        while True:
            for entry in entries(folder):
                entry.unlink(missing_ok=True)
            assert_adds(1)

    pick = random.Random(0)
    for _ in range(200):
        writer = in_a_process(keep_writing)
        time.sleep(pick.uniform(0, 0.02))
        writer.kill()
        writer.join()
        assert writer.exitcode == -signal.SIGKILL
        assert_adds(1)


def run_model(weights, at=0):
    model = text_model("""(float[8, 16] x, float[16, 40] w, int64[1] at) => (float[1, 40] y) {
        p = MatMul(x, w)  y = Gather(p, at) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    session = taut.onnx.Session(model.SerializeToString(), profiled=True)
    (y,) = session.run(None, {"x": np.ones((8, 16), "f"), "at": np.array([at])})
    np.testing.assert_array_equal(y, weights.sum(0, keepdims=True))
    return [(stage.name, stage.place) for stage in session.stage_times()]


def test_a_whole_kernel_serves_only_the_same_weights_and_keeps_its_names(folder):
    weights = np.arange(640, dtype="f").reshape(16, 40)
    stages, kept = run_model(weights), entries(folder)
    largest = max(kept, key=lambda entry: entry.stat().st_size)
    for entry in set(kept) - {largest}:
        entry.unlink()
    assert run_model(weights) == stages and entries(folder) == [largest]
    with pytest.raises(taut.Error, match='Gather node "y"'):
        run_model(weights, at=8)
    run_model(weights + 1)
    assert len(entries(folder)) > 1
    Path(f"/tmp/perf-{os.getpid()}.map").unlink()


def test_a_table_that_a_rewrite_has_made_is_kept_with_its_kernel(folder):
    weights = np.ones((96, 32), np.int8)
    weights[[7, 50]] = 127
    model = text_model(
        f"(uint8[9, 96] x) => (int32[9, 32] y) <int8[96, 32] w = {{{', '.join(map(str, weights.flat))}}}>"
        "{ y = MatMulInteger(x, w) }"
    ).SerializeToString()
    x = np.random.default_rng(0).integers(0, 256, (9, 96), np.uint8)
    taut.onnx.Session(model).run(None, {"x": x})
    largest = max(entries(folder), key=lambda entry: entry.stat().st_size)
    for entry in set(entries(folder)) - {largest}:
        entry.unlink()
    np.testing.assert_array_equal(taut.onnx.Session(model).run(None, {"x": x})[0], x.astype(int) @ weights)
    assert entries(folder) == [largest]


def resident_bytes_of(path):
    mappings = re.findall(rf"{re.escape(str(path))}\n(?:.*\n)*?Rss: +(\d+) kB", Path("/proc/self/smaps").read_text())
    assert mappings
    return sum(map(int, mappings)) << 10


def test_mapped_weights_take_no_memory_once_they_are_packed(folder, tmp_path):
    model = text_model(
        "(float[8, 2048] x) => (float[8, 2048] y) { p = MatMul(x, u)  q = MatMul(p, v)  y = MatMul(q, w) }"
    )
    matrices = [np.roll(np.eye(2048, dtype="f"), k, 1) * k for k in (1, 2, 3)]  # More than one batch takes.
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, matrices, "uvw"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    x = np.arange(8 * 2048, dtype="f").reshape(8, 2048)
    for _ in "compiled", "from the cache":
        session = taut.onnx.Session(tmp_path / "model.onnx")
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], np.roll(x, 6, 1) * 6)
        assert resident_bytes_of(tmp_path / "weights") < 1 << 20
