"""Finds again the data that a run was trained on, to measure the run against it."""

import dataclasses
from pathlib import Path

from r3cgan_tf.data import catalogue
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.errors import UserError
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support.progress import tell


def of_run(record: Record) -> Dataset:
    return both(record)[0]


def both(
    record: Record, dataset: str | None = None, data_dir: Path | None = None
) -> tuple[Dataset, Dataset]:
    """With the labels that `--labels` hid, and without. The arguments say where it has moved to."""
    request = record.request
    if not (dataset or request.dataset):
        raise UserError("This run was trained from arrays. Give them, or a --dataset, to compare.")
    request = dataclasses.replace(
        request,
        dataset=dataset or request.dataset,
        data_dir=data_dir or request.data_dir,
        image_size=record.task.size if dataset else request.image_size,
    )
    if not dataset and request.is_path and not Path(request.dataset).exists():
        raise UserError(f"The run's data, {request.dataset}, is gone. Give its place as --dataset.")
    own = record.read(request)
    whole = fitting(record, catalogue.with_more_labels(request, own))
    if record.data_difference(trained := record.with_hidden_labels(request, own)):
        tell("These training images or labels are not those that the run was trained on.")
    return whole, trained


def fitting(record: Record, data: Dataset) -> Dataset:
    task, own = data.task(), record.task
    if task.names != own.names:
        raise UserError(f"The data's classes are not the run's, which begin {list(own.names[:5])}.")
    if task.shape != own.shape:
        raise UserError(f"The data's images are {task.shape}, and the run's are {own.shape}.")
    return data
