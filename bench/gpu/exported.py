"""Calls exported kernels on PyTorch's tensors, through the C interface alone."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from pathlib import Path
from typing import NamedTuple

import torch

INTERFACE_VERSION, TENSOR = 2, 1
CPU, CUDA = 1, 2
TYPE_CODES = {torch.int64: 0, torch.float16: 2, torch.float32: 2, torch.bfloat16: 4}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
    )


class TautArgument(ctypes.Structure):
    _fields_ = (("kind", c_int64), ("tensor", ctypes.POINTER(DLTensor)))


class TautCallOptions(ctypes.Structure):
    _fields_ = (("version", c_int64), ("device", c_int32 * 2), ("stream", c_void_p), ("unused", c_int64 * 3))


class Argument(NamedTuple):
    """A dense tensor's memory, and DLPack's description of what it holds."""

    memory: torch.Tensor
    code: int
    bits: int
    shape: Sequence[int]

    @staticmethod
    def of(tensor: torch.Tensor) -> "Argument":
        return Argument(tensor, TYPE_CODES[tensor.dtype], 8 * tensor.element_size(), tensor.shape)

    def described(self) -> DLTensor:
        device = (CUDA, self.memory.device.index) if self.memory.is_cuda else (CPU, 0)
        shape = (c_int64 * len(self.shape))(*self.shape)
        return DLTensor(self.memory.data_ptr(), device, len(self.shape), self.code, self.bits, 1, shape, None, 0)


class Library:
    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path))
        self._library.taut_last_error.restype = c_char_p

    def bound(self, name: str, arguments: Sequence[Argument]) -> Callable[[], None]:
        """A function that runs a kernel on these arguments, on the default stream."""
        function = self._library[f"{name}_run_with"]
        passed = (TautArgument * len(arguments))(
            *(TautArgument(TENSOR, ctypes.pointer(x.described())) for x in arguments)
        )
        options = TautCallOptions(INTERFACE_VERSION)

        def run() -> None:
            if function(passed, c_int64(len(arguments)), ctypes.byref(options)) != 0:
                raise RuntimeError(self._library.taut_last_error().decode())

        return run
