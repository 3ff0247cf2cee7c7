"""From a preset and typed values to the settings of a run."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from r3cgan_tf import methods
from r3cgan_tf.config import LENGTHS, Settings, value_from_text
from r3cgan_tf.errors import UserError
from r3cgan_tf.support import runtime

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the flag files inside the package; a clone has them beside it.
FOLDER = next(path for path in (_PACKAGE / "flags", _PACKAGE.parent / "flags") if path.is_dir())
NAMES = sorted(path.stem for path in FOLDER.glob("*.flags"))


def read(name: str) -> dict[str, Any]:
    if name not in NAMES:
        raise UserError(f"There is no preset {name!r}. Choose from {', '.join(NAMES)}.")
    lines = (FOLDER / f"{name}.flags").read_text(encoding="utf-8").splitlines()
    pairs = (line[2:].split("=") for line in lines if line.startswith("--"))
    return {key: value_from_text(key, text) for key, text in pairs}


def resolve(preset: str | None, typed: Mapping[str, Any]) -> Settings:
    """The preset, then the method's own values, then typed ones.

    A typed length replaces the preset's, whatever its unit.
    """
    preset = preset or ("gpu" if runtime.has_accelerator() else "cpu")
    values = read(preset)
    if any(typed.get(key) for key in LENGTHS):
        values |= dict.fromkeys(LENGTHS, 0)
    settings = Settings.of(values | dict(typed))
    if not any(getattr(settings, key) for key in LENGTHS):
        raise UserError("Training needs a length: give --steps, --epochs or --minutes above 0.")
    method = methods.named(settings.method)
    own = method.defaults | (method.cpu_defaults if preset == "cpu" else {})
    return dataclasses.replace(settings, **{k: v for k, v in own.items() if k not in typed})
