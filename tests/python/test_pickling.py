"""Tensors, schedules and kernels come back from a pickle, and mean the same."""

import copy
import copyreg
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest
from test_schedules import LEFT, RIGHT, accelerated, product, tile_intrinsic

import taut
from taut import op

X = np.random.default_rng(0).standard_normal((5, 6)).astype(np.float32)


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def sort_rows(inputs, outputs):
    outputs[0][...] = np.sort(inputs[0])


def mixed_graph():
    """Most kinds of definition, over a symbolic size. stored/format_1.pickle holds it."""
    x, k = taut.placeholder((taut.size_var("n"), 6), "float32", "x"), taut.reduce_axis(6, "k")
    centred = taut.compute(x.shape(), lambda i, j: x[i, j] - taut.sum(x[i, k], [k]) / 6, "centred")
    ranks = op.argmax(op.cumsum(op.add(centred, taut.constant(X[0])), 1), 1)
    counts = taut.scatter(op.full(6, 0, "int32"), ranks.shape(), lambda u: ([ranks[u]], 1), combine=operator.add)
    return x, op.pad(op.gather(counts, ranks), (1,), (0,), mode=op.PadMode.edge)


def mixed_values(x):
    ranks = (x - x.mean(1, keepdims=True) + X[0]).cumsum(1).argmax(1)
    return np.pad(np.bincount(ranks)[ranks], (1, 0), "edge")


def test_a_graph_keeps_its_values_its_operators_and_its_loops(compiled):
    x, y = mixed_graph()
    x2, y2 = through_pickle((x, y))
    assert y2 != y
    np.testing.assert_array_equal(compiled([x2], y2)(X), mixed_values(X))
    assert taut.graph.to_string([y2]) == taut.graph.to_string([y])
    assert repr(taut.lower(taut.Schedule([y2]), [x2, y2])) == repr(taut.lower(taut.Schedule([y]), [x, y]))


def test_a_stored_pickle_of_this_format_loads():
    kernel = pickle.loads((Path(__file__).parent / "stored/format_1.pickle").read_bytes())
    np.testing.assert_array_equal(kernel(X), mixed_values(X))


def test_a_pickle_of_another_format_is_refused():
    _, (parts,) = copyreg.dispatch_table[taut.Expr](taut.Expr(1))
    restore, (uses, numbers, *rest) = parts[0].__reduce__()
    with pytest.raises(taut.Error, match="has format 99"):
        restore(uses, [99, *numbers[1:]], *rest)


def test_what_was_shared_is_shared_again():
    c = product()[2]
    low, high = taut.compute_tuple((2,), lambda i: (c[i, 0] - 1, c[i, 0] + 1))
    n = taut.size_var("n")
    high2, low2, c2, k2, sum2, n2 = through_pickle((high, low, c, c.reduce_axis(0), n * 2 + 1, n))
    assert (low2.result(), high2.result()) == (0, 1)
    assert taut.Schedule([high2])[low2].tensor() == low2
    assert taut.operation_of(high2).inputs == [c2]
    assert c2.reduce_axis(0).same_as(k2) and isinstance(k2, taut.Axis)
    assert sum2.same_as(n2 * 2 + 1)


def test_weights_are_stored_once():
    weights = taut.constant(np.zeros(100_000, np.uint8))
    assert len(pickle.dumps([op.add(weights, k) for k in range(5)])) < 110_000


def test_a_deep_graph_does_not_overflow_the_stack(compiled):
    x = y = taut.placeholder((), "int64")
    for _ in range(3000):
        y = op.add(y, 1)
    x, y = through_pickle((x, y))
    assert taut.graph.tensors([y])[0] == x
    assert sum(taut.operation_of(t).name == "add" for t in taut.graph.tensors([y])) == 3000


def test_a_schedule_keeps_its_directives_and_can_take_more():
    a, b, c = product()
    s = taut.Schedule([c])
    taut.auto_schedule(s)
    s2, a2, b2, c2 = through_pickle((s, a, b, c))
    assert repr(s2) == repr(s)
    s2.cache_read(a2, "near", [t for t in s2.tensors() if t.name().startswith("c")][:1])
    np.testing.assert_array_equal(taut.build(s2, [a2, b2, c2])(LEFT, RIGHT), LEFT @ RIGHT)


def test_a_kernel_keeps_its_options_its_intrinsics_and_its_engines():
    a, b, c = product()
    s = accelerated(a, c, tile_intrinsic(), taut.SimulatedCopyEngine())
    kernel = through_pickle(taut.build(s, [a, b, c], checked=True))
    np.testing.assert_array_equal(kernel(LEFT, RIGHT), LEFT @ RIGHT)
    assert kernel.profile()[-1].name == "c"


def test_a_kernel_is_pickled_as_it_was_built():
    a, b, c = product()
    s = taut.Schedule([c])
    kernel = taut.build(s, [a, b, c])
    s[c].vectorize(c.axis(1))
    assert through_pickle(kernel).llvm_ir() == kernel.llvm_ir()


def test_an_extern_stage_pickles_its_function(compiled):
    x = taut.placeholder(X.shape, X.dtype)
    kernel = through_pickle(compiled([x], taut.extern_stage(X.shape, [X.dtype], [x], sort_rows)))
    np.testing.assert_array_equal(kernel(X), np.sort(X))


def copy_window(inputs, outputs):
    outputs[0].array[...] = inputs[0].array


def test_a_recurrence_and_a_windowed_stage_pickle(compiled):
    x = taut.placeholder((4,), "int64")
    shifted = taut.windowed_stage((3,), ["int64"], [x], lambda i: [[(i + 1, i + 2)]], copy_window)
    results = taut.recur(9, shifted, lambda t, state: op.multiply(state[0], 2), until=lambda state: state[0][0] > 4)
    last, rounds = through_pickle(compiled([x], results))(np.arange(4))
    assert (last.tolist(), rounds) == ([8, 16, 24], 3)


def test_a_check_still_quotes_its_line(compiled):
    x = taut.placeholder((), "int32")
    y, line = taut.compute((), lambda: taut.require(x[()] > 0, 1, "got {}", [x[()]])), taut.Location.current()
    with pytest.raises(taut.Error, match=f"{line}: got -3"):
        through_pickle(compiled([x], y))(-3)


def test_a_deep_copy_stays_in_its_graph():
    c = product()[2]
    s = taut.Schedule([c])
    s2, c2 = copy.deepcopy((s, c))
    s2[c].split(c.axis(0), 2)
    assert c2 == c
    assert (len(s.trace()), len(s2.trace())) == (0, 1)


def test_an_array_and_a_trace_pickle():
    np.testing.assert_array_equal(through_pickle(taut.Array.from_dlpack(X.T)).values(), X.T, strict=True)
    s = taut.Schedule([product()[2]])
    taut.auto_schedule(s)
    assert through_pickle(s.trace()).as_python() == s.trace().as_python()
