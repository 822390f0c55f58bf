"""taut.dask.apply, against NumPy and SciPy."""

import os
import pickle
import signal
import time

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import scipy.ndimage
import zarr

import taut
from taut import op
from taut.dask import _step, apply


def numbers(*shape, dtype=np.float32):
    """Their sums are exact."""
    return np.random.default_rng(0).integers(-4, 5, shape).astype(dtype)


def input_for(values):
    return taut.placeholder(values.shape, values.dtype, "x")


def box_filter(x, radius):
    (h, w), dy, dx = x.shape(), *(taut.reduce_axis(-radius, radius + 1) for _ in range(2))
    return taut.compute(
        (h, w), lambda i, j: taut.sum(x[taut.clamp(i + dy, 0, h - 1), taut.clamp(j + dx, 0, w - 1)], [dy, dx])
    )


def scipy_box_filter(values, radius):
    return scipy.ndimage.correlate(values, np.ones((2 * radius + 1,) * 2), mode="nearest")


def chunks_read(result, source):
    """For each chunk of a result, how many of a source it rests on."""
    graph = result.__dask_graph__()
    culled = (graph.cull({key}) for key in dask.core.flatten(result.__dask_keys__()))
    return [sum(key[0] == source.name for key in tasks) for tasks in culled]


def elements_fetched(result, index):
    graph = dict(result.dask)
    values = dask.get(graph, [key for key in graph[(result.name, *index)].dependencies if isinstance(key, tuple)])
    return sum(part.size for value in values for part in (value if isinstance(value, list) else [value]))


def tile_of(result):
    [program] = (task for key, task in result.dask.layers[result.name].items() if isinstance(key, str))
    return pickle.loads(program.value)[-1]


def most_inputs_of_a_task(result):
    return max(len(task.dependencies) for task in result.dask.values() if hasattr(task, "dependencies"))


@pytest.mark.parametrize("radius", [1, 9])
@pytest.mark.parametrize("chunks", [None, (7, 40), ((1, 0, 29), (20, 13))])
def test_a_stencil_over_uneven_chunks_with_any_halo(radius, chunks):
    values = numbers(30, 33)
    x = input_for(values)
    result = apply(box_filter(x, radius), {x: da.from_array(values, ((4, 0, 11, 1, 14), 5))}, chunks=chunks)
    np.testing.assert_array_equal(result.compute(), scipy_box_filter(values, radius))


def test_a_chunk_reads_only_its_neighbours_and_only_their_edges():
    x, source = taut.placeholder((40, 40), "float32"), da.ones((40, 40), chunks=10, dtype="float32")
    result = apply(box_filter(x, 1), {x: source})
    assert result.chunks == source.chunks
    assert chunks_read(result, source) == [4, 6, 6, 4, 6, 9, 9, 6, 6, 9, 9, 6, 4, 6, 6, 4]
    assert elements_fetched(result, (1, 1)) == 12 * 12


def test_thin_edges_of_a_chunk_are_cut_by_one_task_and_a_large_chunk_is_computed_in_bands():
    values = numbers(1800, 1800)
    x, source = input_for(values), da.from_array(values, 600)
    result = apply(box_filter(x, 1), {x: source})
    assert len(result.dask.layers[result.name]) == 1 + 2 * 9
    assert elements_fetched(result, (1, 1)) <= 1.05 * 602 * 602
    assert tile_of(result) == [436, 600]
    np.testing.assert_array_equal(result.compute(), scipy_box_filter(values, 1))


def test_bands_that_would_each_read_much_again_are_not_made():
    x, source = taut.placeholder((1200, 1200), "float32"), da.ones((1200, 1200), chunks=600, dtype="float32")
    assert tile_of(apply(box_filter(x, 100), {x: source}, chunks=600)) == [600, 600]


def test_a_vast_chunk_is_refused_without_a_look_at_each_of_its_rows():
    x = taut.placeholder((10**9, 10**6), "int8")
    with pytest.raises(taut.Error, match="one chunk of .* needs"):
        apply(op.relu(x), {x: da.empty((10**9, 10**6), chunks=-1, dtype="int8")}, chunks=-1)


def test_the_reshape_of_the_readme_needs_no_rechunk():
    values = np.random.default_rng(0).random((1, 16, 16000, 21), np.float32).astype(np.float16)
    src, source = input_for(values), da.from_array(values, (1, 4, 4000, 21))
    result = apply(op.reshape(src, (1, 256000, 21)), {src: source}, chunks=(1, 3000, 21))
    assert max(chunks_read(result, source)) == 2
    np.testing.assert_array_equal(result.compute(), values.reshape(1, 256000, 21))


def halved(x):
    def between(i, j):
        position = taut.cast("float32", i) * 1.5
        row = taut.cast("int64", taut.floor(position))
        return x[row, 2 * j] + (x[row + 1, 2 * j] - x[row, 2 * j]) * (position - taut.floor(position))

    return taut.compute((15, 18), between)


@pytest.mark.parametrize(
    ("define", "expected", "most_chunks"),
    [
        (lambda x: op.transpose(x, (1, 0)), lambda x: x.T, 1),
        (lambda x: op.reshape(x, (36, 24)), lambda x: x.reshape(36, 24), 10),
        (lambda x: taut.compute(x.shape(), lambda i, j: x[(i + 21) % 24, j]), lambda x: np.roll(x, 3, 0), 2),
        (halved, lambda x: (x[np.arange(15) * 3 // 2, ::2] + x[(np.arange(15) * 3 + 1) // 2, ::2]) / 2, 4),
        (lambda x: op.cumsum(x, 1), lambda x: x.cumsum(1), 6),
        (lambda x: op.matmul(x, op.transpose(x, (1, 0))), lambda x: x @ x.T, 12),
    ],
)
def test_a_chunk_rests_on_the_chunks_that_it_needs(define, expected, most_chunks):
    values = numbers(24, 36)
    x, source = input_for(values), da.from_array(values, 6)
    result = apply(define(x), {x: source}, chunks=6)
    np.testing.assert_array_equal(result.compute(), expected(values))
    assert max(chunks_read(result, source)) == most_chunks


@pytest.mark.parametrize("options", [{}, {"interpolation": op.Interpolation.cubic}, {"antialias": True}])
def test_the_librarys_resize_reads_only_nearby_chunks(options, compiled):
    values = numbers(120, 100)
    x, source = input_for(values), da.from_array(values, 20)
    y = op.resize(x, (70, 230), **options)
    result = apply(y, {x: source}, chunks=(10, 40))
    np.testing.assert_allclose(result.compute(), compiled([x], y)(values), atol=1e-5)
    assert max(chunks_read(result, source)) <= 9


def test_a_reduction_across_chunks_is_a_tree_inside_any_graph():
    values = numbers(700, 9)
    x, (i, j) = input_for(values), (taut.reduce_axis(n) for n in values.shape)
    source = {x: da.from_array(values, (7, 4))}
    total = taut.compute((), lambda: taut.sum(x[i, j], [i, j]))
    for output, expected in [
        (total, values.sum()),
        (taut.compute(x.shape(), lambda a, b: x[a, b] - taut.reduce_max(x[i, b], [i])), values - values.max(0)),
        (op.argmax(x, 0), values.argmax(0)),
    ]:
        result = apply(output, source)
        np.testing.assert_array_equal(result.compute().squeeze(), expected)
        assert most_inputs_of_a_task(result) <= 1 + 8 * 2  # The program, and eight states of up to two members.


@pytest.mark.parametrize("algebra", [taut.Algebra.sequential, taut.Algebra.associative])
def test_a_reducer_that_is_not_commutative_keeps_its_order(algebra):
    values = np.arange(200, dtype=np.int32) * (np.arange(200) % 7 == 3)
    x, k = taut.placeholder((200,), "int32"), taut.reduce_axis(200)
    last_set = taut.Reducer(0, lambda state, value: taut.select(value != 0, value, state), algebra)
    last = taut.compute((), lambda: taut.reduce(last_set, x[k], [k]))
    result = apply(last, {x: da.from_array(values.astype(np.int32), 5)})
    assert result.compute() == 199
    assert most_inputs_of_a_task(result) == 1 + (40 if algebra == taut.Algebra.sequential else 8)


@pytest.mark.parametrize("options", [{}, {"reverse": True}, {"exclusive": True, "reverse": True}, {"exclusive": True}])
def test_an_associative_scan_carries_its_state_from_chunk_to_chunk(options, compiled):
    values, starts = numbers(7, 103, dtype=np.int32), numbers(7, dtype=np.int32)
    x, first = input_for(values), input_for(starts)
    last_set = taut.Reducer(0, lambda state, value: taut.select(value > 3, value, state), taut.Algebra.associative)
    for reducer in last_set, taut.Reducer(0, lambda state, value: state + value, taut.Algebra.commutative):
        y = taut.scan(
            x.shape(),
            1,
            reducer,
            lambda i, t: taut.select(x[i, t] > 3, taut.cast("int32", t), 1),
            initial=first,
            **options,
        )
        result = apply(y, {x: da.from_array(values, (4, 10)), first: starts}, limit=300)
        np.testing.assert_array_equal(result.compute(), compiled([x, first], y)(values, starts))


def test_several_outputs_symbolic_sizes_numbers_and_numpy_arrays():
    values, (m, n) = numbers(20, 12), (taut.size_var(name) for name in "mn")
    x, bias, gain = (taut.placeholder(shape, "float32") for shape in [(m, n), (n,), ()])
    y = taut.compute((m, n), lambda i, j: x[i, j] * gain[()] + bias[j])
    outputs = [y, op.relu(y), op.transpose(y, (1, 0)), y, x]
    results = apply(outputs, {x: da.from_array(values, 5), bias: values[0], gain: 2}, chunks=(4, 6))
    scaled = values * 2 + values[0]
    for result, expected in zip(results, [scaled, scaled.clip(0), scaled.T, scaled, values], strict=True):
        assert result.chunksize == (4, 6)
        np.testing.assert_array_equal(result.compute(), expected)


def test_one_array_for_two_inputs_and_an_empty_result():
    values = numbers(8, 8)
    a, b, source = input_for(values), input_for(values), da.from_array(values.astype(">f4"), 4)
    np.testing.assert_array_equal(apply(op.matmul(a, b), {a: source, b: source}).compute(), values @ values)
    assert apply(taut.compute((0, 8), lambda i, j: a[i, j]), {a: source}).compute().shape == (0, 8)


def uncuttable(x, indices):
    histogram = taut.scatter(x, x.shape(), lambda i: ([indices[i]], x[i]))
    copy = taut.extern_stage(x.shape(), [x.dtype()], [x], lambda inputs, outputs: np.copyto(outputs[0], inputs[0]))[0]
    return {
        "index from data": taut.compute(x.shape(), lambda i: x[indices[i]]),
        "scan": taut.scan(x.shape(), 0, taut.Reducer(0, lambda state, value: value - state), lambda i: x[i]),
        "may land in any chunk": histogram,
        "extern stage": copy,
        "recurrence": taut.recur(3, [x], lambda _round, state: [op.add(state[0], x)])[0],
    }


@pytest.mark.parametrize("cause", ["index from data", "scan", "may land in any chunk", "extern stage", "recurrence"])
def test_what_cannot_be_cut_is_read_whole_or_refused_with_its_cause(cause, compiled):
    values, order = numbers(100), np.random.default_rng(0).permutation(100)
    x, indices = input_for(values), input_for(order)
    output, sources = uncuttable(x, indices)[cause], {x: da.from_array(values, 10), indices: da.from_array(order, 10)}
    expected = compiled([x, indices], output)(values, order)
    np.testing.assert_array_equal(apply(output, sources, chunks=10).compute(), expected)
    with pytest.raises(taut.Error, match=f"because .*{cause}"):
        apply(output, sources, chunks=10, limit=300)


def test_a_windowed_stage_gets_its_halo():
    values = numbers(50)
    x = input_for(values)

    def differences(inputs, outputs):
        outputs[0].array[:] = np.diff(inputs[0].array)

    [y] = taut.windowed_stage((49,), ["float32"], [x], lambda i: [[(i, i + 2)]], differences)
    source = da.from_array(values, 10)
    result = apply(y, {x: source}, chunks=10)
    np.testing.assert_array_equal(result.compute(), np.diff(values))
    assert max(chunks_read(result, source)) == 2


def test_inputs_that_do_not_fit_are_refused_before_anything_runs():
    x, source = taut.placeholder((6,), "float32", "x"), da.ones(6, dtype="float32")
    y = op.relu(x)
    for inputs, chunks, cause in [
        ({}, None, "no array is given for the input x"),
        ({x: source[1:]}, None, r"x has the shape \(6\), but its array has \(5\)"),
        ({x: source.astype(float)}, None, "x is float32, but its array is float64"),
        ({x: source[source > 0]}, None, "are unknown"),
        ({x: source, y: source}, None, "is not a placeholder"),
        ({"x": source}, None, "is a str"),
        ({x: source}, (2, 2, 3), "does not fit"),
        ({x: source}, 0, "does not fit"),
        ({x: source}, ((-2, 8),), "does not fit"),
    ]:
        with pytest.raises(taut.Error, match=cause):
            apply(y, inputs, chunks=chunks)


def test_zarr_in_and_out(tmp_path):
    values = numbers(40, 30)
    zarr.create_array(tmp_path / "in", data=values, chunks=(16, 16))
    x = input_for(values)
    apply(box_filter(x, 2), {x: da.from_zarr(tmp_path / "in")}).to_zarr(tmp_path / "out")
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "out")[:], scipy_box_filter(values, 2))


def test_each_worker_compiles_once_and_a_killed_one_changes_nothing(cluster):
    values = numbers(64, 64)
    x = input_for(values)
    slow = da.from_array(values, 8).map_blocks(lambda chunk: time.sleep(0.03) or chunk, meta=values[:0, :0])
    result = cluster.persist(apply(box_filter(x, 2), {x: slow}))
    next(iter(distributed.as_completed(distributed.futures_of(result))))
    victim, survivor = cluster.run(os.getpid).values()
    os.kill(victim, signal.SIGKILL)
    np.testing.assert_array_equal(result.compute(), scipy_box_filter(values, 2))
    compiles = dict(cluster.run(lambda: (os.getpid(), _step._kernel_of.cache_info().misses)).values())
    assert compiles[survivor] == 1
