"""The back end. Dynamo captures a graph, and AOTAutograd makes it a forward and a backward graph of core ATen."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch.fx import GraphModule, Node

import taut
from taut.torch._decompositions import decompositions
from taut.torch._partition import compile_graph
from taut.torch._segment import place_of


class FallbackWarning(UserWarning):
    """An operator that Taut lacks runs in PyTorch."""

    __module__ = "taut.torch"


def _choose_what_is_saved(*arguments: Any, **options: Any) -> Any:
    # Only training needs this import, which takes as long as compiling a small model.
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    return min_cut_rematerialization_partition(*arguments, **options)


def aot_settings(on_fallback: Callable[[Node, str], None], tuning_seconds: float = 0) -> dict[str, Any]:
    """What AOTAutograd needs to compile with Taut."""
    return {
        "fw_compiler": lambda part, _examples: make_boxed_func(
            compile_graph(part, on_fallback, tuning_seconds).forward
        ),
        "decompositions": decompositions(),
        "partition_fn": _choose_what_is_saved,
    }


class _Backend:
    """What `backend="taut"` names. With `options={"fallback": False}`, an operator that Taut lacks is an Error."""

    __name__ = "taut"

    def __init__(self) -> None:
        self._reported: set[tuple[str, str]] = set()  # Operators and places, so that compiling again is quiet.

    def reset(self) -> None:
        """`torch.compiler.reset` calls this."""
        self._reported.clear()

    def __call__(
        self, module: GraphModule, examples: Sequence[Any], options: Mapping[str, Any] | None = None, **others: Any
    ) -> Any:
        settings = dict(options or {})
        falls_back = settings.pop("fallback", True)
        seconds = settings.pop("tune", 0)
        if unknown := [*settings, *(others.keys() - {"name"})]:
            raise taut.Error(f'the back end has no option "{unknown[0]}"', hint='its options are "fallback" and "tune"')
        if not isinstance(falls_back, bool):
            raise taut.Error(f'the option "fallback" is {falls_back!r}', hint="give True or False")
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds >= 0:
            raise taut.Error(f'the option "tune" is {seconds!r}', hint="give the seconds to search for each kernel")
        lacking: set[str] = set()

        def on_fallback(node: Node, detail: str) -> None:
            name, place = str(node.target), place_of(node)
            cause = f"Taut lacks {name} {detail}".rstrip()
            if not falls_back:
                raise taut.Error(cause, hint='without options={"fallback": False} it runs in PyTorch', place=place)
            if name not in lacking and (name, place.text()) not in self._reported:
                warnings.warn_explicit(
                    f"{cause}, so it runs in PyTorch", FallbackWarning, place.file_name(), place.line()
                )
            lacking.add(name)
            self._reported.add((name, place.text()))

        return aot_autograd(**aot_settings(on_fallback, seconds))(module, examples)


backend = _Backend()
