"""The entries that read or write at positions which come from data."""

import functools
from collections.abc import Sequence
from typing import Any

from taut import DType, Tensor, highest, lowest, op
from taut.torch._table import (
    Operand,
    Result,
    Unsupported,
    aten,
    cropped,
    inverse,
    is_empty,
    lowers,
    typed,
    with_an_axis,
)

_COMBINES = {
    "sum": op.Combine.add,
    "add": op.Combine.add,
    "mean": op.Combine.add,
    "prod": op.Combine.multiply,
    "multiply": op.Combine.multiply,
    "amax": op.Combine.max,
    "amin": op.Combine.min,
}


def _from_the_start(indices: Tensor, x: Tensor, axis: int) -> Tensor:
    """Taut counts a negative index from the end. Outside `x[indices]`, PyTorch refuses one."""
    return op.declare_range(indices, 0, x.shape()[axis] - 1)


@lowers(aten.embedding)
def _embedding(out: Result, table: Tensor, indices: Tensor, *_: Any) -> Tensor:
    return op.gather(table, _from_the_start(indices, table, 0))


@lowers(aten.index_select)
def _index_select(out: Result, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    x = with_an_axis(x)
    return op.gather(x, _from_the_start(with_an_axis(indices), x, axis), axis)


@lowers(aten.take)
def _take(out: Result, x: Tensor, indices: Tensor) -> Tensor:
    return op.gather(op.flatten(x), indices)


@lowers(aten.gather)
def _gather(out: Result, x: Tensor, axis: int, indices: Tensor, *_: Any) -> Tensor:
    x = with_an_axis(x)
    return op.gather_elements(x, _from_the_start(with_an_axis(indices), x, axis), axis)


@lowers(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce, aten.scatter_reduce.two)
def _scatter(
    out: Result, x: Tensor, axis: int, indices: Tensor, source: Operand, how: str = "", includes_own: bool = True
) -> Tensor:
    if is_empty(indices.shape()):
        return x
    x = out.wide(with_an_axis(x)) if how else with_an_axis(x)
    places = _from_the_start(with_an_axis(indices), x, axis)

    def update(base: Tensor, values: Operand, combine: op.Combine = op.Combine.assign) -> Tensor:
        updates = typed(values, base.dtype())
        updates = cropped(updates, places.shape()) if updates.rank() else op.broadcast_to(updates, places.shape())
        return op.scatter_elements(base, places, updates, axis, combine=combine)

    if not includes_own:
        neutral: dict[str, Operand] = {"prod": 1, "amax": lowest(x.dtype()), "amin": highest(x.dtype())}
        x = update(x, neutral.get(how, 0))
    combined = update(x, source, _COMBINES.get(how, op.Combine.assign))
    if how != "mean":
        return combined
    counts = update(op.full(x.shape(), int(includes_own), x.dtype()), 1, op.Combine.add)
    return op.divide(combined, op.maximum(counts, 1))


@lowers(aten.scatter_add)
def _scatter_add(out: Result, x: Tensor, axis: int, indices: Tensor, source: Tensor) -> Tensor:
    return _scatter(out, x, axis, indices, source, "sum")


def _is_mask(index: Tensor) -> bool:
    return index.dtype() in (DType.boolean, DType.u8)


class _Subscripts:
    """`x[:, i, j]` as a `gather_nd`, which takes its indexed axes first, and gives the axes of the indices first."""

    def __init__(self, x: Tensor, subscripts: Sequence[Tensor | None]) -> None:
        indices = {axis: index for axis, index in enumerate(subscripts) if index is not None}
        if any(map(_is_mask, indices.values())):
            raise Unsupported("with a mask for an index")
        shape = functools.reduce(op.broadcast_shapes, (index.shape() for index in indices.values()))
        others = [axis for axis in range(x.rank()) if axis not in indices]
        columns = [op.expand_dims(op.broadcast_to(typed(i, DType.i64), shape), [-1]) for i in indices.values()]
        self.coordinates = op.concat(columns, -1)
        self.indexed_first = [*indices, *others]
        # In PyTorch's result, the axes of the indices stand where the indexed axes did, if those are neighbours.
        lead = min(indices) if max(indices) - min(indices) < len(indices) else 0
        rank = len(shape)
        self.to_result = [*range(rank, rank + lead), *range(rank), *range(rank + lead, rank + len(others))]
        gathered = [*shape, *(x.shape()[axis] for axis in others)]
        self.result_shape = [gathered[axis] for axis in self.to_result]


@lowers(aten.index.Tensor, aten._unsafe_index.Tensor)
def _index(out: Result, x: Tensor, subscripts: Sequence[Tensor | None]) -> Tensor:
    at = _Subscripts(x, subscripts)
    return op.transpose(op.gather_nd(op.transpose(x, at.indexed_first), at.coordinates), at.to_result)


@lowers(aten.index_put, aten._unsafe_index_put)
def _index_put(out: Result, x: Tensor, subscripts: Sequence[Tensor | None], values: Tensor, adds: bool) -> Tensor:
    x = out.wide(x) if adds else x
    values = typed(values, x.dtype())
    *skipped, mask = subscripts
    if mask is not None and _is_mask(mask) and values.rank() == 0 and all(index is None for index in skipped):
        mask = op.expand_dims(typed(mask, DType.boolean), range(mask.rank(), x.rank() - len(skipped)))
        return op.where(mask, op.add(x, values) if adds else values, x)
    at = _Subscripts(x, subscripts)
    if values.rank() > len(at.result_shape):
        values = op.squeeze(values, range(values.rank() - len(at.result_shape)))
    updates = op.transpose(op.broadcast_to(values, at.result_shape), inverse(at.to_result))
    combine = op.Combine.add if adds else op.Combine.assign
    updated = op.scatter_nd(op.transpose(x, at.indexed_first), at.coordinates, updates, combine=combine)
    return op.transpose(updated, inverse(at.indexed_first))


@lowers(aten.masked_scatter)
def _masked_scatter(out: Result, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    if is_empty(source.shape()):
        raise Unsupported("with an empty source")
    mask = op.broadcast_to(mask, out.shape)
    taken = op.reshape(op.cumsum(op.flatten(typed(mask, DType.i64)), 0, exclusive=True), out.shape)
    return op.where(mask, op.gather(op.flatten(source), op.where(mask, taken, 0)), x)
