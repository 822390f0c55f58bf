"""Taut, a tensor-expression compiler. Say what to compute and, apart from that, how:

    a = taut.placeholder((1024,), "float32", "a")
    b = taut.compute((1024,), lambda i: a[i] * 2)
    s = taut.Schedule([b])
    s[b].vectorize(s[b].split(b.axis(0), 8)[1])
    doubled = taut.build(s, [a, b])(numpy.ones(1024, "float32"))

The names are those of the C++ library, and the fields of an options struct are keyword arguments.
"""

import importlib as _importlib
import typing as _typing

from taut import _pickling  # noqa: F401
from taut import graph as graph
from taut import importer as importer
from taut import onnx as onnx
from taut import op as op
from taut import pattern as pattern
from taut._core import *
from taut._device import Device as Device
from taut._dtype import DType as DType
from taut._errors import Error as Error
from taut._errors import InternalError as InternalError
from taut._gpu import OnStream as OnStream
from taut._records import Box as Box
from taut._records import IndexRange as IndexRange
from taut._records import InPlace as InPlace
from taut._records import TensorWindow as TensorWindow
from taut._records import Update as Update
from taut._version import __version__ as __version__

if _typing.TYPE_CHECKING:
    from taut import dask as dask
else:

    def __getattr__(name: str) -> object:
        """`taut.dask` needs Dask, so it is imported when it is first used."""
        if name != "dask":
            raise AttributeError(f"module 'taut' has no attribute {name!r}")
        return _importlib.import_module("taut.dask")
