"""Trains, or resumes the run that the same command began. The default."""

import shlex
from pathlib import Path
from typing import Any

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.config import Settings
from r3cgan_tf.data import catalogue
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.runs import presets
from r3cgan_tf.runs.folder import Record
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training import cluster, session
from r3cgan_tf.training.job import Job, Routine


def define(values: flags.FlagValues) -> None:
    options.define_data(values)
    flags.DEFINE_string(
        "run_dir", None, "Where the run goes. Default: a folder in runs/.", flag_values=values
    )
    flags.DEFINE_string(
        "init_from", None, "A run whose weights this new one starts from.", flag_values=values
    )
    flags.DEFINE_integer(
        "replicas", 1, "Train on this many logical CPU devices, to try it.", flag_values=values
    )
    flags.DEFINE_float(
        "checkpoint_seconds",
        Routine.checkpoint_seconds,
        "The time between checkpoints. Default: a minute.",
        flag_values=values,
    )
    flags.DEFINE_float(
        "evaluate_seconds",
        Routine.evaluate_seconds,
        "The time between scorings of samples, for TensorBoard. Default: 0, which is never.",
        flag_values=values,
    )
    options.define_evaluation(values, Routine.evaluation)
    options.define_settings(values)


def _announce(data: Dataset, run_dir: Path) -> None:
    tell(f"{data.task().in_words()}; {len(data.test.labels):,} test images. Run folder: {run_dir}")
    if data.skipped:
        file, reason = data.skipped[0]
        tell(f"Skipped {len(data.skipped):,} files, first {file}: {reason}. `inspect` lists all.")


def _conclude(summary: dict[str, Any], run_dir: Path) -> None:
    if "steps" in summary:
        print(f"Trained for {summary['steps']:,} steps in {summary['train_seconds']:.0f} s.")
    error = summary.get("test_error")
    print("No test split, so no test error." if error is None else f"Test error: {error:.2f}%")
    program, run = options.program(), shlex.quote(str(run_dir))
    steps = [
        f"{program} predict --run_dir={run} --images=FOLDER --out=predictions.csv",
        f"{program} report --run_dir={run}",
        f"{program} export --run_dir={run} --out=serving",
        f"tensorboard --logdir={run}",
    ]
    if (run_dir / "samples.png").exists():
        print(f"Samples: {run_dir / 'samples.png'}")
        steps.insert(0, f"{program} sample --run_dir={run} --per_class=10 --out=samples")
    print("Next:", *steps, sep="\n  ")


def run(values: flags.FlagValues) -> None:
    typed, request = options.typed_settings(values), options.data_request(values)
    seed = Settings.of(typed).seed
    routine = Routine(values.checkpoint_seconds, values.evaluate_seconds, options.plan(values))
    chosen = options.optional_path(values, "run_dir")
    request.check_outside(chosen or options.RUNS)
    joined = cluster.join(values.replicas)
    data = catalogue.load(request, seed)
    settings = presets.resolve(values.preset, request.with_defaults(typed))
    record = Record.of(data, settings, request, values.init_from)
    run_dir = chosen or options.default_folder(
        Path(request.dataset).resolve().stem, record.digest()
    )
    _announce(data, run_dir)
    summary = session.train(Job(data, record, run_dir, routine, joined))
    if joined.is_chief:
        _conclude(summary, run_dir)
