"""Taut with the interface of `onnx.backend.base`, so that `onnx.backend.test.BackendTest(taut.onnx.backend)` runs."""

from collections.abc import Mapping
from typing import Any

import numpy
import onnx
from onnx.backend import base

from taut._core import Stream
from taut._errors import Error
from taut.onnx._session import Session


class BackendRep(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """The outputs, by position and by name. The inputs are one array, a list of them, or a dict by name."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, (list, tuple)) else [inputs]
            names = [value.name for value in self.session.get_inputs()]
            if len(arrays) != len(names):
                raise Error(f"the model has {len(names)} inputs, but is given {len(arrays)}", hint=f"give {names}")
            inputs = dict(zip(names, arrays, strict=True))
        outputs = base.namedtupledict("Outputs", [value.name for value in self.session.get_outputs()])
        return outputs(*self.session.run(None, inputs))


def supports_device(device: str) -> bool:
    """It takes "CPU", "SIMULATED", and "CUDA" if there is such a GPU."""
    if device.partition(":")[0] in ("CPU", "SIMULATED"):
        return True
    try:
        return device in ("CUDA", "CUDA:0") and Stream.wrap(0).gpu() == 0
    except Error:
        return False


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
    """Only the device decides. What a model lacks shows when it runs, as an Error that names its nodes."""
    return supports_device(device)


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> BackendRep:
    """Reads a model. Of the options, those of a Session count; the test runner passes its tolerances too."""
    if not supports_device(device):
        raise Error(f"Taut does not run on {device} here", hint='give the device "CPU", or "CUDA" where there is a GPU')
    known = {
        name: options[name] for name in ("threads", "operators", "kept_kernels", "seed", "notice") if name in options
    }
    return BackendRep(Session(model.SerializeToString(), device=device.partition(":")[0].lower(), **known))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    """Prepares a model and runs it once."""
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: object = None, **options: Any
) -> tuple[Any, ...]:
    """Runs one node, at `opset_version` or else at the opset in which its operator last changed."""
    arrays = dict(zip(filter(None, node.input), map(numpy.asarray, inputs), strict=True))
    declared = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in arrays.items()
    ]
    results = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
    version = options.get("opset_version") or onnx.defs.get_schema(node.op_type, domain=node.domain).since_version
    model = onnx.helper.make_model(
        onnx.helper.make_graph([node], node.op_type, declared, results),
        opset_imports=[onnx.helper.make_opsetid(node.domain, version)],
    )
    return run_model(model, arrays, device, **options)
