"""Interpolation consistency training (Verma et al., 2019): a blend gets the blend of answers."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.tensors import Draws, Tensor


class ICT(WithClassifier):
    class Options(options.Consistent, options.Pretrainable): ...

    settings: Options

    defaults = {
        "r3_classifier": True,
        "mix": "mixup",
        "alpha": 0.1,
        "unlabelled_weight": 30,
        "ramp": 0.25,
    }

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        taught = ops.softmax(self.c.teacher(batch.x_u, draws=draws, training=True).logits)
        blends, targets = self.c.between_class(batch.x_u, taught, draws)
        terms, (said,) = self.c.learn(batch, draws, blends)
        gap = losses.mean_squared_error(targets, ops.softmax(said.logits))
        terms["consistency"] = self.ramp(progress) * self.settings.unlabelled_weight * gap
        return Outcome({"classifier": terms}, {})


METHOD = ICT
