"""The error, the calibration and the centres of a classifier that the run's steps change."""

import numpy as np

from r3cgan_tf.backbones.study import in_order
from r3cgan_tf.data.dataset import UNLABELLED, Split
from r3cgan_tf.inference.predictor import Predictor
from r3cgan_tf.training.job import Job
from r3cgan_tf.trust import calibration, folds, novelty
from r3cgan_tf.trust.appraisal import Appraisal
from r3cgan_tf.trust.trial import Estimate, Trial

RELEASE = 0.85  # of the run: when the labels that were held back are scored, and then learnt

_MOST_HELD = 1000
_COPY_LIKENESS = 0.98  # the cosine of two thumbnails
_SAMPLE, _SAMPLE_OF_A_BACKBONE = 3000, 600  # unlabelled images, beside a third as many labelled
_MOST_UNKNOWN = 0.03  # of the training images, from scratch


class HeldBack:
    """A fifth of each class's labels, with their near-duplicates. A backbone has folds instead."""

    def __init__(self, job: Job) -> None:
        record, self._data = job.record, job.data.train
        self.rows, self._weights = np.zeros(0, int), np.zeros(0)
        if not record.settings.get("hold_back") or record.task.backbone or record.init_from:
            return
        rows = in_order(self._data.labels, record.settings["seed"])[: sum(record.task.label_counts)]
        if not (picked := self._data.picked(rows)).all():
            rows = rows[~picked]
        labels, thumbnails = self._data.labels[rows], folds.thumbnails(self._data.images, rows)
        groups = folds.near_duplicates(thumbnails, labels, _COPY_LIKENESS)
        fifths, place = np.divmod(folds.turns_of(labels, groups), folds.FOLDS)
        held = (place == folds.FOLDS - 1) & (fifths * record.task.classes < _MOST_HELD)
        self.rows, self._weights = rows[held], folds.weights(groups[held])

    def estimate(self, predictor: Predictor) -> Estimate:
        return _trial(predictor, self._data, self.rows, self._weights).estimate()


def _trial(predictor: Predictor, split: Split, rows: np.ndarray, weights: np.ndarray) -> Trial:
    return Trial(predictor.on(split, rows, "logits")[0], split.labels[rows], weights)


def final(predictor: Predictor, job: Job, earlier: Appraisal) -> Appraisal:
    task, train, validation = job.record.task, job.data.train, job.data.validation
    size = _SAMPLE_OF_A_BACKBONE if task.backbone else _SAMPLE
    order, known = in_order(train.labels, job.record.settings["seed"]), sum(task.label_counts)
    unlabelled = order[known : known + size]
    labelled = order[: min(known, max(size // 3, size - len(unlabelled), task.classes))]
    rows = np.concatenate([labelled, unlabelled])
    logits, features = predictor.on(train, rows, "logits", "features")
    centres = novelty.fit(features, train.labels[rows], task.classes, logits.argmax(axis=1))
    if not task.backbone:  # such features have no scale that holds from one data set to another
        limit = float(np.quantile(centres.novelty(features), 1 - _MOST_UNKNOWN))
        centres = centres._replace(
            unknown=max(centres.unknown, limit), stray=max(centres.stray, limit)
        )
    estimates = [earlier.estimate]
    if count := min(len(validation.labels), size):
        some = np.random.default_rng(0).permutation(len(validation.labels))[:count]
        estimates.append(_trial(predictor, validation, some, np.ones(count)).estimate())
    # C is surer of the images whose labels it has learnt than it will be of new ones.
    fair = (train.labels[rows] == UNLABELLED) | (len(unlabelled) < len(labelled))
    if earlier.confidence:
        confidence, fair = earlier.confidence, centres.novelty(features) <= centres.stray
    else:
        confidence = calibration.likely_accuracy(logits[fair], features[fair], estimates)
    scale = calibration.scale_for(logits[fair], confidence)
    best = max(estimates, key=lambda each: each.labels)
    return Appraisal(scale, centres, best, earlier.confidence, final=True)
