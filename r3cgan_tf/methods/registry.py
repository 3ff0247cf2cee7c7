"""Finds a method by its name, and its options without waiting for Keras."""

import ast
import difflib
import functools
import importlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from r3cgan_tf.config import Option, Settings
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import options
from r3cgan_tf.support import code, runtime

if TYPE_CHECKING:
    from r3cgan_tf.methods.contract import Method

_HOME = Path(__file__).parent
FILES = {
    path.stem: path
    for path in sorted(_HOME.rglob("[!_.]*.py"), key=lambda path: (path.stem, -len(path.parts)))
    if re.search(rb"(^|as )METHOD\b", path.read_bytes(), re.MULTILINE)
}
# Methods outside the package, by their classes' names, once something else has imported them.
OUTSIDE: dict[str, type["Method"]] = {}


def identify(method: Any) -> str:
    """The name that a run stores for what was typed: a name, FILE.py, MODULE:CLASS or a class."""
    method = os.fspath(method) if isinstance(method, os.PathLike) else method
    if isinstance(method, str) and (method in FILES or method in OUTSIDE):
        return method
    if isinstance(method, str) and not re.search(r"\.py$|:", method):
        raise UserError(
            f"--method must be FILE.py, MODULE:CLASS or one of {', '.join(FILES)}, not {method!r}."
        )
    found = code.find(method, "METHOD") if isinstance(method, str) else method
    if not (isinstance(found, type) and hasattr(found, "play")):
        raise UserError(f"The method must be a subclass of Method, and {found!r} is not.")
    if (stem := found.__module__.rpartition(".")[2]) in FILES and named(stem) is found:
        return stem
    if found.__name__ in FILES:
        raise UserError(f"The package has a method called {found.__name__}. Rename the class.")
    OUTSIDE[found.__name__] = found
    return found.__name__


def is_known(name: str) -> bool:
    return name in FILES or name in OUTSIDE


def named(name: str) -> type["Method"]:
    """A name may come from a run folder, so it never causes an import from outside the package."""
    if not is_known(name):
        raise UserError(
            f"The run's method, {name}, is not part of this package. Give the file that defines it "
            "as --code=FILE.py, or in Python import it first."
        )
    if name not in FILES:
        return OUTSIDE[name]
    runtime.start()
    parts = FILES[name].relative_to(_HOME).with_suffix("").parts
    method: type[Method] = importlib.import_module(".".join([__package__, *parts])).METHOD
    return method


def settings_class(name: str) -> type[Settings]:
    return named(name).Options


def options_of(name: str) -> dict[str, Option]:
    declared = _declared(FILES[name]) if name in FILES else None
    return (declared or settings_class(name)).options()


def all_options(first: Iterable[str] = ()) -> dict[str, Option]:
    """Those of every method. Where two differ on a name, the methods in `first` win."""
    declared = [each.options() for each in map(_declared, FILES.values()) if each]
    tables = [options.Shared.options(), *declared, *map(options_of, first)]
    return {name: option for table in tables for name, option in table.items()}


def check_names(names: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            hint = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(name, known, 1))
            raise UserError(f"There is no setting {name!r}.{hint}")


@functools.cache
def _declared(path: Path) -> type[Settings] | None:
    """Runs the file's `class Options` alone, so that `--help` and mistakes are answered at once.

    None if only importing the file can tell.
    """
    scope: dict[str, Any] = vars(options) | {"options": options}
    try:
        nodes = ast.parse(path.read_bytes()).body
        members = (each for node in nodes if isinstance(node, ast.ClassDef) for each in node.body)
        (declaration,) = (each for each in members if getattr(each, "name", "") == "Options")
        exec(compile(ast.Module([declaration], []), path, "exec"), scope)
    except Exception:  # if it is a fault, the import will show it
        return None
    declared: type[Settings] = scope["Options"]
    return declared
