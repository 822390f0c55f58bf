import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from taut import importer
from taut._core import StageTime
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
    shape = [axis.name or None if axis.extent is None else axis.extent for axis in value.shape or []]
    return ValueInfo(value.name, value.type or "tensor(undefined)", shape)


def _narrow_dtype(value: importer.Input | importer.Output) -> Any:
    """The NumPy type of elements that Taut holds as bytes, such as 8-bit floats. None for any other."""
    element = value.type.rstrip(")").rpartition("(")[2]
    if value.dtype != DType.u8 or element == "uint8":
        return None
    try:
        import ml_dtypes
    except ImportError:
        raise Error(f"NumPy has no {element}", hint="install ml_dtypes") from None
    name = re.sub(r"(?<=float\d)e", "_e", element)
    return next(getattr(ml_dtypes, name + end) for end in ("", "fn", "fnu") if hasattr(ml_dtypes, name + end))


def _as_bytes(given: Any, narrow: Any) -> Any:
    return given.view("uint8") if narrow is not None and getattr(given, "dtype", None) == narrow else given


def _as_numpy(output: Any, narrow: Any) -> Any:
    if output is None or isinstance(output, list):
        return output and [_as_numpy(element, narrow) for element in output]
    return output.values() if narrow is None else output.values().view(narrow)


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
        self._narrow_inputs = {value.name: _narrow_dtype(value) for value in contents.inputs()}
        self._narrow_outputs = [_narrow_dtype(value) for value in contents.outputs()]
        declared = [value.type for value in contents.inputs()] + [value.type for value in contents.outputs()]
        has_only_tensors = all(text.startswith("tensor(") for text in declared)
        self._run = self._session.run if has_only_tensors else self._session.run_any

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
        """The named outputs as NumPy arrays, or all of them for None, from the inputs by name.

        A sequence is a list of arrays, and an empty optional is None.
        """
        for name in output_names or []:
            if name not in self._positions:
                raise Error(f'there is no output "{name}"', hint="the outputs are: " + ", ".join(self._positions))
        outputs = self._run(
            {name: _as_bytes(given, self._narrow_inputs.get(name)) for name, given in input_feed.items()}
        )
        chosen = [self._positions[name] for name in output_names] if output_names else range(len(outputs))
        return [_as_numpy(outputs[k], self._narrow_outputs[k]) for k in chosen]

    def tune(self, input_feed: Mapping[str, Any], **options: Any) -> str:
        """Searches for faster schedules, which this session and later ones then use. The options are `taut.tune`'s."""
        feed = {name: _as_bytes(given, self._narrow_inputs.get(name)) for name, given in input_feed.items()}
        return self._session.tune(feed, **options)

    def stage_times(self) -> list[StageTime]:
        """What the stages of the last run's kernels have done so far. It needs `profiled=True`."""
        return self._session.stage_times()

    def __getstate__(self) -> tuple[str | bytes, dict[str, Any]]:
        return self._source, self._options

    def __setstate__(self, state: tuple[str | bytes, dict[str, Any]]) -> None:
        Session.__init__(self, state[0], **state[1])

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(value.name for value in side) for side in (self.get_inputs(), self.get_outputs()))
        return f"<taut.onnx.Session ({inputs}) -> ({outputs})>"
