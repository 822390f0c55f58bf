import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from taut import importer
from taut._dtype import DType
from taut._errors import Error


class ValueInfo(NamedTuple):
    """What a model declares of an input or an output."""

    name: str
    #: As in "tensor(float)".
    type: str
    #: Each extent is a number, a name, or None.
    shape: list[int | str | None]


def _described(value: importer.Input | importer.Output) -> ValueInfo:
    element = {None: "undefined", DType.f32: "float", DType.f64: "double"}.get(value.dtype) or DType(value.dtype).value
    shape = [axis.name or None if axis.extent is None else axis.extent for axis in value.shape or []]
    return ValueInfo(value.name, f"tensor({element})", shape)


class Session:
    """Runs a model as ONNX Runtime's `InferenceSession` does, and compiles it as the shapes of its inputs require.

    The model is a path, or the bytes of a file. The options are those of `taut.importer.Session`, such as `threads`.
    """

    def __init__(self, model: str | os.PathLike[str] | bytes, **options: Any) -> None:
        self._source = model if isinstance(model, bytes) else os.path.abspath(model)
        self._options = options
        contents = importer.parse_onnx(model) if isinstance(model, bytes) else importer.read_onnx(model)
        self._session = importer.Session(contents, **options)
        self._positions = {output.name: k for k, output in enumerate(contents.outputs())}

    def get_inputs(self) -> list[ValueInfo]:
        """The inputs that a run must be given."""
        return [_described(value) for value in self._session.model().inputs() if not value.has_default]

    def get_overridable_initializers(self) -> list[ValueInfo]:
        """The inputs that a run may be given."""
        return [_described(value) for value in self._session.model().inputs() if value.has_default]

    def get_outputs(self) -> list[ValueInfo]:
        """The outputs, in the order in which a run gives them."""
        return [_described(value) for value in self._session.model().outputs()]

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """The named outputs as NumPy arrays, or all of them for None, from the inputs by name."""
        for name in output_names or []:
            if name not in self._positions:
                raise Error(f'there is no output "{name}"', hint="the outputs are: " + ", ".join(self._positions))
        outputs = self._session.run(input_feed)
        chosen = [outputs[self._positions[name]] for name in output_names] if output_names else outputs
        return [output.values() for output in chosen]

    def __getstate__(self) -> tuple[str | bytes, dict[str, Any]]:
        return self._source, self._options

    def __setstate__(self, state: tuple[str | bytes, dict[str, Any]]) -> None:
        Session.__init__(self, state[0], **state[1])

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(value.name for value in side) for side in (self.get_inputs(), self.get_outputs()))
        return f"<taut.onnx.Session ({inputs}) -> ({outputs})>"
