"""Data that is already in NumPy arrays: from the Python API, an .npz or a publisher's files."""

import dataclasses
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from r3cgan_tf.data import images as pictures
from r3cgan_tf.data.dataset import UNLABELLED, Dataset, Split, classes_of, indexed
from r3cgan_tf.data.preprocessing import USUAL, Preprocessing, default_size
from r3cgan_tf.errors import UserError

MAX_NPZ_BYTES = 8 << 30


def as_images(images: ArrayLike, name: str) -> np.ndarray:
    """[n, h, w] or [n, h, w, c], from 0 to 255 or as floats from 0 to 1, as uint8 [n, h, w, c]."""
    array = np.asarray(images)
    shaped = array[..., None] if array.ndim == 3 else array
    if shaped.ndim != 4 or not 1 <= shaped.shape[3] <= 4 or min(shaped.shape[1:3]) <= 4:
        raise UserError(
            f"{name} has shape {array.shape}. It must be [n, height, width] or "
            "[n, height, width, channels], with 1 to 4 channels and sides over 4."
        )
    if array.dtype == np.uint8:
        return shaped
    top = 255 if array.dtype.kind in "iu" else 1
    if array.dtype.kind not in "iufb" or not ((array >= 0) & (array <= top)).all():
        raise UserError(
            f"{name} ({array.dtype}) must hold integers from 0 to 255, or floats from 0 to 1."
        )
    return (np.rint(shaped * 255.0) if top == 1 else shaped).astype(np.uint8)


def fitted(images: np.ndarray, size: int, channels: int, how: Preprocessing) -> np.ndarray:
    """Resized and converted as image files are."""
    if images.shape[1:] == (size, size, channels):
        return np.ascontiguousarray(images)
    result = np.empty((len(images), size, size, channels), np.uint8)
    for row, image in zip(result, images, strict=True):
        square = pictures.fit(pictures.to_image(image), size, channels, how)
        row[:] = np.atleast_3d(np.asarray(square))
    return result


class InMemory:
    """The `Originals` of an array."""

    def __init__(self, images: np.ndarray) -> None:
        self._images = images

    def shapes(self) -> list[tuple[int, ...]]:
        return [self._images.shape[1:3]]

    def pixels(self, rows: np.ndarray, side: int, channels: int, how: Preprocessing) -> np.ndarray:
        return fitted(self._images[rows], side, channels, how)


def _label_names(labels: ArrayLike, count: int, name: str) -> list[str | None]:
    array = np.asarray(labels)
    if array.shape not in ((count,), (count, 1)):
        raise UserError(
            f"{name} has shape {array.shape}. It must hold one class for each of {count} images."
        )
    values = array.ravel()
    if values.dtype.kind == "O":
        values = np.array([UNLABELLED if v is None or v != v else v for v in values])
    if values.dtype.kind in "US":
        return [None if v in ("", "-1") else v for v in values.astype(str).tolist()]
    if values.dtype.kind not in "iufb" or not ((values >= UNLABELLED) & (values % 1 == 0)).all():
        raise UserError(f"{name} must hold class names or numbers from 0, with -1 for no label.")
    return [None if v == UNLABELLED else str(int(v)) for v in values.tolist()]


def from_arrays(
    x_train: ArrayLike,
    y_train: ArrayLike,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    *,
    size: int | None = None,
    how: Preprocessing = USUAL,
    names: Sequence[str] | None = None,
) -> Dataset:
    """Classes are named by their numbers, or by `names`, which the numbers then index."""
    if (x_test is None) != (y_test is None):
        raise UserError("Test images and test labels must come together.")
    images = as_images(x_train, "x_train")
    labels = _label_names(y_train, len(images), "y_train")
    test_images = images[:0] if x_test is None else as_images(x_test, "x_test")
    test_labels = [] if y_test is None else _label_names(y_test, len(test_images), "y_test")
    if None in test_labels:
        raise UserError("A test image has no label. Every test image needs one.")
    classes = classes_of(labels, test_labels)
    shape = size or default_size([images.shape[1:3]]), 1 if images.shape[3] < 3 else 3
    train, test = (
        Split(fitted(x, *shape, how), indexed(y, classes), originals=InMemory(x))
        for x, y in ((images, labels), (test_images, test_labels))
    )
    data = Dataset(train, test, classes)
    if names is None:
        return data
    if int(classes[-1]) >= len(names):
        raise UserError(f"The data has label {classes[-1]}, but only {len(names)} classes.")
    return dataclasses.replace(data, classes=tuple(names[int(number)] for number in classes))


def read_npz(path: Path, size: int | None, how: Preprocessing = USUAL) -> Dataset:
    keys = ("x_train", "y_train", "x_test", "y_test")
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_NPZ_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_NPZ_BYTES >> 30} GB")
        with np.load(path, allow_pickle=False) as arrays:
            if not set(keys[:2]) <= set(arrays):
                raise ValueError(f"it needs x_train and y_train, and has {', '.join(arrays)}")
            parts = [arrays.get(key) for key in keys]
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"Cannot read {path} as an .npz of plain arrays: {error}.") from None
    return from_arrays(*parts, size=size, how=how)
