"""The Python interface: what the commands do, from NumPy arrays or a path, and Keras's `fit`."""

import dataclasses
import numbers
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from r3cgan_tf.backbones import choice
from r3cgan_tf.config import LENGTHS, MAX_CLASSES, Task
from r3cgan_tf.data import catalogue, inspection, twins
from r3cgan_tf.data.arrays import from_arrays
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.data.own import hints
from r3cgan_tf.data.preprocessing import MAX_SIZE, MIN_SIZE, Preprocessing
from r3cgan_tf.errors import UserError
from r3cgan_tf.evaluation import real_data
from r3cgan_tf.evaluation.plan import Plan
from r3cgan_tf.inference.model import Model, PathLike
from r3cgan_tf.runs import presets
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training import cluster, session
from r3cgan_tf.training.job import Job, Routine
from r3cgan_tf.training.order import Order, prepare

if TYPE_CHECKING:
    from r3cgan_tf.training.keras_fit import KerasTrainer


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
    more_labels: PathLike | None = None,
    init_from: PathLike | None = None,
    classifier: Any = None,
    generator: Any = None,
    trunk: Any = None,
    callbacks: Sequence[Any] | None = None,
    replicas: int = 1,
    checkpoint_seconds: float = Routine.checkpoint_seconds,
    evaluate_seconds: float = Routine.evaluate_seconds,
    extractor: str = Routine.evaluation.extractor,
    extractor_path: PathLike | None = None,
    samples: int = Routine.evaluation.samples,
    **settings: Any,
) -> Model:
    """Trains on images and labels, where -1 is no label, or on whatever `--dataset` takes.

    `settings` are the flags of `train`, such as `minutes=2`; `method` may also be a class. With a
    `run_dir`, the run can be watched in TensorBoard, and the same call resumes it. `classifier`,
    `generator` and `trunk` each take a `keras.Model`, or a function that makes one.
    """
    plan = Plan(extractor, samples, 0, _text(extractor_path))
    routine, joined = Routine(checkpoint_seconds, evaluate_seconds, plan), cluster.join(replicas)
    if joined.workers > 1 and not run_dir:
        raise UserError("Under TF_CONFIG, fit needs a run_dir that every worker can read.")
    data = _present(data_dir=_text(data_dir), labels=labels, image_size=image_size)
    data |= _present(**{name: _text(settings.pop(name, None)) for name in hints.FLAGS})
    if more_labels:
        data["more_labels"] = catalogue.table_text(Path(more_labels))
    read: catalogue.Reader = catalogue.read
    if isinstance(x_train, str | os.PathLike):
        if not (y_train is None and x_test is None and y_test is None):
            raise UserError("A data set that is named or on disk brings its own labels and tests.")
        data["dataset"] = os.fspath(x_train)
    elif y_train is None:
        raise UserError("fit needs y_train: a class for each image, and -1 where it has none.")
    else:
        data["dataset"] = ""

        def read(request: catalogue.Request, how: Preprocessing) -> Dataset:
            parts, size = (x_train, y_train, x_test, y_test), request.image_size
            return twins.apart(from_arrays(*parts, size=size, how=how, checked=not more_labels))

    given = _present(classifier=classifier, generator=generator, trunk=trunk)
    with tempfile.TemporaryDirectory(prefix="r3cgan-") as scratch:
        place, start = Path(run_dir or scratch), _text(init_from)
        order = Order(settings, data, place, preset, start, read, classifier is not None)
        job = Job(*prepare(order, joined), routine, joined, given, callbacks or ())
        tell(inspection.in_brief(job.data))
        session.train(job)
        return Model.open(job.run_dir, given)


def build(
    image_shape: Sequence[int],
    classes: int | Sequence[str],
    *,
    preset: str | None = None,
    classifier: Any = None,
    generator: Any = None,
    trunk: Any = None,
    **settings: Any,
) -> "KerasTrainer":
    """A compiled `keras.Model`, whose `fit` takes a `tf.data.Dataset` of uint8 (image, label).

    `classes` is their number, or their names in the order of the labels. A label of -1 is none.
    """
    task = _task(tuple(image_shape), classes)
    if lengths := [name for name in (*LENGTHS, "head_start") if name in settings]:
        raise UserError(f"build takes no {lengths[0]}: the call of its fit sets the length.")
    if settings.get("backbone", "none") not in ("auto", "none"):
        raise UserError("build takes no backbone, which needs all images first. Use r3cgan_tf.fit.")
    choice.refuse_options(settings)
    resolved = presets.resolve(preset, presets.understood(settings))
    if "head_start" in resolved.options():  # it is sized by the run's length
        resolved = resolved.of(resolved.values() | {"head_start": 0})
    runtime.start()
    from r3cgan_tf.methods.assembly import makers
    from r3cgan_tf.training.keras_fit import KerasTrainer

    given = makers(_present(classifier=classifier, generator=generator, trunk=trunk))
    return KerasTrainer(dataclasses.replace(resolved, given=given), task)


def _task(shape: tuple[int, ...], classes: int | Sequence[str]) -> Task:
    if len(shape) != 3 or shape[0] != shape[1] or shape[2] not in (1, 3):
        raise UserError(f"image_shape must be (side, side, 1 or 3), not {shape}.")
    if not MIN_SIZE <= shape[0] <= MAX_SIZE:
        raise UserError(f"The side must be from {MIN_SIZE} to {MAX_SIZE}, not {shape[0]}.")
    listed: Any = range(classes) if isinstance(classes, numbers.Integral) else classes
    if not 2 <= len(listed) <= MAX_CLASSES or len(set(map(str, listed))) < len(listed):
        raise UserError(f"There must be from 2 to {MAX_CLASSES:,} classes, no two named alike.")
    names = tuple(map(str, listed))
    return Task(int(shape[0]), int(shape[2]), names, (1,) * len(names), 0)


def load(
    run_dir: PathLike, *, classifier: Any = None, generator: Any = None, trunk: Any = None
) -> Model:
    """The newest weights of a run, finished or not.

    Give a network of your own again only if Keras could not store it.
    """
    return Model.open(run_dir, _present(classifier=classifier, generator=generator, trunk=trunk))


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

    chosen, how = Plan(**plan), model.record.preprocessing
    if x_train is None or y_train is None:
        return metrics.measure(model, real_data.of_run(model.record), chosen)
    data = twins.apart(from_arrays(x_train, y_train, x_test, y_test, size=model.shape[0], how=how))
    return metrics.measure(model, real_data.fitting(model.record, data), chosen)


def _text(value: PathLike | int | None) -> str | None:
    return str(value) if value else None


def _present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
