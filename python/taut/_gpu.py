"""The streams and the arrays of PyTorch and CuPy on a GPU. Neither library is imported before it is needed."""

import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from taut import _core
from taut._core import Array, Stream
from taut._dtype import DType

_CUDA = 2  # DLPack's number of that kind of device.
# DLPack gives the default stream the number 1, by which CUDA knows it too, and has -1 ask for no waiting.
_DEFAULT_STREAM, _NO_STREAM = 1, -1


class _Entered(threading.local):
    def __init__(self) -> None:
        self.streams: list[Stream] = []


_entered = _Entered()


class OnStream:
    """Inside `with OnStream(stream)`, this thread's kernels, copies and new device arrays use that stream."""

    __module__ = "taut"

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def __enter__(self) -> Stream:
        _core._enter_stream(self._stream)
        _entered.streams.append(self._stream)
        return self._stream

    def __exit__(self, *_: object) -> None:
        _entered.streams.pop()
        _core._leave_stream()


def _is_of(library: str, kind: str, values: object) -> bool:
    return library in sys.modules and isinstance(values, getattr(sys.modules[library], kind))


def _first_of_a_library(arguments: Sequence[Any]) -> Any:
    return next(
        (x for x in arguments if (_is_of("torch", "Tensor", x) and x.is_cuda) or _is_of("cupy", "ndarray", x)), None
    )


def on_stream_of(arguments: Sequence[Any], call: Callable[[], object]) -> object:
    """Unless the user has chosen a stream, a kernel runs on the current one of its arrays' library."""
    example = _first_of_a_library(arguments)
    if _entered.streams or example is None:
        return call()
    if _is_of("cupy", "ndarray", example):
        with example.device:
            stream = Stream.wrap(sys.modules["cupy"].cuda.get_current_stream().ptr, example.device.id)
    else:
        stream = Stream.wrap(sys.modules["torch"].cuda.current_stream(example.device).cuda_stream, example.device.index)
    with OnStream(stream):
        return call()


def empty_beside(arguments: Sequence[Any], shape: list[int], dtype: DType) -> object:
    """An output of the kind of the arguments."""
    example = _first_of_a_library(arguments)
    if _is_of("cupy", "ndarray", example):
        with example.device:
            return sys.modules["cupy"].empty(shape, dtype.value)
    if example is not None:
        return example.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype.value))
    gpu = next((x.__dlpack_device__()[1] for x in arguments if dlpack_stream(x)), 0)
    with OnStream(_current_stream(gpu)):
        return Array(shape, dtype, "cuda")


def _current_stream(gpu: int) -> Stream:
    return _entered.streams[-1] if _entered.streams else Stream.wrap(0, gpu)


def dlpack_stream(values: Any) -> dict[str, int]:
    """The keyword by which the owner of an array on a GPU learns which stream must wait for its work."""
    if not hasattr(values, "__dlpack_device__") or values.__dlpack_device__()[0] != _CUDA:
        return {}
    return {"stream": (_entered.streams[-1].handle() if _entered.streams else 0) or _DEFAULT_STREAM}


def hand_over(gpu: int, stream: int | None) -> None:
    """Has the stream of a library that borrows an array wait for this thread's."""
    own, other = _current_stream(gpu), stream or _DEFAULT_STREAM
    if other not in (_NO_STREAM, own.handle() or _DEFAULT_STREAM):
        Stream.wrap(other, gpu).follow(own)
