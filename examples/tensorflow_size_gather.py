"""A TensorFlow model that takes the size of a tensor and gathers with it. Needs tensorflow and tf2onnx.

The size is arithmetic on the input's extents, so Taut never stores it, nor the indices that follow from it.
"""

import numpy as np
import tensorflow as tf
import tf2onnx

import taut


def last_three(x: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.reshape(x, [-1]), tf.size(x) - tf.constant([3, 2, 1]))


model, _ = tf2onnx.convert.from_function(tf.function(last_three), [tf.TensorSpec([None, None], tf.float32, name="x")])
session = taut.onnx.Session(model.SerializeToString())

for shape in (2, 3), (5, 4), (1, 7):
    x = np.random.default_rng(0).random(shape, np.float32)
    (found,) = session.run(None, {"x": x})
    np.testing.assert_array_equal(found, last_three(x).numpy())
    print(shape, found)
