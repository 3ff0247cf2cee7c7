"""Everything that `evaluate` measures, and the metrics.json that keeps it."""

import hashlib
from typing import Any

import numpy as np

from r3cgan_tf.config import origin_in_words
from r3cgan_tf.data.dataset import Dataset, Split
from r3cgan_tf.data.words import HELD_OUT, TEST, VALIDATION
from r3cgan_tf.errors import Unavailable
from r3cgan_tf.evaluation import held_out, neighbours
from r3cgan_tf.evaluation.plan import Plan
from r3cgan_tf.evaluation.sample_scores import Scorer, class_mix
from r3cgan_tf.inference.model import Model
from r3cgan_tf.inference.predictor import Predictor
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.support import files

Metrics = dict[str, Any]

_PIXEL_SAMPLES = 1000


def measure(model: Model, data: Dataset, plan: Plan) -> Metrics:
    sampler, name = model.sampler, f"--method={model.record.method}"
    found: Metrics = {"step": model.step, "weights_sha256": model.digest}
    found |= {"classes": list(model.classes), "data_sha256": _digest(data)}
    tests, data = len(data.test.labels), held_out.unseen(data, model.seen)
    found["origin"] = origin_in_words(model.record.task.backbone)
    by_extractor, left_out = {}, []
    if moved := tests - len(data.test.labels):
        left_out.append(f"{moved:,} test images, which the run had trained on.")
    if model.classifies and len(data.validation.labels):
        found |= held_out.figures(
            VALIDATION, data.validation, model.predictor.likeliest(data.validation)
        )
    if not model.classifies:
        left_out.append(f"The test error: {name} trains its classifier in a later stage.")
    elif len(data.test.labels):
        found |= _of_classifier(model.predictor, data.test)
    else:
        left_out.append("The test error: the data has no test split.")
    if sampler:
        found |= _of_pixels(model, sampler, data, plan)
        if not sampler.by_class:
            left_out.append(f"Metrics by class: {name} cannot generate by class.")
        try:
            by_extractor[plan.extractor] = Scorer(data, plan).in_full(sampler)
        except Unavailable as error:
            left_out.append(f"{', '.join(plan.names).upper()}, precision and recall. {error}")
    else:
        left_out.append(f"Metrics of samples: {name} has no generator.")
    return found | {"extractors": by_extractor, "left_out": left_out}


def _of_classifier(predictor: Predictor, test: Split) -> Metrics:
    said, confusion = predictor.likeliest(test), np.zeros([len(predictor.classes)] * 2)
    np.add.at(confusion, (test.labels, said), 1)
    wrong = np.flatnonzero(said != test.labels)
    return held_out.figures(TEST, test, said) | {
        "confusion": confusion.astype(int).tolist(),
        "mistakes": np.stack([wrong, test.labels[wrong], said[wrong]], axis=1).tolist(),
    }


def _of_pixels(model: Model, sampler: Sampler, data: Dataset, plan: Plan) -> Metrics:
    rng = np.random.default_rng(plan.seed)
    labels = class_mix(data, min(plan.samples, _PIXEL_SAMPLES), rng)
    made = np.concatenate(list(sampler.stream(labels, rng)))
    unseen = data.test.images[rng.permutation(len(data.test.labels))[: len(made)]]

    def percent_of_copies(images: np.ndarray) -> float:
        share = neighbours.share_of_copies(images, data.train.images, model.record.settings["flip"])
        return round(100 * share, 2)

    copies = {"percent": percent_of_copies(made), "samples": len(made)}
    copies["training_images"] = len(data.train.labels)
    if len(unseen):
        copies["percent_of_test_images"] = percent_of_copies(unseen)
    if not (sampler.by_class and model.classifies):
        return {"near_copies": copies}
    accuracy = 100 * float(np.mean(model.predictor.probabilities(made).argmax(axis=1) == labels))
    return {"generated_accuracy": round(accuracy, 2), "near_copies": copies}


def _digest(data: Dataset) -> str:
    parts = data.train, data.validation, data.test
    return hashlib.sha256("".join(split.fingerprint() for split in parts).encode()).hexdigest()


def stored(folder: RunFolder, model: Model, data: Dataset) -> Metrics | None:
    """What was measured earlier, if it was of these weights and this data."""
    found = files.read_json(folder.metrics) or {}
    facts = found.get("weights_sha256"), found.get("data_sha256")
    return found if facts == (model.digest, _digest(data)) else None


def store(folder: RunFolder, found: Metrics) -> Metrics:
    """What could not be measured again stays: it may have taken hours, or its images be gone."""
    earlier, merged = files.read_json(folder.metrics) or {}, dict(found)
    same = all(earlier.get(key, found[key]) == found[key] for key in ("step", "weights_sha256"))
    if same:
        merged["extractors"] = earlier.get("extractors", {}) | found["extractors"]
    others = earlier.get("of_other_weights", [])
    for split in (s for s in HELD_OUT if f"{s}_error" in earlier and f"{s}_error" not in found):
        keys = (f"{split}_{end}" for end in ("error", "images", "sha256"))
        own = {
            key: earlier[key] for key in (*keys, "confusion" * (split == TEST)) if key in earlier
        }
        if same:
            merged |= own | {f"{split}_is_gone": True}
        else:
            others.append({"step": earlier.get("step"), **own})
    files.write_json(
        folder.metrics, merged := merged | ({"of_other_weights": others} if others else {})
    )
    return merged


def headlines(found: Metrics) -> list[tuple[str, str]]:
    """Each figure in words: a title and a value."""
    rows = [("C was trained", found.get("origin", origin_in_words(None)))]
    for split in (each for each in HELD_OUT[::-1] if f"{each}_error" in found):
        error = f"{found[f'{split}_error']:.2f}% of {found[f'{split}_images']:,} images"
        gone = ", which are no longer in the data" * found.get(f"{split}_is_gone", False)
        rows += [(f"{split.title()} error", error + gone)]
    if "generated_accuracy" in found:
        rows += [("Samples that C puts in their class", f"{found['generated_accuracy']:.1f}%")]
    if copies := found.get("near_copies"):
        usual = copies.get("percent_of_test_images")
        scale = "" if usual is None else f" (of real test images: {usual:.1f}%)"
        rows += [
            ("Near copies", f"{copies['percent']:.1f}% of {copies['samples']:,} samples{scale}")
        ]
    for name, scores in found["extractors"].items():
        frechet, kernel, score = Plan(name).names
        sets = f"{scores['samples']:,} samples, {scores['reference']['images']:,} training images"
        rows += [
            (f"Features of {name}", f"{scores['weights']}; {sets}"),
            (f"  {frechet.upper()}", f"{scores[frechet]:.2f}"),
            (f"  {kernel.upper()}", f"{scores[kernel]:.4f}"),
            (f"  {score.upper()}", f"{scores[score]:.2f} +- {scores[score + '_std']:.2f}"),
            ("  Precision, recall", f"{scores['precision']:.3f}, {scores['recall']:.3f}"),
        ]
    return rows
