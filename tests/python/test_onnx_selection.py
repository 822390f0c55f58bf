"""The operators whose results have an extent that comes from data, and the counting of n-grams."""

import numpy as np
import pytest
from onnx_models import assert_agrees, assert_same, by_onnxruntime, by_reference, by_taut, node_model


def few_values(rng, least_rank=0):
    shape = rng.integers(1, 7, rng.integers(least_rank, 4))
    return rng.integers(-1, 2, shape).astype(rng.choice(["float32", "float16", "int64", "uint8", "bool"]))


def any_axis(rng, x):
    return None if rng.random() < 0.3 else int(rng.integers(-x.ndim, x.ndim))


def non_zero(rng):
    return *node_model("NonZero", [few_values(rng)]), by_reference


def compress(rng):
    x = few_values(rng, 1)
    axis = any_axis(rng, x)
    length = (x.size if axis is None else x.shape[axis]) - rng.integers(2)
    return *node_model("Compress", [x, rng.random(length) < 0.5], axis=axis), by_reference


def unique(rng):
    x = few_values(rng, 1)
    return *node_model("Unique", [x], outputs=4, axis=any_axis(rng, x), sorted=int(rng.integers(2))), by_reference


def detections(rng, images, classes, count):
    corners = rng.uniform(0, 10, (images, count, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(-1, 6, corners.shape)], 2)
    return boxes.astype(np.float32), (rng.integers(0, 20, (images, classes, count)) / 20).astype(np.float32)


def non_max_suppression(rng):
    inputs = [
        *detections(rng, *rng.integers(1, 4, 2), rng.integers(1, 60)),
        rng.choice([0, 3, 2**63 - 1, 2**63 - 1], 1),
    ]
    inputs += [rng.random(1, np.float32), None if rng.random() < 0.3 else np.float32([rng.choice([0.25, 0.8, 2])])]
    return *node_model("NonMaxSuppression", inputs, center_point_box=int(rng.integers(2))), by_onnxruntime


def tf_idf(rng):
    grams = {"pool_int64s": [0, 2, 0, 1, 2, 2, 1, 0, 2], "ngram_counts": [0, 2, 6], "ngram_indexes": rng.permutation(5)}
    lengths = dict(zip(["min_gram_length", "max_gram_length"], sorted(rng.integers(1, 4, 2))))
    weights = {"mode": str(rng.choice(["TF", "IDF", "TFIDF"])), "weights": rng.random(5)}
    tokens = rng.integers(0, 3, (3, 20), np.int32)
    return *node_model("TfIdfVectorizer", [tokens], max_skip_count=2, **grams, **lengths, **weights), by_onnxruntime


DRAWN = [non_zero, compress, unique, non_max_suppression, tf_idf]


@pytest.mark.parametrize("draw", DRAWN)
def test_a_drawn_node_agrees_with_its_peer(draw):
    for seed in range(3):
        assert_agrees(*draw(np.random.default_rng(seed)))


def test_all_nans_are_one_unique_value_and_so_are_both_zeros():
    x = np.float32([np.nan, 0, 1, np.nan, -0.0])
    expected = [np.float32([0, 1, np.nan]), np.array([1, 2, 0]), np.array([2, 0, 1, 2, 0]), np.array([2, 1, 2])]
    assert_same(by_taut(*node_model("Unique", [x], outputs=4)), expected)


@pytest.mark.parametrize(
    ("name", "inputs", "shape"),
    [
        ("NonZero", [np.zeros((2, 0))], (2, 0)),
        ("Unique", [np.zeros(0)], (0,)),
        ("Compress", [np.zeros(3), np.zeros(0, bool)], (0,)),
        ("NonMaxSuppression", [np.zeros((1, 0, 4), "f"), np.zeros((1, 2, 0), "f"), np.array(5)], (0, 3)),
    ],
)
def test_nothing_is_selected_from_nothing(name, inputs, shape):
    assert by_taut(*node_model(name, inputs))[0].shape == shape
