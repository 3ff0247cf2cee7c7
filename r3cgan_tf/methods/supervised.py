"""The classifier alone, on the labelled images alone: what unlabelled data has to beat."""

from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.tensors import Draws, Tensor


class Supervised(WithClassifier):
    class Options(options.Classifying, options.Pretrainable): ...

    settings: Options
    defaults = {"r3_classifier": True}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        self.c.keep_statistics(batch.x_l, draws)
        terms, _ = self.c.learn(batch, draws)
        return Outcome({"classifier": terms}, {})


METHOD = Supervised
