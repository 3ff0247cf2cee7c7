"""What the place of each folder says of its images' split and class."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from r3cgan_tf.data import words
from r3cgan_tf.data.words import HELD_OUT, LABELLED, NO_CLASS, TEST, TRAIN, VALIDATION

Parts = tuple[str, ...]


class Reading(NamedTuple):
    """Of one folder."""

    role: str = ""  # none, where no folder above it names one
    place: Parts = ()  # the folder that gave the role
    plain: Parts = ()  # the names above it that are no role
    role_depth: int = 0  # how many of those lie above the place
    said: bool = False  # whether a flag gave the role


def parts_of(folder: str, outside: Iterable[str] = ()) -> Parts:
    """A folder outside the data is one name, whatever words its path has."""
    if inside := next((each for each in outside if f"{folder}/".startswith(f"{each}/")), ""):
        return inside, *parts_of(folder[len(inside) :])
    return tuple(part for part in folder.split("/") if part not in ("", "."))


class Layout:
    """`places` are the folders whose role a flag has given."""

    def __init__(self, folders: Iterable[Parts], places: Mapping[Parts, str]) -> None:
        self._places, folders = places, list(folders)
        self._children: dict[Parts, dict[str, None]] = defaultdict(dict)
        for folder in folders:
            for depth, name in enumerate(folder):
                self._children[folder[:depth]][name] = None
        self._unsure: list[Reading] = []
        everywhere = dict(self._walk((), Reading(places.get((), ""), said=() in places)))
        self.readings = {folder: everywhere[folder] for folder in folders}
        taught = [r for r in self.readings.values() if self._teaches(r) and r.plain]
        # Loose images in a folder that wraps the classes do not make it one.
        above = {r.plain[:depth] for r in taught for depth in range(len(r.plain))}
        common = functools.reduce(_shared_start, {r.plain for r in taught} - above or [()])
        self._wrapping = common[: max((len(r.plain) for r in taught), default=1) - 1]
        self._folded = {c.casefold() for c in map(self._training_class, taught) if c}

    def left_out(self, folder: Parts) -> str | None:
        """Why, if a flag has given its role to another folder."""
        return self._displaced(self.readings[folder])

    def label(self, folder: Parts) -> str | None:
        reading = self.readings[folder]
        if reading.role not in HELD_OUT:
            return self._training_class(reading) if self._teaches(reading) else None
        wrapped = len(_shared_start(reading.plain, self._wrapping))
        names = [*reading.plain[wrapped:], *folder[len(reading.place) :]]  # a class may be "train"
        known = (n for n in map(words.class_name, names) if n.casefold() in self._folded)
        others = (words.class_name(n) for n in reading.plain[wrapped:] if _may_be_a_class(n))
        return next(known, None) or next((n for n in others if n.lower() != "unknown"), None)

    def doubt(self) -> str | None:
        """What has two readings, if the folders are to give the classes."""
        for reading in self._unsure:
            if reading.plain == self._wrapping:
                name, parent = "/".join(reading.place), "/".join(reading.place[:-1]) or "."
                return (
                    f"{name}/ could be a class or the {reading.role} split. Give "
                    f"--labelled_dir={parent} for the one, or --{reading.role}_dir={name} for the "
                    "other."
                )
        depth, taught = len(self._wrapping), list(filter(self._teaches, self.readings.values()))
        inside = {self._training_class(r): r for r in taught if r.role and r.role_depth <= depth}
        inside.pop(None, None)
        for folder, reading in self.readings.items():
            beside = inside and not reading.role and self._teaches(reading)
            if beside and self._training_class(reading) not in (None, *inside):
                name, split = "/".join(folder[: depth + 1]), next(iter(inside.values())).place
                return (
                    f"{name}/ lies beside {'/'.join(split)}/, and is no split and no class. "
                    f"Give --unlabelled_dir={name} to train on it, --labelled_dir="
                    f"{'/'.join(split)} to leave it out, or --labelled_dir="
                    f"{'/'.join(folder[:depth]) or '.'} if both are classes."
                )
        return None

    def _displaced(self, reading: Reading) -> str | None:
        role = LABELLED if reading.role in ("", TRAIN) else reading.role
        if reading.said or role == NO_CLASS or role not in self._places.values():
            return None
        return f"outside --{role}_dir"

    def _teaches(self, reading: Reading) -> bool:
        return reading.role in ("", TRAIN, LABELLED) and not self._displaced(reading)

    def _training_class(self, reading: Reading) -> str | None:
        below = reading.plain[len(self._wrapping) :]
        return words.class_name(below[0]) if below else None

    def _walk(self, folder: Parts, reading: Reading) -> Iterator[tuple[Parts, Reading]]:
        yield folder, reading
        roles = self._roles(folder, reading)
        rests = {hint.rest for name in roles if (hint := words.hint(name))} - {""}
        for name in self._children.get(folder, ()):
            child, hint = (*folder, name), words.hint(name)
            own = reading._replace(plain=(*reading.plain, name))
            if role := self._places.get(child):
                own = Reading(role, child, reading.plain, len(reading.plain), said=True)
            elif role := roles.get(name):
                own = _entered(reading, role, child)
                if hint and hint.rest and len(rests) > 1 and not self._inner(child):  # cat_train/
                    own = own._replace(plain=(*own.plain, hint.rest))
            yield from self._walk(child, own)

    def _inner(self, folder: Parts) -> set[str]:
        """The names under it that could be those of classes."""
        names = self._children.get(folder, {})
        return set(filter(_may_be_a_class, names)).union(
            *(self._inner((*folder, name)) for name in names)
        )

    def _repeats(self, folder: Parts, name: str) -> bool:
        """Whether it holds a folder that is named as another beside it, as test/train/ is."""
        return bool(
            self._children.get((*folder, name), {}).keys()
            & (self._children[folder].keys() - {name})
        )

    def _roles(self, folder: Parts, above: Reading) -> dict[str, str]:
        """Of its children. A name that could also be a class's needs the tree to bear it out."""
        children = [n for n in self._children.get(folder, ()) if (*folder, n) not in self._places]
        hints = {name: hint for name in children if (hint := words.hint(name))}
        if not hints:
            return {}
        inner = {name: self._inner((*folder, name)) for name in hints}
        clear = {
            name
            for name, own in hints.items()
            if not own.rest or any(h.rest == own.rest and h != own for h in hints.values())
        }
        plain = {n for n in children if n not in hints or (n not in clear and not inner[n])}
        are_classes = self._places.get(folder) == LABELLED
        roles = {}
        for name, (role, _) in hints.items():
            others = (inner[n] for n, other in hints.items() if other.role != role)
            if role == NO_CLASS:
                is_role = not are_classes or "unlabel" in name.lower()
            elif inner[name] & plain.union(*others):
                is_role = not (are_classes and plain and not inner[name] & plain)
            elif are_classes or name not in clear:
                is_role = False
            elif not plain or role == LABELLED or inner[name] or self._repeats(folder, name):
                is_role = True
            else:
                at_top = not above.role and "invalid" not in map(str.lower, plain)
                if is_role := at_top and role in HELD_OUT:
                    self._unsure.append(_entered(above, role, (*folder, name)))
            if is_role:
                roles[name] = role
        return roles


def _shared_start(a: Parts, b: Parts) -> Parts:
    return next(a[:n] for n in range(len(a), -1, -1) if a[:n] == b[:n])


def _may_be_a_class(name: str) -> bool:
    return name.isdecimal() or not (words.role(name) or words.is_filler(name))


def _entered(above: Reading, role: str, folder: Parts) -> Reading:
    """A folder inside another can take images out of training, and cannot put them back."""
    order = "", TRAIN, LABELLED, NO_CLASS, VALIDATION, TEST
    if order.index(role) <= order.index(above.role) or (above.said and above.role != LABELLED):
        return above
    return Reading(role, folder, above.plain, len(above.plain), above.said)
