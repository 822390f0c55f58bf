"""What the extension needs to know of other libraries' arrays. Neither library is imported before it is needed."""

import sys
from collections.abc import Callable
from typing import Any

from taut._dtype import DType
from taut._errors import Error
from taut._gpu import dlpack_stream
from taut._records import TensorWindow


def _is_torch(values: object) -> bool:
    return "torch" in sys.modules and isinstance(values, sys.modules["torch"].Tensor)


def exported(values: Any) -> object:
    """A DLPack capsule. For a list or the like it is a NumPy copy, read-only since a write to it would be lost."""
    if _is_torch(values):
        return _torch_capsule(values)
    if hasattr(values, "__dlpack__"):
        stream = dlpack_stream(values)
        try:
            return values.__dlpack__(max_version=(1, 0), **stream)
        except TypeError:  # It is from before DLPack 1.
            return values.__dlpack__(**stream)
    import numpy

    array = numpy.asarray(values).view()
    if array.dtype.hasobject:
        raise Error(f"an array is needed, not {values!r:.80}", hint="pass one of NumPy's, or any with __dlpack__")
    array.flags.writeable = False
    return array


def _torch_capsule(tensor: Any) -> object:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise Error(
            "the tensor requires a gradient, and a kernel would give it none",
            hint="pass its detach(), or call inside torch.no_grad()",
        )
    if not (tensor.is_cpu or tensor.is_cuda) or tensor.layout != torch.strided or tensor.is_neg():
        raise Error(
            "the tensor's elements do not lie in the CPU's memory or a CUDA GPU's",
            hint="copy it to a plain tensor there",
        )
    if tensor.is_cuda:
        return tensor.detach().__dlpack__(**dlpack_stream(tensor))
    return torch.utils.dlpack.to_dlpack(tensor)


def empty_if_torch(example: object, shape: list[int], dtype: DType) -> object:
    if not _is_torch(example):
        return None
    torch = sys.modules["torch"]
    return torch.empty(shape, dtype=getattr(torch, dtype.value), device="cpu")


def numpy_bfloat16() -> object:
    import numpy

    try:
        import ml_dtypes
    except ImportError:
        raise Error("NumPy has no bf16", hint="install ml_dtypes, or use PyTorch's tensors or taut.Array") from None
    return numpy.dtype(ml_dtypes.bfloat16)


def call_on_views(function: Callable[..., object], inputs: list[Any], outputs: list[Any]) -> None:
    function(inputs, outputs)


def call_on_copies(function: Callable[..., object], inputs: list[Any], outputs: list[Any]) -> None:
    results = [output.copy() for output in outputs]
    function([source.copy() for source in inputs], results)
    for output, result in zip(outputs, results, strict=True):
        output[...] = result


def call_on_tile(function: Callable[..., object], inputs: list[Any], outputs: list[Any]) -> None:
    call_on_copies(lambda sources, results: function(sources, results[0]), inputs, outputs)


def call_on_windows(function: Callable[..., object], inputs: list[Any], outputs: list[Any]) -> None:
    def placed(arrays: list[Any], windows: list[Any]) -> list[TensorWindow]:
        return [TensorWindow(array, origin) for array, (_, origin) in zip(arrays, windows, strict=True)]

    call_on_copies(
        lambda sources, results: function(placed(sources, inputs), placed(results, outputs)),
        [array for array, _ in inputs],
        [array for array, _ in outputs],
    )
