"""What `--dataset` can name, and the way from a name or a path to a `Dataset`."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs

from r3cgan_tf.config import LENGTHS
from r3cgan_tf.data import more_labels, sources, tables, twins
from r3cgan_tf.data.arrays import from_arrays
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.data.images import UnreadableImage
from r3cgan_tf.data.own import folders, npz
from r3cgan_tf.data.own.hints import PLACES, Hints
from r3cgan_tf.data.preprocessing import USUAL, Preprocessing, check_image_size
from r3cgan_tf.data.public import downloads, facescrub, publishers
from r3cgan_tf.data.public.class_names import CIFAR10, CIFAR100, DIGITS, FASHION
from r3cgan_tf.errors import UserError

DEFAULT = "digits"


def cache_home() -> Path:
    return Path(os.environ.get("R3CGAN_CACHE") or platformdirs.user_cache_dir("r3cgan"))


@dataclass(frozen=True)
class Request(Hints):
    """The data flags."""

    dataset: str  # empty where the data comes as arrays
    data_dir: str | Path | None = None
    labels: int | None = None
    image_size: int | None = None
    more_labels: str | None = None  # the table's text, so that a run does not depend on its file

    def __post_init__(self) -> None:
        check_image_size(self.image_size)
        if (said := self.said()) and (not self.is_path or self.dataset.lower().endswith(".npz")):
            raise UserError(f"--{next(iter(said))} is for a --dataset of your own image files.")

    @property
    def folder(self) -> Path:
        return Path(self.data_dir or cache_home() / "data").expanduser()

    @property
    def is_public(self) -> bool:
        return self.dataset in NAMED or self.dataset.startswith("tfds:")

    @property
    def is_path(self) -> bool:
        return bool(self.dataset) and not self.is_public

    def found(self) -> "Request":
        """The same request, good from any working directory."""
        dataset = str(Path(self.dataset).expanduser().absolute()) if self.is_path else self.dataset
        data_dir = str(self.folder.absolute()) if self.data_dir else None
        paths: dict[str, Any] = folders.located(Path(dataset), self)
        return dataclasses.replace(self, dataset=dataset, data_dir=data_dir, **paths)

    def with_defaults(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """Adds the settings that come with a named data set."""
        values: dict[str, Any] = {"flip": self.dataset in NAMED and NAMED[self.dataset].flip}
        values |= {"hold_back": not self.is_public, **typed}
        if self.dataset == "digits" and not any(key in typed for key in LENGTHS):
            values["minutes"] = 1.0
        return values

    @functools.cached_property
    def _places(self) -> list[Path]:
        """The folders and files that are read, and the folders that links in them lead to."""
        if not self.is_path:
            return []
        path = Path(self.dataset).expanduser()
        home, paths = folders.home_of(path), folders.located(path, self)
        roots = [home, *(home / text for flag, text in paths.items() if flag in PLACES)]
        return [each for root in roots for each in (root, *sources.linked_folders(root))]

    def check_outside(self, out: Path, flag: str = "run_dir") -> None:
        """What is written into the data would be taken for a part of it."""
        for place in self._places:
            if any(f(out).is_relative_to(f(place)) for f in (Path.resolve, _absolute)):
                raise UserError(f"{out} is inside the data, {place}. Put --{flag} outside it.")


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _digits(request: Request, how: Preprocessing) -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    images, labels = digits.images / 16, digits.target
    test, train = np.split(np.random.default_rng(0).permutation(len(labels)), [len(labels) // 5])
    parts = images[train], labels[train], images[test], labels[test]
    return from_arrays(*parts, size=request.image_size, how=how)


def _published(
    parse: Callable[[Path], publishers.Published | None],
    names: tuple[str, ...],
    request: Request,
    how: Preprocessing,
) -> Dataset:
    try:
        found = parse(request.folder)
    except Exception as error:  # each format's parser has errors of its own
        raise UserError(
            f"The {request.dataset} files under {request.folder} cannot be read: {error}. "
            "Download them again."
        ) from None
    if found:
        return from_arrays(*found.train, *found.test, size=request.image_size, how=how, names=names)
    if request.dataset == "svhn":
        downloads.fetch_svhn(request.folder)
        return _published(parse, names, request, how)
    data = downloads.read_tfds(request.dataset, request.folder, request.image_size, how)
    return dataclasses.replace(data, classes=names)


def _facescrub(request: Request, how: Preprocessing) -> Dataset:
    return facescrub.read(request.folder, request.image_size, how, cache_home())


Reader = Callable[[Request, Preprocessing], Dataset]


class Named(NamedTuple):
    read: Reader
    labels: int  # how many are kept unless --labels says
    flip: bool


def _from_files(names: tuple[str, ...], parse: Callable[..., Any], **options: int) -> Reader:
    return functools.partial(_published, functools.partial(parse, **options), names)


NAMED = {
    "digits": Named(_digits, 50, False),
    "mnist": Named(_from_files(DIGITS, publishers.read_idx, fashion=False), 100, False),
    "fashion_mnist": Named(_from_files(FASHION, publishers.read_idx, fashion=True), 500, True),
    "cifar10": Named(_from_files(CIFAR10, publishers.read_cifar, classes=10), 4000, True),
    "cifar100": Named(_from_files(CIFAR100, publishers.read_cifar, classes=100), 10000, True),
    "svhn": Named(_from_files(DIGITS, publishers.read_svhn), 1000, False),
    "facescrub100": Named(_facescrub, 2000, True),
}


def table_text(path: str | Path) -> str:
    """For `Request.more_labels`."""
    try:
        return tables.as_string(sources.read_file(str(Path(path).expanduser())), str(path))
    except UnreadableImage as error:
        raise UserError(f"--more_labels={path}: {error}.") from None


def read(request: Request, how: Preprocessing = USUAL, *, checked: bool = True) -> Dataset:
    """The data with every label of its own: never for training, but by way of `hide_labels`."""
    return twins.apart(_read(request, how, checked and request.more_labels is None))


def _read(request: Request, how: Preprocessing, checked: bool) -> Dataset:
    name, size = request.dataset, request.image_size
    if name in NAMED:
        return NAMED[name].read(request, how)
    if name.startswith("tfds:"):
        return downloads.read_tfds(name.removeprefix("tfds:"), request.folder, size, how)
    path = Path(name).expanduser()
    if not name or not path.exists():
        raise UserError(
            f"--dataset={name} is no file or folder, and none of {', '.join(NAMED)} or tfds:NAME."
        )
    if path.is_file() and path.suffix.lower() == ".npz":
        return npz.read(path, size, how, checked=checked)
    return folders.read(path, size, how, cache_home(), request, checked=checked)


def hide_labels(request: Request, data: Dataset, seed: int) -> Dataset:
    labels = request.labels
    if labels is None and request.dataset in NAMED:
        labels = NAMED[request.dataset].labels
    return with_more_labels(request, data.keep_labels(labels, seed) if labels else data)


def with_more_labels(request: Request, data: Dataset) -> Dataset:
    return data if request.more_labels is None else more_labels.laid_over(data, request.more_labels)


def load(request: Request, seed: int) -> Dataset:
    """The data as training may see it: hidden labels are gone from what this returns."""
    return hide_labels(request, read(request), seed)
