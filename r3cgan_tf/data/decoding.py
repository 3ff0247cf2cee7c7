"""Decodes many files on all cores, in order and in bounded memory."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import loky
import numpy as np

from r3cgan_tf.data import images
from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.data.sources import Source, open_source

# Threads start at once, but small files spend their time in Python and need processes.
_FILES_FOR_PROCESSES = 3000
_THREAD_CHUNK, _PROCESS_CHUNK = 16, 256
_MAX_WORKERS = 16


class Decoded(NamedTuple):
    names: list[str]
    images: np.ndarray  # one for each of `names`
    skipped: list[Skipped]


def _decode(
    source: Source, names: list[str], size: int, channels: int, how: Preprocessing
) -> Decoded:
    good, pixels, skipped = [], [], []
    for name in names:
        try:
            pixels.append(images.decode(source.read(name), size, channels, how))
            good.append(name)
        except images.UnreadableImage as error:
            skipped.append(Skipped(name, str(error)))
    array = np.frombuffer(b"".join(pixels), np.uint8).reshape(-1, size, size, channels)
    return Decoded(good, array, skipped)


_reopened = functools.cache(open_source)  # once in each worker, which lives for one job


def _decode_in_process(
    path: Path, names: list[str], size: int, channels: int, how: Preprocessing
) -> Decoded:
    return _decode(_reopened(path), names, size, channels, how)


def decode_all(
    source: Source, names: Iterable[str], size: int, channels: int, how: Preprocessing
) -> Iterator[Decoded]:
    rest = iter(names)
    first = list(itertools.islice(rest, _FILES_FOR_PROCESSES))
    rest, workers = itertools.chain(first, rest), min(loky.cpu_count(), _MAX_WORKERS)
    pool: Executor
    if len(first) < _FILES_FOR_PROCESSES:
        pool, chunk = ThreadPoolExecutor(workers), _THREAD_CHUNK
        work = functools.partial(_decode, source)
    else:
        # Unlike multiprocessing, loky neither forks TensorFlow nor runs the user's script again.
        pool, chunk = loky.ProcessPoolExecutor(workers), _PROCESS_CHUNK
        work = functools.partial(_decode_in_process, source.path)
    pending: collections.deque[Future[Decoded]] = collections.deque()
    with pool:
        while some := list(itertools.islice(rest, chunk)):
            pending.append(pool.submit(work, some, size, channels, how))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
