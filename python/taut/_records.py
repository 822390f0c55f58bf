"""The small structs that functions take. A plain tuple will do for each."""

from collections.abc import Sequence
from typing import NamedTuple

from taut._core import Expr, Tensor


class Update(NamedTuple):
    """One write of a scatter."""

    indices: Sequence[Expr | int]
    value: Expr | float


class InPlace(NamedTuple):
    """An output that lies in the memory of an input, and updates it or appends to it."""

    input: Tensor
    output: Tensor
