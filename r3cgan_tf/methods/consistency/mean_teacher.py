"""Mean Teacher (Tarvainen and Valpola, 2017): the student must agree with its own average."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.tensors import Draws, Tensor


class MeanTeacher(WithClassifier):
    class Options(
        options.Classifying, options.Unlabelled, options.Ramped, options.Pretrainable
    ): ...

    settings: Options

    defaults = {"unlabelled_weight": 30, "ramp": 0.25, "jitter": 0.4}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        s = self.settings
        taught = self.c.teacher(view(batch.x_u, s, draws), draws=draws, training=True)
        terms, (said,) = self.c.learn(batch, draws, view(batch.x_u, s, draws))
        gap = losses.mean_squared_error(ops.softmax(taught.logits), ops.softmax(said.logits))
        terms["consistency"] = self.ramp(progress) * s.unlabelled_weight * gap
        return Outcome({"classifier": terms}, {})


METHOD = MeanTeacher
