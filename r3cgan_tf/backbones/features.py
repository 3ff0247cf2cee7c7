"""One pass of a backbone over the training images, for as long as there is time."""

import contextlib
import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterator

import numpy as np

from r3cgan_tf.data.catalogue import cache_home
from r3cgan_tf.errors import UserError
from r3cgan_tf.inference.compiled import Compiled
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import progress_bar
from r3cgan_tf.tensors import to_unit

PASS_SHARE = 0.65  # of a run's minutes, at most
MAX_IMAGES = 50_000  # the graph of neighbours costs the square of this

_PIXELS_ON_CPU, _PIXELS_ON_GPU = 8 * 224**2, 128 * 224**2  # at once
_BATCHES_AT_ONCE = 4  # to decode, and to store


def compiled(network: PretrainedClassifier, shape: tuple[int, ...], dtype: str) -> Compiled:
    inputs = [(shape, "uint8")]
    return Compiled(lambda x: network.features(to_unit(x, dtype)), inputs, network.weights)


def extract(
    network: PretrainedClassifier,
    pictures: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    dtype: str,
    *,
    at_least: int,
    deadline: float,
) -> np.ndarray:
    """Of the first of `rows`. Each picture's are kept, by its pixels, for any later run."""
    shape = pictures(rows[:1]).shape[1:]
    pixels = _PIXELS_ON_GPU if runtime.has_accelerator() else _PIXELS_ON_CPU
    run, batch = compiled(network, shape, dtype), max(2, pixels // shape[0] ** 2)
    found, done = np.empty((len(rows), network.units), np.float32), 0
    with (
        _cache(network, dtype) as cache,
        progress_bar("Looking at the images", total=len(rows)) as bar,
    ):
        while done < len(rows) and (done < at_least or time.perf_counter() < deadline):
            some = pictures(rows[done : done + _BATCHES_AT_ONCE * batch])
            keys, own = [hashlib.sha256(each).digest() for each in some], found[done:]
            new = []
            for i, key in enumerate(keys):
                if hit := cache.execute("SELECT value FROM kept WHERE key = ?", [key]).fetchone():
                    own[i] = np.frombuffer(hit[0], np.float32)
                else:
                    new.append(i)
            for start in range(0, len(new), batch):
                own[new[start : start + batch]] = run(some[new[start : start + batch]])
            with cache:
                fresh = ((keys[i], own[i].tobytes()) for i in new)
                cache.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?)", fresh)
            done += len(some)
            bar.update(len(some))
    return found[:done]


@contextlib.contextmanager
def _cache(network: PretrainedClassifier, dtype: str) -> Iterator[sqlite3.Connection]:
    """One file for each set of weights, which a fine-tuned run has changed."""
    digest = hashlib.sha256(dtype.encode())
    for weight in network.trunk.weights:
        digest.update(np.ascontiguousarray(weight.numpy()).data)
    (folder := cache_home() / "backbones").mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{digest.hexdigest()[:32]}.sqlite"
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS kept (key BLOB PRIMARY KEY, value BLOB)")
            yield cache
    except sqlite3.Error as error:
        raise UserError(f"The cache {path} failed: {error}. Delete it, and try again.") from None
