"""Recipes for elementwise operators, reductions and products.

An operator with a jump or a pole gets exact values only, since it would magnify a difference in the last bit.
"""

import numpy as np
from onnx import helper

from random_models.graph import INTEGERS, TYPES, require


def axis_of(g, x):
    require(x.rank)
    return g.randrange(-x.rank if g.opset >= 11 else 0, x.rank)


def axes_of(g, rank):
    require(rank)
    return [k - rank * (g.opset >= 11 and g.flip()) for k in g.sample(range(rank), g.randint(1, rank))]


def broadcast_shape(g, shape):
    return [g.fixed(1) if g.flip(0.3) else extent for extent in shape[g.choice([0, g.randint(0, len(shape))]) :]]


def partner(g, x, exact=False):
    """A value of the same type that broadcasts against x."""

    def fits(y):
        pairs = (pair for extents in zip(x.shape[::-1], y.shape[::-1]) for pair in zip(*extents))
        return y.dtype == x.dtype and (y.exact or not exact) and all(a == b or 1 in (a, b) for a, b in pairs)

    others = [y for y in g.pool if y is not x and fits(y)]
    return g.choice(others) if others and g.flip(0.7) else g.fresh(broadcast_shape(g, x.shape), x.dtype)


def unary(g):
    g.add(g.choice(["Abs", "Neg", "Relu", "Identity", "Dropout"]), g.pick("fiu"))


def smooth(g):
    names = """Exp Sigmoid Tanh Erf Sin Cos Atan Sinh Cosh Asinh Softplus Softsign Elu Selu Celu Gelu HardSigmoid
               HardSwish LeakyRelu Mish Swish"""
    alpha, approximate = g.choice([None, 0.5, 1.3]), g.choice([None, "tanh"])
    g.add(g.choice(names.split()), g.pick("f"), alpha=alpha, approximate=approximate, rounds=True)


def sharp(g):
    name = g.choice(["Floor", "Ceil", "Round", "Sign", "IsNaN", "IsInf", "ThresholdedRelu", "Shrink"])
    g.add(name, g.pick("f", exact=True), alpha=0.5, lambd=1.0, bias=g.choice([None, 0.25]))


def partial(g):
    name, low, high = g.choice(
        [("Log", 0.25, 9), ("Sqrt", 0, 9), ("Reciprocal", 0.25, 9), ("Tan", -1, 1), ("Acosh", 1, 9)]
        + [(name, -0.75, 0.75) for name in ("Asin", "Acos", "Atanh")]
    )
    x = g.pick("f", exact=True)
    g.add(name, g.add("Clip", x, min=x.dtype.type(low), max=x.dtype.type(high)), rounds=True)


def clip(g):
    x = g.pick("fi")
    low, high = (g.choice([None, x.dtype.type(g.randint(*span))]) for span in ((-2, 1), (1, 3)))
    g.add("Clip", x, min=low, max=high)


def binary(g):
    x = g.pick("fiu")
    g.add(g.choice(["Add", "Sub", "Mul", "Add", "Mul", "Max", "Min"]), *g.sample([x, partner(g, x)], 2))


def variadic(g):
    x = g.pick("f")
    name = g.choice(["Sum", "Mean", "Max", "Min"])
    g.add(name, x, *(partner(g, x) for _ in range(g.randint(0, 2))), rounds=name == "Mean")


def divide(g):
    name = g.choice(["Div", "Mod", "Pow", "PRelu"])
    x = g.pick("fiu", exact=name == "Mod")
    low, high = (-3, -1) if g.flip() and x.dtype.kind != "u" and name != "Pow" else (1, 3)
    y = g.fresh(broadcast_shape(g, x.shape), x.dtype, low, high)
    if name == "Pow":
        x = g.add("Abs", x)
    g.add(name, x, y, fmod=int(x.dtype.kind == "f" or g.flip()), rounds=name in ("Div", "Pow"))


def compare(g):
    x = g.pick("fiu", exact=True)
    g.add(g.choice(["Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"]), x, partner(g, x, exact=True))


def logic(g):
    x = g.pick("b")
    g.add(g.choice(["And", "Or", "Xor"]), g.add("Not", x) if g.flip() else x, partner(g, x))


def bits(g):
    x = g.pick("iu")
    if x.dtype.kind == "u" and g.flip():
        g.add("BitShift", x, g.fresh(x.shape[1:], x.dtype), direction=g.choice(["LEFT", "RIGHT"]))
    else:
        g.add(g.choice(["BitwiseAnd", "BitwiseOr", "BitwiseXor"]), x, partner(g, x))


def where(g):
    x = g.pick()
    masks = [mask for mask in g.pool if mask.dtype == bool and mask.shape == x.shape]
    g.add("Where", masks[-1] if masks else g.fresh(broadcast_shape(g, x.shape), bool), x, partner(g, x))


def cast(g):
    x, dtype = g.pick(exact=True), np.dtype(g.choice(TYPES + INTEGERS))
    if x.dtype.kind == "f" and dtype.kind in "iu":  # What does not fit has no defined result.
        require(all(np.all(np.abs(array) <= 127 if dtype.kind == "i" else abs(array - 64) < 64) for array in x.runs))
    if g.flip(0.2):
        g.add("CastLike", x, g.constant(0, dtype))
    else:
        g.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


def reduce(g):
    name = g.choice(["Sum", "Sum", "Max", "Min", "Prod", "L1", "SumSquare", "Mean", "L2", "LogSumExp"])
    rounds = name in ("Mean", "L2", "LogSumExp", "Prod")
    x = g.pick("f" if rounds else "fi")
    require(name != "Mean" or all(array.size for array in x.runs))  # The mean of nothing is undefined.
    axes = axes_of(g, x.rank) if g.flip(0.8) else None
    g.add("Reduce" + name, x, axes=axes, keepdims=g.randint(0, 1), rounds=rounds)


def arg_extreme(g):
    x, name = g.pick("fiu", exact=True), g.choice(["ArgMax", "ArgMin", "Hardmax"])
    axis = axis_of(g, x)
    require(min(x.shape[axis]))
    g.add(name, x, axis=axis, keepdims=g.randint(0, 1), select_last_index=g.randint(0, 1))


def top_k(g):
    x = g.pick("fi", exact=True)
    axis = axis_of(g, x)
    count = g.randint(0, min(x.shape[axis]))
    g.add("TopK", x, axis=axis, k=count, K=[count], largest=g.randint(0, 1), outputs=2)


def cumulative(g):
    x, name = g.pick("fi"), g.choice(["CumSum", "CumSum", "CumProd"])
    g.add(name, x, axis_of(g, x), exclusive=g.randint(0, 1), reverse=g.randint(0, 1), rounds=name == "CumProd")


def softmax(g):
    x = g.pick("f")
    g.add(g.choice(["Softmax", "LogSoftmax"]), x, axis=axis_of(g, x), rounds=True)


def matmul(g):
    x = g.pick("fi", range(1, 5))
    shape = [*broadcast_shape(g, x.shape[:-2]), x.shape[-1], g.extent()] if g.flip(0.8) else x.shape[-1:]
    g.add("MatMul", x, g.fresh(shape, x.dtype, -1, 1))


def gemm(g):
    x, columns = g.pick("f", [2]), g.extent()
    flip_a, flip_b = g.randint(0, 1), g.randint(0, 1)
    rows, depth = x.shape[:: 1 - 2 * flip_a]
    y = g.fresh([depth, columns][:: 1 - 2 * flip_b], x.dtype, -1, 1)
    bias = g.fresh(broadcast_shape(g, [rows, columns]), x.dtype) if g.flip(0.8) else None
    g.add("Gemm", x, y, C=bias, transA=flip_a, transB=flip_b, alpha=g.choice([1.0, 0.5]), beta=g.choice([1.0, 2.0]))


def einsum(g):
    x = g.pick("f", range(1, 5))
    extents = dict(zip("abcd", x.shape)) | {"z": g.extent()}
    second = g.sample(list(extents), g.randint(1, len(extents)))
    letters = sorted({*"abcd"[: x.rank], *second})
    result = "".join(g.sample(letters, g.randint(0, len(letters))))
    y = g.fresh([extents[letter] for letter in second], x.dtype, -1, 1)
    g.add("Einsum", x, y, equation=f"{'abcd'[: x.rank]},{''.join(second)}{g.choice(['', '->' + result])}")


def quantize(g):
    x, dtype = g.pick("f", exact=True), g.choice(["int8", "uint8"])
    axis = axis_of(g, x) if g.opset >= 13 and g.flip() else None
    shape = [] if axis is None else [x.shape[axis][0]]
    scale, zero = g.constant(2.0 ** g.numbers.integers(-5, 2, shape), x.dtype), g.fresh(shape, dtype)
    g.add("DequantizeLinear", g.add("QuantizeLinear", x, scale, zero, axis=axis), scale, zero, axis=axis)


def matmul_integer(g):
    x = g.pick("fiu", range(2, 4), exact=True)
    x = g.add("Cast", g.add("Abs", x), to=helper.np_dtype_to_tensor_dtype(np.dtype("uint8")))
    y = g.fresh([x.shape[-1], g.extent()], g.choice(["int8", "uint8"]))
    g.add("MatMulInteger", x, y, g.fresh([], x.dtype), g.fresh([], y.dtype))


RECIPES = [unary, smooth, sharp, partial, clip, variadic, divide, compare, logic, bits, where, cast, arg_extreme]
RECIPES += [top_k, cumulative, softmax, matmul, gemm, einsum, quantize, matmul_integer, *[binary, reduce, smooth] * 2]
