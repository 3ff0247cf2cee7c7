"""The folder that holds one run: its record, its checkpoints and its results."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from r3cgan_tf.errors import UserError
from r3cgan_tf.runs import migration
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support import files
from r3cgan_tf.support.progress import tell

RUNS = Path("runs")
KEPT_CHECKPOINTS = 3


def default_folder(name: str, digest: bytes) -> Path:
    stem = re.sub(r"\W+", "-", name)[:40].strip("-")
    return RUNS / f"{stem}-{digest.hex()[:8]}"


class Position(NamedTuple):
    step: int = 0
    seconds: float = 0.0
    step_seconds: float = 0.0
    overhead_seconds: float = 0.0  # spent on checkpoints and logging
    classifies: bool = False  # whether the classifier has begun to learn
    study_seconds: float = 0.0  # of the `seconds`, those of a backbone's pass before any step

    @classmethod
    def of(cls, numbers: list[float]) -> "Position":
        step, seconds, step_seconds, overhead, classifies, *later = numbers
        return cls(int(step), seconds, step_seconds, overhead, bool(classifies), *later)


class Checkpoint(NamedTuple):
    position: Position
    arrays: Mapping[str, np.ndarray]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.summary = path / "config.json", path / "summary.json"
        self.samples, self.checkpoints = path / "samples.png", path / "checkpoints"
        self.metrics, self.report = path / "metrics.json", path / "report.html"
        self.review, self.picks = path / "review.html", path / "review.csv"
        self._seen = path / "trained_on.npy"

    def record(self) -> Record:
        if not self.config.is_file():
            raise UserError(f"{self.path} is not a run folder: it has no config.json.")
        try:
            return Record.of(json.loads(self.config.read_bytes()))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{self.config} cannot be read as a run's record: {error}.") from None

    def result(self) -> dict[str, Any] | None:
        """The summary, which only a finished run has."""
        return files.read_json(self.summary)

    @contextlib.contextmanager
    def claimed(self, record: Record) -> Iterator[None]:
        """Holds the folder for one writer, if it is new or is this same run's."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise UserError(f"Another process is training in {self.path}.") from None
        with held:
            if self.config.exists():
                if self.record().digest() != record.digest():
                    raise UserError(f"Another run has begun in {self.path}. Use another --run_dir.")
            elif taken := [p for p in (self.summary, self.samples, self.checkpoints) if p.exists()]:
                raise UserError(f"{taken[0]} is in the way of a new run. Use another --run_dir.")
            for partial in self.checkpoints.glob(f".*{files.PARTIAL}"):  # left by a kill
                partial.unlink()
            yield

    def write(self, record: Record) -> None:
        files.write_json(self.config, record.as_config())

    def seen(self) -> np.ndarray | None:
        """The `Split.digests` of the training images."""
        try:
            return np.asarray(np.load(self._seen, allow_pickle=False))
        except FileNotFoundError:
            return None
        except (ValueError, EOFError) as error:
            raise UserError(f"{self._seen} is damaged: {error}. Delete it.") from None

    def write_seen(self, digests: np.ndarray) -> None:
        with files.replacing(self._seen) as file:
            np.save(file, digests, allow_pickle=False)

    def saved(self) -> list[Path]:
        return sorted(self.checkpoints.glob("step-*.npz"), reverse=True)

    def save(self, checkpoint: Checkpoint) -> None:
        self.checkpoints.mkdir(exist_ok=True)
        path = self.checkpoints / f"step-{checkpoint.position.step:09d}.npz"
        with files.replacing(path) as file:
            # The position is last, so a damaged index that ends early loses it too.
            np.savez(file, allow_pickle=False, **checkpoint.arrays, position=checkpoint.position)
        # Any that are newer than this one were damaged, or the run would have resumed from them.
        kept = [each for each in self.saved() if each <= path][:KEPT_CHECKPOINTS]
        for other in set(self.saved()) - set(kept):
            other.unlink()

    def latest(self) -> Checkpoint | None:
        """The newest checkpoint that is whole."""
        saved = self.saved()
        for path in saved:
            try:
                with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                    if broken := stored.zip.testzip():
                        raise ValueError(f"{broken} fails its checksum")
                    arrays = dict(stored)
                numbers = migration.position(arrays.pop("position").tolist(), arrays)
                return Checkpoint(Position.of(numbers), arrays)
            except Exception as error:  # damage to a zip file's headers raises all kinds
                if self.saved() != saved:  # a live run has moved on
                    return self.latest()
                tell(f"Passing over {path}, which is damaged: {error}")
        if saved:
            raise UserError(f"No checkpoint in {self.checkpoints} can be read.")
        return None

    def trained(self) -> Checkpoint:
        if not (checkpoint := self.latest()):
            raise UserError(f"{self.path} has no checkpoint yet. Wait for training, or resume it.")
        return checkpoint
