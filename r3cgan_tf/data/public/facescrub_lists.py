"""The two lists of links that FaceScrub's owners give out."""

import re
from pathlib import Path
from typing import NamedTuple

from r3cgan_tf.data import tables, words
from r3cgan_tf.errors import UserError
from r3cgan_tf.support.progress import tell

LIST_NAMES = ("facescrub_actors.txt", "facescrub_actresses.txt")

_SHA256 = re.compile(r"[0-9a-fA-F]{64}")
_BOX = re.compile(r"(-?\d+), *(-?\d+), *(-?\d+), *(-?\d+)")
_COLUMNS = ["name", "image_id", "face_id", "url", "bbox", "sha256"]
_NEEDED = ("name", "url", "bbox", "sha256")


class Face(NamedTuple):
    name: str
    url: str
    box: tuple[int, int, int, int]
    sha256: str


def find_lists(folder: Path) -> list[Path]:
    pattern = re.compile(r"facescrub_act(or|resse)s\.(txt|tsv|csv)", re.IGNORECASE)
    beside = sorted([*folder.glob("*"), *folder.glob("*/*")])
    return [path for path in beside if pattern.fullmatch(path.name)]


def _face(cells: dict[str, str]) -> Face | None:
    name, url, box, sha256 = (cells.get(key, "") for key in _NEEDED)
    corners = _BOX.fullmatch(box)
    if not (name and url and corners and _SHA256.fullmatch(sha256)):
        return None
    left, top, right, bottom = map(int, corners.groups())
    return Face(words.class_name(name), url, (left, top, right, bottom), sha256.lower())


def read_list(path: Path) -> list[Face]:
    """Each face once. Lines that are not whole are counted and left out."""
    text = tables.as_string(path.read_bytes(), path.name)
    rows = tables.read_rows(text, path.name, lambda cell: bool(_SHA256.fullmatch(cell)))
    columns, faces, broken = _COLUMNS, [], []
    for row in rows:
        lowered = [cell.lower() for cell in row.cells]
        if set(_NEEDED) <= set(lowered):
            columns = lowered
        elif face := _face(dict(zip(columns, row.cells, strict=False))):
            faces.append(face)
        else:
            broken.append(row.line)
    # A spreadsheet takes a box such as 120,130,250,260 for one number with thousands marks.
    advice = f"A line needs {', '.join(_COLUMNS)}, with bbox as the text x1,y1,x2,y2."
    if not faces:
        raise UserError(f"{path} lists no face. {advice}")
    if broken:
        tell(f"{path.name}: left out {len(broken):,} lines, first line {broken[0]}. {advice}")
    return list(dict.fromkeys(faces))
