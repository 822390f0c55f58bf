"""A kernel as an operator of PyTorch, which autograd and every back end of `torch.compile` understand."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

import taut
from taut._core import _parts

# By name, since a name that is registered again, as by a notebook's cell, becomes another object.
_REGISTERED: set[str] = set()


def runs_a_kernel(operator: Any) -> bool:
    """Whether `custom_op` made it."""
    return isinstance(operator, torch._ops.OpOverload) and operator._schema.name in _REGISTERED


def custom_op(name: str, kernel: taut.Kernel, *, backward: taut.Kernel | None = None) -> Callable[..., Any]:
    """Registers a kernel as `torch.ops.space.name`, given "space::name". It takes the inputs and returns the outputs.

    The inputs of `backward` are the kernel's inputs, then its outputs if they are of use, then the gradient of each
    output of floats. Its outputs are the gradient of each input of floats.
    """
    if name.count("::") != 1 or not all(part.isidentifier() for part in name.split("::")):
        raise taut.Error(f'"{name}" is no name for an operator', hint='write one like "mylib::softmax"')
    signature = _Signature(kernel)
    reads_outputs = backward is not None and signature.check_backward(_Signature(backward))
    operator = _register(name, signature)
    if backward is not None:
        _differentiate(operator, _register(f"{name}_backward", _Signature(backward)), reads_outputs)
    return operator  # type: ignore[no-any-return]


def _floats(tensors: Sequence[taut.Tensor]) -> list[taut.Tensor]:
    return [tensor for tensor in tensors if taut.is_float(tensor.dtype())]


def _kinds(tensors: Sequence[taut.Tensor]) -> str:
    return "(" + ", ".join(f"{tensor.dtype()} of rank {tensor.rank()}" for tensor in tensors) + ")"


class _Signature:
    def __init__(self, kernel: taut.Kernel) -> None:
        if not isinstance(kernel, taut.Kernel):
            raise taut.Error(f"a kernel is needed, not {kernel!r:.80}", hint="pass what taut.build gave")
        _, arguments, options = _parts.of_kernel(kernel)
        if options["in_place"]:
            raise taut.Error("the kernel updates an input in place", hint="build it without in_place")
        self.kernel = kernel
        self.inputs = [x for x in arguments if taut.operation_of(x).name == "placeholder"]
        self.outputs = [x for x in arguments if x not in self.inputs]
        if not self.inputs:
            raise taut.Error("the kernel has no inputs", hint="call it directly, and make a tensor of its result")

    def check_backward(self, backward: "_Signature") -> bool:
        """Whether it reads the outputs."""
        short, long = ([*self.inputs, *saved, *_floats(self.outputs)] for saved in ([], self.outputs))
        if _kinds(backward.inputs) not in (_kinds(short), _kinds(long)):
            raise taut.Error(
                f"the backward kernel takes {_kinds(backward.inputs)}",
                hint=f"take the inputs and the outputs' gradients, {_kinds(short)}, or the outputs too, {_kinds(long)}",
            )
        if _kinds(backward.outputs) != _kinds(_floats(self.inputs)):
            raise taut.Error(
                f"the backward kernel gives {_kinds(backward.outputs)}",
                hint=f"give the gradient of each input of floats, {_kinds(_floats(self.inputs))}",
            )
        return len(backward.inputs) == len(long)

    def describe(self, *inputs: torch.Tensor) -> Any:
        """Outputs without values, for tracing. An extent that is not an input's own makes the sizes constants."""
        given = [
            pair for x, y in zip(self.inputs, inputs, strict=True) for pair in zip(x.shape(), y.shape, strict=False)
        ]

        def size_of(extent: taut.Expr) -> Any:
            known = extent.as_int()
            return next((size for own, size in given if own.same_as(extent)), None) if known is None else known

        shapes: Sequence[Sequence[Any]] = [[size_of(extent) for extent in y.shape()] for y in self.outputs]
        if any(size is None for shape in shapes for size in shape):
            shapes = self.kernel.output_shapes([[int(size) for size in x.shape] for x in inputs])
        types = [getattr(torch, y.dtype().value) for y in self.outputs]
        outputs = tuple(inputs[0].new_empty(shape, dtype=dtype) for shape, dtype in zip(shapes, types, strict=True))
        return outputs[0] if len(outputs) == 1 else outputs


def _register(name: str, signature: _Signature) -> Any:
    place = taut.Location.named(f"the operator {name}")  # The caller's line would be one of PyTorch's.

    def run(*inputs: torch.Tensor) -> Any:
        with place:
            return signature.kernel(*(x.detach().contiguous() for x in inputs))

    parameters = ", ".join(f"Tensor input{k}" for k in range(len(signature.inputs)))
    schema = f"({parameters}) -> ({', '.join(['Tensor'] * len(signature.outputs))})"
    operator = torch.library.custom_op(name, run, mutates_args=(), device_types="cpu", schema=schema)
    operator.register_fake(signature.describe)
    _REGISTERED.add(name)
    return operator


def _differentiate(operator: Any, backward: Any, reads_outputs: bool) -> None:
    def save(ctx: Any, inputs: Sequence[torch.Tensor], output: Any) -> None:
        outputs = output if isinstance(output, tuple) else (output,)
        ctx.float_inputs = [x.is_floating_point() for x in inputs]
        ctx.float_outputs = [y.is_floating_point() for y in outputs]
        ctx.save_for_backward(*inputs, *(outputs if reads_outputs else ()))

    def gradients(ctx: Any, *of_outputs: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        given = [grad for grad, is_float in zip(of_outputs, ctx.float_outputs, strict=True) if is_float]
        made = backward(*ctx.saved_tensors, *given)
        of_inputs = iter(made if isinstance(made, tuple) else (made,))
        return tuple(next(of_inputs) if is_float else None for is_float in ctx.float_inputs)

    operator.register_autograd(gradients, setup_context=save)
