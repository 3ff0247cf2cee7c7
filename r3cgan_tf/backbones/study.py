"""Before a run's first step: C sees the images, gets its head, and guesses their classes."""

import math
import time

import numpy as np

from r3cgan_tf.backbones import codes, critics, features, head, sources, trunks
from r3cgan_tf.data.dataset import UNLABELLED, Split, turns
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.methods.conditional.photo_game import PhotoGame
from r3cgan_tf.methods.contract import Method
from r3cgan_tf.methods.parts.guided import Guided
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.support import runtime
from r3cgan_tf.support.progress import tell
from r3cgan_tf.trust.appraisal import Appraisal


def _student(method: Method) -> PretrainedClassifier:
    return next(each for each in method.networks() if isinstance(each, PretrainedClassifier))


def _photo_game(method: Method) -> PhotoGame:
    assert isinstance(method, Guided) and isinstance(method.game, PhotoGame)
    return method.game


def load_weights(method: Method) -> None:
    if backbone := method.task.backbone:
        trunks.load(_student(method), sources.find(backbone.source))
    if critic := method.task.critic:
        critics.load(_photo_game(method).critic, critic)


def in_order(labels: np.ndarray, seed: int) -> np.ndarray:
    """Rows, so that any first few are a fair sample: labelled ones by turns, then the others."""
    rows = np.random.default_rng([seed, 3]).permutation(len(labels))
    return rows[np.lexsort((turns(labels[rows]), labels[rows] == UNLABELLED))]


def study(method: Method, data: Split, how: Preprocessing, images_in_steps: float) -> Appraisal:
    """It looks at no more unlabelled images than the run's steps will.

    A method that trains C by its own losses gets only a head from the labels alone.
    """
    s, task, network = method.settings, method.task, _student(method)
    deadline = time.perf_counter() + (features.PASS_SHARE * 60 * s.minutes or math.inf)
    guided = isinstance(method, Guided)
    wanted = min(sum(task.label_counts) + guided * images_in_steps, features.MAX_IMAGES)
    rows = in_order(data.labels, s.seed)[: int(wanted)]
    found = features.extract(
        network,
        lambda some: data.pictures(some, task.classifier_shape, how),
        rows,
        runtime.training_dtype(s.precision),
        at_least=task.classes,
        deadline=deadline,
    )
    rows = rows[: len(found)]
    fitted = head.fit(found, data.labels[rows], task.classes, data.picked(rows))
    network.head.set_weights(list(fitted.head))
    method.follow(0.0, method.players)
    beliefs = fitted.head.probabilities(found)
    appraisal = Appraisal(centres=fitted.centres, estimate=fitted.trial.estimate())
    if not isinstance(method, Guided):
        return appraisal
    if len(rows) < task.images:
        tell(f"C saw {len(rows):,} of the {task.images:,} images. A longer run would see more.")
    if fitted.trust < 1 and not task.fully_labelled:
        tell("The labels do not bear out all that the other images suggest. C leans on them less.")
    if strays := int(fitted.strays.sum()):
        tell(f"{strays:,} unlabelled images are too unlike every class to be learnt from.")
    labels, confidence = np.full(task.images, UNLABELLED), np.zeros(task.images)
    rows, beliefs = rows[~fitted.strays], beliefs[~fitted.strays]
    labels[rows], confidence[rows] = beliefs.argmax(axis=1), beliefs.max(axis=1)
    known = data.labels != UNLABELLED
    labels[known], confidence[known] = data.labels[known], 1
    method.guesses.set_weights([labels.astype(np.float32), confidence.astype(np.float32)])
    if task.critic:
        game = _photo_game(method)
        table = np.zeros(game.codes.table.shape, np.float32)
        table[rows] = codes.of(found[~fitted.strays], labels[rows], game.codes.length)
        game.codes.table.assign(table)
        game.calibrate(data.images, np.random.default_rng([s.seed, 4]).permutation(rows))
    sure = float(beliefs.max(axis=1).mean())
    return appraisal._replace(confidence=sure, final=not method.fine_tunes)
