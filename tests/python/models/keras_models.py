"""Writes a Keras model with seeded weights as ONNX, by tf2onnx: keras_models.py cnn|lstm PATH"""

import sys

import keras
import tensorflow as tf
import tf2onnx
from keras import layers


def cnn():
    image = keras.Input((64, 64, 3))
    x = layers.Conv2D(16, 3, strides=2, padding="same", activation="relu")(image)
    x = layers.MaxPooling2D()(layers.BatchNormalization()(x))
    x = layers.Add()([x, layers.SeparableConv2D(16, 3, padding="same", activation="swish")(x)])
    x = layers.AveragePooling2D(3, 2, padding="same")(layers.Conv2D(32, 3, activation="elu")(x))
    x = layers.Dense(64, activation="relu")(layers.Dropout(0.5)(layers.Flatten()(x)))
    return keras.Model(image, layers.Dense(10, activation="softmax")(x))


def lstm():
    words = keras.Input((None,), dtype="int32")
    x = layers.Bidirectional(layers.LSTM(32, return_sequences=True))(layers.Embedding(1000, 24)(words))
    return keras.Model(words, layers.Dense(4)(layers.LSTM(16)(x)))


keras.utils.set_random_seed(0)
model = {"cnn": cnn, "lstm": lstm}[sys.argv[1]]()
signature = [tf.TensorSpec(model.input.shape, model.input.dtype, name="x")]
tf2onnx.convert.from_function(tf.function(lambda x: model(x)), signature, output_path=sys.argv[2])
