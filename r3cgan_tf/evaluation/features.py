"""Runs an extractor over many images, into files, so that memory does not grow with their count."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from r3cgan_tf.data.catalogue import cache_home
from r3cgan_tf.evaluation.extractors import Extractor
from r3cgan_tf.support import files
from r3cgan_tf.support.progress import progress_bar

_VERSION = 2  # raise it when the same images and weights would give other features
_ROWS_AT_ONCE = 256


class Rows:
    """A float32 matrix in a file. Unlike a lasting map of it, this holds only what is asked for."""

    def __init__(self, file: Path | IO[bytes], count: int) -> None:
        self._file, self._count = file, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.array(np.memmap(self._file, np.float32, "r").reshape(self._count, -1)[rows])


class RealFeatures(NamedTuple):
    features: Rows
    sha256: str  # of the images


def home() -> Path:
    (folder := cache_home() / "features").mkdir(parents=True, exist_ok=True)
    return folder


def extract(
    extractor: Extractor, pieces: Iterable[np.ndarray], count: int, title: str, *into: IO[bytes]
) -> list[Rows]:
    """Writes the features into the first file, and the logits into the second if there is one."""
    size = extractor.batch
    with progress_bar(title, total=count) as bar:
        for batch in (piece[i : i + size] for piece in pieces for i in range(0, len(piece), size)):
            for file, values in zip(into, extractor.apply(batch), strict=False):
                file.write(values.tobytes())
                file.flush()
            bar.update(len(batch))
    return [Rows(file, count) for file in into]


def of_real(extractor: Extractor, images: np.ndarray, rows: np.ndarray) -> RealFeatures:
    """Of `images[rows]`, cached by their content."""

    def pieces() -> Iterator[np.ndarray]:
        return (images[rows[i : i + _ROWS_AT_ONCE]] for i in range(0, len(rows), _ROWS_AT_ONCE))

    digest = hashlib.sha256(repr(images.shape[1:]).encode())
    for piece in pieces():
        digest.update(piece.tobytes())
    path = home() / f"{_VERSION}-{extractor.sha256[:16]}-{digest.hexdigest()[:32]}"
    if not path.exists() or path.stat().st_size != 4 * extractor.width * len(rows):
        with files.replacing(path) as file:
            extract(extractor, pieces(), len(rows), "Features of real images", file)
    return RealFeatures(Rows(path, len(rows)), digest.hexdigest())
