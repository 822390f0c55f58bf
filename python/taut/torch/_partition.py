"""Cuts a graph of ATen operators into kernels, and the nodes that PyTorch runs between them.

    a = mm(x, w)              mask = bernoulli(...)             It needs nothing of the kernel, so it goes first.
    mask = bernoulli(...)     b, = taut_kernel(x, w, mask)
    b = mul(a, mask)          c = t(b)                          A view that is needed outside stays a view.
    c = t(b)                  d = lgamma(c)                     Taut lacks it, and so the kernel ends before it.
    d = lgamma(c)             e, = taut_kernel(d)
    e = relu(d)

The nodes that PyTorch runs keep their order, so random numbers are drawn as they are without Taut.
"""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch.fx import Graph, GraphModule, Node, map_arg
from torch.fx.experimental.symbolic_shapes import statically_known_true

from taut.torch._custom_op import runs_a_kernel
from taut.torch._segment import Segment, device_of, is_number, memory_order, moves_between_devices
from taut.torch._sizes import evaluator, fix_settings
from taut.torch._table import TABLE, Unsupported, aten

# These allocate, read a number out, or check. They compute no tensor, so leaving them to PyTorch is no fallback.
_BOOKKEEPING = {
    aten.empty,
    aten.empty_strided,
    aten.empty_permuted,
    aten.new_empty_strided,
    aten._local_scalar_dense,
    aten._assert_async,
    aten._assert_scalar,
    aten._assert_tensor_metadata,
    aten.sym_constrain_range,
    aten.sym_constrain_range_for_size,
}


def _is_view(node: Node) -> bool:
    target: Any = node.target
    if target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return target is aten._unsafe_view.default or bool(getattr(target, "is_view", False))


def _draws_random_numbers(node: Node) -> bool:
    if node.target in (run_and_save_rng_state, run_with_rng_state):  # Checkpointing draws the same numbers twice.
        return True
    # Attention has the tag too, for the sake of its dropout.
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) and node.target not in TABLE


def _describe_redraw(node: Node) -> None:
    """Every other node comes with an example of its value."""
    if node.target is run_with_rng_state and "val" not in node.meta:
        examples: Any = map_arg((node.args, node.kwargs), lambda source: source.meta["val"])
        (_state, draw, *arguments), keywords = examples
        with detect_fake_mode(arguments) or contextlib.nullcontext():
            node.meta["val"] = draw(*arguments, **keywords)


def _is_pytorchs_job(node: Node) -> bool:
    return (
        node.target is operator.getitem
        or _is_view(node)
        or _draws_random_numbers(node)
        or moves_between_devices(node)
        or runs_a_kernel(node.target)
        or getattr(node.target, "overloadpacket", None) in _BOOKKEEPING
    )


def _is_arithmetic(node: Node) -> bool:
    """On Python's numbers, or from a tensor's shape."""
    return is_number(node) and (not isinstance(node.target, torch._ops.OpOverload) or "sym_" in str(node.target))


def _storage_is_read(node: Node) -> bool:
    return any("as_strided" in str(user.target) or (_is_view(user) and _storage_is_read(user)) for user in node.users)


def _has_gaps(example: torch.Tensor) -> bool:
    stride: Any = 1
    for axis in reversed(memory_order(example)):
        if not statically_known_true((example.shape[axis] == 1) | (example.stride(axis) == stride)):
            return True
        stride = stride * example.shape[axis]
    return not statically_known_true(example.storage_offset() == 0)


class _Partition:
    """Goes through the nodes in order. Each joins the open segment if it can."""

    def __init__(self, on_fallback: Callable[[Node, str], None]) -> None:
        self._on_fallback = on_fallback
        self._size_sources: dict[Any, Node] = {}
        self._added: set[Node] = set()
        #: Nodes for PyTorch, and segments with the nodes that they compute.
        self.steps: list[Node | tuple[Segment, list[Node]]] = []
        self._open()

    def _open(self) -> None:
        self._segment = Segment(self._size_sources)
        self._computed: list[Node] = []
        self._waiting: list[Node] = []  # The views and sizes of what it computes, in case PyTorch needs them.
        self._pending: set[Node] = set()  # Both kinds.

    def close(self) -> None:
        self.steps.append((self._segment, self._computed))
        for node in self._waiting:
            self._leave_to_pytorch(node)
        self._open()

    def add(self, node: Node) -> None:
        if node in self._added:
            return
        self._added.add(node)
        if node.op != "call_function":
            self._after_its_inputs(node)
        elif _is_arithmetic(node):
            self._add_number(node)
        elif self._translates(node):
            self._add_translated(node)
        else:
            self._after_its_inputs(node)

    def _translates(self, node: Node) -> bool:
        if any(is_number(source) and source in self._pending for source in node.all_input_nodes):
            self.close()
        if self._segment.device is not None and device_of(node) not in (None, self._segment.device):
            self.close()
        example: Any = node.meta.get("val")
        try:
            # A kernel's outputs are dense, which only `as_strided` can tell.
            is_copy = isinstance(example, torch.Tensor) and not _is_view(node)
            if is_copy and _storage_is_read(node) and _has_gaps(example):
                raise Unsupported("with gaps in a result that as_strided reads")
            self._segment.add(node)
        except Unsupported as lack:
            if not _is_pytorchs_job(node):
                self._on_fallback(node, str(lack))
            return False
        return True

    def _add_translated(self, node: Node) -> None:
        if _is_view(node):
            self._if_needed(node)
        else:
            self._computed.append(node)
            self._pending.add(node)
        for user in list(node.users):
            if user.target is operator.getitem:  # Only tensors leave a kernel, so a tuple is taken apart at once.
                self.add(user)

    def _add_number(self, node: Node) -> None:
        value = node.meta["val"]
        if isinstance(value, torch.SymInt) and value.node.expr.free_symbols <= self._size_sources.keys():
            # From the symbols alone, so that asking for a tensor's size does not make a kernel give the tensor.
            symbols = sorted(value.node.expr.free_symbols, key=str)
            node.target = evaluator(value.node.expr, symbols)
            node.args, node.kwargs = tuple(self._size_sources[symbol] for symbol in symbols), {}
        self._if_needed(node)

    def _if_needed(self, node: Node) -> None:
        if self._pending.isdisjoint(node.all_input_nodes):
            self._leave_to_pytorch(node)
        else:
            self._waiting.append(node)
            self._pending.add(node)

    def _after_its_inputs(self, node: Node) -> None:
        if not self._pending.isdisjoint(node.all_input_nodes):
            self.close()
        self._leave_to_pytorch(node)

    def _leave_to_pytorch(self, node: Node) -> None:
        self.steps.append(node)
        example = node.meta.get("val")
        if isinstance(example, torch.SymInt):
            self._size_sources.setdefault(example.node.expr, node)
        for axis, size in enumerate(example.shape if isinstance(example, torch.Tensor) else ()):
            if isinstance(size, torch.SymInt) and size.node.expr not in self._size_sources:
                with node.graph.inserting_after(node):
                    source = node.graph.call_function(aten.sym_size.int, (node, axis))
                source.meta["val"] = size
                self._leave_to_pytorch(source)


def compile_graph(
    module: GraphModule, on_fallback: Callable[[Node, str], None], tuning_seconds: float = 0
) -> GraphModule:
    """`on_fallback` is told of each node that Taut lacks, and of what about it, before anything is compiled."""
    nodes = Graph()  # A copy, since the partition edits it.
    nodes.output(nodes.graph_copy(module.graph, {}))
    for node in nodes.nodes:
        fix_settings(node)
        _describe_redraw(node)
    partition = _Partition(on_fallback)
    for node in list(nodes.nodes):
        partition.add(node)

    # Going backwards shows what is needed of each segment.
    needed: set[Node] = set()
    kept: list[Node | tuple[Callable[..., Any], list[Node], list[Node]]] = []
    for step in reversed(partition.steps):
        if isinstance(step, Node):
            if step in needed or step.is_impure() or _draws_random_numbers(step):
                kept.append(step)
                needed.update(step.all_input_nodes)
        elif outputs := [node for node in step[1] if node in needed]:
            function, inputs = step[0].compile(outputs, tuning_seconds)
            kept.append((function, inputs, outputs))
            needed.update(inputs)

    graph = Graph()
    copies: dict[Node, Node] = {}
    for action in reversed(kept):
        if isinstance(action, Node):
            copies[action] = graph.node_copy(action, copies.__getitem__)
        else:
            function, inputs, outputs = action
            call = graph.call_function(function, tuple(copies[node] for node in inputs))
            copies |= {node: graph.call_function(operator.getitem, (call, k)) for k, node in enumerate(outputs)}
    return GraphModule(module, graph)
