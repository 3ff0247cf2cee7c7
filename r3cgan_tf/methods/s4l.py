"""S4L (Zhai et al., 2019): the classifier's features must also tell how an image was turned."""

from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_classifier import (
    WithClassifier,
)
from r3cgan_tf.methods.parts.rotations import Rotations
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor


class S4L(WithClassifier):
    class Options(options.Classifying, options.Rotating): ...

    settings: Options

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.rotations = self.add(Rotations(self.c))

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        self.c.keep_statistics(batch.x_u, draws)
        terms, _ = self.c.learn(batch, draws)
        turning = self.rotations.term(view(batch.x_u, s, draws), draws)
        return Outcome({"classifier": terms | {"rotation": s.rotation_weight * turning}}, {})


METHOD = S4L
