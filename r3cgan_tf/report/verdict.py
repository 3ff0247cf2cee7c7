"""How a report opens: how good the classifier is, what it confuses, and what to do next."""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from scipy import stats

from r3cgan_tf.data.dataset import Dataset, Split
from r3cgan_tf.inference.model import Model
from r3cgan_tf.report import photos
from r3cgan_tf.report.markup import Html, picture, section, tag
from r3cgan_tf.trust import findings
from r3cgan_tf.trust.findings import Confusion, Doubt

_PAIRS, _PHOTOS, _SIDE = 6, 4, 192
_FEW_LABELS, _NAMED = 10, 5  # of a class; and the classes that are named for it


Commands = Callable[[str], str]  # from the name of a command to its line for this run


def sections(
    model: Model,
    data: Dataset,
    found: dict[str, Any],
    doubts: Sequence[Doubt],
    hesitations: Sequence[Confusion],
    commands: Commands,
) -> Iterator[Html]:
    yield _quality(model, found)
    if "mistakes" in found and not found.get("test_is_gone"):
        wrong = [Confusion(*each) for each in found["mistakes"]]
        parts = _pairs(data, data.test, wrong, "Test images that it gets wrong.", ", taken for ")
    else:
        wrong = [Confusion(*d[:3]) for d in doubts if d.suggested not in (d.label, findings.STRAY)]
        torn = "Unlabelled images on which it is torn between two classes."
        missed = "Labelled images that it misses when they are held out. The label may be at fault."
        parts = _pairs(data, data.train, hesitations, torn, " or ")
        parts += _pairs(data, data.train, wrong, missed, ", taken for ")
    yield section("Which classes get confused?", "" if parts else "None was seen to.", *parts)
    steps = _next(model, doubts, commands)
    listed = (tag("li", text, " ", tag("code", line)) for text, line in steps)
    yield section("What should I do next?", "", tag("ol", *listed))


def _quality(model: Model, found: dict[str, Any]) -> Html:
    if "test_error" not in found or found.get("test_is_gone"):
        verdict = model.appraisal.estimate.in_words()
    else:
        error, count = found["test_error"], found["test_images"]
        low, high = stats.binomtest(round(error * count / 100), count).proportion_ci()
        verdict = (
            f"It is wrong on {error:.1f}% of {count:,} test images. On others like them, expect "
            f"from {100 * low:.1f} to {100 * high:.1f}% (95% interval)."
        )
    return section("How good is it?", "", tag("p", verdict, class_="verdict"))


def _pairs(
    data: Dataset, split: Split, confusions: Sequence[Confusion], about: str, joint: str
) -> list[Html]:
    by_pair, blocks = collections.defaultdict(list), []
    for row, *pair in confusions:
        by_pair[joint.join(data.classes[each] for each in pair)].append(row)
    for title, rows in sorted(by_pair.items(), key=lambda pair: -len(pair[1]))[:_PAIRS]:
        shown = zip(rows, photos.addresses(data, split, rows[:_PHOTOS], _SIDE), strict=False)
        named = ((split.name(row), address) for row, address in shown)
        figures = (tag("figure", picture(a, name), tag("figcaption", name)) for name, a in named)
        heading = tag("h3", f"{title}: {len(rows):,}")
        blocks.append(tag("div", heading, tag("div", *figures, class_="photos")))
    return [tag("p", about), tag("div", *blocks, class_="pairs")] if blocks else []


def _next(model: Model, doubts: Sequence[Doubt], commands: Commands) -> Iterator[tuple[str, str]]:
    task, review = model.record.task, commands("review")
    if model.summary is None:
        yield "Let the run finish.", commands("train")
    if count := len(findings.worth_a_look(doubts)):
        yield f"Check the labels that may be wrong: {count:,} of {len(doubts):,}.", review
    counts = sorted(zip(task.label_counts, task.names, strict=True))
    if few := [f"{name} ({n})" for n, name in counts if n < _FEW_LABELS][:_NAMED]:
        yield f"Label more of the classes that have few: {', '.join(few)}.", ""
    if not task.fully_labelled:
        yield "Label the images that it would learn most from, and train again.", review
    sort = f"{commands('predict')} --images=FOLDER --sort_into=sorted"
    yield "Sort your images, and look through the folders unsure and unknown.", sort
