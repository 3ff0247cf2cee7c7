"""Finds collapse: a class for which every z gives much the same image."""

import numpy as np

from r3cgan_tf.data.dataset import Split
from r3cgan_tf.methods.contract import Method

COLLAPSED = 0.25  # of the real images' spread

_REAL_IMAGES = 20


def _spread(images: np.ndarray) -> float:
    return float(np.sqrt(images[:_REAL_IMAGES].astype(np.float32).var(axis=0, ddof=1).mean()))


class Variety:
    def __init__(self, train: Split, classes: int) -> None:
        self._classes = classes
        # A class with one label is measured against images of any class.
        anything = np.arange(0, len(train.labels), max(1, len(train.labels) // _REAL_IMAGES))
        members = (np.flatnonzero(train.labels == k)[:_REAL_IMAGES] for k in range(classes))
        groups = [rows if len(rows) > 1 else anything for rows in members]
        self._real = np.array([_spread(train.images[rows]) for rows in groups or [anything]])

    def of(self, tiles: np.ndarray) -> np.ndarray:
        """For samples [class, z, ...]: each class's pixel spread, over that of its real images.

        With no `classes`, there is one ratio for all of the samples.
        """
        tiles = tiles if self._classes else np.concatenate(tiles)[None]
        # The grey level on both sides keeps a class of equal images from counting as collapsed.
        return (np.array([_spread(row) for row in tiles]) + 1) / (self._real[: len(tiles)] + 1)


def describe(collapsed: list[str], method: Method) -> str:
    where = f" within {len(collapsed)} of the classes, such as {collapsed[0]!r}" * method.by_class
    return f"Collapse: samples hardly vary{where}. {method.collapse_remedy}"
