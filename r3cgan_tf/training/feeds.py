"""The batches of each of a run's stages: of G's images, or of a pretrained C's larger ones."""

import dataclasses
import tempfile
from typing import Any

import numpy as np

from r3cgan_tf.data.catalogue import cache_home
from r3cgan_tf.data.dataset import UNLABELLED
from r3cgan_tf.methods.contract import Method
from r3cgan_tf.methods.parts.guided import Guided
from r3cgan_tf.training.batches import Batches
from r3cgan_tf.training.job import Job

_DOUBTED_SHARE = 0.2  # of each class's guesses, which fine-tuning leaves out


class LargePictures:
    """Each is decoded when it is first asked for, and kept in a file that ends with the process."""

    def __init__(self, job: Job) -> None:
        self._job, task = job, job.record.task
        cache_home().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_home()) as file:
            self._kept = np.memmap(
                file, np.uint8, "w+", shape=(task.images, *task.classifier_shape)
            )
        self._has = np.zeros(task.images, bool)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        new, how = rows[~self._has[rows]], self._job.record.preprocessing
        self._kept[new] = self._job.data.train.pictures(new, self._kept.shape[1:], how)
        self._has[new] = True
        return np.asarray(self._kept[rows])


def for_large_pictures(settings: Any) -> Any:
    size = settings.pretrained_batch
    return dataclasses.replace(settings, labelled_batch=size, unlabelled_batch=size)


def surest(labels: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """By class, so that one of which C is less sure is not lost."""
    kept = labels.copy()
    for label in np.unique(labels[labels != UNLABELLED]):
        own = labels == label
        kept[own & (confidence < np.quantile(confidence[own], _DOUBTED_SHARE))] = UNLABELLED
    return kept


def by_stage(job: Job, method: Method, settings: Any) -> list[Batches]:
    data, stages = job.data.train, method.stages()
    if not isinstance(method, Guided):
        pictures = LargePictures(job) if method.task.backbone else None
        return [Batches(data, settings, pictures=pictures)] * len(stages)
    labels, confidence = method.guesses.get_weights()
    guesses = labels.astype(np.int32)
    found = [Batches(data._replace(labels=guesses), settings, guesses)] * len(stages)
    if method.fine_tunes:
        large = for_large_pictures(settings)
        found[0] = Batches(data, large, surest(guesses, confidence), LargePictures(job))
    return found
