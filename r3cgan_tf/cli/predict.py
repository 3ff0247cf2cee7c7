"""Classifies image files into a CSV of file, label and confidence."""

import csv
import heapq
import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.data.decoding import decode_all
from r3cgan_tf.data.sources import Folder, Source, is_image, open_source
from r3cgan_tf.data.tables import as_text
from r3cgan_tf.errors import UserError
from r3cgan_tf.inference.model import Model
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.support import outputs
from r3cgan_tf.support.progress import progress_bar, tell

_NAMED_FAILURES = 10


class Row(NamedTuple):
    file: str
    label: str
    confidence: float | None


def define(values: flags.FlagValues) -> None:
    options.define_run_dir(values)
    flags.DEFINE_string("images", None, "A folder, a .zip or one image.", flag_values=values)
    flags.DEFINE_string("out", None, "The CSV file. Default: standard output.", flag_values=values)
    flags.DEFINE_integer(
        "least_confident",
        None,
        "List only this many images, least confident first: the ones to label next.",
        lower_bound=1,
        flag_values=values,
    )


def _images(path: Path) -> tuple[Source, Iterator[str]]:
    if not path.exists():
        raise UserError(f"--images={path} does not exist.")
    if path.is_file() and path.suffix.lower() != ".zip":
        return Folder(path.parent), iter([path.name])
    source = open_source(path)
    names = filter(is_image, source.names())
    if (first := next(names, None)) is None:
        raise UserError(f"{path} holds no image file.")
    return source, itertools.chain([first], names)


def _rows(model: Model, source: Source, names: Iterable[str]) -> Iterator[Row]:
    failures, (_, size, channels), how = 0, model.predictor.shape, model.record.preprocessing
    with progress_bar("Predicting") as bar:
        for good, images, skipped, _ in decode_all(source, names, size, channels, how):
            labels, confidence, _ = model.predict(images)
            yield from map(Row, good, map(str, labels), confidence.tolist())
            for file, reason in skipped:
                if (failures := failures + 1) <= _NAMED_FAILURES:
                    tell(f"{file}: {reason}")
                yield Row(file, "", None)
            bar.update(len(good) + len(skipped))
    if failures:
        tell(f"{failures:,} files could not be read, and have an empty label.")


def _write(rows: Iterable[Row], file: IO[str]) -> None:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(Row._fields)
    for name, label, confidence in rows:
        table.writerow((as_text(name), as_text(label), f"{confidence:.6f}" if confidence else ""))


def run(values: flags.FlagValues) -> None:
    run_dir, out = options.path(values, "run_dir"), options.optional_path(values, "out")
    source, names = _images(options.path(values, "images"))
    if out:
        outputs.check(out)
        RunFolder(run_dir).record().request.check_outside(out, "out")
    rows: Iterable[Row] = _rows(Model.open(run_dir), source, names)
    if values.least_confident:
        readable = (row for row in rows if row.confidence)
        rows = heapq.nsmallest(values.least_confident, readable, key=lambda row: row[::-1])
    if values.least_confident or not out:
        _write(rows, sys.stdout)
    if out:
        with outputs.writing_text(out) as file:
            _write(rows, file)
        tell(f"Wrote {out}")
