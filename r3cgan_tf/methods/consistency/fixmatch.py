"""FixMatch (Sohn et al., 2020): a confident guess on a weak view is a strong view's label."""

from keras import ops

from r3cgan_tf import augment, losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import Alignment, Guesses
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
        # An option in the paper.
        self.align = Alignment(task.classes, settings.alignment, settings.class_shares == "free")
        self.followers.append(self.align)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        self.c.keep_statistics(batch.x_u, draws)
        weak = augment.move(batch.x_u, draws, flip=s.flip, shift=s.shift)
        logits = ops.stop_gradient(self.c.student(weak, training=True).logits)
        belief = self.align(logits, counts=self.task.label_counts)
        targets = Guesses.of(belief).confident(s.threshold)
        terms, (said,) = self.c.learn(batch, draws, strong_view(batch.x_u, s, draws))
        terms["unlabelled"] = s.unlabelled_weight * losses.cross_entropy(targets, said.logits)
        return Outcome({"classifier": terms}, {"confident_share": ops.mean(ops.sum(targets, 1))})


METHOD = FixMatch
