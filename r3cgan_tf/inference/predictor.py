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
from r3cgan_tf.support.progress import progress_bar
from r3cgan_tf.tensors import Tensor, to_unit

_READ_AT_ONCE = 256


def mirrors(task: Task, flip: bool) -> bool:
    """A second view would make a backbone twice as slow."""
    return flip and not task.backbone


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
        self.network, self.preprocessing = network, preprocessing
        self.classes, self.shape = task.names, task.classifier_shape
        self.flip = mirrors(task, flip)
        function = functools.partial(classify, network, self.flip)
        fixed = not (live or task.backbone)  # as constants, a backbone takes gigabytes to compile
        self.compiled = Compiled(function, [(self.shape, "uint8")], network.weights, fixed=fixed)
        self._labels = np.array(task.names)
        if all(n.isdecimal() and len(n) < 19 and n == str(int(n)) for n in task.names):
            self._labels = self._labels.astype(np.int64)

    def predict(self, images: ArrayLike) -> Predictions:
        found = self.probabilities(as_images(images, "images", self.preprocessing))
        return Predictions(self._labels[found.argmax(axis=1)], found.max(axis=1), found)

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 images of any size are resized as the training images were."""
        result = np.empty((len(pixels), len(self.classes)), np.float32)
        for rows in pieces(len(pixels), self.shape[0]):
            result[rows] = self.compiled(fitted(pixels[rows], *self.shape[1:], self.preprocessing))
        return result

    def likeliest(self, split: Split, stride: int = 1) -> np.ndarray:
        """The number of each image's class, or of each `stride`-th's."""
        rows, found = np.arange(0, len(split.labels), stride), []
        with progress_bar("Classifying", total=len(rows), delay=5) as bar:
            for some in np.split(rows, range(_READ_AT_ONCE, len(rows), _READ_AT_ONCE)):
                pictures = split.pictures(some, self.shape, self.preprocessing)
                found.append(self.probabilities(pictures).argmax(axis=1))
                bar.update(len(some))
        return np.concatenate(found)

    def error_percent(self, split: Split, at_most: int | None = None) -> float:
        stride = -(-len(split.labels) // at_most) if at_most else 1
        wrong = self.likeliest(split, stride) != split.labels[::stride]
        return 100 * float(np.mean(wrong))
