"""Each operator's arguments and keywords reach the parameters that they name."""

import numpy as np
import pytest

import taut
from taut import op

X = np.random.default_rng(0).standard_normal((2, 4, 6)).astype(np.float32)
INDICES = np.array([7, -1, 2])


def picks():
    return taut.constant(INDICES)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


CASES = {
    "subtract": (lambda x: op.subtract(1, x), 1 - X),
    "where": (lambda x: op.where(op.less(x, 0), 0.5, x), np.where(X < 0, np.float32(0.5), X)),
    "clip": (lambda x: op.clip(x, low=-0.5, high=1), X.clip(-0.5, 1)),
    "elementwise": (lambda x: op.elementwise("axpy", [x, 2], lambda e: e[0] * e[1] + 1), X * 2 + 1),
    "cast": (lambda x: op.cast(x, np.int8), X.astype(np.int8)),
    "arange": (lambda x: op.arange(1, 9, 3, "int16"), np.arange(1, 9, 3, np.int16)),
    "reshape": (lambda x: op.reshape(x, (-1, 8)), X.reshape(-1, 8)),
    "transpose": (op.transpose, X.T),
    "concat": (lambda x: op.concat(op.split(x, (1, 3), axis=1)[::-1], axis=1), np.roll(X, -1, 1)),
    "slice": (lambda x: op.slice(x, [op.Slice(2, step=-2), op.Slice(axis=1, begin=1, end=-1)]), X[:, 1:-1, ::-2]),
    "pad": (lambda x: op.pad(x, (0, 1, 0), (0, 0, 2), value=3), np.pad(X, [(0, 0), (1, 0), (0, 2)], constant_values=3)),
    "reflect": (
        lambda x: op.pad(x, (0, 0, 2), (0, 0, 0), mode=op.PadMode.reflect),
        np.pad(X, [(0, 0), (0, 0), (2, 0)], "reflect"),
    ),
    "reduce_mean": (lambda x: op.reduce_mean(x, [1], keep_dims=True), X.mean(1, keepdims=True)),
    "cumsum": (lambda x: op.cumsum(x, 2, exclusive=True), X.cumsum(2) - X),
    "argmin": (lambda x: op.argmin(x, 1, index_type="int32"), X.argmin(1).astype(np.int32)),
    "topk": (lambda x: op.topk(x, 2, order=op.Order.ascending)[0], np.sort(X)[..., :2]),
    "gather": (lambda x: op.gather(x, picks(), 2, out_of_range=op.OutOfRange.wrap), X.take(INDICES, 2, mode="wrap")),
    "matmul": (lambda x: op.matmul(x, op.transpose(x, [0, 2, 1])), X @ X.transpose(0, 2, 1)),
    "conv": (
        lambda x: op.conv(x, op.full((4, 1, 2), 1, "float32"), strides=[2], groups=4),
        X[..., ::2] + X[..., 1::2],
    ),
    "max_pool": (lambda x: op.max_pool(x, (2,), dilations=[3]), np.maximum(X[..., :3], X[..., 3:])),
    "softmax": (lambda x: op.softmax(x, axis=1), softmax(X, 1)),
    "layer_norm": (
        lambda x: op.layer_norm(x, 2, 1, epsilon=0.5),
        (X - X.mean(-1, keepdims=True)) / np.sqrt(X.var(-1, keepdims=True) + 0.5) * 2 + 1,
    ),
    "quantize": (lambda x: op.quantize(x, 0.25, 100, "uint8"), (np.round(X * 4) + 100).astype(np.uint8)),
}


@pytest.mark.parametrize("name", CASES)
def test_an_operator_agrees_with_numpy(compiled, name):
    define, expected = CASES[name]
    x = taut.placeholder(X.shape, X.dtype)
    np.testing.assert_allclose(compiled([x], define(x))(X), expected, atol=1e-5, strict=True)


def test_an_operator_of_ones_own_keeps_its_attributes():
    x = taut.placeholder((4,), "float32")
    y = taut.define_operator("twice", [x], {"by": 2, "to": taut.DType.f32, "at": [1, 2]}, lambda: op.multiply(x, 2))
    made = taut.operation_of(y)
    assert (made.name, made.inputs) == ("twice", [x])
    assert made.attributes == {"by": 2, "to": taut.DType.f32, "at": [1, 2]}


def test_a_rewrite_replaces_what_its_pattern_matches(compiled):
    x = taut.placeholder(X.shape, X.dtype)
    inner = taut.pattern.wildcard().has_shape((taut.pattern.any_size, 4, 6))
    twice = taut.pattern.is_op("negative", [taut.pattern.is_op("negative", [inner])])
    outputs = [op.exp(op.negative(op.negative(x)))]
    assert len(taut.graph.find_all(outputs, twice | taut.pattern.constant())) == 1
    assert taut.graph.rewrite(outputs, [taut.graph.Rule(twice, lambda match: None)]) == outputs

    outputs = taut.graph.rewrite(outputs, [taut.graph.Rule(twice, lambda match: match[inner])])
    assert [taut.operation_of(t).name for t in taut.graph.tensors(outputs)] == ["placeholder", "exp"]
    np.testing.assert_allclose(compiled([x], outputs)(X), np.exp(X), rtol=1e-6)


def test_a_partition_hands_its_matches_to_numpy(compiled):
    x = taut.placeholder(X.shape, X.dtype)

    def offload(match):
        return lambda inputs, outputs: np.add(inputs[0], 5, out=outputs[0])

    outputs = taut.graph.partition([op.negative(op.relu(x))], taut.pattern.is_op("relu"), "mine", offload=offload)
    np.testing.assert_array_equal(compiled([x], outputs)(X), -(X + 5))


def test_a_value_range_is_proved():
    found = taut.graph.value_range(op.argmax(taut.placeholder((9,), "float32"), 0))
    assert (int(found.min), int(found.max)) == (0, 8)
