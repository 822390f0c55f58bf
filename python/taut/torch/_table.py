"""The table from ATen's operators onto `taut.op`, and what its entries have in common.

An entry takes the Result that PyTorch expects, and then all the operator's arguments in the order of its schema:

    @lowers(aten.mm)
    def _mm(out: Result, a: Tensor, b: Tensor) -> Tensor:
        return op.matmul(a, b)

What it gives is cast to the expected type, and reshaped if it has another rank.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import torch

from taut import DType, Expr, Tensor, is_float, op

aten = torch.ops.aten
prims = torch.ops.prims

Size: TypeAlias = Expr | int
#: Where ATen takes a number, one that changes from call to call comes as a Tensor of shape ().
Operand: TypeAlias = Tensor | Expr | float
Entry = TypeVar("Entry", bound=Callable[..., Tensor | Sequence[Tensor | None]])

TABLE: dict[Any, Callable[..., Any]] = {}


class Unsupported(Exception):
    """This use of an operator is one that Taut lacks. The text says which, as in "with a mask for an index"."""


@dataclasses.dataclass(frozen=True)
class Result:
    """What PyTorch expects of a node's first result."""

    shape: tuple[Expr, ...]
    dtype: DType
    node: torch.fx.Node

    @property
    def working(self) -> DType:
        """The type to compute in. As in PyTorch, f16 and bf16 work in f32, and round once."""
        return {DType.f16: DType.f32, DType.bf16: DType.f32, DType.boolean: DType.i64}.get(self.dtype, self.dtype)

    def wide(self, x: Operand) -> Tensor:
        return typed(x, self.working)


def lowers(*operators: Any) -> Callable[[Entry], Entry]:
    """Enters a function in the table. An operator without an overload's name stands for its default overload."""

    def enter(entry: Entry) -> Entry:
        for operator in operators:
            TABLE[operator if isinstance(operator, torch._ops.OpOverload) else operator.default] = entry
        return entry

    return enter


def typed(x: Operand, dtype: DType) -> Tensor:
    if not isinstance(x, Tensor):
        return op.full((), x, dtype)
    if dtype == DType.u8 and is_float(x.dtype()):  # PyTorch wraps a negative float, where Taut would saturate.
        x = op.cast(x, DType.i64)
    return x if x.dtype() == dtype else op.cast(x, dtype)


def constant(size: Size) -> int:
    """For a setting that must be known when the graph is compiled, such as a stride."""
    known = size.as_int() if isinstance(size, Expr) else size
    if known is None:
        raise Unsupported("with a setting that changes from call to call")
    return known


def equals(x: Operand, number: float) -> bool:
    """Whether it is known to be that number."""
    known = x.as_int() if isinstance(x, Expr) else x
    return isinstance(known, int | float) and known == number


def is_empty(shape: Sequence[Size]) -> bool:
    return any(equals(extent, 0) for extent in shape)


def with_an_axis(x: Tensor) -> Tensor:
    """PyTorch lets a scalar stand for a vector of one element wherever an axis is named."""
    return x if x.rank() > 0 else op.expand_dims(x, [0])


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, made to broadcast along one axis of a tensor of that rank."""
    return op.expand_dims(x, [d for d in range(rank) if d != axis % rank])


def swapped(x: Tensor, a: int, b: int) -> Tensor:
    axes = list(range(x.rank()))
    axes[a], axes[b] = axes[b], axes[a]
    return op.transpose(x, axes)


def cropped(x: Tensor, shape: Sequence[Expr]) -> Tensor:
    """The corner of x that has this shape."""
    parts = [op.Slice(d, None, extent) for d, extent in enumerate(shape) if not extent.same_as(x.shape()[d])]
    return op.broadcast_to(op.slice(x, parts), shape) if parts else x


def inverse(order: Sequence[int]) -> list[int]:
    """The transpose that undoes another."""
    return [order.index(d) for d in range(len(order))]
