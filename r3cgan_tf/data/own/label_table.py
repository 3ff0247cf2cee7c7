"""What one table says of the images: the class of each, and its split."""

import functools
import posixpath
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from r3cgan_tf.data import tables, words
from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.data.own import json_labels
from r3cgan_tf.data.own.columns import Columns, cell, truth
from r3cgan_tf.data.own.file_names import Images
from r3cgan_tf.data.own.hints import Hints
from r3cgan_tf.data.tables import Row
from r3cgan_tf.errors import UserError

SUFFIXES = (".csv", ".tsv", ".txt", *json_labels.SUFFIXES)

Labels = dict[str, str | None]  # by file name

_SEVERAL = re.compile(r"""\[.*,.*\]|\{["']choices["']:.*""")


class Table(NamedTuple):
    name: str
    header: list[str]
    labels: Labels  # empty if no one column gives the class
    splits: dict[str, str]
    missing: list[Skipped]  # rows whose image is not there
    sure: bool  # whether the header or the values say that this is the class
    choices: str  # the columns that could be the class, in words
    by_chance: bool  # whether its numbers may only happen to name images


def split_in_name(name: str) -> str | None:
    """As in test.csv or val_annotations.txt."""
    hint = words.hint(posixpath.splitext(posixpath.basename(name))[0])
    return hint.role if hint and hint.role in (words.TRAIN, *words.HELD_OUT) else None


def most_held_out(splits: Collection[str | None]) -> str | None:
    return next((s for s in (words.TEST, words.VALIDATION, words.TRAIN) if s in splits), None)


def _check_one_line(text: str, where: str) -> None:
    if re.search("[\r\n]", text):
        raise UserError(f"{where}: a cell runs over several lines. Look for a lone quote mark.")


def _label(row: Row, columns: Columns, chosen: list[int], where: str) -> str | None:
    texts = [cell(row, column) for column in chosen]
    if len(chosen) > 1:
        texts = [columns.title(i) for i in chosen if truth(cell(row, i))] or [""]
    if len(texts) > 1 or _SEVERAL.fullmatch(texts[0]):
        raise UserError(
            f"{where}, gives one image several classes: {', '.join(texts)}. Keep one, or name "
            "the column to use with --class_column."
        )
    _check_one_line(texts[0], where)
    return _class(texts[0])


@functools.lru_cache(4096)
def _class(text: str) -> str | None:
    name = words.class_name(tables.from_text(text))
    return None if words.is_no_class(name) else words.whole_number(name)


def read(
    text: str,
    name: str,
    images: Images,
    hints: Hints,
    known: Collection[str] = (),
    split_of: Callable[[str], str] = lambda image: "",
) -> Table:
    """`known` are the classes that folders name, and `split_of` is an image's by its folder."""
    home = images.home_of(name)
    meant_by = functools.lru_cache(4096)(lambda cell: images.meant_by(cell, home))
    if is_json := name.lower().endswith(json_labels.SUFFIXES):
        rows = json_labels.read_rows(text, name)
    else:
        rows = tables.read_rows(text, name, lambda cell: bool(meant_by(cell)))
    columns = Columns(rows, name, lambda cell: bool(meant_by(cell)), hints)
    chosen, sure = columns.classes(known)
    table = Table(
        name,
        columns.header,
        {},
        {},
        [],
        sure,
        columns.listed(chosen),
        columns.may_be_other_numbers(),
    )
    own_split = split_in_name(name)
    for row in columns.body:
        where, file = (
            f"{name}, {'entry' if is_json else 'line'} {row.line}",
            cell(row, columns.file),
        )
        _check_one_line(file, where)
        label = _label(row, columns, chosen, where) if sure or len(chosen) == 1 else None
        split, found = most_held_out(columns.splits(row)) or own_split, meant_by(file)
        if len(found) > 1:
            found = [image for image in found if split_of(image) == split] or found
        if len(found) > 1:
            raise UserError(f"{where}: {file!r} may be {found[0]} or {found[1]}. Give its path.")
        if not found:
            table.missing.append(Skipped(file, f"a table names it, and it is not here: {where}"))
            continue
        image, earlier = found[0], table.labels.get(found[0])
        if label and earlier not in (None, label):
            raise UserError(
                f"{where}: {file} is {label!r} here, and {earlier!r} on an earlier line."
            )
        if sure or len(chosen) == 1:
            table.labels[image] = label or earlier
        if split := most_held_out([split, table.splits.get(image)]):
            table.splits[image] = split
    return table
