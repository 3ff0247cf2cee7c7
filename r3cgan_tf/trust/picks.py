"""Which images to label next: those that stand for many doubtful ones, and not for each other."""

import numpy as np

_SHARPNESS = 2  # an image stands for another by their cosine to this power


def uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """1, less the lead of the likeliest class."""
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return np.asarray(1 - first + second)


def herded(open_: np.ndarray, settled: np.ndarray, doubt: np.ndarray, count: int) -> list[int]:
    """Rows of `open_`, each covering the most `doubt` that the earlier and the `settled` do not.

    Both hold unit rows.
    """

    def closeness(others: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(others @ open_.T, 0) ** _SHARPNESS)

    near, covered = closeness(open_), closeness(settled).max(axis=0, initial=0)
    gains, picks = np.maximum(near - covered, 0) @ doubt, list[int]()
    while len(picks) < min(count, len(open_)):
        best = int(gains.argmax())
        gains[best] = np.maximum(near[best] - covered, 0) @ doubt
        if gains[best] >= gains.max():  # a gain only ever falls, so the others need no update
            covered, gains[best] = np.maximum(covered, near[best]), -1
            picks.append(best)
    return picks
