"""Plots, as PNG files in memory."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Curve = Mapping[int, float]

_MARKS = "o^s"


def _panels(count: int, height: float = 3.2, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(1.6 + 3.4 * count, height), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False, sharey=sharey)[0])
    for panel in panels:
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _literal(text: str) -> str:
    """Matplotlib reads $...$ as a formula, and hides a legend entry that starts with _."""
    return " " + text.replace("$", r"\$")


def _png(figure: Figure) -> bytes:
    with io.BytesIO() as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="png", dpi=120)
        return file.getvalue()


def curves(by_title: Mapping[str, Mapping[str, Curve]]) -> bytes:
    """A panel for each title, and in it a line for each run."""
    figure, panels = _panels(len(by_title))
    for panel, (title, runs) in zip(panels, by_title.items(), strict=True):
        for name, curve in runs.items():
            mark = "." if len(curve) < 30 else ""
            panel.plot(list(curve), list(curve.values()), marker=mark, label=_literal(name))
        panel.set(title=title, xlabel="step")
        if len(runs) > 1:
            panel.legend(frameon=False)
    return _png(figure)


def projection(groups: Mapping[str, np.ndarray]) -> bytes:
    """Points on their first three principal axes, seen from two sides."""
    everything = np.concatenate(list(groups.values()))
    mean = everything.mean(axis=0)
    axes = np.linalg.svd(everything - mean, full_matrices=False)[2][:3]
    figure, panels = _panels(2, 4)
    for other, panel in enumerate(panels, 1):
        for (name, points), mark in zip(groups.items(), _MARKS, strict=True):
            placed = (points - mean) @ axes.T
            panel.scatter(placed[:, 0], placed[:, other], 9, marker=mark, alpha=0.6, label=name)
        panel.set(xlabel="principal axis 1", ylabel=f"principal axis {other + 1}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return _png(figure)


def strips(by_name: Mapping[str, np.ndarray]) -> bytes:
    """A line of pictures [n, side, side, channels] for each name."""
    count = max(map(len, by_name.values()))
    figure = Figure(figsize=(2 + 0.4 * count, 0.1 + 0.48 * len(by_name)), layout="constrained")
    panels = figure.subplots(len(by_name), squeeze=False)[:, 0]
    for panel, (name, images) in zip(panels, by_name.items(), strict=True):
        panel.imshow(np.hstack(list(images)), cmap="gray", vmin=0, vmax=255)
        panel.set(xticks=[], yticks=[])
        panel.set_ylabel(_literal(name), rotation=0, ha="right", va="center")
    return _png(figure)


def dots(names: Sequence[str], by_title: Mapping[str, Sequence[Sequence[float]]]) -> bytes:
    """A panel for each title and a row for each name, with each value and their mean."""
    figure, panels = _panels(len(by_title), 1 + 0.32 * len(names), sharey=True)
    for panel, (title, rows) in zip(panels, by_title.items(), strict=True):
        for place, values in enumerate(rows):
            if values:
                panel.plot(values, [place] * len(values), "|-", color="C0", alpha=0.5)
                panel.plot(np.mean(values), place, "o", color="C0")
        panel.set_title(title)
    panels[0].set_yticks(range(len(names)), [_literal(name) for name in names])
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    return _png(figure)
