"""Writes review.html, a page for labelling the images that are most worth it."""

import dataclasses
import shlex
from pathlib import Path

from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.data import catalogue, dataset, tables
from r3cgan_tf.data.catalogue import Request
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.errors import UserError
from r3cgan_tf.inference.model import Model
from r3cgan_tf.report import review
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.support import files, outputs, runtime
from r3cgan_tf.trust import findings
from r3cgan_tf.trust.findings import Doubt, Pick

MAX_COUNT = 2000


def define(values: flags.FlagValues) -> None:
    options.define_run_dir(values)
    flags.DEFINE_integer(
        "count", 20, "How many images to label. Default: 20.", 1, MAX_COUNT, flag_values=values
    )
    options.define_data(values)


def _of_run(values: flags.FlagValues, folder: RunFolder) -> tuple[Dataset, list[Pick], list[Doubt]]:
    if typed := sorted(set(options.typed_data(values)) - {"dataset", "data_dir"}):
        raise UserError(f"The run in {folder.path} has its own --{typed[0]}. Leave that flag out.")
    data, model = options.real_data(values, folder.record())[1], Model.open(folder.path)
    from r3cgan_tf.backbones import survey

    found, states = survey.of_run(model, data), data.train.reviewed
    doubts = findings.worth_a_look(found.doubts())
    unseen = [each for each in doubts if states is None or states[each.row] == dataset.UNSEEN]
    return data, found.picks(values.count), unseen[: max(values.count, 20)]


def _first(values: flags.FlagValues, request: Request) -> tuple[Dataset, list[Pick], list[Doubt]]:
    data = catalogue.hide_labels(request, catalogue.read(request, checked=False), seed=0)
    runtime.start()
    from r3cgan_tf.backbones import survey

    return data, survey.before_any_run(data, is_public=request.is_public).picks(values.count), []


def _next_command(request: Request, folder: RunFolder) -> str:
    """The same data and settings, in a new run folder."""
    own = dataclasses.asdict(request) | {"more_labels": review.SAVED}
    run_dir = folder.path
    if folder.config.exists():
        own |= folder.record().typed | {"init_from": None}
        stem = run_dir.resolve().name.rstrip("0123456789").removesuffix("-round")
        names = (run_dir.resolve().with_name(f"{stem}-round{n}") for n in range(2, 10_000))
        run_dir = Path(next(name for name in names if not name.exists()))
    words = (f"--{k}={v}" for k, v in (own | {"run_dir": run_dir}).items() if v is not None)
    return f"{options.program()} {shlex.join(words)}"


def run(values: flags.FlagValues) -> None:
    folder = RunFolder(options.path(values, "run_dir"))
    outputs.check(folder.picks)
    if values["dataset"].present or values.labelled_dir:
        options.data_request(values).check_outside(folder.path)
    if folder.config.exists() or not (values["dataset"].present or values.labelled_dir):
        request, (data, picks, doubts) = folder.record().request, _of_run(values, folder)
        if values["dataset"].present:
            request = dataclasses.replace(request, dataset=values.dataset).found()
    else:
        request = options.data_request(values).found()
        data, picks, doubts = _first(values, request)
    if not (picks or doubts):
        print("Every image has a label, and none of them is in doubt.")
    rows = [("file", "label", "suggested")] + [
        (data.train.name(row), "", "" if guess is None else data.classes[guess])
        for row, guess, _ in picks
    ]
    with outputs.writing_text(folder.picks) as file:
        tables.write(rows, file)
    command = _next_command(request, folder)
    with files.replacing(folder.review, "w", encoding="utf-8", errors="replace") as file:
        file.write(review.render(data, picks, doubts, request.dataset, command))
    print(
        f"Open {folder.review} in a browser: {len(picks):,} images to label, and {len(doubts):,} "
        f"labels to check. Save its table, and then:\n  {command}"
    )
