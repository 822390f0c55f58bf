"""The forms of attention agree with onnx.reference and ONNX Runtime, for any batch, sequence and past."""

import numpy as np
import pytest
from onnx_models import assert_agrees, assert_agrees_symbolic, by_onnxruntime, by_taut, node_model

import taut

f32, i32 = np.float32, np.int32


@pytest.fixture
def normal():
    rng = np.random.default_rng(11)
    return lambda *shape: rng.normal(size=shape).astype(f32)


@pytest.mark.parametrize("past", [0, 7])
def test_attention_follows_its_past(normal, past):
    fresh = [normal(2, 5, 6 * 8), normal(2, 5, 3 * 8), normal(2, 5, 3 * 10)]
    inputs = [*fresh, normal(5, past + 4) > -1, normal(2, 3, past, 8), normal(2, 3, past, 10)]
    attributes = {"is_causal": 1, "left_window_size": 3, "softcap": 2.0, "qk_matmul_output_mode": 3}
    assert_agrees_symbolic(*node_model("Attention", inputs, outputs=4, q_num_heads=6, kv_num_heads=3, **attributes))


def test_a_query_that_sees_no_key_gives_zeros(normal):
    inputs = [normal(2, 4, 5, 8), normal(2, 1, 9, 8), normal(2, 1, 9, 8), None, None, None, np.array([3, 9])]
    model, feed = node_model("Attention", inputs, is_causal=1)
    assert_agrees_symbolic(model, feed)
    assert not by_taut(model, feed)[0][0, :, :2].any()


@pytest.mark.parametrize("interleaved", [0, 1])
def test_a_rotary_embedding_may_turn_part_of_a_head(normal, interleaved):
    x, tables, positions = normal(2, 5, 3 * 16), [normal(9, 4), normal(9, 4)], np.arange(10).reshape(2, 5) % 9
    attributes = {"interleaved": interleaved, "num_heads": 3, "rotary_embedding_dim": 8}
    assert_agrees_symbolic(*node_model("RotaryEmbedding", [x, *tables, positions], **attributes))
    assert_agrees(*node_model("com.microsoft.RotaryEmbedding", [x, positions, *tables], **attributes), by_onnxruntime)


def test_one_position_is_that_of_the_first_token(normal):
    inputs = [normal(2, 5, 3 * 8), np.array([3]), normal(9, 4), normal(9, 4)]
    assert_agrees(*node_model("com.microsoft.RotaryEmbedding", inputs), by_onnxruntime)


@pytest.mark.parametrize(
    ("fresh", "past", "counts", "attributes"),
    [
        (5, 0, [5, 5], {"do_rotary": 1}),
        (1, 7, [8, 4], {"do_rotary": 1, "rotary_interleaved": 1, "softcap": 1.5}),
        (3, 7, [10], {"local_window_size": 4, "scale": 0.4}),
        (1, 12, [6, 9], {"smooth_softmax": 1}),  # The cache has room to spare.
    ],
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_grouped_queries_update_their_cache(normal, fresh, past, counts, attributes, is_packed):
    batch = len(counts)
    parts = [normal(batch, fresh, heads * 16) for heads in (4, 2, 2)]
    inputs = [np.concatenate(parts, axis=2), None, None] if is_packed else parts
    inputs += [normal(batch, 2, past, 16), normal(batch, 2, past, 16), i32(counts) - 1, i32(max(counts))]
    if "do_rotary" in attributes:
        inputs += [normal(20, 8), normal(20, 8)]
    name, heads = "com.microsoft.GroupQueryAttention", {"num_heads": 4, "kv_num_heads": 2}
    model, feed = node_model(name, inputs, outputs=3, constants=[6], **heads, **attributes)
    (assert_agrees if is_packed else assert_agrees_symbolic)(model, feed, by_onnxruntime)


def test_grouped_queries_may_have_a_bias_and_sinks(normal):
    inputs = [normal(1, 3, 64), normal(1, 3, 32), normal(1, 3, 32), normal(1, 2, 4, 16), normal(1, 2, 4, 16)]
    inputs += [i32([6]), i32(7), normal(9, 8), normal(9, 8), np.array([[5, 6, 7]]), normal(1, 4, 3, 7), normal(4)]
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    assert_agrees(*node_model("com.microsoft.GroupQueryAttention", inputs, outputs=3, **attributes), by_onnxruntime)


def test_more_keys_than_the_cache_has_are_refused(normal):
    inputs = [normal(1, 1, 16), normal(1, 1, 16), normal(1, 1, 16), normal(1, 1, 2, 16), normal(1, 1, 2, 16)]
    model, feed = node_model(
        "com.microsoft.GroupQueryAttention", [*inputs, i32([8]), i32(3)], num_heads=1, kv_num_heads=1
    )
    with pytest.raises(taut.Error, match="ask for 9 keys"):
        by_taut(model, feed)


MASKS = {"ends": i32([5, 9]), "ends and starts": i32([5, 9, 1, 3]), "keys": i32(np.arange(18).reshape(2, 9) % 4 > 0)}


@pytest.mark.parametrize("mask", MASKS)
def test_attention_may_project_its_input(normal, mask):
    inputs = [normal(2, 5, 12), normal(12, 72) / 4, normal(72), MASKS[mask], normal(2, 2, 3, 4, 8)]
    model, feed = node_model("com.microsoft.Attention", inputs, outputs=2, num_heads=3, unidirectional=1)
    assert_agrees_symbolic(model, feed, by_onnxruntime)


def test_attention_may_project_quantized_input(normal):
    x, weights = ((normal(*shape) * 30 + 128).astype(np.uint8) for shape in [(2, 9, 12), (12, 72)])
    inputs = [x, weights, normal(72), f32(0.02), f32(0.01), MASKS["ends"], np.uint8(125), np.uint8(130)]
    assert_agrees(*node_model("com.microsoft.QAttention", inputs, num_heads=3), by_onnxruntime)


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_attention_adds_its_biases(normal, unidirectional):
    inputs = [normal(2, 5, 24), normal(2, 5, 24), normal(2, 5, 24), normal(72), MASKS["keys"], normal(1, 3, 5, 9)]
    inputs += [normal(2, 3, 4, 8), normal(2, 3, 4, 8)]
    name = "com.microsoft.MultiHeadAttention"
    assert_agrees_symbolic(
        *node_model(name, inputs, outputs=3, num_heads=3, unidirectional=unidirectional), by_onnxruntime
    )


def test_cross_attention_takes_keys_with_their_heads_split(normal):
    inputs = [normal(2, 5, 24), normal(2, 3, 7, 8), normal(2, 3, 7, 8), normal(72)]
    assert_agrees(*node_model("com.microsoft.MultiHeadAttention", inputs, num_heads=3), by_onnxruntime)


def test_packed_operands_are_the_same_as_separate_ones(normal):
    packed, name = normal(2, 5, 3, 3, 8), "com.microsoft.MultiHeadAttention"
    parts = [packed[:, :, :, k].reshape(2, 5, 24) for k in range(3)]
    (expected,) = by_onnxruntime(*node_model(name, parts, num_heads=3))
    for inputs in ([packed], [parts[0], packed[:, :, :, 1:]]):
        np.testing.assert_allclose(by_taut(*node_model(name, inputs, num_heads=3))[0], expected, atol=1e-5)


@pytest.mark.parametrize("length", [0, 5])
def test_linear_attention_carries_its_state(normal, length):
    inputs = [normal(2, length, 2 * 4), normal(2, length, 2 * 4) / 2, normal(2, length, 6 * 3), normal(2, 6, 4, 3)]
    inputs += [-abs(normal(2, length, 6)), normal(2, length, 1)]
    heads = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 6}
    model, feed = node_model("LinearAttention", inputs, opset=29, outputs=3, **heads)
    assert_agrees(model, feed)
    assert_agrees_symbolic(model, feed, keep=["x4"])


@pytest.mark.parametrize("length", [0, 2, 11])
def test_a_causal_convolution_keeps_its_last_samples(normal, length):
    inputs = [normal(2, 5, length), normal(5, 1, 3), normal(5), normal(2, 5, 4)]
    assert_agrees_symbolic(
        *node_model("CausalConvWithState", inputs, opset=29, outputs=2, dilation=2, activation="silu")
    )


@pytest.mark.parametrize(
    ("shapes", "attributes", "cause"),
    [
        ([(1, 2, 8)] * 3, {"q_num_heads": 3, "kv_num_heads": 1}, "3 equal heads"),
        ([(1, 2, 8)] * 3, {"q_num_heads": 0, "kv_num_heads": 1}, "q_num_heads"),
        ([(1, 3, 2, 8), (1, 2, 2, 8), (1, 2, 2, 8)], {}, "cannot share"),
        ([(1, 1, 2, 8), (2, 8), (2, 8)], {}, "rank 2"),
        ([(1, 1, 2, 8)] * 3 + [(2, 3)], {}, "covers 3 keys of 2"),
    ],
)
def test_malformed_attention_is_refused(normal, shapes, attributes, cause):
    with pytest.raises(taut.Error, match=cause):
        by_taut(*node_model("Attention", [normal(*shape) for shape in shapes], **attributes))
