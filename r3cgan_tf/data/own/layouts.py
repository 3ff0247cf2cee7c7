"""What the place of each image in a folder says of its split and its class."""

import unicodedata
from collections import defaultdict
from typing import NamedTuple

from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.errors import UserError

Labels = dict[str, str | None]  # by file name

_ROLES = {
    **dict.fromkeys(("labelled", "labeled"), "labelled"),
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("unlabelled", "unlabeled"), "unlabelled"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}
NO_CLASS = "unlabelled"  # the folder for images that have none
HELD_OUT = ("test", "val")
TABLE_SUFFIXES = (".csv", ".tsv")


class Layout(NamedTuple):
    train: Labels
    test: Labels
    skipped: list[Skipped]


def role(folder: str) -> str | None:
    return _ROLES.get(folder.strip().lower())


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and other systems do not."""
    return unicodedata.normalize("NFC", text)


def class_name(text: str) -> str:
    """Names that look alike are one class, whatever kinds of space they hold."""
    return " ".join(composed(text).replace("\0", " ").split())


def wrapping(names: list[str]) -> str:
    """The folders that hold everything and are no split and no class, such as "photos/"."""
    prefix = ""
    while names:
        top, slash, _ = names[0][len(prefix) :].partition("/")
        longer = prefix + top + slash
        if not slash or role(top) or not all(name.startswith(longer) for name in names):
            break
        if not any("/" in n[len(longer) :] or n.lower().endswith(TABLE_SUFFIXES) for n in names):
            break
        prefix = longer
    return prefix


def _class_under(folders: list[str]) -> str | None:
    if not folders or any(role(folder) == "unlabelled" for folder in folders):
        return None
    return class_name(folders[0])


def _split_folders(paths: list[list[str]]) -> set[str]:
    """The top folders that are splits. A `train` with no folder inside is a class of vehicle."""
    tops = {path[0] for path in paths if path}
    nested = {path[0] for path in paths if len(path) > 1}
    classes = sorted(top for top in tops if not role(top))
    if not classes:
        return tops
    for top in sorted(tops):
        if role(top) in HELD_OUT and top not in nested:
            raise UserError(
                f"{top}/ could be a class or the test split. "
                "Give it a folder for each class inside, or rename it."
            )
        if role(top) in ("labelled", "train") and top in nested:
            raise UserError(
                f"{classes[0]}/ lies beside {top}/, so it is neither a split nor a class. "
                f"Move it into {top}/ or unlabelled/."
            )
    return {top for top in tops if role(top) in HELD_OUT}


def arrange(names: list[str], prefix: str, table: Labels | None) -> Layout:
    """Sorts images into splits. With a `table` of labels, most folder names are not classes."""
    by_folder = defaultdict(list)
    for name in names:
        by_folder[name[len(prefix) :].rpartition("/")[0]].append(name)
    paths = [folder.split("/") if folder else [] for folder in by_folder]
    tops = {path[0] for path in paths if path}
    splits = _split_folders(paths) if table is None else set(filter(role, tops))
    has_test = any(role(top) == "test" for top in splits)
    layout = Layout({}, {}, [])
    for path, members in zip(paths, by_folder.values(), strict=True):
        split = role(path[0]) if path and path[0] in splits else None
        label = _class_under(path[1:] if split and split != "unlabelled" else path)
        if table is not None and split not in ("labelled", *HELD_OUT):
            label = None
        for name in members:
            own = table.get(name, label) if table else label
            if split not in HELD_OUT:
                layout.train[name] = own
            elif split == "val" and has_test:
                layout.skipped.append(Skipped(name, "held out, and there is a test folder too"))
            elif own is None:
                layout.skipped.append(Skipped(name, "in the test split, with no label"))
            else:
                layout.test[name] = own
    return layout
