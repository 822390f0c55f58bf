"""graph.optimize changes no value by more than rounding does, for any CPU."""

import math
import random

import numpy as np
import onnx
import pytest
from onnx_models import assert_same, by_onnxruntime, declared, text_model

import taut
from taut import op

CPUS = ["", "x86-64", "icelake-server", "cortex-a76"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def values_of(inputs, outputs, arrays, scheduled=True):
    schedule = taut.Schedule(outputs)
    if scheduled:
        taut.auto_schedule(schedule)
    results = taut.build(schedule, [*inputs, *outputs])(*arrays)
    return list(results) if isinstance(results, tuple) else [results]


def stage_names(outputs):
    return [tensor.name() for tensor in taut.Schedule(outputs).tensors()]


def convolution(pick, x, channels):
    rank = x.rank() - 2
    groups = pick.choice([1, 1, 1, channels, 2 - channels % 2])
    filters = groups * pick.choice([1, 3, 16, 20] if groups < channels else [1, 1, 2])
    window = [pick.choice([1, 3, 3, 3, 4])] * rank
    weights = taut.constant(noise(filters, channels // groups, *window) / np.float32(np.sqrt(channels * 9)))
    stride, dilation = pick.choice([(1, 1), (1, 1), (2, 1), (1, 2)])
    padding = {"pad_before": [window[0] // 2 * dilation] * rank, "pad_after": [window[0] // 2 * dilation] * rank}
    return op.conv(x, weights, strides=[stride] * rank, dilations=[dilation] * rank, groups=groups, **padding)


def next_layer(pick, x):
    channels, rank = x.shape()[1].as_int(), x.rank() - 2
    layers = [
        lambda: op.relu(op.add(x, taut.constant(noise(channels, *[1] * rank)))),
        lambda: op.max_pool(x, [2] * rank, pad_after=[1] * rank),
        lambda: op.multiply(x, op.sigmoid(op.reduce_mean(x, list(range(2, rank + 2)), keep_dims=True))),
        lambda: op.softmax(x, 1),
        lambda: op.concat([x, op.negative(x)], 1),
        lambda: op.cumsum(x, pick.choice([1, 2])),
        lambda: op.gelu(x),
        lambda: op.conv_transpose(x, taut.constant(noise(channels, 12, *[3] * rank) / 9), strides=[2] * rank),
        lambda: op.scatter_nd(x, taut.constant(np.zeros((1, 1), np.int64)), op.slice(op.abs(x), [(0, 0, 1, 1)])),
    ]
    return pick.choice(layers)() if pick.random() < 0.55 else convolution(pick, x, channels)


@pytest.mark.parametrize("seed", range(24))
def test_random_networks_keep_their_values(seed):
    pick = random.Random(seed)
    image = noise(pick.choice([1, 2]), pick.choice([3, 16, 24]), *[pick.choice([7, 13])] * pick.choice([1, 2, 2]))
    shape = list(image.shape)
    if seed % 3 == 0:
        shape[pick.choice([0, 2])] = taut.size_var("n")
    x = taut.placeholder(shape, "float32", "x")
    layers = [convolution(pick, x, image.shape[1])]
    for _ in range(4):
        layers.append(next_layer(pick, layers[-1]))
    outputs = [layers[-1], op.reshape(layers[2], [-1])]
    optimized = taut.graph.optimize(outputs, cpu=CPUS[seed % 4])
    assert [output.name() for output in optimized] == [output.name() for output in outputs]
    for found, expected in zip(values_of([x], optimized, [image]), values_of([x], outputs, [image], False)):
        assert_same([found], [expected], rtol=0, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize(("side", "channels"), [(30, 64), (7, 256)])
def test_winograd_has_the_stated_error_and_can_be_turned_off(side, channels):
    image, weights = noise(1, channels, side, side), noise(channels, channels, 3, 3, seed=1)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image[0], [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))
    exact = np.tensordot(weights.astype(float), windows, ([1, 2, 3], [0, 3, 4]))
    x = taut.placeholder(image.shape, "float32", "x")
    y = op.conv(x, taut.constant(weights), pad_before=[1, 1], pad_after=[1, 1])
    for winograd, limit in (True, 3e-6), (False, 1.5e-6):
        outputs = taut.graph.optimize([y], winograd=winograd, cpu="haswell")
        assert ("conv.results" in stage_names(outputs)) == winograd
        assert np.linalg.norm(values_of([x], outputs, [image])[0][0] - exact) < limit * np.linalg.norm(exact)


def test_nothing_is_transposed_between_convolutions():
    x = taut.placeholder((1, 16, 10, 12), "float32", "x")
    y = x
    for _ in range(2):
        y = op.max_pool(op.relu(op.conv(y, taut.constant(noise(16, 16, 1, 1)))), [1, 1])
    (output,) = taut.graph.optimize([y])
    channels_first = [t for t in taut.Schedule([output]).tensors() if t.rank() == 4 and t.shape()[3].as_int() == 12]
    assert [tensor.name() for tensor in channels_first] == ["x", y.name()]


def test_the_logarithm_of_a_sum_of_powers_does_not_overflow():
    x = taut.placeholder((2, 2), "float32")
    outputs = taut.graph.optimize([op.log(op.reduce_sum(op.exp(x), [1]))])
    assert_same(
        values_of([x], outputs, [np.float32([[500, 500], [0, -18]])]), [np.float32([500.69315, 1.523e-8])], atol=0
    )


def test_the_quick_error_function_has_its_stated_error_and_exact_tails():
    values = np.concatenate([np.linspace(-6, 6, 100_000), np.logspace(-30, 30, 999), [0, np.inf, np.nan]]).astype("f")
    x = taut.placeholder(values.shape, "float32")
    erf, gelu = values_of([x], taut.graph.optimize([op.erf(x), op.gelu(op.negative(op.abs(x)))]), [values])
    np.testing.assert_allclose(erf, [math.erf(value) for value in values], rtol=5e-7)
    assert not gelu[np.isfinite(values) & (np.abs(values) > 5.9)].any()


def test_products_of_halves_round_once_as_before():
    image = np.random.default_rng(0).integers(0, 9, (1, 16, 7, 40)).astype(np.float16)
    x = taut.placeholder(image.shape, "float16")
    outputs = [
        op.conv(x, taut.constant(image.reshape(70, 16, 2, 2))),
        op.matmul(x, taut.constant(image.reshape(40, -1))),
    ]
    expected = values_of([x], outputs, [image], False)
    assert_same(values_of([x], taut.graph.optimize(outputs), [image]), expected, rtol=0, atol=0)


def test_a_recurrence_may_start_from_a_convolution():
    x = taut.placeholder((1, 16, 5), "float32")
    weights = taut.constant(noise(16, 16, 1) / 4)
    y = taut.recur(3, op.conv(x, weights), lambda _t, state: op.tanh(op.conv(state[0], weights)))[0]
    image = noise(1, 16, 5)
    assert_same(values_of([x], taut.graph.optimize([y]), [image]), values_of([x], [y], [image], False))


def quantized_model(product, input_shape, weight_shape, stored, axis):
    rng = np.random.default_rng(0)
    codes = ", ".join(map(str, rng.integers(-127, 128, np.prod(weight_shape))))
    scales = ", ".join(map(str, rng.uniform(0.01, 0.02, weight_shape[axis])))
    return text_model(
        f"""(float{list(input_shape)} x) => (float[] y) <float s = {{0.03}}, {stored} z = {{9}},
        int8{list(weight_shape)} w = {{{codes}}}, float[{weight_shape[axis]}] t = {{{scales}}}> {{
        q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)  b = DequantizeLinear<axis = {axis}>(w, t)
        y = {product}(a, b) }}""",
        opset=21,
    )


@pytest.mark.parametrize("cpu", ["haswell", "icelake-server"])
@pytest.mark.parametrize(
    "layer",
    [
        ("Conv<pads = [1, 2, 1, 0], strides = [2, 1]>", (2, 8, 9, 7), (20, 8, 3, 3), "uint8", 0),
        ("Conv<group = 2>", (1, 8, 9), (32, 4, 1), "int8", 0),
        ("MatMul", (2, 5, 24), (24, 19), "int8", 1),
        ("Gemm<transB = 1>", (5, 24), (19, 24), "uint8", 0),
    ],
)
def test_dequantized_products_are_taken_in_integers(layer, cpu):
    model, x = quantized_model(*layer), noise(*layer[1])
    model.graph.output[0].ClearField("type")
    graph = taut.importer.to_graph(taut.importer.parse_onnx(model.SerializeToString()))
    outputs = taut.graph.optimize(graph.outputs, cpu=cpu)
    assert any(str(tensor.dtype()) == "i32" for tensor in taut.Schedule(outputs).tensors())
    assert_same(values_of(graph.inputs, outputs, [x]), by_onnxruntime(model, {"x": x}))


def statistics_of(channels):
    return [taut.constant(values) for values in (*noise(3, channels, seed=5), noise(channels, seed=6) ** 2 + 0.1)]


@pytest.mark.parametrize("offset", [None, (20, 1, 1), (7,), (2, 1, 1, 1)])
@pytest.mark.parametrize("axis", [1, 3])
def test_a_normalization_after_a_convolution_keeps_its_values(offset, axis):
    image = noise(1, 6, 7, 7)
    x = taut.placeholder(image.shape, "float32", "x")
    y = op.conv(x, taut.constant(noise(20, 3, 3, 3)), groups=2, pad_before=[1, 1], pad_after=[1, 1])
    if offset:
        y = op.add(y, taut.constant(noise(*offset)))
    y = op.batch_norm(y, *statistics_of(int(y.shape()[axis])), axis=axis, epsilon=0.01)
    optimized = taut.graph.optimize([y])
    (expected,), (got,) = values_of([x], [y], [image], scheduled=False), values_of([x], optimized, [image])
    np.testing.assert_allclose(got, expected, atol=1e-5 * abs(expected).max())


def test_a_normalization_goes_into_the_weights_unless_the_convolution_has_another_use():
    x = taut.placeholder((1, 2, 7, 7), "float32", "x")
    y = op.conv(x, taut.constant(noise(2, 2, 1, 1)))  # Too narrow for any other rule.
    z = op.batch_norm(y, *statistics_of(2))
    alone, shared = taut.graph.optimize([z]), taut.graph.optimize([z, op.relu(y)])
    scaled_weights = taut.pattern.is_op("conv", [taut.pattern.wildcard(), taut.pattern.is_op("multiply")])
    assert len(taut.graph.find_all(alone, scaled_weights)) == 1
    assert not taut.graph.find_all(shared, scaled_weights)
    assert len(taut.graph.find_all(shared, taut.pattern.is_op("conv"))) == 1
    assert not taut.graph.find_all(shared, taut.pattern.is_op("batch_norm"))


def integer_layer(operator, codes, weights, zero_point, **attributes):
    """The graph of one ConvInteger or MatMulInteger, whose zero point is a constant."""
    node = onnx.helper.make_node(operator, ["x", "w", "z"], ["y"], **attributes)
    constants = [onnx.numpy_helper.from_array(a, n) for a, n in [(weights, "w"), (codes.dtype.type(zero_point), "z")]]
    outputs = [onnx.helper.make_empty_tensor_value_info("y")]
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "layer", [declared("x", codes)], outputs, constants))
    return model.SerializeToString()


def optimized_layer(model, cpu):
    graph = taut.importer.to_graph(taut.importer.parse_onnx(model))
    return graph.inputs, taut.graph.optimize(graph.outputs, cpu=cpu)


def exact_convolution(codes, weights, zero_point):
    rank = codes.ndim - 2
    padded = np.pad(codes[0].astype(np.int64) - zero_point, [(0, 0)] + [(1, 1)] * rank)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3,) * rank, tuple(range(1, rank + 1)))
    return np.tensordot(weights.astype(np.int64), windows, (range(1, rank + 2), [0, *range(rank + 1, 2 * rank + 1)]))


@pytest.mark.parametrize(
    ("sides", "depth", "largest", "tile"),
    [((22, 23), 64, 127, 4), ((22, 23), 128, 127, 2), ((22, 23), 128, 114, 4), ((301,), 64, 127, 4)],
)
def test_winograd_of_integers_is_exact_at_the_largest_sums(sides, depth, largest, tile):
    rng = np.random.default_rng(0)
    codes = rng.choice(np.uint8([0, 255]), (1, depth, *sides))
    codes[..., :8] = 255
    weights = rng.choice(np.int8([-largest, largest]), (48, depth, *[3] * len(sides)))
    weights[0], weights[1] = largest, -largest
    inputs, outputs = optimized_layer(
        integer_layer("ConvInteger", codes, weights, 0, pads=[1, 1] * len(sides)), "haswell"
    )
    results = next(t for t in taut.Schedule(outputs).tensors() if t.name().endswith("results"))
    assert results.shape()[1].as_int() == tile
    np.testing.assert_array_equal(values_of(inputs, outputs, [codes])[0][0], exact_convolution(codes, weights, 0))


def types_of_factors(outputs):
    (product,) = taut.graph.find_all(outputs, taut.pattern.is_op("widening_matmul"))
    return [(str(x.dtype()), x.shape()[-2].as_int()) for x in taut.operation_of(product.root()).inputs][1]


def mostly_small_weights(large_rows, depth=96):
    weights = np.random.default_rng(0).choice(np.int8([-64, 64, 64, 3]), (depth, 40))
    weights[:, 0], weights[:, 1] = 64, -64
    weights[10 : 10 + large_rows, :2] = [127, -128]
    return weights


@pytest.mark.parametrize("stored", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("cpu", "large_rows", "depth", "factor"),
    [
        ("haswell", 0, 96, ("i8", 96)),
        ("haswell", 5, 96, ("i8", 104)),
        ("haswell", 40, 96, ("i16", 96)),
        ("haswell", 0, 95, ("i8", 96)),
        ("icelake-server", 40, 94, ("i8", 96)),
        ("x86-64", 0, 95, ("i16", 96)),
    ],
)
def test_products_of_bytes_never_saturate(cpu, large_rows, depth, factor, stored):
    weights, limits = mostly_small_weights(large_rows, depth), np.iinfo(stored)
    codes = np.random.default_rng(1).choice(stored([limits.min, limits.max, limits.max]), (33, depth))
    inputs, outputs = optimized_layer(integer_layer("MatMulInteger", codes, weights, 7), cpu)
    assert types_of_factors(outputs) == factor
    np.testing.assert_array_equal(values_of(inputs, outputs, [codes])[0], (codes.astype(int) - 7) @ weights)


def test_equal_products_of_small_and_of_large_weights_do_not_share_their_code():
    codes = np.full((12, 64), 255, np.uint8)
    x = taut.placeholder(codes.shape, "uint8")
    outputs = [op.widening_matmul(x, taut.constant(np.full((64, 32), weight, np.int8))) for weight in (64, 65, 64)]
    schedule = taut.Schedule(outputs)
    for y in outputs:
        step, member = schedule[y].split(y.reduce_axis(0), 4)
        schedule[y].reorder([y.axis(0), step, member, y.axis(1)]).unroll(member).vectorize(y.axis(1))
    assert [result.max() for result in taut.build(schedule, [x, *outputs])(codes)] == [
        64 * 255 * w for w in (64, 65, 64)
    ]


@pytest.mark.parametrize("depth", [3, 24])
def test_a_strided_integer_convolution_keeps_its_sums(depth):
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(0, 256, (1, depth, 9, 9), np.uint8), rng.integers(-64, 65, (20, depth, 3, 3), np.int8)
    weights[3, 1] = 127
    model = integer_layer("ConvInteger", codes, weights, 200, pads=[1] * 4, strides=[2, 2])
    for cpu in "haswell", "icelake-server":
        (found,) = values_of(*optimized_layer(model, cpu), [codes])
        np.testing.assert_array_equal(found[0], exact_convolution(codes, weights, 200)[:, ::2, ::2])
