"""Casts, narrow types and quantized layers agree with ml_dtypes, onnx.reference and ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import (
    assert_agrees,
    assert_agrees_symbolic,
    assert_same,
    by_onnxruntime,
    by_reference,
    by_taut,
    node_model,
    text_model,
)

import taut

f32, u8, i8 = np.float32, np.uint8, np.int8


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def codes(rng, shape, dtype=u8):
    return rng.integers(0, 256, shape, dtype=u8).view(dtype)


def scales(rng, shape=()):
    return rng.uniform(0.01, 0.03, shape).astype(f32)


@pytest.mark.parametrize(
    ("x", "scale", "zero_point", "granularity"),
    [
        ((5, 7), (), i8, {}),
        ((5, 7), (5,), u8, {"axis": 0}),
        ((2, 5, 7), (7,), np.int16, {"axis": -1}),
        ((5, 7), (5, 3), u8, {"axis": 1, "block_size": 3}),
    ],
)
def test_quantization_has_each_granularity(rng, x, scale, zero_point, granularity):
    parameters = [scales(rng, scale), rng.integers(0, 3, scale).astype(zero_point)]
    model, feed = node_model("QuantizeLinear", [rng.normal(size=x).astype(f32), *parameters], **granularity)
    assert_agrees(model, feed)
    assert_agrees(*node_model("DequantizeLinear", [by_reference(model, feed)[0], *parameters], **granularity))


def test_blocks_may_have_symbolic_extents(rng):
    inputs = [codes(rng, (5, 7)), scales(rng, (5, 3)), codes(rng, (5, 3))]
    assert_agrees_symbolic(*node_model("DequantizeLinear", inputs, block_size=3))


@pytest.mark.parametrize(
    "indices",
    [
        "q = QuantizeLinear(x, half)",
        "q = QuantizeLinear<output_dtype = 21>(x, half)",
        "q = QuantizeLinear<axis = 0, block_size = 2>(x, halves)",
        "p = QuantizeLinear(x, half) q = DequantizeLinear(p, one)",
        "p, s, z = DynamicQuantizeLinear(x) wide = Cast<to = 7>(p) q = Div(wide, step)",
    ],
)
def test_quantized_values_may_be_indices(indices):
    model = text_model(f"""(float[3] x) => (int32[3] y)
        <float half = {{0.5}}, float one = {{1}}, float[2] halves = {{0.5, 0.5}}, int64 step = {{127}},
         int32[3] table = {{10, 20, 30}}>
        {{ {indices} i = Cast<to = 7>(q) y = Gather(table, i) }}""")
    assert by_taut(model, {"x": f32([0, 1, 0.5])})[0].tolist() == [10, 30, 20]


@pytest.mark.parametrize("x", [[0, 0], [1, 2.5, 7], [-3, -1], [-3, 0.5, 4]])
def test_dynamic_quantization_covers_zero(x):
    assert_agrees(*node_model("DynamicQuantizeLinear", [f32(x)], outputs=3))


@pytest.mark.parametrize("constants", [(), (1, 3)])
@pytest.mark.parametrize(("rows", "depth"), [(1, 64), (13, 37)])
def test_integer_products_are_exact(rng, rows, depth, constants):
    a, b = codes(rng, (2, rows, depth)), codes(rng, (depth, 35), i8)
    model, feed = node_model("MatMulInteger", [a, b, u8(3), codes(rng, 35, i8)], constants=constants)
    assert_agrees(model, feed)
    assert_agrees_symbolic(model, feed)


def test_a_zero_point_may_be_given_for_each_row(rng):
    a, b, zeros = codes(rng, (4, 4)), codes(rng, (4, 4)), codes(rng, 4)
    expected = (a.astype(np.int32) - zeros[:, None]) @ b
    assert_same(by_taut(*node_model("MatMulInteger", [a, b, zeros])), [expected])


@pytest.mark.parametrize(("channels", "group"), [(6, 1), (3, 1), (6, 2), (6, 6)])
def test_integer_convolutions_pad_with_their_zero_point(rng, channels, group):
    x, weights = codes(rng, (2, channels, 9, 11)), codes(rng, (18, channels // group, 3, 3), i8)
    windows = {"pads": [1, 2, 0, 1], "strides": [2, 1], "group": group}
    assert_agrees(
        *node_model("ConvInteger", [x, weights, u8(100), i8(-3)], constants=[1, 3], **windows), by_onnxruntime
    )
    bias = rng.integers(-9000, 9000, 18, dtype=np.int32)
    inputs = [x, scales(rng), u8(100), weights.view(u8), scales(rng, 18), np.full(18, 120, u8), f32(0.2), u8(128), bias]
    assert_agrees(*node_model("QLinearConv", inputs, **windows), by_onnxruntime)


def quantized(rng, *shape):
    return [codes(rng, shape), scales(rng), u8(rng.integers(100, 150))]


RESULT = [f32(0.03), u8(120)]
QUANTIZED_LAYERS = {
    "QLinearAdd": lambda r: ([*quantized(r, 3, 9), *quantized(r, 9), *RESULT], {}),
    "QLinearMul": lambda r: ([*quantized(r, 3, 9), *quantized(r, 3, 1), *RESULT], {}),
    "QLinearSigmoid": lambda r: ([*quantized(r, 3, 9), f32(1 / 256), u8(0)], {}),
    "QLinearLeakyRelu": lambda r: ([*quantized(r, 3, 9), *RESULT], {"alpha": 0.3}),
    "QLinearConcat": lambda r: ([*RESULT, *quantized(r, 3, 9), *quantized(r, 3, 2)], {"axis": -1}),
    "QLinearAveragePool": lambda r: (
        [*quantized(r, 2, 6, 7, 3), *RESULT],
        {"kernel_shape": [3, 2], "channels_last": 1},
    ),
    "QLinearGlobalAveragePool": lambda r: ([*quantized(r, 2, 3, 4, 5), f32(0.005), u8(120)], {}),
    "QLinearWhere": lambda r: ([codes(r, 9) > 128, *quantized(r, 3, 9), *quantized(r, 3, 9), *RESULT], {}),
    "QGemm": lambda r: (
        [*quantized(r, 5, 9), *quantized(r, 7, 9), np.arange(7, dtype=np.int32) * 999, f32(0.1), u8(128)],
        {"transB": 1, "alpha": 0.5},
    ),
    "DynamicQuantizeMatMul": lambda r: ([r.normal(size=(2, 5, 9)).astype(f32), *quantized(r, 9, 7), scales(r, 7)], {}),
    "MatMulIntegerToFloat": lambda r: (
        [codes(r, (5, 9)), codes(r, (9, 7)), scales(r), scales(r, 7), u8(9), codes(r, 7), scales(r, 7)],
        {},
    ),
}


@pytest.mark.parametrize("name", QUANTIZED_LAYERS)
def test_the_quantized_layers_of_onnxruntime_agree(rng, name):
    inputs, attributes = QUANTIZED_LAYERS[name](rng)
    assert_agrees(*node_model(f"com.microsoft.{name}", inputs, **attributes), by_onnxruntime)


def test_a_quantized_lstm_is_close_to_one_that_rounds_its_states(rng):
    weights = [codes(rng, (2, depth, 16), i8) // 4 for depth in (3, 4)]
    parameters = [scales(rng, (2, 16)), np.zeros((2, 16), i8), scales(rng, 2), np.zeros(2, i8)]
    inputs = [rng.normal(size=(5, 2, 3)).astype(f32), *weights, *[None] * 5, *parameters]
    attributes = {"hidden_size": 4, "direction": "bidirectional"}
    model, feed = node_model("com.microsoft.DynamicQuantizeLSTM", inputs, outputs=3, **attributes)
    assert_agrees(model, feed, by_onnxruntime, atol=0.01)


def test_a_quantized_softmax_is_within_a_step(rng):
    model, feed = node_model("com.microsoft.QLinearSoftmax", [*quantized(rng, 2, 3, 4), f32(1 / 256), u8(0)], axis=1)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", 11))
    assert_agrees(model, feed, by_onnxruntime, rtol=0, atol=1)


@pytest.mark.parametrize(
    ("bits", "depth", "zero_points", "accuracy_level"),
    [(4, 64, None, 0), (4, 80, u8, 4), (4, 96, f32, 0), (2, 160, u8, 0), (8, 70, None, 0), (8, 64, u8, 4)],
)
def test_weights_of_a_few_bits_are_multiplied(rng, bits, depth, zero_points, accuracy_level):
    columns, blocks = 37, -(-depth // 32)
    zeros = {None: None, u8: codes(rng, (columns, -(-blocks * bits // 8))), f32: 300 * scales(rng, (columns, blocks))}
    weights = [codes(rng, (columns, blocks, 4 * bits)), scales(rng, (columns, blocks)) / 2**bits, zeros[zero_points]]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": 32, "accuracy_level": accuracy_level}
    for rows, check in [(1, assert_agrees), (7, assert_agrees_symbolic)]:
        inputs = [rng.normal(size=(1, rows, depth)).astype(f32), *weights, None, scales(rng, columns)]
        model, feed = node_model("com.microsoft.MatMulNBits", inputs, constants=[1, 2, 3, 5], **attributes)
        check(model, feed, by_onnxruntime, atol=3e-3 if accuracy_level else 1e-5)


def test_each_weight_may_name_its_group(rng):
    groups = rng.permutation(64).astype(np.int32) // 32
    inputs = [rng.normal(size=(3, 64)).astype(f32), codes(rng, (9, 2, 16)), scales(rng, 18), None, groups]
    assert_agrees(*node_model("com.microsoft.MatMulNBits", inputs, K=64, N=9, block_size=32), by_onnxruntime)


@pytest.mark.parametrize(("dtype", "bits", "zeros"), [(u8, 4, (6, 2)), (u8, 8, None)])
def test_rows_of_a_quantized_table_are_gathered(rng, dtype, bits, zeros):
    blocks = 2 * 8 // bits if dtype == u8 else 2
    inputs = [codes(rng, (6, 32)).astype(dtype), np.array([[5, -2], [0, 6]]), scales(rng, (6, blocks))]
    inputs += [codes(rng, zeros).astype(dtype)] if zeros else []
    constants = {0, 2, len(inputs) - 1}
    model, feed = node_model(
        "com.microsoft.GatherBlockQuantized", inputs, constants=constants, bits=bits, block_size=16
    )
    assert_agrees(model, feed, by_onnxruntime)


@pytest.mark.parametrize("output_type", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize("layout", [{"bits": 7}, {"radix": 3, "group_size": 2}, {"radix": 5, "group_size": 27}])
def test_codes_are_packed_and_unpacked(rng, layout, output_type):
    x = rng.integers(0, layout.get("radix", 128), (61, 3), dtype=u8)
    model, feed = node_model("Pack", [x], opset=29, axis=0, output_type=output_type, **layout)
    assert_agrees_symbolic(model, feed)
    inputs = [by_reference(model, feed)[0], np.int64(61)]
    assert_same(by_taut(*node_model("Unpack", inputs, opset=29, axis=0, **layout)), [x])


GGUF_BLOCKS = {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "iq4_nl": 18, "mxfp4": 17}
GGUF_BYTES = {name: 8 * size for name, size in GGUF_BLOCKS.items()} | {"q1_0": 36, "q2_0": 72, "nvfp4": 144}
GGUF_BYTES |= {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292}
GGUF_BYTES |= {"iq4_xs": 136, "tq1_0": 54, "tq2_0": 66}  # All are for 256 elements.


@pytest.mark.parametrize("name", GGUF_BYTES)
def test_gguf_blocks_are_decoded(rng, name):
    payload = codes(rng, 60 * GGUF_BYTES[name])
    model, feed = node_model("DequantizePacked", [payload], opset=29, format=f"gguf:{name}", shape=[30, 512])
    assert_agrees(model, feed, rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "cause"),
    [
        ("BitCast", [f32([1])], {"to": TensorProto.INT16}, "32 bits for 16"),
        ("DequantizeLinear", [u8([[1, 2, 3]]), f32([[1, 2, 3]])], {"block_size": 2}, "has extent 3, and must have 2"),
        ("QuantizeLinear", [f32([1]), f32(1), i8(0)], {"output_dtype": TensorProto.UINT8}, "not the type"),
        ("MatMulInteger", [f32([[1]]), u8([[1]])], {}, "8 bits"),
        ("Pack", [u8([1])], {"radix": 256, "group_size": 8}, "do not fit"),
        ("DequantizePacked", [u8([1])], {"format": "gguf:q4_0", "shape": [32]}, "must have 18"),
        ("com.microsoft.MatMulNBits", [f32([1]), u8([1]), f32([1])], {"K": 1, "N": 1, "block_size": 0}, "block_size"),
    ],
)
def test_a_malformed_node_is_refused(operator, inputs, attributes, cause):
    with pytest.raises(taut.Error, match=cause):
        by_taut(*node_model(operator, inputs, opset=29, **attributes))
