"""Dual Student (Ke et al., 2019): of two students, the steadier on an image teaches the other."""

from typing import NamedTuple

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome, Terms
from r3cgan_tf.methods.parts.mean_classifier import (
    Student,
    WithClassifier,
    summed,
)
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor


class Opinion(NamedTuple):
    belief: Tensor
    wobble: Tensor  # the mean square gap from its belief about the other view
    stable: Tensor  # both views get one class, and one of them surely


def stabilisation(own: Opinion, other: Opinion) -> Tensor:
    """`own` must follow where the other is stable, unless it is stable too and the steadier."""
    steadier = ops.logical_or(ops.logical_not(own.stable), other.wobble < own.wobble)
    follows = ops.logical_and(other.stable, steadier)[:, None]
    targets = ops.stop_gradient(ops.where(follows, other.belief, own.belief))
    return losses.mean_squared_error(targets, own.belief)


class DualStudent(WithClassifier):
    class Options(options.Consistent, options.Thresholded):
        stabilisation_weight: float = options.number(30.0, "Of one student's lessons to the other.")

    settings: Options

    defaults = {"unlabelled_weight": 10, "threshold": 0.8, "ramp": 0.25, "jitter": 0.4}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.peer = self.add(Student(settings, task, "classifier2"))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, ramp = self.settings, self.ramp(progress)
        self.c.keep_statistics(batch.x_u, draws)
        views = [view(batch.x_u, s, draws) for _ in range(2)]
        first, a = self._opinion(self.c, batch, draws, *views)
        second, b = self._opinion(self.peer, batch, draws, *views[::-1])
        terms = summed(first, second) | {
            "consistency": ramp * s.unlabelled_weight * ops.mean(a.wobble + b.wobble),
            "stabilisation": ramp
            * s.stabilisation_weight
            * (stabilisation(a, b) + stabilisation(b, a)),
        }
        return Outcome({"classifier": terms}, {})

    def _opinion(
        self, c: Student, batch: Batch, draws: Draws, x: Tensor, other_view: Tensor
    ) -> tuple[Terms, Opinion]:
        terms, (said,) = c.learn(batch, draws, x)
        p = ops.softmax(said.logits)
        q = ops.stop_gradient(ops.softmax(c.student(other_view, training=True).logits))
        agrees = ops.equal(ops.argmax(p, axis=1), ops.argmax(q, axis=1))
        sure = ops.max(ops.maximum(p, q), axis=1) > self.settings.threshold
        wobble = ops.mean(ops.square(p - q), axis=1)
        return terms, Opinion(p, wobble, ops.logical_and(agrees, sure))


METHOD = DualStudent
