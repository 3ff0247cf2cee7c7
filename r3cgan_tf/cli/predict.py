"""Classifies image files into a CSV, or sorts them into folders."""

import collections
import heapq
import itertools
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.data import tables
from r3cgan_tf.data.decoding import decode_all
from r3cgan_tf.data.sources import Folder, Source, is_image, open_source
from r3cgan_tf.errors import UserError
from r3cgan_tf.inference import sorting
from r3cgan_tf.inference.model import Model
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.support import outputs
from r3cgan_tf.support.progress import progress_bar, tell

_NAMED_FAILURES = 10


class Row(NamedTuple):
    file: str
    label: str
    confidence: float = math.nan
    novelty: float = math.nan
    unknown: bool = False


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
    flags.DEFINE_string(
        "sort_into",
        None,
        "Gets a folder for each class, `unsure` and `unknown`.",
        flag_values=values,
    )
    flags.DEFINE_enum(
        "sort_as", "copies", ("copies", "links"), "copies (default) or links.", flag_values=values
    )
    flags.DEFINE_float(
        "sure", 0.8, "Less confidence is sorted as unsure. Default: 0.8.", 0, 1, flag_values=values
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
            said = model.predict(images)
            columns = (each.tolist() for each in (said.confidence, said.novelty, said.unknown))
            yield from map(Row, good, map(str, said.labels), *columns, strict=True)
            for file, reason in skipped:
                if (failures := failures + 1) <= _NAMED_FAILURES:
                    tell(f"{file}: {reason}")
                yield Row(file, "")
            bar.update(len(good) + len(skipped))
    if failures:
        tell(f"{failures:,} files could not be read, and have an empty label.")


def _cells(row: Row) -> list[str]:
    confidence, novelty = (f"{max(n, 0):.6f}" * math.isfinite(n) for n in row[2:4])
    return [row.file, row.label, confidence, novelty, str(row.unknown).lower() * bool(novelty)]


def _write(rows: Iterable[Row], file: IO[str]) -> None:
    tables.write(itertools.chain([Row._fields], map(_cells, rows)), file)


def _sorted(rows: Iterable[Row], sorter: sorting.Sorter, sure: float, odd: float) -> Iterator[Row]:
    """An image whose novelty is over `odd` is unlike any that C learnt from."""
    counts = collections.Counter[str | None]()
    for row in rows:
        if row.label:
            unsure = row.confidence < sure or row.novelty > odd
            other = sorting.UNKNOWN if row.unknown else sorting.UNSURE * unsure
            sorter.place(row.file, row.label, other)
            counts[other] += 1
        yield row
    others = (f"{counts[kind]:,} for {folder}/" for kind, folder in sorter.others.items())
    tell(f"Sorted {counts.total():,} images: {counts['']:,} for a class, {' and '.join(others)}.")
    if sorter.passed:
        tell(f"{sorter.passed:,} of them were there already, and stay where they are.")


def _check_apart(sort_into: Path, images: Path) -> None:
    a, b = sort_into.resolve(), images.resolve()
    if a.is_relative_to(b) or b.is_relative_to(a):
        raise UserError("--sort_into and --images lie one inside the other. Give a folder apart.")


def run(values: flags.FlagValues) -> None:
    run_dir, images = options.path(values, "run_dir"), options.path(values, "images")
    sort_into = options.optional_path(values, "sort_into")
    source, names = _images(images)
    record = RunFolder(run_dir).record()
    out = options.checked_out(values, record)
    sorter = None
    if sort_into:
        _check_apart(sort_into, images)
        for place in (sort_into, *(sort_into.iterdir() if sort_into.exists() else ())):
            record.request.check_outside(place, "sort_into")
        links = values.sort_as == "links"
        sorter = sorting.Sorter(sort_into, source, record.task.names, links=links)
    model = Model.open(run_dir)
    rows: Iterable[Row] = _rows(model, source, names)
    if sorter:
        centres = model.appraisal.centres
        rows = _sorted(rows, sorter, values.sure, centres.stray if centres else math.inf)
    if values.least_confident:
        readable = (row for row in rows if row.label)
        rows = heapq.nsmallest(values.least_confident, readable, key=lambda row: row[2::-1])
    if values.least_confident or not out:
        _write(rows, sys.stdout)
    if out:
        with outputs.writing_text(out) as file:
            _write(rows, file)
        tell(f"Wrote {out}")
