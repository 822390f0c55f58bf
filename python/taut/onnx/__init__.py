"""Running ONNX models, with the interface of ONNX Runtime. Only `taut.onnx.backend` needs the package `onnx`."""

import importlib
import typing

from taut.onnx._session import Session as Session
from taut.onnx._session import ValueInfo as ValueInfo


def __getattr__(name: str) -> typing.Any:
    if name != "backend":
        raise AttributeError(f"module 'taut.onnx' has no attribute {name!r}")
    return importlib.import_module("taut.onnx.backend")
