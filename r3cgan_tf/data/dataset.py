"""The one type that every reader gives, and the hiding of labels."""

import dataclasses
import hashlib
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from r3cgan_tf.config import MAX_CLASSES, Task
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.errors import UserError

UNLABELLED = -1
UNSEEN, CHECKED, ADDED = range(3)


class Skipped(NamedTuple):
    file: str
    reason: str


class Twin(NamedTuple):
    """A training image, and a held-out one with the same pixels."""

    train: str
    test: str


class Originals(Protocol):
    """A split's pictures before they were made small."""

    def shapes(self) -> Sequence[Sequence[int]]:
        """Of a sample of them."""

    def aspects(self, rows: np.ndarray) -> Sequence[float]:
        """Each one's width over its height, when it is upright."""

    def pixels(
        self, rows: np.ndarray, side: int, channels: int, how: Preprocessing
    ) -> np.ndarray: ...


class Split(NamedTuple):
    """Square uint8 images [n, side, side, 1 or 3], and int32 labels that index the classes."""

    images: np.ndarray
    labels: np.ndarray
    files: Sequence[str] = ()  # where the images came from files, or some rows were dropped
    originals: Originals | None = None
    reviewed: np.ndarray | None = None  # for each row, what `--more_labels` did: UNSEEN and its kin

    def picked(self, rows: np.ndarray) -> np.ndarray:
        """Whether each owes its label to a review, which picks the hard ones."""
        return np.zeros(len(rows), bool) if self.reviewed is None else self.reviewed[rows] == ADDED

    def shapes(self) -> Sequence[Sequence[int]]:
        return self.originals.shapes() if self.originals else [self.images.shape[1:3]]

    def pictures(self, rows: np.ndarray, shape: Sequence[int], how: Preprocessing) -> np.ndarray:
        """Those images at any size, from their originals."""
        if tuple(shape) == self.images.shape[1:]:
            return np.asarray(self.images[rows])
        assert self.originals
        return self.originals.pixels(rows, shape[0], shape[2], how)

    def aspects(self, rows: np.ndarray) -> Sequence[float]:
        return self.originals.aspects(rows) if self.originals else [1.0] * len(rows)

    def name(self, row: int | np.integer) -> str:
        """Its file; or its row, in the arrays that were given."""
        return self.files[int(row)] if self.files else str(row)

    def digests(self) -> np.ndarray:
        """A number for each image, by its pixels."""
        own = (hashlib.sha256(image).digest()[:8] for image in np.asarray(self.images))
        return np.frombuffer(b"".join(own), "<u8")

    def fingerprint(self, more: object = ()) -> str:
        digest = hashlib.sha256(repr((self.images.shape, more)).encode())
        digest.update(np.ascontiguousarray(self.labels).data)
        digest.update(np.ascontiguousarray(self.images).data)
        return digest.hexdigest()

    def only(self, rows: np.ndarray) -> "Split":
        if len(rows) == len(self.labels):
            return self
        originals = self.originals and _Rows(self.originals, rows)
        names = [self.name(row) for row in rows]
        reviewed = None if self.reviewed is None else self.reviewed[rows]
        return Split(_taken(self.images, rows), self.labels[rows], names, originals, reviewed)


class _Rows:
    def __init__(self, originals: Originals, rows: np.ndarray) -> None:
        self._originals, self._rows = originals, rows

    def shapes(self) -> Sequence[Sequence[int]]:
        return self._originals.shapes()

    def aspects(self, rows: np.ndarray) -> Sequence[float]:
        return self._originals.aspects(self._rows[rows])

    def pixels(self, rows: np.ndarray, side: int, channels: int, how: Preprocessing) -> np.ndarray:
        return self._originals.pixels(self._rows[rows], side, channels, how)


def _taken(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those that are on the disk stay there, in a file that ends with the process."""
    if not (isinstance(images, np.memmap) and images.filename and len(rows)):
        return images[rows]
    with tempfile.TemporaryFile(dir=Path(images.filename).parents[1]) as file:
        kept = np.memmap(file, np.uint8, "w+", shape=(len(rows), *images.shape[1:]))
    return np.take(images, rows, axis=0, out=kept, mode="clip")


@dataclass(frozen=True)
class Dataset:
    train: Split
    validation: Split  # this and the next may be empty
    test: Split
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()  # what was understood, in words
    twins: tuple[Twin, ...] = ()
    reviews: Mapping[str, str | None] = dataclasses.field(default_factory=dict)  # `--more_labels`

    def counts(self, split: Split) -> list[int]:
        labels = split.labels[split.labels != UNLABELLED]
        return [int(count) for count in np.bincount(labels, minlength=len(self.classes))]

    def task(self) -> Task:
        images, size, _, channels = self.train.images.shape
        return Task(size, channels, self.classes, tuple(self.counts(self.train)), images)

    def fingerprint(self) -> str:
        """A hash of all that training sees."""
        return self.train.fingerprint(self.classes)

    def keep_labels(self, count: int, seed: int) -> "Dataset":
        """Keeps `count` labels, as evenly over the classes as it divides, and forgets the rest."""
        classes, rng = len(self.classes), np.random.default_rng(seed)
        if count < classes:
            raise UserError(f"--labels={count} is too few: each of {classes} classes needs one.")
        kept = np.full_like(self.train.labels, UNLABELLED)
        for index, name in enumerate(self.classes):
            rows = np.flatnonzero(self.train.labels == index)
            wanted = count // classes + (index < count % classes)
            if wanted > len(rows):
                raise UserError(
                    f"--labels={count} needs {wanted} labels of class {name!r}, which has "
                    f"{len(rows)}. Use --labels={min(self.counts(self.train)) * classes} or fewer."
                )
            kept[rng.choice(rows, wanted, replace=False)] = index
        return dataclasses.replace(self, train=self.train._replace(labels=kept))


def in_order(names: Iterable[str | None]) -> tuple[str, ...]:
    """Each once, and numbers by value."""
    classes = {name for name in names if name is not None}
    if len(classes) > MAX_CLASSES:
        raise UserError(f"The data has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return tuple(
        sorted(classes, key=lambda name: (len(name) if name.isdecimal() else np.inf, name))
    )


def classes_of(
    labels: Iterable[str | None], test_labels: Iterable[str | None], *, checked: bool = True
) -> tuple[str, ...]:
    """The class names in order. If `checked`, it refuses labels that cannot be trained on."""
    classes, held_out = in_order(labels), set(test_labels) - {None}
    if not checked:
        return in_order([*classes, *held_out])
    if not classes:
        raise UserError(
            "No training image has a label. Put images in a folder for each class, list them in "
            "labels.csv, or give labels other than -1. `review --dataset=...` helps to begin."
        )
    if len(classes) == 1:
        raise UserError(f"The only labelled class is {classes[0]!r}. Label two classes or more.")
    if unknown := in_order(held_out - set(classes)):
        raise UserError(
            f"Test class {unknown[0]!r} has no labelled training image. "
            "Label one, or take the class out of the test split."
        )
    return classes


def turns(labels: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its label."""
    order, found = np.argsort(labels, kind="stable"), np.empty(len(labels), int)
    found[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return found


def indexed(labels: Iterable[str | None], classes: Sequence[str]) -> np.ndarray:
    index = {None: UNLABELLED} | {name: i for i, name in enumerate(classes)}
    return np.array([index[label] for label in labels], np.int32)
