"""The Python interface: what the commands do, from NumPy arrays or a path."""

import os
import tempfile
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from r3cgan_tf.config import Settings, check_image_size
from r3cgan_tf.data import catalogue
from r3cgan_tf.data.arrays import from_arrays
from r3cgan_tf.errors import UserError
from r3cgan_tf.evaluation import real_data
from r3cgan_tf.evaluation.plan import Plan
from r3cgan_tf.inference.model import Model, PathLike
from r3cgan_tf.runs import presets
from r3cgan_tf.runs.folder import Record
from r3cgan_tf.training import cluster, session
from r3cgan_tf.training.job import Job, Routine


def fit(
    x_train: ArrayLike | PathLike,
    y_train: ArrayLike | None = None,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    *,
    run_dir: PathLike | None = None,
    preset: str | None = None,
    labels: int | None = None,
    image_size: int | None = None,
    data_dir: PathLike | None = None,
    init_from: PathLike | None = None,
    replicas: int = 1,
    checkpoint_seconds: float = Routine.checkpoint_seconds,
    evaluate_seconds: float = Routine.evaluate_seconds,
    extractor: str = Routine.evaluation.extractor,
    extractor_path: PathLike | None = None,
    samples: int = Routine.evaluation.samples,
    **settings: Any,
) -> Model:
    """Trains on images and labels, where -1 is no label, or on whatever `--dataset` takes.

    `settings` are the flags of `train`, such as `minutes=2` or `flip=True`. With a `run_dir`, the
    run can be watched in TensorBoard, and the same call resumes it.
    """
    seed, request = Settings.of(settings).seed, None
    plan = Plan(extractor, samples, 0, _text(extractor_path))
    routine, joined = Routine(checkpoint_seconds, evaluate_seconds, plan), cluster.join(replicas)
    if joined.workers > 1 and not run_dir:
        raise UserError("Under TF_CONFIG, fit needs a run_dir that every worker can read.")
    if isinstance(x_train, str | os.PathLike):
        if not (y_train is None and x_test is None and y_test is None):
            raise UserError("A data set that is named or on disk brings its own labels and tests.")
        request = catalogue.Request(os.fspath(x_train), _text(data_dir), labels, image_size)
        if run_dir:
            request.check_outside(Path(run_dir))
        data, settings = catalogue.load(request, seed), request.with_defaults(settings)
    elif y_train is None:
        raise UserError("fit needs y_train: a class for each image, and -1 where it has none.")
    else:
        check_image_size(image_size)
        data = from_arrays(x_train, y_train, x_test, y_test, size=image_size)
        data = data.keep_labels(labels, seed) if labels else data
    record = Record.of(data, presets.resolve(preset, settings), request, _text(init_from))
    with tempfile.TemporaryDirectory(prefix="r3cgan-") as scratch:
        path = Path(run_dir or scratch)
        session.train(Job(data, record, path, routine, joined))
        return Model(path)


def evaluate(
    model: Model,
    x_train: ArrayLike | None = None,
    y_train: ArrayLike | None = None,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    **plan: Any,
) -> dict[str, Any]:
    """What the command writes to metrics.json. A model that `fit` got from arrays needs them again.

    The keywords are `extractor`, `extractor_path`, `samples` and `seed`.
    """
    from r3cgan_tf.evaluation import metrics

    chosen = Plan(**plan)
    if x_train is None or y_train is None:
        return metrics.measure(model, real_data.of_run(model.record), chosen)
    data = from_arrays(x_train, y_train, x_test, y_test, size=model.shape[0])
    return metrics.measure(model, real_data.fitting(model.record, data), chosen)


def _text(path: PathLike | None) -> str | None:
    return os.fspath(path) if path else None


def load(run_dir: PathLike) -> Model:
    """The newest weights of a run, finished or not."""
    return Model(run_dir)
