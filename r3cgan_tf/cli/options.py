"""What several commands share: flags, and the name of the program."""

import dataclasses
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from r3cgan_tf.config import MAX_SEED
from r3cgan_tf.data.catalogue import DEFAULT, NAMED, Request, table_text
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.data.own import hints
from r3cgan_tf.data.preprocessing import check_image_size
from r3cgan_tf.errors import UserError
from r3cgan_tf.evaluation.plan import EXTRACTORS, Plan
from r3cgan_tf.evaluation.real_data import both
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support import outputs


def ahead(arguments: Sequence[str], name: str) -> list[str]:
    """The values of one flag, before the others are defined."""
    words = "\0".join(flags.FlagValues().read_flags_from_files(list(arguments)))
    return re.findall(rf"(?:^|\0)--?{name}[=\0]([^\0]+)", words)


def define_data(values: flags.FlagValues) -> None:
    names = ", ".join(NAMED)
    flags.DEFINE_string(
        "dataset",
        DEFAULT,
        f"{names}, tfds:NAME, or the path of a folder, .zip, .npz or table of labels.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "data_dir", None, "Where a named data set's files are, or will go.", flag_values=values
    )
    flags.DEFINE_integer(
        "labels",
        None,
        "Keep this many labels, evenly over the classes, and hide the rest; 0 keeps all. "
        "Default: a benchmark's usual count, and all of your own.",
        lower_bound=0,
        flag_values=values,
    )
    flags.DEFINE_integer(
        "image_size", None, "The side, from 8 to 256. Default: from the data.", flag_values=values
    )
    flags.DEFINE_string(
        "more_labels", None, "A table of file and label, as `review` saves it.", flag_values=values
    )
    for name, about in hints.FLAGS.items():
        flags.DEFINE_string(name, None, about, flag_values=values)


def data_request(values: flags.FlagValues) -> Request:
    return Request(**{"dataset": DEFAULT, **typed_data(values)})


def typed_data(values: flags.FlagValues) -> dict[str, Any]:
    if not values.dataset:
        raise UserError("--dataset is empty. Give a path or a name.")
    names = (each.name for each in dataclasses.fields(Request))
    typed = {name: values[name].value for name in names if values[name].present}
    if "labelled_dir" in typed and "dataset" not in typed:
        typed |= {"dataset": typed["labelled_dir"], "labelled_dir": "."}
    if "more_labels" in typed:
        typed["more_labels"] = table_text(values.more_labels)
    check_image_size(values.image_size)
    return typed


def define_moved_data(values: flags.FlagValues) -> None:
    for name in ("dataset", "data_dir"):
        flags.DEFINE_string(name, None, "Only if the run's data has moved.", flag_values=values)


def real_data(values: flags.FlagValues, record: Record) -> tuple[Dataset, Dataset]:
    """With every label, and with those that the run had."""
    moved = values.dataset if values["dataset"].present else None
    return both(record, moved, optional_path(values, "data_dir"))


def define_evaluation(values: flags.FlagValues, default: Plan) -> None:
    flags.DEFINE_enum(
        "extractor",
        default.extractor,
        EXTRACTORS,
        f"The network whose features are compared. Default: {default.extractor}.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "extractor_path", None, "Its weights, in place of a download.", flag_values=values
    )
    flags.DEFINE_integer(
        "samples",
        default.samples,
        f"How many generated images, and at most how many real. Default: {default.samples}.",
        flag_values=values,
    )


def plan(values: flags.FlagValues, seed: int = 0) -> Plan:
    return Plan(values.extractor, values.samples, seed, values.extractor_path)


def define_run_dir(values: flags.FlagValues) -> None:
    flags.DEFINE_string("run_dir", None, "The folder that `train` wrote.", flag_values=values)
    define_code(values)


def define_code(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "code",
        [],
        "A Python file to import first, if the run has a method or layers of your own.",
        flag_values=values,
    )


def define_seed(values: flags.FlagValues, purpose: str) -> None:
    flags.DEFINE_integer("seed", 0, purpose, 0, MAX_SEED, flag_values=values)


def optional_path(values: flags.FlagValues, name: str) -> Path | None:
    """Shells leave the ~ in --flag=~/path alone."""
    return Path(text).expanduser() if (text := values[name].value) else None


def checked_out(values: flags.FlagValues, record: Record) -> Path | None:
    """The file that `--out` names, if writing it would cost the user nothing."""
    if out := optional_path(values, "out"):
        outputs.check(out)
        record.request.check_outside(out, "out")
    return out


def path(values: flags.FlagValues, name: str) -> Path:
    if not (given := optional_path(values, name)):
        raise UserError(f"--{name} is required. {values[name].help}")
    return given


def program() -> str:
    """How the user called it, for the commands that are suggested to them."""
    if not sys.argv[0].endswith(".py"):
        return "r3cgan" if shutil.which("r3cgan") == sys.argv[0] else shlex.quote(sys.argv[0])
    shortest = sys.executable.removeprefix(os.path.join(os.getcwd(), ""))
    on_path = shutil.which("python") == sys.executable
    return shlex.join(["python" if on_path else shortest, sys.argv[0]])
