"""The entries that reduce, scan or sort along axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from taut import DType, Tensor, op
from taut.torch._table import Operand, Result, Size, aten, lowers, typed, with_an_axis

#: One axis or several. None and no axes both stand for all.
Axes = Sequence[int] | int | None


def _listed(axes: Axes) -> Sequence[int]:
    return [axes] if isinstance(axes, int) else axes or []


def _reduction(function: Callable[..., Tensor], over_all: Any, along_axes: Any) -> None:
    @lowers(along_axes)
    def reduce(out: Result, x: Tensor, axes: Axes, keep_dims: bool, *_: Any) -> Tensor:
        return function(out.wide(typed(with_an_axis(x), out.dtype)), _listed(axes), keep_dims=keep_dims)

    lowers(over_all)(lambda out, x, *_: reduce(out, x, None, False))


_reduction(op.reduce_sum, aten.sum, aten.sum.dim_IntList)
_reduction(op.reduce_prod, aten.prod, aten.prod.dim_int)
_reduction(op.reduce_mean, aten.mean, aten.mean.dim)
_reduction(op.reduce_max, aten.max, aten.amax)
_reduction(op.reduce_min, aten.min, aten.amin)


@lowers(aten.any.default, aten.any.dim, aten.any.dims)
def _any(out: Result, x: Tensor, axes: Axes = None, keep_dims: bool = False) -> Tensor:
    flags = typed(with_an_axis(x), DType.boolean)
    return flags if axes == [] else op.reduce_max(flags, _listed(axes), keep_dims=keep_dims)


def _extreme(value_of: Callable[..., Tensor], position_of: Callable[..., Tensor], position: Any, both: Any) -> None:
    @lowers(position)
    def find(out: Result, x: Tensor, axis: int | None, keep_dims: bool) -> Tensor:
        return position_of(op.flatten(x) if axis is None else with_an_axis(x), axis or 0, keep_dims=keep_dims)

    @lowers(both)
    def find_with_value(out: Result, x: Tensor, axis: int, keep_dims: bool) -> list[Tensor]:
        return [value_of(with_an_axis(x), [axis], keep_dims=keep_dims), find(out, x, axis, keep_dims)]


_extreme(op.reduce_max, op.argmax, aten.argmax, aten.max.dim)
_extreme(op.reduce_min, op.argmin, aten.argmin, aten.min.dim)


@lowers(aten.var_mean.correction)
def variance_and_mean(out: Result, x: Tensor, axes: Axes, correction: Operand | None, keep_dims: bool) -> list[Tensor]:
    x = out.wide(with_an_axis(x))
    axes = _listed(axes) or range(x.rank())
    mean = op.reduce_mean(x, axes, keep_dims=True)
    squares = op.reduce_sum(op.pow(op.subtract(x, mean), 2), axes, keep_dims=keep_dims)
    count = out.wide(math.prod(x.shape()[axis] for axis in axes))
    freedom = op.maximum(op.subtract(count, out.wide(1 if correction is None else correction)), 0)
    return [op.divide(squares, freedom), mean]


@lowers(aten.var.correction)
def _variance(out: Result, *arguments: Any) -> Tensor:
    return variance_and_mean(out, *arguments)[0]


@lowers(aten.cumsum)
def _cumsum(out: Result, x: Tensor, axis: int, *_: Any) -> Tensor:
    return op.cumsum(out.wide(typed(with_an_axis(x), out.dtype)), axis)


@lowers(aten.topk)
def _topk(out: Result, x: Tensor, k: Size, axis: int, largest: bool, *_: Any) -> Sequence[Tensor]:
    return op.topk(with_an_axis(x), k, axis, order=op.Order.descending if largest else op.Order.ascending)


@lowers(aten.sort)
def _sort(out: Result, x: Tensor, axis: int, descending: bool) -> Sequence[Tensor]:
    return _topk(out, x, with_an_axis(x).shape()[axis], axis, descending)


@lowers(aten.sort.stable)
def _stable_sort(out: Result, x: Tensor, _stable: bool, axis: int, descending: bool) -> Sequence[Tensor]:
    return _sort(out, x, axis, descending)
