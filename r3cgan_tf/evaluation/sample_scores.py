"""How like real images a generator's are, in an extractor's features."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from r3cgan_tf.data.dataset import UNLABELLED, Dataset
from r3cgan_tf.evaluation import extractors, features, neighbours, tfgan
from r3cgan_tf.evaluation.features import Rows
from r3cgan_tf.evaluation.plan import Plan
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.support.progress import progress_bar

_MAX_NEIGHBOUR_POINTS = 10_000


def class_mix(data: Dataset, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` labels in random order, in the shares that the known training labels have."""
    known = np.sort(data.train.labels[data.train.labels != UNLABELLED])
    return rng.permutation(known[((np.arange(count) + 0.5) * len(known) / count).astype(int)])


class Scorer:
    def __init__(self, data: Dataset, plan: Plan) -> None:
        self.data, self.plan = data, plan
        self.extractor = extractors.load(plan.extractor, plan.extractor_path)
        tfgan.functions()
        rows = self._drawn(np.arange(len(data.train.labels)))
        self.real = features.of_real(self.extractor, data.train.images, rows)

    def overall(self, sampler: Sampler) -> dict[str, float]:
        with self._generated(sampler) as (_, generated, logits):
            return self._figures(generated, logits)

    def in_full(self, sampler: Sampler) -> dict[str, Any]:
        """With the distance of each class, and with all that the figures depend on."""
        with self._generated(sampler) as (labels, generated, logits):
            by_class = self._by_class(generated, labels) if sampler.by_class else {}
            figures = self._figures(generated, logits) | by_class
        return {
            "weights": self.extractor.weights,
            "weights_sha256": self.extractor.sha256,
            "samples": self.plan.samples,
            "seed": self.plan.seed,
            "reference": _described("train", self.real),
            **figures,
        }

    def _drawn(self, rows: np.ndarray) -> np.ndarray:
        """Not by the plan's seed: every seed and run on this data then shares one cached set."""
        return np.random.default_rng(0).permutation(rows)[: self.plan.samples]

    @contextlib.contextmanager
    def _generated(self, sampler: Sampler) -> Iterator[tuple[np.ndarray, Rows, Rows]]:
        """Samples' labels, features and logits."""
        rng, count = np.random.default_rng(self.plan.seed), self.plan.samples
        labels = class_mix(self.data, count, rng)
        made, home = sampler.stream(labels, rng), features.home()
        with tempfile.TemporaryFile(dir=home) as a, tempfile.TemporaryFile(dir=home) as b:
            found = features.extract(self.extractor, made, count, "Features of samples", a, b)
            yield labels, found[0], found[1]

    def _figures(self, generated: Rows, logits: Rows) -> dict[str, float]:
        real, (frechet, kernel, score) = self.real.features, self.plan.names
        mean, deviation = tfgan.classifier_score(logits)
        some_real, some_generated = real[:_MAX_NEIGHBOUR_POINTS], generated[:_MAX_NEIGHBOUR_POINTS]
        figures = {
            frechet: tfgan.frechet_distance(real, generated),
            kernel: tfgan.kernel_distance(real, generated),
            score: mean,
            f"{score}_std": deviation,
            "precision": neighbours.share_covered(some_generated, by=some_real),
            "recall": neighbours.share_covered(some_real, by=some_generated),
        }
        return {name: round(value, 5) for name, value in figures.items()}

    def _by_class(self, generated: Rows, labels: np.ndarray) -> dict[str, Any]:
        train, test = self.data.train, self.data.test
        known = np.flatnonzero(train.labels != UNLABELLED)
        if len(test.labels) > len(known):
            name, split, rows = "test", test, self._drawn(np.arange(len(test.labels)))
        else:  # where every label is known, these are the overall reference's rows
            name, split, rows = "train", train, self._drawn(known)
        real, distances = features.of_real(self.extractor, split.images, rows), {}
        classes = progress_bar("Distances by class", iterable=self.data.classes, unit=" classes")
        for k, title in enumerate(classes):
            a, b = np.flatnonzero(split.labels[rows] == k), np.flatnonzero(labels == k)
            if min(len(a), len(b)) > 1:
                distances[title] = round(tfgan.frechet_distance(real.features, generated, a, b), 3)
        return {
            f"{self.plan.names[0]}_by_class": distances,
            "by_class_reference": _described(name, real),
        }


def _described(split: str, real: features.RealFeatures) -> dict[str, Any]:
    return {"split": split, "images": len(real.features), "sha256": real.sha256}
