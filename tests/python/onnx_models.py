"""Makes small ONNX models, and checks what Taut gives for them against onnx.reference or ONNX Runtime.

model, feed = node_model("Softmax", [x], opset=11, axis=1)
assert_agrees(model, feed)                  # with fixed sizes, against onnx.reference
assert_agrees_symbolic(model, feed, by_onnxruntime)
"""

import numpy as np
import onnx
import onnx.reference
import onnxruntime
from onnx import helper, numpy_helper

import taut

NEWEST_OPSET = 28  # Of those that ONNX Runtime takes.
TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 4e-3, "bfloat16": 2e-2}


def versioned(graph, opset, functions=()):
    """The model of a graph."""
    domains = {"": opset, "com.microsoft": 1} | {function.domain: 1 for function in functions}
    imports = [helper.make_opsetid(*domain) for domain in domains.items()]
    return helper.make_model(graph, opset_imports=imports, functions=functions, ir_version=11)


def text_model(graph, opset=NEWEST_OPSET):
    """From ONNX's text syntax, as in "(float[n] x) => (float[n] y) { y = Neg(x) }"."""
    return versioned(onnx.parser.parse_graph(f"model {graph}"), opset)


def declared(name, array):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def node_model(operator, inputs, *, opset=NEWEST_OPSET, outputs=1, constants=(), **attributes):
    """A model of one node, such as "Relu" or "com.microsoft.Gelu", and its inputs by name.

    An input that is None is left out, and those whose positions are in `constants` become initializers.
    """
    domain, _, name = operator.rpartition(".")
    names = ["" if array is None else f"x{k}" for k, array in enumerate(inputs)]
    feed = {name: np.asarray(array) for name, array in zip(names, inputs) if name}
    weights = [numpy_helper.from_array(feed.pop(names[k]), names[k]) for k in constants if names[k]]
    node = helper.make_node(name, names, [f"y{k}" for k in range(outputs)], domain=domain, **attributes)
    results = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph = helper.make_graph([node], "model", [declared(*item) for item in feed.items()], results, weights)
    return versioned(graph, opset), feed


def by_reference(model, feed):
    with np.errstate(all="ignore"):
        return onnx.reference.ReferenceEvaluator(model).run(None, feed)


def onnxruntime_session(source, optimized=False):
    """On one thread, from a path or the bytes of a file."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source, options, enable_fallback=False)


def by_onnxruntime(model, feed):
    return onnxruntime_session(model.SerializeToString()).run(None, feed)


def by_taut(model, feed):
    return taut.onnx.Session(model.SerializeToString(), threads=1).run(None, feed)


def opened(model, keep=()):
    """A copy in which each input's extents are named after their sizes, so that equal ones broadcast.

    Extents of 1 stay, and so do all those of the inputs in `keep`.
    """
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for value in model.graph.input:
        for axis in value.type.tensor_type.shape.dim:
            if value.name not in keep and axis.HasField("dim_value") and axis.dim_value != 1:
                axis.dim_param = f"was_{axis.dim_value}"
    return model


def by_symbolic_kernel(model, feed, keep=()):
    """Through `to_graph` and one kernel for all sizes. An input that decides a shape must be an initializer."""
    graph = taut.importer.to_graph(taut.importer.parse_onnx(opened(model, keep).SerializeToString()))
    schedule = taut.Schedule(graph.outputs)
    taut.auto_schedule(schedule)
    kernel = taut.build(schedule, graph.arguments(), threads=1)
    outputs = kernel(*(feed[value.name] for value in model.graph.input if value.name in feed))
    return list(outputs) if isinstance(outputs, tuple) else [outputs]


def assert_same(found, expected, rtol=None, atol=None):
    """Lists of outputs have equal types and shapes, equal integers, and floats that are as close as their type allows."""
    assert len(found) == len(expected), f"{len(found)} outputs in place of {len(expected)}"
    for k, (actual, wanted) in enumerate(zip(found, expected)):
        if isinstance(wanted, list):
            assert_same(actual, wanted, rtol, atol)
            continue
        actual, wanted = np.asarray(actual), np.asarray(wanted)
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), (
            f"output {k} is {actual.dtype}{actual.shape} in place of {wanted.dtype}{wanted.shape}"
        )
        tolerance = TOLERANCES.get(wanted.dtype.name, 0)
        if tolerance or rtol or atol:
            limits = {"rtol": tolerance if rtol is None else rtol, "atol": tolerance if atol is None else atol}
            np.testing.assert_allclose(actual.astype(float), wanted.astype(float), **limits, err_msg=f"output {k}")
        else:
            np.testing.assert_array_equal(actual, wanted, err_msg=f"output {k}")


def assert_agrees(model, feed, peer=by_reference, **tolerances):
    assert_same(by_taut(model, feed), peer(model, feed), **tolerances)


def assert_agrees_symbolic(model, feed, peer=by_reference, keep=(), **tolerances):
    assert_same(by_symbolic_kernel(model, feed, keep), peer(model, feed), **tolerances)
