"""report.html: a run's figures and pictures on one page, with other runs beside it."""

import collections
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.errors import UserError
from r3cgan_tf.evaluation import metrics
from r3cgan_tf.evaluation.plan import Plan
from r3cgan_tf.inference.model import Model
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.report import charts, figures, markup
from r3cgan_tf.report.markup import Html, section, table, tag
from r3cgan_tf.runs.folder import RunFolder

# Each curve is the sum of the logged scalars whose names start so.
_CURVES = {
    "D1's loss": "discriminators/d1_",
    "C's accuracy on generated images, %": "metrics/generated_accuracy",
    "Validation error, %": "metrics/validation_error",
    "Test error, %": "metrics/test_error",
}
_MATRIX_CLASSES, _LISTED_CONFUSIONS = 25, 20


class Run(NamedTuple):
    name: str
    folder: RunFolder
    model: Model
    metrics: metrics.Metrics


def render(runs: list[Run], data: Dataset, opening: Iterable[Html]) -> str:
    """The first run is the subject. All have the same classes."""
    return markup.page(f"Report on {runs[0].name}", [*opening, *_sections(runs, data)])


def _sections(runs: list[Run], data: Dataset) -> Iterator[Html]:
    model, sampler = runs[0].model, runs[0].model.sampler
    yield from map(_headlines, runs)
    samplers = {run.name: run.model.sampler for run in runs if run.model.sampler}
    for by_class in (True, False):
        if alike := {name: each for name, each in samplers.items() if each.by_class == by_class}:
            yield figures.class_grids(alike)
    if sampler and sampler.by_class:
        yield from _by_class(runs)
    yield from _curves(runs)
    if sampler:
        yield from _inside_the_critic(model, sampler, data)
        yield from figures.interpolations(sampler)
        yield figures.nearest_training_images(sampler, data, model.record.settings["flip"])
    if "confusion" in runs[0].metrics:
        yield _confusion(np.array(runs[0].metrics["confusion"]), model.classes)
    rows = [(name, str(value)) for name, value in model.record.settings.items()]
    yield section("Settings", "", tag("details", tag("summary", "All flags"), table(rows)))


def _inside_the_critic(model: Model, sampler: Sampler, data: Dataset) -> Iterator[Html]:
    """The one part that needs more of a run than what is served."""
    try:
        method = model.method
    except UserError as error:
        yield section("D1's feature space", f"Left out. {error}")
    else:
        yield from figures.regional_replacement(method, sampler, data)


def _headlines(run: Run) -> Html:
    record, unfinished = run.model.record, ", unfinished" * (run.model.summary is None)
    length = f"{run.model.step:,} steps{unfinished}"
    about = f"{record.method}, {length}. {record.task.in_words()}."
    left_out = [tag("p", f"Left out: {what}") for what in run.metrics["left_out"]]
    return section(run.name, about, table(metrics.headlines(run.metrics)), *left_out)


def _by_class(runs: list[Run]) -> Iterator[Html]:
    for name, scores in runs[0].metrics["extractors"].items():
        kind, reference = Plan(name).names[0], scores["by_class_reference"]
        columns = {
            run.name: other[f"{kind}_by_class"]
            for run in runs
            if (other := run.metrics["extractors"].get(name))
            and (other["samples"], other.get("by_class_reference"))
            == (scores["samples"], reference)
        }
        top = max((value for column in columns.values() for value in column.values()), default=1)
        rows = (
            [
                k,
                *(
                    markup.bar(c[k] / top, f"{c[k]:.1f}") if k in c else ""
                    for c in columns.values()
                ),
            ]
            for k in runs[0].model.classes
        )
        about = (
            f"In {name}'s features, against {reference['images']:,} images of the "
            f"{reference['split']} split. Lower is better. Fewer images give higher figures, so "
            "a run that was measured with another count has no column."
        )
        yield section(f"{kind.upper()} by class", about, table(rows, ["", *columns]))


def _curves(runs: list[Run]) -> Iterator[Html]:
    panels: dict[str, dict[str, charts.Curve]] = collections.defaultdict(dict)
    for run in runs:
        events = EventAccumulator(str(run.folder.path), {"scalars": 0, "images": 1}).Reload()
        for title, prefix in _CURVES.items():
            curve: dict[int, float] = collections.defaultdict(float)
            for name in (each for each in events.Tags()["scalars"] if each.startswith(prefix)):
                for step, value in {e.step: e.value for e in events.Scalars(name)}.items():
                    curve[step] += value
            if curve:
                panels[title][run.name] = curve
    if panels:
        about = "As training logged them. The test error is of up to 1,000 images until the end."
        yield section("Over time", about, markup.picture(charts.curves(panels), "Training curves"))


def _confusion(counts: np.ndarray, names: tuple[str, ...]) -> Html:
    if len(names) <= _MATRIX_CLASSES:
        rows = (
            [name, *(markup.heat((n / max(1, row.sum())) ** 0.5, str(n)) for n in row)]
            for name, row in zip(names, counts, strict=True)
        )
        about = "Test images: a row for each true class, and a column for each prediction."
        return section("Confusion matrix", about, table(rows, ["", *names]))
    wrong = counts - np.diag(counts.diagonal())
    worst = (divmod(i, len(names)) for i in np.argsort(-wrong, axis=None)[:_LISTED_CONFUSIONS])
    pairs = [(names[a], names[b], str(wrong[a, b])) for a, b in worst if wrong[a, b]]
    listed = table(pairs, ["true class", "prediction", "test images"])
    return section("Commonest confusions", "metrics.json has the whole matrix.", listed)
