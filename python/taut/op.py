"""Operators on whole tensors. Shapes broadcast as in NumPy, and a negative axis counts from the last."""

import typing

from taut import _core
from taut._core._op import *


class Slice(typing.NamedTuple):
    """`begin:end:step` on one axis: a negative bound counts from the end, and one left out takes all."""

    axis: int = 0
    begin: _core.Expr | int | None = None
    end: _core.Expr | int | None = None
    step: int = 1
