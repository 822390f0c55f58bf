"""ONNX models as graphs of tensors, to rewrite and schedule by hand. To just run one, see `taut.onnx`."""

import collections.abc
import typing

from taut._core._importer import *


class Converter(typing.NamedTuple):
    """How one ONNX operator becomes tensors. `convert(node)` gives the node's outputs, or raises a taut.Error."""

    convert: collections.abc.Callable[[Node], object]
    #: The attributes that it knows. A node with any other is refused.
    attributes: collections.abc.Sequence[str] = ()
    #: The inputs whose `elements` it asks for.
    shape_inputs: collections.abc.Sequence[int] = ()
