"""One `play` of a method, recorded, and the NumPy formulas that several methods share.

With no shift or warp, a light view of an image is the image.
"""

import keras
import numpy as np
import pytest
from helpers import TINY, blocks
from keras import ops
from scipy.special import log_expit, log_softmax, softmax
from scipy.stats import entropy

from r3cgan_tf.config import Task
from r3cgan_tf.methods import assembly
from r3cgan_tf.methods.contract import Batch
from r3cgan_tf.networks.layers import Dense
from r3cgan_tf.runs import presets
from r3cgan_tf.tensors import Draws, to_unit

TASK, SHARES = Task(8, 1, ("a", "b", "c"), (3, 3, 2), 24), np.array([3, 3, 2]) / 8
IMAGES, LABELS = blocks(24)
X, Y = np.asarray(to_unit(IMAGES)), np.eye(3, dtype=np.float32)[LABELS[:8]]
X_L, X_U, PIXELS = X[:8], X[8:], IMAGES.reshape(24, 64) / 255
BATCH = Batch(*map(ops.array, (X_L, Y, X_U)), ops.zeros((16, 3)), ops.arange(8), ops.arange(8, 24))
RAMP = 0.25
# All differ, so that a term with another's weight is caught.
LABELLED, UNLABELLED, ENTROPY, BALANCE, FEATURES = 1.5, 2.0, 0.3, 0.7, 1.3
SETTINGS = {k: v for k, v in TINY.items() if k != "preset"} | {
    **{"shift": 0, "warp": 0, "jitter": 0, "ramp": 0.5, "r3_classifier": False, "alignment": 0},
    **{"labelled_weight": LABELLED, "unlabelled_weight": UNLABELLED, "feature_weight": FEATURES},
    **{"entropy_weight": ENTROPY, "balance_weight": BALANCE},
}


def arrays(tensors):
    return keras.tree.map_structure(lambda x: x if x is None else np.asarray(x, float), tensors)


class Played:
    """One `play`, with the inputs and outputs of every call of a network, by its name."""

    def __init__(self, name, stage=0, prepare=lambda method: None, **changes):
        settings = presets.resolve("cpu", SETTINGS | changes | {"method": name})
        self.method, self.calls = assembly.build(settings, TASK), {}
        rng = np.random.default_rng(1)
        for network in self.method.networks():
            for layer in network._flatten_layers():
                if isinstance(layer, Dense):
                    layer.gain = max(layer.gain, 0.6)  # or some would start near 0, and all agree
            network.initialise(rng)
            object.__setattr__(network, "call", self._recording(network))
        prepare(self.method)
        self.losses = self.method.stages()[stage].play(BATCH, Draws(0, 0), 0.25).losses

    def _recording(self, network):
        call = network.call

        def recorded(*inputs, **options):
            output = call(*inputs, **options)
            self.calls.setdefault(network.name, []).append((arrays(inputs), arrays(output)))
            return output

        return recorded

    def given(self, name, call=0):
        return self.calls[name][call][0]

    def said(self, name, call=0):
        return self.calls[name][call][1]

    def check(self, **expected):
        assert self.losses.keys() == expected.keys()
        for player, terms in expected.items():
            found = {name: float(value) for name, value in self.losses[player].items()}
            assert found == pytest.approx(terms, rel=2e-4, abs=1e-7), player


def ce(targets, logits):
    return -(targets * log_softmax(logits, 1)).sum(1).mean()


def labelled(logits):
    return {"labelled": LABELLED * ce(Y, logits[:8])}


def doubt(logits):
    return entropy(softmax(logits, 1), axis=1).mean()


def imbalance(logits):
    return entropy(softmax(logits, 1).mean(0), SHARES)


def confidence(logits):
    return {
        "entropy": RAMP * ENTROPY * doubt(logits),
        "balance": RAMP * BALANCE * imbalance(logits),
    }


def real(logits):
    return -log_expit(logits).mean()


def fake(logits):
    return -log_expit(-logits).mean()


def consistency(a, b):
    return {"consistency": RAMP * UNLABELLED * np.mean((a - b) ** 2)}
