"""The graph that joins each image to those whose features are nearest."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

_NEIGHBOURS, _NEIGHBOURS_SHARE = 15, 0.2  # at most; and of an average class
# What is left after each hop, and the hops: of a feature, and of a label.
_FEATURES_REACH, _LABELS_REACH = (0.9, 15), (0.99, 100)


class Graph:
    def __init__(self, features: np.ndarray, classes: int) -> None:
        self._x = x = normalize(features - features.mean(axis=0))
        count = min(int(np.clip(_NEIGHBOURS_SHARE * len(x) / classes, 2, _NEIGHBOURS)), len(x) - 1)
        edges = kneighbors_graph(x, count, mode="distance")
        gaps = edges.data.reshape(len(x), count) ** 2
        edges.data = np.exp(-2 * gaps / (gaps.max(axis=1, keepdims=True) + 1e-12)).ravel()
        edges = edges + edges.T
        scale = sparse.diags(np.asarray(edges.sum(axis=1)).ravel() ** -0.5)
        self._edges = (scale @ edges @ scale).astype(np.float32)

    def smoothed_features(self) -> np.ndarray:
        return np.asarray(normalize(self._diffused(self._x, *_FEATURES_REACH)))

    def spread(self, labels: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """Each class's share of what reaches an image from the one-hot `labels`, if any does."""
        reached = self._diffused(labels, *_LABELS_REACH) + 1e-12 * otherwise
        return np.asarray(reached / reached.sum(axis=1, keepdims=True))

    def cut(self, scores: np.ndarray) -> float:
        """The share of the edges' weight that joins images whose likeliest classes differ."""
        edges, classes = self._edges.tocoo(), scores.argmax(axis=1)
        return float(edges.data[classes[edges.row] != classes[edges.col]].sum() / edges.sum())

    def _diffused(self, start: np.ndarray, left: float, hops: int) -> np.ndarray:
        result = start
        for _ in range(hops):
            result = start + left * (self._edges @ result)
        return result
