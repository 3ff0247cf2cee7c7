"""Imports Python that the user has named. Nothing that a run folder says is passed here."""

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from r3cgan_tf.errors import UserError
from r3cgan_tf.support import runtime


def load(address: str) -> ModuleType:
    """FILE.py, or the name of a module."""
    runtime.start()
    if address.endswith(".py"):
        return _file(Path(address).expanduser().resolve())
    try:
        return importlib.import_module(address)
    except ModuleNotFoundError as error:
        raise UserError(f"{address} cannot be imported: {error}.") from None


def find(address: str, usual: str) -> Any:
    """What MODULE:NAME or FILE.py:NAME stands for. FILE.py alone stands for its `usual` name."""
    home, name = (address, usual) if address.endswith(".py") else address.rsplit(":", 1)
    if not hasattr(module := load(home), name):
        raise UserError(f"{home} does not define {name}.")
    return getattr(module, name)


@functools.cache
def _file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    spec = importlib.util.spec_from_file_location(f"users_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
