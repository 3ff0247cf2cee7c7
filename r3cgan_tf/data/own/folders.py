"""A folder or zip file of people's own images, with class folders or a table of labels."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from r3cgan_tf.data import cache
from r3cgan_tf.data.dataset import Dataset, Split, classes_of, indexed
from r3cgan_tf.data.images import UnreadableImage
from r3cgan_tf.data.originals import Files
from r3cgan_tf.data.own import label_table, layouts
from r3cgan_tf.data.own.layouts import Layout
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.data.sources import Folder, Source, is_image, open_source
from r3cgan_tf.errors import UserError

_TABLE_NAMES = tuple(f"/labels{suffix}" for suffix in layouts.TABLE_SUFFIXES)


def _check_spelling(labels: Iterable[str | None]) -> None:
    spellings: dict[str, str] = {}
    for label in sorted(filter(None, set(labels))):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, label)) != label:
            raise UserError(
                f"Classes {other!r} and {label!r} differ only in letter case, width or a dot. "
                "Spell them alike if they are one class, or rename one."
            )


def _layout(source: Source, table: str | None) -> Layout:
    everything = list(source.names())
    names = list(filter(is_image, everything))
    if not names:
        raise UserError(f"{source.path} holds no image file.")
    tables = [table] if table else [n for n in everything if f"/{n.lower()}".endswith(_TABLE_NAMES)]
    prefix = layouts.wrapping(names + tables)
    if not tables:
        return layouts.arrange(names, prefix, None)
    labels: layouts.Labels = {}
    missing = []
    for name in tables:  # each describes the images under its own folder
        home = name[: name.rfind("/") + 1]
        try:
            content = source.read(name)
        except UnreadableImage as error:
            raise UserError(f"{name}: {error}.") from None
        under = [image for image in names if image.startswith(home)]
        found, absent = label_table.read(content, name, under, home)
        if clash := next((n for n in found if labels.get(n, found[n]) != found[n]), None):
            raise UserError(f"{name} and another table give {clash} different classes.")
        labels |= found
        missing += absent
    layout = layouts.arrange(names, prefix, labels)
    return layout._replace(skipped=missing + layout.skipped)


def read(path: Path, size: int | None, how: Preprocessing, cache_home: Path) -> Dataset:
    if path.is_file() and path.suffix.lower() in layouts.TABLE_SUFFIXES:
        source: Source = Folder(path.parent)
        train, test, skipped = _layout(source, path.name)
    else:
        source = open_source(path)
        train, test, skipped = _layout(source, None)
    _check_spelling([*train.values(), *test.values()])
    classes_of(train.values(), test.values())  # refuses before the long wait
    names, images, unreadable = cache.decoded(source, [*train, *test], size, how, cache_home)
    if not names:
        raise UserError(f"No image in {path} can be read. {': '.join(unreadable[0])}.")
    train_names = [name for name in names if name in train]
    cut = len(train_names)
    labels, test_labels = [train[n] for n in train_names], [test[n] for n in names[cut:]]
    classes = classes_of(labels, test_labels)
    first, second = (
        Split(images[part], indexed(own, classes), names[part], Files(source.read, names[part]))
        for part, own in ((slice(cut), labels), (slice(cut, None), test_labels))
    )
    return Dataset(first, second, classes, (*unreadable, *skipped))
