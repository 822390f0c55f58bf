"""What kernels take and give."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import taut
from taut import op

X = np.arange(48, dtype=np.float32).reshape(6, 8)
NUMPY_TYPES = [dtype.value for dtype in taut.DType if dtype is not taut.DType.bf16]


class Foreign:
    """An array of a library that Taut has not heard of."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **request):
        return self.array.__dlpack__(**request)


class OldForeign(Foreign):
    def __dlpack__(self):
        return self.array.__dlpack__()


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def test_a_kernel_makes_its_outputs_or_fills_yours(doubling):
    made = doubling(X)
    np.testing.assert_array_equal(made, X * 2, strict=True)
    assert type(made) is np.ndarray and made.flags.writeable
    given = np.zeros_like(X)
    assert doubling(X, given) is None
    np.testing.assert_array_equal(given, X * 2)


def test_several_outputs_come_as_a_tuple_wherever_they_stand():
    x = taut.placeholder((3,), "int32")
    low, high = op.subtract(x, 1), op.add(x, 1)
    results = taut.build(taut.Schedule([low, high]), [high, x, low])(np.array([1, 2, 3], np.int32))
    assert [result.tolist() for result in results] == [[2, 3, 4], [0, 1, 2]]


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
def test_each_type_passes_through(compiled, dtype):
    x, values = taut.placeholder((3,), dtype), np.array([0, 1, 5]).astype(dtype)
    np.testing.assert_array_equal(compiled([x], op.identity(x))(values), values, strict=True)


@pytest.mark.parametrize("view", [X.T, X[::-1, ::2], X[1:4, 2:7], np.broadcast_to(X[0], (5, 8)), X[:0]])
def test_an_input_may_have_any_strides(doubling, view):
    np.testing.assert_array_equal(doubling(view), view * 2)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign, OldForeign, taut.Array.from_dlpack])
def test_a_strided_output_is_written_where_it_lies(doubling, wrap):
    whole, expected = np.zeros((8, 12), np.float32), np.zeros((8, 12), np.float32)
    expected.T[::2] = X * 2
    doubling(wrap(X), wrap(whole.T[::2]))
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign, taut.Array.from_dlpack])
def test_a_read_only_array_is_read_and_never_written(doubling, wrap):
    np.testing.assert_array_equal(doubling(wrap(read_only(X))), X * 2)
    target = np.zeros_like(X)
    with pytest.raises(taut.Error, match="read-only"):
        doubling(X, wrap(read_only(target)))
    assert not target.any()


def test_a_list_is_no_output(compiled):
    y = op.full(2, 1, "float64")
    with pytest.raises(taut.Error, match="read-only"):
        compiled([], y)([0.0, 0.0])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X.astype(np.float64),), "must be f32"),
        ((X[0],), "must be f32"),
        ((X.astype(">f4"),), "no type >f4"),
        ((np.zeros((2, 2), "f4,i1")["f0"],), "stride"),
        ((None,), "array is needed"),
        ((X, X), "overlaps"),
        ((X, X.copy(), X.copy()), "needs 2 arrays"),
    ],
)
def test_a_wrong_argument_is_refused(doubling, arguments, cause):
    with pytest.raises(taut.Error, match=cause):
        doubling(*arguments)


def test_a_number_serves_for_a_scalar(compiled):
    x, scale = taut.placeholder((2,), "int8"), taut.placeholder((), "int8")
    kernel = compiled([scale, x], op.multiply(x, scale))
    for three in 3, np.int64(3), np.array(3, np.int8):
        assert kernel(three, np.array([1, 2], np.int8)).tolist() == [3, 6]
    for wrong in 300, 1.5:
        with pytest.raises(taut.Error, match="is the number"):
            kernel(wrong, np.array([1, 2], np.int8))


def test_an_update_in_place_gives_its_input_back(compiled):
    x = taut.placeholder((3,), "int64")
    y = op.add(x, 1)
    values = np.array([1, 2, 3])
    assert compiled([x], y, in_place=[taut.InPlace(x, y)])(values) is values
    assert values.tolist() == [2, 3, 4]


def test_arrays_of_taut_give_arrays_of_taut(compiled):
    x = taut.placeholder((2,), "bfloat16")
    result = compiled([x], op.add(x, 1))(taut.Array((2,), "bfloat16"))
    assert ctypes.string_at(result.data(), 4) == b"\x80\x3f" * 2


def test_an_array_is_shared_in_both_directions():
    source = X.copy()
    array = taut.Array.from_dlpack(source.T).crop(0, 2, 5)
    assert (array.shape(), array.strides(), array.is_dense()) == ((3, 6), (1, 8), False)
    for back in np.from_dlpack(array), np.asarray(array), array.values():
        assert np.shares_memory(back, source)
        np.testing.assert_array_equal(back, source.T[2:5])
    assert not np.shares_memory(np.array(array), source)
    assert not np.from_dlpack(array.as_read_only()).flags.writeable
    assert not array.as_read_only().values().flags.writeable


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_an_array_keeps_its_memory_alive_and_no_longer(wrap):
    source = X.copy()
    watch, array = weakref.ref(source), taut.Array.from_dlpack(wrap(source))
    capsule = array.__dlpack__(max_version=(1, 0))
    del source, array
    gc.collect()
    assert watch() is not None
    del capsule
    assert watch() is None


def test_a_constant_is_a_copy():
    source = X.copy()
    tensor = taut.constant(source.T)
    source[:] = 0
    np.testing.assert_array_equal(taut.values_of(tensor), X.T)


def test_npy_files_agree_with_numpy(tmp_path):
    taut.save_npy(tmp_path / "x.npy", X)
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), X, strict=True)
    notices = []
    loaded = taut.load_npy(tmp_path / "x.npy", dtype="float64", notice=notices.append)
    np.testing.assert_array_equal(loaded.values(), X.astype(np.float64), strict=True)
    assert len(notices) == 1


@pytest.mark.parametrize("takes_views", [False, True])
def test_an_extern_stage_gets_numpy_arrays(compiled, takes_views):
    x, source, shared = taut.placeholder((8, 6), "float32"), X.copy(), []

    def sort(inputs, outputs):
        shared.append(np.shares_memory(inputs[0], source))
        outputs[0][...] = -np.sort(-inputs[0])

    results = taut.extern_stage((8, 6), ["float32"], [x], sort, takes_views=takes_views)
    np.testing.assert_array_equal(compiled([x], results)(source.T), X.T[:, ::-1])
    assert shared == [takes_views]


def test_a_windowed_stage_gets_only_the_boxes_that_a_tile_needs():
    x, seen = taut.placeholder((9,), "float32"), []

    def differences(inputs, outputs):
        seen.append((inputs[0].origin, inputs[0].array.shape, outputs[0].origin))
        outputs[0].array[...] = np.diff(inputs[0].array)

    (steps,) = taut.windowed_stage((8,), ["float32"], [x], lambda i: [[taut.IndexRange(i, i + 2)]], differences)
    y = op.negative(steps)
    s = taut.Schedule([y])
    s[steps].compute_at(s[y], s[y].split(y.axis(0), 4)[0])
    values = np.arange(9, dtype=np.float32) ** 2
    np.testing.assert_array_equal(taut.build(s, [x, y])(values), -np.diff(values))
    assert seen == [((0,), (5,), (0,)), ((4,), (5,), (4,))]


def test_an_extern_stage_cannot_write_its_input(compiled):
    x, source = taut.placeholder((6, 8), "float32"), X.copy()
    results = taut.extern_stage((), ["int8"], [x], lambda inputs, outputs: inputs[0].fill(0), takes_views=True)
    with pytest.raises(taut.Error, match="read-only"):
        compiled([x], results)(source)
    np.testing.assert_array_equal(source, X)
