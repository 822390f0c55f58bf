"""A run of a graph's nodes that becomes one kernel.

A kernel's arguments are row-major. So a tensor that PyTorch keeps in another order, such as channels last, goes in or
out as the row-major tensor that it is a transpose of. That copies nothing, and leaves the strides that PyTorch expects.
"""

import copy
import operator
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import optimization_hint, statically_known_true

import taut
from taut import DType, Tensor, op
from taut.torch import _elementwise, _indexing, _layers, _reductions, _shapes, _windows  # noqa: F401 (they fill it)
from taut.torch._sizes import Sizes
from taut.torch._table import TABLE, Result, Unsupported, inverse, is_empty, typed

_SCALAR_TYPES = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}
_NUMBER_TYPES = {DType(dtype): dtype for dtype in _SCALAR_TYPES.values()}
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep


def place_of(node: Node) -> taut.Location:
    """The innermost line outside PyTorch that the node came from."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    for file, line in reversed(frames):
        if not file.startswith(_TORCH_FOLDER):
            return taut.Location.in_file(file, int(line))
    return taut.Location.named(f"the node {node.name}")


def is_number(node: Node) -> bool:
    return isinstance(node.meta.get("val"), (*_SCALAR_TYPES, int, float))


def memory_order(example: torch.Tensor) -> list[int]:
    """The axes from the greatest stride to the least. One whose stride does not matter stays where it is."""
    strides = [optimization_hint(stride) for stride in example.stride()]
    order = list(range(example.dim()))
    moving = [d for d in order if strides[d] and not statically_known_true(example.shape[d] == 1)]
    for place, axis in zip(moving, sorted(moving, key=lambda d: -strides[d]), strict=True):
        order[place] = axis
    return order


def device_of(node: Node) -> torch.device | None:
    """That of the tensors that it gives, if it gives any."""
    value = node.meta.get("val")
    examples = value if isinstance(value, list | tuple) else [value]
    return next((x.device for x in examples if isinstance(x, torch.Tensor)), None)


def moves_between_devices(node: Node) -> bool:
    """A GPU takes the CPU's scalars as they are."""

    def is_elsewhere(source: Node) -> bool:
        example = source.meta.get("val")
        is_scalar = isinstance(example, torch.Tensor) and example.is_cpu and example.dim() == 0
        return device_of(source) not in (None, device_of(node)) and not is_scalar

    return device_of(node) is not None and any(map(is_elsewhere, node.all_input_nodes))


def _dtype_of(example: torch.Tensor) -> DType:
    if example.device.type not in ("cpu", "cuda"):
        raise Unsupported(f"on the device {example.device}")
    if example.layout != torch.strided or example.is_neg():
        raise Unsupported("on a tensor that is sparse or lazily negated")
    try:
        return DType(example.dtype)
    except taut.Error:
        raise Unsupported(f"on {example.dtype}") from None


def _transposed(x: Tensor, order: Sequence[int]) -> Tensor:
    return x if list(order) == sorted(order) else op.transpose(x, order)


class Segment:
    def __init__(self, size_sources: dict[Any, Node]) -> None:
        #: Of all its nodes. None until it has one.
        self.device: torch.device | None = None
        self._sizes = Sizes(size_sources)
        self._values: dict[Node, Any] = {}
        self._inputs: dict[Tensor, Node] = {}

    def add(self, node: Node) -> None:
        """Translates a node. If that raises Unsupported, the segment is as good as before."""
        if node.target is operator.getitem:
            source: Any = node.args[0]
            if source not in self._values:
                raise Unsupported
            self._values[node] = self._values[source][node.args[1]]
        elif node.target in TABLE and not moves_between_devices(node):
            try:
                with place_of(node):
                    self._values[node] = self._translate(node)
            except taut.InternalError:
                raise
            except taut.Error as error:
                raise Unsupported(f"here ({error.cause()})") from None
            self.device = device_of(node) or self.device
        else:
            raise Unsupported

    def _translate(self, node: Node) -> Any:
        expected = node.meta["val"]
        is_single = isinstance(expected, torch.Tensor)
        examples = [expected] if is_single else expected
        wanted = [None if x is None else Result(self._sizes.shape_of(x), _dtype_of(x), node) for x in examples]
        results = [result for result in wanted if result is not None]
        if all(is_empty(result.shape) for result in results):
            made: Any = [None] * len(wanted)
        else:
            made = TABLE[node.target](results[0], *self._arguments(node))
            made = [made] if isinstance(made, Tensor) else made
        fitted = [result and _fitted(x, result) for x, result in zip(made, wanted, strict=True)]
        return fitted[0] if is_single else fitted

    def _arguments(self, node: Node) -> list[Any]:
        """All of the schema's, in its order."""
        target: Any = node.target
        arguments = []
        for position, parameter in enumerate(target._schema.arguments):
            given = node.args[position] if position < len(node.args) else node.kwargs.get(parameter.name)
            takes_operand = str(parameter.type) in ("Tensor", "number", "Optional[Tensor]", "Optional[number]")
            arguments.append(self._argument(parameter.default_value if given is None else given, takes_operand))
        return arguments

    def _argument(self, given: Any, takes_operand: bool) -> Any:
        if isinstance(given, list | tuple):
            return [self._argument(member, False) for member in given]
        if isinstance(given, complex):
            raise Unsupported("with a complex number")
        if not isinstance(given, Node):
            return given
        example = given.meta.get("val")
        if isinstance(example, int | float):
            return example
        if isinstance(example, torch.SymInt) and (not takes_operand or example.node.expr.is_Integer):
            return self._sizes.of(example)
        if is_number(given) and not takes_operand:
            raise Unsupported("with a setting that changes from call to call")
        if given not in self._values:
            self._values[given] = self._input(given)
        return self._values[given]

    def _input(self, node: Node) -> Tensor:
        example = node.meta.get("val")
        if example is None:
            raise Unsupported("on a value that PyTorch has not described")
        if is_number(node):
            order, shape, dtype = [], [], DType(_SCALAR_TYPES[type(example)])
        else:
            order, dtype = memory_order(example), _dtype_of(example)
            shape = [self._sizes.of(example.shape[axis]) for axis in order]
        argument = taut.placeholder(shape, dtype, node.name)
        self._inputs[argument] = node
        return _transposed(argument, inverse(order))

    def compile(self, outputs: Sequence[Node], tuning_seconds: float) -> tuple[Callable[..., Any], list[Node]]:
        """A function that gives the values of these nodes, and the nodes whose values it takes."""
        output_orders = [memory_order(node.meta["val"]) for node in outputs]
        results: list[Tensor] = []
        for node, order in zip(outputs, output_orders, strict=True):
            result = _transposed(self._values[node], order)
            is_taken = result in self._inputs or result in results  # Each output has memory of its own.
            results.append(op.identity(result) if is_taken else result)
        inputs = [tensor for tensor in taut.graph.tensors(results) if tensor in self._inputs]
        sources = [self._inputs[tensor] for tensor in inputs]
        # A kernel learns its sizes from extents, so each has an argument without elements. There is always one, which
        # tells the kernel to make PyTorch's tensors.
        variables = self._sizes.variables
        sizes = [taut.placeholder((0, size), DType.u8, "size") for size in [*variables.values()] or [taut.Expr(0)]]
        device = self.device or torch.device("cpu")
        results = taut.graph.optimize(results, device=device.type)
        kernel = _kernel_for(taut.Schedule(results), [*sizes, *inputs, *results], device.type, tuning_seconds)
        input_orders = [None if is_number(node) else memory_order(node.meta["val"]) for node in sources]
        function = _caller(kernel, device, input_orders, [sign for _, sign in variables], output_orders)
        return function, [*sources, *(source for source, _ in variables)]


def _kernel_for(
    schedule: taut.Schedule, arguments: list[Tensor], device: str, tuning_seconds: float
) -> Callable[..., Any]:
    if not tuning_seconds:
        taut.auto_schedule(schedule, cached=True, device=device, tuned=True)
        return taut.build(schedule, arguments, cached=True, device=device)
    if device != "cpu":
        raise ValueError(f'only kernels for the CPU can be tuned, and one is for {device}: leave out the option "tune"')
    built: list[taut.Kernel] = []

    def tuned_on_first_inputs(*inputs: Any) -> Any:
        if not built:
            arrays = [
                x.detach() if isinstance(x, torch.Tensor) else torch.tensor(x, dtype=_NUMBER_TYPES[argument.dtype()])
                for x, argument in zip(inputs, arguments, strict=False)
            ]
            tuned = copy.copy(schedule)
            taut.tune(tuned, arguments, arrays, seconds=tuning_seconds)
            built.append(taut.build(tuned, arguments, cached=True))
        return built[0](*inputs)

    return tuned_on_first_inputs


def _fitted(x: Tensor | None, result: Result) -> Tensor:
    """With the very extents that PyTorch has, so that Taut need not check that two formulas for one agree."""
    if x is None or is_empty(result.shape):
        return op.full(result.shape, 0, result.dtype)
    if x.rank() != len(result.shape):
        x = op.reshape(x, result.shape)
    elif not all(own.same_as(extent) for own, extent in zip(x.shape(), result.shape, strict=True)):
        x = op.broadcast_to(x, result.shape)
    return typed(x, result.dtype)


def _caller(
    kernel: Callable[..., Any],
    device: torch.device,
    input_orders: Sequence[list[int] | None],
    signs: Sequence[int],
    output_orders: Sequence[list[int]],
) -> Callable[..., Any]:
    count = len(input_orders)
    tensors = [k for k, order in enumerate(input_orders) if order is not None]
    transposed_inputs = [(k, order) for k, order in enumerate(input_orders) if order and order != sorted(order)]
    transposed_outputs = [(k, inverse(order)) for k, order in enumerate(output_orders) if order != sorted(order)]

    def taut_kernel(*arguments: Any) -> Any:
        inputs = list(arguments[:count])
        sizes = [max(sign * value, 0) for sign, value in zip(signs, arguments[count:], strict=True)] or [0]
        with torch.no_grad():
            for k, order in transposed_inputs:
                inputs[k] = inputs[k].permute(order)
            for k in tensors:  # A view with gaps is copied, since it would compile the whole kernel again.
                inputs[k] = inputs[k].contiguous()
            made = kernel(*(torch.empty((0, size), dtype=torch.uint8, device=device) for size in sizes), *inputs)
            outputs = made if isinstance(made, tuple) else (made,)
            for k, order in transposed_outputs:  # In place, because autograd treats a view in ways of its own.
                view = outputs[k].permute(order)
                outputs[k].as_strided_(view.shape, view.stride())
        return outputs

    return taut_kernel
