"""A linear head from features of which few have a label. It assumes nothing of the class shares.

Features are smoothed over a graph of neighbours, so that one label speaks for its whole cluster.
The guesses that this gives teach the head, as far as labels that were held out bear them out.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.linear_model import Ridge

from r3cgan_tf.backbones.graph import Graph
from r3cgan_tf.data.dataset import UNLABELLED, turns

_SHARPNESS = 6.4  # from scores near 0 and 1 to logits, with the log of the classes added
_RIDGE_OF_LABELS, _RIDGE_OF_GUESSES = 0.02, 0.015  # times the root of the rows
# Spread labels must cut less of the graph than this times the guesses do, and than this share of
# it: where classes overlap, they do harm as often as good.
_CLEANER_CUT, _CLEAN_CUT = 0.8, 0.025
_MOST_SPREAD = 300_000  # images times classes, past which spreading labels takes too long
_FOLDS = 5
_TRUSTS = (1.0, 0.5, 0.0)


class Head(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray
    trust: float = 0.0  # in the unlabelled images: 0 is a head from the labels alone

    def scores(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(features @ self.kernel + self.bias)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(special.softmax(self.scores(features), axis=1))


def _ridge(x: np.ndarray, targets: np.ndarray, strength: float, variance: float) -> Head:
    fitted = Ridge(strength * variance * len(x) ** 0.5).fit(x, targets)
    return Head(fitted.coef_.T, fitted.intercept_)


def _trust(alone: np.ndarray, helped: np.ndarray, truth: np.ndarray) -> float:
    """The highest whose errors are within one standard error of the fewest."""
    wrong = {t: (alone + t * (helped - alone)).argmax(axis=1) != truth for t in _TRUSTS}
    best = min(wrong.values(), key=np.sum)
    return next(
        t for t, own in wrong.items() if own.sum() - best.sum() <= (own ^ best).sum() ** 0.5
    )


def _sharpness(scores: np.ndarray, truth: np.ndarray, usual: float) -> float:
    """The likeliest for these scores. A few labels move it little from the `usual`."""

    def surprise(log_factor: float) -> float:
        logs = special.log_softmax(usual * np.exp(log_factor) * scores, axis=1)
        return float(4 * log_factor**2 - logs[np.arange(len(truth)), truth].sum())

    return float(usual * np.exp(optimize.minimize_scalar(surprise, bounds=(-3, 3)).x))


def fit(features: np.ndarray, labels: np.ndarray, classes: int) -> Head:
    """Every class needs a label."""
    graph, variance = Graph(features, classes), float(features.var(axis=0).sum()) + 1e-12
    smooth = graph.smoothed_features()
    usual, one_hot = _SHARPNESS + math.log(classes), np.eye(classes, dtype=np.float32)

    def guessed(known: np.ndarray) -> np.ndarray:
        targets = one_hot[labels] * known[:, None]
        scores = _ridge(smooth[known], targets[known], _RIDGE_OF_LABELS, 1.0).scores(smooth)
        guesses = special.softmax(usual * scores, axis=1)
        # A cluster with no label may look like one class and be joined to another.
        if targets.size <= _MOST_SPREAD:
            spread = graph.spread(targets, guesses)
            if graph.cut(spread) < min(_CLEANER_CUT * graph.cut(guesses), _CLEAN_CUT):
                guesses = special.softmax(usual * spread, axis=1)
        return np.where(known[:, None], targets, guesses)

    def both(known: np.ndarray) -> tuple[Head, Head]:
        alone = _ridge(features[known], one_hot[labels[known]], _RIDGE_OF_LABELS, variance)
        return alone, _ridge(features, guessed(known), _RIDGE_OF_GUESSES, variance)

    # Each fold has as many of each class, and a class's only label is never held out.
    known = labels != UNLABELLED
    spare = known & (np.bincount(labels[known], minlength=classes)[labels] > 1)
    folds, said = turns(labels) % _FOLDS, np.zeros((2, len(labels), classes), np.float32)
    for held in (spare & (folds == fold) for fold in np.unique(folds[spare])):
        said[:, held] = [head.scores(features[held]) for head in both(known & ~held)]
    (a, b), truth = said[:, spare], labels[spare]
    trust = _trust(a, b, truth)
    sharpness = _sharpness(a + trust * (b - a), truth, usual)
    pairs = zip(*(each[:2] for each in both(known)), strict=True)
    kernel, bias = (np.asarray(sharpness * (a + trust * (b - a)), np.float32) for a, b in pairs)
    return Head(kernel, bias, trust)
