"""The paper's CNN: two convolution and pooling pairs, two dense layers and a softmax.

Importing this module imports TensorFlow, which takes seconds, so only code that trains the CNN does.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import NDArray

from perfatlas.solver.selection.images import BRIGHTEST, Image

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # halves the training time, and is not always the default
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import keras
import tensorflow as tf

# Filters, kernel size and stride. The paper gives no sizes; these suit some hundreds of images on a CPU.
CONVOLUTIONS = ((8, 4, 2), (16, 3, 1))
DENSE_UNITS = 64
LEARNING_RATE = 1e-3

Labels = NDArray[np.int64]
Weight = NDArray[np.float32]

tf.config.experimental.enable_op_determinism()
# With one thread, sums keep their order on any number of cores. A program that already uses TensorFlow
# can no longer change this, and keeps its own setting.
with suppress(RuntimeError):
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


class Network:
    """One model and its compiled steps. Training starts by resetting it: compiling costs more than a fold."""

    def __init__(self, shape: tuple[int, ...], classes: int) -> None:
        layers = [keras.Input(shape), keras.layers.Rescaling(1 / BRIGHTEST)]
        for sizes in CONVOLUTIONS:
            # ReLU and the maximum commute, and after pooling there is a quarter as much to rectify.
            layers += [keras.layers.Conv2D(*sizes, "same"), keras.layers.MaxPooling2D(), keras.layers.ReLU()]
        layers += [keras.layers.Flatten(), keras.layers.Dense(DENSE_UNITS, activation="relu")]
        self.model = keras.Sequential([*layers, keras.layers.Dense(classes), keras.layers.Softmax()])
        self.optimizer = keras.optimizers.Adam(LEARNING_RATE)
        self.optimizer.build(self.model.trainable_variables)
        self.fresh_optimizer = [variable.numpy() for variable in self.optimizer.variables]
        images, labels = tf.TensorSpec((None, *shape), tf.uint8), tf.TensorSpec((None,), tf.int64)
        self.step = tf.function(self._step, input_signature=[images, labels], autograph=False)
        self._classify = tf.function(self._most_likely, input_signature=[images], autograph=False)

    def _step(self, images: tf.Tensor, labels: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(labels, self.model(images)))
        variables = self.model.trainable_variables
        self.optimizer.apply(tape.gradient(loss, variables), variables)

    def _most_likely(self, images: tf.Tensor) -> tf.Tensor:
        return tf.argmax(self.model(images), axis=1)

    def predict(self, images: Image) -> Labels:
        return self._classify(images).numpy()

    def weights(self) -> list[Weight]:
        """Copy the kernel and the bias of each layer, from the input on."""
        return [np.array(weight) for weight in self.model.get_weights()]

    def reset(self, random: np.random.Generator) -> None:
        """He's initial weights, zero biases, and an optimiser that has seen nothing."""
        self.optimizer.set_weights(self.fresh_optimizer)
        for variable in self.model.trainable_variables:
            deviation = np.sqrt(2 / np.prod(variable.shape[:-1])) if len(variable.shape) > 1 else 0
            variable.assign(random.normal(0, deviation, variable.shape).astype(np.float32))


_network = cache(Network)


def train(
    images: Image, labels: Labels, *, classes: int, steps: int, batch: int, seed: int
) -> Iterator[Network]:
    """Train afresh, and yield the network after each step. The next step, or training, changes it."""
    network = _network(images.shape[1:], classes)
    random = np.random.default_rng(seed)
    network.reset(random)
    for _ in range(steps):
        chosen = random.permutation(len(labels))[:batch]
        network.step(images[chosen], labels[chosen])
        yield network


def predict_with(weights: Sequence[Weight], images: Image, classes: int) -> Labels:
    """Predict the class of each image from stored weights."""
    network = _network(images.shape[1:], classes)
    network.model.set_weights(weights)
    return network.predict(images)
