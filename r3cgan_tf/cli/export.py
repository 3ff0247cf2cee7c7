"""Writes a SavedModel for TensorFlow Serving."""

import os

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.inference.model import Model


def define(values: flags.FlagValues) -> None:
    options.define_run_dir(values)
    flags.DEFINE_string("out", None, "The folder that gets 1/, then 2/, ...", flag_values=values)


def run(values: flags.FlagValues) -> None:
    run_dir, out = options.path(values, "run_dir"), options.path(values, "out")
    os.environ["KERAS_BACKEND"] = "tensorflow"  # checkpoints are the same under any backend
    print(f"Wrote {Model.open(run_dir).export(out)}")
