"""Text tables, read as spreadsheets save them and written so that they stay text in one."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

import webencodings

from r3cgan_tf.errors import UserError

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell such as =1+1. An apostrophe in front stops that."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def write(rows: Iterable[Iterable[str]], file: IO[str]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(as_text, row) for row in rows)


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _parse(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [row for row in rows if any(row.cells)]


def as_string(content: bytes, name: str) -> str:
    try:
        return str(webencodings.decode(content, "utf-8", errors="strict")[0])
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f'{name}, line {line}, is not UTF-8. Save it as "CSV UTF-8".') from None


def read_rows(text: str, name: str, is_key: Callable[[str], bool]) -> list[Row]:
    """The rows that are not empty. The delimiter is the one that sets most keys apart."""

    def keyed(delimiter: str) -> int:
        rows = _parse(text[: 1 << 18], delimiter)
        return sum(len(row.cells) > 1 and any(map(is_key, row.cells)) for row in rows)

    try:
        return _parse(text, max(",;\t|" + " " * name.lower().endswith(".txt"), key=keyed))
    except csv.Error as error:
        raise UserError(f"{name} is not a table ({error}). Look for a lone quote mark.") from None
