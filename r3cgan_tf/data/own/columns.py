"""Which column of a table is the file, which the class and which the split."""

import re
from collections.abc import Callable, Collection

from r3cgan_tf.data import words
from r3cgan_tf.data.own.hints import NONE, Hints
from r3cgan_tf.data.sources import is_image
from r3cgan_tf.data.tables import Row
from r3cgan_tf.errors import UserError

_FILE = r"((im(age|g)|photo|picture|file)_?)+(name|path|id|url)?|path|fname|url"
_ID = r"(\w+_)?(id|name)"
_CLASS = r"(class|label|category|categories|target|choice)(e?s|_?(name|id|index|idx))?"
_SPLIT = r"(\w+_)?(split|partition)"
_ROW_NUMBER = r"|unnamed:_0|index|idx|row(_?(no|num|number))?|#|no\.?|x|\.\.\.1"
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}
_LOOKED_AT = 2000  # rows


class NamesNoImage(UserError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"No row of {name} names an image beside it. Each row needs a file and a class, "
            "with a comma, semicolon or tab between them."
        )


class NoSuchColumn(UserError):
    pass


def cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def truth(text: str) -> bool | None:
    return _TRUTH.get(words.whole_number(text).lower())


def _is(pattern: str, title: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"[\s-]+", "_", title.lower())))


class Columns:
    """`is_key` says whether a cell names an image."""

    def __init__(self, rows: list[Row], name: str, is_key: Callable[[str], bool], hints: Hints):
        self._name, self._is_key, self._hints = name, is_key, hints
        start = self._first_of_body(rows)
        self.header = rows[start - 1].cells if start else []
        self.body = [row for row in rows[start:] if row.cells != self.header]
        self._all = range(max((len(row.cells) for row in self.body), default=0))
        self._values = [{cell(row, i) for row in self.body} - {""} for i in self._all]
        self.file = self._file()
        width = max((i + 1 for i, title in enumerate(self.header) if title), default=0)
        width += len(self.header) > width and all(cell(row, width) for row in self.body)
        if width > 1 and (long := next((r for r in self.body if any(r.cells[width:])), None)):
            raise UserError(
                f"{name}, line {long.line}, has more cells than the header. "
                "Put a name that holds the delimiter in double quotes."
            )
        self._splits = self._split_columns()
        self._flag_roles = {column: self._flag(column) for column in self._splits}

    def title(self, column: int) -> str:
        return cell(Row(0, self.header), column)

    def may_be_other_numbers(self) -> bool:
        """Whether the files are numbers under a title such as "epoch"."""
        titled = self.header and not _is(f"{_FILE}|{_ID}", self.title(self.file))
        return bool(
            titled and not self._hints.file_column and _are_numbers(self._values[self.file])
        )

    def listed(self, columns: Collection[int]) -> str:
        return " or ".join(repr(self.title(i) or i + 1) for i in list(columns)[:4])

    def _first_of_body(self, rows: list[Row]) -> int:
        known, typed = f"{_FILE}|{_ID}|{_CLASS}|{_SPLIT}", self._hints.said().values()
        counts: list[int] = []  # of the cells that a header would have
        for row in rows:
            cells = list(filter(None, row.cells))
            titles = [c for c in cells if _is(known, c) or (c in typed and not c.isdecimal())]
            names_files = any(_is(_FILE, title) for title in titles)
            if any(is_image(c) and (len(cells) > 1 or self._is_key(c)) for c in cells) or (
                not names_files and any(self._is_key(c) for c in cells if c not in titles)
            ):
                return counts.index(max(counts)) + 1 if any(counts) else len(counts)
            counts.append(len(titles) * (len(cells) > 1))
        raise NamesNoImage(self._name)

    def _typed(self, flag: str, text: str) -> int:
        titles = [title.casefold() for title in self.header]
        if (wanted := text.strip().casefold()) in titles:
            return titles.index(wanted)
        if wanted.isdecimal() and int(wanted) - 1 in self._all:
            return int(wanted) - 1
        raise NoSuchColumn(f"--{flag}={text}: the columns of {self._name} are {self.header}.")

    def _counts_rows(self, column: int) -> bool:
        numbers = [cell(row, column) for row in self.body]
        return any(numbers == list(map(str, range(n, n + len(numbers)))) for n in (0, 1))

    def _file(self) -> int:
        if self._hints.file_column:
            return self._typed("file_column", self._hints.file_column)
        some = [{cell(row, i) for row in self.body[:_LOOKED_AT]} for i in self._all]
        hits = [sum(map(self._is_key, own)) for own in some]
        columns = (
            [i for i in self._all if any(map(is_image, some[i]))]
            or [i for i in self._all if _is(_FILE, self.title(i))]
            or [i for i in self._all if not _is(_CLASS, self.title(i))]
        )
        if not (columns := [i for i in columns if hits[i]]):
            raise NamesNoImage(self._name)
        # Row numbers name images by chance, where the files are numbered too.
        numbering = [i for i in columns if self.header and _is(_ROW_NUMBER, self.title(i))]
        numbering = [i for i in numbering if all(map(str.isdecimal, self._values[i]))]
        best = [i for i in columns if i not in numbering]
        distinct = [i for i in best if len(some[i]) == len(self.body[:_LOOKED_AT])]
        best = [i for i in distinct if not self._counts_rows(i)] or distinct or best
        best = [i for i in best if hits[i] == max(hits[j] for j in best)]
        best = [i for i in best if _is(f"{_FILE}|{_ID}", self.title(i))] or best
        if len(best) != 1 and not (best and all(_is(_FILE, self.title(i)) for i in best)):
            raise UserError(
                f"Cannot tell which column of {self._name} names the files: "
                f"{self.listed(best or numbering)} may be row numbers or names. Give --file_column."
            )
        return best[0]

    def _split_columns(self) -> list[int]:
        if typed := self._hints.split_column:
            return [] if typed == NONE else [self._typed("split_column", typed)]
        found = []
        for i in (i for i in self._all if i != self.file and self._values[i]):
            own, title = self._values[i], self.title(i)
            named = len(own) < 10 and all(map(words.role, own)) and not _is(_CLASS, title)
            if _is(_SPLIT, title) or self._flag(i) or named or self._longer_names(own, title):
                found.append(i)
        return found

    def _longer_names(self, values: set[str], title: str) -> bool:
        """Such as Training, PublicTest and PrivateTest."""
        about_use = _is("usage|set|subset|dataset|phase|fold|stage|mode", title)
        return about_use and any(map(words.hint, values))

    def _flag(self, column: int) -> str | None:
        """The role of a true cell, in a column such as is_test."""
        hint = words.hint(self.title(column))
        is_flag = hint and hint.rest.lower() in ("is", "in") and hint.role != words.LABELLED
        return (
            hint.role if hint and is_flag and None not in map(truth, self._values[column]) else None
        )

    def splits(self, row: Row) -> list[str]:
        found = []
        for column in self._splits:
            text = cell(row, column)
            if role := self._flag_roles[column]:
                found.append(role if truth(text) else words.TEST * (role == words.TRAIN))
            elif hint := words.hint(text):
                found.append(hint.role)
            elif not words.is_no_class(text):
                raise UserError(
                    f"{self._name}, line {row.line}: the split {text!r} is not train, validation "
                    "or test. Write one of those, or give --split_column=none."
                )
        return found

    def classes(self, known: Collection[str]) -> tuple[list[int], bool]:
        """The columns that could give the class, and whether that is sure. Sure ones are one-hot.

        `known` are the classes that folders name.
        """
        if (typed := self._hints.class_column) == NONE:
            return [], False
        if typed:
            names = [typed] if typed in self.header else typed.split(",")
            return [self._typed("class_column", name) for name in names], True
        others = [i for i in self._all if i not in (self.file, *self._splits) and self._values[i]]
        if self.header:
            others = [i for i in others if self.title(i) or not self._counts_rows(i)]
        binary = [i for i in others if self.title(i) and None not in map(truth, self._values[i])]
        named = [i for i in others if _is(_CLASS, self.title(i))]
        if len(binary) > 1 and (binary == others or (not named and self._one_in_each(binary))):
            return binary, True
        named = named or [i for i in others if self._names_classes(i, known)]
        pairs = {tuple(cell(row, i) for i in named) for row in self.body}
        if len(named) > 1 and all(len({p[n] for p in pairs}) == len(pairs) for n in (0, -1)):
            named = [max(named, key=lambda i: not _are_numbers(self._values[i]))]  # id and name
        return named or others, len(named) == 1

    def _one_in_each(self, columns: list[int]) -> bool:
        sums = (sum(bool(truth(cell(row, i))) for i in columns) for row in self.body)
        return len(columns) > 2 and set(sums) == {1}

    def _names_classes(self, column: int, known: Collection[str]) -> bool:
        own = {words.class_name(text) for text in self._values[column]}
        return 2 * len(own & set(known)) > len(own)


def _are_numbers(values: Collection[str]) -> bool:
    return all(words.whole_number(text).isdecimal() or words.is_no_class(text) for text in values)
