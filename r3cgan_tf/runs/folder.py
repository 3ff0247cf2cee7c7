"""The folder that holds one run: its record, its checkpoints and its results."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from r3cgan_tf.config import Settings, Task
from r3cgan_tf.data.catalogue import Request
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.errors import UserError
from r3cgan_tf.support import files
from r3cgan_tf.support.progress import tell

FORMAT = 1
KEPT_CHECKPOINTS = 3


@dataclass(frozen=True)
class Record:
    """config.json: all that is needed to rebuild the networks and to recognise the run."""

    settings: Settings
    task: Task
    fingerprint: str
    request: Request | None  # where to find the data again; None if it came as arrays
    init_from: str | None

    @classmethod
    def of(
        cls,
        data: Dataset,
        settings: Settings,
        request: Request | None,
        init_from: str | Path | None = None,
    ) -> "Record":
        old_run = str(Path(init_from).expanduser().resolve()) if init_from else None
        return cls(settings, data.task(), data.fingerprint(), request and request.found(), old_run)

    def digest(self) -> bytes:
        """A hash of what `difference` compares. A new setting, at its default, leaves it alone."""
        usual = dataclasses.asdict(Settings())
        changed = sorted((k, v) for k, v in self._flags().items() if v != usual.get(k))
        return hashlib.sha256(ascii((changed, self.fingerprint)).encode()).digest()

    def difference(self, other: "Record") -> str | None:
        old, new = self._flags(), other._flags()
        if changed := [f"--{k}={old[k]} (now {new[k]})" for k in old if old[k] != new[k]]:
            return f"was started with {', '.join(changed[:5])}"
        if self.fingerprint == other.fingerprint:
            return None
        old, new = self._data_facts(), other._data_facts()
        changed = [f"{k} {old[k]} (now {new[k]})" for k in old if old[k] != new[k]]
        source = self.request.dataset if self.request else "arrays"
        cause = ", ".join(changed) or "some images, labels or class names differ"
        return f"was started on {source}, and the data changed: {cause}"

    def _flags(self) -> dict[str, Any]:
        return dataclasses.asdict(self.settings) | {"init_from": self.init_from}

    def _data_facts(self) -> dict[str, Any]:
        task = self.task
        counts = {"images": task.images, "labels": sum(task.label_counts), "classes": task.classes}
        return counts | {"shape": task.shape}


class Position(NamedTuple):
    step: int = 0
    seconds: float = 0.0
    step_seconds: float = 0.0
    overhead_seconds: float = 0.0  # spent on checkpoints and logging

    @classmethod
    def of(cls, numbers: np.ndarray) -> "Position":
        step, *seconds = numbers.tolist()
        return cls(int(step), *seconds)


class Checkpoint(NamedTuple):
    position: Position
    arrays: Mapping[str, np.ndarray]

    def restore(self, variables: Mapping[str, Any]) -> None:
        for name, variable in variables.items():
            if name not in self.arrays or self.arrays[name].shape != tuple(variable.shape):
                raise UserError(f"The checkpoint does not fit the run's config.json, at {name}.")
            variable.assign(self.arrays[name])


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.summary = path / "config.json", path / "summary.json"
        self.samples, self.checkpoints = path / "samples.png", path / "checkpoints"
        self.metrics, self.report = path / "metrics.json", path / "report.html"

    def record(self) -> Record:
        if not self.config.is_file():
            raise UserError(f"{self.path} is not a run folder: it has no config.json.")
        try:
            config = json.loads(self.config.read_bytes())
            if config["format"] > FORMAT:
                raise ValueError("a newer release wrote it; upgrade r3cgan")
            task = config["task"] | {k: tuple(config["task"][k]) for k in ("names", "label_counts")}
            settings, request = Settings.of(config["settings"]), config["request"]
            origin = request and Request(**request), config["init_from"]
            return Record(settings, Task(**task), config["fingerprint"], *origin)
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
                if difference := self.record().difference(record):
                    raise UserError(f"The run in {self.path} {difference}. Use another --run_dir.")
            elif taken := [p for p in (self.summary, self.samples, self.checkpoints) if p.exists()]:
                raise UserError(f"{taken[0]} is in the way of a new run. Use another --run_dir.")
            else:
                files.write_json(self.config, {"format": FORMAT, **dataclasses.asdict(record)})
            for partial in self.checkpoints.glob(f".*{files.PARTIAL}"):  # left by a kill
                partial.unlink()
            yield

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
                return Checkpoint(Position.of(arrays.pop("position")), arrays)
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
