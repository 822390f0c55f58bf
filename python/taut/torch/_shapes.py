"""The entries that make tensors from sizes, or that copy, cut, join and rearrange them."""

from collections.abc import Sequence
from typing import Any

from taut import DType, Tensor, is_float, op
from taut.torch._table import (
    Operand,
    Result,
    Size,
    along,
    aten,
    constant,
    equals,
    is_empty,
    lowers,
    prims,
    swapped,
    typed,
    with_an_axis,
)

_TO_THE_END = 2**63 - 1


@lowers(aten.alias, aten.detach, aten.clone, aten.lift_fresh_copy, aten._to_copy, prims.convert_element_type)
def _same_values(out: Result, x: Tensor, *_: Any) -> Tensor:
    return x


@lowers(aten.full, aten.full_like, aten.fill.Scalar, aten.fill.Tensor, aten.copy)
def _filled(out: Result, _like: Any, value: Operand, *_: Any) -> Tensor:
    return op.broadcast_to(typed(value, out.dtype), out.shape)


@lowers(aten.scalar_tensor)
def _scalar(out: Result, value: Operand, *_: Any) -> Tensor:
    return typed(value, out.dtype)


@lowers(aten.arange.start_step)
def _arange(out: Result, start: Operand, _end: Operand, step: Operand, *_: Any) -> Tensor:
    exact = DType.f64 if is_float(out.dtype) else DType.i64
    steps = op.arange(0, out.shape[0], dtype=exact)
    if equals(start, 0) and equals(step, 1):
        return steps
    return op.add(op.multiply(steps, typed(step, exact)), typed(start, exact))


@lowers(prims.iota)
def _iota(out: Result, length: Size, start: Size, step: Size, *_: Any) -> Tensor:
    return _arange(out, start, length, step)


@lowers(aten.view, aten._unsafe_view, aten.squeeze, aten.squeeze.dim, aten.squeeze.dims)
def _view(out: Result, x: Tensor, *_: Any) -> Tensor:
    return op.reshape(x, out.shape)


@lowers(aten.unsqueeze)
def _unsqueeze(out: Result, x: Tensor, axis: int) -> Tensor:
    return op.expand_dims(x, [axis])


@lowers(aten.expand)
def _expand(out: Result, x: Tensor, *_: Any) -> Tensor:
    return op.broadcast_to(x, out.shape)


@lowers(aten.permute)
def _permute(out: Result, x: Tensor, axes: Sequence[int]) -> Tensor:
    return op.transpose(x, axes)


@lowers(aten.t)
def _reverse_axes(out: Result, x: Tensor) -> Tensor:
    return op.transpose(x)


@lowers(aten.transpose.int)
def _transpose(out: Result, x: Tensor, a: int, b: int) -> Tensor:
    return swapped(with_an_axis(x), a, b)


@lowers(aten.slice.Tensor)
def _slice(out: Result, x: Tensor, axis: int, start: Size | None, end: Size | None, step: Size) -> Tensor:
    if out.shape[axis].same_as(x.shape()[axis]):
        return x
    to_the_end = end is None or equals(end, _TO_THE_END)
    return op.slice(x, [op.Slice(axis, start, None if to_the_end else end, constant(step))])


@lowers(aten.select.int)
def _select(out: Result, x: Tensor, axis: int, index: Size) -> Tensor:
    return op.gather(x, typed(index, DType.i64), axis)


@lowers(aten.split_with_sizes)
def _split(out: Result, x: Tensor, extents: Sequence[Size], axis: int) -> list[Tensor]:
    return op.split(x, extents, axis)


@lowers(aten.flip, prims.rev)
def _flip(out: Result, x: Tensor, axes: Sequence[int]) -> Tensor:
    return op.slice(with_an_axis(x), [op.Slice(axis, step=-1) for axis in axes])


@lowers(aten.repeat)
def _repeat(out: Result, x: Tensor, repeats: Sequence[Size]) -> Tensor:
    return op.tile(op.expand_dims(x, range(len(repeats) - x.rank())), repeats)


@lowers(aten.cat)
def _concatenate(out: Result, parts: Sequence[Tensor], axis: int) -> Tensor:
    # An empty vector may stand among tensors of any rank.
    return op.concat([typed(part, out.dtype) for part in parts if not is_empty(part.shape())], axis)


@lowers(aten.slice_scatter)
def _slice_scatter(
    out: Result, x: Tensor, part: Tensor, axis: int, start: Size | None, end: Size | None, step: Size
) -> Tensor:
    if is_empty(part.shape()):
        return x
    extent, length, stride = x.shape()[axis], part.shape()[axis], constant(step)
    first = op.slice(op.arange(0, extent), [op.Slice(0, None, 0 if start is None else start)]).shape()[0]
    before: list[Size] = [0] * x.rank()
    after: list[Size] = [0] * x.rank()
    before[axis], after[axis] = first, extent - first - length
    offsets = op.subtract(op.arange(0, extent), first)
    is_replaced = op.logical_and(op.greater_equal(offsets, 0), op.less(offsets, length * stride))
    if stride == 1:
        spread = op.pad(part, before, after)
    else:
        is_replaced = op.logical_and(is_replaced, op.equal(op.mod(offsets, stride), 0))
        spread = op.gather(part, op.divide(offsets, stride), axis, out_of_range=op.OutOfRange.clip)
    return op.where(along(is_replaced, axis, x.rank()), typed(spread, out.dtype), x)


def _padded(x: Tensor, pads: Sequence[Size], mode: op.PadMode, value: Operand = 0) -> Tensor:
    """`pads` has a pair for the last axis, then one for the axis before it, and so on."""
    untouched: list[Size] = [0] * (x.rank() - len(pads) // 2)
    before, after = [*untouched, *pads[-2::-2]], [*untouched, *pads[::-2]]
    return op.pad(x, before, after, mode=mode, value=typed(value, x.dtype()))


@lowers(aten.constant_pad_nd)
def _pad(out: Result, x: Tensor, pads: Sequence[Size], value: Operand) -> Tensor:
    return _padded(x, pads, op.PadMode.constant, value)


@lowers(aten.reflection_pad1d, aten.reflection_pad2d, aten.reflection_pad3d)
def _reflect(out: Result, x: Tensor, pads: Sequence[Size]) -> Tensor:
    return _padded(x, pads, op.PadMode.reflect)


@lowers(aten.replication_pad1d, aten.replication_pad2d, aten.replication_pad3d)
def _replicate(out: Result, x: Tensor, pads: Sequence[Size]) -> Tensor:
    return _padded(x, pads, op.PadMode.edge)


@lowers(aten.replication_pad1d_backward, aten.replication_pad2d_backward, aten.replication_pad3d_backward)
def _replicate_backward(out: Result, grad: Tensor, _x: Tensor, pads: Sequence[Size]) -> Tensor:
    grad = out.wide(grad)
    for axis, before in zip(range(grad.rank() - 1, -1, -1), pads[::2], strict=False):
        shape = list(grad.shape())
        places = op.broadcast_to(along(op.subtract(op.arange(0, shape[axis]), before), axis, len(shape)), shape)
        shape[axis] = out.shape[axis]
        zeros = op.full(shape, 0, out.working)
        grad = op.scatter_elements(zeros, places, grad, axis, combine=op.Combine.add, out_of_range=op.OutOfRange.clip)
    return grad
