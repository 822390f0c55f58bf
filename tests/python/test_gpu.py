"""Devices from Python. What needs the mock of the driver runs in a process of its own."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import taut

BUILD = Path(taut.__file__).parents[2]
ROOT = Path(__file__).parents[2]
MODEL = """<ir_version: 9, opset_import: ["" : 20]>
    dense (float[n, 40] x, float[40, 48] w) => (float[n, 48] y, int64[2, m] where) {
        scores = MatMul(x, w)
        y = Softmax(scores)
        where = NonZero(x)
    }"""


def inputs_for(rows):
    random = np.random.default_rng(rows)
    return {"x": random.integers(-1, 2, (rows, 40)).astype("f4"), "w": random.random((40, 48), "f4")}


@pytest.fixture
def model(tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    for name, values in inputs_for(9).items():
        np.save(tmp_path / f"{name}.npy", values)
    return tmp_path / "model.onnx"


def program(command, model, *words):
    inputs = [f"--input={name}={model.parent / name}.npy" for name in "xw"]
    return subprocess.run(
        [sys.executable, "-m", "taut", command, model, *inputs, *words], capture_output=True, text=True, check=False
    )


def with_mock_driver(code):
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip("an installed package has no mock of the driver")
    environment = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "tests/mock_driver")}
    subprocess.run([sys.executable, "-c", "import numpy as np, pytest, taut\n" + code], env=environment, check=True)


def test_a_session_on_the_simulated_device_agrees_with_the_cpu(model):
    simulated, plain = taut.onnx.Session(model, device="simulated", kept_kernels=1), taut.onnx.Session(model)
    for rows in 9, 33, 1:
        for found, expected in zip(
            *(session.run(None, inputs_for(rows)) for session in (simulated, plain)), strict=True
        ):
            np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_program_takes_a_device(model):
    assert program("run", model, "--device", "simulated", "-o", model.parent / "out").returncode == 0
    np.testing.assert_allclose(np.load(model.parent / "out/y.npy").sum(1), 1, rtol=1e-5)
    assert "bank conflicts" in program("bench", model, "--device", "simulated").stdout
    assert ".target sm_90" in program("show", model, "--ptx", "sm_90").stdout
    assert "sm_80" in program("show", model, "--ptx", "sm_61").stderr
    assert "only a session on the CPU can be tuned" in program("tune", model, "--device", "simulated").stderr
    assert program("run", model, "--device", "tpu", "-o", model.parent).returncode == 2


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a GPU")
def test_a_missing_driver_is_a_clear_error(model):
    refused = program("run", model, "--device", "cuda", "-o", model.parent / "out")
    assert (refused.returncode, "there is no CUDA" in refused.stderr) == (1, True)
    with pytest.raises(taut.Error, match="there is no device 'gpu'"):
        taut.Array((2,), "float32", "gpu")


@pytest.mark.skipif(not shutil.which("ptxas"), reason="there is no CUDA toolkit")
def test_ptxas_accepts_what_is_shown(model):
    (model.parent / "model.ptx").write_text(program("show", model, "--ptx", "sm_80").stdout)
    subprocess.run(["ptxas", "-arch", "sm_90", model.parent / "model.ptx", "-o", os.devnull], check=True)


def test_a_kernel_on_tensor_cores_prints_and_pickles():
    a, b = taut.placeholder((32, 64), "int8"), taut.placeholder((64, 24), "int8")
    c = taut.op.widening_matmul(a, b)
    s, pasted = taut.Schedule([c]), taut.Schedule([c])
    exec(taut.auto_schedule(s, device="cuda"), {"s": pasted, "taut": taut})
    kernel = pickle.loads(pickle.dumps(taut.build(pasted, [a, b, c], device=taut.Device.simulated)))
    x, y = (np.random.default_rng(0).integers(-128, 128, shape, "i1") for shape in ((32, 64), (64, 24)))
    assert "mma.sync" in kernel.assembly() and (kernel(x, y) == x.astype(int) @ y).all()


def test_the_manuals_blocks_run_in_order():
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/gpu.md").read_text(), re.MULTILINE | re.DOTALL)
    with_mock_driver("\n".join(blocks))


def test_device_arrays_and_streams():
    with_mock_driver(
        """
x = taut.placeholder((64,), "float32")
y = taut.op.relu(x)
s = taut.Schedule([y])
taut.auto_schedule(s, device="cuda")
kernel = taut.build(s, [x, y], device="cuda")
values = taut.Array.from_dlpack(np.arange(64, dtype="f4")).to("cuda")
assert values.__dlpack_device__() == (2, 0) and values.to("cpu").values()[5] == 5
assert kernel(values).device() == taut.Device.cuda
with pytest.raises(taut.Error, match="in a GPU's memory"):
    values.values()
with pytest.raises(taut.Error, match="in the CPU's memory"):
    kernel(np.ones(64, "f4"))

class Foreign:
    def __dlpack_device__(self):
        return 2, 0
    def __dlpack__(self, stream, max_version):
        self.stream = stream
        return values.__dlpack__(stream=stream, max_version=max_version)

foreign = Foreign()
kernel(foreign)
assert foreign.stream == 1
with taut.OnStream(taut.Stream.create()) as stream:
    kernel(foreign)
    assert foreign.stream == stream.handle()
    values.__dlpack__(stream=1)
with taut.OnStream(taut.Stream.create(1)), pytest.raises(taut.Error, match="on the GPU 1"):
    kernel(values)
"""
    )


def test_a_session_on_cuda_takes_and_gives_the_cpus_arrays(tmp_path):
    relu = '<ir_version: 9, opset_import: ["" : 20]> relu (float[4] x) => (float[4] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(relu), tmp_path / "relu.onnx")
    with_mock_driver(
        f"""
session = taut.onnx.Session({str(tmp_path / "relu.onnx")!r}, device="cuda")
assert session.run(None, dict(x=np.ones(4, "f4")))[0].shape == (4,)
with pytest.raises(taut.Error, match="in a GPU's memory"):
    session.run(None, dict(x=taut.Array((4,), "float32", "cuda")))
"""
    )
