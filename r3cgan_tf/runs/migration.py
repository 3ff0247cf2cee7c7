"""Reads what earlier releases wrote as if this one had. It writes nothing."""

import statistics
from collections.abc import Mapping
from typing import Any

import numpy as np

from r3cgan_tf.methods import registry

_FORMAT_1_PREPROCESSING = {"crop": "centre", "background": 255, "fingerprint": "pixels"}
# Format 1 did not store the preset's name. These settings are each different in all three.
_FORMAT_1_PRESETS: dict[str, dict[Any, str]] = {
    "networks": {"paper": "paper", "compact": "cpu", "residual": "gpu"},
    "logit_scale": {1: "paper", 4: "cpu", 2: "gpu"},
    "classifier_decay": {0: "paper", 0.05: "cpu", 0.1: "gpu"},
    "mixed_batch": {128: "paper", 4: "cpu", 32: "gpu"},
}
# Under Muon these players, which have no hidden kernel, were held to this rate whatever it said.
_FORMAT_1_LIMIT = 0.005
_FORMAT_1_LIMITED = {
    **dict.fromkeys(("m1", "m1_m2"), ("generator_lr", "classifier_lr")),
    **dict.fromkeys(("m2", "adgm"), ("generator_lr",)),
    **dict.fromkeys(("dcgan", "bigan"), ("classifier_lr",)),
}


def config(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    if stored["format"] > 3:
        return stored
    stored = _format_1(stored) if stored["format"] == 1 else stored
    how = {key: value for key, value in stored["preprocessing"].items() if key != "deep_bits"}
    # Such a run has trained on any image that is also in its test split.
    return {**stored, "preprocessing": how | {"twins_leave": "test"}}


def _format_1(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    old, method = stored["settings"], stored["settings"]["method"]
    preset = statistics.mode(
        names[old[key]] for key, names in _FORMAT_1_PRESETS.items() if old[key] in names
    )
    if method in registry.FILES:  # every method had every setting
        old = {name: old[name] for name in registry.options_of(method) if name in old}
    limited = _FORMAT_1_LIMITED.get(method, ()) if old["optimizer"] == "muon" else ()
    applied = {name: min(old[name], _FORMAT_1_LIMIT) for name in limited}
    return {
        **stored,
        "settings": old | applied | {"preset": preset},
        "typed": old,  # any of them may have been
        "request": stored["request"] or {"dataset": ""},
        "preprocessing": _FORMAT_1_PREPROCESSING,
    }


def position(numbers: list[float], arrays: Mapping[str, np.ndarray]) -> list[float]:
    """Format 1 had three or four numbers, and only an optimizer's count said if C had begun."""
    if len(numbers) > 4:
        return numbers
    return [*[*numbers, 0.0][:4], bool(arrays.get("optimizer/classifier/0") != 0)]
