"""Which images each step sees: a function of the seed and the step, so a resume needs no state."""

import functools

import numpy as np

from r3cgan_tf.config import Settings
from r3cgan_tf.data.dataset import UNLABELLED, Split
from r3cgan_tf.training.drivers import Images


class Shuffled:
    """An endless stream of `rows`, in a new order on each pass."""

    def __init__(self, rows: np.ndarray, batch: int, seed: tuple[int, int]) -> None:
        self.size, self.batch = len(rows), batch
        self._order = functools.lru_cache(2)(
            lambda epoch: np.random.default_rng([*seed, epoch]).permutation(rows)
        )

    def at(self, step: int) -> np.ndarray:
        start, stop = step * self.batch, (step + 1) * self.batch
        return np.concatenate(
            [
                self._order(epoch)[max(0, start - epoch * self.size) : stop - epoch * self.size]
                for epoch in range(start // self.size, (stop - 1) // self.size + 1)
            ]
        )


class Batches:
    def __init__(self, data: Split, settings: Settings) -> None:
        self.data = data
        labelled, everything = (
            np.flatnonzero(data.labels != UNLABELLED),
            np.arange(len(data.labels)),
        )
        self.labelled = Shuffled(labelled, settings.labelled_batch, (settings.seed, 1))
        self.unlabelled = Shuffled(everything, settings.unlabelled_batch, (settings.seed, 2))

    def at(self, step: int) -> Images:
        some, others = self.labelled.at(step), self.unlabelled.at(step)
        images, labels = np.asarray(self.data.images), self.data.labels
        rows = some.astype(np.int32), others.astype(np.int32)
        return Images(images[some], labels[some], images[others], labels[others], *rows)
