"""PyTorch's symbolic integers as Taut's sizes.

    s0 * (s1 // 2)    becomes    size_var("s0") * (size_var("s1") // 2)

Each variable stands for a node of the graph, which gives its value when the graph runs.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import guard_int, statically_known_true
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

import taut
from taut.torch._table import Unsupported, aten

# By the names of their classes in SymPy and PyTorch.
_FUNCTIONS: dict[str, Callable[[taut.Expr, taut.Expr], taut.Expr]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": taut.max,
    "Min": taut.min,
}


class Sizes:
    """The sizes of one kernel."""

    def __init__(self, sources: dict[Any, Node]) -> None:
        self._sources = sources
        #: A variable is an extent, and so never negative. It stands for max(sign * value, 0), by source and sign.
        self.variables: dict[tuple[Node, int], taut.Expr] = {}

    def of(self, size: Any) -> taut.Expr:
        return self._translate(size.node.expr) if isinstance(size, torch.SymInt) else _integer(size)

    def shape_of(self, example: torch.Tensor) -> tuple[taut.Expr, ...]:
        return tuple(map(self.of, example.shape))

    def _translate(self, formula: Any) -> taut.Expr:
        if formula.is_Integer:
            return _integer(int(formula))
        try:
            return self._from_parts(formula)
        except Unsupported:
            source = self._sources.get(formula)  # Python works out what Taut cannot, such as int(s0 * 1.5).
            if source is None:
                raise
        name = str(formula) if formula.is_Symbol else source.name
        above_zero = self.variables.setdefault((source, 1), taut.size_var(name))
        if statically_known_true(source.meta["val"] >= 0):
            return above_zero
        return above_zero - self.variables.setdefault((source, -1), taut.size_var(f"minus_{name}"))

    def _from_parts(self, formula: Any) -> taut.Expr:
        if formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
            return functools.reduce(operator.mul, [self._translate(formula.base)] * int(formula.exp))
        if function := _FUNCTIONS.get(type(formula).__name__):
            return functools.reduce(function, map(self._translate, formula.args))
        raise Unsupported(f"with the size {formula}")


def fix_settings(node: Node) -> None:
    """Has PyTorch compile again when a convolution's strides, padding or groups change, which Taut needs to know."""
    for setting in tree_leaves(node.args[3:] if node.target is aten.convolution.default else ()):
        value = setting.meta["val"] if isinstance(setting, Node) else None
        if isinstance(value, torch.SymInt) and value.node.hint is not None:
            guard_int(value)


def evaluator(formula: Any, symbols: Sequence[Any]) -> Callable[..., int]:
    """The formula as a function of the symbols' values."""

    def size(*values: int) -> int:
        return int(sympy_interp(PythonReferenceAnalysis, dict(zip(symbols, values, strict=True)), formula))

    return size


def _integer(number: int) -> taut.Expr:
    return taut.cast(taut.DType.i64, number)
