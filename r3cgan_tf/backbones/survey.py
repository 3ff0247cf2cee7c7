"""A look at a data set's images with a run's classifier, or with none: for `audit` and `review`."""

import time
from typing import NamedTuple

import numpy as np
from scipy import special

from r3cgan_tf.backbones import budget, choice, features, head, sources, trunks
from r3cgan_tf.backbones.graph import Graph
from r3cgan_tf.backbones.study import in_order
from r3cgan_tf.data.dataset import UNLABELLED, Dataset
from r3cgan_tf.inference.model import Model
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import tell
from r3cgan_tf.trust import folds, picks
from r3cgan_tf.trust.findings import STRAY, Confusion, Doubt, Pick
from r3cgan_tf.trust.novelty import Centres

_LABELLED, _UNLABELLED, _CANDIDATES = 4000, 10_000, 4000  # at most: looked at, and picked from
_LEAST_UNLABELLED = 200
_SECONDS = 60.0  # for unlabelled images whose features are not cached
_DOUBT_OF_A_STRAY = 0.3  # about as many ordinary images are unknown as labelled ones are strays
_TORN = 0.5
_PLAN = {"backbone": sources.SMALL, "classifier_size": 0, "fine_tune": "no", "precision": "auto"}


class Survey(NamedTuple):
    data: Dataset
    rows: np.ndarray  # labelled ones, and then others
    features: np.ndarray
    probabilities: np.ndarray | None = None
    centres: Centres | None = None

    @property
    def labels(self) -> np.ndarray:
        return np.asarray(self.data.train.labels[self.rows])

    def doubts(self) -> list[Doubt]:
        """Of every label, the likeliest to be wrong first. Each is judged without itself."""
        labels, classes = self.labels, len(self.data.classes)
        fitted = head.fit(self.features, labels, classes, self.data.train.picked(self.rows))
        trial = fitted.trial
        doubt, suggested = np.zeros(len(labels)), labels.copy()
        doubt[fitted.tried], suggested[fitted.tried] = trial.doubt(), trial.logits.argmax(axis=1)
        if self.centres:
            unknown = self.centres.novelty(self.features) > self.centres.unknown
            suggested[unknown], doubt[unknown] = (
                STRAY,
                np.maximum(doubt[unknown], _DOUBT_OF_A_STRAY),
            )
        order = (i for i in np.argsort(-doubt, kind="stable") if labels[i] != UNLABELLED)
        return [
            Doubt(int(self.rows[i]), int(labels[i]), int(suggested[i]), doubt[i]) for i in order
        ]

    def hesitations(self) -> list[Confusion]:
        """Unlabelled images that lie between two classes, the closest calls first."""
        assert self.probabilities is not None
        doubt, pairs = picks.uncertainty(self.probabilities), np.argsort(-self.probabilities)[:, :2]
        torn = (self.labels == UNLABELLED) & (doubt > _TORN)
        if self.centres:
            torn &= self.centres.novelty(self.features) <= self.centres.stray
        order = (i for i in np.argsort(-doubt, kind="stable") if torn[i])
        return [Confusion(int(self.rows[i]), *sorted(pairs[i].tolist())) for i in order]

    def picks(self, count: int) -> list[Pick]:
        """Uncertain images that are unlike each other, and unlike those that have a label."""
        labels, chances = self.labels, self.probabilities
        doubt = np.ones(len(labels)) if chances is None else picks.uncertainty(chances)
        free = np.flatnonzero(labels == UNLABELLED)
        if not len(free):
            return []
        if self.centres:
            ordinary = free[self.centres.novelty(self.features[free]) <= self.centres.stray]
            free = ordinary if len(ordinary) >= count else free
        free = free[np.argsort(-doubt[free], kind="stable")[: max(_CANDIDATES, count)]]
        both = np.concatenate([free, np.flatnonzero(labels != UNLABELLED)[:_CANDIDATES]])
        smooth = Graph(self.features[both], max(len(self.data.classes), 2)).smoothed_features()
        chosen = free[picks.herded(smooth[: len(free)], smooth[len(free) :], doubt[free], count)]
        if chances is None:
            return [Pick(int(row)) for row in self.rows[chosen]]
        return [Pick(int(self.rows[i]), int(chances[i].argmax()), chances[i].max()) for i in chosen]


def _rows(data: Dataset, seed: int, most_labels: int = _LABELLED) -> np.ndarray:
    """In a run's own order, so that the features that it cached come first."""
    order, labelled = in_order(data.train.labels, seed), sum(data.counts(data.train))
    return np.concatenate([order[: min(labelled, most_labels)], order[labelled:][:_UNLABELLED]])


def _features(
    network: PretrainedClassifier, data: Dataset, rows: np.ndarray, side: int, precision: str
) -> tuple[np.ndarray, np.ndarray]:
    shape = side, side, data.train.images.shape[3]
    found = features.extract(
        network,
        lambda some: data.train.pictures(some, shape, data.preprocessing),
        rows,
        runtime.training_dtype(precision),
        at_least=int(np.sum(data.train.labels[rows] != UNLABELLED)) + _LEAST_UNLABELLED,
        deadline=time.perf_counter() + _SECONDS,
    )
    return rows[: len(found)], found


def of_run(model: Model, data: Dataset, most_labels: int = _LABELLED) -> Survey:
    predictor, settings = model.predictor, model.record.settings
    rows = _rows(data, settings["seed"], most_labels)
    if isinstance(network := predictor.network, PretrainedClassifier):
        rows, found = _features(network, data, rows, predictor.shape[0], settings["precision"])
        logits = model.appraisal.scale * head.Head(*network.head.get_weights()).scores(found)
    else:
        logits, found = predictor.on(data.train, rows, "logits", "features")
    return Survey(data, rows, found, special.softmax(logits, axis=1), model.appraisal.centres)


def before_any_run(data: Dataset, *, is_public: bool) -> Survey:
    """Photos are seen by the backbone that `train` will use, and small images as they are."""
    rows = _rows(data, 0)
    if is_public or choice.are_small(data):
        return Survey(data, rows, folds.thumbnails(data.train.images, rows))
    backbone = budget.plan(_PLAN | {"minutes": 0}, data.task())
    tell(f"The images are compared by pretrained {backbone.name}. Its licence: {backbone.licence}.")
    network = PretrainedClassifier("survey", backbone.trunk, 1)
    trunks.load(network, sources.find(backbone.source))
    return Survey(data, *_features(network, data, rows, backbone.side, "auto"))
