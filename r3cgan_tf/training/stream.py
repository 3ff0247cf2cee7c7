"""From a stream of (image, label) batches, most with no label, to the images of a step."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.data.dataset import UNLABELLED
from r3cgan_tf.errors import UserError
from r3cgan_tf.training.drivers import Images

_MEMORY_BYTES, _MEMORY_IMAGES = 256 << 20, 100_000


class Stream:
    """Remembers the latest labelled images, since with few labels most batches have none."""

    def __init__(self, task: Task, settings: Settings, replicas: int) -> None:
        self.task, self.settings, self.replicas = task, settings.divisible_by(replicas), replicas
        room = min(_MEMORY_BYTES // int(np.prod(task.shape)), _MEMORY_IMAGES)
        self._images, self._labels = (
            np.empty((room, *task.shape), np.uint8),
            np.empty(room, np.int32),
        )
        self._seen = 0  # labelled images
        self.batches = self.images = self.batch_size = 0  # that `survey` found
        self.label_counts = np.zeros(task.classes, int)

    def survey(self, batches: Iterable[Any], epoch: int | None) -> None:
        """Before the first step, so that every step has labels and the class shares are known.

        It reads them all; or, past an `epoch` of so many, until it has seen enough images.
        """
        for batch in batches:
            _, labels = self._take(batch)
            self.batches, self.images = self.batches + 1, self.images + len(labels)
            self.batch_size = max(self.batch_size, len(labels))
            self.label_counts += np.bincount(labels[labels >= 0], minlength=self.task.classes)
            if epoch and self.batches >= epoch and self.images >= _MEMORY_IMAGES:
                break
        if not self._seen:
            raise UserError(f"None of the data set's first {self.images:,} images has a label.")

    def at(self, step: int, batch: Any) -> Images:
        """A short batch is filled up with its own images, so that a step has one shape."""
        images, labels = self._take(batch)
        size = max(2, -(-max(self.batch_size, len(labels)) // self.replicas)) * self.replicas
        others = np.resize(np.arange(len(labels)), size)
        rng, known = (
            np.random.default_rng([self.settings.seed, step]),
            min(self._seen, len(self._labels)),
        )
        wanted = self.settings.labelled_batch
        some = np.resize(rng.choice(known, min(wanted, known), replace=False), wanted)
        unknown = (np.full(len(rows), -1, np.int32) for rows in (some, others))
        return Images(
            self._images[some], self._labels[some], images[others], labels[others], *unknown
        )

    def _take(self, batch: Any) -> tuple[np.ndarray, np.ndarray]:
        images, labels = self._checked(batch)
        known = np.flatnonzero(labels != UNLABELLED)
        places = (self._seen + np.arange(len(known))) % len(self._labels)
        self._images[places], self._labels[places] = images[known], labels[known]
        self._seen += len(known)
        return images, labels

    def _checked(self, batch: Any) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(batch, tuple | list) or len(keras.tree.flatten(batch)) != 2:
            raise UserError("The data set must give (images, labels), with -1 for no label.")
        images, labels = map(np.asarray, batch)
        if images.dtype != np.uint8 or images.shape[1:] != self.task.shape:
            raise UserError(
                f"The data set must give batches of uint8 images of {self.task.shape}, and gives "
                f"{images.dtype} of {images.shape}."
            )
        classes = range(UNLABELLED, self.task.classes)
        if labels.size != len(images) or not np.isin(labels, classes).all():
            raise UserError(
                f"Each image needs one label from 0 to {self.task.classes - 1}, or -1 for none."
            )
        return images, labels.ravel().astype(np.int32)
