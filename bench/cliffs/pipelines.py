"""Random small pipelines. Each stage is written once, over numbers that may be Taut's expressions or C's:

Stage("transposed", [64, 32], lambda _, x, i, j: x[j, i])    is    taut.compute([64, 32], lambda i, j: x[j, i])
                                                             and   for i: for j: transposed[i][j] = x[j][i]
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

#: Takes the language, the stage's source, the indices of an element and then those of a reduction.
Body = Callable[..., Any]


@dataclass
class Stage:
    name: str
    shape: list[int]
    body: Body
    depths: list[int] = field(default_factory=list)  # The extents of its reduction axes.
    reducer: str = "sum"
    scan_axis: int | None = None
    operand: list[int] | None = None  # The shape of one more input, which the body finds in `language.operand`.


@dataclass
class Pipeline:
    shape: list[int]
    dtype: str
    stages: list[Stage]

    def __str__(self) -> str:
        return " -> ".join(
            [f"{self.dtype}{self.shape}", *(f"{stage.name}{stage.shape}{stage.depths or ''}" for stage in self.stages)]
        )


def replaced(items: Any, axis: int, item: Any) -> Any:
    return (*items[:axis], item, *items[axis + 1 :])


def without(items: Any, axis: int) -> Any:
    return (*items[:axis], *items[axis + 1 :])


def long_axis(shape: list[int], pick: random.Random) -> int:
    return pick.choice([d for d, extent in enumerate(shape) if extent >= 8] or [shape.index(max(shape))])


def polynomial(shape: list[int], _pick: random.Random) -> Stage:
    return Stage("polynomial", shape, lambda _, x, *i: (x[i] * x[i] * 0.25 + x[i]) * 0.5 + 0.125)


def transposed(shape: list[int], pick: random.Random) -> Stage:
    order = pick.sample(range(len(shape)), len(shape))
    if order == sorted(order):
        order.reverse()
    return Stage(
        "transposed", [shape[d] for d in order], lambda _, x, *i: x[tuple(i[order.index(d)] for d in sorted(order))]
    )


def reshaped(shape: list[int], pick: random.Random) -> Stage:
    size = math.prod(shape)
    width = pick.choice([n for n in range(2, 1025) if size % n == 0] or [1])

    def body(_: Any, x: Any, i: Any, j: Any) -> Any:
        return x[tuple((i * width + j) // math.prod(shape[d + 1 :]) % extent for d, extent in enumerate(shape))]

    return Stage("reshaped", [size // width, width], body)


def strided(shape: list[int], pick: random.Random) -> Stage:
    d, step = long_axis(shape, pick), pick.choice([2, 2, 3, 4])
    smaller = list(replaced(shape, d, max(shape[d] // step, 1)))
    return Stage("strided", smaller, lambda _, x, *i: x[replaced(i, d, i[d] * step)])


def reversed_along(shape: list[int], pick: random.Random) -> Stage:
    d = long_axis(shape, pick)
    return Stage("reversed", shape, lambda _, x, *i: x[replaced(i, d, shape[d] - 1 - i[d])])


def upsampled(shape: list[int], pick: random.Random) -> Stage:
    d = long_axis(shape, pick)
    return Stage("upsampled", list(replaced(shape, d, 2 * shape[d])), lambda _, x, *i: x[replaced(i, d, i[d] // 2)])


def interleaved(shape: list[int], pick: random.Random) -> Stage:
    return Stage("interleaved", [*shape, pick.choice([2, 3, 4])], lambda c, x, *i: x[i[:-1]] * c.real(i[-1] + 1))


def by_parity(shape: list[int], pick: random.Random) -> Stage:
    d, e = long_axis(shape, pick), long_axis(shape, pick)

    def body(c: Any, x: Any, *i: Any) -> Any:
        mean = (x[i] + x[replaced(i, d, i[d] + 2)]) * 0.5
        return c.select((i[d] if d == e else i[d] + i[e]) % 2 == 0, x[replaced(i, d, i[d] + 1)], mean)

    return Stage("by_parity", list(replaced(shape, d, shape[d] - 2)), body)


def stencil(shape: list[int], pick: random.Random) -> Stage:
    d = long_axis(shape, pick)

    def body(_: Any, x: Any, *i: Any) -> Any:
        return (x[i] + x[replaced(i, d, i[d] + 1)] * 2.0 + x[replaced(i, d, i[d] + 2)]) * 0.25

    return Stage("stencil", list(replaced(shape, d, shape[d] - 2)), body)


def padded(shape: list[int], pick: random.Random) -> Stage:
    d = long_axis(shape, pick)

    def body(c: Any, x: Any, *i: Any) -> Any:
        return c.select((i[d] >= 2) & (i[d] < shape[d] + 2), x[replaced(i, d, i[d] - 2)], 0.0)

    return Stage("padded", list(replaced(shape, d, shape[d] + 4)), body)


def pooled(shape: list[int], pick: random.Random) -> Stage:
    d, taps, step = long_axis(shape, pick), pick.choice([2, 3, 5]), pick.choice([1, 2])
    smaller = list(replaced(shape, d, (shape[d] - taps) // step + 1))
    reducer = pick.choice(["sum", "max"])
    return Stage("pooled", smaller, lambda _, x, *i: x[replaced(i[:-1], d, i[d] * step + i[-1])], [taps], reducer)


def reduced(shape: list[int], pick: random.Random) -> Stage:
    d, reducer = pick.randrange(len(shape)), pick.choice(["sum", "max"])
    return Stage(reducer, list(without(shape, d)), lambda _, x, *i: x[(*i[:d], i[-1], *i[d:-1])], [shape[d]], reducer)


def scanned(shape: list[int], pick: random.Random) -> Stage:
    d = long_axis(shape, pick)
    return Stage(f"scanned_{d}", shape, lambda _, x, *i: x[i], scan_axis=d)


def scaled(shape: list[int], pick: random.Random) -> Stage:
    d = pick.randrange(len(shape))
    return Stage("scaled", shape, lambda c, x, *i: x[i] * c.operand[i[d],], operand=[shape[d]])


def multiplied(shape: list[int], pick: random.Random) -> Stage:
    d = shape.index(min(shape))
    width, is_turned = pick.choice([1, 3, 16, 40]), pick.random() < 0.5

    def body(c: Any, x: Any, *i: Any) -> Any:
        return x[replaced(i[:-1], d, i[-1])] * c.operand[(i[d], i[-1]) if is_turned else (i[-1], i[d])]

    operand = [width, shape[d]] if is_turned else [shape[d], width]
    return Stage("multiplied", list(replaced(shape, d, width)), body, [shape[d]], operand=operand)


def times_itself(shape: list[int], pick: random.Random) -> Stage:
    """The products of the first few slices along one axis with one another."""
    d = pick.randrange(len(shape))
    width = min(shape[d], pick.choice([8, 24, 48]))

    def body(_: Any, x: Any, i: Any, j: Any, *k: Any) -> Any:
        return x[(*k[:d], i, *k[d:])] * x[(*k[:d], j, *k[d:])]

    return Stage(f"times_itself_{d}", [width, width], body, list(without(shape, d)))


def convolved(shape: list[int], pick: random.Random) -> Stage:
    """In groups of channels along the first axis, with three taps along the last."""
    group = pick.choice([n for n in (1, 2, 3, 4, 8) if shape[0] % n == 0])

    def body(c: Any, x: Any, *i: Any) -> Any:
        channel, *middle, last, member, tap = i
        return x[(channel // group * group + member, *middle, last + tap)] * c.operand[channel, member, tap]

    return Stage("convolved", [*shape[:-1], shape[-1] - 2], body, [group, 3], operand=[shape[0], group, 3])


def widened(shape: list[int], _pick: random.Random) -> Stage:
    return Stage("widened", shape, lambda c, x, *i: c.real(x[i]))


def looked_up(shape: list[int], _pick: random.Random) -> Stage:
    return Stage("looked_up", shape, lambda c, x, *i: c.operand[x[i],], operand=[256])


def unpacked(shape: list[int], _pick: random.Random) -> Stage:
    def body(c: Any, x: Any, *i: Any) -> Any:
        byte = x[(*i[:-1], i[-1] // 2)]
        return c.real(c.select(i[-1] % 2 == 0, byte % 16, byte // 16))

    return Stage("unpacked", [*shape[:-1], 2 * shape[-1]], body)


OF_BYTES = [widened, looked_up, unpacked]
OF_FLOATS = [
    *[polynomial, transposed, transposed, reshaped, strided, reversed_along, upsampled, interleaved, by_parity],
    *[stencil, padded, pooled, reduced, reduced, scanned, scaled, multiplied, times_itself, convolved],
]
SHAPES = [[512, 512], [501, 503], [64, 4096], [4096, 48], [3, 256, 320], [250, 330, 3], [64, 56, 56], [30, 100, 90]]
MOST_ITERATIONS = 1 << 24


def random_pipeline(seed: int) -> Pipeline:
    pick = random.Random(seed)
    shape = pick.choice(SHAPES)
    pipeline = Pipeline(shape, "uint8" if pick.random() < 0.2 else "float32", [])
    if pipeline.dtype == "uint8":
        pipeline.stages.append(pick.choice(OF_BYTES)(shape, pick))
        shape = pipeline.stages[0].shape
    length = pick.choice([1, 2, 2, 3])
    while len(pipeline.stages) < length and len(shape) > 1 and max(shape) >= 8:
        stage = pick.choice(OF_FLOATS)(shape, pick)
        if min(stage.shape) > 0 and math.prod(stage.shape + stage.depths) <= MOST_ITERATIONS:
            pipeline.stages.append(stage)
            shape = stage.shape
    return pipeline
