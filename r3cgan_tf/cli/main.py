"""Chooses the command, parses its flags, and turns a user's mistake into one message."""

import io
import os
import sys
from collections.abc import Collection, Sequence
from types import ModuleType

from absl import flags

from r3cgan_tf.cli import (
    audit,
    compare,
    evaluate,
    export,
    inspect,
    options,
    predict,
    report,
    review,
    sample,
    settings,
    train,
)
from r3cgan_tf.cli.options import program
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import registry
from r3cgan_tf.support import code

COMMANDS: dict[str, ModuleType] = {
    "train": train,
    "sample": sample,
    "predict": predict,
    "review": review,
    "audit": audit,
    "evaluate": evaluate,
    "report": report,
    "compare": compare,
    "export": export,
    "inspect": inspect,
}
_TRAINING = ("train", "compare")  # the commands that take methods' options


def _help(name: str, values: flags.FlagValues, hidden: Collection[str] = ()) -> str:
    lines = [f"Usage: {program()} [command] [--flag=value ...]", "", "Commands:"]
    lines += [f"  {each:10}{module.__doc__}" for each, module in COMMANDS.items()]
    lines += ["", f"Flags of {name} (--flagfile=FILE reads them from a file):"]
    for flag in dict.fromkeys(values[each] for each in list(values) if each not in hidden):
        lines += [f"  --{flag.name}", flags.text_wrap(flag.help, indent=" " * 6)]
    if hidden:
        lines += ["", "`--method=NAME --help` adds that method's options. --helpfull lists all."]
    return "\n".join(lines)


def _hidden(name: str, methods: list[str]) -> set[str]:
    """The flags that few need, but for the options of the `methods` that were named."""
    if name not in _TRAINING:
        return set()
    own = {option for method in methods for option in registry.options_of(method)}
    rare = set(registry.all_options()) - set(settings.EVERYONES) - own
    return rare | set(train.RARE if name == "train" else ())


def _run(arguments: list[str]) -> None:
    name = arguments[0] if arguments and arguments[0] in COMMANDS else "train"
    values = flags.FlagValues()
    COMMANDS[name].define(values)
    try:
        for file in options.ahead(arguments, "code") if "code" in values else ():
            code.load(file)
        methods = settings.methods_in(arguments) if name in _TRAINING else []
        if name in _TRAINING:
            settings.define(values, methods)
        if {"--help", "-h", "--helpfull", "--helpshort"} & set(arguments) or arguments == ["help"]:
            print(_help(name, values, () if "--helpfull" in arguments else _hidden(name, methods)))
            return
        words = values(["r3cgan", *arguments])[1:]
    except flags.Error as error:
        raise UserError(f"{error}\nSee `{program()} {name} --help`.") from None
    if stray := [word for word in words if word != name]:
        raise UserError(
            f"{stray[0]!r} is out of place. Give one of {', '.join(COMMANDS)} first, "
            "and then flags as --name=value."
        )
    COMMANDS[name].run(values)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(list(sys.argv[1:] if arguments is None else arguments))
    except BrokenPipeError:  # as under `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        return 130
    return 0
