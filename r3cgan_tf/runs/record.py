"""config.json: all that is needed to rebuild a run's networks, and to know the run again."""

import dataclasses
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from r3cgan_tf.config import Task
from r3cgan_tf.data import catalogue
from r3cgan_tf.data.catalogue import Reader, Request
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.runs import migration

FORMAT = 5


@dataclass(frozen=True)
class Record:
    settings: dict[str, Any]  # every option of the method, and the `preset` that they came from
    typed: dict[str, Any]  # those that the user chose
    task: Task
    preprocessing: Preprocessing
    fingerprint: str
    request: Request  # where to find the data again
    init_from: str | None
    # The user's own networks, by role: their `signature` and `architecture`.
    given: dict[str, Any] = field(default_factory=dict)
    # The served networks, if they can be rebuilt without the method.
    served: dict[str, Any] | None = None

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Record":
        if config["format"] > FORMAT:
            raise ValueError("a newer release wrote it; upgrade r3cgan")
        values = {k: v for k, v in migration.config(config).items() if k != "format"}
        values["task"] = Task.of(values["task"])
        values["preprocessing"] = Preprocessing.of(values["preprocessing"])
        values["request"] = Request(**values["request"])
        record = cls(**values)
        if not isinstance(record.settings["method"], str):
            raise TypeError("its method is not a name")
        return record

    @property
    def method(self) -> str:
        return str(self.settings["method"])

    def as_config(self) -> dict[str, Any]:
        return {"format": FORMAT, **dataclasses.asdict(self)}

    def digest(self) -> bytes:
        """A hash of what decides the weights."""
        facts = sorted(self.settings.items()), self.init_from, self.fingerprint
        return hashlib.sha256(ascii(facts).encode()).digest()

    def differences(self, values: Mapping[str, Any]) -> list[str]:
        """Where `values` are neither what the run has nor what it was begun with."""
        own = self.settings | {"init_from": self.init_from}
        return [
            f"--{name}={own[name]} (now {value})"
            for name, value in values.items()
            if name in own and value not in (own[name], self.typed.get(name, own[name]))
        ]

    def read(self, request: Request, read: Reader = catalogue.read) -> Dataset:
        """With every label, and with the pixels that the run would have made of it."""
        data = read(request, self.preprocessing)
        if request.image_size or data.task().size == self.task.size:
            return data
        return read(dataclasses.replace(request, image_size=self.task.size), self.preprocessing)

    def with_hidden_labels(self, request: Request, data: Dataset) -> Dataset:
        """A named data set keeps the count that was usual when the run began."""
        if (
            request.labels is None
            and request.dataset in catalogue.NAMED
            and not request.more_labels
        ):
            request = dataclasses.replace(request, labels=sum(self.task.label_counts))
        return catalogue.hide_labels(request, data, self.settings["seed"])

    def data_difference(self, data: Dataset) -> str | None:
        if data.fingerprint() == self.fingerprint:
            return None
        old, new = _facts(self.task), _facts(data.task())
        changed = [f"{k} {old[k]} (now {new[k]})" for k in old if old[k] != new[k]]
        source = self.request.dataset or "arrays"
        cause = ", ".join(changed) or "some images, labels or class names differ"
        return f"was started on {source}, and the data changed: {cause}"


def _facts(task: Task) -> dict[str, Any]:
    counts = {"images": task.images, "labels": sum(task.label_counts), "classes": task.classes}
    return counts | {"shape": task.shape}
