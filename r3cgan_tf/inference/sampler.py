"""From noise to images. Commands, the API, metrics and exporters all generate through this."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from r3cgan_tf.config import Task
from r3cgan_tf.inference.compiled import Compiled, pieces
from r3cgan_tf.methods.contract import Served
from r3cgan_tf.tensors import Tensor, to_pixels


def truncated(z: np.ndarray, limit: float) -> np.ndarray:
    """Normal noise, moved to the same quantile of a normal cut off at `limit`. 0 is no limit."""
    if not limit:
        return z
    tail = ndtr(-limit)
    return np.asarray(ndtri(tail + ndtr(z.astype(float)) * (1 - 2 * tail)), np.float32)


class Sampler:
    """A generator, in float32. A `live` one follows the network as it trains."""

    def __init__(
        self, network: Served, task: Task, latent: int, *, by_class: bool, live: bool = False
    ) -> None:
        self.network, self.latent, self.by_class = network, latent, by_class
        self.classes, self.shape = task.names, task.shape
        inputs = [((task.classes,), "float32"), ((latent,), "float32")]
        self.compiled = Compiled(self._generate, inputs, network.weights, fixed=not live)

    def noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.standard_normal((count, self.latent), np.float32)

    def one_hot(self, labels: np.ndarray) -> np.ndarray:
        return (labels[:, None] == np.arange(len(self.classes))).astype(np.float32)

    def images(self, labels: np.ndarray, z: np.ndarray) -> np.ndarray:
        """uint8, from class numbers or rows of class weights. Only one `by_class` reads them."""
        result = np.empty((len(z), *self.shape), np.uint8)
        for rows in pieces(len(z), self.shape[0]):
            y = self.one_hot(labels[rows]) if labels.ndim == 1 else labels[rows]
            result[rows] = self.compiled(np.asarray(y, np.float32), np.asarray(z[rows], np.float32))
        return result

    def stream(
        self, labels: np.ndarray, rng: np.random.Generator, truncation: float = 0.0
    ) -> Iterator[np.ndarray]:
        """An image for each class number, from fresh noise, in bounded pieces."""
        for rows in pieces(len(labels), self.shape[0]):
            z = self.noise(rng, rows.stop - rows.start)
            yield self.images(labels[rows], truncated(z, truncation))

    def _generate(self, y: Tensor, z: Tensor) -> Tensor:
        return to_pixels(self.network(z, y if self.by_class else z[:, :0]))
