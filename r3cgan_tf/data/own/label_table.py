"""labels.csv: which column is which, and which image each row means."""

import functools
import posixpath
import re
from collections import Counter, defaultdict

from r3cgan_tf.data import tables
from r3cgan_tf.data.dataset import Skipped
from r3cgan_tf.data.own.layouts import Labels, class_name, composed, role
from r3cgan_tf.data.sources import is_image
from r3cgan_tf.data.tables import Row
from r3cgan_tf.errors import UserError

_CLASS_HEADER = re.compile(r"(class|label|category|target)(e?s|[ _]?name)?", re.IGNORECASE)
# What pandas, R and spreadsheets write into a cell with no value, and this product's own -1.
_NO_CLASS = ("", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "-1")


def _parts(path: str) -> list[str]:
    return [part for part in composed(path).replace("\\", "/").split("/") if part not in ("", ".")]


class Images:
    """Finds the images that a cell can mean, by the longest ending that the two paths share."""

    def __init__(self, names: list[str], prefix: str) -> None:
        self._prefix = prefix
        self._by_file: dict[str, list[str]] = defaultdict(list)
        for name in names:
            file = _parts(name)[-1].casefold()
            self._by_file[file].append(name)
            self._by_file[posixpath.splitext(file)[0]].append(name)
        self._exact = {composed(name[len(prefix) :]): name for name in names}

    def meant_by(self, cell: str) -> list[str]:
        if not (parts := _parts(tables.from_text(cell))):
            return []
        for start in range(max(1, len(parts) - 1)):
            if exact := self._exact.get("/".join(parts[start:])):
                return [exact]
        folders = [part.casefold() for part in parts[-2::-1]]
        depths = {}
        for name in self._by_file.get(parts[-1].casefold(), ()):
            own = [part.casefold() for part in _parts(name[len(self._prefix) :])[-2::-1]]
            if all(a == b for a, b in zip(own, folders, strict=False)):
                depths[name] = min(len(own), len(folders))
        return [name for name, depth in depths.items() if depth == max(depths.values())]


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _file_column(rows: list[Row], images: Images, name: str) -> int:
    """The column that names the most different images. A class number may name one by chance."""
    cells = {pair for row in rows[:2000] for pair in enumerate(row.cells)}
    hits = Counter(column for column, cell in cells if images.meant_by(cell))
    if not hits:
        raise UserError(
            f"No row of {name} names an image beside it. Each row needs a file and a class, "
            "with a comma, semicolon or tab between them."
        )
    with_suffix = Counter(column for column, cell in cells if column in hits and is_image(cell))
    best = with_suffix or hits
    return max(sorted(best), key=best.__getitem__)


def _class_column(header: list[str], body: list[Row], file_column: int, name: str) -> int:
    filled = {i for row in body for i, cell in enumerate(row.cells) if cell and i != file_column}
    named = {i for i, cell in enumerate(header) if _CLASS_HEADER.fullmatch(cell)} - {file_column}
    width = max((i + 1 for i, cell in enumerate(header) if cell), default=0)
    if width > 1 and (long := next((row for row in body if any(row.cells[width:])), None)):
        raise UserError(
            f"{name}, line {long.line}, has more cells than the header. "
            "Put a name that holds the delimiter in double quotes."
        )
    if len(choices := named or filled) != 1:
        raise UserError(
            f"Cannot tell which column of {name} is the class. Name exactly one column 'class' "
            "in a header line, and put a name that holds the delimiter in double quotes."
        )
    return choices.pop()


def _label(cell: str) -> str | None:
    if cell in _NO_CLASS or role(cell) == "unlabelled":
        return None
    # pandas writes a column of whole numbers with gaps as 1.0, 2.0.
    return re.sub(r"^(\d+)\.0$", r"\1", class_name(tables.from_text(cell)))


def read(content: bytes, name: str, names: list[str], prefix: str) -> tuple[Labels, list[Skipped]]:
    """The label of each image that has a row, and the rows whose image is not there."""
    images = Images(names, prefix)
    meant_by = functools.lru_cache(4096)(images.meant_by)
    rows = tables.read_rows(content, name, lambda cell: bool(meant_by(cell)))
    file_column = _file_column(rows, images, name)
    start = next(
        i
        for i, row in enumerate(rows)
        if meant_by(cell := _cell(row, file_column)) or (is_image(cell) and len(row.cells) > 1)
    )
    header = rows[start - 1].cells if start else []
    body = [row for row in rows[start:] if row.cells != header]
    class_column = _class_column(header, body, file_column, name)
    labels: Labels = {}
    missing = []
    for row in body:
        file, text = _cell(row, file_column), _cell(row, class_column)
        where, found, label = f"{name}, line {row.line}", meant_by(file), _label(text)
        if any("\n" in cell or "\r" in cell for cell in (file, text)):
            raise UserError(f"{where}: a cell runs over several lines. Look for a lone quote mark.")
        if len(found) > 1:
            raise UserError(f"{where}: {file!r} may be {found[0]} or {found[1]}. Give its path.")
        if not found:
            missing.append(Skipped(file, f"{where}, names no image that is here"))
        elif label and labels.get(found[0]) not in (None, label):
            raise UserError(
                f"{where}: {file} is {label!r} here, and {labels[found[0]]!r} on an earlier line."
            )
        else:
            labels[found[0]] = label or labels.get(found[0])
    return labels, missing
