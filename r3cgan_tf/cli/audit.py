"""Lists the labels that are likeliest to be wrong, with a suggestion for each."""

import sys

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.data import tables
from r3cgan_tf.inference.model import Model
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.support import outputs
from r3cgan_tf.support.progress import tell
from r3cgan_tf.trust import findings


def define(values: flags.FlagValues) -> None:
    options.define_run_dir(values)
    flags.DEFINE_string("out", None, "The CSV file. Default: standard output.", flag_values=values)
    options.define_moved_data(values)


def run(values: flags.FlagValues) -> None:
    run_dir = options.path(values, "run_dir")
    record = RunFolder(run_dir).record()
    out = options.checked_out(values, record)
    data, model = options.real_data(values, record)[1], Model.open(run_dir)
    from r3cgan_tf.backbones import features, survey

    doubts, classes = survey.of_run(model, data, features.MAX_IMAGES).doubts(), data.classes
    rows = [("file", "label", "suggested", "doubt")] + [
        (data.train.name(row), classes[label], findings.named(suggested, classes), f"{doubt:.6f}")
        for row, label, suggested, doubt in doubts
    ]
    if out:
        with outputs.writing_text(out) as file:
            tables.write(rows, file)
    else:
        tables.write(rows, sys.stdout)
    count, wrote = len(findings.worth_a_look(doubts)), f" Wrote {out}" * bool(out)
    tell(f"{count:,} of {len(doubts):,} labels are worth a look, and `review` shows them.{wrote}")
