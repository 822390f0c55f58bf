"""RNN, GRU and LSTM, with drawn shapes and attributes."""

import numpy as np
import pytest
from onnx_models import assert_agrees, assert_agrees_symbolic, assert_same, by_onnxruntime, by_taut, node_model

import taut

# The gates, the states and the activations of each.
KINDS = {"RNN": (1, 1, 1), "GRU": (3, 1, 2), "LSTM": (4, 2, 3)}
ACTIVATIONS = ["Tanh", "Sigmoid", "Softsign", "HardSigmoid", "LeakyRelu", "Elu", "ScaledTanh", "Affine", "Relu"]


def layer_inputs(rng, name, directions, steps=5, batch=3, width=4, hidden=6):
    gates, states, _ = KINDS[name]
    shapes = [(steps, batch, width), (directions, gates * hidden, width), (directions, gates * hidden, hidden)]
    shapes += [(directions, 2 * gates * hidden)] + [(directions, batch, hidden)] * states
    shapes += [(directions, 3 * hidden)] * (name == "LSTM")
    inputs = [rng.uniform(-0.6, 0.6, shape).astype(np.float32) for shape in shapes]
    inputs.insert(4, rng.integers(0, steps + 1, batch, np.int32))
    return inputs


def drawn_layer(rng, name):
    direction = str(rng.choice(["forward", "reverse", "bidirectional"]))
    directions = 1 + (direction == "bidirectional")
    inputs = [None if k > 2 and rng.random() < 0.4 else x for k, x in enumerate(layer_inputs(rng, name, directions))]
    options = {"direction": direction, "hidden_size": 6, "clip": 0.7 if rng.random() < 0.3 else None}
    if name != "RNN":
        options["input_forget" if name == "LSTM" else "linear_before_reset"] = int(rng.integers(2))
    if rng.random() < 0.5:
        options["activations"] = rng.choice(ACTIVATIONS, directions * KINDS[name][2]).tolist()
        options["activation_alpha"], options["activation_beta"] = rng.uniform(0.1, 0.9, (2, 6)).tolist()
    opset = int(rng.choice([7, 14, 22]))
    return node_model(name, inputs, opset=opset, outputs=1 + KINDS[name][1], constants=[1, 2], **options)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_a_drawn_layer_agrees_with_onnx_runtime(name, seed):
    check = assert_agrees_symbolic if seed % 2 else assert_agrees
    check(*drawn_layer(np.random.default_rng(seed), name), by_onnxruntime)


def test_the_batch_may_come_first():
    inputs = layer_inputs(np.random.default_rng(0), "LSTM", 2)
    options = {"outputs": 3, "direction": "bidirectional", "hidden_size": 6}
    y, h, c = by_onnxruntime(*node_model("LSTM", inputs, **options))
    swapped = [np.ascontiguousarray(x.swapaxes(0, 1)) if k in (0, 5, 6) else x for k, x in enumerate(inputs)]
    found = by_taut(*node_model("LSTM", swapped, layout=1, **options))
    assert_same(found, [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)])


def test_no_steps_leave_the_initial_state():
    inputs = layer_inputs(np.random.default_rng(0), "GRU", 2, steps=0)
    inputs[4] = None
    found = by_taut(*node_model("GRU", inputs, outputs=2, direction="bidirectional"))
    assert_same(found, [np.zeros((0, 2, 3, 6), np.float32), inputs[5]])


def test_half_floats_are_rounded_once():
    inputs = [x.astype(np.float16) for x in layer_inputs(np.random.default_rng(0), "GRU", 1, steps=50)[:4]]
    (exact,) = by_onnxruntime(*node_model("GRU", [x.astype(np.float32) for x in inputs], hidden_size=6))
    np.testing.assert_allclose(by_taut(*node_model("GRU", inputs))[0], exact, rtol=2**-11, atol=1e-6)


def test_a_malformed_layer_is_refused():
    inputs = layer_inputs(np.random.default_rng(0), "GRU", 1)
    with pytest.raises(taut.Error, match="input 1 does not fit"):
        by_taut(*node_model("GRU", inputs, direction="bidirectional"))
    with pytest.raises(taut.Error, match="1 activations, and needs 2"):
        by_taut(*node_model("GRU", inputs, activations=["Tanh"]))
    with pytest.raises(taut.Error, match="has length 9, but there are 5 steps"):
        by_taut(*node_model("GRU", [*inputs[:4], np.int32([1, 9, 2])]))
