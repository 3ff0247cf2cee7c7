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
    name, side = settings["backbone"], settings["classifier_size"]
    seconds, on_gpu = 60 * settings["minutes"], runtime.has_accelerator()
    ample = on_gpu or seconds >= 60 * LONG_MINUTES
    tuned = {"auto": ample, "yes": True, "no": False}[settings["fine_tune"]]
    chosen = {"auto": sources.BASE if on_gpu else sources.SMALL}.get(name, name)
    source = sources.find(chosen)
    trunk = trunks.arguments(source, side, tuned)
    if seconds and not side and not on_gpu and "depth" in trunk:  # only DINOv2 is timed
        each = _seconds_for_an_image(trunk, runtime.training_dtype(settings["precision"]))
        base_pass = _BASE_COST * each * min(task.images, MAX_IMAGES)
        if name == "auto" and ample and base_pass <= _BASE_SHARE * seconds:
            source = sources.find(chosen := sources.BASE)
        trunk = trunks.arguments(source, _side_for(task, PASS_SHARE * seconds / each), tuned)
    return Backbone(chosen, source.address, source.licence, trunk["side"], tuned, json.dumps(trunk))


def _side_for(task: Task, affordable: float) -> int:
    """From the number of images that there is time for at the usual side."""
    labels = sum(min(count, _ENOUGH_LABELS_OF_A_CLASS) for count in task.label_counts)
    wanted = min(task.images, max(labels, _ENOUGH_IMAGES))
    sides = (trunks.USUAL_SIDE, *_SMALLER_SIDES)
    return next((s for s in sides if wanted * (s / sides[0]) ** 2 <= affordable), sides[-1])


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
