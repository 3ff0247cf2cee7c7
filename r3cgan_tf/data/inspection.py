"""What a data set holds, for a look before training."""

from collections import defaultdict
from typing import Any

from r3cgan_tf.data import tones
from r3cgan_tf.data.dataset import Dataset

_LISTED_CLASSES, _LISTED_REASONS = 12, 5


def describe(data: Dataset) -> dict[str, Any]:
    counts = {"labelled": data.train, "validation": data.validation, "test": data.test}
    by_split = {name: data.counts(split) for name, split in counts.items()}
    totals, pixels = {name: sum(own) for name, own in by_split.items()}, data.train.images
    return {
        "classes": list(data.classes),
        **totals,
        "unlabelled": len(pixels) - totals["labelled"],
        "shape": list(pixels.shape[1:]),
        "levels": [int(pixels.min()), int(pixels.max())],
        "skipped": [each._asdict() for each in data.skipped],
        "by_class": {
            name: {split: own[i] for split, own in by_split.items()}
            for i, name in enumerate(data.classes)
        },
        "in_both_splits": [each._asdict() for each in data.twins],
        "notes": notes(data),
    }


def notes(data: Dataset) -> list[str]:
    how, found = data.preprocessing, list(data.notes)
    for kind, levels in (("deeper than 8 bits", how.deep), ("in floating point", how.floats)):
        if levels and levels != tones.UNIT:
            found.append(f"Pixels {kind} are black at {levels[0]:g} and white at {levels[1]:g}.")
    if how.background != 255:
        found.append(f"What is transparent goes on {'grey' if how.background else 'black'}.")
    return found


def counts_in_words(data: Dataset) -> str:
    labelled, (images, side, _, channels) = sum(data.counts(data.train)), data.train.images.shape
    validation = f", {len(data.validation.labels):,} validation" * bool(len(data.validation.labels))
    return (
        f"{labelled:,} labelled, {images - labelled:,} unlabelled{validation} and "
        f"{len(data.test.labels):,} test images, used at {side}x{side} in "
        f"{'grey' if channels == 1 else 'colour'}."
    )


def in_brief(data: Dataset) -> str:
    """A few lines, however large the data is."""
    pairs = list(zip(data.classes, data.counts(data.train), strict=True))
    listed = ", ".join(f"{name} ({count:,})" for name, count in pairs[:_LISTED_CLASSES])
    more = ", ..." * (len(pairs) > _LISTED_CLASSES)
    lines = [counts_in_words(data), f"{len(pairs):,} classes, with their labels: {listed}{more}"]
    by_reason = defaultdict(list)
    for file, reason in data.skipped:
        by_reason[reason.partition(": ")[0]].append(file)  # what follows a colon is its own
    lines += notes(data)
    for reason, own in list(by_reason.items())[:_LISTED_REASONS]:
        which = own[0] if len(own) == 1 else f"{own[0]} and {len(own) - 1:,} more"
        lines.append(f"Left out {which}: {reason}.")
    if len(data.skipped) > min(len(by_reason), _LISTED_REASONS):
        lines.append(f"`inspect` lists all {len(data.skipped):,} that are left out.")
    return "\n".join(lines)
