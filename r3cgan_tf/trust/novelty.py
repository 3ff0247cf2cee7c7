"""How unlike every class an image is: the cosine distance of its features to the nearest centre.

Nearest neighbours would take a crowd of strays for a class. A centre is tied to the labels.
"""

from typing import NamedTuple

import numpy as np

from r3cgan_tf.data.dataset import UNLABELLED

_ROUNDS, _SHARPNESS = 2, 4  # a stray weighs its likeness to this power, which is next to nothing
# An image is unknown, or is not trained on, under this share of the usual likeness or so many
# deviations below it. Where all pictures are alike, training needs the odd ones to join a class up.
_UNKNOWN, _STRAY = (0.14, 7.0), (0.3, 14.0)
_MOST_LABELS_UNKNOWN = 0.04
_LABELS_TO_TELL = 200  # so many give a quantile of their own


class Centres(NamedTuple):
    directions: np.ndarray  # a unit row for each class
    usual: float  # the likeness of an ordinary image to its centre
    unknown: float  # the novelty past which an image is of no class
    stray: float  # and past which it is not trained on

    def novelty(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(1 - (unit(features) @ self.directions.T).max(axis=1))


def unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12), np.float32)


def fit(
    features: np.ndarray, labels: np.ndarray, classes: int, guesses: np.ndarray | None = None
) -> Centres:
    """With no `guesses`, an unlabelled image is of the nearest class."""
    x, known, one_hot = unit(features), labels != UNLABELLED, np.eye(classes, dtype=np.float32)
    directions = unit(one_hot[labels[known]].T @ x[known])
    for _ in range(_ROUNDS):
        likeness = x @ directions.T
        own = np.where(known, labels, likeness.argmax(axis=1) if guesses is None else guesses)
        weights = np.maximum(likeness[np.arange(len(x)), own], 1e-3) ** _SHARPNESS
        directions = unit((one_hot[own] * weights[:, None]).T @ x)
    likeness = (x @ directions.T).max(axis=1)
    # From the upper half alone, which strays do not reach however many they are.
    near = likeness[likeness >= 0.5 * np.quantile(likeness, 0.95)]
    usual, higher = np.quantile(near, [0.5, 0.84]).tolist()
    limits = [max(share * usual, usual - n * (higher - usual)) for share, n in (_UNKNOWN, _STRAY)]
    if known.sum() >= _LABELS_TO_TELL:
        limits[0] = min(limits[0], float(np.quantile(likeness[known], _MOST_LABELS_UNKNOWN)))
    return Centres(directions, usual, 1 - limits[0], 1 - limits[1])
