"""A folder or zip file of people's own images, with class folders or a table of labels."""

import dataclasses
import os
from pathlib import Path

from r3cgan_tf.data import cache
from r3cgan_tf.data.dataset import Dataset, Split, classes_of, indexed
from r3cgan_tf.data.originals import Files
from r3cgan_tf.data.own import label_table, listing
from r3cgan_tf.data.own.hints import NONE, PLACES, Hints
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.data.sources import Source, open_source
from r3cgan_tf.errors import UserError


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(label_table.SUFFIXES) and not path.is_dir()


def home_of(path: Path) -> Path:
    """The folder or the zip file that has the images."""
    return path.parent if is_table(path) else path


def located(path: Path, hints: Hints) -> dict[str, str]:
    """The flags that are paths: relative where they are inside the data, and else absolute."""
    home, found = home_of(path).resolve(), {}
    for flag, text in hints.said().items():
        if flag in PLACES or (flag == "label_table" and text != NONE):
            given = Path(text).expanduser()
            inside = (home / given).exists() or text == "." or not given.exists()
            place = Path(os.path.abspath(home / given) if inside else given.resolve())
            if not place.is_relative_to(home):
                place = place.resolve()
            found[flag] = (
                place.relative_to(home) if place.is_relative_to(home) else place
            ).as_posix()
    return found


def _opened(path: Path, hints: Hints) -> tuple[Source, Hints]:
    home, paths = home_of(path), located(path, hints)
    outside = {flag: text for flag, text in paths.items() if os.path.isabs(text)}
    for flag, text in outside.items():
        if not Path(text).exists() or home.resolve().is_relative_to(text):
            raise UserError(f"--{flag}={text} must be in the data, or exist beside it.")
    if is_table(path):
        paths.setdefault("label_table", path.name)
    source = open_source(home, [text for flag, text in outside.items() if flag in PLACES])
    return source, dataclasses.replace(hints, **paths)


def read(
    path: Path,
    size: int | None,
    how: Preprocessing,
    cache_home: Path,
    hints: Hints,
    *,
    checked: bool,
) -> Dataset:
    source, hints = _opened(path, hints)
    splits, skipped, notes = listing.read(source, hints)
    train, validation, test = splits.values()
    classes_of(
        train.values(), [*validation.values(), *test.values()], checked=checked
    )  # before the wait
    found = cache.decoded(source, list(train), [*validation, *test], size, how, cache_home)
    if not found.names:
        raise UserError(f"No image in {path} can be read. {': '.join(found.skipped[0])}.")
    kept = [{name: own[name] for name in found.names if name in own} for own in splits.values()]
    classes = classes_of(kept[0].values(), [*kept[1].values(), *kept[2].values()], checked=checked)
    parts, start = [], 0
    for labels in kept:
        names, pixels = list(labels), found.images[start : start + len(labels)]
        parts.append(
            Split(pixels, indexed(labels.values(), classes), names, Files(source.read, names))
        )
        start += len(labels)
    return Dataset(
        parts[0], parts[1], parts[2], classes, found.how, (*found.skipped, *skipped), tuple(notes)
    )
