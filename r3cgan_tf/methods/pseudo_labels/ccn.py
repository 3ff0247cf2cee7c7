"""Complementary correction (Wu et al., 2019): one network learns the other's corrected answers."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import confidence_terms
from r3cgan_tf.methods.parts.mean_classifier import Student, WithClassifier, labelled_term, summed
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.dense import Perceptron
from r3cgan_tf.tensors import Draws, Tensor

_CORRECTION_WIDTH = 64


class CCN(WithClassifier):
    """`c` is the paper's second network, and is served."""

    class Options(options.Consistent, options.Confident): ...

    settings: Options

    defaults = {"entropy_weight": 0.3, "balance_weight": 1, "ramp": 0.25, "jitter": 0.4}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.first = self.add(Student(settings, task, "classifier2"))
        inputs = [task.classes, self.c.student.units]
        self.residual = Perceptron("correction", inputs, _CORRECTION_WIDTH, task.classes)
        self.players["classifier"].append(self.residual)

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s, weight = self.settings, self.ramp(progress) * self.settings.unlabelled_weight
        self.c.keep_statistics(batch.x_u, draws)
        x_l, targets = self.c.between_class(batch.x_l, batch.y_l, draws)
        first, second = (c.see(draws, x_l, view(batch.x_u, s, draws)) for c in (self.first, self.c))
        corrected_l, corrected_u = (
            a.logits + self.residual([a.logits, b.features])
            for a, b in zip(first, second, strict=True)
        )
        own = (
            labelled_term(s, targets, labelled.logits) | confidence_terms(self, u.logits, progress)
            for labelled, u in (first, second)
        )

        def taught(teaching: Tensor, logits: Tensor) -> Tensor:
            return weight * losses.kl_divergence(ops.stop_gradient(teaching), logits)

        terms = summed(*own) | {
            "correction": losses.cross_entropy(targets, corrected_l),
            "complement": taught(corrected_u, second[1].logits),
            "mutual": taught(second[1].logits, first[1].logits),
        }
        return Outcome({"classifier": terms}, {})


METHOD = CCN
