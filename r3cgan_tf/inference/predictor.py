"""From images to classes. Commands, the API, metrics and exporters all classify through this."""

import functools

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from r3cgan_tf.config import Task
from r3cgan_tf.data.arrays import as_images, fitted
from r3cgan_tf.data.dataset import Split
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.inference.compiled import Compiled, pieces
from r3cgan_tf.inference.predictions import Predictions
from r3cgan_tf.methods.contract import Served
from r3cgan_tf.tensors import Tensor, to_unit


def classify(network: Served, flip: bool, images: Tensor) -> Tensor:
    """uint8 images to class probabilities. With `flip`, the mirror image has an equal say."""
    x = to_unit(images)
    said = [network(view) for view in ([x, ops.flip(x, axis=2)] if flip else [x])]
    return ops.softmax(sum(getattr(each, "logits", each) for each in said) / len(said))


class Predictor:
    """Preprocessing and a network, in float32. A `live` one follows the network as it trains."""

    def __init__(
        self,
        network: Served,
        task: Task,
        preprocessing: Preprocessing,
        *,
        flip: bool,
        live: bool = False,
    ) -> None:
        self.network, self.preprocessing, self.flip = network, preprocessing, flip
        self.classes, self.shape = task.names, task.shape
        function = functools.partial(classify, network, flip)
        self.compiled = Compiled(function, [(task.shape, "uint8")], network.weights, fixed=not live)
        self._labels = np.array(task.names)
        if all(n.isdecimal() and len(n) < 19 and n == str(int(n)) for n in task.names):
            self._labels = self._labels.astype(np.int64)

    def predict(self, images: ArrayLike) -> Predictions:
        """Images of any size are cropped and resized as the training images were."""
        pixels = fitted(as_images(images, "images"), *self.shape[1:], self.preprocessing)
        found = self.probabilities(pixels)
        return Predictions(self._labels[found.argmax(axis=1)], found.max(axis=1), found)

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """Of images that have the run's shape."""
        result = np.empty((len(pixels), len(self.classes)), np.float32)
        for rows in pieces(len(pixels), self.shape[0]):
            result[rows] = self.compiled(np.asarray(pixels[rows]))
        return result

    def likeliest(self, pixels: np.ndarray) -> np.ndarray:
        """The number of each one's class."""
        parts = pieces(len(pixels), self.shape[0])
        return np.concatenate([self.probabilities(pixels[rows]).argmax(1) for rows in parts])

    def error_percent(self, split: Split, at_most: int | None = None) -> float:
        stride = -(-len(split.labels) // at_most) if at_most else 1
        wrong = self.likeliest(split.images[::stride]) != split.labels[::stride]
        return 100 * float(np.mean(wrong))
