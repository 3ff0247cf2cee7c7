"""What `predict` returns. It is apart so that naming it imports no framework."""

from typing import NamedTuple

import numpy as np


class _Classes(NamedTuple):
    labels: np.ndarray  # of the kind that training was given: numbers, or names
    confidence: np.ndarray
    probabilities: np.ndarray  # a column for each of `Model.classes`


class Predictions(_Classes):
    """It unpacks as those three, and has two more by name."""

    novelty: np.ndarray  # higher for an image less like any class; NaN until a run has measured it
    unknown: np.ndarray
