"""The flags that come from methods' options."""

from collections.abc import Sequence
from typing import Any

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.config import LENGTHS, Settings, type_of
from r3cgan_tf.methods import registry
from r3cgan_tf.runs import presets

EVERYONES = ("method", "backbone", "seed", "flip", *LENGTHS)

_OPTIONS = "options"  # the name under which absl keeps these flags
_DEFINERS: dict[type, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def methods_in(arguments: Sequence[str]) -> list[str]:
    """Those that are named, which must be known before the other flags can be."""
    named = [name for flag in ("method", "methods") for name in options.ahead(arguments, flag)]
    return [registry.identify(m.strip()) for each in named for m in each.split(",") if m != "all"]


def define(values: flags.FlagValues, methods: Sequence[str] = ()) -> None:
    """Of every method, so that an option of another is told apart from a slip of the hand."""
    flags.DEFINE_enum(
        "preset",
        None,
        presets.NAMES,
        f"The compute budget: {', '.join(presets.NAMES)}. Default: cpu or gpu, by the hardware.",
        flag_values=values,
    )
    for name, option in registry.all_options(methods).items():
        about = option.metadata.get("help", "")
        if name == "method":
            about = (
                f"FILE.py, MODULE:CLASS, or one of {', '.join(registry.FILES)}. Default: r3cgan."
            )
        _DEFINERS[type_of(option)](name, None, about, flag_values=values, module_name=_OPTIONS)


def typed(values: flags.FlagValues) -> dict[str, Any]:
    """In a fixed order: every method's settings, and then the others by name."""
    own = sorted(flag.name for flag in values.get_flags_for_module(_OPTIONS))
    names = dict.fromkeys([*Settings.options(), *own])
    return {name: values[name].value for name in names if values[name].value is not None}
