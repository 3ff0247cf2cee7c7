"""SGAN (Odena, 2016): the classifier has one more class, for generated images."""

from keras import ops

from r3cgan_tf.config import Task
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Batch, Outcome
from r3cgan_tf.methods.parts.two_players import TwoPlayers
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.networks.discriminators import PlainHead
from r3cgan_tf.tensors import Draws, Tensor

# C has no spectral norm. Without this and the noise it grows so sure that G keeps to one class.
_SMOOTHING = 0.1


class SGAN(TwoPlayers):
    """Unlabelled images are known only to be of the first K classes, which are what is served."""

    class Options(options.TwoPlayers): ...

    settings: Options

    defaults = {
        "augment_discriminators": True,
        "unlabelled_weight": 0.1,
        "instance_noise": 0.4,
    }
    cpu_defaults = {"generator_lr": 0.06}

    def __init__(self, settings: Options, task: Task) -> None:
        super().__init__(settings, task)
        self.last_output = PlainHead("last_output", self.c.student.units, 1.0)
        self.players["classifier"].append(self.last_output)

    def realness(self, *said: Prediction) -> list[Tensor]:
        """The log odds of the first K classes against the last."""
        last = self.last_output([each.features for each in said], [])
        return [ops.logsumexp(a.logits, axis=1) - b for a, b in zip(said, last, strict=True)]

    def play(self, batch: Batch, draws: Draws, progress: Tensor) -> Outcome:
        c, *said = self.judge(batch, draws)
        (real, fake), weight = self.realness(*said), self.settings.unlabelled_weight
        c["real"] = weight * bce(1 - _SMOOTHING, real)
        c["generated"] = weight * bce(0, fake)
        return Outcome({"generator": {"adversarial": bce(1, fake)}, "classifier": c}, {})


METHOD = SGAN
