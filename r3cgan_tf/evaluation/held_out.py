"""Errors on the validation and test splits, each with a hash of the images that it is of."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from r3cgan_tf.data import twins
from r3cgan_tf.data.dataset import Dataset, Split
from r3cgan_tf.data.words import TEST, VALIDATION

if TYPE_CHECKING:
    from r3cgan_tf.inference.predictor import Predictor


def splits(data: Dataset) -> dict[str, Split]:
    """Those that have images."""
    both = {VALIDATION: data.validation, TEST: data.test}
    return {name: split for name, split in both.items() if len(split.labels)}


def unseen(data: Dataset, seen: np.ndarray | None) -> Dataset:
    """An image may have been moved into the test folder after the run had trained on it."""
    return data if seen is None else twins.unseen(data, seen)


def figures(name: str, split: Split, said: np.ndarray) -> dict[str, Any]:
    return {
        f"{name}_error": round(100 * float(np.mean(said != split.labels)), 2),
        f"{name}_images": len(said),
        f"{name}_sha256": split.fingerprint(),
    }


def errors(predictor: "Predictor", data: Dataset) -> dict[str, Any]:
    each = (figures(name, own, predictor.likeliest(own)) for name, own in splits(data).items())
    return {key: value for own in each for key, value in own.items()}


def are_current(found: Mapping[str, Any], data: Dataset) -> bool:
    return all(found.get(f"{n}_sha256") == own.fingerprint() for n, own in splits(data).items())
