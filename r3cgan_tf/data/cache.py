"""Decoded images, kept as one memory-mapped file for each source."""

import contextlib
import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
from filelock import FileLock

from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.data.decoding import Decoded, decode_all
from r3cgan_tf.data.originals import Files
from r3cgan_tf.data.preprocessing import Preprocessing, default_size
from r3cgan_tf.data.sources import Source
from r3cgan_tf.errors import UserError
from r3cgan_tf.support import files
from r3cgan_tf.support.progress import progress_bar

_DECODER_VERSION = 1  # raise it when the same file would give other pixels


def _build(entry: Path, source: Source, names: list[str], size: int, how: Preprocessing) -> None:
    """Writes the pixels, then the index. An entry without its index counts as absent."""
    entry.mkdir(mode=0o700)
    if len(names) * size * size * 4 > shutil.disk_usage(entry).free:
        raise UserError(
            f"{entry.parent} has no room for {len(names):,} decoded images. "
            "Lower --image_size, or set R3CGAN_CACHE to a folder on a larger disk."
        )
    skipped: list[Skipped] = []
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
            colour.write(chunk.images.tobytes())
            skipped += chunk.skipped
            bar.update(len(chunk.names) + len(chunk.skipped))
        kept = grey if all_grey else colour
        kept.flush()
        os.fsync(kept.fileno())
    (entry / ("3" if all_grey else "1")).unlink()
    index = {"size": size, "channels": 1 if all_grey else 3, "skipped": skipped}
    files.write_json(entry / "index.json", index)


def _open(entry: Path, names: list[str]) -> Decoded:
    index = json.loads((entry / "index.json").read_bytes())
    skipped = [Skipped(*each) for each in index["skipped"]]
    bad = {each.file for each in skipped}
    good = [name for name in names if name not in bad]
    shape = (len(good), index["size"], index["size"], index["channels"])
    if not good:
        return Decoded(good, np.empty(shape, np.uint8), skipped)
    return Decoded(good, np.memmap(entry / str(shape[3]), np.uint8, "r", shape=shape), skipped)


def decoded(
    source: Source, names: list[str], size: int | None, how: Preprocessing, cache: Path
) -> Decoded:
    """The images of `names`, decoded now only if they changed since the last time."""
    key = hashlib.sha256(ascii((source.path.resolve(), size, how)).encode()).hexdigest()[:16]
    home = cache / "decoded" / key
    home.mkdir(parents=True, exist_ok=True)
    entry = home / f"{_DECODER_VERSION}-{source.stamp(names)[:24]}"
    with FileLock(home / "lock"):
        with contextlib.suppress(OSError, ValueError):
            return _open(entry, names)
        for stale in home.glob("*-*"):
            shutil.rmtree(stale, ignore_errors=True)
        size = size or default_size(Files(source.read, names).shapes())
        _build(entry, source, names, size, how)
        return _open(entry, names)
