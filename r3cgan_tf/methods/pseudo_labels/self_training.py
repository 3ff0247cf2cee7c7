"""Self-training (Yarowsky, 1995): each round learns the sure guesses of the round before."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import Guesses, aligner
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.rounds import Snapshots
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor


class SelfTraining(WithClassifier):
    class Options(options.Classifying, options.Unlabelled, options.PseudoLabels):
        rounds: int = options.number(20, "Of labelling. The first has true labels alone.", 2, 10**6)

    settings: Options

    defaults = {"threshold": 0.95, "jitter": 0.4}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        # A frozen copy gives each image what a pass over them all would have, and needs no table.
        self.labeller, self.align = self.add(Snapshots(self.c.teacher, "labeller")), aligner(self)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, begun = self.settings, self.labeller.enter(progress * self.settings.rounds)
        self.c.keep_statistics(batch.x_u, draws)
        belief = self.align(self.labeller.network(batch.x_u).logits)
        labels = ops.minimum(begun, 1.0) * Guesses.of(belief).confident(s.threshold)
        terms, (said,) = self.c.learn(batch, draws, view(batch.x_u, s, draws))
        terms["unlabelled"] = s.unlabelled_weight * losses.cross_entropy(labels, said.logits)
        return Outcome({"classifier": terms}, {"confident_share": ops.mean(ops.sum(labels, 1))})


METHOD = SelfTraining
