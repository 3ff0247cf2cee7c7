"""FixMatch (Sohn et al., 2020): a confident guess on a weak view is a strong view's label."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import Guesses, aligner
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import strong_view
from r3cgan_tf.tensors import Draws, Tensor


class FixMatch(WithClassifier):
    class Options(
        options.Classifying, options.Unlabelled, options.PseudoLabels, options.Pretrainable
    ): ...

    settings: Options

    defaults = {"threshold": 0.95, "warp": 0.25}
    cpu_defaults = {"threshold": 0.8}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.align = aligner(self)  # an option in the paper

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        belief = self.align(self.c.weak_guess(batch.x_u, draws))
        targets = Guesses.of(belief).confident(s.threshold)
        terms, (said,) = self.c.learn(batch, draws, strong_view(batch.x_u, s, draws))
        terms["unlabelled"] = s.unlabelled_weight * losses.cross_entropy(targets, said.logits)
        return Outcome({"classifier": terms}, {"confident_share": ops.mean(ops.sum(targets, 1))})


METHOD = FixMatch
