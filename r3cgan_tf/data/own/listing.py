"""The one table of file, class and split, which folders and label files fill."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from r3cgan_tf.data import words
from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.data.own import table_search
from r3cgan_tf.data.own.hints import PLACES, Hints
from r3cgan_tf.data.own.label_table import Labels, Table, most_held_out
from r3cgan_tf.data.own.layouts import Layout, Parts, parts_of
from r3cgan_tf.data.sources import Source, is_image
from r3cgan_tf.data.words import HELD_OUT, LABELLED, TEST, TRAIN, VALIDATION
from r3cgan_tf.errors import UserError


class Listing(NamedTuple):
    splits: dict[str, Labels]  # of train, validation and test
    skipped: list[Skipped]
    notes: list[str]  # what was understood, in words


def read(source: Source, hints: Hints) -> Listing:
    everything = list(source.names())
    names, others = list(filter(is_image, everything)), [n for n in everything if not is_image(n)]
    if not names:
        hint = "".join(f" {file}: {why}." for file, why in table_search.unread(others)[:1])
        raise UserError(f"{source.path} holds no image file.{hint}")
    members = defaultdict(list)
    for name in names:
        members[name.rpartition("/")[0]].append(name)
    outside = sorted(filter(os.path.isabs, hints.said().values()))
    folders = {parts_of(folder, outside): own for folder, own in members.items()}
    layout = Layout(folders, _places(folders, hints, outside))
    by_folder: Labels = {}
    roles: dict[str, str] = {}
    for folder, own in folders.items():
        by_folder |= dict.fromkeys(own, layout.label(folder))
        roles |= dict.fromkeys(own, layout.readings[folder].role)
    search = table_search.Search(source, others, by_folder, roles, hints)
    listing = Listing({TRAIN: {}, VALIDATION: {}, TEST: {}}, search.left_out, [])
    by_table, splits = _merged(search.tables, listing)
    are_classes = bool(hints.labelled_dir) or _folders_are_classes(by_folder, roles, by_table)
    if are_classes and (doubt := layout.doubt()):
        raise UserError(doubt)
    known = set(by_table.values()) | {c for n, c in by_folder.items() if roles[n] == LABELLED}
    for folder, own in folders.items():
        reading, label = layout.readings[folder], layout.label(folder)
        if why := layout.left_out(folder):
            listing.skipped.extend(Skipped(name, why) for name in own)
            continue
        if not (are_classes or (reading.role in (LABELLED, *HELD_OUT) and label in known)):
            label = None
        for name in own:
            said = None if reading.said and reading.role != LABELLED else splits.get(name)
            split = most_held_out([reading.role, said]) or TRAIN
            listing.splits[split][name] = by_table.get(name) or label
    changed = sum(by_folder[n] not in (None, label) for n, label in by_table.items() if label)
    if are_classes and changed:
        listing.notes.append(f"A table gives {changed:,} images another class than their folder.")
    if search.unclear and len(set(listing.splits[TRAIN].values()) - {None}) < 2:
        raise UserError(search.unclear[0])
    _tidy(listing, hints)
    return listing


def _places(folders: Iterable[Parts], hints: Hints, outside: list[str]) -> dict[Parts, str]:
    """A flag may leave out the folders that wrap its place."""
    every = {folder[:depth] for folder in folders for depth in range(len(folder) + 1)}
    places: dict[Parts, str] = {}
    for flag, text in hints.said().items():
        if flag not in PLACES:
            continue
        wanted = parts_of(text, outside)
        found = [wanted] if wanted in every else [f for f in every if f[-len(wanted) :] == wanted]
        if not found:
            raise UserError(f"--{flag}={text} is no folder with images, in the data or outside it.")
        if taken := [place for place in found if place in places]:
            raise UserError(f"--{flag} and --{places[taken[0]]}_dir are the same folder.")
        places |= dict.fromkeys(found, PLACES[flag])
    return places


def _merged(tables: list[Table], listing: Listing) -> tuple[Labels, dict[str, str | None]]:
    labels: Labels = {}
    splits: dict[str, str | None] = {}
    for table in tables:
        for name, label in table.labels.items():
            if label and labels.get(name) not in (None, label):
                raise UserError(
                    f"{table.name} and another table give {name} different classes. "
                    "Name the one to use with --label_table."
                )
            labels[name] = label or labels.get(name)
        splits |= {n: most_held_out([s, splits.get(n)]) for n, s in table.splits.items()}
        if table.labels or table.splits:
            listing.skipped.extend(table.missing)
    for kind, used in (
        ("Labels", [table.name for table in tables if table.labels]),
        ("Splits", [table.name for table in tables if table.splits]),
    ):
        more = f" and {len(used) - 3:,} more" * (len(used) > 3)
        listing.notes.extend([f"{kind} are read from {', '.join(used[:3])}{more}."] * bool(used))
    return labels, splits


def _folders_are_classes(by_folder: Labels, roles: Mapping[str, str], by_table: Labels) -> bool:
    """Beside a table, they may be only batches of files."""
    if not (labels := {name: label for name, label in by_table.items() if label}):
        return True
    taught = {name: c for name, c in by_folder.items() if c and roles[name] not in HELD_OUT}
    folders = {folder.casefold() for folder in taught.values()}
    listed: Labels = {name: label for name, label in labels.items() if name in taught}
    if shared := folders & {label.casefold() for label in labels.values()}:
        agreeing = sum(taught[name] == label for name, label in listed.items())
        return not all(map(str.isdecimal, shared)) or 2 * agreeing >= len(listed)
    if not listed:
        return len(folders) > 1
    unlisted = [name for name in taught if name not in by_table]
    if unlisted and len(listed) > len(folders) and table_search.is_one_to_one(listed, by_folder):
        name = next(iter(listed))
        raise UserError(
            f"The table puts all that it lists of {taught[name]}/ in class {listed[name]!r}, and "
            f"leaves out {len(unlisted):,} images. Give --label_table=none if each folder is a "
            "class, or --unlabelled_dir=. if those images have none."
        )
    return False


def _tidy(listing: Listing, hints: Hints) -> None:
    splits = listing.splits
    for labels in splits.values():
        for name in [name for name, label in labels.items() if label == words.STRAY]:
            listing.skipped.append(Skipped(name, "a table gives it no class"))
            del labels[name]
    for mark in words.wrapped_minus_ones(splits[TRAIN].values()):
        listing.notes.append(words.TAKEN_FOR_MINUS_ONE.format(mark))
        for labels in splits.values():
            labels |= {name: None for name, label in labels.items() if label == mark}
    for split in HELD_OUT:
        blind = (name for name, label in splits[split].items() if label is None)
        listing.skipped.extend(Skipped(n, f"in the {split} split, with no label") for n in blind)
        splits[split] = {name: label for name, label in splits[split].items() if label}
    if splits[VALIDATION] and not (splits[TEST] or hints.validation_dir):
        splits[TEST], splits[VALIDATION] = splits[VALIDATION], {}
        listing.notes.append(words.VALIDATION_AS_TEST)
    words.check_spelling({label for labels in splits.values() for label in labels.values()})
