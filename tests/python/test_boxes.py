"""Which parts of its inputs a box needs, and a kernel that takes only those."""

import random

import numpy as np
import pytest

import taut
from taut import op


def cut(array, box):
    return array[tuple(map(slice, *box))]


def test_a_stencil_needs_its_halo_and_stops_at_the_border():
    x = taut.placeholder((100,), "float32", "x")
    a = taut.compute((100,), lambda i: x[taut.max(i - 1, 0)] + x[taut.min(i + 1, 99)])
    bounds = taut.InputBounds(taut.compute((50,), lambda i: a[2 * i]), [x])
    assert bounds.needs(((10,), (20,))) == [[taut.Box((19,), (40,))]]
    assert bounds.needs(((0,), (1,))) == [[taut.Box((0,), (2,))]]
    assert bounds.needs(((7,), (7,))) == [[]]


def test_a_reshape_needs_the_end_of_one_row_and_the_start_of_the_next():
    src = taut.placeholder((1, 16, 16000, 21), "float16", "src")
    bounds = taut.InputBounds(op.reshape(src, (1, 256000, 21)), [src])
    [needs] = bounds.needs(((0, 15000, 0), (1, 17000, 21)))
    assert sorted(needs) == [((0, 0, 15000, 0), (1, 1, 16000, 21)), ((0, 1, 0, 0), (1, 2, 1000, 21))]


def test_one_side_of_a_concat_needs_nothing_of_the_other():
    a, b = (taut.placeholder((10,), "int32", name) for name in "ab")
    assert taut.InputBounds(op.concat([a, b], 0), [a, b]).needs(((12,), (15,))) == [[], [((2,), (5,))]]


def test_an_index_is_followed_through_floats_tables_and_clamps_on_data():
    x, shifts = taut.placeholder((1000,), "float32", "x"), taut.placeholder((1000,), "int64", "shifts")
    table = taut.constant(np.arange(1000)[::-1].copy())
    for index, expected in [
        (lambda i: taut.cast("int64", taut.floor(taut.cast("float32", i) * 0.75)), (75, 150)),
        (lambda i: table[i], (800, 900)),
        (lambda i: taut.clamp(i + taut.clamp(shifts[i], -3, 3), 0, 999), (97, 203)),
        (lambda i: shifts[i], (0, 1000)),
    ]:
        y = taut.compute((1000,), lambda i, index=index: x[index(i)])
        [(begin, end)] = taut.InputBounds(y, [x, shifts]).needs(((100,), (200,)))[0]
        assert (*begin, *end) == expected


def random_graph(draw):
    x = t = taut.placeholder((24, 18), "float32", "x")
    for _ in range(draw.randint(1, 4)):
        (h, w), k, s = map(int, t.shape()), taut.reduce_axis(3), t
        t = draw.choice(
            [
                lambda s=s: op.transpose(s, (1, 0)),
                lambda s=s, h=h, w=w: op.reshape(s, (w, h)),
                lambda s=s: op.pad(s, (2, 1), (0, 3)),
                lambda s=s: op.cumsum(s, draw.randrange(2)),
                lambda s=s: op.concat([s, op.relu(s)], draw.randrange(2)),
                lambda s=s, h=h, w=w: taut.compute((h, w), lambda i, j: s[(i + 5) % h, j] - s[i, w - 1 - j]),
                lambda s=s, h=h, w=w: taut.compute((h + 7, w), lambda i, j: s[i * h // (h + 7), j // 2]),
                lambda s=s, h=h, w=w, k=k: taut.compute((h, w), lambda i, j: taut.sum(s[i, taut.max(j - k, 0)], [k])),
                lambda s=s: op.matmul(s, op.transpose(s, (1, 0))) if s is x else op.relu(s),
            ]
        )()
    return x, t


@pytest.mark.parametrize("seed", range(24))
def test_a_box_from_its_parts_equals_that_box_of_the_whole(seed, compiled):
    draw = random.Random(seed)
    x, y = random_graph(draw)
    values = np.random.default_rng(seed).integers(-3, 4, (24, 18)).astype(np.float32)
    whole = compiled([x], y)(values)
    schedule = taut.Schedule([y])
    if seed % 3:
        taut.auto_schedule(schedule)
    kernel = taut.build_for_boxes(schedule, [x], (draw.randint(1, 30), draw.randint(1, 30)), checked=seed % 2 == 0)
    for _ in range(10):
        box = tuple(zip(*(sorted(draw.choices(range(n + 1), k=2)) for n in whole.shape), strict=True))
        windows = [(cut(values, part), part.begin) for part in kernel.needs(box)[0]]
        np.testing.assert_array_equal(kernel.run(box, [windows])[0], cut(whole, box))


def test_parts_far_apart_in_a_vast_input_take_no_room_between_them():
    x = taut.placeholder((100_000, 100_000), "int8", "x")
    y = taut.compute(x.shape(), lambda i, j: x[i, j] - x[j, i])
    kernel = taut.build_for_boxes(taut.Schedule([y]), [x], (4, 4))
    a, b = np.arange(32, dtype=np.int8).reshape(2, 4, 4)
    [result] = kernel.run(((0, 99_996), (4, 100_000)), [[(a, (0, 99_996)), (b, (99_996, 0))]])
    np.testing.assert_array_equal(result, a - b.T)


def test_an_extern_stage_runs_once_for_a_box_of_many_tiles():
    x, calls = taut.placeholder((40,), "int32", "x"), []

    def reverse(inputs, outputs):
        calls.append(None)
        outputs[0][:] = inputs[0][::-1]

    y = op.relu(taut.extern_stage((40,), ["int32"], [x], reverse)[0])
    values = np.arange(40, dtype=np.int32)
    [result] = taut.build_for_boxes(taut.Schedule([y]), [x], (4,)).run(((3,), (38,)), [[(values, (0,))]])
    np.testing.assert_array_equal(result, values[::-1][3:38])
    assert len(calls) == 1


def test_what_does_not_fit_is_refused_with_its_cause():
    x = taut.placeholder((10,), "float32", "x")
    y = taut.compute((9,), lambda i: x[i] + x[i + 1], "y")
    kernel = taut.build_for_boxes(taut.Schedule([y]), [x], (4,))
    ones, sized = np.ones(4, np.float32), taut.placeholder((taut.size_var("n"),), "float32", "sized")
    for call, cause in [
        (lambda: kernel.run(((2,), (6,)), [[(ones, (2,))]]), r"needs x\[6:7\], which no window holds"),
        (lambda: kernel.run(((2,), (4,)), [[(np.ones(4), (2,))]]), "does not fit x"),
        (lambda: kernel.run(((2,), (4,)), []), "has 1 inputs, but got windows for 0"),
        (lambda: kernel.needs(((2,), (10,))), r"\[2:10\] does not lie in y"),
        (lambda: kernel.needs(((2, 0), (3,))), "does not lie in y"),
        (lambda: taut.build_for_boxes(taut.Schedule([y]), [x], (0,)), "does not suit"),
        (lambda: taut.build_for_boxes(taut.Schedule([y]), [x], (4,), device="cuda"), "runs on the CPU"),
        (lambda: taut.InputBounds(y, []), "x is not listed once"),
        (lambda: taut.InputBounds(y, [y]), "y is not a placeholder"),
        (lambda: taut.InputBounds([y, op.relu(x)], [x]), r"y has the shape \(9\)"),
        (lambda: taut.InputBounds(op.relu(sized), [sized]), "n is symbolic"),
    ]:
        with pytest.raises(taut.Error, match=cause):
            call()
