"""The small structs that functions take and give. A plain tuple will do in place of one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from taut._core import Expr, Tensor


class Update(NamedTuple):
    """One write of a scatter."""

    indices: Sequence[Expr | int]
    value: Expr | float


class IndexRange(NamedTuple):
    """The indices from `begin` up to but without `end`."""

    begin: Expr | int
    end: Expr | int


class TensorWindow(NamedTuple):
    """A box of a tensor's elements, as a NumPy array, and the indices in the tensor of its first element."""

    array: Any
    origin: tuple[int, ...]


class Box(NamedTuple):
    """Along each axis, the indices from `begin` up to but without `end`."""

    begin: tuple[int, ...]
    end: tuple[int, ...]


class InPlace(NamedTuple):
    """An output that lies in the memory of an input, and updates it or appends to it."""

    input: Tensor
    output: Tensor
