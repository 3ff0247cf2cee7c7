"""A table of file and label, as `review` saves it, laid over the labels that the data has."""

import dataclasses

import numpy as np

from r3cgan_tf.data import dataset, words
from r3cgan_tf.data.dataset import Dataset, Skipped, Split
from r3cgan_tf.data.own import label_table
from r3cgan_tf.data.own.file_names import Images
from r3cgan_tf.data.own.hints import Hints
from r3cgan_tf.data.own.label_table import Labels
from r3cgan_tf.errors import UserError

NAME = "--more_labels"


def read(text: str, data: Dataset) -> tuple[Labels, list[Skipped]]:
    """A row with no label says nothing."""
    names = [data.train.name(row) for row in range(len(data.train.labels))]
    table = label_table.read(text, NAME, Images(names), Hints())
    if table.choices and not table.labels:
        raise UserError(f"Cannot tell which column of {NAME} is the class. Name it 'label'.")
    return {name: label for name, label in table.labels.items() if label}, table.missing


def laid_over(data: Dataset, text: str) -> Dataset:
    said, missing = read(text, data)
    train, own = data.train, _names(data, data.train)
    told = [said.get(train.name(row)) for row in range(len(own))]
    reviewed = [
        dataset.UNSEEN if new is None else dataset.CHECKED if old else dataset.ADDED
        for old, new in zip(own, told, strict=True)
    ]
    strays = np.array([label == words.STRAY for label in told], bool)
    labels = [
        None if new == words.STRAY else new or old for old, new in zip(own, told, strict=True)
    ]
    held_out = [_names(data, split) for split in (data.validation, data.test)]
    classes = dataset.classes_of(labels, [*held_out[0], *held_out[1]])
    words.check_spelling(classes)
    if set(classes) == set(data.classes):  # a public data set has an order of its own
        classes = data.classes
    train = train._replace(labels=dataset.indexed(labels, classes), reviewed=np.array(reviewed))
    dropped = (
        Skipped(train.name(row), f"{NAME} gives it no class") for row in np.flatnonzero(strays)
    )
    changed = sum(new not in (None, old) for old, new in zip(own, told, strict=True) if old)
    return dataclasses.replace(
        data,
        train=train.only(np.flatnonzero(~strays)),
        validation=data.validation._replace(labels=dataset.indexed(held_out[0], classes)),
        test=data.test._replace(labels=dataset.indexed(held_out[1], classes)),
        classes=classes,
        skipped=(*data.skipped, *dropped, *missing),
        notes=(*data.notes, f"{NAME} has {len(said):,} labels, of which {changed:,} correct one."),
        reviews=said,
    )


def _names(data: Dataset, split: Split) -> list[str | None]:
    names = [*data.classes, None]
    return [names[label] for label in split.labels]
