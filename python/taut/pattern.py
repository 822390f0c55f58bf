"""Patterns over graphs of operators. A pattern that is used twice matches the same tensor twice."""

from taut._core._pattern import *

#: In a shape, it stands for any extent.
any_size = None
