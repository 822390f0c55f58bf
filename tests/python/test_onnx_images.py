"""Convolutions, pools, resizing, sampling and signals, with drawn shapes and attributes."""

import numpy as np
import pytest
from onnx_models import (
    assert_agrees,
    assert_agrees_symbolic,
    assert_same,
    by_onnxruntime,
    by_reference,
    by_taut,
    node_model,
    text_model,
)

import taut


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def ints(rng, low, high, count):
    return rng.integers(low, high + 1, count).tolist()


def pick(rng, *options):
    return options[rng.integers(len(options))]


def window(rng, rank):
    """The attributes of a window that spans at most 5."""
    taps = ints(rng, 2, 3, rank)
    steps = {"kernel_shape": taps, "strides": ints(rng, 1, 3, rank), "dilations": ints(rng, 1, 2, rank)}
    return steps | {"pads": ints(rng, 0, 1, 2 * rank)}


# Each of these gives a model, its inputs and the peer to ask.


def conv_transpose(rng):
    rank, group = pick(rng, 1, 2), pick(rng, 1, 2)
    options = window(rng, rank)
    x = floats(rng, 2, 2 * group, *ints(rng, 3, 6, rank))
    whole = (np.array(x.shape[2:]) - 1) * options["strides"] + options["kernel_shape"]
    automatic = [{"auto_pad": pick(rng, "SAME_UPPER", "SAME_LOWER"), "strides": [2] * rank}]
    automatic.append({"output_shape": (whole - ints(rng, 0, 3, rank)).tolist(), "dilations": [1] * rank})
    extra = [int(rng.integers(stride)) for stride in options["strides"]]
    options |= pick(rng, {"output_padding": extra}, *(choice | {"pads": None} for choice in automatic))
    inputs = [x, floats(rng, 2 * group, 3, *options["kernel_shape"]), floats(rng, 3 * group)]
    return *node_model("ConvTranspose", inputs, constants=[1], group=group, **options), by_onnxruntime


def pool(rng):
    rank = pick(rng, 1, 2, 3)
    name, own = pick(
        rng,
        ("MaxPool", {"outputs": 2, "storage_order": pick(rng, 0, 1)}),
        ("AveragePool", {"count_include_pad": pick(rng, 0, 1)}),
        ("LpPool", {"p": pick(rng, 1, 2, 3)}),
    )
    x = floats(rng, 2, 3, *ints(rng, 5, 9, rank))
    return *node_model(name, [x], ceil_mode=pick(rng, 0, 1), **window(rng, rank), **own), by_onnxruntime


def global_pool(rng):
    name, own = pick(rng, ("GlobalMaxPool", {}), ("GlobalLpPool", {"p": pick(rng, 1, 2, 3)}))
    return *node_model(name, [floats(rng, *ints(rng, 2, 5, pick(rng, 3, 4)))], opset=21, **own), by_onnxruntime


def fused_conv(rng):
    name, numbers = pick(rng, ("Relu", None), ("Clip", [-0.5, 1.0]), ("LeakyRelu", [0.1]), ("HardSigmoid", [0.2, 0.4]))
    inputs = [
        floats(rng, 1, 2, 6, 7),
        floats(rng, 3, 2, 3, 3),
        floats(rng, 3),
        pick(rng, None, floats(rng, 1, 3, 4, 5)),
    ]
    return *node_model("com.microsoft.FusedConv", inputs, activation=name, activation_params=numbers), by_onnxruntime


def blocks(rng):
    name = pick(rng, "DepthToSpace", "SpaceToDepth")
    size = pick(rng, 2, 3)
    x = floats(rng, 2, 2 * size * size, 2 * size, 3 * size).astype(pick(rng, np.float32, np.int8, bool))
    return *node_model(name, [x], blocksize=size, mode=pick(rng, "DCR", "CRD")), by_reference


def center_crop_pad(rng):
    inputs = [floats(rng, *ints(rng, 2, 7, 3)), np.array(ints(rng, 1, 8, 2), pick(rng, np.int32, np.int64))]
    return *node_model("CenterCropPad", inputs, constants=[1], axes=[-1, 0]), by_reference


def places(options, extents):
    spans = (np.array(options["kernel_shape"]) - 1) * options["dilations"] + 1
    return (extents + np.reshape(options["pads"], (2, -1)).sum(0) - spans) // options["strides"] + 1


def col2im(rng):
    rank = pick(rng, 2, 3)
    options, image = window(rng, rank), np.array(ints(rng, 5, 7, rank))
    count, block = places(options, image).prod(), np.array(options.pop("kernel_shape"))
    inputs = [floats(rng, 2, 3 * block.prod(), count), image, block]
    return *node_model("Col2Im", inputs, constants=[1, 2], **options), by_reference


def deform_conv(rng):
    options, group, sets = window(rng, 2), pick(rng, 1, 2), pick(rng, 1, 2)
    x, weights = floats(rng, 2, 4, 6, 7), floats(rng, 6, 4 // group, *options["kernel_shape"])
    taps, result = sets * weights[0, 0].size, places(options, x.shape[2:])
    inputs = [x, weights, 2 * floats(rng, 2, 2 * taps, *result), floats(rng, 6), floats(rng, 2, taps, *result)]
    return *node_model("DeformConv", inputs, constants=[1], group=group, offset_group=sets, **options), by_onnxruntime


def resize(rng):
    mode = pick(rng, "nearest", "linear", "cubic")
    coordinates = pick(
        rng,
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_crop_and_resize",
    )
    options = {
        "mode": mode,
        "coordinate_transformation_mode": coordinates,
        "nearest_mode": pick(rng, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "antialias": int(mode != "nearest" and pick(rng, 0, 1)),
        "exclude_outside": int(mode != "nearest" and pick(rng, 0, 1)),
        "cubic_coeff_a": pick(rng, -0.75, -0.5),
        "extrapolation_value": 9.0,
        "axes": pick(rng, [2, 3], [3, 1]),
    }
    # The reference finds positions in floats, which break a tie between two elements at random.
    x = floats(rng, 2, *(pick(rng, 4, 8) if mode == "nearest" else int(rng.integers(4, 10)) for _ in range(3)))
    inputs = [x, np.float32([0.11, -0.13, 0.87, 0.93]) if coordinates == "tf_crop_and_resize" else None, None, None]
    if pick(rng, True, False):
        inputs[2] = rng.choice([0.25, 0.5, 2, 3, 4] if mode == "nearest" else [0.3, 0.75, 1.6, 2], 2).astype(np.float32)
    else:
        inputs[3] = rng.choice([1, 2, 3, 5, 16], 2)
        options["keep_aspect_ratio_policy"] = pick(rng, "stretch", "not_larger", "not_smaller")
    return *node_model("Resize", inputs, constants=[1, 2, 3], **options), by_reference


def upsample(rng):
    name, opset = pick(rng, ("Upsample", 7), ("Upsample", 9), ("Resize", 10))
    scales = [1.0, 1.0, *(pick(rng, 1.5, 2.0, 3.0, 0.75 if opset == 10 else 1.0) for _ in range(2))]
    x, options = floats(rng, 2, 3, 5, 7), {"opset": opset, "mode": pick(rng, "nearest", "linear")}
    if opset == 7:
        return *node_model(name, [x], scales=scales, **options), by_onnxruntime
    return *node_model(name, [x, np.float32(scales)], constants=[1], **options), by_onnxruntime


def grid_sample(rng):
    mode = pick(rng, "nearest", "linear", "cubic")
    rank = 2 if mode == "cubic" else pick(rng, 2, 3)
    inputs = [floats(rng, 2, 3, *ints(rng, 2, 6, rank)), 2 * floats(rng, 2, *ints(rng, 1, 9, rank), rank)]
    options = {"padding_mode": pick(rng, "zeros", "border", "reflection"), "align_corners": pick(rng, 0, 1)}
    return *node_model("GridSample", inputs, mode=mode, **options), by_onnxruntime


def affine_grid(rng):
    rank = pick(rng, 2, 3)
    inputs = [floats(rng, 2, rank, rank + 1), np.array([2, 3, *ints(rng, 2, 5, rank)])]
    return *node_model("AffineGrid", inputs, constants=[1], align_corners=pick(rng, 0, 1)), by_reference


def regions(rng, count):
    corners = rng.uniform(-6, 16, (count, 2))
    return np.hstack([corners, corners + rng.uniform(0, pick(rng, 12, 200), (count, 2))]).astype(np.float32)


def roi_align(rng):
    inputs = [floats(rng, 2, 9, 7, 8), regions(rng, 5), rng.integers(0, 2, 5)]
    options = {"mode": pick(rng, "avg", "max"), "sampling_ratio": pick(rng, 0, 2), "spatial_scale": 0.5}
    model = node_model("RoiAlign", inputs, opset=pick(rng, 10, 16), output_height=2, output_width=3, **options)
    return *model, by_onnxruntime


def max_roi_pool(rng):
    inputs = [floats(rng, 2, 3, 7, 8), np.hstack([rng.integers(0, 2, (6, 1)).astype(np.float32), regions(rng, 6)])]
    return *node_model("MaxRoiPool", inputs, opset=21, pooled_shape=[2, 3], spatial_scale=0.5), by_onnxruntime


def dft(rng):
    inverse, onesided, axis = pick(rng, 0, 1), pick(rng, 0, 1), pick(rng, 0, 1)
    shape = [3, 3, 1 + (inverse if onesided else pick(rng, 0, 1))]
    shape[axis] = pick(rng, 2, 7, 34, 60, 67, 400)
    inputs = [floats(rng, *shape), pick(rng, None, np.array(pick(rng, 5, 48, 134))), np.array(axis)]
    return *node_model("DFT", inputs, constants=[1, 2], inverse=inverse, onesided=onesided), by_reference


def stft(rng):
    parts, length = pick(rng, 1, 2), pick(rng, 20, 64)
    inputs = [
        floats(rng, 2, 150, parts),
        np.array(pick(rng, 5, 16)),
        pick(rng, None, floats(rng, length)),
        np.array(length),
    ]
    return *node_model("STFT", inputs, constants=[1, 2, 3], onesided=2 - parts), by_reference


def cosine_window(rng):
    name = pick(rng, "HannWindow", "HammingWindow", "BlackmanWindow")
    size = np.array(rng.integers(2, 40))
    return *node_model(name, [size], opset=pick(rng, 17, 29), constants=[0], periodic=pick(rng, 0, 1)), by_reference


def mel_weight_matrix(rng):
    sizes = [np.array(size) for size in (pick(rng, 8, 80), pick(rng, 64, 400), 16000)]
    inputs = [*sizes, np.float32(rng.uniform(0, 200)), np.float32(rng.uniform(4000, 7900))]
    return *node_model("MelWeightMatrix", inputs, constants=[0, 1]), by_reference


DRAWN = [
    *(conv_transpose, pool, global_pool, fused_conv, blocks, center_crop_pad, col2im, deform_conv, resize, upsample),
    *(grid_sample, affine_grid, roi_align, max_roi_pool, dft, stft, cosine_window, mel_weight_matrix),
]


@pytest.mark.parametrize("draw", DRAWN)
def test_a_drawn_node_agrees_with_its_peer(draw):
    for seed in range(8 if draw is resize else 2):
        check = assert_agrees_symbolic if seed % 2 else assert_agrees
        check(*draw(np.random.default_rng(seed)))


def test_a_last_window_that_starts_in_the_padding_is_dropped():
    x = np.float32([[[1, 2, 3, 4, 5]]])
    model, feed = node_model("MaxPool", [x], kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)
    assert by_taut(model, feed)[0].tolist() == [[[1, 3, 5]]]


def test_a_scale_means_the_simplest_fraction_that_rounds_to_it():
    inputs = [np.arange(10, dtype=np.float32), None, np.float32([0.7])]
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    assert by_taut(*node_model("Resize", inputs, constants=[2], **options))[0].tolist() == [0, 1, 2, 4, 5, 7, 8]


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("given", ["ratio", ", wanted"])
def test_scales_and_sizes_may_be_made_of_sizes(mode, given):
    model = text_model(f"""(float[1, 2, 5, 7] x, float[1, 2, 15, 9] like) => (float[1, 2, h, w] y) {{
        wanted = Shape(like)
        own = Shape(x)
        over = Cast<to = 1>(wanted)
        under = Cast<to = 1>(own)
        ratio = Div(over, under)
        y = Resize<mode = "{mode}">(x, , {given})
    }}""")
    rng = np.random.default_rng(0)
    assert_agrees_symbolic(model, {"x": floats(rng, 1, 2, 5, 7), "like": floats(rng, 1, 2, 15, 9)}, by_onnxruntime)


def test_unpooling_puts_maxima_back_in_their_places():
    model = text_model("""(float[2, 3, 4, 6] x) => (float[2, 3, 4, 6] y) {
        peaks, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(peaks, places)
    }""")
    assert_agrees_symbolic(model, {"x": floats(np.random.default_rng(0), 2, 3, 4, 6)}, by_onnxruntime)


def test_a_region_far_larger_than_its_image_costs_no_more_than_the_image():
    inputs = [np.ones((1, 1, 4, 4), np.float32), np.float32([[-1e6, -1e6, 1e6, 1e6]]), np.array([0])]
    assert_same(by_taut(*node_model("RoiAlign", inputs, mode="max")), [np.ones((1, 1, 1, 1), np.float32)])
    inputs[1] = np.float32([[0, 0, np.inf, 1e30]])
    assert by_taut(*node_model("RoiAlign", inputs))[0].item() == 0


IMAGE = np.zeros((1, 4, 4, 4), np.float32)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "cause"),
    [
        ("MaxPool", [IMAGE], {"kernel_shape": [2, 2], "auto_pad": "VALID", "pads": [1] * 4}, "both auto_pad and pads"),
        ("ConvTranspose", [IMAGE, IMAGE.reshape(4, 1, 4, 4)], {"output_shape": [5]}, "output_shape does not fit"),
        ("MaxUnpool", [IMAGE, IMAGE.astype(np.int64) + 999], {"kernel_shape": [2, 2]}, "out of range"),
        ("DepthToSpace", [IMAGE], {"blocksize": 0}, "blocksize is 0"),
        ("Resize", [IMAGE, None, np.float32([1, 1, np.nan, 2])], {}, "the scale nan"),
        ("Resize", [IMAGE, None, np.float32([2, 2])], {}, "2 scales or sizes for 4 axes"),
        ("GridSample", [IMAGE, IMAGE], {}, "coordinates of a point"),
        ("RoiAlign", [IMAGE, np.float32([[0, 0, 2, 2]]), np.array([3])], {}, "x0"),
        ("STFT", [IMAGE[0, :, :, :1], np.array(0)], {}, "frame_step must be positive"),
        ("DFT", [IMAGE], {}, "last axis has extent 4"),
    ],
)
def test_a_malformed_node_is_refused(name, inputs, attributes, cause):
    with pytest.raises(taut.Error, match=cause):
        by_taut(*node_model(name, inputs, **attributes))


def test_only_a_dilated_average_counts_what_hangs_over_its_padding():
    options = {"kernel_shape": [3], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    ones = [np.ones((1, 1, 6), np.float32)]
    assert_same(by_taut(*node_model("AveragePool", ones, **options)), [np.float32([[[1, 1, 1]]])])
    assert_same(by_taut(*node_model("AveragePool", ones, dilations=[2], **options)), [np.float32([[[1, 2 / 3]]])])
