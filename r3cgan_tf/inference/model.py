"""A trained run, as users and commands hold it. It imports no framework until it has a run."""

import functools
import hashlib
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from r3cgan_tf.errors import UserError
from r3cgan_tf.inference.predictions import Predictions
from r3cgan_tf.runs.folder import Checkpoint, RunFolder
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support import files, runtime
from r3cgan_tf.support.progress import tell
from r3cgan_tf.trust.appraisal import Appraisal

if TYPE_CHECKING:
    from r3cgan_tf.inference.predictor import Predictor
    from r3cgan_tf.inference.sampler import Sampler
    from r3cgan_tf.methods.contract import Method

PathLike = str | os.PathLike[str]

EXPORTS = ("saved_model", "litert", "onnx", "keras")

_ENDLESS = 1 << 40


class Model:
    """Holds its weights in memory. Made by `fit` or `load`."""

    def __init__(
        self,
        record: Record,
        checkpoint: Checkpoint,
        summary: dict[str, Any] | None,
        given: Mapping[str, Any],
        seen: np.ndarray | None = None,
    ) -> None:
        runtime.start()
        from r3cgan_tf.inference import rebuilding
        from r3cgan_tf.inference.predictor import Predictor
        from r3cgan_tf.inference.sampler import Sampler

        self.record, self.summary, self._given, self.seen = record, summary, given, seen
        self.classes, self.shape = record.task.names, record.task.shape
        self._position, self.step = checkpoint.position, checkpoint.position.step
        self.classifies = checkpoint.position.classifies
        classifier, generator, by_class, self._served = rebuilding.served(
            record, checkpoint.arrays, given
        )
        self._unserved = {
            name: array
            for name, array in checkpoint.arrays.items()
            if name not in self._served and not name.startswith("optimizer/")
        }
        self.appraisal = Appraisal.of(checkpoint.arrays)
        flip, task = record.settings["flip"], record.task
        self._predictor = Predictor(
            classifier, task, record.preprocessing, self.appraisal, flip=flip
        )
        self.sampler: Sampler | None = None
        if generator is not None:
            self.sampler = Sampler(generator, task, record.settings["latent"], by_class=by_class)

    @classmethod
    def open(cls, run_dir: PathLike, given: Mapping[str, Any] | None = None) -> "Model":
        folder = RunFolder(Path(run_dir))
        record, summary, checkpoint = folder.record(), folder.result(), folder.trained()
        step = checkpoint.position.step
        if summary and summary.get("steps", step) != step:  # its last checkpoint is damaged
            summary = None
        if summary is None:
            tell(f"The run in {run_dir} is not finished. Using its weights of step {step:,}.")
        return cls(record, checkpoint, summary, given or {}, folder.seen())

    @property
    def predictor(self) -> "Predictor":
        self._check_classifier()
        return self._predictor

    @functools.cached_property
    def method(self) -> "Method":
        """With the networks that only training needs."""
        from r3cgan_tf.inference import rebuilding

        return rebuilding.whole_method(self.record, self._arrays(), self._given)

    @functools.cached_property
    def digest(self) -> str:
        """Of the served weights."""
        found = hashlib.sha256()
        for _, variable in sorted(self._served.items()):
            found.update(np.ascontiguousarray(variable.numpy()).data)
        return found.hexdigest()

    def checked_sampler(self, *, by_class: bool = False) -> "Sampler":
        name = f"--method={self.record.method}"
        if self.sampler is None:
            raise UserError(f"{name} trains no generator, so cannot sample.")
        if by_class and not self.sampler.by_class:
            raise UserError(f"{name} cannot generate by class: its generator takes no label.")
        return self.sampler

    def predict(self, images: ArrayLike) -> Predictions:
        """Images of any size are resized as the training images were."""
        return self.predictor.predict(images)

    def sample(
        self,
        label: str | int | None = None,
        count: int = 1,
        *,
        seed: int = 0,
        truncation: float = 0.0,
    ) -> np.ndarray:
        """uint8 images [count, side, side, channels] of one class.

        If the method's generator takes no label, give none.
        A `truncation` above 0 keeps z within that bound: more typical images, and less varied.
        """
        return np.concatenate(list(self.sample_in_pieces(label, count, seed, truncation)))

    def sample_in_pieces(
        self, label: str | int | None, count: int, seed: int, truncation: float
    ) -> Iterator[np.ndarray]:
        if count < 1 or seed < 0 or not 0 <= truncation < math.inf:
            raise UserError("The count must be 1 or more, and the seed and truncation 0 or more.")
        sampler = self.checked_sampler(by_class=label is not None)
        if label is None and sampler.by_class:
            raise UserError(f"Give the class to sample, such as {self.classes[0]!r}.")
        index = 0 if label is None else self.class_index(label)
        labels = np.broadcast_to(index, count)
        return sampler.stream(labels, np.random.default_rng([seed, index]), truncation)

    def top_up(
        self, label: str | int, total: int, *, seed: int = 0, truncation: float = 0.0
    ) -> np.ndarray:
        """As many samples as the class's labelled images fall short of `total`.

        They are the first of `sample`'s that the classifier puts in that class.
        """
        pieces = self.top_up_in_pieces(label, total, seed, truncation)
        return np.concatenate([np.empty((0, *self.shape), np.uint8), *pieces])

    def top_up_in_pieces(
        self, label: str | int, total: int, seed: int, truncation: float
    ) -> Iterator[np.ndarray]:
        from r3cgan_tf.inference.topping_up import approved

        samples = self.sample_in_pieces(label, _ENDLESS, seed, truncation)
        if not (count := self.lacking(label, total)):
            return iter(())
        return approved(samples, self.predictor, self.class_index(label), count)

    def lacking(self, label: str | int, total: int) -> int:
        return max(0, total - self.record.task.label_counts[self.class_index(label)])

    def class_index(self, label: str | int) -> int:
        if str(label) not in self.classes:
            raise UserError(f"There is no class {label!r}. Some are: {list(self.classes[:10])}.")
        return self.classes.index(str(label))

    def save(self, run_dir: PathLike) -> None:
        """Writes a new run folder, for `load`, `--init_from` and every command but `train`."""
        self._check_classifier()
        folder = RunFolder(Path(run_dir))
        self.record.request.check_outside(folder.path)
        if folder.config.exists():
            raise UserError(f"{run_dir} already holds a run. Save into a new folder.")
        with folder.claimed(self.record):
            folder.write(self.record)
            if self.seen is not None:
                folder.write_seen(self.seen)
            folder.save(Checkpoint(self._position, self._arrays()))
            files.write_json(folder.summary, self.summary or {})

    def export(self, out: PathLike, format: str = EXPORTS[0]) -> Path:
        """Returns the folder that it wrote: `out`, or for a SavedModel its next numbered one."""
        if format not in EXPORTS:
            raise UserError(f"The format must be one of {', '.join(EXPORTS)}, not {format!r}.")
        if runtime.backend() != "tensorflow":
            raise UserError("Exporting needs TensorFlow. Save the model, and run `r3cgan export`.")
        self.record.request.check_outside(Path(out), "out")
        from r3cgan_tf.export import portable, saved_model

        if format == EXPORTS[0]:
            return saved_model.export(self.predictor, self.sampler, Path(out))
        return portable.export(self.predictor, self.sampler, Path(out), format)

    def _arrays(self) -> dict[str, np.ndarray]:
        return self._unserved | {name: each.numpy() for name, each in self._served.items()}

    def _check_classifier(self) -> None:
        if not self.classifies:
            raise UserError(
                f"--method={self.record.method} trains its classifier in a later stage, "
                "which this run has not reached. Let it finish, or train for longer."
            )
