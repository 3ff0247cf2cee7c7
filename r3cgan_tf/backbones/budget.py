"""Which backbone a new run gets, at what size, and whether it is fine-tuned."""

import json
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from r3cgan_tf.backbones import sources, trunks
from r3cgan_tf.backbones.features import MAX_IMAGES, PASS_SHARE, compiled
from r3cgan_tf.config import Backbone, Task
from r3cgan_tf.networks.pretrained import PretrainedClassifier
from r3cgan_tf.support import runtime

LONG_MINUTES = 30  # from which a CPU fine-tunes

_SMALLER_SIDES = (168, 112)
# Past so many images, larger pictures gain more than further ones.
_ENOUGH_IMAGES, _ENOUGH_LABELS_OF_A_CLASS = 400, 20
_BASE_COST, _BASE_SHARE = 3.5, 0.2  # in passes of the small one; and of the budget, at most
_TIMED_IMAGES, _TIMED_BLOCKS = 8, 3


def plan(settings: Mapping[str, Any], task: Task) -> Backbone:
    """What was typed stands. Only a run that is set in minutes depends on this machine's speed."""
    name, side, seconds = (
        settings["backbone"],
        settings["classifier_size"],
        60 * settings["minutes"],
    )
    ample = runtime.has_accelerator() or seconds >= 60 * LONG_MINUTES
    tuned = {"auto": ample, "yes": True, "no": False}[settings["fine_tune"]]
    chosen = (
        name if name != "auto" else sources.BASE if runtime.has_accelerator() else sources.SMALL
    )
    source = sources.find(chosen)
    trunk = trunks.arguments(source, side, tuned)
    if seconds and not side and "depth" in trunk and not runtime.has_accelerator():
        each = _seconds_for_an_image(trunk, runtime.training_dtype(settings["precision"]))
        labels = sum(min(count, _ENOUGH_LABELS_OF_A_CLASS) for count in task.label_counts)
        wanted = min(task.images, max(labels, _ENOUGH_IMAGES))
        whole_pass = _BASE_COST * each * min(task.images, MAX_IMAGES)
        if name == "auto" and ample and whole_pass <= _BASE_SHARE * seconds:
            source = sources.find(chosen := sources.BASE)
        trunk = trunks.arguments(
            source, affordable_side(PASS_SHARE * seconds / wanted / each), tuned
        )
    return Backbone(chosen, source.address, source.licence, trunk["side"], tuned, json.dumps(trunk))


def affordable_side(time_for_each: float) -> int:
    """From the time that there is for an image, as a share of what it takes at the usual side."""
    sides = (trunks.USUAL_SIDE, *_SMALLER_SIDES)
    return next((s for s in sides if (s / sides[0]) ** 2 <= time_for_each), sides[-1])


def _seconds_for_an_image(trunk: Mapping[str, Any], dtype: str) -> float:
    """From a few empty blocks. The last of a trunk costs next to nothing."""
    short = json.dumps({**trunk, "depth": _TIMED_BLOCKS + 1, "tuned": 0})
    shape = trunk["side"], trunk["side"], 3
    run, times = compiled(PretrainedClassifier("timed", short, 2), shape, dtype), []
    for _ in range(4):
        started = time.perf_counter()
        run(np.zeros((_TIMED_IMAGES, *shape), np.uint8))
        times.append(time.perf_counter() - started)
    return float(min(times) / _TIMED_IMAGES * (trunk["depth"] - 1) / _TIMED_BLOCKS)
