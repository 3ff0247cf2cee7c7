"""What `predict` returns. It is apart so that naming it imports no framework."""

from typing import NamedTuple

import numpy as np


class Predictions(NamedTuple):
    labels: np.ndarray  # of the kind that training was given: numbers, or names
    confidence: np.ndarray
    probabilities: np.ndarray  # a column for each of `Model.classes`
