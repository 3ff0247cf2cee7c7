"""Keeps a picture that is in training and in a held-out split out of one of them."""

import dataclasses

import numpy as np

from r3cgan_tf.data.dataset import UNLABELLED, Dataset, Skipped, Split, Twin


def apart(data: Dataset) -> Dataset:
    held_out = [split for split in (data.validation, data.test) if len(split.labels)]
    if not held_out:
        return data
    digests = data.train.digests()
    names = {
        d: split.name(row) for split in held_out for row, d in enumerate(split.digests().tolist())
    }
    is_twin = np.isin(digests, np.array(list(names), digests.dtype))
    twins = [
        Twin(data.train.name(row), names[int(digests[row])]) for row in np.flatnonzero(is_twin)
    ]
    data = dataclasses.replace(data, twins=tuple(twins))
    erases_a_class = np.setdiff1d(
        data.train.labels, [*data.train.labels[~is_twin], UNLABELLED]
    ).size
    if erases_a_class or data.preprocessing.twins_leave == "test":
        return unseen(data, digests)
    skipped = (*data.skipped, *(Skipped(twin.train, "also in a held-out split") for twin in twins))
    return dataclasses.replace(
        data, train=data.train.only(np.flatnonzero(~is_twin)), skipped=skipped
    )


def unseen(data: Dataset, seen: np.ndarray) -> Dataset:
    """Without the held-out images whose digests a run has `seen` in training."""
    skipped = list(data.skipped)

    def kept(split: Split) -> Split:
        known = np.isin(split.digests(), seen)
        skipped.extend(
            Skipped(split.name(r), "held out, and also a training image")
            for r in np.flatnonzero(known)
        )
        return split.only(np.flatnonzero(~known))

    validation, test = kept(data.validation), kept(data.test)
    return dataclasses.replace(data, validation=validation, test=test, skipped=tuple(skipped))
