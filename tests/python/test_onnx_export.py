"""Exported models whose shapes come from data, called through their C interface."""

import ctypes
from ctypes import POINTER, c_int, c_int64, c_void_p

import numpy as np
import pytest
from onnx_models import assert_same, by_onnxruntime, text_model

import taut

TENSOR, NEW_OUTPUT = 1, 6


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int * 2),
        ("ndim", c_int),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
    )


Allocate = ctypes.CFUNCTYPE(c_int, c_void_p, c_int64, POINTER(DLTensor))


class Options(ctypes.Structure):
    _fields_ = (
        ("version", c_int64),
        ("device", c_int * 2),
        ("stream", c_void_p),
        ("allocate", Allocate),
        ("host", c_void_p),
        ("only_shapes", c_int64),
    )


capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Exported:
    def __init__(self, folder, graph, **options):
        self.model = text_model(graph)
        taut.importer.export_model(taut.importer.parse_onnx(self.model.SerializeToString()), folder / "m.so", **options)
        self.header = (folder / "m.h").read_text()
        self.library = ctypes.CDLL(folder / "m.so")
        self.library.taut_last_error.restype = ctypes.c_char_p

    def check(self, status):
        if status:
            raise ValueError(self.library.taut_last_error().decode())

    def run(self, *arrays):
        capsules = [array.__dlpack__() for array in arrays]
        self.check(self.library.m_run(*(c_void_p(capsule_pointer(capsule, b"dltensor")) for capsule in capsules)))

    def new_outputs(self, *inputs, only_shapes=False):
        made = {}

        def allocate(_host, position, pointer):
            tensor = pointer.contents
            dtype = f"{'iuf'[tensor.dtype[0]]}{tensor.dtype[1] // 8}"
            made[position] = np.zeros(tensor.shape[: tensor.ndim], dtype)
            tensor.data = made[position].ctypes.data
            return 0

        capsules = [array.__dlpack__() for array in inputs]
        words = [word for capsule in capsules for word in (TENSOR, capsule_pointer(capsule, b"dltensor"))]
        words += [NEW_OUTPUT, 0] * len(self.model.graph.output)
        options = Options(version=2, allocate=Allocate(allocate), only_shapes=only_shapes)
        count = len(words) // 2
        self.check(self.library.m_run_with((c_int64 * len(words))(*words), c_int64(count), ctypes.byref(options)))
        return [made[position] for position in range(len(inputs), count)]

    def assert_agrees(self, **feed):
        assert_same(self.new_outputs(*feed.values()), by_onnxruntime(self.model, feed))


POSITIVES = """(float[n, 3] x) => (int64[2, m] at, float[n, 3] r, float[k] distinct) {
    r = Relu(x)  at = NonZero(r)  pairs = Transpose(at)  found = GatherND(r, pairs)  distinct = Unique(found) }"""


def whole_numbers(rows):
    return np.random.default_rng(rows).integers(-3, 4, (rows, 3)).astype(np.float32)


def test_each_size_is_found_before_the_kernel_that_needs_it(tmp_path):
    exported = Exported(tmp_path, POSITIVES)
    for x in whole_numbers(1), whole_numbers(50), -np.ones((4, 3), np.float32):
        exported.assert_agrees(x=x)
    assert "in_x, const DLTensor* out_at, const DLTensor* out_r, const DLTensor* out_distinct)" in exported.header


def test_a_caller_may_ask_for_the_shapes_and_bring_the_outputs(tmp_path):
    exported, x = Exported(tmp_path, POSITIVES), whole_numbers(7)
    outputs = exported.new_outputs(x, only_shapes=True)
    assert not outputs[0].any()
    exported.run(x, *outputs)
    assert_same(outputs, by_onnxruntime(exported.model, {"x": x}))
    with pytest.raises(ValueError, match=r"m_run: .*\bat\b"):
        exported.run(x, np.zeros((2, 99), np.int64), *outputs[1:])


def test_strides_reach_every_kernel(tmp_path):
    Exported(tmp_path, POSITIVES, strided=True).assert_agrees(x=np.asfortranarray(whole_numbers(9)))


def test_an_input_may_decide_a_shape(tmp_path):
    exported = Exported(tmp_path, "(float[12] x, int64[2] s) => (float[a, b] y) { y = Reshape(x, s) }")
    x = np.arange(12, dtype=np.float32)
    for shape in (3, 4), (6, 2):
        exported.assert_agrees(x=x, s=np.array(shape))
    with pytest.raises(ValueError, match=r"the data give -1 for s\.1"):
        exported.new_outputs(x, np.array([3, -1]))
    with pytest.raises(ValueError, match="Reshape"):
        exported.new_outputs(x, np.array([5, 5]))
