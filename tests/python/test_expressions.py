"""Python's operators mean on expressions what they mean in NumPy."""

import operator

import numpy as np
import pytest

import taut

A = np.array([7, -7, 12, -1, 0, 33], np.int32)
B = np.array([2, 2, 5, 3, 4, 1], np.int32)
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
BITS = [operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift]


@pytest.fixture
def mapped(compiled):
    def evaluate(function, *arrays):
        inputs = [taut.placeholder(array.shape, array.dtype) for array in arrays]
        result = taut.compute(arrays[0].shape, lambda i: function(*(x[i] for x in inputs)))
        return compiled(inputs, result)(*arrays)

    return evaluate


@pytest.mark.parametrize("function", ARITHMETIC + BITS + COMPARISONS)
def test_integer_operators_agree_with_numpy(mapped, function):
    np.testing.assert_array_equal(mapped(function, A, B), function(A, B), strict=True)
    np.testing.assert_array_equal(mapped(lambda b: function(9, b), B), function(9, B), strict=True)


@pytest.mark.parametrize("function", [*ARITHMETIC, operator.truediv, operator.pow])
def test_float_operators_agree_with_numpy(mapped, function):
    a, b = np.abs(A.astype(np.float32)) - np.float32(0.5 * (function is not operator.pow)), B.astype(np.float32)
    np.testing.assert_allclose(mapped(function, a, b), function(a, b), rtol=1e-6, strict=True)


@pytest.mark.parametrize("function", [operator.neg, operator.pos, operator.invert, abs])
def test_unary_operators_agree_with_numpy(mapped, function):
    np.testing.assert_array_equal(mapped(function, A), function(A), strict=True)


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sqrt", "sin", "cos", "floor", "ceil", "round", "abs"])
def test_functions_agree_with_numpy(mapped, name):
    x = np.array([0.25, 1.5, 2.5, 3.75], np.float32)
    np.testing.assert_allclose(mapped(getattr(taut, name), x), getattr(np, name)(x), rtol=1e-5)


def test_logic_on_booleans_is_lazy(compiled):
    a = taut.placeholder((3,), "int32")
    positive = taut.compute((5,), lambda i: (i < 3) & (a[i] > 0))
    other = taut.compute((5,), lambda i: ~(i < 3) | (a[i] <= 0))
    first, second = compiled([a], [positive, other], checked=True)(np.array([1, -1, 2], np.int32))
    assert first.tolist() == [True, False, True, False, False]
    assert second.tolist() == [False, True, False, True, True]


def test_numpy_scalars_are_numbers(mapped):
    x = np.arange(4, dtype=np.float32)
    np.testing.assert_array_equal(mapped(lambda e: np.float32(2) * e + np.int8(1), x), 2 * x + 1, strict=True)


def test_the_largest_u64_is_a_number(mapped):
    assert mapped(lambda e: e + (2**64 - 1), np.array([0], np.uint64)).tolist() == [2**64 - 1]
    with pytest.raises(taut.Error, match="64 bits"):
        taut.Expr(2**64)


def test_dividing_integers_hints_at_floor_division():
    with pytest.raises(taut.Error) as raised:
        taut.size_var() / 2
    assert "//" in raised.value.hint()


def test_an_expression_has_no_truth_value():
    with pytest.raises(taut.Error) as raised:
        bool(taut.size_var() < 3)
    assert "select" in raised.value.hint()


def test_constant_extents_serve_as_integers():
    shape = taut.placeholder((2, 3), "float32").shape()
    assert shape == (2, 3)
    assert shape != (2, 4)
    assert np.zeros(shape).shape == (2, 3)
    with pytest.raises(taut.Error, match="not an integer constant"):
        int(taut.size_var("n"))


@pytest.mark.parametrize("given", [taut.DType.f16, "float16", "half", np.float16, np.dtype("float16")])
def test_a_dtype_has_several_spellings(given):
    assert taut.placeholder((), given).dtype() is taut.DType.f16


@pytest.mark.parametrize("given", ["complex64", "nonsense", "i8", np.dtype(">f4"), 3])
def test_any_other_dtype_is_refused(given):
    with pytest.raises(taut.Error, match="type"):
        taut.placeholder((), given)


def test_reductions_take_their_options_as_keywords(compiled):
    a, k = taut.placeholder((6,), "int8"), taut.reduce_axis(6)
    total = taut.compute((), lambda: taut.sum(a[k], [k], where=k % 2 == 0, accumulator="int32"))
    result = compiled([a], total)(np.full(6, 100, np.int8))
    assert (result.dtype, result.item()) == (np.int32, 300)


def test_a_reducer_of_tuples_finishes_its_state(compiled):
    a, k = taut.placeholder((6,), "int32"), taut.reduce_axis(1, 6, "k")
    spread = taut.Reducer.of_tuples(
        [taut.highest("int32"), taut.lowest("int32")],
        lambda state, value: [taut.min(state[0], value[0]), taut.max(state[1], value[1])],
        finish=lambda state: [state[1] - state[0]],
    )
    results = taut.compute_tuple((), lambda: taut.reduce_tuple(spread, [a[k], a[k]], [k]))
    assert compiled([a], results)(A) == np.ptp(A[1:])


def test_a_scan_starts_from_its_initial_state(compiled):
    a, start = taut.placeholder((6,), "int32"), taut.placeholder((), "int32")
    sums = taut.scan((6,), 0, taut.Reducer(0, operator.add), lambda t: a[t], reverse=True, initial=start)
    np.testing.assert_array_equal(compiled([a, start], sums)(A, 100), 100 + np.cumsum(A[::-1])[::-1])


def test_a_recurrence_keeps_its_rounds_and_stops(compiled):
    start = taut.placeholder((2,), "int64")
    results = taut.recur(
        6,
        [start],
        lambda t, state: taut.compute((2,), lambda i: state[0][i] * 2 + t),
        keep_rounds=True,
        until=lambda state: state[0][0] > 10,
    )
    last, kept, rounds = compiled([start], results)(np.array([1, 0]))
    assert (last.tolist(), kept[:, 0].tolist(), rounds) == ([12, 4], [2, 5, 12, 0, 0, 0], 3)


def test_a_scatter_combines_its_updates(compiled):
    b = taut.placeholder((6,), "int32")
    counts = taut.scatter(taut.op.full(6, 0, "int64"), 6, lambda u: taut.Update([b[u]], 1), combine=operator.add)
    np.testing.assert_array_equal(compiled([b], counts)(B), np.bincount(B))


def test_a_c_function_is_called_by_name(mapped):
    np.testing.assert_array_equal(mapped(lambda e: taut.call_extern("int32", "abs", [e]), A), np.abs(A))
