"""The file formats in which MNIST, Fashion-MNIST, CIFAR and SVHN are published."""

import gzip
import io
import pickle
import re
import struct
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Pair = tuple[np.ndarray, np.ndarray]  # images and labels

_MAX_UNPACKED_BYTES = 1 << 30


class Published(NamedTuple):
    train: Pair
    test: Pair


def _find(folder: Path, pattern: str, levels: int = 3) -> list[Path]:
    """Files under `folder` whose name matches, shallowest first."""
    found = (path for depth in range(levels) for path in sorted(folder.glob("*/" * depth + "*")))
    return [path for path in found if re.fullmatch(pattern, path.name) and path.is_file()]


def _idx_array(path: Path) -> np.ndarray:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        content = file.read(_MAX_UNPACKED_BYTES)
    if content[:3] != b"\0\0\x08":
        raise ValueError(f"{path.name} is not an IDX file of bytes")
    shape = struct.unpack_from(f">{content[3]}I", content, 4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)


def read_idx(folder: Path, *, fashion: bool) -> Published | None:
    """The two data sets use the same file names, so in subfolders the path must tell them apart."""
    first = [
        path
        for path in _find(folder, r"train-images[-.]idx3-ubyte(\.gz)?")
        if path.parent == folder or fashion == ("fashion" in str(path.relative_to(folder)).lower())
    ]
    if not first:
        return None
    # Some archives unpack each file into a folder of its own name.
    home = first[0].parents[first[0].parent.name.startswith("train-images")]

    def part(stem: str) -> np.ndarray:
        if not (paths := _find(home, rf"{stem}[-.]idx[13]-ubyte(\.gz)?", levels=2)):
            raise ValueError(f"the {stem} file is missing from {home}")
        return _idx_array(paths[0])

    return Published(*((part(f"{s}-images"), part(f"{s}-labels")) for s in ("train", "t10k")))


class _Array:
    """Stands in for a pickled array, so that no NumPy code runs on the file's say."""

    def __init__(self, *_: Any) -> None:
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _BatchUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Array
        if (module, name) == ("_codecs", "encode"):  # how Python 3 writes bytes at protocol 2
            return lambda text, _: text.encode("latin-1")
        raise ValueError(f"a batch asks to run {module}.{name}, which is refused")


def _cifar_batch(name: str, content: bytes, classes: int) -> Pair:
    if name.endswith(".bin"):
        label_bytes = 1 if classes == 10 else 2  # CIFAR-100's coarse label comes first
        rows = np.frombuffer(content, np.uint8).reshape(-1, label_bytes + 3072)
        planes, labels = rows[:, label_bytes:], rows[:, label_bytes - 1]
    else:
        batch = _BatchUnpickler(io.BytesIO(content), encoding="bytes").load()
        planes = np.frombuffer(batch[b"data"].state[-1], np.uint8)
        labels = np.array(batch[b"labels" if classes == 10 else b"fine_labels"])
    return planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels


def _cifar_files(folder: Path, classes: int, names: list[str]) -> dict[str, bytes]:
    pattern = rf"({'|'.join(names)})(\.bin)?"
    if first := _find(folder, rf"{names[0]}(\.bin)?"):
        return {path.name: path.read_bytes() for path in _find(first[0].parent, pattern, levels=1)}
    files: dict[str, bytes] = {}
    for path in _find(folder, rf"cifar-{classes}-(binary|python)\.tar\.gz")[:1]:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.offset_data + member.size > _MAX_UNPACKED_BYTES:
                    raise ValueError(f"{path.name} unpacks to over 1 GB")
                name = member.name.rpartition("/")[2]
                if re.fullmatch(pattern, name) and (file := archive.extractfile(member)):
                    files[name] = file.read()
    return files


def read_cifar(folder: Path, *, classes: int) -> Published | None:
    ten = [f"data_batch_{i}" for i in range(1, 6)] + ["test_batch"]
    names = ten if classes == 10 else ["train", "test"]
    if not (files := _cifar_files(folder, classes, names)):
        return None
    batches = {n.removesuffix(".bin"): _cifar_batch(n, files[n], classes) for n in files}
    if missing := [name for name in names if name not in batches]:
        raise ValueError(f"{missing[0]} is missing")
    images, labels = zip(*(batches[name] for name in names[:-1]), strict=True)
    return Published((np.concatenate(images), np.concatenate(labels)), batches[names[-1]])


def read_svhn(folder: Path) -> Published | None:
    from scipy.io import loadmat

    def part(path: Path) -> Pair:
        with path.open("rb") as file:
            arrays = loadmat(file, variable_names=("X", "y"))
        return arrays["X"].transpose(3, 0, 1, 2), arrays["y"] % 10  # digit 0 is stored as 10

    if not (first := _find(folder, r"train_32x32\.mat")):
        return None
    return Published(part(first[0]), part(first[0].with_name("test_32x32.mat")))
