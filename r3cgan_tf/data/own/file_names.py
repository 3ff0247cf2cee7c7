"""Which image a cell of a table means."""

import os
import posixpath
import re
import urllib.parse
from collections import defaultdict

from r3cgan_tf.data import tables, words

_ELSEWHERE = re.compile(r"[/\\]|\w+:[/\\]")  # how an address or an absolute path begins
_UPLOADED = re.compile(r"^/data/upload/\d+/[0-9a-f]{8}-|^/data/local-files/\?d=")  # Label Studio's


def _parts(path: str) -> list[str]:
    parts = words.composed(path).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def _key(file: str) -> str:
    """Tools change the case, put _ for a space, and drop the zeros in front of a number."""
    return (file.lstrip("0") or "0") if file.isdecimal() else file.casefold().replace(" ", "_")


class Images:
    def __init__(self, names: list[str]) -> None:
        self._by_file: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        self._exact = {words.composed(name): name for name in names}
        self._folders: set[str] = set()
        for name in names:
            *folders, file = _parts(name)
            entry = name, [folder.casefold() for folder in reversed(folders)]
            self._folders.update(entry[1])
            for key in {_key(file), _key(posixpath.splitext(file)[0])}:
                self._by_file[key].append(entry)

    def home_of(self, table: str) -> str:
        """A table describes the images under its own folder, or under the nearest that has any."""
        home = table[: table.rfind("/") + 1]
        if os.path.isabs(table):  # outside the data
            return ""
        if not home or any(name.startswith(home) for name in self._exact.values()):
            return home
        return self.home_of(home[:-1])

    def meant_by(self, cell: str, home: str = "") -> list[str]:
        """Those under `home` whose paths share the longest ending with it."""
        if exact := self._exact.get(words.composed(home + tables.from_text(cell))):
            return [exact]
        cell = words.whole_number(tables.from_text(cell))
        if (found := self._ending_in(_parts(cell), home)) or not _ELSEWHERE.match(cell):
            return found
        parts = _parts(urllib.parse.unquote(_UPLOADED.sub("", cell).partition("?")[0]))
        folder = parts[-2] if len(parts) > 1 else ""
        moved = folder.casefold() not in self._folders and not words.hint(folder)
        return self._ending_in(parts[-1:] if moved else parts, home)

    def _ending_in(self, parts: list[str], home: str) -> list[str]:
        if not parts:
            return []
        for start in range(max(1, len(parts) - 1)):
            if exact := self._exact.get(words.composed(home) + "/".join(parts[start:])):
                return [exact]
        folders, depths = [part.casefold() for part in parts[-2::-1]], {}
        for name, above in self._by_file.get(_key(parts[-1]), ()):
            own = above[: len(above) - home.count("/")]
            if name.startswith(home) and all(a == b for a, b in zip(own, folders, strict=False)):
                spelt_alike = posixpath.basename(name).startswith(parts[-1])
                depths[name] = min(len(own), len(folders)), spelt_alike
        best = max(depths.values(), default=None)
        return [name for name, depth in depths.items() if depth == best]
