"""The Pi model (Laine and Aila, 2017): two views of an image must get the same answer."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor


class PiModel(WithClassifier):
    class Options(options.Consistent, options.Pretrainable): ...

    settings: Options

    defaults = {"unlabelled_weight": 30, "ramp": 0.25, "jitter": 0.4}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        self.c.keep_statistics(batch.x_u, draws)
        terms, said = self.c.learn(batch, draws, *(view(batch.x_u, s, draws) for _ in range(2)))
        gap = losses.mean_squared_error(*(ops.softmax(each.logits) for each in said))
        terms["consistency"] = self.ramp(progress) * s.unlabelled_weight * gap
        return Outcome({"classifier": terms}, {})


METHOD = PiModel
