"""Mean Teacher (Tarvainen and Valpola, 2017): the student must agree with its own average."""

from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts import agreement
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.tensors import Draws, Tensor


class MeanTeacher(WithClassifier):
    class Options(options.Consistent, options.Pretrainable): ...

    settings: Options

    defaults = {"unlabelled_weight": 30, "ramp": 0.25, "jitter": 0.4}

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        terms, _, _ = agreement.with_teacher(self, batch, draws, progress)
        return Outcome({"classifier": terms}, {})


METHOD = MeanTeacher
