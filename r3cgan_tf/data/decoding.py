"""Decodes many files on all cores, in order and in bounded memory."""

import collections
import functools
import itertools
import os
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import loky
import numpy as np
import psutil

from r3cgan_tf.data import images, tones
from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.data.sources import Source, open_source
from r3cgan_tf.data.tones import Tones

# Threads start at once, but small files spend their time in Python and need processes.
_FILES_FOR_PROCESSES = 3000
_THREAD_CHUNK, _PROCESS_CHUNK = 16, 256
_MAX_WORKERS = 16
_WATCH_SECONDS = 0.25


class Decoded(NamedTuple):
    names: list[str]
    images: np.ndarray  # one for each of `names`
    skipped: list[Skipped]
    tones: dict[str, Tones]  # of those that are deep or transparent


def _decode(
    source: Source, names: list[str], size: int, channels: int, how: Preprocessing
) -> Decoded:
    found = Decoded([], np.empty((len(names), size, size, channels), np.uint8), [], {})
    for name in names:
        try:
            picture = images.load(source.read(name), size)
            found.images[len(found.names)] = images.fit(picture, size, channels, how)
        except images.UnreadableImage as error:
            found.skipped.append(Skipped(name, str(error)))
            continue
        found.names.append(name)
        if (own := tones.of(picture)) != tones.PLAIN:
            found.tones[name] = own
    return found._replace(images=found.images[: len(found.names)])


_reopened = functools.cache(open_source)  # once in each worker, which lives for one job


def _decode_in_process(
    path: Path, names: list[str], size: int, channels: int, how: Preprocessing
) -> Decoded:
    return _decode(_reopened(path), names, size, channels, how)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        except psutil.NoSuchProcess:
            pass
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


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
        pool = loky.ProcessPoolExecutor(workers, initializer=_end_with, initargs=(os.getpid(),))
        work, chunk = functools.partial(_decode_in_process, source.path), _PROCESS_CHUNK
    pending: collections.deque[Future[Decoded]] = collections.deque()
    with pool:
        while some := list(itertools.islice(rest, chunk)):
            pending.append(pool.submit(work, some, size, channels, how))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
