"""Whole graphs of operators. A graph is its outputs; a pass gives new outputs, and leaves the old ones as they are."""

import collections.abc
import typing

from taut import _core
from taut._core import _pattern
from taut._core._graph import *


class Rule(typing.NamedTuple):
    """One rule of a rewrite. `replace(match)` gives a tensor to stand for the match's root, or None to decline."""

    pattern: _pattern.Pattern
    replace: collections.abc.Callable[[_pattern.Match], _core.Tensor | None]
