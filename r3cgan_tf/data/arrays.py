"""Data that is already in NumPy arrays: from the Python API, an .npz or a publisher's files."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from r3cgan_tf.data import images as pictures
from r3cgan_tf.data import tones, words
from r3cgan_tf.data.dataset import Dataset, Split, classes_of, indexed
from r3cgan_tf.data.preprocessing import USUAL, Preprocessing, default_size
from r3cgan_tf.errors import UserError

_MEASURED = 2000  # images, at most, settle the mapping


def differ_in_shape(images: object) -> TypeGuard[Sequence[ArrayLike]]:
    return isinstance(images, list | tuple) and len(set(map(np.shape, images))) > 1


def _shaped(images: ArrayLike, name: str) -> np.ndarray:
    if differ_in_shape(images):
        raise UserError(
            f"{name} has images of several shapes. Resize them, or train on a folder of them."
        )
    array = np.asarray(images)
    shaped = array[..., None] if array.ndim == 3 else array
    if shaped.ndim != 4 or not 1 <= shaped.shape[3] <= 4 or min(shaped.shape[1:3]) <= 4:
        raise UserError(
            f"{name} has shape {array.shape}. It must be [n, height, width] or "
            "[n, height, width, channels], with 1 to 4 channels and sides over 4."
        )
    if array.dtype.kind not in "iufb":
        raise UserError(f"{name} must hold numbers, not {array.dtype}.")
    return shaped * np.uint8(255) if array.dtype == bool else shaped


def _within(array: np.ndarray, low: float, high: float) -> bool:
    return bool(((array >= low) & (array <= high)).all())


def _settled(images: np.ndarray, how: Preprocessing) -> Preprocessing:
    if how.settled:
        return how
    some = images[:: max(1, len(images) // _MEASURED)]
    if some.dtype.kind != "f" and (some.dtype == np.uint8 or _within(images, 0, 255)):
        some = some.astype(np.uint8)
    return tones.joined(map(tones.of, some)).settle(how)


def as_images(images: ArrayLike, name: str, how: Preprocessing) -> np.ndarray:
    """[n, h, w] or [n, h, w, c], as uint8 or on the scale of the run's, as uint8 [n, h, w, c]."""
    array = _shaped(images, name)
    if array.dtype == np.uint8 or not array.size:
        return array.astype(np.uint8, copy=False)
    is_float = array.dtype.kind == "f"
    own = how.floats if is_float else how.deep
    low, high = own or (tones.UNIT if is_float else (0, 255))
    if own:  # a brighter or darker picture is clipped, and one on another scale is a mistake
        least, most = tones.extremes(array[:: max(1, len(array) // 64)]) or (-np.inf, np.inf)
        too_small = is_float and high > 16 and 0 <= least < most <= 1
        fits = 2 * low - high <= least and most <= 2 * high - low and not too_small
    else:
        fits = _within(array, low, high)
    if not fits:
        raise UserError(
            f"{name} ({array.dtype}) must be uint8, or on the training images' scale: "
            f"{'floats' if is_float else 'integers'} from {low:g} to {high:g}."
        )
    return tones.eight_bits(array, how) if own or is_float else array.astype(np.uint8)


def fitted(images: np.ndarray, size: int, channels: int, how: Preprocessing) -> np.ndarray:
    """Resized and converted as image files are."""
    if images.shape[1:] == (size, size, channels):
        return np.ascontiguousarray(images)
    result = np.empty((len(images), size, size, channels), np.uint8)
    for row, image in zip(result, images, strict=True):
        row[:] = pictures.fit(image, size, channels, how)
    return result


class InMemory:
    """The `Originals` of an array."""

    def __init__(self, images: np.ndarray) -> None:
        self._images = images

    def shapes(self) -> list[tuple[int, ...]]:
        return [self._images.shape[1:3]]

    def aspects(self, rows: np.ndarray) -> list[float]:
        return [self._images.shape[2] / self._images.shape[1]] * len(rows)

    def pixels(self, rows: np.ndarray, side: int, channels: int, how: Preprocessing) -> np.ndarray:
        return fitted(self._images[rows], side, channels, how)


def label_names(labels: ArrayLike, count: int, name: str) -> list[str | None]:
    """From names, numbers or one-hot rows."""
    array: np.ma.MaskedArray = np.ma.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "iufb":
        ones = (array == 1).filled(False)
        if (ones.sum(axis=1) > 1).any() or ((array > 0) & (array != 1)).any():
            raise UserError(f"{name} has rows that are not one-hot. Give each image one class.")
        array = np.ma.array(ones.argmax(axis=1), mask=~ones.any(axis=1))
    if array.shape not in ((count,), (count, 1)):
        raise UserError(
            f"{name} has shape {array.shape}. It must hold one class for each of {count} images."
        )

    @functools.cache
    def named(value: object) -> str | None:
        if isinstance(value, str | bytes):
            text = value if isinstance(value, str) else value.decode(errors="replace")
            return None if words.is_no_class(text) else text
        text = words.whole_number(str(int(value) if isinstance(value, bool) else value))
        if value is None or words.is_no_class(text):
            return None
        if not text.isdecimal():
            raise UserError(
                f"{name} must hold class names or numbers from 0, with -1 for no label."
            )
        return text

    return list(map(named, array.ravel().tolist()))  # in which a masked one is None


def from_arrays(
    x_train: ArrayLike,
    y_train: ArrayLike,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    x_validation: ArrayLike | None = None,
    y_validation: ArrayLike | None = None,
    *,
    size: int | None = None,
    how: Preprocessing = USUAL,
    names: Sequence[str] | None = None,
    checked: bool = True,
) -> Dataset:
    """Classes are named by their numbers, or by `names`, which the numbers then index."""
    how = _settled(_shaped(x_train, "x_train"), how)
    images = as_images(x_train, "x_train", how)
    labels = label_names(y_train, len(images), "y_train")
    marks = words.wrapped_minus_ones(labels)
    parts = [(images, [None if label in marks else label for label in labels])]
    for split, x, y in (("validation", x_validation, y_validation), ("test", x_test, y_test)):
        if (x is None) != (y is None):
            raise UserError(f"{split.title()} images and {split} labels must come together.")
        own = images[:0] if x is None else as_images(x, f"x_{split}", how)
        parts.append((own, [] if y is None else label_names(y, len(own), f"y_{split}")))
        if {None, *marks} & set(parts[-1][1]):
            raise UserError(f"A {split} image has no label. Every {split} image needs one.")
    classes = classes_of(parts[0][1], parts[1][1] + parts[2][1], checked=checked)
    shape = size or default_size([images.shape[1:3]]), 1 if images.shape[3] < 3 else 3
    train, validation, test = (
        Split(fitted(x, *shape, how), indexed(y, classes), originals=InMemory(x)) for x, y in parts
    )
    notes = tuple(words.TAKEN_FOR_MINUS_ONE.format(mark) for mark in marks)
    data = Dataset(train, validation, test, classes, how, notes=notes)
    if names is None:
        return data
    if classes and int(classes[-1]) >= len(names):
        raise UserError(f"The data has label {classes[-1]}, but only {len(names)} classes.")
    return dataclasses.replace(data, classes=tuple(names[int(number)] for number in classes))
