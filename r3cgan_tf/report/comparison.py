"""The results of several runs as a table, in Markdown and CSV, and as a plot."""

import csv
import re
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from r3cgan_tf.data.tables import as_text
from r3cgan_tf.evaluation.plan import Plan
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.report import charts
from r3cgan_tf.support import files, outputs

Figures = Mapping[str, float]

_PLOTTED = ("test_error", "fid", "is", "fd", "score")
_TITLES = {"test_error": "test error %", "fid": "FID", "is": "IS", "fd": "FD"}
_DIGITS = {"steps": 0, "train_seconds": 0}
_SAMPLES, _SAMPLED_ROWS = 20, 50


def figures(summary: Mapping[str, Any], found: Mapping[str, Any], plan: Plan) -> Figures:
    """Of one run."""
    measured = {**found, **found["extractors"].get(plan.extractor, {})}
    frechet, _, score = plan.names
    wanted = "test_error", frechet, score, "precision", "recall"
    length = {key: summary[key] for key in ("steps", "train_seconds") if key in summary}
    return {key: measured[key] for key in wanted if key in measured} | length


def samples(sampler: Sampler) -> np.ndarray:
    """A line of them, that goes through the first classes in order."""
    labels = np.arange(_SAMPLES) * min(len(sampler.classes), _SAMPLES) // _SAMPLES
    return sampler.images(labels, sampler.noise(np.random.default_rng(0), _SAMPLES))


def write_samples(by_row: Mapping[str, np.ndarray], out: Path) -> None:
    with files.replacing(out / "comparison_samples.png") as file:
        file.write(charts.strips(dict(list(by_row.items())[:_SAMPLED_ROWS])))


def _cell(values: Sequence[float], digits: int) -> str:
    if not values:
        return ""
    spread = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.{digits}f}{spread}"


def _escaped(text: str) -> str:
    return re.sub(r"([\\|<>\[\]*`&])", r"\\\1", text)


def write(
    results: Mapping[str, Sequence[Figures]],
    origins: Mapping[str, set[str]],
    published: Mapping[str, Figures],
    caption: str,
    out: Path,
) -> str:
    """`results` has the figures of each seed, by row. Returns the Markdown."""
    widest = max((run for runs in results.values() for run in runs), key=len, default={})
    columns = {
        key: [[run[key] for run in runs if key in run] for runs in results.values()]
        for key in widest
    }
    cited = list({key: None for own in published.values() for key in own})
    titles = [_TITLES.get(key, key.replace("_", " ")) for key in (*columns, *cited)]
    ours, theirs = titles[: len(columns)], (f"the paper's {t}" for t in titles[len(columns) :])
    lines = [["", "runs", *ours, "C", *map(_escaped, theirs)]]
    lines += [["---"] * len(lines[0])]
    sheet: list[list[Any]] = [["name", "runs", *(k + end for k in columns for end in ("", "_std"))]]
    sheet[0] += ["origin", *(f"published_{key}" for key in cited)]
    for row, (name, runs) in enumerate(results.items()):
        cells = [_cell(rows[row], _DIGITS.get(key, 2)) for key, rows in columns.items()]
        origin = "; ".join(sorted(origins[name]))
        quoted = [str(published.get(name, {}).get(key, "")) for key in cited]
        lines.append([_escaped(name), str(len(runs)), *cells, _escaped(origin), *quoted])
        sheet.append([as_text(name), len(runs)])
        for values in (rows[row] for rows in columns.values()):
            sheet[-1].append(round(statistics.fmean(values), 5) if values else "")
            sheet[-1].append(round(statistics.stdev(values), 5) if len(values) > 1 else "")
        sheet[-1] += [origin, *quoted]
    markdown = "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption}\n"
    with outputs.writing_text(out / "comparison.md") as file:
        file.write(markdown)
    with outputs.writing_text(out / "comparison.csv") as file:
        csv.writer(file, lineterminator="\n").writerows(sheet)
    if panels := {_TITLES.get(key, key): columns[key] for key in _PLOTTED if key in columns}:
        with files.replacing(out / "comparison.png") as file:
            file.write(charts.dots(list(results), panels))
    return markdown
