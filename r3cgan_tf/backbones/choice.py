"""Whether a new run begins from pretrained weights. It imports no framework until one does."""

import dataclasses
import statistics
from collections.abc import Mapping
from typing import Any

from r3cgan_tf.config import Backbone, Task
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.errors import UserError
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support import runtime

_SMALL_SIDE = 32
_OPTIONS = "backbone", "classifier_size", "fine_tune", "critic"


def are_small(data: Dataset) -> bool:
    return statistics.median(map(max, data.train.shapes())) <= _SMALL_SIDE


def for_new_run(record: Record, data: Dataset, own_classifier: bool) -> Task:
    """The record's task, with its backbone and the size that G then has."""
    settings, name = record.settings, record.settings.get("backbone", "none")
    if name == "auto" and (own_classifier or record.request.is_public or are_small(data)):
        name = "none"
    if name == "none":
        refuse_options(settings)
        return record.task
    if own_classifier:
        raise UserError("A backbone and a classifier of your own would each be C. Give one.")
    runtime.start()
    from r3cgan_tf.backbones import budget, critics

    backbone = budget.plan(settings, record.task)
    backbone = dataclasses.replace(backbone, critic=critics.plan(record, backbone))
    return _with(record, backbone, critics.affordable_size(settings, data.train))


def _with(record: Record, backbone: Backbone | None, size: int) -> Task:
    """Only a G with a critic is worth another size than the data's, and a typed one stands."""
    task = dataclasses.replace(record.task, backbone=backbone)
    resized = task.critic and not record.request.image_size
    return dataclasses.replace(task, size=size) if resized else task


def inherited(record: Record, old: Record) -> Task:
    """A run that starts from an `old` one's weights has its backbone and its critic."""
    backbone, typed = old.task.backbone, record.typed
    same = ("auto", backbone.name if backbone else "none", backbone and backbone.side)
    for name in (each for each in _OPTIONS if each in typed):
        if typed[name] not in (*same, old.settings.get(name)):
            raise UserError(f"--init_from's run has its own --{name}. Leave that flag out.")
    return _with(record, backbone, old.task.size)


def refuse_options(settings: Mapping[str, Any]) -> None:
    """Those that mean nothing from scratch."""
    if settings.get("classifier_size") or settings.get("fine_tune") == "yes":
        raise UserError(
            "--classifier_size and --fine_tune are for a pretrained C, and this run has none. "
            "Give --backbone=dinov2_small, or set the size of all networks with --image_size."
        )
    if settings.get("critic", "none") not in ("auto", "none"):
        raise UserError("--critic needs a pretrained C's guesses. Give --backbone=dinov2_small.")
