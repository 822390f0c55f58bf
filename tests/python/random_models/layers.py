"""Recipes for the layers of networks."""

import numpy as np

from random_models.arithmetic import axis_of
from random_models.graph import is_fixed, require


def image(g, ranks=(3, 4, 4, 5), exact=False):
    """A value with a fixed number of channels and no empty side, and that number."""
    x = g.pick("f", ranks, exact)
    require(is_fixed(x.shape[1]) and all(map(min, x.shape[1:])))
    return x, x.shape[1][0]


def window(g, x, dilates=True):
    """Attributes of a window that fits into x."""
    sides = [min(extent) for extent in x.shape[2:]]
    kernel = [g.randint(1, min(side + 1, 3)) for side in sides]
    strides = [g.randint(1, 2) for _ in sides]
    if g.flip(0.2):  # A stride beyond the kernel would ask for negative pads.
        strides = list(map(min, strides, kernel))
        return {"kernel_shape": kernel, "strides": strides, "auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER"])}
    pads = [g.randrange(size) for size in kernel * 2]
    dilations = [g.randint(1, 2) if dilates and side >= 2 * size else 1 for side, size in zip(sides, kernel)]
    require(all(side + pads[k] + pads[k + len(sides)] >= kernel[k] for k, side in enumerate(sides)))
    return {"kernel_shape": kernel, "strides": strides, "pads": pads, "dilations": dilations}


def conv(g):
    x, channels = image(g)
    attributes, groups, filters = window(g, x), g.choice([1, 1, channels]), g.randint(1, 3)
    name = g.choice(["Conv", "Conv", "ConvTranspose"])
    shape = [filters * groups, channels // groups] if name == "Conv" else [channels, filters]
    weights = g.fresh(shape + attributes["kernel_shape"], x.dtype, -1, 1)
    bias = g.fresh([filters * groups], x.dtype) if g.flip() else None
    g.add(name, x, weights, B=bias, group=groups, **attributes)


def pool(g):
    name = g.choice(["MaxPool", "AveragePool", "LpPool"])
    x, _ = image(g)
    if g.flip(0.2):
        g.add("Global" + name, x, rounds=name != "MaxPool")
        return
    attributes = window(g, x)
    ceil_mode = int("pads" in attributes and g.flip(0.3))
    g.add(name, x, ceil_mode=ceil_mode, count_include_pad=g.randint(0, 1), rounds=name != "MaxPool", **attributes)


def normalize_channels(g):
    x, channels = image(g)
    scale, bias, mean, variance = (g.fresh([channels], x.dtype, 0.5, 2) for _ in range(4))
    name, inputs = g.choice(
        [("BatchNormalization", [scale, bias, mean, variance]), ("InstanceNormalization", [scale, bias]), ("LRN", [])]
        + [("GroupNormalization", [scale, bias])] * (g.opset >= 21)
    )
    g.add(name, x, *inputs, epsilon=0.5, num_groups=g.choice([1, channels]), size=3, alpha=0.5, rounds=True)


def normalize_rows(g):
    name = g.choice(["LayerNormalization", "RMSNormalization", "LpNormalization"])
    x = g.pick("f", exact=name == "LpNormalization")
    axis = axis_of(g, x)
    scale = [] if name == "LpNormalization" else [g.fresh(x.shape[axis:], x.dtype)]
    require(x.dtype != np.float64)  # The statistics are in f32 by default.
    g.add(name, x, *scale, axis=axis, epsilon=0.5, p=g.randint(1, 2), rounds=True)


def resize(g):
    x, _ = image(g, [3, 4])
    mode = g.choice(["nearest", "linear", "cubic"][: 2 + (g.opset >= 11)])
    factors = [1, 2, 3, 1.5, 0.5, 0.75] if g.opset >= 11 else [1, 2, 3]
    scales = np.array([1, 1] + [g.choice(factors) for _ in x.shape[2:]], np.float32)
    places = g.choice(["half_pixel", "asymmetric", "pytorch_half_pixel"] + ["align_corners"] * (mode != "nearest"))
    if mode == "nearest":  # With other factors, which pixel is nearest may hang on the last bit.
        scales = 2 ** np.round(np.log2(scales))
    require(all(size * scale % 1 == 0 for extent, scale in zip(x.shape, scales) for size in extent) or places[0] == "h")
    require(x.dtype == np.float32)
    g.add(
        "Resize" if g.opset >= 10 else "Upsample",
        x,
        roi=g.constant([], np.float32) if g.opset < 13 else None,
        scales=scales,
        mode=mode,
        coordinate_transformation_mode=places,
        nearest_mode=g.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        rounds=mode != "nearest",
    )


def grid_sample(g):
    x, _ = image(g, [4])
    grid = g.fresh([x.shape[0], g.extent(), 2, 2], x.dtype, -1.5, 1.5)
    padding = g.choice(["zeros", "border", "reflection"])
    g.add("GridSample", x, grid, padding_mode=padding, align_corners=g.randint(0, 1), rounds=True)


def recurrent(g):
    x, hidden = g.pick("f", [3]), g.randint(1, 4)
    require(is_fixed(x.shape[2]) and all(array.size for array in x.runs))
    name, gates = g.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = g.choice(["forward", "reverse", "bidirectional"])
    ways = 1 + (direction == "bidirectional")
    weights = [g.fresh([ways, gates * hidden, depth], x.dtype, -0.5, 0.5) for depth in (x.shape[2], hidden)]
    optional = {
        "B": g.fresh([ways, 2 * gates * hidden], x.dtype, -1, 1),
        "sequence_lens": g.fresh([x.shape[1]], "int32", 1, x.shape[0]),
        "initial_h": g.fresh([ways, x.shape[1], hidden], x.dtype, -1, 1),
        "linear_before_reset": 1,
    }
    chosen = {key: value for key, value in optional.items() if g.flip()}
    g.add(name, x, *weights, hidden_size=hidden, direction=direction, outputs=2, rounds=True, **chosen)


def attention(g):
    require(g.opset >= 23)
    queries = g.pick("f", [4]) if g.flip() else g.fresh([g.extent(), 2, g.extent(), 4], "float32")
    length, shares_keys = g.extent(), g.flip()
    batch, heads, rows, depth = queries.shape
    require(is_fixed(heads) and is_fixed(depth) and min(length))
    keys, values = (
        g.fresh([batch, 1 if shares_keys else heads, length, depth], queries.dtype, -1, 1) for _ in range(2)
    )
    mask = g.fresh([rows, length], queries.dtype) if g.flip() else None
    g.add("Attention", queries, keys, values, attn_mask=mask, is_causal=g.randint(0, 1), rounds=True)


def loss(g):
    x, classes = image(g, [2, 3])
    require(min(x.shape[0]))
    labels = g.fresh([x.shape[0], *x.shape[2:]], "int64", 0, classes - 1)
    name = g.choice(["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
    g.add(name, x, labels, reduction=g.choice(["none", "sum", "mean"]), rounds=True)


RECIPES = [conv, conv, pool, pool, normalize_channels, normalize_rows, resize, grid_sample, recurrent, attention, loss]
