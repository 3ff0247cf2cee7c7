"""Writes a SavedModel for TensorFlow Serving, or files for LiteRT, ONNX or Keras."""

import os

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.inference.model import EXPORTS, Model


def define(values: flags.FlagValues) -> None:
    options.define_run_dir(values)
    flags.DEFINE_string(
        "out", None, "The folder. A SavedModel goes in 1/, then 2/.", flag_values=values
    )
    about = f"One of {', '.join(EXPORTS)}. Default: {EXPORTS[0]}."
    flags.DEFINE_enum("format", EXPORTS[0], EXPORTS, about, flag_values=values)


def run(values: flags.FlagValues) -> None:
    run_dir, out = options.path(values, "run_dir"), options.path(values, "out")
    os.environ["KERAS_BACKEND"] = "tensorflow"  # checkpoints are the same under any backend
    print(f"Wrote {Model.open(run_dir).export(out, values.format)}")
