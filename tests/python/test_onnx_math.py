"""ONNX's arithmetic, reductions, normalizations, losses and random operators, beyond what its node tests try."""

import numpy as np
import pytest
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

RNG = np.random.default_rng(0)
f16, f32, i32, i64 = np.float16, np.float32, np.int32, np.int64
inf = np.inf


def normal(*shape):
    return RNG.standard_normal(shape).astype(f32)


def ids(count, *shape):
    return RNG.integers(0, count, shape, i32)


def case(operator, *inputs, **settings):
    return pytest.param(operator, inputs, settings, id=f"{operator}-{settings.get('opset', 'newest')}")


X, ROWS, CHANNELS = normal(2, 6, 3, 5), normal(2, 3, 8), [normal(6), normal(6), normal(6), normal(6) ** 2]
TABLES = [normal(9, 8), normal(5, 8), normal(2, 8), normal(8), normal(8)]
LIKE_ONNXRUNTIME = [
    case("Selu", X, alpha=0.5, gamma=3.0, opset=7),
    case("Mish", X * 30, opset=18),
    case("Shrink", ids(9, 7) - 4, bias=1.0, lambd=1.5, opset=9),
    case("PRelu", X, normal(6, 1, 1), opset=16),
    case("Mean", X, normal(5), normal(3, 1), opset=13),
    case("ReduceL2", X, axes=[1, 3], keepdims=0, opset=11),
    case("ReduceL1", X, noop_with_empty_axes=1, opset=18),
    case("ReduceLogSumExp", X * 99, axes=[-3, 0], opset=13),
    case("Hardmax", X, axis=2, opset=11),
    case("CumSum", X, i32(-3), constants=[1], exclusive=1, reverse=1, opset=14),
    case("Einsum", X, normal(2, 5, 4), equation="bchw,bwk->bkhc", opset=12),
    case("Det", normal(3, 7, 7), opset=11),
    case("Trilu", X, i64(-1), upper=0, opset=14),
    case("OneHot", ids(12, 2, 3).astype(i64) - 6, i64(4), f32([2, 7]), constants=[1], axis=1, opset=11),
    case("EyeLike", normal(3, 5), k=1, dtype=7, opset=9),
    case("ReverseSequence", X, i64([4, 6]), batch_axis=0, time_axis=1, opset=10),
    case("TensorScatter", X, normal(2, 4, 3, 5), i64([5, 1]), axis=1, mode="circular", opset=24),
    case("LRN", X, size=3, alpha=0.5, beta=0.6, opset=13),
    case("LpNormalization", X, axis=1, p=1, opset=7),
    case("InstanceNormalization", X, *CHANNELS[:2], opset=7),
    case("GroupNormalization", X, *CHANNELS[:2], num_groups=2, opset=21),
    case("BatchNormalization", X, *(normal(6, 3, 5) ** 2 for _ in range(4)), spatial=0, opset=7),
    case("RMSNormalization", X, normal(3, 5), axis=2, opset=23),
    case("SimplifiedLayerNormalization", ROWS, normal(8), opset=17),
    case("SoftmaxCrossEntropyLoss", X, ids(6, 2, 3, 5), CHANNELS[3], ignore_index=2, outputs=2, opset=13),
    case("com.microsoft.Gelu", X),
    case("com.microsoft.QuickGelu", X),
    case("com.microsoft.BiasGelu", X, normal(5)),
    case("com.microsoft.FastGelu", X, normal(5)),
    case("com.microsoft.FusedGemm", normal(3, 4), normal(5, 4), normal(5), transB=1, activation="Softsign"),
    case("com.microsoft.FusedMatMul", X, normal(6, 3, 4, 2), alpha=0.5, transA=1, transB=1, transBatchA=1),
    case("com.microsoft.SkipLayerNormalization", ROWS, normal(3, 8), normal(8), normal(8), normal(8)),
    case("com.microsoft.SkipSimplifiedLayerNormalization", ROWS, normal(2, 3, 8), normal(8), normal(8)),
    case("com.microsoft.EmbedLayerNormalization", ids(9, 2, 4), ids(2, 2, 4), *TABLES, ids(2, 2, 4), outputs=3),
]


@pytest.mark.parametrize(("operator", "inputs", "settings"), LIKE_ONNXRUNTIME)
def test_one_kernel_for_all_sizes_agrees_with_onnxruntime(operator, inputs, settings):
    assert_agrees_symbolic(*node_model(operator, inputs, **settings), by_onnxruntime)


def gives(expected, operator, *inputs, rtol=1e-3, **settings):
    assert_same(by_taut(*node_model(operator, inputs, **settings))[:1], [expected], rtol=rtol, atol=0)


def test_batch_normalization_takes_a_vector_as_one_channel():
    gives(f32([0, 1, 2]), "BatchNormalization", f32([1, 2, 3]), *f32([[2], [1], [2], [4]]), epsilon=0.0)


def test_batch_normalization_trains_at_early_opsets_if_it_has_more_outputs():
    mean, variance = X.mean((0, 2, 3)), X.var((0, 2, 3))
    expected = by_reference(*node_model("BatchNormalization", [X, *CHANNELS], outputs=3, training_mode=1))
    found = by_taut(*node_model("BatchNormalization", [X, *CHANNELS], outputs=5, opset=9))
    assert_same(found, [*expected, mean, variance])


def test_the_statistics_of_f16_do_not_overflow():
    x, one, zero = f16([[-300], [300]]), f16([1]), f16([0])
    gives(f16([[-1], [1]]), "BatchNormalization", x, one, zero, zero, one, training_mode=1, outputs=3)
    gives(f16([[-1], [1]]), "MeanVarianceNormalization", x, axes=[0])
    gives(f16([[-1], [1]]), "RMSNormalization", x, one)
    gives(f16([[-1], [1]]), "LpNormalization", x)
    gives(f16([[300], [300]]), "ReduceL2", x, i64([1]))
    gives(f16([6e4]), "Mean", *[f16([6e4])] * 3)
    gives(f16([6e4]), "Sum", f16([6e4]), f16([6e4]), f16([-6e4]))


def test_an_attribute_is_not_rounded_to_the_type_of_the_tensor():
    gives(f16([[4e-4]]), "Gemm", f16([[200]]), f16([[200]]), alpha=1e-8)
    gives(f16([[25000]]), "Gemm", f16([[0.5]]), f16([[0.5]]), alpha=1e5)
    gives(f16([[4e4]]), "Gemm", f16([[300]]), f16([[300]]), f16([-0.5]), beta=1e5)
    gives(i32([[2]]), "Gemm", i32([[3]]), i32([[1]]), i32([1]), alpha=0.5, beta=0.5)
    gives(f16([-4e-4]), "LeakyRelu", f16([-4e4]), alpha=1e-8)
    gives(f16([0.5004]), "HardSigmoid", f16([4e4]), alpha=1e-8)
    gives(f16([1]), "ThresholdedRelu", f16([1]), alpha=0.99999)


@pytest.mark.parametrize("dtype", [i32, i64, np.uint32, np.uint64])
def test_the_mean_of_integers_does_not_overflow(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    rows = [[high, high, high - 1], [low, low, low + 1], [low, high, 0], [low, low, low]]
    expected = [high - 1, low + 1 if low else 0, 0 if low else high // 3, low]
    (found,) = by_taut(*node_model("ReduceMean", [np.array(rows, dtype)], axes=[1], keepdims=0, opset=13))
    assert found.tolist() == expected


@pytest.mark.parametrize(("dtype", "opset"), [(f16, 13), (f32, 13), (np.float64, 13), (f32, 6)])
def test_clip_without_bounds_gives_finite_values(dtype, opset):
    largest = np.finfo(dtype).max
    gives(dtype([-largest, 1, largest]), "Clip", dtype([-inf, 1, inf]), opset=opset, rtol=0)


def test_booleans_are_scattered_with_or_and_with_and():
    data, at, updates = np.array([False, True, False]), i64([0, 0, 1]), np.array([True, False, True])
    gives(np.array([True, True, False]), "ScatterElements", data, at, updates, reduction="add")
    gives(np.array([False, True, True]), "ScatterND", data | True, at[:, None], updates, reduction="mul")


def test_small_results_keep_their_digits():
    gives(f32([-3.046e-8, -18, -18]), "LogSoftmax", f32([0, -18, -18]))
    gives(f32([0, 1.523e-8, 3.046e-8]), "LogCumSumExp", f32([0, -18, -18]), opset=29)
    gives(f32([9.358e-14, 200]), "Softplus", f32([-30, 200]))
    gives(f32([-1e-9]), "Elu", f32([-1e-9]))


def test_what_changed_between_opsets():
    x, groups = normal(2, 6, 6), [normal(3), normal(3)]
    gives(np.where(x < 0, x * CHANNELS[0][:, None], x), "PRelu", x, CHANNELS[0], opset=6)
    gives(f32([[0, 0], [0, 1]]), "OneHot", i64([-1, 1]), f32(2.5), f32([0, 1]), opset=9)
    per_channel = node_model("GroupNormalization", [x, *(p.repeat(2) for p in groups)], num_groups=3, opset=21)
    gives(by_reference(*per_channel)[0], "GroupNormalization", x, *groups, num_groups=3, opset=18)
    assert_same(by_taut(*node_model("Dropout", [x], outputs=2, opset=7)), [x, np.ones_like(x)])
    gives(np.maximum(x, 0), "Relu", x, consumed_inputs=[0], opset=5)


def test_a_determinant_survives_zeros_on_the_diagonal():
    gives(f32([-6, 0, 0]), "Det", f32([[[0, 2], [3, 0]], [[0, 1], [0, 1]], [[1, 2], [2, 4]]]))
    gives(f32([1, 1]), "Det", normal(2, 0, 0))


def test_the_fused_forms_of_diffusion_models_are_their_parts():
    (y,) = by_reference(*node_model("GroupNormalization", [X, *CHANNELS[:2]], num_groups=3))
    last, expected = X.transpose(0, 2, 3, 1).copy(), (y / (1 + np.exp(-y))).transpose(0, 2, 3, 1)
    gives(expected, "com.microsoft.GroupNorm", last, *CHANNELS[:2], groups=3, activation=1)
    value, gate = np.split(ROWS + TABLES[3], 2, -1)
    (activation,) = by_reference(*node_model("Gelu", [gate]))
    gives(value * activation, "com.microsoft.BiasSplitGelu", ROWS, TABLES[3])


@pytest.mark.parametrize("name", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_a_skip_normalization_gives_its_sum_too(name):
    graph = f"(float[2,3,8] x, float[8] g) => (y, total) {{ y, , , total = com.microsoft.{name}(x, x, g) }}"
    assert_agrees(text_model(graph), {"x": ROWS, "g": TABLES[3]}, by_onnxruntime)


def test_random_operators_have_their_distributions():
    def drawn(operator, *inputs, **settings):
        return by_taut(*node_model(operator, inputs, seed=1.0, **settings))

    many = np.ones((200, 200), f32)
    (x,) = drawn("RandomUniform", shape=many.shape, low=2.0, high=5.0, dtype=11)
    np.testing.assert_allclose([x.min(), x.mean(), x.max()], [2, 3.5, 5], atol=0.02)
    (y,) = drawn("RandomNormalLike", many.astype(f16), mean=3.0, scale=0.5)
    np.testing.assert_allclose([y.mean(dtype=float), y.std(dtype=float)], [3, 0.5], atol=0.01)
    assert (x.dtype, y.dtype) == (np.float64, f16)
    (hits,) = drawn("Bernoulli", np.tile(f32([0, 0.2, 1]), (20000, 1)), dtype=9)
    np.testing.assert_allclose(hits.mean(0), [0, 0.2, 1], rtol=0.05)
    (classes,) = drawn("Multinomial", f32([[-inf, 0, np.log(3), -inf]]), sample_size=20000)
    np.testing.assert_allclose(np.bincount(classes[0], minlength=4), [0, 5000, 15000, 0], rtol=0.05)
    kept, mask = drawn("Dropout", many, f32(0.75), np.True_, outputs=2)
    assert mask.mean() == pytest.approx(0.25, abs=0.01)
    np.testing.assert_array_equal(kept, 4 * mask)


def test_two_random_nodes_draw_different_numbers():
    graph = "(float[99] x) => (a, b) { a = RandomUniformLike(x)  b = RandomUniformLike(x) }"
    a, b = by_taut(text_model(graph), {"x": normal(99)})
    assert not np.any(a == b)


@pytest.mark.parametrize(
    ("cause", "operator", "inputs", "settings"),
    [
        ("not square", "Det", [normal(2, 3)], {}),
        ("must hold matrices", "Trilu", [normal(3)], {}),
        ("no axis of channels", "InstanceNormalization", [normal(3)] * 3, {}),
        ("do not make 0 groups", "GroupNormalization", [X, *CHANNELS[:2]], {"num_groups": 0}),
        ("its size is -1", "LRN", [X], {"size": -1}),
        ("its p is 3", "LpNormalization", [X], {"p": 3}),
        ("direction", "BitShift", [ids(3, 2)] * 2, {}),
        ("differ in shape", "SwiGLU", [X, normal(5)], {}),
        ("is 7, outside", "ReverseSequence", [X, i64([7, 1])], {"batch_axis": 0, "time_axis": 1}),
        ("out of range", "TensorScatter", [X, X, i64([0, 1])], {}),
        ("out of range", "NegativeLogLikelihoodLoss", [normal(2, 3), i64([0, 3])], {}),
    ],
)
def test_a_bad_node_is_refused(cause, operator, inputs, settings):
    with pytest.raises(taut.Error, match=cause):
        by_taut(*node_model(operator, inputs, **settings))
