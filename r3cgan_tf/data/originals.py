"""Image files as they came, read again for a classifier that sees them larger than G does."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np

from r3cgan_tf.data import images
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.errors import UserError

_SAMPLE = 64


class Files:
    def __init__(self, read: Callable[[str], bytes], names: Sequence[str]) -> None:
        self._read, self._names = read, names

    def shapes(self) -> list[tuple[int, int]]:
        found = []
        for name in self._names[:: max(1, len(self._names) // _SAMPLE)]:
            with contextlib.suppress(images.UnreadableImage):
                found.append(images.size_of(self._read(name)))
        return found

    def aspects(self, rows: np.ndarray) -> list[float]:
        def aspect(row: int) -> float:
            height, width = np.asarray(images.load(self._read(self._names[row]), 1)).shape[:2]
            return width / height

        with ThreadPoolExecutor(loky.cpu_count()) as pool:
            return list(pool.map(aspect, rows))

    def pixels(self, rows: np.ndarray, side: int, channels: int, how: Preprocessing) -> np.ndarray:
        decode = functools.partial(self._decode, side, channels, how)
        with ThreadPoolExecutor(loky.cpu_count()) as pool:
            found = list(pool.map(decode, (self._names[row] for row in rows)))
        return np.array(found, np.uint8).reshape(-1, side, side, channels)

    def _decode(self, side: int, channels: int, how: Preprocessing, name: str) -> np.ndarray:
        try:
            return images.decode(self._read(name), side, channels, how)
        except images.UnreadableImage as error:
            raise UserError(f"{name} has changed since this command began: {error}.") from None
