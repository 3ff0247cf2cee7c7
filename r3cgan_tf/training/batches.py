"""Which images each step sees: a function of the seed and the step, so a resume needs no state."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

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
    """Where there are `guesses`, only images that have one are drawn as unlabelled, and with it."""

    def __init__(
        self,
        data: Split,
        settings: Settings,
        guesses: np.ndarray | None = None,
        pictures: Callable[[np.ndarray], np.ndarray] | None = None,
        without: ArrayLike = (),
    ) -> None:
        self._labels, self._guesses = data.labels, data.labels if guesses is None else guesses
        self._pictures = pictures or np.asarray(data.images).__getitem__
        labelled = np.flatnonzero(data.labels != UNLABELLED)
        pool = np.flatnonzero((self._guesses != UNLABELLED) | (guesses is None))
        labelled, pool = (rows[~np.isin(rows, without)] for rows in (labelled, pool))
        self.labelled = Shuffled(labelled, settings.labelled_batch, (settings.seed, 1))
        self.unlabelled = Shuffled(pool, settings.unlabelled_batch, (settings.seed, 2))

    def at(self, step: int) -> Images:
        some, others = self.labelled.at(step), self.unlabelled.at(step)
        x_l, x_u = self._pictures(some), self._pictures(others)
        rows = some.astype(np.int32), others.astype(np.int32)
        return Images(x_l, self._labels[some], x_u, self._guesses[others], *rows)
