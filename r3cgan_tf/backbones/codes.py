"""A few numbers for each picture that say where it lies within its class, for G's z."""

import numpy as np

# Numbers for each doubling of a class. With more, a code would name one picture, for G to copy.
_FOR_EACH_DOUBLING = 1.3


def of(features: np.ndarray, labels: np.ndarray, length: int) -> np.ndarray:
    """Within each class they are about standard normal, as z is when G is sampled.

    They lie along the features' main axes within classes. Columns that a class is too small for
    are 0.
    """
    members = [np.flatnonzero(labels == k) for k in np.unique(labels)]
    centred = features.astype(np.float64)
    for rows in members:
        centred[rows] -= centred[rows].mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    main = np.flatnonzero(variances > 1e-10)[::-1][:length]
    # A sign of their own, so that a run which starts from this one's weights finds them the same.
    axes = axes[:, main] * np.sign(axes[np.abs(axes[:, main]).argmax(axis=0), main])
    placed, codes = centred @ axes / np.sqrt(variances[main]), np.zeros((len(labels), length))
    for rows in members:
        own = placed[rows, : round(_FOR_EACH_DOUBLING * np.log2(len(rows)))]
        width = own.shape[1]
        # Pulled toward that of all classes, which is the identity.
        values, vectors = np.linalg.eigh((own.T @ own + np.eye(width)) / len(rows))
        codes[rows, :width] = own @ (vectors / np.sqrt(values)) @ vectors.T
    return codes.astype(np.float32)
