"""Models, against the reference evaluator of the package onnx."""

import concurrent.futures
import pickle
import re
import unittest

import numpy as np
import onnx
import onnx.backend.test
import onnx.reference
import pytest

import taut
import taut.onnx.backend

LAYER = """(float[batch, 4] x, float[1, ?] scale) => (float[batch, 2] y, int64[batch] top)
    <float[4, 2] w = {1, -2, 3, 4, 5, 6, -7, 8}>
    { h = MatMul(x, w)  y = Mul(h, scale)  top = ArgMax<axis = 1, keepdims = 0>(y) }"""


def model_of(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17, "my" : 1]> model {graph}')


def feed(batch):
    x = np.random.default_rng(batch).integers(-9, 9, (batch, 4)).astype(np.float32)
    return {"x": x, "scale": np.array([[2, 3]], np.float32)}


def assert_runs_layer(run, inputs):
    expected = onnx.reference.ReferenceEvaluator(model_of(LAYER)).run(None, inputs)
    for found, wanted in zip(run(inputs), expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.fixture
def session(tmp_path):
    onnx.save(model_of(LAYER), tmp_path / "layer.onnx")
    return taut.onnx.Session(tmp_path / "layer.onnx", threads=1)


def test_a_session_describes_its_model(session):
    assert session.get_inputs() == [("x", "tensor(float)", ["batch", 4]), ("scale", "tensor(float)", [1, None])]
    assert [(value.name, value.type) for value in session.get_outputs()] == [
        ("y", "tensor(float)"),
        ("top", "tensor(int64)"),
    ]


def test_a_session_runs_on_any_shapes_from_many_threads(session):
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: assert_runs_layer(lambda inputs: session.run(None, inputs), feed(n)), range(1, 12)))


def test_a_session_gives_the_outputs_that_are_named(session):
    y, top = session.run(None, feed(3))
    first, second = session.run(["top", "y"], feed(3))
    assert (first.tolist(), second.tolist()) == (top.tolist(), y.tolist())


def test_a_session_pickles(session):
    assert_runs_layer(lambda inputs: pickle.loads(pickle.dumps(session)).run(None, inputs), feed(2))


@pytest.mark.parametrize(
    ("names", "inputs", "cause"),
    [
        (["z"], feed(1), 'no output "z"'),
        (None, {"x": feed(1)["x"]}, "not given: scale"),
        (None, {**feed(1), "z": np.zeros(1)}, 'no input "z"'),
        (None, {**feed(1), "x": np.zeros((1, 4))}, "takes f32"),
        (None, {**feed(1), "x": np.zeros((1, 4), np.complex64)}, "no type complex64"),
    ],
)
def test_a_wrong_run_is_refused(session, names, inputs, cause):
    with pytest.raises(taut.Error, match=cause):
        session.run(names, inputs)


def test_what_is_no_model_is_refused(tmp_path):
    for source in tmp_path / "missing.onnx", b"\xff\xff", b"":
        with pytest.raises(taut.Error, match="cannot be read|not an ONNX model"):
            taut.onnx.Session(source)


def test_a_graph_may_be_scheduled_by_hand():
    graph = taut.importer.to_graph(taut.importer.parse_onnx(model_of(LAYER).SerializeToString()), sizes={"batch": 3})
    assert int(graph.sizes["batch"]) == 3
    kernel = taut.build(taut.Schedule(graph.outputs), graph.arguments())
    assert_runs_layer(lambda inputs: kernel(*inputs.values()), feed(3))


def test_a_converter_may_be_python():
    model = model_of("(float[2] x) => (float[2] y) { y = my.Scale<by = 3.0>(x) }").SerializeToString()
    nodes = []

    def scale(node):
        nodes.append(node)
        return taut.op.multiply(node.input(0), node.attribute("by") + node.attribute("plus", 0))

    def refuse(node):
        raise taut.Error("not today")

    def run(convert):
        session = taut.onnx.Session(model, operators={"my.Scale": taut.importer.Converter(convert, ["by"])})
        return session.run(None, {"x": np.array([1, 2], np.float32)})[0].tolist()

    assert run(scale) == [3, 6]
    with pytest.raises(taut.Error, match="after its converter has returned"):
        nodes[0].input(0)
    with pytest.raises(taut.Error, match='my.Scale node "y" .*: not today'):
        run(refuse)


def test_the_backend_runs_a_model_and_a_node():
    assert_runs_layer(lambda inputs: taut.onnx.backend.run_model(model_of(LAYER), list(inputs.values())), feed(2))
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    assert taut.onnx.backend.run_node(node, [np.array([5, 7]), np.array([2])])["c"].tolist() == [3, 5]
    assert not taut.onnx.backend.supports_device("TPU")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Making the cases overflows on purpose.
def test_the_test_runner_of_onnx_drives_the_backend():
    cases = onnx.backend.test.BackendTest(taut.onnx.backend, __name__).test_cases["OnnxBackendNodeModelTest"]
    names = [name for name in dir(cases) if re.fullmatch(r"test_(add|matmul_|softmax_axis_\d)(?!.*expand).*_cpu", name)]
    result = unittest.TestSuite(map(cases, names)).run(unittest.TestResult())
    assert result.testsRun >= 10
    assert (result.errors, result.failures, result.skipped) == ([], [], [])
