"""Samples that fill a small class, each of which the classifier puts in that class."""

from collections.abc import Iterable, Iterator

import numpy as np

from r3cgan_tf.errors import UserError
from r3cgan_tf.inference.predictor import Predictor

_AT_ONCE = 16  # a backbone is slow, so it sees few more than are wanted
_PATIENCE, _LEAST_SHARE = 200, 0.02


def approved(
    samples: Iterable[np.ndarray], predictor: Predictor, label: int, count: int
) -> Iterator[np.ndarray]:
    """The first `count` that are of the class, in pieces. It gives up if almost none is."""
    kept = tried = 0
    for piece in samples:
        for some in np.split(piece, range(_AT_ONCE, len(piece), _AT_ONCE)):
            good = some[predictor.probabilities(some).argmax(axis=1) == label][: count - kept]
            kept, tried = kept + len(good), tried + len(some)
            yield good
            if kept == count:
                return
            if tried >= _PATIENCE and kept < _LEAST_SHARE * tried:
                raise UserError(
                    f"The classifier puts only {kept:,} of {tried:,} samples of "
                    f"{predictor.classes[label]!r} in that class. Train for longer, or label more "
                    "of it."
                )
