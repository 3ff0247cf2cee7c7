"""Error estimates, calibration, novelty, `audit` and `review`, over many splits of labelled photos.

    python benchmarks/trust.py PHOTOS OTHER_PHOTOS [--seeds=20] [--cleanlab]

Each is a folder or zip file of class folders. A quarter of each class is the test split. The
backbone sees each photo once, and every split then goes through the code that the commands use.
A `messy` split has wrong labels, and a tenth as many strays from OTHER_PHOTOS as unlabelled photos.
"""

import argparse
import functools
import json
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from r3cgan_tf.backbones import features, head, sources, survey, trunks
from r3cgan_tf.data import catalogue, dataset
from r3cgan_tf.data.dataset import UNLABELLED, Dataset, Split
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.support import runtime

_PROBE_LENGTH = 49  # about that of DINOv2's own features, which a probe does not normalise
FIRST_SEED = 100  # the recipe was chosen on earlier ones
Figures = dict[str, float]


class Task(NamedTuple):
    x: np.ndarray
    labels: np.ndarray
    truth: np.ndarray  # -1 for a stray
    x_test: np.ndarray
    y_test: np.ndarray


def seen(path: str) -> tuple[np.ndarray, np.ndarray]:
    data, source = catalogue.read(catalogue.Request(path)), sources.find(sources.SMALL)
    network = PretrainedClassifier("c", json.dumps(trunks.arguments(source, 224, False)), 1)
    trunks.load(network, source)
    shape, rows = (224, 224, data.task().channels), np.arange(len(data.train.labels))
    pictures = functools.partial(data.train.pictures, shape=shape, how=data.preprocessing)
    dtype = runtime.training_dtype("auto")
    found = features.extract(network, pictures, rows, dtype, at_least=0, deadline=math.inf)
    return found, data.train.labels


def split(
    x: np.ndarray, y: np.ndarray, each: int, strays: np.ndarray | None, rng: np.random.Generator
) -> Task:
    order = rng.permutation(len(y))
    x, y = x[order], y[order]
    is_test = dataset.turns(y) < np.bincount(y)[y] // 4
    pool, truth = x[~is_test], y[~is_test]
    labels = np.where(dataset.turns(truth) < each, truth, UNLABELLED)
    if strays is not None:
        known, classes = np.flatnonzero(labels != UNLABELLED), y.max() + 1
        wrong = rng.choice(known, min(5, len(known) // 20), replace=False)
        labels[wrong] = (labels[wrong] + rng.integers(1, classes, len(wrong))) % classes
        some = rng.permutation(strays)[: len(pool) // 10]
        pool = np.vstack([pool, some])
        labels, truth = (np.r_[own, [UNLABELLED] * len(some)] for own in (labels, truth))
    return Task(pool, labels, truth, x[is_test], y[is_test])


def fitted(task: Task, picked: np.ndarray | None = None) -> head.Fitted:
    return head.fit(task.x, task.labels, task.y_test.max() + 1, picked)


def error(task: Task, found: head.Fitted) -> float:
    return 100 * float(np.mean(found.head.scores(task.x_test).argmax(axis=1) != task.y_test))


def surveyed(task: Task, found: head.Fitted) -> survey.Survey:
    train, classes = Split(task.x, task.labels), tuple(map(str, range(task.y_test.max() + 1)))
    data, chances = Dataset(train, train, train, classes, Preprocessing()), found.head.probabilities
    return survey.Survey(data, np.arange(len(task.x)), task.x, chances(task.x), found.centres)


def auroc(found: head.Fitted, ordinary: np.ndarray, strange: np.ndarray) -> float:
    truth = np.arange(len(ordinary) + len(strange)) >= len(ordinary)
    return float(roc_auc_score(truth, found.centres.novelty(np.vstack([ordinary, strange]))))


def calibration_error(chances: np.ndarray, truth: np.ndarray) -> float:
    sure, right = chances.max(axis=1), chances.argmax(axis=1) == truth
    gaps = np.bincount(np.minimum(10 * sure, 9).astype(int), right - sure)
    return float(100 * np.abs(gaps).sum() / len(right))


def trust(task: Task, others: np.ndarray) -> Figures:
    found = fitted(task)
    chances, estimate = found.head.probabilities(task.x_test), found.trial.estimate()
    unknown = found.centres.novelty(task.x_test) > found.centres.unknown
    return {
        "error": error(task, found),
        "held": estimate.low <= error(task, found) <= estimate.high,
        "width": estimate.high - estimate.low,
        "ece": calibration_error(chances, task.y_test),
        "unknown": 100 * unknown.mean(),
        "auroc": auroc(found, task.x_test, others),
        "others_unknown": 100 * np.mean(found.centres.novelty(others) > found.centres.unknown),
        "strays_learnt": np.sum(~found.strays[task.truth == UNLABELLED]),
    }


def audit(task: Task, with_cleanlab: bool) -> Figures:
    first = [each.row for each in surveyed(task, fitted(task)).doubts()[:8]]
    found = {"found": float(np.sum(task.labels[first] != task.truth[first]))}
    if with_cleanlab:
        from cleanlab.rank import get_label_quality_scores

        known = np.flatnonzero(task.labels != UNLABELLED)
        x, y = _PROBE_LENGTH * task.x[known], task.labels[known]
        chances = cross_val_predict(LogisticRegression(max_iter=1000), x, y, method="predict_proba")
        worst = known[np.argsort(get_label_quality_scores(y, chances))[:8]]
        found["cleanlab"] = float(np.sum(task.labels[worst] != task.truth[worst]))
    return found


def review(task: Task, rng: np.random.Generator) -> Figures:
    def with_labels(own: Task, rows: np.ndarray) -> Task:
        labels, keep = own.labels.copy(), np.ones(len(own.x), bool)
        labels[rows], keep[rows] = own.truth[rows], own.truth[rows] != UNLABELLED
        return own._replace(x=own.x[keep], labels=labels[keep], truth=own.truth[keep])

    free = np.flatnonzero((task.labels == UNLABELLED) & (task.truth != UNLABELLED))
    at_random = [with_labels(task, rng.choice(free, 40, replace=False)) for _ in range(5)]
    before = error(task, found := fitted(task))
    for _ in range(2):
        task = with_labels(task, np.array([each.row for each in surveyed(task, found).picks(10)]))
        found = fitted(task)
    chance = float(np.mean([error(each, fitted(each)) for each in at_random]))
    return {"before": before, "reviewed": error(task, found), "40 at random": chance}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("other_photos")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cleanlab", action="store_true", help="It must be installed.")
    args = parser.parse_args()
    (x, y), (far, _) = seen(args.photos), seen(args.other_photos)
    strays, others = far[::2], far[1::2]

    def show(title: str, measure: Callable[[np.random.Generator], Figures]) -> None:
        runs = [measure(np.random.default_rng(FIRST_SEED + n)) for n in range(args.seeds)]
        columns = {key: np.array([run[key] for run in runs], float) for key in runs[0]}
        cells = (f"{k} {v.mean():.3f} ({v.min():.3g} to {v.max():.3g})" for k, v in columns.items())
        print(title, *cells, sep="\n    ", flush=True)

    def left_out(rng: np.random.Generator, mess: np.ndarray | None) -> Figures:
        """In a messy split, some of that class are among the strays."""
        out = rng.integers(y.max() + 1)
        odd = x[y == out]
        mess = None if mess is None else np.vstack([odd[::2], mess[:: len(mess) // len(odd) + 1]])
        task = split(x[y != out], (y - (y > out))[y != out], 5, mess, rng)
        found = fitted(task)
        return {
            "auroc": auroc(found, task.x_test, odd[1::2]),
            "error": error(task, found),
            "set aside": 100 * np.mean(found.centres.novelty(odd[1::2]) > found.centres.stray),
        }

    def table(name: str, mess: np.ndarray | None) -> None:
        def with_labels(each: int) -> Callable[[np.random.Generator], Figures]:
            return lambda rng: trust(split(x, y, each, mess, rng), others)

        for each in (2, 5, 20):
            show(f"{name}, {each} labels a class", with_labels(each))
        show(f"{name}, a class left out", lambda rng: left_out(rng, mess))
        show(f"{name}, review", lambda rng: review(split(x, y, 2, mess, rng), rng))

    table("clean", None)
    table("messy", strays)
    show("audit", lambda rng: audit(split(x, y, 20, strays, rng), args.cleanlab))


if __name__ == "__main__":
    main()
