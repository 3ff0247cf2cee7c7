"""review.html: images to label and labels to check, on one page that needs no server."""

import hashlib
import json
from collections.abc import Sequence
from importlib import resources

import numpy as np

from r3cgan_tf.data import words
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.report import markup, photos
from r3cgan_tf.report.markup import Html, tag
from r3cgan_tf.trust.findings import Doubt, Pick, named

SAVED = "more_labels.csv"


def _asset(name: str) -> Html:
    return Html((resources.files(__package__) / name).read_text(encoding="utf-8"))


def render(
    data: Dataset, picks: Sequence[Pick], doubts: Sequence[Doubt], source: str, command: str
) -> str:
    classes, train = data.classes, data.train
    items = [
        {"suggested": None if guess is None else classes[guess], "confidence": sure and float(sure)}
        for _, guess, sure in picks
    ] + [
        {"suggested": named(each.suggested, classes), "had": classes[each.label]} for each in doubts
    ]
    rows = [each.row for each in picks] + [each.row for each in doubts]
    images = photos.addresses(data, train, rows)
    facts = {
        "store": f"r3cgan-review-{hashlib.sha256(ascii(source).encode()).hexdigest()[:16]}",
        "classes": classes,
        "stray": words.STRAY,
        "saved": SAVED,
        "reserved": words.NO_CLASS_NAMES,
        "earlier": list(data.reviews.items()),
        "items": [
            # An answer is kept for a file and its pixels, since a name may come to mean another.
            own | {"file": train.name(row), "image": image, "mark": _mark(train.images[row])}
            for own, row, image in zip(items, rows, images, strict=True)
        ],
    }
    content = Html(json.dumps(facts).replace("<", "\\u003c"))
    parts = [
        tag("p", "Choose each image's class. Your work stays in this browser. When you are done, "
            f"save the table, and run this where {SAVED} is:"),
        tag("p", tag("code", command)),
        tag("p", "Keys: Enter takes the suggestion, 1 to 9 and 0 a class, X no class, / finds or "
            "names a class, Delete clears, and the arrows move.", id="keys"),
        tag("noscript", "This page needs JavaScript. review.csv, beside it, has the same images."),
        tag("main", id="cards"),
        tag("footer", id="tools"),
        tag("script", content, type="application/json", id="facts"),
        tag("script", _asset("review.js")),
    ]  # fmt: skip
    return markup.page("Label these images", parts, _asset("review.css"))


def _mark(pixels: np.ndarray) -> str:
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:8]
