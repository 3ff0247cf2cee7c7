"""Puts copies of images, or links to them, into a folder for each class."""

import hashlib
import itertools
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from r3cgan_tf.data.sources import Folder, Source, is_image, read_file
from r3cgan_tf.errors import UserError
from r3cgan_tf.support import files

UNSURE, UNKNOWN = "unsure", "unknown"


class Sorter:
    """An image that was in `home` before stays where it is, since a person may have moved it."""

    def __init__(self, home: Path, source: Source, classes: Sequence[str], *, links: bool) -> None:
        if links and not source.path.is_dir():
            raise UserError(f"Nothing can link into {source.path}. Give --sort_as=copies.")
        self._home, self._source, self._links = home, source, links
        self._classes = {name: files.safe_name(name) for name in classes}
        taken = {folder.casefold() for folder in self._classes.values()}
        self.others = {
            name: next(own for n in itertools.count() if (own := "_" * n + name) not in taken)
            for name in (UNSURE, UNKNOWN)
        }
        there = filter(is_image, Folder(home).names()) if home.exists() else ()
        paths = (home / name for name in there)
        self._before = {_digest(read_file(str(path))) for path in paths if path.is_file()}
        self.passed = 0

    def place(self, name: str, label: str, other: str | None) -> None:
        """Under its `label`, unless it belongs to one of the `others`."""
        content = self._source.read(name)
        if _digest(content) in self._before:
            self.passed += 1
            return
        folder = self._home / (self.others[other] if other else self._classes[label])
        folder.mkdir(parents=True, exist_ok=True)
        stem, suffix = posixpath.splitext(posixpath.basename(name))
        stems = (files.safe_name(stem) + f"-{n}" * (n > 1) for n in itertools.count(1))
        path = next(p for own in stems if not os.path.lexists(p := folder / (own + suffix)))
        original = (self._source.path / name).absolute()
        if self._links:
            path.symlink_to(original)
        else:
            with files.replacing(path, durable=False) as file:
                file.write(content)
            if self._source.path.is_dir():  # a photo's date orders it in a file manager
                os.utime(path, ns=(original.stat().st_mtime_ns,) * 2)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
