"""Trains, or resumes the run that the same command began. The default."""

import shlex
from typing import Any

from absl import flags

from r3cgan_tf.cli import options, settings
from r3cgan_tf.config import origin_in_words
from r3cgan_tf.data import inspection
from r3cgan_tf.data.own import hints
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training import cluster, session
from r3cgan_tf.training.job import Job, Routine
from r3cgan_tf.training.order import Order, prepare
from r3cgan_tf.trust.trial import Estimate

# Left out of the short help.
RARE = (
    *("init_from", "replicas", "checkpoint_seconds", "evaluate_seconds", "code"),
    *("extractor", "extractor_path", "samples"),
    *hints.FLAGS,
)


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
    options.define_code(values)


def _announce(job: Job) -> None:
    tell(f"{inspection.in_brief(job.data)}\nRun folder: {job.run_dir}")
    if backbone := job.record.task.backbone:
        critic = f" The critic's: {backbone.critic.licence}." if backbone.critic else ""
        tell(f"C is trained {origin_in_words(backbone)}. Its licence: {backbone.licence}.{critic}")


def _conclude(summary: dict[str, Any], job: Job) -> None:
    run_dir, origin = job.run_dir, origin_in_words(job.record.task.backbone)
    if "steps" in summary:
        print(
            f"Trained for {summary['steps']:,} steps in {summary['train_seconds']:.0f} s, {origin}."
        )
    if "validation_error" in summary:
        print(f"Validation error: {summary['validation_error']:.2f}%")
    error = summary.get("test_error")
    print("No test split, so no test error." if error is None else f"Test error: {error:.2f}%")
    if error is None and "estimated_error" in summary:
        print(Estimate(**summary["estimated_error"]).in_words())
    program, run = options.program(), shlex.quote(str(run_dir))
    steps = [
        f"{program} predict --run_dir={run} --images=FOLDER --out=guesses.csv --sort_into=sorted",
        f"{program} review --run_dir={run}",
        f"{program} report --run_dir={run}",
        f"{program} export --run_dir={run} --out=serving",
        f"tensorboard --logdir={run}",
    ]
    if (run_dir / "samples.png").exists():
        print(f"Samples: {run_dir / 'samples.png'}")
        steps.insert(0, f"{program} sample --run_dir={run} --per_class=10 --out=samples")
    print("Next:", *steps, sep="\n  ")


def run(values: flags.FlagValues) -> None:
    routine = Routine(values.checkpoint_seconds, values.evaluate_seconds, options.plan(values))
    order = Order(
        settings.typed(values),
        options.typed_data(values),
        options.optional_path(values, "run_dir"),
        values.preset,
        values.init_from,
    )
    joined = cluster.join(values.replicas)
    job = Job(*prepare(order, joined), routine, joined)
    _announce(job)
    summary = session.train(job)
    if joined.is_chief:
        _conclude(summary, job)
