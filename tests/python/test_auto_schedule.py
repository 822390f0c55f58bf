"""The rules of auto_schedule that only stages too large for the reference evaluator meet, against NumPy."""

import random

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
    codes, vector = RANDOM.integers(0, 256, (500, 150), np.uint8), small_integers(300)
    w, x = like(codes, vector)
    k = taut.reduce_axis(300)
    y = taut.compute(
        (500,),
        lambda i: taut.sum(taut.cast("float32", (w[i, k // 2] >> taut.cast("uint8", k % 2 * 4)) & 15) * x[k], [k]),
    )
    choices, values = scheduled([w, x], y, [codes, vector])
    assert "unroll" in choices
    np.testing.assert_array_equal(values, np.stack([codes & 15, codes >> 4], 2).reshape(500, 300) @ vector)


def test_a_large_matrix_is_swept_in_its_own_order():
    arrays = small_integers(701), small_integers(701, 2500)
    inputs = like(*arrays)
    choices, values = scheduled(inputs, op.matmul(*inputs), arrays)
    assert "rfactor" in choices and "parallel" in choices
    np.testing.assert_array_equal(values, arrays[0] @ arrays[1])


@pytest.mark.parametrize(("reduction", "expected"), [(op.reduce_sum, np.sum), (op.reduce_max, np.max)])
def test_threads_share_a_reduction_to_one_value(reduction, expected):
    array = small_integers(1201, 999)
    array[700, 998] = 9
    (x,) = like(array)
    choices, value = scheduled([x], reduction(x, [0, 1]), [array])
    assert "parallel" in choices and value == expected(array)


@pytest.mark.parametrize("types", [(np.uint8, np.int8), (np.int16, np.int16)])
def test_constant_integer_weights_are_packed_for_dot_products(types):
    rows, weights = (RANDOM.integers(0, 256, shape).astype(t) for shape, t in zip([(13, 44), (44, 37)], types))
    (x,) = like(rows)
    _, values = scheduled([x], op.widening_matmul(x, taut.constant(weights)), [rows])
    np.testing.assert_array_equal(values, rows.astype(int) @ weights)


def random_layer(pick, x, operand):
    batch, rows, columns = x.shape()
    other = pick.choice([3, 40, 64, 200])
    part = [pick.choice([None, 1, 5, 30]) for _ in range(2)]
    layers = [
        lambda: op.matmul(x, operand(columns, other)),
        lambda: op.matmul(x, op.transpose(operand(other, columns))),
        lambda: op.matmul(op.relu(op.matmul(x, op.transpose(op.abs(x), [0, 2, 1]))), operand(rows, other)),
        lambda: op.slice(x, [(1, 0, part[0], pick.choice([1, 2])), (2, 0, part[1], 1)]),
        lambda: op.gather(x, taut.constant(np.array([0, -1, 0])), pick.choice([1, 2])),
        lambda: op.transpose(x, [0, 2, 1]),
        lambda: op.reshape(x, [batch, columns, rows]),
        lambda: op.subtract(x, op.reduce_max(x, [pick.choice([1, 2])], keep_dims=True)),
        lambda: op.reduce_sum(x, pick.choice([[1], [2], [0, 1, 2]]), keep_dims=True),
        lambda: op.cumsum(x, pick.choice([1, 2])),
        lambda: op.pad(x, [0, 1, 2], [0, 2, 1]),
        lambda: op.concat([x, op.negative(x)], pick.choice([1, 2])),
        lambda: op.max_pool(op.expand_dims(x, [1]), [2, 1], pad_after=[1, 0]),
        lambda: taut.compute(x.shape(), lambda b, i, j: x[b, taut.max(i - 1, 0), j] // 3 + x[b, i, j] // 5),
        lambda: taut.compute(x.shape(), lambda b, i, j: taut.select(i % 2 == j % 3, x[b, i // 2, j // 2], x[b, i, j])),
    ]
    y = pick.choice(layers)()
    return y if y.rank() == 3 else op.squeeze(y, [1])


@pytest.mark.parametrize("seed", [*range(12), 53])
def test_large_random_layers_give_what_the_plain_schedule_does(seed):
    pick = random.Random(seed)
    arrays = [small_integers(pick.choice([1, 3]), pick.choice([1, 50, 330]), pick.choice([33, 512]), dtype=np.int32)]
    inputs = [taut.placeholder([pick.choice([len(arrays[0]), taut.size_var("n")]), *arrays[0].shape[1:]], "int32")]

    def operand(*shape):
        array = small_integers(
            *(int(extent.as_int() if hasattr(extent, "as_int") else extent) for extent in shape), dtype=np.int32
        )
        if pick.random() < 0.6:
            return taut.constant(array)
        arrays.append(array)
        inputs.extend(like(array))
        return inputs[-1]

    y = inputs[0]
    for _ in range(pick.randint(2, 5)):
        y = random_layer(pick, y, operand)
    np.testing.assert_array_equal(
        scheduled(inputs, y, arrays)[1], taut.build(taut.Schedule([y]), [*inputs, y])(*arrays)
    )
