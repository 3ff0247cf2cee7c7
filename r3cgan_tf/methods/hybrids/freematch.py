"""FreeMatch (Wang et al., 2023): FixMatch, with thresholds that follow C's own confidence."""

import keras
from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import likeliest
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import strong_view
from r3cgan_tf.networks.layers import Network, follow
from r3cgan_tf.tensors import Draws, Tensor


def _shares(x: Tensor) -> Tensor:
    return x / (ops.sum(x) + 1e-12)


def _per_guess(belief: Tensor, counts: Tensor) -> Tensor:
    """Each class's belief over how often it is guessed, or 0 if it never is."""
    return _shares(belief * ops.stop_gradient(ops.where(counts > 0, 1 / (counts + 1e-12), 0.0)))


class Habits(Network):
    """Moving averages of C's confidence, of its belief, and of the classes that it guesses."""

    def __init__(self, classes: int, decay: float) -> None:
        super().__init__("habits")
        self.decay, even = decay, keras.initializers.Constant(1 / classes)
        self.confidence, self.belief, self.guesses = (
            self.add_weight(shape, even, name=name, trainable=False)
            for name, shape in (("confidence", ()), ("belief", (classes,)), ("guesses", (classes,)))
        )

    def call(self, belief: Tensor) -> Tensor:
        """Each class's threshold."""
        follow(self.confidence, ops.mean(ops.max(belief, axis=1)), self.decay)
        follow(self.belief, ops.mean(belief, axis=0), self.decay)
        follow(self.guesses, ops.mean(likeliest(belief), axis=0), self.decay)
        return self.confidence * self.belief / ops.max(self.belief)


class FreeMatch(WithClassifier):
    class Options(options.Classifying, options.Unlabelled, options.Pretrainable):
        threshold_decay: float = options.number(0.999, "Of the thresholds' averages.", high=1)
        fairness_weight: float = options.number(0.01, "Of the term for guessing every class.")

    settings: Options

    defaults = {"warp": 0.25}
    cpu_defaults = {"threshold_decay": 0.9}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.habits = Habits(task.classes, settings.threshold_decay)
        self.followers.append(self.habits)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, belief = self.settings, ops.softmax(self.c.weak_guess(batch.x_u, draws))
        labels = likeliest(belief) * ops.cast(belief >= self.habits(belief), "float32")
        terms, (said,) = self.c.learn(batch, draws, strong_view(batch.x_u, s, draws))
        terms["unlabelled"] = s.unlabelled_weight * losses.cross_entropy(labels, said.logits)

        sure = ops.sum(labels, axis=1, keepdims=True)
        said_of_sure = (sure * f(said.logits) for f in (ops.softmax, likeliest))
        now = _per_guess(*(ops.sum(each, axis=0) for each in said_of_sure))
        usual = _per_guess(*map(ops.convert_to_tensor, (self.habits.belief, self.habits.guesses)))
        terms["fairness"] = s.fairness_weight * ops.sum(usual * ops.log(now + 1e-12))
        return Outcome({"classifier": terms}, {"confident_share": ops.mean(sure)})


METHOD = FreeMatch
