"""Smooth neighbours on teacher graphs (Luo et al., 2018): one guessed class, close features."""

from r3cgan_tf import losses
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts import agreement
from r3cgan_tf.methods.parts.guesses import likeliest, with_known
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.tensors import Draws, Tensor


class SNTG(WithClassifier):
    class Options(options.Consistent, options.Paired): ...

    settings: Options

    defaults = {"unlabelled_weight": 30, "pair_weight": 3, "ramp": 0.25, "jitter": 0.4}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        terms, said, taught = agreement.with_teacher(self, batch, draws, progress)
        graph = losses.contrastive(said.features, likeliest(with_known(taught.logits, batch.y_u)))
        terms["neighbours"] = self.ramp(progress) * self.settings.pair_weight * graph
        return Outcome({"classifier": terms}, {})


METHOD = SNTG
