"""Which labels are held out together, so that none is tested beside a copy of itself."""

from collections.abc import Iterator

import numpy as np

from r3cgan_tf.data.dataset import UNLABELLED, turns
from r3cgan_tf.trust.novelty import unit

FOLDS = 5

_BLOCK, _THUMBNAIL = 512, 16
_NEAR = 0.2  # of the usual distance between two images of a class


def thumbnails(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Features where there is no network: pixels in blocks, less their mean."""
    block = -(-images.shape[1] // _THUMBNAIL)
    side, found = images.shape[1] // block, []
    for some in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
        pixels = images[some, : side * block, : side * block]
        blocks = pixels.reshape(len(some), side, block, side, block, images.shape[3])
        found.append(blocks.mean(axis=(2, 4), dtype=np.float32).reshape(len(some), -1))
    joined = np.concatenate(found)
    return unit(joined - joined.mean(axis=1, keepdims=True))


def near_duplicates(features: np.ndarray, labels: np.ndarray, least: float) -> np.ndarray:
    """For each row, the first of its class whose cosine with it is at `least` that."""
    groups = np.arange(len(labels))
    for label in np.unique(labels[labels != UNLABELLED]):
        rows = np.flatnonzero(labels == label)
        x, free = unit(features[rows]), np.ones(len(rows), bool)
        for start in range(0, len(rows), _BLOCK):
            for first, alike in enumerate(x[start : start + _BLOCK] @ x.T >= least, start):
                if free[first]:  # no chains, which could take in a whole class
                    groups[rows[free & alike]], free[alike] = rows[first], False
    return groups


def duplicates_likeness(usual: float) -> float:
    """From the `usual` likeness of an image to its class's centre."""
    return 1 - _NEAR * (1 - usual**2)


def turns_of(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, how many groups of its class come before its own."""
    return np.asarray(turns(np.where(groups == np.arange(len(labels)), labels, UNLABELLED))[groups])


def held_out(labels: np.ndarray, groups: np.ndarray) -> Iterator[np.ndarray]:
    """Each fold has as many groups of each class, and a class's only one is never held out."""
    turn = turns_of(labels, groups)
    spare, folds = (labels != UNLABELLED) & np.isin(labels, labels[turn > 0]), turn % FOLDS
    return (spare & (folds == fold) for fold in np.unique(folds[spare]))


def weights(groups: np.ndarray, picked: np.ndarray | None = None) -> np.ndarray:
    """Labels that were `picked` count only where there are no others."""
    _, inverse, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    fair = ~picked if picked is not None and not picked.all() else True
    return np.asarray(fair / sizes[inverse])
