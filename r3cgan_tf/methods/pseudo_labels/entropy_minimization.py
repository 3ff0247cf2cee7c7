"""Entropy minimisation (Grandvalet and Bengio, 2005): be sure of the unlabelled images."""

from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.guesses import confidence_terms
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor


class EntropyMinimization(WithClassifier):
    class Options(options.Classifying, options.Confident, options.Pretrainable): ...

    settings: Options

    defaults = {"entropy_weight": 0.5, "balance_weight": 1, "ramp": 0.25}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        self.c.keep_statistics(batch.x_u, draws)
        terms, (said,) = self.c.learn(batch, draws, view(batch.x_u, self.settings, draws))
        return Outcome({"classifier": terms | confidence_terms(self, said.logits, progress)}, {})


METHOD = EntropyMinimization
