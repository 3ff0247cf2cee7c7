"""Scales logits until their mean confidence is the accuracy that is to be expected."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import optimize, special

from r3cgan_tf.trust.trial import Estimate

_ERRORS_BY_DISAGREEMENT = 2.0
_WORTH_OF_NEIGHBOURS = 50  # in held-out labels


def mean_confidence(logits: np.ndarray) -> float:
    return float(special.softmax(logits, axis=1).max(axis=1).mean())


def scale_for(logits: np.ndarray, confidence: float) -> float:
    def gap(log_scale: float) -> float:
        return abs(mean_confidence(math.exp(log_scale) * logits) - confidence)

    return math.exp(optimize.minimize_scalar(gap, bounds=(-3, 1.5)).x)


def likely_accuracy(logits: np.ndarray, features: np.ndarray, known: Iterable[Estimate]) -> float:
    """From held-out labels; and, as they are few, from how often neighbours get two classes."""
    likeness, classes = features @ features.T, logits.argmax(axis=1)
    np.fill_diagonal(likeness, -np.inf)
    split = (np.sum(classes[likeness.argmax(axis=1)] != classes) + 1) / (len(classes) + 2)
    errors = [(min(_ERRORS_BY_DISAGREEMENT * split, 1), _WORTH_OF_NEIGHBOURS)]
    errors += [(each.value / 100, each.labels) for each in known if each.value is not None]
    shares, weights = zip(*errors, strict=True)
    return max(1 - float(np.average(shares, weights=weights)), 1.2 / logits.shape[1])
