"""UDA (Xie et al., 2020): a strong view must get the sharpened answer to a weak one."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import aligner, sharpened
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import strong_view
from r3cgan_tf.tensors import Draws, Tensor


class UDA(WithClassifier):
    class Options(
        options.Classifying,
        options.Unlabelled,
        options.PseudoLabels,
        options.Sharpened,
        options.Pretrainable,
    ): ...

    settings: Options

    defaults = {"threshold": 0.8, "temperature": 0.4, "warp": 0.25}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.align = aligner(self)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, belief = self.settings, self.align(self.c.weak_guess(batch.x_u, draws))
        sure = ops.cast(ops.max(belief, axis=1, keepdims=True) >= s.threshold, "float32")
        terms, (said,) = self.c.learn(batch, draws, strong_view(batch.x_u, s, draws))
        gap = losses.cross_entropy(sure * sharpened(belief, s.temperature), said.logits)
        terms["consistency"] = s.unlabelled_weight * gap
        return Outcome({"classifier": terms}, {"confident_share": ops.mean(sure)})


METHOD = UDA
