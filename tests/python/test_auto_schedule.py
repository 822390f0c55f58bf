"""The rules of auto_schedule that only stages too large for the reference evaluator meet, against NumPy."""

import numpy as np
import pytest

import taut
from taut import op

RANDOM = np.random.default_rng(0)


def small_integers(*shape, dtype=np.float32):
    return RANDOM.integers(0, 4, shape).astype(dtype)


def scheduled(inputs, output, arrays):
    """The directives, and the values."""
    schedule = taut.Schedule([output])
    choices = taut.auto_schedule(schedule)
    return choices, taut.build(schedule, [*inputs, output])(*arrays)


def like(*arrays):
    return [taut.placeholder(array.shape, array.dtype) for array in arrays]


@pytest.mark.parametrize("length", [515, None])
def test_attention_holds_only_a_block_of_its_scores(length):
    arrays = [RANDOM.standard_normal((4, 515, 32), np.float32) for _ in range(3)]
    q, k, v = (taut.placeholder((4, length or n, 32), "float32") for n in [taut.size_var("n")] * 3)
    scores = op.matmul(q, op.transpose(k, [0, 2, 1]))
    output = op.matmul(op.softmax(scores, 2), v)
    schedule = taut.Schedule([output])
    taut.auto_schedule(schedule)
    if length:
        schedule[scores].set_buffer_size(100 * length)
    powers = np.exp(arrays[0].astype(float) @ arrays[1].swapaxes(1, 2))
    expected = powers / powers.sum(2, keepdims=True) @ arrays[2]
    np.testing.assert_allclose(taut.build(schedule, [q, k, v, output])(*arrays), expected, atol=1e-4)


def test_choices_by_parity_are_unrolled_away():
    image = small_integers(9, 70)
    (a,) = like(image)
    b = taut.compute((18, 140), lambda y, x: taut.select((x + y) % 2 == 0, a[y // 2, x // 2], -1))
    schedule = taut.Schedule([b])
    taut.auto_schedule(schedule)
    assert "select" not in str(taut.lower(schedule, [a, b]))
    y, x = np.mgrid[:18, :140]
    np.testing.assert_array_equal(taut.build(schedule, [a, b])(image), np.where((x + y) % 2, -1, image[y // 2, x // 2]))


def test_weights_that_share_bytes_are_read_in_whole_vectors():
    codes, vector = RANDOM.integers(0, 256, (5, 150), np.uint8), small_integers(300)
    w, x = like(codes, vector)
    k = taut.reduce_axis(300)
    y = taut.compute(
        (5,), lambda i: taut.sum(taut.cast("float32", (w[i, k // 2] >> taut.cast("uint8", k % 2 * 4)) & 15) * x[k], [k])
    )
    choices, values = scheduled([w, x], y, [codes, vector])
    assert "unroll" in choices
    np.testing.assert_array_equal(values, np.stack([codes & 15, codes >> 4], 2).reshape(5, 300) @ vector)


def test_a_large_matrix_is_swept_in_its_own_order():
    arrays = small_integers(701), small_integers(701, 2500)
    inputs = like(*arrays)
    choices, values = scheduled(inputs, op.matmul(*inputs), arrays)
    assert "rfactor" in choices and "parallel" in choices
    np.testing.assert_array_equal(values, arrays[0] @ arrays[1])


@pytest.mark.parametrize("types", [(np.uint8, np.int8), (np.int16, np.int16)])
def test_constant_integer_weights_are_packed_for_dot_products(types):
    rows, weights = (RANDOM.integers(0, 256, shape).astype(t) for shape, t in zip([(13, 44), (44, 37)], types))
    (x,) = like(rows)
    _, values = scheduled([x], op.widening_matmul(x, taut.constant(weights)), [rows])
    np.testing.assert_array_equal(values, rows.astype(int) @ weights)
