"""A trained classifier and generator."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from r3cgan_tf import methods
from r3cgan_tf.data.arrays import as_images, fitted
from r3cgan_tf.errors import UserError
from r3cgan_tf.runs.folder import Checkpoint, RunFolder
from r3cgan_tf.support import files, runtime
from r3cgan_tf.support.progress import tell

PathLike = str | os.PathLike[str]


class Predictions(NamedTuple):
    labels: np.ndarray  # of the kind that training was given: numbers, or names
    confidence: np.ndarray
    probabilities: np.ndarray  # a column for each of `Model.classes`


class Model:
    """Holds its weights in memory. Made by `fit` or `load`."""

    def __init__(self, run_dir: PathLike) -> None:
        folder = RunFolder(Path(run_dir))
        self.record, self.summary = folder.record(), folder.result()
        self.classes, self.shape = self.record.task.names, self.record.task.shape
        checkpoint = folder.trained()
        self.step = checkpoint.position.step
        if self.summary is None:
            tell(f"The run in {run_dir} is not finished. Using its weights of step {self.step:,}.")
        self.method = methods.build(self.record.settings, self.record.task)
        checkpoint.restore(variables := self.method.variables())
        arrays = {name: checkpoint.arrays[name] for name in variables}
        self._checkpoint = Checkpoint(checkpoint.position, arrays)
        # An optimizer's first variable counts its steps. A saved model has no optimizer.
        self._classifies = checkpoint.arrays.get("optimizer/classifier/0") != 0

    def predict(self, images: ArrayLike) -> Predictions:
        """Images of any size are cropped and resized as the training images were."""
        from r3cgan_tf.inference import served as inference

        self._check_classifier()
        pixels = fitted(as_images(images, "images"), *self.shape[1:])
        probabilities = inference.probabilities(self.method, pixels)
        names = np.array(self.classes)
        if all(name.isdecimal() and len(name) < 19 and name == str(int(name)) for name in names):
            names = names.astype(np.int64)
        best = probabilities.argmax(axis=1)
        return Predictions(names[best], probabilities.max(axis=1), probabilities)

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
        from r3cgan_tf.inference import pictures
        from r3cgan_tf.inference import served as inference

        if count < 1 or seed < 0 or not 0 <= truncation < math.inf:
            raise UserError("The count must be 1 or more, and the seed and truncation 0 or more.")
        inference.check_generator(self.method, by_class=label is not None)
        if label is None and self.method.by_class:
            raise UserError(f"Give the class to sample, such as {self.classes[0]!r}.")
        index = 0 if label is None else self.class_index(label)
        rng = np.random.default_rng([seed, index])
        for rows in inference.pieces(self.method, count):
            z = pictures.noise(rng, rows.stop - rows.start, self.method)
            labels = np.full(len(z), index)
            yield inference.images(self.method, labels, pictures.truncated(z, truncation))

    def class_index(self, label: str | int) -> int:
        if str(label) not in self.classes:
            raise UserError(f"There is no class {label!r}. Some are: {list(self.classes[:10])}.")
        return self.classes.index(str(label))

    def save(self, run_dir: PathLike) -> None:
        """Writes a new run folder, for `load`, `--init_from` and every command but `train`."""
        self._check_classifier()
        folder = RunFolder(Path(run_dir))
        if folder.config.exists():
            raise UserError(f"{run_dir} already holds a run. Save into a new folder.")
        with folder.claimed(self.record):
            folder.save(self._checkpoint)
            files.write_json(folder.summary, self.summary or {})

    def export(self, out: PathLike) -> Path:
        """Writes a SavedModel into the next numbered folder of `out`, and returns that folder."""
        if runtime.backend() != "tensorflow":
            raise UserError("Exporting needs TensorFlow. Save the model, and run `r3cgan export`.")
        from r3cgan_tf.export.saved_model import export

        self._check_classifier()
        return export(self.method, Path(out))

    def _check_classifier(self) -> None:
        if not self._classifies:
            raise UserError(
                f"--method={self.record.settings.method} trains its classifier in a later stage, "
                "which this run has not reached. Let it finish, or train for longer."
            )
