"""The ladder network (Rasmus et al., 2015) as its Gamma model, which denoises the top layer."""

import dataclasses

import numpy as np
from keras import ops

from r3cgan_tf import augment, losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_classifier import (
    WithClassifier,
    labelled_term,
)
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks import kernels
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.tensors import Draws, Tensor


def standardised(x: Tensor) -> Tensor:
    mean, variance = ops.moments(x, axes=0)
    return (x - mean) * ops.rsqrt(variance + kernels.EPSILON)


class Combinator(Network):
    """For each unit, what comes from above sets a mean, and how far to trust the noisy value."""

    def __init__(self, units: int) -> None:
        super().__init__("combinator")
        start = np.zeros((2, 5, units), np.float32)
        start[:, 1] = 1
        self.kernel = self.add_weight(start.shape, lambda *_, **__: start, name="kernel")

    def call(self, noisy: Tensor, above: Tensor) -> Tensor:
        mean, trust = (
            a[0] * ops.sigmoid(a[1] * above + a[2]) + a[3] * above + a[4]
            for a in ops.unstack(ops.convert_to_tensor(self.kernel))
        )
        return (noisy - mean) * trust + mean


class Ladder(WithClassifier):
    class Options(options.Consistent):
        corruption: float = options.number(0.3, "The deviation of each layer's noise.", high=2)

    settings: Options

    defaults = {"unlabelled_weight": 3, "jitter": 0.4}
    cpu_defaults = {"corruption": 0.15}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(dataclasses.replace(settings, given={}), task)  # noise goes inside C
        self.combinator = Combinator(task.classes)
        self.players["classifier"].append(self.combinator)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, x_u = self.settings, view(batch.x_u, self.settings, draws)
        self.c.keep_statistics(batch.x_u, draws)
        x_l, targets = self.c.between_class(batch.x_l, batch.y_l, draws)
        x = augment.noisy(ops.concatenate([x_l, x_u]), draws, s.corruption)
        logits = self.c.student(x, draws=draws, training=True, noise=s.corruption).logits
        labelled, others = ops.split(logits, [x_l.shape[0]])
        noisy = augment.noisy(standardised(others), draws, s.corruption)
        denoised = self.combinator(noisy, standardised(ops.softmax(others)))
        clean = standardised(self.c.student(x_u, training=True).logits)
        cost = s.unlabelled_weight * losses.mean_squared_error(clean, denoised)
        terms = labelled_term(s, targets, labelled) | {"denoising": self.ramp(progress) * cost}
        return Outcome({"classifier": terms}, {})


METHOD = Ladder
