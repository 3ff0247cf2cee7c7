"""fast-SWA (Athiwaratkun et al., 2019): Mean Teacher, averaged along cycles of its rate."""

import math

from keras import ops

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts import agreement
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.rounds import Snapshots
from r3cgan_tf.tensors import Draws, Tensor

# In lengths of the first descent, as the paper's 30, 210 and 3 epochs are of its 180.
_CYCLE, _RATE_IS_ZERO, _BETWEEN_SNAPSHOTS = 1 / 6, 7 / 6, 1 / 60


class FastSWA(WithClassifier):
    class Options(options.Consistent):
        descent: float = options.number(0.75, "The share of the run before the cycles.", 0.05, 1)

    settings: Options

    defaults = {"unlabelled_weight": 30, "ramp": 0.25, "jitter": 0.4}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.swa = self.add(Snapshots(self.c.student, "swa", averaged=True))
        self.classifier = self.swa.network
        self.tunings["classifier"] = self.tuning("classifier")._replace(schedule=self.rate_at)

    def rate_at(self, progress: Tensor) -> Tensor:
        """A cosine, whose last stretch is then repeated."""
        time = progress / self.settings.descent
        time = ops.where(time < 1, time, 1 - _CYCLE + ops.mod(time - 1, _CYCLE))
        return (1 + ops.cos(math.pi * time / _RATE_IS_ZERO)) / 2

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        terms, _, _ = agreement.with_teacher(self, batch, draws, progress)
        self.swa.network(batch.x_u[: s.labelled_batch], training=True)  # for its statistics
        count = self.swa.enter((progress / s.descent - (1 - _CYCLE)) / _BETWEEN_SNAPSHOTS)
        return Outcome({"classifier": terms}, {"snapshots": count})


METHOD = FastSWA
