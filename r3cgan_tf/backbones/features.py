"""One pass of a backbone over the training images, for as long as there is time."""

import time
from collections.abc import Callable

import numpy as np

from r3cgan_tf.inference.compiled import Compiled
from r3cgan_tf.inference.feature_cache import FeatureCache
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
    cache = FeatureCache(network, dtype)
    with progress_bar("Looking at the images", total=len(rows)) as bar:
        while done < len(rows) and (done < at_least or time.perf_counter() < deadline):
            some = pictures(rows[done : done + _BATCHES_AT_ONCE * batch])
            own, new = cache.recall(some)
            for start in range(0, len(new), batch):
                own[new[start : start + batch]] = run(some[new[start : start + batch]])
            cache.keep(some[new], own[new])
            found[done : done + len(some)] = own
            done += len(some)
            bar.update(len(some))
    return found[:done]
