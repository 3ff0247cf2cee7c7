"""A backbone's features of the pictures that it has studied, by their pixels."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterator

import numpy as np

from r3cgan_tf.data.catalogue import cache_home
from r3cgan_tf.errors import UserError
from r3cgan_tf.networks.pretrained import PretrainedClassifier

_LOOK_UP = "SELECT value FROM kept WHERE key = ?"


def _key(picture: np.ndarray) -> bytes:
    return hashlib.sha256(picture).digest()


class FeatureCache:
    """One file for each set of weights, which a fine-tuned run has changed, and each dtype."""

    def __init__(self, network: PretrainedClassifier, dtype: str) -> None:
        digest = hashlib.sha256(dtype.encode())
        for weight in network.trunk.weights:
            digest.update(np.ascontiguousarray(weight.numpy()).data)
        self._path = cache_home() / "backbones" / f"{digest.hexdigest()[:32]}.sqlite"
        self._units = network.units

    def recall(self, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each, and the numbers of the rows that it had nothing for."""
        found = np.zeros((len(pictures), self._units), np.float32)
        new = np.ones(len(pictures), bool)
        if self._path.exists():
            with self._opened() as file:
                for i, key in enumerate(map(_key, pictures)):
                    if hit := file.execute(_LOOK_UP, [key]).fetchone():
                        found[i], new[i] = np.frombuffer(hit[0], np.float32), False
        return found, np.flatnonzero(new)

    def keep(self, pictures: np.ndarray, features: np.ndarray) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        rows = zip(map(_key, pictures), map(np.ndarray.tobytes, features), strict=True)
        with self._opened() as file, file:
            file.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?)", rows)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self._path, timeout=60)) as file:
                file.execute("CREATE TABLE IF NOT EXISTS kept (key BLOB PRIMARY KEY, value BLOB)")
                yield file
        except sqlite3.Error as error:
            raise UserError(
                f"The cache {self._path} failed: {error}. Delete it, and try again."
            ) from None
