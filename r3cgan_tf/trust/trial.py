"""What labels say of a classifier that did not learn from them. Some of the labels are wrong."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

_USUAL_NOISE, _NOISE_EVIDENCE = 0.02, 50  # the share of wrong labels, as if seen among so many
_FIRMNESS = 4  # of the belief that the logits need no scaling


_WIDE, _FEW = 15, 30  # points, and labels


class Estimate(NamedTuple):
    """Of the error, in percent, with a 95% interval."""

    value: float | None
    low: float
    high: float
    labels: int  # how many it rests on, with near-duplicates as one

    def in_words(self) -> str:
        if not self.labels:
            return (
                "The error is not known, as no label could be held out. That takes about five "
                "labels of a class, and a run without --init_from."
            )
        text = (
            f"Estimated error: {self.value:.1f}%, and very likely from {self.low:g} to "
            f"{self.high:g}% (95% interval, from {self.labels:,} held-out labels)."
        )
        few = " That is too few labels to know much: more, chosen at random, would narrow it."
        return text + few * (self.high - self.low > _WIDE or self.labels < _FEW)


UNKNOWN = Estimate(None, 0, 100, 0)


class Trial(NamedTuple):
    logits: np.ndarray
    labels: np.ndarray
    weights: np.ndarray  # near-duplicates share 1; and 0 if a label was not drawn at random

    def _chances(self, scale: float, noise: float) -> tuple[np.ndarray, np.ndarray]:
        """Of each label: as the truth, and as a slip."""
        p = special.softmax(scale * self.logits, axis=1)[np.arange(len(self.labels)), self.labels]
        return (1 - noise) * p, noise * (1 - p) / (self.logits.shape[1] - 1) + 1e-30

    def fitted(self) -> tuple[float, float]:
        """The likeliest scale of the logits and share of wrong labels. A few labels move little."""

        def surprise(point: np.ndarray) -> float:
            scale, noise = math.exp(point[0]), special.expit(point[1])
            prior = _USUAL_NOISE * math.log(noise) + (1 - _USUAL_NOISE) * math.log1p(-noise)
            seen = self.weights @ np.log(sum(self._chances(scale, noise)))
            return float(_FIRMNESS * point[0] ** 2 - _NOISE_EVIDENCE * prior - seen)

        start = [0, special.logit(_USUAL_NOISE)]
        best = optimize.minimize(
            surprise, start, method="Nelder-Mead", bounds=[(-3, 3), (-9, -1)]
        ).x
        return math.exp(best[0]), float(special.expit(best[1]))

    def doubt(self) -> np.ndarray:
        """The chance that each label is wrong."""
        true, slip = self._chances(*self.fitted())
        return np.asarray(slip / (true + slip))

    def estimate(self) -> Estimate:
        """A miss counts as far as the label is to be believed; half again, for the upper end."""
        if not (count := float(self.weights.sum())):
            return UNKNOWN
        missed = self.logits.argmax(axis=1) != self.labels
        errors = float(self.weights @ (missed * (1 - self.doubt())))
        most = (errors + float(self.weights @ missed)) / 2
        low = special.betaincinv(errors, count - errors + 1, 0.025) if errors else 0.0
        high = special.betaincinv(most + 0.5, count - most + 0.5, 0.975)
        high = max(high, 1 - 0.025 ** (1 / count))  # the exact bound where nothing is missed
        value = round(100 * errors / count, 1)
        high = max(value, math.ceil(1000 * high) / 10)
        return Estimate(value, math.floor(100 * low), high, round(count))
