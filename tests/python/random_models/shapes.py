"""Recipes for operators that move elements, for arithmetic on shapes, and for shapes that come from data."""

import math

import numpy as np
from onnx import numpy_helper

from random_models.arithmetic import axes_of, axis_of, partner
from random_models.graph import TYPES, is_fixed, require


def replaced(shape, axis, extent):
    return [extent if k == axis % len(shape) else old for k, old in enumerate(shape)]


def size_of(g, x, axis):
    """As a vector of one element, in one of the ways that exporters have."""
    if g.flip():
        return g.add("Unsqueeze", g.add("Gather", g.add("Shape", x), axis % x.rank), axes=[0])
    return g.add("Slice", g.add("Shape", x), starts=[axis % x.rank], ends=[axis % x.rank + 1])


def some_size(g):
    """A vector of one small number, from a shape or from data."""
    if g.flip(0.3):
        return g.add("ReduceMax", g.fresh([2], "int64", 0, 4)) if g.flip() else g.fresh([1], "int64", 1, 4)
    x = g.pick(ranks=range(1, 6))
    size = size_of(g, x, axis_of(g, x))
    name = g.choice([None, "Add", "Mul", "Div", "Min", "Max", "Mod"])
    return g.add(name, size, [g.randint(1, 3)]) if name else size


def transpose(g):
    x = g.pick(ranks=range(2, 6))
    g.add("Transpose", x, perm=g.sample(range(x.rank), x.rank) if g.flip(0.8) else None)


def reshape(g):
    x = g.pick(ranks=range(1, 6))
    kept = g.randrange(x.rank)
    factor = math.gcd(*(math.prod(array.shape[kept:]) for array in x.runs), g.choice([2, 4, 6, 12]))
    g.add("Reshape", x, [0] * kept + g.sample([-1, factor], g.randint(1, 2)))


def reshape_by_arithmetic(g):
    x = g.pick(ranks=range(2, 5))
    sizes = [size_of(g, x, axis) for axis in g.sample(range(x.rank), x.rank)]
    if g.flip():
        sizes[:2] = [g.add("Mul", *sizes[:2]) if g.flip() else [-1]]
    shape, allows_zero = g.add("Concat", *sizes, axis=0), g.randint(0, 1)
    require(not (allows_zero and any(0 in run and -1 in run for run in shape.runs)))  # ONNX calls that invalid.
    g.add("Reshape", x, shape, allowzero=allows_zero)


def change_rank(g):
    x, name = g.pick(), g.choice(["Flatten", "Squeeze", "Unsqueeze"])
    ones = [k for k, extent in enumerate(x.shape) if extent == g.fixed(1)]
    if name == "Squeeze":
        require(ones)
        g.add(name, x, axes=g.choice([None, ones[-1:], ones]))
    else:
        g.add(name, x, axis=g.randint(0, x.rank), axes=axes_of(g, x.rank + 1)[:1])


def slice_(g):
    x = g.pick(ranks=range(1, 6))
    axes = axes_of(g, x.rank)[:2]
    steps = [g.choice([1, 1, 2, 3, -1, -2]) if g.opset >= 10 else 1 for _ in axes]
    spans = [(g.choice([0, 0, 1, 2, -2, -9]), g.choice([-1, 3, 9, 2**62]))[:: np.sign(step)] for step in steps]
    starts, ends = map(list, zip(*spans))
    g.add("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps)


def slice_by_arithmetic(g):
    x = g.pick(ranks=range(1, 6))
    starts, ends = g.choice([([0], some_size(g)), (some_size(g), [99]), (g.add("Neg", some_size(g)), [99])])
    g.add("Slice", x, starts=starts, ends=ends, axes=[axis_of(g, x)])


def concat(g):
    x = g.pick(ranks=range(1, 6))
    axis = axis_of(g, x)
    others = [y for y in g.pool if y.dtype == x.dtype and y.shape == x.shape]
    others.append(g.fresh(replaced(x.shape, axis, g.extent()), x.dtype))
    g.add("Concat", x, *g.choices(others, k=g.randint(1, 3)), axis=axis)


def split(g):
    x = g.pick(ranks=range(1, 6))
    axis = axis_of(g, x)
    if is_fixed(x.shape[axis]) and g.flip():
        first = g.randint(0, x.shape[axis][0])
        g.add("Split", x, axis=axis, split=[first, x.shape[axis][0] - first], outputs=2)
    else:
        g.add("Split", x, axis=axis, num_outputs=2, outputs=2)


def pad(g):
    x, mode = g.pick("fiu", range(1, 5)), g.choice(["constant", "constant", "edge", "reflect", "wrap"])
    require(mode != "wrap" or g.opset >= 19)
    require(mode == "constant" or all(array.size for array in x.runs))
    pads = [g.choice([0, 0, 1, 2, -1 if mode == "constant" and min(extent) > 1 else 0]) for extent in x.shape * 2]
    g.add("Pad", x, pads=pads, mode=mode, value=1.0, constant_value=g.choice([None, x.dtype.type(1)]))


def repeat(g):
    x = g.pick(ranks=range(1, 4))
    if g.flip():
        g.add("Tile", x, [g.randint(1, 3) for _ in x.shape])
    elif g.flip():
        g.add("Expand", x, g.add("Shape", partner(g, x)))
    else:
        g.add("Expand", x, g.add("Concat", some_size(g), [1] * x.rank, axis=0))


def indices_into(g, extent, shape):
    low = tuple(-size for size in extent) if g.opset >= 11 else 0
    return g.fresh(shape, g.choice(["int64", "int64", "int32"]), low, tuple(size - 1 for size in extent))


def gather(g):
    x = g.pick(ranks=range(1, 5))
    axis = axis_of(g, x)
    name, shape = g.choice(
        [
            ("Gather", [g.extent() for _ in range(g.randint(0, 2))]),
            ("GatherElements", replaced(x.shape, axis, g.extent())),
        ]
    )
    g.add(name, x, indices_into(g, x.shape[axis], shape), axis=axis)


def gather_nd(g):
    x = g.pick(ranks=range(1, 5))
    batch = g.randrange(x.rank) if g.opset >= 12 else 0
    depth = g.randint(1, x.rank - batch)
    least = tuple(map(min, zip(*x.shape[batch : batch + depth])))
    g.add("GatherND", x, indices_into(g, least, [*x.shape[:batch], g.extent(), depth]), batch_dims=batch)


def scatter(g):
    x = g.pick("fi", range(1, 5))
    reduction = g.choice([None, "add", "mul", "max", "min"][: 1 + 2 * (g.opset >= 16) + 2 * (g.opset >= 18)])
    count = g.extent() if reduction else 1  # Which of two plain writes to one place wins is undefined.
    if g.flip():
        axis = axis_of(g, x)
        shape = replaced(x.shape, axis, count)
        name = "ScatterElements" if g.opset >= 11 else "Scatter"
        g.add(name, x, indices_into(g, x.shape[axis], shape), g.fresh(shape, x.dtype), axis=axis, reduction=reduction)
    else:
        updates = g.fresh([count, *x.shape[1:]], x.dtype)
        g.add("ScatterND", x, indices_into(g, x.shape[0], [count, 1]), updates, reduction=reduction)


def triangle(g):
    x = g.pick(ranks=range(2, 5))
    name = g.choice(["Trilu", "Trilu", "EyeLike"])
    g.add(name, x, k=g.fresh([], "int64") if name == "Trilu" else g.randint(-2, 2), upper=g.randint(0, 1))


def one_hot(g):
    x = g.pick("i", range(1, 3))
    require(g.opset >= 11)  # Negative indices came then.
    g.add("OneHot", x, g.randint(1, 4), g.fresh([2], g.choice(["float32", "int64"])), axis=g.randint(-1, x.rank))


def blocks(g):
    x = g.pick("f", [4])
    g.add(g.choice(["DepthToSpace", "SpaceToDepth"]), x, blocksize=2, mode=g.choice(["DCR", "CRD"]))


def reverse_sequence(g):
    x, batch = g.pick(ranks=range(2, 5)), g.randint(0, 1)
    lengths = g.fresh([x.shape[batch]], "int64", 1, x.shape[1 - batch])
    g.add("ReverseSequence", x, lengths, batch_axis=batch, time_axis=1 - batch)


def from_shape(g):
    if g.flip():
        value = numpy_helper.from_array(np.ones(1, g.choice(TYPES)))
        g.add("ConstantOfShape", g.add("Concat", some_size(g), [g.randint(1, 3)], axis=0), value=value)
    else:
        limit = g.add("Squeeze", some_size(g), axes=[0]) if g.flip(0.8) else g.add("Size", g.pick())
        g.add("Range", *g.choice([(0, limit, 1), (1, limit, 2), (limit, -1, -1)]))


def select_by_data(g):
    x, name = g.pick(ranks=range(1, 4), exact=True), g.choice(["NonZero", "Compress", "Unique"])
    axis = g.choice([None, axis_of(g, x)])
    if name == "NonZero":
        places = g.add(name, x)
        if g.flip():
            g.add("GatherND", x, g.add("Transpose", places))
    elif name == "Compress":
        g.add(name, x, g.fresh([x.shape[axis or 0]], bool), axis=axis)
    else:
        require(all(array.size for array in x.runs))
        g.add(name, x, axis=axis, sorted=g.randint(0, 1), outputs=g.randint(1, 4))


def sequence(g):
    x = g.pick(ranks=range(1, 4))
    axis = axis_of(g, x)
    require(is_fixed(x.shape[axis]) and 0 < x.shape[axis][0] < 9)
    parts = g.add("SplitToSequence", x, axis=axis) if g.flip() else g.add("SequenceConstruct", x, x)
    if g.flip():
        parts = g.add("SequenceInsert", parts, g.add("SequenceAt", parts, g.choice([0, -1])))
    g.add("ConcatFromSequence", parts, axis=axis, new_axis=g.randint(0, 1))


RECIPES = [transpose, reshape, reshape_by_arithmetic, change_rank, slice_, slice_by_arithmetic, concat, split, pad]
RECIPES += [repeat, gather, gather_nd, scatter, triangle, one_hot, blocks, reverse_sequence, from_shape]
RECIPES += [select_by_data, sequence, transpose, reshape, slice_, concat, gather]
