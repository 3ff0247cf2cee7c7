"""Tri-training (Zhou and Li, 2005): where two classifiers agree, they label for the third."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Composed, Method, Outcome
from r3cgan_tf.methods.parts.guesses import likeliest
from r3cgan_tf.methods.parts.mean_classifier import MeanClassifier, summed
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.tensors import Draws, Tensor


class TriTraining(Method):
    class Options(options.Consistent): ...

    settings: Options

    defaults = {"ramp": 0.25}
    cpu_defaults = {"labelled_batch": 16, "unlabelled_batch": 32}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.members = [self.add(MeanClassifier(settings, task, n)) for n in ("", "2", "3")]
        self.classifier = Composed(self._vote, *(c.teacher for c in self.members))

    def _vote(self, x: Tensor) -> Prediction:
        """By the mean of their probabilities, so that a confidence can be given."""
        said = [c.teacher(x) for c in self.members]
        belief = ops.mean(ops.softmax(ops.stack([each.logits for each in said])), axis=0)
        return Prediction(ops.log(belief + 1e-12), said[0].features)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, weight = self.settings, self.ramp(progress) * self.settings.unlabelled_weight
        votes = [likeliest(c.teacher(batch.x_u, training=True).logits) for c in self.members]
        each = []
        for place, c in enumerate(self.members):
            agreed = votes[place - 1] * votes[place - 2]
            terms, (said,) = c.learn(batch, draws, view(batch.x_u, s, draws))
            each.append(terms | {"agreed": weight * losses.cross_entropy(agreed, said.logits)})
        return Outcome({"classifier": summed(*each)}, {})


METHOD = TriTraining
