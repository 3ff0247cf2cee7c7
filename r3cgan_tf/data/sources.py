"""A folder or a zip file, seen as a list of files with relative names."""

import hashlib
import itertools
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from r3cgan_tf.data.images import UnreadableImage
from r3cgan_tf.errors import UserError

MAX_FILE_BYTES = 256 << 20
MAX_ZIP_BYTES = 64 << 30
MAX_ZIP_RATIO = 200  # image files hardly compress

_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".avif", ".heic", ".heif", ".hif", ".jp2"),
)
_TOO_LARGE = f"over the limit of {MAX_FILE_BYTES >> 20} MB for a file"


def is_image(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def _is_clutter(part: str) -> bool:
    hidden = part.startswith(".") and part != "."
    return hidden or part in ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__")


class Source(Protocol):
    path: Path

    def names(self) -> Iterator[str]:
        """Every file but hidden ones, in a fixed order, with / between folders."""

    def read(self, name: str) -> bytes: ...

    def stamp(self, names: Iterable[str]) -> str:
        """A hash that changes when one of these files does."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self._root = path, os.path.join(path, "")

    def names(self) -> Iterator[str]:
        return self._walk("", ())

    def _walk(self, prefix: str, above: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(self._root + prefix)
        if real in above:  # a link back to a folder that holds this one
            return
        with os.scandir(real) as listing:
            entries = sorted((e.name, e.is_dir()) for e in listing if not _is_clutter(e.name))
        for name, is_folder in entries:
            if is_folder:
                yield from self._walk(f"{prefix}{name}/", (*above, real))
            else:
                yield prefix + name

    def read(self, name: str) -> bytes:
        return read_file(self._root + name)

    def stamp(self, names: Iterable[str]) -> str:
        return _stamp(self._root, names)


def linked_folders(path: Path) -> list[Path]:
    found = []
    for home, names, _ in os.walk(path):
        names[:] = itertools.filterfalse(_is_clutter, names)
        found += [each for name in names if (each := Path(home, name)).is_symlink()]
    return found


def read_file(path: str) -> bytes:
    try:
        size = os.stat(path).st_size
        if size > MAX_FILE_BYTES:
            raise UnreadableImage(_TOO_LARGE)
        if not size:  # also a pipe or a device, which could block
            return b""
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise UnreadableImage(f"cannot be opened: {error.strerror}") from None


def _stamp(root: str, names: Iterable[str], more: str = "") -> str:
    digest = hashlib.sha256(more.encode())
    for name in names:
        try:
            stat = os.stat(root + name)
            digest.update(b"%a %d %d %d" % (name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        except OSError:
            digest.update(b"%a" % name)
    return digest.hexdigest()


class Zip:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
        except UnicodeDecodeError:
            raise UserError(
                f"The names in {path} are in an unknown code page. Unzip it, and give the folder."
            ) from None
        except zipfile.BadZipFile:
            raise UserError(f"{path} is not a whole zip file. Copy it again.") from None
        members = [member for member in self._archive.infolist() if not member.is_dir()]
        limit = min(MAX_ZIP_BYTES, MAX_FILE_BYTES * 4 + MAX_ZIP_RATIO * path.stat().st_size)
        if sum(member.file_size for member in members) > limit:
            raise UserError(
                f"{path} unpacks to more than the limit: {MAX_ZIP_BYTES >> 30} GB, or 1 GB plus "
                f"{MAX_ZIP_RATIO} times its size. If you trust it, unzip it and give the folder."
            )
        if any(member.flag_bits & 1 for member in members):
            raise UserError(f"{path} has a password. Unzip it, and give the folder.")
        self._members = {}
        for member in members:
            parts = [p for p in member.filename.replace("\\", "/").split("/") if p not in ("", ".")]
            if parts and not any(map(_is_clutter, parts)):
                self._members["/".join(parts)] = member

    def names(self) -> Iterator[str]:
        return iter(sorted(self._members, key=lambda name: name.split("/")))

    def read(self, name: str) -> bytes:
        if not (member := self._members.get(name)):
            raise UnreadableImage("not in the zip file")
        if member.file_size > MAX_FILE_BYTES:
            raise UnreadableImage(_TOO_LARGE)
        # Python bounds what it unpacks only for these two.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableImage("compressed with a method other than deflate; unzip it first")
        try:
            with self._archive.open(member) as file:
                return file.read(member.file_size + 1)
        except Exception as error:  # zipfile, zlib and the system each have their own
            raise UnreadableImage(f"damaged in the zip file: {error}") from None

    def stamp(self, names: Iterable[str]) -> str:
        facts = [(name, self._members[name].file_size, self._members[name].CRC) for name in names]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()


class WithOutside:
    """A source, and files elsewhere on the disk, whose names are their absolute paths."""

    def __init__(self, inner: Source, folders: Sequence[str]) -> None:
        self.path, self._inner, self._folders = inner.path, inner, folders

    def names(self) -> Iterator[str]:
        outside = (f"{f}/{name}" for f in self._folders for name in Folder(Path(f)).names())
        return itertools.chain(self._inner.names(), dict.fromkeys(outside))

    def read(self, name: str) -> bytes:
        return read_file(name) if os.path.isabs(name) else self._inner.read(name)

    def stamp(self, names: Iterable[str]) -> str:
        names = list(names)
        inside = self._inner.stamp(name for name in names if not os.path.isabs(name))
        if not self._folders:
            return inside
        return _stamp("", filter(os.path.isabs, names), inside + ascii(names))


def open_source(path: Path, outside: Sequence[str] = ()) -> Source:
    return WithOutside(_open(path), outside)


def _open(path: Path) -> Source:
    if path.is_dir():
        return Folder(path)
    if path.suffix.lower() == ".zip":
        return Zip(path)
    raise UserError(f"{path} is not a folder, a .zip, an .npz or a table of labels.")
