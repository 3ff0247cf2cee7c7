"""Finds the label files in the data. Each is used, or named as left out."""

import posixpath
from collections import defaultdict

from r3cgan_tf.data import tables, words
from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.data.images import UnreadableImage
from r3cgan_tf.data.own import label_table
from r3cgan_tf.data.own.columns import NamesNoImage, NoSuchColumn
from r3cgan_tf.data.own.file_names import Images
from r3cgan_tf.data.own.hints import NONE, Hints
from r3cgan_tf.data.own.label_table import Labels, Table
from r3cgan_tf.data.sources import Source
from r3cgan_tf.errors import UserError

_UNREAD = {
    (".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".xml"): "save it as CSV, if it has labels",
    (".npz",): "give it as --dataset, to use it",
    (".npy", ".mat", ".h5", ".hdf5", ".pkl", ".pt", ".arrow"): "arrays are read only from an .npz",
    (".zip", ".tar", ".tar.gz", ".tgz", ".rar", ".7z"): "an archive inside the data; unpack it",
    (".dcm", ".nii", ".nii.gz", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".psd", ".svg"): (
        "a format that is not read; convert it to PNG"
    ),
}
_GUESSES = {"confidence", "suggested"}  # columns that this product's commands write


def unread(names: list[str]) -> list[Skipped]:
    """Those that may hold labels or pictures, in a form that is not read."""
    endings = _UNREAD.items()
    return [Skipped(n, why) for n in names for ends, why in endings if n.lower().endswith(ends)]


def is_one_to_one(labels: Labels, by_folder: Labels) -> bool:
    """Whether the labels are only other names for the folders."""
    pairs = {(by_folder[n], label) for n, label in labels.items() if label and by_folder[n]}
    return len(pairs) > 1 and all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))


class Search:
    """Among the `others`, which are no images. The two mappings are what the folders say."""

    def __init__(
        self,
        source: Source,
        others: list[str],
        by_folder: Labels,
        roles: dict[str, str],
        hints: Hints,
    ) -> None:
        self._source, self._by_folder, self._roles, self._hints = source, by_folder, roles, hints
        self._known = {c for n, c in by_folder.items() if c and roles[n] not in words.HELD_OUT}
        self.tables: list[Table] = []
        self.left_out = unread(others)
        self.unclear: list[str] = []  # messages, for when nothing else gives the classes
        names = {name: None for name in others if name.lower().endswith(label_table.SUFFIXES)}
        if hints.label_table and hints.label_table != NONE:
            names[hints.label_table] = None
        self._images = Images(list(by_folder) if names else [])
        beside = defaultdict(list)
        for name in names:
            stem, suffix = posixpath.splitext(posixpath.basename(name))
            meant = self._is_expected(name) or label_table.split_in_name(name)
            if not meant and self._images.meant_by(stem):
                beside[suffix].append(name)
            elif why := self._try(name):
                self.left_out.append(Skipped(name, why))
        for suffix, own in beside.items():
            why = f"one of {len(own):,} {suffix} files named after an image, which are not read"
            self.left_out.append(Skipped(own[0], why))

    def _is_expected(self, name: str) -> bool:
        if self._hints.label_table:
            return name == self._hints.label_table
        return posixpath.basename(name).lower() in ("labels.csv", "labels.tsv")

    def _try(self, name: str) -> str | None:
        """Returns why it is left out, if that is worth saying."""
        typed, expected = self._hints.label_table, self._is_expected(name)
        split, is_text = label_table.split_in_name(name), name.lower().endswith(".txt")
        if typed == NONE or (typed and not expected and split not in words.HELD_OUT):
            return None if is_text else "not the table that was asked for"
        try:
            table = self._read(name, may_be_blind=not expected and split in words.HELD_OUT)
        except NamesNoImage:
            if expected:
                raise
            return None if is_text and not split else "none of its rows names an image that is here"
        except UserError as error:
            needed = len(self._known) < 2 and not is_text
            if expected or isinstance(error, NoSuchColumn):
                raise
            if split or needed:
                raise UserError(f"{error} If it is not to be used, give --label_table.") from None
            return str(error).rstrip(".")
        if not expected and (_GUESSES & set(table.header) or "submission" in name.lower()):
            return f"it has guesses; give --label_table={name} to take them as labels"
        if table.by_chance and not (expected or table.sure):
            return "its numbers may not be files; --file_column says that they are"
        why = self._against_its_classes(table, expected)
        self.tables.append(table._replace(labels={}) if why else table)
        if table.splits and why:
            return f"only its splits are used: {why}" if table.choices else None
        return why

    def _read(self, name: str, *, may_be_blind: bool) -> Table:
        try:
            text = tables.as_string(self._source.read(name), name)
        except UnreadableImage as error:
            raise UserError(f"{name}: {error}.") from None
        context = self._known, self._roles.__getitem__
        try:
            return label_table.read(text, name, self._images, self._hints, *context)
        except NoSuchColumn:
            if not may_be_blind:
                raise
            return label_table.read(text, name, self._images, Hints(), *context)

    def _against_its_classes(self, table: Table, expected: bool) -> str | None:
        labels = list(filter(None, table.labels.values()))
        if (table.sure or table.labels) and (expected or self._hints.class_column):
            return None
        if is_one_to_one(table.labels, self._by_folder) and all(map(str.isdecimal, labels)):
            return "the folders name the same classes"
        if table.sure:
            return None
        if 1 < len(set(labels)) <= len(labels) / 2:
            if len(self._known) < 2 or is_one_to_one(table.labels, self._by_folder):
                return None
            raise UserError(
                f"The class could be the folder, or the column {table.choices} of {table.name}. "
                f"Give --class_column=none for the one, or --class_column={table.choices}."
            )
        if not table.choices:
            return "it has no column of classes"
        message = (
            f"Cannot tell which column of {table.name} is the class: {table.choices}. Give "
            "--class_column, and put a name that holds the delimiter in double quotes."
        )
        if expected and not (table.splits and len(self._known) > 1):
            raise UserError(message)
        self.unclear.append(message)
        return "no column is surely the class; --class_column names one"
