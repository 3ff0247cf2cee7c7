"""From a preset and typed values to the settings of a new run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from r3cgan_tf.config import LENGTHS, Option, Settings, checked, type_of
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import registry
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import tell

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the flag files inside the package; a clone has them beside it.
FOLDER = next(path for path in (_PACKAGE / "flags", _PACKAGE.parent / "flags") if path.is_dir())
NAMES = sorted(path.stem for path in FOLDER.glob("*.flags"))


def chosen(name: str | None) -> str:
    if name and name not in NAMES:
        raise UserError(f"There is no preset {name!r}. Choose from {', '.join(NAMES)}.")
    return name or ("gpu" if runtime.has_accelerator() else "cpu")


def _read(path: Path, options: Mapping[str, Option]) -> dict[str, Any]:
    """Its values for these options."""
    lines = path.read_text(encoding="utf-8").splitlines()
    texts = dict(line[2:].split("=") for line in lines if line.startswith("--"))
    registry.check_names(texts, registry.all_options())
    kinds = {key: type_of(options[key]) for key in texts if key in options}
    return {
        key: {"true": True, "false": False}[texts[key]] if kind is bool else kind(texts[key])
        for key, kind in kinds.items()
    }


def understood(typed: Mapping[str, Any], usual_method: str = Settings.method) -> dict[str, Any]:
    """Checked, with the method as its name, and without the options that it does not read."""
    method = registry.identify(typed["method"]) if "method" in typed else usual_method
    known, own = registry.all_options([method]), registry.options_of(method)
    registry.check_names(typed, known)
    values = checked(known, {**typed, "method": method} if "method" in typed else typed)
    if unread := [f"--{name}" for name in values if name not in own]:
        tell(f"--method={method} does not read {', '.join(unread)}. Going on without.")
    return {name: value for name, value in values.items() if name in own}


def resolve(preset: str | None, typed: Mapping[str, Any], critic: bool = False) -> Settings:
    """The preset, the method's own values, the preset's for a `critic`, and then typed ones.

    A typed length replaces the preset's, whatever its unit.
    """
    preset, method = chosen(preset), registry.named(typed.get("method", Settings.method))
    own = method.defaults | (method.cpu_defaults if preset == "cpu" else {})
    registry.check_names(own, method.Options.options())
    values = _read(FOLDER / f"{preset}.flags", method.Options.options()) | own
    if critic and (more := FOLDER / "critic" / f"{preset}.flags").exists():
        values |= _read(more, method.Options.options())
    if any(typed.get(key) for key in LENGTHS):
        values |= dict.fromkeys(LENGTHS, 0)
    settings = method.Options.of(values | dict(typed))
    if not any(getattr(settings, key) for key in LENGTHS):
        raise UserError("Training needs a length: give --steps, --epochs or --minutes above 0.")
    return settings
