"""Trains methods, seeds and settings on the same splits, and tabulates them."""

import dataclasses
import functools
import gc
import hashlib
import itertools
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from r3cgan_tf.cli import options, settings
from r3cgan_tf.config import Settings, origin_in_words
from r3cgan_tf.data import catalogue
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.data.preprocessing import USUAL, Preprocessing
from r3cgan_tf.errors import Diverged, UserError
from r3cgan_tf.evaluation.plan import LIGHT, Plan
from r3cgan_tf.inference.model import Model
from r3cgan_tf.methods import registry
from r3cgan_tf.runs import presets
from r3cgan_tf.runs.folder import RunFolder, default_folder
from r3cgan_tf.support import files, runtime
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training import session
from r3cgan_tf.training.cluster import Cluster
from r3cgan_tf.training.job import Job
from r3cgan_tf.training.order import Order, prepare

_MAX_RUNS = 10_000


class Row(NamedTuple):
    typed: dict[str, Any]
    request: catalogue.Request


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_list("methods", [], "With commas between, or all.", flag_values=values)
    flags.DEFINE_integer(
        "seeds", 1, "Runs for each row, from --seed up. Default: 1.", 1, 1000, flag_values=values
    )
    flags.DEFINE_multi_string(
        "sweep",
        [],
        "FLAG=A,B,...: a row for each value. Several sweeps give every combination.",
        flag_values=values,
    )
    flags.DEFINE_multi_string(
        "variant", [], '"NAME: --flag ...": one more row, with these flags.', flag_values=values
    )
    flags.DEFINE_multi_string(
        "published",
        [],
        "\"NAME: fid=20.3 ...\": a paper's figures, to print beside that row as the paper's.",
        flag_values=values,
    )
    flags.DEFINE_string("out", None, "Default: a folder in runs/.", flag_values=values)
    options.define_evaluation(values, LIGHT)
    options.define_data(values)


def _named_arguments(values: flags.FlagValues) -> list[tuple[str, list[str]]]:
    rows, swept = [], []
    for variant in values.variant:
        name, colon, arguments = variant.partition(":")
        if not (colon and name.strip()):
            raise UserError(f'--variant takes "NAME: --flag ...", not {variant!r}.')
        rows.append((name.strip(), shlex.split(arguments)))
    for sweep in values.sweep:
        name, _, choices = sweep.lstrip("-").partition("=")
        if not choices:
            raise UserError(f"--sweep takes FLAG=A,B,..., not {sweep!r}.")
        swept.append([f"{name}={choice.strip()}" for choice in choices.split(",")])
    for chosen in itertools.islice(itertools.product(*swept) if swept else [], _MAX_RUNS + 1):
        rows.append((", ".join(chosen), [f"--{each}" for each in chosen]))
    if not values.methods:
        return rows or [(values.method or Settings.method, [])]
    return [
        (f"{method}, {name}" if name else method, [f"--method={method}", *arguments])
        for method in (registry.FILES if values.methods == ["all"] else values.methods)
        for name, arguments in rows or [("", [])]
    ]


def _rows(values: flags.FlagValues) -> dict[str, Row]:
    """Every row is checked here, before the first is trained."""
    rows: dict[str, Row] = {}
    named, request = _named_arguments(values), options.data_request(values)
    if len(named) * values.seeds > _MAX_RUNS:
        raise UserError(f"A comparison is limited to {_MAX_RUNS:,} runs.")
    for name, arguments in named:
        own = flags.FlagValues()
        common = settings.typed(values)
        chosen = [f"--method={common.get('method', Settings.method)}", *arguments]
        settings.define(own, settings.methods_in(chosen))
        flags.DEFINE_integer("labels", values.labels, "", 0, flag_values=own)
        flags.DEFINE_string("dataset", request.dataset, "", flag_values=own)
        try:
            if stray := own(["compare", *arguments])[1:]:
                raise flags.Error(f"{stray[0]!r} is not a flag")
        except flags.Error as error:
            raise UserError(f"In the row {name!r}: {error}") from None
        if own.seed is not None or own.preset or name.casefold() in map(str.casefold, rows):
            raise UserError(f"The row {name!r} needs its own name, and no --seed or --preset.")
        asked = dataclasses.replace(request, dataset=own.dataset, labels=own.labels)
        rows[name] = Row(presets.understood(common | settings.typed(own)), asked)
    return rows


def _published(values: flags.FlagValues, rows: Collection[str]) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = {}
    for entry in values.published:
        name, _, figures = entry.partition(":")
        try:
            pairs = {key: float(n) for key, n in (word.split("=") for word in figures.split())}
        except ValueError:
            pairs = {}
        if not pairs or name.strip() not in rows:
            raise UserError(f'--published takes "ROW: KEY=NUMBER ...", not {entry!r}.')
        found.setdefault(name.strip(), {}).update(pairs)
    return found


def _default_out(values: flags.FlagValues, request: catalogue.Request) -> Path:
    common = ascii((request.found(), values.preset, settings.typed(values)))
    digest = hashlib.sha256(common.encode()).digest()
    return default_folder(f"compare-{Path(request.dataset).resolve().stem}", digest)


def _measured(model: Model, folder: RunFolder, data: Dataset, plan: Plan) -> dict[str, Any]:
    from r3cgan_tf.evaluation import metrics

    found = metrics.stored(folder, model, data)
    scores = found["extractors"].get(plan.extractor, {}) if found else {}
    as_planned = (scores.get("samples"), scores.get("seed")) == (plan.samples, plan.seed)
    if found and (as_planned or not model.sampler):
        return found
    found = metrics.store(folder, metrics.measure(model, data, plan))
    if model.sampler:
        for what in found["left_out"]:
            tell(f"Left out: {what}")
    return found


def run(values: flags.FlagValues) -> None:
    rows, plan, request = _rows(values), options.plan(values), options.data_request(values)
    out = options.optional_path(values, "out") or _default_out(values, request)
    first, published = values.seed or 0, _published(values, rows)
    read_once = functools.lru_cache(2)(catalogue.read)

    def read(asked: catalogue.Request, how: Preprocessing) -> Dataset:
        return read_once(dataclasses.replace(asked, labels=None, data_dir=request.data_dir), how)

    for _, asked in rows.values():  # a mistake in the data is told before Keras loads
        asked.check_outside(out, "out")
        read(asked, USUAL)
    runtime.start()
    from r3cgan_tf.report import comparison

    results: dict[str, list[comparison.Figures]] = {name: [] for name in rows}
    samples: dict[str, Any] = {}
    origins: dict[str, set[str]] = {name: set() for name in rows}
    runs = list(itertools.product(range(first, first + values.seeds), rows.items()))
    for number, (seed, (name, row)) in enumerate(runs, 1):
        tell(f"Run {number} of {len(runs)}: {name}, seed {seed}")
        asked = row.request
        data = {k: v for k, v in dataclasses.asdict(asked).items() if v is not None}
        run_dir = out / "runs" / files.safe_name(name) / f"seed{seed}"
        order = Order(
            row.typed | {"seed": seed}, data, run_dir, values.preset, read=read, whole=True
        )
        try:
            summary = session.train(Job(*prepare(order, Cluster())))
        except Diverged as error:
            tell(f"{error} The table leaves this run out.")
            continue
        model = Model.open(run_dir)
        origins[name].add(origin_in_words(model.record.task.backbone))
        whole = catalogue.with_more_labels(asked, model.record.read(asked, read))
        found = _measured(model, RunFolder(run_dir), whole, plan)
        results[name].append(comparison.figures(summary, found, plan))
        if model.sampler and seed == first:
            title = name if model.sampler.by_class else f"{name} (no class)"
            samples[title] = comparison.samples(model.sampler)
        gc.collect()  # a traced step is a large cycle
    caption = (
        f"Mean and standard deviation over the seeds from {first}. Samples are measured in "
        f"{plan.extractor}'s features, {plan.samples:,} for each run."
    )
    print(comparison.write(results, origins, published, caption, out))
    if samples:
        comparison.write_samples(samples, out)
    print(f"Wrote comparison.md, comparison.csv and their pictures in {out}")
