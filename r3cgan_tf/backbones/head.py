"""A linear head from features of which few have a label. It assumes nothing of the class shares.

Features are smoothed over a graph of neighbours, so that one label speaks for its whole cluster.
The guesses that this gives teach the head, as far as labels that were held out bear them out.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.linear_model import Ridge

from r3cgan_tf.backbones.graph import Graph
from r3cgan_tf.data.dataset import UNLABELLED
from r3cgan_tf.trust import folds, novelty
from r3cgan_tf.trust.trial import Trial

_SHARPNESS = 6.4  # from scores near 0 and 1 to logits, with the log of the classes added
_RIDGE_OF_LABELS, _RIDGE_OF_GUESSES = 0.02, 0.015  # times the root of the rows
# Spread labels must cut less of the graph than this times the guesses do, and than this share of
# it: where classes overlap, they do harm as often as good.
_CLEANER_CUT, _CLEAN_CUT = 0.8, 0.025
_MOST_SPREAD = 300_000  # images times classes, past which spreading labels takes too long
_TRUSTS = (1.0, 0.5, 0.0)


class Head(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(features @ self.kernel + self.bias)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(special.softmax(self.scores(features), axis=1))


class Fitted(NamedTuple):
    head: Head
    trust: float  # in the unlabelled images: 0 is a head from the labels alone
    centres: novelty.Centres
    strays: np.ndarray  # whether each image was left out, as being of no class
    tried: np.ndarray  # the labelled rows that were held out in some fold
    trial: Trial  # on those, before the head's logits were scaled by it


def _ridge(
    x: np.ndarray, targets: np.ndarray, strength: float, weights: np.ndarray | None = None
) -> Head:
    fitted = Ridge(strength * len(x) ** 0.5).fit(x, targets, weights)
    return Head(fitted.coef_.T, fitted.intercept_)


def _trust(alone: np.ndarray, helped: np.ndarray, truth: np.ndarray) -> float:
    """The highest whose errors are within one standard error of the fewest."""
    wrong = {t: (alone + t * (helped - alone)).argmax(axis=1) != truth for t in _TRUSTS}
    best = min(wrong.values(), key=np.sum)
    return next(
        t for t, own in wrong.items() if own.sum() - best.sum() <= (own ^ best).sum() ** 0.5
    )


def fit(
    features: np.ndarray, labels: np.ndarray, classes: int, picked: np.ndarray | None = None
) -> Fitted:
    """Every class needs a label. Those that were `picked` for being hard are no fair test."""
    centres = novelty.fit(features, labels, classes)
    strays = (centres.novelty(features) > centres.stray) & (labels == UNLABELLED)
    rows = np.flatnonzero(~strays)
    x, y = features[rows], labels[rows]
    both, known = _Heads(x, y, classes), y != UNLABELLED
    groups = folds.near_duplicates(x, y, folds.duplicates_likeness(centres.usual))
    said, tried = np.zeros((2, len(y), classes), np.float32), np.zeros(len(y), bool)
    for held in folds.held_out(y, groups):
        said[:, held] = [head.scores(x[held]) for head in both.without(~known | held)]
        tried |= held
    (a, b), truth = said[:, tried], y[tried]
    trust = _trust(a, b, truth)
    weights = folds.weights(groups[tried], None if picked is None else picked[rows[tried]])
    trial = Trial(both.sharpness * (a + trust * (b - a)), truth, weights)
    scale = both.sharpness * trial.fitted()[0]
    pairs = zip(*both.without(~known), strict=True)
    head = Head(*(np.asarray(scale * (a + trust * (b - a)), np.float32) for a, b in pairs))
    centres = novelty.fit(features, labels, classes, head.scores(features).argmax(axis=1))
    return Fitted(head, trust, centres, strays, rows[tried], trial)


class _Heads:
    def __init__(self, features: np.ndarray, labels: np.ndarray, classes: int) -> None:
        self._x, self._one_hot = features, np.eye(classes, dtype=np.float32)[labels]
        self._graph, self._variance = Graph(features, classes), features.var(axis=0).sum() + 1e-12
        self._smooth = self._graph.smoothed_features()
        self.sharpness = _SHARPNESS + math.log(classes)

    def without(self, hidden: np.ndarray) -> tuple[Head, Head]:
        """One from the other rows' labels alone, and one from the guesses that those give."""
        alone = _ridge(self._x[~hidden], self._one_hot[~hidden], _RIDGE_OF_LABELS * self._variance)
        return alone, _ridge(self._x, self._guessed(~hidden), _RIDGE_OF_GUESSES * self._variance)

    def _guessed(self, known: np.ndarray) -> np.ndarray:
        graph, smooth, targets = self._graph, self._smooth, self._one_hot * known[:, None]
        # Each class has an equal say, or one that a review has given many labels takes over.
        counts = targets.sum(axis=0)
        weights = targets @ (counts.mean() / counts)
        scores = _ridge(smooth[known], targets[known], _RIDGE_OF_LABELS, weights[known]).scores(
            smooth
        )
        guesses = special.softmax(self.sharpness * scores, axis=1)
        # A cluster with no label may look like one class and be joined to another.
        if targets.size <= _MOST_SPREAD:
            spread = graph.spread(targets * weights[:, None], guesses)
            if graph.cut(spread) < min(_CLEANER_CUT * graph.cut(guesses), _CLEAN_CUT):
                guesses = special.softmax(self.sharpness * spread, axis=1)
        return np.where(known[:, None], targets, guesses)
