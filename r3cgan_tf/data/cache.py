"""Decoded images, kept as one memory-mapped file for each source."""

import contextlib
import dataclasses
import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock

from r3cgan_tf.data import tones
from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.data.decoding import decode_all
from r3cgan_tf.data.originals import Files
from r3cgan_tf.data.preprocessing import Preprocessing, default_size
from r3cgan_tf.data.sources import Source
from r3cgan_tf.errors import UserError
from r3cgan_tf.support import files
from r3cgan_tf.support.progress import progress_bar

_DECODER_VERSION = 2  # raise it when the same file would give other pixels


class Cached(NamedTuple):
    names: list[str]
    images: np.ndarray  # one for each of `names`
    skipped: list[Skipped]
    how: Preprocessing  # settled


def _build(
    entry: Path, source: Source, names: list[str], training: int, size: int, how: Preprocessing
) -> None:
    """Writes the pixels, then the index. An entry without its index counts as absent."""
    entry.mkdir(mode=0o700, exist_ok=True)
    if len(names) * size * size * 4 > shutil.disk_usage(entry).free:
        raise UserError(
            f"{entry.parent} has no room for {len(names):,} decoded images. "
            "Lower --image_size, or set R3CGAN_CACHE to a folder on a larger disk."
        )
    skipped: list[Skipped] = []
    unusual: dict[str, tones.Tones] = {}
    all_grey = True
    with (
        open(entry / "3", "wb") as colour,
        open(entry / "1", "wb") as grey,
        progress_bar("Decoding", total=len(names)) as bar,
    ):
        for chunk in decode_all(source, names, size, 3, how):
            red = chunk.images[..., :1]
            all_grey = all_grey and bool((chunk.images == red).all())
            if all_grey:
                grey.write(red.tobytes())
            colour.write(chunk.images.data)
            skipped += chunk.skipped
            unusual |= chunk.tones
            bar.update(len(chunk.names) + len(chunk.skipped))
        kept = grey if all_grey else colour
        kept.flush()
        os.fsync(kept.fileno())
    found = tones.joined(unusual[name] for name in names[:training] if name in unusual)
    if not how.settled and tones.may_differ(tones.joined(unusual.values()), found.settle(how)):
        return _build(entry, source, names, training, size, found.settle(how))
    (entry / ("3" if all_grey else "1")).unlink()
    index = {"size": size, "channels": 1 if all_grey else 3, "skipped": skipped, "tones": found}
    files.write_json(entry / "index.json", index | {"how": dataclasses.asdict(found.settle(how))})


def _open(entry: Path, names: list[str], how: Preprocessing) -> Cached:
    index = json.loads((entry / "index.json").read_bytes())
    how = tones.Tones(*(each and tuple(each) for each in index["tones"])).settle(how)
    if how != Preprocessing.of(index["how"]):
        raise ValueError("another run's mapping made these pixels")
    skipped = [Skipped(*each) for each in index["skipped"]]
    bad = {each.file for each in skipped}
    good = [name for name in names if name not in bad]
    shape = (len(good), index["size"], index["size"], index["channels"])
    if not good:
        return Cached(good, np.empty(shape, np.uint8), skipped, how)
    return Cached(good, np.memmap(entry / str(shape[3]), np.uint8, "r", shape=shape), skipped, how)


def decoded(
    source: Source,
    training: list[str],
    held_out: list[str],
    size: int | None,
    how: Preprocessing,
    cache: Path,
) -> Cached:
    """Those images, decoded now only if they changed. Only `training` ones settle `how`."""
    names, facts = training + held_out, (source.path.resolve(), size, how.crop)
    home = cache / "decoded" / hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
    home.mkdir(parents=True, exist_ok=True)
    entry = home / f"{_DECODER_VERSION}-{len(training)}-{source.stamp(names)[:24]}"
    with FileLock(home / "lock"):
        with contextlib.suppress(OSError, ValueError):
            return _open(entry, names, how)
        for stale in home.glob("*-*"):
            shutil.rmtree(stale, ignore_errors=True)
        size = size or default_size(Files(source.read, training).shapes())
        _build(entry, source, names, len(training), size, how)
        return _open(entry, names, how)
